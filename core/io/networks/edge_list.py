"""Reading a table of edges, or of nominations: a row for each respondent, with the nodes that they name."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import InputError
from ...formatting import quote_text
from ..dialect import LINE
from ..formula_escaping import unescape_formulas
from ..header import TOTAL_LABEL
from ..table import Table
from .columns import describe_totals, format_column, format_columns, format_ignored_columns
from .edge_values import EdgeValueParser
from .ids import IdIndex
from .layout import DICT_COLUMN, Layout, extract_dict_values, infer_layout
from .node_table import MAX_LINES, MismatchError, Nodes
from .raw_graph import NetworkReadOptions, RawGraph
from .sample import find_total_lines, is_blank_nomination, strip_zero_fraction


def read_edges(table: Table, nodes: Nodes, options: NetworkReadOptions) -> RawGraph:
    """Infer the layout of `table`, and read its edges as indices into `nodes`."""
    index = IdIndex(nodes.ids)
    layout = infer_layout(table, nodes, index, options)
    if layout.has_nominations:
        return _read_nominations(table, nodes, index, layout)
    return _read_edge_rows(table, nodes, index, layout, options)


def _read_edge_rows(
    table: Table, nodes: Nodes, index: IdIndex, layout: Layout, options: NetworkReadOptions
) -> RawGraph:
    columns, values = _select_columns(layout, options), layout.values
    weight_indices = [column for name, column in layout.value_indices.items() if name == values.weight]
    number_parser = table.create_number_parser(weight_indices, layout.start_line)
    value_parser = EdgeValueParser(table.path, options, values, number_parser, layout.lists_all_pairs)
    ends, is_tie = np.empty((table.line_count, 2), np.int32), np.empty(table.line_count, bool)
    weights = np.empty(table.line_count) if values.weight else None
    mutual = np.empty(table.line_count, bool) if "direction" in columns else None
    edge_count, total_lines = 0, list[int]()
    for block in table.iter_blocks(columns, start=layout.start_line):
        block = block.with_columns(unescape_formulas(block["source"]), unescape_formulas(block["target"]))
        pairs = np.column_stack([index.find(block["source"]), index.find(block["target"])])
        if pairs.min(initial=0) < 0:
            is_total = _find_total_rows(block, pairs)
            total_lines += block[LINE].filter(is_total).to_list()
            block, pairs = block.filter(~is_total), pairs[~is_total]
            for row, end in np.argwhere(pairs < 0)[:1].tolist():
                raise _build_endpoint_error(table, nodes, block, row, end)
        if layout.may_widen and block["further"].count() and (is_wider := index.find(block["further"]) >= 0).any():
            advice = "For a row of nominations say target_column=2-, and for an edge target_column=2."
            raise table.build_error(block[LINE][int(is_wider.argmax())], f"the row names more than two nodes. {advice}")
        if (rows := slice(edge_count, edge_count + len(pairs))).stop > len(ends):
            raise InputError(f"{table.path} changed while it was being read.")
        ends[rows], edge_count = pairs, rows.stop
        cells = _extract_value_cells(block, layout, options, table.separator)
        is_tie[rows], block_weights = value_parser.parse(cells, pairs, block[LINE].__getitem__)
        if weights is not None:
            weights[rows] = block_weights
        if mutual is not None:
            mutual[rows] = block["direction"].str.contains("^[uU]").fill_null(False).to_numpy()

    used = [columns[key] for key in ("source", "target", "direction") if key in columns]
    for name in value_parser.used_names:
        used += range(DICT_COLUMN, len(layout.names)) if layout.has_dicts else [layout.value_indices[name]]
    note = f"Took the edges from {format_column(layout.names[used[0]])} to {format_column(layout.names[used[1]])}"
    note += format_ignored_columns(name for column, name in enumerate(layout.names) if column not in used)
    return RawGraph(
        nodes.ids,
        {},
        ends[:edge_count],
        weights=None if weights is None else weights[:edge_count],
        mutual=None if mutual is None else mutual[:edge_count],
        notes=[note, *describe_totals(table.path, total_lines), *value_parser.describe()],
        is_tie=is_tie[:edge_count],
        used_edge_columns=used,
    )


def _select_columns(layout: Layout, options: NetworkReadOptions) -> dict[str, int]:
    """Return the indices of the columns to read, by their names in a block."""
    columns = {"source": layout.endpoints.source, "target": layout.endpoints.targets[0]}
    has_dicts = layout.has_dicts and (layout.values.tie or layout.values.weight)
    value_indices = range(DICT_COLUMN, len(layout.names) + 1) if has_dicts else layout.value_indices.values()
    columns |= {f"value{column}": column for column in value_indices}
    if layout.direction_column is not None and options.directed != "false":
        columns["direction"] = layout.direction_column
    if layout.may_widen:
        columns["further"] = 2
    return columns


def _extract_value_cells(
    block: pl.DataFrame, layout: Layout, options: NetworkReadOptions, separator: str
) -> dict[str, pl.Series]:
    if not layout.has_dicts:
        return {name: block[f"value{column}"] for name, column in layout.value_indices.items()}
    cells = {}
    for key in layout.values.names:
        dicts = block.select(pl.concat_str(pl.col("^value.*$"), separator=separator, ignore_nulls=True)).to_series()
        cells[key] = extract_dict_values(dicts, key)
        if key not in (options.weight_column, options.tie_column):
            cells[key] = cells[key].fill_null("1")  # networkx's default weight
    return cells


def _find_total_rows(block: pl.DataFrame, pairs: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Return which rows have a label such as `Total` in place of a source, and no node's name as their target."""
    has_label = block["source"].str.contains(TOTAL_LABEL).fill_null(False).to_numpy()
    has_count = block["target"].cast(pl.Float64, strict=False).is_not_null() | block["target"].is_null()
    return np.asarray(has_label & has_count.to_numpy() & (pairs[:, 0] < 0))


def _build_endpoint_error(table: Table, nodes: Nodes, block: pl.DataFrame, row: int, end: int) -> InputError:
    if block["source"][row] is None or block["target"][row] is None:
        separator = {"\t": "a tab", " ": "a space"}.get(table.separator, repr(table.separator))
        cause = f"an edge needs two ids, with {separator} between them as in the other lines."
        return MismatchError(str(table.build_error(block[LINE][row], cause)))
    return _build_unknown_node_error(table, nodes, block[LINE][row], block["target" if end else "source"][row])


def _build_unknown_node_error(table: Table, nodes: Nodes, line: int, name: str) -> MismatchError:
    hint = nodes.describe_mismatch(name)
    if len(parts := re.split(r"\s*[,;|]\s*|\s+", name)) > 1 and all(part in nodes.ids for part in parts[:3]):
        hint = " Give each nomination a column of its own."
    return MismatchError(str(table.build_error(line, f"node {quote_text(name)} is not in {nodes.path}.{hint}")))


def _read_nominations(table: Table, nodes: Nodes, index: IdIndex, layout: Layout) -> RawGraph:
    column, names, (source, targets, is_open_ended) = pl.col("column"), layout.names, layout.endpoints
    is_target = column.is_in(targets) | (column > max(targets)) & is_open_ended
    blocks: list[NDArray[np.int32]] = []
    edge_count, total_lines = 0, list[int]()
    for cells in table.iter_cells(layout.start_line):
        total_lines += find_total_lines(cells, index)
        cells = cells.filter(is_target | (column == source), ~pl.col(LINE).is_in(total_lines))
        text = unescape_formulas(cells["cell"])
        cells = cells.with_columns(is_source=column == source, node=index.find(text), cell=text)
        if (cells["node"] < 0).any():
            as_integer = pl.Series(index.find(strip_zero_fraction(text)))
            cells = cells.with_columns(node=pl.when(pl.col("node") < 0).then(as_integer).otherwise("node"))
        cells = cells.filter((cells["node"] >= 0) | cells["is_source"] | ~is_blank_nomination(cells["cell"]))
        for line, name in cells.filter(pl.col("node") < 0).select(LINE, "cell").head(1).iter_rows():
            raise _build_unknown_node_error(table, nodes, line, name)
        sources = cells.filter("is_source").select(LINE, source="node")
        edges = cells.filter(~pl.col("is_source")).join(sources, on=LINE, how="left", maintain_order="left")
        for line in edges.filter(pl.col("source").is_null())[LINE].head(1):
            raise table.build_error(line, f"the row has nominations, but nobody in {format_column(names[source])}.")
        edge_count += edges.height
        check_edge_count(table, edge_count)
        blocks.append(edges.select("source", "node").to_numpy())
    used = [source, *targets, *(range(max(targets) + 1, len(names)) if is_open_ended else ())]
    target_description = (
        f"the columns from {targets[0] + 1} on"
        if is_open_ended
        else format_columns(names[target] for target in targets)
    )
    unused = (name for position, name in enumerate(names) if position not in used)
    note = (
        f"Took each row as the nominations of {format_column(names[source])}, "
        f"from {target_description}{format_ignored_columns(unused)}"
    )
    notes = [note, *describe_totals(table.path, total_lines)]
    return RawGraph(nodes.ids, {}, np.concatenate(blocks).astype(np.int32), notes=notes, used_edge_columns=used)


def check_edge_count(table: Table, edge_count: int) -> None:
    """Raise InputError if `edge_count` exceeds the limit for a network."""
    if edge_count > MAX_LINES:
        raise InputError(f"{table.path} has more than {MAX_LINES:,} edges, the limit for a network.")
