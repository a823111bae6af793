"""The command line that repeats an experiment."""

from pathlib import Path
from typing import Literal

from ..formatting import quote_for_shell
from ..modelling.parameters import Value, format_value
from ..models.registry import get_model_file
from .experiment import Experiment, get_point_columns
from .observations import START_SHARES
from .overrides import format_flag
from .serialization import get_nondefault_options
from .syntax import format_setting

_OPTIONS = {
    "run": ("seed", "every", "until"),
    "scan": ("seed", "replicates", "hysteresis", "sample", "samples", "paired", "stop_when", "scan_every"),
}


def format_command_line(
    experiment: Experiment, command: Literal["run", "scan"], output: Path | str | None = None
) -> str:
    """Return the command that repeats an experiment, quoted for this system's shell.

    A table of points or observations is referred to by its source file or, if it has none, by the output's sidecar.

    Parameters
    ----------
    experiment : Experiment
        The experiment to repeat.
    command : "run" or "scan"
        The subcommand. For a study, "scan" is replaced by the study's subcommand.
    output : path, optional
        The argument of `-o`.
    """
    study, table = experiment.study if command == "scan" else None, get_point_columns(experiment)
    options = {name: value for name, value in get_nondefault_options(experiment).items() if name in _OPTIONS[command]}
    options["points"] = next((setting.source for setting in table.values()), "")
    needs_sidecar, omitted = bool(table and not options["points"]), set(table)
    if study:
        data: dict[str, Value] = {"to": study.source}
        if study.platform_names and study.source:  # the table also gives the initial state
            data, omitted = {"shares": study.source, "sd": study.data[0].sd}, {START_SHARES}
        options |= {
            "points": "" if study.data else options["points"],
            "of": study.of,
            **data,
            "holdout": study.holdout or "",
            "runs": study.runs or "",
            "precision": study.precision or "",
        }
        needs_sidecar = not study.source if study.data else needs_sidecar
    target = str(output or "RESULT.csv") if needs_sidecar else experiment.model.name
    arguments = ["socsim", study.kind if study else command, quote_for_shell(target)]
    settings = [item for item in experiment.settings.items() if item[0] not in omitted]
    settings += [(name, column.base) for name, column in table.items() if column.base is not None]
    arguments += (f"{name}={quote_for_shell(format_setting(setting))}" for name, setting in settings)
    for name, value in options.items():
        if value is True:
            arguments.append(format_flag(name))
        elif value != "":
            arguments += [format_flag(name), quote_for_shell(format_value(value))]
    for flag, path in (("--model-file", get_model_file(experiment.model.name)), ("-o", output)):
        if path:
            arguments += [flag, quote_for_shell(str(path))]
    return " ".join(arguments)
