"""Execution of a batch of runs, in a local thread or on a cluster's worker."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ..errors import SocsimError
from ..experiments.conditions import Condition
from ..experiments.experiment import Experiment
from ..experiments.runs import list_loop_parameters
from ..experiments.stop_conditions import parse_stop_condition
from ..modelling.columns import Column
from ..modelling.loading import InputReference, LoadedPaths, load_references
from ..modelling.model import Model
from ..modelling.parameters import File, ResolvedValues, Value
from ..modelling.state import Arrays
from ..models.network.sharing import cache_networks
from ..results import checkpoints
from ..results.provenance import get_software_versions
from .batches import run_batch
from .observing import ObservationRecorder, create_observation_recorder
from .paths import PathRun
from .plan import Run
from .stopping import StoppableRun


@dataclass
class RunPaused(BaseException):
    """Returns a run's checkpoint from a remote worker, since only the client can write to the result's directory."""

    state: Arrays

    def __reduce__(self) -> tuple[type, tuple[Arrays]]:
        return RunPaused, (self.state,)


Outcome = list[list[float]] | str | RunPaused  # the values of each leg, an error message, or a checkpoint
BatchReport = tuple[list[Outcome], float]  # the outcomes of a batch's leading runs, and their duration in seconds


class _ScanCancelled(BaseException):
    """Cancels a run. It is no `Exception`, so that a model's error handling cannot catch it."""


class WorkerControl:
    """The mutable state that a scan shares with its worker threads."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self.finished_leg_count = 0  # including those not yet written
        self.checkpoint_store: checkpoints.CheckpointStore | None = None
        self.saving_positions: set[int] = set()  # the runs whose checkpoints are being written


@dataclass(frozen=True)
class BatchRunner:
    """Executes batches of a scan's runs, with the configuration that they all share."""

    model: Model
    leg_parameters: tuple[str, ...]  # the parameters that each leg of a loop sets
    saves_checkpoints: bool = False
    inputs: Sequence[InputReference] = ()  # only for workers in other processes
    stop_when: Condition | None = None
    varying: tuple[str, ...] | None = None  # the parameters that differ between runs, if short ones go in batches
    recorder: ObservationRecorder | None = None  # for a fit whose data have steps or cases
    every: int = 0  # the steps between a run's rows, or 0 for one row
    shares_networks: bool = False  # whether several runs may form the same network

    @classmethod
    def from_experiment(
        cls, experiment: Experiment, saves_checkpoints: bool = False, batched: bool = False
    ) -> "BatchRunner":
        model, settings = experiment.model, experiment.settings
        leg_parameters = list_loop_parameters(experiment)
        stop_when, varying = parse_stop_condition(experiment) if experiment.stop_when else None, None
        recorder = create_observation_recorder(experiment)
        if batched and not (experiment.hysteresis or recorder or experiment.scan_every):
            fixed = {name for name, setting in settings.items() if isinstance(setting, Value)}
            varying = tuple(
                name
                for name in model.parameters_by_name
                if name in (*settings, *model.derived_defaults) and name not in fixed
            )
        return cls(
            model,
            leg_parameters,
            saves_checkpoints,
            stop_when=stop_when,
            varying=varying,
            recorder=recorder,
            every=experiment.scan_every,
            shares_networks=experiment.paired or bool(experiment.study) or "network_seed" in settings,
        )

    @cached_property
    def loaded_inputs(self) -> LoadedPaths:
        """The values of the `File` parameters in this process. Raises InputError if it sees other files."""
        return load_references(self.model, self.inputs)

    def start_run(self, values: ResolvedValues, seed: int) -> StoppableRun | PathRun:
        """Return the run with `values` and `seed`, at step 0."""
        if self.every:
            return PathRun(self.model, values, seed, self.every)
        return StoppableRun(self.model, values, seed, self.stop_when)

    def _attach_inputs(self, values: ResolvedValues) -> ResolvedValues:
        """Return `values` with this process's loaded files in place of their paths."""
        names = (parameter.name for parameter in self.model.parameters if isinstance(parameter, File))
        return values.copy_with(
            {
                name: self.loaded_inputs[name, values[name]]
                for name in names
                if (name, values[name]) in self.loaded_inputs
            }
        )

    def execute_batch(self, tasks: Sequence[Run], seconds: float, control: WorkerControl) -> BatchReport:
        """Execute the leading `tasks` for about `seconds`. The caller requeues the rest, which balances the load."""
        # A worker in another process is outside the scan's own context.
        with cache_networks(keep_entries=True) if self.shares_networks else nullcontext():
            return self._execute_tasks(tasks, seconds, control)

    def _execute_tasks(self, tasks: Sequence[Run], seconds: float, control: WorkerControl) -> BatchReport:
        outcomes: list[Outcome] = []
        if self.inputs:
            tasks = [task._replace(legs=[self._attach_inputs(leg) for leg in task.legs]) for task in tasks]
        start_time = time.perf_counter()
        if self.varying is not None and not control.is_cancelled:
            runs, seeds = [task.legs[0] for task in tasks], [task.seed for task in tasks]
            with suppress(SocsimError):  # running them individually identifies those that fail
                outcomes = run_batch(self.model, self.varying, runs, seeds, seconds, self.stop_when)
            if outcomes:
                control.finished_leg_count += len(outcomes)
                return outcomes, time.perf_counter() - start_time
        for task in tasks:
            try:
                if not control.is_cancelled:
                    outcomes.append(_RunExecutor(self, task, control).finish())
            except _ScanCancelled:
                break
            except RunPaused as paused:
                outcomes.append(RunPaused(paused.state))
                break
            except (Exception, SystemExit) as error:  # a failed run must not stop the batch
                outcomes.append(str(error) if isinstance(error, SocsimError) else f"{type(error).__name__}: {error}")
            if time.perf_counter() - start_time > seconds:
                break
        return outcomes, time.perf_counter() - start_time


class _RunExecutor:
    """One run, through all of its legs, with checkpoints on the way."""

    _run: StoppableRun | PathRun

    def __init__(self, runner: BatchRunner, task: Run, control: WorkerControl) -> None:
        self._runner, self._task, self._control = runner, task, control
        self._rows: list[list[float]] = []
        self._timer = checkpoints.CheckpointTimer()

    def finish(self) -> list[list[float]]:
        model, seed, legs, checkpoint = self._runner.model, self._task.seed, self._task.legs, self._task.checkpoint
        if self._runner.recorder:
            row = self._runner.recorder.compute_row(model, self._task, self._raise_if_cancelled)
            self._control.finished_leg_count += 1
            return [row]
        start_time, values = time.monotonic(), legs[0]
        run = self._run = self._runner.start_run(values, seed)
        if checkpoint and checkpoint["run"] == self._compute_identity():
            run.restore(checkpoint)
            self._rows = checkpoint["legs"].tolist()
            self._timer.mark_saved(start_time)
        run.simulation.on_chunk = self._handle_chunk_boundary
        try:
            if isinstance(run, PathRun):
                return self._finish_path(run)
            while True:
                cells = run.compute_row()
                self._rows.append(self._validate_categories(cells, legs[len(self._rows)]))
                self._control.finished_leg_count += 1
                if len(self._rows) == len(legs):
                    return self._rows
                run.simulation.change({name: legs[len(self._rows)][name] for name in self._runner.leg_parameters})
                run.simulation.start_segment()
                if self._timer.is_due(
                    checkpoints.MIN_UNSAVED_SECONDS
                    if self._control.checkpoint_store
                    else 5 * checkpoints.MIN_UNSAVED_SECONDS
                ):
                    self._save_checkpoint()
        finally:
            run.simulation.on_chunk = None  # breaks the reference cycle, so that its memory is freed at once

    def _finish_path(self, run: PathRun) -> list[list[float]]:
        rows = run.compute_rows()
        for column, cells in zip(run.simulation.columns, rows.T[1:], strict=True):
            if column.categories:
                for cell in np.unique(cells).tolist():
                    _validate_category(column, cell)
        self._control.finished_leg_count += len(rows)
        return cast(list[list[float]], rows)  # an array is much faster to send to another process

    def _raise_if_cancelled(self) -> None:
        if self._control.is_cancelled:
            raise _ScanCancelled

    def _handle_chunk_boundary(self) -> None:
        if self._control.is_cancelled:
            if self._rows or self._timer.get_unsaved_seconds() > checkpoints.MIN_UNSAVED_SECONDS:
                self._save_checkpoint()
            raise _ScanCancelled
        if self._timer.is_due(checkpoints.CHECKPOINT_INTERVAL_SECONDS):
            self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        start_time, control, position = time.monotonic(), self._control, self._task.position
        control.saving_positions.add(position)
        try:
            if self._runner.saves_checkpoints and (state := self._run.save()):
                state = {**state, "run": np.array(self._compute_identity()), "legs": np.array(self._rows)}
                if not control.checkpoint_store:
                    raise RunPaused(state)
                control.checkpoint_store.save(position, state)
        finally:
            control.saving_positions.discard(position)
        self._timer.mark_saved(start_time)

    def _compute_identity(self) -> str:
        """Return a hash of the run and the software versions, to validate a checkpoint. It excludes input files."""
        non_file_names = [
            name for name, parameter in self._runner.model.parameters_by_name.items() if not isinstance(parameter, File)
        ]
        values = [[leg[name] for name in non_file_names] for leg in self._task.legs]
        stop = self._runner.every or (self._runner.stop_when and self._runner.stop_when.text)
        return hashlib.sha256(repr((self._task.seed, values, stop, get_software_versions())).encode()).hexdigest()

    def _validate_categories(self, cells: list[float], values: ResolvedValues) -> list[float]:
        for column, cell in zip(self._runner.model.get_scan_columns(values), cells, strict=not self._runner.stop_when):
            if column.categories:
                _validate_category(column, cell)
        return cells


def _validate_category(column: Column, cell: float) -> None:
    if column.categories and cell == cell and not 0 <= cell < len(column.categories):
        raise SocsimError(f"{column.name} has no category {cell:g}.")
