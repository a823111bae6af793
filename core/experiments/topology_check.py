"""Validation that a scan's topologies can reach its `t11_start`, which only generating a network can show."""

from contextlib import suppress

from ..errors import InputError
from ..modelling.parameters import ResolvedValues
from ..models.network.start import has_topology, is_set
from ..models.registry import get_built_in_models
from .checks import iter_corners
from .experiment import Experiment

_TRIAL_SEEDS = range(3)
_NETWORK_PARAMETERS = ("topology", "shortcuts", "agents", "degree", "n1", "split", "t11_start", "network_seed")


def check_homophily_is_reachable(experiment: Experiment) -> None:
    """Raise InputError if, at a corner of `experiment`, no trial network reaches `t11_start`."""
    topology = experiment.model.parameters_by_name.get("topology")
    if "t11_start" not in experiment.settings or topology != get_built_in_models()["network"].get_parameter("topology"):
        return
    trials_by_network = {
        tuple(trials[0][name] for name in _NETWORK_PARAMETERS): trials
        for trials in zip(*(iter_corners(experiment, seed) for seed in _TRIAL_SEEDS), strict=True)
        if has_topology(trials[0]) and is_set(trials[0], "t11_start")
    }
    for trials in trials_by_network.values():
        _generate_any_network(trials)


def _generate_any_network(trials: tuple[ResolvedValues, ...]) -> None:
    """Generate the network of each of `trials` until one succeeds, or raise the last InputError."""
    from ..models.network.topologies import generate_network  # it imports numba

    for values in trials[:-1]:
        with suppress(InputError):
            generate_network(values)
            return
    generate_network(trials[-1])
