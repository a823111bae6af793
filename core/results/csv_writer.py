"""CSV formatting for all of socsim's output. Parameters are exact, and measurements have at least nine digits."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..io.formula_escaping import escape_formula
from ..modelling.columns import Column
from ..modelling.parameters import Value, format_value
from .result import METADATA_COLUMNS, Result

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_MIN_EXACT_MAGNITUDE = 1e6  # nine digits of a larger measurement could hide its variation, so it is written exactly
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def _quote_text(text: str) -> str:
    text = escape_formula(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _format_measurement(number: float) -> str:
    if abs(number) >= _MIN_EXACT_MAGNITUDE:
        return format_value(float(number))
    return f"{number + 0.0:.9g}" if number == number else ""


@lru_cache(maxsize=4096, typed=True)
def format_exact(value: Value) -> str:
    """Return `value` as a CSV field, with every digit."""
    return _quote_text(value) if isinstance(value, str) else format_value(value) if value == value else ""


def format_line(cells: Iterable[Value]) -> str:
    """Return `cells` as one CSV line, with every digit."""
    return ",".join(map(format_exact, cells)) + "\n"


def format_measurements(columns: Sequence[Column], cells: NDArray[np.float64]) -> list[list[str]]:
    """Return the CSV fields of `cells`, of shape (rows, columns), as one list for each of `columns`."""
    formatted_columns = []
    for column, numbers in zip(columns, cells.T, strict=True):
        # Formatting dominates the cost of a long series, and ratios of counts repeat, so each distinct value is
        # formatted once.
        distinct, inverse_indices = np.unique(numbers, return_inverse=True)
        if column.categories:
            texts = [
                format_exact(column.categories[int(code)].name) if code == code else "" for code in distinct.tolist()
            ]
        else:
            texts = ("%.9g," * len(distinct) % tuple((distinct + 0.0).tolist())).replace("nan", "").split(",")
            for index in np.flatnonzero(abs(distinct) >= _MIN_EXACT_MAGNITUDE):
                texts[index] = _format_measurement(distinct[index])
        formatted_columns.append(np.array(texts, object)[inverse_indices].tolist())
    return formatted_columns


def round_as_written(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return `numbers` rounded as in a file, so that rows in memory equal those read back."""
    with np.errstate(all="ignore"):
        scale = _POWERS_OF_TEN[np.clip(8 - np.nan_to_num(np.floor(np.log10(abs(numbers)))), 0, 22).astype(np.intp)]
        digits = np.rint(numbers * scale)
        rounded = digits / scale + 0.0
        is_unambiguous = (abs(numbers * scale - digits) < 0.4999) & (abs(digits) > 1e8) & (abs(digits) < 1e9)
    rounded = np.where(abs(numbers) >= _MIN_EXACT_MAGNITUDE, numbers, rounded)
    needs_formatting = ~is_unambiguous & (numbers != 0) & np.isfinite(numbers) & (rounded != numbers)
    rounded[needs_formatting] = [float(_format_measurement(number)) for number in numbers[needs_formatting].tolist()]
    return rounded


def join_columns(columns: Sequence[Iterable[str]]) -> str:
    """Return CSV lines from `columns` of formatted fields."""
    return "\n".join([*map(",".join, zip(*columns, strict=True)), ""])


def write_table(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table as CSV.

    Parameters
    ----------
    stream : text stream
        The destination.
    header : sequence of str
        The column names.
    rows : iterable of sequences
        Each has one value per column. None and NaN become empty fields.
    """
    stream.write(format_line(header))
    for row in rows:
        stream.write(",".join(map(_format_cell, row)) + "\n")


def _format_cell(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or value != value:
        return ""
    return _format_measurement(value) if isinstance(value, float) else format_exact(value)


_BLOCK_ROWS = 10_000


def write_csv(stream: TextIO, result: Result) -> None:
    """Write `result` to `stream` as CSV."""
    stream.write(format_line(result.names))
    exact_columns = {*result.parameters, *METADATA_COLUMNS} - {*result.words}
    for start in range(0, len(result), _BLOCK_ROWS):
        block = result.where(slice(start, start + _BLOCK_ROWS)).cells
        texts = [
            _format_exact_column(cells)
            if name in exact_columns
            else format_measurements([result.describe_column(name)], cells[:, None])[0]
            for name, cells in block.items()
        ]
        stream.write(join_columns(texts))


def _format_exact_column(cells: FloatArray) -> list[str]:
    distinct, inverse_indices = np.unique(cells, return_inverse=True)
    texts = np.array([format_exact(cell) if cell == cell else "" for cell in distinct.tolist()], object)
    return texts[inverse_indices].tolist()
