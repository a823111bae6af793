"""Summaries of a survey's columns, from which a user selects the opinions, the weight and a filter."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..errors import ChoiceRequiredError, InputError
from .dialect import normalize_name
from .header import is_numbered_sequence
from .numbers import MISSING, is_number
from .population import create_column_chooser, open_population_table, read_population
from .population_columns import is_opinion_name
from .row_filter import RowFilter, parse_conditions
from .scale_proposals import is_rating, parse_sample, propose_scale
from .scales import LabelScale, NumericScale, Scale

MAX_BARS = 16
_BIN_COUNT = 10
_MAX_LISTED_VALUES = 300
_MAX_INSPECTED_COLUMNS = 30
_NETWORK_NAME = re.compile(r"^(source|target|from|to|ego|sender|receiver|(alter|friend|nominee|nomination|node).?\d*)$")


@dataclass(frozen=True)
class ColumnSummary:
    """The answers in one column."""

    histogram: list[tuple[str, int]]  # each bar's cell or lower bound, and its number of selected rows
    value_counts: dict[str, int]  # the commonest cells of all rows, in their natural order
    answer_count: int  # selected rows in which the cell is not missing
    scale: Scale | None  # a proposal


class Survey:
    """An open table of respondents. Columns are read when their summaries are requested, and then discarded.

    Parameters
    ----------
    path : Path
        The table.
    sheet : str
        The sheet of a workbook. If it is empty and several sheets may hold the table, the first is opened.
    """

    def __init__(self, path: Path, sheet: str = "") -> None:
        self.path, self.sheet = path, sheet
        try:
            self._table = open_population_table(path, sheet=sheet)
        except ChoiceRequiredError as error:
            self.sheet = next(iter(error.options))
            self._table = open_population_table(path, sheet=self.sheet)
        self.sheet_names = self._table.sheet.data_sheet_names if self.sheet and self._table.sheet else []
        if self._table.header is None or not self._table.body:
            raise InputError(f"{path} needs a header, and a row for each respondent.")
        self.names = self._table.header.cells
        self.has_opinion_columns = any(map(is_opinion_name, self.names))
        self.metadata = [self._table.get_metadata(index) for index in range(len(self.names))]
        self._chooser = create_column_chooser(self._table)
        self.weight_names = self._chooser.find_weight_candidates([])  # the likeliest first
        share_index = self._chooser.choose_share("")
        self.default_share_name = "" if share_index is None else self.names[share_index]

    def find_name(self, name: str) -> str:
        """Return the header's spelling of the column `name`, or an empty string if there is no such column."""
        return next((other for other in self.names if normalize_name(other) == normalize_name(name)), "")

    def needs_options(self) -> bool:
        """Return True if the table is no population until the user names scales, a weight or a sheet."""
        if self.sheet or not self.has_opinion_columns:
            return True
        try:
            read_population(self.path)
        except InputError as error:
            return isinstance(error, ChoiceRequiredError)
        return False

    def is_plausible(self) -> bool:
        """Return True if the table looks more like a survey than like a network's edges, nominations or matrix."""
        names, row_names = self.names, {row.cells[0] for row in self._table.body}
        is_matrix = names[-1] in row_names or (len(names) > 2 and is_numbered_sequence(names) and self._is_square())
        if is_matrix or any(is_number(name) or _NETWORK_NAME.match(normalize_name(name)) for name in names):
            return False
        if len(names) > _MAX_INSPECTED_COLUMNS or any(column.value_labels for column in self.metadata):
            return True
        scales = map(self._chooser.propose_column_scale, range(len(names)))
        return len(names) > 2 and any(scale and is_rating(scale) for scale in scales)

    def _is_square(self) -> bool:
        return abs(self._table.line_count - len(self.names)) <= 2

    def summarize_columns(self, indices: Collection[int], condition: str = "") -> dict[int, ColumnSummary]:
        """Return the summaries of the columns at `indices`, with histograms of the rows that satisfy `condition`."""
        counts = self._table.count_cells(indices)
        selected = self._count_selected_cells(indices, condition) if condition else counts
        return {i: _summarize_column(counts[i], selected[i], self.metadata[i].value_labels) for i in indices}

    def _count_selected_cells(self, indices: Collection[int], condition: str) -> dict[int, Counter[str]]:
        filters = create_column_chooser(self._table, condition).find_filter_columns()
        labels = {name: self.metadata[index].value_labels for name, index in filters.items()}
        row_filter, counts = RowFilter(parse_conditions(condition), labels), {i: Counter[str]() for i in indices}
        columns = {str(index): index for index in (*indices, *filters.values())}
        for block in self._table.iter_blocks(columns, start=self._table.start_line):
            rows = block.filter(row_filter.select_rows({name: block[str(index)] for name, index in filters.items()}))
            for index in indices:
                counts[index].update(rows[str(index)].drop_nulls())
        return counts


def _summarize_column(counts: Counter[str], selected: Counter[str], value_labels: Mapping[str, str]) -> ColumnSummary:
    """Summarize a column from the `counts` of its cells in all rows, and those in the `selected` rows."""
    counts = Counter({cell: count for cell, count in counts.items() if cell not in MISSING})
    scale = propose_scale(counts, value_labels) if counts else None
    numbers = dict(zip(counts, parse_sample(pl.Series(list(counts), dtype=pl.String)), strict=True))
    labels = scale.labels if isinstance(scale, LabelScale) else ()

    def rank_cell(cell: str) -> tuple[int, bool, float, str]:
        return labels.index(cell) if cell in labels else len(labels), numbers[cell] is None, numbers[cell] or 0, cell

    commonest = sorted((cell for cell, _ in counts.most_common(_MAX_LISTED_VALUES)), key=rank_cell)
    selected = Counter({cell: selected[cell] for cell in counts})
    histogram = selected.most_common(MAX_BARS)
    if len(counts) <= MAX_BARS:
        histogram = [(cell, selected[cell]) for cell in commonest]
    elif isinstance(scale, NumericScale):
        values = np.array(list(numbers.values()), float)
        sizes, edges = np.histogram(values, _BIN_COUNT, (scale.first, scale.last), weights=[*selected.values()])
        number_format = ".3g" if max(abs(edges)) < 100 else ".0f"
        histogram = [(format(edge, number_format), int(size)) for edge, size in zip(edges[:-1], sizes, strict=True)]
    return ColumnSummary(histogram, {cell: counts[cell] for cell in commonest}, selected.total(), scale)
