"""The `sensitivity` study: Sobol' indices, the fractions of an outcome's variance due to each parameter and the seed.

The design and estimators are those of Saltelli and others (2010), with the seed as a further input. Each point is run
under two seeds. The product of a parameter's effects under both is free of chance, and gives `total_mean`: the total
effect on the mean outcome, as a share of all variance.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.stats import bootstrap, qmc

from ..array_types import FloatArray
from ..colours import Colour
from ..experiments.experiment import Experiment
from ..formatting import format_count
from ..modelling.parameters import format_value
from ..plotting.axes import build_category_axis
from ..plotting.chart import Axis, Band, Chart
from ..results.result import Result
from ..scans.plan import POINT_ID
from ..scans.rounds import Point
from ..studies.answers import Answer, build_answer
from ..studies.base import Study
from ..studies.censoring import describe_censoring, evaluate_condition
from ..studies.formatting import Table, format_estimate
from ..studies.references import Reference

INDICES = ("first", "total", "total_mean")
_SUFFIXES = ("", "_low", "_high")
COLUMNS = ("parameter", *(name + suffix for name in INDICES for suffix in _SUFFIXES))
CHANCE = "chance"
_MAX_DEFAULT_RUN_COUNT = 12_288
_MIN_BLOCK_COUNT, _RELIABLE_BLOCK_COUNT = 16, 128
_RELIABLE_CASE_COUNT = 40  # blocks that contain a condition's rarer outcome
_MIN_ROUND_BLOCK_COUNT, _MIN_FINAL_BLOCK_COUNT = 64, 256
_MAX_BATCH_COUNT = 512  # batches of neighbouring blocks, which are resampled together
_RESAMPLE_COUNT = 1999
_SALTELLI = Reference(
    "Saltelli, Annoni, Azzini, Campolongo, Ratto and Tarantola, 2010",
    "Variance based sensitivity analysis of model output, Computer Physics Communications 181",
)


class SensitivityStudy(Study):
    """A block of runs has two points A and B of a Sobol' sequence, and for each factor A with that factor from B.

    All points of a block except B share their seeds.
    """

    references = (_SALTELLI,)

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._block_shape = (2 if self.is_random else 1, len(self.factors) + 2)  # seeds, points
        self._block_size = size = math.prod(self._block_shape)
        block_count = max(2 ** ((_MAX_DEFAULT_RUN_COUNT // size).bit_length() - 1), _RELIABLE_BLOCK_COUNT)
        self.max_run_count = self.resolve_run_count(block_count * size, _MIN_BLOCK_COUNT * size) // size * size

    def generate_rounds(self, get_earlier_runs: Callable[[], Result]) -> Iterator[list[Point]]:
        (seed_count, point_count), dimension = self._block_shape, len(self.factors)
        sequence = qmc.Sobol(2 * dimension, rng=np.random.default_rng(self.experiment.seed))
        is_from_b = np.vstack([np.zeros(dimension), np.eye(dimension), np.ones(dimension)]).astype(bool)
        while True:
            first_block = sequence.num_generated
            block_count = max(_MIN_ROUND_BLOCK_COUNT, first_block // 8)
            pairs = sequence.random(block_count)[:, None]
            points = np.where(is_from_b, pairs[..., dimension:], pairs[..., :dimension])
            values = self.compute_factor_values(points.reshape(-1, dimension))
            yield [
                Point(values[block * point_count + i], 4 * (first_block + block) + 2 * (i == point_count - 1) + seed)
                for block, seed, i in np.ndindex(block_count, seed_count, point_count)
            ]

    def compute_answer(self, runs: Result) -> Answer:
        blocks = self._collect_blocks(runs)
        names = [*(factor.name for factor in self.factors), CHANCE]
        if failure := self.diagnose_stopped_runs(runs) or self._diagnose_failure(blocks):
            return build_answer(runs, COLUMNS, [(name, *[None] * (len(COLUMNS) - 1)) for name in names], [failure])
        cells = compute_sobol_indices(blocks).transpose(2, 1, 0).reshape(len(names), -1).tolist()
        rows = [(name, *row) for name, row in zip(names, cells, strict=True)]
        if len(blocks) < _RELIABLE_BLOCK_COUNT:
            cause = "The runs are few"
        elif self._is_outcome_rare(blocks):
            cause = "The condition nearly always comes out alike"
        else:
            return build_answer(runs, COLUMNS, rows)
        return build_answer(runs, COLUMNS, rows, [f"{cause}, so the intervals may be too narrow. Use more --runs."])

    def measure_precision(self, runs: Result) -> float:
        """Return half of the widest interval, once the runs are enough for the intervals to be reliable."""
        blocks = self._collect_blocks(runs)
        if len(blocks) < _MIN_FINAL_BLOCK_COUNT or self._diagnose_failure(blocks) or self._is_outcome_rare(blocks):
            return math.inf
        _, low, high = compute_sobol_indices(blocks)
        return float((high - low).max()) / 2

    def _is_outcome_rare(self, blocks: FloatArray) -> bool:
        case_count = min(int((blocks == value).any(axis=(1, 2)).sum()) for value in (0, 1))
        return not self.outcome.numeric and case_count < _RELIABLE_CASE_COUNT

    def _collect_blocks(self, runs: Result) -> FloatArray:
        """Return the outcomes of the complete blocks, as (blocks, seeds, points)."""
        ids, rows = np.unique(runs.cells[POINT_ID], return_index=True)
        _, block, sizes = np.unique((ids - 1) // self._block_size, return_inverse=True, return_counts=True)
        if self.outcome.numeric:
            outcomes = self.outcome.evaluate_outcome(runs.cells)
        else:
            outcomes = evaluate_condition(self.outcome, runs)[0].astype(float)
        return outcomes[rows[sizes[block] == self._block_size]].reshape(-1, *self._block_shape)

    def _diagnose_failure(self, blocks: FloatArray) -> str:
        """Return why `blocks` give no indices, or "" if they do."""
        text = self.outcome.text
        if len(blocks) < _MIN_BLOCK_COUNT:
            return f"There are no indices yet, since they need {_MIN_BLOCK_COUNT * self._block_size} runs."
        if empty_count := int((~np.isfinite(blocks)).sum()):
            return (
                f"There are no indices, since {text} has no value in {format_count(empty_count, 'run')}, "
                "and leaving those "
                "out would bias them. Ask about a condition on it, or narrow the ranges."
            )
        if blocks.min() < blocks.max():
            if _is_rounded(blocks):
                return f"There are no indices, since {text} varies only in its last stored digit."
            return ""
        if self.outcome.numeric:
            constancy = f"is {format_value(float(blocks.min()))} in every run"
        else:
            constancy = f"held in {'every' if blocks.any() else 'no'} run"
        return f"There is no variance to share out: {text} {constancy}. Try other ranges."

    def describe_methods(self, runs: Result) -> Iterator[str]:
        yield (
            f'We estimated first-order and total Sobol\' indices of "{self.outcome.text}" for independent, uniformly '
            f"distributed parameters, from {format_count(len(runs), 'run')} on a scrambled Sobol' sequence "
            f"({_SALTELLI}). "
            f"Their 95% intervals are percentiles of {_RESAMPLE_COUNT:,} bootstrap resamples of the design's blocks, "
            "and all figures were clipped to the range 0 to 1."
        )
        if self.is_random:
            yield (
                "The seed counted as a further input, so a total index includes the parameter's interaction with "
                "chance. Each point was run with two seeds, which also gave the total index of the mean outcome "
                "(total_mean), and the share of the variance that remains at fixed parameters (chance)."
            )
        yield describe_censoring(self.outcome, runs)

    def format_tables(self, answer: Answer) -> Iterator[Table]:
        yield _format_indices(answer, ("first", "total"))
        if self.is_random:
            yield _format_indices(answer, ("total_mean",))

    def build_charts(self, answer: Answer) -> Iterator[Chart]:
        styles = {
            "first": ("alone", Colour.BLUE, -0.16),
            "total": ("in total", Colour.ORANGE, 0.16),
            "total_mean": ("in total, on the mean", Colour.GREEN, 0.0),
        }
        layers = []
        for name in INDICES if self.is_random else INDICES[:2]:  # without chance, total_mean equals total
            label, colour, offset = styles[name]
            estimates, low, high = (answer.cells[name + suffix] for suffix in _SUFFIXES)
            positions = np.arange(len(answer), dtype=float) + offset
            layers.append(Band(positions, estimates, low=low, high=high, joined=False, label=label, colour=colour))
        x_axis = build_category_axis(answer["parameter"].tolist())
        yield Chart(f"Share of the variance of {self.outcome.text}", x_axis, Axis("", (0, 1)), layers)


def _format_indices(answer: Answer, names: tuple[str, ...]) -> Table:
    header, rows = [""], [[parameter] for parameter in answer["parameter"].tolist()]
    for name in names:
        header += [name, "95% interval"]
        for row, estimate, low, high in zip(rows, *(answer.cells[name + suffix] for suffix in _SUFFIXES), strict=True):
            row += format_estimate(estimate, low, high, decimals=3)
    return header, rows


def _is_rounded(outcomes: FloatArray) -> bool:
    """Return whether the outcomes were stored with nine digits, and their spread is comparable to that rounding."""
    last_digit = 10 ** (np.floor(np.log10(abs(outcomes).max())) - 8)
    return bool(outcomes.std() < 3 * last_digit) and all(float(f"{x:.9g}") == x for x in np.unique(outcomes))


def compute_sobol_indices(blocks: FloatArray) -> FloatArray:
    """Return the indices and the ends of their 95% bootstrap intervals, as (3, INDICES, factors and then chance).

    Parameters
    ----------
    blocks : array
        The outcomes, as (blocks, seeds, points). The points are A, A with each factor from B, and B.
    """
    standardised = (blocks - blocks.mean()) / blocks.std()
    effects = standardised[..., 1:-1] - standardised[..., :1]
    chance = ((standardised[:, 0] - standardised[:, -1]) ** 2).mean(axis=1) / 2
    first = standardised[..., -1:].mean(axis=1) * effects.mean(axis=1)
    total = (effects**2).mean(axis=1) / 2
    total_mean = effects[:, 0] * effects[:, -1] / 2
    moments = [(standardised**power).mean(axis=(1, 2)) for power in range(3)]
    terms = np.column_stack([*moments, first, chance, total, chance, total_mean, chance])
    batches = np.add.reduceat(terms, np.arange(0, len(terms), math.ceil(len(terms) / _MAX_BATCH_COUNT)))

    def estimate_indices(batch_indices: FloatArray) -> FloatArray:
        count, total_sum, square_sum, *numerators = batches[batch_indices.astype(np.intp)].sum(axis=0)
        return np.array(numerators) / max(square_sum - total_sum**2 / count, 1e-9)

    all_batches = np.arange(len(batches), dtype=float)
    interval = bootstrap(
        (all_batches,), estimate_indices, n_resamples=_RESAMPLE_COUNT, vectorized=False, method="percentile", rng=0
    ).confidence_interval
    return np.clip([estimate_indices(all_batches), *interval], 0, 1).reshape(3, len(INDICES), -1)
