"""Geometric lists and logarithmic ranges."""

import numpy as np
import pytest

import socsim
from socsim.errors import InputError
from socsim.experiments.syntax import format_setting, parse_setting
from socsim.modelling.parameters import Real, Whole
from socsim.plotting.chart import Axis, Chart, Points
from socsim.plotting.scale import compute_cell_edges, compute_scale
from socsim.plotting.views import View, build_view_chart
from socsim.requests import validate_scan
from socsim.results.result import Result
from socsim.studies.factors import build_factors

REAL, WHOLE = Real("x", 1.0, "", low=-1e300, high=1e300), Whole("n", 1, "")


@pytest.mark.parametrize(
    ("parameter", "text", "expected"),
    [
        (WHOLE, "50:3200:x2", [50, 100, 200, 400, 800, 1600, 3200]),
        (WHOLE, "50:399:X2", [50, 100, 200]),
        (WHOLE, "1:4:x1.3", [1, 2, 3, 4]),
        (WHOLE, "10:34:x1.5", [10, 15, 22, 34]),
        (WHOLE, "50:100:x1.414", [50, 71, 100]),
        (WHOLE, "0,1:4:x2", [0, 1, 2, 4]),
        (REAL, "0.001:1:x10", [0.001, 0.01, 0.1, 1]),
        (REAL, "1:0.001:x0.1", [1, 0.1, 0.01, 0.001]),
        (REAL, "0.1 : 0.9 : ×3", [0.1, 0.3, 0.9]),
    ],
)
def test_geometric_list_has_exact_values_and_round_trips(parameter, text, expected):
    setting = parse_setting(parameter, text)
    assert list(setting.values) == expected
    assert parse_setting(parameter, format_setting(setting)) == setting


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0:1:log", "above 0"),
        ("-1~1:log", "above 0"),
        ("2:1:log", "low end must come first"),
        ("1:log", "LOW:HIGH:log"),
        ("1:9:2:log", "LOW:HIGH:log"),
        ("0,1:9:log", "part of a list"),
        ("0:8:x2", "above 0"),
        ("1:8:x1", "other than 1"),
        ("1:8:x", "other than 1"),
        ("1:8:x-2", "other than 1"),
        ("8:1:x2", "x0.5"),
        ("1:2:x8", "larger than the range"),
        ("1:8:x1.0000001", "too near 1"),
    ],
)
def test_invalid_scale_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_setting(REAL, text)


def test_sample_has_one_point_in_each_stratum_of_the_logarithm():
    runs = socsim.scan("platform", alpha="0.0001:1:log", steps=0, sample="lhs", samples=8, seed=1)
    assert sorted(np.floor(2 * np.log10(runs["alpha"]))) == list(range(-8, 0))


def test_logarithmic_draws_have_the_geometric_mean_as_median():
    runs = socsim.scan("platform", alpha="0.0001~1:log", agents=10, steps=0, replicates=150, seed=1)
    assert np.mean(runs["alpha"] < 0.01) == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("values", [{"alpha": "0.001:0.5:log"}, {"agents": "2:2000:log"}])
def test_factor_coordinates_invert_logarithmic_values(values):
    [factor] = build_factors(validate_scan("platform", values, study="sensitivity", study_options={"of": "reward"}))
    expected = [factor.compute_value(coordinate) for coordinate in np.linspace(0, 1, 21)]
    runs = Result("scan", {factor.name: np.array(expected, float)})
    coordinates = factor.compute_coordinates(runs, np.full(21, 0.3))
    assert [factor.compute_value(coordinate) for coordinate in coordinates] == pytest.approx(expected)
    assert expected[10] == pytest.approx(np.sqrt(np.prod(factor.bounds)), rel=0.15)


def test_threshold_finds_a_crossing_near_the_low_end_of_a_logarithmic_range():
    values = {"steps": 1, "stop_when": "step >= 1", "platforms": 2, "mu": 0}
    cutoff = socsim.scan("platform-theory", **values, alpha=3e-5)["q_plus_1"][0]  # one step's gain grows with alpha
    answer = socsim.threshold("platform-theory", **values, alpha="1e-6:1:log", of=f"q_plus_1 > {cutoff}")
    assert answer["threshold"][0] == pytest.approx(3e-5, rel=1e-3)


def test_bins_of_a_logarithmic_sample_hold_equally_many_runs():
    runs = socsim.scan("platform", alpha="0.0001:1:log", steps=0, sample="lhs", samples=8, seed=1)
    summary = socsim.summarise(runs, bins=4)
    assert summary["runs"].tolist() == [2] * 4
    assert summary["alpha_to"] == pytest.approx([0.001, 0.01, 0.1, 1])


def test_lifetimes_of_a_geometric_list_are_charted_on_a_log_axis():
    runs = socsim.scan("platform", agents="10:40:x2", steps=9, tail=1, stop_when="step >= 5", replicates=2, seed=1)
    chart = build_view_chart(runs, View(y=("lifetime",)))
    assert chart.x.log
    assert chart.layers[0].y.tolist() == socsim.summarise(runs)["lifetime"].tolist()


def test_log_axis_fits_its_data_and_has_ticks_between_powers_of_ten():
    scale = compute_scale(Chart("", Axis(log=True), Axis(), [Points([50, 3200], [0, 1])]), "x")
    assert np.ptp(scale.to_fraction([50, 3200])) > 0.85
    assert [text for _, text in next(scale.iter_tick_sets(7))] == ["50", "100", "200", "500", "1000", "2000"]


def test_cells_of_a_map_meet_at_geometric_means_on_a_log_axis():
    assert compute_cell_edges([1, 4, 16], log=True) == pytest.approx([0.5, 2, 8, 32])


def test_logarithmic_diagram_has_the_same_special_points_and_covers_each_decade():
    linear, log = (socsim.branches("expression-theory", "beta", 0.01, 100, log=each) for each in (False, True))
    expected = np.sort(linear["beta"][linear["kind"] != ""])
    assert len(expected)
    assert np.sort(log["beta"][log["kind"] != ""]) == pytest.approx(expected, rel=1e-5)
    assert np.histogram(np.log10(log["beta"]), 4)[0].min() >= 20
    assert build_view_chart(log, View()).x.log
