"""Heat map calculations shared by the terminal and file renderers."""

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour
from .chart import Heatmap
from .scale import compute_extent, to_floats

# The `strength` argument of `colours.blend_colour` for each variant of a class colour.
_FAINT_STRENGTHS = (0.2, 0.42, 0.1, 0.6)
_SOLID_STRENGTHS = (1.0, 0.6, 1.4, 0.3)


def get_value_grid(layer: Heatmap) -> FloatArray:
    """Return the values of `layer` as floats of shape (len(y), len(x))."""
    return to_floats(layer.values).reshape(np.size(layer.y), np.size(layer.x))


def compute_value_range(layer: Heatmap) -> tuple[float, float] | None:
    """Return the limits of the colour scale of `layer`, or None if it has no finite values."""
    data_range = compute_extent([to_floats(layer.values)])
    return data_range and (layer.limits or data_range)


def get_base_colour(layer: Heatmap) -> Colour:
    """Return the colour whose shades encode the values of `layer`. Grey replaces INK, which has no darker shades."""
    return Colour.GREY if layer.colour is Colour.INK else layer.colour


def assign_class_variants(layer: Heatmap) -> list[int]:
    """Return a shade variant for each class of `layer`.

    Two classes of one colour get different variants if they are adjacent or have different names, which distinguishes
    the basins of one regime. This is a greedy colouring of the graph of such pairs.
    """
    count = len(layer.classes)
    if len({colour for _, colour in layer.classes}) == count:
        return [0] * count
    values = get_value_grid(layer)
    grid = np.where((values >= 0) & (values < count), values, count).astype(np.intp)
    adjacent = np.zeros((count + 1, count + 1), np.bool_)
    for offset in (1, 2):  # points on a boundary may belong to neither class
        adjacent[grid[offset:], grid[:-offset]] = adjacent[grid[:, offset:], grid[:, :-offset]] = True
    adjacent |= adjacent.T
    assigned: list[int] = []
    for index, (name, colour) in enumerate(layer.classes):
        used = {
            assigned[other]
            for other, (other_name, other_colour) in enumerate(layer.classes[:index])
            if other_colour is colour and (adjacent[index, other] or other_name != name)
        }
        unused = set(range(len(_FAINT_STRENGTHS))) - used
        assigned.append(min(unused, default=index % len(_FAINT_STRENGTHS)))
    return assigned


def get_variant_strength(variant: int, faint: bool) -> float:
    """Return the colour strength of shade `variant`, for a `faint` or a solid heat map."""
    return (_FAINT_STRENGTHS if faint else _SOLID_STRENGTHS)[variant]
