"""Studies: thresholds, sensitivity and fits, and the methods of any result."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from ..experiments.study_registry import SERIES_OPTIONS, get_registration
from ..job_queue.records import Job
from ..job_queue.submission import submit_scan
from ..requests import AnyPath, Target, prepare_scan
from ..results.result import Result
from .results import as_result
from .scans import log_failures

if TYPE_CHECKING:
    from ..studies.answers import Answer

_STUDY_OPTIONS = ("of", "to", "runs", "precision")
_SCAN_OPTIONS = ("points", "seed", "stop_when", "workers", "scheduler", "output", "overwrite", "detach")
_log = logging.getLogger("socsim.api")


@overload
def threshold(target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def threshold(
    target: Target,
    /,
    *,
    of: str | None = None,
    points: object = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: Literal[False] = False,
    **values: object,
) -> "Answer": ...
def threshold(
    target: Target,
    /,
    *,
    of: str | None = None,
    points: object = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: bool = False,
    **values: object,
) -> "Answer | Job":
    """Find the value of a parameter at which a condition holds in half of the runs.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    of : str
        The condition, such as "regime == mega".
    points : path, data frame or dict, optional
        A table of arms, as in `scan`. They are studied like the values of a list.
    runs : int, optional
        The maximum total number of runs. The default is 1000, or 400 for each search if that is more.
    precision : float, optional
        End once every interval is within ± this fraction of the range. The default is 0.005, unless `runs` is given.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a random seed is drawn.
    stop_when : str, optional
        A condition that ends each run, as in `scan`.
    workers : int, optional
        The maximum number of cores. The default is all.
    scheduler : str, optional
        The address or the file of a Dask scheduler, whose workers then do the runs.
    output : path, optional
        A CSV file for the runs. The same call resumes an interrupted study, and one with more runs reuses them.
    overwrite : bool
        Whether an existing file may be replaced.
    detach : bool
        Whether to run it as a job that outlives this process, and return the job at once. It needs `output`.
    **values
        Parameters of the model, by name. One is the range to search, as "LOW:HIGH". Others may have several values,
        and each combination of those gets a search.

    Returns
    -------
    Result
        A row for each crossing, with `threshold` and its 95% interval. A search without one has an empty row.
        Its `notes` are the warnings about the answer, and its `source` is the scan of its runs.

    Examples
    --------
    >>> found = socsim.threshold("platform", mu="0.5:0.8", steps=500, of="regime == segregated", runs=200, seed=1)
    >>> found.row(0)["holds"], bool(0.6 < found["threshold"][0] < 0.8)
    ('below', True)
    """
    execution = {"output": output, "overwrite": overwrite, "detach": detach, "workers": workers, "scheduler": scheduler}
    return _run_study(
        "threshold",
        target,
        values,
        of=of,
        points=points,
        runs=runs,
        precision=precision,
        seed=seed,
        stop_when=stop_when,
        **execution,
    )


@overload
def sensitivity(target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def sensitivity(
    target: Target,
    /,
    *,
    of: str | None = None,
    points: object = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: Literal[False] = False,
    **values: object,
) -> "Answer": ...
def sensitivity(
    target: Target,
    /,
    *,
    of: str | None = None,
    points: object = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: bool = False,
    **values: object,
) -> "Answer | Job":
    """Decompose the variance of an outcome by parameters and chance, as Sobol' indices.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    of : str
        A numeric column, or a condition.
    points : path, data frame or dict, optional
        A table of arms, as in `scan`. They are studied like the values of a list.
    runs : int, optional
        The most runs in all. The default is between 6000 and 12,288.
    precision : float, optional
        End once every index's interval is within ± this. The default is 0.1, unless `runs` is given.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a random seed is drawn.
    stop_when : str, optional
        A condition that ends each run, as in `scan`.
    workers : int, optional
        The maximum number of cores. The default is all.
    scheduler : str, optional
        The address or the file of a Dask scheduler, whose workers then do the runs.
    output : path, optional
        A CSV file for the runs. The same call resumes an interrupted study, and one with more runs reuses them.
    overwrite : bool
        Whether an existing file may be replaced.
    detach : bool
        Whether to run it as a job that outlives this process, and return the job at once. It needs `output`.
    **values
        Parameters of the model, by name. Those to vary are given as "LOW:HIGH", or as a list of values or words.

    Returns
    -------
    Result
        A row for each parameter and one for chance, with the indices `first`, `total` and `total_mean`.
        Its `notes` are the warnings about the answer, and its `source` is the scan of its runs.

    Examples
    --------
    >>> shares = socsim.sensitivity("platform", mu="0:1", alpha="0.1:0.2", steps=200, of="reward", runs=256, seed=1)
    >>> shares["parameter"][shares["total"].argmax()]
    'mu'
    """
    execution = {"output": output, "overwrite": overwrite, "detach": detach, "workers": workers, "scheduler": scheduler}
    return _run_study(
        "sensitivity",
        target,
        values,
        of=of,
        points=points,
        runs=runs,
        precision=precision,
        seed=seed,
        stop_when=stop_when,
        **execution,
    )


@overload
def fit(target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def fit(
    target: Target,
    /,
    *,
    to: object = None,
    shares: object = None,
    sd: object = None,
    holdout: int | None = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: Literal[False] = False,
    **values: object,
) -> "Answer": ...
def fit(
    target: Target,
    /,
    *,
    to: object = None,
    shares: object = None,
    sd: object = None,
    holdout: int | None = None,
    runs: int | None = None,
    precision: float | None = None,
    seed: int | None = None,
    stop_when: str | None = None,
    workers: int | None = None,
    scheduler: str = "",
    output: AnyPath | None = None,
    overwrite: bool = False,
    detach: bool = False,
    **values: object,
) -> "Answer | Job":
    """Find the values of parameters that fit observed data, as a posterior from uniform priors.

    Parameters
    ----------
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    to : path, data frame or dict
        A table with the headings `column`, `value` and `sd`, or a (value, sd) for each column's name. The table may
        also have `step`, `case`, and parameters with their values in each case.
    shares : path or data frame, optional
        In place of `to`, for `platform`: a table with dates down and platforms across, in percent or as fractions.
    sd : float, optional
        The error of each of the `shares`, as a fraction.
    holdout : int, optional
        How many of the last rows or steps to leave out of the fit. A note says how well they are predicted.
    runs : int, optional
        The maximum total number of runs. The default is 8000.
    precision : float, optional
        End at this Monte Carlo error, in posterior standard deviations. The default is 0.04, unless `runs` is given.
    seed : int, optional
        The same values and seed give the same numbers. Without one, a random seed is drawn.
    stop_when : str, optional
        A condition that ends each run, as in `scan`.
    workers : int, optional
        The maximum number of cores. The default is all.
    scheduler : str, optional
        The address or the file of a Dask scheduler, whose workers then do the runs.
    output : path, optional
        A CSV file for the runs. The same call resumes an interrupted study, and one with more runs reuses them.
    overwrite : bool
        Whether an existing file may be replaced.
    detach : bool
        Whether to run it as a job that outlives this process, and return the job at once. It needs `output`.
    **values
        Parameters of the model, by name. Those to vary are given as "LOW:HIGH", or as a list of values or words.

    Returns
    -------
    Result
        A row for each parameter, with its `median`, its 95% interval from `low` to `high`, and a `verdict`.
        Its `notes` are the warnings about the answer, and its `source` is the scan of its runs.

    Examples
    --------
    >>> fitted = socsim.fit("platform", mu="0:0.6", steps=200, to={"reward": (0.7, 0.02)}, runs=500, seed=1)
    >>> round(fitted.row(0)["median"], 1), fitted.row(0)["verdict"]
    (0.3, 'pinned')
    """
    execution = {"output": output, "overwrite": overwrite, "detach": detach, "workers": workers, "scheduler": scheduler}
    if shares is None and sd is not None:  # a user's model may have a parameter of this name
        values, sd = values | {"sd": sd}, None
    data = {"to": to, "shares": shares, "sd": sd, "holdout": holdout}
    return _run_study(
        "fit", target, values, **data, runs=runs, precision=precision, seed=seed, stop_when=stop_when, **execution
    )


@overload
def run_study(kind: str, target: Target, /, *, detach: Literal[True], **arguments: Any) -> Job: ...
@overload
def run_study(kind: str, target: Target, /, *, detach: Literal[False] = False, **arguments: Any) -> "Answer": ...
def run_study(kind: str, target: Target, /, **arguments: Any) -> "Answer | Job":
    """Run any registered study by its name.

    Parameters
    ----------
    kind : str
        The name of the study's command, such as "threshold".
    target : str, path or Model
        A model's name, a preset, a TOML file, or a result whose experiment is to be repeated.
    **arguments
        The study's `of` or `to`, and the other options and the parameters as for `threshold`.

    Returns
    -------
    Result

    Examples
    --------
    >>> socsim.run_study("threshold", "platform", mu="0:1", steps=200, of="segregation > 0.5", runs=50).kind
    'threshold'
    """
    names = (*_STUDY_OPTIONS, *_SCAN_OPTIONS, *(SERIES_OPTIONS if "shares" in arguments else ["holdout"]))
    options = {name: arguments.pop(name) for name in names if name in arguments}
    return _run_study(get_registration(kind).name, target, arguments, **options)


def _run_study(kind: str, target: Target, values: dict[str, object], **options: Any) -> "Answer | Job":
    study_options = {name: options.pop(name, None) for name in (*_STUDY_OPTIONS, *SERIES_OPTIONS)}
    detach = options.pop("detach", False)
    options |= {name: values.pop(name) for name in ("every", "points") if name in values}  # to refuse them by name
    for name, pair in values.items():
        if isinstance(pair, tuple) and len(pair) == 2 and not any(isinstance(end, str | bool) for end in pair):
            _log.warning('%s takes only the values %s and %s. For the range, write %s="%s:%s".', *(name, *pair) * 2)
    study = prepare_scan(target, values, study=kind, study_options=study_options, **options)
    if detach:
        execution = {name: options[name] for name in ("overwrite", "workers", "scheduler") if name in options}
        return submit_scan(study, **execution)
    answer = cast("Answer", study.compute_result(log_failures))
    for note in answer.notes:
        _log.warning("%s", note)
    return answer


def methods(
    result: Result | AnyPath,
    by: str | Sequence[str] | None = None,
    *,
    bins: int | None = None,
    against: str | None = None,
) -> str:
    """Write a paragraph for a paper: the model, every value, the design, the seed, the version and the citations.

    Parameters
    ----------
    result : Result or path
        A run, a scan or a study. A file needs its sidecar.
    by, bins, against : optional
        As for `summarise`. The paragraph describes the intervals of that summary.

    Returns
    -------
    str

    Examples
    --------
    >>> "the seed 1." in socsim.methods(socsim.scan("platform", mu=[0.3, 0.8], steps=100, seed=1))
    True
    """
    from ..studies.methods import format_methods

    names = by.replace(",", " ").split() if isinstance(by, str) else by
    return format_methods(as_result(result), names, bins=bins, against=against)
