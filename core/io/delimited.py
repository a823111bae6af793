"""Splitting delimited text into rows and cells, in chunks of bounded size."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl

from ..errors import InputError
from .dialect import COMMENT, LINE, collapse_spaces, split_rows
from .input_files import TextFile, count_occurrences
from .numbers import NumberParser

MAX_LINE_LENGTH = 500_000  # characters


def read_head_text(file: TextFile) -> str:
    """Return the first lines of `file`, from which its dialect is inferred."""
    with file.open_text() as content:
        text = content.read(3 * MAX_LINE_LENGTH)
        if content.read(1):
            text = text.rpartition("\n")[0]
            if not text:
                raise _build_long_line_error(file.path)
    if "\0" in text:
        raise file.build_encoding_error()
    return text


def _build_long_line_error(path: Path) -> InputError:
    return InputError(f"{path} has a line of over {MAX_LINE_LENGTH:,} characters, so it is not a table.")


class TextChunk:
    """Complete rows of a file, with the line number of the first."""

    def __init__(self, line: int, text: str) -> None:
        self.start_line, self.text, self.content = line, text, text.encode()
        self.line_count = count_occurrences(self.content, "\n")


@dataclass(frozen=True)
class DelimitedText:
    """A text file whose cells are split at `separator`."""

    file: TextFile
    separator: str

    def iter_chunks(self, line: int, size: int, is_complete_row: Callable[[list[str]], bool]) -> Iterator[TextChunk]:
        """Yield chunks of about `size` characters from `line` on. `is_complete_row` is as for `Table.iter_blocks`."""
        with self.file.open_text() as file:
            for _ in range(line - 1):
                file.readline()
            has_line_end = True  # after a line without a line end, appended text would start in mid-row
            while has_line_end and (text := file.read(size)):
                text += self._read_rest_of_row(file, text)
                text = collapse_spaces(text) if self.separator == " " else text
                if not (has_line_end := text.endswith("\n")):
                    complete_lines, end, last = text.rpartition("\n")
                    is_complete = all(
                        is_complete_row(cells) for _, cells in split_rows(last, self.separator, 1) if any(cells)
                    )
                    text = text + "\n" if is_complete else complete_lines + end
                if text:
                    yield (chunk := TextChunk(line, text))
                    line += chunk.line_count

    def _read_rest_of_row(self, file: IO[str], text: str) -> str:
        rest = "" if text.endswith("\n") else file.readline(MAX_LINE_LENGTH)
        quotes = 0 if self.separator == "\t" or '"' not in text else text.count('"')
        while (
            (quotes + rest.count('"')) % 2 and len(rest) < MAX_LINE_LENGTH and (more := file.readline(MAX_LINE_LENGTH))
        ):
            rest += more
        if len(rest) >= MAX_LINE_LENGTH and not rest.endswith("\n"):
            raise _build_long_line_error(self.file.path)
        return rest

    def parse_chunk(
        self,
        chunk: TextChunk,
        columns: Mapping[str, int],
        numbers: Collection[str],
        parser: NumberParser,
        missing: str | None,
    ) -> pl.DataFrame:
        """Return `columns` of `chunk` with a `LINE` column. Those in `numbers` are floats if polars can convert them.

        `parser` gives the decimal mark, and `missing` is the file's marker for a missing number.
        """
        text, line = chunk.text, chunk.start_line
        # polars takes any point for a decimal mark, so it converts numbers only where that is correct.
        is_plain = parser.decimal_mark == "." or "." not in text
        try:
            block = self._split_chunk(chunk, columns, numbers if is_plain else (), parser.decimal_mark == ",", missing)
        except pl.exceptions.PolarsError:
            try:
                block = self._split_chunk(chunk, columns)  # as text, so that a number can be normalised or reported
            except pl.exceptions.PolarsError:
                raise self._build_quote_error(text, line) from None
        if '"' in text and block.height != chunk.line_count:
            lines = [number for number, _ in split_rows(text, self.separator, line)]
            if len(lines) != block.height:
                raise self._build_quote_error(text, line)
            block = block.insert_column(0, pl.Series(LINE, lines, pl.get_index_type()))
        else:
            block = block.with_row_index(LINE, line)

        if not text.isascii() or any(mark in text for mark in ' \t\v\f"'.replace(self.separator, "")):
            block = self._normalize_cells(block, text)
        first = min(columns, key=columns.__getitem__)
        if block[first].dtype == pl.String and any(mark in text for mark in "#%`"):
            block = block.filter(~pl.col(first).str.contains(COMMENT).fill_null(False))
        if block[first].has_nulls():
            block = block.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
        return block

    def split_cells(self, chunk: TextChunk) -> pl.DataFrame:
        """Return a row for each non-empty cell of `chunk`: its line, `column` and `cell`."""
        if '"' in chunk.text and self.separator != "\t":
            lines, texts = zip(*split_rows(chunk.text, self.separator, chunk.start_line), strict=True)
            rows = pl.DataFrame({LINE: lines, "cell": texts}, {LINE: pl.get_index_type(), "cell": pl.List(pl.String)})
            if any("\n" in cell for cell in rows["cell"].explode(empty_as_null=False).unique()):
                self.parse_chunk(chunk, {"cell": 0}, (), NumberParser(), None)  # finds an unclosed quotation mark
        else:
            rows = pl.Series("cell", [chunk.text]).str.split("\n").explode(empty_as_null=False).to_frame()
            rows = rows.select(pl.col("cell").str.split(self.separator)).with_row_index(LINE, chunk.start_line)
        rows = rows.filter(~pl.col("cell").list.first().str.strip_chars().str.contains(COMMENT))
        rows = rows.with_columns(column=pl.int_ranges(pl.col("cell").list.len(), dtype=pl.Int32))
        cells = rows.explode("cell", "column", empty_as_null=False)
        return self._normalize_cells(cells, chunk.text).drop_nulls("cell")

    def _normalize_cells(self, block: pl.DataFrame, text: str) -> pl.DataFrame:
        cell = pl.col(pl.String).str.strip_chars()
        if self.separator == "\t" and '"' in text:
            cell = cell.str.replace(r'^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
        if not text.isascii():
            cell = cell.str.normalize("NFC")
        return block.with_columns(cell).with_columns(pl.when(pl.col(pl.String) != "").then(pl.col(pl.String)))

    def _split_chunk(
        self,
        chunk: TextChunk,
        columns: Mapping[str, int],
        numbers: Collection[str] = (),
        decimal_comma: bool = False,
        missing: str | None = None,
    ) -> pl.DataFrame:
        float_indices = {columns[name] for name in numbers}
        schema = {
            str(index): pl.Float64 if index in float_indices else pl.String
            for index in range(max(columns.values()) + 1)
        }
        frame = pl.read_csv(
            chunk.content,
            has_header=False,
            separator=self.separator,
            quote_char=None if self.separator == "\t" else '"',  # tab-separated text often has unpaired quotation marks
            schema=schema,
            columns=sorted(set(columns.values())),
            decimal_comma=decimal_comma,
            null_values={str(index): missing for index in float_indices} if missing else None,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return pl.DataFrame({name: frame[str(index)] for name, index in columns.items()})

    def has_full_rows(self, chunk: TextChunk, width: int, row_count: int) -> bool:
        """Return whether `chunk` has exactly the separators of `row_count` rows of `width` cells."""
        return count_occurrences(chunk.content, self.separator) == (width - 1) * row_count

    def check_widths(self, chunk: TextChunk, width: int, full_rows: bool) -> None:
        """Raise InputError at the first row with more than `width` cells or, with `full_rows`, with fewer."""
        for line, cells in split_rows(chunk.text, self.separator, chunk.start_line):
            if not any(cells) or re.match(COMMENT, cells[0]):
                continue
            if any(cells[width:]) or (full_rows and len(cells) < width):
                cause = f"the row has {len(cells)} cells, and the header has {width}."
                if len(cells) > width:
                    cause += f" Put quotation marks around a cell that holds {self.separator!r}."
                raise self._build_error(line, cause)

    def _build_quote_error(self, text: str, first_line: int) -> InputError:
        mark = re.escape(self.separator)
        quoted_cell = re.compile(rf'(?<![^{mark}\n])"(?:[^"]|"")*+"(?![^{mark}\n])')
        rest = quoted_cell.sub(lambda cell: "\n" * cell[0].count("\n"), text)
        line = first_line + rest.count("\n", 0, max(rest.find('"'), 0))
        return self._build_error(line, 'a quotation mark is misplaced. Quote whole cells, and write "" for one inside.')

    def _build_error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.file.path}, line {line}: {cause}")
