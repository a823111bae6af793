"""Reading a network of two groups from a user's files, with a summary of what was read, ignored and dropped."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from ...errors import ChoiceRequiredError, InputError
from ...formatting import format_count, quote_text
from ..formula_escaping import unescape_formulas
from ..input_files import InputFile, TextFile, build_size_error, get_path, measure_file
from ..network import Network
from ..numbers import MISSING
from ..table import Schema, read_table
from ..workbooks import EDGE_SHEET_NAME
from . import graph_builder
from .columns import find_column_index, format_column, format_columns, format_ignored_columns
from .edge_list import read_edges
from .gml import read_gml
from .groups import NO_GROUP, assign_groups, choose_attribute, find_saved_label_order
from .ids import NodeIds
from .links import build_links, drop_non_ties
from .matrix import find_matrix, read_matrix
from .matrix_market import BANNER, read_matrix_market
from .node_columns import NodeColumns
from .node_join import join_node_table
from .node_table import MAX_BYTES, MAX_LINES, ROW_NUMBERS, read_nodes
from .pajek import read_pajek
from .raw_graph import GROUP_NUMBER, NetworkReadOptions, RawGraph
from .xml_formats import read_xml

_FORMATS = (  # those that include node attributes: the reader, a signature in the first lines, and suffixes
    (read_xml, r"\A\s*<(\?xml|(\w+:)?graphml|gexf|!)", (".graphml", ".gexf")),
    (read_pajek, r"(?im)^[ \t]*\*(network|vertices)\b", (".paj",)),
    (read_gml, r"(?m)^[ \t]*(Creator .*\s)?graph\s*\[", (".gml",)),
)
_DEFAULT_OPTIONS = NetworkReadOptions()


@dataclass(frozen=True)
class ParsedNetwork:
    """A network, with the parts of its files that it depends on."""

    network: Network
    node_columns: NodeColumns
    summary: str  # what was read, ignored and dropped
    edge_column_indices: list[int] | None  # indices in a table of edges; None if all are used
    edge_attributes: list[str]
    node_column_indices: list[int]  # indices in the node table
    node_attributes: list[str]  # of the graph's own nodes
    id_column: str  # the column or attribute that gave the ids, or a key of `ROW_NUMBERS`


def get_size_limit(path: Path) -> int:
    """Return the largest size in bytes that a graph or a node table at `path` may have."""
    return graph_builder.MAX_BYTES if _find_readers_by_suffix(path) else MAX_BYTES


def read_network(
    graph_source: Path | InputFile,
    nodes_source: Path | InputFile | None = None,
    options: NetworkReadOptions = _DEFAULT_OPTIONS,
) -> ParsedNetwork:
    """Read a network of two groups.

    Parameters
    ----------
    graph_source : Path or InputFile
        The network, in any supported format. The order of its edges makes no difference.
    nodes_source : Path, InputFile or None
        A table of the nodes' labels. Agents keep the order of the nodes.
    options : NetworkReadOptions
        The user's options.
    """
    graph_file = _open_file(graph_source, options)
    nodes_file = _open_file(nodes_source, options) if nodes_source else None
    graph_path, nodes_path = graph_file.path, nodes_file.path if nodes_file else None
    raw, notes, labels_path = _read_raw_graph(graph_file, nodes_file, options), list[str](), nodes_path or graph_path
    labels = (options.group1, options.group2)
    attribute = choose_attribute(labels_path, raw.attributes, raw.columns, options.group.strip(), labels)
    used = [raw.id_column, attribute]
    if not any(labels) and (
        saved := find_saved_label_order(raw.attributes[attribute], raw.attributes.get(GROUP_NUMBER))
    ):
        labels, used = saved, [*used, GROUP_NUMBER]
    missing_labels = () if options.reader_version == "1" else MISSING
    groups, labels = assign_groups(
        raw.attributes[attribute], f"{format_column(attribute)} of {labels_path}", labels, notes, missing_labels
    )
    is_retained = groups != NO_GROUP
    node_columns = NodeColumns(labels_path, raw, is_retained)
    scores = node_columns.get_requested(options)
    used += map(node_columns.find_name, scores)
    raw = drop_non_ties(raw)
    edges, weights = build_links(raw, is_retained, options.directed, notes)
    if not len(edges):
        raise InputError(f"{graph_path} has no edge between nodes of the two groups.")
    groups = groups[is_retained]
    edges.flags.writeable = groups.flags.writeable = False
    has_neighbours = np.zeros(len(groups), bool)
    has_neighbours[edges] = True
    if not has_neighbours.all():
        notes.append(f"Kept {format_count(int((~has_neighbours).sum()), 'node')} without neighbours.")
    first, second = (f"{quote_text(label)} ({size:,})" for label, size in zip(labels, np.bincount(groups), strict=True))
    sentences = [
        f"Read {graph_path}: {format_count(len(groups), 'agent')} and {format_count(len(edges), 'link')}.",
        f"By {format_column(attribute)}, group 1 is {first} and group 2 is {second}.",
        *raw.notes,
        *_describe_nodes(raw, nodes_path, used),
    ]
    directed, is_reversed = options.directed != "false", options.directed == "reversed"
    return ParsedNetwork(
        Network(edges, groups, NodeIds(raw.ids.filter(is_retained)), labels, scores, weights, directed, is_reversed),
        node_columns,
        " ".join(sentences + notes),
        edge_column_indices=raw.used_edge_columns,
        edge_attributes=raw.used_edge_attributes,
        node_column_indices=[index for index, name in enumerate(raw.columns) if name in used],
        node_attributes=[raw.join_attribute] if nodes_path else used,
        id_column=raw.id_column,
    )


def _find_readers_by_suffix(path: Path) -> list[Callable[[TextFile, NetworkReadOptions], RawGraph]]:
    suffix = Path(re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", path.name.lower())).suffix
    return [read for read, _, suffixes in _FORMATS if suffix in suffixes]


def _open_file(source: Path | InputFile, options: NetworkReadOptions) -> TextFile:
    max_bytes = get_size_limit(get_path(source))
    return measure_file(source, max_bytes, MAX_LINES, options.is_legacy)


def _describe_nodes(raw: RawGraph, nodes: Path | None, used: list[str]) -> list[str]:
    unused = [name for name in raw.columns or raw.attributes if name not in used and (nodes or name != "id")]
    if raw.id_column in ROW_NUMBERS:
        return [f"Numbered the rows of {nodes} from {ROW_NUMBERS[raw.id_column]}{format_ignored_columns(unused)}"]
    if raw.id_column:
        return [
            "Took the nodes' ids from "
            f"{format_column(raw.id_column)}{f' of {nodes}' if nodes else ''}{format_ignored_columns(unused)}"
        ]
    return [f"Ignored the nodes' {format_columns(unused)}."] if unused else []


def _read_raw_graph(file: TextFile, nodes: TextFile | None, options: NetworkReadOptions) -> RawGraph:
    graph_path = file.path
    if file.binary_format:
        return _read_edge_table(file, "", nodes, options)
    with file.open_text(errors="replace") as content:
        head_text = content.read(2**16)
    readers = [read for read, signature, _ in _FORMATS if re.search(signature, head_text)] + _find_readers_by_suffix(
        graph_path
    )
    if not readers:
        return _read_edge_table(file, head_text, nodes, options)
    if file.size > graph_builder.MAX_BYTES:
        raise build_size_error(graph_path, graph_builder.MAX_BYTES)
    if options.source_column or options.target_column:
        raise InputError(
            f"source_column and target_column are for tables, and {graph_path} names the ends of its edges."
        )
    raw = readers[0](file, options)
    if nodes:
        return join_node_table(graph_path, raw, read_nodes(nodes, options))
    return _apply_id_column(graph_path, raw, options.id_column) if options.id_column else raw


def _apply_id_column(graph_path: Path, raw: RawGraph, id_column: str) -> RawGraph:
    names = [raw.id_column or "id", *raw.attributes]
    if (index := find_column_index(id_column, names, by_number=False)) is None:
        raise InputError(
            f"id_column is {quote_text(id_column)}, but the nodes of {graph_path} have only {format_columns(names)}."
        )
    if index and (raw := graph_builder.use_attribute_as_ids(raw, names[index])).id_column != names[index]:
        raise InputError(f"id_column is {quote_text(id_column)}, which is not unique among the nodes of {graph_path}.")
    return raw


def _read_edge_table(file: TextFile, head_text: str, nodes: TextFile | None, options: NetworkReadOptions) -> RawGraph:
    table = read_table(file, Schema(sheet_name=EDGE_SHEET_NAME))
    if not nodes:
        raise ChoiceRequiredError(
            f"{file.path} is read as a table of edges, which has no labels. Give them with nodes=FILE, "
            "which may be the same file if it has a row for each person.",
            "nodes",
        )
    node_table = read_nodes(nodes, options)
    if banner := BANNER.match(head_text):
        return join_node_table(file.path, read_matrix_market(file, banner[0], node_table, options), node_table)
    if shape := find_matrix(table, node_table, options):
        return join_node_table(file.path, read_matrix(table, shape, options), node_table)
    cells = unescape_formulas(pl.Series(list({cell for row in table.head for cell in row.cells}), dtype=pl.String))
    return node_table.match_graph(cells, partial(read_edges, table, options=options))
