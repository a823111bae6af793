"""Learning with `keep_rewiring`: a step of the rewiring kernel precedes each step of the learning kernel."""

import numpy as np
from numpy.typing import NDArray

from ....array_types import FloatArray
from ....compute.jit import noalloc_kernel
from ....modelling.accumulator import Steps, TailAccumulator
from ...convergence import find_next_sample_index
from ...network.kernels.graph import DEGREE, Graph
from ...network.kernels.measures import AgentCounts
from ...network.kernels.rewiring import RewiringState, run_rewiring
from ..backend import compute_weighted_share
from .learning import Scratch, run_learning
from .update_rule import AgentState, Parameters


@noalloc_kernel
def run_alternating(
    graph: Graph,
    rewiring: RewiringState,
    agent_counts: AgentCounts | None,
    limits: NDArray[np.int64],
    learners: AgentState,
    scratch: Scratch,
    parameters: Parameters,
    rewards: FloatArray | None,
    ramp: FloatArray,
    row: FloatArray,
    chunk_step: int,
    start: int,
    stop: int,
    accumulator: TailAccumulator,
    offsets: Steps,
    network_rows: FloatArray,
    committed_shares: FloatArray,
) -> int:
    """Rewire and learn from `start` to `stop`. Return the step reached, which is `stop` unless the pool is full.

    Parameters
    ----------
    graph, rewiring, agent_counts, limits
        As for `run_rewiring`.
    learners, scratch, parameters, rewards, ramp, row, accumulator
        As for `run_learning`.
    chunk_step : int
        The simulation's step at the start of the chunk, from which `start`, `stop`, `offsets` and `ramp` count.
    start, stop : int
        The steps to run.
    offsets : array of shape (samples,)
        The steps after which the network is measured, ascending. All lie after `start`.
    network_rows, committed_shares : arrays of shape (samples, columns) and (samples, 2)
        Receive the rows of `run_rewiring`, and each group's share of link ends at committed speakers.
    """
    index, sample_index = 0, find_next_sample_index(accumulator, chunk_step + start)
    size, degrees, sample_steps = graph.first_size, graph.agents[:, DEGREE], accumulator.sample_steps
    for step in range(start, stop):
        samples = offsets[index:], network_rows[index:]
        if run_rewiring(graph, rewiring, agent_counts, limits, step, step + 1, *samples) == step:
            return step
        if index < len(offsets) and offsets[index] == step + 1:
            if parameters.any_committed:
                committed_shares[index, 0] = compute_weighted_share(degrees[:size], learners.committed[:size])
                committed_shares[index, 1] = compute_weighted_share(degrees[size:], learners.committed[size:])
            index += 1
        # Without the earlier samples, which `run_learning` would search again at every step
        remaining = TailAccumulator(
            accumulator.tail_start, accumulator.sums, sample_steps[sample_index:], accumulator.samples[sample_index:]
        )
        run_learning(
            graph, None, learners, scratch, parameters, rewards, ramp[step:], chunk_step + step, 1, remaining, row
        )
        sample_index += sample_index < len(sample_steps) and sample_steps[sample_index] == chunk_step + step + 1
    return stop
