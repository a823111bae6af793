"""Storage of the explorer's last set-up, in a file that only the user can read."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.inputs import load_inputs
from socsim.experiments.presets import Preset
from socsim.experiments.serialization import FORMAT, load_stored_experiment, open_document, serialize_experiment
from socsim.experiments.share_table import is_share_setting
from socsim.io.atomic_write import write_atomically
from socsim.modelling.inputs import InputPath
from socsim.models.registry import get_loaded_models, get_model_file, load_model_file
from socsim.state_directory import get_state_directory

from ..run_config import SWEEPS
from .state import Session


@dataclass(frozen=True)
class Setup:
    """The live run with its changes as a schedule, the step that it had reached, and the Scan tab's experiment."""

    run: Experiment
    step: int
    scan: Experiment

    def has_same_settings(self, other: "Setup") -> bool:
        """Return whether `other` differs at most in how far its run has gone."""
        return (replace(self.run, until=None), self.scan) == (replace(other.run, until=None), other.scan)

    def extract_design(self) -> Experiment:
        """Return `scan` without the fixed values that it takes from the live run."""
        run, scan = self.run, self.scan
        settings = {
            name: setting
            for name, setting in scan.settings.items()
            if isinstance(setting, SWEEPS)
            or name not in run.model.parameters_by_name
            or is_share_setting(scan, name)
            or (name in run.model.phases and setting != run.settings.get(name))
        }
        return replace(scan, settings=settings)


class SetupStore:
    """Saves this session's set-up, and retains the one that was stored when the session started."""

    def __init__(self) -> None:
        self._path = get_state_directory() / "last-setup" / "setup.json"
        self._saved_content = b""
        self._previous: dict[str, Any] = {}
        with suppress(InputError), open_document(self._path, "JSON") as document:
            self._previous = document

    @property
    def has_previous(self) -> bool:
        return bool(self._previous)

    def load_previous(self) -> Setup:
        """Return the set-up of the previous session, or raise InputError."""
        if not (document := self._previous):
            raise InputError("There is no earlier set-up to restore.")
        try:
            directory, version = Path(document["directory"]), document["format"]
            for name, model_path in dict(document.get("model_files", {})).items():
                if name not in get_loaded_models():
                    load_model_file(directory / model_path)
            run, scan = (load_stored_experiment(document[key], version, directory) for key in ("run", "scan"))
            copies = {name: _load_copy(**fields) for name, fields in dict(document.get("copies", {})).items()}
            scan = load_inputs(replace(scan, settings={**scan.settings, **copies})) if copies else scan
            return Setup(run, max(int(document["step"]), 0), scan)
        except InputError as error:
            raise InputError(f"The last set-up cannot be restored. {error}") from None
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"The last set-up cannot be restored, since {self._path} is damaged.") from None

    def save(self, setup: Setup) -> None:
        """Store `setup` if it has changed. A failure is ignored, since it must not prevent an exit."""
        with suppress(OSError):
            document = {"format": FORMAT, "directory": str(Path.cwd()), "step": setup.step}
            document |= {"run": serialize_experiment(setup.run), "scan": serialize_experiment(setup.scan)}
            document["copies"] = _serialize_copies(setup.scan)
            names = (setup.run.model.name, setup.scan.model.name)
            document["model_files"] = {name: str(path) for name in names if (path := get_model_file(name))}
            if (content := json.dumps(document).encode()) != self._saved_content:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with write_atomically(self._path) as file:
                    Path(file.name).chmod(0o600)
                    file.write(content)
                self._saved_content = content


def _serialize_copies(scan: Experiment) -> dict[str, dict[str, str]]:
    """Return the input files of `scan` that exist only in memory, such as the first row of a table of shares."""
    return {
        name: {"path": setting, "sha256": setting.sha256, "text": setting.content.decode()}
        for name, setting in scan.settings.items()
        if isinstance(setting, InputPath) and setting.content is not None
    }


def _load_copy(path: str, sha256: str, text: str) -> InputPath:
    return InputPath(path, sha256, str.encode(text))


def capture_setup(session: Session) -> Setup:
    """Return the current set-up of `session`."""
    frame = session.simulation_controller.status.frame
    if not frame or frame.start.model.name != session.config.model.name:
        return Setup(session.config.experiment, 0, session.scan)
    last_step = max([frame.max_step, *(change.step + 1 for change in frame.changes)])  # includes a change at the end
    # A schedule applies its changes at the start of the next step, so one more step makes the form show them.
    step = frame.step + any(change.step == frame.step for change in frame.changes)
    return Setup(frame.build_experiment_until(last_step), step, session.scan)


def restore_setup(
    session: Session, store: SetupStore, on_success: Callable[[], object], on_error: Callable[[str], object]
) -> None:
    """Open the previous set-up of `store` in `session`, and run it to the step at which it was left."""

    def open_setup(setup: Setup) -> None:
        caption = "Your last set-up, with its live changes, at the step where you left it."
        preset = Preset("last set-up", {"main": replace(setup.run, as_stored=True)}, watch=caption)
        session.open(lambda: preset, partial(finish_opening, setup), on_error)

    def finish_opening(setup: Setup) -> None:
        session.design = setup.extract_design()
        session.simulation_controller.seek_to(setup.step)
        on_success()

    session.load_worker.submit(store.load_previous, open_setup, on_error)
