"""The `threshold` study: the value of one parameter at which a condition holds in half of the runs."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, product, zip_longest

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour, get_series_colour
from ..errors import InputError
from ..experiments.experiment import Bounds, Experiment
from ..formatting import format_count, format_list
from ..modelling.parameters import Value, format_value
from ..plotting.axes import build_axis, categorise_infinite_axes, format_level_label, get_column_label
from ..plotting.chart import Axis, Band, Chart, Layer, Points, Rule
from ..results.result import Result, group_rows
from ..scans.rounds import Point
from ..studies.answers import Answer, build_answer, has_shared_seeds
from ..studies.base import Study
from ..studies.censoring import describe_censoring, evaluate_condition
from ..studies.formatting import Table, format_estimate
from ..studies.intervals import compute_wilson_interval
from ..studies.references import Reference
from .crossing_isotonic import estimate_by_isotonic_regression
from .crossing_posterior import estimate_by_posterior
from .crossings import (
    NOTE_PENALTY_SCALE,
    Crossing,
    Estimator,
    OutcomeCounts,
    find_candidate_ranges,
    find_crossings,
    find_segments,
    propose_values,
)

ESTIMATE_COLUMNS = ("threshold", "threshold_low", "threshold_high")
COLUMNS = (*ESTIMATE_COLUMNS, "runs", "crossings", "holds")
_DEFAULT_RUN_COUNT, _DEFAULT_RUNS_PER_SEARCH = 1000, 400
_GRID_SIZE, _FINE_GRID_SIZE = 41, 201  # the first round's grid, and the last round's in a deterministic model
_MIN_ROUND_SIZE, _ROUND_DIVISOR = 24, 6  # per search; a larger round is the earlier runs divided by the divisor
_PROPOSAL_SECONDS = 0.02  # approximate, per round and search
_MIN_RUNS_PER_SEARCH = 200  # with fewer, a further crossing is too easily missed to end early
_DIGIT_COUNT = 6  # relative to the range
_BIN_COUNT = 15
_BANERJEE = Reference(
    "Banerjee and Wellner, 2005", "Confidence intervals for current status data, Scandinavian Journal of Statistics 32"
)
_POSTERIOR_METHOD = (
    "Each estimate is a posterior median under a uniform prior, from the nearby runs, averaged over curves that are "
    "logistic, skewed, kinked, saturating or discontinuous. Its central 95% credible interval extends to the nearest "
    "values that were run."
)
_ISOTONIC_METHOD = (
    f"Each estimate comes from isotonic regression, and its 95% interval from a likelihood ratio test ({_BANERJEE}) "
    "whose critical value was calibrated by simulation for such designs."
)


class ThresholdStudy(Study):
    """Each combination of the listed parameters' levels has its own search along the one range."""

    references = (_BANERJEE,)

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        [self._search_factor] = (factor for factor in self.factors if factor.interval)
        self._level_factors = [factor for factor in self.factors if not factor.interval]
        self._axes = [factor.name for factor in self._level_factors]
        self._low, self._high = self._search_factor.bounds
        self._is_log = self._search_factor.is_logarithmic
        self._space_evenly = np.geomspace if self._is_log else np.linspace
        for name in self._axes:
            if name in COLUMNS:
                raise InputError(f"The answer has a column {name} of its own. Give the parameter {name} one value.")
        search_count = math.prod(len(factor.levels) for factor in self._level_factors)
        default = max(_DEFAULT_RUN_COUNT, _DEFAULT_RUNS_PER_SEARCH * search_count)
        self.max_run_count = self.resolve_run_count(default, search_count * _GRID_SIZE)
        self._searches = list(product(*(factor.levels for factor in self._level_factors)))

    def generate_rounds(self, get_earlier_runs: Callable[[], Result]) -> Iterator[list[Point]]:
        values = [self._space_evenly(self._low, self._high, _GRID_SIZE)] * len(self._searches)
        first_stream = 0
        while points := self._interleave_searches(values, first_stream):
            yield points
            first_stream += max(map(len, values))
            values = [
                self._propose_values(outcome_counts) for outcome_counts in self._count_outcomes(get_earlier_runs())
            ]

    def _propose_values(self, outcome_counts: OutcomeCounts) -> FloatArray:
        if self.is_random:
            count = max(_MIN_ROUND_SIZE, int(outcome_counts.trials.sum()) // _ROUND_DIVISOR)
            if not self._is_log:
                return propose_values(outcome_counts, self._low, self._high, count)
            low, high = math.log(self._low), math.log(self._high)
            return np.exp(propose_values(_to_logarithms(outcome_counts), low, high, count))
        # Subdivide each bracket until it is exhausted. Then a finer grid finds crossings that the first one missed.
        for values in (
            [self._space_evenly(crossing.low, crossing.high, 9) for crossing in self._find_crossings(outcome_counts)],
            [self._space_evenly(self._low, self._high, _FINE_GRID_SIZE)],
        ):
            if len(
                untried := np.setdiff1d([self._round_value(value) for value in chain(*values)], outcome_counts.values)
            ):
                return untried
        return np.empty(0)

    def _find_crossings(
        self, outcome_counts: OutcomeCounts, estimator: Estimator = estimate_by_posterior
    ) -> list[Crossing]:
        """Return the crossings. In a logarithmic range, they are interpolated in the logarithm."""
        if not self._is_log:
            return find_crossings(outcome_counts, not self.is_random, estimator)
        return [
            Crossing(_exponentiate(value), _exponentiate(low), _exponentiate(high), is_rising)
            for value, low, high, is_rising in find_crossings(
                _to_logarithms(outcome_counts), not self.is_random, estimator
            )
        ]

    def _round_value(self, value: float) -> Value:
        if self._search_factor.levels:
            return round(value)
        scale = value * math.log(self._high / self._low) if self._is_log else self._high - self._low
        decimals = _DIGIT_COUNT - math.floor(math.log10(scale or 1))
        return min(max(round(float(value), decimals), self._low), self._high) + 0.0

    def _interleave_searches(self, values: list[FloatArray], first_stream: int) -> list[Point]:
        """Alternate between the searches, so that a truncated round serves all equally.

        Neighbouring runs of different searches share a seed, so a network that they have in common is formed once.
        """
        name = self._search_factor.name
        return [
            Point({name: self._round_value(value), **dict(zip(self._axes, levels, strict=True))}, stream)
            for stream, batch in enumerate(zip_longest(*values), first_stream)
            for levels, value in zip(self._searches, batch, strict=True)
            if value is not None
        ]

    def _count_outcomes(self, runs: Result) -> list[OutcomeCounts]:
        """Return the outcome counts of each search."""
        search = np.zeros(len(runs), np.intp)
        for factor in self._level_factors:
            indices = factor.find_level_indices(runs)
            search = np.where((indices < 0) | (search < 0), -1, search * len(factor.levels) + indices)
        order = np.argsort(search, kind="stable")
        values, (holds, _) = runs.cells[self._search_factor.name], evaluate_condition(self.outcome, runs)
        groups = np.split(order, np.searchsorted(search[order], np.arange(len(self._searches))))[1:]
        return [OutcomeCounts.from_runs(values[rows], holds[rows]) for rows in groups]

    def estimate_design_seconds(self) -> float:
        growth = self.max_run_count / (len(self._searches) * _GRID_SIZE)
        round_count = math.log(growth) / math.log(1 + 1 / _ROUND_DIVISOR) if self.is_random else 0
        return round_count * len(self._searches) * _PROPOSAL_SECONDS

    def measure_precision(self, runs: Result) -> float:
        """Return half of the widest interval, as a fraction of the range. Adjacent whole numbers count as exact."""
        if not self.is_random or len(runs) < _MIN_RUNS_PER_SEARCH * len(self._searches):
            return math.inf
        widths = [0.0]
        for outcome_counts in self._count_outcomes(runs):
            segments, crossings = find_segments(outcome_counts), self._find_crossings(outcome_counts)
            if not segments or find_candidate_ranges(outcome_counts, segments, crossings):
                return math.inf
            widths += [
                self._measure_width(crossing.low, crossing.high)
                for crossing in crossings
                if not (self._search_factor.levels and crossing.high - crossing.low <= 1)
            ]
        return max(widths) / 2

    def _measure_width(self, low: float, high: float) -> float:
        """Return the width of an interval as a fraction of the range, on the range's scale."""
        if self._is_log:
            return math.log(high / low) / math.log(self._high / self._low)
        return (high - low) / (self._high - self._low)

    def _has_earlier_design(self, runs: Result) -> bool:
        """Return whether release 0.3.0 stored `runs`, which then keep its estimates."""
        return runs.sidecar_format is not None and runs.sidecar_format < self._registration.design_format

    def compute_answer(self, runs: Result) -> Answer:
        """Return a row for each crossing, and an empty row for each search without one."""
        rows: list[tuple[object, ...]] = []
        searches_by_note: dict[str, list[str]] = {}
        failure = self.diagnose_stopped_runs(runs)
        estimator = estimate_by_isotonic_regression if self._has_earlier_design(runs) else estimate_by_posterior
        for levels, outcome_counts in zip(self._searches, self._count_outcomes(runs), strict=True):
            is_usable = len(outcome_counts.values) > 1 and not failure
            crossings = self._find_crossings(outcome_counts, estimator) if is_usable else []
            counts = int(outcome_counts.trials.sum()), len(crossings)
            rows += [
                (*levels, *crossing[:3], *counts, "above" if crossing.is_rising else "below") for crossing in crossings
            ]
            rows += [] if crossings else [(*levels, None, None, None, *counts, None)]
            label = " ".join(f"{name}={format_value(level)}" for name, level in zip(self._axes, levels, strict=True))
            for note in self._generate_notes(outcome_counts, crossings) if is_usable else ():
                searches_by_note.setdefault(note, []).append(label)
        notes = [
            note.format(f" at {format_list(labels, 4)}" if self._axes else "")
            for note, labels in searches_by_note.items()
        ]
        header = (*self._axes, *COLUMNS)
        return build_answer(runs, header, rows, [failure, *notes], axes=self._axes, is_exact=not self.is_random)

    def _generate_notes(self, outcome_counts: OutcomeCounts, crossings: list[Crossing]) -> Iterator[str]:
        """Yield format strings, each with one field for the searches to which it applies."""
        prefix = (
            f"No crossing was found{{}}: from {self._search_factor.name}={format_value(self._low)} to "
            f"{format_value(self._high)}"
        )
        segments = find_segments(outcome_counts) if self.is_random else []
        if len(crossings) > 1:
            yield "There is more than one crossing{}, and each has a row. Narrow the range to study one."
        elif not crossings and self.is_random and not segments:
            yield f"{prefix}, the share of runs is too near one half to tell. Try more --runs."
        elif not crossings:
            mostly_holds = segments[0].holds if segments else outcome_counts.successes.any()
            if outcome_counts.successes.sum() in (0, outcome_counts.trials.sum()):
                share = "every run" if mostly_holds else "no run"
            else:
                share = f"{'over' if mostly_holds else 'under'} half of the runs"
            yield f"{prefix}, the condition held in {share}. Try another range."
        if segments and find_candidate_ranges(outcome_counts, segments, crossings, NOTE_PENALTY_SCALE):
            yield f"There may be {'a further' if crossings else 'a'} crossing{{}} that the runs are too few to confirm."

    def describe_methods(self, runs: Result) -> Iterator[str]:
        text, run_count = self.outcome.text, format_count(len(runs), "run")
        if self.is_random:
            yield (
                f'We searched for the values at which "{text}" held in half of the runs, with {run_count} that were '
                "placed in rounds, most of them near the estimates so far."
            )
            yield _ISOTONIC_METHOD if self._has_earlier_design(runs) else _POSTERIOR_METHOD
            if has_shared_seeds(runs):
                yield "The searches shared their seeds."
        else:
            yield f'We bracketed the values at which "{text}" changes by repeated subdivision, with {run_count}.'
            yield "Each threshold is the midpoint of its final bracket."
        yield describe_censoring(self.outcome, runs)

    def format_tables(self, answer: Answer) -> Iterator[Table]:
        interval = "between" if answer.is_exact else "95% interval"
        rows = [
            [
                *(format_value(row[axis]) for axis in answer.axes),
                *format_estimate(*(row[name] for name in ESTIMATE_COLUMNS)),
                f"{row['holds']} it" if isinstance(row["holds"], str) and row["holds"] else "",
                f"{row['runs']:,}",
            ]
            for row in map(answer.row, range(len(answer)))
        ]
        yield [*answer.axes, f"threshold of {self._search_factor.name}", interval, "holds", "runs"], rows

    def build_charts(self, answer: Answer) -> Iterator[Chart]:
        label, is_found = (
            get_column_label(answer.source, self._search_factor.name),
            np.isfinite(answer.cells["threshold"]),
        )
        if answer.axes:
            axis = Axis(label, None if is_found.any() else (self._low, self._high), self._is_log)
            yield _build_boundary_chart(answer, f"Where {self.outcome.text} tips", axis)
            return
        [outcome_counts] = self._count_outcomes(answer.source)
        estimates, lows, highs = (answer.cells[name][is_found] for name in ESTIMATE_COLUMNS)
        bounds = [] if answer.is_exact else [*lows, *highs]
        rules = [Rule("y", 0.5), *(Rule("x", end, label="95% interval", colour=Colour.ORANGE) for end in bounds)]
        legend = "threshold" if is_found.any() else ""
        markers = Points(estimates, np.full(len(estimates), 0.5), label=legend, colour=Colour.RED, marker="diamond")
        views = [(f"Share of runs with {self.outcome.text}", self._low, self._high)]
        if len(bounds) == 2 and lows[0] < highs[0]:
            interval = Bounds(lows[0], highs[0], self._is_log)
            if self._measure_width(lows[0], highs[0]) < 1 / 8:  # the view has a margin of two widths on each side
                start, stop = max(interval.interpolate(-2), self._low), min(interval.interpolate(3), self._high)
                views.append(("Close to the threshold", start, stop))
        for title, start, stop in views:
            proportions = (
                _build_proportion_band(outcome_counts, self._space_evenly(start, stop, _BIN_COUNT + 1))
                if self.is_random
                else Points(outcome_counts.values, outcome_counts.successes / outcome_counts.trials)
            )
            yield Chart(
                title, Axis(label, (start, stop), self._is_log), Axis("", (0, 1)), [*rules, proportions, markers]
            )


def _exponentiate(logarithm: float) -> float:
    """Return the value with `logarithm`, rounded so that a value that was run is recovered exactly."""
    return float(f"{math.exp(logarithm):.12g}")


def _to_logarithms(outcome_counts: OutcomeCounts) -> OutcomeCounts:
    return outcome_counts._replace(values=np.log(outcome_counts.values))


def _build_proportion_band(outcome_counts: OutcomeCounts, edges: FloatArray) -> Band:
    """Return the share of hits in the bins between `edges`, each at the mean value of its runs."""
    start, stop = edges[0], edges[-1]
    values, successes, trials = (
        column[(outcome_counts.values >= start) & (outcome_counts.values <= stop)] for column in outcome_counts
    )
    group, _ = group_rows([np.searchsorted(edges[1:-1], values, side="right")], len(values))
    totals = np.bincount(group, trials).astype(float)
    proportions, low, high = compute_wilson_interval(np.bincount(group, successes).astype(float), totals)
    return Band(
        np.bincount(group, values * trials) / totals, proportions, low=low, high=high, joined=False, label="runs"
    )


def _build_boundary_chart(answer: Answer, title: str, y_axis: Axis) -> Chart:
    """Draw a line for each direction of crossing, and for each combination of the parameters after the first."""
    x_name, *other_names = answer.axes
    categorised = categorise_infinite_axes(answer, [x_name])
    x_values, x_indices = np.unique(categorised.cells[x_name], return_inverse=True)
    x_axis = build_axis(categorised, x_name)
    if not (x_axis.ticks or x_axis.log):
        x_axis = Axis(x_axis.label, (x_values[0], x_values[-1]))
    direction = np.nan_to_num(answer.cells["holds"], nan=-1)
    search, _ = group_rows([direction, *(answer.cells[axis] for axis in answer.axes)], len(answer))
    ordinal = np.array([np.count_nonzero(search[:row] == search[row]) for row in range(len(answer))])
    line, first_rows = group_rows([*(answer.cells[name] for name in other_names), direction, ordinal], len(answer))
    layers: list[Layer] = []
    colours: dict[str, Colour] = {}
    for index in np.flatnonzero(direction[first_rows] >= 0):
        cells = np.full((3, len(x_values)), np.nan)
        cells[:, x_indices[line == index]] = [answer.cells[name][line == index] for name in ESTIMATE_COLUMNS]
        levels = [format_level_label(answer, name, answer.cells[name][first_rows[index]]) for name in other_names]
        label = ", ".join([*levels, f"holds {answer['holds'][first_rows[index]]}"])
        colour = colours.setdefault(label, get_series_colour(len(colours)))
        joined = x_name not in categorised.words and int(np.isfinite(cells[0]).sum()) > 2
        layers.append(Band(x_values, cells[0], low=cells[1], high=cells[2], joined=joined, label=label, colour=colour))
        if joined:
            layers.append(Points(x_values, cells[0], label=label, colour=colour))
    return Chart(title, x_axis, y_axis, layers)
