"""The mean of a user's reward in a finite population. Unlike a built-in reward, it may be nonlinear in its inputs."""

import math

from ....array_types import FloatArray
from ....compute.jit import inline_jit
from .. import rules
from ..equations import FieldConstants, unpack_constants
from .rewards import (
    OPINION_WEIGHT,
    SIDES,
    TAIL_CUTOFF,
    WEIGHT,
    Visit,
    build_side_distribution,
    compute_minority_share,
    compute_opinion_midpoint,
    compute_overall_opinion,
    compute_used_probability,
    compute_visit_reward,
    count_others,
    create_visit,
    get_curation,
    unpack_cuts,
)


@inline_jit
def _sum_side_rewards(s: FieldConstants, visit: Visit) -> float:
    """Return the mean reward of `visit`, for the paper's two kinds."""
    side, curation = s.first_opinions[visit.kind], get_curation(s, visit)
    cutoff = TAIL_CUTOFF * compute_used_probability(s, visit)
    own = build_side_distribution(s, visit, s.first_opinions, side, cutoff)
    other = build_side_distribution(s, visit, s.first_opinions, -side, cutoff)
    overall_opinion, inverse_stride = side * (s.shares[0] - s.shares[1]), 1 / min(own.stride, other.stride)
    total = reward = 0.0
    for i in range(len(own.counts)):
        row_total = row_reward = 0.0
        for j in range(len(other.counts)):
            speakers = own.counts[i] + other.counts[j]
            if speakers > 0:
                opinion = rules.compute_platform_opinion(own.counts[i], other.counts[j])
                feed_opinion = rules.compute_curated_opinion(opinion, 1.0, curation, overall_opinion)
                approval, diversity = rules.compute_approval_and_diversity(feed_opinion, 1.0)
                minority = compute_minority_share(own.counts[i], other.counts[j], inverse_stride)
                term = compute_visit_reward(s, visit, side * opinion, approval, diversity, speakers, minority)
                row_total, row_reward = row_total + other.weights[j], row_reward + other.weights[j] * term
        total, reward = total + own.weights[i] * row_total, reward + own.weights[i] * row_reward
    return reward / total


@inline_jit
def _estimate_nonlinearity(s: FieldConstants, cuts: FloatArray, visit: Visit) -> float:
    """Return the mean reward in a population minus the reward at its mean inputs, to second order.

    One kind's count at a time takes the two values of the Gauss rule that has its first three moments.
    """
    correction, curation = 0.0, get_curation(s, visit)
    for varied in range(len(s.shares)):
        probability = visit.probabilities[varied]
        skew, variance = 1 - 2 * probability, count_others(s, visit, varied) * probability * (1 - probability)
        distance = math.sqrt(skew * skew + 4 * variance)
        mean_opinion = mean_approval = mean_diversity = mean_speakers = 0.0
        for node in range(2 if distance else 0):
            sign = 2.0 * node - 1
            weight, speakers = (1 - sign * skew / distance) / 2, 0.0
            opinion, approval, diversity = compute_opinion_midpoint(s), 1.0, 0.0
            for cut in cuts:
                side, own, other = cut[SIDES + visit.kind], visit.presence + 1e-300, 0.0
                for kind in range(len(s.shares)):
                    count = count_others(s, visit, kind) * visit.probabilities[kind]
                    count = max(count + (kind == varied) * (skew + sign * distance) / 2, 0.0)
                    own, other = (own + count, other) if cut[SIDES + kind] == side else (own, other + count)
                cut_opinion, speakers = rules.compute_platform_opinion(own, other), own + other
                overall_opinion = side * compute_overall_opinion(s, cut[SIDES:])
                feed_opinion = rules.compute_curated_opinion(cut_opinion, 1.0, curation, overall_opinion)
                cut_approval, cut_diversity = rules.compute_approval_and_diversity(feed_opinion, 1.0)
                opinion += cut[OPINION_WEIGHT] * side * cut_opinion
                approval -= cut[WEIGHT] * (1 - cut_approval)
                diversity += cut[WEIGHT] * cut_diversity
            speakers = max(speakers, 1.0)
            correction += weight * compute_visit_reward(s, visit, opinion, approval, diversity, speakers, 0.0)
            mean_opinion, mean_approval = mean_opinion + weight * opinion, mean_approval + weight * approval
            mean_diversity, mean_speakers = mean_diversity + weight * diversity, mean_speakers + weight * speakers
        if distance:
            correction -= compute_visit_reward(
                s, visit, mean_opinion, mean_approval, mean_diversity, mean_speakers, 0.0
            )
    return correction


def average_custom_reward(probabilities: FloatArray, constants: FloatArray, rewards: FloatArray) -> None:
    """Complete the last of `rewards`, whose index gives the kind and the platform, given its `probabilities`.

    For a population it holds the reward at the mean inputs on entry.
    """
    s = unpack_constants(constants)
    kind, k = divmod(len(rewards) - 1, len(s.open))
    visit = create_visit(s, constants, kind, k, probabilities)
    if len(s.order):
        cuts = unpack_cuts(s, constants).reshape(-1, SIDES + len(s.shares))
        rewards[-1] += _estimate_nonlinearity(s, cuts, visit)
    else:
        rewards[-1] = _sum_side_rewards(s, visit)
