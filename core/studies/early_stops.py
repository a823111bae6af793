"""Detect runs that a stop condition ended before the intervention, and which therefore cannot measure its effect."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..experiments.interventions import find_first_active_step
from ..experiments.runs import sort_ties
from ..experiments.stop_conditions import STOP_STEP, get_hold_steps, parse_stop_condition
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues
from ..modelling.schedule import SCHEDULE, Event, list_placeholders, parse_events
from ..results.result import IndexArray, Result, group_rows
from ..scans.stopping import compute_last_step
from .lifetimes import has_lifetimes, list_timing_axes


def find_early_stops(result: Result) -> NDArray[np.bool_]:
    """Return, for each run, whether it stopped before the intervention.

    The intervention is the last of the varied parameters to take effect or, if all act from the start, the schedule's
    first event after step 0.

    Parameters
    ----------
    result : Result
        The runs of a scan or a study.
    """
    if not (result.model and has_lifetimes(result) and len(result)):
        return np.zeros(len(result), bool)
    group, runs = _resolve_timings(result)
    intervention_steps = []
    for values in runs:
        end = result.model.count_steps(values)
        first_effects = (_find_first_effect(result, values, axis) for axis in result.axes)
        delayed = [step for step in first_effects if 0 < step < end]
        scheduled = [event.start for event in _list_events(result.model, values) if 0 < event.start < end]
        intervention_steps.append(max(delayed) if delayed else min(scheduled, default=0))
    return _compute_end_steps(result, group, runs) <= np.array(intervention_steps)[group]


def find_early_pairs(result: Result, rows: IndexArray, control_rows: IndexArray) -> NDArray[np.bool_]:
    """Return, for each pair, whether both runs stopped before their parameters could make them differ.

    Until then the two runs are identical, so leaving these pairs out selects on nothing that the intervention causes.

    Parameters
    ----------
    result : Result
        A paired scan.
    rows, control_rows : array of int
        The row indices of each pair.
    """
    if not (result.model and has_lifetimes(result) and len(rows)):
        return np.zeros(len(rows), bool)
    group, runs = _resolve_timings(result)
    pairs = np.stack([rows, control_rows])
    first_effects = np.full(pairs.shape, np.inf)
    for name in result.parameters:
        treated, control = result.cells[name][pairs]
        if (differs := ~np.isclose(treated, control, 0, 0, equal_nan=True)).any():
            steps = np.array([_find_first_effect(result, values, name) for values in runs])[group[pairs]]
            first_effects = np.where(differs, np.minimum(first_effects, steps), first_effects)
    end_steps = _compute_end_steps(result, group, runs)[pairs]
    is_early = (np.isfinite(end_steps) & (end_steps <= first_effects)).all(axis=0)
    return np.asarray(is_early & np.isfinite(first_effects).any(axis=0))


def describe_early_stops(result: Result) -> list[str]:
    """Return a note if any run stopped before the intervention.

    Parameters
    ----------
    result : Result
        The runs of a scan or a study.
    """
    return format_early_stops(int(find_early_stops(result).sum()), len(result))


def format_early_stops(early_count: int, run_count: int) -> list[str]:
    """Return the note for `early_count` of `run_count` runs, or no note if `early_count` is 0."""
    if not early_count:
        return []
    return [
        f"{early_count:,} of {run_count:,} runs stopped before the intervention, so they do not measure its effect. "
        "To check the condition only afterwards, add 'and step > STEP' to --stop-when."
    ]


def _resolve_timings(result: Result) -> tuple[IndexArray, list[ResolvedValues]]:
    """Group the runs by their phases, events and switches. Return each run's group, and each group's values."""
    assert result.model
    model, names = result.model, {*list_timing_axes(result), *(axis for axis in result.axes if axis in result.words)}
    group, first_rows = group_rows([result.cells[name] for name in sorted(names)], len(result))
    # A row also holds derived values, such as `mu_plus`. Passed explicitly, they would override `mu`.
    provided = {*result.axes, *(result.experiment.settings if result.experiment else ())}
    derived = (model.live_names & model.derived_defaults.keys()) - provided
    rows = (result.get_parameter_values(row).items() for row in first_rows)
    return group, [model.resolve({name: value for name, value in row if name not in derived}) for row in rows]


def _list_events(model: Model, values: ResolvedValues) -> list[Event]:
    return parse_events(model, values) if values.get(SCHEDULE.name) else []


def _compute_end_steps(result: Result, timing: IndexArray, runs: Sequence[ResolvedValues]) -> NDArray[np.float64]:
    """Return the last step of each stopped run, and infinity for a censored one."""
    assert result.model
    stop_steps, experiment = result.cells[STOP_STEP.name], result.experiment
    condition = parse_stop_condition(experiment) if experiment and experiment.stop_when else None
    group, first_rows = group_rows([timing, np.nan_to_num(stop_steps, nan=-1)], len(result))
    end_steps = []
    for row in first_rows:
        values, stop_step = runs[timing[row]], stop_steps[row]
        if math.isnan(stop_step):
            end_steps.append(math.inf)
        elif condition:
            end_steps.append(compute_last_step(result.model, values, condition, int(stop_step)))
        else:
            end_steps.append(stop_step + get_hold_steps(values) - 1)
    return np.array(end_steps, float)[group]


def _find_first_effect(result: Result, values: ResolvedValues, axis: str) -> float:
    """Return the step after which `axis`, or a parameter that is tied to it, can first affect a run."""
    assert result.model
    model, names = result.model, {axis}
    for dependent, source in sort_ties(result.experiment.settings if result.experiment else {}).items():
        if source in names:
            names.add(dependent)
    schedule = _list_events(model, values)
    placeholders = list_placeholders(model, values.get(SCHEDULE.name, ""))
    steps = [event.start for event in schedule if names & placeholders[event.clause_index].all_names]
    if SCHEDULE.name in names:
        steps += [event.start for event in schedule]
    for name in (names - {SCHEDULE.name}) & model.get_unscheduled().parameters_by_name.keys():
        steps.append(find_first_active_step(model, values, name))
    return min(steps, default=math.inf)
