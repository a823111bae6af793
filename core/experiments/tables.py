"""Reading an experiment's tables of points and observations from files, data frames and mappings."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, build_unknown_name_error
from ..io.dialect import LINE, normalize_name
from ..modelling.arms import ARM
from ..modelling.model import Model
from ..modelling.parameters import File, Parameter, Real, Text, Value, Whole, format_value
from ..modelling.schedule import SCHEDULE, add_schedule_parameters, reject_thousands_separators
from .experiment import Experiment, PointColumn, Setting, get_point_columns
from .file_settings import normalize_path
from .points import declare_added_parameters, replace_settings

MAX_CELLS = 10**6  # per table, since a sidecar stores all of them
MAX_ARMS = 1000
_MAX_BYTES = 64 * 10**6
_BOOKKEEPING_COLUMNS = ("replicate", "seed", "point_id")


class TableColumns(NamedTuple):
    """A table's cells by column name, with its source and line numbers for error messages."""

    cells: dict[str, Sequence[Any]]
    source: str
    lines: Sequence[int] = ()

    def create_error(self, row: int, cause: object) -> InputError:
        location = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
        return InputError(f"{self.source}, {location}: {cause}")


def apply_values_and_points(
    experiment: Experiment,
    values: Mapping[str, object],
    table: object,
    apply_values: Callable[[Experiment, Mapping[str, object]], Experiment],
    directory: Path | None = None,
) -> Experiment:
    """Return `experiment` with new values and a new table of points, either of which may declare the other's names.

    Parameters
    ----------
    experiment : Experiment
        The starting point.
    values : mapping
        By lower-case name.
    table, directory
        As for `apply_points`. If `table` is None, only `values` are applied.
    apply_values : callable
        `apply_settings` or `apply_overrides`.
    """
    if table is None:
        return apply_values(experiment, values)
    schedule = {name: raw for name, raw in values.items() if name == SCHEDULE.name}
    without_points = remove_points(experiment)
    known = (apply_values(without_points, schedule) if schedule else without_points).model.parameters_by_name
    early = {name: raw for name, raw in values.items() if name in known}
    changed = apply_points(
        apply_values(without_points, early), table, values.keys() - ({ARM} - known.keys()), directory
    )
    if late := {name: raw for name, raw in values.items() if name not in early}:
        changed = apply_values(changed, late)
    columns = get_point_columns(changed)
    ordered_names = (name for name in (*experiment.settings, *values) if name in changed.settings.keys() - columns)
    return replace(changed, settings={name: changed.settings[name] for name in (*ordered_names, *changed.settings)})


def apply_points(
    experiment: Experiment, table: object, overridden_names: Collection[str] = (), directory: Path | None = None
) -> Experiment:
    """Return a copy of `experiment` with one point per row of `table`, replacing any previous table of points.

    Parameters
    ----------
    experiment : Experiment
        Its values for the table's parameters remain only in the empty cells.
    table : path, data frame or mapping
        Each column is a parameter, or `arm`.
    overridden_names : collection of str
        The parameters that the user has just given values, which a column without empty cells would replace.
    directory : Path, optional
        The base of the relative paths in a table that is not a file. Those in a file are relative to that file.
    """
    experiment, source = remove_points(experiment), get_table_path(table)
    declared = experiment.model.parameters_by_name
    types = {ARM: str} | {name: get_cell_type(parameter) for name, parameter in declared.items()}
    columns = read_columns(table, "The points", types, experiment.model)
    directory = Path(source).expanduser().parent if source else directory
    settings, by_name = dict(experiment.settings), _declare_placeholders(experiment.model, columns).parameters_by_name
    has_arm_column = ARM in columns.cells and ARM not in declared
    for name, raw_cells in columns.cells.items():
        if name == ARM and has_arm_column:
            cells = _read_arm_names(columns)
        elif name in by_name:
            allows_empty = has_arm_column or isinstance(by_name[name], Text) or name not in declared
            cells = [
                None if allows_empty and is_empty_cell(cell) else check_cell(by_name[name], cell, columns, row)
                for row, cell in enumerate(raw_cells)
            ]
        else:
            raise _build_unknown_column_error(columns.source, name, by_name)
        if name in overridden_names and None not in cells:
            raise InputError(f"{name} is given twice: on its own, and as a column of the points.")
        if isinstance(by_name.get(name), File):
            cells = _resolve_paths(cells, directory, settings.get(name))
        if (column := fill_column(name, cells, settings.pop(name, None), source)).values:
            settings[name] = column
    changed = replace_settings(experiment, settings)
    if not get_point_columns(changed):
        raise InputError(f"{columns.source}: every cell is empty.")
    if unused := sorted((settings.keys() - changed.settings.keys()) & {*overridden_names, *columns.cells}):
        raise InputError(f"{unused[0]} has a value, but no schedule of the points uses @{unused[0]}.")
    return changed


def fill_column(name: str, cells: Sequence[Value | None], base: Setting | None, source: str) -> PointColumn:
    """Return the column of the parameter `name`, whose empty `cells` take `base`. `source` is the table's path."""
    if isinstance(base, Value | None):
        return PointColumn.create(cells, base, source)
    if None in cells:
        raise InputError(
            f"The empty cells of {name} in the points keep its base value, so it needs one value, not a list, a range "
            f"or @NAME. To cross the points with {name}, remove its column."
        )
    return PointColumn.create(cells, None, source)


def is_empty_cell(cell: object) -> bool:
    """Return whether `cell` is a missing value of a file, a data frame or a mapping."""
    return cell is None or str(cell).strip() in ("", "<NA>") or (isinstance(cell, float) and math.isnan(cell))


def remove_points(experiment: Experiment) -> Experiment:
    """Return `experiment` with the base values in place of its table of points."""
    if not (table := get_point_columns(experiment)):
        return experiment
    bases = {name: table[name].base if name in table else setting for name, setting in experiment.settings.items()}
    settings = {name: setting for name, setting in bases.items() if setting is not None}
    # The placeholders keep their values, since the next table's schedules may use them.
    model = declare_added_parameters(experiment.model, {**experiment.settings, ARM: ""})
    return replace(experiment, model=model, settings=settings)


def _declare_placeholders(model: Model, columns: TableColumns) -> Model:
    """Return `model` with the placeholders of the schedules in `columns`. An error names the row."""
    cells = columns.cells.get(SCHEDULE.name, ()) if SCHEDULE.name in model.parameters_by_name else ()
    first_rows = {str(cells[row]): row for row in reversed(range(len(cells))) if not is_empty_cell(cells[row])}
    for text, row in reversed(first_rows.items()):
        try:
            reject_thousands_separators(model, text)
            model = add_schedule_parameters(model, text)
        except InputError as error:
            raise columns.create_error(row, error) from None
    return model


def _read_arm_names(columns: TableColumns) -> list[Value | None]:
    from ..io.header import is_total_label  # imports polars

    if len(columns.cells[ARM]) > MAX_ARMS:
        raise InputError(f"{columns.source} has {len(columns.cells[ARM]):,} arms, and the limit is {MAX_ARMS:,}.")
    names: dict[str, Value | None] = {}
    for row, cell in enumerate(columns.cells[ARM]):
        if is_empty_cell(cell):
            raise columns.create_error(row, "arm is empty. Name each row.")
        if (name := format_value(cell).strip()).casefold() in names:
            raise columns.create_error(
                row, f"the arm {name} has a row already. To run an arm at several values, give them as NAME=VALUES."
            )
        if is_total_label(name):
            raise columns.create_error(row, f"{name} looks like a row of totals. Delete it, or rename the arm.")
        names[name.casefold()] = name
    return list(names.values())


def _resolve_paths(cells: Sequence[Any], directory: Path | None, base: Setting | None) -> list[Value | None]:
    """Return the paths in `cells` relative to the working directory, with one spelling for each file."""
    spellings = {Path(base).resolve(): base} if isinstance(base, str) else {}
    paths = {cell: normalize_path(cell, directory) for cell in dict.fromkeys(cells) if cell}
    paths = {cell: spellings.setdefault(Path(path).resolve(), path) for cell, path in paths.items()}
    return list(map(paths.get, cells))


def _build_unknown_column_error(source: str, name: str, parameter_names: Collection[str]) -> InputError:
    cause = (
        f"{name} is not a parameter."
        if name in _BOOKKEEPING_COLUMNS
        else build_unknown_name_error("parameter", name, [*parameter_names, ARM])
    )
    return InputError(f"{source}: {cause} Each column must be a parameter or arm, so remove any others.")


def get_cell_type(parameter: Parameter) -> type:
    """Return the type as which `read_columns` reads a column of `parameter`."""
    if isinstance(parameter, Real):
        return int if isinstance(parameter, Whole) else float
    return str


def check_cell(parameter: Parameter, cell: object, columns: TableColumns, row: int) -> Value:
    """Return `cell` as a value of `parameter`, or raise an InputError that names `row` of `columns`."""
    try:
        if cell is None:
            raise InputError(f"{parameter.name} has no value.")
        return parameter.check(cell)
    except InputError as error:
        raise columns.create_error(row, error) from None


def serialize_points(experiment: Experiment) -> dict[str, str | list[str]]:
    """Return each column of the table of points for a preset or sidecar: comma-separated, unless that is ambiguous."""
    columns: dict[str, str | list[str]] = {}
    for name, setting in get_point_columns(experiment).items():
        texts = ["" if cell is None else format_value(cell) for cell in setting.list_cells()]
        is_text = name == ARM or isinstance(experiment.model.parameters_by_name[name], Text)
        columns[name] = texts if is_text or setting.empty_rows else ",".join(texts)
    return columns


def get_table_path(table: object) -> str:
    """Return `table` as a string if it is a path, or else an empty string."""
    return os.fspath(table) if isinstance(table, str | os.PathLike) else ""


def read_columns(table: Any, description: str, types: Mapping[str, type], model: Model | None = None) -> TableColumns:
    """Read a file, a data frame or a mapping. `types` has the expected columns, each as `int`, `float` or `str`.

    With `model`, the placeholders of a column of schedules are expected too.
    """
    if path := get_table_path(table):
        columns = _read_file(Path(path).expanduser(), types, model)
    else:
        try:
            named = [(normalize_name(name), table[name]) for name in getattr(table, "columns", table)]
            columns = TableColumns(
                {name: list(cells.split(",") if isinstance(cells, str) else cells) for name, cells in named},
                description,
            )
        except (TypeError, IndexError, ValueError, KeyError):
            raise InputError(f"{description} must be a file, a data frame, or a dictionary of columns.") from None
        if len(columns.cells) < len(named):
            raise InputError(f"{description} have two columns of the same name.")
    if len(lengths := {len(cells) for cells in columns.cells.values()}) > 1:
        raise InputError(f"{description} have columns of different lengths.")
    if not any(lengths):
        raise InputError(f"{columns.source}: there are no rows.")
    _check_size(columns.source, max(lengths) * len(columns.cells))
    return columns


def _check_size(source: str, cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(f"{source}: there are over {MAX_CELLS:,} cells, the limit for such a table.")


def _read_file(path: Path, types: Mapping[str, type], model: Model | None) -> TableColumns:
    from ..io.table import Schema, read_table  # polars is slow to import

    def score_header(cells: list[str]) -> int:
        return sum(normalize_name(cell) in types for cell in cells)

    table = read_table(path, Schema(score_header, max_bytes=_MAX_BYTES, max_lines=2 * MAX_CELLS))
    header = table.header or table.head[0]  # the caller reports its unknown names
    named = [(normalize_name(cell), index) for index, cell in enumerate(header.cells) if cell]
    if len(indices := dict(named)) < len(named):
        raise table.build_error(header.line, "two columns have the same name.")
    for index in range(1, len(header.cells)):  # pandas and R write their row names to an unnamed first column
        if not header.cells[index] and any(any(row.cells[index : index + 1]) for row in table.body):
            raise table.build_error(header.line, f"column {index + 1} has values but no name. Name it, or remove it.")

    if model and SCHEDULE.name in indices:
        blocks = list(
            table.iter_blocks({SCHEDULE.name: indices[SCHEDULE.name]}, start=header.line + 1, width=len(header.cells))
        )
        schedules, line_numbers = ([cell for block in blocks for cell in block[name]] for name in (SCHEDULE.name, LINE))
        scheduled = _declare_placeholders(model, TableColumns({SCHEDULE.name: schedules}, str(path), line_numbers))
        types = {**{parameter.name: get_cell_type(parameter) for parameter in scheduled.parameters}, **types}

    cells: dict[str, list[Any]] = {name: [] for name in (*indices, LINE)}
    floats, integers = ([name for name in indices if types.get(name) is kind] for kind in (float, int))
    parser = table.create_number_parser([indices[name] for name in floats + integers])
    for block in table.iter_blocks(indices, start=header.line + 1, width=len(header.cells)):
        _check_size(str(path), (len(cells[LINE]) + block.height) * len(indices))
        for name, column in cells.items():
            if name in floats:
                column += table.parse_column(block, name, parser).to_list()
            elif name in integers and parser.decimal_mark:
                # In an integer column 1.000 may mean 1000 even beside decimal points, so `Whole` checks the text.
                texts, numbers = block[name], table.parse_column(block, name, parser)
                pairs = zip(texts, numbers, strict=True)
                column += [text if number and number < 1000 and "." in text else number for text, number in pairs]
            else:
                column += block[name].to_list()
    lines = cells.pop(LINE)
    return TableColumns(dict(cells), str(path), lines)
