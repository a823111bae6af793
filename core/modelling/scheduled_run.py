"""A run's parameter values over time: live changes, actions, and the events of its schedule."""

import sys
from collections import deque
from collections.abc import Callable, Collection, Mapping
from itertools import takewhile

import numpy as np

from ..errors import InputError
from .durations import OverrideStacks
from .model import Model
from .parameters import ResolvedValues, Values
from .schedule import AGAIN, Event, parse_events, validate_action


class ScheduledRun:
    """Applies a schedule, and divides a run into chunks that end at its events. `Simulation` adds the model's state.

    Parameters
    ----------
    model, values, seed
        As for `Simulation`.
    """

    supports_ramps = False  # whether `evolve` reads `ramped`, so that it can run many steps of a ramp at once
    stepwise_parameters: tuple[str, ...] = ()  # integers that `ramped` omits: a chunk ends where a ramp changes one

    def __init__(self, model: Model, values: ResolvedValues, seed: int) -> None:
        self.model, self.values, self.seed = model, values, seed
        self.step = 0
        self.origin = 0  # the step at which the current segment began: see `start_segment`
        self.on_chunk: Callable[[], None] | None = None  # called between chunks; it may raise to abandon the run
        self.ramped: Values = {}  # during a ramp: the values, with an array over the steps for each that changes
        events = parse_events(model, values)
        self._pending = deque(sorted(events, key=lambda event: event.start))  # unfinished ramps come first
        self._overrides = OverrideStacks()
        self._events = [(event.start, event.stop, {*event.values}) for event in self._pending]

    def apply_values(self, previous: Values) -> None:
        """Update the state after `self.values` has changed from `previous`."""

    def perform(self, action: str, values: Values) -> None:
        """Execute an action that the model declares. A subclass that has actions supplies this.

        Parameters
        ----------
        action : str
            Its name.
        values : dict
            All of its settings, checked.
        """
        raise NotImplementedError

    @property
    def chunk_steps(self) -> int:
        """The maximum number of steps in a chunk."""
        return sys.maxsize

    def count_undisturbed_steps(self, start: int, end: int, names: Collection[str] | None = None) -> int:
        """Count the steps up to `end` since `start` or the last event, or the last event that sets one of `names`."""
        stops = (
            stop
            for event_start, stop, event_names in self._events
            if event_start < end and (names is None or event_names & {*names})
        )
        return max(end - max([start, *stops]), 0)

    def change(self, given: Mapping[str, object]) -> None:
        """Set live parameters. One whose default follows others goes on following them, unless it has been set.

        Parameters
        ----------
        given : dict
            The new values, by name.
        """
        changes = self.model.check_values(given)
        for name in changes:
            if not self.model.parameters_by_name[name].live:
                raise InputError(f"{name} cannot change while the model runs.")
        self._set_values(self.model.apply_changes(self.values, changes, self.seed))
        self._overrides.discard(changes)

    def _set_values(self, values: ResolvedValues) -> None:
        previous, self.values = self.values, values
        self.apply_values(previous)

    def act(self, action: str, given: Mapping[str, object]) -> None:
        """Do one of the model's actions now.

        Parameters
        ----------
        action : str
            Its name.
        given : dict
            Its settings, by name.
        """
        action, settings = validate_action(self.model, action, given, self.values)
        if action == AGAIN.name:
            self.start_segment()
        else:
            self.perform(action, settings)

    def start_segment(self) -> None:
        """Start another segment (a full-length run) from the current state, as each leg of a hysteresis loop does."""
        self.origin = self.step

    def prepare_next_chunk(self, stop: int) -> int:
        """Apply the events that are due, and return how many steps towards `stop` one kernel call can then run."""
        if self.on_chunk:
            self.on_chunk()
        self.ramped = {}
        if self._pending:
            started = self._list_started_events()
            for event in started:
                self._apply_event(event)
            for _ in started:
                self._pending.popleft()
            stop = min(stop, self.step + self.chunk_steps, self._pending[0].start if self._pending else stop)
            if ramps := [event for event in started if event.stop > self.step]:
                self._pending.extendleft(reversed(ramps))
                stop = (
                    self._apply_ramps(min(stop, *(event.stop for event in ramps)), ramps)
                    if stop > self.step + 1 and self.supports_ramps  # `_apply_event` has set the first step's values
                    else self.step + 1
                )
        return min(stop - self.step, self.chunk_steps)

    def _list_started_events(self) -> list[Event]:
        """Return the pending events that have started: the returns of durations, then the others in written order."""
        started = takewhile(lambda event: event.start <= self.step, self._pending)
        return sorted(started, key=lambda event: (not event.is_return, event.clause_index))

    def _apply_event(self, event: Event) -> None:
        model, overrides = self.model, self._overrides
        if event.action:
            self.act(event.action, event.values)
        elif event.is_return:
            self._set_values(overrides.restore_expired(model, self.values, event.values, self.step, self.seed))
        elif event.duration is None:
            is_running_ramp = bool(event.ramp_from)  # it continues beneath a duration that started after it
            changes = event.values if self.step >= event.stop else event.interpolate_values(self.step, self.values)
            self.change(overrides.replace_earlier_values(changes) if is_running_ramp else changes)
        elif self.step < (expiry_step := event.start + event.duration):
            overrides.push(self.values, event.values, expiry_step)
            self._set_values(model.apply_changes(self.values, event.values, self.seed))

    def _apply_ramps(self, stop: int, ramps: list[Event]) -> int:
        """Store the chunk's values in `ramped`, apply those of its last step, and return its end: `stop` at most."""
        steps = np.arange(self.step, stop)
        ramp_values = {
            name: step_values
            for event in ramps
            for name, step_values in event.interpolate_values(steps, self.values).items()
            if name not in self._overrides.by_name
        }
        for name, step_values in ramp_values.items():
            step_values[0] = self.values[name]  # a later event may have overridden the ramp at this step
        step_count = len(steps)
        for name in ramp_values.keys() & self.stepwise_parameters:
            step_values = ramp_values.pop(name)
            step_count = min(step_count, int((step_values != step_values[0]).argmax()) or step_count)
        if ramp_values := {name: step_values[:step_count] for name, step_values in ramp_values.items()}:
            self.ramped = self.model.update_derived(self.values.copy_with(ramp_values), self.seed)
            self._set_last_ramp_values({name: step_values[-1] for name, step_values in ramp_values.items()})
        return self.step + step_count

    def _set_last_ramp_values(self, changes: Values) -> None:
        """Apply the `changes` of the last step of a chunk, before the chunk runs."""
        self.change(changes)
