"""Terminal capabilities, and the mapping of palette colours to terminal styles."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from rich.color import Color
from rich.console import Console
from rich.style import Style

from socsim.colours import Colour, blend_colour, build_colour_ramp, is_dark

from ..encoding import can_encode

FAINT_STRENGTH = 0.55  # of faint lines
HEATMAP_LEVELS = 24  # more shades are indistinguishable, and each colour change adds an escape sequence
_DEFAULT_BACKGROUND = "#121212"  # used for blending if the terminal's background is unknown

# For each colour: its 16-colour name, since automatic conversion would merge several; then its symbol, solid texture
# and faint texture for terminals without colour.
_FALLBACKS = {
    Colour.BLUE: ("bright_blue", "▲", "█", "."),
    Colour.ORANGE: ("yellow", "▼", "▒", "'"),
    Colour.GREEN: ("green", "●", "/", "-"),
    Colour.RED: ("red", "■", "▓", ","),
    Colour.PURPLE: ("magenta", "♦", "░", ":"),
    Colour.SKY: ("bright_cyan", "△", "=", "`"),
    Colour.PINK: ("bright_magenta", "□", "\\", "~"),
    Colour.YELLOW: ("bright_yellow", "+", "+", '"'),
    Colour.TEAL: ("cyan", "▽", "|", ";"),
    Colour.BROWN: ("bright_red", "◇", "#", "^"),
    Colour.LIME: ("bright_green", "#", "%", "!"),
    Colour.INDIGO: ("blue", "%", "@", "°"),
    Colour.GREY: ("bright_black", "·", "·", "·"),
    Colour.INK: ("default", "x", "x", "_"),
}


class Ink(NamedTuple):
    """A palette colour with its strength or heat map level."""

    colour: Colour
    strength: float = 1.0  # the `strength` argument of `colours.blend_colour`
    level: int | None = None  # an index into a heat map's colour ramp, which replaces `strength`


@dataclass(frozen=True)
class TerminalProfile:
    """A terminal's colour depth, braille support and background colour."""

    colours: Literal["full", "16", "none"] = "full"
    braille: bool = True  # without it, lines are drawn in quarter blocks
    background: str | None = None  # as #RRGGBB; None if unknown

    @classmethod
    def from_console(cls, console: Console) -> "TerminalProfile":
        """Detect the capabilities of `console`. SOCSIM_BRAILLE=0 disables braille, for fonts that lack it."""
        braille = os.environ.get("SOCSIM_BRAILLE", "0" if os.environ.get("TERM") == "linux" else "1") != "0"
        braille = braille and can_encode("⣿", console.encoding)
        if console.no_color or console.color_system is None:
            return cls("none", braille)
        return cls("full" if console.color_system in ("256", "truecolor") else "16", braille)

    @property
    def supports_tints(self) -> bool:
        """Whether faint colours can be blended with the background."""
        return self.colours == "full" and self.background is not None

    def get_symbol(self, colour: Colour) -> str:
        """Return the symbol of the series in `colour`, for its legend entry and, without colour, its line."""
        return _FALLBACKS[colour][1] if self.colours == "none" else "●"

    def get_texture(self, colour: Colour, faint: bool = False) -> str:
        """Return the glyph that fills a solid or `faint` area of `colour`."""
        if self.colours == "none":
            return _FALLBACKS[colour][3 if faint else 2]
        return "·" if faint and not self.supports_tints else "█"

    def get_style(self, colour: Colour, faint: bool = False) -> Style:
        """Return the text style for `colour`, at full or `faint` strength."""
        return build_style(self, Ink(colour, FAINT_STRENGTH if faint else 1.0), None)


@cache
def build_style(profile: TerminalProfile, foreground_ink: Ink | None, background_ink: Ink | None) -> Style:
    """Return the text style for `foreground_ink` on `background_ink`, within the capabilities of `profile`."""
    dim = (
        foreground_ink is not None
        and foreground_ink.strength == FAINT_STRENGTH
        and not (profile.supports_tints and foreground_ink.colour is not Colour.INK)
    )
    colour = _resolve_colour(profile, Ink(foreground_ink.colour) if foreground_ink and dim else foreground_ink)
    background = _resolve_colour(profile, background_ink)
    # Contrast with any shade of a map
    if foreground_ink and foreground_ink.colour is Colour.INK and background and background.triplet:
        colour = Color.parse(Colour.INK.on_black if is_dark(background.triplet.hex) else Colour.INK.on_white)
    return Style(color=colour, bgcolor=background, dim=dim or None)


@cache
def _resolve_colour(profile: TerminalProfile, ink: Ink | None) -> Color | None:
    if ink is None or ink.colour is Colour.INK or profile.colours == "none":
        return None
    if profile.colours == "16":
        return Color.parse(_FALLBACKS[ink.colour][0])
    if profile.background is None:  # the mean of the two variants is visible on both backgrounds
        base_colour = blend_colour(ink.colour.on_white, 0.5, ink.colour.on_black)
    else:
        base_colour = ink.colour.on_black if is_dark(profile.background) else ink.colour.on_white
    background = profile.background or _DEFAULT_BACKGROUND
    return Color.parse(
        blend_colour(base_colour, ink.strength, background)
        if ink.level is None
        else _get_cached_ramp(base_colour, background)[ink.level]
    )


@cache
def _get_cached_ramp(colour: str, background: str) -> list[str]:
    return build_colour_ramp(colour, HEATMAP_LEVELS, background)
