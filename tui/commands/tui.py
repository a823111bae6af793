"""`socsim tui`: the explorer."""

import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from socsim.errors import InputError

from ..explorer import DEFAULT_PRESET
from .options import Assignments, ModelFile, Seed, complete_target

if TYPE_CHECKING:
    from ..explorer.shared.base_app import BaseApp

_TARGET = typer.Argument(
    metavar="TARGET",
    help="A model, a preset, a TOML file, a result, a survey or a network.",
    autocompletion=complete_target,
)


def run_command(
    target: Annotated[str, _TARGET] = DEFAULT_PRESET,
    assignments: Assignments = None,
    seed: Seed = None,
    model_file: ModelFile = None,
    braille: Annotated[bool, typer.Option(help="Draw with braille dots, which some fonts lack.")] = True,
    light: Annotated[bool, typer.Option("--light", help="Draw on a light background.")] = False,
) -> None:
    """Watch a model run, see its theory, and scan it. Press ? there for the keys.

    \b
    Examples:
      socsim tui
      socsim tui spiral n1=0.2 c=0.9
      socsim tui mu.csv
    """
    from socsim.experiments.syntax import parse_assignments
    from socsim.models.platform.inputs import POPULATION_OPTIONS

    from ..explorer.session.networks import SUFFIXES, is_network
    from ..explorer.session.targets import SHEET_SUFFIXES, load_target

    arguments = assignments or []
    # assignments without a target apply to the default preset
    if "=" in target and not Path(target).suffix[1:].isalpha():
        target, arguments = DEFAULT_PRESET, [target, *arguments]
    path, options = Path(target), parse_assignments(arguments)
    open_input: Callable[[BaseApp], object] | None = None
    if path.suffix.lower() in (".csv", *SUFFIXES, *SHEET_SUFFIXES) and path.is_file():
        from ..explorer.session.surveys import find_survey
        from ..explorer.shared.file_dialogs import open_network, open_survey

        sheet = str(options.get("population_sheet", ""))
        if options.keys().isdisjoint({"nodes", "opinion_columns"}) and (survey := find_survey(path, sheet)):
            open_input = partial(open_survey, survey=survey, options=options)
            target = "platform"
            arguments = [f"{name}={text}" for name, text in options.items() if name not in POPULATION_OPTIONS]
        elif "opinion_columns" not in options and is_network(path):
            network_options = {**load_target("spiral", arguments).experiment.settings, "graph": target}
            target, arguments, open_input = "spiral", [], partial(open_network, network_options=network_options)
    preset = load_target(target, arguments, seed)
    if (
        not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
        or os.environ.get("TERM") == "dumb"
    ):
        raise InputError(
            "The explorer needs a terminal; over SSH, ask for one with `ssh -t`. "
            "`socsim run` gives a time series without one."
        )

    gc.disable()  # until the first frame: startup is mostly imports, which create no garbage
    from ..explorer.launch import run_explorer

    raise typer.Exit(
        run_explorer(preset, braille=braille, light=light, welcome=target == DEFAULT_PRESET, open_input=open_input)
    )
