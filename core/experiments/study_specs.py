"""Build and validate an experiment's `StudySpec`, by the rules of the study's registration."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError, build_unknown_name_error
from ..modelling.arms import ARM, has_arms
from ..modelling.columns import Column
from ..modelling.model import Model
from ..modelling.parameters import Real, Whole
from ..models.platform.columns import RANKED_COLUMNS
from .conditions import Condition, parse_condition
from .experiment import (
    Draw,
    Experiment,
    Interval,
    Levels,
    Observation,
    StudySpec,
    count_points,
    get_point_columns,
)
from .inputs import load_inputs
from .observations import (
    START_SHARES,
    check_holdout,
    check_steps_per_row,
    format_observed_name,
    has_steps_or_cases,
    list_cases,
    read_observations,
    select_case,
)
from .share_table import apply_share_table
from .stop_conditions import STOP_STEP, STOPPED, list_common_columns
from .study_registry import SERIES_OPTIONS, StudyRegistration, get_registration
from .syntax import format_setting
from .tables import apply_points, get_table_path, remove_points

MAX_RUNS = 10**6
MAX_FACTORS = 30
CASE_ADVICE = "Give each case its values in the data, with a column case."
RUNS = Whole("runs", 0, "The most runs of a study", low=1, high=MAX_RUNS)
PRECISION = Real("precision", 0.1, "The precision at which a study ends", low=1e-6, high=0.5)
HOLDOUT = Whole("holdout", 0, "The last rows of the data, which a fit predicts without having seen them", high=10**6)


def configure_study(
    experiment: Experiment,
    kind: str,
    of: str | None = None,
    to: object = None,
    runs: object = None,
    precision: object = None,
    shares: object = None,
    sd: object = None,
    holdout: object = None,
) -> Experiment:
    """Return `experiment` as a validated study. An argument that is None keeps its value from a study of this kind.

    Parameters
    ----------
    experiment : Experiment
        Its options for a grid or a sample are dropped, since a study chooses its own points.
    kind : str
        The name of a registered study.
    of : str, optional
        The condition or numeric outcome, for a study that takes one.
    to : path, data frame or mapping, optional
        The observations, for a study that takes them.
    runs : int, optional
        The run budget.
    precision : float, optional
        The precision at which to end. Giving one of these two resets the other.
    shares, sd : optional
        In place of `to`, a table of platform shares over time, and the error of each share.
    holdout : int, optional
        The number of last observed steps to predict instead of fitting.
    """
    registration = get_registration(kind)
    accepted = (registration.input.option, *SERIES_OPTIONS * registration.input.is_table)
    for option, value in {"of": of, "to": to, "shares": shares, "sd": sd, "holdout": holdout}.items():
        if value is not None and option not in accepted:
            raise InputError(f"{kind} takes '{registration.input.option}', not '{option}'.")
    if has_arms(experiment.model) and registration.input.is_table:  # before the data's cases replace the arms
        raise InputError(f"{kind} takes no arms. {CASE_ADVICE}")
    previous = experiment.study if experiment.study and experiment.study.kind == kind else StudySpec(kind)
    spec = replace(
        previous,
        of=previous.of if of is None else of,
        holdout=previous.holdout if holdout is None else int(HOLDOUT.check(holdout)),
    )
    if runs is not None or precision is not None:
        spec = replace(
            spec,
            runs=0 if runs is None else int(RUNS.check(runs)),
            precision=0 if precision is None else float(PRECISION.check(precision)),
        )
    if shares is not None and to is not None:
        raise InputError("Give the data with either --to or --shares, not both.")
    if sd is not None and shares is None:
        raise InputError("--sd is the error of the table that --shares names. A table for --to has its own column sd.")
    if shares is not None:
        experiment, spec = apply_share_table(_remove_cases(experiment), spec, shares, sd)
    elif to is not None:
        experiment, spec = _apply_observations(_remove_cases(experiment), spec, to)
    elif not spec.data:
        experiment = _remove_cases(experiment)
    study = replace(
        experiment, study=spec, replicates=1, hysteresis="", sample="", samples=0, paired=False, scan_every=0
    )
    _check_factors(study, registration)
    check_steps_per_row(study.model, study.settings, spec.data)
    if registration.input.is_table:
        return replace(study, study=replace(spec, data=_validate_observations(study, spec)))
    if not spec.of:
        usage = (
            "COLUMN, or --of CONDITION"
            if registration.input.accepts_numbers
            else "CONDITION, as in --of 'regime == mega'"
        )
        raise InputError(f"Say what the {kind} is of, with --of {usage}.")
    return replace(study, study=replace(spec, of=parse_outcome(study).text))


def remove_study_spec(experiment: Experiment) -> Experiment:
    """Return `experiment` as a plain scan. Raise InputError if it has a range with no step and no sample."""
    check_steps_per_row(experiment.model, experiment.settings)
    if not experiment.study:
        return experiment
    if not experiment.sample and (ranges := _list_ranges(experiment)):
        raise InputError(
            f"This is a study, which `socsim {experiment.study.kind}` repeats. To scan it, give {ranges[0]} values."
        )
    return replace(_remove_cases(experiment), study=None)


def get_factor_settings(experiment: Experiment) -> dict[str, Interval | Levels]:
    """Return the settings that a study of `experiment` varies. Draws count as chance, and of points only arms count."""
    names = get_point_columns(experiment).keys() - ({ARM} if has_arms(experiment.model) else set())
    settings = (item for item in experiment.settings.items() if item[0] not in names)
    return {name: setting for name, setting in settings if isinstance(setting, Interval | Levels)}


def list_outcome_columns(experiment: Experiment) -> list[Column]:
    """Return the columns of a scan row of `experiment` that a study may read."""
    return [*list_common_columns(experiment), *((STOPPED, STOP_STEP) if experiment.stop_when else ())]


def list_timed_columns(experiment: Experiment) -> list[Column]:
    """Return the columns that a fit can observe at a step of `experiment`: those of a time series, and derived ones."""
    columns = list(list_common_columns(experiment, series=True))
    if "platforms" not in experiment.model.parameters_by_name or not set(RANKED_COLUMNS) <= {*experiment.model.columns}:
        return columns
    shares = [
        replace(column, name=column.name.replace("activity", "share"), help="Share of the speakers on the platform")
        for column in columns
        if re.fullmatch(r"activity_\d+", column.name)
    ]
    ranked = [column for column in RANKED_COLUMNS if int(column.name[-1]) <= len(shares)]
    return [*shares, *ranked, *columns]


def parse_outcome(experiment: Experiment) -> Condition:
    """Parse the expression `of` in the `StudySpec` of `experiment`."""
    assert experiment.study
    spec, columns = experiment.study, list_outcome_columns(experiment)
    _check_tracked_columns(experiment.model, str(spec.of), columns)
    return parse_condition(spec.of, columns, get_registration(spec.kind).input.accepts_numbers)


def _list_ranges(experiment: Experiment) -> list[str]:
    return [name for name, setting in experiment.settings.items() if isinstance(setting, Interval)]


def _check_tracked_columns(model: Model, text: str, columns: Sequence[Column]) -> None:
    """Raise InputError if `text` names a column such as `activity_2`, which scan rows have only on request."""
    count_parameters = {column.name.removesuffix("k"): column.per for column in model.columns if column.only == "scan"}
    for stem, number in re.findall(r"(\w+_)([1-9]\d*)\b", text.lower()):
        if count_parameters.get(stem) and stem + number not in (column.name for column in columns):
            raise InputError(f"To get the column {stem}{number}, add {count_parameters[stem]}={number}.")


def _check_factors(experiment: Experiment, registration: StudyRegistration) -> None:
    kind, settings, ranges = registration.name, get_factor_settings(experiment), _list_ranges(experiment)
    cases = list_cases(experiment.study.data if experiment.study else ())
    has_cases = any(cases) and len(cases) == count_points(experiment)
    if get_point_columns(experiment) and not (has_cases or has_arms(experiment.model)):
        advice = "Name the model" if registration.input.is_table else "Name its rows in a column arm"
        raise InputError(f"{kind} chooses its own points, so it cannot start from a table of points. {advice}.")
    if registration.has_single_range and len(ranges) > 1:
        raise InputError(
            f"{kind} searches along one range, and here are {len(ranges)}. "
            f"Give the others a step, as in {ranges[1]}={format_setting(settings[ranges[1]])}:STEP."
        )
    if not (ranges if registration.has_single_range else settings):
        has_draws = any(isinstance(setting, Draw) for setting in experiment.settings.values())
        advice = " A draw, LOW~HIGH, counts as chance." if has_draws else ""
        raise InputError(f"{kind} needs a range to search, with no step: NAME=LOW:HIGH.{advice}")
    if len(settings) > MAX_FACTORS:
        raise InputError(f"A study varies at most {MAX_FACTORS} parameters.")


def _remove_cases(experiment: Experiment) -> Experiment:
    """Return `experiment` without the points that hold the parameter values of its fit's cases."""
    return remove_points(experiment) if experiment.study and not has_arms(experiment.model) else experiment


def _apply_observations(experiment: Experiment, spec: StudySpec, table: object) -> tuple[Experiment, StudySpec]:
    data, case_values = read_observations(table, experiment)
    source = get_table_path(table)
    if case_values:
        directory = Path(source).expanduser().parent if source else None
        experiment = load_inputs(apply_points(experiment, case_values, directory=directory))
    return experiment, replace(spec, data=data, source=source, platform_names=(), dates=())


def _validate_observations(experiment: Experiment, spec: StudySpec) -> tuple[Observation, ...]:
    """Return the data of `spec` with their columns' declared names. With steps or cases, they are sorted."""
    if not spec.data:
        raise InputError("Say what to fit, with --to FILE: a table with the headings column, value and sd.")
    if experiment.stop_when and has_steps_or_cases(spec.data):
        raise InputError("Data with steps or cases say how long each run lasts, so leave out --stop-when.")
    if spec.platform_names and not experiment.settings.get(START_SHARES):
        raise InputError(f"This fit to shares has lost its first row, {START_SHARES}. Name its table again.")
    check_holdout(spec.data, spec.holdout)
    validated: list[Observation] = []
    for case_index, case in enumerate(list_cases(spec.data)):
        runs = select_case(experiment, case_index)
        final, timed = (
            {column.name.casefold(): column for column in columns}
            for columns in (list_outcome_columns(runs), list_timed_columns(runs))
        )
        members = [
            each._replace(column=_find_observed_column(runs.model, each, final, timed).name)
            for each in spec.data
            if each.case == case
        ]
        if has_steps_or_cases(members):  # so that the order of the rows does not matter
            members.sort(key=lambda each: (len(each.column), each.column, each.step is None, each.step))
        validated += members
    return tuple(validated)


def _find_observed_column(
    model: Model, observation: Observation, final: Mapping[str, Column], timed: Mapping[str, Column]
) -> Column:
    """Return the column of `observation`, among those of a scan row (`final`) or those at a step (`timed`)."""
    name, columns = observation.column.casefold(), final if observation.step is None else timed
    if name in columns and not columns[name].categories:
        return columns[name]
    if name in columns:
        raise InputError(f"The data must be numbers, and the column {name} is categorical.")
    if observation.step is None:
        _check_tracked_columns(model, name, list(columns.values()))
    if name in final or name in timed:
        advice = "only at the end of a run. Leave its step empty" if name in final else "only at a step. Give it one"
        raise InputError(f"The data have {format_observed_name(observation)}, which is known {advice}.")
    raise build_unknown_name_error(f"column of {model.name} in the data:", name, columns)
