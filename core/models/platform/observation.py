"""The columns of the platform theory, computed from a state of the equations in `equations.py`."""

import math

import numpy as np

from ...array_types import FloatArray
from ...compute.jit import inline_jit, internal_jit
from ...theory.kernels.compiling import disable_loop_unrolling
from ..row_store import store_cells
from . import rules
from .equations import fill_choice_probabilities, fill_kind_rewards, fill_side_rewards, unpack_constants
from .rows import INDEX, THEORY_BLOCK, THEORY_SUMMARY, TheoryPlatformRow, TheorySummaryRow


@inline_jit
def _compute_silent_share(speakers: float, members: float, may_be_silent: bool) -> float:
    if not members:
        return math.nan
    return max(1 - speakers / members, 0.0) if may_be_silent else 0.0


@internal_jit
def fill_row(
    state: FloatArray, constants: FloatArray, rewards: FloatArray, opinions: FloatArray, row: FloatArray
) -> None:
    """Fill `row` with the theory's columns, given the `rewards` at `state` and the platforms' `opinions`."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    platform_count, p = len(s.open), np.empty(len(state))
    q, reward_sums = np.empty(2 * platform_count), np.empty(platform_count)
    fill_choice_probabilities(state, constants, p)
    speakers = np.empty((3, platform_count))  # by side and platform
    totals = np.empty((3, 2))  # each side's members and speakers
    for side in range(3):
        totals[side, 0] = totals[side, 1] = 0.0
        for k in range(platform_count):
            q[k] = q[platform_count + k] = reward_sums[k] = speakers[side, k] = 0.0
    for kind in range(len(s.shares)):
        side = 0 if s.first_opinions[kind] > 0 else 1 if s.first_opinions[kind] < 0 else 2
        weight = s.shares[kind] if len(s.order) else 1.0  # in the paper's model an empty side still has a Q
        totals[side, 0] += weight
        for k in range(platform_count):
            speaker_share = s.shares[kind] * p[kind * platform_count + k]
            speakers[side, k], totals[side, 1] = speakers[side, k] + speaker_share, totals[side, 1] + speaker_share
            reward_sums[k] += speaker_share * rewards[kind * platform_count + k]
            if side < 2:
                q[side * platform_count + k] += weight * state[kind * platform_count + k]
    speaking = max_activity = dissimilarity = total = open_count = 0.0
    for k in range(platform_count):
        activity = speakers[0, k] + speakers[1, k] + speakers[2, k]
        speaking, max_activity, total = speaking + activity, max(max_activity, activity), total + reward_sums[k]
        q[k], q[platform_count + k] = q[k] / totals[0, 0], q[platform_count + k] / totals[1, 0]
        open_count += s.open[k]
        dissimilarity += abs(speakers[0, k] / totals[0, 1] - speakers[1, k] / totals[1, 1]) / 2
        platform_row = TheoryPlatformRow(
            q_plus_k=q[k],
            q_minus_k=q[platform_count + k],
            activity_k=activity,
            opinion_k=opinions[k] if activity else math.nan,
            reward_k=reward_sums[k] / activity,
        )
        store_cells(row[len(THEORY_SUMMARY) + k :: platform_count], THEORY_BLOCK, platform_row)
    segregation = dissimilarity if totals[0, 1] and totals[1, 1] else 0.0
    may_be_silent = s.parameters[INDEX.silence] > 0 or not speaking
    silent_plus = _compute_silent_share(totals[0, 1], totals[0, 0] if len(s.order) else s.shares[0], may_be_silent)
    silent_minus = _compute_silent_share(totals[1, 1], totals[1, 0] if len(s.order) else s.shares[1], may_be_silent)
    top_share, mega_threshold = max_activity / speaking, rules.compute_mega_threshold(open_count)
    summary = TheorySummaryRow(
        dq_plus=q[1] - q[0] if platform_count == 2 else math.nan,
        dq_minus=q[3] - q[2] if platform_count == 2 else math.nan,
        segregation=segregation,
        segregation_net=segregation,  # in an infinite population, random choice causes no segregation
        top_share=top_share,
        silent=_compute_silent_share(speaking, 1.0, may_be_silent),
        silent_plus=silent_plus,
        silent_minus=silent_minus,
        reward=total / speaking,
        regime=rules.classify_regime(silent_plus, silent_minus, segregation, top_share, mega_threshold),
    )
    store_cells(row, THEORY_SUMMARY, summary)


def observe_sides(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Fill `row` with the theory's columns, for the paper's two kinds."""
    rewards, opinions = np.empty(len(state)), np.empty(len(state) // 2)
    fill_side_rewards(state, constants, rewards, opinions)
    fill_row(state, constants, rewards, opinions, row)


_observe_sides = internal_jit(observe_sides)


def observe_kinds(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Fill `row` with the theory's columns, for any population."""
    rewards, opinions = np.empty(len(state)), np.empty(len(unpack_constants(constants).open))
    fill_kind_rewards(state, constants, rewards, opinions)
    fill_row(state, constants, rewards, opinions, row)


@inline_jit
def expand_differences(differences: FloatArray) -> FloatArray:
    """Return a state of two platforms that has each side's ΔQ in `differences`."""
    state = np.empty(4)
    state[0], state[1], state[2], state[3] = 0.0, differences[0], 0.0, differences[1]
    return state


@inline_jit
def clear_q_columns(row: FloatArray) -> None:
    """Mark the Q-values in a `row` of two platforms as missing, since only their differences are known."""
    for block in (THEORY_BLOCK.q_plus_k, THEORY_BLOCK.q_minus_k):
        for k in range(2):
            row[len(THEORY_SUMMARY) + 2 * block + k] = math.nan


def observe_differences(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Fill `row` with the theory's columns, from a `state` that is each side's ΔQ."""
    disable_loop_unrolling()
    _observe_sides(expand_differences(state), constants, row)
    clear_q_columns(row)
