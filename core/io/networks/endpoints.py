"""Inferring which columns of a table hold the endpoints of its edges.

The user's options take precedence, then the header, and then the overlap of the cells with the node ids. A table that
can still be read in two ways is refused.
"""

import re
from itertools import chain
from typing import NamedTuple

import polars as pl

from ...errors import ChoiceRequiredError, InputError
from ...formatting import quote_for_shell
from ..dialect import LINE
from .columns import find_column_index, format_columns, strip_enumerator
from .edge_header import find_endpoint_names
from .raw_graph import NetworkReadOptions
from .sample import TableSample
from .tie_column import METADATA_NAMES, WEIGHT_NAMES


class Endpoints(NamedTuple):
    """Column indices."""

    source: int
    targets: list[int]
    is_open_ended: bool = False  # whether every column after the last target is a target too


def infer_endpoints(sample: TableSample, options: NetworkReadOptions, value_columns: set[int]) -> Endpoints:
    """Return the endpoint columns, which are not among the `value_columns` that the user has named."""
    counts = sample.counts
    source = sample.find_column("source_column", options.source_column) if options.source_column else None
    targets, is_open_ended = _parse_target_column(sample, options.target_column.strip())
    if source is not None and targets:
        return Endpoints(source, targets, is_open_ended)
    if named := _find_named_endpoints(sample, source, targets):
        return named

    assigned = {source, *value_columns, *targets}
    unassigned = [column for column in range(2 if sample.has_dicts else len(counts)) if column not in assigned]
    if len(unassigned) > 2:
        unassigned = [column for column in unassigned if not _is_named_quantity(sample, column)]
    id_columns = [column for column in unassigned if counts[column].has_ids]
    if targets:
        id_columns = (
            [column for column in id_columns if not sample.is_row_index(column)] or id_columns or unassigned[:1]
        )
        if len(id_columns) != 1:
            raise _build_ambiguity_error(sample, source, sorted(id_columns + targets))
        return Endpoints(id_columns[0], targets, is_open_ended)
    if source is not None:
        id_columns, unassigned = [source, *id_columns], [source, *unassigned]
    return _infer_nominations(sample, source, id_columns) or _infer_pair(sample, source, id_columns, unassigned)


def _parse_target_column(sample: TableSample, text: str) -> tuple[list[int], bool]:
    """Parse a name, a number, a list such as `2,3,4`, or a range such as `2-4` or the open-ended `2-`."""
    if not text:
        return [], False
    if find_column_index(text, sample.names) is not None:
        return [sample.find_column("target_column", text)], False
    if range_match := re.fullmatch(r"(\d+)-(\d*)", text):
        first, last = (
            sample.find_column("target_column", end or str(len(sample.names))) for end in range_match.groups()
        )
        return list(range(min(first, last), max(first, last) + 1)), not range_match[2]
    return [sample.find_column("target_column", name) for name in text.split(",")], False


def _find_named_endpoints(sample: TableSample, source: int | None, targets: list[int]) -> Endpoints | None:
    """Return the columns that the header calls source and target, or the like, if they agree with those given."""
    counts, pairs = sample.counts, find_endpoint_names(sample.keys)
    pairs = [pair for pair in pairs if source in (None, pair[0]) and targets in ([], [pair[1]])]
    pairs = [pair for pair in pairs if all(counts[column].has_ids for column in pair)] or pairs[:1]
    if len(pairs) > 1:
        raise _build_ambiguity_error(sample, source, sorted(chain(*pairs)))
    if not pairs:
        return None
    source, target = pairs[0]
    similar = [column for column, name in enumerate(sample.names) if strip_enumerator(name) == sample.keys[target]]
    further = [column for column in similar if column != target and not targets and counts[column].has_ids]
    return Endpoints(source, [target, *further])


def _infer_pair(sample: TableSample, source: int | None, id_columns: list[int], unassigned: list[int]) -> Endpoints:
    if source is None and len(unassigned) > 2:
        id_columns = [column for column in id_columns if not sample.is_row_index(column)]
        unassigned = [column for column in unassigned if not sample.is_row_index(column)]
    if len(unassigned) < 2:
        raise InputError(f"{sample.table.path} needs two columns for the ends of its edges.")
    if len(id_columns) < 2:  # reading the table will report an unknown node
        return Endpoints(unassigned[0], [unassigned[1]])
    pair, others = id_columns[:2], id_columns[2:]
    are_first = pair == unassigned[:2]
    if not others and not are_first and _may_include_weights(sample, pair):
        raise _build_ambiguity_error(sample, source, sorted({*unassigned[:2], *pair}))
    if others:
        are_coincidental = all(_matches_ids_by_chance(sample, column, pair) for column in others)
        if not (are_first and (are_coincidental or sample.has_all_pairs(*pair))):
            raise _build_ambiguity_error(sample, source, id_columns)
    return Endpoints(pair[0], [pair[1]])


def _infer_nominations(sample: TableSample, given_source: int | None, id_columns: list[int]) -> Endpoints | None:
    """Return the columns of the respondents and their nominations, if each has a row and no other layout fits."""
    get_family, is_unique = sample.get_family, sample.is_unique
    has_row_index = len(id_columns) > 3 and sample.is_row_index(id_columns[0])
    if has_row_index and is_unique(id_columns[1]) and not get_family(id_columns[1]):
        id_columns = id_columns[1:]
    if given_source is None and id_columns and get_family(id_columns[0]):  # the respondent may come last
        id_columns = sorted(id_columns, key=lambda column: bool(get_family(column)) or not is_unique(column))
    if len(id_columns) < 2 or not is_unique(source := id_columns[0]):
        return None
    others = id_columns[1:]
    families = {get_family(column) for column in others} - {(), get_family(source)}
    if len(families) > 1:
        raise _build_ambiguity_error(sample, given_source, [source, *sorted(chain(*families))], list(min(families)))
    if families:
        targets = list(families.pop())
        _check_not_matrix(sample, targets)
        is_ragged = any(sample.counts[column].non_missing < sample.row_count for column in targets)
        # Two full columns could be the endpoints of numbered edges.
        has_every_node = sample.row_count == len(sample.nodes.ids) and not sample.is_row_index(source)
        is_plausible = has_every_node and not _has_repeats_in_row(sample, [source, *targets])
        is_certain = is_ragged or len(targets) > 2 or sample.is_text(targets) or is_plausible
        return Endpoints(source, targets) if is_certain else None
    if len(others) < 2 or sample.is_row_index(source):
        return None
    if sample.header:
        return Endpoints(source, others) if sample.is_text(others) else None
    targets = list(range(source + 1, len(sample.counts)))
    is_ragged = any(sample.get_column(column).height < sample.row_count for column in targets[-1:])
    non_missing_count = sum(sample.counts[column].non_missing for column in targets)
    id_count = sum(sample.counts[column].ids for column in targets)
    if not (is_ragged or sample.is_text(others)) or 4 * id_count < 3 * non_missing_count:
        return None
    _check_not_matrix(sample, targets)
    return Endpoints(source, targets)


def _check_not_matrix(sample: TableSample, targets: list[int]) -> None:
    """Raise InputError if most rows skip their first nomination or repeat one, as a matrix's rows would."""
    cells = sample.cells.filter("filled", pl.col("column").is_in(targets))
    repeating_count = cells.filter(cells.select(LINE, "cell").is_duplicated())[LINE].n_unique()
    skipping_count = 0 if "0" in sample.nodes.ids else sample.counts[targets[0]].zeros
    if len(targets) > 3 and 2 * max(repeating_count, skipping_count) >= sample.row_count:
        raise InputError(
            f"{sample.table.path} looks like an adjacency matrix, but is no square of numbers. Remove whatever else "
            f"it holds. If it lists nominations, say target_column={targets[0] + 1}-{targets[-1] + 1}."
        )


def _is_named_quantity(sample: TableSample, column: int) -> bool:
    """Return True if the header says that a numeric column holds weights, times or the like."""
    key, counts = sample.keys[column], sample.counts[column]
    return bool(WEIGHT_NAMES.fullmatch(key) or METADATA_NAMES.fullmatch(key)) and counts.numbers >= counts.non_missing


def _has_repeats_in_row(sample: TableSample, columns: list[int]) -> bool:
    cells = sample.cells.filter(pl.col("column").is_in(columns))
    return cells.select(LINE, "cell").is_duplicated().any()


def _may_include_weights(sample: TableSample, pair: list[int]) -> bool:
    fewer, more = sorted(sample.counts[column].distinct for column in pair)
    return not sample.is_text(pair) and 2 * fewer <= more


def _matches_ids_by_chance(sample: TableSample, column: int, pair: list[int]) -> bool:
    """Return True if a further column has few distinct numbers, or numbers that are not ids."""
    counts, pair_counts = sample.counts[column], [sample.counts[end] for end in pair]
    if sample.is_text([column]) or 2 * (counts.non_missing + counts.zeros) <= sample.row_count:
        return False
    if pair[1] in sample.get_family(column) and pair[0] not in sample.get_family(column):
        return False
    if counts.distinct == 1 or 2 * counts.distinct <= min(end.distinct for end in pair_counts):
        return True
    unknown_count = counts.non_missing - counts.ids + (counts.zeros if "0" not in sample.nodes.ids else 0)
    is_pair_complete = all(end.ids == sample.row_count for end in pair_counts)
    return unknown_count > 0 and not sample.is_unique(pair[0]) and is_pair_complete


def _build_ambiguity_error(
    sample: TableSample, source: int | None, columns: list[int], nominations: list[int] | None = None
) -> ChoiceRequiredError:
    """Return the error for a table in which any of `columns` could be endpoints. `source` is the user's, if given."""
    if source is not None:
        columns = [source, *(column for column in columns if column != source)]
    first, second = (quote_for_shell(sample.names[column]) for column in columns[:2])
    advice = f"Name the two that do, as in source_column={first} target_column={second}."
    offered = [column for column in columns if column != source][:20]
    choices = {sample.names[column]: ", ".join(sample.get_column(column)["cell"].head(5)) for column in offered}
    if nominations or sample.is_unique(columns[0]):
        targets = nominations or columns[1:]
        target_text = ",".join(str(column + 1) for column in targets)
        if targets[-1] - targets[0] == len(targets) - 1 > 1:
            target_text = f"{targets[0] + 1}-{targets[-1] + 1}"
        advice += (
            f" For a row of nominations, list their columns, as in source_column={first} target_column={target_text}."
        )
        if source is not None:
            choices[target_text] = "nominations"
    names = format_columns(sample.names[column] for column in columns)
    message = f"In {sample.table.path}, {names} could hold the ends of the edges. {advice}"
    return ChoiceRequiredError(message, "source_column" if source is None else "target_column", choices)
