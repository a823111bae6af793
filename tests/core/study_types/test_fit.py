import math
import re

import numpy as np
import pytest
from known_models import HIMMELBLAU, NORMAL, sample_himmelblau_posterior
from scipy.stats import norm

import socsim
from socsim.studies.base import create_study


def run_fit(to, runs=1000, seed=1, **values):
    return socsim.fit(NORMAL, to=to, runs=runs, seed=seed, **{"x": "-5:5"} | values)


def test_fit_recovers_a_normal_posterior():
    """The model's noise of 0.4 and the error of 0.3 give a spread of 0.5."""
    answer = run_fit({"value": (1, 0.3)}, runs=3000, noise=0.4)
    row = answer.row(0)
    assert [row["median"], row["low"], row["high"]] == pytest.approx([1, 0.02, 1.98], abs=0.12)
    assert (row["verdict"], answer.notes) == ("pinned", ())


def test_intervals_cover_95_percent_of_a_narrow_ridge():
    truth, data = norm(0.5, math.hypot(0.4, 0.1)), {"value": (0.5, 0.1), "both": (1, 0.1)}
    rows = [run_fit(data, 1500, seed, y="-5:5", noise=0.4).row(0) for seed in range(5)]
    assert 0.92 < np.mean([truth.cdf(row["high"]) - truth.cdf(row["low"]) for row in rows]) < 0.99


def test_runs_are_not_averaged_before_they_are_compared():
    """`side` is ±x, whose mean would fit 0 everywhere and 3 nowhere."""
    assert run_fit({"side": (3, 0.1)}, x="1:5")["median"] == pytest.approx([3], abs=0.05)
    misfit_answer = run_fit({"side": (0, 0.1)}, x="1:5")
    assert (misfit_answer["verdict"][0], "No setting comes near" in misfit_answer.notes[0]) == ("misfit", True)


@pytest.mark.parametrize(
    ("to", "values", "verdicts", "expected_note"),
    [
        ({"value": (1, 0.2)}, {"y": "0:1"}, ["pinned", "unpinned"], "do not pin down y"),
        ({"square": (9, 0.5)}, {}, ["separate"], "Separate ranges of x"),
        ({"value": (5, 0.3)}, {}, ["one-sided"], "Widen the range"),
        ({"both": (0, 0.1)}, {"y": "-5:5"}, ["unpinned"] * 2, "x and y mainly in combination"),
    ],
)
def test_unidentified_parameters_get_a_verdict_and_a_note(to, values, verdicts, expected_note):
    answer = run_fit(to, **values)
    assert (answer["verdict"].tolist(), expected_note in " ".join(answer.notes)) == (verdicts, True)


def test_a_choice_gets_probabilities():
    """The likelihood of `up` is e² times that of `none`."""
    answer = run_fit({"value": (1, 0.5)}, x=0, shift="none,up")
    assert answer["parameter"].tolist() == ["shift=none", "shift=up"]
    assert answer["probability"][1] == pytest.approx(1 / (1 + math.exp(-2)), abs=0.03)


def test_two_element_tuple_logs_the_range_syntax(caplog):
    run_fit({"value": (1, 0.5)}, runs=100, x=(0, 2))
    assert 'x="0:2"' in caplog.text


def test_answer_repr_is_a_table():
    answer = run_fit({"value": (1, 0.5)}, runs=100)
    assert repr(answer).split()[:6] == ["parameter", "median", "low", "high", "verdict", "x"]


def test_intervals_cover_all_four_modes_of_himmelblau():
    answer = socsim.fit(HIMMELBLAU, x="-5:5", y="-5:5", to={"f": (0, 0.3), "g": (0, 0.3)}, runs=3000, seed=3)
    samples, weights = sample_himmelblau_posterior(0.3)
    coverage = ((answer["low"][:, None] <= samples) & (samples <= answer["high"][:, None])) @ weights
    assert coverage == pytest.approx([0.95, 0.95], abs=0.03)
    assert answer["verdict"].tolist() == ["separate", "separate"]


def test_separate_modes_are_listed_with_their_probabilities():
    """x² = 9 ± 0.5 puts half of the posterior within 0.16 of each of -3 and 3."""
    numbers = re.findall(r"-?[\d.]*\d", run_fit({"square": (9, 0.5)}).notes[0])
    assert list(map(float, numbers)) == pytest.approx([-3.16, -2.83, 50, 2.83, 3.16, 50], rel=0.1)


def test_a_reachable_fit_with_a_small_budget_is_too_few_runs():
    answer = socsim.fit(HIMMELBLAU, x="-5:5", y="-5:5", to={"f": (0, 0.003), "g": (0, 0.003)}, runs=300, seed=1)
    assert answer["verdict"].tolist() == ["too few runs"] * 2


def test_unreachable_data_are_a_misfit_in_a_noisy_model():
    assert run_fit({"value": (20, 0.01)}, runs=300, noise=0.4)["verdict"].tolist() == ["misfit"]


def test_a_list_of_levels_combines_with_a_range():
    """Only count=0 and count=3 can be offset by x, and they are equally likely."""
    answer = run_fit({"value": (3.5, 0.1)}, runs=1500, x="0:4", count=[0, 3, 9])
    assert (answer["low"][1], answer["high"][1]) == (0, 3)
    assert [answer["low"][0], answer["high"][0]] == pytest.approx([0.5 - 0.164, 3.5 + 0.164], abs=0.04)


@pytest.mark.parametrize(("values", "expected_seed_count"), [({}, 32), ({"c": "0:1"}, 128), ({"network_seed": 1}, 128)])
def test_runs_share_a_seed_only_where_they_reuse_its_network(values, expected_seed_count):
    small = {"agents": 30, "degree": 4, "rewire_steps": 5, "steps": 5, "xi": "0:1"}
    answer = socsim.fit("spiral", **small | values, to={"p1": (0.5, 0.3)}, runs=128, seed=1, workers=1)
    assert len(set(answer.source["seed"].tolist())) == expected_seed_count
    assert ("shared each seed" in socsim.methods(answer)) == (not values)


def test_copies_of_a_run_with_its_seed_do_not_raise_the_effective_size():
    runs = run_fit({"value": (1, 2)}, runs=200, noise=0.4).source
    study, copies = create_study(runs.experiment), runs.where(np.arange(200).repeat(4))
    sizes = [study._compute_posterior(each).effective_size for each in (runs, copies)]
    assert sizes[1] == pytest.approx(sizes[0])
