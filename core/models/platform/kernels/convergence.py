"""The convergence test of `platform`: no column drifts, and further learning would change the outcome little."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.background_compile import compile_in_background
from ....compute.exponential import compute_fast_exp, select_max
from ....compute.jit import inline_jit, internal_jit, noalloc_kernel
from ....compute.simd import WIDTH, get_pointer, select_where
from ....modelling.accumulator import MAX_SAMPLES, TailAccumulator
from ...convergence import MAX_SHIFT, MIN_SAMPLES, compute_drift, estimate_remaining_change, is_tail_stale
from ..rows import (
    BLOCK,
    INDEX,
    MU_INDICES,
    SUMMARY,
)
from .agents import Counts, count_blocks
from .market import REWARD_SUM, SLOPE, SPEAKERS, Market

_MAX_DRIFT = 0.02
_MAX_LAG, _BETA_CAP = 0.1, 30  # for β times the mean error of the chosen Q-values
# Rows of the scratch array, which has a column per platform. The first three entries span one row per side.
_CURRENT, _PROJECTED, _ERROR, _Q, _P, SCRATCH_ROWS = 0, 3, 6, 9, 10, 11

compile_in_background("platform-convergence", "socsim.models.platform.kernels")


def compute_max_samples(elapsed: int) -> int:
    """Return the maximum number of samples after `elapsed` steps: one step in 16, so that short runs stay fast."""
    return min(MAX_SAMPLES, max(MIN_SAMPLES, elapsed // 32 * 2))


@inline_jit
def _add_choices(market: Market, parameters: FloatArray, scratch: FloatArray, row: int, weight: float) -> None:
    """Approximate eq. 1 for the Q-values in `scratch`. Store it in row `_P`, and add it to `row` with `weight`."""
    q, p, sums, closed = get_pointer(scratch[_Q]), get_pointer(scratch[_P]), get_pointer(scratch[row]), market.closed
    best, beta = 0.0 if parameters[INDEX.silence] else -math.inf, parameters[INDEX.beta]
    for k in range(scratch.shape[1]):
        best = select_where(closed[k], best, select_max(best, q[k]))
    total_weight = compute_fast_exp(-beta * best) if parameters[INDEX.silence] else 0.0
    for k in range(scratch.shape[1]):
        p[k] = select_where(closed[k], 0.0, compute_fast_exp(beta * (q[k] - best)))
        total_weight += p[k]
    for k in range(scratch.shape[1]):
        p[k] *= 1 / total_weight
        sums[k] += weight * p[k]


@internal_jit
def _compute_outcome(scratch: FloatArray, row: int) -> tuple[float, float, float]:
    """Return segregation, top share and the speaking share, from the three rows of `scratch` that start at `row`."""
    plus = minus = speaker_count = max_activity = dissimilarity = 0.0
    for k in range(scratch.shape[1]):
        platform_size = scratch[row, k] + scratch[row + 1, k] + scratch[row + 2, k]
        plus, minus = plus + scratch[row, k], minus + scratch[row + 1, k]
        speaker_count, max_activity = speaker_count + platform_size, max(max_activity, platform_size)
    for k in range(scratch.shape[1]):
        dissimilarity += abs(scratch[row, k] / plus - scratch[row + 1, k] / minus) / 2
    return dissimilarity, max_activity / speaker_count, speaker_count


@inline_jit
def _project_agent(
    market: Market,
    parameters: FloatArray,
    scratch: FloatArray,
    kind: int,
    side: int,
    mu_offset: float,
    weight: float,
    elapsed: int,
) -> None:
    """Accumulate the current and the projected choice probabilities of an agent with the Q-values in `scratch`."""
    _add_choices(market, parameters, scratch, _CURRENT + side, weight)
    q, p, sample_sums, error = get_pointer(scratch[_Q]), get_pointer(scratch[_P]), market.sample_sums, 0.0
    reward_sums, slopes, speakers = (
        get_pointer(sample_sums[REWARD_SUM, kind]),
        get_pointer(sample_sums[SLOPE, kind]),
        get_pointer(sample_sums[SPEAKERS, kind]),
    )
    rate, is_counterfactual = parameters[INDEX.alpha] * elapsed, parameters[INDEX.learning_counterfactual] > 0
    for k in range(scratch.shape[1]):
        reward = (reward_sums[k] + mu_offset * slopes[k]) / speakers[k]
        change = select_where(
            reward == reward,
            estimate_remaining_change(reward - q[k], rate * select_where(is_counterfactual, 1.0, p[k])),
            0.0,
        )
        q[k] += change
        error += p[k] * change
    scratch[_ERROR + side, 0] += weight * error
    _add_choices(market, parameters, scratch, _PROJECTED + side, weight)


@noalloc_kernel
def has_settled(
    market: Market,
    parameters: FloatArray,
    q: NDArray[Any],
    offsets: Any,
    sizes: Counts,
    sides: NDArray[np.uint8],
    accumulator: TailAccumulator,
    elapsed: int,
    scratch: FloatArray,
) -> bool:
    """Return True if the run has converged, after `elapsed` steps without an intervention.

    `q` has the shape (blocks, platforms, lanes), in groups of blocks with the given `sizes`. With one lane, a block is
    a whole group. `sides` has one element per group, or else one per agent. `scratch` is (`SCRATCH_ROWS`, platforms).
    """
    platforms, lanes, agents = q.shape[1], q.shape[2], market.sizes[0] + market.sizes[1] + market.sizes[2]
    if len(accumulator.samples) < MIN_SAMPLES:
        return False
    for column in (SUMMARY.segregation, SUMMARY.top_share, SUMMARY.reward, SUMMARY.silent):
        if compute_drift(accumulator.samples, len(BLOCK) * platforms + column) > _MAX_DRIFT or is_tail_stale(
            accumulator, len(BLOCK) * platforms + column
        ):
            return False
    for row in range(_Q):
        for k in range(platforms):
            scratch[row, k] = 0.0
    first = 0
    for group in range(len(sizes)):
        # Projecting an agent costs as much as 50 of its steps, so short runs and large groups use a sample.
        size = sizes[group]
        sample_size = min(size, 1 if lanes == 1 else max(WIDTH, min(size * min(elapsed, 1000) // 1000, 2000)))
        for sample in range(sample_size):
            member = sample if len(sides) == len(sizes) else sample * size // sample_size
            kind, mu_offset = group if len(sides) == len(sizes) else member, 0.0
            block, lane = first + member // lanes, member % lanes
            if offsets is not None:
                mu = parameters[get_pointer(MU_INDICES)[group]]
                mu_offset = min(max(mu + offsets[block, lane], 0.0), 1.0) - mu
            for k in range(platforms):
                scratch[_Q, k] = q[block, k, lane]
            _project_agent(
                market, parameters, scratch, kind, sides[kind], mu_offset, size / sample_size / agents, elapsed
            )
        first += 1 if lanes == 1 else count_blocks(size)
    for side in range(3):
        if (
            min(parameters[INDEX.beta], _BETA_CAP) * abs(scratch[_ERROR + side, 0]) * agents
            > _MAX_LAG * market.sizes[side]
        ):
            return False
    current, projected = _compute_outcome(scratch, _CURRENT), _compute_outcome(scratch, _PROJECTED)
    return not (
        abs(projected[0] - current[0]) > MAX_SHIFT
        or abs(projected[1] - current[1]) > MAX_SHIFT
        or abs(projected[2] - current[2]) > MAX_SHIFT
    )
