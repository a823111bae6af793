"""Finding every fixed point in a field's box."""

from functools import cache
from itertools import product
from operator import mul

import numpy as np

from ..array_types import FloatArray
from .clusters import FixedPointKinds, JacobianBlocks
from .field import SearchResult, VectorField, compute_jacobians, is_degenerate

_INITIAL_CELLS = {1: 63, 2: 11, 3: 5}  # along each axis, by dimension; odd, so that no symmetry lies on an edge
_MIN_CELL_SIZE, _MAX_CELLS = 1e-6, 5000
_SCATTERED_START_COUNT = 2000
_MAX_KINDS = 600_000  # the limit on kinds × units, since a table's width grows with the units
_MERGE_DISTANCE, _DEGENERATE_MERGE_DISTANCE = 1e-7, 0.04  # fractions of the box

_JUMPS_NOTE = "The flow is discontinuous here, so balances that lie on a jump are not listed."
_DEGENERATE_NOTE = (
    "A fixed point has an eigenvalue of 0. If it lies on a line of them, only samples of the line are listed."
)
_CELL_LIMIT_NOTE = "The nullclines run too close together for the search to tell all their crossings apart."
_SCATTER_NOTE = "In more than three dimensions the search tries scattered starts, and may miss a fixed point."
_ZERO_RATE_NOTE = "The rate is 0, so every state is at rest. These are the fixed points at any higher rate."
_ONLY_STABLE_NOTE = "There are too many kinds of fixed point to list, so these are only the stable ones."
_INDEX_SUM_NOTE = "The indices of the fixed points do not sum to 1, so at least one was missed."


@cache
def _build_stencil(size: int) -> tuple[FloatArray, FloatArray]:
    """Return the sample points of a cell, and the matrix that fits a plane to them.

    There are four along each axis, because with three a step in the middle would pass for a slope.
    """
    samples = np.array(list(product(np.linspace(-1, 1, 4), repeat=size)))
    return samples, np.linalg.pinv(np.column_stack([samples, np.ones(len(samples))]))


@cache
def _generate_quasirandom_points(size: int, count: int) -> FloatArray:
    """Return `count` low-discrepancy points in the unit cube: multiples of the generalised golden ratio."""
    ratio = 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return np.asarray((0.5 + np.outer(np.arange(count), ratio ** -np.arange(1.0, size + 1))) % 1)


@cache
def _compute_subcell_centres(size: int, count: int) -> FloatArray:
    """Return the cell centres of the cube from −1 to 1, divided into `count` cells along each axis."""
    return (2 * np.indices((count,) * size).reshape(size, -1).T + 1) / count - 1


@np.errstate(invalid="ignore")  # the flow may be undefined in places
def _subdivide_box(field: VectorField) -> tuple[FloatArray, bool]:
    """Return a guess in each cell that may contain a fixed point, and whether the cell limit was exceeded.

    A cell is divided until the flow in it is so nearly linear that it can hold only one. This is Krawczyk's test
    (1969), with samples in place of interval arithmetic.
    """
    size, scale = len(field.names), field.system.scale
    (samples, fit), count, guesses = _build_stencil(size), _INITIAL_CELLS[size], []
    centres, half_width = field.box.mean(axis=0)[None], scale / 2
    while len(centres) and half_width[0] > _MIN_CELL_SIZE * scale[0] and len(centres) <= _MAX_CELLS:
        centres = (centres[:, None] + _compute_subcell_centres(size, count) * half_width).reshape(-1, size)
        half_width = half_width / count
        rates = field.apply(field.flow, (centres + (samples * half_width)[:, None]).reshape(-1, size))
        rates = rates.reshape(len(samples), -1, size)
        low, high = np.fmin.reduce(rates), np.fmax.reduce(rates)
        near = (np.abs(low + high) <= 2 * (high - low)).all(axis=1)
        centres, rates = centres[near], rates[:, near].transpose(1, 0, 2)
        planes = fit @ rates
        slopes, intercepts = planes[:, :size], planes[:, size:]
        residuals = rates - samples @ slopes - intercepts
        singular = ~(np.abs(np.linalg.det(slopes)) > 1e-200)
        slopes[singular] = np.eye(size)
        inverse = np.linalg.inv(slopes)
        # In half widths of the cell
        root = -(intercepts @ inverse)[:, 0]
        uncertainty = np.abs(residuals @ inverse).max(axis=1)
        possible = singular | ~(np.abs(root) > 1.1 + 4 * uncertainty).any(axis=1)
        is_linear = ~singular & (uncertainty.max(axis=1) < 0.05)
        guesses.append((centres + root * half_width)[possible & is_linear])
        centres = centres[possible & ~is_linear]
        count = 5 if len(centres) * 5**size < 400 else 2  # a round costs as much as some hundred cells
    return np.concatenate([*guesses, centres[:: len(centres) // _SCATTERED_START_COUNT + 1]]), len(centres) > _MAX_CELLS


def deduplicate_states(field: VectorField, states: FloatArray) -> FloatArray:
    """Return the distinct fixed points of `field` among `states`, sorted. The first of any duplicates is retained."""
    scaled = states / field.system.scale
    _, first = np.unique(np.round(scaled @ np.sqrt(np.arange(2, 2 + states.shape[1])), 10), return_index=True)
    states, scaled = states[np.sort(first)], scaled[np.sort(first)]
    degenerate_mask = is_degenerate(compute_jacobians(field.system, states))
    remaining, retained = np.ones(len(states), bool), []
    while remaining.any():
        retained.append(index := int(remaining.argmax()))
        remaining &= np.abs(scaled - scaled[index]).max(axis=1) > np.where(
            degenerate_mask & degenerate_mask[index], _DEGENERATE_MERGE_DISTANCE, _MERGE_DISTANCE
        )
    states = np.where(np.abs(scaled) < 1e-13, 0.0, states)[retained]
    return states[np.lexsort(states.round(9).T[::-1])]


def _is_flow_inward(field: VectorField) -> bool:
    """Return whether the flow points inward on every face of the box, so that the indices inside must sum to 1."""
    for axis, side in product(range(len(field.names)), (0, 1)):
        face = field.box[0] + field.system.scale * _generate_quasirandom_points(len(field.names), 200)
        face[:, axis] = field.box[side, axis]
        if not (field.apply(field.flow, face)[:, axis] * (1 - 2 * side) > 0).all():
            return False
    return True


def _add_rate_note(field: VectorField, notes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(notes if field.speed else (*notes, _ZERO_RATE_NOTE)))


def find_fixed_points(field: VectorField, needs_unstable: bool = True) -> SearchResult:
    """Return the fixed points of `field`, and the reasons why there may be more. Identical units give one per kind.

    Unless `needs_unstable`, the search may omit unstable points to save time.
    """
    if units := field.units:
        kinds, _, notes = find_kinds(field)
        return np.concatenate([units.compute_states(group, field.constant_array) for group in kinds.groups]), notes
    search = field.search if needs_unstable else field.attractor_search or field.search
    states, notes = search() if search else search_box(field)
    return states, _add_rate_note(field, notes)


def find_kinds(
    field: VectorField, max_count: float = _MAX_KINDS
) -> tuple[FixedPointKinds, list[JacobianBlocks], tuple[str, ...]]:
    """Return the fixed points of identical units, their Jacobian blocks, and the reasons why there may be more.

    If the number of partitions times the number of units exceeds `max_count`, only those that may be stable are
    returned.
    """
    assert field.units
    constants, index_sum = field.constant_array, 0
    kinds = field.units.find_kinds(constants, max_count / len(field.units.members))
    blocks = [field.units.compute_blocks(group, constants) for group in kinds.groups]
    if not kinds.is_complete:
        return kinds, blocks, _add_rate_note(field, (_ONLY_STABLE_NOTE,))
    for group, group_blocks in zip(kinds.groups, blocks, strict=True):
        index_sum += sum(map(mul, group.count_copies(), group_blocks.compute_indices()))
    missed = index_sum != 1 and not any(group_blocks.is_degenerate().any() for group_blocks in blocks)
    return kinds, blocks, _add_rate_note(field, (_INDEX_SUM_NOTE,) if missed else ())


def search_box(field: VectorField, extra_guesses: FloatArray | None = None) -> SearchResult:
    """Search the whole box for fixed points, and return them with the reasons why there may be more.

    Parameters
    ----------
    field : VectorField
        The equations.
    extra_guesses : array of shape (guesses, coordinates), optional
        Further starts for Newton's method, in regions too narrow for the subdivision to sample.
    """
    size, scale = len(field.names), field.system.scale
    if field.jumps or size not in _INITIAL_CELLS:
        guesses = field.box[0] + scale * _generate_quasirandom_points(size, _SCATTERED_START_COUNT)
        notes = [_JUMPS_NOTE if field.jumps else _SCATTER_NOTE]
    else:
        guesses, hit_cell_limit = _subdivide_box(field)
        notes = [_CELL_LIMIT_NOTE] if hit_cell_limit else []
    guesses = np.concatenate([np.zeros((1, size)), guesses])  # a degenerate origin is then found exactly
    if extra_guesses is not None:
        guesses = np.concatenate([guesses, extra_guesses])
    states = deduplicate_states(field, field.find_roots(guesses))
    if field.jumps:
        return states, tuple(notes)
    slopes = compute_jacobians(field.system, states)
    if is_degenerate(slopes).any():
        notes = [note for note in notes if note != _CELL_LIMIT_NOTE]
        if len(states) > 1:
            notes.append(_DEGENERATE_NOTE)
    elif np.sign(np.linalg.det(-slopes)).sum() != 1 and _is_flow_inward(field):
        notes.append(_INDEX_SUM_NOTE)
    return states, tuple(notes)
