"""Adjacency matrices as tables, with or without names. Row i and column j hold the edge from i to j."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import ChoiceRequiredError, InputError
from ...formatting import format_count, quote_text
from ..dialect import LINE, TextRow
from ..formula_escaping import unescape_formula, unescape_formulas
from ..header import TOTAL_LABEL, is_numbered_sequence, is_total_label
from ..numbers import is_number
from ..table import Table
from .columns import describe_totals, format_ignored_columns, normalize_key
from .edge_header import find_endpoint_names
from .edge_list import check_edge_count
from .edge_values import (
    BOOLEANS,
    MISSING_VALUES,
    UNNAMED_VALUE,
    EdgeValueParser,
    find_missing,
    parse_signs,
    select_unnamed_value,
)
from .node_table import NodeTable
from .raw_graph import NetworkReadOptions, RawGraph

AS_MATRIX = "rows"  # the `source_column` which says that the table is a matrix
_DIAGONAL_MARKERS = ("x", "X", *MISSING_VALUES)  # placeholders on the diagonal
_PANDAS_MARGIN = "All"  # the label of the totals in `pandas.crosstab`
_MAX_EDGE_LIST_WIDTH = 20  # no edge list has more columns than this, all of them numbers


class MatrixShape(NamedTuple):
    """The position and size of an adjacency matrix within a table."""

    start_line: int  # the line of the first row
    size: int  # columns of values
    names: list[str]  # the column names, if there is a header
    has_row_names: bool  # whether each row starts with its name
    columns: list[int] | None = None  # the indices of the names and the values, if the table has further columns
    ignored: tuple[str, ...] = ()  # the names of those further columns


def find_matrix(table: Table, nodes: NodeTable, options: NetworkReadOptions) -> MatrixShape | None:
    """Return the shape of `table` if it is a square of numbers that cannot be read as an edge list, or else None."""
    is_requested = options.source_column == AS_MATRIX and not options.target_column
    if not is_requested and (options.source_column or options.target_column):
        return None
    width = max(len(row.cells) for row in table.head)
    rows = table.head[next(index for index, row in enumerate(table.head) if len(row.cells) >= width - 1) :]
    size, shapes = nodes.drop_possible_header().frame.height, list[MatrixShape]()
    if width > _MAX_EDGE_LIST_WIDTH or len(rows) <= width + 4:
        cells = pl.Series(
            [unescape_formula(cell) for row in rows for cell in (row.cells if row is rows[0] else row.cells[:2])]
        )
        known_ids = nodes.find_known_ids(cells)
        rows = rows[:-1] if len(rows) > 2 and _is_margin(rows[-1].cells[0], known_ids) else rows
        columns, header = _select_square_columns(rows, known_ids, size), rows[0].cells
        ignored = tuple(name for index, name in enumerate(header) if columns and index not in columns)
        rows = [_select_cells(row, columns) for row in rows] if columns else rows
        if is_requested or not _is_edge_header(rows[0].cells, known_ids):
            # Spaces split a title into cells
            may_have_title = table.separator == " " and all(map(str.isalpha, rows[0].cells))
            shapes = [
                shape
                for top in range(1 + may_have_title)[: len(rows) - 1]
                for shape in _iter_shapes(rows[top:], known_ids)
            ]
            shapes = [shape._replace(columns=columns, ignored=ignored) for shape in shapes]
    if not shapes and is_requested:
        raise InputError(f"{table.path} is not a square of numbers, as an adjacency matrix is.")
    if not shapes:
        return None
    shape = min(
        shapes,
        key=lambda shape: (shape.size != size, sum(head_row.line >= shape.start_line for head_row in rows) != size),
    )
    body = [row.cells for row in rows if row.line >= shape.start_line]
    if is_requested or shape.size > _MAX_EDGE_LIST_WIDTH:
        return shape
    if shape.size < 3:
        return None
    if shape.has_row_names and {unescape_formula(cells[0]) for cells in body} == set(shape.names):
        return shape
    ids = known_ids or {str(number) for number in range(size + 1)}
    if not any(_can_be_edge_list(body, index, ids) for index in range(width - 1)):
        return shape if shape.size == size or shape.size > 4 else None
    if shape.size != size or (shape.names and not is_numbered_sequence(shape.names)):
        return None
    if all(
        _is_zero(cells[index + shape.has_row_names : index + shape.has_row_names + 1])
        for index, cells in enumerate(body)
    ):
        return shape
    raise ChoiceRequiredError(
        f"{table.path} could be a list of edges or an adjacency matrix. "
        f"For edges say source_column=1 target_column=2, and for a matrix source_column={AS_MATRIX}.",
        "source_column",
        {"1": "a list of edges", AS_MATRIX: "a matrix"},
    )


def _is_edge_header(cells: list[str], known_ids: set[str]) -> bool:
    """Return True if the cells name two endpoint columns. Those of a matrix may be `id1`, `id2`, `id3` and so on."""
    if not find_endpoint_names(cells):
        return False
    return len(cells) < 3 or not (
        is_numbered_sequence(cells) or is_numbered_sequence(cells[1:]) or known_ids.issuperset(cells[1:])
    )


def _is_margin(cell: str, known_ids: set[str]) -> bool:
    return (is_total_label(cell) or cell == _PANDAS_MARGIN) and cell not in known_ids


def _select_square_columns(rows: list[TextRow], known_ids: set[str], node_count: int) -> list[int] | None:
    """Return the indices of the row names and the values, or None if they are simply all the columns, in order.

    The other columns hold totals or the nodes' attributes.
    """
    header, body = [unescape_formula(cell) for cell in rows[0].cells], [row.cells for row in rows[1:]]
    values = [index for index, name in enumerate(header) if name in known_ids]
    is_aligned = all(len(cells) <= len(header) for cells in body)  # R leaves the corner out of the header
    if is_aligned and len(values) > 2 and len(values) in (node_count, len(body)):
        for index, name in enumerate(header):
            if name in known_ids:
                continue
            names = {unescape_formula(cells[index]) if index < len(cells) else "" for cells in body}
            if len(names) == len(body) and known_ids.issuperset(names):
                columns = [index, *values]
                return None if columns == list(range(len(header))) else columns
    if len(header) > 2 and _is_margin(header[-1], known_ids) and all(len(cells) == len(header) for cells in body):
        return list(range(len(header) - 1))
    return None


def _select_cells(row: TextRow, columns: list[int]) -> TextRow:
    return row._replace(cells=[row.cells[index] if index < len(row.cells) else "" for index in columns])


def _iter_shapes(rows: list[TextRow], known_ids: set[str]) -> Iterator[MatrixShape]:
    """Yield each interpretation of `rows` as a square matrix. For a large table, `rows` are only the first rows."""

    def are_names(cells: list[str]) -> bool:
        distinct = all(cells) and len(set(cells)) == len(cells) > 1
        return distinct and (
            known_ids.issuperset(cells) or is_numbered_sequence(cells) or not any(map(_is_value, cells))
        )

    first = [unescape_formula(cell) for cell in rows[0].cells]
    for names, has_row_names in ((first[1:], True), (first, True), (first, False), ([], True), ([], False)):
        body = [row.cells for row in rows[bool(names) :]]
        labels = [unescape_formula(cells[0]) for cells in body]
        if len(names) == len(first) - 1 and first[0] in known_ids:  # the corner names no node
            continue
        if len(body) < 2 or (names and not are_names(names)) or (has_row_names and not are_names(labels)):
            continue
        longest = max(map(len, body)) - has_row_names
        size = len(names) or longest
        # With row and column names, which fix the size, blanks may mean 0. Otherwise only the diagonal may be blank.
        is_complete = all(len(cells) - has_row_names >= size - (index == size - 1) for index, cells in enumerate(body))
        if longest > size or not (
            is_complete or (len(names) < len(first) and has_row_names and set(labels) <= set(names))
        ):
            continue
        # A few invalid cells, or a few extra or missing rows, are errors that `read_matrix` reports.
        values = [
            cell for cells in body[:_MAX_EDGE_LIST_WIDTH] for cell in cells[has_row_names : 5 * _MAX_EDGE_LIST_WIDTH]
        ]
        is_sparse = 2 * sum(_is_zero([cell]) and _is_value(cell) for cell in values) > len(values)
        is_square = len(body) == size or (
            len(body) <= size + 3 and (size > _MAX_EDGE_LIST_WIDTH or (is_sparse and len(body) >= size - 3))
        )
        if is_square and 20 * sum(map(_is_value, values)) >= 19 * len(values):
            yield MatrixShape(rows[bool(names)].line, size, names, has_row_names)


def _is_value(cell: str) -> bool:
    return not cell or is_number(cell) or cell in _DIAGONAL_MARKERS or cell.casefold() in BOOLEANS


def _is_zero(cells: list[str]) -> bool:
    return not any(re.search("[1-9]", cell.lower().partition("e")[0]) for cell in cells)


def _can_be_edge_list(rows: list[list[str]], index: int, ids: set[str]) -> bool:
    pairs = [cells[index : index + 2] for cells in rows]
    return index < 2 and all(len(set(pair)) == 2 and ids.issuperset(pair) for pair in pairs)


def read_matrix(table: Table, shape: MatrixShape, options: NetworkReadOptions) -> RawGraph:
    """Read the adjacency matrix that `shape` locates in `table`."""
    columns = select_unnamed_value(table.path, options, is_dense=True)
    number_parser = table.create_number_parser(range(shape.has_row_names, _MAX_EDGE_LIST_WIDTH), shape.start_line)
    parser = EdgeValueParser(table.path, options, columns, number_parser, lists_all_pairs=True)
    ends = list[NDArray[np.int32]]()
    weights = list[NDArray[np.float64]]()
    labels = list[str]()
    total_lines = list[int]()
    row_count = edge_count = 0
    for cells in table.iter_cells(shape.start_line):
        cells = cells.with_columns(row=pl.col(LINE).rle_id() + row_count)
        total_lines += _find_total_lines(cells, shape)
        cells = cells.filter(~pl.col(LINE).is_in(total_lines))
        if shape.columns:
            positions = pl.col("column").replace_strict(shape.columns, range(len(shape.columns)), default=None)
            cells = cells.with_columns(positions.cast(pl.Int32)).drop_nulls("column")
        cells = cells.with_columns(pl.col("column") - int(shape.has_row_names))
        widths = cells.group_by("row", maintain_order=True).agg(pl.first(LINE), last=pl.max("column") + 1)
        _check_widths(table, shape, widths)
        row_count += widths.height
        labels += unescape_formulas(cells.filter(pl.col("column") < 0)["cell"]).to_list()
        cells = cells.filter(pl.col("column") >= 0, pl.col("cell") != "0")
        pairs = cells.select("row", "column").to_numpy().astype(np.int32)
        _check_cells(table, cells, is_diagonal=pairs[:, 0] == pairs[:, 1])
        is_tie, block_weights = parser.parse({UNNAMED_VALUE: cells["cell"]}, pairs, cells[LINE].__getitem__)
        is_tie &= ~cells["cell"].is_in(_DIAGONAL_MARKERS).to_numpy()
        ends.append(pairs[is_tie])
        if block_weights is not None:
            weights.append(block_weights[is_tie])
        edge_count += len(ends[-1])
        check_edge_count(table, edge_count)
    if row_count != shape.size or (shape.has_row_names and len(set(labels)) != row_count):
        found = (
            format_count(row_count, "row") if row_count != shape.size else f"names for only {len(set(labels)):,} rows"
        )
        raise InputError(f"{table.path} looks like an adjacency matrix, but has {shape.size:,} columns and {found}.")

    pairs, names = np.concatenate(ends), labels or shape.names
    if labels and shape.names:
        pairs[:, 1] = _map_columns_to_rows(table, labels, shape.names)[pairs[:, 1]]
    format_name = "an adjacency matrix with names" if names else "an adjacency matrix"
    notes = [f"Took it as {format_name}, from each row to each column{format_ignored_columns(shape.ignored)}"]
    notes += [*describe_totals(table.path, total_lines), *parser.describe(reports_zeros=False)]
    # R names unnamed columns V1, V2 and so on, and pandas 0, 1. Such names may also be node ids.
    numbered = not names or is_numbered_sequence(names)
    ids = pl.Series(names or range(1, row_count + 1)).cast(pl.String)
    all_weights = np.concatenate(weights) if weights else None
    return RawGraph(
        ids,
        {},
        pairs,
        all_weights,
        notes=notes,
        used_edge_columns=shape.columns,
        has_positional_ids=numbered,
        has_generated_ids=not names,
    )


def _find_total_lines(cells: pl.DataFrame, shape: MatrixShape) -> list[int]:
    """Return the lines below the square that start with a label such as `Total`."""
    labels = cells.filter(pl.col("row") >= shape.size, pl.col("column") == 0)
    is_total = pl.col("cell").str.contains(TOTAL_LABEL) | (pl.col("cell") == _PANDAS_MARGIN)
    return labels.filter(is_total)[LINE].to_list()


def _check_cells(table: Table, cells: pl.DataFrame, is_diagonal: NDArray[np.bool_]) -> None:
    text = cells["cell"]
    is_blank = find_missing(text) | (is_diagonal & text.is_in(_DIAGONAL_MARKERS).to_numpy())
    for line, cell in cells.filter(np.isnan(parse_signs(text)) & ~is_blank).select(LINE, "cell").head(1).iter_rows():
        raise table.build_error(line, f"{quote_text(cell)} is not a number, and every cell of a matrix must be.")


def _check_widths(table: Table, shape: MatrixShape, widths: pl.DataFrame) -> None:
    min_width = (
        0 if shape.has_row_names and shape.names else shape.size - (pl.col("row") == shape.size - 1).cast(pl.Int32)
    )
    for _, line, last in widths.filter(~pl.col("last").is_between(min_width, shape.size)).head(1).iter_rows():
        raise table.build_error(
            line, f"the row has {format_count(last, 'value')}, and the matrix has {shape.size:,} columns."
        )


def _map_columns_to_rows(table: Table, labels: list[str], names: list[str]) -> NDArray[np.int32]:
    row_indices = {label: index for index, label in enumerate(labels)}
    if row_indices.keys() == set(names):
        return np.array([row_indices[name] for name in names], np.int32)
    # R turns the columns `Ann Lee` and `101` into `Ann.Lee` and `X101`.
    mismatched = [
        column_name
        for column_name, label in zip(names, labels, strict=True)
        if normalize_key(column_name) not in (normalize_key(label), f"x{normalize_key(label)}")
    ]
    if mismatched and not (is_numbered_sequence(names) and re.match("[VXvx]?[01]", names[0])):
        name = next((name for name in mismatched if name not in row_indices), mismatched[0])
        raise InputError(
            f"{table.path} has a column {quote_text(name)}, but no such row. Both must name the same nodes."
        )
    return np.arange(len(names), dtype=np.int32)


def check_matrix_size(graph: str, size: int, nodes: NodeTable) -> None:
    """Raise InputError unless the matrix in `graph`, with `size` rows, has a row for each of `nodes`."""
    if size not in (rows := nodes.drop_possible_header().frame.height, nodes.frame.height):
        raise InputError(
            f"The matrix in {graph} has {format_count(size, 'row')}, but {nodes.path} has {format_count(rows, 'node')}."
        )
