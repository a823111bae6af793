"""Charts of per-point statistics of a scan: probabilities, means, hysteresis loops and maps."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..colours import Colour, assign_mixture_colours, get_member_colour
from ..errors import InputError
from ..experiments.experiment import Levels
from ..modelling.columns import Category, Column
from ..results.result import Result, find_declared_column, group_rows
from ..studies.summary import list_summary_notes, summarise_points
from .axes import build_axis, build_legend_entries, describe_pooling, get_column_label, iter_groups
from .chart import Axis, Band, Chart, Heatmap, Layer, Line, Marker, Points

_MIN_JOINED_POINTS = 5  # fewer points are not joined, since a line would imply unsupported interpolation
_MAX_MAP_CELLS = 10**7
_FALSE_POSITIVE_RATE = 0.1  # the share of converged runs that may be classified as unsettled by chance
_MARKER_LABELS: dict[Marker, str] = {"ring": "some unsettled", "cross": "unsettled"}
_MAX_MARKERS = 24  # per axis; more would cover the data


def summarise_for_chart(
    result: Result, axes: Sequence[str], measures: Sequence[str], bins: int | None = None
) -> Result:
    """Return a summary of `measures` with one row for each point of `axes`, pooled over all other axes."""
    for axis in axes:
        if axis not in (*result.parameters, *result.axes):
            raise InputError(f"This chart groups runs by a parameter, and {axis} is not one.")
    if result.kind == "summary":
        if others := [axis for axis in result.axes if axis not in axes]:
            raise InputError(f"This chart cannot pool a summary over {others[0]}. Plot its scan instead.")
        return result
    if set(measures) & set(result.parameters):
        raise InputError(f"This chart shows a measured column, not the parameter {measures[0]}.")
    if result.kind not in ("scan", "hysteresis"):
        raise InputError(f"This chart groups a scan's runs, and this result is of the kind {result.kind}.")
    return summarise_points(result, list(dict.fromkeys(axes)), [name for name in measures if name in result], bins)


def get_categories(result: Result, name: str) -> tuple[Category, ...]:
    """Return the categories of column `name`. A summary lacks the column, so the declared ones are used."""
    return get_column(result, name).categories


def get_column(result: Result, name: str) -> Column:
    """Return column `name` of `result`, or else the model's declaration of it, or else a placeholder."""
    return (
        result.describe_column(name) if name in result else find_declared_column(result.model, name) or Column(name, "")
    )


def parse_share_name(result: Result, name: str) -> tuple[str, Category] | None:
    """Return the column name and category that a share name such as `regime_mega` refers to, or None."""
    stems = (name[:index] for index, character in enumerate(name) if character == "_")
    return next(((stem, c) for stem in stems for c in get_categories(result, stem) if name == f"{stem}_{c.name}"), None)


def _find_present_categories(result: Result, summary: Result, name: str) -> list[Category]:
    shares = ((category, summary.cells.get(f"{name}_{category.name}")) for category in get_categories(result, name))
    return [category for category, share in shares if share is not None and (share > 0).any()]


def _build_band(summary: Result, x: str, stem: str, middle: str, label: str, colour: Colour) -> Band:
    x_values, (y, low, high) = summary.cells[x], (summary[name] for name in (middle, f"{stem}_low", f"{stem}_high"))
    joined = x not in summary.words and len(np.unique(x_values)) == len(x_values) >= _MIN_JOINED_POINTS
    return Band(x_values, y, low=low, high=high, joined=joined, label=label, colour=colour)


def _build_unsettled_markers(summary: Result, x: str, y: str, colour: Colour = Colour.INK) -> list[Points]:
    """Return markers for points with unsettled runs. Dense points are pooled in blocks, and the worst is marked."""
    if "unsettled" not in summary:
        return []
    x_values, y_values, unsettled, runs = (summary.cells[name] for name in (x, y, "unsettled", "runs"))
    rows = np.flatnonzero(np.isfinite(x_values + y_values + unsettled + runs) & (runs > 0))
    rows = rows[np.argsort(-unsettled[rows] / runs[rows], kind="stable")]
    block, first = group_rows([_assign_blocks(summary.cells[axis][rows]) for axis in summary.axes], len(rows))
    share, worst = np.bincount(block, unsettled[rows]) / np.bincount(block, runs[rows]), rows[first]
    partly_unsettled, mostly_unsettled = worst[(share > _FALSE_POSITIVE_RATE) & (share < 0.5)], worst[share >= 0.5]
    marks = (
        Points(
            x_values[partly_unsettled], y_values[partly_unsettled], colour=colour, marker="ring", is_annotation=True
        ),
        Points(
            x_values[mostly_unsettled], y_values[mostly_unsettled], colour=colour, marker="cross", is_annotation=True
        ),
    )
    return [layer for layer in marks if np.size(layer.x)]


def _add_marker_legend(marks: Sequence[Points]) -> list[Points]:
    """Return `marks`, plus a legend entry in a neutral colour for each marker type that they use."""
    used = {layer.marker for layer in marks}
    return [
        *marks,
        *(Points((), (), label=_MARKER_LABELS[m], colour=Colour.INK, marker=m) for m in _MARKER_LABELS if m in used),
    ]


def _assign_blocks(axis_values: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return a block index for each value, with adjacent values grouped into at most `_MAX_MARKERS` blocks."""
    values, index = np.unique(axis_values, return_inverse=True)
    return index // max(math.ceil(len(values) / _MAX_MARKERS), 1)


def _sort_by_axis(summary: Result, x: str) -> Result:
    return summary.where(np.argsort(summary.cells[x], kind="stable"))


def list_share_names(result: Result, name: str) -> list[str]:
    """Return the share names, such as `regime_mega`, of the categories of column `name` that occur."""
    categories = get_categories(result, name)
    if name in result:
        return [f"{name}_{c.name}" for index, c in enumerate(categories) if (result.cells[name] == index).any()]
    return [f"{name}_{category.name}" for category in _find_present_categories(result, result, name)]


def build_shares_chart(result: Result, x: str, ys: Sequence[str], by: str = "") -> Chart:
    """Return a chart of each category's probability, or of one such as `regime_mega`, with 95% intervals."""
    share = parse_share_name(result, ys[0])
    if not get_categories(result, name := share[0] if share else ys[0]):
        raise InputError(f"A chart of shares needs a column of categories, such as regime. {ys[0]} holds numbers.")
    summary = _sort_by_axis(summarise_for_chart(result, [x, *filter(None, [by])], [name]), x)
    requested = [c for c in get_categories(result, name) if f"{name}_{c.name}" in ys]  # drawn even if never reached
    shown = _find_present_categories(result, summary, name) if name in ys else requested
    layers: list[Layer] = []
    marks: list[Points] = []
    for level, default_colour, rows in iter_groups(summary, by):
        for category in shown:
            colour = (
                category.colour if not by else default_colour if len(shown) == 1 else get_member_colour(len(layers))
            )
            stem = f"{name}_{category.name}"
            label = ", ".join(filter(None, [category.name * (name in ys or len(ys) > 1), level]))
            layers.append(_build_band(summary.where(rows), x, stem, stem, label, colour))
            marks += _build_unsettled_markers(summary.where(rows), x, stem, colour)
    layers += _add_marker_legend(marks)
    event = describe_event(*share) if share and len(ys) == 1 else f"each {name}"
    title = f"Probability of {event}{describe_pooling(result, x, by)}"
    return Chart(title, build_axis(result, x), Axis("", (0, 1)), layers, list_summary_notes(summary, result))


def describe_event(name: str, category: Category) -> str:
    """Return words for the event that the column `name` has `category`."""
    is_self_explanatory = name == "regime" or category.label != category.name  # unlike the "true" of `settled`
    return f"“{category.label}”" if is_self_explanatory else f"{name} = {category.name}"


def build_means_chart(result: Result, x: str, ys: Sequence[str], by: str = "") -> Chart:
    """Return a chart of means with 95% intervals. A hysteresis loop shows its runs instead of intervals."""
    for y in ys:
        if get_categories(result, y):
            raise InputError(f"{y} holds categories, which have no mean. Chart their shares.")
    summary = _sort_by_axis(summarise_for_chart(result, [x, *filter(None, [by])], ys), x)
    layers: list[Layer] = []
    marks: list[Points] = []
    has_replicates = bool((summary.cells["runs"] > 1).any())
    for y, name, default_colour in build_legend_entries(result, ys):
        if "direction" in summary and has_replicates and y in result:
            layers += (
                Points(result.cells[x][rows], result[y][rows], colour=colour, faint=True)
                for _, colour, rows in iter_groups(result, by, default_colour)
            )
        for level, colour, rows in iter_groups(summary, by, default_colour):
            label = ", ".join(filter(None, [name, level]))
            if "direction" in summary:
                layers += _iter_loop_lines(summary.where(rows), x, y, label, colour, _is_forward_increasing(result, x))
            else:
                layers.append(_build_band(summary.where(rows), x, y, f"{y}_mean", label, colour))
                marks += _build_unsettled_markers(summary.where(rows), x, f"{y}_mean", colour)
    title = f"Mean of the runs{describe_pooling(result, x, by)}" if has_replicates else ""
    notes = [] if "direction" in summary else list_summary_notes(summary, result)
    return Chart(title, build_axis(result, x), build_axis(result, *ys), [*layers, *_add_marker_legend(marks)], notes)


def _iter_loop_lines(
    summary: Result, x: str, y: str, label: str, colour: Colour, upward: bool | None
) -> Iterator[Layer]:
    """Yield a line for each direction of a loop, with points in visiting order. The return pass is dashed."""
    for direction, _, rows in iter_groups(summary, "direction"):
        back = direction == "back"
        order = slice(None, None, -1 if upward is back else 1)
        x_values, means = summary.cells[x][rows][order], summary[f"{y}_mean"][rows][order]
        name = f"{label} {direction}".strip()
        yield Line(x_values, means, dashed=back, directed=upward is not None, colour=colour, label=name)


def _is_forward_increasing(result: Result, x: str) -> bool | None:
    """Return whether a loop's forward pass increases `x`, or None if unknown, as for sorted rows without a sidecar."""
    if result.experiment:
        setting = result.experiment.settings.get(x)
        if result.experiment.hysteresis != x or not isinstance(setting, Levels) or x in result.words:
            return None
        differences = np.diff(np.array(setting.values, float))
    else:
        x_values, turning_row = result.cells[x], int(result.match_label("direction", "back").argmax())
        if result.kind != "hysteresis" or not turning_row or x_values[turning_row] != x_values[turning_row - 1]:
            return None
        differences = np.diff(x_values[:turning_row])
    return (
        bool(differences[0] > 0) if len(differences) and ((differences > 0).all() or (differences < 0).all()) else None
    )


def build_map_chart(result: Result, x: str, ys: Sequence[str], by: str, reached: bool = False) -> Chart:
    """Return a map of the most frequent category of `by`, its mean, or a probability such as `regime_mega`.

    With `reached`, each cell shows the set of all categories that occur in it.
    """
    y, share = ys[0], parse_share_name(result, by)
    if x == y:
        raise InputError(f"A map needs two different axes, not {x} twice.")
    bins = None
    if {x, y} <= set(result.sampled):  # sampled points form no grid, so bin them with a few points per cell
        point_count = max(len(np.unique(result.cells[axis])) for axis in (x, y))
        bins = min(math.isqrt(point_count // 3) + 1, _MAX_MARKERS)
    summary = summarise_for_chart(result, [x, y], [share[0] if share else by], bins)
    summary = summary.where(np.isfinite(summary.cells[x] + summary.cells[y]))
    (x_grid, column), (y_grid, row) = (np.unique(summary.cells[axis], return_inverse=True) for axis in (x, y))
    if len(x_grid) * len(y_grid) > _MAX_MAP_CELLS:
        raise InputError(f"{x} and {y} do not form a grid. Chart the runs instead.")
    values, classes = np.full((len(y_grid), len(x_grid)), np.nan), []
    unit, colour = get_column_label(result, by), get_column(result, by).colour
    if share:
        values[row, column] = summary[by]
        title, unit, colour = f"Probability of {describe_event(*share)}", "probability", share[1].colour
    elif categories := _find_present_categories(result, summary, by):
        shares = np.stack([summary.cells[f"{by}_{category.name}"] for category in categories], axis=1)
        non_missing = ~np.isnan(shares[:, 0])
        membership = (
            shares[non_missing] > 0
            if reached
            else shares[non_missing].argmax(axis=1)[:, None] == np.arange(len(categories))
        )
        values[row[non_missing], column[non_missing]], first = group_rows(list(1.0 - membership.T), len(membership))
        classes = assign_mixture_colours(
            [[(c.name, c.colour) for c in compress(categories, members)] for members in membership[first]]
        )
        has_replicates = (summary.cells["runs"] > 1).any()
        title = f"Every {by} reached" if reached else f"Commonest {by}" if has_replicates else by.capitalize()
    else:
        if not get_categories(result, by):
            values[row, column] = summary[f"{by}_mean"]
        title = f"Mean {get_column_label(result, by)}"
    heatmap = Heatmap(
        x_grid, y_grid, values=values, classes=classes, label=unit, colour=colour, limits=(0, 1) if share else None
    )
    return Chart(
        title + describe_pooling(result, x, y),
        build_axis(result, x),
        build_axis(result, y),
        [heatmap, *_add_marker_legend(_build_unsettled_markers(summary, x, y))],
    )
