"""The simulation of `network`, for any backend. `spiral` extends it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...io.network import Network
from ...modelling.accumulator import Steps, TailAccumulator, compute_sample_steps
from ...modelling.backend import BackendSimulation
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.rows import pack_row, unpack_row
from ...modelling.simulation import AgentTable
from . import REWIRING
from .backend import Indices, NetworkBackend
from .kernels import convergence
from .sharing import form_or_reuse_network, is_network_shared

BackendT = TypeVar("BackendT", bound=NetworkBackend)


class NetworkSimulation(BackendSimulation[BackendT]):
    """A running `network`.

    Parameters
    ----------
    model, values, seed
        As for any `Simulation`.
    create_backend : callable
        Takes the values and the seed.
    """

    state_attributes: tuple[str, ...] = ("step",)

    def __init__(
        self, model: Model, values: ResolvedValues, seed: int, create_backend: Callable[[Values, int], BackendT]
    ) -> None:
        super().__init__(model, values, seed)
        self.backend = create_backend(values, seed)
        self.groups = self.backend.group_labels
        self._update_agents({})

    @property
    def supports_ramps(self) -> bool:  # type: ignore[override]
        return self.backend.supports_ramps

    @property
    def step_seconds(self) -> float:
        return self.backend.step_seconds

    def apply_values(self, previous: Values) -> None:
        super().apply_values(previous)
        self._update_agents(previous)

    def _update_agents(self, previous: Values) -> None:
        """Apply the parameters that differ from `previous`, which is empty at the start, to the agents."""
        self.backend.refresh()

    def _after_rewiring(self) -> None:
        """Update whatever depends on the links, during the rewiring phase."""

    def evolve(self, steps: int) -> None:
        self.backend.prepare_chunk(self.step, self.ramped, steps, 0)
        self.backend.rewire(0, steps)

    def evolve_observed(self, steps: int, accumulator: TailAccumulator) -> None:
        assert accumulator.is_recorder, "a scan row of `network` is its final state, and has no tail"
        offsets, rows = accumulator.sample_steps - self.step, accumulator.samples
        self.backend.prepare_chunk(self.step, self.ramped, steps, len(offsets))
        if self._record_compiled_rewiring(steps, offsets, rows, [column.name for column in self.columns]):
            return
        start = 0
        for row, offset in zip(rows, offsets.tolist(), strict=True):
            self.backend.rewire(start, offset)
            start = offset
            row[:] = self.observe()
        self.backend.rewire(start, steps)

    def _record_compiled_rewiring(self, stop: int, offsets: Steps, rows: FloatArray, names: list[str]) -> bool:
        """Rewire up to `stop` and fill the columns in `names`, if a kernel computes them all. Return whether it did."""
        if not len(offsets) or not set(names).issubset(self.backend.get_rewiring_columns()):
            return False
        recorded = self.backend.record_rewiring(stop, offsets)
        for index, column in enumerate(self.columns):
            if column.name in names:
                rows[:, index] = recorded[column.name]
        return True

    def observe(self) -> FloatArray:
        return pack_row(self.columns, {**self.backend.measure_network(), **self.backend.compute_trait_means()})

    def compute_scan_row(self, end: int) -> dict[str, float]:
        settled = self.form_network(end)
        return unpack_row(self.columns, self.observe()) | {"settled": settled}

    def form_network(self, end: int) -> bool:
        """Rewire up to the step `end`, and return whether the network has converged."""
        if (
            is_network_shared(self.values)
            and self.backend.can_reuse_network
            and not self.row_checker
            and self.origin == self.step < end
            and all(start >= end for start, _, _ in self._events)
        ):
            return form_or_reuse_network(self, end, self._rewire_until)
        return self._rewire_until(end)

    def _rewire_until(self, end: int) -> bool:
        origin = self.get_or_compute("origin", lambda: self.origin)
        elapsed = self.count_undisturbed_steps(origin, end, REWIRING)
        sample_steps = compute_sample_steps(end, elapsed)
        samples = self.get_or_compute(
            f"exposures {end}", lambda: np.full((len(sample_steps), 2), self.backend.compute_exposures())
        )
        while (start := self.step) < end:
            if self.row_checker:
                names = [column.name for column in self.columns]
                exposures = self.row_checker(end)[:, [names.index("t11"), names.index("t22")]]
                is_in_block = (start < sample_steps) & (sample_steps <= self.step)
                samples[is_in_block] = exposures[sample_steps[is_in_block] - start - 1]
            else:
                step_count = self.prepare_next_chunk(end)
                self.backend.prepare_chunk(self.step, self.ramped, step_count, 0)
                self.backend.sample_exposures(step_count, sample_steps - self.step, samples)
                self._after_rewiring()
                self.step += step_count
        return end == origin or self._has_network_converged(samples, elapsed)

    def _has_network_converged(self, exposures: FloatArray, elapsed: int) -> bool:
        """`exposures` holds samples of t11 and t22 from the second half of the last `elapsed` steps."""
        if not self.backend.has_paper_rewiring:
            return convergence.is_stationary(exposures)
        constants = np.array([*(self.values[name] for name in REWIRING), self.backend.compute_share1()])
        return convergence.has_converged(exposures, elapsed, constants, self.backend.compute_mean_degree())

    def mean_field(self) -> dict[str, float]:
        t11, t22 = self.backend.compute_exposures()
        return {"n1": self.backend.compute_share1(), "t11": t11, "t22": t22}

    def _build_agent_table(self, rows: Indices) -> AgentTable:
        ids = self.backend.input_network.ids if self.backend.input_network else None
        return {
            "id": rows + 1 if ids is None else np.array([ids[row] for row in rows.tolist()], object),
            "group": np.array(self.groups, object)[self.backend.get_groups(rows)],
            **self._describe_agents(rows),
            **{name: trait[rows] for name, trait in self.backend.copy_traits().items()},
        }

    def _describe_agents(self, rows: Indices) -> dict[str, NDArray[Any]]:
        """Return the built-in numeric columns of the table of agents."""
        columns: dict[str, NDArray[Any]] = {"degree": self.backend.get_degrees(rows)}
        if self.backend.input_network and self.backend.input_network.directed:
            columns["audience"] = self.backend.count_listeners(rows)
        return columns | {"exposure": self.backend.compute_agent_exposures(rows)}

    def get_attention(self, row: int) -> tuple[Indices, FloatArray]:
        rows, shares = self.backend.get_neighbours(range(self.values["agents"])[row])
        order = np.lexsort((rows, -shares))
        return rows[order], shares[order]

    def network(self) -> Network:
        attributes = {**self._describe_agents(np.arange(self.values["agents"])), **self.backend.copy_traits()}
        return replace(self.backend.build_network(), attributes=attributes)
