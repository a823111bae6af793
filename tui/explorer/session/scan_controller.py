"""Runs scans as jobs. Rows are always written to a file, and the display reads that file."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.runs import list_varied_parameters
from socsim.io.atomic_write import find_unused_path
from socsim.job_queue.control import request_stop
from socsim.job_queue.records import Job, find_job, list_jobs
from socsim.plotting.chart import Chart
from socsim.requests import prepare_scan
from socsim.results import sidecar

from ..run_config import get_scan_kind
from ..workers import LatestTaskWorker, format_error

if TYPE_CHECKING:
    from socsim.plotting.views import View
    from socsim.results.result import Result
    from socsim.scans.scan import Scan

POLL_SECONDS = 0.4
JOB_POLL_SECONDS = 0.2  # while the job is active
READ_CPU_FRACTION = 0.15  # for rereading a growing file
MAX_READ_INTERVAL_SECONDS = 30  # between two reads of a changing file


@dataclass(frozen=True, eq=False)
class ScanViewData:
    """A scan's rows, with the charts and the table to display."""

    result: "Result"
    views: "Sequence[View | None]"
    charts: Sequence[Chart]  # one per view, except for a time series; a study's charts have the view None
    table: Sequence[Sequence[str]] = ()  # a study's answer, header first
    notes: Sequence[str] = ()  # notes on `table`


def load_view_data(path: Path) -> ScanViewData:
    """Read the result at `path`, and build its charts."""
    from socsim.plotting.effects import build_arm_charts
    from socsim.plotting.selection import list_charts, list_views
    from socsim.plotting.studies import build_study_charts
    from socsim.plotting.views import build_view_chart
    from socsim.results.loading import open_result
    from socsim.studies.base import compute_answer, create_study, is_study

    result = open_result(path, streams_paths=True)
    if result.kind == "series":
        return ScanViewData(result, [], list_charts(result))
    if is_study(result):
        charts = build_study_charts(answer := compute_answer(result))
        (header, rows), *_ = create_study(answer.experiment).format_tables(answer)
        return ScanViewData(
            result, [None] * len(charts), charts, [header, *rows], answer.notes if result.complete else ()
        )
    charts, views = build_arm_charts(result) + build_study_charts(result), list_views(result) if len(result) else []
    return ScanViewData(
        result, [*[None] * len(charts), *views], charts + [build_view_chart(result, view) for view in views]
    )


class ScanController:
    """Submits scans as jobs, and watches one result file and its job.

    The workers assign each attribute atomically, then call `on_change`. Closing the controller stops no job.
    """

    def __init__(self, on_change: Callable[[], object]) -> None:
        self._on_change = on_change
        self.path: Path | None = None  # the displayed result file
        self.view_data: ScanViewData | None = None
        self.job: Job | None = None  # the job that writes `path`, whichever process submitted it
        self._submitted_experiment: Experiment | None = None  # that of `path`, which does not exist while it is queued
        self._scan_error = self._read_error = ""
        self._finished_count = 0  # jobs that have ended
        self._read_finished_count = 0  # ended jobs whose last rows are in `view_data`
        self._submit_worker = LatestTaskWorker()
        self._file_worker, self._job_worker = LatestTaskWorker(), LatestTaskWorker()
        self._cancel_submission, self._stop_watching = threading.Event(), threading.Event()
        self._watch_mutex = threading.RLock()  # guards changes of `path` and `job`

    @property
    def running(self) -> bool:
        """Whether a scan is being submitted, or the displayed file's job is queued or running."""
        return self._submit_worker.busy or bool((job := self.job) and job.is_active)

    @property
    def is_reading_last_rows(self) -> bool:
        """Whether a job has ended since the file was read. Building the charts can take seconds."""
        return self.path is not None and self._read_finished_count != self._finished_count

    @property
    def error_message(self) -> str:
        job = self.job
        job_error = job.message if job and job.state == "failed" and not job.failed else ""
        return self._scan_error or job_error or self._read_error

    def is_resumable(self, experiment: Experiment) -> bool:
        """Return whether `experiment` would resume the displayed file. Assumed true until the file has been read."""
        from socsim.results.result import RUN_KINDS

        if view_data := self.view_data:
            known = view_data.result.experiment if view_data.result.kind in RUN_KINDS else None
        elif not (known := self._submitted_experiment):
            return self.path is not None and not self._read_error
        from socsim.scans.resume import iter_differences

        if not known or known.model.name != experiment.model.name:
            return False
        return not any(iter_differences(known, experiment))

    def get_output_path(self, experiment: Experiment) -> Path:
        return self.path if self.path and self.is_resumable(experiment) else _generate_output_path(experiment)

    def watch_file(self, path: Path | None) -> None:
        """Display a result file and its job, and reload the file whenever any process modifies it."""
        with self._watch_mutex:
            self._stop_watching.set()
            self._stop_watching = stop_event = threading.Event()
            self.path, self.view_data, self.job, self._submitted_experiment = path, None, None, None
            self._scan_error = self._read_error = ""
        if path:
            self._job_worker.submit(partial(self._poll_job, path, stop_event), None, self._report_error)
            self._file_worker.submit(partial(self._poll_file, path, stop_event), None, self._report_error)

    def start(self, experiment: Experiment, output_path: Path | None = None, overwrite: bool = False) -> None:
        """Queue a scan. Without `output_path`, it resumes the displayed file if possible, or else creates a new one."""
        if not self._submit_worker.busy:
            self._scan_error, self._cancel_submission = "", threading.Event()
            task = partial(self._submit_job, experiment, output_path, overwrite, self._stop_watching)
            self._submit_worker.submit(task, lambda _: self._on_change(), self._report_error)

    def stop(self) -> None:
        """Stop the displayed file's job, and a scan that is being submitted."""
        self._cancel_submission.set()
        if (job := self.job) and job.is_active:
            request_stop(job)

    def close(self) -> None:
        self._stop_watching.set()

    def wait(self, timeout: float) -> None:
        self._submit_worker.wait(timeout)

    def _prepare_scan(self, experiment: Experiment, output_path: Path | None, overwrite: bool) -> "Scan":
        if output_path:
            return prepare_scan(experiment, output=output_path, overwrite=overwrite)
        if self.path and self.is_resumable(experiment):
            with suppress(InputError):
                return prepare_scan(experiment, output=self.path)
        return prepare_scan(experiment, output=_generate_output_path)

    def _submit_job(
        self, experiment: Experiment, output_path: Path | None, overwrite: bool, view_closed: threading.Event
    ) -> None:
        """Submit a scan, and display it unless `view_closed` is set because the user has opened something else."""
        from socsim.job_queue.submission import submit_scan

        scan = self._prepare_scan(experiment, output_path, overwrite)
        if self._cancel_submission.is_set():
            return
        job = submit_scan(scan, overwrite=overwrite)
        with self._watch_mutex:
            if not view_closed.is_set():
                if scan.path != self.path or overwrite:
                    self.watch_file(scan.path)
                self.job, self._submitted_experiment = job, scan.experiment
        if self._cancel_submission.is_set():
            request_stop(job)

    def _poll_job(self, path: Path, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            previous = self.job
            job = find_job(path)
            with self._watch_mutex:
                is_new = job != previous and self.job is previous and not stop_event.is_set()
                if is_new:
                    self.job = job
                    self._finished_count += bool(job and not job.is_active)
            if is_new:
                self._on_change()
            stop_event.wait(JOB_POLL_SECONDS if job and job.is_active else POLL_SECONDS)

    def _report_error(self, message: str) -> None:
        self._scan_error = message
        self._on_change()

    def _poll_file(self, path: Path, stop_event: threading.Event) -> None:
        """Reload `path` when it changes, within `READ_CPU_FRACTION`, and immediately after a scan ends."""
        last_state, finished_count, next_read_time, last_cost = None, self._finished_count, 0.0, 0.0
        while not stop_event.is_set():
            count_before_read = self._finished_count
            if (
                (state := _get_file_state(path))
                and state != last_state
                and (time.monotonic() >= next_read_time or finished_count != self._finished_count)
            ):
                last_state, finished_count, start_cpu_time = state, self._finished_count, time.thread_time()
                self._reload_file(path, stop_event)
                cost = time.thread_time() - start_cpu_time
                # The minimum of two consecutive costs excludes one-off work, such as compiling the theory.
                next_read_time = time.monotonic() + min(
                    min(cost, last_cost) / READ_CPU_FRACTION, MAX_READ_INTERVAL_SECONDS
                )
                last_cost = cost
            if self._read_finished_count != count_before_read and not stop_event.is_set():
                self._read_finished_count = count_before_read
                self._on_change()
            stop_event.wait(POLL_SECONDS)

    def _reload_file(self, path: Path, stop_event: threading.Event) -> None:
        view_data, read_error = self.view_data, ""
        try:
            view_data = load_view_data(path)
        except Exception as error:
            read_error = "" if self.running else format_error(error)  # a new file has no header yet
        if not stop_event.is_set():
            self._read_error, self.view_data = read_error, view_data
            self._on_change()


def _generate_output_path(experiment: Experiment) -> Path:
    kind = get_scan_kind(experiment)
    words = [*list_varied_parameters(experiment)[:2], *[kind] * (kind != "grid")] or ["scan"]
    reserved_paths = {job.output for job in list_jobs() if job.is_active}  # a queued job has no file yet
    return find_unused_path(Path("-".join([experiment.model.name, *words]) + ".csv"), reserved_paths)


def _get_file_state(path: Path) -> list[tuple[int, int]]:
    state = []
    with suppress(OSError):
        for status in map(Path.stat, (path, sidecar.get_sidecar_path(path))):
            state.append((status.st_size, status.st_mtime_ns))
    return state
