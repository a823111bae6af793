"""The user-rule backend of `platform`. Rules may change an agent's opinion, whose sign is its side."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.jit import inline_jit, kernel
from ...compute.rng import create_streams
from ...compute.simd import WIDTH
from ...errors import SocsimError
from ...modelling.accumulator import Steps, TailAccumulator
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.simulation import select_even_indices
from ...modelling.stop_monitor import StopMonitor
from ..platform import SIDES, feeds, get_custom_population
from ..platform.backend import AgentState, KindTable, PlatformBackend
from ..platform.kernels import convergence
from ..platform.kernels.market import REWARD_SUM, SPEAKERS, Market, allocate_market, fill_row
from ..platform.rows import BLOCK, EXTRA_PARAMETERS, build_parameter_table
from ..platform.simulation import PlatformSimulation
from ..split import draw_first_group_size, draw_kind_sizes
from ..stop_checks import check_rows
from .arguments import create_rng
from .backend import RuleBackend, Rules, RuleSimulation, compute_nan_mean
from .step_loop import SNAPSHOT_COUNT

_APPEAL_FIELDS = tuple(f"appeal_{side}" for side in SIDES)
_MODIFIER_FIELDS = (*_APPEAL_FIELDS, "curation")  # the rows of `Market.modifiers`
_PLATFORM_TYPE = np.dtype(
    [("activity", np.int64), *((name, float) for name in ("share", "opinion", *_MODIFIER_FIELDS)), ("closed", bool)],
    align=True,
)
_PAPER_PLATFORM_COUNTS = (2, 5)  # `step` is compiled for each of these, and once for all others
_MAX_SAMPLED_AGENTS = 2000  # for `settled`
_MIN_VISITS = 4  # among the sample steps, for an agent's own rewards on a platform to replace its side's
_MIN_MU_SPREAD = 0.01  # among a platform's visitors, as a sum of squares. Below it, a slope is mainly noise
_UNKNOWN_PLATFORM_MESSAGE = "The rule `step` put an agent on a platform that does not exist."
_MAX_SNAPSHOT_BYTES = 2**20


class Snapshots(NamedTuple):
    """The leading arguments of the rules after some steps, stacked along a new first axis."""

    people: NDArray[Any]
    platforms: NDArray[Any]
    q: FloatArray


class RulePlatformSimulation(RuleSimulation, PlatformSimulation):
    """`platform` with a user's rules."""


class RulePlatformBackend(RuleBackend, PlatformBackend):
    """Runs a user's rules for `platform`, on arrays of agent and platform records."""

    fields: ClassVar[dict[str, Any]] = {
        "opinion": float,
        "taste": float,
        "platform": np.int64,
        "reward": float,
        "mu": float,
        "other_opinions": (float, 0),
    }
    argument_names = ("people", "platforms", "q", "weight", "v", "rng")
    step_rules = ("step",)
    snapshot_array_count = len(Snapshots._fields)
    features: ClassVar[dict[str, tuple[str, ...]]] = {
        "population": (feeds.measure_feeds.__name__, "other_opinions"),
        "curate": (feeds.measure_feeds.__name__, "curation"),
        "appeal": _APPEAL_FIELDS,
        **{name: (name,) for name in EXTRA_PARAMETERS},
    }
    state_attributes = ("people", "platforms", "q", "weight", "market", "open_counts", "_rng", "_visits")
    _monitor: StopMonitor | None = None

    def __init__(self, rules: Rules, values: Values, seed: int) -> None:
        agent_count, option_count, is_exact = values["agents"], values["platforms"] + 1, values["split"] == "exact"
        if population := get_custom_population(values):
            self.issues, opinions, mu = population.issues, population.opinions, population.mu
            sizes = draw_kind_sizes(create_streams(seed)[0], agent_count, population.shares, is_exact)
        else:
            plus = draw_first_group_size(create_streams(seed)[0], agent_count, values["n_plus"], is_exact)
            opinions, mu, sizes = np.array([[1.0], [-1.0]]), None, np.array([plus, agent_count - plus])
        fields = {name: rules.agent_type[name] for name in rules.agent_type.names or ()}
        fields["other_opinions"] = np.dtype((float, (len(self.issues) - 1,)))
        super().__init__(replace(rules, agent_type=np.dtype(list(fields.items()), align=True)), values)
        self.people["opinion"] = np.repeat(opinions[:, 0], sizes)
        self.people["other_opinions"] = np.repeat(opinions[:, 1:], sizes, axis=0)
        self.people["mu"], self.people["reward"] = -1 if mu is None else np.repeat(mu, sizes), np.nan
        self.platforms = np.zeros(option_count, _PLATFORM_TYPE)
        self.platforms["closed"][0] = not values["silence"]
        self.q, self.weight = np.zeros((agent_count, option_count)), np.ones((agent_count, option_count))
        self._rng, self._sampled = create_rng(seed, 0), select_even_indices(agent_count, _MAX_SAMPLED_AGENTS)
        self._visits = np.zeros((2, len(self._sampled), option_count))  # their counts, and their summed rewards
        self.create_market()

    @classmethod
    def build_simulation(cls, rules: Rules, model: Model, values: ResolvedValues, seed: int) -> PlatformSimulation:
        return RulePlatformSimulation(model, values, seed, cls(rules, values, seed))

    @classmethod
    def build_example_arguments(cls, rules: Rules) -> tuple[Any, ...]:
        records, q = (np.zeros(2, rules.agent_type), np.zeros(2, _PLATFORM_TYPE)), np.zeros((2, 2))
        return *records, q, q, np.zeros(1, rules.value_type)[0], create_rng(0, 0)

    @classmethod
    def get_constant_option_count(cls, rule: str, values: Values) -> int:
        return int(values["platforms"]) + 1 if rule == "step" and values["platforms"] in _PAPER_PLATFORM_COUNTS else 0

    def get_arguments(self, rule: str) -> tuple[Any, ...]:
        return self.people, self.platforms, self.q, self.weight, self.value_record, self._rng

    def get_q_values(self, arguments: tuple[Any, ...]) -> FloatArray:
        return arguments[2]

    @property
    def groups(self) -> tuple[str, ...]:
        return SIDES[:2] if self.people["opinion"].all() else SIDES

    @property
    def step_seconds(self) -> float:
        has_feeds = self.values["population"] or self.platforms["curation"].any()
        feed_seconds = 2e-8 * len(self.issues) if has_feeds else 0
        return self.q.size * (4e-9 + feed_seconds)

    def _run_rule(self, rule: str) -> None:
        self.call_rule(rule)
        self._copy_platform_settings()

    def _copy_platform_settings(self) -> None:
        """Copy the platforms' settings, which a rule may have changed, to `market`."""
        self.market.closed[:] = self.platforms["closed"][1:]
        for modifiers, name in zip(self.market.modifiers, _MODIFIER_FIELDS, strict=True):
            modifiers[:] = self.platforms[name][1:]

    def finish_setup(self) -> None:
        self._run_rule("start")
        self._run_rule("refresh")

    def refresh(self) -> None:
        self.platforms["closed"][1:] = self.market.closed
        for modifiers, name in zip(self.market.modifiers, _MODIFIER_FIELDS, strict=True):
            self.platforms[name][1:] = modifiers
        self._run_rule("refresh")

    def set_values(self, values: Values) -> None:
        super().set_values(values)
        self._run_rule("refresh")

    def attach_monitor(self, monitor: StopMonitor, column_names: Collection[str]) -> bool:
        self._monitor = monitor
        return True

    def advance(self, start: int, step_count: int, accumulator: TailAccumulator, ramped: Values) -> None:
        self.start_chunk(ramped)
        stop, index = start + step_count, 0
        steps = np.arange(start + 1, stop + 1) if self._monitor else accumulator.select_steps(start, stop)
        rows = np.full((len(steps), len(self.market.row) + len(self.rules.traits)), np.nan)
        buffers = self._view_state()
        block_size = max(min(_MAX_SNAPSHOT_BYTES // sum(buffer.nbytes for buffer in buffers), len(steps)), 1)
        if block_size > 1:
            buffers = Snapshots._make(np.empty((block_size, *each.shape[1:]), each.dtype) for each in buffers)
        snapshots = tuple(buffer.view(np.uint8).reshape(block_size, -1) for buffer in buffers)
        try:
            for first in range(0, len(steps), block_size):
                block = slice(first, first + block_size)
                chunk = self._chunk = self._chunk._replace(offsets=steps[block] - start, snapshots=snapshots)
                chunk.progress[SNAPSHOT_COUNT] = 0
                block_stop = int(chunk.offsets[-1])
                try:
                    self.run_steps("step", index, block_stop)
                finally:
                    taken = (buffer[: chunk.progress[SNAPSHOT_COUNT]] for buffer in buffers)
                    self._record_snapshots(Snapshots(*taken), steps[block], rows[block], accumulator)
                index = block_stop
        finally:  # a stop condition may have been met before the step that raised
            accumulator.add_rows(steps, rows)
        self.run_steps("step", index, step_count)
        self._copy_platform_settings()

    def _record_snapshots(
        self, snapshots: Snapshots, steps: Steps, rows: FloatArray, accumulator: TailAccumulator
    ) -> None:
        """Fill `rows`, and record the open platforms and sampled rewards. After an error, snapshots may be missing.

        If the stop condition ends the run at one of `steps`, return to its snapshot and raise `RunStopped`.
        """
        if np.isnan(self.q).any():
            count = int(np.append(np.isnan(snapshots.q).any(axis=(1, 2)), True).argmax())
            snapshots = Snapshots._make(array[:count] for array in snapshots)
        count = self._fill_rows(snapshots, rows)
        closed = snapshots.platforms["closed"][:count, 1:]
        if (closed.sum(1) != closed.shape[1] - self.open_counts[-1][1]).any():
            for step, is_closed in zip(steps.tolist(), closed, strict=False):
                self.market.closed[:] = is_closed
                self.record_open_count(step - 1)
        if self._monitor and (index := check_rows(self._monitor, rows[:count], steps)) < count:
            self.people[:], self.platforms[:], self.q[:] = (array[index] for array in snapshots)
            self._monitor.raise_if_stopped()
        if count < len(snapshots.q):
            raise SocsimError(_UNKNOWN_PLATFORM_MESSAGE)
        if not accumulator.is_recorder:
            for index in (steps[:count, None] == accumulator.sample_steps).nonzero()[0].tolist():
                self._add_visits(snapshots.people[index])

    def _fill_rows(self, snapshots: Snapshots, rows: FloatArray) -> int:
        """Fill a row for each snapshot, until one has an agent on an unknown platform. Return the number of rows."""
        people, closed = snapshots.people, snapshots.platforms["closed"][:, 1:]
        fields = people["opinion"], people["platform"], people["reward"]
        count = _fill_market_rows(self.market, *fields, closed, snapshots.q, rows)
        for index, name in enumerate(self.rules.traits, len(self.market.row)):
            rows[:count, index] = compute_nan_mean(people[name][:count])
        return count

    def _view_state(self) -> Snapshots:
        """Return the current state as one snapshot, without copying it."""
        return Snapshots(self.people[None], self.platforms[None], self.q[None])

    def compute_row(self) -> FloatArray:
        row = np.empty(len(self.market.row) + len(self.rules.traits))
        if not self._fill_rows(self._view_state(), row[None]):
            raise SocsimError(_UNKNOWN_PLATFORM_MESSAGE)
        return row

    def _compute_sides_and_mu(self, people: NDArray[Any]) -> tuple[NDArray[np.uint8], FloatArray]:
        sides = np.select([people["opinion"] > 0, people["opinion"] < 0], [0, 1], 2).astype(np.uint8)
        side_mu = np.array([self.values[name] for name in ("mu_plus", "mu_minus", "mu")])[sides]
        return sides, (np.where(people["mu"] >= 0, people["mu"], side_mu) + people["taste"]).clip(0, 1)

    def get_kinds(self) -> KindTable:
        """Return one kind per agent."""
        sizes = np.ones(len(self.people), np.int64)
        return KindTable(sizes, _stack_opinions(self.people), *self._compute_sides_and_mu(self.people))

    def add_to_q(self, k: int, amounts: FloatArray) -> None:
        self.q[:, k + 1] += amounts

    def compute_mean_q(self) -> FloatArray:
        return self.q[:, 1:]

    def get_agents(self, indices: NDArray[np.int64]) -> AgentState:
        people = self.people[indices]
        sides, mu = self._compute_sides_and_mu(people)
        opinions = _stack_opinions(people)
        rewards = np.where(people["platform"], people["reward"], np.nan)
        traits = {name: people[name].copy() for name in self.rules.traits}
        return AgentState(sides, opinions, mu, people["platform"].copy(), rewards, self.q[indices, 1:], traits)

    def clear_samples(self) -> None:
        self._visits.fill(0)

    def _add_visits(self, people: NDArray[Any]) -> None:
        indices = np.arange(len(self._sampled)), people["platform"][self._sampled]
        self._visits[SPEAKERS][indices] += 1
        self._visits[REWARD_SUM][indices] += people["reward"][self._sampled]

    def has_settled(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        """Run the kernels' test on the rewards that the sampled agents have recorded."""
        platforms, count = self.values["platforms"], len(self._sampled)
        sides, mu = self._compute_sides_and_mu(self.people[self._sampled])
        market = allocate_market(platforms, count)
        market.sizes[:], market.closed[:] = np.bincount(sides, minlength=3), self.market.closed
        market.sample_sums[SPEAKERS] = 1
        market.sample_sums[REWARD_SUM] = _estimate_rewards(self._visits[SPEAKERS], self._visits[REWARD_SUM], sides, mu)[
            :, 1:
        ]
        q = np.pad(self.q[self._sampled, 1:], ((0, -count % WIDTH), (0, 0))).reshape(-1, WIDTH, platforms)
        blocks = np.ascontiguousarray(q.transpose(0, 2, 1), np.float32), None, np.array([count])
        parameters, scratch = build_parameter_table(self.values)[0], np.empty((convergence.SCRATCH_ROWS, platforms))
        return convergence.has_settled(market, parameters, *blocks, sides, accumulator, elapsed, scratch)


def _stack_opinions(people: NDArray[Any]) -> FloatArray:
    return np.column_stack([people["opinion"], people["other_opinions"]])


def _estimate_rewards(
    visits: FloatArray, reward_sums: FloatArray, sides: NDArray[np.uint8], mu: FloatArray
) -> FloatArray:
    """Return each agent's mean reward on each platform. With few visits, use its side's, by least squares in μ."""
    with np.errstate(invalid="ignore"):
        expected = reward_sums / visits
        for side in range(3):
            members = sides == side
            count, total = visits[members], reward_sums[members]
            deviation = mu[members, None] - mu[members] @ count / count.sum(0)
            slope = (deviation * total).sum(0) / ((deviation**2 * count).sum(0) + _MIN_MU_SPREAD)
            fitted = total.sum(0) / count.sum(0) + slope * deviation
            expected[members] = np.where(count >= _MIN_VISITS, expected[members], fitted)
    return expected


@inline_jit
def _fill_market(
    market: Market, opinion: FloatArray, platform: NDArray[np.int64], reward: FloatArray, q: FloatArray
) -> bool:
    """Fill the market's counts and row from the agents. Return False if an agent's platform does not exist."""
    platforms, dq = len(market.closed), np.zeros(3)
    opinions, rewards = market.row[BLOCK.opinion_k * platforms :], market.row[BLOCK.reward_k * platforms :]
    market.sizes[:], market.speakers[:], market.row[:] = 0, 0, 0.0
    for i in range(len(opinion)):
        side, k = 0 if opinion[i] > 0 else 1 if opinion[i] < 0 else 2, platform[i] - 1
        if not -1 <= k < platforms:
            return False
        market.sizes[side] += 1
        dq[side] += q[i, platforms] - q[i, 1]
        if k >= 0:
            market.speakers[side, k] += 1
            opinions[k] += opinion[i]
            rewards[k] += reward[i]
    for k in range(platforms):
        opinions[k] /= market.speakers[0, k] + market.speakers[1, k] + market.speakers[2, k]
    fill_row(market, dq[0] / market.sizes[0], dq[1] / market.sizes[1])
    return True


@kernel
def _fill_market_rows(
    market: Market,
    opinion: FloatArray,
    platform: NDArray[np.int64],
    reward: FloatArray,
    closed: NDArray[np.bool_],
    q: FloatArray,
    rows: FloatArray,
) -> int:
    """Copy the market's row of each snapshot to `rows`, until `_fill_market` fails. Return the number of rows."""
    for index in range(len(q)):
        for k in range(len(market.closed)):
            market.closed[k] = closed[index, k]
        if not _fill_market(market, opinion[index], platform[index], reward[index], q[index]):
            return index
        for column in range(len(market.row)):
            rows[index, column] = market.row[column]
    return len(q)
