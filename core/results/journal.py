"""Sinks for rows: memory only, a stream, or a journalled file that can be resumed after any interruption.

The sidecar is a write-ahead log: before a block of rows is appended, it records the file's resulting size and hash.
After a crash, the file is therefore at the old extent, at the new one, or between them with lines whose checksums
the sidecar holds. Any other content is an external edit.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TextIO

from ..errors import InputError
from ..experiments.experiment import Experiment
from ..experiments.serialization import copy_input_files
from ..io.atomic_write import find_unused_path
from ..modelling.loading import get_file_status
from . import sidecar
from .locks import acquire_write_lock, check_lock_held, replace_under_lock
from .output import OVERWRITE_ADVICE, check_result, translate_write_errors

OutOfOrderRuns = dict[int, list[list[float]]]  # by position: slow runs that finished before an earlier run

RESUME_ADVICE = "The rows so far are safe. To resume, repeat the command without --overwrite."


@dataclass(frozen=True)
class WrittenExtent:
    """The written extent of a result. The sidecar stores these fields by name."""

    next: int = 0  # the first position of a scan's plan that has not been attempted, or a series' next step
    rows: int = 0
    bytes: int = 0
    sha256: str = hashlib.sha256().hexdigest()
    failed: str = ""  # the positions of the failed runs, separated by spaces

    @property
    def failures(self) -> list[int]:
        return list(map(int, self.failed.split()))


@dataclass(frozen=True)
class JournalState:
    """The extents before and after the latest block, and a checksum of each of its lines."""

    before: WrittenExtent = WrittenExtent()
    after: WrittenExtent = WrittenExtent()
    line_checksums: str = ""
    complete: bool = False
    out_of_order_runs: OutOfOrderRuns = field(default_factory=dict)

    @classmethod
    def from_sidecar(cls, record: dict[str, Any]) -> "JournalState":
        progress = record["progress"]
        after = WrittenExtent(**progress["written"])
        before = WrittenExtent(**progress["before"]) if "before" in progress else after
        out_of_order_runs = {int(position): json.loads(cells) for position, cells in progress.get("early", {}).items()}
        return cls(before, after, str(progress.get("lines", "")), record["complete"] is True, out_of_order_runs)


def compute_sidecar_checksum(record: dict[str, Any]) -> str:
    """Return a checksum of the entries of the sidecar `record` that resuming relies on, to detect edits."""
    covered_entries = [record.get(key) for key in ("complete", "experiment", "earlier", "files", "progress")]
    return f"{zlib.crc32(json.dumps(covered_entries).encode()):08x}"


def _compute_line_checksums(block: bytes) -> str:
    """Return the concatenated CRC-32 of each complete line of `block`."""
    return "".join([f"{zlib.crc32(line):08x}" for line in block.split(b"\n")[:-1]])


class Sink:
    """A sink that stores nothing, for rows that are needed only in memory."""

    written = WrittenExtent()
    needs_text = False

    def open(self) -> None:
        """Prepare for the first rows."""

    def append(
        self, text: str, target: WrittenExtent, out_of_order_runs: OutOfOrderRuns | None = None, **sidecar_entries: Any
    ) -> None:
        """Append `text`, which advances the result to `target`, and add `sidecar_entries` to the sidecar."""
        self.written = replace(target, bytes=self.written.bytes + len(text))

    def mark_complete(self) -> None:
        """Record that all rows are written."""


class StreamSink(Sink):
    """A sink that writes to a pipe or a device."""

    needs_text = True

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def append(
        self, text: str, target: WrittenExtent, out_of_order_runs: OutOfOrderRuns | None = None, **sidecar_entries: Any
    ) -> None:
        with translate_write_errors("the rows"):
            self._stream.write(text)
            self._stream.flush()
        super().append(text, target)


class Journal(Sink):
    """A sink that writes a file and its sidecar. An unlinked backup restores the file if another program changes it."""

    needs_text = True
    _file: IO[bytes]
    _backup: IO[bytes]

    def __init__(self, path: Path, experiment: Experiment, record: dict[str, Any], handles: ExitStack) -> None:
        self.path, self._experiment, self._record, self._handles = path, experiment, record, handles
        self._digest = hashlib.sha256()
        self._file_status: tuple[int, ...] = ()

    def verify(self, state: JournalState) -> None:
        """Set `written` to the point from which to resume, or raise InputError if the file was edited."""
        before, after = state.before, state.after
        edited_error = InputError(f"{self.path} has been edited since socsim wrote it. {OVERWRITE_ADVICE}")
        with self.path.open("rb") as file:
            while chunk := file.read(min(2**20, before.bytes - file.tell())):
                self._digest.update(chunk)
            block_size = max(0, after.bytes - before.bytes)
            block, trailing_bytes = file.read(min(block_size, 2**28)), file.read(2**20)
        # A partial last line is attributed to a crash, unless the result is complete.
        if self._digest.hexdigest() != before.sha256 or b"\n" in trailing_bytes or (trailing_bytes and state.complete):
            raise edited_error
        if len(block) == block_size:
            self._digest.update(block)
            if self._digest.hexdigest() != after.sha256:
                raise edited_error
        elif not state.line_checksums.startswith(_compute_line_checksums(block)):
            raise edited_error
        self.written = after if len(block) == block_size else before

    def has_prefix(self, text: str) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(expected := _encode_text(text))) == expected

    def open(self) -> None:
        """Open the file and truncate it to `written`."""
        with translate_write_errors(self.path, RESUME_ADVICE):
            copy_input_files(self._experiment, self.path.parent)
            # The sidecar comes first, since a file without one would block the next attempt after a crash.
            if not self.path.exists():
                self._write_sidecar(self.written)
            self._file = self.path.open("a+b", buffering=0)
            self._handles.callback(lambda: self._file.close())
            check_lock_held(self.path)  # after opening, since a takeover detaches only the files that are open by then
            self._file.truncate(self.written.bytes)
            # The lock file proves that this directory is writable. On Windows, `tempfile` retries a denied one forever.
            directory = self.path.resolve().parent
            self._backup = self._handles.enter_context(tempfile.TemporaryFile(buffering=0, dir=directory))  # noqa: SIM115
            self._file.seek(0)
            shutil.copyfileobj(self._file, self._backup)
            self._file_status = get_file_status(self.path)

    def append(
        self, text: str, target: WrittenExtent, out_of_order_runs: OutOfOrderRuns | None = None, **sidecar_entries: Any
    ) -> None:
        block, digest = _encode_text(text), self._digest.copy()
        digest.update(block)
        target = replace(target, bytes=self.written.bytes + len(block), sha256=digest.hexdigest())
        # JSON has no NaN
        serialized_runs = {str(position): json.dumps(cells) for position, cells in (out_of_order_runs or {}).items()}
        self._record |= {key: entry for key, entry in sidecar_entries.items() if entry}
        with translate_write_errors(self.path, RESUME_ADVICE):
            self._sync_to_disk()
            self._write_sidecar(
                target, before=asdict(self.written), lines=_compute_line_checksums(block), early=serialized_runs
            )
            for file in (self._file, self._backup):
                remaining = memoryview(block)
                while remaining:
                    remaining = remaining[file.write(remaining) :]
            open_file_stat = os.fstat(self._file.fileno())
            self._file_status = (
                get_file_status(self.path)
                if open_file_stat.st_size == target.bytes and self._is_same_file(open_file_stat)
                else (0,)
            )
        self.written, self._digest = target, digest

    def mark_complete(self) -> None:
        with translate_write_errors(self.path, RESUME_ADVICE):
            self._sync_to_disk()
            self._record["complete"] = True
            self._write_sidecar(self.written)

    def _is_same_file(self, open_file_stat: os.stat_result) -> bool:
        return get_file_status(self.path)[:1] == (open_file_stat.st_ino,)

    def _sync_to_disk(self) -> None:
        """Restore the file if it changed, and fsync it, so that the sidecar never records bytes that could be lost."""
        check_lock_held(self.path)
        if get_file_status(self.path) != self._file_status:
            self._restore()
        os.fsync(self._file.fileno())

    def _restore(self) -> None:
        self._file.close()
        self._backup.seek(0)
        path, bytes_read, is_edited = self.path.resolve(), 0, False
        if path.exists():
            with path.open("rb") as file:
                while not is_edited and (chunk := file.read(2**20)):
                    bytes_read, is_edited = bytes_read + len(chunk), chunk != self._backup.read(len(chunk))
        if is_edited or bytes_read < self.written.bytes or not path.exists():
            edited_path = find_unused_path(path.with_name(f"{path.stem}-edited{path.suffix}"))
            if is_edited:
                with replace_under_lock(edited_path, self.path) as copy, path.open("rb") as file:
                    shutil.copyfileobj(file, copy)
            self._backup.seek(0)
            with replace_under_lock(path, self.path) as file:
                shutil.copyfileobj(self._backup, file)
            message = f"Another program changed or removed {self.path}, so socsim has put all of its rows back."
            logging.getLogger("socsim.results").warning(
                f"{message} The edited file is now {edited_path.name}." if is_edited else message
            )
        self._backup.seek(0, os.SEEK_END)
        self._file = path.open("ab", buffering=0)
        check_lock_held(self.path)
        self._file_status = get_file_status(self.path)

    def _write_sidecar(self, written: WrittenExtent, **block_entries: Any) -> None:
        record = {**self._record, "progress": {"written": asdict(written), **block_entries}}
        sidecar.write_record(self.path, {**record, "seal": compute_sidecar_checksum(record)})


@contextmanager
def open_journal(
    path: Path, experiment: Experiment, record: dict[str, Any], previous_record: dict[str, Any], overwrite: bool
) -> Iterator[Journal]:
    """Lock a result and yield its journal, positioned where writing resumes.

    Parameters
    ----------
    path : Path
        The result file, which need not exist.
    experiment : Experiment
        The experiment that produces the rows.
    record : dict
        The sidecar to write, without its progress.
    previous_record : dict
        The sidecar that was read before the lock was held. Empty for a new result.
    overwrite : bool
        Whether a new result may replace an existing file.
    """
    with acquire_write_lock(path), ExitStack() as handles:
        journal = Journal(path, experiment, record, handles)
        if not previous_record:
            check_result(path, overwrite)  # another writer may have created it since the first check
        elif sidecar.read(sidecar.get_sidecar_path(path)) != previous_record:
            raise InputError(f"Another socsim has just written to {path}. Repeat the command.")
        else:
            journal.verify(JournalState.from_sidecar(previous_record))
        yield journal


def _encode_text(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
