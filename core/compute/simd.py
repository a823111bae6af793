"""SIMD vectors of WIDTH numbers for kernels, with the usual operators.

The width is part of the algorithm, not of the processor: LLVM splits a vector over the available registers, so every
processor gives the same bits. A scalar operand is broadcast to every lane, in the vector's type. Nothing here checks
bounds: arrays are padded to whole vectors.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 16
HALF_WIDTH = WIDTH // 2  # of the vectors of `load_half_vector`
Vector = Any  # inside kernels, a value of type Lanes
Pointer = Any
signed: Callable[[Any], int] = cast(Any, np.int64)  # numba makes a float of a mix of signed and unsigned 64 bits
_I32 = ir.IntType(32)


class SimdType(types.Type):
    """The numba type of a vector of `width` elements of `dtype`."""

    def __init__(self, dtype: types.Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(SimdType)
class _SimdModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: SimdType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


def _to_vector(context: Any, builder: Any, value: Any, value_type: types.Type, lanes: SimdType) -> Any:
    if isinstance(value_type, SimdType):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, value_type, lanes.dtype), _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes.width), None))


def _get_common_type(*operands: types.Type) -> SimdType | None:
    vectors = {operand for operand in operands if isinstance(operand, SimdType)}
    return vectors.pop() if len(vectors) == 1 else None


def _define_operator(function: Any, on_floats: str, on_signed: str, on_unsigned: str, comparison: str = "") -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, operands: tuple[types.Type, ...], keywords: Any) -> Any:
            lanes = _get_common_type(*operands)
            return lanes and (SimdType(types.boolean, lanes.width) if comparison else lanes)(*operands)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _get_common_type(*signature.args)
        assert lanes
        both = [_to_vector(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True)]
        has_sign = getattr(lanes.dtype, "signed", False)
        method = getattr(
            builder, on_floats if lanes.dtype in types.real_domain else on_signed if has_sign else on_unsigned
        )
        return method(comparison, *both) if comparison else method(*both)

    for operands in ((SimdType, SimdType), (SimdType, types.Number), (types.Number, SimdType)):
        lower_builtin(function, *operands)(generate_code)


for _name, _methods in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and_": ("", "and_", "and_"),
    "or_": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define_operator(getattr(operator, _name), *_methods)
    _define_operator(getattr(operator, "i" + _name.rstrip("_")), *_methods)
for _name, _symbol in {"lt": "<", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), "fcmp_ordered", "icmp_signed", "icmp_unsigned", _symbol)


def _emit_barrier(builder: Any) -> None:
    """Emit an empty instruction that LLVM cannot optimise across.

    Without it LLVM unrolls short vector loops, which triples compile time, and turns a blend and a store into a
    masked store, which is several times slower on AMD.
    """
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


def _get_element_address(context: Any, builder: Any, value_type: types.Type, memory: Any, index: Any) -> Any:
    data = (
        context.make_array(value_type)(context, builder, memory).data if isinstance(value_type, types.Array) else memory
    )
    return builder.gep(data, [index])


@intrinsic
def get_pointer(typing_context: Any, array: Any) -> Any:
    """Return a pointer to the data of `array`, to index without numba's test for negative indices.

    numba supplies `typing_context`.
    """
    return types.CPointer(array.dtype)(array), lambda c, b, s, v: _get_element_address(c, b, array, v[0], _I32(0))


def _define_load(memory: Any, width: int) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = builder.bitcast(_get_element_address(context, builder, memory, *values), vector.as_pointer())
        _emit_barrier(builder)
        return builder.load(address, align=1, typ=vector)

    return SimdType(memory.dtype, width)(memory, types.intp), generate_code


@intrinsic
def load_vector(typing_context: Any, memory: Any, index: Any) -> Any:
    """Return WIDTH elements of `memory`, starting at the flat `index`. numba supplies `typing_context`."""
    return _define_load(memory, WIDTH)


@intrinsic
def load_half_vector(typing_context: Any, memory: Any, index: Any) -> Any:
    """Return HALF_WIDTH elements of `memory`, starting at the flat `index`. numba supplies `typing_context`.

    The result works with the operators, `select_where`, `convert_type` and `store_vector`.
    """
    return _define_load(memory, HALF_WIDTH)


@intrinsic
def store_vector(typing_context: Any, memory: Any, index: Any, value: Any) -> Any:
    """Write `value`, a vector or a broadcast scalar, to `memory` starting at the flat `index`.

    numba supplies `typing_context`.
    """
    stored_type = SimdType(memory.dtype, value.width if isinstance(value, SimdType) else WIDTH)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _to_vector(context, builder, values[2], value, stored_type)
        address = _get_element_address(context, builder, memory, *values[:2])
        _emit_barrier(builder)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return _get_common_type(value, stored_type) and types.void(memory, types.intp, value), generate_code


def _iter_lane_indices(builder: Any, vector: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each lane's index and its element as 64 bits. Extracting pairs saves loads, which limit a gather."""
    wide = ir.IntType(64)
    pairs = builder.bitcast(vector, ir.VectorType(wide, WIDTH // 2))
    for lane in range(0, WIDTH, 2):
        both = builder.extract_element(pairs, _I32(lane // 2))
        yield _I32(lane), builder.and_(both, wide(2**32 - 1))
        yield _I32(lane + 1), builder.lshr(both, wide(32))


@intrinsic
def gather_elements(typing_context: Any, memory: Any, indices: Any) -> Any:
    """Return the elements of `memory` at `indices`, by scalar loads, since gather instructions are often slow.

    numba supplies `typing_context`.
    """
    if not isinstance(indices, SimdType):
        return memory.dtype(memory, types.intp), lambda c, b, s, v: b.load(_get_element_address(c, b, memory, *v))

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane in map(_I32, range(WIDTH)):
            index = builder.zext(builder.extract_element(values[1], lane), ir.IntType(64))
            element = builder.load(_get_element_address(context, builder, memory, values[0], index))
            vector = builder.insert_element(vector, element, lane)
        return vector

    return SimdType(memory.dtype)(memory, indices), generate_code


@intrinsic
def gather_indirect(typing_context: Any, memory: Any, table: Any, indices: Any) -> Any:
    """Return the elements of `memory` at the entries of `table` at `indices`. numba supplies `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        for lane, index in _iter_lane_indices(builder, values[2]):
            index = builder.zext(
                builder.load(_get_element_address(context, builder, table, values[1], index)), index.type
            )
            element = builder.load(_get_element_address(context, builder, memory, values[0], index))
            vector = builder.insert_element(vector, element, lane)
        return vector

    return SimdType(memory.dtype)(memory, table, indices), generate_code


@intrinsic
def gather_pairs(typing_context: Any, memory: Any, indices: Any) -> Any:
    """Return the 32-bit elements of `memory` at `indices` and at `indices` + 1, in half the loads of two gathers.

    numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = ir.IntType(64)
        vector = ir.Constant(ir.VectorType(pair, WIDTH), ir.Undefined)
        for lane in map(_I32, range(WIDTH)):
            index = builder.zext(builder.extract_element(values[1], lane), pair)
            address = builder.bitcast(
                _get_element_address(context, builder, memory, values[0], index), pair.as_pointer()
            )
            vector = builder.insert_element(vector, builder.load(address, align=4, typ=pair), lane)
        return _split_columns(context, builder, builder.bitcast(vector, ir.VectorType(_I32, 2 * WIDTH)), signature)

    return types.UniTuple(SimdType(memory.dtype), 2)(memory, indices), generate_code


@intrinsic(prefer_literal=True)
def load_columns(typing_context: Any, memory: Any, index: Any, columns: Any) -> Any:
    """Return WIDTH rows of `memory` from the flat `index`, as one vector for each of `columns`, a literal count.

    numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table = ir.VectorType(context.get_value_type(memory.dtype), WIDTH * columns.literal_value)
        address = builder.bitcast(_get_element_address(context, builder, memory, *values[:2]), table.as_pointer())
        return _split_columns(context, builder, builder.load(address, align=1, typ=table), signature)

    return types.UniTuple(SimdType(memory.dtype), columns.literal_value)(memory, types.intp, columns), generate_code


def _split_columns(context: Any, builder: Any, table: Any, signature: Any) -> Any:
    count = signature.return_type.count
    shuffle_masks = (ir.VectorType(_I32, WIDTH)(list(range(first, count * WIDTH, count))) for first in range(count))
    return context.make_tuple(
        builder, signature.return_type, [builder.shuffle_vector(table, table, p) for p in shuffle_masks]
    )


@intrinsic
def prefetch_element(typing_context: Any, memory: Any, index: Any) -> Any:
    """Start loading the element of `memory` at `index` into the cache. An index out of bounds is harmless.

    numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_get_element_address(context, builder, memory, *values), cgutils.voidptr_t)
        value_type = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, value_type, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])

    return types.void(memory, types.intp), generate_code


@intrinsic
def broadcast_scalar(typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane. numba supplies `typing_context`."""
    return SimdType(value)(value), lambda c, b, s, v: _to_vector(c, b, v[0], value, s.return_type)


@intrinsic
def get_lane_indices(typing_context: Any) -> Any:
    """Return the int32 vector 0, 1, …, WIDTH − 1. numba supplies `typing_context`."""
    return SimdType(types.int32)(), lambda c, b, s, v: ir.Constant(ir.VectorType(_I32, WIDTH), list(range(WIDTH)))


@intrinsic
def select_where(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true` where `condition` holds and `if_false` elsewhere, without a branch, for vectors or scalars.

    numba supplies `typing_context`.
    """
    result = _get_common_type(if_true, if_false) or typing_context.unify_types(
        types.unliteral(if_true), types.unliteral(if_false)
    )

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        adapt = _to_vector if isinstance(result, SimdType) else type(context).cast
        options = (
            adapt(context, builder, values[1], if_true, result),
            adapt(context, builder, values[2], if_false, result),
        )
        choice = builder.select(values[0], *options)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return result(condition, if_true, if_false), generate_code


@intrinsic
def convert_type(typing_context: Any, number: Any, dtype: Any) -> Any:
    """Return `number`, a scalar or a vector, converted to `dtype`. Floats are truncated towards zero.

    Integers must be below 2³¹, and only unsigned ones can become other integers, which must be no narrower.
    numba supplies `typing_context`.
    """
    if not isinstance(number, SimdType):
        return dtype.instance_type(number, dtype), lambda c, b, s, v: c.cast(b, v[0], number, s.return_type)
    target_type = dtype.instance_type
    if number.dtype in types.integer_domain:
        method = "zext" if target_type in types.integer_domain else "sitofp"
    else:
        method = (
            "fptosi" if target_type in types.integer_domain else "fpext" if target_type == types.float64 else "fptrunc"
        )
    return SimdType(target_type, number.width)(number, dtype), lambda c, b, s, v: getattr(b, method)(
        v[0], c.get_value_type(s.return_type)
    )


@intrinsic
def cast_to_signed(typing_context: Any, vector: Any) -> Any:
    """Reinterpret the uint32 `vector` as int32. numba supplies `typing_context`."""
    return SimdType(types.int32)(SimdType(types.uint32)), lambda c, b, s, v: v[0]


@intrinsic
def compute_high_product(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the upper 32 bits of each product of the uint32 vectors `a` and `b`. `*` gives the lower 32.

    numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.VectorType(ir.IntType(64), WIDTH // 2)  # even and odd lanes in turn, as processors multiply them
        pairs = [builder.bitcast(value, wide) for value in values]
        even = builder.mul(*(builder.and_(pair, wide(2**32 - 1)) for pair in pairs))
        odd = builder.mul(*(builder.lshr(pair, wide(32)) for pair in pairs))
        upper = ir.VectorType(_I32, WIDTH)([(lane | 1) + lane % 2 * WIDTH for lane in range(WIDTH)])
        return builder.shuffle_vector(*(builder.bitcast(half, values[0].type) for half in (even, odd)), upper)

    return SimdType(types.uint32)(SimdType(types.uint32), SimdType(types.uint32)), generate_code


@intrinsic
def shift_into_exponent(typing_context: Any, number: Any) -> Any:
    """Return the float32, or vector of them, whose exponent field holds the lowest bits of `number`.

    numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.VectorType(_I32, WIDTH) if isinstance(number, SimdType) else _I32
        return builder.bitcast(builder.shl(builder.bitcast(values[0], bits), bits(23)), values[0].type)

    return number(number), generate_code


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes of `vector`, always added in the same order. numba supplies `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        add, partial_sums = builder.fadd if vector.dtype in types.real_domain else builder.add, values[0]
        while half := partial_sums.type.count // 2:
            halves = (ir.VectorType(_I32, half)(list(range(start, start + half))) for start in (0, half))
            partial_sums = add(*(builder.shuffle_vector(partial_sums, partial_sums, lanes) for lanes in halves))
        return builder.extract_element(partial_sums, _I32(0))

    return vector.dtype(vector), generate_code


@intrinsic
def to_bitmask(typing_context: Any, mask: Any) -> Any:
    """Return an integer with bit i set where lane i of `mask` is true. numba supplies `typing_context`."""
    return types.int64(mask), lambda c, b, s, v: b.zext(b.bitcast(v[0], ir.IntType(WIDTH)), ir.IntType(64))


@intrinsic
def count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    """Return the index of the lowest set bit of `bits`, or 64 if there is none. numba supplies `typing_context`."""
    return types.int64(types.int64), lambda c, b, s, v: b.cttz(v[0], cgutils.false_bit)


@intrinsic
def count_set_bits(typing_context: Any, bits: Any) -> Any:
    """Return the number of set bits in `bits`. numba supplies `typing_context`."""
    return types.int64(types.int64), lambda c, b, s, v: b.ctpop(v[0])
