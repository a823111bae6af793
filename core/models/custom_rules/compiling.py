"""Compiling a rule together with its helper functions, and locating the source line of an error in them."""

import copy
import dis
import re
import threading
import traceback
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from time import monotonic
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

from ...compute.cache import compile_user_njit
from ...compute.fingerprint import Fingerprint
from ...errors import InputError, SocsimError, build_unknown_name_error
from ..user_code import iter_code_objects
from .arguments import Links, Rng, get_public_methods
from .step_loop import Chunk, build_step_loop

Rule = Callable[..., Any]
Compiled = Callable[[int, int, tuple[Any, ...], Chunk], int]  # see `build_step_loop`

_PREAMBLE = re.compile(r"Failed in |- Resolution failure")
_MAX_AGENTS_TO_TRACE = 50_000  # one interpreted step then takes a few seconds
_REPRODUCE_TIMEOUT_SECONDS = 2
# By fingerprint, the dtypes of `people` and `v`, and the constant option count
_compiled: dict[tuple[Any, ...], tuple[Compiled, Fingerprint]] = {}
_jit_inline = numba.njit(boundscheck=True, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_lock = threading.Lock()


def _list_names(function: Rule) -> list[str]:
    return [identifier for code in iter_code_objects(function.__code__) for identifier in code.co_names]


def _unwrap_function(value: Any) -> FunctionType | None:
    """Return the Python function behind `value`, which may be jitted, or None if it is not a user's function."""
    function = getattr(value, "py_func", value) if numba.extending.is_jitted(value) else value
    is_user_function = isinstance(function, FunctionType) and (function.__module__ or "").split(".")[0] not in (
        "numpy",
        "numba",
    )
    return function if is_user_function and not hasattr(function, "symbol_name") else None


def _clone_function(function: Rule, wrap: Callable[[Rule], Any], clones: dict[Rule, Any]) -> Any:
    """Return a wrapped copy of `function` that calls wrapped copies of its helpers. `clones` collects them all."""
    if function not in clones:
        names = dict(function.__globals__)
        clone = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
        clones[function] = wrap(clone)
        for identifier in _list_names(function):
            if helper := _unwrap_function(function.__globals__.get(identifier)):
                names[identifier] = _clone_function(helper, wrap, clones)
    return clones[function]


def list_reachable_functions(rule: Rule) -> list[Rule]:
    """Return `rule` and every function that it calls, directly or indirectly."""
    _clone_function(rule, lambda clone: clone, clones := {})  # type: ignore[var-annotated]
    return list(clones)


def collect_used_names(rule: Rule) -> set[str]:
    """Return every global and attribute name that `rule` or its helpers use."""
    return {identifier for function in list_reachable_functions(rule) for identifier in _list_names(function)}


def has_same_code(rule: Rule, reference: Rule, optional: tuple[str, ...] = ()) -> bool:
    """Return whether two rules and their helpers have the same instructions, whatever their comments and docstrings.

    If `rule` never uses one of the `optional` attributes, the lines of `reference` that use it do not count.
    """
    functions, references = list_reachable_functions(rule), list_reachable_functions(reference)
    omitted = frozenset(optional) - collect_used_names(rule)
    return len(functions) == len(references) and all(
        _describe_code(function, omitted) == _describe_code(other, omitted)
        for function, other in zip(functions, references, strict=True)
    )


def _describe_code(function: Rule, omitted: frozenset[str]) -> list[Any]:
    """Return the function's instructions, with the value of each global that is not itself a helper."""
    instructions = _list_instructions(function.__code__, omitted)
    values = [function.__globals__.get(name) for opname, name in instructions if opname == "LOAD_GLOBAL"]
    identities = [id(value) for value in values if not _unwrap_function(value)]
    return [function.__code__.co_varnames, repr(function.__defaults__), instructions, identities]


@lru_cache(maxsize=256)
def _list_instructions(code: CodeType, omitted: frozenset[str]) -> list[tuple[str, Any]]:
    """Return each operation and its argument, except on lines that use an `omitted` attribute. Jumps give indices."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    line_numbers = {each.offset: each.positions and each.positions.lineno for each in instructions}
    omitted_lines = {
        line_numbers[each.offset] for each in instructions if each.opname == "LOAD_ATTR" and each.argval in omitted
    }
    retained = [each for each in instructions if line_numbers[each.offset] not in omitted_lines]
    offsets = [each.offset for each in retained]
    return [
        (each.opname, bisect_left(offsets, each.argval) if each.opcode in dis.hasjrel else each.argval)
        for each in retained
    ]


def _iter_instructions(rule: Rule) -> Iterator[tuple[str, dis.Instruction, dis.Instruction, Any]]:
    """Yield each reachable instruction's source location, its predecessor, itself, and any global that it loads."""
    for function in list_reachable_functions(rule):
        for code in iter_code_objects(function.__code__):
            value: Any = None
            for previous, instruction in pairwise(dis.get_instructions(code)):
                namespace: dict[str, Any] = (
                    vars(value) if isinstance(value, ModuleType) and "LOAD" in instruction.opname else {}
                )
                value = (function.__globals__ if instruction.opname == "LOAD_GLOBAL" else namespace).get(
                    str(instruction.argval)
                )
                yield (
                    f"{code.co_filename}, line {instruction.positions and instruction.positions.lineno}",
                    previous,
                    instruction,
                    value,
                )


def _get_owner_name(previous: dis.Instruction) -> Any:
    """Return the name whose attribute is accessed after `previous`. From Python 3.13, it may load two names."""
    return previous.argval[-1] if isinstance(previous.argval, tuple) and previous.argval else previous.argval


def _check_silent_mistakes(rule: Rule, values: np.dtype[Any]) -> None:
    """Raise InputError for code that numba would compile, but with unintended behaviour."""
    for location, previous, instruction, value in _iter_instructions(rule):
        module_name = (
            value.__name__ if isinstance(value, ModuleType) else type(getattr(value, "__self__", 0)).__module__
        )
        if module_name == "random" or module_name.startswith("numpy.random"):
            raise InputError(
                f"{location}: these random numbers would not follow the seed. Use rng.random(), rng.integers(n) or "
                "rng.normal()."
            )
        if instruction.opname == "STORE_ATTR" and _get_owner_name(previous) == "v":
            raise InputError(
                f"{location}: a rule cannot set a parameter. Store what changes in a trait, or use a schedule."
            )
        is_choice = (
            previous.opname == "LOAD_ATTR" and previous.argval in (values.names or ()) and values[previous.argval].names
        )
        if is_choice and instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str | tuple):
            raise InputError(
                f"{location}: a choice is not text here. Write v.{previous.argval}.{is_choice[0]} and so on."
            )


def compile_rule(
    rule: Rule, refresh: Rule | None, arguments: tuple[Any, ...], chunk: Chunk, option_count: int
) -> Compiled:
    """Return `rule` compiled by `build_step_loop` for the types of `arguments` and `chunk`.

    Unless `option_count` is 0, the result is valid only for `platforms` of that length.
    """
    fingerprint = Fingerprint((rule, refresh))  # type: ignore[arg-type]
    with _lock:
        if (key := (fingerprint.key, arguments[0].dtype, arguments[-2].dtype, option_count)) not in _compiled:
            _check_silent_mistakes(rule, arguments[-2].dtype)
            try:
                step = _clone_function(rule, _jit_inline, clones := {})  # type: ignore[var-annotated]
                jitted_refresh = refresh and _clone_function(refresh, _jit_inline, clones)
                loop = build_step_loop(step, jitted_refresh, isinstance(arguments[1], Links), option_count)
                signature = numba.int64, numba.int64, numba.typeof(arguments), numba.typeof(chunk)
                compiled = compile_user_njit(loop, signature, Fingerprint(loop), nogil=True, no_cfunc_wrapper=True)
                _compiled[key] = compiled, fingerprint  # which keeps its opaque objects alive
            except Exception as error:  # numba propagates any exception from a name lookup
                raise InputError(_format_compile_error(error, rule, arguments)) from None
        return _compiled[key][0]


def _format_compile_error(error: Exception, rule: Rule, arguments: tuple[Any, ...]) -> str:
    """Return a short message for numba's `error`, which has the cause and then each call site, innermost first."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    cause = next((line.strip() for line in text.splitlines() if line.strip() and not _PREAMBLE.match(line)), "")
    identifier = re.match(r"'(\w+)'$|.*?(?:[Ff]ield|name|attribute) '(\w+)'", cause)
    if identifier and (message := _format_unknown_name(identifier[1] or identifier[2], rule, arguments)):
        return message
    files = {function.__code__.co_filename for function in list_reachable_functions(rule)}
    locations = re.findall(r"(?m) (?:at|from) (.+) \((\d+)\)$", text) + re.findall(r'File "(.+)", line (\d+)', text)
    user_locations = ((file, line) for file, line in locations if file in files)
    file, line = next(user_locations, (rule.__code__.co_filename, rule.__code__.co_firstlineno))
    if count := re.search(r"missing a required argument: '\w+'|too many positional arguments", text):
        return f"{file}, line {line}: a call does not fit its function ({count[0]})."
    cause = re.sub(r"Record\(\[.*?\], \d+, (True|False)\)|Record\(.*?;(True|False)\)", "record", cause)
    cause = cause.partition(". Raised from")[0][:300].rstrip(".:")
    return f"{file}, line {line}: numba cannot compile this: {cause}. Rules may use numbers, loops, math and NumPy."


def _format_unknown_name(identifier: str, rule: Rule, arguments: tuple[Any, ...]) -> str:
    """Return an error message that locates the undefined `identifier`, or "". Numba seldom gives the location."""
    *arrays, v, _ = arguments
    fields = [name for each in arrays if isinstance(each, np.ndarray) for name in each.dtype.names or ()]
    owners = {name: v.dtype[name].names for name in v.dtype.names if v.dtype[name].names}
    owners |= {
        "v": v.dtype.names,
        "links": get_public_methods(Links),
        "rng": get_public_methods(Rng),
        "agent": arrays[0].dtype.names,
    }
    names = [
        name for each in list_reachable_functions(rule) for name in (*each.__globals__, *each.__code__.co_varnames)
    ]
    module, locations = None, []
    for location, previous, each, value in _iter_instructions(rule):
        if each.argval == identifier and each.opname == "LOAD_GLOBAL" and value is None:
            return (
                f"{location}: "
                f"{build_unknown_name_error('name', identifier, (name for name in names if name[0] != '_'))}"
            )
        if each.argval == identifier and each.opname.endswith(("_ATTR", "_METHOD")):
            known = dir(module) if isinstance(module, ModuleType) else owners.get(_get_owner_name(previous), fields)
            if identifier not in known:
                return f"{location}: {build_unknown_name_error('name', identifier, known)}"
            locations.append(location)
        module = value
    return f"{' or '.join(dict.fromkeys(locations))}: the object has no attribute {identifier}." if locations else ""


def locate_error(
    error: Exception, rule: Rule, arguments: tuple[Any, ...], run_step: Callable[[Any], Any]
) -> SocsimError:
    """Return an error that names the source line of `error`, which compiled code does not report.

    A copy of `arguments` is advanced by `run_step`, which runs one compiled step, until it fails again. That step is
    then repeated in Python.
    """
    code, current = rule.__code__, copy.deepcopy(arguments)
    if len(arguments[0]) > _MAX_AGENTS_TO_TRACE:
        return SocsimError(f"{code.co_filename}, in {rule.__name__}: {error}. A run with fewer agents gives the line.")
    for each in current:
        if not isinstance(each, np.ndarray):
            continue
        fields = [each[name] for name in each.dtype.names] if each.dtype.names else [each]
        for values in fields:
            values[values != values] = 0  # otherwise the operation that produced NaN might not recur
    deadline, previous = monotonic() + _REPRODUCE_TIMEOUT_SECONDS, copy.deepcopy(current)
    with suppress(Exception):
        while monotonic() < deadline:
            run_step(current)
            previous = copy.deepcopy(current)
    try:
        with np.errstate(all="raise", over="ignore", under="ignore"):
            _clone_function(rule, lambda clone: clone, {})(*map(_to_recarray, previous))
    except Exception as python_error:
        files = {function.__code__.co_filename for function in list_reachable_functions(rule)}
        *_, frame = (frame for frame in traceback.extract_tb(python_error.__traceback__) if frame.filename in files)
        return SocsimError(f"{frame.filename}, line {frame.lineno}: {str(python_error).rstrip('.') or frame.line}.")
    return SocsimError(f"{code.co_filename}, in {rule.__name__} or what it calls: {str(error).rstrip('.')}.")


def _to_recarray(argument: Any) -> Any:
    """Return `argument` as a recarray, whose fields are attributes outside numba too."""
    if isinstance(argument, np.void):
        return np.array([argument]).view(np.recarray)[0]
    return argument.view(np.recarray) if isinstance(argument, np.ndarray) and argument.dtype.names else argument
