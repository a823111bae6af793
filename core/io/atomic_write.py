"""Atomic file writes: a temporary file is written, flushed and renamed."""

import glob
import os
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

_RETRY_DELAYS = (0.01, 0.05, 0.2, 0.5, 1)  # seconds


@contextmanager
def write_atomically(path: Path, precondition: Callable[[], None] | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path`. A crash or a full disk leaves the old file unchanged.

    Parameters
    ----------
    path
        The file to replace or create.
    precondition
        Called immediately before the rename. If it raises, `path` is left unchanged.
    """
    temporary_path = path.with_name(f".{path.name}.{os.urandom(3).hex()}.draft")
    file = temporary_path.open("xb")
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if precondition:
            precondition()
        _replace_with_retries(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def remove_temporary_files(directory: Path, file_name: str = "") -> None:
    """Delete the temporary files that interrupted calls of `write_atomically` left.

    Parameters
    ----------
    directory
        The directory to search, which need not exist.
    file_name
        The name of the file whose drafts to delete. By default, all drafts are deleted.
    """
    for temporary_path in directory.glob(f".{glob.escape(file_name) or '*'}.??????.draft"):
        temporary_path.unlink(missing_ok=True)


def _replace_with_retries(temporary_path: Path, path: Path) -> None:
    """Rename the temporary file to `path`. Windows refuses while a program such as a virus scanner has either open."""
    if sys.platform == "win32":
        for delay in _RETRY_DELAYS:
            with suppress(PermissionError):
                temporary_path.replace(path)
                return
            time.sleep(delay)
    temporary_path.replace(path)


def find_unused_path(preferred_path: Path, reserved_paths: Container[Path] = ()) -> Path:
    """Return `preferred_path` or, if it exists, the first numbered variant that does not: `mu-2.csv`, `mu-3.csv`.

    The real paths in `reserved_paths` count as existing.
    """
    paths = (
        preferred_path.with_stem(f"{preferred_path.stem}-{number}") if number > 1 else preferred_path
        for number in count(1)
    )
    return next(path for path in paths if not path.exists() and path.resolve() not in reserved_paths)
