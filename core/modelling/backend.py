"""A simulation whose agents are stored and updated by an exchangeable backend: built-in kernels, or custom rules."""

from abc import abstractmethod
from collections.abc import Collection
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from .accumulator import Steps, TailAccumulator
from .parameters import Values
from .simulation import AgentTable, Simulation, select_even_indices
from .state import Arrays, from_arrays, to_arrays
from .stop_monitor import StopMonitor


class Backend:
    """Stores the agents and updates them. Each family of models extends this interface.

    A backend has no reference to its simulation, which owns the step count, schedule, actions and scan row.

    Parameters
    ----------
    values : dict
        Every parameter's value.
    """

    state_attributes: tuple[str, ...] = ()  # the attributes that a checkpoint stores
    samples_rewards = False  # whether the convergence test needs `sample_rewards`

    def __init__(self, values: Values) -> None:
        self.values = values

    def set_values(self, values: Values) -> None:
        """Adopt changed parameter values."""
        self.values = values

    def attach_monitor(self, monitor: StopMonitor, column_names: Collection[str]) -> bool:
        """Check a stop condition in all later steps of `Simulation.finish`, if this backend can.

        Parameters
        ----------
        monitor : StopMonitor
            Updated in place. When it ends the run, `finish` raises `RunStopped`.
        column_names : collection of str
            The columns that the condition reads.

        Returns
        -------
        bool
            Whether the backend checks it.
        """
        return False

    def sample_rewards(self, index: int, sample_count: int) -> None:
        """Record what the convergence test needs beyond the row, at a sample step.

        Parameters
        ----------
        index : int
            The index of the current step among the sample steps.
        sample_count : int
            The number of sample steps.
        """

    def save_state(self) -> Arrays:
        """Return the `state_attributes` as arrays, without copying them."""
        return to_arrays({name: getattr(self, name) for name in self.state_attributes})

    def restore_state(self, arrays: Arrays) -> None:
        """Load the result of `save_state`. A subclass also discards what it has derived from the previous state."""
        from_arrays(vars(self), arrays)


BackendT = TypeVar("BackendT", bound=Backend)


class BackendSimulation(Simulation, Generic[BackendT]):
    """Forwards parameter changes and checkpoints to `backend`, which the subclass's constructor sets."""

    backend: BackendT
    _transient_attributes = (*Simulation._transient_attributes, "backend")

    def apply_values(self, previous: Values) -> None:
        self.backend.set_values(self.values)

    def _limit_checked_block(self, end: int, sample_steps: Steps) -> int:
        return int(sample_steps[sample_steps > self.step].min(initial=end)) if self.backend.samples_rewards else end

    def _add_checked_rows(self, accumulator: TailAccumulator, steps: Steps, rows: FloatArray) -> None:
        super()._add_checked_rows(accumulator, steps, rows)
        if self.backend.samples_rewards and self.step in steps:
            for index in np.flatnonzero(accumulator.sample_steps == self.step).tolist():
                self.backend.sample_rewards(index, len(accumulator.samples))

    def agents(self) -> AgentTable:
        return self._build_agent_table(np.arange(self.values["agents"]))

    def sample_agents(self, max_count: int) -> AgentTable:
        return self._build_agent_table(select_even_indices(self.values["agents"], max_count))

    @abstractmethod
    def _build_agent_table(self, indices: NDArray[np.int64], /) -> AgentTable:
        """Return the rows of the agent table for the agents at `indices`."""

    def save(self) -> Arrays | None:
        arrays = super().save()
        return None if arrays is None else {**arrays, **self.backend.save_state()}

    def restore(self, saved: Arrays) -> None:
        prefixes = tuple(name + separator for name in self.backend.state_attributes for separator in ".:")
        super().restore({key: array for key, array in saved.items() if not key.startswith(prefixes)})
        self.backend.restore_state({key: array for key, array in saved.items() if key.startswith(prefixes)})
