"""The text of a fit: its comparison with the data, and its methods."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..experiments.experiment import Experiment, Observation, StudySpec
from ..experiments.observations import STEPS_PER_ROW, format_observed_name, group_series, list_cases
from ..formatting import format_count, format_list
from ..modelling.parameters import format_value
from ..results.result import Result
from ..studies.factors import Factor
from ..studies.formatting import Table, format_estimate
from ..studies.references import Reference
from .learned_summaries import MAX_ERROR_SCALE
from .posterior import DESIGN_TEMPERATURE, Posterior, has_long_data
from .predictions import Errors, Predictions

_MAX_TABLE_ROWS = 12
_MIN_ERROR_RATIO = 1.1  # between two errors of prediction, for one to be called smaller
_WILKINSON = Reference(
    "Wilkinson, 2013",
    "Approximate Bayesian computation (ABC) gives exact results under the assumption of model error, Statistical "
    "Applications in Genetics and Molecular Biology 12",
)
_DEL_MORAL = Reference(
    "Del Moral, Doucet and Jasra, 2006",
    "Sequential Monte Carlo samplers, Journal of the Royal Statistical Society B 68",
)
_FILIPPI = Reference(
    "Filippi, Barnes, Cornebise and Stumpf, 2013",
    "On optimality of kernels for approximate Bayesian computation using sequential Monte Carlo, Statistical "
    "Applications in Genetics and Molecular Biology 12",
)
_IONIDES = Reference(
    "Ionides, 2008", "Truncated importance sampling, Journal of Computational and Graphical Statistics 17"
)
_CAPPE = Reference(
    "Cappé, Guillin, Marin and Robert, 2004",
    "Population Monte Carlo, Journal of Computational and Graphical Statistics 13",
)
_FEARNHEAD = Reference(
    "Fearnhead and Prangle, 2012",
    "Constructing summary statistics for approximate Bayesian computation: semi-automatic approximate Bayesian "
    "computation, Journal of the Royal Statistical Society B 74",
)
_BEAUMONT = Reference(
    "Beaumont, Zhang and Balding, 2002", "Approximate Bayesian computation in population genetics, Genetics 162"
)
REFERENCES = (_WILKINSON, _DEL_MORAL, _FILIPPI, _IONIDES, _CAPPE, _FEARNHEAD, _BEAUMONT)


def get_series_label(spec: StudySpec, observation: Observation) -> str:
    """Return the name of the column of `observation`, or of its platform if `spec` has a table of shares."""
    names = {f"share_{number}": name for number, name in enumerate(spec.platform_names, 1)}
    return names.get(observation.column, observation.column)


def format_comparison_tables(spec: StudySpec, predictions: Predictions) -> Iterator[Table]:
    """Yield tables that set `predictions` beside the data of `spec`: by observation if they are few, else by series."""
    data, series = spec.data, group_series(spec.data) if len(spec.data) > _MAX_TABLE_ROWS else {}
    rows = [
        [
            format_observed_name(each._replace(column=get_series_label(spec, each))) + " (held out)" * is_held_out,
            f"{format_value(each.value)} ± {format_value(each.sd)}",
            *format_estimate(*band),
        ]
        for each, is_held_out, *band in zip(
            data, predictions.is_held_out.tolist(), predictions.median, predictions.low, predictions.high, strict=True
        )
        if (each.case, each.column) not in series or each.step is None
    ]
    if rows:
        yield ["", "data", "fitted runs", "95% of them"], _truncate_rows(rows)
    rows = []
    for (case, _), indices in series.items():
        fitted = [index for index in indices if not predictions.is_held_out[index]]
        label = ", ".join(filter(None, [case, get_series_label(spec, data[indices[0]])]))
        row = [
            label,
            _format_errors(predictions.compute_errors(fitted))[0],
            f"{predictions.compute_coverage(fitted):.0%}",
        ]
        if held_out := indices[len(fitted) :]:
            row += _format_errors(predictions.compute_errors(held_out))
        rows.append(row)
    if rows:
        header = ["", "error of fit", "in the band", *["held-out error", "nothing changes"] * bool(spec.holdout)]
        yield header, _truncate_rows([row + [""] * (len(header) - len(row)) for row in rows])


def _truncate_rows(rows: list[list[str]]) -> list[list[str]]:
    omitted_count = len(rows) - 2 * _MAX_TABLE_ROWS
    last_row = [f"and {omitted_count:,} more", *[""] * (len(rows[0]) - 1)]
    return [*rows[: 2 * _MAX_TABLE_ROWS], last_row] if omitted_count > 0 else rows


def _format_errors(errors: Errors) -> list[str]:
    return [
        "–" if math.isnan(error) else f"{error:.3g}" + " sd" * errors.is_in_sd
        for error in (errors.model, errors.unchanged)
    ]


def _format_held_out_rows(spec: StudySpec) -> str:
    noun = "row" if spec.platform_names else "observed step"
    text = f"last {format_count(spec.holdout, noun)}" if spec.holdout > 1 else f"last {noun}"
    dates = dict.fromkeys([*spec.dates[-spec.holdout :][:1], *spec.dates[-1:]])
    return text + f" ({' to '.join(dates)})" * bool(dates) + " of each case" * (len(list_cases(spec.data)) > 1)


def describe_holdout(spec: StudySpec, predictions: Predictions) -> str:
    """Return a note that compares the error of `predictions` on the held-out data of `spec` with that of a constant."""
    errors = predictions.compute_errors(np.flatnonzero(predictions.is_held_out).tolist())
    if math.isnan(errors.model):
        return f"The fitted runs lack values in the {_format_held_out_rows(spec)}, so they predict nothing there."
    if errors.model * _MIN_ERROR_RATIO < errors.unchanged:
        verdict = "better than"
    elif errors.model > errors.unchanged * _MIN_ERROR_RATIO:
        verdict = "worse than"
    else:
        verdict = "no better than"
    model_error, unchanged_error = _format_errors(errors)
    return (
        f'The model predicts {verdict} "nothing changes": its error is {model_error}, against {unchanged_error}, on '
        f"the {_format_held_out_rows(spec)}, which the fit did not see."
    )


def describe_data(experiment: Experiment, factors: Sequence[Factor]) -> Iterator[str]:
    """Yield the sentences of the methods on the data of `experiment`, and on the priors of `factors`."""
    assert experiment.study
    spec, data = experiment.study, experiment.study.data
    priors = "uniform priors"
    if logarithmic := [factor.name for factor in factors if factor.is_logarithmic]:
        priors += f" (in the logarithm for {format_list(logarithmic)})"
    sds = " to ".join(dict.fromkeys(format_value(limit(each.sd for each in data)) for limit in (min, max)))
    if spec.platform_names:
        observed = (
            f"the shares among speakers of {format_list(spec.platform_names)} (sd {sds}) in "
            f"{format_count(len(spec.dates), 'row')} from {spec.dates[0]} to {spec.dates[-1]}"
            if spec.dates
            else f"the shares among speakers of {format_list(spec.platform_names)} (sd {sds})"
        )
    elif has_long_data(data):
        columns, steps = [*dict.fromkeys(each.column for each in data)], {e.step for e in data if e.step is not None}
        observed = f"{len(data):,} values of {format_list(columns)} (sd {sds})"
        observed += f" at steps from {min(steps):,} to {max(steps):,}" if steps else ""
    else:
        values = (f"{format_observed_name(e)} = {format_value(e.value)} (sd {format_value(e.sd)})" for e in data)
        observed = f"the data {', '.join(values)}"
    yield f"We fitted {observed}, with {priors} and independent normal errors."
    if spec.platform_names:
        yield f"Each run started from the shares in the preceding row, and took {STEPS_PER_ROW} steps for each period."
    if len(cases := list_cases(data)) > 1:
        yield (
            f"Each run consisted of an independent simulation for each of {len(cases)} cases ({format_list(cases)}), "
            "which shared the fitted parameters."
        )
    if spec.holdout:
        yield f"The {_format_held_out_rows(spec)} had no part in placing or weighting the runs."


def describe_weights(runs: Result, posterior: Posterior, is_first_round: bool) -> Iterator[str]:
    """Yield the sentences on how `runs` were placed and weighted. `is_first_round` is True if there were no others."""
    assert runs.experiment and runs.experiment.study
    if DESIGN_TEMPERATURE not in runs:  # stored by 0.3.0 or earlier
        sampler = f"by adaptive importance sampling ({_CAPPE})"
    elif is_first_round:
        sampler = "on a scrambled Sobol' sequence"
    else:
        adjective = "" if runs.random and has_long_data(runs.experiment.study.data) else "tempered "
        sampler = f"by {adjective}sequential Monte Carlo ({_DEL_MORAL}) with local normal kernels ({_FILIPPI})"
    if posterior.bandwidth:
        yield (
            f"We placed {format_count(len(runs), 'run')} {sampler}. Since few runs matched all the data, we used "
            f"approximate Bayesian computation with learned summaries ({_FEARNHEAD}). Each run received normal errors "
            f"of the stated sd times a uniform draw from 0 to {MAX_ERROR_SCALE}. Its summaries were leave-one-out "
            "ridge regression estimates of the parameters from the levels and the variability of its series, refitted "
            "in stages on the runs nearest to the data. We weighted each run by a normal kernel on its summaries, of "
            f"bandwidth {posterior.bandwidth:.2f} residual standard deviations, divided by the density from which it "
            "was drawn."
        )
    else:
        yield (
            f"We placed {format_count(len(runs), 'run')} {sampler}, and weighted each by its own likelihood "
            f"({_WILKINSON}) divided by the density from which it was drawn."
        )
    if DESIGN_TEMPERATURE in runs:
        if not is_first_round:
            yield "All rounds were pooled, with each round's densities scaled to a geometric mean of 1."
        yield f"Weights were capped at their mean times the square root of the number of runs ({_IONIDES})."


def describe_estimates(posterior: Posterior, factors: Sequence[Factor]) -> Iterator[str]:
    """Yield the sentences on how the estimates of `factors` follow from `posterior`."""
    if posterior.temperature > 1 and not posterior.bandwidth:
        yield f"The errors were multiplied by {math.sqrt(posterior.temperature):,.2f}."
    yield f"The effective sample size was {posterior.effective_size:,.0f}."
    if any(factor.is_numeric for factor in factors):
        tail = 100 * posterior.tail_probability
        yield (
            f"We give posterior medians, with nominal 95% intervals from the weighted {tail:.2f}% and "
            f"{100 - tail:.2f}% quantiles, which are widened to offset the finite sample."
        )
    if not all(factor.is_numeric for factor in factors):
        yield "The posterior probability of a listed level is the total weight of its runs."


def describe_prediction_method(spec: StudySpec, predictions: Predictions) -> Iterator[str]:
    """Yield the sentences on `predictions` for the held-out data of `spec`."""
    if not spec.holdout:
        return
    adjustment = f", each adjusted by regression on its last fitted values ({_BEAUMONT})" * predictions.is_adjusted
    model_error, unchanged_error = _format_errors(
        predictions.compute_errors(np.flatnonzero(predictions.is_held_out).tolist())
    )
    yield (
        f"Held-out values were predicted by the weighted median of the runs{adjustment}. The root mean square error "
        f"was {model_error}, against {unchanged_error} for carrying the last fitted values forward."
    )
