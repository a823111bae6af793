"""Chart data structures, shared by the terminal and file renderers. NaN in a layer's data is a gap."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from ..colours import Colour

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Marker = Literal["dot", "disc", "ring", "cross", "diamond", "star"]


@dataclass(frozen=True)
class Axis:
    """The label, limits and ticks of an axis. Without `limits`, the range is fitted to the data."""

    label: str = ""  # Unicode text
    limits: tuple[float, float] | None = None
    log: bool = False
    ticks: Sequence[tuple[float, str]] = ()  # (position, label) pairs that replace numeric ticks
    hidden: bool = False  # for arbitrary coordinates, as in a network layout


@dataclass(frozen=True, eq=False)
class Marks:
    """Base class of the data layers. The legend has one entry for each distinct non-empty label."""

    x: "ArrayLike"
    y: "ArrayLike"
    _: KW_ONLY
    label: str = ""
    colour: Colour = Colour.BLUE
    faint: bool = False  # drawn in a weaker colour, as a background to other layers


@dataclass(frozen=True, eq=False, kw_only=True)
class Line(Marks):
    """A polyline through the points."""

    dashed: bool = False
    directed: bool = False  # arrowheads show the order of its points


@dataclass(frozen=True, eq=False, kw_only=True)
class Points(Marks):
    """A marker at each point."""

    marker: Marker = "dot"
    is_annotation: bool = False  # the markers annotate other layers' points, and must not cover them


@dataclass(frozen=True, eq=False, kw_only=True)
class Nodes(Marks):
    """A marker for each agent, with its size in data units. For files only, and never downsampled."""

    marker: Marker
    diameters: "ArrayLike"


@dataclass(frozen=True, eq=False, kw_only=True)
class Links(Marks):
    """Line segments, with x and y of shape (segments, 2). For files only, and never downsampled."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Bars(Marks):
    """Vertical bars centred on x, from `base` to y."""

    base: "ArrayLike" = 0.0
    width: float = 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class Band(Marks):
    """A line through y with the interval from `low` to `high`. Unless `joined`, separate points with error bars."""

    low: "ArrayLike"
    high: "ArrayLike"
    joined: bool = True


@dataclass(frozen=True, eq=False, kw_only=True)
class Arrows(Marks):
    """An arrow in the direction (dx, dy) at each point."""

    dx: "ArrayLike"
    dy: "ArrayLike"


@dataclass(frozen=True, eq=False, kw_only=True)
class Heatmap(Marks):
    """A grid over increasing x and y, with `values` of shape (len(y), len(x)).

    With `classes`, each value is an index into them. Otherwise values are shades of `colour`, and `label` is the unit.
    """

    values: "ArrayLike"
    classes: Sequence[tuple[str, Colour]] = ()
    limits: tuple[float, float] | None = None  # of the colour scale; by default the minimum and maximum value


@dataclass(frozen=True)
class Rule:
    """A reference line across the chart, where `axis` has the value `position`."""

    axis: Literal["x", "y"]
    position: float
    _: KW_ONLY
    label: str = ""
    colour: Colour = Colour.GREY


Layer = Marks | Rule


class GridCell(NamedTuple):
    """The position of a chart in a grid that has empty cells, such as a corner plot."""

    row: int
    column: int
    column_span: int = 1


@dataclass(frozen=True)
class Chart:
    """Layers on one pair of axes."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]  # from back to front
    notes: Sequence[str] = ()  # sentences for the figure's caption
    cursor: float | None = None  # the x of a vertical line that shows each line's value
    # Display labels by category name. Layers, presets and exported tables use the names.
    labels: Mapping[str, str] = field(default_factory=dict)
    cell: GridCell | None = None

    def format_label(self, label: str, full: bool = False) -> str:
        """Return the display text for a layer's `label`. With `full`, a one-word name is appended in brackets."""
        readable = "".join(self.labels.get(part, part) for part in re.split(r"(, | \+ )", label))
        is_word = label.isalpha() and label.islower() and label not in ("true", "false")
        return f"{readable} ({label})" if full and is_word and label not in readable else readable


@dataclass(frozen=True)
class Figure:
    """Charts in a grid of `columns` columns, with a shared title and caption."""

    title: str
    charts: Sequence[Chart]
    columns: int = 1
    caption: str = ""

    @property
    def cells(self) -> list[GridCell]:
        """The cell of each chart. It is empty unless the charts have cells of their own that start every row."""
        cells = [chart.cell for chart in self.charts if chart.cell]
        started_rows = {cell.row for cell in cells if not cell.column}
        is_whole = len(set(cells)) == len(self.charts) and started_rows >= {0, *(cell.row for cell in cells)}
        return cells if is_whole else []


def sanitize_label(text: str) -> str:
    """Return `text` as one line without control characters, since labels may come from a user's file."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " if character.isspace() else "?" for character in text)
