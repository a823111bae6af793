import contextlib

import numpy as np
import pytest
from agents import start_simulation
from hypothesis import given
from hypothesis import strategies as st

from socsim.errors import InputError
from socsim.modelling.schedule import format_clause


def record_parameter(name, steps, model="platform", **values):
    """Return the value of the parameter `name` during each step."""
    run, seen = start_simulation(model, agents=30, **values), []
    for _ in range(steps):
        run.advance(1)
        seen.append(run.values[name])
    return seen


def test_an_event_acts_after_its_step():
    assert record_parameter("mu", 4, schedule="AT 2: Mu = 0.1;") == [0.7, 0.7, 0.1, 0.1]


def test_ramp_is_linear_from_the_current_value():
    assert record_parameter("beta", 8, schedule="at 1 beta=2; from 2 to 6 beta=10") == [8, 2, 2, 4, 6, 8, 10, 10]


def test_a_whole_number_ramps_in_whole_numbers():
    assert record_parameter("committed1", 4, "spiral", schedule="from 0 to 3 committed1=10") == [0, 3, 7, 10]


def test_a_derived_default_follows_unless_it_was_set():
    assert record_parameter("mu_plus", 1, schedule="at 0 mu=0.1") == [0.1]
    assert record_parameter("mu_plus", 1, schedule="at 0 mu=0.1", mu_plus=0.4) == [0.4]
    assert record_parameter("mu_plus", 1, schedule="at 0 mu=0.1", mu_plus=0.7) == [
        0.7
    ]  # set to what it would have been
    assert record_parameter("mu_plus", 2, schedule="at 0 mu_plus=0.7; at 1 mu=0.1") == [0.7, 0.7]


def test_placeholders_become_parameters():
    assert record_parameter("mu", 3, schedule="at @when mu=@level", when=1, level=0.2) == [0.7, 0.2, 0.2]


def test_again_starts_a_new_segment():
    run = start_simulation("spiral", agents=30, rewire_steps=2, steps=2, schedule="at 4 again")
    assert run.record(8)[:, 0].tolist() == [0, 0, 1, 1] * 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"schedule": "mu=0.5"}, "Cannot read"),
        ({"schedule": "at 5"}, "Cannot read"),
        ({"schedule": "from 1 to 5 promote"}, "Cannot read"),
        ({"schedule": "at 5 muu=1"}, "Did you mean 'mu'"),
        ({"schedule": "at 5 mu=2"}, "from 0 to 1"),
        ({"schedule": "at -5 mu=1"}, "whole number"),
        ({"schedule": "at 5 agents=10"}, "cannot change"),
        ({"schedule": "at 5 promot"}, "Did you mean 'promote'"),
        ({"schedule": "at 5 close platform=6"}, "no platform 6"),
        ({"schedule": "from 9 to 5 mu=1"}, "backwards"),
        ({"schedule": "from 1 to 5 beta=inf"}, "finite"),
        ({"schedule": "from 1 to 5 beta=2; at 1 beta=inf"}, "finite"),
        ({"schedule": "at @when mu=1"}, "Give it a value"),
        ({"schedule": "at @seed mu=1"}, "another name"),
        ({"schedule": "at 1 mu=@level", "level": 3}, "from 0 to 1"),
    ],
)
def test_a_bad_schedule_is_refused_before_the_run(values, message):
    with pytest.raises(InputError, match=message):
        start_simulation("platform", **values)


changes = st.one_of(
    st.fixed_dictionaries({"mu": st.floats(0, 1)}).map(lambda values: ("", values)),
    st.fixed_dictionaries({"beta": st.floats(0, None)}).map(lambda values: ("", values)),
    st.tuples(st.sampled_from(["close", "open", "promote"]), st.fixed_dictionaries({"platform": st.integers(1, 5)})),
)


@given(st.lists(st.tuples(st.integers(0, 5), changes), max_size=6))
def test_live_changes_replay_exactly_from_their_text(script):
    live, clauses = start_simulation("platform", agents=40), []
    for wait, (action, values) in script:
        live.advance(wait)
        live.act(action, values) if action else live.change(values)
        clauses.append(format_clause(live.step, values, action))
    replay = start_simulation("platform", agents=40, schedule="; ".join(clauses))
    replay.advance(live.step)
    np.testing.assert_array_equal(replay.record(5), live.record(5))


TOKENS = [
    "at",
    "from",
    "to",
    "0",
    "3",
    "1e2",
    "@",
    "@x",
    "@mu",
    "mu=",
    "beta=",
    "inf",
    "nan",
    "promote",
    "by=",
    ";",
    "é",
]


@given(st.lists(st.sampled_from(TOKENS), max_size=8).map(" ".join) | st.text())
def test_any_text_is_refused_or_runs(text):
    run = None
    with contextlib.suppress(InputError):
        run = start_simulation("platform", agents=20, schedule=text)
    if run:
        assert np.isfinite(run.record(5)[:, 0]).all()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("at 1 for 2 beta=2", [8, 2, 2, 8, 8, 8, 8]),
        ("at 1 for 0 beta=2", [8] * 7),
        ("at 1 beta=4; at 2 for 2 beta=2", [8, 4, 2, 2, 4, 4, 4]),
        ("at 1 for 5 beta=2; at 2 for 2 beta=3", [8, 2, 3, 3, 2, 2, 8]),
        ("at 1 for 3 beta=2; at 2 for 4 beta=3", [8, 2, 3, 3, 3, 3, 8]),
        ("at 3 for 2 beta=3; at 1 for 2 beta=2", [8, 2, 2, 3, 3, 8, 8]),
        ("at 1 for 4 beta=2; at 3 beta=5", [8, 2, 2, 5, 5, 5, 5]),
        ("at 2 for 2 beta=1; from 0 to 6 beta=2", [8, 7, 1, 1, 4, 3, 2]),
        ("from 0 to 3 beta=2; at 2 for 3 beta=1", [8, 6, 1, 1, 1, 2, 2]),
        ("at 1 for 3 beta=2; from 2 to 5 beta=5", [8, 2, 2, 3, 4, 5, 5]),
        ("from 3 to 5 beta=4; at 1 for 2 beta=2", [8, 2, 2, 8, 6, 4, 4]),
    ],
)
def test_value_returns_after_a_duration(schedule, expected):
    assert record_parameter("beta", 7, schedule=schedule) == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=5))
def test_latest_active_duration_applies(durations):
    schedule = "; ".join(f"at {start} for {length} beta={index}" for index, (start, length) in enumerate(durations))
    expected = [
        max([(start, i) for i, (start, length) in enumerate(durations) if start <= step < start + length] or [(0, 8)])
        for step in range(18)
    ]
    assert record_parameter("beta", 18, schedule=schedule) == [value for _, value in expected]


def test_derived_default_follows_again_after_a_duration():
    schedule = "at 1 for 2 mu_plus=0.1; at 2 mu=0.4; at 4 mu=0.5"
    assert record_parameter("mu_plus", 5, schedule=schedule) == [0.7, 0.1, 0.1, 0.4, 0.5]


@pytest.mark.parametrize("change_step", [1, 3])
def test_live_change_outlasts_a_duration(change_step):
    run = start_simulation("platform", agents=30, schedule="at 2 for 3 beta=2")
    run.advance(change_step)
    run.change({"beta": 5})
    run.advance(8)
    assert run.values["beta"] == 5


def test_checkpoint_keeps_the_value_that_returns():
    run, restored = (start_simulation("platform", agents=30, schedule="at 2 for 3 mu_plus=0.1") for _ in range(2))
    run.advance(3)
    restored.restore(run.save())
    restored.advance(3)
    assert restored.values["mu_plus"] == 0.7


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ("at 1 for 2 close platform=1", "has no duration"),
        ("at 1 for beta=2", "for LENGTH"),
        ("at 1 for -2 beta=2", "duration must be"),
    ],
)
def test_invalid_duration_is_refused(schedule, message):
    with pytest.raises(InputError, match=message):
        start_simulation("platform", schedule=schedule)
