"""Named indices into the result rows and the parameter table, all derived from the declarations.

A result row has a block of M cells for each per-platform column, and one cell for each summary column. The blocks come
first in a row of the agents, and last in a row of the theory.
"""

from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...array_types import FloatArray
from ...modelling.columns import Column
from ...modelling.parameters import Choice, Real, Switch, Values, Whole
from ...modelling.rows import build_layout, build_row_type
from ...modelling.simulation import build_value_table
from .columns import COLUMNS, THEORY_COLUMNS
from .parameters import PARAMETERS


def _select_series_columns(columns: Sequence[Column], per: str) -> list[Column]:
    return [column for column in columns if column.only != "scan" and column.per == per]


SummaryRow = build_row_type(_select_series_columns(COLUMNS, ""))
SUMMARY = build_layout(_select_series_columns(COLUMNS, ""))
PlatformRow = build_row_type(_select_series_columns(COLUMNS, "platforms"))
BLOCK = build_layout(_select_series_columns(COLUMNS, "platforms"))

TheorySummaryRow = build_row_type(_select_series_columns(THEORY_COLUMNS, ""))
THEORY_SUMMARY = build_layout(_select_series_columns(THEORY_COLUMNS, ""))
TheoryPlatformRow = build_row_type(_select_series_columns(THEORY_COLUMNS, "platforms"))
THEORY_BLOCK = build_layout(_select_series_columns(THEORY_COLUMNS, "platforms"))

_INITIAL_STATE_ONLY = ("n_plus", "split", "start", "mu_spread")
_DYNAMIC = [p for p in PARAMETERS if p.name not in _INITIAL_STATE_ONLY and not isinstance(p, Whole)]
_NUMBERS = [p.name for p in _DYNAMIC if isinstance(p, Real | Switch)]
_OPTIONS = [(p.name, option) for p in _DYNAMIC if isinstance(p, Choice) for option in p.options if option != p.default]
_FIELDS = [*_NUMBERS, *(f"{name}_{option}" for name, option in _OPTIONS), "custom_reward"]

# Indices into a row of the parameter table, as in `parameters[INDEX.beta]`. A choice has a 0/1 cell for each option
# but its default. `custom_reward` is the address of a user's reward function, or 0. Its constants follow it.
INDEX: Any = namedtuple("ParameterIndices", _FIELDS)._make(range(len(_FIELDS)))  # type: ignore[attr-defined]
MU_INDICES = np.array([INDEX.mu_plus, INDEX.mu_minus, INDEX.mu])  # by side

# The short paths of the kernels and the theory's full search handle only the first list. Any other parameter counts as
# an extra term of the reward, which disables both unless it is 0, so that a new one is never ignored.
_BASIC_PARAMETERS = ("mu", "mu_plus", "mu_minus", "alpha", "beta", "silence", "minority_bonus")
EXTRA_PARAMETERS = [name for name in _NUMBERS if name not in _BASIC_PARAMETERS]
EXTRA_INDICES = np.array([getattr(INDEX, name) for name in EXTRA_PARAMETERS])


def build_parameter_table(values: Values) -> FloatArray:
    """Return the kernels' parameter table: one row, or one for each element of the arrays among `values`."""
    reward = values.get("custom_reward")
    cells = [values[name] for name in _NUMBERS] + [values[name] == option for name, option in _OPTIONS]
    return build_value_table([*cells, *([reward.get_address(), *reward.get_constants(values)] if reward else [0])])
