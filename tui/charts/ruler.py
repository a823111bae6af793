"""Mapping of an axis to terminal cells, with ticks centred in cells and evenly spaced."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from socsim.plotting.chart import Axis, sanitize_label
from socsim.plotting.scale import MIN_DECADE_TICKS, Scale, iter_round_steps

from .legend import truncate_text

_EPSILON = 1e-6
_UNUSED_CELL_WEIGHT = 7  # 10% of the cells unused costs as much as twice or half the ideal tick spacing
_MIN_LABEL_WIDTH = 6


class Ruler(NamedTuple):
    """An axis on cells. `scale` runs from the centre of the first cell to the centre of the last."""

    scale: Scale
    cell_count: int
    ticks: dict[int, str]  # labels by cell index, from the low end

    def to_cell(self, value: float) -> int | None:
        """Return the index of the cell that contains `value`, or None if it is out of range."""
        position = float(self.scale.to_fraction(value)[0]) * (self.cell_count - 1) + 0.5 + _EPSILON
        return int(position) if 0 <= position < self.cell_count else None

    def to_value(self, cell: int) -> float:
        """Return the data value at the centre of `cell`."""
        return float(self.scale.to_value(cell / max(self.cell_count - 1, 1))[0])


class _Grid(NamedTuple):
    """The cell range `first` to `last`, indexed from the cell at value 0, with `cells_per_step` cells per `step`."""

    step: float
    cells_per_step: int
    first: int
    last: int

    @property
    def ends(self) -> tuple[float, float]:
        return self.first * self.step / self.cells_per_step, self.last * self.step / self.cells_per_step


def build_ruler(scale: Scale, cell_count: int, vertical: bool, inset: bool) -> Ruler:
    """Fit `scale` to at most `cell_count` cells.

    With `inset`, the first cell is reserved for the other axis, which an area would otherwise cover.
    """
    if scale.axis.hidden:
        return Ruler(scale, cell_count, {})
    if scale.axis.ticks:
        even_ruler = _build_category_ruler(scale, cell_count, vertical, inset)
    else:
        even_ruler = _build_numeric_ruler(scale.low, scale.high, scale.axis.log, cell_count, vertical, inset)
    if even_ruler:
        return even_ruler._replace(scale=replace(even_ruler.scale, axis=scale.axis))
    return _build_rounded_ruler(scale, cell_count, vertical, inset)


def _find_grid(low: float, high: float, step: float, cell_count: int, inset: bool) -> _Grid | None:
    """Return the finest grid of at most `cell_count` cells that covers `low` to `high`, or None."""
    for cells_per_step in range(int((cell_count - 1) * step / (high - low) + _EPSILON), 0, -1):
        start, stop = low * cells_per_step / step, high * cells_per_step / step
        first, last = math.floor(start - inset / 2 + _EPSILON), math.ceil(stop - inset / 2 - _EPSILON)
        if 0 < last - first < cell_count:
            return _Grid(step, cells_per_step, first, last)
    return None


def _iter_numeric_rulers(scale: Scale, cell_count: int, vertical: bool, inset: bool) -> Iterator[tuple[float, Ruler]]:
    """Yield (cost, ruler) for each round tick step. A lower cost is better."""
    width = scale.high - scale.low
    ideal_spacing = 2 + cell_count / 12 if vertical else max(9, cell_count / 9)
    min_step = max(width / cell_count * (1 if vertical else 3), float(scale.axis.log))
    for step in takewhile(
        lambda step: step <= width * (1 + _EPSILON), iter_round_steps(min_step, quarters=not scale.axis.log)
    ):
        if not (grid := _find_grid(scale.low, scale.high, step, cell_count, inset)):
            continue
        labels = scale.build_tick_labels(step)
        if len(labels) < (MIN_DECADE_TICKS if scale.axis.log else 1):
            continue
        # Some ticks will have no label
        labels_overlap = not vertical and grid.cells_per_step < max(map(len, labels.values())) + 2
        ticks = {count * grid.cells_per_step - grid.first: label for count, label in labels.items()}
        unused_fraction = 1 - width / step * grid.cells_per_step / (cell_count - 1)
        unlabelled_fraction = 1 - (len(labels) - 1) * step / width  # the part of the axis beyond the outermost ticks
        cost = (
            _UNUSED_CELL_WEIGHT * (1 + inset) * unused_fraction
            + abs(math.log(grid.cells_per_step / ideal_spacing))
            + 2 * unlabelled_fraction
            + 0.3 * (f"{step:e}"[:3] == "2.5")
        )
        yield (
            cost + 10 * labels_overlap + 20 * (len(labels) < 2),
            Ruler(Scale(scale.axis, *grid.ends), grid.last - grid.first + 1, ticks),
        )


@lru_cache(maxsize=256)  # a live chart has the same axes in consecutive frames
def _build_numeric_ruler(
    low: float, high: float, log: bool, cell_count: int, vertical: bool, inset: bool
) -> Ruler | None:
    choices = _iter_numeric_rulers(Scale(Axis(log=log), low, high), cell_count, vertical, inset)
    return min(choices, key=lambda choice: choice[0], default=(0, None))[1]


def _build_category_ruler(scale: Scale, cell_count: int, vertical: bool, inset: bool) -> Ruler | None:
    """Return a ruler with as many of the named ticks as fit, or None if they are not evenly spaced."""
    names = sorted(
        (position, sanitize_label(text)) for position, text in scale.axis.ticks if scale.low <= position <= scale.high
    )
    gaps = np.diff([position for position, _ in names])
    if scale.axis.log or not len(gaps) or not gaps.min() > max(gaps.max() * 0.999, (scale.high - scale.low) / 1e6):
        return None
    origin = names[0][0]
    label_width = 1 if vertical else min(max(cell_len(text) for _, text in names), _MIN_LABEL_WIDTH) + 1
    for stride in range(1, len(names)):
        grid = _find_grid(scale.low - origin, scale.high - origin, stride * float(gaps.mean()), cell_count, inset)
        if grid and grid.cells_per_step >= label_width:
            shown = [text if vertical else truncate_text(text, grid.cells_per_step - 1) for _, text in names[::stride]]
            ticks = {count * grid.cells_per_step - grid.first: text for count, text in enumerate(shown)}
            ticks = {cell: text for cell, text in ticks.items() if cell <= grid.last - grid.first}
            return Ruler(Scale(scale.axis, *(origin + end for end in grid.ends)), grid.last - grid.first + 1, ticks)
    return None


def _build_rounded_ruler(scale: Scale, cell_count: int, vertical: bool, inset: bool) -> Ruler:
    """Return a ruler with ticks rounded to the nearest cell, for uneven ticks such as those within a log decade."""
    if inset:
        cell = (scale.high - scale.low) / (cell_count - 1)
        scale = replace(scale, low=scale.low - cell / 2, high=scale.high - cell / 2)
    for ticks in scale.iter_tick_sets(cell_count if scale.axis.ticks else max(cell_count // (2 if vertical else 7), 3)):
        label_width = max(cell_count // max(len(ticks), 1) - 1, _MIN_LABEL_WIDTH)
        placed = sorted(
            (
                int(fraction * (cell_count - 1) + 0.5),
                truncate_text(sanitize_label(text), label_width)
                if scale.axis.ticks and not vertical
                else sanitize_label(text),
            )
            for fraction, text in ticks
        )
        if all(
            b - a > (0 if vertical else (cell_len(s) + cell_len(t) + 1) // 2) for (a, s), (b, t) in pairwise(placed)
        ):
            return Ruler(scale, cell_count, dict(placed))
    return Ruler(scale, cell_count, {})
