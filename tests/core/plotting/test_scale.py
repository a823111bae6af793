import pytest
from hypothesis import given
from hypothesis import strategies as st

from socsim.plotting.chart import Axis, Chart, Line
from socsim.plotting.scale import Scale, compute_scale


def compute_y_scale(values, axis=Axis()) -> Scale:  # noqa: B008
    return compute_scale(Chart("", Axis(), axis, [Line(range(len(values)), values)]), "y")


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0, 1, "0 0.2 0.4 0.6 0.8 1.0"),
        (-1, 1, "-1.0 -0.5 0 0.5 1.0"),
        (0, 50_000, "0 10k 20k 30k 40k 50k"),
        (0.874, 0.875, "0.8740 0.8742 0.8744 0.8746 0.8748 0.8750"),
        (0, 4e-7, "0 1e-7 2e-7 3e-7 4e-7"),
    ],
)
def test_ticks_are_round(low, high, labels):
    assert [text for _, text in next(Scale(Axis(), low, high).iter_tick_sets(6))] == labels.split()


@given(st.floats(-1e3, 1e3), st.floats(1e-6, 1e3))
def test_tick_label_equals_the_value_at_its_position(low, width):
    scale = compute_y_scale([low, low + width])
    assert scale.low <= low + width * 1e-5
    assert scale.high >= low + width * (1 - 1e-5)
    for fraction, text in next(scale.iter_tick_sets(8)):
        assert float(text) == pytest.approx(scale.to_value(fraction)[0], abs=width * 1e-4)


def test_range_is_stable_under_small_data_changes():
    assert compute_y_scale([0.03, 0.91]) == compute_y_scale([0.06, 0.97, float("nan"), float("inf")])


def test_log_axis_ignores_non_positive_values():
    scale = compute_y_scale([0, -1, 0.02, 70], Axis(log=True))
    assert [text for _, text in next(scale.iter_tick_sets(8))] == ["0.1", "1", "10", "100"]


def test_values_that_round_to_one_power_of_ten_still_get_a_range():
    scale = compute_y_scale([1, 1 + 1e-15], Axis(log=True))
    assert (scale.low, scale.high) == (-1, 1)
