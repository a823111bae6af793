"""Validation that interventions have an effect, since an ineffective one would look like a null finding."""

import logging
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import accumulate

from ..errors import InputError
from ..formatting import format_list
from ..modelling.action_history import ActionHistory
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues, format_value
from ..modelling.schedule import AGAIN, Event, parse_events
from .checks import iter_corners
from .event_order import find_first_changes, find_order_conflict
from .experiment import Experiment, Levels
from .runs import compute_end_step, list_loop_parameters, list_varied_parameters, sort_ties

_log = logging.getLogger("socsim.advice")

_LATE_EVENT_MESSAGE = (
    "The schedule's event at step {:,} never happens: the run ends at step {:,}. Move it, or lengthen the run."
)

Finding = tuple[object, str]  # a key for the ineffective event or parameter, and the message
# For each step, the parameters that have no effect at it, each with the reason
InactiveReasonsByStep = dict[int, Mapping[str, str]]


def check_interventions(experiment: Experiment) -> None:
    """Raise InputError if a scheduled event or a varied parameter has no effect in any run of `experiment`.

    Also raise it if the schedule's events change order between runs. If the experiment repeats a stored result, log
    warnings instead.
    """
    if conflict := find_order_conflict(experiment):
        if not experiment.as_stored:
            raise InputError(conflict)
        _log.warning(conflict)
    model = experiment.model
    has_several_schedules = isinstance(experiment.settings.get("schedule"), Levels)
    common_problems: dict[object, dict[object, str]] = {}
    for values in iter_corners(experiment):
        schedule, end = parse_events(model, values), compute_end_step(experiment, values)
        reached_events = _list_reached_events(schedule, end)
        replaced = dict(_find_replaced_axes(experiment, values, reached_events))
        idle = dict(_iter_findings(experiment, values, reached_events, end))
        # A scanned step past the end stands for "never". Any other timing needs a run in which its events act.
        text, timing = values.get("schedule"), tuple((event.start, event.stop) for event in schedule)
        unreached = dict(_find_unreached_events(schedule, values, end))
        # A parameter that is crossed with a table of points need only act at one of them.
        shared = {
            subject: idle.pop(subject) for subject in [*idle] if has_several_schedules and isinstance(subject, str)
        }
        for run_group, run_problems in (
            ("all", shared | replaced),
            ((text, "all"), unreached),
            ((text, timing), idle),
        ):
            common_problems[run_group] = {
                subject: reason
                for subject, reason in common_problems.get(run_group, run_problems).items()
                if subject in run_problems
            }
    for problems in common_problems.values():
        for subject, message in problems.items():
            if subject != "unused" and not experiment.as_stored:
                raise InputError(message)
            _log.warning(message)
    _warn_varying_defaults(experiment)


def _warn_varying_defaults(experiment: Experiment) -> None:
    """Log a warning for each unset parameter whose default differs between points, and so confounds them."""
    for name in experiment.model.list_varying_defaults(experiment.settings):
        if name in experiment.settings:
            continue
        if len(levels := sorted({values[name] for values in iter_corners(experiment)})) > 1:
            _log.warning(
                f"The points also differ in {name}, whose default is {' or '.join(map(format_value, levels))} "
                f"depending on their other values. To hold it fixed, set it, as in {name}={format_value(levels[0])}."
            )


def find_first_active_step(model: Model, values: ResolvedValues, name: str) -> int:
    """Return the step after which a parameter first affects a run, or the run's length if it never does.

    Parameters
    ----------
    model, values
        Of the run.
    name : str
        The parameter.
    """
    end = model.count_steps(values)
    reached_events = _list_reached_events(parse_events(model, values), end)
    reasons_by_step = _compute_inactive_reasons(model, values, reached_events, end, is_hysteresis=False)
    return next((step for step, idle in reasons_by_step.items() if name not in idle), end)


def _list_reached_events(schedule: list[Event], end: int) -> list[Event]:
    return sorted((event for event in schedule if event.start < end), key=lambda event: event.start)


def _find_unreached_events(schedule: list[Event], values: ResolvedValues, end: int) -> Iterator[Finding]:
    """Yield the events that start after step `end`, or that last for no step."""
    first_changes = find_first_changes(schedule)
    for event in schedule:
        if event.is_return:
            continue
        # A reversal after the last step is valid: the intervention then lasts for the whole run.
        is_reversal = not event.action and all(
            first_changes[name] < event.start and values[name] == level for name, level in event.values.items()
        )
        if event.duration == 0:
            yield event.clause_index, f"The schedule's event at step {event.start:,} lasts for 0 steps. Lengthen it."
        elif event.start >= end and not is_reversal:
            yield event.clause_index, _LATE_EVENT_MESSAGE.format(event.start, end)


def _iter_findings(
    experiment: Experiment, values: ResolvedValues, schedule: list[Event], end: int
) -> Iterator[Finding]:
    model = experiment.model
    yield from _iter_ineffective_actions(model, [event for event in schedule if event.action])
    if experiment.hysteresis:
        yield from _find_loop_conflicts(experiment, schedule)
    reasons_by_step = _compute_inactive_reasons(model, values, schedule, end, is_hysteresis=bool(experiment.hysteresis))
    leaders = _list_leaders(experiment, values)
    unused = {}
    for name in model.parameters_by_name:
        changes = [event for event in schedule if not event.action and name in event.values]
        levels = [values[name], *(event.values[name] for event in changes)]
        reasons = _list_level_reasons(name, changes, reasons_by_step)
        active_indices = [index for index, reason in enumerate(reasons) if not reason]
        if reasons[0] and name in experiment.settings and name not in leaders:
            if name in list_varied_parameters(experiment):
                yield name, f"The values of {name} would make no difference: {reasons[0]}."
            elif active_indices and levels[active_indices[0]] == model.parameters_by_name[name].default != levels[0]:
                yield name, f"{name}={format_value(levels[0])} is withdrawn before it can act: {reasons[0]}."
            elif not changes:
                unused[name] = reasons[0]
        for index, event in enumerate(changes, 1):
            if not reasons[index] or event.is_return:
                continue
            position = bisect_right(active_indices, index)
            previous_level = levels[active_indices[position - 1] if position else 0]
            # An ineffective value is allowed if a later change supersedes it, as with repeated edits in the explorer.
            if position == len(active_indices) or levels[active_indices[position]] == previous_level:
                yield (name, index), f"The change of {name} at step {event.start:,} cannot act: {reasons[index]}."
    if unused:
        yield "unused", f"Setting {format_list(list(unused))} has no effect: {next(iter(unused.values()))}."


def _list_leaders(experiment: Experiment, values: ResolvedValues) -> set[str]:
    """Return the parameters to which another parameter, or the schedule, refers as `@NAME`."""
    return {*sort_ties(experiment.settings).values(), *re.findall(r"@(\w+)", values.get("schedule", "").lower())}


def _find_replaced_axes(experiment: Experiment, values: ResolvedValues, schedule: list[Event]) -> Iterator[Finding]:
    """Yield the varied parameters that the schedule overwrites before the first step."""
    model = experiment.model
    permanent = (event for event in schedule if not event.action and event.duration is None)
    replaced = {name for event in permanent if event.stop == 0 for name in event.values}
    for name in sorted(replaced.intersection(list_varied_parameters(experiment)) - {experiment.hysteresis}):
        fixed_defaults = values.derived_names - model.live_names  # computed once, from the values before the schedule
        read_earlier = {*model.start_inputs(values), *model.find_influences(values, fixed_defaults)}
        if name not in read_earlier | _list_leaders(experiment, values):
            yield name, f"The values of {name} would make no difference: the schedule replaces it at step 0."


def _find_loop_conflicts(experiment: Experiment, schedule: list[Event]) -> Iterator[Finding]:
    """Yield the scheduled changes that a hysteresis loop would undo, and that would falsify its rows' values."""
    loop_parameter = experiment.hysteresis
    for name in list_loop_parameters(experiment):
        if any(name in event.values for event in schedule if not event.action):
            remedy = "" if name == loop_parameter else ", or set it only there"
            message = (
                f"--hysteresis {loop_parameter} sets {name} at the start of each leg, "
                "so the schedule cannot also change it. "
                f"Remove {name} from the schedule{remedy}."
            )
            yield ("loop", name), message


def _iter_ineffective_actions(model: Model, actions: list[Event]) -> Iterator[Finding]:
    declared = {action.name: action for action in model.actions}
    history = ActionHistory((event.action, event.values) for event in actions)
    for index, event in enumerate(actions):
        if event.action in declared and (reason := declared[event.action].idle(history, index)):
            yield index, f"The schedule's {event.action} at step {event.start:,} cannot act: {reason}."


def _compute_inactive_reasons(
    model: Model, values: ResolvedValues, schedule: list[Event], end: int, is_hysteresis: bool
) -> InactiveReasonsByStep:
    """Return the inactive parameters at each step where that set can change, and at step `end`."""
    origins = {0, *(event.start for event in schedule if event.action == AGAIN.name)}
    if is_hysteresis and (length := model.count_steps(values)):
        origins |= {(event.start // length + later) * length for event in schedule for later in (0, 1)}
    phase_starts = [0, *accumulate(values[name] for name in model.phases[:-1])]
    steps = {
        end,
        *(origin + phase_start for origin in origins for phase_start in phase_starts),
        *(e.start for e in schedule),
    }
    changes, reasons_by_step, origin = [event for event in reversed(schedule) if not event.action], {}, 0
    for step in sorted(step for step in steps if step <= end):
        while changes and changes[-1].start <= step:
            values = model.apply_changes(values, changes.pop().values)
        origin = step if step in origins and step < end else origin
        reasons_by_step[step] = model.idle(values, step - origin)
    return reasons_by_step


def _list_level_reasons(name: str, changes: list[Event], reasons_by_step: InactiveReasonsByStep) -> list[str]:
    """Return, for a parameter's initial value and each scheduled one, why it has no effect, or "" if it has one."""
    steps = list(reasons_by_step)
    # A ramp starts from the previous value, so that value has an effect until the ramp ends.
    intervals = zip(
        [0, *(event.start for event in changes)], [*(event.stop for event in changes), math.inf], strict=True
    )
    reasons = []
    for start, stop in intervals:
        interval_reasons = [
            reasons_by_step[step].get(name, "") for step in steps[bisect_left(steps, start) : bisect_left(steps, stop)]
        ]
        reasons.append(interval_reasons[0] if interval_reasons and all(interval_reasons) else "")
    return reasons
