"""The interface between `SpiralSimulation` and its backends. The conventions of `network/backend.py` apply."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.jit import noalloc_kernel
from ...modelling.accumulator import Steps, TailAccumulator
from ..network.backend import Indices, NetworkBackend


class SpiralBackend(NetworkBackend):
    """Also stores each agent's Q-value, and updates it."""

    learning_changes_network = False  # whether `learn` may change links or groups
    has_known_game = True  # whether `rules.compute_expected_reward` describes `learn`, so that `nash` can be computed
    learning_columns: frozenset[str] = frozenset()  # those that `learn_accumulating` computes

    @abstractmethod
    def learn(self, start: int, stop: int) -> None:
        """Run the learning steps from `start` to `stop`."""

    def learn_accumulating(self, start: int, stop: int, accumulator: TailAccumulator) -> None:
        """Run `learn`, and accumulate rows of `learning_columns` in compiled code. Other values are NaN."""
        raise NotImplementedError

    def rewire_and_learn(
        self, start: int, stop: int, accumulator: TailAccumulator, offsets: Steps
    ) -> tuple[FloatArray, FloatArray]:
        """Do what `learn_accumulating` does, with a step of `rewire` before each step.

        Return the rows of NETWORK_COLUMNS and of `compute_committed_shares` at `offsets`, which must be empty unless
        `get_rewiring_columns` has those columns.
        """
        raise NotImplementedError

    @abstractmethod
    def compute_group_means(self, is_learning: bool) -> Mapping[str, float]:
        """Return the values of MEAN_COLUMNS by name. `is_learning` is false during the rewiring phase."""

    @abstractmethod
    def has_learning_converged(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        """Test the current state, and the samples from the second half of the last `elapsed` steps."""

    @abstractmethod
    def get_members(self, group: int) -> Indices:
        """Return the agents of group 0 or 1, in a random order that depends only on `network_seed`."""

    @abstractmethod
    def get_committed(self) -> NDArray[np.bool_]:
        """Return whether each agent always speaks."""

    @abstractmethod
    def compute_committed_shares(self) -> tuple[float, float]:
        """Return, for each group, the share of the attention paid to it that goes to its committed speakers."""

    @abstractmethod
    def set_committed(self, committed: NDArray[np.bool_]) -> None:
        """Set the speakers whom the parameters and actions commit. The caller then calls `refresh`."""

    @abstractmethod
    def get_cost_offsets(self, rows: Indices) -> FloatArray:
        """Return what the agents' costs add to their groups'. It requires `has_individual_costs`."""

    @abstractmethod
    def describe_learning(self, rows: Indices) -> Mapping[str, FloatArray]:
        """Return the agents' q, p and reward."""


@noalloc_kernel
def compute_weighted_share(weights: NDArray[Any], is_selected: NDArray[Any]) -> float:
    """Return the selected agents' share of the total weight, or 0 if that is 0."""
    selected = total = 0.0
    for agent in range(len(weights)):
        selected += weights[agent] * is_selected[agent]
        total += weights[agent]
    return selected / total if total else 0.0
