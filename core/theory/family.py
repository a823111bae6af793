"""A theory along a line in parameter space, in the form that continuation needs.

A point is a state followed by its position on the line, from 0 to 1. Lengths and directions are fractions of the box.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..modelling.columns import Column, find_regime_column
from .clusters import LEVEL_SCALE, Clusters, JacobianBlocks, Units
from .field import VectorField, compute_jacobians, count_unstable_directions, is_degenerate
from .kernels.newton import solve_newton
from .kernels.system import System, allocate_workspace
from .theory import Theory, observe_states

StabilityCodes = NDArray[np.intp]  # the number of unstable directions or, at a stable point, minus its regime index
_TABLE_ROWS = 4097
_SPLIT_GAP = 0.02  # the level difference between the parts of a cluster that has just split


@dataclass(frozen=True, eq=False)
class Family:
    """A one-parameter family of vector fields. Its methods take `points` of shape (points, coordinates + 1)."""

    field: VectorField  # at any position on the line
    columns: tuple[Column, ...]  # the model's series columns
    table: FloatArray  # (rows, constants), evenly spaced along the line
    corners: FloatArray  # of a box that contains the field's box at every position

    sizes = ()  # type: tuple[float, ...]

    @property
    def max_step(self) -> float:
        """The maximum length of a continuation step. It is longer for a theory of many interchangeable units."""
        return 0.025 if self.sizes or self.field.symmetry else 0.01

    @cached_property
    def box(self) -> FloatArray:
        return np.column_stack([self.corners, [0, 1]])

    @cached_property
    def scale(self) -> FloatArray:
        return np.asarray(self.box[1] - self.box[0])

    @cached_property
    def system(self) -> System:
        return self.field.system._replace(constants=self.table[0].copy(), table=self.table, scale=self.scale)

    @cached_property
    def work_array(self) -> FloatArray:
        return allocate_workspace(len(self.scale))

    @cached_property
    def _table_differences(self) -> FloatArray:
        low, high = self.table[:-1], self.table[1:]
        return np.subtract(high, low, out=np.zeros_like(low), where=low != high)  # both may be infinite

    def interpolate_constants(self, positions: FloatArray) -> FloatArray:
        if len(self.table) == 2:
            return np.asarray(self.table[0] + positions[:, None] * self._table_differences)
        row_positions = positions * len(self._table_differences)
        rows = np.clip(row_positions.astype(int), 0, len(self._table_differences) - 1)
        return np.asarray(self.table[rows] + (row_positions - rows)[:, None] * self._table_differences[rows])

    def correct_point(self, guess: FloatArray, normal: FloatArray, max_distance: float) -> FloatArray | None:
        """Return the fixed point within `max_distance` of `guess` in the hyperplane orthogonal to `normal`, or None."""
        point = guess.copy()
        has_converged = solve_newton(self.system, point, normal / self.scale, max_distance, self.work_array)
        return point if has_converged else None

    def compute_scaled_jacobian(self, point: FloatArray) -> FloatArray:
        return np.asarray(compute_jacobians(self.system, point[None])[0] * self.scale)

    def compute_distance(self, a: FloatArray, b: FloatArray) -> float:
        return float((np.abs(a - b) / self.scale).max())

    def contains(self, point: FloatArray) -> bool:
        return bool((np.abs(2 * point - self.box[0] - self.box[1]) <= self.scale * (1 + 1e-7)).all())

    def compute_states(self, points: FloatArray) -> FloatArray:
        return points[:, :-1].copy()

    def sort_units(self, points: FloatArray) -> FloatArray:
        """Return the canonical copy of each of `points`, by which branches are compared."""
        return self.field.symmetry.sort_units(points) if self.field.symmetry else points

    def _compute_stability_matrices(self, points: FloatArray) -> FloatArray:
        matrices = compute_jacobians(self.system, points)[:, :, :-1]
        if not self.field.pace:
            return matrices
        return self.field.compute_stability_matrices(
            matrices, self.compute_states(points), self.interpolate_constants(points[:, -1])
        )

    def count_unstable(self, points: FloatArray) -> NDArray[np.intp]:
        """Return the number of unstable directions at each point."""
        return count_unstable_directions(self._compute_stability_matrices(points))

    def is_degenerate(self, points: FloatArray) -> NDArray[np.bool_]:
        return is_degenerate(compute_jacobians(self.system, points)[:, :, :-1])

    def is_oscillatory(self, point: FloatArray) -> bool:
        """Return whether the eigenvalue with the real part nearest to 0 is complex."""
        eigenvalues = np.linalg.eigvals(self._compute_stability_matrices(point[None])[0])
        return bool(abs(eigenvalues[np.abs(eigenvalues.real).argmin()].imag) > 1e-5)

    def compute_stability_codes(self, points: FloatArray) -> StabilityCodes:
        stability_codes = self.count_unstable(points)
        if not stability_codes.all() and (regime := find_regime_column(self.columns)):
            stable = points[stability_codes == 0]
            values = observe_states(
                self.field, self.columns, self.compute_states(stable), self.interpolate_constants(stable[:, -1])
            )
            stability_codes[stability_codes == 0] = -np.fmax(values[:, self.columns.index(regime)], 0)
        return stability_codes

    def build_cluster_family(self, sizes: FloatArray) -> "ClusterFamily":
        return ClusterFamily(self.field, self.columns, self.table, self.corners, tuple(sizes.tolist()))

    def find_splitting_clusters(self, before: FloatArray, after: FloatArray) -> list[int]:
        """Return the indices of the clusters whose stability to splitting differs between two points."""
        return []

    def find_split_seeds(self, point: FloatArray, cluster: int) -> list[tuple["Family", FloatArray]]:
        return []

    def find_merged_seeds(self, point: FloatArray) -> list[tuple["Family", FloatArray]]:
        return []


@dataclass(frozen=True, eq=False)
class ClusterFamily(Family):
    """The fixed points of identical units in clusters of given `sizes`. A point holds their levels, ascending."""

    sizes: tuple[float, ...] = ()

    @property
    def units(self) -> Units:
        assert self.field.units
        return self.field.units

    @cached_property
    def box(self) -> FloatArray:
        return np.column_stack([np.outer([-2, 2], self.scale[:-1]), [0, 1]])

    @cached_property
    def scale(self) -> FloatArray:
        return np.array([LEVEL_SCALE] * len(self.sizes) + [1])

    @cached_property
    def system(self) -> System:
        table = np.column_stack([self.table, np.tile(self.sizes, (len(self.table), 1))])
        return self.units.build_system(table[0].copy(), len(self.sizes))._replace(table=table, scale=self.scale)

    @cached_property
    def _sizes(self) -> FloatArray:
        return np.array([self.sizes])

    def contains(self, point: FloatArray) -> bool:
        return bool(0 <= point[-1] <= 1 and (np.diff(point[:-1]) > 0).all())

    def _build_clusters(self, points: FloatArray) -> tuple[Clusters, FloatArray]:
        clusters = Clusters(self._sizes.repeat(len(points), axis=0), points[:, :-1])
        return clusters, self.interpolate_constants(points[:, -1])

    def _compute_blocks(self, points: FloatArray) -> JacobianBlocks:
        return self.units.compute_blocks(*self._build_clusters(points))

    def compute_states(self, points: FloatArray) -> FloatArray:
        return self.units.compute_states(*self._build_clusters(points))

    def count_unstable(self, points: FloatArray) -> NDArray[np.intp]:
        return self._compute_blocks(points).count_unstable()

    def is_degenerate(self, points: FloatArray) -> NDArray[np.bool_]:
        return self._compute_blocks(points).is_degenerate()

    def is_oscillatory(self, point: FloatArray) -> bool:
        eigenvalues = self._compute_blocks(point[None]).compute_eigenvalues()
        return bool((np.abs(eigenvalues.real) < 1e-3 * np.abs(eigenvalues.imag)).any())

    def find_splitting_clusters(self, before: FloatArray, after: FloatArray) -> list[int]:
        return list(
            np.flatnonzero(np.diff(self._compute_blocks(np.array([before, after])).unstable_splits, axis=0)).tolist()
        )

    def find_split_seeds(self, point: FloatArray, cluster: int) -> list[tuple[Family, FloatArray]]:
        """Return a fixed point on each branch along which `cluster` has split in two."""
        direction, seeds = np.zeros(len(point) + 1), list[tuple[Family, FloatArray]]()
        direction[cluster : cluster + 2] = -1, 1
        guess, size = np.insert(point, cluster, point[cluster]) + _SPLIT_GAP / 2 * direction, self.sizes[cluster]
        for part_size in range(1, int(size)):
            family = replace(
                self, sizes=(*self.sizes[:cluster], part_size, size - part_size, *self.sizes[cluster + 1 :])
            )
            if (seed := family.correct_point(guess, direction, 0.02)) is not None and family.contains(seed):
                seeds.append((family, seed))
        return seeds

    def find_merged_seeds(self, point: FloatArray) -> list[tuple[Family, FloatArray]]:
        """If two clusters almost coincide at `point`, return a fixed point on the branch where they are merged."""
        gaps = np.diff(point[:-1])
        if not len(gaps) or gaps.min() > _SPLIT_GAP:
            return []
        first = int(gaps.argmin())
        family = replace(
            self, sizes=(*self.sizes[:first], sum(self.sizes[first : first + 2]), *self.sizes[first + 2 :])
        )
        seed = family.correct_point(np.delete(point, first), np.eye(len(point) - 1)[-1], 0.01)
        return [(family, seed)] if seed is not None and family.contains(seed) else []


@dataclass(frozen=True, eq=False)
class Sweep:
    """A theory over a range of one parameter."""

    theory: Theory
    name: str
    low: float
    high: float
    log: bool = False  # whether positions are even in the logarithm

    def compute_value(self, position: FloatArray | float) -> FloatArray:
        if self.log:
            return np.clip(np.power(self.low, 1 - position) * np.power(self.high, position), self.low, self.high)
        return np.clip((1 - position) * self.low + position * self.high, self.low, self.high)

    def build_theory(self, position: float) -> Theory:
        return self.theory.replace_values({self.name: float(self.compute_value(position))}, continuous=True)

    @cached_property
    def family(self) -> Family:
        positions = np.array([0, 0.382, 1])
        fields = [self.build_theory(position).field for position in positions]
        boxes, constants = np.concatenate([f.box for f in fields]), np.array([f.constants for f in fields], float)
        columns = self.theory.model.get_series_columns(self.theory.values)
        # A full search may apply at one end only. Otherwise take the least rescaled field, since one gain serves the
        # whole range.
        field = min(fields, key=lambda each: (not each.partial, abs(np.log2(each.gain))))
        family = Family(field, columns, constants[::2].copy(), np.array([boxes.min(axis=0), boxes.max(axis=0)]))
        if np.allclose(family.interpolate_constants(positions), constants, rtol=1e-12, atol=1e-12):
            return family
        table = [self.build_theory(position).field.constants for position in np.linspace(0, 1, _TABLE_ROWS)]
        return replace(family, table=np.array(table, float))
