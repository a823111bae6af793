"""Selects an agent by key, mouse or name, and applies actions to it."""

from collections.abc import Iterator
from functools import partial

from socsim.plotting.chart import sanitize_label
from socsim.plotting.world import World

from ..dialogs.picker import Item, Picker
from ..shared.base_app import BaseApp
from ..shared.commands import Command
from . import actions
from .people_dialog import PeopleDialog
from .world_view import ARROWS, WorldView


class AgentSelector:
    """Handles agent selection in a `WorldView`."""

    def __init__(self, explorer: BaseApp, view: WorldView) -> None:
        self._explorer, self._controller, self._view = explorer, explorer.session.simulation_controller, view
        self._navigating = False  # whether arrow keys move between agents instead of form fields
        self._last_selection: object = None

    @property
    def _world(self) -> World | None:
        frame = self._controller.status.frame
        return frame.world if frame else None

    @property
    def _action(self) -> str:
        """The action that `c` applies to the selected agent, or an empty string."""
        world, names = self._world, [action.name for action in actions.get_actions(self._explorer.session.config.model)]
        action = ("release" if world.committed[world.selected.index] else "commit") if world and world.selected else ""
        return action if action in names else ""

    @property
    def key_hints(self) -> str:
        """The key hints in the card's last line."""
        navigation_hint = "←↑↓→ others" if self._navigating else "h others"
        return "  ".join(filter(None, [self._action and f"c {self._action}", navigation_hint, "esc"]))

    def poll_selection_changed(self) -> bool:
        """Return whether the selection changed since the previous call."""
        world = self._world
        last = self._last_selection
        self._last_selection = (world and world.selected and world.rows[world.selected.index], self.key_hints)
        return last != self._last_selection

    def get_commands(self) -> list[Command]:
        if not self._world:
            return []
        commands = [
            Command(
                "h",
                "Choose a person with the arrows; again, or enter, to follow them",
                self._toggle_navigation,
                "person",
            ),
            Command("H", "Find a person by name or number", partial(self._search_agents, self._world)),
            Command(
                "W", "Who is silent? A sortable table of the people", partial(self._show_table, self._world), "who"
            ),
        ]
        if action := self._action:
            commands.append(
                Command("c", "Make the chosen person a committed speaker, or release them", self._apply_action, action)
            )
        return commands

    def handle_key_press(self, key: str) -> bool:
        """Handle a key that is overridden while an agent is selected. Return whether it was consumed."""
        if (row := self._controller.selected_agent) is None:
            self._navigating = False
        elif key == "escape":
            self.select_agent(None)
        elif self._navigating and key in ARROWS:
            self._controller.select_agent(self._view.find_adjacent_agent(row, key))
        elif self._navigating and key == "enter":
            self._navigating = False
        else:
            return False
        return row is not None

    def select_agent(self, row: int | None) -> None:
        self._navigating = False
        self._controller.select_agent(row)

    def _toggle_navigation(self) -> None:
        self._navigating = not self._navigating or self._controller.selected_agent is None
        if self._controller.selected_agent is None:
            self._controller.select_agent(self._view.find_adjacent_agent(None))

    def _show_table(self, world: World) -> None:
        self._explorer.show_dialog(PeopleDialog(world), self.select_agent)

    def _search_agents(self, world: World) -> None:
        def find_matches(query: str) -> Iterator[Item[int]]:
            words, number = query.strip().casefold(), query.strip()
            if world.sample_size < world.population and number.isdecimal() and 0 < int(number) <= world.population:
                yield Item(int(number) - 1, f"Row {number}")
            for index in sorted((i for i, name in enumerate(names) if words in name), key=lambda i: names[i] != words):
                yield Item(
                    int(world.rows[index]),
                    sanitize_label(world.get_agent_name(index)),
                    world.groups[world.group[index]].label,
                )

        names = [world.get_agent_name(index).casefold() for index in range(world.sample_size)]
        self._explorer.show_dialog(Picker("Find a person", find_matches), lambda item: self.select_agent(item.value))

    def _apply_action(self) -> None:
        if (world := self._world) and world.selected:
            self._controller.perform_action(self._action, {actions.AGENT: int(world.rows[world.selected.index]) + 1})
