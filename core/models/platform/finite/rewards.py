"""Eq. 11 for a finite population: the reward at the mean opinion is replaced by the mean reward of a speaker.

Each kind's count on a platform is binomial. With experienced learning the agent itself is there. With counterfactual
learning nobody is added, and an empty platform is excluded. For the paper's two kinds, the mean is a double sum.

Any other population is reduced to two groups by cuts. A cut lies between two adjacent opinions on one issue. Approval
and diversity are sums over the cuts of eqs. 4 and 5 for the groups on either side, weighted by the gap. Each group's
count is approximated by the binomial with its mean and variance.
"""

import math
from typing import NamedTuple

import numpy as np

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit
from ....theory.kernels.compiling import call_equations, disable_loop_unrolling
from ....theory.kernels.newton import copy_vector
from .. import rules
from ..equations import FieldConstants, get_appeal, unpack_constants
from ..kernels.market import CURATION, compute_reward
from ..rows import INDEX
from .count_distribution import CountDistribution, build_count_distribution

TAIL_CUTOFF = 1e-9
WEIGHT, OPINION_WEIGHT, SIDES = range(3)  # the columns of a cut; `SIDES` is the first of one for each kind
# Indices into the constants. The cuts and then the platforms' classes precede these, and follow `FieldConstants.pack`.
_CUT_COUNT, REWARDS_ADDRESS, _WHOLE_REWARDS_ADDRESS, _CUSTOM_ADDRESS = range(-7, -3)
_MIN_RESOLUTION, _MAX_RESOLUTION, _AGENTS = range(-3, 0)
_MIN_INTERPOLATION_WEIGHT = 1e-9  # a smaller one is the rounding error of a whole size
_EQUAL_PROBABILITIES = 2e-14  # relative difference below which two platforms share one sum


def list_cuts(setting: FieldConstants) -> FloatArray:
    """Return a row for each cut: its weight in the distances, its weight in the opinion, and each kind's side, ±1."""
    if not setting.order.size:
        return np.array([[1.0, 1.0, 1.0, -1.0]])
    opinions, cuts = setting.get_opinions(), []
    for issue, column in enumerate(opinions.T):
        levels = np.unique(column)
        for lower, gap in zip(levels, np.diff(levels), strict=False):
            cuts.append([gap / 2 / opinions.shape[1], gap / 2 * (issue == 0), *np.where(column > lower, 1, -1)])
    return np.reshape(cuts, (-1, SIDES + len(opinions)))


@inline_jit
def unpack_cuts(s: FieldConstants, constants: FloatArray) -> FloatArray:
    """Return a flat view of the cuts in `constants`, whose rows have the length `SIDES` + kinds."""
    end = len(constants) + _CUT_COUNT - len(s.open)
    return constants[end - int(constants[_CUT_COUNT]) * (SIDES + len(s.shares)) : end]


class Visit(NamedTuple):
    """One kind on one platform."""

    kind: int
    platform: int
    probabilities: FloatArray  # with which each kind chooses the platform
    agents: float
    presence: float  # 1 if the agent itself is counted, else 0
    resolution: tuple[float, float]  # as in `build_count_distribution`


@inline_jit
def create_visit(s: FieldConstants, constants: FloatArray, kind: int, k: int, probabilities: FloatArray) -> Visit:
    """Return the visit of `kind` to platform `k`, which each kind chooses with its element of `probabilities`."""
    presence = 1.0 - s.parameters[INDEX.learning_counterfactual]
    resolution = constants[_MIN_RESOLUTION], constants[_MAX_RESOLUTION]
    return Visit(kind, k, probabilities, constants[_AGENTS], presence, resolution)


@inline_jit
def count_others(s: FieldConstants, visit: Visit, kind: int) -> float:
    """Return the size of `kind`, without the agent of `visit` if it is counted separately."""
    return max(s.shares[kind] * visit.agents - visit.presence * (kind == visit.kind), 0.0)


@inline_jit
def compute_minority_share(own: float, other: float, inverse_stride: float) -> float:
    """Return whether `own` < `other`, averaged over the counts that one term of a strided sum represents."""
    return min(max(0.5 + (other - own - 0.5) * inverse_stride, 0.0), 1.0)


@internal_jit
def _average_feeds(
    own: CountDistribution, other: CountDistribution, curation: float, overall_opinion: float, has_bonus: bool
) -> tuple[float, float, float]:
    """Return the mean opinion, diversity and minority status on a used platform, where `own` holds the opinion +1."""
    other_counts, inverse_stride = other.counts, 1 / min(own.stride, other.stride)
    size, empty_weight, occupied_weight = len(other_counts), 0.0, 0.0
    sums = np.empty((3, size))  # by the other side's count, since a reduction would not be vectorised
    opinions, diversities, minorities = sums[0], sums[1], sums[2]
    for i in range(size):
        opinions[i] = diversities[i] = minorities[i] = 0.0
    for i in range(len(own.counts)):
        count, weight = own.counts[i], own.weights[i]
        empty_weight, occupied_weight = empty_weight + weight * (count == 0), occupied_weight + weight * (count > 0)
        first = np.uintp(count + other_counts[0] == 0)  # unsigned, so that numba adds no test for a negative index
        for j in range(first, np.uintp(size)):
            opinion = rules.compute_platform_opinion(count, other_counts[j])
            feed_opinion = rules.compute_curated_opinion(opinion, 1.0, curation, overall_opinion)
            opinions[j] += weight * opinion
            diversities[j] += weight * rules.compute_approval_and_diversity(feed_opinion, 1.0)[1]
        for j in range(first, np.uintp(size * has_bonus)):
            minorities[j] += weight * compute_minority_share(count, other_counts[j], inverse_stride)
    total = opinion = diversity = minority = 0.0
    for j in range(size):
        weight = other.weights[j]
        total += weight * (occupied_weight + empty_weight * (other_counts[j] > 0))
        opinion, diversity = opinion + weight * opinions[j], diversity + weight * diversities[j]
        minority += weight * minorities[j]
    return opinion / total, diversity / total, minority / total


@inline_jit
def build_side_distribution(
    s: FieldConstants, visit: Visit, sides: FloatArray, side: float, cutoff: float
) -> CountDistribution:
    """Return the distribution of the number of speakers whose kind has the value `side` in `sides`."""
    mean = squares = 0.0
    for kind in range(len(sides)):
        if sides[kind] == side:
            count = count_others(s, visit, kind) * visit.probabilities[kind]
            mean, squares = mean + count, squares + count * visit.probabilities[kind]
    probability = min(squares / mean, 1.0) if mean else 0.0
    return build_count_distribution(
        mean / probability if mean else 0.0,
        probability,
        visit.presence * (sides[visit.kind] == side),
        visit.resolution,
        cutoff,
    )


@inline_jit
def compute_overall_opinion(s: FieldConstants, sides: FloatArray) -> float:
    """Return the whole population's mean of `sides`, which has ±1 for each kind."""
    opinion = 0.0
    for kind in range(len(sides)):
        opinion += s.shares[kind] * sides[kind]
    return opinion


@inline_jit
def get_curation(s: FieldConstants, visit: Visit) -> float:
    """Return the curation of the platform of `visit`."""
    return float(s.modifiers[CURATION * len(s.open) + visit.platform])


@internal_jit
def compute_visit_reward(
    s: FieldConstants,
    visit: Visit,
    opinion: float,
    approval: float,
    diversity: float,
    speakers: float,
    minority: float,
) -> float:
    """Return the reward of `visit` for the given inputs, by the agents' rule."""
    kind, k = visit.kind, visit.platform
    own_opinion, activity = s.first_opinions[kind], min(speakers / visit.agents, 1.0)
    appeal = get_appeal(s, own_opinion, k)
    return compute_reward(
        s.parameters, k, opinion, own_opinion, approval, diversity, s.mu[kind], activity, minority, appeal
    )


@inline_jit
def _estimate_minority_probability(s: FieldConstants, visit: Visit, used_probability: float) -> float:
    """Return the probability that the sum of a population's opinions opposes the agent's, by a normal approximation."""
    own_opinion = s.first_opinions[visit.kind]
    mean, variance, resolution = visit.presence * own_opinion, 1e-12, 1.0
    for kind in range(len(s.shares)):
        opinion, probability = s.first_opinions[kind], visit.probabilities[kind]
        count = count_others(s, visit, kind) * probability / used_probability
        mean, variance = mean + count * opinion, variance + count * (1 - probability) * opinion * opinion
        resolution = min(resolution, abs(opinion)) if opinion else resolution
    margin = (mean if own_opinion > 0 else -mean) + resolution / 2
    return math.erfc(margin / math.sqrt(2 * variance)) / 2 if own_opinion else 0.0


@inline_jit
def compute_opinion_midpoint(s: FieldConstants) -> float:
    """Return the middle of the range of first opinions, to which each cut adds a term."""
    return float(s.first_opinions[0] + s.first_opinions[len(s.shares) - 1]) / 2  # kinds are sorted by opinion


@inline_jit
def compute_used_probability(s: FieldConstants, visit: Visit) -> float:
    """Return the probability that the platform of `visit` has a speaker."""
    log_empty = 0.0
    for kind in range(len(s.shares)):
        if count_others(s, visit, kind):
            log_empty += count_others(s, visit, kind) * math.log1p(-visit.probabilities[kind])
    return 1.0 if visit.presence else -math.expm1(log_empty)


@inline_jit
def _compute_reward_at_means(s: FieldConstants, cuts: FloatArray, visit: Visit) -> float:
    """Return the reward at the means of its inputs. That is the mean of a built-in reward, which is linear in them."""
    used_probability, speakers = compute_used_probability(s, visit), visit.presence
    for kind in range(len(s.shares)):
        speakers += count_others(s, visit, kind) * visit.probabilities[kind] / used_probability
    curation, cut_length = get_curation(s, visit), SIDES + len(s.shares)
    opinion, approval, diversity, minority = compute_opinion_midpoint(s), 1.0, 0.0, 0.0
    has_bonus = s.parameters[INDEX.minority_bonus] != 0
    for start in range(0, len(cuts), cut_length):
        sides, side = cuts[start + SIDES : start + cut_length], cuts[start + SIDES + visit.kind]
        own = build_side_distribution(s, visit, sides, side, TAIL_CUTOFF * used_probability)
        other = build_side_distribution(s, visit, sides, -side, TAIL_CUTOFF * used_probability)
        overall_opinion = side * compute_overall_opinion(s, sides)
        cut_opinion, cut_diversity, minority = _average_feeds(own, other, curation, overall_opinion, has_bonus)
        feed_opinion = rules.compute_curated_opinion(cut_opinion, 1.0, curation, overall_opinion)
        opinion += cuts[start + OPINION_WEIGHT] * side * cut_opinion
        approval -= cuts[start + WEIGHT] * (1 - rules.compute_approval_and_diversity(feed_opinion, 1.0)[0])
        diversity += cuts[start + WEIGHT] * cut_diversity
    if len(s.order):
        minority = _estimate_minority_probability(s, visit, used_probability)
    return compute_visit_reward(s, visit, opinion, approval, diversity, speakers, minority)


def fill_rewards(probabilities: FloatArray, constants: FloatArray, rewards: FloatArray) -> None:
    """Fill `rewards`, ordered like the state, from the choice `probabilities`, ordered by platform and then kind."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    platform_count, kind_count = len(s.open), len(s.shares)
    cuts, classes = unpack_cuts(s, constants), constants[_CUT_COUNT - platform_count :]
    custom_address = int(constants[_CUSTOM_ADDRESS])
    for k in range(platform_count):
        twin, own = k, probabilities[k * kind_count : (k + 1) * kind_count]
        for other in range(k):
            is_equal = classes[other] == classes[k]
            for kind in range(kind_count):
                difference = abs(probabilities[other * kind_count + kind] - own[kind])
                is_equal &= difference <= _EQUAL_PROBABILITIES * own[kind]
            twin = other if is_equal else twin
        for kind in range(kind_count):
            index = kind * platform_count + k
            if twin < k:
                rewards[index] = rewards[index - k + twin]
                continue
            visit = create_visit(s, constants, kind, k, own)
            rewards[index] = 0.0 if custom_address and not len(s.order) else _compute_reward_at_means(s, cuts, visit)
            if custom_address:
                call_equations(custom_address, own, constants, rewards[: index + 1])


def interpolate_rewards(probabilities: FloatArray, constants: FloatArray, rewards: FloatArray) -> None:
    """Fill `rewards` as `fill_rewards` does, interpolating between whole sizes of the paper's two kinds.

    Both sizes are rounded with the same offset, from 0 to 1. Independent rounding would make equal groups unequal, and
    a branch along `agents` would oscillate.
    """
    disable_loop_unrolling()
    whole_constants, whole_rewards = np.empty(len(constants)), np.empty(len(rewards))
    copy_vector(constants, whole_constants)
    shares, agents = unpack_constants(whole_constants).shares, constants[_AGENTS]
    plus, minus = shares[0] * agents, shares[1] * agents
    first, second = np.ceil(plus) - plus, np.ceil(minus) - minus
    offsets, total = (0.0, min(first, second), max(first, second), 1.0), 0.0
    for interval in range(3):
        weight, offset = offsets[interval + 1] - offsets[interval], (offsets[interval + 1] + offsets[interval]) / 2
        if weight > _MIN_INTERPOLATION_WEIGHT:
            shares[0], shares[1] = np.floor(plus + offset) / agents, np.floor(minus + offset) / agents
            call_equations(int(constants[_WHOLE_REWARDS_ADDRESS]), probabilities, whole_constants, whole_rewards)
            for i in range(len(rewards)):
                rewards[i] = (
                    (total * rewards[i] + weight * whole_rewards[i]) / (total + weight) if total else whole_rewards[i]
                )
            total += weight
