"""The simulation of the platform family: its initial state, actions, table of agents and scan row."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...modelling.accumulator import NULL_ACCUMULATOR, TailAccumulator, compute_sample_steps
from ...modelling.backend import BackendSimulation
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.simulation import AgentTable
from . import PLATFORM_STATE_NAMES, SIDES, rules
from .actions import apply_action
from .backend import PlatformBackend
from .initial_state import build_initial_q
from .kernels.convergence import compute_max_samples


class PlatformSimulation(BackendSimulation[PlatformBackend]):
    """Runs `platform` on one of `kernel_backends.py`, or on a user's rules."""

    state_attributes = ("step", "origin")  # the backend lists the other state

    def __init__(self, model: Model, values: ResolvedValues, seed: int, backend: PlatformBackend) -> None:
        super().__init__(model, values, seed)
        self.backend, self.supports_ramps = backend, backend.supports_ramps
        if values["start"] != "zero" or values["start_shares"]:
            kinds = backend.get_kinds()
            for k, q in enumerate(build_initial_q(values, kinds.opinions, kinds.sizes / values["agents"], kinds.mu).T):
                backend.add_to_q(k, q)
        backend.finish_setup()

    @property
    def groups(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.backend.groups

    @property
    def step_seconds(self) -> float:
        return self.backend.step_seconds

    def evolve(self, steps: int) -> None:
        self.evolve_observed(steps, NULL_ACCUMULATOR)

    def evolve_observed(self, steps: int, accumulator: TailAccumulator) -> None:
        self.backend.advance(self.step, steps, accumulator, self.ramped)

    def observe(self) -> FloatArray:
        if self.step:
            return self.backend.compute_row()
        cells = self._measure_sides() | self.backend.compute_trait_means()  # no agent has chosen yet
        cells["plus_share"] = cells["n_plus"]
        return np.array([cells.get(column.name, np.nan) for column in self.columns])

    def classify(self, means: dict[str, float]) -> Mapping[str, float]:
        tail_start = max(self.step - self.values["tail"], self.origin)
        threshold = rules.compute_mean_mega_threshold(self.backend.open_counts, tail_start, self.step)
        return {"regime": rules.classify_means(means, threshold), **rules.compute_ranked_columns(means, self.values)}

    def compute_scan_row(self, end: int) -> dict[str, float]:
        elapsed = self.count_undisturbed_steps(self.get_or_compute("origin", lambda: self.origin), end)
        self.get_or_compute("cleared", self.backend.clear_samples)  # not again after a checkpoint is restored
        cells, accumulator = self.accumulate_until(
            end, compute_sample_steps(end, elapsed, compute_max_samples(elapsed))
        )
        return cells | {"settled": self.backend.has_settled(accumulator, elapsed)}

    def perform(self, action: str, values: Values) -> None:
        backend = self.backend
        if (promotions := apply_action(backend.market, action, values)).any():
            backend.add_to_q(values["platform"] - 1, promotions[backend.get_kinds().sides])
        backend.refresh()
        backend.record_open_count(self.step)

    def mean_field(self) -> dict[str, float]:
        state, market = self._measure_sides(), self.backend.market
        for name, cells in zip(PLATFORM_STATE_NAMES, (market.closed, *market.modifiers), strict=True):
            state.update({f"{name}_{k + 1}": float(cells[k]) for k in np.flatnonzero(cells)})
        return state | self.backend.measure_population()

    def _measure_sides(self) -> dict[str, float]:
        """Return the share of side +1 and each side's mean Q-values, under the theory's names."""
        kinds, q = self.backend.get_kinds(), self.backend.compute_mean_q()
        state = {"n_plus": int(kinds.sizes[kinds.sides == 0].sum()) / self.values["agents"]}
        for side, name in enumerate(SIDES[:2]):
            members = np.flatnonzero((kinds.sides == side) & (kinds.sizes > 0))
            shares = kinds.sizes[members] / kinds.sizes[members].sum()
            means = (shares @ q[members]).tolist() if len(members) else [np.nan] * q.shape[1]
            state.update({f"q_{name}_{k}": value for k, value in enumerate(means, 1)})
            if len(means) == 2:
                state[f"dq_{name}"] = means[1] - means[0]
        return state

    def _build_agent_table(self, indices: NDArray[np.int64]) -> AgentTable:
        state = self.backend.get_agents(indices)
        issues = ("opinion", *("opinion_" if name == "opinion" else name for name in self.backend.issues[1:]))
        return {
            "id": indices + 1,
            "group": np.array(SIDES)[state.sides],
            **dict(zip(issues, state.opinions.T, strict=True)),
            "mu": state.mu,
            "platform": state.platform if self.step else np.full(len(indices), np.nan),
            "reward": state.reward if self.step else np.full(len(indices), np.nan),
            **{f"q_{k}": column for k, column in enumerate(state.q.T, 1)},
            **state.traits,
        }
