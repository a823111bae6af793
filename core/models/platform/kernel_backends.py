"""The backends that run `platform` on the kernels `groups`, `individuals` and `kinds`."""

from abc import abstractmethod
from collections.abc import Collection
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.rng import create_streams, fill_uniform
from ...compute.simd import WIDTH
from ...errors import InputError
from ...modelling.accumulator import TailAccumulator
from ...modelling.parameters import Values
from ...modelling.stop_monitor import StopMonitor
from ..split import draw_first_group_size, draw_kind_sizes
from . import (
    MAX_THEORY_PLATFORMS,
    SIDES,
    get_custom_population,
    needs_kind_per_agent,
    rules,
    uses_group_kernel,
    uses_kind_kernel,
)
from .backend import AgentState, KindTable, PlatformBackend
from .kernels import convergence, groups, individuals, kinds
from .kernels.agents import Q_BOUND, WEIGHT_BETA, Offsets, allocate_agents, assign_blocks, fill_mean_q
from .kernels.kind_table import (
    FIRST_OPINION,
    FIXED_MU,
    OFFSET,
    SHARE,
    Entries,
    build_entries,
    build_kinds,
    build_survey,
)
from .kernels.market import Market, fill_agent_rewards
from .kernels.stop_checks import MarketMonitor, add_run_axis, allocate_monitor
from .rows import MU_INDICES, build_parameter_table

_MAX_SURVEY_PLATFORMS = 32  # with more, it is faster to compute only the chosen platform's reward

Indices = NDArray[np.int64]
# Each agent's last choice, with silence last; its Q-values; its μ
MemberState = tuple[NDArray[Any], FloatArray, FloatArray]
# As `convergence.has_settled` takes `q`, `offsets`, `sizes`
QBlocks = tuple[NDArray[Any], Offsets, Indices]


def create_kernel_backend(values: Values, seed: int) -> PlatformBackend:
    """Return the fastest backend that can run `values`."""
    if uses_kind_kernel(values):
        return KindBackend(values, seed)
    return GroupBackend(values, seed) if uses_group_kernel(values) else IndividualBackend(values, seed)


class KernelBackend(PlatformBackend):
    """The base class of the three kernel backends. By default the kinds are the paper's two sides."""

    supports_ramps = True
    _sizes: Indices  # of the kinds
    _opinions: NDArray[Any] = np.array([[1], [-1]])  # (kinds, issues)
    _sides: NDArray[np.uint8] = np.array([0, 1], np.uint8)
    _monitor: MarketMonitor | None = None

    def __init__(self, values: Values, seed: int) -> None:
        super().__init__(values)
        self._stream, self._vector_stream = create_streams(seed)
        self._table = build_parameter_table(values)
        self._create_agents()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Look up the address of a custom reward again, since a pickle may come from another process."""
        vars(self).update(state)
        self._table = build_parameter_table(self.values)

    def _create_agents(self) -> None:
        agents = self.values["agents"]
        plus = draw_first_group_size(self._stream, agents, self.values["n_plus"], self.values["split"] == "exact")
        self.create_market()
        self.market.sizes[:2] = self._sizes = np.array([plus, agents - plus])

    @abstractmethod
    def _run_kernel(self, table: FloatArray, start: int, step_count: int, accumulator: TailAccumulator) -> None: ...

    @abstractmethod
    def _get_q_blocks(self) -> QBlocks: ...

    @abstractmethod
    def _get_members(self, kind: Indices, member: Indices) -> MemberState:
        """Return the state of the agents with these kinds, and these indices within their kind."""

    def _compute_mu(self) -> FloatArray:
        """Return the μ of each kind."""
        return self._table[0, MU_INDICES[self._sides]]

    def _fill_rewards(self, kind: Indices, choice: Indices, mu: FloatArray, rewards: FloatArray) -> None:
        fill_agent_rewards(self.market, self._table[0], kind, choice, mu, rewards)

    def set_values(self, values: Values) -> None:
        super().set_values(values)
        self._table = build_parameter_table(values)

    def get_kinds(self) -> KindTable:
        return KindTable(self._sizes, self._opinions, self._sides, self._compute_mu())

    def advance(self, start: int, step_count: int, accumulator: TailAccumulator, ramped: Values) -> None:
        self._run_kernel(build_parameter_table(ramped) if ramped else self._table, start, step_count, accumulator)
        if self._monitor:
            self._monitor.stop.raise_if_stopped()

    def attach_monitor(self, monitor: StopMonitor, column_names: Collection[str]) -> bool:
        self._monitor = allocate_monitor(monitor, self.market, self.values)
        return True

    def compute_row(self) -> FloatArray:
        return self.market.row.copy()

    def get_agents(self, indices: Indices) -> AgentState:
        ends = np.cumsum(self._sizes)
        kind = np.searchsorted(ends, indices, "right")
        choice, q, mu = self._get_members(kind, indices - (ends - self._sizes)[kind])
        rewards = np.full(len(indices), np.nan)
        if self.market.speakers.any():
            self._fill_rewards(kind, choice.astype(np.int64), mu, rewards)
        platform = (choice + 1) % (self.values["platforms"] + 1)
        return AgentState(self._sides[kind], self._opinions[kind], mu, platform, rewards, q, traits={})

    def clear_samples(self) -> None:
        self.market.sample_sums.fill(0)

    def has_settled(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        scratch = np.empty((convergence.SCRATCH_ROWS, self.values["platforms"]))
        blocks = self._get_q_blocks()
        return convergence.has_settled(self.market, self._table[0], *blocks, self._sides, accumulator, elapsed, scratch)


class GroupBackend(KernelBackend):
    """For counterfactual learning, where the members of a side keep equal Q-values."""

    state_attributes = ("market", "open_counts", "_q", "_stream")

    def _create_agents(self) -> None:
        super()._create_agents()
        self._q, self._probabilities = np.zeros((2, self.values["platforms"])), np.empty((2, self.values["platforms"]))

    def _run_kernel(self, table: FloatArray, start: int, step_count: int, accumulator: TailAccumulator) -> None:
        market = Market._make(array[None] for array in self.market)
        q = self._q[None]
        probabilities = self._probabilities[None]
        accumulator = accumulator._replace(sums=accumulator.sums[None], samples=accumulator.samples[None])
        monitors = self._monitor and add_run_axis(self._monitor)
        groups.advance_groups(
            market,
            table[None],
            len(table),
            q,
            probabilities,
            self._stream[None],
            start,
            step_count,
            accumulator,
            monitors,
        )

    def _get_q_blocks(self) -> QBlocks:
        return self._q.reshape(2, -1, 1), None, self._sizes

    def _get_members(self, kind: Indices, member: Indices) -> MemberState:
        """Assign the members to the platforms in index order, since they are interchangeable."""
        plus, minus = (np.searchsorted(np.cumsum(speakers), member, "right") for speakers in self.market.speakers[:2])
        return np.where(kind, minus, plus), self._q[kind], self._compute_mu()[kind]

    def add_to_q(self, k: int, amounts: FloatArray) -> None:
        self._q[:, k] += amounts

    def compute_mean_q(self) -> FloatArray:
        return self._q

    @property
    def step_seconds(self) -> float:
        return 1e-7 * self._q.shape[1]


class IndividualBackend(KernelBackend):
    """For agents who each have their own Q-values."""

    state_attributes: tuple[str, ...] = ("market", "open_counts", "_agents")
    _mu_offsets: Offsets = None

    def _create_agents(self) -> None:
        super()._create_agents()
        self._allocate_blocks(self._sizes)
        if self.values["mu_spread"]:
            require_linear_in_mu()
            self._mu_offsets = self._draw_mu_offsets(self._agents.choice.size).astype(np.float32).reshape(-1, WIDTH)

    def _allocate_blocks(self, sizes: Indices) -> None:
        """Allocate separate blocks of WIDTH agents for each group of these sizes."""
        block_counts, platforms = -(-sizes // WIDTH), self.values["platforms"]
        self._agents = allocate_agents(int(block_counts.sum()), len(sizes), platforms, self._vector_stream)
        assign_blocks(self._agents, sizes)
        self._first_indices = WIDTH * (block_counts.cumsum() - block_counts)  # of each kind's first member

    def _draw_mu_offsets(self, count: int) -> FloatArray:
        fill_uniform(self._stream, draws := np.empty(count))
        return float(self.values["mu_spread"]) * (2 * draws - 1)

    def _run_kernel(self, table: FloatArray, start: int, step_count: int, accumulator: TailAccumulator) -> None:
        individuals.advance_individuals(
            self.market, table, self._agents, self._mu_offsets, start, step_count, accumulator, self._monitor
        )

    def _get_q_blocks(self) -> QBlocks:
        return self._agents.q, self._mu_offsets, self._sizes

    def _get_members(self, kind: Indices, member: Indices) -> MemberState:
        block, lane = np.divmod(self._first_indices[kind] + member, WIDTH)
        mu = self._compute_mu()[kind] + (0 if self._mu_offsets is None else self._mu_offsets[block, lane])
        return self._agents.choice[block, lane], self._agents.q[block, :, lane].astype(float), mu.clip(0, 1)

    def add_to_q(self, k: int, amounts: FloatArray) -> None:
        q, status = self._agents.q[:, k], self._agents.status
        q += np.repeat(amounts.astype(np.float32), np.diff(self._first_indices, append=q.size)).reshape(q.shape)
        status[Q_BOUND] = max(status[Q_BOUND], float(abs(q).max(initial=0)))

    def refresh(self) -> None:
        self._agents.status[WEIGHT_BETA] = np.nan

    def compute_mean_q(self) -> FloatArray:
        means = np.empty((len(self._sizes), self.values["platforms"]))
        fill_mean_q(self._agents, self._first_indices, self._sizes, means)
        return means

    @property
    def step_seconds(self) -> float:
        return 1e-7 + 5e-10 * self._agents.q.size


class KindBackend(IndividualBackend):
    """For a population of any kinds, or a user's reward that must be computed for each agent's own μ."""

    state_attributes = (*IndividualBackend.state_attributes, "_agent_rewards")
    _entries: Entries | None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._entries and self._entries.polar.loop_address:
            polar = self._entries.polar._replace(loop_address=self.values["custom_reward"].get_loop_address("mu"))
            self._entries = self._entries._replace(polar=polar)

    def _create_agents(self) -> None:
        from ...io.population import Population

        values, agent_count = self.values, self.values["agents"]
        shares = np.array([values["n_plus"], 1 - values["n_plus"]])
        population = get_custom_population(values) or Population(
            self.issues, self._opinions.astype(float), shares, None
        )
        self._population, self.issues = population, population.issues
        sizes = draw_kind_sizes(self._stream, agent_count, population.shares, values["split"] == "exact")
        is_per_agent = needs_kind_per_agent(values, len(sizes))
        self._rows = np.repeat(np.arange(len(sizes)), sizes) if is_per_agent else np.arange(len(sizes))
        self._sizes = np.ones_like(self._rows) if is_per_agent else sizes
        self._opinions = opinions = population.opinions[self._rows]
        traits = np.empty((len(opinions), 4)).T
        traits[FIRST_OPINION], traits[SHARE] = opinions[:, 0], self._sizes / agent_count
        traits[FIXED_MU] = np.nan if population.mu is None else population.mu[self._rows]
        traits[OFFSET] = self._draw_mu_offsets(len(opinions)) if values["mu_spread"] else 0
        group_sizes = np.array([agent_count]) if is_per_agent else sizes
        self._allocate_blocks(group_sizes)
        if is_per_agent:
            self._first_indices = np.arange(agent_count)
        self._kinds = build_kinds(opinions, traits.T, group_sizes, values["platforms"])
        self._agent_rewards = np.zeros_like(self._agents.q) if len(group_sizes) < len(opinions) else None
        are_lanes_faster = values["platforms"] <= _MAX_SURVEY_PLATFORMS or values["learning"] == "counterfactual"
        is_survey = self._agent_rewards is not None and are_lanes_faster and not values.get("custom_reward")
        self._survey = build_survey(opinions, values["platforms"]) if is_survey else None
        has_one_entry = self._agent_rewards is not None and values["learning"] == "experienced"
        reward = values.get("custom_reward") if has_one_entry else None
        self._entries = None if is_survey else build_entries(opinions, self._kinds, values["platforms"], reward)
        self._sides = self._kinds.side
        self.create_market(len(opinions))
        self.market.sizes[:] = np.bincount(self._sides, self._sizes, 3)

    @property
    def groups(self) -> tuple[str, ...]:
        return SIDES[:2] if self._population.opinions[:, 0].all() else SIDES

    def _compute_mu(self) -> FloatArray:
        fixed, offset = self._kinds.traits[:, FIXED_MU], self._kinds.traits[:, OFFSET]
        return (np.where(np.isnan(fixed), super()._compute_mu(), fixed) + offset).clip(0, 1)

    def _run_kernel(self, table: FloatArray, start: int, step_count: int, accumulator: TailAccumulator) -> None:
        kinds.advance_kinds(
            self.market,
            table,
            self._agents,
            self._kinds,
            self._entries,
            self._survey,
            self._agent_rewards,
            start,
            step_count,
            accumulator,
            self._monitor,
        )

    def _get_q_blocks(self) -> QBlocks:
        return self._agents.q, None, self._kinds.sizes

    def _fill_rewards(self, kind: Indices, choice: Indices, mu: FloatArray, rewards: FloatArray) -> None:
        speakers = np.flatnonzero(choice < self.values["platforms"])
        kind, k = kind[speakers], choice[speakers]
        if self._agent_rewards is None:
            rewards[speakers] = self._agents.rewards[kind, k]
        else:
            rewards[speakers] = self._agent_rewards[kind // WIDTH, k, kind % WIDTH]

    def measure_population(self) -> dict[str, float]:
        row_count = len(self._population.shares)
        if not self.values["population"] or row_count * self.values["platforms"] > 2 * MAX_THEORY_PLATFORMS:
            return {}
        sizes = np.bincount(self._rows, self._sizes, row_count)
        state = {f"share_{kind}": size / self.values["agents"] for kind, size in enumerate(sizes.tolist(), 1)}
        for k, q in enumerate(np.nan_to_num(self.compute_mean_q()).T, 1):
            means = np.bincount(self._rows, q * self._sizes, row_count) / np.where(sizes, sizes, np.nan)
            state.update({f"q_{kind}_{k}": mean for kind, mean in enumerate(means.tolist(), 1)})
        return state

    @property
    def step_seconds(self) -> float:
        seconds_per_entry = 3e-10 if self._survey else 2e-9
        return super().step_seconds + seconds_per_entry * self._opinions.size * int(self.values["platforms"])


@cache
def require_linear_in_mu() -> None:
    """Raise InputError unless the reward is linear in μ, since the kernel interpolates between μ = 0 and μ = 1."""
    for approval, diversity, mu in product((-1, -0.3, 0.6), (0, 0.4, 1), (0.2, 0.7)):
        ends = rules.compute_mixed_reward(approval, diversity, 0), rules.compute_mixed_reward(approval, diversity, 1)
        if abs(rules.compute_mixed_reward(approval, diversity, mu) - np.interp(mu, (0, 1), ends)) > 1e-9:
            raise InputError("mu_spread needs a reward that is linear in μ.")
