"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer


def complete_target(incomplete: str) -> list[str]:
    """Return the model and preset names that start with `incomplete`."""
    from socsim.experiments.presets import list_preset_paths
    from socsim.models.registry import list_model_names

    return [name for name in (*list_model_names(), *list_preset_paths()) if name.startswith(incomplete)]


def _complete_assignment(context: typer.Context, incomplete: str) -> list[str]:
    from socsim.errors import InputError
    from socsim.experiments.target import load_target_experiment

    try:
        model = load_target_experiment(context.params.get("target") or next(iter(context.args), "")).model
    except InputError:
        return []
    return [f"{name}=" for name in model.parameters_by_name if name.startswith(incomplete)]


def _load_models(context: typer.Context, path: Path | None) -> Path | None:
    if path and not context.resilient_parsing:  # shell completion must not execute user code
        from socsim.models.registry import load_model_file

        load_model_file(path)
    return path


Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="A model, a preset, a TOML file, or an earlier result whose set-up to use.",
        autocompletion=complete_target,
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="NAME=VALUE",
        help="Parameters to set. `socsim models MODEL` lists them.",
        autocompletion=_complete_assignment,
    ),
]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="S", help="The same seed gives the same results. Default: a new one.")
]
Until = Annotated[int | None, typer.Option(metavar="STEP", help="End at this step, in place of the usual one.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Estimate time and disk, and write nothing.")]
Detach = Annotated[
    bool, typer.Option("--detach", help="Run as a job that continues after you log out. See `socsim jobs`.")
]
Workers = Annotated[int | None, typer.Option("--workers", metavar="W", help="Most cores to use. Default: all.")]
Scheduler = Annotated[
    str, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler: its address or its file.")
]
StopWhen = Annotated[
    str | None,
    typer.Option(
        "--stop-when",
        metavar="CONDITION",
        help="End a run once this has held for `tail` steps in a row, as in 'regime != segregated'. Or say settled.",
    ),
]
ModelFile = Annotated[
    Path | None,
    typer.Option(
        "--model-file", metavar="FILE", help="Run this Python file, to use its models.", callback=_load_models
    ),
]
