"""The charts of a fit: the fitted runs over the data, and the posterior."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..colours import Colour, get_member_colour
from ..experiments.experiment import StudySpec
from ..experiments.observations import format_observed_name
from ..modelling.parameters import format_value
from ..plotting.axes import build_category_axis, get_column_label
from ..plotting.chart import Axis, Band, Bars, Chart, GridCell, Layer, Line, Points, Rule
from ..results.result import IndexArray, Result
from ..studies.factors import Factor
from .fit_text import get_series_label
from .learned_summaries import group_families
from .posterior import Posterior, to_prior_scale
from .predictions import Predictions
from .sampling import resample_indices

_BIN_COUNT, _PLOTTED_RUN_COUNT = 24, 400
_MIN_CORNER_SIZE, _MAX_CORNER_SIZE = 3, 6  # parameters
_MAX_SERIES_CHART_COUNT, _MAX_LABEL_COUNT, _DATE_TICK_COUNT = 12, 24, 4


def build_fit_charts(
    runs: Result, spec: StudySpec, factors: Sequence[Factor], posterior: Posterior, predictions: Predictions
) -> list[Chart]:
    """Return the charts of any series, of `posterior` over `factors`, and of the other data in `spec`."""
    families = [each for each in group_families(spec.data) if each.shape[1] > 1][:_MAX_SERIES_CHART_COUNT]
    series_charts = [_build_series_chart(spec, predictions, indices) for indices in families]
    others = np.setdiff1d(np.arange(len(spec.data)), [index for indices in families for index in indices.flat])
    residual_charts = [_build_residual_chart(predictions, others)] if len(others) else []
    if series_charts and posterior.weights.any() and posterior.is_misfit():  # the weighted parameters are no estimates
        return [*series_charts, *residual_charts]
    if len(factors) >= _MIN_CORNER_SIZE and posterior.weights.any():
        return list(_arrange_corner([*series_charts, *residual_charts], factors, runs, posterior))
    marginals = [_build_marginal_chart(factor, runs, posterior) for factor in factors]
    has_pair = len(factors) == 2 and all(factor.is_numeric for factor in factors) and posterior.weights.any()
    pairs = [_build_pair_chart(factors[0], factors[1], runs, posterior)] if has_pair else []
    return [*series_charts, *marginals, *pairs, *residual_charts]


def _arrange_corner(
    data_charts: Sequence[Chart], factors: Sequence[Factor], runs: Result, posterior: Posterior
) -> Iterator[Chart]:
    """Yield a corner plot: marginals on the diagonal, pairs below it, and the first of `data_charts` above it.

    Charts that have no cell in that square fill further rows.
    """
    corner = _select_corner_factors(factors, runs, posterior)
    size = len(corner)
    yield replace(data_charts[0], cell=GridCell(0, 1, size - 1))
    for index, factor in enumerate(corner):
        yield replace(_build_marginal_chart(factor, runs, posterior, is_compact=True), cell=GridCell(index, index))
    for (column, x_factor), (row, y_factor) in combinations(enumerate(corner), 2):
        yield replace(_build_pair_chart(x_factor, y_factor, runs, posterior), cell=GridCell(row, column))
    remaining = [factor for factor in factors if factor not in corner]
    for index, factor in enumerate(remaining):
        chart = _build_marginal_chart(factor, runs, posterior, is_compact=True)
        yield replace(chart, cell=GridCell(size + index // size, index % size))
    first_row = size + -(-len(remaining) // size)
    for row, chart in enumerate(data_charts[1:], first_row):
        yield replace(chart, cell=GridCell(row, 0, size))


def _select_corner_factors(factors: Sequence[Factor], runs: Result, posterior: Posterior) -> list[Factor]:
    """Return the factors that the data narrow most, in their given order."""
    coordinates = (factor.compute_coordinates(runs, np.full(len(runs), 0.5)) for factor in factors)
    widths = [np.ptp(posterior.compute_quantiles(each, (0.1, 0.9))) for each in coordinates]
    return [factors[index] for index in sorted(np.argsort(widths, kind="stable")[:_MAX_CORNER_SIZE])]


def _build_series_chart(spec: StudySpec, predictions: Predictions, indices: IndexArray) -> Chart:
    """Return the band and the data of each series in a family, whose `indices` are (series, steps)."""
    first, is_held_out = spec.data[indices[0, 0]], predictions.is_held_out[indices[0]]
    steps = np.array([spec.data[index].step for index in indices[0]], float)
    bands: list[Layer] = []
    points: list[Layer] = []
    for number, series in enumerate(indices):
        label, colour = get_series_label(spec, spec.data[series[0]]), get_member_colour(number)
        is_single = len(indices) == 1
        for part in (~is_held_out, is_held_out)[: 1 + bool(is_held_out.any())]:
            median, low, high = (each[series[part]] for each in (predictions.median, predictions.low, predictions.high))
            band = Band(steps[part], median, low=low, high=high, joined=part.sum() > 1, colour=colour)
            bands.append(replace(band, label="fitted runs" if is_single else label))
        data = Points(steps, [spec.data[index].value for index in series], colour=colour)
        points.append(replace(data, label="data", colour=Colour.ORANGE, marker="disc") if is_single else data)
    if is_held_out.any():
        points.append(Rule("x", (steps[~is_held_out][-1] + steps[is_held_out][0]) / 2, label="held out from here"))
    x_axis, y_label = Axis("step"), first.column if len(indices) == 1 else first.column.rstrip("0123456789_")
    if len(spec.dates) == len(steps):
        rows = np.unique(np.linspace(0, len(steps) - 1, _DATE_TICK_COUNT).round().astype(int))
        x_axis = Axis("", ticks=[(steps[row], spec.dates[row]) for row in rows])
    title = "Fitted runs over the data" + " (dots)" * (len(indices) > 1) + f": {first.case}" * bool(first.case)
    return Chart(title, x_axis, Axis(y_label), [*bands, *points])


def _build_residual_chart(predictions: Predictions, indices: IndexArray) -> Chart:
    """Return the band of the fitted runs at the observations with `indices`, in units of their errors."""
    observations = [predictions.observations[index] for index in indices]
    values, sds = np.array([(each.value, each.sd) for each in observations]).T
    median, low, high = (
        (each[indices] - values) / sds for each in (predictions.median, predictions.low, predictions.high)
    )
    positions = np.arange(len(indices), dtype=float)
    x_axis = build_category_axis([*map(format_observed_name, observations)])
    if len(indices) > _MAX_LABEL_COUNT:
        positions, x_axis = positions + 1, Axis("observation")
    layers = [
        Band(positions + 0.1, median, low=low, high=high, joined=False, label="fitted runs"),
        Band(positions - 0.1, 0 * positions, low=-1.96, high=1.96, joined=False, label="data", colour=Colour.ORANGE),
    ]
    return Chart("Fitted runs beside the data", x_axis, Axis("sd from the data"), layers)


def _build_factor_axis(factor: Factor, runs: Result, posterior: Posterior) -> Axis:
    """Return an axis over the factor's whole range, unless the posterior covers only a small part of it."""
    label = get_column_label(runs, factor.name)
    if not factor.is_numeric:
        return replace(build_category_axis([*map(format_value, factor.levels)]), label=label)
    (start, stop), quantiles = factor.bounds, posterior.compute_quantiles(runs.cells[factor.name], (0.005, 0.995))
    if factor.is_logarithmic:
        ratio = np.sqrt(quantiles[1] / quantiles[0])
        if factor.interval and not factor.levels and 1 < ratio < (stop / start) ** (1 / 6):
            start, stop = max(start, quantiles[0] / ratio), min(stop, quantiles[1] * ratio)
        return Axis(label, (start, stop), log=True)
    margin = max(np.ptp(quantiles) / 2, 2 * factor.max_level_spacing)
    if factor.interval and 0 < margin < (stop - start) / 6:
        start, stop = max(start, quantiles[0] - margin), min(stop, quantiles[1] + margin)
    return Axis(label, (start, stop))


def _build_pair_chart(x_factor: Factor, y_factor: Factor, runs: Result, posterior: Posterior) -> Chart:
    rows = resample_indices(posterior.weights, _PLOTTED_RUN_COUNT)
    jitter = np.random.default_rng(0).uniform(-0.2, 0.2, (2, len(rows)))
    x_values, y_values = (
        runs.cells[factor.name][rows] if factor.is_numeric else factor.find_level_indices(runs)[rows] + offsets
        for factor, offsets in zip((x_factor, y_factor), jitter, strict=True)
    )
    x_axis, y_axis = (_build_factor_axis(factor, runs, posterior) for factor in (x_factor, y_factor))
    return Chart(f"Fitted {x_axis.label} and {y_axis.label}", x_axis, y_axis, [Points(x_values, y_values)])


def _build_marginal_chart(factor: Factor, runs: Result, posterior: Posterior, is_compact: bool = False) -> Chart:
    """Return a histogram of `factor` with its interval. If `is_compact`, it has no legend."""
    x_axis, y_axis = _build_factor_axis(factor, runs, posterior), Axis("probability")
    title = f"Posterior of {x_axis.label}"
    if not factor.interval and (len(factor.levels) <= _BIN_COUNT or not factor.is_numeric):
        bars = Bars(np.arange(len(factor.levels)), posterior.compute_level_probabilities(factor, runs))
        return Chart(title, build_category_axis([*map(format_value, factor.levels)]), y_axis, [bars])
    assert x_axis.limits
    start, stop = to_prior_scale(factor, x_axis.limits)
    width = (stop - start) / _BIN_COUNT
    if factor.interval and factor.levels and not x_axis.log:  # each bin holds the same number of integers
        start, width = np.floor(start) - 0.5, np.ceil(width)
    edges = start + width * np.arange(np.ceil((stop - start) / width - 1e-9) + 1)
    probabilities, _ = np.histogram(to_prior_scale(factor, runs.cells[factor.name]), edges, weights=posterior.weights)
    bounds, rule_label = posterior.compute_estimate(runs.cells[factor.name])[1:], "" if is_compact else "95% interval"
    rules = [Rule("x", end, label=rule_label, colour=Colour.ORANGE) for end in bounds[np.isfinite(bounds)]]
    if x_axis.log:  # bars have one width in data units, so the histogram is drawn as its outline
        outline = Line(np.exp(edges).repeat(2), np.pad(probabilities.repeat(2), 1))
        return Chart(title, x_axis, y_axis, [outline, *rules])
    bars = Bars(edges[1:] - width / 2, probabilities, width=width)
    return Chart(title, replace(x_axis, limits=(edges[0], edges[-1])), y_axis, [bars, *rules])
