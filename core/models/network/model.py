"""The declarations of `network` and `network-theory`: their parameters and charts."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...modelling.columns import SETTLED, STABLE
from ...modelling.model import Model, Panel
from ...modelling.parameters import MAX_SEED, Choice, Derived, Real, ResolvedValues, Values, Whole
from ...modelling.schedule import SCHEDULE
from .. import shared
from ..shared import SHARE, create_flow_simulation
from . import REWIRING
from .columns import NETWORK_COLUMNS, THEORY_COLUMNS
from .inputs import INPUT_NETWORK_PARAMETERS
from .start import (
    NOT_REWIRED,
    TOPOLOGIES,
    check_fixed,
    check_topology,
    compute_densities,
    has_topology,
    is_fixed,
    measure_input_network,
)

if TYPE_CHECKING:
    from ...modelling.simulation import Simulation
    from ...theory.field import VectorField

CITATION = (
    "Castillo and Cozzo, Modeling public opinion dynamics: the spiral of silence in clustered homophilic networks, "
    "arXiv:2510.14098; published in Chaos, Solitons & Fractals, 2026, doi:10.1016/j.chaos.2025.117660"
)
MAX_LINK_ENDS = 5 * 10**8


def _derive_complement(name: str) -> Derived:
    def compute_complement(values: Values) -> Any:
        share = values[name]
        if not getattr(share, "ndim", 0):
            return round(1 - share, 14)
        import numpy as np

        return np.array([round(1 - each, 14) for each in share.tolist()])  # a ramp; NumPy's own rounding differs

    return Derived(f"1 − {name}", compute_complement)


PARAMETERS = (
    shared.declare_agents(2000),
    Real(
        "degree",
        20,
        "Mean number of neighbours",
        label="Links per person",
        low=0.1,
        high=10**5,
        nudge=1,
        usual=(4, 100),
    ),
    Real("n1", 0.5, "Share of group 1", label="Share in group 1", symbol="n₁"),
    shared.SPLIT,
    Real(
        "c",
        0.785,
        "Probability of triadic closure: meeting a friend of a friend",
        label="Friends of friends",
        live=True,
    ),
    Real(
        "s11",
        0.6525,
        "Probability that group 1 accepts a link to its own",
        label="Group 1 likes its own",
        symbol="s₁₁",
        live=True,
    ),
    Real(
        "s22",
        0.65,
        "Probability that group 2 accepts a link to its own",
        label="Group 2 likes its own",
        symbol="s₂₂",
        live=True,
    ),
    Real(
        "s12",
        _derive_complement("s11"),
        "Probability that group 1 accepts a link to group 2",
        label="Group 1 likes group 2",
        rare=True,
        symbol="s₁₂",
        live=True,
    ),
    Real(
        "s21",
        _derive_complement("s22"),
        "Probability that group 2 accepts a link to group 1",
        label="Group 2 likes group 1",
        rare=True,
        symbol="s₂₁",
        live=True,
    ),
    Choice(
        "topology",
        TOPOLOGIES[0],
        "The starting network: a random graph, a ring with or without shortcuts, or one with hubs",
        label="Starting network",
        rare=True,
        extra=True,
        options=TOPOLOGIES,
        ours=True,
    ),
    Real(
        "shortcuts",
        0.1,
        "Share of a small world's links that are moved to a random agent",
        label="Share of shortcuts",
        rare=True,
        extra=True,
        ours=True,
    ),
    Real(
        "t11_start",
        Derived("n1", lambda values: values["n1"]),
        "Starting exposure of group 1 to itself",
        label="1's first exposure",
        rare=True,
    ),
    Real(
        "t22_start",
        _derive_complement("n1"),
        "Starting exposure of group 2 to itself",
        label="2's first exposure",
        rare=True,
    ),
    Whole(
        "rewire_steps",
        3000,
        "Steps of rewiring, each of N attempts",
        label="Steps of rewiring",
        nudge=100,
        usual=(0, 10_000),
        default_with=(("graph", "topology"), 0),
    ),
    Whole(
        "network_seed",
        Derived("the run's seed", lambda values: values["seed"]),
        "Set it to hold one network fixed while learning varies",
        label="Network's seed",
        rare=True,
        high=MAX_SEED,
    ),
    *INPUT_NETWORK_PARAMETERS,
)
FORMATION_PARAMETERS = tuple(parameter.name for parameter in PARAMETERS)  # runs that agree in these form one network

EXPOSURE = Panel("Share of links to one's own group", ("t11", "t22"), SHARE)
CLUSTERING = Panel("Clustering", ("clustering1", "clustering2"))


def check_values(values: Values) -> None:
    """Raise InputError if `values` describe an impossible or oversized network."""
    check_fixed(values)
    if values["degree"] > values["agents"] - 1:
        raise InputError(f"{values['agents']} agents cannot have a mean degree of {values['degree']:g}. Lower degree.")
    if values["degree"] * values["agents"] > MAX_LINK_ENDS:
        raise InputError(f"agents × degree may be at most {MAX_LINK_ENDS:,}.")
    if has_topology(values):
        check_topology(values)
    elif max(compute_densities(values)) * values["degree"] > values["agents"] and not values["graph"]:
        raise InputError("t11_start and t22_start require more links than there are pairs of agents. Lower degree.")


def find_idle_parameters(values: Values, step: int) -> dict[str, str]:
    """Return the reason for each parameter that has no effect at `step`. `network` rewires at every step."""
    unused = find_idle_start_parameters(values)
    if is_fixed(values):
        return unused | dict.fromkeys(REWIRING, NOT_REWIRED)
    if not values["rewire_steps"]:
        return unused | dict.fromkeys(REWIRING, "the network is not rewired. Give rewire_steps a value, such as 3000")
    return unused


def find_idle_start_parameters(values: Values) -> dict[str, str]:
    """Return the parameters that the initial network of `values` does not use, each with the reason."""
    unused = {"split": "each node's label decides its group"} if values.get("graph") else {}
    if "topology" in values and values["topology"] != "small-world":
        unused["shortcuts"] = "only a small world has shortcuts. Add topology=small-world"
    if has_topology(values):
        unused["t22_start"] = "with this topology it follows from t11_start"
    return unused


def estimate_memory(values: Values) -> float:
    """Return the approximate memory use of a run with `values`, in bytes."""
    if has_topology(values):  # networkx's graph is the largest part
        return float(values["agents"] * (700 + 120 * values["degree"]))
    return float(values["agents"] * (140 + (96 if is_fixed(values) else 32) * values["degree"]))


def _create_simulation(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .kernel_backend import KernelNetworkBackend
    from .simulation import NetworkSimulation

    return NetworkSimulation(model, values, seed, KernelNetworkBackend)


MODEL = Model(
    "network",
    "People rewire by triadic closure and homophily: two camps, or a core and a periphery",
    description=(
        "An agent meets a friend of a friend, or anybody, and may trade an old link for one to that person. Triadic "
        "closure amplifies a mild preference for one's own group, and at high c one group becomes the core."
    ),
    citation=CITATION,
    parameters=(*PARAMETERS, SCHEDULE),
    columns=(*NETWORK_COLUMNS, SETTLED),
    panels=(EXPOSURE, CLUSTERING),
    headline=("t11", "t22"),
    simulation=_create_simulation,
    revision=2,
    phases=("rewire_steps",),
    settling_lengths={"rewire_steps": 12_000},
    idle=find_idle_parameters,
    start_inputs=lambda values: (),
    theory="network-theory",
    measure=measure_input_network,
    check=check_values,
    memory=estimate_memory,
)


_THEORY_CHANGES: dict[str, dict[str, Any]] = {
    "degree": {"help": "Mean number of neighbours, which only sets the speed"},
    "rewire_steps": {"default_with": ("graph", 0)},
}
THEORY_PARAMETERS = tuple(
    replace(p, **_THEORY_CHANGES.get(p.name, {}))
    for p in PARAMETERS
    if p.name not in ("agents", "split", "network_seed", "topology", "shortcuts")
)


def _build_vector_field(values: Values) -> "VectorField":
    from .theory import build_network_field

    return build_network_field(values)


THEORY = Model(
    "network-theory",
    "The mean field of rewiring: each group's exposure to itself",
    description=(
        "The master equation of §3.2, with its factor for the size of each group. A scan row is the state at which "
        "the flow comes to rest, however many steps that takes; with rewire_steps=0 it is the start."
    ),
    citation=CITATION,
    parameters=(*THEORY_PARAMETERS, SCHEDULE),
    columns=(*THEORY_COLUMNS, SETTLED, STABLE),
    panels=(EXPOSURE,),
    headline=("t11", "t22"),
    random=False,
    simulation=create_flow_simulation,
    revision=2,
    phases=MODEL.phases,
    idle=find_idle_parameters,
    start_inputs=lambda values: (),
    vector_field=_build_vector_field,
    measure=partial(measure_input_network, names={name: name for name in ("degree", "n1", "t11_start", "t22_start")}),
    check=check_fixed,
)

MODELS = (MODEL, THEORY)
