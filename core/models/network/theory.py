"""The mean field of rewiring (§3.2), in the exposures t11 and t22."""

from typing import Any

from ...array_types import FloatArray
from ...compute.jit import inline_jit
from ...compute.simd import signed
from ...modelling.parameters import Values
from ...theory.field import NoTheoryError, VectorField
from ..row_store import store_cells
from . import REWIRING
from .rows import THEORY_LAYOUT, NetworkTheoryRow
from .rules import classify_structure, get_acceptance, mix_candidates
from .start import has_topology

CONSTANTS = (*REWIRING, "n1")
_N1 = CONSTANTS.index("n1")


@inline_jit
def _compute_link_gain(own: float, other: float, constants: FloatArray, group: int) -> float:
    """Return the mean number of links that an attempt adds within `group`. `own` and `other` are the exposures."""
    c, s, share = constants[0], constants[1:], 1 - constants[_N1] if group else constants[_N1]
    meets_own = mix_candidates(c, own * own + (1 - own) * (1 - other), share)
    meets_other = mix_candidates(c, (1 - own) * (own + other), 1 - share)
    gained, lost = get_acceptance(s, group, group) * meets_own, get_acceptance(s, group, 1 - group) * meets_other
    return share * (gained * (1 - own) - lost * own)  # the dropped link is within the group with probability `own`


def compute_flow(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write the chain rule on t = 2 P_ii / (2 P_ii + P_12) to `out`, without the factor from `compute_pace`."""
    t11, t22 = state[0], state[1]
    first = _compute_link_gain(t11, t22, constants, signed(0))
    second = _compute_link_gain(t22, t11, constants, signed(1))
    out[0], out[1] = (2 - t11) * first + t11 * second, (2 - t22) * second + t22 * first


def compute_pace(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Write the reciprocal of each group's link ends per link to `out`. Both have equally many links across."""
    across1, across2 = max(1 - state[0], 1e-6), max(1 - state[1], 1e-6)
    out[0], out[1] = (across1 + across2) / (2 * across2), (across1 + across2) / (2 * across1)


@inline_jit
def measure_state(state: FloatArray, constants: FloatArray) -> Any:
    """Return the `NetworkTheoryRow` of a state."""
    t11, t22 = min(max(state[0], 0.0), 1.0), min(max(state[1], 0.0), 1.0)
    # Rounding errors must not decide the structure of a group that mixes at random.
    structure = classify_structure(t11 - 1e-9, t22 - 1e-9, constants[_N1], 1e-7, 1e-7)
    return NetworkTheoryRow(t11=t11, t22=t22, structure=structure)


def observe_state(state: FloatArray, constants: FloatArray, row: FloatArray) -> None:
    """Write the columns of `network-theory` at `state` to `row`."""
    store_cells(row, THEORY_LAYOUT, measure_state(state, constants))


def require_random_graph(values: Values) -> None:
    """Raise NoTheoryError if `values` name a topology that the theories of two groups do not describe."""
    if has_topology(values):
        raise NoTheoryError(
            f"The theory of two groups assumes a random graph, and does not apply with topology={values['topology']}.",
            {"topology": "random"},
        )


def build_network_field(values: Values) -> VectorField:
    """Return the vector field of t11 and t22 for the parameter `values`."""
    require_random_graph(values)
    return VectorField(
        compute_flow,
        names=("t11", "t22"),
        constants=[values[name] for name in CONSTANTS],
        start=(values["t11_start"], values["t22_start"]),
        bounds=((0, 1), (0, 1)),
        speed=2 / values["degree"],  # a step is N attempts on N × degree / 2 links
        pace=compute_pace,
        observe=observe_state,
    )
