"""Reading a population table, with a row for each kind of person or for each respondent of a survey."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..errors import ChoiceRequiredError, InputError
from ..formatting import format_count, format_list, quote_for_shell, quote_text
from .dialect import LINE, normalize_name
from .header import TOTAL_LABEL
from .input_files import InputFile
from .numbers import MISSING, NumberParser, is_number
from .population_columns import NO_SHARES, ColumnChooser, PopulationColumns, is_opinion_name
from .row_filter import RowFilter, parse_conditions
from .scale_proposals import propose_numeric_scale
from .scales import (
    OPINION_SCALE,
    LabelScale,
    NumericScale,
    Scale,
    format_opinion_columns,
    parse_opinion_columns,
)
from .sheets import MISSING_MARKER, describe_cell
from .table import Schema, Table, read_table
from .workbooks import SheetOption

MAX_ROWS, MAX_BYTES = 10**6, 10**9
_MAX_LABEL_COLUMNS = 4
_SAMPLE_ROWS = 500
_SUMMARY_LABEL = rf"{TOTAL_LABEL}|\btotal\b|^(?:all|overall|everyone|everybody|mean|average)\b"
_log = logging.getLogger("socsim.reading")


@dataclass(frozen=True, eq=False)
class Population:
    """The distinct kinds of people, in descending order of their opinions."""

    issues: tuple[str, ...]
    opinions: NDArray[np.float64]  # (kinds, issues)
    shares: NDArray[np.float64]  # they sum to 1
    mu: NDArray[np.float64] | None

    @property
    def is_polar(self) -> bool:
        """True for the paper's population: two kinds, at +1 and −1, that use the model's μ."""
        return self.mu is None and len(self.shares) == 2 and self.opinions.tolist() == [[1.0], [-1.0]]


def read_population(
    source: Path | InputFile,
    opinion_columns: str = "",
    share_column: str = "",
    population_where: str = "",
    population_sheet: str = "",
) -> Population:
    """Parse a table of people, and log what was read.

    Parameters
    ----------
    source : Path or InputFile
        The table.
    opinion_columns, share_column, population_where, population_sheet : str
        The values of the model's parameters of these names.
    """
    return _PopulationReader(source, opinion_columns, share_column, population_where, population_sheet).read()


def select_used_columns(frame: Any, option_sets: Sequence[Mapping[str, str]]) -> Any:
    """Return only the columns of a pandas data frame that the model uses, because a copy is stored with the results.

    Parameters
    ----------
    frame : pandas.DataFrame
        The population.
    option_sets : sequence of mapping
        Each combination of `opinion_columns`, `share_column` and `population_where` with which it is read.
    """
    sample = frame.head(_SAMPLE_ROWS).astype("string").fillna("").to_numpy().tolist()
    names, indices = [str(name) for name in frame.columns], set[int]()
    for options in option_sets:
        chooser = ColumnChooser("The population", names, sample, population_where=options["population_where"])
        columns = chooser.choose_columns(options["opinion_columns"], options["share_column"])
        chooser.check_weights(columns, options["share_column"])
        indices.update(columns.used_indices)
    used = frame.iloc[:, sorted(indices)].reset_index(drop=True)
    return used.astype(object).where(used.notna(), MISSING[0])  # an empty row would not count as a dropped respondent


def find_format2_options(path: str) -> dict[str, str]:
    """Return the values of `opinion_columns` and `share_column` with which a file is read as it was in format 2.

    Then every column named `opinion…` had the scale −1 to 1, and only a column named exactly `share` held weights.

    Parameters
    ----------
    path : str
        The table's path. If it cannot be read, no options are returned, and running the experiment reports why.
    """
    with suppress(InputError):
        return _PopulationReader(Path(path).expanduser(), "", "", "").find_format2_options()
    return {}


class _PopulationReader:
    """Reads one population. Columns of its frames are named by their index in the file."""

    def __init__(
        self, source: Path | InputFile, opinion_columns: str, share_column: str, population_where: str, sheet: str = ""
    ) -> None:
        self._where, self._unselected_count = population_where.strip(), 0
        self._has_scales, self._share_column = bool(opinion_columns.strip()), share_column
        self._table = table = open_population_table(source, opinion_columns, sheet)
        self._names = table.header.cells if table.header else []
        self._chooser = create_column_chooser(table, population_where)
        self._columns: PopulationColumns = self._chooser.choose_columns(opinion_columns, share_column)

    def read(self) -> Population:
        columns, frame = self._columns, self._read_rows()
        if not self._has_scales:
            self._check_default_scale(frame)
        self._chooser.check_weights(columns, self._share_column)
        frame = self._drop_totals(frame)
        retained = frame.drop_nulls([f"opinion{index}" for index in columns.scales])
        if retained.is_empty():
            raise InputError(f"{self._table.path} has no row with all its answers: {self._describe_missing(frame)}.")
        answered_count = retained.height
        if columns.share is not None and self._share_column.strip():  # surveys leave some respondents unweighted
            retained = retained.drop_nulls(f"number{columns.share}")
        self._check_range(retained, columns.share, np.finfo(float).max, "0 or more")
        self._check_range(retained, columns.mu, 1, "from 0 to 1")
        population = self._build_population(retained)
        self._report(frame, answered_count, retained, len(population.shares))
        return population

    def find_format2_options(self) -> dict[str, str]:
        columns, options = self._columns, {}
        has_weights = columns.share is not None or self._chooser.find_weight_candidates(columns.indices)
        if has_weights and "share" not in map(str.casefold, self._names):
            options["share_column"] = NO_SHARES
        try:
            self._check_default_scale(self._read_rows())
        except ChoiceRequiredError:
            options["opinion_columns"] = self._format_default_scales()
        return options

    def _format_default_scales(self) -> str:
        return format_opinion_columns({self._names[index]: OPINION_SCALE for index in self._columns.scales})

    def _read_rows(self) -> pl.DataFrame:
        """Return the rows, with these columns for the file's column i.

        `number{i}` has its numbers, and `opinion{i}` its answers on the scale −1 to 1. `text{i}` has the cells that
        gave no opinion. `label{i}` has the text of an unused column.
        """
        table, columns = self._table, self._columns
        label_indices = self._find_label_columns()
        parser = table.create_number_parser(columns.indices)
        blocks = []
        for block in self._iter_selected_rows([*columns.used_indices, *label_indices]):
            converted = [series for index in columns.indices for series in self._convert_column(block, index, parser)]
            labels = (pl.col(f"text{index}").alias(f"label{index}") for index in label_indices)
            unconverted = (pl.when(pl.col(f"opinion{i}").is_null()).then(f"text{i}") for i in columns.scales)
            converted_names = (series.name for series in converted)
            blocks.append(block.with_columns(converted).select(LINE, *labels, *unconverted, *converted_names))
        if sum(map(len, blocks)):
            return pl.concat(blocks)
        if self._unselected_count:
            raise InputError(f"No row of {table.path} satisfies population_where={quote_for_shell(self._where)}.")
        raise InputError(f"{table.path} lists nobody under its header.")

    def _iter_selected_rows(self, indices: list[int]) -> Iterator[pl.DataFrame]:
        """Yield blocks of the rows that satisfy `population_where`, with a column `text{i}` for each of `indices`."""
        table, filters = self._table, self._columns.filters
        labels = {name: table.get_metadata(index).value_labels for name, index in filters.items()}
        row_filter, columns = RowFilter(parse_conditions(self._where), labels), {f"text{i}": i for i in indices}
        for block in table.iter_blocks(columns, start=table.start_line, width=len(self._names), marks_missing=True):
            if filters:
                is_selected = row_filter.select_rows({name: block[f"text{index}"] for name, index in filters.items()})
                self._unselected_count += block.height - int(is_selected.sum())
                block = block.filter(is_selected)
            yield block
        if table.body:
            row_filter.check_values(str(table.path))

    def _find_label_columns(self) -> list[int]:
        """Return the first few unused columns, text before numbers. They mark totals, and rows without answers."""
        unused = [index for index in range(len(self._names)) if index not in self._columns.indices]
        first_row = self._table.body[0].cells if self._table.body else []
        numeric = {index for index, cell in enumerate(first_row) if index and is_number(cell)}
        return sorted(unused, key=numeric.__contains__)[:_MAX_LABEL_COLUMNS]

    def _convert_column(self, block: pl.DataFrame, index: int, parser: NumberParser) -> list[pl.Series]:
        name, cells, scale = self._names[index], block[f"text{index}"], self._columns.scales.get(index)
        if isinstance(scale, LabelScale):
            return [scale.convert(cells, self._table.get_metadata(index).value_labels).alias(f"opinion{index}")]
        if scale is None:
            cells = cells.set(cells.str.starts_with(MISSING_MARKER).fill_null(False), None)
            numbers = self._table.parse_column(pl.DataFrame({LINE: block[LINE], name: cells}), name, parser)
            self._check_percentages(block, index, numbers)
            return [numbers.fill_nan(None).alias(f"number{index}")]
        numbers = parser.parse(cells).fill_nan(None)
        rejected = block.filter(numbers.is_null() & cells.is_not_null()).unique(cells.name, maintain_order=True)
        for line, cell in rejected.select(LINE, cells.name).iter_rows():
            # Other text is a missing answer, but an answer must not be dropped for its format, such as `10 - Right`.
            if is_number(cell):
                raise self._table.build_error(
                    line, f"{quote_text(cell)} in column {name!r} {parser.describe_error(cell)}"
                )
            if (code := re.match(r"[(\[]?(-?\d+)\b", cell)) and scale.includes(float(code[1])):
                cause = f"{quote_text(cell)} in column {name!r} is not a number. Keep only the number"
                raise self._table.build_error(line, f"{cause}, or list the column's labels in opinion_columns.")
        return [numbers.alias(f"number{index}"), scale.convert(numbers).alias(f"opinion{index}")]

    def _check_percentages(self, block: pl.DataFrame, index: int, numbers: pl.Series) -> None:
        """Refuse `40` in a column that also has `60%`, which is 0.6."""
        cells = block[f"text{index}"]
        if (is_percentage := cells.str.ends_with("%")).any():
            for row in (~is_percentage & (numbers >= 1)).arg_true().head(1):
                cause = f"{quote_text(cells[row])} in column {self._names[index]!r} lacks the % that other cells have."
                raise self._table.build_error(block[LINE][row], f"{cause} Write it in every cell or in none.")

    def _check_default_scale(self, frame: pl.DataFrame) -> None:
        """Raise ChoiceRequiredError unless the answers are evidently on the scale −1 to 1."""
        indices = list(self._columns.scales)
        frame = frame.filter(~_has_label(frame, TOTAL_LABEL)) if frame.height > 1 else frame
        answers = {index: frame[f"number{index}"].drop_nulls() for index in indices}
        for index in indices:
            cells = pl.col(f"text{index}")
            invalid = frame.filter(~cells.is_in(MISSING), ~cells.str.starts_with(MISSING_MARKER))
            for line, cell in invalid.select(LINE, f"text{index}").head(1).iter_rows():
                raise self._request_scales(answers, index, line, cell)
        has_negatives = any((numbers < 0).any() for numbers in answers.values())
        for index, numbers in answers.items():
            is_binary = numbers.n_unique() == 2 and numbers.is_in([0.0, 1.0]).all()
            if is_binary or (not has_negatives and numbers.n_unique() > 1):
                scales: dict[int, Scale] = {
                    other: OPINION_SCALE if (answers[other] < 0).any() else NumericScale(0, 1) for other in indices
                }
                raise self._chooser.request_scales(
                    f"In {self._table.path}, {quote_text(self._names[index])} has no negative value, "
                    "so its scale may be "
                    "0 to 1 and not -1 to 1.",
                    scales,
                    self._share_column,
                    f"If 0 does mean neutral, say opinion_columns={quote_for_shell(self._format_default_scales())}.",
                )

    def _request_scales(self, answers: dict[int, pl.Series], index: int, line: int, cell: str) -> InputError:
        """Return the error for `cell`, an answer in column `index` that is not on the default scale."""
        scales: dict[int, Scale] = {}
        for other, numbers in answers.items():
            from_sample = self._chooser.propose_column_scale(other)
            is_labelled = isinstance(from_sample, LabelScale) or self._table.get_metadata(other).value_labels
            from_numbers = None if is_labelled else propose_numeric_scale(numbers.unique().to_list())
            scales[other] = from_numbers or from_sample or OPINION_SCALE
        fault = "and opinions run from -1 to 1" if is_number(cell) else "which is not a number"
        cause = str(self._table.build_error(line, f"column {self._names[index]!r} has {quote_text(cell)}, {fault}."))
        return self._chooser.request_scales(cause, scales, self._share_column)

    def _drop_totals(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Drop rows of totals that have no opinion, and refuse those that would count as a person."""
        is_total = _has_label(frame, TOTAL_LABEL)
        has_opinions = frame.select(pl.all_horizontal(pl.col("^opinion.*$").is_not_null())).to_series()
        is_retained = has_opinions | ~is_total
        frame, is_total = frame.filter(is_retained), is_total.filter(is_retained)
        suspects = [frame.height - 1] if is_total.sum() == 1 and is_total[-1] else []
        if self._columns.share is not None and frame.height > 2:
            shares = frame[f"number{self._columns.share}"].fill_null(0).to_numpy()
            labelled = _has_label(frame, _SUMMARY_LABEL).arg_true().head(1000).to_list()
            labels = frame.select("^label.*$")
            if labels.width and labels[:, 0].null_count() == 1 and labels[-1, 0] is None:
                labelled.append(frame.height - 1)
            suspects += [row for row in labelled if _is_sum_of_adjacent_rows(shares, row)]
        for row in sorted(suspects)[:1]:
            raise self._table.build_error(frame[LINE][row], "this looks like a row of totals, not a person. Delete it.")
        return frame

    def _check_range(self, frame: pl.DataFrame, index: int | None, maximum: float, allowed: str) -> None:
        if index is None:
            return
        name, numbers = self._names[index], frame[f"number{index}"]
        for row in (~numbers.is_between(0, maximum).fill_null(False)).arg_true().head(1):
            if numbers[row] is None:
                raise self._table.build_error(
                    frame[LINE][row], f"column {name!r} is empty. Fill it in, or delete the row."
                )
            raise self._table.build_error(frame[LINE][row], f"{name} is {numbers[row]:g}. It must be {allowed}.")

    def _build_population(self, frame: pl.DataFrame) -> Population:
        columns = self._columns
        shares = np.ones(frame.height) if columns.share is None else frame[f"number{columns.share}"].to_numpy()
        if not shares.sum():
            raise InputError(f"Every share in {self._table.path} is 0{' or missing' if frame.is_empty() else ''}.")
        trait_names = [f"opinion{index}" for index in columns.scales]
        trait_names += [] if columns.mu is None else [f"number{columns.mu}"]
        traits = frame.select(trait_names).to_numpy()[shares > 0] + 0.0  # adding 0.0 turns −0 into 0
        order = np.lexsort(-traits.T[::-1])  # several times as fast as np.unique along an axis
        is_first = np.append(True, (np.diff(traits[order], axis=0) != 0).any(axis=1))
        kinds, summed = traits[order[is_first]], np.bincount(is_first.cumsum() - 1, shares[shares > 0][order])
        # The prefix keeps an issue apart from the other columns of a table of agents.
        names = [self._names[index].casefold() for index in columns.scales]
        issues = tuple(name if is_opinion_name(name) else f"opinion_{normalize_name(name)}" for name in names)
        mu = None if columns.mu is None else kinds[:, -1].copy()
        return Population(issues, kinds[:, : len(issues)].copy(), summed / summed.sum(), mu)

    def _describe_missing(self, frame: pl.DataFrame) -> str:
        """Return how many answers each column lacks, with the commonest values that stand in their cells."""
        parts = []
        for index, scale in self._columns.scales.items():
            labels = self._table.get_metadata(index).value_labels
            cells = frame.filter(pl.col(f"opinion{index}").is_null())[f"text{index}"]
            values = [describe_cell(cell, labels) for cell, _ in Counter(cells).most_common()]
            if values:
                parts.append(
                    f"{self._names[index]} has {len(cells):,} off the scale {scale} ({format_list(values, 5)})"
                )
        return format_list(parts, 5)

    def _report(self, frame: pl.DataFrame, answered_count: int, retained: pl.DataFrame, kind_count: int) -> None:
        """Log what was read. Of the selected rows in `frame`, `answered_count` have all their answers."""
        path, used, share = self._table.path, self._columns.used_indices, self._columns.share
        kept_count = retained.height if share is None else int((retained[f"number{share}"] > 0).sum())
        ignored = [name for index, name in enumerate(self._names) if name and index not in used]
        _log.info(
            f"Read {path}: {format_count(kind_count, 'kind')} of people in {format_count(kept_count, 'row')}, from "
            f"{format_list([self._names[index] for index in used])}."
            f"{f' Ignored {format_list(ignored)}.' if ignored else ''}"
        )
        row_count = frame.height + self._unselected_count
        dropped_counts = {
            f"outside population_where={quote_for_shell(self._where)}": self._unselected_count,
            f"for a missing answer: {self._describe_missing(frame)}": frame.height - answered_count,
            "for a missing weight": answered_count - retained.height,
            "for a weight of 0": retained.height - kept_count,
        }
        if kept_count < row_count:
            reasons = " ".join(f"Dropped {count:,} {reason}." for reason, count in dropped_counts.items() if count)
            level = logging.WARNING if retained.height < row_count else logging.INFO
            _log.log(level, f"Kept {kept_count:,} of {row_count:,} rows of {path}. {reasons}")
        # In a table with one column, a missing answer is an empty line.
        empty_count = frame[LINE][-1] - self._table.start_line + 1 - frame.height
        if len(self._names) == 1 and not self._where and empty_count:
            _log.warning(f"Dropped {format_count(empty_count, 'line')} of {path} without an answer.")


def create_column_chooser(table: Table, population_where: str = "") -> ColumnChooser:
    """Return the chooser of the columns of a population's `table`, whose rows `population_where` selects."""
    names = table.header.cells if table.header else []
    metadata = [table.get_metadata(index) for index in range(len(names))]
    sample = [row.cells for row in table.body]
    return ColumnChooser(str(table.path), names, sample, metadata, population_where, table.count_cells)


def open_population_table(source: Path | InputFile, opinion_columns: str = "", sheet: str = "") -> Table:
    """Open the table in `source`, or in its `sheet`, with the header that best matches `opinion_columns`."""
    expected = set(map(normalize_name, parse_opinion_columns(opinion_columns)))

    def score_header(cells: list[str]) -> int:
        keys = list(map(normalize_name, cells))
        matches = sum(key in expected if expected else is_opinion_name(key) for key in keys)
        return matches and matches + sum(key in ("opinion", "share", "mu") for key in keys)

    option = SheetOption("population_sheet", sheet.strip())
    table = read_table(source, Schema(score_header, max_bytes=MAX_BYTES, max_lines=MAX_ROWS + 100, sheet_option=option))
    # Without the expected names, the likeliest header still serves to tell the user which columns there are.
    return table if table.header else table.with_header(Schema(lambda cells: 1))


def _has_label(frame: pl.DataFrame, pattern: str) -> pl.Series:
    """Return for each row whether a label, or text in place of an answer, matches `pattern`."""
    return frame.select(pl.any_horizontal(pl.col(pl.String).str.contains(pattern).fill_null(False))).to_series()


def _is_sum_of_adjacent_rows(shares: NDArray[np.float64], row: int) -> bool:
    """Return True if the share in `row` is, up to rounding, the sum of two or more rows just above or below it."""
    sums = np.concatenate([np.cumsum(shares[:row][::-1])[1:], np.cumsum(shares[row + 1 :])[1:]])
    return bool(shares[row] > 0 and np.isclose(sums, shares[row], rtol=0.011).any())
