"""Our extension of platform choice to agents with any opinions on several issues.

The distance between two agents is their mean absolute difference over the issues. Approval is 1 minus an agent's mean
distance to the platform's speakers, and diversity is their mean distance to the platform's median. For opinions of
±1 these are eqs. 4 and 5.
"""

from typing import Any

import numpy as np
from numpy import bool_, float32, float64, uintp
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.exponential import select_max, select_min
from ...compute.jit import inline_jit, internal_jit
from ...compute.simd import HALF_WIDTH, Pointer, Vector, convert_type, get_pointer, load_half_vector, store_vector

_POSITION, _LEVEL, _SLOPE, _MIN_LEVEL, SWEEP_FIELDS = range(5)  # fields of the sweep state, per issue and platform
# Rows of `sums`, which has a column per platform
SIZE, CURATED, BASE, SPREAD, SCALE, _LIMIT, _LANE_LEVEL, _LANE_MIN_LEVEL, _LANE_BOUNDED_MIN, SUMS = range(10)
_CHUNK_SIZE = 64  # number of agents over which a sweep accumulates in float32, before it adds the change in float64


def sort_opinions(opinions: FloatArray) -> tuple[NDArray[np.uint32], FloatArray]:
    """Return `order` and `position` for `fill_approval_and_diversity`, from `opinions` of shape (kinds, issues)."""
    order = np.argsort(opinions, axis=0, kind="stable").astype(np.uint32, "C")
    return order, np.ascontiguousarray(np.take_along_axis(opinions, order, axis=0), float)


@inline_jit
def _compute_rise(slope: Vector, gap: Any, limit: Vector, bounded: bool) -> Vector:
    """Return the change in a platform's summed distance over `gap`. If `bounded`, `slope` is clamped to ±`limit`.

    That sum is piecewise linear in the position. Its slope starts at minus the platform's size and increases by twice
    the weight of each member, so one sweep from −1 to 1 serves all agents.
    """
    return gap * (select_min(select_max(slope, 0 - limit), limit) if bounded else slope)


@inline_jit
def _sweep_entries(
    order: Any,
    position: FloatArray,
    platform: Any,
    weight: FloatArray,
    sums: FloatArray,
    sweep_state: FloatArray,
    out: FloatArray,
    bounded: bool,
) -> None:
    """Sweep each issue from −1 to 1, adding to `out` the change since −1 in the summed distance of each entry."""
    (kinds, issues), platforms = position.shape, sums.shape[1]
    entries_per_kind, state = len(out) // kinds, get_pointer(sweep_state)
    totals, weights = get_pointer(out), get_pointer(weight)
    for index in range(issues * platforms):
        offset = SWEEP_FIELDS * index
        state[offset + _POSITION], state[offset + _SLOPE] = -1.0, -sums[SIZE, index % platforms]
        state[offset + _LEVEL] = state[offset + _MIN_LEVEL] = 0.0
    for rank in range(kinds):
        for issue in range(issues):  # interleaved, since each issue is a dependency chain of additions
            x = get_pointer(position)[rank * issues + issue]
            entry = int(get_pointer(order)[rank * issues + issue]) * entries_per_kind
            while True:
                k = int(get_pointer(platform)[entry])
                offset = SWEEP_FIELDS * (issue * platforms + k)
                slope, gap = state[offset + _SLOPE], x - state[offset + _POSITION]
                level = state[offset + _LEVEL] + _compute_rise(slope, gap, get_pointer(sums[_LIMIT])[k], bounded)
                state[offset + _POSITION], state[offset + _LEVEL] = x, level
                state[offset + _SLOPE] = slope + 2 * weights[entry]
                state[offset + _MIN_LEVEL] = select_min(level, state[offset + _MIN_LEVEL])
                totals[entry] += level
                entry += 1
                if entries_per_kind == 1 or k == entries_per_kind - 1:
                    break


@inline_jit
def load_platform_lanes(row: FloatArray, vector: int) -> Vector:
    """Return as float32 the elements of `row` for the platforms of the given `vector`."""
    return convert_type(load_half_vector(row, vector * HALF_WIDTH), float32)


@inline_jit
def _add_total(totals: Pointer, agent: int, level: Vector, issue: int) -> None:
    """Add `level` to the vector of `agent` in `totals`. The first issue overwrites it."""
    if issue:
        level += load_half_vector(totals, agent * HALF_WIDTH)
    store_vector(totals, agent * HALF_WIDTH, level)


@inline_jit
def _sweep_lanes(
    order: Any,
    gaps: Any,
    choice: Any,
    slope_changes: Any,
    sums: FloatArray,
    distances: Any,
    issue: int,
    vector: int,
    is_curated: bool,
) -> None:
    """Sweep one `issue` for the platforms of one `vector`, with the bounded sweep in the same pass if `is_curated`."""
    agent_count, agents, issue_gaps = order.shape[1], get_pointer(order[issue]), get_pointer(gaps[issue])
    totals, bounded_totals = get_pointer(distances[0, vector]), get_pointer(distances[1, vector])
    changes, limit = get_pointer(slope_changes[vector]), load_platform_lanes(sums[_LIMIT], vector)
    slope = 0 - load_half_vector(sums[SIZE], vector * HALF_WIDTH)
    level = bounded_level = 0 * slope
    zero = min_level = bounded_min = convert_type(level, float32)
    for first in range(0, agent_count, _CHUNK_SIZE):
        first_slope, first_level = convert_type(slope, float32), convert_type(level, float32)
        first_bounded_level = convert_type(bounded_level, float32)
        slope_change = rise = bounded_rise = zero
        for rank in range(first, min(first + _CHUNK_SIZE, agent_count)):
            agent, gap, current_slope = agents[rank], issue_gaps[rank], first_slope + slope_change
            slope_change += load_half_vector(changes, get_pointer(choice)[agent] * HALF_WIDTH)
            rise += _compute_rise(current_slope, gap, limit, False)
            min_level = select_min(first_level + rise, min_level)
            _add_total(totals, agent, first_level + rise, issue)
            if is_curated:
                bounded_rise += _compute_rise(current_slope, gap, limit, True)
                bounded_min = select_min(first_bounded_level + bounded_rise, bounded_min)
                _add_total(bounded_totals, agent, first_bounded_level + bounded_rise, issue)
        slope += convert_type(slope_change, float64)
        level += convert_type(rise, float64)
        bounded_level += convert_type(bounded_rise, float64)
    store_vector(sums[_LANE_LEVEL], vector * HALF_WIDTH, level + issue_gaps[agent_count] * slope)
    store_vector(sums[_LANE_MIN_LEVEL], vector * HALF_WIDTH, convert_type(min_level, float64))
    store_vector(sums[_LANE_BOUNDED_MIN], vector * HALF_WIDTH, convert_type(bounded_min, float64))


@inline_jit
def _initialise_sums(sums: FloatArray, issues: int) -> bool:
    """Prepare `sums` for the sweeps. Return True if a feed is curated, which needs the bounded sweep.

    Curation moves the median towards the agent, until the weights on both sides balance.
    """
    is_curated = False
    for k in range(sums.shape[1]):
        size, curation, sums[BASE, k], sums[SPREAD, k] = sums[SIZE, k], sums[CURATED, k], 0.0, 0.0
        sums[_LIMIT, k], sums[SCALE, k] = size * curation / max(1 - curation, 1e-9), (1 - curation) / size / issues
        is_curated |= curation > 0
    return is_curated


@inline_jit
def _add_issue(sums: FloatArray, k: int, level_at_one: float, min_level: float) -> None:
    """Add the result of one issue's unbounded sweep to `BASE` and `SPREAD` of platform `k`."""
    at_minus_one = sums[SIZE, k] - level_at_one / 2  # the sums from the two ends add up to twice the size
    sums[BASE, k] += at_minus_one
    sums[SPREAD, k] += at_minus_one + min_level  # the median minimises the sum


@inline_jit
def convert_distances(
    distance: Vector, bounded_distance: Vector, base: Vector, spread: Vector, scale: Vector
) -> tuple[Vector, Vector]:
    """Return approval and diversity, from the results of the two sweeps and the platform's rows of `sums`."""
    return 1 - (distance + base) * scale, (bounded_distance + spread) * scale


@internal_jit
def fill_approval_and_diversity(
    order: Any,
    position: FloatArray,
    platform: Any,
    weight: FloatArray,
    sums: FloatArray,
    sweep_state: FloatArray,
    approval: FloatArray,
    diversity: FloatArray,
) -> None:
    """Fill `approval` and `diversity` for each entry, which is the set of agents of one kind on one platform.

    A kind has one entry, or consecutive entries for all platforms. `order` (kinds, issues) sorts the kinds by each
    issue, and `position` has their opinions in that order. `sums` gives each platform's `SIZE`, which is its sum of
    `weight`, and the share of each feed that is `CURATED` from the agent's kind. The scratch array is (issues,
    platforms, `SWEEP_FIELDS`).
    """
    for entry in range(len(approval)):
        approval[entry] = diversity[entry] = 0.0
    issues, platforms = position.shape[1], sums.shape[1]
    is_curated = _initialise_sums(sums, issues)
    # A literal False would compile a second specialisation.
    _sweep_entries(order, position, platform, weight, sums, sweep_state, approval, bool_(False))  # type: ignore[arg-type]
    for k in range(platforms):
        for issue in range(issues):
            at_one = sweep_state[issue, k, _LEVEL] + (1 - sweep_state[issue, k, _POSITION]) * sums[SIZE, k]
            _add_issue(sums, k, at_one, sweep_state[issue, k, _MIN_LEVEL])
    if is_curated:
        _sweep_entries(order, position, platform, weight, sums, sweep_state, diversity, is_curated)
        for k in range(platforms):
            for issue in range(issues):
                sums[SPREAD, k] -= sweep_state[issue, k, _MIN_LEVEL]
    for entry in range(len(approval)):
        column = uintp(platform[entry])
        approval[entry], diversity[entry] = convert_distances(
            approval[entry], diversity[entry], sums[BASE, column], sums[SPREAD, column], sums[SCALE, column]
        )


@inline_jit
def fill_agent_distances(
    order: Any, gaps: Any, choice: Any, slope_changes: Any, sums: FloatArray, distances: Any
) -> bool:
    """Fill the inputs of `convert_distances` for each agent on every platform. Return True if a feed is curated.

    The platforms are padded to whole vectors of `HALF_WIDTH` lanes. `order` (issues, agents) sorts the agents by each
    issue, and `gaps` has the differences between −1, their opinions in that order, and 1. `slope_changes` (vectors,
    platforms + 1, lanes) has twice the weight on each platform of an agent with each `choice`. `distances` is (2,
    vectors, agents, lanes); its second half is filled only if a feed is curated. These three arrays are float32.
    `sums` is as in `fill_approval_and_diversity`.
    """
    is_curated = _initialise_sums(sums, len(order))
    for issue in range(len(order)):
        for vector in range(len(slope_changes)):
            _sweep_lanes(order, gaps, choice, slope_changes, sums, distances, issue, vector, is_curated)
        for k in range(len(slope_changes) * HALF_WIDTH):
            _add_issue(sums, k, sums[_LANE_LEVEL, k], sums[_LANE_MIN_LEVEL, k])
            sums[SPREAD, k] -= sums[_LANE_BOUNDED_MIN, k]
    return is_curated
