"""Data frames and networkx graphs in place of files."""

import copy
import math
import tempfile

import networkx as nx
import pandas as pd
import pytest

import socsim
from socsim.errors import InputError
from socsim.io.networks.python_objects import serialize_graph
from socsim.io.networks.raw_graph import NetworkReadOptions
from socsim.io.networks.reader import read_network

MODEL = "network-theory"
SECRETS = ("body_weight", "diagnosis", "asthma", "message", "hello")
EDGES = pd.DataFrame({"message": "hello", "source": [*"aacb"], "target": [*"bcdd"], "calls": [1, 2, 3, 4]})
NODES = pd.DataFrame({"diagnosis": "asthma", "id": [*"abcd"], "side": [*"LLRR"], "fame": [4, 3, 2, 1]})


def create_grid():
    graph = nx.grid_2d_graph(3, 2)
    nx.set_node_attributes(graph, {node: {"edge": node[0] == 0, "position": list(node)} for node in graph})
    return graph


def create_graph():
    graph = nx.from_pandas_edgelist(EDGES, edge_attr=True)
    nx.set_node_attributes(graph, NODES.set_index("id").to_dict("index"))
    return graph


def find_secrets(directory):
    text = "".join(path.read_text() for path in directory.iterdir() if path.is_file())
    return [secret for secret in SECRETS if secret in text]


def test_any_nodes_and_attributes_are_accepted():
    network = read_network(serialize_graph(create_grid())).network
    assert (network.labels, network.group.tolist(), len(network.edges)) == (("true", "false"), [0, 0, 1, 1, 1, 1], 7)


def test_the_copy_is_named_by_its_content():
    changed = create_grid()
    changed.add_edge((0, 0), (2, 1))
    assert serialize_graph(create_grid()).path == serialize_graph(create_grid()).path != serialize_graph(changed).path


def test_nodes_that_would_merge_are_refused():
    with pytest.raises(InputError, match="same id as text"):
        serialize_graph(nx.Graph([(1, "1")]))


def test_directions_and_weights_are_kept():
    graph = nx.DiGraph([(1, 0, {"calls": 2.5}), (1, 2, {"calls": 1, "days": [1, 2]}), (0, 2, {"calls": 0})])
    nx.set_node_attributes(graph, {0: "a", 1: "b", 2: "b"}, "side")
    options = NetworkReadOptions(directed="true", weight_column="calls")
    network = read_network(serialize_graph(graph), options=options).network
    assert (list(network.ids), network.edges.tolist()) == (["1", "0", "2"], [[0, 1], [0, 2]])
    assert network.weights.tolist() == [2.5, 1]


@pytest.mark.parametrize("value", [None, math.nan, False])
def test_a_missing_or_false_weight_in_a_graph_is_no_tie(value):
    graph = create_graph()
    graph.add_edge("a", "d", weight=value)
    assert socsim.scan(MODEL, graph=graph, group="side")["degree"] == 2


@pytest.mark.parametrize("edges", [[(0, 2), (1, 3), (2, 3)], [(0, 2), (1, 3)], [(0, 2, 5), (1, 3, 7), (2, 3, 9)]])
def test_the_column_numbers_of_an_unnamed_frame_are_not_an_edge(edges):
    nodes = pd.DataFrame({"id": range(4), "side": [*"LLRR"]})
    assert socsim.scan(MODEL, graph=pd.DataFrame(edges), nodes=nodes)["degree"] == len(edges) / 2


@pytest.mark.parametrize("diagonal", [0, 9, math.nan])
def test_an_unnamed_square_frame_is_read_as_a_matrix(diagonal):
    matrix = pd.DataFrame([(diagonal, 0, 1, 0), (0, diagonal, 0, 1), (1, 0, diagonal, 1), (0, 1, 1, diagonal)])
    nodes = pd.DataFrame({"id": range(4), "side": [*"LLRR"]})
    assert socsim.scan(MODEL, graph=matrix, nodes=nodes)["degree"] == 1.5


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"graph": EDGES, "nodes": NODES, "group": "side"}, 1 / 2),
        ({"graph": EDGES, "nodes": NODES.set_index("id"), "group1": "L"}, 1 / 2),
        ({"graph": EDGES, "nodes": NODES, "group": 3, "source_column": 2, "weight_column": 4}, 1 / 4),
        ({"graph": create_graph(), "group": "side"}, 1 / 2),
        ({"graph": create_graph(), "nodes": NODES, "group": "side", "weight_column": "calls"}, 1 / 4),
    ],
)
def test_a_copy_has_no_unused_column_and_repeats_the_result(tmp_path, values, expected):
    socsim.scan(MODEL, output=tmp_path / "result.csv", **values)
    assert find_secrets(tmp_path) == []
    assert socsim.scan(tmp_path / "result.csv")["t11"] == pytest.approx(expected)


def test_a_population_copy_has_no_unused_column(tmp_path):
    survey = pd.DataFrame({"diagnosis": "asthma", "Opinion": [1, 1, 0, -1 / 3], "body_weight_kg": 70})
    socsim.scan("platform", population=survey.set_index("diagnosis"), steps=5, output=tmp_path / "result.csv")
    assert find_secrets(tmp_path) == []
    assert socsim.scan(tmp_path / "result.csv")["n_plus"] == 0.5


def test_a_column_that_only_the_schedule_names_is_kept():
    schedule = "at 1 committed_by=fame committed2=1"
    simulation = socsim.start("spiral", graph=EDGES, nodes=NODES, group="side", schedule=schedule, seed=1)
    copy.deepcopy(simulation).advance(2)
    assert b"fame" in simulation.values["nodes"].content


def test_nothing_is_written_without_an_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = socsim.scan(MODEL, graph=EDGES, nodes=NODES, group="side")
    assert socsim.replay(result, 0)["t11"][0] == 0.5
    assert list(tmp_path.iterdir()) == []


def test_a_series_is_not_a_table():
    with pytest.raises(InputError, match="population takes a path"):
        socsim.scan("platform", population=EDGES["calls"])


NUMBERED_EDGES = pd.DataFrame({"source": [0, 0, 2], "target": [1, 2, 3]})


@pytest.mark.parametrize(
    ("graph", "nodes"),
    [
        (EDGES[:3], NODES.set_index("id").rename_axis(None)),
        (nx.from_pandas_edgelist(EDGES[:3]), pd.DataFrame({"side": [*"LLRR"]}, index=[*"abcd"])),
        (EDGES[:3], pd.DataFrame({"name": [*"WXYZ"], "side": [*"LLRR"]}, index=[*"abcd"])),
        (NUMBERED_EDGES + 10, pd.DataFrame({"side": [*"LLRR"]}, index=range(10, 14))),
        (NUMBERED_EDGES, pd.DataFrame({"side": [*"LRLR"]}, index=[0, 2, 1, 3])),
        (NUMBERED_EDGES, pd.DataFrame({"id": range(4), "side": [*"LLRR"]}, index=[0, 2, 1, 3])),
    ],
)
def test_an_unnamed_index_gives_the_ids_unless_a_column_does(tmp_path, graph, nodes):
    socsim.scan(MODEL, graph=graph, nodes=nodes, group="side", output=tmp_path / "result.csv")
    assert find_secrets(tmp_path) == []
    assert socsim.scan(tmp_path / "result.csv")["t11"] == pytest.approx(2 / 3)


def test_id_column_chooses_between_the_index_and_a_matching_column():
    nodes = pd.DataFrame({"rank": range(4), "side": [*"LRLR"]}, index=[0, 2, 1, 3])
    with pytest.raises(InputError, match="id_column=index or id_column=rank"):
        socsim.scan(MODEL, graph=NUMBERED_EDGES, nodes=nodes, group="side")
    result = socsim.scan(MODEL, graph=NUMBERED_EDGES, nodes=nodes, group="side", id_column="index")
    assert result["t11"] == pytest.approx(2 / 3)
