"""`socsim run`: one run, as a time series."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..text import print_message
from .options import Assignments, Detach, ModelFile, Output, Overwrite, Seed, Target, Until

if TYPE_CHECKING:
    from socsim.experiments.experiment import Experiment
    from socsim.modelling.simulation import Simulation
    from socsim.results.series import Recording

PLOTTED_ROWS = 1000


def run_command(
    target: Target,
    values: Assignments = None,
    seed: Seed = None,
    every: Annotated[int | None, typer.Option(metavar="K", help="Record a row every K steps, and at the end.")] = None,
    until: Until = None,
    output: Output = None,
    save_network: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the final network: .graphml, .gexf, .gml or .csv.")
    ] = None,
    save_agents: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a CSV row for each agent at the last step.")
    ] = None,
    overwrite: Overwrite = False,
    detach: Detach = False,
    model_file: ModelFile = None,
) -> None:
    """Run a model once, with a row for each step.

    A file or a pipe gets CSV, and a terminal gets a plot. To replay a row of a scan, name its file and give its seed.

    \b
    Examples:
      socsim run platform mu=0.75 --seed 1
      socsim run mu.csv --seed 812990653581961
      socsim run silent-minority --every 10 -o minority.csv
      socsim run spiral --save-agents people.csv
      socsim run platform schedule='at 500 close platform=1'
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.requests import prepare_run
    from socsim.results.final_outputs import FinalOutputs

    shows_plot = output is None and sys.stdout.isatty()
    final_outputs = FinalOutputs(save_agents, save_network)
    recording = prepare_run(
        target,
        parse_assignments(values or ()),
        output=None if shows_plot else output or Path("-"),
        overwrite=overwrite,
        final_outputs=final_outputs,
        seed=seed,
        every=every,
        until=until,
    )
    if detach:
        from socsim.job_queue.submission import submit_run

        from .jobs import announce_job

        announce_job(submit_run(recording, final_outputs, overwrite=overwrite))
    elif shows_plot:
        _plot_series(recording.simulation, recording.experiment)
        recording.save_final_outputs()
    else:
        _write_series(recording, seed_is_known=seed is not None)


def _write_series(recording: "Recording", seed_is_known: bool) -> None:
    from .monitoring import StopEvent, stop_on_signals

    simulation, experiment, path = recording.simulation, recording.experiment, recording.path
    if not path and experiment.model.random and not seed_is_known:  # no sidecar will record the seed
        print_message(f"Running with --seed {experiment.seed}")
    with stop_on_signals() if path else nullcontext(StopEvent()) as stop, _show_step_progress(simulation, experiment):
        complete = recording.write(stop)
    if not complete:
        print_message(
            f"Stopped at step {simulation.step:,} in {path}. The same command, without --overwrite, resumes it."
        )
        raise typer.Exit(stop.exit_status)
    if path and sys.stderr.isatty():
        print_message(f"Wrote steps 0 to {simulation.step:,} to {path}. `socsim plot` draws them.")


def _plot_series(simulation: "Simulation", experiment: "Experiment") -> None:
    import numpy as np

    from socsim.plotting.series import build_series_figure
    from socsim.results.series import record_series

    from .printing import print_charts

    every = max(experiment.every, _get_last_step(simulation, experiment) // PLOTTED_ROWS)
    with _show_step_progress(simulation, experiment):
        steps, values = map(np.concatenate, zip(*record_series(simulation, every, experiment.until), strict=True))
    model = experiment.model
    final = {column.name: (column, value) for column, value in zip(simulation.columns, values[-1], strict=True)}
    categorical_values = [
        (c, value) for c, value in final.values() if c.categories and not c.only and not np.isnan(value)
    ]
    outcome = " ".join(f"{column.categories[int(value)].meaning}." for column, value in categorical_values)
    seed = f" of --seed {experiment.seed}" if model.random else ""
    numbers = ", ".join(f"{name} {final[name][1]:.3g}" for name in model.headline if name in final)
    final_line = f"Step {simulation.step:,}{seed}: {numbers}".removesuffix(": ")
    print_charts(build_series_figure(model, simulation.columns, steps, values), [*filter(None, [outcome]), final_line])


def _get_last_step(simulation: "Simulation", experiment: "Experiment") -> int:
    return simulation.end if experiment.until is None else experiment.until


@contextmanager
def _show_step_progress(simulation: "Simulation", experiment: "Experiment") -> Iterator[None]:
    """Show the current step on the terminal, once the run has taken a second, and in the job's record."""
    from socsim.job_queue.execution import report_job_progress

    from .monitoring import open_status_line

    last_step = _get_last_step(simulation, experiment)

    def report_step() -> None:
        update_status(f"Step {simulation.step:,} of {last_step:,}")
        report_job_progress(simulation.step, last_step)

    with open_status_line() as update_status:
        simulation.on_chunk = report_step
        yield
    report_job_progress(simulation.step, last_step)
