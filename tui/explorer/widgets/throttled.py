"""A widget whose redraw rate is limited by bandwidth and CPU budgets."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

_STYLE_BYTES = 19  # output bytes per style change
_KEY_PRIORITY_SECONDS = 0.04  # for the response to a key to reach the terminal


class ThrottledWidget(Widget):
    """A widget that delays redraws to stay within `cpu_fraction` and `bytes_per_second`."""

    def __init__(self) -> None:
        super().__init__()
        self.cpu_fraction = 0.3  # for drawing
        self.bytes_per_second = 42_000
        self.on_display: Callable[[], object] | None = None  # called after a redraw has replaced lines
        self._next_draw_time = 0.0  # on the monotonic clock
        self._key_priority_end_time = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_up_to_date(self) -> bool:
        """Whether the screen is up to date."""
        raise NotImplementedError

    def get_dirty_lines(self) -> range:
        """Return the line indices that `draw_dirty_lines` will change."""
        raise NotImplementedError

    def draw_dirty_lines(self) -> None:
        raise NotImplementedError

    def schedule(self, immediate: bool = False) -> None:
        """Schedule a redraw with an asyncio timer. Textual's timer never fires if it starts late on a loaded CPU."""
        if immediate:
            self._next_draw_time = min(self._next_draw_time, time.monotonic() + 0.02)
            if self._timer:
                self._timer.cancel()
                self._timer = None
        if self._timer is None and self.is_running and not self.is_up_to_date:
            wait = self._next_draw_time - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(wait, self.call_later, self._draw_when_due, immediate)

    def prioritise_key(self) -> None:
        """Postpone a routine redraw that is about to start, so that the response to a key does not wait for it."""
        self._key_priority_end_time = time.monotonic() + _KEY_PRIORITY_SECONDS

    def _draw_when_due(self, immediate: bool) -> None:
        """Redraw, after at most one postponement, so that a repeating key cannot stop the redraws."""
        wait = self._key_priority_end_time - time.monotonic()
        if immediate or wait <= 0:
            self._draw_next(immediate)
        else:
            self._timer = asyncio.get_running_loop().call_later(wait, self.call_later, self._draw_next, immediate)

    def _draw_next(self, immediate: bool) -> None:
        self._timer = None
        if not self.is_up_to_date:
            start_time, start_cpu_time, lines = time.monotonic(), time.thread_time(), self.get_dirty_lines()
            before = [self.render_line(y) for y in lines]
            self.draw_dirty_lines()
            byte_count = sum(map(self._repaint, lines, before))
            if lines and self.on_display:
                self.on_display()
            # Textual's compositor takes about as much CPU time again.
            delay = max(
                byte_count / self.bytes_per_second, 2 * (time.thread_time() - start_cpu_time) / self.cpu_fraction
            )
            self._next_draw_time = start_time + (delay if self.is_up_to_date or not immediate else 0)
            self.schedule(immediate and not self.is_up_to_date)

    def _repaint(self, y: int, old: Strip) -> int:
        """Refresh line `y` up to its last changed cell, and return the estimated output bytes."""
        new = self.render_line(y)
        if new == old:
            return 0
        stop = new.cell_length
        for new_segment, old_segment in zip(reversed(new), reversed(old), strict=False):
            if new_segment != old_segment:
                break
            stop -= new_segment.cell_length
        self.refresh(Region(0, y, stop, 1))
        return 50 + sum(_STYLE_BYTES + len(segment.text.encode()) for segment in new.crop(0, stop))

    def build_strips(self, lines: Iterable[Sequence[Segment]], width: int) -> list[Strip]:
        return [Strip(line).adjust_cell_length(width).apply_style(self.rich_style) for line in lines]


def merge_segments(strip: Strip) -> Strip:
    """Merge equal styles, and blanks into the preceding segment, because each style change costs output bytes."""
    merged: list[Segment] = []
    for segment in strip:
        last = merged[-1].style if merged else None
        blank = segment.text.isspace() and last and segment.style and last.bgcolor == segment.style.bgcolor
        if (
            last
            and segment.style
            and (last == segment.style or (blank and not (last.reverse or segment.style.reverse)))
        ):
            merged[-1] = Segment(merged[-1].text + segment.text, last)
        else:
            merged.append(segment)
    return Strip(merged, strip.cell_length)
