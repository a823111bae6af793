"""The rows of a scan with `--every`, read in blocks, since they need not fit in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError
from ..modelling.model import Model
from .column_buffer import concatenate_blocks
from .result import IndexArray, Result, find_declared_column

Block = Mapping[str, FloatArray]  # consecutive rows, by column
_BLOCK_ROWS = 50_000  # of a result that is in memory


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PathIndex(Result):
    """The last row of each run of a scan with `--every`. `iter_blocks` reads all rows of these runs."""

    steps: FloatArray  # every step that some run has recorded, ascending
    row_count: int  # of all runs
    has_duplicates: bool  # whether a run occurs twice, as in concatenated files
    read_blocks: Callable[[], Iterator[Block]]

    def iter_blocks(self) -> Iterator[tuple[IndexArray, IndexArray, Block]]:
        """Yield each block of rows, after each row's index in this table and its index in `steps`.

        The rows may be in any order. Those of other runs are skipped, such as runs that a scan has appended since.
        """
        if not len(self):
            return
        key_names = _list_key_columns(self.names, self.model)
        keys = _hash_runs(self.cells, key_names)
        order = np.argsort(keys)
        is_seen = np.zeros((len(self), len(self.steps) if self.has_duplicates else 0), bool)
        for block in self.read_blocks():
            block_keys = _hash_runs(block, key_names)
            runs = order[np.searchsorted(keys, block_keys, sorter=order).clip(max=len(keys) - 1)]
            steps = np.searchsorted(self.steps, block["step"])
            rows = np.flatnonzero((keys[runs] == block_keys) & (steps < len(self.steps)))
            if self.has_duplicates:
                self._check_duplicates(runs[rows], _select_rows(block, rows))
                rows = np.sort(rows[np.unique(runs[rows] * len(self.steps) + steps[rows], return_index=True)[1]])
                rows = rows[~is_seen[runs[rows], steps[rows]]]
                is_seen[runs[rows], steps[rows]] = True
            if len(rows):
                yield runs[rows], steps[rows], block if len(rows) == len(runs) else _select_rows(block, rows)

    def _check_duplicates(self, runs: IndexArray, block: Block) -> None:
        """Raise InputError if `block` ends one of `runs` with other values than this table has."""
        is_last = block["step"] == self.cells["step"][runs]
        for name in self.observables:
            if not np.array_equal(block[name][is_last], self.cells[name][runs[is_last]], equal_nan=True):
                raise InputError(
                    f"Rows with the same parameters, replicate and step differ in {name}, so the runs cannot be told "
                    "apart. Keep the column seed and those of all varied parameters."
                )

    def to_scan(self) -> Result:
        """Return the last rows as an ordinary scan."""
        cells = {name: values for name, values in self.cells.items() if name != "step"}
        return replace(Result(**_get_result_fields(self)), kind="scan", cells=cells)


def build_path_index(
    names: Sequence[str], read_blocks: Callable[[], Iterator[Block]], model: Model | None
) -> PathIndex:
    """Read all rows once, and return the last one of each run.

    Parameters
    ----------
    names : sequence of str
        The column names.
    read_blocks : callable
        Returns an iterator over the rows, from the first.
    model : Model or None
        The model that made the rows, if it is known.
    """
    key_names, steps, row_count, start_count = _list_key_columns(names, model), np.empty(0), 0, 0

    def iter_last_rows() -> Iterator[Block]:
        nonlocal steps, row_count, start_count
        for block in read_blocks():
            steps, row_count = np.union1d(steps, block["step"]), row_count + len(block["step"])
            start_count += int(np.count_nonzero(block["step"] == 0))
            yield _select_last_rows(block, key_names)

    cells = _select_last_rows(concatenate_blocks(names, iter_last_rows()), key_names)
    return PathIndex(
        "paths",
        cells,
        model=model,
        steps=steps[~np.isnan(steps)],
        row_count=row_count,
        has_duplicates=start_count > len(cells["step"]),
        read_blocks=read_blocks,
    )


def to_path_index(result: Result) -> PathIndex:
    """Return the index of `result`, which is of the kind "paths"."""
    if isinstance(result, PathIndex):
        return result

    def read_blocks() -> Iterator[Block]:
        return (result.where(slice(start, start + _BLOCK_ROWS)).cells for start in range(0, len(result), _BLOCK_ROWS))

    index = build_path_index(result.names, read_blocks, result.model)
    return replace(index, **_get_result_fields(replace(result, cells=index.cells)))


def count_rows(result: Result) -> int:
    """Return the number of rows of `result`, including those that a `PathIndex` leaves in the file."""
    return result.row_count if isinstance(result, PathIndex) else len(result)


def find_run_rows(result: Result, index: int) -> IndexArray:
    """Return the rows of `result`, which is of the kind "paths", that belong to the same run as row `index`."""
    keys = _hash_runs(result.cells, _list_key_columns(result.names, result.model))
    return np.flatnonzero(keys == keys[index])


def drop_unfinished_run(result: Result) -> Result:
    """Return `result` without its last run, if that lacks rows because the file was read or cut during a write."""
    if result.kind != "paths" or result.complete or not len(result):
        return result
    steps, model = result.cells["step"], result.model
    knows_length = model and set(model.phases) <= set(result.names)
    last_step = model.count_steps(result.row(-1)) if model and knows_length else np.nanmax(steps)
    rows = find_run_rows(result, -1)
    if (steps[rows] >= last_step).any():
        return result
    return replace(result, cells=_select_rows(result.cells, np.delete(np.arange(len(result)), rows)))


def _get_result_fields(result: Result) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(Result)}


def _list_key_columns(names: Sequence[str], model: Model | None) -> list[str]:
    """Return the columns that identify a run. Undeclared ones count if they precede `step`, as parameters do."""
    known = {"replicate", "seed", "point_id", *(model.parameters_by_name if model else ())}
    leading = names[: names.index("step")]
    return [name for name in names if name in known or (name in leading and not find_declared_column(model, name))]


def _hash_runs(block: Block, key_names: Sequence[str]) -> NDArray[np.int64]:
    """Return a hash of the columns `key_names` for each row. It is computed once for adjacent rows of one run."""
    columns = [block[name].view(np.int64) for name in key_names]  # bitwise, so that NaNs are equal
    starts_run = np.arange(len(block["step"])) == 0
    for column in columns:
        starts_run[1:] |= column[1:] != column[:-1]
    starts, hashes = np.flatnonzero(starts_run), []
    for offset in range(0, len(starts), 1000):
        keys = np.column_stack([column[starts[offset : offset + 1000]] for column in columns])
        hashes += [hash(key.tobytes()) for key in keys]
    return np.array(hashes, np.int64)[np.cumsum(starts_run) - 1]


def _select_last_rows(block: Block, key_names: Sequence[str]) -> Block:
    """Return the row with the highest step of each run in `block`."""
    keys = _hash_runs(block, key_names)
    order = np.argsort(-block["step"], kind="stable")
    return _select_rows(block, np.sort(order[np.unique(keys[order], return_index=True)[1]]))


def _select_rows(block: Block, rows: IndexArray) -> Block:
    """Return `rows` of `block`, without expanding its constant columns."""
    return {name: values[rows] if values.strides[0] else values[: len(rows)] for name, values in block.items()}
