"""Execution of a scan. It prints nothing and handles no signal, so any front end can use it."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, SocsimError
from ..experiments.checks import iter_corners
from ..experiments.experiment import Experiment, count_points
from ..experiments.inputs import get_input_labels, load_inputs
from ..experiments.runs import generate_seed
from ..experiments.serialization import get_generated_inputs, serialize_experiment
from ..models.network.sharing import DEFAULT_MAX_BYTES, cache_networks
from ..models.user_code import track_state_changes
from ..results import sidecar
from ..results.checkpoints import CheckpointStore
from ..results.csv_writer import format_line
from ..results.journal import Journal, Sink, StreamSink, open_journal
from ..results.loading import build_result_from_columns, open_result
from ..results.output import OVERWRITE_ADVICE, check_not_table, check_result, is_stream, open_stream
from ..results.provenance import InputGuard, describe_input_files
from ..results.result import Result
from .batches import should_batch
from .dispatch import POLL_SECONDS, Dispatcher
from .observing import ObservationLayout
from .paths import PathLayout
from .plan import Plan, StagedPlan
from .pools import Pool, ThreadPool, choose_worker_count
from .resume import ResumeState, build_version_error, load_resume_state
from .rounds import Rounds
from .rows import RowLayout
from .worker import BatchRunner
from .writer import Progress, RowWriter


class Scan:
    """The runs of an experiment that `prepare_scan` has validated.

    The constructor checks the output and writes no files. A path that holds part of the scan is resumed.
    """

    keeps_rows = False  # whether rows are retained in memory when there is no output file

    plan: Plan | Rounds

    def __init__(
        self,
        experiment: Experiment,
        output: Path | TextIO | None = None,
        *,
        workers: int | None = None,
        scheduler: str = "",
        overwrite: bool = False,
    ) -> None:
        self._output, self._scheduler, self._overwrite = output, scheduler, overwrite
        self.path = output if isinstance(output, Path) and not is_stream(output) else None
        experiment = load_inputs(experiment)
        self._files = describe_input_files(experiment)
        self._inputs = InputGuard(self._files)
        self._resume_state = ResumeState()
        if self.path:
            check_result(self.path, overwrite or os.path.exists(self.path), self._files)  # noqa: PTH110
            check_not_table(self.path, experiment)
            if self.path.exists() and not overwrite:
                self._resume_state = load_resume_state(self.path, experiment, self._files)
        record = self._resume_state.record
        self._environment_changed = bool(record) and not sidecar.has_same_environment(record, experiment.model)
        if experiment.seed is None:
            experiment = replace(
                experiment, seed=self._resume_state.seed if self._resume_state.record else generate_seed()
            )
        self.experiment = experiment

        hashes = {name: file["sha256"] for name, file in self._files.items()}
        self.reusable_row_count = self._resume_state.journal_state.after.rows
        self._runs = self.build_plan(hashes)
        self.total = self._runs.row_count

        corner_values = list(iter_corners(experiment))
        copies = {name: path.name for name, path in get_generated_inputs(experiment).items()}
        constant_cells = copies | self._resume_state.paths | get_input_labels(experiment)
        self.runner = BatchRunner.from_experiment(
            experiment, bool(self.path), should_batch(experiment.model, self.total, corner_values)
        )
        layout_class = ObservationLayout if self.runner.recorder else PathLayout if self.runner.every else RowLayout
        self.layout = layout_class(experiment, corner_values, constant_cells, self._runs.labels)
        self.header, self.columns = self.layout.header, self.layout.columns
        self._blocks: list[list[NDArray[Any]]] = []
        self._complete = False
        self._run_bytes = max(map(experiment.model.memory, corner_values))
        if scheduler and workers is not None:
            raise InputError("--workers counts local threads. With --scheduler, the cluster's workers are used.")
        self.workers = 0 if scheduler else choose_worker_count(workers, self._run_bytes, self._runs.max_run_count)

    def build_plan(self, hashes: Mapping[str, str]) -> StagedPlan | Rounds:
        """Return the plan of runs, given the `hashes` of the input files. A study overrides this."""
        stages = StagedPlan([Plan(stage, hashes) for stage in (*self._resume_state.stages, self.experiment)])
        self.plan = stages.plans[-1]
        return stages

    def run(self, on_progress: Callable[[Progress], None] | None = None, stop: Event | None = None) -> Progress:
        """Attempt every run until `stop` is set. This thread calls `on_progress` several times a second."""
        on_progress, stop = on_progress or (lambda progress: None), stop or Event()
        with ExitStack() as stack:
            stack.enter_context(track_state_changes(self.experiment.model))
            if self.runner.shares_networks:  # a stored network takes under half of a run's memory
                stack.enter_context(cache_networks(max(DEFAULT_MAX_BYTES, self.workers * self._run_bytes / 2)))
            pool = stack.enter_context(closing(self.create_pool()))
            sink = Sink()
            if self.path:
                journal = open_journal(
                    self.path,
                    self.experiment,
                    self._build_sidecar_record(self.path),
                    self._resume_state.record,
                    self._overwrite,
                )
                sink = stack.enter_context(journal)
            elif self._output:
                sink = StreamSink(
                    stack.enter_context(open_stream(self._output)) if isinstance(self._output, Path) else self._output
                )
            store = CheckpointStore(self.path) if self.path else None
            writer = RowWriter(self.layout, sink, self.total, self._inputs, store)
            if (
                self._resume_state.journal_state.complete
                and writer.written.rows == self.total
                and not self._has_study_changed
            ):
                return writer.report_progress(pool)
            if not isinstance(sink, Journal) or self._check_compatibility(sink, pool, stop):
                if store and not self._resume_state.record:
                    store.clear()
                pool.control.checkpoint_store = store
                writer.begin()
                self._execute_rounds(pool, writer, on_progress, stop)
            return writer.report_progress(pool)

    def compute_result(
        self, on_progress: Callable[[Progress], None] | None = None, stop: Event | None = None
    ) -> Result:
        """Call `run` and return all rows. Raise SocsimError if there are none."""
        self.keeps_rows = True
        if not (progress := self.run(on_progress, stop)).done:
            raise SocsimError("Every run failed." if progress.failed else "The scan was stopped before its first row.")
        return self.load_rows()

    def load_rows(self) -> Result:
        """Return the rows so far, rounded as in a file. Any thread may call this once `Progress.done` is positive."""
        if self.path:
            return open_result(self.path, self.experiment.model)
        columns = dict(zip(self.header, map(np.concatenate, zip(*self._blocks, strict=True)), strict=True))
        return build_result_from_columns(columns, experiment=self.experiment, complete=self._complete)

    def _build_sidecar_record(self, path: Path) -> dict[str, Any]:
        record = sidecar.build_record(path, "scan", self.experiment, self._files)
        for name, recorded_path in self._resume_state.paths.items():
            record["files"][name]["path"] = recorded_path
        if self._resume_state.stages:
            record["earlier"] = [serialize_experiment(stage, path.parent) for stage in self._resume_state.stages]
            # A numeric table, which can be large, is stored as a row count of the latest one.
            if all(isinstance(column, str) for column in record["experiment"].get("points", {}).values()):
                for stage, table in zip(self._resume_state.stages, record["earlier"], strict=True):
                    table.update({"points": count_points(stage)} if count_points(stage) else {})
        return record

    @property
    def _has_study_changed(self) -> bool:
        """Whether the study specification differs from the one in the sidecar."""
        return self._resume_state.record["experiment"].get("study") != serialize_experiment(self.experiment).get(
            "study"
        )

    def _check_compatibility(self, journal: Journal, pool: Pool, stop: Event) -> bool:
        """Raise InputError unless new rows are compatible with the file. Return False if `stop` is set first.

        After a change of the libraries or of a user's mutable objects, the file's first row must be reproduced.
        """
        if journal.written.bytes and not journal.has_prefix(format_line(self.header)):
            if self._environment_changed:
                cause = "It has other columns than this version of socsim writes for this scan."
                raise build_version_error(journal.path, self._resume_state.record, cause)
            raise InputError(f"{journal.path} has other columns than this scan needs. {OVERWRITE_ADVICE}")
        if not journal.written.rows or not self._environment_changed:
            return True
        failed = set(journal.written.failures)
        next(self._runs.iter_rounds(self.load_rows))
        first = next(run for run in self._runs.iter_runs() if run.position not in failed)
        logging.getLogger("socsim.scans").info(f"{self.path} is from other software or data. Checking its first row.")
        legs = first.legs[:1] if self.experiment.hysteresis else first.legs  # a whole loop can take hours
        dispatcher = Dispatcher(pool, iter([first._replace(legs=legs)]), 1, 1, {})
        while not (finished := dispatcher.poll()):
            if stop.is_set():
                return False
        [(_, outcome)], pool.control.finished_leg_count = finished, 0  # the check does not count as progress
        recomputed_rows = (
            [] if isinstance(outcome, str) else self.layout.build_rows(first, outcome * len(first.legs))[:1]
        )
        if not recomputed_rows or not journal.has_prefix(
            format_line(self.header) + self.layout.format_rows(recomputed_rows)
        ):
            raise build_version_error(journal.path, self._resume_state.record)
        return True

    def _execute_rounds(
        self, pool: Pool, writer: RowWriter, on_progress: Callable[[Progress], None], stop: Event
    ) -> None:
        def report_progress() -> None:
            progress = writer.report_progress(pool)
            if progress.rows and self.keeps_rows and not self.path:
                self._blocks.append(self.layout.to_arrays(progress.rows))
            self._complete = progress.complete
            on_progress(progress)

        self._blocks, rows_per_run = [], self._runs.rows_per_run
        out_of_order_runs = {} if self._environment_changed else self._resume_state.journal_state.out_of_order_runs
        # a resumed study regenerates its earlier rounds from the same rows
        load_cached_rows = lru_cache(1)(lambda count: self.load_rows())
        for planned_count in self._runs.iter_rounds(lambda: load_cached_rows(writer.written.rows)):
            written = writer.written
            # An upper bound, if runs differ in their row counts
            if (remaining_count := planned_count - written.rows // rows_per_run) > 0:
                runs = chain(self._runs.iter_runs(written.next), map(self._runs.build_run, written.failures))
                _execute_round(
                    Dispatcher(pool, runs, remaining_count, rows_per_run, out_of_order_runs),
                    writer,
                    report_progress,
                    stop,
                )
                out_of_order_runs = {}
                report_progress()
            if writer.written.rows < min(planned_count * rows_per_run, self.total):
                break  # the next round would depend on missing rows
        else:
            writer.total = writer.written.rows  # a study may finish below its run budget
        writer.finish()
        report_progress()

    def create_pool(self) -> Pool:
        if not self._scheduler:
            return ThreadPool(self.runner, self.workers)
        from .cluster import ClusterPool

        return ClusterPool(self._scheduler, self.runner, self._files, self._run_bytes)


def _execute_round(dispatcher: Dispatcher, writer: RowWriter, report_progress: Callable[[], None], stop: Event) -> None:
    last_report_time = -POLL_SECONDS
    try:
        while not (dispatcher.is_done or stop.is_set()):
            if writer.is_due:
                writer.write()
            if (now := time.monotonic()) >= last_report_time + POLL_SECONDS:
                last_report_time = now
                report_progress()
            writer.enqueue(dispatcher.poll(), dispatcher.out_of_order_runs)
        if not dispatcher.is_done:
            writer.enqueue(dispatcher.cancel(), dispatcher.out_of_order_runs)
    finally:
        writer.write()
