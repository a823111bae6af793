"""Periodic copies of a simulation for fast seeking, in bounded memory."""

import copy
import time
from bisect import bisect_right
from typing import Any

import numpy as np

from socsim.io.network import Network
from socsim.modelling.simulation import Simulation

MAX_BYTES = 64 * 10**6
MAX_KEYFRAMES = 256
_MIN_INTERVAL_SECONDS = 0.004  # minimum simulation time between two copies
_CPU_FRACTION = 0.02  # for copying


class Keyframes:
    """A keyframe buffer. When it is full, every second keyframe is dropped and the interval doubles."""

    def __init__(self, simulation: Simulation) -> None:
        self._copies: list[Simulation] = []
        self._capacity = MAX_KEYFRAMES if simulation.model.memory(simulation.values) < 2 * MAX_BYTES else 0
        self._interval, self._elapsed, self._copy_seconds = _MIN_INTERVAL_SECONDS, 0.0, 1.0
        self._store(simulation)

    def record_progress(self, simulation: Simulation, seconds: float) -> None:
        """Account for `seconds` of simulation time, and store a keyframe if one is due."""
        if self._copies and simulation.step > self._copies[-1].step:
            self._elapsed += seconds
            if self._elapsed >= max(self._interval, self._copy_seconds / _CPU_FRACTION):
                self._store(simulation)

    def _store(self, simulation: Simulation) -> None:
        if not self._capacity:
            return
        start_time = time.thread_time()
        try:
            keyframe, size = _copy_simulation(simulation)
        except Exception:  # a user's model may not be copyable; seeks then replay from step 0
            self._capacity = 0
            return
        self._capacity, self._elapsed = min(self._capacity, MAX_BYTES // size), 0.0
        self._copy_seconds = min(self._copy_seconds, time.thread_time() - start_time)
        self._copies.append(keyframe)
        if len(self._copies) > self._capacity:
            self._copies = self._copies[::2][: self._capacity]
            self._interval = 2 * max(self._interval, self._copy_seconds / _CPU_FRACTION)

    def find_nearest(self, step: int) -> int | None:
        """Return the step of the last keyframe at or before `step`, if any."""
        index = bisect_right(self._copies, step, key=lambda keyframe: keyframe.step)
        return self._copies[index - 1].step if index else None

    def restore(self, step: int) -> Simulation:
        """Return a copy of the keyframe at `step`, which must come from `find_nearest`."""
        return _copy_simulation(next(keyframe for keyframe in self._copies if keyframe.step == step))[0]

    def drop_after(self, step: int) -> None:
        self._copies = [keyframe for keyframe in self._copies if keyframe.step <= step]
        if len(self._copies) < self._capacity // 4:
            self._interval = _MIN_INTERVAL_SECONDS


def _copy_simulation(simulation: Simulation) -> tuple[Simulation, int]:
    """Return a deep copy that shares immutable members, and its approximate size in bytes."""
    shared = [simulation.model, simulation.columns, *(v for v in vars(simulation).values() if isinstance(v, Network))]
    copies: dict[int, Any] = {id(value): value for value in shared}
    copied = copy.deepcopy(simulation, copies)
    return copied, sum(each.nbytes if isinstance(each, np.ndarray) else 200 for each in copies.values())
