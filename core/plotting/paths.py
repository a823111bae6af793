"""Charts over time of a scan with `--every`. Runs that end in different regimes are never averaged."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..colours import Colour, get_member_colour, get_series_colour
from ..errors import InputError
from ..modelling.columns import Category, get_category_labels
from ..results.paths import to_path_index
from ..results.result import Result, group_rows
from ..studies.paths import ENDING, find_regime_column, list_final_regimes
from ..studies.points import select_axes
from ..studies.summary import group_runs, list_summary_notes, list_summary_observables, summarise_paths
from .axes import MAX_LEVELS, build_axis, describe_pooling, format_point, get_column_label, iter_groups, select_evenly
from .chart import Axis, Band, Chart, Layer, Line, Marker, Points
from .summaries import describe_event, get_categories, get_column, parse_share_name

_MAX_STEPS = 1000  # of a band; a chart cannot resolve more
_MIN_BAND_RUNS = 5  # with fewer, the interval of a rare regime would cover the chart
_MAX_LINES = 30  # of individual runs
_REGIME_MARKERS: tuple[Marker, ...] = ("diamond", "ring", "cross", "star")


class PathSeries(NamedTuple):
    """The rows of one point, in the order of their steps."""

    label: str
    colour: Colour
    rows: Result


def split_path_series(summary: Result, axes: Sequence[str]) -> tuple[list[PathSeries], int]:
    """Return the series of at most `MAX_LEVELS` points of `summary`, which `axes` identify, and the point count."""
    group, first_rows = group_rows([summary.cells[axis] for axis in axes], len(summary))
    series = []
    for number, point in enumerate(select_evenly(len(first_rows), MAX_LEVELS)):
        rows = np.flatnonzero(group == point)
        rows = rows[np.argsort(summary.cells["step"][rows])][select_evenly(len(rows), _MAX_STEPS)]
        label = format_point(summary, summary.cells, axes, first_rows[point])
        series.append(PathSeries(label, get_member_colour(number), summary.where(rows)))
    return series, len(first_rows)


class PathCharts:
    """Builds the charts of a scan with `--every`, or of its summary, for at most `MAX_LEVELS` points.

    Parameters
    ----------
    result : Result
        The scan or its summary.
    by : sequence of str, optional
        The parameters that tell points apart, as for `summarise`.
    """

    source: Result

    def __init__(self, result: Result, by: Sequence[str] | None = None) -> None:
        axes = select_axes(result, by)
        if result.kind == "summary":
            if pooled := [axis for axis in result.axes if axis not in axes]:
                raise InputError(f"This chart cannot pool a summary over {pooled[0]}. Plot its scan instead.")
            self.source = summary = result
        else:
            self.source = index = to_path_index(result)
            grouping = group_runs(index.to_scan(), axes)
            shown = select_evenly(len(grouping.first_rows), MAX_LEVELS)
            summary = summarise_paths(index, axes, list_summary_observables(index), selected_points=shown)
        self._series, point_count = split_path_series(summary, axes)
        point_count = point_count if result.kind == "summary" else len(grouping.first_rows)
        self._summary, self._pooling = summary, describe_pooling(result, *axes)
        self._notes = [f"{MAX_LEVELS} of {point_count:,} points are shown."] if point_count > MAX_LEVELS else []
        self._notes += list_summary_notes(summary, self.source)

    def build_default_charts(self, numeric_names: Sequence[str], regime_name: str) -> list[Chart]:
        """Return the mean of the first of `numeric_names`, the probabilities of `regime_name`, and another mean."""
        share_names = [regime_name] if len(self._series) == 1 else self.list_share_names(regime_name)
        shares = [self.build_shares_chart([name]) for name in share_names if name]
        means = [self.build_means_chart([name]) for name in numeric_names[: 2 - len(shares) % 2]]
        return [*means[:1], *shares, *means[1:]]

    def list_share_names(self, name: str) -> list[str]:
        """Return the names, such as `regime_mega`, of the categories of column `name` that occur, commonest first."""
        names = [f"{name}_{category.name}" for category in get_categories(self.source, name)]
        totals = {each: np.nansum(self._summary.cells[each]) for each in names}
        return sorted(filter(totals.get, totals), key=lambda each: -totals[each])

    def build_shares_chart(self, names: Sequence[str]) -> Chart:
        """Return the probability at each step of each category of a column, or of those such as `regime_mega`."""
        shares: list[tuple[str, Category]] = []
        for name in names:
            if share := parse_share_name(self.source, name):
                shares.append(share)
            elif categories := get_categories(self.source, name):
                shares += [(name, c) for c in categories if (self._summary.cells[f"{name}_{c.name}"] > 0).any()]
            else:
                raise InputError(
                    f"A chart of shares needs a column of categories, such as regime. {name} holds numbers."
                )
        layers: list[Layer] = []
        for series in self._series:
            for name, category in shares:
                stem = f"{name}_{category.name}"
                if len(self._series) == 1:
                    label, colour = category.name, category.colour
                elif len(shares) == 1:
                    label, colour = series.label, series.colour
                else:
                    label, colour = f"{category.name}, {series.label}", get_series_colour(len(layers))
                layers.append(build_path_band(series.rows, stem, stem, label, colour))
        event = f"each {shares[0][0] if shares else names[0]}" if len(shares) != 1 else describe_event(*shares[0])
        labels = {category.name: category.label for _, category in shares}
        title = f"Probability of {event}{self._pooling}"
        return Chart(title, Axis("step"), Axis("", (0, 1)), layers, self._notes, labels=labels)

    def build_means_chart(self, names: Sequence[str]) -> Chart:
        """Return the mean of the columns `names` at each step, with a band for each point and final regime."""
        for name in names:
            if f"{name}_mean" not in self._summary:
                raise InputError(f"A mean over time needs a measured column of numbers, and {name} is not one.")
        regimes = self._list_regimes()
        markers = dict(zip(regimes, cycle(_REGIME_MARKERS)))
        bands: list[Layer] = []
        marks: list[Layer] = []
        notes = list(self._notes)
        has_one_series = len(self._series) == len(names) == 1
        for number, (name, series) in enumerate((name, series) for name in names for series in self._series):
            label = ", ".join(filter(None, [name * (len(names) > 1), series.label]))
            colour = get_column(self.source, name).colour if has_one_series else get_series_colour(number)
            colour = series.colour if len(names) == 1 < len(self._series) else colour
            if not regimes:
                bands.append(build_path_band(series.rows, name, f"{name}_mean", label, colour))
            for regime in regimes:
                if not series.rows.cells[f"runs{ENDING}{regime.name}"].any():
                    continue
                stem = f"{name}{ENDING}{regime.name}"
                if has_one_series:
                    label, colour = regime.name, regime.colour
                band = build_path_band(series.rows, stem, f"{stem}_mean", label, colour)
                run_counts = series.rows.cells[f"runs{ENDING}{regime.name}"]
                if run_counts.max() < _MIN_BAND_RUNS:
                    band = replace(band, low=np.full(len(run_counts), np.nan), high=np.full(len(run_counts), np.nan))
                    notes.append(f"A regime with fewer than {_MIN_BAND_RUNS} runs has no band.")
                bands.append(band)
                if not has_one_series:
                    marks.append(_mark_band(band, markers[regime], number))
        legend = [
            Points((), (), label=f"ends in “{regime.label}”", colour=Colour.INK, marker=marker)
            for regime, marker in markers.items()
            if marks
        ]
        title = f"Mean {get_column_label(self.source, names[0])}" if len(names) == 1 else "Mean of the runs"
        title += (" by final regime" if regimes else "") + self._pooling
        labels = {regime.name: f"ends in “{regime.label}”" for regime in regimes}
        y_axis = replace(build_axis(self.source, *names), label="")
        return Chart(title, Axis("step"), y_axis, [*bands, *marks, *legend], [*dict.fromkeys(notes)], labels=labels)

    def _list_regimes(self) -> list[Category]:
        """Return the final regimes to draw apart, with their declared labels and colours if the model is known."""
        names, columns = list_final_regimes(self._summary), self.source.model.columns if self.source.model else ()
        declared = {category.name: category for column in reversed(columns) for category in column.categories}
        return [declared.get(name) or Category(name, "", get_series_colour(i)) for i, name in enumerate(names)]


def build_run_lines_chart(result: Result, name: str, by: str = "") -> Chart:
    """Return a line over time for each of at most `_MAX_LINES` runs.

    Parameters
    ----------
    result : Result
        A scan with `--every`.
    name : str
        The column to draw.
    by : str
        The column whose last value gives each line's colour. By default, the regime.
    """
    index = to_path_index(result)
    by = "" if by == "none" else by or find_regime_column(index)
    # Evenly spaced runs could all belong to one point.
    shown = index.where(np.sort(np.random.default_rng(0).permutation(len(index))[:_MAX_LINES]))
    values = np.full((len(shown), len(index.steps)), np.nan)
    for runs, steps, block in shown.iter_blocks():
        values[runs, steps] = block[name]
    layers = [
        Line(index.steps[~np.isnan(row)], row[~np.isnan(row)], label=label, colour=colour)
        for label, colour, rows in iter_groups(shown, by)
        for row in values[rows]
    ]
    notes = [f"{len(shown)} of {len(index):,} runs are shown."] if len(shown) < len(index) else []
    labels = get_category_labels([get_column(index, by)])
    return Chart("", Axis("step"), build_axis(index, name), layers, notes, labels=labels)


def build_path_band(rows: Result, stem: str, middle: str, label: str, colour: Colour) -> Band:
    """Return the band of the column `middle` of `rows`, between the columns `stem`_low and `stem`_high."""
    steps, y, low, high = (rows.cells[name] for name in ("step", middle, f"{stem}_low", f"{stem}_high"))
    return Band(steps, y, low=low, high=high, label=label, colour=colour)


def _mark_band(band: Band, marker: Marker, number: int) -> Points:
    """Return a marker near the end of `band`. Each `number` gets another step, since bands may coincide there."""
    steps, means = np.asarray(band.x), np.asarray(band.y)
    row = round((len(steps) - 1) * (0.96 - 0.07 * (number % MAX_LEVELS)))
    return Points(steps[[row]], means[[row]], colour=band.colour, marker=marker)
