"""The search for fixed points from given starts, for a flow that is expensive and has no exhaustive search.

The flow is followed only roughly, and Newton's method finishes. Symmetric starts stay symmetric, so they can end at a
saddle. The flow is then followed from there too, along its unstable directions.
"""

import numpy as np

from ..array_types import FloatArray
from .field import VectorField, compute_jacobians
from .search import deduplicate_states

_ITERATION_COUNTS = (10, 40, 100)  # of Euler steps, after each of which Newton's method is tried
_MAX_STEP = 0.9  # in units of the relaxation time
_MERGE_DISTANCE = 2e-3  # between trajectories, as a fraction of the box
_NEWTON_DISTANCE = 0.02  # from a trajectory, as a fraction of the box; further away lies another basin
_ESCAPE_DISTANCE = 0.03
_MAX_ESCAPE_ROUNDS = 4


def _select_distinct(field: VectorField, states: FloatArray, known: FloatArray, distance: float) -> FloatArray:
    """Return `states` in canonical order, without those within `distance` of an earlier or a `known` one."""
    selected = field.to_rows(known)
    for state in field.symmetry.sort_units(states) if field.symmetry else states:
        if not (np.abs(selected - state) < distance * field.system.scale).all(axis=1).any():
            selected = np.vstack([selected, state])
    return selected[len(known) :]


def _relax_states(field: VectorField, states: FloatArray, iteration_count: int) -> None:
    """Advance `states` by Euler steps, without the pace. A row's step is halved whenever its flow reverses."""
    lengths, previous = np.full((len(states), 1), _MAX_STEP), np.zeros_like(states)
    for _ in range(iteration_count):
        rates = field.apply(field.flow, states)
        has_reversed = (rates * previous).sum(axis=1, keepdims=True) < 0
        lengths, previous = np.minimum(lengths * np.where(has_reversed, 0.5, 1.1), _MAX_STEP), rates
        states += lengths * rates


def _follow_flow(field: VectorField, coarse_field: VectorField, starts: FloatArray, known: FloatArray) -> FloatArray:
    """Return the fixed points, other than `known` ones, that the flow approaches from `starts`."""
    found, states = known, field.to_rows(starts)
    for stage, iteration_count in enumerate(_ITERATION_COUNTS):
        if not len(states):
            break
        is_last = stage == len(_ITERATION_COUNTS) - 1
        _relax_states(field if is_last else coarse_field, states, iteration_count)
        states, unfinished = _select_distinct(field, states, found, _MERGE_DISTANCE), []
        for state in states:
            roots = coarse_field.find_roots(field.to_rows(state), _NEWTON_DISTANCE) if not is_last else state[None]
            if len(roots) and not len(_select_distinct(field, roots, found, _MERGE_DISTANCE)):
                unfinished.append(False)
                continue
            roots = field.find_roots(field.to_rows(roots), _NEWTON_DISTANCE)
            found = np.vstack([found, _select_distinct(field, roots, found, 1e-6)])
            unfinished.append(not len(roots))
        states = states[np.array(unfinished, bool)]
    return found[len(known) :]


def _list_escapes(field: VectorField, points: FloatArray) -> FloatArray:
    """Return starts on both sides of each unstable one of `points`, along its most unstable direction."""
    values, vectors = np.linalg.eig(compute_jacobians(field.system, points))
    rows = np.flatnonzero(values.real.max(axis=1) > 0)
    directions = vectors[rows, :, values.real[rows].argmax(axis=1)].real
    offsets = _ESCAPE_DISTANCE * field.system.scale * directions / np.abs(directions).max(axis=1, keepdims=True)
    return np.concatenate([points[rows] + offsets, points[rows] - offsets])


def search_from_starts(
    field: VectorField, coarse_field: VectorField, starts: FloatArray, guesses: FloatArray
) -> FloatArray:
    """Return the fixed points that are found from given states, with one copy of each.

    Parameters
    ----------
    field : VectorField
        The equations. Their flow must relax within a time of order 1.
    coarse_field : VectorField
        A faster approximation of them.
    starts : array of shape (starts, coordinates)
        States from which the flow is followed.
    guesses : array of shape (guesses, coordinates)
        Starts for Newton's method alone, which also finds saddles.
    """
    found = field.to_rows([])
    new_points = _follow_flow(field, coarse_field, starts, found)
    for _ in range(_MAX_ESCAPE_ROUNDS):
        found = np.vstack([found, new_points])
        new_points = _follow_flow(field, coarse_field, _list_escapes(coarse_field, new_points), found)
    found = np.vstack([found, new_points])
    guesses = _select_distinct(field, coarse_field.find_roots(field.to_rows(guesses)), found, _MERGE_DISTANCE / 10)
    saddles = _select_distinct(field, field.find_roots(guesses), found, 1e-6)
    return deduplicate_states(field, np.vstack([found, saddles]))
