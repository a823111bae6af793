"""The row of a fit whose data have steps or cases: one simulation for each case, and one cell for each observation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..experiments.experiment import Experiment, Observation
from ..experiments.observations import STEPS_PER_ROW, has_steps_or_cases, list_cases, list_stored_names
from ..modelling.columns import Column
from ..modelling.initialisation import start_simulation
from ..modelling.model import Model
from ..modelling.parameters import MAX_SEED, ResolvedValues
from ..modelling.rows import unpack_row
from ..modelling.simulation import Simulation
from ..results.result import IndexArray
from .plan import Run
from .rows import Row, RowLayout


class _CaseRequest(NamedTuple):
    """The cells of a row that one case fills."""

    steps: IndexArray  # the distinct observed steps, ascending
    series: dict[
        str, tuple[IndexArray, IndexArray]
    ]  # by column: the indices of its cells, and their indices in `steps`
    final: dict[str, int]  # by column of the scan row: the index of its cell


class ObservationRecorder:
    """Runs the cases of a fit, and returns the simulated counterparts of `observations`."""

    def __init__(self, observations: Sequence[Observation]) -> None:
        self._cell_count = len(observations)
        self._requests = [_build_request(observations, case) for case in list_cases(observations)]

    def compute_row(self, model: Model, run: Run, on_chunk: Callable[[], None]) -> list[float]:
        """Return the cells of `run`, which has a leg for each case. `on_chunk` may raise to abandon it."""
        row = np.empty(self._cell_count)
        for case_index, (request, values) in enumerate(zip(self._requests, run.legs, strict=True)):
            seed = compute_case_seed(run.seed, case_index)
            if request.series:
                simulation = _start_cancellable(model, values, seed, on_chunk)
                series = record_at_steps(simulation, request.steps * values.get(STEPS_PER_ROW, 1), [*request.series])
                for name, (cell_indices, step_indices) in request.series.items():
                    row[cell_indices] = series[name][step_indices]
            if request.final:
                simulation = _start_cancellable(model, values, seed, on_chunk)
                cells = unpack_row(model.get_scan_columns(values), simulation.finish())
                row[list(request.final.values())] = [cells[name] for name in request.final]
        return list(row.tolist())


class ObservationLayout(RowLayout):
    """Rows that have the parameters of the first case, and then a cell for each observation."""

    def get_run_columns(self, values: Mapping[str, Any]) -> tuple[Column, ...]:
        assert self._experiment.study
        return tuple(Column(name, "") for name in list_stored_names(self._experiment.study.data))

    def count_rows(self, run: Run) -> int:
        return 1

    def build_rows(self, run: Run, outcome: list[list[float]]) -> list[Row]:
        return [Row(run.legs[0], run.replicate, run.seed, "", outcome[0], run.labels)]


def create_observation_recorder(experiment: Experiment) -> ObservationRecorder | None:
    """Return the recorder for the data of `experiment`, or None if its runs give ordinary scan rows."""
    data = experiment.study.data if experiment.study else ()
    return ObservationRecorder(data) if has_steps_or_cases(data) else None


def compute_case_seed(seed: int, case_index: int) -> int:
    """Return the seed of the case at `case_index` in a run with `seed`. The first case has that seed itself."""
    return (seed + case_index) % (MAX_SEED + 1)


def record_at_steps(simulation: Simulation, steps: IndexArray, names: Sequence[str]) -> dict[str, FloatArray]:
    """Run a new simulation, and return its columns at some steps.

    Parameters
    ----------
    simulation : Simulation
        At step 0.
    steps : array of int
        Ascending and distinct.
    names : sequence of str
        The columns that the result must have, from `study_specs.list_timed_columns`.
    """
    rows, first = np.empty((len(steps), len(simulation.columns))), int(steps[0] == 0)
    if first:
        rows[0] = simulation.observe()
    simulation.record_into(steps[first:], rows[first:])
    series = dict(zip((column.name for column in simulation.columns), rows.T, strict=True))
    if series.keys() >= set(names):
        return series
    from ..models.platform.rules import compute_ranked_columns

    activity = np.array([series[f"activity_{k + 1}"] for k in range(simulation.values["platforms"])])
    with np.errstate(invalid="ignore"):  # at a step with no speakers
        shares = {f"share_{k}": share for k, share in enumerate(activity / activity.sum(axis=0), 1)}
    return shares | compute_ranked_columns(series, simulation.values) | series


def _start_cancellable(model: Model, values: ResolvedValues, seed: int, on_chunk: Callable[[], None]) -> Simulation:
    simulation = start_simulation(model, values, seed)
    simulation.on_chunk = on_chunk
    return simulation


def _build_request(observations: Sequence[Observation], case: str) -> _CaseRequest:
    members = [(index, each) for index, each in enumerate(observations) if each.case == case]
    steps = np.array(sorted({each.step for _, each in members if each.step is not None}), np.int64)
    pairs_by_column: dict[str, list[tuple[int, int]]] = {}
    for index, each in members:
        if each.step is not None:
            pairs_by_column.setdefault(each.column, []).append((index, int(np.searchsorted(steps, each.step))))
    series = {name: (np.array(pairs)[:, 0], np.array(pairs)[:, 1]) for name, pairs in pairs_by_column.items()}
    return _CaseRequest(steps, series, {each.column: index for index, each in members if each.step is None})
