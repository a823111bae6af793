"""Formatting of counts, durations, lists and user text for messages."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence


def format_list(names: Sequence[str], max_count: int = 12) -> str:
    """Join the first `max_count` of `names` with commas, and append the number omitted."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def quote_text(text: str) -> str:
    """Return the repr of `text`, truncated to 60 characters."""
    return repr(text if len(text) <= 60 else f"{text[:59]}…")


def quote_for_shell(text: str) -> str:
    """Quote `text` as one shell argument. On Windows the result suits PowerShell, and also cmd where possible."""
    if re.fullmatch(r"[\w./:=+-]+", text):
        return text
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.search(r"""[$`"%!“”„\n]|\\$""", text):
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"
    return f'"{text}"'


def format_assignments(values: Mapping[str, str]) -> str:
    """Return `values` as NAME=VALUE arguments for a shell."""
    return " ".join(f"{name}={quote_for_shell(value)}" for name, value in values.items())


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless it is 1, as in "2,000 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    """Format `seconds` in the largest unit that gives at least 2, as in "90 s" or "2.5 min"."""
    units = (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60))
    unit, unit_seconds = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{max(seconds / unit_seconds, 0.1):,.{int(seconds < 10 * unit_seconds)}f} {unit}"
