"""Single runs."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from ..experiments.experiment import Experiment
from ..experiments.overrides import OPTIONS
from ..experiments.runs import start_run
from ..job_queue.records import Job
from ..job_queue.submission import submit_run
from ..modelling.simulation import Simulation
from ..requests import AnyPath, Target, build_single_run, prepare_run
from ..results.final_outputs import FinalOutputs
from ..results.loading import build_result_from_columns, open_result
from ..results.result import Result
from ..results.series import Block, Recording, record_series
from .results import as_result


@dataclass(frozen=True, eq=False, repr=False)
class Series(Result):
    """A time series, with the table of agents at its last step if `save_agents` was set."""

    agents: Result | None = None


def start(target: Target, /, *, seed: int | None = None, **values: object) -> Simulation:
    """Set up a run at step 0, to drive it step by step.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a random seed is drawn.
    **values
        Parameters of the model, by name. `socsim models MODEL` lists them.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> simulation = socsim.start("platform", start="segregated", seed=1)
    >>> simulation.advance(200)
    >>> simulation.act("promote", {"platform": 1, "by": 1})
    >>> simulation.step
    200
    """
    return start_run(build_single_run(target, values, seed=seed))


def record(simulation: Simulation, steps: int, *, every: int = 1) -> Result:
    """Advance a simulation, and return its time series from the current step.

    Parameters
    ----------
    simulation : Simulation
        As `start` gives it.
    steps : int
        How far to advance.
    every : int
        The steps between rows. The first and the last step always get one.

    Returns
    -------
    Result

    Examples
    --------
    >>> simulation = socsim.start("platform", seed=1)
    >>> socsim.record(simulation, 250, every=100)["step"].tolist()
    [0, 100, 200, 250]
    """
    last = simulation.step + int(OPTIONS["until"].check(steps))
    return _build_series(simulation, record_series(simulation, int(OPTIONS["every"].check(every)), last))


@overload
def run(target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def run(
    target: Target,
    /,
    *,
    seed: int | None = None,
    every: int | None = None,
    until: int | None = None,
    output: AnyPath | None = None,
    save_agents: AnyPath | bool = False,
    overwrite: bool = False,
    detach: Literal[False] = False,
    **values: object,
) -> Series: ...
def run(
    target: Target,
    /,
    *,
    seed: int | None = None,
    every: int | None = None,
    until: int | None = None,
    output: AnyPath | None = None,
    save_agents: AnyPath | bool = False,
    overwrite: bool = False,
    detach: bool = False,
    **values: object,
) -> Series | Job:
    """Run a model once, and return a row for each step.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a fresh seed is drawn.
    every : int, optional
        The steps between rows. The first and the last step always get one.
    until : int, optional
        The step at which to stop, before or after the model's last.
    output : path, optional
        A CSV file to write too, with its sidecar. An interrupted run in it is resumed.
    save_agents : path or bool, optional
        A CSV file for a table with a row for each agent at the last step. The result then has that table as its
        `agents`. With True, it has the table and no file is written.
    overwrite : bool
        Whether an existing file may be replaced.
    detach : bool
        Whether to run it as a job that outlives this process, and return the job at once. It needs `output`.
    **values
        Parameters of the model, by name. `socsim models MODEL` lists them.

    Returns
    -------
    Result

    Examples
    --------
    >>> series = socsim.run("platform", mu=0.75, steps=1000, seed=1)
    >>> len(series), series["regime"][-1]
    (1001, 'mega')
    >>> people = socsim.run("spiral", agents=100, rewire_steps=0, steps=50, save_agents=True).agents
    >>> len(people), people.names[:4]
    (100, ('id', 'group', 'degree', 'exposure'))
    """
    agents_path = Path(save_agents).expanduser() if save_agents and save_agents is not True else None
    final_outputs = FinalOutputs(agents_path, keeps_agents=bool(save_agents))
    recording = prepare_run(
        target,
        values,
        output=output,
        overwrite=overwrite,
        final_outputs=final_outputs,
        seed=seed,
        every=every,
        until=until,
    )
    if detach:
        return submit_run(recording, final_outputs, overwrite=overwrite)
    series = _execute_recording(recording)
    return Series(**{field.name: getattr(series, field.name) for field in fields(series)}, agents=recording.agents)


def replay(result: Result | AnyPath, row: int, *, every: int | None = None) -> Result:
    """Run a scan's row again, and return its time series. A hysteresis loop runs up to that row.

    Parameters
    ----------
    result : Result or path
        The scan.
    row : int
        The row's index, counted from 0.
    every : int, optional
        The steps between rows of the time series.

    Returns
    -------
    Result

    Examples
    --------
    >>> runs = socsim.scan("platform", mu=[0.3, 0.8], steps=1000, seed=1)
    >>> socsim.replay(runs, 1)["regime"][-1]
    'mega'
    """
    from ..scans.replay import build_replay_experiment

    return _execute_recording(prepare_run(build_replay_experiment(as_result(result), row), every=every))


def _execute_recording(recording: Recording) -> Result:
    if recording.path and recording.resumed:
        recording.write()
        return open_result(recording.path, recording.experiment.model)
    return replace(
        _build_series(recording.simulation, recording.iter_blocks(), recording.experiment), path=recording.path
    )


def _build_series(simulation: Simulation, blocks: Iterable[Block], experiment: Experiment | None = None) -> Result:
    steps, values = map(np.concatenate, zip(*blocks, strict=True))
    columns = {"step": steps} | {column.name: values[:, index] for index, column in enumerate(simulation.columns)}
    return build_result_from_columns(columns, model=simulation.model, experiment=experiment, kind="series")
