"""The simulation of `spiral`, for any backend: its two phases, committed speakers, rows and table of agents.

`start`, `stop` and `offsets` count steps from the beginning of the current chunk.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.background_compile import compile_in_background
from ...compute.jit import noalloc_kernel
from ...modelling.accumulator import NULL_ACCUMULATOR, Steps, TailAccumulator, compute_sample_steps, create_recorder
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.rows import pack_row
from ...modelling.schedule import Event
from ...modelling.simulation import build_value_table
from ..network.backend import Indices
from ..network.rows import NetworkRow
from ..network.simulation import NetworkSimulation
from ..row_store import store_cells
from .backend import SpiralBackend
from .columns import PHASE
from .committed import RECRUITED, apply_action, rank_candidates, recruit_speakers, select_committed
from .costs import has_individual_costs
from .custom_reward import list_reward_values
from .rows import LAYOUT, NETWORK_INDICES, OutcomeRow
from .rules import classify_outcome, classify_regime

BackendT = TypeVar("BackendT", bound=SpiralBackend)

_EMPTY_OUTCOME = dict.fromkeys(OutcomeRow._fields, np.nan)
_select_network_values = itemgetter(*NetworkRow._fields)

compile_in_background("learning", "socsim.models.spiral")


@noalloc_kernel
def _store_outcomes(rows: FloatArray, costs: FloatArray, custom_rewards: FloatArray, committed: FloatArray) -> None:
    """Fill OUTCOME_COLUMNS. `costs`, `custom_rewards` and `committed` have a row for each of `rows`.

    `costs` holds xi1, xi2, and whether costs differ within the groups. The game of `nash` then does not apply.
    """
    for index in range(len(rows)):
        row = rows[index]
        exposures, probabilities = (row[LAYOUT.t11], row[LAYOUT.t22]), (row[LAYOUT.p1], row[LAYOUT.p2])
        cost, share = (costs[index, 0], costs[index, 1]), (committed[index, 0], committed[index, 1])
        store_cells(row, LAYOUT, classify_outcome(exposures, probabilities, cost, share, custom_rewards[index]))
        if costs[index, 2]:
            row[LAYOUT.nash] = np.nan


def _build_game(values: Values) -> tuple[FloatArray, FloatArray]:
    """Return the `costs` and `custom_rewards` of `_store_outcomes`. In a ramp, they have a row for each step."""
    costs = [values["xi1"], values["xi2"], has_individual_costs(values)]
    return build_value_table(costs), build_value_table(list_reward_values(values))


class SpiralSimulation(NetworkSimulation[BackendT]):
    """A running `spiral`. The parameters are those of `NetworkSimulation`."""

    state_attributes = ("_roles",)

    def __init__(
        self, model: Model, values: ResolvedValues, seed: int, create_backend: Callable[[Values, int], BackendT]
    ) -> None:
        self._roles = self._first_roles = np.zeros(values["agents"], np.uint8)
        super().__init__(model, values, seed, create_backend)
        other_names = {PHASE.name, *NetworkRow._fields, *OutcomeRow._fields}
        self._agent_columns = {column.name for column in self.columns} - other_names
        self._is_learning_compiled = self._agent_columns <= self.backend.learning_columns

    # Committed speakers.

    def _update_agents(self, previous: Values) -> None:
        values = self.values
        method_changed = values["committed_by"] != previous.get("committed_by", values["committed_by"])
        self._recruit(
            [g for g in (1, 2) if method_changed or values[f"committed{g}"] != previous.get(f"committed{g}", 0)]
        )

    def _recruit(self, groups: Sequence[int]) -> None:
        for group in groups:
            recruit_speakers(
                self._roles, *rank_candidates(self.backend, self.values, group), self.values[f"committed{group}"]
            )
        if groups:
            self.backend.set_committed(select_committed(self._roles))
        self.backend.refresh()

    def _after_rewiring(self) -> None:
        """Recruit again until learning begins, so that every recruit has a listener then."""
        if groups := [group for group in (1, 2) if self.values[f"committed{group}"]]:
            self._recruit(groups)

    def perform(self, action: str, values: Values) -> None:
        apply_action(self._roles, values["agent"] - 1, action)
        self.backend.set_committed(select_committed(self._roles))
        self.backend.refresh()

    # Advancing.

    @property
    def stepwise_parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        """A chunk follows a ramp of recruits only while the network is static, since their ranking is then constant."""
        is_rewiring = self.values["keep_rewiring"] or self._count_rewire_steps(1)
        return ("encounters", "committed1", "committed2") if is_rewiring else ("encounters",)

    def _apply_ramps(self, stop: int, ramps: list[Event]) -> int:
        self._first_roles = self._roles.copy()  # those of the chunk's first step, before its last values are applied
        return super()._apply_ramps(stop, ramps)

    def _get_recruit_ramps(self) -> dict[int, FloatArray]:
        """Return, for each group whose number of recruits is ramped, that number at each step of the chunk."""
        counts = {group: self.ramped.get(f"committed{group}") for group in (1, 2)} if self.ramped else {}
        return {group: each for group, each in counts.items() if isinstance(each, np.ndarray)}

    def _iter_recruit_intervals(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yield each interval between `start` and `stop` whose recruits are constant, after committing them."""
        if not (ramps := self._get_recruit_ramps()):
            yield start, stop
            return
        rankings = {group: rank_candidates(self.backend, self.values, group) for group in ramps}
        changes = start + 1 + np.flatnonzero(np.diff([counts[start:stop] for counts in ramps.values()]).any(axis=0))
        for first, last in pairwise([start, *changes.tolist(), stop]):
            self._roles[:] = self._first_roles
            for group, counts in ramps.items():
                if counts[first] != counts[0]:
                    recruit_speakers(self._roles, *rankings[group], int(counts[first]))
            self.backend.set_committed(select_committed(self._roles))
            self.backend.refresh()
            yield first, last

    @property
    def step_seconds(self) -> float:
        return super().step_seconds * max(1, self.values["encounters"] / 20)

    def _count_rewire_steps(self, steps: int) -> int:
        """Return how many of the next `steps` belong to the rewiring phase."""
        return min(steps, max(self.origin + int(self.values["rewire_steps"]) - self.step, 0))

    def _is_learning(self, offset: int) -> bool:
        """Return whether the row at `offset` belongs to the learning phase."""
        rewire_steps = self.values["rewire_steps"]
        return bool(self.step + offset > self.origin + rewire_steps or not rewire_steps)

    @property
    def _changes_network_while_learning(self) -> bool:
        return bool(self.values["keep_rewiring"] or self.backend.learning_changes_network)

    def evolve(self, steps: int) -> None:
        self.evolve_observed(steps, NULL_ACCUMULATOR)

    def evolve_observed(self, steps: int, accumulator: TailAccumulator) -> None:
        """Leave the network's columns out of the sums, so that a scan row has them from the final network."""
        if accumulator.is_recorder and len(accumulator.samples):
            self._record_rows(steps, accumulator.sample_steps - self.step, accumulator.samples)
        else:
            self.backend.prepare_chunk(self.step, self.ramped, steps, 0)
            self._advance(0, steps, accumulator)

    def _add_checked_rows(self, accumulator: TailAccumulator, steps: Steps, rows: FloatArray) -> None:
        is_learning = rows[:, LAYOUT.phase] == 1
        super()._add_checked_rows(accumulator, steps[is_learning], rows[is_learning])
        accumulator.sums[:, [column.name not in self._agent_columns for column in self.columns]] = 0

    def _advance(self, start: int, stop: int, accumulator: TailAccumulator = NULL_ACCUMULATOR) -> None:
        """Run both phases. The accumulator receives the learning phase's rows of `_agent_columns`."""
        if start < (rewire_stop := self._count_rewire_steps(stop)):
            self.backend.rewire(start, rewire_stop)
            start = rewire_stop
            self._after_rewiring()
        if len(accumulator.sample_steps) and self._changes_network_while_learning:
            for index, offset in enumerate((accumulator.sample_steps - self.step).tolist()):
                if start < offset <= stop:
                    self._run_learning_phase(start, offset, accumulator)
                    start = offset
                    sample = accumulator.samples[index]
                    sample[LAYOUT.share1] = self.backend.compute_share1()
                    sample[LAYOUT.t11], sample[LAYOUT.t22] = self.backend.compute_exposures()
                    self.backend.sample_rewards(index, len(accumulator.samples))
        if start < stop:
            self._run_learning_phase(start, stop, accumulator)

    def _run_learning_phase(self, start: int, stop: int, accumulator: TailAccumulator) -> None:
        """With `keep_rewiring`, a step of rewiring precedes each step of learning."""
        if not self.values["keep_rewiring"]:
            learn = self.backend.learn_accumulating if self._is_learning_compiled else self._learn_measuring
            for first, last in self._iter_recruit_intervals(start, stop):
                learn(first, last, accumulator)
        elif self._is_learning_compiled:
            self.backend.rewire_and_learn(start, stop, accumulator, NULL_ACCUMULATOR.sample_steps)
        else:
            self._learn_measuring(start, stop, accumulator)

    def _learn_unmeasured(self, start: int, stop: int) -> None:
        if self.values["keep_rewiring"]:
            for offset in range(start, stop):
                self.backend.rewire(offset, offset + 1)
                self.backend.learn(offset, offset + 1)
        elif start < stop:
            self.backend.learn(start, stop)

    def _learn_measuring(self, start: int, stop: int, accumulator: TailAccumulator) -> None:
        """Run the learning phase as `SpiralBackend.learn_accumulating` does, but measure each row in Python."""
        if accumulator is not NULL_ACCUMULATOR:
            steps = accumulator.select_steps(self.step + start, self.step + stop)
            rows = np.empty((len(steps), len(self.columns)))
            empty_row = {column.name: np.nan for column in self.columns if column.name not in self._agent_columns}
            for row, offset in zip(rows, (steps - self.step).tolist(), strict=True):
                self._learn_unmeasured(start, offset)
                start = offset
                row[:] = pack_row(self.columns, empty_row | self._measure_agents(offset))
            accumulator.add_rows(steps, rows)
        self._learn_unmeasured(start, stop)

    # Rows.

    def _record_rows(self, steps: int, offsets: Steps, rows: FloatArray) -> None:
        """Run a chunk, and fill a complete row at each of `offsets`."""
        rewire_stop = self._count_rewire_steps(steps)
        changing_stop = steps if self._changes_network_while_learning else rewire_stop
        rewire_count, changing_count = np.searchsorted(offsets, (rewire_stop, changing_stop), "right").tolist()
        self.backend.prepare_chunk(self.step, self.ramped, changing_stop, changing_count)
        committed = np.full((len(rows), 2), self.backend.compute_committed_shares())
        start = filled_count = 0
        try:
            names, head = [*NetworkRow._fields, *self._agent_columns], slice(rewire_count)
            has_recruits = self.values["committed1"] or self.values["committed2"]  # they change with the network
            is_compiled = not (has_recruits or self._is_beta_ramped)
            if is_compiled and self._record_compiled_rewiring(rewire_stop, offsets[head], rows[head], names):
                rows[head, LAYOUT.phase] = False
                start, filled_count = rewire_stop, rewire_count

            for offset in offsets[filled_count:rewire_count].tolist():
                self._advance(start, offset)
                start = offset
                rows[filled_count] = self._measure_rewiring_row(offset)
                committed[filled_count] = self.backend.compute_committed_shares()
                filled_count += 1
            self._advance(start, rewire_stop)
            start = rewire_stop

            recorder = create_recorder(offsets[rewire_count:] + self.step, rows[rewire_count:])
            if (
                self.values["keep_rewiring"]
                and start < steps
                and self._is_learning_compiled
                and self.backend.get_rewiring_columns()
            ):
                recorded = self.backend.rewire_and_learn(start, steps, recorder, offsets[rewire_count:])
                start = steps
                rows[rewire_count:, NETWORK_INDICES], committed[rewire_count:] = recorded
                rows[rewire_count:, LAYOUT.phase] = True
                filled_count = len(rows)
            for offset in offsets[filled_count:changing_count].tolist():  # each of these rows has its own network
                if self._is_learning_compiled:
                    self._run_learning_phase(start, offset, recorder)
                    start = offset
                    self._complete_learning_rows(rows, committed, filled_count)
                else:
                    self._run_learning_phase(start, offset, NULL_ACCUMULATOR)
                    start = offset
                    rows[filled_count] = self._measure_row(offset)
                    committed[filled_count] = self.backend.compute_committed_shares()
                filled_count += 1
            if start < steps:
                self._run_learning_phase(start, steps, recorder)
            if filled_count < len(rows):
                self._complete_learning_rows(rows, committed, slice(filled_count, None))
                if self._get_recruit_ramps():
                    for interval in self._iter_recruit_intervals(0, steps):
                        first_row, stop_row = offsets.searchsorted(interval, "right")
                        committed[first_row:stop_row] = self.backend.compute_committed_shares()
                filled_count = len(rows)
        finally:  # a stop condition may have been met before the step that raised
            tables = _build_game(self.ramped or self.values)
            costs, custom_rewards = (table.take(offsets - 1, axis=0, mode="clip") for table in tables)
            self._fill_outcomes(rows[:filled_count], costs, custom_rewards, committed)

    def _complete_learning_rows(self, rows: FloatArray, committed: FloatArray, index: int | slice) -> None:
        """Write the phase and the current network's values to `rows[index]`, and its shares to `committed[index]`."""
        rows[index][..., NETWORK_INDICES] = _select_network_values(self.backend.measure_network())
        rows[index, LAYOUT.phase] = True
        committed[index] = self.backend.compute_committed_shares()

    def _measure_agents(self, offset: int) -> dict[str, float]:
        """Return the values of `_agent_columns`. A column that no kernel computes can be added here."""
        return {**self.backend.compute_group_means(self._is_learning(offset)), **self.backend.compute_trait_means()}

    def _measure_row(self, offset: int) -> FloatArray:
        """Return the current row, with OUTCOME_COLUMNS empty."""
        named_values = {**self.backend.measure_network(), **self._measure_agents(offset), **_EMPTY_OUTCOME}
        named_values[PHASE.name] = self._is_learning(offset)
        return pack_row(self.columns, named_values)

    @property
    def _is_beta_ramped(self) -> bool:
        return isinstance(self.ramped.get("beta"), np.ndarray)

    def _measure_rewiring_row(self, offset: int) -> FloatArray:
        """As `_measure_row`. No kernel follows a ramp of β while the agents do not learn, but p1 and p2 read it."""
        if not self._is_beta_ramped:
            return self._measure_row(offset)
        self.backend.set_values({**self.values, "beta": self.ramped["beta"][offset - 1]})
        self.backend.refresh()
        row = self._measure_row(offset)
        self.backend.set_values(self.values)
        self.backend.refresh()
        return row

    def _fill_outcomes(
        self, rows: FloatArray, costs: FloatArray, custom_rewards: FloatArray, committed: FloatArray
    ) -> None:
        _store_outcomes(rows, costs, custom_rewards, committed)
        if not self.backend.has_known_game:
            rows[:, LAYOUT.nash] = np.nan

    def observe(self) -> FloatArray:
        row = self._measure_row(0)
        self._fill_outcomes(
            row[np.newaxis], *_build_game(self.values), np.array([self.backend.compute_committed_shares()])
        )
        return row

    def classify(self, means: dict[str, float]) -> Mapping[str, float]:
        return {"regime": classify_regime(means["p1"], means["p2"])}

    def form_network(self, end: int) -> bool:
        step_before, converged = self.step, super().form_network(end)
        if step_before < end and self.backend.can_reuse_network:  # the network may have come from another run
            self._after_rewiring()
        return converged

    def _finish_rewiring(self, end: int) -> tuple[int, bool]:
        """Run the rewiring phase, up to `end` at most. Return its last step, and whether the network has converged."""
        switch = self.get_or_compute("switch", lambda: min(self.origin + self.values["rewire_steps"], end))
        return switch, self.get_or_compute("formed", lambda: self.form_network(switch))

    def compute_scan_row(self, end: int) -> dict[str, float]:
        switch, settled = self._finish_rewiring(end)
        elapsed = self.count_undisturbed_steps(switch, end)
        named_values, accumulator = self.accumulate_until(end, compute_sample_steps(end, elapsed))
        if end > switch:
            if self.values["keep_rewiring"]:
                exposures = accumulator.samples.take([LAYOUT.t11, LAYOUT.t22], axis=1)
                settled = self._has_network_converged(exposures, elapsed)
            settled &= self.backend.has_learning_converged(accumulator, elapsed)
        return named_values | {"settled": settled}

    def mean_field(self) -> dict[str, float]:
        """Convert selected committed speakers to the number of random ones, as in the theory, with their audience."""
        means = self.backend.compute_group_means(self._is_learning(0))
        state = super().mean_field() | {"q1": means["q1"], "q2": means["q2"]}
        if self.values["committed_by"] != "random" or self._roles.max() > RECRUITED:
            for group, share in enumerate(self.backend.compute_committed_shares()):
                state[f"committed{group + 1}"] = share * len(self.backend.get_members(group))
        return state

    def _describe_agents(self, rows: Indices) -> dict[str, NDArray[Any]]:
        columns = super()._describe_agents(rows)
        is_linked = columns["degree"] + self.backend.count_listeners(rows) > 0
        for name, cells in self.backend.describe_learning(rows).items():
            columns[name] = np.where(is_linked, cells, np.nan)
        if has_individual_costs(self.values):
            group_costs = np.array([self.values["xi1"], self.values["xi2"]])[self.backend.get_groups(rows)]
            columns["xi"] = group_costs + self.backend.get_cost_offsets(rows)
        return columns | {"committed": self.backend.get_committed()[rows]}
