"""Summaries and charts of `scan --every`, against statistics computed from all rows at once."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import socsim
from socsim.plotting.chart import Band
from socsim.plotting.comparison import build_results_figure
from socsim.plotting.views import View, build_view_chart
from socsim.results import paths as path_reading
from socsim.results.csv_writer import write_csv

VALUES = {"agents": 30, "platforms": 2, "steps": 60, "mu": [0.1, 0.7], "alpha": 0.3}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    output = tmp_path_factory.mktemp("paths") / "paths.csv"
    return socsim.scan("platform", **VALUES, every=20, replicates=16, seed=1, workers=1, output=output)


def select_row(summary, mu, step):
    return summary.where((summary["mu"] == mu) & (summary["step"] == step)).row(0)


def assert_same_summary(actual, expected):
    assert actual.names == expected.names
    for name in expected:
        assert_allclose(actual.cells[name], expected.cells[name], atol=1e-12, err_msg=name)


def test_mean_and_interval_are_students(paths):
    row, sample = select_row(socsim.summarise(paths.path), 0.7, 40), paths["reward"][6::8]
    expected = (sample.mean(), sample.std(ddof=1), *stats.ttest_1samp(sample, 0).confidence_interval())
    assert [row[f"reward_{suffix}"] for suffix in ("mean", "sd", "low", "high")] == pytest.approx(expected)


def test_probability_and_interval_are_wilsons(paths):
    row, count = select_row(socsim.summarise(paths.path), 0.7, 40), int(sum(paths["regime"][6::8] == "mega"))
    assert 0 < count < 16
    expected = (count / 16, *stats.binomtest(count, 16).proportion_ci(method="wilson"))
    assert [row[f"regime_mega{suffix}"] for suffix in ("", "_low", "_high")] == pytest.approx(expected)


def test_runs_are_averaged_by_their_final_regime(paths):
    row, ends_in_mega = select_row(socsim.summarise(paths.path), 0.7, 20), paths["regime"][7::8] == "mega"
    assert 0 < row["runs_ending_mega"] == ends_in_mega.sum() < 16
    assert row["reward_ending_mega_mean"] == pytest.approx(paths["reward"][5::8][ends_in_mega].mean())


def test_runs_that_agree_have_no_columns_by_regime(paths):
    assert not any("ending" in name for name in socsim.summarise(paths.where(paths["mu"] == 0.1)))


def test_summary_does_not_depend_on_blocks_order_or_duplicates(paths, monkeypatch):
    expected = socsim.summarise(paths)
    monkeypatch.setattr(path_reading, "_BLOCK_ROWS", 13)
    rows = np.random.default_rng(0).permutation(len(paths) + 40) % len(paths)
    assert_same_summary(socsim.summarise(paths.where(rows)), expected)


def test_pooled_runs_that_share_seeds_have_no_intervals(caplog):
    summary = socsim.summarise(socsim.scan("platform", **VALUES, every=60, replicates=6, paired=True, seed=1), by=[])
    assert summary["runs"].tolist() == [12, 12]
    assert np.isnan(summary["reward_low"]).all()
    assert "share seeds" in caplog.text


def test_chart_has_a_band_for_each_point_and_final_regime(paths):
    chart, last_rows = build_view_chart(paths, View(y=("reward",))), paths.where(paths["step"] == 60)
    groups = set(zip(last_rows["mu"], last_rows["regime"], strict=True))
    expected = [last_rows["reward"][(last_rows["mu"] == mu) & (last_rows["regime"] == r)].mean() for mu, r in groups]
    assert len(expected) > 2
    assert sorted(layer.y[-1] for layer in chart.layers if isinstance(layer, Band)) == pytest.approx(sorted(expected))


def test_stored_summary_has_the_charts_of_its_scan(paths, tmp_path):
    with Path(tmp_path, "summary.csv").open("w") as stream:
        write_csv(stream, socsim.summarise(paths))
    figures = (build_results_figure([result]) for result in (paths, socsim.load(tmp_path / "summary.csv")))
    expected, actual = ([(chart.title, len(chart.layers)) for chart in figure.charts] for figure in figures)
    assert actual == expected


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frame_has_the_summary_of_its_file(paths, library):
    frame = pytest.importorskip(library).read_csv(paths.path)
    assert_same_summary(socsim.summarise(frame), socsim.summarise(paths))


def test_frame_whose_runs_cannot_be_told_apart_is_refused(paths):
    with pytest.raises(socsim.InputError, match="cannot be told apart"):
        socsim.summarise(paths.to_pandas()[["replicate", "step", "reward", "regime"]])


def test_selected_columns_of_a_frame_keep_their_intervals(paths):
    frame = paths.to_pandas()[["mu", "replicate", "step", "reward", "regime"]]
    assert_allclose(socsim.summarise(frame)["reward_low"], socsim.summarise(paths)["reward_low"])


ARMS = {"arm": ["none", "bonus", "long"], "schedule": ["", "at 10 for 30 mu=0.1", ""], "steps": ["", "", 70]}


@pytest.fixture(scope="module")
def arm_paths():
    return socsim.scan("platform", **VALUES, points=ARMS, paired=True, every=20, replicates=12, seed=1, workers=1)


@pytest.mark.parametrize("against", [None, "arm=bonus", "mu"])
@pytest.mark.parametrize("step", [20, 60])
def test_paired_differences_at_a_step_are_those_of_its_rows_as_a_scan(arm_paths, step, against):
    summary = socsim.summarise(arm_paths, against=against)
    rows = path_reading.to_path_index(arm_paths.where(arm_paths["step"] == step)).to_scan()
    expected, actual = socsim.summarise(rows, against=against), summary.where(summary["step"] == step)
    assert actual["control"].tolist() == expected["control"].tolist()
    assert np.nansum(abs(actual["regime_mega_diff"])) > 0
    for name in ["pairs", *(name for name in expected if "_diff" in name)]:
        assert_allclose(actual.cells[name], expected.cells[name], atol=1e-12, err_msg=name)


def test_step_that_the_control_lacks_has_no_pairs(arm_paths):
    summary = socsim.summarise(arm_paths)
    assert summary["pairs"][summary["step"] == 70].tolist() == [0, 0]


def test_paired_differences_do_not_depend_on_blocks_partitions_or_order(arm_paths, monkeypatch):
    expected = socsim.summarise(arm_paths)
    monkeypatch.setattr(path_reading, "_BLOCK_ROWS", 50)
    monkeypatch.setattr("socsim.studies.path_pairs._PARTITION_ROWS", 40)
    assert_same_summary(socsim.summarise(arm_paths.where(np.argsort(arm_paths["step"], kind="stable"))), expected)


def test_chart_of_effects_has_a_band_for_each_compared_point(arm_paths):
    chart = build_view_chart(arm_paths, View("effects", y=("reward",)))
    bands = {layer.label: layer for layer in chart.layers if isinstance(layer, Band)}
    rows = arm_paths.where((arm_paths["mu"] == 0.7) & (arm_paths["step"] == 20))
    effect = rows["reward"][rows["arm"] == "bonus"].mean() - rows["reward"][rows["arm"] == "none"].mean()
    assert "arm=none" in chart.title
    assert len(bands) == 4
    assert bands["bonus, μ = 0.7"].y[1] == pytest.approx(effect)


def test_data_frame_of_a_paired_scan_has_its_differences(arm_paths):
    assert_allclose(socsim.summarise(arm_paths.to_pandas())["reward_diff"], socsim.summarise(arm_paths)["reward_diff"])
