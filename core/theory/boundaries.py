"""Two-parameter continuation of special points, which gives the boundaries on a coexistence map.

A curve starts wherever two adjacent grid points differ and no known curve passes between them. Each further point is
predicted along the secant, and corrected by bisection on the branch that crosses the curve there. Unlike Newton's
method on an extended system (Kuznetsov, Elements of Applied Bifurcation Theory, §10.3), that needs no second
derivatives, so it also handles kinks, symmetric branch points and the thresholds between regimes.

A point is a `Family` point without its last coordinate, followed by its map position, from 0 to 1 along each axis.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError
from ..modelling.columns import STABLE
from .branches import find_branches
from .columns import BRANCH, KIND, get_category_index
from .family import Family, Sweep
from .ranges import are_intersecting, build_capped_segments
from .special_points import bisect_branch
from .theory import ColumnData, Theory, TheoryTable

_INITIAL_STEP, _MAX_STEP, _MIN_STEP = 2e-3, 0.025, 1e-4  # continuation step lengths
_PRECISION, _DIFFERENCE_STEP = 2e-7, 1e-4  # bisection tolerance; finite-difference step for the constants
_MAX_POINTS, _MAX_STARTS = 1000, 300


@dataclass(frozen=True, eq=False)
class _ParameterPlane:
    theory: Theory
    names: tuple[str, str]
    corners: FloatArray  # (2, 2): the lower and the upper limits of the parameters

    def compute_values(self, positions: FloatArray) -> FloatArray:
        return np.clip((1 - positions) * self.corners[0] + positions * self.corners[1], *self.corners)

    def build_theory(self, position: FloatArray) -> Theory:
        changes = dict(zip(self.names, self.compute_values(position).tolist(), strict=True))
        return self.theory.replace_values(changes, continuous=True)

    def build_normal_family(self, family: Family, position: FloatArray, normal: FloatArray) -> Family | None:
        """Return the family along a unit-length line centred on `position`. It is linearised at that point."""
        stays_in_map = (np.abs(position + _DIFFERENCE_STEP * normal - 0.5) <= 0.5).all()
        difference_step = _DIFFERENCE_STEP if stays_in_map else -_DIFFERENCE_STEP
        try:
            field = self.build_theory(position).field
            shifted_field = self.build_theory(position + difference_step * normal).field
        except InputError:  # an invalid combination of values
            return None
        if family.sizes and not (field.units and shifted_field.units):
            return None
        low, high = np.array([field.constants, shifted_field.constants], float)
        half_range = np.subtract(high, low, out=np.zeros_like(low), where=low != high) / difference_step / 2
        return replace(family, field=field, table=np.array([low - half_range, low + half_range]))


class _Crossing(NamedTuple):
    """A point of a boundary curve, with the direction in which the branch passes through it."""

    point: FloatArray
    normal: FloatArray  # in map coordinates
    direction: FloatArray  # of the branch along `normal`, from its stable side
    stability_codes: tuple[int, int]  # on the stable side, and on the other
    state: FloatArray
    constants: FloatArray


def _correct_crossing(
    plane: _ParameterPlane,
    family: Family,
    previous: _Crossing,
    guess: FloatArray,
    normal: FloatArray,
    widths: Sequence[float],
) -> _Crossing | None:
    """Return the crossing of the same type as `previous` within one of `widths` of `guess`, or None."""
    if (normal_family := plane.build_normal_family(family, guess[-2:], normal)) is None:
        return None
    centre, is_threshold = np.append(guess[:-2], 0.5), previous.stability_codes[1] <= 0
    classify = normal_family.compute_stability_codes if is_threshold else normal_family.count_unstable
    expected = list(previous.stability_codes) if is_threshold else [0, previous.stability_codes[1]]
    for width in widths:
        guesses = (centre + side * previous.direction * normal_family.scale for side in (-width, width))
        ends = [
            end
            for end_guess in guesses
            if (end := normal_family.correct_point(end_guess, previous.direction, 5 * width)) is not None
        ]
        if len(ends) < 2 or (end_codes := classify(np.array(ends)))[0] != expected[0] or end_codes[1] == expected[0]:
            continue
        pair = np.array(bisect_branch(normal_family, ends[0], ends[1], classify, expected[0], _PRECISION))
        code_before, code_after = normal_family.compute_stability_codes(pair).tolist()
        midpoint, direction = pair.mean(axis=0), (ends[1] - ends[0]) / normal_family.scale
        state = normal_family.compute_states(midpoint[None])[0]
        if (
            code_after == expected[1]
            and normal_family.compute_distance(*pair) < 100 * _PRECISION
            and normal_family.field.contains(state)
        ):
            point = np.append(midpoint[:-1], guess[-2:] + (midpoint[-1] - 0.5) * normal)
            constants = normal_family.interpolate_constants(midpoint[-1:])[0]
            return _Crossing(
                point, normal, direction / np.linalg.norm(direction), (code_before, code_after), state, constants
            )
    return None


def _trace_curve(plane: _ParameterPlane, family: Family, first: _Crossing, sign: float) -> tuple[list[_Crossing], bool]:
    """Return the crossings that follow `first` in the direction `sign` (±1), and whether the curve is closed."""
    scale, path, step_length = np.append(family.scale[:-1], [1, 1]), [first], _INITIAL_STEP
    tangent = np.append(np.zeros(len(scale) - 2), sign * first.normal[::-1])
    while step_length >= _MIN_STEP and len(path) < _MAX_POINTS:
        previous, map_tangent = path[-1], tangent[-2:]
        edge_distances = np.divide(
            (map_tangent > 0) - previous.point[-2:], map_tangent, out=np.full(2, np.inf), where=map_tangent != 0
        )
        if (step := min(step_length, edge_distances.min())) < 1e-9:
            break
        if step < step_length:  # the step ends on an edge of the map, so the correction runs along that edge
            normal = np.eye(2)[1 - edge_distances.argmin()]
        else:
            normal = np.array([-map_tangent[1], map_tangent[0]]) / np.hypot(*map_tangent)
        if normal @ previous.normal < 0:
            normal = -normal
        is_first_step = len(path) == 1
        guess = previous.point + step * tangent * scale
        widths = [factor * step_length for factor in ((0.05, 0.3, 2, 12) if is_first_step else (0.05, 0.3))]
        crossing = _correct_crossing(plane, family, previous, guess, normal, widths)
        chord = (crossing.point - previous.point) / scale if crossing else tangent
        distance = np.linalg.norm(chord)
        if is_first_step:
            is_sharp_turn = bool(distance > _MAX_STEP)
        else:
            is_sharp_turn = chord @ tangent < 0.97 * distance and step == step_length
        if (
            crossing is None
            or is_sharp_turn
            or np.abs(crossing.point[-2:] - 0.5).max() > 0.5 + 1e-9
            or not chord[-2:].any()
        ):
            step_length /= 2
            continue
        if len(path) > 5 and np.linalg.norm((crossing.point - first.point) / scale) < distance:
            return [*path[1:], first], True
        path.append(crossing)
        tangent, step_length = chord / distance, min(1.5 * step_length, _MAX_STEP)
    return path[1:], False


def _iter_curve_starts(
    plane: _ParameterPlane, ends: FloatArray, regimes: set[int]
) -> Iterator[tuple[Family, _Crossing, str]]:
    """Yield the points where an attractor of one of `regimes` appears or vanishes between two grid points, `ends`."""
    axis = int(np.abs(ends[1] - ends[0]).argmax())
    sweep = Sweep(plane.build_theory(ends[0]), plane.names[axis], *plane.compute_values(ends)[:, axis])
    for branch in find_branches(sweep, stable_only=True, slices=(0.0, 0.4142, 1.0))[0]:
        family = branch.family
        for special in branch.special_points:
            if regimes.isdisjoint(-stability_code for stability_code in special.stability_codes):
                continue
            before, after = branch.points[special.previous_index : special.previous_index + 2]
            direction = (after - before) / family.scale
            direction[-1] *= ends[1, axis] - ends[0, axis]
            direction /= np.linalg.norm(direction)
            stability_codes = special.stability_codes
            if stability_codes[0] > 0:  # a crossing starts on its stable side
                direction, stability_codes = -direction, stability_codes[::-1]
            point = np.append(special.point[:-1], ends[0] + special.point[-1] * (ends[1] - ends[0]))
            state = family.compute_states(special.point[None])[0]
            constants = family.interpolate_constants(special.point[-1:])[0]
            yield family, _Crossing(point, np.eye(2)[axis], direction, stability_codes, state, constants), special.kind


class _CurveSet:
    """The curves found so far, with their segments for intersection tests."""

    def __init__(self) -> None:
        self.paths: list[tuple[list[_Crossing], str]] = []
        self._segments, self._stability_codes = np.empty((2, 0, 2)), np.empty((0, 4), int)

    def add(self, path: list[_Crossing], kind: str) -> None:
        self.paths.append((path, kind))
        positions, stability_codes = np.array([c.point[-2:] for c in path]), np.array([c.stability_codes for c in path])
        self._segments = np.concatenate([self._segments, build_capped_segments(positions, 1e-3)], axis=1)
        stability_codes = np.pad(stability_codes, ((2, 2), (0, 0)), "edge")
        self._stability_codes = np.concatenate(
            [self._stability_codes, np.hstack([stability_codes[:-1], stability_codes[1:]])]
        )

    def find_bounded_regimes(self, ends: FloatArray, margin: float) -> set[int]:
        """Return the regimes bounded by a curve that intersects the segment `ends`, extended by `margin`."""
        extension = margin * np.sign(ends[1] - ends[0])
        stability_codes = self._stability_codes[
            are_intersecting(ends[0] - extension, ends[1] + extension, *self._segments)
        ]
        return set((-stability_codes[stability_codes <= 0]).tolist())


def _is_on_map_edge(positions: FloatArray) -> NDArray[np.bool_]:
    """Return which positions lie on the map's edge, where equations may degenerate, as when a group is empty."""
    return np.asarray(np.abs(positions - 0.5).max(axis=1) > 0.5 - 1e-6)


def _iter_transitions(
    positions: Sequence[FloatArray], sets: Sequence[Sequence[int]]
) -> Iterator[tuple[FloatArray, set[int]]]:
    """Yield each pair of adjacent grid points whose `sets` differ, with the regimes in which they differ."""
    x, y = positions
    for row, column in np.ndindex(len(y), len(x)):
        for next_row, next_column in ((row, column + 1), (row + 1, column)):
            if (
                next_row < len(y)
                and next_column < len(x)
                and (changed := {*sets[row * len(x) + column]} ^ {*sets[next_row * len(x) + next_column]})
            ):
                yield np.array([[x[column], y[row]], [x[next_column], y[next_row]]]), changed


def trace_boundaries(theory: Theory, axes: Mapping[str, FloatArray], sets: Sequence[Sequence[int]]) -> TheoryTable:
    """Return the curves between the regions of a coexistence map, with a row for each point, numbered by `branch`.

    Parameters
    ----------
    theory : Theory
        Supplies the equations and the fixed parameter values.
    axes : mapping of str to array
        The grid values of the x and the y parameter.
    sets : sequence of sequence of int
        For each y and x, the indices of the stable regimes or, without regimes, the number of stable points.
    """
    (x_name, x), (y_name, y) = axes.items()
    plane, curves = _ParameterPlane(theory, (x_name, y_name), np.array([[x[0], y[0]], [x[-1], y[-1]]])), _CurveSet()
    has_regimes = any(column.categories for column in theory.model.get_series_columns(theory.values))
    continuous_names = {parameter.name for parameter in theory.continuous_parameters}
    transitions = []
    if min(len(x), len(y)) > 1 and continuous_names.issuperset(plane.names):
        positions = [(axis_values - axis_values[0]) / np.ptp(axis_values) for axis_values in (x, y)]
        transitions = [(ends, changed if has_regimes else {0}) for ends, changed in _iter_transitions(positions, sets)]
    # From the middle outwards
    transitions.sort(key=lambda transition: float(np.abs(transition[0].mean(axis=0) - 0.5).max()))
    start_count = 0
    for ends, changed in transitions:
        unexplained = changed - curves.find_bounded_regimes(ends, 1e-3)
        if not unexplained or start_count == _MAX_STARTS or plane.build_theory(ends[1]).field.jumps:
            continue
        start_count += 1
        for family, first, kind in _iter_curve_starts(plane, ends, unexplained):
            nearby_regimes = curves.find_bounded_regimes(first.point[-2:] + np.outer([-1e-4, 1e-4], first.normal), 5e-4)
            if not nearby_regimes.issuperset(
                -stability_code for stability_code in first.stability_codes if stability_code <= 0
            ):
                forward, is_closed = _trace_curve(plane, family, first, 1)
                backward = [] if is_closed else _trace_curve(plane, family, first, -1)[0]
                path = [*backward[::-1], first, *forward]
                if len(path) > 1 and not _is_on_map_edge(np.array([crossing.point[-2:] for crossing in path])).all():
                    curves.add(path, kind)
    transitions = [transition for transition in transitions if not _is_on_map_edge(transition[0]).any()]
    unexplained_count = sum(bool(changed - curves.find_bounded_regimes(ends, 1e-3)) for ends, changed in transitions)
    notes: tuple[str, ...] = ()
    if unexplained_count:
        notes = (f"No curve was found for {unexplained_count:,} of the {len(transitions):,} steps between regions.",)
    return TheoryTable(theory, _build_columns(plane, curves), notes)


def _build_columns(plane: _ParameterPlane, curves: _CurveSet) -> ColumnData:
    theory, crossings = plane.theory, [crossing for path, _ in curves.paths for crossing in path]
    curve_indices = np.repeat(np.arange(len(curves.paths)), [len(path) for path, _ in curves.paths]).astype(int)
    curve_kinds = np.array([get_category_index(KIND, kind) if kind else np.nan for _, kind in curves.paths], float)
    kinds = curve_kinds[curve_indices]
    values = plane.compute_values(np.reshape([crossing.point[-2:] for crossing in crossings], (-1, 2)))
    constants = np.reshape([crossing.constants for crossing in crossings], (-1, len(theory.field.constants)))
    state_columns, other_columns = theory.describe_states(
        theory.field.to_rows([crossing.state for crossing in crossings]), constants
    )
    status_columns = [(KIND, kinds), (STABLE, np.isnan(kinds).astype(float)), (BRANCH, curve_indices + 1.0)]
    # on a threshold, rounding error decides the regime
    numeric = [other for other in other_columns if not other[0].categories]
    return [
        *zip(map(theory.build_axis_column, plane.names), values.T, strict=True),
        *state_columns,
        *status_columns,
        *numeric,
    ]
