"""Scans."""

import logging
from typing import TYPE_CHECKING, Any, Literal, overload

from ..job_queue.records import Job
from ..job_queue.submission import submit_scan
from ..requests import AnyPath, Target, prepare_scan
from ..results.result import Result

if TYPE_CHECKING:
    from ..scans.writer import Progress

_log = logging.getLogger("socsim.api")


@overload
def scan(target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def scan(
    target: Target,
    /,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    hysteresis: str | None = None,
    sample: Literal["lhs", "sobol"] | None = None,
    samples: int | None = None,
    paired: bool | None = None,
    points: object = None,
    stop_when: str | None = None,
    every: int | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: Literal[False] = False,
    **values: object,
) -> Result: ...
def scan(
    target: Target,
    /,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    hysteresis: str | None = None,
    sample: Literal["lhs", "sobol"] | None = None,
    samples: int | None = None,
    paired: bool | None = None,
    points: object = None,
    stop_when: str | None = None,
    every: int | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: bool = False,
    **values: object,
) -> Result | Job:
    """Run a model many times, and return a row for each run.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    replicates : int, optional
        The runs at each point. The default is 1.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a fresh seed is drawn.
    hysteresis : str, optional
        A parameter whose values each run goes through and back, keeping its state.
    sample : "lhs" or "sobol", optional
        How to spread points over the ranges that are given as "LOW:HIGH".
    samples : int, optional
        How many such points.
    paired : bool, optional
        Whether all points of a replicate share one seed, so that they can be compared in pairs.
    points : path, data frame or dict, optional
        A table whose columns are parameters. Each of its rows is a point, and `point_id` counts them from 1.
    stop_when : str, optional
        A condition, such as "regime != segregated", that ends a run once it has held for `tail` steps in a row.
    every : int, optional
        Record each run's time series, with a row for every that many steps and a column `step`.
    workers : int, optional
        The most cores to use. The default is all.
    scheduler : str, optional
        The address or the file of a Dask scheduler, whose workers then do the runs.
    output : path, optional
        A CSV file that keeps the rows. The same call resumes where it stopped, and a wider one reuses them.
    overwrite : bool
        Whether an existing file may be replaced.
    detach : bool
        Whether to run it as a job that outlives this process, and return the job at once. It needs `output`.
    **values
        Parameters of the model, by name. Each is one value, a list or array of values, or text: "0:1:0.1" is a grid,
        "0~1" a draw for each run, "0:1" a range to sample, and "@s11" follows another parameter.

    Returns
    -------
    Result
        Runs that fail are logged as warnings, and it is then not `complete`.

    Examples
    --------
    >>> runs = socsim.scan("platform", mu=[0.3, 0.8], steps=1000, replicates=2, seed=1)
    >>> runs["regime"].tolist()
    ['segregated', 'mega', 'segregated', 'mega']
    """
    prepared = prepare_scan(
        target,
        values,
        output=output,
        overwrite=overwrite,
        workers=workers,
        scheduler=scheduler,
        points=points,
        replicates=replicates,
        seed=seed,
        hysteresis=hysteresis,
        sample=sample,
        samples=samples,
        paired=paired,
        stop_when=stop_when,
        every=every,
    )
    if detach:
        return submit_scan(prepared, overwrite=overwrite, workers=workers, scheduler=scheduler)
    return prepared.compute_result(log_failures)


def log_failures(progress: "Progress") -> None:
    """Log a warning for each failed run in `progress`."""
    for failure in progress.failures:
        _log.warning("%s", failure)
