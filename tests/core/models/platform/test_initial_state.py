"""`start_shares` against "Starting from observed shares" in the description of the models."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import socsim

ACTIVITY, OPINION = np.array([0.5, 0.3, 0.2]), np.array([0.6, -0.5, 0.1])
SHARES, SHARES_WITH_OPINIONS = (
    pd.DataFrame({"activity": ACTIVITY}),
    pd.DataFrame({"activity": ACTIVITY, "opinion": OPINION}),
)
CENTRISTS = pd.DataFrame({"opinion": [1, 0, -1], "share": [0.4, 0.2, 0.4]})


def get_cells(result, row, prefix):
    return np.array([result[f"{prefix}_{k}"][row] for k in (1, 2, 3)])


def test_theory_starts_at_the_observed_shares_and_opinions():
    result = socsim.run("platform-theory", start_shares=SHARES_WITH_OPINIONS, steps=1)
    assert_allclose([get_cells(result, 0, "activity"), get_cells(result, 0, "opinion")], [ACTIVITY, OPINION])


def test_q_on_a_sides_busiest_platform_is_the_reward_there():
    result = socsim.run("platform-theory", start_shares=SHARES_WITH_OPINIONS, mu=0.7, size_bonus=0.2, steps=1)
    expected = 0.3 * 0.6 + 0.7 * 0.4 + 0.2 * 0.5, 0.3 * 0.5 + 0.7 * 0.5 + 0.2 * 0.3
    assert_allclose([result["q_plus_1"][0], result["q_minus_2"][0]], expected)


@pytest.mark.parametrize(
    "values", [{}, {"learning": "counterfactual"}, {"population": CENTRISTS}, {"start_shares": SHARES_WITH_OPINIONS}]
)
def test_agents_first_choose_the_observed_shares(values):
    result = socsim.run("platform", **{"start_shares": SHARES, **values}, agents=40_000, steps=1, seed=1)
    activity = get_cells(result, 1, "activity")
    assert_allclose(activity / activity.sum(), ACTIVITY, atol=0.01)


def test_a_populations_reward_is_that_of_its_mix():
    result = socsim.run(
        "platform", start_shares=SHARES, population=CENTRISTS, agents=10, split="exact", steps=0, save_agents=True
    )
    # Diversity is 0.8. Approval is 0 at the ends, and 0.2 for the centrists.
    assert_allclose(result.agents["q_1"], [0.56] * 4 + [0.62] * 2 + [0.56] * 4, rtol=1e-6)


def test_a_platform_without_speakers_has_a_finite_q():
    result = socsim.run("platform-theory", start_shares=pd.DataFrame({"activity": [0.7, 0.3, 0]}), steps=5)
    assert_allclose(get_cells(result, 0, "activity"), [0.7, 0.3, 0], atol=2e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"platforms": 5}, "platforms cannot be set"),
        ({"n_plus": 0.2}, "n_plus cannot be set"),
        ({"start": "mega"}, "both set the starting Q"),
        ({"beta": 0}, "beta=0"),
        ({"population": CENTRISTS}, "With a population"),
    ],
)
def test_values_that_contradict_the_shares_are_refused(values, message):
    with pytest.raises(socsim.InputError, match=message):
        socsim.run("platform", start_shares=SHARES_WITH_OPINIONS, steps=1, **values)
