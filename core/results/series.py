"""A time series: one row for each recorded step."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError, SocsimError
from ..experiments.experiment import Experiment
from ..experiments.runs import start_run
from ..modelling.rows import validate_row
from ..modelling.simulation import Simulation
from ..models.user_code import track_state_changes
from . import checkpoints, sidecar
from .agents import Agents
from .csv_writer import format_line, format_measurements, join_columns
from .final_outputs import FinalOutputs
from .journal import Journal, Sink, StreamSink, compute_sidecar_checksum, open_journal
from .output import OVERWRITE_ADVICE, check_result, is_stream, open_stream
from .provenance import describe_input_files

Block = tuple[NDArray[np.int64], FloatArray]  # step numbers, and values of shape (steps, columns)

_MAX_BLOCK_VALUES = 500_000
_MAX_BLOCK_CHUNKS = 20


def record_series(simulation: Simulation, every: int = 1, last: int | None = None, first: int = -1) -> Iterator[Block]:
    """Run a simulation, and yield its rows in blocks that take a fraction of a second each and may be empty.

    Parameters
    ----------
    simulation : Simulation
        The simulation to advance.
    every : int
        The number of steps between rows.
    last : int, optional
        The last step, which always has a row. By default, `simulation.end`.
    first : int
        The step of the first row. If negative, the current step.
    """
    first, last = simulation.step if first < 0 else first, simulation.end if last is None else last
    if simulation.step == first:
        yield np.array([first]), validate_row(simulation.columns, simulation.observe())[np.newaxis]
    while (start := simulation.step) < last:
        stride = min(every - (start - first) % every, last - start)
        max_steps = _MAX_BLOCK_CHUNKS * simulation.chunk_steps
        if stride > max_steps:
            simulation.advance(max_steps)
            yield np.empty(0, np.int64), np.empty((0, len(simulation.columns)))
            continue
        max_row_count = min(_MAX_BLOCK_VALUES // len(simulation.columns), min(max_steps, last - start) // stride)
        row_count = max(1, max_row_count) if stride == every else 1
        yield start + stride * np.arange(1, row_count + 1), simulation.record(row_count, stride)


def read_resumable_sidecar(path: Path | None, final_outputs: FinalOutputs) -> dict[str, Any]:
    """Return the sidecar of the time series at `path` if its run has work left, and otherwise an empty dictionary.

    Parameters
    ----------
    path
        The time series, which need not exist.
    final_outputs
        The requested files. A complete series has work left while one of them is missing.
    """
    with suppress(InputError, OSError):
        record = sidecar.read(sidecar.get_sidecar_path(path)) if path and path.is_file() else {}
        is_intact = record and record["kind"] == "series" and record.get("seal") == compute_sidecar_checksum(record)
        if is_intact and (not record.get("complete") or final_outputs.has_missing_file):
            return record
    return {}


class Recording:
    """One run and its outputs. The constructor validates them and writes no files.

    Parameters
    ----------
    experiment
        A single run.
    output_path
        The file or stream for the time series, if any. A file that holds part of this run is resumed.
    overwrite
        Whether existing files may be replaced.
    final_outputs
        What to save when the run has ended.
    **details
        Further entries of the sidecar.
    """

    def __init__(
        self,
        experiment: Experiment,
        output_path: Path | None = None,
        overwrite: bool = False,
        final_outputs: FinalOutputs | None = None,
        **details: Any,
    ) -> None:
        self.experiment, self._output_path, self._overwrite = experiment, output_path, overwrite
        self.path = output_path if output_path and not is_stream(output_path) else None
        self.agents: Agents | None = None  # once the run has ended, if `final_outputs` requests the table
        self._final_outputs = final_outputs or FinalOutputs()
        self._record: dict[str, Any] = {}
        self._previous_record: dict[str, Any] = {}
        if self.path:
            self._check_series_path(self.path, details)
        self._final_outputs.check_paths(experiment, output_path, overwrite)
        self.resumed = bool(self._previous_record)
        self.simulation = start_run(experiment)
        self._final_outputs.check_simulation(self.simulation)
        self.last_step = self.simulation.end if experiment.until is None else experiment.until

    def _check_series_path(self, path: Path, details: dict[str, Any]) -> None:
        model, files = self.experiment.model, describe_input_files(self.experiment)
        previous = {} if self._overwrite else read_resumable_sidecar(path, self._final_outputs)
        check_result(path, self._overwrite or bool(previous), files)
        self._record = sidecar.build_record(path, "series", self.experiment, files) | details
        if previous and sidecar.is_same_run(previous, self._record, model):
            self._previous_record = previous
        elif previous and (change := sidecar.describe_code_change(previous, model)):
            raise InputError(f"{path} cannot be resumed, and is left as it is. {change}. {OVERWRITE_ADVICE}")
        check_result(path, self._overwrite or bool(self._previous_record))

    def save_final_outputs(self) -> None:
        """Save the table of agents and the network, as `iter_blocks` does after the last step."""
        try:
            self.agents = self._final_outputs.save(self.simulation, self.experiment, self._overwrite)
        except SocsimError as error:
            if self.path:
                advice = f"{self.path} is complete. The same command, without --overwrite, saves the rest of this run."
            else:
                advice = f"--seed {self.experiment.seed} repeats this run." if self.experiment.model.random else ""
            raise type(error)(f"{error} {advice}".strip()) from None

    def iter_blocks(self, stop: Event | None = None) -> Iterator[Block]:
        """Run until the last step or until `stop` is set, and yield each new block after it is written."""
        with ExitStack() as stack:
            sink = Sink()
            if self.path:
                stack.enter_context(track_state_changes(self.experiment.model))
                journal = open_journal(self.path, self.experiment, self._record, self._previous_record, self._overwrite)
                sink = stack.enter_context(journal)
            elif self._output_path:
                sink = StreamSink(stack.enter_context(open_stream(self._output_path)))
            yield from self._write_blocks(sink, stop or Event())

    def write(self, stop: Event | None = None) -> bool:
        """Run as `iter_blocks` does, and return whether the series is complete."""
        for _ in self.iter_blocks(stop):
            pass
        return self.simulation.step >= self.last_step

    def _write_blocks(self, sink: Sink, stop: Event) -> Iterator[Block]:
        simulation, timer = self.simulation, checkpoints.CheckpointTimer()
        store = checkpoints.CheckpointStore(sink.path) if isinstance(sink, Journal) else None
        sink.open()
        if self._previous_record.get("complete"):
            logging.getLogger("socsim.results").info(f"{self.path} already holds this run. Saving its missing files.")
        if store and not self.resumed:
            store.clear()
        if store and (state := store.load(0)) and int(state["reached"]) <= sink.written.next:
            simulation.restore(state)
        header = "" if sink.written.bytes else format_line(["step", *(column.name for column in simulation.columns)])
        for steps, cells in record_series(simulation, self.experiment.every, self.last_step, first=0):
            written = sink.written
            if len(steps) and steps[0] < written.next:  # skip rows that are already written
                steps, cells = steps[steps >= written.next], cells[steps >= written.next]
            if len(steps):
                columns = (
                    [map(str, steps.tolist()), *format_measurements(simulation.columns, cells)]
                    if sink.needs_text
                    else []
                )
                sink.append(
                    header + join_columns(columns),
                    replace(written, next=int(steps[-1]) + 1, rows=written.rows + len(steps)),
                )
                header = ""
                yield steps, cells
            is_stopping = stop.is_set() and simulation.step < self.last_step
            if store and timer.is_due(
                checkpoints.MIN_UNSAVED_SECONDS if is_stopping else checkpoints.CHECKPOINT_INTERVAL_SECONDS
            ):
                self._save_checkpoint(store, sink, timer)
            if is_stopping:
                return
        sink.mark_complete()
        try:
            self.save_final_outputs()
        except BaseException:
            if store and timer.is_due(checkpoints.MIN_UNSAVED_SECONDS):
                self._save_checkpoint(store, sink, timer)
            raise
        if store:
            store.clear()

    def _save_checkpoint(
        self, store: checkpoints.CheckpointStore, sink: Sink, timer: checkpoints.CheckpointTimer
    ) -> None:
        start_time, state = time.monotonic(), self.simulation.save()
        if state:
            store.save(0, {**state, "reached": np.array(sink.written.next)})
        timer.mark_saved(start_time)
