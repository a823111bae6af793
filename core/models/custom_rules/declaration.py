"""Declaring a model from plain rules. Its parameters, columns and actions are those of a built-in one."""

import inspect
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ...compute.fingerprint import Fingerprint
from ...errors import InputError, build_unknown_name_error
from ...modelling.columns import SETTLED, Column
from ...modelling.model import Model, Panel
from ...modelling.parameters import File, Parameter, Real, ResolvedValues, Values
from ..network.inputs import NETWORK_LOADER, TRAITS_OPTION
from ..platform import get_custom_population
from ..registry import get_built_in_models
from .arguments import build_value_dtype
from .backend import RuleBackend, Rules
from .compiling import Rule, collect_used_names
from .network import RuleNetworkBackend
from .platform import RulePlatformBackend
from .spiral import RuleSpiralBackend

_BACKENDS: dict[str, type[RuleBackend]] = {
    "platform": RulePlatformBackend,
    "network": RuleNetworkBackend,
    "spiral": RuleSpiralBackend,
}
_AGENT_TABLE_COLUMNS = ("id", "group", "step", "seed", "audience", "exposure")


def with_rules(
    model: str,
    name: str,
    *,
    parameters: Sequence[Parameter] = (),
    traits: Sequence[Column] = (),
    summary: str = "",
    **rules: Callable[..., None],
) -> Model:
    """Make a model from a built-in one, with rules of your own. `socsim new` writes a file that does this.

    The model has the built-in one's parameters, columns, regimes and actions, but no theory. socsim compiles the rules,
    and the functions that they call, with numba.

    Parameters
    ----------
    model : str
        "platform", "network" or "spiral".
    name : str
        The new model's name.
    parameters : sequence of Real, Whole, Switch or Choice, optional
        New parameters. The rules read them from `v`.
    traits : sequence of Column, optional
        New numbers for each agent, which start at 0, or at the column of the same name in your network's nodes. Each is
        a column of the table of agents, and its mean is a column of the results. The mean leaves out NaN.
    summary : str, optional
        One line about the model.
    **rules : callable
        Plain functions, each of which does one step: `step` for `platform`, `rewire` for `network`, and `rewire` and
        `learn` for `spiral`. `start` runs once, and `refresh` after it and after each change of a parameter or action.
        Those of `platform` take (people, platforms, q, weight, v, rng), and the others (people, links, v, rng).
        A rule that is left out is the paper's.

    Returns
    -------
    Model

    Examples
    --------
    >>> def rewire(people, links, v, rng):
    ...     if rng.random() < v.mingling:
    ...         links.add(rng.integers(len(people)), rng.integers(len(people)))
    >>> mingling = socsim.Real("mingling", 0.5, "Chance of a new link in a step")
    >>> growing = socsim.with_rules("network", "growing", rewire=rewire, parameters=[mingling])
    >>> socsim.run(growing, agents=10, degree=2, rewire_steps=1000)["max_degree"][-1].item()
    9
    """
    if model not in _BACKENDS:
        raise build_unknown_name_error("model to start from:", str(model), _BACKENDS)
    base, backend = get_built_in_models()[model], _BACKENDS[model]
    _check_new_names(base, backend, parameters, traits)
    functions = {rule_name: _validate_rule(rule_name, function, backend) for rule_name, function in rules.items()}
    load_paper_rules = partial(_load_paper_rules, model)
    functions = load_paper_rules() | functions
    declared = (*parameters, *(_request_trait_columns(parameter, traits) for parameter in base.parameters))
    refusals = _find_unsupported_features(name, model, functions)
    digest = Fingerprint(tuple(functions.values())).digest  # type: ignore[arg-type]
    agent = np.dtype([*backend.fields.items(), *((trait.name, float) for trait in traits)], align=True)
    new_names, trait_names = frozenset(each.name for each in parameters), tuple(each.name for each in traits)
    rule_set = Rules(functions, new_names, trait_names, agent, build_value_dtype(declared), load_paper_rules)
    derived = Model(
        name,
        summary or f"{base.name}, with rules of your own",
        citation=base.citation,
        headline=base.headline,
        phases=base.phases,
        measure=base.measure,
        parameters=declared,
        columns=(*(column for column in base.columns if column is not SETTLED), *traits, SETTLED),
        panels=(*base.panels, *(Panel(trait.label or trait.name, (trait.name,), trait.limits) for trait in traits)),
        actions=tuple(
            replace(action, check=partial(_refuse_action, refusals[action.name])) if action.name in refusals else action
            for action in base.actions
        ),
        simulation=partial(backend.build_simulation, rule_set),
        check=_ValueCheck(base, backend, rule_set, refusals),
        idle=base.idle,
        memory=partial(_estimate_memory, agent.itemsize),
        revision=zlib.crc32(f"{base.revision} {digest}".encode()),
    )
    usage = _ParameterUsage(derived, base, functions, load_paper_rules())
    return replace(derived, idle=usage.find_idle_parameters, start_inputs=usage.list_start_inputs)


def _request_trait_columns(parameter: Parameter, traits: Sequence[Column]) -> Parameter:
    """Return `parameter`, whose network loader, if it has one, also reads the nodes' columns named like `traits`."""
    if not (traits and isinstance(parameter, File) and parameter.loader is NETWORK_LOADER):
        return parameter
    defaults = {**NETWORK_LOADER.option_defaults, TRAITS_OPTION: " ".join(trait.name for trait in traits)}
    return replace(parameter, loader=replace(NETWORK_LOADER, option_defaults=defaults))


def _load_paper_rules(model: str) -> dict[str, Rule]:
    plain = import_module(f"socsim.models.{model}.plain")
    rule_names = ("start", "refresh", *_BACKENDS[model].step_rules)
    return {rule_name: getattr(plain, rule_name) for rule_name in rule_names if hasattr(plain, rule_name)}


def _validate_rule(rule_name: str, function: Any, backend: type[RuleBackend]) -> Rule:
    if rule_name not in (rule_names := ("start", *backend.step_rules, "refresh")):
        raise build_unknown_name_error("rule", rule_name, rule_names)
    function = getattr(function, "py_func", function)
    if not inspect.isfunction(function) or function.__code__.co_argcount != len(backend.argument_names):
        raise InputError(f"{rule_name} must be a function of ({', '.join(backend.argument_names)}).")
    return function


def _check_new_names(base: Model, backend: type[RuleBackend], parameters: Sequence[Any], traits: Sequence[Any]) -> None:
    taken = {
        *base.parameters_by_name,
        *(column.name for column in base.columns),
        *backend.fields,
        *_AGENT_TABLE_COLUMNS,
    }
    for added, kind, example in (
        (parameters, Parameter, "parameters=[socsim.Real("),
        (traits, Column, "traits=[socsim.Column("),
    ):
        if not isinstance(added, Sequence) or not all(isinstance(each, kind) for each in added):
            raise InputError(f"Write a list such as {example}...)].")
        for each in added:
            if each.name in taken:
                raise InputError(f"The name {each.name} is in use already. Choose another.")
            taken.add(each.name)


def _find_unsupported_features(name: str, model: str, functions: Mapping[str, Rule]) -> dict[str, str]:
    """Return an error message for each parameter or action that the rules would ignore."""
    used_names = {word for function in functions.values() for word in collect_used_names(function)}
    return {
        feature: f"{feature} would have no effect, because the rules of {name} never use {' or '.join(names)}. "
        f"`socsim new NAME --from {model}` writes rules that do."
        for feature, names in _BACKENDS[model].features.items()
        if used_names.isdisjoint(names)
    }


def _refuse_action(message: str, settings: Values, values: Values) -> None:
    raise InputError(message)


class _ValueCheck:
    """Runs the built-in check, and compiles the rules on first use, so that errors precede any file output."""

    def __init__(
        self,
        base: Model,
        backend: type[RuleBackend],
        rules: Rules,
        refusals: Mapping[str, str],
    ) -> None:
        self._check, self._backend, self._rules, self._refusals = base.check, backend, rules, refusals
        self._defaults = {parameter.name: parameter.default for parameter in base.parameters}
        self._uncompiled = dict(rules.functions)

    def __call__(self, values: Values) -> None:
        if self._check:
            self._check(values)
        for feature, message in self._refusals.items():
            if values.get(feature) and values[feature] != self._defaults[feature]:
                raise InputError(message)
        for rule_name in list(self._uncompiled):
            if rule_name != "rewire" or values["rewire_steps"] or values.get("keep_rewiring"):
                self._backend.compile_loop(self._rules, rule_name, values)
                self._uncompiled.pop(rule_name, None)


class _ParameterUsage:
    """Corrects the built-in model's account of which parameters act, from the names that the rules mention."""

    def __init__(self, model: Model, base: Model, functions: Mapping[str, Rule], paper: Mapping[str, Rule]) -> None:
        self._model, self._base = model, base
        custom_names = {rule_name: collect_used_names(function) for rule_name, function in functions.items()}
        paper_names = {rule_name: collect_used_names(function) for rule_name, function in paper.items()}
        self._used = set().union(*custom_names.values())
        self._newly_used = set().union(*(names - paper_names.get(key, set()) for key, names in custom_names.items()))
        self._used_at_start = custom_names.get("start", set()) | custom_names.get("refresh", set())
        self._used_by_paper = set().union(*paper_names.values())

    def find_idle_parameters(self, values: ResolvedValues, step: int) -> dict[str, str]:
        """Return the parameters without effect, as `Model.idle` does."""
        model, base = self._model, self._base
        inherited = {name: reason for name, reason in base.idle(values, step).items() if name not in self._newly_used}
        # These act only through the rules. A built-in parameter that is not a number may also act in the backend.
        candidates = model.parameters_by_name.keys() - base.parameters_by_name.keys()
        for name in model.find_influences(values, self._used_by_paper) & base.parameters_by_name.keys():
            if isinstance(base.parameters_by_name[name], Real) and name in base.live_names:
                candidates.add(name)
        used = model.find_influences(values, {*self._used, *base.start_inputs(values)})
        return inherited | dict.fromkeys(candidates - used, f"the rules of {model.name} never use it")

    def list_start_inputs(self, values: ResolvedValues) -> set[str]:
        """Return the parameters on which the state at step 0 may depend, as `Model.start_inputs` does."""
        return self._model.find_influences(values, {*self._used_at_start, *self._base.start_inputs(values)})


def _estimate_memory(agent_bytes: int, values: Values) -> float:
    if population := get_custom_population(values):  # its opinions, and the arrays of `measure_feeds`
        agent_bytes += 20 * len(population.issues) + 26 * values["platforms"]
    return float(
        values["agents"] * (agent_bytes + 200 + 17 * values.get("platforms", 0) + 100 * values.get("degree", 0))
    )
