"""The explorer's Textual app: tabs over one `Session`."""

import logging
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import ClassVar

from rich.console import RenderableType
from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.driver import Driver
from textual.filter import LineFilter
from textual.message import Message

from socsim.experiments.presets import Preset
from socsim.job_queue.control import request_stop
from socsim.job_queue.records import list_jobs

from ..charts import TerminalProfile
from ..job_text import format_job
from ..text import escape_control_characters
from .dialogs.base import Dialog
from .dialogs.quit import QuitDialog
from .driver import create_driver_class
from .run_config import RunConfig
from .shared.base_app import BaseApp
from .shared.base_tab import TABS, Tab
from .widgets.throttled import ThrottledWidget

INTERRUPTED = 130
MODEL_POLL_SECONDS = 0.5
_PROGRESS_TABS = ("scan", "figure")  # they keep updating behind a dialog


class _ControlCharacterFilter(LineFilter):
    """Escapes control characters in all output, so that text from files and users cannot control the terminal."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [s if s.text.isprintable() else Segment(escape_control_characters(s.text), s.style) for s in segments]


class Explorer(BaseApp, inherit_bindings=False):
    """The top-level app, which switches tabs and orders input events."""

    CSS_PATH = "explorer.tcss"
    TITLE = "socsim"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (160, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (34, "-high")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+z", "suspend_process", priority=True),
    ]
    has_crashed = False
    _interrupted = False

    def __init__(
        self,
        preset: Preset,
        config: RunConfig,
        terminal_profile: TerminalProfile,
        tab: str = "live",
        open_input: Callable[[BaseApp], object] | None = None,
    ) -> None:
        self.DEFAULT_MODE = tab  # type: ignore[misc]  # Textual would first mount and render an empty screen
        super().__init__(preset, config, terminal_profile)
        self._open_input, self._control_filter = open_input, _ControlCharacterFilter()
        self.first_frame_callbacks: list[Callable[[], object]] = []
        for name in TABS:
            self.add_mode(name, partial(self._create_tab, name))

    def _create_tab(self, name: str) -> Tab:
        """Import the tab's module on first use, to keep startup fast."""
        return getattr(import_module(f".{name}.tab", __package__), f"{name.title()}Tab")(self)

    async def on_mount(self) -> None:
        logging.getLogger("socsim").addHandler(self._notification_handler)
        for callback in (*self.first_frame_callbacks, self.session.restart):
            self.call_after_refresh(callback)
        self.set_interval(MODEL_POLL_SECONDS, self._poll_model_file)
        if self._open_input:
            self.call_after_refresh(self._open_input, self)
        for message in list(self.message_history):  # logged before the app was mounted
            self.show_message(message)

    def _poll_model_file(self) -> None:
        if self.session.model_reloader.poll():
            self.sync()

    def on_unmount(self) -> None:
        logging.getLogger("socsim").removeHandler(self._notification_handler)
        self.session.close()

    def get_driver_class(self) -> type[Driver]:
        return create_driver_class(super().get_driver_class())

    def panic(self, *renderables: RenderableType) -> None:
        """Record the crash. Textual sets no `return_code` when its input thread fails."""
        self.has_crashed = True
        super().panic(*renderables)

    def get_line_filters(self) -> list[LineFilter]:
        return [*super().get_line_filters(), self._control_filter]

    def post_message(self, message: Message) -> bool:
        """Detect Ctrl-C on arrival, so that it bypasses queued keys."""
        if isinstance(message, events.Key) and message.key == "ctrl+c":
            self._interrupted = True
        return super().post_message(message)

    async def on_event(self, event: events.Event) -> None:
        """Process keys strictly in order, including across screen switches."""
        if isinstance(event, events.Compose):
            self.stylesheet.apply(self)  # before the first tab's widgets cache the colours that they inherit
        if self._interrupted and isinstance(event, events.InputEvent):
            return self.exit(return_code=INTERRUPTED)
        if isinstance(event, events.Key) and not event.is_forwarded:
            if (screen_switch := self._pending_screen_switch) is not None:
                self._pending_screen_switch = None
                await screen_switch
            for widget in self.screen.query(ThrottledWidget):
                widget.prioritise_key()
            if isinstance(self.screen, Tab | Dialog) and self.screen.handle_key_press(event.key):
                return None
        return await super().on_event(event)

    def sync(self) -> None:
        if isinstance(self.screen, Tab):
            self.screen.sync()
        elif isinstance(tab := self.screen_stack[0], Tab) and tab.NAME in _PROGRESS_TABS:
            tab.update_view()

    def update_message_panel(self) -> None:
        if self.screen_stack and isinstance(tab := self.screen_stack[0], Tab):
            tab.update_message_panel()

    def request_exit(self) -> None:
        """Ask whether the active jobs keep running, if there are any, and then exit."""
        jobs, continue_exit = [job for job in list_jobs() if job.is_active], super().request_exit

        def apply_answer(keeps_running: bool) -> None:
            for job in () if keeps_running else reversed(jobs):  # last first, so that no queued job starts
                request_stop(job)
            continue_exit()

        if jobs:
            self.show_dialog(QuitDialog([format_job(job) for job in jobs]), apply_answer)
        else:
            continue_exit()

    def switch_tab(self, tab: str) -> None:
        if isinstance(self.screen, Tab):
            self.screen.form.stop_editing()
            self._pending_screen_switch = self.switch_mode(tab)
