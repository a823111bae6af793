"""Generation of a figure's CSV files, with the same code as `run`, `scan` and the theory commands."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import TextIO

from ..errors import InputError, SocsimError
from ..experiments.checks import require_single_values
from ..experiments.experiment import Experiment
from ..experiments.inputs import load_inputs
from ..experiments.runs import start_run
from ..experiments.serialization import serialize_experiment
from ..io.network import Network
from ..modelling.simulation import Simulation
from ..requests import prepare_run, prepare_scan, prepare_theory, validate_run
from ..results import sidecar
from ..results.csv_writer import format_line, format_measurements, join_columns, write_table
from ..results.output import check_result, create_result
from ..results.provenance import describe_input_files
from ..results.series import record_series
from ..scans.plan import Plan, StagedPlan
from ..scans.writer import Progress
from ..theory.equilibria import find_equilibria
from ..theory.theory import TheoryTable
from .recipe import Part

ProgressCallback = Callable[[Progress], None]


class StopRequestedError(Exception):
    """The stop event was set. The output written so far can be resumed."""


def start_stoppable_run(experiment: Experiment, stop: Event | None = None, seed: int | None = None) -> Simulation:
    """Return a new simulation of `experiment` with `seed`, which raises `StopRequestedError` once `stop` is set."""

    def check_stop() -> None:
        if stop and stop.is_set():
            raise StopRequestedError

    simulation = start_run(experiment, seed)
    simulation.on_chunk = check_stop
    return simulation


class DataFile:
    """One CSV file of a figure. The constructor validates its part and its path, and writes no files."""

    def __init__(self, part: Part, path: Path, overwrite: bool, workers: int | None, scheduler: str) -> None:
        part = replace(part, experiment=load_inputs(part.experiment))
        self.part, self.path, self._is_reusable = part, path, False
        self._prepare_scan = partial(
            prepare_scan, part.experiment, workers=workers, scheduler=scheduler, logs_advice=False
        )
        self._overwrite, self._experiment = overwrite, part.experiment
        has_directory = path.parent.exists()
        if part.product == "scan":
            self._prepare_scan(output=path if has_directory else None, overwrite=overwrite)
            return
        if part.product in ("equilibria", "bifurcations"):
            self._compute_table = _prepare_table(part)
        else:
            require_single_values(part.experiment)  # a figure must not show an arbitrary one of several values
            single_run = validate_run(part.experiment)
            if part.product == "series":
                self._experiment = single_run
        if has_directory:
            check_result(path, overwrite or path.exists(), describe_input_files(self._experiment))
        self._is_reusable = path.exists() and not overwrite and self._is_complete()

    def _is_complete(self) -> bool:
        """Return whether the file is complete. Raise InputError if it holds another experiment."""
        sidecar_path, model = sidecar.get_sidecar_path(self.path), self._experiment.model
        record = sidecar.read(sidecar_path) if sidecar.is_sidecar(sidecar_path) else {}
        expected = (serialize_experiment(self._experiment, self.path.parent), model.revision, self.part.product)
        recorded = tuple(map(record.get, ("experiment", "revision", "product")))
        if recorded != expected or sidecar.describe_code_change(record, model):
            raise InputError(f"{self.path} holds a different experiment. Choose another directory, or add --overwrite.")
        return bool(record.get("complete"))

    def _run_scan(self, on_progress: ProgressCallback | None, stop: Event | None) -> Progress:
        """Run the scan. Even with `overwrite`, compatible rows are resumed, since they may have taken hours."""
        try:
            return self._prepare_scan(output=self.path).run(on_progress, stop)
        except InputError:
            if not self._overwrite:
                raise
        return self._prepare_scan(output=self.path, overwrite=True).run(on_progress, stop)

    def generate(self, on_progress: ProgressCallback | None = None, stop: Event | None = None) -> None:
        """Write the file, unless it is already complete.

        A scan reports its progress to `on_progress`. `StopRequestedError` is raised once `stop` is set.
        """
        if self.part.product == "scan":
            progress = self._run_scan(on_progress, stop)
            if progress.failed:
                raise SocsimError(f"{progress.failed:,} of the runs for {self.path} failed.")
            if not progress.complete:
                raise StopRequestedError
        elif not self._is_reusable:
            experiment, product = self.part.experiment, self.part.product
            if product == "series":
                recording = prepare_run(
                    experiment,
                    output=self.path,
                    overwrite=True,
                    sidecar_entries={"product": product},
                    logs_advice=False,
                )
                if not recording.write(stop):
                    raise StopRequestedError
                return
            kind = "series" if product == "trails" else product
            with create_result(self.path, kind, experiment, overwrite=True, product=product) as stream:
                if product == "trails":
                    _write_trails(stream, experiment, stop)
                elif product == "agents":
                    _write_agents(stream, experiment, stop)
                else:
                    table = self._compute_table()
                    write_table(stream, table.header, table.iter_rows())


def _prepare_table(part: Part) -> Callable[[], TheoryTable]:
    """Validate a part that needs the theory, and return the function that computes its table."""
    if part.product == "equilibria":
        require_single_values(part.experiment)
        return partial(find_equilibria, prepare_theory(part.experiment, logs_advice=False).theory)
    prepared = prepare_theory(part.experiment, max_ranges=1, logs_advice=False)
    [name] = prepared.ranges
    return partial(prepared.compute_diagram, name)


def _write_trails(stream: TextIO, experiment: Experiment, stop: Event | None) -> None:
    """Write the time series of each run that a scan of `experiment` would make, consecutively."""
    for run in StagedPlan([Plan(experiment, {})]).iter_runs():
        simulation = start_stoppable_run(experiment, stop, run.seed)
        if not run.position:
            stream.write(format_line(["run", "step", *(column.name for column in simulation.columns)]))
        for steps, values in record_series(simulation, experiment.every, experiment.until):
            numbers = [str(run.replicate)] * len(steps), list(map(str, steps.tolist()))
            stream.write(join_columns([*numbers, *format_measurements(simulation.columns, values)]))


def compute_final_network(experiment: Experiment, stop: Event | None = None) -> Network:
    """Run `experiment` to its last step and return its network. Raise `StopRequestedError` once `stop` is set."""
    simulation = start_stoppable_run(experiment, stop)
    simulation.advance(simulation.end)
    if (network := simulation.network()) is None:
        raise InputError(f"{experiment.model.name} has no network to show.")
    return network


def _write_agents(stream: TextIO, experiment: Experiment, stop: Event | None) -> None:
    """Write a row for each agent of the final network."""
    simulation = start_stoppable_run(experiment, stop)
    simulation.advance(simulation.end)
    if "exposure" not in (table := simulation.agents()):
        raise InputError(f"{experiment.model.name} has no network to show.")
    columns = ([f"group {label}" for label in table["group"]], table["degree"], table["exposure"])
    rows = ((1, *row) for row in zip(*columns, strict=True))  # `replicate` makes it a result that `plot` opens
    write_table(stream, ["replicate", "member", "neighbours", "exposure"], rows)
