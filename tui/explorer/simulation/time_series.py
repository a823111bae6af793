"""Time-series charts of the live run, with change markers, forecasts and the pinned run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from socsim.colours import Colour
from socsim.modelling.columns import Column
from socsim.modelling.model import Panel
from socsim.plotting.chart import Axis, Chart, Layer, Line, Rule
from socsim.plotting.limit import LIMIT_LABEL
from socsim.plotting.series import build_default_panels, build_panel_chart, expand_column_names, recolour_platforms

from .forecast import compute_horizon
from .frame import PHASE, Frame

MAX_FAMILY_COLUMNS = 12  # per column family, such as one column per platform
_DENSE_LINE_COUNT = 8  # more lines than this get a tighter y axis


def build_time_charts(frame: Frame, pinned: Frame | None, theory: bool, points: int = 0) -> list[Chart]:
    """Build one chart per varying panel. The x axis grows by doubling, so that existing points rarely move.

    If `points` is nonzero, rows are averaged into that many windows to reduce noise.
    """
    end_step, last = frame.end_step, max(frame.max_step, pinned.max_step if pinned else 0)
    axis_end = compute_horizon(last - 1, end_step, min(max(end_step // 16, 10), 1000))
    window = axis_end // points if points else 1
    panels = sorted(_select_varying_panels(frame, pinned), key=partial(_is_constant, frame))
    frame, title_suffix = _select_top_columns(frame)
    frame = replace(frame, columns=recolour_platforms(frame.start.model, frame.columns, frame.world))
    pinned = pinned and _select_columns(pinned, {column.name for column in frame.columns})
    frame, pinned = smooth_frame(frame, window, frame.step), pinned and smooth_frame(pinned, window)
    axis = Axis("step", (0, axis_end))
    marks = [Rule("x", at) for at in frame.marks if 0 < at <= axis_end]
    charts: list[Chart] = []
    for panel in panels:
        chart = build_panel_chart(panel, frame.columns, frame.steps, frame.cells)
        columns = _get_panel_columns(panel, frame)
        pinned_lines = list(_iter_pinned_lines(pinned, columns)) if pinned else []
        forecast_lines = _build_forecast_lines(frame, columns, is_limit=False) if theory else []
        limit_lines = _build_forecast_lines(frame, columns, is_limit=True) if theory else []
        layers = [*limit_lines, *pinned_lines, *marks, *forecast_lines, *chart.layers]
        if not charts:  # only the first chart has these legend entries
            layers += [Line([], [], label="theory", colour=Colour.GREY, dashed=True)] * bool(forecast_lines)
            layers += [Line([], [], label=LIMIT_LABEL, colour=Colour.GREY, dashed=True, faint=True)] * bool(limit_lines)
            layers += [Line([], [], label="pinned", colour=Colour.GREY, faint=True)] * bool(pinned_lines)
        y = _tighten_axis(chart.y, [*pinned_lines, *chart.layers]) if len(columns) > _DENSE_LINE_COUNT else chart.y
        charts.append(replace(chart, title=chart.title + title_suffix, x=axis, y=y, layers=layers, cursor=frame.step))
    return charts


def _tighten_axis(axis: Axis, layers: Sequence[Layer]) -> Axis:
    """Lower the upper limit of a 0 to 1 axis if all values are small."""
    if axis.limits != (0, 1):
        return axis
    highest = max(np.nan_to_num(layer.y).max() for layer in layers if isinstance(layer, Line))
    return replace(axis, limits=(0, next((top for top in (0.1, 0.2, 0.5) if highest <= top), 1)))


def build_placeholder_charts(frame: Frame | None, points: int) -> list[Chart]:
    """Build charts of the live run, to show until a scan has its first row."""
    charts = build_time_charts(frame, None, theory=False, points=points)[:2] if frame else []
    return [replace(chart, title=f"Meanwhile, one run: {chart.title}") for chart in charts]


def smooth_frame(frame: Frame, window: int, exact: int = 0) -> Frame:
    """Average rows over `window` steps, ignoring NaN. The first row and that of step `exact` are unchanged."""
    if window < 2:
        return frame
    starts = np.flatnonzero(np.diff(-(-frame.steps // window), prepend=-1))
    rows = np.column_stack([frame.steps, frame.cells])
    filled = np.add.reduceat(np.isfinite(rows), starts, dtype=float)
    means = np.add.reduceat(np.nan_to_num(rows, posinf=0, neginf=0), starts) / np.where(filled, filled, np.nan)
    if len(own := np.flatnonzero(frame.steps == exact)):
        means[np.searchsorted(starts, own[0], "right") - 1] = rows[own[0]]
    return replace(frame, steps=means[:, 0], cells=means[:, 1:])


def _select_varying_panels(frame: Frame, pinned: Frame | None) -> list[Panel]:
    """Return the panels whose values differ between steps or from `pinned`, or all panels if there is none."""

    def is_varying(panel: Panel) -> bool:
        for column in _get_panel_columns(panel, frame):
            series = [run.get_series(column.name) for run in (frame, pinned) if run]
            cells = np.concatenate([each for each in series if each is not None])
            finite_cells = cells[np.isfinite(cells)]
            if (finite_cells != finite_cells[:1]).any():
                return True
        return False

    return list(filter(is_varying, _get_panels(frame))) or list(_get_panels(frame))


def _get_panels(frame: Frame) -> Sequence[Panel]:
    model = frame.start.model
    return model.panels or build_default_panels(model.columns)


def _is_constant(frame: Frame, panel: Panel) -> bool:
    """Return whether a multi-phase run has constant values in `panel` throughout the current phase."""
    if (phase := frame.get_series(PHASE)) is None:
        return False
    names = expand_column_names(panel.columns, [column.name for column in frame.columns])
    cells = np.nan_to_num(
        frame.cells[np.ix_(phase == phase[frame.row_index], [c.name in names for c in frame.columns])]
    )
    return bool((cells == cells[:1]).all())


def _get_panel_columns(panel: Panel, frame: Frame) -> tuple[Column, ...]:
    names = expand_column_names(panel.columns, [column.name for column in frame.columns])
    return tuple(column for column in frame.columns if column.name in names)


def _select_top_columns(frame: Frame) -> tuple[Frame, str]:
    """Keep the `MAX_FAMILY_COLUMNS` members with the highest current values. Also return a title suffix."""
    families = [column for column in frame.start.model.columns if column.per and column.only != "scan"]
    if not families or (count := frame.values[families[0].per]) <= MAX_FAMILY_COLUMNS:
        return frame, ""
    first = next(i for i, column in enumerate(frame.columns) if column.name == f"{families[0].name[:-1]}1")
    best = np.argsort(-frame.cells[frame.row_index, first : first + count], kind="stable")[:MAX_FAMILY_COLUMNS] + 1
    names = {column.name for column in frame.start.model.columns}
    names |= {f"{family.name[:-1]}{k}" for family in families for k in best}
    return _select_columns(frame, names), f" (top {MAX_FAMILY_COLUMNS})"


def _select_columns(frame: Frame, names: set[str]) -> Frame:
    indices = [index for index, column in enumerate(frame.columns) if column.name in names]
    return replace(frame, columns=tuple(frame.columns[index] for index in indices), cells=frame.cells[:, indices])


def _iter_pinned_lines(pinned: Frame, columns: tuple[Column, ...]) -> Iterator[Layer]:
    for column in columns:
        if (cells := pinned.get_series(column.name)) is not None:
            yield Line(pinned.steps, cells, colour=column.colour, faint=True)


def _build_forecast_lines(frame: Frame, columns: tuple[Column, ...], is_limit: bool) -> list[Layer]:
    """Draw each forecast, or its limit, until the next one starts. With more than two columns, draw only the latest."""
    lines: list[Layer] = []
    forecasts = [forecast for forecast in frame.forecasts if forecast.flow][0 if len(columns) <= 2 else -1 :]
    ends = [*(forecast.start for forecast in forecasts[1:]), np.inf]
    for column in columns:
        if frame.max_step and np.isnan(frame.cells[:, frame.columns.index(column)]).all():
            continue  # for example, an empty group
        segments = [
            np.array([flow["step"], flow[column.name]])[:, flow["step"] <= end]
            for forecast, end in zip(forecasts, ends, strict=False)
            if (flow := forecast.limit_flow if is_limit else forecast.flow) and column.name in flow
        ]
        if segments:
            x, y = np.hstack([part for segment in segments for part in (segment, np.full((2, 1), np.nan))])
            lines.append(Line(x, y, colour=column.colour, dashed=True, faint=is_limit))
    return lines
