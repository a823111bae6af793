"""Ridge regression over a fit's runs, evaluated at the observed data."""

from contextlib import AbstractContextManager

import numpy as np
from threadpoolctl import threadpool_limits

from ..array_types import FloatArray

_PENALTIES = np.geomspace(1e-4, 10, 11)  # per run, for features of unit variance
_MAX_FEATURE_COUNT = 400


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context in which BLAS uses one thread. Its idle threads spin, which stalls a busy machine."""
    return threadpool_limits(1, "blas")


def predict_by_ridge(features: FloatArray, targets: FloatArray, query: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Regress each target on the features, with the penalty that has the least leave-one-out error.

    Parameters
    ----------
    features : array
        As (runs, features).
    targets : array
        As (runs, targets).
    query : array
        The features of the observed data.

    Returns
    -------
    run_predictions, query_prediction : array
        Each run is predicted without its own targets, so that its error is distributed like that of `query`.
    """
    run_count = len(features)
    centre, scale = features.mean(axis=0), features.std(axis=0)
    design = (np.vstack([features, query]) - centre) / np.where(scale > 0, scale, np.inf)
    if design.shape[1] > _MAX_FEATURE_COUNT:  # a randomised range finder, which keeps the directions that vary most
        sketch = np.random.default_rng(0).standard_normal((_MAX_FEATURE_COUNT, run_count)) @ design[:-1]
        design = design @ np.linalg.qr(sketch.T)[0]
    eigenvalues, eigenvectors = np.linalg.eigh(design[:-1].T @ design[:-1])
    components, means = design @ eigenvectors, targets.mean(axis=0)
    deviations = targets - means
    projections = components[:-1].T @ deviations
    gains = 1 / (eigenvalues[:, None] + run_count * _PENALTIES)
    leverages = np.minimum(components[:-1] ** 2 @ gains + 1 / run_count, 1 - 1e-9)
    best, best_errors = np.zeros((run_count + 1, targets.shape[1])), np.full(targets.shape[1], np.inf)
    for gain, leverage in zip(gains.T, leverages.T[..., None], strict=True):
        predictions = components @ (gain[:, None] * projections)
        predictions[:-1] = (predictions[:-1] - leverage * deviations) / (1 - leverage)
        errors = ((predictions[:-1] - deviations) ** 2).sum(axis=0)
        is_better = errors < best_errors
        best[:, is_better], best_errors[is_better] = predictions[:, is_better], errors[is_better]
    return best[:-1] + means, best[-1] + means
