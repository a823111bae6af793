from dataclasses import replace
from functools import cache

import pytest
from rich.segment import Segment

from socsim import Column, FlowSimulation, Model, Real, VectorField, Whole
from socsim.tui.charts import TerminalProfile
from socsim.tui.explorer.session.targets import load_target
from socsim.tui.explorer.theory.analysis import compute_diagram
from socsim.tui.explorer.theory.outcomes import describe_outlook, find_run_label, format_ranges
from socsim.tui.explorer.theory.overview import Overview

FOLD = 2 / 27**0.5  # of dx/dt = h + r x - x³ at r = 1


def compute_cubic_rates(state, constants, rates):
    rates[0] = constants[0] + constants[1] * state[0] - state[0] ** 3


@cache
def compute_cubic_diagram(name="h"):
    model = Model(
        "cubic",
        "A bistable flow without regimes",
        parameters=(
            Real("h", 0, "Bias", low=-1, high=1),
            Real("r", 1, "Gain", low=-1, high=1),
            Whole("steps", 10, "Steps"),
        ),
        columns=(Column("x", "State"),),
        simulation=FlowSimulation,
        vector_field=lambda values: VectorField(
            compute_cubic_rates, names=("x",), constants=(values["h"], values["r"]), start=(0.1,), bounds=((-2, 2),)
        ),
    )
    return compute_diagram(model, {}, {}, name, -1, 1)


@cache
def compute_platform_diagram():
    return compute_diagram(load_target("platform").experiment.model, {"agents": float("inf")}, {}, "mu", 0, 1)


def test_without_regimes_each_stable_branch_is_an_outcome_that_ends_at_its_fold():
    lower, upper = compute_cubic_diagram().outcomes
    assert [*lower.ranges, *upper.ranges] == [pytest.approx((-1, FOLD)), pytest.approx((-FOLD, 1))]


def test_the_outlook_names_the_fold_of_the_branch_nearest_to_the_run():
    data = compute_cubic_diagram()
    label = find_run_label(data.diagram, data.outcomes, 0, {"x": 0.8})
    _, *limits = describe_outlook(data.diagram, data.outcomes, 0, label)
    assert limits == [f"Below h = -0.38 it tips to “{data.outcomes[0].label}”."]


def test_each_arm_of_a_pitchfork_is_an_outcome_that_changes_continuously():
    data = compute_cubic_diagram("r")
    assert len(data.outcomes) == 3
    label = find_run_label(data.diagram, data.outcomes, 0.5, {"x": 0.7})
    assert describe_outlook(data.diagram, data.outcomes, 0.5, label)[1:] == ["Below r = 0 it turns into “x = 0”."]


def test_a_threshold_between_regimes_on_one_branch_is_not_called_tipping():
    data = compute_platform_diagram()
    assert describe_outlook(data.diagram, data.outcomes, 0.95, "diverse")[1:] == [
        "Below μ = 0.87 it turns into “mega-platform”."
    ]


def test_a_run_in_an_unstable_regime_is_given_the_stable_ones():
    data = compute_platform_diagram()
    assert describe_outlook(data.diagram, data.outcomes, 0.7, "diverse") == [
        "The run is now at “diverse”, which cannot last here.",
        "The theory expects it to end at “echo chambers” or “mega-platform”.",
    ]


@pytest.mark.parametrize("height", range(9, 20))
def test_the_overview_fits_its_height_and_keeps_the_band_of_the_run(height):
    data = compute_platform_diagram()
    lines = Overview(data.diagram, data.outcomes, 0.75, "mega-platform").render(51, height, TerminalProfile())
    assert len(lines) <= height and max(map(Segment.get_line_length, lines)) <= 51
    assert any("the run" in segment.text for line in lines for segment in line)


def test_a_run_on_its_way_is_given_the_limits_of_the_predicted_regime():
    data = compute_platform_diagram()
    _, forecast, *limits = describe_outlook(data.diagram, data.outcomes, 0.7, "diverse", "mega-platform")
    assert forecast == "The theory leads from here to “mega-platform”."
    assert limits == describe_outlook(data.diagram, data.outcomes, 0.7, "mega-platform")[1:]


def test_ranges_that_touch_after_rounding_are_formatted_as_one():
    data = compute_platform_diagram()
    outcome = replace(data.outcomes[0], ranges=[(0.2, 0.201), (0.806, 0.807), (0.814, 1)])
    assert format_ranges(data.diagram, outcome) == "near 0.2 and 0.81 to 1"
