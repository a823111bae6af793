"""Rewiring under a stop condition, which is checked after every step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import noalloc_kernel
from ....modelling.stop_monitor import LAST_STEP, StopMonitor
from ...stop_checks import is_satisfied
from .graph import Graph
from .measures import AgentCounts, fill_network_row
from .rewiring import RewiringState, run_rewiring

# The columns that need `AgentCounts` to be updated after each swap, which more than doubles the cost of rewiring.
PER_AGENT_COLUMNS = frozenset(("exposure1", "exposure2", "clustering1", "clustering2"))


class NetworkMonitor(NamedTuple):
    """A stop condition that needs to hold for one step, and the buffers for checking it."""

    stop: StopMonitor
    counts: AgentCounts  # stale, so the row's `PER_AGENT_COLUMNS` are wrong and `stop.sums` stays empty
    row: FloatArray
    origin: int  # the step at which the chunk begins


@noalloc_kernel
def rewire_until_stop(
    monitor: NetworkMonitor,
    graph: Graph,
    rewiring: RewiringState,
    agent_counts: AgentCounts | None,
    limits: NDArray[np.int64],
    step: int,
    stop: int,
    offsets: NDArray[np.int64],
    rows: FloatArray,
) -> int:
    """Call `run_rewiring` with the other arguments, step by step. If `monitor` ends the run, return `stop` at once."""
    while step < stop:
        if run_rewiring(graph, rewiring, agent_counts, limits, step, step + 1, offsets, rows) == step:
            return step
        step += 1
        fill_network_row(graph, monitor.counts, monitor.row)
        if is_satisfied(monitor.stop, monitor.row, monitor.origin + step):
            monitor.stop.status[LAST_STEP] = monitor.origin + step
            break
    return stop
