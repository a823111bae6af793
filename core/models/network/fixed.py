"""A directed or weighted network, preprocessed for the kernels. It is never rewired, so runs share one instance."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...compute.memory import allocate_aligned_zeros
from ...io.network import Network
from .attention import build_attention_matrix, build_weight_matrix, compute_group_exposures, count_audiences
from .kernels.aliases import build_alias_table
from .kernels.graph import DEGREE, FIELDS, START, Graph, build_graph, get_pool_dtype
from .kernels.triangles import count_triangles
from .rows import NetworkRow
from .rules import DEVIATIONS, classify_structure, compute_null_deviation

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class FixedNetwork:
    """The adjacency lists of `network` in compressed sparse row form, in input order, and its measures."""

    def __init__(self, network: Network) -> None:
        matrix = build_attention_matrix(network)
        self._starts, self._speakers = matrix.indptr.astype(np.int64), matrix.indices
        weighted = network.weights is not None
        self.shares = matrix.data if weighted else None  # of the listener's attention, for each pool entry
        self.aliases = build_alias_table(self._starts, matrix.data) if weighted else None
        self.audience, self.exposures = count_audiences(network), compute_group_exposures(network)
        degree, in_group2 = np.diff(self._starts), network.group == 1
        same_group_share = np.where(in_group2, matrix @ in_group2, matrix @ ~in_group2)
        self.like_minded = np.where(degree, same_group_share.clip(0, 1), np.nan)
        weights = build_weight_matrix(network)
        self.incoming_weight = weights.sum(axis=0)
        self.measures = self._measure(network, weights, degree)

    def __deepcopy__(self, memo: object) -> "FixedNetwork":
        return self

    def build_graph(self, rows: NDArray[np.int64], first_size: int) -> Graph:
        """Return the kernels' graph, in which agent k is row `rows[k]` of the input network."""
        agents = allocate_aligned_zeros((len(rows), FIELDS), np.uint32)
        agents[:, START], agents[:, DEGREE] = self._starts[rows], np.diff(self._starts)[rows]
        # An empty list may start at the end
        pool = allocate_aligned_zeros((len(self._speakers) + 1,), get_pool_dtype(len(agents)))
        pool[:-1] = np.argsort(rows).astype(pool.dtype)[self._speakers]
        return Graph(agents, pool, np.zeros(4, np.int64), first_size)

    def _measure(self, network: Network, weights: "csr_array", degree: NDArray[np.int64]) -> dict[str, float]:
        """Return the values of NETWORK_COLUMNS by name. Clustering ignores directions and weights."""
        from scipy.sparse import triu

        size = len(degree)
        pairs = triu(weights + weights.T, format="coo")
        simple_graph = build_graph(np.column_stack(pairs.coords).astype(np.int32), size, size)
        simple_degrees = simple_graph.agents[:, DEGREE].astype(float)
        clustering = (
            2
            * count_triangles(simple_graph).counts
            / np.where(simple_degrees > 1, simple_degrees * (simple_degrees - 1), np.nan)
        )
        in_group1 = network.group == 0
        # Unequal weights reduce the effective link count (Kish, 1965), and incoming weight replaces the degree.
        effective_link_count, incoming_weight = pairs.data.sum() ** 2 / (pairs.data**2).sum(), self.incoming_weight
        variance = incoming_weight.var() * (2 * effective_link_count / incoming_weight.sum()) ** 2
        share1 = float(np.mean(in_group1))
        probabilities = (
            DEVIATIONS * compute_null_deviation(share, size, effective_link_count, variance)
            for share in (share1, 1 - share1)
        )
        t11, t22 = self.exposures
        row = NetworkRow(
            share1=share1,
            t11=t11,
            t22=t22,
            exposure1=_compute_nan_mean(self.like_minded[in_group1]),
            exposure2=_compute_nan_mean(self.like_minded[~in_group1]),
            clustering1=_compute_nan_mean(clustering[in_group1]),
            clustering2=_compute_nan_mean(clustering[~in_group1]),
            max_degree=float(degree.max()),
            isolated=float(np.mean(degree == 0)),
            structure=classify_structure(t11, t22, share1, *probabilities),
        )
        return dict(row._asdict())


def _compute_nan_mean(values: NDArray[np.float64]) -> float:
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


get_fixed_network = lru_cache(maxsize=2)(FixedNetwork)
