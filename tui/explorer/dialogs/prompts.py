"""Dialogs for text input and for confirmation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Button, Input, Label, Static

from ..widgets.form import TextBox
from ..workers import format_error
from .base import Dialog


@dataclass(frozen=True)
class Prompt:
    """The label, default and hint of one text input."""

    label: str
    default: str = ""
    hint: str = ""


class PromptDialog(Dialog[list[str]]):
    """A dialog that returns one string for each `Prompt`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "app.focus_previous", priority=True),
        Binding("down,tab", "app.focus_next", priority=True),
    ]

    def __init__(
        self, title: str, prompts: Sequence[Prompt], validate: Callable[[list[str]], object] = len, intro: str = ""
    ) -> None:
        """If `validate` raises, the dialog stays open and shows the error."""
        super().__init__()
        self._heading, self._prompts, self._validate, self._intro = title, prompts, validate, intro
        self._boxes = [TextBox(prompt.default) for prompt in prompts]
        self._error = Static(id="error")

    def compose(self) -> ComposeResult:
        keys = "↑↓ move · " * (len(self._boxes) > 1) + "enter accept · esc close"
        width = max(len(prompt.label) for prompt in self._prompts) + 2
        with self.build_frame(self._heading, keys):
            if self._intro:
                yield Static(Content(self._intro), classes="intro")
            for prompt, box in zip(self._prompts, self._boxes, strict=True):
                yield Horizontal(Label(Content(prompt.label.ljust(width))), box, classes="question")
                if prompt.hint:
                    hint = Static(Content(prompt.hint), classes="hint")
                    hint.styles.padding = (0, 0, 0, width)
                    yield hint
            yield self._error
            yield Horizontal(Button("OK", id="yes", compact=True), Button("Cancel", compact=True), classes="buttons")

    def on_mount(self) -> None:
        self.set_focus(self._boxes[0])

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._submit([(event.value if box is event.input else box.value).strip() for box in self._boxes])

    def _submit(self, answers: list[str]) -> None:
        try:
            self._validate(answers)
        except (ValueError, OSError) as error:
            self._error.update(Content(format_error(error)))
        else:
            self.submit_result(answers)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "yes":
            self._submit([box.value.strip() for box in self._boxes])
        else:
            self.submit_result(None)


class ConfirmDialog(Dialog[bool]):
    """A yes/no dialog whose default is no."""

    BINDINGS: ClassVar[list[BindingType]] = [("y", "yes"), ("n", "cancel"), ("left,right", "app.focus_next")]

    def __init__(self, title: str, question: str, confirm_label: str) -> None:
        super().__init__()
        self._heading, self._question = title, question
        self._buttons = Button(confirm_label, id="yes", compact=True), Button("Cancel", compact=True)

    def compose(self) -> ComposeResult:
        question = Static(Content(self._question), classes="intro")
        yield self.build_frame(self._heading, "y yes · n no", question, Horizontal(*self._buttons, classes="buttons"))

    def on_mount(self) -> None:
        self.set_focus(self._buttons[1])

    def action_yes(self) -> None:
        self.submit_result(True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.submit_result(event.button.id == "yes" or None)
