"""The provenance of a result: software versions and the hashes of input files."""

import hashlib
import importlib.metadata
import platform
from functools import cache
from pathlib import Path

from ..errors import SocsimError
from ..experiments.experiment import Experiment
from ..experiments.file_settings import list_input_files
from ..modelling.inputs import InputPath
from ..modelling.loading import compute_file_hash, get_file_status

DISTRIBUTION = "socsim-explorer"
_CORE = Path(__file__).parents[1]
_HASHED_PACKAGES = ("compute", "experiments", "io", "modelling", "models", "scans", "theory")


@cache
def release() -> str:
    """Return the version with a hash of the numerical code, since installs from git can share a version number.

    A cluster's client calls this function by name on workers of any release, so its name must not change.
    """
    digest = hashlib.sha256()
    for path in sorted(path for package in _HASHED_PACKAGES for path in (_CORE / package).rglob("*.py")):
        digest.update(path.read_text("utf-8").encode())
    return f"{importlib.metadata.version(DISTRIBUTION)}+{digest.hexdigest()[:8]}"


@cache
def get_software_versions() -> dict[str, str]:
    """Return the versions of socsim, Python and the numerical libraries, by name."""
    libraries = {name: importlib.metadata.version(name) for name in ("numba", "numpy", "scipy")}
    return {"socsim": release(), "python": platform.python_version(), **libraries}


def describe_input_files(experiment: Experiment) -> dict[str, dict[str, str]]:
    """Return the path and SHA-256 of each input file of `experiment`, by its key in `list_input_files`.

    A loaded file has the hash of the bytes that were parsed.
    """
    return {
        key: {"path": path, "sha256": path.sha256 if isinstance(path, InputPath) else compute_file_hash(path)}
        for key, (_, path, _) in list_input_files(experiment).items()
    }


class InputGuard:
    """Detects a change to a file that has no loader, and that the model therefore opens in each run."""

    def __init__(self, files: dict[str, dict[str, str]]) -> None:
        unloaded = [file for file in files.values() if not isinstance(file["path"], InputPath)]
        self._hashes = {file["path"]: file["sha256"] for file in unloaded}
        self._file_statuses = {path: get_file_status(path) for path in self._hashes}

    def check(self) -> None:
        for path, expected in self._hashes.items():
            if (status := get_file_status(path)) != self._file_statuses[path] and (
                not status or compute_file_hash(path) != expected
            ):
                raise SocsimError(f"{path} changed while the scan ran. To resume, restore its original content.")
            self._file_statuses[path] = status
