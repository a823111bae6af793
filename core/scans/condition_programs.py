"""Translation of a stop condition into the postfix program that kernels evaluate."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..experiments.conditions import Condition, Term
from ..experiments.stop_conditions import get_hold_steps
from ..modelling import stop_monitor as codes
from ..modelling.model import Model
from ..modelling.parameters import Values
from ..modelling.stop_monitor import StopMonitor


def create_stop_monitor(model: Model, values: Values, condition: Condition) -> StopMonitor:
    """Return a monitor at step 0 for `condition`, which reads the time series of `model` with `values`."""
    names = [column.name for column in model.get_series_columns(values)]
    opcodes, operands = zip(*_iter_instructions(condition.term, names), strict=True)
    return StopMonitor(
        opcodes=np.array(opcodes, np.int64),
        operands=np.array(operands, float),
        stack=np.empty(len(opcodes)),
        required_steps=get_hold_steps(values),
        status=np.zeros(3, np.int64),
        sums=np.zeros((2, len(names))),
    )


def _iter_instructions(term: Term, column_names: Sequence[str]) -> Iterator[tuple[int, float]]:
    if isinstance(term, str):
        yield (codes.COLUMN, column_names.index(term)) if term in column_names else (codes.STEP, 0)
    elif not isinstance(term, tuple):
        yield codes.CONSTANT, term
    else:
        function, *arguments = term if isinstance(term[0], np.ufunc) else term[1:]  # a comparison has a wrapper
        for argument in arguments:
            yield from _iter_instructions(argument, column_names)
        yield getattr(codes, function.__name__.upper()), 0
