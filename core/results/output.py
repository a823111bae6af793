"""Validation of output paths, and atomic creation of result files."""

import csv
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ..errors import InputError, SocsimError
from ..experiments.experiment import Experiment, get_point_columns
from ..experiments.serialization import copy_input_files
from . import sidecar
from .locks import acquire_write_lock, replace_under_lock
from .provenance import describe_input_files

OVERWRITE_ADVICE = "Choose another name, or add --overwrite to replace it."
_OTHER_FORMATS = {  # by suffix: a hint to append to the error message
    **dict.fromkeys((".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"), " `socsim plot` then draws it."),
    **dict.fromkeys((".gexf", ".graphml", ".gml"), " `socsim run --save-network` saves a network."),
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".tsv", ".parquet", ".feather", ".json", ".toml", ".py"), ""),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zst", ".zip"), " socsim reads it after you have gzipped it, too."),
}


def is_standard_output(path: Path) -> bool:
    """Return whether `path` names standard output."""
    return str(path) in ("-", "/dev/stdout")


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device or a pipe, which has no sidecar and no content to overwrite."""
    return is_standard_output(path) or (os.path.exists(path) and not path.is_file() and not path.is_dir())  # noqa: PTH110


def check_output(path: Path, overwrite: bool = False) -> None:
    """Raise InputError unless a file may be written at `path`. An existing file requires `overwrite`."""
    if is_stream(path):
        return
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.lstat()  # since Python 3.14, `exists` hides every error, such as a name that is too long
        directory = Path(os.path.realpath(path)).parent
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a directory. Name a file.")
        if not directory.is_dir():
            raise InputError(f"Cannot write {path}: there is no directory {directory}.")
        if not os.access(directory, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: permission denied.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. {OVERWRITE_ADVICE}")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def check_table(path: Path, overwrite: bool = False) -> None:
    """Apply `check_output` to `path` and `overwrite`, and refuse the suffixes of formats other than CSV."""
    if (suffix := path.suffix.lower()) in _OTHER_FORMATS and not is_stream(path):
        raise InputError(f"Cannot write {path}: this result is CSV, so end its name in .csv.{_OTHER_FORMATS[suffix]}")
    check_output(path, overwrite)


def check_result(path: Path, overwrite: bool = False, inputs: dict[str, dict[str, str]] | None = None) -> None:
    """Raise InputError unless a result and its sidecar may be written.

    Parameters
    ----------
    path : Path
        The result file. An orphaned sidecar beside it may always be replaced.
    overwrite : bool
        Whether an existing result may be replaced.
    inputs : dict, optional
        The input files, from `describe_input_files`. They are never replaced.
    """
    check_table(path, overwrite)
    if is_stream(path):
        return
    sidecar_path = sidecar.get_sidecar_path(path)
    check_output(sidecar_path, overwrite or sidecar.is_sidecar(sidecar_path))
    check_not_input(path, inputs or {})


def check_not_input(path: Path, inputs: dict[str, dict[str, str]]) -> None:
    """Raise InputError if `path` is one of the input files `inputs`."""
    on_disk = [file["path"] for file in inputs.values() if Path(file["path"]).exists()]  # data frames have no file
    if path.exists() and any(map(path.samefile, on_disk)):
        raise InputError(f"Cannot write {path}: the model reads that file.")


@contextmanager
def translate_write_errors(name: object, advice: str = "") -> Iterator[None]:
    """Convert OSError into a SocsimError that names the file `name` and ends in `advice`.

    BrokenPipeError propagates, for the front end to handle.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if isinstance(error, PermissionError) and sys.platform == "win32":
            advice = f"If another program has it open, such as Excel, close it there. {advice}"
        raise SocsimError(f"Cannot write {name}: {error.strerror or error}. {advice}".strip()) from None


@contextmanager
def open_stream(path: Path) -> Iterator[TextIO]:
    """Open `path` for writing CSV, without validation. `-` is standard output."""
    with translate_write_errors(path):
        if is_standard_output(path):
            yield sys.stdout
            sys.stdout.flush()
        else:
            with path.open("w", encoding="utf-8", newline="") as stream:
                yield stream


def check_not_table(path: Path, experiment: Experiment) -> None:
    """Raise InputError if `path` is the table of points or of fit data that `experiment` reads."""
    sources = [each.source for each in (*get_point_columns(experiment).values(), experiment.study) if each]
    source_paths = [Path(source).expanduser() for source in sources if source]
    for source_path in source_paths:
        if path.exists() and source_path.exists() and path.samefile(source_path):
            raise InputError(f"Cannot write {path}: it is the table that you gave. Choose another name.")


@contextmanager
def create_result(
    path: Path, kind: str, experiment: Experiment | None, *, overwrite: bool = False, **details: Any
) -> Iterator[TextIO]:
    """Yield a text stream whose content replaces `path` atomically when the context exits without an error.

    Parameters
    ----------
    path : Path
        The output file or device.
    kind : str
        The sidecar's `kind`.
    experiment : Experiment or None
        Recorded in the sidecar. If None, no sidecar is written.
    overwrite : bool
        Whether an existing file may be replaced.
    **details
        Further entries of the sidecar.
    """
    if is_stream(path):
        with open_stream(path) as stream:
            yield stream
        return
    files, check = (describe_input_files(experiment), check_result) if experiment else ({}, check_table)
    check(path, overwrite)
    check_not_input(path, files)
    with acquire_write_lock(path), translate_write_errors(path):
        check(path, overwrite)  # another writer may have created it since the first check
        with replace_under_lock(path.resolve(), path) as file:
            stream = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
            yield stream
            stream.detach().flush()
            if experiment:  # before the rename, so that a failure here leaves no table to block a second attempt
                copy_input_files(experiment, path.parent)
                with Path(file.name).open(encoding="utf-8", newline="") as written:
                    size = {"rows": sum(1 for _ in csv.reader(written)) - 1, "bytes": file.tell()}
                record = sidecar.build_record(path, kind, experiment, files) | details
                sidecar.write_record(path, record | {"complete": True, "progress": {"written": size}})
        if not experiment and sidecar.is_sidecar(sidecar.get_sidecar_path(path)):  # it describes the replaced file
            sidecar.get_sidecar_path(path).unlink()
