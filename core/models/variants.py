"""Variants: models that consist of a built-in model and a custom reward function."""

import inspect
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..compute.fingerprint import Fingerprint
from ..errors import InputError, build_unknown_name_error
from ..modelling.model import Model
from ..modelling.parameters import Derived, Parameter, Real, ResolvedValues, Switch, Values
from .custom_reward import CustomReward, PinnedReward
from .registry import find_model, get_built_in_models, register

# The parameters from which an input of a reward function is computed.
_INPUT_SOURCES = {
    "mu": ("mu", "mu_plus", "mu_minus", "mu_spread"),
    "xi": ("xi", "xi1", "xi2", "xi_spread", "xi_column"),
}


def variant(
    model: str,
    name: str,
    *,
    reward: Callable[..., float],
    parameters: Sequence[Parameter] = (),
    summary: str = "",
) -> Model:
    """Make a model from a built-in one, with a reward of your own. It keeps the built-in model's speed and theory.

    The function's arguments are filled by name. Each is a numeric parameter of the model, old or new, or one of these.

    - For `platform`: `approval` and `diversity` as in the paper; `opinion`, the platform's mean; `own`, the agent's
      opinion; `mu`, the agent's μ; `activity`, the platform's share of all agents; and `platform`, its number.
    - For `spiral`: `agreed`, `disagreed` and `silent`, the shares of an update's encounters that went each way;
      `group`, the agent's, 1 or 2; and `xi`, its cost of speaking.

    Parameters
    ----------
    model : str
        "platform" or "spiral".
    name : str
        The new model's name. Its theory is called NAME-theory, and `spiral` also gives NAME-expression-theory.
    reward : callable
        Gives a number. It may use arithmetic, `math`, NumPy, and helpers marked `@numba.njit`.
    parameters : sequence of Real, Whole or Switch, optional
        New parameters.
    summary : str, optional
        One line about the model.

    Returns
    -------
    Model
        It is registered, so its name serves as a target.

    Examples
    --------
    >>> def reward(approval, diversity, mu, activity, crowding):
    ...     return (1 - mu) * approval + mu * diversity - crowding * activity**2
    >>> crowding = socsim.Real("crowding", 0.5, "How much a full platform puts people off", live=True)
    >>> crowded = socsim.variant("platform", "crowded", reward=reward, parameters=[crowding])
    >>> socsim.scan(crowded, mu=0.8, crowding=[0, 1], steps=1000, seed=1)["regime"].tolist()
    ['mega', 'diverse']
    """
    bases = {
        key: candidate
        for key, candidate in get_built_in_models().items()
        if candidate.reward_inputs and candidate.random and not candidate.is_node_theory
    }
    if model not in bases:
        raise build_unknown_name_error("model with a reward:", str(model), bases)
    base, function = bases[model], getattr(reward, "py_func", reward)
    for parameter in parameters:
        if parameter.name in (*base.parameters_by_name, *base.reward_inputs, *(column.name for column in base.columns)):
            raise InputError(f"{base.name} already uses the name {parameter.name}. Give the new parameter another.")
    numeric_parameters = {p.name: p for p in (*base.parameters, *parameters) if isinstance(p, Real | Switch)}
    custom_reward = CustomReward(
        function, base.reward_inputs, _get_reward_parameters(function, base, numeric_parameters)
    )
    custom_reward.get_address()  # raises a compilation error now, instead of in every run
    revision = zlib.crc32(f"{base.revision} {Fingerprint(function).digest}".encode())

    extra_theories = {  # the other theories that accept a reward, with their new names
        key: f"{name}-{key}"
        for key, candidate in get_built_in_models().items()
        if candidate.reward_inputs == base.reward_inputs and key not in (base.name, base.theory)
    }

    def register_variant(original: Model, new_name: str, **changes: Any) -> Model:
        used_parameters = (
            numeric_parameters[key]
            for key in (*custom_reward.parameters, *base.reward_inputs)
            if key in numeric_parameters
        )
        added = {p.name: p for p in (*parameters, *used_parameters)}
        batching = None if any(isinstance(p.default, Derived) for p in parameters) else original.batching
        batching = batching and replace(
            batching,
            estimate_seconds=partial(_estimate_with_reward, batching.estimate_seconds, custom_reward),
            run=partial(_call_with_reward, batching.run, custom_reward),
        )
        derived = replace(
            original,
            name=new_name,
            parameters=(
                *original.parameters,
                *(p for key, p in added.items() if key not in original.parameters_by_name),
            ),
            simulation=partial(_call_with_reward, original.simulation, custom_reward),
            vector_field=original.vector_field and partial(_build_field, original.vector_field, custom_reward),
            batching=batching,
            memory=partial(_estimate_with_reward, original.memory, custom_reward),
            revision=revision,
            theory=original.theory and f"{name}-theory",
            node_theory=extra_theories.get(original.node_theory, ""),
            **changes,
        )
        return register(replace(derived, idle=partial(_find_idle_parameters, derived, custom_reward, parameters)))

    summary = summary or f"{base.name} with the reward {function.__name__}"
    register_variant(find_model(base.theory), f"{name}-theory", summary=f"The mean field of {name}")
    for key, new_name in extra_theories.items():
        register_variant(find_model(key), new_name, summary=f"{key} with the reward of {name}")
    return register_variant(base, name, summary=summary, description=inspect.getdoc(function) or "")


def _get_reward_parameters(function: Any, base: Model, known: dict[str, Any]) -> tuple[str, ...]:
    if not inspect.isfunction(function):
        raise InputError(f"The reward must be a plain Python function, not a {type(function).__name__}.")
    location = f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
    for argument in inspect.signature(function).parameters.values():
        if argument.name not in (*base.reward_inputs, *known) or argument.kind != argument.POSITIONAL_OR_KEYWORD:
            raise InputError(
                f"{location}: {function.__name__} asks for {argument}. "
                f"It can have {', '.join(base.reward_inputs)}, and "
                "any numeric parameter. Declare a new one with parameters=[socsim.Real(...)]."
            )
    return tuple(name for name in inspect.signature(function).parameters if name not in base.reward_inputs)


def _find_idle_parameters(
    model: Model, custom_reward: CustomReward, new_parameters: Sequence[Parameter], values: ResolvedValues, step: int
) -> dict[str, str]:
    """Extend `model.idle` to the parameters that act only through a reward function which does not take them."""
    arguments = inspect.signature(custom_reward.function).parameters
    used, candidates = set(custom_reward.parameters), {parameter.name for parameter in new_parameters}
    for name in custom_reward.input_names:
        sources = _INPUT_SOURCES.get(name, ())
        candidates.update(sources)
        if name in arguments or not set(sources).isdisjoint(model.start_inputs(values)):
            used.update(sources)
    reason = f"the reward function {custom_reward.function.__name__} does not take it as an argument"
    return {**model.idle(values, step)} | dict.fromkeys(candidates - model.find_influences(values, used), reason)


def _call_with_reward(
    original: Callable[..., Any], custom_reward: CustomReward, model: Model, values: ResolvedValues, seed: Any
) -> Any:
    pinned = PinnedReward(custom_reward.function, custom_reward.input_names, custom_reward.parameters)
    return original(model, values.copy_with({"custom_reward": pinned}), seed)


def _estimate_with_reward(original: Callable[[Values], float], custom_reward: CustomReward, values: Values) -> float:
    return original({**values, "custom_reward": custom_reward})


def _build_field(original: Callable[..., Any], custom_reward: CustomReward, values: ResolvedValues) -> Any:
    return original(values.copy_with({"custom_reward": custom_reward}))
