"""Conversion of finished runs to rows, which are written in blocks and counted."""

import time
from dataclasses import dataclass, field, replace

from ..errors import SocsimError
from ..results.checkpoints import CheckpointStore
from ..results.csv_writer import format_line
from ..results.journal import OutOfOrderRuns, Sink
from ..results.provenance import InputGuard
from .dispatch import FinishedRuns
from .pools import Pool
from .rows import Row, RowLayout

MAX_FAILED_RUNS = 100_000
_MAX_LISTED_FAILURES = 20  # in the sidecar
_WRITE_INTERVAL_SECONDS = 0.2  # longer if the disk is slow
_MAX_BLOCK_ROWS = 5000


@dataclass(frozen=True)
class Progress:
    """The progress of a scan. `failed` counts runs, and the other counts are in rows."""

    total: int
    done: int  # written, the reused ones included
    reused: int
    reached: int  # for a progress bar: includes failed and out-of-order runs
    failed: int  # runs, which have no row
    workers: int
    rows: list[Row] = field(default_factory=list)  # written since the last report
    failures: list[str] = field(default_factory=list)  # since the last report, each with its values and seed

    @property
    def complete(self) -> bool:
        return self.done == self.total


class RowWriter:
    """Buffers finished runs, and appends their rows to `sink` in blocks."""

    def __init__(
        self, layout: RowLayout, sink: Sink, total: int, inputs: InputGuard, checkpoint_store: CheckpointStore | None
    ) -> None:
        self._checkpoint_store = checkpoint_store
        self._layout, self._sink, self.total, self._inputs = layout, sink, total, inputs
        self.written = sink.written
        self._reused = self._reached = self.written.rows
        self._failed = dict.fromkeys(self.written.failures)  # an ordered set
        self._listed_failures: list[str] = []
        self._pending_runs: FinishedRuns = []
        self._out_of_order_runs: OutOfOrderRuns = {}
        self._has_unsaved_runs = False
        self._next_write_time = 0.0
        self._rows: list[Row] = []
        self._failures: list[str] = []

    def begin(self) -> None:
        self._sink.open()
        if not self.written.bytes:
            self._sink.append(format_line(self._layout.header), self.written)

    def enqueue(self, finished: FinishedRuns, out_of_order_runs: OutOfOrderRuns) -> None:
        self._pending_runs += finished
        self._has_unsaved_runs |= out_of_order_runs.keys() != self._out_of_order_runs.keys()
        self._out_of_order_runs = dict(out_of_order_runs)
        self._reached += sum(self._layout.count_rows(run) for run, _ in finished)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_write_time or self._reached - self.written.rows >= _MAX_BLOCK_ROWS + len(
            self._failed
        )

    def write(self) -> None:
        finished, self._pending_runs = self._pending_runs, []
        unsaved, self._has_unsaved_runs = self._has_unsaved_runs, False
        if not (finished or unsaved):
            return
        self._inputs.check()
        rows: list[Row] = []
        for run, outcome in finished:
            if isinstance(outcome, str):
                self._failed[run.position] = None
                self._failures.append(self._layout.format_failure(run, outcome))
                self._listed_failures += (
                    self._failures[-1:] if len(self._listed_failures) < _MAX_LISTED_FAILURES else []
                )
            else:
                self._failed.pop(run.position, None)
                rows += self._layout.build_rows(run, outcome)
        next_position = max([self.written.next, *[run.position + 1 for run, _ in finished]])
        failed = " ".join(map(str, self._failed))
        self.written = replace(self.written, next=next_position, rows=self.written.rows + len(rows), failed=failed)
        text, start_time = self._layout.format_rows(rows) if self._sink.needs_text else "", time.monotonic()
        self._sink.append(text, self.written, self._out_of_order_runs, failures=self._listed_failures)
        if self._checkpoint_store and self._checkpoint_store.stored_keys:
            for run, _ in finished:
                self._checkpoint_store.discard(run.position)
        self._next_write_time = start_time + min(max(_WRITE_INTERVAL_SECONDS, 20 * (time.monotonic() - start_time)), 2)
        self._rows += rows
        if len(self._failed) > MAX_FAILED_RUNS:
            raise SocsimError(
                f"Over {MAX_FAILED_RUNS:,} runs have failed, so the scan stops. The first: {self._listed_failures[0]}"
            )

    def finish(self) -> None:
        if self.written.rows == self.total:
            self._sink.mark_complete()
            if self._checkpoint_store:
                self._checkpoint_store.clear()

    def report_progress(self, pool: Pool) -> Progress:
        rows, failures, self._rows, self._failures = self._rows, self._failures, [], []
        reached = min(max(self._reached, self._reused + pool.control.finished_leg_count), self.total)
        return Progress(
            self.total, self.written.rows, self._reused, reached, len(self._failed), pool.workers, rows, failures
        )
