"""The `Experiment` data model, shared by presets, command lines, the explorer's scan form and sidecars."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..modelling.model import Model
from ..modelling.parameters import Value


@dataclass(frozen=True)
class Levels:
    """An axis of the grid: `0.6,0.7` or `start:stop:step`. The sequence may be lazy."""

    values: Sequence[Value]


@dataclass(frozen=True)
class PointColumn(Levels):
    """A column of a table of points. `values` has its distinct values. All such columns vary together, by row."""

    column: tuple[Value | None, ...]  # an empty cell holds `base`
    source: str = field(default="", compare=False)  # the table's path, if it has just been read from one
    base: Value | None = field(default=None, compare=False)  # the value outside the table; None leaves the default
    empty_rows: frozenset[int] = field(default=frozenset(), compare=False)

    @classmethod
    def create(cls, cells: Sequence[Value | None], base: Value | None = None, source: str = "") -> "PointColumn":
        """Return the column of `cells`, in which None is an empty cell."""
        empty_rows = frozenset(row for row, cell in enumerate(cells) if cell is None)
        column = tuple(base if cell is None else cell for cell in cells)
        values = tuple(value for value in dict.fromkeys(column) if value is not None)
        return cls(values, column, source, base if empty_rows else None, empty_rows)

    def get_cell(self, row: int) -> Value | None:
        """Return the value in `row`, or None if its cell is empty."""
        return None if row in self.empty_rows else self.column[row]

    def list_cells(self) -> list[Value | None]:
        """Return the argument of `create`."""
        return list(map(self.get_cell, range(len(self.column))))


@dataclass(frozen=True)
class Bounds:
    """A range with both ends included. With `log`, written `:log`, it is covered evenly in the logarithm."""

    low: float
    high: float
    log: bool = False

    def interpolate(self, fraction: float) -> float:
        """Return the value at `fraction` of the range, where 0 gives `low` and 1 gives `high`."""
        if self.log:
            return math.exp(math.log(self.low) + (math.log(self.high) - math.log(self.low)) * fraction)
        return self.low + (self.high - self.low) * fraction


@dataclass(frozen=True)
class Draw(Bounds):
    """`LOW~HIGH`: a uniform draw for each run."""


@dataclass(frozen=True)
class Interval(Bounds):
    """`LOW:HIGH`: the range of a sample, a study or a bifurcation diagram."""


@dataclass(frozen=True)
class Follows:
    """`@NAME`: the value of another parameter."""

    name: str


Setting = Value | Levels | Draw | Interval | Follows


class Observation(NamedTuple):
    """A measured value of one of a model's columns, and its error."""

    column: str
    value: float
    sd: float
    step: int | None = None  # None compares it with the scan row, at the end of the run
    case: str = ""  # each case has its own simulation, and a row in the experiment's table of points


@dataclass(frozen=True)
class StudySpec:
    """The kind of study to run on the experiment's ranges, and its arguments."""

    kind: str  # a name in `study_registry.STUDIES`
    of: str = ""  # a condition or a column
    data: tuple[Observation, ...] = ()  # of a fit
    runs: int = 0  # the run budget; 0 selects the study's default
    precision: float = 0  # at which the study ends within its budget; 0 selects the default, unless `runs` is set
    source: str = field(default="", compare=False)  # the path of the data, if they have just been read from one
    holdout: int = 0  # the number of last observed steps that a fit predicts instead of fitting
    platform_names: tuple[str, ...] = ()  # if the data come from a table of shares
    dates: tuple[str, ...] = ()  # of that table's rows after the first, which is the initial state


@dataclass(frozen=True)
class Experiment:
    """A model with its settings and the design of its runs."""

    model: Model  # includes the placeholders of its schedule as parameters
    settings: Mapping[str, Setting] = field(default_factory=dict)  # validated; only the user's, in the order given
    replicates: int = 1
    seed: int | None = None
    hysteresis: str = ""
    sample: Literal["lhs", "sobol", ""] = ""
    samples: int = 0
    paired: bool = False
    stop_when: str = ""  # a condition that ends a scan's run
    scan_every: int = 0  # `scan --every`: the steps between a run's rows, or 0 for one row
    study: StudySpec | None = None
    every: int = 1  # the recording interval of a time series
    until: int | None = None  # the last step of a time series, if not the model's last step
    as_stored: bool = field(default=False, compare=False)  # True if it repeats a result, or is a preset of format 1

    @property
    def random(self) -> bool:
        """Whether the seed matters to a run, once its values have been drawn."""
        return self.model.random and not self.model.ignores_seed(self.settings)


def get_point_columns(experiment: Experiment) -> dict[str, PointColumn]:
    """Return the settings of `experiment` that are columns of its table of points."""
    return {name: setting for name, setting in experiment.settings.items() if isinstance(setting, PointColumn)}


def count_points(experiment: Experiment) -> int:
    """Return the row count of the table of points in `experiment`, or 0 if it has none."""
    return max((len(setting.column) for setting in get_point_columns(experiment).values()), default=0)
