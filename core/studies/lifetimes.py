"""Survival curves and median lifetimes of runs with a stop condition.

A lifetime counts from the run's origin, the step after which its condition is checked. A run in which the condition
holds at the first check has no lifetime, and is counted separately.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..experiments.points import list_schedules
from ..experiments.stop_conditions import STOP_STEP, STOPPED, compute_stop_check_start, parse_stop_condition
from ..modelling.columns import SETTLED
from ..modelling.schedule import SCHEDULE, list_placeholders
from ..results.result import IndexArray, Result, find_declared_column, group_rows
from ..scans.stopping import compute_censoring_step, iterate_check_steps
from .clusters import Clusters
from .intervals import compute_run_weight, count_by_group

COLUMNS = ("lifetime", "lifetime_low", "lifetime_high", "censored", "held_from_start")
RESTRICTED_MEAN_NOTE = "Effects on lifetimes compare means, in which a run that never stopped has its full length."


class Lifetimes(NamedTuple):
    """Arrays with one element for each run of a scan."""

    origin: FloatArray  # the step after which the condition is checked
    censoring_step: FloatArray  # the latest `stop_step` that the run could have had
    stopped: NDArray[np.bool_]
    held_from_start: NDArray[np.bool_]
    duration: FloatArray  # the steps from `origin` to `stop_step`, or to `censoring_step` if the run did not stop


class Survival(NamedTuple):
    """A survival curve: from each of `steps` on, the probability of not having stopped, and its 95% interval."""

    steps: FloatArray
    probability: FloatArray
    low: FloatArray
    high: FloatArray

    def compute_median(self) -> tuple[float, float, float]:
        """Return the median and its interval. If `low` stays above one half, the lower bound is the last step."""
        median, low, high = (
            float(self.steps[below.argmax()]) if (below := curve <= 0.5 + 1e-12).any() else np.nan
            for curve in (self.probability, self.low, self.high)
        )
        return median, self.steps[-1] if np.isnan(low) and not np.isnan(self.low).any() else low, high


def has_lifetimes(result: Result) -> bool:
    """Return True if `result` is a scan that was made with a stop condition.

    Parameters
    ----------
    result : Result
        Of any kind.
    """
    declared_by_model = find_declared_column(result.model, STOPPED.name)
    return result.kind == "scan" and STOPPED.name in result.words and STOP_STEP.name in result and not declared_by_model


def compute_lifetimes(result: Result) -> Lifetimes:
    """Compute each run's origin, duration and censoring.

    Parameters
    ----------
    result : Result
        Runs with the columns `stopped` and `stop_step`.
    """
    stop_step = result.cells[STOP_STEP.name]
    stopped = result.match_label(STOPPED.name, "true") & ~np.isnan(stop_step)
    if result.model and result.experiment and result.experiment.stop_when:
        origin, censoring_step = _compute_check_window(result)
    else:
        origin, censoring_step = _infer_check_window(result)
    duration = np.maximum(np.where(stopped, stop_step, censoring_step) - origin, 0)
    return Lifetimes(origin, censoring_step, stopped, stopped & (stop_step == origin + 1), duration)


def compute_lifetime_differences(result: Result, rows: IndexArray, control_rows: IndexArray) -> FloatArray:
    """Return each pair's difference of lifetimes, both capped at the longest that either run could have shown.

    Their mean is the difference of restricted mean survival times, which censoring does not bias. It is NaN for a pair
    in which the condition held from the start in both runs.

    Parameters
    ----------
    result : Result
        A paired scan with a stop condition.
    rows, control_rows : array of int
        The row indices of each pair.
    """
    lifetimes = compute_lifetimes(result)
    horizon = np.maximum(lifetimes.censoring_step - lifetimes.origin, 0)
    cap = np.minimum(horizon[rows], horizon[control_rows])
    differences = np.minimum(lifetimes.duration[rows], cap) - np.minimum(lifetimes.duration[control_rows], cap)
    return np.where(lifetimes.held_from_start[rows] & lifetimes.held_from_start[control_rows], np.nan, differences)


def list_timing_axes(result: Result) -> list[str]:
    """Return the axes that can move a run's phases or its scheduled events.

    Parameters
    ----------
    result : Result
        A scan of a known model.
    """
    assert result.model
    timing = {*result.model.phases, "tail", SCHEDULE.name}
    stored = list_schedules(result.experiment.settings) if result.experiment else []
    for text in result.words.get(SCHEDULE.name, stored):
        timing.update(*(used.step_names for used in list_placeholders(result.model, text)))
    return [name for name in result.parameters if name in timing and len(np.unique(result.cells[name])) > 1]


def _compute_check_window(result: Result) -> tuple[FloatArray, FloatArray]:
    """Return each run's origin and censoring step, from the experiment."""
    assert result.model and result.experiment
    model, condition = result.model, parse_stop_condition(result.experiment)
    group, first_rows = group_rows([result.cells[name] for name in list_timing_axes(result)], len(result))
    origin, censoring_step = np.empty((2, len(first_rows)))
    for index, row in enumerate(first_rows):
        values = model.resolve(result.get_parameter_values(row))
        origin[index] = compute_stop_check_start(model, values, condition)
        censoring_step[index] = compute_censoring_step(model, values, condition)
    return origin[group], censoring_step[group]


def _infer_check_window(result: Result) -> tuple[FloatArray, FloatArray]:
    """As `_compute_check_window`, from the columns alone, since the condition is stored only in the sidecar."""
    phases = result.model.phases if result.model else [name for name in result.parameters if name.endswith("steps")]
    zeros, stop_step = np.zeros(len(result)), result.cells[STOP_STEP.name]
    length = sum((result.cells[name] for name in phases if name in result), zeros)
    origin = result.cells["rewire_steps"] if "rewire_steps" in phases[:-1] and "rewire_steps" in result else zeros
    if (stop_step <= origin).any():  # then the condition was checked while the network formed
        origin = zeros
    if not length.any():
        return origin, zeros + np.nanmax(stop_step, initial=0)
    return origin, length - np.maximum(result.cells.get("tail", 1), 1) + 1


def estimate_survival(durations: FloatArray, stopped: NDArray[np.bool_], run_weight: float = 1.0) -> Survival:
    """Compute the estimate of Kaplan and Meier (1958), with Clopper and Pearson's (1934) interval at each step.

    Where some runs are censored early, the interval is that of the effective number of runs of Peto and others (1977).
    Otherwise it is exact, and so is the median's.

    Parameters
    ----------
    durations : array
        For each run, the steps until it stopped or was censored.
    stopped : array of bool
        Which runs stopped.
    run_weight : float
        The effective sample size of one run, where runs are not independent. NaN gives no interval.
    """
    from scipy.special import betaincinv
    from scipy.stats import CensoredData, ecdf

    curve = ecdf(CensoredData.right_censored(durations, ~stopped)).sf
    steps, probability = np.append(0, curve.quantiles), np.append(1, curve.probabilities)
    size = (len(durations) - np.searchsorted(np.sort(durations), steps)) / np.append(1, probability[:-1]) * run_weight
    surviving, ended = probability * size, (1 - probability) * size
    low = np.where(surviving == 0, 0, betaincinv(surviving, ended + 1, 0.025))
    return Survival(steps, probability, low, np.where(ended == 0, 1, betaincinv(surviving + 1, ended, 0.975)))


def estimate_curves(
    lifetimes: Lifetimes, group: IndexArray, group_count: int, clusters: Clusters
) -> list[Survival | None]:
    """Compute the survival curve of each group of runs, or None for a group in which no run has a lifetime.

    Parameters
    ----------
    lifetimes : Lifetimes
        Of all runs.
    group, group_count : array of int, int
        Each run's group, and the number of groups.
    clusters : Clusters
        Of the same groups.
    """
    at_risk = ~lifetimes.held_from_start
    rows_by_group = list(_split_by_group(np.flatnonzero(at_risk), lifetimes.duration, group, group_count))
    # The design effect is estimated for the event of stopping by the group's median duration.
    median_duration = np.array(
        [lifetimes.duration[rows[(len(rows) - 1) // 2]] if len(rows) else 0 for rows in rows_by_group]
    )
    stopped_by_median = at_risk & lifetimes.stopped & (lifetimes.duration <= median_duration[group])
    run_count = count_by_group(group, group_count, at_risk)
    proportion = count_by_group(group, group_count, stopped_by_median) / np.maximum(run_count, 1)
    errors = clusters.compute_errors(stopped_by_median, proportion, run_count, at_risk)
    weights = np.broadcast_to(
        compute_run_weight(np.maximum(run_count, 1), proportion * (1 - proportion), errors), group_count
    )
    return [
        estimate_survival(lifetimes.duration[rows], lifetimes.stopped[rows], weight) if len(rows) else None
        for rows, weight in zip(rows_by_group, weights, strict=True)
    ]


def _split_by_group(
    rows: IndexArray, duration: FloatArray, group: IndexArray, group_count: int
) -> Iterator[IndexArray]:
    """Yield those of `rows` that belong to each group, sorted by duration."""
    rows = rows[np.lexsort((duration[rows], group[rows]))]
    yield from np.split(rows, np.cumsum(np.bincount(group[rows], minlength=group_count)))[:group_count]


def _compute_min_durations(result: Result, lifetimes: Lifetimes) -> FloatArray | None:
    """Return the least possible durations if the condition is checked only at intervals, as `settled` is, else None."""
    if not (result.model and result.experiment and result.experiment.stop_when):
        return None
    model, condition = result.model, parse_stop_condition(result.experiment)
    if SETTLED.name not in condition.names:
        return None
    keys = [*(result.cells[name] for name in list_timing_axes(result)), lifetimes.duration]
    group, first_rows = group_rows(keys, len(result))
    min_durations = []
    for row in first_rows:
        check_steps = iterate_check_steps(model, model.resolve(result.get_parameter_values(row)), condition)
        elapsed = (step - lifetimes.origin[row] for step in check_steps)
        min_durations.append(1 + max((steps for steps in elapsed if steps < lifetimes.duration[row]), default=0))
    return np.where(lifetimes.stopped, np.array(min_durations)[group], lifetimes.duration)


def compute_lifetime_columns(
    result: Result, group: IndexArray, group_count: int, clusters: Clusters
) -> dict[str, FloatArray]:
    """Return a summary's `COLUMNS`. The other arguments are those of `estimate_curves`."""
    lifetimes = compute_lifetimes(result)
    curves = estimate_curves(lifetimes, group, group_count, clusters) if group_count else []
    medians = np.reshape([curve.compute_median() if curve else (np.nan,) * 3 for curve in curves], (-1, 3))
    if (min_duration := _compute_min_durations(result, lifetimes)) is not None and group_count:
        earliest_curves = estimate_curves(lifetimes._replace(duration=min_duration), group, group_count, clusters)
        medians[:, 1] = [curve.compute_median()[1] if curve else np.nan for curve in earliest_curves]
    censored = count_by_group(group, group_count, ~lifetimes.stopped)
    held_from_start = count_by_group(group, group_count, lifetimes.held_from_start)
    return dict(zip(COLUMNS, (*medians.T, censored, held_from_start), strict=True))
