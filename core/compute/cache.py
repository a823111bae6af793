"""The cache of compiled kernels in the user's cache directory. All use of numba's private cache interface is here.

numba's own `cache=True` is insufficient. It misses a change to a callee or a constant in another file, and before it
loads anything it imports its whole compiler, which a command with a warm cache never needs.
"""

import hashlib
import io
import itertools
import logging
import os
import pickle
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numba.core import bytecode, caching, ccallback, compiler, environment, imputils, serialize
from numba.core.runtime import rtsys
from numba.core.typing import templates

from .background_compile import start_triggered_tasks
from .fingerprint import Fingerprint, is_built_in
from .pipeline import KernelCompiler
from .symbols import resolve_symbol

log = logging.getLogger("socsim.compiling")

MAX_USER_FILE_COUNT = 200  # of users' compiled functions. The least recently used are deleted
MAX_USER_BYTES = 100 * 2**20


def _randomise_symbol_names() -> None:
    """Start numba's function counter at a random number.

    Machine code is linked by a name that includes this counter. If every process started at 1, two versions of a
    function that two processes had cached could have one name, and a process that loaded both would run only one.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


_randomise_symbol_names()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_randomise_symbol_names)


@cache
def _get_cache_directory() -> Path:
    """Return the cache directory. Its name includes the processor, because cluster nodes share home directories."""
    processor = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    features = numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_") and "THREAD" not in item[0])
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    key = hashlib.sha256(repr((versions, features, settings)).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):  # kernels use the vectors' operators without naming them
        key.update(path.read_bytes())
    return (
        Path(os.environ.get("SOCSIM_CACHE") or platformdirs.user_cache_path("socsim"))
        / f"{processor}-{key.hexdigest()[:16]}"
    )


def _describe_type(numba_type: Any) -> Any:
    """Describe a numba type, including the order of a named tuple's fields, which its name omits."""
    return (
        str(numba_type),
        getattr(numba_type, "fields", ()),
        [_describe_type(part) for part in getattr(numba_type, "types", ())],
    )


@cache
def _hash_package_source() -> str:
    """Return a hash of socsim's source. A fingerprint does not see the overloads that users' functions call."""
    paths = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _has_foreign_extensions() -> bool:
    """Return whether code outside numba and socsim has extended numba, which changes what a name compiles to."""
    typing, lowering = templates.builtin_registry, imputils.builtin_registry
    definitions = [entry[0] for entry in (*lowering.functions, *lowering.getattrs)]
    for template in (*typing.functions, *typing.attributes):
        definition = getattr(template, "_overload_func", template)
        definitions.append(template.key if definition.__qualname__.startswith("register_jitable.") else definition)
    return any((each.__module__ or "numba").partition(".")[0] not in ("numba", "socsim", "abc") for each in definitions)


def _restore_environment(name: str, constants: list[Any]) -> Any:
    if (restored := environment.lookup_environment(name)) is None:
        restored = environment.Environment({"__name__": __name__})
        restored.env_name, restored.consts[:] = name, constants
        environment.Environment._memo[name] = restored
    return restored


class _Pickler(serialize.NumbaPickler):
    """Stores a function's environment without its module, since a model file cannot be imported."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, environment.Environment):
            return _restore_environment, (value.env_name, value.consts)
        return super().reducer_override(value)


def _list_external_symbols(compiled: Any) -> list[str]:
    module = compiled.library._final_module
    names = [value.name for value in (*module.functions, *module.global_variables) if value.is_declaration]
    return [name for name in names if not name.startswith("llvm.")]


class _Cache(caching.NullCache):
    """A cache with a file for each fingerprint and signature. A corrupt or unwritable file causes recompilation."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def _get_file_name(self, signature: Any, description: Any) -> str:
        arguments = [_describe_type(numba_type) for numba_type in getattr(signature, "args", signature)]
        key = hashlib.sha256(repr((description, self._options, arguments)).encode())
        return f"{self._function.__name__.strip('<>')}-{key.hexdigest()[:32]}"

    def _get_path(self, signature: Any) -> Path | None:
        fingerprint = Fingerprint(self._function)
        return None if fingerprint.opaque else _get_cache_directory() / self._get_file_name(signature, fingerprint.key)

    def load_overload(self, signature: Any, context: Any) -> Any:
        is_persistent = False
        if path := self._get_path(signature):
            with suppress(OSError, ImportError, AttributeError):  # absent, or it names a class that has moved
                stored = path.read_bytes()
                if stored[:32] == hashlib.sha256(stored[32:]).digest():  # else corrupt, or still being written
                    rtsys.initialize(context)
                    symbols, state = pickle.loads(stored[32:])
                    is_defined = context.codegen()._engine.is_symbol_defined
                    if all(is_defined(name) or resolve_symbol(name) for name in symbols):  # else LLVM would abort
                        self._record_hit(path)
                        return compiler.CompileResult._rebuild(context, *state)
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                is_persistent = os.access(path.parent, os.W_OK)
        self._prepare_compilation(is_persistent)
        return None

    def _record_hit(self, path: Path) -> None:
        """Do nothing: built-in kernels are never evicted."""

    def _prepare_compilation(self, is_persistent: bool) -> None:
        log.info(f"Compiling for this processor. It takes a few seconds{', once' if is_persistent else ''}.")
        if is_persistent:
            start_triggered_tasks(self._function)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (path := self._get_path(signature)) and not compiled.library.has_dynamic_globals:
            _Pickler(buffer := io.BytesIO()).dump((_list_external_symbols(compiled), compiled._reduce()))
            stored = buffer.getvalue()
            try:
                path.write_bytes(hashlib.sha256(stored).digest() + stored)
            except OSError:
                log.warning(
                    f"Cannot store compiled code in {_get_cache_directory().parent}, so every command compiles again. "
                    "Set the environment variable SOCSIM_CACHE to a directory that you can write to."
                )


class _UserCache(_Cache):
    """The cache of a function that contains a user's code. Its files share a directory of bounded size."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], fingerprint: Fingerprint) -> None:
        super().__init__(function, options)
        self._fingerprint = fingerprint
        self._is_cacheable = not (fingerprint.opaque or _has_foreign_extensions())
        self._previous_overloads: list[Any] = []

    def _get_path(self, signature: Any) -> Path | None:
        if not self._is_cacheable:
            return None
        description = self._fingerprint.key, str(signature), _hash_package_source()
        return _get_cache_directory() / "user" / self._get_file_name(signature, description)

    def _record_hit(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path)

    def _prepare_compilation(self, is_persistent: bool) -> None:
        log.info("Compiling your model's functions. It takes a moment.")
        for helper in self._fingerprint.callees:  # each froze its globals when first called, perhaps in numba's cache
            if not is_built_in(helper):
                self._previous_overloads.append(dict(helper.overloads))  # another thread may be running them
                _reset_dispatcher(helper)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        super().save_overload(signature, compiled)
        with suppress(OSError):  # another process may be evicting too
            _evict_files(_get_cache_directory() / "user")


def _reset_dispatcher(dispatcher: Any) -> None:
    """Discard the machine code of `dispatcher`. Its `recompile` alone would lose explicit return types."""
    signatures = [] if dispatcher._can_compile else dispatcher.nopython_signatures
    dispatcher.overloads.clear()
    dispatcher.recompile()  # also empties numba's own cache
    if signatures:
        dispatcher.disable_compile(False)
        try:
            for signature in signatures:
                dispatcher.compile(signature)
        finally:
            dispatcher.disable_compile(bool(dispatcher.signatures))


def _evict_files(directory: Path) -> None:
    """Delete the least recently used files in `directory` beyond `MAX_USER_FILE_COUNT` or `MAX_USER_BYTES`."""
    statuses = {path: path.stat() for path in directory.iterdir()}
    total_bytes = 0
    for index, path in enumerate(sorted(statuses, key=lambda path: statuses[path].st_mtime_ns, reverse=True)):
        total_bytes += statuses[path].st_size
        if index >= MAX_USER_FILE_COUNT or total_bytes > MAX_USER_BYTES:
            path.unlink(missing_ok=True)


def compile_cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit` of `function` with `options`, using socsim's cache."""
    dispatcher = numba.njit(**options, pipeline_class=KernelCompiler)(function)
    dispatcher._cache = _Cache(function, options)
    return dispatcher


def compile_user_njit(function: Callable[..., Any], signature: Any, fingerprint: Fingerprint, **options: Any) -> Any:
    """Return `numba.njit` of a user's `function` with `signature` and `options`, cached under `fingerprint`."""
    dispatcher = numba.njit(**options, pipeline_class=KernelCompiler)(function)
    dispatcher._cache = _UserCache(function, options, fingerprint)
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    dispatcher.frozen_fingerprint = fingerprint  # its globals may change, but its machine code cannot
    return dispatcher


def compile_cached_cfunc(
    function: Callable[..., Any], signature: Any, *, calls_user_code: bool = False, **options: Any
) -> Any:
    """Return `numba.cfunc` of `function` with `signature` and `options`, using socsim's cache.

    If `calls_user_code` is true, it is stored with users' functions, and evicted like them.
    """
    callback = ccallback.CFunc(function, (signature.args, signature.return_type), {}, options, KernelCompiler)
    callback._cache = (
        _UserCache(function, options, Fingerprint(function)) if calls_user_code else _Cache(function, options)
    )
    callback.compile()
    return callback
