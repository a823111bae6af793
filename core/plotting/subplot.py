"""Rendering of one chart into one matplotlib Axes. Font sizes come from the current rcParams."""

import textwrap
from collections.abc import Sequence
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox, TransformedBbox

from .annotations import LinePoint, find_cursor_points, find_end_points, format_axis_value, separate_positions
from .artists import add_layer
from .chart import Chart, Heatmap, sanitize_label
from .scale import Scale, compute_scale

_MARGIN = 0.02  # a fraction of the axis, so that markers at its limits are not clipped
_CHARACTER_WIDTH = 0.62  # in units of the font size
_LINE_SPACING = 1.15  # in units of the font size


def get_font_size(setting: str) -> float:
    """Return the font size in points of rcParams entry `setting`, which may be a name such as "medium"."""
    return FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points()  # type: ignore[index]


def count_fitting_characters(inches: float, setting: str) -> int:
    """Estimate how many characters fit in `inches` at the font size of rcParams entry `setting`, at least 8."""
    return max(int(inches * 72 / (_CHARACTER_WIDTH * get_font_size(setting))), 8)


def fill_axes(axes: Axes, chart: Chart, size: tuple[float, float]) -> dict[str, Artist]:
    """Draw `chart` in `axes`, whose final size will be about `size` inches, and return its legend handles by label."""
    x, y = compute_scale(chart, "x"), compute_scale(chart, "y")
    flush = any(isinstance(layer, Heatmap) for layer in chart.layers)
    _set_axis(axes, "x", x, flush, _compute_max_tick_intervals(x, size[0]))
    _set_axis(axes, "y", y, flush, "auto")
    axes.set_title(
        textwrap.fill(sanitize_label(chart.title), count_fitting_characters(size[0] + 0.5, "axes.titlesize")),
        parse_math=False,
    )
    if y.low < 0 < y.high and not (flush or y.axis.log or y.axis.ticks or y.axis.hidden):
        axes.axhline(0, color="#CCCCCC", linewidth=0.6, zorder=0.4)
    ends = find_end_points(chart, x)
    names = [sanitize_label(chart.format_label(end_point.label)) for end_point in ends]
    max_characters = count_fitting_characters(size[0], "legend.fontsize")
    max_lines = size[1] * 72 / (_LINE_SPACING * get_font_size("legend.fontsize"))
    if max(map(len, names), default=0) > max_characters / 3 or len(ends) > max_lines:
        ends, names = [], []
    entries: dict[str, Artist] = {}
    existing_lines = set(axes.lines)
    for index, layer in enumerate(chart.layers):
        for label, handle in add_layer(layer, axes, x, 1 + index / len(chart.layers)):
            if label and label not in (end_point.label for end_point in ends):
                name = textwrap.shorten(sanitize_label(chart.format_label(label, full=True)), 60, placeholder="…")
                entries.setdefault(name, handle)
    # Enlarge the clip box, so that markers on an axis are drawn whole and in front of it.
    clip_box = TransformedBbox(Bbox([[-_MARGIN, -_MARGIN], [1 + _MARGIN / 4, 1 + _MARGIN / 4]]), axes.transAxes)
    for line in set(axes.lines) - existing_lines:
        line.set(clip_box=clip_box, in_layout=False)
    _annotate_points(axes, ends, names, max_lines, right=True)
    if chart.cursor is not None and 0 <= (fraction := x.to_fraction(chart.cursor)[0]) <= 1:
        axes.axvline(chart.cursor, color="#1A1A1A", linewidth=0.7, zorder=2)
        points = find_cursor_points(chart, x)[: int(max_lines)]
        _annotate_points(axes, points, [format_axis_value(point.y, y) for point in points], max_lines, fraction < 0.5)
    return entries


def _compute_max_tick_intervals(scale: Scale, inches: float) -> int:
    """Return the maximum number of tick intervals on an x axis of `inches` at which labels do not overlap."""
    longest = max((len(text) for _, text in next(scale.iter_tick_sets(10), [])), default=1)
    return min(max(count_fitting_characters(inches, "xtick.labelsize") // (longest + 2), 2), 9)


def _set_axis(
    axes: Axes, name: Literal["x", "y"], scale: Scale, flush: bool, max_intervals: int | Literal["auto"]
) -> None:
    """Configure axis `name` from `scale`. A range from zero has no lower margin, so zero lies on the other axis."""
    axis, matplotlib_axis = scale.axis, axes.xaxis if name == "x" else axes.yaxis
    axes.set(**{f"{name}scale": "log" if axis.log else "linear", f"{name}label": sanitize_label(axis.label)})
    if axis.ticks or axis.log or axis.hidden:
        max_log_ticks = 7 if max_intervals == "auto" else min(max(max_intervals, 3), 7)
        ticks = next(scale.iter_tick_sets(12 if axis.ticks else max_log_ticks), [])
        matplotlib_axis.set_ticks(
            scale.to_value([position for position, _ in ticks]),
            [sanitize_label(text) for _, text in ticks],
            parse_math=False,
        )
        matplotlib_axis.set_minor_formatter(NullFormatter())
    else:  # automatic ticks adapt to the axes' size, and to limits that the user sets later
        matplotlib_axis.set_major_locator(MaxNLocator(max_intervals, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis=name, useOffset=False)
    axes.tick_params(name, labelsize=get_font_size(f"{name}tick.labelsize"))
    margin = 0 if flush else _MARGIN
    axes.set(**{f"{name}lim": scale.to_value([-margin * (scale.low != 0 or axis.log), 1 + margin])})
    axes.spines["bottom" if name == "x" else "left"].set(visible=not axis.hidden, zorder=2.5 if flush else 0.5)


def _annotate_points(
    axes: Axes, points: Sequence[LinePoint], texts: Sequence[str], max_lines: float, right: bool
) -> None:
    """Write each text beside its point. Overlapping texts are moved apart and get leader lines."""
    low, high = axes.get_ylim()
    labelled_points = [
        (point._replace(y=min(max(point.y, low), high)), text)
        for point, text in zip(points, texts, strict=True)
        if not np.isnan(point.y)
    ]
    if not labelled_points:
        return
    # For equal y, the first text is on top
    labelled_points = sorted(labelled_points, key=lambda pair: -pair[0].y)[::-1]
    targets = (axes.transScale + axes.transLimits).transform([(point.x, point.y) for point, _ in labelled_points])[:, 1]
    positions = separate_positions(targets.tolist(), 1 / max_lines, 0, 1)
    moved, size = np.abs(positions - targets).max() > 0.3 / max_lines, get_font_size("legend.fontsize")
    for (point, text), position in zip(labelled_points, positions, strict=True):
        leader = {"arrowstyle": "-", "color": point.colour.on_white, "linewidth": 0.4, "relpos": (1 - right, 0.5)}
        axes.annotate(
            text,
            (point.x, point.y),
            ((1.4 if moved else 0.5) * (size if right else -size), position),
            textcoords=("offset points", "axes fraction"),
            arrowprops={**leader, "shrinkA": 0, "shrinkB": 1, "patchA": None} if moved else None,
            ha="left" if right else "right",
            va="center",
            color=point.colour.on_white,
            fontsize=size,
            annotation_clip=False,
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.5},  # masks lines that pass behind
        )
