"""Running a vector field like any other model."""

import copy
from typing import Any

import numpy as np

from ..array_types import FloatArray
from ..errors import SocsimError
from ..modelling.accumulator import TailAccumulator
from ..modelling.columns import SETTLED, STABLE
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues, Values
from ..modelling.rows import unpack_row
from ..modelling.simulation import Simulation
from .field import VectorField
from .kernels.stepping import TIME_REACHED
from .steady_state import integrate_to_equilibrium, perturb_state
from .theory import observe_states

_TOLERANCE = 1e-9  # for a time series, whose values have nine digits
_FORECAST_TOLERANCE = 1e-4  # for an expensive flow that is only drawn
_PERTURBATION = 1e-6


class FlowSimulation(Simulation):
    """A running theory. A time series is the flow, step by step, and a scan row the state at which it comes to rest.

    Give this class as the `simulation` of a `Model` that has a `vector_field`.

    Parameters
    ----------
    model, values, seed
        As for any `Simulation`.

    Examples
    --------
    >>> isinstance(socsim.start("network-theory"), socsim.FlowSimulation)
    True
    """

    supports_row_checker = False
    _transient_attributes = (*Simulation._transient_attributes, "field")

    def __init__(self, model: Model, values: ResolvedValues, seed: int) -> None:
        super().__init__(model, values, seed)
        self.stepwise = True  # each step is integrated alone, so that no row depends on which others are recorded
        self.field = self.build_field()
        self.state = self.field.to_rows(self.field.start)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Build the field again, since it holds addresses and a pickle may come from another process."""
        vars(self).update(state)
        self.field = self.build_field()

    def build_field(self) -> VectorField:
        """Return the vector field of the whole state, at the present values."""
        assert self.model.vector_field
        field: VectorField = self.model.vector_field(self.values)
        return field

    def get_active_system(self) -> tuple[VectorField, FloatArray]:
        """Return the field that applies in the next step, and a view of the coordinates that it changes."""
        return self.field, self.state

    def apply_values(self, previous: Values) -> None:
        self.field = self.build_field()

    @property
    def step_seconds(self) -> float:
        return 1e-6 * self.state.size

    def evolve(self, steps: int) -> None:
        self.integrate_path(*((steps, 1) if self.stepwise else (1, steps)))

    def evolve_observed(self, steps: int, accumulator: TailAccumulator) -> None:
        selected = accumulator.select_steps(self.step, self.step + steps)
        if not self.stepwise and len(selected) < steps:
            super().evolve_observed(steps, accumulator)
            return
        states = self.integrate_path(steps, 1)
        if len(selected):
            accumulator.add_rows(selected, self.observe_chunk(states[selected - self.step - 1]))

    def observe_chunk(self, states: FloatArray) -> FloatArray:
        """Return a row for each of `states`, which lie in the chunk that starts at `self.step`."""
        return self.compute_rows(states)

    def observe(self) -> FloatArray:
        return self.compute_rows(self.state).ravel()

    def compute_rows(self, states: FloatArray) -> FloatArray:
        return observe_states(self.field, self.columns, states)

    def integrate_path(self, count: int, steps: int) -> FloatArray:
        """Integrate `count` intervals of `steps` steps, and return the whole state after each."""
        field, active_state = self.get_active_system()
        states, path = np.repeat(self.state, count, axis=0), np.repeat(active_state, count, axis=0)
        tolerance = _FORECAST_TOLERANCE if field.limit and not self.stepwise else _TOLERANCE
        statuses = field.integrate(path, steps, chained=True, tolerance=tolerance, attempts=20_000 + 200 * steps)
        if (statuses != TIME_REACHED).any():
            step = self.step + steps * int(np.argmax(statuses != TIME_REACHED))
            raise SocsimError(f"The flow of {self.model.name} blows up or is undefined after step {step}.")
        active_state[:] = path[-1]
        states[:, [self.field.names.index(name) for name in field.names]] = path
        return states

    def run_to_equilibrium(self) -> tuple[float, float]:
        """Integrate to an equilibrium, and return the values of the columns `settled` and `stable`."""
        field, active_state = self.get_active_system()
        if not field.speed:
            return 1, np.nan
        if not self.origin:
            return integrate_to_equilibrium(field, active_state)
        outcome = integrate_to_equilibrium(field, active_state, noise=1e-9)  # a leg starts from a computed state
        if outcome != (1, 0):  # anything but an unstable fixed point
            return outcome
        # In a hysteresis loop the point has just lost its stability, and any noise would move agents away from it.
        perturb_state(field, active_state, _PERTURBATION * np.sin(np.arange(1, active_state.size + 1) ** 2))
        return integrate_to_equilibrium(field, active_state)

    def run_schedule_to_equilibrium(self, stop: int) -> tuple[float, float]:
        """Apply the events before step `stop`, call `run_to_equilibrium`, and advance `self.step` to `stop`."""
        if due := [event.stop + 1 for event in self._pending if event.start < stop]:
            self.advance(max(0, min(max(due), stop - 1) - self.step))
            self.prepare_next_chunk(stop)
        outcome = self.run_to_equilibrium()
        self.step = max(self.step, stop)
        return outcome

    def finish_at_equilibrium(self) -> tuple[float, float]:
        """Call `run_schedule_to_equilibrium` for the end step. A segment of zero steps leaves the state unchanged."""
        return self.run_schedule_to_equilibrium(self.end) if self.length else (np.nan, np.nan)

    def compute_scan_row(self, end: int) -> dict[str, float]:
        settled, stable = self.finish_at_equilibrium()
        values = unpack_row(self.columns, self.observe())
        return values | {SETTLED.name: float(settled), STABLE.name: float(stable)}

    def mean_field(self) -> dict[str, float]:
        return dict(zip(self.field.names, self.state[0].tolist(), strict=True))

    def copy_state_from(self, other: Simulation, measured: Values) -> None:
        """Copy the step and pending events of `other`, and take the state from `measured`, its mean field."""
        self.step, self.origin, self.stepwise = other.step, other.origin, False
        for index, name in enumerate(self.field.names):
            if not np.isnan(measured.get(name, np.nan)):  # an empty group has no mean
                self.state[0, index] = measured[name]
        self._pending, self._overrides = copy.deepcopy((other._pending, other._overrides))
        self._overrides.discard(self._overrides.by_name.keys() - self.model.parameters_by_name.keys())
        for event in self._pending:
            if not event.action:
                event.values = {
                    name: value for name, value in event.values.items() if name in self.model.parameters_by_name
                }
                event.ramp_from = {name: value for name, value in event.ramp_from.items() if name in event.values}
