"""Runs the live simulation on a worker. Other threads enqueue requests and read the latest `Status`."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, TypeVar

from socsim.errors import InputError
from socsim.modelling.parameters import Value

from ..run_config import RunConfig
from ..workers import LatestTaskWorker, format_error
from .changes import Change
from .frame import Frame
from .live_run import LiveRun
from .plan import RunPlan

T = TypeVar("T")
State = Literal["starting", "running", "seeking", "paused", "finished", "failed"]

SPEEDS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, math.inf)  # steps per second
MIN_PLAYBACK_SECONDS = 30  # minimum duration of a full run at the default speed
FRAME_SECONDS = 0.1
SEEK_TIMEOUT_SECONDS = 1.0  # how long a request waits for a pending seek before abandoning it
CPU_FRACTION_AT_TOP_SPEED, CPU_FRACTION_WHEN_THROTTLED = 0.03, 0.25  # For history rows, and separately for snapshots.

_log = logging.getLogger("socsim.explorer")


@dataclass(frozen=True)
class Status:
    """A snapshot of the live run's state, for the UI thread."""

    state: State = "starting"
    frame: Frame | None = None
    speed: float = 0.0  # requested steps per second
    rate: float = 0.0  # measured steps per second
    error_message: str = ""
    processed_count: int = 0  # requests that this status reflects


class SimulationController:
    """Advances, pauses and seeks a `LiveRun` on a worker thread."""

    def __init__(self, config: RunConfig, on_status: Callable[[], object]) -> None:
        """No run starts before `restart`. `on_status` is called on the worker thread."""
        self.status = Status()
        self.pinned: Frame | None = None  # the run to compare with
        self.selected_agent: int | None = None  # the selected agent's row index
        self._on_status = on_status
        self._requests: deque[Callable[[], object]] = deque()
        self._wake = threading.Event()
        self._request_count = self._processed_count = 0
        self._closed = False
        self._latest_config: RunConfig | None = None
        self._requested_plan, self._plan_request_count = RunPlan(config), 0  # of the last restart or replay
        self._run: LiveRun | None = None
        self._state: State = "starting"
        self._error_message = ""
        self._speed, self._speed_chosen = 0.0, False
        self._stop_step: float = 0
        self._target_step: int | None = None  # of the pending seek
        self._pause_at = math.inf
        self._pacing_origin = self._last_frame = (0.0, 0)  # (time, step) pairs
        self._rate = 0.0
        self._worker = LatestTaskWorker()

    # Requests, which do not block.

    @property
    def is_synced(self) -> bool:
        return self.status.processed_count == self._request_count and self.status.state != "seeking"

    def restart(self, config: RunConfig, *, reset_playback: bool = False) -> None:
        """Restart with `config`. `reset_playback` also resets the pause state and the speed."""
        self._latest_config, self.selected_agent = config, None if reset_playback else self.selected_agent
        self._enqueue(lambda: self._start_run(config, reset_playback))
        self._requested_plan, self._plan_request_count = RunPlan(config), self._request_count

    def replay_plan(self, plan: RunPlan, *, keep_step: bool = True) -> None:
        """Restart with `plan`, and seek to the current step if `keep_step` is true."""
        self._latest_config = plan.config
        self._enqueue(lambda: self._replay_plan(plan, keep_step))
        self._requested_plan, self._plan_request_count = plan, self._request_count

    def get_plan(self) -> RunPlan:
        """Return the plan of the current run, or of the run that is about to start."""
        status = self.status
        if status.frame is None or status.processed_count < self._plan_request_count:
            return self._requested_plan
        return RunPlan(status.frame.initial_config, status.frame.changes)

    def change_parameters(self, values: Mapping[str, Value], config: RunConfig) -> None:
        """Apply `values` to the run. If they cannot take effect mid-run, restart with `config`."""
        self._enqueue(lambda: self._apply_change(values, config))

    def perform_action(self, action: str, given: Mapping[str, object]) -> None:
        self._enqueue(lambda: self._apply_action(action, given))

    def seek_to(self, step: int) -> None:
        """Seek to `step`, in the past or the future, and pause."""
        self._enqueue(lambda: self._set_target(lambda now: step))

    def seek_by(self, steps: int) -> None:
        self._enqueue(lambda: self._set_target(lambda now: now + steps))

    def seek_nearest(self, steps: Sequence[int], direction: int) -> None:
        """Seek to the next of `steps`, or to the previous one if `direction` is negative."""
        nearest = max if direction < 0 else min
        self._enqueue(
            lambda: self._set_target(lambda now: nearest((s for s in steps if (s - now) * direction > 0), default=now))
        )

    def run_until(self, step: float) -> None:
        """Run until `step`, then pause."""
        self._enqueue(lambda: self._run_until(step))

    def select_agent(self, row: int | None) -> None:
        """Select the agent in `row` of the agent table. None clears the selection."""
        self.selected_agent = row
        self._enqueue(bool)

    def toggle_pause(self) -> None:
        self._enqueue(self._toggle_pause)

    def shift_speed(self, offset: int) -> None:
        self._enqueue(lambda: self._shift_speed(offset))

    def set_speed(self, speed: float) -> None:
        """Set the entry of `SPEEDS` that is closest to `speed`."""
        nearest = min(SPEEDS, key=lambda each: abs(math.log(min(each, 1e5) / speed)))
        self._enqueue(lambda: self._shift_speed(SPEEDS.index(nearest) - SPEEDS.index(self._speed or 1)))

    def inspect_run(self, read: Callable[[LiveRun], T]) -> Future[T]:
        """Return a future for `read(run)`, which is called on the worker thread between two steps."""
        future: Future[T] = Future()

        def resolve_future() -> None:
            try:
                if (run := self._finish_seek()) is None:
                    raise InputError("No run has started.")
                future.set_result(read(run))
            except Exception as error:
                future.set_exception(error)

        self._enqueue(resolve_future)
        return future

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _enqueue(self, request: Callable[[], object]) -> None:
        self._request_count += 1
        self._requests.append(request)
        self._wake.set()
        self._worker.submit(self._run_loop, None, _log.error)

    # Methods that run on the worker thread.

    def _run_loop(self) -> None:
        """Process requests and advance the run, until there is nothing to do."""
        while not self._closed:
            self._wake.clear()
            try:
                if self._requests:
                    self._process_requests()
                elif self._run and self._target_step is not None:
                    self._seek(self._run, self._target_step)
                elif self._run and self._state == "running":
                    self._advance_chunk(self._run)
                else:
                    return
            except Exception as error:  # a user's model may raise any exception
                self._run = None
                self._target_step = None
                self._state = "failed"
                self._error_message = format_error(error)
                self._publish_status(self.status.frame)

    def _process_requests(self) -> None:
        while self._requests and not self._closed:
            self._processed_count += 1
            self._requests.popleft()()
        if self._run and self._target_step is not None:
            self._run.restore_nearest(self._target_step)
        if self._run:
            self._pacing_origin = (time.monotonic(), self._run.simulation.step)
        if self._target_step is None:
            self._publish_frame()

    def _start_run(
        self, config: RunConfig, reset_playback: bool = False, changes: Sequence[Change] | None = None
    ) -> None:
        self._run, self._error_message, self._rate = None, "", 0.0  # two large runs might not fit in memory
        self._target_step, self._pause_at = None, math.inf
        self._speed_chosen &= not reset_playback
        if reset_playback or self._state != "paused":
            self._state = "running"
        if config is not self._latest_config:
            return
        if changes is None:
            self.status = Status(speed=self._speed)
            self._on_status()
        self._run = LiveRun(config, changes or ())
        self._stop_step, self._last_frame = self._run.end_step, (time.monotonic(), 0)
        if not self._speed_chosen:
            self._speed = max(
                speed for speed in SPEEDS if speed <= min(max(10, self._stop_step / MIN_PLAYBACK_SECONDS), 500)
            )

    def _replay_plan(self, plan: RunPlan, keep_step: bool) -> None:
        step = self._run.simulation.step if self._run else 0
        step, has_finished = step if self._target_step is None else self._target_step, self._state == "finished"
        self._start_run(plan.config, changes=plan.changes)
        if keep_step:  # if a later request superseded this one, it inherits the target
            self._target_step, self._state = step, "paused" if has_finished else self._state

    def _set_target(self, target: Callable[[int], int]) -> None:
        """Set the seek target. Of consecutive requests, only the last target is sought."""
        if run := self._run:
            self._target_step = max(target(run.simulation.step if self._target_step is None else self._target_step), 0)
            self._state, self._pause_at = "paused", math.inf

    def _advance_towards(self, run: LiveRun, target: int) -> None:
        """Advance one chunk towards `target`."""
        run.restore_nearest(target)
        run.advance(min(target - run.simulation.step, run.simulation.chunk_steps), CPU_FRACTION_WHEN_THROTTLED)
        if run.simulation.step > self._stop_step:
            self._stop_step = math.inf
        if run.simulation.step == target:
            self._target_step, self._pacing_origin = None, (time.monotonic(), target)
            self._state = "finished" if target == self._stop_step else self._state

    def _finish_seek(self) -> LiveRun | None:
        """Complete the pending seek, or abandon it after `SEEK_TIMEOUT_SECONDS`, and return the run."""
        deadline = time.monotonic() + SEEK_TIMEOUT_SECONDS
        while self._run and self._target_step is not None and time.monotonic() < deadline:
            self._advance_towards(self._run, self._target_step)
        self._target_step = None
        return self._run

    def _apply_change(self, values: Mapping[str, Value], config: RunConfig) -> None:
        if not (run := self._finish_seek()):
            return
        try:
            self._apply_intervention(run, lambda: run.change_parameters(values, config))
        except InputError as error:
            idle = {name: value for name, value in values.items() if value != run.simulation.values[name]}
            if amended := run.rebase_on_values(idle):  # as initial values
                self._latest_config = amended[0]
                del run
                self._replay_plan(RunPlan(amended[0], tuple(amended[1])), keep_step=True)
                return
            reasons = [
                f"{name} cannot act now: {run.idle[name].partition('. ')[0]}." for name in idle if name in run.idle
            ]
            _log.warning("%s The run starts again with the new value.", reasons[0] if reasons else error)
            self.pinned, self._latest_config = run.capture_frame(), config
            del run
            self._start_run(config)

    def _apply_action(self, action: str, given: Mapping[str, object]) -> None:
        if run := self._finish_seek():
            try:
                self._apply_intervention(run, lambda: run.perform_action(action, given))
            except InputError as error:
                _log.warning("%s", error)

    def _apply_intervention(self, run: LiveRun, change: Callable[[], None]) -> None:
        """Apply `change`. If it discards later steps, pin the previous branch."""
        old = run.capture_frame() if run.simulation.step < run.max_step else None
        change()
        if old and run.max_step < old.max_step:
            self.pinned, self._stop_step = old, run.end_step if run.max_step < run.end_step else math.inf
        if self._state == "finished":
            self._toggle_pause()

    def _toggle_pause(self) -> None:
        is_long_seek = self.status.state == "seeking" and self._target_step is not None
        self._target_step = None if is_long_seek else self._target_step
        self._finish_seek()
        if self._state == "finished":
            self._stop_step = math.inf
        if self._state != "failed":
            self._state = "paused" if self._state == "running" or is_long_seek else "running"

    def _run_until(self, step: float) -> None:
        if (run := self._finish_seek()) and step > run.simulation.step:
            self._state, self._pause_at = "running", step
            self._stop_step = (
                math.inf
                if run.simulation.step >= self._stop_step or self._stop_step < step < math.inf
                else self._stop_step
            )

    def _shift_speed(self, offset: int) -> None:
        now = SPEEDS.index(self._speed) if self._speed else 0
        self._speed, self._speed_chosen = SPEEDS[min(max(now + offset, 0), len(SPEEDS) - 1)], True

    @property
    def _cpu_fraction(self) -> float:
        return CPU_FRACTION_AT_TOP_SPEED if self._speed == math.inf else CPU_FRACTION_WHEN_THROTTLED

    @property
    def _frame_seconds(self) -> float:
        return FRAME_SECONDS * (2 if self._speed == math.inf else 1)

    def _seek(self, run: LiveRun, target: int) -> None:
        self._advance_towards(run, target)
        if self._target_step is None:
            self._publish_frame()
        elif time.monotonic() >= max(self._pacing_origin[0], self._last_frame[0]) + 3 * FRAME_SECONDS:
            self._last_frame, run.selected_agent = (time.monotonic(), run.simulation.step), self.selected_agent
            self.status = Status(
                "seeking",
                run.capture_frame(CPU_FRACTION_AT_TOP_SPEED),
                self._speed,
                processed_count=self._processed_count,
            )
            self._on_status()

    def _advance_chunk(self, run: LiveRun) -> None:
        """Advance by at most one chunk of the due steps, or sleep if too few are due."""
        simulation, now = run.simulation, time.monotonic()
        due_steps = math.inf
        if self._speed < math.inf:
            due_steps = self._pacing_origin[1] + (now - self._pacing_origin[0]) * self._speed - simulation.step
            if due_steps > self._speed:  # the model is too slow; drop the backlog
                self._pacing_origin, due_steps = (now - 1, simulation.step), self._speed
        if steps := int(min(due_steps, simulation.chunk_steps, min(self._stop_step, self._pause_at) - simulation.step)):
            run.advance(steps, self._cpu_fraction)
        if simulation.step >= min(self._stop_step, self._pause_at):
            self._state, self._pause_at = "finished" if simulation.step >= self._stop_step else "paused", math.inf
            self._publish_frame()
        elif simulation.step > self._last_frame[1] and time.monotonic() >= self._last_frame[0] + self._frame_seconds:
            self._publish_frame()
        elif due_steps < simulation.chunk_steps:
            self._wake.wait(FRAME_SECONDS / 4)

    def _publish_frame(self) -> None:
        if self._run is None:
            return self._publish_status(self.status.frame)
        now, step = time.monotonic(), self._run.simulation.step
        if self._state == "running" and step > self._last_frame[1]:
            rate = (step - self._last_frame[1]) / (now - self._last_frame[0])
            self._rate = 0.7 * self._rate + 0.3 * rate if self._rate else rate
        self._last_frame, self._run.selected_agent = (now, step), self.selected_agent
        return self._publish_status(self._run.capture_frame(self._cpu_fraction if self._state == "running" else None))

    def _publish_status(self, frame: Frame | None) -> None:
        self.status = Status(self._state, frame, self._speed, self._rate, self._error_message, self._processed_count)
        self._on_status()
