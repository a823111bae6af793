import math

import numpy as np
import pytest
from crossing_curves import CURVES, simulate_search
from hypothesis import given
from hypothesis import strategies as st
from known_models import LOGISTIC, NORMAL, SQUARE

import socsim
from socsim.study_types.crossings import OutcomeCounts, find_crossings, propose_values


def run_threshold(seed=1, runs=300, **values):
    return socsim.threshold(LOGISTIC, **{"x": "0:1", "of": "on > 0"} | values, runs=runs, seed=seed)


def test_threshold_is_the_centre_of_a_logistic_curve():
    answer = run_threshold()
    row = answer.row(0)
    assert row["threshold_low"] < 0.37 < row["threshold_high"] < row["threshold_low"] + 0.03
    assert (len(answer), row["runs"], row["crossings"], row["holds"], answer.notes) == (1, 300, 1, "above", ())
    assert run_threshold(of="not on > 0").row(0)["holds"] == "below"


@pytest.mark.parametrize(("name", "max_width"), [("sharp", 0.004), ("ramp, then jump", 0.02)])
def test_intervals_cover_and_are_narrow(name, max_width):
    rng = np.random.default_rng(1)
    centres = rng.uniform(0.3, 0.7, 30)
    _, low, high, _ = np.transpose([simulate_search(CURVES[name], centre, 170, rng)[0] for centre in centres])
    assert np.mean((low <= centres) & (centres <= high)) >= 0.85
    assert np.median(high - low) < max_width


@pytest.mark.parametrize("name", CURVES)
def test_exact_proportions_give_the_true_crossing(name):
    values = np.union1d(np.linspace(0, 1, 40), np.linspace(0.39, 0.415, 200))
    trials = np.full(len(values), 10.0)
    [crossing] = find_crossings(OutcomeCounts(values, trials * CURVES[name](values - 0.4), trials))
    assert crossing.low < 0.4 < crossing.high
    assert crossing.value == pytest.approx(0.4, abs=0.002)


@pytest.mark.parametrize(("successes_at_low", "expected_bounds"), [(0, []), (2, [0]), (4, [0])])
def test_a_bound_is_run_again_until_it_agrees_with_its_neighbours(successes_at_low, expected_bounds):
    values, trials = np.linspace(0, 1, 21), np.full(21, 4.0)
    successes = np.append(successes_at_low, 4.0 * (values[1:] > 0.5))
    proposed = propose_values(OutcomeCounts(values, successes, trials), 0, 1, 24)
    assert (len(proposed), [value for value in proposed[:2] if value in (0, 1)]) == (24, expected_bounds)


def test_a_crossing_at_a_bound_is_found():
    row = run_threshold(runs=250, centre=1e-4, width=1e-6).row(0)
    assert row["threshold_low"] < 1e-4 < row["threshold_high"] < 0.01


def test_searches_share_their_seeds():
    runs = run_threshold(runs=130, centre=[0.2, 0.6]).source
    seeds = [runs["seed"][runs["centre"] == centre].tolist() for centre in (0.2, 0.6)]
    assert seeds[0] == seeds[1]
    assert len(set(seeds[0])) == 65


def test_two_crossings_each_get_a_row():
    answer = run_threshold(back=0.7)
    assert answer["threshold"] == pytest.approx([0.37, 0.7], abs=0.02)
    assert answer["holds"].tolist() == ["above", "below"]
    assert "more than one crossing" in answer.notes[0]


@pytest.mark.parametrize(
    ("values", "expected_note"),
    [
        ({"centre": 5}, "held in no run"),
        ({"centre": -5}, "in every run"),
        ({"width": 100, "back": -100}, "No crossing"),
    ],
)
def test_missing_crossing_gets_a_note(values, expected_note):
    answer = run_threshold(runs=100, **values)
    assert (math.isnan(answer["threshold"][0]), answer["crossings"][0], expected_note in answer.notes[0]) == (
        True,
        0,
        True,
    )


def test_a_boundary_has_a_search_for_each_value():
    answer = run_threshold(runs=450, centre=[0.2, 0.6, 3])
    assert answer["threshold"] == pytest.approx([0.2, 0.6, math.nan], abs=0.02, nan_ok=True)
    assert "at centre=3" in answer.notes[0]


def test_deterministic_crossings_are_bracketed_to_six_digits():
    answer = socsim.threshold(SQUARE, x="-2:3", of="value > 2")
    assert answer["threshold"] == pytest.approx([-(2**0.5), 2**0.5], abs=1e-6)
    assert len(answer.source) < 400


def test_integer_threshold_lies_between_adjacent_values():
    row = socsim.threshold(NORMAL, count="0:200", of="value > 77.5", runs=200, seed=1).row(0)
    assert (row["threshold_low"], row["threshold_high"]) == (77, 78)


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=2, max_size=200))
def test_any_runs_give_ordered_intervals_inside_the_range(runs):
    values, outcomes = np.array(runs, float).T
    crossings = find_crossings(OutcomeCounts.from_runs(values, outcomes > 0))
    assert all(
        values.min() <= crossing.low <= crossing.value <= crossing.high <= values.max() for crossing in crossings
    )
    assert all(np.diff([crossing.is_rising * 1 for crossing in crossings]))
