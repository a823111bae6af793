"""Inference of a result's kind and model from its column names, so that it opens without a sidecar."""

import re
from collections.abc import Collection, Iterable

from ..experiments.stop_conditions import STOP_STEP, STOPPED
from ..io.dialect import normalize_name
from ..modelling.columns import Column
from ..modelling.model import Model
from ..modelling.parameters import Choice, Switch
from ..models.registry import get_loaded_models
from .agents import AGENTS
from .result import BOOLEAN_LABELS, METADATA_COLUMNS, Kind, find_declared_column

_THEORY_COLUMNS = ("stable", "kind", "copies", "attractors", "stable_points", "fixed_points", "complete")
RESERVED_COLUMNS = (*METADATA_COLUMNS, "runs", "unsettled", *_THEORY_COLUMNS)  # names that belong to no model
_ADDED_COLUMNS = (  # what stop conditions, summaries and studies add to the columns of any model
    *(STOPPED.name, STOP_STEP.name, "lifetime", "lifetime_low", "lifetime_high", "censored", "pairs", "branch"),
    *("held_from_start", "stopped_early", "pairs_stopped_early"),
    *("lifetime_diff", "lifetime_diff_low", "lifetime_diff_high"),
)
_SUMMARY_SUFFIXES = ("", "_low", "_high", "_diff", "_diff_low", "_diff_high")
# Statistics for each platform or final regime, which can outnumber the declared columns of a summary
_REPEATED_STATISTIC = re.compile(r"_ending_|_\d+_(mean|sd|low|high)$")


def is_agent_table(names: Collection[str]) -> bool:
    """Return whether the lower-case column `names` are those of a table of agents."""
    return "id" in names and {*names}.isdisjoint(RESERVED_COLUMNS)


def infer_kind(names: Collection[str]) -> Kind:
    """Return the kind of result that has the lower-case column `names`."""
    if is_agent_table(names):
        return AGENTS
    if "runs" in names and "replicate" not in names:
        return "summary"
    if "direction" in names:
        return "hysteresis"
    if "replicate" in names or "seed" in names:
        return "paths" if "step" in names else "scan"
    if "step" in names:
        return "series"
    if "stable" in names:
        return "bifurcations" if "branch" in names or "kind" in names else "equilibria"
    return "scan"


def _list_summary_columns(column: Column) -> Iterable[str]:
    stems = [f"{column.name}_{category.name}" for category in column.categories] or [column.name]
    return [
        f"{column.name}_mean",
        f"{column.name}_sd",
        *(stem + suffix for stem in stems for suffix in _SUMMARY_SUFFIXES),
    ]


def get_canonical_names(model: Model | None, names: Collection[str]) -> dict[str, str]:
    """Map each of `names` that socsim or `model` declares to its canonical spelling. Unknown names are omitted."""
    known = [*RESERVED_COLUMNS, *_ADDED_COLUMNS]
    if model:
        known += [
            *model.parameters_by_name,
            *(name for c in model.columns for name in (c.name, *_list_summary_columns(c))),
        ]
    known += [column.name for name in names if (column := find_declared_column(model, normalize_name(name)))]
    canonical_names = {normalize_name(name): name for name in known}
    return {name: canonical_names[normalize_name(name)] for name in names if normalize_name(name) in canonical_names}


def infer_model(names: Collection[str]) -> Model | None:
    """Return the model that matches most of `names`, or None. A tie goes to the model with the fewest declarations."""
    model_specific_names = [name for name in names if normalize_name(name) not in (*RESERVED_COLUMNS, *_ADDED_COLUMNS)]
    model_specific_names = [name for name in model_specific_names if not _REPEATED_STATISTIC.search(name)]
    normalized_names = [normalize_name(name) for name in names]
    is_theory = infer_kind(normalized_names) in ("equilibria", "bifurcations") or "attractors" in normalized_names
    models = [
        model for model in get_loaded_models().values() if model.vector_field or model.is_node_theory or not is_theory
    ]
    scores = [
        (
            len(get_canonical_names(model, model_specific_names)),
            model.random or is_theory or _has_most_parameters(model, normalized_names),
            -_count_declared_names(model, normalized_names),
            model,
        )
        for model in models
    ]
    match_count, *_, best = max(scores, key=lambda score: score[:3], default=(0, False, 0, None))
    return best if match_count >= max(2, 0 if is_theory else 0.6 * len(model_specific_names)) else None


def _has_most_parameters(model: Model, names: Collection[str]) -> bool:
    """Return whether `names` has over half of the parameters that every scan of `model` writes.

    A few selected columns fit a theory as well as its agent model, but only the latter has intervals.
    """
    written = [name for name in model.parameters_by_name if name not in model.extras]
    return 2 * sum(name in names for name in written) > len(written)


def _count_declared_names(model: Model, names: Collection[str]) -> int:
    """Return the tie-breaking score of `model`. Only `stable` distinguishes `node-theory` from its agent model."""
    return len(model.parameters) + len(model.columns) - 2 * any(c.name == "stable" in names for c in model.columns)


def get_declared_labels(model: Model | None, name: str) -> tuple[str, ...]:
    """Return all labels that the text column `name` may hold, or an empty tuple if they are not declared."""
    if column := find_declared_column(model, name):
        return tuple(category.name for category in column.categories)
    parameter = model.parameters_by_name.get(name) if model else None
    if isinstance(parameter, Choice):
        return parameter.options
    if isinstance(parameter, Switch) or name in ("settled", "stable", "complete", "stopped"):
        return BOOLEAN_LABELS
    return ("forward", "back") if name == "direction" else ()
