import networkx as nx
import numpy as np
import pytest
from agents import observe_row, start_simulation
from hypothesis import given, settings
from hypothesis import strategies as st

import socsim
from socsim.errors import InputError
from socsim.models.network import plain
from socsim.requests import prepare_scan
from socsim.theory.field import NoTheoryError

TOPOLOGIES = ("small-world", "lattice", "scale-free")


def build_network(model="network", **values):
    return start_simulation(model, **{"agents": 200, "degree": 6, **values}).network()


def get_edge_set(network):
    return set(map(frozenset, network.edges.tolist()))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from(TOPOLOGIES), st.integers(2, 40), st.floats(0, 1))
def test_network_is_simple_with_the_requested_mean_degree(topology, agents, fraction):
    degree = max(0.1, fraction * (agents - 1))
    network = build_network(topology=topology, agents=agents, degree=degree)
    assert sum(len(edge) == 2 for edge in get_edge_set(network)) == len(network.edges) == round(agents * degree / 2)


@pytest.mark.parametrize("values", [{"topology": "lattice"}, {"topology": "small-world", "shortcuts": 0}])
def test_lattice_links_each_agent_to_the_nearest_on_a_ring(values):
    assert get_edge_set(build_network(**values)) == set(map(frozenset, nx.circulant_graph(200, [1, 2, 3]).edges))


def test_small_world_clustering_follows_barrat_and_weigt():
    row = observe_row(start_simulation("network", topology="small-world", agents=1000, degree=10, shortcuts=0.2))
    assert row["clustering1"] == pytest.approx(3 * (10 - 2) / (4 * (10 - 1)) * (1 - 0.2) ** 3, abs=0.03)


@pytest.mark.parametrize("degree", [3, 6, 12])
def test_scale_free_degrees_follow_the_barabasi_albert_distribution(degree):
    degrees = build_network(topology="scale-free", agents=2000).attributes["degree"]
    assert np.mean(degrees >= degree) == pytest.approx(3 * 4 / (degree * (degree + 1)), rel=0.15)


@pytest.mark.parametrize(
    ("topology", "t11"),
    [(topology, t11) for topology in TOPOLOGIES for t11 in (0.4, 0.5, 0.7)]
    + [("lattice", 0.97), ("small-world", 0.92)],
)
def test_swaps_reach_t11_start(topology, t11):
    run = start_simulation("network", agents=400, degree=6, topology=topology, t11_start=t11)
    assert observe_row(run)["t11"] == pytest.approx(t11, abs=0.01)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_swaps_keep_links_and_group_sizes(topology):
    mixed, swapped = build_network(topology=topology), build_network(topology=topology, t11_start=0.65)
    assert (get_edge_set(swapped), swapped.group.sum()) == (get_edge_set(mixed), mixed.group.sum())


def test_swaps_do_not_give_one_group_the_hubs():
    run = start_simulation("network", agents=400, degree=6, split="exact", topology="scale-free", t11_start=0.65)
    assert observe_row(run)["t22"] == pytest.approx(0.65, abs=0.01)


def test_network_seed_fixes_links_and_groups():
    first, second = (build_network(topology="scale-free", t11_start=0.6, network_seed=4, seed=seed) for seed in (1, 2))
    assert first.equals(second)


def test_custom_rules_start_from_the_same_network():
    custom, built_in = (
        build_network(model, topology="small-world", t11_start=0.7) for model in (plain.MODEL, "network")
    )
    assert (get_edge_set(custom), custom.group.tolist()) == (get_edge_set(built_in), built_in.group.tolist())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"t11_start": 1}, "t11_start=1 is out of reach"),
        ({"t11_start": 0.5, "n1": 0}, "group 1 has no links"),
        ({"t22_start": 0.9}, "t22_start=0.9 cannot be chosen"),
        ({"agents": 10**6}, "at most 2,000,000"),
        ({"agents": 1000, "degree": 600}, "at most half"),
    ],
)
def test_impossible_values_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        build_network(topology="small-world", **values)


@pytest.mark.parametrize("model", ["network", "spiral", "node-theory"])
def test_scan_with_an_unreachable_t11_start_is_refused_before_any_run(model, tmp_path):
    values = {"topology": "scale-free", "agents": 60, "degree": 6, "rewire_steps": 1, "t11_start": [0.6, 0.99]}
    with pytest.raises(InputError, match=r"t11_start=0\.99 is out of reach"):
        socsim.scan(model, **values, output=tmp_path / "a.csv")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "is_expected"),
    [
        ({"topology": "random,lattice"}, True),
        ({"topology": "random,lattice", "rewire_steps": 5}, False),
        ({"topology": "scale-free,lattice"}, False),
    ],
)
def test_scan_warns_if_topologies_differ_in_rewire_steps(values, is_expected, caplog):
    prepare_scan("spiral", values)
    assert ("differ in rewire_steps, whose default is 0 or 3000" in caplog.text) == is_expected


def test_topology_is_refused_with_a_graph():
    with pytest.raises(InputError, match="Give only one"):
        socsim.start("network", graph=nx.karate_club_graph(), group="club", topology="lattice")


def scan_topologies(**arguments):
    return socsim.scan("network", agents=30, degree=4, seed=1, workers=1, **arguments)


def test_rewire_steps_defaults_to_0_in_each_run_that_has_a_topology(tmp_path):
    scan_topologies(topology=["random", "lattice"], output=tmp_path / "scan.csv")
    extended = scan_topologies(topology=["random", "lattice", "scale-free"], output=tmp_path / "scan.csv")
    assert extended["rewire_steps"].tolist() == [3000, 0, 0]


def test_implied_rewire_steps_is_no_axis():
    assert scan_topologies(topology=["random", "lattice"]).axes == ("topology",)


def test_implied_rewire_steps_gives_the_seed_of_its_explicit_value():
    implied = scan_topologies(topology=["random", "lattice"])["seed"][1]
    assert implied == scan_topologies(topology="lattice", rewire_steps=0)["seed"][0]


def test_scan_with_mixed_defaults_is_not_extended_along_rewire_steps(tmp_path):
    scan_topologies(topology=["random", "lattice"], output=tmp_path / "scan.csv")
    with pytest.raises(InputError, match="rewire_steps"):
        scan_topologies(topology=["random", "lattice"], rewire_steps=[10, 3000], output=tmp_path / "scan.csv")


def test_theory_of_two_groups_is_refused():
    with pytest.raises(NoTheoryError, match="assumes a random graph"):
        socsim.equilibria("network", topology="lattice")


def test_equilibria_of_spiral_come_from_the_node_theory():
    values = {"agents": 40, "degree": 4, "topology": "lattice"}
    assert (
        socsim.equilibria("spiral", **values)["q1"].tolist()
        == socsim.equilibria("node-theory", **values)["q1"].tolist()
    )


@pytest.mark.parametrize("topology", ["random", "small-world"])
def test_methods_text_has_shortcuts_only_for_a_small_world(topology):
    assert ("shortcuts" in socsim.methods(scan_topologies(topology=topology))) == (topology == "small-world")
