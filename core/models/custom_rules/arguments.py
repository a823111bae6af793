"""The rule arguments `rng`, `links` and `v`. Each behaves the same in Python and in compiled code."""

import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method
from numpy.typing import NDArray

from ...compute.jit import kernel, noalloc_kernel
from ...compute.simd import WIDTH, get_pointer, signed
from ...io.network import Network
from ...modelling.parameters import Choice, File, Parameter, Real, Switch, Whole
from ..network.attention import build_attention_matrix
from ..network.kernels.graph import find_neighbour

_START, _DEGREE, _CAPACITY, LIST_FIELD_COUNT = range(4)  # columns of `Links.lists`
_USED, _ENDS, _CHANGES = range(3)  # indices of `Links.counts`
_NON_NEGATIVE_MASK = 2**62 - 1  # lets the compiler omit the negative-index check
_EXTRA_CAPACITY = 4  # entries of a list
_MAX_SCAN_LENGTH = 32  # up to which counting a list's shares is faster than a bisection's mispredicted branches


def get_public_methods(cls: type) -> dict[str, Any]:
    """Return the public methods of `cls` by name."""
    return {name: method for name, method in vars(cls).items() if inspect.isfunction(method) and name[0] != "_"}


def _register_methods(cls: Any) -> Any:
    """Make the public methods of the named tuple `cls` callable from compiled code."""

    def register_method(name: str, method: Any) -> None:
        def select_method(self: Any, *others: Any) -> Any:
            return method if self.instance_class is cls else None

        select_method.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
        options = {"boundscheck": True, "forceinline": True}
        overload_method(types.BaseNamedTuple, name, jit_options=options, strict=False)(select_method)

    for name, method in get_public_methods(cls).items():
        register_method(name, method)
    return cls


@_register_methods
class Rng(NamedTuple):
    """Random numbers, with NumPy's method names. Its Generator is too slow to call in the innermost loop."""

    state: NDArray[np.uint64]

    def random(self) -> float:
        """Return a uniform number in [0, 1)."""
        return _draw_uniform(self.state)

    def integers(self, n: int) -> int:
        """Return a uniform integer from 0 to `n` − 1."""
        return int(_draw_uniform(self.state) * n) & _NON_NEGATIVE_MASK

    def normal(self) -> float:
        """Return a standard normal number (Box and Muller, 1958)."""
        return math.sqrt(-2 * math.log(1 - _draw_uniform(self.state))) * math.cos(
            2 * math.pi * _draw_uniform(self.state)
        )


def create_rng(seed: int, purpose: int) -> Rng:
    """Return the generator for `seed`. Each `purpose` gives an independent stream."""
    return Rng(np.random.SeedSequence([seed, purpose]).generate_state(8).view(np.uint64))


@noalloc_kernel
def _draw_uniform(state: NDArray[np.uint64]) -> float:
    """Advance `state` by xoshiro256+ (Blackman and Vigna, 2021), and return a uniform number in [0, 1)."""
    a, b, c, d = state[0], state[1], state[2] ^ state[0], state[3] ^ state[1]
    bits = a + state[3]
    state[0], state[1], state[2] = a ^ d, b ^ c, c ^ b << np.uint64(17)
    state[3] = d << np.uint64(45) | d >> np.uint64(19)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@_register_methods
class Links(NamedTuple):
    """A mutable network. Each agent's adjacency list is contiguous in one pool, with spare capacity."""

    lists: NDArray[np.int64]  # (agents, LIST_FIELD_COUNT)
    pool: NDArray[np.uint32]
    counts: NDArray[np.int64]
    cumulative_shares: NDArray[np.float64]  # of attention in each list; empty without directions or weights

    def total(self) -> int:
        """Return the number of links."""
        return int(self.counts[_ENDS] if len(self.cumulative_shares) else self.counts[_ENDS] // 2)

    def degree(self, i: int) -> int:
        """Return the number of agents that agent `i` hears."""
        return int(self.lists[i, _DEGREE])

    def neighbours(self, i: int) -> NDArray[np.uint32]:
        """Return the agents that `i` hears, as a view that is valid until the network changes."""
        return self.pool[self.lists[i, _START] : self.lists[i, _START] + self.lists[i, _DEGREE]]

    def random_neighbour(self, i: int, rng: Rng) -> int:
        """Return a random neighbour of `i`, in proportion to the weights if there are any."""
        start, degree, draw = self.lists[i, _START], self.lists[i, _DEGREE], rng.random()
        if not degree:
            raise IndexError("This agent has no neighbours. Check links.degree(i) first.")
        index = (
            _search_weighted_index(self.cumulative_shares, start, degree, draw)
            if len(self.cumulative_shares)
            else start + int(draw * degree)
        )
        return _read_pool(self.pool, index)

    def has(self, i: int, j: int) -> bool:
        """Return whether `i` hears `j`."""
        return _find_pool_index(self.pool, self.lists[i, _START], self.lists[i, _DEGREE], np.int64(j)) >= 0

    def add(self, i: int, j: int) -> None:
        """Link `i` and `j`, unless they are linked or equal."""
        _add_link(self, np.int64(i), np.int64(j))

    def remove(self, i: int, j: int) -> None:
        """Remove the link between `i` and `j`, if there is one."""
        _remove_link(self, np.int64(i), np.int64(j))


@noalloc_kernel
def _read_pool(pool: NDArray[np.uint32], index: int) -> int:
    """Return `pool[index]` without a bounds check, for an `index` within one of the lists."""
    return signed(get_pointer(pool)[index])


@noalloc_kernel
def _search_weighted_index(cumulative_shares: NDArray[np.float64], start: int, degree: int, draw: float) -> int:
    """Return the first index of a list whose cumulative share exceeds `draw`, or else its last."""
    shares, low, high = get_pointer(cumulative_shares), start, start + degree - 1
    while high - low > _MAX_SCAN_LENGTH:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if shares[middle] <= draw else (low, middle)
    passed_count = 0
    for index in range(low, high):
        passed_count += shares[index] <= draw
    return low + passed_count


@noalloc_kernel
def _find_pool_index(pool: NDArray[np.uint32], start: int, degree: int, other: Any) -> int:
    """Return the pool index of `other` in a list, or −1."""
    index = find_neighbour(get_pointer(pool), start, degree, other)
    return start + index if index < degree else -1


@noalloc_kernel
def _check_change(links: Links, i: int, j: int) -> None:
    if len(links.cumulative_shares):
        raise ValueError("A network with directions or weights cannot change.")
    if not (0 <= i < len(links.lists) and 0 <= j < len(links.lists)):
        raise IndexError("An agent's index must be from 0 to len(people) - 1.")


@noalloc_kernel
def _add_link(links: Links, i: Any, j: Any) -> None:
    _check_change(links, i, j)
    lists, pool, counts = links.lists, links.pool, links.counts
    if i == j or _find_pool_index(pool, lists[i, _START], lists[i, _DEGREE], j) >= 0:
        return
    for agent, other in ((i, j), (j, i)):
        degree = lists[agent, _DEGREE]
        if degree == lists[agent, _CAPACITY]:
            if counts[_USED] + 2 * degree + _EXTRA_CAPACITY + 2 * WIDTH > len(pool):
                raise ValueError("One step added more links than the pool can hold. Add them over several steps.")
            for index in range(degree):
                pool[counts[_USED] + index] = pool[lists[agent, _START] + index]
            lists[agent, _START], lists[agent, _CAPACITY] = counts[_USED], 2 * degree + _EXTRA_CAPACITY
            counts[_USED] += 2 * degree + _EXTRA_CAPACITY
        pool[lists[agent, _START] + degree], lists[agent, _DEGREE] = other, degree + 1
    counts[_ENDS], counts[_CHANGES] = counts[_ENDS] + 2, counts[_CHANGES] + 1


@noalloc_kernel
def _remove_link(links: Links, i: Any, j: Any) -> None:
    _check_change(links, i, j)
    lists, pool, counts = links.lists, links.pool, links.counts
    for agent, other in ((i, j), (j, i)):
        index = _find_pool_index(pool, lists[agent, _START], lists[agent, _DEGREE], other)
        if index < 0:
            return
        lists[agent, _DEGREE] -= 1
        pool[index] = pool[lists[agent, _START] + lists[agent, _DEGREE]]
    counts[_ENDS], counts[_CHANGES] = counts[_ENDS] - 2, counts[_CHANGES] + 1


@kernel
def needs_repacking(links: Links) -> bool:
    """Return whether `repack_links` is due. Until then, a step can add several times the current link count."""
    return bool(4 * links.counts[_USED] > len(links.pool))


@kernel
def compute_list_exposures(links: Links, group: NDArray[np.int64]) -> tuple[float, float]:
    """Return t11 and t22 of an unweighted network. `group` holds 1 or 2 for each agent."""
    ends, like_minded_ends = np.zeros(2), np.zeros(2)
    for agent in range(len(group)):
        start, degree, same = links.lists[agent, _START], links.lists[agent, _DEGREE], 0
        for index in range(start, start + degree):
            same += group[links.pool[index]] == group[agent]
        ends[1 * (group[agent] == 2)] += degree
        like_minded_ends[1 * (group[agent] == 2)] += same
    return like_minded_ends[0] / ends[0], like_minded_ends[1] / ends[1]


@kernel
def list_edges(links: Links) -> NDArray[np.int32]:
    """Return the (links, 2) edges of an unweighted network, each in the order of its lower end's list."""
    edges, count = np.empty((links.counts[_ENDS] // 2 + 1, 2), np.int32), 0
    for agent in range(len(links.lists)):
        start, degree = links.lists[agent, _START], links.lists[agent, _DEGREE]
        for index in range(start, start + degree):
            edges[count, 0], edges[count, 1] = agent, links.pool[index]
            count = min(count + (agent < links.pool[index]), len(edges) - 1)
    return edges[:count]


def _expand_ranges(starts: NDArray[np.int64], degrees: NDArray[np.int64]) -> NDArray[np.int64]:
    indices: NDArray[np.int64] = np.repeat(starts - (degrees.cumsum() - degrees), degrees) + np.arange(degrees.sum())
    return indices


def _pack_links(degrees: NDArray[np.int64], neighbours: NDArray[Any], change_count: int) -> Links:
    """Return `Links` for the concatenated lists in `neighbours`, with spare capacity for each."""
    capacities = degrees + degrees // 2 + _EXTRA_CAPACITY
    starts = capacities.cumsum() - capacities
    pool = np.zeros(6 * capacities.sum() + 2**16, np.uint32)  # unused pages cost nothing
    pool[_expand_ranges(starts, degrees)] = neighbours
    return Links(
        np.column_stack([starts, degrees, capacities]),
        pool,
        np.array([capacities.sum(), len(neighbours), change_count]),
        np.empty(0),
    )


def build_links(network: Network) -> Links:
    """Return the adjacency lists of `network`."""
    if network.is_simple:
        sources, targets = network.edges.ravel(), network.edges[:, ::-1].ravel()
        return _pack_links(
            np.bincount(sources, minlength=len(network.group)), targets[np.argsort(sources, kind="stable")], 0
        )
    matrix = build_attention_matrix(network)
    starts, degrees = matrix.indptr[:-1].astype(np.int64), np.diff(matrix.indptr).astype(np.int64)
    sums = np.append(0, matrix.data.cumsum())
    lists, counts = np.column_stack([starts, degrees, degrees]), np.array([0, matrix.nnz, 0])
    pool = np.pad(matrix.indices.astype(np.uint32), (0, 2 * WIDTH))  # a search reads whole vectors
    return Links(lists, pool, counts, sums[1:] - np.repeat(sums[starts], degrees))


def get_degrees(links: Links) -> NDArray[np.int64]:
    """Return a view of each agent's degree."""
    return links.lists[:, _DEGREE]


def get_change_count(links: Links) -> int:
    """Return the number of link additions and removals so far."""
    return int(links.counts[_CHANGES])


def repack_links(links: Links) -> Links:
    """Return the same lists in the same order, in a new pool."""
    neighbours = links.pool[_expand_ranges(links.lists[:, _START], get_degrees(links))]
    return _pack_links(get_degrees(links), neighbours, get_change_count(links))


def build_value_dtype(parameters: Sequence[Parameter]) -> np.dtype[Any]:
    """Return the dtype of `v`. A choice has a boolean for each option, so that a mistyped option does not compile.

    A file parameter is a boolean that says whether a file is named.
    """

    def get_field_dtype(parameter: Parameter) -> Any:
        if isinstance(parameter, Choice):
            return [(option, bool) for option in parameter.options]
        return bool if isinstance(parameter, Switch | File) else np.int64 if isinstance(parameter, Whole) else float

    fields = [(p.name, get_field_dtype(p)) for p in parameters if isinstance(p, Real | Switch | Choice | File)]
    return np.dtype(fields, align=True)


def build_value_record(dtype: np.dtype[Any], values: Any) -> Any:
    """Return the parameter `values` as the record `v`, of type `dtype`."""
    options = {name: dtype[name].names for name in dtype.names or ()}
    fields = [tuple(o == values[name] for o in each) if each else values[name] for name, each in options.items()]
    return np.array([tuple(fields)], dtype)[0]


def build_value_records(record: Any, ramped: Any) -> NDArray[Any]:
    """Return the `v` of each step of a ramp: `record`, except where `ramped` has an array. It is empty without one."""
    arrays = {name: value for name, value in ramped.items() if isinstance(value, np.ndarray)}
    records = np.empty(max(map(len, arrays.values()), default=0), record.dtype)
    records[:] = record
    for name, array in arrays.items():
        records[name] = array
    return records
