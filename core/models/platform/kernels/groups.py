"""The kernel for counterfactual learning among identical agents. Its time does not depend on the number of agents.

All agents learn about every platform from the same rewards, so the members of a group keep equal Q-values. One row of
Q represents the group, and a step only draws the number of members on each platform: one binomial draw per platform.

A step is one long dependency chain. So several runs are interleaved, phase by phase, for instruction-level parallelism.
"""

import math

from ....array_types import FloatArray
from ....compute.binomial import sample_binomial
from ....compute.jit import inline_jit, internal_jit, noalloc_kernel
from ....compute.rng import Stream
from ....compute.simd import Pointer, get_pointer
from ....modelling.accumulator import TailAccumulator
from ...convergence import accumulate_row, find_next_sample_index, is_observed, select_accumulator
from ..rows import (
    INDEX,
    MU_INDICES,
)
from ..rules import compute_choice_weight, compute_q_change
from .market import (
    Market,
    compute_both_rewards,
    fill_row,
    has_plain_reward,
    is_sample_step,
    is_used,
    record_side_reward,
    select_market,
)
from .stop_checks import MarketMonitor, check_steps, defer_check, has_stopped, is_check_due, select_monitor


@inline_jit
def _fill_conditional_probabilities(
    market: Market, parameters: FloatArray, q: Pointer, probabilities: Pointer, first: int, platforms: int
) -> None:
    """Compute eq. 1 as the probability of each platform, conditional on not choosing an earlier one."""
    closed, beta, best = market.closed, parameters[INDEX.beta], 0.0 if parameters[INDEX.silence] else -math.inf
    for k in range(platforms):
        best = best if closed[k] else max(best, q[first + k])
    remaining_weight = compute_choice_weight(0.0, best, beta) if parameters[INDEX.silence] else 0.0
    for k in range(platforms - 1, -1, -1):
        weight = 0.0 if closed[k] else compute_choice_weight(q[first + k], best, beta)
        probabilities[first + k] = weight / (remaining_weight + weight) if remaining_weight else 1.0 * (weight > 0)
        remaining_weight += weight


@inline_jit
def _run_step(
    markets: Market,
    tables: FloatArray,
    row: int,
    q: FloatArray,
    probabilities: FloatArray,
    streams: Stream,
    platforms: int,
    is_plain_reward: bool,
    monitors: MarketMonitor | None,
) -> None:
    for run in range(len(q)):
        if has_stopped(select_monitor(monitors, run)):
            continue
        for side in range(2):
            _fill_conditional_probabilities(
                select_market(markets, run),
                tables[run, row],
                get_pointer(q[run]),
                get_pointer(probabilities[run]),
                side * platforms,
                platforms,
            )
    for side in range(2):
        for run in range(len(q)):
            if has_stopped(select_monitor(monitors, run)):
                continue
            remaining, probability, speakers = (
                markets.sizes[run, side],
                get_pointer(probabilities[run]),
                get_pointer(markets.speakers[run]),
            )
            for index in range(side * platforms, (side + 1) * platforms):
                drawn = (
                    remaining
                    if probability[index] == 1
                    else sample_binomial(streams[run], remaining, probability[index])
                )
                speakers[index], remaining = drawn, remaining - drawn
    for run in range(len(q)):
        if has_stopped(select_monitor(monitors, run)):
            continue
        market, parameters, run_q = select_market(markets, run), tables[run, row], get_pointer(q[run])
        for k in range(platforms):
            if is_used(market, k):
                plus, minus = compute_both_rewards(
                    market, parameters, k, parameters[INDEX.mu_plus], parameters[INDEX.mu_minus], is_plain_reward
                )
                run_q[k] += compute_q_change(run_q[k], plus, parameters[INDEX.alpha])
                run_q[platforms + k] += compute_q_change(run_q[platforms + k], minus, parameters[INDEX.alpha])


@inline_jit
def _compute_dq(market: Market, q: FloatArray, side: int) -> float:
    return float(q[side, -1] - q[side, 0]) if market.sizes[side] else math.nan


@internal_jit
def _record_step(
    market: Market, parameters: FloatArray, q: FloatArray, accumulator: TailAccumulator, step: int, sample_index: int
) -> int:
    for side in range(2):
        for k in range(q.shape[1]):
            record_side_reward(
                market,
                parameters,
                k,
                side,
                parameters[get_pointer(MU_INDICES)[side]],
                is_sample_step(accumulator, step, sample_index),
            )
    fill_row(market, _compute_dq(market, q, 0), _compute_dq(market, q, 1))
    return accumulate_row(accumulator, step, sample_index, market.row)


@noalloc_kernel
def advance_groups(
    markets: Market,
    tables: FloatArray,
    row_count: int,
    q: FloatArray,
    probabilities: FloatArray,
    streams: Stream,
    start: int,
    steps: int,
    accumulators: TailAccumulator,
    monitors: MarketMonitor | None,
) -> None:
    """Run `steps` steps after step `start`, or until each run's monitor stops. Arrays have a first axis of runs.

    The first `row_count` rows of a run's table hold its parameters: one row, or one per step. Its `q` and its scratch
    probabilities are (2, platforms).
    """
    platforms, sample_index = q.shape[2], find_next_sample_index(accumulators, start)
    is_plain_reward = True
    for run in range(len(q)):
        is_plain_reward &= has_plain_reward(select_market(markets, run), tables[run][:row_count])
    for step in range(start + 1, start + steps + 1):
        row = min(step - start, row_count) - 1
        if platforms == 2:  # the paper's case; a constant lets the compiler unroll the loops
            _run_step(markets, tables, row, q, probabilities, streams, 2, is_plain_reward, monitors)
        else:
            _run_step(markets, tables, row, q, probabilities, streams, platforms, is_plain_reward, monitors)
        needs_rows = is_observed(accumulators, step, sample_index) or step == start + steps
        if not needs_rows and monitors is None:
            continue
        current_sample_index, is_any_running = sample_index, False
        for run in range(len(q)):
            market, monitor = select_market(markets, run), select_monitor(monitors, run)
            if has_stopped(monitor):
                continue
            is_any_running = True
            if needs_rows or is_check_due(monitor):
                accumulator = select_accumulator(accumulators, run)
                sample_index = _record_step(market, tables[run, row], q[run], accumulator, step, current_sample_index)
                check_steps(monitor, market, tables[run][:row_count], start, step)
            else:
                defer_check(monitor, market, _compute_dq(market, q[run], 0), _compute_dq(market, q[run], 1))
        if not is_any_running:
            break
