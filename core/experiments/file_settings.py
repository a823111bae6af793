"""The paths in an experiment's `File` settings: splitting lists of them, and the names by which rows call them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..modelling.inputs import InputPath
from ..modelling.parameters import File
from .experiment import Experiment, Levels, PointColumn, Setting

_MAX_COMMAS_IN_NAME = 8


class InputEntry(NamedTuple):
    """One input file of an experiment."""

    parameter: str
    path: str
    label: str  # its name in rows and charts if the parameter is varied, or else empty


def split_paths(text: str, directory: Path = Path()) -> list[str]:
    """Split `text` at the commas that are not part of the name of a file, relative to `directory`.

    If no part of it names a file, it is one path.
    """

    def is_existing(path: str) -> bool:
        return bool(path) and os.path.exists(directory / os.path.expanduser(path))  # noqa: PTH110, PTH111

    if "," not in text or is_existing(text):
        return [text]
    pieces, paths, start = text.split(","), [], 0
    while start < len(pieces):
        stops = range(min(start + _MAX_COMMAS_IN_NAME + 1, len(pieces)), start, -1)
        stop = next((stop for stop in stops if is_existing(",".join(pieces[start:stop]).strip())), start + 1)
        paths.append(",".join(pieces[start:stop]).strip())
        start = stop
    return paths if any(map(is_existing, paths)) else [text]


def normalize_path(path: str, directory: Path | None = None) -> str:
    """Return `path` normalised, and relative to the working directory if it was relative to `directory`."""
    if isinstance(path, InputPath) or not path:
        return path
    if path.startswith("~/"):  # not every shell expands graph=~/net.gml
        return str(Path(path).expanduser())
    if directory is None or Path(path).is_absolute():
        return os.path.normpath(path)
    return os.path.relpath(directory.resolve() / path)


def map_paths(setting: Setting, convert: Callable[[str], str]) -> Setting:
    """Return the `setting` of a `File` parameter, with `convert` applied to each of its paths."""
    if not isinstance(setting, Levels):
        assert isinstance(setting, str)
        return convert(setting)
    converted = {path: convert(path) for path in setting.values if isinstance(path, str)}
    if not isinstance(setting, PointColumn):
        return Levels(tuple(converted.values()))
    column = tuple(converted[path] if isinstance(path, str) else None for path in setting.column)
    base = convert(setting.base) if isinstance(setting.base, str) else None
    return replace(setting, values=tuple(converted.values()), column=column, base=base)


def label_paths(paths: Iterable[str]) -> dict[str, str]:
    """Return the file name of each of `paths`. Files of one name get their paths below their common directory."""
    paths_by_name: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    labels = dict.fromkeys(paths, "")
    for path in labels:
        paths_by_name[Path(path).name][path] = Path(os.path.abspath(path))  # noqa: PTH100
    for namesakes in paths_by_name.values():
        common_directory = os.path.commonpath([absolute.parent for absolute in namesakes.values()])
        labels |= {path: absolute.relative_to(common_directory).as_posix() for path, absolute in namesakes.items()}
    return labels


def get_file_labels(experiment: Experiment | None) -> dict[str, dict[str, str]]:
    """Return the label of each path, for each `File` parameter that `experiment` varies."""
    if experiment is None:
        return {}
    by_name = experiment.model.parameters_by_name
    return {
        name: label_paths(_get_paths(setting))
        for name, setting in experiment.settings.items()
        if isinstance(setting, Levels) and isinstance(by_name.get(name), File)
    }


def list_input_files(experiment: Experiment) -> dict[str, InputEntry]:
    """Return every input file of `experiment` by its key in a sidecar: `graph`, or `graph=LABEL` for one of a list."""
    labels = get_file_labels(experiment)
    entries: dict[str, InputEntry] = {}
    for name, setting in experiment.settings.items():
        if name in labels:
            entries |= {f"{name}={label}": InputEntry(name, path, label) for path, label in labels[name].items()}
        elif setting and isinstance(setting, str) and isinstance(experiment.model.parameters_by_name[name], File):
            entries[name] = InputEntry(name, setting, "")
    return entries


def replace_paths(experiment: Experiment, paths: dict[tuple[str, str], str]) -> Experiment:
    """Return `experiment` with the input files that `paths` has, by (parameter, path), replaced."""
    settings = dict(experiment.settings)

    def find_replacement(parameter: str, path: str) -> str:
        return paths.get((parameter, path), path)

    for name in settings.keys() & {name for name, _ in paths}:
        settings[name] = map_paths(settings[name], partial(find_replacement, name))
    return replace(experiment, settings=settings)


def _get_paths(setting: Levels) -> Sequence[str]:
    return [path for path in setting.values if isinstance(path, str)]
