"""The widget that draws the agents, and maps clicks and arrow keys to them."""

from collections.abc import Callable

import numpy as np
from textual import events
from textual.strip import Strip

from socsim.plotting.scene import Scene, build_scene
from socsim.plotting.world import World

from ...charts import TerminalProfile
from ..widgets.throttled import ThrottledWidget, merge_segments
from .world_rendering import count_heading_lines, render_heading, render_scene

ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
_CLICK_RADIUS = 4  # maximum distance from a click to an agent, in columns


class WorldView(ThrottledWidget):
    """A widget that displays the agents and reports the clicked one."""

    def __init__(self, on_choose: Callable[[int | None], object]) -> None:
        """`on_choose` receives the clicked agent's row index, or None if no agent is within `_CLICK_RADIUS`."""
        super().__init__()
        self._on_choose = on_choose
        self._requested: tuple[World, TerminalProfile] | None = None
        self._painted: tuple[World, TerminalProfile] | None = None
        self.scene: Scene | None = None  # the scene that was last drawn
        self._strips: list[Strip] = []

    def show(self, world: World | None, terminal_profile: TerminalProfile, immediate: bool) -> None:
        self._requested = (world, terminal_profile) if world else None
        self.schedule(immediate or self.scene is None)

    def on_resize(self) -> None:
        self._painted = self.scene = None
        self._strips = []  # a repaint compares lines from their ends, which requires equal widths
        self.schedule(immediate=True)

    @property
    def is_up_to_date(self) -> bool:
        return self._painted == self._requested or not self.size.area

    def get_dirty_lines(self) -> range:
        return range(self.size.height)

    def draw_dirty_lines(self) -> None:
        self._painted, (width, height) = self._requested, self.size
        if self._requested is None:
            self.scene, self._strips = None, []
            return
        world, terminal_profile = self._requested
        heading_height = count_heading_lines(world, width, height, terminal_profile)
        self.scene = build_scene(world, width, max(height - heading_height, 0), self.scene)
        lines = [
            *render_heading(self.scene, terminal_profile, heading_height),
            *render_scene(self.scene, terminal_profile),
        ]
        self._strips = [merge_segments(strip) for strip in self.build_strips(lines, width)]

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if scene := self.scene:
            distances = np.hypot(*((scene.cells - (event.x, event.y - self.size.height + scene.rows)) * (1, 2)).T)
            near = len(distances) and distances.min() <= _CLICK_RADIUS
            self._on_choose(int(scene.world.rows[scene.shown[distances.argmin()]]) if near else None)

    def find_adjacent_agent(self, row: int | None, key: str = "") -> int | None:
        """Return the row of the nearest agent in the direction `key`, or of the central agent if `row` is not shown."""
        if not (scene := self.scene) or not len(scene.shown):
            return row
        rows = scene.world.rows[scene.shown]
        if key not in ARROWS or row not in rows:
            distances = np.hypot(*((scene.cells - np.median(scene.cells, axis=0)) * (1, 2)).T)
            return int(rows[distances.argmin()])
        offsets = (scene.cells - scene.cells[rows == row][0]) * (1, 2)
        ahead = offsets @ ARROWS[key]
        cost = np.where(ahead > 0, ahead + 2.5 * (np.abs(offsets).sum(axis=1) - ahead), np.inf)
        return int(rows[cost.argmin()]) if np.isfinite(cost).any() else row
