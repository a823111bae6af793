"""The convergence test of learning: no mean drifts, and the remaining learning would change the means little."""

import math

from ....array_types import FloatArray
from ....compute.jit import inline_jit, noalloc_kernel
from ....compute.simd import get_pointer
from ....modelling.accumulator import TailAccumulator
from ...convergence import MAX_SHIFT, MIN_SAMPLES, compute_drift, estimate_remaining_change, is_tail_stale
from ...network.kernels.graph import Graph, get_list_range
from ..rows import MEAN_INDICES
from ..rules import compute_speaking_probability
from .measures import compute_agent_reward
from .update_rule import ALPHA, AgentState, Parameters

_MAX_DRIFT = 0.005


@inline_jit
def _has_remaining_shift(
    graph: Graph,
    shares: FloatArray | None,
    learners: AgentState,
    parameters: Parameters,
    beta: float,
    elapsed: int,
    group: int,
) -> bool:
    """Return whether the expected rewards would still shift the mean Q or probability of speaking of `group`."""
    q_shift = p_shift = 0.0
    member_count = 0
    for agent in range(group * graph.first_size, len(learners.q) if group else graph.first_size):
        if get_list_range(get_pointer(graph.agents), agent)[1] and not learners.committed[agent]:
            q = learners.q[agent]
            error, p = (
                compute_agent_reward(graph, shares, learners, parameters, agent) - q,
                compute_speaking_probability(q, beta),
            )
            change = estimate_remaining_change(
                error, parameters.rates[ALPHA] * elapsed * (p if parameters.only_speakers_learn else 1.0)
            )
            q_shift, p_shift, member_count = (
                q_shift + change,
                p_shift + compute_speaking_probability(q + change, beta) - p,
                member_count + 1,
            )
    return max(abs(q_shift), abs(p_shift)) > MAX_SHIFT * member_count


@noalloc_kernel
def is_drifting(accumulator: TailAccumulator, alpha: float, elapsed: int) -> bool:
    """Return whether any of MEAN_COLUMNS drifts in the samples from the last `elapsed` steps."""
    transient, drifting = math.exp(-alpha * elapsed / 4), False  # drift is expected while the initial state decays
    for column in MEAN_INDICES:
        drifting |= compute_drift(accumulator.samples, column) > _MAX_DRIFT + transient or is_tail_stale(
            accumulator, column
        )
    return drifting


@noalloc_kernel
def has_converged(
    graph: Graph,
    shares: FloatArray | None,
    learners: AgentState,
    parameters: Parameters,
    beta: float,
    accumulator: TailAccumulator,
    elapsed: int,
) -> bool:
    """Return whether learning has converged, from the state and the samples of the last `elapsed` steps."""
    if len(accumulator.samples) < MIN_SAMPLES or is_drifting(accumulator, parameters.rates[ALPHA], elapsed):
        return False
    moving = False
    for group in range(2):
        moving |= _has_remaining_shift(graph, shares, learners, parameters, beta, elapsed, group)
    return not moving
