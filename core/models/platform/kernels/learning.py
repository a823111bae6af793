"""Eq. 7 for blocks of agents. Each function applies the deferred update, whose α is in `Agents.status`.

`agent_rewards`, if given, has the shape of the Q-values and replaces the groups' rewards. `parameters` is the row of
the step whose update is applied.
"""

import math

import numpy as np
from numpy import float32

from ....array_types import FloatArray
from ....compute.exponential import select_max, select_min
from ....compute.jit import inline_jit, internal_jit
from ....compute.simd import (
    WIDTH,
    Vector,
    broadcast_scalar,
    convert_type,
    get_pointer,
    load_vector,
    select_where,
    store_vector,
)
from ..rows import MU_INDICES
from ..rules import compute_q_change
from .agents import DEFERRED_ALPHA, PLATFORM_INDICES, Agents, Float32Array, Offsets
from .lookup import look_up_lanes


@inline_jit
def load_agent_mu(offsets: Float32Array, block: int, mu: float) -> Vector:
    """Return the μ of each agent in `block`, whose side has `mu`."""
    return select_min(select_max(load_vector(offsets, block * WIDTH) + mu, 0), 1)


@inline_jit
def _load_block(agents: Agents, offsets: Offsets, parameters: FloatArray, block: int) -> tuple[int, Vector, Vector]:
    """Return the group of `block`, its agents' choices, and their μ, which is 0 without `offsets`."""
    group, own_mu = get_pointer(agents.blocks)[block], broadcast_scalar(float32(0))
    if offsets is not None:
        own_mu = load_agent_mu(offsets, block, parameters[get_pointer(MU_INDICES)[group]])
    return group, load_vector(agents.choice, block * WIDTH), own_mu


@inline_jit
def update_all_q(
    agents: Agents,
    offsets: Offsets,
    agent_rewards: Offsets,
    parameters: FloatArray,
    first: int,
    stop: int,
    platforms: int,
    updates_unchosen: bool,
) -> None:
    """Update the blocks from `first` to `stop`, by evaluating eq. 7 for every platform."""
    rate = broadcast_scalar(float32(agents.status[DEFERRED_ALPHA]))
    rewards, groups = get_pointer(agents.rewards), len(agents.speakers)
    for block in range(first, stop):
        group, choice, own_mu = _load_block(agents, offsets, parameters, block)
        offset, chosen_q = block * platforms * WIDTH, broadcast_scalar(float32(0))
        for k in range(platforms):
            q, reward = load_vector(agents.q, offset + k * WIDTH), broadcast_scalar(rewards[group * platforms + k])
            is_chosen, unchosen_rate = choice == get_pointer(PLATFORM_INDICES)[k], float32(0)
            if offsets is not None:
                reward += own_mu * rewards[(groups + group) * platforms + k]
            if agent_rewards is not None:
                reward = load_vector(agent_rewards, offset + k * WIDTH)
            if updates_unchosen:
                unchosen_rate = rewards[(groups + 2) * platforms + k]
            q += compute_q_change(q, reward, select_where(is_chosen, rate, unchosen_rate))
            store_vector(agents.q, offset + k * WIDTH, q)
            chosen_q = select_where(is_chosen, q, chosen_q)
        store_vector(agents.chosen_q, block * WIDTH, chosen_q)


@inline_jit
def update_chosen_q(
    agents: Agents,
    offsets: Offsets,
    agent_rewards: Offsets,
    parameters: FloatArray,
    first: int,
    stop: int,
    platforms: int,
) -> None:
    """Update only `Agents.chosen_q`; the caller then calls `store_chosen_q`. `platforms` is below `TABLE_SIZE`."""
    rate = broadcast_scalar(float32(agents.status[DEFERRED_ALPHA]))
    rewards, groups = get_pointer(agents.rewards), len(agents.speakers)
    for block in range(first, stop):
        group, choice, own_mu = _load_block(agents, offsets, parameters, block)
        offset, q = block * platforms * WIDTH, load_vector(agents.chosen_q, block * WIDTH)
        reward = look_up_lanes(rewards, group * platforms, choice)
        if offsets is not None:
            reward += own_mu * look_up_lanes(rewards, (groups + group) * platforms, choice)
        if agent_rewards is not None:
            for k in range(platforms):
                is_chosen = choice == get_pointer(PLATFORM_INDICES)[k]
                reward = select_where(is_chosen, load_vector(agent_rewards, offset + k * WIDTH), reward)
        q += compute_q_change(q, reward, rate)
        store_vector(agents.chosen_q, block * WIDTH, q)


@inline_jit
def store_chosen_q(agents: Agents, offset: int, is_chosen: Vector, chosen_q: Vector) -> None:
    """Write `chosen_q` to the lanes `is_chosen` of the Q vector at the flat `offset`."""
    store_vector(agents.q, offset, select_where(is_chosen, chosen_q, load_vector(agents.q, offset)))


@inline_jit
def update_chosen_q_scalar(agents: Agents, first: int, stop: int, platforms: int) -> None:
    """Update the chosen platform's Q, one agent at a time. With many platforms that is faster than a vector pass."""
    rate, q, rewards = (
        convert_type(agents.status[DEFERRED_ALPHA], float32),
        get_pointer(agents.q),
        get_pointer(agents.rewards),
    )
    for block in range(first, stop):
        offset, group = block * platforms * WIDTH, get_pointer(agents.blocks)[block]
        for lane in range(WIDTH):
            k, value = get_pointer(agents.choice)[block * WIDTH + lane], convert_type(0, float32)
            if k < platforms:
                value = q[offset + k * WIDTH + lane]
                value += compute_q_change(value, rewards[group * platforms + k], rate)
                q[offset + k * WIDTH + lane] = value
            get_pointer(agents.chosen_q)[block * WIDTH + lane] = value


@internal_jit
def apply_deferred_update(
    agents: Agents, offsets: Offsets, agent_rewards: Offsets, parameters: FloatArray, blocks: int
) -> None:
    """Apply the deferred Q update, if there is one, to the first `blocks` blocks."""
    if not math.isnan(agents.status[DEFERRED_ALPHA]):
        update_all_q(agents, offsets, agent_rewards, parameters, 0, blocks, agents.q.shape[1], True)
        agents.status[DEFERRED_ALPHA] = np.nan
