"""Benchmarks the explorer as a real process on a 120 × 40 pseudo-terminal, with the agents displayed.

Takes about four minutes.

python benchmarks/explorer.py [NAME ...]
"""

import os
import random
import shutil
import statistics
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from timing import print_measurement

import socsim
from socsim.modelling import initialisation
from socsim.models.registry import find_model

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from terminal import Terminal

MAX_STEPS, MAX_SPEED_KEYS = "steps=1000000000", "+" * 14
STEP_PATTERN = r"step ([1-9][\d,]*)"  # "step 0" is a chart's axis


def read_step(terminal: Terminal) -> tuple[float, int]:
    """Return the current time and the displayed step."""
    terminal.press("")
    step = int(terminal.expect(STEP_PATTERN + r"[/ ]")[1].replace(",", ""))
    return time.perf_counter(), step


def benchmark_startup() -> None:
    """Measure the time to the first frame, and to the first drawing of the agents."""
    frame_times, chart_times = [], []
    for _ in range(6):
        start_time = time.perf_counter()
        with Terminal(PYTHONDONTWRITEBYTECODE="") as terminal:  # the first start fills the caches
            terminal.expect("quit")
            frame_times.append(time.perf_counter() - start_time)
            terminal.expect(r"\d people")
            chart_times.append(time.perf_counter() - start_time)
    print_measurement("First frame", f"{statistics.median(frame_times[1:]):.2f} s", "1 s")
    print_measurement("First picture of the people", f"{statistics.median(chart_times[1:]):.2f} s", "1 s")


def benchmark_key_latency() -> None:
    """Measure the key latency with a million agents at maximum speed."""
    for model in ("platform", "spiral"):
        with Terminal(model, "agents=1000000", MAX_STEPS) as terminal:
            terminal.expect(r"step [1-9]")
            terminal.press(MAX_SPEED_KEYS)
            terminal.read_for(3)
            latencies = []
            for _ in range(30):
                terminal.press("\x1b[B")
                start_time = time.perf_counter()
                terminal.expect("Learning rate")
                latencies.append(1000 * (time.perf_counter() - start_time))
                terminal.press("\x1b[A")
                terminal.read_for(0.23)
        figure = f"{statistics.median(latencies):.0f} ms, worst {max(latencies):.0f}"
        print_measurement(f"A key answered, {model}, a million agents at top speed", figure, "50 ms")


def benchmark_seek() -> None:
    """Measure the latency of a click on the timeline, in a finished run of the default size."""
    for model in ("platform", "network", "spiral"):
        with Terminal(model, "--seed", "1") as terminal:
            terminal.expect(r"step [1-9]")
            terminal.press(MAX_SPEED_KEYS)
            terminal.expect("finished")
            terminal.read_for(2)
            latencies = []
            for column in random.Random(1).sample(range(35, 110), 20):
                terminal.press(f"\x1b[<0;{column};36M\x1b[<0;{column};36m")
                start_time = time.perf_counter()
                terminal.expect(r"paused step [\d,]+/")
                latencies.append(1000 * (time.perf_counter() - start_time))
                terminal.read_for(0.5)
        print_measurement(
            f"Going back in time, {model}",
            f"{statistics.median(latencies):.0f} ms, worst {max(latencies):.0f}",
            "100 ms",
        )


def benchmark_output_rate() -> None:
    """Measure the bytes per second that are written to the terminal."""
    for arguments in ((), ("platform", "mu=1"), ("network",), ("spiral",)):
        with Terminal(*arguments, COLORTERM="truecolor") as terminal:
            terminal.expect(r"step [1-9]")
            terminal.read_for(3)
            print_measurement(
                f"Sent, {' '.join(('socsim tui', *arguments))}", f"{terminal.read_for(12) / 12e3:.0f} kB/s", "60 kB/s"
            )


def benchmark_pause() -> None:
    """Measure the output and the CPU usage while paused."""
    with Terminal() as terminal:
        terminal.expect(r"step [1-9]")
        terminal.read_for(3)
        terminal.press(" ")
        terminal.read_for(3)
        process = psutil.Process(terminal.process.pid)
        process.cpu_percent()
        print_measurement("Paused", f"{terminal.read_for(10)} B, {process.cpu_percent():.1f}% CPU", "0 B, 2%")


def benchmark_throughput() -> None:
    """Compare the maximum step rate with that of a headless simulation."""
    for name, agents in (("platform", 500), ("platform", 100_000), ("network", 10_000), ("spiral", 10_000)):
        overrides = {"agents": agents} | ({"rewire_steps": 10**9} if name == "network" else {"steps": 10**9})
        simulation = initialisation.start_simulation(find_model(name), overrides, seed=1)
        with Terminal(name, *(f"{key}={value}" for key, value in overrides.items()), "--seed", "1") as terminal:
            terminal.expect(r"step [1-9]")
            terminal.press(MAX_SPEED_KEYS)
            terminal.read_for(4)
            start_time, first = read_step(terminal)
            terminal.read_for(6)
            end_time, last = read_step(terminal)
        simulation.advance(first)  # the same steps, since their cost depends on the state
        headless_start_time = time.perf_counter()
        simulation.advance(last - first)
        share = (time.perf_counter() - headless_start_time) / (end_time - start_time)
        print_measurement(f"Top speed against headless, {name}, {agents:,} agents", f"{share:.0%}", "85%")


def benchmark_memory() -> None:
    """Measure the resident memory after one million and ten million steps."""
    with Terminal("platform", MAX_STEPS) as terminal:
        terminal.expect(r"step [1-9]")
        terminal.press(MAX_SPEED_KEYS)
        sizes = []
        for goal in (10**6, 10**7):
            while read_step(terminal)[1] < goal:
                terminal.read_for(0.5)
            sizes.append(psutil.Process(terminal.process.pid).memory_info().rss / 1e6)
    print_measurement("Memory after one and after ten million steps", f"{sizes[0]:.0f} and {sizes[1]:.0f} MB", "flat")


def benchmark_results() -> None:
    """Measure the Results tab in a directory of a thousand results."""
    with TemporaryDirectory() as directory:
        first = Path(directory) / "scan-0000.csv"
        socsim.scan("platform", mu="0:1:0.1", agents=50, steps=100, replicates=20, seed=1, output=first)
        for index, suffix in product(range(1, 1000), ("", ".json")):
            shutil.copy(f"{first}{suffix}", first.with_name(f"scan-{index:04}.csv{suffix}"))
        with Terminal(cwd=directory) as terminal:
            terminal.expect(STEP_PATTERN)
            terminal.press(" ")
            terminal.read_for(3)
            start_time = time.perf_counter()
            terminal.press("R")
            terminal.expect(r"scan-\d+\.csv")
            print_measurement("Listing 1,000 results", f"{time.perf_counter() - start_time:.2f} s", "1 s")
            terminal.read_for(5)
            delays = []
            for _ in range(30):
                start_time = time.perf_counter()
                terminal.press("\x1b[B")
                terminal.expect("▸")
                delays.append(time.perf_counter() - start_time)
                terminal.read_for(0.3)
            print_measurement("Moving in that list, median", f"{statistics.median(delays) * 1000:.0f} ms", "50 ms")
            terminal.read_for(3)
            print_measurement("Output while that list is unchanged", f"{terminal.read_for(4)} bytes", "0")


if __name__ == "__main__":
    parts = {
        "start": benchmark_startup,
        "keys": benchmark_key_latency,
        "timeline": benchmark_seek,
        "traffic": benchmark_output_rate,
        "pause": benchmark_pause,
        "speed": benchmark_throughput,
        "memory": benchmark_memory,
        "results": benchmark_results,
    }
    with TemporaryDirectory() as state_directory:  # protects the user's last set-up
        os.environ["SOCSIM_STATE"] = state_directory
        for name in sys.argv[1:] or parts:
            parts[name]()
