"""The backend of `node-theory`: the kernels' network, with learning replaced by its mean field for each agent."""

import copy
from collections.abc import Mapping

import numpy as np

from ...array_types import FloatArray
from ...modelling.accumulator import Steps, TailAccumulator
from ...modelling.parameters import Values
from ...modelling.state import Arrays, from_arrays
from ..network.backend import Indices
from .kernel_backend import KernelSpiralBackend
from .kernels.node_flow import Audiences, FlowStep, NeighbourSums
from .kernels.update_rule import OFFSET
from .node_theory import NodeEquations, build_audiences

_NO_PATH = -1  # as `_path_start`: the integration must restart from the current Q


class NodeBackend(KernelSpiralBackend):
    """The inherited probabilities of speaking are updated only where an inherited method reads them."""

    state_attributes = (*KernelSpiralBackend.state_attributes, "_voices", "_path", "_path_start")
    supports_ramps = False
    learning_columns = frozenset()
    tolerance = 1e-4  # of the first-order estimate of a step's error, as a root mean square over the agents

    def __init__(self, values: Values, seed: int) -> None:
        super().__init__(values, seed)
        self._initialize_flow()

    def _initialize_flow(self) -> None:
        self._voices = NeighbourSums(*(np.empty(0) for _ in NeighbourSums._fields))
        self._path, self._path_start = FlowStep(*(np.empty(0) for _ in FlowStep._fields)), _NO_PATH
        self._audiences: Audiences | None = None
        self._equations: NodeEquations | None = None

    @classmethod
    def fork_from(cls, source: KernelSpiralBackend) -> "NodeBackend":
        """Return a backend with a copy of the agents of `source`. It shares the graph, so it must never rewire."""
        source.measure_network()  # cached, so that the fork does not read links that `source` has changed since
        fork = cls.__new__(cls)
        shared = {id(each): each for each in (source.graph, source.input_network)}
        attributes = {name: value for name, value in vars(source).items() if name not in ("_audiences", "_equations")}
        vars(fork).update(copy.deepcopy(attributes, shared))
        fork._initialize_flow()
        return fork

    @property
    def equations(self) -> NodeEquations:
        """The equations on the current network, at the current values."""
        if self._audiences is None:
            self._audiences = build_audiences(self.graph, self.attention_shares, mutual=not self.fixed_network)
        if self._equations is None:
            offsets = self._costs[OFFSET].copy() if len(self._costs) else np.zeros(len(self.learners.q))
            self._equations = NodeEquations(self._audiences, self.values, self.learners.committed, offsets)
        return self._equations

    def refresh(self) -> None:
        super().refresh()
        self._equations, self._path_start = None, _NO_PATH

    def invalidate_network(self) -> None:
        super().invalidate_network()
        self._audiences, self._equations, self._path_start = None, None, _NO_PATH

    def restore_state(self, arrays: Arrays) -> None:
        super().restore_state(arrays)
        # That discarded the path along with the previous network, but the saved path belongs to the restored one.
        from_arrays(vars(self), {key: array for key, array in arrays.items() if key.startswith("_path_start")})

    def set_q_values(self, q: FloatArray) -> None:
        self.learners.q[:], self._path_start = q, _NO_PATH

    def record_rewiring(self, stop: int, offsets: Steps) -> Mapping[str, FloatArray]:
        super().refresh()
        return super().record_rewiring(stop, offsets)

    def learn(self, start: int, stop: int) -> None:
        equations, q = self.equations, self.learners.q
        if self._path_start == _NO_PATH:
            self._voices = equations.create_sums()
            self._path, self._path_start = equations.start_path(q, self._voices), self._chunk_step + start
        time = self.values["alpha"] * (self._chunk_step + stop - self._path_start)
        equations.integrate_until(self._path, self._voices, time, self.tolerance, q)

    def compute_group_means(self, is_learning: bool) -> Mapping[str, float]:
        if is_learning:
            return dict(self.equations.compute_means(self.learners.q)._asdict())
        super().refresh()
        return super().compute_group_means(is_learning)  # as `record_rewiring` computes them

    def has_learning_converged(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        super().refresh()
        return super().has_learning_converged(accumulator, elapsed)

    def describe_learning(self, rows: Indices) -> Mapping[str, FloatArray]:
        agents, equations, q = self.get_kernel_indices(rows), self.equations, self.learners.q
        rewards, _ = equations.evaluate(q, sums := equations.create_sums())
        rewards = np.where(equations.learns, rewards, np.nan)
        return {"q": q[agents], "p": sums.sent[agents], "reward": rewards[agents]}
