"""The dialog that copies the scp command of exported files, or a table itself, to the clipboard."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from socsim.errors import InputError
from socsim.results import sidecar

from ...text import escape_control_characters
from ...transfer import MAX_CLIPBOARD_BYTES, format_clipboard_table, format_scp_command, is_remote_session
from ..dialogs.picker import Item, Picker
from ..workers import format_error
from .base_app import BaseApp


def announce_files(explorer: BaseApp, paths: Sequence[Path], prefix: str) -> None:
    """Show `prefix` and the absolute `paths` of written files, with their scp command in an SSH session."""
    explorer.exported_paths = paths = [path.absolute() for path in paths]
    hint = f"Press X to copy the scp line{' or the table' if _list_tables(paths) else ''}."
    lines = [f"{prefix} {' and '.join(path.name for path in paths)}. {hint}", *map(str, paths)]
    if is_remote_session():
        lines.append(format_scp_command(_add_sidecars(paths)))
    explorer.show_message("\n".join(lines))


def show_transfer_dialog(explorer: BaseApp, paths: Sequence[Path]) -> None:
    """Offer to copy the scp command of `paths`, their absolute names, or a table among them."""
    if not paths:
        return explorer.show_message("Nothing has been exported yet. Press e to export.")
    command = format_scp_command(_add_sidecars(paths))
    names = "\n".join(escape_control_characters(path.absolute()) for path in paths)
    limit = f"It pastes into a spreadsheet's cells. The limit is {MAX_CLIPBOARD_BYTES // 1000} kB."
    items = [
        Item(partial(_copy_text, explorer, command), "scp line", "To run on your own computer", command),
        *(Item(partial(_copy_table, explorer, path), "Table", path.name, limit) for path in _list_tables(paths)),
        Item(partial(_copy_text, explorer, names), "Full path", "On this machine", names),
    ]
    explorer.clear_messages()
    return explorer.show_dialog(Picker("Copy to the clipboard", items), lambda item: item.value())


def _add_sidecars(paths: Sequence[Path]) -> list[Path]:
    return [*paths, *filter(Path.is_file, map(sidecar.get_sidecar_path, _list_tables(paths)))]


def _list_tables(paths: Sequence[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() == ".csv"]


def _copy_table(explorer: BaseApp, path: Path) -> None:
    try:
        _copy_text(explorer, format_clipboard_table(path))
    except (InputError, OSError) as error:
        explorer.show_error(format_error(error))


def _copy_text(explorer: BaseApp, text: str) -> None:
    explorer.copy_to_clipboard(text)
    explorer.show_message("It is on the clipboard, if the terminal allows that.")
