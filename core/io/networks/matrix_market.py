"""The Matrix Market format of Boisvert, Pozo and Remington (1996), The Matrix Market exchange formats: initial design.

SciPy's `mmread` is not used, since it takes 0,5 for 0 and crashes the process on a file that ends in a space.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import InputError
from ..dialect import LINE
from ..input_files import TextFile
from ..numbers import NumberParser
from ..table import Schema, Table, read_table
from .edge_values import UNNAMED_VALUE, EdgeValueParser, ValueColumns, select_unnamed_value
from .matrix import check_matrix_size
from .node_table import NodeTable
from .raw_graph import NetworkReadOptions, RawGraph

BANNER = re.compile(r"(?i)\s*%+\s*MatrixMarket.*")


def read_matrix_market(file: TextFile, banner: str, nodes: NodeTable, options: NetworkReadOptions) -> RawGraph:
    """Read a sparse or dense matrix, whose first line is `banner`."""
    words = banner.lower().split()
    if "complex" in words or "skew-symmetric" in words:
        raise InputError(f"{file.path} holds a complex or skew-symmetric matrix, which cannot be a network.")
    is_sparse, is_symmetric = "array" not in words, "symmetric" in words or "hermitian" in words
    columns = select_unnamed_value(file.path, options, is_dense=not is_sparse)
    if "pattern" in words:
        if options.is_weighted:
            raise InputError(f"{file.path} is a pattern matrix, which has no weights. Leave weight_column out.")
        columns = ValueColumns()
    table = read_table(file, Schema(separator=" "))
    size_line, size, entry_count = _read_sizes(table, is_sparse, is_symmetric)
    check_matrix_size(file.path.name, size, nodes)  # before anything of that size is allocated

    indices = {"row": 0, "column": 1} if is_sparse else {}
    if columns.tie or columns.weight:
        indices[UNNAMED_VALUE] = 2 if is_sparse else 0
    parser = EdgeValueParser(file.path, options, columns, NumberParser())
    ends, weights, read_count = [np.empty((0, 2), np.int32)], [np.empty(0)], 0
    for block in table.iter_blocks(indices, start=size_line + 1):
        block = block.filter(~pl.nth(1).str.starts_with("%"))
        if (read_count := read_count + block.height) > entry_count:
            raise table.build_error(
                block[LINE][entry_count - read_count], f"the file announces only {entry_count:,} entries."
            )
        if is_sparse:
            pairs = _parse_coordinates(table, block, size)
        else:
            pairs = _compute_coordinates(np.arange(read_count - block.height, read_count), size, is_symmetric)
        cells = block.to_dict()
        if is_sparse and columns.tie and not columns.weight:  # an entry without a value is listed, so it is a tie
            cells[UNNAMED_VALUE] = cells[UNNAMED_VALUE].fill_null("1")
        is_tie, block_weights = parser.parse(cells, pairs, block[LINE].__getitem__)
        ends.append(pairs[is_tie])
        if block_weights is not None:
            weights.append(block_weights[is_tie])
    if read_count < entry_count:
        raise InputError(f"{file.path} announces {entry_count:,} entries and has {read_count:,}. It may be truncated.")
    return RawGraph(
        pl.int_range(1, size + 1, eager=True).cast(pl.String),
        {},
        np.concatenate(ends),
        weights=np.concatenate(weights) if options.is_weighted else None,
        mutual=is_symmetric or None,
        notes=["Took it as Matrix Market.", *parser.describe(reports_zeros=is_sparse)],
        has_positional_ids=True,
    )


def _read_sizes(table: Table, is_sparse: bool, is_symmetric: bool) -> tuple[int, int, int]:
    """Return the line that gives the sizes, the number of rows, and the number of entries."""
    row = next((row for row in table.head if not row.cells[0].startswith("%")), table.head[-1])
    if len(row.cells) != 2 + is_sparse or not all(cell.isdecimal() and len(cell) < 19 for cell in row.cells):
        raise table.build_error(
            row.line, f"expected the numbers of rows, columns{' and entries' if is_sparse else ''}."
        )
    size, column_count, *entry_counts = map(int, row.cells)
    if size != column_count:
        raise table.build_error(
            row.line, f"the matrix has {size:,} rows and {column_count:,} columns, and must be square."
        )
    dense_count = size * (size + 1) // 2 if is_symmetric else size * size
    return row.line, size, entry_counts[0] if is_sparse else dense_count


def _parse_coordinates(table: Table, block: pl.DataFrame, size: int) -> NDArray[np.int32]:
    pairs = block.select(pl.col("row", "column").cast(pl.Int32, strict=False).fill_null(0)).to_numpy() - 1
    for index in np.flatnonzero(((pairs < 0) | (pairs >= size)).any(axis=1))[:1].tolist():
        raise table.build_error(block[LINE][index], f"a row and a column must be whole numbers from 1 to {size:,}.")
    return pairs


def _compute_coordinates(entries: NDArray[np.int64], size: int, is_symmetric: bool) -> NDArray[np.int32]:
    """Return the row and column of a dense matrix's `entries`, which are in column-major order."""
    column_starts = np.append(0, np.cumsum(np.arange(size, 0, -1) if is_symmetric else np.full(size, size)))
    column = np.searchsorted(column_starts, entries, "right") - 1
    return np.column_stack([entries - column_starts[column] + column * is_symmetric, column]).astype(np.int32)
