"""Validation of an experiment's settings and options in combination, before any run starts."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

from ..errors import InputError
from ..modelling.arms import ARM, has_arms
from ..modelling.initialisation import validate_values
from ..modelling.parameters import Real, ResolvedValues, Value, format_value
from .experiment import Draw, Experiment, Follows, Interval, Levels, PointColumn, get_point_columns
from .points import get_point, list_points
from .runs import apply_ties, list_varied_parameters, sort_ties
from .syntax import DECIMAL_COMMA_HINT, format_setting, get_limits, parse_as_single_number

MAX_CORNERS = 1024


def require_single_values(
    experiment: Experiment, names: Iterable[str] | None = None, allow_draws: bool = False
) -> None:
    """Raise InputError if a parameter has more than one value.

    Parameters
    ----------
    experiment : Experiment
        The experiment to check.
    names : iterable of str, optional
        The parameters to check. The default is all.
    allow_draws : bool
        Whether `LOW~HIGH` counts as a single value.
    """
    checked_names = experiment.settings if names is None else {name.lower() for name in names}
    for name in list_varied_parameters(experiment):
        setting = experiment.settings[name]
        is_single = isinstance(setting, PointColumn) and len(setting.column) == 1
        if name in checked_names and not (is_single or (allow_draws and isinstance(setting, Draw))):
            text = format_setting(experiment.settings[name])
            hint = f" {DECIMAL_COMMA_HINT}" if re.fullmatch(r"-?\d+,\d+", text) else ""
            raise InputError(f"{name}={text} is several values. Give one, or use scan.{hint}")


def check_scan(experiment: Experiment) -> None:
    """Raise InputError unless the design of `experiment` is complete and its corner runs are valid."""
    if not experiment.study:
        _check_sample(experiment)
    _check_hysteresis(experiment)
    _check_points(experiment)
    ties = sort_ties(experiment.settings)
    for values in iter_corners(experiment):
        for name, leader in ties.items():
            if values[name] != values[leader]:
                raise InputError(f"{name} cannot follow {leader}, which depends on it. Give {leader} a value.")
        validate_values(experiment.model, values)


def _check_points(experiment: Experiment) -> None:
    """Validate every row of the table of points, not only the rows with extreme values."""
    if not (table := get_point_columns(experiment)):
        return
    ties = sort_ties(experiment.settings)
    others = {name: _list_extremes(experiment, name)[0] for name in experiment.settings if name not in {*ties, *table}}
    for row_number, point in enumerate(list_points(experiment), 1):
        try:
            validate_values(experiment.model, experiment.model.resolve(apply_ties(experiment, others | point, 0, ties)))
        except InputError as error:
            arm_text = f", the arm {point[ARM]}" if has_arms(experiment.model) else ""
            raise InputError(f"Row {row_number:,} of the points{arm_text}: {error}") from None


def iter_corners(experiment: Experiment, seed: int = 0) -> Iterator[ResolvedValues]:
    """Yield the resolved values of the corner runs, which combine the extreme values of the varied parameters.

    Parameters
    ----------
    experiment : Experiment
        Its input files must be loaded. At most `MAX_CORNERS` runs are yielded.
    seed : int
        The seed for random defaults.
    """
    ties = sort_ties(experiment.settings)
    table = get_point_columns(experiment)
    extremes = {name: _list_extremes(experiment, name) for name in experiment.settings if name not in {*ties, *table}}
    rows = {row: None for name, setting in table.items() for row in _find_extreme_rows(experiment, name, setting)}
    pairs = ((corner, row) for corner in product(*extremes.values()) for row in rows or [0])
    for corner, row in islice(pairs, MAX_CORNERS):
        run_values = dict(zip(extremes, corner, strict=True)) | get_point(table, row)
        yield experiment.model.resolve(apply_ties(experiment, run_values, seed, ties), seed)


def _find_extreme_rows(experiment: Experiment, name: str, setting: PointColumn) -> list[int]:
    """Return the first row with each extreme value of the column `name`, and the first that leaves it unset."""
    extremes = [*_list_extremes(experiment, name), None]
    first_rows = dict(zip(reversed(setting.column), reversed(range(len(setting.column))), strict=True))
    return [first_rows[value] for value in extremes if value in first_rows]


def _list_extremes(experiment: Experiment, name: str) -> Sequence[Value]:
    """Return a parameter's extreme values. The maximum comes first, since it is the most likely to exceed memory."""
    setting = experiment.settings[name]
    assert not isinstance(setting, Follows)
    if isinstance(setting, Draw | Interval):
        return setting.high, setting.low
    if not isinstance(setting, Levels):
        return (setting,)
    if not isinstance(experiment.model.parameters_by_name[name], Real):
        return setting.values
    low, high = get_limits(setting)
    return high, low


def _check_sample(experiment: Experiment) -> None:
    intervals = {name: setting for name, setting in experiment.settings.items() if isinstance(setting, Interval)}
    if bool(experiment.sample) != bool(experiment.samples):
        raise InputError("--sample and --samples go together, as in --sample sobol --samples 256.")
    if experiment.sample and not intervals:
        raise InputError("--sample needs a range to sample: at least one NAME=LOW:HIGH.")
    if intervals and not experiment.sample:
        name, interval = next(iter(intervals.items()))
        assignment = f"{name}={format_value(interval.low)}:{format_value(interval.high)}"
        written, grid = (
            (f"{assignment}:log", f"{assignment}:x2") if interval.log else (assignment, f"{assignment}:STEP")
        )
        raise InputError(f"{written} has no step. Write {grid} for a grid, or add --sample and --samples.")


def _check_hysteresis(experiment: Experiment) -> None:
    if not (name := experiment.hysteresis):
        return
    if not isinstance(experiment.settings.get(name), Levels) or name in get_point_columns(experiment):
        raise InputError(f"--hysteresis {name} needs values to sweep, as in {name}=START:STOP:STEP.")
    leg_parameters = [name]
    for follower, leader in sort_ties(experiment.settings).items():
        if leader in leg_parameters:
            leg_parameters.append(follower)
    for leg_parameter in leg_parameters:
        if not experiment.model.get_parameter(leg_parameter).live:
            raise InputError(
                f"{leg_parameter} cannot change while the model runs, so a hysteresis loop cannot sweep it."
            )


def warn_ambiguous_lists(experiment: Experiment, values: Mapping[str, object]) -> None:
    """Log a warning for each text in `values` whose comma could be a decimal mark or a thousands separator.

    The parameters are looked up in the model of `experiment`.
    """
    for name, text in values.items():
        if (
            isinstance(text, str)
            and name.strip().lower() in experiment.model.parameters_by_name
            and (number := parse_as_single_number(experiment.model.get_parameter(name), text)) is not None
        ):
            first, second = text.strip().split(",")
            logging.getLogger("socsim.advice").warning(
                f"{name} takes two values, {first} and {second}. For one, write {name}={format_value(number)}."
            )
