"""Stopping, resuming and waiting for jobs, on any host that shares the job records."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, SocsimError
from ..results.locks import acquire_write_lock, find_lock_holder
from .records import PRIVATE_FILE_MODE, Job, find_job, get_job, write_record

JobKey = Job | int | str | os.PathLike[str]
POLL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 90  # NFS may hide a new file from another host for 60 s


def wait_for_job(job: JobKey, timeout: float | None = None, on_progress: Callable[[Job], None] | None = None) -> Job:
    """Block until a job is neither queued nor running, and return it.

    Parameters
    ----------
    job : Job, int or path
        The job, its id, or its output path.
    timeout : float, optional
        The maximum number of seconds, after which the job is returned although it is active.
    on_progress : callable, optional
        Called with the active job several times a second.

    Returns
    -------
    Job
        Its new state, as in `jobs`.

    Examples
    --------
    >>> job = socsim.run("platform", steps=100, output="series.csv", detach=True)
    >>> socsim.wait_for_job(job).state
    'finished'
    """
    job, start_time = get_job(job), time.monotonic()
    while job.is_active and (timeout is None or time.monotonic() < start_time + timeout):
        if on_progress:
            on_progress(job)
        time.sleep(POLL_SECONDS)
        job = get_job(job)
    return job


def request_stop(job: Job) -> None:
    """Tell a job's process to stop, and return immediately.

    Parameters
    ----------
    job
        The job. The request has no effect on one that is not active.
    """
    job.stop_request_path.touch(PRIVATE_FILE_MODE)


def stop_job(job: JobKey) -> Job:
    """Stop a job, and return it once its rows are written. A job that is not active is returned unchanged.

    Parameters
    ----------
    job : Job, int or path
        The job, its id, or its output path.

    Returns
    -------
    Job
        Its new state, as in `jobs`.

    Examples
    --------
    >>> job = socsim.scan("platform", replicates=10**6, output="many.csv", detach=True)
    >>> socsim.stop_job(job).state
    'stopped'
    """
    job = get_job(job)
    if not job.is_active:
        return job
    request_stop(job)
    if _is_unresponsive(job) and not _take_over_record(job):
        raise SocsimError(f"Job {job.id} is suspended on {job.host}. It stops as soon as its process continues.")
    job = wait_for_job(job, STOP_TIMEOUT_SECONDS)
    if job.is_active:
        raise SocsimError(f"Job {job.id} was told to stop, but is still {job.state} on {job.host}.")
    return job


def resume_job(job: JobKey) -> Job:
    """Queue a stopped or failed job again, on this host. An active or finished job is returned unchanged.

    Parameters
    ----------
    job : Job, int or path
        The job, its id, or its output path. An unfinished result that no job wrote is resumed as a new job.

    Returns
    -------
    Job
        Its new state, as in `jobs`.

    Examples
    --------
    >>> job = socsim.stop_job(socsim.scan("platform", replicates=10**6, output="many.csv", detach=True))
    >>> socsim.resume_job("many.csv").is_active
    True
    """
    from .submission import start_process

    if isinstance(job, str | os.PathLike) and (record := _read_result_record(path := Path(job).expanduser())):
        recorded_job = find_job(path)
        if record.get("complete") and recorded_job is None:
            raise InputError(f"{job} is complete, so there is nothing to resume.")
        if not record.get("complete") and (recorded_job is None or recorded_job.state == "finished"):
            return _resume_result(path)  # a foreground command wrote it last
    job = get_job(job)
    if job.is_active and _is_unresponsive(job) and _take_over_record(job):
        job = get_job(job)
    if job.is_active or job.state == "finished":
        return job
    return start_process(job)


def _read_result_record(path: Path) -> dict[str, Any]:
    """Return the sidecar of the result at `path`, which is empty if either is missing or unreadable."""
    from ..experiments.serialization import read_sidecar
    from ..results.sidecar import get_sidecar_path

    with suppress(InputError):
        return read_sidecar(get_sidecar_path(path)) if path.is_file() else {}
    return {}


def _resume_result(path: Path) -> Job:
    from ..experiments.serialization import read_sidecar
    from ..experiments.target import load_target_experiment
    from ..requests import prepare_run, prepare_scan
    from ..results.final_outputs import FinalOutputs
    from ..results.sidecar import get_sidecar_path
    from .submission import submit_run, submit_scan

    record = read_sidecar(get_sidecar_path(path))
    experiment = load_target_experiment(get_sidecar_path(path))
    if record["kind"] == "series":
        return submit_run(prepare_run(experiment, output=path, logs_advice=False), FinalOutputs())
    return submit_scan(prepare_scan(experiment, output=path, logs_advice=False))


def _is_unresponsive(job: Job) -> bool:
    holder = find_lock_holder(job.record_path)
    return holder is not None and holder.is_expired


def _take_over_record(job: Job) -> bool:
    """Record `job` as stopped, and return True, if its lease can be taken over. Its process then cannot continue."""
    with suppress(InputError), acquire_write_lock(job.record_path):
        write_record(replace(job, state="stopped", message="", updated_at=time.time()))
        return True
    return False
