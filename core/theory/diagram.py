"""The bifurcation diagram of a theory: every branch over a parameter's range, with its special points."""

import math
from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError
from ..modelling.columns import STABLE
from ..modelling.parameters import Whole, format_value
from .branches import ClassifiedBranch, find_branches, to_state_points
from .columns import BRANCH, COMPLETE, COPIES, KIND, get_category_index
from .family import Sweep
from .ranges import find_covered_ranges, is_near_stable
from .symmetry import count_permutations
from .theory import Theory, TheoryTable


@dataclass(frozen=True, eq=False)
class Diagram(TheoryTable):
    """A table of the points of every branch, as the parameter `name` goes from `low` to `high`."""

    name: str
    low: float
    high: float
    log: bool = False  # whether the range is logarithmic

    @property
    def notable_rows(self) -> NDArray[np.bool_]:
        """A mask of the special points to list. With identical units, it has only those of stable branches."""
        special = self["kind"] >= 0
        return special & is_near_stable(self["branch"], self["stable"]) if "copies" in self.header else special

    def find_stable_ranges(self, max_gap: float = 0) -> dict[str, list[tuple[float, float]]]:
        """Return the parameter ranges over which each regime is stable, merged across gaps up to `max_gap`."""
        if not (regime := self.regime):
            return {}
        special, stable, ranges_by_regime = ~np.isnan(self["kind"]), self["stable"] == 1, {}
        scale = self.low if self.log else self.high - self.low
        max_gap += scale * 1e-5  # two branches may locate their common point slightly differently
        for index, category in enumerate(regime.categories):
            in_regime = stable & (self[regime.name] == index)
            closing = special | (stable & np.roll(in_regime, 1))  # a regime lasts until the first row of the next
            if ranges := find_covered_ranges(self[self.name], self["branch"], in_regime, closing, max_gap):
                ranges_by_regime[category.name] = ranges
        return ranges_by_regime


def _build_branch_rows(branch_number: int, branch: ClassifiedBranch) -> FloatArray:
    """Return a branch's states, special points included, each followed by position, copies, kind, stable and branch."""
    added = [special for special in branch.special_points if special.kind or max(special.stability_codes) <= 0]
    insert_indices = [special.previous_index + 1 for special in added]
    points = branch.points
    labels = np.column_stack([np.full(len(points), np.nan), branch.stability_codes <= 0])
    if added:
        added_labels = [(get_category_index(KIND, s.kind), 0) if s.kind else (np.nan, 1) for s in added]
        points = np.insert(points, insert_indices, [special.point for special in added], axis=0)
        labels = np.insert(labels, insert_indices, added_labels, axis=0)
    empty = np.empty((0, branch.family.corners.shape[1] + 1))
    first, last = branch.connections.get(0, empty)[::-1], branch.connections.get(-1, empty)
    labels = np.concatenate([labels[[0] * len(first)], labels, labels[[-1] * len(last)]])
    copies = count_permutations([int(size) for size in branch.family.sizes])
    rows = np.concatenate([first, to_state_points(branch.family, points), last])
    return np.column_stack([rows, np.full(len(rows), float(copies)), labels, np.full(len(rows), branch_number)])


def _extract_stable_segments(rows: FloatArray) -> FloatArray:
    """Return the stable rows and the special points at their ends, with each segment numbered as a branch."""
    kind, stable, branch = rows[:, -3:].T
    keep = (stable == 1) | (~np.isnan(kind) & is_near_stable(branch, stable))
    starts_segment = keep & (np.diff(branch * keep, prepend=0) != 0)
    return np.column_stack([rows[:, :-1], np.cumsum(starts_segment)])[keep]


def check_range(theory: Theory, name: str, low: float, high: float) -> None:
    """Raise InputError unless branches of `theory` can be traced as the parameter `name` goes from `low` to `high`."""
    parameter = theory.model.parameters_by_name[name]
    if isinstance(parameter, Whole) and parameter not in theory.continuous_parameters:
        raise InputError(f"{name} is a whole number, and branches need a continuous parameter.")
    if not (math.isfinite(low) and math.isfinite(high)) or high - low < 1e-6 * max(abs(low), abs(high), 1e-6):
        raise InputError(
            f"{name}={format_value(low)}:{format_value(high)} is not a valid range. Give two distinct, finite ends."
        )
    if name not in (names := [each.name for each in theory.continuous_parameters]):
        raise InputError(f"{name} does not move the fixed points. These do: {', '.join(names)}.")


@singledispatch
def compute_bifurcation_diagram(
    theory: Theory, name: str, low: float, high: float, stable_only: bool = False, log: bool = False
) -> Diagram:
    """Compute the branches of fixed points along one parameter.

    With identical units, a branch represents all its `copies`, and those that are stable anywhere come first.

    Parameters
    ----------
    theory : Theory
        Supplies the equations and the fixed parameter values.
    name : str
        The parameter to vary.
    low, high : float
        The ends of its range, in either order.
    stable_only : bool
        Whether to return only the stable segments.
    log : bool
        Whether to cover the range evenly in the logarithm.
    """
    axis = theory.build_axis_column(name)
    low, high = sorted(float(theory.model.get_parameter(name).check(end)) for end in (low, high))
    check_range(theory, axis.name, low, high)
    sweep = Sweep(theory, axis.name, low, high, log)
    family, (branches, notes, includes_unstable) = sweep.family, find_branches(sweep, stable_only)
    if family.field.units or family.field.symmetry:
        branches.sort(key=lambda each: each.stability_codes.min() > 0)
    rows = np.concatenate(
        [np.empty((0, len(family.scale) + 4)), *(_build_branch_rows(*each) for each in enumerate(branches, 1))]
    )
    if stable_only or not (includes_unstable or family.field.symmetry):
        rows = _extract_stable_segments(rows)
    states, (positions, copies, kind, stable, branch) = rows[:, :-5].copy(), rows[:, -5:].T
    states[np.abs(states) < 1e-13 * family.scale[:-1]] = 0
    if family.field.symmetry:  # clusters merge at a branch point, so a branch has its largest number of copies
        copies = family.field.symmetry.count_copies(states)
        for number in np.unique(branch):
            copies[branch == number] = copies[branch == number].max()
    state_columns, other_columns = sweep.build_theory(0).describe_states(
        states, family.interpolate_constants(positions)
    )
    status_columns = [(KIND, kind), (STABLE, stable), (BRANCH, branch)]
    if family.field.units or family.field.symmetry:
        status_columns.append((COPIES, copies))
    data = [
        (axis, sweep.compute_value(positions)),
        *state_columns,
        *status_columns,
        *other_columns,
        (COMPLETE, np.full(len(rows), float(not notes))),
    ]
    return Diagram(theory, data, tuple(notes), axis.name, low, high, log)
