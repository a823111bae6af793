"""Conversion of a result's columns into chart axes, legends and colour groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..colours import Colour, get_member_colour, get_series_colour
from ..experiments.experiment import Draw, Interval, Levels
from ..experiments.syntax import is_logarithmic
from ..modelling.arms import ARM
from ..modelling.columns import Column, format_symbol
from ..modelling.parameters import File, format_value
from ..results.result import FloatArray, IndexArray, Result, find_declared_column
from .chart import Axis
from .scale import compute_extent

Group = tuple[str, Colour, NDArray[np.bool_]]  # label, colour and row mask
MAX_LEVELS = 7  # the number of member colours in the palette
_BIN_COUNT = 5


def get_column_label(result: Result, name: str) -> str:
    """Return a label for column `name` of `result`: its symbol or declared label, if clear without a chart title."""
    if result.model and name in result.model.parameters_by_name:
        return result.model.parameters_by_name[name].symbol or name
    column = find_declared_column(result.model, name)
    if not column or not column.label or column.label.isdecimal() or column.label.startswith(("group ", "mean")):
        return format_symbol(name)
    return format_symbol(column.label)


def build_legend_entries(result: Result, names: Sequence[str]) -> list[tuple[str, str, Colour]]:
    """Return each column's name, label and colour. Declared labels and colours are used if they are distinct."""
    columns = [find_declared_column(result.model, name) or Column(name, "") for name in names]
    labels, colours = [column.symbol for column in columns], [column.colour for column in columns]
    if len(set(labels)) < len(names):
        labels = list(names)
    if len(set(colours)) < min(len(names), MAX_LEVELS):
        colours = [get_series_colour(index) for index in range(len(names))]
    return list(zip(names, labels if len(names) > 1 else [""], colours, strict=True))


def build_axis(result: Result, *names: str) -> Axis:
    """Return an axis for the columns `names` of `result`, which share it."""
    label = ", ".join(get_column_label(result, name) for name in names)
    if category_names := result.words.get(names[0]):
        used = np.unique(result.cells[names[0]])
        return Axis(label, ticks=[(code, category_names[int(code)]) for code in used[~np.isnan(used)]])
    limits = {column.limits if (column := find_declared_column(result.model, name)) else None for name in names}
    if names[0] not in result.axes:
        return Axis(label, limits.pop() if len(limits) == 1 else None)
    if result.experiment and is_logarithmic(result.experiment.settings.get(names[0])):
        return Axis(label, None if result.complete else compute_planned_range(result, names[0]), log=True)
    values = np.unique(result.cells[names[0]])
    if len(values) > 2 and values[0] > 0 and 30 * values[0] <= values[-1] and np.median(values) < values[-1] / 5:
        return Axis(label, log=True)
    return Axis(label, None if result.complete else compute_planned_range(result, names[0]))


def categorise_infinite_axes(result: Result, names: Sequence[str]) -> Result:
    """Return `result` with those parameters in `names` that have an infinite level as text columns.

    A numeric axis cannot show an infinite level, so such a parameter gets one tick for each level.
    """
    result = label_empty_levels(result)
    values, words = dict(result.cells), dict(result.words)
    for name in names:
        if name in result.axes and np.isinf(values[name]).any():
            levels, indices = np.unique(values[name], return_inverse=True)
            values[name], words[name] = indices.astype(float), tuple(map(format_value, levels.tolist()))
    return replace(result, cells=values, words=words) if len(words) > len(result.words) else result


def label_empty_levels(result: Result) -> Result:
    """Return `result` with the label "none" where a text axis, such as a column of schedules, has an empty cell."""
    names = [name for name in result.axes if name in result.words and np.isnan(result.cells[name]).any()]
    cells = {name: np.nan_to_num(result.cells[name] + 1) for name in names}
    words = {name: ("none", *result.words[name]) for name in names}
    return replace(result, cells={**result.cells, **cells}, words={**result.words, **words}) if names else result


def build_category_axis(names: Sequence[str]) -> Axis:
    """Return an axis with one of `names` at each integer position from 0."""
    return Axis("", (-0.5, len(names) - 0.5), ticks=list(enumerate(names)))


def compute_planned_range(result: Result, name: str) -> tuple[float, float] | None:
    """Return the range that axis `name` will have when the scan is complete."""
    setting = result.experiment.settings.get(name) if result.experiment else None
    ends: Sequence[object] = ()
    if isinstance(setting, Levels):
        ends = (setting.values[0], setting.values[-1])
    elif isinstance(setting, Draw | Interval):
        ends = (setting.low, setting.high)
    return compute_extent([np.array([end for end in ends if isinstance(end, int | float)], float), result.cells[name]])


def format_level_label(result: Result, name: str, value: float) -> str:
    """Return a label such as "β = 8" for the stored value `value` of column `name` in `result`.

    An arm or a file is labelled with its name alone.
    """
    text = result.words[name][int(value)] if name in result.words else format_value(float(value))
    is_file = result.model is not None and isinstance(result.model.parameters_by_name.get(name), File)
    return text if text and (name == ARM or is_file) else f"{get_column_label(result, name)} = {text}"


def iter_groups(result: Result, name: str, colour: Colour = Colour.BLUE) -> Iterator[Group]:
    """Yield a group for each category or value of column `name`, or for each bin if there are too many values.

    If `name` is empty, yield one group of all rows, in `colour`.
    """
    if not name:
        yield "", colour, np.ones(len(result), np.bool_)
        return
    values = result.cells[name]
    # avoid the group colours
    palette = get_member_colour if result.model and name in result.model.parameters_by_name else get_series_colour
    if name in result.words:
        counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=len(result.words[name]))
        for index, category in enumerate(result.describe_column(name).categories):
            if counts[index]:
                label = format_level_label(result, name, index) if name in result.parameters else category.name
                yield label, palette(index) if palette is get_member_colour else category.colour, values == index
        return
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) <= MAX_LEVELS:
        for index, level in enumerate(levels):
            yield format_level_label(result, name, level), palette(index), values == level
        return
    yield from _iter_bins(get_column_label(result, name), values)


def _iter_bins(label: str, values: FloatArray) -> Iterator[Group]:
    low, high = compute_extent([values]) or (0, 1)
    bin_edges = np.linspace(low, high, _BIN_COUNT + 1)
    bin_indices = np.where(np.isnan(values), -1, np.searchsorted(bin_edges[1:-1], values, side="right"))
    for index in range(_BIN_COUNT):
        yield (
            f"{label} {bin_edges[index]:.3g} to {bin_edges[index + 1]:.3g}",
            get_member_colour(index),
            bin_indices == index,
        )


def select_evenly(count: int, max_count: int) -> IndexArray:
    """Return at most `max_count` evenly spaced indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)


def format_point(result: Result, keys: Mapping[str, FloatArray], axes: Sequence[str], row: int) -> str:
    """Return a label for the values of `axes` at `row` of the columns `keys`, which come from `result`."""
    labels = []
    for axis in axes:
        if f"{axis}_from" in keys:
            labels.append(
                f"{get_column_label(result, axis)} {keys[f'{axis}_from'][row]:g} to {keys[f'{axis}_to'][row]:g}"
            )
        elif not np.isnan(keys[axis][row]):
            labels.append(format_level_label(result, axis, keys[axis][row]))
    return ", ".join(labels)


def describe_pooling(result: Result, *shown: str) -> str:
    """Return a title suffix that names the axes of `result` other than `shown`, which the chart pools over."""
    others = [get_column_label(result, axis) for axis in result.axes if axis not in shown]
    return f", over all {', '.join(others)}" if others else ""
