"""Joining a graph that lists its own nodes to a node table, by id, by name or by position."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ...errors import ChoiceRequiredError
from ...formatting import quote_text
from .columns import format_column
from .ids import IdIndex
from .matrix import check_matrix_size
from .node_table import ROW_NUMBERS, MismatchError, Nodes, NodeTable
from .raw_graph import RawGraph


def join_node_table(graph_path: Path, raw: RawGraph, table: NodeTable) -> RawGraph:
    """Return a graph with the nodes and attributes of `table`, and the edges of `raw`."""
    if raw.has_positional_ids:
        return _join_by_position(graph_path, raw, table)
    others = sorted(raw.attributes.items(), key=lambda item: item[0].casefold() not in ("id", "label", "name"))
    names = {raw.id_column: raw.ids} | {
        attribute: values for attribute, values in others if values.drop_nulls().n_unique() == len(values)
    }

    def map_edges(nodes: Nodes) -> RawGraph:
        index = IdIndex(nodes.ids)
        indices = {name: index.find(cells) for name, cells in names.items()}
        best = min(indices, key=lambda name: np.count_nonzero(indices[name] < 0))
        if indices[best].min(initial=0) < 0:
            name = names[best][int(indices[best].argmin())]
            raise MismatchError(
                f"Node {quote_text(name)} of {graph_path} is not in {nodes.path}.{nodes.describe_mismatch(name)}"
            )
        notes = [f"Found its nodes in the table by their {format_column(best)}."] if best else []
        return replace(raw, ends=indices[best][raw.ends], notes=raw.notes + notes, join_attribute=best)

    return table.match_graph(pl.concat([cells.head(500) for cells in names.values()]).unique(), map_edges)


def _join_by_position(graph_path: Path, raw: RawGraph, table: NodeTable) -> RawGraph:
    """Join a matrix without names. Its rows follow the table's rows, or the table's ids if those are consecutive."""
    node_count = len(raw.ids)
    check_matrix_size(str(graph_path), node_count, table)
    table = replace(table, possible_header=None) if table.frame.height == node_count else table.drop_possible_header()
    keys = [
        key
        for key in table.id_candidates[0]
        if key not in ROW_NUMBERS and table.frame[key].drop_nulls().n_unique() == node_count
    ]
    key, indices = keys[0] if keys else table.id_candidates[0][0], np.arange(node_count, dtype=np.int32)
    key = key if keys or key in ROW_NUMBERS else "row1"
    if keys:
        index, row_numbers = IdIndex(table.frame[key]), pl.int_range(node_count + 1, eager=True).cast(pl.String)
        found = [index.find(ids) for ids in (raw.ids, row_numbers[1:], row_numbers[:-1])]
        by_id = next((order for order in found if order.min() >= 0), indices)
        is_certain = table.is_id_requested or (by_id is found[0] and not raw.has_generated_ids)
        if not is_certain and not np.array_equal(by_id, indices):
            raise ChoiceRequiredError(
                f"The rows of the matrix in {graph_path} have no names, "
                f"and {table.path} is not sorted by {format_column(key)}. "
                f"If the matrix is, say id_column={key}; if it is in the table's order, id_column=row1.",
                "id_column",
                {key: "the matrix is sorted by it", "row1": "the matrix is in the table's order"},
            )
        indices = by_id
    order = "the table's rows" if np.array_equal(indices, np.arange(node_count)) else format_column(key)
    notes = [*raw.notes, f"Took its nodes to be in the order of {order}."]
    return table.apply_id_column(key, lambda nodes: replace(raw, ends=indices[raw.ends], notes=notes))
