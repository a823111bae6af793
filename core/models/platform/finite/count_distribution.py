"""The binomial distribution of a platform's speakers, as counts and weights that are smooth in its parameters.

A narrow distribution keeps every count. A wide one keeps the multiples of a stride, a power of 2 that grows with the
standard deviation, so the number of terms is bounded. The counts do not move with the probability, and consecutive
strides are blended. A weighted sum is therefore smooth in the probability, even for a reward with kinks or jumps.

At a kink, the error is proportional to stride² / deviation³. The number of terms can then fall as the deviation grows.
"""

import math
from typing import NamedTuple

import numpy as np

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit
from ....theory.kernels.compiling import disable_loop_unrolling

MAX_EXACT_DEVIATION = 12.0  # the largest standard deviation at which every count fits into `_CAPACITY`
_BLEND_RATIO = 1.25  # a stride is blended into its double while the standard deviation grows by this factor
_CAPACITY, _CENTRE = 257, 128


class CountDistribution(NamedTuple):
    """Ascending counts, with weights whose sum is about 1."""

    counts: FloatArray
    weights: FloatArray
    stride: float  # the mean distance between counts


@inline_jit
def _fill_relative_weights(
    trials: float, odds: float, mode: float, stride: int, cutoff: float, out: FloatArray
) -> tuple[int, int]:
    """Fill `out` around `_CENTRE` with probabilities relative to that of `mode`, and return the filled index range.

    The ratio of consecutive probabilities is taken midway between two counts, which is exact if `stride` is 1.
    """
    out[_CENTRE], low, high = 1.0, _CENTRE, _CENTRE
    for direction in (-1, 1):
        index, count = _CENTRE, mode
        while out[index] > cutoff and 0 <= count + direction * stride <= trials and 2 < index < _CAPACITY - 3:
            middle = count + direction * stride / 2
            upper, lower = odds * (trials - middle + 0.5), middle + 0.5
            ratio, power = upper / lower if direction > 0 else lower / upper, 1
            while power < stride:
                ratio, power = ratio * ratio, 2 * power
            out[index + direction] = out[index] * ratio
            index, count = index + direction, count + direction * stride
        low, high = min(low, index), max(high, index)
    return low, high


@internal_jit
def build_count_distribution(
    trials: float, probability: float, offset: float, resolution: tuple[float, float], cutoff: float
) -> CountDistribution:
    """Return the distribution of `offset` plus a binomial count.

    Parameters
    ----------
    trials : float
        A fractional part is one more trial, which takes place with that probability.
    probability : float
        Of success in each trial.
    offset : float
        Added to every count.
    resolution : tuple of two floats
        The minimum and maximum number of counts to keep per standard deviation. At most `MAX_EXACT_DEVIATION`.
    cutoff : float
        Subtracted from every weight, so that the tails end without a discontinuity.
    """
    disable_loop_unrolling()
    deviation = math.sqrt(trials * probability * (1 - probability))
    width, stride = deviation / MAX_EXACT_DEVIATION, 1
    width = max(min(width * math.sqrt(width), deviation / resolution[0]), deviation / resolution[1])
    while width >= _BLEND_RATIO * stride:
        stride *= 2
    blend = max(width / stride - 1, 0.0) / (_BLEND_RATIO - 1)
    blend = blend * blend * (3 - 2 * blend)
    buffer = np.empty((3, _CAPACITY))
    counts, weights, relative = buffer[0], buffer[1], buffer[2]
    for index in range(_CAPACITY):
        weights[index] = 0.0
    origin, first, last = np.rint(trials * probability / stride) * stride, _CENTRE, _CENTRE
    for factor in range(1, 3 if blend else 2):
        step = factor * stride
        whole_trials = np.floor(trials) if step == 1 else trials
        mode = np.rint(whole_trials * probability / step) * step
        low, high = _fill_relative_weights(whole_trials, probability / (1 - probability), mode, step, cutoff, relative)
        total, extra_success = 0.0, (trials - whole_trials) * probability
        for index in range(low, high + 1):
            total += relative[index]
        scale, shift = (blend if factor == 2 else 1 - blend) / total, int((mode - origin) / stride)
        for index in range(low, high + 1):
            target = _CENTRE + shift + factor * (index - _CENTRE)
            if 0 <= target < _CAPACITY - 1:
                weights[target] += scale * relative[index] * (1 - extra_success)
                weights[target + 1] += scale * relative[index] * extra_success
                first, last = min(first, target), max(last, target + 1)
    size = 0
    for index in range(first, last + 1):
        if weights[index] > cutoff:
            counts[size], weights[size] = offset + origin + (index - _CENTRE) * stride, weights[index] - cutoff
            size += 1
    return CountDistribution(counts[:size], weights[:size], stride * (1 + blend))
