"""Addresses that compiled code refers to by name, so that the code is valid in another process."""

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core.typing.ctypes_utils import to_ctypes
from numba.extending import intrinsic, overload

_address_providers: dict[str, Callable[[], int]] = {}  # by symbol name
_callbacks: list[Any] = []  # keeps them alive


def resolve_symbol(name: str) -> bool:
    """Define the symbol `name` if `link_address` declared it, and return whether the linker can find it."""
    if name in _address_providers:
        llvmlite.binding.add_symbol(name, _address_providers[name]())
    return bool(llvmlite.binding.address_of_symbol(name))


def _get_symbol_name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}".replace(".", "_")


def link_address(get_address: Callable[[], int]) -> Callable[[], int]:
    """Let compiled code call `get_address`, whose result is constant in a process. It is called at link time."""
    name = get_address.symbol_name = _get_symbol_name(get_address)  # type: ignore[attr-defined]
    _address_providers[name] = get_address

    @intrinsic
    def load_address(typing_context: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            symbol = builder.module.globals.get(name) or ir.GlobalVariable(builder.module, ir.IntType(8), name)
            return builder.ptrtoint(symbol, context.get_value_type(types.intp))

        resolve_symbol(name)
        return types.intp(), generate_code

    overload(get_address)(lambda: lambda: load_address())
    return get_address


def export_callback(function: Callable[..., None], *argument_types: Any) -> Any:
    """Return an object through which compiled code calls the Python `function` with the numba `argument_types`."""
    name, c_type = _get_symbol_name(function), ctypes.CFUNCTYPE(None, *map(to_ctypes, argument_types))
    _callbacks.append(callback := c_type(function))
    llvmlite.binding.add_symbol(name, ctypes.cast(callback, ctypes.c_void_p).value)
    return types.ExternalFunction(name, types.void(*argument_types))
