"""Coordinates of layers, axis ranges and tick positions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..array_types import FloatArray
from .chart import Axis, Band, Bars, Chart, Heatmap, Layer, Rule

MAX_MAGNITUDE = 1e150  # larger values are treated as NaN, so that no difference or product overflows
MIN_DECADE_TICKS = 3  # a log axis with fewer powers of ten gets ticks between them
_MIN_RELATIVE_RANGE = 1e-10  # the narrowest range, relative to the magnitude of its limits


def to_floats(values: ArrayLike) -> FloatArray:
    """Return `values` as a float64 array of at least one dimension, copying only if necessary."""
    return np.array(values, np.float64, copy=None, ndmin=1)


def insert_gaps(branch: FloatArray, *columns: FloatArray) -> list[FloatArray]:
    """Return `columns` with NaN, which interrupts a line, wherever the number `branch` changes."""
    gaps = np.flatnonzero(np.diff(branch)) + 1
    return [np.insert(values, gaps, np.nan) for values in columns]


def select_segments(x: FloatArray, y: FloatArray, starts: NDArray[np.intp]) -> tuple[FloatArray, FloatArray]:
    """Return the line through `x` and `y` with only the segments from each of the ascending `starts` to the next."""
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > 1) + 1)
    gap_index = len(x)
    rows = [row for run in runs if len(run) for row in (*run, run[-1] + 1, gap_index)]
    return np.append(x, np.nan)[rows], np.append(y, np.nan)[rows]


def compute_cell_edges(centres: ArrayLike, log: bool = False) -> FloatArray:
    """Return the edges of the cells around `centres`, which must be increasing. With `log`, they are geometric."""
    position = np.clip(to_floats(centres), -MAX_MAGNITUDE, MAX_MAGNITUDE)
    if log and (position > 0).all():
        return np.exp(compute_cell_edges(np.log(position)))
    if len(position) < 2:
        return np.concatenate([position - 0.5, position + 0.5])
    middles = (position[1:] + position[:-1]) / 2
    return np.concatenate([[2 * position[0] - middles[0]], middles, [2 * position[-1] - middles[-1]]])


@dataclass(frozen=True)
class Scale:
    """The visible range of an axis. On a log axis, `low` and `high` are base-10 exponents."""

    axis: Axis
    low: float
    high: float

    def to_fraction(self, values: ArrayLike) -> FloatArray:
        """Map `values` to fractions of the axis: 0 to 1 if visible, and NaN if they cannot be drawn."""
        position = to_floats(values)
        if self.axis.log:
            position = np.log10(np.where(position > 0, position, np.nan))
        return (np.where(np.abs(position) <= MAX_MAGNITUDE, position, np.nan) - self.low) / (self.high - self.low)

    def to_value(self, fraction: ArrayLike) -> FloatArray:
        """Map `fraction`, in fractions of the axis, to data values."""
        position = self.low + to_floats(fraction) * (self.high - self.low)
        return 10 ** np.clip(position, -300, 300) if self.axis.log else position

    def iter_tick_sets(self, max_ticks: int) -> Iterator[list[tuple[float, str]]]:
        """Yield sets of visible (fraction, label) ticks, from about `max_ticks` ticks down to one or none."""
        if self.axis.hidden:
            yield []
            return
        if self.axis.ticks:
            fractions = self.to_fraction([position for position, _ in self.axis.ticks]).tolist()
            named = [
                (position, text)
                for position, (_, text) in zip(fractions, self.axis.ticks, strict=True)
                if 0 <= position <= 1
            ]
            stride = max(1, math.ceil(len(named) / max_ticks))
            while stride < 2 * len(named):
                yield named[::stride]
                stride += 1 + stride // 4
            return
        width = self.high - self.low
        if self.axis.log and len(self.build_tick_labels(1)) < MIN_DECADE_TICKS:
            subdivisions = [self._build_subdivided_ticks(digits) for digits in ((1, 2, 5), (1, 3))]
            yield from (ticks for ticks in subdivisions if MIN_DECADE_TICKS <= len(ticks) <= max_ticks + 1)
        # Too few powers of ten are visible, so use linear ticks
        if self.axis.log and len(self.build_tick_labels(1)) < 2:
            linear = Scale(Axis(), *_ensure_nonzero_range(*self.to_value([0, 1]).tolist()))
            for ticks in linear.iter_tick_sets(max_ticks):
                fractions = self.to_fraction(linear.to_value([position for position, _ in ticks])).tolist()
                yield [
                    (position, text)
                    for position, (_, text) in zip(fractions, ticks, strict=True)
                    if -1e-9 <= position <= 1 + 1e-9
                ]
            return
        for step in iter_round_steps(max(width / max(max_ticks - 1, 1), 1.0 if self.axis.log else 0.0)):
            yield [
                (min(max((k * step - self.low) / width, 0), 1), text)
                for k, text in self.build_tick_labels(step).items()
            ]
            if step > width:
                return

    def _build_subdivided_ticks(self, digits: tuple[int, ...]) -> list[tuple[float, str]]:
        """Return the visible (fraction, label) ticks of a log axis at `digits` times each power of ten."""
        values = [
            digit * 10.0**power for power in range(math.floor(self.low), math.ceil(self.high) + 1) for digit in digits
        ]
        return [
            (min(max(fraction, 0), 1), _trim_exponent(f"{value:.6g}"))
            for value, fraction in zip(values, self.to_fraction(values).tolist(), strict=True)
            if -1e-9 <= fraction <= 1 + 1e-9
        ]

    def build_tick_labels(self, step: float) -> dict[int, str]:
        """Return the label of each visible multiple of `step`, keyed by its multiplier."""
        counts = range(math.ceil(self.low / step - 1e-6), math.floor(self.high / step + 1e-6) + 1)
        positions = [k * step for k in counts]
        labels = (
            [_trim_exponent(f"{10.0 ** min(position, 300):.4g}") for position in positions]
            if self.axis.log
            else _format_tick_labels(positions, step)
        )
        return dict(zip(counts, labels, strict=True))


def compute_scale(chart: Chart, name: Literal["x", "y"]) -> Scale:
    """Return the scale of the axis `name` of `chart`.

    It uses the axis's limits, or else the data range rounded outwards, so that a live chart seldom rescales.
    """
    axis: Axis = getattr(chart, name)
    if (
        axis.limits is not None
        and (limits := compute_extent([to_floats(axis.limits)], axis.log))
        and limits[0] < limits[1]
    ):
        return Scale(axis, *_ensure_nonzero_range(*limits))
    data_range = compute_extent(
        [values for layer in chart.layers for values in _collect_coordinates(layer, name, axis.log)], axis.log
    )
    low, high = _ensure_nonzero_range(*data_range or (0.0, 1.0))
    if any(isinstance(layer, Heatmap) for layer in chart.layers):
        return Scale(axis, low, high)
    if axis.ticks and not axis.log:
        return Scale(axis, low - (high - low) / 12, high + (high - low) / 12)
    step = next(
        iter_round_steps(max((high - low) / 20, 1e-6) if axis.log else (high - low) / (20 if name == "x" else 6))
    )
    return Scale(
        axis, *_ensure_nonzero_range(math.floor(low / step + 1e-6) * step, math.ceil(high / step - 1e-6) * step)
    )


def compute_extent(arrays: list[FloatArray], log: bool = False) -> tuple[float, float] | None:
    """Return the minimum and maximum drawable value in `arrays`, as exponents if `log`, or None if there are none."""
    minimum = 1 / MAX_MAGNITUDE if log else -MAX_MAGNITUDE
    ends: list[float] = []
    for values in arrays:
        if values.size and not (minimum <= (low := values.min()) and (high := values.max()) <= MAX_MAGNITUDE):
            values = values[(values >= minimum) & (values <= MAX_MAGNITUDE)]
            low, high = values.min(initial=MAX_MAGNITUDE), values.max(initial=minimum)
        if values.size:
            ends += [float(low), float(high)]
    if not ends:
        return None
    return (math.log10(min(ends)), math.log10(max(ends))) if log else (min(ends), max(ends))


def _collect_coordinates(layer: Layer, name: str, log: bool) -> list[FloatArray]:
    if isinstance(layer, Rule):
        return [to_floats(layer.position)] if layer.axis == name else []
    coordinates = to_floats(getattr(layer, name))
    if isinstance(layer, Heatmap):
        return [compute_cell_edges(coordinates, log)]
    if isinstance(layer, Bars):
        return (
            [coordinates - layer.width / 2, coordinates + layer.width / 2]
            if name == "x"
            else [coordinates, to_floats(layer.base)]
        )
    if isinstance(layer, Band) and name == "y":
        return [coordinates, to_floats(layer.low), to_floats(layer.high)]
    return [coordinates]


def _ensure_nonzero_range(low: float, high: float) -> tuple[float, float]:
    magnitude = max(abs(low), abs(high))
    if high - low > max(magnitude * _MIN_RELATIVE_RANGE, 1 / MAX_MAGNITUDE):
        return low, high
    margin = magnitude / 10 if magnitude > 1 / MAX_MAGNITUDE else 1.0
    return low - margin, high + margin


def iter_round_steps(minimum: float, quarters: bool = False) -> Iterator[float]:
    """Yield 1, 2 and 5 times the powers of ten, in increasing order from `minimum`. `quarters` adds 2.5."""
    power, digits = math.floor(math.log10(minimum)), (1, 2, 2.5, 5) if quarters else (1, 2, 5)
    while True:
        yield from (step for digit in digits if (step := digit * 10.0**power) >= minimum * (1 - 1e-9))
        power += 1


def _format_tick_labels(positions: list[float], step: float) -> list[str]:
    """Format the tick positions `positions` in one notation for the whole axis."""
    magnitude = max(map(abs, positions), default=0)
    decimals = -math.floor(math.log10(step) + 1e-9) + f"{step:e}".startswith("2.5")
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 1e4 <= magnitude < 1e12 and magnitude >= unit and step >= unit / 10:
            return [f"{position / unit:g}{suffix}" if position else "0" for position in positions]
    if magnitude >= 1e12 or 0 < magnitude < 1e-3:
        digits = max(math.floor(math.log10(magnitude)) + decimals + 1, 1)
        return [_trim_exponent(f"{position:.{digits - 1}e}") if position else "0" for position in positions]
    return [f"{position:.{max(decimals, 0)}f}" if position else "0" for position in positions]


def _trim_exponent(number: str) -> str:
    return number.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
