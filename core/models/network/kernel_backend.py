"""The kernel backend of `network`. The kernels store the agents in their own order, group 1 first."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.rng import Stream, create_streams, fill_uniform
from ...io.network import Network
from ...modelling.accumulator import Steps
from ...modelling.parameters import Values
from ...modelling.state import Arrays, from_arrays, to_arrays
from ...modelling.stop_monitor import StopMonitor
from ..split import draw_first_group_size
from .backend import Indices, NetworkBackend
from .fixed import get_fixed_network
from .kernels import rewiring
from .kernels.graph import DEGREE, build_graph, compute_pool_indices, count_links, repack_pool
from .kernels.measures import (
    AgentCounts,
    compute_agent_counts,
    compute_link_exposures,
    count_like_minded,
    measure_graph,
)
from .kernels.starting_edges import draw_edges
from .kernels.stop_checks import PER_AGENT_COLUMNS, NetworkMonitor, rewire_until_stop
from .rows import NETWORK_LAYOUT
from .start import get_input_network, has_topology
from .topologies import generate_network

_NO_OFFSETS, _NO_ROWS = np.empty(0, np.int64), np.empty((0, 0))
_MAX_INCREMENTAL_INTERVAL = 10  # steps between rows; beyond it, recounting triangles is faster than updating the counts
_NETWORK_STATE = ("graph", "_rewiring", "_limits")


def shuffle_within_groups(network: Network, stream: Stream) -> Indices:
    """Return the agents sorted by group, and in random order within each group."""
    fill_uniform(stream, draws := np.empty(len(network.group)))
    return np.argsort(network.group + draws / 2, kind="stable")


class KernelNetworkBackend(NetworkBackend):
    """Draws or loads the network for `values`, and rewires it with the built-in kernels."""

    state_attributes: tuple[str, ...] = _NETWORK_STATE
    supports_ramps = True

    def __init__(self, values: Values, seed: int) -> None:
        super().__init__(values)
        stream, vector_stream = create_streams(values["network_seed"], purpose=1)
        self.input_network = network = get_input_network(values)
        self.group_labels = network.labels if network else ("1", "2")
        self.fixed_network = get_fixed_network(network) if network and not network.is_simple else None
        self.can_reuse_network = not self.fixed_network
        self._rows = self._kernel_indices = None  # the permutation between the two orders, unless it is the identity
        if has_topology(values):
            network = generate_network(values)
        if network is None:
            first_size = draw_first_group_size(stream, values["agents"], values["n1"], values["split"] == "exact")
            self.graph = build_graph(draw_edges(stream, values, first_size), values["agents"], first_size)
        else:
            self._rows = shuffle_within_groups(network, stream)
            self._kernel_indices = np.argsort(self._rows).astype(np.int32)
            first_size = int(np.count_nonzero(network.group == 0))
            if self.fixed_network:
                self.graph = self.fixed_network.build_graph(self._rows, first_size)
            else:
                self.graph = build_graph(self._kernel_indices[network.edges], values["agents"], first_size)
        self._rewiring = rewiring.create_state(self.graph, stream, vector_stream)
        self._limits = self._chunk_limits = rewiring.compute_limits(values)
        self._agent_counts: AgentCounts | None = None
        self._measures: Mapping[str, float] | None = None
        self._monitor: NetworkMonitor | None = None

    def get_kernel_indices(self, rows: Indices) -> Indices:
        """Return the kernels' indices of the agents in these rows of the table of agents."""
        return rows if self._kernel_indices is None else self._kernel_indices[rows].astype(np.int64)

    def get_rows(self, kernel_indices: NDArray[Any]) -> Indices:
        """Return the rows of the agents at `kernel_indices`. This inverts `get_kernel_indices`."""
        return kernel_indices.astype(np.int64) if self._rows is None else self._rows[kernel_indices]

    @property
    def attention_shares(self) -> FloatArray | None:
        """The share of its listener's attention for each entry of `graph.pool`, if the network is weighted."""
        return self.fixed_network.shares if self.fixed_network else None

    @property
    def step_seconds(self) -> float:
        return 1e-6 + 5e-8 * len(self.graph.agents)

    def set_values(self, values: Values) -> None:
        super().set_values(values)
        self._limits = rewiring.compute_limits(values)

    def invalidate_network(self) -> None:
        """Discard what was computed from the links. The per-agent counts stay, since the kernel updates them."""
        self._measures = None

    def restore_state(self, arrays: Arrays) -> None:
        super().restore_state(arrays)
        self._agent_counts = None
        self.invalidate_network()

    def save_network(self) -> Arrays:
        return to_arrays({name: getattr(self, name) for name in _NETWORK_STATE})

    def restore_network(self, arrays: Arrays) -> None:
        from_arrays(vars(self), arrays)
        self._agent_counts = None
        self.invalidate_network()

    def attach_monitor(self, monitor: StopMonitor, column_names: Collection[str]) -> bool:
        has_other_columns = monitor.sums.shape[1] != len(NETWORK_LAYOUT)  # as `spiral` has
        if has_other_columns or monitor.required_steps > 1 or self.fixed_network or PER_AGENT_COLUMNS & {*column_names}:
            return False
        self._monitor = NetworkMonitor(monitor, compute_agent_counts(self.graph), np.empty(len(NETWORK_LAYOUT)), 0)
        self.can_reuse_network = False
        return True

    def prepare_chunk(self, step: int, ramped: Values, rewire_steps: int, row_count: int) -> None:
        self._chunk_limits = rewiring.compute_limits(ramped) if ramped else self._limits
        self._monitor = self._monitor and self._monitor._replace(origin=step)
        is_incremental = 0 < rewire_steps <= _MAX_INCREMENTAL_INTERVAL * row_count and not self.fixed_network
        self._agent_counts = (self._agent_counts or compute_agent_counts(self.graph)) if is_incremental else None

    def _run_rewiring(
        self, start: int, stop: int, agent_counts: AgentCounts | None, offsets: Steps, rows: FloatArray
    ) -> None:
        if start >= stop or self.fixed_network:
            return
        self.invalidate_network()
        state = self.graph, self._rewiring, agent_counts, self._chunk_limits
        kernel = partial(rewire_until_stop, self._monitor) if self._monitor else rewiring.run_rewiring
        while (start := kernel(*state, start, stop, offsets, rows)) < stop:
            repack_pool(self.graph)
        if self._monitor:
            self._monitor.stop.raise_if_stopped()

    def rewire(self, start: int, stop: int) -> None:
        self._run_rewiring(start, stop, self._agent_counts, _NO_OFFSETS, _NO_ROWS)

    def sample_exposures(self, stop: int, offsets: Steps, samples: FloatArray) -> None:
        self._agent_counts = None
        self._run_rewiring(0, stop, None, offsets, samples)

    def get_rewiring_columns(self) -> Collection[str]:
        return NETWORK_LAYOUT._fields if self._agent_counts else ()

    def record_rewiring(self, stop: int, offsets: Steps) -> Mapping[str, FloatArray]:
        return self._record_with_means(stop, offsets, {})

    def _record_with_means(
        self, stop: int, offsets: Steps, variables: Mapping[str, FloatArray]
    ) -> Mapping[str, FloatArray]:
        """As `record_rewiring`, with columns x1 and x2 for each variable x: its means over a group's linked agents."""
        assert self._agent_counts
        agent_counts = (
            self._agent_counts._replace(traits=np.stack(list(variables.values()))) if variables else self._agent_counts
        )
        names = [*NETWORK_LAYOUT._fields, *(f"{name}{group}" for name in variables for group in (1, 2))]
        self._run_rewiring(0, stop, agent_counts, offsets, rows := np.empty((len(offsets), len(names))))
        return dict(zip(names, rows.T, strict=True))

    def measure_network(self) -> Mapping[str, float]:
        if self._measures is None:
            self._measures = (
                self.fixed_network.measures if self.fixed_network else measure_graph(self.graph, self._agent_counts)
            )
        return self._measures

    def compute_exposures(self) -> tuple[float, float]:
        return self.fixed_network.exposures if self.fixed_network else compute_link_exposures(self.graph.counts)

    def compute_share1(self) -> float:
        return self.graph.first_size / len(self.graph.agents)

    def compute_mean_degree(self) -> float:
        return 2 * count_links(self.graph) / len(self.graph.agents)

    def get_groups(self, rows: Indices) -> NDArray[Any]:
        return (self.get_kernel_indices(rows) >= self.graph.first_size).astype(np.uint8)

    def get_degrees(self, rows: Indices) -> Indices:
        return self.graph.agents[self.get_kernel_indices(rows), DEGREE].astype(np.int64)

    def count_listeners(self, rows: Indices) -> Indices:
        return self.fixed_network.audience[rows] if self.fixed_network else self.get_degrees(rows)

    def compute_agent_exposures(self, rows: Indices) -> FloatArray:
        if self.fixed_network:
            return self.fixed_network.like_minded[rows]
        count_like_minded(self.graph, self.get_kernel_indices(rows), like_minded := np.empty_like(rows))
        degrees = self.get_degrees(rows)
        return like_minded / np.where(degrees, degrees, np.nan)

    def get_neighbours(self, row: int) -> tuple[Indices, FloatArray]:
        entries = compute_pool_indices(self.graph, self.get_kernel_indices(np.array([row])))
        shares = self.attention_shares
        rows = self.get_rows(self.graph.pool[entries])
        return rows, np.ones(len(rows)) / len(rows) if shares is None else shares[entries]

    def build_network(self) -> Network:
        if self.fixed_network and self.input_network:
            return replace(self.input_network, attributes={})
        agents = np.arange(len(self.graph.agents))
        sources = np.repeat(agents, self.graph.agents[:, DEGREE])
        targets = self.graph.pool[compute_pool_indices(self.graph, agents)]
        is_first = sources < targets  # each link is listed at both of its ends
        edges = self.get_rows(agents).astype(np.int32)[np.column_stack([sources[is_first], targets[is_first]])]
        if self.input_network is None:
            return Network(edges, self.get_groups(agents))
        return replace(self.input_network, edges=edges, attributes={})
