"""Manual changes to a run, converted to a schedule and to labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.modelling.model import Model
from socsim.modelling.parameters import Value, format_value
from socsim.modelling.schedule import SCHEDULE, Event, format_clause, parse_events
from socsim.plotting.chart import sanitize_label
from socsim.requests import validate_run

from ..run_config import RunConfig

COMMIT_ACTIONS = ("commit", "release")


@dataclass(frozen=True)
class Change:
    """A manual parameter change or action at one step."""

    step: int
    action: str  # empty for a parameter change
    values: Mapping[str, Any]
    config: RunConfig | None = None  # the form's configuration after the change


def build_experiment(start: RunConfig, changes: Sequence[Change], end_step: int, last: int) -> Experiment:
    """Return the experiment that reproduces the run up to `end_step` or `last`, whichever is later.

    A change at that final step has had no effect, and is omitted.
    """
    experiment = replace(start.experiment, until=last if last > end_step else start.until)
    clauses = [
        format_clause(each.step, each.values, each.action) for each in changes if each.step < max(end_step, last)
    ]
    if not clauses:
        return experiment
    # A manual change precedes scheduled events of the same step, so its clause comes first.
    schedule = "; ".join(filter(None, [*clauses, start.values[SCHEDULE.name]]))
    return replace(experiment, settings={**start.overrides, SCHEDULE.name: schedule})


def validate_edit(previous: Experiment, edited: Experiment) -> None:
    """Raise InputError if `socsim run` refuses `edited`, unless it refuses `previous` too.

    One run of a valid scan may be invalid by itself, as when a scanned step lies past the end. It must stay editable.
    """
    try:
        validate_run(edited)
    except InputError as error:
        try:
            validate_run(previous)
        except InputError:
            return
        raise error from None


def validate_last_change(start: RunConfig, changes: Sequence[Change], end_step: int) -> None:
    """Raise InputError if the last of `changes` makes the schedule invalid for `socsim run`."""
    last = changes[-1].step + 1
    experiment = build_experiment(start, changes, end_step, last)
    parse_events(start.model, start.values.copy_with({SCHEDULE.name: experiment.settings[SCHEDULE.name]}))
    validate_edit(build_experiment(start, changes[:-1], end_step, last), experiment)


def list_scheduled_changes(start: RunConfig) -> list[Change]:
    """Return the scheduled events. A ramp gives a marker at its start, and its values at its end."""
    found = parse_events(start.model, start.values) if start.values.get(SCHEDULE.name) else []

    def build_marker(event: Event, word: str) -> Change:
        return Change(event.start, word, {"of": ", ".join(_get_symbol(start.model, name) for name in event.values)})

    ramps = [build_marker(event, "ramp") for event in found if event.stop > event.start]
    # A live change may alter the value that returns, so the marker has none.
    returns = [build_marker(event, "restore") for event in found if event.is_return]
    others = [Change(event.stop, event.action, event.values) for event in found if not event.is_return]
    return [*ramps, *returns, *others]


def _get_symbol(model: Model, name: str) -> str:
    return (model.parameters_by_name[name].symbol if name in model.parameters_by_name else "") or name


def _format_assignment(model: Model, name: str, value: Value) -> str:
    """Return `symbol=value` for the parameter `name`."""
    return f"{_get_symbol(model, name)}={f'{value:.6g}' if isinstance(value, float) else format_value(value)}"


def find_agent_name(start: RunConfig, values: Mapping[str, Any]) -> str:
    """Return the id in the network file of the `agent` in an action's `values`, or an empty string."""
    if "agent" in values and start.values.get("graph"):
        from socsim.models.network.start import get_input_network

        if (network := get_input_network(start.values)) and network.ids is not None:
            return sanitize_label(str(network.ids[values["agent"] - 1]))
    return ""


def _format_action(start: RunConfig, change: Change) -> str:
    """Return the action's name and its first value. An agent of a network file is named by its id, not its row."""
    if name := find_agent_name(start, change.values):
        return f"{change.action} {name}"
    return " ".join([change.action, *map(format_value, list(change.values.values())[:1])])


def format_change_labels(start: RunConfig, changes: Iterable[Change]) -> dict[int, str]:
    """Return a label for each step that has changes. The last value of a parameter at a step is used."""
    words: dict[int, dict[str, str]] = {}
    for change in sorted(changes, key=lambda change: change.step):
        step_labels = words.setdefault(change.step, {})
        if change.action:
            text = _format_action(start, change)
            step_labels[text] = text
        else:
            step_labels |= {name: _format_assignment(start.model, name, value) for name, value in change.values.items()}
    return {step: ", ".join(step_labels.values()) for step, step_labels in words.items()}


def describe_config_differences(start: RunConfig, other: RunConfig) -> list[str]:
    """Describe the initial values and seed of `start` that differ from `other`."""
    if start.model.name != other.model.name:
        return [f"a run of {start.model.name}"]
    names = (name for name in {**start.overrides, **other.overrides} if name in start.values)
    found = [
        _format_assignment(start.model, n, start.values[n]) for n in names if start.values[n] != other.values.get(n)
    ]
    found = [f"no {text[:-1]}" if text.endswith("=") else text for text in found]
    found += ["different rules"] * (start.model.get_unscheduled() is not other.model.get_unscheduled())
    return found + [f"seed {start.seed}"] * (start.seed != other.seed and start.model.random)
