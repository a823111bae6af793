"""Continuation of one branch of fixed points through a parameter's range, and up to a branch point at its end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from .family import Family
from .kernels.arclength import CLOSED, IN_PROGRESS, LEFT_DOMAIN, MAX_DEVIATION, PASSED_CORNER, STALLED, extend_path

_MAX_POINTS, _MAX_CORNERS = 5000, 20
_CORNER_PROBE_DISTANCE = 3e-3  # fraction of the box: far enough from a corner to distinguish its branches
_ARRIVAL_DISTANCE = 1e-4  # from a branch point, as a fraction of the box


@dataclass(frozen=True, eq=False)
class Branch:
    """A curve of fixed points, as a polyline with a tangent at each point."""

    points: FloatArray
    tangents: FloatArray
    stalled: tuple[bool, bool]  # for each end, whether continuation failed before the boundary of the domain

    def contains_points(self, targets: FloatArray, scale: FloatArray) -> NDArray[np.bool_]:
        """Return whether each of `targets` lies on the branch, within the error of the polyline."""
        points = self.points / scale
        chords, offsets = np.diff(points, axis=0, append=points[-1:]), (targets / scale)[:, None] - points
        squares, along = np.einsum("ij,ij->i", chords, chords), np.einsum("kij,ij->ki", offsets, chords)
        offsets -= np.clip(along / (squares + 1e-300), 0, 1)[..., None] * chords
        return np.asarray(
            (np.einsum("kij,kij->ki", offsets, offsets) <= MAX_DEVIATION**2 * squares + 1e-14).any(axis=1)
        )

    def is_part_of(self, other: "Branch", scale: FloatArray) -> bool:
        """Return whether this branch is part of `other`, tested at evenly spaced points."""
        lengths = np.linalg.norm(np.diff(self.points, axis=0, prepend=self.points[:1]) / scale, axis=1).cumsum()
        probes = self.points[np.searchsorted(lengths, np.linspace(0.05, 0.95, 7) * lengths[-1])]
        return bool(other.contains_points(probes, scale).all())


def _trace_direction(
    family: Family, seed: FloatArray, direction: FloatArray, known: Sequence[Branch]
) -> tuple[FloatArray, int]:
    """Return the points and tangents from `seed` along `direction`, and the final status of `extend_path`."""
    width = len(seed)
    path = np.empty((_MAX_POINTS, 2 * width + 1))
    path[0, :-1] = np.concatenate([seed, direction])
    step_length = np.array([family.max_step / 4])
    count, status = 1, IN_PROGRESS
    corners: list[int] = []
    max_unstable = int(bool(family.field.symmetry))  # one unstable direction: the saddle beyond a fold
    while status in (IN_PROGRESS, PASSED_CORNER) and count < _MAX_POINTS and len(corners) <= _MAX_CORNERS:
        buffer = path[: count + (10 if family.field.partial else 500)]
        count, status = extend_path(
            family.system,
            family.box,
            bool(family.sizes),
            family.max_step,
            buffer,
            count,
            step_length,
            family.work_array,
        )
        if status == PASSED_CORNER:
            corners.append(count - 1)
        if family.field.partial and family.count_unstable(path[count - 1 : count, :width].copy())[0] > max_unstable:
            status = LEFT_DOMAIN
    for corner in corners:  # at a corner that is also a crossing, the path can reverse or enter a known branch
        after_corner = path[corner:count, :width]
        distances = (np.abs(after_corner - after_corner[0]) / family.scale).max(axis=1)
        probe = after_corner[distances > _CORNER_PROBE_DISTANCE][:1]
        before_corner = Branch(path[:corner, :width], path[:corner, width:-1], (False, False))
        if any(branch.contains_points(probe, family.scale).any() for branch in (before_corner, *known)):
            return path[:corner, :-1], STALLED
    return path[:count, :-1], STALLED if status in (IN_PROGRESS, PASSED_CORNER) else status


def trace_branch(family: Family, seed: FloatArray, known: Sequence[Branch] = ()) -> Branch:
    """Return the branch through `seed`, in both directions. It stops at a corner that leads onto a `known` branch."""
    direction, width = np.linalg.svd(family.compute_scaled_jacobian(seed))[2][-1], len(seed)
    direction = direction if direction[-1] >= 0 else -direction
    forward, status = _trace_direction(family, seed, direction, known)
    known = (*known, Branch(forward[:, :width], forward[:, width:], (False, False)))
    backward, backward_status = (
        (forward[:1], status) if status == CLOSED else _trace_direction(family, seed, -direction, known)
    )
    points = np.concatenate([backward[:0:-1, :width], forward[:, :width]])
    tangents = np.concatenate([-backward[:0:-1, width:], forward[:, width:]])
    return Branch(points, tangents, (backward_status == STALLED, status == STALLED))


def trace_to_branch_point(family: Family, start: FloatArray, target: FloatArray) -> FloatArray | None:
    """Return fixed points from a branch's end, `start`, to the branch point `target`, or None if it leads elsewhere.

    Where symmetry makes several eigenvalues cross zero at once, the branches are almost free to rotate about the point,
    so Newton's method drifts off them. Gauss–Newton least squares ignores those nearly singular directions.
    """
    path = [start]
    while (gap := family.compute_distance(path[-1], target)) > _ARRIVAL_DISTANCE:
        chord = (target - path[-1]) / family.scale
        point = path[-1] + min(0.3, family.max_step / gap) * (target - path[-1])
        chord[-1] = 0
        for _ in range(8):
            rates = np.zeros((1, len(point)))
            rates[0, :-1] = family.field.apply(
                family.field.flow, point[None, :-1], 0, family.interpolate_constants(point[-1:])
            )
            if not np.abs(rates).max() > 1e-13:
                break
            bordered = np.concatenate(
                [family.compute_scaled_jacobian(point), chord[None] / (np.abs(chord).max() + 1e-300)]
            )
            point = point - np.linalg.lstsq(bordered, rates[0], rcond=1e-6)[0] * family.scale
        if not (np.abs(rates).max() < 1e-10 and family.compute_distance(point, target) < gap and len(path) < 200):
            return None
        if family.compute_distance(point, path[-1]) > 2 * family.max_step:
            return None
        path.append(point)
    return np.array(path)[1:]
