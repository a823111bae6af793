"""Validation of user requests. Every front end calls these functions, so all refuse the same requests.

The `prepare_` functions order all checks, and write no files. `validate_run` and
`validate_scan` are their first halves, which ignore the outputs and are fast enough for a form to call on each edit.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .experiments.checks import check_scan, require_single_values, warn_ambiguous_lists
from .experiments.experiment import Experiment, Follows, PointColumn
from .experiments.inputs import load_inputs
from .experiments.interventions import check_interventions
from .experiments.observations import check_steps_per_row
from .experiments.overrides import OPTIONS, apply_options, apply_overrides, apply_settings, normalize_keys, select_arms
from .experiments.paths import check_paths
from .experiments.runs import list_varied_parameters, sort_ties, to_single_run
from .experiments.study_registry import get_registration
from .experiments.syntax import get_limits, is_logarithmic
from .experiments.tables import apply_values_and_points
from .experiments.target import open_target
from .experiments.theory_comparison import compare_with_node_theory
from .experiments.theory_ranges import Ranges, select_ranges, select_theory_run
from .experiments.topology_check import check_homophily_is_reachable
from .modelling.arms import ARM, has_arms
from .modelling.model import Model
from .modelling.parameters import format_value
from .models.registry import register
from .results.final_outputs import FinalOutputs
from .results.output import check_not_table, check_result, is_stream
from .results.provenance import describe_input_files
from .results.series import Recording, read_resumable_sidecar
from .results.sidecar import check_repeat

if TYPE_CHECKING:
    from .plotting.animation import Animation
    from .scans.scan import Scan
    from .theory.diagram import Diagram
    from .theory.theory import Theory

AnyPath = str | os.PathLike[str]
Target = AnyPath | Model | Experiment
Overrides = Mapping[str, object]


@dataclass(frozen=True)
class PreparedTheory:
    """A validated request for fixed points, a bifurcation diagram or a map of attractors."""

    theory: "Theory"
    experiment: Experiment  # the one that repeats the request, for a sidecar
    ranges: Ranges  # of the parameters to vary
    output_path: Path | None

    def compute_diagram(self, name: str) -> "Diagram":
        """Return the bifurcation diagram over the range of the parameter `name`."""
        from .theory.diagram import compute_bifurcation_diagram

        low, high = get_limits(self.ranges[name])
        return compute_bifurcation_diagram(
            self.theory, name, float(low), float(high), log=is_logarithmic(self.ranges[name])
        )


def build_experiment(
    target: Target, values: Overrides | None = None, points: object = None, **options: object
) -> Experiment:
    """Apply a user's values and options to a target. Each is validated alone, not in combination.

    This is where the experiment's input files are loaded.

    Parameters
    ----------
    target
        A model or its name, a preset, a result, or an experiment.
    values
        Settings by parameter name, as text or as Python values.
    points
        A table of points.
    **options
        Other fields of the experiment, such as `seed`. None leaves one unchanged.
    """
    experiment, path = _open_target(target)
    return _apply_request(experiment, path, values, points, **options)


def _apply_request(
    experiment: Experiment, path: Path | None, values: Overrides | None, points: object = None, **options: object
) -> Experiment:
    """Do what `build_experiment` does, to the `experiment` of the file at `path`."""
    experiment = apply_values_and_points(experiment, normalize_keys(values or {}), points, apply_overrides)
    experiment = load_inputs(apply_options(experiment, **options))
    check_repeat(path, experiment)
    return experiment


def _open_target(target: Target) -> tuple[Experiment, Path | None]:
    """Return the experiment of `target`, and its file if it has one."""
    if isinstance(target, Experiment):
        return target, None
    if isinstance(target, Model):
        return Experiment(register(target)), None
    preset = open_target(os.fspath(target))
    return preset.experiment, preset.path


def build_single_run(
    target: Target, values: Overrides | None = None, default_seed: int | None = None, **options: object
) -> Experiment:
    """Return the experiment of one run. If the target is a scan and the seed is a row's, it is that row's run.

    The schedule may reach past the run's end, since a caller that drives the simulation decides where it ends.

    Parameters
    ----------
    target, values, **options
        As for `build_experiment`.
    default_seed
        The seed if neither the options nor the target has one. By default, a new one is drawn.
    """
    values = normalize_keys(values or {})
    experiment, path = _open_target(target)
    # An arm is selected last, since a replay needs the values of the placeholders that it does not use.
    arm = values.pop(ARM) if ARM in values and has_arms(experiment.model) else None
    experiment = _apply_request(experiment, path, values, **options)
    settings = ((name, experiment.settings.get(name)) for name in values)
    bases = ((name, setting.base if isinstance(setting, PointColumn) else setting) for name, setting in settings)
    explicit_settings = {name: setting for name, setting in bases if setting is not None}
    require_single_values(replace(experiment, settings=explicit_settings), allow_draws=True)
    check_steps_per_row(experiment.model, explicit_settings)
    selectors = explicit_settings | ({} if arm is None else {ARM: experiment.model.parameters_by_name[ARM].check(arm)})
    has_several_runs = experiment.hysteresis or set(list_varied_parameters(experiment)) - set(explicit_settings)
    replayed = None
    if has_several_runs and path and options.get("seed") is not None:
        from .scans.replay import find_replay_experiment

        replayed = find_replay_experiment(path, experiment, selectors)
    if replayed:
        unused_names = experiment.model.parameters_by_name.keys() - replayed.model.parameters_by_name.keys()
        unused_names = set() if "schedule" in values else unused_names
        overrides = {name: setting for name, setting in explicit_settings.items() if name not in unused_names}
        experiment = apply_options(apply_settings(replayed, overrides), **options)
    elif arm is not None:
        experiment = select_arms(experiment, [arm])
    if experiment.seed is None:
        experiment = apply_options(experiment, seed=default_seed)
    return to_single_run(experiment)


def validate_run(
    target: Target, values: Overrides | None = None, default_seed: int | None = None, **options: object
) -> Experiment:
    """Return the experiment of one run, or raise InputError.

    Parameters
    ----------
    target, values, default_seed, **options
        As for `build_single_run`.
    """
    experiment = build_single_run(target, values, default_seed, **options)
    check_interventions(experiment)
    return experiment


def prepare_run(
    target: Target,
    values: Overrides | None = None,
    *,
    output: AnyPath | None = None,
    overwrite: bool = False,
    final_outputs: FinalOutputs | None = None,
    sidecar_entries: Mapping[str, object] | None = None,
    logs_advice: bool = True,
    **options: Any,
) -> Recording:
    """Validate a request for one run and its outputs, and return the run at step 0.

    Parameters
    ----------
    target, values, **options
        As for `build_experiment`.
    output
        The file or stream for the time series. An incomplete run in that file is resumed, with its seed.
    overwrite
        Whether existing files may be replaced.
    final_outputs
        What to save when the run has ended.
    sidecar_entries
        Further entries of the sidecar.
    logs_advice
        Whether to log how far a theory of two groups is from the node theory, which takes up to a second.
    """
    output_path, final_outputs = _expand_path(output), final_outputs or FinalOutputs()
    previous = {} if overwrite else read_resumable_sidecar(output_path, final_outputs)
    experiment = validate_run(target, values, previous.get("experiment", {}).get("seed"), **options)
    recording = Recording(experiment, output_path, overwrite, final_outputs, **(sidecar_entries or {}))
    if logs_advice:
        compare_with_node_theory(experiment)
    return recording


def prepare_animation(
    target: Target,
    values: Overrides | None = None,
    *,
    output: AnyPath,
    overwrite: bool = False,
    frame_count: int | None = None,
    **options: Any,
) -> "Animation":
    """Validate a request for an animation of one run and its output, and return it ready to write.

    Parameters
    ----------
    target, values, **options
        As for `build_experiment`.
    output
        A .gif or .mp4 file.
    overwrite
        Whether an existing file may be replaced.
    frame_count
        The maximum number of frames.
    """
    from .plotting.animation import Animation

    return Animation(validate_run(target, values, **options), _expand_path(output) or Path(), overwrite, frame_count)


def validate_scan(
    target: Target,
    values: Overrides | None = None,
    *,
    points: object = None,
    study: str | None = None,
    study_options: Mapping[str, Any] | None = None,
    every: object = None,
    **options: object,
) -> Experiment:
    """Return the experiment of a scan or a study, or raise InputError.

    Parameters
    ----------
    target, values, points, **options
        As for `build_experiment`.
    study
        The kind of study. By default it is a plain scan, unless `target` is an `Experiment` that is a study.
    study_options
        The study's own options, such as `of` and `runs`.
    every
        The steps between the rows of each run, which becomes `scan_every`.
    """
    from .experiments.stop_conditions import check_stop_condition, parse_stop_condition
    from .experiments.study_specs import CASE_ADVICE, configure_study, remove_study_spec

    if study is None and isinstance(target, Experiment) and target.study:
        study = target.study.kind
    if study and every is not None:
        raise InputError(f"{study} reads one row for each run, so it cannot be combined with --every.")
    if study and points is not None and get_registration(study).input.is_table:
        raise InputError(f"{study} takes no arms or other points. {CASE_ADVICE}")
    if every is not None:
        options["scan_every"] = OPTIONS["every"].check(every)
    experiment = build_experiment(target, values, points, **options)
    experiment = configure_study(experiment, study, **(study_options or {})) if study else remove_study_spec(experiment)
    check_scan(experiment)
    check_paths(experiment)
    check_stop_condition(experiment)
    check_interventions(experiment)
    return replace(experiment, stop_when=parse_stop_condition(experiment).text) if experiment.stop_when else experiment


def prepare_scan(
    target: Target,
    values: Overrides | None = None,
    *,
    output: AnyPath | Callable[[Experiment], Path] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str = "",
    logs_advice: bool = True,
    **options: Any,
) -> "Scan":
    """Validate a request for a scan or a study and its output, and return it ready to run.

    Parameters
    ----------
    target, values, **options
        As for `validate_scan`.
    output
        The file or stream for the rows, or a function that chooses a file for the experiment. A file that holds part
        of the scan is resumed.
    overwrite
        Whether an existing file may be replaced.
    workers
        The maximum number of threads.
    scheduler
        The address or the file of a Dask scheduler.
    logs_advice
        As for `prepare_run`.
    """
    from .studies.runner import get_scan_class

    experiment = validate_scan(target, values, **options)
    output_path = output(experiment) if callable(output) else _expand_path(output)
    if experiment.study and output_path and is_stream(output_path):
        raise InputError("-o keeps the runs, so it needs a file. Without it, a pipe gets the answer.")
    scan = get_scan_class(experiment)(
        experiment, output_path, workers=workers, scheduler=scheduler, overwrite=overwrite
    )
    check_homophily_is_reachable(experiment)
    warn_ambiguous_lists(experiment, values or {})
    if logs_advice:
        compare_with_node_theory(experiment)
    return scan


def prepare_theory(
    target: Target,
    values: Overrides | None = None,
    *,
    max_ranges: int = 0,
    output: AnyPath | None = None,
    overwrite: bool = False,
    logs_advice: bool = True,
) -> PreparedTheory:
    """Validate a request for a model's theory and its output.

    Parameters
    ----------
    target, values
        As for `build_experiment`. Ranges among `values` take precedence over those of the target.
    max_ranges
        0 for fixed points, 1 for a bifurcation diagram, and 2 for a diagram or a map. Above 0, a range is required.
    output, overwrite
        The file or stream for the table, and whether an existing file may be replaced.
    logs_advice
        As for `prepare_run`.
    """
    from .models.theories import build_theory, check_schedule_is_static, find_theory_model
    from .theory.diagram import check_range

    experiment = build_experiment(target, values)
    check_steps_per_row(experiment.model, normalize_keys(values or {}))
    ranges = select_ranges(experiment, values or {}, max_ranges)
    single = select_theory_run(experiment, ranges, find_theory_model(experiment.model))
    ties = sort_ties(experiment.settings)
    theory = build_theory(single.model, single.settings, ties)
    if not experiment.as_stored:
        check_schedule_is_static(single.model, theory)
    if max_ranges and not ranges:
        examples = (
            f"{p.name}={':'.join(map(format_value, p.usual or (p.low, p.high)))}"
            for p in theory.continuous_parameters[:3]
        )
        raise InputError(f"Give the range of a parameter, such as {' or '.join(examples) or 'NAME=LOW:HIGH'}.")
    for name in ranges:
        theory.build_axis_column(name)
        if len(ranges) == 1:
            check_range(theory, name, *map(float, get_limits(ranges[name])))
    if output_path := _expand_path(output):
        check_result(output_path, overwrite, describe_input_files(single))
        check_not_table(output_path, experiment)
    if logs_advice:
        compare_with_node_theory(experiment)
    settings = {**ranges, **single.settings, **ranges, **{name: Follows(leader) for name, leader in ties.items()}}
    return PreparedTheory(theory, replace(single, settings=settings, seed=None), ranges, output_path)


def _expand_path(path: AnyPath | None) -> Path | None:
    return Path(path).expanduser() if path else None
