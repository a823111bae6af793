"""Selecting the two groups from the nodes' labels. An ambiguous selection raises ChoiceRequiredError."""

import re
from collections.abc import Collection
from pathlib import Path
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...errors import ChoiceRequiredError, InputError
from ...formatting import format_count, format_list, quote_text
from ..numbers import MISSING
from .columns import find_column_index

NO_GROUP = 2
_MAX_INFERRED_LABELS = 12  # an attribute with more labels is selected only if `group` names it or it is the only one


def _normalize_label(label: str) -> str:
    """Return the canonical form of `label`, in which `Left` equals `left`, and `1.0` and `+1` equal `1`."""
    return re.sub(r"^\+(?=\d)", "", normalize("NFKC", label).strip().casefold().removesuffix(".0"))


def choose_attribute(
    path: Path, attributes: dict[str, pl.Series], columns: list[str], group: str, labels: tuple[str, str]
) -> str:
    """Return the name of the attribute that holds the groups.

    `group` and `labels` are the user's options, which may be empty. `columns` are all the names in a node table, so
    that `group` can be a column number.
    """
    if not attributes:
        raise ChoiceRequiredError(
            f"The nodes of {path} have no labels. Give them in a table, with nodes=FILE.", "nodes"
        )
    if group:
        candidates = [name for name in attributes if name == group] or [
            n for n in attributes if _normalize_label(n) == _normalize_label(group)
        ]
        if not candidates and (index := find_column_index(group, columns)) is not None:
            candidates = [name for name in attributes if name == columns[index]]
    elif len(attributes) == 1:
        candidates = list(attributes)
    else:
        distinct_labels = {
            name: cells.drop_nulls().unique()
            for name, cells in attributes.items()
            if cells.n_unique() <= _MAX_INFERRED_LABELS
        }
        requested_labels = {_normalize_label(label) for label in labels if label}
        candidates = [
            name
            for name, found in distinct_labels.items()
            if len(found) > 1 and requested_labels <= set(map(_normalize_label, found))
        ]
        repeating = [name for name in candidates if len(distinct_labels[name]) < attributes[name].count()]
        candidates = [name for name in candidates if _normalize_label(name) == "group"] or repeating or candidates
    if len(candidates) == 1:
        return candidates[0]
    choices = [
        f"{quote_text(name)} ({format_count(cells.drop_nulls().n_unique(), 'label')})"
        for name, cells in attributes.items()
    ]
    cause = (
        f"The nodes of {path} have no {quote_text(group)}."
        if group
        else f"The nodes of {path} have several attributes."
    )
    options = {
        name: _summarize_labels(attributes[name])
        for name in sorted(attributes, key=lambda name: name not in candidates)
    }
    message = f"{cause} Name the one that holds the groups, with group=NAME: {format_list(choices)}."
    raise ChoiceRequiredError(message, "group", options)


def _summarize_labels(cells: pl.Series) -> str:
    labels = cells.drop_nulls().unique().sort()
    return f"{format_count(len(labels), 'label')}: {', '.join(labels.head(_MAX_INFERRED_LABELS))}"


def _build_label_choices(sizes: dict[str, int], excluded: str = "") -> dict[str, str]:
    return {label: format_count(size, "node") for label, size in sizes.items() if label != excluded}


def find_saved_label_order(labels: pl.Series, numbers: pl.Series | None) -> tuple[str, str] | None:
    """Return the labels of groups 1 and 2 according to the exported group `numbers`, or None if these conflict."""
    if numbers is None or labels.null_count() or numbers.null_count():
        return None
    pairs = pl.DataFrame({"number": numbers.str.strip_suffix(".0"), "label": labels}).unique().sort("number")
    is_consistent = pairs["number"].to_list() == ["1", "2"] and pairs["label"].n_unique() == 2
    return (pairs["label"][0], pairs["label"][1]) if is_consistent else None


def assign_groups(
    cells: pl.Series,
    source_description: str,
    requested_labels: tuple[str, str],
    notes: list[str],
    missing_labels: Collection[str] = MISSING,
) -> tuple[NDArray[np.uint8], tuple[str, str]]:
    """Return each node's group (0, 1 or `NO_GROUP`) and the two labels, and append what was dropped to `notes`.

    A value in `missing_labels` counts as missing, unless the user requested it as a group.
    """
    missing_markers = [
        marker for marker in missing_labels if _normalize_label(marker) not in map(_normalize_label, requested_labels)
    ]
    found_markers = cells.filter(missing := cells.is_in(missing_markers).fill_null(False)).unique().sort()
    cells = cells.set(missing, None) if len(found_markers) else cells
    label_counts = cells.drop_nulls().rename("label").value_counts().sort("count", "label", descending=[True, False])
    sizes: dict[str, int] = {}  # by each label's commonest spelling
    spellings: dict[str, list[str]] = {}
    canonical: dict[str, str] = {}
    # Groups `A` and `a`
    is_case_sensitive = label_counts.height == 2 or (
        _normalize_label(requested_labels[0]) == _normalize_label(requested_labels[1])
        and requested_labels[0] != requested_labels[1]
    )
    for spelling, count in label_counts.iter_rows():
        label = canonical.setdefault(spelling if is_case_sensitive else _normalize_label(spelling), spelling)
        sizes[label] = sizes.get(label, 0) + count
        spellings.setdefault(label, []).append(spelling)

    if len(sizes) < 2:
        hint = (
            f" {quote_text(found_markers[0])} means no label, unless you say group2={found_markers[0]}."
            if len(found_markers)
            else ""
        )
        found = f"only {_format_label_counts(sizes)}" if sizes else "no labels"
        raise InputError(f"Two groups are needed, but {source_description} has {found}.{hint}")
    labels = _select_two_labels(sizes, source_description, requested_labels)
    group = np.full(len(cells), NO_GROUP, np.uint8)
    for number, label in enumerate(labels):
        group[cells.is_in(spellings[label]).fill_null(False).to_numpy()] = number
        if others := spellings[label][1:]:
            notes.append(f"Counted {format_list([quote_text(other) for other in others])} as {quote_text(label)}.")
    if dropped := {label: size for label, size in sizes.items() if label not in labels}:
        notes.append(
            f"Dropped {format_count(sum(dropped.values()), 'node')} with another label: "
            f"{_format_label_counts(dropped)}."
        )
    if cells.null_count():
        quoted_markers = [quote_text(marker) for marker in found_markers]
        marker_note = f", counting {format_list(quoted_markers)} as none" if quoted_markers else ""
        notes.append(f"Dropped {format_count(cells.null_count(), 'node')} without a label{marker_note}.")
    return group, labels


def _format_label_counts(sizes: dict[str, int]) -> str:
    return format_list([f"{quote_text(label)} ({size:,})" for label, size in sizes.items()])


def _select_two_labels(
    sizes: dict[str, int], source_description: str, requested_labels: tuple[str, str]
) -> tuple[str, str]:
    first, second = (
        _find_label(name, label, sizes, source_description)
        for name, label in zip(("group1", "group2"), requested_labels, strict=True)
    )
    if first and first == second:
        raise InputError(f"group1 and group2 are both {quote_text(first)}. Name two labels.")
    if len(sizes) > 2 and not (first and second):
        raise ChoiceRequiredError(
            f"There are {len(sizes):,} labels in {source_description}: {_format_label_counts(sizes)}. "
            "Choose two, with group1=LABEL group2=LABEL.",
            "group2" if first else "group1",
            _build_label_choices(sizes, excluded=first or second),
        )
    rest = sorted((label for label in sizes if label not in (first, second)), key=lambda label: (sizes[label], label))
    return first or rest.pop(0), second or rest.pop(0)


def _find_label(parameter: str, requested: str, sizes: dict[str, int], source_description: str) -> str:
    if not requested:
        return ""
    found = (
        requested
        if requested in sizes
        else next((label for label in sizes if _normalize_label(label) == _normalize_label(requested)), None)
    )
    if found is None:
        message = (
            f"There is no label {quote_text(requested)} in {source_description}, "
            f"which has {_format_label_counts(sizes)}."
        )
        raise ChoiceRequiredError(message, parameter, _build_label_choices(sizes))
    return found
