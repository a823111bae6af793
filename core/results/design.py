"""Inference of a result's design (axes, draws, samples and pairing) from its experiment and its rows."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.experiment import Draw, Follows, Interval, PointColumn, get_point_columns
from ..experiments.runs import list_varied_parameters
from ..modelling.arms import ARM, add_arm_parameter, has_arms
from ..modelling.model import Model
from ..modelling.parameters import File
from ..modelling.schedule import SCHEDULE, add_schedule_parameters
from .paths import to_path_index
from .result import Result, group_rows

_SAMPLE_ROW_COUNT = 50  # rows tested for whether a parameter equals its derived default
_MAX_LISTED_LEVELS = 20  # the most values that a user plausibly lists by hand
_MAX_INSPECTED_ROWS = 10_000  # rows tested for whether values repeat


def infer_design(result: Result) -> Result:
    """Return `result` with `axes`, `drawn`, `sampled` and `paired` set.

    The rows are inspected even if there is a sidecar, because users concatenate result files.
    """
    experiment = result.experiment
    if result.model and not experiment:
        result = replace(result, model=_declare_added_parameters(result, result.model))
    settings = experiment.settings if experiment else {}
    axes = [name for name in list_varied_parameters(experiment) if name in result] if experiment else []
    table = get_point_columns(experiment) if experiment else {}
    if key := _find_key_column(result, table):
        axes = [name for name in axes if name == key or name not in table]
    if result.kind == "bifurcations":
        has_two_axes = {*result.names[:2]} <= {*result.parameters}  # the boundaries of a map
        return replace(result, axes=tuple(axes or result.parameters or result.names)[: 1 + has_two_axes])
    if result.kind in ("series", "equilibria"):
        return result
    listed_axes = list(axes)
    for name in result.parameters:
        is_candidate = name not in (*axes, *table) and not isinstance(settings.get(name), Follows)
        if is_candidate and is_varying(result.cells[name]) and not _is_dependent(result, name, axes):
            axes.append(name)
    axes = _remove_determined_axes(result, axes, listed_axes)
    # The first axis changes most slowly, except in a map of attractors, where the column order decides.
    if not experiment and "attractors" not in result:
        axes.sort(key=lambda name: _count_changes(result.cells[name]))
    if has_arms(result.model):
        axes.sort(key=lambda name: name != ARM)
    if result.kind == "hysteresis" and axes:
        hysteresis_axis = experiment.hysteresis if experiment else _find_hysteresis_axis(result, axes)
        axes.sort(key=lambda name: name != hysteresis_axis)
    if result.kind == "summary":
        return replace(result, axes=tuple(axes), paired=any(name.endswith("_diff") for name in result.names))
    if not experiment:
        drawn, sampled = [name for name in axes if _is_drawn(result, name)], _find_sampled_axes(result, axes)
        return replace(result, axes=tuple(axes), drawn=tuple(drawn), sampled=sampled, paired=_has_shared_seeds(result))
    if "attractors" in result:  # its ranges are grids, even without an explicit step
        return replace(result, axes=tuple(axes))
    sampled = tuple(name for name in axes if isinstance(settings.get(name), Interval))
    if any(  # a table of points has either a few listed cases or a sample
        name not in result.words and _is_irregular(_get_levels(result.cells[name])) for name in axes if name in table
    ):
        sampled += tuple(name for name in axes if name in table and name not in result.words)
    has_one_replicate = experiment.replicates == 1
    drawn = [name for name in axes if isinstance(settings.get(name), Draw) or (name in sampled and has_one_replicate)]
    return replace(result, axes=tuple(axes), drawn=tuple(drawn), sampled=sampled, paired=experiment.paired)


def _declare_added_parameters(result: Result, model: Model) -> Model:
    """Return `model` with the placeholders and the arms that the rows of `result` have."""
    with suppress(InputError):
        model = add_schedule_parameters(model, "; ".join(result.words.get(SCHEDULE.name, ())))
    if result.words.get(ARM) and ARM not in model.parameters_by_name:
        return add_arm_parameter(model, tuple(result.words[ARM]))
    return model


def list_name_parameters(result: Result) -> list[str]:
    """Return the parameters of `result` that stand for other values: `arm`, input files and `schedule`, in order."""
    files = [each.name for each in result.model.parameters if isinstance(each, File)] if result.model else []
    names = [*files, SCHEDULE.name]
    return [ARM, *names] if has_arms(result.model) or not result.model else names


def _find_key_column(result: Result, table: Mapping[str, PointColumn]) -> str:
    """Return the column of `table` that names each of its rows, and so replaces the others as an axis, or ""."""
    names = (name for name in list_name_parameters(result) if name in table and name in result)
    return next((name for name in names if len({*table[name].column}) == len(table[name].column)), "")


def _remove_determined_axes(result: Result, axes: list[str], listed_axes: list[str]) -> list[str]:
    """Return `axes` without those that follow from an arm or a file, as `agents` does. `listed_axes` are all kept."""
    keys: list[str] = []
    for name in list_name_parameters(result):
        if name in axes and (name in listed_axes or not keys or not _is_determined(result, name, keys)):
            keys.append(name)
    if not keys:
        return axes
    keys += listed_axes
    axes = [name for name in axes if name in keys or not _is_determined(result, name, keys)]
    derived = [name for name in axes if name not in keys and result.model and name in result.model.derived_defaults]
    return [name for name in axes if name not in derived or not _is_determined(result, name, {*axes} - {name})]


def _is_determined(result: Result, name: str, keys: Collection[str]) -> bool:
    """Return whether the rows that agree in the columns `keys` also agree in the column `name`."""
    group, first_rows = group_rows([result.cells[key] for key in keys], len(result))
    return np.array_equal(result.cells[name], result.cells[name][first_rows][group], equal_nan=True)


def is_varying(column: FloatArray) -> bool:
    """Return whether `column` holds at least two different non-missing values."""
    return len(column) > 1 and bool(column.strides[0]) and bool(np.fmax.reduce(column) > np.fmin.reduce(column))


def _count_changes(column: FloatArray) -> int:
    return int(np.count_nonzero(column[1:] != column[:-1]))


def _find_hysteresis_axis(result: Result, axes: list[str]) -> str:
    """Return the axis that changes between the first two rows, which is that of the loop."""
    return next((name for name in axes if _count_changes(result.cells[name][:2])), axes[-1])


def _is_dependent(result: Result, name: str, axes: list[str]) -> bool:
    """Return whether the parameter `name` is tied to one of `axes`, or has a default that follows others."""
    column = result.cells[name]
    if any(np.array_equal(column, result.cells[axis]) for axis in axes if axis not in result.words):
        return True
    parameter = result.model.parameters_by_name.get(name) if result.model else None
    if triggers := [axis for axis in axes if parameter and axis in parameter.default_triggers]:
        return _is_determined(result, name, triggers)
    default = result.model.derived_defaults.get(name) if result.model else None
    if default is None or name in result.words:
        return False
    if name.endswith("seed") and "seed" not in result:  # the spreadsheet that rounded `seed` rounded this column too
        return bool(np.nanmedian(column) > 1e11)
    rows = np.random.default_rng(0).permutation(len(column))[:_SAMPLE_ROW_COUNT]
    try:
        expected = [float(default.compute(result.row(row))) for row in rows]
    except (InputError, KeyError):
        return False
    return bool(np.allclose(column[rows], expected, rtol=1e-6, atol=1e-8))


def _get_levels(column: FloatArray) -> FloatArray:
    return np.unique(column[np.isfinite(column)])


def _is_repeated_across_replicates(result: Result, name: str) -> bool | None:
    """Return whether later replicates repeat the values of the first, or None if there is one replicate."""
    column = result.cells[name]
    replicate = result.cells.get("replicate", np.zeros(len(column)))
    if (is_first_replicate := replicate == replicate[0]).all():
        return None
    later_values = column[~is_first_replicate]
    return bool(
        np.isin(later_values[:: len(later_values) // _MAX_INSPECTED_ROWS + 1], column[is_first_replicate]).mean() >= 0.5
    )


def _is_evenly_spaced(values: FloatArray) -> bool:
    """Return whether `values` are evenly spaced on a linear or a logarithmic scale."""
    scales = [values, np.log(values)] if values[0] > 0 else [values]
    return any(np.allclose(np.diff(scale), scale[1] - scale[0], 1e-3) for scale in scales)


def _is_precise_and_uneven(values: FloatArray) -> bool:
    return bool((values.round(6) != values).any()) and not _is_evenly_spaced(values)


def _is_irregular(values: FloatArray) -> bool:
    return len(values) > _MAX_LISTED_LEVELS and not _is_evenly_spaced(values)


def _is_drawn(result: Result, name: str) -> bool:
    """Return whether `name` was drawn per run. Grid values are round or evenly spaced, and repeat per replicate."""
    if name in result.words or len(values := _get_levels(result.cells[name])) < 3:
        return False
    is_repeated = _is_repeated_across_replicates(result, name)
    return _is_precise_and_uneven(values) if is_repeated is None else not is_repeated


def _find_sampled_axes(result: Result, axes: list[str]) -> tuple[str, ...]:
    """Return the axes whose values are irregular, like draws, but repeat in every replicate and at every grid point."""
    levels = {name: _get_levels(result.cells[name]) for name in axes if name not in result.words}
    levels = {name: values for name, values in levels.items() if len(values) > 2}
    levels = {
        name: values for name, values in levels.items() if _is_repeated_across_replicates(result, name) is not False
    }
    precise_axes = [name for name, values in levels.items() if _is_precise_and_uneven(values)]
    # draws combined with a grid have more distinct values
    point_count = min((len(levels[name]) for name in precise_axes), default=0)
    integer_axes = [name for name, values in levels.items() if not (values % 1).any() and not _is_evenly_spaced(values)]
    sampled_axes = [name for name in precise_axes if len(levels[name]) == point_count]
    return (*sampled_axes, *(name for name in integer_axes if _is_shuffled(result.cells[name])))


def _is_shuffled(column: FloatArray) -> bool:
    """Return whether many values first appear in non-monotonic order, unlike those of a typed list."""
    values = column[:_MAX_INSPECTED_ROWS][np.sort(np.unique(column[:_MAX_INSPECTED_ROWS], return_index=True)[1])]
    return len(values) >= 8 and 3 * _count_changes(np.sign(np.diff(values))) >= len(values)


def _has_shared_seeds(result: Result) -> bool:
    """Return whether the scan is paired. Concatenated paired scans have more seeds than replicates."""
    if result.kind not in ("scan", "paths") or "seed" not in result or "replicate" not in result:
        return False
    result = to_path_index(result) if result.kind == "paths" else result  # a row for each run
    seed_count = len(np.unique(result.cells["seed"]))
    return seed_count < len(result) and (
        2 * seed_count <= len(result) or seed_count == len(np.unique(result.cells["replicate"]))
    )
