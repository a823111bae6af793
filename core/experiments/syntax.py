"""Parsing and formatting of the VALUES syntax: `0.7`, `0.6,0.7`, `0:1:0.05`, `1:8:x2`, `0~1`, `1:8:log`, `@NAME`."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, chain, islice
from operator import mul
from typing import Any, cast

from ..errors import InputError
from ..modelling.inputs import InputPath
from ..modelling.parameters import File, Parameter, Real, Text, Value, Whole, format_value
from .experiment import Bounds, Draw, Follows, Interval, Levels, Setting
from .file_settings import normalize_path, split_paths

MAX_RANGE = 10**9
MAX_LISTED = 10**6
MAX_GEOMETRIC_VALUES = 10_000
_LOG_SUFFIX = re.compile(r"\s*:\s*log$", re.IGNORECASE)
_RATIO_PREFIXES = ("x", "X", "×", "*")
DECIMAL_COMMA_HINT = "A comma separates values: write a decimal point, as in 0.7, and no commas in thousands."
_SYNTAX_HINTS = {  # the pattern of a common mistake, and the hint for it
    r"\d(-|–|\.\.+|;| +)\d|[\[({]": "Write a list as A,B,C and a range as START:STOP:STEP.",
    r"\d,\d": DECIMAL_COMMA_HINT,
    r"%": "Write a share as a decimal, as in 0.7.",
}


@dataclass(frozen=True)
class DecimalRange(Sequence[Value]):
    """A lazy range of decimals. Each value is one division of integers, so rounding errors do not accumulate."""

    numerators: range
    denominator: int
    whole: bool

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return DecimalRange(self.numerators[index], self.denominator, self.whole)
        return self._compute_value(self.numerators[index])

    def __iter__(self) -> Iterator[Value]:
        return map(self._compute_value, self.numerators)

    def __str__(self) -> str:
        return ":".join(map(format_value, (self[0], self[-1], self._compute_value(self.numerators.step))))

    def _compute_value(self, numerator: int) -> Value:
        return numerator if self.whole else numerator / self.denominator


@dataclass(frozen=True)
class GeometricRange(Sequence[Value]):
    """The values of `START:STOP:xRATIO`."""

    values: tuple[Value, ...]
    stop: float  # as given, since the last value may be rounded
    ratio: float

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return self.values[index]

    def __str__(self) -> str:
        return f"{format_value(self[0])}:{format_value(self.stop)}:x{format_value(self.ratio)}"


def is_logarithmic(setting: Setting | None) -> bool:
    """Return whether `setting` is a logarithmic or a geometric range."""
    if isinstance(setting, Levels):
        return isinstance(setting.values, GeometricRange)
    return isinstance(setting, Bounds) and setting.log


def get_limits(setting: Interval | Levels) -> tuple[float, float]:
    """Return the minimum and the maximum of a numeric `setting`, without iterating over a lazy range."""
    if isinstance(setting, Interval):
        return setting.low, setting.high
    levels = setting.values
    values: Sequence[Any] = (levels[0], levels[-1]) if isinstance(levels, DecimalRange) else levels
    return min(values), max(values)


def parse_assignments(arguments: Iterable[str]) -> dict[str, str]:
    """Return the text of each NAME=VALUES argument in `arguments`, by lower-case name."""
    texts: dict[str, str] = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        name = name.strip().lower()
        if not equals or not name:
            raise InputError(f"Cannot read {argument!r}. {_get_assignment_hint(argument, next(reversed(texts), ''))}")
        if name in texts:
            raise InputError(f"{name} is given twice.")
        texts[name] = text
    return texts


def _get_assignment_hint(argument: str, previous: str) -> str:
    if previous == "schedule":
        return "Put quotation marks round a schedule, as in schedule='at 500 beta=4'."
    if re.search(r"\.[A-Za-z]{2,}$", argument):
        return "A network is given as graph=FILE, and a result is written with -o FILE."
    return "Write NAME=VALUE with no spaces, as in beta=4 or beta=4,8. Quote a path that has spaces."


def parse_setting(parameter: Parameter, raw: object) -> Setting:
    """Parse and validate `raw`, which is text, a Python value or a collection, as a setting of `parameter`."""
    if isinstance(parameter, File):
        return _parse_paths(parameter, raw)
    if isinstance(raw, Levels | Draw | Interval | Follows):
        raw = format_setting(raw)
    if isinstance(parameter, Text):
        if isinstance(raw, list | tuple):
            raise InputError(f"{parameter.name} takes one text, not a list. To scan it, make it a column of points.")
        return parameter.check(raw)
    if isinstance(raw, str):
        if isinstance(parameter, Whole):
            # Before a comma can split it into a list. A ratio such as x1.414 is no whole number.
            parameter.reject_thousands_separator(re.sub(r"(?<=[xX×*])[\d.]+", "", raw))
        try:
            return _parse_text(parameter, raw.strip().replace("−", "-"))
        except InputError as error:
            hint = next((hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, raw)), "")
            raise InputError(f"{error} {hint}".strip()) from None
    if isinstance(raw, Iterable) and not isinstance(raw, Mapping):
        return _build_levels(parameter, map(parameter.check, raw))
    return parameter.check(raw)


def parse_as_single_number(parameter: Parameter, text: str) -> Value | None:
    """Return the valid number that a two-item list could also mean (2500 for `2,500`, 7.5 for `7,5`), or None.

    An increasing pair such as `14,16` or `0,1` is unambiguous, unless its second item is a common fractional part.
    """
    pattern, decimal_mark = (r"([1-9]\d?),(\d{3})", "") if isinstance(parameter, Whole) else (r"(-?\d+),(\d+)", ".")
    if not (isinstance(parameter, Real) and (pair := re.fullmatch(pattern, text.strip()))):
        return None
    if decimal_mark and float(pair[1]) < float(pair[2]) and not re.fullmatch(r"-?0,[2-9]\d*|.*,(0\d+|[27]?5)", pair[0]):
        return None
    with suppress(InputError):
        return parameter.check(text.replace(",", decimal_mark))
    return None


def format_setting(setting: Setting) -> str:
    """Return `setting` as text that `parse_setting` accepts."""
    match setting:
        case Levels(values):
            is_range = isinstance(values, DecimalRange | GeometricRange)
            return str(values) if is_range else ",".join(map(format_value, values))
        case Draw(low, high, log):
            return f"{format_value(low)}~{format_value(high)}{':log' if log else ''}"
        case Interval(low, high, log):
            return f"{format_value(low)}:{format_value(high)}{':log' if log else ''}"
        case Follows(name):
            return f"@{name}"
    return format_value(setting)


def _parse_paths(parameter: File, raw: object) -> Setting:
    """Parse one path, a collection of them, or a text with commas between them."""
    if isinstance(raw, Levels):
        raw = raw.values
    elif isinstance(raw, str) and not isinstance(raw, InputPath):
        raw = split_paths(raw)
    is_collection = isinstance(raw, Iterable) and not isinstance(raw, str | Mapping)
    items = list(cast(Iterable[object], raw)) if is_collection else [raw]
    if is_collection and not all(isinstance(item, str | os.PathLike) for item in items):
        raise InputError(f"{parameter.name} takes a path, a pandas data frame or a networkx graph, or a list of those.")
    paths: list[Any] = list(map(parameter.check, items))
    if len(paths) > 1 and not all(paths):
        raise InputError(f"The list for {parameter.name} has an empty item.")
    paths = list(map(normalize_path, paths))
    if len({*map(os.path.abspath, paths)}) < len({*paths}):
        raise InputError(f"The list for {parameter.name} has one file twice, under two paths.")
    return _build_levels(parameter, paths)


def _parse_text(parameter: Parameter, text: str) -> Setting:
    if not text:
        raise InputError(f"{parameter.name} has no value. It must be {parameter.allowed_text}.")
    if text.startswith("@"):
        return Follows(text[1:].strip().lower())
    if "," in text:
        return _build_levels(
            parameter, chain.from_iterable(_parse_list_item(parameter, item.strip()) for item in text.split(","))
        )
    if _LOG_SUFFIX.search(text):
        return _parse_logarithmic_range(parameter, text)
    if "~" in text:
        return Draw(*_parse_bounds(parameter, text, "~"))
    if text.count(":") == 1:
        return Interval(*_parse_bounds(parameter, text, ":"))
    if ":" in text:
        steps = _parse_range(parameter, text)
        return Levels(steps) if len(steps) > 1 else steps[0]
    return parameter.check(text)


def _parse_list_item(parameter: Parameter, text: str) -> Sequence[Value]:
    if not text:
        raise InputError(f"The list for {parameter.name} has an empty item.")
    if re.fullmatch(r"0\d+", text):  # the fractional part of 1,05
        raise InputError(f"The list for {parameter.name} has the item {text}, with a leading zero.")
    return _parse_range(parameter, text) if ":" in text else [parameter.check(text)]


def _build_levels(parameter: Parameter, checked: Iterable[Value]) -> Setting:
    values = tuple(islice(checked, MAX_LISTED + 1))
    if not values:
        raise InputError(f"The list for {parameter.name} is empty.")
    if len(values) > MAX_LISTED:
        raise InputError(f"The list for {parameter.name} has over {MAX_LISTED:,} values. Use one START:STOP:STEP.")
    [(commonest, count)] = Counter(values).most_common(1)
    if count > 1:
        raise InputError(f"The list for {parameter.name} has {format_value(commonest)} twice.")
    return Levels(values) if len(values) > 1 else values[0]


def _parse_finite_number(parameter: Parameter, text: str) -> Any:
    if not isinstance(parameter, Real):
        raise InputError(f"{parameter.name} is not a number, so it has no range. It must be {parameter.allowed_text}.")
    if math.isinf(float(number := parameter.check(text))):
        raise InputError(f"A range of {parameter.name} must have finite ends.")
    return number


def _parse_bounds(parameter: Parameter, text: str, separator: str) -> tuple[float, float]:
    low, high = (_parse_finite_number(parameter, end) for end in text.split(separator, 1))
    if low >= high:
        raise InputError(f"In {parameter.name}={text}, the low end must come first and be below the high end.")
    return low, high


def _parse_logarithmic_range(parameter: Parameter, text: str) -> Draw | Interval:
    bounds_text = _LOG_SUFFIX.sub("", text)
    if len(separators := re.findall("[:~]", bounds_text)) != 1:
        raise InputError(
            f"Cannot read {parameter.name}={text}. A logarithmic range is LOW:HIGH:log, and a geometric list is "
            "START:STOP:xRATIO."
        )
    low, high = _parse_bounds(parameter, bounds_text, separators[0])
    if low <= 0:
        raise InputError(f"{parameter.name}={text} is logarithmic, so both of its ends must be above 0.")
    return Draw(low, high, log=True) if separators == ["~"] else Interval(low, high, log=True)


def _parse_geometric_range(parameter: Parameter, text: str) -> GeometricRange:
    """Parse `START:STOP:xRATIO`. Values have 12 digits. Integers are rounded, and repeated ones are dropped."""
    assignment, (*ends, ratio_text) = f"{parameter.name}={text}", text.split(":")
    start, stop = (_parse_finite_number(parameter, end) for end in ends)
    if min(start, stop) <= 0:
        raise InputError(f"{assignment} is geometric, so both of its ends must be above 0.")
    try:
        ratio = float(ratio_text.strip()[1:])
    except ValueError:
        ratio = math.nan
    if not 0 < ratio < math.inf or ratio == 1:
        raise InputError(f"The ratio of {assignment} must be a number above 0 other than 1, as in x2.")
    step_count = (math.log(stop) - math.log(start)) / math.log(ratio) + 1e-9  # a stop that is a power is included
    if step_count < 0:
        raise InputError(f"The ratio of {assignment} leads away from its stop. Write the ratio as x{1 / ratio:.12g}.")
    if step_count < 1 and start != stop:
        raise InputError(f"The ratio of {assignment} is larger than the range. The order is START:STOP:xRATIO.")
    if step_count >= MAX_GEOMETRIC_VALUES:
        raise InputError(
            f"The ratio of {assignment} is too near 1. A geometric list has at most {MAX_GEOMETRIC_VALUES:,} values."
        )
    low, high = sorted((start, stop))
    terms = accumulate([ratio] * int(step_count), mul, initial=start)
    rounded = (round(term) if isinstance(parameter, Whole) else float(f"{term:.12g}") for term in terms)
    return GeometricRange(tuple(dict.fromkeys(min(max(value, low), high) for value in rounded)), stop, ratio)


def _parse_range(parameter: Parameter, text: str) -> DecimalRange | GeometricRange:
    assignment, whole = f"{parameter.name}={text}", isinstance(parameter, Whole)
    if len(parts := text.split(":")) != 3:
        raise InputError(f"Cannot read {assignment}. A range is START:STOP:STEP.")
    if parts[2].strip().startswith(_RATIO_PREFIXES):
        return _parse_geometric_range(parameter, text)
    if _LOG_SUFFIX.search(text):
        raise InputError(f"{assignment} has no step, so it cannot be part of a list. Write a ratio, such as x2.")
    start, stop = (Fraction(repr(_parse_finite_number(parameter, end))) for end in parts[:2])
    try:
        step = Fraction(repr(float(parts[2])))
    except ValueError:
        raise InputError(f"The step of {assignment} must be a finite number.") from None
    if not step:
        raise InputError(f"The step of {assignment} must not be 0.")
    if whole and step.denominator > 1:
        raise InputError(f"The step of {assignment} must be a whole number.")
    if (stop - start) * step < 0:
        raise InputError(
            f"The step of {assignment} leads away from its stop. Write the step as {format_value(float(-step))}."
        )
    if abs(step) > abs(stop - start) > 0:
        raise InputError(f"The step of {assignment} is longer than the range. The order is START:STOP:STEP.")
    count = (stop - start) // step + 1
    if count > MAX_RANGE or abs(step) < 2 * math.ulp(max(abs(start), abs(stop))):
        raise InputError(f"The step of {assignment} is too fine. A range holds at most {MAX_RANGE:,} distinct values.")
    denominator = math.lcm(start.denominator, step.denominator)
    first, stride = int(start * denominator), int(step * denominator)
    return DecimalRange(range(first, first + count * stride, stride), denominator, whole)
