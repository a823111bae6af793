"""The rows of an experiment's table of points, and the parameters that its schedules and arms add to the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..modelling.arms import ARM, add_arm_parameter
from ..modelling.model import Model
from ..modelling.parameters import Value
from ..modelling.schedule import SCHEDULE, add_schedule_parameters
from .experiment import Experiment, Levels, PointColumn, Setting, count_points, get_point_columns


def list_levels(setting: Setting) -> Sequence[Setting]:
    """Return the values of a list or a column, or else `setting` alone."""
    return setting.values if isinstance(setting, Levels) else (setting,)


def list_schedules(settings: Mapping[str, Setting]) -> list[str]:
    """Return the distinct schedules in `settings`. Only a table of points has several."""
    return [str(text) for text in list_levels(settings.get(SCHEDULE.name, "")) if text]


def declare_added_parameters(model: Model, settings: Mapping[str, Setting]) -> Model:
    """Return `model` with parameters for exactly the placeholders and the arms in `settings`."""
    model = add_schedule_parameters(model.get_unscheduled(), "; ".join(list_schedules(settings)))
    if isinstance(arms := settings.get(ARM), PointColumn) and ARM not in model.parameters_by_name:
        return add_arm_parameter(model, tuple(map(str, arms.values)))
    return model


def replace_settings(experiment: Experiment, settings: Mapping[str, Setting]) -> Experiment:
    """Return `experiment` with `settings`, leaving out the placeholders and the arm that they no longer declare."""
    model = experiment.model
    if model.unscheduled or settings.keys() & {ARM, SCHEDULE.name}:
        model = declare_added_parameters(model, settings)
    return replace(
        experiment, model=model, settings={n: s for n, s in settings.items() if n in model.parameters_by_name}
    )


def get_point(table: Mapping[str, PointColumn], row: int) -> dict[str, Value]:
    """Return the values that `table` sets in `row`. Its other parameters keep their defaults."""
    return {name: value for name, setting in table.items() if (value := setting.column[row]) is not None}


def list_points(experiment: Experiment) -> list[dict[str, Value]]:
    """Return the values that each row of the table of points in `experiment` sets."""
    table = get_point_columns(experiment)
    return [get_point(table, row) for row in range(count_points(experiment))]


def list_distinct_settings(experiment: Experiment, names: Iterable[str]) -> list[dict[str, Setting]]:
    """Return the settings of the parameters `names`, once for each distinct combination in the table of points."""
    settings = {name: experiment.settings[name] for name in names if name in experiment.settings}
    table = {name: setting for name, setting in settings.items() if isinstance(setting, PointColumn)}
    others = {name: setting for name, setting in settings.items() if name not in table}
    row_by_cells = {cells: row for row, cells in enumerate(zip(*(c.column for c in table.values()), strict=True))}
    return [others | get_point(table, row) for row in row_by_cells.values()] or [others]


def select_points(experiment: Experiment, rows: Sequence[int]) -> Experiment:
    """Return `experiment` with only the `rows` of its table of points, in that order."""
    settings = dict(experiment.settings)
    for name, setting in get_point_columns(experiment).items():
        settings[name] = selected = PointColumn.create([setting.get_cell(row) for row in rows], setting.base)
        if not selected.values:
            del settings[name]
    return replace_settings(experiment, settings)


def split_by_schedule(experiment: Experiment) -> list[Experiment]:
    """Return an experiment for each schedule in the table of points of `experiment`, with the rows that have it."""
    if not isinstance(schedules := experiment.settings.get(SCHEDULE.name), PointColumn):
        return [experiment]
    rows_by_schedule: dict[Value | None, list[int]] = {}
    for row, text in enumerate(schedules.column):
        rows_by_schedule.setdefault(text, []).append(row)
    return [select_points(experiment, rows) for rows in rows_by_schedule.values()]
