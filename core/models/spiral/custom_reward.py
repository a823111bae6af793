"""A custom reward, as a table over all encounter outcomes and as a mean over them.

Kernels receive it as the array `custom_reward`: the number of encounters, the addresses of the function and of its
mean, and the function's parameters. For the paper's reward that array is empty, and the mean is never compiled.
"""

import threading
from functools import cache
from typing import Any

import numpy as np
from numba import carray, types

from ...array_types import FloatArray
from ...compute.cache import compile_cached_cfunc
from ...compute.jit import inline_jit, noalloc_kernel
from ...compute.simd import Pointer, get_pointer
from ...modelling.parameters import Values
from ..custom_reward import INPUT_COUNT, call_reward

_ENCOUNTERS, _FUNCTION, _MEAN, _CONSTANTS = range(4)
_MIN_WEIGHT = 1e-18  # relative to the most likely count
_lock = threading.Lock()  # otherwise two threads could compile the mean, and one copy be freed while in use


def list_reward_values(values: Values) -> list[Any]:
    """Return the entries of the array `custom_reward`. During a ramp, some are arrays."""
    if not (custom_reward := values.get("custom_reward")):
        return []
    with _lock:
        mean = _compile_mean().address
    return [values["encounters"], custom_reward.get_address(), mean, *custom_reward.get_constants(values)]


def build_reward_array(values: Values) -> FloatArray:
    """Return the array `custom_reward` for the parameter `values`."""
    return np.array(list_reward_values(values), float)


@inline_jit
def evaluate_reward(custom_reward: FloatArray, spoke: int, agreed: int, group: float, cost: float) -> float:
    """Return `custom_reward` for `spoke` speakers, of whom `agreed` agree, in `group` 0 or 1 at that `cost`."""
    count = custom_reward[_ENCOUNTERS]
    heard = agreed / count, (spoke - agreed) / count, (count - spoke) / count
    return call_reward(
        custom_reward[_FUNCTION], (*heard, group + 1.0, cost, count, 0.0, 0.0), get_pointer(custom_reward[_CONSTANTS:])
    )


@noalloc_kernel
def fill_table(custom_reward: FloatArray, costs: tuple[float, float], table: FloatArray) -> None:
    """Write the result of `build_reward_table` to `table`, of shape (2, encounters + 1, encounters + 1)."""
    for group in range(2):
        for spoke in range(table.shape[1]):
            for agreed in range(spoke + 1):
                table[group, spoke, agreed] = evaluate_reward(custom_reward, spoke, agreed, float(group), costs[group])


def build_reward_table(custom_reward: FloatArray, xi1: float, xi2: float) -> FloatArray:
    """Return the rewards by group, number of speakers, and number of agreeing speakers. Other entries are 0."""
    fill_table(
        custom_reward, (float(xi1), float(xi2)), table := np.zeros((2, *[int(custom_reward[_ENCOUNTERS]) + 1] * 2))
    )
    return table


def simplify_reward(custom_reward: FloatArray, xi1: float, xi2: float) -> tuple[FloatArray, bool]:
    """Return a `custom_reward` with the same mean at these costs, and whether the reward is monotone.

    Monotone means that agreement never lowers it and dissent never raises it. If it is linear in the encounter
    outcomes, one encounter has the same mean as many, and is much faster.
    """
    if not len(custom_reward):
        return custom_reward, True
    table = build_reward_table(custom_reward, xi1, xi2)
    count = int(custom_reward[_ENCOUNTERS])
    single = np.append(1.0, custom_reward[_FUNCTION:])
    spoke, agreed = np.tril_indices(count + 1)
    ends = build_reward_table(single, xi1, xi2)[:, [0, 1, 1], [0, 0, 1]]  # silence, dissent and agreement
    linear = np.allclose(ends @ [count - spoke, spoke - agreed, agreed] / count, table[:, spoke, agreed], 1e-14, 1e-14)
    spoke, agreed = np.tril_indices(count)
    dissent, silence, agreement = table[:, spoke + 1, agreed], table[:, spoke, agreed], table[:, spoke + 1, agreed + 1]
    return single if linear else custom_reward, bool(
        ((dissent <= silence + 1e-14) & (silence <= agreement + 1e-14)).all()
    )


@inline_jit
def _find_first_count(trials: int, probability: float) -> tuple[int, float]:
    """Return the smallest non-negligible binomial count, and its weight relative to the most likely count."""
    count, weight, odds_against = min(int((trials + 1) * probability), trials), 1.0, (1 - probability) / probability
    while count:
        lower = weight * (count * odds_against / (trials - count + 1))
        if lower <= _MIN_WEIGHT:
            break
        count, weight = count - 1, lower
    return count, weight


@inline_jit
def _advance_count(trials: int, probability: float, count: int, weight: float) -> tuple[int, float]:
    """Return the next count and its weight, which is 0 or NaN after the last count."""
    return count + 1, weight * ((trials - count) * probability / ((count + 1) * (1 - probability)))


@inline_jit
def _compute_mean(custom_reward: FloatArray, support: float, speaking: float, group: float, cost: float) -> float:
    """Average over the binomial number of speakers, and the binomial number of those who agree."""
    encounters, speaks = int(custom_reward[_ENCOUNTERS]), min(max(speaking, 0.0), 1.0)
    agrees = min(max((1 + support / speaking) / 2, 0.0), 1.0) if speaks else 0.0
    total = weights = 0.0
    spoke, outer = _find_first_count(encounters, speaks)
    while outer > _MIN_WEIGHT:
        inner_total = inner_weights = 0.0
        agreed, inner = _find_first_count(spoke, agrees)
        while inner > _MIN_WEIGHT:
            inner_total += inner * evaluate_reward(custom_reward, spoke, agreed, group, cost)
            inner_weights += inner
            agreed, inner = _advance_count(spoke, agrees, agreed, inner)
        total, weights = total + outer * inner_total / inner_weights, weights + outer
        spoke, outer = _advance_count(encounters, speaks, spoke, outer)
    return total / weights


def _compute_mean_in_c(
    a: float, b: float, c: float, d: float, e: float, f: float, g: float, h: float, custom_reward: Pointer
) -> float:
    try:
        return _compute_mean(carray(custom_reward, _CONSTANTS + 1), a, b, c, d)
    except Exception:  # an exception cannot leave a C function, so the caller raises it again
        return np.nan


@cache
def _compile_mean() -> Any:
    signature = types.float64(*[types.float64] * INPUT_COUNT, types.CPointer(types.float64))
    return compile_cached_cfunc(_compute_mean_in_c, signature, error_model="numpy")


@inline_jit
def compute_mean_reward(custom_reward: FloatArray, support: float, speaking: float, group: int, cost: float) -> float:
    """Return the exact mean of the custom reward. The arguments are those of `rules.compute_expected_reward`."""
    if support != support:
        return np.nan
    return call_reward(
        custom_reward[_MEAN], (support, speaking, float(group), cost, 0.0, 0.0, 0.0, 0.0), get_pointer(custom_reward)
    )
