"""Initial networks from networkx's generators: small-world, lattice and scale-free. They are extensions of the paper.

The generators take an even degree. For any other, the next even degree is generated and random links are dropped.
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ...compute.rng import Stream, create_streams, fill_uniform
from ...errors import InputError
from ...io.network import Network
from ...modelling.parameters import Values
from ..split import draw_first_group_size
from .backend import Indices
from .kernels.graph import build_graph
from .kernels.group_swaps import swap_groups
from .kernels.starting_edges import drop_edges
from .sharing import get_or_compute_shared, is_network_shared
from .start import compute_even_degree, is_set

EXPOSURE_TOLERANCE = 0.01  # the largest difference between t11 and `t11_start`


def generate_network(values: Values) -> Network:
    """Return the network and the groups of `values`. Agents are in order around the ring, or of attachment."""
    agent_count, seed = values["agents"], values["network_seed"]
    stream, _ = create_streams(seed, purpose=5)
    shortcuts = values["shortcuts"] if values["topology"] == "small-world" else 0.0
    is_scale_free = values["topology"] == "scale-free"
    is_lattice = not is_scale_free and not shortcuts  # the same links for every seed
    arguments = is_scale_free, agent_count, compute_even_degree(values), shortcuts, 0 if is_lattice else seed
    if is_lattice or is_network_shared(values):
        edges = get_or_compute_shared(arguments, lambda: {"edges": _generate_edges(*arguments)})["edges"].copy()
    else:
        edges = _generate_edges(*arguments)
    link_count = round(agent_count * values["degree"] / 2)
    drop_edges(stream, edges, len(edges), link_count)
    edges = edges[:link_count]

    first_size = draw_first_group_size(stream, agent_count, values["n1"], values["split"] == "exact")
    fill_uniform(stream, draws := np.empty(agent_count))
    order = np.argsort(draws, kind="stable")  # its first `first_size` agents are group 1
    if is_set(values, "t11_start"):
        order = _sort_by_homophily(values, edges, stream, order, first_size)
    group = np.ones(agent_count, np.uint8)
    group[order[:first_size]] = 0
    return Network(edges, group)


def _sort_by_homophily(
    values: Values, edges: NDArray[np.int32], stream: Stream, order: Indices, first_size: int
) -> Indices:
    """Return `order` after swaps that bring t11 to `t11_start`. Its first `first_size` agents are group 1."""
    graph, t11 = build_graph(edges, len(order), 0), float(values["t11_start"])
    # Aiming at t11 alone would give group 1 the hubs, so t22 first aims at its value for equal mean degrees.
    t22 = max(1 - (1 - t11) * first_size / max(len(order) - first_size, 1), 0.0)
    exposures = []
    # Swaps from a random start can stall far below the maximum. Two arcs of a ring are near that maximum.
    for candidate in (order, np.arange(len(order))):
        for targets in ((t11, t22), (t11, np.nan)):
            exposures.append(swap_groups(graph, stream, candidate, first_size, targets))
        if abs(exposures[-1] - t11) <= EXPOSURE_TOLERANCE:
            return candidate
    raise _build_unreachable_error(values, min(exposures, key=lambda exposure: abs(exposure - t11)))


def _generate_edges(
    is_scale_free: bool, agent_count: int, degree: int, shortcuts: float, seed: int
) -> NDArray[np.int32]:
    import networkx  # it is slow to import

    if is_scale_free:  # growing it from a clique gives every agent `degree` / 2 links, so the mean degree is exact
        clique = networkx.complete_graph(min(degree + 1, agent_count))
        graph = networkx.barabasi_albert_graph(agent_count, degree // 2, seed, initial_graph=clique)
    else:
        graph = networkx.watts_strogatz_graph(agent_count, degree, shortcuts, seed)
    edges = np.fromiter(chain.from_iterable(graph.edges), np.int32).reshape(-1, 2)
    graph.clear()  # a graph has reference cycles, so its memory would otherwise wait for the garbage collector
    return edges


def _build_unreachable_error(values: Values, exposure: float) -> InputError:
    cause = (
        "group 1 has no links"
        if np.isnan(exposure)
        else f"swapping groups brings t11 to {exposure:.3f}, which is not within {EXPOSURE_TOLERANCE} of it"
    )
    return InputError(
        f"t11_start={values['t11_start']:g} is out of reach with topology={values['topology']}: {cause}. "
        "Choose a value nearer to n1, more agents or a lower degree."
    )
