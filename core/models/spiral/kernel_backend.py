"""The kernel backend of `spiral`."""

from collections.abc import Collection, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.memory import allocate_aligned_zeros
from ...compute.rng import create_streams
from ...modelling.accumulator import NULL_ACCUMULATOR, Steps, TailAccumulator
from ...modelling.parameters import Values
from ...modelling.simulation import build_value_table
from ...modelling.state import Arrays
from ..network.backend import Indices
from ..network.kernel_backend import KernelNetworkBackend
from ..network.kernels.graph import DEGREE, repack_pool
from ..network.rows import NETWORK_LAYOUT
from .backend import SpiralBackend, compute_weighted_share
from .costs import build_cost_terms, has_individual_costs
from .custom_reward import build_reward_array, build_reward_table, list_reward_values
from .kernels import convergence, learning, measures, update_rule
from .kernels.alternating import run_alternating
from .kernels.update_rule import CERTAIN
from .rows import LAYOUT, MEAN_INDICES, MeanRow

_select_means = itemgetter(*MEAN_INDICES)
_NO_RAMP = _NO_COSTS = np.empty((0, 0))


class KernelSpiralBackend(KernelNetworkBackend, SpiralBackend):
    """Adds the agents' learning state to the network, and updates it with the built-in kernels."""

    state_attributes = (*KernelNetworkBackend.state_attributes, "learners")
    learning_columns = frozenset(MeanRow._fields)
    _parameters: update_rule.Parameters

    def __init__(self, values: Values, seed: int) -> None:
        super().__init__(values, seed)
        size, first_size = values["agents"], self.graph.first_size
        q = allocate_aligned_zeros((size,), np.float64)
        q[:first_size], q[first_size:] = values["q1_start"], values["q2_start"]
        self.learners = update_rule.AgentState(
            q, allocate_aligned_zeros((size,), np.int32), np.zeros(size, np.uint8), create_streams(seed, purpose=2)[1]
        )
        self._row = np.full(len(LAYOUT), np.nan)
        self._scratch = learning.allocate_scratch(values["encounters"])
        self._chunk_step, self._ramp = 0, _NO_RAMP
        self._costs, self._cost_column = _NO_COSTS, None
        self._build_parameters(any_committed=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Look up the addresses of a custom reward again, since a pickle may come from another process."""
        vars(self).update(state)
        self._parameters = self._parameters._replace(custom_reward=build_reward_array(self.values))

    def _build_parameters(self, any_committed: bool) -> None:
        values = self.values
        rates = np.array(update_rule.build_rates(values), float)
        custom_reward = build_reward_array(values)
        only_speakers_learn = values["update"] == "speaking"
        self._update_costs()
        self._parameters = update_rule.Parameters(
            rates, values["encounters"], only_speakers_learn, any_committed, custom_reward, self._costs
        )
        self._rewards = build_reward_table(custom_reward, values["xi1"], values["xi2"]) if len(custom_reward) else None

    def _update_costs(self) -> None:
        """Make `_costs` agree with the values. It is empty until costs first differ, and a ramp to 0 still needs it."""
        values = self.values
        if (len(self._costs) or has_individual_costs(values)) and self._cost_column != values["xi_column"]:
            terms = build_cost_terms(values)[:, self.get_rows(np.arange(values["agents"]))]
            self._costs, self._cost_column = np.zeros((3, values["agents"])), values["xi_column"]
            self._costs[1:] = terms
        if len(self._costs):
            update_rule.update_cost_offsets(self._costs, float(values["xi_spread"]))

    def set_values(self, values: Values) -> None:
        super().set_values(values)
        if values["encounters"] != self._parameters.encounters:
            self._scratch = learning.allocate_scratch(values["encounters"])
        self._build_parameters(self._parameters.any_committed)

    def refresh(self) -> None:
        update_rule.refresh_probabilities(self.graph, self.learners, self._parameters)

    def restore_state(self, arrays: Arrays) -> None:
        super().restore_state(arrays)
        self._build_parameters(bool(self.learners.committed.any()))

    def prepare_chunk(self, step: int, ramped: Values, rewire_steps: int, row_count: int) -> None:
        super().prepare_chunk(step, ramped, rewire_steps, row_count)
        ramp = (
            build_value_table([*update_rule.build_rates(ramped), *list_reward_values(ramped)]) if ramped else _NO_RAMP
        )
        self._chunk_step, self._ramp = step, ramp if len(ramp) > 1 else _NO_RAMP

    def get_rewiring_columns(self) -> Collection[str]:
        network_columns = super().get_rewiring_columns()
        if self._parameters.any_committed or not network_columns:  # the kernel cannot leave agents out of its means
            return network_columns
        return (*network_columns, "q1", "q2", "p1", "p2")

    def record_rewiring(self, stop: int, offsets: Steps) -> Mapping[str, FloatArray]:
        probabilities = np.abs(self.learners.signed_probability) / CERTAIN
        return self._record_with_means(stop, offsets, {"q": self.learners.q, "p": probabilities})

    def learn(self, start: int, stop: int) -> None:
        self.learn_accumulating(start, stop, NULL_ACCUMULATOR)

    def learn_accumulating(self, start: int, stop: int, accumulator: TailAccumulator) -> None:
        aliases = self.fixed_network.aliases if self.fixed_network else None
        state = self.graph, aliases, self.learners, self._scratch, self._parameters, self._rewards
        learning.run_learning(
            *state, self._ramp[start:], self._chunk_step + start, stop - start, accumulator, self._row
        )

    def rewire_and_learn(
        self, start: int, stop: int, accumulator: TailAccumulator, offsets: Steps
    ) -> tuple[FloatArray, FloatArray]:
        self.invalidate_network()
        network_rows, shares = np.empty((len(offsets), len(NETWORK_LAYOUT))), np.zeros((len(offsets), 2))
        network_state = self.graph, self._rewiring, self._agent_counts, self._chunk_limits
        learning_state = self.learners, self._scratch, self._parameters, self._rewards, self._ramp, self._row
        state = *network_state, *learning_state
        while True:
            first = offsets.searchsorted(start, "right")
            outputs = accumulator, offsets[first:], network_rows[first:], shares[first:]
            start = run_alternating(*state, self._chunk_step, start, stop, *outputs)
            if start == stop:
                return network_rows, shares
            repack_pool(self.graph)

    def compute_group_means(self, is_learning: bool) -> Mapping[str, float]:
        measures.store_group_means(self.graph, self.learners, self._parameters, self._row)
        return dict(zip(MeanRow._fields, _select_means(self._row.tolist()), strict=True))

    def has_learning_converged(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        state = self.graph, self.attention_shares, self.learners, self._parameters
        return convergence.has_converged(*state, self.values["beta"], accumulator, elapsed)

    def get_members(self, group: int) -> Indices:
        bounds = (0, self.graph.first_size, len(self.graph.agents))
        return self.get_rows(np.arange(bounds[group], bounds[group + 1]))

    def get_committed(self) -> NDArray[np.bool_]:
        return self.learners.committed[self.get_kernel_indices(np.arange(len(self.graph.agents)))] > 0

    def compute_committed_shares(self) -> tuple[float, float]:
        if not self._parameters.any_committed:
            return 0.0, 0.0
        weights = self.fixed_network.incoming_weight[self._rows] if self.fixed_network else self.graph.agents[:, DEGREE]
        committed, size = self.learners.committed, self.graph.first_size
        share1 = compute_weighted_share(weights[:size], committed[:size])
        return share1, compute_weighted_share(weights[size:], committed[size:])

    def set_committed(self, committed: NDArray[np.bool_]) -> None:
        self.learners.committed[:] = committed if self._rows is None else committed[self._rows]
        self._parameters = self._parameters._replace(any_committed=bool(committed.any()))

    def get_cost_offsets(self, rows: Indices) -> FloatArray:
        return self._costs[update_rule.OFFSET, self.get_kernel_indices(rows)]

    def describe_learning(self, rows: Indices) -> Mapping[str, FloatArray]:
        agents, rewards = self.get_kernel_indices(rows), np.empty(len(rows))
        measures.fill_agent_rewards(self.graph, self.attention_shares, self.learners, self._parameters, agents, rewards)
        probabilities = np.abs(self.learners.signed_probability[agents]) / CERTAIN
        return {"q": self.learners.q[agents], "p": probabilities, "reward": rewards}
