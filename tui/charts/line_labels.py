"""Text beside a chart's lines: labels at their ends, and values at the cursor."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from socsim.colours import Colour
from socsim.plotting.annotations import (
    LinePoint,
    find_cursor_points,
    find_end_points,
    format_axis_value,
    separate_positions,
)
from socsim.plotting.chart import Chart, sanitize_label
from socsim.plotting.scale import Scale

from .canvas import Canvas
from .terminal_profile import TerminalProfile

_VALUE_WIDTH = len(": -0.00")


class EndLabels(NamedTuple):
    """The end points of a chart's lines, with the text for each."""

    points: Sequence[LinePoint] = ()
    texts: Sequence[str] = ()
    width: int = 0  # the number of columns that the texts need


def build_end_labels(chart: Chart, x: Scale, width: int, height: int, profile: TerminalProfile) -> EndLabels:
    """Return the end labels, or an empty `EndLabels` if they do not all fit in a narrow margin.

    The margin's width does not depend on the values, so a live chart does not shift between frames.
    """
    points = find_end_points(chart, x)
    get_prefix = profile.get_symbol if profile.colours == "none" else lambda _: ""
    prefixes = (get_prefix(point.colour) * (point.colour is not Colour.INK) for point in points)
    texts = [
        prefix + _format_label(chart, point).removeprefix(prefix)
        for prefix, point in zip(prefixes, points, strict=True)
    ]
    if not texts or any(cell_len(text) != len(text) for text in texts):
        return EndLabels()
    lengths = sorted(len(text) + 1 for text in texts)
    labels_per_row = math.ceil(len(texts) / max(height - 3, 1))
    label_width = max(lengths[-1], min(sum(lengths), width // 10))
    label_width = max(label_width, labels_per_row * lengths[len(lengths) * 3 // 4 - 1] + (labels_per_row > 1))
    if label_width > max(width // 4, min(width // 3, 10)):
        return EndLabels()
    row_length = lengths[len(lengths) // 2] * (2 * labels_per_row - 1)  # rows are shared unevenly
    width_with_values = (row_length + _VALUE_WIDTH) * (chart.cursor is not None)
    return EndLabels(points, texts, max(label_width, width_with_values * (width_with_values <= width // 3 + 1)))


def draw_line_labels(chart: Chart, ends: EndLabels, cursor: int | None, canvas: Canvas) -> None:
    """Draw the labels `ends`, and a vertical line in column `cursor` with each line's value beside it."""
    points = cursor_points = find_cursor_points(chart, canvas.x)
    if len(points) > canvas.shape[0]:  # each value needs a row of its own, so only the largest are shown
        points = sorted(points, key=lambda point: -abs(np.nan_to_num(point.y)))[: canvas.shape[0]]
    values = [format_axis_value(point.y, canvas.y) for point in points]
    texts = [_format_value_prefix(chart, point, canvas) + value for point, value in zip(points, values, strict=True)]
    required_width = max(map(len, texts), default=0) + 1
    end = canvas.width
    if ends.points:
        end = int(np.clip(canvas.to_dot_x([point.x for point in ends.points]).max() // 2, 0, canvas.shape[1] - 1))
    label_width = min(canvas.width - end - 1, ends.width + 8)
    # At the lines' ends, the labels mark the cursor and carry the values. A vertical line would show only in fragments.
    is_cursor_at_end = cursor == end and bool(ends.texts)
    if cursor is not None and not is_cursor_at_end:
        canvas.draw_glyph((slice(None), cursor), "│", Colour.INK, pin=0 < cursor != end)  # keeps the latest values
        right_width = (end if cursor <= end else canvas.width) - cursor - 1
        right = right_width >= min(required_width, cursor - 1)
        _draw_texts(points, texts, cursor, min(required_width, right_width if right else cursor - 1), right, canvas)
    end_values = {point.label: point.y for point in cursor_points if is_cursor_at_end}
    _draw_texts(ends.points, ends.texts, end, label_width, True, canvas, end_values)


def _format_label(chart: Chart, point: LinePoint) -> str:
    return sanitize_label(chart.format_label(point.label))


def _format_value_prefix(chart: Chart, point: LinePoint, canvas: Canvas) -> str:
    """Return the prefix for a cursor value: the line's label, or its symbol if the label is long."""
    if not (label := _format_label(chart, point)):
        return ""
    short = cell_len(label) == len(label) <= min(canvas.width // 8, 8)
    return f"{label}: " if short else f"{canvas.profile.get_symbol(point.colour)} "


def _draw_texts(
    points: Sequence[LinePoint],
    texts: Sequence[str],
    column: int,
    label_width: int,
    right: bool,
    canvas: Canvas,
    values: Mapping[str, float] | None = None,
) -> None:
    """Draw each text beside `column`, as close as possible to the row of its point, followed by its `values` entry."""
    shown = [index for index, point in enumerate(points) if len(texts[index]) < label_width and not math.isnan(point.y)]
    if not shown:
        return
    last = canvas.shape[0] - 1
    rows = np.clip(np.nan_to_num(canvas.to_dot_y([point.y for point in points]) // 4, nan=last), 0, last).tolist()
    shown.sort(key=lambda index: (rows[index], len(texts[index]) > label_width // 2, -points[index].y))
    groups = _group_texts(shown, [point.y for point in points], texts, last + 1, label_width)
    for row, group in zip(separate_positions([rows[group[0]] for group in groups], 1, 0, last), groups, strict=True):
        start = column + 1 if right else column - sum(len(texts[index]) + 1 for index in group)
        row_index, colour = int(row + 0.5 + 1e-9), points[group[0]].colour if len(group) == 1 else Colour.INK
        for position, index in enumerate(sorted(group)):
            separator = "," if values and position else " "  # "2 4: 0.05" would read as a number
            text = separator + texts[index] if right else f"{texts[index]} "
            canvas.write(row_index, start, text, points[index].colour)
            start += len(text)
        row_values = [values[points[index].label] for index in group if values and points[index].label in values]
        if len(row_values) == len(group):
            free_width = column + 1 + label_width - start
            suffix = _format_value_suffix(row_values, free_width, canvas)
            canvas.write(row_index, start, f"{suffix} "[:free_width], colour)  # the space separates it from a line


def _group_texts(
    indices: Sequence[int], y: Sequence[float], texts: Sequence[str], row_count: int, width: int
) -> list[list[int]]:
    """Split the ordered `indices` into at most `row_count` rows. Texts with the closest `y` share a row first."""
    if len(indices) <= row_count:
        return [[index] for index in indices]
    for max_distance in sorted({abs(y[first] - y[second]) for first, second in combinations(indices, 2)}):
        groups: list[list[int]] = []
        for index in indices:
            is_near = groups and abs(y[index] - y[groups[-1][0]]) <= max_distance
            if is_near and sum(len(texts[other]) + 1 for other in (*groups[-1], index)) <= width:
                groups[-1].append(index)
            else:
                groups.append([index])
        if len(groups) <= row_count:
            break
    return groups[:row_count]


def _format_value_suffix(values: Sequence[float], width: int, canvas: Canvas) -> str:
    """Return the value of a row's lines, or their range or upper bound, in the longest form that fits in `width`."""
    if np.isnan(values).any():
        return ""
    low, high = (format_axis_value(value, canvas.y) for value in (min(values), max(values)))
    suffixes = [f": {low}"] if low == high else [f": {low} to {high}", f" ≤ {high}"]
    return next((suffix for suffix in suffixes if len(suffix) <= width), "")
