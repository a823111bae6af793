"""Builds the form fields for a model's parameters."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from socsim.experiments.observations import is_idle_parameter
from socsim.modelling.parameters import SEED, File, Parameter, Real, Text, format_value
from socsim.modelling.schedule import SCHEDULE

from ..dialogs.prompts import Prompt, PromptDialog
from ..run_config import get_default_range
from ..session.state import RejectedInput, Session
from ..widgets.form import Field
from . import file_dialogs
from .base_app import BaseApp
from .schedule_dialog import show_schedule

_LIVE, _RESTARTS = "Acts on the run", "Restarts the run"
_NETWORK_PARAMETERS = ("group", "group1", "directed")  # collapsed unless `graph` is set


def apply_rejection(field: Field, rejection: RejectedInput | None) -> Field:
    """Return `field` with the text and the error of `rejection`, if there is one."""
    return replace(field, value=rejection.text, error=rejection.reason, level=None) if rejection else field


def format_help(parameter: Parameter) -> str:
    """Return the help sentence of `parameter`, noting if it is not in the paper."""
    return parameter.help.rstrip(".") + (" (not in the paper)." if parameter.ours else ".")


def get_symbol(parameter: Parameter) -> str:
    """Return the paper's symbol, or else the name if it has at most three characters."""
    return parameter.symbol or parameter.name * (len(parameter.name) <= 3 and bool(parameter.label))


def format_limits(parameter: Parameter) -> str:
    """Return a sentence with the allowed values and the default of `parameter`."""
    default = f"; default {parameter.default_text}" if parameter.default_text else ""
    allowed = parameter.allowed_text.removeprefix("a number ")
    return f"{allowed[:1].upper()}{allowed[1:]}{default}."


def prompt_for_text(explorer: BaseApp, parameter: Parameter, value: str, enter: Callable[[str | None], object]) -> None:
    """Prompt for the value of `parameter`, and call `enter` with the text, or with None if it is empty."""
    dialog = PromptDialog(f"Set {parameter.name}", [Prompt(parameter.name, value)], intro=format_help(parameter))
    explorer.show_dialog(dialog, lambda answers: enter(answers[0] or None))


def build_parameter_fields(explorer: BaseApp, names: Iterable[str]) -> list[Field]:
    """Build the fields for `names`: live parameters first, starting with those that stay effective until the end."""
    session = explorer.session
    config, values = session.config, session.values
    fields, promoted_names = [], _NETWORK_PARAMETERS * ("graph" in config.overrides)
    idle_at_end = config.model.idle(config.values, config.model.count_steps(config.values))
    order = {name: (not config.is_live(name), name in idle_at_end) for name in config.model.parameters_by_name}
    for name in sorted(names, key=order.__getitem__):
        parameter, enter = config.model.parameters_by_name[name], partial(session.set_parameter, name)
        value = values[name]
        field = Field(
            name,
            f"{value:.6g}" if isinstance(value, float) and value != config.overrides.get(name) else format_value(value),
            label=parameter.title,
            section=_LIVE if config.is_live(name) else _RESTARTS,
            symbol=get_symbol(parameter),
            help=format_help(parameter),
            hint=format_limits(parameter),
            changed=name in config.overrides,
            is_path=isinstance(parameter, File),
            rare=(parameter.rare and name not in promoted_names) or (name == "schedule" and not parameter.label),
        )
        if name in config.measured:
            field = replace(field, hint="Measured from your file, so it cannot be set.")
        elif name == SCHEDULE.name:
            field = replace(field, enter=enter, choose=partial(show_schedule, explorer))
        elif isinstance(parameter, Text):
            choose = file_dialogs.get_file_chooser(explorer, parameter) or partial(
                prompt_for_text, explorer, parameter, field.value, enter
            )
            field = replace(field, enter=enter, choose=choose)
        else:
            field = replace(field, enter=enter, nudge=partial(session.adjust_parameter, name))
        fields.append(apply_rejection(field, session.rejected_inputs.get(name)))
    return fields


def build_run_fields(explorer: BaseApp) -> list[Field]:
    """Build the live run's fields, with sliders, no-effect reasons and the seed."""
    session, fields = explorer.session, []
    model, overrides = session.config.model, session.config.overrides
    names = (name for name in model.parameters_by_name if name in overrides or not is_idle_parameter(model, name))
    for field in build_parameter_fields(explorer, names):
        parameter = model.parameters_by_name[field.name]
        if isinstance(parameter, Real) and parameter.live and field.nudge and not field.error:
            low, high = get_default_range(parameter)
            level = min(max((session.values[field.name] - low) / ((high - low) or 1), 0), 1)
            field = replace(field, level=level, slide=partial(_set_from_slider, session, parameter))
        if (reason := session.idle.get(field.name)) and session.config.is_live(field.name):
            field = replace(field, idle=f"No effect now: {reason.partition('. ')[0]}.")
        fields.append(field)
    return fields + [_build_seed_field(session)] * session.config.model.random


def _set_from_slider(session: Session, parameter: Real, level: float) -> None:
    low, high = get_default_range(parameter)
    value = round(math.floor((low + level * (high - low)) / parameter.nudge + 0.5) * parameter.nudge, 10)
    session.set_parameter(parameter.name, min(max(value, low), high))


def _build_seed_field(session: Session) -> Field:
    field = Field(
        SEED.name,
        str(session.config.seed),
        label="Seed",
        section=_RESTARTS,
        help="The same seed and values give the same run.",
        hint="Up to 15 digits. n draws a new one.",
        nudge=lambda by: session.set_seed(max(session.config.seed + by, 0)),
        enter=session.set_seed,
    )
    return apply_rejection(field, session.rejected_inputs.get(SEED.name))
