"""Computes the phase portrait and bifurcation diagram of a configuration, and lists their exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from socsim.experiments.experiment import Experiment, Follows, Interval
from socsim.modelling.model import Model
from socsim.modelling.parameters import Real
from socsim.modelling.schedule import SCHEDULE, format_clause
from socsim.models.theories import uses_node_theory
from socsim.plotting.chart import Chart
from socsim.plotting.theory import build_diagram_chart, build_equilibria_chart, build_portrait_chart
from socsim.requests import prepare_theory
from socsim.results.csv_writer import write_table
from socsim.results.output import create_result
from socsim.theory.diagram import Diagram, compute_bifurcation_diagram
from socsim.theory.equilibria import Equilibria, find_equilibria
from socsim.theory.field import NoTheoryError
from socsim.theory.portrait import build_portrait
from socsim.theory.theory import TheoryTable

from ..run_config import get_default_range
from ..session.exports import CSV, Export, create_chart_data_export
from ..simulation.changes import COMMIT_ACTIONS
from ..simulation.frame import Frame
from .outcomes import Outcome, find_outcomes


@dataclass(frozen=True, eq=False)
class PortraitData:
    """The equilibria of an experiment, with their chart."""

    experiment: Experiment
    points: Equilibria
    chart: Chart
    axes: tuple[str, ...]  # the chart's x and y columns
    continuous: tuple[str, ...]  # the parameters that a diagram can vary
    portrait_error: NoTheoryError | None = None  # why the chart is not a portrait


@dataclass(frozen=True, eq=False)
class DiagramData:
    """A bifurcation diagram, with its charts."""

    experiment: Experiment
    diagram: Diagram
    columns: Sequence[str]
    charts: Sequence[Chart]  # one per column
    outcomes: Sequence[Outcome]


def get_static_exposures(frame: Frame) -> dict[str, float]:
    """Return t11 and t22 if the network was rewired and is now static, or else an empty dict."""
    is_static = "c" in frame.idle and frame.values.get("rewire_steps") and not frame.before_last_phase[frame.row_index]
    return {name: cell for name in ("t11", "t22") if is_static and 0 <= (cell := frame.current_row.get(name, -1)) <= 1}


def get_history_overrides(frame: Frame) -> dict[str, Any]:
    """Return theory parameters that account for the run's actions, and for changes made during rewiring."""
    changes, values = frame.applied_changes, dict[str, Any]()
    actions = {action.name for action in frame.start.model.actions}
    if frame.start.model.node_theory and not uses_node_theory(frame.start.model, frame.values):
        actions -= set(COMMIT_ACTIONS)  # the theory of two groups has no individual agents
        if frame.committed_equivalents:
            values |= {**frame.committed_equivalents, "committed_by": "random"}
    if clauses := [format_clause(0, each.values, each.action) for each in changes if each.action in actions]:
        values[SCHEDULE.name] = "; ".join(clauses)
    changed = any(name in frame.idle for each in changes if not each.action for name in each.values)
    if changed and not frame.values.get("graph") and (exposures := get_static_exposures(frame)):
        values |= {f"{name}_start": round(cell, 4) for name, cell in exposures.items()} | {"rewire_steps": 0}
    return values


def is_comparable(column: str, given: Mapping[str, Any]) -> bool:
    """Return whether a run should converge to the theory in `column`. The Q of a closed platform does not."""
    return not (column.startswith(("q_", "dq_")) and " close " in str(given.get(SCHEDULE.name)))


def compute_portrait(model: Model, given: Mapping[str, Any], detail: int = 2) -> PortraitData:
    """Compute the phase portrait, or only the fixed points if the theory has no two-dimensional projection."""
    theory = prepare_theory(Experiment(model, given), logs_advice=False).theory
    experiment = Experiment(model, given)
    continuous = tuple(parameter.name for parameter in theory.continuous_parameters)
    try:
        portrait = build_portrait(theory, detail)
    except NoTheoryError as portrait_error:
        points = find_equilibria(theory)
        axes = tuple(points.headline_columns[:2])
        return PortraitData(experiment, points, build_equilibria_chart(points), axes, continuous, portrait_error)
    return PortraitData(experiment, portrait.equilibria, build_portrait_chart(portrait), portrait.names, continuous)


def get_diagram_range(parameter: Real, value: float, requested: Interval | None) -> tuple[float, float]:
    """Return the `requested` or default range, extended by multiples of its length to include `value`."""
    low, high = sorted((requested.low, requested.high)) if requested else get_default_range(parameter)
    length = high - low
    if abs(value) < 1e6 * length:
        low = low - length * max(-((value - low) // length), 0)
        high = high + length * max(-((high - value) // length), 0)
    return max(low, parameter.low), min(high, parameter.high)


def compute_diagram(
    model: Model, given: Mapping[str, Any], ties: Mapping[str, str], name: str, low: float, high: float
) -> DiagramData:
    """Return the bifurcation diagram of `model` over the parameter `name`, from `low` to `high`."""
    experiment = Experiment(model, {name: Interval(low, high), **given, **{n: Follows(to) for n, to in ties.items()}})
    diagram = compute_bifurcation_diagram(
        prepare_theory(experiment, max_ranges=1, logs_advice=False).theory, name, low, high
    )
    columns = [column for column in diagram.headline_columns if is_comparable(column, given)][:2]
    charts = [build_diagram_chart(diagram, column) for column in columns]
    return DiagramData(experiment, diagram, columns, charts, find_outcomes(diagram))


def list_theory_exports(portrait: PortraitData | None, diagram_data: DiagramData | None) -> list[Export]:
    """Return the exports of the portrait and the diagram, skipping either if it is None."""
    exports = []
    if portrait:
        stem = portrait.experiment.model.name
        write = partial(_write_points, portrait.experiment)
        exports.append(Export("Fixed points", "With eigenvalues and basins, as CSV", f"{stem}-equilibria", CSV, write))
        exports.append(
            create_chart_data_export(
                "Portrait", "Nullclines, flow and basins", f"{stem}-portrait", [portrait.chart], portrait.experiment
            )
        )
    if diagram_data:
        name, write = (
            diagram_data.diagram.name,
            partial(_write_table, "bifurcations", diagram_data.experiment, diagram_data.diagram),
        )
        exports.append(
            Export(
                "Branches",
                f"The diagram in {name}, as CSV",
                f"{diagram_data.experiment.model.name}-{name}-branches",
                CSV,
                write,
            )
        )
    return exports


def _write_points(experiment: Experiment, path: Path, overwrite: bool) -> None:
    """Recompute the basins at the resolution of `socsim equilibria`, so that the command reproduces the file."""
    _write_table(
        "equilibria",
        experiment,
        compute_portrait(experiment.model, experiment.settings, detail=4).points,
        path,
        overwrite,
    )


def _write_table(kind: str, experiment: Experiment, table: TheoryTable, path: Path, overwrite: bool) -> None:
    model = experiment.model.get_unscheduled()  # the schedule's variables are already substituted
    experiment = Experiment(
        model, {name: value for name, value in experiment.settings.items() if name in model.parameters_by_name}
    )
    with create_result(path, kind, experiment, overwrite=overwrite) as stream:
        write_table(stream, table.header, table.iter_rows())
