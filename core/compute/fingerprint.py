"""Everything that numba freezes into a function when it compiles it.

That is the function's code, the values of the globals, closure variables and defaults that it uses, and the same again
for each function that it calls. Two functions with equal fingerprints compile to the same machine code.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import is_jitted

# Their code changes only with their versions, which are part of the cache directory's name.
_LIBRARIES = {"numba", "numpy", "llvmlite", "builtins", "math", "cmath", "operator", "_operator", "typing"}
_LITERAL_TYPES = (type(None), int, float, complex, str, bytes, np.generic, np.dtype, numba.types.Type, ir.Type)


def is_built_in(value: Any) -> bool:
    """Return whether the function or class `value` is defined in socsim."""
    return (getattr(value, "__module__", None) or "").startswith("socsim.")


def _get_package(value: Any) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (name or "").partition(".")[0]


def _get_name(value: Any) -> str:
    return getattr(value, "__name__", "")


@cache
def _hash_code(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """Return a hash of `code` without its line numbers, and every name in it that could be a global or attribute."""
    parts: list[Any] = [code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars]
    parts += [code.co_argcount, code.co_kwonlyargcount, code.co_flags]
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner = _hash_code(constant)
            names += inner
        elif isinstance(constant, str) and constant.isidentifier():  # as in getattr(module, "name")
            names.append(constant)
        parts.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    return hashlib.sha256(repr(parts).encode()).hexdigest(), tuple(dict.fromkeys(names))


class Fingerprint:
    """A hash of everything that numba would freeze into a function if it compiled it now.

    Parameters
    ----------
    function
        A Python function, or one that numba has wrapped.

    Attributes
    ----------
    digest : str
        Changes whenever the code or a value that the function names does. Results store a revision derived from it.
    key : str
        Changes whenever `digest` does, or anything else that the function freezes, such as a helper's signature.
    callees : list
        The numba functions that it reaches, each after those that it calls.
    opaque : list
        Objects that could not be described. The digest holds their identities, so it is good only in this process,
        and only while they live.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.callees: list[Any] = []
        self.opaque: list[Any] = []
        self._seen: dict[tuple[int, tuple[str, ...]], int] = {}
        self._details: list[Any] = []  # the part of `key` that is not in `digest`
        self._names: set[str] = set()
        self._user_modules: list[ModuleType] = []
        self.digest = hashlib.sha256(repr(self._describe(function, ())).encode()).hexdigest()
        self._describe_passed_modules()
        self.key = hashlib.sha256(repr((self.digest, self._details)).encode()).hexdigest()

    def _describe_passed_modules(self) -> None:
        """Describe the attributes of users' modules that any function names, since a module can be an argument."""
        previous_count = 0
        while previous_count != len(self._seen):
            previous_count, names = len(self._seen), tuple(sorted(self._names))
            self._details += [self._describe(module, names) for module in list(self._user_modules)]

    def _describe(self, value: Any, names: tuple[str, ...]) -> Any:
        """Describe `value`. `names` are the names in the function that uses it, so the attributes that it can read."""
        if isinstance(value, np.void):
            self._details.append(str(value.dtype))
        if isinstance(value, _LITERAL_TYPES):
            return type(value).__name__, value.tobytes() if isinstance(value, np.generic) else "", str(value)
        if isinstance(value, np.ndarray):
            return str(value.dtype), value.shape, value.strides, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self._describe(item, names) for item in value]
        if isinstance(value, ModuleType) and _get_package(value) in _LIBRARIES:
            return value.__name__
        visit = id(value), names if isinstance(value, ModuleType) else ()
        if visit in self._seen:
            return self._seen[visit]
        self._seen[visit] = len(self._seen)
        if isinstance(value, ModuleType):
            if _get_package(value) != "socsim" and value not in self._user_modules:
                self._user_modules.append(value)
                if "__getattr__" in vars(value) or type(value) is not ModuleType:  # it computes attributes
                    self.opaque.append(value)
            return self._describe_names(vars(value), names)
        if is_jitted(value) and (frozen := getattr(value, "frozen_fingerprint", None)):
            self.opaque += frozen.opaque
            return frozen.key, str(value.nopython_signatures)
        if is_jitted(value):
            if not value._can_compile:
                self._details.append(str(value.nopython_signatures))
            described = sorted(value.targetoptions.items()), str(value.locals), self._describe(value.py_func, ())
            self.callees.append(value)
            return described
        if _get_package(value) in _LIBRARIES and vars(sys.modules[value.__module__]).get(_get_name(value)) is value:
            return value.__module__, _get_name(value)
        if isinstance(value, FunctionType) and hasattr(value, "symbol_name"):  # see `symbols.link_address`
            return value.symbol_name
        if isinstance(value, FunctionType):
            code, names = _hash_code(value.__code__)
            self._names.update(names)
            if "objmode" in names:  # the block runs a pickled copy of Python code
                self.opaque.append(value)
            captured = (*(cell.cell_contents for cell in value.__closure__ or ()), value.__defaults__)
            captured += tuple((value.__kwdefaults__ or {}).items())
            name = value.__module__, value.__qualname__  # of the machine code
            return name, code, self._describe(captured, names), self._describe_names(value.__globals__, names)
        if is_built_in(value) and hasattr(value, "__wrapped__"):  # an intrinsic
            return self._describe(inspect.unwrap(value), ())
        if is_built_in(value) and isinstance(value, type) and issubclass(value, tuple | Exception | numba.types.Type):
            return value.__module__, value.__name__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", 0)
        self.opaque.append(value)
        return id(value), self._describe_names(getattr(value, "__dict__", {}), (*names, "__wrapped__"))

    def _describe_names(self, namespace: Any, names: tuple[str, ...]) -> list[Any]:
        return [
            (identifier, self._describe(namespace[identifier], names))
            for identifier in names
            if identifier in namespace
        ]
