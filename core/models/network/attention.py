"""Attention in a network that may be directed or weighted. Nothing here needs a running simulation.

An agent's degree is the number of agents that it hears, and its audience the number that hear it.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...io.network import Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def scale_weights(network: Network) -> NDArray[np.float64] | None:
    """Return the weights divided by their maximum, so that no sum overflows, or None. No weight underflows to 0."""
    return None if network.weights is None else np.maximum(network.weights / network.weights.max(), 1e-300)


def build_weight_matrix(network: Network) -> "csr_array":
    """Return the matrix whose entry (i, j) is the scaled weight with which agent i listens to agent j."""
    from scipy.sparse import csr_array

    weights, ends = scale_weights(network), (network.edges[:, 0], network.edges[:, 1])
    matrix = csr_array((np.ones(len(network.edges)) if weights is None else weights, ends), (len(network.group),) * 2)
    return matrix if network.directed else matrix + matrix.T


def build_attention_matrix(network: Network) -> "csr_array":
    """Return w_ij, the share of i's attention in `network` that goes to j. Each row sums to 1, or is empty."""
    matrix = build_weight_matrix(network)
    matrix.data /= np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return matrix


def count_audiences(network: Network) -> NDArray[np.int64]:
    """Return each agent's number of listeners."""
    speakers = network.edges[:, 1] if network.directed else network.edges.ravel()
    return np.bincount(speakers, minlength=len(network.group))


def measure_neighbourhoods(edges: NDArray[np.integer], group: NDArray[np.integer]) -> tuple[FloatArray, FloatArray]:
    """Return each agent's undirected degree in `edges`, and the share of its links within its `group`, or NaN."""
    ends, is_within_group = edges.ravel(), np.repeat(group[edges[:, 0]] == group[edges[:, 1]], 2)
    degree = np.bincount(ends, minlength=len(group)).astype(float)
    return degree, np.bincount(ends, is_within_group, len(group)) / np.where(degree, degree, np.nan)


def compute_group_exposures(network: Network) -> tuple[float, float]:
    """Return t11 and t22: each group's weighted share of listening to itself, or NaN if it hears nobody."""
    group_pairs = 2 * network.group[network.edges[:, 0]] + network.group[network.edges[:, 1]]
    weights = scale_weights(network)
    sums = np.array(
        [(group_pairs == k).sum() if weights is None else weights[group_pairs == k].sum() for k in range(4)], float
    )
    between = sums.reshape(2, 2) if network.directed else sums.reshape(2, 2) + sums.reshape(2, 2).T
    with np.errstate(invalid="ignore"):
        t11, t22 = (between.diagonal() / between.sum(axis=1)).tolist()
    return t11, t22
