"""An immutable snapshot of the live run, for display."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from socsim.array_types import FloatArray
from socsim.experiments.experiment import Experiment
from socsim.modelling.columns import Category, Column, find_regime_column
from socsim.plotting.chart import Chart
from socsim.plotting.world import World, find_closed_platforms

from ..run_config import RunConfig
from .changes import Change, build_experiment, describe_config_differences, format_change_labels
from .forecast import Forecast

PHASE = "phase"  # a categorical column; regimes apply only in its last category


@dataclass(frozen=True, eq=False)
class Frame:
    """The state of a run at one step, with its history. Immutable, so any thread may read it."""

    initial_config: RunConfig
    start: RunConfig  # `initial_config`, with the legs of a hysteresis loop in its schedule
    config: RunConfig  # the configuration after the last applied change
    changes: tuple[Change, ...]  # manual changes, including those after `step`
    scheduled: Sequence[Change]
    step: int
    values: Mapping[str, Any]  # current parameter values
    idle: Mapping[str, str]  # parameters that currently have no effect, each with the reason
    end_step: int  # where the run stops by default
    columns: tuple[Column, ...]
    steps: FloatArray  # sampled steps up to `max_step`, including `step`
    cells: FloatArray  # (steps, columns)
    world: World | None  # `world` and `snapshots` may lag behind `step` to limit their cost
    snapshots: Sequence[Chart]
    forecasts: tuple[Forecast, ...]
    has_network: bool
    committed_equivalents: Mapping[str, int]  # `committed1` and `committed2` that match the actions so far, if any

    @property
    def max_step(self) -> int:
        return int(self.steps[-1])

    @property
    def row_index(self) -> int:
        """The index of `step` in `steps`."""
        return min(int(np.searchsorted(self.steps, self.step)), len(self.steps) - 1)

    @cached_property
    def current_row(self) -> dict[str, float]:
        return {
            column.name: cell for column, cell in zip(self.columns, self.cells[self.row_index].tolist(), strict=True)
        }

    @cached_property
    def marks(self) -> dict[int, str]:
        """The labels of all changes, by step."""
        return format_change_labels(self.start, [*self.changes, *self.scheduled])

    @property
    def applied_manual_changes(self) -> list[Change]:
        return [change for change in self.changes if change.step <= self.step]

    @property
    def applied_changes(self) -> list[Change]:
        """The manual and scheduled changes so far, in step order."""
        scheduled = (each for each in self.scheduled if each.step < max(self.step, 1))
        return sorted([*self.applied_manual_changes, *scheduled], key=lambda each: each.step)

    @property
    def closed(self) -> frozenset[str]:
        """The platforms that are currently closed."""
        return find_closed_platforms((each.action, each.values) for each in self.applied_changes)

    @property
    def outcome(self) -> Column | None:
        """The `regime` column, or else the first other categorical column."""
        return find_regime_column(column for column in self.columns if column.name != PHASE)

    @property
    def states(self) -> list[Category]:
        """The current categories, outcome first. Before the last phase, the phase replaces the outcome."""
        now = {
            column.name: column.categories[int(cell)]
            for column, cell in zip(self.columns, self.cells[self.row_index], strict=True)
            if 0 <= cell < len(column.categories)
        }
        phase, outcome = now.pop(PHASE, None), now.pop(self.outcome.name if self.outcome else "", None)
        first = phase if phase and self.before_last_phase[self.row_index] else outcome
        return [state for state in (first, *list(now.values())[:1]) if state]

    @cached_property
    def before_last_phase(self) -> Any:
        """For each of `steps`, whether it lies before the last phase."""
        phase = next((column for column in self.columns if column.name == PHASE and column.categories), None)
        cells = self.get_series(PHASE)
        return cells < len(phase.categories) - 1 if phase and cells is not None else np.zeros(len(self.steps), bool)

    def get_series(self, name: str) -> FloatArray | None:
        return next((self.cells[:, i] for i, column in enumerate(self.columns) if column.name == name), None)

    @property
    def predicted_regime(self) -> Category | None:
        """The regime that the theory predicts from the current state."""
        started_forecasts = [each for each in self.forecasts if each.start <= self.step]
        changed = max((step for step in self.marks if step < self.step), default=0)
        changed = max(changed, self.applied_manual_changes[-1].step) if self.applied_manual_changes else changed
        rest = next(
            (each.equilibrium for each in started_forecasts[:-3:-1] if each.equilibrium and each.start >= changed), None
        )
        column = self.outcome
        return column.categories[int(rest[column.name])] if rest and column and rest.get(column.name, -1) >= 0 else None

    @property
    def experiment(self) -> Experiment:
        """The experiment that reproduces the run up to `max_step`."""
        return self.build_experiment_until(self.max_step)

    def build_experiment_until(self, step: int) -> Experiment:
        return build_experiment(self.start, self.changes, self.end_step, step)

    def describe_differences(self, other: "Frame") -> list[str]:
        """Describe how this run differs from `other`."""
        if (
            found := describe_config_differences(self.start, other.start)
        ) and self.start.model.name != other.start.model.name:
            return found
        own_labels, other_labels = (format_change_labels(frame.start, frame.changes).items() for frame in (self, other))
        found += [f"{words} at step {step:,}" for step, words in own_labels if (step, words) not in other_labels]
        return found + [
            f"without {words} at step {step:,}" for step, words in other_labels if step not in dict(own_labels)
        ]
