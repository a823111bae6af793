"""Downsampling of lines and points that preserves their rendered appearance."""

import numpy as np

from ..array_types import FloatArray
from ..results.result import IndexArray
from .scale import Scale


def compute_envelope(x: FloatArray, y: FloatArray, scale: Scale, bin_count: int) -> tuple[FloatArray, FloatArray]:
    """Reduce a line to its first, minimum, maximum and last value in each bin, which preserves spikes.

    Parameters
    ----------
    x, y : ndarray
        The points. They are returned unchanged if there are few, or if `x` is not sorted.
    scale : Scale
        The visible range of `x`.
    bin_count : int
        The number of bins across that range.
    """
    if len(x) <= 4 * bin_count or not (x[1:] >= x[:-1]).all():
        return x, y
    borders = np.searchsorted(x, scale.to_value((np.arange(bin_count + 1) - 0.5) / max(bin_count - 1, 1)))
    # The nearest point outside the view on each side gets a separate bin, so that the line reaches the edge.
    cuts = np.unique(np.clip([borders[0] - 1, *borders, borders[-1] + 1], 0, len(x)))
    first, last, y = cuts[:-1], cuts[1:] - 1, y[: cuts[-1]]
    minima, maxima = np.fmin.reduceat(y, first), np.fmax.reduceat(y, first)
    extremes = np.where(y[last] < y[first], [maxima, minima], [minima, maxima])  # keeps a monotonic line monotonic
    return x[np.stack([first, first, last, last], axis=1).ravel()], np.stack([y[first], *extremes, y[last]], 1).ravel()


def downsample_points(fractions: FloatArray, max_per_cell: int) -> IndexArray:
    """Return the indices of at most `max_per_cell` points per grid cell.

    `fractions` has shape (points, 2), and is from 0 to 1 for visible points.
    """
    return _select_first_per_key(_compute_grid_keys(fractions, 500), max_per_cell)


def downsample_path(fractions: FloatArray) -> IndexArray:
    """Return the point indices of a self-overlapping line without its covered segments. Index −1 is a gap."""
    grid_keys = _compute_grid_keys(fractions, 250)
    # includes each subpath's end
    points = np.flatnonzero((np.diff(grid_keys, prepend=-1) != 0) | (np.append(grid_keys[1:], 0) == 0))
    # whether the segment from each point to the next is drawn
    grid_keys, drawn = grid_keys[points], np.zeros(len(points), bool)
    midpoint_keys = _compute_grid_keys((fractions[points[:-1]] + fractions[points[1:]]) / 2, 250)
    for segment_keys in (grid_keys[:-1], grid_keys[1:], midpoint_keys):
        drawn[_select_first_per_key(segment_keys, 2)] = True
    ends = np.roll(drawn, 1) | drawn
    path = np.stack([points, np.full_like(points, -1)], axis=1)
    return path[np.stack([ends, ends & ~drawn], axis=1)]


def _compute_grid_keys(fractions: FloatArray, resolution: int) -> IndexArray:
    """Return each point's cell in a grid of side `resolution`. Outside points share edge cells, and NaN gives 0."""
    column, row = np.fmax((np.clip(fractions, -0.05, 1.05) + 0.1) * resolution, 0).astype(np.intp).T
    return np.where(column * row > 0, column << 16 | row, 0)


def _select_first_per_key(grid_keys: IndexArray, max_per_cell: int) -> IndexArray:
    packed = np.sort(grid_keys << 32 | np.arange(len(grid_keys)))  # much faster than a stable argsort
    grid_keys = packed >> 32
    is_selected = np.ones(len(packed), bool)
    is_selected[max_per_cell:] = grid_keys[max_per_cell:] != grid_keys[:-max_per_cell]
    return packed[is_selected] & (2**32 - 1)
