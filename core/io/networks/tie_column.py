"""Inferring which column or attribute marks the listed edges that are not ties."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from .columns import normalize_key
from .edge_values import ValueColumns, build_ambiguous_tie_error, find_missing, find_words, parse_signs
from .raw_graph import NetworkReadOptions
from .tie_words import MAX_CATEGORIES, classify_words

# Column names, as `normalize_key` normalises them.
TIE_NAMES = re.compile("(is|has)?(ties?|link|linked|tied|connected)|sign")
WEIGHT_NAMES = re.compile("(edge|tie)?(weights?|strength)|w|wt|ties?|value|count|n|freq|frequency")
METADATA_NAMES = re.compile("t|time|timestamp|date|year|month|day|week|wave|type|layer|key|edge|edgeid|age|grade|class")
_PROPERTY_NAMES = re.compile("id|index|[xyz]|lat.*|lon.*|(un)?directed|mutual|recipro.*|same.*")
_MAX_CANDIDATES = 50
_UNNAMED_THIRD_COLUMN = "3"


class _ColumnProfile:
    """Statistics of a sample of one column."""

    def __init__(self, name: str, cells: pl.Series, is_legacy: bool) -> None:
        self.name, self.key, self.cells = name, normalize_key(name), cells
        signs, is_missing = parse_signs(cells, not is_legacy), find_missing(cells)
        self._numbers = numbers = signs[~np.isnan(signs)]
        self.zero_count, self.missing_count = int((numbers == 0).sum()), int(is_missing.sum())
        self.has_negatives = bool((numbers < 0).any())
        self.words = set(find_words(cells).values())
        is_sex = not is_legacy and self.words == {"f", "m"}  # F would be read as false
        self.is_numeric = 2 * len(numbers) > len(cells) - self.missing_count and not is_sex
        self.is_binary = self.is_numeric and cells.n_unique() <= 6 and bool(np.isin(numbers, (0, 1)).all())

    @property
    def has_non_ties(self) -> bool:
        return bool(self.zero_count or self.missing_count or self.has_negatives)

    @property
    def is_categorical(self) -> bool:
        """True if the column has a few distinct words, or no value yet."""
        return 0 < len(self.words) <= MAX_CATEGORIES or self.missing_count == len(self.cells)

    @property
    def is_time(self) -> bool:
        """True if the column only rises, or holds large whole numbers that hardly repeat."""
        numbers, distinct_count = self._numbers, self.cells.drop_nulls().n_unique()
        is_timestamp = 2 * distinct_count > len(self.cells) and (numbers % 1 == 0).all() and (numbers > 10**4).any()
        return distinct_count > 3 and bool(is_timestamp or (np.diff(numbers) >= 0).all())


def select_value_columns(
    path: Path,
    samples: Mapping[str, pl.Series],
    options: NetworkReadOptions,
    requested: ValueColumns,
    *,
    has_header: bool = True,
    lists_all_pairs: bool = False,
) -> ValueColumns:
    """Complete the value columns that the user has named with an inferred tie column.

    Parameters
    ----------
    path : Path
        The file, for messages.
    samples : mapping of str to polars.Series
        The first cells of each column or attribute other than the endpoints, by name.
    options : NetworkReadOptions
        The user's options.
    requested : ValueColumns
        The columns that `tie_column` and `weight_column` name.
    has_header : bool
        False if the names are only column numbers.
    lists_all_pairs : bool
        Whether the file has a row for every pair of nodes, so that some column must mark the ties.

    Raises
    ------
    ChoiceRequiredError
        If it is ambiguous which edges are ties.
    """
    if requested.tie or options.keeps_every_edge or (options.is_weighted and options.is_legacy):
        return requested
    names = sorted(samples, key=lambda name: not _has_value_name(normalize_key(name)))[:_MAX_CANDIDATES]
    profiles = [_ColumnProfile(name, samples[name], options.is_legacy) for name in names if name != requested.weight]
    if options.is_legacy:
        return ValueColumns(tie=_select_format2_column(profiles, has_header, lists_all_pairs))
    columns = _select_tie_column(path, profiles, requested.weight, has_header, lists_all_pairs)
    unused = [each for each in profiles if each.name != columns.tie and not _PROPERTY_NAMES.fullmatch(each.key)]
    return replace(columns, word_columns=tuple(each.name for each in unused if each.is_categorical))


def _select_tie_column(
    path: Path, profiles: list[_ColumnProfile], weight: str, has_header: bool, lists_all_pairs: bool
) -> ValueColumns:
    indicators = [profile for profile in profiles if _is_indicator(profile)]
    numeric = [profile for profile in profiles if profile.is_numeric and not _is_metadata(profile)]
    numeric = [profile for profile in numeric if lists_all_pairs or not _PROPERTY_NAMES.fullmatch(profile.key)]
    if weight:
        tie = next((profile.name for profile in indicators if profile.is_numeric), "")
        unused = [profile for profile in numeric if profile.name != tie]
        return ValueColumns(tie, weight, tuple(each.name for each in unused if each.is_binary or each.has_negatives))

    named = indicators + [
        profile for profile in numeric if WEIGHT_NAMES.fullmatch(profile.key) and profile not in indicators
    ]
    selected = _select_by_name(path, named) or _select_by_position(numeric, has_header, lists_all_pairs)
    if selected and (selected.has_non_ties or selected in indicators):
        is_certain = selected in named or lists_all_pairs
        return ValueColumns(selected.name, on_empty="drop" if is_certain else "ask")

    others = [profile for profile in numeric if profile is not selected]
    if ambiguous := [
        profile for profile in others if _can_mark_ties(profile, has_header, lists_all_pairs, selected is None)
    ]:
        raise build_ambiguous_tie_error(path, {profile.name: profile.cells for profile in ambiguous})
    # A file that is sorted by such a column shows its first false value only after the sample.
    possible_ties = tuple(profile.name for profile in others if profile.is_binary)
    on_empty_asks = not (has_header or lists_all_pairs)
    return ValueColumns(selected.name if selected else "", "", possible_ties, "ask" if on_empty_asks else "drop")


def _has_value_name(key: str) -> bool:
    return bool(TIE_NAMES.fullmatch(key) or WEIGHT_NAMES.fullmatch(key))


def _is_metadata(profile: _ColumnProfile) -> bool:
    return bool(METADATA_NAMES.fullmatch(profile.key)) and not (profile.key == "type" and profile.has_negatives)


def _is_indicator(profile: _ColumnProfile) -> bool:
    """Return True if the name says that the column marks ties. Unknown words in it are reported later."""
    if profile.key in ("edge", "link"):  # these may also hold ids or URLs
        return profile.is_binary
    if not TIE_NAMES.fullmatch(profile.key):
        return False
    return profile.is_numeric or profile.cells.drop_nulls().n_unique() > 1 or bool(classify_words(profile.words))


def _select_by_name(path: Path, named: list[_ColumnProfile]) -> _ColumnProfile | None:
    """Prefer a column that has non-ties, and among several a tie indicator and then `weight`."""
    candidates = [each for each in named if each.has_non_ties] or named
    preferred = [each for each in candidates if TIE_NAMES.fullmatch(each.key)]
    preferred = preferred or [each for each in candidates if each.key == "weight"] or candidates
    if len(preferred) > 1 and preferred[0].has_non_ties:
        raise build_ambiguous_tie_error(path, {each.name: each.cells for each in preferred})
    return preferred[0] if preferred else None


def _select_by_position(
    numeric: list[_ColumnProfile], has_header: bool, lists_all_pairs: bool
) -> _ColumnProfile | None:
    """Select the third column of a table without a header, or the only numbers in a table of all pairs."""
    numeric = [each for each in numeric if not each.is_time]
    if lists_all_pairs:
        return numeric[0] if len(numeric) == 1 else None
    return next((each for each in numeric if each.name == _UNNAMED_THIRD_COLUMN and not has_header), None)


def _can_mark_ties(profile: _ColumnProfile, has_header: bool, lists_all_pairs: bool, is_only_evidence: bool) -> bool:
    if profile.has_negatives or (profile.is_binary and profile.has_non_ties):
        return True
    if profile.is_time or not is_only_evidence:
        return False
    if lists_all_pairs:
        return profile.has_non_ties
    return has_header and 2 * profile.zero_count >= len(profile.cells)


def _select_format2_column(profiles: list[_ColumnProfile], has_header: bool, lists_all_pairs: bool) -> str:
    """Return the column in which results of sidecar format 2 took 0 for no tie."""
    if named := [each for each in profiles if WEIGHT_NAMES.fullmatch(each.key)]:
        named = [each for each in named if each.key == "weight"] or named
        return next((each for each in named if each.zero_count), named[0]).name
    numeric = [each for each in profiles if each.is_numeric and not METADATA_NAMES.fullmatch(each.key)]
    selected = _select_by_position(numeric, has_header, lists_all_pairs)
    return selected.name if selected else ""
