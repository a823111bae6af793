"""The constants and work buffers of a population's kinds, for the kernel `kinds`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit
from ....compute.memory import allocate_aligned_zeros
from ....compute.simd import HALF_WIDTH, WIDTH, get_pointer, select_where
from ...custom_reward import INPUT_COUNT, CustomReward
from ..population import SIZE, SUMS, SWEEP_FIELDS, sort_opinions
from ..rows import INDEX, MU_INDICES
from .agents import Agents, Counts, Float32Array, get_unchosen_rates

FIRST_OPINION, FIXED_MU, OFFSET, SHARE = range(4)  # columns of `Kinds.traits`. A FIXED_MU of NaN means the side's μ.


class Kinds(NamedTuple):
    """The kinds' constants."""

    traits: FloatArray  # (kinds, 4)
    side: NDArray[np.uint8]  # (kinds,)
    sizes: Counts  # of the groups of blocks: one group per kind, or one in total
    sums: FloatArray  # scratch for `population.py`; silence is an extra platform


class Polar(NamedTuple):
    """The buffers of `polar_rewards.py`, for agents who hold +1 and then −1 on one issue, and have no FIXED_MU."""

    loop_address: int  # for `call_reward_loop`. It is 0, and the arrays are empty, for any other agents
    table: FloatArray  # (platforms, INPUT_COUNT + 1)
    mu: FloatArray  # (agents,)
    rewards: FloatArray  # (blocks × WIDTH,)


class Entries(NamedTuple):
    """The buffers for one reward at a time. An entry is the set of agents of one kind on one platform."""

    order: NDArray[np.uint32]  # (kinds, issues): the kinds, sorted by each issue
    position: FloatArray  # their opinions in that order
    platform: NDArray[np.uint16]  # of each entry
    values: FloatArray  # (4, kinds × platforms)
    sweep_state: FloatArray  # scratch for `fill_approval_and_diversity`
    polar: Polar


class Survey(NamedTuple):
    """The buffers of `survey_rewards.py`. The first four are arguments of `fill_agent_distances`."""

    order: NDArray[np.uint32]
    gaps: Float32Array
    slope_changes: Float32Array
    distances: Float32Array
    extra_rewards: Float32Array  # (vectors × lanes,)
    mu: Float32Array  # (agents,)


def build_kinds(opinions: FloatArray, traits: FloatArray, sizes: Counts, platforms: int) -> Kinds:
    """Return the `Kinds` for `opinions` of shape (kinds, issues) and `traits` of shape (kinds, 4)."""
    side = np.select([opinions[:, 0] > 0, opinions[:, 0] < 0], [0, 1], 2).astype(np.uint8)
    column_count = max(platforms + 1, _count_vectors(platforms) * HALF_WIDTH if len(sizes) < len(side) else 0)
    return Kinds(traits, side, sizes, np.zeros((SUMS, column_count)))


def _build_polar(opinions: FloatArray, kinds: Kinds, platforms: int, reward: CustomReward | None) -> Polar:
    polar_opinions, agent_count = 1.0 - 2 * np.sort(kinds.side > 0)[:, None], len(opinions)
    if not (reward and np.array_equal(opinions, polar_opinions) and np.isnan(kinds.traits[:, FIXED_MU]).all()):
        return Polar(0, np.empty((0, 0)), np.empty(0), np.empty(0))
    table, rewards = np.zeros((platforms, INPUT_COUNT + 1)), np.zeros(-(-agent_count // WIDTH) * WIDTH)
    return Polar(reward.get_loop_address("mu"), table, np.zeros(agent_count), rewards)


def build_entries(opinions: FloatArray, kinds: Kinds, platforms: int, reward: CustomReward | None = None) -> Entries:
    """Return the `Entries` for `kinds`, whose `opinions` have the shape (kinds, issues).

    Pass the custom `reward` only if each agent is a kind, and learns only about its chosen platform.
    """
    entry_count = len(opinions) * platforms
    platform, values = np.zeros(entry_count, np.uint16), np.zeros((4, entry_count))
    sweep_state = np.zeros((opinions.shape[1], kinds.sums.shape[1], SWEEP_FIELDS))
    return Entries(
        *sort_opinions(opinions), platform, values, sweep_state, _build_polar(opinions, kinds, platforms, reward)
    )


def build_survey(opinions: FloatArray, platforms: int) -> Survey:
    """Return the `Survey` for `opinions` of shape (agents, issues)."""
    (order, position), vector_count = sort_opinions(opinions), _count_vectors(platforms)
    padded_count = -(-len(opinions) // WIDTH) * WIDTH
    return Survey(
        order=order.T.copy(),
        gaps=np.diff(position.T, prepend=-1, append=1).astype(np.float32, "C"),
        slope_changes=allocate_aligned_zeros((vector_count, platforms + 1, HALF_WIDTH), np.float32),
        distances=allocate_aligned_zeros((2, vector_count, padded_count, HALF_WIDTH), np.float32),
        extra_rewards=np.zeros(vector_count * HALF_WIDTH, np.float32),
        mu=np.zeros(len(opinions), np.float32),
    )


def _count_vectors(platforms: int) -> int:
    return -(-platforms // HALF_WIDTH)


@inline_jit
def compute_kind_mu(kinds: Kinds, parameters: FloatArray, kind: int) -> float:
    """Return the μ of `kind`, in the step whose row of the parameter table is `parameters`."""
    traits = get_pointer(kinds.traits)
    side_mu = get_pointer(parameters)[get_pointer(MU_INDICES)[get_pointer(kinds.side)[kind]]]
    fixed_mu = traits[4 * kind + FIXED_MU]
    mu: float = select_where(fixed_mu == fixed_mu, fixed_mu, side_mu) + traits[4 * kind + OFFSET]
    return min(max(mu, 0.0), 1.0)


@inline_jit
def fill_kind_mu(kinds: Kinds, parameters: FloatArray, out: NDArray[Any]) -> None:
    """Fill `out` with the μ of the leading kinds."""
    for kind in range(len(out)):
        get_pointer(out)[kind] = compute_kind_mu(kinds, parameters, kind)


@inline_jit
def fill_unchosen_rates(kinds: Kinds, parameters: FloatArray, agents: Agents) -> None:
    """Fill each platform's learning rate for agents who did not choose it. It is 0 for an empty platform."""
    rate = parameters[INDEX.alpha] * parameters[INDEX.learning_counterfactual]
    for k in range(agents.rewards.shape[1]):
        get_unchosen_rates(agents)[k] = rate if kinds.sums[SIZE, k] else 0
