"""Views, which specify a chart by its kind and columns, as used by `socsim plot` and figure presets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from ..errors import InputError, build_unknown_name_error
from ..modelling.columns import get_category_labels
from ..results.paths import to_path_index
from ..results.result import Result, find_tracked_columns
from ..studies.paths import ENDING, is_path_summary
from ..theory.columns import ATTRACTORS
from .axes import categorise_infinite_axes
from .chart import Chart
from .effects import build_effects_chart
from .lifetimes import LIFETIME, build_median_chart, has_median_lifetimes
from .paths import PathCharts, build_run_lines_chart
from .runs import build_histogram_chart, build_runs_chart, build_tail_chart
from .series import build_lines_chart, expand_column_names
from .stored_theory import (
    add_boundaries,
    add_theory_branches,
    add_theory_edges,
    build_branches_chart,
    build_stored_equilibria_chart,
)
from .summaries import (
    build_map_chart,
    build_means_chart,
    build_shares_chart,
    get_categories,
    get_column,
    parse_share_name,
)

KINDS: dict[str, Callable[[Result, str, Sequence[str], str], Chart]] = {
    "lines": build_lines_chart,
    "runs": build_runs_chart,
    "shares": build_shares_chart,
    "means": build_means_chart,
    "map": build_map_chart,
    "reached": partial(build_map_chart, reached=True),
    "histogram": build_histogram_chart,
    "tail": build_tail_chart,
    "branches": build_branches_chart,
    "equilibria": build_stored_equilibria_chart,
}
_ROW_KINDS = ("lines", "runs", "histogram", "tail", "branches", "equilibria")  # the other kinds summarise the rows
_DEFAULT_KINDS = {"series": "lines", "bifurcations": "branches", "equilibria": "equilibria"}
_STATUS_COLUMNS = ("settled", "stable", "kind", "type", "complete")  # categorical columns that are not outcomes
_EFFECTS = "effects"  # its axes are not columns
_MAP_KINDS = ("map", "reached")


@dataclass(frozen=True)
class View:
    """A chart's kind and columns. Empty fields are inferred from the result."""

    kind: str = ""
    x: str = ""
    y: tuple[str, ...] = ()
    by: str = ""  # the column that determines the colours; "none" disables grouping

    @classmethod
    def parse(cls, kind: str, x: str, y: str, by: str) -> "View":
        """Parse a view from option strings, in which `y` is a comma-separated list of columns."""
        return cls(kind.strip(), x.strip(), tuple(filter(None, map(str.strip, y.split(",")))), by.strip())


def build_view_chart(result: Result, view: View, theory: bool = True) -> Chart:
    """Return the chart that a view specifies.

    Parameters
    ----------
    result : Result
        The rows to plot.
    view : View
        The kind and columns. Empty fields are inferred.
    theory : bool
        Whether to add the theory's branches to runs and loops, and boundaries to an attractor map, where they apply.
    """
    if view.kind.lower() == _EFFECTS:
        return build_effects_chart(result, view.y, view.by)
    if result.kind == "paths" or is_path_summary(result):
        return _build_path_chart(result, view)
    requests_lifetimes = [name.lower() for name in view.y] == [LIFETIME] and view.kind.lower() in ("", "means")
    if requests_lifetimes and has_median_lifetimes(result):
        return build_median_chart(result, view.x.lower(), view.by.lower())
    view = resolve_view(result, view)
    if (categorised := categorise_infinite_axes(result, (view.x, *view.y))) is not result:
        result, theory = categorised, False  # the theory's curves need numeric axes
    chart = KINDS[view.kind](result, view.x, view.y, view.by)
    chart = replace(chart, labels=_collect_category_labels(result, view))
    if theory and len(view.y) == 1 and (view.kind, result.kind) in (("runs", "scan"), ("means", "hysteresis")):
        return add_theory_branches(chart, result, view.x, view.y[0])
    if theory and (view.kind, view.by) == ("map", ATTRACTORS.name):
        return add_boundaries(chart, result, view.x, view.y[0])
    if theory and (view.kind, view.by, result.kind) == ("map", "regime", "scan"):
        return add_theory_edges(chart, result, view.x, view.y[0])
    return chart


def _build_path_chart(result: Result, view: View) -> Chart:
    """Return a chart over time of a scan with `--every` or of its summary. Other views show each run's last row."""
    kind = view.kind.lower()
    if view.x.lower() not in ("", "step") or kind not in ("", "means", "shares", "lines"):
        if result.kind == "summary":
            raise InputError("This summary has only charts of means and shares over step. Plot its scan instead.")
        if view.x.lower() == "step":
            raise InputError(f"A chart over step is of the kind means, shares or lines, not {view.kind!r}.")
        if kind in ("", "runs", "means") and not view.y:
            view = replace(view, y=tuple(name for name in rank_numeric_columns(result) if name != view.x)[:1])
        chart = build_view_chart(to_path_index(result).to_scan(), view)
        return replace(chart, notes=[*chart.notes, "Each run is shown at its last step."])
    names = [name for requested in view.y for name in _resolve_column_names(result, requested)]
    names = names or ([find_outcome_column(result)] if kind == "shares" else rank_numeric_columns(result)[:1])
    if not any(names):
        raise InputError("This result has no column for such a chart.")
    by = view.by.lower() if view.by.lower() in ("", "none") else _resolve_column_names(result, view.by)[0]
    if kind == "lines":
        if result.kind == "summary" or len(names) > 1 or names[0] not in result:
            raise InputError("A chart of lines shows one column of a scan's runs. Give the scan, and one column for y.")
        return build_run_lines_chart(result, names[0], by)
    if by in ("", find_outcome_column(result)):
        charts = PathCharts(result)
    else:
        charts = PathCharts(result, [] if by == "none" else [by])
    if kind == "shares" or (not kind and (get_categories(result, names[0]) or parse_share_name(result, names[0]))):
        return charts.build_shares_chart(names)
    return charts.build_means_chart(names)


def _collect_category_labels(result: Result, view: View) -> dict[str, str]:
    """Return display labels for the view's categories, and for regimes, which maps and later layers may use."""
    columns = (
        get_column(result, name) for name in ("regime", find_outcome_column(result), "structure", *view.y, view.by)
    )
    return {name: label for column in columns for name, label in get_category_labels([column]).items() if name != label}


def list_measured_columns(result: Result) -> list[str]:
    """Return the names of the measured columns with non-missing values. For a summary, use its scan's names."""
    if result.kind != "summary":
        return list(result.non_missing_columns)
    declared = [column for column in result.model.columns if column.categories] if result.model else []
    categorical = [c.name for c in declared if f"{c.name}_{c.categories[0].name}" in result]
    means = (name for name in result.non_missing_columns if name.endswith("_mean") and ENDING not in name)
    return [*categorical, *(name.removesuffix("_mean") for name in means)]


def rank_numeric_columns(result: Result) -> list[str]:
    """Return the names of the numeric columns, the most informative first."""
    numeric = [
        name for name in list_measured_columns(result) if not get_categories(result, name) and name not in result.axes
    ]
    first = [name for name in result.model.headline if name in numeric] if result.model else []
    if result.kind in ("scan", "hysteresis", "summary") and "step" not in result:
        first = find_tracked_columns(result.model, numeric)[:1] + first
    return first + [name for name in numeric if name not in first]


def find_outcome_column(result: Result) -> str:
    """Return the name of the categorical column that classifies a run's outcome, or "" if there is none."""
    names = [
        name for name in list_measured_columns(result) if get_categories(result, name) and name not in _STATUS_COLUMNS
    ]
    return "regime" if "regime" in names else next(iter(names), "")


def list_grid_axes(result: Result) -> list[str]:
    """Return the axes of `result` that are not drawn at random for each run."""
    return [axis for axis in result.axes if axis not in result.drawn]


def resolve_view(result: Result, view: View) -> View:
    """Return `view` with its names validated and its empty fields inferred from `result`."""
    if view.kind.lower() not in ("", *KINDS):
        raise build_unknown_name_error("kind of chart", view.kind, [*KINDS, _EFFECTS])
    x = _resolve_column_names(result, view.x)[0] if view.x else ""
    y = tuple(name for requested in view.y for name in _resolve_column_names(result, requested))
    is_ungrouped = view.by.lower() == "none"
    by = _resolve_column_names(result, view.by)[0] if view.by and not is_ungrouped else ""
    kind = view.kind.lower() or _infer_chart_kind(result, x, y, by)
    numeric, outcome_column = rank_numeric_columns(result), find_outcome_column(result)
    axes = [axis for axis in (*list_grid_axes(result), *result.drawn) if axis not in (x, *y, by)]

    def choose_first(*choices: Sequence[str]) -> str:
        for name in chain(*choices):
            if name and name not in (x, *y):
                return name
        raise InputError(f"This result has too few columns for a chart of the kind {kind!r}.")

    if kind in ("histogram", "tail"):
        x, y = x or (y[0] if y else choose_first(numeric)), ()
    elif kind in _MAP_KINDS:
        x = x or choose_first(axes)
        y = y or (choose_first(axes),)
    else:
        time_axes = ["step"] if "step" in result and result.kind == "series" else []
        x = x or choose_first(time_axes, axes, numeric, result.axes)
        y = y or (choose_first([outcome_column] if kind == "shares" else numeric),)
    if kind in _MAP_KINDS:
        by = by or choose_first([outcome_column], numeric)
    elif not by and not is_ungrouped and kind in _ROW_KINDS and kind != "lines":
        by = outcome_column if len(y) < 2 and outcome_column in result else ""
    elif not by and not is_ungrouped and kind != "lines":
        by = next((axis for axis in list_grid_axes(result) if axis not in (x, *result.sampled)), "")
    if kind in _ROW_KINDS and (missing := [name for name in (x, *y, by) if name and name not in result]):
        raise InputError(f"A chart of the kind {kind!r} shows rows as they are, and they have no column {missing[0]}.")
    return replace(view, kind=kind, x=x, y=y, by=by)


def _resolve_column_names(result: Result, requested: str) -> list[str]:
    measured = list_measured_columns(result)
    known_names = list(dict.fromkeys([*result.names, *measured, *_list_all_share_names(result, measured)]))
    exact = expand_column_names([requested], known_names) or [
        name for name in known_names if name.casefold() == requested.strip().casefold()
    ]
    if matches := exact or expand_column_names([f"{requested.strip().lower().removesuffix('_k')}_k"], known_names):
        return matches
    raise build_unknown_name_error("column", requested, known_names)


def _list_all_share_names(result: Result, names: list[str]) -> list[str]:
    return [f"{name}_{category.name}" for name in names for category in get_categories(result, name)]


def _infer_chart_kind(result: Result, x: str, y: tuple[str, ...], by: str) -> str:
    if result.kind in _DEFAULT_KINDS:
        return _DEFAULT_KINDS[result.kind]
    if parse_share_name(result, by) and {x, *y} <= {"", *result.axes}:
        return "map"
    if x and x not in result.axes:
        return "runs"
    if y and y[0] in result.axes:
        return "runs" if y[0] in result.drawn or x in result.drawn else "map"
    if (
        y
        and result.axes
        and (get_categories(result, y[0]) or y[0] in _list_all_share_names(result, list_measured_columns(result)))
    ):
        return "shares"
    if result.kind == "summary" and y and y[0] in result:
        return "runs"
    return "runs" if result.kind == "scan" else "means"
