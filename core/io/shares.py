"""Reading platforms' observed shares: a series over time for a fit, or one set of them to start a run from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from ..array_types import FloatArray
from ..errors import InputError
from ..formatting import format_count, format_list, quote_text
from .dates import DateError, Periods, divide_by_common_unit, parse_periods
from .dialect import LINE, normalize_name
from .formula_escaping import escape_formula
from .header import TOTAL_LABEL, is_total_label
from .input_files import InputFile
from .numbers import MISSING, is_number
from .table import Schema, Table, read_table

MAX_ROWS, MAX_COLUMNS, MAX_BYTES = 10_000, 1000, 10**8
POOLED_NAME = "Other"

_MAX_TOTAL = 1.05  # of a row. It allows for shares that were rounded to whole percentages
_MIN_COMPLETE_TOTAL = 0.9  # below this, the table does not list every platform
_MAX_UNPOOLED_COUNT, _MAX_FOLLOWED_COUNT = 6, 10  # platforms
_MIN_PEAK_SHARE = 0.05  # that a platform must reach to be followed, in a table with over _MAX_UNPOOLED_COUNT
_REMAINDER_LABEL = r"(?i)(?:all )?others?|rest|sonstige|andere|autres?|otros|その他"
_TIME_NAMES = ("date", "step", "steps", "time", "period", "month", "year")
_NO_VALUE = (*MISSING, "-", "–", "—", ".", "..", "...", ":")  # statistics services write these too
_OVERLAP_REASON = (
    "In the model each speaker is on one platform, so shares sum to 100%. "
    "Counts, and figures in which people use several platforms, are not such shares."
)


@dataclass(frozen=True, eq=False)
class ShareSeries:
    """Platforms' shares over time, oldest first."""

    platforms: tuple[str, ...]  # their names. A pooled one is last
    labels: tuple[str, ...]  # each row's date or step, as the file has it
    periods: tuple[int, ...]  # each row's time since the first. A missing row leaves a gap
    steps_per_period: int | None  # known only if the first column is named `step`
    shares: FloatArray  # (rows, platforms), among the speakers, so each row sums to 1
    summary: str  # what was read and pooled


@dataclass(frozen=True, eq=False)
class StartShares:
    """The platforms' shares among the speakers, which sum to 1, and their mean opinions if known."""

    activity: FloatArray
    opinion: FloatArray | None


def read_share_series(source: Path | InputFile, platform_count: int | None = None) -> ShareSeries:
    """Read a table with a date or a step in its first column, and each platform's share in the others.

    Parameters
    ----------
    source : Path or InputFile
        The table, in percent or as fractions.
    platform_count : int, optional
        How many platforms to return, a pooled one included. By default, only a wide table's small ones are pooled.
    """
    table = read_table(source, Schema(_score_series_header, max_bytes=MAX_BYTES, max_lines=MAX_ROWS + 100))
    names, frame = _read_series_rows(table)
    time_name = normalize_name(names.pop(0))
    periods, step_count = _parse_times(table, frame, is_step=time_name in ("step", "steps"))
    order = np.argsort(periods.offsets)
    values = frame.drop(LINE, "time").to_numpy()
    shares = _convert_to_fractions(table, frame[LINE].to_list(), values)[order]
    platforms, pooled_shares, pooling = _pool_platforms(names, shares, platform_count, table.path)
    labels = tuple(frame["time"].gather(order))
    summary = (
        f"Read {table.path}: {format_count(len(labels), 'row')} from {labels[0]} to {labels[-1]}, "
        f"in periods of {periods.length}. The platforms are "
        f"{format_list([f'{k} {name}' for k, name in enumerate(platforms, 1)])}.{pooling}"
    )
    return ShareSeries(platforms, labels, tuple(sorted(periods.offsets)), step_count, pooled_shares, summary)


def _score_series_header(cells: list[str]) -> int:
    return len(set(cells)) if len(cells) > 2 and not any(map(is_number, cells[1:])) else 0


def _read_series_rows(table: Table) -> tuple[list[str], pl.DataFrame]:
    """Return the names of the used columns, and the rows that have a share: their line, `time` and numbers."""
    if table.header is None:
        raise InputError(
            f"{table.path} has no header with a column of dates or steps and then the names of two or more platforms."
        )
    header = table.header.cells
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{table.path} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    time_index = next((index for index, name in enumerate(header) if normalize_name(name) in _TIME_NAMES), 0)
    indices = [index for index in range(len(header)) if index != time_index and _is_share_column(table, header, index)]
    if len(indices) < 2:
        raise table.build_error(table.header.line, "two or more columns must have a platform's shares.")
    columns = {"time": time_index} | {str(index): index for index in indices}
    blocks = list(table.iter_blocks(columns, start=table.start_line, width=len(header)))
    frame = pl.concat(blocks).with_columns(pl.exclude(LINE, "time").replace(_NO_VALUE, None)) if blocks else None
    has_share = pl.any_horizontal(pl.exclude(LINE, "time").is_not_null())
    if frame is None or (frame := frame.filter(has_share, ~_is_total("time"))).height < 2:
        raise InputError(f"{table.path} needs at least two rows of shares: the start, and a later one to fit.")
    indices = [index for index in indices if header[index] or frame[str(index)].count()]
    names = [header[index] for index in indices]
    if "" in names or len(set(names)) < len(names):
        raise table.build_error(table.header.line, "each platform's column needs a name of its own.")
    parser = table.create_number_parser(indices)
    numbers = [
        table.parse_column(frame.select(LINE, _strip_percent_sign(str(index)).alias(name)), name, parser)
        for index, name in zip(indices, names, strict=True)
    ]
    renamed = (column.alias(str(index)) for index, column in enumerate(numbers))
    return [header[time_index], *names], frame.select(LINE, "time", *renamed)


def _is_share_column(table: Table, header: Sequence[str], index: int) -> bool:
    """Return False for a column of totals, of text such as remarks, or of the row names that pandas and R write."""
    if is_total_label(header[index]) or header[index] == "All" or not (index or header[index]):
        return False
    cells = [cell for row in table.body for cell in row.cells[index : index + 1] if cell and cell not in _NO_VALUE]
    return not cells or any(map(is_number, cells))


def _is_total(column_name: str) -> pl.Expr:
    return pl.col(column_name).str.contains(TOTAL_LABEL).fill_null(False)


def _strip_percent_sign(column_name: str) -> pl.Expr:
    """Return the column without `%`, since the rows' sums determine the unit, even if only some cells have the sign."""
    return pl.col(column_name).str.replace(r"\s*%$", "")


def _parse_times(table: Table, frame: pl.DataFrame, is_step: bool) -> tuple[Periods, int | None]:
    """Return the rows' periods, and the number of steps in a period if `is_step`."""
    cells, lines = frame["time"].fill_null("").to_list(), frame[LINE]
    are_integers = all(re.fullmatch(r"\d{1,12}(?:[.,]0)?", cell) for cell in cells)
    try:
        if are_integers and (is_step or not all(re.fullmatch(r"(?:19|20)\d\d(?:\d\d){0,2}", cell) for cell in cells)):
            offsets, unit = divide_by_common_unit([int(re.split("[.,]", cell)[0]) for cell in cells])
            periods, step_count = Periods(offsets, format_count(unit, "step")), unit if is_step else None
        else:
            periods, step_count = parse_periods(cells), None
    except DateError as error:
        raise table.build_error(lines[error.index], f"{error}") from None
    for index in (~pl.Series(periods.offsets).is_first_distinct()).arg_true().head(1):
        cause = f"{quote_text(cells[index])} is there twice. Each date needs one row, with a column for each platform."
        raise table.build_error(lines[index], cause)
    return periods, step_count


def _convert_to_fractions(table: Table, lines: Sequence[int], values: FloatArray) -> FloatArray:
    """Return `values` (rows, platforms) as fractions, with 0 for a missing one. Refuse rows that cannot be shares."""
    is_missing, values = np.isnan(values), np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    fractions = values / (100 if np.median(values.max(axis=1)) > 1 else 1)
    totals = fractions.sum(axis=1)
    for row in np.flatnonzero((values < 0).any(axis=1))[:1]:
        raise table.build_error(lines[row], f"a share is {values[row].min():g}. It must be 0 or more.")
    for row in np.flatnonzero(totals > _MAX_TOTAL)[:1]:
        raise table.build_error(lines[row], f"the shares sum to {totals[row]:,.0%}. {_OVERLAP_REASON}")
    for row in np.flatnonzero(totals <= 0.02 * totals.max())[:1]:
        raise table.build_error(lines[row], f"the shares sum to {totals[row]:.0%}. Correct the row, or delete it.")
    for row in np.flatnonzero(is_missing.any(axis=1) & (totals < np.median(totals) - 0.02))[:1]:
        cause = f"a share is missing, and the others sum to only {totals[row]:.0%}. Fill it in, or delete the row."
        raise table.build_error(lines[row], cause)
    return fractions


def _pool_platforms(
    names: Sequence[str], fractions: FloatArray, platform_count: int | None, path: Path
) -> tuple[tuple[str, ...], FloatArray, str]:
    """Return the names and the normalised shares of the platforms to follow, and a sentence on those pooled."""
    totals, peaks = fractions.sum(axis=1), fractions.max(axis=0)
    has_remainder = np.median(totals) < _MIN_COMPLETE_TOTAL
    named = [k for k, name in enumerate(names) if not re.fullmatch(_REMAINDER_LABEL, name)]
    available_count = len(named) + bool(has_remainder or len(named) < len(names))
    if platform_count is not None and not 2 <= platform_count <= available_count:
        raise InputError(f"platforms={platform_count} does not fit {path}, which allows 2 to {available_count}.")
    if platform_count is None and available_count > _MAX_UNPOOLED_COUNT:
        platform_count = min(max(int((peaks[named] >= _MIN_PEAK_SHARE).sum()), 1) + 1, _MAX_FOLLOWED_COUNT)
    if platform_count is not None and platform_count < available_count:
        named = sorted(sorted(named, key=lambda k: -peaks[k])[: platform_count - 1])
    shares = fractions[:, named] / (np.maximum(totals, 1) if has_remainder else totals)[:, None]
    platforms = tuple(names[k] for k in named)
    pooled = [name for name in names if name not in platforms]
    if has_remainder:
        pooled.append("the share that the table does not list")
    if not pooled:
        return platforms, shares, ""
    shares = np.column_stack([shares, (1 - shares.sum(axis=1)).clip(0)])
    if len(pooled) == 1 and not has_remainder:
        return (*platforms, pooled[0]), shares, ""
    pooling = f" {POOLED_NAME} pools {format_list(pooled)}. Set platforms=N to follow another number."
    return (*platforms, POOLED_NAME), shares, pooling


def read_start_shares(source: Path | InputFile) -> StartShares:
    """Read the table `source`, which has a row for each platform, with its `activity` and optionally its `opinion`."""
    schema = Schema(lambda cells: "activity" in map(normalize_name, cells), max_bytes=MAX_BYTES, max_lines=MAX_ROWS)
    table = read_table(source, schema)
    if table.header is None:
        raise InputError(f"{table.path} needs a column named activity, with a row for each platform's share.")
    names = list(map(normalize_name, table.header.cells))
    columns: dict[str, int] = {name: names.index(name) for name in ("activity", "opinion") if name in names}
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise table.build_error(table.header.line, f"two columns are named {repeated[0]}.")
    label_index = next((index for index, name in enumerate(names) if name and name not in columns), 0)
    blocks = list(table.iter_blocks({"label": label_index, **columns}, start=table.start_line, width=len(names)))
    frame = pl.concat(blocks).filter(~_is_total("label")) if blocks else None
    if frame is None or frame.is_empty():
        raise InputError(f"{table.path} lists no platform under its header.")
    frame, parser = frame.with_columns(_strip_percent_sign("activity")), table.create_number_parser(columns.values())
    numbers = {name: table.parse_column(frame, name, parser).fill_nan(None) for name in columns}
    if "opinion" in numbers:  # an empty platform has no opinion
        numbers["opinion"] = numbers["opinion"].set(numbers["opinion"].is_null() & (numbers["activity"] == 0), 0.0)
    for name, column in numbers.items():
        is_valid, allowed = (column >= 0, "of 0 or more") if name == "activity" else (column.abs() <= 1, "from -1 to 1")
        for row in (~is_valid.fill_null(False)).arg_true().head(1):
            raise table.build_error(frame[LINE][row], f"{name} must be a number {allowed}.")
    activity = numbers["activity"].to_numpy()
    total = activity.sum() / (100 if activity.max() > 1 else 1)
    if not 0 < total <= _MAX_TOTAL:
        raise InputError(f"In {table.path}, activity sums to {total:,.0%}. {_OVERLAP_REASON}")
    return StartShares(activity / activity.sum(), numbers["opinion"].to_numpy() if "opinion" in numbers else None)


def format_start_shares(platforms: Sequence[str], activity: Sequence[float] | FloatArray) -> bytes:
    """Return the CSV file from which `read_start_shares` reads the shares `activity` of the named `platforms`."""
    frame = pl.DataFrame({"activity": np.asarray(activity, float), "platform": list(map(escape_formula, platforms))})
    return frame.write_csv(float_precision=9).encode()
