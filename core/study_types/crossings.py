"""Estimate where a probability crosses one half from binary outcomes, and propose values for further runs.

No single shape is assumed for the curve, since those of multistable models have plateaus and jumps.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from ..array_types import FloatArray
from .crossing_posterior import estimate_by_posterior

# The distances from an interval's centre at which runs are placed, in its widths. Central runs locate the crossing with
# least dependence on the curve's shape. Those on the flanks measure each slope, and let a wrong interval recover.
_CENTRAL_DISTANCE, _FLANK_DISTANCES = 0.4, (1.5, 3.5)
_CENTRAL_SHARE_COUNT, _FLANK_RUN_COUNT = 9, 400
_MIN_BOUND_LEAD = 3  # of one outcome over the other, at which a bound of the range gets no more runs
# The log likelihood ratios against one half at which a segment is significant.
_EDGE_PENALTY, _INTERIOR_PENALTY = 4.0, 5.5
# The fractions of those ratios at which a segment gets more runs, and at which it gets a note.
_SAMPLING_PENALTY_SCALE, NOTE_PENALTY_SCALE = 0.3, 0.5
_MAX_BOUNDARY_COUNT = 256
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 are a low-discrepancy sequence

Estimator = Callable[[FloatArray, FloatArray, FloatArray], tuple[float, float, float]]


class OutcomeCounts(NamedTuple):
    """For each distinct value, in ascending order: the number of runs in which the condition held, and of all runs."""

    values: FloatArray
    successes: FloatArray
    trials: FloatArray

    @classmethod
    def from_runs(cls, values: FloatArray, outcomes: NDArray[np.bool_]) -> "OutcomeCounts":
        distinct, inverse = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(inverse, outcomes).astype(float), np.bincount(inverse).astype(float))


class Segment(NamedTuple):
    """An index range of a `OutcomeCounts` in which the condition holds in more than half of the runs, or in fewer."""

    start: int
    stop: int
    holds: bool


class Crossing(NamedTuple):
    """A value at which the probability crosses one half, with its interval and its direction."""

    value: float
    low: float
    high: float
    is_rising: bool


def find_crossings(
    outcome_counts: OutcomeCounts, is_exact: bool = False, estimator: Estimator = estimate_by_posterior
) -> list[Crossing]:
    """Return every statistically significant crossing, with its 95% interval.

    Parameters
    ----------
    outcome_counts : OutcomeCounts
        The runs.
    is_exact : bool
        Whether the model is deterministic. A crossing then lies between any two neighbours that differ.
    estimator : callable
        Otherwise, gives a crossing and its interval from the runs around it.
    """
    if not is_exact:
        return [
            _estimate_crossing(outcome_counts, *pair, estimator) for pair in pairwise(find_segments(outcome_counts))
        ]
    outcomes, values = outcome_counts.successes > 0, outcome_counts.values.tolist()
    changes = np.flatnonzero(outcomes[1:] != outcomes[:-1])
    return [Crossing((values[i] + values[i + 1]) / 2, values[i], values[i + 1], not outcomes[i]) for i in changes]


def find_segments(outcome_counts: OutcomeCounts, penalty_scale: float = 1.0) -> list[Segment]:
    """Return the alternating segments above and below one half that maximise the penalised log likelihood ratio.

    This is optimal partitioning (Jackson and others 2005), with all penalties multiplied by `penalty_scale`. Short
    segments are more numerous, so they have a larger penalty.
    """
    proportion = outcome_counts.successes / outcome_counts.trials
    boundaries = np.flatnonzero(np.diff(proportion, prepend=-1, append=-1))
    boundaries = boundaries[np.unique(np.linspace(0, len(boundaries) - 1, _MAX_BOUNDARY_COUNT).round().astype(np.intp))]
    sums = (np.append(0, np.cumsum(counts))[boundaries] for counts in (outcome_counts.successes, outcome_counts.trials))
    successes, trials = (np.maximum(total[:, None] - total, 0) for total in sums)  # [stop, start]
    size = np.maximum(trials, 1)
    penalty = _INTERIOR_PENALTY + np.log(size.max() / size)
    penalty[-1, :] = penalty[:, 0] = _EDGE_PENALTY
    gain = compute_log_likelihood(successes, trials, successes / size) + trials * math.log(2) - penalty_scale * penalty
    gain[gain <= 0] = -np.inf  # otherwise an insignificant segment could split a significant one in two
    gains = np.where([2 * successes < trials, 2 * successes > trials], gain, -np.inf)

    # For each side of one half and each boundary: the best total up to there whose last segment is on that side.
    best = np.zeros((2, len(boundaries)))
    for stop in range(1, len(boundaries)):
        best[:, stop] = np.maximum((best[::-1, :stop] + gains[:, stop, :stop]).max(axis=1), best[:, stop - 1])
    segments: list[Segment] = []
    side, start = int(best[:, -1].argmax()), len(boundaries) - 1
    while best[side, start] > 0:
        stop = int(best[side, : start + 1].argmax())  # the first boundary that reaches the total
        start = int((best[1 - side, :stop] + gains[side, stop, :stop]).argmax())
        segments.insert(0, Segment(int(boundaries[start]), int(boundaries[stop]), bool(side)))
        side = 1 - side
    return segments


def compute_log_likelihood(successes: FloatArray, trials: FloatArray, probability: FloatArray) -> FloatArray:
    """Return the log likelihood of each count of `successes` in `trials`, without the binomial coefficient."""
    return np.asarray(xlogy(successes, probability) + xlogy(trials - successes, 1 - probability))


def _estimate_crossing(outcome_counts: OutcomeCounts, left: Segment, right: Segment, estimator: Estimator) -> Crossing:
    values, successes, trials = (part[left.start : right.stop] for part in outcome_counts)
    return Crossing(*estimator(values, successes if right.holds else trials - successes, trials), right.holds)


def find_candidate_ranges(
    outcome_counts: OutcomeCounts,
    significant: list[Segment],
    crossings: list[Crossing],
    penalty_scale: float = _SAMPLING_PENALTY_SCALE,
) -> list[tuple[float, float]]:
    """Return the ranges outside `crossings` with a segment that the reduced penalty adds to the `significant` ones."""
    values, ranges = outcome_counts.values, []
    for segment in find_segments(outcome_counts, penalty_scale):
        low, high = values[max(segment.start - 1, 0)], values[min(segment.stop, len(values) - 1)]
        is_significant = any(
            s.holds == segment.holds and s.start < segment.stop and segment.start < s.stop for s in significant
        )
        if not is_significant and not any(crossing.low < high and low < crossing.high for crossing in crossings):
            ranges.append((float(low), float(high)))
    return ranges


def propose_values(outcome_counts: OutcomeCounts, low: float, high: float, count: int) -> FloatArray:
    """Return `count` values to run: most in the crossings' intervals, some in candidate ranges, the rest anywhere."""
    run_count, segments = int(outcome_counts.trials.sum()), find_segments(outcome_counts)
    crossings = [_estimate_crossing(outcome_counts, *pair, estimate_by_posterior) for pair in pairwise(segments)]
    candidate_ranges = find_candidate_ranges(outcome_counts, segments, crossings)
    # Each entry of the allocation gets an equal share of the runs, which its ranges divide among them.
    allocation = list(zip(*(_list_sampling_ranges(crossing, run_count) for crossing in crossings), strict=True))
    allocation += [tuple(candidate_ranges)] * 4 * bool(candidate_ranges) + [((low, high),)]
    values = [bound for bound, end in ((low, 0), (high, -1)) if not _is_bound_confirmed(outcome_counts, segments, end)]
    for index in range(run_count + len(values), run_count + count):
        ranges = allocation[index % len(allocation)]
        range_index, fraction = divmod(index * _GOLDEN_RATIO % 1 * len(ranges), 1)
        start, stop = ranges[int(range_index)]
        values.append(start + (stop - start) * fraction)
    return np.clip(values, low, high)


def _list_sampling_ranges(crossing: Crossing, run_count: int) -> list[tuple[float, float]]:
    """Return the ranges around `crossing` that get equal shares of its runs: its centre repeatedly, and each flank.

    An interval narrows as the square root of `run_count`, for which the flanks compensate up to `_FLANK_RUN_COUNT`.
    """
    centre, width = (crossing.low + crossing.high) / 2, crossing.high - crossing.low
    near, far = (distance * width * math.sqrt(min(run_count / _FLANK_RUN_COUNT, 1)) for distance in _FLANK_DISTANCES)
    central = centre - _CENTRAL_DISTANCE * width, centre + _CENTRAL_DISTANCE * width
    return [*[central] * _CENTRAL_SHARE_COUNT, (centre - far, centre - near), (centre + near, centre + far)]


def _is_bound_confirmed(outcome_counts: OutcomeCounts, segments: list[Segment], end: int) -> bool:
    """Return whether the runs at the first (`end` = 0) or last (-1) value agree with the nearest of `segments`.

    A crossing next to a bound can be detected only by runs at that bound.
    """
    lead = 2 * outcome_counts.successes[end] - outcome_counts.trials[end]
    return bool(segments and (lead if segments[end].holds else -lead) >= _MIN_BOUND_LEAD)
