"""`Result`, the columnar table that holds every kind of result."""

import html
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..colours import assign_mixture_colours, get_series_colour
from ..errors import SocsimError, build_unknown_name_error
from ..experiments.experiment import Experiment
from ..experiments.file_settings import get_file_labels
from ..modelling.arms import ARM
from ..modelling.columns import Category, Column, expand_columns
from ..modelling.model import Model
from ..modelling.parameters import File, Text, Value, Whole

if TYPE_CHECKING:
    import pandas

Kind = Literal["series", "scan", "paths", "hysteresis", "equilibria", "bifurcations", "summary", "agents"]
RUN_KINDS = ("scan", "paths", "hysteresis")  # the kinds that `scan` makes, whose runs can be replayed
IndexArray = NDArray[np.intp]

METADATA_COLUMNS = ("step", "replicate", "seed", "direction", "point_id", "design_weight", "design_temperature")
BOOLEAN_LABELS = ("false", "true")
_INTEGER_COLUMNS = (
    *("step", "replicate", "seed", "point_id", "runs", "unsettled", "pairs", "crossings"),
    *("branch", "copies", "stable_points", "fixed_points"),
    *("stop_step", "censored", "held_from_start", "stopped_early", "pairs_stopped_early"),
)
_SHOWN_ROWS, _SHOWN_COLUMNS = 5, 60  # in a notebook; the rows are at each end


@lru_cache(maxsize=256)
def _expand_column_template(template: Column, count: int) -> tuple[Column, ...]:
    return expand_columns([template], {template.per: count})


def find_declared_column(model: Model | None, name: str) -> Column | None:
    """Return the declaration in `model` of the column `name`, such as `reward` or `activity_3`, or None."""
    if not model:
        return None
    stem, _, number = name.rpartition("_")
    for column in model.columns:
        if column.name == name and not column.per:
            return column
        if column.per and column.name == f"{stem}_k" and number.isdecimal() and 0 < int(number) < 10_000:
            return _expand_column_template(column, 2 ** int(number).bit_length())[int(number) - 1]
    return None


def find_tracked_columns(model: Model | None, names: Sequence[str]) -> list[str]:
    """Return those of `names` that a scan of `model` has only on request, such as `activity_1` with `track=1`."""
    if not model:
        return []
    stems = {c.name.removesuffix("k") for c in model.columns if c.per and c.only == "scan"}
    return [name for name in names if name.rstrip("0123456789") in stems]


def _build_mixed_categories(model: Model | None, words: Sequence[str]) -> dict[str, Category]:
    """Return categories for labels such as "segregated + mega", coloured from the model's categories."""
    if not model:
        return {}
    sets = sorted((word.split(" + ") for word in words), key=len)
    for column in model.columns:
        colours = {category.name: category.colour for category in column.categories}
        if named := [[(name, colours[name]) for name in names] for names in sets if colours.keys() >= {*names}]:
            return {name: Category(name, name, colour) for name, colour in assign_mixture_colours(named)}
    return {}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A table of results, as the functions of socsim give it.

    `result["name"]` is a column, as a NumPy array of booleans, integers, floats or strings.

    Parameters
    ----------
    kind : str
        What a row is, such as "series" or "scan".
    cells : dict of arrays
        Each column as floats, with NaN for an empty cell. The cells of a text column index its `words`.
    words : dict of tuples
        What each text column can hold.
    model, experiment : optional
        What made it. `experiment.seed` is the seed, whether it was given or drawn.
    axes, drawn, sampled : tuple of str
        The parameters that were varied, those of them that each run drew, and those that were sampled.
    paired : bool
        Whether the points of a replicate share a seed.
    complete : bool
        False if rows are missing, or a search may have missed something.
    path : Path, optional
        Its file.
    sidecar_format : int, optional
        The format of that file's sidecar.

    Examples
    --------
    >>> runs = socsim.scan("platform", mu=[0.3, 0.8], steps=1000, seed=1)
    >>> runs.where(runs["mu"] > 0.5).row(0)["regime"]
    'mega'
    """

    kind: Kind
    cells: Mapping[str, FloatArray]
    words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # declared categories first, in their order
    _: KW_ONLY
    model: Model | None = None
    experiment: Experiment | None = None
    axes: tuple[str, ...] = ()  # the parameters that were varied
    drawn: tuple[str, ...] = ()  # the axes that each run draws independently
    sampled: tuple[str, ...] = ()  # the axes of one sample, which all replicates and grid points share
    paired: bool = False
    complete: bool = True
    path: Path | None = None
    sidecar_format: int | None = None

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()))

    @property
    def random(self) -> bool:
        """Whether runs with the same parameter values may differ."""
        return self.experiment.random if self.experiment else self.model is None or self.model.random

    def __contains__(self, name: object) -> bool:
        return name in self.cells

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Return a column as booleans, integers, floats or strings. A missing value is False, NaN or ""."""
        if not isinstance(name, str):
            raise TypeError("A Result is indexed by a column's name. For rows, use row(), where() or to_pandas().")
        if name not in self.cells:
            raise build_unknown_name_error("column", name, self.cells)
        cells, kind = self.cells[name], self._get_column_type(name)
        if kind is bool:
            return self.match_label(name, "true")
        if kind is str:
            return np.array([*self.words[name], ""], object)[np.nan_to_num(cells, nan=-1).astype(np.intp)]
        return cells.astype(np.int64) if kind is int and (abs(cells) < 2**63).all() and not (cells % 1).any() else cells

    def _get_column_type(self, name: str) -> type:
        parameter = self.model.parameters_by_name.get(name) if self.model else None
        if name in self.words:
            is_boolean = self.words[name] and set(self.words[name]) <= set(BOOLEAN_LABELS)
            return bool if is_boolean and not (isinstance(parameter, Text) or name == ARM) else str
        column = find_declared_column(self.model, name)
        is_count = name in _INTEGER_COLUMNS or (
            self.kind == "summary" and name.startswith("distinct_") and name.endswith("s")
        )
        return int if is_count or isinstance(parameter, Whole) or (column and column.whole) else float

    def match_label(self, name: str, label: str) -> NDArray[np.bool_]:
        """Return a mask of the rows in which the text column `name` equals `label`."""
        words = self.words.get(name, ())
        return self.cells[name] == words.index(label) if label in words else np.zeros(len(self), bool)

    def __repr__(self) -> str:
        model_text = f" of {self.model.name}" if self.model else ""
        return f"<Result: {self.kind}{model_text}, {len(self):,} rows of {', '.join(self.cells)}>"

    def _repr_html_(self) -> str:
        """Return an HTML table of the first and last rows, for notebooks."""

        def format_row(tag: str, cells: Sequence[object]) -> str:
            texts = ("" if c is None or c != c else f"{c:.6g}" if isinstance(c, float) else str(c) for c in cells)
            return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

        row_count, names = len(self), self.names[:_SHOWN_COLUMNS]
        dots = ["…"] * (len(names) < len(self.names))
        row_indices = (
            range(row_count)
            if row_count <= 2 * _SHOWN_ROWS
            else [*range(_SHOWN_ROWS), *range(row_count - _SHOWN_ROWS, row_count)]
        )
        rows = [
            format_row("td", [index, *(self._decode_value(n, float(self.cells[n][index])) for n in names), *dots])
            for index in row_indices
        ]
        rows[_SHOWN_ROWS:_SHOWN_ROWS] = [format_row("td", ["…"] * (len(names) + 1))] * (len(rows) < row_count)
        caption = f"{self.kind}{f' of {self.model.name}' if self.model else ''}: {row_count:,} × {len(self.names):,}"
        caption += "" if self.complete else ", unfinished"
        return (  # these CSS classes stop MathJax from interpreting dollar signs
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{format_row("th", ["", *names, *dots])}</thead>'
            f"<tbody>{''.join(rows)}</tbody></table><p>{html.escape(caption)}</p></div>"
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.cells)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameter columns. For an unknown model, those before the first reserved column."""
        if self.kind in ("series", "equilibria"):
            return ()
        declared = self.model.parameters_by_name if self.model else {}
        marker = next((name for name in ("replicate", "runs", "attractors") if name in self), None)
        leading_names = self.names[: self.names.index(marker)] if marker and not self.model else ()
        return tuple(
            name for name in self.cells if (name in declared or name in leading_names) and name not in METADATA_COLUMNS
        )

    @cached_property
    def observables(self) -> tuple[str, ...]:
        """The names of the measured columns."""
        return tuple(name for name in self.cells if name not in (*self.parameters, *METADATA_COLUMNS))

    @cached_property
    def non_missing_columns(self) -> tuple[str, ...]:
        """The observables that have at least one non-missing value."""
        return tuple(name for name in self.observables if not np.isnan(self.cells[name]).all())

    def describe_column(self, name: str) -> Column:
        """Return the label and colours of the column `name`. Its categories are in the order of `words`."""
        if name not in self.cells:
            raise build_unknown_name_error("column", name, self.cells)
        column = find_declared_column(self.model, name) or Column(name, "", label=name)
        known = {category.name: category for category in column.categories}
        if name == "attractors":
            known = _build_mixed_categories(self.model, self.words.get(name, ()))
        words = enumerate(self.words.get(name, ()))
        return replace(column, categories=tuple(known.get(w) or Category(w, w, get_series_colour(i)) for i, w in words))

    def row(self, index: int) -> dict[str, Any]:
        """Return a row's values by column name. A missing value is NaN, an empty string, or None for a boolean.

        Parameters
        ----------
        index : int
            Counted from 0.
        """
        return {name: self._decode_value(name, float(cells[index])) for name, cells in self.cells.items()}

    def _decode_value(self, name: str, cell: float) -> Value | None:
        kind = self._get_column_type(name)
        if name not in self.words:
            return int(cell) if kind is int and cell.is_integer() else cell
        if math.isnan(cell):
            return None if kind is bool else ""
        word = self.words[name][int(cell)]
        return word == "true" if kind is bool else word

    def get_parameter_values(self, index: int = 0) -> dict[str, Value]:
        """Return the parameter values of row `index`. Those without a column come from the experiment."""
        settings = self.experiment.settings if self.experiment else {}
        values: dict[str, Any] = {name: value for name, value in settings.items() if isinstance(value, Value)}
        row = self.row(index) if len(self) else {}
        values.update({name: row[name] for name in self.parameters if row and not math.isnan(self.cells[name][index])})
        if not self.model:
            return values
        # A column holds only the path as typed.
        # The setting is resolved relative to the result, and holds any loaded data.
        files = [name for name in settings if isinstance(self.model.parameters_by_name.get(name), File)]
        values |= {name: settings[name] for name in files if isinstance(settings[name], str)}
        for name, labels in get_file_labels(self.experiment).items():
            if name in values:
                values[name] = next((path for path, label in labels.items() if label == values[name]), values[name])
        return self.model.check_values(values)

    def where(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        """Return the result with only the selected rows.

        Parameters
        ----------
        rows : array or slice
            A boolean for each row, or the places of those to keep.
        """
        return replace(self, cells={name: cells[rows] for name, cells in self.cells.items()})

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a data frame with whole numbers as integers, true and false as booleans, and text as strings."""
        try:
            import pandas
        except ImportError:
            raise SocsimError("This needs pandas: pip install 'socsim-explorer[pandas]'") from None
        columns: dict[str, Any] = {name: self[name] for name in self.cells}
        for name in self.words:
            if (is_missing := np.isnan(self.cells[name])).any():
                nullable = np.where(is_missing, np.array(None), columns[name])
                columns[name] = pandas.array(nullable, "boolean") if self._get_column_type(name) is bool else nullable
        return pandas.DataFrame(columns)


def group_rows(keys: Sequence[FloatArray | IndexArray], row_count: int) -> tuple[IndexArray, IndexArray]:
    """Group `row_count` rows by the columns `keys`, and return each row's group index and each group's first row.

    Groups are sorted by their keys.
    """
    group = np.zeros(row_count, np.intp)
    for key in keys:
        values = np.unique(key)
        group = group * len(values) + np.searchsorted(values, key)
        if group.max(initial=0) > row_count:
            group = np.unique(group, return_inverse=True)[1]
    group = np.cumsum(np.bincount(group) > 0)[group] - 1
    first_rows = np.empty(group.max(initial=-1) + 1, np.intp)
    first_rows[group[::-1]] = np.arange(row_count)[::-1]
    return group, first_rows
