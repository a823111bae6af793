"""An intrinsic that reads a small table at a vector of indices. x86 processors do that with one permutation."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ....compute.simd import WIDTH, SimdType

TABLE_SIZE = 8  # the lanes of an AVX2 register
_I32 = ir.IntType(32)


def _look_up_lanes(typing_context: Any, memory: Any, first: Any, indices: Any) -> Any:
    """Type `look_up_lanes(memory, first, indices)`, which returns `memory[first + index]` for each of `indices`.

    `memory` is a pointer with `TABLE_SIZE` readable elements from `first`, and every index is below `TABLE_SIZE`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        table_type = ir.VectorType(context.get_value_type(memory.dtype), TABLE_SIZE)
        address = builder.bitcast(builder.gep(values[0], [values[1]]), table_type.as_pointer())
        table = builder.load(address, align=1, typ=table_type)
        halves = [ir.Constant(table_type, ir.Undefined)] * 2
        for lane in range(WIDTH):
            half, position = divmod(lane, TABLE_SIZE)
            element = builder.extract_element(table, builder.extract_element(values[2], _I32(lane)))
            halves[half] = builder.insert_element(halves[half], element, _I32(position))
        return builder.shuffle_vector(*halves, ir.VectorType(_I32, WIDTH)(list(range(WIDTH))))

    return SimdType(memory.dtype)(memory, types.intp, indices), generate_code


look_up_lanes: Any = intrinsic(_look_up_lanes)
