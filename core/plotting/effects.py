"""Charts of each point's effect against the control of a paired scan: forest plots, and bands over time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..colours import Colour
from ..errors import InputError, build_unknown_name_error
from ..modelling.arms import ARM
from ..results.design import list_name_parameters
from ..results.paths import to_path_index
from ..results.result import Result, group_rows
from ..studies.controls import CONTROL, find_control
from ..studies.lifetimes import RESTRICTED_MEAN_NOTE
from ..studies.points import select_axes
from ..studies.summary import list_summary_notes, list_summary_observables, summarise_paths, summarise_points
from .axes import format_point, get_column_label, label_empty_levels
from .chart import Axis, Chart, Line, Points, Rule
from .lifetimes import LIFETIME
from .paths import build_path_band, split_path_series
from .summaries import describe_event, get_column, parse_share_name

MAX_ROWS = 40
# A larger design gets the usual charts unless a forest plot is requested.
_MAX_DEFAULT_ARMS, _MAX_DEFAULT_CROSSED_POINTS = 9, 4


def build_arm_charts(result: Result, max_measures: int | None = None) -> list[Chart]:
    """Return the forest plots of a paired scan of arms, the most informative first. Other results have none.

    Each measure has a chart for each point with which the arms are crossed.

    Parameters
    ----------
    result : Result
        The runs, or their summary.
    max_measures : int, optional
        The number of measures to chart. The default is all.
    """
    if ARM not in result.axes or not result.paired or result.kind not in ("scan", "summary") or "step" in result:
        return []
    summary = _summarise_effects(result)
    if "pairs" not in summary or not summary.cells["pairs"].any():
        return []
    compared = summary.where(summary.cells["pairs"] > 0)
    crossed_axes = [axis for axis in compared.axes if axis != ARM]
    group, first_rows = group_rows([compared.cells[axis] for axis in crossed_axes], len(compared))
    if len(first_rows) > _MAX_DEFAULT_CROSSED_POINTS or len(compared.words[ARM]) > _MAX_DEFAULT_ARMS:
        return []
    charts = []
    for name in _rank_measures(summary)[:max_measures]:
        x_axis = _build_forest_chart(result, summary, name).x  # one range for all points
        for index, row in enumerate(first_rows):
            chart = _build_forest_chart(result, replace(compared.where(group == index), axes=(ARM,)), name)
            point = _format_row(replace(label_empty_levels(compared), axes=tuple(crossed_axes)), row)
            charts.append(replace(chart, title=f"{point}: {chart.title}" if point else chart.title, x=x_axis))
    return charts


def build_effects_chart(result: Result, names: Sequence[str], against: str = "") -> Chart:
    """Return the forest plot of one measure or, for a scan with `--every`, its effects over time.

    Parameters
    ----------
    result : Result
        A paired scan, or its summary.
    names : sequence of str
        A numeric column, a share such as `regime_mega`, a categorical column for its largest effect, or `lifetime`.
        If it is empty, the most informative one is chosen.
    against : str, optional
        As for `summarise`.
    """
    summary = _summarise_effects(result, against)
    if "pairs" not in summary or not summary.cells["pairs"].any():
        raise InputError("A chart of effects needs a scan made with --paired, in which runs have their controls.")
    if "step" not in summary and (row_count := np.count_nonzero(summary.cells["pairs"])) > MAX_ROWS:
        raise InputError(
            f"A chart of effects has at most {MAX_ROWS} rows, not {row_count:,}. Plot a summary made with --by."
        )
    if len(names) > 1:
        raise InputError(f"A chart of effects shows one column, not {len(names)}.")
    requested = "".join(names).strip().lower().removesuffix("_diff")
    measures = [name.removesuffix("_diff") for name in summary.names if name.endswith("_diff")]
    matches = [name for name in measures if name.lower() == requested] or [
        name for name in _rank_measures(summary) if not requested or name.startswith(f"{requested}_")
    ]
    if not matches:
        raise build_unknown_name_error("column", requested, measures)
    return (_build_time_chart if "step" in summary else _build_forest_chart)(result, summary, matches[0])


def _summarise_effects(result: Result, against: str = "") -> Result:
    if result.kind == "paths":
        index = to_path_index(result)
        control = find_control(index.to_scan(), against or None)
        return summarise_paths(index, select_axes(index, None), list_summary_observables(index), control=control)
    if result.kind != "scan":
        return result
    control = find_control(result, against or None)
    return summarise_points(result, select_axes(result, None), list_summary_observables(result), control=control)


def _rank_measures(summary: Result) -> list[str]:
    """Return the measures whose effects matter most: lifetimes, the outcome that changes most, and headline means."""
    effects = {
        name.removesuffix("_diff"): float(np.nansum(abs(summary.cells[name])))
        for name in summary.non_missing_columns
        if name.endswith("_diff")
    }
    shares = [name for name in effects if parse_share_name(summary, name) and not name.startswith("stopped_")]
    shares = [name for name in shares if name.startswith("regime_")] or shares
    shares = sorted((name for name in shares if effects[name]), key=lambda name: -round(effects[name], 9))
    means = [name for name in effects if f"{name}_mean" in summary]
    if summary.model:
        means = [name for name in summary.model.headline if name in means] or means
    lifetimes = [LIFETIME] if LIFETIME in effects else []
    return [*lifetimes, *shares[:1], *means[:1], *shares[1:], *means[1:]]


def _build_forest_chart(result: Result, summary: Result, name: str) -> Chart:
    notes, control = list_summary_notes(summary, result), "".join(summary.words.get(CONTROL, ()))
    compared = label_empty_levels(summary.where(summary.cells["pairs"] > 0))
    effect, low, high = (compared.cells[f"{name}_diff{suffix}"] for suffix in ("", "_low", "_high"))
    positions = np.arange(len(compared), 0, -1, dtype=float)  # the first row is at the top
    title, unit, colour = _describe_measure(summary, name)
    if name == LIFETIME and np.any(summary.cells.get("censored", 0)):
        notes.append(RESTRICTED_MEAN_NOTE)
    gaps = np.full(len(compared), np.nan)
    intervals = Line(np.column_stack([low, high, gaps]).ravel(), positions.repeat(3), colour=colour)
    ends = np.concatenate([[0], effect, low, high])
    first, last = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = 0.05 * (last - first) or 1
    ticks = [(position, _format_row(compared, row)) for row, position in enumerate(positions.tolist())]
    return Chart(
        f"Effect on {title}",
        Axis(f"difference in {unit} from {control or 'the control'}", (first - margin, last + margin)),
        Axis("", (0.5, len(compared) + 0.5), ticks=ticks),
        [Rule("x", 0), intervals, Points(effect, positions, colour=colour, marker="disc")],
        ["Intervals are 95%.", *notes] if np.isfinite(low).any() else notes,
    )


def _build_time_chart(result: Result, summary: Result, name: str) -> Chart:
    series, point_count = split_path_series(label_empty_levels(summary), summary.axes)
    bands = [
        build_path_band(each.rows, f"{name}_diff", f"{name}_diff", each.label, each.colour)
        for each in series
        if each.rows.cells["pairs"].any()
    ]
    title, unit, _ = _describe_measure(summary, name)
    notes = [f"{len(bands)} of {point_count:,} points are shown."] if point_count > len(series) else []
    return Chart(
        f"Effect on {title}, against {''.join(summary.words.get(CONTROL, ())) or 'the control'}",
        Axis("step"),
        Axis(f"difference in {unit}"),
        [Rule("y", 0), *bands],
        [*notes, *list_summary_notes(summary, result)],
    )


def _describe_measure(summary: Result, name: str) -> tuple[str, str, Colour]:
    """Return the title, the unit and the colour of the measure `name`."""
    if share := parse_share_name(summary, name):
        return f"the probability of {describe_event(*share)}", "probability", share[1].colour
    if name == LIFETIME and f"{name}_mean" not in summary:
        return "the mean lifetime", "steps", Colour.BLUE
    return get_column_label(summary, name), "mean", get_column(summary, name).colour


def _format_row(summary: Result, row: int) -> str:
    """Return the label of a point. Arms and files appear by their names alone."""
    labels = (
        str(summary[axis][row])
        if axis in list_name_parameters(summary)
        else format_point(summary, summary.cells, [axis], row)
        for axis in summary.axes
    )
    return ", ".join(labels)
