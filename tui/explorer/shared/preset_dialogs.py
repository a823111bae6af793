"""Dialogs that browse, open and save presets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.content import Content

from socsim.experiments.command import format_command_line
from socsim.experiments.presets import Preset, get_user_preset_path, load_all_presets, save_preset
from socsim.models.registry import load_all_models

from ..dialogs.base import TextDialog
from ..dialogs.picker import Item, Picker
from ..dialogs.prompts import Prompt, PromptDialog
from ..session.last_setup import restore_setup
from ..session.targets import choose_initial_tab, load_target
from .base_app import BaseApp
from .export_dialogs import parse_path, write_files

_CATEGORY_ORDER = ("your own", "tours", "regimes", "interventions")  # these categories are listed first


def open_preset(explorer: BaseApp, load_preset: Callable[[], Preset], whole_preset: bool = True) -> None:
    """Open the result of `load_preset`, and switch to its initial tab."""

    def on_loaded() -> None:
        if (
            initial_tab := choose_initial_tab(explorer.session.preset, whole_preset)
        ) != "live" or explorer.current_mode in ("scan", "figure", "results"):
            explorer.switch_tab(initial_tab)

    explorer.session.open(load_preset, on_loaded, explorer.show_error)


def restore_last_setup(explorer: BaseApp) -> None:
    """Open the set-up that the previous session left, in Live."""
    restore_setup(explorer.session, explorer.setup_store, partial(explorer.switch_tab, "live"), explorer.show_error)


def browse_presets(explorer: BaseApp) -> None:
    """Prompt for a preset or a model, and open it."""
    presets = sorted(
        load_all_presets().values(), key=lambda preset: (*_CATEGORY_ORDER, preset.category).index(preset.category)
    )
    items = [Item(preset.name, preset.name, preset.title, _format_notes(preset)) for preset in presets]
    items += (Item(name, name, f"Model. {m.summary}", m.description) for name, m in load_all_models().items())
    explorer.show_dialog(
        Picker("Presets and models", items), lambda item: open_preset(explorer, partial(load_target, item.value))
    )


def _format_notes(preset: Preset) -> str:
    return f"{' '.join(preset.watch.split())}\n{preset.citation}".strip()


def show_info(explorer: BaseApp, remark: str) -> None:
    """Show the descriptions of the current preset and model, with the tab's `remark`."""
    session = explorer.session
    preset, model = session.preset, session.config.model
    sections = {
        "On this tab": "" if remark == preset.watch else remark,
        preset.title or preset.name: _format_notes(preset) if preset.name != model.name else "",
        f"The model: {model.name}": f"{model.description or model.summary}\n{model.citation}",
        "This run, as a command": format_command_line(session.run, "run"),
        "The scan, as a command": format_command_line(session.scan, "scan", session.scan_path),
        "Messages": "\n".join(explorer.message_history),
    }
    paragraphs = (
        Content.assemble((head, "bold $accent"), "\n", text.strip()) for head, text in sections.items() if text
    )
    explorer.show_dialog(TextDialog(preset.name, *paragraphs))


def prompt_to_save(explorer: BaseApp, scan: bool) -> None:
    """Prompt for a name and save a preset. A run includes its seed and live changes, so it is reproducible."""
    experiment = explorer.session.scan if scan else explorer.session.run

    def resolve_path(answers: list[str]) -> Path:
        return parse_path(answers[0]) if answers[0].lower().endswith(".toml") else get_user_preset_path(answers[0])

    def write_preset(answers: list[str]) -> None:
        path = resolve_path(answers)
        preset = Preset(path.stem, {"main": experiment}, title=answers[1], watch=answers[2])
        write_files(explorer, [path], partial(save_preset, preset, path), "Saved the preset")

    questions = [
        Prompt("Name", "", "For your list of presets; or a path to a .toml file."),
        Prompt("Title"),
        Prompt("Watch for"),
    ]
    explorer.show_dialog(
        PromptDialog(f"Save this {'scan' if scan else 'run'} as a preset", questions, resolve_path), write_preset
    )
