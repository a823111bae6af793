"""The kernel for two sides whose members have individual Q-values: `choice.py`, and one reward per side."""

import math

from numpy import float64

from ....array_types import FloatArray
from ....compute.exponential import select_max
from ....compute.jit import inline_jit, internal_jit, noalloc_kernel
from ....compute.simd import (
    WIDTH,
    broadcast_scalar,
    convert_type,
    get_lane_indices,
    get_pointer,
    load_vector,
    select_where,
    sum_lanes,
)
from ....modelling.accumulator import TailAccumulator
from ...convergence import accumulate_row, find_next_sample_index, is_observed
from ..rows import INDEX, MU_INDICES
from .agents import Q_BOUND, Agents, Offsets, count_blocks
from .choice import choose_platforms
from .learning import apply_deferred_update, load_agent_mu
from .market import (
    REWARD_SUM,
    SLOPE,
    Market,
    compute_both_rewards,
    compute_side_reward,
    fill_row,
    has_plain_reward,
    is_sample_step,
    is_used,
    record_side_reward,
)
from .stop_checks import MarketMonitor, check_steps, defer_check, has_stopped, is_check_due


@inline_jit
def _fill_rewards(
    market: Market, parameters: FloatArray, agents: Agents, offsets: Offsets, is_plain_reward: bool
) -> None:
    """Fill `Agents.rewards`. With `offsets`, the reward must be linear in μ, as eq. 6 is."""
    platforms, rewards = len(market.closed), get_pointer(agents.rewards)
    for k in range(platforms):
        market.speakers[0, k], market.speakers[1, k] = agents.speakers[0, k], agents.speakers[1, k]
        used = is_used(market, k)
        rewards[4 * platforms + k] = parameters[INDEX.alpha] * parameters[INDEX.learning_counterfactual] if used else 0
        if used:
            mu_plus, mu_minus = (
                (parameters[INDEX.mu_plus], parameters[INDEX.mu_minus]) if offsets is None else (0.0, 0.0)
            )
            plus, minus = compute_both_rewards(market, parameters, k, mu_plus, mu_minus, is_plain_reward)
            rewards[k], rewards[platforms + k], max_reward = plus, minus, select_max(abs(plus), abs(minus))
            if offsets is not None:
                top_plus, top_minus = compute_both_rewards(market, parameters, k, 1.0, 1.0, is_plain_reward)
                rewards[2 * platforms + k], rewards[3 * platforms + k] = top_plus - plus, top_minus - minus
                max_reward = select_max(max_reward, select_max(abs(top_plus), abs(top_minus)))
            if max_reward > agents.status[Q_BOUND]:
                agents.status[Q_BOUND] = max_reward


@internal_jit
def _record_side(
    market: Market, parameters: FloatArray, agents: Agents, offsets: Offsets, side: int, is_sample: bool
) -> None:
    """Record the rewards of `side` in `market`."""
    platforms, size, first = len(market.closed), market.sizes[side], side * count_blocks(market.sizes[0])
    for k in range(platforms):
        mu = mean_mu = parameters[get_pointer(MU_INDICES)[side]]
        if offsets is not None:
            summed = broadcast_scalar(0.0)
            for block in range(first, first + count_blocks(size)):
                is_chosen = load_vector(agents.choice, block * WIDTH) == k
                summed += convert_type(select_where(is_chosen, load_agent_mu(offsets, block, mu), 0), float64)
            mean_mu = sum_lanes(summed) / max(market.speakers[side, k], 1)
            if is_sample and market.speakers[side, k]:
                slope = compute_side_reward(market, parameters, k, side, 1.0) - compute_side_reward(
                    market, parameters, k, side, 0.0
                )
                market.sample_sums[SLOPE, side, k] += market.speakers[side, k] * slope
                market.sample_sums[REWARD_SUM, side, k] += market.speakers[side, k] * slope * (mu - mean_mu)
        record_side_reward(market, parameters, k, side, mean_mu, is_sample)


@internal_jit
def _compute_mean_dq(market: Market, agents: Agents, side: int) -> float:
    """Return the mean of Q(2) − Q(1) on `side`. There must be two platforms."""
    size, first, summed = market.sizes[side], side * count_blocks(market.sizes[0]), broadcast_scalar(0.0)
    for block in range(first, first + count_blocks(size)):
        dq = load_vector(agents.q, (2 * block + 1) * WIDTH) - load_vector(agents.q, 2 * block * WIDTH)
        summed += convert_type(select_where(get_lane_indices() < size - (block - first) * WIDTH, dq, 0), float64)
    return sum_lanes(summed) / size


@noalloc_kernel
def advance_individuals(
    market: Market,
    table: FloatArray,
    agents: Agents,
    offsets: Offsets,
    start: int,
    steps: int,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
) -> None:
    """Run `steps` steps after step `start`, or until `monitor` stops. `table` has one row, or one per step."""
    sample_index = find_next_sample_index(accumulator, start)
    blocks = count_blocks(market.sizes[0]) + count_blocks(market.sizes[1])
    is_plain_reward, parameters = has_plain_reward(market, table), table[0]
    for step in range(start + 1, start + steps + 1):
        previous_parameters, parameters = parameters, table[min(step - start, len(table)) - 1]
        choose_platforms(market, agents, offsets, None, parameters, previous_parameters, blocks)
        _fill_rewards(market, parameters, agents, offsets, is_plain_reward)
        needs_row = is_observed(accumulator, step, sample_index) or step == start + steps or is_check_due(monitor)
        dq_plus = dq_minus = math.nan
        if len(market.closed) == 2 and (needs_row or monitor is not None):
            apply_deferred_update(agents, offsets, None, parameters, blocks)
            for side in range(2):
                dq_plus, dq_minus = dq_minus, _compute_mean_dq(market, agents, side)
        if not needs_row:
            defer_check(monitor, market, dq_plus, dq_minus)
            continue
        for side in range(2):
            _record_side(market, parameters, agents, offsets, side, is_sample_step(accumulator, step, sample_index))
        fill_row(market, dq_plus, dq_minus)
        sample_index = accumulate_row(accumulator, step, sample_index, market.row)
        check_steps(monitor, market, table, start, step)
        if has_stopped(monitor):
            break
    apply_deferred_update(agents, offsets, None, parameters, blocks)
