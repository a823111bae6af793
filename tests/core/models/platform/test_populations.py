"""Populations, appeal, curation and the size bonus, against their definitions."""

import math
from pathlib import Path

import numpy as np
import pytest
from agents import ALIGNED, observe_row, run_replicates, start_simulation
from hypothesis import given
from hypothesis import strategies as st

import socsim
from socsim.errors import InputError

CENTRISTS = "opinion,share\n1,.4\n0,.2\n-1,.4\n"
TWO_ISSUES = "opinion_a,opinion_b,share\n1,1,.35\n1,-1,.15\n-1,1,.15\n-1,-1,.35\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_population(text):
    Path(name := f"people{len(list(Path().iterdir()))}.csv").write_text(text)
    return name


# From an independent program: the mean of 60 runs, and the standard deviation between them.
@pytest.mark.parametrize(
    ("population", "values", "expected"),
    [
        (CENTRISTS, {"mu": 0.8}, [(0.530, 0.020), (0.0033, 0.0003), (0.5533, 0.0020)]),
        (TWO_ISSUES, {"mu": 0.5}, [(0.3064, 0.0016), (0.0127, 0.0005), (0.4675, 0.0010)]),
        ("", {"mu": 0.5, "schedule": "at 0 curate by=-0.5"}, [(0.2600, 0.0025), (0.0074, 0.0004), (0.4940, 0.0006)]),
        ("", {"mu": 0.9, "size_bonus": 0.3}, [(0.367, 0.092), (0.0003, 0.0001), (0.919, 0.022)]),
    ],
)
def test_reference_values(population, values, expected):
    runs = run_replicates(
        "platform", 60, population=population and write_population(population), split="exact", steps=2000, **values
    )
    for name, (mean, sd) in zip(("top_share", "silent", "reward"), expected, strict=True):
        assert runs[name].mean() == pytest.approx(mean, abs=0.6 * sd + 5e-5), name


def compute_expected_rewards(opinions, mu, platform, modifiers, size_bonus, bonus):
    """Return each speaker's reward, by brute force. The median of a mixture is always some agent's opinion."""
    rewards, distance = np.full(len(mu), np.nan), abs(opinions[:, None] - opinions)
    for agent in np.flatnonzero(platform):
        on_platform = platform == platform[agent]
        appeal, curation = modifiers.get(platform[agent], (0, 0))
        other = np.arange(len(mu)) == agent if curation > 0 else np.full(len(mu), 1 / len(mu))
        feed_weights = (1 - abs(curation)) * on_platform / on_platform.sum() + abs(curation) * other
        approval, diversity = (
            1 - (feed_weights @ distance[agent]).mean(),
            np.einsum("j,ijk", feed_weights, distance).min(axis=0).mean(),
        )
        own = opinions[agent, 0]
        extra = (
            appeal * (own < 0)
            + size_bonus * on_platform.mean()
            + bonus * (own * opinions[on_platform, 0].sum() < -1e-12)
        )
        rewards[agent] = (1 - mu[agent]) * approval + mu[agent] * diversity + extra
    return rewards


@given(
    st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[st.integers(-4, 4)] * n), min_size=1, max_size=9)),
    st.sampled_from([5, 100]),
    st.sampled_from([0, -1, -0.3, 0.2, 0.7, 1]),
    st.sampled_from(
        [{}, {"learning": "counterfactual"}, {"mu_spread": 0.3}, {"mu_minus": 0.1}]
        + [{"platforms": count} for count in (1, 8, 11, 40)]
    ),
    st.booleans(),
)
def test_rewards_match_definition(rows, agents, curation, values, polar):
    rows = [(4,), (-4,)] if polar else rows
    names = [f"opinion{issue or ''}" for issue in range(len(rows[0]))]
    population = write_population(
        "\n".join([",".join(names), *(",".join(str(x / 4) for x in row) for row in rows), ""])
    )
    schedule = f"at 0 curate by={curation}" + "; at 0 appeal by=-0.2 group=minus" * (min(rows)[0] < 0)
    extras = {"size_bonus": 0.3, "minority_bonus": 0.1, "schedule": schedule}
    extras["opinion_columns"] = " ".join(f"{name}=-1:1" for name in names)
    run = start_simulation(
        "platform", population=population, agents=agents, **{"platforms": 3, "beta": 2, **extras, **values}
    )
    run.advance(2)
    before = run.agents()
    run.advance(1)
    after = run.agents()
    opinions, platform = np.column_stack([after[name] for name in names]), after["platform"]
    rewards = compute_expected_rewards(opinions, after["mu"], platform, {1: (-0.2, curation)}, 0.3, 0.1)
    assert after["reward"] == pytest.approx(rewards, abs=1e-6, nan_ok=True)
    for k in np.unique(platform[platform > 0]):
        on_platform, row = platform == k, observe_row(run)
        assert after[f"q_{k}"][on_platform] == pytest.approx(
            0.9 * before[f"q_{k}"][on_platform] + 0.1 * rewards[on_platform], abs=1e-6
        )
        assert row[f"opinion_{k}"] == pytest.approx(opinions[on_platform, 0].mean())
        assert (row[f"activity_{k}"], row[f"reward_{k}"]) == pytest.approx(
            (on_platform.mean(), rewards[on_platform].mean()), abs=1e-6
        )
        unchosen_q_changed = (after[f"q_{k}"] != before[f"q_{k}"])[~on_platform].any()
        assert not unchosen_q_changed or "learning" in values


def write_survey(row_count, issue_count):
    answers = np.random.default_rng(0).uniform(-1, 1, (row_count, issue_count)).round(6)
    answers[::7, 0] = 0
    header = ",".join(f"opinion{issue or ''}" for issue in range(issue_count))
    return write_population("\n".join([header, *(",".join(map(str, row)) for row in answers), ""]))


@pytest.mark.parametrize("learning", ["experienced", "counterfactual"])
@pytest.mark.parametrize("platform_count", [2, 8, 19])
def test_survey_matches_scalar_kernel_through_feeds_and_ramps(variant_model, platform_count, learning):
    """A custom reward is computed one entry at a time in float64. At β = 0 both kernels make the same choices."""
    schedule = (
        f"at 0 curate by=0.4; at 0 curate platform={platform_count} by=-0.5; from 1 to 9 mu=0.1; "
        f"at 4 curate platform={platform_count} by=0; at 5 appeal by=0.2 group=minus; at 7 close platform=2"
    )
    values = {"population": write_survey(150, 3), "agents": 201, "platforms": platform_count, "learning": learning}
    values |= {"beta": 0, "minority_bonus": 0.1, "size_bonus": 0.2, "mu_spread": 0.2, "schedule": schedule}
    actual, expected = (start_simulation(model, **values) for model in ("platform", variant_model))
    np.testing.assert_allclose(actual.record(4, 3), expected.record(4, 3), atol=1e-6)
    np.testing.assert_allclose(actual.backend.compute_mean_q(), expected.backend.compute_mean_q(), atol=1e-6)


def test_survey_rounding_error_does_not_grow_with_agents(variant_model):
    values = {"population": write_survey(20_000, 1), "agents": 100_000, "schedule": "at 0 curate by=-0.3"}
    actual, expected = (start_simulation(model, **values) for model in ("platform", variant_model))
    actual.advance(1)
    expected.advance(1)
    np.testing.assert_allclose(actual.agents()["reward"], expected.agents()["reward"], atol=2e-6)


@pytest.mark.parametrize("values", [{}, ALIGNED, {"split": "exact", "start": "segregated"}])
def test_polar_population_matches_paper_model(values):
    population = write_population("Opinion;Share\n-1;70\n1;30\n")
    actual, expected_paper = (
        start_simulation("platform", population=population, **values),
        start_simulation("platform", n_plus=0.3, **values),
    )
    np.testing.assert_array_equal(actual.record(30), expected_paper.record(30))


def test_the_general_kernel_gives_the_papers_model_too():
    population = write_population("opinion,mu\n1,0.7\n-1,0.7\n")
    actual, expected_paper = (
        start_simulation("platform", population=population, platforms=2),
        start_simulation("platform", platforms=2),
    )
    np.testing.assert_allclose(actual.record(5), expected_paper.record(5), atol=1e-6)


def test_an_exact_split_takes_each_respondent_once():
    opinions = np.random.default_rng(0).uniform(-1, 1, 300).round(5)
    population = write_population("id,opinion\n" + "".join(f"r{i},{x}\n" for i, x in enumerate(opinions)))
    run = start_simulation("platform", population=population, agents=300, split="exact")
    assert sorted(run.agents()["opinion"]) == sorted(opinions)
    assert observe_row(run)["plus_share"] == pytest.approx((opinions > 0).mean())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("opinion\n1\n4\n7\n", "line 3: column 'opinion' has '4'(?s:.*)opinion_columns=opinion=1:7"),
        ("opinion_a,opinion_b\n1,NA\n", "no row with all its answers"),
        ("opinion,share\n1,1\n-1,\n", "line 3: column 'share' is empty. Fill it in"),
        ("opinion\nagree\n", "line 2.*not a number"),
        ("view,share\n1,1\n", "no column whose name starts with 'opinion'"),
        ("opinion,share\n1,-1\n", "line 2: share is -1"),
        ("opinion,share\n1,0\n", "Every share"),
        ("opinion,mu\n1,2\n", "line 2: mu is 2"),
        ("kind,opinion,share\na,1,.5\nb,-1,.5\nTotal,0,1\n", "line 4: this looks like a row of totals"),
        ("opinion\n", "lists nobody"),
    ],
)
def test_a_bad_table_is_refused_with_its_cell(text, message):
    with pytest.raises(InputError, match=message):
        start_simulation("platform", population=write_population(text))


@pytest.mark.parametrize(
    "schedule", ["from 3 to 40 mu=0.1 alpha=0.3", "from 0 to 9 beta=90; from 5 to 30 mu_plus=0; at 7 mu_plus=1"]
)
@pytest.mark.parametrize("values", [{}, ALIGNED])
def test_kernel_ramp_matches_stepwise_ramp(schedule, values):
    inside, outside = (start_simulation("platform", agents=50, schedule=schedule, **values) for _ in range(2))
    outside.supports_ramps = False
    np.testing.assert_array_equal(inside.record(25, 2), outside.record(25, 2))
    assert inside.values == outside.values


def test_tracked_platforms_get_their_tail_means_in_a_scan_row():
    row = socsim.scan("platform", track=2, steps=30, tail=10, seed=1).row(0)
    tail = socsim.run("platform", steps=30, seed=row["seed"])
    assert "activity_3" not in row
    for name in ("activity_1", "opinion_2"):
        assert row[name] == pytest.approx(tail[name][-10:].mean())


def as_in_the_paper(approval, diversity, mu, activity, platform, gift, crowding):
    if gift > 5:
        return math.sqrt(-activity)
    return (1 - mu) * approval + mu * diversity + gift * (platform == 2) - crowding * activity


@pytest.fixture
def variant_model():
    parameters = [socsim.Real(name, 0, name, low=-9, high=9, live=True) for name in ("gift", "crowding")]
    return socsim.variant("platform", "own", reward=as_in_the_paper, parameters=parameters)


@pytest.mark.parametrize("values", [{}, ALIGNED, {"population": CENTRISTS}])
def test_custom_reward_matches_built_in_equivalent(variant_model, values):
    values = {name: write_population(value) if name == "population" else value for name, value in values.items()}
    actual = socsim.run(variant_model, gift=0.25, crowding=0.5, steps=40, seed=3, **values)
    built_in = socsim.run(
        "platform", size_bonus=-0.5, schedule="at 0 appeal platform=2 by=0.25", steps=40, seed=3, **values
    )
    for name in ("activity_2", "reward_2", "reward"):
        np.testing.assert_allclose(actual[name], built_in[name], atol=1e-6)


def test_a_variants_memory_allows_for_each_agents_own_rewards(variant_model):
    run = socsim.start(variant_model, agents=2000, mu_spread=0.1)
    assert variant_model.memory(variant_model.resolve({"agents": 2000, "mu_spread": 0.1})) > sum(
        np.asarray(array).nbytes
        for array in (*run.backend._kinds, *run.backend._entries[:-1], *run.backend._entries.polar)
    )


def test_non_finite_reward_is_reported_with_its_line(variant_model, caplog):
    line = as_in_the_paper.__code__.co_firstlineno + 2
    with pytest.raises(socsim.SocsimError, match=rf"test_populations.py, line {line}: as_in_the_paper\(approval="):
        socsim.run(variant_model, gift=6)
    with pytest.raises(socsim.SocsimError, match=rf"line {line}: as_in_the_paper\(approval="):
        socsim.run(variant_model, gift=6, mu_spread=0.1)
    scan = socsim.scan(variant_model, gift=[0, 6], steps=2, replicates=100)  # enough to go in compiled batches
    assert scan["gift"].tolist() == [0] * 100
    assert f"line {line}" in caplog.text


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda aproval: aproval, r"line \d+: <lambda> asks for aproval"),
        (lambda own: own.upper(), r"(?s)cannot compile.*line \d+"),
    ],
)
def test_invalid_reward_is_refused_at_declaration(reward, message):
    with pytest.raises(InputError, match=message):
        socsim.variant("platform", "own", reward=reward)


@pytest.mark.parametrize(
    ("population", "values", "cause"),
    [
        ("opinion\n0\n1\n", {"opinion_columns": "opinion=-1:1", "mu_minus": [0, 1]}, "minus side"),
        ("opinion\n0\n-1\n", {"schedule": "at 0 appeal group=plus"}, "plus side"),
        ("opinion\n0.5\n1\n", {"opinion_columns": "opinion=-1:1", "mu_plus": 0.5, "mu": [0, 1]}, "one side"),
        (TWO_ISSUES, {"mu_plus": 0.5, "mu_minus": 0.5, "mu": [0, 1]}, "both set"),
    ],
)
def test_setting_that_affects_no_agent_is_refused(population, values, cause):
    with pytest.raises(InputError, match=cause):
        socsim.scan("platform", population=write_population(population), **values)
    assert len(socsim.scan("platform", population=write_population(CENTRISTS), steps=1, **values))


def test_polar_rewards_equal_those_of_any_population(variant_model):
    values = {"agents": 45, "steps": 60, "mu_spread": 0.4, "beta": 30, "gift": 3, "minority_bonus": 0.1}
    schedule = "from 10 to 20 mu=0.2; at 25 curate by=0.3; at 30 curate by=0"
    polar, general = (socsim.start(variant_model, seed=1, schedule=schedule, **values) for _ in range(2))
    entries = general.backend._entries
    assert entries.polar.loop_address
    general.backend._entries = entries._replace(polar=entries.polar._replace(loop_address=0))
    np.testing.assert_array_equal(polar.finish(), general.finish())
