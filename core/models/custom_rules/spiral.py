"""The custom-rule backend of `spiral`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.jit import kernel, noalloc_kernel
from ...compute.rng import create_streams
from ...compute.simd import select_where
from ...modelling.accumulator import TailAccumulator
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Values
from ...modelling.schedule import Event
from ...modelling.simulation import Simulation
from ..convergence import MAX_SHIFT, MIN_SAMPLES, compute_drift, estimate_remaining_change
from ..network.backend import Indices
from ..network.fixed import get_fixed_network
from ..network.kernel_backend import shuffle_within_groups
from ..network.start import has_topology
from ..spiral.backend import SpiralBackend, compute_weighted_share
from ..spiral.costs import COST_PARAMETERS, compute_cost_offsets, has_individual_costs
from ..spiral.kernels.convergence import is_drifting
from ..spiral.rows import LAYOUT
from ..spiral.rules import compute_speaking_probability
from ..spiral.simulation import SpiralSimulation
from .arguments import create_rng, get_degrees
from .backend import Rules, RuleSimulation
from .network import RuleNetworkBackend

_STEPWISE_PARAMETERS = frozenset({"encounters", "committed1", "committed2", *COST_PARAMETERS})


class RuleSpiralSimulation(RuleSimulation, SpiralSimulation[Any]):
    """`spiral` with a user's rules."""

    _is_beta_ramped = False  # `refresh` follows the ramp in both phases, so rows need no correction

    def _needs_single_steps(self, ramp: Event) -> bool:
        is_recruiting = (self.values["committed1"] or self.values["committed2"]) and self._count_rewire_steps(1)
        return bool(is_recruiting or _STEPWISE_PARAMETERS & {*ramp.values}) or super()._needs_single_steps(ramp)


class RuleSpiralBackend(RuleNetworkBackend, SpiralBackend):
    """Adds the rule `learn`, and each agent's Q, probability of speaking, last reward and commitment."""

    fields: ClassVar[dict[str, type]] = {
        "group": np.int64,
        "q": float,
        "p": float,
        "reward": float,
        "committed": bool,
        "xi_offset": float,
    }
    features: ClassVar[dict[str, tuple[str, ...]]] = dict.fromkeys(COST_PARAMETERS, ("xi_offset",))
    step_rules = ("rewire", "learn")
    state_attributes = (*RuleNetworkBackend.state_attributes, "_learning_rng", "_assigned", "_reward_errors")
    learning_changes_network = True
    samples_rewards = True

    def _initialize_agents(self, seed: int) -> None:
        self.has_known_game = not (
            self.rules.is_edited("learn", optional=("xi_offset",)) or self.rules.is_edited("refresh")
        )
        self._learning_rng = create_rng(seed, purpose=4)
        self._assigned = np.zeros(len(self.people), bool)  # the last argument of `set_committed`
        self._reward_errors = np.zeros(len(self.people))  # each agent's mean of reward − Q over the later samples
        self.people["reward"] = np.nan
        if has_individual_costs(self.values):
            self.people["xi_offset"] = compute_cost_offsets(self.values)
        super()._initialize_agents(seed)

    def set_values(self, values: Values) -> None:
        """Recompute the cost offsets only if their parameters change, since the rules may also set them."""
        if any(values[name] != self.values[name] for name in COST_PARAMETERS):
            self.people["xi_offset"] = compute_cost_offsets(values)
        super().set_values(values)

    def get_cost_offsets(self, rows: Indices) -> FloatArray:
        return self.people["xi_offset"][rows]

    @classmethod
    def build_simulation(cls, rules: Rules, model: Model, values: ResolvedValues, seed: int) -> Simulation:
        return RuleSpiralSimulation(model, values, seed, partial(cls, rules))

    def get_arguments(self, rule: str) -> tuple[Any, ...]:
        rng = self._rewiring_rng if rule == "rewire" else self._learning_rng
        return self.people, self.links, self.value_record, rng

    def get_q_values(self, arguments: tuple[Any, ...]) -> FloatArray:
        return arguments[0]["q"]

    def learn(self, start: int, stop: int) -> None:
        self.run_steps("learn", start, stop)

    def _select_averaged(self, group: int) -> NDArray[np.bool_]:
        return _select_averaged(self.people["group"], self.people["committed"], get_degrees(self.links), group)

    def compute_group_means(self, is_learning: bool) -> Mapping[str, float]:
        people = self.people
        means = _compute_means(people["group"], people["committed"], get_degrees(self.links), people["q"], people["p"])
        return dict(zip(("q1", "p1", "q2", "p2"), means.tolist(), strict=True))

    def sample_rewards(self, index: int, sample_count: int) -> None:
        if 2 * index >= sample_count:
            self._reward_errors += np.nan_to_num(self.people["reward"] - self.people["q"]) * 2 / sample_count

    def has_learning_converged(self, accumulator: TailAccumulator, elapsed: int) -> bool:
        """Apply the kernels' test to the sampled rewards, since the expected rewards are unknown."""
        errors, self._reward_errors = self._reward_errors, np.zeros(len(self.people))
        if len(accumulator.samples) < MIN_SAMPLES or _is_network_drifting(accumulator.samples):
            return False
        values = self.values
        for group in (1, 2):
            members = self._select_averaged(group)
            q, p = self.people["q"][members], self.people["p"][members]
            learning_times = values["alpha"] * elapsed * (p if values["update"] == "speaking" else np.ones(len(p)))
            if _compute_remaining_shift(q, errors[members], learning_times, values["beta"]) > MAX_SHIFT * len(q):
                return False
        return not is_drifting(accumulator, values["alpha"], elapsed)

    def get_members(self, group: int) -> Indices:
        rows = np.arange(len(self.people))  # a random graph is already in random order
        if self.input_network or has_topology(self.values):
            rows = shuffle_within_groups(
                self.build_network(), create_streams(self.values["network_seed"], purpose=1)[0]
            )
        return rows[self.get_groups(rows) == group]

    def get_committed(self) -> NDArray[np.bool_]:
        return self.people["committed"].copy()

    def compute_committed_shares(self) -> tuple[float, float]:
        if not (committed := self.people["committed"]).any():
            return 0.0, 0.0
        network, in_group1 = self.input_network, self.people["group"] == 1
        weights = (
            get_fixed_network(network).incoming_weight if network and not network.is_simple else get_degrees(self.links)
        )
        share1 = compute_weighted_share(weights * in_group1, committed)
        return share1, compute_weighted_share(weights * ~in_group1, committed)

    def set_committed(self, committed: NDArray[np.bool_]) -> None:
        """Apply only the changes since the last call, so that agents committed by the rules stay committed."""
        changed = committed != self._assigned
        self.people["committed"][changed], self._assigned = committed[changed], committed

    def describe_learning(self, rows: Indices) -> Mapping[str, FloatArray]:
        return {name: self.people[name][rows] for name in ("q", "p", "reward")}


@kernel
def _select_averaged(groups: Indices, committed: NDArray[np.bool_], degrees: Indices, group: int) -> NDArray[np.bool_]:
    """Return a mask of the agents in the means of `group` 1 or 2. It has committed speakers only if all are."""
    members, has_uncommitted = np.empty(len(groups), np.bool_), False
    for agent in range(len(groups)):
        members[agent] = (groups[agent] == group) & (degrees[agent] > 0)
        has_uncommitted |= members[agent] & (not committed[agent])
    for agent in range(len(groups) if has_uncommitted else 0):
        members[agent] &= not committed[agent]
    return members


@kernel
def _compute_means(
    groups: Indices, committed: NDArray[np.bool_], degrees: Indices, q: FloatArray, p: FloatArray
) -> FloatArray:
    """Return q1, p1, q2 and p2. Each mean omits NaN."""
    means = np.empty(4)
    for group in range(2):
        members = _select_averaged(groups, committed, degrees, group + 1)
        for index, values in enumerate((q, p)):
            total, count = 0.0, 0
            for agent in range(len(values)):
                is_included = members[agent] & (values[agent] == values[agent])
                total, count = total + select_where(is_included, values[agent], 0.0), count + is_included
            means[2 * group + index] = total / count
    return means


@noalloc_kernel
def _is_network_drifting(samples: FloatArray) -> bool:
    drifting = False
    for column in (LAYOUT.share1, LAYOUT.t11, LAYOUT.t22):
        drifting |= compute_drift(samples, column) > MAX_SHIFT
    return drifting


@noalloc_kernel
def _compute_remaining_shift(q: FloatArray, errors: FloatArray, learning_times: FloatArray, beta: float) -> float:
    """Return how far the sum of Q, or of the probability of speaking, is still expected to move."""
    q_shift = p_shift = 0.0
    for agent in range(len(q)):
        change = estimate_remaining_change(errors[agent], learning_times[agent])
        q_shift += change
        p_shift += compute_speaking_probability(q[agent] + change, beta) - compute_speaking_probability(q[agent], beta)
    return max(abs(q_shift), abs(p_shift))
