"""Parsing the values of edges, in every format: which edges are ties, and their weights."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...array_types import BoolArray, FloatArray
from ...errors import ChoiceRequiredError, InputError
from ...formatting import format_count, quote_for_shell, quote_text
from ..numbers import MISSING, NumberParser, is_number
from .columns import format_column
from .raw_graph import NO_COLUMN, NetworkReadOptions
from .tie_words import MAX_CATEGORIES, classify_words, may_mark_non_ties, normalize_word

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
MISSING_VALUES = (*MISSING, "None", "<NA>", "NAN", "-", "–", "—", ".")
UNNAMED_VALUE = "weight"  # the name of an edge's value in the formats that give it none

_SIGN_WORDS = {"t": 1.0, "y": 1.0, "f": 0.0, "n": 0.0, "positive": 1.0, "pos": 1.0, "negative": -1.0, "neg": -1.0}
_MAX_DISTINCT_WORDS = 10**6
_NON_WORDS = (*MISSING, "<NA>", "NAN", ".")  # `None` and dashes are words, since they may name a category


def parse_numbers(cells: pl.Series, parser: NumberParser) -> FloatArray:
    """Convert numbers, hexadecimal floats and Boolean words to floats. Any other cell becomes NaN."""
    return _fill_unparsed(cells, parser.parse(cells), _parse_word).to_numpy()


def parse_signs(cells: pl.Series, accepts_sign_words: bool = True) -> FloatArray:
    """Convert cells to floats with the right sign, which does not depend on the decimal mark. NaN if there is none.

    `accepts_sign_words` says whether T, F, Y, N, `positive` and `negative` have a sign. In sidecar format 2 none had.
    """
    parse = partial(_parse_sign, sign_words=_SIGN_WORDS if accepts_sign_words else {})
    return _fill_unparsed(cells, cells.cast(pl.Float64, strict=False), parse).to_numpy()


def find_missing(cells: pl.Series) -> BoolArray:
    """Return which `cells` are null or hold a marker for a missing value."""
    return cells.is_in(MISSING_VALUES).fill_null(True).to_numpy()


def find_words(cells: pl.Series) -> dict[str, str]:
    """Return the normalised form of each distinct cell that is not a number, for at most `MAX_CATEGORIES` + 1 cells."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    distinct = distinct.filter(~distinct.str.contains(r"^[+−-]?[.,]?\d") & ~distinct.is_in(_NON_WORDS))
    return {cell: normalize_word(cell) for cell in distinct.head(MAX_CATEGORIES + 1)}


def _fill_unparsed(cells: pl.Series, numbers: pl.Series, parse: Callable[[str], float | None]) -> pl.Series:
    if numbers.null_count() == cells.null_count():
        return numbers
    words = cells.filter(numbers.is_null()).drop_nulls().unique().head(_MAX_DISTINCT_WORDS)
    parsed = pl.Series([parse(word) for word in words], dtype=pl.Float64)
    return numbers.fill_null(cells.replace_strict(words, parsed, default=None, return_dtype=pl.Float64))


def _parse_word(cell: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if cell.lstrip("+-").startswith("0x"):  # graph-tool writes hexadecimal
            return float.fromhex(cell)
    return BOOLEANS.get(cell.casefold())


def _parse_sign(cell: str, sign_words: Mapping[str, float]) -> float | None:
    if not is_number(cell):
        return sign_words.get(cell.casefold(), _parse_word(cell))
    if not re.match("[^eE]*[1-9]", cell):
        return 0.0
    return -1.0 if cell[0] in "-−–" else 1.0


@dataclass(frozen=True)
class ValueColumns:
    """The names of the columns or attributes that decide an edge's existence and weight. Empty if there is none."""

    tie: str = ""
    weight: str = ""
    possible_ties: tuple[str, ...] = ()  # unused, but a false or negative value in one makes the file ambiguous
    on_empty: Literal["drop", "ask"] = "drop"  # for an empty cell of `tie`
    word_columns: tuple[str, ...] = ()  # unused, but words such as `enemy` in one make the file ambiguous

    @property
    def names(self) -> list[str]:
        """The names of all the columns to read."""
        return [name for name in (self.tie, self.weight, *self.possible_ties, *self.word_columns) if name]


class EdgeValueParser:
    """Parses the value columns of one file, block by block, and counts the edges that are not ties.

    Parameters
    ----------
    path : Path
        The file, for messages.
    options : NetworkReadOptions
        The user's options.
    columns : ValueColumns
        Which columns to parse.
    number_parser : NumberParser
        The parser for the weights.
    lists_all_pairs : bool
        Whether the file has a value for every pair of nodes. Format 2 dropped missing values only then.
    """

    def __init__(
        self,
        path: Path,
        options: NetworkReadOptions,
        columns: ValueColumns,
        number_parser: NumberParser,
        lists_all_pairs: bool = False,
    ) -> None:
        self._path, self._options, self._columns = path, options, columns
        self._number_parser = number_parser
        self._keeps_missing = options.is_legacy and not lists_all_pairs
        self._keeps_negative = options.is_legacy or options.negative_ties == "keep"
        self._counts: Counter[tuple[str, str]] = Counter()  # by column name and kind of value
        self._has_unused_weights = False
        self._words: defaultdict[str, set[str]] = defaultdict(set)  # of the blocks so far, by column name
        self._names_with_missing: set[str] = set()

    @property
    def used_names(self) -> list[str]:
        """The columns that have affected the network so far."""
        names = [name for (name, _), count in self._counts.items() if count]
        if self._options.has_tie_column:
            names.append(self._columns.tie)
        names.append(self._columns.weight)
        return [name for name in dict.fromkeys(names) if name]

    def parse(
        self, cells: Mapping[str, pl.Series], ends: NDArray[np.int32], get_line: Callable[[int], int]
    ) -> tuple[BoolArray, FloatArray | None]:
        """Return which edges of a block are ties, and their weights if `weight_column` is set.

        `cells` has the text of each value column by name, and `get_line` maps an edge's index to its line. The values
        of self-loops are not validated, since a matrix's diagonal often has none.
        """
        columns, is_loop = self._columns, ends[:, 0] == ends[:, 1]
        is_tie, weights = np.ones(len(ends), bool), None
        if columns.tie:
            is_tie = self._parse_ties(cells[columns.tie], is_loop, get_line)
        if columns.weight:
            weights = self._parse_weights(cells[columns.weight], is_tie & ~is_loop, get_line)
            is_tie &= self._apply_signs(columns.weight, cells[columns.weight], weights, is_tie & ~is_loop, get_line)
            weights = np.abs(weights)
        for name in columns.possible_ties:
            if (parse_signs(cells[name])[is_tie & ~is_loop] <= 0).any():
                raise build_ambiguous_tie_error(self._path, {name: cells[name]})
        for name in columns.word_columns:
            self._check_words(name, cells[name].filter(is_tie & ~is_loop))
        return is_tie, weights

    def _check_words(self, name: str, cells: pl.Series) -> None:
        """Raise ChoiceRequiredError if the cells so far of the unused column `name` may mark non-ties."""
        distinct, words = cells.unique(maintain_order=True), self._words[name]
        if len(words) > MAX_CATEGORIES:
            return
        words.update(find_words(distinct).values())
        if find_missing(distinct).any() or "0" in distinct:
            self._names_with_missing.add(name)
        if not may_mark_non_ties(name, words, name in self._names_with_missing):
            return
        signs = classify_words(words)
        examples = [quote_text(word) for word in sorted(words, key=lambda word: (signs.get(word, 0.5), word))[:4]]
        if name in self._names_with_missing:
            examples.append("missing values")
        advice = "say " + _format_tie_options(name, has_negatives=-1.0 in signs.values())
        if np.isnan(parse_signs(pl.Series(sorted(words - {*signs, *MISSING_VALUES}), dtype=pl.String))).any():
            advice = f"write 1 for a tie and 0 for none in that column, and {advice}"
        raise ChoiceRequiredError(
            f"In {self._path}, {format_column(name)} has {', '.join(examples)}, so some edges may not be ties. "
            f"If so, {advice}; if every listed edge is a tie, tie_column={NO_COLUMN}.",
            "tie_column",
            {name: ", ".join(examples), NO_COLUMN: "every listed edge is a tie"},
        )

    def _parse_tie_signs(self, cells: pl.Series) -> FloatArray:
        """Return the signs of the tie column. Among numbers, a word such as `x` is ambiguous and stays NaN."""
        signs = parse_signs(cells, not self._options.is_legacy)
        if self._options.is_legacy or not np.isnan(signs).any():
            return signs
        if (cells.cast(pl.Float64, strict=False).fill_nan(0) != 0).any():
            return signs
        words, known_words = find_words(cells), self._words[self._columns.tie]
        known_words.update(words.values())
        word_signs = classify_words(known_words)
        cell_signs = {cell: word_signs[word] for cell, word in words.items() if word in word_signs}
        parsed = cells.replace_strict(cell_signs, default=None, return_dtype=pl.Float64) if cell_signs else None
        return signs if parsed is None else np.where(np.isnan(signs), parsed.to_numpy(), signs)

    def _parse_ties(self, cells: pl.Series, is_loop: BoolArray, get_line: Callable[[int], int]) -> BoolArray:
        name, signs = self._columns.tie, self._parse_tie_signs(cells)
        is_tie = self._apply_signs(name, cells, signs, ~is_loop, get_line)
        self._has_unused_weights |= not self._options.is_weighted and bool(((signs > 0) & (signs != 1)).any())
        if self._keeps_missing or not (is_missing := np.isnan(signs) & ~is_loop).any():
            return is_tie
        if not self._options.is_legacy:
            self._check_missing(cells, is_missing, get_line)
        self._counts[name, "missing"] += int(is_missing.sum())
        return is_tie & ~is_missing

    def _check_missing(self, cells: pl.Series, is_unparsed: BoolArray, get_line: Callable[[int], int]) -> None:
        """Raise InputError unless every unparsed cell of the tie column certainly marks a missing value."""
        name = self._columns.tie
        for index in np.flatnonzero(is_unparsed & ~find_missing(cells))[:1].tolist():
            raise InputError(
                f"{self._path}, line {get_line(index)}: "
                f"{quote_text(cells[index])} in {format_column(name)} is not a number, true "
                "or false. Write 1 for a tie and 0 for none or, "
                f"if every listed edge is a tie, say tie_column={NO_COLUMN}."
            )
        if self._columns.on_empty == "ask" and cells.filter(is_unparsed).has_nulls():
            raise build_ambiguous_tie_error(self._path, {name: cells})

    def _parse_weights(self, cells: pl.Series, is_required: BoolArray, get_line: Callable[[int], int]) -> FloatArray:
        parser = self._number_parser
        if self._options.is_legacy and not parser.decimal_mark:  # format 2 had no thousands separators
            parser.decimal_mark = next((mark for mark in ".," if cells.str.contains(mark, literal=True).any()), "")
        weights = parse_numbers(cells, parser)
        for index in np.flatnonzero(is_required & ~np.isfinite(weights))[:1].tolist():
            cell = cells[index]
            if cell is None or cell in MISSING_VALUES:
                name = quote_for_shell(self._columns.weight)
                cause = f"is missing. If such an edge is no tie, add tie_column={name}."
            else:
                reason = "is not finite." if np.isinf(weights[index]) else parser.describe_error(cell)
                cause = f"{quote_text(cell)} {reason}"
            raise InputError(f"{self._path}, line {get_line(index)}: the weight {cause}")
        return weights

    def _apply_signs(
        self, name: str, cells: pl.Series, values: FloatArray, is_counted: BoolArray, get_line: Callable[[int], int]
    ) -> BoolArray:
        """Return which edges remain once zeros are dropped and `negative_ties` is applied."""
        is_zero, is_negative = values == 0, (values < 0) & is_counted
        self._counts[name, "zero"] += int((is_zero & is_counted).sum())
        if not is_negative.any():
            return ~is_zero
        if not self._keeps_negative and self._options.negative_ties == "refuse":
            index = int(is_negative.argmax())
            raise ChoiceRequiredError(
                f"{self._path}, line {get_line(index)}: the edge has the negative value {quote_text(cells[index])} in "
                f"{format_column(name)}, and the models have no negative ties. "
                "Say negative_ties=drop to leave such edges out, "
                "or negative_ties=keep to ignore the sign.",
                "negative_ties",
                {"drop": "they are not ties", "keep": "ignore the sign"},
            )
        self._counts[name, "negative"] += int(is_negative.sum())
        return ~is_zero if self._keeps_negative else ~(is_zero | is_negative)

    def describe(self, reports_zeros: bool = True) -> list[str]:
        """Return the sentences that report what was dropped and which weights were used."""
        notes = [f"Took the weights from {format_column(self._columns.weight)}."] if self._columns.weight else []
        if self._has_unused_weights:
            name = self._columns.tie
            notes.append(f"Counted every tie alike; weight_column={quote_for_shell(name)} would weight them.")
        for (name, kind), count in self._counts.items():
            if kind == "negative" and self._keeps_negative:
                notes.append(f"Ignored the negative signs in {format_column(name)}.")
            elif count and (reports_zeros or kind != "zero"):
                value = "0 or false" if kind == "zero" else kind
                notes.append(f"Dropped {format_count(count, 'edge')} whose {format_column(name)} is {value}.")
        return notes


def _format_tie_options(name: str, has_negatives: bool) -> str:
    return f"tie_column={quote_for_shell(name)}" + (" negative_ties=drop" if has_negatives else "")


def build_ambiguous_tie_error(path: Path, candidates: Mapping[str, pl.Series]) -> ChoiceRequiredError:
    """Return the error for a file in which any of the `candidates` columns may mark edges as non-ties."""
    names = " or ".join(map(format_column, list(candidates)[:8]))
    examples = {name: ", ".join(cells.drop_nulls().head(5)) for name, cells in list(candidates.items())[:20]}
    first_name, first_cells = next(iter(candidates.items()))
    advice = _format_tie_options(first_name, has_negatives=bool((parse_signs(first_cells) < 0).any()))
    return ChoiceRequiredError(
        f"In {path}, a 0, a false, a negative or a missing value in {names} may mean that there is no tie. If so, say "
        f"{advice}; if every listed edge is a tie, tie_column={NO_COLUMN}.",
        "tie_column",
        examples | {NO_COLUMN: "every listed edge is a tie"},
    )


def select_unnamed_value(path: Path, options: NetworkReadOptions, is_dense: bool) -> ValueColumns:
    """Return the value columns for a format whose edges have one unnamed value, such as a matrix.

    In a dense matrix the values always decide which pairs are ties.
    """
    for parameter, name in (("weight_column", options.weight_column), ("tie_column", options.tie_column)):
        if name.casefold() not in ("", NO_COLUMN, UNNAMED_VALUE, "value", "3"):
            raise InputError(f"The values in {path} have no name. To use them, say {parameter}={UNNAMED_VALUE}.")
    if options.is_weighted:
        return ValueColumns(tie=UNNAMED_VALUE * options.has_tie_column, weight=UNNAMED_VALUE)
    return ValueColumns(tie=UNNAMED_VALUE if is_dense or not options.keeps_every_edge else "")
