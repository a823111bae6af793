"""Execution of runs in child processes of a worker, so that a crash or an out-of-memory kill affects one run only.

Dask's workers are daemon processes, in which `multiprocessing` cannot start children, so this uses `subprocess` pipes.
"""

import os
import pickle
import signal
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fractions import Fraction
from queue import SimpleQueue
from subprocess import PIPE
from threading import Thread, Timer

import psutil

from ..compute.background_compile import disable_background_tasks
from .plan import Run
from .pools import MemoryBudget
from .worker import BatchReport, Outcome, RunPaused, WorkerControl

_MEMORY_POLL_SECONDS = 0.05
_IDLE_TIMEOUT_SECONDS = 10.0  # a worker is not notified when a scan ends


class _ChildExitError(Exception):
    """A child process exited or was killed. The message gives the cause."""


class ChildProcessPool:
    """The child processes that execute one scan's runs on one worker.

    Parameters
    ----------
    pickled_runner
        The scan's `BatchRunner`, which only the children load.
    budget
        The worker's memory.
    share
        The part of it that each child may use.
    """

    def __init__(self, pickled_runner: bytes, budget: MemoryBudget, share: Fraction) -> None:
        self._pickled_runner, self._budget, self._share = pickled_runner, budget, share
        self._idle: dict[_ChildProcess, Timer] = {}

    def execute_batch(self, tasks: Sequence[Run], seconds: float) -> BatchReport:
        """Execute `tasks` like `BatchRunner.execute_batch`. A run that kills its child is retried once, exclusively."""
        outcomes: list[Outcome] = []
        total_seconds = 0.0
        with self._budget.acquire(self._share), suppress(_ChildExitError):
            child = self._acquire_idle_child() or _ChildProcess(self._pickled_runner)
            for task in tasks:
                run_outcomes, run_seconds = child.run(task, seconds, self._share * self._budget.bytes)
                outcomes += run_outcomes
                if (total_seconds := total_seconds + run_seconds) > seconds or isinstance(run_outcomes[-1], RunPaused):
                    break
            self._release_child(child)
            return outcomes, total_seconds
        run_outcomes, run_seconds = self._retry_exclusively(tasks[len(outcomes)], seconds)
        return outcomes + run_outcomes, total_seconds + run_seconds

    def _retry_exclusively(self, task: Run, seconds: float) -> BatchReport:
        """Retry `task` in a new child with the whole budget, in case it needs more memory or the child was corrupt."""
        with self._budget.acquire(Fraction(1)):
            while child := self._acquire_idle_child():
                child.close()
            child, start_time = _ChildProcess(self._pickled_runner), time.perf_counter()
            try:
                report = child.run(task, seconds, self._budget.bytes)
            except _ChildExitError as error:
                return [str(error)], time.perf_counter() - start_time
            self._release_child(child)
            return report

    def _acquire_idle_child(self) -> "_ChildProcess | None":
        try:
            child, timer = self._idle.popitem()
        except KeyError:
            return None
        timer.cancel()
        return child

    def _release_child(self, child: "_ChildProcess") -> None:
        def close_idle_child() -> None:
            if self._idle.pop(child, None):
                child.close()

        timer = Timer(_IDLE_TIMEOUT_SECONDS, close_idle_child)
        timer.daemon, self._idle[child] = True, timer
        timer.start()


class _ChildProcess:
    def __init__(self, pickled_runner: bytes) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", __name__]
        self._process = psutil.Popen(command, stdin=PIPE, stdout=PIPE, env=environment, start_new_session=True)
        self._reader, self._unsent = ThreadPoolExecutor(1), pickled_runner

    def run(self, task: Run, seconds: float, max_bytes: Fraction | int) -> BatchReport:
        try:
            self._process.stdin.write(self._unsent + pickle.dumps((task, seconds)))
            self._process.stdin.flush()
            self._unsent, reply = b"", self._reader.submit(pickle.load, self._process.stdout)
            while self._process.memory_info().rss <= max_bytes:
                if wait([reply], _MEMORY_POLL_SECONDS).done:
                    return reply.result()
            cause = f"The run took more than the worker's {float(max_bytes) / 1e9:.1f} GB of memory."
        except (OSError, EOFError, pickle.UnpicklingError, psutil.Error):
            with suppress(psutil.TimeoutExpired):
                self._process.wait(5)  # an interpreter closes its pipes shortly before it exits
            status = self._process.poll() or 0
            exit_reason = signal.strsignal(-status) if status < 0 else f"exit status {int(status)}"
            cause = f"The run ended its process ({exit_reason})."
        self.close()
        raise _ChildExitError(cause)

    def close(self) -> None:
        with suppress(psutil.Error, OSError), self._process:
            self._process.kill()
        self._reader.shutdown(wait=False)


def _serve_requests() -> None:
    """Run the child's main loop: read a runner, then reply to each task with a report."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a model prints goes to the worker's log
    disable_background_tasks()  # the other children use the cores and the memory
    runner = pickle.load(requests)
    pending_tasks: SimpleQueue[tuple[Run, float]] = SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                pending_tasks.put(pickle.load(requests))
        finally:
            os._exit(1)  # the worker has exited, so abort even a long run

    Thread(target=read_requests, daemon=True).start()
    while True:
        task, seconds = pending_tasks.get()
        pickle.dump(runner.execute_batch([task], seconds, WorkerControl()), replies)
        replies.flush()


if __name__ == "__main__":
    _serve_requests()
