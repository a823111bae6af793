"""User overrides of a chart's title, axis labels and ranges, and of the picture size."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from ..errors import InputError
from .chart import Axis, Chart
from .scale import MAX_MAGNITUDE

KEYS = ("title", "xlabel", "ylabel", "xlim", "ylim", "log")
_UNITS_PER_INCH = {"in": 1, "cm": 2.54, "mm": 25.4}
_SIDE_LIMITS, _FONT_SIZE_LIMITS = (1, 30), (3, 48)  # inches and points


@dataclass(frozen=True)
class AxisOverrides:
    """Overrides of a chart's title and axes. An empty field keeps the chart's value."""

    title: str
    x: Axis
    y: Axis

    @classmethod
    def parse(cls, options: Mapping[str, object]) -> "AxisOverrides":
        """Parse and validate the entries of `options` that are in `KEYS`."""
        text = {key: str(options.get(key, "")).strip() for key in KEYS}
        if (log := text["log"].lower()) not in ("", "x", "y", "xy", "yx"):
            raise InputError(f"log must be x, y or xy, not {text['log']!r}.")
        x, y = (
            Axis(text[f"{name}label"], _parse_limits(f"{name}lim", text[f"{name}lim"], name in log), name in log)
            for name in "xy"
        )
        return cls(text["title"], x, y)

    def apply(self, chart: Chart) -> Chart:
        """Return `chart` with the overrides applied."""
        return replace(
            chart, title=self.title or chart.title, x=_override_axis(chart.x, self.x), y=_override_axis(chart.y, self.y)
        )


@dataclass(frozen=True)
class PageOptions:
    """A picture's width and height in inches, and its font size in points. None selects the default."""

    size: tuple[float, float] | None = None
    font_size: float | None = None

    @classmethod
    def parse(cls, size: str | Sequence[float] | None, font_size: float | None) -> "PageOptions":
        """Validate `font_size`, and parse `size`: two numbers in inches, or text such as 6x4 or 8.5x6cm."""
        low, high = _FONT_SIZE_LIMITS
        if font_size is not None and not (isinstance(font_size, Real) and low <= font_size <= high):
            raise InputError(f"The font size must be from {low} to {high} points, not {font_size!r}.")
        return cls(None if size is None else _parse_size(size), font_size)


def _parse_size(size: str | Sequence[float]) -> tuple[float, float]:
    units = set(re.findall("in|cm|mm", size.lower())) if isinstance(size, str) else set()
    try:
        (unit,) = units or {"in"}
        sides = re.split("[x×]", size.lower().replace(unit, "")) if isinstance(size, str) else size
        width, height = (float(side) / _UNITS_PER_INCH[unit] for side in sides)
    except (TypeError, ValueError):
        raise InputError(f"The size must be WIDTHxHEIGHT, as in 6x4 for inches or 8.5x6cm, not {size!r}.") from None
    if not all(_SIDE_LIMITS[0] <= side <= _SIDE_LIMITS[1] for side in (width, height)):
        low, high = _SIDE_LIMITS
        raise InputError(f"A picture's sides must be from {low} to {high} inches, not {width:.3g} and {height:.3g}.")
    return width, height


def _override_axis(axis: Axis, override: Axis) -> Axis:
    limits = override.limits or (None if override.log else axis.limits)
    log = override.log or (axis.log and not (limits and limits[0] <= 0))
    return replace(axis, label=override.label or axis.label, limits=limits, log=log)


def _parse_limits(key: str, text: str, log: bool) -> tuple[float, float] | None:
    if not text:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"{key} must be LOW:HIGH, as in 0.5:1, not {text!r}.") from None
    if not (0 if log else -MAX_MAGNITUDE) < low < high < MAX_MAGNITUDE:
        requirement = "finite LOW < HIGH, both above 0 on a log axis" if log else "finite LOW < HIGH"
        raise InputError(f"{key} needs {requirement}, not {text}.")
    return low, high
