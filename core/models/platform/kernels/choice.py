"""Eq. 1 for blocks of agents, vectorised in float32.

The weights are cached between steps. Only the chosen platform's Q changes, so a step needs one exponential per agent.
All weights are recomputed if β has changed, if learning is counterfactual, or if β is so high ("steep") that they must
be relative to each agent's maximum Q.

Unless a step is observed, its Q update is deferred until the next step's choice. Both then run on one tile of blocks
at a time, so that a large population passes through the cache once per step instead of twice. A tile takes several
short passes, each of which fits in the 16 registers of AVX2.
"""

import math
from typing import Any

import numba
import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.exponential import (
    LOG2_E,
    SAFE_EXPONENT,
    compute_safe_exp2,
    exp2,
    scale_by_exp2,
    select_max,
    split_exponent,
)
from ....compute.jit import inline_jit
from ....compute.rng import draw_words, load_state, store_state, to_uniform
from ....compute.simd import (
    WIDTH,
    Vector,
    broadcast_scalar,
    get_lane_indices,
    get_pointer,
    load_vector,
    prefetch_element,
    select_where,
    store_vector,
    sum_lanes,
    to_bitmask,
)
from ..rows import INDEX
from .agents import COUNT_BITS, DEFERRED_ALPHA, PLATFORM_INDICES, Q_BOUND, TILE, WEIGHT_BETA, Agents, Counts, Offsets
from .learning import apply_deferred_update, store_chosen_q, update_all_q, update_chosen_q, update_chosen_q_scalar
from .market import Market

_PAPER_PLATFORM_COUNT = 5  # a constant lets the compiler unroll the loops, and all counts fit in one word
_SCALAR_UPDATE_MIN_PLATFORMS = 16
_TILE_VECTORS = 192  # number of Q vectors that fit in the L1 cache with their weights
# Up to 1000 weights below 2 to this power sum to less than the smallest positive draw, and vanish when added to 1.
_NEGLIGIBLE_EXPONENT = -36.0


@inline_jit
def _draw_uniforms(agents: Agents, block_count: int) -> None:
    """Fill `Agents.draws` with uniform numbers. The functions for the weights then multiply them by their total."""
    state = load_state(agents.stream)
    for index in range(block_count):
        words, state = draw_words(state)
        store_vector(agents.draws, index * WIDTH, to_uniform(words))
    store_state(agents.stream, state)


@inline_jit
def _scale_draws(agents: Agents, index: int, total_weight: Vector) -> None:
    store_vector(agents.draws, index * WIDTH, load_vector(agents.draws, index * WIDTH) * total_weight)


@inline_jit
def _update_chosen_weights(
    agents: Agents, scale: float32, silence: float32, first: int, stop: int, platforms: int, stores_q: bool
) -> None:
    """Replace the cached weight of each agent's last choice and, if `stores_q`, its Q."""
    for block in range(first, stop):
        offset, choice = block * platforms * WIDTH, load_vector(agents.choice, block * WIDTH)
        chosen_q, total_weight = load_vector(agents.chosen_q, block * WIDTH), broadcast_scalar(silence)
        new_weight = exp2(chosen_q * scale)
        prefetch_element(
            agents.chosen_q, (block + TILE) * WIDTH
        )  # the next tile's first pass is too short to hide this
        prefetch_element(agents.choice, (block + TILE) * WIDTH)
        for k in range(platforms):
            is_chosen = choice == get_pointer(PLATFORM_INDICES)[k]
            if stores_q:
                store_chosen_q(agents, offset + k * WIDTH, is_chosen, chosen_q)
            weight = select_where(is_chosen, new_weight, load_vector(agents.weight, offset + k * WIDTH))
            store_vector(agents.weight, offset + k * WIDTH, weight)
            total_weight += weight
        _scale_draws(agents, block - first, total_weight)


@inline_jit
def _store_tile_q(agents: Agents, first: int, stop: int, platforms: int) -> None:
    for block in range(first, stop):
        choice, chosen_q = load_vector(agents.choice, block * WIDTH), load_vector(agents.chosen_q, block * WIDTH)
        for k in range(platforms):
            store_chosen_q(
                agents, (block * platforms + k) * WIDTH, choice == get_pointer(PLATFORM_INDICES)[k], chosen_q
            )


@inline_jit
def _compute_all_weights(
    agents: Agents, closed: NDArray[np.bool_], scale: float32, silence: float32, first: int, stop: int, platforms: int
) -> None:
    """Compute every weight. Each exponential starts an iteration early, which hides half of its latency."""
    last_offset = (stop * platforms - 1) * WIDTH
    upcoming = split_exponent(load_vector(agents.q, first * platforms * WIDTH) * scale)
    for block in range(first, stop):
        total_weight = broadcast_scalar(silence)
        for k in range(platforms):
            offset, current = (block * platforms + k) * WIDTH, upcoming
            upcoming = split_exponent(load_vector(agents.q, min(offset + WIDTH, last_offset)) * scale)
            weight = broadcast_scalar(float32(0)) if closed[k] else scale_by_exp2(*current)
            store_vector(agents.weight, offset, weight)
            total_weight += weight
        _scale_draws(agents, block - first, total_weight)


@inline_jit
def _compute_steep_weights(
    agents: Agents, closed: NDArray[np.bool_], scale: float32, silence: float32, first: int, stop: int, platforms: int
) -> None:
    """Compute the weights relative to each agent's maximum Q, to prevent overflow.

    Usually every agent of a block has one option against which all others are negligible. Weights of 1 and 0 then give
    the same choices for all positive draws, without an exponential. At β = ∞ they are exact.
    """
    margin, one = float32(_NEGLIGIBLE_EXPONENT / scale), broadcast_scalar(float32(1))
    for block in range(first, stop):
        offset, best = block * platforms * WIDTH, broadcast_scalar(float32(0 if silence else -np.inf))
        for k in range(platforms):
            if not closed[k]:
                best = select_max(best, load_vector(agents.q, offset + k * WIDTH))
        threshold = best + margin
        total_weight = select_where(threshold > 0, 0, broadcast_scalar(silence))
        for k in range(platforms):
            weight = broadcast_scalar(float32(0))
            if not closed[k]:
                weight = select_where(load_vector(agents.q, offset + k * WIDTH) >= threshold, one, 0)
            store_vector(agents.weight, offset + k * WIDTH, weight)
            total_weight += weight
        is_inexact = (total_weight > 1) | (load_vector(agents.draws, (block - first) * WIDTH) == 0)
        members = get_pointer(agents.blocks)[agents.blocks.shape[1] + block]
        if margin and to_bitmask(is_inexact) & (1 << members) - 1:
            total_weight = compute_safe_exp2((0 - best) * scale) if silence else broadcast_scalar(silence)
            for k in range(len(closed)):  # not the constant `platforms`, so that this loop is not unrolled
                if not closed[k]:
                    weight = compute_safe_exp2((load_vector(agents.q, offset + k * WIDTH) - best) * scale)
                    store_vector(agents.weight, offset + k * WIDTH, weight)
                    total_weight += weight
        _scale_draws(agents, block - first, total_weight)


@inline_jit
def _unpack_counts(packed: Vector, speakers: Counts, platforms: int) -> None:
    """Add the bit fields of `packed` to `speakers`. Alternate fields are masked out, so that sums cannot overflow."""
    every_other = (2**COUNT_BITS - 1) * (1 + 4**COUNT_BITS + 16**COUNT_BITS)
    even, odd = sum_lanes(packed & every_other), sum_lanes(packed >> COUNT_BITS & every_other)
    for k in range(platforms):
        speakers[k] += (odd if k & 1 else even) >> k // 2 * 2 * COUNT_BITS & 4**COUNT_BITS - 1


@inline_jit
def _flush_lane_counts(lane_counts: NDArray[np.int32], speakers: Counts) -> None:
    """Fill a group's `speakers` from `lane_counts`, which is cumulative over platforms, and reset `lane_counts`."""
    previous_total = 0
    for k in range(len(speakers)):
        running_total = sum_lanes(load_vector(lane_counts, k * WIDTH))
        speakers[k], previous_total = running_total - previous_total, running_total
        store_vector(lane_counts, k * WIDTH, 0)


@inline_jit
def _choose_in_tile(agents: Agents, first: int, stop: int, platforms: int, has_few_platforms: bool) -> None:
    """Let each agent choose the first platform whose cumulative weight exceeds its draw, and count the speakers.

    With few platforms, all counts are bit fields of one vector, and `Agents.chosen_q` is filled for `update_chosen_q`.
    """
    groups, packed = get_pointer(agents.blocks), broadcast_scalar(int32(0))
    for block in range(first, stop):
        offset, draw = block * platforms * WIDTH, load_vector(agents.draws, (block - first) * WIDTH)
        members = groups[agents.blocks.shape[1] + block]
        if members <= WIDTH:
            draw = select_where(get_lane_indices() < members, draw, np.inf)
        summed, choice = broadcast_scalar(float32(-0.0)), broadcast_scalar(int32(platforms))
        chosen_q = load_vector(agents.q, offset)
        for k in range(platforms):
            summed += load_vector(agents.weight, offset + k * WIDTH)
            is_taken = draw < summed
            taken = select_where(is_taken, broadcast_scalar(int32(-1)), 0)
            choice += taken
            if not has_few_platforms:
                store_vector(agents.lane_counts, k * WIDTH, load_vector(agents.lane_counts, k * WIDTH) - taken)
            elif k + 1 < platforms:
                chosen_q = select_where(is_taken, chosen_q, load_vector(agents.q, offset + (k + 1) * WIDTH))
        store_vector(agents.choice, block * WIDTH, choice)
        if has_few_platforms:
            store_vector(agents.chosen_q, block * WIDTH, chosen_q)
            packed += broadcast_scalar(int32(1)) << choice * COUNT_BITS
            if members <= WIDTH or block == stop - 1:
                _unpack_counts(packed, agents.speakers[groups[block]], platforms)
                packed = broadcast_scalar(int32(0))
        elif members <= WIDTH:
            _flush_lane_counts(agents.lane_counts, agents.speakers[groups[block]])


@inline_jit
def _update_and_choose(
    market: Market,
    agents: Agents,
    offsets: Offsets,
    agent_rewards: Offsets,
    parameters: FloatArray,
    previous_parameters: FloatArray,
    blocks: int,
    platforms: Any,
    is_steep: bool,
    has_few_platforms: Any,
) -> None:
    scale, silence = float32(parameters[INDEX.beta] * LOG2_E), float32(parameters[INDEX.silence])
    is_deferred = not math.isnan(agents.status[DEFERRED_ALPHA])
    are_weights_stale = agents.status[WEIGHT_BETA] != parameters[INDEX.beta]
    tile = TILE if has_few_platforms else max(min(TILE, _TILE_VECTORS // platforms), 8)
    if tile < blocks <= 2 * tile:  # a nearly empty second tile would stall on each exponential
        tile = (blocks + 1) // 2
    for first in range(0, blocks, tile):
        stop = min(first + tile, blocks)
        _draw_uniforms(agents, stop - first)
        if is_deferred:
            if has_few_platforms:
                update_chosen_q(agents, offsets, agent_rewards, previous_parameters, first, stop, platforms)
                if is_steep or are_weights_stale:
                    _store_tile_q(agents, first, stop, platforms)
            elif platforms >= _SCALAR_UPDATE_MIN_PLATFORMS and offsets is None and agent_rewards is None:
                update_chosen_q_scalar(agents, first, stop, platforms)
            else:
                update_all_q(agents, offsets, agent_rewards, previous_parameters, first, stop, platforms, False)
        if is_steep:
            _compute_steep_weights(agents, market.closed, scale, silence, first, stop, platforms)
        elif are_weights_stale:
            _compute_all_weights(agents, market.closed, scale, silence, first, stop, platforms)
        else:
            _update_chosen_weights(agents, scale, silence, first, stop, platforms, has_few_platforms)
        _choose_in_tile(agents, first, stop, platforms, has_few_platforms)


@numba.njit(inline="always")  # `inline_jit` would compile these three large branches twice, here and in the caller
def choose_platforms(
    market: Market,
    agents: Agents,
    offsets: Offsets,
    agent_rewards: Offsets,
    parameters: FloatArray,
    previous_parameters: FloatArray,
    blocks: int,
) -> None:
    """Draw every agent's choice, and count the speakers. The caller then fills the rewards for the deferred update.

    `parameters` is this step's row of the parameter table. The previous step's row is needed for its deferred update.
    """
    platforms, status = agents.q.shape[1], agents.status
    status[Q_BOUND] = max(status[Q_BOUND], 1 + parameters[INDEX.minority_bonus])
    is_steep = parameters[INDEX.beta] * LOG2_E * status[Q_BOUND] > SAFE_EXPONENT
    if parameters[INDEX.learning_counterfactual]:
        apply_deferred_update(agents, offsets, agent_rewards, previous_parameters, blocks)
        status[WEIGHT_BETA] = np.nan
    for index in range(agents.speakers.size):
        get_pointer(agents.speakers)[index] = 0
    # The constants are NumPy scalars. numba would compile the callee again for each literal, and LLVM specialises it.
    state = market, agents, offsets, agent_rewards, parameters, previous_parameters, blocks
    if platforms == _PAPER_PLATFORM_COUNT:
        _update_and_choose(*state, np.int64(_PAPER_PLATFORM_COUNT), is_steep, np.True_)
    elif platforms < _PAPER_PLATFORM_COUNT:
        _update_and_choose(*state, platforms, is_steep, np.True_)
    else:
        _update_and_choose(*state, platforms, is_steep, np.False_)
    status[WEIGHT_BETA] = np.nan if is_steep else parameters[INDEX.beta]
    status[DEFERRED_ALPHA] = parameters[INDEX.alpha]
