"""Answer scales: the syntax of `opinion_columns`, converting answers to opinions, and proposing a scale."""

import math
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ..errors import InputError
from ..formatting import quote_text
from .dialect import normalize_name

MAX_ISSUES = 100
_SYNTAX = "Give each column its scale, as in opinion_columns='lrscale=0:10 trust=7:1 outlook=left|centre|right'."


@dataclass(frozen=True)
class NumericScale:
    """Numbers from `first`, which becomes −1, to `last`, which becomes +1."""

    first: float
    last: float

    def __str__(self) -> str:
        return ":".join(self.named_steps)

    @property
    def named_steps(self) -> tuple[str, ...]:
        """The answers that define the scale."""
        return f"{self.first:.15g}", f"{self.last:.15g}"

    def reverse(self) -> "NumericScale":
        """Return the scale with its ends swapped."""
        return NumericScale(self.last, self.first)

    def includes(self, answer: float) -> bool:
        """Return True if `answer` is on the scale."""
        return min(self.first, self.last) <= answer <= max(self.first, self.last)

    def convert(self, answers: pl.Series) -> pl.Series:
        """Return the opinion for each number in `answers`, or null where it is off the scale."""
        opinions = ((answers - (self.first + self.last) / 2) / ((self.last - self.first) / 2)).clip(-1, 1)
        low, high = sorted((self.first, self.last))
        return opinions.set(~answers.is_between(low, high).fill_null(False), None)


@dataclass(frozen=True)
class LabelScale:
    """Ordered labels, evenly spaced from −1 to +1."""

    labels: tuple[str, ...]

    def __str__(self) -> str:
        return "|".join(self.labels)

    @property
    def named_steps(self) -> tuple[str, ...]:
        """The answers that define the scale."""
        return self.labels

    def reverse(self) -> "LabelScale":
        """Return the scale with its ends swapped."""
        return LabelScale(self.labels[::-1])

    def convert(self, answers: pl.Series, value_labels: Mapping[str, str]) -> pl.Series:
        """Return the opinion for each string in `answers`, or null where neither it nor its value label is listed."""
        steps = len(self.labels) - 1
        opinions = {normalize_label(label): (2 * index - steps) / steps for index, label in enumerate(self.labels)}
        labelled = {normalize_label(code): opinions.get(normalize_label(text)) for code, text in value_labels.items()}
        opinions |= {code: opinion for code, opinion in labelled.items() if opinion is not None}
        distinct = answers.drop_nulls().unique()
        converted = pl.Series([opinions.get(normalize_label(answer)) for answer in distinct], dtype=pl.Float64)
        return answers.replace_strict(distinct, converted, default=None, return_dtype=pl.Float64).cast(pl.Float64)


Scale = NumericScale | LabelScale
OPINION_SCALE = NumericScale(-1, 1)


def normalize_label(label: str) -> str:
    """Ignore letter case, spacing and the style of apostrophes. pandas writes 2.0 for 2 in a column with blanks."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", normalize_name(label).replace("’", "'"))


def parse_opinion_columns(text: str) -> dict[str, Scale]:
    """Parse the value of `opinion_columns`.

    Parameters
    ----------
    text : str
        Entries such as `lrscale=0:10` or `outlook=left|centre|right`, separated by spaces. Names and labels may
        contain spaces. Double quotation marks protect a name that follows a list of labels.

    Returns
    -------
    dict
        Each column's scale by its name, in the given order.
    """
    lexer = shlex.shlex(re.sub(r"\s*([=|])\s*", r"\1", text), posix=True)
    lexer.whitespace_split, lexer.quotes, lexer.commenters, lexer.escape = True, '"', "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise InputError(f"opinion_columns has an unclosed quotation mark. {_SYNTAX}") from None
    entries: list[str] = []
    for word in words:
        previous = entries[-1] if entries else ""
        continues_name = entries and "=" not in previous
        continues_labels = entries and "=" not in word and not _parse_range(previous.rpartition("=")[2])
        if continues_name or continues_labels:
            entries[-1] += f" {word}"
        else:
            entries.append(word)
    if len(entries) > MAX_ISSUES:
        raise InputError(f"opinion_columns names {len(entries)} columns, and the limit is {MAX_ISSUES}.")
    scales: dict[str, Scale] = {}
    for entry in entries:
        name, _, scale = entry.rpartition("=")
        if not name:
            raise InputError(f"opinion_columns has {quote_text(entry)}, which is not NAME=SCALE. {_SYNTAX}")
        if normalize_name(name) in map(normalize_name, scales):
            raise InputError(f"opinion_columns names {quote_text(name)} twice.")
        scales[name] = parse_scale(name, scale)
    return scales


def _parse_range(text: str) -> NumericScale | None:
    try:
        first, last = map(float, text.rstrip(",;").replace("−", "-").split(":"))
    except ValueError:
        return None
    return NumericScale(first, last)


def parse_scale(name: str, text: str) -> Scale:
    """Return the scale that `text`, such as `0:10` or `left|right`, gives the column `name`."""
    if scale := _parse_range(text):
        if scale.first != scale.last and math.isfinite(scale.last - scale.first):
            return scale
    else:
        labels = tuple(label.strip() for label in text.rstrip(",;").split("|"))
        if all(labels) and len(set(map(normalize_label, labels))) == len(labels) > 1:
            return LabelScale(labels)
    raise InputError(
        f"In opinion_columns, the scale of {quote_text(name)} is {quote_text(text)}. "
        "It must be two different numbers, as in 0:10, or distinct labels in order, as in left|centre|right."
    )


def format_opinion_columns(scales: dict[str, Scale]) -> str:
    """Return the text that `parse_opinion_columns` turns into `scales`."""
    names = (f'"{name}"' if re.search(r"\s", name) else name for name in scales)
    return " ".join(f"{name}={scale}" for name, scale in zip(names, scales.values(), strict=True))
