"""A form of editable fields with a help panel, and its text input."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class TextBox(Input):
    """A compact text input without a blinking cursor."""

    def __init__(self, value: str = "", placeholder: str = "", *, select_on_focus: bool = True) -> None:
        super().__init__(value, placeholder, compact=True, select_on_focus=select_on_focus)
        self.cursor_blink = False  # blinking would send output while idle

    async def on_key(self, event: events.Key) -> None:
        """Run editing actions immediately. As bindings, they would be reordered behind later characters of a burst."""
        if action := _ACTIONS.get(event.key):
            event.stop()
            await self.run_action(action)


NUDGES = {"left": -1, "right": 1, "shift+left": -10, "shift+right": 10}
MOVES = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10, "home": -1000, "end": 1000}
_MORE = "more…"  # the name of the row that expands the rarely used fields
_SLIDER_HANDLES = "○●"  # slider handles: without effect, and with effect
_VALUE_WIDTH = 11  # columns beside a slider, for the value and its arrows


@dataclass(frozen=True)
class Field:
    """The displayed state of one form row, with its callbacks."""

    name: str
    value: str
    _: KW_ONLY
    label: str = ""  # displayed instead of `name`
    section: str = ""
    symbol: str = ""
    help: str = ""
    hint: str = ""  # the allowed range, or usage
    error: str = ""
    idle: str = ""  # why the field currently has no effect
    changed: bool = False  # whether it differs from the default
    rare: bool = False  # collapsed by default, unless changed
    is_path: bool = False  # a value that is too long keeps its end, which has the file name
    level: float | None = None  # the slider position, from 0 to 1
    slide: Callable[[float], object] | None = field(default=None, compare=False)
    nudge: Callable[[int], object] | None = field(default=None, compare=False)
    enter: Callable[[str | None], object] | None = field(default=None, compare=False)  # None means the default value
    choose: Callable[[], object] | None = field(default=None, compare=False)  # replaces inline editing on Enter


class Form(Vertical):
    """A list of fields. Keys arrive through `handle_key_press`, so it takes focus only while editing."""

    def __init__(self, on_move: Callable[[], object]) -> None:
        super().__init__()
        self._on_move = on_move
        self.all_fields: Sequence[Field] = ()
        self.fields: Sequence[Field] = ()  # excludes collapsed fields
        self.cursor = 0
        self._expanded = False
        self._revealed: set[str] = set()  # rare fields that stay visible once shown, so the selection is stable
        self._rows, self._help_panel = _Rows(self), Static(id="field-help")
        self._editor = TextBox(select_on_focus=False)
        self._editor.display = False

    def compose(self) -> ComposeResult:
        yield from (self._rows, self._help_panel, self._editor)

    @property
    def current(self) -> Field | None:
        return self.fields[self.cursor] if self.fields else None

    @property
    def is_editing(self) -> bool:
        return self._editor.display

    def show(self, fields: Sequence[Field]) -> None:
        before, name, self.all_fields = self.fields, self.current.name if self.current else "", fields
        self._revealed |= {each.name for each in fields if (each.changed or each.error) and not self._expanded}
        rare = [each for each in fields if each.rare and each.name not in self._revealed]
        self.fields = [each for each in fields if not each.rare or each.name in self._revealed]
        if rare:
            label = "▾ Fewer" if self._expanded else f"▸ {len(rare)} more"
            help_text = "Rarely used: " + ", ".join(each.name for each in rare)
            more = Field(
                _MORE,
                "",
                label=label,
                section=self.fields[-1].section if self.fields else "",
                help=help_text,
                choose=self._toggle_expanded,
            )
            self.fields = [*self.fields, more, *rare * self._expanded]
        if self.fields != before:
            self._set_cursor(next((i for i, entry in enumerate(self.fields) if entry.name == name), self.cursor))

    def _toggle_expanded(self) -> None:
        self._expanded = not self._expanded
        self.show(self.all_fields)

    def reset(self) -> None:
        self._expanded, self._revealed = False, set()

    def select_field(self, name: str) -> None:
        if all(entry.name != name for entry in self.fields):
            self._revealed.add(name)
            self.show(self.all_fields)
        self.move(next((i for i, entry in enumerate(self.fields) if entry.name == name), self.cursor) - self.cursor)

    def move(self, offset: int) -> None:
        self.stop_editing()
        self._set_cursor(self.cursor + offset)
        self._on_move()

    def _set_cursor(self, cursor: int) -> None:
        self.cursor = max(0, min(cursor, len(self.fields) - 1))
        self._rows.refresh()
        if current := self.current:
            name = f"{current.name}: " * (bool(current.label) and current.name != _MORE)
            help_text = Content.assemble((name, "bold"), current.help, " " * bool(current.hint), (current.hint, "dim"))
            if help_text != self._help_panel.content:
                self._help_panel.update(help_text, layout=False)

    def handle_key_press(self, key: str) -> bool:
        """Handle `key`, and return whether it was consumed."""
        if not (current := self.current):
            return False
        if key in MOVES:
            self.move(MOVES[key])
        elif key in NUDGES and current.nudge:
            current.nudge(NUDGES[key])
        elif current.choose and (key == "enter" or (key in NUDGES and current.name == _MORE)):
            current.choose()
        elif key in ("backspace", "delete") and current.enter:
            current.enter(None)
        elif current.enter and (key == "enter" or key.isdecimal()):
            self._start_editing(current.value if key == "enter" else key, selected=key == "enter")
        else:
            return False
        return True

    def _start_editing(self, text: str, selected: bool) -> None:
        self.display = self._editor.display = True
        self._editor.value, self._editor.cursor_position = text, len(text)
        if selected:
            self._editor.select_all()
        line, indent = self._rows.locate_value()
        self._editor.styles.offset = (indent, line)
        self._editor.styles.width = max(1, self._rows.size.width - indent)
        self.screen.set_focus(self._editor, scroll_visible=False)

    def stop_editing(self) -> None:
        if self.is_editing:
            self.screen.set_focus(None)
            self._editor.display = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.is_editing and self.current and self.current.enter:
            self.stop_editing()
            self.current.enter(event.value.strip() or None)


class _Line(NamedTuple):
    field: int | None
    text: Content
    part: str = ""  # "value", "slider" (which includes the value), or empty


class _Rows(Widget):
    def __init__(self, form: Form) -> None:
        super().__init__(id="rows")
        self._form = form
        self._top = 0
        self._dragged_field: str | None = None

    def _build_lines(self) -> list[_Line]:
        """Build the visible lines."""
        form, width, height = self._form, max(16, self.size.width), max(1, self.size.height)
        lines: list[_Line] = []
        for index, entry in enumerate(form.fields):
            if entry.section and (index == 0 or entry.section != form.fields[index - 1].section):
                lines += [_Line(None, Content())] * (index > 0 and height > 24)
                lines.append(_Line(None, Content.styled(f" {entry.section}", "bold $accent")))
            lines += (_Line(index, *each) for each in _render_field(entry, width, index == form.cursor))
            # Adjacent fields with the same no-effect reason show it once: under the selected one, or the first.
            same_reason = _find_same_reason_range(form.fields, index)
            note = entry.idle * (index == (form.cursor if form.cursor in same_reason else same_reason[0]))
            for text, style in ((entry.error, "$error"), (note, "italic")):
                lines += (_Line(index, Content.styled(f" {line}", style)) for line in textwrap.wrap(text, width - 2))
        selected = [i for i, line in enumerate(lines) if line.field == form.cursor] or [0]
        self._top = max(0, min(max(self._top, selected[-1] + 2 - height), selected[0] - 1, len(lines) - height))
        visible = lines[self._top : self._top + height]
        if self._top + height < len(lines) and height > 3:
            below = {line.field for line in lines[self._top + height - 1 :] if line.field is not None}
            visible[-1] = _Line(min(below), Content.styled(f" ↓ {len(below)} below", "dim"))
        return visible

    def render(self) -> Content:
        return Content("\n").join(line.text for line in self._build_lines())

    def locate_value(self) -> tuple[int, int]:
        lines = enumerate(self._build_lines())
        y, line = next(((y, line) for y, line in lines if line.field == self._form.cursor and line.part), (0, None))
        return y, 1 if line and line.part == "slider" else self.size.width // 3

    def on_mouse_down(self, event: events.MouseDown) -> None:
        form, lines = self._form, self._build_lines()
        if event.y >= len(lines) or (index := lines[event.y].field) is None:
            return
        line, was_selected, entry = lines[event.y], index == form.cursor, form.fields[index]
        form.move(index - form.cursor)
        if line.part == "slider" and event.x <= self.size.width - _VALUE_WIDTH:
            self._dragged_field = entry.name
            self.capture_mouse()
            if line.text.plain[event.x] not in _SLIDER_HANDLES:  # a click on the handle must not round the value
                self._drag_slider(event.x)
        elif was_selected or entry.name == _MORE:
            form.handle_key_press({"‹": "left", "›": "right"}.get(line.text.plain[event.x : event.x + 1], "enter"))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self._drag_slider(event.x)

    def on_mouse_up(self) -> None:
        self._dragged_field = None
        self.release_mouse()

    def _drag_slider(self, x: int) -> None:
        if (entry := self._form.current) and entry.slide and entry.name == self._dragged_field:
            entry.slide(min(max((x - 1) / max(self.size.width - _VALUE_WIDTH - 1, 1), 0), 1))

    def on_mouse_scroll_down(self) -> None:
        self._form.move(1)

    def on_mouse_scroll_up(self) -> None:
        self._form.move(-1)


def _find_same_reason_range(fields: Sequence[Field], index: int) -> range:
    """Return the contiguous range around `index` whose fields have the same no-effect reason."""
    first = last = index
    while fields[index].idle and first and fields[first - 1].idle == fields[index].idle:
        first -= 1
    while fields[index].idle and last + 1 < len(fields) and fields[last + 1].idle == fields[index].idle:
        last += 1
    return range(first, last + 1)


def _render_field(entry: Field, width: int, selected: bool) -> list[tuple[Content, str]]:
    """Render one line, or two if the field has a slider or a long value."""
    base_style = "dim" if entry.idle and not selected else ""
    label = Content.styled(f" {entry.label or entry.name}", base_style)
    symbol = Content.styled(f" {entry.symbol}" * bool(entry.symbol), "" if selected else "dim")
    value = Content.styled(
        entry.value, "bold $error" if entry.error else f"bold {base_style}" if entry.changed else base_style
    )
    needs_two_lines = entry.level is not None or label.cell_length + value.cell_length + 4 > width
    value_width = _VALUE_WIDTH - 4 if entry.level is not None else width - 4
    if entry.is_path and len(value) > value_width:
        value = "…" + value[1 - value_width :]
    value = value.truncate(value_width, ellipsis=True)
    value = Content.assemble("‹ ", value, " ›") if selected and entry.nudge else Content.assemble(value, "  ")

    def justify_row(left: Content, right: Content, marked: bool = selected) -> Content:
        row = left.truncate(max(width - right.cell_length, 1), ellipsis=True, pad=True) + right
        return row.stylize("reverse") if marked else row

    if not needs_two_lines:
        fits = label.cell_length + symbol.cell_length + len(entry.value) + 4 <= width
        return [(justify_row(label + symbol if fits else label, value), "value")]
    heading = justify_row(label, symbol + " " * min(width - label.cell_length - symbol.cell_length, 2)), ""
    if entry.level is None:
        return [heading, (justify_row(Content(), value), "value")]
    filled = round(entry.level * (width - _VALUE_WIDTH - 1))
    colour = "$edge" if entry.idle else "$accent"
    track = Content.assemble(
        " ",
        ("━" * filled + _SLIDER_HANDLES[not entry.idle], colour),
        ("─" * (width - _VALUE_WIDTH - 1 - filled), "$edge"),
    )
    return [heading, (track + justify_row(Content(), value, False)[track.cell_length :], "slider")]
