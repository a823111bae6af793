"""The parameters that a study varies, and the mapping between their values and the unit cube."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..array_types import FloatArray
from ..experiments.experiment import Bounds, Experiment, Interval, Levels
from ..experiments.file_settings import get_file_labels
from ..experiments.study_specs import get_factor_settings
from ..experiments.syntax import GeometricRange
from ..modelling.parameters import Value, Whole, format_value
from ..results.result import IndexArray, Result
from ..scans.seeds import interpolate_range, pad_integer_range


@dataclass(frozen=True)
class Factor:
    """A range of real numbers (`interval`), a list of equally likely `levels`, or a range of integers (both)."""

    name: str
    interval: Interval | None
    levels: Sequence[Value] = ()

    @property
    def is_numeric(self) -> bool:
        """Whether all values are finite numbers, so that they have distances and can share a numeric axis."""
        return bool(self.interval) or all(not isinstance(v, str | bool) and math.isfinite(v) for v in self.levels)

    @property
    def is_logarithmic(self) -> bool:
        """Whether it is a logarithmic range or a geometric list, whose distances and axis are logarithmic."""
        return self.interval.log if self.interval else isinstance(self.levels, GeometricRange)

    @property
    def bounds(self) -> tuple[float, float]:
        """The minimum and the maximum of a numeric factor."""
        values = (self.interval.low, self.interval.high) if self.interval else np.array(self.levels, float)
        return float(min(values)), float(max(values))

    @property
    def max_level_spacing(self) -> float:
        """The largest gap between neighbouring values of a numeric factor, which is 0 for a range of real numbers."""
        if self.interval:
            return 1.0 if self.levels else 0.0
        return float(np.diff(np.sort(np.array(self.levels, float))).max(initial=0))

    def compute_value(self, coordinate: float) -> Value:
        """Return the value at `coordinate`, which lies between 0 and 1."""
        if self.interval and (self.interval.log or not self.levels):
            return interpolate_range(self.interval, coordinate, is_integer=bool(self.levels))
        return self.levels[min(int(coordinate * len(self.levels)), len(self.levels) - 1)]

    def compute_coordinates(self, runs: Result, level_offsets: FloatArray) -> FloatArray:
        """Invert `compute_value` for each run. A level covers an interval, in which `level_offsets` selects a point."""
        if self.interval and not self.levels:
            return _compute_fractions(self.interval, runs.cells[self.name])
        if self.interval and self.interval.log:
            return _compute_fractions(pad_integer_range(self.interval), runs.cells[self.name] - 0.5 + level_offsets)
        return (self.find_level_indices(runs) + level_offsets) / len(self.levels)

    def find_level_indices(self, runs: Result) -> IndexArray:
        """Return each run's index in `levels`, or -1 if its value is not among them."""
        values = runs.cells[self.name]
        if self.interval:
            return (values - self.interval.low).astype(np.intp)
        index_by_text = {format_value(level): index for index, level in enumerate(self.levels)}
        distinct, inverse = np.unique(values, return_inverse=True)
        categories = runs.words.get(self.name)
        texts = (
            categories[int(value)] if categories and value == value else format_value(value)
            for value in distinct.tolist()
        )
        return np.array([index_by_text.get(text, -1) for text in texts], np.intp)[inverse]


def _compute_fractions(bounds: Bounds, values: FloatArray) -> FloatArray:
    """Invert `Bounds.interpolate` for each of `values`."""
    if bounds.log:
        return np.log(values / bounds.low) / math.log(bounds.high / bounds.low)
    return (values - bounds.low) / (bounds.high - bounds.low)


def build_factors(experiment: Experiment) -> list[Factor]:
    """Return the factors of `experiment`, in the order in which they were given."""
    factors, file_labels = [], get_file_labels(experiment)
    for name, setting in get_factor_settings(experiment).items():
        if name in file_labels:  # as the rows have them
            factors.append(Factor(name, None, tuple(file_labels[name].values())))
        elif isinstance(setting, Levels):
            factors.append(Factor(name, None, setting.values))
        elif isinstance(experiment.model.parameters_by_name[name], Whole):
            factors.append(Factor(name, setting, range(int(setting.low), int(setting.high) + 1)))
        else:
            factors.append(Factor(name, setting))
    return factors
