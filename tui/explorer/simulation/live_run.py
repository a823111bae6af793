"""The live run: its simulation, history and manual changes.

It seeks to any step by restoring a keyframe and reapplying the changes.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from socsim.modelling import initialisation
from socsim.modelling.parameters import Value
from socsim.modelling.schedule import validate_action
from socsim.modelling.simulation import Simulation
from socsim.plotting.agents import build_agent_charts
from socsim.plotting.chart import Chart
from socsim.plotting.world import Observer, World

from ..run_config import RunConfig
from ..workers import CpuBudget
from .changes import COMMIT_ACTIONS, Change, list_scheduled_changes, validate_last_change
from .forecast import Forecast, add_forecast
from .frame import Frame
from .history import History
from .keyframes import Keyframes


class LiveRun:
    """A simulation with its recorded history and manual changes."""

    def __init__(self, start: RunConfig, changes: Sequence[Change] = ()) -> None:
        """Each of `changes` is applied when the run reaches its step."""
        self._initial_config = start
        self.start = start = start.schedule_legs()
        self.simulation = initialisation.start_simulation(start.model, start.values, start.seed)
        self.end_step = self.simulation.end if start.until is None else start.until
        self.max_step = 0
        self.selected_agent: int | None = None  # the selected agent's row index
        self._changes, self._applied_count = tuple(changes), 0  # the first `_applied_count` have been applied
        self._scheduled = list_scheduled_changes(start)
        self._history, self._keyframes = History(len(self.simulation.columns)), Keyframes(self.simulation)
        self._row_budget, self._snapshot_budget, self._observer = CpuBudget(), CpuBudget(), Observer()
        self._snapshots: tuple[World | None, Sequence[Chart]] = None, ()
        self._forecasts: tuple[Forecast, ...] = ()
        self._next_forecast_step = 0  # when the next forecast starts
        self._observe()
        self._history.add(0, self._cells)
        self._apply_due_changes()

    def _observe(self) -> None:
        self._cells, self._observed_step = np.array(self.simulation.observe(), float), self.simulation.step

    def advance(self, steps: int, cpu_fraction: float) -> None:
        """Advance by `steps`. History rows are skipped if they would exceed `cpu_fraction` of the time."""
        simulation, history = self.simulation, self._history
        stop = simulation.step + steps
        while simulation.step < stop:
            if simulation.step >= self._next_forecast_step:
                self._update_forecast()
            next_row = (
                max(history.next_sample_step, simulation.step + 1)
                if self._row_budget.is_available(cpu_fraction)
                else stop
            )
            next_change = self._changes[self._applied_count].step if self._applied_count < len(self._changes) else stop
            start_time = time.perf_counter()
            simulation.advance(min(next_row, next_change, self._next_forecast_step, stop) - simulation.step)
            self._keyframes.record_progress(simulation, time.perf_counter() - start_time)
            if simulation.step >= history.next_sample_step and self._row_budget.is_available(cpu_fraction):
                with self._row_budget.charge_time(cpu_fraction):
                    self._observe()
                history.add(simulation.step, self._cells)
            self._apply_due_changes()
        self.max_step = max(self.max_step, simulation.step)

    def _update_forecast(self) -> None:
        step, previous = self.simulation.step, self._forecasts
        stop, self._forecasts = add_forecast(self.simulation, tuple(each for each in previous if each.start < step))
        # A scheduled event takes effect after the row of its step.
        self._next_forecast_step = min([stop, *(each.step + 1 for each in self._scheduled if each.step >= step)])

    def _apply_due_changes(self) -> None:
        """Apply the changes of the current step, after observing its row."""
        simulation = self.simulation
        while (
            self._applied_count < len(self._changes)
            and (change := self._changes[self._applied_count]).step == simulation.step
        ):
            if self._observed_step != simulation.step:
                self._observe()
            if change.action:
                simulation.perform(change.action, change.values)
            else:
                simulation.change(change.values)
            self._applied_count += 1
            self._next_forecast_step = simulation.step if simulation.step >= self.max_step else self._next_forecast_step

    def restore_nearest(self, step: int) -> None:
        """Move to the closest available state at or before `step`. The caller advances the remaining steps."""
        nearest = self._keyframes.find_nearest(step)
        if (nearest or 0) <= self.simulation.step <= step:
            return
        self._record_last_row()
        if nearest is None:
            del self.simulation  # two large runs might not fit in memory
            self.simulation = initialisation.start_simulation(self.start.model, self.start.values, self.start.seed)
        else:
            self.simulation = self._keyframes.restore(nearest)
        self._applied_count = sum(change.step < self.simulation.step for change in self._changes)
        self._observed_step = -1
        self._next_forecast_step = max(self._next_forecast_step, self.max_step)
        self._apply_due_changes()

    def _record_last_row(self) -> None:
        if self.simulation.step > self._history.last_step:
            if self._observed_step != self.simulation.step:
                self._observe()
            self._history.add(self.simulation.step, self._cells)

    def change_parameters(self, values: Mapping[str, Value], config: RunConfig | None = None) -> None:
        """Apply `values`. Raises InputError, with no side effect, if the equivalent schedule is invalid."""
        now, idle = self.simulation.values, self.idle
        updates = {
            n: value for n, value in values.items() if value != now[n] or (n in now.derived_names and n not in idle)
        }
        if updates:
            self._record_change(Change(self.simulation.step, "", updates, config))

    def perform_action(self, action: str, given: Mapping[str, object]) -> None:
        self._record_change(
            Change(self.simulation.step, *validate_action(self.start.model, action, given, self.simulation.values))
        )

    def _record_change(self, change: Change) -> None:
        """Apply and record `change`, discarding all later history."""
        changes, step = (*self._changes[: self._applied_count], change), change.step
        validate_last_change(self.start, changes, self.end_step)
        if not change.action:
            self.start.model.apply_changes(self.simulation.values, change.values, self.start.seed)
        self._changes, self.max_step = changes, step
        self._history.drop_after(step)
        self._keyframes.drop_after(step)
        self._apply_due_changes()
        self._update_forecast()

    @property
    def idle(self) -> Mapping[str, str]:
        return self.start.model.idle(self.simulation.values, self.simulation.step - self.simulation.origin)

    def rebase_on_values(self, values: Mapping[str, Value]) -> tuple[RunConfig, list[Change]] | None:
        """Return a configuration with `values` as initial values, and the changes to replay.

        Return None if those parameters could already have affected the run.
        """
        model, earlier_values, previous = self.start.model, self.start.values, self._changes[: self._applied_count]
        idle_sets = [self.idle, model.idle(earlier_values, 0)]
        for change in (change for change in previous if not change.action):
            earlier_values = model.apply_changes(earlier_values, change.values, self.start.seed)
            idle_sets.append(model.idle(earlier_values, change.step))
        scheduled_so_far = any(event.step < self.simulation.step for event in self._scheduled)
        if scheduled_so_far or any(name not in idle for idle in idle_sets for name in values):
            return None
        remaining = (
            change
            if change.action
            else replace(
                change,
                values={name: value for name, value in change.values.items() if name not in values},
                config=change.config and change.config.apply_edits(values),
            )
            for change in previous
        )
        return self._initial_config.apply_edits(values), [
            change for change in remaining if change.action or change.values
        ]

    def _measure_committed_equivalents(self) -> dict[str, int]:
        """Return the numbers of random committed speakers with the audience of the actual ones, if actions set any."""
        if not any(change.action in COMMIT_ACTIONS for change in (*self._changes, *self._scheduled)):
            return {}
        state = self.simulation.mean_field()
        return {name: round(state[name]) for name in ("committed1", "committed2") if name in state}

    def capture_frame(self, cpu_fraction: float | None = None) -> Frame:
        """Return the current `Frame`. With a `cpu_fraction`, expensive parts may be stale."""
        simulation = self.simulation
        if self._observed_step != simulation.step and (
            cpu_fraction is None or self._observed_step < 0 or self._row_budget.is_available(cpu_fraction)
        ):
            with self._row_budget.charge_time(cpu_fraction or 1):
                self._observe()
        if cpu_fraction is None or self._snapshot_budget.is_available(cpu_fraction):
            with self._snapshot_budget.charge_time(cpu_fraction or 1):
                world = self._observer.capture_world(simulation, self.selected_agent)
                self._snapshots = world, build_agent_charts(world) if world else ()
        frame = Frame(
            self._initial_config,
            self.start,
            next(
                (change.config for change in self._changes[: self._applied_count][::-1] if change.config),
                self._initial_config,
            ),
            self._changes,
            self._scheduled,
            self._observed_step,
            dict(simulation.values),
            self.idle,
            self.end_step,
            simulation.columns,
            *self._history.copy_with_row(self._observed_step, self._cells),
            *self._snapshots,
            self._forecasts,
            type(simulation).network is not Simulation.network,
            self._measure_committed_equivalents(),
        )
        if frame.world and frame.closed:
            return replace(frame, world=replace(frame.world, closed=frame.closed))
        return frame
