"""An exponential that is vectorised and gives the same bits on every machine, unlike the C library's."""

import math

from numpy import float32, float64

from .jit import inline_jit
from .simd import Vector, select_where, shift_into_exponent

LOG2_E = 1 / math.log(2)
SAFE_EXPONENT = 100.0  # weights within 2**±100 can be summed and scaled in float32
_ROUNDER = float32(1.5 * 2**23 + 127)  # adding it rounds to an integer, and leaves that plus 127 in the low bits


@inline_jit
def select_max(a: Vector, b: Vector) -> Vector:
    """Return the maximum of `a` and `b` in each lane, without a branch."""
    return select_where(a > b, a, b)


@inline_jit
def select_min(a: Vector, b: Vector) -> Vector:
    """Return the minimum of `a` and `b` in each lane, without a branch."""
    return select_where(a < b, a, b)


@inline_jit
def split_exponent(x: Vector) -> tuple[Vector, Vector]:
    """Return 2 to the power of the integer nearest to `x`, and the remainder of `x`. This is half of `exp2`."""
    shifted = x + _ROUNDER
    return shift_into_exponent(shifted), x - (shifted - _ROUNDER)


@inline_jit
def scale_by_exp2(factor: Vector, r: Vector) -> Vector:
    """Return `factor` times 2 to the power `r`, which is from −0.5 to 0.5. This is the other half."""
    square = r * r  # a minimax polynomial, in two halves for instruction-level parallelism
    low = float32(1) + r * float32(0.69312419)
    high = float32(0.24024099) + r * float32(0.055906425) + square * float32(0.0095828531)
    return (low + square * high) * factor


@inline_jit
def exp2(x: Vector) -> Vector:
    """Return 2 to the power `x`, a float32 from −126 to 127, within a relative 3e-6. It is 1 at 0, and 0 at −127."""
    return scale_by_exp2(*split_exponent(x))


@inline_jit
def compute_safe_exp2(x: Vector) -> Vector:
    """Return `exp2` of `x`, or 0 below the safe range. NaN, which a tie gives at β = ∞, is treated as `x` = 0."""
    x = select_where(x == x, x, float32(0))
    return exp2(select_where(x < -SAFE_EXPONENT, float32(-127), x))


@inline_jit
def compute_fast_exp(x: float) -> float:
    """Return e to the power `x` ≤ 0, to five digits and several times as fast as the C library."""
    return float64(compute_safe_exp2(float32(x * LOG2_E)))
