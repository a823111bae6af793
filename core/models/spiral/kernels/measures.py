"""Measures of the learning state: each group's means, and each agent's expected reward."""

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.simd import (
    get_pointer,
    select_where,
    signed,
)
from ...network.kernels.graph import DEGREE, FIELDS, Graph, get_list_range
from ...row_store import store_cells
from .. import rules
from ..rows import LAYOUT, MeanRow
from .update_rule import CERTAIN, AgentState, Parameters, get_cost


@inline_jit
def _sum_group(
    graph: Graph, learners: AgentState, first: int, stop: int, with_committed: bool
) -> tuple[float, int, int]:
    """Return the sums of Q and of the signed probability over agents with neighbours, and their count."""
    q, signed_probability, linked = 0.0, 0, 0
    for agent in range(first, stop):
        counts = get_pointer(graph.agents)[FIELDS * agent + DEGREE] > 0
        if not with_committed:
            counts &= not get_pointer(learners.committed)[agent]
        q += select_where(counts, get_pointer(learners.q)[agent], 0.0)
        signed_probability += counts * get_pointer(learners.signed_probability)[agent]
        linked += counts
    return q, signed_probability, linked


@inline_jit
def _compute_means(
    graph: Graph, learners: AgentState, parameters: Parameters, first: int, stop: int
) -> tuple[float, float]:
    """Return the mean Q and probability of speaking. Committed speakers count only if the group has no others."""
    for with_committed in (not parameters.any_committed, True):
        q, signed_probability, linked = _sum_group(graph, learners, first, stop, with_committed)
        if linked:
            break
    return q / linked, abs(signed_probability) / CERTAIN / linked


@noalloc_kernel
def store_group_means(graph: Graph, learners: AgentState, parameters: Parameters, row: FloatArray) -> None:
    """Write MEAN_COLUMNS to `row`, which has the layout of `spiral`."""
    q1, p1 = _compute_means(graph, learners, parameters, signed(0), graph.first_size)
    q2, p2 = _compute_means(graph, learners, parameters, graph.first_size, len(learners.q))
    store_cells(row, LAYOUT, MeanRow(q1=q1, q2=q2, p1=p1, p2=p2))


@inline_jit
def compute_agent_reward(
    graph: Graph, shares: FloatArray | None, learners: AgentState, parameters: Parameters, agent: int
) -> float:
    """Return the expected reward of speaking, or NaN without neighbours. `shares` is indexed like the pool."""
    (start, degree), group = get_list_range(get_pointer(graph.agents), agent), 1 * (agent >= graph.first_size)
    heard = spoken = 0.0
    for index in range(start, start + degree):
        opinion = learners.signed_probability[graph.pool[index]]
        weighted = opinion if shares is None else opinion * shares[index] * degree
        heard, spoken = heard + weighted, spoken + abs(weighted)
    support, speaking = (1 - 2 * group) * heard / CERTAIN / degree, spoken / CERTAIN / degree
    cost = get_cost(parameters, agent, group)
    return rules.compute_expected_reward(support, speaking, group, cost, parameters.custom_reward)


@noalloc_kernel
def fill_agent_rewards(
    graph: Graph,
    shares: FloatArray | None,
    learners: AgentState,
    parameters: Parameters,
    selected: NDArray[np.int64],
    out: FloatArray,
) -> None:
    """Write `compute_agent_reward` of each `selected` agent to `out`, which has the same shape."""
    for index in range(len(selected)):
        out[index] = compute_agent_reward(graph, shares, learners, parameters, selected[index])
