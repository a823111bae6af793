"""Shared kernels of the convergence tests behind the column `settled`. docs/models.md describes these tests of ours.

Each test compares a few statistics with thresholds. A statistic that is NaN, as for an empty group, passes.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..compute.exponential import compute_fast_exp
from ..compute.jit import inline_jit, internal_jit
from ..modelling.accumulator import TailAccumulator

MIN_SAMPLES = 8  # a run with fewer samples is not settled
MAX_SHIFT = 0.02  # maximum projected change of a mean
_NOISE_DEVIATIONS = 3  # drift within this many residual standard deviations counts as noise
_HORIZON = 100  # as a multiple of the elapsed steps


@inline_jit
def find_next_sample_index(accumulator: TailAccumulator, step: int) -> int:
    """Return the index of the first sample step of `accumulator` after `step`."""
    index = 0
    while index < len(accumulator.sample_steps) and accumulator.sample_steps[index] <= step:
        index += 1
    return index


@inline_jit
def is_observed(accumulator: TailAccumulator, step: int, sample_index: int) -> bool:
    """Return True if `accumulator` needs the row of `step`. `sample_index` is the index of the next sample."""
    return step > accumulator.tail_start or (
        sample_index < len(accumulator.sample_steps) and accumulator.sample_steps[sample_index] == step
    )


@internal_jit
def accumulate_row(accumulator: TailAccumulator, step: int, sample_index: int, row: NDArray[np.float64]) -> int:
    """Accumulate the row of `step`, and return the index of the next sample."""
    for column in range(len(row) if step > accumulator.tail_start else 0):
        if row[column] == row[column]:
            accumulator.sums[0, column] += row[column]
            accumulator.sums[1, column] += 1
    if sample_index == len(accumulator.sample_steps) or accumulator.sample_steps[sample_index] != step:
        return sample_index
    for column in range(len(row)):
        accumulator.samples[sample_index, column] = row[column]
    return sample_index + 1


@inline_jit
def _compute_moments(samples: FloatArray, column: int) -> tuple[float, float, float, float]:
    """Return the mean, the variance, the variance explained by a linear trend, and the difference of the halves."""
    count, mean, variance, slope, half_difference = len(samples), 0.0, 0.0, 0.0, 0.0
    for sample_index in range(count):
        mean += samples[sample_index, column] / count
    for sample_index in range(count):
        deviation = samples[sample_index, column] - mean
        variance = variance + deviation * deviation / count
        slope = slope + (sample_index - (count - 1) / 2) * deviation / count
        half_difference += (deviation if 2 * sample_index >= count else -deviation) * 2 / count
    return mean, variance, slope * slope * 12 / (count * count - 1), half_difference


@internal_jit
def compute_drift(samples: FloatArray, column: int) -> float:
    """Return the difference in `column` between the two halves of the samples, minus an allowance for noise."""
    _, variance, trend, half_difference = _compute_moments(samples, column)
    return abs(half_difference) - _NOISE_DEVIATIONS * math.sqrt(max(variance - trend, 0.0))


@internal_jit
def is_tail_stale(accumulator: TailAccumulator, column: int) -> bool:
    """Return True if the tail starts before the samples, and its mean of `column` differs from theirs."""
    mean, variance, _, _ = _compute_moments(accumulator.samples, column)
    excess = abs(accumulator.sums[0, column] / accumulator.sums[1, column] - mean) - math.sqrt(variance)
    return accumulator.tail_start < 2 * accumulator.sample_steps[0] - accumulator.sample_steps[1] and excess > MAX_SHIFT


@inline_jit
def estimate_remaining_change(error: float, cumulative_rate: float) -> float:
    """Return the part of a Q-value's `error` that is persistent, but that learning would eventually remove.

    The second argument is α × the elapsed steps × the probability that a step updates this Q. An error that a tenth of
    the run would have removed is noise, and one that is never updated has no effect.
    """
    return error * (compute_fast_exp(-0.1 * cumulative_rate) - compute_fast_exp(-cumulative_rate * _HORIZON))


@inline_jit
def select_accumulator(accumulators: TailAccumulator, run: int) -> TailAccumulator:
    """Return a view of the accumulator with index `run`, from `accumulators` with a first axis of runs."""
    return TailAccumulator(
        accumulators.tail_start, accumulators.sums[run], accumulators.sample_steps, accumulators.samples[run]
    )
