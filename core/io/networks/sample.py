"""Statistics of an edge table's first half megabyte, from which its layout is inferred."""

from typing import NamedTuple

import polars as pl

from ...errors import InputError
from ..dialect import LINE
from ..formula_escaping import unescape_formulas
from ..header import TOTAL_LABEL
from ..numbers import MISSING
from ..table import Table
from .columns import find_column, get_column_names, normalize_key, strip_enumerator
from .edge_values import parse_numbers
from .ids import IdIndex
from .node_table import Nodes


class ColumnCounts(NamedTuple):
    """The numbers of a column's sampled cells, by kind."""

    non_missing: int = 0  # without NA, and without 0 unless it is an id
    ids: int = 0
    distinct: int = 0
    numbers: int = 0
    zeros: int = 0

    @property
    def has_ids(self) -> bool:
        """True if at least half of the cells are ids. The others are reported as errors when the table is read."""
        return 2 * self.ids >= self.non_missing > 0


def is_blank_nomination(cells: pl.Series) -> pl.Series:
    """Return which cells are what surveys write for a nomination that was not made. An id may be spelled so too."""
    return cells.is_in([*MISSING, "0", "0.0", ".", "-", "FALSE", "False", "false", "None"])


def strip_zero_fraction(cells: pl.Series) -> pl.Series:
    """Convert 2.0 to 2. pandas writes whole numbers so in a column that has blanks."""
    return cells.str.replace(r"^(\d+)[.,]0$", "$1")


def find_total_lines(cells: pl.DataFrame, index: IdIndex) -> list[int]:
    """Return the lines in a block of `Table.cells` that start with a label such as `Total` that is not a node id."""
    labels = cells.filter(pl.col("column") == 0).filter(pl.col("cell").str.contains(TOTAL_LABEL))
    return labels.filter(index.find(labels["cell"]) < 0)[LINE].to_list()


class TableSample:
    """The first cells of an edge table, from line `start` on, with their counts by column."""

    def __init__(self, table: Table, start: int, nodes: Nodes, index: IdIndex) -> None:
        self.table, self.header, self.nodes = table, table.header, nodes
        cells = next((cells for cells in table.iter_cells(start) if cells.height), None)
        if cells is not None:
            cells = cells.filter(~pl.col(LINE).is_in(find_total_lines(cells, index)))
        if cells is None or not cells.height:
            raise InputError(f"{table.path} lists no edges.")
        self.row_count, text = cells[LINE].n_unique(), unescape_formulas(cells["cell"])
        has_gaps = cells.select(pl.col("cell").is_in(MISSING).not_().sum().over("column") < self.row_count).to_series()
        text = strip_zero_fraction(text).zip_with(has_gaps & pl.Series(index.find(text) < 0), text)
        is_id = pl.Series(index.find(text) >= 0)
        parser = table.create_number_parser(())
        parser.observe(text)
        parser.decimal_mark = parser.decimal_mark or "."  # an ambiguous number is a number here
        value = pl.Series(parse_numbers(text, parser))
        self.cells = cells.with_columns(cell=text, is_id=is_id, filled=is_id | ~is_blank_nomination(text), value=value)
        counts = self.cells.group_by("column").agg(
            pl.col("filled").sum(),
            pl.col("is_id").sum(),
            distinct=pl.col("cell").n_unique(),
            numbers=pl.col("value").is_not_nan().sum(),
            zeros=(pl.col("value") == 0).sum(),
        )
        by_column = {column: ColumnCounts(*rest) for column, *rest in counts.iter_rows()}
        header_cells = self.header.cells if self.header else []
        self.names = get_column_names(self.header, max(*by_column, 1) + 1)
        self.counts = [by_column.get(column, ColumnCounts()) for column in range(len(self.names))]
        self.keys = [normalize_key(cell) for cell in header_cells] + [""] * (len(self.names) - len(header_cells))
        self._families = _group_by_stem(header_cells)
        third = self.get_column(2)["cell"]
        # networkx ends an edge with a dict of its attributes.
        self.has_dicts = not self.header and len(third) > 0 and third.str.starts_with("{").all()

    def get_column(self, column: int) -> pl.DataFrame:
        """Return the non-empty cells of a column."""
        return self.cells.filter(pl.col("column") == column)

    def get_padded_cells(self, column: int) -> pl.Series:
        """Return a column's cell in every row, with null where it is empty."""
        lines = self.cells.select(pl.col(LINE).unique(maintain_order=True))
        return lines.join(self.get_column(column), on=LINE, how="left", maintain_order="left")["cell"]

    def find_column(self, parameter: str, name: str) -> int:
        return find_column(parameter, name, self.names, self.table.path)

    def get_family(self, column: int) -> tuple[int, ...]:
        """Return the columns whose names differ from this one's only by a number, if there are several."""
        return self._families.get(column, ())

    def is_unique(self, column: int) -> bool:
        return self.counts[column].distinct == self.row_count

    def is_row_index(self, column: int) -> bool:
        """Return True for the row names of pandas and R: a first column of unique values with an empty heading."""
        return column == 0 and self.header is not None and not self.header.cells[0] and self.is_unique(0)

    def is_text(self, columns: list[int]) -> bool:
        return all(2 * self.counts[column].numbers <= self.counts[column].non_missing for column in columns)

    def has_all_pairs(self, source: int, target: int) -> bool:
        node_count = len(self.nodes.ids)
        if node_count < 4 or self.table.line_count < 0.9 * node_count * (node_count - 1) / 2:
            return False
        pairs = self.get_column(source).join(self.get_column(target), on=LINE).select("cell", "cell_right")
        return not pairs.is_duplicated().any()


def _group_by_stem(names: list[str]) -> dict[int, tuple[int, ...]]:
    by_stem: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        if name:
            by_stem.setdefault(strip_enumerator(name), []).append(column)
    return {column: family for family in map(tuple, by_stem.values()) if len(family) > 1 for column in family}
