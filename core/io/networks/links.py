"""Converting a file's edges to distinct links among the retained nodes, with optional directions and weights."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...formatting import format_count
from .raw_graph import RawGraph

Keys = NDArray[np.int64]  # packed: the lower index, the higher index, and a bit for an edge from the higher
Weights = NDArray[np.float64] | None

_CHUNK_SIZE = 2**20  # edges per chunk, which bounds the temporary arrays


def drop_non_ties(raw: RawGraph) -> RawGraph:
    """Return the graph without the edges that `is_tie` excludes."""
    if raw.is_tie is None or raw.is_tie.all():
        return raw
    mutual = raw.mutual[raw.is_tie] if isinstance(raw.mutual, np.ndarray) else raw.mutual
    weights = None if raw.weights is None else raw.weights[raw.is_tie]
    return replace(raw, ends=raw.ends[raw.is_tie], weights=weights, mutual=mutual, is_tie=None)


def build_links(
    raw: RawGraph, is_retained: NDArray[np.bool_], directed: str, notes: list[str]
) -> tuple[NDArray[np.int32], Weights]:
    """Return the sorted links as indices among the retained nodes, and their weights, summed over duplicates."""
    ends = raw.ends
    weights = raw.weights
    mutual = np.broadcast_to(False if raw.mutual is None else raw.mutual, len(raw.ends))
    agent_indices = np.where(is_retained, np.cumsum(is_retained) - 1, -1).astype(np.int32)
    keys, is_link, loop_count = _encode_edges(ends, agent_indices)
    weights = None if weights is None else weights[is_link]
    orphaned_count = len(ends) - len(keys) - loop_count
    if directed == "false" and raw.mutual is not None and not mutual.all():
        notes.append("Ignored the edges' directions, which directed=true would follow.")
    if directed != "false" and mutual.any():
        is_mutual = mutual[is_link]
        notes.append(f"Counted {format_count(int(is_mutual.sum()), 'undirected edge')} both ways.")
        keys = np.append(keys, keys[is_mutual] ^ 1)
        weights = None if weights is None else np.append(weights, weights[is_mutual])

    input_count = len(keys)
    keys, weights = _merge_duplicates(keys, weights)
    duplicate_count, reciprocal_count = input_count - len(keys), 0
    if directed == "false":
        keys >>= 1
        if weights is not None and _is_symmetric(keys, weights):
            weights = weights / 2  # each link was written from both ends
        keys, weights = _merge_duplicates(keys, weights, is_sorted=True)
        reciprocal_count = input_count - duplicate_count - len(keys)
        keys <<= 1
    if weights is not None and np.isinf(weights).any():
        raise InputError("The weights of repeated edges add up to more than a number can hold. Scale them down.")

    dropped = _format_counts((orphaned_count, "edge", " of dropped nodes"), (loop_count, "self-loop", ""))
    merged = _format_counts(
        (duplicate_count, "repeated edge", ""), (reciprocal_count, "edge", " in the opposite direction to another")
    )
    if dropped or (merged and weights is None):
        notes.append(f"Dropped {', '.join(dropped + merged * (weights is None))}.")
    if merged and weights is not None:
        notes.append(f"Merged the weights of {' and '.join(merged)}.")
    return _decode_edges(keys ^ 1 if directed == "reversed" else keys), weights


def _format_counts(*counts: tuple[int, str, str]) -> list[str]:
    return [format_count(count, noun) + suffix for count, noun, suffix in counts if count]


def _encode_edges(ends: NDArray[np.int32], agent_indices: NDArray[np.int32]) -> tuple[Keys, NDArray[np.bool_], int]:
    """Return the keys of the edges between two retained nodes, a mask of those edges, and the number of self-loops."""
    keys, is_link, key_count, loop_count = np.empty(len(ends), np.int64), np.empty(len(ends), bool), 0, 0
    for start in range(0, len(keys), _CHUNK_SIZE):
        source, target = agent_indices[ends[start : start + _CHUNK_SIZE]].T
        low, high = np.minimum(source, target).astype(np.int64), np.maximum(source, target).astype(np.int64)
        loop_count += int(np.count_nonzero((low == high) & (low >= 0)))
        is_link[start : start + _CHUNK_SIZE] = is_selected = (low != high) & (low >= 0)
        chunk_keys = (low << 32 | high << 1 | (source > target))[is_selected]
        keys[key_count : key_count + len(chunk_keys)] = chunk_keys
        key_count += len(chunk_keys)
    return keys[:key_count], is_link, loop_count


def _merge_duplicates(keys: Keys, weights: Weights, is_sorted: bool = False) -> tuple[Keys, Weights]:
    """Return the distinct `keys` in ascending order, each with the sum of its `weights`."""
    if not is_sorted and weights is None:
        keys.sort()
    elif not is_sorted and weights is not None:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    is_first = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    if is_first.all():
        return keys, weights
    if weights is not None:
        # Rounding makes a sum of three depend on their order, and the order of a file's rows must not matter.
        run_indices = np.cumsum(is_first) - 1
        in_long_runs = np.flatnonzero(np.bincount(run_indices)[run_indices] > 2)
        weights[in_long_runs] = weights[in_long_runs][np.lexsort((weights[in_long_runs], run_indices[in_long_runs]))]
        weights = np.bincount(run_indices, weights).astype(float)
    return keys[is_first], weights


def _is_symmetric(pairs: Keys, weights: NDArray[np.float64]) -> bool:
    return np.array_equal(pairs[::2], pairs[1::2]) and np.array_equal(weights[::2], weights[1::2])


def _decode_edges(keys: Keys) -> NDArray[np.int32]:
    edges = np.empty((len(keys), 2), np.int32)
    for start in range(0, len(keys), _CHUNK_SIZE):
        chunk = keys[start : start + _CHUNK_SIZE]
        low, high, is_flipped = chunk >> 32, chunk >> 1 & 2**31 - 1, (chunk & 1).astype(bool)
        block = edges[start : start + _CHUNK_SIZE]
        block[:, 0], block[:, 1] = (
            (np.where(is_flipped, high, low), np.where(is_flipped, low, high)) if is_flipped.any() else (low, high)
        )
    return edges
