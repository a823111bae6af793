"""Faint layers that show the limit of an infinite population behind the theory of a finite one."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ..colours import Colour
from ..theory.ranges import is_near_stable
from .chart import Layer, Line, Points
from .scale import insert_gaps

if TYPE_CHECKING:
    from ..theory.diagram import Diagram
    from ..theory.theory import Theory

LIMIT_LABEL = "N = ∞"
_COLOUR = Colour.PINK  # which no regime has, since unstable branches are faint and grey


def build_stable_line(diagram: "Diagram", column: str) -> Line:
    """Return `column` along the stable branches of `diagram`, which is that of the limit."""
    branch = diagram["branch"]
    y = np.where(is_near_stable(branch, diagram["stable"]), diagram[column], np.nan)
    return Line(*insert_gaps(branch, diagram[diagram.name], y), label=LIMIT_LABEL, colour=_COLOUR, faint=True)


@lru_cache(maxsize=2)  # one diagram is drawn for several columns, and a scan in progress repeatedly
def _compute_limit_diagram(limit: "Theory", name: str, low: float, high: float) -> "Diagram":
    from ..theory.diagram import compute_bifurcation_diagram

    return compute_bifurcation_diagram(limit, name, low, high, stable_only=True)


def build_limit_branches(theory: "Theory", name: str, low: float, high: float, column: str) -> list[Layer]:
    """Return `column` on the limit's stable branches as `name` goes from `low` to `high`, if `theory` has a limit."""
    from ..theory.equilibria import find_equilibria

    if not (theory.limit and theory.field.limit):
        return []
    if name not in theory.field.limit:
        diagram = _compute_limit_diagram(theory.limit, name, low, high)
        return [build_stable_line(diagram, column)] if column in diagram.header else []
    points = find_equilibria(theory.limit)
    levels = points[column][points["stable"] == 1] if column in points.header else np.empty(0)
    x = np.tile([low, high, np.nan], len(levels))
    return [Line(x, np.repeat(levels, 3), label=LIMIT_LABEL, colour=_COLOUR, faint=True)]


def build_limit_points(theory: "Theory", x: str, y: str) -> list[Layer]:
    """Return the columns `x` and `y` at the limit's stable fixed points, if `theory` has a limit."""
    from ..theory.equilibria import find_equilibria

    points = find_equilibria(theory.limit) if theory.limit else None
    if points is None or not {x, y} <= {*points.header}:
        return []
    stable = points["stable"] == 1
    return [Points(points[x][stable], points[y][stable], label=LIMIT_LABEL, colour=_COLOUR, marker="disc", faint=True)]
