"""Proposing a column's scale from its answers and value labels. A proposal is shown to the user, and never applied."""

import math
import re
from collections.abc import Collection, Iterable, Mapping

import polars as pl

from .numbers import MISSING, NumberParser, is_number
from .scales import LabelScale, NumericScale, Scale, normalize_label

MAX_LABELS = 11
_MAX_CODES = 20
_MISSING_CODE = re.compile(r"([5-9])\1+|9+[4-8]")  # 77, 888, 98: how surveys code "refused" and "don't know"
_NON_ANSWER = re.compile(
    r"(?i)do(n.?t| not) know|refus|no (answer|response|opinion|idea)|not (appl|asked|avail|answered|sure)|inapplicable"
    r"|missing|skipped|can.?t (choose|say)|prefer not|haven.?t thought|wei(ß|ss) nicht|keine angabe|no sabe|ne sait pas"
    r"|^\W*(dk|na|iap|nap|n/a|dk\W+na|[a-z](?<=\.[a-z]))?\W*$"
)
_LEADING_NUMBER = re.compile(r"[(\[]?(-?\d+)\b")
# Words that order common English labels, in the order in which they are tried.
_DIRECTIONS = (
    (r"neither|neutral|undecided|moderate$|middle|^cent(re|er|rist)$|^independent$", 0),
    (r"\bdis|\bun|\bnot?\b|oppose|against|\bleft|liberal|democrat|\bbad|\bpoor|\blow|never|negative", -1),
    (
        r"agree|satisf|approv|support|favou?r|\bright|conservativ|republican|good|high|always|positive|yes|likely|happy",
        1,
    ),
)
_INTENSITIES = (
    (r"slight|somewhat|lean|tend|rather|fairly|moderately|cent(re|er)|not (very|strong)", 1),
    (r"extreme|complete|totally|at all", 4),
    (r"strong|very|\bfar\b", 3),
)


def propose_scale(cells: Iterable[str], value_labels: Mapping[str, str]) -> Scale | None:
    """Return the likeliest scale of a column, or None if it has fewer than two answers or is free text.

    Parameters
    ----------
    cells : iterable of str
        The column's cells, or a sample of them.
    value_labels : mapping of str to str
        Its labels, by code. They add the codes that nobody chose, and reveal those that mean no answer.
    """
    candidates = dict.fromkeys([*cells, *value_labels])
    answers = [
        cell for cell in candidates if cell not in MISSING and not _NON_ANSWER.search(value_labels.get(cell, cell))
    ]
    numbers = parse_sample_numbers(answers)
    texts = [cell for cell in answers if not is_number(cell)]
    has_labelled_ends = len(texts) == 2 and set(numbers) <= set(range(1, 10))  # as in Left, 1, 2 … 9, Right
    if len(numbers) > len(texts) and not has_labelled_ends:
        scale = propose_numeric_scale(set(numbers))
        if scale and value_labels:  # they list the ends of the scale, so it is not extended to a usual one
            included = list(filter(scale.includes, numbers))
            return NumericScale(min(included), max(included))
        return scale
    labels = list({normalize_label(cell): cell for cell in answers}.values())
    if not 2 <= len(labels) <= MAX_LABELS or re.search(r'[|="\x00-\x1f]', "".join(labels)):
        return None
    return LabelScale(tuple(_sort_labels(labels)))


def is_rating(scale: Scale) -> bool:
    """Return True if `scale` has the steps of a usual rating question, such as 1 to 5, or labels of two directions."""
    if isinstance(scale, LabelScale):
        return is_bipolar(scale, {})
    return -5 <= scale.first <= 1 and 3 <= scale.last - scale.first < MAX_LABELS


def is_bipolar(scale: Scale, value_labels: Mapping[str, str]) -> bool:
    """Return True if the labels at the ends of `scale` are opposites, such as `agree` and `disagree`."""
    labels = scale.named_steps
    first, last = (_estimate_position(value_labels.get(label, label)) for label in (labels[0], labels[-1]))
    return first * last < 0


def parse_sample(cells: pl.Series) -> pl.Series:
    """Return the number in each of `cells`, or null. An ambiguous mark is taken as a point, which suits proposals."""
    return NumberParser([*cells, "0.5"]).parse(cells)


def parse_sample_numbers(cells: list[str]) -> list[float]:
    """Return the numbers that `parse_sample` finds among `cells`."""
    return parse_sample(pl.Series(cells, dtype=pl.String)).drop_nulls().to_list()


def convert_sample(cells: pl.Series, scale: Scale, value_labels: Mapping[str, str]) -> pl.Series:
    """Return the opinion that `scale` gives each of `cells`, or null, for a preview."""
    return scale.convert(cells, value_labels) if isinstance(scale, LabelScale) else scale.convert(parse_sample(cells))


def _sort_labels(labels: list[str]) -> list[str]:
    """Return `labels` in the order of the numbers that start them, or else of their wording."""
    codes = {label: int(match[1]) for label in labels if (match := _LEADING_NUMBER.match(label))}
    worded = sorted((label for label in labels if label not in codes), key=_estimate_position)
    return [*worded[:1], *sorted(codes, key=codes.__getitem__), *worded[1:]]


def _estimate_position(label: str) -> int:
    direction = next((sign for pattern, sign in _DIRECTIONS if re.search(pattern, label.casefold())), 0)
    return direction * next((size for pattern, size in _INTENSITIES if re.search(pattern, label.casefold())), 2)


def propose_numeric_scale(answers: Collection[float]) -> NumericScale | None:
    """Return the likeliest scale of a column's distinct `answers`, without its missing-value codes.

    None means that fewer than two answers remain.
    """
    values = sorted(value for value in answers if math.isfinite(value))
    values = _drop_high_codes(values)
    while values and values[0] <= -55 and _MISSING_CODE.fullmatch(f"{-values[0]:g}") and values[-1] < -values[0] / 2:
        del values[0]
    if not values:
        return None
    negatives, low, high = [value for value in values if value < 0], values[0], values[-1]
    if negatives and high > 0:
        is_balanced = 0.6 <= -low / high <= 1 / 0.6 and (0 in values or not low.is_integer()) and negatives[-1] > -3
        if -low == high or is_balanced or not all(value.is_integer() for value in negatives):
            return NumericScale(-math.ceil(max(-low, high)), math.ceil(max(-low, high)))
        low = values[len(negatives)]  # negative numbers below a positive scale are codes
    if low == high:
        return None
    low, high = math.floor(low), math.ceil(high)
    if low >= 0 and 50 < high <= 100:
        return NumericScale(0, 100)
    return NumericScale(low, 10 if low == 0 and 7 <= high <= 10 else high)


def _drop_high_codes(values: list[float]) -> list[float]:
    """Remove codes such as 77 and 99, or 8 and 9 after a gap, from the end of the sorted `values`."""
    for index in range(max(len(values) - _MAX_CODES, 1), len(values)):
        below, codes = values[index - 1], values[index:]
        if codes[0] > 10:
            is_code = codes[0] > 2 * below and all(_MISSING_CODE.fullmatch(f"{code:.0f}") for code in codes)
        else:
            is_contiguous = index >= 3 and below - values[0] == index - 1
            is_code = is_contiguous and codes[0] > below + 1 and set(codes) <= {7, 8, 9}
        if is_code:
            return values[:index]
    return values
