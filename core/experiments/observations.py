"""The data of a fit: reading them, and their cases, steps and held-out rows.

A case's parameter values are stored as one row of the experiment's table of points, so that they are loaded, checked
and serialized like any other points.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import InputError, build_unknown_name_error
from ..formatting import format_count, quote_text
from ..io.dialect import normalize_name
from ..modelling.model import Model
from ..modelling.parameters import Derived, Text, Value, Whole, format_value
from .experiment import Experiment, Observation
from .points import select_points
from .tables import TableColumns, check_cell, get_cell_type, is_empty_cell, read_columns

MAX_OBSERVATIONS, MAX_CASES = 5000, 200
STEPS_PER_ROW = "steps_per_row"  # a model's parameter of this name multiplies the observed steps
START_SHARES = "start_shares"  # the parameter that takes the first row of a table of shares
_REQUIRED_HEADINGS = ("column", "value", "sd")
_CELL_TYPES = {"column": str, "value": float, "sd": float, "step": int, "case": str}
_STEP = Whole("step", 0, "The step of an observation", high=10**9)

CaseValues = dict[str, list[Value]]  # by parameter, its value in each case


def read_observations(table: object, experiment: Experiment) -> tuple[tuple[Observation, ...], CaseValues]:
    """Return the observations in a table, and the parameter values of their cases.

    Parameters
    ----------
    table : path, data frame or mapping
        Has the headings `column`, `value` and `sd`, and optionally `step`, `case` and parameters. A mapping may
        instead give a (value, sd) for each column's name.
    experiment : Experiment
        Gives the parameters, and their values in the cases that leave them empty.
    """
    parameters = experiment.model.parameters_by_name
    types = {name: get_cell_type(parameter) for name, parameter in parameters.items()} | _CELL_TYPES
    columns = read_columns(_expand_pairs(table), "The data", types)
    if missing := [name for name in _REQUIRED_HEADINGS if name not in columns.cells]:
        raise InputError(f"{columns.source} has no heading {missing[0]!r}. It needs column, value and sd.")
    if unused_names := [name for name in columns.cells if name not in types]:
        name = unused_names[0]
        raise InputError(
            f"{columns.source} has a column {quote_text(name)}, which fit does not use. Besides column, value and sd, "
            f"it takes step, case and parameters. {build_unknown_name_error('heading', name, types)}"
        )
    check_observation_count(columns.source, len(columns.cells["value"]))
    observations: dict[tuple[str, str, int | None], Observation] = {}
    values_by_case: dict[str, dict[str, Value]] = {}
    parameter_names = [name for name in columns.cells if name not in _CELL_TYPES]
    for index, cells in enumerate(zip(*columns.cells.values(), strict=True)):
        row = {name: cell for name, cell in zip(columns.cells, cells, strict=True) if not is_empty_cell(cell)}
        values = {
            name: check_cell(parameters[name], row[name], columns, index) for name in parameter_names if name in row
        }
        observation = _parse_observation(row, values, columns, index)
        if (key := (observation.case, observation.column, observation.step)) in observations:
            raise columns.create_error(index, f"{format_observed_name(observation)} is given twice.")
        observations[key] = observation
        for name, value in values.items():
            if (earlier := values_by_case.setdefault(observation.case, {}).setdefault(name, value)) != value:
                cause = f"case {observation.case} has both {name}={format_value(earlier)} and {format_value(value)}."
                raise columns.create_error(index, cause)
    cases = list_cases(data := tuple(observations.values()))
    if len(cases) > MAX_CASES:
        raise InputError(f"{columns.source} has {len(cases):,} cases, and the limit is {MAX_CASES}.")
    return data, {
        name: [_get_case_value(experiment, name, case, values_by_case.get(case, {})) for case in cases]
        for name in parameter_names
    }


def check_observation_count(source: str, count: int) -> None:
    """Raise InputError if the table `source` has too many observations for each run to store its own values."""
    if count > MAX_OBSERVATIONS:
        raise InputError(
            f"{source} has {count:,} observed values, and a fit takes at most {MAX_OBSERVATIONS:,}. Keep fewer rows."
        )


def _expand_pairs(table: object) -> object:
    """Convert a mapping of column names to (value, sd) into a table. Other tables are returned unchanged."""
    if not isinstance(table, Mapping) or "column" in table:
        return table
    try:
        values, errors = zip(*table.values(), strict=True)
    except (TypeError, ValueError):
        raise InputError("Give each column of the data a value and its sd, as in {'silent': (0.2, 0.05)}.") from None
    return {"column": list(table), "value": values, "sd": errors}


def _parse_observation(
    row: Mapping[str, Any], values: Mapping[str, Value], columns: TableColumns, index: int
) -> Observation:
    """Parse the non-empty cells of a row. Without a heading `case`, its parameter `values` name its case."""
    name = normalize_name(row.get("column", ""))
    try:
        value, sd = float(row["value"]), float(row["sd"])
    except (KeyError, TypeError, ValueError):
        value = sd = math.nan
    if not (name and math.isfinite(value) and math.isfinite(sd)):
        raise columns.create_error(index, "each row needs a column's name, and numbers for value and sd.")
    if sd <= 0:
        raise columns.create_error(index, f"sd is the error of {name}, and must be above 0.")
    if "case" in columns.cells and "case" not in row:
        raise columns.create_error(index, "case is empty. Name the case in each row.")
    case = str(row.get("case", " ".join(f"{key}={format_value(each)}" for key, each in values.items())))
    step = int(check_cell(_STEP, row["step"], columns, index)) if "step" in row else None
    if not case and columns.cells.keys() - _CELL_TYPES.keys():
        case = "default"
    return Observation(name, value, sd, step, case)


def _get_case_value(experiment: Experiment, name: str, case: str, values: Mapping[str, Value]) -> Value:
    """Return the value of the parameter `name` in a case's `values`, or else in `experiment`, or else its default."""
    parameter = experiment.model.parameters_by_name[name]
    setting = experiment.settings.get(name, parameter.default)
    if not isinstance(setting, Value | Derived):
        raise InputError(
            f"{name} is a column of the data, so it cannot also be varied. Fitted parameters are shared by all cases."
        )
    depends_on_file = parameter.default_with and name not in {*values, *experiment.settings}
    if isinstance(value := values.get(name, setting), Derived) or depends_on_file:
        raise InputError(f"Case {case} has no value for {name}. Give it one in the data.")
    return "" if isinstance(parameter, Text) and name not in values else value


def serialize_observations(observations: Sequence[Observation]) -> dict[str, Any]:
    """Return `observations` as a table for JSON or TOML, which `read_observations` accepts."""
    if not has_steps_or_cases(observations):
        return {each.column: [each.value, each.sd] for each in observations}
    columns = zip(Observation._fields, zip(*observations, strict=True), strict=True)
    table = {name: ["" if cell is None else cell for cell in cells] for name, cells in columns}
    return {name: cells for name, cells in table.items() if any(cell != "" for cell in cells)}


def has_steps_or_cases(observations: Sequence[Observation]) -> bool:
    """Return whether `observations` need more than the scan row of one simulation."""
    return any(each.step is not None or each.case for each in observations)


def is_idle_parameter(model: Model, name: str, observations: Sequence[Observation] = ()) -> bool:
    """Return whether `name` is the `steps_per_row` of `model`, and none of `observations` has a step to multiply."""
    is_multiplier = name == STEPS_PER_ROW and name in model.extras
    return is_multiplier and all(each.step is None for each in observations)


def check_steps_per_row(model: Model, names: Iterable[str], observations: Sequence[Observation] = ()) -> None:
    """Raise InputError if `names` include the `steps_per_row` of `model`, and none of `observations` has a step."""
    if any(is_idle_parameter(model, name, observations) for name in names):
        raise InputError(
            f"{STEPS_PER_ROW} has an effect only in a fit to --shares or to data with steps. Leave it out."
        )


def list_cases(observations: Sequence[Observation]) -> list[str]:
    """Return the names of the cases of `observations`, in order. Data without cases have one, named ""."""
    return list(dict.fromkeys(each.case for each in observations))


def select_case(experiment: Experiment, index: int) -> Experiment:
    """Return `experiment` with the parameter values of the case at `index`."""
    return select_points(experiment, [index])


def list_stored_names(observations: Sequence[Observation]) -> list[str]:
    """Return the column of a fit's runs that holds the simulated counterpart of each of `observations`."""
    prefixes = {case: f"case{number}_" if case else "" for number, case in enumerate(list_cases(observations), 1)}
    return [
        prefixes[each.case] + each.column + ("" if each.step is None else f"_at_{each.step}") for each in observations
    ]


def format_observed_name(observation: Observation) -> str:
    """Return the column of `observation` with its step and its case, for a message."""
    step = "" if observation.step is None else f" at step {observation.step}"
    case = f" in case {observation.case}" if observation.case else ""
    return observation.column + step + case


def group_series(observations: Sequence[Observation]) -> dict[tuple[str, str], list[int]]:
    """Return the indices of those `observations` that have a step, by (case, column) and in order of step."""
    series: dict[tuple[str, str], list[int]] = {}
    for index, each in enumerate(observations):
        if each.step is not None:
            series.setdefault((each.case, each.column), []).append(index)
    return {key: sorted(indices, key=lambda i: observations[i].step or 0) for key, indices in series.items()}


def find_held_out(observations: Sequence[Observation], holdout: int) -> list[bool]:
    """Return whether each of `observations` is at one of the last `holdout` observed steps of its case."""
    steps_by_case: dict[str, set[int]] = {}
    for each in observations:
        if each.step is not None:
            steps_by_case.setdefault(each.case, set()).add(each.step)
    held_out = {case: set(sorted(steps, reverse=True)[:holdout]) for case, steps in steps_by_case.items()}
    return [each.step in held_out.get(each.case, ()) for each in observations]


def check_holdout(observations: Sequence[Observation], holdout: int) -> None:
    """Raise InputError unless each series of `observations` keeps a value to fit, after `holdout` steps are removed."""
    if not holdout:
        return
    if not (series := group_series(observations)):
        raise InputError("--holdout predicts the last steps of the data, and these have no column step.")
    is_held_out = find_held_out(observations, holdout)
    for indices in series.values():
        if is_held_out[indices[0]]:
            first = observations[indices[0]]
            raise InputError(
                f"--holdout {holdout} leaves nothing to fit of {format_observed_name(first._replace(step=None))}, "
                f"which is observed at {format_count(len(indices), 'step')} of the runs. Hold out fewer."
            )
