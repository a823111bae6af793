"""Ending a run once a condition has held for long enough, and the scan row of such a run."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..experiments.conditions import Condition
from ..experiments.stop_conditions import STEP, compute_stop_check_start, get_hold_steps
from ..modelling.accumulator import add_to_sums, create_recorder
from ..modelling.backend import BackendSimulation
from ..modelling.columns import SETTLED
from ..modelling.initialisation import start_simulation
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues
from ..modelling.rows import pack_row, unpack_row
from ..modelling.schedule import parse_events
from ..modelling.simulation import Simulation
from ..modelling.state import Arrays, from_arrays, to_arrays
from ..modelling.stop_monitor import LAST_STEP, RunStopped, StopMonitor
from .condition_programs import create_stop_monitor

_MIN_BLOCK_ROWS = 128  # later blocks grow with the run, so that at most a third of its steps follow the stop
_MAX_BLOCK_CELLS = 2**20
_MIN_CHECK_INTERVAL = 100  # steps before the first test of `settled`
_KEY_PREFIX = "stopping "  # of the checkpoint entries that hold a stop condition's progress

StopProgress = dict[str, Any]  # plain values, up to date whenever the simulation calls `on_chunk`


class _Outcome(NamedTuple):
    cells: Mapping[str, float]
    stop_step: int | None  # None if the run is censored


class StoppableRun:
    """A simulation together with the progress of its stop condition, if it has one.

    A censored run gets exactly the row that it would have without the condition.

    Parameters
    ----------
    model, values, seed
        As for `start_simulation`.
    condition : Condition, optional
        Ends the run early.
    """

    def __init__(self, model: Model, values: ResolvedValues, seed: int, condition: Condition | None) -> None:
        self._model, self._values, self._seed, self._condition = model, values, seed, condition
        self._progress: StopProgress = {}
        self.simulation = start_simulation(model, values, seed)

    def compute_row(self) -> list[float]:
        """Finish the run and return its scan row. With a condition, `stopped` and `stop_step` are appended."""
        if not self._condition:
            return list(np.asarray(self.simulation.finish(), float).tolist())
        if SETTLED.name in self._condition.names:
            cells, stop_step = _run_until_settled(self.simulation, self._condition, self._progress)
        else:
            cells, stop_step = self._run_until_held(self._condition)
        row = pack_row(self._model.get_scan_columns(self._values), cells).tolist()
        return [*row, float(stop_step is not None), math.nan if stop_step is None else float(stop_step)]

    def estimate_fraction_done(self) -> float:
        """Return the fraction of the work on the current row that is done, assuming that the run does not stop."""
        fraction = self.simulation.step / self.simulation.end
        return (1 + fraction) / 2 if "censored" in self._progress else fraction

    def save(self) -> Arrays | None:
        """Return a checkpoint, or None if the simulation's state cannot be stored as plain arrays."""
        if not (state := self.simulation.save()):
            return None
        return {**state, **{_KEY_PREFIX + key: array for key, array in to_arrays(self._progress).items()}}

    def restore(self, checkpoint: Arrays) -> None:
        """Continue from a `checkpoint` that `save` returned for the same arguments."""
        progress = {key: array for key, array in checkpoint.items() if key.startswith(_KEY_PREFIX)}
        self.simulation.restore({key: array for key, array in checkpoint.items() if key not in progress})
        from_arrays(self._progress, {key.removeprefix(_KEY_PREFIX): array for key, array in progress.items()})

    def _run_until_held(self, condition: Condition) -> _Outcome:
        simulation, columns = self.simulation, self._model.get_scan_columns(self._values)
        end = simulation.length  # an `again` in the schedule moves `simulation.end`, but not the scan row's step
        if isinstance(simulation, BackendSimulation):
            monitor = create_stop_monitor(self._model, self._values, condition)
            if "status" in self._progress:
                monitor = monitor._replace(**self._progress)
            if simulation.backend.attach_monitor(monitor, condition.names):
                self._progress.update(status=monitor.status, sums=monitor.sums)
                return _finish_monitored(simulation, monitor)
        if "censored" not in self._progress:
            checker = _StreakChecker(simulation, condition, self._progress)
            try:
                checker.advance_to_origin()
                if simulation.supports_row_checker:
                    simulation.row_checker = checker.check_block
                    return _Outcome(unpack_row(columns, simulation.finish(end)), None)
                while simulation.step < end:
                    checker.check_block(end)
            except RunStopped:
                return _build_stopped_outcome(simulation, checker.sums, checker.last_row)
            finally:
                simulation.row_checker = None  # a reference cycle would delay freeing the state
            self._restart()  # a theory's scan row is an equilibrium, which its time series does not give
            self._progress = {"censored": True}
        return _Outcome(unpack_row(columns, self.simulation.finish()), None)

    def _restart(self) -> None:
        on_chunk = self.simulation.on_chunk
        vars(self.simulation).clear()  # free the old state before allocating the new one
        self.simulation = start_simulation(self._model, self._values, self._seed)
        self.simulation.on_chunk = on_chunk


def compute_last_step(model: Model, values: ResolvedValues, condition: Condition, stop_step: int) -> int:
    """Return the step at which a stopped run ended.

    Parameters
    ----------
    model, values
        Of the run.
    condition : Condition
        The stop condition.
    stop_step : int
        The run's `stop_step`.
    """
    if SETTLED.name in condition.names:
        return next((step for step in iterate_check_steps(model, values, condition) if step > stop_step), stop_step)
    return stop_step + get_hold_steps(values) - 1


def compute_censoring_step(model: Model, values: ResolvedValues, condition: Condition) -> int:
    """Return the latest `stop_step` that a run could have.

    Parameters
    ----------
    model, values
        Of the run.
    condition : Condition
        The stop condition.
    """
    if SETTLED.name in condition.names:
        return [0, *iterate_check_steps(model, values, condition)][-2]
    return max(model.count_steps(values) - get_hold_steps(values) + 1, 0)


def iterate_check_steps(model: Model, values: ResolvedValues, condition: Condition) -> Iterator[int]:
    """Yield the steps at which `settled` is tested. The test reads the second half of the run, so they double.

    Parameters
    ----------
    model, values
        Of the run.
    condition : Condition
        A stop condition that names `settled`.
    """
    end = model.count_steps(values)
    stops = [event.stop for event in parse_events(model, values) if event.start < end]
    origin = max([compute_stop_check_start(model, values, condition), *stops])
    elapsed = max(2 * get_hold_steps(values), _MIN_CHECK_INTERVAL)
    while origin + 2 * elapsed <= end:
        yield origin + elapsed
        elapsed *= 2
    yield end


def _run_until_settled(simulation: Simulation, condition: Condition, progress: StopProgress) -> _Outcome:
    """Require two consecutive checks to pass, which halves the chance of accepting a slow transient."""
    model, cells = simulation.model, {}
    if not progress:
        progress.update(check_steps=list(iterate_check_steps(model, simulation.values, condition)), passed_at=None)
    while progress["check_steps"]:
        row = simulation.finish(progress["check_steps"][0], keep_phase_results=True)
        cells = unpack_row(model.get_scan_columns(simulation.values), row)
        step = progress["check_steps"].pop(0)
        passed = bool(condition.is_satisfied({name: np.asarray(cell) for name, cell in cells.items()}))
        if passed and progress["passed_at"] is not None:
            return _Outcome(cells, progress["passed_at"])
        progress["passed_at"] = step if passed else None
    return _Outcome(cells, None)


def _finish_monitored(simulation: Simulation, monitor: StopMonitor) -> _Outcome:
    """Finish a run whose kernel checks the condition."""
    columns = simulation.model.get_scan_columns(simulation.values)
    try:
        return _Outcome(unpack_row(columns, simulation.finish()), None)
    except RunStopped:
        simulation.step = int(monitor.status[LAST_STEP])
    return _build_stopped_outcome(simulation, monitor.sums, np.asarray(simulation.observe()))


def _build_stopped_outcome(simulation: Simulation, sums: FloatArray, last_row: FloatArray) -> _Outcome:
    """Return the means of the streak that ends at `simulation.step`. Columns that need a complete run are NaN."""
    cells = {column.name: math.nan for column in simulation.model.get_scan_columns(simulation.values)}
    stop_step = simulation.step - get_hold_steps(simulation.values) + 1
    return _Outcome(cells | simulation.compute_means(sums, last_row), stop_step)


class _StreakChecker:
    """Counts the consecutive steps for which a condition holds, for a simulation whose kernels cannot.

    It reads the time series in blocks. After `RunStopped`, `sums` and `last_row` describe the streak.
    """

    def __init__(self, simulation: Simulation, condition: Condition, progress: StopProgress) -> None:
        self._simulation, self._condition, self._progress = simulation, condition, progress
        self._required_steps = get_hold_steps(simulation.values)
        names = [column.name for column in simulation.columns]
        self._column_indices = {name: names.index(name) for name in condition.names if name in names}
        self._reads_ahead = True  # whether a block may extend past the earliest possible stop
        progress.setdefault("streak", 0)
        self.sums, self.last_row = progress.setdefault("sums", np.zeros((2, len(names)))), np.empty(0)

    def advance_to_origin(self) -> None:
        """Run the phases in which the condition is not checked."""
        simulation = self._simulation
        origin = compute_stop_check_start(simulation.model, simulation.values, self._condition)
        if simulation.step < origin and not simulation.model.vector_field:
            simulation.finish(origin, keep_phase_results=True)  # unlike `advance`, this shares networks between runs
        simulation.advance(max(origin - simulation.step, 0))

    def check_block(self, end: int) -> FloatArray:
        """Advance towards the step `end`, and return the rows. Raise `RunStopped` if the streak gets long enough."""
        simulation, block_start = self._simulation, self._simulation.step
        rows = self._record_block(end)
        streaks = self._compute_streaks(rows, block_start)
        if stops := streaks.max() >= self._required_steps:
            rows = rows[: np.argmax(streaks >= self._required_steps) + 1]
        simulation.step = block_start + len(rows)  # `classify` takes this as the last step of the means
        self._progress["streak"] = streak = int(streaks[len(rows) - 1])
        if streak <= len(rows):
            self.sums[:] = 0
        add_to_sums(self.sums, rows[max(len(rows) - streak, 0) :])
        if stops:
            self.last_row = rows[-1]
            raise RunStopped
        return rows

    def _record_block(self, end: int) -> FloatArray:
        """Return the rows of the next steps. An error after the stop, as when a flow diverges, is ignored."""
        simulation, block_start = self._simulation, self._simulation.step
        remaining_steps = self._required_steps - self._progress["streak"]
        row_count = max(remaining_steps, _MIN_BLOCK_ROWS, block_start // 2) if self._reads_ahead else remaining_steps
        row_count = min(row_count, _MAX_BLOCK_CELLS // len(simulation.columns) + 1)
        row_count = simulation.prepare_next_chunk(min(block_start + row_count, end))
        rows = np.full((row_count, len(simulation.columns)), np.nan)
        try:
            simulation.evolve_observed(row_count, create_recorder(block_start + 1 + np.arange(row_count), rows))
        except Exception:
            if simulation.model.vector_field and row_count > remaining_steps:  # a failed integration keeps the state
                self._reads_ahead = False
                return self._record_block(end)
            rows = rows[~np.isnan(rows).all(axis=1)]
            if self._compute_streaks(rows, block_start).max(initial=0) < self._required_steps:
                raise
        return rows

    def _compute_streaks(self, rows: FloatArray, block_start: int) -> FloatArray:
        """Return, for each row, the number of consecutive steps up to it for which the condition has held."""
        steps = np.arange(block_start + 1.0, block_start + len(rows) + 1)
        cells = {STEP.name: steps} | {name: rows[:, index] for name, index in self._column_indices.items()}
        last_failure = np.where(self._condition.is_satisfied(cells), block_start - self._progress["streak"], steps)
        return np.asarray(steps - np.maximum.accumulate(last_failure))
