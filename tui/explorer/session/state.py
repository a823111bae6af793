"""The state that all tabs share, and its mutations. Accessed only on the UI thread."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.presets import Preset
from socsim.experiments.runs import generate_seed, sort_ties
from socsim.modelling.parameters import SEED, Choice, File, Real, Switch, Text, Value
from socsim.modelling.schedule import SCHEDULE

from ..run_config import RunConfig, build_scan, extract_design, get_default_range
from ..simulation.changes import validate_edit
from ..simulation.controller import SimulationController
from ..simulation.plan import RunPlan
from ..workers import LatestTaskWorker
from .captions import Caption
from .model_reloader import ModelReloader
from .scan_controller import ScanController
from .schedule_editor import ScheduleEditor
from .targets import get_result_path, load_target, prepare_preset
from .tour import Tour

_log = logging.getLogger("socsim.explorer")


@dataclass(frozen=True)
class RejectedInput:
    """An invalid value, which stays in its field with the error message."""

    text: str
    reason: str
    retryable: bool = False  # it may become valid after another edit, as `graph` can after `nodes`


class PresetTask(Protocol):
    """A tab's background work on the open preset. It is closed when another preset is opened, and on exit."""

    def close(self) -> None: ...

    def wait(self, timeout: float, /) -> None: ...


class Session:
    """The current preset and run configuration, and the controllers that run them."""

    def __init__(
        self, preset: Preset, config: RunConfig, dispatch: Callable[..., object], on_change: Callable[[], None]
    ):
        """`dispatch(function, *arguments)` schedules a call on the UI thread, followed by `on_change`."""
        self.dispatch, self.on_change = dispatch, on_change
        self._notification_pending = False
        self.simulation_controller = SimulationController(config, self.notify_change)
        self.schedule_editor = ScheduleEditor(self.simulation_controller, self._adopt_plan)
        self.model_reloader = ModelReloader(self.simulation_controller, dispatch, self._adopt_model)
        self.load_worker = LatestTaskWorker(dispatch)
        self.job_workers: dict[Path, LatestTaskWorker] = {}  # they stop and resume jobs, by output path
        self.export_workers: list[LatestTaskWorker] = []  # one per export or saved preset
        self.scan_controller = ScanController(self.notify_change)
        self._synced_config: RunConfig | None = None
        self.offer_tour = False  # whether to show the tour hint
        self.focus_request = ""  # the parameter that the form should select next
        self.preset_task: PresetTask | None = None
        self._set_preset(preset, config)
        self.scan_controller.watch_file(get_result_path(preset))

    def notify_change(self) -> None:
        """Schedule a UI update from any thread. At most one is pending, so a busy UI skips frames."""
        if not self._notification_pending:
            self._notification_pending = True
            self.dispatch(self._sync_config)

    def _sync_config(self) -> None:
        """Adopt the configuration of the current frame, so that the form follows seeks."""
        self._notification_pending, frame = False, self.simulation_controller.status.frame
        if frame and self.simulation_controller.is_synced and frame.config is not self._synced_config:
            self.config = self._synced_config = frame.config

    def _adopt_plan(self, plan: RunPlan) -> None:
        self.config = plan.config
        self.rejected_inputs.pop(SCHEDULE.name, None)
        self.on_change()

    def _adopt_model(self, plan: RunPlan) -> None:
        """Run `plan`, which has a reloaded model, and pin the previous run. A paused run keeps its step."""
        controller, name = self.simulation_controller, plan.config.model.name
        if name != self.config.model.name:
            self._set_preset(replace(load_target(name), experiments={"main": plan.config.experiment}), plan.config)
        self.rejected_inputs.clear()
        if controller.status.state != "failed":
            controller.pinned = controller.status.frame
        controller.replay_plan(plan, keep_step=controller.status.state == "paused")
        self._adopt_plan(plan)

    def _set_preset(self, preset: Preset, config: RunConfig) -> None:
        self.preset, self.config = preset, config
        self.caption, self.tour = Caption.from_preset(preset, config), Tour(preset) if preset.tour else None
        if self.preset_task:
            self.preset_task.close()
            self.preset_task = None
        self.design = _build_seeded_design(preset, config)
        self.scan_file: Path | None = None  # the output path, if the user set one
        self.rejected_inputs: dict[str, RejectedInput] = {}

    def open(
        self, load_preset: Callable[[], Preset], on_success: Callable[[], object], on_error: Callable[[str], object]
    ) -> None:
        def on_loaded(loaded: tuple[Preset, RunConfig]) -> None:
            if loaded[1].model.name != self.config.model.name:
                self.simulation_controller.pinned = None
            self._set_preset(*loaded)
            self.model_reloader.clear_copies()
            self.offer_tour = False
            if self.scan_controller.running and (path := self.scan_controller.path) != get_result_path(self.preset):
                _log.info("The scan continues as a job. Open %s to watch it.", path or "its file")
            self.scan_controller.watch_file(get_result_path(self.preset))
            self.simulation_controller.restart(self.config, reset_playback=True)
            on_success()
            self.on_change()

        self.load_worker.submit(lambda: prepare_preset(load_preset()), on_loaded, on_error)

    def start_experiment(self, part: str, on_success: Callable[[], object], on_error: Callable[[str], object]) -> None:
        """Start the preset's experiment named `part` from step 0."""

        def on_started(loaded: tuple[Preset, RunConfig]) -> None:
            self.config = loaded[1]
            self.design = _build_seeded_design(*loaded)
            self.simulation_controller.pinned = None
            self.rejected_inputs.clear()
            self.simulation_controller.restart(self.config, reset_playback=True)
            on_success()

        single_preset = replace(self.preset, tour=(), experiments={part: self.preset.experiments[part]})
        self.load_worker.submit(partial(prepare_preset, single_preset), on_started, on_error)

    def restart(self, config: RunConfig | None = None) -> None:
        self.config = config or self.config
        self.simulation_controller.restart(self.config)
        self.on_change()

    def replay(self, config: RunConfig, outcome: str) -> None:
        self.config = config
        self.caption = replace(
            self.caption,
            text=f"A run of the scan: {outcome}",
            described_config=config,
            seeded=True,
            name="the scan's run",
        )
        self.rejected_inputs.clear()
        self.simulation_controller.restart(config, reset_playback=True)

    def close(self) -> None:
        self.simulation_controller.close()
        self.scan_controller.close()
        if self.preset_task:
            self.preset_task.close()

    def wait(self, timeout: float) -> None:
        """After `close`, wait up to `timeout` seconds for each request to a job, and briefly for `preset_task`."""
        self.scan_controller.wait(timeout)
        for worker in self.job_workers.values():
            worker.wait(timeout)
        if self.preset_task:
            self.preset_task.wait(1)

    @property
    def activity(self) -> str:
        """A summary of the background work in progress."""
        activities = {
            "reading…": self.load_worker.busy,
            "loading the model…": self.model_reloader.worker.busy,
            "updating a job…": any(worker.busy for worker in self.job_workers.values()),
            "exporting…": self.exporting,
            "scanning…": self.scan_controller.running,
        }
        return " ".join(word for word, busy in activities.items() if busy)

    @property
    def exporting(self) -> bool:
        return any(worker.busy for worker in self.export_workers)

    @property
    def run(self) -> Experiment:
        """The experiment that reproduces the live run."""
        frame = self.simulation_controller.status.frame
        return frame.experiment if frame else self.config.experiment

    @property
    def scan(self) -> Experiment:
        return build_scan(self.design, self.config)

    @property
    def scan_path(self) -> Path:
        return self.scan_file or self.scan_controller.get_output_path(self.scan)

    @property
    def ties(self) -> dict[str, str]:
        """The scan's tied parameters whose values in the run still equal their leaders'."""
        values, ties = self.config.values, sort_ties(self.design.settings).items()
        return {tied: leader for tied, leader in ties if tied in values and values[tied] == values.get(leader)}

    @property
    def values(self) -> Mapping[str, Any]:
        """The current value of each parameter, including scheduled changes."""
        frame = self.simulation_controller.status.frame
        if (
            frame is None
            or not self.simulation_controller.is_synced
            or frame.start.model.get_unscheduled() is not self.config.model.get_unscheduled()
        ):
            return self.config.values
        return {name: frame.values[name] if self.config.is_live(name) else v for name, v in self.config.values.items()}

    @property
    def idle(self) -> Mapping[str, str]:
        """The parameters that currently have no effect, each with the reason."""
        frame = self.simulation_controller.status.frame
        return frame.idle if frame and frame.start.model.name == self.config.model.name else {}

    def adjust_parameter(self, name: str, step_count: int) -> None:
        parameter, value = self.config.model.parameters_by_name[name], self.values[name]
        if isinstance(parameter, Switch):
            self.set_parameter(name, not value)
        elif isinstance(parameter, Choice):
            self.set_parameter(
                name, parameter.options[(parameter.options.index(value) + step_count) % len(parameter.options)]
            )
        elif isinstance(parameter, Real):
            adjusted = round(value + step_count * parameter.nudge, 10)
            if adjusted == value and step_count < 0:  # decrementing infinity
                adjusted = get_default_range(parameter)[1]
            elif adjusted == value:
                return
            self.set_parameter(name, min(max(adjusted, parameter.low), parameter.high))

    def set_seed(self, raw: object) -> None:
        try:
            config = self.config.replace_seed(generate_seed() if raw is None else int(SEED.check(raw)))
        except InputError as error:
            self.reject_input(SEED.name, raw, str(error))
        else:
            self.rejected_inputs.pop(SEED.name, None)
            self.restart(config)

    def set_parameter(self, name: str, raw: object) -> None:
        """Set the parameter `name` to `raw`, or to its default if `raw` is None."""
        self.rejected_inputs.pop(name, None)
        if name == SCHEDULE.name:
            try:
                return self.schedule_editor.replace_schedule(raw)
            except InputError as error:
                return self.reject_input(name, raw, str(error))
        config = self.config
        retryable_inputs = {other: r.text for other, r in self.rejected_inputs.items() if r.retryable}
        edits = dict.fromkeys([name, *(tied for tied, leader in self.ties.items() if leader == name)], raw)
        attempt = partial(_try_edits, config, retryable_inputs, edits)
        apply_result = partial(self._apply_config, config)
        # A text value may be the path of a large file
        if any(isinstance(config.model.parameters_by_name[each], Text) for each in (name, *retryable_inputs)):
            self.load_worker.submit(attempt, apply_result, partial(self.reject_input, name, raw))
            return self.on_change()
        try:
            return apply_result(attempt())
        except InputError as error:
            return self.reject_input(name, raw, str(error))

    def reject_input(self, name: str, raw: object, reason: str) -> None:
        parameter = self.config.model.parameters_by_name.get(name)
        try:
            retryable = parameter is not None and parameter.check(raw) is not None
        except InputError:
            retryable = False
        self.rejected_inputs[name] = RejectedInput("default" if raw is None else str(raw), reason, retryable)
        self.on_change()

    def _apply_config(self, before: RunConfig, attempt: tuple[RunConfig, list[str]]) -> None:
        config, names = attempt
        if before is not self.config:  # superseded while a file was loading
            return self.on_change()
        for name in names:
            self.rejected_inputs.pop(name, None)
        current_values, self.config = self.values, config
        changes: dict[str, Value] = {
            name: config.values[name] for name in names if config.values[name] != current_values[name]
        }
        if changes and (self.simulation_controller.status.state == "failed" or not all(map(config.is_live, changes))):
            self.simulation_controller.restart(config)
        elif changes:
            explicit_names = (
                name for name in config.overrides if name in config.model.derived_defaults and config.is_live(name)
            )
            # Explicit values, so that derived defaults do not override them
            self.simulation_controller.change_parameters(
                {name: current_values[name] for name in explicit_names} | changes, config
            )
        return self.on_change()


def _build_seeded_design(preset: Preset, config: RunConfig) -> Experiment:
    seed, design = preset.experiment.seed, extract_design(preset, config)
    return replace(design, seed=generate_seed() if seed is None else seed)


def _try_edits(
    config: RunConfig, retryable_inputs: Mapping[str, str], edits: Mapping[str, object]
) -> tuple[RunConfig, list[str]]:
    """Apply `edits`, with `retryable_inputs` if they are now valid. Return the configuration and the names set."""
    try:
        return _apply_validated(config, {**retryable_inputs, **edits}), [*retryable_inputs, *edits]
    except InputError as error:
        if not retryable_inputs:
            raise
        combined_error = error
    try:
        return _apply_validated(config, edits), [*edits]
    except InputError:
        # An option of a rejected file fails alone for lack of that file, so the combined error names the real cause.
        parameters = config.model.parameters_by_name
        has_rejected_file = any(isinstance(parameters.get(name), File) for name in retryable_inputs)
        if has_rejected_file and all(type(parameters.get(name)) is Text for name in edits):
            raise combined_error from None
        raise


def _apply_validated(config: RunConfig, edits: Mapping[str, object]) -> RunConfig:
    edited = config.apply_edits(edits)
    if not all(map(config.is_live, edits)):  # a live change is validated at its step, by `validate_last_change`
        validate_edit(config.experiment, edited.experiment)
    return edited
