"""Reading a node table, and inferring which of its columns holds the ids that the graph uses."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from ...errors import ChoiceRequiredError, InputError
from ...formatting import quote_for_shell, quote_text
from ..dialect import LINE, TextRow
from ..formula_escaping import unescape_formulas
from ..header import add_row_names, is_total_label
from ..input_files import TextFile
from ..numbers import is_number
from ..table import Schema, Table, read_table
from .columns import describe_totals, find_column, find_column_index, format_column, get_column_names, normalize_key
from .raw_graph import GROUP_NUMBER, NetworkReadOptions, RawGraph

MAX_BYTES = 2 * 10**9
MAX_LINES = 50_000_000
MAX_COLUMNS = 500
ROW_NUMBERS = {"row0": 0, "row1": 1}  # the values of `id_column` that number the rows, with the first number

ID_NAMES = ("id", "nodeid", "node", "nodes", "vertexid", "vertex", "userid", "user", "name", "index")


class MismatchError(InputError):
    """The graph has a node that is not in the id column that was tried."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of a table, identified by one id column."""

    path: Path
    id_column: str
    ids: pl.Series
    attributes: dict[str, pl.Series]
    lines: pl.Series

    def describe_mismatch(self, name: str) -> str:
        """Return a sentence, with a leading space, on why `name` may be missing from the ids."""
        similar = self.ids.filter(_normalize_ids(self.ids) == _normalize_ids(pl.Series([name]))[0])
        if len(similar):
            return f" It has {quote_text(similar[0])}, but ids are text and must match exactly."
        if self.id_column in ROW_NUMBERS:
            return f" Its {len(self.ids):,} rows were numbered from {ROW_NUMBERS[self.id_column]}."
        if name == "0":
            return " If the graph numbers the table's rows from 0, say id_column=row0."
        return f" Its ids were taken from {format_column(self.id_column)}; id_column can name others."


@dataclass(frozen=True, eq=False)
class NodeTable:
    """A parsed node table whose id column is not yet determined."""

    table: Table
    names: list[str]  # of all its columns
    frame: pl.DataFrame  # the line numbers, and the columns that may be used
    id_candidates: list[list[str]]  # two lists of possible id columns: the likely ones, and the rest
    unnamed: list[str]  # columns that the header leaves out, such as pandas's index
    is_id_requested: bool  # whether the user set `id_column`
    possible_header: TextRow | None = None  # the first row, if it is a header unless an edge refers to it
    notes: list[str] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return self.table.path

    def drop_possible_header(self) -> "NodeTable":
        if not self.possible_header:
            return self
        names = get_column_names(self.possible_header, len(self.names))
        new_names = dict(zip(self.names, names if len({LINE, *names}) > len(names) else self.names, strict=True))
        keys = [[new_names.get(key, key) for key in keys] for keys in self.id_candidates]
        frame = self.frame[1:].rename(new_names)
        return replace(
            self, names=list(new_names.values()), frame=frame, id_candidates=keys, unnamed=[], possible_header=None
        )

    def find_known_ids(self, names: pl.Series) -> set[str]:
        """Return those of `names` that occur in any possible id column."""
        columns = [self.frame[key] for keys in self.id_candidates for key in keys if key not in ROW_NUMBERS]
        return {name for cells in columns for name in cells.filter(cells.is_in(names.implode()))}

    def get_nodes(self, key: str) -> Nodes:
        frame = self.frame
        if key in ROW_NUMBERS:
            ids = (pl.int_range(frame.height, eager=True) + ROW_NUMBERS[key]).cast(pl.String)
        else:
            frame = self._deduplicate_rows(key)
            ids = frame[key]
        others = [name for name in frame.columns if name not in (LINE, key, *self.unnamed)]
        return Nodes(self.path, key, ids, {name: frame[name] for name in others}, frame[LINE])

    def _deduplicate_rows(self, key: str) -> pl.DataFrame:
        frame = self.frame
        for line in frame.filter(frame[key].is_null())[LINE].head(1):
            raise MismatchError(f"{self.path}, line {line}: the node has no id.")
        if frame[key].hash().n_unique() == frame.height:
            return frame
        compared = [name for name in frame.columns if name not in (LINE, *self.unnamed) or name == key]
        frame = frame.filter(frame[compared].hash_rows().is_first_distinct())
        for row in frame.filter(~frame[key].is_first_distinct()).head(1).iter_rows(named=True):
            raise MismatchError(
                f"{self.path}, line {row[LINE]}: node {quote_text(row[key])} is listed again, with other values."
            )
        return frame

    def match_graph(self, names: pl.Series, read: Callable[[Nodes], RawGraph]) -> RawGraph:
        """Return the graph for the one id column that has all its nodes. `names` is a sample of the graph's cells."""
        errors: list[MismatchError] = []
        for table, keys in self._list_attempts(names):
            found: list[RawGraph] = []
            for key in keys:
                try:
                    found.append(table.apply_id_column(key, read))
                except MismatchError as error:
                    errors.append(error)
                if len(found) > 1 and not np.array_equal(found[0].ends, (other := found.pop()).ends):
                    raise self._build_ambiguity_error(found[0].id_column, other.id_column)
            if found:
                return found[0]
        raise InputError(str(errors[0])) from None

    def _build_ambiguity_error(self, *keys: str) -> ChoiceRequiredError:
        choices = {key: f"its rows, from {ROW_NUMBERS[key]}" if key in ROW_NUMBERS else "a column" for key in keys}
        purpose = ", to count its rows from 0 or from 1" if keys[0] in ROW_NUMBERS else ""
        return ChoiceRequiredError(
            f"The graph's nodes can be found in {self.path} in two ways. Say id_column={quote_for_shell(keys[0])} or "
            f"id_column={quote_for_shell(keys[1])}{purpose}.",
            "id_column",
            choices,
        )

    def _list_attempts(self, names: pl.Series) -> list[tuple["NodeTable", list[str]]]:
        if self.id_candidates[0][0] in ROW_NUMBERS:
            return [(self.drop_possible_header(), self.id_candidates[0])]
        if self.is_id_requested:
            return [(self, self.id_candidates[0])]
        match_counts = {
            key: int(self.frame[key].is_in(names.implode()).sum()) for keys in self.id_candidates for key in keys
        }
        attempts = [
            (self, sorted(filter(match_counts.get, keys), key=lambda key: -match_counts[key]))
            for keys in self.id_candidates
        ]
        if not any(match_counts.values()):
            attempts = [(self, self.id_candidates[0][:1])]
        # If most ids match a column, row numbers are not tried: one typo would otherwise relabel every node.
        numbers = names.filter(names.str.contains(r"^\d+$"))
        by_name = self.find_known_ids(names.filter(~names.str.contains(r"^[\d.]+$")))
        if (
            len(numbers)
            and not by_name
            and all(2 * _count_matches(numbers, self.frame[key]) < len(numbers) for key in self.id_candidates[0])
        ):
            rows = (self.drop_possible_header(), list(ROW_NUMBERS))
            return [*attempts, rows] if any(match_counts.values()) else [rows, *attempts]
        return attempts

    def apply_id_column(self, key: str, read: Callable[[Nodes], RawGraph]) -> RawGraph:
        """Return the graph that `read` builds with column `key` as the ids, with the table's attributes."""
        table, nodes = self, self.get_nodes(key)
        raw = read(nodes)
        if self.possible_header and raw.ends.all():
            table = self.drop_possible_header()
            nodes, raw = table.get_nodes(table.names[self.names.index(key)]), replace(raw, ends=raw.ends - 1)
        raw = replace(raw, notes=raw.notes + self.notes, node_rows=(self.table, nodes.lines))
        return replace(raw, ids=nodes.ids, attributes=nodes.attributes, columns=table.names, id_column=nodes.id_column)


def _normalize_ids(ids: pl.Series) -> pl.Series:
    return ids.str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")


def _count_matches(names: pl.Series, ids: pl.Series) -> int:
    found = int(names.is_in(ids.implode()).sum())
    return found if 2 * found >= len(names) else int(_normalize_ids(names).is_in(_normalize_ids(ids).implode()).sum())


def read_nodes(file: TextFile, options: NetworkReadOptions) -> NodeTable:
    """Parse the node table in `file`, and find its header and its possible id columns."""
    table, path = read_table(file, Schema(sheet_name=r"(?i)\b(node|vertices|attribute|people|actor)")), file.path
    rows = [row for row in table.head if len(row.cells) > 1 and row.cells[0].casefold() != "*vertices"]
    if len(rows) < 2 < len(table.head):  # only labels, as in Pajek's .clu
        rows = [row for row in table.head if len(row.cells) == 1 and not row.cells[0].startswith("*")]
    if not rows:
        raise InputError(f"{path} needs a row for each node, with its id and its label.")
    table = replace(table, head=rows).with_header(_build_schema(rows, table.separator, options))
    header, rows = table.header, table.head
    names = get_column_names(header, 0 if header else max(len(row.cells) for row in rows))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns, and the limit is {MAX_COLUMNS}.")
    for index, name in enumerate(names):
        if header and (names.index(name) != index or name == LINE):
            raise table.build_error(header.line, f"two columns are called {quote_text(name)}.")
    keys = _find_id_candidates(path, names, [row.cells for row in table.body], options)

    indices = {name: index for index, name in enumerate(names)}
    if header and (group := find_column_index(options.group, names)) is not None:
        others = (find_column_index(name, names) for name in (*options.numeric_columns, GROUP_NUMBER))
        needed = {group, *others, *(indices.get(key) for key in keys[0] + keys[1])}
        indices = {name: index for name, index in indices.items() if index in needed}
    blocks = list(table.iter_blocks(indices, start=table.start_line, width=len(names) if header else None))
    if not sum(map(len, blocks)):
        raise InputError(f"{path} lists no nodes.")
    frame = pl.concat(blocks)
    frame = frame.with_columns(unescape_formulas(frame[name]) for name in indices)
    numeric = {*keys[0], *keys[1], options.committed_by.strip()}  # the other columns show their value labels
    frame = frame.with_columns(
        pl.col(name).replace(dict(labels))
        for name, index in indices.items()
        if name not in numeric and (labels := table.get_metadata(index).value_labels)
    )
    notes = []
    if not options.is_legacy and _ends_with_totals(frame.drop(LINE)):
        frame, notes = frame[:-1], describe_totals(path, [frame[LINE][-1]])
    unnamed = [names[index] for index, cell in enumerate(header.cells) if not cell] if header else []
    may_have_header = not header and _is_first_row_unique([frame[name] for name in names[len(names) > 1 :]])
    return NodeTable(
        table, names, frame, keys, unnamed, bool(options.id_column), rows[0] if may_have_header else None, notes
    )


def _build_schema(rows: list[TextRow], separator: str, options: NetworkReadOptions) -> Schema:
    """Return a schema whose header names the id or label column, or marks the row names of pandas or R."""
    requested = {name.strip().casefold() for name in (options.group, options.id_column) if not is_number(name)} - {""}
    counts = Counter(item for row in rows for item in enumerate(row.cells))

    def score_header(cells: list[str]) -> int:
        unique = [cell for column, cell in enumerate(cells) if counts[column, cell] <= 1]
        is_first, is_distinct = cells == rows[0].cells, len(unique) == len(cells)
        # Below the first row, `name` may be a node's name. The label of a node occurs in other rows too.
        if (is_first or is_distinct or normalize_key(cells[0]) == "id") and any(map(is_known_name, unique)):
            return 2
        has_row_names = is_first and is_distinct and add_row_names(rows[0], rows, separator) != rows[0]
        return int(has_row_names or (is_first and not cells[0]))

    def is_known_name(cell: str) -> bool:
        return normalize_key(cell) in ID_NAMES or cell.casefold() in requested

    return Schema(score_header)


def _ends_with_totals(frame: pl.DataFrame) -> bool:
    """Return True if the last row has a label such as `Total`, and otherwise only numbers that no node could have."""
    cells = {name: cell for name, cell in frame.row(-1, named=True).items() if cell is not None}
    text = [name for name, cell in cells.items() if not is_number(cell)]
    if frame.height < 2 or len(text) != 1 or not is_total_label(cells[text[0]]):
        return False
    recurs = {name: (frame[name] == cell).sum() > 1 for name, cell in cells.items()}
    return not recurs.pop(text[0]) and not (recurs and all(recurs.values()))


def _find_id_candidates(
    path: Path, names: list[str], rows: list[list[str]], options: NetworkReadOptions
) -> list[list[str]]:
    if options.id_column in ROW_NUMBERS:
        return [[options.id_column], []]
    if options.id_column:
        return [[names[find_column("id_column", options.id_column, names, path)]], []]
    if len(names) == 1:
        return [list(ROW_NUMBERS), []]
    distinct = set(map(tuple, rows))
    unique_columns = [
        column_name
        for index, column_name in enumerate(names)
        if len({row[index] for row in distinct if index < len(row)}) == len(distinct)
    ]
    named = [name for word in ID_NAMES for name in names if normalize_key(name) == word]
    likely = named or [*dict.fromkeys([names[0], *unique_columns])]
    return [likely, [name for name in unique_columns if name not in likely]]


def _is_first_row_unique(columns: list[pl.Series]) -> bool:
    """Return True if no value in the first row recurs in its column, which suggests a header."""
    is_unique = all(cells.is_in(cells.head(1).implode()).sum() <= 1 for cells in columns)
    return is_unique and any(cells.n_unique() > 2 for cells in columns)
