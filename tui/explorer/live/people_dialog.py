"""The dialog that lists the agents in a sortable table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from socsim.plotting.chart import sanitize_label
from socsim.plotting.world import World, is_measure

from ..dialogs.base import Dialog
from ..widgets.row_table import RowTable, TableColumn

_STATE = "state"
_STATES = ("silent", "speaks", "committed", "no links", "not yet")  # in sort order
_MAX_COLUMN_WIDTH = 22


class PeopleDialog(Dialog[int]):
    """A table of the agents at one step, which returns the chosen agent's row index in the full agent table."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world, self._columns = world, _build_columns(world)
        self._names = list(self._columns)
        self._sort_index = self._names.index(_STATE) if _STATE in self._columns else 0
        self._is_descending = False
        self._order = np.arange(world.sample_size)
        self._table = RowTable(self._update_table, self._choose_row, self._sort_by_column)
        self._table.column_cursor = self._sort_index
        self._formats = {name: _choose_format(values) for name, values in self._columns.items()}
        self._widths = list(map(self._measure_column, self._names))

    def _measure_column(self, name: str) -> int:
        """Return the width that fits the column's heading, its sort arrow and its widest value."""
        values = self._columns[name]
        if self._formats[name]:
            finite = np.nan_to_num(values, posinf=0, neginf=0)
            widest_indices = {int(finite.argmin()), int(finite.argmax())}
        else:
            widest_indices = {int(np.char.str_len(values.astype(str)).argmax())}
        cells = [self._format_cell(name, index) for index in widest_indices]
        texts = _STATES if self._is_state_column(name) else cells
        return min(max(cell_len(name) + 1, *map(cell_len, texts)), _MAX_COLUMN_WIDTH)

    def _is_state_column(self, name: str) -> bool:
        return name == _STATE and _STATE not in self._world.table

    def compose(self) -> ComposeResult:
        summary = Static(Content(_summarise_silence(self._world)), classes="intro")
        keys = "↑↓ move · ←→ column · space sort · enter choose · esc close"
        yield self.build_frame(f"People at step {self._world.step:,}", keys, summary, self._table)

    def on_mount(self) -> None:
        self.add_class("-tall")
        self._table.styles.height = "1fr"
        self._sort_rows()

    def handle_key_press(self, key: str) -> bool:
        if key == "enter":
            self._choose_row()
        elif key == "space":
            self._sort_by_column(self._table.column_cursor or 0)
        else:
            return self._table.handle_key_press(key)
        return True

    def _choose_row(self) -> None:
        self.submit_result(int(self._world.rows[self._order[self._table.cursor]]))

    def _sort_by_column(self, index: int) -> None:
        """Sort by the column `index`, or reverse the order if it is the sort column already."""
        self._is_descending = index == self._sort_index and not self._is_descending
        self._sort_index = self._table.column_cursor = index
        self._sort_rows()

    def _sort_rows(self) -> None:
        """Sort stably, so that ties keep the previous order. Missing values come last."""
        values = self._columns[self._names[self._sort_index]][self._order]
        keys = values.astype(float) if values.dtype.kind in "fiub" else _rank_labels(values)
        self._order = self._order[np.argsort(-keys if self._is_descending else keys, kind="stable")]
        self._table.move_to(0)

    def _format_cell(self, name: str, index: int) -> str:
        value = self._columns[name][index]
        if self._is_state_column(name):
            return _STATES[value]
        if self._formats[name]:
            return "" if np.isnan(value) else format(value, self._formats[name])
        return str(value)

    def _update_table(self) -> None:
        arrow = "↓" if self._is_descending else "↑"
        columns = [
            TableColumn(
                name + arrow * (index == self._sort_index),
                width,
                self._columns[name].dtype.kind in "fiu" and name != _STATE,
            )
            for index, (name, width) in enumerate(zip(self._names, self._widths, strict=True))
        ]
        self._table.show(
            columns, len(self._order), lambda row: [self._format_cell(name, self._order[row]) for name in self._names]
        )


def _choose_format(values: NDArray[Any]) -> str:
    """Return the format specification of a numeric column, or an empty string for any other."""
    if values.dtype.kind != "f":
        return "d" if values.dtype.kind in "iu" else ""
    return "z.0f" if np.array_equal(values, np.rint(values), equal_nan=True) else "z.3f"


def _rank_labels(labels: NDArray[Any]) -> NDArray[np.float64]:
    """Return sort keys for `labels`: their values if all are numbers, otherwise their alphabetical ranks."""
    texts = labels.astype(str)
    try:
        return texts.astype(float)
    except ValueError:
        return np.unique(np.char.lower(texts), return_inverse=True)[1].astype(float)


def _get_speech_measure(world: World) -> str:
    return "platform" if world.form == "rooms" else "p"


def _has_speech(world: World) -> bool:
    return is_measure(world.table, _get_speech_measure(world))


def _compute_state_codes(world: World) -> NDArray[np.int8]:
    """Return each agent's index into `_STATES`."""
    measure, missing_state = _get_speech_measure(world), "not yet" if world.form == "rooms" else "no links"
    masks = {"committed": world.committed, missing_state: np.isnan(world.table[measure]), "silent": world.silent}
    return np.select(list(masks.values()), list(map(_STATES.index, masks)), _STATES.index("speaks")).astype(np.int8)


def _build_columns(world: World) -> dict[str, NDArray[Any]]:
    """Return the displayed columns by heading. The model's own column `state`, if any, replaces the derived one."""
    columns = {"person": world.table.get("id", world.rows + 1)}
    if len(world.groups) > 1:
        columns["group"] = np.array([group.label for group in world.groups])[world.group]
    if _has_speech(world):
        # The measure behind the state is next to it, where the longest names still leave room for it in 80 columns.
        measure = _get_speech_measure(world)
        columns |= {_STATE: _compute_state_codes(world), measure: world.table[measure]}
    return columns | {name: column for name, column in world.table.items() if name not in ("id", "group", "committed")}


def _summarise_silence(world: World) -> str:
    """Return the count of silent agents in each group, and a note if the table is a sample."""
    size = world.sample_size
    sentences = [f"An even sample of {size:,} of {world.population:,} people."] * (size < world.population)
    if _has_speech(world):
        groups, silent = world.group[:size], _compute_state_codes(world)[:size] == _STATES.index("silent")
        counts = [
            f"{sanitize_label(group.label)}, "
            f"{np.count_nonzero(silent[groups == index]):,} of {np.count_nonzero(groups == index):,}"
            for index, group in enumerate(world.groups)
        ]
        meaning = "on no platform" if world.form == "rooms" else "speaking less than half of the time"
        sentences.append(f"Silent ({meaning}): {'; '.join(counts)}.")
    return " ".join(sentences) or f"{size:,} people."
