"""The built-in reward when each agent is a kind, as in a survey, with platforms as vector lanes.

Every agent's reward on every platform then costs little more than that on its chosen one. The agents are in descending
order of their first opinion, so each side is a range of them.
"""

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit
from ....compute.simd import (
    HALF_WIDTH,
    WIDTH,
    Pointer,
    Vector,
    count_set_bits,
    gather_elements,
    get_lane_indices,
    get_pointer,
    load_half_vector,
    load_vector,
    select_where,
    signed,
    store_vector,
    to_bitmask,
)
from ..population import (
    BASE,
    CURATED,
    SCALE,
    SIZE,
    SPREAD,
    convert_distances,
    fill_agent_distances,
    load_platform_lanes,
)
from ..rows import BLOCK, INDEX
from ..rules import compute_extra_reward, compute_feed_mean, compute_mixed_reward
from .agents import Q_BOUND, Agents, Float32Array, compute_q_index
from .kind_table import FIRST_OPINION, Kinds, Survey, fill_unchosen_rates
from .market import CURATION, REWARD_SUM, SPEAKERS, Market


@inline_jit
def _get_side_range(market: Market, side: int) -> tuple[int, int]:
    """Return the first agent of `side`, and the index after its last. The order of the sides is 0, 2, 1."""
    first = (market.sizes[0] if side else 0) + (market.sizes[2] if side == 1 else 0)
    return first, first + market.sizes[side]


@internal_jit
def count_side_speakers(market: Market, agents: Agents) -> None:
    """Split the speakers of the only group of blocks by side."""
    for k in range(len(market.closed)):
        for side in range(0, 3, 2):
            (first, stop), count = _get_side_range(market, side), 0
            for agent in range(first & -WIDTH, stop, WIDTH):
                is_member = (1 << min(stop - agent, WIDTH)) - (1 << max(first - agent, 0))
                count += count_set_bits(to_bitmask(load_vector(agents.choice, agent) == k) & is_member)
            market.speakers[side, k] = count
        market.speakers[1, k] = agents.speakers[0, k] - market.speakers[0, k] - market.speakers[2, k]


@inline_jit
def _fill_feed_weights(market: Market, agents: Agents, kinds: Kinds, survey: Survey) -> None:
    """Fill the inputs of `fill_agent_distances`. Negative curation gives every agent a weight on the platform."""
    platforms = len(market.closed)
    for k in range(platforms):
        size, curation = agents.speakers[0, k], market.modifiers[CURATION, k]
        kinds.sums[SIZE, k], kinds.sums[CURATED, k] = size, max(curation, 0.0)
        changes, activity = survey.slope_changes[k // HALF_WIDTH, :, k % HALF_WIDTH], size / len(kinds.side)
        for choice in range(platforms + 1 if curation < 0 or changes[platforms] else 0):
            changes[choice] = 2 * compute_feed_mean(0.0, activity, max(-curation, 0.0))
        changes[k] = 2 * compute_feed_mean(1.0, activity, max(-curation, 0.0))


@inline_jit
def _fill_mean_opinions(market: Market, agents: Agents, kinds: Kinds) -> None:
    platforms = len(market.closed)
    opinions = get_pointer(market.row[BLOCK.opinion_k * platforms :])
    for k in range(platforms):
        opinions[k] = 0.0
    for agent in range(len(kinds.side)):
        k = signed(get_pointer(agents.choice)[agent])
        if k < platforms:
            opinions[k] += get_pointer(kinds.traits)[4 * agent + FIRST_OPINION]
    for k in range(platforms):
        opinions[k] /= agents.speakers[0, k]


@inline_jit
def _fill_extra_rewards(market: Market, parameters: FloatArray, agents: Agents, survey: Survey, side: int) -> None:
    """Fill `survey.extra_rewards` for `side`, and raise the bound on |Q|. Eq. 6 itself is between −1 and 1."""
    platforms, sign = len(market.closed), 0 if side == 2 else 1 - 2 * side
    for k in range(platforms):
        survey.extra_rewards[k] = extra = compute_extra_reward(
            market.row[BLOCK.opinion_k * platforms + k] * sign < 0,
            parameters[INDEX.minority_bonus],
            market.modifiers[side, k],
            parameters[INDEX.size_bonus],
            agents.speakers[0, k] / len(survey.mu),
        )
        agents.status[Q_BOUND] = max(agents.status[Q_BOUND], 1 + abs(extra))


@inline_jit
def _convert_to_rewards(kinds: Kinds, survey: Survey, first_agent: int, stop_agent: int, is_curated: bool) -> None:
    """Replace these agents' `distances[0]` by their rewards. The reward on an empty platform is finite, and unused."""
    for vector in range(survey.distances.shape[1]):
        distances, bounded_distances = survey.distances[0, vector], survey.distances[1, vector]
        base, spread = load_platform_lanes(kinds.sums[BASE], vector), load_platform_lanes(kinds.sums[SPREAD], vector)
        is_used = load_platform_lanes(kinds.sums[SIZE], vector) > 0
        scale = select_where(is_used, load_platform_lanes(kinds.sums[SCALE], vector), 0)
        extra, zero = load_half_vector(survey.extra_rewards, vector * HALF_WIDTH), 0 * scale
        for agent in range(first_agent, stop_agent):
            index, mu = agent * HALF_WIDTH, zero + get_pointer(survey.mu)[agent]
            bounded = load_half_vector(bounded_distances, index) if is_curated else zero
            approval, diversity = convert_distances(load_half_vector(distances, index), bounded, base, spread, scale)
            store_vector(distances, index, compute_mixed_reward(approval, diversity, mu) + extra)


@inline_jit
def _compute_reward_index(survey: Survey, agent: Vector, k: Vector) -> Vector:
    """Return the flat index into `survey.distances` of the reward of `agent` on platform `k`."""
    return (k & -HALF_WIDTH) * survey.distances.shape[2] + (k & HALF_WIDTH - 1) + agent * HALF_WIDTH


@inline_jit
def _copy_rewards(agents: Agents, survey: Survey, agent_rewards: Float32Array, is_counterfactual: bool) -> None:
    """Fill `agent_rewards`. Unless `is_counterfactual`, every platform gets the agent's reward on its chosen one."""
    platforms, rewards = agent_rewards.shape[1], get_pointer(survey.distances)
    for block in range(len(agent_rewards)):
        if is_counterfactual:
            for k in range(platforms):
                first = survey.distances[0, k // HALF_WIDTH, block * WIDTH, k % HALF_WIDTH :]
                column = gather_elements(first, get_lane_indices() * HALF_WIDTH)
                store_vector(agent_rewards, (block * platforms + k) * WIDTH, column)
        else:
            choice = load_vector(agents.choice, block * WIDTH)
            choice = select_where(choice < platforms, choice, 0)
            chosen = gather_elements(rewards, _compute_reward_index(survey, get_lane_indices() + block * WIDTH, choice))
            for k in range(platforms):
                store_vector(agent_rewards, (block * platforms + k) * WIDTH, chosen)


@inline_jit
def sum_rewards(market: Market, agents: Agents, rewards: Pointer, column_count: int, is_sample: bool) -> None:
    """Fill the row's reward sums. `rewards` is (blocks, `column_count`, WIDTH), with a column per platform or one."""
    platforms = len(market.closed)
    reward_sums = get_pointer(market.row[BLOCK.reward_k * platforms :])
    for k in range(platforms):
        reward_sums[k] = 0.0
    for agent in range(market.sample_sums.shape[1]):
        k = signed(get_pointer(agents.choice)[agent])
        if k < platforms:
            reward = rewards[compute_q_index(agent, min(k, column_count - 1), column_count)]
            reward_sums[k] += reward
            if is_sample:
                market.sample_sums[SPEAKERS, agent, k] += 1
                market.sample_sums[REWARD_SUM, agent, k] += reward


@internal_jit
def fill_survey_rewards(
    market: Market,
    parameters: FloatArray,
    agents: Agents,
    kinds: Kinds,
    survey: Survey,
    agent_rewards: Float32Array,
    needs_row: bool,
    is_sample: bool,
) -> None:
    """Fill `agent_rewards` and, if `needs_row`, the speakers and the row's opinions and reward sums.

    `survey.mu` must be up to date.
    """
    _fill_feed_weights(market, agents, kinds, survey)
    if needs_row or parameters[INDEX.minority_bonus]:
        _fill_mean_opinions(market, agents, kinds)
    is_curated = fill_agent_distances(
        survey.order, survey.gaps, agents.choice, survey.slope_changes, kinds.sums, survey.distances
    )
    for side in range(3):
        _fill_extra_rewards(market, parameters, agents, survey, side)
        first_agent, stop_agent = _get_side_range(market, side)
        _convert_to_rewards(kinds, survey, first_agent, stop_agent, is_curated)
    fill_unchosen_rates(kinds, parameters, agents)
    _copy_rewards(agents, survey, agent_rewards, parameters[INDEX.learning_counterfactual] > 0)
    if needs_row:
        count_side_speakers(market, agents)
        sum_rewards(market, agents, get_pointer(agent_rewards), len(market.closed), is_sample)
