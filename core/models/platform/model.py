"""The declarations of `platform` and `platform-theory`: their actions, checks and entry points."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ...errors import InputError
from ...modelling.action_history import ActionHistory
from ...modelling.model import Action, Batching, Model, Panel
from ...modelling.parameters import Choice, Real, ResolvedValues, Values, Whole
from ...modelling.schedule import AGAIN, list_clauses, list_initial_actions
from ..shared import SHARE
from . import MAX_PLATFORMS, SIDES, get_custom_population, needs_kind_per_agent, uses_group_kernel, uses_kind_kernel
from .columns import COLUMNS, SIGNED_LIMITS, THEORY_COLUMNS
from .inputs import POPULATION_LOADER, POPULATION_OPTIONS, START_SHARES_LOADER
from .parameters import PARAMETERS, THEORY_PARAMETERS

if TYPE_CHECKING:
    from ...modelling.simulation import Simulation
    from ...theory.field import VectorField

CITATION = (
    "Banisch, Jacob, Willaert and Olbrich, A dynamical model of platform choice and online segregation, "
    "arXiv:2411.04681; published as The social dilemma of online segregation: A dynamical model of platform choice, "
    "Rationality and Society 38, 2026, doi:10.1177/10434631261428850"
)

_START_SHARES_TOLERANCE = 0.02  # of a given `n_plus`, since observed shares and opinions are rounded

_MAX_BATCHED_CLAUSES = 100  # a batch stores the state of all platforms for each event of a schedule

PANELS = (
    Panel("Activity per platform", ("activity_k", "silent"), SHARE),
    Panel("Opinion per platform", ("opinion_k",), SIGNED_LIMITS),
    Panel("Reward per platform", ("reward_k", "reward")),
)


def _explain_idle_action(history: ActionHistory, index: int) -> str:
    """Return why the action at the given index of `history` has no effect, or "" if it has one."""
    action, settings = history[index]
    find_last = partial(history.find_last, name="platform", value=settings["platform"])
    closed = find_last("close", stop=index) > find_last("open", stop=index)
    if action == "open" and not closed:
        return f"platform {settings['platform']} is open already. Close it first, as in 'at 0 close platform=K'"
    if closed and (action == "close" or (action != "open" and find_last("open", stop=len(history)) < index)):
        return f"platform {settings['platform']} is closed by then. Open it first"
    return ""


def _explain_empty_side(side: str, values: Values) -> str:
    """Return a message if the population has no member on `side`, else ""."""
    if not (population := get_custom_population(values)):
        return ""
    max_opinion, min_opinion = population.opinions[[0, -1], 0]
    is_empty = {"plus": max_opinion <= 0, "minus": min_opinion >= 0}.get(side, False)
    return f"nobody in {values['population']} is on the {side} side" if is_empty else ""


def _validate_action(settings: Values, values: Values) -> None:
    if settings["platform"] > values["platforms"]:
        raise InputError(f"There is no platform {settings['platform']} among {values['platforms']}.")
    if reason := _explain_empty_side(settings.get("group", "both"), values):
        raise InputError(f"group={settings['group']} would change nothing: {reason}.")


def _declare_group(description: str) -> Choice:
    return Choice("group", "both", description, options=("both", "plus", "minus"))


_PLATFORM = Whole("platform", 1, "Which platform", low=1, high=MAX_PLATFORMS)
ACTIONS = (
    Action(
        "promote",
        "Raise the Q-values of a platform, once",
        (
            _PLATFORM,
            Real("by", 0.5, "How much Q rises", low=-10, high=10, nudge=0.05, usual=(0, 2)),
            _declare_group("Whose Q rises"),
        ),
        _validate_action,
        _explain_idle_action,
    ),
    Action(
        "close", "Nobody can choose the platform until it opens", (_PLATFORM,), _validate_action, _explain_idle_action
    ),
    Action(
        "open", "Open a closed platform, with Q as it was left", (_PLATFORM,), _validate_action, _explain_idle_action
    ),
    Action(
        "appeal",
        "From now on, add this much to the reward on a platform. A negative amount for one side is moderation",
        (
            _PLATFORM,
            Real("by", 0.1, "How much is added; 0 ends it", low=-10, high=10, usual=(-1, 1)),
            _declare_group("Whose reward it is"),
        ),
        _validate_action,
        _explain_idle_action,
    ),
    Action(
        "curate",
        "From now on, fill part of each user's feed on a platform with their own kind",
        (_PLATFORM, Real("by", 0.5, "That share. A negative one comes from everybody; 0 ends it", low=-1, nudge=0.05)),
        _validate_action,
        _explain_idle_action,
    ),
)


def _measure_inputs(provided: Values) -> Values:
    return _measure_start_shares(provided) | _measure_population(provided)


def _measure_start_shares(provided: Values) -> dict[str, Any]:
    if (loaded := START_SHARES_LOADER.find_data(provided)) is None:
        return {}
    path, measured = provided["start_shares"], dict(loaded.measured)
    if provided.get("start", "zero") != "zero":
        raise InputError(f"start={provided['start']} and start_shares both set the starting Q. Remove one of them.")
    if provided.get("beta") in (0, math.inf):
        raise InputError(
            f"No starting Q gives the shares in {path} at beta={provided['beta']:g}. Use one above 0 and below inf."
        )
    if "n_plus" in measured and provided.get("population"):
        raise InputError(f"The column opinion of {path} describes two opinions. With a population, remove it.")
    for name, value in measured.items():
        if abs(provided.get(name, value) - value) > _START_SHARES_TOLERANCE:
            raise InputError(f"{name} cannot be set: it is measured from {path}, where it is {value:.9g}.")
    if measured["platforms"] > MAX_PLATFORMS:
        raise InputError(f"{path} lists {measured['platforms']:,} platforms, and the limit is {MAX_PLATFORMS:,}.")
    return {name: provided.get(name, value) for name, value in measured.items()}


def _measure_population(provided: Values) -> dict[str, Any]:
    if not provided.get("population"):
        for name in filter(provided.get, POPULATION_OPTIONS):
            raise InputError(f"{name} describes a population. Name its file with population=FILE.")
        return {}
    if (loaded := POPULATION_LOADER.find_data(provided)) is None:
        return {}
    n_plus = loaded.measured["n_plus"]
    if not math.isclose(provided.get("n_plus", n_plus), n_plus, rel_tol=1e-7):
        raise InputError(
            f"n_plus cannot be set: it is measured from {provided['population']}, where it is {n_plus:.9g}."
        )
    return {"n_plus": n_plus}


def _require_finite_agents(values: Values) -> None:
    if math.isinf(values["agents"]):
        raise InputError(
            "agents=inf cannot be simulated. Give a whole number, or use the theory: platform-theory, "
            "equilibria or bifurcations."
        )


def _estimate_memory(values: Values) -> float:
    platforms, population = values["platforms"], get_custom_population(values)
    bytes_per_agent = 0 if uses_group_kernel(values) else 8 * platforms + 24
    kinds, issues = population.opinions.shape if population else (2, 1)
    if uses_kind_kernel(values) and needs_kind_per_agent(values, kinds):
        bytes_per_agent += 70 * platforms + 30 * issues
    return float(values["agents"] * bytes_per_agent)


def find_idle_parameters(values: ResolvedValues, step: int) -> dict[str, str]:
    """Return the reason for each parameter that has no effect with `values`, for `Model.idle`."""
    if values["population"] and not POPULATION_LOADER.find_data(values):  # a result is summarised without its inputs
        return {}
    population = get_custom_population(values)
    if population and population.mu is not None:
        reason = f"{values['population']} gives everybody their own. Remove its column mu"
        return dict.fromkeys(("mu", "mu_plus", "mu_minus"), reason)
    reasons = {f"mu_{side}": reason for side in SIDES[:2] if (reason := _explain_empty_side(side, values))}
    centrists = population and not population.opinions[:, 0].all()
    if not centrists and values.derived_names.isdisjoint({"mu_plus", "mu_minus"} - reasons.keys()):
        reasons["mu"] = "mu_plus and mu_minus are both set, so neither follows it. Change those instead"
        if len(reasons) > 1:
            reasons["mu"] = "everybody is on one side, whose own μ is set. Change that instead"
    return reasons


def _list_start_inputs(values: Values) -> tuple[str, ...]:
    """Return the live parameters that determine the initial Q."""
    if values["start_shares"]:
        return tuple(values.keys() - {"alpha"})
    return () if values["start"] == "zero" else ("mu", "mu_plus", "mu_minus")


def _create_simulation(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .kernel_backends import create_kernel_backend
    from .simulation import PlatformSimulation

    return PlatformSimulation(model, values, seed, create_kernel_backend(values, seed))


def _estimate_batch_seconds(values: Values) -> Any:
    clauses = list_clauses(values["schedule"].lower())
    is_schedule_supported = len(clauses) <= _MAX_BATCHED_CLAUSES and not any(AGAIN.name in text for text in clauses)
    if not is_schedule_supported or values["start_shares"]:
        return math.inf
    if uses_kind_kernel(values):
        import numpy as np

        population, agents = get_custom_population(values), values["agents"]
        if not population or needs_kind_per_agent({**values, "agents": np.min(agents)}, len(population.shares)):
            return math.inf
        return 1e-6 + values["steps"] * values["platforms"] * (3e-8 * population.opinions.size + 2e-10 * agents)
    seconds_per_platform = 5e-8 if uses_group_kernel(values) else 2e-8 + 2e-10 * values["agents"]
    return 1e-6 + values["steps"] * values["platforms"] * seconds_per_platform


def _run_batch(model: Model, values: ResolvedValues, seeds: Any) -> Mapping[str, Any]:
    from .batch import run_batch

    return run_batch(model, values, seeds)


MODEL = Model(
    "platform",
    "People learn where to speak: echo chambers, a mega-platform or diversity",
    description=(
        "Two groups with fixed opinions choose among platforms, or silence, and learn from two rewards: approval by "
        "the like-minded and, with weight μ, a mix of opinions. Chance imbalance between the groups largely decides "
        "the outcome near μ = 0.7, so the paper's figures need split=random. The paper's aligned variant is "
        "platforms=2 silence=false learning=counterfactual."
    ),
    citation=CITATION,
    parameters=PARAMETERS,
    columns=COLUMNS,
    panels=PANELS,
    actions=ACTIONS,
    headline=("segregation", "top_share", "reward"),
    settling_lengths={"steps": 10_000},
    simulation=_create_simulation,
    revision=3,
    idle=find_idle_parameters,
    start_inputs=_list_start_inputs,
    theory="platform-theory",
    measure=_measure_inputs,
    reward_inputs=("approval", "diversity", "opinion", "own", "activity", "platform", "mu"),
    check=_require_finite_agents,
    memory=_estimate_memory,
    batching=Batching(
        frozenset(("platforms", "steps", "tail", "mu_spread", "track")), _estimate_batch_seconds, _run_batch
    ),
)


def _build_vector_field(values: Values) -> "VectorField":
    from .theory import build_smallest_field

    is_measured = "q_plus_1" in values  # if so, `values` include the effects of all earlier actions
    return build_smallest_field(values, [] if is_measured else list_initial_actions(THEORY, values))


def _create_flow_simulation(model: Model, values: ResolvedValues, seed: int) -> "Simulation":
    from .theory import PlatformFlow

    return PlatformFlow(model, values, seed)


THEORY = Model(
    "platform-theory",
    "The mean field of platform choice: one Q for each group and platform",
    description=(
        "With two platforms and no silence these are the paper's equations: eq. 15 in two dimensions, or with "
        "learning=experienced eq. 11 in four. More platforms and silence are our extension of eq. 11, and so is "
        "a finite number of agents. A scan row is the state at which the flow comes to rest."
    ),
    citation=CITATION,
    parameters=THEORY_PARAMETERS,
    columns=THEORY_COLUMNS,
    panels=(*PANELS[:2], Panel("Value of each platform to +1", ("q_plus_k",)), PANELS[2]),
    actions=ACTIONS,
    headline=("dq_plus", "dq_minus", "segregation", "top_share"),
    random=False,
    simulation=_create_flow_simulation,
    revision=3,
    idle=find_idle_parameters,
    start_inputs=_list_start_inputs,
    measure=_measure_inputs,
    vector_field=_build_vector_field,
)

MODELS = (MODEL, THEORY)
