"""Input files as axes. Each row must equal the scan of its own file alone."""

import shutil
from collections import Counter
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from cli import run_socsim

import socsim
from socsim.io import input_files

SPIRAL = {"steps": 10, "seed": 1, "workers": 1}
PLATFORM = {"agents": 20, "steps": 10, "seed": 1, "workers": 1}


def build_graph(size, labels="ab"):
    graph = nx.cycle_graph(size)
    nx.set_node_attributes(graph, {node: labels[node >= 3] for node in graph}, "group")
    return graph


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").mkdir()
    for path, size, labels in (("a.gml", 8, "ab"), ("b.gml", 9, "xy"), ("old/a.gml", 10, "ab"), ("c, d.gml", 11, "ab")):
        nx.write_gml(build_graph(size, labels), path)
    Path("edges.csv").write_text("source,target\n" + "".join(f"{node},{(node + 1) % 8}\n" for node in range(8)))
    for minority_size in (2, 3):
        rows = "".join(f"{node},{'ab'[node >= minority_size]}\n" for node in range(8))
        Path(f"nodes{minority_size}.csv").write_text(f"id,group\n{rows}")
    for share in (2, 7):
        Path(f"people{share}.csv").write_text(f"opinion,share\n1,{share}\n-1,{10 - share}\n")


def test_a_row_equals_the_scan_of_its_file():
    runs = socsim.scan("spiral", graph="a.gml,b.gml", **SPIRAL)
    assert [runs.row(0), runs.row(1)] == [
        pytest.approx(socsim.scan("spiral", graph=path, **SPIRAL).row(0), nan_ok=True) for path in ("a.gml", "b.gml")
    ]


@pytest.mark.parametrize("has_sidecar", [True, False])
def test_measured_parameters_are_not_axes(has_sidecar):
    socsim.scan("spiral", graph=["a.gml", "b.gml"], xi=[0.1, 0.2], output="r.csv", **SPIRAL)
    if not has_sidecar:
        Path("r.csv.json").unlink()
    assert socsim.load("r.csv").axes == ("graph", "xi")


def test_rows_call_files_by_distinct_names():
    runs = socsim.scan("spiral", graph=[Path.cwd() / "b.gml", "a.gml", "old/a.gml"], **SPIRAL)
    assert dict(zip(runs["graph"], runs["agents"], strict=True)) == {"b.gml": 9, "a.gml": 8, "old/a.gml": 10}


@pytest.mark.parametrize(("text", "sizes"), [("c, d.gml", [11]), ("a.gml,c, d.gml, b.gml", [8, 11, 9])])
def test_a_comma_may_be_part_of_a_name(text, sizes):
    socsim.scan("spiral", graph=text, output="old/r.csv", **SPIRAL)
    assert socsim.scan("old/r.csv")["agents"].tolist() == sizes


def test_each_file_is_read_once(monkeypatch):
    read_counts, read_input_file = Counter(), input_files.read_input_file

    def count_read(path, limit):
        read_counts[path.name] += 1
        return read_input_file(path, limit)

    monkeypatch.setattr(input_files, "read_input_file", count_read)
    runs = socsim.scan("spiral", graph="edges.csv", nodes="nodes2.csv,nodes3.csv", replicates=2, **SPIRAL)
    assert runs["n1"].tolist() == [2 / 8, 3 / 8] * 2
    assert read_counts == {"edges.csv": 1, "nodes2.csv": 1, "nodes3.csv": 1}


def test_populations_form_an_axis():
    runs = socsim.scan("platform", population="people2.csv,people7.csv", **PLATFORM)
    assert runs["n_plus"] == pytest.approx([0.2, 0.7])


def test_paths_in_points_are_relative_to_their_file():
    Path("old/points.csv").write_text("graph,nodes\na.gml,\n../edges.csv,../nodes2.csv\n")
    runs = socsim.scan("spiral", points="old/points.csv", output="r.csv", **SPIRAL)
    assert (runs.axes, runs["agents"].tolist()) == (("graph",), [10, 8])


def test_objects_in_a_list_are_copied_beside_the_result():
    socsim.scan("spiral", graph=[build_graph(6), build_graph(7)], output="old/r.csv", **SPIRAL)
    assert socsim.scan("old/r.csv")["agents"].tolist() == [6, 7]


def test_data_frames_form_an_axis():
    frames = [pd.read_csv(f"people{share}.csv") for share in (2, 7)]
    assert socsim.scan("platform", population=frames, **PLATFORM)["n_plus"] == pytest.approx([0.2, 0.7])


def test_a_scan_is_extended_by_a_file():
    for graph in ("a.gml", "a.gml,b.gml", "a.gml,b.gml,c, d.gml"):
        socsim.scan("spiral", graph=graph, output="r.csv", **SPIRAL)
    socsim.scan("spiral", graph=graph, output="whole.csv", **SPIRAL)
    assert Path("r.csv").read_bytes() == Path("whole.csv").read_bytes()


@pytest.mark.parametrize("target", ["spiral", "r.csv"])
def test_a_change_to_any_file_is_refused(target):
    socsim.scan("spiral", graph="a.gml,b.gml", output="r.csv", **SPIRAL)
    shutil.copy("old/a.gml", "b.gml")
    with pytest.raises(socsim.InputError, match=r"b\.gml has changed"):
        socsim.scan(target, graph="a.gml,b.gml", replicates=2, output="r.csv", **SPIRAL)


@pytest.mark.parametrize(
    ("text", "message"), [("a.gml,lost.gml", "lost.gml"), ("a.gml,,b.gml", "empty"), ("a.gml,./a.gml", "twice")]
)
def test_invalid_list_is_refused(text, message):
    with pytest.raises(socsim.InputError, match=message):
        socsim.scan("spiral", graph=text, **SPIRAL)


def test_a_listed_file_is_never_overwritten():
    with pytest.raises(socsim.InputError, match="the model reads that file"):
        socsim.scan("platform", population="people2.csv,people7.csv", output="people7.csv", overwrite=True)


def test_a_paired_row_replays_with_its_file():
    runs = socsim.scan("spiral", graph="b.gml,old/a.gml", paired=True, tail=1, output="r.csv", **SPIRAL)
    replayed = run_socsim("run", "r.csv", "graph=old/a.gml", "--seed", runs["seed"][1])
    assert float(replayed.rows[-1]["q1"]) == pytest.approx(runs["q1"][1])


def test_threshold_has_a_search_for_each_file():
    values = {"population": "people2.csv,people7.csv", "mu": "0:1", "runs": 82}
    answer = socsim.threshold("platform", of="plus_share > 0.5", **values, **PLATFORM)
    assert dict(zip(answer["population"], answer["runs"], strict=True)) == {"people2.csv": 41, "people7.csv": 41}


def test_an_arm_without_a_file_has_no_group_labels():
    points = {"arm": ["generated", "own"], "graph": ["", "a.gml"], "agents": [20, ""], "degree": [4, ""]}
    runs = socsim.scan("spiral", points=points, rewire_steps=0, **SPIRAL)
    assert runs["group1"].tolist() == ["", "a"]
    assert "group1" not in socsim.summarise(runs)


@pytest.mark.parametrize("parameter", ["xi_column", "committed_by"])
@pytest.mark.parametrize("options", [{"stop_when": "q1 > 0.1"}, {"every": 10}])
def test_schedule_and_node_column_are_summarised_without_the_network(parameter, options):
    Path("links.csv").write_text("source,target\n1,2\n2,3\n3,4\n")
    Path("people.csv").write_text("id,group,cost\n1,a,0.1\n2,a,0.2\n3,b,0.3\n4,b,0\n")
    values = {"graph": "links.csv", "nodes": "people.csv", parameter: "cost", "committed1": 1, "steps": 20, "tail": 1}
    schedule = {"schedule": "at 2 for @length xi=0", "length": [0, 5]}
    runs = socsim.scan("spiral", **values, **schedule, **options, paired=True, seed=1, output="costs.csv")
    Path("links.csv").unlink()
    assert set(socsim.summarise(runs.path)["control"]) == {"length=0"}


def test_arms_of_a_file_and_a_topology_are_extended():
    """Each arm changes the default of `rewire_steps`, but through another parameter."""
    points = {"arm": ["real", "ring"], "graph": ["a.gml", ""], "topology": ["", "lattice"]}
    socsim.scan("spiral", points=points, **SPIRAL, output="arms.csv")
    runs = socsim.scan("spiral", points=points, **SPIRAL, replicates=2, output="arms.csv")
    assert runs["rewire_steps"].tolist() == [0] * 4
