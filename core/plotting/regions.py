"""Resampling of a categorical heat map so that its regions end at boundary curves, not at grid cells."""

from dataclasses import replace

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour
from ..theory.ranges import are_intersecting, build_capped_segments
from .chart import Heatmap, Layer, Line
from .heatmaps import get_value_grid
from .scale import select_segments, to_floats

_MIN_PIXELS = 300  # per side
_CROSSING_COST = 1e3  # the cost of crossing a curve, in pixels


def _refine_grid(grid: FloatArray) -> tuple[FloatArray, int]:
    factor = -(-_MIN_PIXELS // (len(grid) - 1))
    return np.interp(np.arange(factor * (len(grid) - 1) + 1) / factor, np.arange(len(grid)), grid), factor


def fit_regions_to_curves(heatmap: Heatmap, x: FloatArray, y: FloatArray, curve: FloatArray) -> list[Layer]:
    """Return the heat map at a higher resolution, and the curve segments that separate two of its regions.

    `curve` is the curve number of each point (`x`, `y`). Each pixel takes the class of the nearest grid point that is
    reachable without crossing a curve.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    segment_starts = np.flatnonzero(np.diff(curve) == 0)
    if not len(segment_starts) or np.size(heatmap.values) > _MIN_PIXELS**2:
        return [heatmap]
    (x_grid, x_factor), (y_grid, y_factor) = _refine_grid(to_floats(heatmap.x)), _refine_grid(to_floats(heatmap.y))
    pixels = np.arange(len(y_grid) * len(x_grid)).reshape(len(y_grid), -1)
    positions = np.column_stack(
        [np.interp(x, x_grid, np.arange(len(x_grid))), np.interp(y, y_grid, np.arange(len(y_grid)))]
    )
    centres, costs = np.moveaxis(np.indices(pixels.shape, float)[::-1], 0, -1), np.ones((2, *pixels.shape))
    segments = np.concatenate(
        [build_capped_segments(positions[curve == number], 0.6) for number in np.unique(curve)], axis=1
    )
    for start, stop in zip(*segments, strict=True):
        low, top = np.maximum(np.minimum(start, stop).astype(int) - 1, 0), np.maximum(start, stop).astype(int) + 2
        window = np.s_[low[1] : top[1], low[0] : top[0]]
        for cost, step in zip(costs, np.eye(2), strict=True):
            cost[window][are_intersecting(centres[window], centres[window] + step, start, stop)] = _CROSSING_COST
    links = (np.append(pixels[:, :-1], pixels[:-1]), np.append(pixels[:, 1:], pixels[1:]))
    graph = coo_array((np.append(costs[0, :, :-1], costs[1, :-1]), links), (pixels.size,) * 2).tocsr()
    sources, source_classes = pixels[::y_factor, ::x_factor], np.empty(pixels.size)
    source_classes[sources] = get_value_grid(heatmap)
    *_, nearest = dijkstra(graph, False, sources.ravel(), return_predecessors=True, min_only=True)
    values = source_classes[nearest].reshape(pixels.shape)

    chords = positions[segment_starts + 1] - positions[segment_starts]
    middles = (positions[segment_starts + 1] + positions[segment_starts]) / 2
    normals = chords[:, ::-1] * (1, -1) / (np.hypot(*chords.T)[:, None] + 1e-300)
    sides = (
        np.clip(np.rint(middles + offset * normals).astype(int), 0, np.subtract(pixels.shape[::-1], 1))
        for offset in (-1.5, 1.5)
    )
    shown = segment_starts[np.not_equal(*(values[side[:, 1], side[:, 0]] for side in sides))]
    lines = Line(*select_segments(x, y, shown), colour=Colour.INK)
    return [replace(heatmap, x=x_grid, y=y_grid, values=values), lines]
