"""The agents' learning state, and the rule that updates it (§2.3), for one agent or a vector of them.

`rewards` is the `build_reward_table` of a custom reward, or None. Numba compiles each case separately.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, float64, int32
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.exponential import LOG2_E, exp2, select_max, select_min
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.rng import VectorStream
from ....compute.simd import (
    WIDTH,
    Vector,
    convert_type,
    gather_elements,
    get_lane_indices,
    get_pointer,
    load_vector,
    select_where,
    store_vector,
)
from ....modelling.parameters import Values
from ...network.kernels.graph import Graph
from ..custom_reward import evaluate_reward, fill_table
from ..rules import compute_q_change, compute_reward

PROBABILITY_BITS = 20
CERTAIN = 1 << PROBABILITY_BITS
XI1, XI2, ALPHA, _STEEPNESS, _XI_SPREAD, RATE_COUNT = range(6)
OFFSET, _COST_DRAW, _COST_COLUMN = range(3)  # rows of Parameters.costs


class AgentState(NamedTuple):
    """The learning state, with one entry for each agent in kernel order."""

    q: NDArray[np.float64]
    signed_probability: NDArray[np.int32]  # the probability of speaking times CERTAIN, negative in group 2
    committed: NDArray[np.uint8]  # 1 for agents who learn as usual, but always speak
    stream: VectorStream


class Parameters(NamedTuple):
    """The parameter values that the learning kernels read."""

    rates: FloatArray  # from `build_rates`
    encounters: int
    only_speakers_learn: bool
    any_committed: bool  # if false, `committed` need not be read
    custom_reward: FloatArray  # from `build_reward_array`
    costs: FloatArray  # (3, agents): each agent's cost offset, then `build_cost_terms`; no rows if costs are by group


def build_rates(values: Values) -> list[float]:
    """Return ξ₁, ξ₂, α, the steepness and `xi_spread`.

    The steepness converts Q to the log₂ of the odds against speaking. It is finite, so that Q = 0 gives even odds.
    """
    steepness = -LOG2_E * np.minimum(values["beta"], 1e308)
    return [values["xi1"], values["xi2"], values["alpha"], steepness, values["xi_spread"]]


@noalloc_kernel
def update_cost_offsets(costs: FloatArray, xi_spread: float) -> None:
    """Recompute the offsets in `costs`, which is `Parameters.costs`, for that `xi_spread`."""
    for agent in range(costs.shape[1]):
        costs[OFFSET, agent] = xi_spread * costs[_COST_DRAW, agent] + costs[_COST_COLUMN, agent]


@inline_jit
def _apply_group_sign(graph: Graph, agent: Vector, number: Vector) -> Vector:
    return select_where(agent >= graph.first_size, 0 - number, number)


@inline_jit
def _compute_probability(parameters: Parameters, q: Vector) -> Vector:
    """Return `rules.chance_of_speaking` for a vector, in fixed point."""
    exponent = convert_type(get_pointer(parameters.rates)[_STEEPNESS] * q, float32)
    odds_against = exp2(select_min(select_max(exponent, float32(-99)), float32(99)))
    return convert_type(float32(0.5) + float32(CERTAIN) / (float32(1) + odds_against), int32)


@inline_jit
def compute_signed_probability(
    graph: Graph, learners: AgentState, parameters: Parameters, agent: Vector, q: Vector
) -> Vector:
    """Return the `signed_probability` of `agent` for the value `q`."""
    probability = _compute_probability(parameters, q)
    if parameters.any_committed:
        probability = select_where(gather_elements(learners.committed, agent) > 0, int32(CERTAIN), probability)
    return _apply_group_sign(graph, agent, probability)


@inline_jit
def compute_sampled_reward(
    graph: Graph, parameters: Parameters, rewards: FloatArray | None, agent: Vector, heard: Vector, spoke: Vector
) -> Vector:
    """Return the reward for hearing `spoke` speakers, with `heard` more from group 1 than from group 2."""
    rates = get_pointer(parameters.rates)
    if rewards is not None:
        size = parameters.encounters + 1
        index = select_where(agent >= graph.first_size, (spoke - heard >> 1) + size * size, spoke + heard >> 1)
        return gather_elements(rewards, index + spoke * size)
    mean = convert_type(heard, float64) * (1 / parameters.encounters)
    reward_value = select_where(
        agent >= graph.first_size, compute_reward(0 - mean, rates[XI2]), compute_reward(mean, rates[XI1])
    )
    if len(parameters.costs):
        reward_value = reward_value - gather_elements(get_pointer(parameters.costs), agent)
    return reward_value


@inline_jit
def get_cost(parameters: Parameters, agent: int, group: int) -> float:
    """Return the cost of speaking for `agent`, whose `group` counts from 0."""
    cost: float = parameters.rates[group]
    return cost + parameters.costs[OFFSET, agent] if len(parameters.costs) else cost


@inline_jit
def call_custom_reward(graph: Graph, parameters: Parameters, agent: int, heard: int, spoke: int) -> float:
    """Return the custom reward at the agent's own cost, which the table of rewards does not have."""
    group = 1 * (agent >= graph.first_size)
    agreed, cost = (spoke - heard if group else spoke + heard) >> 1, get_cost(parameters, agent, group)
    return evaluate_reward(parameters.custom_reward, spoke, agreed, float(group), cost)


@inline_jit
def compute_new_q(parameters: Parameters, q: Vector, reward_value: Vector) -> Vector:
    """Return `q` after one update with `reward_value`."""
    return q + compute_q_change(q, reward_value, get_pointer(parameters.rates)[ALPHA])


@noalloc_kernel
def refresh_probabilities(graph: Graph, learners: AgentState, parameters: Parameters) -> None:
    """Recompute every agent's `signed_probability` from its Q and its commitment."""
    size = len(learners.q)
    for at in range(0, size - WIDTH + 1, WIDTH):
        probabilities = compute_signed_probability(
            graph, learners, parameters, get_lane_indices() + at, load_vector(learners.q, at)
        )
        store_vector(learners.signed_probability, at, probabilities)
    for agent in range(size & -WIDTH, size):
        learners.signed_probability[agent] = compute_signed_probability(
            graph, learners, parameters, agent, learners.q[agent]
        )


@inline_jit
def apply_ramp(
    graph: Graph, learners: AgentState, parameters: Parameters, rewards: FloatArray | None, values: FloatArray
) -> None:
    """Overwrite `parameters` and `rewards` with `values`, a row of the ramp, and recompute what depends on them."""
    steepness = parameters.rates[_STEEPNESS]
    if values[_XI_SPREAD] != parameters.rates[_XI_SPREAD]:
        update_cost_offsets(parameters.costs, values[_XI_SPREAD])
    for index in range(RATE_COUNT):
        parameters.rates[index] = values[index]
    if rewards is not None:
        for index in range(len(parameters.custom_reward)):
            parameters.custom_reward[index] = values[RATE_COUNT + index]
        fill_table(values[RATE_COUNT:], (values[XI1], values[XI2]), rewards)
    if values[_STEEPNESS] != steepness:
        refresh_probabilities(graph, learners, parameters)
