"""The interface between `PlatformSimulation` and the code that stores and updates its agents."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...modelling.accumulator import TailAccumulator
from ...modelling.backend import Backend
from ...modelling.parameters import Values
from . import SIDES
from .kernels.market import Market, allocate_market


class KindTable(NamedTuple):
    """The sets of agents who share an opinion and a μ. In the paper these are its two sides."""

    sizes: NDArray[np.int64]
    opinions: FloatArray  # (kinds, issues)
    sides: NDArray[np.uint8]  # indices into SIDES
    mu: FloatArray


class AgentState(NamedTuple):
    """The state of some agents, with an element or a row for each."""

    sides: NDArray[np.uint8]
    opinions: NDArray[Any]  # (agents, issues)
    mu: FloatArray
    platform: NDArray[Any]  # the last choice: a platform's number, or 0 for silence
    reward: FloatArray  # NaN for silence
    q: FloatArray  # (agents, platforms)
    traits: dict[str, NDArray[Any]]


class PlatformBackend(Backend, ABC):
    """Stores and updates the agents. The simulation performs actions on `market`, and then calls `refresh`."""

    supports_ramps = False  # whether `advance` follows `ramped`
    issues: tuple[str, ...] = ("opinion",)  # the population's opinion columns
    market: Market
    open_counts: list[list[int]]  # (step, number of open platforms), at step 0 and at each change

    def create_market(self, kind_count: int = 2) -> None:
        """Set `market`, with every platform open."""
        self.market = allocate_market(self.values["platforms"], kind_count)
        self.open_counts = [[0, self.values["platforms"]]]

    def record_open_count(self, step: int) -> None:
        """Record how many platforms are open in the steps after `step`."""
        count = int(np.count_nonzero(~self.market.closed))
        if count != self.open_counts[-1][1]:
            self.open_counts.append([step, count])

    @property
    def groups(self) -> tuple[str, ...]:
        """The names of the sides that agents can be on."""
        return SIDES[:2]

    @property
    @abstractmethod
    def step_seconds(self) -> float:
        """The approximate duration of a step."""

    @abstractmethod
    def get_kinds(self) -> KindTable:
        """Return the kinds of agent, in the order of the agents' indices."""

    @abstractmethod
    def add_to_q(self, k: int, amounts: FloatArray) -> None:
        """Add an amount for each kind to the Q-values of the platform with index `k`."""

    def finish_setup(self) -> None:
        """Finish the initialisation. The simulation calls this once, after Q has its initial values."""

    def refresh(self) -> None:
        """Recompute whatever depends on Q or on `market`, after an action."""

    @abstractmethod
    def advance(self, start: int, step_count: int, accumulator: TailAccumulator, ramped: Values) -> None:
        """Run `step_count` steps after step `start`, and give `accumulator` the rows that it selects."""

    @abstractmethod
    def compute_row(self) -> FloatArray:
        """Return the last step's row of the time series."""

    def compute_trait_means(self) -> dict[str, float]:
        """Return the values of the columns that a user has added."""
        return {}

    @abstractmethod
    def compute_mean_q(self) -> FloatArray:
        """Return the mean Q of each kind and platform."""

    def measure_population(self) -> dict[str, float]:
        """Return the share and mean Q of each row of the population file, under the theory's names."""
        return {}

    @abstractmethod
    def get_agents(self, indices: NDArray[np.int64]) -> AgentState:
        """Return the state of these agents. Before the first step, `platform` and `reward` are undefined."""

    @abstractmethod
    def clear_samples(self) -> None:
        """Discard what `advance` has collected at sample steps for `has_settled`."""

    @abstractmethod
    def has_settled(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        """Run the convergence test, after `elapsed` steps without an intervention."""
