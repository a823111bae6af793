"""A paged grid of charts with aligned axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from textwrap import wrap
from typing import Any

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip

from socsim.plotting.chart import Chart

from ...charts import Drawing, Margins, TerminalProfile, compute_shared_margins, draw_chart
from .throttled import ThrottledWidget, merge_segments

GAP = 2
# Renders lines of text for a width and a height
Card = Callable[[int, int, TerminalProfile], Sequence[Sequence[Segment]]]


@dataclass(frozen=True)
class GridConstraints:
    """Layout constraints for a tab's charts, in character cells."""

    max_charts: int = 12  # per page
    width: int = 38  # minimum, as is `height`
    height: int = 9
    shape: float = 3.6  # preferred ratio of width to height


def compute_layout(count: int, width: int, height: int, constraints: GridConstraints) -> list[Region]:
    """Return the regions of `count` charts. If the rows are unequal, the first rows have fewer, wider charts."""

    def compute_penalty(rows: int) -> float:
        wide, high = (width + GAP) / math.ceil(count / rows) - GAP, height / rows
        is_too_small = wide < constraints.width or high < constraints.height
        return (
            10 * is_too_small + abs(math.log(max(wide, 1) / max(high, 1) / constraints.shape)) + 0.1 * (-count % rows)
        )

    rows = min(range(1, count + 1), key=compute_penalty)
    regions = []
    for row, (top, bottom) in enumerate(pairwise(height * i // rows for i in range(rows + 1))):
        column_count = (count + row) // rows
        for left, right in pairwise((width + GAP) * i // column_count for i in range(column_count + 1)):
            regions.append(Region(left, top, max(right - left - GAP, 0), bottom - top - (bottom - top > 12)))
    return regions


@dataclass
class _Tile:
    region: Region
    content: Chart | Card | None = None  # as last drawn
    margins: Margins = field(default_factory=Margins)
    drawing: Drawing | None = None
    strips: list[Strip] = field(default_factory=list)  # as displayed
    next_strips: list[Strip] = field(default_factory=list)  # of `content`; displayed once every tile is drawn


class ChartGrid(ThrottledWidget):
    """A widget that lays out charts in pages."""

    def __init__(self, on_layout: Callable[[], object]) -> None:
        super().__init__()
        self.terminal_profile = TerminalProfile()
        self.constraints = GridConstraints()
        self.on_pick: Callable[[Chart, float, float], object] | None = None  # for a click inside the axes
        self.on_scrub: Callable[[float], object] | None = None  # for a click or drag in a chart with a cursor
        self.charts: Sequence[Chart] = ()
        self.displayed_source: Any = None  # the `source` of the charts on the screen, which throttling delays
        self._source: object = None
        self._batch_source: object = None
        self.card: Card | None = None  # occupies the first tile of every page
        self.zoomed = False
        self._on_layout = on_layout
        self._message = ""
        self._tiles: list[_Tile] = []
        self._first = 0
        self._batch: list[Chart | Card] = []  # the contents being drawn, so that all tiles show the same step
        self._scrubbed: _Tile | None = None

    def show(
        self,
        charts: Sequence[Chart],
        message: str = "",
        *,
        card: Card | None = None,
        immediate: bool = False,
        source: object = None,
    ) -> None:
        """Set the charts, which were built from `source`. `message` is displayed while `charts` is empty."""
        if message != self._message:
            self.refresh()
        if (len(charts), bool(card)) != (len(self.charts), bool(self.card)):  # the tab's page indicator must update
            self.call_later(self._on_layout)
            self._tiles = []
            self.refresh()
        elif [chart.x.label for chart in charts] != [chart.x.label for chart in self.charts]:
            for tile in self._tiles:  # margins are recomputed for different charts
                tile.margins, tile.content = Margins(), None
            self._batch = []
        self.charts, self.card, self._message, self._source = charts, card, message, source
        self._update_tiles()
        if self.is_up_to_date or not any(tile.strips for tile in self._tiles):
            self.displayed_source = source
        self.schedule(immediate or any(tile.content is None for tile in self._tiles))

    @property
    def _has_card(self) -> bool:
        return self.card is not None and not self.zoomed

    @property
    def visible_indices(self) -> range:
        """The indices of the visible charts."""
        width, height = self.size
        capacity = max(1, (width + GAP) // (self.constraints.width + GAP)) * max(1, height // self.constraints.height)
        capacity = 1 if self.zoomed else max(min(capacity, self.constraints.max_charts) - self._has_card, 1)
        first = min(self._first, max(len(self.charts) - 1, 0)) // capacity * capacity
        return range(first, min(first + capacity, len(self.charts)))

    @property
    def visible_charts(self) -> list[Chart]:
        return [self.charts[index] for index in self.visible_indices]

    @property
    def _contents(self) -> list[Chart | Card]:
        return [self.card, *self.visible_charts] if self.card and self._has_card else [*self.visible_charts]

    @property
    def chart_width(self) -> int:
        return self._tiles[-1].region.width if self._tiles else self.constraints.width

    @property
    def is_up_to_date(self) -> bool:
        return not self._get_stale_tiles()

    def show_next_page(self) -> None:
        self._first = self.visible_indices.stop if self.visible_indices.stop < len(self.charts) else 0
        self.redraw()

    def toggle_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self.redraw()

    def reset(self) -> None:
        """Return to the first page and clear the zoom."""
        self._first, self.zoomed, self._tiles = 0, False, []

    def redraw(self) -> None:
        self._tiles = []
        self.refresh()
        self.show(self.charts, self._message, card=self.card, source=self._source)
        self._on_layout()

    def on_resize(self) -> None:
        self.redraw()

    def _update_tiles(self) -> None:
        count = len(self._contents)
        regions = compute_layout(count, *self.size, self.constraints) if count and self.size.area else []
        if regions != [tile.region for tile in self._tiles]:
            self._tiles, self._batch = [_Tile(region) for region in regions], []
            self.refresh()

    def _get_stale_tiles(self) -> list[tuple[_Tile, Chart | Card]]:
        pairs = zip(self._tiles, self._batch or self._contents, strict=False)
        return [(tile, content) for tile, content in pairs if tile.content is not content]

    def get_dirty_lines(self) -> range:
        is_last_tile = len(self._get_stale_tiles()) == 1
        return range(self.size.height if is_last_tile else 0)

    def draw_dirty_lines(self) -> None:
        """Draw one tile, which keeps keys responsive. After the last one, display them all."""
        if not self._batch:
            self._batch, self._batch_source = self._contents, self._source
        row = self._get_stale_tiles()[0][0].region.y
        pairs = [pair for pair in zip(self._tiles, self._batch, strict=False) if pair[0].region.y == row]
        for tile, content in pairs:
            if isinstance(content, Chart) and tile.content is not content:
                self._expand_margins(tile, compute_shared_margins([content], *tile.region.size, self.terminal_profile))
        tile, content = next(pair for pair in pairs if pair[0].content is not pair[1])
        if isinstance(content, Chart):
            tile.drawing = draw_chart(content, *tile.region.size, self.terminal_profile, tile.margins)
            lines: Sequence[Sequence[Segment]] = tile.drawing.lines
        else:
            tile.drawing, lines = None, content(*tile.region.size, self.terminal_profile)[: tile.region.height]
        tile.content, tile.next_strips = content, self.build_strips(lines, tile.region.width)
        if not self._get_stale_tiles():
            self._batch, self.displayed_source = [], self._batch_source
            for tile in self._tiles:
                tile.strips = tile.next_strips

    def _expand_margins(self, tile: _Tile, needs: Margins) -> None:
        """Grow margins to `needs`. A row shares top and bottom margins, and a column shares left and right ones."""
        for other in self._tiles:
            left, right, top, bottom = other.margins
            margins = Margins(
                max(left, needs.left * (other.region.x == tile.region.x)),
                max(right, needs.right * (other.region.right == tile.region.right)),
                max(top, needs.top * (other.region.y == tile.region.y)),
                max(bottom, needs.bottom * (other.region.y == tile.region.y)),
            )
            if margins != other.margins:
                other.margins, other.content = margins, None

    def render_line(self, y: int) -> Strip:
        width, base = self.size.width, self.rich_style
        if not self._contents:
            lines = [
                line for text in self._message.split("\n") for line in wrap(text, max(min(width - 4, 70), 1)) or [""]
            ]
            index = y - (self.size.height - len(lines)) // 2
            return Strip([Segment(lines[index].center(width) if 0 <= index < len(lines) else " " * width, base)])
        parts, reached = [], 0
        for tile in self._tiles:
            if 0 <= y - tile.region.y < len(tile.strips):
                parts += [Strip.blank(tile.region.x - reached, base), tile.strips[y - tile.region.y]]
                reached = tile.region.right
        return merge_segments(Strip.join([*parts, Strip.blank(max(width - reached, 0), base)]))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        for index, tile in zip(reversed(self.visible_indices), reversed(self._tiles), strict=False):
            if event.offset in tile.region and isinstance(tile.content, Chart) and tile.drawing:
                point = tile.drawing.to_data(*(event.offset - tile.region.offset))
                if point and self.on_scrub and tile.content.cursor is not None:
                    self._scrubbed = tile
                    self.capture_mouse()
                    self.on_scrub(point[0])
                elif point and self.on_pick:
                    self.on_pick(tile.content, *point)
                else:
                    self._first = index
                    self.toggle_zoom()
                return

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if (tile := self._scrubbed) and tile.drawing and self.on_scrub and event.button:
            self.on_scrub(tile.drawing.to_x(event.x - tile.region.x))

    def on_mouse_up(self) -> None:
        self._scrubbed = None
        self.release_mouse()
