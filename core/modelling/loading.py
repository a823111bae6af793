"""The one step that reads a model's input files: each is read once, hashed, and parsed from the same bytes."""

import hashlib
import logging
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ..errors import InputError
from .inputs import InputData, InputLoader, InputPath, OptionsKey, get_parsed_data
from .model import Model

# The option sets with which to parse each combination of a loader's files. An absent file has an empty path.
LoadRequests = Mapping[tuple[str, ...], Sequence[OptionsKey]]
LoadedPaths = dict[tuple[str, str], str]  # by parameter and path as written

_log = logging.getLogger("socsim.reading")
_lock = threading.Lock()  # without it, threads that miss the cache together would each parse the file
_reported: WeakSet[InputData] = WeakSet()


def load_values(model: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    """Load the input files of one run, and log what was read.

    Parameters
    ----------
    model : Model
        Its `File` parameters declare the loaders.
    values : mapping
        Checked values.

    Returns
    -------
    dict
        The values, with an `InputPath` in place of each path.
    """
    loaded = dict(values)
    for loader in model.loaders:
        requests = {tuple(values.get(name, "") for name in loader.files): [loader.get_key(values)]}
        loaded |= {name: path for (name, _), path in load_files(loader, requests).items()}
    report_inputs(loaded.values())
    return loaded


def load_files(loader: InputLoader, requests: LoadRequests) -> LoadedPaths:
    """Read and parse the files of one loader, unless their paths already hold the data.

    Parameters
    ----------
    loader : InputLoader
        Says which parameters name the files.
    requests : mapping
        The option sets for each combination of paths. One without the loader's first file is skipped.

    Returns
    -------
    dict
        An `InputPath` for each parameter and path.
    """
    requests = {paths: keys for paths, keys in requests.items() if paths[0]}
    named = {(name, path): path for paths in requests for name, path in zip(loader.files, paths, strict=True) if path}
    if all(get_parsed_data(paths).keys() >= set(keys) for paths, keys in requests.items()):
        return named
    versions = {key: _FileVersion.create(*key) for key in named}
    combinations = tuple(
        (tuple(versions[key] for key in zip(loader.files, paths, strict=True) if key[1]), tuple(keys))
        for paths, keys in requests.items()
    )
    with _lock:
        loaded = _read_and_parse(loader, combinations)
    # The cache may have been filled under another spelling of the paths.
    return {key: loaded[versions[key]].with_path(path) for key, path in named.items()}


@dataclass(frozen=True)
class InputReference:
    """What another process needs to load the same input: no parsed data, and bytes only if they are not on disk."""

    parameter: str
    written_path: str  # as the runs' values have it
    path: str  # absolute, if it is on disk
    sha256: str
    content: bytes | None
    keys: Mapping[tuple[str, ...], Sequence[OptionsKey]]  # those of `InputPath.parsed`

    @classmethod
    def create(cls, parameter: str, path: str, sha256: str) -> "InputReference":
        content, parsed = (path.content, path.parsed) if isinstance(path, InputPath) else (None, {})
        location = str(Path(path).expanduser().absolute() if content is None else path)
        return cls(
            parameter, str(path), location, sha256, content, {hashes: [*by_key] for hashes, by_key in parsed.items()}
        )


def load_references(model: Model, references: Sequence[InputReference]) -> LoadedPaths:
    """Load inputs in another process than the one that named them.

    Parameters
    ----------
    model : Model
        Its `File` parameters declare the loaders.
    references : sequence of InputReference
        One for each file.

    Returns
    -------
    dict
        The value to use for each parameter and written path.

    Raises
    ------
    InputError
        If a file cannot be read, or has another hash than its reference.
    """
    local_paths = [
        each.path if each.content is None else InputPath(each.path, each.sha256, each.content) for each in references
    ]
    located = list(zip(references, local_paths, strict=True))
    paths_by_hash = {(each.parameter, each.sha256): path for each, path in located}
    loaded: LoadedPaths = {}
    for loader in model.loaders:
        requests = {}
        for each, path in located:
            if each.parameter != loader.files[0]:
                continue
            for hashes, keys in each.keys.items():
                others = list(zip(loader.files[1:], hashes, strict=True))
                if all(key in paths_by_hash for key in others if key[1]):  # it may have been loaded for a wider scan
                    requests[(path, *(paths_by_hash.get(key, "") for key in others))] = keys
        loaded |= load_files(loader, requests)
    values = {}
    for each, path in located:
        # Companion files with equal contents are loaded under one of their paths.
        value = loaded.get((each.parameter, path)) or loaded.get(
            (each.parameter, paths_by_hash[each.parameter, each.sha256]), path
        )
        if (value.sha256 if isinstance(value, InputPath) else compute_file_hash(value)) != each.sha256:
            raise InputError(f"{value} has other contents.")
        values[each.parameter, each.written_path] = value
    return values


def compute_file_hash(path: str | Path) -> str:
    """Return the SHA-256 of the file at `path`, which no loader reads."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def report_inputs(values: Iterable[object]) -> None:
    """Log the summary of each input among `values`, unless it has been logged before."""
    parsed = [by_key for value in values if isinstance(value, InputPath) for by_key in value.parsed.values()]
    unreported = [data for by_key in parsed for data in by_key.values() if data not in _reported]
    _reported.update(unreported)
    for summary in dict.fromkeys(data.summary for data in unreported if data.summary):
        _log.info(summary)


@dataclass(frozen=True)
class _FileVersion:
    """A cache key for the present content of a parameter's file, by whichever path it is named."""

    parameter: str
    identity: object
    path: Path = field(compare=False)
    content: bytes | None = field(compare=False)

    @classmethod
    def create(cls, parameter: str, path: str) -> "_FileVersion":
        if isinstance(path, InputPath) and path.content is not None:
            return cls(parameter, path.sha256, Path(path), path.content)
        if "\0" in path:
            raise InputError(f"{path!r} cannot be a file's path.")
        location = Path(path).expanduser()
        return cls(parameter, get_file_status(location) or path, location, None)


def get_file_status(path: str | Path) -> tuple[int, ...]:
    """Return numbers that change whenever the file at `path` does, its inode first. Empty if it does not exist."""
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_dev
    return ()


@lru_cache(maxsize=8)
def _read_and_parse(
    loader: InputLoader, combinations: tuple[tuple[tuple[_FileVersion, ...], tuple[OptionsKey, ...]], ...]
) -> dict[_FileVersion, InputPath]:
    from ..io.input_files import InputFile, read_input_file  # it imports NumPy

    remaining_uses = Counter(version.identity for versions, _ in combinations for version in versions)
    by_identity: dict[object, InputFile] = {}  # one file may serve two parameters, or several combinations
    paths: dict[_FileVersion, InputPath] = {}
    for versions, keys in combinations:
        for version in versions:
            if version.content is not None:
                by_identity[version.identity] = InputFile(version.path, version.content)
            elif version.identity not in by_identity:
                by_identity[version.identity] = read_input_file(version.path, loader.get_size_limit(version.path))
        files = {version.parameter: by_identity[version.identity] for version in versions}
        for version in versions:
            paths.setdefault(version, InputPath(str(version.path), files[version.parameter].sha256, version.content))
            remaining_uses[version.identity] -= 1
            if not remaining_uses[version.identity]:
                del by_identity[version.identity]
        first = paths[versions[0]]
        hashes = tuple(files[name].sha256 if name in files else "" for name in loader.files[1:])
        parsed = {key: loader.parse(files, loader.get_options(key)) for key in keys}
        first.parsed = {**first.parsed, hashes: {**first.parsed.get(hashes, {}), **parsed}}
    return paths
