"""Theory forecasts from the agents' state. A new one starts after each change, and when the step count doubles."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from socsim.array_types import FloatArray
from socsim.errors import InputError
from socsim.modelling.simulation import Simulation

if TYPE_CHECKING:
    from socsim.models.spiral.node_simulation import NodePrediction
    from socsim.theory.prediction import Prediction

MAX_FORECASTS = 40
_POINT_COUNT = 100
_MAX_STEPS = 20_000  # longer integrations would take a core from the run


def compute_horizon(step: int, end_step: int, minimum: int) -> int:
    """Return the smallest `end_step * 2**k` that exceeds `step` and is at least `minimum`."""
    end_step = max(end_step, 1)
    return math.ceil(end_step * 2.0 ** math.ceil(math.log2(max(step + 1, minimum) / end_step)))


@dataclass(eq=False)
class Forecast:
    """A theory's prediction from step `start` to step `stop`."""

    start: int
    stop: int
    prediction: "Prediction | NodePrediction"
    flow: Mapping[str, FloatArray] | None = None  # `compute` sets these three on a worker thread
    equilibrium: Mapping[str, float] | None = None
    limit_flow: Mapping[str, FloatArray] | None = None  # of an infinite population, if `flow` is that of a finite one

    def compute(self) -> None:
        from socsim.theory.prediction import Prediction

        step_count = min(self.stop - self.start, _MAX_STEPS)
        try:
            self.flow = self.prediction.compute_trajectory(step_count, _POINT_COUNT)
            self.equilibrium = self.prediction.compute_equilibrium()
            if isinstance(self.prediction, Prediction):
                self.limit_flow = self.prediction.compute_limit_trajectory(step_count, _POINT_COUNT)
        finally:
            self.flow = self.flow or {}


def add_forecast(simulation: Simulation, forecasts: tuple[Forecast, ...]) -> tuple[int, tuple[Forecast, ...]]:
    """Return the step of the next forecast, and `forecasts` extended from the current state if a theory applies."""
    stop = compute_horizon(simulation.step, simulation.length, min(max(simulation.length // 64, 10), 250))
    if simulation.model.node_theory:  # the node theory applies once rewiring has ended
        formed = simulation.end - simulation.values[simulation.model.phases[-1]]
        stop = min(stop, formed) if simulation.step < formed else stop
    if not simulation.model.theory:
        return stop, forecasts
    from socsim.models.theories import build_prediction

    try:
        return stop, (*forecasts[-MAX_FORECASTS:], Forecast(simulation.step, stop, build_prediction(simulation)))
    except InputError:
        return stop, forecasts
