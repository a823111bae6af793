"""The compiled loop that calls a rule, with arguments that LLVM can optimise well."""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...compute.jit import inline_jit
from .arguments import LIST_FIELD_COUNT, Rng, needs_repacking

REFRESHED_INDEX, SNAPSHOT_COUNT = range(2)  # indices into `Chunk.progress`


class Chunk(NamedTuple):
    """What the loop does between steps: it follows a ramp, and copies the state at the steps whose rows are needed."""

    records: NDArray[Any]  # the `v` of each step of a ramp, or empty
    refresh_rng: Rng
    offsets: NDArray[np.int64]  # the numbers of steps after which snapshots are taken, ascending
    snapshots: tuple[NDArray[np.uint8], ...]  # for each leading argument of the rule: (len(offsets), its bytes)
    progress: NDArray[np.int64]


def create_chunk(records: NDArray[Any], refresh_rng: Rng, snapshot_array_count: int) -> Chunk:
    """Return a chunk that is at its first step, and takes no snapshots."""
    snapshots = (np.empty((0, 0), np.uint8),) * snapshot_array_count
    return Chunk(records, refresh_rng, np.empty(0, np.int64), snapshots, np.zeros(2, np.int64))


@intrinsic
def _strip_refcounts(typing: Any, arguments: Any) -> Any:
    """Return `arguments` with arrays that own no memory, so that passing them to a helper counts no references.

    Reference counting would take three quarters of the run time. The caller keeps the arrays alive.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def strip_value(numba_type: Any, value: Any) -> Any:
            if isinstance(numba_type, numba.types.BaseTuple):
                parts = [
                    strip_value(part, builder.extract_value(value, location))
                    for location, part in enumerate(numba_type)
                ]
                return context.make_tuple(builder, numba_type, parts)
            if not isinstance(numba_type, numba.types.Array):
                return value
            array = context.make_array(numba_type)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()

        return strip_value(arguments, values[0])

    return arguments(arguments), generate_code


@intrinsic
def _allocate_rng_state(typing: Any) -> Any:
    """Allocate the state of `rng` on the stack, so that the compiler can promote it to registers."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        identifier = context.get_value_type(numba.uint64)
        return builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(identifier, 4)), identifier.as_pointer())

    return numba.types.CPointer(numba.uint64)(), generate_code


@intrinsic(prefer_literal=True)
def _share_lengths(typing: Any, arguments: Any, option_count: Any) -> Any:
    """Return a rule's `arguments`, with one value for each of the lengths that its arrays share.

    That removes most bounds checks. An `option_count` other than 0 is a constant length of `platforms`, which also
    unrolls the loops.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, values[0])

        def get_length(index: int) -> Any:
            return builder.extract_value(context.make_array(arguments[index])(context, builder, parts[index]).shape, 0)

        def set_shape(array_type: Any, value: Any, *shape: Any) -> Any:
            array = context.make_array(array_type)(context, builder, value)
            array.shape = cgutils.pack_array(builder, shape)
            return array._getvalue()

        agent_count = get_length(0)
        if isinstance(arguments[1], numba.types.Array):
            length = values[1] if option_count.literal_value else get_length(1)
            parts[1] = set_shape(arguments[1], parts[1], length)
            parts[2:4] = (set_shape(arguments[index], parts[index], agent_count, length) for index in (2, 3))
        else:
            lists = builder.extract_value(parts[1], 0)
            lists = set_shape(arguments[1][0], lists, agent_count, agent_count.type(LIST_FIELD_COUNT))
            parts[1] = builder.insert_value(parts[1], lists, 0)
        return context.make_tuple(builder, arguments, parts)

    return arguments(arguments, option_count), generate_code


@intrinsic
def _take_snapshots(typing: Any, arguments: Any, snapshots: Any, index: Any) -> Any:
    """Copy the bytes of each leading array of `arguments` to the row `index` of its array in `snapshots`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for position, snapshot_type in enumerate(snapshots):
            source, target = (
                context.make_array(array_type)(context, builder, builder.extract_value(value, position))
                for array_type, value in ((arguments[position], values[0]), (snapshot_type, values[1]))
            )
            size = builder.extract_value(target.shape, 1)
            cgutils.raw_memmove(builder, builder.gep(target.data, [builder.mul(values[2], size)]), source.data, size, 1)

    return numba.types.void(arguments, snapshots, numba.intp), generate_code


@inline_jit
def _copy_rng_state(source: NDArray[np.uint64], target: NDArray[np.uint64]) -> None:
    target[0], target[1], target[2], target[3] = source[0], source[1], source[2], source[3]


def build_step_loop(step: Any, refresh: Any, has_links: bool, option_count: int) -> Any:
    """Return a function for numba to compile, which runs the steps of a chunk from `start` to `stop`.

    That function returns the index that it has reached.

    Parameters
    ----------
    step : numba dispatcher
        The rule.
    refresh : numba dispatcher or None
        The rule that precedes each step of a ramp, except the chunk's first.
    has_links : bool
        Whether its second argument is `links`. The loop then stops early if they need repacking.
    option_count : int
        The length of `platforms` to compile for, or 0 for any.
    """
    refresh = refresh or inline_jit(lambda *arguments: None)

    def run_steps(start: int, stop: int, arguments: tuple[Any, ...], chunk: Chunk) -> int:
        borrowed = _share_lengths(_strip_refcounts(arguments[:-2]), option_count)
        v, rng, records, refresh_rng, offsets, snapshots, progress = _strip_refcounts(arguments[-2:] + chunk[:])
        state, index = numba.carray(_allocate_rng_state(), 4), start
        _copy_rng_state(rng.state, state)
        while index < stop and not (has_links and needs_repacking(borrowed[1])):
            if len(records):
                v = records[index]
                if index > progress[REFRESHED_INDEX]:  # with `keep_rewiring`, two rules share a step
                    progress[REFRESHED_INDEX] = index
                    _copy_rng_state(state, rng.state)
                    refresh(*borrowed, v, refresh_rng)
                    _copy_rng_state(rng.state, state)
            step(*borrowed, v, Rng(state))
            index += 1
            if progress[SNAPSHOT_COUNT] < len(offsets) and offsets[progress[SNAPSHOT_COUNT]] == index:
                _take_snapshots(borrowed, snapshots, progress[SNAPSHOT_COUNT])
                progress[SNAPSHOT_COUNT] += 1
        _copy_rng_state(state, rng.state)
        return index

    return run_steps
