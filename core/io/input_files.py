"""Opening a user's file within size limits. xopen decompresses it, and chardet detects its encoding."""

import hashlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from xopen import xopen

from ..errors import InputError
from ..formatting import format_count, format_list, quote_text

MAX_COMPRESSION_RATIO = 250  # real tables and networks compress 3 to 60 times, and a decompression bomb over 1000
_RATIO_EXEMPT_BYTES = 2**25  # the ratio is not checked below this decompressed size
_CHUNK_BYTES = 2**20
_MAX_BUFFERED_BYTES = 2**25  # a larger input file is streamed from disk
_FORMAT2_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
# With the other code pages in which Windows saves CSV files. chardet misses short Turkish text without iso8859-9.
_ENCODINGS = (
    *_FORMAT2_ENCODINGS,
    *("cp1250", "cp1251", "cp1253", "cp1254", "iso8859-9", "cp932", "cp949", "gb18030", "big5"),
)
STATA, SPSS, WORKBOOK = "a Stata file", "an SPSS file", "a workbook"
_BINARY_SIGNATURES = {
    STATA: rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01",  # before Stata 13: the release, byte order and file type
    SPSS: rb"\$FL[23]",
    WORKBOOK: rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}


_Stream = io.BytesIO | io.BufferedReader


@dataclass(frozen=True, eq=False)
class InputFile:
    """One version of a file's stored bytes, so that its hash is the hash of exactly what is parsed.

    Parameters
    ----------
    path : Path
        The file's path or, if it exists only in memory, its name.
    content : bytes or None
        The stored bytes. If None, they are streamed from `path`.
    version : tuple of int
        The inode, size and modification time that `path` must keep for as long as it is streamed.
    """

    path: Path
    content: bytes | None = field(repr=False)
    version: tuple[int, ...] = ()

    @cached_property
    def sha256(self) -> str:
        with self.open() as stored:
            return hashlib.file_digest(stored, "sha256").hexdigest()

    @contextmanager
    def open(self) -> Iterator[_Stream]:
        """Yield a stream of the stored bytes. Raise InputError if a streamed file has changed."""
        if self.content is not None:
            yield io.BytesIO(self.content)
            return
        with _open_stored(self.path) as stored:
            descriptor = stored.fileno()  # it stays open although xopen closes the stream
            self._check_version(descriptor)
            yield stored
            self._check_version(descriptor)

    def _check_version(self, descriptor: int) -> None:
        if _get_version(descriptor) != self.version:
            raise InputError(f"{self.path} changed while it was in use. Load it again.")


def _get_version(descriptor: int) -> tuple[int, ...]:
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_input_file(path: Path, max_bytes: int) -> InputFile:
    """Return the current version of a file, which is read into memory if it is small.

    Parameters
    ----------
    path : Path
        A regular file.
    max_bytes : int
        A larger file is refused before it is read.
    """
    with _open_stored(path) as stored:
        size = path.stat().st_size
        if size > max_bytes:
            raise build_size_error(path, max_bytes)
        return InputFile(path, stored.read() if size <= _MAX_BUFFERED_BYTES else None, _get_version(stored.fileno()))


@dataclass(frozen=True)
class TextFile:
    """A file that is within its limits. `size` is the number of decompressed bytes.

    If it has a `binary_format`, only `read_table` reads it, and `line_count` is the limit on its number of rows.
    """

    source: Path | InputFile
    size: int
    line_count: int
    encoding: str
    binary_format: str = ""  # STATA, SPSS or WORKBOOK

    @property
    def path(self) -> Path:
        return get_path(self.source)

    @contextmanager
    def open_binary(self) -> Iterator[IO[bytes]]:
        with _open_decompressed(self.source) as (_, content):
            yield content

    @contextmanager
    def open_text(self, errors: str = "strict") -> Iterator[IO[str]]:
        try:
            with self.open_binary() as content, io.TextIOWrapper(content, self.encoding, errors) as text:
                yield text
        except UnicodeError:
            raise self.build_encoding_error() from None

    def build_encoding_error(self) -> InputError:
        return InputError(
            f"{self.path} is not text in UTF-8, UTF-16 or a common Windows code page. "
            "If it is a table in another format or encoding, save it as 'CSV UTF-8'."
        )

    def build_format_error(self, error: Exception) -> InputError:
        cause = str(error).partition("\n")[0].rstrip(".")
        return InputError(
            f"{self.path} cannot be read as {self.binary_format} ({cause}). It may be damaged or have a password."
        )


def get_path(source: Path | InputFile) -> Path:
    """Return the path of `source`."""
    return source.path if isinstance(source, InputFile) else source


@contextmanager
def _open_stored(path: Path) -> Iterator[_Stream]:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a directory, ' if path.is_dir() else ''}not a regular file.")
        # Given no file name, xopen detects compression by content. Browsers may decompress a file and keep its .gz.
        with path.open("rb", buffering=0) as named, open(named.fileno(), "rb", closefd=False) as stored:
            yield stored
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def _open_decompressed(source: Path | InputFile) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Yield streams of the stored bytes and of the decompressed bytes."""
    path = get_path(source)
    with ExitStack() as stack:
        stored = stack.enter_context(source.open() if isinstance(source, InputFile) else _open_stored(path))
        with _translate_decompression_errors(path):
            compressed = (
                stack.enter_context(_open_single_zip_member(path, stored)) if path.suffix.lower() == ".zip" else stored
            )
            content = stack.enter_context(xopen(compressed, "rb", threads=0))
        yield stored, content


@contextmanager
def _translate_decompression_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each compression library raises its own exception types
        if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(f"{path} cannot be decompressed. It is damaged or truncated.") from None


def _open_single_zip_member(path: Path, stored: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stored)
    hidden = ("__MACOSX/", ".DS_Store")  # added by the macOS Finder
    files = [file for file in archive.infolist() if not file.is_dir() and not any(h in file.filename for h in hidden)]
    if len(files) != 1:
        names = f": {format_list([quote_text(file.filename) for file in files], 5)}" if files else ""
        raise InputError(
            f"{path} holds {format_count(len(files), 'file')}{names}. Extract them, and name the one to read."
        )
    # zipfile decompresses the other methods without a bound on memory.
    if files[0].flag_bits & 1 or files[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{path} has a password, or uses a compression method other than deflate. Extract it first.")
    return archive.open(files[0])


def count_occurrences(content: bytes, character: str) -> int:
    """Return how often the ASCII `character` occurs in `content`, several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))


def build_size_error(path: Path, max_bytes: int) -> InputError:
    """Return the error for a file at `path` that exceeds `max_bytes`."""
    return InputError(f"{path} holds more than {max_bytes / 1e6:,.0f} MB, the limit for such a file.")


def build_line_count_error(path: Path, max_lines: int) -> InputError:
    """Return the error for a file at `path` that exceeds `max_lines`."""
    return InputError(f"{path} has more than {max_lines:,} lines, the limit for such a file.")


def check_compression_ratio(path: Path, size: int, stored_size: int) -> None:
    """Raise InputError if `stored_size` bytes of the file at `path` expand to an implausible `size`."""
    if size > max(_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * stored_size):
        raise InputError(
            f"{path} expands to over {MAX_COMPRESSION_RATIO} times its size. If you trust it, decompress it first."
        )


def _detect_binary_format(start: bytes) -> str:
    return next((name for name, signature in _BINARY_SIGNATURES.items() if re.match(signature, start)), "")


def measure_file(
    source: Path | InputFile, max_bytes: int, max_lines: int | None = None, is_legacy: bool = False
) -> TextFile:
    """Stream `source` to find its size, line count and encoding. Raise InputError as soon as it exceeds a limit.

    With `is_legacy`, the encoding is detected as it was for results of sidecar format 2.
    """
    path, size, line_feed_count, carriage_return_count = get_path(source), 0, 0, 0
    sample: list[bytes] = []  # two chunks from the first non-ASCII one, since the encodings agree on ASCII
    binary_format = ""
    with _open_decompressed(source) as (stored, content), _translate_decompression_errors(path):
        buffer = source.content if isinstance(source, InputFile) else None
        stored_size = path.stat().st_size if buffer is None else len(buffer)
        while chunk := content.read(_CHUNK_BYTES):
            binary_format = binary_format if size else _detect_binary_format(chunk)
            size += len(chunk)
            if max(size, stored_size) > max_bytes:
                raise build_size_error(path, max_bytes)
            check_compression_ratio(path, size, stored.tell())
            if binary_format:
                continue
            line_feed_count += count_occurrences(chunk, "\n")
            carriage_return_count += 0 if b"\n" in chunk else chunk.count(b"\r")
            if len(sample) == 1 or not (sample or chunk.isascii()):
                sample.append(chunk)
            if max_lines and line_feed_count + carriage_return_count > max_lines:
                raise build_line_count_error(path, max_lines)
    if binary_format:
        return TextFile(source, size, max_lines or sys.maxsize, "utf-8", binary_format)
    return TextFile(
        source,
        size,
        line_feed_count + carriage_return_count + 1,
        _detect_encoding(b"".join(sample), is_legacy) if sample else "utf-8",
    )


def _detect_encoding(sample: bytes, is_legacy: bool) -> str:
    import chardet  # slow to import, and ASCII files do not need it

    # chardet's statistics are those of prose, so it gets each cell's text once, without numbers and separators.
    words = b" ".join(dict.fromkeys(re.split(rb"[,;\t\r\n0-9]+", sample)))
    text, encodings = (sample, _FORMAT2_ENCODINGS) if is_legacy else (words, _ENCODINGS)
    found = chardet.detect(
        text, max_bytes=len(text), include_encodings=encodings, prefer_superset=True, no_match_encoding="utf-8"
    )
    return found["encoding"] or "utf-8"  # decoding then fails, with a message
