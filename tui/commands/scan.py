"""`socsim scan`: many runs, one row each."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Detach, DryRun, ModelFile, Output, Overwrite, Scheduler, Seed, StopWhen, Target, Workers
from .scan_execution import MAX_SUMMARY_ROWS, choose_scratch_path, detach_scan, execute_scan, show_estimate

if TYPE_CHECKING:
    from socsim.scans.scan import Scan
    from socsim.scans.writer import Progress

Values = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME=VALUES",
        help="0.7, a list 0.6,0.7, a range START:STOP:STEP, a draw for each run LOW~HIGH, a sampled range LOW:HIGH, "
        "or @NAME to follow another parameter.",
    ),
]


def run_command(
    target: Target,
    values: Values = None,
    replicates: Annotated[int | None, typer.Option(metavar="R", help="Runs at each point. Default: 1.")] = None,
    seed: Seed = None,
    workers: Workers = None,
    output: Output = None,
    hysteresis: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Take each run through NAME's values and back, without restarting."),
    ] = None,
    sample: Annotated[
        str | None,
        typer.Option(metavar="lhs|sobol", help="Spread points evenly over the LOW:HIGH ranges, by this method."),
    ] = None,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Number of sampled points.")] = None,
    paired: Annotated[
        bool, typer.Option("--paired", help="Use the same seeds at every point, to compare runs in pairs.")
    ] = False,
    points: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run each row of this table, whose columns are parameters.")
    ] = None,
    stop_when: StopWhen = None,
    every: Annotated[
        int | None, typer.Option(metavar="N", help="Follow the runs over time, with a row for every N steps of each.")
    ] = None,
    scheduler: Scheduler = "",
    dry_run: DryRun = False,
    overwrite: Overwrite = False,
    detach: Detach = False,
    model_file: ModelFile = None,
) -> None:
    """Run a model over many values, with a row for each run.

    With -o, the same command resumes after any interruption, and more replicates or values reuse the rows that
    are there. Without it, a pipe gets the CSV and a terminal gets a summary.

    \b
    Examples:
      socsim scan platform mu=0:1:0.05 --replicates 20 -o mu.csv
      socsim scan platform mu=0.6:0.9 beta=2:16 --sample sobol --samples 256
      socsim scan spiral-theory n1=0.2 s11=0.755 c=0.9:0.7:-0.01 --hysteresis c
      socsim scan platform start=segregated mu=0.78,0.8 --stop-when 'regime != segregated' --replicates 50
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.requests import prepare_scan

    scan = prepare_scan(
        target,
        parse_assignments(values or ()),
        output=output or (choose_scratch_path if sys.stdout.isatty() and not detach else "-"),
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
        logs_advice=not dry_run,
        points=points,
        replicates=replicates,
        seed=seed,
        hysteresis=hysteresis,
        sample=sample,
        samples=samples,
        paired=paired or None,
        stop_when=stop_when,
        every=every,
    )
    if dry_run:
        show_estimate(scan)
    elif detach:
        detach_scan(scan, overwrite, workers, scheduler)
    else:
        execute_scan(scan, output, overwrite, _show_result)


def _show_result(scan: "Scan", progress: "Progress") -> bool:
    loaded_row_count = scan.plan.size if scan.experiment.scan_every else progress.done  # paths are read in blocks
    if not (scan.path and sys.stdout.isatty() and loaded_row_count <= MAX_SUMMARY_ROWS):
        return False
    from socsim.plotting.selection import choose_figure
    from socsim.results.loading import open_result

    from .summary import show_summary

    result = open_result(scan.path, scan.experiment.model, streams_paths=True)
    show_summary(result, lambda: choose_figure(result) if progress.done > 1 else None)
    return True
