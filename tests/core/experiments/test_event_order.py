import pytest

import socsim
from socsim.experiments.event_order import find_order_conflict
from socsim.requests import build_experiment

BONUS = "at 100 minority_bonus=0.5; at @end minority_bonus=0"


def find_conflict(schedule, points=None, **values):
    return find_order_conflict(build_experiment("platform", {"steps": 1000, "schedule": schedule, **values}, points))


@pytest.mark.parametrize(
    ("schedule", "values"),
    [
        (BONUS, {"end": "0:500"}),
        (BONUS, {"end": "50~500"}),
        (BONUS, {"end": "99,200"}),
        (BONUS, {"end": "50"}),
        (BONUS, {"end": "0:900000000:1"}),
        ("at @begin mu=0.2; at 500 mu=0.9", {"begin": "900000000:100:-1"}),
        ("at @end minority_bonus=0; at 100 minority_bonus=0.5", {"end": "100,200"}),
        ("at @begin mu=0.2; at 500 mu=0.9", {"begin": "100,600,5000"}),
        ("; ".join(f"at {n}0 mu=0.{n}" for n in range(1, 10)) + "; at @end mu=0", {"end": "5,95"}),
        ("at @begin mu=0.2; at 500 mu=0.9", {"begin": "100:5000"}),
        ("at @begin mu=0.2; at @end mu=0.9", {"begin": "100,300", "end": "200,400"}),
        ("at 100 mu=0.2; at @end mu_plus=0.9", {"end": "50,200"}),
        ("from 100 to 300 mu=0.2; at @end mu=0.9", {"end": "200,400"}),
        ("from 0 to @end mu=0.2; " + "; ".join(f"at {n}0 mu=0.{n}" for n in range(1, 8)), {"end": "65,75"}),
        ("at 100 close platform=2; at @end open platform=2", {"end": "50,200"}),
        ("at 100 appeal by=0.3; at @end appeal by=0 group=minus", {"end": "50,200"}),
    ],
)
def test_events_that_change_order_conflict(schedule, values):
    assert "change order" in find_conflict(schedule, **values)


@pytest.mark.parametrize(
    ("schedule", "values"),
    [
        (BONUS, {"end": "100:5000"}),
        ("at @begin mu=0.2; at 500 mu=0.9", {"begin": "100,400,5000"}),
        ("at 500 mu=0.9; at @begin mu=0.2", {"begin": "100,400"}),
        ("at 100 mu=0.2; at @end beta=4", {"end": "50,200"}),
        ("at 100 close platform=2; at @end close platform=1", {"end": "50,200"}),
        ("at 100 promote; at @end curate", {"end": "50,200"}),
        ("at @begin mu=0.2; at @end mu=0.9", {"begin": "100,300", "end": "@begin"}),
    ],
)
def test_events_in_fixed_order_or_on_different_targets_do_not_conflict(schedule, values):
    assert find_conflict(schedule, **values) == ""


@pytest.mark.parametrize(("middle_end", "expected"), [(400, False), (250, True)])
def test_every_row_of_a_table_is_checked(middle_end, expected):
    points = {"first": [100, 300, 500], "last": [200, middle_end, 600]}
    assert bool(find_conflict("at @first mu=0.2; at @last mu=0.9", points)) == expected


def test_threshold_is_refused_before_any_run(tmp_path):
    with pytest.raises(socsim.InputError, match="with end=0, 'at @end minority_bonus=0' comes before 'at 100"):
        socsim.threshold("platform", schedule=BONUS, end="0:500", of="regime == mega", output=tmp_path / "tip.csv")
    assert not list(tmp_path.iterdir())
