"""The JSON file beside a result, which records how it was made and can be given to a command to repeat it."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..experiments.experiment import Experiment
from ..experiments.file_settings import list_input_files
from ..experiments.inputs import get_input_labels, list_measured_parameters
from ..experiments.serialization import (
    FORMAT,
    get_generated_inputs,
    load_sidecar_experiment,
    resolve_defaults,
    serialize_experiment,
)
from ..experiments.serialization import read_sidecar as read
from ..experiments.study_registry import STUDIES
from ..modelling.model import Model
from ..models.user_code import DECLARATION, MODEL_FILE_MODULE, compute_code_hashes, find_changed_modules, has_same_state
from .locks import replace_under_lock
from .provenance import describe_input_files, get_software_versions


def get_sidecar_path(result_path: Path) -> Path:
    """Return the path of the sidecar of the file `result_path`."""
    return result_path.with_name(f"{result_path.name}.json")


def build_record(
    result_path: Path, kind: str, experiment: Experiment, files: dict[str, dict[str, str]]
) -> dict[str, Any]:
    """Return the sidecar for the file `result_path`, before any row is written."""
    labels = get_input_labels(experiment)
    model = experiment.model
    serialized = serialize_experiment(experiment, result_path.parent)
    resolved = (
        resolve_defaults(experiment) | serialized["values"] | dict.fromkeys(serialized.get("points", ()), "see points")
    )
    measured = list_measured_parameters(experiment) if files else []
    copies = {name: {"path": path.name} for name, path in get_generated_inputs(experiment).items()}
    return {
        "format": FORMAT,
        "kind": kind,
        "complete": False,
        "experiment": serialized,
        "resolved": {name: resolved[name] for name in model.parameters_by_name},
        **({"measured": measured} if measured else {}),
        "software": get_software_versions(),
        "revision": model.revision,
        **({"code": code} if (code := compute_code_hashes(model)) else {}),
        "files": {name: file | copies.get(name, {}) for name, file in files.items()},
        **({"groups": labels} if labels else {}),
    }


def is_sidecar(path: Path) -> bool:
    """Return whether `path` is a readable sidecar."""
    try:
        return bool(read(path))
    except InputError:
        return False


def check_repeat(path: Path | None, experiment: Experiment) -> None:
    """Raise InputError if `path` is a sidecar and an input file of `experiment` has changed since it was written.

    A changed model is only logged, unless the sidecar is a job's snapshot, which sets `requires_same_model`.
    """
    if path is None or path.suffix.lower() != ".json" or not is_sidecar(path):
        return
    record = read(path)
    recorded_files = list_input_files(load_sidecar_experiment(record, path.parent))
    recorded_hashes = {entry.path: get_recorded_hash(record, key) for key, entry in recorded_files.items()}
    for file in describe_input_files(experiment).values():
        if recorded_hashes.get(file["path"], file["sha256"]) != file["sha256"]:
            raise InputError(
                f"{file['path']} has changed since {path} was written, so the experiment cannot be repeated. "
                "To use the file as it is now, give it under another name."
            )
    if record.get("revision") != experiment.model.revision or describe_code_change(record, experiment.model):
        if record.get("requires_same_model"):
            raise InputError(
                f"The model {experiment.model.name} has changed since this job was submitted. "
                "Undo the change and resume the job, or submit a new one."
            )
        logging.getLogger("socsim.results").info(
            "The model %s has been revised since %s was written, so its rows may differ.", experiment.model.name, path
        )
    if experiment.study and (change := describe_design_change(record)):
        logging.getLogger("socsim.results").info("%s, so its runs differ from those of %s.", change, path)


def describe_design_change(record: dict[str, Any]) -> str:
    """Return a clause saying that a study's sampler was replaced after a sidecar was written, or an empty string.

    Parameters
    ----------
    record
        The sidecar.
    """
    study = record["experiment"].get("study")
    registration = STUDIES.get(str(study.get("kind"))) if isinstance(study, dict) else None
    if registration is None or record["format"] >= registration.design_format:
        return ""
    return f"This version of socsim {registration.name} chooses its points with a new sampler"


def describe_code_change(record: dict[str, Any], model: Model) -> str:
    """Return which of the user's code has changed since a sidecar was written, or an empty string.

    Parameters
    ----------
    record
        The sidecar.
    model
        The current version of its model.
    """
    if not (recorded := _get_code_hashes(record)):
        return ""
    versions, current = record.get("software"), compute_code_hashes(model)
    python_version = str(versions.get("python")) if isinstance(versions, dict) else ""
    same_python = python_version.split(".")[:2] == get_software_versions()["python"].split(".")[:2]
    changed = find_changed_modules(recorded, current, same_python)
    if versions != get_software_versions() and DECLARATION in changed:  # its structure may differ between releases
        changed.remove(DECLARATION)
    if modules := [name for name in changed if name not in (DECLARATION, MODEL_FILE_MODULE, "__main__")]:
        return f"Code that {model.name} uses has changed in the module {', '.join(modules)}"
    return f"Code or a constant that {model.name} uses has changed" if changed else ""


def has_same_environment(record: dict[str, Any], model: Model) -> bool:
    """Return whether the libraries and the mutable objects that `model` uses are those of the sidecar `record`."""
    return record.get("software") == get_software_versions() and has_same_state(
        _get_code_hashes(record), compute_code_hashes(model)
    )


def is_same_run(record: dict[str, Any], expected: dict[str, Any], model: Model) -> bool:
    """Return whether two sidecars describe one run of the same code.

    Parameters
    ----------
    record
        The sidecar of an existing file.
    expected
        The sidecar that `build_record` gives for the requested run.
    model
        The model of that run.
    """
    same_request = all(
        record.get(key) == expected[key] for key in ("kind", "experiment", "resolved", "revision", "files")
    )
    return same_request and has_same_environment(record, model) and not describe_code_change(record, model)


def _get_code_hashes(record: dict[str, Any]) -> dict[str, dict[str, str]]:
    code = record.get("code")
    return {name: each for name, each in code.items() if isinstance(each, dict)} if isinstance(code, dict) else {}


def get_recorded_hash(record: dict[str, Any], name: str) -> object:
    """Return the recorded hash of the input file of the parameter `name`, or None."""
    with suppress(KeyError, TypeError):
        return record["files"][name]["sha256"]
    return None


def get_written_size(record: dict[str, Any]) -> dict[str, int]:
    """Return the `rows` and `bytes` that the sidecar `record` counts as written, or an empty dictionary."""
    with suppress(KeyError, TypeError, ValueError):
        return {name: int(record["progress"]["written"][name]) for name in ("rows", "bytes")}
    return {}


def write_record(result_path: Path, record: dict[str, Any]) -> None:
    """Atomically write `record` as the sidecar of the file `result_path`, whose lock must be held."""
    with replace_under_lock(get_sidecar_path(result_path), result_path) as file:
        file.write(f"{json.dumps(record, indent=2, allow_nan=False)}\n".encode())
