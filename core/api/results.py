"""Opening, summarising and plotting results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..requests import AnyPath
from ..results.loading import build_result_from_frame, open_result
from ..results.output import check_output, translate_write_errors
from ..results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


def load(path: AnyPath) -> Result:
    """Open a result file, even one that is unfinished, has lost its sidecar or was saved again by a spreadsheet.

    Parameters
    ----------
    path : path
        The CSV file, or its sidecar.

    Returns
    -------
    Result

    Examples
    --------
    >>> _ = socsim.scan("platform", mu=[0.3, 0.8], steps=100, output="two.csv")
    >>> socsim.load("two.csv")["mu"].tolist()
    [0.3, 0.8]
    """
    return open_result(path)


def summarise(
    result: "Result | AnyPath | DataFrame",
    by: str | Sequence[str] | None = None,
    *,
    bins: int | None = None,
    against: str | None = None,
) -> Result:
    """Compute a scan's means and regime probabilities at each point, with 95% intervals.

    Parameters
    ----------
    result : Result, path or data frame
        The scan. A pandas or polars frame needs the columns of a scan, but may hold any selection of its rows.
        With `every`, the summary has a row for each point and step.
    by : str or list of str, optional
        The parameters that tell points apart. Runs are pooled over the others. The default is those of the grid.
    bins : int, optional
        Into how many ranges to cut a parameter that has more values than that.
    against : str, optional
        In a paired scan, the parameter whose first value is the control. The default is the first that is varied.

    Returns
    -------
    Result

    Examples
    --------
    >>> runs = socsim.scan("platform", mu=[0.3, 1], steps=1000, replicates=5, seed=1)
    >>> socsim.summarise(runs)["regime_segregated"].tolist()
    [1.0, 0.0]
    """
    from ..studies import summary

    names = by.replace(",", " ").split() if isinstance(by, str) else by
    return summary.summarise(as_result(result, streams_paths=True), names, bins=bins, against=against)


def plot(
    result: Result | AnyPath | Sequence[Result | AnyPath],
    path: AnyPath | None = None,
    *,
    x: str = "",
    y: str | Sequence[str] = "",
    by: str = "",
    kind: str = "",
    title: str = "",
    size: tuple[float, float] | str | None = None,
    font_size: float | None = None,
    notes: bool = True,
    ax: "Axes | Sequence[Axes] | None" = None,
    overwrite: bool = False,
) -> "Figure":
    """Draw a result as a matplotlib figure, which shows in a notebook. Omitted options are chosen from the result.

    Parameters
    ----------
    result : Result or path, or a list of them
        Any result. Several are compared in one chart, with the settings in which they differ.
    path : path, optional
        A file to save it in, whose name ends in .png, .pdf or .svg.
    x, y : str, optional
        The columns on the axes. `y` may be a list.
    by : str, optional
        The column that gives the colours, or "none". A name such as "regime_mega" maps that regime's probability.
    kind : str, optional
        The kind of chart, such as "lines", "runs", "shares", "means" or "map".
    title : str, optional
        Plain text.
    size : (float, float) or str, optional
        The width and height in inches, or text such as "8.5x6cm".
    font_size : float, optional
        In points. The default is 9, or your own settings in your own axes.
    notes : bool
        Whether to write the notes under the charts, such as how many runs had not settled.
    ax : matplotlib axes, or a list or array of them, optional
        Your own axes to draw into. They get the first charts, one each.
    overwrite : bool
        Whether an existing file may be replaced.

    Returns
    -------
    matplotlib.figure.Figure
        With `ax`, the figure that holds those axes.

    Examples
    --------
    >>> figure = socsim.plot(socsim.run("platform", steps=100), "run.png", y="activity", size=(4, 3))
    >>> figure.axes[0].get_xlabel()
    'step'
    """
    from ..plotting import picture
    from ..plotting.comparison import build_results_figure, check_result_count
    from ..plotting.overrides import PageOptions
    from ..plotting.views import View

    page, axes = PageOptions.parse(size, font_size), None if ax is None else picture.to_axes_list(ax)
    if axes and page.size:
        raise InputError("Give size or ax, not both. Your own axes have the size of their figure.")
    if path is not None:
        picture.get_picture_format(path := Path(path).expanduser())
        check_output(path, overwrite)
    view = View.parse(kind, x, y if isinstance(y, str) else ",".join(y), by)
    sources = [result] if isinstance(result, str) or not isinstance(result, Sequence) else result
    check_result_count(len(sources))
    figure = build_results_figure(
        [as_result(source, streams_paths=True) for source in sources], view, max_charts=len(axes) if axes else None
    )
    figure = replace(figure, title=title, caption=figure.caption if notes else "")
    rendered = picture.draw_into_axes(figure, axes, font_size) if axes else picture.build_picture(figure, page)
    if path is not None:
        with translate_write_errors(path):
            picture.save_picture(rendered, path)
    return rendered


def as_result(result: object, streams_paths: bool = False) -> Result:
    """Return `result`, loading it first if it is a path or a data frame. `streams_paths` is as for `open_result`."""
    if isinstance(result, Result):
        return result
    if isinstance(result, str | os.PathLike):
        return open_result(result, streams_paths=streams_paths)
    if hasattr(result, "columns") and (hasattr(result, "write_csv") or hasattr(result, "to_csv")):
        return build_result_from_frame(result)
    raise TypeError(f"Give a socsim.Result, a result's path or a data frame, not a {type(result).__name__}.")
