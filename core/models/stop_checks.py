"""Shared kernels that evaluate a stop condition, and count the consecutive steps for which it holds."""

from ..array_types import FloatArray
from ..compute.jit import inline_jit, internal_jit, noalloc_kernel
from ..modelling import stop_monitor as codes
from ..modelling.accumulator import Steps
from ..modelling.stop_monitor import LAST_STEP, STREAK, UNKNOWN, StopMonitor


@inline_jit
def _compare_values(opcode: int, left: float, right: float) -> bool:
    if left < right:
        return opcode in (codes.LESS, codes.LESS_EQUAL, codes.NOT_EQUAL)
    if left > right:
        return opcode in (codes.GREATER, codes.GREATER_EQUAL, codes.NOT_EQUAL)
    return opcode in (codes.EQUAL, codes.LESS_EQUAL, codes.GREATER_EQUAL)


@inline_jit
def _apply_binary(opcode: int, left: float, right: float) -> float:
    if opcode >= codes.LESS:
        return 1.0 * _compare_values(opcode, left, right) if left == left and right == right else UNKNOWN
    if opcode >= codes.MINIMUM:
        return min(left, right) if opcode == codes.MINIMUM else max(left, right)
    if opcode >= codes.MULTIPLY:
        return left * right if opcode == codes.MULTIPLY else left / right
    return left + right if opcode == codes.ADD else left - right


@internal_jit
def is_satisfied(monitor: StopMonitor, row: FloatArray, step: int) -> bool:
    """Return True if the condition of `monitor` holds for `row`, the time series row of `step`."""
    stack, top = monitor.stack, -1
    for index in range(len(monitor.opcodes)):
        opcode, operand = monitor.opcodes[index], monitor.operands[index]
        if opcode <= codes.STEP:
            top += 1
            stack[top] = row[int(operand)] if opcode == codes.COLUMN else step if opcode == codes.STEP else operand
        elif opcode == codes.NEGATIVE:
            stack[top] = -stack[top]
        elif opcode == codes.ABSOLUTE:
            stack[top] = abs(stack[top])
        elif opcode != codes.POSITIVE:
            top -= 1
            stack[top] = _apply_binary(opcode, stack[top], stack[top + 1])
    return bool(stack[0] == 1)


@internal_jit
def extend_streak(monitor: StopMonitor, row: FloatArray, step: int) -> None:
    """Add `row`, of `step`, to the streak of `monitor`. If the streak is then long enough, end the run."""
    for column in range(len(row)):
        if not monitor.status[STREAK]:
            monitor.sums[0, column] = monitor.sums[1, column] = 0.0
        if row[column] == row[column]:
            monitor.sums[0, column] += row[column]
            monitor.sums[1, column] += 1
    monitor.status[STREAK] += 1
    if monitor.status[STREAK] == monitor.required_steps:
        monitor.status[LAST_STEP] = step


@noalloc_kernel
def check_rows(monitor: StopMonitor, rows: FloatArray, steps: Steps) -> int:
    """Update `monitor` with the `rows` of consecutive `steps`. Return the index of the run's last, or `len(rows)`."""
    for index in range(len(rows)):
        if is_satisfied(monitor, rows[index], steps[index]):
            extend_streak(monitor, rows[index], steps[index])
        else:
            monitor.status[STREAK] = 0
        if monitor.status[LAST_STEP]:
            return index
    return len(rows)
