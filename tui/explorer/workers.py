"""Background work. `LatestTaskWorker` is the only class in the explorer that starts worker threads."""

import operator
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from socsim.errors import SocsimError
from socsim.models.registry import locate_model_error

T = TypeVar("T")
Dispatch = Callable[..., object]  # `dispatch(callback, *arguments)` calls or schedules the callback
BURST_SECONDS = 0.02  # CPU time that a `CpuBudget` allows in one burst


def format_error(error: Exception) -> str:
    """Return a one-line message for the user."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, SocsimError):
        return str(error)
    return ": ".join(filter(None, [locate_model_error(error), type(error).__name__, str(error)]))


class _Task(NamedTuple):
    function: Callable[[], Any]
    on_result: Callable[[Any], object] | None
    on_error: Callable[[str], object]


class LatestTaskWorker:
    """Runs tasks one at a time on a daemon thread, which exits when the worker is idle.

    A new task replaces a pending one, so a repeating key builds up no queue. A running task is never interrupted.

    Parameters
    ----------
    dispatch : callable
        Invokes the tasks' callbacks, and must not block. By default they are called on the worker thread.
    """

    def __init__(self, dispatch: Dispatch = operator.call) -> None:
        self._dispatch = dispatch
        self._condition = threading.Condition()
        self._pending: _Task | None = None
        self._busy = False

    @property
    def busy(self) -> bool:
        """Whether a task is running or pending."""
        with self._condition:
            return self._busy

    def submit(
        self, function: Callable[[], T], on_result: Callable[[T], object] | None, on_error: Callable[[str], object]
    ) -> None:
        """Schedule a task, and return immediately.

        Parameters
        ----------
        function : callable
            The task.
        on_result : callable or None
            Receives the task's return value.
        on_error : callable
            Receives the error message if the task raises.
        """
        with self._condition:
            self._pending = _Task(function, on_result, on_error)
            if not self._busy:
                self._busy = True
                threading.Thread(target=self._run_tasks, name="socsim-worker", daemon=True).start()

    def wait(self, timeout: float) -> None:
        """Block until the worker is idle, for at most `timeout` seconds."""
        with self._condition:
            self._condition.wait_for(lambda: not self._busy, timeout)

    def _run_tasks(self) -> None:
        has_pending_task = True
        while has_pending_task:
            with self._condition:
                assert self._pending
                task, self._pending = self._pending, None
            try:
                callback, argument = task.on_result, task.function()
            except Exception as error:  # a user's model may raise any exception
                callback, argument = task.on_error, format_error(error)
            with self._condition:  # the last task's callback must observe `busy` as False
                has_pending_task = self._busy = self._pending is not None
                self._condition.notify_all()
                if callback:
                    self._dispatch(callback, argument)


class AsyncValue(Generic[T]):
    """A value that is recomputed in the background when its arguments change. It is stale in the meantime."""

    def __init__(self, dispatch: Dispatch) -> None:
        self.value: T | None = None
        self.error_message = ""
        self._worker = LatestTaskWorker(dispatch)
        self._requested_arguments: object = None
        self._computed_arguments: object = None

    @property
    def is_current(self) -> bool:
        return self._computed_arguments is self._requested_arguments

    def request_update(self, function: Callable[..., T], *arguments: object) -> None:
        """Compute `function(*arguments)`, unless `arguments` equal those of the previous request."""
        if arguments != self._requested_arguments:
            self._requested_arguments = arguments
            on_result = partial(self._store_result, arguments, error_message="")
            on_error = partial(self._store_result, arguments, None)
            self._worker.submit(partial(function, *arguments), on_result, on_error)

    def _store_result(self, arguments: object, value: T | None, error_message: str) -> None:
        self._computed_arguments, self.value, self.error_message = arguments, value, error_message


class CpuBudget:
    """Limits optional work, such as sampling for the display, to a fraction of the wall-clock time."""

    def __init__(self) -> None:
        self._refill_time = self._previous_seconds = 0.0

    def is_available(self, fraction: float) -> bool:
        return time.monotonic() >= self._refill_time - BURST_SECONDS / fraction

    @contextmanager
    def charge_time(self, fraction: float) -> Iterator[None]:
        """Charge the block's thread CPU time, which excludes waiting on a loaded machine.

        The charge is at most the previous block's time, so that a single slow block, which compiled a kernel, does not
        suspend the work.
        """
        start_time, start_cpu_time = time.monotonic(), time.thread_time()
        yield
        seconds = time.thread_time() - start_cpu_time
        self._refill_time = max(self._refill_time, start_time) + min(seconds, self._previous_seconds) / fraction
        self._previous_seconds = seconds
