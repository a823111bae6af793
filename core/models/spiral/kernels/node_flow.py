"""Kernels for the mean field with one Q for each agent: integration, relaxation, and a proof of stability.

Most agents' probabilities of speaking are saturated and do not change, so neighbour sums are updated incrementally. An
agent whose probability has changed adds the difference to each listener's sum in `NeighbourSums`.

Time is measured in units of 1/α steps.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.simd import get_pointer, signed
from ...network.kernels.graph import prefetch_list
from ..rules import compute_expected_reward, compute_q_change, compute_speaking_probability

BEGIN, LENGTH, NEXT_LENGTH = range(3)  # indices of `FlowStep.clock`
_MIN_STEP = 1e-3  # accepted whatever its error, since the flow is discontinuous at β = ∞
_PREFETCH_DISTANCE = 8  # agents; rewiring scatters their lists over the pool
_DIFFERENCE_STEP = 1e-7
MAX_GAIN = 1e12
_GAIN_TOLERANCE = 0.25  # the residual that the stability proof allows; any value below 1 is valid


class Audiences(NamedTuple):
    """Each agent's listeners. Agents below `first_size` are group 1."""

    starts: NDArray[np.uint32]
    sizes: NDArray[np.uint32]
    listeners: NDArray[Any]
    weights: FloatArray  # for each entry of `listeners`; empty if unweighted
    attention: FloatArray  # the factor that normalises a listener's sums; 0 if it hears nobody
    first_size: int


class Parameters(NamedTuple):
    """The parameter values that these kernels read."""

    xi: FloatArray  # for each group
    beta: float
    only_speakers_learn: bool
    committed: NDArray[np.uint8]
    custom_reward: FloatArray  # from `build_reward_array`
    cost_offsets: FloatArray  # what each agent's cost adds to its group's


class NeighbourSums(NamedTuple):
    """Incrementally updated sums of a per-agent value, usually the probability of speaking."""

    sent: FloatArray  # each agent's value, as last propagated
    received: FloatArray  # (2, agents): each listener's sum of those values, over its speakers in each group


class FlowStep(NamedTuple):
    """The latest integration step. Rows 0 and 1 of each array hold its start and its end."""

    q: FloatArray
    reward: FloatArray
    pace: FloatArray
    clock: FloatArray


@inline_jit
def _propagate_value(audiences: Audiences, sums: NeighbourSums, agent: int, value: float, threshold: float) -> None:
    change = value - get_pointer(sums.sent)[agent]
    if abs(change) <= threshold:
        return
    get_pointer(sums.sent)[agent] = value
    received, listeners = (
        get_pointer(sums.received[1 * (agent >= audiences.first_size)]),
        get_pointer(audiences.listeners),
    )
    start, upcoming = signed(get_pointer(audiences.starts)[agent]), min(agent + _PREFETCH_DISTANCE, len(sums.sent) - 1)
    prefetch_list(
        listeners, signed(get_pointer(audiences.starts)[upcoming]), signed(get_pointer(audiences.sizes)[upcoming])
    )
    if len(audiences.weights):
        for index in range(start, start + get_pointer(audiences.sizes)[agent]):
            received[listeners[index]] += change * get_pointer(audiences.weights)[index]
    else:
        for index in range(start, start + get_pointer(audiences.sizes)[agent]):
            received[listeners[index]] += change


@inline_jit
def _compute_probability(parameters: Parameters, agent: int, q: float) -> float:
    return 1.0 if get_pointer(parameters.committed)[agent] else compute_speaking_probability(q, parameters.beta)


@inline_jit
def _compute_reward(audiences: Audiences, parameters: Parameters, sums: NeighbourSums, agent: int, q: float) -> float:
    """Return the expected reward of `agent`, or `q` if it hears nobody, so that its Q stays constant."""
    group, attention = 1 * (agent >= audiences.first_size), get_pointer(audiences.attention)[agent]
    received, size = get_pointer(sums.received), len(sums.sent)
    agreeing, dissenting = received[group * size + agent] * attention, received[(1 - group) * size + agent] * attention
    cost = get_pointer(parameters.xi)[group] + get_pointer(parameters.cost_offsets)[agent]
    return (
        compute_expected_reward(agreeing - dissenting, agreeing + dissenting, group, cost, parameters.custom_reward)
        if attention
        else q
    )


@inline_jit
def _compute_pace(parameters: Parameters, probability: float) -> float:
    return probability if parameters.only_speakers_learn else 1.0


@noalloc_kernel
def evaluate_state(
    audiences: Audiences,
    parameters: Parameters,
    sums: NeighbourSums,
    q: FloatArray,
    reward: FloatArray,
    pace: FloatArray,
) -> None:
    """Update `sums` to match `q`, and write each agent's expected reward and learning pace to the last two arrays."""
    for agent in range(len(q)):
        probability = _compute_probability(parameters, agent, q[agent])
        pace[agent] = _compute_pace(parameters, probability)
        _propagate_value(audiences, sums, agent, probability, 0.0)
    for agent in range(len(q)):
        reward[agent] = _compute_reward(audiences, parameters, sums, agent, q[agent])


@inline_jit
def _compute_step_weights(time: float) -> tuple[float, float]:
    """Return the fractions learnt within `time` of a constant reward, and of one that grows linearly from 0."""
    whole = -math.expm1(-time)
    return whole, 1 - whole / time if time > 1e-6 else time / 2


@inline_jit
def _compute_q(path: FlowStep, agent: int, shares: tuple[float, float], fraction: float) -> float:
    q, reward = path.q[0, agent], path.reward[0, agent]
    return q + compute_q_change(q, reward, shares[0]) + shares[1] * fraction * (path.reward[1, agent] - reward)


@inline_jit
def _try_step(
    audiences: Audiences, parameters: Parameters, sums: NeighbourSums, path: FlowStep, length: float, threshold: float
) -> tuple[float, float]:
    """Compute the end of `path`. Return the root mean squares of the step's error and of reward − Q."""
    size, shares = len(sums.sent), _compute_step_weights(length)
    for agent in range(size):
        share = _compute_step_weights(length * path.pace[0, agent])[0] if parameters.only_speakers_learn else shares[0]
        path.q[1, agent] = q = path.q[0, agent] + compute_q_change(path.q[0, agent], path.reward[0, agent], share)
        probability = _compute_probability(parameters, agent, q)
        path.pace[1, agent] = _compute_pace(parameters, probability)
        _propagate_value(audiences, sums, agent, probability, threshold)
    error = residual = 0.0
    for agent in range(size):
        predicted = path.q[1, agent]
        path.reward[1, agent] = reward = _compute_reward(audiences, parameters, sums, agent, predicted)
        if parameters.only_speakers_learn:
            shares = _compute_step_weights(length * (path.pace[0, agent] + path.pace[1, agent]) / 2)
        path.q[1, agent] = q = _compute_q(path, agent, shares, 1.0)
        error += (q - predicted) ** 2
        residual += (reward - q) ** 2 * (path.pace[1, agent] > 0)
    return math.sqrt(error / size), math.sqrt(residual / size)


@noalloc_kernel
def integrate_flow(
    audiences: Audiences,
    parameters: Parameters,
    sums: NeighbourSums,
    path: FlowStep,
    end_time: float,
    min_residual: float,
    tolerance: float,
    max_step: float,
    steps: int,
) -> bool:
    """Take at most `steps` steps. Return whether `end_time` is reached, or reward − Q is below `min_residual`.

    The method is the exponential Runge–Kutta pair of orders 1 and 2 (Cox and Matthews, 2002), with the reward at the
    predicted end reused for the next step. It is exact for constant rewards, so a silent agent who learns a million
    times as slowly as a speaker needs few steps. `tolerance` bounds each step's error, and `max_step` its length.
    """
    clock = path.clock
    for _ in range(steps):
        if clock[BEGIN] + clock[LENGTH] >= end_time:
            return True
        for agent in range(len(sums.sent)):
            path.q[0, agent], path.reward[0, agent] = path.q[1, agent], path.reward[1, agent]
            path.pace[0, agent] = path.pace[1, agent]
        clock[BEGIN] += clock[LENGTH]
        while True:
            clock[LENGTH] = length = clock[NEXT_LENGTH]
            error, residual = _try_step(audiences, parameters, sums, path, length, tolerance / 10)
            factor = min(max(0.8 * math.sqrt(tolerance / error), 0.1), 4.0)
            clock[NEXT_LENGTH] = min(max(length * factor, _MIN_STEP), max_step)
            if error <= tolerance or length <= _MIN_STEP:
                break
        if residual < min_residual:
            return True
    return clock[BEGIN] + clock[LENGTH] >= end_time


@noalloc_kernel
def interpolate_q(parameters: Parameters, path: FlowStep, time: float, q: FloatArray) -> None:
    """Write the Q-values at `time`, which lies within the latest step, to `q`."""
    elapsed = time - path.clock[BEGIN]
    fraction, shares = elapsed / path.clock[LENGTH], _compute_step_weights(elapsed)
    for agent in range(len(q)):
        if parameters.only_speakers_learn:
            pace = path.pace[0, agent] + (path.pace[1, agent] - path.pace[0, agent]) * fraction / 2
            shares = _compute_step_weights(elapsed * pace)
        q[agent] = _compute_q(path, agent, shares, fraction)


@noalloc_kernel
def run_relaxation(
    audiences: Audiences,
    parameters: Parameters,
    sums: NeighbourSums,
    q: FloatArray,
    share: float,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Run Gauss–Seidel sweeps, in which each Q moves by the fraction `share` towards its reward.

    Return whether every Q came within `tolerance` of its reward in at most `sweeps` sweeps.
    """
    for _ in range(sweeps):
        moved = False
        for agent in range(len(q)):
            reward = _compute_reward(audiences, parameters, sums, agent, q[agent])
            if abs(reward - q[agent]) > tolerance and _compute_pace(parameters, sums.sent[agent]):
                q[agent] += compute_q_change(q[agent], reward, share)
                _propagate_value(
                    audiences, sums, agent, _compute_probability(parameters, agent, q[agent]), tolerance / 4
                )
                moved = True
        if not moved:
            return True
    return False


@noalloc_kernel
def solve_gains(
    audiences: Audiences, parameters: Parameters, q: FloatArray, slopes: FloatArray, gains: NeighbourSums, sweeps: int
) -> bool:
    """Solve v = 1 + WDv approximately, and return whether the iteration ended within `sweeps` sweeps.

    `gains.sent` starts at 0 and receives Dv. `slopes` is a work buffer.

    With the sign of group 2's Q reversed, the Jacobian is WD − 1, where W holds the attention shares and D the slopes
    of the probabilities of speaking. WD is non-negative, so the state is stable if and only if WDv < v for some
    positive
    v (Collatz, 1942; Wielandt, 1950). An approximate solution is such a v. If none exists, Dv exceeds `MAX_GAIN`.
    """
    for agent in range(len(q)):
        rise = _compute_probability(parameters, agent, q[agent] + _DIFFERENCE_STEP) - _compute_probability(
            parameters, agent, q[agent] - _DIFFERENCE_STEP
        )
        slopes[agent] = rise / (2 * _DIFFERENCE_STEP) * (audiences.attention[agent] > 0)
    for _ in range(sweeps):
        moved = False
        for agent in range(len(q)):
            gain = slopes[agent] * (
                1 + (gains.received[0, agent] + gains.received[1, agent]) * audiences.attention[agent]
            )
            moved |= gain - gains.sent[agent] > _GAIN_TOLERANCE
            _propagate_value(audiences, gains, agent, gain, _GAIN_TOLERANCE)
            if gain > MAX_GAIN:
                return True
        if not moved:
            return True
    return False


@noalloc_kernel
def compute_group_means(
    parameters: Parameters, q: FloatArray, counted: NDArray[np.bool_], first: int, stop: int
) -> tuple[float, float]:
    """Return the mean Q and probability of speaking of the `counted` agents from `first` to `stop`."""
    q_sum = p_sum = count = 0.0
    for agent in range(first, stop):
        if counted[agent]:
            q_sum, p_sum, count = q_sum + q[agent], p_sum + _compute_probability(parameters, agent, q[agent]), count + 1
    return q_sum / count, p_sum / count
