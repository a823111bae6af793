"""The available exports and their writers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from socsim.errors import InputError
from socsim.experiments.command import format_command_line
from socsim.experiments.experiment import Experiment
from socsim.experiments.presets import Preset
from socsim.plotting.chart import Arrows, Bars, Chart, Figure, Heatmap, Layer, Rule
from socsim.requests import prepare_animation, prepare_run
from socsim.results.csv_writer import write_table
from socsim.results.network import export_network, get_export_paths
from socsim.results.output import check_output, create_result, translate_write_errors

from ..simulation.controller import SimulationController
from ..simulation.frame import Frame
from .task_progress import TaskProgress

if TYPE_CHECKING:
    from socsim.results.result import Result

CSV = (".csv",)


@dataclass(frozen=True)
class Export:
    """An exportable item, with its suggested file name and its writer."""

    name: str
    help: str
    stem: str  # of the suggested file name
    suffixes: tuple[str, ...]  # empty for a directory, whose writer does its own overwrite checks
    write: Callable[[Path, bool], object]  # called with the path and the overwrite flag
    files: Callable[[Path], list[Path]] = lambda path: [path]  # every output path except the sidecar
    figure: Chart | Figure | None = None  # the content of a picture
    progress: TaskProgress | None = None  # updated by a slow writer, to show a progress bar


def create_picture_export(name: str, stem: str, what: Chart | Figure) -> Export:
    """Return an export that saves a chart or figure as a picture."""

    def write_file(path: Path, overwrite: bool) -> None:
        from socsim.plotting.picture import save_picture

        check_output(path, overwrite)
        with translate_write_errors(path):
            save_picture(what, path)

    return Export(name, "For a paper, as PNG, PDF or SVG", stem, (".png", ".pdf", ".svg"), write_file, figure=what)


class ChartSelection(NamedTuple):
    """The charts that a tab offers for export."""

    title: str
    visible_charts: Sequence[Chart]  # those on the screen
    all_charts: Sequence[Chart]
    remark: str = ""


def list_picture_exports(stem: str, charts: ChartSelection, settings: str) -> list[Export]:
    """List exports of the visible charts, of all charts, and of each chart. `settings` goes in the caption."""

    def create_export(help: str, title: str, shown: Sequence[Chart]) -> Export:
        notes = dict.fromkeys(note for chart in shown for note in chart.notes)
        caption = " ".join(filter(None, [*notes, charts.remark, settings]))
        return replace(
            create_picture_export("Picture", stem, Figure(title, shown, min(len(shown), 2), caption)), help=help
        )

    exports = [create_export("What the screen shows, as PNG, PDF or SVG", charts.title, charts.visible_charts)] * bool(
        charts.visible_charts
    )
    exports += [create_export("All charts together", charts.title, charts.all_charts)] * (
        len(charts.all_charts) > len(charts.visible_charts)
    )
    return exports + [
        create_export(f"Only: {_format_chart_name(chart)}", "", [chart])
        for chart in charts.all_charts
        if len(charts.all_charts) > 1
    ]


def _format_chart_name(chart: Chart) -> str:
    """Combine the title and axis labels, because titles may be empty or duplicated."""
    axes = f"{chart.y.label} against {chart.x.label}" if chart.x.label and chart.y.label else chart.y.label
    return ", ".join(filter(None, [chart.title, axes]))


def list_run_exports(controller: SimulationController, frame: Frame, charts: ChartSelection) -> list[Export]:
    """Return the exports of the live run at `frame`."""
    stem = frame.start.model.name
    description = f"Steps 0 to {frame.step:,} as CSV, with a sidecar that repeats them"
    exports = [Export("Time series", description, f"{stem}-run", CSV, partial(_write_series, frame))]
    if frame.has_network:
        formats = (".graphml", ".gexf", ".gml", ".csv")
        description, write_file = "The present network, for Gephi or networkx", partial(_write_network, controller)
        exports.append(Export("Network", description, f"{stem}-network", formats, write_file, get_export_paths))
    if frame.world and frame.snapshots:
        description = "The charts of this moment"
        until_now = replace(frame.build_experiment_until(frame.step), until=frame.world.step)
        exports.append(
            create_chart_data_export("Present state", description, f"{stem}-state", frame.snapshots, until_now)
        )
    settings = f"Step {frame.step:,} of: {format_command_line(frame.experiment, 'run')}"
    return [*exports, _create_animation_export(frame), *list_picture_exports(f"{stem}-run", charts, settings)]


def _create_animation_export(frame: Frame) -> Export:
    from socsim.plotting.video import list_video_suffixes

    progress, suffixes = TaskProgress(), list_video_suffixes()

    def write_file(path: Path, overwrite: bool) -> None:
        experiment = replace(frame.experiment, as_stored=True)
        prepare_animation(experiment, output=path, overwrite=overwrite).write(progress.update_counts)

    formats = " or ".join(suffix[1:].upper() for suffix in suffixes)
    description = f"The whole run's people and charts for a talk, as {formats}"
    return Export("Animation", description, f"{frame.start.model.name}-run", suffixes, write_file, progress=progress)


def list_preset_exports(preset: Preset) -> list[Export]:
    """Return the exports that reproduce `preset`."""

    def write_file(output_directory: Path, overwrite: bool) -> None:
        from socsim.reproduce.recipe import build_recipe
        from socsim.reproduce.reproduction import Reproduction

        list(Reproduction([build_recipe(preset)], output_directory).run())

    description = "Picture, data and report at the preset's own values, as `socsim reproduce` makes them"
    return [Export("Whole figure", description, "figures", (), write_file)] if preset.figure else []


def list_result_exports(result: "Result", charts: ChartSelection) -> list[Export]:
    """Return the exports of a stored `result`."""
    assert result.path
    stem = result.path.stem
    exports = []
    if result.kind in ("scan", "paths", "hysteresis"):
        is_study = result.experiment and result.experiment.study
        what = "The study's answer" if is_study else "Means, spreads and probabilities at each point"
        description = f"{what}, as CSV. The runs themselves are in {result.path}"
        exports.append(Export("Summary", description, f"{stem}-summary", CSV, partial(_write_summary, result)))
    command = result.experiment and format_command_line(result.experiment, "run" if result.kind == "series" else "scan")
    unfinished = "Unfinished. " * (not result.complete)
    return [
        *exports,
        *list_picture_exports(stem, charts, f"{unfinished}From {result.path.name}" + f": {command}" * bool(command)),
    ]


def _write_summary(result: "Result", path: Path, overwrite: bool) -> None:
    from socsim.results.csv_writer import write_csv
    from socsim.studies.summary import summarise

    if result.path and path.exists() and path.samefile(result.path):
        raise InputError(f"{path} holds the runs themselves. Choose another name.")
    summary = summarise(result)
    with create_result(path, "summary", result.experiment, overwrite=overwrite) as stream:
        write_csv(stream, summary)


def _write_series(frame: Frame, path: Path, overwrite: bool) -> None:
    """Replay the run to write every step, because the in-memory history is downsampled."""
    experiment = replace(frame.build_experiment_until(frame.step), until=frame.step, as_stored=True)
    prepare_run(experiment, output=path, overwrite=overwrite, logs_advice=False).write()


def _write_network(controller: SimulationController, path: Path, overwrite: bool) -> None:
    if (network := controller.inspect_run(lambda run: run.simulation.network()).result()) is None:
        raise InputError("This run has no network.")
    export_network(network, path, overwrite)


def create_chart_data_export(
    name: str, description: str, stem: str, charts: Sequence[Chart], experiment: Experiment
) -> Export:
    """Create an export of the charts' data as one tidy table."""

    def write_file(path: Path, overwrite: bool) -> None:
        with create_result(path, "points", experiment, overwrite=overwrite) as stream:
            rows = (
                (chart.title, *row) for chart in charts for layer in chart.layers for row in _iter_layer_rows(layer)
            )
            write_table(stream, ("chart", "series", "x", "y", "value", "dx", "dy"), rows)

    return Export(name, f"{description}, as CSV", stem, CSV, write_file)


def _iter_layer_rows(layer: Layer) -> Iterator[tuple[object, ...]]:
    if isinstance(layer, Rule):
        return
    x, y = np.asarray(layer.x), np.asarray(layer.y)
    parts: tuple[ArrayLike, ...] = (x, y, np.nan, np.nan, np.nan)
    match layer:
        case Heatmap():
            parts = (x, y[:, None], layer.values, np.nan, np.nan)
        case Bars():
            parts = (x, y, y - np.asarray(layer.base), np.nan, np.nan)
        case Arrows():
            parts = (x, y, np.nan, layer.dx, layer.dy)
    yield from ((layer.label or type(layer).__name__.lower(), *row) for row in np.broadcast(*parts))
