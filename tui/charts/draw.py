"""Rendering of a chart as lines of text of a given size."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from socsim.colours import Colour
from socsim.plotting.annotations import format_axis_value
from socsim.plotting.chart import Bars, Chart, Heatmap, Points, sanitize_label
from socsim.plotting.scale import Scale, compute_scale, to_floats

from .canvas import Canvas
from .layers import draw_layer
from .legend import build_header, truncate_text
from .line_labels import EndLabels, build_end_labels, draw_line_labels
from .ruler import Ruler, build_ruler
from .strokes import draw_dots
from .terminal_profile import TerminalProfile

_MAX_CELLS = 2000  # per dimension; `strokes` packs a dot coordinate into 16 bits
_MAX_SPARSE_DOTS = 60
_MIN_HEIGHT_FOR_LABEL_LINE = 11  # from this height, a long x axis label gets a separate line
_MIN_LEFT_MARGIN = 4  # for the y tick labels, so that charts align and do not shift between frames
_CURSOR_STYLE = Style(reverse=True)


class Margins(NamedTuple):
    """The minimum space around a chart's axes, in cells."""

    left: int = 0  # for the y tick labels
    right: int = 0  # for the labels at the ends of lines
    top: int = 0  # for the title and the legend
    bottom: int = 0  # for the x tick labels and axis label


_NO_MARGINS = Margins()
_DEFAULT_PROFILE = TerminalProfile()


@dataclass(frozen=True)
class Drawing:
    """A rendered chart of exactly the requested size. Cell coordinates count from its top left corner."""

    lines: list[list[Segment]]
    left: int  # of the plot area, whose first column and last row hold the axes
    top: int
    columns: int
    rows: int
    x: Scale  # from the centre of the first column to the centre of the last
    y: Scale

    def to_data(self, column: int, row: int) -> tuple[float, float] | None:
        """Return the data coordinates of the centre of a cell, or None outside the plot area."""
        if not (0 <= column - self.left < self.columns and 0 <= row - self.top < self.rows):
            return None
        return self.to_x(column), Ruler(self.y, self.rows, {}).to_value(self.top + self.rows - 1 - row)

    def to_x(self, column: int) -> float:
        """Return the x at the centre of `column`, clamped to the axis so that a mouse drag may overshoot."""
        return Ruler(self.x, self.columns, {}).to_value(max(min(column - self.left, self.columns - 1), 0))


class _Layout(NamedTuple):
    margins: Margins
    header: list[list[Segment]]
    ends: EndLabels
    x: Scale
    y: Ruler


def compute_shared_margins(
    charts: Iterable[Chart], width: int, height: int, profile: TerminalProfile = _DEFAULT_PROFILE
) -> Margins:
    """Return margins with which the axes of several charts align.

    Parameters
    ----------
    charts : iterable of Chart
        The charts to align.
    width, height : int
        The size of each chart, in cells.
    profile : TerminalProfile
        The terminal's capabilities.
    """
    charts, shared = list(charts), Margins()
    for _ in range(2):  # a smaller plot height may change the y tick labels
        layouts = [_compute_layout(chart, width, height, profile, shared).margins for chart in charts]
        shared = Margins(*map(max, zip(shared, *layouts, strict=True)))
        if all(each[2:] == shared[2:] for each in layouts):
            break
    return shared


def _compute_layout(chart: Chart, width: int, height: int, profile: TerminalProfile, min_margins: Margins) -> _Layout:
    x, name = compute_scale(chart, "x"), cell_len(sanitize_label(chart.x.label))
    ends = build_end_labels(chart, x, width, height, profile)
    lines = build_header(chart, width, height, profile, excluded_labels={reading.label for reading in ends.points})
    top = max(len(lines), min_margins.top)
    bottom = max(1 + (name > _MIN_LEFT_MARGIN and height >= _MIN_HEIGHT_FOR_LABEL_LINE), min_margins.bottom)
    rows = max(min(height - top - bottom, _MAX_CELLS), 2)
    y = build_ruler(compute_scale(chart, "y"), rows, vertical=True, inset=_has_layer(chart, Heatmap))
    if chart.y.ticks:
        y = y._replace(ticks={row: truncate_text(text, width // 3) for row, text in y.ticks.items()})
    left = max(_MIN_LEFT_MARGIN + (name == _MIN_LEFT_MARGIN), min_margins.left, *map(cell_len, y.ticks.values()))
    return _Layout(Margins(left, max(ends.width, min_margins.right), top, bottom), lines, ends, x, y)


def _has_layer(chart: Chart, *kinds: type) -> bool:
    return any(isinstance(layer, kinds) for layer in chart.layers)


def draw_chart(
    chart: Chart, width: int, height: int, profile: TerminalProfile = _DEFAULT_PROFILE, margins: Margins = _NO_MARGINS
) -> Drawing:
    """Render a chart as styled lines of text.

    Parameters
    ----------
    chart : Chart
        The chart to render.
    width, height : int
        The size, in cells.
    profile : TerminalProfile
        The terminal's capabilities.
    margins : Margins
        The minimum margins. Those from `compute_shared_margins` align the chart with others.
    """
    width, height = max(width, 0), max(height, 0)
    (left, right, top, bottom), lines, ends, scale, y = _compute_layout(chart, width, height, profile, margins)
    if height - top - bottom < 2 or width - left - right < 3:
        return Drawing(_resize_lines(lines, width, height), left, top, 0, 0, scale, y.scale)
    x = build_ruler(
        scale, min(width - left - right, _MAX_CELLS), vertical=False, inset=_has_layer(chart, Heatmap, Bars)
    )
    canvas = Canvas(y.cell_count, x.cell_count, min(width - left, _MAX_CELLS) - x.cell_count, x.scale, y.scale, profile)
    canvas.sparse = _is_sparse(chart, canvas)
    _draw_axes(x, y, canvas, zero=not _has_layer(chart, Heatmap))
    cursor = None if chart.cursor is None else x.to_cell(chart.cursor)
    for layer in chart.layers:
        draw_layer(layer, canvas)
    draw_line_labels(chart, ends, cursor, canvas)
    top = height - bottom - y.cell_count  # rows left over by even tick spacing go on top, so that x axes align
    lines = _resize_lines(lines, width, top)
    padding = [Segment(" " * (width - left - canvas.width))] * (width > _MAX_CELLS)
    for row, line in enumerate(canvas.render_lines()):
        label = y.ticks.get(y.cell_count - 1 - row, "")
        lines.append([Segment(" " * (left - cell_len(label)) + label), *line, *padding])
    lines += _resize_lines(_build_footer(chart, x, cursor, left, width, has_label_line=bottom > 1), width, bottom)
    return Drawing(lines, left, top, x.cell_count, y.cell_count, x.scale, y.scale)


def _is_sparse(chart: Chart, canvas: Canvas) -> bool:
    """Return whether the chart's points occupy few cells. Cells are counted because runs often coincide."""
    layers = [layer for layer in chart.layers if isinstance(layer, Points) and layer.marker == "dot"]
    if not _MAX_SPARSE_DOTS < (count := sum(np.size(layer.x) for layer in layers)) <= 10 * _MAX_SPARSE_DOTS:
        return count <= _MAX_SPARSE_DOTS
    x, y = (np.concatenate([to_floats(getattr(layer, name)) for layer in layers]) for name in "xy")
    return bool(np.count_nonzero(draw_dots(canvas.to_dot_x(x), canvas.to_dot_y(y), canvas.shape)) <= _MAX_SPARSE_DOTS)


def _resize_lines(lines: list[list[Segment]], width: int, height: int) -> list[list[Segment]]:
    return [Segment.adjust_line_length(line, width) for line in [*lines, *[[]] * height][:height]]


def _draw_axes(x: Ruler, y: Ruler, canvas: Canvas, zero: bool) -> None:
    """Draw the axes and ticks. With `zero`, also draw a faint line at y = 0 if it is in range."""
    glyph, level = canvas.glyph, y.to_cell(0) if zero and not (y.scale.axis.ticks or y.scale.axis.hidden) else None
    if x.scale.axis.hidden and y.scale.axis.hidden:
        return
    if level:
        canvas.draw_glyph((-1 - level, slice(None)), "─", Colour.GREY, faint=True)
    canvas.draw_glyph((slice(None), 0), "│", Colour.GREY, pin=False)
    canvas.draw_glyph((-1, slice(None)), "─", Colour.GREY, pin=False)
    glyph[[-1 - row for row in y.ticks], 0], glyph[-1, list(x.ticks)] = ord("┤"), ord("┬")
    if level:
        glyph[-1 - level, 0] = ord("┼")
    glyph[-1, 0] = ord("└├┴┼"[(0 in x.ticks) + 2 * (0 in y.ticks)])


def _build_footer(
    chart: Chart, x: Ruler, cursor: int | None, left: int, width: int, has_label_line: bool
) -> list[list[Segment]]:
    """Return the lines with the x tick labels, cursor value and axis label. Of two that touch, the later is omitted."""
    name = sanitize_label(chart.x.label)
    placed: list[tuple[int, int, Segment]] = []  # start column, stop column and text

    def add_text(text: str, cell: int, style: Style | None = None) -> None:
        length = cell_len(text)
        start = max(min(left + cell - (length - 1) // 2, width - length), min_start)
        if start + length <= width and all(
            start > stop or start + length < other_start for other_start, stop, _ in placed
        ):
            placed.append((start, start + length, Segment(text, style)))

    label_in_margin = cell_len(name) < left
    min_start = (cell_len(name) + 1) * label_in_margin
    if label_in_margin:
        placed.append((0, cell_len(name), Segment(name)))
    if chart.cursor is not None and cursor is not None:
        add_text(format_axis_value(chart.cursor, x.scale, exact=True), cursor, _CURSOR_STYLE)
    if not label_in_margin and not has_label_line:
        add_text(truncate_text(name, max(x.cell_count - 12, x.cell_count // 2)), x.cell_count // 2)
    for cell, label in x.ticks.items():
        add_text(label, cell)
    line, position = [], 0
    for start, stop, segment in sorted(placed, key=lambda item: item[0]):
        line += [Segment(" " * (start - position)), segment]
        position = stop
    if label_in_margin or not has_label_line:
        return [line]
    name = truncate_text(name, width)
    return [line, [Segment(" " * min(left + (x.cell_count - cell_len(name)) // 2, width - cell_len(name)) + name)]]
