"""Charts of equilibria, portraits, bifurcation diagrams and attractor maps."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..colours import Colour, get_series_colour
from ..modelling.columns import Column
from ..theory.columns import KIND, TYPE, get_category_index
from ..theory.ranges import is_near_stable
from .chart import Arrows, Axis, Chart, Heatmap, Layer, Line, Marker, Points
from .limit import build_limit_branches, build_limit_points
from .regions import fit_regions_to_curves
from .scale import select_segments

if TYPE_CHECKING:
    from ..theory.coexistence import Coexistence
    from ..theory.diagram import Diagram
    from ..theory.equilibria import Equilibria
    from ..theory.portrait import Portrait
    from ..theory.theory import TheoryTable

_UNSTABLE_MARKERS: dict[str, Marker] = {"saddle": "cross", "source": "ring", "degenerate": "diamond"}
_SPECIAL_MARKERS: dict[str, Marker] = {"fold": "diamond", "pitchfork": "ring", "hopf": "star"}


def _build_column_axis(column: Column, limits: tuple[float, float] | None = None) -> Axis:
    return Axis(column.symbol, limits)


def _classify_outcomes(table: "TheoryTable") -> tuple[list[tuple[str, Colour]], NDArray[np.float64]]:
    """Return the name and colour of each regime, and each row's regime index."""
    if regime := table.regime:
        return [(category.name, category.colour) for category in regime.categories], table[regime.name]
    return [("stable", Colour.BLUE)], np.zeros(len(table))


def _get_regime_labels(table: "TheoryTable") -> dict[str, str]:
    return {each.name: each.label for each in table.regime.categories} if table.regime else {}


def _build_fixed_point_layers(points: "Equilibria", x: NDArray[np.float64], y: NDArray[np.float64]) -> list[Layer]:
    layers, is_dense = list[Layer](), "copies" in points.header
    for name, marker in _UNSTABLE_MARKERS.items():
        if (rows := (points["type"] == get_category_index(TYPE, name)) & (points["stable"] == 0)).any():
            layers.append(Points(x[rows], y[rows], label=name, colour=Colour.INK, marker=marker, faint=is_dense))
    outcomes, codes = _classify_outcomes(points)
    for index, (name, colour) in enumerate(outcomes):
        if (rows := (points["stable"] == 1) & (codes == index)).any():
            layers.append(Points(x[rows], y[rows], label=name, colour=colour, marker="disc"))
    return layers


def build_equilibria_chart(points: "Equilibria") -> Chart:
    """Return a scatter plot of the fixed `points` in their two most informative columns, for any dimension."""
    x, y = [*points.headline_columns, "eigenvalue_1_real"][:2]
    x_axis, y_axis = (_build_column_axis(column, column.limits) for column in map(points.get_column, (x, y)))
    layers = [*build_limit_points(points.theory, x, y), *_build_fixed_point_layers(points, points[x], points[y])]
    return Chart(
        f"Fixed points of {points.theory.model.name}", x_axis, y_axis, layers, labels=_get_regime_labels(points)
    )


def build_portrait_chart(portrait: "Portrait", basins: bool = True) -> Chart:
    """Return the chart of a phase portrait, with its nullclines and fixed points.

    Parameters
    ----------
    portrait : Portrait
        The computed portrait.
    basins : bool
        Whether to draw the basins of attraction.
    """
    points, layers = portrait.equilibria, list[Layer]()
    field, columns = points.theory.field, [points.get_column(name) for name in portrait.names]
    if basins and len(points):
        outcomes, codes = _classify_outcomes(points)
        colours = [
            outcomes[int(c)][1] if points.regime and not np.isnan(c) else get_series_colour(i)
            for i, c in enumerate(codes)
        ]
        values = np.where(portrait.basins >= 0, portrait.basins, np.nan)
        layers.append(Heatmap(portrait.x, portrait.y, values=values, classes=[("", c) for c in colours], faint=True))
    tails, velocities = portrait.arrows
    layers.append(Arrows(*tails.T, dx=velocities[:, 0], dy=velocities[:, 1], colour=Colour.GREY, faint=True))
    for column, curve, colour in zip(columns, portrait.nullclines, (Colour.SKY, Colour.PINK), strict=True):
        layers.append(Line(*curve.T, label=f"{column.symbol} at rest", colour=colour))
    x, y = (_build_column_axis(column, limits) for column, limits in zip(columns, field.bounds, strict=True))
    layers += build_limit_points(points.theory, *portrait.names)
    title = field.caption or f"Phase portrait of {points.theory.model.name}"
    return Chart(
        title, x, y, [*layers, *_build_fixed_point_layers(points, *points.states.T)], labels=_get_regime_labels(points)
    )


def build_branch_layers(
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    branch: NDArray[np.float64],
    stable: NDArray[np.float64],
    kind: NDArray[np.float64],
    outcomes: list[tuple[str, Colour]],
    codes: NDArray[np.float64],
    is_dense: bool = False,
) -> list[Layer]:
    """Return layers for a diagram's stable (solid) and unstable (dashed) branches and its special points.

    `codes` holds indices into `outcomes`. If `is_dense`, unstable branches are faint, and only the special points of
    stable branches are marked.
    """
    # A segment takes the style of its first point, unless that is a special point, whose stability is undefined.
    ends = np.arange(len(x) - 1) + ~np.isnan(kind[:-1])
    styles = np.where(branch[1:] == branch[:-1], np.where(stable[ends] == 1, codes[ends], -1), np.nan)
    layers: list[Layer] = []
    for style, (name, colour) in enumerate([("unstable", Colour.GREY), *outcomes], -1):
        if len(segments := np.flatnonzero(styles == style)):
            line = Line(*select_segments(x, y, segments), label=name, colour=colour)
            layers.append(line if style >= 0 else replace(line, dashed=True, faint=is_dense))
    kind = np.where(is_near_stable(branch, stable), kind, np.nan) if is_dense else kind
    for index, category in enumerate(KIND.categories):
        if (special := kind == index).any():
            marker = _SPECIAL_MARKERS.get(category.name, "cross")
            layers.append(Points(x[special], y[special], label=category.name, colour=category.colour, marker=marker))
    return layers


def build_diagram_chart(diagram: "Diagram", column: str = "") -> Chart:
    """Return the chart of `column` of `diagram` against its parameter. The default is the most informative column."""
    shown = diagram.get_column(column or diagram.headline_columns[0])
    x, y, branch, stable, kind = (diagram[name] for name in (diagram.name, shown.name, "branch", "stable", "kind"))
    layers = build_branch_layers(x, y, branch, stable, kind, *_classify_outcomes(diagram), "copies" in diagram.header)
    layers = [*build_limit_branches(diagram.theory, diagram.name, diagram.low, diagram.high, shown.name), *layers]
    x_axis = _build_column_axis(diagram.get_column(diagram.name), (diagram.low, diagram.high))
    title = f"Branches of {diagram.theory.model.name}"
    return Chart(title, x_axis, _build_column_axis(shown, shown.limits), layers, labels=_get_regime_labels(diagram))


def build_coexistence_chart(coexistence_map: "Coexistence") -> Chart:
    """Return the chart of the attractor map `coexistence_map`, with its boundary curves if it has them."""
    x_column, y_column, attractors = coexistence_map.columns[:3]
    classes = [(category.name, category.colour) for category in attractors.categories]
    heatmap = Heatmap(
        coexistence_map.x,
        coexistence_map.y,
        values=coexistence_map[attractors.name].reshape(len(coexistence_map.y), -1),
        classes=classes,
    )
    layers: list[Layer] = [heatmap]
    notes: tuple[str, ...] = ()
    if (curves := coexistence_map.boundaries) is not None:
        layers = fit_regions_to_curves(heatmap, curves[x_column.name], curves[y_column.name], curves["branch"])
        notes = curves.notes
    return Chart(
        f"Attractors of {coexistence_map.theory.model.name}",
        _build_column_axis(x_column),
        _build_column_axis(y_column),
        layers,
        notes,
    )
