"""Measures startup time: `python benchmarks/startup.py [TEXT]`.

Times are process CPU times, except that first uses also give the wait, which a second core shortens. Kernels are cached
in a temporary directory. With TEXT, only the first uses whose commands contain it are timed.
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from timing import measure_min_seconds, print_measurement

import socsim.tui

SOCSIM = [sys.executable, str(Path(sys.executable).with_name("socsim"))]
CACHED_KERNEL = "import numba\n\n@numba.njit(cache=True)\ndef double(x):\n    return 2 * x\n\ndouble(1)\n"
VARIANT = """import socsim

def reward(approval, diversity, mu):
    return (1 - mu) * approval + mu * diversity

MODEL = socsim.variant("platform", "my-variant", reward=reward)
"""
SMALL_SPIRAL = "agents=200 rewire_steps=20 steps=20"
FIRST_USES = [  # each starts with an empty cache. A plot reads the preceding scan
    "run platform steps=100",
    "run platform-theory steps=100",
    "run network agents=200 rewire_steps=20",
    f"run spiral {SMALL_SPIRAL}",
    "scan platform mu=0,0.5,1 steps=100 -o platform-scan.csv",
    "plot platform-scan.csv",
    f"scan spiral xi=0,0.2,0.4 {SMALL_SPIRAL} -o spiral-scan.csv",
    "plot spiral-scan.csv",
    "equilibria platform",
    "equilibria spiral",
    "bifurcations platform mu=0:1",
    "bifurcations spiral xi=0:1",
    "scan platform mu=0:1:0.01 --replicates 2 steps=100",  # runs in batches
    "scan platform mu=0,1 steps=100 mu_spread=0.1",
    "scan platform-theory mu=0,0.5,1",
    "run platform steps=100 learning=counterfactual",
]


def get_children_cpu_seconds() -> float:
    """Return the CPU seconds of all terminated child processes."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_command(directory: Path, cache: str, command: list[str]) -> None:
    """Run `command` in `directory`, with the kernel cache in its subdirectory `cache`."""
    environment = {**os.environ, "SOCSIM_CACHE": str(directory / cache)}
    subprocess.run(command, env=environment, cwd=directory, check=True, capture_output=True)


def time_warm_starts(directory: Path) -> None:
    """Time --help, and runs with a warm kernel cache."""
    (directory / "kernel.py").write_text(CACHED_KERNEL)

    def time_commands(repeats: int, *commands: list[str]) -> list[float]:
        launch = partial(run_command, directory, "warm")
        return measure_min_seconds(
            repeats, *(partial(launch, command) for command in commands), clock=get_children_cpu_seconds
        )

    typer, help_seconds = time_commands(7, [sys.executable, "-c", "import typer"], [*SOCSIM, "--help"])
    print_measurement(
        "socsim --help, against import typer", f"{help_seconds:.3f} s, {help_seconds / typer:.2f} times", "3 times"
    )

    small = {
        "platform": ["steps=100"],
        "spiral": ["agents=200", "rewire_steps=20", "steps=20"],
        "platform-theory": ["steps=100"],
    }
    runs = [[*SOCSIM, "run", model, *values] for model, values in small.items()]
    numba, loaded, *warm = time_commands(
        5, [sys.executable, "-c", "import numba"], [sys.executable, "kernel.py"], *runs
    )
    allowed = 2 * numba + (loaded - numba)
    for model, elapsed in zip(small, warm, strict=True):
        label = f"warm run of {model}, against 2 × import numba + its cache"
        print_measurement(label, f"{elapsed:.2f} s, {elapsed / allowed:.2f} times", "1 time")

    (directory / "variant.py").write_text(VARIANT)
    run_command(directory, "warm", [*SOCSIM, "new", "my-rules", "--from", "platform"])
    files = {"my-variant": "variant.py", "my-rules": "my-rules.py"}
    custom_runs = [[*SOCSIM, "run", model, "steps=100", "--model-file", file] for model, file in files.items()]
    built_in, *custom = time_commands(4, runs[0], *custom_runs)
    for model, elapsed in zip(files, custom, strict=True):
        label = f"second run of {model} with --model-file, against platform"
        print_measurement(label, f"{elapsed:.2f} s, {elapsed / built_in:.2f} times", "2 times")


def time_first_uses(directory: Path, text: str) -> None:
    """Time each of `FIRST_USES` that contains `text`, with an empty kernel cache."""
    for index, arguments in enumerate(FIRST_USES):
        if text in arguments:
            start, start_cpu = time.perf_counter(), get_children_cpu_seconds()
            run_command(directory, f"cold-{index}", [*SOCSIM, *arguments.split()])
            wait, cpu = time.perf_counter() - start, get_children_cpu_seconds() - start_cpu
            print_measurement(f"first {arguments}", f"{wait:.1f} s, {cpu:.1f} s of CPU", "10 s")


if __name__ == "__main__":
    for package in (socsim, socsim.tui):  # as pip does, except for an editable installation
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            time_warm_starts(Path(scratch))
        time_first_uses(Path(scratch), "".join(sys.argv[1:]))
