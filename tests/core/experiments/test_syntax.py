import contextlib
import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socsim.errors import InputError
from socsim.experiments.experiment import Draw, Follows, Interval, Levels
from socsim.experiments.syntax import format_setting, get_limits, parse_assignments, parse_setting
from socsim.models.registry import find_model

PARAMETERS = find_model("spiral").parameters_by_name | find_model("platform").parameters_by_name


def parse_assignment(assignment):
    name, _, text = assignment.partition("=")
    return parse_setting(PARAMETERS[name], text)


@pytest.mark.parametrize(
    ("assignment", "values"),
    [
        ("mu=0.2:0.3:0.025", [0.2, 0.225, 0.25, 0.275, 0.3]),
        ("mu=0.9:0.7:-0.1", [0.9, 0.8, 0.7]),
        ("mu=0:1:0.3", [0.0, 0.3, 0.6, 0.9]),
        ("mu= 0.6, 0.7 ", [0.6, 0.7]),
        ("beta=0:2:1,inf", [0.0, 1.0, 2.0, math.inf]),
        ("agents=1e3:3e3:1e3", [1000, 2000, 3000]),
        ("q1_start=−1:1:1", [-1.0, 0.0, 1.0]),
        ("silence=True,no", [True, False]),
        ("split=Exact,random", ["exact", "random"]),
    ],
)
def test_lists_and_ranges_parse_to_levels(assignment, values):
    assert [repr(value) for value in parse_assignment(assignment).values] == [repr(value) for value in values]


@pytest.mark.parametrize(
    ("assignment", "setting"),
    [
        ("mu=0.7", 0.7),
        ("mu=0.7:0.7:0.1", 0.7),
        ("mu=0.2~0.4", Draw(0.2, 0.4)),
        ("mu=0.2:0.4", Interval(0.2, 0.4)),
        ("s22=@S11", Follows("s11")),
        ("graph=C:/a,b~c.gml", "C:/a,b~c.gml"),
        ("group1=@left, or 0:1", "@left, or 0:1"),
    ],
)
def test_scalars_draws_intervals_ties_and_text_parse(assignment, setting):
    assert parse_assignment(assignment) == setting


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("mu=", "no value"),
        ("mu=nan", "from 0 to 1"),
        ("mu=1.5", "from 0 to 1"),
        ("mu=0:1:0", "must not be 0"),
        ("mu=0:1:nan", "finite"),
        ("mu=0:1:inf", "finite"),
        ("mu=1:0:0.1", "-0.1"),
        ("mu=0:0.1:1", "START:STOP:STEP"),
        ("mu=0:1:1e-12", "too fine"),
        ("mu=0.5:0.5000000000000002:1e-17", "too fine"),
        ("mu=0:1:0.1:2", "START:STOP:STEP"),
        ("beta=0:inf:1", "finite"),
        ("mu=0,7", "decimal point"),
        ("mu=0,5:1:0,1", "decimal point"),
        ("beta=1,05", "decimal point"),
        ("steps=5,000", "steps=5,000 has a thousands separator"),
        ("agents=2,500,000", "thousands separator"),
        ("agents=10.000", "thousands separator"),
        ("agents=500,1.000", "thousands separator"),
        ("steps=1.000:5.000:1.000", "thousands separator"),
        ("mu=0.1,", "empty"),
        ("mu=0.1,0.10", "twice"),
        ("mu=0.5~0.5", "low end"),
        ("agents=1:5:0.5", "whole"),
        ("split=random:exact", "not a number"),
        ("mu=1,0:0.9:1e-8", "over 1,000,000"),
    ],
)
def test_invalid_setting_error_names_the_cause(assignment, cause):
    with pytest.raises(InputError, match=cause):
        parse_assignment(assignment)


def test_numbers_resembling_thousands_separators_are_accepted():
    assert parse_assignment("agents=100,200,1000") == Levels((100, 200, 1000))
    assert [parse_assignment(assignment) for assignment in ("agents=1.500e3", "agents=500.0", "beta=1.000")] == [
        1500,
        500,
        1,
    ]


def test_a_long_range_is_lazy():
    values = parse_assignment("mu=0:1:1e-8").values
    assert (len(values), values[-1], values[12_345_678]) == (10**8 + 1, 1.0, 0.12345678)


@pytest.mark.parametrize("text", ["0:1", "1:0:-1e-8", "0.1:0.5:0.0001,1,0,0.75"])
def test_get_limits_returns_the_minimum_and_maximum(text):
    assert get_limits(parse_assignment(f"mu={text}")) == (0, 1)


def test_parse_setting_accepts_python_values():
    mu = PARAMETERS["mu"]
    assert parse_setting(mu, np.array([0.25, 0.5])) == parse_setting(mu, [0.25, "0.5"]) == Levels((0.25, 0.5))
    assert parse_setting(PARAMETERS["agents"], np.int64(7)) == 7


def test_parse_setting_refuses_an_empty_list():
    with pytest.raises(InputError, match="empty"):
        parse_setting(PARAMETERS["mu"], [])


def test_parse_assignments_normalizes_names():
    assert parse_assignments(["MU=0.7", "schedule=at 5 mu=1"]) == {"mu": "0.7", "schedule": "at 5 mu=1"}


@pytest.mark.parametrize(("arguments", "cause"), [(["mu=0.1", "Mu=0.2"], "twice"), (["mu", "0.7"], "NAME=VALUE")])
def test_parse_assignments_refuses_invalid_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        parse_assignments(arguments)


@given(st.integers(-5000, 5000), st.integers(-50, 50).filter(bool), st.integers(1, 99), st.integers(3, 9))
def test_range_values_are_exact_decimals(first, stride, count, decimal_digits):
    expected = [Decimal(first + i * stride).scaleb(-decimal_digits) for i in range(count + 1)]
    setting = parse_assignment(f"q1_start={expected[0]}:{expected[-1]}:{expected[1] - expected[0]}")
    assert list(setting.values) == [float(number) for number in expected]
    assert parse_setting(PARAMETERS["q1_start"], format_setting(setting)) == setting


TOKENS = st.sampled_from(["0", "1", "5", "0.5", ".1", "1e-3", "-", "inf", "nan", ":", ":", ",", "~", "@", " ", "true"])


@given(st.lists(st.lists(TOKENS, max_size=6).map("".join) | st.text(max_size=8), min_size=20))
def test_any_text_is_refused_or_round_trips(texts):
    for text in texts:
        for name in ("mu", "beta", "agents", "silence", "graph"):
            setting = None
            with contextlib.suppress(InputError):
                setting = parse_setting(PARAMETERS[name], text)
            assert setting is None or parse_setting(PARAMETERS[name], format_setting(setting)) == setting


def test_a_list_for_a_text_parameter_suggests_a_table_of_points():
    with pytest.raises(InputError, match="make it a column of points"):
        parse_setting(PARAMETERS["schedule"], ["at 1 mu=0", "at 2 mu=0"])
