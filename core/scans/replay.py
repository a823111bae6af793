"""Reconstruction of the run that produced a row of a scan."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..experiments.experiment import Experiment, Setting, get_point_columns
from ..experiments.file_settings import get_file_labels
from ..experiments.inputs import load_inputs
from ..experiments.migrations import FORMER_START, START, has_platform_start
from ..experiments.observations import STEPS_PER_ROW, is_idle_parameter
from ..experiments.overrides import apply_settings
from ..experiments.points import get_point, replace_settings
from ..experiments.runs import list_loop_parameters, list_varied_parameters, select_run_values
from ..experiments.stop_conditions import STOP_STEP, parse_stop_condition
from ..formatting import format_list
from ..modelling.arms import ARM, has_arms
from ..modelling.loading import load_values
from ..modelling.model import Model
from ..modelling.parameters import Value, format_value
from ..modelling.schedule import AGAIN, SCHEDULE, format_clause
from ..models.network.inputs import READER_VERSION
from ..results import sidecar
from ..results.design import is_varying
from ..results.loading import open_result
from ..results.result import RUN_KINDS, Result, group_rows
from .plan import POINT_ID
from .seeds import compute_derived_default
from .stopping import compute_last_step

_log = logging.getLogger("socsim.replay")


def find_replay_experiment(path: Path, requested: Experiment, overrides: Mapping[str, Setting]) -> Experiment | None:
    """Return the run of the scan row that has the seed of `requested`, or None if there is no such row.

    Parameters
    ----------
    path : Path
        The file of the target. Only a sidecar beside its result has rows.
    requested : Experiment
        The target's experiment, with the user's seed.
    overrides : mapping
        As for `find_row_by_seed`.
    """
    if path.suffix.lower() != ".json" or not path.with_suffix("").is_file():
        return None
    result = open_result(path, requested.model, streams_paths=True)
    if (row := find_row_by_seed(result, requested.seed or 0, overrides)) is None:
        _log.warning("No row of %s has this seed, so this is a new run.", result.path)
        return None
    values = result.get_parameter_values(row)
    axes = [axis for axis in _list_run_axes(result) if axis not in overrides]
    point = " ".join(f"{axis}={format_value(values.get(axis, ''))}" for axis in axes)
    noun = "loop" if result.kind == "hysteresis" else "run"
    _log.info("Replaying the %s with this seed in %s%s.", noun, result.path, f": {point}" if point else "")
    return build_replay_experiment(result, row)


def _list_run_axes(result: Result) -> tuple[str, ...]:
    """Return the axes that are constant within a run: all but that of a hysteresis loop."""
    return result.axes[1:] if result.kind == "hysteresis" else result.axes


def find_row_by_seed(result: Result, seed: int, overrides: Mapping[str, Setting]) -> int | None:
    """Return the index of the row with a seed, or None. For a run with several rows, it is the last one.

    Parameters
    ----------
    result : Result
        The scan.
    seed : int
        The value to find in the `seed` column.
    overrides : mapping
        Parameter values that select among paired runs, which share a seed.
    """
    if result.kind not in RUN_KINDS or "seed" not in result:
        return None
    rows = np.flatnonzero(result.cells["seed"] == seed)
    if not len(rows):
        return None
    axes = _list_run_axes(result)
    file_labels = get_file_labels(result.experiment)
    for axis in axes:
        if isinstance(requested := overrides.get(axis), Value):
            requested = _find_label(file_labels[axis], str(requested)) if axis in file_labels else requested
            matching_rows = rows[result.where(rows)[axis] == requested]
            rows = matching_rows if len(matching_rows) else rows
    for axis in axes:
        if axis not in overrides and is_varying(result.cells[axis][rows]):
            paths = {label: path for path, label in file_labels.get(axis, {}).items()}
            levels = dict.fromkeys(result.where(rows)[axis].tolist())
            values = format_list([format_value(paths.get(level, level)) for level in levels])
            raise InputError(f"Several runs have this seed. Choose one with {axis}=VALUE: {values}.")
    if result.kind == "hysteresis":
        for name, requested in overrides.items():
            if name not in axes or requested != result.get_parameter_values(rows[-1]).get(name):
                raise InputError(f"A hysteresis loop replays as it was, and as a whole. Leave {name} out.")
    return int(rows[-1])


def _find_label(labels: Mapping[str, str], path: str) -> str:
    """Return the label of the file at `path`, however `labels` spells that path, or an empty string."""
    return next((label for known, label in labels.items() if Path(known).resolve() == Path(path).resolve()), "")


def build_replay_experiment(result: Result, index: int) -> Experiment:
    """Return the experiment whose time series ends at row `index` of `result`, including a loop's earlier legs."""
    experiment = build_run_experiment(result, index)
    if result.kind == "paths":
        return replace(experiment, until=int(result.cells["step"][index]))
    if last_step := _get_last_observed_step(result):
        until = last_step * int(result.get_parameter_values(index).get(STEPS_PER_ROW, 1))
        settings = {
            name: each for name, each in experiment.settings.items() if not is_idle_parameter(experiment.model, name)
        }
        return replace(experiment, settings=settings, until=until)
    stopped = STOP_STEP.name in result and not np.isnan(result.cells[STOP_STEP.name][index])
    if (experiment.model.vector_field or experiment.model.is_node_theory) and not stopped:
        _log.info("A theory's row is its equilibrium, which may take more steps.")
    if not (loop := build_loop_schedule(result, index)):
        return replace(experiment, until=_compute_stop_end_step(result, index, experiment))
    legs, until = loop
    schedule = "; ".join(filter(None, [legs, str(experiment.settings.get(SCHEDULE.name, ""))]))
    return replace(apply_settings(experiment, {SCHEDULE.name: schedule}), until=until)


def _get_last_observed_step(result: Result) -> int:
    """Return the last step of a fit's data in its first case, which is the one that replays. Other results give 0."""
    data = result.experiment.study.data if result.experiment and result.experiment.study else ()
    steps = [each.step for each in data if each.case == data[0].case]
    return 0 if None in steps else max(filter(None, steps), default=0)


def _compute_stop_end_step(result: Result, index: int, run: Experiment) -> int | None:
    """Return the last step of the run at row `index` if its stop condition ended it, and otherwise None."""
    if not (result.experiment and result.experiment.stop_when and STOP_STEP.name in result):
        return None
    if np.isnan(stop_step := result.cells[STOP_STEP.name][index]):
        return None
    return compute_last_step(
        run.model, run.model.resolve(select_run_values(run)), parse_stop_condition(result.experiment), int(stop_step)
    )


def build_run_experiment(result: Result, index: int) -> Experiment:
    """Return an experiment with the initial values and the seed of the run at row `index` of `result`."""
    model = _get_replayable_model(result)
    if model.random and "seed" not in result:
        raise InputError(
            "This result has lost its seeds, so its runs cannot be replayed. Use the file as it was written."
        )
    seed = int(result.cells["seed"][index]) if "seed" in result else None
    row_settings = _get_row_settings(result, _find_loop_rows(result, index)[0])
    experiment = replace_settings(Experiment(model, seed=seed, as_stored=True), row_settings)
    experiment = apply_settings(replace(experiment, settings={}), experiment.settings)
    if not result.experiment and has_platform_start(model) and experiment.settings.get(START) == FORMER_START:
        _log.warning(
            "This result has no sidecar, so start=mega is ambiguous and takes its current meaning. "
            "If socsim 0.3.0 or earlier wrote the result, run this seed with start=favoured instead."
        )
    experiment = load_inputs(experiment)
    if result.path and result.experiment:
        sidecar.check_repeat(sidecar.get_sidecar_path(result.path), experiment)
    return experiment


def build_loop_schedule(result: Result, index: int) -> tuple[str, int] | None:
    """Return the schedule that replays a loop up to row `index` of `result`, and that row's step.

    It applies to the experiment from `build_run_experiment`. A first leg needs no schedule, and gives None.
    """
    loop = _find_loop_rows(result, index)
    legs = loop[: loop.index(index % len(result)) + 1]
    if len(legs) == 1:
        return None
    start = build_run_experiment(result, index)
    if SCHEDULE.name not in start.model.parameters_by_name:
        raise InputError(f"{start.model.name} takes no schedule, so a loop cannot be replayed.")
    leg_steps = start.model.count_steps(start.model.resolve(select_run_values(start)))
    leg_parameters, clauses = _find_leg_parameters(result, loop), []
    for number, leg in enumerate(legs[1:], 1):
        values = result.get_parameter_values(leg)
        clauses.append(format_clause(number * leg_steps, {name: values[name] for name in leg_parameters}))
        clauses.append(format_clause(number * leg_steps, {}, AGAIN.name))
    return "; ".join(clauses), len(legs) * leg_steps


def _get_replayable_model(result: Result) -> Model:
    if result.kind not in RUN_KINDS:
        raise InputError(f"Only the rows of a scan can be replayed, and this result is of the kind {result.kind}.")
    if result.model is None:
        raise InputError("This result's model is not known here. A model of your own needs --model-file.")
    return result.model


def _find_loop_rows(result: Result, index: int) -> list[int]:
    """Return the indices of all rows of the run that contains row `index`, in the order of its legs."""
    if result.kind != "hysteresis":
        return [index % len(result)]
    # Two runs may agree in every axis: a table or a sample may repeat a point, and users concatenate files.
    keys = [result.cells[name] for name in ("replicate", "seed", POINT_ID, *result.axes[1:]) if name in result]
    runs, _ = group_rows(keys, len(result))
    rows = np.flatnonzero(runs == runs[index])
    loop = result.where(rows)
    values = loop.cells[result.axes[0]].tolist() if result.axes else []
    half = len(values) // 2
    if values != values[::-1] or list(loop["direction"]) != ["forward"] * half + ["back"] * half:
        raise InputError("The rows of this loop have been sorted or removed. Use the file as it was written.")
    return [int(row) for row in rows]


def _find_leg_parameters(result: Result, loop: list[int]) -> list[str]:
    """Return the names of the parameters that each leg sets."""
    if result.experiment:
        return list(list_loop_parameters(result.experiment))
    model = _get_replayable_model(result)
    live_names = {
        name: None for leg in loop for name in _get_row_settings(result, leg) if model.parameters_by_name[name].live
    }
    return [name for name in live_names if name in model.derived_defaults or is_varying(result.cells[name][loop])]


def _get_row_settings(result: Result, index: int) -> dict[str, Setting]:
    """Return the explicit settings of row `index`. Other parameters are omitted, so that derived defaults apply."""
    model, values = _get_replayable_model(result), result.get_parameter_values(index)
    if result.experiment:
        table = get_point_columns(result.experiment)
        unset_names = {name for name, setting in table.items() if None in setting.column and name not in values}
        if has_arms(model) and ARM in values:  # a row also holds the defaults that fill the arm's empty cells
            unset_names = table.keys() - get_point(table, table[ARM].column.index(values[ARM])).keys()
        varied_names = (name for name in list_varied_parameters(result.experiment) if name not in unset_names)
        if missing_names := [name for name in varied_names if name not in values]:
            raise InputError(f"This result has lost its column {missing_names[0]}, so its runs cannot be replayed.")
        settings = {
            **result.experiment.settings,
            **{name: values[name] for name in (*result.axes, *table) if name in values},
        }
        return {name: setting for name, setting in settings.items() if name not in unset_names}
    seed = int(result.row(index).get("seed", 0))
    values = _load_row_inputs(model, values)
    measured = model.measure({name: v for name, v in values.items() if isinstance(v, str)}) if model.measure else {}
    defaults = {name: model.parameters_by_name[name].default for name in values} | model.get_implied_defaults(values)
    defaults |= {
        name: compute_derived_default(default, {**values, "seed": seed})
        for name, default in model.derived_defaults.items()
    }
    return {
        name: value
        for name, value in values.items()
        if name in result.axes or (name not in measured and value != defaults[name])
    }


def _load_row_inputs(model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    """Load the files of a row that has no sidecar, by the latest reading rules that give the row's measured values."""
    is_version_unknown = values.get("graph") and READER_VERSION.name in model.parameters_by_name.keys() - values.keys()
    versions = [{READER_VERSION.name: version} for version in reversed(READER_VERSION.options)]
    candidates = versions if is_version_unknown else [{}]
    errors = []
    for candidate in candidates:
        try:
            loaded = load_values(model, {**values, **candidate})
            if is_version_unknown and model.measure:
                model.measure(loaded)  # raises unless the row agrees with the network
            return loaded
        except InputError as error:
            errors.append(error)
    raise InputError(f"The input files do not reproduce this row, so it cannot be replayed. {errors[0]}")
