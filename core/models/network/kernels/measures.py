"""Network measures. The link counts by kind are always current, so t11 and t22 take constant time.

The other measures need per-agent counts. If nearly every step is recorded, these are updated after each link swap.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.simd import get_pointer, select_where, signed
from ...row_store import store_cells
from ..rows import NETWORK_LAYOUT, NetworkRow
from ..rules import DEVIATIONS, classify_structure, compute_exposure, compute_null_deviation
from . import triangles
from .graph import ACROSS, WITHIN_1, WITHIN_2, Graph, get_list_range
from .triangles import Counts, Triangles, count_triangles


class AgentCounts(NamedTuple):
    """The per-agent counts from which NETWORK_COLUMNS are computed."""

    like_minded: Counts  # each agent's neighbours of its own group
    triangles: Triangles
    traits: FloatArray  # (traits, agents): further variables, whose group means are appended to each row


@noalloc_kernel
def count_like_minded(graph: Graph, selected: NDArray[np.int64], out: Counts) -> None:
    """Write each `selected` agent's number of same-group neighbours to `out`, which has the same shape."""
    for row in range(len(selected)):
        (start, degree), like_minded_count = get_list_range(get_pointer(graph.agents), selected[row]), 0
        for index in range(start, start + degree):
            like_minded_count += (get_pointer(graph.pool)[index] < graph.first_size) == (
                selected[row] < graph.first_size
            )
        out[row] = like_minded_count


def compute_agent_counts(graph: Graph) -> AgentCounts:
    """Count each agent's same-group neighbours and triangles."""
    all_agents = np.arange(len(graph.agents))
    count_like_minded(graph, all_agents, like_minded := np.empty_like(all_agents))
    return AgentCounts(like_minded, count_triangles(graph), np.empty((0, 0)))


@inline_jit
def update_agent_counts(graph: Graph, agent_counts: AgentCounts, agent: int, other: int, dropped: int) -> None:
    """Update `agent_counts` after `agent` has replaced its link to `dropped` by one to `other`."""
    like_minded, first = get_pointer(agent_counts.like_minded), agent < graph.first_size
    gained, lost = 1 * (first == (other < graph.first_size)), 1 * (first == (dropped < graph.first_size))
    like_minded[agent] += gained - lost
    like_minded[other] += gained
    like_minded[dropped] -= lost
    triangles.record_swap(graph, agent_counts.triangles, agent, other, dropped)


@inline_jit
def _measure_group(
    graph: Graph, agent_counts: AgentCounts, first: int, stop: int
) -> tuple[float, float, int, int, int]:
    """Return the mean exposure, mean clustering, maximum degree, linked agent count and sum of squared degrees."""
    like_minded = clustering = 0.0
    linked = with_pairs = largest = squares = 0
    for agent in range(first, stop):
        degree = get_list_range(get_pointer(graph.agents), agent)[1]
        like_minded += get_pointer(agent_counts.like_minded)[agent] / select_where(degree > 0, degree, 1)
        clustering += (
            2 * get_pointer(agent_counts.triangles.counts)[agent] / select_where(degree > 1, degree * (degree - 1), 1)
        )
        linked, with_pairs = linked + (degree > 0), with_pairs + (degree > 1)
        largest = select_where(degree > largest, degree, largest)
        squares += degree * degree
    return like_minded / linked, clustering / with_pairs, largest, linked, squares


@inline_jit
def _sum_over_linked(graph: Graph, values: FloatArray, first: int, stop: int) -> float:
    numbers, total = get_pointer(values), 0.0
    for agent in range(first, stop):
        total += select_where(get_list_range(get_pointer(graph.agents), agent)[1] > 0, numbers[agent], 0.0)
    return total


@noalloc_kernel
def compute_link_exposures(counts: Counts) -> tuple[float, float]:
    """Return t11 and t22 from `counts`, which is `Graph.counts`. A group without links gets NaN."""
    return compute_exposure(counts[WITHIN_1], counts[ACROSS]), compute_exposure(counts[WITHIN_2], counts[ACROSS])


@noalloc_kernel
def fill_network_row(graph: Graph, agent_counts: AgentCounts, out: FloatArray) -> None:
    """Write NETWORK_COLUMNS to `out`, followed by each trait's two group means over linked agents."""
    t11, t22 = compute_link_exposures(graph.counts)
    size, first_size = len(graph.agents), graph.first_size
    exposure1, clustering1, max_degree1, linked1, squares1 = _measure_group(graph, agent_counts, signed(0), first_size)
    exposure2, clustering2, max_degree2, linked2, squares2 = _measure_group(graph, agent_counts, first_size, size)
    for trait in range(len(agent_counts.traits)):
        index = len(NETWORK_LAYOUT) + 2 * trait
        out[index] = _sum_over_linked(graph, agent_counts.traits[trait], signed(0), first_size) / linked1
        out[index + 1] = _sum_over_linked(graph, agent_counts.traits[trait], first_size, size) / linked2
    share1, links = first_size / size, graph.counts[WITHIN_1] + graph.counts[ACROSS] + graph.counts[WITHIN_2]
    variance = max((squares1 + squares2) / size - (2 * links / size) ** 2, 0.0)
    tolerance1 = DEVIATIONS * compute_null_deviation(share1, size, links, variance)
    tolerance2 = DEVIATIONS * compute_null_deviation(1 - share1, size, links, variance)
    row = NetworkRow(
        share1=share1,
        t11=t11,
        t22=t22,
        exposure1=exposure1,
        exposure2=exposure2,
        clustering1=clustering1,
        clustering2=clustering2,
        max_degree=max(max_degree1, max_degree2),
        isolated=(size - linked1 - linked2) / size,
        structure=classify_structure(t11, t22, share1, tolerance1, tolerance2),
    )
    store_cells(out, NETWORK_LAYOUT, row)


def measure_graph(graph: Graph, agent_counts: AgentCounts | None = None) -> dict[str, float]:
    """Return the values of NETWORK_COLUMNS by name. Without `agent_counts`, the per-agent counts are recomputed."""
    fill_network_row(graph, agent_counts or compute_agent_counts(graph), row := np.empty(len(NETWORK_LAYOUT)))
    return dict(zip(NETWORK_LAYOUT._fields, row.tolist(), strict=True))
