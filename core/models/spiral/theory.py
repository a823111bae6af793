"""The mean field of learning to speak (eqs. 12 and 13), alone and coupled to the network's, and its simulation.

The indices of the constants are named below. `spiral-theory` adds the network's constants, and both parts' speeds.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...array_types import FloatArray
from ...compute.boltzmann import is_step_function
from ...compute.jit import inline_jit
from ...modelling.parameters import Values
from ...modelling.simulation import Simulation
from ...theory.field import NoTheoryError, SearchResult, VectorField
from ...theory.search import find_fixed_points
from ...theory.simulation import FlowSimulation
from ..network import theory as network
from ..network.inputs import NO_COST_COLUMN
from ..row_store import store_cells
from . import rules
from .costs import has_individual_costs
from .custom_reward import build_reward_array, build_reward_table
from .rows import EXPRESSION_LAYOUT, THEORY_LAYOUT, MeanRow

T11, T22, XI1, XI2, BETA, COMMITTED1, COMMITTED2, ONLY_SPEAKERS, NETWORK = range(9)
_REWIRING_SPEED, _LEARNING_SPEED, _CUSTOM_REWARD = (NETWORK + len(network.CONSTANTS) + offset for offset in range(3))
_rewire, _rewiring_pace = inline_jit(network.compute_flow), inline_jit(network.compute_pace)


@inline_jit
def _compute_learning_flow(t: FloatArray, q: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    p1 = rules.compute_speaking_probability(q[0], constants[BETA])
    p2 = rules.compute_speaking_probability(q[1], constants[BETA])
    p1, p2 = p1 + constants[COMMITTED1] * (1 - p1), p2 + constants[COMMITTED2] * (1 - p2)
    for i in range(2):
        agreeing, dissenting = t[i] * (p2 if i else p1), (1 - t[i]) * (p1 if i else p2)
        support, speaking = agreeing - dissenting, agreeing + dissenting
        out[i] = (
            rules.compute_expected_reward(support, speaking, i, constants[XI1 + i], constants[_CUSTOM_REWARD:]) - q[i]
        )


@inline_jit
def _measure_learning(t: FloatArray, q: FloatArray, constants: FloatArray) -> tuple[Any, Any]:
    """Return a `MeanRow` and an `OutcomeRow`. Committed speakers count only if the group has no others."""
    committed = constants[COMMITTED1], constants[COMMITTED2]
    p1 = rules.compute_speaking_probability(q[0], constants[BETA]) if committed[0] < 1 else 1.0
    p2 = rules.compute_speaking_probability(q[1], constants[BETA]) if committed[1] < 1 else 1.0
    costs, custom_reward = (constants[XI1], constants[XI2]), constants[_CUSTOM_REWARD:]
    return MeanRow(q1=q[0], q2=q[1], p1=p1, p2=p2), rules.classify_outcome(
        (t[0], t[1]), (p1, p2), costs, committed, custom_reward
    )


@inline_jit
def _observe_both(t: FloatArray, q: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Write every column of `spiral-theory` to `row` except `phase`, which `SpiralFlow` sets."""
    means, outcome = _measure_learning(t, q, constants)
    store_cells(row, THEORY_LAYOUT, network.measure_state(t, constants[NETWORK:]))
    store_cells(row, THEORY_LAYOUT, means)
    store_cells(row, THEORY_LAYOUT, outcome)


def compute_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write dQ/dt at fixed exposures to `out`."""
    _compute_learning_flow(constants, state, constants, out)


def compute_pace(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write each group's learning pace to `out`: its probability of speaking if only speakers learn, or else 1."""
    for i in range(2):
        out[i] = rules.compute_speaking_probability(state[i], constants[BETA]) if constants[ONLY_SPEAKERS] else 1.0


_learning_pace = inline_jit(compute_pace)


def observe_state(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Write the columns of `expression-theory` to `row`."""
    means, outcome = _measure_learning(constants, state, constants)
    store_cells(row, EXPRESSION_LAYOUT, means)
    store_cells(row, EXPRESSION_LAYOUT, outcome)


def observe_on_fixed_network(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Write the columns of `spiral-theory` to `row`, with the exposures taken from `constants`."""
    _observe_both(constants, state, constants, row)


def compute_joint_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write the flow of (t11, t22, q1, q2) to `out`."""
    _rewire(state, constants[NETWORK:], out)
    _compute_learning_flow(state, state[2:], constants, out[2:])


def compute_joint_pace(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write the pace of (t11, t22, q1, q2) to `out`, including both parts' speeds."""
    _rewiring_pace(state, constants[NETWORK:], out)
    _learning_pace(state[2:], constants, out[2:])
    for i in range(4):
        out[i] *= constants[_REWIRING_SPEED if i < 2 else _LEARNING_SPEED]


def observe_joint_state(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Write the columns of `spiral-theory` at (t11, t22, q1, q2) to `row`."""
    _observe_both(state, state[2:], constants, row)


def _compute_committed_share(values: Values, group: int) -> float:
    if not (count := values.get(f"committed{group}")):
        return 0
    # A running model measures their weight
    if values.get("committed_by", "random") != "random" and "t11" not in values:
        raise NoTheoryError("The theory of two groups knows only committed speakers who are chosen at random.")
    return float(count / max(values["agents"] * (values["n1"] if group == 1 else 1 - values["n1"]), count))


def build_expression_field(values: Values, t11: float, t22: float) -> VectorField:
    """Return the vector field of q1 and q2 at the exposures `t11` and `t22`."""
    network.require_random_graph(values)
    if has_individual_costs(values):
        raise NoTheoryError(
            "The theory of two groups gives all members of a group one cost, and does not apply with xi_spread or "
            "xi_column.",
            {"xi_spread": 0} if values["xi_spread"] else {"xi_column": NO_COST_COLUMN},
        )
    xi1, xi2, only_speakers = values["xi1"], values["xi2"], values["update"] == "speaking"
    constants = [
        t11,
        t22,
        xi1,
        xi2,
        values["beta"],
        _compute_committed_share(values, 1),
        _compute_committed_share(values, 2),
        only_speakers,
    ]
    bounds = [(min(-1, t - xi - 1.05), max(1, t - xi + 0.05)) for t, xi in ((t11, xi1), (t22, xi2))]
    if "custom_reward" in values:
        custom_reward = build_reward_array(values)
        constants += [0] * (_CUSTOM_REWARD - NETWORK) + custom_reward.tolist()
        bounds = [
            (min(-1, 1.05 * each.min()), max(1, 1.05 * each.max()))
            for each in build_reward_table(custom_reward, xi1, xi2)
        ]
    return VectorField(
        compute_flow,
        names=("q1", "q2"),
        constants=tuple(constants),
        start=(values["q1_start"], values["q2_start"]),
        bounds=bounds,
        speed=values["alpha"],
        pace=compute_pace if only_speakers else None,
        observe=observe_state,
        jumps=is_step_function(values["beta"]),
    )


def _insert_network_constants(field: VectorField, *network_constants: float) -> tuple[float, ...]:
    return *field.constants[:NETWORK], *network_constants, *field.constants[NETWORK + len(network_constants) :]


def _build_fixed_network_field(values: Values, t11: float, t22: float) -> VectorField:
    field = build_expression_field(values, t11, t22)
    constants = _insert_network_constants(field, *(values[name] for name in network.CONSTANTS))
    caption = f"Learning to speak at t₁₁ = {t11:.3f}, t₂₂ = {t22:.3f}"
    return replace(field, constants=constants, observe=observe_on_fixed_network, caption=caption)


def _build_planar_field(values: Values) -> VectorField:
    """Return the field of q1 and q2 on a running model's network, or else at the equilibrium of rewiring."""
    if "t11" in values:
        return _build_fixed_network_field(values, *np.nan_to_num([values["t11"], values["t22"]]))
    rewiring = network.build_network_field(values)
    exposures = rewiring.to_rows(rewiring.start)
    rewiring.integrate(exposures)
    return _build_fixed_network_field(values, *exposures[0])


def _find_joint_fixed_points(values: Values) -> SearchResult:
    """Search for Q at each fixed point of the network, which does not depend on who speaks."""
    networks, notes = find_fixed_points(network.build_network_field(values))
    states = []
    for t11, t22 in networks:
        found, more_notes = find_fixed_points(build_expression_field(values, t11, t22))
        states += [(t11, t22, q1, q2) for q1, q2 in found]
        notes += more_notes
    return np.array(states).reshape(-1, 4), notes


def build_joint_field(values: Values) -> VectorField:
    """Return the vector field of t11, t22, q1 and q2."""
    rewiring, learning = network.build_network_field(values), build_expression_field(values, 0, 0)
    paper_bounds = [(-1.05 - values[xi], 1.05 - values[xi]) for xi in ("xi1", "xi2")]
    return VectorField(
        compute_joint_flow,
        names=("t11", "t22", "q1", "q2"),
        constants=_insert_network_constants(learning, *rewiring.constants, rewiring.speed, learning.speed),
        start=(*rewiring.start, *learning.start),
        bounds=(*rewiring.bounds, *(learning.bounds if "custom_reward" in values else paper_bounds)),
        pace=compute_joint_pace,
        observe=observe_joint_state,
        jumps=learning.jumps,
        search=lambda: _find_joint_fixed_points(values),
        plane=lambda: _build_planar_field(values),
    )


def build_spiral_field(values: Values) -> VectorField:
    """Return the field of `spiral-theory`: the joint one, or that of q1 and q2 if the network is never rewired."""
    if values["rewire_steps"] or values["keep_rewiring"]:
        return build_joint_field(values)
    return _build_fixed_network_field(values, *(values.get(name, values[f"{name}_start"]) for name in ("t11", "t22")))


class SpiralFlow(FlowSimulation):
    """A running `spiral-theory`: the network's flow, and then that of learning."""

    waits_for_network = True  # to reach equilibrium before learning begins; agent models do not

    @property
    def switch(self) -> int:
        """The last step of rewiring."""
        return self.origin + int(self.values["rewire_steps"])

    def build_field(self) -> VectorField:
        return build_joint_field(self.values)

    def get_active_system(self) -> tuple[VectorField, FloatArray]:
        if self.step < self.switch:
            return network.build_network_field(self.values), self.state[:, :2]
        if self.values["keep_rewiring"]:
            return self.field, self.state
        return build_expression_field(self.values, *self.state[0, :2].tolist()), self.state[:, 2:]

    def prepare_next_chunk(self, stop: int) -> int:
        step_count = super().prepare_next_chunk(stop)
        return min(step_count, self.switch - self.step) if self.step < self.switch else step_count

    def integrate_path(self, count: int, steps: int) -> FloatArray:
        states = super().integrate_path(count, steps)
        if self.waits_for_network and self.step + count * steps == self.switch:
            self.run_to_equilibrium()
            states[-1] = self.state[0]
        return states

    def observe(self) -> FloatArray:
        row = super().observe()
        row[THEORY_LAYOUT.phase] = self.step > self.switch or not self.values["rewire_steps"]
        return row

    def observe_chunk(self, states: FloatArray) -> FloatArray:
        rows = super().observe_chunk(states)
        rows[:, THEORY_LAYOUT.phase] = self.step >= self.switch
        return rows

    def finish_at_equilibrium(self) -> tuple[float, float]:
        outcomes = []
        if self.get_or_compute("rewires", lambda: self.step < self.switch and self.waits_for_network):
            outcomes.append(
                self.get_or_compute("rewired", lambda: list(map(float, self.run_schedule_to_equilibrium(self.switch))))
            )
        self.advance(max(0, self.switch - self.step))
        if self.values["steps"]:
            outcomes.append(list(self.run_schedule_to_equilibrium(self.end)))
        if not outcomes:
            return np.nan, np.nan
        settled = min(outcome[0] for outcome in outcomes)
        return settled, min(outcome[1] for outcome in outcomes) if settled else np.nan

    def copy_state_from(self, other: Simulation, measured: Values) -> None:
        super().copy_state_from(other, measured)
        self.waits_for_network = isinstance(other, SpiralFlow)
