"""Printing charts on a terminal."""

from collections.abc import Sequence
from itertools import chain, groupby

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from socsim.plotting.chart import Chart, Figure, Heatmap, sanitize_label

from .draw import Margins, compute_shared_margins, draw_chart
from .terminal_profile import TerminalProfile

_MAX_WIDTH, _MIN_WIDTH, _GAP = 120, 38, 2
_MIN_CORNER_WIDTH, _MAX_CORNER_WIDTH = 18, 44  # of one cell
_MAX_NAMED_ROWS, _FRAME_HEIGHT = 40, 7  # the frame is the title, the margins and the x axis
_MIN_HEIGHT, _SCROLLING_HEIGHT = 7, 10  # chart heights in lines; the second applies if even the first does not fit


def print_charts(source: Chart | Figure, console: Console, reserved_lines: int = 4) -> None:
    """Print a chart or figure, sized to fit the screen if possible.

    Parameters
    ----------
    source : Chart or Figure
        The content to print.
    console : rich.console.Console
        The destination, which determines the size and colours.
    reserved_lines : int
        The number of screen lines to leave for subsequent output.
    """
    figure = Figure("", [source]) if isinstance(source, Chart) else source
    if not figure.charts:
        return
    column_count = max(1, min(max(figure.columns, 2 if len(figure.charts) > 2 else 1), len(figure.charts)))
    column_count = max(1, min(column_count, (console.width + _GAP) // (_MIN_WIDTH + _GAP)))
    width = min((console.width + _GAP) // column_count - _GAP, _MAX_WIDTH)
    chart_rows = [figure.charts[start : start + column_count] for start in range(0, len(figure.charts), column_count)]
    corner_rows, corner_width = _arrange_corner(figure, console.width)
    chart_rows, width = (corner_rows, corner_width) if corner_rows else (chart_rows, width)
    caption = Text(sanitize_label(figure.caption), "dim")
    caption_height = len(caption.wrap(console, console.width)) if caption else 0
    available_height = (console.height - reserved_lines - bool(figure.title) - caption_height) // len(chart_rows)
    height = min(available_height, width // 4 + 9, 30) if available_height >= _MIN_HEIGHT else _SCROLLING_HEIGHT
    height = max(height, *map(_count_required_lines, figure.charts))
    if figure.title:
        console.print(Text(sanitize_label(figure.title), "bold"))
    profile, gap = TerminalProfile.from_console(console), Segment(" " * _GAP)
    has_shared_x = column_count < len(figure.charts) and all(chart.x == figure.charts[0].x for chart in figure.charts)
    for chart_row in chart_rows:
        # Charts with the same x axis align across all rows. Other charts align only within their row.
        margins = compute_shared_margins(figure.charts if has_shared_x else chart_row, width, height, profile)
        margins = margins if has_shared_x else margins._replace(left=0, right=0)
        spans = [chart.cell.column_span if corner_rows and chart.cell else 1 for chart in chart_row]
        drawings = (
            draw_chart(chart, span * (width + _GAP) - _GAP, height, profile, Margins() if corner_rows else margins)
            for chart, span in zip(chart_row, spans, strict=True)
        )
        for parts in zip(*(drawing.lines for drawing in drawings), strict=True):
            line = [*chain.from_iterable([gap, *part] for part in parts)][1:]
            console.print(Segments([*line, Segment.line()]), end="")
    if caption:
        console.print(caption)


def _count_required_lines(chart: Chart) -> int:
    """Return the height at which each named row of `chart`, as in a forest plot, has its own line. Others need 0."""
    is_map = any(isinstance(layer, Heatmap) for layer in chart.layers)
    return 0 if is_map or not chart.y.ticks else min(len(chart.y.ticks), _MAX_NAMED_ROWS) + _FRAME_HEIGHT


def _arrange_corner(figure: Figure, console_width: int) -> tuple[list[Sequence[Chart]], int]:
    """Return the charts of each row of `figure.cells` and the width of a cell. There are no rows if it does not fit."""
    cells = figure.cells
    column_count = max((cell.column + cell.column_span for cell in cells), default=1)
    width = min((console_width + _GAP) // column_count - _GAP, _MAX_CORNER_WIDTH)
    if not cells or width < _MIN_CORNER_WIDTH:
        return [], width
    ordered = sorted(range(len(cells)), key=cells.__getitem__)
    rows = groupby(ordered, key=lambda index: cells[index].row)
    return [[figure.charts[index] for index in indices] for _, indices in rows], width
