"""The sizes of the groups into which a population is divided."""

import numpy as np
from numpy.typing import NDArray

from ..compute.binomial import sample_binomial
from ..compute.jit import noalloc_kernel
from ..compute.rng import Stream


@noalloc_kernel
def draw_first_group_size(stream: Stream, agents: int, share: float, exact: bool) -> int:
    """Return the size of the first group: `agents` × `share` rounded if `exact`, else one binomial draw."""
    return int(np.rint(agents * share)) if exact else sample_binomial(stream, agents, share)


@noalloc_kernel
def fill_kind_sizes(
    stream: Stream, agents: int, shares: NDArray[np.float64], exact: bool, sizes: NDArray[np.int64]
) -> None:
    """Fill `sizes` for kinds with `shares`, as `draw_first_group_size` would with `stream`, `agents` and `exact`."""
    remaining_share, cumulative_share, assigned = 1.0, 0.0, 0
    for kind in range(len(shares) - 1):
        cumulative_share += shares[kind]
        if exact:  # rounding cumulative sums spreads the error
            sizes[kind] = int(np.rint(cumulative_share * agents)) - assigned
        else:
            probability = shares[kind] / max(remaining_share, shares[kind], 1e-300)
            sizes[kind] = sample_binomial(stream, agents - assigned, probability)
        assigned, remaining_share = assigned + sizes[kind], remaining_share - shares[kind]
    sizes[len(shares) - 1] = agents - assigned


def draw_kind_sizes(stream: Stream, agents: int, shares: NDArray[np.float64], exact: bool) -> NDArray[np.int64]:
    """Return the size of each kind, from `fill_kind_sizes` with `stream`, `agents`, `shares` and `exact`."""
    fill_kind_sizes(stream, agents, shares, exact, sizes := np.empty(len(shares), np.int64))
    return sizes
