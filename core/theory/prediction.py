"""Running a theory from the state of another simulation."""

import copy

import numpy as np

from ..array_types import FloatArray
from ..modelling.initialisation import start_simulation
from ..modelling.simulation import Simulation
from .simulation import FlowSimulation
from .theory import Theory


def sample_flow(simulation: Simulation, steps: int, point_count: int) -> dict[str, FloatArray]:
    """Advance `simulation` by `steps`, and return `step` and each column at up to `point_count` + 1 regular steps."""
    times, rows = np.unique(np.linspace(simulation.step, simulation.step + steps, point_count + 1).round()), []
    for time in times:
        simulation.advance(int(time) - simulation.step)
        rows.append(simulation.observe())
    return {"step": times, **{c.name: values for c, values in zip(simulation.columns, np.array(rows).T, strict=True)}}


class Prediction:
    """A theory's prediction from a simulation's present state. It keeps no reference to the simulation."""

    def __init__(self, theory: Theory, simulation: Simulation) -> None:
        flow = start_simulation(theory.model, theory.values.copy_with({"schedule": ""}))
        assert isinstance(flow, FlowSimulation)
        flow.copy_state_from(simulation, theory.values)
        self._start, self.theory, self.columns = flow, theory, flow.columns

    def _copy_simulation(self) -> FlowSimulation:
        return copy.deepcopy(self._start, {id(self._start.model): self._start.model})

    def compute_limit_trajectory(self, steps: int, point_count: int = 200) -> dict[str, FloatArray]:
        """Return `compute_trajectory` for an infinite population, or an empty dict if the theory is that already."""
        if not self.theory.field.limit:
            return {}
        flow = self._copy_simulation()
        flow.values = flow.values.copy_with(self.theory.field.limit)
        flow.field = flow.build_field()
        return sample_flow(flow, steps, point_count)

    def compute_trajectory(self, steps: int, point_count: int = 200) -> dict[str, FloatArray]:
        """Return `step` and each column, at about `point_count` times over the next `steps`."""
        return sample_flow(self._copy_simulation(), steps, point_count)

    def compute_equilibrium(self) -> dict[str, float]:
        """Return each column at the flow's equilibrium, with `settled` and `stable`."""
        run = self._copy_simulation()
        return run.compute_scan_row(run.end)
