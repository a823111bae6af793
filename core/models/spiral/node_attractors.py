"""The stable states of `node-theory` that four extreme initial states lead to, and their branches.

A real network has very many stable states, since small clusters flip independently. They cannot be enumerated, so
attractors are traced from fixed initial states instead.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, cast

import numpy as np

from ...array_types import FloatArray
from ...errors import InputError
from ...modelling.columns import STABLE, Column
from ...modelling.initialisation import start_simulation
from ...modelling.parameters import Real, Whole
from ...modelling.rows import build_layout, get_indices
from ...modelling.schedule import parse_events
from ...theory.coexistence import STABLE_POINTS, Coexistence, map_coexistence, search_grid
from ...theory.columns import BRANCH, COMPLETE, KIND, TYPE, get_category_index
from ...theory.diagram import Diagram, check_range, compute_bifurcation_diagram
from ...theory.equilibria import Equilibria, find_equilibria
from ...theory.field import NoTheoryError, VectorField
from ...theory.theory import ColumnData, Theory
from .columns import MEAN_COLUMNS, REGIME
from .kernels.node_flow import NeighbourSums
from .model import NODE_THEORY
from .node_simulation import NodeSimulation
from .node_theory import NodeEquations
from .parameters import find_idle_cost
from .rows import MeanRow
from .rules import classify_regime

INCOMPLETE_NOTE = (
    "These are the stable states of node-theory that are reached when each group starts out speaking or silent. "
    "That is no full list: a network has many more, which differ in small clusters."
)
_UNCONVERGED_NOTE = "Some starts did not converge."
_SWEEPABLE_PARAMETERS = ("xi", "beta", "xi1", "xi2", "xi_spread", "committed1", "committed2")
_INTERVALS, _RESTART_EVERY = 100, 10
_MIN_JUMP = 0.02  # in a group's mean Q or probability of speaking
_MIN_INTEGER_JUMP = 0.2  # between consecutive values of an integer parameter
_BISECTION_COUNT = 10  # of an interval, to locate a jump
_COARSE_TOLERANCE = 1e-6  # replaces `EQUILIBRIUM_TOLERANCE` where convergence is slow

_BRANCH_LAYOUT = build_layout([Column("value", "The varied parameter"), *MEAN_COLUMNS, KIND])
_MEAN_INDICES = get_indices(_BRANCH_LAYOUT, MeanRow._fields)


def _build_branch_row(value: float, means: FloatArray) -> FloatArray:
    """Return a row whose `kind` is empty."""
    row = np.full(len(_BRANCH_LAYOUT), np.nan)
    row[_BRANCH_LAYOUT.value], row[_MEAN_INDICES] = value, means
    return row


class _State(NamedTuple):
    q: FloatArray
    sums: NeighbourSums
    means: FloatArray  # the values of MEAN_COLUMNS

    def copy(self) -> "_State":
        return _State(self.q.copy(), NeighbourSums(*(part.copy() for part in self.sums)), self.means)


def _compute_distance(means: FloatArray, others: FloatArray) -> float:
    return float(np.nan_to_num(np.abs(means - others)).max())


def _classify_means(means: FloatArray) -> int:
    column_values = MeanRow(*means)
    return classify_regime(column_values.p1, column_values.p2)


@dataclass(frozen=True, eq=False)
class NodeTheory(Theory):
    """The theory of `node-theory`, on the user's network or the one that `network_seed` generates."""

    names = MeanRow._fields
    units = symmetry = limit = None

    @property
    def field(self) -> VectorField:
        raise NoTheoryError("With one Q for each agent there is no phase portrait. spiral-theory has one.")

    @cached_property
    def continuous_parameters(self) -> tuple[Real, ...]:
        declared = self.model.get_unscheduled().parameters_by_name
        variant_names = [name for name in declared if name not in NODE_THEORY.parameters_by_name]
        idle_names = find_idle_cost(self.values, 0)
        names = [name for name in (*_SWEEPABLE_PARAMETERS, *variant_names) if name not in idle_names]
        return tuple(p for p in map(self.model.parameters_by_name.__getitem__, names) if isinstance(p, Real))

    @cached_property
    def _run(self) -> NodeSimulation:
        if self.values["keep_rewiring"]:
            raise NoTheoryError("With keep_rewiring the network keeps changing, so node-theory has no equilibria.")
        run = cast(NodeSimulation, start_simulation(self.model, self.values.copy_with({"schedule": ""})))
        for event in parse_events(self.model, self.values):
            if event.start == 0 and event.action in ("commit", "release"):
                run.perform(event.action, event.values)
        run.form_network(self.values["rewire_steps"])
        return run

    def get_equations(self, changes: Mapping[str, float]) -> NodeEquations:
        """Return the equations with the parameter `changes` applied. The next call invalidates them."""
        if unsupported := [
            name for name in changes if self.model.parameters_by_name[name] not in self.continuous_parameters
        ]:
            raise InputError(f"{unsupported[0]} does not affect the equilibria. These do: {self._continuous_names}.")
        previous, self._run.values = self._run.values, self._run.values.copy_with(self.replace_values(changes).values)
        self._run.apply_values(previous)
        return self._run.equations

    @property
    def _continuous_names(self) -> str:
        return ", ".join(parameter.name for parameter in self.continuous_parameters)

    def find_corner_equilibria(self, changes: Mapping[str, float]) -> tuple[list[_State], bool]:
        """Return the distinct equilibria reached from the corners, and whether every corner converged."""
        equations, converged = self.get_equations(changes), True
        states: list[_State] = []
        for corner in product(*equations.compute_q_extremes()):
            q, sums = equations.build_initial_q(*corner), equations.create_sums()
            # Round parameter values often lie exactly at a bifurcation, where the last digits converge very slowly.
            if not (
                equations.integrate_to_equilibrium(q, sums) or equations.refine_equilibrium(q, sums, _COARSE_TOLERANCE)
            ):
                converged = False
            elif all(np.abs(q - other.q).max() > 1e-4 for other in states):
                states.append(_State(q, sums, np.array(equations.compute_means(q))))
        return states, converged


def _build_notes(converged: bool) -> tuple[str, ...]:
    return (INCOMPLETE_NOTE,) if converged else (INCOMPLETE_NOTE, _UNCONVERGED_NOTE)


def _build_columns(means: FloatArray) -> tuple[ColumnData, ColumnData]:
    """Return the Q columns, and the remaining columns."""
    filled = {column.name: (column, column_values) for column, column_values in zip(MEAN_COLUMNS, means.T, strict=True)}
    q_columns = [filled.pop(name) for name in ("q1", "q2")]
    regimes = np.array([_classify_means(row) for row in means], float)
    return q_columns, [(REGIME, regimes), *filled.values(), (COMPLETE, np.zeros(len(means)))]


@find_equilibria.register
def _find_equilibria(theory: NodeTheory) -> Equilibria:
    states, converged = theory.find_corner_equilibria({})
    means, count = np.reshape([state.means for state in states], (-1, len(MEAN_COLUMNS))), len(states)
    q_columns, others = _build_columns(means)
    data = [
        *q_columns,
        (STABLE, np.ones(count)),
        (TYPE, np.full(count, float(get_category_index(TYPE, "sink")))),
        *others,
    ]
    return Equilibria(theory, data, _build_notes(converged), means, np.empty((count, 0), complex))


class _BranchTracer:
    """Continues equilibria along a grid of one parameter. A branch is a list of rows in `_BRANCH_LAYOUT`."""

    def __init__(self, theory: NodeTheory, name: str, low: float, high: float, log: bool) -> None:
        self._theory, self._name = theory, name
        self._is_integer = isinstance(theory.model.parameters_by_name[name], Whole)
        grid = (np.geomspace if log else np.linspace)(low, high, _INTERVALS + 1)
        self._grid = np.unique(grid.round(0 if self._is_integer else 14)).tolist()
        interval = grid[1] - grid[0] if log else (high - low) / _INTERVALS
        self._min_interval = 1 if self._is_integer else interval / 2**_BISECTION_COUNT * 1.5
        self._visited: dict[tuple[int, int], list[FloatArray]] = {}  # the means, by grid index and direction
        self.branches: list[list[FloatArray]] = []
        self.converged = True

    def trace_all(self) -> None:
        last = len(self._grid) - 1
        for index in dict.fromkeys([0, last, *range(0, last, _RESTART_EVERY)]):
            states, converged = self._theory.find_corner_equilibria({self._name: self._grid[index]})
            self.converged &= converged
            for state in states:
                known = self._was_visited(index, 1, state.means) or self._was_visited(index, -1, state.means)
                if not known:
                    self._trace_branch(state, index, 1)
                if not known or index == last:
                    self._trace_branch(state, index, -1)

    def _was_visited(self, index: int, direction: int, means: FloatArray) -> bool:
        others = self._visited.get((index, direction), ())
        return any(
            _compute_distance(means, other) < _MIN_JUMP and _classify_means(means) == _classify_means(other)
            for other in others
        )

    def _trace_branch(self, state: _State, index: int, direction: int) -> None:
        """Continue `state` until the range ends, or an earlier sweep in that direction has visited it."""
        self.branches.append([_build_branch_row(self._grid[index], state.means)])
        while not self._was_visited(index, direction, state.means):
            self._visited.setdefault((index, direction), []).append(state.means)
            if not 0 <= (index := index + direction) < len(self._grid):
                break
            for value, reached, jumped in self._iter_steps(state, self._grid[index - direction], self._grid[index]):
                if jumped:
                    self.branches[-1][-1][_BRANCH_LAYOUT.kind] = get_category_index(KIND, "fold")
                    self.branches.append([])
                self.branches[-1].append(_build_branch_row(value, reached.means))
                state = reached

    def _iter_steps(self, state: _State, value: float, target: float) -> Iterator[tuple[float, _State, bool]]:
        """Yield each parameter value up to `target`, its state, and whether a jump led to that state."""
        targets = [target]
        while targets:
            equations, (q, sums, _) = self._theory.get_equations({self._name: targets[-1]}), state.copy()
            equations.refine_equilibrium(q, sums, _COARSE_TOLERANCE)
            min_jump = _MIN_INTEGER_JUMP if self._is_integer else _MIN_JUMP
            wide = abs(targets[-1] - value) > self._min_interval
            if not (wide and _compute_distance(np.array(equations.compute_means(q)), state.means) > min_jump):
                self.converged &= equations.refine_equilibrium(q, sums) or equations.refine_equilibrium(
                    q, sums, _COARSE_TOLERANCE
                )
            # Just past a fold, the state may move so slowly that it jumps only at the finer tolerance.
            if (jumped := _compute_distance(np.array(equations.compute_means(q)), state.means) > min_jump) and wide:
                targets.append((value + targets[-1]) // 2 if self._is_integer else (value + targets[-1]) / 2)
                continue
            value, state = targets.pop(), _State(q, sums, np.array(equations.compute_means(q)))
            yield value, state, jumped


def _deduplicate_branches(branches: list[FloatArray]) -> list[FloatArray]:
    """Drop the branches that lie on a longer one, as a reverse sweep often does."""
    retained: list[FloatArray] = []
    for rows in sorted(branches, key=lambda rows: -np.ptp(rows[:, _BRANCH_LAYOUT.value])):
        ordered = (other[np.argsort(other[:, _BRANCH_LAYOUT.value])] for other in retained)
        if not any(_is_part_of_branch(rows, other) for other in ordered) and (
            len(rows) > 1 or rows[0, _BRANCH_LAYOUT.kind] >= 0
        ):
            retained.append(rows)
    return retained


def _is_part_of_branch(rows: FloatArray, other: FloatArray) -> bool:
    values, other_values = rows[:, _BRANCH_LAYOUT.value], other[:, _BRANCH_LAYOUT.value]
    between = np.column_stack([np.interp(values, other_values, other[:, column]) for column in _MEAN_INDICES])
    margin = 1e-4 * np.ptp(other_values)
    within = other_values[0] - margin <= values.min() and values.max() <= other_values[-1] + margin
    folds = other[~np.isnan(other[:, _BRANCH_LAYOUT.kind]), _BRANCH_LAYOUT.value]
    no_new_fold = all(
        (np.abs(folds - value) <= margin).any() for value in values[~np.isnan(rows[:, _BRANCH_LAYOUT.kind])]
    )
    return within and no_new_fold and _compute_distance(rows[:, _MEAN_INDICES], between) < _MIN_JUMP / 4


@compute_bifurcation_diagram.register
def _compute_diagram(
    theory: NodeTheory, name: str, low: float, high: float, stable_only: bool = False, log: bool = False
) -> Diagram:
    axis = theory.build_axis_column(name)
    low, high = sorted(float(theory.model.get_parameter(name).check(end)) for end in (low, high))
    check_range(theory, axis.name, low, high)
    sweeps = _BranchTracer(theory, axis.name, low, high, log)
    sweeps.trace_all()
    branches = _deduplicate_branches([np.array(rows) for rows in sweeps.branches])
    rows = np.concatenate([np.empty((0, len(_BRANCH_LAYOUT))), *branches])
    numbers = np.repeat(np.arange(1.0, len(branches) + 1), [len(each) for each in branches])
    q_columns, others = _build_columns(rows[:, _MEAN_INDICES])
    status_columns = [
        (KIND, rows[:, _BRANCH_LAYOUT.kind]),
        (STABLE, 1.0 * np.isnan(rows[:, _BRANCH_LAYOUT.kind])),
        (BRANCH, numbers),
    ]
    return Diagram(
        theory,
        [(axis, rows[:, _BRANCH_LAYOUT.value]), *q_columns, *status_columns, *others],
        _build_notes(sweeps.converged),
        axis.name,
        low,
        high,
        log,
    )


@map_coexistence.register
def _map_coexistence(
    theory: NodeTheory, axes: Mapping[str, Sequence[float]], on_progress: Callable[[int, int], None] | None = None
) -> Coexistence:
    convergence_flags = []

    def search_point(changes: dict[str, float]) -> tuple[list[int], Sequence[float]]:
        states, converged = theory.find_corner_equilibria(changes)
        convergence_flags.append(converged)
        return [_classify_means(state.means) for state in states], (len(states), False)

    grid = search_grid(theory, axes, search_point, (STABLE_POINTS, COMPLETE), REGIME, on_progress)
    return replace(grid, notes=_build_notes(all(convergence_flags)), sets=())  # boundaries need a vector field
