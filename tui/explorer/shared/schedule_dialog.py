"""The dialog that lists the run's scheduled events and live changes, and edits them."""

from functools import partial
from typing import cast

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from socsim.errors import InputError
from socsim.modelling.parameters import Real
from socsim.modelling.schedule import format_clause

from ..dialogs.base import Dialog
from ..dialogs.prompts import Prompt, PromptDialog
from ..run_config import get_default_range, get_main_parameter
from ..simulation.plan import PlanEvent
from ..widgets.bar import Bar
from ..widgets.row_table import RowTable, TableColumn
from .base_app import BaseApp
from .commands import Command, build_buttons, run_key_command

_ADD_ROW = ("", "+ Add an event", "")
_REFRESH_SECONDS = 0.2
_MAX_VISIBLE_ROWS = 13


class ScheduleDialog(Dialog[None]):
    """A list of events, whose last row adds one. Each edit applies to the run at once."""

    def __init__(self, explorer: BaseApp) -> None:
        super().__init__()
        self._explorer, self._session = explorer, explorer.session
        self._editor, self._controller = self._session.schedule_editor, self._session.simulation_controller
        self._plan = self._controller.get_plan()
        self._events = self._plan.list_events()
        self._table = RowTable(self._update_table, self._edit_selected, bool)
        self._error, self._buttons = Static(id="error"), Bar()
        self._commands = [
            Command("enter", "", self._edit_selected, "change"),
            Command("plus equals_sign insert", "", partial(self._prompt_for_event, None), "add"),
            Command("delete backspace minus", "", self._remove_selected, "remove"),
            Command("u", "", partial(self._move_in_history, -1), "undo"),
            Command("U", "", partial(self._move_in_history, 1), "redo"),
        ]

    def compose(self) -> ComposeResult:
        yield self.build_frame(
            "Schedule and live changes", "↑↓ move · esc close", self._table, self._error, self._buttons
        )

    def on_mount(self) -> None:
        self._buttons.show(build_buttons(self._commands, 76))
        self._update_table()
        self.set_interval(_REFRESH_SECONDS, self._update_table)  # a live change may still be queued

    def handle_key_press(self, key: str) -> bool:
        return run_key_command(self._commands, key) or self._table.handle_key_press(key)

    def _update_table(self) -> None:
        if not (plan := self._controller.get_plan()).is_same(self._plan):
            self._plan, self._events = plan, plan.list_events()
        rows = list(map(_format_row, self._events))
        rows.append(_ADD_ROW)
        step_width = max(len("Step"), *(cell_len(row[0]) for row in rows))
        columns = [
            TableColumn("Step", step_width, is_right_aligned=True),
            TableColumn("Event", max(self._table.size.width - step_width - 15, 20)),
            TableColumn("Source", 9),
        ]
        self._table.styles.height = min(len(rows), _MAX_VISIBLE_ROWS) + 1
        self._table.show(columns, len(rows), rows.__getitem__)

    def _get_selected_event(self) -> PlanEvent | None:
        self._update_table()
        return self._events[self._table.cursor] if self._table.cursor < len(self._events) else None

    def _show_result(self, error_message: str = "") -> None:
        self._error.update(Content(error_message))
        self._update_table()

    def _edit_selected(self) -> None:
        self._prompt_for_event(self._get_selected_event())

    def _prompt_for_event(self, event: PlanEvent | None) -> None:
        def apply_edit(answers: list[str]) -> None:
            if answers[0] != (event.text if event else ""):
                self._editor.replace_event(event, answers[0])
            self._show_result()
            self._table.move_to(
                next((i for i, e in enumerate(self._events) if e.text == answers[0]), self._table.cursor)
            )

        prompt = Prompt("Event", event.text if event else "", "For example:\n" + "\n".join(self._list_examples()))
        self._explorer.show_dialog(PromptDialog("Change the event" if event else "Add an event", [prompt], apply_edit))

    def _list_examples(self) -> list[str]:
        """Return clauses for the current model: an assignment, a duration, a ramp and each action."""
        model, values = self._session.config.model, self._session.values
        step = max(model.count_steps(values) // 2, 1)
        examples = []
        if (name := get_main_parameter(model, self._session.config.values, step)) and self._session.config.is_live(
            name
        ):
            low, high = get_default_range(cast("Real", model.parameters_by_name[name]))
            setting = f"{name}={(values[name] + (high if values[name] < high else low)) / 2:.2g}"
            examples += [
                f"at {step} {setting}",
                f"at {step} for {max(step // 2, 1)} {setting}",
                f"from {step} to {step * 3 // 2} {setting}",
            ]
        for action in model.actions[:4]:
            examples.append(format_clause(step, {p.name: p.default for p in action.parameters}, action.name))  # type: ignore[misc]
        return examples

    def _remove_selected(self) -> None:
        try:
            if event := self._get_selected_event():
                self._editor.replace_event(event, "")
        except InputError as error:
            self._show_result(f"Not removed: {error}")
        else:
            self._show_result()

    def _move_in_history(self, offset: int) -> None:
        has_moved = self._editor.move_in_history(offset)
        self._show_result("" if has_moved else f"There is no edit to {'undo' if offset < 0 else 'redo'}.")


def _format_row(event: PlanEvent) -> tuple[str, str, str]:
    text = f"{event.text} ({event.agent_name})" if event.agent_name else event.text
    return f"{event.step:,}", text, "live" if event.is_live else "scheduled"


def show_schedule(explorer: BaseApp) -> None:
    """Open the schedule editor."""
    explorer.show_dialog(ScheduleDialog(explorer))
