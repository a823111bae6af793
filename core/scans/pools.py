"""Worker pools, and the limits on their size and memory."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from fractions import Fraction
from threading import Condition, Lock

import psutil

from ..errors import InputError
from ..system_resources import get_usable_core_count, get_usable_memory
from .plan import Run
from .worker import BatchReport, BatchRunner, WorkerControl

MAX_WORKERS = 4096
# Seconds for which an unbatched run holds the GIL. They limit the number of threads that can work concurrently.
_GIL_SECONDS, _THEORY_GIL_SECONDS = 1e-4, 3e-4


class Pool(ABC):
    """An executor of batches of runs."""

    executor: Executor
    batch_seconds: float  # target duration: long relative to the submission overhead, but cheap to lose
    workers: int

    def __init__(self) -> None:
        self.control = WorkerControl()

    @abstractmethod
    def submit(self, tasks: list[Run]) -> Future[BatchReport]: ...

    @abstractmethod
    def get_capacity(self) -> int:
        """Return the number of batches that should be running or queued."""

    def collect(self, future: Future[BatchReport], run_count: int) -> BatchReport:
        """Return the report of a finished batch of `run_count` runs."""
        return future.result()

    def close(self) -> None:
        self.control.is_cancelled = True
        self.executor.shutdown(wait=False)


def choose_worker_count(requested: int | None, run_bytes: float, run_count: int = MAX_WORKERS) -> int:
    """Return the number of threads to use, within the limits of cores and memory.

    Parameters
    ----------
    requested : int or None
        The value of `--workers`. None means one thread per core.
    run_bytes : float
        The memory that the largest run needs.
    run_count : int
        The number of runs.
    """
    if requested is not None and not 1 <= requested <= MAX_WORKERS:
        raise InputError(f"--workers must be a whole number from 1 to {MAX_WORKERS:,}, not {requested}.")
    if run_count == 1:
        return 1
    core_limit = min(requested or MAX_WORKERS, get_usable_core_count())
    free_bytes = min(get_usable_memory() - psutil.Process().memory_info().rss, psutil.virtual_memory().available)
    worker_count = min(core_limit, compute_max_concurrent_runs(free_bytes, run_bytes))
    if worker_count < core_limit:
        logging.getLogger("socsim.scans").info(
            "Using %d of %d workers, since a run needs about %.1f GB of memory.",
            worker_count,
            core_limit,
            run_bytes / 1e9,
        )
    return worker_count


def compute_max_concurrent_runs(free_bytes: float, run_bytes: float) -> int:
    """Return how many runs of `run_bytes` fit in `free_bytes`, with a safety margin. The minimum is 1."""
    return max(1, int(0.8 * free_bytes / max(run_bytes, 1)))


class MemoryBudget:
    """A first-in, first-out semaphore over fractions of a worker's memory.

    Parameters
    ----------
    size
        In bytes.
    """

    def __init__(self, size: int) -> None:
        self.bytes, self._free_fraction = size, Fraction(1)
        self._queue_lock, self._released = Lock(), Condition()

    @contextmanager
    def acquire(self, share: Fraction) -> Iterator[None]:
        """Wait until the fraction `share` is free, and hold it. Later, smaller requests wait behind it."""
        with self._queue_lock, self._released:
            self._released.wait_for(lambda: share <= self._free_fraction)
            self._free_fraction -= share
        try:
            yield
        finally:
            with self._released:
                self._free_fraction += share
                self._released.notify()


class ThreadPool(Pool):
    """A pool of threads in this process."""

    batch_seconds = 0.03

    def __init__(self, runner: BatchRunner, workers: int) -> None:
        super().__init__()
        self.executor, self.workers = ThreadPoolExecutor(workers, "socsim-scan"), workers
        self._runner, self._useful_thread_count = runner, workers

    def submit(self, tasks: list[Run]) -> Future[BatchReport]:
        return self.executor.submit(self._runner.execute_batch, tasks, 3 * self.batch_seconds, self.control)

    def get_capacity(self) -> int:
        # If all threads are useful, queue a second batch for each. Otherwise a queued batch would start another thread.
        return 2 * self.workers if self._useful_thread_count >= self.workers else self._useful_thread_count

    def collect(self, future: Future[BatchReport], run_count: int) -> BatchReport:
        outcomes, seconds = report = future.result()
        if outcomes and self._runner.varying is None:
            gil_seconds = _THEORY_GIL_SECONDS if self._runner.model.vector_field else _GIL_SECONDS
            self._useful_thread_count = max(1, int(seconds / len(outcomes) / gil_seconds))
        return report
