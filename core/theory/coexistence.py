"""Maps of the coexisting attractors over a plane of two parameters."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from itertools import product

import numpy as np

from ..array_types import FloatArray
from ..colours import Colour, assign_mixture_colours, get_series_colour
from ..errors import InputError
from ..modelling.columns import Category, Column, find_regime_column
from .boundaries import trace_boundaries
from .columns import ATTRACTORS, COMPLETE
from .equilibria import find_attractors
from .theory import ColumnData, Theory, TheoryTable, observe_states

MAX_MAP_POINTS = 1_000_000
_FIXED_POINTS = Column("fixed_points", "Number of fixed points, or of their kinds", label="fixed points")
STABLE_POINTS = Column("stable_points", "Number of stable fixed points", label="stable points")


@dataclass(frozen=True, eq=False)
class Coexistence(TheoryTable):
    """A table with a row for each grid point, in which x varies fastest."""

    x: FloatArray
    y: FloatArray
    sets: Sequence[tuple[int, ...]] = ()  # as `trace_boundaries` takes them; empty if the theory does not support it

    @cached_property
    def boundaries(self) -> TheoryTable | None:
        """The curves between the regions, or None if they cannot be traced."""
        axes = dict(zip(self.header, (self.x, self.y), strict=False))
        continuous = self.sets and axes.keys() <= {parameter.name for parameter in self.theory.continuous_parameters}
        return trace_boundaries(self.theory, axes, self.sets) if continuous else None


def _build_attractor_column(sets: list[tuple[int, ...]], regime: Column | None) -> tuple[Column, FloatArray]:
    """Return a column with a category for each distinct set in `sets`, and each set's category index.

    A set holds indices into the categories of `regime` or, if that is None, the number of stable points.
    """
    occurring = sorted(set(sets), key=lambda codes: (len(codes), codes))

    def get_name_and_colour(code: int) -> tuple[str, Colour]:
        if regime:
            return regime.categories[code].name, regime.categories[code].colour
        return f"{code} stable", get_series_colour(code - 1)

    classes = assign_mixture_colours([[get_name_and_colour(code) for code in codes] for codes in occurring])
    categories = [Category(name, name, colour) for name, colour in classes]
    column = replace(ATTRACTORS, categories=tuple(categories))
    return column, np.array([occurring.index(codes) for codes in sets], float)


def _validate_axes(theory: Theory, axes: Mapping[str, Sequence[float]]) -> ColumnData:
    """Return the column and the sorted values of both `axes`. Raise InputError if invalid for `theory`."""
    if len(axes) != 2:
        raise InputError(f"A map of coexistence needs two parameters, not {len(axes)}.")
    if (total := int(np.prod([float(len(values)) for values in axes.values()]))) > MAX_MAP_POINTS:
        raise InputError(f"A map may have at most {MAX_MAP_POINTS:,} points, not {total:,}.")
    x_column, y_column = map(theory.build_axis_column, axes)
    x, y = (
        np.unique([theory.model.get_parameter(name).check(v) for v in values]).astype(float)
        for name, values in axes.items()
    )
    if not np.isfinite([*x, *y]).all():
        raise InputError(f"A map needs finite values of {x_column.name} and {y_column.name}.")
    return [(x_column, x), (y_column, y)]


def search_grid(
    theory: Theory,
    axes: Mapping[str, Sequence[float]],
    search_point: Callable[[dict[str, float]], tuple[Collection[int], Sequence[float]]],
    columns: Sequence[Column],
    regime: Column | None,
    on_progress: Callable[[int, int], None] | None,
) -> Coexistence:
    """Call `search_point` at each grid point, and return the map without notes.

    Parameters
    ----------
    theory, axes, on_progress
        As for `map_coexistence`.
    search_point : callable
        Takes the two parameter values by name. Returns the attractors' codes, and a value for each of `columns`.
    columns : sequence of Column
        The columns that follow the axes and the attractors.
    regime : Column or None
        The column whose categories the codes index. If None, a code is a number of stable points.
    """
    (x_column, x), (y_column, y) = _validate_axes(theory, axes)
    sets, rows = [], []
    for y_value, x_value in product(y.tolist(), x.tolist()):
        codes, cells = search_point({x_column.name: x_value, y_column.name: y_value})
        sets.append(tuple(sorted(set(codes))))
        rows.append((x_value, y_value, *cells))
        if on_progress:
            on_progress(len(rows), len(x) * len(y))
    data = list(zip((x_column, y_column, *columns), np.array(rows, float).T, strict=True))
    data.insert(2, _build_attractor_column(sets, regime))
    return Coexistence(theory, data, (), x, y, sets)


@singledispatch
def map_coexistence(
    theory: Theory, axes: Mapping[str, Sequence[float]], on_progress: Callable[[int, int], None] | None = None
) -> Coexistence:
    """Search for all fixed points at each pair of parameter values.

    Parameters
    ----------
    theory : Theory
        Supplies the equations and the fixed parameter values.
    axes : mapping of str to sequence of float
        The values of the x and the y parameter.
    on_progress : callable, optional
        Called with the number of finished grid points and their total.
    """
    regime = find_regime_column(theory.model.get_series_columns(theory.values))
    note_counts: Counter[str] = Counter()

    def search_point(changes: dict[str, float]) -> tuple[list[int], Sequence[float]]:
        point_theory = theory.replace_values(changes, continuous=True)
        stable, count, notes = find_attractors(point_theory.field)
        note_counts.update(notes)
        if regime:
            columns = point_theory.model.get_series_columns(point_theory.values)
            regimes = observe_states(point_theory.field, columns, stable)[:, columns.index(regime)]
            codes = [int(code) for code in regimes[~np.isnan(regimes)]]
        else:
            codes = [len(stable)] if len(stable) else []
        return codes, (len(stable), count, not notes)

    grid = search_grid(theory, axes, search_point, (STABLE_POINTS, _FIXED_POINTS, COMPLETE), regime, on_progress)
    messages = tuple(f"At {count:,} of {len(grid.sets):,} points: {note}" for note, count in note_counts.items())
    return replace(grid, notes=messages)
