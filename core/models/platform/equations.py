"""The mean-field equations of platform choice (eqs. 10, 11 and 15), with our extensions of the rules.

A kind is a set of agents with equal opinions: in the paper +1, then −1. The state is each platform's Q for the first
kind, then for the second, and so on. Rewards are computed by the functions that the agent kernels use.
"""

from typing import NamedTuple

import numpy as np

from ...array_types import FloatArray
from ...compute.boltzmann import compute_logistic
from ...compute.jit import inline_jit, internal_jit
from ...compute.simd import signed
from ...theory.kernels.compiling import disable_loop_unrolling
from . import rules
from .kernels.market import CURATION, compute_reward, has_extra_reward
from .population import CURATED, SIZE, SUMS, SWEEP_FIELDS, fill_approval_and_diversity
from .rows import INDEX

_BONUS_STEEPNESS = 1000  # smooths the bonus's step at O = 0, as sampling noise does among a million agents
_MIN_ACTIVITY = 1e-12  # a used platform is never empty in a simulation, so a reward may divide by activity


class FieldConstants(NamedTuple):
    """The constants of the equations."""

    parameters: FloatArray  # a row of the kernels' parameter table
    open: FloatArray  # 1 for each open platform, else 0
    modifiers: FloatArray  # `Market.modifiers`, flattened
    shares: FloatArray  # of each kind
    mu: FloatArray
    first_opinions: FloatArray  # each kind's opinion on the first issue
    order: FloatArray  # with `position`, as in `fill_approval_and_diversity`; empty for the paper's kinds
    position: FloatArray

    def pack(self) -> list[float]:
        """Return the sizes of the fields, followed by their values, as one flat list."""
        sizes = [len(self.parameters), len(self.open), len(self.shares), self.order.size]
        return list(np.concatenate([sizes, *self], axis=None).tolist())

    def get_opinions(self) -> FloatArray:
        """Return the opinions, with the shape (kinds, issues)."""
        if not self.order.size:
            return self.first_opinions[:, None]
        return np.take_along_axis(self.position, np.argsort(self.order, axis=0), axis=0)

    def compute_approval(self) -> FloatArray:
        """Return each kind's approval on a platform that only one kind uses, with the shape (kinds, kinds)."""
        opinions = self.get_opinions()
        return np.asarray(1 - np.abs(opinions[:, None] - opinions).mean(axis=2))


@inline_jit
def unpack_constants(constants: FloatArray) -> FieldConstants:
    """Unpack `constants`, which `FieldConstants.pack` has built, into array views."""
    a, platforms, kinds, order_size = 4 + int(constants[0]), int(constants[1]), int(constants[2]), int(constants[3])
    b = a + 5 * platforms
    c = b + 3 * kinds
    return FieldConstants(
        constants[4:a],
        constants[a : a + platforms],
        constants[a + platforms : b],
        constants[b : b + kinds],
        constants[b + kinds : c - kinds],
        constants[c - kinds : c],
        constants[c : c + order_size],
        constants[c + order_size : c + 2 * order_size],
    )


@inline_jit
def get_appeal(s: FieldConstants, own_opinion: float, k: int) -> float:
    """Return the appeal of platform `k` to the side of `own_opinion`."""
    return float(s.modifiers[(0 if own_opinion > 0 else 1 if own_opinion < 0 else 2) * len(s.open) + k])


@inline_jit
def _compute_reward(
    s: FieldConstants,
    kind: int,
    own_opinion: float,
    k: int,
    opinion: float,
    approval: float,
    diversity: float,
    activity: float,
) -> float:
    minority = 0.0
    if s.parameters[INDEX.minority_bonus] and own_opinion:
        minority = compute_logistic(-opinion if own_opinion > 0 else opinion, _BONUS_STEEPNESS)
    appeal, activity = get_appeal(s, own_opinion, k), max(activity, _MIN_ACTIVITY)
    return compute_reward(
        s.parameters, k, opinion, own_opinion, approval, diversity, s.mu[kind], activity, minority, appeal
    )


@inline_jit
def _compute_side_reward(s: FieldConstants, side: int, k: int, opinion: float, activity: float) -> float:
    own_opinion, curation, feed_opinion = 1.0 - 2 * side, s.modifiers[CURATION * len(s.open) + k], opinion
    if curation:
        feed_opinion = rules.compute_curated_opinion(opinion, own_opinion, curation, s.shares[0] - s.shares[1])
    approval, diversity = rules.compute_approval_and_diversity(feed_opinion, own_opinion)
    return _compute_reward(s, side, own_opinion, k, opinion, approval, diversity, activity)


@internal_jit
def compute_side_rewards(constants: FloatArray, k: int, opinion: float, activity: float) -> tuple[float, float]:
    """Return the rewards of sides +1 and −1 on platform `k`, for a population of only those two kinds."""
    s = unpack_constants(constants)
    return _compute_side_reward(s, signed(0), k, opinion, activity), _compute_side_reward(
        s, signed(1), k, opinion, activity
    )


@internal_jit
def compute_softmax_terms(q: FloatArray, constants: FloatArray) -> tuple[float, float]:
    """Return the maximum of one kind's `q`, and the choice probability of an option with that value."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    best = 0.0 if s.parameters[INDEX.silence] else -np.inf
    for k in range(len(q)):
        if s.open[k]:
            best = max(best, q[k])
    total = rules.compute_choice_weight(0.0, best, s.parameters[INDEX.beta]) if s.parameters[INDEX.silence] else 0.0
    for k in range(len(q)):
        if s.open[k]:
            total += rules.compute_choice_weight(q[k], best, s.parameters[INDEX.beta])
    return best, 1 / total if total else 0.0


@inline_jit
def _compute_opinion_and_activity(
    s: FieldConstants, gap_plus: float, gap_minus: float, p_plus: float, p_minus: float
) -> tuple[float, float]:
    """Return a platform's opinion by eq. 10, which stays defined as it empties, and its activity if rewards need it.

    `gap_plus` and `gap_minus` are each side's Q minus its maximum. `p_plus` and `p_minus` are each side's probability
    of choosing an option with the maximum Q.
    """
    max_gap, beta = max(gap_plus, gap_minus), s.parameters[INDEX.beta]
    plus = s.shares[0] * p_plus * rules.compute_choice_weight(gap_plus, max_gap, beta)
    minus = s.shares[1] * p_minus * rules.compute_choice_weight(gap_minus, max_gap, beta)
    opinion = rules.compute_platform_opinion(plus, minus) if plus + minus else s.shares[0] - s.shares[1]
    needs_activity = has_extra_reward(s.parameters)
    return opinion, (plus + minus) * rules.compute_choice_weight(max_gap, 0.0, beta) if needs_activity else 0.0


@internal_jit
def fill_kind_rewards(state: FloatArray, constants: FloatArray, rewards: FloatArray, opinions: FloatArray) -> None:
    """Fill the outputs as `fill_side_rewards` does, for any population. It is not compiled for the paper's model."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    kinds, platform_count, beta = len(s.shares), len(s.open), s.parameters[INDEX.beta]
    issues = len(s.order) // kinds
    entries = np.empty((4, len(state)))
    platform_scratch = np.empty((2, max(kinds, platform_count)))
    weight, platform, approval, diversity = entries[0], entries[1], entries[2], entries[3]
    sums, mean_opinion, activity = np.empty((SUMS, platform_count)), platform_scratch[0], platform_scratch[1]
    for kind in range(kinds):
        best, p = compute_softmax_terms(state[kind * platform_count : (kind + 1) * platform_count], constants)
        for i in range(kind * platform_count, (kind + 1) * platform_count):
            approval[i], weight[i], platform[i] = state[i] - best, s.shares[kind] * p, i - kind * platform_count
    # Convert the weights to each kind's share, which stays defined as the platform empties
    for k in range(platform_count):
        max_gap, size, curation = -np.inf, 0.0, s.modifiers[CURATION * platform_count + k]
        for i in range(k, len(state), platform_count):
            max_gap = max(max_gap, approval[i]) if weight[i] else max_gap
        for i in range(k, len(state), platform_count):
            weight[i] *= rules.compute_choice_weight(approval[i], max_gap, beta) if weight[i] else 0.0
            size += weight[i]
        mean_opinion[k] = 0.0
        activity[k] = size * rules.compute_choice_weight(max_gap, 0.0, beta) if size and s.open[k] else 0.0
        sums[SIZE, k], sums[CURATED, k] = 1.0, max(curation, 0.0)
        for kind in range(kinds):
            kind_share = weight[kind * platform_count + k] / size if size and s.open[k] else s.shares[kind]
            mean_opinion[k] += kind_share * s.first_opinions[kind]
            weight[kind * platform_count + k] = rules.compute_feed_mean(kind_share, s.shares[kind], max(-curation, 0.0))
    sweep_state, position = np.empty((issues, platform_count, SWEEP_FIELDS)), s.position.reshape(kinds, issues)
    fill_approval_and_diversity(s.order, position, platform, weight, sums, sweep_state, approval, diversity)
    for kind in range(kinds):
        for k in range(platform_count):
            i = kind * platform_count + k
            rewards[i] = _compute_reward(
                s, kind, s.first_opinions[kind], k, mean_opinion[k], approval[i], diversity[i], activity[k]
            )
    for k in range(len(opinions)):
        opinions[k] = mean_opinion[k]


@internal_jit
def fill_side_rewards(state: FloatArray, constants: FloatArray, rewards: FloatArray, opinions: FloatArray) -> None:
    """Fill `rewards` for each side and platform, and `opinions` for each platform unless it is empty."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    count = len(s.open)
    best_plus, p_plus = compute_softmax_terms(state[:count], constants)
    best_minus, p_minus = compute_softmax_terms(state[count:], constants)
    for k in range(count):
        opinion, activity = _compute_opinion_and_activity(
            s, state[k] - best_plus, state[count + k] - best_minus, p_plus, p_minus
        )
        opinion, activity = (opinion, activity) if s.open[k] else (0.0, 0.0)
        rewards[k], rewards[count + k] = compute_side_rewards(constants, k, opinion, activity)
        if len(opinions):
            opinions[k] = opinion


@internal_jit
def fill_choice_probabilities(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with each kind's probability of choosing each platform."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    for first in range(0, len(state), len(s.open)):
        best, p = compute_softmax_terms(state[first : first + len(s.open)], constants)
        for k in range(len(s.open)):
            out[first + k] = (
                p * rules.compute_choice_weight(state[first + k], best, s.parameters[INDEX.beta]) if s.open[k] else 0.0
            )


@inline_jit
def convert_to_q_changes(state: FloatArray, rewards: FloatArray) -> None:
    """Replace `rewards` by the changes of the Q-values in `state`, at a learning rate of 1."""
    disable_loop_unrolling()
    for i in range(len(state)):
        rewards[i] = rules.compute_q_change(state[i], rewards[i], 1.0)


def compute_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with eq. 11, without its factor α p."""
    disable_loop_unrolling()
    fill_side_rewards(state, constants, out, out[:0])
    convert_to_q_changes(state, out)


def compute_kind_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with eq. 11, without its factor α p, for any population."""
    disable_loop_unrolling()
    fill_kind_rewards(state, constants, out, out[:0])
    convert_to_q_changes(state, out)


def compute_pace(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with the factor p of eq. 11, which under counterfactual learning is 1 for every open platform."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    if s.parameters[INDEX.learning_counterfactual]:
        for i in range(len(state)):
            out[i] = s.open[i % len(s.open)]
    else:
        fill_choice_probabilities(state, constants, out)


def compute_difference_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with eq. 15, without its factor α. `state` is each side's ΔQ."""
    disable_loop_unrolling()
    s, plus, minus = unpack_constants(constants), state[0], state[1]
    p_plus = compute_logistic(abs(plus), s.parameters[INDEX.beta])
    p_minus = compute_logistic(abs(minus), s.parameters[INDEX.beta])
    out[0] = out[1] = 0.0
    for k in range(2):
        sign = 2.0 * k - 1
        opinion, activity = _compute_opinion_and_activity(
            s, min(sign * plus, 0.0), min(sign * minus, 0.0), p_plus, p_minus
        )
        reward_plus, reward_minus = compute_side_rewards(constants, k, opinion, activity)
        out[0], out[1] = out[0] + sign * reward_plus, out[1] + sign * reward_minus
    out[0], out[1] = out[0] - plus, out[1] - minus


def compute_equilibrium_q(opinion: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with both sides' equilibrium Q-values, for rewards that depend only on the platforms' `opinion`."""
    disable_loop_unrolling()
    for k in range(len(opinion)):
        out[k], out[len(opinion) + k] = compute_side_rewards(constants, 0, opinion[k], 1.0)


_compute_equilibrium_q = internal_jit(compute_equilibrium_q)


def compute_opinion_residual(opinion: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with a residual that is 0 at a fixed point's `opinion`. This halves the dimension of a search."""
    disable_loop_unrolling()
    state = np.empty(2 * len(opinion))
    _compute_equilibrium_q(opinion, constants, state)
    fill_side_rewards(state, constants, np.empty(len(state)), out)
    for k in range(len(opinion)):
        out[k] -= opinion[k]
