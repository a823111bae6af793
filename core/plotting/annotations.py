"""Positions of line annotations: end labels, values at the cursor, and arrowheads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour
from .chart import Arrows, Band, Chart, Heatmap, Line, Marks
from .scale import MAX_MAGNITUDE, Scale, to_floats

_END_TOLERANCE = 0.02  # a fraction of the axis; a cursor this close to a line's end shows the end value
# Of a line's length; offset so that a return pass interleaves with them
_ARROWHEAD_FRACTIONS = np.arange(4) / 4 + 1 / 16


class LinePoint(NamedTuple):
    """A point on a line, with the line's label and colour."""

    x: float
    y: float
    label: str
    colour: Colour


def find_cursor_points(chart: Chart, scale: Scale) -> list[LinePoint]:
    """Return the point at the cursor of each solid line of `chart` that has one. `scale` is the x scale."""
    if chart.cursor is None or not 0 <= (fraction := scale.to_fraction(chart.cursor)[0]) <= 1:
        return []
    points = []
    for line in _select_solid_lines(chart):
        x, y = to_floats(line.x), to_floats(line.y)
        if (
            is_non_decreasing(x)
            and scale.to_fraction(x[0])[0] - _END_TOLERANCE <= fraction <= scale.to_fraction(x[-1])[0] + _END_TOLERANCE
        ):
            points.append(LinePoint(chart.cursor, _interpolate_value(x, y, chart.cursor), line.label, line.colour))
    return [point for point in points if abs(point.y) <= MAX_MAGNITUDE]


def find_end_points(chart: Chart, scale: Scale) -> list[LinePoint]:
    """Return the last visible point of each labelled solid line of `chart`. `scale` is the x scale.

    The list is empty, and a legend is needed, unless all lines have increasing x and end at the same x. A line without
    finite values ends at y = NaN.
    """
    lines = [line for line in _select_solid_lines(chart) if line.label and np.size(line.x)]
    if len({line.label for line in lines}) < len(lines) or any(
        isinstance(layer, Heatmap | Arrows) for layer in chart.layers
    ):
        return []
    points, edge = [], float(scale.to_value(1)[0])
    for line in lines:
        x, y = to_floats(line.x), to_floats(line.y)
        if not is_non_decreasing(x) or x[0] > edge or (isinstance(line, Line) and line.directed):
            return []
        end = min(float(x[-1]), edge)
        if not abs(last := _interpolate_value(x, y, end)) <= MAX_MAGNITUDE:
            finite_values = y[(x <= end) & (np.abs(y) <= MAX_MAGNITUDE)]
            last = float(finite_values[-1]) if len(finite_values) else math.nan
        points.append(LinePoint(end, last, line.label, line.colour))
    ends_coincide = points and np.ptp(scale.to_fraction([point.x for point in points])) <= _END_TOLERANCE
    return points if ends_coincide else []


def compute_arrowheads(x: FloatArray, y: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the x, y, dx and dy of a few arrowheads along the line through `x` and `y`.

    An unusually long segment, such as the jump of a hysteresis loop, gets one at its midpoint.
    """
    dx, dy = np.diff(x), np.diff(y)
    lengths = np.nan_to_num(np.hypot(dx, dy), posinf=0)
    if not lengths.any():
        return x[:0], y[:0], x[:0], y[:0]
    cumulative, longest = np.cumsum(lengths), lengths.argmax()
    distances = _ARROWHEAD_FRACTIONS * cumulative[-1]
    if lengths[longest] > 2 * np.median(lengths):
        middle = cumulative[longest] - lengths[longest] / 2
        distances = np.append(distances[np.abs(distances - middle) > cumulative[-1] / 8], middle)
    segment = np.searchsorted(cumulative, distances)
    remaining = (cumulative[segment] - distances) / np.maximum(lengths[segment], 1 / MAX_MAGNITUDE)
    return x[segment + 1] - remaining * dx[segment], y[segment + 1] - remaining * dy[segment], dx[segment], dy[segment]


def format_axis_value(value: float, scale: Scale, exact: bool = False) -> str:
    """Format a value with a precision of about three digits of the axis range.

    Parameters
    ----------
    value : float
        In data coordinates.
    scale : Scale
        The axis that it is on.
    exact : bool
        Whether an integer, such as a step, keeps all its digits.
    """
    if exact and abs(value) < 1e12 and value == int(value):
        return str(int(value))
    decimals = 2 - math.floor(math.log10(scale.high - scale.low) + 0.5)
    if scale.axis.log or not -6 < decimals < 7 or abs(value) > 1e9:
        return f"{value:.3g}"
    return f"{value:z.{max(decimals, 0)}f}"


def separate_positions(targets: Sequence[float], gap: float, low: float, high: float) -> list[float]:
    """Return the positions closest to the targets that are at least a minimum distance apart.

    Overlapping neighbours move as one block: pool adjacent violators (Ayer and others, 1955).

    Parameters
    ----------
    targets : sequence of float
        The target positions, in increasing order.
    gap : float
        The minimum distance.
    low, high : float
        The bounds. The upper one is exceeded if the positions do not all fit.
    """
    blocks: list[tuple[float, int]] = []  # each block's start, less the preceding gaps, and its size
    for index, target in enumerate(targets):
        start, size = target - index * gap, 1
        while blocks and blocks[-1][0] > start:
            other_start, other_size = blocks.pop()
            start, size = (start * size + other_start * other_size) / (size + other_size), size + other_size
        blocks.append((start, size))
    starts = (max(min(start, high - (len(targets) - 1) * gap), low) for start, size in blocks for _ in range(size))
    return [start + index * gap for index, start in enumerate(starts)]


def _select_solid_lines(chart: Chart) -> list[Marks]:
    return [
        layer
        for layer in chart.layers
        if ((isinstance(layer, Line) and not layer.dashed) or (isinstance(layer, Band) and layer.joined))
        and not layer.faint
    ]


def is_non_decreasing(x: FloatArray) -> bool:
    """Return whether `x` is sorted and not empty."""
    return len(x) > 0 and bool((x[1:] >= x[:-1]).all())


def _interpolate_value(x: FloatArray, y: FloatArray, position: float) -> float:
    after = min(int(np.searchsorted(x, position)), len(x) - 1)
    if not after or x[after] <= position:
        return float(y[after])
    (x0, x1), (y0, y1) = x[after - 1 : after + 1].tolist(), y[after - 1 : after + 1].tolist()
    return float(y0 + (y1 - y0) * (position - x0) / (x1 - x0))
