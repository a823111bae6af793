"""In-memory serialisations of data frames and graphs. A result that is written to disk gets a copy of each."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .input_files import InputFile

COPY_NAME = re.compile(r"networkx-[0-9a-f]{16}\.graphml|table-[0-9a-f]{16}\.csv")


def create_copy(name_pattern: str, content: bytes) -> "InputFile":
    """Return an in-memory file of `content`, named by `name_pattern` with the start of its hash."""
    from .input_files import InputFile  # it imports NumPy

    return InputFile(Path(name_pattern.format(hashlib.sha256(content).hexdigest()[:16])), content)


def serialize_frame(frame: Any, columns: Collection[int] | None = None, keeps_positions: bool = False) -> "InputFile":
    """Convert a pandas data frame to CSV.

    Parameters
    ----------
    frame : pandas.DataFrame
        An index that has a name becomes the first columns.
    columns : collection of int, optional
        The indices of the CSV's columns to keep. By default all are kept.
    keeps_positions : bool
        Whether to leave the other columns empty instead of removing them, so that column numbers stay valid.
    """
    # pandas numbers the columns of a frame without names, and those numbers would be read as an edge or a node.
    has_header = list(frame.columns) != list(range(frame.shape[1])) or _is_adjacency_matrix(frame)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        names = ["" if name is None else name for name in frame.index.names]
        frame, has_header = frame.reset_index(names=names, allow_duplicates=True), True
    if columns is not None and keeps_positions:
        frame = frame.iloc[:, : max(columns) + 1].copy()
        for index in set(range(frame.shape[1])).difference(columns):
            frame.isetitem(index, "")
        frame.columns = [name if index in columns else "" for index, name in enumerate(frame.columns)]
    elif columns is not None:
        frame = frame.iloc[:, sorted(columns)]
    return create_copy("table-{}.csv", frame.to_csv(index=False, header=has_header, lineterminator="\n").encode())


def _is_adjacency_matrix(frame: Any) -> bool:
    """Return True if `frame` is square with a zero or missing diagonal. An edge list may be square by chance."""
    size = len(frame)
    if not frame.shape[1] == size > 2:
        return False
    return not frame.fillna(0).to_numpy().diagonal().any()
