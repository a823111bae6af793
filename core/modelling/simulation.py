"""A running model: explicit state, random streams included, that advances by any number of steps."""

import json
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from .accumulator import Steps, TailAccumulator, create_recorder
from .durations import OverrideStacks
from .model import Model
from .parameters import ResolvedValues
from .rows import pack_row, validate_row
from .schedule import Event
from .scheduled_run import ScheduledRun
from .state import Arrays, UnserializableStateError, from_arrays, to_arrays
from .stop_monitor import RowChecker

if TYPE_CHECKING:
    from ..io.network import Network

AgentTable = Mapping[str, NDArray[Any]]
Memoized = TypeVar("Memoized")  # an array, or numbers in lists or dictionaries

CHUNK_SECONDS = 0.01  # a kernel cannot be interrupted, so none runs much longer than this
_PHASE_MEMO_KEYS = (
    "origin",
    "switch",
    "formed",
    "rewire",
    "exposures ",
)  # memo keys that do not depend on the end step


def select_even_indices(size: int, max_count: int) -> NDArray[np.int64]:
    """Return at most `max_count` evenly spaced indices below `size`."""
    return np.arange(min(size, max_count)) * size // max(min(size, max_count), 1)


def build_value_table(values: Sequence[Any]) -> FloatArray:
    """Return `values` as a table for a kernel: one row if all are scalars, or else a row for each step of a ramp."""
    if np.ndarray not in map(type, values):
        return np.array([values], float)
    table = np.empty((max(len(value) for value in values if type(value) is np.ndarray), len(values)))
    for index, value in enumerate(values):
        table[:, index] = value
    return table


class Simulation(ScheduledRun, ABC):
    """A running model. `socsim.start` gives one, and a model of your own subclasses it.

    A subclass supplies `evolve` and `observe`, keeps all of its state in attributes, and draws random numbers only from
    the seed. `copy.deepcopy` then forks a run. An event that is scheduled at step t acts after the row of step t.

    Parameters
    ----------
    model : Model
        The declaration.
    values : dict
        Every parameter's value. `self.values` always has the present ones.
    seed : int
        For the random numbers.

    Examples
    --------
    >>> simulation = socsim.start("platform", seed=1)
    >>> simulation.advance(100)
    >>> simulation.change({"mu": 0.2})
    >>> simulation.values["mu"], len(simulation.agents()["id"])
    (0.2, 500)
    """

    groups: tuple[str, ...] = ()  # the labels in the `group` column of `agents`, in their order
    supports_row_checker = True  # whether `finish` runs every step, and so can pass its rows to `row_checker`
    state_attributes: tuple[str, ...] = ()  # those that a checkpoint must hold, if not all of them
    _transient_attributes: tuple[str, ...] = (
        "model",
        "values",
        "seed",
        "columns",
        "on_chunk",
        "row_checker",
        "_pending",
        "_overrides",
        "_events",
        "_memo",
        "ramped",
    )

    def __init__(self, model: Model, values: ResolvedValues, seed: int) -> None:
        super().__init__(model, values, seed)
        self.columns = model.get_series_columns(values)
        self.row_checker: RowChecker | None = None  # if set, `finish` advances only through it
        self._memo: dict[str, Any] = {}

    # What a model supplies.

    @abstractmethod
    def evolve(self, steps: int) -> None:
        """Advance the state from `self.step`, which the caller then updates.

        Parameters
        ----------
        steps : int
            The number of steps.
        """

    @abstractmethod
    def observe(self) -> FloatArray | Sequence[float]:
        """Return the current values of `self.columns`, without changing the state."""

    def evolve_observed(self, steps: int, accumulator: TailAccumulator) -> None:
        """Do what `evolve` does, and give the accumulator the rows that it selects.

        Time series, scan rows and stop conditions all go through this method. The default calls `evolve` and `observe`
        for each row; a built-in model overrides it to pass the accumulator to its kernel.

        Parameters
        ----------
        steps : int
            The number of steps to run. The caller updates `self.step`.
        accumulator : TailAccumulator
            Updated in place.
        """
        start, stop = self.step, self.step + steps
        selected = accumulator.select_steps(start, stop)
        rows = np.full((len(selected), len(self.columns)), np.nan)
        try:
            for step, row in zip(selected.tolist(), rows, strict=True):
                self.evolve(step - self.step)
                self.step = step
                row[:] = validate_row(self.columns, self.observe())
        finally:  # a stop condition may have been met before the step that raised
            accumulator.add_rows(selected, rows)
        if self.step < stop:
            self.evolve(stop - self.step)
        self.step = start

    def classify(self, means: dict[str, float]) -> Mapping[str, float]:
        """Return a scan row's categorical values, from its tail `means`. Omitted ones keep the last step's value."""
        return {}

    def mean_field(self) -> dict[str, float]:
        """Return the current state in the terms of the model's theory, by the theory's column and parameter names."""
        return {}

    def agents(self) -> AgentTable:
        """Return a table with a row for each agent, as arrays by column name. It is empty unless the model has one."""
        return {}

    def build_full_agent_table(self) -> AgentTable:
        """Return `agents`, with any columns that are too slow to compute for a live view."""
        return self.agents()

    def sample_agents(self, max_count: int) -> AgentTable:
        """Return at most `max_count` evenly spaced rows of `agents`, the same ones at every step."""
        table = self.agents()
        rows = select_even_indices(len(next(iter(table.values()), ())), max_count)
        return {name: np.asarray(column)[rows] for name, column in table.items()}

    def get_attention(self, row: int) -> tuple[NDArray[np.int64], FloatArray]:
        """Return the rows of `agents` that one agent hears, and their shares of its attention, the largest first.

        Both are empty if it hears nobody, or if the model has no network.

        Parameters
        ----------
        row : int
            The agent's row in `agents`, counted from 0.
        """
        return np.empty(0, np.int64), np.empty(0)

    def network(self) -> "Network | None":
        """Return a copy of the current network, if the model has one."""
        return None

    @property
    def step_seconds(self) -> float:
        """The approximate duration of a step, which determines the chunk size."""
        return 1e-4

    @property
    def length(self) -> int:
        """The number of steps in one segment."""
        return self.model.count_steps(self.values)

    def finish(self, end: int | None = None, keep_phase_results: bool = False) -> FloatArray:
        """Run to `end`, by default the end of the segment, and return the values of `model.get_scan_columns`.

        With `keep_phase_results`, a later call continues the same segment, and reuses the results of its finished
        phases.
        """
        cells = self.compute_scan_row(self.get_or_compute("end", lambda: self.end if end is None else end))
        self._memo = {
            key: value for key, value in self._memo.items() if keep_phase_results and key.startswith(_PHASE_MEMO_KEYS)
        }
        return pack_row(self.model.get_scan_columns(self.values), cells)

    def get_or_compute(self, key: str, compute: Callable[[], Memoized]) -> Memoized:
        """Memoize an intermediate value of `compute_scan_row`, which restarts after a checkpoint is restored."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(Memoized, self._memo[key])

    def compute_scan_row(self, end: int) -> dict[str, float]:
        """Run to step `end`, and return the cells of a scan row by column name."""
        return self.accumulate_until(end, np.empty(0, np.int64))[0]

    def accumulate_until(self, end: int, sample_steps: Steps) -> tuple[dict[str, float], TailAccumulator]:
        """Run to step `end`. Return the tail means, and the accumulator with its rows at `sample_steps`."""
        sums = self.get_or_compute("sums", lambda: np.zeros((2, len(self.columns))))
        samples = self.get_or_compute("samples", lambda: np.full((len(sample_steps), len(self.columns)), np.nan))
        tail_start = self.get_or_compute("tail", lambda: max(end - self.values.get("tail", 1), self.step))
        accumulator = TailAccumulator(tail_start, sums, sample_steps, samples)
        while (start := self.step) < end:
            if self.row_checker:
                rows = self.row_checker(self._limit_checked_block(end, sample_steps))
                steps = accumulator.select_steps(start, self.step)
                self._add_checked_rows(accumulator, steps, rows[steps - start - 1])
            else:
                step_count = self.prepare_next_chunk(end)
                self.evolve_observed(step_count, accumulator)
                self.step += step_count
        return self.compute_means(sums, validate_row(self.columns, self.observe())), accumulator

    def _limit_checked_block(self, end: int, sample_steps: Steps) -> int:
        """Return the latest step, `end` at most, at which the next block of `row_checker` may end."""
        return end

    def _add_checked_rows(self, accumulator: TailAccumulator, steps: Steps, rows: FloatArray) -> None:
        """Update `accumulator` as `evolve_observed` would have, from the complete `rows` of the last block."""
        accumulator.add_rows(steps, rows)

    def compute_means(self, sums: FloatArray, last_row: FloatArray) -> dict[str, float]:
        """Return the means of `sums` by column name, with the categories from `classify`.

        A categorical column, or one with no summed cell, takes its value from `last_row`.
        """
        cells = zip(self.columns, *sums.tolist(), last_row.tolist(), strict=True)
        means = {c.name: total / count if count and not c.categories else last for c, total, count, last in cells}
        return means | dict(self.classify(means))

    # What front ends call.

    @property
    def end(self) -> int:
        """The step at which the current segment ends. A simulation may run past it."""
        return self.origin + self.length

    @property
    def chunk_steps(self) -> int:
        """The number of steps that take about `CHUNK_SECONDS`."""
        return int(CHUNK_SECONDS / self.step_seconds) + 1

    def advance(self, steps: int) -> None:
        """Advance the simulation, and apply the schedule's events as they become due.

        Parameters
        ----------
        steps : int
            The number of steps.
        """
        stop = self.step + steps
        while self.step < stop:
            step_count = self.prepare_next_chunk(stop)
            self.evolve(step_count)
            self.step += step_count

    def record(self, count: int, every: int = 1) -> FloatArray:
        """Advance by `count` × `every` steps, and return the (count, columns) rows after each `every` steps."""
        rows = np.empty((count, len(self.columns)))
        self.record_into(self.step + every * np.arange(1, count + 1), rows)
        return rows

    def record_into(self, steps: Steps, rows: FloatArray) -> None:
        """Advance to the last of some steps, and record the row at each.

        Parameters
        ----------
        steps : array of int
            Ascending, and all after `self.step`.
        rows : array
            Receives one row for each of `steps`.
        """
        first = 0
        while first < len(steps):
            step_count = self.prepare_next_chunk(int(steps[-1]))
            last = int(np.searchsorted(steps, self.step + step_count, "right"))
            self.evolve_observed(step_count, create_recorder(steps[first:last], rows[first:last]))
            self.step, first = self.step + step_count, last

    def save(self) -> Arrays | None:
        """Return the whole state as arrays, or None if it is not serializable. They are views: use before advancing."""
        names = [name for name in self.state_attributes or vars(self) if name not in self._transient_attributes]
        live = {name: value for name, value in self.values.items() if name in self.model.live_names}
        pending = [asdict(event) for event in self._pending]
        try:
            arrays = to_arrays({name: getattr(self, name) for name in {*names, "step", "origin"}})
            arrays |= {f"memo {key}": array for key, array in to_arrays(self._memo).items()}
        except UnserializableStateError:
            return None
        if self._overrides.by_name:
            arrays["overrides"] = np.array(json.dumps(self._overrides.by_name))
        return {**arrays, "values": np.array(json.dumps([live, sorted(self.values.derived_names), pending]))}

    def restore(self, saved: Arrays) -> None:
        """Load `saved`, which `save` returned for a run with the same initial values and seed."""
        live, derived_names, pending = json.loads(saved["values"].item())
        previous, self.values = self.values, self.values.copy_with(live)
        self.values.derived_names = frozenset(derived_names)
        self._pending = deque(Event(**event) for event in pending)
        self._overrides = OverrideStacks(json.loads(saved["overrides"].item()) if "overrides" in saved else {})
        memo = {key: array for key, array in saved.items() if key.startswith("memo ")}
        from_arrays(self._memo, {key.removeprefix("memo "): array for key, array in memo.items()})
        state = {key: array for key, array in saved.items() if ":" in key and key not in memo}
        from_arrays(vars(self), state)
        self.apply_values(previous)
        # `apply_values` may have recomputed state that the saved run had updated incrementally
        from_arrays(vars(self), state)
