"""A stop condition in the form that kernels evaluate, together with its progress in one run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray

# The operations of a postfix program. The first three push a value; the others are named after NumPy's functions.
CONSTANT, COLUMN, STEP, NEGATIVE, POSITIVE, ABSOLUTE = range(6)
ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM = range(6, 12)
LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL, NOT_EQUAL = range(12, 18)
UNKNOWN = 0.5  # between false and true, so that `and` is the minimum and `or` the maximum (Kleene's logic)

# Indices into `StopMonitor.status`: the consecutive steps for which the condition has held; the step at which the run
# ended, or 0; the latest steps that a kernel has not checked yet, of which none remain when it returns.
STREAK, LAST_STEP, UNCHECKED = range(3)

# Checks a condition where no kernel can. It advances a simulation towards the step that it is given, and returns the
# rows of those steps, or raises `RunStopped`.
RowChecker = Callable[[int], FloatArray]


class StopMonitor(NamedTuple):
    """A condition that ends a run once it has held for `required_steps` consecutive steps."""

    opcodes: NDArray[np.int64]
    operands: FloatArray  # for each opcode: a constant, a column's index in the time series, or 0
    stack: FloatArray  # scratch, as long as `opcodes`
    required_steps: int
    status: NDArray[np.int64]
    sums: FloatArray  # as `TailAccumulator.sums`, over the current streak

    def raise_if_stopped(self) -> None:
        """Raise `RunStopped` if a kernel has ended the run."""
        if self.status[LAST_STEP]:
            raise RunStopped


class RunStopped(BaseException):
    """Ends `Simulation.finish` once a stop condition is met. It is not an error, so it is no `Exception`."""
