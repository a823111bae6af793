"""Building a graph from individual nodes and edges with attributes, as in GML, GraphML, GEXF and Pajek."""

from array import array
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import InputError
from ...formatting import quote_text
from ..numbers import NumberParser
from .columns import find_column_index, format_columns, format_ignored_columns, normalize_key
from .edge_values import EdgeValueParser, ValueColumns
from .node_table import MAX_COLUMNS
from .raw_graph import NetworkReadOptions, RawGraph
from .tie_column import TIE_NAMES, select_value_columns

MAX_BYTES = 300 * 10**6
MAX_ITEMS = 2_000_000  # nodes and edges together
MAX_DEPTH = 100  # of lists in GML, and of elements in XML
_MAX_CELLS = 5 * 10**7  # in the table of the nodes' attributes, which may be far larger than the file
_MAX_EDGE_ATTRIBUTES = 20  # whose values are stored, besides the requested ones and likely weights
_DEFAULT_VALUE_NAMES = ("weight", "value")  # in order of precedence


def check_item_count(path: Path, count: int) -> None:
    """Raise InputError if `count`, the number of nodes and edges in `path`, exceeds `MAX_ITEMS`."""
    if count > MAX_ITEMS:
        raise InputError(f"{path} has over {MAX_ITEMS:,} nodes and edges. Save so large a network as an edge list.")


def normalize_text(text: str) -> str:
    """Return `text` stripped and in Unicode normal form C."""
    return text.strip() if text.isascii() else normalize("NFC", text).strip()


class GraphBuilder:
    """Collects a file's nodes and edges in any order. Attributes stay strings, so unused ones never fail."""

    def __init__(self, path: Path, options: NetworkReadOptions) -> None:
        self.path, self._options = path, options
        self._node_indices: dict[str, int] = {}
        self._attributes: dict[str, tuple[array[int], list[str]]] = {}  # which nodes have each, and their values
        self._ends: list[str] = []
        self._lines, self._mutual = array("q"), array("b")
        self._edge_names: dict[str, None] = {}
        self._edge_attributes: dict[str, tuple[array[int], list[str]]] = {}  # which edges have each, and their values
        requested = (options.weight_column, options.tie_column, *_DEFAULT_VALUE_NAMES)
        self._value_names = {name.strip().casefold() for name in requested}
        self._requested_attributes = {
            name.strip().casefold() for name in (options.group, options.id_column, *options.numeric_columns)
        }

    def build_error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def add_node(self, line: int, name: str | None, attributes: Mapping[str, str]) -> None:
        if not (name := normalize_text(name or "")):
            raise self.build_error(line, "the node has no id.")
        if name in self._node_indices:
            raise self.build_error(line, f"node {quote_text(name)} is listed again.")
        self._node_indices[name] = index = len(self._node_indices)
        for key, value in attributes.items():
            if key not in self._attributes:
                if len(self._attributes) >= MAX_COLUMNS and key.casefold() not in self._requested_attributes:
                    continue
                self._attributes[key] = (array("i"), [])
            indices, values = self._attributes[key]
            indices.append(index)
            values.append(value)
        check_item_count(self.path, len(self._node_indices) + len(self._lines))

    def add_edge(
        self, line: int, source: str | None, target: str | None, attributes: Mapping[str, str], mutual: bool | None
    ) -> None:
        """Add an edge. `mutual` says whether it is undirected, and is None if the graph's default applies."""
        if source is None or target is None:
            raise self.build_error(line, "the edge needs a source and a target.")
        for key, value in attributes.items():
            if key not in self._edge_names:
                has_value_name = key.casefold() in self._value_names or TIE_NAMES.fullmatch(normalize_key(key))
                if has_value_name or len(self._edge_names) < _MAX_EDGE_ATTRIBUTES:
                    self._edge_attributes[key] = (array("i"), [])
                elif len(self._edge_names) >= MAX_COLUMNS:
                    continue
                self._edge_names[key] = None
            if column := self._edge_attributes.get(key):
                column[0].append(len(self._lines))
                column[1].append(value)
        self._ends += source, target
        self._lines.append(line)
        self._mutual.append(-1 if mutual is None else mutual)
        check_item_count(self.path, len(self._node_indices) + len(self._lines))

    def build(
        self,
        format_name: str,
        mutual: bool,
        node_defaults: Mapping[str, str] | None = None,
        edge_defaults: Mapping[str, str] | None = None,
        container_ids: Collection[str] = (),
    ) -> RawGraph:
        """Return the graph. `container_ids` are nodes that hold a nested graph. They are dropped if isolated."""
        node_indices = self._node_indices
        ends = np.fromiter((node_indices.get(end, -1) for end in self._ends), np.int32, len(self._ends))
        for position in np.flatnonzero(ends < 0):
            if (end := normalize_text(self._ends[position])) not in node_indices:
                raise self.build_error(
                    self._lines[position // 2], f"the edge leads to {quote_text(end)}, which is not among the nodes."
                )
            ends[position] = node_indices[end]
        is_retained = np.ones(len(node_indices), bool)
        is_retained[[node_indices[normalize_text(name)] for name in container_ids]] = False
        is_retained[ends] = True
        ends = (np.cumsum(is_retained, dtype=np.int32) - 1)[ends].reshape(-1, 2)
        attributes = {
            name: cells.filter(is_retained) for name, cells in self._build_node_columns(node_defaults or {}).items()
        }

        names = list(dict.fromkeys([*self._edge_names, *(edge_defaults or {})]))
        parser, is_tie, weights = self._parse_edge_values(names, edge_defaults or {}, ends)
        unused = format_ignored_columns(name for name in names if name not in parser.used_names)
        note = f"Took it as {format_name}" + unused.replace("ignored", "ignored the edges'", 1)
        declared_mutual = np.array(self._mutual, np.int8)
        return RawGraph(
            pl.Series(list(node_indices), dtype=pl.String).filter(is_retained),
            attributes,
            ends,
            weights=weights,
            mutual=np.where(declared_mutual < 0, mutual, declared_mutual > 0),
            notes=[note, *parser.describe()],
            is_tie=is_tie,
            used_edge_attributes=parser.used_names,
        )

    def _parse_edge_values(
        self, names: list[str], defaults: Mapping[str, str], ends: NDArray[np.int32]
    ) -> tuple[EdgeValueParser, NDArray[np.bool_], NDArray[np.float64] | None]:
        """Select the edge attributes that mark ties and weights, and parse them."""
        options = self._options
        values = ValueColumns(
            self._find_edge_attribute("tie_column", options.tie_column, names) if options.has_tie_column else "",
            self._find_edge_attribute("weight_column", options.weight_column, names) if options.is_weighted else "",
        )
        cells = {}
        for name in names:
            if name in self._edge_attributes or name in defaults:
                # An edge that is listed without a weight exists. One that lacks a tie indicator does not.
                is_optional = name not in (values.tie, values.weight) and not TIE_NAMES.fullmatch(normalize_key(name))
                cells[name] = self._build_edge_column(name, defaults.get(name, "1" if is_optional else None))
        candidates = list(cells)
        if options.is_legacy:  # format 2 looked only at the first of these
            found = (find_column_index(name, candidates, by_number=False) for name in _DEFAULT_VALUE_NAMES)
            candidates = [candidates[index] for index in found if index is not None][:1]
        values = select_value_columns(self.path, {name: cells[name] for name in candidates}, options, values)
        parser = EdgeValueParser(self.path, options, values, NumberParser())
        return parser, *parser.parse(cells, ends, self._lines.__getitem__)

    def _find_edge_attribute(self, parameter: str, name: str, names: list[str]) -> str:
        if (index := find_column_index(name, names, by_number=False)) is None:
            available = f"only {format_columns(names)}" if names else "no attributes"
            raise InputError(f"{parameter} is {quote_text(name)}, but the edges of {self.path} have {available}.")
        return names[index]

    def _build_edge_column(self, name: str, default: str | None) -> pl.Series:
        cells = pl.repeat(default, len(self._lines), dtype=pl.String, eager=True)
        if name in self._edge_attributes:
            indices, values = self._edge_attributes[name]
            cells = cells.scatter(np.array(indices), pl.Series(values, dtype=pl.String))
        return _normalize_cells(cells)

    def _build_node_columns(self, defaults: Mapping[str, str]) -> dict[str, pl.Series]:
        node_count, columns = len(self._node_indices), {}
        attributes = self._attributes
        for name in defaults:
            attributes.setdefault(name, (array("i"), []))
        ranked = sorted(
            attributes, key=lambda name: (name.casefold() not in self._requested_attributes, -len(attributes[name][0]))
        )
        retained_names = set(ranked[: min(MAX_COLUMNS, _MAX_CELLS // max(node_count, 1))])
        for name, (indices, values) in attributes.items():
            if name in retained_names:
                cells = pl.repeat(defaults.get(name), node_count, dtype=pl.String, eager=True)
                cells = _normalize_cells(
                    cells.scatter(np.array(indices), pl.Series(values, dtype=pl.String)) if values else cells
                )
                if cells.count():
                    columns[name] = cells
        return columns


def _normalize_cells(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.normalize("NFC").replace("", None)


def use_attribute_as_ids(raw: RawGraph, *names: str) -> RawGraph:
    """Return `raw` with the first unique attribute among `names` as its ids. The previous ids become an attribute."""
    for name in names:
        cells = raw.attributes.get(name)
        if cells is not None and cells.drop_nulls().n_unique() == len(cells):
            attributes = {"id": raw.ids} | {key: other for key, other in raw.attributes.items() if key != name}
            return replace(raw, ids=cells, attributes=attributes, id_column=name)
    return raw
