"""Merging of corresponding charts of several results, in which a colour always identifies a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..colours import Colour
from .axes import build_category_axis
from .chart import Axis, Band, Bars, Chart, Heatmap, Layer, Line, Marks, Points, Rule
from .scale import to_floats

_CATEGORY_WIDTH = 0.6  # the part of a category's unit interval that the results share


class NamedChart(NamedTuple):
    """A chart, with the name and colour of its result."""

    name: str
    colour: Colour
    chart: Chart


def overlay_charts(sources: Sequence[NamedChart]) -> list[Chart]:
    """Return a chart for each series of `sources`, with that series of every result.

    Maps, and charts whose axes are incompatible, are returned side by side instead.
    """
    charts = [source.chart for source in sources]
    has_map = any(isinstance(layer, Heatmap) for chart in charts for layer in chart.layers)
    if has_map or len({bool(c.x.ticks) for c in charts}) > 1 or len({tuple(c.y.ticks) for c in charts}) > 1:
        return [
            replace(chart, title=_join_text(name, chart.title, ": "), notes=[f"{name}: {n}" for n in chart.notes])
            for name, _, chart in sources
        ]
    series = [_list_series(chart) for chart in charts]
    if all(len(each) <= 1 for each in series):
        return [_merge_charts(sources, "")]
    labels = list(dict.fromkeys(label for each in series for label in each if label))
    labels.sort(key=lambda label: -sum(label in each for each in series))
    merged = []
    for label in labels:
        selected = [source._replace(chart=_select_series(source.chart, label)) for source in sources]
        merged.append(_merge_charts(selected, charts[0].format_label(label)))
    return merged


def _join_text(first: str, second: str, separator: str) -> str:
    return separator.join(filter(None, [first, second]))


def merge_notes(names: Sequence[str], note_lists: Sequence[Sequence[str]]) -> list[str]:
    """Return the notes that all of `note_lists` have, and then the others under their entry of `names`."""
    shared = [note for note in note_lists[0] if all(note in notes for notes in note_lists)]
    remaining = (" ".join(note for note in notes if note not in shared) for notes in note_lists)
    return shared + [f"{name}: {text}" for name, text in zip(names, remaining, strict=True) if text]


def _is_reference(layer: Layer) -> bool:
    """Return whether `layer` does not depend on the result: a level, a constant band or a bare legend entry."""
    if isinstance(layer, Rule):
        return layer.axis == "y"
    return (isinstance(layer, Band) and not np.ndim(layer.low)) or (isinstance(layer, Points) and not np.size(layer.x))


def _is_series(layer: Layer) -> bool:
    """Return whether `layer` holds a series itself, as opposed to annotating one."""
    if isinstance(layer, Rule) or layer.faint or _is_reference(layer):
        return False
    if isinstance(layer, Points):
        return layer.marker in ("dot", "disc")
    return not (isinstance(layer, Line) and layer.dashed)


def _list_series(chart: Chart) -> dict[str, Colour]:
    return {layer.label: layer.colour for layer in chart.layers if _is_series(layer)}


def _select_series(chart: Chart, label: str) -> Chart:
    """Return `chart` without its other series and the annotations in their colours."""
    series = _list_series(chart)
    if set(series) == {""}:
        return chart
    other_colours = set(series.values()) - {series.get(label)}
    layers = [
        layer
        for layer in chart.layers
        if (layer.label == label if _is_series(layer) else layer.colour not in other_colours)
    ]
    return replace(chart, layers=layers)


def _merge_charts(sources: Sequence[NamedChart], series_label: str) -> Chart:
    charts = [source.chart for source in sources]
    categories = list(dict.fromkeys(label for chart in charts for _, label in chart.x.ticks))
    layers: list[Layer] = []
    shared_layers: dict[str, Layer] = {}  # by label; they explain markers and dashes in a neutral colour
    for index, (name, colour, chart) in enumerate(sources):
        for layer in chart.layers:
            if categories and isinstance(layer, Marks):
                layer = _move_to_categories(layer, chart.x, categories, index, len(sources))
            if _is_reference(layer):
                shared_layers.setdefault(layer.label, layer)
            elif _is_series(layer):
                layer = _convert_to_density(layer) if isinstance(layer, Bars) and not categories else layer
                layers.append(replace(layer, label=name, colour=colour))
            else:
                layers.append(replace(layer, label="", colour=colour))
                if layer.label and isinstance(layer, Line | Points):
                    shared_layers.setdefault(layer.label, replace(layer, x=(), y=(), colour=Colour.INK))
                elif layer.label and isinstance(layer, Rule):
                    shared_layers.setdefault(
                        layer.label, Line((), (), label=layer.label, colour=Colour.INK, dashed=True)
                    )
    x_axis, y_axis = _merge_axes([chart.x for chart in charts]), _merge_axes([chart.y for chart in charts])
    if categories:
        x_axis = replace(build_category_axis(categories), label=x_axis.label)
    elif any(isinstance(layer, Bars) for chart in charts for layer in chart.layers):
        y_axis = Axis("density")
    title = _join_text(" | ".join(dict.fromkeys(filter(None, (chart.title for chart in charts)))), series_label, ": ")
    notes = merge_notes([source.name for source in sources], [chart.notes for chart in charts])
    layers.sort(key=lambda layer: isinstance(layer, Points) and not layer.faint)  # markers go in front of all lines
    return Chart(title, x_axis, y_axis, [*layers, *shared_layers.values()], notes)


def _merge_axes(axes: Sequence[Axis]) -> Axis:
    """Return an axis whose range covers all of `axes`."""
    limits = [axis.limits for axis in axes if axis.limits]
    union = (min(low for low, _ in limits), max(high for _, high in limits)) if len(limits) == len(axes) else None
    return replace(axes[0], limits=union, log=all(axis.log for axis in axes))


def _move_to_categories(layer: Marks, axis: Axis, categories: list[str], index: int, count: int) -> Marks:
    """Return `layer` at its positions among `categories`, shifted into slot `index` of `count`."""
    positions = {tick: categories.index(label) for tick, label in axis.ticks}
    slot_width = _CATEGORY_WIDTH / count
    x = np.array([positions.get(tick, np.nan) for tick in np.round(to_floats(layer.x)).tolist()])
    layer = replace(layer, x=x + slot_width * (index - (count - 1) / 2))
    return replace(layer, width=slot_width) if isinstance(layer, Bars) else layer


def _convert_to_density(bars: Bars) -> Line:
    """Return the outline of a histogram with unit area, since results differ in their bins and run counts."""
    centres, heights = to_floats(bars.x), to_floats(bars.y) - np.asarray(bars.base)
    width = centres[1] - centres[0] if len(centres) > 1 else bars.width
    edges = np.append(centres - width / 2, centres[-1] + width / 2)
    return Line(edges.repeat(2), np.pad((heights / (heights.sum() or 1) / width).repeat(2), 1))
