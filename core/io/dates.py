"""Converting a column of dates, as statistics services spell them, to numbers of periods."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from ..formatting import format_count, quote_text

# For `strptime`, after `_normalize_date`. A month's name with two digits is a year, as spreadsheets write "Jan-20".
_FORMATS = (
    *("%Y", "%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%y %b", "%m %y", "%G w %V %u"),
    *("%Y %m %d", "%Y %b %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%b %d %Y", "%d %b %y"),
)
_SHORTEST_MONTH_DAYS = 28


class Periods(NamedTuple):
    """The times of a table's rows, as whole numbers of periods since the earliest."""

    offsets: tuple[int, ...]
    length: str  # of a period, such as "3 months"


class DateError(ValueError):
    """A cell that prevents the conversion. `index` is its index in the column."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def parse_periods(cells: Sequence[str]) -> Periods:
    """Return the periods of the dates in `cells`, which all have one format. The period is their largest common unit.

    Several formats may fit, such as day/month and month/day. Then the one that leaves the fewest periods without a row
    is used, provided that it leaves none or that all agree. Otherwise DateError is raised.
    """
    texts = [_normalize_date(cell) for cell in cells]
    readings = [_parse_leading_dates(texts, date_format) for date_format in _FORMATS]
    if (index := max(map(len, readings))) < len(cells):
        expected = f"a date in the format of {quote_text(cells[0])}" if index else "a date or a step, such as 2024-03"
        raise DateError(index, f"{quote_text(cells[index])} is not {expected}.")
    candidates = [_count_periods(dates) for dates in readings if len(dates) == len(cells)]
    best = min(candidates, key=lambda periods: (max(periods.offsets), "day" in periods.length))
    if max(best.offsets) >= len(cells) and any(other.offsets != best.offsets for other in candidates):
        raise DateError(0, f"the order of day, month and year in {quote_text(cells[0])} is ambiguous. Use 2024-03-31.")
    return best


def _normalize_date(cell: str) -> str:
    """Return the numbers and abbreviated words of `cell`, without a time of day. A quarter becomes its first month."""
    text = re.sub(r"[ t]\d+:\d\d.*", "", normalize("NFKC", cell).casefold())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)?$", r"\1 \2 \3", text)
    text = re.sub(r"(?<=\d)(?:st|[nr]d|th)\b|(?<=\d)\W?m(?=\d)", " ", text)  # as in "1st" and "2024M03"
    text = re.sub(r"q\s*([1-4])(?!\d)", lambda quarter: f" {3 * int(quarter[1]) - 2} ", text)
    text = re.sub(r"w\s*(\d\d?)$", r" w \1 1", text)  # an ISO week needs a weekday
    return " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"[0-9]+|[a-z]+", text))


def _parse_leading_dates(texts: Sequence[str], date_format: str) -> list[date]:
    """Return the dates of `texts`, up to the first that does not have `date_format`."""
    dates = []
    for text in texts:
        try:
            dates.append(datetime.strptime(text, date_format).date())
        except ValueError:
            break
    return dates


def _count_periods(dates: Sequence[date]) -> Periods:
    days, months = [each.toordinal() for each in dates], [12 * each.year + each.month for each in dates]
    is_monthly = all(later - earlier >= _SHORTEST_MONTH_DAYS for earlier, later in pairwise(sorted(set(days))))
    is_weekly = len(set(days)) > 3 and len({day % 7 for day in days}) == 1
    times, unit = (months, "month") if is_monthly and not is_weekly else (days, "day")
    offsets, length = divide_by_common_unit(times)
    return Periods(offsets, format_count(length, unit))


def divide_by_common_unit(times: Sequence[int]) -> tuple[tuple[int, ...], int]:
    """Return each of `times` as a number of units since the earliest, and the largest unit that allows it."""
    start = min(times)
    unit = math.gcd(*(time - start for time in times)) or 1
    return tuple((time - start) // unit for time in times), unit
