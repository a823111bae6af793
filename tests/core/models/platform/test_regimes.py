"""The initial state `start=mega`, and the regime when platforms are closed."""

import numpy as np
import pytest
from agents import observe_row, record_series, run_once, run_replicates, start_simulation

import socsim
from socsim.models.platform import plain
from socsim.models.platform.columns import REGIME
from socsim.models.registry import find_model
from socsim.models.theories import build_simulation_theory, build_theory
from socsim.theory.equilibria import find_equilibria

MEGA, DIVERSE = ([category.name for category in REGIME.categories].index(name) for name in ("mega", "diverse"))
MODELS = pytest.mark.parametrize(
    ("model", "values"),
    [("platform", {}), ("platform", {"learning": "counterfactual"}), (plain.MODEL, {})],
    ids=["individuals", "groups", "user rules"],
)


def close_three(step):
    return "; ".join(f"at {step} close platform={k}" for k in (3, 4, 5))


@pytest.mark.parametrize("model", ["platform", plain.MODEL], ids=["kernel", "user rules"])
def test_mega_start_of_agents(model):
    agents = start_simulation(model, start="mega", platforms=3, mu=0.7, agents=2, split="exact").agents()
    q = np.array([agents[f"q_{k}"] for k in (1, 2, 3)]).T
    assert q == pytest.approx(np.array([[0.7, -0.3, 0.3], [0.7, 0.3, -0.3]]))


def test_mega_start_of_the_theory():
    row = observe_row(start_simulation("platform-theory", start="mega", platforms=3, dq_plus_start=0, dq_minus_start=0))
    q = [row[f"q_{side}_{k}"] for side in ("plus", "minus") for k in (1, 2, 3)]
    assert q == pytest.approx([0.7, -0.3, 0.3, 0.7, 0.3, -0.3])


def test_mega_start_persists_where_the_state_is_stable():
    assert (run_replicates("platform", 20, start="mega", mu=0.68, split="exact")["regime"] == MEGA).all()


@MODELS
def test_closed_platforms_do_not_count_in_the_regime(model, values):
    """Two open platforms that hold 2/3 and 1/3 are below their threshold of 3/4, but above that of five."""
    schedule = f"{close_three(0)}; at 0 promote by={np.log(2) / 8}"
    values = {"agents": 3000, "alpha": 0, "steps": 3, "schedule": schedule, **values}
    assert record_series(start_simulation(model, **values), 3)["regime"].tolist() == [DIVERSE] * 3
    assert run_once(model, **values)["regime"] == DIVERSE


@MODELS
@pytest.mark.parametrize(("closing_step", "expected"), [(1, DIVERSE), (9, MEGA)])
def test_tail_that_spans_a_closing_uses_the_mean_threshold(model, values, closing_step, expected):
    """Platform 1 has 2/3 of the speakers throughout. The threshold is 0.6 before the closing and 0.75 after it."""
    raises = [f"at 0 promote by={np.log(8) / 8}", f"at {closing_step} promote by={-np.log(4) / 8}"]
    schedule = "; ".join([*raises, close_three(closing_step)])
    assert run_once(model, agents=3000, alpha=0, steps=10, schedule=schedule, **values)["regime"] == expected


def test_theory_with_closed_platforms_has_the_regimes_of_fewer_platforms():
    closed, fewer = (
        find_equilibria(build_theory(find_model("platform"), {"agents": "inf", "mu": 0.8735, **values}))
        for values in ({"schedule": close_three(0)}, {"platforms": 2})
    )
    assert ((fewer["top_share"] > 0.6) & (fewer["top_share"] < 0.75)).any()
    assert closed["top_share"] == pytest.approx(fewer["top_share"])
    assert closed["regime"].tolist() == fewer["regime"].tolist()


def test_theory_of_a_running_model_counts_a_reopened_platform():
    simulation = start_simulation("platform", schedule="at 0 close platform=2; at 2 open platform=2")
    simulation.advance(5)
    assert len(build_simulation_theory(simulation).limit.units.members) == 5


@pytest.mark.parametrize("schedule", ["at 100 close platform=1", "at 0 mu=0.9", "from 10 to 20 minority_bonus=0.5"])
def test_fixed_points_refuse_a_schedule_that_they_would_ignore(schedule):
    with pytest.raises(socsim.InputError, match="constant equations"):
        socsim.equilibria("platform", schedule=schedule)
