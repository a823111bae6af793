"""The colour palette for models' columns and for charts."""

from collections.abc import Sequence
from enum import Enum


class Colour(Enum):
    """A colour of the palette, which extends Okabe and Ito's colour-blind-safe one.

    The built-in models use BLUE and ORANGE for the two groups, and those with GREEN and GREY for regimes. SKY, PINK,
    YELLOW, TEAL, BROWN, LIME and INDIGO are for platforms and other series. RED and PURPLE are also available. INK is
    the text colour.

    Examples
    --------
    >>> socsim.Colour.BLUE.value
    '#0072B2'
    """

    BLUE = "#0072B2"
    ORANGE = "#E69F00"
    GREEN = "#00AE7C"
    RED = "#CC5700"
    PURPLE = "#72269A"
    SKY = "#55B0EE"
    PINK = "#E477B1"
    YELLOW = "#989900"
    TEAL = "#006060"
    BROWN = "#80451A"
    LIME = "#7CBF3F"
    INDIGO = "#3030B2"
    GREY = "#777777"
    INK = "ink"

    @property
    def on_white(self) -> str:
        """The hex colour for paper or a light background."""
        return "#1A1A1A" if self is Colour.INK else self.value

    @property
    def on_black(self) -> str:
        """The hex colour for a dark background."""
        return _ON_BLACK[self]


_ON_BLACK = {
    Colour.BLUE: "#2C97D4",
    Colour.ORANGE: "#DE9300",
    Colour.GREEN: "#01C681",
    Colour.RED: "#EC3F47",
    Colour.PURPLE: "#A743EC",
    Colour.SKY: "#7AC2FF",
    Colour.PINK: "#FF8FC4",
    Colour.YELLOW: "#F1C740",
    Colour.TEAL: "#107690",
    Colour.BROWN: "#A86B26",
    Colour.LIME: "#A0E890",
    Colour.INDIGO: "#6365D5",
    Colour.GREY: "#8D8D8D",
    Colour.INK: "#DADADA",
}
GROUP_COLOURS = (Colour.BLUE, Colour.ORANGE)
MEMBER_COLOURS = (Colour.SKY, Colour.PINK, Colour.YELLOW, Colour.TEAL, Colour.BROWN, Colour.LIME, Colour.INDIGO)
_SERIES_COLOURS = GROUP_COLOURS + MEMBER_COLOURS


def get_series_colour(index: int) -> Colour:
    """Return the colour of the group or generic series at `index`."""
    return _SERIES_COLOURS[index % len(_SERIES_COLOURS)]


def get_member_colour(index: int) -> Colour:
    """Return the colour at `index` of a numbered family, such as platforms. No built-in group or regime has it."""
    return MEMBER_COLOURS[index % len(MEMBER_COLOURS)]


def assign_mixture_colours(class_sets: Sequence[Sequence[tuple[str, Colour]]]) -> list[tuple[str, Colour]]:
    """Return a (name, colour) pair for each of `class_sets`, which are sets of (name, colour) classes.

    A set with one class keeps that class's colour. A larger set gets a colour that no class uses. The choice depends on
    its members, so it is the same in every map unless an earlier set of that map already uses the colour.
    """
    used_colours, mixture_classes = {colour for members in class_sets for _, colour in members}, []
    for members in class_sets:
        colour = members[0][1] if members else Colour.GREY
        if len(members) > 1:
            start = sum(2 ** list(Colour).index(class_colour) for _, class_colour in members)
            choices = [*(get_member_colour(start + offset) for offset in range(len(MEMBER_COLOURS))), *GROUP_COLOURS]
            colour = next((choice for choice in choices if choice not in used_colours), choices[0])
            used_colours.add(colour)
        mixture_classes.append((" + ".join(name for name, _ in members) or "none", colour))
    return mixture_classes


def blend_colour(colour: str, strength: float, background: str = "#FFFFFF") -> str:
    """Return a lighter or darker version of a colour, as #RRGGBB.

    Parameters
    ----------
    colour, background : str
        The base colour and the background, as #RRGGBB.
    strength : float
        0 gives the background and 1 the base colour. 2 gives black, or white on a dark background.
    """
    target = background if strength < 1 else "#FFFFFF" if is_dark(background) else "#000000"
    channels = zip(_parse_rgb(colour), _parse_rgb(target), strict=True)
    blended = bytes(round(start + abs(strength - 1) * (end - start)) for start, end in channels)
    return f"#{blended.hex().upper()}"


def build_colour_ramp(colour: str, count: int, background: str = "#FFFFFF") -> list[str]:
    """Return heat map shades of a colour, from the weakest to the strongest, in equal steps of luma.

    Parameters
    ----------
    colour, background : str
        The base colour and the background, as #RRGGBB.
    count : int
        The number of shades.
    """
    import numpy as np  # deferred: every command imports this module, and the fast ones do not need NumPy

    strengths = (0.12, 1.0, 1.45)
    contrast = [
        abs(_compute_luma(blend_colour(colour, strength, background)) - _compute_luma(background))
        for strength in strengths
    ]
    even_strengths = np.interp(np.linspace(contrast[0], contrast[-1], count), contrast, strengths)
    return [blend_colour(colour, strength, background) for strength in even_strengths]


def is_dark(colour: str) -> bool:
    """Return whether the luma of `colour`, given as #RRGGBB, is below the midpoint."""
    return _compute_luma(colour) < 128


def _compute_luma(colour: str) -> float:
    red, green, blue = _parse_rgb(colour)
    return 0.299 * red + 0.587 * green + 0.114 * blue  # luma, as in ITU-R BT.601


def _parse_rgb(colour: str) -> bytes:
    return bytes.fromhex(colour[1:])
