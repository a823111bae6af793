"""`socsim summary`: the statistics of a result file."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from socsim.errors import InputError

from .options import ModelFile, Output, Overwrite

if TYPE_CHECKING:
    from collections.abc import Callable

    from socsim.plotting.chart import Figure
    from socsim.results.result import Result
    from socsim.studies.answers import Answer

_MAX_CATEGORIES = 12  # a categorical column with more distinct values is not broken down


def run_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result of socsim, finished or not, or - for a pipe.")],
    output: Output = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME,...", help="Group the runs by these parameters, and pool the rest.")
    ] = None,
    bins: Annotated[
        int | None, typer.Option(metavar="N", help="Cut parameters that have more than N values into N bins.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="NAME[=VALUE]", help="In a paired scan, compare with this value, by default the first."),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Show every point and observable on a terminal.")] = False,
    methods: Annotated[
        bool, typer.Option("--methods", help="Write a paragraph on how the result was made, for a paper.")
    ] = False,
    overwrite: Overwrite = False,
    model_file: ModelFile = None,
) -> None:
    """Give a scan's probabilities and means, with intervals.

    Each point gets each regime's probability, means and spreads, and in a paired scan its differences from the
    control. A terminal shows the main figures; a pipe or -o gets all of them as CSV. The file of a threshold,
    sensitivity or fit gives that study's answer. A table of agents gives each group's statistics on a terminal.

    \b
    Examples:
      socsim summary mu.csv
      socsim summary sample.csv --by beta --bins 5 -o beta.csv
      socsim summary mu.csv --methods
    """
    from socsim.results.csv_writer import write_csv
    from socsim.results.loading import open_result
    from socsim.results.output import check_table, create_result
    from socsim.results.sidecar import get_sidecar_path
    from socsim.studies.summary import summarise

    if output:
        check_table(output, overwrite)
    result = open_result(file, streams_paths=True)
    input_paths = (
        [path for path in (result.path, get_sidecar_path(result.path)) if path.exists()] if result.path else []
    )
    if output and output.exists() and any(map(output.samefile, input_paths)):
        raise InputError(f"The summary would replace {output}, which it is made from. Choose another name.")
    axes = None if by is None else by.replace(",", " ").split()
    if methods:
        from socsim.studies.methods import format_methods

        _print_methods(format_methods(result, axes, bins=bins, against=against), output, overwrite)
        return
    summary = summarise(result, axes, bins=bins, against=against)
    if output or not sys.stdout.isatty():
        with create_result(output or Path("-"), "summary", None, overwrite=overwrite) as stream:
            write_csv(stream, summary)
    if sys.stdout.isatty() and str(output) not in ("-", "/dev/stdout"):
        _print_summary(result, summary, show_all, lambda: _build_forest_plot(summary))
    elif not result.complete and summary.kind == "summary":
        logging.getLogger("socsim.reading").info(f"{file} is unfinished. This summarises its rows so far.")


def _build_forest_plot(summary: "Result") -> "Figure | None":
    from socsim.plotting.chart import Figure
    from socsim.plotting.effects import build_arm_charts

    charts = build_arm_charts(summary, max_measures=1)
    return Figure("", charts) if charts else None


def _print_methods(text: str, output: Path | None, overwrite: bool) -> None:
    from socsim.results.output import create_result

    if output or not sys.stdout.isatty():
        with create_result(output or Path("-"), "methods", None, overwrite=overwrite) as stream:
            stream.write(f"{text}\n")
        return
    from .printing import print_text

    for line in text.split("\n"):
        print_text(line)


def show_summary(result: "Result", build_figure: "Callable[[], Figure | None]" = lambda: None) -> None:
    """Print the summary of `result`, and only then call `build_figure`, which may be slow, and print its figure."""
    from socsim.studies.summary import summarise

    _print_summary(result, summarise(result), False, build_figure)


def show_answer(answer: "Answer") -> None:
    """Print the tables of a study's `answer`, and then its charts and notes."""
    from socsim.plotting.selection import choose_figure
    from socsim.studies.base import create_study

    from .printing import print_charts, print_heading, print_table

    study = create_study(answer.experiment)
    print_heading(study.format_title(answer))
    for header, rows in (tables := list(study.format_tables(answer))):
        print_table(rows, header)
    print_charts(choose_figure(answer), lines_above=1 + sum(len(rows) + 2 for _, rows in tables), lines_below=2)


def _show_agents(agents: "Result") -> None:
    """Print each group's size and column statistics."""
    import numpy as np

    from socsim.formatting import format_count

    from .printing import print_heading, print_paragraph, print_table

    print_heading(f"Table of agents: {format_count(len(agents), 'row')}")
    print_paragraph("" if agents.complete else "It is unfinished.")
    groups = {"All agents": agents}
    labels = agents.words.get("group", ())
    if 1 < len(labels) <= _MAX_CATEGORIES:
        groups |= {f"Group {label}": agents.where(agents.match_label("group", label)) for label in labels}
    for title, group in groups.items():
        rows = []
        for name in (name for name in group.non_missing_columns if name != "group"):
            values = group.cells[name][np.isfinite(group.cells[name])]
            if name in group.words or name == "platform":  # a platform's number is a category, not a quantity
                codes, counts = np.unique(values, return_counts=True)
                for code, count in zip(codes, counts, strict=True) if len(codes) <= _MAX_CATEGORIES else ():
                    category = group.words[name][int(code)] if name in group.words else f"{code:g}"
                    rows.append([f"{name} {category}", f"{count:,}", f"{count / len(values):.1%}"])
            elif len(values):
                statistics = values.mean(), values.min(), np.median(values), values.max()
                rows.append([name, f"{len(values):,}", *(f"{value:.4g}" for value in statistics)])
        print_heading(f"{title}: {len(group):,}")
        print_table(rows, ("", "agents", "mean", "min", "median", "max"))


def _print_summary(
    result: "Result", summary: "Result", show_all: bool, build_figure: "Callable[[], Figure | None]"
) -> None:
    import shutil

    from socsim.results.agents import AGENTS
    from socsim.studies.answers import Answer

    from .printing import print_charts, print_heading, print_text
    from .summary_text import format_title_and_remarks, iter_sections, wrap_section

    if isinstance(summary, Answer):
        show_answer(summary)
        return
    if result.kind == AGENTS:
        _show_agents(result)
        return
    if result.kind == "summary" and "threshold_low" in result:
        raise InputError("This is a study's answer. To summarise the study, give the file of its runs.")
    title, remarks = format_title_and_remarks(result, summary, show_all)
    print_heading(title)
    print()
    for section in iter_sections(result, summary, show_all):
        print_heading(section.title)
        for lines in wrap_section(section, shutil.get_terminal_size().columns):
            print("\n".join(lines), end="\n\n")
    if figure := build_figure():
        print_charts(figure, remarks, lines_below=2)  # two lines for the scan's final message
    elif remarks:
        print_text(" ".join(remarks))
