"""Overriding an experiment's settings and options. Each value is validated alone; `checks` validates combinations."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError, build_unknown_name_error
from ..modelling.arms import ARM, has_arms
from ..modelling.model import Model
from ..modelling.parameters import SEED, Choice, File, Parameter, Switch, Text, Whole
from ..modelling.schedule import reject_thousands_separators
from ..models.network.inputs import READER_VERSION
from ..models.platform.inputs import POPULATION_OPTIONS
from .experiment import Experiment, Follows, PointColumn, Setting
from .inputs import has_data_objects, list_measured_parameters, load_inputs, serialize_objects
from .points import declare_added_parameters, list_levels, list_schedules, select_points
from .runs import sort_ties
from .syntax import parse_setting
from .tables import fill_column

OPTIONS: dict[str, Parameter] = {
    option.name: option
    for option in (
        SEED,
        Whole("replicates", 1, "Runs at each point", low=1, high=10**9),
        Text("hysteresis", "", "The parameter that goes there and back"),
        Choice("sample", "", "How points are spread over LOW:HIGH ranges", options=("lhs", "sobol")),
        Whole("samples", 0, "Number of sampled points", low=1, high=10**9),
        Switch("paired", False, "Whether the points of a replicate share one seed"),
        Text("stop_when", "", "The condition that ends a scan's run"),
        Whole("scan_every", 0, "Steps between the rows of each run, to follow the runs over time"),
        Whole("every", 1, "Steps between the rows of a time series", low=1),
        Whole("until", 0, "The last step of a time series"),
    )
}
# Setting any of these ends the repetition of an earlier result, so the present reading rules apply.
_READER_RESET_PARAMETERS = ("graph", "nodes", "tie_column", "negative_ties")


def format_flag(option: str) -> str:
    """Return the command line's flag for the key `option` of `OPTIONS`, such as `--stop-when`."""
    return "--" + option.removeprefix("scan_").replace("_", "-")


def apply_settings(experiment: Experiment, overrides: Mapping[str, object]) -> Experiment:
    """Return a copy of `experiment` with the parameters in `overrides` set.

    Each value is text or a Python value. None unsets the parameter.
    """
    normalized = normalize_keys(overrides)
    model, settings = experiment.model, dict(experiment.settings)
    if "schedule" in normalized:
        schedule = model.get_parameter("schedule").check(normalized["schedule"] or "")
        schedules = _override_setting(settings, "schedule", schedule) if schedule else ""
        model = declare_added_parameters(model, settings | {"schedule": schedules})
        retained = {name: setting for name, setting in settings.items() if name in model.parameters_by_name}
        settings = {
            name: _parse_and_resolve_setting(model, name, setting)
            for name, setting in retained.items()
            if name not in normalized or isinstance(setting, PointColumn)
        }
    arm_names = normalized.pop(ARM, None) if has_arms(model) and ARM in settings else None
    for name, raw in normalized.items():
        if name in OPTIONS and name not in model.parameters_by_name:
            flag = format_flag(name)
            raise InputError(f"{name} is an option, not a parameter: {flag} in a command, above [values] in a file.")
        parameter = _get_parameter(model, name, str(normalized.get("schedule") or "; ".join(list_schedules(settings))))
        if raw is None or (isinstance(parameter, Text) and isinstance(raw, str) and raw == "" == parameter.default):
            settings.pop(parameter.name, None)
        else:
            settings[parameter.name] = _override_setting(settings, name, _parse_and_resolve_setting(model, name, raw))
    sort_ties(settings)
    changed = replace(experiment, model=model, settings=settings)
    return changed if arm_names is None else select_arms(changed, arm_names)


def select_arms(experiment: Experiment, names: object) -> Experiment:
    """Return `experiment` with only the arms in `names`, which is one name, a list, or text with commas."""
    parameter = experiment.model.parameters_by_name[ARM]
    assert isinstance(parameter, Choice)
    if isinstance(names, str) and names not in parameter.options:
        names = names.split(",")
    selected = parse_setting(parameter, names if isinstance(names, list | tuple) else [names])
    return select_points(experiment, [parameter.options.index(name) for name in list_levels(selected)])


def _override_setting(settings: Mapping[str, Setting], name: str, setting: Setting) -> Setting:
    """Return `setting`, or the column `name` of the points with it as the base value if that has empty cells."""
    previous = settings.get(name)
    if isinstance(previous, PointColumn) and previous.empty_rows and not isinstance(setting, PointColumn):
        return fill_column(name, previous.list_cells(), setting, previous.source)
    return setting


def apply_overrides(experiment: Experiment, overrides: Mapping[str, object]) -> Experiment:
    """Return a copy of `experiment` with the user's overrides `overrides` applied.

    Unlike `apply_settings`, this accepts data frames and graphs for file parameters. A new input file also unsets the
    inherited settings that it determines, and is loaded if there are inherited settings.
    """
    normalized = normalize_keys(overrides)
    objects = {name: value for name, value in normalized.items() if has_data_objects(value)}
    others = {name: value for name, value in normalized.items() if name not in objects}
    if READER_VERSION.name in experiment.settings and not normalized.keys().isdisjoint(_READER_RESET_PARAMETERS):
        others = {READER_VERSION.name: None} | others
    if "population" in normalized:
        others = dict.fromkeys(_list_file_specific_options(experiment, normalized["population"])) | others
    files = serialize_objects(apply_settings(experiment, others), objects) if objects else {}
    changed = apply_settings(experiment, normalized | others | files)
    changed = replace(changed, as_stored=experiment.as_stored and not normalized)
    model, inherited = changed.model, changed.settings.keys() - normalized
    if normalized.get("schedule"):
        reject_thousands_separators(model, str(normalized["schedule"]))
    if not (inherited and any(isinstance(model.get_parameter(name), File) for name in normalized)):
        return changed
    changed = load_inputs(changed)
    decided = model.get_implied_defaults(changed.settings).keys() - model.get_implied_defaults(experiment.settings)
    return apply_settings(changed, dict.fromkeys(inherited & {*decided, *list_measured_parameters(changed)}))


def _list_file_specific_options(experiment: Experiment, population: object) -> list[str]:
    """Return the options that only read the current population as format 2 did, if `population` is another one.

    A migration adds them. Applied to another file, they would ignore its weights or misread its scale.
    """
    settings = experiment.settings
    path = settings.get("population")
    if not isinstance(path, str) or settings.keys().isdisjoint(POPULATION_OPTIONS):
        return []
    if isinstance(population, str | Path) and Path(population).resolve() == Path(path).resolve():
        return []
    from ..io.population import find_format2_options  # polars is slow to import

    return [name for name, value in find_format2_options(path).items() if settings.get(name) == value]


def apply_options(experiment: Experiment, **options: object) -> Experiment:
    """Return a copy of `experiment` with the fields in `options` set. None leaves a field unchanged."""
    changes: dict[str, Any] = {}
    for name, raw in options.items():
        if name not in OPTIONS:
            raise build_unknown_name_error("option", name, OPTIONS)
        if raw is not None:
            changes[name] = OPTIONS[name].default if raw == OPTIONS[name].default else OPTIONS[name].check(raw)
    if changes.get("hysteresis"):
        changes["hysteresis"] = experiment.model.get_parameter(changes["hysteresis"]).name
    return replace(experiment, **changes)


def normalize_keys(table: Mapping[str, object]) -> dict[str, Any]:
    """Return `table` with its keys stripped and in lower case. Raise InputError for duplicate keys."""
    normalized: dict[str, Any] = {}
    for key, raw in table.items():
        if (name := key.strip().lower()) in normalized:
            raise InputError(f"{name} is given twice.")
        normalized[name] = raw
    return normalized


def _get_parameter(model: Model, name: str, schedule: str) -> Parameter:
    if name not in model.parameters_by_name:
        if name == "replicate":
            raise InputError("To replay a scan's row, give its seed with --seed. For more runs, use --replicates.")
        if symbol_match := next((each for each in model.parameters if each.symbol.lower() == name != ""), None):
            raise InputError(f"The papers' {symbol_match.symbol} is called {symbol_match.name} here.")
        if re.search(rf"\b{re.escape(name)}\b", schedule.lower()):
            raise InputError(f"To set or scan a number of the schedule, replace it with @NAME, as in by=@{name}.")
    return model.get_parameter(name)


def _parse_and_resolve_setting(model: Model, name: str, raw: object) -> Setting:
    parameter = model.get_parameter(name)
    if isinstance(raw, PointColumn):
        return replace(raw, values=tuple(map(parameter.check, raw.values)))
    setting = parse_setting(parameter, raw)
    if isinstance(setting, Follows):
        return Follows(model.get_parameter(setting.name).name)
    return setting
