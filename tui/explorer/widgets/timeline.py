"""A timeline widget with regime bands, change markers and a draggable cursor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.widget import Widget


class Band(NamedTuple):
    """A labelled, styled range of the timeline, beginning at step `start`."""

    start: int
    label: str
    style: str
    line: str = "━"


@dataclass(frozen=True)
class TimelineData:
    """The state that a `Timeline` displays."""

    step: int = 0
    max_step: int = 0
    end: int = 1
    bands: Sequence[Band] = ()
    marks: Mapping[int, str] = field(default_factory=dict)


class Timeline(Widget):
    """A widget that displays `TimelineData`, and calls `on_scrub` with the selected step."""

    def __init__(self, on_scrub: Callable[[int], object]) -> None:
        super().__init__()
        self._on_scrub = on_scrub
        self._data, self._shown = TimelineData(), Content()
        self._dragging = False

    def show(self, data: TimelineData) -> None:
        self._data = data
        if (content := self.render()) != self._shown or content.spans != self._shown.spans:
            self._shown = content
            self.refresh()

    @property
    def _column_count(self) -> int:
        """The width of the line, excluding the labels at its ends."""
        return max(self.size.width - len(f"0  {self._data.end:,}"), 2)

    def _to_column(self, step: int) -> int:
        return min(round(step / self._data.end * (self._column_count - 1)), self._column_count - 1)

    def render(self) -> Content:
        data, columns = self._data, self._column_count
        line, above = [("┈", "$edge")] * columns, [(" ", "")] * columns
        cursor = self._to_column(data.step)
        marks = {self._to_column(step): words for step, words in sorted(data.marks.items()) if step <= data.end}
        starts = [*(self._to_column(band.start) for band in data.bands), self._to_column(data.max_step) + 1]
        for band, left, right in zip(data.bands, starts, starts[1:], strict=False):
            line[left:right] = [(band.line, band.style)] * (right - left)
            if left < right and left:
                line[left] = ("╺" if band.line == "━" else band.line, band.style)
            # The label goes in the widest gap between the cursor and the markers.
            boundaries = sorted({left, right, *(at for at in (cursor, *marks) if left <= at < right)})
            room, start = max(((b - a - 1, a + 1) for a, b in pairwise(boundaries)), default=(0, 0))
            if len(label := f" {band.label} " * bool(band.label)) <= room or len(label := band.label) <= room:
                start += min((room - len(label)), 2)
                line[start : start + len(label)] = [(letter, band.style) for letter in label]
        ends = [*list(marks)[1:], columns + 1]
        for (column, words), stop in zip(marks.items(), ends, strict=False):
            line[column], above[column] = ("╀", "bold"), ("▾", "bold")
            before = column - 1 - max((at for at in range(column) if above[at][0] != " "), default=-1)
            if len(words) > stop - column - 2 and len(words) < before:
                above[column - len(words) : column] = [(letter, "") for letter in words]
            elif (room := stop - column - 2) > 2:
                text = words if len(words) <= room else f"{words[: room - 1]}…"
                above[column + 1 : column + 1 + len(text)] = [(letter, "") for letter in text]
        line[cursor] = ("●", "bold")
        return Content.assemble(
            "  ", *_group_by_style(above), "\n", ("0 ", "dim"), *_group_by_style(line), (f" {data.end:,}", "dim")
        )

    def _seek_to_column(self, x: int) -> None:
        """Seek to the step at `x`. A click on a change marker seeks to its exact step."""
        column = min(max(x - self.gutter.left - len("0 "), 0), self._column_count - 1)
        marked = [step for step in self._data.marks if self._to_column(step) == column and step <= self._data.end]
        self._on_scrub(marked[0] if marked else round(column / (self._column_count - 1) * self._data.end))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._dragging = True
        self.capture_mouse()
        self._seek_to_column(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragging and event.button:
            self._seek_to_column(event.x)

    def on_mouse_up(self) -> None:
        self._dragging = False
        self.release_mouse()


def _group_by_style(cells: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [("".join(glyph for glyph, _ in run), style) for style, run in groupby(cells, lambda cell: cell[1])]
