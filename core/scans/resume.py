"""Validation that a scan can resume an existing result. The scan must include every run that the sidecar records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..experiments.experiment import Experiment, Levels, count_points, get_point_columns
from ..experiments.file_settings import get_file_labels, list_input_files, replace_paths
from ..experiments.inputs import load_inputs
from ..experiments.overrides import format_flag
from ..experiments.points import list_points
from ..experiments.serialization import load_sidecar_experiment
from ..experiments.study_registry import STUDIES
from ..experiments.study_specs import get_factor_settings
from ..experiments.syntax import DecimalRange, format_setting
from ..formatting import format_list, quote_for_shell
from ..io.atomic_write import find_unused_path
from ..modelling.parameters import File, Value, format_value
from ..models.registry import get_model_file
from ..results import sidecar
from ..results.journal import JournalState, compute_sidecar_checksum
from ..results.output import OVERWRITE_ADVICE
from .plan import build_membership_test, get_setting_or_default


@dataclass(frozen=True)
class ResumeState:
    """The state of an existing result, from its sidecar. The defaults describe a new scan."""

    record: dict[str, Any] = field(default_factory=dict)
    stages: tuple[Experiment, ...] = ()  # the narrower experiments whose rows come first in the file
    journal_state: JournalState = field(default_factory=JournalState)
    seed: int | None = None
    paths: dict[str, str] = field(default_factory=dict)  # of the single input files, as written in the rows


def load_resume_state(path: Path, experiment: Experiment, files: dict[str, dict[str, str]]) -> ResumeState:
    """Return the state of the result at `path`, or raise InputError if `experiment` cannot resume it."""
    sidecar_path = sidecar.get_sidecar_path(path)
    if not sidecar_path.exists():
        raise InputError(f"{path} exists, with no sidecar to say which scan it holds. {OVERWRITE_ADVICE}")
    try:
        record = sidecar.read(sidecar_path)
    except InputError as error:
        raise InputError(f"{error} {OVERWRITE_ADVICE}") from None
    if record["kind"] != "scan":
        raise InputError(f"{path} exists, and is not a scan. {OVERWRITE_ADVICE}")
    if (name := record["experiment"].get("model")) != experiment.model.name:
        raise _build_mismatch_error(path, f"its model is {name}, not {experiment.model.name}")
    if change := sidecar.describe_code_change(record, experiment.model):
        raise build_version_error(path, record, f"{change}.")
    if record.get("revision") != experiment.model.revision:
        raise build_version_error(path, record)
    if record.get("seal") != compute_sidecar_checksum(record):
        raise InputError(f"{sidecar_path} has been edited since the scan wrote it. {OVERWRITE_ADVICE}")
    try:
        stages = [
            load_sidecar_experiment(record, path.parent, stage=stage)
            for stage in range(len(record.get("earlier", ())) + 1)
        ]
        journal_state = JournalState.from_sidecar(record)
        paths = {name: str(file["path"]) for name, file in record["files"].items()}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{sidecar_path} is damaged, so the scan cannot resume: {error}. {OVERWRITE_ADVICE}") from None
    if experiment.seed is None:
        experiment = replace(experiment, seed=stages[-1].seed)
    current_paths, changed = _match_input_files(path, record, stages[-1], experiment, files)
    stages = [replace_paths(stage, current_paths) for stage in stages]  # the inputs may have moved
    if not changed and len(current_paths) == len(paths):
        stages = list(map(load_inputs, stages))
    if difference := "; ".join(iter_differences(stages[-1], experiment)):
        raise _build_mismatch_error(path, difference)
    if changed:
        raise InputError(f"{changed[0]} has changed since the rows in {path} were made from it. {OVERWRITE_ADVICE}")
    extras = (name for name in experiment.model.extras if name in experiment.settings)
    if added := [name for name in extras if name not in stages[-1].settings]:
        raise InputError(
            f"{path} cannot be extended, since it has no column for {format_list(added)}. Give this scan another name. "
            f"With --seed {experiment.seed}, the runs that it shares with {path} will be the same."
        )
    if is_plan_prefix(stages[-1], experiment):
        stages.pop()
    single_paths = {key: text for key, text in paths.items() if key in files and "=" not in key}
    return ResumeState(record, tuple(stages), journal_state, experiment.seed, single_paths)


def _match_input_files(
    path: Path, record: dict[str, Any], stored: Experiment, requested: Experiment, files: dict[str, dict[str, str]]
) -> tuple[dict[tuple[str, str], str], list[str]]:
    """Return the requested path for each stored parameter and path, and the paths whose contents have changed.

    A file in a list corresponds to the one that the rows of the result at `path` call by the same name.
    """
    entries, current_paths, changed = list_input_files(requested), {}, []
    varied_names = get_file_labels(requested)
    for key, (parameter, stored_path, label) in list_input_files(stored).items():
        label = label or str(record["files"].get(key, {}).get("path"))
        current_key = f"{parameter}={label}" if parameter in varied_names else key
        if current_key not in entries and parameter in varied_names:
            raise _build_mismatch_error(path, f"its rows have {current_key}, and no file of this one has that name")
        if current_key in entries:
            current_paths[parameter, stored_path] = entries[current_key].path
            if files[current_key]["sha256"] != sidecar.get_recorded_hash(record, key):
                changed.append(entries[current_key].path)
    return current_paths, changed


def build_version_error(path: Path, record: dict[str, Any], cause: str = "") -> InputError:
    """Return the error for a scan whose rows must not be mixed with new ones. `cause` defaults to the model's version.

    A replaced sampler takes precedence over `cause`, since it rules out extending the study whatever else has changed.
    """
    command = record["experiment"].get("study", {}).get("kind", "scan")
    model_name = record["experiment"]["model"]
    arguments = ["socsim", command, str(sidecar.get_sidecar_path(path)), "-o", str(find_unused_path(path))]
    if model_path := get_model_file(model_name):
        arguments += ["--model-file", str(model_path)]
    remedy = "To repeat its runs with this version"
    if change := sidecar.describe_design_change(record):
        cause, remedy = f"{change}. `socsim summary` still reads the stored runs.", "To start again with new runs"
    cause = cause or f"The version of {model_name} that made it may give other numbers, labels or columns."
    return InputError(
        f"{path} cannot be extended, and is left as it is. {cause} "
        f"{remedy}: {' '.join(map(quote_for_shell, arguments))}"
    )


def _build_mismatch_error(path: Path, difference: str) -> InputError:
    return InputError(f"{path} holds another experiment: {difference}. {OVERWRITE_ADVICE}")


def iter_differences(old: Experiment, new: Experiment) -> Iterator[str]:
    """Yield a description of each difference that prevents `new` from extending `old`, for one model.

    Input files are compared by content in `load_resume_state`.
    """
    if design_difference := next(_iter_design_differences(old, new), ""):
        yield design_difference
        return
    for option in ("seed", "hysteresis", "sample", "paired", "stop_when", "scan_every"):
        if (previous := getattr(old, option)) != (requested := getattr(new, option)):
            yield f"it has {_format_option(option, previous)}, and this has {_format_option(option, requested)}"
    if old.replicates > new.replicates:
        yield f"it has --replicates {old.replicates}, more than {new.replicates}"
    # A longer Sobol sequence starts with the shorter one. A larger hypercube shares no point with a smaller.
    if old.samples > new.samples or (old.samples != new.samples and old.sample == "lhs"):
        yield f"it has --samples {old.samples}, not {new.samples}"
    for name in {**old.settings, **new.settings}:
        if name not in old.model.parameters_by_name or name not in new.model.parameters_by_name:
            continue  # the schedules differ, which is reported separately
        if name in get_point_columns(new):
            continue
        previous, requested = get_setting_or_default(old, name), get_setting_or_default(new, name)
        if isinstance(new.model.parameters_by_name[name], File) and all(
            each and isinstance(each, str) for each in (previous, requested)
        ):
            continue
        if not (
            _is_same_setting(previous, requested)
            if name == old.hysteresis or old.study
            else _is_setting_subset(previous, requested)
        ):
            yield f"it has {_format_assignment(name, previous)}, and this has {_format_assignment(name, requested)}"


def _iter_design_differences(old: Experiment, new: Experiment) -> Iterator[str]:
    """Yield the differences in points or study. Points may be appended, and a study may get more runs."""
    previous, requested = list_points(old), list_points(new)
    if old.study and new.study and previous != requested:
        yield f"its {'cases' if old.study.data else 'arms'} have other parameter values"
    if previous != requested[: len(previous)] or bool(previous) != bool(requested):
        yield (
            "these points do not begin with its points"
            if previous and requested
            else f"it has {'a' if previous else 'no'} table of points"
        )
    old_study, new_study = old.study, new.study
    if (old_study and old_study.kind) != (new_study and new_study.kind):
        yield f"it was made by `socsim {old_study.kind if old_study else 'scan'}`"
    if not (old_study and new_study):
        return
    if list(get_factor_settings(old)) != list(get_factor_settings(new)):
        yield f"it varies {', '.join(get_factor_settings(old))}"
    if old_study.of != new_study.of and not STUDIES[old_study.kind].reuses_runs:
        yield f"it has {_format_option('of', old_study.of)}, and this has {_format_option('of', new_study.of)}"
    if set(old_study.data) != set(new_study.data):
        yield "it was fitted to other data"
    if old_study.holdout != new_study.holdout:
        yield f"it has --holdout {old_study.holdout}, not {new_study.holdout}"
    if old_study.runs > new_study.runs > 0 and not old_study.precision:
        yield f"it has --runs {old_study.runs}, more than {new_study.runs}"


def is_plan_prefix(old: Experiment, new: Experiment) -> bool:
    """Return whether the runs of `old` are the first runs of `new`, in the same order."""
    previous, requested = ([item for item in each.settings.items() if type(item[1]) is Levels] for each in (old, new))
    only_appended = count_points(old) == count_points(new) or (
        not requested and not new.samples and old.replicates == 1
    )
    return bool(old.study) or (previous == requested and old.samples == new.samples and only_appended)


def _is_same_setting(previous: Any, requested: Any) -> bool:
    if isinstance(previous, Levels) and isinstance(requested, Levels):
        return list(previous.values) == list(requested.values)
    return bool(previous == requested)


def _is_setting_subset(previous: Any, requested: Any) -> bool:
    if not isinstance(requested, Levels) or not isinstance(previous, Levels | Value):
        return bool(previous == requested)
    values: Sequence[Value] = previous.values if isinstance(previous, Levels) else [previous]
    if isinstance(values, DecimalRange) and isinstance(requested.values, DecimalRange):
        values = [values[0], values[1], values[-1]]  # these three values determine an arithmetic sequence
    return all(map(build_membership_test(requested.values), values))


def _format_option(name: str, value: Value) -> str:
    flag = format_flag(name)
    if isinstance(value, bool) or value == "" or (name == "scan_every" and not value):
        return flag if value else f"no {flag}"
    return f"{flag} {quote_for_shell(format_value(value))}"


def _format_assignment(name: str, setting: Any) -> str:
    if setting in (None, ""):
        return f"{name} unset"
    text = format_setting(setting)
    return f"{name}={text if len(text) <= 200 else text[:200] + '…'}"
