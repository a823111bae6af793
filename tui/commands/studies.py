"""One command for each registered study, such as `socsim threshold`."""

import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from socsim.experiments.study_registry import SERIES_OPTIONS, StudyRegistration

from .options import Detach, DryRun, ModelFile, Overwrite, Scheduler, Seed, StopWhen, Target, Workers
from .scan_execution import choose_scratch_path, detach_scan, execute_scan, show_estimate

if TYPE_CHECKING:
    from socsim.scans.scan import Scan
    from socsim.scans.writer import Progress

Ranges = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME=VALUES",
        help="A range to vary, LOW:HIGH, a list such as 2,5 or random,exact, or one value to hold fixed.",
    ),
]
RunsOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Save the runs here, to resume or add more later."),
]
Shares = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="In place of --to: platform shares, with dates down and platforms across."),
]
ShareError = Annotated[str | None, typer.Option("--sd", metavar="X", help="The error of each share, as in 0.01 or 1%.")]
Holdout = Annotated[
    int | None, typer.Option(metavar="N", help="Leave the last N rows or steps out of the fit, and predict them.")
]


def build_study_command(registration: StudyRegistration) -> Callable[..., None]:
    """Return the typer callback of a study, with the options and the help text of its `registration`."""
    study_input = registration.input
    input_option = typer.Option(f"--{study_input.option}", metavar=study_input.metavar, help=study_input.help)
    # An option of `scan` that a study refuses is hidden but parsed, so that the error can give the reason.
    points_option = typer.Option(
        metavar="FILE",
        help="Study each row of this table, which has a column arm and parameters.",
        hidden=study_input.is_table,
    )
    runs_option = typer.Option(metavar="N", help=f"Most runs in all. Default: {registration.default_runs}.")
    precision_option = typer.Option(
        metavar="X",
        help=f"End early with {registration.describe_precision('X')}. "
        f"Default: {registration.default_precision:g}, unless --runs is given.",
    )

    def run_command(
        target: Target,
        values: Ranges = None,
        input_text: Annotated[str | None, input_option] = None,
        shares: Shares = None,
        sd: ShareError = None,
        holdout: Holdout = None,
        points: Annotated[Path | None, points_option] = None,
        every: Annotated[str | None, typer.Option(hidden=True)] = None,
        runs: Annotated[int | None, runs_option] = None,
        precision: Annotated[str | None, precision_option] = None,
        seed: Seed = None,
        stop_when: StopWhen = None,
        output: RunsOutput = None,
        workers: Workers = None,
        scheduler: Scheduler = "",
        dry_run: DryRun = False,
        overwrite: Overwrite = False,
        detach: Detach = False,
        model_file: ModelFile = None,
    ) -> None:
        from socsim.experiments.syntax import parse_assignments
        from socsim.requests import prepare_scan

        scan = prepare_scan(
            target,
            parse_assignments(values or ()),
            output=output or (choose_scratch_path if sys.stdout.isatty() and not detach else None),
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            study=registration.name,
            study_options={
                study_input.option: input_text,
                "runs": runs,
                "precision": precision,
                "shares": shares,
                "sd": sd,
                "holdout": holdout,
            },
            points=points,
            every=every,
            seed=seed,
            stop_when=stop_when,
        )
        if dry_run:
            show_estimate(scan)
        elif detach:
            detach_scan(scan, overwrite, workers, scheduler)
        else:
            execute_scan(scan, output, overwrite, _print_answer)

    signature, omitted = inspect.signature(run_command), () if study_input.is_table else SERIES_OPTIONS
    parameters = [parameter for name, parameter in signature.parameters.items() if name not in omitted]
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    examples = "\n".join(f"  socsim {registration.name} {example}" for example in registration.examples)
    output_help = "A pipe gets the answer as CSV, and a terminal gets it with charts."
    run_command.__doc__ = f"{registration.help} {output_help}\n\n\b\nExamples:\n{examples}"
    return run_command


def _print_answer(scan: "Scan", progress: "Progress") -> bool:
    from socsim.results.csv_writer import write_csv
    from socsim.studies.base import compute_answer

    from .summary import show_answer

    answer = compute_answer(scan.load_rows())
    if sys.stdout.isatty():
        show_answer(answer)
        return True
    write_csv(sys.stdout, answer)
    for note in answer.notes:
        logging.getLogger("socsim.summary").warning("%s", note)
    return True
