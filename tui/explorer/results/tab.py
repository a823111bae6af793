"""The Results tab: the jobs and the results of the working directory, with a preview or a comparison."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.cells import cell_len
from textual.containers import Vertical
from textual.widget import Widget

from socsim.formatting import format_count, format_duration
from socsim.plotting.chart import sanitize_label
from socsim.results.result import RUN_KINDS

from ...job_text import format_job_state
from ...text import escape_control_characters
from ..dialogs.picker import Item, Picker
from ..run_config import RunConfig
from ..scan.replay import build_replay_config, describe_run
from ..session.catalog import Catalog, Entry, format_date, format_state, summarise_states
from ..session.exports import ChartSelection, Export
from ..session.targets import load_target
from ..shared.base_tab import Tab
from ..shared.commands import Command
from ..shared.preset_dialogs import open_preset
from ..widgets.bar import TextSpan
from ..widgets.chart_grid import GridConstraints
from ..widgets.form import Field
from ..widgets.row_table import RowTable, TableColumn
from ..workers import AsyncValue, LatestTaskWorker
from .preview import MAX_AUTOMATIC_BYTES, Preview, load_preview
from .rows import SortedRows, load_rows

POLL_SECONDS = 1.0
_DEBOUNCE_SECONDS = 0.1  # the files that a moving cursor passes are not read
_BYTES_PER_SECOND = 5 * 10**6  # limits how often the preview of a growing file is read again
_ACTIVE_STATE_WIDTH = 21  # of a progress bar with the remaining time
_DATE_WIDTH = 9
_EMPTY_MESSAGE = "There are no results in this directory yet.\n\nPress s to run a scan, or o to open a file elsewhere."
_SORT_KEYS: dict[str, Callable[[Entry], Any]] = {
    "File": lambda entry: str(entry.path).casefold(),
    "What": lambda entry: entry.description,
    "State": lambda entry: (entry.state == "finished", entry.state),
    "When": lambda entry: (0, entry.job.id) if entry.job and entry.is_active else (1, -entry.modified_at),
}


class ResultsTab(Tab):
    """The tab that lists, previews, compares and resumes results."""

    NAME = "results"
    ABOUT = (
        "Results lists what socsim has written in the present directory, and your unfinished jobs wherever they are. "
        "↑ and ↓ choose one, and the chart shows it. Mark two or more to see them in one chart, with the settings in "
        "which they differ. A click on a heading sorts by it."
    )

    def initialise_view(self) -> None:
        self._catalog, self._catalog_error = Catalog(), ""
        self._catalog_worker = LatestTaskWorker(self.explorer.dispatch_call)
        self._entries: list[Entry] | None = None  # in display order; None until the directory has been read
        self._sort_heading = "When"
        self._max_name_width = self._state_width = 0
        self._marked_paths: list[Path] = []
        self._preview: AsyncValue[Preview] = AsyncValue(self.explorer.dispatch_call)
        self._preview_paths: list[Path] = []
        self._requested_paths: list[Path] = []  # follows `_preview_paths` after the debounce delay
        self._next_preview_time = 0.0
        self._rows: SortedRows | None = None  # not None while the table of rows is open
        self._list = RowTable(self.sync, self._open_selected, self._sort_list_by_column)
        self._row_table = RowTable(self.sync, self._replay_selected_row, self._sort_rows)
        self._list.id, self._row_table.id = "entries", "result-rows"
        self.grid.constraints = GridConstraints(max_charts=4, width=44, height=12)

    def compose_body(self) -> Iterable[Widget]:
        yield Vertical(self._list, self.headline, self.grid, self._row_table, self.caption_panel, id="main")

    def on_mount(self) -> None:
        self.set_interval(POLL_SECONDS, self._poll_directory)

    def on_screen_resume(self) -> None:
        self._poll_directory()

    def build_fields(self) -> Sequence[Field]:
        return []

    @property
    def title_spans(self) -> list[TextSpan]:
        count = format_count(len(self._entries or ()), "result")
        return [TextSpan(f" {summarise_states(self._entries or ()) or count}", "bold")]

    def handle_key_press(self, key: str) -> bool:
        return (self._row_table if self._rows else self._list).handle_key_press(key) or super().handle_key_press(key)

    def get_commands(self) -> list[Command]:
        if self._rows:
            return [
                Command("enter", "Replay the chosen run in Live", self._replay_selected_row, "replay" * self._has_runs),
                Command("space", "Sort by the column that ← and → choose; again to reverse", self._sort_rows, "sort"),
                Command("escape r", "Go back to the list", self._close_rows, "back"),
            ]
        entry = self._selected
        toggle = "" if not entry or entry.state == "finished" else "stop" if entry.is_active else "resume"
        is_long = len(self._entries or ()) > self._list.size.height
        unmark = [Command("escape", "Remove all marks", self._marked_paths.clear, "unmark")]
        return [
            Command("enter", "Open it, in the tab that suits it", self._open_selected, "open"),
            Command("space", "Stop its job, or resume it", self._toggle_job, toggle),
            Command("m", "Mark it, to compare it with other marked results", self._toggle_mark, "compare"),
            Command("r", "Show its rows, and replay any run", self._open_rows, "rows"),
            *unmark * bool(self._marked_paths),
            Command("n", "Find a result by its name or its values", self._find_entry, "find" * is_long),
            Command("O", "Order the list by the next column", self._sort_list_by_next_column),
        ]

    def _get_shared_commands(self) -> list[Command]:
        return sorted(super()._get_shared_commands(), key=lambda command: command.label != "export")

    def list_exports(self) -> list[Export]:
        if not (preview := self._current_preview):
            return []
        return preview.list_exports(ChartSelection("", self.grid.visible_charts, preview.figure.charts))

    # The list.

    @property
    def _selected(self) -> Entry | None:
        return self._entries[min(self._list.cursor, len(self._entries) - 1)] if self._entries else None

    def _poll_directory(self) -> None:
        if self.is_active and not self._catalog_worker.busy:
            self._catalog_worker.submit(self._catalog.list_entries, self._set_entries, self._set_catalog_error)

    def _set_catalog_error(self, message: str) -> None:
        self._entries, self._catalog_error = [], message

    def _set_entries(self, entries: Sequence[Entry]) -> None:
        """Sort and show `entries`. The cursor stays on its entry."""
        selected = self._selected
        self._entries, self._catalog_error = sorted(entries, key=_SORT_KEYS[self._sort_heading]), ""
        self._max_name_width = max((cell_len(_format_name(entry.path)) for entry in entries), default=0)
        state_widths = (_ACTIVE_STATE_WIDTH if entry.is_active else len(format_state(entry)) for entry in entries)
        self._state_width = max([len("State↓"), *state_widths])
        positions = {entry.path: position for position, entry in enumerate(self._entries)}
        self._marked_paths[:] = [path for path in self._marked_paths if path in positions]
        if selected:
            self._list.cursor = positions.get(selected.path, self._list.cursor)

    def _sort_list_by_column(self, index: int) -> None:
        self._sort_heading = list(_SORT_KEYS)[index % len(_SORT_KEYS)]
        self._set_entries(self._entries or ())
        self._list.move_to(0)

    def _sort_list_by_next_column(self) -> None:
        self._sort_list_by_column(list(_SORT_KEYS).index(self._sort_heading) + 1)

    def _find_entry(self) -> None:
        def select_path(item: Item[Path]) -> None:
            paths = [entry.path for entry in self._entries or ()]
            self._list.move_to(paths.index(item.value) if item.value in paths else self._list.cursor)

        items = [Item(entry.path, _format_name(entry.path), entry.description) for entry in self._entries or ()]
        self.explorer.show_dialog(Picker("Find a result", items), select_path)

    def _require_file(self) -> Entry | None:
        """Return the selected entry if it has a result file. Otherwise show the reason."""
        if (entry := self._selected) and not entry.byte_count:
            self.explorer.show_message(_describe_missing_file(entry))
            return None
        return entry

    def _open_selected(self) -> None:
        if entry := self._require_file():
            open_preset(self.explorer, partial(load_target, str(entry.path)))

    def _toggle_mark(self) -> None:
        from socsim.plotting.comparison import MAX_RESULTS

        if not (entry := self._require_file()):
            return
        if entry.path in self._marked_paths:
            self._marked_paths.remove(entry.path)
        elif len(self._marked_paths) < MAX_RESULTS:
            self._marked_paths.append(entry.path)
        else:
            self.explorer.show_error(f"At most {MAX_RESULTS} results can be compared.")

    def _toggle_job(self) -> None:
        from socsim.job_queue.control import resume_job, stop_job

        if not (entry := self._selected):
            return
        if entry.state == "finished":
            self.explorer.show_message(f"{entry.path} is finished.")
            return
        task = (
            partial(stop_job, entry.job)
            if entry.job and entry.is_active
            else partial(resume_job, entry.path.absolute())
        )
        worker = self.session.job_workers.setdefault(entry.path, LatestTaskWorker(self.explorer.dispatch_call))
        worker.submit(task, lambda _: self._poll_directory(), self.explorer.show_error)

    # The table of rows.

    @property
    def _has_runs(self) -> bool:
        return bool(self._rows and len(self._rows.result) and self._rows.result.kind in RUN_KINDS)

    def _open_rows(self) -> None:
        def show_rows(rows: SortedRows) -> None:
            self._rows, self._row_table.cursor, self._row_table.column_cursor = rows, 0, 0

        if entry := self._require_file():
            self.session.load_worker.submit(partial(load_rows, entry.path), show_rows, self.explorer.show_error)

    def _close_rows(self) -> None:
        self._rows = None

    def _sort_rows(self, index: int | None = None) -> None:
        if self._rows:
            index = self._row_table.column_cursor = (self._row_table.column_cursor or 0) if index is None else index
            self._rows = self._rows.sort_by(self._rows.names[index])
            self._row_table.move_to(0)

    def _replay_selected_row(self) -> None:
        """Open the result, so that Scan shows it too, and then replay the row in Live."""
        if not (self._rows and len(self._rows.result)):
            return
        result, row = self._rows.result, int(self._rows.order[self._row_table.cursor])
        assert result.path

        def open_scan(config: RunConfig) -> None:
            on_open = partial(self.explorer.start_replay, describe_run(result, row), config)
            self.session.open(load_scan, on_open, self.explorer.show_error)

        load_scan = partial(load_target, str(result.path))
        self.session.load_worker.submit(partial(build_replay_config, result, row), open_scan, self.explorer.show_error)

    # The display.

    def update_view(self) -> None:
        self._list.display = bool(self._entries) and not (self._rows or self.grid.zoomed)
        self._row_table.display, self.grid.display = bool(self._rows), not self._rows
        if self._rows:
            self._show_rows(self._rows)
        else:
            self._show_list()
            self._show_preview()

    def _show_rows(self, rows: SortedRows) -> None:
        arrows = {rows.sort_name: "↓" if rows.is_descending else "↑"}
        columns = [
            TableColumn(name + arrows.get(name, ""), width, name not in rows.result.words)
            for name, width in zip(rows.names, rows.widths, strict=True)
        ]
        self._row_table.show(columns, len(rows.result), rows.format_row)
        position = f"  row {min(self._row_table.cursor + 1, len(rows.result)):,} of {len(rows.result):,}"
        name = TextSpan(_format_name(rows.result.path), "bold")
        self.headline.show([name, TextSpan(position)], [TextSpan("← → column", "dim")])
        self.show_caption("")

    def _show_list(self) -> None:
        entries, now = self._entries or [], time.time()
        available_width = max(self.size.width - self._state_width - _DATE_WIDTH - 10, 2)  # 10 for gaps and margins
        name_width = min(max(self._max_name_width + 2, 10), available_width // 2)
        widths = (name_width, available_width - name_width, self._state_width, _DATE_WIDTH)
        columns = [
            TableColumn("  " * (heading == "File") + heading + "↓" * (heading == self._sort_heading), width)
            for heading, width in zip(_SORT_KEYS, widths, strict=True)
        ]

        def format_row(index: int) -> list[str]:
            entry = entries[index]
            mark = "✓" if entry.path in self._marked_paths else "▸" if index == self._list.cursor else " "
            name = _shorten_path(_format_name(entry.path), name_width - 2)
            return [f"{mark} {name}", entry.description, _format_progress(entry), format_date(entry.modified_at, now)]

        height = 1 + min(len(entries), max(self.size.height // 3 - 1, 1))
        self._list.styles.height = height
        self._list.show(columns, len(entries), format_row)

    @property
    def _previewed_entries(self) -> list[Entry]:
        """The marked entries if there are several, and otherwise the selected one."""
        if len(self._marked_paths) > 1:
            marked = [entry for entry in self._entries or () if entry.path in self._marked_paths]
            return sorted(marked, key=lambda entry: self._marked_paths.index(entry.path))
        return [self._selected] if self._selected else []

    @property
    def _current_preview(self) -> Preview | None:
        """The preview of `_previewed_entries`. While a file grows, it may lack the latest rows."""
        preview, paths = self._preview.value, [entry.path for entry in self._previewed_entries]
        return preview if preview and [result.path for result in preview.results] == paths else None

    def _request_preview(self, entries: Sequence[Entry]) -> None:
        paths, byte_count = [entry.path for entry in entries], sum(entry.byte_count for entry in entries)
        if paths != self._preview_paths:
            if self._preview_paths:
                self.explorer.clear_messages()  # they are about the previous file
            self._preview_paths, self._next_preview_time = paths, time.monotonic() + _DEBOUNCE_SECONDS
            asyncio.get_running_loop().call_later(1.2 * _DEBOUNCE_SECONDS, self.session.notify_change)
        elif self._preview.is_current and time.monotonic() >= self._next_preview_time:
            self._next_preview_time = time.monotonic() + byte_count / _BYTES_PER_SECOND
            self._requested_paths = paths
            versions = [(entry.byte_count, entry.modified_at, entry.is_complete) for entry in entries]
            self._preview.request_update(load_preview, paths, versions)

    def _show_preview(self) -> None:
        entries = self._previewed_entries
        if not entries:
            message = "Reading…" if self._entries is None else self._catalog_error or _EMPTY_MESSAGE
        elif len(entries) == 1 and not entries[0].byte_count:
            message = _describe_missing_file(entries[0])
        elif len(entries) == 1 and entries[0].byte_count > MAX_AUTOMATIC_BYTES:
            message = f"This file has {entries[0].byte_count // 10**6:,} MB. Press enter to open it."
        else:
            self._request_preview(entries)
            is_answered = self._preview.is_current and self._requested_paths == self._preview_paths
            message = (is_answered and self._preview.error_message) or "Reading…"
        figure = preview.figure if (preview := self._current_preview) else None
        self.grid.show(figure.charts if figure else (), figure.caption if figure else message, immediate=True)
        self.headline.show(self._format_heading(entries), self.paging)
        job = entries[0].job if len(entries) == 1 else None
        failure = job.message if job and job.state == entries[0].state else ""
        caption = figure.caption if figure and figure.charts else ""
        lead = "Mark another with m to compare." * (len(self._marked_paths) == 1)
        self.show_caption(failure or caption, is_error=bool(failure), lead=lead)

    def _format_heading(self, entries: Sequence[Entry]) -> list[TextSpan]:
        if len(entries) != 1:
            return [TextSpan(f"Comparing {len(entries)} results" * bool(entries), "bold")]
        [entry] = entries
        details = format_job_state(entry.job) if entry.job and entry.state != "finished" else entry.description
        return [TextSpan(_format_name(entry.path), "bold"), TextSpan(f"  {sanitize_label(details)}", "dim")]


def _format_name(path: Path | None) -> str:
    return escape_control_characters(path).replace("\n", r"\n")


def _describe_missing_file(entry: Entry) -> str:
    return f"{entry.path} is a directory of figures." if entry.path.is_dir() else f"{entry.path} has no rows yet."


def _shorten_path(text: str, width: int) -> str:
    """Shorten `text` in the middle, since names often differ only at their ends."""
    return f"{text[: (width - 1) // 2]}…{text[-(width // 2) :]}" if cell_len(text) > width > 2 else text


def _format_progress(entry: Entry) -> str:
    """Return the state of `entry`, as a bar with the remaining time while it runs."""
    if not ((job := entry.job) and job.state == "running" and job.total):
        return format_state(entry)
    filled = min(8 * job.reached // job.total, 8)
    remaining = "" if job.seconds_left is None else f", {format_duration(job.seconds_left)}"
    return f"{'━' * filled}{'·' * (8 - filled)} {100 * job.reached // job.total}%{remaining}"
