"""The interface of a study: a design that generates points, and the estimates that are computed from their runs."""

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.conditions import Condition
from ..experiments.experiment import Experiment
from ..experiments.observations import list_stored_names
from ..experiments.study_registry import get_registration
from ..experiments.study_specs import MAX_RUNS, parse_outcome
from ..formatting import format_count
from ..modelling.parameters import Value
from ..results.result import Result
from ..scans.plan import POINT_ID
from ..scans.rounds import Point
from .answers import Answer, is_stochastic
from .censoring import check_condition_decidable, describe_undecided_runs
from .early_stops import find_early_stops
from .factors import build_factors
from .formatting import Table
from .references import Reference

if TYPE_CHECKING:
    from ..plotting.chart import Chart

_PRECISION_BUDGET_FACTOR = 10  # by which the default run budget grows if the user states a precision


class Study(ABC):
    """A kind of study, applied to one experiment.

    To add one, subclass this in a module of `socsim.study_types`, and register it in `experiments.study_registry`. It
    then has a command, an entry in the explorer and a `kind` for presets and `socsim.run_study`. Its runs resume and
    run on Dask, and `summary`, `plot` and `--methods` work on its files.

    An instance holds no runs. Each method must depend only on the experiment and on the runs that it is given, which
    may come from an unfinished study or from an earlier release.

    Parameters
    ----------
    experiment : Experiment
        An experiment with a validated `StudySpec`.

    Attributes
    ----------
    factors : list of Factor
        The parameters that the study varies.
    is_random : bool
        Whether two runs at one point can differ.
    max_run_count : int
        The run budget. A subclass sets it in its constructor, from `resolve_run_count`.
    precision : float
        The study ends once `measure_precision` is at most this. With 0 it spends the whole budget.
    label_columns : tuple of str
        The columns that the design adds to each run. `results.result.METADATA_COLUMNS` must list them.
    references : tuple of Reference
        The works that `describe_methods` may cite.
    """

    max_run_count: int
    label_columns: ClassVar[tuple[str, ...]] = ()
    references: ClassVar[tuple[Reference, ...]] = ()

    def __init__(self, experiment: Experiment) -> None:
        assert experiment.study
        self.experiment, self.spec = experiment, experiment.study
        self.factors, self.is_random = build_factors(experiment), is_stochastic(experiment)
        self._registration = get_registration(self.spec.kind)
        self.precision = self.spec.precision or (0 if self.spec.runs else self._registration.default_precision)

    @abstractmethod
    def generate_rounds(self, get_earlier_runs: Callable[[], Result]) -> Iterator[Sequence[Point]]:
        """Yield the points of each round. The scan stops consuming them at `max_run_count`.

        `get_earlier_runs` returns the runs of all earlier rounds, in order. The points must follow from those and from
        `experiment.seed`, and not from `max_run_count`, so that a larger budget extends a stored study.
        """

    @abstractmethod
    def compute_answer(self, runs: Result) -> Answer:
        """Return the estimates that `runs` give, by `answers.build_answer`."""

    @abstractmethod
    def format_tables(self, answer: Answer) -> Iterable[Table]:
        """Return `answer` as tables of text. The explorer shows only the first."""

    @abstractmethod
    def build_charts(self, answer: Answer) -> Iterable["Chart"]:
        """Return at least one chart of `answer`, the most informative first."""

    @abstractmethod
    def describe_methods(self, runs: Result) -> Iterable[str]:
        """Return sentences that describe the design, and how each estimate and interval was computed from `runs`."""

    def measure_precision(self, runs: Result) -> float:
        """Return the precision that `runs` give, on the registration's scale. It is infinite if they cannot tell."""
        return math.inf

    def estimate_design_seconds(self) -> float:
        """Return the approximate time that `generate_rounds` takes for the whole budget, while no run executes."""
        return 0.0

    def describe_stopping_rule(self) -> str:
        """Return a sentence on when the study ends before its budget, or "" if it does not."""
        if not self.precision:
            return ""
        goal = self._registration.describe_precision(self.precision)
        return f"The study was set to end at {format_count(self.max_run_count, 'run')}, or earlier with {goal}."

    def check_design(self) -> None:
        """Raise InputError if no runs of this experiment could give an answer. Stored runs are not checked."""
        if self.spec.of:
            check_condition_decidable(self.outcome, self.experiment)

    def list_required_columns(self) -> list[str]:
        """Return the columns that `compute_answer` reads."""
        measured = self.outcome.names if self.spec.of else list_stored_names(self.spec.data)
        return [POINT_ID, *(factor.name for factor in self.factors), *measured]

    @cached_property
    def outcome(self) -> Condition:
        """The parsed expression of `spec.of`."""
        return parse_outcome(self.experiment)

    def resolve_run_count(self, default: int, minimum: int, max_default: int = MAX_RUNS) -> int:
        """Return the requested run budget, or else `default` up to `max_default`. Raise InputError below `minimum`."""
        if minimum > MAX_RUNS:
            raise InputError(
                f"This study needs {minimum:,} runs or more, and the limit is {MAX_RUNS:,}. Give fewer values."
            )
        default *= _PRECISION_BUDGET_FACTOR if self.spec.precision else 1
        if (run_count := self.spec.runs or min(default, max_default)) < minimum:
            raise InputError(f"This study needs --runs {minimum} or more, not {run_count}.")
        return run_count

    def compute_factor_values(self, points: FloatArray) -> list[dict[str, Value]]:
        """Return the factors' values for `points` in the unit cube, given as (points, factors)."""
        return [
            {factor.name: factor.compute_value(x) for factor, x in zip(self.factors, point, strict=True)}
            for point in points.tolist()
        ]

    def diagnose_stopped_runs(self, runs: Result) -> str:
        """Return why the stop condition leaves `outcome` without an answer, or "" if it does not."""
        if find_early_stops(runs).all():
            return "There is no answer, since no run lasted until the intervention."
        return describe_undecided_runs(self.outcome, runs)

    def format_title(self, answer: Answer) -> str:
        """Return the heading of `answer`."""
        subject = f" of {self.spec.of}" if self.spec.of else ""
        return (
            f"{self.spec.kind.title()}{subject} in {self.experiment.model.name}: "
            f"{format_count(len(answer.source), 'run')}"
        )


def create_study(experiment: Experiment | None) -> Study:
    """Import the registered implementation of an experiment's study, and instantiate it.

    Parameters
    ----------
    experiment : Experiment
        An experiment with a `StudySpec`, such as that of an `Answer`.
    """
    assert experiment and experiment.study
    study_class: type[Study] = pkgutil.resolve_name(get_registration(experiment.study.kind).class_path)
    return study_class(experiment)


def is_study(result: Result) -> bool:
    """Return whether `result` holds the runs of a study."""
    return result.kind == "scan" and bool(result.experiment and result.experiment.study and len(result))


def compute_answer(runs: Result) -> Answer:
    """Return the answer of a study, whether or not it has finished.

    Parameters
    ----------
    runs : Result
        A result for which `is_study` is True.
    """
    study = create_study(runs.experiment)
    if missing := [name for name in study.list_required_columns() if name not in runs]:
        raise InputError(f"The study's column {missing[0]} is missing. Use the file as it was written.")
    return study.compute_answer(runs)
