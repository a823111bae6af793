"""Checking a stop condition without computing the row of every step.

A row costs as much as a step of 100 agents, but a run stops only after `tail` consecutive steps. So a kernel stores
each step's counts, and computes a row only at the earliest step at which the run could stop. From there it works
backwards through the stored steps, until the condition fails. No row is computed twice, and no run passes its stop.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit
from ....compute.simd import get_pointer
from ....modelling.parameters import Values
from ....modelling.stop_monitor import LAST_STEP, STREAK, UNCHECKED, StopMonitor
from ...stop_checks import extend_streak, is_satisfied
from .. import get_custom_population
from ..rows import BLOCK, INDEX, SUMMARY
from .market import Market, fill_row, record_side_reward

_MAX_UNCHECKED_STEPS = 127


class MarketMonitor(NamedTuple):
    """A stop condition, and the steps that it has not checked yet. Kernels omit its code if they get None."""

    stop: StopMonitor
    speakers: NDArray[np.int64]  # (steps, 3, platforms)
    rows: FloatArray  # (steps, columns): only `dq_plus` and `dq_minus`, until the step is checked


def allocate_monitor(stop: StopMonitor, market: Market, values: Values) -> MarketMonitor:
    """Return a monitor for `market`. It checks every step if, with `values`, the counts do not give the rewards."""
    can_defer = not values["mu_spread"] and not get_custom_population(values)
    step_count = min(stop.required_steps - 1, _MAX_UNCHECKED_STEPS) if can_defer else 0
    speakers = np.zeros((step_count, *market.speakers.shape), np.int64)
    return MarketMonitor(stop, speakers, np.zeros((step_count, len(market.row))))


def add_run_axis(monitor: MarketMonitor, runs: int = 1) -> MarketMonitor:
    """Return `monitor` with a first axis of `runs` on its state: a view for one run, and else copies."""
    arrays: list[NDArray[Any]] = [monitor.stop.status, monitor.stop.sums, monitor.speakers, monitor.rows]
    status, sums, speakers, rows = (array[None] if runs == 1 else np.stack([array] * runs) for array in arrays)
    return MarketMonitor(monitor.stop._replace(status=status, sums=sums), speakers, rows)


@inline_jit
def select_monitor(monitors: MarketMonitor | None, run: int) -> MarketMonitor | None:
    """Return a view of the monitor with index `run` in the stacked `monitors`."""
    if monitors is None:
        return None
    stop = monitors.stop
    run_stop = StopMonitor(
        stop.opcodes, stop.operands, stop.stack, stop.required_steps, stop.status[run], stop.sums[run]
    )
    return MarketMonitor(run_stop, monitors.speakers[run], monitors.rows[run])


@inline_jit
def has_stopped(monitor: MarketMonitor | None) -> bool:
    """Return True if the condition has ended the run."""
    if monitor is None:
        return False
    return bool(monitor.stop.status[LAST_STEP] > 0)


@inline_jit
def is_check_due(monitor: MarketMonitor | None) -> bool:
    """Return True if the run could stop at the current step, or if `monitor` cannot store another step."""
    if monitor is None:
        return False
    status = monitor.stop.status
    return bool(status[UNCHECKED] >= min(monitor.stop.required_steps - status[STREAK] - 1, len(monitor.rows)))


@inline_jit
def defer_check(monitor: MarketMonitor | None, market: Market, dq_plus: float, dq_minus: float) -> None:
    """Store the current step for a later `check_steps`."""
    if monitor is not None:
        index = monitor.stop.status[UNCHECKED]
        speakers, summary = get_pointer(monitor.speakers), len(BLOCK) * len(market.closed)
        for cell in range(2 * len(market.closed)):
            speakers[index * market.speakers.size + cell] = get_pointer(market.speakers)[cell]
        monitor.rows[index, summary + SUMMARY.dq_plus] = dq_plus
        monitor.rows[index, summary + SUMMARY.dq_minus] = dq_minus
        monitor.stop.status[UNCHECKED] = index + 1


@inline_jit
def _complete_row(monitor: MarketMonitor, market: Market, parameters: FloatArray, index: int) -> None:
    row, summary = monitor.rows[index], len(BLOCK) * len(market.closed)
    stored = Market(market.sizes, monitor.speakers[index], market.closed, market.modifiers, market.sample_sums, row)
    for side in range(2):
        for k in range(len(market.closed)):
            record_side_reward(
                stored, parameters, k, side, parameters[INDEX.mu_minus if side else INDEX.mu_plus], False
            )
    fill_row(stored, row[summary + SUMMARY.dq_plus], row[summary + SUMMARY.dq_minus])


@internal_jit
def check_steps(monitor: MarketMonitor | None, market: Market, table: FloatArray, start: int, step: int) -> None:
    """Update the streak with the deferred steps and then `step`, whose row `market` must hold.

    `table` has one row of parameters, or one for each step after `start`.
    """
    if monitor is None:
        return
    stop, count = monitor.stop, monitor.stop.status[UNCHECKED]
    stop.status[UNCHECKED] = 0
    if not is_satisfied(stop, market.row, step):
        stop.status[STREAK] = 0
        return
    first, first_step = 0, step - count
    for index in range(count - 1, -1, -1):
        _complete_row(monitor, market, table[min(first_step + index - start, len(table)) - 1], index)
        if not is_satisfied(stop, monitor.rows[index], first_step + index):
            first, stop.status[STREAK] = index + 1, 0
            break
    for index in range(first, count):
        extend_streak(stop, monitor.rows[index], first_step + index)
    extend_streak(stop, market.row, step)
