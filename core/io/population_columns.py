"""Selecting a population's opinion, share and μ columns, and suggesting options where they cannot be inferred."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from statistics import median

import polars as pl

from ..errors import ChoiceRequiredError, InputError, build_unknown_name_error
from ..formatting import format_assignments, format_list, quote_text
from .dialect import normalize_name
from .header import is_total_label
from .numbers import MISSING
from .row_filter import format_equality, parse_conditions
from .scale_proposals import convert_sample, is_bipolar, is_rating, parse_sample_numbers, propose_scale
from .scales import (
    MAX_ISSUES,
    OPINION_SCALE,
    LabelScale,
    NumericScale,
    Scale,
    format_opinion_columns,
    parse_opinion_columns,
)
from .sheets import ColumnMetadata
from .table import Schema, read_table

NO_SHARES = "none"  # the value of `share_column` that weights all rows equally

_MAX_NARROW_TABLE_COLUMNS, _MAX_PROPOSAL_COLUMNS = 30, 100
_UNIT = re.compile(r"_?(\(.*\)|\[.*\]|(in_)?%)$")  # at the end of a normalized name
_WEIGHT_NAME = re.compile(
    r"weight|wght|wgt|gewicht|poids|(^|[\W_])(wt|share|percent|pct|freq|pond|peso|anteil)|wt\d*$"
    r"|^(w|n|count|counts|number|proportion|fraction|size|people|persons|respondents|voters|votes|population|anzahl|%)$"
)
_FINAL_WEIGHT_NAME = re.compile(r"final|anweight|pspwght|wtssps|wtssall")  # those of the ESS and the GSS too
_COUNTRY_NAME = re.compile(r"^(cntry|country|b_country(_alpha)?|c_alphan|isocntry)$")
_IDEOLOGY = re.compile(r"(?i)lrscale|polviews|ideo(log|\d|\b)|left[\W_]*right|lib(eral)?[\W_]*(or )?con|^opinion")
_DEMOGRAPHIC_NAME = re.compile(r"^(edu|race|sex|gender|gndr|marital|child|r?income|relig$|region)")
_PHYSICAL_WEIGHT = re.compile(r"body|birth|weighs|(^|[\W_])(kg|lbs?|pounds|grams)($|[\W_])")
_ID_NAME = re.compile(r"(^|[\W_])(id|idno|caseid|respondent|name|index|age|year|wave)$|^$|^unnamed")


@dataclass(frozen=True)
class PopulationColumns:
    """The indices of the columns that a population uses."""

    scales: dict[int, Scale]  # in the order of the issues
    share: int | None
    mu: int | None
    filters: dict[str, int]  # by their names in `population_where`

    @property
    def indices(self) -> list[int]:
        """The columns whose values the model receives."""
        return [*self.scales, *(index for index in (self.share, self.mu) if index is not None)]

    @property
    def used_indices(self) -> list[int]:
        """`indices`, and the columns that select rows."""
        return list(dict.fromkeys([*self.indices, *self.filters.values()]))


def is_opinion_name(name: str) -> bool:
    """Return True if a column of this name holds opinions by default."""
    return normalize_name(name).startswith("opinion")


def has_opinion_header(path: Path) -> bool:
    """Return True if the file at `path` is a readable table with a column that holds opinions by default."""
    try:
        return read_table(path, Schema(lambda cells: sum(map(is_opinion_name, cells)))).header is not None
    except InputError:
        return False


class ColumnChooser:
    """Applies `opinion_columns` and `share_column` to the header of a file or data frame.

    Parameters
    ----------
    source : str
        How messages name the table.
    names : sequence of str
        Its header.
    rows : sequence of list of str
        Its first rows, from which suggestions are made.
    metadata : sequence of ColumnMetadata, optional
        The description and value labels of each column.
    population_where : str
        The value of the model's parameter of this name.
    count_cells : callable, optional
        Takes column indices, and counts the cells of each in all rows. Suggested scales then include rare answers.
    """

    def __init__(
        self,
        source: str,
        names: Sequence[str],
        rows: Sequence[list[str]],
        metadata: Sequence[ColumnMetadata] = (),
        population_where: str = "",
        count_cells: Callable[[list[int]], Mapping[int, Mapping[str, int]]] | None = None,
    ) -> None:
        self._source, self._names, self._metadata = source, names, metadata or [ColumnMetadata()] * len(names)
        self._count_cells = count_cells
        self._filter_names = [each.column for group in parse_conditions(population_where) for each in group]
        self._rows = [row for row in rows if not any(map(is_total_label, row[:1]))]
        self._keys = [normalize_name(name) for name in names]

    def choose_columns(self, opinion_columns: str, share_column: str) -> PopulationColumns:
        """Return the columns in use. Raises ChoiceRequiredError if the table needs an option that is empty."""
        filters = self.find_filter_columns()
        scales = self.choose_scales(opinion_columns)
        if not scales:
            raise self._suggest_opinion_columns(share_column)
        share = self.choose_share(share_column)
        mu = self._find_column("mu") if "mu" in self._keys else None
        if share in scales:
            raise InputError(
                f"{quote_text(self._names[share])} cannot hold both opinions and shares. Set share_column."
            )
        return PopulationColumns(scales, share, None if mu in (*scales, share) else mu, filters)

    def choose_scales(self, opinion_columns: str) -> dict[int, Scale]:
        """Return each opinion column's scale by its index."""
        if scales := parse_opinion_columns(opinion_columns):
            return {self._find_column(name): scale for name, scale in scales.items()}
        names = list(filter(is_opinion_name, self._names))
        if len(names) > MAX_ISSUES:
            raise InputError(f"{self._source} has over {MAX_ISSUES} columns of opinions, which is the limit.")
        return {self._find_column(name): OPINION_SCALE for name in names}

    def find_filter_columns(self) -> dict[str, int]:
        """Return the index of each column in `population_where`, by its name there."""
        return {name: self._find_column(name) for name in self._filter_names}

    def choose_share(self, share_column: str) -> int | None:
        """Return the index of the column that `share_column` names. By default that is `share`, with any unit."""
        if key := normalize_name(share_column):
            return None if key == NO_SHARES else self._find_column(share_column)
        if "share" in self._keys:
            return self._find_column("share")
        with_units = [index for index, key in enumerate(self._keys) if _UNIT.sub("", key) == "share"]
        return with_units[0] if len(with_units) == 1 else None

    def _find_column(self, name: str) -> int:
        key = normalize_name(name)
        if key not in self._keys:
            if len(self._names) > _MAX_NARROW_TABLE_COLUMNS and not get_close_matches(key, self._keys, cutoff=0.7):
                raise InputError(f"{self._source} has no column {quote_text(name)}. It has {format_list(self._names)}.")
            raise InputError(f"{self._source}: {build_unknown_name_error('column', name, filter(None, self._names))}")
        if self._keys.count(key) > 1:
            raise InputError(f"{self._source}: two columns are called {quote_text(name)}.")
        return self._keys.index(key)

    def _get_cells(self, index: int) -> list[str]:
        return [row[index] for row in self._rows if index < len(row) and row[index] and row[index] not in MISSING]

    def _get_numbers(self, index: int) -> list[float]:
        """Return the column's numbers in the sample, or none if it holds mostly text."""
        numbers = parse_sample_numbers(cells := self._get_cells(index))
        return numbers if 2 * len(numbers) > len(cells) else []

    def find_weight_candidates(self, used: Sequence[int]) -> list[str]:
        """Return the names of the columns outside `used` that look like weights, the likeliest first."""
        unused = {index: key for index, key in enumerate(self._keys) if index not in used and not _ID_NAME.search(key)}
        descriptions = {index: self._metadata[index].description.casefold() for index in unused}
        unused = {i: key for i, key in unused.items() if not _PHYSICAL_WEIGHT.search(f"{key} {descriptions[i]}")}
        named = [index for index, key in unused.items() if _is_weight_name(key, descriptions[index])]
        candidates = [index for index in named if self._get_numbers(index) and not self._is_body_weight(index)]
        if not candidates and len(unused) <= _MAX_NARROW_TABLE_COLUMNS:  # among many columns, some would pass by chance
            candidates = [index for index in unused if _are_plausible_weights(self._get_numbers(index))]
        return [self._names[index] for index in sorted(candidates, key=self._rank_weight)]

    def _is_body_weight(self, index: int) -> bool:
        return self._keys[index] == "weight" and "height" in self._keys and 30 < median(self._get_numbers(index)) < 300

    def _rank_weight(self, index: int) -> tuple[bool, bool, bool]:
        """Return a sort key that puts valid, final and fractional weights first."""
        numbers = self._get_numbers(index)
        return min(numbers) < 0, not _FINAL_WEIGHT_NAME.search(self._keys[index]), all(map(float.is_integer, numbers))

    def check_weights(self, columns: PopulationColumns, share_column: str) -> None:
        """Raise ChoiceRequiredError if all rows would count equally by default although a column looks like weights."""
        if share_column.strip() or columns.share is not None:
            return
        if candidates := self.find_weight_candidates(columns.indices):
            assignments = {"share_column": candidates[0]}
            raise ChoiceRequiredError(
                f"In {self._source}, {format_list([quote_text(name) for name in candidates], 5)} may hold weights. "
                "To count the rows equally, add share_column=none. To weight them:\n"
                f"  {format_assignments(assignments)}",
                "share_column",
                dict.fromkeys(candidates, "weight the rows") | {NO_SHARES: "count every row equally"},
                assignments,
            )

    def request_scales(
        self, cause: str, scales: dict[int, Scale], share_column: str, note: str = ""
    ) -> ChoiceRequiredError:
        """Return the error that states `cause`, and suggests `scales` and any weight column as options."""
        text = format_opinion_columns({self._names[index]: scale for index, scale in scales.items()})
        assignments, lines = {"opinion_columns": text}, [cause]
        lines += filter(None, (self._describe_scale(index, scale) for index, scale in scales.items()))
        if any(isinstance(scale, LabelScale) for scale in scales.values()):
            note = "Check that the labels run in order from −1 to +1. An unlisted label counts as missing."
        lines.append(note or "Check each scale against the codebook: an answer off the scale counts as missing.")
        needs_weights = not share_column.strip() and self.choose_share("") is None
        if needs_weights and (candidates := self.find_weight_candidates(list(scales))):
            is_valid = min(self._get_numbers(self._names.index(candidates[0]))) >= 0
            assignments["share_column"] = candidates[0] if is_valid else NO_SHARES
            if len(candidates) > 1:
                lines.append(f"The weight may also be {format_list(candidates[1:], 5)}.")
        if example := self._find_filter_example():
            lines.append(f"To select rows, add for example {format_assignments({'population_where': example})}.")
        lines += ["Name the columns with their scales, as in:", f"  {format_assignments(assignments)}"]
        options = {text: "the scales that the answers suggest"}
        return ChoiceRequiredError("\n".join(lines), "opinion_columns", options, assignments)

    def _describe_scale(self, index: int, scale: Scale) -> str:
        """Return the column's description and the value labels of the ends of `scale`, if the file has them."""
        metadata, ends = self._metadata[index], scale.named_steps if isinstance(scale, NumericScale) else ()
        parts = [quote_text(metadata.description)] if metadata.description else []
        parts += [f"{end} is {quote_text(metadata.value_labels[end])}" for end in ends if end in metadata.value_labels]
        return f"{self._names[index]}: {', '.join(parts)}." if parts else ""

    def _find_filter_example(self) -> str:
        for index, key in enumerate(self._keys):
            if _COUNTRY_NAME.search(key) and not self._filter_names and (cells := self._get_cells(index)):
                return format_equality(self._names[index], cells[0])
        return ""

    def propose_column_scale(self, index: int) -> Scale | None:
        """Return a scale that fits the column's sample and value labels, if it has few labels or is numeric."""
        cells = self._get_cells(index)
        return propose_scale(cells, self._metadata[index].value_labels) if cells else None

    def _propose_opinion_columns(self, share_column: str) -> dict[int, Scale]:
        """Return the scales of up to three columns that look most like opinions, and that the same rows answer."""
        weights = {*self.find_weight_candidates([]), share_column}
        eligible = [
            index
            for index, key in enumerate(self._keys)
            if not (_ID_NAME.search(key) or key == "mu" or '"' in key or self._names[index] in weights)
            and self._keys.count(key) == 1
        ]
        ideological = [i for i in eligible if _IDEOLOGY.search(f"{self._keys[i]} {self._metadata[i].description}")]
        indices = dict.fromkeys(ideological[:_MAX_PROPOSAL_COLUMNS] + eligible[:_MAX_PROPOSAL_COLUMNS])
        proposals = {index: scale for index in indices if (scale := self.propose_column_scale(index))}
        ranks = {index: self._rank_opinion(index, scale) for index, scale in proposals.items()}
        best_rank, scales, complete_rows = max(ranks.values(), default=None), dict[int, Scale](), self._rows
        for index, rank in ranks.items():
            if rank != best_rank:
                continue
            answers = self._find_answers(index, proposals[index])
            rows = [row for row in complete_rows if index < len(row) and row[index] in answers]
            if rows and len(scales) < 3 and (not scales or len(rows) > 0.8 * len(complete_rows)):
                scales[index], complete_rows = proposals[index], rows
        for index, counts in (self._count_cells(list(scales)) if self._count_cells and scales else {}).items():
            scales[index] = propose_scale(counts, self._metadata[index].value_labels) or scales[index]
        return scales

    def _rank_opinion(self, index: int, scale: Scale) -> tuple[bool, ...]:
        """Return a sort key that is highest for the columns that are likeliest to hold political opinions."""
        metadata = self._metadata[index]
        subject = f"{self._keys[index]} {metadata.description}"
        return (
            not _DEMOGRAPHIC_NAME.search(self._keys[index]),
            is_rating(scale),
            bool(_IDEOLOGY.search(subject)),
            is_bipolar(scale, metadata.value_labels),
            isinstance(scale, NumericScale),
        )

    def _find_answers(self, index: int, scale: Scale) -> set[str]:
        """Return the cells in the column's sample that are on `scale`."""
        cells = pl.Series(self._get_cells(index), dtype=pl.String).unique()
        return set(cells.filter(convert_sample(cells, scale, self._metadata[index].value_labels).is_not_null()))

    def _suggest_opinion_columns(self, share_column: str) -> InputError:
        cause = f"{self._source} has no column whose name starts with 'opinion'. It has {format_list(self._names)}."
        if scales := self._propose_opinion_columns(share_column):
            return self.request_scales(cause, scales, share_column)
        return ChoiceRequiredError(f"{cause} Name the answers with opinion_columns='NAME=LOW:HIGH'.", "opinion_columns")


def _is_weight_name(key: str, description: str) -> bool:
    """Return True if a column's normalized name, or its lower-case description, suggests weights."""
    if key in ("size", "number", "people", "persons") and description:  # such as the size of a household
        return "weight" in description
    return bool(_WEIGHT_NAME.search(_UNIT.sub("", key)) or "%" in key or re.search(r"\bweight\b", description))


def _are_plausible_weights(numbers: list[float]) -> bool:
    """Return True if the numbers sum to 1 or 100 as shares do, or average 1 as calibrated survey weights do."""
    if len(set(numbers)) < 2 or min(numbers) <= 0:
        return False
    total = sum(numbers)
    is_calibrated = abs(total / len(numbers) - 1) < 0.1 and not all(number.is_integer() for number in numbers)
    return is_calibrated or any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100))
