"""The posterior that a fit's stored runs give, and whether they suffice for it.

Each run is compared with the data separately and weighted by its likelihood (Wilkinson 2013). The mean of a
multistable model's runs could fit data that no single run comes near. Where a noisy model meets so many observations
that few runs carry weight, runs are compared by `learned_summaries` instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from ..array_types import FloatArray
from ..experiments.experiment import Observation
from ..experiments.observations import has_steps_or_cases, list_stored_names
from ..experiments.stop_conditions import STOP_STEP
from ..results.result import Result
from ..studies.answers import has_shared_seeds, is_stochastic
from ..studies.censoring import compute_min_stop_steps, find_censored_runs
from ..studies.early_stops import find_early_stops
from ..studies.factors import Factor
from .basins import find_unsampled_modes
from .learned_summaries import compute_summary_offsets, is_out_of_reach
from .regression import limit_blas_threads
from .sampling import compute_effective_size, compute_weights, find_supported_temperature

DESIGN_WEIGHT, DESIGN_TEMPERATURE = "design_weight", "design_temperature"
MIN_EFFECTIVE_SIZE = 50
FOLLOW_UP_SD_COUNT = 4  # a stop_step this many sd above the observed value has negligible likelihood
_SIGNIFICANCE = 0.001  # of the tests that declare a misfit
_TAIL_RUN_COUNT = 50  # best runs from which the lower tail of the misfits is extrapolated
_MAX_CENSORED_WEIGHT = 0.01  # relative to the total weight of the runs that stopped
_LEVEL_SEPARATION = 100.0  # distance between listed levels, so that neighbouring runs share their level
_MAX_SHORT_DATA_COUNT = 8  # observations, up to which single runs can usually match them all
_MIN_LONG_DATA_SIZE = 200  # effective sample size that makes the heavy-tailed likelihoods of more observations reliable
_MIN_SUMMARY_SIZE = 150  # effective sample size for which the bandwidth is chosen
_MAX_INDICATOR_COUNT = 4  # a longer list of numbers is summarised like a range
_MIN_BANDWIDTH, _MAX_BANDWIDTH = 0.3, 1.0  # of the kernel on summaries, in standard errors of their regression


@dataclass(frozen=True)
class Posterior:
    """Weighted runs."""

    weights: FloatArray  # sum to 1, or are all 0 if no run has a value in every observed column
    temperature: float  # above 1 where the runs do not support the posterior of the stated errors
    residuals: FloatArray  # (runs, observations), in standard errors
    misfits: FloatArray  # each run's sum of squared residuals
    has_unsampled_mode: bool = False
    is_censored: bool = False  # runs that never stopped could have fitted the data, so all weights are 0
    has_only_early_stops: bool = False  # no run reached the intervention, so all weights are 0
    bandwidth: float = 0  # positive if the weights come from summaries, and not from likelihoods
    is_out_of_reach: bool | None = None  # the outcome of `learned_summaries.is_out_of_reach`, where that test applies
    design_effect: float = 1.0  # the factor by which shared seeds raise the variance of a posterior mean

    @property
    def is_exact(self) -> bool:
        """Whether the weights are the likelihoods of all observations with their stated errors."""
        return self.temperature == 1 and not self.bandwidth

    @property
    def effective_size(self) -> float:
        return compute_effective_size(self.weights) / self.design_effect

    @property
    def is_converged(self) -> bool:
        return self.temperature == 1 and self.effective_size >= MIN_EFFECTIVE_SIZE

    @property
    def tail_probability(self) -> float:
        """The weight beyond each end of an interval. It is under 2.5%, since sample quantiles are biased inwards."""
        return max(0.025 - 0.75 / max(self.effective_size, 1), 0.005)

    def is_misfit(self) -> bool:
        """Return whether the best run is far from the data, and more runs would not come close either."""
        if self.is_out_of_reach is not None:
            return self.is_out_of_reach
        observation_count, best = self.residuals.shape[1], self.misfits.min()
        if best <= chdtri(observation_count, _SIGNIFICANCE) or self.has_unsampled_mode:
            return False
        if self.is_converged or np.isinf(best):
            return True
        # If the model could reach the data, the nearest runs would be uniform in a ball around them.
        nearest = np.sort(self.misfits[np.isfinite(self.misfits)])[:_TAIL_RUN_COUNT]
        empty_fraction = (best / nearest[-1]) ** (observation_count / 2)
        return bool((1 - empty_fraction) ** (len(nearest) - 1) < _SIGNIFICANCE)

    def compute_estimate(self, values: FloatArray) -> FloatArray:
        """Return the median of `values` and the ends of their 95% interval."""
        return self.compute_quantiles(values, (0.5, self.tail_probability, 1 - self.tail_probability))

    def compute_quantiles(self, values: FloatArray, probabilities: FloatArray | tuple[float, ...]) -> FloatArray:
        if not (rows := self.weights > 0).any():
            return np.full(len(probabilities), np.nan)
        return np.asarray(np.quantile(values[rows], probabilities, weights=self.weights[rows], method="inverted_cdf"))

    def compute_correlation(self, first: FloatArray, second: FloatArray) -> float:
        (first_variance, covariance), (_, second_variance) = np.cov(first, second, aweights=self.weights, ddof=0)
        product = first_variance * second_variance
        return float(covariance / np.sqrt(product)) if product > 0 else 0.0

    def compute_level_probabilities(self, factor: Factor, runs: Result) -> FloatArray:
        return np.bincount(factor.find_level_indices(runs) + 1, self.weights, len(factor.levels) + 1)[1:].astype(float)


def get_simulated_values(runs: Result, observations: Sequence[Observation], is_used: Sequence[bool] = ()) -> FloatArray:
    """Return the counterparts of `observations` in `runs`, as (runs, observations). `is_used` selects among them."""
    names = list_stored_names(observations)
    return np.column_stack([runs.cells[name] for name in (compress(names, is_used) if is_used else names)])


def compute_residuals(simulated: FloatArray, observations: Sequence[Observation]) -> FloatArray:
    """Return the distance of each of the (runs, observations) values `simulated` from the data, in standard errors."""
    values, sds = np.array([(each.value, each.sd) for each in observations]).T
    with np.errstate(over="ignore"):
        return np.asarray((simulated - values) / sds)


def compute_misfits(residuals: FloatArray) -> FloatArray:
    """Return each run's chi-squared value. It is infinite for a run that has no value in an observed column."""
    with np.errstate(over="ignore"):
        return np.asarray(np.nan_to_num((residuals**2).sum(axis=1), nan=np.inf, posinf=np.inf))


def to_prior_scale(factor: Factor, values: ArrayLike) -> FloatArray:
    """Return `values` of a numeric `factor` on the scale on which its prior is uniform."""
    return np.log(values) if factor.is_logarithmic else np.asarray(values, float)


def has_long_data(observations: Sequence[Observation]) -> bool:
    """Return whether a single run of a noisy model is unlikely to match all `observations`."""
    return has_steps_or_cases(observations) and len(observations) > _MAX_SHORT_DATA_COUNT


def compute_posterior(
    runs: Result, factors: Sequence[Factor], observations: Sequence[Observation], simulated: FloatArray
) -> Posterior:
    """Weight `runs` by their likelihoods if those carry enough weight, and otherwise by summaries.

    `simulated` has the runs' counterparts of `observations`, and `factors` are the fitted parameters.
    """
    exact = _weight_by_likelihoods(runs, factors, observations, compute_residuals(simulated, observations))
    exact = _add_design_effect(exact, runs, factors)
    min_size = _MIN_LONG_DATA_SIZE if has_long_data(observations) else MIN_EFFECTIVE_SIZE
    is_noisy = runs.experiment and is_stochastic(runs.experiment) and has_steps_or_cases(observations)
    if not is_noisy or (exact.is_converged and exact.effective_size >= min_size):
        return exact
    if (summarised := weight_by_summaries(runs, factors, observations, simulated)) is None:
        return exact
    return (
        replace(exact, is_out_of_reach=True)
        if summarised.is_out_of_reach
        else _add_design_effect(summarised, runs, factors)
    )


def _add_design_effect(posterior: Posterior, runs: Result, factors: Sequence[Factor]) -> Posterior:
    """Return `posterior` with the largest ratio, over `factors`, of a mean's cluster-robust variance to its plain one.

    A cluster is the runs that share a seed.
    """
    if not has_shared_seeds(runs):
        return posterior
    _, clusters = np.unique(runs.cells["seed"], return_inverse=True)
    ratios = [1.0]
    for factor in factors:
        coordinates = factor.compute_coordinates(runs, np.full(len(runs), 0.5))
        terms = posterior.weights * (coordinates - (posterior.weights * coordinates).sum())
        if variance := (terms**2).sum():
            ratios.append((np.bincount(clusters, terms) ** 2).sum() / variance)
    return replace(posterior, design_effect=float(max(ratios)))


def weight_by_summaries(
    runs: Result,
    factors: Sequence[Factor],
    observations: Sequence[Observation],
    simulated: FloatArray,
    min_bandwidth: float = _MIN_BANDWIDTH,
) -> Posterior | None:
    """Weight `runs` by a normal kernel on learned summaries, with the smallest bandwidth that they support.

    It returns None if there are too few runs for a regression, or an observation has a value in none of them. The
    other arguments are as for `compute_posterior`.
    """
    if len(runs) < MIN_EFFECTIVE_SIZE or not np.isfinite(simulated).any(axis=0).all():
        return None
    assert runs.experiment
    targets = np.column_stack([_encode_factor(factor, runs) for factor in factors])
    with limit_blas_threads():
        offsets = compute_summary_offsets(simulated, observations, targets, runs.experiment.seed or 0)
    distances, design_weights = compute_misfits(offsets / min_bandwidth), runs.cells[DESIGN_WEIGHT]
    min_size = min(_MIN_SUMMARY_SIZE, len(runs) / 4)
    variance_ratio = find_supported_temperature(distances, design_weights, 1.0, min_size, truncate=True)
    if variance_ratio > (max_ratio := (_MAX_BANDWIDTH / min_bandwidth) ** 2) and min_bandwidth < _MAX_BANDWIDTH:
        variance_ratio = find_supported_temperature(distances, design_weights, max_ratio, MIN_EFFECTIVE_SIZE, True)
    weights = compute_weights(distances, design_weights, variance_ratio, truncate=True)
    bandwidth, residuals = min_bandwidth * variance_ratio**0.5, compute_residuals(simulated, observations)
    return Posterior(
        weights,
        max(variance_ratio / max_ratio, 1.0),
        residuals,
        compute_misfits(residuals),
        bandwidth=bandwidth,
        is_out_of_reach=is_out_of_reach(residuals, weights),
    )


def _encode_factor(factor: Factor, runs: Result) -> FloatArray:
    """Return a range's coordinate in each run, or else an indicator for each level but the first."""
    if factor.interval or (factor.is_numeric and len(factor.levels) > _MAX_INDICATOR_COUNT):
        return factor.compute_coordinates(runs, np.full(len(runs), 0.5))
    return np.asarray(factor.find_level_indices(runs)[:, None] == np.arange(1, len(factor.levels)), float)


def _weight_by_likelihoods(
    runs: Result, factors: Sequence[Factor], observations: Sequence[Observation], residuals: FloatArray
) -> Posterior:
    """Weight `runs` at the lowest temperature that they support."""
    design_weights = runs.cells[DESIGN_WEIGHT]
    misfits = compute_misfits(residuals)
    if find_early_stops(runs).all():
        return Posterior(np.zeros(len(runs)), 1.0, residuals, misfits, has_only_early_stops=True)
    is_censored = _has_plausible_censored_runs(runs, observations, misfits)
    if is_censored or not np.isfinite(misfits).any():
        return Posterior(np.zeros(len(runs)), 1.0, residuals, misfits, is_censored=is_censored)

    midpoints = np.full(len(runs), 0.5)
    scales = [1 if factor.interval else _LEVEL_SEPARATION * len(factor.levels) for factor in factors]
    points = np.column_stack([factor.compute_coordinates(runs, midpoints) for factor in factors])
    modes = find_unsampled_modes(points, np.array(scales, float), residuals, misfits)
    # At this temperature, an unsampled mode is wide enough to give weight to the runs around it.
    min_temperature = (misfits[modes] - misfits.min()).max(initial=0) / (2 * len(factors))
    # In runs from the sampler of 0.3.0, which stored no temperature, one large weight may be all that shows a mode.
    truncate = DESIGN_TEMPERATURE in runs
    temperature = find_supported_temperature(
        misfits, design_weights, max(min_temperature, 1.0), MIN_EFFECTIVE_SIZE, truncate
    )
    weights = compute_weights(misfits, design_weights, temperature, truncate)
    return Posterior(weights, temperature, residuals, misfits, has_unsampled_mode=len(modes) > 0)


def _has_plausible_censored_runs(runs: Result, observations: Sequence[Observation], misfits: FloatArray) -> bool:
    """Return whether an observed `stop_step` lies so late that censored runs could carry appreciable weight."""
    observed = next((observation for observation in observations if observation.column == STOP_STEP.name), None)
    if observed is None or not (is_censored := find_censored_runs(runs)).any():
        return False
    min_misfits = (np.maximum(compute_min_stop_steps(runs)[is_censored] - observed.value, 0) / observed.sd) ** 2
    if min_misfits.min() >= FOLLOW_UP_SD_COUNT**2:
        return False
    design_weights = runs.cells[DESIGN_WEIGHT]
    censored_weight = design_weights[is_censored] @ np.exp(-min_misfits / 2)
    return bool(censored_weight > _MAX_CENSORED_WEIGHT * (design_weights @ np.exp(-misfits / 2)))
