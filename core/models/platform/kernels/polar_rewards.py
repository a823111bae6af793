"""Rewards for two sides whose members each have their own μ, when a user's reward need not be linear in μ.

A side's speakers on a platform share every input but μ, so one call of the reward's loop serves a whole side. The
arithmetic is that of `population.py`, and gives the same bits.
"""

from numpy import float32

from ....array_types import FloatArray
from ....compute.exponential import select_max
from ....compute.jit import inline_jit, internal_jit
from ....compute.simd import WIDTH, convert_type, get_pointer, load_vector, signed, store_vector, to_bitmask
from ...custom_reward import INPUT_COUNT, call_reward_loop
from ..rows import BLOCK, INDEX
from ..rules import compute_extra_reward
from .agents import Q_BOUND, Agents, Float32Array
from .kind_table import Polar
from .market import Market
from .survey_rewards import count_side_speakers, sum_rewards


@inline_jit
def _fill_inputs(market: Market, parameters: FloatArray, side: int, table: FloatArray) -> None:
    """Fill the `table` of `call_reward_loop` for `side`, and the row's opinions."""
    platforms, own_opinion, per_agent = len(market.closed), 1.0 - 2 * side, 1 / (market.sizes[0] + market.sizes[1])
    for k in range(platforms):
        plus, minus = market.speakers[0, k], market.speakers[1, k]
        opinion, activity = (plus - minus) / (plus + minus), (plus + minus) * per_agent
        approval = 1 - 2 * market.speakers[1 - side, k] * (1 / (plus + minus))
        diversity = 2 * min(plus, minus) * (1 / (plus + minus))
        for index, value in enumerate((approval, diversity, opinion, own_opinion, activity, k + 1.0)):
            table[k, index] = value
        table[k, INPUT_COUNT] = compute_extra_reward(
            opinion * own_opinion < 0,
            parameters[INDEX.minority_bonus],
            market.modifiers[side, k],
            parameters[INDEX.size_bonus],
            activity,
        )
        market.row[BLOCK.opinion_k * platforms + k] = opinion


@inline_jit
def _copy_rewards(agents: Agents, rewards: FloatArray, agent_rewards: Float32Array) -> None:
    """Give every platform in `agent_rewards` the agent's reward on its chosen one, and raise the bound on |Q|."""
    platforms = agent_rewards.shape[1]
    for block in range(len(agent_rewards)):
        vector = load_vector(rewards, block * WIDTH)
        for k in range(platforms):
            store_vector(agent_rewards, (block * platforms + k) * WIDTH, convert_type(vector, float32))
        if to_bitmask(select_max(vector, 0 - vector) > agents.status[Q_BOUND]):
            for agent in range(block * WIDTH, (block + 1) * WIDTH):
                agents.status[Q_BOUND] = max(agents.status[Q_BOUND], abs(rewards[agent]))


@internal_jit
def fill_polar_rewards(
    market: Market,
    parameters: FloatArray,
    agents: Agents,
    polar: Polar,
    agent_rewards: Float32Array,
    needs_row: bool,
    is_sample: bool,
) -> None:
    """Fill each speaker's reward, and the row's opinions and reward sums. The sums are filled only if `needs_row`.

    `polar.mu` must be up to date, and no platform may be curated.
    """
    constants = get_pointer(parameters[INDEX.custom_reward + 1 :])
    count_side_speakers(market, agents)
    for side in range(2):
        _fill_inputs(market, parameters, side, polar.table)
        first = side * market.sizes[0]
        choices, mu = get_pointer(agents.choice[first // WIDTH, first % WIDTH :]), get_pointer(polar.mu[first:])
        rewards = polar.rewards[first : first + market.sizes[side]]
        call_reward_loop(polar.loop_address, choices, polar.table, mu, constants, rewards)
    _copy_rewards(agents, polar.rewards, agent_rewards)
    if needs_row:
        sum_rewards(market, agents, get_pointer(polar.rewards), signed(1), is_sample)
