"""The output directory of `socsim reproduce`."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..experiments.presets import list_shipped_presets
from ..results.locks import replace_under_lock
from ..results.output import check_output, translate_write_errors
from .report import Entry, format_report

FORMAT = 1
REPORT_NAME, MANIFEST_NAME = "report.md", "report.json"


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class OutputDirectory:
    """A directory of figures. Its manifest of digests distinguishes generated files from the user's.

    A rerun may replace a generated file. Replacing any other file requires `overwrite`.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self.figures: dict[str, Entry] = {}
        self._digests: dict[str, list[str]] = {}  # by file name; two while a file is being replaced
        nearest = next(directory for directory in (path, *path.absolute().parents) if os.path.lexists(directory))
        if not nearest.is_dir():
            raise InputError(f"Cannot write into {path}: {nearest} is not a directory.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write into {path}: permission denied.")
        self.load_manifest()
        self.check_replaceable(REPORT_NAME)

    def load_manifest(self) -> None:
        """Load the manifest, if it exists. An invalid one raises InputError unless `overwrite` is set."""
        if not (path := self.path / MANIFEST_NAME).exists():
            return
        check_output(path, overwrite=True)
        try:
            manifest: dict[str, Any] = json.loads(path.read_bytes())
            if manifest["format"] > FORMAT:
                raise InputError(f"{path} has format {manifest['format']}, from a newer socsim.")
            format_report(manifest["figures"])
            self._digests = {name: [*digests] for name, digests in manifest["files"].items()}
            self.figures = manifest["figures"]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError):
            check_output(path, self._overwrite)

    def _matches_digest(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and _compute_digest(path.read_bytes()) in self._digests.get(name, ())

    def check_replaceable(self, name: str) -> None:
        """Raise InputError if the file `name` exists and may not be replaced."""
        if self.path.exists():
            check_output(self.path / name, self._overwrite or self._matches_digest(name))

    def check_unedited(self, name: str) -> None:
        """Raise InputError if the file `name` differs from its recorded digest, unless `overwrite` is set."""
        if (
            name in self._digests
            and (self.path / name).exists()
            and not (self._overwrite or self._matches_digest(name))
        ):
            raise InputError(f"{self.path / name} was edited since it was made. Move it away, or add --overwrite.")

    def record_file(self, name: str, finished: bool) -> None:
        """Record the digest of the file `name` if it is `finished`, or else remove its digest."""
        self._digests.pop(name, None)
        if finished:
            self._digests[name] = [_compute_digest((self.path / name).read_bytes())]
        self._save_manifest()

    def write(self, name: str, content: bytes) -> None:
        """Write the file `name`. Its digest is recorded first, so the manifest matches the file after any crash."""
        self.check_replaceable(name)
        self._digests[name] = [*self._digests.get(name, ()), _compute_digest(content)]
        self._save_manifest()
        self._write_atomically(name, content)
        self.record_file(name, finished=True)

    def write_report(self) -> None:
        """Write report.md, with the shipped figures first, in their standard order."""
        in_order = dict.fromkeys([*list_shipped_presets(), *self.figures])
        self.figures = {name: self.figures[name] for name in in_order if name in self.figures}
        self.write(REPORT_NAME, format_report(self.figures).encode())

    def _save_manifest(self) -> None:
        manifest = {"format": FORMAT, "figures": self.figures, "files": self._digests}
        self._write_atomically(MANIFEST_NAME, json.dumps(manifest, indent=2).encode() + b"\n")

    def _write_atomically(self, name: str, content: bytes) -> None:
        with (
            translate_write_errors(self.path / name),
            replace_under_lock(self.path / name, self.path / MANIFEST_NAME) as file,
        ):
            file.write(content)
