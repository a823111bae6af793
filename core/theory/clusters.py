"""Theories of identical units, such as platforms, whose fixed points are grouped into kinds by symmetry.

At a fixed point the units form clusters with equal states, and permuting the units gives the point's copies. One
number, the level, determines a cluster's state, so the cost of a kind does not grow with the number of units.

The Jacobian is block-diagonal accordingly (Golubitsky and Stewart, The Symmetry Perspective, ch. 2). One block covers
the perturbations that preserve the clusters. A small block for each cluster covers those that split it, with a
multiplicity of the cluster's size minus one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from .kernels.compiling import Equations, get_address
from .kernels.newton import solve_newton
from .kernels.system import System, allocate_workspace, apply_to_rows
from .symmetry import count_permutations

LEVEL_SCALE = 16.0  # replaces the size of the box along a level coordinate
ZERO_EIGENVALUE = 1e-6  # an eigenvalue below this counts as 0
_LEVEL_TOLERANCE = 1e-7  # levels closer than this are equal
_MIN_LOG_PACE = math.log(1e-5)  # below this relative pace, a coordinate's eigenvalue is lost in rounding error


class Clusters(NamedTuple):
    """Fixed points with the same number of clusters. Both arrays are (points, clusters), sorted by level."""

    sizes: FloatArray
    levels: FloatArray

    def select(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> "Clusters":
        return Clusters(self.sizes[rows], self.levels[rows])

    def count_copies(self) -> list[int]:
        """Return the number of distinct permutations of the units, for each point."""
        return [count_permutations(row) for row in self.sizes.astype(int).tolist()]


class FixedPointKinds(NamedTuple):
    """One fixed point of each kind, grouped by the number of clusters."""

    groups: list[Clusters]
    is_complete: bool  # if False, only the kinds that may be stable are included


class JacobianBlocks(NamedTuple):
    """The diagonal blocks of the Jacobians at several fixed points."""

    sizes: FloatArray
    joint: FloatArray  # (points, clusters × width, clusters × width)
    splitting: FloatArray  # (points, clusters, width, width)
    log_pace: FloatArray  # (points, clusters, width)
    # How many of the n − 1 ways to split a cluster in two are unstable at any pace. It is all or none, except on a kink
    # of the flow.
    unstable_splits: FloatArray

    def select(self, rows: NDArray[np.bool_]) -> "JacobianBlocks":
        return JacobianBlocks(*(part[rows] for part in self))

    def count_unstable(self) -> NDArray[np.intp]:
        """Return the number of unstable directions. Paces are clamped so that no eigenvalue loses its sign."""
        fastest = self.log_pace.max(axis=2, keepdims=True)
        relative_pace = np.exp(np.maximum(self.log_pace - fastest, _MIN_LOG_PACE))
        pace = relative_pace * np.exp(np.maximum(fastest - fastest.max(axis=1, keepdims=True), _MIN_LOG_PACE))
        joint = _compute_graded_eigenvalues(self.joint, pace)
        splitting = (_compute_small_eigenvalues(relative_pace[..., None] * self.splitting).real > 0).sum(axis=2)
        split_counts = np.where(splitting == 1, self.unstable_splits, splitting * (self.sizes - 1))
        return np.asarray((joint.real > 0).sum(axis=1) + split_counts.sum(axis=1), np.intp)

    def compute_indices(self) -> list[int]:
        """Return each point's index, (−1)^(unstable directions). On a kink, it is summed over the merging points."""
        signs = np.where((np.linalg.det(-self.joint) < 0) == self.unstable_splits.sum(axis=1) % 2, 1, -1).tolist()
        for point, cluster in np.argwhere((self.unstable_splits > 0) & (self.unstable_splits < self.sizes - 1)):
            signs[point] *= math.comb(int(self.sizes[point, cluster]) - 1, int(self.unstable_splits[point, cluster]))
        return list(signs)

    def is_degenerate(self) -> NDArray[np.bool_]:
        """Return whether each point has an eigenvalue that is numerically 0."""
        is_splitting_degenerate = np.abs(_compute_small_eigenvalues(self.splitting)).min(axis=2) < ZERO_EIGENVALUE
        is_joint_degenerate = np.abs(np.linalg.eigvals(self.joint)).min(axis=1) < ZERO_EIGENVALUE
        return np.asarray((is_splitting_degenerate & (self.sizes > 1)).any(axis=1) | is_joint_degenerate)

    def compute_eigenvalues(self) -> NDArray[np.complex128]:
        """Return all eigenvalues at the unclamped paces, with shape (points, units × width)."""
        pace, point_count = np.exp(self.log_pace), len(self.sizes)
        joint = _compute_graded_eigenvalues(self.joint, pace)
        splitting = _compute_small_eigenvalues(pace[..., None] * self.splitting).reshape(self.sizes.size, -1)
        repeated = np.repeat(splitting, self.sizes.astype(int).ravel() - 1, axis=0)
        return np.column_stack([joint, repeated.reshape(point_count, -1)])


def _compute_graded_eigenvalues(matrices: FloatArray, pace: FloatArray) -> NDArray[np.complex128]:
    """Return the eigenvalues of `pace` × `matrices`. With fast coordinates first, QR keeps small ones accurate."""
    pace = pace.reshape(matrices.shape[:2])
    order, rows = np.argsort(-pace, axis=1), np.arange(len(pace))[:, None, None]
    return np.linalg.eigvals((pace[..., None] * matrices)[rows, order[:, :, None], order[:, None]]).astype(complex)


def _compute_small_eigenvalues(matrices: FloatArray) -> NDArray[np.complex128]:
    """Return the eigenvalues. For 2 × 2 matrices the quadratic formula is faster, and keeps the smaller accurate."""
    if matrices.shape[-1] != 2:
        return np.linalg.eigvals(matrices).astype(complex)
    a, b, c, d = matrices[..., 0, 0], matrices[..., 0, 1], matrices[..., 1, 0], matrices[..., 1, 1]
    size = np.abs(matrices).max(axis=(-1, -2)) + 1e-300
    mean, product = (a + d) / size / 2, a / size * (d / size) - b / size * (c / size)
    greater = mean + np.copysign(1, mean) * np.sqrt(mean * mean - product + 0j)
    return np.asarray(np.stack([greater, product / (greater + (greater == 0))], axis=-1) * size[..., None])


@dataclass(frozen=True, eq=False)
class Units:
    """The description of a theory's identical units.

    Its three functions are compiled like a flow. They take the clusters' levels, and the field's constants followed by
    the clusters' sizes.
    """

    members: NDArray[np.intp]  # (units, width): each unit's indices in the state; other coordinates are frozen
    size: int  # of the state
    search: Callable[[float], FixedPointKinds]  # takes the maximum number of partitions of the units to try
    balance: Equations  # fills a residual of order 1 for each cluster, which is 0 at a fixed point
    lift: Equations  # fills the state
    linearise: Equations  # fills the last four arrays of `JacobianBlocks`, concatenated
    summary_column: str  # the per-unit column (ending in "_k") that distinguishes clusters on screen
    odd_columns: tuple[str, ...] = ()  # the columns that change sign when the order of the units is reversed

    def build_system(self, constants: FloatArray, cluster_count: int) -> System:
        """Return the system of `balance` for `cluster_count` clusters. `constants` must end with their sizes."""
        scale = np.full(cluster_count, LEVEL_SCALE)
        return System(get_address(self.balance), 0, constants, np.empty((0, 0)), scale, cluster_count, False, 0)

    def find_kinds(self, constants: FloatArray, max_partitions: float) -> FixedPointKinds:
        """Return the refined fixed points, trying at most `max_partitions` partitions of the units."""
        groups, is_complete = self.search(max_partitions)
        return FixedPointKinds([self._refine_clusters(group, constants) for group in groups], is_complete)

    def _refine_clusters(self, group: Clusters, constants: FloatArray) -> Clusters:
        """Refine, sort and deduplicate `group`. Near a split the search is ill-conditioned, but one cluster is not."""
        levels = group.levels.copy()
        if levels.shape[1] == 1:
            system = self.build_system(np.append(constants, group.sizes[0]), 1)
            for level in levels:
                solve_newton(system, level, system.scale, 0.01, allocate_workspace(1))
        levels[np.abs(levels) < 1e-11] = 0
        rows = np.column_stack([group.sizes, levels])
        order = np.lexsort(rows.T[::-1])
        distinct = np.abs(np.diff(rows[order], axis=0, prepend=np.inf)).max(axis=1) > _LEVEL_TOLERANCE
        return Clusters(group.sizes, levels).select(order[distinct])

    def compute_states(self, clusters: Clusters, constants: FloatArray) -> FloatArray:
        """Return the full states of `clusters`. `constants` has one row for all points, or one for each."""
        return _evaluate_clusters(self.lift, clusters, constants, self.size)

    def compute_blocks(self, clusters: Clusters, constants: FloatArray) -> JacobianBlocks:
        """Return the Jacobian blocks at `clusters`. `constants` has one row for all points, or one for each."""
        (point_count, cluster_count), width = clusters.levels.shape, self.members.shape[1]
        row_count = cluster_count * width
        offsets = np.cumsum([row_count * row_count, row_count * width, row_count, cluster_count]).tolist()
        values = _evaluate_clusters(self.linearise, clusters, constants, offsets[-1])
        return JacobianBlocks(
            clusters.sizes,
            values[:, : offsets[0]].reshape(point_count, row_count, row_count),
            values[:, offsets[0] : offsets[1]].reshape(point_count, cluster_count, width, width),
            values[:, offsets[1] : offsets[2]].reshape(point_count, cluster_count, width),
            values[:, offsets[2] :],
        )


def _evaluate_clusters(equations: Equations, clusters: Clusters, constants: FloatArray, width: int) -> FloatArray:
    point_count, cluster_count = clusters.levels.shape
    extended, out = np.empty((point_count, constants.shape[-1] + cluster_count)), np.empty((point_count, width))
    extended[:, :-cluster_count], extended[:, -cluster_count:] = constants, clusters.sizes
    apply_to_rows(get_address(equations), np.array(clusters.levels, order="C"), extended, out)
    return out
