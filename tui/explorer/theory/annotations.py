"""Adds the live run to the Theory tab's charts, and describes them for the caption."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from socsim.array_types import FloatArray
from socsim.colours import Colour
from socsim.plotting.chart import Chart, Layer, Line, Points, Rule

from ..simulation.frame import Frame
from ..simulation.time_series import smooth_frame
from .analysis import DiagramData, PortraitData, get_static_exposures, is_comparable

_EXPOSURE_TOLERANCE = 0.05  # as a fraction of links
_TRAIL_POINTS = 40  # outside a portrait the axes are noisy observables, so the trajectory is smoothed


def describe_exposure_mismatch(portrait: PortraitData, frame: Frame) -> list[str]:
    """Describe static exposures that differ from every fixed point by more than `_EXPOSURE_TOLERANCE`."""
    points, mismatches = portrait.points, []
    for name in get_static_exposures(frame).keys() & set(points.header):
        if len(points) and np.abs(points[name] - frame.current_row[name]).min() > _EXPOSURE_TOLERANCE:
            mismatches.append(f"{points.get_column(name).symbol} = {frame.current_row[name]:.2f}")
    return [f"The run's network stopped short of this theory's, at {', '.join(sorted(mismatches))}."] * bool(mismatches)


def describe_axes(portrait: PortraitData) -> list[str]:
    """Describe the columns on the chart's axes."""
    columns = map(portrait.points.get_column, portrait.axes)
    return [
        f"{direction}: {column.help[:1].lower()}{column.help[1:].partition(': ')[0].rstrip('.')}."
        for direction, column in zip(("Across", "Up"), columns, strict=False)
    ]


def get_trajectory(portrait: PortraitData, frame: Frame) -> tuple[FloatArray, FloatArray] | None:
    """Return the series of `frame` on the portrait's axes, or None if the run lacks them."""
    x, y = (frame.get_series(name) for name in (*portrait.axes, "")[:2])
    return None if x is None or y is None or np.isnan(x + y).all() else (x, y)


def add_trajectory(portrait: PortraitData, frame: Frame | None) -> Chart:
    """Return the chart with the run's trajectory up to `frame.step`."""
    if frame is None or not all(is_comparable(axis, portrait.experiment.settings) for axis in portrait.axes):
        return portrait.chart
    elapsed = replace(frame, steps=frame.steps[: frame.row_index + 1], cells=frame.cells[: frame.row_index + 1])
    window = frame.step // _TRAIL_POINTS if portrait.portrait_error else 1
    if (trajectory := get_trajectory(portrait, smooth_frame(elapsed, window))) is None:
        return portrait.chart
    x, y = trajectory
    layers = [*portrait.chart.layers, Line(x, y, label="run", colour=Colour.INK), _create_state_marker(x[-1], y[-1])]
    return replace(portrait.chart, layers=layers)


def add_cursor(diagram_data: DiagramData, values: Mapping[str, Any], frame: Frame | None) -> list[Chart]:
    """Return the diagram's charts with a rule at the parameter's value, and a marker at the run's state."""
    charts, value = [], float(values[diagram_data.diagram.name])
    for column, chart in zip(diagram_data.columns, diagram_data.charts, strict=True):
        layers = [Rule("x", value, colour=Colour.INK), *chart.layers]
        layers += (
            [_create_state_marker(value, frame.current_row[column])] if frame and column in frame.current_row else []
        )
        charts.append(replace(chart, title=f"{diagram_data.diagram.name} = {value:.6g}", layers=layers))
    return charts


def select_stable_branches(chart: Chart) -> Chart:
    """Return a diagram's `chart` without its unstable branches and special points."""
    layers = [layer for layer in chart.layers if not layer.label or (isinstance(layer, Line) and not layer.dashed)]
    return replace(chart, title="The states that can last", layers=layers)


def _create_state_marker(x: float, y: float) -> Layer:
    return Points([x], [y], colour=Colour.INK, marker="diamond")


def describe_special_points(diagram_data: DiagramData) -> str:
    """Return a sentence that lists the diagram's special points by kind."""
    diagram, descriptions = diagram_data.diagram, []
    for code, kind in enumerate(diagram.get_column("kind").categories):
        if values := dict.fromkeys(
            f"{at:.4g}" for at in np.sort(diagram[diagram.name][diagram.notable_rows & (diagram["kind"] == code)])
        ):
            descriptions.append(f"{kind.name} at {', '.join(values)}")
    return f"Along {diagram.name}: {'; '.join(descriptions) or 'no special point'}."
