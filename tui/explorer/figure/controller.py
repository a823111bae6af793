"""Computes a preset's figure in the background, and redraws it from partial results."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from socsim.errors import InputError
from socsim.experiments.presets import Preset
from socsim.plotting.chart import Figure

from ...progress import RemainingTimeEstimator
from ..workers import CpuBudget, LatestTaskWorker

if TYPE_CHECKING:
    from socsim.reproduce.drawing import ChartCache
    from socsim.reproduce.recipe import Recipe
    from socsim.results.result import Result
    from socsim.scans.writer import Progress

AUTO_RUN_LIMIT_SECONDS = 15  # a scan with more remaining time runs only on request
_DRAWING_CPU_FRACTION = 0.15


class FigureController:
    """Computes one preset's figure. The worker assigns each attribute atomically, then calls `on_change`."""

    def __init__(self, preset: Preset, on_change: Callable[[], object]) -> None:
        self.preset, self._on_change = preset, on_change
        self.figure: Figure | None = None
        self.progress: Progress | None = None
        self.seconds_left: float | None = None
        self.error_message = ""
        self.started = self.complete = False
        self._temporary_directory: Path | None = None
        self._results: dict[str, Result] = {}
        self._layer_cache: ChartCache = {}
        self._stop_event, self._closed = threading.Event(), False
        self._worker = LatestTaskWorker()

    @property
    def running(self) -> bool:
        return self._worker.busy

    def start(self, requested: bool) -> None:
        """Start or resume. Unless `requested`, stop at a part that exceeds `AUTO_RUN_LIMIT_SECONDS`."""
        if not (self.running or self.complete):
            self.started, self.error_message, self._stop_event = True, "", threading.Event()
            self._worker.submit(
                partial(self._build_figure, requested), lambda _: self._finish_task(), self._finish_task
            )

    def stop(self) -> None:
        self._stop_event.set()

    def close(self) -> None:
        self._closed = True
        self.stop()
        if not self.running:
            self._remove_directory()

    def wait(self, timeout: float) -> None:
        """After `close`, wait up to `timeout` seconds for the worker, then remove the temporary directory."""
        self._worker.wait(timeout)
        self._remove_directory()

    def _remove_directory(self) -> None:
        if self._temporary_directory:
            shutil.rmtree(self._temporary_directory, ignore_errors=True)

    def _build_figure(self, requested: bool) -> None:
        from socsim.reproduce.data import StopRequestedError
        from socsim.reproduce.drawing import check_charts, list_drawn_parts
        from socsim.reproduce.recipe import build_recipe

        with suppress(StopRequestedError):
            check_charts(recipe := build_recipe(self.preset))
            self._temporary_directory = self._temporary_directory or Path(tempfile.mkdtemp(prefix="socsim-figure-"))
            self._draw_figure(recipe, finished=False)
            for index, name in enumerate(list_drawn_parts(recipe)):
                self._compute_part(recipe, name, self._temporary_directory / f"{index}.csv", requested)
            self._draw_figure(recipe, finished=True)
            self.complete = True

    def _finish_task(self, error_message: str = "") -> None:
        self.error_message = error_message
        if self._closed:
            self._remove_directory()
        self._on_change()

    def _compute_part(self, recipe: "Recipe", name: str, path: Path, requested: bool) -> None:
        from socsim.reproduce.data import DataFile
        from socsim.results.loading import open_result

        budget, estimator, start_time = CpuBudget(), RemainingTimeEstimator(), time.monotonic()

        def read_result() -> None:
            with suppress(InputError, OSError):  # the file has no rows yet
                if len(result := open_result(path)) and len(result) != len(self._results.get(name, ())):
                    self._results[name] = result
                    self._draw_figure(recipe, finished=False)

        def report_progress(progress: "Progress") -> None:
            self.progress, self.seconds_left = progress, estimator.estimate_seconds(progress)
            if not requested and (self.seconds_left or (time.monotonic() - start_time) / 2) > AUTO_RUN_LIMIT_SECONDS:
                self._stop_event.set()
            if progress.done and budget.is_available(_DRAWING_CPU_FRACTION):
                with budget.charge_time(_DRAWING_CPU_FRACTION):
                    read_result()
            self._on_change()

        self.progress = self.seconds_left = None
        try:
            DataFile(recipe.parts[name], path, overwrite=True, workers=None, scheduler="").generate(
                report_progress, self._stop_event
            )
        finally:
            read_result()

    def _draw_figure(self, recipe: "Recipe", finished: bool) -> None:
        from socsim.reproduce.drawing import build_recipe_figure

        try:
            self.figure = build_recipe_figure(recipe, self._results, self._layer_cache)
        except InputError:  # too few rows so far
            if finished:
                raise
        self._on_change()
