"""Locating and classifying the points of a branch at which its stability or its regime changes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from .continuation import Branch
from .family import Family, StabilityCodes

_PRECISION = 1e-9
MERGE_DISTANCE = 1e-5
_CORNER_DRIFT = 300  # on a kink the crossing branch is a V, as sharp as the sigmoid is steep


@dataclass(eq=False)
class SpecialPoint:
    """A bifurcation or a change of regime on a branch."""

    previous_index: int  # of the branch's point that precedes it
    point: FloatArray
    stability_codes: tuple[int, int]  # before and after it
    kind: str  # a category of KIND
    seeds: list[tuple[Family, FloatArray]]  # fixed points on the other branches, if any meet here


def bisect_branch(
    family: Family,
    start: FloatArray,
    stop: FloatArray,
    classify: Callable[[FloatArray], NDArray[np.generic]],
    stability_code: int,
    precision: float = _PRECISION,
) -> tuple[FloatArray, FloatArray]:
    """Return two points within `precision`, between which `classify` changes from `stability_code` (at `start`)."""
    gap = family.compute_distance(start, stop)
    while gap > precision:
        middle = family.correct_point((start + stop) / 2, (stop - start) / family.scale / gap, gap)
        if middle is None:
            break
        gaps = family.compute_distance(middle, start), family.compute_distance(middle, stop)
        if min(gaps) < gap / 20:
            break
        if classify(middle[None])[0] == stability_code:
            start, gap = middle, gaps[1]
        else:
            stop, gap = middle, gaps[0]
    return start, stop


def _find_neighbours(
    family: Family, point: FloatArray, direction: FloatArray, length: float, drift: float = 10
) -> list[FloatArray]:
    """Return the fixed points at ±`length` along `direction`, up to `drift` × `length` sideways."""
    guesses = (point + offset * direction * family.scale for offset in (length, -length))
    return [side for guess in guesses if (side := family.correct_point(guess, direction, drift * length)) is not None]


def _is_turning_point(family: Family, point: FloatArray, tangent: FloatArray) -> bool:
    """Return whether the parameter reverses at `point` itself, not elsewhere in the segment. At a corner it does."""
    sides = _find_neighbours(family, point, tangent, MERGE_DISTANCE)
    return len(sides) < 2 or bool((sides[0][-1] - point[-1]) * (sides[1][-1] - point[-1]) > -1e-28)


def _classify_crossing(family: Family, point: FloatArray, tangent: FloatArray) -> tuple[str, list[FloatArray]]:
    """Return the kind of a branch point, and fixed points on the other branch.

    That branch leaves within the Jacobian's null space. At a pitchfork it is orthogonal to the parameter axis.
    """
    plane = np.linalg.svd(family.compute_scaled_jacobian(point))[2][-2:]
    along = plane @ tangent
    across = np.array([-along[1], along[0]]) @ plane / np.hypot(*along)
    for length in (1e-4, 1e-5):
        if len(close := _find_neighbours(family, point, across, length, _CORNER_DRIFT)) == 2:
            is_vertical = abs(close[0][-1] - close[1][-1]) < 0.01 * length
            sides = _find_neighbours(family, point, across, 1e-3, _CORNER_DRIFT) or close
            return "pitchfork" if is_vertical else "transcritical", [side for side in sides if family.contains(side)]
    return "stability", []


def _classify_special_point(
    family: Family, point: FloatArray, ends: FloatArray, tangents: FloatArray, change: int
) -> tuple[str, list[tuple[Family, FloatArray]]]:
    """Return the kind of `point`, and fixed points on the branches that meet there.

    `ends` and `tangents` are those of its segment, and `change` is the change in the number of unstable directions.
    """
    if not change:
        return "", []
    if not change % 2 and family.is_oscillatory(point):
        return "hopf", []
    if splitting_clusters := family.find_splitting_clusters(*ends):
        seeds = [seed for cluster in splitting_clusters for seed in family.find_split_seeds(point, cluster)]
        return "pitchfork" if [family.sizes[cluster] for cluster in splitting_clusters] == [2] else "stability", seeds
    if tangents[0, -1] * tangents[1, -1] <= 0 and _is_turning_point(family, point, tangents[0]):
        return "fold", []
    kind, sides = _classify_crossing(family, point, tangents[0]) if abs(change) == 1 else ("stability", [])
    return kind, [(family, side) for side in sides]


def find_special_points(family: Family, branch: Branch, stability_codes: StabilityCodes) -> list[SpecialPoint]:
    """Return the special points of `branch`, given its `stability_codes`. A change of regime alone has no kind."""
    located = []
    for index in np.flatnonzero(np.diff(stability_codes)).tolist():
        (start, stop), stability_code = branch.points[index : index + 2], int(stability_codes[index])
        events: list[tuple[FloatArray, FloatArray, int, int]] = []
        while stability_code != stability_codes[index + 1] and len(events) <= len(start) + sum(family.sizes):
            before, start = bisect_branch(family, start, stop, family.compute_stability_codes, stability_code)
            code_before, stability_code = stability_code, int(family.compute_stability_codes(start[None])[0])
            # symmetry makes several eigenvalues cross together
            if events and family.compute_distance(start, events[-1][1]) < MERGE_DISTANCE:
                before, _, code_before, _ = events.pop()
            events.append((before, start, code_before, stability_code))
            if np.array_equal(start, stop):
                break
        for before, after, code_before, code_after in events:
            if code_before == code_after:
                continue
            change, tangents = max(code_after, 0) - max(code_before, 0), branch.tangents[index : index + 2]
            point = (before + after) / 2 if change else after
            kind, seeds = _classify_special_point(family, point, np.array([before, after]), tangents, change)
            located.append(SpecialPoint(index, point, (code_before, code_after), kind, seeds))
    return located
