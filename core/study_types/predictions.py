"""The fitted runs beside the data, and the errors of their predictions for held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..experiments.experiment import Observation
from ..experiments.observations import find_held_out, group_series, list_cases
from ..results.loading import build_result_from_columns
from ..results.result import Result, find_declared_column
from .learned_summaries import add_errors, fill_missing
from .posterior import Posterior, get_simulated_values
from .regression import limit_blas_threads, predict_by_ridge

_REGRESSION_RUN_COUNT, _MIN_REGRESSION_RUN_COUNT = 1000, 50
_WINDOW_LENGTHS = (1, 2, 4, 8, 16)  # of the means over the last fitted steps, from which a run's future is predicted


class Errors(NamedTuple):
    """Root mean square errors over some observations."""

    model: float  # of the fitted runs' median
    unchanged: float  # of the last fitted value of each series
    is_in_sd: bool  # True if the observations differ in their sd, which is then the unit


@dataclass(frozen=True)
class Predictions:
    """For each observation, the median of the fitted runs and the ends of their 95% band."""

    observations: Sequence[Observation]
    median: FloatArray
    low: FloatArray
    high: FloatArray
    is_held_out: NDArray[np.bool_]
    is_adjusted: bool  # whether the held-out values were adjusted to continue from the last fitted ones

    def compute_errors(self, indices: Sequence[int]) -> Errors:
        """Return the errors at the observations with `indices`."""
        values, sds = np.array([(each.value, each.sd) for each in self.observations]).T
        unchanged = np.full(len(values), np.nan)
        for series in group_series(self.observations).values():
            unchanged[series] = values[series][~self.is_held_out[series]][-1]
        is_in_sd = len(set(sds[indices])) > 1
        differences = (np.array([self.median, unchanged]) - values) / (sds if is_in_sd else 1)
        model_error, unchanged_error = np.sqrt((differences[:, indices] ** 2).mean(axis=1))
        return Errors(float(model_error), float(unchanged_error), is_in_sd)

    def compute_coverage(self, indices: Sequence[int]) -> float:
        """Return the fraction of the observations with `indices` that lie in the band, widened by their errors."""
        values, sds = np.array([(each.value, each.sd) for each in self.observations]).T
        half_widths = np.where(values < self.median, self.median - self.low, self.high - self.median)
        return float((abs(values - self.median) <= np.hypot(half_widths, 1.96 * sds))[indices].mean())

    def to_result(self) -> Result:
        """Return a table with a row for each observation."""
        columns = dict(zip(Observation._fields, zip(*self.observations, strict=True), strict=True))
        bands = {"median": self.median, "low": self.low, "high": self.high, "held_out": self.is_held_out}
        return build_result_from_columns(columns | bands, kind="series")


def compute_predictions(
    runs: Result, observations: Sequence[Observation], holdout: int, posterior: Posterior, is_random: bool
) -> Predictions:
    """Return the bands of the weighted `runs` at all `observations`. The values of held-out ones are not used."""
    simulated, is_held_out = get_simulated_values(runs, observations), np.array(find_held_out(observations, holdout))
    rows = np.flatnonzero(posterior.weights)
    is_adjusted = bool(holdout) and is_random and not posterior.is_exact and len(rows) >= _MIN_REGRESSION_RUN_COUNT
    if is_adjusted:
        rows = rows[np.argsort(-posterior.weights[rows], kind="stable")[:_REGRESSION_RUN_COUNT]]
        with limit_blas_threads():
            simulated[rows] = _continue_from_data(runs, simulated[rows], observations, is_held_out)
    bands = np.full((len(observations), 3), np.nan)
    for band, values in zip(bands, simulated[rows].T, strict=True):
        if (weights := posterior.weights[rows] * np.isfinite(values)).any():
            band[:] = np.quantile(np.nan_to_num(values), (0.5, 0.025, 0.975), weights=weights, method="inverted_cdf")
    return Predictions(observations, bands[:, 0], bands[:, 1], bands[:, 2], is_held_out, is_adjusted)


def _continue_from_data(
    runs: Result, simulated: FloatArray, observations: Sequence[Observation], is_held_out: NDArray[np.bool_]
) -> FloatArray:
    """Shift each run's held-out values by what its difference from the last fitted data implies for them.

    Runs that are weighted by summaries have the data's parameters, but not its path. The shift is the regression
    adjustment of Beaumont, Zhang and Balding (2002), and the regression is over the runs alone.
    """
    values = np.vstack([add_errors(simulated, observations, 0), [each.value for each in observations]])
    adjusted, series = simulated.copy(), group_series(observations)
    for case in list_cases(observations):
        members = [np.array(indices) for (series_case, _), indices in series.items() if series_case == case]
        if not (targets := [index for indices in members for index in indices[is_held_out[indices]]]):
            continue
        fitted = [indices[~is_held_out[indices]] for indices in members]
        features = np.array([values[:, each[-length:]].mean(axis=1) for each in fitted for length in _WINDOW_LENGTHS]).T
        expected, observed = predict_by_ridge(features[:-1], fill_missing(simulated[:, targets]), features[-1])
        adjusted[:, targets] += observed - expected
    for (_, name), indices in series.items():
        column = find_declared_column(runs.model, name.replace("share_", "activity_"))
        if column and column.limits and (simulated[:, indices].clip(*column.limits) == simulated[:, indices]).all():
            adjusted[:, indices] = adjusted[:, indices].clip(*column.limits)
    return adjusted
