"""Loads the explorer's targets: models, presets and results."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.overrides import apply_options, apply_settings
from socsim.experiments.presets import Preset
from socsim.experiments.runs import generate_seed, list_varied_parameters
from socsim.experiments.syntax import parse_assignments
from socsim.experiments.target import open_target
from socsim.experiments.tours import parse_page_conditions
from socsim.requests import validate_run, validate_scan
from socsim.results import sidecar

from ..run_config import RunConfig, get_diagram_ranges

SHEET_SUFFIXES = (".dta", ".sav", ".zsav", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def load_target(target: str, words: Sequence[str] = (), seed: int | None = None) -> Preset:
    """Load a target like `open_target`, and also accept a result without a sidecar.

    Parameters
    ----------
    target : str
        A model name, a preset name or a file path.
    words : sequence of str
        NAME=VALUE overrides. If they change a preset, its caption lists them instead.
    seed : int, optional
        Overrides the target's seed.
    """
    path = Path(target)
    if path.suffix.lower() in SHEET_SUFFIXES and _is_population(path, words):
        return _replace_seed(open_target("platform", [f"population={path}", *words]), seed)
    if path.suffix.lower() == ".csv" and not sidecar.get_sidecar_path(path).exists():
        return _replace_seed(_load_table_without_sidecar(path, words), seed)
    original = open_target(target)
    preset = _replace_seed(open_target(target, words) if words else original, seed)
    if original.figure:
        original, preset = _apply_figure_recipe(original), _apply_figure_recipe(preset, words, seed)
    comparable_experiment = (
        replace(preset.experiment, seed=None) if original.experiment.seed is None else preset.experiment
    )
    if original.path is None or original.tour or original.experiment == comparable_experiment:
        return preset
    changes = "; ".join([*words, *[f"seed {seed}"] * (seed is not None)])
    return replace(preset, title=f"{original.name}, changed", watch=f"Changed from {original.name}: {changes}.")


def _replace_seed(preset: Preset, seed: int | None) -> Preset:
    first = next(iter(preset.experiments))
    return replace(preset, experiments={**preset.experiments, first: apply_options(preset.experiment, seed=seed)})


def _apply_figure_recipe(preset: Preset, words: Sequence[str] = (), seed: int | None = None) -> Preset:
    """Apply the seeds that `socsim reproduce` uses, and each override to every experiment that accepts it."""
    from socsim.reproduce.recipe import build_recipe, override_seed, override_values

    recipe = build_recipe(preset) if seed is None else override_seed(build_recipe(preset), seed)
    for word in words:
        with suppress(InputError):  # then it applies to the first experiment only
            [recipe] = override_values([recipe], [word])
    return replace(preset, experiments={name: part.experiment for name, part in recipe.parts.items()})


def _load_table_without_sidecar(path: Path, words: Sequence[str]) -> Preset:
    """Load `path` as a result, or else as a population for the platform model."""
    try:
        return _load_result_without_sidecar(path, words)
    except InputError:
        if not _is_population(path, words):
            raise
    return open_target("platform", [f"population={path}", *words])


def _is_population(path: Path, words: Sequence[str]) -> bool:
    """Return whether the table has opinions. One that needs further options counts, so that its error is shown."""
    from socsim.io.population_columns import has_opinion_header  # polars is slow to import

    return "opinion_columns" in parse_assignments(words) or has_opinion_header(path)


def _load_result_without_sidecar(path: Path, words: Sequence[str]) -> Preset:
    from socsim.results.loading import open_result

    if (model := open_result(path).model) is None:
        raise InputError(f"{path} is not a result of a model that is known here. `socsim plot` may still draw it.")
    return Preset(path.name, {"main": apply_settings(Experiment(model), parse_assignments(words))}, path=path)


def prepare_preset(preset: Preset) -> tuple[Preset, RunConfig]:
    """Validate `preset` as the command line does, and return it with the configuration of its first run."""
    parse_page_conditions(preset.tour, preset.experiments)  # validates the tour's conditions
    experiment = preset.experiment
    seed = generate_seed() if experiment.seed is None else experiment.seed
    # Stored rows can be viewed even where they could not be computed, and the Theory tab validates a diagram.
    if not (get_result_path(preset) or get_diagram_ranges(experiment)):
        if list_varied_parameters(experiment) or experiment.replicates > 1:
            validate_scan(experiment)
        else:
            validate_run(experiment, seed=seed)
    return preset, RunConfig.from_experiment(experiment, seed)


def get_result_path(preset: Preset) -> Path | None:
    """Return the result file that `preset` was loaded from, if any."""
    path = preset.path.with_suffix("") if preset.path and preset.path.suffix.lower() == ".json" else preset.path
    return path if path and path.suffix.lower() != ".toml" and path.exists() else None


def choose_initial_tab(preset: Preset, whole_preset: bool = True) -> str:
    """Return the tab that suits `preset`, or only its first experiment if `whole_preset` is false."""
    if preset.tour:
        return preset.tour[0].tab
    if preset.figure and whole_preset:
        return "figure"
    experiment, make = preset.experiment, preset.figure.get("make")
    if get_diagram_ranges(experiment) or (
        isinstance(make, dict) and make.get(next(iter(preset.experiments))) == "equilibria"
    ):
        return "theory"
    return (
        "scan"
        if list_varied_parameters(experiment)
        or experiment.replicates > 1
        or experiment.scan_every
        or _is_missing_sidecar(get_result_path(preset))
        else "live"
    )


def _is_missing_sidecar(path: Path | None) -> bool:
    """Return whether `path` is a result without a sidecar, which has rows but no run to replay."""
    return path is not None and not sidecar.get_sidecar_path(path).exists()


def rotate_experiments(preset: Preset) -> Preset:
    """Return `preset` with its first experiment moved to the end."""
    first, *others = preset.experiments.items()
    return replace(preset, experiments=dict([*others, first]))
