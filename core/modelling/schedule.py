"""Schedules: interventions as text, so that presets, command lines and result rows can all store them.

    at 500 mu=0.8 beta=4; from 1000 to 2000 mu=0.6; at 300 for 50 mu=0.1; at @when promote platform=1 by=@lift

`at` sets parameters or performs an action, `at … for` sets parameters for a number of steps, and `from … to` ramps
them in a straight line. @NAME stands for a number that becomes a parameter of its own, and so can be scanned.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import InputError, build_unknown_name_error
from .durations import OverrideStacks
from .model import Action, Model
from .parameters import Derived, Parameter, Real, ResolvedValues, Text, Value, Values, Whole, format_value

SCHEDULE = Text(
    "schedule",
    "",
    "Interventions, such as 'at 500 beta=4; from 1000 to 2000 beta=8'",
    label="Schedule",
    rare=True,
    ours=True,
)

_STEP = Whole("step", 0, "A step in the schedule", nudge=100)
_DURATION = Whole("duration", 0, "A number of steps in the schedule", nudge=100)
AGAIN = Action("again", "Begin another course from the present state, as a leg of a hysteresis loop does")
_RESERVED = ("seed", "step", "replicate", "direction")
_CLAUSE = re.compile(
    r"(?:at\s+(?P<at>[^\s:]+)(?:\s+for\s+(?P<duration>[^\s:=]+))?"
    r"|from\s+(?P<start>\S+)\s+to\s+(?P<stop>[^\s:]+)):?"
    r"(?:\s+(?P<action>[\w-]+))?(?P<settings>(?:\s+\w+=[^\s=]+)*)",
    re.IGNORECASE,
)


@dataclass
class Event:
    """An assignment, a ramp, an action or the end of a duration. Checkpoints store the fields by name."""

    start: int
    stop: int  # after `start` for a ramp
    action: str  # empty where parameters are set
    values: dict[str, Any]
    ramp_from: dict[str, float] = field(default_factory=dict)
    clause_index: int = 0
    duration: int | None = None  # the steps for which a temporary assignment lasts
    is_return: bool = False  # it ends a duration; `values` are those that the schedule alone would restore

    def interpolate_values(self, step: Any, current: Values) -> dict[str, Any]:
        """Return a ramp's values at `step`, a number or an array. The first call takes its origin from `current`."""
        import numpy as np

        self.ramp_from = self.ramp_from or {name: current[name] for name in self.values}
        fraction, interpolated = (step - self.start) / (self.stop - self.start), {}
        for name, old in self.ramp_from.items():
            new = self.values[name]
            value = np.minimum(np.maximum(old + fraction * (new - old), min(old, new)), max(old, new))
            interpolated[name] = np.rint(value) if isinstance(new, int) else value
        return interpolated


def format_clause(step: int, values: Mapping[str, Value], action: str = "") -> str:
    """Return the text of one event. A schedule is such texts joined by '; '.

    Parameters
    ----------
    step : int
        The step after which the event applies.
    values : mapping
        The parameter values to set, or the action's settings.
    action : str, optional
        The action's name.
    """
    return " ".join(filter(None, [f"at {step}", action, *(f"{name}={format_value(v)}" for name, v in values.items())]))


def _get_action(model: Model, name: str) -> Action:
    for action in (*model.actions, AGAIN):
        if action.name == name.lower():
            return action
    raise build_unknown_name_error(
        f"action of {model.name}:", name, [action.name for action in (*model.actions, AGAIN)]
    )


def _get_setting(action: Action, name: str) -> Parameter:
    for parameter in action.parameters:
        if parameter.name == name.lower():
            return parameter
    raise build_unknown_name_error(
        f"setting of {action.name}:", name, [parameter.name for parameter in action.parameters]
    )


def validate_action(
    model: Model, name: str, provided: Mapping[str, object], values: Values
) -> tuple[str, dict[str, Any]]:
    """Validate an action, and return its declared name and all its settings.

    Parameters
    ----------
    model : Model
        The model that declares the action.
    name : str
        The action's name, in any case.
    provided : mapping
        The settings that override its defaults.
    values : mapping
        The model's parameter values, against which the settings are checked.
    """
    action = _get_action(model, name)
    settings: dict[str, Any] = {parameter.name: parameter.default for parameter in action.parameters}
    settings.update({(p := _get_setting(action, key)).name: p.check(raw) for key, raw in provided.items()})
    if action.check:
        action.check(settings, values)
    return action.name, settings


def list_clauses(text: str) -> list[str]:
    """Return the text of each event of a schedule, in written order.

    Parameters
    ----------
    text : str
        The schedule.
    """
    return list(filter(None, map(str.strip, re.split(r"[;\n]", text))))


def _match_clause(clause_text: str) -> re.Match[str] | None:
    return _CLAUSE.fullmatch(re.sub(r"\s*=\s*", "=", clause_text))


Slot = tuple[Parameter, str]  # a token, and the parameter that validates it


class _Clause(NamedTuple):
    """The tokens of one clause."""

    action: str
    timing: tuple[Slot, ...]  # the start and the stop, then the duration if there is one
    settings: tuple[Slot, ...]


def _parse_clause(model: Model, clause_text: str) -> _Clause:
    match = _match_clause(clause_text)
    has_effect = match and (match["action"] or match["settings"])
    if not match or not has_effect or (match["action"] and (not match["at"] or match["action"].lower() == "for")):
        raise InputError(
            f"Cannot read {clause_text!r} in the schedule. Write 'at STEP NAME=VALUE', "
            "'at STEP for LENGTH NAME=VALUE', 'from STEP to STEP NAME=VALUE' "
            "or 'at STEP ACTION NAME=VALUE', with ';' between them."
        )
    action = _get_action(model, match["action"]) if match["action"] else None
    if action and match["duration"]:
        raise InputError(
            f"In {clause_text!r}, {action.name} is an action, which has no duration. Only NAME=VALUE can follow 'for'. "
            "Undo an action with a clause of its own."
        )
    timing = [(_STEP, match["at"] or match[edge]) for edge in ("start", "stop")]
    if match["duration"]:
        timing.append((_DURATION, match["duration"]))
    settings = []
    for setting in match["settings"].split():
        name, token = setting.split("=")
        parameter = _get_setting(action, name) if action else model.get_parameter(name)
        if not action and not parameter.live:
            raise InputError(f"The schedule cannot set {name}, which cannot change while the model runs.")
        settings.append((parameter, token))
    return _Clause(action.name if action else "", tuple(timing), tuple(settings))


@lru_cache(maxsize=32)  # every run of a scan parses its schedule
def _parse_clauses(model: Model, text: str) -> tuple[_Clause, ...]:
    return tuple(_parse_clause(model, clause_text) for clause_text in list_clauses(text))


def _list_slots(model: Model, text: str) -> list[Slot]:
    return [slot for clause in _parse_clauses(model, text) for slot in (*clause.timing, *clause.settings)]


def list_scheduled_values(model: Model, text: str, name: str) -> list[Value]:
    """Return the constants that a schedule assigns to one parameter.

    Parameters
    ----------
    model : Model
        The model that declares the parameter.
    text : str
        The schedule.
    name : str
        The parameter's name.
    """
    slots = [slot for clause in _parse_clauses(model, text) if not clause.action for slot in clause.settings]
    return [parameter.check(token) for parameter, token in slots if parameter.name == name and token[0] != "@"]


class Placeholders(NamedTuple):
    """The @NAMEs that one clause uses."""

    step_names: set[str]  # in its start, stop or duration
    all_names: set[str]  # there or in its settings
    dose_names: set[str]  # in its duration or its settings


def list_placeholders(model: Model, text: str) -> list[Placeholders]:
    """Return the placeholders of each clause of a schedule, in written order.

    Parameters
    ----------
    model : Model
        The model that runs the schedule.
    text : str
        The schedule.
    """

    def collect_names(slots: tuple[Slot, ...]) -> set[str]:
        return {token[1:].lower() for _, token in slots if token.startswith("@")}

    return [
        Placeholders(
            collect_names(clause.timing),
            collect_names(clause.timing + clause.settings),
            collect_names(clause.timing[2:] + clause.settings),
        )
        for clause in _parse_clauses(model, text)
    ]


def add_schedule_parameters(model: Model, text: str) -> Model:
    """Return `model` with an additional parameter for each undeclared @NAME in the schedule `text`."""
    added = _build_placeholder_parameters(model, text)
    return replace(model, parameters=model.parameters + added, unscheduled=model.get_unscheduled()) if added else model


def _build_placeholder_parameters(model: Model, text: str) -> tuple[Parameter, ...]:
    """Return a parameter for each @NAME that `model` lacks, with the range of the value that it replaces."""
    if text and SCHEDULE.name not in model.parameters_by_name:
        raise InputError(f"{model.name} takes no schedule.")
    added: dict[str, Parameter] = {}
    for parameter, token in _list_slots(model, text):
        name = token[1:].lower()
        if not token.startswith("@") or name in model.parameters_by_name or name in added:
            continue
        if not name.isidentifier() or name in _RESERVED or any(name == column.name for column in model.columns):
            raise InputError(f"{token!r} cannot name a number in the schedule. Choose another name.")
        added[name] = replace(parameter, name=name, default=_build_required_default(name), live=False, ours=True)
    return tuple(added.values())


def _build_required_default(name: str) -> Derived:
    def raise_missing_value(values: Values) -> Value:
        if not re.search(rf"@{name}\b", values[SCHEDULE.name], re.IGNORECASE):
            return math.nan  # it belongs to the schedule of another row in a table of points
        raise InputError(f"The schedule uses @{name}. Give it a value, as in {name}=1.")

    return Derived("none", raise_missing_value)


def reject_thousands_separators(model: Model, text: str) -> None:
    """Raise InputError if an integer in `text`, a newly typed schedule for `model`, has a thousands separator.

    Stored schedules are not checked: there, `at 1.000` is step 1, as release 0.1.0 ran it.
    """
    for parameter, token in _list_slots(model, text):
        if isinstance(parameter, Whole):
            parameter.reject_thousands_separator(token)


def _parse_value(parameter: Parameter, token: str, values: Values) -> Value:
    if token.startswith("@"):
        return parameter.check(values[token[1:].lower()])
    return parameter.check(token.removesuffix(".000") if isinstance(parameter, Whole) else token)


def _build_event(model: Model, clause: _Clause, values: Values, clause_index: int = 0) -> Event:
    start, stop, *durations = [int(_parse_value(parameter, token, values)) for parameter, token in clause.timing]
    settings = {parameter.name: _parse_value(parameter, token, values) for parameter, token in clause.settings}
    if clause.action:
        _, settings = validate_action(model, clause.action, settings, values)
    duration = durations[0] if durations else None
    return Event(start, stop, clause.action, {} if duration == 0 else settings, {}, clause_index, duration)


def parse_events(model: Model, values: ResolvedValues) -> list[Event]:
    """Return the validated events of a schedule, in the order in which those of one step apply.

    The returns of all durations come first, and then an event for each clause, in written order.

    Parameters
    ----------
    model : Model
        The model that runs the schedule.
    values : dict
        The run's resolved values. Without a `schedule`, there are no events.
    """
    if not values.get(SCHEDULE.name):
        return []
    clauses = _parse_clauses(model, values[SCHEDULE.name])
    written = [_build_event(model, clause, values, index) for index, clause in enumerate(clauses)]
    returns = [_build_return(event, event.start + event.duration) for event in written if event.duration]
    _validate_events(model, values, returns + written)
    return returns + written


def _build_return(event: Event, step: int) -> Event:
    return Event(step, step, "", dict(event.values), clause_index=event.clause_index, is_return=True)


def _validate_events(model: Model, values: ResolvedValues, parsed_events: list[Event]) -> None:
    """Check the parameter values after each of `parsed_events`, and store the restored ones in each return."""
    overrides = OverrideStacks()
    for event in sorted(parsed_events, key=lambda event: event.stop):
        if event.stop < event.start:
            raise InputError(f"The schedule's ramp from step {event.start} to {event.stop} runs backwards.")
        if event.action:
            continue
        if event.is_return:
            values = overrides.restore_expired(model, values, event.values, event.start)
            event.values = {name: values[name] for name in event.values}
            continue
        if event.stop > event.start:
            _check_ramp(model, values, event.values)
        if event.duration:
            overrides.push(values, event.values, event.start + event.duration)
        else:
            overrides.discard(event.values)
        values = model.apply_changes(values, event.values)


def _check_ramp(model: Model, values: Values, targets: Values) -> None:
    for name, target in targets.items():
        if not isinstance(model.parameters_by_name[name], Real) or math.isinf(target) or math.isinf(values[name]):
            raise InputError(f"The schedule can ramp only between finite numbers. Set {name} with 'at'.")


def list_initial_actions(model: Model, values: Values) -> list[tuple[str, dict[str, Any]]]:
    """Return the actions of `model` that the schedule in `values` has at step 0, with their settings.

    Other clauses are not validated, because they may be meant for another model.
    """
    actions, names = [], [action.name for action in model.actions]
    for clause_text in list_clauses(values.get("schedule", "")):
        if (match := _match_clause(clause_text)) and (match["action"] or "").lower() in names:
            event = _build_event(model, _parse_clause(model, clause_text), values)
            if event.start == 0:
                actions.append((event.action, event.values))
    return actions
