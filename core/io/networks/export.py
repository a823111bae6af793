"""Exporting a network in the formats that Gephi and networkx read."""

import math
import re
from typing import IO, Any

import networkx as nx
import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...colours import get_series_colour
from ..formula_escaping import escape_formula
from ..network import Network
from .raw_graph import GROUP_NUMBER

WRITERS = {".gexf": nx.write_gexf, ".graphml": nx.write_graphml_xml, ".gml": nx.write_gml}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Return `text` with backslash escapes for the control characters that XML forbids."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def _get_node_ids(network: Network) -> list[str]:
    return list(map(str, range(1, len(network.group) + 1)) if network.ids is None else network.ids)


def _get_file_edges(network: Network) -> NDArray[np.int32]:
    """Return the edges in the direction that they had in the user's file."""
    return network.edges[:, ::-1] if network.reversed else network.edges


def to_networkx(network: Network) -> nx.Graph:
    """Convert a simulation's network to a networkx graph. Each node has its `group`, and the model's values for it.

    It is a `DiGraph` if the network has directions, and its edges have a `weight` if the network has weights.

    Parameters
    ----------
    network
        As `Simulation.network` gives it.

    Returns
    -------
    networkx.Graph

    Examples
    --------
    >>> simulation = socsim.start("network", agents=50, degree=4, seed=1)
    >>> socsim.to_networkx(simulation.network()).number_of_edges()
    100
    """
    ids = list(map(escape_control_characters, _get_node_ids(network)))
    labels = list(map(escape_control_characters, network.labels))
    graph = nx.DiGraph() if network.directed else nx.Graph()
    graph.add_nodes_from((name, {"group": labels[group]}) for name, group in zip(ids, network.group, strict=True))
    for attribute, values in network.attributes.items():
        non_missing = {name: value for name, value in zip(ids, values.tolist(), strict=True) if not math.isnan(value)}
        nx.set_node_attributes(graph, non_missing, attribute)
    pairs = ((ids[source], ids[target]) for source, target in _get_file_edges(network).tolist())
    if network.weights is None:
        graph.add_edges_from(pairs)
    else:
        graph.add_weighted_edges_from(
            (*pair, weight) for pair, weight in zip(pairs, network.weights.tolist(), strict=True)
        )
    return graph


def write_graph_file(network: Network, suffix: str, file: IO[bytes]) -> None:
    """Write a network as GEXF, GraphML or GML.

    Parameters
    ----------
    network : Network
        The network to write.
    suffix : str
        A key of `WRITERS`, which selects the format.
    file : binary file
        The destination.
    """
    graph = to_networkx(network)
    nx.set_node_attributes(graph, dict(zip(graph, (network.group + 1).tolist(), strict=True)), GROUP_NUMBER)
    if suffix == ".gexf":  # Gephi then shows the groups in socsim's colours
        styles: list[dict[str, Any]] = [
            {"color": dict(zip("rgb", bytes.fromhex(get_series_colour(group).value[1:]), strict=True), a=1.0)}
            for group in (0, 1)
        ]
        nx.set_node_attributes(
            graph, {node: styles[group_index] for node, group_index in zip(graph, network.group, strict=True)}, "viz"
        )
    WRITERS[suffix](graph, file)


def write_tables(network: Network, edges: IO[bytes], nodes: IO[bytes]) -> None:
    """Write an edge list and a node table as CSV, with the column names that Gephi's importer expects.

    Parameters
    ----------
    network : Network
        The network to write.
    edges, nodes : binary file
        The destinations of the edge list and of the node table.
    """
    ids = pl.Series(list(map(escape_formula, _get_node_ids(network))), dtype=pl.String)
    labels = pl.Series(list(map(escape_formula, network.labels))).gather(network.group)
    columns = {"id": ids, "group": labels, **network.attributes, GROUP_NUMBER: network.group + 1}
    pl.DataFrame(columns).fill_nan(None).write_csv(nodes)
    for start in range(0, len(network.edges) or 1, 2**20):
        rows = slice(start, start + 2**20)
        source, target = _get_file_edges(network)[rows].T
        weights = {} if network.weights is None else {"weight": network.weights[rows]}
        block = pl.DataFrame({"source": ids.gather(source), "target": ids.gather(target), **weights})
        kind = pl.lit("Directed" if network.directed else "Undirected")
        block.with_columns(type=kind).write_csv(edges, include_header=not start)
