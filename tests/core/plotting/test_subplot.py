"""The axes of an exported figure."""

from itertools import pairwise

from matplotlib.figure import Figure

from socsim.plotting.chart import Axis, Chart, Points
from socsim.plotting.subplot import fill_axes


def test_labels_of_a_narrow_log_axis_do_not_overlap():
    size = (1.6, 1.2)
    axes = Figure(size).add_axes((0, 0, 1, 1))
    fill_axes(axes, Chart("", Axis("x", (0.005, 0.5), log=True), Axis("y"), [Points([0.1], [1])]), size)
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert len(boxes) >= 2
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
