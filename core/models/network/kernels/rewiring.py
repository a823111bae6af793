"""Batched rewiring (§3.1), whose result equals that of sequential attempts.

An attempt is a chain of dependent random memory reads. So each batch first computes its candidates, acceptances and
dropped neighbours speculatively, in vectors, on the current network. The attempts that can change a link are then
committed in order. An attempt that read a list which has since changed is recomputed from the same random words.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint32
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.memory import allocate_aligned_zeros
from ....compute.rng import Stream, VectorStream, draw_uniform, fill_words, scale_below
from ....compute.simd import (
    WIDTH,
    Pointer,
    Vector,
    broadcast_scalar,
    compute_high_product,
    convert_type,
    count_set_bits,
    count_trailing_zeros,
    gather_elements,
    gather_pairs,
    get_pointer,
    load_columns,
    load_vector,
    prefetch_element,
    select_where,
    signed,
    store_vector,
    to_bitmask,
)
from ....modelling.parameters import Values
from ....modelling.simulation import build_value_table
from ..rules import get_acceptance, mix_candidates
from .graph import (
    ACROSS,
    CAPACITY,
    DEGREE,
    FIELDS,
    POOL_USED,
    TOUCHED,
    WITHIN_1,
    WITHIN_2,
    Graph,
    find_neighbour,
    get_list_range,
    grow_list,
    is_pool_full,
    prefetch_list,
    remove_neighbour,
)
from .measures import AgentCounts, compute_link_exposures, fill_network_row, update_agent_counts
from .triangles import MAX_QUEUED_SWAPS, flush_swaps

_MAX_BATCH_SIZE = MAX_QUEUED_SWAPS  # attempts; any multiple of WIDTH gives the same result
_WORD_COUNT = 6  # random words for each attempt
_MIN_AGENTS_TO_SPECULATE = 300  # with fewer, too many attempts conflict
_MIN_BYTES_TO_PREFETCH = 2**21  # for a smaller network, prefetching costs more instructions than it saves cycles
_PREFETCH_BATCH_SIZE = 128  # attempts; a larger batch evicts its own lists from the L1 cache
_PREFETCH_DISTANCE = 6  # attempts
# `plan` holds a batch's random words, and then rows with one entry for each attempt: the decoded words, the results,
# and the indices for later loops. The attempt swaps no link if its _OTHER equals its _AGENT.
_ROW_LENGTH = _MAX_BATCH_SIZE + WIDTH
_ROWS = range(_MAX_BATCH_SIZE * _WORD_COUNT, _MAX_BATCH_SIZE * _WORD_COUNT + 14 * _ROW_LENGTH, _ROW_LENGTH)
_DRAWN, _CLOSES, _FIRST, _SECOND, _UNIFORM, _ACCEPTS, _DROP = _ROWS[:7]
_AGENT, _VIA, _OTHER, _DROPPED, _INDEX, _DROP_INDEX, _PLAN = _ROWS[7:]
# `progress` holds the number of batches started, the remaining attempts of the step, whether a batch is unfinished, and
# a bit for each pending attempt of that batch.
_BATCHES, _REMAINING, _UNFINISHED, _PENDING = range(4)


class RewiringState(NamedTuple):
    """The random streams and work buffers of `run_rewiring`."""

    stream: Stream
    speculation_stream: Stream
    vector_stream: VectorStream
    plan: NDArray[np.uint32]
    progress: NDArray[np.int64]
    speculates: bool
    prefetches: bool


def create_state(graph: Graph, stream: Stream, vector_stream: VectorStream) -> RewiringState:
    """Allocate the state for rewiring `graph`. Its size determines whether the kernel speculates and prefetches."""
    plan, progress = allocate_aligned_zeros((_PLAN,), uint32), np.zeros(_PENDING + _MAX_BATCH_SIZE // 64, np.int64)
    speculates = len(graph.agents) >= _MIN_AGENTS_TO_SPECULATE
    large = graph.agents.nbytes + graph.pool.itemsize * int(graph.counts[POOL_USED]) > _MIN_BYTES_TO_PREFETCH
    return RewiringState(stream, stream.copy(), vector_stream, plan, progress, speculates, speculates and large)


def compute_limits(values: Values) -> NDArray[np.int64]:
    """Return s11, s12, s21, s22 and c as thresholds for a 32-bit word: one row, or one for each step of a ramp."""
    probabilities = [values[name] for name in ("s11", "s12", "s21", "s22", "c")]
    return (build_value_table(probabilities) * 2**32).astype(np.int64)


@inline_jit
def _compare_with_limit(words: Vector, limit: Any) -> Vector:
    """Return 1 where `words` is below `limit`, and else 0. `limit` may be 2³², which exceeds every word."""
    return select_where(words < uint32(limit), broadcast_scalar(uint32(1)), uint32(limit >> 32))


@inline_jit
def _draw_batch(graph: Graph, rewiring: RewiringState, limits: Pointer, size: int) -> None:
    """Draw the batch's random words, and decode everything that does not depend on the links."""
    plan, agent_count = get_pointer(rewiring.plan), broadcast_scalar(uint32(len(graph.agents)))
    fill_words(rewiring.vector_stream, plan, _WORD_COUNT * size)
    for at in range(0, size, WIDTH):
        focal, coin, first, second, accept, drop = load_columns(plan, _WORD_COUNT * at, _WORD_COUNT)
        store_vector(plan, _DRAWN + at, compute_high_product(focal, agent_count))
        store_vector(plan, _CLOSES + at, _compare_with_limit(coin, limits[4]))
        store_vector(plan, _FIRST + at, first)
        store_vector(plan, _SECOND + at, second)
        store_vector(plan, _UNIFORM + at, compute_high_product(second, agent_count))
        accepts = broadcast_scalar(uint32(0))  # a bit for each pair of groups
        for pair in range(4):
            accepts |= _compare_with_limit(accept, get_acceptance(limits, pair >> 1, pair & 1)) << pair
        store_vector(plan, _ACCEPTS + at, accepts)
        store_vector(plan, _DROP + at, drop)


@inline_jit
def _redraw_if_isolated(graph: Graph, stream: Stream, drawn: int) -> int:
    """Return the agent `drawn`, or another random agent if it is isolated."""
    while not get_pointer(graph.agents)[FIELDS * drawn + DEGREE]:
        drawn = signed(draw_uniform(stream) * len(graph.agents))
    return drawn


@inline_jit
def _get_acceptance_bits(graph: Graph, accepts: Vector, agent: Vector) -> Vector:
    """Return a bit for each group whose members `agent` would accept."""
    return select_where(agent < graph.first_size, accepts & 3, accepts >> 2)


@inline_jit
def _select_if_accepted(graph: Graph, accepts: Vector, agent: Vector, other: Vector) -> Vector:
    """Return the candidate `other` if it is accepted, and else `agent`."""
    accepted = _get_acceptance_bits(graph, accepts, agent)
    return select_where(select_where(other < graph.first_size, accepted & 1, accepted & 2) > 0, other, agent)


@inline_jit
def _store_indices(rewiring: RewiringState, at: int, indices: Vector, memory: Pointer) -> None:
    """Store `indices` in the plan for a later loop, and prefetch `memory` at them if the network is large."""
    store_vector(rewiring.plan, at, indices)
    if rewiring.prefetches:
        for lane in range(WIDTH):
            prefetch_element(memory, get_pointer(rewiring.plan)[at + lane])


@inline_jit
def _mark_pending(graph: Graph, rewiring: RewiringState, size: int) -> None:
    """Mark as pending the attempts that might accept a candidate, or whose agent is isolated and must be redrawn."""
    agents, pool, plan = get_pointer(graph.agents), get_pointer(graph.pool), get_pointer(rewiring.plan)
    progress = get_pointer(rewiring.progress)
    rewiring.speculation_stream[0] = rewiring.stream[0]
    for at in range(0, size, WIDTH):
        agent = load_vector(plan, _DRAWN + at)
        store_vector(plan, _AGENT + at, agent)
        store_vector(plan, _OTHER + at, agent)
        _store_indices(rewiring, _INDEX + at, agent * FIELDS, agents)
    for at in range(0, size, WIDTH):
        start, degree = gather_pairs(agents, load_vector(plan, _INDEX + at))
        target_count = (1 << min(size - at, WIDTH)) - 1
        isolated = remaining = to_bitmask(degree == 0) & target_count
        if isolated and rewiring.speculates:
            while remaining:
                t, remaining = at + count_trailing_zeros(remaining), remaining & remaining - 1
                agent = _redraw_if_isolated(graph, rewiring.speculation_stream, signed(plan[_DRAWN + t]))
                plan[_AGENT + t], plan[_INDEX + t] = agent, FIELDS * agent
            start, degree = gather_pairs(agents, load_vector(plan, _INDEX + at))
        may_accept = _get_acceptance_bits(graph, load_vector(plan, _ACCEPTS + at), load_vector(plan, _AGENT + at)) > 0
        progress[_PENDING + (at >> 6)] |= (to_bitmask(may_accept) & target_count | isolated) << (at & 63)
        if rewiring.speculates:
            closes = may_accept & (load_vector(plan, _CLOSES + at) > 0)
            via_index = start + compute_high_product(load_vector(plan, _FIRST + at), degree)
            drop_index = start + compute_high_product(load_vector(plan, _DROP + at), degree)
            _store_indices(rewiring, _INDEX + at, select_where(closes, via_index, 0), pool)
            _store_indices(rewiring, _DROP_INDEX + at, select_where(may_accept, drop_index, 0), pool)


@inline_jit
def _gather_neighbours(pool: Pointer, plan: Pointer, at: int) -> Vector:
    """Return the entries of `pool` at the indices that `plan` holds from `at`."""
    return convert_type(gather_elements(pool, load_vector(plan, at)), uint32)


@inline_jit
def _speculate_batch(graph: Graph, rewiring: RewiringState, size: int) -> None:
    """Find the candidates and the dropped neighbours.

    Each loop does one read of every chain, so reads overlap. Unused reads go to index 0.
    """
    agents, pool, plan = get_pointer(graph.agents), get_pointer(graph.pool), get_pointer(rewiring.plan)
    for at in range(0, size, WIDTH):
        via, closes = _gather_neighbours(pool, plan, _INDEX + at), load_vector(plan, _CLOSES + at) > 0
        store_vector(plan, _VIA + at, select_where(closes, via, load_vector(plan, _AGENT + at)))
        _store_indices(rewiring, _INDEX + at, via * FIELDS, agents)
    for at in range(0, size, WIDTH):
        start, degree = gather_pairs(agents, load_vector(plan, _INDEX + at))
        triadic_index = start + compute_high_product(load_vector(plan, _SECOND + at), degree)
        _store_indices(rewiring, _INDEX + at, triadic_index, pool)
    for at in range(0, size, WIDTH):
        triadic, dropped = _gather_neighbours(pool, plan, _INDEX + at), _gather_neighbours(pool, plan, _DROP_INDEX + at)
        other = mix_candidates(load_vector(plan, _CLOSES + at), triadic, load_vector(plan, _UNIFORM + at))
        other = _select_if_accepted(graph, load_vector(plan, _ACCEPTS + at), load_vector(plan, _AGENT + at), other)
        store_vector(plan, _OTHER + at, other)
        store_vector(plan, _DROPPED + at, dropped)
        for t in range(at, at + WIDTH * rewiring.prefetches):
            prefetch_element(agents, FIELDS * plan[_OTHER + t])
            prefetch_element(agents, FIELDS * plan[_DROPPED + t])


@inline_jit
def _draw_neighbour_index(agents: Pointer, agent: int, word: int) -> int:
    """Return the pool index of a random neighbour of `agent`."""
    start, degree = get_list_range(agents, agent)
    return start + scale_below(word, degree)


@inline_jit
def _prefetch_swap(graph: Graph, plan: Pointer, at: int, upcoming: int) -> int:
    """Prefetch the lists for the first of `upcoming`, which has a bit for each attempt from `at`. Return the rest."""
    agents, pool, t = get_pointer(graph.agents), get_pointer(graph.pool), at + count_trailing_zeros(upcoming)
    start, degree = get_list_range(agents, signed(plan[_OTHER + t]))
    prefetch_element(pool, start + degree)
    prefetch_list(pool, *get_list_range(agents, signed(plan[_DROPPED + t])))
    prefetch_list(pool, *get_list_range(agents, signed(plan[_AGENT + t])))
    return upcoming & upcoming - 1


@inline_jit
def _mark_redraws(rewiring: RewiringState, agent: int, after: int, size: int) -> None:
    """Mark as pending the attempts beyond `after` that drew `agent`, who is now isolated and will be redrawn."""
    for at in range(after & -WIDTH, size, WIDTH):
        later = -1 << max(after + 1 - at, 0) & (1 << min(size - at, WIDTH)) - 1
        drew = to_bitmask(load_vector(rewiring.plan, _DRAWN + at) == agent)
        get_pointer(rewiring.progress)[_PENDING + (at >> 6)] |= (drew & later) << (at & 63)


@inline_jit
def _commit_batch(graph: Graph, rewiring: RewiringState, agent_counts: AgentCounts | None, size: int) -> bool:
    """Execute the pending attempts. Return False if that was interrupted because the pool is full."""
    agents, pool, plan = get_pointer(graph.agents), get_pointer(graph.pool), get_pointer(rewiring.plan)
    progress = get_pointer(rewiring.progress)
    batch = uint32(progress[_BATCHES])
    speculated = rewiring.speculates and not progress[_UNFINISHED]  # repacking invalidates the pool indices
    for at in range(0, size, 64):
        pending = progress[_PENDING + (at >> 6)]
        upcoming = pending if rewiring.prefetches else 0
        for _ in range(min(count_set_bits(upcoming), _PREFETCH_DISTANCE)):
            upcoming = _prefetch_swap(graph, plan, at, upcoming)
        while pending:
            if upcoming:  # interleaved with the swaps, so that memory access overlaps computation
                upcoming = _prefetch_swap(graph, plan, at, upcoming)
            t, pending = at + count_trailing_zeros(pending), pending & pending - 1
            agent = _redraw_if_isolated(graph, rewiring.stream, signed(plan[_DRAWN + t]))
            other, index, dropped = signed(plan[_OTHER + t]), signed(plan[_DROP_INDEX + t]), signed(plan[_DROPPED + t])
            if (
                not speculated
                or agent != plan[_AGENT + t]
                or agents[FIELDS * agent + TOUCHED] == batch
                or agents[FIELDS * signed(plan[_VIA + t]) + TOUCHED] == batch
            ):
                via = signed(pool[_draw_neighbour_index(agents, agent, plan[_FIRST + t])])
                triadic = signed(pool[_draw_neighbour_index(agents, via, plan[_SECOND + t])])
                other = signed(mix_candidates(plan[_CLOSES + t] > 0, triadic, signed(plan[_UNIFORM + t])))
                other = _select_if_accepted(graph, signed(plan[_ACCEPTS + t]), agent, other)
                index = _draw_neighbour_index(agents, agent, plan[_DROP + t])
                dropped = signed(pool[index])
                plan[_AGENT + t], plan[_OTHER + t], plan[_DROPPED + t] = agent, other, dropped
            if other == agent:
                continue
            start, degree = get_list_range(agents, agent)
            if find_neighbour(pool, start, degree, other) < degree:
                plan[_OTHER + t] = agent
                continue
            # Both ranges are read before the stores, so that neither load waits for a store's address.
            (start, degree), (old_start, old_degree) = get_list_range(agents, other), get_list_range(agents, dropped)
            agents[FIELDS * agent + TOUCHED] = batch
            agents[FIELDS * dropped + DEGREE], agents[FIELDS * dropped + TOUCHED] = old_degree - 1, batch
            agents[FIELDS * other + DEGREE], agents[FIELDS * other + TOUCHED] = degree + 1, batch
            pool[index], pool[start + degree] = other, agent
            remove_neighbour(pool, old_start, old_degree, agent)
            if agent_counts is not None:
                update_agent_counts(graph, agent_counts, agent, other, dropped)
            if old_degree == 1:
                progress[_PENDING + (at >> 6)] = pending
                _mark_redraws(rewiring, dropped, t, size)
                pending = progress[_PENDING + (at >> 6)]
            if degree + 1 == agents[FIELDS * other + CAPACITY]:
                grow_list(graph, other)
                if is_pool_full(graph):
                    progress[_PENDING + (at >> 6)] = pending
                    return False
        progress[_PENDING + (at >> 6)] = 0
    return True


@inline_jit
def _update_link_counts(graph: Graph, plan: Pointer, size: int) -> None:
    """Update `graph.counts` with the batch's swaps."""
    first_moved = second_moved = 0  # for each group, the net number of links moved from group 1 to group 2
    for at in range(0, size, WIDTH):
        agent, other = load_vector(plan, _AGENT + at), load_vector(plan, _OTHER + at)
        swapped = ~to_bitmask(agent == other) & (1 << min(size - at, WIDTH)) - 1
        first, gained = to_bitmask(agent < graph.first_size), to_bitmask(other < graph.first_size) & swapped
        lost = to_bitmask(load_vector(plan, _DROPPED + at) < graph.first_size) & swapped
        first_moved += count_set_bits(lost & first) - count_set_bits(gained & first)
        second_moved += count_set_bits(lost & ~first) - count_set_bits(gained & ~first)
    graph.counts[WITHIN_1] -= first_moved
    graph.counts[ACROSS] += first_moved - second_moved
    graph.counts[WITHIN_2] += second_moved


@noalloc_kernel
def run_rewiring(
    graph: Graph,
    rewiring: RewiringState,
    agent_counts: AgentCounts | None,
    limits: NDArray[np.int64],
    step: int,
    stop: int,
    offsets: NDArray[np.int64],
    rows: FloatArray,
) -> int:
    """Rewire from `step` to `stop`. Numba compiles the cases with and without `agent_counts` separately.

    Parameters
    ----------
    graph, rewiring, agent_counts
        Updated in place.
    limits : array of shape (1, 5) or (stop, 5)
        From `compute_limits`.
    step, stop : int
        Counted from the start of the chunk.
    offsets : array of shape (samples,)
        The steps after which a row is written, ascending.
    rows : array of shape (samples, columns)
        Receives the rows of `fill_network_row`, or only t11 and t22 if `agent_counts` is None.

    Returns
    -------
    int
        The step reached, which is `stop` unless the pool needs repacking.
    """
    progress, sample = get_pointer(rewiring.progress), 0
    attempts = len(graph.agents) * (graph.counts[WITHIN_1] + graph.counts[ACROSS] + graph.counts[WITHIN_2] > 0)
    while sample < len(offsets) and offsets[sample] <= step:
        sample += 1
    while step < stop:
        progress[_REMAINING] = progress[_REMAINING] or attempts
        size = min(_PREFETCH_BATCH_SIZE if rewiring.prefetches else 64, progress[_REMAINING])
        if not progress[_UNFINISHED]:
            progress[_BATCHES] += 1
            _draw_batch(graph, rewiring, get_pointer(limits[min(step, len(limits) - 1)]), size)
            _mark_pending(graph, rewiring, size)
            if rewiring.speculates:
                _speculate_batch(graph, rewiring, size)
        progress[_UNFINISHED] = is_pool_full(graph) or not _commit_batch(graph, rewiring, agent_counts, size)
        if progress[_UNFINISHED]:
            break
        _update_link_counts(graph, get_pointer(rewiring.plan), size)
        if agent_counts is not None:
            flush_swaps(agent_counts.triangles)
        progress[_REMAINING] -= size
        step += progress[_REMAINING] == 0
        if sample < len(offsets) and offsets[sample] == step:
            if agent_counts is None:
                rows[sample, 0], rows[sample, 1] = compute_link_exposures(graph.counts)
            else:
                fill_network_row(graph, agent_counts, rows[sample])
            sample += 1
    return step
