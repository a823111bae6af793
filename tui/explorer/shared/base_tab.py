"""The base class of the tabs: the common layout and global commands."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.visual import VisualType
from textual.widget import Widget
from textual.widgets import Static

from socsim.experiments.presets import Preset
from socsim.experiments.runs import list_varied_parameters

from ..dialogs.base import TextDialog
from ..dialogs.picker import Item, Picker
from ..session.exports import Export, list_preset_exports
from ..session.targets import rotate_experiments
from ..widgets.bar import Bar, TextSpan
from ..widgets.chart_grid import ChartGrid
from ..widgets.form import Field, Form
from ..widgets.message_panel import MessagePanel, wrap_text
from . import export_dialogs, file_dialogs, preset_dialogs, tour_panel
from .base_app import BaseApp
from .commands import FORM_KEYS, Command, build_buttons, build_key_table, run_key_command
from .picture_dialog import show_pictures
from .tour_panel import TourPanel
from .transfer_dialog import show_transfer_dialog

TABS = {"live": "l L", "theory": "t T", "scan": "s S", "figure": "F", "results": "R"}  # tab name to keys


class Tab(Screen[None]):
    """A screen with the common layout and the global commands."""

    AUTO_FOCUS = ""
    ALLOW_SELECT = False
    NAME: ClassVar[str]
    ABOUT: ClassVar[str]

    def __init__(self, explorer: BaseApp) -> None:
        super().__init__()
        self.explorer, self.session = explorer, explorer.session
        self.form, self.grid = Form(self._sync_after_refresh), ChartGrid(self.sync)
        self.headline, self.status, self.caption_panel = Bar(), Bar(), Static(id="caption")
        self.tour_panel, self.message_panel = TourPanel(), MessagePanel()
        self._top, self._keys = Bar("top"), Bar("keys")
        self._caption_state: tuple[str, bool, str, int, int] = ("", False, "", 0, 0)
        self._model = ""
        self._preset: Preset | None = None
        self.initialise_view()

    # Methods that subclasses implement.

    def initialise_view(self) -> None:
        raise NotImplementedError

    def build_fields(self) -> Sequence[Field]:
        raise NotImplementedError

    def get_commands(self) -> list[Command]:
        raise NotImplementedError

    def list_exports(self) -> list[Export]:
        raise NotImplementedError

    def update_view(self) -> None:
        """Update the headline, status, caption and charts."""
        raise NotImplementedError

    # The common layout.

    def compose(self) -> ComposeResult:
        yield self._top
        yield from self.compose_body()
        yield self.tour_panel
        yield self.message_panel
        yield self._keys

    def compose_body(self) -> Iterable[Widget]:
        yield Horizontal(self.form, Vertical(self.headline, self.status, self.caption_panel, self.grid, id="main"))

    def on_screen_resume(self) -> None:
        self.sync()

    def sync(self) -> None:
        """Update the widgets from the session, unless the tab is hidden or covered."""
        if not self.is_active:
            return
        if self.grid.terminal_profile != self.explorer.terminal_profile:
            self.grid.terminal_profile = self.explorer.terminal_profile
            self.grid.redraw()
        self.grid.cpu_fraction = 0.08 if self.session.simulation_controller.status.speed == math.inf else 0.3
        if (opened := self._preset is not self.session.preset) or self._model != self.session.config.model.name:
            self._preset, self._model = self.session.preset, self.session.config.model.name
            self.reset()
        tour_panel.update_tour_panel(self.explorer, self.tour_panel)
        self.form.show(self.build_fields())
        if opened:
            self.form.move(-self.form.cursor)
            for name in list(list_varied_parameters(self.session.preset.experiment))[:1]:
                self.form.select_field(name)
        if (name := self.session.focus_request) and (not self.session.tour or self.session.tour.page.tab == self.NAME):
            self.session.focus_request = ""
            self.form.select_field(name)
        self.update_view()
        self.update_message_panel()
        self._show_top()
        fixed_buttons = build_buttons(
            [command for command in self._get_general_commands() if command.label in ("help", "quit")], 20
        )
        specific, shared = self.get_commands(), self._get_shared_commands()
        self._keys.show(
            build_buttons([*specific[:6], *shared[:3], *specific[6:], *shared[3:]], self.size.width - 16), fixed_buttons
        )

    def _sync_after_refresh(self) -> None:
        """Defer `sync`, so that the form's cursor is drawn without waiting for the charts to be built."""
        self.call_after_refresh(self.sync)

    def update_message_panel(self) -> None:
        self.message_panel.show(list(self.explorer.active_messages))

    def reset(self) -> None:
        """Reset the view state when another preset is opened."""
        self.grid.reset()
        self.form.reset()

    @property
    def _tabs(self) -> list[str]:
        return [name for name in TABS if name != "figure" or self.session.preset.figure]

    @property
    def current_title(self) -> str:
        return self.session.caption.format_for_run(
            self.session.config, self.session.simulation_controller.status.frame
        )[0]

    def _show_top(self) -> None:
        parts = [TextSpan(" socsim  ", "bold $accent", self._open_palette)]
        for name in self._tabs:
            style, switch_tab = "bold reverse" if name == self.NAME else "", partial(self.explorer.switch_tab, name)
            parts += [TextSpan(" ", style, switch_tab), TextSpan(name[0].upper(), f"{style} underline", switch_tab)]
            parts += [TextSpan(f"{name[1:]} ", style, switch_tab), TextSpan(" ")]
        self._top.show([*parts, *self.title_spans], [TextSpan(f" {self.session.activity} ", "italic")])

    @property
    def title_spans(self) -> list[TextSpan]:
        """The text that follows the names of the tabs."""
        model, browse = self.session.config.model, partial(preset_dialogs.browse_presets, self.explorer)
        return [TextSpan(f" {model.name}", "bold", browse), TextSpan(f" · {self.current_title}", "", browse)]

    def show_caption(self, caption: str, is_error: bool = False, lead: str = "") -> None:
        """Show `caption` after a highlighted `lead`, truncated to `caption_line_count` lines."""
        if reload_error := self.session.model_reloader.error_message:  # it also replaces a command that loads the file
            caption, is_error, lead = f"The previous model still runs. {reload_error}", True, ""
        width, max_lines = self.caption_width, 8 if is_error else self.caption_line_count
        if (state := (caption, is_error, lead, width, max_lines)) != self._caption_state:
            self._caption_state = state
            lines = wrap_text(f"{lead} {caption}".strip().replace("\n", " "), width, max_lines)
            content = Content.styled("\n".join(lines), "$error" if is_error else "$foreground 75%")
            self.caption_panel.update(content.stylize("bold $accent", 0, len(lead)) if lead else content)

    def get_remark(self) -> str:
        """Return the tab's untruncated text for the info dialog."""
        return self._caption_state[0]

    @property
    def caption_width(self) -> int:
        return self.caption_panel.size.width

    @property
    def caption_line_count(self) -> int:
        return 2 + self.size.height // 30 * 2

    @property
    def paging(self) -> list[TextSpan]:
        """The page indicator, which is empty if all charts are visible."""
        shown, count = self.grid.visible_indices, len(self.grid.charts)
        if len(shown) == count:
            return []
        span = f"{shown.start + 1}–{shown.stop}" if len(shown) > 1 else shown.stop
        return [
            TextSpan(" v", "bold $accent", self.grid.show_next_page),
            TextSpan(f" chart {span}/{count}", "", self.grid.show_next_page),
        ]

    def handle_key_press(self, key: str) -> bool:
        """Handle `key`, and return whether it was consumed."""
        if self.form.is_editing:
            if key in ("escape", "tab", "up", "down"):
                self.form.stop_editing()
            return not self.form.is_editing
        if self.form.handle_key_press(key):
            return True
        if is_consumed := run_key_command(self._get_all_commands(), key):
            self.sync()
        return is_consumed

    # Global commands.

    def _get_shared_commands(self) -> list[Command]:
        explorer, preset = self.explorer, self.session.preset
        open_next = partial(
            preset_dialogs.open_preset, explorer, partial(rotate_experiments, preset), whole_preset=False
        )
        next_experiment = Command(
            "j", f"Open this preset's next experiment: {', '.join(preset.experiments)}", open_next, "next part"
        )
        return [
            Command("p", "Browse presets and models", partial(preset_dialogs.browse_presets, explorer), "presets"),
            Command(
                "y", "Take a guided tour", partial(tour_panel.choose_tour, explorer), "tour" * (not self.session.tour)
            ),
            Command("e", "Export data or a picture", self._export, "export"),
            *(tour_panel.get_tour_commands(explorer) or [next_experiment] * (len(preset.experiments) > 1)),
            Command(
                "i",
                "Read what this preset shows, and past messages",
                lambda: preset_dialogs.show_info(explorer, self.get_remark()),
                "info",
            ),
            Command("o", "Open a result, a preset or a network", partial(file_dialogs.open_file, explorer), "open"),
            Command(
                "w",
                "Save this set-up as a preset",
                lambda: preset_dialogs.prompt_to_save(explorer, self.NAME == "scan"),
                "save",
            ),
            Command(
                "V",
                "View the charts as a picture, in a terminal with graphics",
                lambda: show_pictures(explorer, self.list_exports()),
            ),
            Command(
                "X",
                "Copy the last export's scp line, or its table",
                lambda: show_transfer_dialog(explorer, explorer.exported_paths),
            ),
            Command("B", "Restore the last session's set-up", partial(preset_dialogs.restore_last_setup, explorer)),
            Command("v", "View the next charts", self.grid.show_next_page),
            Command("z", "Zoom in on one chart, or out again", self.toggle_zoom, "zoom"),
            Command("f", "Hide or show the form", self._toggle_form),
            Command("colon ctrl+p slash", "Search all commands and parameters", self._open_palette, "commands"),
        ]

    def _get_general_commands(self) -> list[Command]:
        explorer, tabs = self.explorer, self._tabs
        next_tab = tabs[(tabs.index(self.NAME) + 1) % len(tabs)] if self.NAME in tabs else tabs[0]
        return [
            *(Command(TABS[name], f"Go to {name.title()}", partial(explorer.switch_tab, name)) for name in tabs),
            Command("tab", "Go to the next tab", partial(explorer.switch_tab, next_tab)),
            Command("escape", "Discard rejected values, and close messages", self._dismiss_errors),
            Command("b", "Draw with or without braille dots", explorer.toggle_braille),
            Command("d", "Switch between dark and light", explorer.toggle_background),
            Command("question_mark f1", "Help", self._show_help, "help"),
            Command("q", "Quit", explorer.request_exit, "quit"),
        ]

    def _get_all_commands(self) -> list[Command]:
        return [*self.get_commands(), *self._get_shared_commands(), *self._get_general_commands()]

    def _dismiss_errors(self) -> None:
        self.session.rejected_inputs.clear()
        self.session.offer_tour = False
        self.explorer.clear_messages()

    def _export(self) -> None:
        export_dialogs.choose_export(self.explorer, [*self.list_exports(), *list_preset_exports(self.session.preset)])

    def toggle_zoom(self) -> None:
        self.grid.toggle_zoom()

    def _toggle_form(self) -> None:
        self.form.display = not self.form.display

    def _open_palette(self) -> None:
        def focus_field(name: str) -> None:
            self.form.display = True
            self.form.select_field(name)

        items = [Item(command.run, command.key, command.help) for command in self._get_all_commands()]
        items += (
            Item(partial(focus_field, field.name), field.name, ". ".join(filter(None, [field.label, field.help])))
            for field in self.form.all_fields
        )
        self.explorer.show_dialog(Picker("Commands and parameters", items), lambda item: item.value())

    def _show_help(self) -> None:
        self.explorer.show_dialog(TextDialog("Help", *self.build_help()))

    def build_help(self) -> Sequence[VisualType]:
        """Return the paragraphs of the help dialog."""
        return (
            Content(self.ABOUT),
            build_key_table(self.NAME.title(), [(command.key, command.help) for command in self.get_commands()]),
            build_key_table("The form", FORM_KEYS),
            build_key_table(
                "Everywhere",
                [
                    (command.key, command.help)
                    for command in (*self._get_shared_commands(), *self._get_general_commands())
                ],
            ),
        )
