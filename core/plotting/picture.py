"""Rendering of charts to matplotlib figures and PNG, PDF or SVG files, without pyplot or a display."""

import io
import math
import os
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

# Rendering to files needs no backend, but importing matplotlib fails if MPLBACKEND names one that is not installed.
# Jupyter sets it for every subprocess. A valid value is restored afterwards, for the user's own figures.
if "matplotlib" not in sys.modules and os.environ.get("MPLBACKEND"):
    _backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend

import matplotlib
import numpy as np
from matplotlib.artist import Artist, getp
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as MatplotlibFigure
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from numpy.typing import NDArray

from ..errors import InputError
from ..io.atomic_write import write_atomically
from ..results.output import is_stream
from .chart import Arrows, Chart, Figure, GridCell, Heatmap, sanitize_label
from .overrides import PageOptions
from .subplot import count_fitting_characters, fill_axes, get_font_size

FORMATS = ("png", "pdf", "svg")
_MAX_LEGEND_ENTRIES = 16
_FONT_SIZE = 9
_BEST_ASPECT_RATIO = 1.4  # of a chart, as width over height
_CORNER_CELL_SIZE = (2.3, 2.1)  # in inches
_PLAIN_TEXT = {"text.parse_math": False, "text.usetex": False}  # a dollar sign in a user's label is literal
_STYLE = {
    **_PLAIN_TEXT,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "legend.frameon": False,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
}
_SAVE_SETTINGS = {
    "pdf.fonttype": 42,  # journals reject Type 3 fonts
    "svg.hashsalt": "socsim",
    "agg.path.chunksize": 10_000,
}
_METADATA_WITHOUT_DATE: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
_SETTINGS_LOCK = threading.RLock()  # matplotlib's rcParams are process-wide


class Picture(MatplotlibFigure):
    """A matplotlib figure that displays in a notebook, and saves with fonts that journals accept."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _use_settings(_SAVE_SETTINGS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return _encode_figure(self, "png", 110)


def get_picture_format(path: Path) -> str:
    """Return the image format for the suffix of `path`. Raise InputError if it is not in `FORMATS`."""
    if (file_format := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"Unknown picture format for {path.name!r}. The name must end in .png, .pdf or .svg.")
    return file_format


def build_picture(source: Chart | Figure, page: PageOptions = PageOptions()) -> Picture:  # noqa: B008
    """Render the chart or figure `source` to a new matplotlib figure, with the size and font size of `page`."""
    with _use_settings(_STYLE | _build_font_settings(page.font_size or _FONT_SIZE)):
        picture = _compose_figure(Figure("", [source]) if isinstance(source, Chart) else source, page.size)
        if page != PageOptions():
            _check_layout_fits(picture)
    return picture


def build_frame_picture(chart: Chart, heading: str, size: tuple[float, float], dpi: int) -> Picture:
    """Render a chart without a y axis between fixed margins, so that it has the same position in every frame.

    Parameters
    ----------
    chart : Chart
        The chart of one frame.
    heading : str
        A line of text above the chart's title.
    size : tuple of float
        The width and height in inches.
    dpi : int
        The resolution in pixels per inch.
    """
    with _use_settings(_STYLE | _build_font_settings(_FONT_SIZE)):
        picture = Picture(size, dpi)
        picture.set_layout_engine("none")
        bottom = 0.11 if chart.x.ticks else 0.07
        axes = picture.add_axes((0.02, bottom, 0.95, 0.88 - bottom))
        entries = fill_axes(axes, chart, size)
        column_count = min(max(len(entries), 1), 5)
        _add_legend(
            axes,
            entries,
            ncols=column_count,
            loc="lower left",
            bbox_to_anchor=(0.02, 0.01),
            bbox_transform=picture.transFigure,
        )
        max_length = count_fitting_characters(size[0], "axes.titlesize")
        heading = textwrap.shorten(sanitize_label(heading), max_length, placeholder="…")
        picture.text(0.02, 0.98, heading, va="top", fontweight="bold", fontsize=get_font_size("axes.titlesize") + 1)
    return picture


def build_screen_picture(source: Chart | Figure, size: tuple[float, float], dpi: float) -> Picture:
    """Render a chart or figure for the screen, where a size that is too small for its text is no error.

    Parameters
    ----------
    source : Chart or Figure
        The content to render.
    size : tuple of float
        The width and height in inches.
    dpi : float
        The resolution in pixels per inch.
    """
    with _use_settings(_STYLE | _build_font_settings(_FONT_SIZE) | {"figure.dpi": dpi}):
        return _compose_figure(Figure("", [source]) if isinstance(source, Chart) else source, size)


def render_pixels(picture: Picture) -> NDArray[np.uint8]:
    """Return `picture` at its own resolution, as an RGB array of shape (height, width, 3)."""
    canvas = FigureCanvasAgg(picture)
    with _use_settings(_SAVE_SETTINGS):
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def to_axes_list(ax: object) -> list[Axes]:
    """Return `ax` as a flat list. Raise TypeError unless it is a matplotlib Axes or a sequence of them."""
    axes_list = list(np.ravel(np.array(ax, object)))
    if not axes_list or not all(isinstance(axes, Axes) for axes in axes_list):
        raise TypeError(f"ax must be matplotlib's axes or a list of them, not {ax!r}.")
    return axes_list


def draw_into_axes(figure: Figure, axes_list: Sequence[Axes], font_size: float | None = None) -> MatplotlibFigure:
    """Draw charts into existing axes, in the user's style and with legends inside, and return their figure.

    Parameters
    ----------
    figure : Figure
        The charts. Its title and caption go on the first axes.
    axes_list : sequence of matplotlib.axes.Axes
        One for each chart. Charts beyond the last one are not drawn.
    font_size : float, optional
        In points. By default, the sizes in rcParams.
    """
    first, *others = figure.charts
    charts = [replace(first, title=figure.title or first.title), *others]
    with _use_settings(_PLAIN_TEXT | (_build_font_settings(font_size) if font_size else {})):
        for axes, chart in zip(axes_list, charts, strict=False):
            width, height = (side / axes.figure.dpi for side in axes.bbox.size)
            for label in (axes.xaxis.label, axes.yaxis.label):  # they were created under other rcParams
                label.set(fontsize=get_font_size("axes.labelsize"), parse_math=False, usetex=False)
            if entries := fill_axes(axes, chart, (width, height)):
                _add_legend(
                    axes, entries, loc="best", fontsize=0.85 * get_font_size("legend.fontsize"), handlelength=1.5
                )
        if figure.caption:
            axes = axes_list[0]
            caption = textwrap.fill(
                sanitize_label(figure.caption),
                count_fitting_characters(axes.bbox.width / axes.figure.dpi, "legend.fontsize"),
            )
            style: dict[str, Any] = {"va": "top", "color": "#555555", "fontsize": get_font_size("legend.fontsize")}
            axes.annotate(caption, (0, 0), (0, -4), ("axes fraction", axes.xaxis.label), "offset points", **style)
    return axes_list[0].figure.figure  # the axes may be in a subfigure


def render_picture(source: Chart | Figure | MatplotlibFigure, file_format: str, dpi: int = 200) -> bytes:
    """Return the contents of an image file.

    Parameters
    ----------
    source : Chart, Figure or matplotlib.figure.Figure
        The content to render.
    file_format : str
        One of `FORMATS`.
    dpi : int
        The resolution in pixels per inch.
    """
    return _encode_figure(source if isinstance(source, MatplotlibFigure) else build_picture(source), file_format, dpi)


def save_picture(source: Chart | Figure | MatplotlibFigure, path: Path, dpi: int = 200) -> None:
    """Render an image and write it to a file atomically. The file is not modified if rendering or writing fails.

    Parameters
    ----------
    source : Chart, Figure or matplotlib.figure.Figure
        The content to render.
    path : Path
        The file to create or replace. Its suffix selects the format.
    dpi : int
        The resolution in pixels per inch.
    """
    content = render_picture(source, get_picture_format(path), dpi)
    with path.open("wb") if is_stream(path) else write_atomically(path.resolve()) as file:
        file.write(content)


def _encode_figure(matplotlib_figure: MatplotlibFigure, file_format: str, dpi: int) -> bytes:
    content = io.BytesIO()
    with _use_settings(_SAVE_SETTINGS):
        matplotlib_figure.savefig(content, format=file_format, dpi=dpi, metadata=_METADATA_WITHOUT_DATE[file_format])
    return content.getvalue()


@contextmanager
def _use_settings(settings: Mapping[Any, Any]) -> Iterator[None]:
    with _SETTINGS_LOCK, matplotlib.rc_context(dict(settings)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield


def _build_font_settings(size: float) -> dict[str, Any]:
    sizes = dict.fromkeys(("font.size", "axes.labelsize", "xtick.labelsize", "ytick.labelsize"), size)
    return sizes | {"axes.titlesize": size * 9.5 / 9, "legend.fontsize": size * 8 / 9}


def _check_layout_fits(picture: Picture) -> None:
    """Raise InputError if the text leaves no space for the axes at this size."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        try:
            picture.draw_without_rendering()
        except UserWarning:
            raise InputError(
                "The picture's text leaves no room for its charts. Give a larger size or a smaller font size, "
                "or leave out the notes."
            ) from None


def _compose_figure(figure: Figure, size: tuple[float, float] | None) -> Picture:
    count, font_scale = max(len(figure.charts), 1), get_font_size("font.size") / _FONT_SIZE
    column_count = max(1, min(figure.columns, count))
    if size:
        candidates = [columns for columns in range(1, count + 1) if not count % columns or columns == column_count]
        column_count = min(
            candidates, key=lambda n: abs(math.log(size[0] / n / size[1] * math.ceil(count / n) / _BEST_ASPECT_RATIO))
        )
    cells = figure.cells or _fill_grid(len(figure.charts), column_count)
    row_count = max((cell.row + 1 for cell in cells), default=1)
    column_count = max((cell.column + cell.column_span for cell in cells), default=1)
    column_width = _CORNER_CELL_SIZE[0] if figure.cells else 3.5
    width = size[0] if size else 6.4 if column_count == 1 else max(8.4, column_width * column_count)
    caption = textwrap.fill(sanitize_label(figure.caption), max(int(width * 16.5 / font_scale), 8))
    title_height = 0.3 if figure.title else 0
    text_height = font_scale * (title_height + 0.15 * len(caption.splitlines()))
    row_height = 3.5 if column_count > 1 else 2.7 if row_count > 1 else 5.8 if _has_plane_layer(figure) else 4.0
    height = size[1] if size else (_CORNER_CELL_SIZE[1] if figure.cells else row_height) * row_count + text_height
    picture = Picture((width, height), layout="constrained")
    legends = []
    for chart, cell in zip(figure.charts, cells, strict=True):
        first_index = cell.row * column_count + cell.column + 1
        axes = picture.add_subplot(row_count, column_count, (first_index, first_index + cell.column_span - 1))
        inches = width / column_count * cell.column_span
        axes_size = inches - 0.7 * font_scale, max((height - text_height) / row_count - font_scale, 0.1)
        legends.append((axes, fill_axes(axes, chart, axes_size), inches))
    if (
        row_count == 1
        and column_count > 1
        and all(_has_same_colours(entries, legends[0][1]) for _, entries, _ in legends)
    ):
        legends = [(legends[0][0], legends[0][1], width)]
    for axes, entries, inches in legends:
        if entries:
            _add_legend_below(axes, entries, inches, font_scale, shared=len(legends) < len(figure.charts))
    if figure.title:
        title = textwrap.fill(sanitize_label(figure.title), max(int(width * 10 / font_scale), 8))
        picture.suptitle(title, x=0.01, ha="left", fontweight="bold")
    if caption:
        picture.supxlabel(caption, x=0.01, ha="left", fontsize=get_font_size("legend.fontsize"), color="#555555")
    return picture


def _fill_grid(chart_count: int, column_count: int) -> list[GridCell]:
    """Return cells that fill a grid row by row. The first chart spans the cells that would be left over."""
    unused_count = -chart_count % column_count
    cells = [GridCell(*divmod(index + unused_count, column_count)) for index in range(1, chart_count)]
    return [GridCell(0, 0, unused_count + 1), *cells][:chart_count]


def _has_plane_layer(figure: Figure) -> bool:
    """Return whether `figure` has a heat map or vector field, which needs a nearly square aspect ratio."""
    return any(isinstance(layer, Heatmap | Arrows) for chart in figure.charts for layer in chart.layers)


def _has_same_colours(entries: dict[str, Artist], others: dict[str, Artist]) -> bool:
    def get_colours(legend: dict[str, Artist]) -> dict[str, object]:
        return {
            label: getp(handle, "facecolor" if isinstance(handle, Patch) else "color")
            for label, handle in legend.items()
        }

    return get_colours(entries) == get_colours(others)


def _add_legend(axes: Axes, entries: dict[str, Artist], **options: Any) -> Legend:
    labels = list(entries)[:_MAX_LEGEND_ENTRIES]
    title = f"the first {len(labels)} of {len(entries)}" if len(entries) > len(labels) else None
    return axes.legend([entries[label] for label in labels], labels, title=title, **options)


def _count_legend_columns(lengths: Sequence[int], max_characters: float) -> int:
    """Return the number of columns in which entries of `lengths` need the fewest rows within `max_characters`."""
    for row_count in range(1, len(lengths)):
        column_count = math.ceil(len(lengths) / row_count)
        if sum(column.max() for column in np.array_split(lengths, column_count)) <= max_characters:  # as matplotlib
            return column_count
    return 1


def _add_legend_below(axes: Axes, entries: dict[str, Artist], inches: float, font_scale: float, shared: bool) -> None:
    """Add a legend below `axes`, where it covers no data. A `shared` legend is centred on the figure."""
    page, lengths = axes.figure, [len(label) + 6 for label in list(entries)[:_MAX_LEGEND_ENTRIES]]
    below = axes.transAxes + ScaledTranslation(0, -0.12 - 0.33 * font_scale, page.dpi_scale_trans)
    legend = _add_legend(
        axes,
        entries,
        ncols=_count_legend_columns(lengths, (inches / font_scale - 0.7) * 16),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=blended_transform_factory(page.transSubfigure, below) if shared else below,
    )
    if shared:  # the layout would assign its width to one chart, so reserve only its height, with a blank label
        legend.set_in_layout(False)
        axes.annotate(
            " ",
            (0, 0),
            xycoords=below,
            xytext=(0, -legend.get_window_extent().height * 72 / page.dpi),
            textcoords="offset points",
            annotation_clip=False,
        )
