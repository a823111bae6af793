"""The estimate of a crossing that release 0.3.0 gave, so that the threshold studies it stored keep their answers."""

from bisect import bisect_left

import numpy as np
from scipy.optimize import isotonic_regression

from ..array_types import FloatArray
from .crossings import compute_log_likelihood

_CRITICAL_LOG_RATIO = 1.5  # of likelihoods, at which a value leaves the interval


def estimate_by_isotonic_regression(
    values: FloatArray, successes: FloatArray, trials: FloatArray
) -> tuple[float, float, float]:
    """Return the crossing of a rising curve, and the likelihood-ratio interval of Banerjee and Wellner (2005).

    The arguments are as for `crossing_posterior.estimate_by_posterior`.
    """
    proportions = successes / trials

    def compute_profile(index: int) -> float:
        """Return the log likelihood of the best rising curve that passes one half just before `values[index]`."""
        left, right = (isotonic_regression(proportions[s], weights=trials[s]).x for s in np.s_[:index, index:])
        return float(
            compute_log_likelihood(successes, trials, np.append(left.clip(max=0.5), right.clip(min=0.5))).sum()
        )

    curve, indices = isotonic_regression(proportions, weights=trials), range(len(values))
    best = int(np.clip(np.searchsorted(curve.x, 0.5), 1, len(values) - 1))
    minimum = compute_profile(best) - _CRITICAL_LOG_RATIO
    start = bisect_left(indices, True, 1, best, key=lambda index: compute_profile(index) >= minimum)
    stop = bisect_left(indices, True, best, key=lambda index: compute_profile(index) < minimum)
    low, high = float(values[start - 1]), float(values[stop - 1])
    starts = curve.blocks[:-1]  # each level of the curve is placed at the centre of its runs (Oron and Flournoy 2017)
    estimate = np.interp(0.5, curve.x[starts], np.add.reduceat(values * trials, starts) / curve.weights)
    return float(np.clip(estimate, low, high)), low, high
