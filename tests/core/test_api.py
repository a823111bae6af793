import ast
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from cli import run_socsim as command

import socsim


def test_type_checking_imports_match_lazy_exports():
    imports = [
        node for node in ast.walk(ast.parse(Path(socsim.__file__).read_text())) if isinstance(node, ast.ImportFrom)
    ]
    typed = {alias.name: node.module for node in imports if node.level for alias in node.names}
    assert typed == socsim._MODULE_BY_NAME
    assert all(getattr(socsim, name) for name in dir(socsim))


def test_run_output_matches_the_command_line(tmp_path):
    result = socsim.run("platform", mu=0.5, steps=10, every=3, seed=1, output=tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == command(
        "run", "platform", "mu=0.5", "steps=10", "--every", 3, "--seed", 1
    ).out
    pd.testing.assert_frame_equal(result.to_pandas(), socsim.load(tmp_path / "a.csv").to_pandas())


def test_run_refuses_to_overwrite_a_result(tmp_path):
    socsim.run("platform", steps=1, output=tmp_path / "a.csv")
    with pytest.raises(socsim.InputError, match="exists"):
        socsim.run("platform", output=tmp_path / "a.csv")


def test_manual_changes_match_a_schedule():
    simulation = socsim.start("platform", seed=2)
    simulation.advance(20)
    simulation.change({"mu": 0.2})
    simulation.act("promote", {"platform": 2})
    stepped = socsim.record(simulation, 10)
    scheduled = socsim.run("platform", seed=2, steps=30, schedule="at 20 mu=0.2; at 20 promote platform=2")
    assert list(stepped["step"]) == list(range(20, 31))
    assert list(stepped["activity_2"][1:]) == list(scheduled["activity_2"][21:])


def test_scan_takes_collections_and_text(tmp_path):
    result = socsim.scan("platform", mu=np.array([0, 1]), beta="6:8:2", steps=300, replicates=2, seed=1)
    summary = socsim.summarise(result, ["mu"])
    assert (len(result), result.complete, list(summary["regime_segregated"])) == (8, True, [1, 0])
    socsim.plot(result, tmp_path / "a.svg")
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_run_refuses_multiple_values():
    with pytest.raises(socsim.InputError, match="several values"):
        socsim.run("platform", mu=[0.1, 0.2])


def test_equilibria_and_branches_of_an_agent_model_come_from_its_theory():
    aligned = {"platforms": 2, "silence": False, "learning": "counterfactual", "agents": "inf"}
    points = socsim.equilibria("platform", **aligned).to_pandas()
    assert (len(points), points["stable"].sum()) == (11, 6)
    diagram = socsim.branches("platform", "mu", 0.5, 0.7, **aligned).to_pandas()
    assert list(diagram[diagram["kind"] == "fold"]["mu"]) == pytest.approx([0.640482] * 4, abs=1e-6)


def test_networkx_graph_round_trips(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path)
    graph = nx.barbell_graph(4, 0)
    nx.set_node_attributes(graph, {node: "ab"[node // 4] for node in graph}, "side")
    simulation = socsim.start("network", graph=graph, group="side")
    assert socsim.record(simulation, 0)["t11"][0] == pytest.approx(12 / 13)
    assert nx.is_isomorphic(socsim.to_networkx(simulation.network()), graph)


def test_a_result_may_be_named_by_its_path(tmp_path):
    result = socsim.scan("platform", mu=[0, 1], beta=[2, 4], steps=5, output=tmp_path / "a.csv")
    assert list(result) == list(pd.read_csv(tmp_path / "a.csv"))
    assert list(socsim.summarise(tmp_path / "a.csv", by="beta")["runs"]) == [2, 2]
    socsim.plot(str(tmp_path / "a.csv"), tmp_path / "a.svg", y="reward", title="Rewarding")
    assert "Rewarding" in (tmp_path / "a.svg").read_text()


def test_summarise_refuses_a_data_frame_that_is_no_result():
    with pytest.raises(socsim.InputError, match="not a socsim result"):
        socsim.summarise(pd.DataFrame({"mu": [0, 1]}))


def test_result_columns_have_boolean_and_integer_dtypes():
    runs = socsim.scan("platform", agents=50, steps=[0, 400], mu=0, silence=False, seed=1)
    assert runs["settled"].tolist() == [False, True]
    assert [runs[name].dtype.kind for name in ("settled", "silence", "seed", "agents", "mu")] == list("bbiif")
    row = runs.row(0)
    assert [type(row[name]) for name in ("settled", "seed", "replicate", "steps", "mu")] == [bool, int, int, int, float]
    points = socsim.equilibria("platform-theory", mu=0.7)
    assert len(points.where(points["stable"])) == 6


def test_missing_stability_is_not_true():
    equilibria = socsim.scan("network-theory", rewire_steps=[0, 10])
    assert equilibria["stable"].tolist() == [False, True]
    assert [equilibria.row(index)["stable"] for index in range(2)] == [None, True]
    assert equilibria.to_pandas()["stable"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "design",
    [
        {"platforms": [2, 3], "silence": [True, False], "split": "exact", "schedule": "at 5 mu=@to", "to": "0~1"},
        {"mu": [0.2, 0.9], "hysteresis": "mu", "beta": "inf"},
    ],
)
def test_in_memory_rows_match_the_file(tmp_path, design):
    in_memory, from_file = (
        socsim.scan("platform", steps=30, seed=1, **design, output=to) for to in (None, tmp_path / "a.csv")
    )
    assert (in_memory.kind, in_memory.axes, in_memory.drawn, in_memory.words) == (
        from_file.kind,
        from_file.axes,
        from_file.drawn,
        from_file.words,
    )
    np.testing.assert_equal(dict(in_memory.cells), dict(from_file.cells))


def test_branches_keep_ties_and_take_a_schedules_number_as_the_command_does():
    tied = socsim.branches("network-theory", "s11", 0.5, 0.9, s22="@s11", c=0.9)
    assert sorted(tied["s11"][tied["kind"] == "pitchfork"].round(4)) == [0.5575, 0.6798]
    assert socsim.branches("platform-theory", "lift", 0, 0.3, schedule="at 0 appeal by=@lift")["lift"].max() == 0.3
