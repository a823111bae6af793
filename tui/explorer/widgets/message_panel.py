"""A panel for transient messages. It takes rows of the layout, so it covers no other widget."""

from collections.abc import Sequence
from textwrap import wrap
from typing import NamedTuple

from textual.content import Content
from textual.widgets import Static

from ...text import escape_control_characters

_TRUNCATION_MARKER = "… (i: more)"
_MIN_WIDTH = 20
_SCREEN_ROWS_PER_LINE = 4  # the panel takes at most a quarter of the screen's height


class StatusMessage(NamedTuple):
    """The text of a message, and whether it reports an error."""

    text: str
    is_error: bool = False


class MessagePanel(Static):
    """A full-width panel, which is hidden while there are no messages."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._displayed_state: object = None

    def show(self, messages: Sequence[StatusMessage]) -> None:
        """Display the last of `messages`, and as many earlier ones as fit."""
        if (state := (tuple(messages), self.app.size)) == self._displayed_state:
            return
        self._displayed_state, self.display = state, bool(messages)
        width, max_lines = self.app.size.width - 2, max(self.app.size.height // _SCREEN_ROWS_PER_LINE, 1)
        lines: list[Content] = []
        for text, is_error in reversed(messages):
            if (free_line_count := max_lines - len(lines)) > 0:
                wrapped = wrap_text(text, width, free_line_count)
                lines[:0] = (Content.styled(line, "$error" if is_error else "") for line in wrapped)
        self.update(Content("\n").join(lines))


def wrap_text(text: str, width: int, max_lines: int) -> list[str]:
    """Wrap each line of `text` to `width`, and truncate the result to `max_lines` at a word, with a marker."""
    width, paragraphs = max(width, _MIN_WIDTH), escape_control_characters(text).splitlines()
    lines = [line for paragraph in paragraphs for line in wrap(paragraph, width, break_on_hyphens=False)]
    if len(lines) > max_lines:
        last_line = wrap(lines[max_lines - 1], width - len(_TRUNCATION_MARKER), break_on_hyphens=False)[0]
        lines[max_lines - 1 :] = [last_line + _TRUNCATION_MARKER]
    return lines
