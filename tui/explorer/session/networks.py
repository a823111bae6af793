"""Configures a model on a user's network, resolving one missing option at a time."""

from collections.abc import Mapping
from pathlib import Path

from socsim.errors import ChoiceRequiredError, InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.inputs import load_inputs
from socsim.experiments.overrides import apply_overrides
from socsim.experiments.presets import Preset
from socsim.models.network.inputs import INPUT_NETWORK_PARAMETERS
from socsim.models.registry import get_built_in_models
from socsim.results import sidecar

from ..run_config import RunConfig
from .targets import SHEET_SUFFIXES, load_target

SUFFIXES = (
    ".gml",
    ".graphml",
    ".gexf",
    ".gz",
    ".tsv",
    ".txt",
    ".edges",
    ".edgelist",
    ".net",
    ".paj",
    ".mtx",
    ".bz2",
    ".xz",
    ".zip",
)
PROMPT_ORDER = ("graph", "nodes", "group", "group1", "group2")  # changing an option invalidates the later ones
PROMPT_SENTINEL = "\0"  # matches no value, so it forces the prompt
_NETWORK_PARAMETERS = tuple(parameter.name for parameter in INPUT_NETWORK_PARAMETERS)
_RESET_WITH_NETWORK = (
    "rewire_steps",
    "keep_rewiring",
    "schedule",
    "committed1",
    "committed2",
    "committed_by",
    "xi_column",
    "topology",
    "shortcuts",
)


def is_network(path: Path) -> bool:
    """Return whether `path` is a network. A table is one unless it is a result or a population."""
    if path.suffix.lower() not in (".csv", *SHEET_SUFFIXES) or sidecar.get_sidecar_path(path).exists():
        return path.suffix.lower() not in (".csv", ".toml", ".json")
    try:
        return not load_target(str(path))
    except InputError:
        return True


def update_network_options(config: RunConfig, name: str, value: str) -> dict[str, object]:
    """Return the network options of `config` with `name` set to `value`, dropping those that it invalidates."""
    outdated = _NETWORK_PARAMETERS if name == "graph" else PROMPT_ORDER[PROMPT_ORDER.index(name) :]
    return {
        each: config.overrides[each]
        for each in _NETWORK_PARAMETERS
        if each in config.overrides and each not in outdated
    } | {name: value}


def build_network_preset(config: RunConfig, options: Mapping[str, object]) -> Preset | ChoiceRequiredError:
    """Return a preset on the network, or the next missing option.

    It uses the model of `config` if that has a `graph` parameter, and otherwise the last built-in agent model that
    does.
    """
    experiment = config.experiment
    if "graph" not in config.model.parameters_by_name:
        experiment = Experiment(
            [each for each in get_built_in_models().values() if each.random and "graph" in each.parameters_by_name][-1]
        )
    outdated = [*_NETWORK_PARAMETERS, *_RESET_WITH_NETWORK * (options["graph"] != config.overrides.get("graph"))]
    edits = {name: None for name in outdated if name in experiment.settings} | dict(options)
    try:
        experiment = load_inputs(apply_overrides(experiment, edits))
    except ChoiceRequiredError as question:
        return question
    return Preset(Path(str(options["graph"])).name, {"main": experiment}, watch=experiment.model.summary)
