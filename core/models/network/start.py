"""The initial network: a block model with given exposures, another topology, or an input network."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ...errors import InputError
from ...modelling.parameters import ResolvedValues, Values
from .inputs import INPUT_NETWORK_PARAMETERS, NETWORK_LOADER, RECRUITING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ...io.network import Network
    from ...io.networks.reader import ParsedNetwork


def compute_densities(values: Values) -> tuple[float, float, float]:
    """Return the link probabilities within group 1, across, and within group 2, relative to a random graph's."""
    n1, t11, t22 = values["n1"], values["t11_start"], values["t22_start"]
    n2 = 1 - n1
    if not n1 * n2:
        return 1.0, 1.0, 1.0
    # Links across have one end in each group, which fixes the groups' shares of all link ends.
    ends1 = (1 - t22) / (2 - t11 - t22) if t11 + t22 < 2 else n1
    return ends1 * t11 / n1 / n1, ends1 * (1 - t11) / n1 / n2, (1 - ends1) * t22 / n2 / n2


NOT_REWIRED = "a network with directions or weights is not rewired"
TOPOLOGIES = ("random", "small-world", "lattice", "scale-free")
# networkx takes about 4 µs for a link, and far longer in a nearly complete graph.
MAX_TOPOLOGY_LINK_ENDS = 2 * 10**6
MAX_DENSE_TOPOLOGY_AGENTS = 200


def is_set(values: Values, name: str) -> bool:
    """Return whether the parameter `name`, whose default is derived, has an explicit value in `values`."""
    return isinstance(values, ResolvedValues) and name not in values.derived_names


def has_topology(values: Values) -> bool:
    """Return whether `values` name a topology other than the paper's random graph."""
    return bool(values.get("topology", TOPOLOGIES[0]) != TOPOLOGIES[0])


def compute_even_degree(values: Values) -> int:
    """Return the degree with which networkx generates the topology of `values`."""
    return 2 * math.ceil(float(values["degree"]) / 2)


def check_topology(values: Values) -> None:
    """Raise InputError if the topology of `values`, which is not `random`, is too large or contradicts other values."""
    setting, agents, degree = f"topology={values['topology']}", values["agents"], compute_even_degree(values)
    if values["graph"]:
        raise InputError(f"{setting} generates a network, and graph reads one. Give only one of them.")
    if agents * degree > MAX_TOPOLOGY_LINK_ENDS:
        raise InputError(
            f"With {setting}, agents × degree may be at most {MAX_TOPOLOGY_LINK_ENDS:,}, and it is "
            f"{agents:,} × {degree:,}. Give a larger network as graph=FILE."
        )
    if agents > MAX_DENSE_TOPOLOGY_AGENTS and values["degree"] > agents / 2:
        raise InputError(
            f"With {setting} and over {MAX_DENSE_TOPOLOGY_AGENTS} agents, degree may be at most half of agents."
        )
    n1, t11, t22 = values["n1"], values["t11_start"], values["t22_start"]
    # At equal mean degrees, both groups have equally many link ends that lead across.
    if is_set(values, "t22_start") and abs(n1 * (1 - t11) - (1 - n1) * (1 - t22)) > 0.005:
        raise InputError(f"t22_start={t22:g} cannot be chosen with {setting}, where it follows from t11_start.")


def get_input_network(values: Values) -> "Network | None":
    """Return the network that `values` name, or None. Runs share it, so it must not be modified."""
    return NETWORK_LOADER.get_data(values).data.network if values.get("graph") else None


def get_committed_column(values: Values) -> "NDArray[np.float64] | None":
    """Return each agent's value in the column that `committed_by` names, or None if it names no column."""
    if (name := values.get("committed_by", "random")) in RECRUITING:
        return None
    if not values.get("graph"):
        raise InputError(f"committed_by must be random or degree, not {name!r}. A column needs a network of your own.")
    return get_node_column(values, "committed_by")


def get_node_column(values: Values, parameter: str) -> "NDArray[np.float64]":
    """Return each agent's number, or NaN, in the input network's column that `parameter` names in `values`."""
    parsed: ParsedNetwork = NETWORK_LOADER.get_data(values).data
    return parsed.node_columns.get_numbers(values[parameter], parameter)


def get_trait_columns(values: Values, names: Sequence[str]) -> dict[str, "NDArray[np.float64]"]:
    """Return the values of each trait in `names` for which the nodes of the input network of `values` have a column."""
    if not values.get("graph"):
        return {}
    parsed: ParsedNetwork = NETWORK_LOADER.get_data(values).data
    return parsed.node_columns.get_traits(names)


def is_fixed(values: Values) -> bool:
    """Return whether `values` describe a directed or weighted network, which is never rewired."""
    return values.get("directed", "false") != "false" or values.get("weight_column", "") not in ("", "none")


def check_fixed(values: Values) -> None:
    """Raise InputError if `values` request rewiring of a directed or weighted network."""
    if is_fixed(values) and values["rewire_steps"]:
        raise InputError(f"Set rewire_steps=0: {NOT_REWIRED}.")
    if is_fixed(values) and values.get("keep_rewiring"):
        raise InputError(f"Leave keep_rewiring false: {NOT_REWIRED}.")


def measure_input_network(provided: Values, names: Mapping[str, str] | None = None) -> Values:
    """Return the values measured from the input network: `agents`, `n1`, `degree`, `t11_start` and `t22_start`.

    Parameters
    ----------
    provided : dict
        The values set so far. One that is also measured must agree, as it does when a result's row is replayed.
        Nothing is measured before the network has been loaded.
    names : mapping, optional
        For a model that has only some of these parameters or other names: the measured name for each of its own.
    """
    if not provided.get("graph"):
        for parameter in INPUT_NETWORK_PARAMETERS:
            if provided.get(parameter.name, parameter.default) != parameter.default:
                raise InputError(f"{parameter.name} describes a network of your own. Name its file with graph=FILE.")
        return {}
    if (loaded := NETWORK_LOADER.find_data(provided)) is None:
        return {}
    measured = loaded.measured
    if names is not None:
        measured = {name: measured[source] for name, source in names.items()}
    for name, value in measured.items():
        if name in provided and not math.isclose(provided[name], value, rel_tol=1e-7):
            raise InputError(f"{name} cannot be set: it is measured from {provided['graph']}, where it is {value:.9g}.")
    return measured
