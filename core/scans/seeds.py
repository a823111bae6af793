"""The seed of each run, its random draws, and sampled points. Stored results depend on every detail here."""

import logging
from collections.abc import Mapping
from hashlib import blake2b

import numpy as np

from ..errors import InputError
from ..experiments.experiment import Bounds, Draw, Experiment, Interval
from ..experiments.file_settings import list_input_files
from ..experiments.migrations import affects_seed, format_seed_term
from ..modelling.parameters import MAX_SEED, Derived, Value, Values, Whole


def _hash_text(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def interpolate_range(interval: Draw | Interval, fraction: float, is_integer: bool) -> Value:
    """Return the value at a fraction of a range, with at most the 15 digits that a spreadsheet keeps.

    Parameters
    ----------
    interval : Draw or Interval
        The range, with both ends included.
    fraction : float
        From 0 to 1.
    is_integer : bool
        Whether to return an integer. Each integer covers an equal part of the unit interval or, in a logarithmic
        range, the part whose values round to it.
    """
    if is_integer and interval.log:
        return int(min(max(round(pad_integer_range(interval).interpolate(fraction)), interval.low), interval.high))
    if is_integer:
        return int(min(interval.low + (interval.high - interval.low + 1) * fraction // 1, interval.high))
    return min(max(float(f"{interval.interpolate(fraction):.15g}"), interval.low), interval.high) + 0.0


def pad_integer_range(interval: Bounds) -> Bounds:
    """Return the range of the real numbers that round to an integer in `interval`."""
    return Bounds(interval.low - 0.5, interval.high + 0.5, interval.log)


class SeedGenerator:
    """Derives each run's seed and draws by hashing its parameter values.

    Only non-default values are hashed, so a new parameter or grid value changes no existing run.
    """

    def __init__(self, experiment: Experiment, hashes: Mapping[str, str]) -> None:
        model = experiment.model
        self._experiment = experiment
        entries = list_input_files(experiment)
        self._file_hashes = {entry[:2]: hashes[key] for key, entry in entries.items() if entry.label}
        hashes = {key: digest for key, digest in hashes.items() if "=" not in key}
        # A file contributes its content hash. A default that the file implies counts as an explicit setting.
        seed_settings = (
            {} if experiment.paired else {**model.get_implied_defaults(hashes), **experiment.settings, **hashes}
        )
        seed_settings = {name: value for name, value in seed_settings.items() if affects_seed(model, name)}
        self._defaults = {p.name: p.check(p.default) for p in model.parameters if p.name not in model.derived_defaults}
        self._derived = {name: model.derived_defaults[name] for name in seed_settings if name in model.derived_defaults}
        fixed = {
            name: value for name, value in seed_settings.items() if isinstance(value, Value) and name in self._defaults
        }
        self._fixed_terms = [
            format_seed_term(model, name, value) for name, value in fixed.items() if value != self._defaults[name]
        ]
        self._varying = [name for name in seed_settings if name not in fixed]
        # The same holds for a default that any other setting implies, which may differ between runs.
        self._implied = [
            parameter.name
            for parameter in model.parameters
            if parameter.name not in seed_settings and not seed_settings.keys().isdisjoint(parameter.default_triggers)
        ]
        self._varying += self._implied
        self._draws = {name: interval for name, interval in experiment.settings.items() if isinstance(interval, Draw)}

    def draw_values(self, replicate: int | str, point: Values) -> dict[str, Value]:
        if not self._draws:
            return {}
        key = f"{self._experiment.seed} {replicate} {self._format_non_default_values(point, self._defaults)}"
        parameters = self._experiment.model.parameters_by_name
        return {
            name: interpolate_range(interval, _hash_text(f"{key} ~{name}") / 2**64, isinstance(parameters[name], Whole))
            for name, interval in self._draws.items()
        }

    def compute_run_seed(self, replicate: int | str, settings: Values) -> int:
        return self.compute_seed_from_key(replicate, self.build_seed_key(settings))

    def compute_seed_from_key(self, replicate: int | str, key: str) -> int:
        return _hash_text(f"{self._experiment.seed} {replicate} {key}") % (MAX_SEED + 1)

    def build_seed_key(self, settings: Values) -> str:
        """Return the text of the non-default `settings` that determines a run's seed."""
        defaults = self._defaults
        if self._derived:
            values = {**self._experiment.model.resolve(settings), "seed": -1}
            defaults = defaults | {
                name: compute_derived_default(default, values) for name, default in self._derived.items()
            }
        return self._format_non_default_values(settings, defaults)

    def _format_non_default_values(self, settings: Values, defaults: Values) -> str:
        if self._implied:
            settings = {**self._experiment.model.get_implied_defaults(settings), **settings}
        changed = [name for name in self._varying if name in settings and settings[name] != defaults.get(name)]
        values = {name: self._file_hashes.get((name, settings[name])) or settings[name] for name in changed}
        terms = [format_seed_term(self._experiment.model, name, value) for name, value in values.items()]
        return " ".join(sorted(terms + self._fixed_terms))


def compute_derived_default(default: Derived, values: Values) -> Value:
    """Return the value of `default` for `values`, or an empty string if it has none."""
    try:
        return default.compute(values)
    except InputError:  # a schedule's placeholder has no default
        return ""


MAX_LHS_SIZE = 4 * 10**6  # samples × parameters: a hypercube is generated at once, and a Sobol sequence in blocks
_SOBOL_BLOCK_SIZE = 2**14


class PointSample:
    """A Latin hypercube or Sobol sample of the unit cube, indexed by point and generated lazily."""

    def __init__(self, method: str, count: int, dimensions: int, seed: int) -> None:
        if method == "lhs" and count * dimensions > MAX_LHS_SIZE:
            raise InputError(
                f"A Latin hypercube holds at most {MAX_LHS_SIZE:,} numbers, samples × parameters. Use --sample sobol."
            )
        if method == "sobol" and count & (count - 1):
            logging.getLogger("socsim.scans").info("Sobol points are most even when --samples is a power of 2.")
        self._method, self._count, self._dimensions, self._seed = method, count, dimensions, seed
        self._first_index, self._points = 0, np.empty((0, dimensions))

    def __getitem__(self, index: int) -> list[float]:
        if not 0 <= index - self._first_index < len(self._points):
            self._generate_block(index)
        return list(self._points[index - self._first_index].tolist())

    def _generate_block(self, index: int) -> None:
        from scipy.stats import qmc

        rng = np.random.default_rng(self._seed)
        if self._method == "lhs":
            self._points = qmc.LatinHypercube(self._dimensions, rng=rng).random(self._count)
            return
        sequence, self._first_index = qmc.Sobol(self._dimensions, rng=rng), index - index % _SOBOL_BLOCK_SIZE
        if self._first_index:
            sequence.fast_forward(self._first_index)
        self._points = sequence.random(_SOBOL_BLOCK_SIZE)
