"""Custom reward functions, compiled to C callbacks that kernels and theories call by address.

No kernel is recompiled for a custom reward. Its arguments are selected by name, from the model's reward inputs or
from its parameters.
"""

import inspect
import math
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from types import FrameType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from ..array_types import FloatArray
from ..compute.cache import compile_cached_cfunc
from ..compute.jit import compile_user_function, inline_jit
from ..compute.simd import get_pointer
from ..compute.symbols import export_callback
from ..modelling.parameters import Values
from ..theory.kernels.compiling import EquationError, compute_callback_id, record_failure

INPUT_COUNT = 8  # number of reward inputs that a call passes, besides the parameters
_FLOAT_POINTER = types.CPointer(types.float64)
_USAGE = "It must take numbers and return one."
_C_ARGUMENTS = (*[types.float64] * INPUT_COUNT, _FLOAT_POINTER)
_C_LOOP_ARGUMENTS = (types.float64, types.float64, types.CPointer(types.int32), *[_FLOAT_POINTER] * 4)
_rewards: dict[int, "CustomReward"] = {}  # by callback ID. The latest has the current line numbers
_lock = threading.Lock()


class RewardError(EquationError):
    """Raised when a custom reward returns NaN or infinity, or raises an exception."""


@dataclass(frozen=True)
class CustomReward:
    """A custom reward function, with the names of the model's inputs, in order, and of its parameter arguments."""

    function: Callable[..., float]
    input_names: tuple[str, ...]
    parameters: tuple[str, ...]

    def get_address(self) -> int:
        """Return the compiled function's address in this process. Call it for each run, since the code may change."""
        return self._compile(_compile_c_callback)

    def get_loop_address(self, input_name: str) -> int:
        """Return the address for `call_reward_loop`, in which each agent has its own value of `input_name`."""
        return self._compile(_compile_c_loop, self.input_names.index(input_name))

    def _compile(self, compile_callback: Callable[..., Any], *arguments: int) -> int:
        indices = self.find_argument_indices()
        compiled = compile_user_function(self.function, types.float64(*[types.float64] * len(indices)), _USAGE)
        callback_id = compute_callback_id(compiled, indices)
        with _lock:
            _rewards[callback_id] = self
            return int(compile_callback(compiled, indices, callback_id, *arguments).address)

    def get_constants(self, values: Values) -> list[Any]:
        """Return the elements of `values` that the function takes as parameters, for `call_reward`."""
        return [values[name] for name in self.parameters]

    def find_argument_indices(self) -> tuple[int, ...]:
        """Return the index of each of the function's arguments among the inputs, followed by the parameters."""
        return tuple(
            self.input_names.index(name) if name in self.input_names else INPUT_COUNT + self.parameters.index(name)
            for name in inspect.signature(self.function).parameters
        )


class PinnedReward(CustomReward):
    """A reward for one run. It fingerprints the function once, instead of at every change of a parameter."""

    @cached_property
    def _addresses(self) -> dict[tuple[Any, ...], int]:
        return {}

    def _compile(self, compile_callback: Callable[..., Any], *arguments: int) -> int:
        """Return the address of the function as it was at the first call."""
        if (key := (compile_callback, *arguments)) not in self._addresses:
            self._addresses[key] = super()._compile(compile_callback, *arguments)
        return self._addresses[key]

    def __deepcopy__(self, memo: dict[int, Any]) -> "PinnedReward":
        return self  # a fork of the run uses the same code

    def __reduce__(self) -> tuple[Any, ...]:
        return PinnedReward, (self.function, self.input_names, self.parameters)  # addresses are of this process only


def _compile_argument_selector(indices: Sequence[int]) -> Any:
    """Return a compiled function that selects the arguments at the given indices, as a tuple."""
    if not indices:
        return inline_jit(lambda inputs, constants: ())
    index, select_remaining = indices[0], _compile_argument_selector(indices[1:])
    if index < INPUT_COUNT:
        return inline_jit(lambda inputs, constants: (inputs[index],) + select_remaining(inputs, constants))  # noqa: RUF005
    return inline_jit(lambda inputs, constants: (constants[index - INPUT_COUNT],) + select_remaining(inputs, constants))  # noqa: RUF005


def _record_reward_failure(callback_id: int, *c_arguments: Any) -> None:
    reward = _rewards[callback_id]
    arguments = [
        c_arguments[index] if index < INPUT_COUNT else c_arguments[-1][index - INPUT_COUNT]
        for index in reward.find_argument_indices()
    ]
    record_failure(_describe_failure(reward.function, arguments))


_report_failure = export_callback(_record_reward_failure, types.int64, *_C_ARGUMENTS)


def _build_wrapper(compiled: Any, indices: tuple[int, ...], callback_id: int) -> Any:
    """Return a function of `_C_ARGUMENTS`, which calls `compiled` and reports a result that is not finite."""
    select_arguments = _compile_argument_selector(indices)

    def wrapper(a: float, b: float, c: float, d: float, e: float, f: float, g: float, h: float, constants: Any) -> Any:
        try:
            reward = compiled(*select_arguments((a, b, c, d, e, f, g, h), constants))
        except Exception:
            reward = math.nan
        if not math.isfinite(reward):
            _report_failure(callback_id, a, b, c, d, e, f, g, h, constants)
        return reward

    return wrapper


@cache
def _compile_c_callback(compiled: Any, indices: tuple[int, ...], callback_id: int) -> Any:
    wrapper = _build_wrapper(compiled, indices, callback_id)
    return compile_cached_cfunc(wrapper, types.float64(*_C_ARGUMENTS), calls_user_code=True)


@cache
def _compile_c_loop(compiled: Any, indices: tuple[int, ...], callback_id: int, varying_index: int) -> Any:
    """Compile the loop that `call_reward_loop` describes. It returns the first non-finite reward, or else 0."""
    compute_reward = inline_jit(_build_wrapper(compiled, indices, callback_id))

    def fill_rewards(
        agent_count: float, row_count: float, row_indices: Any, table: Any, varying: Any, constants: Any, out: Any
    ) -> float:
        rows = carray(table, (int(row_count), INPUT_COUNT + 1))
        for agent in range(int(agent_count)):
            reward, index = 0.0, np.uint32(row_indices[agent])
            if index < len(rows):
                row = get_pointer(rows[index])
                row[varying_index] = varying[agent]
                reward = compute_reward(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], constants)
                if not math.isfinite(reward):
                    return reward
                reward += row[INPUT_COUNT]
            out[agent] = reward
        return 0.0

    return compile_cached_cfunc(fill_rewards, types.float64(*_C_LOOP_ARGUMENTS), calls_user_code=True)


def _describe_failure(function: Callable[..., float], arguments: list[float]) -> str:
    """Call `function` in Python with `arguments`, and return an error message that names the failing line."""
    code, outcome = function.__code__, ""
    line = code.co_firstlineno

    def trace_line(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal line
        line = frame.f_lineno if frame.f_code is code else line
        return trace_line

    previous_tracer = sys.gettrace()
    sys.settrace(trace_line)
    try:
        with np.errstate(all="raise", under="ignore"):
            outcome = f"gives {function(*map(np.float64, arguments))}"
    except Exception as error:
        outcome = f"fails ({error})"
    finally:
        sys.settrace(previous_tracer)
    argument_text = ", ".join(f"{name}={value:.6g}" for name, value in zip(code.co_varnames, arguments, strict=False))
    return (
        f"{code.co_filename}, line {line}: {function.__name__}({argument_text}) {outcome}. "
        "A reward must be a finite number."
    )


@intrinsic
def _call_address(typing: Any, address: Any, numbers: Any, pointers: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flat = [*cgutils.unpack_tuple(builder, values[1]), *cgutils.unpack_tuple(builder, values[2])]
        prototype = ir.FunctionType(ir.DoubleType(), [value.type for value in flat])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), flat)

    return types.float64(types.intp, types.UniTuple(types.float64, len(numbers)), pointers), generate_code


@inline_jit
def call_reward(address: float, inputs: tuple[float, ...], constants: Any) -> float:
    """Call the reward at `address` with `INPUT_COUNT` inputs. `constants` points to `get_constants`."""
    reward: float = _call_address(np.int64(address), inputs, (constants,))
    if not math.isfinite(reward):
        raise RewardError
    return reward


@inline_jit
def call_reward_loop(
    address: int, row_indices: Any, table: FloatArray, varying: Any, constants: Any, out: FloatArray
) -> None:
    """Fill `out` with the rewards of agents who share all inputs but one. The loop at `address` inlines the function.

    Each row of `table` has `INPUT_COUNT` inputs, and then a term that is added to the reward. The pointer `row_indices`
    gives each agent's row, and `varying` its own input. An agent whose index is beyond `table` gets 0.
    """
    pointers = row_indices, get_pointer(table), varying, constants, get_pointer(out)
    if _call_address(address, (len(out), len(table)), pointers) != 0:
        raise RewardError
