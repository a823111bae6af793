"""Finding all branches over a parameter's range, and joining them at branch points."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..array_types import FloatArray
from .continuation import Branch, trace_branch, trace_to_branch_point
from .family import Family, StabilityCodes, Sweep
from .search import find_fixed_points, find_kinds
from .special_points import MERGE_DISTANCE, SpecialPoint, find_special_points

# The positions in the range at which fixed points are searched for, to find isolated branches. They avoid round values,
# at which bifurcations often lie.
_SLICES = (*((np.arange(40) + 0.4142) / 40).tolist(), 0.0, 1.0)
_MAX_BRANCHES = 500  # per family
_MAX_KINDS = 20_000  # as `find_kinds` counts them: 33 platforms, or 11 with the bonus
_JOIN_DISTANCE, _APPROACH_DISTANCE = 1e-3, 0.25  # between an open end and a special point, as a fraction of the box


@dataclass(eq=False)
class ClassifiedBranch:
    """A branch with its stability codes and special points."""

    family: Family
    branch: Branch  # as continuation returned it
    points: FloatArray  # only the non-degenerate ones
    stability_codes: StabilityCodes
    special_points: list[SpecialPoint]
    # For each end (0 or -1), the states and positions that lead to the special point where it meets another branch.
    connections: dict[int, FloatArray] = field(default_factory=dict)

    def list_open_ends(self) -> list[int]:
        return [end for end in (0, -1) if self.branch.stalled[end] and end not in self.connections]


def to_state_points(family: Family, points: FloatArray) -> FloatArray:
    """Return the state at each of `points`, followed by its position in the parameter range."""
    return np.column_stack([family.compute_states(points), points[:, -1]])


def _sort_units(family: Family, branch: Branch) -> Branch:
    return replace(branch, points=family.sort_units(branch.points))


def _classify_branch(family: Family, branch: Branch) -> ClassifiedBranch:
    """Compute the stability codes and special points of `branch`.

    Degenerate points are omitted, because the sign of a zero eigenvalue is noise. A degenerate end point on the
    boundary of the domain takes its neighbour's code.
    """
    stability_codes, is_regular = family.compute_stability_codes(branch.points), ~family.is_degenerate(branch.points)
    for end in (0, -1):
        if not is_regular.any():
            is_regular[end] = True
        elif not (is_regular[end] or branch.stalled[end]):
            stability_codes[end], is_regular[end] = stability_codes[is_regular][end], True
    regular_branch = Branch(branch.points[is_regular], branch.tangents[is_regular], branch.stalled)
    return ClassifiedBranch(
        family,
        branch,
        regular_branch.points,
        stability_codes[is_regular],
        find_special_points(family, regular_branch, stability_codes[is_regular]),
    )


def _find_seeds(
    sweep: Sweep, stable_only: bool, slices: Sequence[float]
) -> tuple[list[tuple[Family, FloatArray]], list[str], bool]:
    """Return the fixed points at `slices` by family, the search's notes, and whether unstable ones are included."""
    base_family, values_by_note = sweep.family, defaultdict[str, list[float]](list)
    seeds, includes_unstable = defaultdict[tuple[float, ...], list[FloatArray]](list), not base_family.field.partial
    for position in slices or _SLICES[:: 1 if includes_unstable else 3]:
        slice_field = sweep.build_theory(position).field
        if slice_field.units and base_family.field.units:
            kinds, modes, notes = find_kinds(slice_field, 0 if stable_only else _MAX_KINDS)
            if not (kinds.is_complete or stable_only):
                return *_find_seeds(sweep, True, slices)[:2], False
            for group, group_modes in zip(kinds.groups, modes, strict=True):
                sizes, levels = group.select(~group_modes.is_degenerate())
                for key, point in zip(
                    sizes.tolist(), np.insert(levels, levels.shape[1], position, axis=1), strict=True
                ):
                    seeds[tuple(key)].append(point)
        else:
            states, notes = find_fixed_points(slice_field, includes_unstable)
            points = np.column_stack([states, np.full(len(states), position)])
            is_seed = ~base_family.is_degenerate(points)
            if not includes_unstable:
                is_seed &= base_family.count_unstable(points) == 0
            seeds[()] += list(points[is_seed])
        for note in notes:
            values_by_note[note].append(float(sweep.compute_value(position)))
    messages = [
        note if len(values) > 3 else f"At {sweep.name}={','.join(f'{value:g}' for value in values)}: {note}"
        for note, values in values_by_note.items()
    ]
    batches = [
        (base_family.build_cluster_family(np.array(key)) if key else base_family, np.array(rows))
        for key, rows in seeds.items()
        if rows
    ]
    return (
        sorted(batches, key=lambda batch: (len(batch[0].sizes), batch[0].sizes)),
        messages,
        includes_unstable and not stable_only,
    )


def find_branches(
    sweep: Sweep, stable_only: bool = False, slices: Sequence[float] = ()
) -> tuple[list[ClassifiedBranch], list[str], bool]:
    """Find the branches of fixed points over a parameter's range.

    Parameters
    ----------
    sweep : Sweep
        The theory and the range.
    stable_only : bool
        Whether branches that are nowhere stable may be omitted.
    slices : sequence of float, optional
        The positions in the range, from 0 to 1, whose fixed points seed the branches. The default has 42.

    Returns
    -------
    tuple
        The branches, the reasons why there may be more, and whether those that are nowhere stable are included.
    """
    pending, notes, includes_unstable = _find_seeds(sweep, stable_only and bool(sweep.family.field.units), slices)
    by_sizes = defaultdict[tuple[float, ...], list[ClassifiedBranch]](list)
    for family, seeds in pending:  # the loop appends to this list
        known = by_sizes[family.sizes]
        for traced in known:
            seeds = seeds[~_sort_units(family, traced.branch).contains_points(seeds, family.scale)]
        while len(seeds) and len(known) < _MAX_BRANCHES:
            branch = trace_branch(family, seeds[0], [traced.branch for traced in known])
            canonical = _sort_units(family, branch)
            seeds = seeds[1:][~canonical.contains_points(seeds[1:], family.scale)]
            # One trace can pass a crossing at which another stalled, and a seed can lie just beyond a branch's end.
            if any(canonical.is_part_of(_sort_units(family, traced.branch), family.scale) for traced in known):
                continue
            known[:] = [
                traced for traced in known if not _sort_units(family, traced.branch).is_part_of(canonical, family.scale)
            ]
            known.append(classified := _classify_branch(family, branch))
            new_seeds = [seed for special in classified.special_points for seed in special.seeds]
            new_seeds += [
                seed for end in classified.list_open_ends() for seed in family.find_merged_seeds(classified.points[end])
            ]
            pending += [
                (other, other.sort_units(seed[None]))
                for other, seed in new_seeds
                if includes_unstable or (other.field.symmetry and not other.count_unstable(seed[None])[0])
            ]
    for known in by_sizes.values():
        _clear_duplicate_kinds(known)
        if len(known) == _MAX_BRANCHES:
            notes.append(f"Only the first {_MAX_BRANCHES} branches were followed.")
    branches = [traced for known in by_sizes.values() for traced in known if len(traced.branch.points) > 1]
    _join_branches(sweep.family, branches)
    stalled_count = sum(
        any(includes_unstable or traced.stability_codes[end] <= 0 for end in traced.list_open_ends())
        for traced in branches
    )
    if stalled_count and not sweep.family.field.partial:
        notes.append(f"{stalled_count} of {len(branches)} branches could not be followed to their end.")
    return branches, notes, includes_unstable


def _clear_duplicate_kinds(branches: list[ClassifiedBranch]) -> None:
    """Clear the `kind` of duplicate special points, since two crossing branches of a family may both report one."""
    seen: list[FloatArray] = []
    for special in sorted(
        (s for each in branches for s in each.special_points if s.kind), key=lambda s: s.kind != "pitchfork"
    ):
        if seen and (np.abs(seen - special.point) / branches[0].family.scale).max(axis=1).min() < MERGE_DISTANCE:
            special.kind = ""
        seen.append(special.point)


def _join_branches(base_family: Family, branches: list[ClassifiedBranch]) -> None:
    """Connect each open end to the branch point at which its continuation stalled."""
    branch_points = [
        (traced, s) for traced in branches for s in traced.special_points if s.kind not in ("", "fold", "hopf")
    ]
    if not branch_points:
        return
    state_points = np.reshape(
        [to_state_points(traced.family, s.point[None]) for traced, s in branch_points], (-1, len(base_family.scale))
    )
    for traced in branches:
        for end in traced.list_open_ends():
            last_regular, furthest = to_state_points(
                traced.family, np.array([traced.points[end], traced.branch.points[end]])
            )
            offsets = np.abs(state_points - (furthest if traced.family.sizes else last_regular)) / base_family.scale
            distances = offsets.max(axis=1)
            if traced.family.sizes:  # a vertical branch can stall very close to the branch point's parameter value
                is_close = (distances < _JOIN_DISTANCE) | (
                    (offsets[:, -1] < _JOIN_DISTANCE / 10) & (distances < 20 * _JOIN_DISTANCE)
                )
                if is_close.any():
                    traced.connections[end] = state_points[is_close][[distances[is_close].argmin()]]
                continue
            for index in np.argsort(distances)[:3]:
                if (
                    distances[index] < _APPROACH_DISTANCE
                    and (path := trace_to_branch_point(base_family, last_regular, state_points[index])) is not None
                ):
                    traced.connections[end] = np.concatenate([path, state_points[[index]]])
                    break
