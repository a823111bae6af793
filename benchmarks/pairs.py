"""Times every pair of features: `python benchmarks/pairs.py [TEXT ...]` runs the cases whose labels contain every TEXT.

A label is like "spiral python: ramp + weights". A pair's gap is its processor time divided by the time that the two
features' separate costs predict. The largest gaps are printed first. To add a feature, add a row to `FAMILIES`.

    python    `socsim.scan`
    command   `socsim scan -o FILE`, in this process
    live      the explorer's `SimulationController`, seeking to the end of one run
    view      the explorer's reading and charting of a scan's file. Its scans are jobs, which run `command`.
"""

import io
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from cliffs import Workload, create_variant, run_scan, write_three_kinds
from timing import measure_min_seconds, print_measurement

import socsim
from socsim.models.platform import plain as plain_platform
from socsim.models.registry import register
from socsim.models.spiral import plain as plain_spiral
from socsim.requests import build_experiment
from socsim.tui.commands.app import main
from socsim.tui.explorer.run_config import RunConfig
from socsim.tui.explorer.session.scan_controller import load_view_data
from socsim.tui.explorer.simulation.controller import SimulationController

Arguments = dict[str, Any]  # as for `run_scan`; None removes an argument of the base

ROUNDS = 3  # for a single feature, and for a pair whose first call exceeds MAX_GAP
MAX_GAP = 1.5
AGENT_COUNT = 200
SCAN_OPTIONS = ("replicates", "stop_when", "paired", "points", "every", "hysteresis")


def write_table(name: str, **columns: Any) -> str:
    """Write `columns` as a CSV file, and return its path."""
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


@cache
def write_survey() -> str:
    """Write 2000 rows with opinions on three issues, and return the path."""
    answers = np.random.default_rng(1).integers(11, size=(3, 2000))
    return write_table("survey.csv", **dict(zip("abc", answers, strict=True)))


@cache
def write_edges() -> str:
    """Write a weighted ring in which each agent has 20 neighbours, and return its path."""
    sources = np.repeat(np.arange(AGENT_COUNT), 10)
    targets = (sources + np.tile(np.arange(1, 11), AGENT_COUNT)) % AGENT_COUNT
    return write_table("edges.csv", source=sources, target=targets, strength=1 + np.arange(len(sources)) % 5)


@cache
def create_spiral_variant() -> socsim.Model:
    """Return `spiral` with a reward that weights disagreement more."""

    def reward(agreed: float, disagreed: float, xi: float) -> float:
        return agreed - 1.5 * disagreed - xi

    return socsim.variant("spiral", "sensitive", reward=reward)


write_nodes = cache(partial(write_table, "nodes.csv", id=range(AGENT_COUNT), group="ab" * (AGENT_COUNT // 2)))
write_arms = cache(partial(write_table, "arms.csv", arm=["control", "fast"], alpha=[0.1, 0.2]))
write_shares = cache(partial(write_table, "shares.csv", activity=[0.4, 0.3, 0.15, 0.1, 0.05]))

GRAPH = {"graph": write_edges, "nodes": write_nodes, "agents": None}
COMMON_FEATURES: dict[str, Arguments] = {
    "schedule": {"schedule": "at 450 alpha=0.05"},
    "ramp": {"schedule": "from 0 to 1000 beta=12"},
    "duration": {"schedule": "at 500 for 200 alpha=0.2"},
    "high beta": {"beta": 100},
    "paired": {"paired": True},
    "arms": {"points": write_arms},
    "every": {"every": 20},
}
# For each model: a scan of two points, then the arguments that each feature changes. No stop condition ever holds.
FAMILIES: dict[str, tuple[Arguments, dict[str, Arguments]]] = {
    "platform": (
        {"target": "platform", "agents": AGENT_COUNT, "steps": 1000, "mu": "0.3,0.7", "replicates": 6},
        {
            **COMMON_FEATURES,
            "stop condition": {"stop_when": "top_share > 1"},
            "hysteresis": {"hysteresis": "mu"},
            "population": {"population": write_three_kinds},
            "survey": {"population": write_survey, "opinion_columns": "a=0:10 b=0:10 c=0:10"},
            "start_shares": {"start_shares": write_shares},
            "mu_spread": {"mu_spread": 0.1},
            "feed": {"schedule": "at 0 curate platform=1"},
            "counterfactual": {"learning": "counterfactual"},
            "user's reward": {"target": create_variant},
            "user's rules": {"target": register(plain_platform.MODEL)},
        },
    ),
    "spiral": (
        {"target": "spiral", "agents": AGENT_COUNT, "rewire_steps": 200, "steps": 800, "xi": "0.1,0.3"},
        {
            **COMMON_FEATURES,
            "stop condition": {"stop_when": "p1 > 1"},
            "stop on clustering": {"stop_when": "clustering1 > 1"},
            "hysteresis": {"hysteresis": "xi"},
            "graph file": GRAPH,
            "weights": GRAPH | {"weight_column": "strength", "rewire_steps": 0, "steps": 1000},
            "topology": {"topology": "scale-free"},
            "xi_spread": {"xi_spread": 0.1},
            "committed": {"committed1": 10},
            "keep_rewiring": {"keep_rewiring": True},
            "user's reward": {"target": create_spiral_variant},
            "user's rules": {"target": register(plain_spiral.MODEL)},
        },
    ),
}


class Case(NamedTuple):
    """Some features of a model, used through one of `INTERFACES`."""

    family: str
    interface: str
    features: tuple[str, ...]

    @property
    def label(self) -> str:
        """The text that filters match."""
        return f"{self.family} {self.interface}: {' + '.join(self.features)}"

    def list_changes(self) -> list[Arguments]:
        """Return the arguments that each feature changes."""
        return [FAMILIES[self.family][1][name] for name in self.features]

    def is_applicable(self) -> bool:
        """Return False if the features are two values of one argument, or if a live run would need a scan's option."""
        first, second = self.list_changes()
        if self.interface == "live" and (first | second).keys() & SCAN_OPTIONS:
            return False
        return not first.keys() & second.keys() - {"schedule"}

    def build_arguments(self) -> Arguments:
        """Return the base's arguments with the features' changes, after creating their inputs."""
        arguments, changes = dict(FAMILIES[self.family][0]), self.list_changes()
        for change in changes:
            arguments |= change
        arguments["schedule"] = "; ".join(change["schedule"] for change in changes if "schedule" in change) or None
        return {name: value() if callable(value) else value for name, value in arguments.items() if value is not None}


def run_command(arguments: Arguments) -> None:
    """Run `socsim scan` into scan.csv. Raise InputError with its message if it fails."""
    words = ["scan", "--seed=1", "--workers=1", "--output=scan.csv", "--overwrite"]
    for name, value in arguments.items():
        if name == "target":
            words.append(getattr(value, "name", value))
        elif name in SCAN_OPTIONS:
            words.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
        else:
            words.append(f"{name}={value}")
    with redirect_stderr(io.StringIO()) as messages:
        if main(words):
            raise socsim.InputError(messages.getvalue().removeprefix("Error: "))


def run_live(arguments: Arguments) -> None:
    """Start the explorer's live run, and wait until it has reached its last step."""
    values = {name: value for name, value in arguments.items() if name not in SCAN_OPTIONS}
    config = RunConfig.from_experiment(build_experiment(values.pop("target"), values), seed=1)
    status_changed = threading.Event()
    controller = SimulationController(config, status_changed.set)
    controller.restart(config)
    controller.seek_to(config.model.count_steps(config.values))
    while controller.status.state not in ("finished", "failed"):
        status_changed.wait()
        status_changed.clear()
    if controller.status.error_message:
        raise RuntimeError(controller.status.error_message)


def prepare_view(arguments: Arguments) -> Workload:
    """Write a scan's file, and return the workload that displays it."""
    run_command(arguments)
    return partial(load_view_data, Path("scan.csv"))


INTERFACES = {
    "python": lambda arguments: partial(run_scan, arguments),
    "command": lambda arguments: partial(run_command, arguments),
    "live": lambda arguments: partial(run_live, arguments),
    "view": prepare_view,
}


def measure_case(case: Case, acceptable_seconds: float = 0) -> float:
    """Return the minimum processor time of `case`. Stop repeating it once it takes `acceptable_seconds` or less."""
    workload, seconds = INTERFACES[case.interface](case.build_arguments()), math.inf
    for _ in range(ROUNDS):
        seconds = min(seconds, *measure_min_seconds(1, workload, clock=time.process_time))
        if seconds <= acceptable_seconds:
            break
    return seconds


measure_reference = cache(measure_case)  # for the base and for single features


def predict_seconds(pair: Case) -> float:
    """Return the larger of two predictions: that the features' factors multiply, or that their extra times add.

    Two features may save the same work, such as a chart's theory, so it is at least the time of the faster one.
    """
    base = measure_reference(pair._replace(features=()))
    first, second = (measure_reference(pair._replace(features=(name,))) for name in pair.features)
    return max(first * second / base, first + second - base, min(first, second))


def iter_pairs(texts: list[str]) -> Iterator[Case]:
    """Yield the applicable pairs whose labels contain all of `texts`."""
    for family, (_, features) in FAMILIES.items():
        for interface in INTERFACES:
            for names in combinations(features, 2):
                pair = Case(family, interface, names)
                if pair.is_applicable() and all(text in pair.label for text in texts):
                    yield pair


def report_pairs(pairs: list[Case]) -> None:
    """Print the pairs by descending gap, then the refused ones, then the cost of each feature alone."""
    timings, refusals = {}, {}
    for pair in pairs:
        predicted = predict_seconds(pair)
        try:
            timings[pair] = measure_case(pair, MAX_GAP * predicted), predicted
        except socsim.InputError as error:
            refusals[pair] = str(error).splitlines()[0]
    for pair, (seconds, predicted) in sorted(timings.items(), key=lambda item: item[1][1] / item[1][0]):
        report_ratio(pair.label, seconds, predicted, str(MAX_GAP))
    for pair, message in refusals.items():
        print(f"{pair.label}: refused. {message}")
    for single in dict.fromkeys(pair._replace(features=(name,)) for pair in pairs for name in pair.features):
        base = single._replace(features=())
        report_ratio(f"{single.label} alone", measure_reference(single), measure_reference(base))


def report_ratio(label: str, seconds: float, reference_seconds: float, goal: str = "") -> None:
    """Print the ratio of `seconds` to `reference_seconds`."""
    measured = f"{seconds / reference_seconds:.2f} times ({1e3 * seconds:.1f} ms against {1e3 * reference_seconds:.1f})"
    print_measurement(label, measured, goal)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # the advice that these runs are too short to settle
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SOCSIM_STATE"] = scratch
        report_pairs(list(iter_pairs(sys.argv[1:])))
