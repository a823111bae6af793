"""Submission of runs to a pool in batches, and in-order delivery of their outcomes in bounded memory."""

import heapq
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

import numpy as np

from ..results.journal import OutOfOrderRuns
from .plan import MAX_LOOP_VALUES, Run
from .pools import Pool
from .worker import BatchReport, RunPaused

FinishedRuns = list[tuple[Run, list[list[float]] | str]]  # each run with its rows or its error message

POLL_SECONDS = 0.1
_SLOW_RUN_SECONDS = 0.1
_MAX_OUT_OF_ORDER_ROWS = 5000
_MAX_BATCH_ROWS = 2000
_MAX_PENDING_ROWS = 40_000  # rows that are in progress or wait for an earlier run


class Dispatcher:
    """Submits `count` runs to `pool`, adapts the batch size, and reorders the outcomes.

    `out_of_order_runs` holds the rows of slow runs that finished before an earlier run. The sidecar stores them, and a
    resumed scan passes them back so that they are not recomputed.
    """

    def __init__(
        self, pool: Pool, runs: Iterator[Run], run_count: int, rows_per_run: int, out_of_order_runs: OutOfOrderRuns
    ) -> None:
        self.out_of_order_runs = dict(out_of_order_runs)
        self._reusable_positions = set(out_of_order_runs)
        self._pool, self._runs, self._run_count = pool, runs, run_count
        self._max_batch_size = max(1, _MAX_BATCH_ROWS // rows_per_run)
        self._max_pending_runs = _MAX_PENDING_ROWS // rows_per_run
        fits_sidecar = rows_per_run <= 2 * MAX_LOOP_VALUES  # a time series may be longer than any loop
        self._max_out_of_order_runs = max(1, _MAX_OUT_OF_ORDER_ROWS // rows_per_run) if fits_sidecar else 0
        self._issued_count = self._delivered_count = 0  # runs are indexed in the order of the iterator
        self._batch_size = 1
        self._submitted: dict[Future[BatchReport], tuple[int, list[Run]]] = {}
        self._requeued: list[tuple[int, list[Run]]] = []  # a heap of the runs that a batch returned unexecuted
        self._finished: dict[int, FinishedRuns] = {}

    @property
    def is_done(self) -> bool:
        return self._delivered_count >= self._run_count

    def poll(self) -> FinishedRuns:
        """Submit batches, wait for up to `POLL_SECONDS`, and return the finished runs that are next in order."""
        capacity = self._pool.get_capacity()
        while len(self._submitted) < capacity and (batch := self._get_next_batch(capacity)):
            self._submitted[self._pool.submit(self._attach_checkpoints(batch[1]))] = batch
        return self._collect_finished(wait(self._submitted, POLL_SECONDS, FIRST_COMPLETED).done)

    def cancel(self) -> FinishedRuns:
        """Cancel the runs in progress, and return the finished runs that are next in order."""
        self._pool.control.is_cancelled = True
        while wait(self._submitted, 5 * POLL_SECONDS).not_done and self._pool.control.saving_positions:
            pass
        return self._collect_finished({future for future in self._submitted if future.done()})

    def _attach_checkpoints(self, runs: list[Run]) -> list[Run]:
        store = self._pool.control.checkpoint_store
        return (
            [run._replace(checkpoint=store.load(run.position)) for run in runs] if store and store.stored_keys else runs
        )

    def _get_next_batch(self, capacity: int) -> tuple[int, list[Run]] | None:
        if self._requeued:
            first_index, runs = heapq.heappop(self._requeued)
            if runs[self._batch_size :]:
                heapq.heappush(self._requeued, (first_index + self._batch_size, runs[self._batch_size :]))
            return first_index, runs[: self._batch_size]
        while self._reusable_positions and (run := next(self._runs, None)):
            first_index, self._issued_count = self._issued_count, self._issued_count + 1
            if run.position not in self._reusable_positions:
                return first_index, [run]
            self._reusable_positions.remove(run.position)
            self._finished[first_index] = [(run, self.out_of_order_runs[run.position])]
        if self._issued_count == self._run_count or self._issued_count - self._delivered_count >= max(
            self._max_pending_runs, capacity
        ):
            return None
        # Batches shrink towards the end, to balance the load
        fair_size = -(-(self._run_count - self._issued_count) // capacity)
        first_index = self._issued_count
        runs = list(islice(self._runs, min(self._batch_size, fair_size, self._max_pending_runs // capacity + 1)))
        self._issued_count += len(runs)
        if not runs:
            self._run_count = self._issued_count
        return (first_index, runs) if runs else None

    def _collect_finished(self, done: set[Future[BatchReport]]) -> FinishedRuns:
        for future in done:
            first_index, runs = self._submitted.pop(future)
            reported, seconds = self._pool.collect(future, len(runs))
            outcomes = [outcome for outcome in reported if not isinstance(outcome, RunPaused)]
            if (
                reported
                and isinstance(paused := reported[-1], RunPaused)
                and (store := self._pool.control.checkpoint_store)
            ):
                self._batch_size = 1
                store.save(runs[len(outcomes)].position, paused.state)
            if run_count := len(outcomes):
                self._finished[first_index] = list(zip(runs, outcomes, strict=False))
                self._batch_size = max(
                    1, min(int(run_count * self._pool.batch_seconds / max(seconds, 1e-6)), self._max_batch_size)
                )
                if (
                    seconds > run_count * _SLOW_RUN_SECONDS
                    and len(self.out_of_order_runs) < self._max_out_of_order_runs
                ):
                    self.out_of_order_runs |= {
                        run.position: np.array(outcome_rows).tolist()
                        for run, outcome_rows in self._finished[first_index]
                        if not isinstance(outcome_rows, str)
                    }
            if runs[run_count:]:
                heapq.heappush(self._requeued, (first_index + run_count, runs[run_count:]))
        ready: FinishedRuns = []
        while batch := self._finished.pop(self._delivered_count, None):
            ready += batch
            self._delivered_count += len(batch)
        if self.out_of_order_runs:
            for run, _ in ready:
                self.out_of_order_runs.pop(run.position, None)
        return ready
