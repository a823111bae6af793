"""A theory at given values, which is the input of every theory tool, and the table that is their output."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError, build_unknown_name_error
from ..modelling.columns import Column
from ..modelling.model import Model
from ..modelling.parameters import Real, ResolvedValues, Value, Whole
from ..modelling.population_size import PopulationSize
from .clusters import Units
from .field import NoTheoryError, VectorField
from .symmetry import Symmetry

ColumnData = list[tuple[Column, FloatArray]]
CONTINUED = "continued_parameters"  # the key, among a theory's values, of the names that vary along a branch


def observe_states(
    field: VectorField, columns: tuple[Column, ...], states: FloatArray, constants: FloatArray | None = None
) -> FloatArray:
    """Return the values of the series `columns` at each of `states`."""
    if field.observe:
        return field.apply(field.observe, states, len(columns), constants)
    values = np.full((len(states), len(columns)), np.nan)
    for index, column in enumerate(columns):
        if column.name in field.names:
            values[:, index] = states[:, field.names.index(column.name)]
    return values


@dataclass(frozen=True, eq=False)
class Theory:
    """A model with a vector field, and its parameter values."""

    model: Model
    values: ResolvedValues  # may also hold values that were measured on agents
    ties: tuple[tuple[str, str], ...] = ()  # (parameter, source of its value) pairs, in dependency order
    planar: bool = False  # whether `field` is the two-dimensional reduction for a portrait

    @cached_property
    def field(self) -> VectorField:
        if self.model.vector_field is None:
            raise NoTheoryError(f"{self.model.name} has no theory.")
        field: VectorField = self.model.vector_field(self.values)
        return field.get_planar_field() if self.planar else field

    @property
    def names(self) -> Sequence[str]:
        """The names of the state's coordinates."""
        return self.field.names

    @property
    def units(self) -> Units | None:
        return self.field.units

    @property
    def symmetry(self) -> Units | Symmetry | None:
        """The interchangeable units, if a fixed point represents all its copies."""
        return self.field.units or self.field.symmetry

    @cached_property
    def limit(self) -> "Theory | None":
        """The theory of an infinite population, if this is that of a finite one."""
        return self.replace_values(self.field.limit) if self.field.limit else None

    def replace_values(self, changes: Mapping[str, object], continuous: bool = False) -> "Theory":
        """Return a copy with `changes` validated and applied, and with ties and derived defaults updated.

        If `continuous`, the field must be continuous in those parameters, so a `PopulationSize` may be fractional.
        """
        by_name = self.model.parameters_by_name
        sizes = {n: raw for n, raw in changes.items() if continuous and isinstance(by_name[n], PopulationSize)}
        checked = self.model.check_values({n: raw for n, raw in changes.items() if n not in sizes}) | sizes
        values = self.values.copy_with(checked)
        if continuous:
            values[CONTINUED] = frozenset([*values.get(CONTINUED, ()), *changes])
        ties = tuple(tie for tie in self.ties if tie[0] not in checked)
        for _ in range(2 if ties else 1):  # a tie may determine a derived default, or depend on one
            for name, leader in ties:
                values[name] = values[leader]
            for name, default in self.model.derived_defaults.items():
                if name in values.derived_names:
                    values[name] = default.compute(values)
        if self.model.check:
            self.model.check(values)
        return replace(self, values=values, ties=ties)

    def is_sensitive_to(self, parameter: Real) -> bool:
        """Return whether the field's constants depend on `parameter`. Its start and speed do not count."""
        if isinstance(parameter, Whole):
            return isinstance(parameter, PopulationSize) and self.field.limit is not None
        value = min(self.values[parameter.name], (parameter.usual or (0, parameter.high))[1])
        other = value - parameter.nudge if value + parameter.nudge > parameter.high else value + parameter.nudge
        fields = (self.replace_values({parameter.name: each}, continuous=True).field for each in (value, other))
        return len({tuple(field.constants) for field in fields}) > 1

    @cached_property
    def continuous_parameters(self) -> tuple[Real, ...]:
        """The parameters along which branches can be traced, live ones first."""
        reals = (p for p in self.model.parameters if isinstance(p, Real))
        return tuple(sorted(filter(self.is_sensitive_to, reals), key=lambda p: (not p.live, isinstance(p, Whole))))

    def build_axis_column(self, name: str) -> Column:
        """Return the column for the varied parameter `name`. Raise InputError unless it is numeric."""
        if name in self.values and name not in self.model.parameters_by_name:
            raise InputError(f"{name} is not a parameter of {self.model.name}.")
        parameter = self.model.get_parameter(name)
        if not isinstance(parameter, Real):
            raise InputError(f"{parameter.name} is not a number, so it has no range.")
        return Column(parameter.name, parameter.help, label=parameter.symbol or parameter.name)

    def describe_states(self, states: FloatArray, constants: FloatArray | None = None) -> tuple[ColumnData, ColumnData]:
        """Return the coordinates of `states` as columns, and the model's other columns that are not all NaN there."""
        columns, names = self.model.get_series_columns(self.values), self.field.names
        declared = {column.name: column for column in columns}
        values = observe_states(self.field, columns, states, constants)
        other_columns = [
            (c, values[:, i]) for i, c in enumerate(columns) if c.name not in names and not np.isnan(values[:, i]).all()
        ]
        state_columns = [(declared.get(name) or Column(name, name), states[:, i]) for i, name in enumerate(names)]
        return state_columns, sorted(
            other_columns, key=lambda other: (other[0].name != "regime", not other[0].categories)
        )


@dataclass(frozen=True, eq=False)
class TheoryTable:
    """The result of a theory tool. Every value is a float: a category is its index, and a missing value is NaN."""

    theory: Theory
    data: ColumnData
    notes: tuple[str, ...]  # why it may be incomplete

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for column, _ in self.data)

    @property
    def header(self) -> list[str]:
        return [column.name for column, _ in self.data]

    @property
    def cells(self) -> FloatArray:
        return np.column_stack([values for _, values in self.data]).astype(float)

    @property
    def regime(self) -> Column | None:
        """The model's column that names an outcome."""
        declared = self.theory.model.get_series_columns(self.theory.values)
        return next((column for column in self.columns if column.categories and column in declared), None)

    @property
    def headline_columns(self) -> list[str]:
        """The names of the most informative numeric columns, in descending order of importance."""
        names = dict.fromkeys([*self.theory.model.headline, *self.theory.names])
        header, units = self.header, self.theory.symmetry
        return [name for name in names if name in header and not (units and name in units.odd_columns)]

    def __len__(self) -> int:
        return len(self.data[0][1])

    def __getitem__(self, name: str) -> FloatArray:
        return self.data[self._get_index(name)][1]

    def get_column(self, name: str) -> Column:
        return self.data[self._get_index(name)][0]

    def iter_rows(self, selection: NDArray[np.bool_] | slice = slice(None)) -> Iterator[list[Value | None]]:
        """Yield the rows in `selection`, with categories as their names and None for a missing value."""
        columns = self.columns
        for row in self.cells[selection].tolist():
            yield [
                None if cell != cell else column.categories[int(cell)].name if column.categories else cell
                for column, cell in zip(columns, row, strict=True)
            ]

    def iter_records(self, selection: NDArray[np.bool_] | slice = slice(None)) -> Iterator[dict[str, Any]]:
        """Yield the rows in `selection` as dictionaries by column name."""
        header = self.header
        return (dict(zip(header, row, strict=True)) for row in self.iter_rows(selection))

    def _get_index(self, name: str) -> int:
        if name not in self.header:
            raise build_unknown_name_error("column", name, self.header)
        return self.header.index(name)
