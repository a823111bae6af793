"""Execution of many short runs per compiled call. Run individually, they would make threads contend for the GIL."""

import re
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from ..array_types import FloatArray
from ..experiments.conditions import Condition
from ..modelling.columns import SETTLED
from ..modelling.model import Model
from ..modelling.parameters import Real, ResolvedValues, Values
from ..modelling.rows import pack_row
from ..modelling.schedule import list_clauses, list_placeholders
from ..modelling.simulation import CHUNK_SECONDS
from .condition_programs import create_stop_monitor

_MIN_RUN_COUNT = 200  # a smaller scan does not amortise loading these kernels


def should_batch(model: Model, run_count: int, corners: Sequence[Values]) -> bool:
    """Return whether a scan of `run_count` runs should use batches, judged at the design's `corners`."""
    batching = model.batching
    return bool(
        batching and run_count >= _MIN_RUN_COUNT and min(map(batching.estimate_seconds, corners)) < CHUNK_SECONDS
    )


def run_batch(
    model: Model,
    varying: Sequence[str],
    runs: Sequence[ResolvedValues],
    seeds: Sequence[int],
    seconds: float,
    stop_when: Condition | None = None,
) -> list[Any]:
    """Return the outcomes of the leading `runs` that fit in `seconds`, or [] if the first cannot be batched.

    Only the parameters in `varying` differ between the runs.
    """
    assert model.batching
    if stop_when and SETTLED.name in stop_when.names:
        return []
    schedules = {run["schedule"] for run in (runs if "schedule" in varying else runs[:1])}
    schedule_inputs = {name for text in schedules for name in _list_schedule_inputs(model, text)}
    shared_names = model.batching.shared | model.find_influences(runs[0], schedule_inputs)
    shared = [n for n in varying if n in shared_names or not isinstance(model.parameters_by_name[n], Real)]
    numbers = {name: np.array(list(map(itemgetter(name), runs))) for name in varying if name not in shared}
    indices_by_key: dict[Any, list[int]] = defaultdict(list) if shared else {(): list(range(len(runs)))}
    for index, key in enumerate(map(itemgetter(*shared), runs) if shared else ()):
        indices_by_key[key].append(index)

    def gather_values(indices: Any) -> ResolvedValues:
        values = runs[indices[0]].copy_with({})
        values.update({name: cells[indices] for name, cells in numbers.items()})  # derived values remain derived
        return values

    groups, costs = [np.array(indices) for indices in indices_by_key.values()], np.empty(len(runs))
    for indices in groups:
        # The row of a run with no steps is the initial state, which only `Simulation.observe` reports.
        costs[indices] = (
            model.batching.estimate_seconds(gather_values(indices)) if model.count_steps(runs[indices[0]]) else np.inf
        )
    run_count = int(np.searchsorted(np.cumsum(np.where(costs < CHUNK_SECONDS, costs, np.inf)), seconds))
    rows: list[Any] = [None] * run_count
    for indices in filter(len, (indices[indices < run_count] for indices in groups)):
        group_rows = _compute_rows(model, gather_values(indices), np.take(seeds, indices), stop_when)
        for index, row in zip(indices.tolist(), group_rows, strict=True):
            rows[index] = [row]
    return rows


def _list_schedule_inputs(model: Model, text: str) -> set[str]:
    """Return the parameters whose values the schedule `text` reads: its @NAMEs, and those that it ramps."""
    ramps = " ".join(clause for clause in list_clauses(text.lower()) if clause.startswith("from"))
    placeholders = (name for clause in list_placeholders(model, text) for name in clause.all_names)
    return {*re.findall(r"(\w+)\s*=", ramps), *placeholders}


def _compute_rows(model: Model, values: ResolvedValues, seeds: Any, stop_when: Condition | None) -> FloatArray:
    """Return the scan row of each of `seeds`. With a condition, `stopped` and `stop_step` are appended."""
    assert model.batching
    monitor = stop_when and create_stop_monitor(model, values, stop_when)
    cells = model.batching.run(model, values.copy_with({"stop_monitor": monitor}), seeds)
    columns = pack_row(model.get_scan_columns(values), cells)
    if monitor:
        is_stopped = cells["last_step"] > 0
        stop_steps = np.where(is_stopped, cells["last_step"] - monitor.required_steps + 1, np.nan)
        columns = np.vstack([columns, is_stopped, stop_steps])
    return columns.T
