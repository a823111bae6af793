"""`socsim reproduce`: the papers' figures, with a report on their claims."""

import time
from pathlib import Path
from typing import Annotated

import typer

from ..text import escape_control_characters
from .options import Detach, ModelFile, Scheduler, Workers, complete_target


def run_command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The directory to write or resume.")],
    targets_and_values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FIGURE]... [NAME=VALUE]...",
            help="Figure presets, your own TOML files, or a whole paper: platform or spiral. Without any, all figures.",
            autocompletion=complete_target,
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Use the papers' sizes throughout. This takes hours.")] = False,
    picture_format: Annotated[str, typer.Option("--format", metavar="FORMAT", help="png, pdf or svg.")] = "png",
    seed: Annotated[int | None, typer.Option(metavar="S", help="A seed in place of the presets' own.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = "",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that were edited or hold other settings.")
    ] = False,
    detach: Detach = False,
    model_file: ModelFile = None,
) -> None:
    """Make the papers' figures, and judge their claims.

    Each figure gets its CSV files and a picture, and report.md sets the claims beside what was computed. All figures
    take a few minutes, since the heaviest are scaled down unless you add --full.

    \b
    Examples:
      socsim reproduce -o figures
      socsim reproduce platform-fig9 beta=12 --format pdf -o mine
    """
    from socsim.formatting import format_count, format_duration
    from socsim.job_queue.execution import report_job_progress
    from socsim.job_queue.submission import format_options, submit_reproduction
    from socsim.reproduce.data import StopRequestedError
    from socsim.reproduce.output_directory import REPORT_NAME
    from socsim.reproduce.recipe import build_recipe, override_seed, override_values
    from socsim.reproduce.report import format_verdict_counts
    from socsim.reproduce.reproduction import Reproduction, find_figures

    from .jobs import announce_job
    from .monitoring import ProgressMonitor, stop_on_signals

    values = [argument for argument in targets_and_values or () if "=" in argument]
    recipes = [
        build_recipe(preset, full)
        for preset in find_figures([argument for argument in targets_and_values or () if argument not in values])
    ]
    recipes = override_values(recipes if seed is None else [override_seed(recipe, seed) for recipe in recipes], values)
    reproduction = Reproduction(
        recipes, output, picture_format=picture_format, overwrite=overwrite, workers=workers, scheduler=scheduler
    )
    if detach:
        options = format_options(full=full, format=picture_format, seed=seed, overwrite=overwrite)
        options += format_options(workers=workers, scheduler=scheduler, model_file=model_file)
        arguments = [*(targets_and_values or ()), *options]
        announce_job(submit_reproduction(output, arguments, len(recipes), uses_local_cores=not scheduler))
        return
    entries, print_status = [], ProgressMonitor().print_message
    start_time = previous_time = time.monotonic()
    with stop_on_signals() as stop:
        try:
            for name, entry in reproduction.run(lambda file: ProgressMonitor(), stop):
                entries.append(entry)
                report_job_progress(len(entries), len(recipes))
                counter = f"{len(entries):2}/{len(recipes)}"
                elapsed = time.monotonic() - previous_time
                previous_time = time.monotonic()
                print_status(
                    f"{counter}  {name:14} {format_duration(elapsed):>7}  "
                    f"{format_verdict_counts([entry])}{', scaled down' * entry['scaled']}"
                )
        except StopRequestedError:
            print_status("Stopped. The same command resumes it.")
            raise typer.Exit(stop.exit_status) from None
    for recipe, entry in zip(recipes, entries, strict=True):
        for claim in (claim for claim in entry["claims"] if claim["verdict"] == "differs"):
            difference = f"{recipe.preset.name} differs. The paper: {claim['says']} Here: {claim['found']}."
            print(escape_control_characters(difference))
    totals = f"{format_count(len(entries), 'figure')} in {format_duration(time.monotonic() - start_time)}"
    print(escape_control_characters(f"{totals}; {format_verdict_counts(entries)}. See {output / REPORT_NAME}."))
