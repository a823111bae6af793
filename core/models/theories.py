"""Construction of a model's theory. Parameter values are transferred by name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..compute.background_compile import compile_in_background
from ..errors import InputError
from ..modelling.loading import load_values
from ..modelling.model import Model
from ..modelling.parameters import ResolvedValues
from ..modelling.schedule import AGAIN, add_schedule_parameters, format_clause, parse_events
from ..modelling.simulation import Simulation
from ..theory.field import NoTheoryError
from ..theory.prediction import Prediction
from ..theory.theory import Theory
from .network.start import has_topology
from .registry import find_model
from .spiral.costs import has_individual_costs

if TYPE_CHECKING:
    from .spiral.node_simulation import NodePrediction

_STATE_ONLY_ACTIONS = ("promote", AGAIN.name)  # they leave the equations unchanged

compile_in_background("solvers", "socsim.theory.kernels")
compile_in_background("platform-limit", "socsim.models.platform.finite")


def find_theory_model(model: Model) -> Model:
    """Return the model that declares the vector field of `model`. Raise NoTheoryError if there is none."""
    if model.vector_field:
        return model
    if not model.theory:
        raise NoTheoryError(f"{model.name} has no theory.")
    return find_model(model.theory)


def _transfer_to_theory(model: Model, values: ResolvedValues, ties: Mapping[str, str]) -> Theory:
    theory = find_theory_model(model)
    if model.unscheduled and theory is not model:  # the schedule's placeholders can also be varied
        added = model.parameters[len(model.unscheduled.parameters) :]
        theory = replace(theory, parameters=theory.parameters + added, unscheduled=theory)
    theory_values = theory.get_unscheduled().resolve({}).copy_with(theory.get_implied_defaults(values) | values)
    theory_values.derived_names |= values.derived_names & theory.derived_defaults.keys()
    result = Theory(theory, theory_values, tuple(ties.items())).replace_values({})
    result.field  # noqa: B018  # raises NoTheoryError now if none applies
    return result


def uses_node_theory(model: Model, values: Mapping[str, object]) -> bool:
    """Return True if `model` with `values` has a theory with one equation per agent."""
    if not model.node_theory or model.vector_field or values.get("keep_rewiring"):
        return model.is_node_theory
    has_static_custom_network = values.get("graph") and not values.get("rewire_steps")
    return model.is_node_theory or bool(
        has_static_custom_network or has_topology(values) or has_individual_costs(values)
    )


def build_theory(
    model: Model, overrides: Mapping[str, object] | None = None, ties: Mapping[str, str] | None = None
) -> Theory:
    """Return the theory of any model. Of a schedule, only the actions at step 0 have an effect.

    Agents on a static custom network, on another topology or with individual costs get the theory with one equation per
    agent.

    Parameters
    ----------
    model : Model
        An agent model or a theory.
    overrides : mapping, optional
        Unvalidated values of the parameters of the model or its theory.
    ties : mapping, optional
        For each dependent parameter, the parameter whose value it takes. A parameter precedes those that depend on it.
    """
    overrides = overrides or {}
    model, theory = add_schedule_parameters(model, str(overrides.get("schedule", ""))), find_theory_model(model)
    theory_overrides = {
        name: raw
        for name, raw in overrides.items()
        if name not in model.parameters_by_name and name in theory.parameters_by_name
    }
    checked = model.check_values(
        {name: raw for name, raw in overrides.items() if name not in theory_overrides}
    ) | theory.check_values(theory_overrides)
    values = model.resolve(load_values(model, checked))
    if uses_node_theory(model, values):
        from .spiral.node_attractors import NodeTheory

        nodes = add_schedule_parameters(find_model(model.node_theory), values["schedule"])
        values.derived_names -= {"network_seed"}  # there is no run, so it stays that of seed 0
        return NodeTheory(nodes, values, tuple((ties or {}).items())).replace_values({})
    return _transfer_to_theory(model, values, ties or {})


def check_schedule_is_static(model: Model, theory: Theory) -> None:
    """Raise InputError if the schedule changes the equations in a way that fixed points would ignore.

    Parameters
    ----------
    model : Model
        The model that the schedule was written for.
    theory : Theory
        Its theory, with the values.
    """
    action_names = {action.name for action in theory.model.actions}
    for event in parse_events(model, theory.values):
        is_initial_action = event.action in action_names and event.start == 0
        if event.action in _STATE_ONLY_ACTIONS or is_initial_action or event.is_return or event.duration == 0:
            continue
        remedy = "Move it to step 0" if event.action in action_names else "Set the value outside the schedule"
        text = format_clause(event.stop, event.values, event.action)
        raise InputError(
            f"Fixed points need constant equations, but the schedule has '{text}'. "
            f"{remedy}, or remove the schedule with schedule=''."
        )


def build_simulation_theory(simulation: Simulation) -> Theory:
    """Return the theory of `simulation`, with its measured state, such as the group sizes and the current network."""
    return _transfer_to_theory(simulation.model, simulation.values.copy_with(simulation.mean_field()), {})


def build_prediction(simulation: Simulation) -> "Prediction | NodePrediction":
    """Return the theory's prediction from the state of `simulation`. Raise NoTheoryError if no theory applies."""
    if simulation.model.node_theory:
        from .spiral.node_simulation import NodePrediction

        if prediction := NodePrediction.from_simulation(simulation):
            return prediction
    return Prediction(build_simulation_theory(simulation), simulation)
