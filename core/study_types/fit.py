"""The `fit` study: the posterior of some parameters, from uniform priors over their ranges and normal errors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, compress, count, repeat
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.experiment import Experiment
from ..experiments.observations import STEPS_PER_ROW, find_held_out, format_observed_name, list_cases, select_case
from ..experiments.runs import start_run
from ..experiments.stop_conditions import STOP_STEP
from ..experiments.study_specs import MAX_RUNS
from ..formatting import format_list
from ..modelling.parameters import Real, format_value
from ..models.network.model import FORMATION_PARAMETERS
from ..plotting.chart import Chart
from ..results.csv_writer import round_as_written
from ..results.result import Result
from ..scans.observing import record_at_steps
from ..scans.plan import get_setting_or_default
from ..scans.rounds import Point
from ..studies.answers import Answer, build_answer, has_shared_seeds
from ..studies.base import Study
from ..studies.censoring import compute_shortest_follow_up
from ..studies.factors import Factor
from ..studies.formatting import Table, format_estimate, format_number
from .fit_charts import build_fit_charts
from .fit_text import (
    REFERENCES,
    describe_data,
    describe_estimates,
    describe_holdout,
    describe_prediction_method,
    describe_weights,
    format_comparison_tables,
)
from .posterior import (
    DESIGN_TEMPERATURE,
    DESIGN_WEIGHT,
    FOLLOW_UP_SD_COUNT,
    MIN_EFFECTIVE_SIZE,
    Posterior,
    compute_misfits,
    compute_posterior,
    compute_residuals,
    get_simulated_values,
    has_long_data,
    to_prior_scale,
    weight_by_summaries,
)
from .predictions import Predictions, compute_predictions
from .sampling import compute_prior_temperature, compute_weights, find_next_temperature, propose_points

COLUMNS = ("parameter", "median", "low", "high", "verdict")
_DEFAULT_RUN_COUNT, _MIN_RUN_COUNT = 8000, 100
_MIN_FINAL_RUN_COUNT = 2000  # with fewer, a narrow mode is too easily missed to end early
_MAX_CELL_COUNT = 5 * 10**7  # runs × observations, which are all in memory
_FIRST_ROUND_SIZE, _MIN_ROUND_SIZE = 256, 250
_RUNS_PER_NETWORK, _INTERLEAVED_NETWORK_COUNT = 4, 16  # interleaved, so that workers do not wait for one network
_PROPOSAL_SECONDS, _REGRESSION_SECONDS = 1.5e-4, 2e-6  # approximate, per run, and per run and observation
_DESIGN_BANDWIDTH = 1.0  # runs are placed more widely than the posterior, to cover its tails and train the summaries
_UNPINNED_FRACTION = 0.5  # of the range: an interval at least this wide leaves its parameter unpinned
_QUANTILE_GRID = np.linspace(0.025, 0.975, 39)
_VERDICT_NOTES = {
    "unpinned": "The data do not pin down {}: most of the range fits.",
    "one-sided": "The fit of {} reaches an end of the range, so the data bound it on one side only. Widen the range.",
}
_UNDERTRAINED_NOTE = f"These runs do not pin down {{}}, but the data may. Try --runs {_DEFAULT_RUN_COUNT}."
_analyses: WeakKeyDictionary[Result, tuple[Posterior, Predictions]] = WeakKeyDictionary()


class FitStudy(Study):
    """Runs are placed by tempered sequential Monte Carlo, and weighted by their likelihoods."""

    label_columns = (DESIGN_WEIGHT, DESIGN_TEMPERATURE)
    references = REFERENCES

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        limit = min(_MAX_CELL_COUNT // len(self.spec.data), MAX_RUNS) if has_long_data(self.spec.data) else MAX_RUNS
        self.max_run_count = self.resolve_run_count(_DEFAULT_RUN_COUNT, _MIN_RUN_COUNT, limit)
        if self.max_run_count > limit:
            raise InputError(f"With {len(self.spec.data):,} observed values, --runs can be at most {limit:,}.")
        self._is_fitted = [not is_held_out for is_held_out in find_held_out(self.spec.data, self.spec.holdout)]
        self._fitted_data = list(compress(self.spec.data, self._is_fitted))
        self._uses_summaries = self.is_random and has_long_data(self._fitted_data)

    def _can_share_networks(self) -> bool:
        """Return whether runs with one seed would reuse a rewired network, which is up to half of their cost."""
        experiment, settings = self.experiment, self.experiment.settings
        if "network_seed" in settings or "network_seed" not in experiment.model.parameters_by_name:
            return False
        if experiment.stop_when or any(each.step is not None for each in self.spec.data):
            return False  # these runs observe their rewiring
        is_rewired = get_setting_or_default(experiment, "rewire_steps") != 0
        return is_rewired and not any(factor.name in FORMATION_PARAMETERS for factor in self.factors)

    def list_required_columns(self) -> list[str]:
        return [*super().list_required_columns(), DESIGN_WEIGHT]

    def check_design(self) -> None:
        self._check_initial_observations()
        for column, value, sd, *_ in self.spec.data:
            if column != STOP_STEP.name or not self.experiment.stop_when:
                continue
            required = math.ceil(value + FOLLOW_UP_SD_COUNT * sd)
            if (follow_up := compute_shortest_follow_up(self.experiment)) < required:
                raise InputError(
                    f"The runs can observe stop_step only up to {follow_up:,}, and a fit to {format_value(value)} ± "
                    f"{format_value(sd)} needs {required:,}. Raise {self.experiment.model.phases[-1]}."
                )

    def _check_initial_observations(self) -> None:
        """Raise InputError for an observation at step 0 of a column that has no value until the first step."""
        for case_index, case in enumerate(list_cases(self.spec.data)):
            if not (initial := [each for each in self.spec.data if each.case == case and each.step == 0]):
                continue
            simulation = start_run(select_case(self.experiment, case_index))
            series = record_at_steps(simulation, np.array([0]), [each.column for each in initial])
            for each in (each for each in initial if np.isnan(series[each.column][0])):
                raise InputError(
                    f"The data have {format_observed_name(each)}, but {self.experiment.model.name} has no value for "
                    "it before its first step. Remove that row, or count the steps from 1."
                )

    def generate_rounds(self, get_earlier_runs: Callable[[], Result]) -> Iterator[list[Point]]:
        dimension, rng = len(self.factors), np.random.default_rng(self.experiment.seed)
        points, design_weights = qmc.Sobol(dimension, rng=rng).random(_FIRST_ROUND_SIZE), np.ones(_FIRST_ROUND_SIZE)
        temperature = labelled_temperature = math.inf
        streams = _generate_shared_streams() if self._can_share_networks() else repeat(None)
        while True:
            labelled = zip(self.compute_factor_values(points), round_as_written(design_weights).tolist(), strict=True)
            rounded_temperature = float(f"{labelled_temperature:.4g}")
            yield [Point(values, next(streams), (weight, rounded_temperature)) for values, weight in labelled]
            runs = get_earlier_runs()
            round_divisor = 5 if self._uses_summaries else 16  # regressions are costly
            round_size = max(_MIN_ROUND_SIZE, len(runs) // round_divisor)
            simulated = get_simulated_values(runs, self.spec.data, self._is_fitted)
            misfits = compute_misfits(compute_residuals(simulated, self._fitted_data))
            summarised = None
            if self._uses_summaries:
                summarised = weight_by_summaries(runs, self.factors, self._fitted_data, simulated, _DESIGN_BANDWIDTH)
            if summarised and not summarised.is_out_of_reach:
                # The misfits of single runs are mostly chance here, so their local minima are not worth sampling.
                misfits, weights, labelled_temperature = np.zeros(len(runs)), summarised.weights, 1.0
            elif np.isfinite(misfits).any():
                earlier_weights = runs.cells[DESIGN_WEIGHT]
                temperature = compute_prior_temperature(misfits) if math.isinf(temperature) else temperature
                temperature = find_next_temperature(misfits, earlier_weights, temperature, 60 + 10 * dimension)
                weights, labelled_temperature = compute_weights(misfits, earlier_weights, temperature), temperature
            else:
                points, design_weights = rng.random((round_size, dimension)), np.ones(round_size)
                continue
            previous_points = np.column_stack(
                [factor.compute_coordinates(runs, rng.random(len(runs))) for factor in self.factors]
            )
            points, design_weights = propose_points(
                previous_points, misfits, weights, labelled_temperature, round_size, rng
            )

    def estimate_design_seconds(self) -> float:
        regressor_count = len(self._fitted_data) if self._uses_summaries else 0
        return self.max_run_count * (_PROPOSAL_SECONDS + _REGRESSION_SECONDS * regressor_count)

    def measure_precision(self, runs: Result) -> float:
        """Return the Monte Carlo error of a posterior mean, in posterior standard deviations."""
        if len(runs) < _MIN_FINAL_RUN_COUNT:
            return math.inf
        posterior = self._compute_posterior(runs)
        is_reliable = posterior.is_converged and not _has_undertrained_summaries(runs, posterior)
        return posterior.effective_size**-0.5 if is_reliable else math.inf

    def _compute_posterior(self, runs: Result) -> Posterior:
        simulated = get_simulated_values(runs, self.spec.data, self._is_fitted)
        return compute_posterior(runs, self.factors, self._fitted_data, simulated)

    def _analyse_runs(self, runs: Result) -> tuple[Posterior, Predictions]:
        """Return the posterior and the predictions, which the answer, its tables, charts and methods all share."""
        if runs not in _analyses:
            posterior = self._compute_posterior(runs)
            predictions = compute_predictions(runs, self.spec.data, self.spec.holdout, posterior, self.is_random)
            _analyses[runs] = posterior, predictions
        return _analyses[runs]

    def compute_answer(self, runs: Result) -> Answer:
        """Return a row for each numeric factor, and a row with a `probability` for each level of the others."""
        posterior, predictions = self._analyse_runs(runs)
        if failure := self._diagnose_failure(runs, posterior):
            verdicts, notes = {factor.name: failure[0] for factor in self.factors}, [failure[1]]
        else:
            verdicts = {factor.name: self._compute_verdict(factor, runs, posterior) for factor in self.factors}
            notes = list(self._generate_notes(runs, posterior, verdicts))
        rows: list[tuple[object, ...]] = []
        for factor in self.factors:
            verdict = verdicts[factor.name]
            if factor.is_numeric:
                rows.append((factor.name, *posterior.compute_estimate(runs.cells[factor.name]), verdict, None))
                continue
            probabilities = posterior.compute_level_probabilities(factor, runs)
            for level, probability in zip(factor.levels, probabilities, strict=True):
                cell = probability if posterior.weights.any() else np.nan
                rows.append((f"{factor.name}={format_value(level)}", None, None, None, verdict, cell))
        header = COLUMNS if all(factor.is_numeric for factor in self.factors) else (*COLUMNS, "probability")
        if self.spec.holdout and posterior.weights.any():
            notes.insert(0, describe_holdout(self.spec, predictions))
        answer = build_answer(runs, header, [row[: len(header)] for row in rows], notes)
        return replace(answer, predictions=predictions.to_result())

    def describe_methods(self, runs: Result) -> Iterator[str]:
        posterior, predictions = self._analyse_runs(runs)
        yield from describe_data(self.experiment, self.factors)
        yield from describe_weights(runs, posterior, len(runs) <= _FIRST_ROUND_SIZE)
        if has_shared_seeds(runs):
            yield f"Up to {_RUNS_PER_NETWORK} runs shared each seed, and with it their network."
            yield f"The effective sample size allows for that, with a design effect of {posterior.design_effect:.2f}."
        if failure := self._diagnose_failure(runs, posterior):
            yield f'The verdict was "{failure[0]}", so the fit gave no valid estimate.'
        if posterior.weights.any():
            yield from describe_estimates(posterior, self.factors)
            yield from describe_prediction_method(self.spec, predictions)

    def _diagnose_failure(self, runs: Result, posterior: Posterior) -> tuple[str, str] | None:
        """Return the verdict and the note for runs that give no valid estimate."""
        if posterior.has_only_early_stops:
            return "runs too short", "There is no estimate, since no run lasted until the intervention."
        if posterior.is_censored:
            return "runs too short", (
                "There is no estimate, since runs that never stopped might have fitted the data. "
                f"Raise {self.experiment.model.phases[-1]}."
            )
        if not posterior.weights.any():
            return "misfit", "No setting comes near the data: in no run do all of the data's columns have a value."
        if posterior.is_misfit():
            return "misfit", (
                f"No setting comes near the data. {self._describe_closest_run(posterior)} "
                "The figures are no estimates: they only say where the model comes closest."
            )
        if posterior.is_converged:
            return None
        if posterior.has_unsampled_mode:
            cause = "some settings that may fit the data have hardly been tried"
        else:
            cause = f"fewer than {MIN_EFFECTIVE_SIZE} of them carry the weight"
        inflation = math.sqrt(posterior.temperature)
        figures = f"are for errors {inflation:,.1f} times as large as yours" if inflation > 1 else "are unreliable"
        figures = "are wider than the data allow" if inflation > 1 and posterior.bandwidth else figures
        return "too few runs", (
            f"There are too few runs for an estimate: {cause}. The figures {figures}. "
            "Use more --runs or narrower ranges."
        )

    def _describe_closest_run(self, posterior: Posterior) -> str:
        residuals = posterior.residuals[posterior.misfits.argmin()]
        if has_long_data(self._fitted_data):
            error = math.sqrt((residuals**2).mean())
            return f"The closest run typically misses them by {error:,.1f} sd, which is more than chance explains."
        observation = self._fitted_data[worst := abs(residuals).argmax()]
        closest = format_number(observation.value + residuals[worst] * observation.sd, observation.sd)
        return (
            f"The closest run has {format_observed_name(observation)}={closest}, which is "
            f"{abs(residuals[worst]):,.1f} sd from {format_value(observation.value)} ± {format_value(observation.sd)}."
        )

    def _compute_verdict(self, factor: Factor, runs: Result, posterior: Posterior) -> str:
        if not factor.is_numeric:
            return "pinned" if posterior.compute_level_probabilities(factor, runs).max() >= 0.95 else "unpinned"
        quantiles, is_gap = _find_gaps(factor, runs, posterior, 1 / 3)
        if is_gap.any():
            return "separate"
        (start, stop), (low, high) = to_prior_scale(factor, factor.bounds), to_prior_scale(factor, quantiles[[0, -1]])
        if (width := high - low) >= _UNPINNED_FRACTION * (stop - start):
            return "unpinned"
        parameter = self.experiment.model.parameters_by_name[factor.name]
        assert isinstance(parameter, Real)
        reaches_start = low - start <= width / 20 and factor.bounds[0] > parameter.low
        reaches_stop = stop - high <= width / 20 and factor.bounds[1] < parameter.high
        return "one-sided" if reaches_start or reaches_stop else "pinned"

    def _generate_notes(self, runs: Result, posterior: Posterior, verdicts: dict[str, str]) -> Iterator[str]:
        is_undertrained = _has_undertrained_summaries(runs, posterior)
        for verdict, note in (_VERDICT_NOTES | ({"unpinned": _UNDERTRAINED_NOTE} if is_undertrained else {})).items():
            if names := [name for name in verdicts if verdicts[name] == verdict]:
                yield note.format(format_list(names))
        for factor in self.factors:
            if verdicts[factor.name] == "separate":
                yield f"Separate ranges of {factor.name} fit: {_format_modes(factor, runs, posterior)}."
        numeric = {f.name: to_prior_scale(f, runs.cells[f.name]) for f in self.factors if f.is_numeric}
        for first, second in combinations(numeric, 2):
            if {first, second} == {"alpha", STEPS_PER_ROW}:
                median, interval = format_estimate(*posterior.compute_estimate(runs.cells[first] * runs.cells[second]))
                yield f"alpha and {STEPS_PER_ROW} act mainly through their product, which is {median} ({interval})."
            elif abs(correlation := posterior.compute_correlation(numeric[first], numeric[second])) > 0.9:
                yield f"The data fix {first} and {second} mainly in combination (correlation {correlation:.2f})."

    def format_tables(self, answer: Answer) -> Iterator[Table]:
        rows, logarithmic = [], {factor.name for factor in self.factors if factor.is_logarithmic}
        for row in map(answer.row, range(len(answer))):
            if math.isnan(probability := row.get("probability", math.nan)):
                decimals = None
                if row["parameter"] in logarithmic and row["high"] > 2 * row["low"]:  # two digits of the low end
                    decimals = max(1 - math.floor(math.log10(row["low"])), 0)
                cells = format_estimate(row["median"], row["low"], row["high"], decimals)
            else:
                cells = [f"{probability:.0%}", ""]
            rows.append([row["parameter"], *cells, row["verdict"]])
        yield ["", "median or probability" if "probability" in answer else "median", "95% interval", "verdict"], rows
        yield from format_comparison_tables(self.spec, self._analyse_runs(answer.source)[1])

    def build_charts(self, answer: Answer) -> list[Chart]:
        return build_fit_charts(answer.source, self.spec, self.factors, *self._analyse_runs(answer.source))


def _generate_shared_streams() -> Iterator[int]:
    """Yield a stream for each run, such that `_RUNS_PER_NETWORK` nearby runs have the same one.

    Each point is still drawn independently of its seed, so the weights remain valid. They are correlated, for which
    `Posterior.design_effect` allows.
    """
    for first in count(step=_INTERLEAVED_NETWORK_COUNT):
        for _ in range(_RUNS_PER_NETWORK):
            yield from range(first, first + _INTERLEAVED_NETWORK_COUNT)


def _has_undertrained_summaries(runs: Result, posterior: Posterior) -> bool:
    """Return whether the weights come from a regression on so few `runs` that more could narrow the posterior much."""
    return posterior.bandwidth > 0 and len(runs) < _DEFAULT_RUN_COUNT


def _find_gaps(
    factor: Factor, runs: Result, posterior: Posterior, min_fraction: float
) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return quantiles of `factor`, and which neighbours lie further apart than `min_fraction` of all of them."""
    quantiles = posterior.compute_quantiles(runs.cells[factor.name], _QUANTILE_GRID)
    scaled = to_prior_scale(factor, quantiles)
    is_wide = np.diff(scaled) > min_fraction * np.ptp(scaled)
    return quantiles, is_wide & (np.diff(quantiles) > 1.5 * factor.max_level_spacing)


def _format_modes(factor: Factor, runs: Result, posterior: Posterior) -> str:
    """Split the marginal posterior at its gaps, and list each part's central 95% and probability."""
    values = runs.cells[factor.name]
    quantiles, is_gap = _find_gaps(factor, runs, posterior, 1 / 15)
    mode_indices = np.searchsorted((quantiles[:-1] + quantiles[1:])[is_gap] / 2, values)
    texts = []
    for index in range(is_gap.sum() + 1):
        mode = replace(posterior, weights=posterior.weights * (mode_indices == index))
        _, interval = format_estimate(*mode.compute_quantiles(values, (0.5, 0.025, 0.975)))
        texts.append(f"{interval} ({mode.weights.sum():.0%})")
    return format_list(texts, 6)
