"""The inside of a job's process: waiting in the queue, publishing progress, and obeying a stop request."""

import hashlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from typing import Any, NoReturn

from ..errors import InputError, SocsimError
from ..results.locks import acquire_write_lock
from .records import Job, JobState, get_jobs_directory, get_mtime_ns, list_jobs, write_record

POLL_SECONDS = 0.25
QUEUE_POLL_SECONDS = 0.5
SIGNAL_INTERVAL_SECONDS = 2  # the signal is repeated, because a compiler callback can swallow KeyboardInterrupt
INTERRUPTED = 130
_LOG_TAIL_BYTES = 8000

_current: "JobRunner | None" = None


def report_job_progress(done: int, total: int, **fields: Any) -> None:
    """Publish the progress of this process's job, if it is one. Call it only after the output has been opened.

    Parameters
    ----------
    done, total
        The progress, in the job's unit.
    **fields
        Other fields of `Job`, such as `seconds_left`.
    """
    if _current:
        _current.update_progress(done=done, total=total, **{"reached": done, **fields})


def exit_immediately(status: int) -> NoReturn:
    """End the process without waiting for its threads. If it is a job, its final state is recorded first.

    Parameters
    ----------
    status
        The exit status.
    """
    if _current:
        _current.finish(status)
    os._exit(status)


class JobRunner:
    """Runs one job in this process. The constructor locks the job's record, and writes it as queued.

    Parameters
    ----------
    job
        A new job, or the last state of one to resume.
    """

    def __init__(self, job: Job) -> None:
        self._locks = ExitStack()
        self._locks.enter_context(acquire_write_lock(job.record_path))
        job.stop_request_path.unlink(missing_ok=True)
        self._log_offset = job.log_path.stat().st_size
        self._job = replace(job, state="queued", host=socket.gethostname(), queued_at=time.time(), message="", failed=0)
        self._written_job: Job | None = None
        self._write_mutex, self._is_finished = threading.Lock(), threading.Event()
        self._publish_record()

    def run(self, run_command: Callable[[Sequence[str]], int]) -> NoReturn:
        """Wait for the job's turn, run its command, record the outcome and exit.

        Parameters
        ----------
        run_command
            Runs a command line and returns its exit status.
        """
        global _current
        _current, job = self, self._job
        target = [str(job.experiment_path)] if job.model else []
        try:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            threading.Thread(target=self._monitor_job, name="job-monitor", daemon=True).start()
            if job.uses_local_cores:
                self._wait_for_turn()
            overwrite = job.overwrite and get_mtime_ns(job.output) in (job.output_mtime_ns, None)
            self._job = replace(self._job, state="running")
            self._publish_record()
            flags = ["--overwrite"] if overwrite else []
            status = run_command([job.command, *target, *job.arguments, *flags])
        except KeyboardInterrupt:
            status = INTERRUPTED
        except BaseException as error:  # a user's model may raise anything
            sys.excepthook(type(error), error, error.__traceback__)
            print(f"Error: {type(error).__name__}: {error}", file=sys.stderr)
            status = 1
        exit_immediately(status)

    def update_progress(self, **fields: Any) -> None:
        """Set `fields` of the job. The monitor thread writes them, so that a slow disk does not delay the runs."""
        was_overwriting = self._job.overwrite
        self._job = replace(self._job, overwrite=False, **fields)
        if was_overwriting:
            self._publish_record()

    def finish(self, status: int) -> None:
        """Record the state that the exit status `status` implies, and release the locks."""
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self._is_finished.set()
        with suppress(OSError):
            sys.stdout.flush()
        state: JobState = "finished" if status == 0 else "stopped" if status > 128 else "failed"
        message = self._read_error_message() if state == "failed" else ""
        self._job = replace(self._job, state=state, seconds_left=None, message=f"{self._job.message} {message}".strip())
        with suppress(OSError, SocsimError), self._locks:
            self._publish_record()

    def _wait_for_turn(self) -> None:
        """Block until no earlier job is active on this host, and this process holds the host's queue lock."""
        while True:
            if not any(map(self._is_preceded_by, list_jobs())):
                with suppress(InputError):
                    self._locks.enter_context(_acquire_queue_lock(self._job.host))
                    return
            time.sleep(QUEUE_POLL_SECONDS)

    def _is_preceded_by(self, other: Job) -> bool:
        job = self._job
        shares_cores = other.is_active and other.uses_local_cores and other.host == job.host
        return shares_cores and (other.queued_at, other.id) < (job.queued_at, job.id)

    def _monitor_job(self) -> None:
        """Publish the progress, and raise SIGTERM after a stop request or the loss of the record's lock."""
        while not self._is_finished.wait(POLL_SECONDS):
            try:
                with suppress(OSError):  # a full home directory must not stop the command
                    self._publish_record()
                must_stop = self._job.stop_request_path.exists()
            except SocsimError:
                must_stop = True
            if must_stop:
                signal.raise_signal(signal.SIGTERM)
                self._is_finished.wait(SIGNAL_INTERVAL_SECONDS)

    def _publish_record(self) -> None:
        with self._write_mutex:
            if (job := self._job) != self._written_job:
                write_record(replace(job, updated_at=time.time()))
                self._written_job = job

    def _read_error_message(self) -> str:
        """Return the last error that the command printed."""
        with suppress(OSError), self._job.log_path.open("rb") as log:
            log.seek(max(self._log_offset, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return f"\n{log.read().decode(errors='replace')}".rpartition("\nError: ")[2].strip()
        return ""


def _acquire_queue_lock(host: str) -> AbstractContextManager[None]:
    host_hash = hashlib.sha256(os.fsencode(host)).hexdigest()[:16]  # a host name need not be a valid file name
    return acquire_write_lock(get_jobs_directory() / f"queue-{host_hash}")
