"""`socsim plot`: draws a result file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..text import print_message
from .options import ModelFile, Overwrite


def run_command(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A result of any socsim command, or several to compare.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PICTURE", help="Write a .png, .pdf or .svg file.")
    ] = None,
    x: Annotated[str, typer.Option("--x", "-x", metavar="COLUMN", help="The column along the bottom.")] = "",
    y: Annotated[
        str, typer.Option("--y", "-y", metavar="COLUMNS", help="The columns up the side, with commas between.")
    ] = "",
    by: Annotated[str, typer.Option("--by", metavar="COLUMN", help="The column that gives the colours, or none.")] = "",
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="lines, runs, shares, means, effects, map, reached, histogram, tail, branches or equilibria.",
        ),
    ] = "",
    xlim: Annotated[str, typer.Option("--xlim", metavar="LOW:HIGH", help="The range along the bottom.")] = "",
    ylim: Annotated[str, typer.Option("--ylim", metavar="LOW:HIGH", help="The range up the side.")] = "",
    log: Annotated[str, typer.Option("--log", metavar="AXES", help="Logarithmic axes: x, y or xy.")] = "",
    xlabel: Annotated[str, typer.Option("--xlabel", metavar="TEXT", help="The label along the bottom.")] = "",
    ylabel: Annotated[str, typer.Option("--ylabel", metavar="TEXT", help="The label up the side.")] = "",
    title: Annotated[str, typer.Option("--title", metavar="TEXT", help="The title.")] = "",
    size: Annotated[
        str | None,
        typer.Option("--size", metavar="WxH", help="The picture's size: 6x4 in inches, or 8.5x6cm."),
    ] = None,
    font_size: Annotated[
        float | None,
        typer.Option("--font-size", metavar="POINTS", help="The size of the picture's text. By default, 9."),
    ] = None,
    no_notes: Annotated[bool, typer.Option("--no-notes", help="Leave out the notes under the charts.")] = False,
    graphics: Annotated[
        str | None,
        typer.Option(
            "--graphics",
            metavar="MODE",
            help="How to draw in the terminal: auto, sixel, kitty or text. By default, a picture if it can show one.",
        ),
    ] = None,
    overwrite: Overwrite = False,
    model_file: ModelFile = None,
) -> None:
    """Draw a result, in the terminal or as a picture.

    Without options, socsim picks the charts that suit the result.

    \b
    Examples:
      socsim plot mu.csv
      socsim plot five.csv seven.csv
      socsim plot mu.csv -x mu -y reward -o reward.pdf
      socsim plot mb.csv --by regime_mega --size 8.5x6cm -o mega.pdf
    """
    from concurrent.futures import ThreadPoolExecutor

    from ..graphics.detection import detect_graphics, parse_mode
    from ..graphics.terminal import get_cell_size, query_terminal

    mode = parse_mode(graphics)
    # The terminal's replies arrive while the imports and the results load.
    executor = ThreadPoolExecutor(1)
    detection = executor.submit(detect_graphics, "text" if output else mode, query_terminal, get_cell_size())
    executor.shutdown(wait=False)

    from dataclasses import replace

    from socsim.errors import InputError
    from socsim.plotting.comparison import build_results_figure, check_result_count
    from socsim.plotting.overrides import AxisOverrides, PageOptions
    from socsim.plotting.views import View
    from socsim.results.loading import open_result
    from socsim.results.output import check_output, translate_write_errors

    overrides = AxisOverrides.parse({"xlim": xlim, "ylim": ylim, "log": log, "xlabel": xlabel, "ylabel": ylabel})
    page = PageOptions.parse(size, font_size)
    if page != PageOptions() and not output:
        raise InputError("--size and --font-size are for a picture. Name one with -o.")
    if output:
        from socsim.plotting.picture import build_picture, get_picture_format, save_picture

        get_picture_format(output)
        check_output(output, overwrite)
    check_result_count(len(files))
    results = [open_result(file, streams_paths=True) for file in files]
    figure = build_results_figure(results, View.parse(kind, x, y, by))
    adjusted_charts = [overrides.apply(chart) for chart in figure.charts]
    figure = replace(figure, title=title, charts=adjusted_charts, caption="" if no_notes else figure.caption)
    if output:
        with translate_write_errors(output):
            save_picture(build_picture(figure, page), output)
        if sys.stderr.isatty():
            from ..transfer import format_scp_command, is_remote_session

            print_message(f"Wrote {output.absolute()}")
            if is_remote_session():
                print(format_scp_command([output]), file=sys.stderr)
    else:
        from .printing import print_charts

        print_charts(figure, graphics=detection.result())
