"""The control of a paired scan, and the pairing of each run with its control run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, build_unknown_name_error
from ..experiments.experiment import Levels, PointColumn, get_point_columns
from ..experiments.file_settings import get_file_labels
from ..experiments.points import list_schedules
from ..modelling.arms import ARM
from ..modelling.parameters import format_value
from ..modelling.schedule import SCHEDULE, list_placeholders
from ..results.result import IndexArray, Result, group_rows
from ..scans.plan import POINT_ID

CONTROL = "control"  # the column of a paired summary that names it


class Control(NamedTuple):
    """The runs with which the others are compared."""

    cells: dict[str, float]  # their encoded value on each axis of comparison
    label: str  # such as "arm=none"


def find_control(result: Result, against: str | None = None) -> Control | None:
    """Return the control of a paired scan, or None if it has none.

    Parameters
    ----------
    result : Result
        The runs.
    against : str, optional
        An axis, whose first value is the control, or `NAME=VALUE`. The default is the first of `list_control_axes`.
    """
    name, _, value_text = (part.strip() for part in (against or "").partition("="))
    grid = [axis for axis in result.axes if axis not in result.drawn]
    if against and not result.paired:
        raise InputError("Only the runs of a scan made with --paired can be compared in pairs.")
    if against and name.lower() not in grid:
        raise build_unknown_name_error("axis to compare along:", name, grid)
    if not (result.paired and grid and len(result)) or "replicate" not in result or result.kind != "scan":
        return None
    if not (axis := name.lower() or next(iter(list_control_axes(result)), "")):
        return None
    if value_text:
        row = _find_row(result, axis, value_text)
        if row is None:
            raise InputError(f"No run has {axis}={value_text}, so that cannot be the control.")
    elif (row := _find_first_level_row(result, axis)) is None:
        return None
    table = get_point_columns(result.experiment) if result.experiment else {}
    table = {name: setting for name, setting in table.items() if name in result.axes}
    is_crossed = against or axis not in table or _is_crossed(table, axis)
    axes = [axis] if is_crossed else list(table)  # otherwise some points would have no control
    values = result.row(row)
    label = " ".join(f"{name}={format_value(values[name]) or 'none'}" for name in axes)
    return Control({name: float(result.cells[name][row]) for name in axes}, label)


def list_control_axes(result: Result) -> list[str]:
    """Return the axes along which a paired scan can be compared, the likeliest intervention first.

    The order does not depend on the order in which they were given: arms and schedules, the strengths and durations of
    scheduled events, parameters that the papers lack, live ones, and then the declared order.

    Parameters
    ----------
    result : Result
        The runs.
    """
    model = result.model
    axes = [axis for axis in result.axes if axis not in (*result.drawn, *result.sampled)]
    if not model:
        return sorted(axes, key=lambda axis: (axis != ARM, result.names.index(axis)))
    texts = result.words.get(SCHEDULE.name) or list_schedules(result.experiment.settings if result.experiment else {})
    dose_names = {name for text in texts for used in list_placeholders(model, text) for name in used.dose_names}
    declared = model.get_unscheduled().parameters_by_name

    def get_rank(axis: str) -> tuple[int, ...]:
        parameter, row = declared.get(axis), _find_first_level_row(result, axis)
        starts_at_zero = axis not in result.words and row is not None and result.cells[axis][row] == 0
        is_dose = axis in dose_names or bool(parameter and parameter.live and parameter.ours)
        preferences = (
            axis == ARM,
            axis == SCHEDULE.name,
            is_dose and starts_at_zero,
            axis in dose_names,
            is_dose,
            not parameter or parameter.live,
        )
        return (*(not holds for holds in preferences), result.names.index(axis))

    return sorted(axes, key=get_rank)


def _find_first_level_row(result: Result, axis: str) -> int | None:
    """Return a row that has the first value of `axis`, or None if no such run has finished."""
    setting = result.experiment.settings.get(axis) if result.experiment else None
    if POINT_ID in result and (isinstance(setting, PointColumn) or (axis == ARM and not setting)):
        return _find_first(result.cells[POINT_ID] == 1)
    if not isinstance(setting, Levels):
        return 0
    first = format_value(setting.values[0])
    return _find_row(result, axis, get_file_labels(result.experiment).get(axis, {}).get(first, first))


def _find_row(result: Result, axis: str, value_text: str) -> int | None:
    if axis in result.words:
        return _find_first(result.match_label(axis, value_text))
    try:
        return _find_first(result.cells[axis] == float(value_text))
    except ValueError:
        return None


def _find_first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def _is_crossed(table: dict[str, PointColumn], axis: str) -> bool:
    """Return whether each row of `table` has a counterpart that differs only in having the first value of `axis`."""
    rows = list(zip(table[axis].column, *(each.column for name, each in table.items() if name != axis), strict=True))
    return {row[1:] for row in rows} == {row[1:] for row in rows if row[0] == rows[0][0]}


def find_control_rows(result: Result, control: Control) -> IndexArray:
    """Return each run's control row, or -1 if it has none or is itself a control.

    That row has the values of `control`, and the same seed and the same values on all other axes.
    """
    other_axes = [name for name in result.axes if name not in control.cells]
    # Concatenated scans repeat replicate numbers, but not seeds
    seed_column = "seed" if "seed" in result else "replicate"
    pair_indices, first_rows = group_rows([result.cells[name] for name in (seed_column, *other_axes)], len(result))
    matches = [np.isclose(result.cells[name], cell, 0, 0, equal_nan=True) for name, cell in control.cells.items()]
    is_control = np.logical_and.reduce(matches)
    control_row_by_pair = np.full(len(first_rows), -1)
    control_row_by_pair[pair_indices[is_control]] = np.flatnonzero(is_control)
    return np.where(is_control, -1, control_row_by_pair[pair_indices])
