"""Compiling with numba: built-in kernels and users' functions, which are both cached on disk."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.errors import NumbaError
from numba.extending import register_jitable

from ..errors import InputError
from .cache import compile_cached_njit, compile_user_njit
from .fingerprint import Fingerprint
from .pipeline import HelperCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath, so that every processor gives the same bits. No GIL, so that threads run in parallel.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "pipeline_class": HelperCompiler}
_user_functions: dict[tuple[str, Any], Any] = {}  # by fingerprint and signature
_compile_lock = threading.Lock()


def kernel(function: Function) -> Function:
    """Compile `function` for calls from Python, and cache it."""
    return cast(Function, compile_cached_njit(function, **_OPTIONS))


def noalloc_kernel(function: Function) -> Function:
    """Compile `function` like `kernel`, without allocation, which avoids atomic reference counting on its arrays."""
    return cast(Function, compile_cached_njit(function, **_OPTIONS, _nrt=False))


def inline_jit(function: Function) -> Function:
    """Compile `function`, which only kernels call, and inline it into them."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS, forceinline=True)(function))


def internal_jit(function: Function) -> Function:
    """Compile `function` like `inline_jit`, but without inlining, because it is too large."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS)(function))


def jitable(function: Function) -> Function:
    """Return `function` unchanged for Python, and let kernels call it inline."""
    return cast(
        Function, register_jitable(error_model="numpy", forceinline=True, pipeline_class=HelperCompiler)(function)
    )


def compile_user_function(function: Callable[..., Any], signature: Any, usage: str) -> Any:
    """Compile a user's function with the current values of its globals and those of its helpers.

    The same object is returned until something that the function freezes has changed, so call this at the start of
    each run. It is cached on disk if all of that can be fingerprinted. An index out of range raises IndexError.

    Parameters
    ----------
    function
        A plain Python function, or one marked `@numba.njit`.
    signature
        Its numba signature, such as `float64(float64, float64)`.
    usage
        A sentence that tells the user what the function must take and give, should it not compile.

    Returns
    -------
    numba dispatcher
        Python and compiled code can both call it.

    Raises
    ------
    InputError
        If numba cannot compile it.
    """
    function = getattr(function, "py_func", function)
    fingerprint = Fingerprint(function)
    with _compile_lock:
        if (key := (fingerprint.key, signature)) not in _user_functions:
            try:
                _user_functions[key] = compile_user_njit(function, signature, fingerprint, **_OPTIONS, boundscheck=True)
            except (NumbaError, TypeError) as error:
                raise InputError(
                    f"numba cannot compile {getattr(function, '__name__', function)}. {usage} It may use only numbers, "
                    f"math, NumPy and helpers marked @numba.njit.\n{error}"
                ) from None
        return _user_functions[key]
