"""The parameter types. Each validates its own values and describes its own range."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real as Number
from typing import Any

from ..errors import InputError, build_unknown_name_error
from .inputs import InputLoader, InputPath

Value = bool | int | float | str
Values = Mapping[str, Any]

MAX_SEED = 10**15 - 1  # a spreadsheet keeps 15 digits
# Matches an unambiguous thousands separator: 10,000 or 1,000,000 or 10.000, but not the list 100,200.
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}((,0\d\d)+|(\.\d{3})+)(?![\d.eE])")


def format_value(value: Value) -> str:
    """Return `value` as text that its parameter parses back exactly."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Derived:
    """A default that follows other parameters until it is set.

    Parameters
    ----------
    text : str
        The rule in words, for the reference.
    compute : callable
        Gives the value from those of the parameters declared before it, and from `seed`.

    Examples
    --------
    >>> half = socsim.Derived("half of beta", lambda values: values["beta"] / 2)
    >>> socsim.Real("beta_west", half, "Conformity in the west", high=20).default_text
    'half of beta'
    """

    text: str
    compute: Callable[[Values], Value]


class ResolvedValues(dict[str, Any]):
    """Every parameter's value. `derived_names` names the parameters that still have their `Derived` default."""

    derived_names: frozenset[str] = frozenset()

    def copy_with(self, changes: Values) -> "ResolvedValues":
        """Return a copy with `changes` applied, without recomputing derived defaults."""
        copy = ResolvedValues(self, **changes)
        copy.derived_names = self.derived_names.difference(changes)
        return copy


@dataclass(frozen=True)
class Parameter:
    """The base class of the parameter types. `Real` documents the common fields."""

    name: str
    default: Value | Derived
    help: str
    _: KW_ONLY
    symbol: str = ""  # as the paper writes it, in Unicode
    label: str = ""  # a few plain words, for the explorer's form
    rare: bool = False  # the form hides it until it is set
    extra: bool = False  # a scan's file has a column for it only if it is set
    live: bool = False  # a running simulation can take a new value
    ours: bool = False  # the papers do not define it
    # One or several other parameters, such as a file's, and the default once any of them leaves its own default
    default_with: tuple[str | tuple[str, ...], Value] | None = None

    def check(self, raw: object) -> Value:
        """Return the value that `raw`, text or a Python object, represents. Raise InputError if it is invalid."""
        raise NotImplementedError

    @property
    def allowed_text(self) -> str:
        """The allowed range, as text for messages."""
        raise NotImplementedError

    @property
    def title(self) -> str:
        """The label, or else the name written as words."""
        words = self.name.replace("_", " ")
        return self.label or (words.capitalize() if len(words) > 3 else words)

    @property
    def default_text(self) -> str:
        text = self.default.text if isinstance(self.default, Derived) else format_value(self.default)
        if not self.default_with:
            return text
        return f"{text}; {format_value(self.default_with[1])} with {' or '.join(self.default_triggers)}"

    @property
    def default_triggers(self) -> tuple[str, ...]:
        """The parameters that `default_with` names."""
        names = self.default_with[0] if self.default_with else ()
        return (names,) if isinstance(names, str) else names

    def _build_error(self, raw: object) -> InputError:
        shown = repr(raw) if isinstance(raw, str) else raw
        return InputError(f"{self.name} must be {self.allowed_text}, not {shown}.")


@dataclass(frozen=True, kw_only=True)
class Real(Parameter):
    """A parameter that is a number.

    Parameters
    ----------
    name : str
        In lower case.
    default : float or Derived
        Its value unless it is set.
    help : str
        What it means.
    low, high : float
        The allowed range, with both ends.
    nudge : float
        How far a key moves it in the explorer.
    usual : (float, float), optional
        The range worth plotting, where the allowed one is far wider.
    symbol : str, optional
        As the paper writes it.
    label : str, optional
        A few plain words for the explorer's form, in place of its name.
    rare : bool
        Whether the form folds it away until it is set.
    extra : bool
        Whether a scan's file has a column for it only if it is set.
    live : bool
        Whether it can change while the model runs.
    ours : bool
        Whether to mark it as not from the model's paper.
    default_with : (str, value), optional
        Another parameter, such as a file's, and the default once that one leaves its own default.

    Examples
    --------
    >>> socsim.Real("beta", 2, "Conformity", high=20).check("1.5")
    1.5
    """

    low: float = 0.0
    high: float = 1.0
    nudge: float = 0.01  # one key press in the explorer
    usual: tuple[float, float] | None = None  # the range worth plotting, where the allowed one is far wider

    def check(self, raw: object) -> Value:
        if isinstance(raw, bool) or not isinstance(raw, float | int | str | Number):
            raise self._build_error(raw)
        try:
            number = float(raw)
        except (ValueError, OverflowError):
            raise self._build_error(raw) from None
        if not self.low <= number <= self.high:
            raise self._build_error(raw)
        return number + 0.0  # −0 and 0 are one value

    @property
    def allowed_text(self) -> str:
        return f"a number from {format_value(float(self.low))} to {format_value(float(self.high))}"


@dataclass(frozen=True, kw_only=True)
class Whole(Real):
    """A parameter that is a whole number.

    Parameters
    ----------
    name : str
        In lower case.
    default : int or Derived
        Its value unless it is set.
    help : str
        What it means.
    low, high : float
        The allowed range, with both ends.
    nudge : float
        How far a key moves it in the explorer.
    usual : (float, float), optional
        The range worth plotting, where the allowed one is far wider.
    symbol : str, optional
        As the paper writes it.
    label : str, optional
        A few plain words for the explorer's form, in place of its name.
    rare : bool
        Whether the form folds it away until it is set.
    extra : bool
        Whether a scan's file has a column for it only if it is set.
    live : bool
        Whether it can change while the model runs.
    ours : bool
        Whether to mark it as not from the model's paper.
    default_with : (str, value), optional
        Another parameter, such as a file's, and the default once that one leaves its own default.

    Examples
    --------
    >>> socsim.Whole("agents", 100, "People", low=1).check("1e3")
    1000
    """

    high: float = 10**12
    nudge: float = 1

    def check(self, raw: object) -> Value:
        if isinstance(raw, str):
            self.reject_thousands_separator(raw)
        number = float(super().check(raw))
        if not math.isfinite(number) or not number.is_integer():
            raise self._build_error(raw)
        return int(number)

    def reject_thousands_separator(self, text: str) -> None:
        """Raise InputError if `text` contains a thousands separator."""
        if _THOUSANDS.search(text):
            raise InputError(
                f"{self.name}={text.strip()} has a thousands separator. Write whole numbers without, as in 10000."
            )

    @property
    def allowed_text(self) -> str:
        return f"a whole number from {self.low:,.0f} to {self.high:,.0f}"


@dataclass(frozen=True, kw_only=True)
class Choice(Parameter):
    """A parameter that is one of a few words.

    Parameters
    ----------
    name : str
        In lower case.
    default : str or Derived
        Its value unless it is set.
    help : str
        What it means.
    options : tuple of str
        The words.
    symbol : str, optional
        As the paper writes it.
    label : str, optional
        A few plain words for the explorer's form, in place of its name.
    rare : bool
        Whether the form folds it away until it is set.
    extra : bool
        Whether a scan's file has a column for it only if it is set.
    live : bool
        Whether it can change while the model runs.
    ours : bool
        Whether to mark it as not from the model's paper.
    default_with : (str, value), optional
        Another parameter, such as a file's, and the default once that one leaves its own default.

    Examples
    --------
    >>> socsim.Choice("start", "even", "How it begins", options=("even", "split")).check("Split")
    'split'
    """

    options: tuple[str, ...]

    def check(self, raw: object) -> Value:
        word = str(raw).strip().casefold()
        for option in self.options:
            if option.casefold() == word:
                return option
        raise build_unknown_name_error(f"value for {self.name}:", str(raw), self.options)

    @property
    def allowed_text(self) -> str:
        return " or ".join(self.options)


@dataclass(frozen=True)
class Switch(Parameter):
    """A parameter that is true or false.

    Parameters
    ----------
    name : str
        In lower case.
    default : bool or Derived
        Its value unless it is set.
    help : str
        What it means.
    symbol : str, optional
        As the paper writes it.
    label : str, optional
        A few plain words for the explorer's form, in place of its name.
    rare : bool
        Whether the form folds it away until it is set.
    extra : bool
        Whether a scan's file has a column for it only if it is set.
    live : bool
        Whether it can change while the model runs.
    ours : bool
        Whether to mark it as not from the model's paper.
    default_with : (str, value), optional
        Another parameter, such as a file's, and the default once that one leaves its own default.

    Examples
    --------
    >>> socsim.Switch("silence", True, "Whether people may be silent").check("no")
    False
    """

    def check(self, raw: object) -> Value:
        word = str(raw).strip().casefold()
        if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise self._build_error(raw)
        return word in ("true", "yes", "on", "1")

    @property
    def allowed_text(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Text(Parameter):
    """Free text, which is never split into a list. Empty means unset."""

    def check(self, raw: object) -> Value:
        if not isinstance(raw, str | int | os.PathLike):
            raise self._build_error(raw)
        return str(raw)

    @property
    def allowed_text(self) -> str:
        return "text"


@dataclass(frozen=True)
class File(Text):
    """The path of a file that the model reads. Results record its hash."""

    loader: InputLoader | None = field(default=None, kw_only=True, repr=False)  # also for the files that it lists

    def check(self, raw: object) -> Value:
        return raw if isinstance(raw, InputPath) else super().check(raw)

    @property
    def allowed_text(self) -> str:
        return "a file's path"


SEED = Whole("seed", 0, "Seed of the random streams", high=MAX_SEED)
