"""The settings in which several results differ."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InputError
from ..experiments.experiment import Experiment, Levels, get_point_columns
from ..experiments.observations import format_observed_name
from ..experiments.overrides import OPTIONS
from ..experiments.syntax import format_setting
from ..modelling.parameters import format_value
from . import sidecar
from .result import Result

_MAX_VALUE_LENGTH = 48
_THEORY_KINDS = ("equilibria", "bifurcations", "coexistence")


def find_differences(results: Sequence[Result]) -> dict[str, list[str]]:
    """Return each setting that is known for all results and differs between them, with its value in each.

    Parameters
    ----------
    results : sequence of Result
        If one has no sidecar, all are compared by their parameter columns.
    """
    if all(result.experiment for result in results):
        settings = [_list_settings(r.experiment) | _list_input_hashes(r) for r in results if r.experiment]
    else:
        settings = [_list_column_settings(result) for result in results]
    if any(result.kind in _THEORY_KINDS for result in results):  # these have no seed, replicates or other options
        settings = [{name: text for name, text in each.items() if name not in OPTIONS} for each in settings]
    shared = {name: [each[name] for each in settings] for name in settings[0] if all(name in each for each in settings)}
    return {name: values for name, values in shared.items() if len(set(values)) > 1}


def describe_differences(results: Sequence[Result]) -> str:
    """Return sentences that list the settings in which `results` differ, with the values in the order of `results`."""
    parts = [f"{name} {' | '.join(map(_shorten, values))}" for name, values in find_differences(results).items()]
    text = f"They differ in: {'; '.join(parts)}." if parts else ""
    if all(result.experiment for result in results):
        return text or "Their settings are the same."
    return f"{text} Settings without a column were not compared, since a sidecar could not be used.".strip()


def _shorten(value: str) -> str:
    half = _MAX_VALUE_LENGTH // 2
    return f"{value[:half]}…{value[-half:]}" if len(value) > _MAX_VALUE_LENGTH else value or "none"


def _list_settings(experiment: Experiment) -> dict[str, str]:
    """Return the model, every parameter and every option as text. A derived default is given as its rule."""
    model = experiment.model
    values: dict[str, Any] = {name: parameter.default for name, parameter in model.parameters_by_name.items()}
    values |= {name: default.text for name, default in model.derived_defaults.items()}
    values |= {**model.get_implied_defaults(experiment.settings), **experiment.settings}
    for name, setting in get_point_columns(experiment).items():  # every row, since their order pairs the columns
        values[name] = Levels(["" if cell is None else cell for cell in setting.column])
    settings = {"model": model.name} | {name: format_setting(value) for name, value in values.items()}
    if study := experiment.study:
        data = ", ".join(f"{format_observed_name(each)}={each.value:g}±{each.sd:g}" for each in study.data)
        settings |= {"study": study.kind, "of": study.of, "to": data, "holdout": str(study.holdout)}
        settings |= {"runs": str(study.runs or "default"), "precision": str(study.precision or "default")}
    options = {name: getattr(experiment, name) for name in sorted(OPTIONS, key=lambda name: name == "seed")}
    return settings | {name: "" if value is None else format_value(value) for name, value in options.items()}


def _list_input_hashes(result: Result) -> dict[str, str]:
    """Return the hashes of the input files by path, so that a file that was edited between two results shows."""
    with suppress(InputError, AttributeError, KeyError, TypeError):
        if result.path:
            files = sidecar.read(sidecar.get_sidecar_path(result.path))["files"]
            return {f"contents of {file['path']}": str(file["sha256"])[:8] for file in files.values()}
    return {}


def _list_column_settings(result: Result) -> dict[str, str]:
    settings = {"model": result.model.name} if result.model else {}
    for name in result.parameters:
        levels, first_rows = np.unique(result.cells[name], return_index=True)
        ends = first_rows if len(levels) <= 3 else first_rows[[0, -1]]
        texts = ["" if value is None else format_value(value) for value in result.where(ends)[name].tolist()]
        settings[name] = ",".join(texts) if len(levels) <= 3 else f"{len(levels)} values from {' to '.join(texts)}"
    return settings
