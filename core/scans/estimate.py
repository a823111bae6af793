"""Estimation of a scan's time and file size from trial runs spread over its plan."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from ..errors import SocsimError
from ..modelling.simulation import select_even_indices
from ..models.network.model import FORMATION_PARAMETERS
from ..models.network.sharing import cache_networks
from ..results.csv_writer import format_line
from .batches import run_batch
from .paths import PathRun
from .plan import Run
from .pools import ThreadPool
from .rounds import Rounds
from .rows import Row
from .scan import Scan

_GOLDEN_RATIO_CONJUGATE = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 are a low-discrepancy sequence
_TRIAL_SECONDS = 1.0
_RUN_TIMEOUT_SECONDS = 0.4  # a longer run is interrupted, and its duration is extrapolated
_SERIAL_SECONDS = 1.5e-4  # approximate time for which an unbatched run holds the GIL
_CELL_SECONDS = 4e-7  # approximate time to format and write a cell of a time series, in one thread
_MIN_TRIALS, _MAX_TRIALS = 4, 500
_MAX_CYCLED_POINTS = 8  # up to this many points are tried in turn
_BATCH_SIZE = 1000  # the most runs in a trial batch
_MAX_COMPARED_RUNS = 2000  # among which equal networks are counted
_MAX_SAMPLED_ROWS = 200  # of a trial's time series
_DEFAULT_CELL_BYTES = 10  # per measurement, if the trial run did not finish


@dataclass(frozen=True)
class CostEstimate:
    """The estimated cost of a scan's remaining runs."""

    rows: int  # remaining
    core_seconds: float
    seconds: float  # on `workers` cores
    workers: int
    bytes: int
    trials: int


class _TrialCost(NamedTuple):
    """The cost of one run."""

    seconds: float
    serial_seconds: float  # the part of `seconds` that holds the GIL
    row_bytes: float  # of each of its rows


class _TrialTimeoutError(Exception):
    pass


def estimate_cost(scan: Scan) -> CostEstimate:
    """Estimate the cost of `scan`. The trial runs execute in this thread, and write no files."""
    plan, workers = scan.plan, scan.workers
    if not workers:
        with closing(scan.create_pool()) as pool:
            pool.get_capacity()
            workers = max(pool.workers, 1)
    positions = _list_trial_positions(scan)
    reused_fraction = _compute_reused_network_fraction(scan)
    trials: list[_TrialCost] = []
    warm_configurations, elapsed_seconds = set(), 0.0
    for position in positions:
        # Each arm, topology or file may need other kernels and imports, whose loading is no part of a run's cost.
        run = next(plan.iter_runs(position))
        configuration = tuple(value for value in run.legs[0].values() if isinstance(value, str))
        if configuration not in warm_configurations:
            warm_configurations.add(configuration)
            if not _measure_batch(scan, position):
                _run_trial(scan, run, 0.0)
        start_time = time.perf_counter()
        trials.append(_measure_batch(scan, position) or _measure_run(scan, run, reused_fraction))
        elapsed_seconds += time.perf_counter() - start_time
        if len(trials) >= _MIN_TRIALS and elapsed_seconds > _TRIAL_SECONDS:
            break
    mean = _TrialCost(*map(fmean, zip(*trials, strict=True)))
    row_count = scan.total - scan.reusable_row_count
    run_count = row_count * plan.size // plan.row_count
    writing_seconds = row_count * len(scan.columns) * _CELL_SECONDS if scan.runner.every else 0
    overhead_seconds = writing_seconds + (plan.design.estimate_design_seconds() if isinstance(plan, Rounds) else 0)
    serial_seconds = mean.serial_seconds * run_count + overhead_seconds
    return CostEstimate(
        row_count,
        mean.seconds * run_count + overhead_seconds,
        serial_seconds + (mean.seconds - mean.serial_seconds) * math.ceil(run_count / workers),
        workers,
        len(format_line(scan.header)) + round(row_count * mean.row_bytes),
        len(trials),
    )


def _list_trial_positions(scan: Scan) -> list[int]:
    """Return positions that are spread over the plan of a scan, or over the first round of a study, which it starts."""
    plan = scan.plan
    run_count = next(plan.iter_rounds(scan.load_rows)) if isinstance(plan, Rounds) else plan.size
    trials = range(min(run_count, _MAX_TRIALS))
    if not isinstance(plan, Rounds) and plan.point_count <= _MAX_CYCLED_POINTS:
        return list(trials)
    return [int((trial + 0.5) * _GOLDEN_RATIO_CONJUGATE % 1 * run_count) for trial in trials]


def _compute_reused_network_fraction(scan: Scan) -> float:
    """Return the fraction of the leading runs of `scan` whose network an earlier run has formed."""
    if not (scan.runner.shares_networks and "network_seed" in scan.runner.model.parameters_by_name):
        return 0.0
    runs = islice(scan.plan.iter_runs(0), _MAX_COMPARED_RUNS)
    keys = [tuple(map(run.legs[0].get, FORMATION_PARAMETERS)) for run in runs]
    return 1 - len(set(keys)) / len(keys)


def _measure_batch(scan: Scan, position: int) -> _TrialCost | None:
    """Return the cost per run of the batch that starts at `position`, or None if that run would not be batched.

    For such short runs, planning them and formatting their rows can take longer than the kernel.
    """
    runner, layout = scan.runner, scan.layout
    if runner.varying is None:
        return None
    start_time = time.perf_counter()
    runs = list(islice(scan.plan.iter_runs(position), _BATCH_SIZE))
    planned_time = time.perf_counter()
    values, seeds = [run.legs[0] for run in runs], [run.seed for run in runs]
    try:
        outcomes = run_batch(runner.model, runner.varying, values, seeds, ThreadPool.batch_seconds, runner.stop_when)
    except SocsimError:  # a trial of the single run identifies the failure
        return None
    if not outcomes:
        return None
    executed_time = time.perf_counter()
    rows = [row for run, outcome in zip(runs, outcomes, strict=False) for row in layout.build_rows(run, outcome)]
    row_bytes = _measure_row_bytes(scan, rows)
    serial_seconds = (planned_time - start_time) / len(runs) + (time.perf_counter() - executed_time) / len(rows)
    return _TrialCost((executed_time - planned_time) / len(rows) + serial_seconds, serial_seconds, row_bytes)


def _measure_run(scan: Scan, run: Run, reused_fraction: float) -> _TrialCost:
    """Return the mean cost of runs like `run`, of which `reused_fraction` find their network in the cache."""
    with cache_networks() if scan.runner.shares_networks else nullcontext():
        seconds, row_bytes = _run_trial(scan, run, _RUN_TIMEOUT_SECONDS)
        if reused_fraction:
            seconds += reused_fraction * (_run_trial(scan, run, _RUN_TIMEOUT_SECONDS)[0] - seconds)
    return _TrialCost(seconds, min(seconds, _SERIAL_SECONDS), row_bytes)


def _run_trial(scan: Scan, run: Run, timeout_seconds: float) -> tuple[float, float]:
    """Return the duration in seconds of `run`, and the size in bytes of one of its rows."""
    start_time = time.perf_counter()
    try:
        if recorder := scan.runner.recorder:  # the data set its length, so it is not extrapolated
            row = recorder.compute_row(scan.runner.model, run, lambda: None)
            return time.perf_counter() - start_time, _estimate_row_bytes(scan, run, row)
        trial = scan.runner.start_run(run.legs[0], run.seed)
        setup_end_time, cells, is_finished = time.perf_counter(), None, False

        def check_timeout() -> None:
            if trial.simulation.step and time.perf_counter() - setup_end_time > timeout_seconds:
                raise _TrialTimeoutError

        trial.simulation.on_chunk = check_timeout
        with suppress(_TrialTimeoutError):
            if isinstance(trial, PathRun):
                trial.compute_rows()
            else:
                cells = trial.compute_row()
            is_finished = True
    except Exception as error:
        raise SocsimError(f"A trial run failed: {scan.layout.format_failure(run, repr(error))}") from error
    leg_seconds = (time.perf_counter() - setup_end_time) / (1 if is_finished else trial.estimate_fraction_done())
    if isinstance(trial, PathRun):
        return setup_end_time - start_time + leg_seconds, _estimate_path_row_bytes(scan, run, trial)
    return setup_end_time - start_time + leg_seconds * len(run.legs), _estimate_row_bytes(scan, run, cells)


def _estimate_path_row_bytes(scan: Scan, run: Run, trial: PathRun) -> float:
    recorded = trial.get_recorded_rows()
    rows = scan.layout.build_rows(run, recorded[select_even_indices(len(recorded), _MAX_SAMPLED_ROWS)].tolist())
    return _measure_row_bytes(scan, rows)


def _estimate_row_bytes(scan: Scan, run: Run, cells: list[float] | None) -> float:
    blank = [math.nan] * len(scan.layout.get_run_columns(run.legs[0]))
    rows = scan.layout.build_rows(run, [cells or blank] * len(run.legs))
    return _measure_row_bytes(scan, rows[:1]) + (0 if cells else _DEFAULT_CELL_BYTES * len(blank))


def _measure_row_bytes(scan: Scan, rows: Sequence[Row]) -> float:
    """Return the mean size of `rows` in the file."""
    return len(scan.layout.format_rows(rows).encode(errors="replace")) / len(rows)
