from pathlib import Path

import pytest

import socsim
from socsim.colours import Colour
from socsim.plotting.chart import Axis, Chart, Line
from socsim.plotting.comparison import build_results_figure
from socsim.plotting.lifetimes import build_lifetime_charts
from socsim.plotting.limit import LIMIT_LABEL
from socsim.plotting.overlay import NamedChart, overlay_charts
from socsim.plotting.views import View
from socsim.results.differences import find_differences

SMALL = {"agents": 20, "steps": 30, "tail": 5, "seed": 1, "workers": 1}


def list_labels(result, view):
    [chart] = build_results_figure([result], view).charts
    return {layer.label for layer in chart.layers}


def test_arms_and_files_are_labelled_by_their_names_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("activity\n60\n40\n")
    Path("b.csv").write_text("activity\n90\n10\n")
    arms = {"arm": ["low", "high"], "beta": [2, 8]}
    scan = socsim.scan("platform", points=arms, start_shares=["a.csv", "b.csv"], mu=[0.2, 0.9], **SMALL)
    assert {"low", "high"} <= list_labels(scan, View("means", "mu", ("reward",), "arm"))
    assert {"a.csv", "b.csv"} <= list_labels(scan, View("means", "mu", ("reward",), "start_shares"))
    assert {"μ = 0.2", "μ = 0.9"} <= list_labels(scan, View("means", "arm", ("reward",), "mu"))


@pytest.mark.parametrize("options", [{}, {"every": 10}])
def test_a_regime_without_a_label_of_its_own_is_quoted_like_the_others(options):
    scan = socsim.scan("platform", mu=[0.2, 0.9], **SMALL, **options)
    [chart] = build_results_figure([scan], View("shares", y=("regime_diverse",))).charts
    assert chart.title == "Probability of “diverse”"


@pytest.mark.parametrize(("replicates", "chart_count"), [(3, 1), (8, 2)])
def test_median_lifetimes_are_charted_only_if_the_runs_bound_one(replicates, chart_count):
    scan = socsim.scan("platform", mu=[0.2, 0.9], stop_when="reward > 5", replicates=replicates, **SMALL)
    assert len(build_lifetime_charts(scan)) == chart_count


def test_a_comparison_keeps_the_legend_entry_of_a_faint_line_faint():
    chart = Chart("", Axis(), Axis(), [Line([0, 1], [0, 1]), Line([0, 1], [1, 0], label=LIMIT_LABEL, faint=True)])
    [merged] = overlay_charts([NamedChart("a", Colour.BLUE, chart), NamedChart("b", Colour.ORANGE, chart)])
    assert [layer.faint for layer in merged.layers if layer.label == LIMIT_LABEL] == [True]


def test_a_diagram_does_not_differ_from_a_scan_in_its_seed_or_replicates():
    diagram = socsim.branches("expression-theory", "beta", 1, 2)
    scan = socsim.scan("expression-theory", beta=[1, 2], replicates=2, seed=1, workers=1)
    assert list(find_differences([diagram, scan])) == ["beta"]
