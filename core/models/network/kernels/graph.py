"""A mutable network: each agent's adjacency list is contiguous in one pool, with spare capacity.

Agents below `first_size` are group 1. Moving a list preserves its order, so the pool's layout never affects a result.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....compute.jit import inline_jit, internal_jit, kernel, noalloc_kernel
from ....compute.memory import allocate_aligned_zeros
from ....compute.simd import (
    WIDTH,
    Pointer,
    count_trailing_zeros,
    get_pointer,
    load_vector,
    prefetch_element,
    select_where,
    signed,
    store_vector,
    to_bitmask,
)

START, DEGREE, CAPACITY, TOUCHED, FIELDS = range(5)  # columns of `Graph.agents`
ACROSS, WITHIN_1, WITHIN_2, POOL_USED = 1, 0, 2, 3  # indices of `Graph.counts`; a link's is the sum of its ends' groups
_OVERRUN = 2 * WIDTH  # a search reads whole vectors
_CACHE_LINE_BYTES = 64


class Graph(NamedTuple):
    """Adjacency lists, and the number of links within and between the groups."""

    agents: NDArray[np.uint32]  # (agents, FIELDS)
    pool: NDArray[Any]  # the narrowest unsigned type that holds an agent index
    counts: NDArray[np.int64]  # the links of each kind, and the number of allocated pool entries
    first_size: int


def get_pool_dtype(agent_count: int) -> type:
    """Return the narrowest supported unsigned type that can index `agent_count` agents."""
    return np.uint16 if agent_count <= 2**16 else np.uint32


def build_graph(edges: NDArray[np.int32], agent_count: int, first_size: int) -> Graph:
    """Return the undirected graph of `edges`, of shape (links, 2). The first `first_size` agents are group 1."""
    pool = allocate_aligned_zeros((4 * len(edges) + 24 * agent_count + 3 * _OVERRUN,), get_pool_dtype(agent_count))
    graph = Graph(allocate_aligned_zeros((agent_count, FIELDS), np.uint32), pool, np.zeros(4, np.int64), first_size)
    _fill_graph(graph, edges)
    return graph


@inline_jit
def _compute_capacity(degree: int) -> int:
    """Return a list capacity in whole vectors, which minimises the cache lines that a list touches."""
    return (degree + degree // 4 + WIDTH) & -WIDTH


@inline_jit
def _allocate_list(graph: Graph, agent: int, degree: int) -> int:
    """Give `agent` a new block of the pool for `degree` neighbours, and return its start.

    A block of several vectors starts on a cache line, so that up to 32 entries of 16 bits occupy only one.
    """
    start, capacity = graph.counts[POOL_USED], _compute_capacity(degree)
    if capacity > WIDTH:
        start += -start % (_CACHE_LINE_BYTES // graph.pool.itemsize)
    graph.agents[agent, START], graph.agents[agent, CAPACITY] = start, capacity
    graph.counts[POOL_USED] = start + capacity
    return signed(start)


@noalloc_kernel
def _fill_graph(graph: Graph, edges: NDArray[np.int32]) -> None:
    agents = graph.agents
    for link in range(len(edges)):
        for end in range(2):
            agents[edges[link, end], CAPACITY] += 1
        graph.counts[(edges[link, 0] >= graph.first_size) + (edges[link, 1] >= graph.first_size)] += 1
    for agent in range(len(agents)):
        _allocate_list(graph, agent, agents[agent, CAPACITY])
    for link in range(len(edges)):
        for end in range(2):
            agent = edges[link, end]
            graph.pool[agents[agent, START] + agents[agent, DEGREE]] = edges[link, 1 - end]
            agents[agent, DEGREE] += 1


@inline_jit
def get_list_range(agents: Pointer, agent: int) -> tuple[int, int]:
    """Return the pool index at which the list of `agent` starts, and its degree."""
    return signed(agents[FIELDS * agent + START]), signed(agents[FIELDS * agent + DEGREE])


@inline_jit
def prefetch_list(pool: Pointer, start: int, degree: int) -> None:
    """Prefetch the first two vectors of a list, and its end."""
    prefetch_element(pool, start)
    prefetch_element(pool, start + WIDTH)
    prefetch_element(pool, start + degree)


@inline_jit
def find_neighbour(pool: Pointer, start: int, degree: int, other: int) -> int:
    """Return the index of `other` in a list, or at least `degree` if it is absent. Most lists need no loop."""
    hits = (
        to_bitmask(load_vector(pool, start) == other) | to_bitmask(load_vector(pool, start + WIDTH) == other) << WIDTH
    )
    if degree <= 3 * WIDTH:
        third = start + select_where(degree > 2 * WIDTH, 2 * WIDTH, 0)  # a shorter list touches no more memory
        return count_trailing_zeros(hits | to_bitmask(load_vector(pool, third) == other) << 2 * WIDTH)
    index = 0
    while not hits and index + 2 * WIDTH < degree:
        index += 2 * WIDTH
        prefetch_element(pool, start + index + 4 * WIDTH)
        hits = to_bitmask(load_vector(pool, start + index) == other)
        hits |= to_bitmask(load_vector(pool, start + index + WIDTH) == other) << WIDTH
    return index + count_trailing_zeros(hits)


@inline_jit
def remove_neighbour(pool: Pointer, start: int, degree: int, other: int) -> None:
    """Overwrite `other` in a list with the list's last entry. The caller decrements the degree.

    Up to three vectors are blended, because a store to a searched index would delay the loads that follow it.
    """
    last_entry, third = pool[start + degree - 1], start + (degree - 1 & -WIDTH)
    if degree > 3 * WIDTH:
        pool[start + find_neighbour(pool, start, degree, other)] = last_entry
        return
    second = min(start + WIDTH, third)  # a shorter list repeats its last vector, and stays within its capacity
    head, middle, tail = load_vector(pool, start), load_vector(pool, second), load_vector(pool, third)
    store_vector(pool, start, select_where(head == other, last_entry, head))
    store_vector(pool, second, select_where(middle == other, last_entry, middle))
    store_vector(pool, third, select_where(tail == other, last_entry, tail))


@inline_jit
def _move_list(graph: Graph, source: Pointer, agent: int) -> None:
    """Copy the list of `agent` from the pool `source` to a new block of `graph.pool`."""
    start, degree = get_list_range(get_pointer(graph.agents), agent)
    new_start = _allocate_list(graph, agent, degree)
    for offset in range(0, degree, WIDTH):
        store_vector(graph.pool, new_start + offset, load_vector(source, start + offset))


@internal_jit
def grow_list(graph: Graph, agent: int) -> None:
    """Move the full list of `agent` to a larger block, so that it can grow again. `is_pool_full` must be false."""
    _move_list(graph, graph.pool, agent)


@inline_jit
def is_pool_full(graph: Graph) -> bool:
    """Return whether a list of the maximum length might not fit into the free part of the pool, once aligned."""
    return graph.counts[POOL_USED] + WIDTH + _compute_capacity(len(graph.agents)) + _OVERRUN > len(graph.pool)


@kernel
def repack_pool(graph: Graph) -> None:
    """Compact the pool, reclaiming the capacity that moved and shrunken lists have left unused."""
    previous = graph.pool[: graph.counts[POOL_USED]].copy()
    graph.counts[POOL_USED] = 0
    for agent in range(len(graph.agents)):
        _move_list(graph, previous, agent)


def count_links(graph: Graph) -> int:
    """Return the number of links in `graph`."""
    return int(graph.counts[WITHIN_1] + graph.counts[ACROSS] + graph.counts[WITHIN_2])


def compute_pool_indices(graph: Graph, selected: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the pool indices of the `selected` agents' lists, concatenated."""
    start, degree = graph.agents[selected][:, [START, DEGREE]].astype(np.int64).T
    indices: NDArray[np.int64] = np.repeat(start - (degree.cumsum() - degree), degree) + np.arange(degree.sum())
    return indices
