"""A single-line widget of clickable text spans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from textual import events
from textual.content import Content
from textual.widget import Widget

from socsim.formatting import format_duration

_PROGRESS_BAR_WIDTH = 14


@dataclass(frozen=True)
class TextSpan:
    """Styled text with an optional click handler."""

    text: str
    style: str = ""
    click: Callable[[], object] | None = field(default=None, compare=False)


class Bar(Widget):
    """One line with left-aligned and right-aligned spans."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._left: Sequence[TextSpan] = ()
        self._right: Sequence[TextSpan] = ()

    def show(self, left: Sequence[TextSpan], right: Sequence[TextSpan] = ()) -> None:
        """Set the content. `left` is truncated if both do not fit."""
        if (left, right) != (self._left, self._right):
            self.refresh()
        self._left, self._right = left, right

    def render(self) -> Content:
        left, right = (Content.assemble(*((p.text, p.style) for p in side)) for side in (self._left, self._right))
        return left.truncate(max(1, self.size.width - right.cell_length), ellipsis=True, pad=True) + right

    def on_click(self, event: events.Click) -> None:
        right_edge = self.size.width - sum(Content(part.text).cell_length for part in self._right)
        x, parts = (right_edge, self._right) if event.x >= right_edge else (0, self._left)
        for part in parts:
            x += Content(part.text).cell_length
            if event.x < x:
                if part.click:
                    part.click()
                return


def build_progress_bar(done: int, total: int, seconds_left: float | None) -> list[TextSpan]:
    """Return the spans of a bar that shows `done` of `total`, followed by `seconds_left` if that is known."""
    filled = _PROGRESS_BAR_WIDTH * done // max(total, 1)
    bar = [TextSpan("━" * filled, "$accent"), TextSpan("─" * (_PROGRESS_BAR_WIDTH - filled), "dim")]
    remaining = "" if seconds_left is None else f"  about {format_duration(seconds_left)} left"
    return [TextSpan("▶ ", "bold"), *bar, TextSpan(f" {done:,} of {total:,}"), TextSpan(remaining, "dim")]
