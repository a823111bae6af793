"""The mean-field theory with populations, appeal, curation, the size bonus and custom rewards."""

import math

import numpy as np
import pytest
from agents import ALIGNED
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import socsim
from socsim.errors import InputError, SocsimError
from socsim.modelling.initialisation import start_simulation
from socsim.models.registry import find_model
from socsim.models.theories import build_prediction, build_theory
from socsim.theory.diagram import compute_bifurcation_diagram
from socsim.theory.equilibria import find_equilibria

PLATFORM = find_model("platform")
TWO_ISSUES = [(1, 1, 0.35), (1, -1, 0.15), (-1, 1, 0.15), (-1, -1, 0.35)]


def build_limit(model, values=None):
    return build_theory(model, {**(values or {}), "agents": math.inf})


@pytest.fixture(scope="module")
def write_population(tmp_path_factory):
    def write_rows(rows):
        path = tmp_path_factory.mktemp("people") / "people.csv"
        header = [*(f"opinion{issue}" for issue in range(len(rows[0]) - 1)), "share"]
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))
        return str(path)

    return write_rows


@settings(max_examples=40)
@given(
    st.sets(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=5) | st.just({(2,), (-2,)}),
    st.sampled_from([0, -1, -0.3, 0.2, 0.7, 1]),
    st.integers(0, 99),
)
def test_flow_matches_definition(write_population, kinds, curation, seed):
    random, opinions = np.random.default_rng(seed), np.array(sorted(kinds, reverse=True)) / 2
    shares, q = random.dirichlet(np.ones(len(kinds))), random.uniform(-0.3, 0.6, (len(kinds), 3))
    own, distance = opinions[:, 0], abs(opinions[:, None] - opinions)
    mu, on_platform = np.where(own < 0, 0.4, 0.7), shares[:, None] * softmax(8 * np.pad(q, ((0, 0), (0, 1))), axis=1)
    expected = np.empty_like(q)
    for kind, k in np.ndindex(q.shape):
        mix = curation * (k == 1)
        other = np.arange(len(own)) == kind if mix > 0 else shares
        feed_weights = (1 - abs(mix)) * on_platform[:, k] / on_platform[:, k].sum() + abs(mix) * other
        approval, diversity = (
            1 - (feed_weights @ distance[kind]).mean(),
            np.einsum("j,ijk", feed_weights, distance).min(axis=0).mean(),
        )
        extra = 0.3 * on_platform[:, k].sum() - 0.2 * (k == 2 and own[kind] < 0) + 0.1 * (k == 0)
        expected[kind, k] = (1 - mu[kind]) * approval + mu[kind] * diversity + extra - q[kind, k]
    schedule = f"at 0 curate platform=2 by={curation}; at 0 appeal"
    schedule += "; at 0 appeal platform=3 by=-0.2 group=minus" * bool((own < 0).any())  # else it is refused
    population = write_population(np.column_stack([opinions, shares]).tolist())
    values = {"population": population, "platforms": 3, "mu_minus": 0.4, "size_bonus": 0.3, "schedule": schedule}
    values["opinion_columns"] = " ".join(f"opinion{issue}=-1:1" for issue in range(opinions.shape[1]))
    field = build_limit(PLATFORM, values).field
    assert field.apply(field.flow, field.to_rows(q))[0] == pytest.approx(expected.ravel(), abs=1e-8)


@pytest.mark.parametrize("rows", [[], [(1, 0.4), (0, 0.2), (-1, 0.4)], TWO_ISSUES])
def test_prediction_matches_large_simulation(write_population, rows):
    schedule = "at 0 curate by=0.3; at 30 appeal platform=2 by=0.2 group=plus; at 50 promote platform=3 group=minus"
    values = {"population": write_population(rows) if rows else "", "mu": 0.5, "size_bonus": 0.1, "schedule": schedule}
    run = start_simulation(
        PLATFORM, values | {"agents": 400_000, "learning": "counterfactual", "start": "segregated"}, 1
    )
    run.advance(10)
    forecast = build_prediction(run).compute_trajectory(100, 2)
    run.advance(100)
    for column, value in zip(run.columns, run.observe(), strict=True):
        if column.name in forecast and not math.isnan(value):
            assert forecast[column.name][-1] == pytest.approx(value, abs=0.02), column.name


def test_attractor_matches_reference_simulation(write_population):
    points = find_equilibria(build_limit(PLATFORM, {"population": write_population(TWO_ISSUES), "mu": 0.5}))
    attractors = np.column_stack([points[name] for name in ("top_share", "silent", "reward")])[points["stable"] == 1]
    assert np.abs(attractors - (0.3064, 0.0127, 0.4675)).max(axis=1).min() < 0.006
    assert "no full search" in points.notes[0]
    assert not points["complete"].any()


@pytest.mark.parametrize("mu", [0.3, 0.6, 0.7, 0.8])
def test_integration_finds_attractors_of_full_search(mu):
    full, reached = (find_equilibria(build_limit(PLATFORM, {"mu": mu, "size_bonus": bonus})) for bonus in (0, 1e-10))
    full, reached = (np.sort(points["top_share"][points["stable"] == 1]) for points in (full, reached))
    assert reached == pytest.approx(full, abs=1e-6)


def test_two_platforms_keep_their_full_search():
    """Without diversity effects, the symmetric state loses stability at size_bonus = 2/β."""
    theory = build_limit(PLATFORM, ALIGNED | {"mu": 0.95, "n_plus": 0.4})
    diagram = compute_bifurcation_diagram(theory, "size_bonus", 0, 1)
    assert diagram["size_bonus"][diagram["kind"] >= 0][0] == pytest.approx(2 / 8, abs=1e-6)
    points = find_equilibria(theory.replace_values({"size_bonus": 0.5, "learning": "experienced"}))
    assert (len(points), points["stable"].sum(), points.notes) == (3, 2, ())


def test_branches_follow_a_number_in_the_schedule():
    theory = build_limit(PLATFORM, ALIGNED | {"mu": 1, "schedule": "at 0 appeal platform=2 by=@lift", "lift": 0})
    diagram = compute_bifurcation_diagram(theory, "lift", 0, 0.5)
    assert diagram["dq_plus"] == pytest.approx(diagram["lift"], abs=1e-7)


def test_too_many_kinds_are_refused(write_population):
    with pytest.raises(InputError, match="41 kinds of people, and with 5 platforms the theory takes at most 40"):
        build_limit(PLATFORM, {"population": write_population([(x / 20, 1) for x in range(-20, 21)])})


def compute_scaled_reward(approval, diversity, mu, gain):
    return gain * ((1 - mu) * approval + mu * diversity) + 0 * math.log(3 - gain)


def test_custom_reward_keeps_full_search_and_reports_errors():
    model = socsim.variant(
        "platform", "louder", reward=compute_scaled_reward, parameters=[socsim.Real("gain", 2, "Gain", high=5)]
    )
    actual, expected_paper = find_equilibria(build_limit(model, {"beta": 4})), find_equilibria(build_limit(PLATFORM))
    assert actual.notes == ()
    assert actual.states == pytest.approx(2 * expected_paper.states, abs=1e-7)
    assert build_limit(model, {"beta": 4}).field.contains(actual.states).all()
    with pytest.raises(SocsimError, match=r"test_extended_theory.py, line \d+: compute_scaled_reward\(.*gain=4"):
        find_equilibria(build_limit(model, {"gain": 4}))
