"""Creation of jobs from requests that `socsim.requests` has validated."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, SocsimError
from ..experiments.experiment import Experiment
from ..experiments.file_settings import list_input_files
from ..experiments.serialization import copy_input_files, get_generated_inputs
from ..models.registry import get_built_in_models, get_loaded_models, get_model_file
from ..results import sidecar
from ..results.locks import find_lock_holder
from ..results.output import is_stream, translate_write_errors
from ..results.provenance import describe_input_files
from ..state_directory import get_state_directory
from .records import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    Job,
    find_job,
    get_jobs_directory,
    get_mtime_ns,
    list_job_ids,
    list_jobs,
    load_job,
    serialize_job,
)

if TYPE_CHECKING:
    from ..results.final_outputs import FinalOutputs
    from ..results.series import Recording
    from ..scans.scan import Scan

RETENTION_SECONDS = 30 * 24 * 3600  # of the record of a finished job
_PROCESS_MODULE = "socsim.tui.commands.job_process"


def submit_scan(scan: "Scan", *, overwrite: bool = False, workers: int | None = None, scheduler: str = "") -> Job:
    """Run a scan or a study as a job, and return as soon as it is queued.

    Parameters
    ----------
    scan
        As `prepare_scan` returns it. It must have an output file.
    overwrite, workers, scheduler
        The values that `prepare_scan` was given.
    """
    experiment = scan.experiment
    job = _build_job(
        experiment.study.kind if experiment.study else "scan",
        scan.path,
        format_options(workers=workers, scheduler=scheduler),
        done=scan.reusable_row_count,
        reached=scan.reusable_row_count,
        total=scan.total,
        overwrite=overwrite,
        uses_local_cores=not scheduler,
    )
    return _submit_experiment(job, experiment, "scan")


def submit_run(recording: "Recording", final_outputs: "FinalOutputs", *, overwrite: bool = False) -> Job:
    """Run one simulation as a job, and return as soon as it is queued.

    Parameters
    ----------
    recording
        As `prepare_run` returns it. It must have an output file.
    final_outputs, overwrite
        The values that `prepare_run` was given.
    """
    options = format_options(save_agents=final_outputs.agents_path, save_network=final_outputs.network_path)
    try:
        final_outputs.check_paths(recording.experiment, recording.path, overwrite=False)
    except InputError:
        options.append("--overwrite")  # these files are replaced last, so a resumed job needs the option too
    job = _build_job("run", recording.path, options, unit="step", total=recording.last_step, overwrite=overwrite)
    return _submit_experiment(job, recording.experiment, "series")


def submit_reproduction(
    output_directory: Path, arguments: Sequence[str], figure_count: int, *, uses_local_cores: bool
) -> Job:
    """Run `socsim reproduce` as a job, and return as soon as it is queued.

    Parameters
    ----------
    output_directory
        The value of `--output`.
    arguments
        The command's other arguments, already validated.
    figure_count
        The number of figures.
    uses_local_cores
        False if the scans run on a Dask cluster.
    """
    job = _build_job(
        "reproduce", output_directory, arguments, unit="figure", total=figure_count, uses_local_cores=uses_local_cores
    )
    return _start_new_job(_create_job_directory(job))


def format_options(**options: object) -> list[str]:
    """Return `options` as command-line arguments. True gives a flag, and None, False and "" give nothing."""
    arguments = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            arguments.append(flag)
        elif value is not False and value not in (None, ""):
            arguments.append(f"{flag}={value}")
    return arguments


def start_process(job: Job) -> Job:
    """Start the detached process of `job`, and return the job once the process has written its record."""
    if not job.working_directory.is_dir():
        raise InputError(f"The job's working directory {job.working_directory} no longer exists.")
    if sys.platform == "win32":
        detach_options = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        detach_options: dict[str, Any] = {"start_new_session": True}
    job.log_path.touch(PRIVATE_FILE_MODE)
    with job.log_path.open("ab") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", _PROCESS_MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=job.working_directory,
            env=os.environ | {"SOCSIM_STATE": str(get_state_directory()), "PYTHONIOENCODING": "utf-8"},
            **detach_options,
        )
    threading.Thread(target=process.wait, name="job-reaper", daemon=True).start()
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(serialize_job(job))
    with process.stdout:
        process.stdout.read()  # the process closes this pipe when it has written its record
    if (started := load_job(job.id)) and started.queued_at != job.queued_at:
        return started
    cause = job.log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
    raise SocsimError(f"The job's process did not start. {cause}".strip())


def _build_job(command: str, output_path: Path | None, arguments: Sequence[str], **fields: Any) -> Job:
    """Return a job without an id. Raise InputError unless `output_path` is a file that no process is writing."""
    if output_path is None or is_stream(output_path):
        raise InputError("A detached job needs an output file. Add -o FILE, or output= in Python.")
    if (other := find_job(output_path)) and other.is_active:
        raise InputError(
            f"Job {other.id} is {other.state} and writes {output_path}. "
            f"Choose another name, or stop it with `socsim jobs stop {other.id}`."
        )
    if (holder := find_lock_holder(output_path)) and not holder.is_expired:
        raise InputError(f"Another socsim is writing {output_path}. Wait for it, or choose another name.")
    return Job(
        command=command,
        output=output_path.resolve(),
        output_mtime_ns=get_mtime_ns(output_path),
        arguments=(*arguments, f"--output={output_path}"),
        working_directory=Path.cwd(),
        **fields,
    )


def _submit_experiment(job: Job, experiment: Experiment, kind: str) -> Job:
    """Start `job` from a snapshot of `experiment`, so that later edits of a preset or a table do not affect it."""
    name, files = experiment.model.name, describe_input_files(experiment)
    model_path = get_model_file(name)
    if not model_path and name in get_loaded_models().keys() - get_built_in_models().keys():
        raise InputError(f"A job cannot import the model {name}. Declare it in a file, and use `load_model_file`.")
    assignments = []
    entries = list_input_files(experiment)
    for key in entries.keys() - get_generated_inputs(experiment).keys():
        parameter, path, label = entries[key]
        if is_stream(Path(path)) or path.startswith(("/dev/stdin", "/dev/fd/")):
            raise InputError(f"A job cannot read {parameter}={path} after detaching. Save it as a file.")
        if not label and not Path(path).is_absolute() and os.path.relpath(path) != path:
            assignments.append(f"{parameter}={path}")  # the snapshot normalises paths, but rows have them as typed
    options = format_options(model_file=model_path and model_path.absolute())
    job = _create_job_directory(replace(job, model=name, arguments=(*assignments, *job.arguments, *options)))
    with translate_write_errors(job.experiment_path):
        copy_input_files(experiment, job.directory)
        record = sidecar.build_record(job.experiment_path, kind, experiment, files) | {"requires_same_model": True}
        job.experiment_path.touch(PRIVATE_FILE_MODE)
        job.experiment_path.write_text(json.dumps(record, indent=2), encoding="utf-8")
    return _start_new_job(job)


def _create_job_directory(job: Job) -> Job:
    """Return `job` with a new id, which the atomic creation of its directory reserves."""
    with translate_write_errors(get_jobs_directory(), "The environment variable SOCSIM_STATE moves the job records."):
        get_jobs_directory().mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        job_ids = count(max(list_job_ids(), default=0) + 1)
        while True:
            job = replace(job, id=next(job_ids))
            with suppress(FileExistsError):
                job.directory.mkdir(PRIVATE_DIRECTORY_MODE)
                return job


def _start_new_job(job: Job) -> Job:
    """Start `job`, and delete the records that it supersedes or that have expired."""
    started = start_process(job)
    for other in list_jobs():
        is_expired = other.state == "finished" and time.time() > other.updated_at + RETENTION_SECONDS
        if other.id < job.id and not other.is_active and (other.output == job.output or is_expired):
            shutil.rmtree(other.directory, ignore_errors=True)
    return started
