"""Costs of speaking that differ between agents, an extension of the paper.

An agent's cost is its group's, plus an offset: `xi_spread` times its draw from −1 to 1, plus its value in `xi_column`.
"""

from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...formatting import format_count, quote_text
from ...modelling.parameters import Values
from ..network.inputs import NO_COST_COLUMN
from ..network.start import get_input_network, get_node_column

if TYPE_CHECKING:
    from ...array_types import FloatArray

COST_PARAMETERS = ("xi_spread", "xi_column")
MAX_COLUMN_COST = 10


def has_individual_costs(values: Values) -> Any:
    """Return whether costs differ within a group at `values`. During a ramp of `xi_spread`, it is an array."""
    return (values.get("xi_spread", 0) != 0) | (values.get("xi_column", NO_COST_COLUMN) != NO_COST_COLUMN)


def get_cost_column(values: Values) -> "FloatArray | None":
    """Return each agent's value in the column that `xi_column` of `values` names, or None if it names none."""
    if (name := values["xi_column"]) == NO_COST_COLUMN:
        return None
    if not (network := get_input_network(values)):
        raise InputError(f"xi_column={name} names a column of your own network's nodes. Give graph=FILE too.")
    column = get_node_column(values, "xi_column")
    if len(invalid_rows := (~(abs(column) <= MAX_COLUMN_COST)).nonzero()[0]):
        row = int(invalid_rows[0])
        raise InputError(
            f"xi_column needs a number from -{MAX_COLUMN_COST} to {MAX_COLUMN_COST} for every agent, but "
            f"{quote_text(name)} has none for {format_count(len(invalid_rows), 'agent')}. The first is "
            f"{quote_text(network.ids[row] if network.ids else str(row + 1))}, "
            f"with {'no value' if column[row] != column[row] else f'{column[row]:g}'}."
        )
    return column


def build_cost_terms(values: Values) -> "FloatArray":
    """Return the (2, agents) draws and column values for `values`, by row of the table of agents.

    The draws depend on `network_seed`, so that it fixes the agents along with their network.
    """
    import numpy as np  # the declarations import this module, and must load quickly

    from ...compute.rng import create_streams, fill_uniform

    terms = np.zeros((2, values["agents"]))
    fill_uniform(create_streams(values["network_seed"], purpose=6)[0], terms[0])
    terms[0] = 2 * terms[0] - 1
    if (column := get_cost_column(values)) is not None:
        terms[1] = column
    return terms


def compute_cost_offsets(values: Values) -> "FloatArray":
    """Return what each agent's cost adds to its group's at `values`, by row of the table of agents."""
    draws, column = build_cost_terms(values)
    offsets: FloatArray = values["xi_spread"] * draws + column
    return offsets
