"""Presets: experiments with a title and a description, stored as TOML. They are shipped or saved by the user."""

import logging
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import platformdirs

from ..errors import InputError
from ..io.atomic_write import write_atomically
from ..modelling.schedule import reject_thousands_separators
from ..models.registry import get_built_in_models
from .experiment import Experiment
from .points import list_schedules
from .serialization import (
    FORMAT,
    PRESET_TEXT_FIELDS,
    copy_input_files,
    load_stored_experiment,
    open_document,
    require_mapping,
    serialize_experiment,
)
from .tours import Page, read_tour

_log = logging.getLogger("socsim.presets")


@dataclass(frozen=True)
class Preset:
    """One or more named experiments, with their description and an optional figure and tour."""

    name: str
    experiments: Mapping[str, Experiment]  # a single experiment is named "main"
    _: KW_ONLY
    title: str = ""
    watch: str = ""  # what to watch for
    citation: str = ""
    figure: Mapping[str, Any] = field(default_factory=dict)  # the figure specification, parsed by `socsim.reproduce`
    tour: tuple[Page, ...] = ()
    path: Path | None = None

    @property
    def experiment(self) -> Experiment:
        """The first experiment."""
        return next(iter(self.experiments.values()))

    @property
    def category(self) -> str:
        """The heading under which the preset is listed."""
        if self.path is None or not self.path.is_relative_to(_get_shipped_preset_directory()):
            return "your own"
        return "figures" if self.path.parent == _get_shipped_preset_directory() else self.path.parent.name


def get_user_preset_directory() -> Path:
    """Return the directory of the user's presets."""
    return platformdirs.user_config_path("socsim") / "presets"


def _get_shipped_preset_directory() -> Path:
    return Path(import_module("socsim.presets").__path__[0])


def list_shipped_presets() -> dict[str, Path]:
    """Return the paths of the shipped presets, by name."""
    return _find_preset_files(_get_shipped_preset_directory())


def list_preset_paths() -> dict[str, Path]:
    """Return the paths of all presets by name. Shipped presets come first, and take precedence over the user's."""
    shipped = list_shipped_presets()
    return shipped | _find_preset_files(get_user_preset_directory()) | shipped


def load_all_presets(titles_only: bool = False) -> dict[str, Preset]:
    """Return all valid presets by name, and log a warning for each invalid one.

    With `titles_only`, the shipped presets have no experiments, since parsing a study imports NumPy.
    """
    presets, unparsed = {}, list_shipped_presets() if titles_only else {}
    for name, path in list_preset_paths().items():
        try:
            presets[name] = _read_title(path) if name in unparsed else read_preset(path)
        except InputError as error:
            _log.warning("Skipped an invalid preset. %s", error)
    return presets


def _read_title(path: Path) -> Preset:
    with open_document(path, "TOML") as table:
        return Preset(path.stem.lower(), {}, title=table["title"], path=path)


def read_preset(path: Path) -> Preset:
    """Read the preset in the TOML file `path`, or raise InputError."""
    with open_document(path, "TOML") as table:
        text_fields: dict[str, Any] = {key: str(table.pop(key, "")).strip() for key in PRESET_TEXT_FIELDS}
        figure = require_mapping(table.pop("figure", {}), "figure")
        pages = table.pop("tour", [])
        version, has_named_experiments = table.pop("format"), "experiments" in table
        experiment_tables = (
            require_mapping(table.pop("experiments"), "experiments") if has_named_experiments else {"main": table}
        )
        if has_named_experiments and table:
            raise InputError(f"Beside [experiments.NAME] tables, {next(iter(table))} belongs inside one of them.")
        if not experiment_tables:
            raise InputError("There is no experiment.")
        experiments = {
            name: load_stored_experiment(each, version, path.parent) for name, each in experiment_tables.items()
        }
        if version > 1:
            for experiment in experiments.values():
                reject_thousands_separators(experiment.model, "; ".join(list_schedules(experiment.settings)))
        tour = read_tour(pages, experiments, version)
    return Preset(path.stem.lower(), experiments, **text_fields, figure=figure, tour=tour, path=path)


def save_preset(preset: Preset, path: Path | None = None, overwrite: bool = False) -> Path:
    """Write a preset as TOML, and return its path.

    Parameters
    ----------
    preset : Preset
        The preset to write. Its in-memory input files are written to the same directory.
    path : Path, optional
        The default is the preset's name in the user's preset directory.
    overwrite : bool
        Whether an existing file may be replaced.
    """
    import tomli_w

    path = path or get_user_preset_path(preset.name)
    tables = {name: serialize_experiment(experiment, path.parent) for name, experiment in preset.experiments.items()}
    document: dict[str, object] = {"format": FORMAT}
    document |= {key: text for key in PRESET_TEXT_FIELDS if (text := getattr(preset, key))}
    document |= tables["main"] if list(tables) == ["main"] else {"experiments": tables}
    if preset.figure:
        document["figure"] = preset.figure
    if preset.tour:
        document["tour"] = [page.raw_table for page in preset.tour]
    try:
        content = tomli_w.dumps(document).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not overwrite:
            raise InputError(f"{path} already exists.")
        for experiment in preset.experiments.values():
            copy_input_files(experiment, path.parent)
        with write_atomically(path) as file:
            file.write(content)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
    return path


def _find_preset_files(directory: Path) -> dict[str, Path]:
    def get_natural_sort_key(path: Path) -> tuple[int, list[str]]:  # fig9 before fig10
        return len(path.parts), [part.zfill(9) if part.isdigit() else part for part in re.split(r"(\d+)", path.stem)]

    return {path.stem.lower(): path for path in sorted(directory.rglob("[!.]*.toml"), key=get_natural_sort_key)}


def get_user_preset_path(raw_name: str) -> Path:
    """Return the path for a user's preset named `raw_name`. Raise InputError if the name is invalid or reserved."""
    name = "-".join(raw_name.lower().removesuffix(".toml").split())
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise InputError(f"{raw_name!r} cannot name a preset. Use up to 100 letters, digits, dots and hyphens.")
    if name in list_shipped_presets() or name in get_built_in_models():
        raise InputError(f"{name} is the name of a model or preset that comes with socsim. Choose another.")
    return get_user_preset_directory() / f"{name}.toml"
