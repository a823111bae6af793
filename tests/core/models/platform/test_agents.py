"""The optimised kernels, compared with `plain.py` and with reference values.

The reference numbers are not socsim's. They come from an independent float64 program, written from the paper's
equations, which is not part of this repository.
"""

import numpy as np
import pytest
from agents import (
    ALIGNED,
    assert_same_distribution,
    observe_row,
    record_series,
    run_once,
    run_replicates,
    start_simulation,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from socsim.models.platform import plain

SEGREGATED, MEGA, DIVERSE, SILENCED = range(4)
BOTH_KERNELS = pytest.mark.parametrize("learning", ["experienced", "counterfactual"])

# Of that program's 1000 runs of 2000 steps: how many end in a regime, and their mean segregation, top_share, silent
# and reward over the last 100 steps. Other parameters have their defaults.
REFERENCE = [
    (0, "random", {SEGREGATED: (1000, 0.9992, 0.421, 0.0003, 0.9985)}),
    (0.6, "random", {SEGREGATED: (1000, 0.9847, 0.252, 0.0161, 0.3972)}),
    (0.65, "random", {SEGREGATED: (715, 0.9770, 0.249, 0.0230, 0.3492), MEGA: (285, 0.203, 0.803, 0.0051, 0.577)}),
    (0.7, "random", {SEGREGATED: (414, 0.9594, 0.245, 0.0315, 0.3047), MEGA: (586, 0.131, 0.868, 0.0037, 0.635)}),
    (0.7, "exact", {MEGA: (997, 0.1205, 0.874, 0.0035, 0.6442)}),
    (0.75, "random", {MEGA: (985, 0.106, 0.876, 0.0025, 0.683)}),
    (0.85, "random", {DIVERSE: (995, 0.108, 0.353, 0.0007, 0.757)}),
    (1, "random", {DIVERSE: (1000, 0.0635, 0.251, 0.0003, 0.929)}),
]


@pytest.mark.parametrize(("mu", "split", "regimes"), REFERENCE)
def test_reference_values(mu, split, regimes):
    runs = run_replicates("platform", 200, mu=mu, split=split, steps=2000)
    for regime, (count, *means) in regimes.items():
        in_regime = runs["regime"] == regime
        assert stats.fisher_exact([[in_regime.sum(), (~in_regime).sum()], [count, 1000 - count]]).pvalue > 1e-3
        for name, mean in zip(("segregation", "top_share", "silent", "reward"), means, strict=True):
            rounding = 0.5 * 10.0 ** -len(str(mean).split(".")[1])
            assert runs[name][in_regime].mean() == pytest.approx(
                mean, abs=4 * stats.sem(runs[name][in_regime]) + rounding
            ), name


def test_the_aligned_variant_needs_a_random_split_to_reach_a_mega_platform():
    """Of 600 runs, the independent program had none with an exact split, and 382 with a random one."""
    mega_counts = {
        split: np.sum(run_replicates("platform", 600, split=split, steps=1000, **ALIGNED)["regime"] == MEGA)
        for split in ("exact", "random")
    }
    assert mega_counts["exact"] <= 3
    assert stats.fisher_exact([[mega_counts["random"], 600 - mega_counts["random"]], [382, 218]]).pvalue > 1e-3


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"platforms": 2, "silence": False, "n_plus": 0.3},
        {"beta": 150},
        {"beta": "inf", "steps": 4},
        {"learning": "counterfactual"},
        ALIGNED,
        {**ALIGNED, "mu_spread": 0.4},
        {"mu_spread": 0.5, "mu_minus": 0.2, "minority_bonus": 0.3},
        {"start": "mega", "beta": 5000, "schedule": "at 3 close; at 6 promote platform=2 by=1 group=plus; at 9 open"},
    ],
    ids=str,
)
def test_kernels_match_the_plain_model(values):
    values = {"agents": 53, "platforms": 3, "split": "exact", "alpha": 0.3, "steps": 15, "tail": 1, **values}
    names = ("silent", "segregation", "top_share", "reward", *("dq_plus", "dq_minus") * (values["platforms"] == 2))
    runs = run_replicates(plain.MODEL, 150, **values)
    assert_same_distribution(run_replicates("platform", 1000, **values), {name: runs[name] for name in names})


@pytest.mark.parametrize("beta", [0, 8, 60, 150, 5000])
def test_choice_probabilities_are_right_to_1e_5(beta):
    run = start_simulation("platform", agents=16, n_plus=1, beta=beta, alpha=0)
    agents = run.backend._agents
    agents.q[:] = np.random.default_rng(0).uniform(-1, 1, agents.q.shape) * min(1, 10 / (beta + 1)) + 0.01
    run.advance(1)
    reference_q = agents.q[0].max(axis=0).clip(0) if beta > 100 else np.zeros(16)  # the Q whose weight is 1
    weights = np.vstack([agents.weight[0], np.exp(-beta * reference_q.astype(float))])
    exact = softmax(beta * np.vstack([agents.q[0], np.zeros(16)]).astype(float), axis=0)
    assert abs(weights / weights.sum(axis=0) - exact).max() < 1e-5


@BOTH_KERNELS
@pytest.mark.parametrize("beta", [0, "inf"])
def test_ties_break_evenly(learning, beta):
    row = record_series(start_simulation("platform", agents=60_000, beta=beta, learning=learning), 1)
    shares = [row[name][0] for name in ("silent", *(f"activity_{k}" for k in range(1, 6)))]
    assert stats.chisquare(np.round(np.array(shares) * 60_000)).pvalue > 1e-3


@BOTH_KERNELS
def test_infinite_beta_always_takes_the_best(learning):
    row = record_series(start_simulation("platform", start="mega", beta="inf", split="exact", learning=learning), 20)
    assert (row["activity_1"] == 1).all()
    assert np.isnan(row["opinion_2"]).all()
    assert row["reward"] == pytest.approx(0.7)


@BOTH_KERNELS
def test_empty_group_has_zero_segregation(learning):
    row = run_once("platform", n_plus=1, platforms=2, steps=500, learning=learning)
    assert (row["plus_share"], row["segregation"]) == (1, 0)
    assert row["reward"] == pytest.approx(0.3)
    assert np.isnan(row["dq_minus"])


@BOTH_KERNELS
def test_single_platform_is_classified_as_mega(learning):
    row = run_once("platform", platforms=1, steps=200, learning=learning)
    assert (row["top_share"], row["segregation"], row["regime"]) == (1, 0, MEGA)


@BOTH_KERNELS
def test_total_silence_is_classified_as_silenced(learning):
    schedule = "at 0 promote by=-1"
    row = run_once("platform", platforms=1, beta="inf", steps=10, schedule=schedule, learning=learning)
    assert (row["silent"], row["segregation"]) == (1, 0)
    assert np.isnan([row["top_share"], row["reward"]]).all()
    assert row["regime"] == SILENCED


def test_the_segregated_start_gives_odd_platforms_to_plus():
    run = start_simulation("platform", start="segregated", platforms=2, mu=0.6)
    assert (observe_row(run)["dq_plus"], observe_row(run)["dq_minus"]) == pytest.approx((-0.8, 0.8))


@BOTH_KERNELS
@pytest.mark.parametrize("beta", [0, 8, "inf"])
def test_a_closed_platform_is_empty_until_it_opens(learning, beta):
    schedule = "at 2 close; at 4 open; at 4 promote by=3"
    row = record_series(start_simulation("platform", start="mega", beta=beta, schedule=schedule, learning=learning), 6)
    assert (row["activity_1"] > 0).tolist() == [True, True, False, False, True, True]


@BOTH_KERNELS
def test_promotion_raises_one_groups_q(learning):
    run = start_simulation("platform", platforms=2, learning=learning)
    run.act("promote", {"platform": 2, "by": 0.25, "group": "minus"})
    assert (observe_row(run)["dq_plus"], observe_row(run)["dq_minus"]) == (0, 0.25)


def test_a_huge_promotion_does_not_overflow():
    row = record_series(start_simulation("platform", beta=50, schedule="at 1 promote platform=3 by=10"), 3)
    assert row["activity_3"][1:].tolist() == [1, 1]


def test_transient_run_is_not_settled():
    assert [run_once("platform", mu=0.6, steps=steps, tail=10)["settled"] for steps in (5, 60, 3000)] == [0, 0, 1]


@given(
    agents=st.integers(1, 70),
    platforms=st.integers(1, 9),
    mu=st.floats(0, 1),
    alpha=st.floats(0, 1),
    beta=st.sampled_from([0, 1e-9, 8, 69, 70, 89, 150, 1e30, 1e300, "inf"]),
    n_plus=st.floats(0, 1),
    silence=st.booleans(),
    learning=st.sampled_from(["experienced", "counterfactual"]),
    mu_spread=st.sampled_from([0, 0.3]),
)
def test_shares_sum_to_one_and_rewards_stay_in_range(**values):
    row = record_series(start_simulation("platform", **values), 30)
    activity = np.array([row[f"activity_{k + 1}"] for k in range(values["platforms"])])
    assert activity.sum(axis=0) + row["silent"] == pytest.approx(1)
    assert activity.min() >= 0
    assert values["silence"] or not row["silent"].any()
    assert (abs(row["reward"][row["silent"] < 1]) <= 1 + 1e-9).all()
