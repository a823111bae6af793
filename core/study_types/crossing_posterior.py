"""The posterior distribution of the value at which a rising probability crosses one half.

At a distance d on either side of the crossing, the probability is 1/2 ± A tanh(d / 4As). With the amplitude A = 1/2
that is the logistic curve of scale s. A lower A gives a plateau, a higher one a straight ramp, and a small s a jump.
The two sides may differ in A, or in s at a kink. A skewed curve is a square root, as after a bifurcation, or its
reflection. The posterior averages over all these shapes, and uses only nearby runs. It is valid although the runs were
placed, and stopped, in the light of earlier ones.
"""

import numpy as np

from ..array_types import FloatArray

# The prior. benchmarks/studies.py measures the coverage that it gives on curves of many shapes.
_AMPLITUDES = np.array([2, 0.5, 0.4, 0.3, 0.2, 0.12, 0.06])
_AMPLITUDE_WEIGHTS = np.array([2, 8, 1, 1, 1, 1, 1])
_SYMMETRIC_PRIOR, _SKEWED_PRIOR, _UNEQUAL_PRIOR = 0.45, 0.12, 0.09  # curves with one scale; unequal in their amplitudes
_KINKED_PRIOR, _KINKED_UNEQUAL_PRIOR = 0.27, 0.07  # curves with a scale for each side
_KINK_MEAN, _KINK_SD = 1.7, 0.65  # of the absolute log ratio of those scales. A milder kink acts like none.
_MAX_EXCESS = 0.499  # over one half, so that no outcome is impossible

# Distances and scales are geometric sequences, relative to the largest distance.
_GRID_RATIO = 1.3
_DISTANCES, _SCALES = _GRID_RATIO ** np.arange(-35.0, 1), _GRID_RATIO ** np.arange(-38.0, 6)
_CELL_COUNT = 48  # candidate values of the crossing
_BIN_COUNT = 1024  # into which the runs are merged, so that the cost does not grow with their number
_DATA_MARGIN = 1.5  # runs count up to this many widths of the candidates' range beyond it
_MIN_LOG_LIKELIHOOD = -200.0  # relative to a side's best shape, so that products do not underflow
_ZOOM_QUANTILES, _MAX_ZOOM_COUNT = (0.0005, 0.9995), 12


def _tabulate_log_likelihoods() -> FloatArray:
    """Return the log probabilities of a side's likelier and other outcome, as (2 × distances, shapes × scales).

    A side has a shape for each amplitude, and then the concave and the convex side of the square root.
    """
    amplitudes, linear = _AMPLITUDES[:, None, None], _DISTANCES / (4 * _SCALES[:, None])
    skewed = [np.sqrt(0.25 + linear) - 0.5, 0.5 - np.sqrt((0.25 - linear).clip(min=0))]
    excess = np.concatenate([amplitudes * np.tanh(linear / amplitudes), skewed]).clip(max=_MAX_EXCESS)
    excess = excess.reshape(-1, len(_DISTANCES)).T
    return np.log(np.vstack([0.5 + excess, 0.5 - excess]))


def _tabulate_shape_priors() -> tuple[FloatArray, FloatArray]:
    """Return the prior of each pair of the two sides' shapes, for curves with one scale and for those with two."""
    weights = np.append(_AMPLITUDE_WEIGHTS / _AMPLITUDE_WEIGHTS.sum(), [0, 0])
    equal, unequal = np.diag(weights), np.outer(weights, weights)
    smooth = _SYMMETRIC_PRIOR * equal + _UNEQUAL_PRIOR * unequal
    smooth[-1, -2] = smooth[-2, -1] = _SKEWED_PRIOR / 2
    return smooth, _KINKED_PRIOR * equal + _KINKED_UNEQUAL_PRIOR * unequal


def _tabulate_kink_prior() -> FloatArray:
    """Return the prior of each pair of the two sides' scales, relative to that of one scale."""
    density = np.exp(-0.5 * ((abs(np.log(_SCALES[:, None] / _SCALES)) - _KINK_MEAN) / _KINK_SD) ** 2)
    return np.asarray(density / density.sum(axis=1).max())


_LOG_LIKELIHOODS, _KINK_PRIOR = _tabulate_log_likelihoods(), _tabulate_kink_prior()
_SMOOTH_SHAPE_PRIOR, _KINKED_SHAPE_PRIOR = _tabulate_shape_priors()


def estimate_by_posterior(values: FloatArray, successes: FloatArray, trials: FloatArray) -> tuple[float, float, float]:
    """Return the posterior median, and its central 95% interval extended to the nearest of `values`.

    Parameters
    ----------
    values, successes, trials : array
        At least two distinct values in ascending order, and the numbers of successes and of all runs at each. The
        prior is uniform over the range of `values`.
    """
    low, high = values[0], values[-1]
    for _ in range(_MAX_ZOOM_COUNT):
        edges = np.linspace(low, high, _CELL_COUNT + 1)
        cumulative = np.append(0, _compute_cell_probabilities(values, successes, trials, edges).cumsum())
        start, stop = np.interp(_ZOOM_QUANTILES, cumulative, edges)
        if stop - start > (high - low) / 3:
            break
        margin = max(0.4 * (stop - start), edges[1] - edges[0])
        low, high = max(start - margin, values[0]), min(stop + margin, values[-1])
    low, median, high = np.interp((0.025, 0.5, 0.975), cumulative, edges)
    return float(median), float(values[values <= low][-1]), float(values[values >= high][0])


def _compute_cell_probabilities(
    values: FloatArray, successes: FloatArray, trials: FloatArray, edges: FloatArray
) -> FloatArray:
    """Return the probability that the crossing lies in each cell between the evenly spaced `edges`."""
    counts = _count_by_distance((values - edges[0]) / (edges[-1] - edges[0]), successes, trials)
    # Not `@`, because BLAS would start threads that compete with the scan's workers.
    log_likelihoods = np.einsum("cd,ds->cs", counts, _LOG_LIKELIHOODS).reshape(2, _CELL_COUNT, -1, len(_SCALES))
    maxima = log_likelihoods.max(axis=(2, 3))
    left, right = np.exp(np.maximum(log_likelihoods - maxima[..., None, None], _MIN_LOG_LIKELIHOOD))
    marginals = ((_SMOOTH_SHAPE_PRIOR @ left + _KINKED_SHAPE_PRIOR @ left @ _KINK_PRIOR) * right).sum(axis=(1, 2))
    log_posterior = np.log(marginals) + maxima.sum(axis=0)
    posterior = np.exp(log_posterior - log_posterior.max())
    return np.asarray(posterior / posterior.sum())


def _count_by_distance(positions: FloatArray, successes: FloatArray, trials: FloatArray) -> FloatArray:
    """Count the runs around each cell's centre, as (sides × cells, outcomes × distances). The cells span 0 to 1."""
    is_near = abs(positions - 0.5) < 0.5 + _DATA_MARGIN
    bin_width = (1 + 2 * _DATA_MARGIN) / _BIN_COUNT
    bins, bin_indices = np.unique(positions[is_near] // bin_width, return_inverse=True)
    offsets = (bins + 0.5) * bin_width - (np.arange(_CELL_COUNT)[:, None] + 0.5) / _CELL_COUNT
    distances = np.maximum(abs(offsets) / (1 + _DATA_MARGIN), _DISTANCES[0])
    distance_indices = np.rint(np.log(distances / _DISTANCES[0]) / np.log(_GRID_RATIO)).astype(np.intp)
    is_right = offsets > 0
    rows = is_right * _CELL_COUNT + np.arange(_CELL_COUNT)[:, None]
    counts = np.zeros(4 * _CELL_COUNT * len(_DISTANCES))
    for outcome, outcome_counts in ((True, successes), (False, trials - successes)):
        columns = (is_right != outcome) * len(_DISTANCES) + distance_indices
        weights = np.broadcast_to(np.bincount(bin_indices, outcome_counts[is_near]), rows.shape)
        counts += np.bincount((rows * 2 * len(_DISTANCES) + columns).ravel(), weights.ravel(), counts.size)
    return counts.reshape(2 * _CELL_COUNT, -1)
