"""The Live tab: the agents and time series of the running simulation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from textual.containers import Container
from textual.content import Content
from textual.visual import VisualType
from textual.widget import Widget

from socsim.colours import Colour
from socsim.plotting.chart import Chart, Line
from socsim.plotting.world import World, describe_category

from ...charts import TerminalProfile
from ..session import exports
from ..session.captions import join_last_items
from ..shared.commands import Command, build_key_table
from ..shared.run_tab import RunTab
from ..shared.theme import get_text_style
from ..simulation.controller import Status
from ..simulation.frame import Frame
from ..simulation.time_series import build_time_charts
from ..widgets.bar import TextSpan
from ..widgets.chart_grid import GridConstraints
from ..workers import LatestTaskWorker
from . import actions
from .agent_card import render_agent_card
from .agent_selection import AgentSelector
from .world_comparison import WorldComparison
from .world_rendering import get_glyph
from .world_view import WorldView

_SIDE_BY_SIDE_MIN_WIDTH = 84  # minimum width at which the charts are beside a network instead of below it
_BEGINNER_KEYS = (
    ("space", "Pause or play"),
    ("↑ ↓", "Choose a parameter"),
    ("← →", "Change it. You can also type a value, and del restores the default."),
    ("r", "Restart with the same seed"),
    ("p", "Browse presets and models"),
    ("y", "Take a guided tour"),
    (":", "Search every other command, and see its key"),
    ("q", "Quit"),
)


class LiveTab(RunTab):
    """The tab that displays the agents and the time series of the live run."""

    NAME = "live"
    ABOUT = (
        "Live shows one run as it happens: its people, charts of them, and a timeline that goes back to any step. "
        "Hollow people are silent. In a large network the groups draw apart as far as they keep to themselves, and "
        "the best linked sit in the middle. Dashed lines "
        "are the theory: where it expects the agents to go."
    )
    _displayed_state: object = None
    _arrangement: object = None
    _show_theory = _smooth = True
    _world_zoomed = _show_pinned_world = False

    def initialise_view(self) -> None:
        self._forecast_worker = LatestTaskWorker(self.explorer.dispatch_call)
        self.world = WorldView(lambda row: self._selector.select_agent(row))
        self._selector = AgentSelector(self.explorer, self.world)
        self._worlds = WorldComparison(self.explorer, self.world)
        self._view_container = Container(self._worlds, self.grid, id="view-container")
        self.grid.on_scrub = lambda step: self.session.simulation_controller.seek_to(round(step))
        self.grid.on_display = self.world.on_display = self._show_state

    def get_main_widget(self) -> Widget:
        return self._view_container

    def reset(self) -> None:
        super().reset()
        self._world_zoomed = False

    def on_resize(self) -> None:
        self.call_after_refresh(self.sync)

    def handle_key_press(self, key: str) -> bool:
        if not self.form.is_editing and self._selector.handle_key_press(key):
            self.sync()
            return True
        return super().handle_key_press(key)

    def get_commands(self) -> list[Command]:
        session, model, run = self.session, self.session.config.model, self.get_run_commands()
        frame, agent_commands = session.simulation_controller.status.frame, self._selector.get_commands()
        commands = [*run[:5], *agent_commands[:1], *run[5:], *agent_commands[1:]]
        pin = "unpin" if session.simulation_controller.pinned else "pin"
        commands.append(Command("k", "Pin this run, to compare the next ones with; or unpin", self._toggle_pin, pin))
        if names := ", ".join(action.name for action in actions.get_actions(model)):
            commands.append(
                Command("a", f"Act on the run: {names}", partial(actions.choose_action, self.explorer), "act")
            )
        commands.append(Command("g", "Draw every recorded step, or means over a few", self._toggle_smoothing))
        if model.theory:
            commands.append(Command("m", "Hide or show the theory's prediction", self._toggle_theory))
        if frame and frame.world:
            commands.append(Command("Z", "Zoom in on the people, or out again", self._toggle_world_zoom))
            label = "side by side" * bool(session.simulation_controller.pinned)
            help_text = "Show the pinned run's people beside the present ones, or hide them"
            commands.append(Command("K", help_text, self._toggle_pinned_world, label))
        return commands

    def build_help(self) -> Sequence[VisualType]:
        return build_key_table("Keys to start with", _BEGINNER_KEYS), Content(self.ABOUT)

    def list_exports(self) -> list[exports.Export]:
        session, frame = self.session, self.session.simulation_controller.status.frame
        if frame is None:
            return []
        charts = [
            *build_time_charts(frame, self._worlds.get_pinned_history(), self._show_theory, self._point_count),
            *frame.snapshots,
        ]
        world = self._worlds.build_charts() if frame.world else []
        visible_charts = [
            *world * self._worlds.display,
            *(charts[i] for i in self.grid.visible_indices if self.grid.display),
        ]
        pictures = exports.ChartSelection(
            self.current_title, visible_charts, [*world, *charts], self._describe_pinned_run(frame)
        )
        return exports.list_run_exports(session.simulation_controller, frame, pictures)

    def update_view(self) -> None:
        session, status = self.session, self.session.simulation_controller.status
        self._update_comparison()
        if frame := status.frame:
            self._update_layout(frame.world)
            self._show_run(frame, status)
            self._worlds.follow_frame(frame, immediate=status.state != "running")
        else:
            self._displayed_state = None
            self.world.show(None, self.explorer.terminal_profile, immediate=True)
            self.grid.show([], status.error_message or self.explorer.format_placeholder("Starting…"))
        # The shorter text is first, so that truncating a long caption does not hide the pinned-run note.
        remarks = sorted(
            [session.caption.format_for_run(session.config, frame)[1], self._describe_pinned_run(frame)], key=len
        )
        self.show_caption(" ".join(remarks).strip(), lead="New here? Press y for a guided tour." * session.offer_tour)
        self._show_state()

    def _show_state(self) -> None:
        """Update the headline and the timeline. While running, they follow the charts, whose redraws are throttled."""
        status = self.session.simulation_controller.status
        follows_charts = status.state == "running" and self.grid.display
        frame = (self.grid.displayed_source if follows_charts else None) or status.frame
        self.headline.show(
            [TextSpan(status.error_message, "$error")] if status.error_message else self._format_regime(frame)
        )
        self.show_time(frame)

    def _update_comparison(self) -> None:
        """Start or end the comparison with the pinned run. On a narrow screen it replaces the form."""
        was_comparing = self._worlds.is_comparing
        self._worlds.set_pinned_run(self.session.simulation_controller.pinned if self._show_pinned_world else None)
        if self._worlds.is_comparing != was_comparing and self.has_class("-narrow"):
            self.form.display = was_comparing
            self.call_after_refresh(self.sync)

    def _update_layout(self, world: World | None) -> None:
        """Put the agent view above the charts, or beside them for a network if the width allows."""
        width, height = self._view_container.size
        beside = world is not None and world.form != "rooms" and width >= _SIDE_BY_SIDE_MIN_WIDTH
        beside &= not self._worlds.is_comparing
        shown = world is not None and not self.grid.zoomed, not (world and self._world_zoomed)
        if (arrangement := (beside, shown, width, height)) == self._arrangement:
            return
        self._arrangement, both = arrangement, all(shown)
        self._worlds.display, self.grid.display = shown
        self._view_container.styles.layout = "horizontal" if beside else "vertical"
        self._worlds.styles.width = width * 3 // 5 if beside and both else "1fr"
        self._worlds.styles.height = math.ceil(height * 0.55) if both and not beside else "1fr"
        self._worlds.styles.margin = (0, 2 * beside * both, (height > 24 and not beside) * both, 0)
        self.grid.constraints = (
            GridConstraints(max_charts=4, width=width, height=9)
            if beside
            else GridConstraints(max_charts=max(1, width // 40), width=24, height=8)
            if both
            else GridConstraints()
        )

    @property
    def _point_count(self) -> int:
        return self.grid.chart_width * self._smooth

    def _show_run(self, frame: Frame, status: Status) -> None:
        pending = [forecast for forecast in frame.forecasts if forecast.flow is None and self._show_theory]
        if pending and not self._forecast_worker.busy:
            self._forecast_worker.submit(pending[-1].compute, bool, self.explorer.show_message_once)
        terminal_profile = self.explorer.terminal_profile
        world = frame.world
        points = self._point_count
        pinned = self._worlds.get_pinned_history()
        if world:  # the widgets share the bandwidth and CPU budgets
            self.grid.bytes_per_second, self.grid.cpu_fraction = 15_000, self.grid.cpu_fraction / 2
            self._worlds.set_budget(32_000, self.grid.cpu_fraction)
        else:
            self.grid.bytes_per_second = 42_000
        keys = self._selector.key_hints
        if (
            displayed_state := (
                frame,
                pinned,
                self._show_theory,
                points,
                len(pending),
                terminal_profile,
                keys,
                self._worlds.display,
            )
        ) != self._displayed_state:
            self._displayed_state = displayed_state
            immediate = status.state != "running" or self._selector.poll_selection_changed()
            self.world.show(world, terminal_profile, immediate)
            lines = build_time_charts(frame, pinned, self._show_theory, points)
            lines = [
                _label_lines_with_glyphs(chart, world if self._worlds.display else None, terminal_profile)
                for chart in lines
            ]
            charts = _match_group_markers([*lines, *frame.snapshots], world, terminal_profile)
            self.grid.show(
                charts,
                card=partial(render_agent_card, world, keys) if world and world.selected else None,
                immediate=immediate,
                source=frame,
            )
            if points != self._point_count:  # the chart width is known only after layout
                self._show_run(frame, status)

    def _format_regime(self, frame: Frame | None) -> list[TextSpan]:
        """Format the current regime, followed by as many details as fit."""
        if frame is None or not frame.states:
            return []
        first, *others = frame.states
        mark = (
            TextSpan("○ ", "dim")
            if frame.before_last_phase[frame.row_index]
            else TextSpan("● ", get_text_style(self.explorer.terminal_profile, first.colour))
        )
        displayed_world = self.world.scene.world if self.world.scene and self._worlds.display else frame.world
        parts = [mark, TextSpan(describe_category(first, displayed_world), "bold")]
        details = [TextSpan(f" · {other.label}") for other in others]
        if self._show_theory and (predicted := frame.predicted_regime):
            details.append(TextSpan(f" · the theory leads to: {predicted.label}", "dim"))
        for part in details:
            parts += [part] * (sum(len(each.text) for each in (*parts, part)) <= self.headline.size.width)
        return parts

    def _describe_pinned_run(self, frame: Frame | None) -> str:
        if not (frame and (pinned := self.session.simulation_controller.pinned)):
            return ""
        return f"Pinned, in faint lines: {join_last_items(pinned.describe_differences(frame)) or 'the same run'}."

    def _toggle_pin(self) -> None:
        controller = self.session.simulation_controller
        controller.pinned = None if controller.pinned else controller.status.frame
        self._show_pinned_world &= controller.pinned is not None

    def _toggle_pinned_world(self) -> None:
        """Show or hide the pinned run's agents, pinning the present run if none is pinned."""
        controller = self.session.simulation_controller
        self._show_pinned_world = not self._worlds.is_comparing
        controller.pinned = controller.pinned or controller.status.frame

    def toggle_zoom(self) -> None:
        self._world_zoomed = False
        super().toggle_zoom()

    def _toggle_world_zoom(self) -> None:
        self._world_zoomed, self.grid.zoomed = not self._world_zoomed, False

    def _toggle_smoothing(self) -> None:
        self._smooth = not self._smooth

    def _toggle_theory(self) -> None:
        self._show_theory = not self._show_theory


def _match_group_markers(
    charts: list[Chart], world: World | None, terminal_profile: TerminalProfile
) -> Sequence[Chart]:
    """On a monochrome terminal, give each group's lines the glyph of its agents."""
    if world is None or terminal_profile.colours != "none":
        return charts
    by_symbol = {terminal_profile.get_symbol(colour): colour for colour in Colour}
    new_colours = {
        g.colour: by_symbol.get(get_glyph(index, False, terminal_profile), g.colour)
        for index, g in enumerate(world.groups)
    }
    return [
        replace(
            chart, layers=[replace(layer, colour=new_colours.get(layer.colour, layer.colour)) for layer in chart.layers]
        )
        for chart in charts
    ]


def _label_lines_with_glyphs(chart: Chart, world: World | None, terminal_profile: TerminalProfile) -> Chart:
    """Beside a network, label each group's line with its glyph, which is shorter than its name."""
    lines = [each for each in chart.layers if isinstance(each, Line) and each.label and each.colour is not Colour.GREY]
    if not world or world.form != "network" or [each.colour for each in lines] != [g.colour for g in world.groups]:
        return chart
    return replace(
        chart, labels={line.label: get_glyph(index, False, terminal_profile) for index, line in enumerate(lines)}
    )
