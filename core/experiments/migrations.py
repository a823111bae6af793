"""Migrations that keep the meaning of stored values whose definition has since changed.

Up to format 2, `start=mega` set Q = μ on platform 1 and 0 elsewhere. That initial state is now `start=favoured`.
A population was read with the scale −1 to 1, and weighted only by a column `share`. Where that is no longer the default
for its file, `opinion_columns` and `share_column` now say so. A network is read by the rules of the sidecar's format,
which `reader_version` selects. The theory of `platform` was that of infinitely many agents.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from ..modelling.arms import ARM, has_arms
from ..modelling.model import Model
from ..modelling.parameters import Choice, Value
from ..models.network.inputs import READER_VERSION
from ..models.platform import STARTS
from ..models.platform.inputs import POPULATION_OPTIONS
from .experiment import Experiment, Levels, PointColumn, Setting

START, FORMER_START, MIGRATED_START = "start", "mega", "favoured"
# The two names are swapped in seeds: `favoured` keeps the seeds that it had as `mega`, and the new `mega` gets others.
_START_SEED_TERMS: dict[Value, Value] = {MIGRATED_START: FORMER_START, FORMER_START: MIGRATED_START}
_THEORY_KINDS = ("equilibria", "bifurcations", "coexistence")


def has_platform_start(model: Model | None) -> bool:
    """Return True if `model` has the `start` parameter of the platform family."""
    parameter = model.parameters_by_name.get(START) if model else None
    return isinstance(parameter, Choice) and parameter.options == STARTS


def migrate_start(value: Value) -> Value:
    """Return the current name of the `start` option `value`, as stored in format 1 or 2."""
    return MIGRATED_START if value == FORMER_START else value


def migrate_values(model: Model, values: Mapping[str, Value], version: int) -> dict[str, Value]:
    """Rewrite the stored parameter values of a tour's page so that they keep their meaning.

    Parameters
    ----------
    model : Model
        The model that declares the parameters.
    values : mapping
        The validated values, by name.
    version : int
        The format of the preset.
    """
    if version > 2 or START not in values or not has_platform_start(model):
        return dict(values)
    return {**values, START: migrate_start(values[START])}


def migrate_experiment(experiment: Experiment, version: int) -> Experiment:
    """Rewrite the stored values of an experiment so that they keep their meaning.

    Parameters
    ----------
    experiment : Experiment
        As parsed from a preset or sidecar.
    version : int
        The format of that file.
    """
    if version > 2 or not has_platform_start(experiment.model):
        return experiment
    settings = dict(experiment.settings)
    if START in settings:
        settings[START] = _migrate_setting(settings[START])
    if settings.get("population") and settings.keys().isdisjoint(POPULATION_OPTIONS):
        from ..io.population import find_format2_options  # polars is slow to import

        settings |= find_format2_options(str(settings["population"]))
    return replace(experiment, settings=settings)


def add_reader_version(experiment: Experiment, version: int) -> Experiment:
    """Set `reader_version` in the experiment of a sidecar. `load_inputs` unsets it where it makes no difference.

    Parameters
    ----------
    experiment : Experiment
        As parsed from the sidecar. A preset is not migrated, since it has no rows to repeat.
    version : int
        The sidecar's format.
    """
    if (
        version > 2
        or not experiment.settings.get("graph")
        or READER_VERSION.name not in experiment.model.parameters_by_name
    ):
        return experiment
    return replace(experiment, settings={**experiment.settings, READER_VERSION.name: str(version)})


def add_infinite_agents(experiment: Experiment, version: int, kind: str) -> Experiment:
    """Set `agents=inf` in the experiment of a sidecar whose theory of platform choice ignored `agents`.

    Parameters
    ----------
    experiment : Experiment
        As parsed from the sidecar.
    version : int
        The sidecar's format.
    kind : str
        The kind of its result.
    """
    model = experiment.model
    if version > 2 or kind not in _THEORY_KINDS or not (model.theory and has_platform_start(model)):
        return experiment
    return replace(experiment, settings={**experiment.settings, "agents": math.inf})


def _migrate_setting(setting: Setting) -> Setting:
    if isinstance(setting, PointColumn):
        setting = replace(setting, column=tuple(value and migrate_start(value) for value in setting.column))
    if isinstance(setting, Levels):
        return replace(setting, values=tuple(map(migrate_start, setting.values)))
    return migrate_start(setting) if isinstance(setting, str) else setting


def affects_seed(model: Model, name: str) -> bool:
    """Return False if `name` is `arm` or an option that migrations add to `model`, which must not change seeds."""
    if name == READER_VERSION.name or (name == ARM and has_arms(model)):
        return False
    return name not in POPULATION_OPTIONS or not has_platform_start(model)


def format_seed_term(model: Model, name: str, value: Value) -> str:
    """Return the text that one value contributes to a run's seed. A renamed option contributes its former name.

    Parameters
    ----------
    model : Model
        The model that declares the parameter.
    name, value
        The parameter and its value.
    """
    if name == START and has_platform_start(model):
        value = _START_SEED_TERMS.get(value, value)
    return f"{name}={value!r}"
