"""Comparison of a two-group theory with the node theory on a network that the user supplies."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..errors import InputError
from ..modelling.initialisation import start_simulation
from ..modelling.model import Model
from ..modelling.parameters import Values, Whole, format_value
from ..models.registry import find_model
from .experiment import Draw, Experiment, Follows, Interval, Levels, PointColumn
from .points import replace_settings
from .runs import apply_ties, list_varied_parameters, select_run_values

_log = logging.getLogger("socsim.advice")
_MAX_POINTS = 21
_MAX_TOTAL_AGENTS = 500_000  # summed over all points, which limits the comparison to about a second


class _Equilibrium(NamedTuple):
    p1: float
    p2: float
    regime: str

    def __str__(self) -> str:
        return f"p1 = {self.p1:.3f}, p2 = {self.p2:.3f} ({self.regime})"

    def compute_distance(self, other: "_Equilibrium") -> float:
        return max((abs(a - b) for a, b in zip(self[:2], other[:2], strict=True) if a == a and b == b), default=0)


def compare_with_node_theory(experiment: Experiment) -> None:
    """Log the difference from the node theory, if `experiment` is a two-group theory on a static network file."""
    model = experiment.model
    if not (model.vector_field and model.node_theory and experiment.settings.get("graph")):
        return
    if not experiment.settings.keys() <= model.parameters_by_name.keys():  # the caller reports the unknown parameter
        return
    node_model, comparisons = find_model(model.node_theory), []
    for run_values in _iter_lattice_points(experiment):
        try:
            values = model.resolve(model.check_values(run_values))
            if values.get("rewire_steps") or values.get("keep_rewiring") or not values["steps"]:
                return
            comparisons.append(
                (
                    run_values,
                    _compute_equilibrium(model, run_values),
                    _compute_equilibrium(node_model, _filter_node_values(node_model, model, run_values)),
                )
            )
        except InputError:  # for example, a schedule that changes t11, which is fixed by the network
            return
        if len(comparisons) >= _MAX_TOTAL_AGENTS / _count_agents(node_model, run_values):
            break
    if not comparisons:
        return
    run_values, group_state, node_state = max(comparisons, key=lambda point: point[1].compute_distance(point[2]))
    description = (
        f"{model.name} rests at {group_state}, and {node_model.name}, with one Q for each agent, at {node_state}"
    )
    if len(comparisons) == 1:
        _log.warning(f"On this network {description}. They differ by {group_state.compute_distance(node_state):.3f}.")
        return
    varied_names = (name for name in list_varied_parameters(experiment) if name in run_values)
    point_text = " ".join(f"{name}={format_value(run_values[name])}" for name in varied_names)
    _log.warning(
        f"On this network {model.name} and {node_model.name} differ by up to "
        f"{group_state.compute_distance(node_state):.3f} in a group's chance of "
        f"speaking, and in regime at {sum(a.regime != b.regime for _, a, b in comparisons)} of "
        f"{len(comparisons)} points tried. "
        f"From the same start at {point_text}, {description}."
    )


def _filter_node_values(node_model: Model, model: Model, run_values: Values) -> Values:
    """Return the values without those that only `model` declares. Schedule placeholders are retained."""
    declared = model.get_unscheduled().parameters_by_name
    return {
        name: value
        for name, value in run_values.items()
        if name in node_model.parameters_by_name or name not in declared
    }


def _count_agents(node_model: Model, run_values: Values) -> int:
    return int(
        node_model.resolve(
            {name: value for name, value in run_values.items() if name in node_model.parameters_by_name}
        )["agents"]
    )


def _compute_equilibrium(model: Model, run_values: Values) -> _Equilibrium:
    run = start_simulation(model.get_unscheduled(), dict(run_values))
    columns = run.model.get_scan_columns(run.values)
    row = {column.name: (column, value) for column, value in zip(columns, run.finish().tolist(), strict=True)}
    regime, code = row["regime"]
    return _Equilibrium(row["p1"][1], row["p2"][1], regime.categories[int(code)].name)


def _iter_lattice_points(experiment: Experiment) -> Iterator[dict[str, Any]]:
    """Yield distinct lattice points over the varied parameters, ordered so that any prefix covers the ranges."""
    typical, seen = select_run_values(experiment), []
    free = {name: value for name, value in typical.items() if not isinstance(experiment.settings[name], Follows)}
    for point_index in range(_MAX_POINTS):
        run_values = dict(free)
        for axis, name in enumerate(list_varied_parameters(experiment)):
            setting = experiment.settings[name]
            stride = 8 if isinstance(setting, PointColumn) else (8, 5, 11, 2, 13)[axis % 5]  # all coprime with 21
            fraction = (10 + point_index * stride) % _MAX_POINTS / (_MAX_POINTS - 1)
            if isinstance(setting, Levels):
                levels = setting.column if isinstance(setting, PointColumn) else setting.values
                run_values[name] = levels[round(fraction * (len(levels) - 1))]
            elif isinstance(setting, Draw | Interval):
                digits = None if isinstance(experiment.model.parameters_by_name[name], Whole) else 12
                run_values[name] = round(setting.low + fraction * (setting.high - setting.low), digits)
        run_values = {name: value for name, value in run_values.items() if value is not None}
        if run_values not in seen and run_values.get("graph"):
            seen.append(run_values)
            yield dict(replace_settings(experiment, apply_ties(experiment, run_values)).settings)
