"""Resolving a TARGET argument: a model, a preset, a TOML file or a result's sidecar."""

import os
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from ..errors import InputError, build_unknown_name_error
from ..models.registry import find_model, get_loaded_models, list_model_names
from .experiment import Experiment
from .overrides import apply_overrides
from .presets import Preset, get_user_preset_directory, list_preset_paths, list_shipped_presets, read_preset
from .serialization import load_sidecar_experiment, read_sidecar
from .syntax import parse_assignments


def open_target(target: str | Path, arguments: Iterable[str] = ()) -> Preset:
    """Return `target` as a preset, with the NAME=VALUES arguments in `arguments` applied to its first experiment.

    `PRESET:NAME` moves the preset's experiment NAME to the front.
    """
    preset = _resolve_target(str(target))
    first = next(iter(preset.experiments))
    changed = apply_overrides(preset.experiment, parse_assignments(arguments))
    return replace(preset, experiments={**preset.experiments, first: changed})


def load_target_experiment(target: str | Path, arguments: Iterable[str] = ()) -> Experiment:
    """Return the first experiment of `target`, with the NAME=VALUES arguments in `arguments` applied."""
    return open_target(target, arguments).experiment


def _resolve_target(target: str) -> Preset:
    name, path = target.strip().lower(), Path(target)
    _check_unambiguous(name)
    if name in get_loaded_models():
        return _build_model_preset(name)
    if name in (paths := list_preset_paths()):
        return read_preset(paths[name])
    if path.suffix.lower() == ".toml":
        return read_preset(path)
    if path.suffix.lower() == ".json":
        return _load_sidecar_preset(path)
    if os.path.isfile(sidecar := f"{target}.json"):  # noqa: PTH113, since Path.is_file raises on a very long name
        return _load_sidecar_preset(Path(sidecar))
    if name in list_model_names():
        return _build_model_preset(name)
    if "=" in target:
        raise InputError(f"Name a model or preset before {target}. `socsim models` and `socsim presets` list them.")
    if ":" in target:
        preset_name, _, experiment_name = target.rpartition(":")
        preset = _resolve_target(preset_name)
        if experiment_name not in preset.experiments:
            raise build_unknown_name_error(f"experiment of {preset.name}:", experiment_name, preset.experiments)
        return replace(preset, experiments={experiment_name: preset.experiments[experiment_name], **preset.experiments})
    if path.suffix.lower() == ".py":
        raise InputError(f"To use the model in {target}, give its name and add --model-file {target}.")
    if path.suffix.lower() == ".csv":
        raise InputError(f"There is no sidecar {sidecar}, which would say what experiment {target} holds.")
    if os.path.isfile(target):  # noqa: PTH113
        raise InputError(f"{target} is not a preset or a result. A network is given after a model, as graph={target}.")
    known = [*list_model_names(), *paths]
    if not get_close_matches(name, known, cutoff=0.7):  # otherwise `build_unknown_name_error` would list every name
        raise InputError(
            f"Unknown model or preset {target!r}. `socsim models` and `socsim presets` list them, "
            "and a model of your own needs --model-file."
        )
    raise build_unknown_name_error("model or preset", target, known)


def _check_unambiguous(name: str) -> None:
    """Raise InputError if one of the user's presets has the name of a model or of a shipped preset."""
    user_path = get_user_preset_directory() / f"{name}.toml"
    if os.path.isfile(user_path) and (name in get_loaded_models() or name in list_shipped_presets()):  # noqa: PTH113
        other = "model" if name in get_loaded_models() else "shipped preset"
        raise InputError(f"{name} is both a {other} and your preset {user_path}. Rename your file, or give its path.")


def _build_model_preset(name: str) -> Preset:
    model = find_model(name)
    experiments = {"main": Experiment(model)}
    return Preset(model.name, experiments, title=model.summary, watch=model.description, citation=model.citation)


def _load_sidecar_preset(path: Path) -> Preset:
    experiment = load_sidecar_experiment(read_sidecar(path), path.parent)
    return Preset(path.stem, {"main": experiment}, title=path.stem, path=path)
