"""Interchangeable units, such as platforms, in a theory whose fixed points are searched for in the full state space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray

_EQUAL_DISTANCE = 1e-5  # between the coordinates of units that count as equal


def count_permutations(cluster_sizes: Sequence[int]) -> int:
    """Return the number of distinct permutations of units that form clusters of equal units with `cluster_sizes`."""
    return math.factorial(sum(cluster_sizes)) // math.prod(map(math.factorial, cluster_sizes))


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The permutations of units that leave a flow unchanged. A fixed point then represents all its copies."""

    members: NDArray[np.intp]  # (units, width): each unit's indices in the state
    classes: NDArray[np.intp]  # (units,): units with equal values are interchangeable
    key_weights: FloatArray  # (width,): units are sorted by this weighted sum of their coordinates
    summary_column: str  # as in `Units`
    odd_columns: tuple[str, ...] = ()

    def _list_interchangeable(self) -> list[NDArray[np.intp]]:
        return [self.members[self.classes == value] for value in np.unique(self.classes)]

    def sort_units(self, states: FloatArray) -> FloatArray:
        """Return the copy of each of `states` whose units are in canonical order. Further columns are unchanged."""
        result = states.copy()
        for members in self._list_interchangeable():
            order = np.argsort(states[:, members] @ self.key_weights, axis=1, kind="stable")
            result[:, members] = np.take_along_axis(states[:, members], order[:, :, None], axis=1)
        return result

    def count_copies(self, states: FloatArray) -> FloatArray:
        """Return the number of distinct permutations of each of `states`."""
        copies, ordered = np.ones(len(states)), self.sort_units(states)
        for members in self._list_interchangeable():
            differs = np.abs(np.diff(ordered[:, members], axis=1)).max(axis=2) > _EQUAL_DISTANCE
            for row, boundaries in enumerate(differs):
                sizes = np.diff(np.flatnonzero([True, *boundaries, True])).tolist()
                copies[row] *= count_permutations(sizes)
        return copies
