"""The reader for all tables: `read_table` finds the dialect and the header, and `Table` reads rows in blocks."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..formatting import quote_text
from .delimited import DelimitedText, read_head_text
from .dialect import (
    COMMENT,
    LINE,
    TextRow,
    find_separator,
    parse_head_comments,
    parse_head_rows,
)
from .header import find_header
from .input_files import WORKBOOK, InputFile, TextFile, build_line_count_error, measure_file
from .numbers import MISSING, NumberParser, is_number
from .sheets import ColumnMetadata, Sheet
from .statistical_files import StatisticalSheet
from .workbooks import SheetOption, open_worksheet

_BLOCK_LENGTH = 2**22  # characters
_NO_SEPARATOR = "\x1f"  # a control character that splits no line, for a table with one column


@dataclass(frozen=True)
class Schema:
    """How to recognise the header of one kind of table, and the limits on its size.

    Parameters
    ----------
    score_header : callable
        Takes a row's cells and returns how well they match the expected column names. 0 rules the row out.
    is_data : callable
        Takes a row's cells and returns True if they are certainly data, which ends the search for the header.
    max_bytes : int
        The limit on the file's uncompressed size.
    max_lines : int, optional
        The limit on its number of lines.
    separator : str, optional
        The field separator, if the format fixes it. By default it is inferred.
    sheet_name : str
        A regular expression for the name of the worksheet to read. Otherwise the header decides between sheets.
    sheet_option : SheetOption
        The user's choice of a worksheet, which takes precedence.
    """

    score_header: Callable[[list[str]], int] = lambda cells: 0
    is_data: Callable[[list[str]], bool] = lambda cells: False
    max_bytes: int = 10**9
    max_lines: int | None = None
    separator: str | None = None
    sheet_name: str = ""
    sheet_option: SheetOption = field(default_factory=SheetOption)


@dataclass(frozen=True)
class Table:
    """An open table: its dialect, first rows and header. The remaining rows are read on demand."""

    file: TextFile
    separator: str
    head: list[TextRow]  # never empty; blank rows and comments are left out
    comments: list[TextRow]  # those among its first lines, without their comment markers
    head_text: str  # the text from which `head` was split
    header: TextRow | None = None
    sheet: Sheet | None = None  # the source of the cells of a workbook, or of a Stata or SPSS file

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def line_count(self) -> int:
        return self.sheet.row_count if self.sheet else self.file.line_count

    def get_metadata(self, index: int) -> ColumnMetadata:
        """Return the description and value labels of the column `index`. Only Stata and SPSS files have them."""
        return (self.sheet and self.sheet.metadata.get(index)) or ColumnMetadata()

    @property
    def start_line(self) -> int:
        """The first line that may hold data."""
        return self.header.line + 1 if self.header else self.head[0].line

    @property
    def body(self) -> list[TextRow]:
        """The rows of `head` below the header."""
        return [row for row in self.head if row.line >= self.start_line]

    def with_header(self, schema: Schema) -> "Table":
        """Return the table with the header that matches `schema`, or with None if no row does."""
        rows = self.head[:1] if self.sheet and self.sheet.has_fixed_header else self.head
        header = find_header(rows, self.comments, self.separator, schema.score_header, schema.is_data)
        if self.sheet:  # its header is aligned with its rows, so no cell is added for row names
            return replace(self, header=next((row for row in rows if header and row.line == header.line), None))
        table = replace(self, header=header)
        if not table._is_single_column():
            return table
        head = parse_head_rows(self.head_text, _NO_SEPARATOR)
        header = next(row for row in head if row.line == table.start_line - 1)
        return replace(self, separator=_NO_SEPARATOR, head=head, header=header)

    def _is_single_column(self) -> bool:
        """Return True if the commas or spaces that were taken for the separator are inside the cells of one column."""
        if self.header is None or self.header not in self.head or not (body := self.body):
            return False
        if self.separator == " ":
            return len(self.header.cells) == 1 or all(len(row.cells) == 1 for row in body)
        split_cells = [",".join(row.cells) for row in body if len(row.cells) > 1]
        is_split = self.separator == "," and len(self.header.cells) == 1 and bool(split_cells)
        return is_split and all(map(is_number, split_cells))

    def create_number_parser(self, indices: Collection[int], start: int | None = None) -> NumberParser:
        """Return a parser whose sample is the columns at `indices` in `head`, from line `start` or the header on."""
        return NumberParser(self._list_head_cells(indices, start or self.start_line), self.separator)

    def _list_head_cells(self, indices: Collection[int], start: int) -> list[str]:
        rows = [row.cells for row in self.head if row.line >= start]
        return [row[index] for row in rows for index in indices if index < len(row)]

    def parse_column(self, block: pl.DataFrame, name: str, parser: NumberParser) -> pl.Series:
        """Convert the text column `name` of `block` to floats. Raises InputError at a cell that `parser` rejects."""
        cells = block[name]
        numbers = parser.parse(cells)
        for index in (numbers.is_null() & ~cells.is_in(MISSING)).arg_true().head(1):
            cell = cells[index]
            raise self.build_error(
                block[LINE][index], f"{quote_text(cell)} in column {name!r} {parser.describe_error(cell)}"
            )
        return numbers

    def build_error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {self.sheet.describe_row(line) if self.sheet else f'line {line}'}: {cause}")

    def iter_blocks(
        self,
        columns: Mapping[str, int],
        *,
        start: int,
        numbers: Collection[str] = (),
        width: int | None = None,
        full_rows: bool = False,
        is_complete_row: Callable[[list[str]], bool] = lambda cells: True,
        marks_missing: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """Yield blocks of rows, with a `LINE` column. Cells are stripped strings or floats, and null if empty.

        Parameters
        ----------
        columns : mapping of str to int
            The index in the file of each column to read, by its name in the blocks.
        start : int
            The first line to read.
        numbers : collection of str
            The columns to convert to floats.
        width : int, optional
            A row with more cells is an error.
        full_rows : bool
            Whether a row with fewer than `width` cells is an error too.
        is_complete_row : callable
            Takes the cells of a last line without a line end, which may be truncated. False drops that line.
        marks_missing : bool
            Whether a missing value of a Stata or SPSS file is a `format_missing` cell instead of null.
        """
        sample = self._list_head_cells({columns[name] for name in numbers}, start)
        parser = NumberParser(sample, self.separator)
        missing = next((cell for cell in sample if cell in MISSING), None)
        if self.sheet:
            yield self._convert_numbers(self._read_sheet(self.sheet, columns, start, marks_missing), numbers, parser)
            return
        text = DelimitedText(self.file, self.separator)
        for chunk in text.iter_chunks(start, _BLOCK_LENGTH, is_complete_row):
            block = text.parse_chunk(
                chunk, {**columns, "#extra": width} if width else columns, numbers, parser, missing
            )
            block = self._convert_numbers(block, numbers, parser)
            if width:
                last_cells = (block[name] for name, index in columns.items() if index == width - 1)
                may_have_short_rows = full_rows and all(cells.has_nulls() for cells in last_cells)
                if block["#extra"].count() or (
                    may_have_short_rows and not text.has_full_rows(chunk, width, block.height)
                ):
                    text.check_widths(chunk, width, full_rows)
                block = block.drop("#extra")
            yield block

    def iter_cells(self, start: int) -> Iterator[pl.DataFrame]:
        """Yield blocks with a row for each non-empty cell: its line, `column` and `cell`. For wide or ragged tables."""
        if self.sheet:
            block = self._read_sheet(self.sheet, {str(index): index for index in range(self.sheet.width)}, start)
            cells = block.unpivot(index=LINE, variable_name="column", value_name="cell").drop_nulls("cell")
            yield cells.cast({"column": pl.Int32}).sort(LINE, "column").select(LINE, "cell", "column")
            return
        text = DelimitedText(self.file, self.separator)
        for chunk in text.iter_chunks(start, _BLOCK_LENGTH // 8, lambda cells: True):
            yield text.split_cells(chunk)

    def count_cells(self, indices: Collection[int]) -> dict[int, Counter[str]]:
        """Return how often each cell occurs below the header, for each column in `indices`."""
        counts = {index: Counter[str]() for index in indices}
        for block in self.iter_blocks({str(index): index for index in indices}, start=self.start_line):
            for index in indices:
                cells = block[str(index)].drop_nulls().to_frame()
                counts[index].update(dict(cells.group_by(str(index), maintain_order=True).len().iter_rows()))
        return counts

    def _read_sheet(
        self, sheet: Sheet, columns: Mapping[str, int], start: int, marks_missing: bool = False
    ) -> pl.DataFrame:
        cells = sheet.read_columns({0, *(index for index in columns.values() if index < sheet.width)}, marks_missing)
        empty = cells[0].clear(sheet.row_count)
        block = pl.DataFrame({name: cells.get(index, empty) for name, index in columns.items()}).with_row_index(LINE, 1)
        is_comment = cells[0].str.contains(COMMENT).fill_null(False) & (not sheet.has_fixed_header)
        return block.filter(~is_comment, pl.col(LINE) >= start, pl.any_horizontal(pl.exclude(LINE).is_not_null()))

    def _convert_numbers(self, block: pl.DataFrame, numbers: Collection[str], parser: NumberParser) -> pl.DataFrame:
        unparsed = [name for name in numbers if block[name].dtype == pl.String]
        for name in unparsed:
            parser.observe(block[name])
        return block.with_columns(self.parse_column(block, name, parser) for name in unparsed)


def _open_sheet(file: TextFile, schema: Schema) -> Table:
    def build_table(sheet: Sheet) -> Table:
        if sheet.row_count > file.line_count:
            raise build_line_count_error(file.path, file.line_count)
        return Table(file, ",", sheet.head, [], "", sheet=sheet).with_header(schema)

    def has_header(sheet: Sheet) -> bool:
        return bool(build_table(sheet).header)

    if file.binary_format == WORKBOOK:
        return build_table(open_worksheet(file, schema.sheet_name, schema.sheet_option, has_header))
    return build_table(StatisticalSheet(file))


def read_table(source: Path | InputFile | TextFile, schema: Schema) -> Table:
    """Open a table and find its header. Its rows are read later, by `Table.iter_blocks` or `Table.iter_cells`.

    The file's content tells delimited text from a workbook, a Stata file or an SPSS file.

    Parameters
    ----------
    source : Path, InputFile or TextFile
        A path, a file in memory, or a file whose size has already been checked.
    schema : Schema
        How to recognise the header, and the limits on the file's size.

    Returns
    -------
    Table
        Its `header` is None if no row matches `schema`.
    """
    file = source if isinstance(source, TextFile) else measure_file(source, schema.max_bytes, schema.max_lines)
    if schema.sheet_option.value and file.binary_format != WORKBOOK:
        raise InputError(f"{file.path} is not a workbook, so leave out {schema.sheet_option.parameter}.")
    if file.binary_format:
        return _open_sheet(file, schema)
    text = read_head_text(file)
    separator = schema.separator or find_separator(text)
    if not (head := parse_head_rows(text, separator)):
        raise InputError(f"{file.path} is empty.")
    return Table(file, separator, head, parse_head_comments(text, separator), text).with_header(schema)
