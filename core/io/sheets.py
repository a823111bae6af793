"""The interface through which `read_table` reads the binary formats, whose cells need no splitting."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ..formatting import quote_text
from .dialect import TextRow

# A number such as 1.125, which `NumberParser` could take for 1125. A trailing zero makes it unambiguous.
THREE_DECIMALS = r"^-?[1-9][0-9]{0,2}\.[0-9]{2}[1-9]$"


@dataclass(frozen=True)
class ColumnMetadata:
    """What a Stata or SPSS file says about one column."""

    description: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)  # by cell; without the declared missing values


class Sheet(ABC):
    """A worksheet, or the contents of a Stata or SPSS file. Cells are strings, as a CSV export would have them."""

    name: str  # of a worksheet; empty for other files
    data_sheet_names: Sequence[str] = ()  # of a workbook's sheets, except those named like documentation
    head: list[TextRow]  # the first rows that are neither blank nor comments
    row_count: int  # including titles and the header
    width: int
    metadata: Mapping[int, ColumnMetadata]  # by column index
    has_fixed_header = False  # whether the format itself stores the column names, which are then line 1

    @abstractmethod
    def read_columns(self, indices: Collection[int], marks_missing: bool = False) -> dict[int, pl.Series]:
        """Return the `row_count` cells of each column in `indices`, stripped, and null where they are empty.

        With `marks_missing`, a value that the file declares missing becomes a `format_missing` cell instead of null.
        """

    @abstractmethod
    def describe_row(self, line: int) -> str:
        """Return the row `line` as the program that wrote the file numbers it."""


MISSING_MARKER = "\x1e"  # a control character, which starts no answer


def format_missing(reason: str) -> str:
    """Return the cell that stands for a declared missing value, whose label or code is `reason`."""
    return MISSING_MARKER + reason


def describe_cell(cell: str | None, value_labels: Mapping[str, str]) -> str:
    """Return how a message quotes `cell`, with its label in `value_labels`."""
    if not cell or cell == MISSING_MARKER:
        return "empty"
    if cell in value_labels:
        return f"{cell} = {quote_text(value_labels[cell])}"
    return quote_text(cell.removeprefix(MISSING_MARKER))
