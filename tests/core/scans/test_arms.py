"""Named arms: their values, their effects against one control, and their replays."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli import run_socsim

import socsim
from socsim.plotting.chart import Points
from socsim.plotting.selection import choose_figure
from socsim.plotting.views import View
from socsim.requests import prepare_scan
from socsim.scans import estimate

BASE = {"agents": 30, "platforms": 2, "start": "segregated", "steps": 30, "tail": 1, "seed": 1, "workers": 1}
ARMS = """arm,mu,mu_plus,schedule
usual,,,
"bonus, brief",,,at 5 for 20 minority_bonus=@bonus
diverse,0.9,0.8,
"""


@pytest.fixture(autouse=True)
def arms_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("arms.csv").write_text(ARMS)


def scan_arms(**arguments):
    return socsim.scan("platform", **{"points": "arms.csv", "paired": True, "mu": 0.4, "bonus": 1} | BASE | arguments)


def test_an_empty_cell_keeps_the_base_value():
    runs = scan_arms()
    assert (runs["mu"].tolist(), runs["mu_plus"].tolist()) == ([0.4, 0.4, 0.9], [0.4, 0.4, 0.8])


def test_a_data_frame_equals_its_file():
    assert scan_arms(points=pd.read_csv("arms.csv"))["reward"].tolist() == scan_arms()["reward"].tolist()


@pytest.mark.parametrize("has_sidecar", [True, False])
def test_each_arm_is_compared_with_the_control_at_each_crossed_point(has_sidecar):
    runs = scan_arms(beta=[4, 8], replicates=3, output="r.csv")
    if not has_sidecar:
        Path("r.csv.json").unlink()
    summary = socsim.summarise("r.csv")
    rewards = runs["reward"].reshape(3, 2, 3)  # replicate, beta, arm
    expected = (rewards - rewards[:, :, :1]).mean(axis=0).T.ravel()
    assert (summary.axes, set(summary["control"])) == (("arm", "beta"), {"arm=usual"})
    assert summary["pairs"].tolist() == [0, 0, 3, 3, 3, 3]
    assert summary["reward_diff"][2:] == pytest.approx(expected[2:])


def test_a_result_that_is_opened_again_has_the_same_model():
    socsim.scan("platform", points={"arm": ["low", "high"], "mu": [0.2, 0.8]}, output="r.csv", **BASE)
    assert socsim.load("r.csv").model is socsim.load("r.csv").model  # the key of a chart's cached theory


def test_another_arm_can_be_the_control():
    assert socsim.summarise(scan_arms(), against="arm=diverse")["pairs"].tolist() == [1, 1, 0]


def test_the_control_does_not_depend_on_the_order_of_the_arguments():
    axes = {"when": [5, 10], "lift": [0, 2]}
    for ordered in (axes, dict(reversed(axes.items()))):
        runs = socsim.scan("platform", schedule="at @when promote by=@lift", paired=True, **ordered, **BASE)
        assert set(socsim.summarise(runs)["control"]) == {"lift=0"}


def test_unnamed_points_without_counterparts_are_compared_with_the_first():
    points = {"mu": [0.4, 0.9, 0.4], "beta": [8, 4, 2]}
    summary = socsim.summarise(socsim.scan("platform", points=points, paired=True, **BASE))
    assert (sorted(summary["pairs"]), summary["control"][0]) == ([0, 1, 1], "mu=0.4 beta=8")


def test_effect_on_lifetime_counts_censored_runs_at_the_horizon():
    schedules = ["", "at 9 close platform=1", "at 19 close platform=1"]
    points = {"arm": ["open", "early", "late"], "schedule": schedules}
    runs = socsim.scan("platform", points=points, paired=True, stop_when="top_share > 0.99", replicates=2, **BASE)
    assert socsim.summarise(runs)["lifetime_diff"][1:].tolist() == [10 - 30, 20 - 30]


def test_pairs_that_stop_before_the_arm_acts_are_left_out():
    summary = socsim.summarise(scan_arms(stop_when="step >= 3"))
    assert summary["pairs"].tolist() == [0, 0, 1]


def test_forest_plot_shows_the_effects_of_the_summary():
    runs = scan_arms(replicates=3)
    chart = choose_figure(runs, View("effects", y=("reward",))).charts[0]
    [points] = (layer for layer in chart.layers if isinstance(layer, Points))
    assert [label for _, label in chart.y.ticks] == ["bonus, brief", "diverse"]
    np.testing.assert_allclose(points.x, socsim.summarise(runs)["reward_diff"][1:])


def test_sidecar_repeats_the_scan_and_keeps_the_base_value():
    scan_arms(output="r.csv")
    socsim.scan("r.csv", output="again.csv")
    assert Path("again.csv").read_bytes() == Path("r.csv").read_bytes()
    assert socsim.scan("r.csv", mu=0.1)["mu"].tolist() == [0.1, 0.1, 0.9]


def test_an_arm_can_be_appended():
    scan_arms(replicates=2, output="r.csv")
    Path("arms.csv").write_text(ARMS + "later,,,at 9 beta=1\n")
    for _ in range(2):
        runs = scan_arms(replicates=2, output="r.csv")
    assert socsim.summarise(runs)["pairs"].tolist() == [0, 2, 2, 2]


@pytest.mark.parametrize("row", [0, 1, 2, 4])
def test_an_arm_replays(row):
    runs = scan_arms(bonus=[0.5, 1], output="r.csv")
    values = runs.row(row)
    replayed = run_socsim("run", "r.csv", f"arm={values['arm']}", f"bonus={values['bonus']}", "--seed", values["seed"])
    assert float(replayed.rows[-1]["reward"]) == pytest.approx(values["reward"]), replayed.err


def test_threshold_has_a_search_for_each_arm():
    values = BASE | {"points": "arms.csv", "bonus": 1, "beta": "0:9", "runs": 123}
    runs = socsim.threshold("platform", of="top_share > 0.9", **values).source
    assert set(zip(runs["arm"], runs["mu"], strict=True)) == {("usual", 0.7), ("bonus, brief", 0.7), ("diverse", 0.9)}


@pytest.mark.parametrize(
    ("text", "values", "message"),
    [
        ("arm,mu\na,0.1\nA,0.2\n", {}, "line 3: the arm A has a row already"),
        ("arm,mu\na,0.1\n,0.2\n", {}, "line 3: arm is empty"),
        ("arm,mu\na,0.1\nb,0.2\nTotal,0.3\n", {}, "line 4: Total looks like a row of totals"),
        ("arm,schedule\na,\nb,at 5 agents=3\n", {}, "line 3: The schedule cannot set agents"),
        ("arm,schedule\na,\nb,at 99 mu=0.1\n", {}, "never happens"),
        ("arm,schedule\na,\nb,at 5 mu=@level\n", {}, "the arm b: The schedule uses @level"),
        ("arm,mu\na,\nb,0.2\n", {"mu": [0.1, 0.3]}, "needs one value"),
        ("arm,mu\na,0.1\nb,0.2\n", {"mu": 0.3}, "given twice"),
        ("arm,population\na,\nb,lost.csv\n", {}, "lost.csv"),
    ],
)
def test_invalid_arms_are_refused(text, values, message):
    Path("arms.csv").write_text(text)
    with pytest.raises(socsim.InputError, match=message):
        socsim.scan("platform", points="arms.csv", paired=True, **values, **BASE)


def test_each_crossed_point_has_its_own_forest_plot_on_one_scale():
    first, second = choose_figure(scan_arms(beta=[4, 8], replicates=2)).charts
    assert (first.title[:6], second.title[:6], first.x) == ("β = 4:", "β = 8:", second.x)


def test_arm_that_needs_a_new_column_is_refused_before_any_run(tmp_path):
    arguments = {"agents": 20, "steps": 10, "seed": 1, "output": tmp_path / "a.csv"}
    socsim.scan("platform", points={"arm": ["none"], "mu": [0.5]}, **arguments)
    table = {"arm": ["none", "bonus"], "mu": [0.5, 0.5], "size_bonus": ["", 0.5]}
    with pytest.raises(socsim.InputError, match="no column for size_bonus"):
        prepare_scan("platform", {"agents": 20, "steps": 10}, points=table, output=arguments["output"])


def test_dry_run_leaves_out_the_first_trial_of_each_arm(monkeypatch):
    started_arms = set()

    def run_trial(scan, run, timeout_seconds):
        seconds = 0.01 if run.legs[0]["arm"] in started_arms else 5
        started_arms.add(run.legs[0]["arm"])
        return seconds, 100

    monkeypatch.setattr(estimate, "_run_trial", run_trial)
    scan = prepare_scan("platform", {"bonus": 0.5}, points="arms.csv", replicates=10)
    assert estimate.estimate_cost(scan).core_seconds == pytest.approx(30 * 0.01)


def test_forest_plot_of_censored_lifetimes_says_what_it_compares():
    runs = socsim.scan("platform", points="arms.csv", bonus=0.5, paired=True, stop_when="reward > 2", **BASE)
    assert "never stopped has its full length" in choose_figure(runs, View("effects", y=("lifetime",))).caption
