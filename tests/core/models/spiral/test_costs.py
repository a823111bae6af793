import inspect

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from agents import record_series, run_once, start_simulation
from scipy import stats
from scipy.special import expit

import socsim
from socsim.errors import InputError
from socsim.models.custom_rules.compiling import has_same_code
from socsim.models.spiral import plain
from socsim.theory.field import NoTheoryError

SMALL = {"agents": 50, "degree": 8, "rewire_steps": 0}
# Nobody ever speaks, so an agent's Q becomes minus its cost.
SILENT = {"beta": "inf", "q1_start": -1, "q2_start": -1, "xi1": 1, "xi2": 1.5, "alpha": 1}
CLUB = nx.karate_club_graph()
NODES = pd.DataFrame(
    {"id": list(CLUB), "group": [CLUB.nodes[node]["club"] for node in CLUB], "cost": np.arange(34) / 100}
)
EDGES = nx.to_pandas_edgelist(CLUB)[["source", "target"]]


def compute_reward(agreed, disagreed, xi):
    return agreed - disagreed - xi


VARIANT = socsim.variant("spiral", "costs-variant", reward=compute_reward)
MODELS = ["spiral", "node-theory", VARIANT.name, VARIANT.node_theory, plain.MODEL]


@pytest.mark.parametrize("model", MODELS)
def test_each_agent_pays_the_sum_of_its_costs(model):
    run = socsim.start(model, graph=EDGES, nodes=NODES, xi_column="cost", xi_spread=0.3, seed=1, **SILENT)
    run.advance(40)
    assert run.agents()["q"] == pytest.approx(-run.agents()["xi"])


def test_column_is_added_to_the_cost_of_the_agents_group():
    table = socsim.start("spiral", graph=EDGES, nodes=NODES, xi_column="cost", group1="Officer", **SILENT).agents()
    assert table["xi"] == pytest.approx(np.where(NODES["group"] == "Officer", 1, 1.5) + NODES["cost"])


def test_spread_is_uniform_around_the_cost():
    costs = start_simulation("spiral", degree=2, xi=0.3, xi_spread=0.4).agents()["xi"]
    assert stats.kstest(costs, stats.uniform(-0.1, 0.8).cdf).pvalue > 0.01


@pytest.mark.parametrize("model", MODELS)
def test_network_seed_fixes_the_costs_in_every_model(model):
    values = {**SMALL, "topology": "lattice", "xi_spread": 0.2, "network_seed": 3}
    expected = start_simulation("spiral", 1, **values).agents()["xi"]
    assert start_simulation(model, 2, **values).agents()["xi"].tolist() == expected.tolist()


@pytest.mark.parametrize("values", [{"xi_spread": 0.3}, {"schedule": "from 2 to 9 xi_spread=0.3"}], ids=str)
def test_custom_reward_gets_each_agents_cost(values):
    custom, built_in = (run_once(model, alpha=0.3, steps=20, **SMALL, **values) for model in (VARIANT, "spiral"))
    assert (custom["q1"], custom["q2"]) == pytest.approx((built_in["q1"], built_in["q2"]))


def test_node_theory_rests_at_a_solution_of_its_equation():
    run = start_simulation("node-theory", xi_spread=0.3, xi=0.1, **SMALL)
    run.finish()
    table, graph = run.agents(), socsim.to_networkx(run.network())
    adjacency, signs = nx.to_numpy_array(graph), np.where(table["group"] == "1", 1, -1)
    support = signs * (adjacency @ (signs * expit(10 * table["q"]))) / adjacency.sum(axis=1)
    assert table["q"] == pytest.approx(support - table["xi"], abs=1e-7)


def test_uniform_column_lowers_the_silencing_cost_by_its_value():
    values = {"graph": EDGES, "nodes": NODES.assign(cost=2.5)}
    shifted, unshifted = (
        socsim.start("node-theory", xi_column=column, **values).build_full_agent_table()["silencing_cost"]
        for column in ("cost", "none")
    )
    assert shifted == pytest.approx(unshifted - 2.5, abs=0.004)


def test_nash_is_empty_while_costs_differ():
    series = record_series(
        start_simulation("spiral", schedule="from 2 to 4 xi_spread=0.2; at 5 xi_spread=0", **SMALL), 7
    )
    assert np.isnan(series["nash"]).tolist() == [False] * 3 + [True] * 2 + [False] * 2


def test_theory_of_two_groups_is_refused():
    with pytest.raises(NoTheoryError, match="one cost"):
        socsim.equilibria("spiral", xi_spread=0.1, keep_rewiring=True)


@pytest.mark.parametrize(
    ("cell", "column", "message"),
    [
        (None, "cost", "none for 1 agent. The first is .3., with no value"),
        (40, "cost", "with 40"),
        ("high", "cost", "xi_column needs numbers"),
        (0, "price", "xi_column must be a column"),
    ],
)
def test_invalid_column_is_refused(cell, column, message):
    nodes = NODES.assign(cost=[cell if node == 3 else 0.1 for node in CLUB])
    with pytest.raises(InputError, match=message):
        socsim.start("spiral", graph=EDGES, nodes=nodes, xi_column=column)


def test_column_needs_a_graph():
    with pytest.raises(InputError, match="graph=FILE"):
        socsim.start("spiral", xi_column="cost")


def test_rules_that_ignore_the_offsets_refuse_them():
    def learn(people, links, v, rng):
        pass

    with pytest.raises(InputError, match="never use xi_offset"):
        socsim.start(socsim.with_rules("spiral", "ignores-costs", learn=learn), xi_spread=0.1)


@pytest.fixture(scope="module")
def trait_model():
    return socsim.with_rules("network", "with-traits", traits=[socsim.Column(name, name) for name in ("cost", "mood")])


@pytest.mark.parametrize("source", ["file", "frame", "networkx"])
def test_trait_starts_at_the_column_of_its_name_and_else_at_0(trait_model, source, tmp_path):
    nodes, graph = NODES.assign(cost=NODES["cost"].where(NODES["id"] != 3)), nx.Graph(CLUB.edges)
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    nx.set_node_attributes(graph, nodes.set_index("id").to_dict("index"))
    inputs = {
        "file": {"graph": EDGES, "nodes": tmp_path / "nodes.csv"},
        "frame": {"graph": EDGES, "nodes": nodes},
        "networkx": {"graph": graph},
    }
    table = pd.DataFrame(socsim.start(trait_model, group="group", **inputs[source]).agents()).astype({"id": int})
    np.testing.assert_equal(
        table.sort_values("id")[["cost", "mood"]].to_numpy(), nodes[["cost"]].assign(mood=0).to_numpy()
    )


def test_rule_without_the_line_for_offsets_is_still_the_papers():
    source = "".join(line for line in inspect.getsourcelines(plain)[0] if "xi_offset" not in line)
    exec(source.partition("MODEL =")[0], namespace := {})
    assert has_same_code(namespace["learn"], plain.learn, optional=("xi_offset",))
    assert not has_same_code(namespace["learn"], plain.learn)


def test_range_of_the_spread_of_costs_selects_the_node_theory():
    diagram = socsim.branches("spiral", "xi_spread", 0, 0.5, agents=30, degree=4, rewire_steps=0)
    assert diagram.model.name == "node-theory"
    assert (diagram["xi_spread"].min(), diagram["xi_spread"].max()) == (0, 0.5)
