"""A scan's rows: every parameter, the replicate and the seed, then the observables."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..experiments.experiment import Experiment, Levels
from ..experiments.file_settings import get_file_labels
from ..experiments.points import replace_settings
from ..experiments.stop_conditions import STOP_STEP, STOPPED, compute_max_shape
from ..formatting import quote_for_shell
from ..modelling.columns import Column
from ..modelling.parameters import format_value
from ..results.csv_writer import format_exact, format_measurements, join_columns, round_as_written
from .plan import Run


class Row(NamedTuple):
    """One row of a scan, before formatting."""

    values: dict[str, Any]  # with the seed, these replay the run
    replicate: int
    seed: int
    direction: str  # in a hysteresis loop, `forward` or `back`
    cells: list[float]  # the values of the scan's observables
    labels: tuple[float, ...] = ()  # copied from the `Run`


class RowLayout:
    """The header of a scan, which covers the columns of every run, and the conversion of outcomes to rows."""

    def __init__(
        self,
        experiment: Experiment,
        corners: Iterable[Mapping[str, Any]],
        constant_cells: Mapping[str, str],
        labels: Sequence[str] = (),
    ) -> None:
        self._experiment, self._model = experiment, experiment.model
        self._constant_cells = constant_cells  # by parameter: text that replaces its value in every row
        self._file_labels = get_file_labels(experiment)
        self._has_several_inputs = any(
            isinstance(experiment.settings.get(name), Levels)
            for loader in self._model.loaders
            for name in (*loader.files, *loader.option_defaults)
        )
        self._stop_columns = (STOPPED, STOP_STEP) if experiment.stop_when else ()
        # A column that only repeats a parameter would put one name twice in the header.
        declared = self.get_run_columns(compute_max_shape(self._model, corners))
        self.columns = tuple(column for column in declared if column.name not in self._model.parameters_by_name)
        # an outcome of this width needs no alignment
        self._aligned_width = len(declared) if self.columns == declared else None
        self._labels = ("replicate", "seed", "direction") if experiment.hysteresis else ("replicate", "seed")
        model, settings = self._model, experiment.settings
        self._parameters = [name for name in model.parameters_by_name if name in settings or name not in model.extras]
        self.header = (*self._parameters, *self._labels, *labels, *(column.name for column in self.columns))

    def get_run_columns(self, values: Mapping[str, Any]) -> tuple[Column, ...]:
        """Return the columns that a run with `values` produces."""
        return (*self._model.get_scan_columns(values), *self._stop_columns)

    def count_rows(self, run: Run) -> int:
        return len(run.legs)

    def build_rows(self, run: Run, outcome: list[list[float]]) -> list[Row]:
        cells = outcome if len(outcome[0]) == self._aligned_width else self._align_outcome(run, outcome)
        if not (forward_leg_count := len(run.legs) // 2):
            return [Row(run.legs[0], run.replicate, run.seed, "", cells[0], run.labels)]
        return [
            Row(
                values,
                run.replicate,
                run.seed,
                "forward" if leg < forward_leg_count else "back",
                cells[leg],
                run.labels,
            )
            for leg, values in enumerate(run.legs)
        ]

    def _align_outcome(self, run: Run, outcome: list[list[float]]) -> list[list[float]]:
        named = (
            {column.name: cell for column, cell in zip(self.get_run_columns(values), cells, strict=True)}
            for values, cells in zip(run.legs, outcome, strict=True)
        )
        return [[cells.get(column.name, np.nan) for column in self.columns] for cells in named]

    def format_rows(self, rows: Sequence[Row]) -> str:
        if not rows:
            return ""
        parameter_columns, point_indices, labels, cells = self._split_rows(rows)
        points = list(map(",".join, zip(*map(_format_column, parameter_columns), strict=True)))
        starts = [map(points.__getitem__, point_indices.tolist())] if parameter_columns else []
        return join_columns([*starts, *map(_format_column, labels), *format_measurements(self.columns, cells)])

    def to_arrays(self, rows: Sequence[Row]) -> list[NDArray[Any]]:
        """Return one array per name in `header`, rounded as in `format_rows`."""
        parameter_columns, point_indices, labels, cells = self._split_rows(rows)
        return [
            *(np.array(column)[point_indices] for column in parameter_columns),
            *map(np.array, labels),
            *round_as_written(cells).T,
        ]

    def _split_rows(
        self, rows: Sequence[Row]
    ) -> tuple[list[list[Any]], NDArray[np.intp], list[Any], NDArray[np.float64]]:
        """Return the parameter columns (by point), each row's point index, the labels and the observables."""
        values, *labels, cells, design_labels = zip(*rows, strict=True)
        _, first_rows, point_indices = np.unique(list(map(id, values)), return_index=True, return_inverse=True)
        points = [values[first] for first in first_rows.tolist()]  # replicates may share one dictionary
        parameter_columns = [self._list_parameter_cells(name, points) for name in self._parameters]
        return (
            parameter_columns,
            point_indices,
            [*labels[: len(self._labels)], *zip(*design_labels, strict=True)],
            np.array(cells, float),
        )

    def _list_parameter_cells(self, name: str, points: Sequence[Mapping[str, Any]]) -> list[Any]:
        if name in self._constant_cells:
            return [self._constant_cells[name]] * len(points)
        if name in self._file_labels:
            return [self._file_labels[name].get(values[name], "") for values in points]
        if self._has_several_inputs:
            for loader in self._model.loaders:
                if name in loader.option_defaults:  # such as `group1`, which each file may infer differently
                    inputs = zip(points, map(loader.find_data, points), strict=True)
                    return [data.labels.get(name, values[name]) if data else values[name] for values, data in inputs]
        return list(map(itemgetter(name), points))

    def format_failure(self, run: Run, reason: str) -> str:
        """Return a message for a failed `run`, with the arguments that replay it."""
        values = {name: run.legs[0][name] for name in self._experiment.settings if run.legs[0][name] != ""}
        used_names = replace_settings(self._experiment, values).settings
        assignments = [f"{name}={quote_for_shell(format_value(values[name]))}" for name in used_names]
        return f"{' '.join([self._model.name, *assignments])} --seed {run.seed} (replicate {run.replicate}): {reason}"


def _format_column(values: Sequence[Any]) -> Iterable[str]:
    if values.count(values[0]) == len(values):
        return [format_exact(values[0])] * len(values)
    return map(str if {*map(type, values)} == {int} else format_exact, values)
