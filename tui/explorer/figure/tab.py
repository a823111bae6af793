"""The Figure tab: a preset's figure, as `socsim reproduce` draws it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from textual.containers import Vertical
from textual.widget import Widget

from socsim.formatting import format_duration

from ..session import exports
from ..shared.base_tab import Tab
from ..shared.commands import Command
from ..simulation.time_series import build_placeholder_charts
from ..widgets.bar import TextSpan, build_progress_bar
from ..widgets.chart_grid import GridConstraints
from ..widgets.form import Field
from .controller import FigureController


class FigureTab(Tab):
    """The tab that computes and displays a preset's figure."""

    NAME = "figure"
    ABOUT = (
        "Figure shows the preset's figure, from its own values and seeds, as `socsim reproduce` draws it. A cheap one "
        "is made at once, and a long one waits for space. Live plays one of its runs, and Scan lets you change it."
    )

    def initialise_view(self) -> None:
        self.grid.constraints = GridConstraints(max_charts=6, width=36, height=12, shape=2.6)

    @property
    def controller(self) -> FigureController:
        """The controller of the open preset's figure, created on first use."""
        session = self.session
        if not isinstance(session.preset_task, FigureController):
            session.preset_task = FigureController(session.preset, session.notify_change)
        return session.preset_task

    def compose_body(self) -> Iterable[Widget]:
        yield Vertical(self.headline, self.grid, self.caption_panel, id="main")

    def build_fields(self) -> Sequence[Field]:
        return []

    @property
    def current_title(self) -> str:
        return self.session.preset.title or self.session.preset.name

    @property
    def caption_line_count(self) -> int:
        return 3 + self.size.height // 34

    def get_commands(self) -> list[Command]:
        controller = self.controller
        toggle = "stop" if controller.running else "" if controller.complete else "resume"
        return [Command("space", "Make the rest of the figure, or stop", self._toggle_computation, toggle)]

    def _toggle_computation(self) -> None:
        controller = self.controller
        if controller.running:
            controller.stop()
        else:
            controller.start(requested=True)

    def list_exports(self) -> list[exports.Export]:
        controller = self.controller
        if not controller.figure:
            return []
        figure = replace(
            controller.figure, caption="Unfinished. " * (not controller.complete) + controller.figure.caption
        )
        return [exports.create_picture_export("Picture", controller.preset.name, figure)]

    def update_view(self) -> None:
        controller = self.controller
        if not controller.started and controller.preset.figure:
            controller.start(requested=False)
        figure = controller.figure
        self.headline.show(self._format_progress(), self.paging)
        caption = f"{controller.preset.watch} {figure.caption if figure else controller.preset.citation}"
        self.show_caption(controller.error_message or caption, is_error=bool(controller.error_message))
        waiting = self.explorer.format_placeholder("Making the figure…") if controller.running else ""
        charts = figure.charts if figure else []
        if not charts and controller.progress and not controller.error_message:
            charts = build_placeholder_charts(self.session.simulation_controller.status.frame, self.grid.chart_width)
        self.grid.show(charts, waiting, immediate=not controller.running)

    def _format_progress(self) -> list[TextSpan]:
        controller, progress = self.controller, self.controller.progress
        remaining = "" if controller.seconds_left is None else f"about {format_duration(controller.seconds_left)}"
        if controller.complete:
            return [
                TextSpan("■ complete", "bold"),
                TextSpan("  Live plays one of its runs, and Scan lets you change it.", "dim"),
            ]
        if not controller.running:
            hint = f"  Press space for the rest{f', which takes {remaining}' if remaining else ''}."
            return [
                TextSpan("‖ unfinished", "bold"),
                TextSpan(hint * (not controller.error_message), "", self._toggle_computation),
            ]
        if progress:
            return build_progress_bar(progress.reached, progress.total, controller.seconds_left)
        return [TextSpan("… starting", "bold")]
