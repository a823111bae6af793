from dataclasses import replace

import numpy as np
import pytest
from cli import run_socsim

import socsim
from socsim.errors import InputError
from socsim.experiments.experiment import StudySpec
from socsim.plotting.chart import Band, Heatmap, Line
from socsim.plotting.comparison import build_results_figure
from socsim.plotting.views import View
from socsim.results.differences import find_differences

SMALL = {"agents": 20, "steps": 30, "seed": 1}


def run_scan(**values):
    return socsim.scan("platform", workers=1, **{"mu": [0.2, 0.9], "replicates": 3, **SMALL, **values})


def get_series(chart):
    return {layer.label: layer for layer in chart.layers if layer.label.startswith("result")}


def test_each_scan_keeps_its_own_means_and_colour():
    scans = [run_scan(platforms=2), run_scan(platforms=7)]
    [chart] = build_results_figure(scans, View("means", y=("reward",))).charts
    first, second = get_series(chart).values()
    assert first.colour != second.colour
    for band, scan in zip((first, second), scans, strict=True):
        assert band.y == pytest.approx([scan["reward"][scan["mu"] == mu].mean() for mu in (0.2, 0.9)])


def test_a_regime_that_one_scan_never_reaches_has_probability_zero():
    scans = [run_scan(platforms=2, steps=500, start="mega", mu=mu) for mu in ([0, 0.1], [0.75, 0.8])]
    assert ["mega" in scan["regime"] for scan in scans] == [False, True]
    [chart] = [chart for chart in build_results_figure(scans).charts if "mega" in chart.title]
    assert get_series(chart)["result 1"].y.tolist() == [0, 0]


def test_time_series_share_a_chart_for_each_column():
    runs = [socsim.run("platform", mu=mu, **SMALL) for mu in (0.2, 0.9)]
    charts = build_results_figure(runs, View(y=("reward", "top_share"))).charts
    for chart, name in zip(charts, ("reward", "top_share"), strict=True):
        np.testing.assert_array_equal([line.y for line in get_series(chart).values()], [run[name] for run in runs])


def test_histograms_of_unequal_run_counts_both_have_unit_area():
    scans = [run_scan(mu=0.5, replicates=count) for count in (5, 60)]
    [chart] = build_results_figure(scans, View("histogram", "reward")).charts
    assert [np.trapezoid(line.y, line.x) for line in get_series(chart).values()] == pytest.approx([1, 1])


def test_categories_are_aligned_by_name():
    scans = [run_scan(mu=0.5, start=starts) for starts in (["zero", "mega"], ["mega", "segregated"])]
    [chart] = build_results_figure(scans, View("means", y=("reward",))).charts
    ticks = dict(chart.x.ticks)
    for band, scan in zip(get_series(chart).values(), scans, strict=True):
        assert band.y == pytest.approx([scan["reward"][scan["start"] == ticks[round(x)]].mean() for x in band.x])


def test_maps_stand_side_by_side():
    charts = build_results_figure([run_scan(beta=[4, 8], platforms=count) for count in (2, 3)]).charts
    assert [chart.title for chart in charts[:2]] == ["result 1: Commonest regime", "result 2: Commonest regime"]
    assert all(isinstance(chart.layers[0], Heatmap) for chart in charts)


def test_survival_curves_share_a_chart():
    scans = [run_scan(mu=mu, tail=5, stop_when="top_share > 0.4") for mu in (0.5, 0.9)]
    [chart] = build_results_figure(scans).charts
    assert [type(layer) for layer in get_series(chart).values()] == [Band, Band]


def test_unstable_branches_stay_dashed_in_the_colour_of_their_diagram(tmp_path):
    for beta in (8, 12):
        run_socsim(
            "bifurcations", "platform-theory", "mu=0.5:1", f"beta={beta}", "-o", str(tmp_path / f"result{beta}.csv")
        )
    chart = build_results_figure([socsim.load(path) for path in sorted(tmp_path.glob("*.csv"))]).charts[0]
    dashed = [layer.colour for layer in chart.layers if isinstance(layer, Line) and layer.dashed and len(layer.x)]
    assert dashed == [layer.colour for layer in get_series(chart).values()]


def test_results_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="result 1 is a scan of platform over mu; result 2 is a time series"):
        build_results_figure([run_scan(), socsim.run("platform", **SMALL)])


def test_scans_of_different_parameters_are_refused():
    with pytest.raises(InputError, match="no chart in common"):
        build_results_figure([run_scan(), run_scan(mu=0.5, beta=[4, 8])])


def test_differences_compare_a_default_by_its_value():
    scans = [run_scan(beta=8), run_scan(platforms=7, replicates=2)]
    assert find_differences(scans) == {"platforms": ["5", "7"], "replicates": ["3", "2"]}


def test_differences_include_the_rows_of_a_table_of_points():
    scans = [run_scan(points={"beta": [4, 8, 4], "alpha": alpha}) for alpha in ([0.1, 0.2, 0.2], [0.1, 0.2, 0.1])]
    assert find_differences(scans) == {"alpha": ["0.1,0.2,0.2", "0.1,0.2,0.1"]}


def test_differences_include_the_precision_of_a_study():
    scan = run_scan()
    results = [
        replace(scan, experiment=replace(scan.experiment, study=StudySpec("threshold", precision=precision)))
        for precision in (0, 0.1)
    ]
    assert find_differences(results) == {"precision": ["default", "0.1"]}


def test_differences_come_from_columns_if_a_sidecar_is_missing(tmp_path):
    for count in (5, 7):
        run_scan(platforms=count, output=tmp_path / f"{count}.csv")
    (tmp_path / "7.csv.json").unlink()
    assert find_differences([socsim.load(tmp_path / f"{count}.csv") for count in (5, 7)]) == {"platforms": ["5", "7"]}


def test_differences_include_an_input_file_that_was_edited(tmp_path):
    population, scans = tmp_path / "people.csv", []
    for opinion in (1, -1):
        population.write_text(f"opinion\n1\n-1\n{opinion}\n")
        output = tmp_path / f"scan{opinion}.csv"
        scans.append(socsim.scan("platform", population=population, mu=[0, 1], steps=5, seed=1, output=output))
    assert f"contents of {population}" in find_differences(scans)


def test_plot_takes_a_list():
    figure = socsim.plot([run_scan(), run_scan(platforms=7)])
    assert "platforms 5 | 7" in " ".join(text.get_text() for text in figure.findobj(lambda a: hasattr(a, "get_text")))
