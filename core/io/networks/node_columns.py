"""The numeric columns or attributes of a network's nodes, which are parsed on first use."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import InputError
from ...formatting import quote_text
from ..dialect import LINE
from ..numbers import MISSING, NumberParser
from .columns import find_column_index
from .edge_values import parse_numbers
from .raw_graph import NetworkReadOptions, RawGraph


class NodeColumns:
    """The columns of the nodes in `raw` that `is_retained` selects. `path` is the file that holds them."""

    def __init__(self, path: Path, raw: RawGraph, is_retained: NDArray[np.bool_]) -> None:
        self._path, self._is_retained = path, is_retained
        self._names = raw.columns or list(raw.attributes)
        self._cells = {raw.id_column: raw.ids, **raw.attributes}
        self._rows = raw.node_rows
        self._numbers: dict[str, NDArray[np.float64]] = {}

    def find_name(self, name: str, parameter: str = "The name") -> str:
        """Return the declared name of a column that is given by name or, in a table, by number."""
        if (index := find_column_index(name, self._names, by_number=self._rows is not None)) is None:
            alternatives = "random, degree or " if parameter == "committed_by" else ""
            raise InputError(
                f"{parameter} must be {alternatives}a column of {self._path}, which has no {quote_text(name)}."
            )
        return self._names[index]

    def get_requested(self, options: NetworkReadOptions) -> dict[str, NDArray[np.float64]]:
        """Return the numeric columns that `options` name, by those names."""
        requested = {"committed_by": options.committed_by, "xi_column": options.xi_column}
        columns = {name: self.get_numbers(name, parameter) for parameter, name in requested.items() if name}
        return columns | self.get_traits(options.trait_names.split())

    def get_traits(self, names: Sequence[str]) -> dict[str, NDArray[np.float64]]:
        """Return the numbers of each trait in `names` that has a column."""
        present = [name for name in names if find_column_index(name, self._names, by_number=False) is not None]
        return {name: self.get_numbers(name, f"The trait {name}") for name in present}

    def get_numbers(self, name: str, parameter: str) -> NDArray[np.float64]:
        """Return each agent's number in the column `name`, or NaN. Errors name the `parameter` that selects it."""
        if name not in self._numbers:
            cells, parser = self._read_cells(self.find_name(name, parameter)), NumberParser()
            numbers = parse_numbers(cells, parser)
            for cell in cells.filter(pl.Series(np.isnan(numbers)) & ~cells.is_in(MISSING)).head(1):
                cause = f"{quote_text(cell)} in {quote_text(name)} of {self._path} {parser.describe_error(cell)}"
                raise InputError(f"{parameter} needs numbers, but {cause}")
            self._numbers[name] = numbers[self._is_retained]
        return self._numbers[name]

    def _read_cells(self, name: str) -> pl.Series:
        if name in self._cells or self._rows is None:
            return self._cells[name]
        table, lines = self._rows
        cells = pl.concat(table.iter_blocks({"cell": self._names.index(name)}, start=table.start_line))
        return lines.to_frame(LINE).join(cells, on=LINE, how="left", maintain_order="left")["cell"]
