"""The runs of a study, in rounds. A round's points depend only on the seed and the stored rows of earlier rounds.

A study therefore makes the same runs when it is resumed, and on any number of workers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ..experiments.experiment import Experiment
from ..experiments.file_settings import get_file_labels
from ..experiments.observations import list_cases
from ..experiments.points import list_points
from ..experiments.runs import apply_ties, sort_ties
from ..experiments.study_specs import get_factor_settings
from ..modelling.arms import ARM, has_arms
from ..modelling.parameters import Value
from ..results.result import Result
from .observing import compute_case_seed
from .plan import POINT_ID, Run
from .seeds import SeedGenerator


class Point(NamedTuple):
    """One run of a round."""

    values: dict[str, Value]  # of the parameters that the study varies
    stream: int | None = None  # runs with the same number share their seed and draws; by default, none do
    labels: tuple[float, ...] = ()  # the values of the design's `label_columns`


class Design(Protocol):
    """The part of `studies.base.Study` that chooses the points."""

    max_run_count: int
    precision: float

    @property
    def label_columns(self) -> tuple[str, ...]: ...

    def generate_rounds(self, get_earlier_runs: Callable[[], Result]) -> Iterator[Sequence[Point]]: ...

    def measure_precision(self, runs: Result) -> float: ...

    def estimate_design_seconds(self) -> float: ...


class Rounds:
    """A study's counterpart of `StagedPlan`. It holds one round at a time."""

    rows_per_run = 1

    def __init__(self, experiment: Experiment, design: Design, hashes: Mapping[str, str]) -> None:
        self._experiment, self.design = experiment, design
        self.max_run_count, self.labels = design.max_run_count, (POINT_ID, *design.label_columns)
        self.size = self.row_count = self.max_run_count
        self._fixed_by_case = _list_case_settings(experiment)
        self._settings_by_level = _map_level_settings(experiment)
        self._ties = sort_ties(experiment.settings)
        # Paired seeds do not depend on parameter values
        self._seeds = SeedGenerator(replace(experiment, paired=True), hashes)
        self._first_position = 0
        self._points: Sequence[Point] = ()

    def iter_rounds(self, load_rows: Callable[[], Result]) -> Iterator[int]:
        """Advance to each round in turn, and yield the cumulative run count. `load_rows` returns all stored rows."""
        planned_count = 0
        for points in self.design.generate_rounds(lambda: select_first_runs(load_rows(), planned_count)):
            self._first_position, self._points = planned_count, points[: self.max_run_count - planned_count]
            yield (planned_count := planned_count + len(self._points))
            if planned_count == self.max_run_count or self._is_precise(load_rows, planned_count):
                return

    def _is_precise(self, load_rows: Callable[[], Result], run_count: int) -> bool:
        """Return whether the first `run_count` runs reach the design's precision, and no later ones are stored."""
        if not self.design.precision or len(rows := load_rows()) > run_count:
            return False
        return self.design.measure_precision(select_first_runs(rows, run_count)) <= self.design.precision

    def iter_runs(self, start: int = 0) -> Iterator[Run]:
        return map(self.build_run, range(max(start, self._first_position), self._first_position + len(self._points)))

    def build_run(self, position: int) -> Run:
        values, shared_stream, labels = self._points[position - self._first_position]
        stream = position if shared_stream is None else shared_stream
        for name, settings_by_level in self._settings_by_level.items():
            values = values | settings_by_level[values[name]]
        cases = [self._build_case(index, values, stream) for index in range(len(self._fixed_by_case))]
        seed = self._seeds.compute_run_seed(stream, cases[0])
        legs = [self._experiment.model.resolve(case, compute_case_seed(seed, i)) for i, case in enumerate(cases)]
        return Run(position, 1, seed, legs, (position + 1, *labels))

    def _build_case(self, index: int, values: dict[str, Value], stream: int) -> dict[str, Value]:
        """Return the settings of the case at `index`, with the point's `values`, the draws of `stream` and the ties."""
        draws = self._seeds.draw_values(f"{stream} case {index}" if index else stream, values)
        settings = self._fixed_by_case[index] | values | draws
        return apply_ties(self._experiment, settings, 0, self._ties) if self._ties else settings


def _list_case_settings(experiment: Experiment) -> list[dict[str, Value]]:
    """Return the constant settings of each case of a fit. Any other study has one case."""
    fixed = {name: setting for name, setting in experiment.settings.items() if isinstance(setting, Value)}
    if not has_arms(experiment.model) and (points := list_points(experiment)):
        return [fixed | point for point in points]
    return [fixed] * max(len(list_cases(experiment.study.data if experiment.study else ())), 1)


def _map_level_settings(experiment: Experiment) -> dict[str, dict[Value, dict[str, Value]]]:
    """Return, by factor and level, the settings that a level names: a file label's path, or an arm's row."""
    factor_names = get_factor_settings(experiment)
    settings: dict[str, dict[Value, dict[str, Value]]] = {
        name: {label: {name: path} for path, label in labels.items()}
        for name, labels in get_file_labels(experiment).items()
        if name in factor_names
    }
    if has_arms(experiment.model):
        settings[ARM] = {point[ARM]: point for point in list_points(experiment)}
    return settings


def select_first_runs(result: Result, run_count: int) -> Result:
    """Return the first `run_count` rows, ordered by `point_id`. In the file, a run that failed at first comes later."""
    order = np.argsort(result.cells[POINT_ID], kind="stable")
    return result.where(order[result.cells[POINT_ID][order] <= run_count])
