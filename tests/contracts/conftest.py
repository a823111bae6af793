"""The table of models and backends that every contract runs on. A new model, backend or feature adds a row to CASES."""

import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import pytest

import socsim
from socsim.models.network import plain as network_rules
from socsim.models.platform import plain as platform_rules
from socsim.models.registry import find_model
from socsim.models.spiral import plain as spiral_rules


class Case(NamedTuple):
    model: str | socsim.Model | Callable[[], socsim.Model]
    values: dict
    live_parameter: str  # scanned over LEVELS, in grids and in hysteresis loops


def compute_platform_reward(approval, diversity, mu):
    return (1 - mu) * approval + mu * diversity**2


def compute_spiral_reward(agreed, disagreed, encounters, xi):
    return (agreed - 2 * disagreed) / encounters - xi


@cache
def load_example():
    spec = importlib.util.spec_from_file_location("conformity", Path(__file__).parents[2] / "examples/conformity.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


PLATFORM_VARIANT = socsim.variant("platform", "contract-platform", reward=compute_platform_reward)
SPIRAL_VARIANT = socsim.variant("spiral", "contract-spiral", reward=compute_spiral_reward)

PLATFORM = {"agents": 45, "platforms": 3, "steps": 40, "tail": 7}
ALIGNED = PLATFORM | {"platforms": 2, "silence": False, "learning": "counterfactual"}
NETWORK = {"agents": 60, "degree": 6, "rewire_steps": 40}
LEARNING = {"rewire_steps": 12, "steps": 28, "tail": 7}
SPIRAL = NETWORK | LEARNING
FLOW = {"rewire_steps": 12, "steps": 28}
POPULATION = {"population": "population.csv"}
WEIGHTED_GRAPH = {"graph": "edges.csv", "nodes": "nodes.csv", "steps": 40, "tail": 7}
PLATFORM_EVENTS = {"schedule": "from 5 to 20 beta=30; at 9 promote; at 12 for 15 alpha=0.3; at 35 close platform=2"}
NETWORK_EVENTS = {"schedule": "from 3 to 9 s11=0.9"}
SPIRAL_EVENTS = {
    "schedule": "from 3 to 9 s11=0.9; at 15 committed1=5 encounters=3; from 17 to 23 beta=3; "
    "at 19 for 2 beta=9; at 35 commit agent=3"
}
EARLY_RAMPS = {"q1_start": 0.2, "schedule": "from 0 to 13 beta=2; from 2 to 30 xi=0.7 alpha=0.3 xi_spread=0.2"}
COST_EVENTS = {"xi_spread": 0.3, "schedule": "from 14 to 30 xi_spread=0 committed1=4"}
CONFORMITY = {"steps": 40, "schedule": "from 5 to 20 beta=3"}

CASES = {
    "platform": Case("platform", PLATFORM, "mu"),
    "platform-schedule": Case("platform", PLATFORM | PLATFORM_EVENTS, "mu"),
    "platform-mu-spread": Case("platform", PLATFORM | {"mu_spread": 0.2, "beta": 150}, "mu"),
    "platform-population": Case("platform", PLATFORM | POPULATION | PLATFORM_EVENTS, "mu"),
    "platform-start-shares": Case("platform", PLATFORM | {"start_shares": "shares.csv", "platforms": 3}, "mu"),
    "platform-aligned": Case("platform", ALIGNED, "mu"),
    "platform-aligned-schedule": Case("platform", ALIGNED | PLATFORM_EVENTS, "mu"),
    "platform-variant": Case(PLATFORM_VARIANT, PLATFORM, "mu"),
    "platform-rules": Case(platform_rules.MODEL, PLATFORM | PLATFORM_EVENTS, "mu"),
    "platform-rules-ramp": Case(platform_rules.MODEL, PLATFORM | {"schedule": "from 3 to 36 mu=0.1 beta=3"}, "alpha"),
    "platform-rules-population": Case(platform_rules.MODEL, PLATFORM | POPULATION, "mu"),
    "platform-theory": Case("platform-theory", {"platforms": 3, "steps": 40} | PLATFORM_EVENTS, "mu"),
    "platform-theory-finite": Case(
        "platform-theory", {"agents": 12, "platforms": 3, "steps": 40} | PLATFORM_EVENTS, "mu"
    ),
    "network": Case("network", NETWORK, "c"),
    "network-schedule": Case("network", NETWORK | NETWORK_EVENTS, "c"),
    "network-rules": Case(network_rules.MODEL, NETWORK | NETWORK_EVENTS, "c"),
    "network-theory": Case("network-theory", {"rewire_steps": 40} | NETWORK_EVENTS, "c"),
    "spiral": Case("spiral", SPIRAL, "c"),
    "spiral-schedule": Case("spiral", SPIRAL | SPIRAL_EVENTS, "xi"),
    "spiral-ramps-while-rewiring": Case("spiral", SPIRAL | EARLY_RAMPS, "c"),
    "spiral-keep-rewiring": Case("spiral", SPIRAL | {"keep_rewiring": True, "committed2": 4}, "xi"),
    "spiral-again": Case("spiral", SPIRAL | {"schedule": "at 18 again"}, "xi"),
    "spiral-network-seed": Case("spiral", SPIRAL | {"network_seed": 7}, "xi"),
    "spiral-weighted-graph": Case("spiral", WEIGHTED_GRAPH, "xi"),
    "spiral-topology": Case("spiral", SPIRAL | {"topology": "small-world", "t11_start": 0.7, "committed1": 3}, "xi"),
    "spiral-costs": Case("spiral", SPIRAL | COST_EVENTS | {"keep_rewiring": True}, "xi"),
    "spiral-cost-column": Case("spiral", WEIGHTED_GRAPH | {"xi_column": "cost"}, "xi_spread"),
    "spiral-variant": Case(SPIRAL_VARIANT, SPIRAL, "xi"),
    "spiral-rules": Case(spiral_rules.MODEL, SPIRAL | SPIRAL_EVENTS, "xi"),
    "spiral-rules-ramp": Case(spiral_rules.MODEL, SPIRAL | {"schedule": "from 3 to 36 c=0.1 beta=3"}, "xi"),
    "spiral-theory": Case("spiral-theory", FLOW | {"schedule": "at 3 s11=0.8; from 17 to 23 beta=3"}, "xi"),
    "expression-theory": Case("expression-theory", {"steps": 40, "schedule": "from 17 to 23 beta=3"}, "xi"),
    "node-theory": Case("node-theory", SPIRAL | SPIRAL_EVENTS | {"q1_start": 0.1}, "xi"),
    "node-theory-keep-rewiring": Case("node-theory", SPIRAL | {"keep_rewiring": True}, "xi"),
    "user-simulation": Case(lambda: load_example().MODEL, CONFORMITY, "mixing"),
    "user-theory": Case(lambda: load_example().THEORY, CONFORMITY, "mixing"),
}


def resolve_model(model):
    if isinstance(model, str):
        return find_model(model)
    return model if isinstance(model, socsim.Model) else model()


@pytest.fixture(params=CASES)
def case(request, tmp_path, monkeypatch):
    """A row of CASES with its model resolved, in a working directory that holds the input files."""
    monkeypatch.chdir(tmp_path)
    Path("population.csv").write_text("opinion,share\n-1,0.3\n-0.2,0.2\n0,0.1\n0.6,0.4\n")
    Path("shares.csv").write_text("activity,opinion\n0.5,0.6\n0.3,-0.5\n0.2,0.1\n")
    graph = nx.karate_club_graph()
    edges = (f"{source},{target},{weight}\n" for source, target, weight in graph.edges(data="weight"))
    Path("edges.csv").write_text("source,target,weight\n" + "".join(edges))
    nodes = (f"{node},{club},{node / 100}\n" for node, club in graph.nodes(data="club"))
    Path("nodes.csv").write_text("id,group,cost\n" + "".join(nodes))
    return CASES[request.param]._replace(model=resolve_model(CASES[request.param].model))


@pytest.fixture
def covered_model_names():
    return {resolve_model(case.model).name for case in CASES.values()}
