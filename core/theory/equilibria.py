"""Every fixed point of a theory, with its eigenvalues and its regime."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..modelling.columns import STABLE, Column
from .clusters import ZERO_EIGENVALUE, Clusters, JacobianBlocks
from .columns import COMPLETE, COPIES, TYPE, get_category_index
from .field import MAX_SLOPE, VectorField, compute_jacobians, is_degenerate
from .search import find_fixed_points, find_kinds
from .theory import Theory, TheoryTable

_PROBE_DISTANCE = 3e-3  # fraction of the box


@dataclass(frozen=True, eq=False)
class Equilibria(TheoryTable):
    """A table with a row for each fixed point."""

    states: FloatArray  # (points, coordinates)
    eigenvalues: NDArray[np.complex128]  # per step, the largest real part first


class _ClassifiedPoints(NamedTuple):
    states: FloatArray
    types: FloatArray
    stable: NDArray[np.bool_]
    eigenvalues: NDArray[np.complex128]
    copies: FloatArray


def _compute_types(unstable: NDArray[np.intp], undecided: NDArray[np.bool_], dimensions: int) -> FloatArray:
    """Return category indices of `TYPE`, from the numbers of unstable directions."""
    sink, source, saddle, unknown = (
        float(get_category_index(TYPE, name)) for name in ("sink", "source", "saddle", "degenerate")
    )
    return np.where(undecided, unknown, np.where(unstable == 0, sink, np.where(unstable == dimensions, source, saddle)))


def _is_attracting(field: VectorField, state: FloatArray, axes: NDArray[np.intp] | slice = slice(None)) -> bool:
    """Return whether the flow returns to `state` after a small displacement along each of `axes`."""
    offsets = _PROBE_DISTANCE * np.diag(field.system.scale)[axes]
    probes = np.clip(state + np.concatenate([offsets, -offsets]), *field.box)
    target = np.append(state, _PROBE_DISTANCE / 10)[None]
    return all(field.integrate(probe[None], attempts=500, targets=target)[0] == 0 for probe in probes)


def classify_points(field: VectorField, states: FloatArray) -> tuple[FloatArray, NDArray[np.bool_]]:
    """Return the `TYPE` index of each state, and whether it is stable. Degenerate points are tested by integration."""
    jacobian_matrices = compute_jacobians(field.system, states)
    values = np.linalg.eigvals(field.compute_stability_matrices(jacobian_matrices, states))
    # As in Lotka and Volterra's cycles
    centre = (np.abs(values.real) < ZERO_EIGENVALUE * np.abs(values.imag)).any(axis=-1)
    types = _compute_types((values.real > 0).sum(axis=-1), is_degenerate(jacobian_matrices) | centre, len(field.names))
    stable = types == get_category_index(TYPE, "sink")
    for index in np.flatnonzero(types == get_category_index(TYPE, "degenerate")):
        stable[index] = _is_attracting(field, states[index])
    return types, stable


def _classify_kinds(
    field: VectorField, group: Clusters, blocks: JacobianBlocks
) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """Return the states of `group`, followed by the results that `classify_points` has for other theories."""
    assert field.units
    states, members = field.units.compute_states(group, field.system.constants), field.units.members
    types = _compute_types(blocks.count_unstable(), blocks.is_degenerate(), members.size)
    stable = types == get_category_index(TYPE, "sink")
    for index in np.flatnonzero(types == get_category_index(TYPE, "degenerate")):
        _, representatives = np.unique(states[index][members], axis=0, return_index=True)
        stable[index] = _is_attracting(field, states[index], members[representatives].ravel())
    return states, types, stable


def find_attractors(field: VectorField) -> tuple[FloatArray, int, tuple[str, ...]]:
    """Return the stable fixed points, the number of all fixed points found, and the reasons why there may be more."""
    if not field.units:
        states, notes = find_fixed_points(field, needs_unstable=False)
        return states[classify_points(field, states)[1]], len(states), notes
    (groups, is_complete), blocks, notes = find_kinds(field)
    stable_states = []
    for group, group_blocks in zip(groups, blocks, strict=True):
        # A point with a splitting cluster is unstable, so most kinds need no eigenvalues.
        determinants = np.linalg.det(-group_blocks.splitting) * (group_blocks.sizes > 1)
        may_be_stable = (determinants > -ZERO_EIGENVALUE).all(axis=1)
        states, _, stable = _classify_kinds(field, group.select(may_be_stable), group_blocks.select(may_be_stable))
        stable_states.append(states[stable])
    states = np.concatenate(stable_states)
    return states, sum(len(group.sizes) for group in groups) if is_complete else len(states), notes


def _find_classified_points(field: VectorField) -> tuple[_ClassifiedPoints, tuple[str, ...]]:
    states, notes = find_fixed_points(field)
    pace = field.apply(field.pace, states)[:, :, None] if field.pace else 1
    jacobian_matrices = compute_jacobians(field.system, states)
    eigenvalues = np.linalg.eigvals(field.time_scale * pace * jacobian_matrices).astype(complex)
    eigenvalues[np.abs(jacobian_matrices).max(axis=(1, 2)) > MAX_SLOPE] = complex(np.nan, np.nan)
    copies = field.symmetry.count_copies(states) if field.symmetry else np.ones(len(states))
    points = _ClassifiedPoints(states, *classify_points(field, states), eigenvalues, copies)
    order = np.argsort(~points.stable, kind="stable") if field.symmetry else slice(None)
    return _ClassifiedPoints._make(part[order] for part in points), notes


def _find_classified_kinds(field: VectorField) -> tuple[_ClassifiedPoints, tuple[str, ...]]:
    """Return one classified fixed point of each kind, the stable ones first, and the search's notes."""
    (groups, is_complete), blocks, notes = find_kinds(field)
    parts: list[tuple[Any, ...]] = [
        (
            *_classify_kinds(field, group, group_blocks),
            field.time_scale * group_blocks.compute_eigenvalues(),
            np.array(group.count_copies(), float),
        )
        for group, group_blocks in zip(groups, blocks, strict=True)
    ]
    states, types, stable, eigenvalues, copies = (np.concatenate([part[i] for part in parts]) for i in range(5))
    frozen = np.zeros((len(states), len(field.names) - eigenvalues.shape[1]))
    points = _ClassifiedPoints(states, types, stable, np.column_stack([eigenvalues, frozen]), copies)
    order = np.argsort(~stable, kind="stable")[: None if is_complete else stable.sum()]
    return _ClassifiedPoints._make(part[order] for part in points), notes


@singledispatch
def find_equilibria(theory: Theory) -> Equilibria:
    """Find and classify the fixed points of `theory`. With identical units, a row represents all `copies` of a kind."""
    find_points = _find_classified_kinds if theory.field.units else _find_classified_points
    (states, types, stable, eigenvalues, copies), notes = find_points(theory.field)
    eigenvalues = -np.sort(-eigenvalues)
    spectrum = [
        (Column(f"eigenvalue_{k}_{name}", f"The {name} part of eigenvalue {k}, per step"), part)
        for k, values in enumerate(eigenvalues.T, 1)
        for name, part in (("real", values.real), ("imaginary", values.imag))
    ]
    state_columns, other_columns = theory.describe_states(states)
    status_columns = [(STABLE, stable.astype(float)), (TYPE, types)]
    if theory.symmetry:
        status_columns.append((COPIES, copies))
    data = [
        *state_columns,
        *status_columns,
        *other_columns,
        *spectrum,
        (COMPLETE, np.full(len(states), float(not notes))),
    ]
    return Equilibria(theory, data, notes, states, eigenvalues)
