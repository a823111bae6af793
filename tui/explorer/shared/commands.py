"""A `Command` declaration provides a key binding, a footer button, a palette entry and a help entry."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from ..widgets.bar import TextSpan

_KEY_LABELS = {
    "full_stop": ".",
    "comma": ",",
    "plus": "+",
    "minus": "-",
    "question_mark": "?",
    "colon": ":",
    "at": "@",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "less_than_sign": "<",
    "greater_than_sign": ">",
    "escape": "esc",
}
FORM_KEYS = (
    ("↑ ↓", "Choose a parameter"),
    ("← →", "Nudge it; with shift, ten times as far"),
    ("enter", "Type its value, or just start with a digit. On More, unfold the rarely used ones"),
    ("del", "Reset it to its default"),
)


@dataclass(frozen=True)
class Command:
    """A user command, with its keys, help text and callback."""

    keys: str  # space-separated Textual key names; the first is displayed
    help: str
    run: Callable[[], object]
    label: str = ""  # of the footer button
    opposite: "Command | None" = None  # the inverse command, which shares the button

    @property
    def key(self) -> str:
        first = self.keys.partition(" ")[0]
        return _KEY_LABELS.get(first, first)


def run_key_command(commands: Iterable[Command], key: str) -> bool:
    """Run the first of `commands` that is bound to `key`, and return whether there was one."""
    for command in commands:
        if key in command.keys.split():
            command.run()
            return True
    return False


def build_buttons(commands: Iterable[Command], width: int) -> list[TextSpan]:
    """Return footer buttons for the labelled commands that fit in `width`."""
    parts = []
    for command in commands:
        keys = [TextSpan(f" {each.key}", "bold $accent", each.run) for each in (command, command.opposite) if each]
        button = [*keys, TextSpan(f" {command.label} ", "", command.run)]
        if command.label and (width := width - sum(len(part.text) for part in button)) >= 0:
            parts += button
    return parts


def build_key_table(heading: str, rows: Sequence[tuple[str, str]]) -> Table:
    """Return a help table of (key, description) `rows` under `heading`."""
    table = Table(box=None, pad_edge=False)
    table.add_column("", style="bold", min_width=6, justify="right")
    table.add_column(heading, header_style="bold underline")
    for key, meaning in rows:
        table.add_row(Text(key), Text(meaning))
    return table
