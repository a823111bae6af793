"""Hashes of the user's code that a model reaches, so that rows of two versions of it never share a result.

The hashes describe the objects in memory, since that is what runs. They are grouped by the module that defines them:

- `definitions` covers functions, classes, constants and arrays. Line numbers, comments and unused names do not count.
- `state` covers other objects, such as a dictionary. Runs may change those, as when they fill a cache.
- `source` covers the module's file, if it has one.
"""

import dis
import hashlib
import inspect
import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..modelling.model import Model

CodeHashes = dict[str, dict[str, str]]  # by module name, then by "definitions", "state" or "source"

DECLARATION = "<declaration>"  # in place of a module name, for the values that the model's declaration holds
MODEL_FILE_MODULE = "socsim_model_file"  # the `__name__` of every model file
_SCALARS = (type(None), int, float, complex, str, bytes, range, np.generic)
_DYNAMIC_LOOKUPS = {"getattr", "globals", "vars", "eval"}
_STANDARD_LIBRARY = f"{Path(inspect.__file__).parent}{os.sep}"
_INSTALLED_PACKAGE = re.compile(r"[/\\](site|dist)-packages[/\\]")
_MAX_DEPTH = 50
_changes_by_runs: set[tuple[str, str]] = set()  # a module's state hashes before and after runs in this process


def compute_code_hashes(model: Model) -> CodeHashes:
    """Hash the user's code and constants that a model reaches.

    Parameters
    ----------
    model
        Any model. One that reaches no user code gives an empty dictionary.
    """
    return _CodeHasher(model.get_unscheduled()).compute_hashes()


def find_changed_modules(recorded: CodeHashes, current: CodeHashes, same_python: bool = True) -> list[str]:
    """Return the names of the modules whose code or constants have changed.

    Parameters
    ----------
    recorded, current
        Results of `compute_code_hashes`.
    same_python
        Whether one version of Python computed both. If not, bytecode differs, so the source files are compared.
    """
    changed = []
    for name in sorted(recorded.keys() & current.keys()):
        differing = {key for key, digest in current[name].items() if recorded[name].get(key) != digest}
        if same_python:
            is_changed = "definitions" in differing or {"state", "source"} <= differing
        else:
            is_changed = "source" in differing
        if is_changed:
            changed.append(name)
    return changed


def has_same_state(recorded: CodeHashes, current: CodeHashes) -> bool:
    """Return whether the mutable objects and the libraries' versions are equal, except for changes that runs made.

    Parameters
    ----------
    recorded, current
        Results of `compute_code_hashes`.
    """
    pairs = ((recorded[name].get("state"), current[name]["state"]) for name in recorded.keys() & current.keys())
    return all(before == after or (before, after) in _changes_by_runs for before, after in pairs)


@contextmanager
def track_state_changes(model: Model) -> Iterator[None]:
    """Attribute any change of the mutable objects of `model` inside this block to its runs, and not to the user."""
    before = compute_code_hashes(model)
    try:
        yield
    finally:
        after = compute_code_hashes(model) if before else {}
        _changes_by_runs.update((before[name]["state"], after[name]["state"]) for name in before.keys() & after.keys())


def get_user_modules() -> dict[str, ModuleType]:
    """Return the imported modules that are not part of socsim, the standard library or an installed package."""
    return {
        name: module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] != "socsim" and _is_user_path(_get_module_path(module))
    }


def _is_user_package(name: str) -> bool:
    """Return whether a top-level module is the user's, without importing it."""
    if name == "socsim" or not (spec := find_spec(name)):
        return False
    return _is_user_path(spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None))


def _get_module_path(module: Any) -> str | None:
    namespace = getattr(module, "__dict__", {})
    path = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
    return path if isinstance(path, str) else None


@lru_cache(maxsize=8192)  # it is called for every imported module
def _is_user_path(path: str | None) -> bool:
    return isinstance(path, str) and not (path.startswith(_STANDARD_LIBRARY) or _INSTALLED_PACKAGE.search(path))


class _Entry(NamedTuple):
    module: str
    name: str
    value: Any
    definition_hash: str
    state_hash: str  # empty if the value has no mutable part


class _CodeHasher:
    """Traverses the objects that a model reaches. User functions and classes are queued, and referred to by name."""

    def __init__(self, model: Model) -> None:
        self._model = model
        simulation = getattr(model.simulation, "func", model.simulation)
        # A model that is installed as a package is user code too.
        self._model_packages = {_get_package(simulation), _get_package(model.vector_field)} - {"socsim"}
        self._model_packages -= sys.stdlib_module_names
        self._entries: list[_Entry] = []
        self._assigned_globals: set[tuple[str, str]] = set()  # variables, such as counters, by module and name
        self._files: dict[str, str] = {}
        self._queue: deque[Any] = deque()
        self._visited: dict[int, Any] = {}  # holds each object, so that its id is not reused
        self._used_names: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        self._hashed_attributes: set[tuple[str, str]] = set()

    def compute_hashes(self) -> CodeHashes:
        model = self._model
        defaults = tuple(model.derived_defaults.values())  # the sidecar records the other defaults
        self._record(DECLARATION, "", (model.simulation, model.vector_field, model.measure, defaults))
        self._record(DECLARATION, "actions", tuple(p.default for action in model.actions for p in action.parameters))
        while self._queue or self._hash_used_attributes():
            while self._queue:
                definition = self._queue.popleft()
                if isinstance(definition, type):
                    self._hash_class(definition)
                else:
                    self._hash_function(definition)
        if all(entry.module == DECLARATION for entry in self._entries):
            return {}
        return self._group_by_module()

    def _group_by_module(self) -> CodeHashes:
        groups: dict[str, dict[str, set[str]]] = defaultdict(lambda: {"definitions": set(), "state": set()})
        for entry in self._entries:
            is_variable = (entry.module, entry.name) in self._assigned_globals
            groups[entry.module]["state" if is_variable else "definitions"].add(entry.definition_hash)
            groups[entry.module]["state"].add(entry.state_hash)
        # After `from helper import SETTINGS`, only the object's identity shows which file defines it.
        mutable_hashes = {id(entry.value): entry.state_hash for entry in self._entries if entry.state_hash}
        for name, module in get_user_modules().items():
            for value in list(vars(module).values()):
                if id(value) in mutable_hashes and not isinstance(value, ModuleType | type | FunctionType):
                    groups[name]["state"].add(mutable_hashes[id(value)])
                    self._record_file(name, getattr(module, "__file__", None))
        hashes = {
            module: {key: _hash_text(repr(sorted(digests))) for key, digests in groups[module].items()}
            for module in sorted(groups)
        }
        for name, path in self._files.items():
            with suppress(OSError):
                hashes[name]["source"] = _hash_text(Path(path).read_text("latin-1"))
        return hashes

    def _record(self, module: str, name: str, value: Any) -> None:
        state: list[Any] = []
        definition_hash = _hash_text(repr((name, self._describe(value, state, 0))))
        self._entries.append(_Entry(module, name, value, definition_hash, _hash_text(repr(state)) if state else ""))

    def _hash_function(self, function: FunctionType) -> None:
        module, names = str(function.__module__), set()
        for code in iter_code_objects(function.__code__):
            constants = tuple(constant for constant in code.co_consts if not isinstance(constant, CodeType))
            names |= {*code.co_names, *(constant for constant in constants if isinstance(constant, str))}
            signature = code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, constants
            self._record(module, code.co_qualname, signature)
            stores = (each.argval for each in _list_instructions(code) if each.opname == "STORE_GLOBAL")
            self._assigned_globals |= {(module, name) for name in stores}
            for imported in self._import_user_modules(code, function.__globals__):
                self._record(module, "import", imported)
        self._record(module, function.__qualname__, _get_bound_values(function))
        self._used_names |= names
        self._record_file(module, function.__globals__.get("__file__"))
        for name in sorted(_select_names(function.__globals__, names)):
            self._record(module, name, function.__globals__[name])

    def _hash_class(self, cls: type) -> None:
        self._record(cls.__module__, cls.__qualname__, cls.__bases__)
        for name, value in list(vars(cls).items()):
            if not name.startswith("__") or isinstance(value, FunctionType):
                self._record(cls.__module__, f"{cls.__qualname__}.{name}", value)

    def _hash_used_attributes(self) -> bool:
        """Hash the attributes of imported user modules that any function names. Return whether there were new ones."""
        previous_count = len(self._hashed_attributes)
        for module_name, module in list(self._modules.items()):
            for name in sorted(_select_names(vars(module), self._used_names)):
                if (module_name, name) not in self._hashed_attributes:
                    self._hashed_attributes.add((module_name, name))
                    self._record(module_name, name, vars(module)[name])
                    self._record_file(module_name, getattr(module, "__file__", None))
        return len(self._hashed_attributes) > previous_count

    def _record_file(self, module: str, path: str | None) -> None:
        if path:
            self._files[module] = path

    def _describe(self, value: Any, state: list[Any], depth: int) -> Any:
        """Return a description of the immutable part of `value`, and append those of its mutable parts to `state`."""
        if isinstance(value, _SCALARS):
            return repr(value)
        describe = partial(self._describe, state=state, depth=depth + 1)
        if isinstance(value, Enum):
            return value.name, describe(value.value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
        if depth > _MAX_DEPTH:
            return None
        if isinstance(value, tuple):
            return [describe(item) for item in value]
        if isinstance(value, frozenset):
            return sorted(repr(describe(item)) for item in value)
        if isinstance(value, partial):
            return describe((value.func, value.args, tuple(value.keywords.items())))
        if isinstance(value, MethodType):
            return describe((value.__func__, value.__self__))
        if isinstance(value, property):
            return describe((value.fget, value.fset))
        if isinstance(value, cached_property):
            return describe(value.func)
        if isinstance(value, staticmethod | classmethod):
            return describe(value.__func__)
        if isinstance(value, ModuleType | FunctionType | type):
            return self._describe_definition(value, state, depth)
        # Numba's dispatchers, and `functools.cache`
        if callable(wrapped := inspect.getattr_static(value, "__wrapped__", None)):
            return describe(wrapped)
        if id(value) not in self._visited:
            self._visited[id(value)] = value
            if _get_package(type(value)) == "socsim":  # socsim's objects are only traversed, to find user functions
                self._describe(self._get_contents(value), [], depth + 1)
            else:
                state.append(describe(self._get_contents(value)))
        is_builtin = inspect.isroutine(value) or isinstance(value, np.ufunc)
        return describe(type(value)), getattr(value, "__name__", "") if is_builtin else ""

    def _describe_definition(self, value: Any, state: list[Any], depth: int) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        package, is_new = module.partition(".")[0], id(value) not in self._visited
        self._visited[id(value)] = value
        if not self._is_user_module(module):
            if package != "socsim":  # an upgrade of a library may change the results
                state.append(str(getattr(sys.modules.get(package), "__dict__", {}).get("__version__", "")))
            if is_new and isinstance(value, FunctionType):  # a closure or a decorator may hold the user's function
                self._describe(_get_bound_values(value), [], depth + 1)
            if package == "socsim":
                return package  # its names change between releases
        elif isinstance(value, ModuleType):
            self._modules[module] = value
        elif is_new:
            self._queue.append(value)
        return module, getattr(value, "__qualname__", "")

    def _get_contents(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, dict):
            return tuple(value.items())
        if isinstance(value, set):
            return (frozenset(value),)
        if isinstance(value, list | deque):
            return tuple(value)
        if hasattr(type(value), "to_numpy"):  # a data frame
            return tuple(value.to_numpy().tolist())
        if _get_package(type(value)) == "socsim" or self._is_user_module(type(value).__module__):
            return tuple(getattr(value, "__dict__", {}).items())
        return ()

    def _is_user_module(self, name: str) -> bool:
        package = name.partition(".")[0]
        if package == "socsim":
            return False
        if package in self._model_packages or package == "__main__" or name not in sys.modules:
            return True
        return _is_user_path(_get_module_path(sys.modules[name]))

    def _import_user_modules(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[ModuleType]:
        """Perform the import statements in a function's body that name user modules."""
        instructions = _list_instructions(code)
        for index, instruction in enumerate(instructions):
            if instruction.opname != "IMPORT_NAME":
                continue
            name, level, from_list = instruction.argval, instructions[index - 2].argval, instructions[index - 1].argval
            package = name.partition(".")[0]
            with suppress(Exception):  # the run that executes a failing import reports it
                if level or package in self._model_packages or _is_user_package(package):
                    yield __import__(name, namespace, None, from_list or (), level)


@lru_cache(maxsize=1024)
def _list_instructions(code: CodeType) -> list[dis.Instruction]:
    return [instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG"]


def iter_code_objects(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and then the code of each function and comprehension nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iter_code_objects(constant)


def _get_bound_values(function: FunctionType) -> tuple[Any, ...]:
    """Return the function's defaults, and the values in its closure."""
    values = [function.__defaults__, tuple((function.__kwdefaults__ or {}).items())]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has not been assigned
            values.append(cell.cell_contents)
    return tuple(values)


def _select_names(namespace: Mapping[str, Any], used_names: set[str]) -> list[str]:
    """Return the names in `namespace` that code with `used_names` can read. A dynamic lookup can call any function."""
    is_dynamic = not used_names.isdisjoint(_DYNAMIC_LOOKUPS)
    return [
        name
        for name, value in list(namespace.items())
        if not name.startswith("__") and (name in used_names or (is_dynamic and inspect.isroutine(value)))
    ]


def _get_package(value: Any) -> str:
    return str(getattr(value, "__module__", None) or "builtins").partition(".")[0]


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
