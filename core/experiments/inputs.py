"""Loading an experiment's input files, and converting data frames and graphs to in-memory files."""

import logging
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..modelling.inputs import InputData, InputLoader, InputPath, OptionsKey
from ..modelling.loading import LoadedPaths, LoadRequests, load_files, report_inputs
from ..modelling.model import Model
from ..modelling.parameters import Real
from ..modelling.schedule import list_scheduled_values
from ..models.network.inputs import NETWORK_LOADER, READER_VERSION
from .experiment import Experiment, Follows, Setting
from .file_settings import replace_paths
from .points import list_distinct_settings, list_levels


def load_inputs(experiment: Experiment) -> Experiment:
    """Read, hash and parse the files that an experiment names, and log what was read.

    Nothing else reads them. Files that the experiment has already loaded are not read again.

    Parameters
    ----------
    experiment : Experiment
        Its files are parsed with every set of options among its runs.

    Returns
    -------
    Experiment
        Its `File` settings are instances of `InputPath`, which hold the data and the hashes.
    """
    if not experiment.model.loaders:
        return experiment
    experiment = _drop_redundant_reader_version(experiment)
    loaded: LoadedPaths = {}
    for loader in experiment.model.loaders:
        loaded |= load_files(loader, _list_load_requests(loader, experiment))
    report_inputs(loaded.values())
    return replace_paths(experiment, loaded)


def _list_load_requests(loader: InputLoader, experiment: Experiment) -> LoadRequests:
    """Return each combination of the loader's files among the experiment's runs, with the options that read it."""
    requests: dict[tuple[Any, ...], dict[OptionsKey, None]] = {}
    for settings in list_distinct_settings(experiment, (*loader.files, *loader.option_defaults, "schedule")):
        keys = dict.fromkeys(_list_option_keys(loader, experiment.model, settings))
        for paths in product(*(list_levels(settings.get(name, "")) for name in loader.files)):
            requests.setdefault(paths, {}).update(keys)
    return {paths: list(keys) for paths, keys in requests.items()}


def _list_option_keys(loader: InputLoader, model: Model, settings: Mapping[str, Setting]) -> list[OptionsKey]:
    """Return each combination of the loader's options in `settings`, which have no column of points."""
    levels: list[Any] = []
    schedule = str(settings.get("schedule", ""))
    for name, default in loader.option_defaults.items():
        setting = settings.get(name, default)
        if isinstance(setting, Follows):
            raise InputError(f"{name} decides how a file is read, so it cannot follow {setting.name}.")
        scheduled = list_scheduled_values(model, schedule, name) if name in loader.live_options else []
        levels.append(dict.fromkeys([*list_levels(setting), *scheduled]))
    return list(product(*levels))


def _drop_redundant_reader_version(experiment: Experiment) -> Experiment:
    """Unset `reader_version` where the present rules give the same network, so that an earlier scan can be extended."""
    settings = experiment.settings
    version = settings.get(READER_VERSION.name)
    if not isinstance(version, str) or version == READER_VERSION.default or not settings.get("graph"):
        return experiment
    if any(map(NETWORK_LOADER.find_data, _list_text_values(experiment))):  # the comparison was made when it was loaded
        return experiment
    others = {name: setting for name, setting in settings.items() if name != READER_VERSION.name}
    current, earlier_data = replace(experiment, settings=others), _parse_networks(experiment)
    with suppress(InputError):
        pairs = zip(_parse_networks(current), earlier_data, strict=True)
        if all(now.data.network.equals(then.data.network) for now, then in pairs):
            return current
    logging.getLogger("socsim.reading").warning(
        f"{settings['graph']} is read by the rules of format {version}, as it was then. "
        f"The present rules read it differently: for those, add reader_version={READER_VERSION.default}."
    )
    return experiment


def _parse_networks(experiment: Experiment) -> list[InputData]:
    loaded = load_files(NETWORK_LOADER, _list_load_requests(NETWORK_LOADER, experiment))
    return _list_input_data(NETWORK_LOADER, replace_paths(experiment, loaded))


def _list_input_data(loader: InputLoader, experiment: Experiment) -> list[InputData]:
    """Return the data of each combination of files and options in a loaded `experiment`."""
    requests = _list_load_requests(loader, experiment)
    return [
        loader.get_data({**dict(zip(loader.files, paths, strict=True)), **loader.get_options(key)})
        for paths, keys in requests.items()
        for key in keys
        if paths[0]
    ]


def get_input_labels(experiment: Experiment) -> dict[str, str]:
    """Return the options that loading `experiment` inferred for all its runs, such as which label is which group."""
    labels: dict[str, str] = {}
    for loader in experiment.model.loaders:
        inferred = [data.labels for data in _list_input_data(loader, experiment)]
        is_always_read = all(paths[0] for paths in _list_load_requests(loader, experiment))
        if not is_always_read:
            continue
        for name, text in inferred[0].items():
            if all(each.get(name) == text for each in inferred):
                labels[name] = text
    return labels


def list_measured_parameters(experiment: Experiment) -> list[str]:
    """Return the parameters whose values follow from the files of a loaded `experiment`."""
    measure = experiment.model.measure
    return list({name: None for values in _list_text_values(experiment) for name in measure(values)}) if measure else []


def _list_text_values(experiment: Experiment) -> list[dict[str, str]]:
    """Return the settings that are strings, for each distinct row of the points. A list gives its first level."""
    by_name = experiment.model.parameters_by_name
    names = [name for name in experiment.settings if not isinstance(by_name[name], Real)]
    return [
        {name: value for name, setting in settings.items() if isinstance(value := list_levels(setting)[0], str)}
        for settings in list_distinct_settings(experiment, names)
    ]


def has_data_objects(value: object) -> bool:
    """Return True if `value` is a data frame or a graph, or a list that has one."""
    return any(map(is_data_object, value if isinstance(value, list | tuple) else [value]))


def is_data_object(value: object) -> bool:
    """Return True if `value` is a pandas data frame or a networkx graph."""
    networkx, pandas = sys.modules.get("networkx"), sys.modules.get("pandas")  # a caller who has one has imported it
    return bool(networkx and isinstance(value, networkx.Graph)) or bool(pandas and isinstance(value, pandas.DataFrame))


def serialize_objects(experiment: Experiment, objects: Mapping[str, Any]) -> dict[str, Any]:
    """Convert data frames and graphs to in-memory files that hold only what the model uses.

    Parameters
    ----------
    experiment : Experiment
        Has all the other settings, which decide what is used.
    objects : mapping
        The data frames and graphs, or lists of them, by parameter.

    Returns
    -------
    dict
        `objects`, with an `InputPath` in place of each one that a loader accepts.
    """
    converted = dict(objects)
    for loader in experiment.model.loaders:
        if objects.keys().isdisjoint(loader.files):
            continue
        settings = {name: list_levels(path) for name in loader.files if (path := experiment.settings.get(name))}
        settings |= {
            name: value if isinstance(value, list | tuple) else [value]
            for name, value in objects.items()
            if name in loader.files
        }
        if loader.files[0] not in settings:
            raise InputError(f"{loader.files[1]} describes a file that is not named. Give {loader.files[0]} too.")
        keys = {key: None for keys in _list_load_requests(loader, experiment).values() for key in keys}
        paths: dict[str, dict[object, None]] = {name: {} for name in objects.keys() & loader.files}
        for combination in product(*settings.values()):
            items = dict(zip(settings, combination, strict=True))
            if any(map(is_data_object, combination)):
                sources = {name: item if is_data_object(item) else _get_source(item) for name, item in items.items()}
                for name, file in loader.serialize(sources, list(map(loader.get_options, keys))).items():
                    items[name] = InputPath(file.path.name, file.sha256, file.content)
            for name, path in items.items():
                paths.setdefault(name, {})[path] = None
        converted |= {name: list(distinct) for name, distinct in paths.items()}
    return converted


def _get_source(path: Any) -> object:
    from ..io.input_files import InputFile  # it imports NumPy

    is_in_memory = isinstance(path, InputPath) and path.content is not None
    return InputFile(Path(path), path.content) if is_in_memory else Path(path).expanduser()
