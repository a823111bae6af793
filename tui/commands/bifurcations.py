"""`socsim bifurcations`: a theory's branches along one parameter, or its attractors over two."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from socsim.errors import InputError

from . import theory_output
from .options import Assignments, ModelFile, Output, Overwrite, Target

if TYPE_CHECKING:
    from socsim.experiments.experiment import Interval, Levels
    from socsim.plotting.chart import Chart
    from socsim.theory.coexistence import Coexistence
    from socsim.theory.diagram import Diagram
    from socsim.theory.theory import Theory

DEFAULT_GRID_SHAPE = (51, 31)  # point counts for axes that have no step


def run_command(
    target: Target,
    values: Assignments = None,
    column: Annotated[str, typer.Option("--y", metavar="COLUMN", help="The column up the side of the diagram.")] = "",
    curves: Annotated[
        bool, typer.Option("--boundaries", help="With two ranges, write the curves between the regions, not the grid.")
    ] = False,
    output: Output = None,
    overwrite: Overwrite = False,
    model_file: ModelFile = None,
) -> None:
    """Show where a theory's outcomes appear, vanish and tip.

    Give one parameter as NAME=LOW:HIGH, to follow the theory's fixed points over that range. In the rows, `kind` marks
    tipping points (folds) and other changes of stability. With two ranges you get a map of which outcomes are stable
    where, and LOW:HIGH:STEP sets its grid. A file or a pipe gets CSV, and a terminal gets the diagram. If you name an
    agent model, its theory is used.

    \b
    Examples:
      socsim bifurcations platform-theory mu=0.5:1
      socsim bifurcations spiral-theory c=0.7:0.9 n1=0.2 s11=0.755 -o branches.csv
      socsim bifurcations platform mu=0:1 beta=0:30
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.requests import prepare_theory

    prepared = prepare_theory(target, parse_assignments(values or ()), max_ranges=2, output=output, overwrite=overwrite)

    from socsim.plotting.theory import build_coexistence_chart, build_diagram_chart

    theory, experiment, ranges, output = prepared.theory, prepared.experiment, prepared.ranges, prepared.output_path
    if len(ranges) == 2:
        if column:
            raise InputError("--y belongs to the diagram over one range. A map shows the attractors.")
        coexistence_map = _compute_coexistence(theory, ranges)
        if theory_output.is_terminal_output(output):
            theory_output.print_result(
                map_chart := _set_log_axes(build_coexistence_chart(coexistence_map), ranges),
                *_tabulate_regions(coexistence_map),
                [*coexistence_map.notes, *map_chart.notes],
            )
        elif curves:
            if coexistence_map.boundaries is None:
                raise InputError(f"{theory.model.name} has no curves to follow over {' and '.join(ranges)}.")
            theory_output.write_result(coexistence_map.boundaries, "bifurcations", experiment, output, overwrite)
        else:
            theory_output.write_result(coexistence_map, "coexistence", experiment, output, overwrite)
        return
    if curves:
        raise InputError("--boundaries belongs to a map. Give two ranges.")
    [name] = ranges
    diagram = prepared.compute_diagram(name)
    if column:
        diagram.get_column(column)  # validates --y
    if theory_output.is_terminal_output(output):
        header, rows = _tabulate_special_points(diagram)
        theory_output.print_result(
            _set_log_axes(build_diagram_chart(diagram, column), ranges),
            header,
            rows,
            [*_describe_stable_ranges(diagram), *diagram.notes],
        )
    else:
        theory_output.write_result(diagram, "bifurcations", experiment, output, overwrite)


def _set_log_axes(chart: "Chart", ranges: "dict[str, Interval | Levels]") -> "Chart":
    """Return `chart` with a log axis for each logarithmic one of `ranges`, which are those of x and y in turn."""
    from socsim.experiments.syntax import is_logarithmic

    x_is_log, y_is_log = [*map(is_logarithmic, ranges.values()), False][:2]
    return replace(chart, x=replace(chart.x, log=x_is_log), y=replace(chart.y, log=y_is_log))


def _build_axis_values(theory: "Theory", name: str, axis_range: "Interval | Levels", count: int) -> Sequence[float]:
    import numpy as np

    from socsim.experiments.experiment import Levels
    from socsim.modelling.parameters import Whole

    if isinstance(axis_range, Levels):
        return axis_range.values  # type: ignore[return-value]
    digits = 0 if isinstance(theory.model.get_parameter(name), Whole) else 12
    space_evenly = np.geomspace if axis_range.log else np.linspace
    return list(space_evenly(axis_range.low, axis_range.high, count).round(digits).tolist())


def _compute_coexistence(theory: "Theory", ranges: "dict[str, Interval | Levels]") -> "Coexistence":
    from socsim.theory.coexistence import map_coexistence

    from .monitoring import open_status_line

    axes = {
        name: _build_axis_values(theory, name, axis_range, n)
        for (name, axis_range), n in zip(ranges.items(), DEFAULT_GRID_SHAPE, strict=True)
    }
    with open_status_line() as update_status:
        return map_coexistence(theory, axes, lambda done, total: update_status(f"Point {done:,} of {total:,}"))


def _tabulate_special_points(diagram: "Diagram") -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the special points, with one row for each set of symmetric points."""
    state_names = theory_output.select_state_columns(diagram)
    mirror_groups: dict[tuple[str, str], list[list[str]]] = {}
    for row in sorted(diagram.iter_records(diagram.notable_rows), key=lambda row: row[diagram.name]):
        mirror_groups.setdefault((row["kind"], f"{row[diagram.name]:.6f}"), []).append(
            [f"{row[n]: .6f}" for n in state_names]
        )
    rows = [
        [*key, *min(states), f"and {len(states) - 1} more" * (len(states) > 1)] for key, states in mirror_groups.items()
    ]
    return ["kind", diagram.name, *state_names, ""], rows


def _describe_stable_ranges(diagram: "Diagram") -> list[str]:
    from socsim.modelling.parameters import format_value

    decimals = max(0, 2 - math.floor(math.log10(diagram.low if diagram.log else diagram.high - diagram.low)))
    range_texts = {
        regime: " and ".join(
            f"{format_value(round(low, decimals))} to {format_value(round(high, decimals))}" for low, high in ranges
        )
        for regime, ranges in diagram.find_stable_ranges(max_gap=0.5 / 10**decimals).items()
    }
    sentences = [f"Stable over {diagram.name}: {'; '.join(map(' '.join, range_texts.items()))}."] if range_texts else []
    return sentences if (diagram["kind"] >= 0).any() else [*sentences, "Stability changes nowhere in this range."]


def _tabulate_regions(coexistence_map: "Coexistence") -> tuple[list[str], list[list[str]]]:
    """Return the header and one row per attractor set, with its share of the grid and its range on each axis."""
    axes, rows = coexistence_map.header[:2], []
    for index, category in enumerate(coexistence_map.get_column("attractors").categories):
        inside = coexistence_map["attractors"] == index
        range_texts = (
            f"{coexistence_map[name][inside].min():g} to {coexistence_map[name][inside].max():g}" for name in axes
        )
        rows.append([category.name, f"{inside.mean():5.1%}", *range_texts])
    return ["attractors", "share", *axes], rows
