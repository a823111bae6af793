"""The syntax of `population_where`, and selecting the rows that satisfy it."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ..errors import InputError
from ..formatting import format_list, quote_text
from .numbers import MISSING, NumberParser, is_number
from .scales import normalize_label
from .sheets import MISSING_MARKER

_SYNTAX = "Write it as in population_where='country == NO and age >= 18' or population_where='country in NO, SE'."
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NEGATIONS = ("!=", "not in")
_QUOTED = r""""[^"]*"|(?<!\w)'[^']*'(?!\w)|`[^`]*`"""
_COMPARISON, _MEMBERSHIP = r"[<>=!]=|[<>=]", r"\s(?:not\s+)?in(?=[\s(\[])"
_CONNECTIVE = r"\s(?:and|or)\s|&&?|\s\|\|?\s"
_DATE = r"^\d{4}-\d\d-\d\d"


@dataclass(frozen=True)
class Condition:
    """A comparison of one column with one value or, for equality, with any of several."""

    column: str
    operator: str
    values: tuple[str, ...]


def parse_conditions(text: str) -> list[list[Condition]]:
    """Parse the value of `population_where`.

    Parameters
    ----------
    text : str
        Conditions such as `country == NO`, joined by `and` and `or`. Quotation marks protect names and values.

    Returns
    -------
    list of list of Condition
        A row is selected if it satisfies all the conditions of any inner list. Blank `text` gives no list.
    """
    if not text.strip():
        return []
    parts = _split_outside_quotes(text, _CONNECTIVE)
    clauses = [["or", parts[0]]]
    for connective, part in zip(parts[1::2], parts[2::2], strict=True):
        if len(_split_outside_quotes(part, f"{_COMPARISON}|{_MEMBERSHIP}")) > 1:
            clauses.append([connective.strip().casefold(), part])
        else:  # as in `country == Bosnia and Herzegovina`
            clauses[-1][1] += connective + part
    alternatives: list[list[Condition]] = []
    for connective, clause in clauses:
        if connective in ("or", "|", "||"):
            alternatives.append([])
        alternatives[-1].append(_parse_condition(clause))
    return alternatives


def _split_outside_quotes(text: str, pattern: str) -> list[str]:
    """Return the parts of `text` and the matches of `pattern` between them, in turn."""
    parts, start = [], 0
    for match in re.finditer(f"{_QUOTED}|({pattern})", text, re.IGNORECASE):
        if match[1]:
            parts += [text[start : match.start()], match[1]]
            start = match.end()
    return [*parts, text[start:]]


def _remove_quotes(text: str) -> str:
    return text.strip()[1:-1] if re.fullmatch(_QUOTED, text.strip()) else text.strip()


def _parse_condition(text: str) -> Condition:
    parts = _split_outside_quotes(text, _COMPARISON)
    if len(parts) == 3:
        values = _split_outside_quotes(parts[2], r"\|")[::2]
    else:
        parts = _split_outside_quotes(text, _MEMBERSHIP)
        values = _split_outside_quotes(re.sub(r"^\s*[(\[](.*)[)\]]\s*$", r"\1", parts[-1]), "[,|]")[::2]
    if len(parts) == 3:
        symbol = " ".join(parts[1].casefold().split())
        condition = Condition(_remove_quotes(parts[0]), symbol, tuple(map(_remove_quotes, values)))
        if condition.column and all(condition.values) and (len(values) == 1 or symbol not in _ORDERINGS):
            return condition
    raise InputError(f"population_where has {quote_text(text.strip())}, which is not a condition. {_SYNTAX}")


def format_equality(column: str, value: str) -> str:
    """Return the condition that `column` equals `value`."""
    quoted = (
        text if re.fullmatch(r"[\w.+-]+", text) else f"`{text}`" if '"' in text else f'"{text}"'
        for text in (column, value)
    )
    return " == ".join(quoted)


class RowFilter:
    """Applies conditions to the blocks of one table. A row whose cell is missing satisfies no condition on it.

    Parameters
    ----------
    alternatives : sequence of sequence of Condition
        The result of `parse_conditions`.
    value_labels : mapping
        The labels of each column's cells, by the column's name in the conditions. A value may be either.
    """

    def __init__(
        self, alternatives: Sequence[Sequence[Condition]], value_labels: Mapping[str, Mapping[str, str]]
    ) -> None:
        self._alternatives, self._value_labels = alternatives, value_labels
        self._parser = NumberParser()
        self._seen_cells: dict[str, set[str]] = {name: set() for name in value_labels}

    def select_rows(self, columns: Mapping[str, pl.Series]) -> pl.Series:
        """Return for each row of `columns`, which are named as in the conditions, whether it is selected."""
        alternatives = (
            pl.all_horizontal(self._test_cells(each, columns[each.column]) for each in conditions)
            for conditions in self._alternatives
        )
        return pl.select(pl.any_horizontal(alternatives)).to_series()

    def _test_cells(self, condition: Condition, cells: pl.Series) -> pl.Series:
        distinct = cells.drop_nulls().unique()
        distinct = distinct.filter(~distinct.str.starts_with(MISSING_MARKER))
        self._seen_cells[condition.column].update(distinct)
        if condition.operator in _ORDERINGS:
            selected = distinct.filter(self._compare_cells(condition, distinct)).to_list()
        else:
            selected = [cell for value in condition.values for cell in self._find_equal(condition, distinct, value)]
            if condition.operator in _NEGATIONS:
                selected = list(set(distinct).difference(selected, MISSING))
        return cells.is_in(selected).fill_null(False)

    def _find_equal(self, condition: Condition, cells: Sequence[str] | pl.Series, value: str) -> list[str]:
        key, labels = normalize_label(value), self._value_labels[condition.column]
        return [cell for cell in cells if key in (normalize_label(cell), normalize_label(labels.get(cell, cell)))]

    def _compare_cells(self, condition: Condition, cells: pl.Series) -> pl.Series:
        compare, (value,) = _ORDERINGS[condition.operator], condition.values
        subject = f"In population_where, {condition.column} {condition.operator} {value}"
        if re.match(_DATE, value):
            for cell in cells.filter(cells.str.contains(r"\d") & ~cells.str.contains(_DATE)).sort().head(1):
                raise InputError(f"{subject} needs dates in the same form, and the column has {quote_text(cell)}.")
            return cells.str.contains(_DATE) & compare(cells.str.head(len(value)), value)
        codes = self._find_equal(condition, list(self._value_labels[condition.column]), value)
        try:
            bound = float(value if is_number(value) or not codes else codes[0])
        except ValueError:
            raise InputError(f"{subject} needs a number, a value label or a date such as 2020-01-31.") from None
        numbers = self._parser.parse(cells)
        for cell in cells.filter(numbers.is_null() & cells.str.contains(r"\d")).sort().head(1):  # such as `89 or older`
            raise InputError(f"{subject} meets {quote_text(cell)}, which {self._parser.describe_error(cell)}")
        return compare(numbers.fill_nan(None), bound).fill_null(False)

    def check_values(self, source: str) -> None:
        """Raise InputError if a value was in no block of the table `source`, since it is likely to be misspelled."""
        for condition in (each for conditions in self._alternatives for each in conditions):
            if condition.operator in _ORDERINGS:
                continue
            cells, labels = sorted(self._seen_cells[condition.column]), self._value_labels[condition.column]
            for value in condition.values:
                if not self._find_equal(condition, cells, value):
                    shown = [f"{cell} ({labels[cell]})" if cell in labels else cell for cell in cells]
                    raise InputError(
                        f"population_where names {quote_text(value)}, but no row of {source} has that in "
                        f"{quote_text(condition.column)}. It has {format_list(shown, 40) or 'no values'}."
                    )
