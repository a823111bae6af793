"""Figures that compare several results."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import islice

import numpy as np

from ..colours import get_series_colour
from ..errors import InputError
from ..results.differences import describe_differences
from ..results.result import Result
from ..studies.answers import Answer
from ..studies.base import is_study
from ..studies.paths import is_path_summary
from ..studies.summary import list_summary_notes, summarise_points
from .axes import build_category_axis
from .chart import Axis, Band, Chart, Figure
from .lifetimes import LIFETIME, has_median_lifetimes
from .overlay import NamedChart, merge_notes, overlay_charts
from .paths import PathCharts
from .selection import choose_figure, describe_intervals, list_limitations
from .studies import build_study_charts
from .summaries import get_categories, list_share_names
from .views import View, build_view_chart, find_outcome_column, list_grid_axes, rank_numeric_columns, resolve_view

MAX_RESULTS = 9  # the number of series colours
_DEFAULT_CHART_COUNT = 4
_KIND_NAMES = {"series": "a time series", "hysteresis": "a loop", "bifurcations": "a bifurcation diagram"}
_KIND_NAMES |= {"equilibria": "a list of fixed points", "agents": "a table of agents"}
_PARAMETRIC_KINDS = {"scan", "summary", "hysteresis", "bifurcations"}  # these can share a parameter's axis


def check_result_count(count: int) -> None:
    """Raise InputError unless `count` results fit in one figure."""
    if not 1 <= count <= MAX_RESULTS:
        raise InputError(f"A figure shows from 1 to {MAX_RESULTS} results, not {count}.")


def build_results_figure(results: Sequence[Result], view: View | None = None, max_charts: int | None = None) -> Figure:
    """Return the figure of one result, or a comparison of several with the settings in which they differ.

    Parameters
    ----------
    results : sequence of Result
        The results, each of which gets its own colour.
    view : View, optional
        The chart to draw. If it is omitted or empty, charts are selected from what all results have.
    max_charts : int, optional
        The maximum number of charts.

    Raises
    ------
    InputError
        If the results have no chart in common.
    """
    check_result_count(len(results))
    if len(results) == 1:
        return choose_figure(results[0], view, max_charts)
    names = _name_results(results)
    for name, result in zip(names, results, strict=True):
        if not len(result):
            raise InputError(f"{name} has no rows to plot.")
    is_requested = view and view != View()
    groups = [_build_requested_charts(results, names, view)] if view and is_requested else _iter_chart_groups(results)
    colours = [get_series_colour(index) for index in range(len(results))]
    charts: list[Chart] = []
    for group in groups:
        charts += overlay_charts(list(map(NamedChart, names, colours, group)))
        if len(charts) >= (max_charts or _DEFAULT_CHART_COUNT):
            break
    if not charts:
        contents = "; ".join(f"{name} is {_describe_contents(r)}" for name, r in zip(names, results, strict=True))
        raise InputError(f"These results have no chart in common: {contents}. To choose columns yourself, set x and y.")
    charts = charts[:max_charts]
    notes = [describe_differences(results), *(describe_intervals(result, charts) for result in results)]
    notes += [note for chart in charts for note in chart.notes]
    notes += merge_notes(names, [list_limitations(result) for result in results])
    return Figure("", charts, columns=min(len(charts), 2), caption=" ".join(filter(None, dict.fromkeys(notes))))


def _name_results(results: Sequence[Result]) -> list[str]:
    """Return a distinct name for each result: its file name, or else its path, or else its position."""
    numbered = [f"result {number}" for number in range(1, len(results) + 1)]
    file_names = [result.path.name if result.path else name for result, name in zip(results, numbered, strict=True)]
    paths = [str(result.path or name) for result, name in zip(results, numbered, strict=True)]
    return next(names for names in (file_names, paths, numbered) if len(set(names)) == len(names))


def _describe_contents(result: Result) -> str:
    kind = _KIND_NAMES.get(result.kind, f"a {result.kind}")
    if category := _get_study_kind(result):
        kind = "a scan with --every" if category == "paths" else f"a {category} study"
    model = f" of {result.model.name}" if result.model else ""
    return kind + model + (f" over {', '.join(result.axes)}" if result.axes else "")


def _get_study_kind(result: Result) -> str:
    """Return the name of the result's study, "paths" or "lifetime" if it has those, or else an empty string."""
    if result.kind == "paths" or is_path_summary(result):
        return "paths"
    if (isinstance(result, Answer) or is_study(result)) and result.experiment and result.experiment.study:
        return result.experiment.study.kind
    return LIFETIME if has_median_lifetimes(result) else ""


def _build_requested_charts(results: Sequence[Result], names: Sequence[str], view: View) -> list[Chart]:
    """Return each result's chart of `view`. The first result decides the columns that `view` leaves open."""
    charts = []
    for name, result in zip(names, results, strict=True):
        try:
            if _get_study_kind(result) == "paths" or view.y == (LIFETIME,):  # their columns are computed
                charts.append(build_view_chart(result, view, theory=False))
                continue
            resolved = resolve_view(result, view)
            view = replace(view, x=resolved.x, y=view.y or resolved.y)
            charts.append(_build_chart(result, view))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return charts


def _build_chart(result: Result, view: View) -> Chart:
    """Return the chart of `view`. Categories get no colours unless requested, since colours identify results."""
    if not view.by and resolve_view(result, view).kind not in ("map", "reached", "means", "shares"):
        view = replace(view, by="none")
    chart = build_view_chart(result, view, theory=False)
    if "direction" not in result or view.by == "direction":
        return chart
    # A loop's forward pass corresponds to another result's only line, and its dashed return pass accompanies it.
    layers = [replace(layer, label=layer.label.removesuffix("forward").strip()) for layer in chart.layers]
    return replace(chart, layers=layers)


def _iter_chart_groups(results: Sequence[Result]) -> Iterator[Sequence[Chart]]:
    """Yield groups of corresponding charts, one for each result, the most informative first."""
    kinds, study_kinds = {result.kind for result in results}, set(map(_get_study_kind, results))
    numeric = _intersect([rank_numeric_columns(result) for result in results])
    numeric = [name for name in numeric if name not in ("branch", "copies")]
    if study_kinds == {"paths"}:
        yield from _iter_path_groups(results, numeric)
    elif study_kinds != {""}:
        if len(study_kinds) == 1:
            groups = list(_match_charts([build_study_charts(result) for result in results]))
            # The medians come first, since the survival curves become a chart for each point.
            yield from reversed(groups) if study_kinds == {LIFETIME} else groups
    elif kinds == {"series"}:
        yield from ([_build_chart(result, View("lines", "step", (y,))) for result in results] for y in numeric)
    elif kinds == {"equilibria"} and len(numeric) > 1:
        yield [_build_chart(result, View("equilibria", numeric[0], (numeric[1],))) for result in results]
    elif kinds == {"agents"} or (kinds == {"scan"} and not any(result.axes for result in results)):
        yield from _iter_distribution_groups(results, numeric)
    elif kinds <= _PARAMETRIC_KINDS:
        yield from _iter_parametric_groups(results, numeric)


def _iter_path_groups(results: Sequence[Result], numeric: Sequence[str]) -> Iterator[Sequence[Chart]]:
    builders = [PathCharts(result) for result in results]
    yield from ([builder.build_means_chart([name]) for builder in builders] for name in numeric[:1])
    if outcome := _find_shared_outcome(results):
        for name in dict.fromkeys(name for builder in builders for name in builder.list_share_names(outcome)):
            yield [builder.build_shares_chart([name]) for builder in builders]


def _intersect(lists: Sequence[Sequence[str]]) -> list[str]:
    return [name for name in lists[0] if all(name in each for each in lists)]


def _match_charts(chart_lists: Sequence[Sequence[Chart]]) -> Iterator[Sequence[Chart]]:
    """Yield the groups of charts that have the same axis labels. Among several candidates, an equal title wins."""
    remaining = [list(charts) for charts in chart_lists[1:]]
    for first in chart_lists[0]:
        labels = (first.x.label, first.y.label)
        candidates = [[chart for chart in charts if (chart.x.label, chart.y.label) == labels] for charts in remaining]
        if all(candidates):
            matches = [min(charts, key=lambda chart: chart.title != first.title) for charts in candidates]
            remaining = [[c for c in charts if c is not m] for charts, m in zip(remaining, matches, strict=True)]
            yield [first, *matches]


def _find_shared_outcome(results: Sequence[Result]) -> str:
    """Return the name of the outcome column if all results have it with the same categories, or an empty string."""
    outcome = find_outcome_column(results[0])
    categories = {tuple(category.name for category in get_categories(result, outcome)) for result in results}
    return outcome if len(categories) == 1 and all(find_outcome_column(r) == outcome for r in results) else ""


def _iter_distribution_groups(results: Sequence[Result], numeric: Sequence[str]) -> Iterator[Sequence[Chart]]:
    if results[0].kind == "scan" and (outcome := _find_shared_outcome(results)):
        yield [_build_outcome_chart(result, outcome) for result in results]
    yield from ([_build_chart(result, View("histogram", x)) for result in results] for x in numeric)


def _build_outcome_chart(result: Result, outcome: str) -> Chart:
    """Chart the probability of each category of `outcome` in a scan of one point."""
    summary, categories = summarise_points(result, [], [outcome]), get_categories(result, outcome)
    share, low, high = (
        np.array([summary.cells[f"{outcome}_{category.name}{suffix}"][0] for category in categories])
        for suffix in ("", "_low", "_high")
    )
    band = Band(np.arange(len(categories)), share, low=low, high=high, joined=False)
    x_axis = build_category_axis([category.name for category in categories])
    return Chart(
        f"Probability of each {outcome}", x_axis, Axis("", (0, 1)), [band], list_summary_notes(summary, result)
    )


def _iter_parametric_groups(results: Sequence[Result], numeric: Sequence[str]) -> Iterator[Sequence[Chart]]:
    axes = _intersect([[*list_grid_axes(result), *result.drawn] for result in results])
    if not axes:
        return
    kinds, outcome = {result.kind for result in results}, _find_shared_outcome(results)
    views = []
    if any(result.kind == "bifurcations" and len(result.axes) == 2 for result in results):
        if kinds == {"bifurcations"} and len(axes) == 2:  # boundaries in a plane of two parameters
            yield [_build_chart(result, View("branches", axes[0], (axes[1],))) for result in results]
        return
    if kinds <= {"scan", "summary"} and outcome:
        shares = dict.fromkeys(name for result in results for name in list_share_names(result, outcome))
        if len(axes) > 1:
            views = [View("map", axes[0], (axes[1],), outcome)]
        elif all(result.random for result in results):
            views = [View("shares", axes[0], (name,)) for name in islice(shares, _DEFAULT_CHART_COUNT - 1)]
    yield from ([_build_chart(result, view) for result in results] for view in views)
    for y in numeric:
        if len(axes) > 1 and kinds <= {"scan", "summary"}:
            yield [_build_chart(result, View("map", axes[0], (axes[1],), y)) for result in results]
        else:
            yield [_build_chart(result, View(_choose_kind(result, kinds), axes[0], (y,))) for result in results]


def _choose_kind(result: Result, kinds: Set[str]) -> str:
    """Return the kind of chart for a numeric column. Beside branches, means would hide coexisting states."""
    if result.kind == "bifurcations":
        return "branches"
    return "runs" if result.kind == "scan" and "bifurcations" in kinds else "means"
