"""A vector field as kernels take it: its value, and its derivatives by central differences."""

from typing import NamedTuple

import numpy as np

from ...array_types import FloatArray
from ...compute.jit import inline_jit, internal_jit, noalloc_kernel
from .compiling import call_equations, disable_loop_unrolling

# What `evaluate_flow` multiplies the flow by: 1, its pace, or whether its pace is above 0. They are NumPy integers,
# because numba recompiles a callee for each literal integer.
Weighting = np.int8
UNWEIGHTED, PACED, UNFROZEN = map(Weighting, range(3))
_DIFFERENCE_STEP = 2e-8  # fraction of the box: resolves steep sigmoids and kinks, and still leaves eight digits

# The rows of a workspace.
_PACE, _RATES, POINT, CHANGE, STEP, ORIGIN, PIVOTS, VELOCITY, WEIGHTS, NOISY_COUNTS, LOWEST, HIGHEST = range(12)
ESTIMATES, MATRICES = 12, 17  # the first row of the step estimates (one for each order), and of two square matrices


class System(NamedTuple):
    """The equations' addresses and constants. A point is a state, optionally followed by a `table` position, 0 to 1."""

    flow: int
    pace: int  # 0 for none
    constants: FloatArray  # overwritten from `table` when a point has a position
    table: FloatArray  # (rows, constants), evenly spaced over a parameter's range
    scale: FloatArray  # the size of the box along each coordinate of a point
    size: int  # of the state
    jumps: bool
    jacobian: int  # 0 for none


def allocate_workspace(width: int) -> FloatArray:
    """Return scratch rows for points of length `width`, since the kernels do not allocate."""
    return np.empty((MATRICES + 2 * width, width))


@noalloc_kernel
def apply_to_rows(function: int, states: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Evaluate compiled equations at each state.

    Parameters
    ----------
    function : int
        From `get_address`.
    states : array of shape (states, coordinates)
        C-contiguous, like the other arrays.
    constants : array of shape (1, constants) or (states, constants)
        One row for all states, or one for each.
    out : array of shape (states, outputs)
        Receives the results.
    """
    for row in range(len(states)):
        call_equations(function, states[row], constants[row % len(constants)], out[row])


@inline_jit
def _interpolate_constants(system: System, point: FloatArray) -> None:
    """Set the system's constants to those at the position of `point`, if it has one."""
    constants, size = system.constants, system.size
    if len(point) > size:
        table = system.table
        row_position = point[size] * (len(table) - 1)
        row = min(max(int(row_position), 0), len(table) - 2)
        for i in range(len(constants)):
            low, high = table[row, i], table[row + 1, i]
            constants[i] = low if low == high else low + (row_position - row) * (high - low)  # both may be infinite


@inline_jit
def evaluate_flow(
    system: System, point: FloatArray, weighting: Weighting, out: FloatArray, work_array: FloatArray
) -> None:
    """Fill `out` (size,) with the flow at `point`, multiplied as `weighting` specifies."""
    disable_loop_unrolling()
    constants, size = system.constants, system.size
    _interpolate_constants(system, point)
    call_equations(system.flow, point[:size], constants, out[:size])
    if weighting != UNWEIGHTED and system.pace != 0:
        pace = work_array[_PACE]
        call_equations(system.pace, point[:size], constants, pace[:size])
        for i in range(size):
            if weighting == PACED or pace[i] == 0:
                out[i] *= pace[i]


@internal_jit
def fill_jacobian(
    system: System, point: FloatArray, weighting: Weighting, jacobian: FloatArray, work_array: FloatArray
) -> None:
    """Fill a row of `jacobian` for each rate, and a column for each coordinate of the point.

    With a system's own Jacobian, the pace counts as constant. That is exact at a fixed point, and the linearly implicit
    steps keep their order with an approximate matrix.
    """
    disable_loop_unrolling()
    rates, size = work_array[_RATES], system.size
    if system.jacobian:
        _interpolate_constants(system, point)
        call_equations(system.jacobian, point[:size], system.constants, jacobian[:size])
        if weighting != UNWEIGHTED and system.pace != 0:
            call_equations(system.pace, point[:size], system.constants, rates[:size])
            for i in range(size):
                for j in range(size if weighting == PACED or rates[i] == 0 else 0):
                    jacobian[i, j] *= rates[i]
    for j in range(size if system.jacobian else 0, len(point)):
        centre, step = point[j], _DIFFERENCE_STEP * system.scale[j]
        for scheme in range(3):  # central, or else one-sided: a root or a logarithm is undefined beyond 0
            up, down, total = step * (scheme != 2), step * (scheme != 1), 0.0
            for side in range(2):
                point[j] = centre - down if side else centre + up
                evaluate_flow(system, point, weighting, rates, work_array)
                for i in range(system.size):
                    jacobian[i, j] = (jacobian[i, j] - rates[i]) / (up + down) if side else rates[i]
                    total += rates[i]
            if total == total:
                break
        point[j] = centre


@noalloc_kernel
def fill_jacobians(system: System, points: FloatArray, jacobians: FloatArray, work_array: FloatArray) -> None:
    """Fill `jacobians` (points, size, width) with the flow's Jacobian at each of `points` (points, width).

    The flow is that of `system`, and `work_array` is from `allocate_workspace`.
    """
    disable_loop_unrolling()
    for row in range(len(points)):
        fill_jacobian(system, points[row], UNWEIGHTED, jacobians[row], work_array)
