"""The options for reading a network's files, and the graph that the files hold before anything is dropped."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..table import Table

GROUP_NUMBER = "group_number"  # the attribute in which an exported network stores each node's group number
NO_COLUMN = "none"  # the value of `weight_column` or `tie_column` that selects no column
READER_VERSION = "3"


@dataclass(frozen=True)
class NetworkReadOptions:
    """The model parameters of the same names. An empty string means that the value is inferred from the files."""

    group: str = ""
    group1: str = ""
    group2: str = ""
    directed: str = "false"
    weight_column: str = ""
    tie_column: str = ""
    negative_ties: str = "refuse"
    source_column: str = ""
    target_column: str = ""
    id_column: str = ""
    committed_by: str = ""  # only where it names a column
    xi_column: str = ""
    trait_names: str = ""  # separated by spaces; the nodes need not have such columns
    reader_version: str = READER_VERSION  # the sidecar format whose reading rules apply

    @property
    def numeric_columns(self) -> tuple[str, ...]:
        """The names of the nodes' columns that the model may read numbers from. Some may be empty."""
        return self.committed_by, self.xi_column, *self.trait_names.split()

    @property
    def is_weighted(self) -> bool:
        return self.weight_column not in ("", NO_COLUMN)

    @property
    def has_tie_column(self) -> bool:
        return self.tie_column not in ("", NO_COLUMN)

    @property
    def keeps_every_edge(self) -> bool:
        """True if no column may mark an edge as a non-tie."""
        return (self.tie_column or self.weight_column) == NO_COLUMN or self.reader_version == "1"

    @property
    def is_legacy(self) -> bool:
        """True if the files are read to repeat a result of an earlier sidecar format."""
        return self.reader_version != READER_VERSION


@dataclass(frozen=True, eq=False)
class RawGraph:
    """The nodes and edges of a file, before groups are selected and edges are dropped or merged."""

    ids: pl.Series  # distinct text
    attributes: dict[str, pl.Series]  # text for each node, or null
    ends: NDArray[np.int32]  # (edges, 2): indices into `ids`
    weights: NDArray[np.float64] | None = None  # only if `weight_column` is set
    mutual: NDArray[np.bool_] | bool | None = None  # which edges the file calls undirected; None if it does not say
    notes: list[str] = field(default_factory=list)  # how the edges were read, for the user
    is_tie: NDArray[np.bool_] | None = None  # None if every edge is a tie
    used_edge_columns: list[int] | None = None  # indices, for a table; None if all columns are used
    used_edge_attributes: list[str] = field(default_factory=list)  # names, for the other formats
    columns: list[str] = field(default_factory=list)  # all of the node table's, also those not among `attributes`
    id_column: str = ""  # the column or attribute that gave the ids, if one did
    node_rows: tuple[Table, pl.Series] | None = None  # the node table, and the line of each node in it
    join_attribute: str = ""  # the graph's node attribute that matches the node table's ids, if its own ids do not
    has_positional_ids: bool = False  # whether the ids are only a matrix's row numbers
    has_generated_ids: bool = False  # whether those numbers were generated, because the file has none
