"""The tour panel and its commands."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from socsim.experiments.presets import load_all_presets
from socsim.experiments.tours import Page
from socsim.state_directory import get_state_directory

from ...text import escape_control_characters
from ..dialogs.picker import Item, Picker
from ..session.state import Session
from ..session.targets import load_target
from ..session.tour import ReplayStep, Tour
from ..widgets.bar import Bar, TextSpan
from . import preset_dialogs
from .base_app import BaseApp
from .commands import Command, build_buttons


class TourPanel(Vertical):
    """A panel that displays the current page of a tour."""

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._bar, self._text = Bar(), Static()

    def compose(self) -> ComposeResult:
        yield from (self._bar, self._text)

    def show(self, heading: Sequence[TextSpan], keys: Sequence[TextSpan], text: Content) -> None:
        self._bar.show(heading, keys)
        if text != self._text.content:
            self._text.update(text)


def is_first_start() -> bool:
    """Return True on the first call for this user, or False if the marker file exists or cannot be written."""
    marker = get_state_directory() / "tour-offered"
    with suppress(OSError):
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch(exist_ok=False)
        return True
    return False


def choose_tour(explorer: BaseApp) -> None:
    """Prompt for a preset that has a tour, and start it."""
    explorer.session.offer_tour = False
    items = [Item(name, name, each.title, each.watch) for name, each in load_all_presets().items() if each.tour]
    explorer.show_dialog(
        Picker("Take a tour", items),
        lambda item: preset_dialogs.open_preset(explorer, partial(load_target, item.value)),
    )


def get_tour_commands(explorer: BaseApp) -> list[Command]:
    """Return the commands of the active tour, or an empty list."""
    session = explorer.session
    if not (tour := session.tour):
        return []
    if tour.is_waiting:
        label = "skip" if tour.was_replayed and not tour.replay_steps else "show me"
    else:
        label = "do it" if _get_pending_edits(session, tour.page) else "next" if tour.next_page else "end"
    return [
        Command("j", "Continue the tour", partial(_continue_tour, session, tour), label),
        Command("J", "Turn back a page of the tour", partial(tour.move_page, -1), "back" * bool(tour.page_index)),
        Command("Y", "Leave the tour", partial(setattr, session, "tour", None), "leave"),
    ]


def _get_pending_edits(session: Session, page: Page) -> dict[str, object]:
    return {name: value for name, value in page.ask.items() if session.values.get(name, value) != value}


def _continue_tour(session: Session, tour: Tour) -> None:
    if tour.replay_steps or tour.was_just_revealed:
        return
    if tour.is_waiting and not tour.was_replayed:
        tour.plan_replay()
    elif not tour.is_waiting and (pending_edits := _get_pending_edits(session, tour.page)):
        for name, value in pending_edits.items():
            session.set_parameter(name, value)
    elif tour.next_page:
        tour.move_page(1)
    else:
        session.tour = None


def update_tour_panel(explorer: BaseApp, panel: TourPanel) -> None:
    """Synchronise the tour with the run, and show the current page."""
    session, controller = explorer.session, explorer.session.simulation_controller
    panel.display = session.tour is not None
    if not (tour := session.tour):
        return
    frame, ready = controller.status.frame, controller.is_synced and not session.load_worker.busy
    if ready and tour.replay_steps:
        _request_replay_step(explorer, tour)
        ready = False
    if frame and ready and tour.opened:
        tour.advance_if_due(frame)
        if tour.prompted_values and any(
            frame.values.get(name) != value for name, value in tour.prompted_values.items()
        ):
            tour.prompted_values = None
            controller.run_until(math.inf if tour.page.play is None else tour.page.play)
    if frame and not tour.opened:
        tour.opened, tour.prompted_values = True, None
        on_success = partial(_apply_page, explorer, tour)
        if tour.page.start:
            session.start_experiment(tour.page.start, on_success, explorer.show_error)
        else:
            on_success()
    page = tour.page
    title, text = page.title, Content(escape_control_characters(page.say))
    if frame and ready:
        tour.update_condition(frame)
    if tour.is_waiting:
        title, text = _describe_waiting_page(tour, controller.status.state == "running" or not ready)
    heading = [
        TextSpan(f" {tour.page_index + 1}/{len(tour.pages)} ", "bold reverse $accent"),
        TextSpan(f" {escape_control_characters(title)}", "bold"),
    ]
    keys = [
        Command(c.keys, c.help, partial(explorer.dispatch_call, c.run), c.label) for c in get_tour_commands(explorer)
    ]
    panel.show(heading, build_buttons(keys, 40), text)


def _describe_waiting_page(tour: Tour, is_running: bool) -> tuple[str, Content]:
    """Return the title and text that replace those of a page whose condition has not held yet."""
    if tour.replay_steps:
        return "Not yet", Content("Playing the tour's own run again…")
    if is_running:  # the condition would give away the answer that the reader was asked to guess
        return "Not yet", Content("Watch the run." + " Or press j to jump to the outcome." * (not tour.was_replayed))
    advice = "Press j to skip this page" if tour.was_replayed else "Press j to see it in the tour's own run"
    condition = escape_control_characters(tour.condition_description)
    return "Not yet", Content(f"This page is about a run in which {condition}. {advice}, or space to play on.")


def _request_replay_step(explorer: BaseApp, tour: Tour) -> None:
    """Request the next step of a replay. The previous one must have taken effect."""
    session, controller = explorer.session, explorer.session.simulation_controller
    kind, argument = tour.replay_steps[0]
    if kind == "wait":
        return
    tour.replay_steps.popleft()
    if kind == "start":
        tour.replay_steps.appendleft(waiting_step := ReplayStep("wait", None))

        def end_waiting(error_message: str = "") -> None:
            if error_message:
                tour.replay_steps.clear()
                explorer.show_error(error_message)
            elif waiting_step in tour.replay_steps:
                tour.replay_steps.remove(waiting_step)

        session.start_experiment(argument, end_waiting, end_waiting)
    elif kind == "seek":
        controller.seek_to(argument)
    elif kind == "set":
        for name, value in argument.items():
            session.set_parameter(name, value)
    else:
        controller.run_until(argument)


def _apply_page(explorer: BaseApp, tour: Tour) -> None:
    session, controller, page = explorer.session, explorer.session.simulation_controller, tour.page
    if page.speed:
        controller.set_speed(page.speed)
    if page.go is not None:
        controller.seek_to(page.go)
    if page.play is not None and not (page.ask and page.go is not None):  # otherwise playback waits for the user's edit
        controller.run_until(page.play)
    controller.select_agent(page.person and page.person - 1)
    if page.ask:
        controller.inspect_run(
            lambda run: setattr(tour, "prompted_values", {name: run.simulation.values.get(name) for name in page.ask})
        )
    if name := page.point or next(iter(page.ask), ""):
        session.focus_request = name
    if page.tab != explorer.current_mode:
        explorer.switch_tab(page.tab)
