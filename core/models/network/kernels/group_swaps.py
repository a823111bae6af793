"""Reaching given exposures on fixed links, by swapping the groups of pairs of agents.

A swap is accepted unless it takes (t11, t22) further from the targets. Pairs are drawn uniformly at first. Whenever a
round of attempts makes little progress, each agent of a pair becomes the best of up to twice as many candidates
(tournament selection), since few swaps then still help.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ....compute.jit import inline_jit, kernel
from ....compute.rng import Stream, draw_uniform
from ....compute.simd import get_pointer, signed
from .graph import DEGREE, Graph, find_neighbour, get_list_range

_PRECISION = 0.001  # swapping ends this near to the targets
_MIN_ROUND_SIZE = 1000  # attempts
_SLOW_PROGRESS = 0.005  # in distance, for a round
_MAX_CANDIDATES = 32
_STALL_ROUNDS = 40  # swapping ends if this many rounds together gain less than `_PRECISION`

Counts = NDArray[np.int64]
Pair = tuple[float, float]
LinkCounts = tuple[int, int, int]  # the links across, and each group's link ends


@inline_jit
def _add_to_neighbours(graph: Graph, counts: Counts, agent: int, change: int) -> None:
    start, degree = get_list_range(get_pointer(graph.agents), agent)
    for index in range(start, start + degree):
        counts[graph.pool[index]] += change


@inline_jit
def _compute_errors(counts: LinkCounts, targets: Pair) -> Pair:
    """Return t11 and t22 minus their targets. A target of NaN gives 0."""
    across, ends1, ends2 = counts
    return 1 - across / ends1 - targets[0], 0.0 if math.isnan(targets[1]) else 1 - across / ends2 - targets[1]


@inline_jit
def _compute_distance(counts: LinkCounts, targets: Pair) -> float:
    error1, error2 = _compute_errors(counts, targets)
    return math.sqrt(error1 * error1 + error2 * error2)


@inline_jit
def _select_index(
    graph: Graph, stream: Stream, members: Counts, first_neighbours: Counts, weights: Pair, count: int
) -> int:
    """Return the index of the best of `count` random `members`, by weighted neighbours in group 1 and degree."""
    best_index, best_score = 0, -np.inf
    for _ in range(count):
        index = signed(draw_uniform(stream) * len(members))
        score = weights[0] * first_neighbours[members[index]] + weights[1] * graph.agents[members[index], DEGREE]
        if score > best_score:
            best_index, best_score = index, score
    return best_index


@inline_jit
def _try_swap(
    graph: Graph,
    stream: Stream,
    groups: tuple[Counts, Counts],
    first_neighbours: Counts,
    counts: LinkCounts,
    targets: Pair,
    candidate_count: int,
) -> LinkCounts:
    """Select a pair, swap it unless that increases the distance to `targets`, and return the resulting `counts`."""
    (first, second), (across, ends1, ends2), (error1, error2) = groups, counts, _compute_errors(counts, targets)
    # Half the derivatives of the squared distance by `across` and `ends1`. An agent who joins group 1 adds its degree
    # to both, and takes twice its neighbours in group 1 from `across`.
    by_across, by_ends = -error1 / ends1 - error2 / ends2, across * (error1 / ends1**2 - error2 / ends2**2)
    weights = -2 * by_across, by_across + by_ends
    first_index = _select_index(graph, stream, first, first_neighbours, weights, candidate_count)
    second_index = _select_index(graph, stream, second, first_neighbours, (-weights[0], -weights[1]), candidate_count)
    leaving, joining = first[first_index], second[second_index]
    start, degree = get_list_range(get_pointer(graph.agents), leaving)
    are_linked = find_neighbour(get_pointer(graph.pool), start, degree, joining) < degree
    added_ends = signed(graph.agents[joining, DEGREE]) - degree
    added_across = added_ends - 2 * (first_neighbours[joining] - first_neighbours[leaving] - are_linked)
    new_counts = across + added_across, ends1 + added_ends, ends2 - added_ends
    if not _compute_distance(new_counts, targets) <= _compute_distance(counts, targets):
        return counts
    first[first_index], second[second_index] = joining, leaving
    _add_to_neighbours(graph, first_neighbours, leaving, -1)
    _add_to_neighbours(graph, first_neighbours, joining, 1)
    return new_counts


@kernel
def swap_groups(graph: Graph, stream: Stream, order: Counts, first_size: int, targets: Pair) -> float:
    """Swap agents between the groups until the exposures are near `targets` or stop approaching them. Return t11.

    Parameters
    ----------
    graph : Graph
        The links. Its own groups are ignored.
    stream : array of shape (1,)
        Updated in place.
    order : array of shape (agents,)
        The agents, of which the first `first_size` are group 1. It is updated in place.
    first_size : int
        The size of group 1.
    targets : (float, float)
        The requested t11 and t22. With NaN for t22, only t11 counts.
    """
    first, second = order[:first_size], order[first_size:]
    first_neighbours = np.zeros(len(order), np.int64)  # each agent's neighbours in group 1
    for agent in first:
        _add_to_neighbours(graph, first_neighbours, agent, 1)
    ends1 = first_neighbours.sum()
    counts = first_neighbours[second].sum(), ends1, signed(graph.agents[:, DEGREE].sum()) - ends1
    max_candidates, stalled_rounds, distance_at_last_gain = 1, 0, _compute_distance(counts, targets)
    while stalled_rounds < _STALL_ROUNDS and counts[1] and counts[2]:
        distance_before = _compute_distance(counts, targets)
        for _ in range(max(len(order), _MIN_ROUND_SIZE)):
            if _compute_distance(counts, targets) <= _PRECISION:
                return 1 - counts[0] / counts[1]
            candidate_count = 1 + signed(draw_uniform(stream) * max_candidates)
            counts = _try_swap(graph, stream, (first, second), first_neighbours, counts, targets, candidate_count)
        distance = _compute_distance(counts, targets)
        if distance_before - distance < _SLOW_PROGRESS:
            max_candidates = min(2 * max_candidates, _MAX_CANDIDATES)
        stalled_rounds += 1
        if distance_at_last_gain - distance >= _PRECISION:
            stalled_rounds, distance_at_last_gain = 0, distance
    return 1 - counts[0] / counts[1]
