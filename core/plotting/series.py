"""Charts of a time series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..colours import MEMBER_COLOURS
from ..modelling.columns import Column
from ..modelling.model import Model, Panel
from ..results.result import FloatArray, Result
from .axes import build_axis, build_legend_entries, iter_groups
from .chart import Axis, Chart, Figure, Line
from .world import World

_MAX_PANELS = 6


def expand_column_names(declared: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the `names` that match `declared`, in which `activity_k` matches `activity_1`, `activity_2` and so on."""

    def matches_template(template: str, name: str) -> bool:
        return name == template or (template.endswith("_k") and name.rstrip("0123456789") == template[:-1])

    return [name for template in declared for name in names if matches_template(template, name)]


def recolour_platforms(model: Model, columns: Sequence[Column], world: World | None) -> tuple[Column, ...]:
    """Return `columns` with a colour for each platform, using the colours of the agents' groups last.

    Parameters
    ----------
    model : Model
        The model that declares the columns.
    columns : sequence of Column
        The columns of a time series.
    world : World or None
        The agents that are drawn beside the charts. Unless they are in rooms, no colour changes.
    """
    if world is None or world.form != "rooms":
        return tuple(columns)
    group_colours = {group.colour for group in world.groups}
    palette = sorted(MEMBER_COLOURS, key=lambda colour: colour in group_colours)
    families = {column.name[:-1] for column in model.columns if column.per}

    def recolour_column(column: Column) -> Column:
        family = column.name.rstrip("0123456789")
        if family not in families or family == column.name:
            return column
        return replace(column, colour=palette[(int(column.name.removeprefix(family)) - 1) % len(palette)])

    return tuple(map(recolour_column, columns))


def build_panel_chart(panel: Panel, columns: Sequence[Column], steps: ArrayLike, values: FloatArray) -> Chart:
    """Return the chart of one of a model's panels.

    Parameters
    ----------
    panel : Panel
        The title, limits and column names of the chart.
    columns : sequence of Column
        The columns of the series.
    steps : array_like
        The step of each row.
    values : ndarray
        The series, of shape (len(steps), len(columns)).
    """
    return _build_chart(panel, {column.name: (column, values[:, index]) for index, column in enumerate(columns)}, steps)


def build_series_figure(model: Model, columns: Sequence[Column], steps: ArrayLike, values: FloatArray) -> Figure:
    """Return a figure with a chart for each panel.

    Parameters
    ----------
    model : Model
        The model that declares the panels.
    columns : sequence of Column
        The columns of the series.
    steps : array_like
        The step of each row.
    values : ndarray
        The series, of shape (len(steps), len(columns)).
    """
    return Figure("", [build_panel_chart(panel, columns, steps, values) for panel in _select_panels(model, columns)])


def build_panel_charts(result: Result) -> list[Chart]:
    """Return a chart for each of the model's panels that has non-missing values in `result`."""
    steps, *with_gaps = _insert_run_gaps(result, *(result.cells[name] for name in ("step", *result.observables)))
    series = {
        name: (result.describe_column(name), values) for name, values in zip(result.observables, with_gaps, strict=True)
    }
    return [
        _build_chart(panel, series, steps)
        for panel in _select_panels(result.model, [series[n][0] for n in result.non_missing_columns])
    ]


def build_lines_chart(result: Result, x: str, ys: Sequence[str], by: str = "") -> Chart:
    """Return a line chart of the columns `ys` against `x`, in row order."""
    layers, (x_values,) = [], _insert_run_gaps(result, result.cells[x])
    for y, name, colour in build_legend_entries(result, ys):
        for level, group_colour, rows in iter_groups(result, by, colour):
            (y_values,) = _insert_run_gaps(result, np.where(rows, result.cells[y], np.nan))
            layers.append(Line(x_values, y_values, label=level or name, colour=group_colour))
    y_axis = build_axis(result, *ys)
    return Chart("", build_axis(result, x), y_axis if len(ys) < 4 else Axis("", y_axis.limits), layers)


def _insert_run_gaps(result: Result, *columns: FloatArray) -> list[FloatArray]:
    """Return `columns` with NaN inserted wherever `step` decreases, as between the runs of one file."""
    restarts = np.flatnonzero(np.diff(result.cells.get("step", np.zeros(1))) < 0) + 1
    return [np.insert(values, restarts, np.nan) if len(restarts) else values for values in columns]


def build_default_panels(columns: Sequence[Column]) -> list[Panel]:
    """Return a panel for each numeric entry of `columns`, for a model that declares no panels."""
    return [Panel(column.symbol, (column.name,), column.limits) for column in columns if not column.categories]


def _select_panels(model: Model | None, columns: Sequence[Column]) -> list[Panel]:
    names = [column.name for column in columns]
    declared = [panel for panel in model.panels if expand_column_names(panel.columns, names)] if model else []
    return declared or build_default_panels(columns)[:_MAX_PANELS]


def _build_chart(panel: Panel, series: dict[str, tuple[Column, FloatArray]], steps: ArrayLike) -> Chart:
    shown = [series[name] for name in expand_column_names(panel.columns, list(series))]
    lines = [
        Line(steps, values, label=column.symbol if len(shown) > 1 else "", colour=column.colour)
        for column, values in shown
    ]
    return Chart(panel.title, Axis("step"), Axis("", panel.limits), lines)
