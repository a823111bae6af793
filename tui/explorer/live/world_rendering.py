"""Renders a scene as lines of text. A glyph's shape identifies the group, and silent agents are hollow."""

import re
from itertools import pairwise

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from socsim.colours import Colour, is_dark
from socsim.plotting.chart import sanitize_label
from socsim.plotting.scene import Room, Scene
from socsim.plotting.world import World
from socsim.results.result import IndexArray

from ...charts import TerminalProfile
from ...charts.legend import truncate_text
from ...charts.strokes import BRAILLE, draw_dots

BOLD, DIM = Style(bold=True), Style(dim=True)
COMMITTED, ISOLATED = "★", "×"
_MIN_ISOLATED_SHARE = 0.02  # fewer come and go during rewiring, and would make the heading's height flicker
_MIN_TITLE_WIDTH, _MIN_LABEL_WIDTH = 12, 11
_MAX_HEADING_LINES = 3
_SPEAKING_GLYPHS, _SILENT_GLYPHS = "▲▼●■◆▶◀×", "△▽○□◇▷◁+"
_ASCII_SILENT_GLYPHS = "^vo=~)(+"  # a font without braille may also lack the hollow glyphs


def get_glyph(group: int, silent: bool, terminal_profile: TerminalProfile) -> str:
    """Return the character for a speaking or `silent` agent of `group`."""
    return (_SPEAKING_GLYPHS if not silent else _SILENT_GLYPHS if terminal_profile.braille else _ASCII_SILENT_GLYPHS)[
        group
    ]


def render_agent(world: World, index: int, terminal_profile: TerminalProfile, faint: bool = False) -> Segment:
    """Return the styled glyph of the agent at `index` in `world`."""
    group, silent = int(world.group[index]), bool(world.silent[index])
    mark = (
        COMMITTED
        if world.committed[index]
        else ISOLATED
        if world.isolated[index]
        else get_glyph(group, silent, terminal_profile)
    )
    return Segment(mark, terminal_profile.get_style(world.groups[group].colour, faint))


def _build_legend_entries(
    world: World, has_isolated: bool, label_width: int, terminal_profile: TerminalProfile
) -> list[list[Segment]]:
    entries = [
        [
            Segment(get_glyph(position, False, terminal_profile), terminal_profile.get_style(colour)),
            Segment(f" {truncate_text(sanitize_label(label), label_width)}"),
        ]
        for position, (label, colour) in enumerate(world.groups)
        if len(world.groups) > 1
    ]
    if "p" in world.table and world.form != "rooms":
        hollow = [
            Segment(get_glyph(position, True, terminal_profile), terminal_profile.get_style(group.colour))
            for position, group in enumerate(world.groups)
        ]
        entries.append([*hollow, Segment(" silent")])
    if world.committed.any():
        entries.append([Segment(f"{COMMITTED} committed")])
    if has_isolated:
        entries.append([Segment(f"{ISOLATED} no links")])
    return entries


def _join_entries(entries: list[list[Segment]]) -> list[Segment]:
    return [part for entry in entries for part in (Segment("  "), *entry)][1:]


def _wrap_legend(
    world: World, has_isolated: bool, width: int, line_count: int, terminal_profile: TerminalProfile
) -> list[list[Segment]]:
    """Return the legend as `line_count` lines. The first, which is beside the title, has what the others cannot fit."""
    label_width = max(width * min(line_count, 2) // 5, _MIN_LABEL_WIDTH)
    entries, lines = _build_legend_entries(world, has_isolated, label_width, terminal_profile), []
    for _ in range(line_count - 1):
        entry_count = len(entries)
        while Segment.get_line_length(_join_entries(entries[:entry_count])) > width:
            entry_count -= 1
        lines.append(_join_entries(entries[:entry_count]))
        entries = entries[entry_count:]
    return [_join_entries(entries), *lines]


def count_heading_lines(world: World, width: int, height: int, terminal_profile: TerminalProfile) -> int:
    """Return the number of lines that the title and the whole legend of `world` need in a view of this size."""
    has_isolated = bool(world.isolated.mean() > _MIN_ISOLATED_SHARE)
    prefers_two_lines = width < 76 and (height > 16 or has_isolated or world.committed.any())
    for line_count in range(2 if prefers_two_lines else 1, _MAX_HEADING_LINES):
        beside_title, *_ = _wrap_legend(world, has_isolated, width, line_count, terminal_profile)
        if Segment.get_line_length(beside_title) + 2 + _MIN_TITLE_WIDTH <= width:
            return line_count
    return _MAX_HEADING_LINES


def render_heading(scene: Scene, terminal_profile: TerminalProfile, line_count: int) -> list[list[Segment]]:
    """Render the title and the legend in `line_count` lines. The remark is shortened first, and then the title."""
    width, has_isolated = scene.columns, bool(scene.world.isolated[scene.shown].any())
    legend, *other_lines = _wrap_legend(scene.world, has_isolated, width, line_count, terminal_profile)
    room = width - Segment.get_line_length(legend) - 2 * bool(legend)
    title = scene.title if cell_len(scene.title) <= room else scene.title.removesuffix(" people")
    title = truncate_text(title, room)
    remark = f"  {sanitize_label(scene.note)}" * bool(scene.note)
    if cell_len(title + remark) > room:
        remark = re.sub(r" from \S+ to [^\s,]+", "", remark)
    first = [
        Segment(title, BOLD),
        Segment(truncate_text(remark, room - len(title)) * (room - len(title) > min(11, len(remark))), DIM),
    ]
    padding = Segment(" " * max(width - Segment.get_line_length([*first, *legend]), 0))
    return [[*first, padding, *legend], *other_lines]


class _Canvas:
    def __init__(self, columns: int, rows: int) -> None:
        self.glyphs = np.full((rows, columns), ord(" "), "<u4")
        self.style_indices = np.zeros((rows, columns), np.intp)
        self._styles: dict[Style | None, int] = {None: 0}

    def get_style_index(self, style: Style | None) -> int:
        return self._styles.setdefault(style, len(self._styles))

    def write(self, column: int, row: int, text: str, style: Style | None) -> None:
        position = np.s_[row, column : column + len(text)]
        self.glyphs[position] = [ord(letter) for letter in text][: self.glyphs[position].size]
        self.style_indices[position] = self.get_style_index(style)

    def to_segments(self) -> list[list[Segment]]:
        styles, lines = list(self._styles), []
        for glyphs, pens in zip(self.glyphs, self.style_indices, strict=True):
            text, non_blank = glyphs.tobytes().decode("utf-32-le"), np.flatnonzero(glyphs != ord(" "))
            starts = non_blank[np.diff(pens[non_blank], prepend=-1) != 0].tolist()
            runs = pairwise([0, *starts, len(text)])
            lines.append([Segment(text[start:stop], styles[pens[start]]) for start, stop in runs if stop > start])
        return lines


def render_scene(scene: Scene, terminal_profile: TerminalProfile) -> list[list[Segment]]:
    """Return `scene` as one list of segments per terminal row."""
    world, cells = scene.world, _Canvas(scene.columns, scene.rows)
    selected_index = scene.find_shown_index(world.selected.index) if world.selected else None
    for room in scene.rooms:
        inside = selected_index is not None and 0 <= scene.cells[selected_index, 0] - room.left < room.width
        _draw_room(cells, room, BOLD if inside else terminal_profile.get_style(Colour.GREY, faint=True))
    heard = scene.selected_links
    if len(heard):
        _draw_links(cells, scene.cells[heard], terminal_profile.get_style(Colour.GREY), terminal_profile)
    else:
        _draw_links(cells, scene.cells[scene.links], _get_link_style(terminal_profile), terminal_profile)
    # Dim silent agents on a dark background. If an agent is selected, dim its non-neighbours instead.
    faint = (world.silent | world.isolated)[scene.shown] & (world.form != "rooms" and _is_dark(terminal_profile))
    if len(heard):
        faint = ~np.isin(np.arange(len(scene.shown)), heard)
    kinds = (
        np.column_stack([world.group, world.isolated, world.silent, world.committed])[scene.shown] @ (16, 8, 4, 2)
        + faint
    )
    for kind, first in zip(*np.unique(kinds, return_index=True), strict=True):
        mark = render_agent(world, scene.shown[first], terminal_profile, bool(faint[first]))
        x, y = scene.cells[kinds == kind].T
        cells.glyphs[y, x], cells.style_indices[y, x] = ord(mark.text), cells.get_style_index(mark.style)
    if selected_index is not None:
        mark = render_agent(world, scene.shown[selected_index], terminal_profile)
        column, row = scene.cells[selected_index].tolist()
        cells.write(column, row, mark.text, mark.style)
        for position, bracket in ((column - 1, "["), (column + 1, "]")):
            if 0 <= position < scene.columns:
                cells.write(position, row, bracket, BOLD)
    return cells.to_segments()


def _is_dark(terminal_profile: TerminalProfile) -> bool:
    return terminal_profile.background is None or is_dark(terminal_profile.background)


def _get_link_style(terminal_profile: TerminalProfile) -> Style:
    """Return a low-contrast style for links."""
    if not terminal_profile.supports_tints:
        return terminal_profile.get_style(Colour.GREY) + DIM
    return Style(color="#4E4E4E" if _is_dark(terminal_profile) else "#BCBCBC")


def _draw_room(cells: _Canvas, room: Room, style: Style) -> None:
    inner, last = room.width - 2, len(cells.glyphs) - 1
    for side in (room.left, room.left + room.width - 1):
        cells.glyphs[:, side], cells.style_indices[:, side] = ord("│"), cells.get_style_index(style)
    state = "×" if room.closed and len(room.status_label) > inner else room.status_label
    for row, corners, text, text_style in ((0, "╭╮", room.name, BOLD), (last, "╰╯", state, None)):
        cells.write(room.left, row, corners[0] + "─" * inner + corners[1], style)
        text = f" {text} " if len(text) + 2 <= inner else text[:inner]
        cells.write(room.left + 1, row, text, text_style)


def _draw_links(cells: _Canvas, ends: IndexArray, style: Style, terminal_profile: TerminalProfile) -> None:
    """Draw links. `ends` has shape (links, 2, 2): the cell coordinates of both endpoints."""
    if not len(ends):
        return
    start, stop = (ends[:, end] * (2, 4) + (1, 2) for end in (0, 1))
    counts = np.abs(stop - start).max(axis=1) + 1
    link = np.repeat(np.arange(len(ends)), counts)
    fraction = (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)) / counts[link]
    x, y = (start[link] + fraction[:, None] * (stop - start)[link]).T
    bits = draw_dots(x, y, cells.glyphs.shape)
    crossed = bits > 0
    cells.glyphs[crossed] = BRAILLE + bits[crossed].astype("<u4") if terminal_profile.braille else ord("·")
    cells.style_indices[crossed] = cells.get_style_index(style)
