"""Compares scans with plain.c on one core: `python benchmarks/kernels.py [PART ...]`.

socsim's time covers a whole scan in this process, from parsing the arguments to closing the CSV, with kernels loaded.
plain.c times only its loop. The two alternate, and the minimum time of each is used.

The part `release` compares with another installation of socsim, whose interpreter is in the variable RELEASE.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
from timing import measure_command, measure_min_seconds, print_measurement

import socsim
from socsim.experiments.model_template import FAMILIES, write_model
from socsim.experiments.overrides import apply_options
from socsim.experiments.target import load_target_experiment
from socsim.models.registry import load_model_file
from socsim.scans.scan import Scan

ALIGNED = "platforms=2 silence=false learning=counterfactual"
MUS = (0.3, 0.7, 0.9)
ROUNDS = 5
TIMER_SCRIPT = """
import sys, time, socsim
for line in sys.stdin:
    start = time.process_time()
    exec(line)
    print(time.process_time() - start, flush=True)
"""


def run_c_reference(*arguments: object) -> dict[str, float]:
    """Run plain.c with the arguments `arguments`, and return its timings."""
    return json.loads(subprocess.check_output(["./plain", *map(str, arguments)]))


def time_scan(arguments: str, replicates: int = 1) -> float:
    """Return the duration of a scan in nanoseconds."""
    for old in Path().glob("scan.csv*"):
        old.unlink()
    start = time.perf_counter_ns()
    model, *values = arguments.split()
    experiment = apply_options(load_target_experiment(model, values), replicates=replicates, seed=1)
    Scan(experiment, Path("scan.csv"), workers=1).run()
    return time.perf_counter_ns() - start


def report_speedup(label: str, measured: float, baseline: float, goal: float) -> None:
    """Print the speedup, given the nanoseconds per update of both implementations."""
    print_measurement(label, f"{baseline / measured:5.2f} times ({measured:.3g} ns against {baseline:.3g})", str(goal))


def benchmark_platform(agents: int, platforms: int, steps: int, goal: int) -> None:
    """Compare `platform` with C at one size."""
    replicates = max(1, 10**9 // (agents * platforms * steps))  # enough to amortise 10 ms of scan startup
    arguments = f"platform agents={agents} platforms={platforms} steps={steps} mu={','.join(map(str, MUS))}"
    times = [
        [
            time_scan(arguments, replicates),
            *(run_c_reference("platform", agents, platforms, steps, mu)["ns"] for mu in MUS),
        ]
        for _ in range(ROUNDS if agents * steps < 10**7 else 2)
    ]
    measured, *baseline = map(min, zip(*times, strict=True))
    report_speedup(
        f"platform, {agents:,} agents, {platforms} platforms",
        measured / (3 * replicates * agents * steps),
        mean(baseline),
        goal,
    )


def benchmark_aligned(label: str, agents: int, goal: int) -> None:
    """Compare the aligned variant with C, over 10,100 runs."""
    arguments = f"platform {ALIGNED} agents={agents} steps=1000 mu=0.5:1:0.005"
    times = [
        (
            time_scan(arguments, 100),
            mean(run_c_reference("aligned", agents, 1000, mu / 20)["ns"] for mu in range(10, 21)),
        )
        for _ in range(3)
    ]
    measured, baseline = map(min, zip(*times, strict=True))
    report_speedup(f"{label}, {measured / 1e9:.1f} s", measured / (10_100 * agents * 1000), baseline, goal)


def benchmark_spiral(
    agents: int,
    steps: int,
    goals: tuple[float, float] = (2, 2),
    degree: int = 20,
    c: float = 0.785,
    encounters: int = 20,
) -> None:
    """Compare with C both rewiring (a scan of `network`) and learning (`spiral` after its network has formed)."""

    def time_learning() -> float:
        values = {"agents": agents, "degree": degree, "c": c, "split": "exact", "encounters": encounters}
        run = socsim.start("spiral", seed=1, rewire_steps=steps, steps=steps, tail=max(1, steps // 30), **values)
        run.advance(steps)
        start = time.perf_counter_ns()
        run.finish()
        return time.perf_counter_ns() - start

    arguments = f"agents={agents} degree={degree} c={c} split=exact rewire_steps={steps}"
    times = [
        (
            time_scan(f"network {arguments}"),
            time_learning(),
            *list(run_c_reference("spiral", agents, degree, c, steps, encounters).values())[:2],
        )
        for _ in range(3)
    ]
    rewiring_ns, learning_ns, baseline_rewiring_ns, baseline_learning_ns = map(min, zip(*times, strict=True))
    size = f"{agents:,} agents, degree {degree}"
    report_speedup(f"Rewiring, {size}, c = {c}", rewiring_ns / (agents * steps), baseline_rewiring_ns, goals[0])
    report_speedup(
        f"Learning, {size}, {encounters} encounters", learning_ns / (agents * steps), baseline_learning_ns, goals[1]
    )


def benchmark_headline_sizes() -> None:
    """Compare with C at the sizes that the speed goals name."""
    benchmark_platform(500, 5, 5000, 16)
    benchmark_platform(100_000, 5, 1000, 10)
    benchmark_aligned("Aligned variant: all 10,100 runs of Platform 9", 1000, 100)
    benchmark_spiral(10_000, 1000, (4.5, 7))
    benchmark_spiral(100_000, 150, (3, 4))


def benchmark_other_sizes() -> None:
    """Compare with C at very small and very large sizes, and at extreme parameter values."""
    for agents, platforms, steps in ((30, 5, 5000), (500, 2, 5000), (500, 50, 2000), (1_000_000, 5, 50)):
        benchmark_platform(agents, platforms, steps, 2)
    benchmark_aligned("Aligned variant, 30 agents", 30, 2)
    benchmark_spiral(30, 500_000, degree=4)
    benchmark_spiral(100, 50_000)
    benchmark_spiral(2000, 3000)
    benchmark_spiral(10_000, 300, degree=4, encounters=1)
    benchmark_spiral(10_000, 300, degree=200)
    benchmark_spiral(10_000, 300, c=0)
    benchmark_spiral(10_000, 1000, c=1)
    benchmark_spiral(1_000_000, 10)


def benchmark_surveys() -> None:
    """Compare a population of 2000 distinct respondents with two groups in C."""
    for issues in (1, 3, 8):
        answers = np.random.default_rng(1).uniform(-1, 1, (2000, issues))
        header = ",".join(f"opinion{issue}" for issue in range(issues))
        np.savetxt(name := f"survey{issues}.csv", answers, delimiter=",", header=header, comments="")
        arguments = f"platform population={name} agents=2000 split=exact steps=2000 mu={','.join(map(str, MUS))}"
        times = [
            (time_scan(arguments), mean(run_c_reference("platform", 2000, 5, 2000, mu)["ns"] for mu in MUS))
            for _ in range(3)
        ]
        measured, baseline = map(min, zip(*times, strict=True))
        report_speedup(
            f"platform, 2000 different respondents, {issues} issues", measured / (3 * 2000 * 2000), baseline, 1
        )


def benchmark_custom_rules() -> None:
    """Compare the unedited templates of `socsim new` with C. The first round compiles them."""
    for family in FAMILIES:
        load_model_file(write_model(f"my-{family}", family))

    def compare_implementations(label: str, arguments: str, updates: int, baseline: Callable[[], float]) -> None:
        measured, fastest = map(min, zip(*[(time_scan(arguments), baseline()) for _ in range(ROUNDS)], strict=True))
        report_speedup(f"socsim new, {label}", measured / updates, fastest, 1)

    def time_c_platform(agents: int, steps: int) -> float:
        return mean(run_c_reference("platform", agents, 5, steps, mu)["ns"] for mu in MUS)

    for agents, steps in ((500, 5000), (100_000, 200)):
        arguments = f"my-platform agents={agents} steps={steps} tail={steps // 50} mu={','.join(map(str, MUS))}"
        compare_implementations(
            f"platform, {agents:,} agents", arguments, 3 * agents * steps, partial(time_c_platform, agents, steps)
        )
    arguments = f"my-platform {ALIGNED} agents=1000 steps=5000"
    compare_implementations(
        "aligned variant", arguments, 5 * 10**6, lambda: run_c_reference("aligned", 1000, 5000, 0.7)["ns"]
    )
    arguments = "my-network split=exact"
    attempts = partial(run_c_reference, "spiral", 2000, 20, 0.785, 3000, 1)
    compare_implementations("rewiring", arguments, 6 * 10**6, lambda: attempts()["rewire_ns"])
    arguments = "my-spiral split=exact rewire_steps=0"
    updates = partial(run_c_reference, "spiral", 2000, 20, 0, 3000, 20)
    compare_implementations("learning", arguments, 6 * 10**6, lambda: updates()["learn_ns"])


def benchmark_release() -> None:
    """Alternate the same statements between two installations. Each setup statement is excluded from the timing."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([sys.executable, "-c", TIMER_SCRIPT], **pipes) as measured,
        subprocess.Popen([os.environ["RELEASE"], "-c", TIMER_SCRIPT], **pipes) as baseline,
    ):

        def time_line(process: subprocess.Popen, line: str) -> float:
            print(line, file=process.stdin)
            return float(process.stdout.readline())

        def compare_implementations(
            label: str, setup_line: str, line: str, updates: int, goal: float, rounds: int = 15
        ) -> None:
            times = [
                [time_line(process, text) for process in (measured, baseline)]
                for text in [setup_line] + [line] * rounds
            ]
            report_speedup(label, *(min(durations) * 1e9 / updates for durations in zip(*times[1:], strict=True)), goal)

        sizes = (30, 5, 5000, 70), (500, 5, 5000, 70), (10**5, 5, 1000, 1), (10**6, 5, 50, 1)
        for agents, platforms, steps, runs in (*sizes, *((500, platforms, 2000, 70) for platforms in (2, 7, 50))):
            values = f"agents={agents}, platforms={platforms}, steps={steps}, mu={list(MUS)}"
            line = f"socsim.scan('platform', seed=1, workers=1, replicates={runs}, {values})"
            label, goal = f"A scan of platform, {agents:,} agents, {platforms} platforms", 1.25 if platforms == 5 else 1
            compare_implementations(label, line, line, 3 * runs * agents * steps, goal, 4)
        for label, model in (("Rewiring", "network"), ("Learning", "spiral")):
            for agents in (30, 2000, 10_000, 100_000, 1_000_000):
                rewire_steps, steps = min(10**7 // agents, 1000), 10**6 // agents
                values = (
                    f"agents={agents}, degree={4 if agents == 30 else 20}, split='exact', rewire_steps={rewire_steps}"
                )
                setup_line = f"run = socsim.start('{model}', seed=1, {values}); run.advance({rewire_steps + 1})"
                compare_implementations(
                    f"{label}, {agents:,} agents", setup_line, f"run.advance({steps})", agents * steps, 1.25
                )
            for agents, steps, runs in ((30, 100, 200), (200, 300, 20), (2000, 3000, 1)):
                values = f"agents={agents}, degree={4 if agents == 30 else 20}, rewire_steps={steps}"
                if model == "spiral":
                    values += f", steps={steps}"
                line = f"socsim.scan('{model}', seed=1, workers=1, replicates={runs}, {values})"
                compare_implementations(
                    f"A scan of {model}, {agents} agents, {steps} steps", line, line, agents * steps * runs, 0.9
                )


def benchmark_peers() -> None:
    """Compare the NumPy and Mesa implementations with C."""
    from peers import simulate_with_mesa, simulate_with_numpy

    for agents, steps in ((500, 1000), (100_000, 10)):
        baseline = mean(run_c_reference("platform", agents, 5, steps, mu)["ns"] for mu in MUS)
        for name, peer in (("NumPy", simulate_with_numpy), ("Mesa", simulate_with_mesa)):
            seconds = mean(measure_min_seconds(2, *(partial(peer, agents, 5, steps, mu) for mu in MUS)))
            ns = seconds * 1e9 / (agents * steps)
            print_measurement(
                f"platform in {name}, {agents:,} agents",
                f"{baseline / ns:.3f} times ({ns:.0f} ns against {baseline:.3g})",
            )


def benchmark_memory() -> None:
    """Measure the peak memory of a scan with a million agents."""
    for arguments, goal in (("platform steps=20", "300 MB"), ("spiral rewire_steps=60 steps=3", "1000 MB")):
        command = [Path(sys.executable).with_name("socsim"), "scan", *arguments.split(), "agents=1000000"]
        measure_command(command)  # it may compile
        _, megabytes = measure_command(command)
        print_measurement(f"A million agents in {arguments.split()[0]}, the whole process", f"{megabytes:.0f} MB", goal)


if __name__ == "__main__":
    parts = {
        "memory": benchmark_memory,
        "headline": benchmark_headline_sizes,
        "others": benchmark_other_sizes,
        "surveys": benchmark_surveys,
        "own_rules": benchmark_custom_rules,
        "release": benchmark_release,
        "peers": benchmark_peers,
    }
    if hasattr(os, "sched_setaffinity"):  # plain.c inherits the affinity, so both run on the same core
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    source = Path(__file__).resolve().with_name("plain.c")
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        subprocess.check_call(["cc", "-O3", "-march=native", source, "-o", "plain", "-lm"])
        for name in sys.argv[1:] or ["memory", "headline"]:
            parts[name]()
