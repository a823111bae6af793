"""The custom-rule backend of `network`. Rules may change agents' groups, and add or remove links."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...errors import SocsimError
from ...io.network import Network
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.simulation import Simulation
from ...modelling.state import Arrays
from ..network.attention import compute_group_exposures, count_audiences, measure_neighbourhoods
from ..network.backend import Indices, NetworkBackend
from ..network.fixed import FixedNetwork
from ..network.kernel_backend import KernelNetworkBackend
from ..network.kernels.graph import build_graph
from ..network.kernels.measures import measure_graph
from ..network.simulation import NetworkSimulation
from ..network.start import get_trait_columns
from .arguments import (
    build_links,
    compute_list_exposures,
    create_rng,
    get_change_count,
    get_degrees,
    list_edges,
    repack_links,
)
from .backend import RuleBackend, Rules, RuleSimulation
from .step_loop import Chunk


class RuleNetworkSimulation(RuleSimulation, NetworkSimulation[Any]):
    """`network` with a user's rules."""


class RuleNetworkBackend(RuleBackend, NetworkBackend):
    """Starts from the same network as the kernel backend, and rewires it with the rule `rewire`."""

    fields: ClassVar[dict[str, type]] = {"group": np.int64}
    argument_names = ("people", "links", "v", "rng")
    step_rules: ClassVar[tuple[str, ...]] = ("rewire",)
    state_attributes: tuple[str, ...] = ("people", "links", "_rewiring_rng")

    def __init__(self, rules: Rules, values: Values, seed: int) -> None:
        super().__init__(rules, values)
        initial = KernelNetworkBackend(values, seed)
        self.input_network, self._initial_network = initial.input_network, initial.build_network()
        self.group_labels, self.links = self._initial_network.labels, build_links(self._initial_network)
        self.has_paper_rewiring = not rules.is_edited("rewire")
        self.people["group"] = self._initial_network.group + 1
        for name, column in get_trait_columns(values, rules.traits).items():
            self.people[name] = column
        self._rewiring_rng = create_rng(values["network_seed"], purpose=3)
        self._cache: dict[str, Any] = {}  # valid until the links or groups change
        self._initialize_agents(seed)

    def _initialize_agents(self, seed: int) -> None:
        self.call_rule("start")

    @classmethod
    def build_simulation(cls, rules: Rules, model: Model, values: ResolvedValues, seed: int) -> Simulation:
        return RuleNetworkSimulation(model, values, seed, partial(cls, rules))

    @classmethod
    def build_example_arguments(cls, rules: Rules) -> tuple[Any, ...]:
        links = build_links(Network(np.empty((0, 2), np.int32), np.zeros(2, np.uint8)))
        return np.zeros(2, rules.agent_type), links, np.zeros(1, rules.value_type)[0], create_rng(0, 0)

    def get_arguments(self, rule: str) -> tuple[Any, ...]:
        return self.people, self.links, self.value_record, self._rewiring_rng

    def _run_loop(self, rule: str, start: int, stop: int, chunk: Chunk) -> int:
        while (start := super()._run_loop(rule, start, stop, chunk)) < stop:
            self.links = repack_links(self.links)
        return stop

    @property
    def step_seconds(self) -> float:
        return 1e-7 * len(self.people)

    def refresh(self) -> None:
        self.call_rule("refresh")

    def prepare_chunk(self, step: int, ramped: Values, rewire_steps: int, row_count: int) -> None:
        self.start_chunk(ramped)

    def rewire(self, start: int, stop: int) -> None:
        self.run_steps("rewire", start, stop)

    def restore_state(self, arrays: Arrays) -> None:
        super().restore_state(arrays)
        self._cache = {}

    def build_network(self) -> Network:
        change_count, group_bytes = get_change_count(self.links), self.people["group"].tobytes()
        if self._cache.get("version") != (change_count, group_bytes):
            groups = self.get_groups(np.arange(len(self.people)))
            edges = list_edges(self.links) if change_count else self._initial_network.edges
            network = replace(self._initial_network, edges=edges, group=groups)
            self._cache = {"version": (change_count, group_bytes), "network": network}
        return self._cache["network"]

    def _compute_cached(self, function: Callable[[Network], Any]) -> Any:
        """Return the function's result for the current network."""
        network = self.build_network()
        if function.__name__ not in self._cache:
            self._cache[function.__name__] = function(network)
        return self._cache[function.__name__]

    def measure_network(self) -> Mapping[str, float]:
        if self._initial_network.is_simple:
            return self._compute_cached(_measure_network)
        fixed: FixedNetwork = self._compute_cached(FixedNetwork)
        return fixed.measures

    def compute_exposures(self) -> tuple[float, float]:
        if self._initial_network.is_simple:
            return compute_list_exposures(self.links, self.people["group"].copy())
        return self._compute_cached(compute_group_exposures)

    def compute_share1(self) -> float:
        return float(np.mean(self.people["group"] == 1))

    def compute_mean_degree(self) -> float:
        return float(get_degrees(self.links).mean())

    def get_groups(self, rows: Indices) -> NDArray[Any]:
        groups = self.people["group"][rows] - 1
        if (groups >> 1).any():
            raise SocsimError("An agent's group must be 1 or 2, but the model's rules set another value.")
        return groups.astype(np.uint8)

    def get_degrees(self, rows: Indices) -> Indices:
        return get_degrees(self.links)[rows]

    def count_listeners(self, rows: Indices) -> Indices:
        return self._compute_cached(count_audiences)[rows] if self._initial_network.directed else self.get_degrees(rows)

    def compute_agent_exposures(self, rows: Indices) -> FloatArray:
        if self._initial_network.is_simple:
            return self._compute_cached(_compute_agent_exposures)[rows]
        fixed: FixedNetwork = self._compute_cached(FixedNetwork)
        return fixed.like_minded[rows]

    def get_neighbours(self, row: int) -> tuple[Indices, FloatArray]:
        rows, start = self.links.neighbours(row).astype(np.int64), self.links.lists[row, 0]
        cumulative_shares = self.links.cumulative_shares[start : start + len(rows)]
        if not len(cumulative_shares):
            return rows, np.ones(len(rows)) / len(rows)
        return rows, np.diff(cumulative_shares, prepend=0).round(9)


def _measure_network(network: Network) -> Mapping[str, float]:
    indices = np.argsort(np.argsort(network.group, kind="stable")).astype(np.int32)  # the kernels need group 1 first
    return measure_graph(
        build_graph(indices.take(network.edges), len(indices), int(np.count_nonzero(network.group == 0)))
    )


def _compute_agent_exposures(network: Network) -> FloatArray:
    return measure_neighbourhoods(network.edges, network.group)[1]
