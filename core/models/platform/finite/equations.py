"""The flow of a finite population, with its Jacobian and its columns. `rewards.py` has the mean rewards."""

import math

import numpy as np

from ....array_types import FloatArray
from ....compute.jit import inline_jit, internal_jit
from ....theory.kernels.compiling import call_equations, disable_loop_unrolling
from .. import rules
from ..equations import compute_softmax_terms, convert_to_q_changes, unpack_constants
from ..observation import clear_q_columns, expand_differences, fill_row
from ..rows import INDEX
from .rewards import REWARDS_ADDRESS

_MIN_PLATFORM_WEIGHT, _MIN_PROBABILITY = 1e-60, 1e-140  # so that the square of a probability does not underflow
_LOG_ODDS_STEP = 1e-5  # of the central differences


@inline_jit
def _fill_rewards(probabilities: FloatArray, constants: FloatArray, rewards: FloatArray) -> None:
    """Call `fill_rewards` by its address. Linking it into each function here would double the time to compile."""
    call_equations(int(constants[REWARDS_ADDRESS]), probabilities, constants, rewards)


@internal_jit
def _compute_probabilities(state: FloatArray, constants: FloatArray) -> FloatArray:
    """Return eq. 1 with the shape (platforms, kinds). The ratios between kinds stay defined as a platform empties."""
    disable_loop_unrolling()
    s = unpack_constants(constants)
    platform_count, kind_count = len(s.open), len(s.shares)
    out = np.empty((platform_count, kind_count))
    beta, terms = s.parameters[INDEX.beta], np.empty((2, kind_count))
    for kind in range(kind_count):
        q = state[kind * platform_count : (kind + 1) * platform_count]
        terms[0, kind], terms[1, kind] = compute_softmax_terms(q, constants)
    for k in range(platform_count):
        max_gap = -np.inf
        for kind in range(kind_count):
            out[k, kind] = state[kind * platform_count + k] - terms[0, kind] if s.open[k] else 0.0
            max_gap = max(max_gap, out[k, kind])
        scale = max(rules.compute_choice_weight(max_gap, 0.0, beta) * s.open[k], _MIN_PLATFORM_WEIGHT)
        for kind in range(kind_count):
            weight = rules.compute_choice_weight(out[k, kind], max_gap, beta)
            out[k, kind] = max(scale * weight * terms[1, kind], _MIN_PROBABILITY)
    return out


def compute_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with eq. 11, without its factor α p."""
    disable_loop_unrolling()
    _fill_rewards(_compute_probabilities(state, constants), constants, out)
    convert_to_q_changes(state, out)


def compute_jacobian(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with the derivatives of `compute_flow`, as `VectorField.jacobian` specifies.

    A platform's rewards depend only on its own probabilities, so one difference for each kind serves all platforms.
    """
    disable_loop_unrolling()
    probabilities, size = _compute_probabilities(state, constants), len(state)
    (platform_count, kind_count), row_length = probabilities.shape, len(out) // size
    shifted, rewards = np.empty((platform_count, kind_count)), np.empty((2, size))
    beta = unpack_constants(constants).parameters[INDEX.beta]
    for varied in range(kind_count):
        for node in range(2):
            factor = math.exp((2 * node - 1) * _LOG_ODDS_STEP)
            for k in range(platform_count):
                for kind in range(kind_count):
                    p = probabilities[k, kind]
                    shifted[k, kind] = p * factor / (1 - p + p * factor) if kind == varied else p
            _fill_rewards(shifted, constants, rewards[node])
        for row in range(size):
            k, slope = row % platform_count, beta * (rewards[1, row] - rewards[0, row]) / (2 * _LOG_ODDS_STEP)
            for other in range(platform_count):
                column, p = varied * platform_count + other, probabilities[other, varied]
                log_odds_slope = 1.0 if other == k else -p / max(1 - probabilities[k, varied], p)
                out[row * row_length + column] = slope * log_odds_slope - (row == column)


def observe_state(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Fill `row` with the theory's columns. A platform's opinion is that of its expected speakers."""
    disable_loop_unrolling()
    s, probabilities = unpack_constants(constants), _compute_probabilities(state, constants)
    rewards, opinions = np.empty(len(state)), np.empty(len(s.open))
    _fill_rewards(probabilities, constants, rewards)
    for k in range(len(s.open)):
        size = opinion = 0.0
        for kind in range(len(s.shares)):
            size += s.shares[kind] * probabilities[k, kind]
            opinion += s.shares[kind] * probabilities[k, kind] * s.first_opinions[kind]
        opinions[k] = opinion / size
    fill_row(state, constants, rewards, opinions, row)


_observe_state = internal_jit(observe_state)


def compute_difference_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Fill `out` with eq. 15, without its factor α. `state` is each side's ΔQ."""
    rewards = np.empty(4)
    _fill_rewards(_compute_probabilities(expand_differences(state), constants), constants, rewards)
    out[0], out[1] = rewards[1] - rewards[0] - state[0], rewards[3] - rewards[2] - state[1]


def observe_differences(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Fill `row` with the theory's columns, from a `state` that is each side's ΔQ."""
    _observe_state(expand_differences(state), constants, row)
    clear_q_columns(row)
