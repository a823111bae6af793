"""The initial network: a block model with an exact number of links, drawn in time linear in that number.

Testing every pair would take quadratic time. The gap to the next linked pair is geometric, so it is drawn instead
(Batagelj and Brandes, 2005). That yields a few surplus links, which are then dropped at random.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ....compute.jit import noalloc_kernel
from ....compute.rng import Stream, draw_uniform
from ....compute.simd import signed
from ....modelling.parameters import Values
from ..start import compute_densities


@noalloc_kernel
def _draw_pairs(
    stream: Stream, first_size: int, agents: int, probabilities: tuple[float, ...], edges: NDArray[np.int32]
) -> int:
    """Link each pair with its block's probability. Return the link count, which may exceed the capacity of `edges`."""
    count = 0
    for kind in range(3):
        if probabilities[kind] == 0:
            continue
        per_log = 1 / math.log1p(-probabilities[kind])
        row, stop = (0, first_size) if kind == 0 else (first_size, agents)
        offset, column = (first_size if kind == 2 else 0), -1
        while row < stop:
            column += 1 + signed(min(math.log(1 - draw_uniform(stream)) * per_log, 2.0**61))
            while row < stop and column >= (width := first_size if kind == 1 else row - offset):
                row, column = row + 1, column - width
            if row < stop:
                if count < len(edges):
                    edges[count, 0], edges[count, 1] = row, offset + column
                count += 1
    return count


@noalloc_kernel
def drop_edges(stream: Stream, edges: NDArray[np.int32], count: int, target_count: int) -> None:
    """Drop random links among the first `count` of `edges` until the first `target_count` remain, by `stream`."""
    for last in range(count - 1, target_count - 1, -1):
        dropped = signed(draw_uniform(stream) * (last + 1))
        edges[dropped, 0], edges[dropped, 1] = edges[last, 0], edges[last, 1]


@lru_cache(maxsize=256)  # on a small network, this takes longer than drawing the links
def _plan_draw(
    agents: int, first_size: int, degree: float, density: tuple[float, ...], redraw_count: int
) -> tuple[int, int, tuple[float, ...]]:
    """Return the number of links to keep, the most that a draw may yield, and each block's link probability."""
    second_size = agents - first_size
    pairs = math.comb(first_size, 2), first_size * second_size, math.comb(second_size, 2)
    target_count = min(round(agents * degree / 2), sum(n for n, d in zip(pairs, density, strict=True) if d))
    if not target_count:
        return 0, 0, ()
    mean_count = target_count + 4 * math.sqrt(target_count)  # a surplus, so that a redraw is rare
    for _ in range(redraw_count):
        mean_count *= 1.1
    scale = mean_count / sum(n * d for n, d in zip(pairs, density, strict=True))
    probabilities = tuple(min(1.0, scale * d) for d in density)
    expected = sum(n * probability for n, probability in zip(pairs, probabilities, strict=True))
    return target_count, int(expected + 8 * math.sqrt(expected)) + 8, probabilities


def draw_edges(stream: Stream, values: Values, first_size: int) -> NDArray[np.int32]:
    """Return the (links, 2) edges of the block model for `values`. The first `first_size` agents are group 1."""
    agents, density, redraw_count = values["agents"], compute_densities(values), 0
    while True:
        target_count, capacity, probabilities = _plan_draw(agents, first_size, values["degree"], density, redraw_count)
        edges = np.empty((capacity, 2), np.int32)
        if not target_count:
            return edges
        count = _draw_pairs(stream, first_size, agents, probabilities, edges)
        if target_count <= count <= capacity:
            drop_edges(stream, edges, count, target_count)
            return edges[:target_count]
        redraw_count += 1
