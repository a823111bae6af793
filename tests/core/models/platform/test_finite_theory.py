"""The theory of a finite population, against enumeration, finite differences and reference values."""

import json
import logging
import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from agents import ALIGNED
from scipy.special import softmax
from scipy.stats import binom

import socsim
from socsim.errors import InputError
from socsim.modelling.initialisation import start_simulation
from socsim.models.registry import find_model
from socsim.models.theories import build_prediction, build_theory
from socsim.plotting.limit import LIMIT_LABEL
from socsim.plotting.theory import build_diagram_chart
from socsim.theory.diagram import compute_bifurcation_diagram
from socsim.theory.equilibria import find_equilibria
from socsim.theory.field import compute_jacobians

PLATFORM = find_model("platform")
SIDES, CENTRISTS = [[1], [-1]], [[1], [0], [-1]]
TWO_ISSUES = [[1, 1], [0.5, -1], [-0.5, 0.2], [-1, -1]]


def compute_paper_reward(approval, diversity, mu, **_):
    return (1 - mu) * approval + mu * diversity


def compute_curved_reward(approval, diversity, mu, opinion, own, activity):
    return (1 - mu) * approval + mu * diversity**2 - 0.5 * activity**2 + 0.1 * opinion + 0.05 * own


def compute_feed_inputs(opinions, sizes, counts, kind, curation):
    """Return approval and diversity from their definitions, for rows of `counts`."""
    other = np.eye(len(sizes))[kind] if curation > 0 else sizes / sizes.sum()
    feed = (1 - abs(curation)) * counts / counts.sum(axis=1, keepdims=True) + abs(curation) * other
    distances = np.abs(opinions[:, None] - opinions)
    return 1 - feed @ distances[kind].mean(axis=1), np.einsum("nk,kmi->nmi", feed, distances).min(axis=1).mean(axis=1)


def enumerate_rewards(opinions, sizes, q, values, curation=0, appeal=0, reward=compute_paper_reward):
    """Return each kind's mean reward on platform 1, as a sum over all counts."""
    opinions, sizes = np.array(opinions, float), np.array(sizes)
    probabilities = softmax(8 * np.column_stack([q, np.zeros(len(q))]), axis=1)[:, 0]
    means = []
    for kind, own in enumerate(opinions[:, 0]):
        visitor = np.eye(len(sizes), dtype=int)[kind] * (values.get("learning") != "counterfactual")
        others = np.array(list(product(*map(range, sizes - visitor + 1))))
        others = others[(others + visitor).any(axis=1)]
        counts, weights = others + visitor, binom.pmf(others, sizes - visitor, probabilities).prod(axis=1)
        opinion, activity = counts @ opinions[:, 0] / counts.sum(axis=1), counts.sum(axis=1) / sizes.sum()
        approval, diversity = compute_feed_inputs(opinions, sizes, counts, kind, curation)
        rewards = reward(approval, diversity, 0.7, opinion=opinion, own=own, activity=activity) + appeal * (own > 0)
        rewards += values.get("minority_bonus", 0) * (opinion * own < 0) + values.get("size_bonus", 0) * activity
        means.append(weights @ rewards / weights.sum())
    return np.array(means)


def measure_error(directory, opinions, sizes, values, curation=0, appeal=0, model=PLATFORM, state_count=5, **options):
    """Return the largest difference between the theory's rewards and their enumeration, at random states."""
    settings = {"agents": sum(sizes), "platforms": 3, **values}
    settings["schedule"] = f"at 0 curate platform=1 by={curation}; at 0 appeal platform=1 by={appeal} group=plus"
    if opinions == SIDES:
        settings["n_plus"] = sizes[0] / sum(sizes)
    else:
        header = [*(f"opinion{issue}" for issue in range(len(opinions[0]))), "share"]
        rows = [header, *([*row, size] for row, size in zip(opinions, sizes, strict=True))]
        settings["population"] = directory / "people.csv"
        settings["population"].write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    field, errors = build_theory(model, settings).field, []
    for q in np.random.default_rng(1).normal(0.2, 0.15, (state_count, len(sizes), 3)):
        rewards = q + field.apply(field.flow, field.to_rows(q)).reshape(q.shape)
        errors.append(rewards[:, 0] - enumerate_rewards(opinions, sizes, q, values, curation, appeal, **options))
    return np.abs(errors).max()


@pytest.mark.parametrize("learning", ["experienced", "counterfactual"])
@pytest.mark.parametrize(("sizes", "curation"), [((1, 1), 0), ((3, 8), 0.4), ((7, 5), -0.6), ((40, 55), 0)])
def test_two_kinds_match_enumeration(tmp_path, learning, sizes, curation):
    values = {"learning": learning, "minority_bonus": 0.3, "size_bonus": -0.4}
    assert measure_error(tmp_path, SIDES, sizes, values, curation, appeal=0.2) < 1e-7


def test_custom_reward_is_inside_the_expectation(tmp_path):
    model = socsim.variant("platform", "curved", reward=compute_curved_reward)
    values = {"minority_bonus": 0.3}
    assert measure_error(tmp_path, SIDES, (9, 6), values, -0.3, model=model, reward=compute_curved_reward) < 1e-7


def test_custom_reward_in_a_population_is_within_its_stated_error(tmp_path):
    model = socsim.variant("platform", "curved", reward=compute_curved_reward)
    assert measure_error(tmp_path, CENTRISTS, (20, 10, 20), {}, model=model, reward=compute_curved_reward) < 0.02


@pytest.mark.parametrize("learning", ["experienced", "counterfactual"])
@pytest.mark.parametrize(
    ("opinions", "sizes", "curation"), [(CENTRISTS, (20, 10, 20), 0.3), (TWO_ISSUES, (9, 5, 4, 8), -0.4)]
)
def test_population_is_within_its_stated_error(tmp_path, learning, opinions, sizes, curation):
    assert measure_error(tmp_path, opinions, sizes, {"learning": learning, "size_bonus": 0.3}, curation) < 0.003


@pytest.mark.parametrize(("agents", "bonus"), [(1400, 0), (3000, 0), (9000, 0), (100_000, 0), (100_000, 0.5)])
def test_strided_sums_are_within_their_stated_error(agents, bonus):
    field = build_theory(PLATFORM, {"agents": agents, "platforms": 1, "mu": 1, "minority_bonus": bonus}).field
    own, other = np.arange(agents // 2)[:, None], np.arange(agents // 2 + 1)
    own, other = own[abs(own[:, 0] - agents / 4) < 700], other[abs(other - agents / 4) < 700]
    weights = binom.pmf(own, agents // 2 - 1, 0.5) * binom.pmf(other, agents // 2, 0.5)
    expected = (weights * (1 - abs(1 + own - other) / (1 + own + other) + bonus * (1 + own < other))).sum()
    assert field.apply(field.flow, np.zeros((1, 2)))[0, 0] == pytest.approx(expected, abs=3e-5 + 0.003 * bonus)


def test_flow_is_smooth_where_the_stride_changes():
    field = build_theory(PLATFORM, {"agents": 8000, "platforms": 1}).field
    states = np.linspace(-0.5, 0, 1001)[:, None] + [0, 0.002]
    assert np.abs(np.diff(field.apply(field.flow, states), 3, axis=0)).max() < 1e-6


@pytest.mark.parametrize(
    "values", [{"agents": 7}, {"n_plus": 0.3, "minority_bonus": 0.2}, {"schedule": "at 0 close platform=2"}]
)
def test_jacobian_matches_finite_differences(values):
    field = build_theory(PLATFORM, values).field
    states = np.random.default_rng(0).normal(0.2, 0.2, (3, 10))
    expected = compute_jacobians(replace(field, jacobian=None).system, states)
    assert compute_jacobians(field.system, states) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("agents", "mu", "regime", "expected"),
    [
        (100, 0.6, "segregated", (0.24794, 0.99085, 0.01641)),
        (500, 0.7, "segregated", (0.24494, 0.97503, 0.03354)),
        (500, 0.7, "mega", (0.89760, 0.09447, 0.00354)),
        (500, 0.8, "mega", (0.77611, 0.10613, 0.00145)),
        (500, 0.85, "diverse", (0.2, 0, 0.00036)),
    ],
)
def test_stable_states_match_reference_values(agents, mu, regime, expected):
    points = socsim.equilibria("platform", agents=agents, mu=mu)
    rows = np.column_stack([points[name] for name in ("top_share", "segregation", "silent")])
    assert np.abs(rows[points["stable"] & (points["regime"] == regime)] - expected).max(axis=1).min() < 6e-6


def test_indices_of_the_default_fixed_points_sum_to_one():
    points = find_equilibria(build_theory(PLATFORM))
    assert points["copies"] @ (-1) ** (points.eigenvalues.real > 0).sum(axis=1) == 1


def test_search_from_starts_is_not_called_complete():
    assert not socsim.equilibria("platform", agents=20, platforms=3).complete


def test_edges_match_reference_values():
    ranges = compute_bifurcation_diagram(build_theory(PLATFORM, {"agents": 100}), "mu", 0.68, 0.74).find_stable_ranges()
    assert (ranges["segregated"][-1][1], ranges["mega"][-1][1]) == pytest.approx((0.704, 0.714), abs=0.002)


def test_agents_is_an_axis():
    diagram = socsim.branches("platform", "agents", 80, 120, mu=0.704)
    assert 100 < diagram["agents"][diagram["stable"] & (diagram["regime"] == "segregated")].min() < 104


def test_small_population_has_a_mega_platform_at_high_mu():
    points = socsim.equilibria("platform", agents=50, mu=0.9)
    assert "mega" in points["regime"][points["stable"]]


def test_group_sizes_are_rounded():
    first, second = (build_theory(PLATFORM, {"agents": 10, "n_plus": share}).field for share in (0.4, 0.43))
    assert list(first.constants) == list(second.constants)


def test_large_population_approaches_the_limit():
    finite, limit = (
        socsim.scan("platform-theory", agents=agents, platforms=4, learning="experienced", start="mega")["top_share"]
        for agents in (10**9, math.inf)
    )
    assert finite == pytest.approx(limit, abs=1e-4)


def test_aligned_variant_has_a_complete_search():
    points = socsim.equilibria("platform", **ALIGNED, agents=40)
    assert points.complete and points["stable"].any()


def test_forecast_uses_the_size_of_the_run():
    simulation = start_simulation(PLATFORM, {"mu": 0.85, "start": "mega"})
    assert build_prediction(simulation).compute_equilibrium()["top_share"] == pytest.approx(0.2)


def test_infinite_agents_give_the_limit():
    assert socsim.equilibria("platform", agents="inf")["copies"].sum() == 421


def test_infinite_agents_cannot_be_simulated():
    with pytest.raises(InputError, match="agents=inf cannot be simulated"):
        socsim.scan("platform", agents=[10, math.inf])


def test_large_survey_uses_the_limit_and_says_so(tmp_path, caplog):
    (tmp_path / "survey.csv").write_text("opinion\n" + "".join(f"{i / 10}\n" for i in range(-10, 11)))
    with caplog.at_level(logging.WARNING):
        prediction = build_prediction(start_simulation(PLATFORM, {"population": tmp_path / "survey.csv"}))
    assert prediction.theory.limit is None and "agents=inf" in caplog.text


def test_format_2_sidecar_repeats_with_the_limit(tmp_path):
    sidecar = {"format": 2, "kind": "equilibria", "experiment": {"model": "platform", "values": {"agents": 200}}}
    (tmp_path / "points.csv.json").write_text(json.dumps(sidecar))
    assert socsim.equilibria(tmp_path / "points.csv.json")["copies"].sum() == 421


def test_diagram_chart_shows_the_stable_branches_of_the_limit():
    diagram = compute_bifurcation_diagram(build_theory(PLATFORM, {"agents": 30}), "mu", 0.79, 0.8)
    [line] = [layer for layer in build_diagram_chart(diagram, "top_share").layers if layer.label == LIMIT_LABEL]
    assert line.faint and np.nanmax(line.y[line.x == 0.8]) == pytest.approx(0.97141, abs=1e-5)


def test_forecast_has_the_limit_beside_it():
    prediction = build_prediction(start_simulation(PLATFORM, {"mu": 0.8, "start": "mega", "split": "exact"}))
    assert prediction.compute_limit_trajectory(10**6, 1)["top_share"][-1] == pytest.approx(0.97141, abs=1e-4)
