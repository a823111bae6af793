"""Summarise a scan with one row per point. The models are multistable, so rows include each regime's probability."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.event_order import find_order_conflict
from ..experiments.stop_conditions import STOP_STEP
from ..experiments.syntax import is_logarithmic
from ..formatting import format_count
from ..results.design import is_varying
from ..results.paths import PathIndex, to_path_index
from ..results.result import IndexArray, Result, group_rows
from .answers import Answer
from .base import compute_answer, is_study
from .clusters import MIN_CLUSTER_COUNT, SAMPLES, SEEDS, Clusters, get_seed_keys, list_random_sources
from .controls import CONTROL, Control, find_control, find_control_rows
from .early_stops import find_early_pairs, find_early_stops, format_early_stops
from .intervals import (
    compute_moments,
    compute_paired_proportion_interval,
    compute_student_interval,
    compute_wilson_interval,
    count_by_group,
)
from .lifetimes import compute_lifetime_columns, compute_lifetime_differences, has_lifetimes
from .paths import Points, summarise_steps
from .points import compute_bin_edges, select_axes

MAX_BINS = 10_000
_MAX_CATEGORY_COUNT = 32  # a text column with more distinct values is treated as free text
_MIN_RUNS_PER_BIN = 10
_DIFFERENCE_SUFFIXES = ("_diff", "_diff_low", "_diff_high")
_log = logging.getLogger("socsim.summary")


def summarise(
    result: Result, by: Sequence[str] | None = None, *, bins: int | None = None, against: str | None = None
) -> Result:
    """Return the summary of a scan, with a row for each combination of the parameters in `by`.

    A scan with `--every` gives those rows for each step. A study gives its answer, unless its runs are grouped. A time
    series gives one row, a bifurcation diagram its special points, and anything else itself. Where intervals are left
    out, a warning in the log says why.

    Parameters
    ----------
    result : Result
        The runs.
    by : sequence of str, optional
        The parameters that tell the points apart. The others are pooled.
    bins : int, optional
        A parameter with more values is cut into this many equal ranges. Without it, only random values are.
    against : str, optional
        The axis along which a paired scan is compared, or `NAME=VALUE` for its control. See `find_control`.
    """
    if bins is not None and not 1 <= bins <= MAX_BINS:
        raise InputError(f"bins must be from 1 to {MAX_BINS:,}, not {bins}.")
    if is_study(result) and by is None and bins is None and not against:
        summary: Result = compute_answer(result)
    elif result.kind in ("scan", "hysteresis"):
        axes = select_axes(result, by)
        summary = summarise_points(result, axes, list_summary_observables(result), bins, find_control(result, against))
    elif result.kind == "paths":
        result = to_path_index(result)
        control = find_control(result.to_scan(), against)
        summary = summarise_paths(result, select_axes(result, by), list_summary_observables(result), bins, control)
    elif by or bins or against:
        raise InputError(
            f"Only a scan's runs can be grouped or compared, and this result is of the kind {result.kind}."
        )
    else:
        summary = _summarise_non_scan(result)
    for note in summary.notes if isinstance(summary, Answer) else list_summary_notes(summary, result):
        _log.warning("%s", note)
    if result.experiment and (conflict := find_order_conflict(result.experiment)):  # an earlier release allowed it
        _log.warning("%s", conflict)
    return summary


class Grouping(NamedTuple):
    """The runs of a scan, grouped into points."""

    keys: dict[str, FloatArray]  # for each run, the values that identify its point
    group: IndexArray  # for each run, the index of its point
    first_rows: IndexArray  # for each point, the index of its first run
    clusters: Clusters


def group_runs(result: Result, axes: Sequence[str], bins: int | None = None) -> Grouping:
    """Group the runs of a scan into the points of its summary.

    Parameters
    ----------
    result : Result
        The runs.
    axes : sequence of str
        The parameters that identify a point.
    bins : int, optional
        As for `summarise`.
    """
    keys = _compute_point_keys(result, axes, bins)
    order = ["direction"] * ("direction" in keys) + [*axes]
    group, first_rows = group_rows([keys[name] for name in order], len(result))
    return Grouping(keys, group, first_rows, Clusters(group, len(first_rows), _list_sources(result, axes, keys)))


def _list_sources(result: Result, axes: Sequence[str], keys: dict[str, FloatArray]) -> dict[str, list[FloatArray]]:
    return list_random_sources(result, fixed_axes=[axis for axis in axes if f"{axis}_from" not in keys])


def summarise_points(
    result: Result,
    axes: Sequence[str],
    names: Sequence[str],
    bins: int | None = None,
    control: Control | None = None,
) -> Result:
    """Return a summary with the statistics of some columns at each point.

    Parameters
    ----------
    result : Result
        The runs.
    axes : sequence of str
        The parameters that identify a point.
    names : sequence of str
        The columns to summarise.
    bins : int, optional
        As for `summarise`.
    control : Control, optional
        The result of `find_control`. If its axes are in `axes`, the summary includes paired differences.
    """
    keys, group, first_rows, clusters = group_runs(result, axes, bins)
    group_count = len(first_rows)

    fixed = [name for name in result.parameters if name not in keys and _is_constant(result.cells[name])]
    cells = {name: key[first_rows] for name, key in keys.items()}
    cells |= {name: np.broadcast_to(result.cells[name][:1], group_count) for name in fixed}
    words = {name: result.words[name] for name in cells if name in result.words}
    cells["runs"] = np.bincount(group, minlength=group_count).astype(float)
    cells.update(clusters.iterate_count_columns())
    if "settled" in result.words:
        cells["unsettled"] = count_by_group(group, group_count, result.match_label("settled", "false"))
    includes_lifetimes = STOP_STEP.name in names and has_lifetimes(result)
    if includes_lifetimes:  # the mean of `stop_step` would leave out the runs that last longest
        names = [name for name in names if name != STOP_STEP.name]
        cells.update(compute_lifetime_columns(result, group, group_count, clusters))
    if (stopped_early := find_early_stops(result)).any():
        cells["stopped_early"] = count_by_group(group, group_count, stopped_early)
    for name in names:
        cells.update(_compute_statistics(result, name, group, group_count, clusters))
    paired = control is not None and control.cells.keys() <= {*axes}
    if control and paired:
        control_rows = find_control_rows(result, control)
        rows = np.flatnonzero(control_rows >= 0)
        is_early = find_early_pairs(result, rows, control_rows[rows])
        if CONTROL not in cells:  # a user's parameter may have this name
            cells[CONTROL], words[CONTROL] = np.zeros(group_count), (control.label,)
        cells["pairs"] = count_by_group(group[rows], group_count, ~is_early)
        if is_early.any():
            cells["pairs_stopped_early"] = count_by_group(group[rows], group_count, is_early)
        rows, sources = rows[~is_early], _list_sources(result, axes, keys)
        clusters = Clusters(
            group[rows],
            group_count,
            {name: [key[rows] for key in source_keys] for name, source_keys in sources.items()},
        )
        if includes_lifetimes:
            differences = compute_lifetime_differences(result, rows, control_rows[rows])
            cells.update(_compute_mean_difference("lifetime", differences, group[rows], group_count, clusters))
        for name in names:
            cells.update(
                _compute_differences(result, name, rows, control_rows[rows], group[rows], group_count, clusters)
            )
    return replace(
        result, kind="summary", cells=cells, words=words, axes=tuple(axes), drawn=(), sampled=(), paired=paired
    )


def summarise_paths(
    index: PathIndex,
    axes: Sequence[str],
    names: Sequence[str],
    bins: int | None = None,
    control: Control | None = None,
    selected_points: IndexArray | None = None,
) -> Result:
    """Return a summary of a scan with `--every`, with a row for each point and recorded step.

    Parameters
    ----------
    index : PathIndex
        The runs.
    axes, names, bins, control
        As for `summarise_points`.
    selected_points : array of int, optional
        The indices of the points to include, ascending. The default is all, which `control` requires.
    """
    last_rows = index.to_scan()
    table = summarise_points(last_rows, axes, [], bins, control)
    _, group, _, clusters = group_runs(last_rows, axes, bins)
    control_runs = find_control_rows(last_rows, control) if control and table.paired else None
    errors = clusters.compute_errors(np.zeros(len(index)), np.zeros(len(table)), table.cells["runs"])
    is_independent = ~errors.is_clustered if errors else np.ones(len(table), bool)
    if selected_points is not None:
        is_selected = np.isin(group, selected_points)
        index, group = index.where(is_selected), np.searchsorted(selected_points, group[is_selected])
        table, is_independent = table.where(selected_points), is_independent[selected_points]
    return summarise_steps(index, Points(table, group, is_independent, control_runs), names)


def _is_constant(column: FloatArray) -> bool:
    """Return whether `column` has one value, or none. A table of points may leave some of its cells empty."""
    return not is_varying(column) and bool(np.isnan(column).all() or not np.isnan(column).any())


def list_summary_observables(result: Result) -> list[str]:
    """Return the observables of `result` that a summary includes."""
    names = (name for name in result.observables if name not in ("settled", "complete"))
    return [name for name in names if len(result.words.get(name, ())) <= _MAX_CATEGORY_COUNT]


def get_cluster_counts(summary: Result) -> dict[str, FloatArray]:
    """Return each point's cluster count in `summary`, for each source of randomness, such as `seeds`."""
    names = (name for name in summary.names if name.startswith("distinct_") and name.endswith(("seeds", SAMPLES)))
    return {name.removeprefix("distinct_"): summary.cells[name] for name in names}


def list_summary_notes(summary: Result, source: Result) -> list[str]:
    """Return notes on missing intervals and early stops in `summary`, which was computed from `source`."""
    if summary.kind != "summary" or "runs" not in summary:
        return []
    early_count, run_count = (int(np.nansum(summary.cells.get(name, 0))) for name in ("stopped_early", "runs"))
    return format_early_stops(early_count, run_count) + _describe_intervals(summary, source)


def _describe_intervals(summary: Result, source: Result) -> list[str]:
    if not (summary.cells["runs"] > 1).any():
        return []
    if "step" in summary and (kinds := " and ".join(get_cluster_counts(summary))):
        return [f"No intervals where the runs of a point share {kinds}. Pool fewer parameters."]
    notes = []
    for kind, count in get_cluster_counts(summary).items():
        if not (has_too_few := (count < MIN_CLUSTER_COUNT) & (count < summary.cells["runs"])).any():
            continue
        location = "" if has_too_few.all() else f" at {has_too_few.sum():,} of {len(has_too_few):,} points"
        noun = "sampled point" if kind == SAMPLES else kind.removesuffix("s").replace("_", " ")
        shared = f"{'at most ' * is_varying(count[has_too_few])}{format_count(int(count[has_too_few].max()), noun)}"
        remedy = {SEEDS: "more --replicates", SAMPLES: "more --samples or fewer --bins"}.get(kind, f"more {noun}s")
        reason = f"a point's runs share {shared}, and an interval needs {MIN_CLUSTER_COUNT}"
        if kind == SEEDS and source.kind != "summary" and "seed" not in source and not source.experiment:
            reason = "without seeds or a sidecar, only replicates are sure to be independent, and there are too few"
        notes.append(f"No intervals{location}: {reason}. Use {remedy}.")
    if any(name.endswith("_low") for name in summary.non_missing_columns):
        fixed = (name for name in summary.parameters if name.endswith("_seed") and name not in summary.axes)
        fixed = (name for name in fixed if not np.isnan(summary.cells[name]).all())
        notes += (f"All runs have the same {name}, so the intervals hold for that one alone." for name in fixed)
    elif not notes and summary.model and not source.random:
        notes.append(f"No intervals: chance plays no part in {summary.model.name}, so these figures are exact.")
    return notes


def _compute_point_keys(result: Result, axes: Sequence[str], bins: int | None) -> dict[str, FloatArray]:
    """Return the columns that identify each run's point. A bin is identified by its midpoint and its edges."""
    # Each value of a sampled parameter occurs with one value of the others, so pooling over those requires bins.
    random = result.drawn if set(result.sampled) <= set(axes) else (*result.drawn, *result.sampled)
    binned_axes = [axis for axis in axes if axis in random and len(result)]
    if bins:
        binned_axes = [axis for axis in axes if axis not in result.words and len(np.unique(result.cells[axis])) > bins]
    elif binned_axes:
        bins = _choose_bin_count(result, axes, binned_axes)
    keys: dict[str, FloatArray] = {}
    for axis in axes:
        if axis in binned_axes and bins:
            low, high = compute_bin_edges(result, axis, bins)
            is_log = result.experiment and is_logarithmic(result.experiment.settings.get(axis))
            middle = np.sqrt(low * high) if is_log else ((low + high) / 2).round(12)
            keys |= {axis: middle, f"{axis}_from": low, f"{axis}_to": high}
        else:
            keys[axis] = result.cells[axis]
    return keys | ({"direction": result.cells["direction"]} if "direction" in result else {})


def _choose_bin_count(result: Result, axes: Sequence[str], binned_axes: Sequence[str]) -> int:
    """Return a round bin count that leaves `_MIN_RUNS_PER_BIN` runs per bin. Runs that share a draw count once."""

    def count_distinct(keys: Sequence[FloatArray]) -> int:
        return len(group_rows(keys, len(result))[1])

    point_count = count_distinct([result.cells[axis] for axis in axes if axis not in binned_axes])
    if set(binned_axes) & set(result.sampled):
        draw_count = count_distinct([result.cells[axis] for axis in result.sampled])
    elif result.paired or "direction" in result:
        draw_count = count_distinct([*get_seed_keys(result), result.cells[binned_axes[0]]])
    else:
        draw_count = len(result)
    max_bin_count = (min(len(result) / point_count, draw_count) / _MIN_RUNS_PER_BIN) ** (1 / len(binned_axes))
    return max(count for count in (1, 2, 4, 5, 10) if count <= max(1, min(max_bin_count, 10 / len(binned_axes))))


def _compute_statistics(
    result: Result, name: str, group: IndexArray, group_count: int, clusters: Clusters
) -> Iterator[tuple[str, FloatArray]]:
    values = result.cells[name]
    if name not in result.words:
        mean, sd, size = compute_moments(group, group_count, values)
        bounds = compute_student_interval(mean, sd, size, clusters.compute_errors(values, mean, size))
        yield from _name_columns(name, ("_mean", "_sd", "_low", "_high"), (mean, sd, *bounds))
        return
    is_present = ~np.isnan(values)
    trials = count_by_group(group, group_count, is_present)
    for index, category in enumerate(result.words[name]):
        successes = count_by_group(group, group_count, is_success := values == index)
        errors = clusters.compute_errors(is_success, successes / np.maximum(trials, 1), trials, is_present)
        yield from _name_columns(
            f"{name}_{category}", ("", "_low", "_high"), compute_wilson_interval(successes, trials, errors)
        )


def _compute_differences(
    result: Result,
    name: str,
    rows: IndexArray,
    controls: IndexArray,
    group: IndexArray,
    group_count: int,
    clusters: Clusters,
) -> Iterator[tuple[str, FloatArray]]:
    treated, control = result.cells[name][rows], result.cells[name][controls]
    if name not in result.words:
        with np.errstate(invalid="ignore"):  # the difference of two infinities is NaN
            difference = treated - control
        yield from _compute_mean_difference(name, difference, group, group_count, clusters)
        return
    is_complete = ~np.isnan(treated + control)
    pair_count = count_by_group(group, group_count, is_complete)
    for index, category in enumerate(result.words[name]):
        difference = (treated == index).astype(np.int8) - (control == index)
        gain_count, loss_count = (
            count_by_group(group, group_count, is_complete & (difference == sign)) for sign in (1, -1)
        )
        errors = clusters.compute_errors(
            difference, (gain_count - loss_count) / np.maximum(pair_count, 1), pair_count, is_complete
        )
        yield from _name_columns(
            f"{name}_{category}",
            _DIFFERENCE_SUFFIXES,
            compute_paired_proportion_interval(gain_count, loss_count, pair_count, errors),
        )


def _compute_mean_difference(
    name: str, differences: FloatArray, group: IndexArray, group_count: int, clusters: Clusters
) -> Iterator[tuple[str, FloatArray]]:
    mean, sd, size = compute_moments(group, group_count, differences)
    bounds = compute_student_interval(mean, sd, size, clusters.compute_errors(differences, mean, size))
    return _name_columns(name, _DIFFERENCE_SUFFIXES, (mean, *bounds))


def _name_columns(
    prefix: str, suffixes: Sequence[str], columns: Sequence[FloatArray]
) -> Iterator[tuple[str, FloatArray]]:
    return ((prefix + suffix, column) for suffix, column in zip(suffixes, columns, strict=True))


def _summarise_non_scan(result: Result) -> Result:
    if result.kind == "bifurcations" and "kind" in result:
        special = result.where(~np.isnan(result.cells["kind"]))
        return special.where(np.argsort(special.cells[result.axes[0]], kind="stable"))
    if result.kind != "series" or not len(result):
        return result
    # The steps of one run are autocorrelated, so no intervals are computed.
    last = int(np.argmax(np.nan_to_num(result.cells["step"])))
    cells = {"runs": np.ones(1), "step": result.cells["step"][[last]]}
    words, single_group = {}, np.zeros(len(result), np.intp)
    for name in result.observables:
        cells[f"{name}_last"] = result.cells[name][[last]]
        if name in result.words:
            words[f"{name}_last"] = result.words[name]
        else:
            cells.update(
                _name_columns(name, ("_mean", "_sd"), compute_moments(single_group, 1, result.cells[name])[:2])
            )
    return replace(result, kind="summary", cells=cells, words=words)
