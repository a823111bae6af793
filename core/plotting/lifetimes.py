"""Survival curves and median lifetimes of a scan with a stop condition. No series pools different points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour, get_member_colour
from ..errors import InputError
from ..experiments.stop_conditions import STOP_STEP
from ..formatting import format_count
from ..results.result import Result, group_rows
from ..studies.lifetimes import compute_lifetimes, estimate_curves, has_lifetimes
from ..studies.points import select_axes
from ..studies.summary import group_runs, summarise_points
from .axes import MAX_LEVELS, build_axis, categorise_infinite_axes, describe_pooling, format_point, select_evenly
from .chart import Axis, Band, Chart, Layer, Points
from .summaries import summarise_for_chart

LIFETIME = "lifetime"  # a column of summaries, which is computed from `stop_step` for a scan
_MAX_CURVE_STEPS = 400


def has_median_lifetimes(result: Result) -> bool:
    """Return whether `result` is a scan with lifetimes, or the summary of one."""
    return has_lifetimes(result) or (result.kind == "summary" and LIFETIME in result)


def build_lifetime_charts(result: Result) -> list[Chart]:
    """Return the charts of the lifetimes in a scan or a summary, or no charts if it has none.

    Parameters
    ----------
    result : Result
        Of any kind.
    """
    if result.kind == "summary" and LIFETIME in result and result.axes:
        return [_build_median_chart(result, result)]
    if not (has_lifetimes(result) and len(result)):
        return []
    axes = select_axes(result, None)
    charts = [_build_survival_chart(result, axes)]
    if axes and _list_positive_steps(summary := summarise_points(result, axes, [STOP_STEP.name])).size:
        charts.append(_build_median_chart(summary, result))
    return charts


def build_median_chart(result: Result, x: str = "", by: str = "") -> Chart:
    """Return the chart of the median lifetimes in a scan or a summary.

    Parameters
    ----------
    result : Result
        One that has lifetimes.
    x, by : str
        The parameters along the axis and in the legend. By default all are shown, and with `by` the others are pooled.
    """
    axes = select_axes(result, None)
    if not (axes or x):
        raise InputError(
            "A chart of lifetimes needs a varied parameter. Without -y, this scan gives its survival curve."
        )
    x = x or next((axis for axis in axes if axis != by), by)
    if by:
        axes = [] if by == "none" else [by]
    axes = select_axes(result, [x, *axes])
    return _build_median_chart(replace(summarise_for_chart(result, axes, [STOP_STEP.name]), axes=tuple(axes)), result)


def _build_survival_chart(result: Result, axes: Sequence[str]) -> Chart:
    """Chart the share of runs that have not stopped, with a curve for each point of the summary."""
    keys, group, first_rows, clusters = group_runs(result, axes)
    lifetimes = compute_lifetimes(result)
    curves = zip(first_rows, estimate_curves(lifetimes, group, len(first_rows), clusters), strict=True)
    drawable = [(row, curve) for row, curve in curves if curve]
    layers: list[Layer] = []
    for series_index, index in enumerate(select_evenly(len(drawable), MAX_LEVELS)):
        row, curve = drawable[index]
        step_indices = select_evenly(len(curve.steps), _MAX_CURVE_STEPS)
        share, low, high = (part[step_indices].repeat(2)[:-1] for part in curve[1:])
        label, colour = format_point(result, keys, axes, row), get_member_colour(series_index) if axes else Colour.BLUE
        layers.append(
            Band(curve.steps[step_indices].repeat(2)[1:], share, low=low, high=high, label=label, colour=colour)
        )
    condition = result.experiment.stop_when if result.experiment else ""
    title = f"Runs that have yet to reach {condition}" if condition else "Runs that have not stopped"
    notes = _describe_omissions(len(drawable), "points", int(lifetimes.held_from_start.sum()))
    x_label = "steps after rewiring" if lifetimes.origin.any() else "step"
    return Chart(title + describe_pooling(result, *axes), Axis(x_label), Axis("share", (0, 1)), layers, notes)


def _build_median_chart(summary: Result, source: Result) -> Chart:
    """Chart median lifetimes along the first axis. Where most runs are censored, a ring marks the lower bound."""
    x, *others = summary.axes
    summary = categorise_infinite_axes(summary, [x])
    others = [axis for axis in others if axis not in source.sampled or axis in source.drawn]  # x identifies a sample
    summary = summary.where(np.argsort(summary.cells[x], kind="stable"))
    group, first_rows = group_rows([summary.cells[axis] for axis in others], len(summary))
    shown = select_evenly(len(first_rows), MAX_LEVELS)
    position, median, low, high = (summary.cells[name] for name in (x, "lifetime", "lifetime_low", "lifetime_high"))
    positive = _list_positive_steps(summary)
    log = bool(len(positive) and positive.max() > 30 * positive.min())
    bottom, top = (positive.min() / 2, 2 * positive.max()) if log else (0, 1.15 * positive.max(initial=1))
    unbounded = np.isnan(high) & ~np.isnan(low)
    low, high = np.maximum(low, bottom), np.where(unbounded, top, high)
    layers: list[Layer] = []
    for series_index, index in enumerate(shown):
        rows, label = group == index, format_point(summary, dict(summary.cells), others, first_rows[index])
        colour = get_member_colour(series_index) if others else Colour.BLUE
        layers.append(
            Band(position[rows], median[rows], low=low[rows], high=high[rows], joined=False, label=label, colour=colour)
        )
    if (bounded_below := np.isnan(median) & (summary.cells["lifetime_low"] > 0) & np.isin(group, shown)).any():
        layers.append(
            Points(position[bounded_below], low[bounded_below], label="at least", colour=Colour.INK, marker="ring")
        )
    notes = ["An interval that reaches the top continues past the end of the runs."] if unbounded.any() else []
    notes += _describe_omissions(len(first_rows), "series", int(np.nansum(summary.cells.get("held_from_start", 0))))
    title = f"Median lifetime{describe_pooling(source, *summary.axes)}"
    return Chart(
        title,
        build_axis(summary if x in summary.words else source, x),
        Axis("steps", (bottom, top), log),
        layers,
        notes,
    )


def _list_positive_steps(summary: Result) -> FloatArray:
    """Return the medians and interval limits above 0. A few runs that are mostly censored give none."""
    steps = np.concatenate([summary.cells[name] for name in ("lifetime", "lifetime_low", "lifetime_high")])
    return steps[steps > 0]


def _describe_omissions(series_count: int, noun: str, held_from_start_count: int) -> list[str]:
    notes = []
    if series_count > MAX_LEVELS:
        notes.append(f"{MAX_LEVELS} of {series_count:,} {noun} are shown.")
    if held_from_start_count:
        notes.append(
            f"Left out: {format_count(held_from_start_count, 'run')} in which the condition held from the start."
        )
    return notes
