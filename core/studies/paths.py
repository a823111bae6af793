"""Summarise a scan with `--every`, with one row for each point and recorded step. Its rows are read in blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from ..array_types import BoolArray, FloatArray
from ..errors import InputError
from ..results.paths import PathIndex
from ..results.result import IndexArray, Result, find_declared_column, group_rows
from ..system_resources import get_usable_memory
from .intervals import (
    compute_moments,
    compute_paired_proportion_interval,
    compute_student_interval,
    compute_wilson_interval,
)
from .path_pairs import PairJoiner

ENDING = "_ending_"  # as in `runs_ending_mega` and `reward_ending_mega_mean`: among the runs that end in that regime
_BYTES_PER_STATISTIC = 120  # for each column, step and group: the running moments, the summary and temporary arrays


class Points(NamedTuple):
    """The points into which the runs of a `PathIndex` are grouped."""

    table: Result  # a summary with a row for each point, and only the columns that describe it
    group: IndexArray  # for each run, the index of its point
    is_independent: BoolArray  # for each point, whether its runs are independent and random
    control_runs: IndexArray | None = None  # for each run, the index of its control or -1, if runs are compared


class _Moments:
    """The count, mean and sum of squared deviations of each cell, merged by the method of Chan, Golub and LeVeque."""

    def __init__(self, cell_count: int) -> None:
        self.count, self.mean, self.squares = np.zeros((3, cell_count))

    def merge(self, cells: IndexArray, count: FloatArray, mean: FloatArray, squares: FloatArray) -> None:
        """Add one sample to each of `cells`, which are distinct."""
        is_present = count > 0
        cells, count, mean, squares = cells[is_present], count[is_present], mean[is_present], squares[is_present]
        total, difference = self.count[cells] + count, mean - self.mean[cells]
        self.squares[cells] += squares + difference**2 * self.count[cells] * count / total
        self.mean[cells] += difference * (count / total)
        self.count[cells] = total

    def add_values(self, cells: IndexArray, group: IndexArray, values: FloatArray) -> None:
        """Add `values`, each to the element of `cells` whose index is in `group`."""
        mean, sd, count = compute_moments(group, len(cells), values)
        self.merge(cells, count, mean, np.where(count > 1, sd**2 * (count - 1), 0))

    def compute_statistics(self, has_interval: BoolArray) -> dict[str, FloatArray]:
        """Return the columns of a summary, by suffix."""
        mean = np.where(self.count > 0, self.mean, np.nan)
        sd = np.sqrt(self.squares / np.where(self.count > 1, self.count - 1, np.nan))
        low, high = np.where(has_interval, compute_student_interval(mean, sd, self.count), np.nan)
        return {"_mean": mean, "_sd": sd, "_low": low, "_high": high}


def is_path_summary(result: Result) -> bool:
    """Return whether `result` is the summary of a scan with `--every`, as opposed to that of one time series."""
    return result.kind == "summary" and "step" in result and not any(name.endswith("_last") for name in result)


def find_regime_column(runs: Result) -> str:
    """Return the categorical column whose last value classifies each of `runs`, or an empty string."""
    names = [name for name in runs.non_missing_columns if name in runs.words]
    names = [name for name in names if not ((column := find_declared_column(runs.model, name)) and column.only)]
    return "regime" if "regime" in names else next(iter(names), "")


def list_final_regimes(summary: Result) -> list[str]:
    """Return the regimes that `summary` shows apart. It has none unless the runs of some point end in several."""
    return [name.removeprefix(f"runs{ENDING}") for name in summary.names if name.startswith(f"runs{ENDING}")]


def summarise_steps(index: PathIndex, points: Points, names: Sequence[str]) -> Result:
    """Return the statistics of some columns at each point and recorded step.

    If the runs of a point end in different regimes, numeric columns also get statistics for each final regime. If
    runs have controls, all columns also get their paired differences.

    Parameters
    ----------
    index : PathIndex
        The runs.
    points : Points
        Their grouping.
    names : sequence of str
        The columns to summarise.
    """
    regime_name, point_count, step_count = find_regime_column(index), len(points.table), len(index.steps)
    final_regimes = np.nan_to_num(index.cells[regime_name], nan=-1) if regime_name else np.zeros(len(index))
    subgroup, first_runs = group_rows([points.group, final_regimes], len(index))  # by point and final regime
    group_count = len(first_runs) + point_count * (points.control_runs is not None)
    if group_count * step_count * (len(names) + 1) * _BYTES_PER_STATISTIC > get_usable_memory() / 2:
        raise InputError(
            f"A summary of {point_count:,} points at {step_count:,} steps does not fit in memory. "
            "Pool the points with --by or --bins."
        )
    with np.errstate(all="ignore"):  # infinite values give NaN
        if points.control_runs is None:
            (moments, counts), differences = _accumulate_rows(index, subgroup, names), {}
        else:
            with TemporaryFile() as file:
                joiner = PairJoiner(points.control_runs, step_count, names, file)
                moments, counts = _accumulate_rows(index, subgroup, names, joiner)
                differences = dict(_iter_difference_columns(index, points, names, joiner))
    partitions = [
        _Partition(code, np.flatnonzero(final_regimes[first_runs] == code), points.group[first_runs], step_count)
        for code in np.unique(final_regimes).astype(int).tolist()
    ]
    shown = [each for each in partitions if each.regime >= 0] if len(first_runs) > point_count else []
    labels = {each.regime: ENDING + index.words[regime_name][each.regime] for each in shown}
    cell_count, has_interval = point_count * step_count, points.is_independent.repeat(step_count)

    def sum_counts(name: str, selected: Sequence[_Partition] = partitions) -> FloatArray:
        total = np.zeros((cell_count, counts[name].shape[1]))
        for partition in selected:
            total[partition.targets] += counts[name][partition.sources]
        return total

    def summarise_column(name: str, selected: Sequence[_Partition] = partitions) -> dict[str, FloatArray]:
        merged, parts = _Moments(cell_count), (moments[name].count, moments[name].mean, moments[name].squares)
        with np.errstate(all="ignore"):
            for partition in selected:
                merged.merge(partition.targets, *(part[partition.sources] for part in parts))
            return merged.compute_statistics(has_interval)

    described = (name for name in points.table.names if name not in ("runs", "pairs"))
    cells = {name: points.table.cells[name].repeat(step_count) for name in described}
    cells |= {"step": np.tile(index.steps, point_count), "runs": sum_counts("step")[:, 0]}
    for name in names:
        if name in index.words:
            cells.update(_iter_share_columns(name, index.words[name], sum_counts(name), has_interval))
        else:
            cells |= {name + suffix: values for suffix, values in summarise_column(name).items()}
    for partition in shown:
        label = labels[partition.regime]
        cells[f"runs{label}"] = sum_counts("step", [partition])[:, 0]
        for name in moments:
            cells |= {name + label + suffix: values for suffix, values in summarise_column(name, [partition]).items()}
    summary = replace(points.table, cells=cells | differences)
    return summary if cells["runs"].all() else summary.where(cells["runs"] > 0)  # points may differ in length


class _Partition:
    """The runs that end in one regime: their cells among all subgroups, and the summary rows of those cells."""

    def __init__(self, regime: int, subgroups: IndexArray, subgroup_points: IndexArray, step_count: int) -> None:
        self.regime = regime  # its category index, or -1 if it is missing
        self.sources, self.targets = (
            (indices[:, None] * step_count + np.arange(step_count)).ravel()
            for indices in (subgroups, subgroup_points[subgroups])
        )


def _accumulate_rows(
    index: PathIndex, subgroup: IndexArray, names: Sequence[str], joiner: PairJoiner | None = None
) -> tuple[Mapping[str, _Moments], Mapping[str, FloatArray]]:
    """Return the moments of numeric columns and the category counts of the others, for each subgroup and step.

    The counts of `step` have one category, and so count the rows. `joiner` receives each block too.
    """
    cell_count = (subgroup.max(initial=-1) + 1) * len(index.steps)
    moments = {name: _Moments(cell_count) for name in names if name not in index.words}
    counts = {name: np.zeros((cell_count, len(index.words[name]))) for name in names if name in index.words}
    row_counts = np.zeros((cell_count, 1))
    for runs, steps, block in index.iter_blocks():
        cells, group = np.unique(subgroup[runs] * len(index.steps) + steps, return_inverse=True)
        row_counts[cells, 0] += np.bincount(group)
        for name, running in moments.items():
            running.add_values(cells, group, block[name])
        for name, table in counts.items():
            is_present = ~np.isnan(block[name])
            np.add.at(table, (cells[group[is_present]], block[name][is_present].astype(np.intp)), 1)
        if joiner:
            joiner.add_block(runs, steps, block)
    return moments, counts | {"step": row_counts}


def _iter_difference_columns(
    index: PathIndex, points: Points, names: Sequence[str], joiner: PairJoiner
) -> Iterator[tuple[str, FloatArray]]:
    """Yield `pairs` and the paired differences of the columns `names`, for each point and step."""
    step_count = len(index.steps)
    cell_count, has_interval = len(points.table) * step_count, points.is_independent.repeat(step_count)
    pair_counts = np.zeros(cell_count)
    moments = {name: _Moments(cell_count) for name in names if name not in index.words}
    # By category: the pairs in which only the treated run has it, only the control has it, and both runs have any
    counts = {name: np.zeros((len(index.words[name]), 3, cell_count)) for name in names if name in index.words}
    for runs, steps, treated, control in joiner.iter_pairs():
        cells, group = np.unique(points.group[runs] * step_count + steps, return_inverse=True)
        pair_counts[cells] += np.bincount(group)
        for name, running in moments.items():
            running.add_values(cells, group, treated[name] - control[name])
        for name, table in counts.items():
            is_complete = ~np.isnan(treated[name] + control[name])
            is_discordant = is_complete & (treated[name] != control[name])
            for side, codes in enumerate((treated[name], control[name])):
                np.add.at(table[:, side], (codes[is_discordant].astype(np.intp), cells[group[is_discordant]]), 1)
            table[:, 2, cells] += np.bincount(group, is_complete)
    yield "pairs", pair_counts
    for name in names:
        if name in moments:
            statistics = moments[name].compute_statistics(has_interval)
            estimates = {name: [statistics[suffix] for suffix in ("_mean", "_low", "_high")]}
        else:
            estimates = {
                f"{name}_{category}": [*compute_paired_proportion_interval(*table)]
                for category, table in zip(index.words[name], counts[name], strict=True)
            }
        for stem, (difference, *bounds) in estimates.items():
            low, high = np.where(has_interval, bounds, np.nan)
            yield from {f"{stem}_diff": difference, f"{stem}_diff_low": low, f"{stem}_diff_high": high}.items()


def _iter_share_columns(
    name: str, categories: Sequence[str], counts: FloatArray, has_interval: BoolArray
) -> Iterator[tuple[str, FloatArray]]:
    for category, successes in zip(categories, counts.T, strict=True):
        share, *bounds = compute_wilson_interval(successes, counts.sum(axis=1))
        low, high = np.where(has_interval & ~np.isnan(share), bounds, np.nan)
        yield from {f"{name}_{category}": share, f"{name}_{category}_low": low, f"{name}_{category}_high": high}.items()
