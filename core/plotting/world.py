"""A snapshot of a run's agents. The agent table's columns select the form: rooms, a network or a plane."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..colours import Colour
from ..modelling.columns import Category
from ..modelling.model import Model
from ..modelling.simulation import AgentTable, Simulation, select_even_indices
from ..models.network.attention import measure_neighbourhoods
from ..results.result import IndexArray
from .layout import NetworkLayout, hash_to_uniform
from .scale import compute_extent

SAMPLE_SIZE = 20_000  # enough agents for any picture or chart
MAX_GROUPS = 7  # each has a distinct colour
LABEL_COLUMNS = ("id", "group", "committed")  # columns that are not measurements
_ONE_SIDED_SHARE = 0.8  # a platform is one-sided if one group has more than this share of its speakers
_PREFERRED_COLOURS = (Colour.BLUE, Colour.ORANGE, Colour.PINK, Colour.YELLOW, Colour.GREEN, Colour.SKY, Colour.RED)


class Group(NamedTuple):
    """The legend label and colour of a group of agents."""

    label: str
    colour: Colour


@dataclass(frozen=True, eq=False)
class SelectedAgent:
    """The selected agent and the agents that it hears, as row indices into the world's table."""

    index: int
    neighbours: IndexArray
    attention: FloatArray  # the share of its attention that each neighbour gets


@dataclass(frozen=True, eq=False)
class World:
    """The agents of a simulation at one step, with their groups and positions."""

    step: int
    table: AgentTable  # all agents, or an even sample followed by the selected agent's other neighbours
    rows: IndexArray  # these agents' row indices in the full agent table
    sample_size: int  # the number of leading rows that form the sample
    population: int
    groups: Sequence[Group]
    group: IndexArray  # each agent's index into `groups`
    form: Literal["rooms", "network", "plane"]
    positions: FloatArray = field(default_factory=lambda: np.empty((0, 2)))  # in the unit square, from its bottom left
    links: IndexArray = field(default_factory=lambda: np.empty((0, 2), np.intp))
    axes: tuple[str, ...] = ()  # descriptions of a plane's axes
    selected: SelectedAgent | None = None
    closed: frozenset[str] = frozenset()  # the names of the rooms of closed platforms

    @cached_property
    def silent(self) -> NDArray[np.bool_]:
        """A mask of the agents that are on no platform, or that speak with probability below 0.5."""
        if self.form == "rooms":
            return self.table["platform"] == 0
        return self.table["p"] < 0.5 if "p" in self.table else np.zeros(len(self.rows), bool)

    @cached_property
    def isolated(self) -> NDArray[np.bool_]:
        """A mask of the agents in a network whose `p` is missing for lack of links. Group means exclude them."""
        if self.form != "network" or not is_measure(self.table, "p"):
            return np.zeros(len(self.rows), bool)
        return np.isnan(self.table["p"])

    @cached_property
    def committed(self) -> NDArray[np.bool_]:
        return self.table.get("committed", np.zeros(len(self.rows))).astype(bool)

    @property
    def sample(self) -> AgentTable:
        return {name: column[: self.sample_size] for name, column in self.table.items()}

    def get_agent_name(self, index: int) -> str:
        """Return the id of the agent in row `index` of `table`, or else its number, counting from 1."""
        return str(self.table["id"][index] if "id" in self.table else self.rows[index] + 1)


def describe_category(category: Category, world: World | None) -> str:
    """Return the meaning of `category`, or for the regime `diverse` the measured share on mixed platforms.

    That regime applies whenever no other does, so no fixed text describes all of its states.

    Parameters
    ----------
    category : Category
        The current phase or regime.
    world : World or None
        The agents at the same step.
    """
    if category.name != "diverse" or world is None or world.form != "rooms":
        return category.meaning
    platform, group = world.sample["platform"], world.group[: world.sample_size]
    is_speaking = platform > 0
    if not is_speaking.any():
        return category.meaning
    platform_indices, group = platform[is_speaking].astype(np.intp), group[is_speaking]
    counts = np.column_stack([np.bincount(platform_indices, group == index) for index in range(len(world.groups))])
    shares = counts.sum(axis=1) / len(platform)
    is_one_sided = counts.max(axis=1) > _ONE_SIDED_SHARE * counts.sum(axis=1)
    mixed_share, one_sided_share = shares[~is_one_sided].sum(), shares[is_one_sided].sum()
    return f"{category.label.capitalize()}: {mixed_share:.0%} on mixed platforms, {one_sided_share:.0%} one-sided"


def choose_group_colours(model: Model) -> list[Colour]:
    """Return the group colours, ordered so that those which the model's categories use come last.

    If the panels have a line for each group, the regimes are named after the groups, so they may share colours.
    """
    charted = {name for panel in model.panels for name in panel.columns}
    line_colours = {column.colour for column in model.columns if column.name in charted and not column.per}
    category_colours = {each.colour for column in model.columns if column.only != "scan" for each in column.categories}
    return sorted(_PREFERRED_COLOURS, key=lambda colour: colour in category_colours - line_colours)


class Observer:
    """Takes repeated snapshots of one run. It keeps the layout between them, so that positions stay stable."""

    def __init__(self) -> None:
        self._layout = NetworkLayout()
        self._ranges: dict[str, tuple[float, float]] = {}

    def capture_world(self, simulation: Simulation, row: int | None = None) -> World | None:
        """Return a snapshot of `simulation` with agent `row` selected, or None if the model has no agent table."""
        table, population = _sample_agents(simulation)
        if not population:
            return None
        rows, selected = select_even_indices(population, SAMPLE_SIZE).astype(np.intp), None
        sample_size = len(rows)
        if row is not None and row < population:
            neighbours, attention = simulation.get_attention(row)
            if len(others := np.setdiff1d([row, *neighbours], rows)):
                full_table, rows = simulation.agents(), np.append(rows, others)
                table = {name: np.append(table[name], np.asarray(full_table[name])[others]) for name in table}
            order = np.argsort(rows)
            index, *neighbour_indices = order[np.searchsorted(rows, [row, *neighbours], sorter=order)].tolist()
            selected = SelectedAgent(index, np.array(neighbour_indices, np.intp), attention)
        groups, group = _assign_groups(table, simulation.groups, choose_group_colours(simulation.model))
        if simulation.values.get("graph"):  # parameters and regimes use group numbers, and the file uses labels
            groups = _add_group_numbers(groups)
        world = World(simulation.step, table, rows, sample_size, population, groups, group, "rooms", selected=selected)
        if is_measure(table, "platform"):
            return world
        network = simulation.network() if population <= SAMPLE_SIZE else None
        if network is None and not {"degree", "exposure"} <= table.keys():
            return self._project_to_plane(world)
        links = world.links if network is None else np.asarray(network.edges, np.intp)
        degree, exposure = (
            (table["degree"], table["exposure"]) if network is None else measure_neighbourhoods(links, group)
        )
        positions = self._layout.compute_positions(simulation.step, rows, group, degree, exposure, links)
        return replace(world, form="network", positions=positions, links=links)

    def _project_to_plane(self, world: World) -> World:
        """Position agents by `x` and `y`, or else by the first two measures. A missing coordinate is pseudo-random."""
        measures = [name for name in world.table if is_measure(world.table, name)]
        names = [name for name in ("x", "y") if name in measures] or measures[:2]
        positions, axes = hash_to_uniform(world.rows), []
        for dimension, name in enumerate(names):
            values = world.table[name].astype(float)
            value_range = compute_extent([values, np.array(self._ranges.get(name, ()))]) or (0, 1)
            low, high = self._ranges[name] = value_range  # the range only grows, so positions stay stable
            positions[:, dimension] = (
                np.nan_to_num((values - low) / (high - low), nan=0.5).clip(0, 1) if high > low else 0.5
            )
            axes.append(f"{name} from {low:.3g} to {high:.3g}")
        return replace(world, form="plane", positions=positions, axes=tuple(axes))


def is_measure(table: AgentTable, name: str) -> bool:
    """Return whether `table` has a numeric column `name` that is not in `LABEL_COLUMNS`."""
    return name in table and name not in LABEL_COLUMNS and table[name].dtype.kind in "fiub"


def _sample_agents(simulation: Simulation) -> tuple[dict[str, NDArray[Any]], int]:
    """Return a sample of the agent table, and the population size.

    For a model that overrides `sample_agents`, the size comes from its parameter `agents`.
    """
    if type(simulation).sample_agents is not Simulation.sample_agents and "agents" in simulation.values:
        table = {name: np.array(column) for name, column in simulation.sample_agents(SAMPLE_SIZE).items()}
        size = len(next(iter(table.values()), ()))
        return table, size if size < SAMPLE_SIZE else max(size, simulation.values["agents"])
    full_table = simulation.agents()
    size = len(next(iter(full_table.values()), ()))
    rows = select_even_indices(size, SAMPLE_SIZE)
    return {name: np.asarray(column)[rows] for name, column in full_table.items()}, size


def find_closed_platforms(actions: Iterable[tuple[str, Mapping[str, Any]]]) -> frozenset[str]:
    """Return the names of the platforms whose last `close` has no later `open`.

    Parameters
    ----------
    actions : iterable of (str, mapping)
        The name and values of each action so far, in step order.
    """
    last_actions = {values.get("platform"): name for name, values in actions if name in ("close", "open")}
    return frozenset(str(platform) for platform, name in last_actions.items() if name == "close")


def _assign_groups(
    table: Mapping[str, NDArray[Any]], labels: Sequence[str], colours: Sequence[Colour]
) -> tuple[list[Group], IndexArray]:
    """Return the groups and each agent's group index.

    Without a column `group`, the sign of `opinion` defines them. Beyond `MAX_GROUPS`, the last ones merge as "others".
    """
    values = table.get("group")
    if values is None and is_measure(table, "opinion"):
        labels, values = ("opinion above 0", "opinion 0 or below"), table["opinion"] > 0
        values = np.where(values, *labels)
    if values is None:
        return [Group("people", colours[0])], np.zeros(len(next(iter(table.values()))), np.intp)
    shown_labels = list(labels or sorted(set(values.tolist()), key=str))
    shown_labels = shown_labels[: MAX_GROUPS - 1] if len(shown_labels) > MAX_GROUPS else shown_labels
    group = np.full(len(values), len(shown_labels), np.intp)
    for index, label in enumerate(shown_labels):
        group[values == label] = index
    names = [_format_group_label(str(label), table, group == index) for index, label in enumerate(shown_labels)]
    if (group == len(shown_labels)).any():
        names.append("others")
    return [Group(name, (*colours, Colour.INK)[index]) for index, name in enumerate(names)], group


def _format_group_label(label: str, table: AgentTable, members: NDArray[np.bool_]) -> str:
    if is_measure(table, "opinion") and "group" in table and label in ("plus", "minus"):
        opinions = table["opinion"][members]
        if len(opinions) and (opinions == opinions[0]).all():
            return f"opinion {opinions[0]:+g}".replace("-", "−")
        return "opinion > 0" if label == "plus" else "opinion < 0"
    return f"group {label}" if len(label) < 3 else label


def _add_group_numbers(groups: list[Group]) -> list[Group]:
    """Prefix each label with its group's number, in one format for all, unless every label equals its number."""
    labels = {number: group.label.removeprefix("group ") for number, group in enumerate(groups, 1)}
    if all(label == str(number) for number, label in labels.items()):
        return groups
    are_words = all(any(map(str.isalpha, label)) for label in labels.values())
    template = "group {}: {}" if are_words else "group {} “{}”"  # after a colon, a number would read as a count
    return [Group(template.format(*item), group.colour) for item, group in zip(labels.items(), groups, strict=True)]
