"""Compiling a model's equations into C functions, which kernels call by their address.

No exception can leave a C function. So it returns whether the equations failed, and the kernel raises the error.
"""

import hashlib
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from ...array_types import FloatArray
from ...compute.cache import compile_cached_cfunc
from ...compute.fingerprint import is_built_in
from ...compute.jit import compile_user_function, inline_jit
from ...compute.symbols import export_callback
from ...errors import SocsimError

Equations = Callable[[FloatArray, FloatArray, FloatArray], None]  # state, constants, out

_ARRAYS = (types.float64[::1],) * 3
_C_SIGNATURE = types.intp(*[types.CPointer(types.float64), types.intp] * 3)  # each array as a pointer and a length
_USAGE = "It must take (state, constants, out), fill `out` and return nothing."
_addresses: dict[Equations | None, int] = {None: 0}  # of built-in equations, which cannot change
_custom_equations: dict[int, Any] = {}  # compiled, by callback ID
_failure = threading.local()
_lock = threading.Lock()  # or two threads could each compile a copy, and one be freed while in use


class EquationError(SocsimError):
    """A model's equations raised an exception, which is this one's cause."""

    def __init__(self, message: str = "") -> None:
        if not message:  # a kernel cannot pass one
            message, self.__cause__ = getattr(_failure, "last", ("The model's equations raised an error.", None))
        super().__init__(message)


def record_failure(message: str, cause: Exception | None = None) -> None:
    """Store the `message` and `cause` of the `EquationError` that a kernel on this thread is about to raise."""
    _failure.last = message, cause


def compute_callback_id(compiled: Any, variation: Any) -> int:
    """Return an int64 that identifies `compiled`, from `compile_user_function`, and `variation` in every process."""
    digest = hashlib.sha256(repr((compiled.frozen_fingerprint.key, variation)).encode()).digest()
    return int.from_bytes(digest[:7])


def _record_equation_failure(callback_id: int, *c_arguments: Any) -> None:
    """Repeat the call from Python, because compiled code cannot inspect the exception that it caught."""
    compiled = _custom_equations[callback_id]
    state, constants, out = (np.array(c_arguments[i][: c_arguments[i + 1]], float) for i in (0, 2, 4))
    try:
        compiled(state, constants, out)
    except Exception as error:
        state_text = ", ".join(f"{value:.6g}" for value in state)
        record_failure(
            f"At the state ({state_text}), {compiled.__name__} raised {type(error).__name__}: {error}", error
        )


_report_failure = export_callback(_record_equation_failure, types.int64, *_C_SIGNATURE.args)


def _build_c_wrapper(equations: Any, callback_id: int | None) -> Callable[..., int]:
    def wrapper(state: Any, size: int, constants: Any, count: int, out: Any, width: int) -> int:
        arrays = carray(state, size), carray(constants, count), carray(out, width)
        try:  # each statement in this block slows compilation
            equations(*arrays)
        except Exception:
            if callback_id is not None:
                _report_failure(callback_id, state, size, constants, count, out, width)
            return 1
        return 0

    # This names the cache file.
    wrapper.__name__ = wrapper.__qualname__ = f"{equations.__module__}.{equations.__name__}"
    return wrapper


@cache
def _compile_built_in(equations: Equations) -> Any:
    return compile_cached_cfunc(_build_c_wrapper(inline_jit(equations), None), _C_SIGNATURE, error_model="numpy")


@cache
def _compile_custom(compiled: Any, gain: float) -> Any:
    callback_id = compute_callback_id(compiled, None)
    _custom_equations[callback_id] = compiled

    def apply_gain(state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
        compiled(state, constants, out)
        for index in range(len(out)):
            out[index] *= gain

    wrapper = _build_c_wrapper(compiled if gain == 1 else inline_jit(apply_gain), callback_id)
    return compile_cached_cfunc(wrapper, _C_SIGNATURE, calls_user_code=True)


def get_address(equations: Equations | None, gain: float = 1.0) -> int:
    """Return the address of the compiled `equations`. The output of a user's function is multiplied by `gain`."""
    if equations in _addresses:
        return _addresses[equations]
    with _lock:
        assert equations
        if is_built_in(equations):
            return _addresses.setdefault(equations, _compile_built_in(equations).address)
        return int(_compile_custom(compile_user_function(equations, types.void(*_ARRAYS), _USAGE), gain).address)


@intrinsic
def _call_address(typing_context: Any, function_address: Any, state: Any, constants: Any, out: Any) -> Any:
    """Call the C function at an address, and return 1 if it failed. First-class functions would cost microseconds."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        c_arguments = []
        for array_type, value in zip(signature.args[1:], arguments[1:], strict=True):
            array = context.make_array(array_type)(context, builder, value)
            c_arguments += [array.data, array.nitems]
        prototype = ir.FunctionType(arguments[0].type, [value.type for value in c_arguments])
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), c_arguments)

    arrays = (types.Array(types.float64, array.ndim, "C") for array in (state, constants, out))
    return types.intp(types.intp, *arrays), generate_code


@inline_jit
def call_equations(function_address: int, state: FloatArray, constants: FloatArray, out: FloatArray) -> None:
    """Call the equations at `function_address` with `state`, `constants` and `out`, or raise `EquationError`.

    The equations get a matrix flattened.
    """
    if _call_address(function_address, state, constants, out):
        raise EquationError


@intrinsic
def disable_loop_unrolling(typing_context: Any) -> Any:
    """Stop LLVM from unrolling or vectorising the calling function, which would double compile time for no gain.

    Callers pass no arguments: numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.void(), generate_code
