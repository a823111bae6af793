"""Serialization of experiments to and from the tables in presets and sidecars, which never contain code."""

import json
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError, build_unknown_name_error
from ..io.atomic_write import write_atomically
from ..io.object_copies import COPY_NAME
from ..modelling.model import Model
from ..modelling.parameters import File, Value
from ..models.registry import find_model
from .checks import iter_corners
from .experiment import Experiment, Levels, PointColumn, Setting, StudySpec
from .file_settings import list_input_files, normalize_path, replace_paths, split_paths
from .migrations import add_infinite_agents, add_reader_version, migrate_experiment
from .observations import serialize_observations
from .overrides import OPTIONS, apply_options, apply_settings, normalize_keys
from .runs import list_varied_parameters
from .syntax import format_setting
from .tables import apply_values_and_points, serialize_points

FORMAT = 3
MAX_BYTES = 64 * 10**6
_STUDY_KEYS = ("kind", "of", "to", "runs", "precision", "shares", "sd", "holdout", "platform_names", "dates")


@contextmanager
def open_document(path: Path, language: Literal["TOML", "JSON"]) -> Iterator[dict[str, Any]]:
    """Yield the top-level table of a preset or sidecar, which is parsed as `language`.

    Errors raised in the context are prefixed with `path`.
    """
    raw = _parse_document(path, language)
    try:
        table = normalize_keys(require_mapping(raw, "The file"))
        if (version := str(table.pop("format", FORMAT)).strip()) not in map(str, range(1, FORMAT + 1)):
            if not version.isdecimal() or not version.strip("0"):
                raise InputError(f"format must be a whole number from 1 to {FORMAT}, not {version!r}.")
            raise InputError(f"Its format is {version}, which needs a newer socsim. Upgrade socsim to open it.")
        yield {"format": int(version), **table}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _parse_document(path: Path, language: str) -> object:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is too large: the limit is {MAX_BYTES // 10**6} MB.")
    try:
        return tomllib.loads(text) if language == "TOML" else json.loads(text)
    except (ValueError, RecursionError) as error:
        hint = ' Words and ranges need plain quotes, as in mu = "0:1:0.05", and decimals need a point.'
        raise InputError(f"{path} is not valid {language}: {error}.{hint if language == 'TOML' else ''}") from None


def read_sidecar(path: Path) -> dict[str, Any]:
    """Return the top-level table of the sidecar at `path`, or raise InputError."""
    with open_document(path, "JSON") as table:
        if not isinstance(table.get("experiment"), dict) or not isinstance(table.get("kind"), str):
            raise InputError("It is not a socsim sidecar.")
    return table


def load_stored_experiment(raw: object, version: int, directory: Path, model: Model | None = None) -> Experiment:
    """Deserialize the experiment table `raw` from a file in `directory`, and migrate it from format `version`.

    `model` is used instead of the registered model, if it has the stored name.
    """
    experiment = migrate_experiment(deserialize_experiment(raw, directory, model), version)
    if version > 1:
        return experiment
    # In format 1 no default depended on an input file, so a user's network was rewired like a generated one.
    by_name, implied = experiment.model.parameters_by_name, experiment.model.get_implied_defaults(experiment.settings)
    format1_defaults = {name: by_name[name].default for name in implied if name not in experiment.settings}
    return replace(apply_settings(experiment, format1_defaults), as_stored=True)


def load_sidecar_experiment(
    sidecar: dict[str, Any], directory: Path, model: Model | None = None, stage: int = -1
) -> Experiment:
    """Return the experiment of a sidecar. Defaults that have since changed are set to their stored values.

    Parameters
    ----------
    sidecar : dict
        The sidecar's top-level table.
    directory : Path
        The sidecar's directory.
    model : Model, optional
        Used instead of the registered model, if it has the stored name.
    stage : int
        An index into the versions of an extended scan, oldest first. The default is the latest.
    """
    raw = [*sidecar.get("earlier", ()), sidecar["experiment"]][stage]
    if isinstance(raw, dict) and isinstance(count := raw.get("points"), int):  # a prefix of the latest table
        raw = raw | {"points": {n: row.split(",")[:count] for n, row in sidecar["experiment"]["points"].items()}}
    experiment = load_stored_experiment(raw, sidecar["format"], directory, model)
    model, stored_defaults = experiment.model, require_mapping(sidecar.get("resolved", {}), "resolved")
    skipped = {
        *sidecar["experiment"].get("values", ()),
        *sidecar["experiment"].get("points", ()),
        *model.derived_defaults,
        *model.list_varying_defaults(experiment.settings),
        *sidecar.get("measured", ()),
    }
    current_defaults = {name: p.default for name, p in model.parameters_by_name.items()} | model.get_implied_defaults(
        experiment.settings
    )
    changed = {
        name: stored_defaults[name]
        for name in (stored_defaults.keys() & current_defaults.keys()) - skipped
        if stored_defaults[name] != model.parameters_by_name[name].default_text  # as stored if it differs between runs
        and model.parameters_by_name[name].check(stored_defaults[name])
        != model.parameters_by_name[name].check(current_defaults[name])
    }
    experiment = apply_settings(add_reader_version(experiment, sidecar["format"]), changed)
    return replace(add_infinite_agents(experiment, sidecar["format"], sidecar["kind"]), as_stored=True)


PRESET_TEXT_FIELDS = ("title", "watch", "citation")  # the text keys that a preset adds to an experiment


def get_nondefault_options(experiment: Experiment) -> dict[str, Any]:
    """Return the options of `experiment` that differ from their defaults."""
    defaults = Experiment(experiment.model)
    return {name: value for name in OPTIONS if (value := getattr(experiment, name)) != getattr(defaults, name)}


def serialize_experiment(experiment: Experiment, directory: Path | None = None) -> dict[str, Any]:
    """Return `experiment` as a table for JSON or TOML, without defaults. Input paths are relative to `directory`."""
    if directory is not None:
        entries = list_input_files(experiment).values()
        stored_paths = {(entry.parameter, entry.path): _format_stored_path(entry.path, directory) for entry in entries}
        experiment = replace_paths(experiment, stored_paths)
    values: dict[str, Any] = {}
    for name, setting in experiment.settings.items():
        if isinstance(setting, PointColumn):
            values |= {} if setting.base is None else {name: _serialize_setting(setting.base)}
        elif isinstance(setting, Levels) and isinstance(experiment.model.parameters_by_name[name], File):
            values[name] = list(map(str, setting.values))  # a path may have a comma
        else:
            values[name] = _serialize_setting(setting)
    tables = {"points": serialize_points(experiment), "study": _serialize_study(experiment.study)}
    tables = {key: table for key, table in tables.items() if table}
    return {"model": experiment.model.name, **get_nondefault_options(experiment), "values": values, **tables}


def _serialize_study(study: StudySpec | None) -> dict[str, Any]:
    if not study:
        return {}
    parts = {"kind": study.kind, "of": study.of, "to": serialize_observations(study.data), "runs": study.runs}
    parts |= {"precision": study.precision, "holdout": study.holdout}
    parts |= {"platform_names": list(study.platform_names), "dates": list(study.dates)}
    return {key: part for key, part in parts.items() if part}


def resolve_defaults(experiment: Experiment) -> dict[str, Any]:
    """Return the value of each parameter that `experiment` does not set.

    A default that differs between runs is returned as the text of its rule.
    """
    model, seeds = experiment.model, (0, 1) if list_varied_parameters(experiment) or experiment.replicates > 1 else ()
    runs = [values for seed in seeds or [experiment.seed or 0] for values in iter_corners(experiment, seed)]
    return {
        name: _serialize_setting(runs[0][name])
        if all(run[name] == runs[0][name] for run in runs)
        else parameter.default_text
        for name, parameter in model.parameters_by_name.items()
        if name not in experiment.settings
    }


def get_generated_inputs(experiment: Experiment) -> dict[str, Path]:
    """Return the input files of `experiment` that were generated from graphs and data frames, by their keys.

    They are copied into the directory of each result or preset that refers to them.
    """
    paths = {key: Path(entry.path) for key, entry in list_input_files(experiment).items()}
    return {key: path for key, path in paths.items() if COPY_NAME.fullmatch(path.name)}


def copy_input_files(experiment: Experiment, directory: Path) -> None:
    """Write the generated input files of `experiment` to `directory`, from memory or from their current location."""
    entries = list_input_files(experiment)
    for key, path in get_generated_inputs(experiment).items():
        if not (directory / path.name).exists():
            content = getattr(entries[key].path, "content", None) or path.read_bytes()
            with write_atomically(directory / path.name) as copy:
                copy.write(content)


def deserialize_experiment(raw: object, directory: Path | None = None, model: Model | None = None) -> Experiment:
    """Return the experiment in a table, without migrating it.

    Parameters
    ----------
    raw : object
        The parsed table.
    directory : Path, optional
        The base directory of its relative paths.
    model : Model, optional
        Used instead of the registered model, if it has the stored name.
    """
    table = normalize_keys(require_mapping(raw, "The experiment"))
    if "model" not in table:
        raise InputError('No model is named. Add a line such as model = "platform" above the first [table].')
    name = str(table.pop("model"))
    model = model.get_unscheduled() if model and model.name == name else find_model(name)
    values = require_mapping(table.pop("values", {}), "values")
    points, study = table.pop("points", None), table.pop("study", None)
    for key in table:
        if key in OPTIONS:
            continue
        if key in model.parameters_by_name:
            raise InputError(f"{key} is a parameter, so it belongs under [values].")
        raise build_unknown_name_error(
            "key", key, ("model", *OPTIONS, "values", "points", "study", *PRESET_TEXT_FIELDS)
        )
    values = normalize_keys(values)
    for name in values:
        if directory and isinstance(model.parameters_by_name.get(name), File):
            values[name] = _resolve_stored_paths(values[name], directory)
    points = _resolve_table_path(points, directory)
    experiment = apply_options(
        apply_values_and_points(Experiment(model), values, points, apply_settings, directory), **table
    )
    return experiment if study is None else _deserialize_study(experiment, study, directory)


def _deserialize_study(experiment: Experiment, study: object, directory: Path | None) -> Experiment:
    from .study_specs import configure_study  # imports NumPy, which listing presets must not

    arguments: dict[str, Any] = normalize_keys(require_mapping(study, "study"))
    for key in arguments.keys() - _STUDY_KEYS:
        raise build_unknown_name_error("key of the study:", key, _STUDY_KEYS)
    labels = {key: arguments.pop(key, []) for key in ("platform_names", "dates")}
    for key, texts in labels.items():
        if not isinstance(texts, list):
            raise InputError(f"{key} must be a list of texts.")
    tables = {key: _resolve_table_path(arguments.get(key), directory) for key in ("to", "shares")}
    experiment = configure_study(experiment, **{"kind": "", **arguments, **tables})
    assert experiment.study
    stored: dict[str, Any] = {key: tuple(map(str, texts)) for key, texts in labels.items() if texts}
    return replace(experiment, study=replace(experiment.study, **stored))


def _resolve_table_path(table: object, directory: Path | None) -> object:
    """Return an inline table unchanged, or a table's path resolved against `directory`."""
    return directory / table if directory and isinstance(table, str) else table


def require_mapping(raw: object, description: str) -> Mapping[str, Any]:
    """Return `raw` if it is a mapping. Otherwise raise InputError, with `description` as the subject of the message."""
    if not isinstance(raw, Mapping):
        raise InputError(f"{description} must be a table of names and values.")
    return raw


def _serialize_setting(setting: Setting) -> Value:
    is_serializable = isinstance(setting, int | str) or (isinstance(setting, float) and math.isfinite(setting))
    return setting if is_serializable and isinstance(setting, Value) else format_setting(setting)


def _format_stored_path(path: str, directory: Path) -> str:
    """Return `path` as a document in `directory` stores it. A relative one stays so, and can be moved with it."""
    if COPY_NAME.fullmatch(Path(path).name):
        return Path(path).name
    return str(path) if Path(path).is_absolute() else os.path.relpath(path, directory.resolve())


def _resolve_stored_paths(raw: object, directory: Path) -> object:
    """Return the value `raw` of a `File` parameter in a document in `directory`, relative to the working directory."""
    paths = split_paths(raw, directory) if raw and isinstance(raw, str) else raw
    if not isinstance(paths, list):
        return raw
    return [normalize_path(path, directory) if isinstance(path, str) else path for path in paths]
