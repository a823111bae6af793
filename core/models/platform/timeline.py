"""A schedule as data for the batch kernels: what an ordinary `Simulation` would pass to its backend."""

import math
from typing import Any

import numpy as np

from ...array_types import FloatArray
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.scheduled_run import ScheduledRun
from .actions import apply_action
from .kernels.batch import Timeline
from .kernels.market import allocate_market
from .rows import build_parameter_table


class TimelineRecorder(ScheduledRun):
    """Applies a schedule to no agents, and records the result.

    Parameters
    ----------
    model : Model
        The declaration.
    values : dict
        Those of a batch. The ones that are arrays must not be inputs of the schedule.
    """

    supports_ramps = True

    def __init__(self, model: Model, values: ResolvedValues) -> None:
        values = values.copy_with({})
        values.update({name: math.nan for name, value in values.items() if isinstance(value, np.ndarray)})
        super().__init__(model, values, 0)
        self.columns = model.get_series_columns(values)
        self._market = allocate_market(values["platforms"])
        self._intervals: list[tuple[Any, ...]] = []
        self.open_counts = [[0, values["platforms"]]]  # as `PlatformBackend.open_counts`

    def record_timeline(self) -> Timeline:
        """Run to the last step, and return the intervals."""
        end = self.model.count_steps(self.values)
        while self.step < end:
            step_count = self.prepare_next_chunk(end)
            self._add_interval(np.zeros(self._market.speakers.shape))
            self.step += step_count
        starts, tables, *state = zip(*self._intervals, strict=True)
        first_rows = np.cumsum([0, *map(len, tables)])
        return Timeline(np.array([*starts, self.step]), first_rows, np.concatenate(tables), *map(np.array, state))

    def perform(self, action: str, values: Values) -> None:
        promotions = np.zeros(self._market.speakers.shape)
        promotions[:, values["platform"] - 1] = apply_action(self._market, action, values)
        if promotions.any():
            self._add_interval(promotions)
        if (open_count := int(np.count_nonzero(~self._market.closed))) != self.open_counts[-1][1]:
            self.open_counts.append([self.step, open_count])

    def _add_interval(self, promotions: FloatArray) -> None:
        table = build_parameter_table(self.ramped or self.values)
        self._intervals.append(
            (self.step, table, self._market.closed.copy(), self._market.modifiers.copy(), promotions)
        )
