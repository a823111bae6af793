"""Join each row of a paired scan with `--every` to its control's row at the same step.

A run may be anywhere in the file, and so may its control. The rows are therefore partitioned by control in a temporary
file, and joined one partition at a time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..results.paths import Block
from ..results.result import IndexArray

_PARTITION_ROWS = 20_000  # approximate, since a control and its runs are never split


class PairedRows(NamedTuple):
    """Rows of runs that have a control, each with its control's row."""

    runs: IndexArray
    steps: IndexArray
    treated: dict[str, FloatArray]  # by column
    control: dict[str, FloatArray]


class PairJoiner:
    """Receives blocks of rows in any order, and then yields their pairs.

    Parameters
    ----------
    control_runs : array of int
        For each run, the index of its control, or -1.
    step_count : int
        The number of distinct steps.
    names : sequence of str
        The columns to keep.
    file : binary file
        An empty temporary file.
    """

    def __init__(self, control_runs: IndexArray, step_count: int, names: Sequence[str], file: IO[bytes]) -> None:
        self._control_runs, self._step_count, self._names, self._file = control_runs, step_count, names, file
        keys = np.where(control_runs >= 0, control_runs, np.arange(len(control_runs)))
        self._run_partitions = (np.bincount(keys).cumsum() * step_count // _PARTITION_ROWS)[keys]
        self._offsets: defaultdict[int, list[int]] = defaultdict(list)  # of each partition's arrays in `file`

    def add_block(self, runs: IndexArray, steps: IndexArray, block: Block) -> None:
        """Store one item of `PathIndex.iter_blocks`."""
        table = np.array([runs * self._step_count + steps, *(block[name] for name in self._names)], float)
        partitions = self._run_partitions[runs]
        for partition in np.unique(partitions).tolist():
            self._offsets[partition].append(self._file.tell())
            np.save(self._file, table[:, partitions == partition])

    def iter_pairs(self) -> Iterator[PairedRows]:
        """Yield the pairs of each partition. A step that only one run of a pair has recorded is left out."""
        for offsets in self._offsets.values():
            table = np.hstack([self._load_array(offset) for offset in offsets])
            keys = table[0].astype(np.intp)
            runs, steps = np.divmod(keys, self._step_count)
            control_keys, order = self._control_runs[runs] * self._step_count + steps, np.argsort(keys)
            matches = order[np.searchsorted(keys, control_keys, sorter=order).clip(max=len(keys) - 1)]
            rows = np.flatnonzero(keys[matches] == control_keys)  # without a control, the key is negative
            treated, control = (dict(zip(self._names, table[1:, each], strict=True)) for each in (rows, matches[rows]))
            yield PairedRows(runs[rows], steps[rows], treated, control)

    def _load_array(self, offset: int) -> FloatArray:
        self._file.seek(offset)
        return np.asarray(np.load(self._file))
