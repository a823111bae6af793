"""The mean-field theory of platform choice: its vector fields, and its simulation with the actions of `platform`.

`equations.py` has the equations, and `fixed_points.py` the exhaustive search for their fixed points.
"""

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...array_types import FloatArray
from ...compute.boltzmann import is_step_function
from ...modelling.model import Model
from ...modelling.parameters import ResolvedValues, Value, Values
from ...theory.field import NoTheoryError, SearchResult, VectorField
from ...theory.kernels.compiling import Equations
from ...theory.kernels.stepping import CONVERGED
from ...theory.search import deduplicate_states, find_fixed_points, search_box
from ...theory.simulation import FlowSimulation
from . import MAX_THEORY_PLATFORMS, PLATFORM_STATE_NAMES, SIDES, equations, get_custom_population, observation, rules
from .equations import FieldConstants
from .finite.field import build_finite_field, build_finite_plane, explain_limit, uses_finite_theory
from .fixed_points import build_platform_units
from .initial_state import build_initial_q
from .inputs import POPULATION_OPTIONS
from .rows import (
    EXTRA_INDICES,
    INDEX,
    build_parameter_table,
)

_ALIGNED: dict[str, Value] = {"platforms": 2, "silence": False, "learning": "counterfactual"}
_DIFFERENCE_CAPTION = "Phase portrait of eq. 15, which has the same fixed points"
_STEEP_BETA = 50  # above this, subdividing the plane of ΔQ can miss a fixed point
_MAX_INITIAL_STATES = 64  # for the search by integration; fewer in high dimensions


def _build_constants(values: Values) -> FieldConstants:
    if values.get("mu_spread"):
        raise NoTheoryError(
            "The theory gives all members of a group one μ, so it does not apply with mu_spread.", {"mu_spread": 0}
        )
    if (count := values["platforms"]) > MAX_THEORY_PLATFORMS:
        raise NoTheoryError(f"The theory is limited to {MAX_THEORY_PLATFORMS} platforms.")
    platform_state = np.array(
        [[values.get(f"{row}_{k}", 0.0) for k in range(1, count + 1)] for row in PLATFORM_STATE_NAMES]
    )
    # α only sets the speed, and each kind stores its μ. Zeroing them shows that these entries move no fixed point.
    (parameters,) = build_parameter_table({**values, **dict.fromkeys(("alpha", "mu", "mu_plus", "mu_minus"), 0)})
    platforms = (parameters, 1 - platform_state[0], platform_state[1:])
    mu = np.array([values["mu_plus"], values["mu_minus"]], float)
    if not (population := get_custom_population(values)):
        shares = np.array([values["n_plus"], 1 - values["n_plus"]])
        return FieldConstants(*platforms, shares, mu, np.array([1.0, -1.0]), np.empty(0), np.empty(0))
    opinions, own_opinion = population.opinions, population.opinions[:, 0]
    if len(own_opinion) * count > 2 * MAX_THEORY_PLATFORMS:
        raise NoTheoryError(
            f"{values['population']} has {len(own_opinion):,} kinds of people, "
            f"and with {count} platforms the theory takes at "
            f"most {2 * MAX_THEORY_PLATFORMS // count}. Round the opinions to fewer values."
        )
    shares = np.array([values.get(f"share_{kind}", share) for kind, share in enumerate(population.shares, 1)])
    mu = (
        np.select([own_opinion > 0, own_opinion < 0], list(mu), values["mu"])
        if population.mu is None
        else population.mu
    )
    order = np.argsort(opinions, axis=0, kind="stable")
    return FieldConstants(
        *platforms, shares, mu, own_opinion, order.astype(float), np.take_along_axis(opinions, order, axis=0)
    )


def _classify_platforms(values: Values, setting: FieldConstants) -> NDArray[np.intp]:
    """Return for each platform the index of the first one with the same rules, which is interchangeable with it."""
    if "custom_reward" in values and "platform" in inspect.signature(values["custom_reward"].function).parameters:
        return np.arange(len(setting.open))
    settings = np.vstack([setting.open, setting.modifiers]).T
    return np.asarray((settings[:, None] == settings).all(axis=2).argmax(axis=1))


def _explain_partial_search(values: Values, setting: FieldConstants) -> str:
    """Return why rewards depend on more than a platform's opinion, or "" if they do not."""
    reward_arguments = (
        inspect.signature(custom_reward.function).parameters if (custom_reward := values.get("custom_reward")) else ()
    )
    reasons = {
        "a population other than the paper's": setting.order.size,
        "platforms that differ": (setting.modifiers != setting.modifiers[:, :1]).any()
        or "platform" in reward_arguments,
        "a reward that depends on a platform's size": setting.parameters[EXTRA_INDICES].any()
        or "activity" in reward_arguments,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _build_initial_q(values: Values, setting: FieldConstants) -> FloatArray:
    """Return the initial Q-values, with the shape (kinds, platforms)."""
    population = get_custom_population(values)
    opinions = population.opinions if population else setting.first_opinions[:, None]
    q = build_initial_q(values, opinions, setting.shares, setting.mu)
    for row, own_opinion in zip(q, setting.first_opinions, strict=True):
        row[1:2] += values["dq_plus_start"] if own_opinion > 0 else values["dq_minus_start"] if own_opinion < 0 else 0
    return q


def _select_equations(setting: FieldConstants) -> tuple[Equations, Equations]:
    """Return the flow function and the function that fills the columns."""
    return (
        (equations.compute_kind_flow, observation.observe_kinds)
        if setting.order.size
        else (equations.compute_flow, observation.observe_sides)
    )


def _estimate_reward_margins(values: Values, setting: FieldConstants) -> tuple[float, float]:
    """Return how far rewards can extend below −1 and above 1. A custom reward's range is estimated by sampling."""
    appeal, size_bonus = setting.modifiers[:-1], values["size_bonus"]
    below = -min(appeal.min(), 0) - min(size_bonus, 0)
    above = max(appeal.max(), 0) + max(size_bonus, 0) + values["minority_bonus"]
    if values.get("custom_reward"):
        size, beta = setting.shares.size * setting.open.size, min(max(setting.parameters[INDEX.beta], 1), 1e3)
        states = np.random.default_rng(0).normal(size=(200, size)) * np.linspace(0, 8 / beta, 200)[:, None]
        flow, names = _select_equations(setting)[0], [""] * size
        sampler = VectorField(flow, names=names, constants=setting.pack(), start=[0] * size, bounds=[(0, 1)] * size)
        rewards = 1.1 * (states + sampler.apply(flow, states))
        below, above = max(below, -1.1 - rewards.min()), max(above, rewards.max() - 1.1)
    return float(below), float(above)


def _is_planar(values: Values, setting: FieldConstants) -> bool:
    return len(setting.open) == 2 and bool(setting.open.all()) and not (values["silence"] or setting.order.size)


def _build_transition_guesses(beta: float, bound: float) -> FloatArray:
    """Return values of (ΔQ⁺, ΔQ⁻) that cover the three bands, of width about 1/β, in which the flow changes steeply.

    A side is undecided near ΔQ⁺ = 0 or ΔQ⁻ = 0. The opinion on a nearly empty platform flips near ΔQ⁺ = ΔQ⁻.
    """
    offsets = np.sinh(np.linspace(-3, 3, 20)) / beta
    across, along = (grid.ravel() for grid in np.meshgrid(offsets, [*offsets, *np.linspace(-bound, bound, 12)]))
    return np.hstack([[across, along], [along, across], [along + across, along]]).T.copy()


def _build_difference_field(values: Values, setting: FieldConstants) -> VectorField:
    if setting.order.size:
        cleared = dict.fromkeys(filter(values.get, ("population", *POPULATION_OPTIONS)), "")
        raise NoTheoryError("A portrait needs the paper's two opinions.", {**_ALIGNED, **cleared})
    if not _is_planar(values, setting):
        raise NoTheoryError(
            "A portrait needs two open platforms and no silence, as in the paper's aligned variant.", _ALIGNED
        )
    default_bound = max(1, 2 - 2 * min(values["mu_plus"], values["mu_minus"]))
    bound = 1.1 * (2 if values.get("custom_reward") else default_bound) + sum(_estimate_reward_margins(values, setting))

    def search_transitions() -> SearchResult:
        return search_box(field, _build_transition_guesses(values["beta"], bound))

    def search() -> SearchResult:
        states, search_notes = find_fixed_points(build_full_field(values))
        return deduplicate_states(field, states[:, 1::2] - states[:, ::2]), search_notes

    # In ΔQ, a high β or a bonus creates ridges too narrow to sample. In the platforms' opinions there are none.
    by_opinions = (values["beta"] > 16 or values["minority_bonus"]) and not _explain_partial_search(values, setting)
    is_finite = uses_finite_theory(values, setting)
    by_opinions = by_opinions and not is_finite
    field = VectorField(
        equations.compute_difference_flow,
        names=("dq_plus", "dq_minus"),
        constants=setting.pack(),
        start=np.diff(_build_initial_q(values, setting)).ravel().tolist(),
        bounds=((-bound, bound),) * 2,
        speed=values["alpha"],
        observe=observation.observe_differences,
        jumps=is_step_function(values["beta"]),
        caption=_DIFFERENCE_CAPTION if values["learning"] == "experienced" else "",
        search=search if by_opinions else search_transitions if _STEEP_BETA < values["beta"] < np.inf else None,
    )
    if is_finite:
        field = build_finite_plane(field, values, setting, _classify_platforms(values, setting))
    return field


def _search_by_differences(field: VectorField) -> SearchResult:
    """Find the fixed points from those of ΔQ, which alone determines the choices and hence the rewards."""
    differences, notes = find_fixed_points(field.get_planar_field())
    states = np.zeros((len(differences), 4))
    states[:, 1::2] = differences
    return states + field.apply(field.flow, states), notes


def _search_both_numberings(field: VectorField, setting: FieldConstants) -> SearchResult:
    """Find the fixed points of the paper's two platforms, with a row for each permutation of the platforms."""
    states, notes = find_fixed_points(replace(field, units=build_platform_units(setting)))
    reversed_states = states.reshape(len(states), 2, -1)[:, :, :: -1 if setting.open.all() else 1]
    return deduplicate_states(field, np.concatenate([states, field.to_rows(reversed_states)])), notes


def _search_by_opinions(field: VectorField) -> SearchResult:
    count = len(field.names) // 2
    box, flow = ((-1.05, 1.05),) * count, equations.compute_opinion_residual
    opinions, notes = find_fixed_points(replace(field, flow=flow, names="12"[:count], start=[0] * count, bounds=box))
    return deduplicate_states(field, field.apply(equations.compute_equilibrium_q, opinions, 2 * count)), notes


def _generate_initial_states(setting: FieldConstants, count: int) -> FloatArray:
    """Return `count` initial states in which each platform is dominated by one kind, or is mixed.

    The first three are the typical segregated and mixed states.
    """
    (kinds, platforms), random = (len(setting.first_opinions), len(setting.open)), np.random.default_rng(0)
    approval = setting.compute_approval()
    q_templates = np.vstack([approval / 2, np.ones(kinds)])
    kind_probabilities = random.dirichlet(np.ones(kinds), count)  # in some states, one kind dominates most platforms
    dominant_kinds = (random.random((count, platforms, 1)) > kind_probabilities.cumsum(axis=1)[:, None, :-1]).sum(
        axis=2
    )
    dominant_kinds[:2], dominant_kinds[2] = np.arange(platforms) % 2 * (kinds - 1), kinds
    mixed_rows = np.arange(1, count, 2)
    dominant_kinds[mixed_rows, mixed_rows // 2 % platforms] = kinds
    dominant_kinds[mixed_rows[3::4], random.integers(platforms, size=len(mixed_rows[3::4]))] = kinds
    states = q_templates[dominant_kinds].transpose(0, 2, 1)
    return np.asarray(states + random.normal(0, 1e-3, states.shape))  # the noise breaks symmetries


def _search_by_integration(field: VectorField, values: Values, setting: FieldConstants, reason: str) -> SearchResult:
    """Find attractors by integration, when no exhaustive search applies. Interchangeable platforms are sorted."""
    count = min(_MAX_INITIAL_STATES, max(6, 20_000 // len(field.names) ** 2))
    states, parameters = field.to_rows(_generate_initial_states(setting, count)), setting.parameters.copy()
    parameters[INDEX.learning_counterfactual] = 1  # the same fixed points, without slowly converging Q-values
    counterfactual_field = replace(field, constants=setting._replace(parameters=parameters).pack())
    states = states[counterfactual_field.integrate(states) == CONVERGED]
    closed = np.tile(setting.open == 0, len(setting.first_opinions))
    states[:, closed] += field.apply(field.flow, states)[:, closed]
    q = states.reshape(len(states), len(setting.first_opinions), len(setting.open))
    classes = _classify_platforms(values, setting)
    for class_index in set(classes):
        equivalent = np.flatnonzero(classes == class_index)
        # Approximately in descending order of opinion
        key = np.linspace(-1, 1.1, q.shape[1]) ** 3 @ q[:, :, equivalent]
        q[:, :, equivalent] = np.take_along_axis(q[:, :, equivalent], np.argsort(key)[:, None], axis=2)
    note = (
        f"With {reason} there is no full search. These are only the states that the flow reaches from {count} starts."
    )
    return deduplicate_states(field, states), tuple(filter(None, (explain_limit(values, setting), note)))


def build_full_field(values: Values) -> VectorField:
    """Return the vector field with one Q for each kind and platform."""
    setting = _build_constants(values)
    count, (below, above) = len(setting.open), _estimate_reward_margins(values, setting)
    kinds = range(1, len(setting.first_opinions) + 1) if setting.order.size else SIDES[:2]
    flow, observe = _select_equations(setting)
    field = VectorField(
        flow,
        names=[f"q_{kind}_{k}" for kind in kinds for k in range(1, count + 1)],
        constants=setting.pack(),
        start=_build_initial_q(values, setting).ravel().tolist(),
        bounds=((-1.1 - below, 1.1 + above),) * (len(kinds) * count),
        speed=values["alpha"],
        pace=equations.compute_pace,
        observe=observe,
        jumps=is_step_function(values["beta"]),
        plane=lambda: _build_difference_field(values, setting),
    )
    if setting.open.any() and uses_finite_theory(values, setting):
        field = build_finite_field(field, values, setting, _classify_platforms(values, setting))
        if not _is_planar(values, setting):
            return field
        return replace(
            field, search=lambda: _search_by_differences(field), attractor_search=None, symmetry=None, partial=False
        )
    if not setting.open.any():
        return replace(field, search=lambda: (field.apply(field.flow, np.zeros((1, len(field.names)))), ()))
    reason = _explain_partial_search(values, setting)
    if not reason and field.jumps and count > 2:
        reason = "so steep a β that the flow jumps,"
    if reason and _is_planar(values, setting):
        return replace(field, search=lambda: _search_by_differences(field))
    if reason:
        return replace(field, search=lambda: _search_by_integration(field, values, setting, reason), partial=True)
    if field.jumps:
        return replace(field, search=lambda: _search_by_opinions(field))
    if count <= 2 and not values["silence"]:
        return replace(field, search=lambda: _search_both_numberings(field, setting))
    return replace(field, units=build_platform_units(setting))


def _get_persistent_effect(action: str, settings: Values) -> dict[str, float]:
    """Return the persistent state that `action` sets, under the names that `mean_field` uses."""
    k = settings["platform"]
    if action == "appeal":
        return {f"appeal_{side}_{k}": settings["by"] for side in SIDES if settings["group"] in (side, "both")}
    if action == "curate":
        return {f"curate_{k}": settings["by"]}
    return {} if action == "promote" else {f"closed_{k}": float(action == "close")}


def build_smallest_field(values: Values, actions: Sequence[tuple[str, Values]]) -> VectorField:
    """Return the field after `actions`: eq. 15 if it applies, since ΔQ then determines the state, else the full one."""
    values = {
        **{name: value for action in actions for name, value in _get_persistent_effect(*action).items()},
        **values,
    }
    if values["learning"] == "counterfactual" and _is_planar(values, setting := _build_constants(values)):
        return _build_difference_field(values, setting)
    return build_full_field(values)


@cache  # a scan creates a simulation for each row
def _warn_once(message: str) -> None:
    logging.getLogger("socsim.advice").warning(message)


class PlatformFlow(FlowSimulation):
    """Integrates the full field, even where ΔQ would suffice, because a platform may close during the run."""

    def __init__(self, model: Model, values: ResolvedValues, seed: int) -> None:
        self.persistent_effects = {
            name: values[name]
            for name in values.keys() - model.parameters_by_name
            if name.startswith(PLATFORM_STATE_NAMES)
        }
        super().__init__(model, values, seed)
        if values["population"] and (message := explain_limit(values, _build_constants(values))):
            _warn_once(message)

    def build_field(self) -> VectorField:
        return build_full_field(self.values | self.persistent_effects)

    def perform(self, action: str, values: Values) -> None:
        if action == "promote":
            own_opinion = _build_constants(self.values).first_opinions
            chosen = {"plus": own_opinion > 0, "minus": own_opinion < 0}.get(values["group"], slice(None))
            self.state.reshape(len(own_opinion), -1)[chosen, values["platform"] - 1] += values["by"]
        else:
            self.persistent_effects = self.persistent_effects | _get_persistent_effect(action, values)
            self.field = self.build_field()

    def mean_field(self) -> dict[str, float]:
        return super().mean_field() | self.persistent_effects

    def classify(self, means: dict[str, float]) -> Mapping[str, float]:
        return rules.compute_ranked_columns(means, self.values)

    def compute_scan_row(self, end: int) -> dict[str, float]:
        cells = super().compute_scan_row(end)
        return cells | dict(self.classify(cells))
