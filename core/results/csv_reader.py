"""Parsing of a result's CSV file, including one that a spreadsheet saved or that a scan is still writing."""

import logging
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl

from ..array_types import FloatArray
from ..errors import InputError, build_unknown_name_error
from ..io.dialect import LINE, TextRow, normalize_name
from ..io.formula_escaping import unescape_formula
from ..io.numbers import MISSING, is_number
from ..io.table import Schema, Table, read_table
from ..modelling.arms import ARM
from ..modelling.model import Model
from ..modelling.parameters import File, Real
from ..modelling.schedule import SCHEDULE
from ..system_resources import get_usable_memory
from .column_buffer import concatenate_blocks
from .result import find_declared_column
from .schema_inference import RESERVED_COLUMNS, get_canonical_names, get_declared_labels, infer_model, is_agent_table

_RESERVED_TEXT_COLUMNS = ("kind", "attractors", SCHEDULE.name)  # text that socsim generates, without declared labels
_log = logging.getLogger("socsim.reading")


def spool_pipe(pipe: Path, directory: Path) -> Path:
    """Copy `pipe` to a file in `directory`, since a table is read several times. Stop past the size limit."""
    copy = directory / "input"
    with nullcontext(sys.stdin.buffer) if str(pipe) == "-" else pipe.open("rb") as source, copy.open("wb") as file:
        if source.isatty():
            raise InputError("Nothing is piped in. Name a result's file.")
        while file.tell() <= _get_max_file_bytes() and (chunk := source.read(2**20)):
            file.write(chunk)
    return copy


def _get_max_file_bytes() -> int:
    """Return the size limit of a result file. Its columns need about as much memory as its text."""
    return get_usable_memory() // 2


def open_result_table(path: Path, is_streamed: bool = False) -> tuple[Table, TextRow]:
    """Return the table at `path` and its header row. If it `is_streamed`, it need not fit in memory."""
    table = read_table(path, Schema(_score_header, max_bytes=sys.maxsize - 1 if is_streamed else _get_max_file_bytes()))
    if not table.header:
        raise InputError(
            f"{path} is not a socsim result: no header names a column such as step, replicate or stable. "
            "For a study, give the file of its runs, not of its answer."
        )
    return table, table.header


def _score_header(cells: list[str]) -> int:
    names = [normalize_name(cell) for cell in cells if cell]
    if len(names) < 2:
        return 0
    return sum(name in RESERVED_COLUMNS for name in names) or int(is_agent_table(names) or bool(infer_model(names)))


class ColumnReader:
    """Reads the rows of `table` below `header` as floats, in blocks or all at once.

    The `text_columns` are read as text even if they look numeric. Unless `complete` is True, a last line
    without a line terminator is dropped.
    """

    def __init__(
        self, table: Table, header: TextRow, model: Model | None, complete: bool, text_columns: Collection[str] = ()
    ) -> None:
        canonical_names = get_canonical_names(model, header.cells)
        # The whole header was restyled
        if sum(cell != name for cell, name in canonical_names.items()) > max(1, len(canonical_names) / 2):
            canonical_names = {cell: normalize_name(cell) for cell in header.cells} | canonical_names
        indexed_names = [
            (canonical_names.get(cell, cell), index) for index, cell in enumerate(header.cells) if cell and cell != LINE
        ]
        column_indices = dict(indexed_names)
        if len(column_indices) < len(indexed_names):
            duplicate_name = Counter(name for name, _ in indexed_names).most_common(1)[0][0]
            raise table.build_error(header.line, f"two columns are called {duplicate_name!r}.")
        sample_rows = [row.cells for row in table.head if row.line > header.line]
        sample_counts = {
            name: Counter(row[index] if index < len(row) else "" for row in sample_rows)
            for name, index in column_indices.items()
        }
        missing_markers = _find_missing_markers(model, sample_counts)
        numeric_columns = [
            name
            for name in column_indices
            if name not in text_columns and _is_numeric(model, name, sample_counts[name], missing_markers)
        ]
        self._encoders = {
            name: _LabelEncoder(
                table,
                name,
                get_declared_labels(model, name),
                missing_markers if _is_free_text(model, name) else MISSING,
            )
            for name in column_indices
            if name not in numeric_columns
        }
        self._table, self._header, self._complete = table, header, complete
        self._column_indices, self._numeric_columns = column_indices, numeric_columns
        self._last_column_labels = {word.casefold() for word in get_declared_labels(model, indexed_names[-1][0])}
        self.names = tuple(column_indices)
        self.is_last_line_complete = True  # known once the last block has been read

    @property
    def words(self) -> dict[str, tuple[str, ...]]:
        """The labels of each text column, among the rows that have been read."""
        return {name: tuple(encoder.codes) for name, encoder in self._encoders.items()}

    def iter_blocks(self) -> Iterator[dict[str, FloatArray]]:
        """Yield the columns of each block of rows. Each call reads the file again."""
        encoders = self._encoders
        for block in self._table.iter_blocks(
            self._column_indices,
            start=self._header.line + 1,
            numbers=self._numeric_columns,
            width=len(self._header.cells),
            full_rows=True,
            is_complete_row=self._check_last_line,
        ):
            if block.height:
                yield {
                    name: encoders[name].encode(block) if name in encoders else block[name].to_numpy()
                    for name in self.names
                }

    def read_columns(self) -> dict[str, FloatArray]:
        """Return the values of each column."""
        return concatenate_blocks(self.names, self.iter_blocks())

    def _check_last_line(self, cells: list[str]) -> bool:
        """Return whether `cells`, which are those of a line without a terminator, form a complete row."""
        width, labels = len(self._header.cells), self._last_column_labels
        is_complete = self._complete and len(cells) >= width and (not labels or cells[width - 1].casefold() in labels)
        if self._complete and self.is_last_line_complete and not is_complete:
            _log.info(f"Left out the last line of {self._table.path}, which is truncated.")
        self.is_last_line_complete = is_complete
        return is_complete


def _is_numeric(
    model: Model | None, name: str, sample_counts: Counter[str], missing_markers: Collection[str] = ()
) -> bool:
    """Return whether the column `name` is numeric. If it is undeclared, `sample_counts` decides."""
    if get_declared_labels(model, name) or name in _RESERVED_TEXT_COLUMNS:
        return False
    if model and name in model.parameters_by_name:
        return isinstance(model.parameters_by_name[name], Real)
    if name == ARM and not find_declared_column(model, name):  # arms may have numbers as names
        return False
    if name in RESERVED_COLUMNS or find_declared_column(model, name) or (model and get_canonical_names(model, [name])):
        return True
    numbers = [is_number(cell) for cell in sample_counts.elements() if cell and cell not in MISSING]
    return 2 * sum(numbers) >= len(numbers) if numbers else sample_counts.keys() <= {"", *missing_markers}


def _is_free_text(model: Model | None, name: str) -> bool:
    """Return whether the text column `name` may hold arbitrary user input."""
    return not get_declared_labels(model, name) and name not in _RESERVED_TEXT_COLUMNS


def _find_missing_markers(model: Model | None, sample_counts: Mapping[str, Counter[str]]) -> set[str]:
    """Return the markers that this file uses for missing values, such as R's `NA`.

    A marker counts only if it occurs in a column that cannot hold free text. Otherwise `NA` is a user's label.
    """
    has_blanks = any("" in cells for cells in sample_counts.values())
    missing_markers: set[str] = set()
    for name, cells in sample_counts.items():
        is_path = model and isinstance(model.parameters_by_name.get(name), File)
        if _is_numeric(model, name, cells) or not _is_free_text(model, name) or (is_path and not has_blanks):
            missing_markers |= (cells.keys() & MISSING) - {*get_declared_labels(model, name)}
    return missing_markers


class _LabelEncoder:
    """Encodes a text column's labels as indices: the declared labels first, then others in order of appearance."""

    def __init__(self, table: Table, name: str, declared: tuple[str, ...], missing_markers: Collection[str]) -> None:
        self._table, self._name, self._missing_markers = table, name, missing_markers
        self._declared = {word.casefold(): word for word in declared}
        self.codes = {word: code for code, word in enumerate(declared)}

    def encode(self, block: pl.DataFrame) -> FloatArray:
        texts = block[self._name]
        if texts.equals(texts.new_from_index(0, len(texts))):  # much faster than `unique`
            return np.full(len(texts), np.nan if texts[0] is None else self._encode_label(texts[0], block))
        distinct = texts.unique(maintain_order=True).drop_nulls()
        codes = pl.Series([self._encode_label(text, block) for text in distinct])
        return codes.gather(texts.cast(pl.Enum(distinct)).to_physical()).to_numpy()

    def _encode_label(self, text: str, block: pl.DataFrame) -> float:
        word = unescape_formula(text)
        if word not in self.codes:
            word = self._declared.get(word.casefold(), word)
        if word not in self.codes and text in self._missing_markers:
            return np.nan
        if word in self.codes or not self._declared:
            return float(self.codes.setdefault(word, len(self.codes)))
        line = block.filter(block[self._name] == text)[LINE][0]
        raise self._table.build_error(line, str(build_unknown_name_error(self._name, text[:60], self.codes)))


def are_seeds_rounded(seeds: FloatArray) -> bool:
    """Return whether `seeds` were rounded by Excel, which writes a long number to CSV as displayed: 1.23457E+14."""
    large_seeds = seeds[:1000][(seeds[:1000] > 1e12) & (seeds[:1000] < np.inf)]
    return len(large_seeds) > 0 and bool((large_seeds % 1e6 == 0).all())
