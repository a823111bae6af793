"""The app services that tabs use: the session, dialogs, messages and theme. It imports no tab."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App
from textual.message import Message

from socsim.experiments.presets import Preset

from ...charts import TerminalProfile
from .. import DEFAULT_PRESET
from ..dialogs.base import Dialog
from ..dialogs.prompts import ConfirmDialog
from ..run_config import RunConfig
from ..session.last_setup import SetupStore, capture_setup
from ..session.state import Session
from ..widgets.message_panel import StatusMessage
from ..workers import LatestTaskWorker
from .theme import DARK, LIGHT, THEMES, select_theme

T = TypeVar("T")
SAVE_INTERVAL_SECONDS = 3  # of the set-up, in case the process is killed
MIN_MESSAGE_SECONDS, MESSAGE_CHARACTERS_PER_SECOND = 3, 25
NOTICE_DELAY_SECONDS = 0.5  # the first frames come before the directory is read


class CallbackMessage(Message):
    """A callback that another thread schedules on the UI thread."""

    def __init__(self, callback: Callable[[], object]) -> None:
        super().__init__()
        self.callback = callback


class _NotificationHandler(logging.Handler):
    def __init__(self, app: "BaseApp") -> None:
        super().__init__(logging.INFO)
        self._app = app
        self.last_compile_record: logging.LogRecord | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "socsim.compiling":
            self.last_compile_record = record
        self._app.dispatch_call(self._app.show_message_once, record.getMessage())


class BaseApp(App[None], inherit_bindings=False):
    """The base class of `Explorer`, which tabs depend on."""

    def __init__(self, preset: Preset, config: RunConfig, terminal_profile: TerminalProfile) -> None:
        super().__init__(ansi_color=terminal_profile.colours != "full" or None)
        self.terminal_profile = terminal_profile
        self.session = Session(preset, config, self.dispatch_call, self.sync)
        self.setup_store, self._save_worker = SetupStore(), LatestTaskWorker()
        self._default_setup = capture_setup(self.session) if preset.name == DEFAULT_PRESET else None
        self.message_history: deque[str] = deque(maxlen=20)
        self.active_messages: dict[StatusMessage, asyncio.TimerHandle] = {}  # with the timers that expire them
        self.exported_paths: Sequence[Path] = ()  # of the latest export
        self.graphics_query_worker = LatestTaskWorker(self.dispatch_call)
        self._notification_handler = _NotificationHandler(self)
        self._pending_screen_switch: Awaitable[Any] | None = None  # awaited before the next key
        self.animation_level = "none"
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = select_theme(terminal_profile).name
        self.stylesheet.set_variables(self.get_css_variables())
        self._has_initial_theme = True

    def refresh_css(self, animate: bool = True) -> None:
        """Skip Textual's reparsing of all CSS, at startup and for each new tab, until the theme has changed."""
        if not self._has_initial_theme:
            super().refresh_css(animate)

    async def on_mount(self) -> None:
        self.set_interval(SAVE_INTERVAL_SECONDS, self._save_setup)
        asyncio.get_running_loop().call_later(NOTICE_DELAY_SECONDS, self._announce_earlier_work)

    def on_unmount(self) -> None:
        self._save_setup()
        self._save_worker.wait(1)

    def _save_setup(self) -> None:
        """Store the set-up in the background. That of an untouched default start must not replace the last one."""
        setup = capture_setup(self.session)
        if self._default_setup and setup.has_same_settings(self._default_setup):
            return
        self._default_setup = None
        self._save_worker.submit(partial(self.setup_store.save, setup), None, self.log.error)

    def _announce_earlier_work(self) -> None:
        def build_notice() -> str:
            from ..session.catalog import describe_unfinished_work

            return describe_unfinished_work(open_path)

        def show_notice(notice: str) -> None:
            offers_setup = self._default_setup is not None and self.setup_store.has_previous
            if message := (notice + " Press B to restore your last set-up." * offers_setup).strip():
                self.show_message(message)

        open_path = self.session.scan_controller.path
        LatestTaskWorker(self.dispatch_call).submit(build_notice, show_notice, lambda _: show_notice(""))

    def sync(self) -> None:
        """Update the widgets from the session."""
        raise NotImplementedError

    def start_replay(self, description: tuple[str, ...], config: RunConfig) -> None:
        """Play `config`, a row of a result, in the Live tab. The parts of `description` form its caption."""
        self.session.replay(config, " ".join(description))
        self.switch_tab("live")

    def switch_tab(self, tab: str) -> None:
        raise NotImplementedError

    def dispatch_call(self, function: Callable[..., object], *arguments: object) -> None:
        """Schedule `function(*arguments)` on the UI thread. Thread-safe."""
        self.post_message(CallbackMessage(partial(function, *arguments)))

    def on_callback_message(self, message: CallbackMessage) -> None:
        if self.screen_stack and self.return_code is None:
            message.callback()
            self.sync()

    def write_sequence(self, sequence: str) -> None:
        """Send the escape sequence `sequence` to the terminal, bypassing the compositor."""
        if self._driver:
            self._driver.write(sequence)

    def show_dialog(self, dialog: Dialog[T], on_success: Callable[[T], object] = bool) -> None:
        """Open `dialog`, and pass its result to `on_success` unless it is cancelled."""

        def handle_result(result: T | None) -> None:
            if result is not None:
                on_success(result)

        self._pending_screen_switch = self.push_screen(dialog, lambda result: self.dispatch_call(handle_result, result))

    def update_message_panel(self) -> None:
        """Display `active_messages` in the current tab, even if a dialog covers it."""
        raise NotImplementedError

    def show_message(self, message: str, is_error: bool = False) -> None:
        """Display `message` for a time that grows with its length, and add it to `message_history`."""
        entry = StatusMessage(message, is_error)
        if timer := self.active_messages.pop(entry, None):
            timer.cancel()
        self._schedule_expiry(entry)
        self.update_message_panel()
        if message not in self.message_history:
            self.message_history.append(message)

    def _schedule_expiry(self, entry: StatusMessage) -> None:
        seconds = MIN_MESSAGE_SECONDS + len(entry.text) / MESSAGE_CHARACTERS_PER_SECOND
        loop = asyncio.get_running_loop()
        self.active_messages[entry] = loop.call_later(seconds, self.dispatch_call, self._expire_message, entry)

    def _expire_message(self, entry: StatusMessage) -> None:
        if entry in self.active_messages and isinstance(self.screen, Dialog):  # the dialog may have hidden it
            self._schedule_expiry(entry)
        else:
            self.active_messages.pop(entry, None)

    def clear_messages(self) -> None:
        while self.active_messages:
            self.active_messages.popitem()[1].cancel()
        self.update_message_panel()

    def show_message_once(self, message: str) -> None:
        """Show `message` unless it is in `message_history`."""
        if message not in self.message_history:
            self.show_message(message)

    def show_error(self, message: str) -> None:
        self.show_message(message, is_error=True)

    def format_placeholder(self, text: str) -> str:
        """Return the placeholder `text` of an empty tab, with any recent compilation message."""
        record = self._notification_handler.last_compile_record
        return f"{text}\n\n{record.getMessage()}" if record and time.time() < record.created + 20 else text

    def toggle_braille(self) -> None:
        self.terminal_profile = replace(self.terminal_profile, braille=not self.terminal_profile.braille)

    def toggle_background(self) -> None:
        self.terminal_profile = replace(
            self.terminal_profile, background=(LIGHT if self.current_theme.dark else DARK).background
        )
        self._has_initial_theme = False
        self.theme = select_theme(self.terminal_profile).name

    def request_exit(self) -> None:
        if self.session.exporting:
            self.show_dialog(
                ConfirmDialog("Quit", "An export is still being written. Quit anyway?", "Quit"), lambda _: self.exit()
            )
        else:
            self.exit()
