"""The configuration of the live run, and the scan design that is built around it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from socsim.experiments.checks import require_single_values
from socsim.experiments.experiment import (
    Draw,
    Experiment,
    Follows,
    Interval,
    Levels,
    PointColumn,
    Setting,
    get_point_columns,
)
from socsim.experiments.inputs import load_inputs
from socsim.experiments.overrides import apply_overrides
from socsim.experiments.points import declare_added_parameters, replace_settings
from socsim.experiments.presets import Preset, list_shipped_presets, read_preset
from socsim.experiments.runs import list_varied_parameters, select_run_values
from socsim.experiments.syntax import parse_setting
from socsim.modelling.initialisation import validate_values
from socsim.modelling.model import Model
from socsim.modelling.parameters import Parameter, Real, ResolvedValues, Whole
from socsim.modelling.schedule import SCHEDULE

ScanKind = str  # "grid", "lifetime", "paths", or the name of a registered study
SWEEPS = (Levels, Draw, Interval, Follows)
SWEEP_STEPS = 20
REPLICATES, MIN_REPLICATES = 20, 5
MAX_AGENT_STEPS = 120_000_000  # at each point of a default scan: about 3 CPU seconds of rewiring


@dataclass(frozen=True, eq=False)
class RunConfig:
    """A validated configuration of one run. Creating one may read the user's network file, which can be slow."""

    model: Model
    overrides: Mapping[str, Any]  # explicitly set values only
    seed: int
    values: ResolvedValues
    measured: frozenset[str]  # parameters whose values come from an input file
    until: int | None  # overrides the model's end step
    legs: str = ""  # the schedule that replays a hysteresis loop; excluded from a scan's values

    @classmethod
    def from_experiment(cls, experiment: Experiment, seed: int) -> "RunConfig":
        """Return the configuration of one representative run of `experiment`, which may be a scan."""
        run = replace_settings(experiment, select_run_values(load_inputs(experiment), seed))
        model, given = run.model, run.settings
        values = model.resolve(given, seed)
        validate_values(model, values)
        measured = frozenset(model.measure(given) if model.measure else ())
        return cls(model, given, seed, values, measured, experiment.until)

    def apply_edits(self, edits: Mapping[str, object]) -> "RunConfig":
        """Return a copy with `edits` applied. A value of None restores the default."""
        experiment = apply_overrides(self.experiment, edits)
        require_single_values(experiment)
        config = RunConfig.from_experiment(experiment, self.seed)
        return replace(config, legs=self.legs) if all(map(self.is_live, edits)) else replace(config, until=None)

    def replace_seed(self, seed: int) -> "RunConfig":
        return replace(RunConfig.from_experiment(self.experiment, seed), legs=self.legs)

    def schedule_legs(self) -> "RunConfig":
        if not self.legs:
            return self
        schedule = "; ".join(filter(None, [self.legs, self.values[SCHEDULE.name]]))
        return replace(self.apply_edits({SCHEDULE.name: schedule}), until=self.until)

    def is_live(self, name: str) -> bool:
        """Return whether `name` can change mid-run. That requires a schedule parameter to record the change in."""
        return self.model.parameters_by_name[name].live and SCHEDULE.name in self.model.parameters_by_name

    @property
    def experiment(self) -> Experiment:
        return Experiment(self.model, dict(self.overrides), seed=self.seed, until=self.until)


def get_default_range(parameter: Real) -> tuple[float, float]:
    """Return the usual range of `parameter`, or else its limits clamped to ±1000."""
    low, high = parameter.usual or (max(parameter.low, -1e3), min(parameter.high, 1e3))
    return float(low), float(high)


def build_default_sweep(model: Model, name: str, steps: int = SWEEP_STEPS) -> Setting:
    """Return a grid over the default range of the parameter `name`, or all its options if it is not numeric."""
    parameter = model.parameters_by_name[name]
    if not isinstance(parameter, Real):
        return parse_setting(parameter, list(getattr(parameter, "options", (False, True))))
    return _build_grid(parameter, *get_default_range(parameter), steps)


def _build_grid(parameter: Parameter, low: float, high: float, steps: int, log: bool = False) -> Setting:
    if log:
        return parse_setting(parameter, f"{low:.12g}:{high:.12g}:x{(high / low) ** (1 / steps):.13g}")
    step = max(1, (high - low) // steps) if isinstance(parameter, Whole) else (high - low) / steps
    return parse_setting(parameter, f"{low:.12g}:{high:.12g}:{step:.12g}")


def get_main_parameter(model: Model, values: ResolvedValues, step: int | None = None) -> str:
    """Return the parameter to vary by default, or an empty string.

    A live parameter is preferred, and among those one that has an effect at `step`, by default at the start or the end.
    """
    steps = (0, model.count_steps(values)) if step is None else (step,)
    idle_names = set.intersection(*(set(model.idle(values, each)) for each in steps))
    numbers = [p for p in model.parameters if type(p) is Real and p.name not in model.derived_defaults]
    return next((p.name for p in sorted(numbers, key=lambda p: (not p.live, p.name in idle_names))), "")


def get_diagram_ranges(experiment: Experiment) -> dict[str, Interval]:
    """Return the ranges without a step or a sample, which specify a bifurcation diagram."""
    if experiment.sample or experiment.study:
        return {}
    return {name: setting for name, setting in experiment.settings.items() if isinstance(setting, Interval)}


def convert_ranges_to_grids(experiment: Experiment, steps: int) -> Experiment:
    """Replace each range from `get_diagram_ranges` with a grid of `steps` intervals."""
    by_name, spans = experiment.model.parameters_by_name, get_diagram_ranges(experiment)
    grids = {name: _build_grid(by_name[name], span.low, span.high, steps, span.log) for name, span in spans.items()}
    return replace(experiment, settings={**experiment.settings, **grids})


def get_scan_kind(scan: Experiment) -> ScanKind:
    """Return the study kind of `scan`, "lifetime" if it has a stop condition, "paths" with `--every`, or "grid"."""
    if scan.scan_every:
        return "paths"
    return scan.study.kind if scan.study else "lifetime" if scan.stop_when else "grid"


def extract_design(preset: Preset, config: RunConfig) -> Experiment:
    """Return the options and sweeps of `preset`, without fixed values. A single run, `config`, gets a default scan."""
    experiment = preset.experiment
    settings = convert_ranges_to_grids(experiment, 5 * SWEEP_STEPS).settings
    sweeps: dict[str, Setting] = {name: setting for name, setting in settings.items() if isinstance(setting, SWEEPS)}
    if isinstance(settings.get(SCHEDULE.name), PointColumn):  # the live run lacks the placeholders of other rows
        declared = experiment.model.get_unscheduled().parameters_by_name
        sweeps |= {name: setting for name, setting in settings.items() if name not in declared}
    if list_varied_parameters(experiment) or experiment.replicates > 1 or experiment.scan_every:
        return replace(experiment, settings=sweeps)
    if name := get_main_parameter(experiment.model, config.values):
        sweeps[name] = build_default_sweep(experiment.model, name)
    lengths = _get_settling_lengths(config, preset)
    replicates = choose_replicate_count(config.model, {**config.values, **lengths})
    return replace(experiment, settings={**sweeps, **lengths}, replicates=replicates)


def _get_settling_lengths(config: RunConfig, preset: Preset) -> dict[str, int]:
    """Return the phase lengths that replace those of the single run `preset` in its default scan.

    A length that the user chose is kept, as are those of a run with a schedule, whose steps depend on them.
    """
    if config.values.get(SCHEDULE.name):
        return {}
    path = preset.path
    shipped = read_preset(path).experiment.settings if path and path in list_shipped_presets().values() else {}
    return {
        name: length
        for name, length in config.model.settling_lengths.items()
        if 0 < config.values[name] < length and preset.experiment.settings.get(name) == shipped.get(name)
    }


def choose_replicate_count(model: Model, values: Mapping[str, Any]) -> int:
    """Return the default number of replicates for runs with `values`, which is lower for long or large runs."""
    if not model.random:
        return 1
    agent_steps = values.get("agents", 1) * model.count_steps(values)
    return int(min(max(MAX_AGENT_STEPS // max(agent_steps, 1), MIN_REPLICATES), REPLICATES))


def extend_phases(scan: Experiment, values: Mapping[str, Any], factor: int) -> dict[str, int]:
    """Return the phase lengths in `values` times `factor`, for the phases of `scan` that can be extended.

    With a schedule, that is only the last phase, so that each event stays in its phase.
    """
    phases = scan.model.phases[-1:] if values.get(SCHEDULE.name) else scan.model.phases
    fixed = [name for name in phases if not isinstance(scan.settings.get(name), SWEEPS)]
    return {name: factor * values[name] for name in fixed if values.get(name)}


def build_scan(design: Experiment, config: RunConfig) -> Experiment:
    """Combine the sweeps and phase lengths of `design` with the other values of `config`."""
    table = get_point_columns(design)
    model = declare_added_parameters(config.model, {**config.overrides, **table}) if table else config.model
    sweeps = {name: setting for name, setting in design.settings.items() if name in model.parameters_by_name}
    fixed = {
        name: value
        for name, value in config.overrides.items()
        if name not in sweeps and name in model.parameters_by_name
    }
    return replace(design, model=model, settings=sweeps | fixed, until=None)
