"""Placement of a `World`'s agents on a grid of cells, for the terminal view."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from ..array_types import FloatArray
from ..results.result import IndexArray
from .layout import hash_to_uniform
from .world import World

_MIN_ROOM_WIDTH = 5  # in cells, including the walls
_CLOSED_LABEL = "closed"
_MAX_OCCUPANCY = 0.7  # of the rooms' cells, so that agents seldom collide and walls seldom move
_CELLS_PER_NODE = 7  # in a network, which leaves space for links
_MIN_NETWORK_NODES = 120  # needed to show a network's structure in a small panel
_MAX_LINK_COVERAGE = 0.4  # the fraction of the cells that links may cross
_GOLDEN_RATIO_FRACTION = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 are a low-discrepancy sequence


class Room(NamedTuple):
    """A box that holds the agents of one platform, of several merged platforms, or the silent agents."""

    name: str
    share: float  # of the whole population
    left: int
    width: int  # including the walls
    closed: bool

    @property
    def status_label(self) -> str:
        """The text under the room: its share, or "closed"."""
        return _CLOSED_LABEL if self.closed else "<1%" if 0 < self.share < 0.005 else f"{self.share:.0%}"


@dataclass(frozen=True, eq=False)
class Scene:
    """The agents, links and rooms that are drawn on a grid of `columns` × `rows` cells."""

    world: World
    columns: int
    rows: int
    shown: IndexArray  # row indices into `world.table`
    cells: IndexArray  # shape (len(shown), 2): each agent's column and row, from the top left
    links: IndexArray = field(default_factory=lambda: np.empty((0, 2), np.intp))  # pairs of indices into `shown`
    rooms: Sequence[Room] = ()
    all_links: bool = True

    @property
    def title(self) -> str:
        size = self.world.population
        people = f"{size:,} people" if size > 1 else "1 person"
        return f"{len(self.shown):,} of {people}" if len(self.shown) < size else people

    @property
    def note(self) -> str:
        """A note on the axes of a plane, or on omitted links. It is empty if neither applies."""
        if self.world.form == "plane":
            return ", ".join(f"{arrow} {axis}" for arrow, axis in zip("→↑", self.world.axes, strict=False))
        if self.world.form == "rooms" or (self.all_links and len(self.shown) == self.world.population):
            return ""
        return "some links" if len(self.links) else "no links among them"

    def find_shown_index(self, index: int) -> int | None:
        """Return the index in `shown` of row `index` of the world's table, or None if it is not drawn."""
        matches = np.flatnonzero(self.shown == index)
        return int(matches[0]) if len(matches) else None

    @property
    def selected_links(self) -> IndexArray:
        """The selected agent's links, as pairs of indices into `shown`."""
        selected = self.world.selected
        if selected is None or (selected_index := self.find_shown_index(selected.index)) is None:
            return np.empty((0, 2), np.intp)
        others = np.flatnonzero(np.isin(self.shown, selected.neighbours))
        return np.column_stack([np.full_like(others, selected_index), others])


def build_scene(world: World, columns: int, rows: int, previous: Scene | None = None) -> Scene:
    """Place agents on a grid of cells, at most one per cell.

    Parameters
    ----------
    world : World
        The agents. A sample is drawn if they do not all fit.
    columns, rows : int
        The size of the grid.
    previous : Scene, optional
        The previous frame. Its room widths are kept while they are close to the ideal ones.
    """
    if columns < _MIN_ROOM_WIDTH or rows < 3:
        return Scene(world, columns, rows, np.empty(0, np.intp), np.empty((0, 2), np.intp))
    if world.form == "rooms":
        is_same_size = previous and (previous.columns, previous.rows) == (columns, rows)
        return _build_room_scene(world, columns, rows, previous.rooms if previous and is_same_size else ())
    cells_per_agent = 3 if world.form == "plane" or world.population * 4 <= columns * rows else _CELLS_PER_NODE
    shown = _select_agents(world, max(columns * rows // cells_per_agent, min(columns * rows // 4, _MIN_NETWORK_NODES)))
    # Limit the distortion of the layout to a factor of about 1.5. A cell is twice as tall as it is wide.
    width, height = min(columns, 6 * rows), min(rows, columns * 3 // 4 + 1)
    requested = world.positions[shown] * (width - 1, 1 - height) + ((columns - width) // 2, (rows + height) // 2 - 1)
    cells = _assign_free_cells(np.rint(requested).astype(np.intp), columns, rows)
    links, all_links = _select_links(world, shown, cells, columns * rows)
    return Scene(world, columns, rows, shown, cells, links, all_links=all_links)


@cache
def _compute_sampling_order(size: int) -> IndexArray:
    return np.argsort(np.arange(size) * _GOLDEN_RATIO_FRACTION % 1)


def _select_agents(world: World, max_count: int) -> IndexArray:
    """Return a deterministic sample of at most `max_count` agents, then the selected agent and its neighbours."""
    sample, selected = _compute_sampling_order(world.sample_size)[:max_count], world.selected
    if selected is None:
        return sample
    requested = np.append(selected.index, selected.neighbours[: max_count // 2])
    return np.append(sample, requested[~np.isin(requested, sample)])


@cache
def _list_cell_offsets(radius: int) -> list[tuple[int, int]]:
    """Return the (dx, dy) offsets within `radius` rows, sorted by distance on screen."""
    offsets = [(dx, dy) for dx in range(-2 * radius, 2 * radius + 1) for dy in range(-radius, radius + 1)]
    return sorted(offsets, key=lambda offset: offset[0] ** 2 + 4 * offset[1] ** 2)


def _assign_free_cells(requested: IndexArray, columns: int, rows: int) -> IndexArray:
    """Assign each agent, in order, the free cell nearest to its entry in `requested`. There must be enough cells."""
    occupied: dict[tuple[int, int], None] = {}
    near, far = _list_cell_offsets(3), max(rows, columns // 2 + 1)
    searches: dict[tuple[int, int], Iterator[tuple[int, int]]] = {}  # agents with one target resume the same search
    for x, y in requested.tolist():
        for dx, dy in near:
            if 0 <= x + dx < columns and 0 <= y + dy < rows and (x + dx, y + dy) not in occupied:
                break
        else:
            for dx, dy in searches.setdefault((x, y), iter(_list_cell_offsets(far))):
                if 0 <= x + dx < columns and 0 <= y + dy < rows and (x + dx, y + dy) not in occupied:
                    break
        occupied[x + dx, y + dy] = None
    return np.array(list(occupied), np.intp).reshape(-1, 2)


def _select_links(world: World, shown: IndexArray, cells: IndexArray, area: int) -> tuple[IndexArray, bool]:
    """Return a pseudo-random subset of the shown agents' links that fits `area`, and whether it is all of them."""
    shown_indices = np.full(len(world.rows), -1)
    shown_indices[shown] = np.arange(len(shown))
    links = shown_indices[world.links]
    links = links[(links[:, 0] >= 0) & (links[:, 1] >= 0)]
    ends = np.sort(shown[links], axis=1)
    links = links[np.argsort(hash_to_uniform(ends[:, 0] * len(shown_indices) + ends[:, 1], 1)[:, 0])]
    lengths = np.abs(cells[links[:, 0]] - cells[links[:, 1]]).sum(1)
    retained = np.cumsum(lengths) <= area * _MAX_LINK_COVERAGE * (3 if len(shown) == world.population else 1)
    return links[retained], bool(retained.all())


def assign_rooms(world: World, max_count: int, previous: Sequence[Room]) -> tuple[list[str], IndexArray]:
    """Return the room names and each agent's room index. Beyond `max_count` rooms, the smallest platforms share one."""
    platform = world.table["platform"].astype(float)
    if np.isnan(platform).all():
        return ["nobody has chosen yet"], np.zeros(len(platform), np.intp)
    if max_count < 3:
        return ["all"], np.zeros(len(platform), np.intp)
    occupied_platforms, platform_indices = np.unique(np.nan_to_num(platform), return_inverse=True)
    declared_platforms = {float(name[2:]) for name in world.table if name.startswith("q_") and name[2:].isdigit()}
    numbers = sorted({*occupied_platforms.tolist(), *declared_platforms} - {0})
    sizes = dict(zip(occupied_platforms.tolist(), np.bincount(platform_indices).tolist(), strict=True))
    for number in numbers:  # hysteresis: a platform keeps its room until another is about twice as large
        if any(room.name == f"{number:g}" for room in previous):
            sizes[number] = 2 * sizes.get(number, 0) + 3
    retained = numbers
    if len(numbers) > max_count:
        retained = sorted(sorted(numbers, key=lambda k: -sizes.get(k, 0))[: max_count - 3])
    names = [f"{number:g}" for number in retained]
    if len(retained) < len(numbers):
        names.append(f"{len(numbers) - len(retained)} more")
    rooms = {number: room for room, number in enumerate(retained)} | {0: len(names)}
    occupied_rooms = np.array([rooms.get(number, len(retained)) for number in occupied_platforms.tolist()], np.intp)
    return [*names, "silent"], occupied_rooms[platform_indices]


def _build_room_scene(world: World, columns: int, rows: int, previous: Sequence[Room]) -> Scene:
    names, room = assign_rooms(world, max((columns - 8) // (_MIN_ROOM_WIDTH + 1), 1), previous)
    shares = np.bincount(room[: world.sample_size], minlength=len(names)) / world.sample_size
    closed = [name in world.closed for name in names]
    label_lengths = [
        max(len(name), len(_CLOSED_LABEL) * is_closed) for name, is_closed in zip(names, closed, strict=True)
    ]
    min_widths = np.clip(np.add(label_lengths, 2), _MIN_ROOM_WIDTH, min(columns // len(names) + 2, columns))
    if min_widths.sum() > columns:
        min_widths = np.minimum(min_widths, columns // len(names))
    if len(names) == 1:  # draw about as many agents as there will be after the first choice
        min_widths[0] = min(columns * 2 // 3, 6 * _MIN_ROOM_WIDTH)
    unused_columns, height = max(columns - int(min_widths.sum()), 0), rows - 2
    shown = _select_agents(world, int(_MAX_OCCUPANCY * height * (unused_columns + _MIN_ROOM_WIDTH - 3)))
    required_widths = np.ceil(np.bincount(room[shown], minlength=len(names)) / height) + 2
    widths = _allocate_widths(shares, min_widths, unused_columns)
    if [(each.name, each.closed) for each in previous] == list(zip(names, closed, strict=True)):
        previous_widths = np.array([each.width for each in previous])
        is_close = np.abs(previous_widths - widths).max() <= 1 + unused_columns // 16
        if is_close and (previous_widths >= required_widths).all():
            widths = previous_widths
    lefts = np.cumsum(widths) - widths
    unit_positions, room_members = hash_to_uniform(world.rows[shown]), []
    cells = np.empty((len(shown), 2), np.intp)
    for index, (left, width) in enumerate(zip(lefts.tolist(), widths.tolist(), strict=True)):
        inside = np.flatnonzero(room[shown] == index)[: (width - 2) * height]
        requested = (unit_positions[inside] * (width - 2, height)).astype(np.intp)
        cells[inside] = _assign_free_cells(requested, width - 2, height) + np.array([left + 1, 1])
        room_members.append(inside)
    retained = np.sort(np.concatenate(room_members))
    rooms = [Room(*each) for each in zip(names, shares.tolist(), lefts.tolist(), widths.tolist(), closed, strict=True)]
    return Scene(world, columns, rows, shown[retained], cells[retained], rooms=rooms)


def _allocate_widths(shares: FloatArray, min_widths: IndexArray, unused_columns: int) -> IndexArray:
    """Return `min_widths` plus the `unused_columns` columns, divided among the rooms in proportion to `shares`."""
    return min_widths + np.diff(np.rint(np.cumsum(shares) * unused_columns), prepend=0).astype(np.intp)
