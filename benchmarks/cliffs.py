"""Measures what each feature costs: `python benchmarks/cliffs.py [TEXT ...]` runs the rows whose labels contain a TEXT.

A ratio is processor time on one core, against the same work without the feature. The two sides alternate after one
call that loads their kernels, and the minimum time of each is used. To add a row, add a `Comparison` to `COMPARISONS`.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from timing import measure_min_seconds, print_measurement

import socsim

ROUNDS = 3
_padding_lengths = count()
Workload = Callable[[], object]


class Comparison(NamedTuple):
    """A workload with a feature, the same one without it, and the highest acceptable ratio of their times."""

    label: str
    goal: float
    baseline: Workload
    feature: Workload


def compare_scans(label: str, goal: float, baseline: dict[str, Any], **changes: Any) -> Comparison:
    """Compare the scan with the arguments `baseline` against the same scan with `changes`."""
    return Comparison(label, goal, lambda: run_scan(baseline), lambda: run_scan(baseline | changes))


def run_scan(arguments: dict[str, Any]) -> None:
    """Call `socsim.scan`. A function among `arguments` is replaced by its result, so inputs are created on demand."""
    values = {name: value() if callable(value) else value for name, value in arguments.items()}
    socsim.scan(values.pop("target"), seed=1, workers=1, **values)


@cache
def write_three_kinds() -> str:
    """Write a population of three kinds, and return its path."""
    Path("kinds.csv").write_text("opinion,share\n1,0.4\n0,0.2\n-1,0.4\n")
    return "kinds.csv"


@cache
def write_survey(row_count: int, issue_count: int, point_count: int = 0) -> str:
    """Write correlated answers on a scale of `point_count` points, or continuous ones if 0, and return the path."""
    rng, path = np.random.default_rng(1), f"survey-{row_count}-{issue_count}-{point_count}.csv"
    answers = np.tanh(0.6 * rng.normal(size=(row_count, 1)) + 0.6 * rng.normal(size=(row_count, issue_count)))
    if point_count:
        answers = np.floor((answers + 1) / 2 * point_count) * 2 / (point_count - 1) - 1
    header = ",".join(f"opinion_{issue}" for issue in range(issue_count))
    np.savetxt(path, answers, "%.6f", ",", header=header, comments="")
    return path


@cache
def write_network_with_costs() -> str:
    """Write a network of 2000 agents with an attribute `cost`, and return its path."""
    import networkx

    graph = networkx.gnm_random_graph(2000, 20_000, seed=1)
    networkx.set_node_attributes(graph, {node: {"group": node % 2, "cost": node % 7 / 50} for node in graph})
    networkx.write_gml(graph, "costs.gml")
    return "costs.gml"


@cache
def create_variant() -> socsim.Model:
    """Return `platform` with a reward that is not linear in μ."""

    def reward(approval: float, diversity: float, mu: float) -> float:
        return (1 - mu) * approval + mu * mu * diversity

    return socsim.variant("platform", "squared", reward=reward)


SCHEDULE_CLAUSES = {
    "values": "at {step} mu=0.{digit}",
    "durations": "at {step} for 3 mu=0.{digit}",
    "ramps": "from {step} to {next_step} mu=0.{digit}",
    "actions": "at {step} promote by=0.{digit}",
    "a scanned step": "at {step} mu=0.{digit}",
}


def compare_schedule_lengths(kind: str) -> Comparison:
    """Compare one schedule of 10,000 events with ten of 1,000. Linear parsing, checking and running give 1."""

    def run_schedules(event_count: int, repeats: int) -> None:
        for _ in range(repeats):
            clause = SCHEDULE_CLAUSES[kind]
            clauses = [clause.format(step=step, next_step=step + 1, digit=step % 9 + 1) for step in range(event_count)]
            values = {}
            if kind == "a scanned step":
                values["when"] = [event_count, event_count + 1]
                clauses.append("at @when mu=0.5")
            schedule = "; ".join(clauses) + " " * next(_padding_lengths)  # a new text, so that no parse is cached
            run_scan({"target": "platform", "agents": 20, "steps": event_count + 5, "schedule": schedule} | values)

    label = f"A schedule of 10,000 events against ten of 1,000: {kind}"
    return Comparison(label, 1.5, lambda: run_schedules(1000, 10), lambda: run_schedules(10_000, 1))


PLATFORM = {"target": "platform", "replicates": 40}
SMALL = {"target": "platform", "agents": 100, "replicates": 200}
ALIGNED = {"target": "platform", "platforms": 2, "silence": False, "learning": "counterfactual", "replicates": 200}
SHORT = {"target": "platform", "agents": 100, "steps": 200, "replicates": 2000}
NETWORK = {"target": "network", "rewire_steps": 1000, "replicates": 3}
SPIRAL = {"target": "spiral", "rewire_steps": 0, "steps": 1000, "replicates": 3}
SMALL_SPIRAL = {"target": "spiral", "agents": 100, "rewire_steps": 0, "replicates": 10}
PAIRED = {"target": "spiral", "steps": 200, "paired": True, "replicates": 2}
SURVEY = {"target": "platform", "agents": 2000, "steps": 2000, "replicates": 4}
FEED = "; ".join(f"at 0 curate platform={k} by=0.3" for k in range(1, 6))
SURVEY_FEATURES = {
    "a feed on one platform": {"schedule": "at 0 curate by=0.3"},
    "a feed on all platforms": {"schedule": FEED},
    "a negative feed": {"schedule": "at 0 curate by=-0.3"},
    "counterfactual learning": {"learning": "counterfactual"},
}


def list_survey_comparisons() -> Iterator[Comparison]:
    """Yield the comparisons of surveys: by their number of rows, their issues and scale, and their features."""
    for steps in (200, 5000):
        small = {"target": "platform", "steps": steps, "replicates": 20, "population": partial(write_survey, 500, 1)}
        label = f"A survey of 50,000 rows against 500, steps={steps}"
        yield compare_scans(label, 1.5, small, population=partial(write_survey, 50_000, 1))
    for point_count, (issue_count, goal) in product((0, 5, 11), ((1, 4), (3, 5), (8, 10))):
        label = f"A survey, {issue_count} issues, {f'{point_count}-point' if point_count else 'continuous'}"
        population = partial(write_survey, 2000, issue_count, point_count)
        yield compare_scans(f"{label}, against two kinds", goal, SURVEY, population=population)
        for name, changes in SURVEY_FEATURES.items():
            yield compare_scans(f"{label}: {name}", 2, SURVEY | {"population": population}, **changes)


# No stop condition below ever holds for `tail` steps, so both sides run the same number of steps.
COMPARISONS = [
    *map(compare_schedule_lengths, SCHEDULE_CLAUSES),
    compare_scans("--stop-when: platform, 500 agents", 1.3, PLATFORM, stop_when="top_share > 1"),
    compare_scans("--stop-when: platform, 100 agents", 1.3, SMALL, stop_when="top_share > 1"),
    compare_scans("--stop-when: platform, 100 agents, on regime", 1.3, SMALL, stop_when="regime == silenced"),
    compare_scans("--stop-when: aligned variant", 1.3, ALIGNED, stop_when="top_share > 1"),
    compare_scans("--stop-when: network", 1.5, NETWORK, stop_when="t11 > 1"),
    compare_scans("A ramp of beta", 1.5, PLATFORM, schedule="from 0 to 5000 beta=12"),
    compare_scans("beta=100", 1.5, PLATFORM, beta=100),
    compare_scans("beta=inf", 1.5, PLATFORM, beta="inf"),
    compare_scans("Short runs with a schedule: a value", 1.5, SHORT, schedule="at 100 mu=0.8"),
    compare_scans("Short runs with a schedule: a ramp", 1.5, SHORT, schedule="from 0 to 200 mu=0.8"),
    compare_scans("Short runs with a schedule: an action", 1.5, SHORT, schedule="at 100 promote platform=2"),
    compare_scans("Short runs with a population", 1.5, SHORT, population=write_three_kinds),
    compare_scans("Short runs with mu_spread", 1.5, SHORT, mu_spread=0.1),
    *list_survey_comparisons(),
    compare_scans("A variant with mu_spread", 3, PLATFORM | {"target": create_variant}, mu_spread=0.1),
    compare_scans(
        "spiral, 100 agents: a ramp of committed1", 1.5, SMALL_SPIRAL, schedule="from 0 to 3000 committed1=40"
    ),
    compare_scans("spiral, 100 agents: keep_rewiring", 2.5, SMALL_SPIRAL, keep_rewiring=True),
    compare_scans("spiral: 7 paired costs, steps=200", 2, PAIRED, xi="0:0.6:0.1"),
    compare_scans("spiral: xi_spread", 1.2, SPIRAL, xi_spread=0.1),
    compare_scans("spiral: xi_column", 1.2, SPIRAL | {"graph": write_network_with_costs}, xi_column="cost"),
]


def report_comparison(comparison: Comparison) -> None:
    """Time both workloads, and print their ratio."""
    workloads = comparison.baseline, comparison.feature
    measure_min_seconds(1, *workloads)
    baseline, feature = measure_min_seconds(ROUNDS, *workloads, clock=time.process_time)
    measured = f"{feature / baseline:.2f} times ({feature:.3f} s against {baseline:.3f})"
    print_measurement(comparison.label, measured, str(comparison.goal))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for comparison in COMPARISONS:
            if any(text in comparison.label for text in sys.argv[1:] or [""]):
                report_comparison(comparison)
