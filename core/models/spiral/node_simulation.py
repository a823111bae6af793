"""The simulation of `node-theory`, whose scan row is an equilibrium, and its forecast of a run of `spiral`."""

import copy
import math
from collections import deque
from typing import Any

import numpy as np

from ...array_types import FloatArray
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues
from ...modelling.rows import unpack_row
from ...modelling.schedule import AGAIN
from ...modelling.simulation import AgentTable, Simulation
from ...theory.prediction import sample_flow
from .node_backend import NodeBackend
from .node_theory import NodeEquations
from .simulation import SpiralSimulation


class NodeSimulation(SpiralSimulation[NodeBackend]):
    """A running `node-theory`."""

    supports_row_checker = False

    def __init__(self, model: Model, values: ResolvedValues, seed: int) -> None:
        super().__init__(model, values, seed, NodeBackend)

    @classmethod
    def fork_from(cls, source: SpiralSimulation[Any]) -> "NodeSimulation":
        """Return a copy of a simulation in its learning phase, which continues by the theory and never rewires."""
        fork = cls.__new__(cls)
        shared = {id(each): each for each in (source.model, source.columns)}
        vars(fork).update(copy.deepcopy({**vars(source), "backend": None, "on_chunk": None, "_memo": {}}, shared))
        fork.backend = NodeBackend.fork_from(source.backend)
        rewiring_starts = [
            event.start for event in fork._pending if event.action == AGAIN.name or "keep_rewiring" in event.values
        ]
        first_rewiring_step = min(rewiring_starts, default=math.inf)
        fork._pending = deque(event for event in fork._pending if event.start < first_rewiring_step)
        return fork

    @property
    def equations(self) -> NodeEquations:
        """The equations on the current network, at the current values."""
        equations = self.backend.equations
        equations.between_chunks = self.on_chunk
        return equations

    def integrate_to_equilibrium(self, end: int) -> dict[str, float]:
        """Apply the events before `end`, go to the equilibrium, set `step` to `end`, and return the scan row."""
        if event_stops := [event.stop for event in self._pending if event.start < end]:
            self.advance(min(max(event_stops), end - 1) - self.step)
            self.prepare_next_chunk(end)
        q = self.backend.learners.q.copy()  # a checkpoint may be taken meanwhile
        stable = bool(self.values["alpha"]) and self.equations.integrate_to_equilibrium(q, self.equations.create_sums())
        self.backend.set_q_values(q)
        self.step = end
        row = unpack_row(self.columns, self.observe())
        return row | {"settled": stable or not self.values["alpha"], "stable": stable or np.nan}

    def compute_scan_row(self, end: int) -> dict[str, float]:
        if self.values["keep_rewiring"] or any("keep_rewiring" in names for _, _, names in self._events):
            return super().compute_scan_row(end) | {"stable": np.nan}  # a changing network has no equilibrium
        switch, converged = self._finish_rewiring(end)
        if switch < end >= self.end:
            row = self.integrate_to_equilibrium(end)
            return row | {"settled": converged and row["settled"]}
        self.advance(end - self.step)
        return unpack_row(self.columns, self.observe()) | {"settled": converged and end == switch, "stable": np.nan}

    def build_full_agent_table(self) -> AgentTable:
        costs = self.equations.compute_silencing_costs()
        return {**self.agents(), "silencing_cost": costs[self.backend.get_kernel_indices(np.arange(len(costs)))]}


class NodePrediction:
    """The forecast of `node-theory` for a run of `spiral`, from its current state and while its network is fixed."""

    def __init__(self, agents: SpiralSimulation[Any]) -> None:
        self._start, self.columns = NodeSimulation.fork_from(agents), agents.columns

    @classmethod
    def from_simulation(cls, run: Simulation) -> "NodePrediction | None":
        """Return the forecast for `run`, or None unless its agents are learning on a fixed network.

        A run of `node-theory` itself gets None, so that the paper's theory forecasts it.
        """
        if not isinstance(run, SpiralSimulation) or isinstance(run, NodeSimulation) or run.values["keep_rewiring"]:
            return None
        return cls(run) if run.step >= run.origin + run.values["rewire_steps"] else None

    def compute_trajectory(self, steps: int, point_count: int = 200) -> dict[str, FloatArray]:
        """Return `step` and each column, at about `point_count` points over the next `steps` steps."""
        run = NodeSimulation.fork_from(self._start)
        run.backend.tolerance = 2e-3  # below the resolution of a chart
        return sample_flow(run, steps, point_count)

    def compute_equilibrium(self) -> dict[str, float]:
        """Return each column's value at the equilibrium, with `settled` and `stable`."""
        run = NodeSimulation.fork_from(self._start)
        return run.integrate_to_equilibrium(max(run.end, run.step + 1))
