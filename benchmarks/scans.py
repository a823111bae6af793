"""Measures the overhead and the parallel scaling of scans: `python benchmarks/scans.py [PART ...]`."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from timing import measure_command, measure_min_seconds, print_measurement

from socsim.experiments.overrides import apply_options
from socsim.experiments.target import load_target_experiment
from socsim.results.series import Recording
from socsim.scans.scan import Scan

ALIGNED = "platforms=2 silence=false learning=counterfactual agents=1000"
SOCSIM = str(Path(sys.executable).with_name("socsim"))


def build_scan(arguments: str, replicates: int, output: Path | None = None, **options) -> Scan:
    """Return a scan of `platform` with the space-separated assignments `arguments`."""
    experiment = apply_options(load_target_experiment("platform", arguments.split()), replicates=replicates, seed=1)
    return Scan(experiment, output, overwrite=True, **options)


def make_scan_runner(*arguments, **options):
    """Return a function that builds and runs a scan."""
    return lambda: build_scan(*arguments, **options).run()


def calibrate_10_ms_run() -> str:
    """Return assignments for which one run takes about 10 ms."""
    [seconds] = measure_min_seconds(3, make_scan_runner("mu=0.6,0.7", 10, workers=1))
    return f"mu=0.6,0.7 steps={round(5000 * 0.01 * 20 / seconds)}"


def benchmark_overhead(directory: Path) -> None:
    """Measure the time per one-step run, with and without an output file."""
    arguments, runs = f"{ALIGNED} steps=1 mu=0.5:1:0.005", 101_000
    for destination, output in (("kept nowhere", None), ("written to a file", directory / "short.csv")):
        [seconds] = measure_min_seconds(
            3, make_scan_runner(arguments, runs // 101, output, workers=1), clock=time.process_time
        )
        print_measurement(f"A run of one step, its row {destination}", f"{1e6 * seconds / runs:.1f} µs", "5 µs")


def benchmark_threads(directory: Path) -> None:
    """Measure the speedup from a second thread."""
    for name, arguments, replicates, goal in (
        ("10 ms", calibrate_10_ms_run(), 200, "1.85"),
        ("1000 aligned steps", f"{ALIGNED} steps=1000 mu=0.5:1:0.005", 100, "1"),
        ("1 aligned step", f"{ALIGNED} steps=1 mu=0.5:1:0.005", 300, "1"),
    ):
        one, two = measure_min_seconds(
            3, *(make_scan_runner(arguments, replicates, directory / "threads.csv", workers=n) for n in (1, 2))
        )
        print_measurement(f"Two workers against one, on runs of {name}", f"{one / two:.2f} times ({two:.2f} s)", goal)


def benchmark_dask(directory: Path) -> None:
    """Compare two Dask workers with two threads."""
    sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
    from dask_scans import LoopbackCluster

    job = (calibrate_10_ms_run(), 500, directory / "dask.csv")
    with LoopbackCluster(directory) as cluster:
        cluster.add_workers(2)
        local, remote = measure_min_seconds(
            2, make_scan_runner(*job, workers=2), make_scan_runner(*job, scheduler=cluster.address)
        )
    print_measurement(
        "Two Dask workers against two threads, on runs of 10 ms", f"{remote / local:.2f} times as long", "1.10"
    )


def benchmark_memory(directory: Path) -> None:
    """Measure the time to the first row, and the memory, of a scan of ten million runs."""
    output, start = directory / "large.csv", time.perf_counter()
    arguments = [*ALIGNED.split(), "steps=1", "mu=0:1:0.0001", "--replicates", "1000", "-o", str(output)]
    with psutil.Popen([SOCSIM, "scan", "platform", *arguments], stderr=subprocess.DEVNULL) as process:
        while not output.exists() or output.stat().st_size < 400:
            time.sleep(0.01)
        first, sizes = time.perf_counter() - start, []
        for _ in range(100):
            time.sleep(0.1)
            sizes.append(process.memory_info().rss)
        process.terminate()
    print_measurement("Ten million runs: until the first row, start-up included", f"{first:.1f} s")
    print_measurement(
        "  most memory in 5 s, and in 10 s", f"{max(sizes[:50]) / 1e6:.0f} and {max(sizes) / 1e6:.0f} MB", "300"
    )


def benchmark_series(directory: Path) -> None:
    """Measure the overhead of writing a million steps as CSV."""
    experiment = apply_options(load_target_experiment("platform", ["steps=1000000"]), seed=1)
    model_seconds, total_seconds = measure_min_seconds(
        1, *(Recording(experiment, to).write for to in (None, Path(os.devnull)))
    )
    print_measurement(
        "A million steps of platform as CSV", f"{total_seconds:.1f} s, of which the model {model_seconds:.1f}"
    )


def benchmark_paths(directory: Path) -> None:
    """Measure the CPU time and the peak memory of writing and summarising a scan with --every, at two sizes."""
    for replicates in (200, 2000):
        path = str(directory / f"paths-{replicates}.csv")
        scan = f"scan platform mu=0.6,0.72 agents=50 steps=250 --every 1 --replicates {replicates} --workers 1 -o"
        for arguments in ([*scan.split(), path], ["summary", path]):
            seconds, megabytes = measure_command([SOCSIM, *arguments])
            print_measurement(
                f"{arguments[0]} of {2 * replicates:,} runs of 251 rows", f"{seconds:.1f} s, {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    parts = {
        "overhead": benchmark_overhead,
        "threads": benchmark_threads,
        "dask": benchmark_dask,
        "memory": benchmark_memory,
        "series": benchmark_series,
        "paths": benchmark_paths,
    }
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
