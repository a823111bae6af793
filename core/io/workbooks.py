"""Reading the worksheets of Excel and OpenDocument workbooks with fastexcel."""

import io
import re
import zipfile
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from ..errors import ChoiceRequiredError, InputError, build_unknown_name_error
from ..formatting import format_list, quote_for_shell, quote_text
from .dialect import COMMENT, HEAD_ROW_COUNT, build_row
from .input_files import TextFile, build_size_error, check_compression_ratio
from .sheets import THREE_DECIMALS, Sheet

MAX_XML_BYTES = 2 * 10**9  # the decompressed size of a workbook
MAX_CELLS = 10**8  # in the rectangle that holds the values of a sheet
# fastexcel rounds a number to 9 decimals when it returns text. Restoring the rest parses the sheet a second time.
_MAX_FULL_PRECISION_CELLS = 4 * 10**6
EDGE_SHEET_NAME = r"(?i)\b(edge|links?$|ties?$|matrix|adjacency)"
_DOCUMENTATION_NAME = (
    r"(?i)code ?book|read ?me|notes?$|^about|^info|metadata|dictionary|^variables?\b|labels$|legend|^contents$|^cover"
)


class Worksheet(Sheet):
    """One sheet of a workbook. A date becomes `2020-01-31`, and an error such as `#DIV/0!` an empty cell."""

    def __init__(self, file: TextFile, workbook: Any, name: str) -> None:
        self.name, self.metadata, self.data_sheet_names = name, {}, _list_data_sheets(workbook)
        self._load = partial(_load_cells, file, workbook, name)
        self._texts = self._load("string")
        self.row_count, self.width = self._texts.shape
        is_filled = self._texts.select(pl.any_horizontal(False, pl.all().is_not_null())).to_series()
        row_indices = is_filled.arg_true().head(2 * HEAD_ROW_COUNT)  # some may be comments
        columns = [self._convert_column(index, row_indices) for index in range(self.width)]
        rows = map(build_row, row_indices + 1, zip(*columns, strict=True))
        self.head = list(islice((r for r in rows if r.cells and not re.match(COMMENT, r.cells[0])), HEAD_ROW_COUNT))

    @cached_property
    def _numbers(self) -> pl.DataFrame | None:
        return self._load("float") if self.row_count * self.width <= _MAX_FULL_PRECISION_CELLS else None

    def _convert_column(self, index: int, rows: pl.Series | slice) -> pl.Series:
        cells = self._texts.to_series(index)[rows].str.strip_chars().str.normalize("NFC").replace("", None)
        if self._numbers is not None:
            numbers = self._numbers.to_series(index)[rows]
            is_rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
            cells = numbers.cast(pl.String).zip_with(is_rounded, cells)
        if not cells.str.contains(r"^-?[0-9.]+(,[0-9]+|\.[0-9]{2}0)$").any():  # else its numbers are stored as text
            cells = cells.str.replace(THREE_DECIMALS, "${0}0")
        return cells.str.strip_suffix(" 00:00:00")

    def read_columns(self, indices: Collection[int], marks_missing: bool = False) -> dict[int, pl.Series]:
        return {index: self._convert_column(index, slice(None)) for index in indices}

    def describe_row(self, line: int) -> str:
        return f"sheet {quote_text(self.name)}, row {line}"


def _list_data_sheets(workbook: Any) -> list[str]:
    return [name for name in workbook.sheet_names if not re.search(_DOCUMENTATION_NAME, name)]


def _load_cells(file: TextFile, workbook: Any, name: str, dtype: str) -> pl.DataFrame:
    """Return the cells of the sheet `name` as `dtype`, from its first row on. A hidden sheet has none."""
    import fastexcel

    try:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet) if sheet.visible == "visible" else pl.DataFrame()
    except fastexcel.FastExcelError as error:
        raise file.build_format_error(error) from None


class SheetOption(NamedTuple):
    """The parameter with which a user names a workbook's sheet, if there is one, and its value."""

    parameter: str = ""
    value: str = ""


def open_worksheet(
    file: TextFile, name_pattern: str, option: SheetOption, has_header: Callable[[Sheet], bool]
) -> Worksheet:
    """Return the one visible sheet of a workbook that holds the table. Raise InputError if several may.

    Parameters
    ----------
    file : TextFile
        The workbook.
    name_pattern : str
        A regular expression for the usual names of such a sheet, or an empty string.
    option : SheetOption
        If it has a value, only the sheet of that name is read.
    has_header : callable
        Returns True if a sheet has the expected column names.
    """
    workbook = _open_workbook(file)
    names = workbook.sheet_names
    if option.value:
        return _open_named_sheet(file, workbook, option.value)
    preferred = [name for name in names if name_pattern and re.search(name_pattern, name)]
    for group in (preferred, _list_data_sheets(workbook), names):
        sheets = [Worksheet(file, workbook, name) for name in group]
        sheets = [sheet for sheet in sheets if sheet.head]
        sheets = [sheet for sheet in sheets if has_header(sheet)] or sheets
        if len(sheets) > 1:
            raise _build_ambiguity_error(file, [sheet.name for sheet in sheets], option.parameter)
        if sheets:
            return sheets[0]
    raise InputError(f"{file.path} is empty.")


def _open_named_sheet(file: TextFile, workbook: Any, name: str) -> Worksheet:
    for other in workbook.sheet_names:
        if other.strip().casefold() != name.casefold():
            continue
        if not (sheet := Worksheet(file, workbook, other)).head:
            raise InputError(f"In {file.path}, the sheet {quote_text(other)} is empty or hidden.")
        return sheet
    raise InputError(f"{file.path}: {build_unknown_name_error('sheet', name, workbook.sheet_names)}")


def _build_ambiguity_error(file: TextFile, names: list[str], parameter: str) -> InputError:
    cause = f"{file.path} has several sheets that may hold the table: {format_list([*map(quote_text, names)], 6)}."
    if not parameter:
        return InputError(f"{cause} Hide the others, or save the one to read as a file of its own.")
    advice = f"Name one, as in {parameter}={quote_for_shell(names[0])}."
    return ChoiceRequiredError(f"{cause} {advice}", parameter, dict.fromkeys(names, ""))


def _check_extent(file: TextFile, archive: zipfile.ZipFile, member_name: str) -> None:
    """Refuse a sheet with a value so far out that fastexcel would abort the process for lack of memory."""
    with archive.open(member_name) as member:
        start = member.read(4096)
        dimension = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', start)
        if not dimension or _parse_column_letters(dimension[1]) * int(dimension[2]) <= MAX_CELLS:
            return
        column_count = row_count = 0  # the dimension includes cells that are only formatted, which cost nothing
        for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[fvi]', start + member.read()):
            column_count, row_count = max(column_count, _parse_column_letters(cell[1])), max(row_count, int(cell[2]))
            if column_count * row_count > MAX_CELLS:
                raise InputError(
                    f"{file.path} has a value in cell {(cell[1] + cell[2]).decode()}, so its sheet spans over "
                    f"{MAX_CELLS:,} cells, which is the limit. Delete the values outside the table."
                )


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _open_workbook(file: TextFile) -> Any:
    import fastexcel

    with file.open_binary() as stream:
        content = stream.read()
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:  # .xls is not an archive
        xml_bytes = sum(member.file_size for member in archive.infolist())
        if xml_bytes > MAX_XML_BYTES:
            raise build_size_error(file.path, MAX_XML_BYTES)
        check_compression_ratio(file.path, xml_bytes, len(content))
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                _check_extent(file, archive, name)
    try:
        return fastexcel.read_excel(content)
    except fastexcel.FastExcelError as error:
        raise file.build_format_error(error) from None
