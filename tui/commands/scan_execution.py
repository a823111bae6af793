"""Running, detaching and estimating a prepared scan, for `socsim scan` and the studies."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from socsim.errors import SocsimError
from socsim.formatting import format_count, format_duration

if TYPE_CHECKING:
    from socsim.experiments.experiment import Experiment
    from socsim.scans.scan import Scan
    from socsim.scans.writer import Progress

MAX_SUMMARY_ROWS = 200_000  # reading more rows for the summary would exceed a scan's memory budget


def detach_scan(scan: "Scan", overwrite: bool, workers: int | None, scheduler: str) -> None:
    """Submit `scan`, which may be a study, as a job with the given options, and announce it."""
    from socsim.job_queue.submission import submit_scan

    from .jobs import announce_job

    announce_job(submit_scan(scan, overwrite=overwrite, workers=workers, scheduler=scheduler))


def execute_scan(
    scan: "Scan", output: Path | None, overwrite: bool, show_result: "Callable[[Scan, Progress], bool]"
) -> None:
    """Run a scan or a study with a progress display, and print its final status.

    Parameters
    ----------
    scan : Scan
        The scan to run.
    output : Path or None
        The value of --output. With None, `scan.path` is None or a scratch file.
    overwrite : bool
        The value of --overwrite, which affects the advice on resuming.
    show_result : callable
        Prints the result, and returns whether it did. If it returns False, the scratch file is retained.
    """
    from socsim.job_queue.execution import exit_immediately, report_job_progress

    from .monitoring import ProgressMonitor, stop_on_signals

    with stop_on_signals() as stop, ProgressMonitor(0 if scan.path else 2, report_job_progress) as monitor:
        try:
            progress = scan.run(monitor, stop)
        except SocsimError:
            if not output and scan.path and scan.path.exists():
                monitor.print_message(
                    f"The rows so far are in {scan.path}. "
                    f"{_describe_resume_command(scan, output, overwrite)} resumes it."
                )
            raise
    report_job_progress(progress.done, progress.total, failed=progress.failed)
    interrupted = stop.is_set() and not progress.complete
    try:
        is_shown = not interrupted and progress.done > 0 and show_result(scan, progress)
    except KeyboardInterrupt:
        if scan.path:
            monitor.print_message(f"The rows are in {scan.path}.")
        raise
    retained_path = scan.path if output or interrupted or (progress.done and not is_shown) else None
    if scan.path and not retained_path:
        _remove_result(scan.path)
    resume_command = _describe_resume_command(scan, output, overwrite)
    message = _format_final_message(scan, progress, retained_path, interrupted, monitor.elapsed, resume_command)
    monitor.print_message(message)
    if interrupted:
        exit_immediately(stop.exit_status)  # all rows are written, and a normal exit would wait for a compiling thread
    if not progress.complete:
        raise typer.Exit(1)


def choose_scratch_path(experiment: "Experiment") -> Path:
    """Return an unused path for the rows of `experiment` without -o. The file is removed once they are summarised."""
    import platformdirs

    directory = Path() if os.access(".", os.W_OK) else platformdirs.user_data_path("socsim", ensure_exists=True)
    kind = experiment.study.kind if experiment.study else "scan"
    return directory / f"{experiment.model.name}-{kind}-{os.urandom(2).hex()}.csv"


def _remove_result(path: Path) -> None:
    from socsim.results.locks import get_checkpoint_directory
    from socsim.results.sidecar import get_sidecar_path

    shutil.rmtree(get_checkpoint_directory(path), ignore_errors=True)
    for file in (path, get_sidecar_path(path)):
        file.unlink(missing_ok=True)


def _describe_resume_command(scan: "Scan", output: Path | None, overwrite: bool) -> str:
    """Return a noun phrase for the command that resumes the scan."""
    from socsim.experiments.command import format_command_line

    if output:
        return "The same command without --overwrite" if overwrite else "The same command"
    return f"`{format_command_line(scan.experiment, 'scan', scan.path)}`"


def _format_final_message(
    scan: "Scan", progress: "Progress", retained_path: Path | None, interrupted: bool, elapsed: str, resume_command: str
) -> str:
    seed, location = scan.experiment.seed, f" in {retained_path}" if retained_path else ""
    if interrupted:
        advice = f" {resume_command} resumes it." if retained_path else ""
        return f"Stopped with {progress.done:,} of {format_count(progress.total, 'row')}{location}.{advice}"
    reused = f", {progress.reused:,} of them already there" if progress.reused else ""
    message = f"{format_count(progress.done, 'row')}{location}{reused}. It took {elapsed}, with --seed {seed}."
    if scan.path and not retained_path:
        message += " Add -o FILE to keep the rows."
    elif retained_path and progress.done and (progress.done > MAX_SUMMARY_ROWS or not sys.stdout.isatty()):
        from socsim.models.registry import get_model_file

        model_file_hint = ", with --model-file" * bool(get_model_file(scan.experiment.model.name))
        message += f" `socsim summary` and `socsim plot` take the file{model_file_hint}."
    if progress.failed:
        advice = f" {resume_command} tries again." if retained_path else ""
        study_note = " The study needs every run to continue." * bool(scan.experiment.study)
        message += f"\nError: {format_count(progress.failed, 'run')} failed, and gave no row.{study_note}{advice}"
    return message


def show_estimate(scan: "Scan") -> None:
    """Print the size and the duration of `scan`, which may be a study, as estimated from trial runs."""
    from rich.filesize import decimal

    from socsim.scans.estimate import estimate_cost

    cost, bound = estimate_cost(scan), "at most " * bool(scan.experiment.study)
    reused = f", {scan.reusable_row_count:,} already there" if scan.reusable_row_count else ""
    print(f"Rows  {bound}{scan.total:,}{_describe_design(scan)}{reused}")
    print(f"Time  {bound}about {format_duration(cost.seconds)} on {format_count(cost.workers, 'worker')}", end="")
    print(f", or {format_duration(cost.core_seconds)} on one" if cost.workers > 1 else "")
    print(f"Disk  {bound}about {decimal(cost.bytes)}")
    print(f"Estimated from {format_count(cost.trials, 'trial run')} on this machine. Nothing was written.")


def _describe_design(scan: "Scan") -> str:
    from socsim.experiments.study_registry import get_registration
    from socsim.scans.plan import Plan

    plan, study = scan.plan, scan.experiment.study
    if study and study.precision:
        return f", ending early with {get_registration(study.kind).describe_precision(study.precision)}"
    if not isinstance(plan, Plan):
        return ""
    legs = f" × {plan.rows_per_run:,} legs" if plan.loop else ""
    if scan.experiment.scan_every:
        legs = f" × {'up to ' * (plan.row_count < plan.size * plan.rows_per_run)}{plan.rows_per_run:,} recorded steps"
    return (
        f": {format_count(plan.point_count, 'point')} × {format_count(scan.experiment.replicates, 'replicate')}{legs}"
    )
