"""The base class of the tabs that show the live run: its form and playback controls."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from socsim.modelling.parameters import Whole
from socsim.modelling.schedule import SCHEDULE

from ..dialogs.prompts import Prompt, PromptDialog
from ..simulation.controller import Status
from ..simulation.forecast import compute_horizon
from ..simulation.frame import Frame
from ..simulation.regimes import find_regime_spans, find_seek_targets
from ..widgets.bar import Bar, TextSpan
from ..widgets.form import Field
from ..widgets.timeline import Band, Timeline, TimelineData
from .base_app import BaseApp
from .base_tab import Tab
from .commands import Command
from .model_editing import edit_model
from .parameter_fields import build_run_fields
from .schedule_dialog import show_schedule
from .theme import get_text_style

_STATE_GLYPHS = {"starting": "…", "running": "▶", "seeking": "»", "paused": "‖", "finished": "■"}
_STEP = Whole("step", 0, "")
_LARGE_STEP_COUNT = 50  # large seek steps per timeline


class RunTab(Tab):
    """A tab with the live run's form, timeline and playback controls."""

    def __init__(self, explorer: BaseApp) -> None:
        self.timeline, self._speed_bar = Timeline(explorer.session.simulation_controller.seek_to), Bar()
        super().__init__(explorer)

    def compose_body(self) -> Iterable[Widget]:
        yield Horizontal(self.form, Vertical(self.headline, self.get_main_widget(), id="main"))
        yield Horizontal(Vertical(self.status, self._speed_bar, id="playback"), self.timeline, id="dock")
        yield self.caption_panel

    def get_main_widget(self) -> Widget:
        return self.grid

    @property
    def caption_line_count(self) -> int:
        return 2 + (self.size.height >= 34 and self.size.width < 160)

    @property
    def caption_width(self) -> int:
        return self.size.width - 2  # the panel has no size while a message replaces it

    def update_message_panel(self) -> None:
        """Replace the caption with the messages, so that a short message does not resize the charts."""
        super().update_message_panel()
        has_caption = not self.tour_panel.display or bool(self._caption_state[0] and self.size.height > 30)
        self.caption_panel.display = has_caption and not self.message_panel.display

    def build_fields(self) -> Sequence[Field]:
        return build_run_fields(self.explorer)

    def get_run_commands(self) -> list[Command]:
        session, controller = self.session, self.session.simulation_controller
        toggle = {"paused": "play", "finished": "extend", "seeking": "stop"}.get(controller.status.state, "pause")
        slower = Command("minus", "Slower", partial(controller.shift_speed, -1))
        forward = Command("full_stop", "Take a single step", partial(controller.seek_by, 1))
        return [
            Command("space", "Pause or play; at the end, continue past it", controller.toggle_pause, toggle),
            Command("comma", "Take a step back", partial(controller.seek_by, -1), "step", forward),
            forward,
            Command(
                "plus equals_sign",
                "Faster, up to the model's full rate",
                partial(controller.shift_speed, 1),
                "speed",
                slower,
            ),
            slower,
            Command("r", "Restart with the same seed", session.restart, "restart"),
            Command(
                "n",
                "Restart with a new seed",
                partial(session.set_seed, None),
                "new seed" * session.config.model.random,
            ),
            *self._get_seek_commands(),
            *self._get_edit_commands(),
        ]

    def _get_edit_commands(self) -> list[Command]:
        commands = [Command("M", "Edit the model's rules in $EDITOR", partial(edit_model, self.explorer), "model")]
        if SCHEDULE.name in self.session.config.model.parameters_by_name:
            edit_schedule = partial(show_schedule, self.explorer)
            commands.append(
                Command("C", "Edit the schedule, and the changes that you made live", edit_schedule, "changes")
            )
        return commands

    def _get_seek_commands(self) -> list[Command]:
        change = "change of regime or of values"
        later = Command("right_square_bracket", f"Jump to the next {change}", partial(self._seek_nearest_target, 1))
        return [
            Command(
                "left_square_bracket",
                f"Jump back to the last {change}",
                partial(self._seek_nearest_target, -1),
                "jump",
                later,
            ),
            later,
            Command("less_than_sign", "Leap back in time", partial(self._seek_large_step, -1)),
            Command("greater_than_sign", "Leap forward in time", partial(self._seek_large_step, 1)),
            Command("at", "Go to a step, by its number", self._prompt_for_step, "go to"),
        ]

    def _seek_nearest_target(self, direction: int) -> None:
        if frame := self.session.simulation_controller.status.frame:
            self.session.simulation_controller.seek_nearest(
                find_seek_targets(frame, _get_timeline_end(frame)), direction
            )

    def _seek_large_step(self, direction: int) -> None:
        if frame := self.session.simulation_controller.status.frame:
            self.session.simulation_controller.seek_by(
                direction * max(_get_timeline_end(frame) // _LARGE_STEP_COUNT, 1)
            )

    def _prompt_for_step(self) -> None:
        def parse_step(answers: list[str]) -> int:
            return int(_STEP.check(answers[0].replace(",", "") if _is_grouped(answers[0]) else answers[0]))

        dialog = PromptDialog("Go to a step", [Prompt("Step", "", "In the past or the future.")], parse_step)
        self.explorer.show_dialog(
            dialog, lambda answers: self.session.simulation_controller.seek_to(parse_step(answers))
        )

    def show_time(self, displayed_frame: Frame | None = None) -> None:
        """Update the status and the timeline, at the step of `displayed_frame` or else of the latest frame."""
        status, toggle = self.session.simulation_controller.status, self.session.simulation_controller.toggle_pause
        frame, terminal_profile = displayed_frame or status.frame, self.explorer.terminal_profile
        if status.state == "failed":
            self.status.show([TextSpan(" × failed", "bold $error")])
        else:
            parts = [TextSpan(f" {_STATE_GLYPHS[status.state]} {status.state}", "bold", toggle)]
            if frame:
                step = f"step {frame.step:,}" + (f"/{frame.end_step:,} " if frame.step <= frame.end_step else " ")
                is_too_wide = len(parts[0].text) + 1 + len(step) > self.status.size.width
                parts = [
                    TextSpan(parts[0].text[: 2 if is_too_wide else None], "bold", toggle),
                    TextSpan(f" {step}", "", self._prompt_for_step),
                ]
            self.status.show(parts)
        self._speed_bar.show(
            [TextSpan(f"   {_format_speed(status)}" * bool(frame), "dim")], [*self.paging, TextSpan(" ")]
        )
        if frame:
            bands = [
                Band(
                    start,
                    category.label,
                    *(("dim", "─") if early else (get_text_style(terminal_profile, category.colour), "━")),
                )
                for start, category, early in find_regime_spans(frame, _get_timeline_end(frame))
            ]
            self.timeline.show(
                TimelineData(
                    frame.step, frame.max_step, _get_timeline_end(frame), bands or [Band(0, "", "")], frame.marks
                )
            )
        else:
            self.timeline.show(TimelineData())


def _get_timeline_end(frame: Frame) -> int:
    """Return `end_step`, doubled until it covers `max_step`."""
    return compute_horizon(frame.max_step - 1, frame.end_step or 100, frame.end_step or 100)


def _is_grouped(text: str) -> bool:
    """Return whether `text` is an integer with thousands separators."""
    return text.replace(",", "").isdecimal() and f"{int(text.replace(',', '')):,}" == text


def _format_speed(status: Status) -> str:
    """Format the requested speed, and the measured rate if that is much lower."""
    rate = f"{float(f'{status.rate:.2g}'):,.10g}/s"
    if status.speed == math.inf:
        return f"top: {rate}" if status.rate and status.state == "running" else "top speed"
    lagging = status.state == "running" and 0 < status.rate < 0.6 * status.speed and status.speed > 10
    return f"{rate} (of {status.speed:,})" if lagging else f"{status.speed:,}/s"
