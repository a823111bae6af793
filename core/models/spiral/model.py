"""The declarations of `spiral` and its three theories."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ...modelling.columns import SETTLED, STABLE
from ...modelling.model import Model, Panel
from ...modelling.parameters import Real, ResolvedValues, Values
from ...modelling.schedule import SCHEDULE
from .. import shared
from ..network import model as network
from ..network.inputs import INPUT_NETWORK_PARAMETERS
from ..network.start import check_fixed, measure_input_network
from ..shared import create_flow_simulation
from .columns import LEARNING_COLUMNS, SERIES_COLUMNS, THEORY_COLUMNS
from .parameters import ACTIONS, LEARNING_PARAMETERS, check_values, find_idle_cost, find_idle_parameters

if TYPE_CHECKING:
    from ...modelling.simulation import Simulation
    from ...theory.field import VectorField


SPEAKING = Panel("Probability of speaking", ("p1", "p2"), shared.SHARE)
VALUE = Panel("Value of speaking", ("q1", "q2"))


# The arguments that a custom reward may take
_REWARD_INPUTS = (
    "agreed",
    "disagreed",
    "silent",
    "group",
    "xi",
    "encounters",
)


def _create_simulation(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .kernel_backend import KernelSpiralBackend
    from .simulation import SpiralSimulation

    return SpiralSimulation(model, values, seed, KernelSpiralBackend)


MODEL = Model(
    "spiral",
    "People learn whether to speak, on a clustered network: a group may fall silent",
    description=(
        "The network forms first, as in `network`. Then agents learn the value of speaking from neighbours who "
        "agree or disagree aloud. Silence feeds on itself, because the silent give no support. The defaults follow "
        "the authors' program, which averages 20 encounters; encounters=1 is the paper's text."
    ),
    citation=network.CITATION,
    parameters=(*network.PARAMETERS, *LEARNING_PARAMETERS, SCHEDULE),
    columns=(*SERIES_COLUMNS, SETTLED),
    panels=(network.EXPOSURE, SPEAKING, VALUE, network.CLUSTERING),
    headline=("q1", "q2", "t11", "t22"),
    simulation=_create_simulation,
    actions=ACTIONS,
    revision=3,
    phases=("rewire_steps", "steps"),
    settling_lengths={"rewire_steps": 12_000, "steps": 2000},
    idle=find_idle_parameters,
    start_inputs=lambda values: (),
    theory="spiral-theory",
    node_theory="node-theory",
    measure=measure_input_network,
    check=check_values,
    memory=network.estimate_memory,
    reward_inputs=_REWARD_INPUTS,
)


def _build_vector_field(values: Values) -> "VectorField":
    from .theory import build_spiral_field

    return build_spiral_field(values)


def _create_flow(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .theory import SpiralFlow

    return SpiralFlow(model, values, seed)


THEORY = Model(
    "spiral-theory",
    "The mean field of the spiral of silence: the network comes to rest, then expression does",
    description=(
        "network-theory until it rests, then expression-theory on its exposures (§4). A time series shows "
        "rewire_steps of the network's flow, and the last of them takes it the rest of the way. With rewire_steps=0 "
        "the network stays as it starts."
    ),
    citation=network.CITATION,
    parameters=(
        *network.THEORY_PARAMETERS,
        *(
            parameter
            for parameter in LEARNING_PARAMETERS
            if parameter.name not in ("encounters", "tail", "committed_by", "xi_spread", "xi_column")
        ),
        replace(MODEL.parameters_by_name["agents"], help="Number of agents, which makes the committed a share"),
        SCHEDULE,
    ),
    columns=(*THEORY_COLUMNS, SETTLED, STABLE),
    panels=(network.EXPOSURE, SPEAKING, VALUE),
    headline=("q1", "q2", "t11", "t22"),
    random=False,
    simulation=_create_flow,
    revision=3,
    phases=MODEL.phases,
    idle=find_idle_parameters,
    start_inputs=lambda values: (),
    vector_field=_build_vector_field,
    node_theory=MODEL.node_theory,
    measure=measure_input_network,
    check=check_fixed,
)


_EXPRESSION_PARAMETER_NAMES = ("xi", "alpha", "beta", "update", "q1_start", "q2_start", "steps", "xi1", "xi2")


def _build_expression_field(values: Values) -> "VectorField":
    from .theory import build_expression_field

    return build_expression_field(values, values["t11"], values["t22"])


EXPRESSION_THEORY = Model(
    "expression-theory",
    "The mean field of learning to speak, and its Nash game, at given exposures",
    description=(
        "Eqs. 12 and 13, with the pure Nash equilibria of eqs. 2 to 8. With graph=FILE the exposures are those of "
        "your network. A scan row is the state at which the flow comes to rest."
    ),
    citation=network.CITATION,
    parameters=(
        Real("t11", 0.73, "Exposure of group 1 to itself", label="Group 1 hears its own", symbol="t₁₁", live=True),
        Real("t22", 0.7, "Exposure of group 2 to itself", label="Group 2 hears its own", symbol="t₂₂", live=True),
        *(parameter for parameter in LEARNING_PARAMETERS if parameter.name in _EXPRESSION_PARAMETER_NAMES),
        *INPUT_NETWORK_PARAMETERS,
        SCHEDULE,
    ),
    columns=(*LEARNING_COLUMNS, SETTLED, STABLE),
    panels=(SPEAKING, VALUE),
    headline=("q1", "q2"),
    random=False,
    idle=find_idle_cost,
    start_inputs=lambda values: (),
    simulation=create_flow_simulation,
    vector_field=_build_expression_field,
    node_theory=MODEL.node_theory,
    measure=partial(measure_input_network, names={"t11": "t11_start", "t22": "t22_start"}),
    reward_inputs=_REWARD_INPUTS,
)


def _create_node_simulation(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .node_simulation import NodeSimulation

    return NodeSimulation(model, values, seed)


def _is_seed_unused(provided: Mapping[str, object]) -> bool:
    """Return whether the seed has no effect. In `node-theory`, it only draws the network, recruits and costs."""
    schedule = str(provided.get("schedule", "")).lower()
    drawing = ("rewire_steps", "keep_rewiring", "committed1", "committed2", "xi_spread")
    draws = not provided.get("graph") or any(provided.get(name) or name in schedule for name in drawing)
    return "network_seed" in provided or not draws


NODE_THEORY = Model(
    "node-theory",
    "The mean field of the spiral of silence with one Q for each person, on the network itself",
    description=(
        "Ours. It takes the network that spiral has with the same values and seed, or your own, and averages only "
        "over the encounters. A scan row is the stable state at which the flow comes to rest. The table of agents "
        "gives the cost at which each falls silent."
    ),
    citation=network.CITATION,
    parameters=MODEL.parameters,
    columns=(*MODEL.columns, STABLE),
    panels=MODEL.panels,
    headline=MODEL.headline,
    simulation=_create_node_simulation,
    revision=2,
    ignores_seed=_is_seed_unused,
    actions=ACTIONS,
    phases=MODEL.phases,
    idle=find_idle_parameters,
    start_inputs=lambda values: (),
    reward_inputs=_REWARD_INPUTS,
    theory=THEORY.name,
    node_theory=MODEL.node_theory,
    measure=measure_input_network,
    check=check_values,
    memory=lambda values: network.estimate_memory(values) + 160 * values["agents"],
)

MODELS = (MODEL, THEORY, EXPRESSION_THEORY, NODE_THEORY)
