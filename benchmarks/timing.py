"""Timing and reporting functions for all benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence

USAGE_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


def measure_min_seconds(
    repeats: int, *functions: Callable[[], object], clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Return the minimum seconds of each of `functions`. Interleaved calls share the system load equally."""
    best = [float("inf")] * len(functions)
    for _ in range(repeats):
        for index, function in enumerate(functions):
            start_time = clock()
            function()
            best[index] = min(best[index], clock() - start_time)
    return best


def measure_command(command: Sequence[object]) -> tuple[float, float]:
    """Return the processor seconds and the peak megabytes of `command`.

    A small process starts it, because on Linux a child's `ru_maxrss` is at least the peak of its parent.
    """
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", USAGE_SCRIPT, *map(str, command)]).split()
    return float(seconds), float(megabytes)


def print_measurement(label: str, measured: str, goal: str = "") -> None:
    """Print one aligned line with `measured` and its `goal`."""
    print(f"{label:<62} {measured:>44}   {f'goal {goal}' if goal else ''}".rstrip(), flush=True)
