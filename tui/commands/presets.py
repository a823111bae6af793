"""`socsim presets`: lists the presets, or describes one."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..text import escape_control_characters
from .options import ModelFile, complete_target

if TYPE_CHECKING:
    from socsim.experiments.presets import Preset


def run_command(
    name: Annotated[
        str | None, typer.Argument(metavar="PRESET", help="The preset to explain.", autocompletion=complete_target)
    ] = None,
    model_file: ModelFile = None,
) -> None:
    """List the presets, or say what one shows.

    \b
    Examples:
      socsim presets
      socsim presets mega-platform
    """
    from socsim.experiments.target import open_target

    if name:
        _describe_preset(open_target(name))
    else:
        _list_presets()


def _list_presets() -> None:
    from socsim.experiments.presets import get_user_preset_directory, load_all_presets

    from .printing import print_heading, print_table

    rows_by_category: dict[str, list[tuple[str, str]]] = {}
    for name, preset in load_all_presets(titles_only=True).items():
        rows_by_category.setdefault(preset.category, []).append((name, preset.title))
    for category, rows in rows_by_category.items():
        print_heading(category.capitalize())
        print_table(rows)
    print("`socsim presets PRESET` explains one, and `socsim tui PRESET` runs it live.")
    print(escape_control_characters(f"Your own go in {get_user_preset_directory()}"))


def _describe_preset(preset: "Preset") -> None:
    from socsim.experiments.command import format_command_line
    from socsim.experiments.runs import list_varied_parameters

    from .printing import print_heading, print_paragraph

    print_heading(f"{preset.name}: {preset.title}" if preset.title else preset.name)
    print_paragraph(preset.watch)
    print_paragraph(preset.citation)
    for name, experiment in preset.experiments.items():
        print_heading(f"{preset.name}:{name} is" if len(preset.experiments) > 1 else "It is")
        is_scan = list_varied_parameters(experiment) or experiment.replicates > 1
        print(f"  {escape_control_characters(format_command_line(experiment, 'scan' if is_scan else 'run'))}\n")
    if preset.path:
        print(escape_control_characters(f"File: {preset.path}"))
