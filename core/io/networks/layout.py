"""The layout of an edge table: the role of each of its columns."""

from dataclasses import dataclass, field, replace

import polars as pl

from ...errors import InputError
from ..dialect import LINE
from ..formula_escaping import unescape_formulas
from ..numbers import MISSING
from ..table import Table
from .edge_header import apply_edge_schema, find_endpoint_names
from .edge_values import ValueColumns
from .endpoints import Endpoints, infer_endpoints
from .ids import IdIndex
from .node_table import Nodes
from .raw_graph import NetworkReadOptions
from .sample import TableSample
from .tie_column import select_value_columns

DICT_COLUMN = 2  # where networkx starts the dict of an edge's attributes
_MAX_DICT_KEYS = 50


@dataclass(frozen=True)
class Layout:
    """The roles of an edge table's columns, which are given by index."""

    start_line: int  # the line of the first edge
    names: list[str]  # of all the columns
    endpoints: Endpoints
    has_nominations: bool = False  # whether a row may name any number of others, or none
    may_widen: bool = False  # whether it could be the top of an adjacency list, whose later rows name more
    values: ValueColumns = field(default_factory=ValueColumns)
    value_indices: dict[str, int] = field(default_factory=dict)  # of the columns in `values`, by name
    has_dicts: bool = False  # whether `values` names keys of a dict in place of columns
    lists_all_pairs: bool = False
    direction_column: int | None = None  # Gephi's column that says Directed or Undirected


def infer_layout(table: Table, nodes: Nodes, index: IdIndex, options: NetworkReadOptions) -> Layout:
    """Return the layout of `table`, whose node ids `index` finds. Raises ChoiceRequiredError if it is ambiguous."""
    cells = pl.Series(list({cell for row in table.head for cell in row.cells}), dtype=pl.String)
    table, start = apply_edge_schema(table, set(cells.filter(index.find(unescape_formulas(cells)) >= 0)), options)
    sample = TableSample(table, start, nodes, index)
    requested = {"tie_column": options.tie_column} if options.has_tie_column else {}
    if options.is_weighted:
        requested["weight_column"] = options.weight_column
    indices = {} if sample.has_dicts else {key: sample.find_column(key, name) for key, name in requested.items()}
    endpoints = infer_endpoints(sample, options, set(indices.values()))
    source, targets = endpoints.source, endpoints.targets
    if len({source, *targets}) <= len(targets) or {source, *targets} & set(indices.values()):
        raise InputError("The edges' sources, targets and values must be in different columns.")

    is_width_unknown = not sample.header and not options.target_column
    if len(targets) > 1 or endpoints.is_open_ended or (not requested and _has_single_nominations(sample, endpoints)):
        if requested:
            raise InputError(f"{table.path} has a row of nominations for each person, so no weights and no tie column.")
        endpoints = endpoints._replace(is_open_ended=endpoints.is_open_ended or is_width_unknown)
        return Layout(start, sample.names, endpoints, has_nominations=True)

    lists_all_pairs = sample.has_all_pairs(source, targets[0])
    if sample.has_dicts:
        values = ValueColumns(requested.get("tie_column", ""), requested.get("weight_column", ""))
        values = _infer_dict_values(sample, options, values)
        value_indices: dict[str, int] = {}
    else:
        values, value_indices = _infer_values(sample, options, endpoints, indices, lists_all_pairs)
    return Layout(
        start,
        sample.names,
        endpoints,
        may_widen=is_width_unknown and sample.is_unique(source) and len(sample.names) == 2,
        values=values,
        value_indices=value_indices,
        has_dicts=sample.has_dicts,
        lists_all_pairs=lists_all_pairs,
        direction_column=_find_direction_column(sample),
    )


def _infer_values(
    sample: TableSample, options: NetworkReadOptions, endpoints: Endpoints, requested: dict[str, int], all_pairs: bool
) -> tuple[ValueColumns, dict[str, int]]:
    """Return the value columns and their indices. `requested` has the indices that the user gave, by parameter."""
    names = sample.names
    names = [str(column + 1) if names.count(name) > 1 else name for column, name in enumerate(names)]
    others = [column for column in range(len(names)) if column not in (endpoints.source, *endpoints.targets)]
    others = [column for column in others if not sample.is_row_index(column)]
    if options.is_legacy:
        others = [column for column in others if sample.counts[column].distinct]
        others = [column for column in others if sample.header or sample.counts[column].numbers]
    tie, weight = (names[requested[key]] if key in requested else "" for key in ("tie_column", "weight_column"))
    values = select_value_columns(
        sample.table.path,
        {names[column]: sample.get_padded_cells(column) for column in others[:500]},
        options,
        ValueColumns(tie, weight),
        has_header=sample.header is not None,
        lists_all_pairs=all_pairs,
    )
    return values, {name: names.index(name) for name in values.names}


def extract_dict_values(dicts: pl.Series, key: str) -> pl.Series:
    """Return the value of `key` in each of networkx's attribute `dicts`, or null where it is absent."""
    return dicts.str.extract(rf"'{pl.escape_regex(key)}': (?:np\.\w+\()?'?([^,;)}}']+)")


def _infer_dict_values(sample: TableSample, options: NetworkReadOptions, values: ValueColumns) -> ValueColumns:
    """Complete the requested `values` from the keys of networkx's attribute dicts."""
    if not options.is_legacy:
        rows = sample.cells.filter(pl.col("column") >= DICT_COLUMN).group_by(LINE, maintain_order=True)
        dicts = rows.agg(pl.col("cell").str.join(sample.table.separator))["cell"]
        matches = dicts.str.extract_all(r"'\w+': ").explode().drop_nulls().unique(maintain_order=True)
        keys = matches.str.strip_chars("': ").head(_MAX_DICT_KEYS)
        cells = {key: extract_dict_values(dicts, key).fill_null("1") for key in keys}
        values = select_value_columns(sample.table.path, cells, options, values)
    if values.tie or options.is_weighted or options.keeps_every_edge:
        return values
    return replace(values, tie="weight")


def _has_single_nominations(sample: TableSample, endpoints: Endpoints) -> bool:
    """Return True if each person has one row and some nominate nobody. A lone 0 is more likely an unknown node."""
    target = endpoints.targets[0]
    if not sample.is_unique(endpoints.source) or sample.counts[target].non_missing == sample.row_count:
        return False
    cells = sample.get_column(target)["cell"]
    has_gaps = len(cells) < sample.row_count or bool(sample.header and cells.is_in(MISSING).any())
    return has_gaps and not find_endpoint_names(sample.keys)


def _find_direction_column(sample: TableSample) -> int | None:
    for column, key in enumerate(sample.keys):
        if key == "type" and sample.get_column(column)["cell"].str.contains("(?i)^(un)?directed$").all():
            return column
    return None
