"""A paragraph for a paper's methods: the model, every value, the design, the seed, the version and the citations."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..errors import InputError
from ..experiments.checks import iter_corners
from ..experiments.experiment import Draw, Experiment, Follows, Interval, Levels, PointColumn, Setting, count_points
from ..experiments.inputs import get_input_labels, load_inputs
from ..experiments.observations import is_idle_parameter
from ..experiments.points import list_points
from ..experiments.serialization import resolve_defaults
from ..experiments.stop_conditions import parse_stop_condition
from ..experiments.syntax import DecimalRange, is_logarithmic
from ..formatting import format_count
from ..modelling.arms import ARM, has_arms
from ..modelling.model import Model
from ..modelling.parameters import format_value
from ..models.registry import get_built_in_models
from ..results import sidecar
from ..results.paths import count_rows
from ..results.provenance import describe_input_files, get_software_versions
from ..results.result import RUN_KINDS, Result
from .answers import Answer, is_stochastic
from .base import create_study, is_study
from .controls import CONTROL
from .paths import list_final_regimes
from .references import BELL, BONETT, CAMERON, CLOPPER, KAPLAN, KORN, PETO, SUMMARY_REFERENCES, WILSON
from .summary import get_cluster_counts, summarise

SOCSIM_CITATION = (
    "The socsim contributors, socsim: a terminal explorer for models of platform choice and the spiral of silence"
)


def format_methods(
    result: Result, by: Sequence[str] | None = None, *, bins: int | None = None, against: str | None = None
) -> str:
    """Return the paragraph, followed by the works that it cites. Versions are those that made the result.

    Parameters
    ----------
    result : Result
        A run, a scan or a study, with its experiment.
    by, bins, against : optional
        The arguments of `summarise` for the summary whose intervals are described.
    """
    result = result.source if isinstance(result, Answer) else result
    if not (experiment := result.experiment) or result.kind == "summary":
        raise InputError(
            "The methods come from a result's sidecar, the .json file beside it. Give the scan or run itself, "
            "with its sidecar, and with --model-file for a model of your own."
        )
    sidecar_path = sidecar.get_sidecar_path(result.path) if result.path else None
    record = sidecar.read(sidecar_path) if sidecar_path and sidecar_path.is_file() else {}
    versions = record["software"] if isinstance(record.get("software"), dict) else get_software_versions()
    experiment = experiment if record else load_inputs(experiment)
    files = record["files"] if isinstance(record.get("files"), dict) else describe_input_files(experiment)
    model, study = experiment.model, create_study(experiment) if is_study(result) else None
    is_grouped = by is not None or bins is not None or bool(against)
    is_summarised = result.kind in RUN_KINDS and "replicate" in result and len(result) and not study
    summary = summarise(result, by, bins=bins, against=against) if is_grouped or is_summarised else None
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "socsim")
    sentences = [
        f"We used {_format_model_credit(model)}, revision {record.get('revision', model.revision)}, "
        f"in socsim {versions.get('socsim')} with {libraries}.",
        *_describe_parameters(experiment, record.get("groups", {}) if record else get_input_labels(experiment)),
        *_describe_extensions(experiment),
        *(
            f"The file {name} had the SHA-256 hash {sidecar.get_recorded_hash({'files': files}, name)}."
            for name in files
        ),
        *(study.describe_methods(result) if study else _describe_design(result, experiment)),
        study.describe_stopping_rule() if study else "",
        *_describe_outcomes(result, experiment),
        *(_describe_summary(summary, result) if summary else ()),
    ]
    if experiment.seed is not None and (is_stochastic(experiment) or experiment.sample or experiment.study):
        sentences.append(f"All random numbers followed from the seed {experiment.seed}.")
    if not result.complete and "complete" not in result.words:
        sentences.append("The result is unfinished: not all of its rows were made.")
    text = " ".join(filter(None, sentences))
    references = (*SUMMARY_REFERENCES, *(study.references if study else ()))
    cited = [
        model.citation,
        SOCSIM_CITATION,
        *(f"{key}, {details}" for key, details in sorted(references) if key in text),
    ]
    return "\n".join([text, "", *(f"{work}." for work in cited if work)])


def _format_model_credit(model: Model) -> str:
    """Return the model's name and origin. A variant or an extension is not attributed to the paper's authors."""
    if model.name in get_built_in_models():
        origin = "an extension by socsim of the model in " * model.is_node_theory
    else:
        origin = "our own variant of the model in " * any(
            model.citation == m.citation for m in get_built_in_models().values()
        )
    return f"the model {model.name}" + f" ({origin}{model.citation})" * bool(model.citation)


def _list_recording_parameters(model: Model) -> set[str]:
    """Return the parameters that only select the recorded columns, such as `track`."""
    return {column.per for column in model.columns if column.only == "scan"}


def _describe_extensions(experiment: Experiment) -> Iterator[str]:
    model, settings = experiment.model, experiment.settings
    recording = _list_recording_parameters(model)
    changed = (p for p in model.parameters if settings.get(p.name, p.default) != p.default and p.name not in recording)
    if model.citation and (extensions := [parameter.name for parameter in changed if parameter.ours]):
        yield f"We went beyond the cited paper in using {_join_with_and(extensions)}."


def _describe_parameters(experiment: Experiment, groups: dict[str, str]) -> Iterator[str]:
    model, settings = experiment.model, experiment.settings
    varied = {name: s for name, s in settings.items() if isinstance(s, Levels | Draw | Interval)}
    values = resolve_defaults(experiment) | dict(settings) | groups
    unused = set(model.extras) - settings.keys()  # such as `shortcuts` without a small world
    for corner in iter_corners(experiment):
        unused &= model.idle(corner, model.count_steps(corner)).keys()
    observations = experiment.study.data if experiment.study else ()
    unused |= {name for name in model.parameters_by_name if is_idle_parameter(model, name, observations)}
    unused |= _list_recording_parameters(model)
    fixed = [
        _format_fixed_parameter(name, values[name], name in model.derived_defaults)
        for name in model.parameters_by_name
        if name not in varied and name not in unused
    ]
    if fixed := list(filter(None, fixed)):
        yield f"Its parameters were {_join_with_and(fixed)}."
    if ranges := [
        _format_varied_parameter(name, setting)
        for name, setting in varied.items()
        if not isinstance(setting, PointColumn)
    ]:
        yield f"We varied {_join_with_and(ranges)}."
    if listed := [name for name, setting in varied.items() if isinstance(setting, PointColumn)]:
        noun = "arm" if has_arms(model) else "case" if experiment.study else "point"
        yield f"A table of {format_count(count_points(experiment), noun)} gave {_join_with_and(listed)}."
    for point in list_points(experiment) if has_arms(model) else ():
        changes = [_format_fixed_parameter(name, value, False) for name, value in point.items() if name != ARM]
        yield f"The arm {point[ARM]} had {_join_with_and(changes or ['the default values'])}."


def _format_fixed_parameter(name: str, value: Setting, derived: bool) -> str:
    if isinstance(value, Follows):
        return f"{name} = {value.name}"
    assert not isinstance(value, Levels | Draw | Interval)
    quotes = '"' * (isinstance(value, str) and " " in value and not derived)
    return "" if value == "" else f"{name} = {quotes}{format_value(value)}{quotes}"


def _format_varied_parameter(name: str, setting: Levels | Draw | Interval) -> str:
    if isinstance(setting, Draw | Interval):
        bounds = f"from {format_value(setting.low)} to {format_value(setting.high)}"
        if isinstance(setting, Draw):
            return f"{name} by a {'log-' * setting.log}uniform draw {bounds} for each run"
        return f"{name} {bounds}" + " on a logarithmic scale" * setting.log
    if isinstance(setting.values, DecimalRange):
        return "{} from {} to {} in steps of {}".format(name, *str(setting.values).split(":"))
    return f"{name} over {{{', '.join(map(format_value, setting.values))}}}"


def _join_with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _describe_design(result: Result, experiment: Experiment) -> Iterator[str]:
    if result.kind == "series":
        interval = "every step" if experiment.every == 1 else f"one step in {experiment.every:,}"
        yield f"We made one run, and recorded {interval} up to step {result.cells['step'].max(initial=0):,.0f}."
    if result.kind in ("equilibria", "bifurcations") or "attractors" in result:
        continuation = ", and followed them by numerical continuation" * (result.kind == "bifurcations")
        if _uses_node_theory(experiment):
            yield (
                "With socsim's mean field for each agent (node-theory), we sought the stable states that are reached "
                "when each group starts out speaking or silent."
            )
        else:
            yield f"We found the fixed points of the mean-field equations and their stability{continuation}."
        if "complete" in result.words and result.match_label("complete", "false").any():
            yield "The search was not exhaustive, so there may be others."
    if result.kind not in RUN_KINDS or "replicate" not in result:
        return
    if experiment.sample:
        kind = "a Latin hypercube" if experiment.sample == "lhs" else "a scrambled Sobol' sequence"
        yield f"The ranges were sampled at {format_count(experiment.samples, 'point')} of {kind}."
    if experiment.hysteresis:
        yield f"Each run went through the values of {experiment.hysteresis} and back, keeping its state."
    shared = ", and the points of a replicate shared their random numbers" * experiment.paired
    yield f"We made {format_count(experiment.replicates, 'run')} at each point{shared}."
    if experiment.scan_every:
        yield f"We recorded one step in {experiment.scan_every:,} of each run, and its last step."
    yield f"That gave {format_count(count_rows(result), 'row')}."


def _describe_summary(summary: Result, runs: Result) -> Iterator[str]:
    """Describe how `summary` groups `runs`, and each kind of estimate and interval that it contains."""
    if pooled := [axis for axis in runs.axes if axis not in summary.axes]:
        yield f"The summary pooled the runs over {_join_with_and(pooled)}."
    if binned := [axis for axis in summary.axes if f"{axis}_from" in summary]:
        settings = runs.experiment.settings if runs.experiment else {}
        is_log = all(is_logarithmic(settings.get(axis)) for axis in binned)
        yield f"The summary cut {_join_with_and(binned)} into equal ranges{' of the logarithm' * is_log}."
    non_missing = set(summary.non_missing_columns)
    prefixes = {name.removesuffix("_low") for name in non_missing if name.endswith("_low")}
    prefixes -= {"lifetime", "lifetime_diff"}
    differences = {prefix.removesuffix("_diff") for prefix in prefixes if prefix.endswith("_diff")}
    levels = {prefix for prefix in prefixes if not prefix.endswith("_diff")}
    means = {name.removesuffix("_mean") for name in summary.names if name.endswith("_mean")}
    if levels & means:
        yield "Means have Student's 95% intervals."
    if levels - means:
        yield f"Shares of runs have 95% score intervals ({WILSON})."
    if "step" in summary and prefixes:
        yield "Each interval holds for its own step, not for all steps at once."
    if list_final_regimes(summary):
        yield "Means were also computed separately for the runs that ended in each regime."
    if "pairs" in summary:
        control = "".join(f" ({label})" for label in summary.words.get(CONTROL, ()))
        yield (
            f"Effects are mean differences between each run and the control run{control} with the same random numbers."
        )
    if "lifetime_diff" in summary:
        yield "Effects on lifetimes are differences of mean lifetimes, restricted to the length of the runs."
    if differences & means:
        yield "Differences of means have Student's 95% intervals for paired data."
    if differences - means:
        yield f"Differences of shares have adjusted Wald 95% intervals for paired data ({BONETT})."
    if "pairs_stopped_early" in summary and np.nansum(summary.cells["pairs_stopped_early"]):
        yield "Pairs that stopped before the intervention were left out of the differences."
    if "lifetime" in summary:
        yield (
            f"Lifetimes are medians of the survival curve ({KAPLAN}), counted from the step after which the "
            "condition was checked. Runs that never stopped were censored, and runs in which the condition held from "
            "the first check were left out."
        )
    if "lifetime_low" in non_missing:
        yield (
            f"A lifetime's 95% interval spans the steps at which the curve's binomial interval ({CLOPPER}), for the "
            f"effective number of runs at risk ({PETO}), includes one half."
        )
        if runs.experiment and runs.experiment.stop_when and "settled" in parse_stop_condition(runs.experiment).names:
            yield "Its lower end was moved back to the preceding check, since settling was checked only at doublings."
    clusters = [kind.replace("_", " ") for kind in get_cluster_counts(summary)]
    if clusters and "step" not in summary and (prefixes or "lifetime_low" in non_missing):
        combination = f", combined across these ({CAMERON})" if len(clusters) > 1 else ""
        yield (
            f"Runs that share {_join_with_and(clusters)} were treated as clusters, "
            "with bias-reduced cluster-robust variances "
            f"({BELL}){combination}, and with degrees of freedom from the effective number of clusters."
        )
        if prefixes - means - {f"{name}_diff" for name in means} or "lifetime_low" in non_missing:
            yield (
                f"Binomial intervals used the resulting effective sample size ({KORN}), after adding the variance of "
                "one further cluster whose runs all agree."
            )


def _uses_node_theory(experiment: Experiment) -> bool:
    from ..models.theories import uses_node_theory

    return uses_node_theory(experiment.model, experiment.settings)


def _describe_outcomes(result: Result, experiment: Experiment) -> Iterator[str]:
    """Yield sentences on when a scan's runs ended, and how each row was computed from its run."""
    if result.kind not in ("scan", "hysteresis") or "replicate" not in result:
        return
    if experiment.study and experiment.study.data and all(each.step is not None for each in experiment.study.data):
        return
    model, tail = experiment.model, "tail" in experiment.model.parameters_by_name
    if experiment.stop_when and "settled" in parse_stop_condition(experiment).names:
        yield f'A run ended once "{experiment.stop_when}" held at two successive doublings of its length.'
    elif experiment.stop_when:
        yield f'A run ended once "{experiment.stop_when}" {"had held for tail steps in a row" if tail else "held"}.'
    reaches_equilibrium = model.vector_field or (model.is_node_theory and not experiment.settings.get("keep_rewiring"))
    if reaches_equilibrium and not experiment.stop_when:
        yield "Each outcome is the state at which the flow came to rest."
    elif reaches_equilibrium:
        yield "The outcome of a run that stopped is the mean over those steps, and that of any other its state at rest."
    else:
        yield f"Each run's outcome is {'the mean of its last tail steps' if tail else 'its last state'}."
    if "settled" in result and (unsettled := int(result.match_label("settled", "false").sum())):
        yield f"By socsim's test, {unsettled:,} of the {len(result):,} outcomes had not settled. They were kept."
