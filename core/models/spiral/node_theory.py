"""The mean field with one Q for each agent, on a fixed network. It is an extension of the paper.

With σ = ±1 for the group and w_ij the share of i's attention that goes to j,

    dQ_i/dt = α (σ_i Σ_j w_ij σ_j p(Q_j) − ξ_i − Q_i).

Agents are numbered as the kernels number them, group 1 first.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...modelling.parameters import Values
from ...modelling.simulation import CHUNK_SECONDS
from ..network.kernels.graph import DEGREE, START, Graph, compute_pool_indices
from .custom_reward import build_reward_array, build_reward_table, simplify_reward
from .kernels import node_flow
from .kernels.node_flow import Audiences, FlowStep, NeighbourSums, Parameters
from .rows import MeanRow

EQUILIBRIUM_TOLERANCE = 1e-9  # the largest difference between an agent's Q and its reward
_COST_STEP = 0.002
_MAX_SERIES_STEP = 0.25
_COARSE_TOLERANCE = 5e-3  # when only the limit of the flow is needed
_HANDOVER_RESIDUAL = 3e-3  # below it, the attractor is determined and relaxation takes over
_MAX_STEPS, _MAX_SWEEPS, _MAX_PERTURBATIONS = 20_000, 20_000, 20
_PERTURBATION = 1e-4
_DAMPING_SCHEDULE = ((0.3, 500), (0.03, 2000))  # for a non-monotone reward: (step fraction, sweeps) to try
_LINK_SECONDS = 2e-9
_SAMPLE_OFFSET_COUNT = 9  # the costs, from a group's lowest to its highest, at which a custom reward is analysed


def build_audiences(graph: Graph, shares: FloatArray | None, mutual: bool) -> Audiences:
    """Return each agent's listeners. If links are `mutual`, it shares the pool of `graph`, which must not change."""
    degrees = graph.agents[:, DEGREE].copy()
    attention = (degrees > 0) / (np.maximum(degrees, 1.0) if shares is None else 1.0)
    if mutual:
        return Audiences(graph.agents[:, START].copy(), degrees, graph.pool, np.empty(0), attention, graph.first_size)
    from scipy.sparse import csr_array

    indices, size = compute_pool_indices(graph, np.arange(len(degrees))), len(degrees)
    entries = np.ones(len(indices), np.uint8) if shares is None else shares[indices]
    heard = csr_array((entries, graph.pool[indices], np.append(0, degrees.cumsum())), (size, size)).tocsc()
    starts, weights = heard.indptr.astype(np.uint32), np.empty(0) if shares is None else heard.data
    listeners = heard.indices.astype(graph.pool.dtype)
    return Audiences(starts[:-1], np.diff(starts), listeners, weights, attention, graph.first_size)


class NodeEquations:
    """The equations at fixed `values`. `between_chunks` is called every few milliseconds, and may raise to abort."""

    def __init__(
        self,
        audiences: Audiences,
        values: Values,
        committed: NDArray[np.uint8],
        cost_offsets: FloatArray,
    ) -> None:
        self.audiences, self.values = audiences, values
        self.between_chunks: Callable[[], None] | None = None
        low, high = cost_offsets.min(), cost_offsets.max()
        self._sample_offsets = np.linspace(low, high, _SAMPLE_OFFSET_COUNT).tolist() if low < high else [low]
        custom_reward, self._monotone = self._simplify_reward(xi := np.array([values["xi1"], values["xi2"]], float))
        self.parameters = Parameters(
            xi,
            float(values["beta"]),
            values["update"] == "speaking",
            committed,
            custom_reward,
            cost_offsets,
        )
        # It may be non-monotone, and is slow to average
        self._has_custom_reward = len(self.parameters.custom_reward) > 0
        self.size, self.learns = len(committed), audiences.attention > 0
        self._groups = slice(0, audiences.first_size), slice(audiences.first_size, self.size)
        work = len(audiences.listeners) + self.size * (10 + 50 * (custom_reward[0] if self._has_custom_reward else 0))
        self._chunk_size = int(CHUNK_SECONDS / (_LINK_SECONDS * work)) + 1
        self._counted = self.learns & (committed == 0)
        for group in self._groups:  # as in `spiral`, committed speakers count only if the group has no others
            if not self._counted[group].any():
                self._counted[group] = self.learns[group]

    def _simplify_reward(self, xi: FloatArray) -> tuple[FloatArray, bool]:
        """Do what `simplify_reward` does, over the range of the agents' costs when the groups' are `xi`."""
        if not len(custom_reward := build_reward_array(self.values)):
            return custom_reward, True
        results = [simplify_reward(custom_reward, *xi + offset) for offset in self._sample_offsets]
        is_linear = all(simplified is not custom_reward for simplified, _ in results)
        return results[0][0] if is_linear else custom_reward, all(is_monotone for _, is_monotone in results)

    def build_initial_q(self, q1: float, q2: float) -> FloatArray:
        """Return Q-values of `q1` and `q2` by group. Agents who never learn get their initial value."""
        q = np.empty(self.size)
        for group, level, name in zip(self._groups, (q1, q2), ("q1_start", "q2_start"), strict=True):
            q[group] = np.where(self.learns[group], level, self.values[name])
        return q

    def compute_q_extremes(self) -> list[tuple[float, float]]:
        """Return, for each group, an upper and a lower bound on its rewards."""
        tables = [
            build_reward_table(self.parameters.custom_reward, xi1, xi2)
            if self._has_custom_reward
            else np.subtract([1, -1], [[xi1], [xi2]])
            for xi1, xi2 in np.add.outer(self._sample_offsets, self.parameters.xi).tolist()
        ]
        return [(max(table.max(), 1), min(table.min(), -1)) for table in np.stack(tables, axis=1)]

    def compute_means(self, q: FloatArray) -> Any:
        """Return the `MeanRow` of these Q-values."""
        (q1, p1), (q2, p2) = (
            node_flow.compute_group_means(self.parameters, q, self._counted, group.start, group.stop)
            for group in self._groups
        )
        return MeanRow(q1=q1, q2=q2, p1=p1, p2=p2)

    def create_sums(self) -> NeighbourSums:
        return NeighbourSums(np.zeros(self.size), np.zeros((2, self.size)))

    def evaluate(self, q: FloatArray, sums: NeighbourSums) -> tuple[FloatArray, FloatArray]:
        """Update `sums` to match `q`. Return each agent's expected reward and learning pace."""
        rewards, pace = np.empty(self.size), np.empty(self.size)
        node_flow.evaluate_state(self.audiences, self.parameters, sums, q, rewards, pace)
        return rewards, pace

    def start_path(self, q: FloatArray, sums: NeighbourSums, first_step: float = 0.01) -> FlowStep:
        rows = (np.stack([row, row]) for row in (q, *self.evaluate(q, sums)))
        return FlowStep(next(rows), next(rows), next(rows), np.array([0, 0, first_step]))

    def integrate_until(
        self, path: FlowStep, sums: NeighbourSums, time: float, tolerance: float, q: FloatArray
    ) -> None:
        """Write the Q-values at `time` since the start of `path` to `q`. The step sizes do not depend on `time`."""
        if time:
            arguments = self.audiences, self.parameters, sums, path, time, 0.0, tolerance, _MAX_SERIES_STEP
            node_flow.integrate_flow(*arguments, 2**62)
            node_flow.interpolate_q(self.parameters, path, time, q)

    def integrate_to_equilibrium(self, q: FloatArray, sums: NeighbourSums) -> bool:
        """Move `q` in place to the stable state that its flow leads to, and return whether that was reached."""
        path = self.start_path(q, sums, first_step=0.1)
        steps, tolerance = (
            (_MAX_STEPS // 10, _HANDOVER_RESIDUAL / 3) if self._has_custom_reward else (_MAX_STEPS, _COARSE_TOLERANCE)
        )
        self._run_in_chunks(node_flow.integrate_flow, steps, sums, path, math.inf, _HANDOVER_RESIDUAL, tolerance, 1e300)
        q[:] = path.q[1]
        return self.refine_equilibrium(q, sums)

    def refine_equilibrium(self, q: FloatArray, sums: NeighbourSums, tolerance: float = EQUILIBRIUM_TOLERANCE) -> bool:
        """Do what `integrate_to_equilibrium` does, for a `q` that is already near an equilibrium.

        If stability cannot be proved, every Q is perturbed to test whether it returns. The perturbation favours
        group 1, so an unstable state is left in that direction, as any noise would leave it in some direction.
        """
        self.evaluate(q, sums)
        if not self._run_relaxation(q, sums, tolerance):
            return False
        for _ in range(_MAX_PERTURBATIONS):
            if not self._has_custom_reward and self._is_proved_stable(q):
                return True
            previous = q.copy()
            perturbation = _PERTURBATION * (1 + np.sin(np.arange(self.size) ** 2.0) / 2) * self.learns
            perturbation[self._groups[1]] *= -1
            q += perturbation * (self.evaluate(q, sums)[1] > 0)
            self.evaluate(q, sums)
            if not self._run_relaxation(q, sums, EQUILIBRIUM_TOLERANCE):
                return False
            if np.abs(q - previous).max() < _PERTURBATION / 10:
                return True
        return False

    def _is_proved_stable(self, q: FloatArray) -> bool:
        """Return whether every small perturbation of the equilibrium `q` provably decays."""
        ended = self._run_in_chunks(
            node_flow.solve_gains, _MAX_SWEEPS, q, np.empty(self.size), gains := self.create_sums()
        )
        return ended and gains.sent.max() <= node_flow.MAX_GAIN

    def _run_relaxation(self, q: FloatArray, sums: NeighbourSums, tolerance: float) -> bool:
        schedule = ((1.0, _MAX_SWEEPS),) if self._monotone else _DAMPING_SCHEDULE
        return any(
            self._run_in_chunks(node_flow.run_relaxation, sweeps, sums, q, share, tolerance)
            for share, sweeps in schedule
        )

    def _run_in_chunks(self, kernel: Callable[..., Any], max_iterations: int, *arguments: Any) -> bool:
        for _ in range(0, max_iterations, self._chunk_size):
            if kernel(self.audiences, self.parameters, *arguments, self._chunk_size):
                return True
            if self.between_chunks:
                self.between_chunks()
        return False

    def compute_silencing_costs(self) -> FloatArray:
        """Return its group's cost at which each agent first falls silent, as both rise from where all agents speak.

        It is interpolated between cost steps, and is NaN for agents who never learn, speak or fall silent.
        """
        xi, rising, step = self.parameters.xi, copy.copy(self), _COST_STEP * (5 if self._has_custom_reward else 1)
        q, sums = self.build_initial_q(*(high for high, _ in self.compute_q_extremes())), self.create_sums()
        costs, speaking = np.full(self.size, np.nan), self.learns & (self.parameters.committed == 0)
        self.evaluate(q, sums)
        lowest, highest = xi.min() + self._sample_offsets[0], xi.max() + self._sample_offsets[-1]
        for count, rise in enumerate(np.arange(-1 - highest - step, 2 - lowest, step)):
            custom_reward, rising._monotone = self._simplify_reward(xi + rise)
            previous, rising.parameters = q.copy(), self.parameters._replace(xi=xi + rise, custom_reward=custom_reward)
            rising._run_relaxation(q, sums, step / 100)
            silenced = np.flatnonzero(speaking & (q < 0))
            overshoot = step * q[silenced] / (q[silenced] - previous[silenced]) if count else np.nan
            costs[silenced] = xi[1 * (silenced >= self.audiences.first_size)] + rise - overshoot
            speaking[silenced] = False
            if not speaking.any():
                break
        return costs
