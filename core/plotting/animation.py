"""An animation of one run: its agents on the left, and its time series on the right.

The agents are drawn at each frame's step, as the run advances. The time series are drawn once, when the run has ended,
and each frame shows that image up to the pixel column of its step.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.experiment import Experiment
from ..experiments.runs import start_run
from ..io.atomic_write import write_atomically
from ..modelling.parameters import Whole
from ..modelling.schedule import parse_events
from ..results.output import check_not_input, check_output, is_stream, translate_write_errors
from ..results.provenance import describe_input_files
from ..results.series import Block, record_series
from .chart import Axis, Chart, Figure, Layer, Line, Rule
from .force_layout import ForceLayout
from .overrides import PageOptions
from .picture import build_frame_picture, build_picture, render_pixels
from .series import build_series_figure, recolour_platforms
from .video import Pixels, check_video_suffix, encode_video
from .world import Observer, World, describe_category, find_closed_platforms
from .world_chart import build_world_chart

ProgressCallback = Callable[[int, int], object]  # receives the number of finished frames, and the total

FRAME_COUNT = Whole("frames", 60, "The number of frames", low=2, high=300)
_DPI = 100
_WORLD_INCHES, _SERIES_INCHES = (6.4, 5.6), (3.6, 5.6)
_MAX_CHARTS = 2
_MAX_ROWS = 300  # of the time series, which is about one for each pixel column


class Animation:
    """One run and its video file. The constructor validates them and writes no files.

    Parameters
    ----------
    experiment : Experiment
        A single run.
    output_path : Path
        A .gif or .mp4 file.
    overwrite : bool
        Whether an existing file may be replaced.
    frame_count : int, optional
        The maximum number of frames. A run with fewer steps has one for each step.
    """

    def __init__(
        self, experiment: Experiment, output_path: Path, overwrite: bool = False, frame_count: int | None = None
    ) -> None:
        self.experiment, self.output_path, self._overwrite = experiment, output_path, overwrite
        frame_count = int(FRAME_COUNT.check(FRAME_COUNT.default if frame_count is None else frame_count))
        check_video_suffix(output_path)
        self._check_output()
        self._simulation = simulation = start_run(experiment)
        last_step = simulation.end if experiment.until is None else experiment.until
        if not last_step:
            raise InputError("An animation needs at least one step, but this run ends at step 0.")
        self.frame_steps: list[int] = np.unique(np.linspace(0, last_step, frame_count).round().astype(int)).tolist()
        self._events = parse_events(simulation.model, simulation.values)

    def _check_output(self) -> None:
        if is_stream(self.output_path):
            raise InputError(f"Cannot write {self.output_path}: an animation needs a regular file.")
        check_output(self.output_path, self._overwrite)
        check_not_input(self.output_path, describe_input_files(self.experiment))

    def write(self, on_progress: ProgressCallback = lambda done, total: None) -> None:
        """Run the simulation and write the file atomically.

        Parameters
        ----------
        on_progress : callable
            Called after each frame and each chunk of steps. If it raises, no file is written.
        """
        frames = self.render_frames(on_progress)
        path = self.output_path
        with translate_write_errors(path), write_atomically(path.resolve(), self._check_output) as file:
            encode_video(frames, path.suffix, file)

    def render_frames(self, on_progress: ProgressCallback) -> list[Pixels]:
        """Run the simulation, which can be done once, and return the frames. `on_progress` is as for `write`."""
        simulation, observer, layout = self._simulation, Observer(), ForceLayout()
        every = -(-self.frame_steps[-1] // _MAX_ROWS)
        blocks: list[Block] = []
        frames: list[Pixels] = []
        simulation.on_chunk = lambda: self._report_progress(on_progress, len(frames))
        for step in self.frame_steps:
            blocks += (block for block in record_series(simulation, every, step, first=0) if len(block[0]))
            if world := observer.capture_world(simulation):
                chart = build_world_chart(replace(world, closed=self._find_closed_platforms(step)), layout)
                heading = self._describe_state(blocks[-1][1][-1], world)
                frames.append(render_pixels(build_frame_picture(chart, heading, _WORLD_INCHES, _DPI)))
            else:
                frames.append(np.empty((round(_SERIES_INCHES[1] * _DPI), 0, 3), np.uint8))
            self._report_progress(on_progress, len(frames))
        inches = _SERIES_INCHES if frames[0].size else _WORLD_INCHES
        for index, image in enumerate(self._render_series(self._build_series_figure(blocks, world), inches)):
            frames[index] = np.hstack([frames[index], image])
        return frames

    def _report_progress(self, on_progress: ProgressCallback, done_count: int) -> None:
        on_progress(done_count, len(self.frame_steps))

    def _find_closed_platforms(self, step: int) -> frozenset[str]:
        events = sorted((event for event in self._events if event.start < max(step, 1)), key=lambda event: event.start)
        return find_closed_platforms((event.action, event.values) for event in events)

    def _describe_state(self, row: FloatArray, world: World) -> str:
        """Return the meaning of the phase in `row` or, in the last phase, that of the regime or another category."""
        meanings = {}
        for column, value in zip(self._simulation.columns, row, strict=True):
            category_count = len(column.categories) - (column.name == "phase")
            if 0 <= value < category_count:
                meanings[column.name] = describe_category(column.categories[int(value)], world)
        return meanings.get("phase") or meanings.get("regime") or next(iter(meanings.values()), "")

    def _build_series_figure(self, blocks: list[Block], world: World | None) -> Figure:
        """Return the model's first charts whose values vary, with a rule at each scheduled event."""
        steps, values = map(np.concatenate, zip(*blocks, strict=True))
        simulation, last_step = self._simulation, self.frame_steps[-1]
        columns = recolour_platforms(simulation.model, simulation.columns, world)
        charts = build_series_figure(simulation.model, columns, steps, values).charts
        charts = sorted(charts, key=_is_constant)[:_MAX_CHARTS]
        rules = [Rule("x", event.start) for event in self._events if 0 < event.start < last_step]
        animated_charts = []
        for chart in charts:
            lines = [layer for layer in chart.layers if isinstance(layer, Line)]
            # A label at a line's end would appear only in the last frame, so empty lines put them in the legend.
            legend_lines = [Line([], [], label=line.label, colour=line.colour) for line in lines]
            layers: list[Layer] = [*rules, *(replace(line, label="") for line in lines), *legend_lines]
            animated_charts.append(replace(chart, x=Axis("step", (0, last_step)), layers=layers))
        return Figure("", animated_charts)

    def _render_series(self, figure: Figure, inches: tuple[float, float]) -> Iterator[Pixels]:
        """Yield for each frame an image of `figure` whose lines end at the frame's step."""
        picture = build_picture(figure, PageOptions(inches))
        picture.set_dpi(_DPI)
        complete_image = render_pixels(picture)
        picture.set_layout_engine("none")
        for axes in picture.axes:
            for line in axes.lines:
                line.set_visible(line.get_transform() != axes.transData)
        image = render_pixels(picture)
        for step in self.frame_steps:
            for axes in picture.axes:
                left, bottom, _, top = np.rint(axes.bbox.padded(4).extents).astype(int)
                right = round(axes.transData.transform((step, 0))[0]) + 1
                region = np.s_[max(len(image) - top, 0) : len(image) - bottom, left:right]
                image[region] = complete_image[region]
            yield image.copy()


def _is_constant(chart: Chart) -> bool:
    return not any(np.ptp(np.nan_to_num(layer.y)) for layer in chart.layers if isinstance(layer, Line))
