"""Reading Stata and SPSS files with pyreadstat, which converts only the requested columns."""

import re
from collections.abc import Collection
from datetime import date
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from ..errors import InputError
from ..formatting import quote_text
from .dialect import HEAD_ROW_COUNT, TextRow, build_row
from .input_files import STATA, TextFile
from .sheets import THREE_DECIMALS, ColumnMetadata, Sheet, format_missing


class StatisticalSheet(Sheet):
    """The variables of a Stata or SPSS file. A cell holds the stored code, and `metadata` has its label."""

    has_fixed_header = True

    def __init__(self, file: TextFile) -> None:
        self._file, self.name = file, ""
        columns, self._layout = self._read_file(row_limit=HEAD_ROW_COUNT - 1)
        self._names: list[str] = self._layout.column_names
        self.width = len(self._names)
        cells = [self._format_column(name, columns[name], marks_missing=False) for name in self._names]
        rows = (build_row(line, row) for line, row in enumerate(zip(*cells, strict=True), 2))
        self.head = [TextRow(1, list(self._names)), *(row for row in rows if row.cells)]
        self.metadata = {index: self._build_metadata(name) for index, name in enumerate(self._names)}
        self.row_count = 1 + self._count_observations()

    def _read_file(self, **options: Any) -> tuple[dict[str, list[Any]], Any]:
        import pyreadstat

        read: Any = pyreadstat.read_dta if self._file.binary_format == STATA else pyreadstat.read_sav
        with self._file.open_binary() as content:
            try:
                return read(content, output_format="dict", user_missing=True, **options)
            except UnicodeDecodeError as error:
                text = quote_text(error.object.decode(errors="replace"))
                raise InputError(
                    f"{self._file.path} has the text {text}, which is not in the encoding that the file declares. "
                    "Correct or drop that variable, or export the table as CSV."
                ) from None
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
                raise self._file.build_format_error(error) from None

    def _count_observations(self) -> int:
        if not self._names:
            raise InputError(f"{self._file.path} is empty.")
        count = self._read_file(metadataonly=True)[1].number_rows
        return self._read_file(usecols=self._names[:1])[1].number_rows if count is None else count  # SPSS may omit it

    def _build_metadata(self, name: str) -> ColumnMetadata:
        labels = {
            self._format_value(name, code): _normalize_text(label)
            for code, label in self._layout.variable_value_labels.get(name, {}).items()
            if not self._is_declared_missing(name, code)
        }
        return ColumnMetadata(self._layout.column_names_to_labels.get(name) or "", labels)

    def _is_declared_missing(self, name: str, value: Any) -> bool:
        """Return True for Stata's `.a` to `.z`, which arrive as letters, and for SPSS's user-defined missing values."""
        if isinstance(value, str) and self._layout.readstat_variable_types[name] != "string":
            return True
        ranges = self._layout.missing_ranges.get(name, ())
        return any(isinstance(value, type(bounds["lo"])) and bounds["lo"] <= value <= bounds["hi"] for bounds in ranges)

    def _format_value(self, name: str, value: Any) -> str:
        if isinstance(value, float):
            is_single_precision = self._layout.readstat_variable_types[name] == "float"
            text = str(np.float32(value) if is_single_precision else value).removesuffix(".0")
            return f"{text}0" if re.match(THREE_DECIMALS, text) else text
        return str(value).removesuffix(" 00:00:00") if isinstance(value, date) else _normalize_text(str(value))

    def _format_cell(self, name: str, value: Any, marks_missing: bool) -> str:
        if value is None or value != value or value == "":
            return format_missing("") if marks_missing else ""
        if not self._is_declared_missing(name, value):
            return self._format_value(name, value)
        if not marks_missing:
            return ""
        code = ("." if self._file.binary_format == STATA else "") + self._format_value(name, value)
        return format_missing(self._layout.variable_value_labels.get(name, {}).get(value) or code)

    def _format_column(self, name: str, values: list[Any], marks_missing: bool) -> list[str]:
        cells = {value: self._format_cell(name, value, marks_missing) for value in set(values)}
        return [cells[value] for value in values]

    def read_columns(self, indices: Collection[int], marks_missing: bool = False) -> dict[int, pl.Series]:
        names = {index: self._names[index] for index in indices}
        columns, _ = self._read_file(usecols=list(names.values()))
        cells = {
            index: [name, *self._format_column(name, columns[name], marks_missing)] for index, name in names.items()
        }
        return {index: pl.Series(column, dtype=pl.String).replace("", None) for index, column in cells.items()}

    def describe_row(self, line: int) -> str:
        return f"row {line - 1}" if line > 1 else "variable names"


def _normalize_text(text: str) -> str:
    return normalize("NFC", text.strip())
