"""Fits to observations that have steps or cases, and to tables of shares."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas
import pytest
from known_models import NORMAL, WALK
from scipy.stats import multivariate_normal

import socsim
from socsim.plotting.chart import Band, Points
from socsim.plotting.selection import choose_figure
from socsim.requests import prepare_scan
from socsim.studies.base import create_study
from socsim.study_types.regression import predict_by_ridge

SHARES = "Date,North,South,West\n" + "".join(f"2020-{month:02},{50 + month},{30 - month},20\n" for month in range(1, 9))
SD = 0.3


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shares.csv").write_text(SHARES)


def build_series(values, sd=SD):
    return pandas.DataFrame({"step": np.arange(len(values)) + 1, "column": "position", "value": values, "sd": sd})


def simulate_walk(step_count=100):
    positions = socsim.run(WALK, drift=0.5, steps=step_count, seed=4)["position"][1:]
    return positions + np.random.default_rng(0).normal(0, SD, step_count)


@cache
def fit_walk(offset=0, runs=1000):
    """Fit 100 steps of a walk, and predict 5 more, to which `offset` is added."""
    values = simulate_walk(105) + offset * (np.arange(105) >= 100)
    return socsim.fit(WALK, drift="-2:2", to=build_series(values), holdout=5, runs=runs, seed=1, workers=1)


def fit_shares(model="platform", **arguments):
    options = {"alpha": "0.01:0.3:log", "shares": "shares.csv", "sd": 0.02, "runs": 100, "seed": 1, "workers": 1}
    return socsim.fit(model, **options | arguments)


def test_an_observation_is_compared_at_its_step():
    """Segregation is 0.7 at step 40 for alpha near 0.098. At the run's end, it would be so for alpha near 0.048."""
    data = {"step": [40], "column": ["segregation"], "value": [0.7], "sd": [0.05]}
    answer = socsim.fit("platform", mu=0.3, steps=150, alpha="0.02:0.3", to=data, runs=500, seed=1, workers=1)
    assert answer["median"][0] == pytest.approx(0.098, abs=0.008)


def test_a_long_series_of_a_noisy_model_gives_nearly_its_exact_posterior():
    steps, drifts = np.arange(1, 101), np.linspace(-2, 2, 2001)
    errors = multivariate_normal(cov=np.minimum.outer(steps, steps) + SD**2 * np.eye(100))
    density = errors.pdf(simulate_walk(105)[:100] - drifts[:, None] * steps)
    expected = np.quantile(drifts, (0.5, 0.025, 0.975), weights=density, method="inverted_cdf")
    row = fit_walk().row(0)
    assert [row["median"], row["low"], row["high"]] == pytest.approx(expected.tolist(), abs=0.1)  # its sd


def test_a_long_series_of_a_deterministic_model_gives_the_least_squares_interval():
    data, model = build_series(0.5 * np.arange(1, 21)), replace(WALK, name="line", random=False)
    answer = socsim.fit(model, drift="0:1", noise=0, to=data, runs=800, seed=1, workers=1)
    half_width = 1.96 * SD / math.sqrt((np.arange(1, 21) ** 2).sum())
    assert answer["high"][0] - answer["low"][0] == pytest.approx(2 * half_width, rel=0.2)


def test_predictions_continue_from_the_last_fitted_value():
    """A walk's best forecast is its last position plus the drift, with a variance of 1 for each step."""
    predictions, last = fit_walk().predictions, simulate_walk(105)[99]
    assert predictions["median"][100] == pytest.approx(last + fit_walk()["median"][0], abs=0.5)
    assert predictions["high"][104] - predictions["low"][104] == pytest.approx(2 * 1.96 * math.sqrt(5), rel=0.25)


def test_held_out_values_change_neither_the_estimates_nor_the_predictions():
    original, shifted = fit_walk(0, runs=300), fit_walk(50, runs=300)
    assert shifted.row(0) == original.row(0)
    assert shifted.predictions["median"].tolist() == original.predictions["median"].tolist()


@pytest.mark.parametrize(
    ("held_out", "expected"),
    [
        ([3, 4], r"predicts better than .nothing changes.: its error is 0.0\d*, against 1.58,"),
        ([2, 2], r"predicts worse than .nothing changes.: its error is 1.5\d*, against 0,"),
        ([2.5, 3], "predicts no better than"),
    ],
)
def test_the_holdout_note_compares_the_model_with_a_constant(held_out, expected):
    data = build_series([1, 2, *held_out], sd=0.05)
    answer = socsim.fit(WALK, drift="0.8:1.2", noise=0, to=data, holdout=2, runs=250, seed=1, workers=1)
    assert pandas.Series(answer.notes).str.contains(expected).any()


def test_a_series_that_the_model_cannot_make_is_a_misfit():
    data = build_series(30 * (-1.0) ** np.arange(20))
    assert socsim.fit(WALK, drift="-2:2", to=data, runs=300, seed=1, workers=1)["verdict"].tolist() == ["misfit"]


def test_cases_share_the_fitted_parameter_and_keep_their_own():
    """The sum x + y is 2 where y = 1 and 4.2 where y = 3, so x is 1.1 ± 0.2 / √2."""
    data = {"case": ["a", "b"], "y": [1, 3], "column": ["both"] * 2, "value": [2, 4.2], "sd": [0.2] * 2}
    row = socsim.fit(NORMAL, x="-5:5", to=data, runs=800, seed=1, workers=1).row(0)
    assert [row["median"], row["low"], row["high"]] == pytest.approx([1.1, 0.823, 1.377], abs=0.04)


def test_each_case_is_a_run_with_its_own_values_and_the_next_seed():
    Path("data.csv").write_text("case,mu,step,column,value,sd\na,0.2,3,reward,0.3,0.1\nb,,5,activity_top1,0.3,0.1\n")
    runs = socsim.fit("platform", mu=0.9, alpha="0:1", to="data.csv", runs=100, output="f.csv", workers=1).source
    row = runs.row(7)
    first = socsim.run("platform", mu=0.2, alpha=row["alpha"], steps=3, seed=row["seed"]).row(-1)
    second = socsim.run("platform", mu=0.9, alpha=row["alpha"], steps=5, seed=row["seed"] + 1).row(-1)
    expected = first["reward"], max(second[f"activity_{k}"] for k in range(1, 6))
    assert (row["case1_reward_at_3"], row["case2_activity_top1_at_5"]) == pytest.approx(expected)


def test_cases_have_their_own_networks_named_relative_to_the_data():
    Path("data").mkdir()
    for name, edges in {"apart": "1,2\n3,4", "mixed": "1,3\n2,4"}.items():
        Path(f"data/{name}.csv").write_text(f"source,target\n{edges}\n")
    Path("nodes.csv").write_text("id,group\n1,a\n2,a\n3,b\n4,b\n")
    Path("data/data.csv").write_text("graph,step,column,value,sd\napart.csv,2,t11,1,1\nmixed.csv,2,t11,0,1\n")
    socsim.fit("spiral", nodes="nodes.csv", xi="0:1", to="data/data.csv", runs=100, output="f.csv", workers=1)
    runs = socsim.fit("f.csv", runs=101, output="f.csv", workers=1).source
    assert (set(runs["case1_t11_at_2"]), set(runs["case2_t11_at_2"]), len(runs)) == ({1}, {0}, 101)


def test_a_row_replays_up_to_the_last_observed_step():
    row = fit_shares(steps_per_row=2, output="f.csv").source.row(3)
    last = socsim.run("f.csv", seed=row["seed"]).row(-1)
    assert (last["step"], last["activity_1"] / (1 - last["silent"])) == (14, pytest.approx(row["share_1_at_7"]))


@pytest.mark.parametrize("model", ["platform", "platform-theory"])
def test_shares_are_those_among_speakers_in_a_run_from_the_first_row(model):
    row = fit_shares(model, steps_per_row=3, silence=True).source.row(0)
    start = pandas.DataFrame({"activity": [0.51, 0.29, 0.2]})
    last = socsim.run(model, start_shares=start, silence=True, alpha=row["alpha"], steps=21, seed=row["seed"]).row(-1)
    assert row["share_2_at_7"] == pytest.approx(last["activity_2"] / (1 - last["silent"]))


def test_a_resumed_fit_to_shares_equals_an_uninterrupted_one():
    fit_shares(holdout=2, output="resumed.csv")
    Path("shares.csv").rename("moved.csv")
    socsim.fit("resumed.csv", runs=300, output="resumed.csv", workers=1)
    fit_shares(shares="moved.csv", holdout=2, runs=300, output="whole.csv")
    assert Path("resumed.csv").read_text() == Path("whole.csv").read_text()
    assert "2020-07 to 2020-08" in socsim.methods("resumed.csv")


def test_a_fit_does_not_resume_with_another_holdout():
    fit_shares(holdout=2, output="f.csv")
    with pytest.raises(socsim.InputError, match="it has --holdout 2, not 3"):
        fit_shares(holdout=3, output="f.csv")


def test_the_first_chart_has_the_band_over_the_data():
    layers = choose_figure(fit_walk()).charts[0].layers
    [data] = [layer for layer in layers if isinstance(layer, Points)]
    assert list(data.y) == simulate_walk(105).tolist()
    assert [len(layer.low) for layer in layers if isinstance(layer, Band)] == [100, 5]


def test_three_parameters_make_a_corner_plot():
    answer = socsim.fit(NORMAL, x="0:1", y="0:1", noise="0.1:1:log", to={"both": (1, 1)}, runs=100, seed=1, workers=1)
    assert sorted(choose_figure(answer).cells) == [
        *((0, 0, 1), (0, 1, 2)),
        *((1, 0, 1), (1, 1, 1)),
        *((2, 0, 1), (2, 1, 1), (2, 2, 1)),
    ]


def test_a_logarithmic_prior_is_judged_in_the_logarithm():
    """The data say only that x is below about 0.1, which is most of the range's logarithm."""
    answer = socsim.fit(NORMAL, x="0.00001:10:log", to={"value": (0, 0.05)}, runs=500, seed=1, workers=1)
    assert (answer["verdict"][0], math.log10(answer["median"][0])) == ("unpinned", pytest.approx(-3.2, abs=0.3))


def test_ridge_predicts_a_run_without_its_own_target():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(200, 100)), rng.normal(size=(200, 1))
    predictions, _ = predict_by_ridge(features, targets, features[0])
    assert np.corrcoef(predictions.T, targets.T)[0, 1] < 0.2


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        ("step,column,value,sd\n5,silent,0,1\n5,silent,0,1", {}, "line 3: silent at step 5 is given twice"),
        ("step,column,value,sd\n2.5,silent,0,1", {}, "line 2: step must be a whole number"),
        ("step,column,value,sd\n0,silent,0,1", {}, "no value for it before its first step"),
        ("step,column,value,sd\n5,activity_6,0,1", {}, "Unknown column"),
        ("step,column,value,sd\n,share_1,0,1", {}, "known only at a step"),
        ("step,column,value,sd\n5,silent,0,1", {"holdout": 1}, "leaves nothing to fit of silent"),
        ("step,column,value,sd\n5,silent,0,1", {"stop_when": "silent > 0"}, "leave out --stop-when"),
        ("column,value,sd\nsilent,0,1", {"holdout": 1}, "have no column step"),
        ("column,value,sd\nsilent,0,1", {"steps_per_row": 2}, "steps_per_row has an effect only"),
        ("alpha,column,value,sd\n0.1,silent,0,1", {}, "alpha is a column of the data"),
        ("case,mu,column,value,sd\na,0,silent,0,1\na,1,reward,0,1", {}, "line 3: case a has both mu=0 and 1"),
        ("case,mu,column,value,sd\na,2,silent,0,1", {}, "line 2: mu must be"),
        ("column,value,sd\nsilent,0,1", {"shares": "shares.csv", "sd": 0.01}, "not both"),
    ],
)
def test_invalid_data_are_refused_with_the_cause(rows, arguments, message):
    Path("data.csv").write_text(rows + "\n")
    with pytest.raises(socsim.InputError, match=message):
        socsim.fit("platform", alpha="0:1", to="data.csv", **arguments)


def test_more_cells_than_the_limit_are_refused():
    with pytest.raises(socsim.InputError, match="With 100 observed values, --runs can be at most 500,000"):
        socsim.fit(WALK, drift="0:1", to=build_series(np.zeros(100)), runs=10**6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sd": None}, "Give the error of each share"),
        ({"sd": 2}, "For one percentage point, write 0.01"),
        ({"model": "spiral"}, "needs a model of platform choice"),
        ({"holdout": 7}, "leaves nothing to fit"),
    ],
)
def test_invalid_options_for_shares_are_refused(arguments, message):
    with pytest.raises(socsim.InputError, match=message):
        fit_shares(**arguments)


def test_a_precision_does_not_raise_the_budget_past_the_cell_limit():
    options = {"to": build_series(np.zeros(1000)), "precision": 0.01}
    assert prepare_scan(WALK, {"drift": "0:1"}, study="fit", study_options=options).total == 50_000


@pytest.mark.parametrize("function", [socsim.run, socsim.scan, socsim.equilibria])
def test_steps_per_row_is_refused_outside_a_fit(function):
    with pytest.raises(socsim.InputError, match="steps_per_row has an effect only"):
        function("platform", steps_per_row=2)


def test_a_replay_has_no_steps_per_row():
    row = fit_shares(steps_per_row=2, output="f.csv").source.row(3)
    assert "steps_per_row" not in socsim.run("f.csv", seed=row["seed"]).experiment.settings


@pytest.mark.parametrize(("values", "expected"), [({}, 5), ({"steps_per_row": 1}, 1)])
def test_a_step_column_sets_steps_per_row_or_reports_another_value(values, expected, caplog):
    Path("steps.csv").write_text("step,a,b\n0,60,40\n5,55,45\n15,50,50\n")
    options = {"shares": "steps.csv", "sd": 0.01}
    scan = prepare_scan("platform", {"alpha": "0:1", **values}, study="fit", study_options=options)
    is_reported = "implies steps_per_row=5" in caplog.text
    assert (scan.experiment.settings["steps_per_row"], is_reported) == (expected, bool(values))


def test_a_misfit_draws_only_the_runs_over_the_data():
    answer = socsim.fit(WALK, drift="0:1", to=build_series(-50 * np.arange(20)), runs=100, seed=1, workers=1)
    titles = [chart.title for chart in choose_figure(answer).charts]
    assert (answer["verdict"][0], titles) == ("misfit", ["Fitted runs over the data"])


def test_few_runs_do_not_attribute_a_wide_posterior_to_the_data():
    answer = socsim.fit(WALK, drift="0.49:0.51", to=build_series(simulate_walk()), runs=300, seed=1, workers=1)
    assert answer.notes == ("These runs do not pin down drift, but the data may. Try --runs 8000.",)


def test_a_fit_by_summaries_does_not_end_before_the_default_budget(monkeypatch):
    monkeypatch.setattr("socsim.study_types.fit._MIN_FINAL_RUN_COUNT", 0)
    answer = fit_walk()
    assert create_study(answer.experiment).measure_precision(answer.source) == math.inf
