"""Concatenation of blocks of rows into columns."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..array_types import FloatArray


def concatenate_blocks(names: Sequence[str], blocks: Iterable[Mapping[str, FloatArray]]) -> dict[str, FloatArray]:
    """Return the columns `names` of `blocks`, none of which is empty. A constant column takes no memory."""
    buffers = {name: _ColumnBuffer() for name in names}
    for block in blocks:
        for name, buffer in buffers.items():
            buffer.append(block[name])
    return {name: buffer.to_array() for name, buffer in buffers.items()}


class _ColumnBuffer:
    """An appendable column. It allocates no buffer while all values are equal, as they are for most parameters."""

    def __init__(self) -> None:
        self._row_count, self._first_value, self._buffer = 0, np.float64(), bytearray()

    def append(self, cells: FloatArray) -> None:
        if not self._row_count:
            self._first_value = cells[0]
        # Bitwise, so that NaNs are equal
        if self._buffer or (cells.view(np.int64) != self._first_value.view(np.int64)).any():
            self._buffer = self._buffer or bytearray(self._first_value.tobytes() * self._row_count)
            self._buffer += cells.data
        self._row_count += len(cells)

    def to_array(self) -> FloatArray:
        return (
            np.frombuffer(self._buffer)
            if self._buffer or not self._row_count
            else np.broadcast_to(self._first_value, self._row_count)
        )
