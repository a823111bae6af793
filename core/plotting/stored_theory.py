"""Charts of stored equilibria and branches, and the theory drawn over the runs of a scan."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..colours import Colour
from ..errors import InputError
from ..experiments.experiment import Follows
from ..experiments.syntax import is_logarithmic
from ..modelling.columns import Category, find_regime_column
from ..modelling.model import Model
from ..modelling.parameters import Value, Whole
from ..modelling.population_size import PopulationSize
from ..results.result import Result
from ..theory.columns import KIND
from .axes import build_axis, build_legend_entries, compute_planned_range, iter_groups
from .chart import Chart, Heatmap, Layer, Line, Points
from .limit import build_limit_branches, build_limit_points, build_stable_line
from .regions import fit_regions_to_curves
from .scale import insert_gaps
from .theory import build_branch_layers

if TYPE_CHECKING:
    from ..theory.diagram import Diagram
    from ..theory.theory import Theory

_MAX_LINK_ENDS = 100_000
_MAX_UNITS = 10  # of a theory overlay; a larger one would delay the scan's chart
_THRESHOLD = Category("threshold", "only the name of the regime changes")


def _rebuild_theory(result: Result) -> "Theory | None":
    """Return the theory at the first row of `result`, or None without a sidecar, an input file or a vector field."""
    from ..experiments.runs import sort_ties
    from ..models.theories import build_theory, uses_node_theory

    if not (result.model and result.experiment and len(result)):
        return None
    values = _get_explicit_values(result, result.model, 0)
    for name, value in values.items():  # a branch may start between two whole numbers
        if isinstance(result.model.parameters_by_name.get(name), Whole) and math.isfinite(value):
            values[name] = round(value)
    try:
        # A range of `xi_spread` needs the node theory, although its first value may be 0.
        if uses_node_theory(result.model, values) or "xi_spread" in result.axes:
            return None
        return build_theory(result.model, values, sort_ties(result.experiment.settings))
    except InputError:
        return None


def add_boundaries(chart: Chart, result: Result, x: str, y: str) -> Chart:
    """Return a stored attractor map's chart with recomputed boundaries, or unchanged if it has no sidecar."""
    from ..theory.boundaries import trace_boundaries

    heatmap = chart.layers[0]
    if not isinstance(heatmap, Heatmap) or np.isnan(heatmap.values).any() or not (theory := _rebuild_theory(result)):
        return chart
    regime = find_regime_column(theory.model.get_series_columns(theory.values))
    names = [category.name for category in regime.categories] if regime else [name for name, _ in heatmap.classes]
    classes = [[names.index(part) for part in name.split(" + ") if part in names] for name, _ in heatmap.classes]
    sets = [classes[int(class_index)] for class_index in np.ravel(heatmap.values)]
    curves = trace_boundaries(theory, {x: np.asarray(heatmap.x), y: np.asarray(heatmap.y)}, sets)
    layers = fit_regions_to_curves(heatmap, curves[x], curves[y], curves["branch"])
    return replace(chart, title=f"Attractors of {theory.model.name}", layers=layers, notes=curves.notes)


def add_theory_edges(chart: Chart, result: Result, x: str, y: str) -> Chart:
    """Return the map `chart` of a scan over the population's size, with the curves at which stable states end.

    Parameters
    ----------
    chart : Chart
        The map of the runs' regimes.
    result : Result
        The scan. Unless its axes are `x` and `y` alone, and one of them is the size, `chart` is returned unchanged.
    x, y : str
        The parameters of the map.
    """
    model, ranges = result.model, [compute_planned_range(result, name) for name in (x, y)]
    if not (model and result.experiment and {*result.axes} == {x, y} and ranges[0] and ranges[1]):
        return chart
    if not any(isinstance(model.parameters_by_name.get(name), PopulationSize) for name in (x, y)):
        return chart
    theory = _rebuild_theory(result)
    if not (theory and theory.limit) or theory.values.get("schedule") or _is_expensive(theory):
        return chart
    fixed = tuple((name, setting) for name, setting in result.experiment.settings.items() if name not in (x, y))
    return replace(chart, layers=[*chart.layers, *_build_edge_lines(model, fixed, (x, *ranges[0]), (y, *ranges[1]))])


@lru_cache(maxsize=4)  # a scan in progress is redrawn repeatedly
def _build_edge_lines(
    model: Model, settings: tuple[tuple[str, Any], ...], *axes: tuple[str, float, float]
) -> list[Layer]:
    """Return the theory's boundary curves. Each of the two `axes` is a parameter with the ends of its range."""
    from ..experiments.runs import sort_ties
    from ..models.theories import build_theory
    from ..theory.coexistence import map_coexistence

    ties, grid = sort_ties(dict(settings)), dict[str, Any]()
    for name, low, high in axes:
        is_size = isinstance(model.parameters_by_name[name], PopulationSize)
        grid[name] = np.geomspace(low, high, 4).round() if is_size else np.linspace(low, high, 13)
    values = {name: value for name, value in settings if name not in ties} | {name: grid[name][0] for name in grid}
    if (curves := map_coexistence(build_theory(model, values, ties), grid).boundaries) is None:
        return []
    x, y, kind = insert_gaps(curves["branch"], *(curves[name] for name in (*grid, "kind")))
    is_threshold = np.isnan(kind)
    return [
        Line(np.where(is_threshold, np.nan, x), y, label="theory: a stable state ends", colour=Colour.INK),
        Line(np.where(is_threshold, x, np.nan), y, label="theory: its regime changes", colour=Colour.INK, dashed=True),
    ]


def _is_expensive(theory: "Theory") -> bool:
    """Return whether the curves of `theory` would delay a scan's chart too long."""
    field = (theory.limit or theory).field
    return field.partial or bool(field.units and len(field.units.members) > _MAX_UNITS)


def _build_boundaries_chart(result: Result, x: str, y: str, kinds: NDArray[np.float64]) -> Chart:
    layers: list[Layer] = []
    for number in np.unique(result.cells["branch"]):
        rows = result.cells["branch"] == number
        kind = _THRESHOLD if np.isnan(kinds[rows][0]) else KIND.categories[int(kinds[rows][0])]
        layers.append(Line(result.cells[x][rows], result.cells[y][rows], label=kind.name, colour=kind.colour))
    return Chart("", build_axis(result, x), build_axis(result, y), layers)


def build_branches_chart(result: Result, x: str, ys: Sequence[str], by: str = "") -> Chart:
    """Return a chart of stored branches: stable ones solid and coloured by `by`, unstable ones dashed."""
    if not all(name in result for name in ("branch", "stable", "kind")):
        raise InputError("A chart of branches needs a result of `socsim bifurcations`.")
    kinds = np.full(len(result), np.nan)
    for index, category in enumerate(KIND.categories):
        kinds[result["kind"] == category.name] = index
    if len(result.axes) == 2:
        return _build_boundaries_chart(result, x, ys[0], kinds)
    layers: list[Layer] = []
    if len(ys) == 1 and x in result.axes and (theory := _rebuild_theory(result)):
        axis_range = compute_planned_range(result, x)
        if axis_range:
            layers += build_limit_branches(theory, x, *axis_range, ys[0])
    for y, name, colour in build_legend_entries(result, ys):
        outcomes, codes = [], np.zeros(len(result))
        for index, (label, group_colour, rows) in enumerate(iter_groups(result, by, colour)):
            outcomes.append((label or name or "stable", group_colour))
            codes[rows] = index
        stable = 1.0 * result["stable"]
        layers += build_branch_layers(
            result.cells[x], result.cells[y], result.cells["branch"], stable, kinds, outcomes, codes, "copies" in result
        )
    return Chart("", build_axis(result, x), build_axis(result, *ys), layers)


def build_stored_equilibria_chart(result: Result, x: str, ys: Sequence[str], by: str = "") -> Chart:
    """Return a chart of stored fixed points: stable ones as discs coloured by `by`, unstable ones as rings."""
    if "stable" not in result:
        raise InputError("A chart of equilibria needs a result of `socsim equilibria`.")
    stable, x_values, y_values = result["stable"], result.cells[x], result.cells[ys[0]]
    groups = [(label or "stable", colour, rows & stable) for label, colour, rows in iter_groups(result, by)]
    layers = [
        Points(x_values[rows], y_values[rows], label=label, colour=colour, marker="disc")
        for label, colour, rows in groups
    ]
    unstable = Points(x_values[~stable], y_values[~stable], label="unstable", colour=Colour.INK, marker="ring")
    layers = [layer for layer in (replace(unstable, faint="copies" in result), *layers) if np.size(layer.x)]
    limit_layers = build_limit_points(theory, x, ys[0]) if (theory := _rebuild_theory(result)) else []
    return Chart("Fixed points", build_axis(result, x), build_axis(result, ys[0]), [*limit_layers, *layers])


def add_theory_branches(chart: Chart, result: Result, x: str, y: str) -> Chart:
    """Return `chart` with the theory's branches behind it, if one diagram applies to all rows of `result`."""
    if not (result.model and (result.model.theory or result.model.vector_field) and x in result.axes and len(result)):
        return chart
    try:
        diagram = _compute_background_diagram(result, result.model, x, {})
        sizes = [name for name in result.axes if isinstance(result.model.parameters_by_name.get(name), PopulationSize)]
        if diagram is None and sizes and x not in sizes:  # runs of different sizes share only the limit
            diagram = _compute_background_diagram(result, result.model, x, dict.fromkeys(sizes, math.inf))
            limit_layers: list[Layer] = [build_stable_line(diagram, y)] if diagram and y in diagram.header else []
            return replace(chart, layers=[*limit_layers, *chart.layers])
    except InputError:  # no theory applies at these values
        return chart
    if diagram is None or y not in diagram.header:
        return chart

    x_values, y_values, branch, stable, kind = (diagram[name] for name in (x, y, "branch", "stable", "kind"))
    lines = build_branch_layers(
        x_values, y_values, branch, stable, kind, [("stable", Colour.INK)], np.zeros(len(diagram))
    )
    theory_layers = [replace(line, label=f"theory, {line.label}") for line in lines if isinstance(line, Line)]
    limit_layers = build_limit_branches(diagram.theory, x, diagram.low, diagram.high, y)
    return replace(chart, layers=[*limit_layers, *theory_layers, *chart.layers])


def _compute_background_diagram(
    result: Result, model: Model, x: str, overrides: Mapping[str, Value]
) -> "Diagram | None":
    from ..models.theories import build_theory

    first = {**_get_explicit_values(result, model, 0), **overrides}
    theory, axis_range = build_theory(model, first), compute_planned_range(result, x)
    log = is_logarithmic(result.experiment.settings.get(x) if result.experiment else None)
    if not axis_range or axis_range[0] == axis_range[1]:
        return None
    if theory.model.is_node_theory:
        if not _uses_one_network(result, theory, x):
            return None
    else:
        is_continuous = x in [parameter.name for parameter in theory.continuous_parameters]
        if first.get("schedule") or _is_expensive(theory) or not is_continuous:
            return None
        extreme_rows = {int(end(result.cells[axis])) for axis in result.axes for end in (np.argmin, np.argmax)}
        for row in extreme_rows:  # one diagram applies only if the other axes leave the equations unchanged
            values = {**_get_explicit_values(result, model, row), **overrides}
            expected_constants = theory.replace_values({x: values[x]}).field.constants
            if tuple(build_theory(model, values).field.constants) != tuple(expected_constants):
                return None
    return _compute_diagram(model, tuple(first.items()), x, *axis_range, log)


def _uses_one_network(result: Result, theory: "Theory", x: str) -> bool:
    """Return whether the runs differ only in `x` and their initial state, on one network small enough to sweep."""
    values, settings = theory.values, result.experiment.settings if result.experiment else {}
    drawn = ("rewire_steps", "committed1", "committed2", "xi_spread")
    is_random_network = not values["graph"] or any(values[name] or name == x for name in drawn)
    return (
        {*result.axes} <= {x, "q1_start", "q2_start"}
        and not any(isinstance(setting, Follows) for setting in settings.values())
        and not (values["schedule"] or (is_random_network and "network_seed" not in settings))
        and values["agents"] * values["degree"] <= _MAX_LINK_ENDS
    )


def _get_explicit_values(result: Result, model: Model, row: int) -> dict[str, Any]:
    """Return the explicitly set values of `row`, so that derived defaults are recomputed as the axis varies."""
    values = result.get_parameter_values(row)
    if result.experiment:
        return {name: value for name, value in values.items() if name in (*result.experiment.settings, *result.axes)}
    resolved = {**model.resolve(values), "seed": 0}
    derived = {
        name: default for name, default in model.derived_defaults.items() if name in values and default.text != "none"
    }
    at_default = {name for name, default in derived.items() if values[name] == default.compute(resolved)}
    return {name: value for name, value in values.items() if name in result.axes or name not in at_default}


@lru_cache(maxsize=4)  # a scan in progress is redrawn repeatedly
def _compute_diagram(
    model: Model, explicit_values: tuple[tuple[str, Any], ...], x: str, low: float, high: float, log: bool
) -> "Diagram":
    from ..models.theories import build_theory
    from ..theory.diagram import compute_bifurcation_diagram

    theory = build_theory(model, dict(explicit_values))
    return compute_bifurcation_diagram(theory, x, low, high, stable_only=bool(theory.symmetry), log=log)
