"""Distances between runs and data that have too many values for any one run of a noisy model to match them all.

Each run gets simulated errors, and is reduced to one number for each parameter: the estimate of that parameter from
a regression over the runs (Fearnhead and Prangle 2012). The data are reduced in the same way, and a run is near them
if its estimates are. The selection of runs depends on their simulated data alone, so the weighted parameters are a
posterior given these summaries. A poor regression widens that posterior, and does not bias it.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ..array_types import FloatArray
from ..experiments.experiment import Observation
from ..experiments.observations import group_series
from ..results.result import IndexArray
from .regression import predict_by_ridge
from .sampling import resample_indices

MAX_ERROR_SCALE = 1.5  # each run's errors are scaled by a uniform draw up to this, since a stated sd is rarely exact
_MIN_BLOCK_COUNT, _MAX_BLOCK_COUNT, _TOTAL_BLOCK_COUNT = 3, 10, 100  # for each series, and for all of them
_LAGS = (1, 3, 9, 27, 81)
_MAX_RANDOM_FEATURE_COUNT, _RUNS_PER_RANDOM_FEATURE = 240, 5  # these features make the regression nonlinear
_MAX_CORRELATED_COUNT = 10  # series in a family, above which their pairs are too many to be features
_STAGE_COUNT, _MIN_STAGE_SIZE = 3, 400  # each stage repeats the regression on the nearer half of the runs
_REFERENCE_COUNT, _MAX_DISTANCE_RATIO = 100, 1.5  # of the test in `is_out_of_reach`


def group_families(observations: Sequence[Observation]) -> list[IndexArray]:
    """Return the indices of the `observations` that have a step, as a (series, steps) array for each family.

    A family's series share their case and their steps, and their columns differ only in a number, as in `activity_2`.
    """
    families: dict[tuple[object, ...], list[list[int]]] = {}
    for (case, column), indices in group_series(observations).items():
        key = (case, re.sub(r"\d+$", "", column), *(observations[index].step for index in indices))
        families.setdefault(key, []).append(indices)
    return [np.array(members) for members in families.values()]


def add_errors(simulated: FloatArray, observations: Sequence[Observation], seed: int) -> FloatArray:
    """Return the (runs, observations) values `simulated` with normal errors. A missing value gets its column's mean."""
    sds = np.array([each.sd for each in observations])
    draws = np.random.default_rng([seed, 1]).standard_normal(simulated.shape, np.float32)
    scales = np.random.default_rng([seed, 2]).uniform(0, MAX_ERROR_SCALE, (len(simulated), 1))
    return np.asarray(fill_missing(simulated) + scales * sds * draws)


def fill_missing(simulated: FloatArray) -> FloatArray:
    """Return `simulated` with each value that is not finite replaced by the mean of its column, or else by 0."""
    if (is_finite := np.isfinite(simulated)).all():
        return simulated
    means = np.where(is_finite, simulated, 0).sum(axis=0) / np.maximum(is_finite.sum(axis=0), 1)
    return np.where(is_finite, simulated, means)


def compute_summary_offsets(
    simulated: FloatArray, observations: Sequence[Observation], targets: FloatArray, seed: int
) -> FloatArray:
    """Return how far each run's summaries lie from those of the data, in standard errors of the regression.

    Parameters
    ----------
    simulated : array
        The runs' counterparts of `observations`, as (runs, observations).
    observations : sequence of Observation
        The data.
    targets : array
        The runs' parameters, as (runs, parameters), on a scale of about 1.
    seed : int
        For the simulated errors.

    Returns
    -------
    array
        As (runs, summaries). It is infinite for the runs that an earlier stage of the regression excluded.
    """
    values = np.vstack([add_errors(simulated, observations, seed), [each.value for each in observations]])
    missing_fractions = np.append(1 - np.isfinite(simulated).mean(axis=1), 0)
    features = np.column_stack([_compute_features(values, observations), missing_fractions])
    selected = np.arange(len(simulated))
    offsets = _regress_locally(features[:-1], targets, features[-1])
    for _ in range(_STAGE_COUNT - 1):
        if len(selected) >= 2 * _MIN_STAGE_SIZE:
            selected = selected[np.argsort((offsets**2).sum(axis=1), kind="stable")[: len(selected) // 2]]
            offsets = _regress_locally(features[selected], targets[selected], features[-1])
    result = np.full((len(simulated), offsets.shape[1]), np.inf)
    result[selected] = offsets
    return result


def _compute_features(values: FloatArray, observations: Sequence[Observation]) -> FloatArray:
    """Return the levels and the variability of each series in `values`, which is (data sets, observations)."""
    families = group_families(observations)
    series_count = max(sum(map(len, families)), 1)
    block_count = min(max(_TOTAL_BLOCK_COUNT // series_count, _MIN_BLOCK_COUNT), _MAX_BLOCK_COUNT)
    features = [values[:, [each.step is None for each in observations]]]
    for indices in families:
        series, step_count = values[:, indices], indices.shape[1]
        min_variance = (observations[indices[0, 0]].sd / 3) ** 2
        # Early blocks are shorter, since a run changes fastest at its start.
        edges = np.unique(np.ceil(step_count * np.linspace(0, 1, block_count + 1) ** 1.5).astype(np.intp))
        edges = np.arange(step_count + 1) if step_count <= block_count else edges
        means = np.add.reduceat(series, edges[:-1], axis=2) / np.diff(edges)
        features.append(means)
        if len(indices) > 1:  # chance often decides which member of a family takes which path
            features += [np.sort(means, axis=1), np.log((np.diff(means, axis=2) ** 2).mean(axis=1) + min_variance)]
        for lag in (lag for lag in _LAGS if 3 * lag < step_count):
            squares = ((series[..., lag:] - series[..., :-lag]) ** 2).mean(axis=1)
            parts = [squares, *np.array_split(squares, 3, axis=1)]
            features += [np.log(part.mean(axis=1) + min_variance) for part in parts]
        if step_count > block_count and 2 < len(indices) <= _MAX_CORRELATED_COUNT:
            features.append(_compute_sorted_correlations(np.diff(series[..., step_count // 3 :], axis=2), min_variance))
        if step_count > block_count:
            features.append(np.log(series.var(axis=2).mean(axis=1) + min_variance))
    return np.hstack([feature.reshape(len(values), -1) for feature in features])


def _compute_sorted_correlations(changes: FloatArray, min_variance: float) -> FloatArray:
    """Return the correlations between the series of each data set in `changes`, which is (data sets, series, steps)."""
    normalised = changes / np.sqrt((changes**2 + min_variance).sum(axis=2, keepdims=True))
    rows, columns = np.triu_indices(changes.shape[1], 1)
    return np.sort((normalised @ normalised.transpose(0, 2, 1))[:, rows, columns], axis=1)


def _regress_locally(features: FloatArray, targets: FloatArray, observed: FloatArray) -> FloatArray:
    """Return the whitened differences between the runs' estimates of `targets` and those from `observed`."""
    # The regression would extrapolate from a feature of the data that no run reproduces.
    is_usable = (features.min(axis=0) <= observed) & (observed <= features.max(axis=0)) & (features.std(axis=0) > 0)
    design = np.vstack([features, observed])[:, is_usable]
    design = (design - design[:-1].mean(axis=0)) / design[:-1].std(axis=0)
    rng = np.random.default_rng(0)
    count = min(len(targets) // _RUNS_PER_RANDOM_FEATURE, _MAX_RANDOM_FEATURE_COUNT)
    directions = rng.standard_normal((design.shape[1], count)) / np.sqrt(max(design.shape[1], 1))
    design = np.hstack([design, np.maximum(design @ directions + rng.standard_normal(count) / 2, 0)])

    candidates = np.hstack([targets, (targets - targets.mean(axis=0)) ** 2])
    estimates, observed_estimates = predict_by_ridge(design[:-1], candidates, design[-1])
    errors = candidates - estimates
    # Where the data decide only a parameter's distance from some centre, its square is the better summary.
    linear, square = np.split(errors.var(axis=0) / np.maximum(candidates.var(axis=0), 1e-300), 2)
    is_summary = np.append(np.ones(len(linear), bool), square < linear - 0.1)
    estimates, errors = estimates[:, is_summary], errors[:, is_summary]
    centre = np.clip(observed_estimates[is_summary], *np.quantile(estimates, (0.005, 0.995), axis=0))
    covariance = errors.T @ errors / len(errors)
    factor = np.linalg.cholesky(covariance + (1e-6 * covariance + 1e-24) * np.eye(len(covariance)))
    return np.asarray(np.linalg.solve(factor, (estimates - centre).T).T)


def is_out_of_reach(residuals: FloatArray, weights: FloatArray) -> bool:
    """Return whether the data lie much further from the nearest run than data made by the fitted runs would.

    `residuals` is (runs, observations), in standard errors, and `weights` are those of the posterior.
    """
    residuals, references = fill_missing(residuals), np.unique(resample_indices(weights, _REFERENCE_COUNT))
    replicas = residuals[references] + np.random.default_rng(0).standard_normal((len(references), residuals.shape[1]))
    distances = cdist(replicas, residuals, "sqeuclidean")
    distances[np.arange(len(references)), references] = np.inf
    return bool((residuals**2).sum(axis=1).min() > _MAX_DISTANCE_RATIO * distances.min(axis=1).max())
