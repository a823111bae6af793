"""Detection of schedules whose events change order within a scanned or studied range.

In `at 100 mu=0.9; at @end mu=0.7`, an `end` below 100 does not shorten the intervention, but makes it permanent.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

from ..modelling.model import Model
from ..modelling.parameters import Choice, Parameter, Real, ResolvedValues, Value, Whole
from ..modelling.schedule import Event, list_clauses, list_placeholders, parse_events
from .checks import MAX_CORNERS, iter_corners
from .experiment import Draw, Experiment, Follows, Interval, Levels, get_point_columns
from .points import list_distinct_settings, list_schedules, split_by_schedule
from .runs import apply_ties, compute_end_step, sort_ties
from .syntax import DecimalRange

Order = tuple[bool, bool]  # whether the first event ends before the second starts, and the reverse
_AS_WRITTEN: Order = (True, False)
_REVERSED: Order = (False, True)
_NEIGHBOUR_COUNT = 4  # how many later events with the same target each event is compared with


def find_order_conflict(experiment: Experiment) -> str:
    """Return a message if two events that override each other are not in one order in all runs, else an empty string.

    Parameters
    ----------
    experiment : Experiment
        A single run, a scan or a study.
    """
    return next(filter(None, map(_find_schedule_conflict, split_by_schedule(experiment))), "")


def _find_schedule_conflict(experiment: Experiment) -> str:
    model, text = experiment.model, "".join(list_schedules(experiment.settings))
    placeholders = list_placeholders(model, text)
    if not any(used.step_names for used in placeholders):
        return ""
    end = max(compute_end_step(experiment, values) for values in iter_corners(experiment))
    timings = [
        (values, _list_permanent_events(model, values, end)) for values in _iterate_timings(experiment, text, end)
    ]
    pairs = {pair for values, schedule in timings for pair in _iter_neighbour_pairs(model, values, schedule)}
    movable_pairs = sorted(pair for pair in pairs if any(placeholders[index].step_names for index in pair))
    orders: dict[tuple[int, int], dict[Order, ResolvedValues]] = {}  # for a pair of events, a run that has each order
    premature: dict[tuple[int, int], bool] = {}  # whether the second, a withdrawal, comes first in every run
    for values, schedule in timings:
        first_changes = find_first_changes(list(schedule.values()))
        for pair in movable_pairs:
            if not schedule.keys() >= set(pair):
                continue
            first, second = (schedule[index] for index in pair)
            if first.action and not _are_actions_conflicting(model, first, second):
                continue
            order = (first.stop <= second.start, second.stop < first.start)
            orders.setdefault(pair, {}).setdefault(order, values)
            is_premature = order == _REVERSED and _is_premature_withdrawal(second, first_changes, values)
            premature[pair] = premature.get(pair, True) and is_premature
    for pair, runs in orders.items():
        names = sorted(placeholders[pair[0]].step_names | placeholders[pair[1]].step_names)
        if len(runs) > 1 or premature[pair]:
            return _format_conflict([list_clauses(text)[index] for index in pair], names, runs)
    return ""


def _list_permanent_events(model: Model, values: ResolvedValues, end: int) -> dict[int, Event]:
    """Return the events before step `end` by clause index. A later step stands for "never".

    Assignments with a duration are left out, since no order makes them permanent.
    """
    permanent = (event for event in parse_events(model, values) if event.duration is None and not event.is_return)
    return {event.clause_index: event for event in permanent if event.start < end}


def _iter_neighbour_pairs(
    model: Model, values: ResolvedValues, schedule: Mapping[int, Event]
) -> Iterator[tuple[int, int]]:
    """Yield the clause indices of events that have the same target and are close in execution order.

    Two orders of the same events that differ do so in a pair of neighbours, so comparing all pairs is unnecessary.
    A ramp has neighbours after its start and after its end.
    """
    indices_by_target: defaultdict[object, list[int]] = defaultdict(list)
    for event in sorted(schedule.values(), key=lambda event: event.start):
        targets = _list_action_targets(model, event) if event.action else _find_affected(model, values, event)
        for target in targets:
            indices_by_target[target].append(event.clause_index)
    for indices in indices_by_target.values():
        starts = [schedule[index].start for index in indices]
        for position, index in enumerate(indices, 1):
            for first in {position, bisect_left(starts, schedule[index].stop, position)}:
                for other in indices[first : first + _NEIGHBOUR_COUNT]:
                    yield min(index, other), max(index, other)


def _format_conflict(clauses: Sequence[str], names: Sequence[str], runs: dict[Order, ResolvedValues]) -> str:
    values = next(values for order, values in runs.items() if order != _AS_WRITTEN)
    example = " ".join(f"{name}={values[name]}" for name in names)
    return (
        f"The schedule's events change order: with {example}, '{clauses[1]}' comes before '{clauses[0]}' has acted, "
        f"which makes it a different intervention. Give {' and '.join(names)} values that keep the events in order."
    )


def _iterate_timings(experiment: Experiment, text: str, end: int) -> Iterator[ResolvedValues]:
    """Yield runs at the extremes of the schedule's placeholders, for every row of a table of points."""
    model, ties, table = experiment.model, sort_ties(experiment.settings), get_point_columns(experiment)
    placeholders = list_placeholders(model, text)
    step_names = {name for used in placeholders for name in used.step_names}
    all_names = {name for used in placeholders for name in used.all_names}
    for follower, leader in reversed(ties.items()):
        if follower in step_names:
            step_names.add(leader)
        if follower in all_names:
            all_names.add(leader)
    corner = next(iter_corners(experiment))
    base = {name: corner[name] for name in experiment.settings if name not in ties}
    # The steps come last, so that they vary fastest and MAX_CORNERS cuts off only other placeholders.
    free = sorted((all_names & base.keys()) - table.keys(), key=lambda name: (name in step_names, name))
    for row in list_distinct_settings(experiment, all_names & table.keys()):
        for choice in islice(product(*(_list_candidates(experiment, name, end) for name in free)), MAX_CORNERS):
            run_values = base | row | dict(zip(free, choice, strict=True))
            yield model.resolve(apply_ties(experiment, run_values, 0, ties))


def _list_candidates(experiment: Experiment, name: str, end: int) -> list[Value]:
    """Return the lowest and the highest value of a parameter, and the highest that is below `end`."""
    setting, parameter = experiment.settings[name], experiment.model.parameters_by_name[name]
    assert not isinstance(setting, Follows)
    if isinstance(setting, Draw | Interval):
        contains_end = isinstance(parameter, Whole) and setting.low < end <= setting.high
        return [setting.low, end - 1, setting.high] if contains_end else [setting.low, setting.high]
    if not isinstance(setting, Levels):
        return [setting]
    levels = setting.values
    if not isinstance(parameter, Real):
        return list(levels)
    if not isinstance(levels, DecimalRange):
        levels = sorted(levels)
    elif levels.numerators.step < 0:  # a lazy range may have 10⁹ values, so it is reversed and bisected, never sorted
        levels = levels[::-1]
    last_reached = max(bisect_left(levels, end) - 1, 0)
    return list(dict.fromkeys([levels[0], levels[last_reached], levels[-1]]))


def _get_action_parameters(model: Model, event: Event) -> tuple[Parameter, ...] | None:
    return next((action.parameters for action in model.actions if action.name == event.action), None)


def _list_action_targets(model: Model, event: Event) -> list[object]:
    """Return a key for what an action acts on. Opposite actions, such as `close` and `open`, have the same one."""
    if (parameters := _get_action_parameters(model, event)) is None:
        return []
    return [(parameters, *(event.values[each.name] for each in parameters if isinstance(each, Whole)))]


def _are_actions_conflicting(model: Model, first: Event, second: Event) -> bool:
    """Return True if the later of two actions with the same target replaces what the earlier one did."""
    if (first.action, first.values) == (second.action, second.values):
        return False
    choices = (each.name for each in _get_action_parameters(model, first) or () if isinstance(each, Choice))
    settings = ({first.values[name], second.values[name]} for name in choices)
    return all(len(options) == 1 or "both" in options for options in settings)


def _find_affected(model: Model, values: ResolvedValues, event: Event) -> set[str]:
    """Return the parameters that an event sets, and those whose defaults follow them, as `mu_plus` follows `mu`."""
    changed = model.update_derived(values.copy_with(event.values))
    return {*event.values, *(name for name in model.derived_defaults if changed[name] != values[name])}


def find_first_changes(schedule: Sequence[Event]) -> dict[str, int]:
    """Return the first step at which an event of `schedule` sets each parameter."""
    latest_first = sorted((event for event in schedule if not event.action), key=lambda event: -event.start)
    return {name: event.start for event in latest_first for name in event.values}


def _is_premature_withdrawal(event: Event, first_changes: Mapping[str, int], values: ResolvedValues) -> bool:
    """Return True if an event only sets starting values, which no earlier event has changed."""
    return not event.action and all(
        values[name] == value and first_changes[name] == event.start for name, value in event.values.items()
    )
