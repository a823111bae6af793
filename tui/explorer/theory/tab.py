"""The Theory tab: the mean field at the form's parameter values."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from rich.table import Column, Table
from rich.text import Text

from socsim.modelling.parameters import Real, Whole, format_value
from socsim.modelling.schedule import SCHEDULE
from socsim.models.theories import uses_node_theory
from socsim.plotting.chart import Chart

from ...charts.layers import get_disc_glyph
from ..dialogs.base import TextDialog
from ..run_config import get_diagram_ranges
from ..session import exports
from ..session.targets import choose_initial_tab
from ..shared.commands import Command
from ..shared.run_tab import RunTab
from ..shared.theme import get_text_style
from ..simulation.frame import Frame
from ..widgets.bar import TextSpan
from ..widgets.chart_grid import GridConstraints
from ..workers import AsyncValue
from .analysis import (
    DiagramData,
    PortraitData,
    compute_diagram,
    compute_portrait,
    get_diagram_range,
    get_history_overrides,
    list_theory_exports,
)
from .annotations import (
    add_cursor,
    add_trajectory,
    describe_axes,
    describe_exposure_mismatch,
    describe_special_points,
    get_trajectory,
    select_stable_branches,
)
from .outcomes import find_run_label
from .overview import Overview

_MAX_LISTED_POINTS = 300
_OVERVIEW_CAPTION = (
    "Where bands overlap, the run's past decides. The theory shows averages: a run can tip sooner, "
    "by chance. ↑ ↓ choose another parameter."
)
_OVERVIEW_HEIGHT = 15  # a grid of twice this height also shows the stable branches
_DIAGRAM_CONSTRAINTS = GridConstraints(max_charts=2, height=14, shape=2.2)


class TheoryTab(RunTab):
    """The tab that displays the stable outcomes, or the phase portrait and the bifurcation diagram."""

    NAME = "theory"
    ABOUT = (
        "Theory shows the mean field: what the agents would do on average. Each band is the range over which an "
        "outcome can last. The key g shows the diagrams behind them. In the portrait, arrows are the flow, "
        "discs are stable states, and each shaded basin flows to the disc in it. The diagram follows the fixed points "
        "along the parameter that is chosen in the form: solid where stable, dashed where not."
    )
    _varied = ""
    _displayed_state: object = None
    _prefers_diagram = False

    def initialise_view(self) -> None:
        self._portrait: AsyncValue[PortraitData] = AsyncValue(self.explorer.dispatch_call)
        self._diagram: AsyncValue[DiagramData] = AsyncValue(self.explorer.dispatch_call)

    def reset(self) -> None:
        super().reset()
        self._prefers_diagram = choose_initial_tab(self.session.preset, whole_preset=False) == self.NAME

    @property
    def _shows_diagram(self) -> bool:
        """Whether the diagrams replace the overview. They also do if no parameter's branches can be computed."""
        has_no_branches = self._portrait.value and (not self._varied or self._diagram.error_message)
        return self._prefers_diagram or bool(has_no_branches)

    def _toggle_diagram(self) -> None:
        self._prefers_diagram = not self._prefers_diagram
        self.grid.reset()

    def get_commands(self) -> list[Command]:
        if is_detailed := self._shows_diagram:
            own = [Command("g", "Show which outcomes can last, as bands", self._toggle_diagram, "bands")]
        else:
            own = [Command("g v z", "Show the full diagram and the portrait", self._toggle_diagram, "diagram")]
        points_label = "points" * bool(self._portrait.value and is_detailed)
        own.append(Command("u", "List the fixed points", self._show_fixed_points, points_label))
        if self._portrait_values:
            label = "portrait" * is_detailed
            own.append(Command("U a", "Adopt the values that a portrait needs", self._apply_portrait_values, label))
        return [*own, *self.get_run_commands()]

    def list_exports(self) -> list[exports.Export]:
        stem = f"{self.session.config.model.name}-theory"
        portrait, diagram_data = self._get_current_data()
        all_charts = self._build_charts(portrait, diagram_data, self.session.simulation_controller.status.frame)
        charts = exports.ChartSelection("", self.grid.visible_charts or all_charts[:1], all_charts)
        given = " ".join(f"{name}={format_value(value)}" for name, value in self._get_theory_values().items())
        settings = f"The theory of {self.session.config.model.name}, at {given or 'its defaults'}."
        return [
            *list_theory_exports(portrait, self._diagram.value),
            *exports.list_picture_exports(stem, charts, settings),
        ]

    def _get_theory_values(self) -> dict[str, Any]:
        """Return the explicit parameter values, with scheduled and manual changes applied."""
        config, now, frame = self.session.config, self.session.values, self.session.simulation_controller.status.frame
        own = (name for name in now if name in config.overrides or name not in config.model.derived_defaults)
        given = {n: now[n] for n in own if n != SCHEDULE.name and (n in config.overrides or now[n] != config.values[n])}
        if frame and "network_seed" in now and (uses_node_theory(config.model, now) or now.get("graph")):
            # The same network, committed agents and costs as the run.
            given["network_seed"] = frame.start.values.get("network_seed", 0)
        return given | (get_history_overrides(frame) if frame and frame.start.model.name == config.model.name else {})

    def _request_updates(self) -> None:
        model, given, now = self.session.config.model, self._get_theory_values(), self.session.values
        self._portrait.request_update(compute_portrait, model, given)
        portrait = self._portrait.value
        if not portrait or portrait.experiment.model is not model:
            return
        names = [
            name
            for name in portrait.continuous
            if name in model.parameters_by_name and name not in self.session.config.measured
        ]
        chosen = self.form.current.name if self.form.current else ""
        self._varied = next((name for name in (chosen, self._varied, *names) if name in names), "")
        if isinstance(parameter := model.parameters_by_name.get(self._varied), Real):
            requested = get_diagram_ranges(self.session.preset.experiment).get(self._varied)
            ties = {tied: leader for tied, leader in self.session.ties.items() if tied != self._varied}
            given = {name: value for name, value in given.items() if name != self._varied and name not in ties}
            self._diagram.request_update(
                compute_diagram,
                model,
                given,
                ties,
                self._varied,
                *get_diagram_range(parameter, now[self._varied], requested),
            )

    def _get_current_data(self) -> tuple[PortraitData | None, DiagramData | None]:
        """Return the portrait and the diagram, each replaced by None if it belongs to another model."""
        model, portrait, diagram_data = self.session.config.model, self._portrait.value, self._diagram.value
        if not portrait or portrait.experiment.model is not model:
            return None, None
        return (
            portrait,
            diagram_data if diagram_data and self._varied and diagram_data.experiment.model is model else None,
        )

    def update_view(self) -> None:
        self._request_updates()
        frame, (portrait, diagram_data) = self.session.simulation_controller.status.frame, self._get_current_data()
        value = self.session.values[diagram_data.diagram.name] if diagram_data else None
        displayed_state = (portrait, diagram_data, value, self._shows_diagram, self.grid.size, frame)
        if displayed_state != self._displayed_state or not (diagram_data or (portrait and self._shows_diagram)):
            immediate = (
                not isinstance(self._displayed_state, tuple) or displayed_state[:-1] != self._displayed_state[:-1]
            )
            self._displayed_state = displayed_state
            if diagram_data and not self._shows_diagram:
                self._show_overview(diagram_data, frame, immediate)
            else:
                self.grid.constraints = _DIAGRAM_CONSTRAINTS
                self.grid.show(
                    self._build_charts(portrait, diagram_data, frame) if self._shows_diagram else [],
                    self._portrait.error_message or self.explorer.format_placeholder("Computing the theory…"),
                    immediate=immediate,
                )
        if portrait and self._shows_diagram:
            headline, remarks = self._format_headline(portrait), self._collect_remarks(portrait, diagram_data, frame)
        elif portrait and diagram_data:
            title = self.session.config.model.parameters_by_name[diagram_data.diagram.name].title
            headline = [TextSpan("What can last", "bold"), TextSpan(f", by {title}")]
            mismatches = describe_exposure_mismatch(portrait, frame) if frame else []
            remarks = [*mismatches, _OVERVIEW_CAPTION, *diagram_data.diagram.notes]
        else:
            headline, remarks = [], []
        is_computing = not (self._portrait.is_current and (self._diagram.is_current or not portrait))
        self.headline.show(headline, [TextSpan(" …" * is_computing, "$warning")])
        self.show_time()
        self.show_caption(" ".join(remarks), lead=self._explain_unchanged_axis() if diagram_data else "")

    def _explain_unchanged_axis(self) -> str:
        """Return why the diagram does not vary the parameter that is selected in the form, or an empty string."""
        config, name = self.session.config, self.form.current.name if self.form.current else ""
        parameters = config.model.parameters_by_name
        if name == self._varied or name not in parameters:
            return ""
        if name in config.measured:
            reason = "comes from your file"
        elif isinstance(parameters[name], Whole) or not isinstance(parameters[name], Real):
            reason = "has no continuous range"
        else:
            reason = "does not move the steady states"
        return f"{parameters[name].title} {reason}, so this stays by {parameters[self._varied].title}."

    def _build_charts(
        self, portrait: PortraitData | None, diagram_data: DiagramData | None, frame: Frame | None
    ) -> list[Chart]:
        """Return the portrait and the diagrams. The diagrams come first if there is no portrait."""
        charts = [add_trajectory(portrait, frame)] if portrait else []
        diagrams = add_cursor(diagram_data, self.session.values, frame) if diagram_data else []
        return diagrams + charts if self._portrait_values else charts + diagrams

    def _show_overview(self, diagram_data: DiagramData, frame: Frame | None, immediate: bool) -> None:
        diagram, outcomes = diagram_data.diagram, diagram_data.outcomes
        value = float(self.session.values[diagram.name])
        row = frame.current_row if frame and not frame.before_last_phase[frame.row_index] else {}
        predicted = frame.predicted_regime if frame else None
        run_label = find_run_label(diagram, outcomes, value, row)
        overview = Overview(diagram, outcomes, value, run_label, predicted.label if predicted else "")
        charts = []
        if self.grid.size.height >= 2 * _OVERVIEW_HEIGHT:
            charts = [select_stable_branches(chart) for chart in add_cursor(diagram_data, self.session.values, frame)]
        self.grid.constraints = GridConstraints(max_charts=2, width=self.grid.size.width, height=_OVERVIEW_HEIGHT)
        self.grid.show(charts[:1], card=overview.render, immediate=immediate)

    def _format_headline(self, portrait: PortraitData) -> list[TextSpan]:
        """Format the stable states, with the basin fraction of each regime."""
        points, regime, terminal_profile = portrait.points, portrait.points.regime, self.explorer.terminal_profile
        stable = np.flatnonzero(points["stable"] == 1)
        what = "kinds " if "copies" in points.header else "fixed points " * (self.headline.size.width > 70)
        count = f"{len(stable)} of {len(points)} {what}stable"
        if points.notes and len(stable) == len(points):  # saddles were not searched for
            count = f"{len(stable)} stable found"
        parts = [TextSpan(count, "bold", self._show_fixed_points)]
        kinds = [
            (category, rows)
            for code, category in enumerate(regime.categories if regime else ())
            if regime and len(rows := stable[points[regime.name][stable] == code])
        ]
        for category, rows in kinds:
            share = f" {points['basin'][rows].sum():.0%}" if "basin" in points.header else ""
            mark = TextSpan(
                f"  {get_disc_glyph(category.colour, terminal_profile)} ",
                get_text_style(terminal_profile, category.colour),
            )
            parts += [mark, TextSpan(f"{category.label}{share}")]
        if kinds and sum(len(part.text) for part in parts) > self.headline.size.width:
            parts[0] = TextSpan("Stable:", "bold", self._show_fixed_points)
        return parts

    def _collect_remarks(
        self, portrait: PortraitData, diagram_data: DiagramData | None, frame: Frame | None
    ) -> list[str]:
        remarks = [self._diagram.error_message]
        if portrait.portrait_error:
            remarks += ["Solid branches are stable." * bool(self._portrait_values and diagram_data)]
            remarks += ["Press U for a portrait." * bool(self._portrait_values), str(portrait.portrait_error)]
        elif frame and get_trajectory(portrait, frame) is None:
            remarks.append("This run does not move in the portrait's plane, so it leaves no trail.")
        remarks += describe_exposure_mismatch(portrait, frame) if frame else []
        remarks += (
            describe_axes(portrait)
            if self.grid.visible_indices.start == 0 and not (self._portrait_values and diagram_data)
            else []
        )
        notes = dict.fromkeys([*portrait.points.notes, *(diagram_data.diagram.notes if diagram_data else ())])
        return [
            remark
            for remark in (*remarks, *notes, describe_special_points(diagram_data) if diagram_data else "")
            if remark
        ]

    @property
    def _portrait_values(self) -> Mapping[str, Any]:
        portrait = self._portrait.value
        current = portrait and portrait.experiment.model is self.session.config.model
        return portrait.portrait_error.remedy if current and portrait and portrait.portrait_error else {}

    def _apply_portrait_values(self) -> None:
        session, self._prefers_diagram = self.session, True
        session.load_worker.submit(
            partial(session.config.apply_edits, self._portrait_values), session.restart, self.explorer.show_error
        )

    def _show_fixed_points(self) -> None:
        if not (portrait := self._portrait.value):
            return
        points = portrait.points
        requested = (
            *portrait.axes,
            "type",
            points.regime.name if points.regime else "",
            "basin",
            "copies",
            "eigenvalue_1_real",
        )
        shown = [points.header.index(name) for name in requested if name in points.header]
        table = Table(*(Column(Text(points.header[i])) for i in shown), box=None, pad_edge=False)
        for row in points.iter_rows(slice(_MAX_LISTED_POINTS)):
            table.add_row(*(Text(f"{row[i]:.5g}" if isinstance(row[i], float) else str(row[i] or "")) for i in shown))
        more = [f"Export the fixed points for all {len(points):,} rows."] * (len(points) > _MAX_LISTED_POINTS)
        self.explorer.show_dialog(TextDialog(portrait.chart.title, table, *more, *points.notes))
