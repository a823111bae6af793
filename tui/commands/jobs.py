"""`socsim jobs`: lists, stops, resumes and waits for detached commands."""

import csv
import socket
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from socsim.errors import InputError, build_unknown_name_error

from ..job_text import format_job, format_job_output, format_job_state
from ..text import print_message
from .options import ModelFile

if TYPE_CHECKING:
    from socsim.job_queue.records import Job

ACTIONS = ("stop", "resume", "wait")
_HEADER = ("Id", "Command", "Output", "State")


def run_command(
    action: Annotated[
        str | None,
        typer.Argument(metavar="stop|resume|wait", help="Without one, list the jobs.", autocompletion=lambda: ACTIONS),
    ] = None,
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="ID|FILE", help="Jobs, by id or by output. `wait` defaults to all.")
    ] = None,
    model_file: ModelFile = None,
) -> None:
    """List, stop, resume or wait for detached jobs.

    A job is a command with --detach, or a scan from the explorer. It is queued, running, finished, stopped or failed.
    A pipe gets the list as CSV. `wait` exits with status 0 only if every job finishes.

    \b
    Examples:
      socsim jobs
      socsim jobs stop 3
      socsim jobs resume mu.csv
      socsim jobs wait mu.csv && socsim plot mu.csv
    """
    from socsim.job_queue.control import request_stop, resume_job, stop_job
    from socsim.job_queue.records import get_job, list_jobs

    if action is None:
        _print_jobs(list_jobs())
    elif action not in ACTIONS:
        raise build_unknown_name_error("action", action, ACTIONS)
    elif action == "wait":
        _wait_for_jobs([get_job(key) for key in keys] if keys else [job for job in list_jobs() if job.is_active])
    elif not keys:
        raise InputError(f"Give the id or the file of the job to {action}. `socsim jobs` lists them.")
    elif action == "resume":
        for key in keys:
            print_message(f"{format_job(resume_job(key))}.")
    else:
        jobs = [get_job(key) for key in keys]
        for job in reversed(jobs):  # all at once, so that a queued job does not start in between
            request_stop(job)
        for job in jobs:
            print_message(f"{format_job(stop_job(job))}.")


def announce_job(job: "Job") -> None:
    """Tell the user that `job` has detached. A pipe gets its id."""
    print_message(f"Job {job.id} writes {format_job_output(job)}, even after you log out. `socsim jobs` shows it.")
    if not sys.stdout.isatty():
        print(job.id)


def _print_jobs(jobs: list["Job"]) -> None:
    if not sys.stdout.isatty():
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["id", "state", "done", "total", "output"])
        writer.writerows([job.id, job.state, job.done, job.total, job.output] for job in jobs)
        return
    from .printing import print_table, print_text

    if not jobs:
        print_text("There are no jobs. Add --detach to a scan, or start one in the explorer.")
        return
    print_table(([job.id, job.command, format_job_output(job), _format_state(job)] for job in jobs), _HEADER)
    for job in jobs:
        if job.message:
            print_text(f"Job {job.id}: {job.message}")
    if resumable := [job for job in jobs if job.state in ("stopped", "failed")]:
        print_text(f"`socsim jobs resume {resumable[-1].id}` resumes job {resumable[-1].id}.")


def _format_state(job: "Job") -> str:
    is_remote = job.is_active and job.host != socket.gethostname()
    return format_job_state(job) + f", on {job.host}" * is_remote


def _wait_for_jobs(jobs: list["Job"]) -> None:
    from socsim.job_queue.control import wait_for_job

    from .monitoring import open_status_line

    shown_messages = {""}

    def show_progress(job: "Job") -> None:
        update_status(f"Job {job.id}: {_format_state(job)}")
        if job.message not in shown_messages:
            shown_messages.add(job.message)
            print_message(f"Job {job.id}: {job.message}")

    ended_jobs = []
    for job in jobs:
        with open_status_line() as update_status:
            ended_jobs.append(ended := wait_for_job(job, on_progress=show_progress))
        print_message(f"{format_job(ended)}. {ended.message}".strip())
        if ended.state == "failed":
            print_message(f"Its log is {ended.log_path}")
    if any(job.state != "finished" for job in ended_jobs):
        raise typer.Exit(1)
