"""A cache of generated and rewired networks, for runs that would each form the same one.

It evicts the least recently used entries. While one thread computes an entry, the others that need it wait.
"""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...modelling.backend import BackendSimulation
from ...modelling.parameters import Values
from ...modelling.simulation import CHUNK_SECONDS
from ...modelling.state import Arrays
from .start import is_set

DEFAULT_MAX_BYTES = 32e6
_MIN_ENTRY_COUNT = 2  # one run may use two: its generated edges and its rewired network
_CONVERGED = "converged"  # the key that an entry has beside those of a backend's `save_network`

_lock = threading.Lock()  # guards the variables below
_entries: OrderedDict[Hashable, Arrays] = OrderedDict()  # the least recently used is first
_entry_bytes = 0  # of all entries
_pending: dict[Hashable, threading.Event] = {}  # for each entry that a thread is computing
_open_limits: list[float] = []  # the `max_bytes` of each open `cache_networks`


@contextmanager
def cache_networks(max_bytes: float = DEFAULT_MAX_BYTES, keep_entries: bool = False) -> Iterator[None]:
    """Let all runs in this process share their networks within this context. It changes no result.

    Outside any such context, only runs with an explicit `network_seed` use the cache.

    Parameters
    ----------
    max_bytes : float
        The size of the cache. The latest two entries are always kept. The largest size of open contexts applies.
    keep_entries : bool
        Whether the entries outlive the last open context, for a worker that opens one for each batch of runs.
    """
    with _lock:
        _open_limits.append(max_bytes)
    try:
        yield
    finally:
        with _lock:
            _open_limits.remove(max_bytes)
            _evict_entries(clear=not _open_limits and not keep_entries)


def is_network_shared(values: Values) -> bool:
    """Return whether other runs may form the same network as the run with `values`, so that it is worth caching."""
    return bool(_open_limits) or is_set(values, "network_seed")


def get_or_compute_shared(
    key: Hashable, compute: Callable[[], Arrays], on_wait: Callable[[], None] | None = None
) -> Arrays:
    """Return the cached arrays of `key`, which must not be modified, or compute and store them.

    Parameters
    ----------
    key : hashable
        Everything that determines the arrays.
    compute : callable
        Returns arrays that nothing else refers to. If it raises, a waiting thread computes them instead.
    on_wait : callable, optional
        Called every few milliseconds while another thread computes the entry. It may raise to abandon the wait.
    """
    global _entry_bytes
    while True:
        with _lock:
            if key in _entries:
                _entries.move_to_end(key)
                return _entries[key]
            if (finished := _pending.get(key)) is None:
                finished = _pending[key] = threading.Event()
                break
        if not finished.wait(CHUNK_SECONDS) and on_wait:
            on_wait()
    try:
        arrays = compute()
        with _lock:
            _entries[key] = arrays
            _entry_bytes += _count_bytes(arrays)
            _evict_entries()
        return arrays
    finally:
        with _lock:
            del _pending[key]
        finished.set()


def _count_bytes(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _evict_entries(clear: bool = False) -> None:
    """Reduce the cache to its size limit, or with `clear` to nothing. The caller holds `_lock`."""
    global _entry_bytes
    max_bytes = max(_open_limits, default=DEFAULT_MAX_BYTES)
    while _entries and (clear or (_entry_bytes > max_bytes and len(_entries) > _MIN_ENTRY_COUNT)):
        _entry_bytes -= _count_bytes(_entries.popitem(last=False)[1])


def form_or_reuse_network(run: BackendSimulation[Any], end: int, rewire_until: Callable[[int], bool]) -> bool:
    """Bring a run to the end of its rewiring through the cache, and return whether the network has converged.

    Parameters
    ----------
    run : BackendSimulation
        A `NetworkSimulation` at the start of a segment, with no event before `end`. It is advanced in place.
    end : int
        The last step of rewiring.
    rewire_until : callable
        Does the same without a cache, given `end`.
    """

    def form_network() -> Arrays:
        entry = {_CONVERGED: np.array(rewire_until(end))}
        return entry | {key: array.copy() for key, array in run.backend.save_network().items()}

    digest = hashlib.sha256(repr((run.step, end)).encode())
    for array in run.backend.save_network().values():  # they include the random streams and the rule's parameters
        digest.update(array.tobytes())
    arrays = dict(get_or_compute_shared(digest.digest(), form_network, run.on_chunk))
    converged = bool(arrays.pop(_CONVERGED))
    if run.step < end:
        run.backend.restore_network(arrays)
        run.step = end
    return converged
