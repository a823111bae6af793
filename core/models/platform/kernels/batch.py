"""Kernels that initialise, run and summarise many runs in one call, so that threads never wait for the GIL.

They call the same kernels as a `Simulation`, and give the same bytes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.rng import Stream, VectorStream, draw_uniform, seed_streams
from ....compute.simd import WIDTH, get_pointer, store_vector
from ....modelling.accumulator import TailAccumulator
from ....modelling.stop_monitor import LAST_STEP, STREAK
from ...convergence import select_accumulator
from ...split import draw_first_group_size, fill_kind_sizes
from ..rows import BLOCK, MU_INDICES, SUMMARY
from ..rules import classify_regime, compute_initial_q
from . import groups, individuals
from .agents import GROUP, Q_BOUND, WEIGHT_BETA, Agents, Counts, Offsets, assign_blocks
from .convergence import has_settled
from .kind_table import FIRST_OPINION, FIXED_MU, SHARE, Entries, Kinds
from .kinds import advance_kinds
from .market import Market, select_market
from .stop_checks import MarketMonitor, has_stopped, select_monitor

INTERLEAVED_RUNS = 8
_ZERO: Any = np.int64(0)  # a literal 0 would compile a second specialisation of the kernels


class Timeline(NamedTuple):
    """The intervals between a schedule's events. A promotion has an interval of no steps."""

    starts: NDArray[np.int64]  # (intervals + 1,): the step after which each interval begins, and the last step
    first_rows: NDArray[np.int64]  # (intervals + 1,): each interval's range in `table`, of one row or one per step
    table: FloatArray  # rows of the parameter table. NaN stands for the run's initial value.
    closed: NDArray[np.bool_]  # (intervals, platforms)
    modifiers: FloatArray  # (intervals, 4, platforms)
    promotions: FloatArray  # (intervals, 3, platforms): the amount added to each side's Q-values


class Batch(NamedTuple):
    """The inputs and outputs of a batch. The arrays up to `last_steps` have a first axis of runs."""

    seeds: Counts
    agents: Counts
    n_plus: FloatArray
    initial_rows: FloatArray  # of the parameter table
    means: FloatArray  # output: the mean of each time series column, over the tail or the streak that stopped the run
    settled: FloatArray  # output
    last_steps: Counts  # output: the step at which the stop condition ended the run, or 0
    exact: bool
    start: int
    mu_spread: float
    undisturbed_steps: int  # since the schedule's last event
    timeline: Timeline
    sides: NDArray[np.uint8]  # of each kind
    scratch: FloatArray


@inline_jit
def _initialise_run(
    batch: Batch,
    run: int,
    market: Market,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
    stream: Stream,
    vector_stream: VectorStream,
) -> None:
    seed_streams(stream, vector_stream, batch.seeds[run], _ZERO)
    for index in range(market.sample_sums.size):
        get_pointer(market.sample_sums)[index] = 0.0
    for index in range(accumulator.sums.size):
        get_pointer(accumulator.sums)[index] = 0.0
    if monitor is not None:
        monitor.stop.status[STREAK] = monitor.stop.status[LAST_STEP] = 0


@inline_jit
def _draw_sides(batch: Batch, run: int, market: Market, stream: Stream) -> None:
    market.sizes[0] = draw_first_group_size(stream, batch.agents[run], batch.n_plus[run], batch.exact)
    market.sizes[1] = batch.agents[run] - market.sizes[0]


@inline_jit
def _compute_initial_q(batch: Batch, run: int, side: int, k: int) -> Any:
    return compute_initial_q(batch.start, k, 1.0 - 2 * side, batch.initial_rows[run, get_pointer(MU_INDICES)[side]])


@inline_jit
def _start_interval(batch: Batch, run: int, interval: int, market: Market, table: FloatArray) -> int:
    """Set `market` and the leading rows of `table` for an interval of the timeline. Return the number of rows."""
    timeline = batch.timeline
    for k in range(len(market.closed)):
        market.closed[k] = timeline.closed[interval, k]
    for index in range(market.modifiers.size):
        get_pointer(market.modifiers)[index] = get_pointer(timeline.modifiers[interval])[index]
    rows = timeline.table[timeline.first_rows[interval] : timeline.first_rows[interval + 1]]
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            table[row, column] = value if value == value else batch.initial_rows[run, column]
    return len(rows)


@inline_jit
def _store_outcome(
    batch: Batch,
    run: int,
    market: Market,
    parameters: FloatArray,
    q: NDArray[Any],
    offsets: Offsets,
    sizes: Counts,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
) -> None:
    sums = accumulator.sums
    if monitor is not None and has_stopped(monitor):
        sums, batch.last_steps[run], batch.settled[run] = monitor.stop.sums, monitor.stop.status[LAST_STEP], np.nan
    else:
        batch.settled[run] = has_settled(
            market,
            parameters,
            q,
            offsets,
            sizes,
            batch.sides,
            accumulator,
            batch.undisturbed_steps,
            batch.scratch,
        )
    for column in range(len(market.row)):
        batch.means[run, column] = sums[0, column] / sums[1, column]


@inline_jit
def _promote_agents(agents: Agents, blocks: int, sides: NDArray[np.uint8], promotions: FloatArray) -> None:
    """Add `promotions` (sides, platforms) to the Q-values of the first `blocks` blocks."""
    for k in range(promotions.shape[1]):
        for block in range(blocks if promotions[0, k] or promotions[1, k] else 0):
            for lane in range(WIDTH):
                agents.q[block, k, lane] += np.float32(promotions[sides[agents.blocks[GROUP, block]], k])
                agents.status[Q_BOUND] = max(agents.status[Q_BOUND], abs(agents.q[block, k, lane]))
    agents.status[WEIGHT_BETA] = np.nan


@noalloc_kernel
def run_individuals(
    batch: Batch,
    market: Market,
    table: FloatArray,
    agents: Agents,
    offsets: Offsets,
    stream: Stream,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
) -> None:
    """Fill the outputs of `batch` with the kernel `individuals`. The other arguments are work buffers."""
    platforms, starts, row_count = len(market.closed), batch.timeline.starts, 0
    for run in range(len(batch.seeds)):
        _initialise_run(batch, run, market, accumulator, monitor, stream, agents.stream)
        _draw_sides(batch, run, market, stream)
        blocks = assign_blocks(agents, market.sizes[:2])
        for block in range(blocks):
            for k in range(platforms):
                q = _compute_initial_q(batch, run, agents.blocks[GROUP, block], k)
                store_vector(agents.q, (block * platforms + k) * WIDTH, q)
        if offsets is not None:
            for index in range(blocks * WIDTH):
                get_pointer(offsets)[index] = batch.mu_spread * (2 * draw_uniform(stream) - 1)
        for interval in range(len(starts) - 1):
            if not has_stopped(monitor):
                row_count = _start_interval(batch, run, interval, market, table)
                _promote_agents(agents, blocks, batch.sides, batch.timeline.promotions[interval])
                start, steps = starts[interval], starts[interval + 1] - starts[interval]
                individuals.advance_individuals(
                    market, table[:row_count], agents, offsets, start, steps, accumulator, monitor
                )
        _store_outcome(
            batch, run, market, table[row_count - 1], agents.q, offsets, market.sizes[:2], accumulator, monitor
        )


@inline_jit
def _initialise_kinds(
    batch: Batch, run: int, market: Market, agents: Agents, kinds: Kinds, shares: FloatArray, stream: Stream
) -> int:
    """Draw the sizes of the kinds, give each its own blocks and initial Q, and return the number of blocks."""
    fill_kind_sizes(stream, batch.agents[run], shares, batch.exact, kinds.sizes)
    market.sizes[0] = market.sizes[1] = market.sizes[2] = 0
    for kind in range(len(shares)):
        market.sizes[kinds.side[kind]] += kinds.sizes[kind]
        kinds.traits[kind, SHARE] = kinds.sizes[kind] / batch.agents[run]
    platforms, blocks = len(market.closed), assign_blocks(agents, kinds.sizes)
    for block in range(blocks):
        kind = agents.blocks[GROUP, block]
        mu = kinds.traits[kind, FIXED_MU]
        mu = mu if mu == mu else batch.initial_rows[run, get_pointer(MU_INDICES)[kinds.side[kind]]]
        for k in range(platforms):
            q = compute_initial_q(batch.start, k, kinds.traits[kind, FIRST_OPINION], mu)
            store_vector(agents.q, (block * platforms + k) * WIDTH, q)
    return blocks


@noalloc_kernel
def run_kinds(
    batch: Batch,
    market: Market,
    table: FloatArray,
    buffers: Agents,
    kinds: Kinds,
    entries: Entries,
    shares: FloatArray,
    stream: Stream,
    accumulator: TailAccumulator,
    monitor: MarketMonitor | None,
) -> None:
    """Fill the outputs of `batch` with the kernel `kinds`, for kinds that have `shares` and occupy separate blocks."""
    starts, row_count = batch.timeline.starts, 0
    for run in range(len(batch.seeds)):
        _initialise_run(batch, run, market, accumulator, monitor, stream, buffers.stream)
        blocks = _initialise_kinds(batch, run, market, buffers, kinds, shares, stream)
        agents = Agents(buffers.q[:blocks], *buffers[1:])  # the kernel takes the number of blocks from `q`
        for interval in range(len(starts) - 1):
            if not has_stopped(monitor):
                row_count = _start_interval(batch, run, interval, market, table)
                _promote_agents(agents, blocks, batch.sides, batch.timeline.promotions[interval])
                start, steps = starts[interval], starts[interval + 1] - starts[interval]
                advance_kinds(
                    market, table[:row_count], agents, kinds, entries, None, None, start, steps, accumulator, monitor
                )
        _store_outcome(batch, run, market, table[row_count - 1], agents.q, None, kinds.sizes, accumulator, monitor)


@noalloc_kernel
def run_groups(
    batch: Batch,
    markets: Market,
    tables: FloatArray,
    q: FloatArray,
    blocks: FloatArray,
    probabilities: FloatArray,
    streams: Stream,
    unused: VectorStream,
    accumulators: TailAccumulator,
    monitors: MarketMonitor | None,
) -> None:
    """Fill the outputs of `batch` with the kernel `groups`.

    The other arguments are work buffers for `INTERLEAVED_RUNS` runs. `blocks` is a view of `q` with a last axis of one
    lane.
    """
    platforms, starts, row_count = q.shape[2], batch.timeline.starts, 0
    for first in range(0, len(batch.seeds), INTERLEAVED_RUNS):
        run_count = min(INTERLEAVED_RUNS, len(batch.seeds) - first)
        for run in range(run_count):
            market, accumulator = select_market(markets, run), select_accumulator(accumulators, run)
            _initialise_run(
                batch, first + run, market, accumulator, select_monitor(monitors, run), streams[run], unused
            )
            _draw_sides(batch, first + run, market, streams[run])
            for side in range(2):
                for k in range(platforms):
                    q[run, side, k] = _compute_initial_q(batch, first + run, side, k)
        for interval in range(len(starts) - 1):
            for run in range(run_count):
                row_count = _start_interval(batch, first + run, interval, select_market(markets, run), tables[run])
                for side in range(2):
                    for k in range(platforms):
                        q[run, side, k] += batch.timeline.promotions[interval, side, k]
            start, steps = starts[interval], starts[interval + 1] - starts[interval]
            groups.advance_groups(
                markets, tables, row_count, q[:run_count], probabilities, streams, start, steps, accumulators, monitors
            )
        for run in range(run_count):
            market, accumulator = select_market(markets, run), select_accumulator(accumulators, run)
            parameters, monitor = tables[run, row_count - 1], select_monitor(monitors, run)
            _store_outcome(
                batch, first + run, market, parameters, blocks[run], None, market.sizes[:2], accumulator, monitor
            )


@noalloc_kernel
def classify_runs(means: FloatArray, platforms: int, mega_thresholds: FloatArray) -> None:
    """Replace the mean of `regime` in each run's `means` by the category of its other means."""
    for run in range(len(means)):
        summary = means[run, len(BLOCK) * platforms :]
        summary[SUMMARY.regime] = classify_regime(
            summary[SUMMARY.silent_plus],
            summary[SUMMARY.silent_minus],
            summary[SUMMARY.segregation_net],
            summary[SUMMARY.top_share],
            mega_thresholds[run],
        )
