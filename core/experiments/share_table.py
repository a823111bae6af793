"""Conversion of a table of platform shares over time to the initial state and the observations of a fit."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..io.object_copies import create_copy, serialize_frame
from ..modelling.inputs import InputPath
from ..modelling.parameters import Real
from .experiment import Experiment, Observation, StudySpec
from .inputs import is_data_object, load_inputs
from .observations import START_SHARES, STEPS_PER_ROW, check_observation_count
from .syntax import format_setting
from .tables import get_table_path

if TYPE_CHECKING:
    from ..io.input_files import InputFile

_SHARE_SETTINGS = (START_SHARES, "platforms", STEPS_PER_ROW)
_MAX_SD = 0.25  # a larger value was probably meant in percentage points
_SD = Real("sd", 0.01, "The error of a share", high=100)


def apply_share_table(
    experiment: Experiment, spec: StudySpec, table: object, sd: object
) -> tuple[Experiment, StudySpec]:
    """Return `experiment` starting from the first row of a table, and `spec` with the other rows as its data.

    Parameters
    ----------
    experiment : Experiment
        If it sets `platforms`, the smaller platforms of the table are pooled to leave that many.
    spec : StudySpec
        The fit.
    table : path or data frame
        Has a date or a step in its first column, and then a column for each platform.
    sd : float or str
        The error of each share, as a fraction or with a percent sign.
    """
    from ..io.shares import format_start_shares, read_share_series  # polars is slow to import

    settings, path = dict(experiment.settings), get_table_path(table)
    if START_SHARES not in experiment.model.parameters_by_name:
        raise InputError(f"--shares needs a model of platform choice. Give {experiment.model.name} its data with --to.")
    if settings.get(START_SHARES) and not spec.platform_names:
        raise InputError(f"--shares starts from the first row of its table, so leave out {START_SHARES}.")
    if not isinstance(platform_count := settings.get("platforms"), int | None):
        raise InputError("With --shares, platforms is the number of the table's platforms to follow. Give one value.")
    if not (path or is_data_object(table)):
        raise InputError("shares must be a file or a data frame.")
    error = _parse_sd(sd)
    series = read_share_series(Path(path).expanduser() if path else _serialize_dated_frame(table), platform_count)
    check_observation_count(path or "The table of shares", series.shares[1:].size)
    start = create_copy("table-{}.csv", format_start_shares(series.platforms, series.shares[0]))
    settings[START_SHARES] = InputPath(start.path.name, start.sha256, start.content)
    settings["platforms"] = len(series.platforms)
    summary = series.summary
    if STEPS_PER_ROW not in settings:
        settings[STEPS_PER_ROW] = series.steps_per_period or 1
        if not series.steps_per_period:
            summary += f" One row is one step: {STEPS_PER_ROW}=N changes that."
    elif series.steps_per_period not in (None, settings[STEPS_PER_ROW]):  # it may be inherited from an earlier fit
        logging.getLogger("socsim.reading").warning(
            f"The column step implies {STEPS_PER_ROW}={series.steps_per_period}, but this fit has "
            f"{STEPS_PER_ROW}={format_setting(settings[STEPS_PER_ROW])}."
        )
    logging.getLogger("socsim.reading").info(summary)
    data = tuple(
        Observation(f"share_{number}", float(share), error, int(period))
        for number, shares in enumerate(series.shares[1:].T, 1)
        for period, share in zip(series.periods[1:], shares, strict=True)
    )
    spec = replace(spec, data=data, source=path, platform_names=(*series.platforms,), dates=(*series.labels[1:],))
    return load_inputs(replace(experiment, settings=settings)), spec


def is_share_setting(experiment: Experiment, name: str) -> bool:
    """Return whether `experiment` fits a table of shares, which sets the parameter `name`."""
    return bool(experiment.study and experiment.study.platform_names) and name in _SHARE_SETTINGS


def _serialize_dated_frame(frame: Any) -> "InputFile":
    """Convert a data frame to CSV. An index of dates or texts becomes its first column, even if it has no name."""
    has_unnamed_dates = frame.index.names == [None] and frame.index.dtype.kind not in "iu"
    return serialize_frame(frame.rename_axis("date") if has_unnamed_dates else frame)


def _parse_sd(raw: object) -> float:
    if raw is None:
        raise InputError("Give the error of each share with --sd, as in --sd 0.01 for one percentage point.")
    is_percent = isinstance(raw, str) and raw.rstrip().endswith("%")
    sd = float(_SD.check(str(raw).rstrip("% "))) / 100 if is_percent else float(_SD.check(raw))
    if not 0 < sd <= _MAX_SD:
        raise InputError(
            f"--sd must be a fraction above 0 and up to {_MAX_SD}, not {raw}. For one percentage point, write 0.01."
        )
    return sd
