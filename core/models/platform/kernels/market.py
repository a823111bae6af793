"""The state that all agents share in a step: the speakers on each platform, their rewards, and the result row.

Every column follows from a few sums per platform, so the cost of a row does not depend on the number of agents.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.binomial import compute_hypergeometric_deviation
from ....compute.jit import inline_jit, internal_jit, noalloc_kernel
from ....compute.simd import get_pointer
from ....modelling.accumulator import TailAccumulator
from ...custom_reward import call_reward
from ...row_store import store_cells
from ..rows import (
    BLOCK,
    EXTRA_INDICES,
    INDEX,
    SUMMARY,
    PlatformRow,
    SummaryRow,
)
from ..rules import (
    classify_regime,
    compute_approval_and_diversity,
    compute_curated_opinion,
    compute_extra_reward,
    compute_mega_threshold,
    compute_mixed_reward,
    compute_platform_opinion,
)

CURATION = 3  # the row of `Market.modifiers` that follows the appeal to each side
SPEAKERS, REWARD_SUM, SLOPE = range(3)  # indices into the first axis of `Market.sample_sums`


class Market(NamedTuple):
    """The state of the platforms. Side 0 holds opinion +1, side 1 holds −1, and side 2 holds opinion 0."""

    sizes: NDArray[np.int64]  # (3,)
    speakers: NDArray[np.int64]  # (3, platforms), in the last step
    closed: NDArray[np.bool_]  # (platforms,)
    modifiers: FloatArray  # (4, platforms): the appeal to each side, then the curation
    sample_sums: (
        FloatArray  # (3, kinds, platforms): sums over the sample steps, of speakers, rewards and their slope in μ
    )
    row: FloatArray


def allocate_market(platforms: int, kinds: int = 2) -> Market:
    """Return an empty market for the given numbers of `platforms` and `kinds`."""
    counts, closed = (np.zeros(3, np.int64), np.zeros((3, platforms), np.int64)), np.zeros(platforms, np.bool_)
    row = np.full(len(BLOCK) * platforms + len(SUMMARY), np.nan)
    return Market(*counts, closed, np.zeros((4, platforms)), np.zeros((3, kinds, platforms)), row)


def stack_markets(market: Market, runs: int) -> Market:
    """Return `runs` copies of `market`, stacked along a new first axis."""
    return Market._make(np.repeat(array[None], runs, axis=0) for array in market)


@inline_jit
def select_market(markets: Market, run: int) -> Market:
    """Return a view of the market with index `run` in the stacked `markets`."""
    return Market(
        markets.sizes[run],
        markets.speakers[run],
        markets.closed[run],
        markets.modifiers[run],
        markets.sample_sums[run],
        markets.row[run],
    )


@inline_jit
def compute_reward(
    parameters: FloatArray,
    k: int,
    opinion: float,
    own_opinion: float,
    approval: float,
    diversity: float,
    mu: float,
    activity: float,
    in_minority: float,
    appeal: float,
) -> float:
    """Return the reward on platform `k`: eq. 6 or a custom reward, plus our extra terms. The theory also uses it."""
    if parameters[INDEX.custom_reward]:
        inputs = approval, diversity, opinion, own_opinion, activity, k + 1.0, mu, 0.0
        reward = call_reward(
            parameters[INDEX.custom_reward], inputs, get_pointer(parameters[INDEX.custom_reward + 1 :])
        )
    else:
        reward = compute_mixed_reward(approval, diversity, mu)
    return reward + compute_extra_reward(
        in_minority, parameters[INDEX.minority_bonus], appeal, parameters[INDEX.size_bonus], activity
    )


@inline_jit
def is_used(market: Market, k: int) -> bool:
    """Return True if platform `k` had a speaker of side +1 or −1 in the last step."""
    return market.speakers[0, k] + market.speakers[1, k] > 0


@inline_jit
def compute_side_reward(market: Market, parameters: FloatArray, k: int, side: int, mu: float) -> float:
    """Return the reward on platform `k`, which must be in use, for an agent with `side` and `mu`. Opinions are ±1."""
    plus, minus, own_opinion = market.speakers[0, k], market.speakers[1, k], 1.0 - 2 * side
    opinion = feed_opinion = compute_platform_opinion(plus, minus)
    if market.modifiers[CURATION, k]:
        overall_opinion = compute_platform_opinion(market.sizes[0], market.sizes[1])
        feed_opinion = compute_curated_opinion(opinion, own_opinion, market.modifiers[CURATION, k], overall_opinion)
    approval, diversity = compute_approval_and_diversity(feed_opinion, own_opinion)
    activity = (plus + minus) / (market.sizes[0] + market.sizes[1])
    return compute_reward(
        parameters,
        k,
        opinion,
        own_opinion,
        approval,
        diversity,
        mu,
        activity,
        opinion * own_opinion < 0,
        market.modifiers[side, k],
    )


@inline_jit
def has_extra_reward(parameters: FloatArray) -> bool:
    """Return True if a parameter makes the reward depend on more than a platform's opinion."""
    has_extra = parameters[INDEX.custom_reward] != 0
    for index in range(len(EXTRA_INDICES)):
        has_extra |= parameters[EXTRA_INDICES[index]] != 0
    return bool(has_extra)


@inline_jit
def has_plain_reward(market: Market, table: FloatArray) -> bool:
    """Return True if eq. 6 and `minority_bonus` are the only reward terms, for every row of `table`."""
    extras = False
    for row in range(len(table)):
        extras |= has_extra_reward(table[row])
    for index in range(market.modifiers.size):
        extras |= get_pointer(market.modifiers)[index] != 0
    return not extras


@inline_jit
def _compute_plain_reward(opinion: float, own_opinion: float, mu: float, bonus: float) -> float:
    approval, diversity = compute_approval_and_diversity(opinion, own_opinion)
    return compute_mixed_reward(approval, diversity, mu) + compute_extra_reward(approval < 0, bonus, 0.0, 0.0, 0.0)


@inline_jit
def compute_both_rewards(
    market: Market, parameters: FloatArray, k: int, mu_plus: float, mu_minus: float, is_plain_reward: bool
) -> tuple[float, float]:
    """Return `compute_side_reward` for both sides, with a fast path if `has_plain_reward` holds."""
    if is_plain_reward:
        opinion, bonus = (
            compute_platform_opinion(market.speakers[0, k], market.speakers[1, k]),
            parameters[INDEX.minority_bonus],
        )
        return _compute_plain_reward(opinion, 1.0, mu_plus, bonus), _compute_plain_reward(
            opinion, -1.0, mu_minus, bonus
        )
    return compute_side_reward(market, parameters, k, 0, mu_plus), compute_side_reward(
        market, parameters, k, 1, mu_minus
    )


@inline_jit
def is_sample_step(accumulator: TailAccumulator, step: int, sample_index: int) -> bool:
    """Return True if `step` is sampled for the convergence test."""
    return (
        len(accumulator.sums) > 0
        and sample_index < len(accumulator.sample_steps)
        and accumulator.sample_steps[sample_index] == step
    )


@inline_jit
def record_side_reward(market: Market, parameters: FloatArray, k: int, side: int, mu: float, is_sample: bool) -> None:
    """Add the rewards of the speakers of `side` on platform `k` to the row. Call it for side 0 first.

    `mu` is the mean μ of those speakers.
    """
    index, speakers = BLOCK.reward_k * len(market.closed) + k, market.speakers[side, k]
    reward = speakers * compute_side_reward(market, parameters, k, side, mu) if speakers else 0.0
    market.row[index] = market.row[index] + reward if side else reward
    if is_sample and speakers:
        market.sample_sums[SPEAKERS, side, k] += speakers
        market.sample_sums[REWARD_SUM, side, k] += reward
    if side:
        market.row[BLOCK.opinion_k * len(market.closed) + k] = compute_platform_opinion(
            market.speakers[0, k], market.speakers[1, k]
        )


@internal_jit
def fill_row(market: Market, dq_plus: float, dq_minus: float) -> None:
    """Complete `market.row` for the last step. Division by zero gives NaN, which is a missing value.

    On entry, the row must hold each platform's opinion, and the sum of its speakers' rewards instead of their mean.
    """
    speakers, row = market.speakers, market.row
    platforms, agents = len(market.closed), market.sizes[0] + market.sizes[1] + market.sizes[2]
    all_plus = all_minus = speaker_count = max_activity = open_count = 0
    total_reward = gap = expected_gap = 0.0
    for k in range(platforms):
        platform_size, reward = speakers[0, k] + speakers[1, k] + speakers[2, k], row[BLOCK.reward_k * platforms + k]
        opinion = row[BLOCK.opinion_k * platforms + k]
        platform_row = PlatformRow(
            activity_k=platform_size / agents, opinion_k=opinion, reward_k=reward / platform_size
        )
        store_cells(row[k::platforms], BLOCK, platform_row)
        all_plus, all_minus = all_plus + speakers[0, k], all_minus + speakers[1, k]
        speaker_count, max_activity, total_reward = (
            speaker_count + platform_size,
            max(max_activity, platform_size),
            total_reward + reward,
        )
        open_count += not market.closed[k]
    sided_count = all_plus + all_minus
    for k in range(platforms):
        gap += abs(speakers[0, k] * all_minus - speakers[1, k] * all_plus)
        expected_gap += sided_count * compute_hypergeometric_deviation(
            sided_count, all_plus, speakers[0, k] + speakers[1, k]
        )
    max_gap = 2 * all_plus * all_minus
    segregation = gap / max_gap if gap else 0.0
    # Carrington and Troske (1997). If each speaker is alone, chance explains all segregation.
    net = (gap - expected_gap) / (max_gap - expected_gap) if expected_gap < (1 - 1e-9) * max_gap else 0.0
    silent_plus, silent_minus = 1 - all_plus / market.sizes[0], 1 - all_minus / market.sizes[1]
    summary = SummaryRow(
        silent=(agents - speaker_count) / agents,
        silent_plus=silent_plus,
        silent_minus=silent_minus,
        plus_share=market.sizes[0] / agents,
        segregation=segregation,
        segregation_net=net,
        top_share=max_activity / speaker_count,
        reward=total_reward / speaker_count,
        dq_plus=dq_plus if platforms == 2 else math.nan,
        dq_minus=dq_minus if platforms == 2 else math.nan,
        regime=classify_regime(
            silent_plus, silent_minus, net, max_activity / speaker_count, compute_mega_threshold(open_count)
        ),
    )
    store_cells(row[len(BLOCK) * platforms :], SUMMARY, summary)


@noalloc_kernel
def fill_agent_rewards(
    market: Market,
    parameters: FloatArray,
    side: NDArray[np.intp],
    choice: NDArray[np.int64],
    mu: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `out` with the last step's reward for each agent. The elements of silent agents are unchanged."""
    for agent in range(len(out)):
        if choice[agent] < len(market.closed):
            out[agent] = compute_side_reward(market, parameters, choice[agent], side[agent], mu[agent])
