"""A model's output columns. Every value is a float: a category is its index, and a missing value is NaN."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from ..colours import Colour, get_member_colour
from .parameters import Values

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class Category:
    """One of the words that a column can hold, such as a regime.

    Parameters
    ----------
    name : str
        The word in a CSV cell.
    meaning : str
        What it means, for people.
    colour : Colour
        Its colour in every chart.
    label : str, optional
        A few plain words that legends show in place of its name.

    Examples
    --------
    >>> socsim.Category("split", "The towns disagree", socsim.Colour.RED, "at odds").label
    'at odds'
    """

    name: str
    meaning: str
    colour: Colour = Colour.GREY
    label: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "label", self.label or self.name)


@dataclass(frozen=True)
class Column:
    """Something that a model reports at each step, and in each row of a scan.

    Parameters
    ----------
    name : str
        Its heading in a CSV file.
    help : str
        What it means.
    label : str, optional
        Its name in a legend or on an axis.
    colour : Colour
        The colour of its line.
    limits : (float, float), optional
        The range of its axis.
    categories : tuple of Category, optional
        If given, the model reports the index of one of these, and files hold its name.
    per : str, optional
        A parameter. A column `name_k` then stands for name_1 to name_M, where M is that parameter's value.
    whole : bool
        Whether it counts something, so that Python gets integers.
    only : "series" or "scan", optional
        The one kind of result that has it.
    ours : bool
        Whether to mark it as not from the model's paper.

    Examples
    --------
    >>> socsim.Column("east", "Mean opinion in the east", limits=(-1, 1)).symbol
    'east'
    """

    name: str
    help: str
    _: KW_ONLY
    label: str = ""
    colour: Colour = Colour.BLUE
    limits: tuple[float, float] | None = None
    categories: tuple[Category, ...] = ()
    per: str = ""
    whole: bool = False
    only: Literal["series", "scan", ""] = ""
    ours: bool = False

    @property
    def symbol(self) -> str:
        """The column's name in a chart."""
        return format_symbol(self.label or self.name)


def get_category_labels(columns: Iterable[Column]) -> dict[str, str]:
    """Return the labels of the categories of `columns`, by category name. The first of any duplicate names is used."""
    return {category.name: category.label for column in reversed(list(columns)) for category in column.categories}


def format_symbol(label: str) -> str:
    """Return `label` with its digits as subscripts, if it is a symbol such as t11 or Q2."""
    return label.translate(_SUBSCRIPTS) if re.fullmatch(r"[A-Za-z]\d+", label) else label


def expand_columns(columns: Iterable[Column], values: Values) -> tuple[Column, ...]:
    """Return `columns` with each `per` template expanded to the count in `values`. `{k}` in a label is the number."""
    expanded: list[Column] = []
    for column in columns:
        if not column.per:
            expanded.append(column)
            continue
        expanded += (
            replace(
                column,
                name=f"{column.name.removesuffix('k')}{k}",
                label=column.label.format(k=k),
                colour=get_member_colour(k - 1),
                per="",
            )
            for k in range(1, values[column.per] + 1)
        )
    return tuple(expanded)


SETTLED = Column(
    "settled",
    "Whether the run had stopped drifting when it ended",
    categories=(
        Category("false", "still moving", Colour.BROWN, "still moving"),
        Category("true", "settled", Colour.SKY, "settled"),
    ),
    only="scan",
    ours=True,
)
STABLE = Column(
    "stable",
    "Whether the fixed point attracts everything near it",
    label="stable",
    categories=(Category("false", "unstable", Colour.GREY), Category("true", "stable", Colour.BLUE)),
    only="scan",
    ours=True,
)


def find_regime_column(columns: Iterable[Column]) -> Column | None:
    """Return the categorical column among `columns` that names the outcome, preferring `regime`, or None."""
    categorical = [column for column in columns if column.categories]
    return next((column for column in categorical if column.name == "regime"), categorical[0] if categorical else None)
