"""Dialogs that select a model action and its arguments."""

from collections.abc import Mapping, Sequence
from itertools import islice, takewhile

from socsim.errors import InputError
from socsim.modelling.action_history import ActionHistory
from socsim.modelling.model import Action, Model
from socsim.modelling.parameters import Choice, Parameter, Value, Whole, format_value
from socsim.modelling.schedule import SCHEDULE, validate_action

from ..dialogs.picker import Item, Picker
from ..dialogs.prompts import Prompt, PromptDialog
from ..session.state import Session
from ..shared.base_app import BaseApp

AGENT = "agent"  # the action parameter that holds an agent's 1-based row number
_MAX_LISTED_VALUES = 100


def get_actions(model: Model) -> Sequence[Action]:
    """Return the model's actions, or none if it has no schedule parameter to record them in."""
    return model.actions if SCHEDULE.name in model.parameters_by_name else ()


def choose_action(explorer: BaseApp) -> None:
    """Prompt for one of the model's actions, and then for its arguments."""
    items = [Item(action, action.name, action.help) for action in get_actions(explorer.session.config.model)]
    explorer.show_dialog(Picker("Act on the run", items), lambda item: _prompt_for_arguments(explorer, item.value, {}))


def _prompt_for_arguments(explorer: BaseApp, action: Action, given: Mapping[str, Value]) -> None:
    """Prompt for the arguments missing from `given`: in a list if the next has few values, otherwise as text."""
    session, title = explorer.session, action.name.capitalize()
    remaining = [parameter for parameter in action.parameters if parameter.name not in given]
    if not remaining:
        return session.simulation_controller.perform_action(action.name, given)
    first = remaining[0]
    if (levels := _list_allowed_values(session, action, first, given)) is not None:
        reasons = {level: _get_no_effect_reason(session, action, {**given, first.name: level}) for level in levels}
        items = [
            Item(level, format_value(level), f"{first.name} {format_value(level)}")
            for level, reason in reasons.items()
            if not reason
        ]
        if not items:
            return explorer.show_message(f"There is no {first.name} to {action.name} now.")
        picker = Picker(f"{title}: {first.help}", items)
        return explorer.show_dialog(
            picker, lambda item: _prompt_for_arguments(explorer, action, {**given, first.name: item.value})
        )

    def parse_arguments(answers: list[str]) -> dict[str, Value]:
        typed = {parameter.name: answer for parameter, answer in zip(remaining, answers, strict=True)}
        return validate_action(session.config.model, action.name, {**given, **typed}, session.values)[1]

    chosen = session.simulation_controller.selected_agent
    prompts = [
        Prompt(p.name, p.default_text if chosen is None else str(chosen + 1), p.help)
        if p.name == AGENT
        else Prompt(p.name, p.default_text, f"{p.help}: {p.allowed_text}")
        for p in remaining
    ]
    dialog = PromptDialog(
        " ".join([title, *map(format_value, given.values())]), prompts, parse_arguments, intro=f"{action.help}."
    )
    return explorer.show_dialog(
        dialog, lambda answers: session.simulation_controller.perform_action(action.name, parse_arguments(answers))
    )


def _list_allowed_values(
    session: Session, action: Action, parameter: Parameter, given: Mapping[str, Value]
) -> list[Value] | None:
    """Return the values of `parameter` that the model accepts, or None if they exceed `_MAX_LISTED_VALUES`."""

    def is_allowed(level: Value) -> bool:
        try:
            validate_action(session.config.model, action.name, {**given, parameter.name: level}, session.values)
        except InputError:
            return False
        return True

    if isinstance(parameter, Choice):
        return list(filter(is_allowed, parameter.options))
    if not isinstance(parameter, Whole) or parameter.name == AGENT or not action.check or abs(parameter.low) > 1:
        return None
    numbers = range(int(parameter.low), int(min(parameter.high, _MAX_LISTED_VALUES + 1)) + 1)
    levels: list[Value] = list(islice(takewhile(is_allowed, numbers), _MAX_LISTED_VALUES + 1))
    return levels if 0 < len(levels) <= _MAX_LISTED_VALUES else None


def _get_no_effect_reason(session: Session, action: Action, given: Mapping[str, Value]) -> str:
    """Return why `action` would have no effect now, as when closing a closed platform, or an empty string."""
    frame = session.simulation_controller.status.frame
    history = [(each.action, each.values) for each in frame.applied_changes if each.action] if frame else []
    arguments = validate_action(session.config.model, action.name, given, session.values)[1]
    return action.idle(ActionHistory([*history, (action.name, arguments)]), len(history))
