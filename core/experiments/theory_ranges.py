"""The ranges of a request for a theory, and the single run that gives its other values."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ..errors import InputError
from ..modelling.model import Model
from ..modelling.population_size import PopulationSize
from .checks import require_single_values
from .experiment import Experiment, Interval, Levels, Setting
from .overrides import normalize_keys
from .runs import to_single_run
from .syntax import get_limits

Ranges = dict[str, Interval | Levels]


def select_ranges(experiment: Experiment, values: Mapping[str, object], max_ranges: int) -> Ranges:
    """Return the ranges among the user's `values`, or else those of `experiment`.

    Raise InputError if there are more than `max_ranges`, or if any other of `values` is not a single value.
    """
    overrides = normalize_keys(values)
    range_names = [name for name, raw in overrides.items() if max_ranges and isinstance(raw, str) and ":" in raw]
    require_single_values(experiment, overrides.keys() - range_names)
    if not max_ranges:
        return {}
    candidates = {name: each for name, each in experiment.settings.items() if isinstance(each, Interval | Levels)}
    ranges = {name: candidates[name] for name in range_names if name in candidates} or candidates
    if len(ranges) > max_ranges:
        allowed = "one range for branches or two for a map" if max_ranges > 1 else "one range for branches"
        raise InputError(f"Give {allowed}, not {len(ranges)}: {', '.join(ranges)}.")
    return ranges


def select_theory_run(experiment: Experiment, ranges: Ranges, theory_model: Model) -> Experiment:
    """Return one run of `experiment`, without those `ranges` that `theory_model` can take at their defaults."""
    model = experiment.model
    settings = {name: setting for name, setting in experiment.settings.items() if name not in ranges}
    for name, setting in ranges.items():
        is_placeholder = name not in model.get_unscheduled().parameters_by_name  # of the schedule, so without a default
        if is_placeholder or isinstance(model.parameters_by_name[name], PopulationSize):
            settings[name] = _get_first_value(setting)
        elif name not in theory_model.parameters_by_name:  # such as `xi_spread`, which selects another theory
            settings[name] = get_limits(setting)[1]
    # No agents are created, so their number is not validated, and need not be finite.
    sizes = {
        name: setting
        for name, setting in settings.items()
        if isinstance(model.parameters_by_name[name], PopulationSize) and (name in ranges or setting == math.inf)
    }
    others = {name: setting for name, setting in settings.items() if name not in sizes}
    run = to_single_run(replace(experiment, settings=others, hysteresis=""))
    return replace(run, settings={**run.settings, **sizes})


def _get_first_value(setting: Interval | Levels) -> Setting:
    return setting.low if isinstance(setting, Interval) else setting.values[0]
