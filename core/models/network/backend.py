"""The interface between `NetworkSimulation` and its backends.

An agent is identified by its row in the table of agents, whatever order a backend stores them in. `start`, `stop` and
`offsets` count steps from the beginning of the current chunk.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...io.network import Network
from ...modelling.accumulator import Steps
from ...modelling.backend import Backend
from ...modelling.parameters import Values
from ...modelling.state import Arrays

Indices = NDArray[np.int64]


class NetworkBackend(Backend, ABC):
    """Stores a network, and rewires it."""

    input_network: Network | None  # the user's network, before any rewiring
    group_labels: tuple[str, ...]
    supports_ramps = False  # whether it follows the `ramped` values within a chunk
    has_paper_rewiring = True  # whether the paper's mean field describes `rewire`
    can_reuse_network = False  # whether `save_network` holds everything that `rewire` reads and writes

    @property
    @abstractmethod
    def step_seconds(self) -> float:
        """The approximate cost of one step."""

    def refresh(self) -> None:
        """Recompute what derives from the parameters. It is called at the start and after each change or action."""

    def prepare_chunk(self, step: int, ramped: Values, rewire_steps: int, row_count: int) -> None:
        """Prepare for the chunk that begins at `step`.

        `ramped` is `Simulation.ramped`. The network will be measured `row_count` times within `rewire_steps` steps.
        """

    @abstractmethod
    def rewire(self, start: int, stop: int) -> None:
        """Run the rewiring steps from `start` to `stop`."""

    def sample_exposures(self, stop: int, offsets: Steps, samples: FloatArray) -> None:
        """Rewire from 0 to `stop`, and write t11 and t22 to `samples` at each of `offsets` in that range."""
        start = 0
        for sample, offset in zip(samples, offsets.tolist(), strict=True):
            if 0 < offset <= stop:
                self.rewire(start, offset)
                start = offset
                sample[:] = self.compute_exposures()
        self.rewire(start, stop)

    def get_rewiring_columns(self) -> Collection[str]:
        """Return the names of the columns that `record_rewiring` can compute in the current chunk."""
        return ()

    def record_rewiring(self, stop: int, offsets: Steps) -> Mapping[str, FloatArray]:
        """Rewire from 0 to `stop` in compiled code, and return each column's values at `offsets`."""
        raise NotImplementedError

    def save_network(self) -> Arrays:
        """Return the state of the rewiring, without copying it. It requires `can_reuse_network`."""
        raise NotImplementedError

    def restore_network(self, arrays: Arrays) -> None:
        """Load the result of `save_network`."""
        raise NotImplementedError

    @abstractmethod
    def measure_network(self) -> Mapping[str, float]:
        """Return the values of NETWORK_COLUMNS by name."""

    def compute_trait_means(self) -> Mapping[str, float]:
        """Return the mean of each custom trait by name."""
        return {}

    def copy_traits(self) -> Mapping[str, NDArray[Any]]:
        """Return each agent's value of each custom trait."""
        return {}

    @abstractmethod
    def compute_exposures(self) -> tuple[float, float]:
        """Return t11 and t22."""

    @abstractmethod
    def compute_share1(self) -> float:
        """Return the share of agents in group 1."""

    @abstractmethod
    def compute_mean_degree(self) -> float: ...

    @abstractmethod
    def get_groups(self, rows: Indices) -> NDArray[Any]:
        """Return the agents' groups, 0 or 1."""

    @abstractmethod
    def get_degrees(self, rows: Indices) -> Indices:
        """Return how many agents each agent in `rows` hears."""

    @abstractmethod
    def count_listeners(self, rows: Indices) -> Indices:
        """Return how many agents hear each agent in `rows`."""

    @abstractmethod
    def compute_agent_exposures(self, rows: Indices) -> FloatArray:
        """Return the share of each agent's attention that goes to its own group, or NaN if it hears nobody."""

    @abstractmethod
    def get_neighbours(self, row: int) -> tuple[Indices, FloatArray]:
        """Return the agents that one agent hears, and their shares of its attention."""

    @abstractmethod
    def build_network(self) -> Network:
        """Return the current network, without attributes."""
