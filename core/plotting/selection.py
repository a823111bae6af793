"""Selection of default charts for a result."""

import numpy as np

from ..errors import InputError
from ..experiments.experiment import Levels
from ..results.result import Result
from ..studies.answers import UNFINISHED_NOTE, Answer
from ..theory.columns import ATTRACTORS
from .chart import Band, Chart, Figure
from .effects import build_arm_charts
from .series import build_panel_charts
from .studies import build_study_charts
from .summaries import list_share_names
from .views import View, build_view_chart, find_outcome_column, list_grid_axes, rank_numeric_columns

_MAX_LINE_LEVELS = 4  # a second axis with at most this many values gives one line per value, not a map


def choose_figure(result: Result, view: View | None = None, max_charts: int | None = None) -> Figure:
    """Return a figure of the requested view, or else of the most informative charts.

    Parameters
    ----------
    result : Result
        The rows to plot.
    view : View, optional
        The chart to draw. If it is omitted or empty, charts are selected for the result.
    max_charts : int, optional
        The maximum number of selected charts.
    """
    if not len(result):
        raise InputError("This result has no rows to plot.")
    if view and view != View():
        charts = [build_view_chart(result, view)]
    elif result.kind == "series":
        charts = build_panel_charts(result)[:max_charts]
    else:
        charts = _build_special_charts(result)[:max_charts] or [
            build_view_chart(result, each) for each in list_views(result)[: max_charts or 2]
        ]
    if not charts:
        advice = " To draw a study's answer, plot the file of its runs, which the study's -o keeps."
        raise InputError(f"This result has no numbers to plot.{'' if result.kind == 'scan' else advice}")
    return Figure("", charts, columns=2 if len(charts) % 2 == 0 else 1, caption=_build_caption(result, charts))


def list_charts(result: Result) -> list[Chart]:
    """Return every chart that applies to `result`, the most informative first."""
    if result.kind == "series":
        return build_panel_charts(result)
    return build_arm_charts(result) + (
        build_study_charts(result) or [build_view_chart(result, view) for view in list_views(result)]
    )


def _build_special_charts(result: Result) -> list[Chart]:
    """Return the first forest plots of arms, or else the charts of a study, of lifetimes or of paths."""
    effects, others = build_arm_charts(result, 1), build_study_charts(result)
    if len(effects) == 1:  # room for a second chart
        return [*effects, *others[:1]] if others else build_arm_charts(result, 2)
    return effects or others


def list_views(result: Result) -> list[View]:
    """Return the views that apply to `result`, the most informative first, without building their charts.

    Time series and paths are not handled here: they have their own charts.
    """
    numeric, outcome_column = rank_numeric_columns(result), find_outcome_column(result)
    numeric = numeric[: max(len(result.model.headline) if result.model else 0, 2)]
    grid = sorted(list_grid_axes(result), key=lambda axis: _count_levels(result, axis) <= _MAX_LINE_LEVELS)
    if not len(result) or not numeric or result.kind == "paths":
        return []
    if result.kind == "hysteresis" and result.axes:
        return [View("means", result.axes[0], (y,)) for y in numeric]
    if result.kind == "equilibria":
        return [View("equilibria")]
    if result.kind == "bifurcations" and len(result.axes) == 2:
        return [View("branches", result.axes[0], (result.axes[1],))]
    if result.kind == "bifurcations":
        return [View("branches", y=(y,)) for y in numeric if y != "branch"]
    if result.kind == "agents" and "silencing_cost" in numeric:
        return [View("runs", x, ("silencing_cost",), "group") for x in ("exposure", "degree") if x in result]
    if not result.axes:
        if result.kind == "summary":
            raise InputError("This summary has a single point, so there is nothing to plot. Plot its scan.")
        return [View("histogram", numeric[0]), *(View("runs", numeric[0], (y,)) for y in numeric[1:])]
    if outcome_column == ATTRACTORS.name and len(grid) > 1:
        return [View("map", grid[0], (grid[1],), outcome_column)]
    x = [*grid, *result.drawn][0]
    by = grid[1] if len(grid) > 1 and _count_levels(result, grid[1]) <= _MAX_LINE_LEVELS else "none"
    repeated = result.random or bool(result.drawn)
    runs = [View("runs", x, (y,)) for y in numeric if result.kind == "scan"]
    categories = []
    if outcome_column and repeated:
        categories = [outcome_column] if by == "none" else list_share_names(result, outcome_column)
    shares = [View("shares", x, (name,), by) for name in categories]
    means = [View("means", x, (y,), by) for y in numeric]
    one_axis_views = [*runs[:1], *shares, *runs[1:], *means] if by == "none" else [*shares, *means, *runs]
    if len(grid) > 1:
        maps = [View("map", x, (grid[1],), value) for value in (outcome_column, *numeric) if value]
        if by == "none":
            return maps + one_axis_views if result.kind == "scan" else maps
        return one_axis_views + maps
    if not grid and len(result.drawn) > 1:
        return [View("runs", x, (result.drawn[1],), outcome_column or numeric[0]), *one_axis_views]
    return one_axis_views


def _count_levels(result: Result, axis: str) -> int:
    """Return the number of values that `axis` will have when the scan is complete."""
    setting = result.experiment.settings.get(axis) if result.experiment else None
    return len(setting.values) if isinstance(setting, Levels) else len(np.unique(result.cells[axis]))


def _build_caption(result: Result, charts: list[Chart]) -> str:
    chart_notes = (note for chart in charts for note in chart.notes)
    notes = (describe_intervals(result, charts), *chart_notes, *list_limitations(result))
    return " ".join(filter(None, dict.fromkeys(notes)))


def describe_intervals(result: Result, charts: list[Chart]) -> str:
    """Return a caption sentence if `charts` show confidence intervals of `result`, or else an empty string."""
    if isinstance(result, Answer) and result.is_exact:
        return ""  # its bands are bisection brackets
    bands = (layer for chart in charts for layer in chart.layers if isinstance(layer, Band))
    return "Intervals are 95%." if any(np.isfinite(band.low).any() for band in bands) else ""


def list_limitations(result: Result) -> list[str]:
    """Return the caption sentences on the unsettled runs and the missing rows of `result`."""
    unfinished_note = "" if result.complete else UNFINISHED_NOTE
    notes = (_describe_unsettled(result), unfinished_note, describe_incomplete_search(result))
    return list(filter(None, notes))


def _describe_unsettled(result: Result) -> str:
    if result.kind == "summary" and "unsettled" in result:
        unsettled, runs = (float(np.nansum(result.cells[name])) for name in ("unsettled", "runs"))
    elif result.kind in ("scan", "hysteresis"):
        unsettled, runs = result.match_label("settled", "false").sum(), len(result)
    else:
        return ""
    noun = "legs" if "direction" in result else "runs"
    return f"{unsettled:,.0f} of {runs:,.0f} {noun} had not settled." if unsettled else ""


def describe_incomplete_search(*results: Result) -> str:
    """Return a caption sentence if any of `results` has an incomplete fixed point search, or else ""."""
    is_incomplete = any(result.match_label("complete", "false").any() for result in results)
    return "The search may have missed fixed points." if is_incomplete else ""
