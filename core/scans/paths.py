"""The runs of a scan with `--every`, each of which gives its time series."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..array_types import FloatArray
from ..experiments.paths import count_path_rows
from ..experiments.stop_conditions import STEP
from ..modelling.columns import Column
from ..modelling.initialisation import start_simulation
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues
from ..modelling.rows import validate_row
from ..modelling.state import Arrays
from .plan import Run
from .rows import Row, RowLayout

_ROWS_KEY = "path rows"  # of a checkpoint


class PathRun:
    """A simulation together with the rows that it has recorded.

    Parameters
    ----------
    model, values, seed
        As for `start_simulation`.
    every : int
        The number of steps between rows. The first and the last step always have one.
    """

    def __init__(self, model: Model, values: ResolvedValues, seed: int, every: int) -> None:
        self.simulation = simulation = start_simulation(model, values, seed)
        last_step = model.count_steps(values)
        self._steps = np.append(np.arange(0, last_step, min(every, last_step + 1)), last_step)
        self._rows = np.full((len(self._steps), len(simulation.columns)), np.nan)
        self._rows[0] = validate_row(simulation.columns, simulation.observe())

    def compute_rows(self) -> FloatArray:
        """Finish the run and return its rows, each with its step first."""
        first = self._count_recorded_rows()
        self.simulation.record_into(self._steps[first:], self._rows[first:])
        return self.get_recorded_rows()

    def get_recorded_rows(self) -> FloatArray:
        """Return the rows up to the current step, each with its step first."""
        return np.column_stack([self._steps, self._rows])[: self._count_recorded_rows()]

    def estimate_fraction_done(self) -> float:
        """Return the fraction of the steps that have been run."""
        return self.simulation.step / int(self._steps[-1])

    def save(self) -> Arrays | None:
        """Return a checkpoint, or None if the simulation's state cannot be stored as plain arrays."""
        state = self.simulation.save()
        return state and {**state, _ROWS_KEY: self._rows[: self._count_recorded_rows()]}

    def restore(self, checkpoint: Arrays) -> None:
        """Continue from a `checkpoint` that `save` returned for the same arguments."""
        self.simulation.restore({key: array for key, array in checkpoint.items() if key != _ROWS_KEY})
        self._rows[: self._count_recorded_rows()] = checkpoint[_ROWS_KEY]

    def _count_recorded_rows(self) -> int:
        return int(np.searchsorted(self._steps, self.simulation.step, "right"))


class PathLayout(RowLayout):
    """The rows of a scan with `--every`: `step` and the columns of a time series replace those of a scan."""

    def get_run_columns(self, values: Mapping[str, Any]) -> tuple[Column, ...]:
        return (STEP, *self._model.get_series_columns(values))

    def count_rows(self, run: Run) -> int:
        return count_path_rows(self._experiment, run.legs[0])

    def build_rows(self, run: Run, outcome: list[list[float]]) -> list[Row]:
        [values], cells = run.legs, np.asarray(outcome)
        if cells.shape[1] != self._aligned_width:
            by_name = {column.name: each for column, each in zip(self.get_run_columns(values), cells.T, strict=True)}
            cells = np.column_stack([by_name.get(column.name, np.full(len(cells), np.nan)) for column in self.columns])
        return [Row(values, run.replicate, run.seed, "", row, run.labels) for row in cells]
