"""Model lookup by name: built-in models, those from the user's files, and those from installed packages."""

import importlib
import logging
import runpy
import sys
import traceback
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, build_unknown_name_error
from ..modelling.model import Model
from ..modelling.parameters import Real

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "socsim.models"

_registered_models: dict[str, Model] = {}
_model_files: dict[str, Path] = {}
_loaded_sources: dict[Path, dict[Path, bytes]] = {}  # by model file: its content and its helper modules', as loaded
_helper_module_names: set[str] = set()  # the modules that the last model file imported from its directory


@cache
def _import_built_in_models() -> list[Model]:
    families = (path.parent.name for path in Path(__file__).parent.glob("*/model.py"))
    return [model for name in families for model in importlib.import_module(f".{name}.model", __package__).MODELS]


@cache
def get_built_in_models() -> dict[str, Model]:
    """Return the built-in models by name, with the agent models first."""
    models = sorted(_import_built_in_models(), key=lambda model: (not model.random or model.is_node_theory, model.name))
    return {model.name: model for model in models}


def _is_built_in(model: Model) -> bool:
    return model in _import_built_in_models()


def get_loaded_models() -> dict[str, Model]:
    """Return the built-in and registered models by name. This avoids the slow search of installed packages."""
    return get_built_in_models() | _registered_models


def list_model_names() -> list[str]:
    """Return the names of all built-in, registered and installed models."""
    return list(dict.fromkeys([*get_loaded_models(), *_find_entry_points()]))


def load_all_models() -> dict[str, Model]:
    """Return all models by name. An installed model that fails to load is logged and skipped."""
    models = {}
    for name in list_model_names():
        try:
            models[name] = find_model(name)
        except InputError as error:
            logging.getLogger("socsim.models").warning("%s", error)
    return models


def find_model(name: str) -> Model:
    """Return the model called `name`, ignoring case. Raise InputError if it is unknown or fails to load."""
    key = name.strip().lower()
    if model := get_loaded_models().get(key):
        return model
    if key not in _find_entry_points():
        raise InputError(
            f"{build_unknown_name_error('model', name, list_model_names())} A model of your own needs --model-file."
        )
    entry = _find_entry_points()[key]
    try:
        model = entry.load()
    except Exception as error:  # third-party code can raise anything
        raise InputError(f"The installed model {key} ({entry.value}) does not load: {error!r}") from error
    if not isinstance(model, Model) or model.name != key:
        raise InputError(f"The entry point {key} = {entry.value} must lead to a Model named {key!r}.")
    return model


def register(model: Model) -> Model:
    """Make a model of your own known by its name, in this process.

    Parameters
    ----------
    model : Model
        Its name must not be that of a built-in model.

    Returns
    -------
    Model
        The same model.

    Examples
    --------
    >>> import dataclasses
    >>> mine = socsim.register(dataclasses.replace(socsim.start("platform").model, name="mine"))
    >>> socsim.start("mine").model is mine
    True
    """
    if _is_built_in(model):
        return model
    if model.name in get_built_in_models():
        raise InputError(f"{model.name} is the name of a built-in model. Give yours another.")
    if any(name != name.strip().lower() for name in (model.name, *model.parameters_by_name)):
        raise InputError(f"Write the names of {model.name} and of its parameters in lower case.")
    for parameter in model.parameters:
        try:
            if parameter.name not in model.derived_defaults:
                parameter.check(parameter.default)
        except InputError as error:
            advice = " Give its range with low= and high=." if isinstance(parameter, Real) else ""
            raise InputError(f"The default of {error}{advice}") from None
    _registered_models[model.name] = model
    return model


def load_model_file(path: str | Path) -> list[Model]:
    """Run a Python file, and register the models that it declares, as `--model-file` does.

    Parameters
    ----------
    path : path
        The file.

    Returns
    -------
    list of Model

    Examples
    --------
    >>> [model.name for model in socsim.load_model_file("examples/conformity.py")]
    ['conformity', 'conformity-theory']
    """
    path = Path(path).expanduser()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        names = _run_model_file(path)
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename == str(path):
            raise InputError(f"{path}, line {error.lineno}: {type(error).__name__}: {error.msg}") from error
        error_prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{_locate_error(error, [path]) or path}: {error_prefix}{error}") from error
    declared = [value for value in names.values() if isinstance(value, Model) and not _is_built_in(value)]
    if not declared:
        raise InputError(f"{path} declares no model. Assign a socsim.Model to a name, as in MODEL = Model(...).")
    _model_files.update({model.name: path for model in declared})
    helper_files = [Path(str(sys.modules[name].__file__)) for name in _helper_module_names]
    _loaded_sources[path] = {path: source} | _read_files(helper_files)
    # Any edit may change the results, so the revision is a hash of the source. It is seeded with the declared revision,
    # which covers the built-in model that the file extends. The default of 1 leaves the hash unchanged.
    return [register(replace(model, revision=zlib.crc32(source, model.revision - 1))) for model in declared]


def _run_model_file(path: Path) -> dict[str, Any]:
    """Execute a model file with the current versions of its helper modules, and return its globals."""
    from .user_code import MODEL_FILE_MODULE, get_user_modules  # it imports NumPy, which listings do not need

    while _helper_module_names:
        sys.modules.pop(_helper_module_names.pop(), None)
    importlib.invalidate_caches()
    previous_modules, previous_setting = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode hides an edit that keeps the file's size and its mtime in seconds
    try:
        # The module is not left importable, so Dask sends its code to workers that lack the file.
        return runpy.run_path(str(path), run_name=MODEL_FILE_MODULE)
    finally:
        sys.dont_write_bytecode = previous_setting
        for name, module in get_user_modules().items():
            file = Path(getattr(module, "__file__", None) or "")
            is_helper = file.suffix == ".py" and file.resolve().is_relative_to(path.resolve().parent)
            if is_helper and name not in previous_modules:
                _helper_module_names.add(name)


def get_model_file(name: str) -> Path | None:
    """Return the file from which the model called `name` was loaded, or None."""
    return _model_files.get(name)


def _read_files(paths: Iterable[Path]) -> dict[Path, bytes]:
    """Return the content of each readable file in `paths`."""
    contents = {}
    for path in paths:
        with suppress(OSError):
            contents[path] = path.read_bytes()
    return contents


def read_model_sources(path: Path) -> dict[Path, bytes]:
    """Return the present content of a model file and of the helper modules that it imported when it was loaded.

    Parameters
    ----------
    path : Path
        The model file.
    """
    return _read_files(_loaded_sources.get(path, [path]))


def is_model_current(model: Model, path: Path) -> bool:
    """Return whether a model is the one that its file declares now.

    Parameters
    ----------
    model : Model
        A model without schedule placeholders.
    path : Path
        The model file.
    """
    return _registered_models.get(model.name) is model and read_model_sources(path) == _loaded_sources.get(path)


@contextmanager
def restore_models_on_error() -> Iterator[None]:
    """Undo the block's registrations of models if it raises."""
    tables: list[dict[Any, Any]] = [_registered_models, _model_files, _loaded_sources]
    copies = [dict(table) for table in tables]
    try:
        yield
    except Exception:
        for table, copy in zip(tables, copies, strict=True):
            table.update(copy)  # other threads may be reading, so the table is never empty
            for key in table.keys() - copy.keys():
                del table[key]
        raise


def locate_model_error(error: BaseException) -> str:
    """Return "FILE, line N" for the innermost frame of an error in a loaded model file, or an empty string.

    Parameters
    ----------
    error : BaseException
        An exception with its traceback.
    """
    return _locate_error(error, [file for sources in list(_loaded_sources.values()) for file in sources])


def _locate_error(error: BaseException, paths: Iterable[Path]) -> str:
    filenames = set(map(str, paths))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in filenames]
    return f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else ""


@cache
def _find_entry_points() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {entry.name.lower(): entry for entry in entry_points(group=ENTRY_POINTS)}
