"""Selection of a single run's values from an experiment's settings."""

import graphlib
import logging
import random
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..modelling.arms import has_arms
from ..modelling.initialisation import start_simulation, validate_values
from ..modelling.parameters import MAX_SEED, Parameter, Value, Values, Whole, format_value
from .experiment import Draw, Experiment, Follows, Interval, Levels, Setting, count_points, get_point_columns
from .inputs import load_inputs
from .observations import is_idle_parameter
from .points import get_point, replace_settings

if TYPE_CHECKING:
    from ..modelling.simulation import Simulation


def generate_seed() -> int:
    """Return a random seed from the operating system's entropy source."""
    return random.SystemRandom().randint(0, MAX_SEED)


def list_varied_parameters(experiment: Experiment) -> list[str]:
    """Return the parameters that `experiment` varies, excluding those that only follow another."""
    return [name for name, setting in experiment.settings.items() if isinstance(setting, Levels | Draw | Interval)]


def sort_ties(settings: Mapping[str, Setting]) -> dict[str, str]:
    """Return the leader of each `@NAME` setting in `settings`, in topological order. Raise InputError for a cycle."""
    leaders = {name: setting.name for name, setting in settings.items() if isinstance(setting, Follows)}
    if not leaders:
        return leaders
    try:
        order = list(graphlib.TopologicalSorter({name: [leader] for name, leader in leaders.items()}).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"These follow one another in a circle: {' → '.join(error.args[1])}.") from None
    return {name: leaders[name] for name in order if name in leaders}


def list_loop_parameters(experiment: Experiment) -> tuple[str, ...]:
    """Return the parameters that each leg of a hysteresis loop sets, the looped one first.

    Parameters
    ----------
    experiment : Experiment
        One with a hysteresis loop.
    """
    model, settings = experiment.model, experiment.settings
    held = (name for name in settings if name in model.derived_defaults or isinstance(settings[name], Follows))
    return (experiment.hysteresis, *(name for name in held if name in model.live_names))


def compute_end_step(experiment: Experiment, values: Values) -> int:
    """Return the last step that the run of `experiment` with `values` can reach, with all legs of a loop."""
    loop = experiment.settings.get(experiment.hysteresis)
    leg_count = 2 * len(loop.values) if isinstance(loop, Levels) else 1
    return max(leg_count * experiment.model.count_steps(values), experiment.until or 0)


def apply_ties(
    experiment: Experiment, run_values: Values, seed: int = 0, ties: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Return a run's values, completed with those of the parameters that follow others.

    Parameters
    ----------
    experiment : Experiment
        The experiment that the run belongs to.
    run_values : mapping
        The validated values of the other settings.
    seed : int
        The seed for random defaults.
    ties : mapping, optional
        The result of `sort_ties`, so that a scan computes it only once.
    """
    model, values, ties = experiment.model, dict(run_values), ties or sort_ties(experiment.settings)
    for name, leader in ties.items():
        if leader in values:
            values[name] = model.parameters_by_name[name].check(values[leader])
    for name, leader in ties.items():  # a default may be derived from the values tied above
        if name not in values:
            values[name] = model.parameters_by_name[name].check(model.resolve(values, seed)[leader])
    return values


def select_run_values(experiment: Experiment, seed: int = 0) -> dict[str, Any]:
    """Return the values of one typical run of `experiment`. `seed` determines the values that are drawn."""
    run_values: dict[str, Value] = {}
    table, row_count = get_point_columns(experiment), count_points(experiment)
    point = get_point(table, min(1, row_count - 1) if has_arms(experiment.model) else row_count // 2)  # not the control
    for name, setting in experiment.settings.items():
        parameter = experiment.model.parameters_by_name[name]
        if name in table:
            if name in point:
                run_values[name] = point[name]
        elif isinstance(setting, Levels):
            run_values[name] = (
                setting.values[0] if name == experiment.hysteresis else _select_typical_level(parameter, setting)
            )
        elif isinstance(setting, Draw | Interval):
            run_values[name] = _select_from_range(parameter, setting, random.Random(f"{seed} {name}"))
        elif not isinstance(setting, Follows):
            run_values[name] = setting
    return apply_ties(experiment, run_values, seed)


def to_single_run(experiment: Experiment) -> Experiment:
    """Return a validated experiment for one typical run of `experiment`, with a seed if the model is random."""
    experiment = load_inputs(experiment)
    model, seed = experiment.model, generate_seed() if experiment.seed is None else experiment.seed
    selected = select_run_values(experiment, seed)
    run_values = {name: value for name, value in selected.items() if not is_idle_parameter(model, name)}
    validate_values(model, model.resolve(run_values, seed))
    varied_names = [name for name in list_varied_parameters(experiment) if name in run_values]
    single_row_names = get_point_columns(experiment) if count_points(experiment) == 1 else {}
    if names := [name for name in varied_names if name not in single_row_names]:
        chosen = " ".join(f"{name}={format_value(run_values[name])}" for name in names)
        logging.getLogger("socsim.experiments").warning("Of several values, this run takes %s.", chosen)
    stored_seed, as_stored = seed if model.random else experiment.seed, experiment.as_stored
    run = Experiment(model, seed=stored_seed, every=experiment.every, until=experiment.until, as_stored=as_stored)
    return replace_settings(run, run_values)


def start_run(experiment: Experiment, seed: int | None = None) -> "Simulation":
    """Return a typical run of `experiment` at step 0. `seed` defaults to the experiment's seed."""
    seed = (experiment.seed or 0) if seed is None else seed
    return start_simulation(experiment.model, select_run_values(experiment, seed), seed)


def _select_typical_level(parameter: Parameter, levels: Levels) -> Value:
    """Return the parameter's default if it is among the first 10,000 levels, or else the middle level."""
    values = levels.values
    return next((value for value in values[:10_000] if value == parameter.default), values[len(values) // 2])


def _select_from_range(parameter: Parameter, interval: Draw | Interval, rng: random.Random) -> Value:
    if isinstance(interval, Interval) and isinstance(default := parameter.default, int | float):
        return parameter.check(min(max(default, interval.low), interval.high))
    if interval.log:
        value = min(max(interval.interpolate(rng.random()), interval.low), interval.high)
        return round(value) if isinstance(parameter, Whole) else value
    if isinstance(parameter, Whole):
        return rng.randint(int(interval.low), int(interval.high))
    return parameter.check(rng.uniform(interval.low, interval.high))
