"""A cell buffer for a chart's axes and plot area, with the rules for overlapping layers."""

from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.segment import Segment

from socsim.array_types import FloatArray
from socsim.colours import Colour
from socsim.plotting.scale import Scale

from .strokes import BRAILLE, Bits
from .terminal_profile import FAINT_STRENGTH, Ink, TerminalProfile, build_style

Mask = NDArray[np.bool_]
CellSelection = Mask | tuple[int | slice | NDArray[np.intp], int | slice | NDArray[np.intp]]
_QUARTERS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
_BLOCKS = np.array(
    [ord(_QUARTERS[sum(1 << i for i, part in enumerate((3, 24, 68, 160)) if bits & part)]) for bits in range(256)]
)
_CENTRE_OFFSET = 1e-6  # a cell's centre lies between two dots, so this makes the rounding deterministic
_MAX_COLOUR_CHANGES = 12  # along overlapping lines; each change adds an escape sequence to the output


class Depth(IntEnum):
    """The z-order of dots. In a cell with dots of several colours, the highest is shown."""

    FAINT = 1
    DASHED = 2
    SOLID = 3
    DIRECTED = 4
    POINTS = 5


def _clamp_fractions(fractions: FloatArray) -> FloatArray:
    return np.minimum(np.maximum(fractions, -1e9), 1e9)  # np.clip is several times slower on short arrays


class Canvas:
    """A grid of glyphs and colours. The scales' limits map to the centres of the outermost cells."""

    def __init__(self, rows: int, columns: int, margin: int, x: Scale, y: Scale, profile: TerminalProfile) -> None:
        self.sparse = False  # whether there are so few points that they need larger markers to be visible
        self.shape, self.x, self.y, self.profile = (rows, columns), x, y, profile
        self.width = columns + margin  # the right margin holds only text
        self.glyph = np.full(self.shape, ord(" "), np.uint32)
        self.foreground = np.zeros(self.shape, np.intp)
        self.background = np.zeros(self.shape, np.intp)
        self.pinned = np.zeros(self.shape, np.bool_)  # cells whose glyphs are drawn in front of dots
        self._inks: dict[Ink | None, int] = {None: 0}
        self._dots: dict[int, tuple[Bits, Bits]] = {}  # by ink index: dot patterns and depths
        self._texts: list[tuple[int, int, str, int]] = []

    def to_dot_x(self, x: ArrayLike) -> FloatArray:
        """Convert the data values `x` to dot coordinates from the left."""
        return _clamp_fractions(self.x.to_fraction(x)) * (2 * self.shape[1] - 2) + (1 + _CENTRE_OFFSET)

    def to_dot_y(self, y: ArrayLike) -> FloatArray:
        """Convert the data values `y` to dot coordinates from the top."""
        return (1 - _clamp_fractions(self.y.to_fraction(y))) * (4 * self.shape[0] - 4) + (2 + _CENTRE_OFFSET)

    def register_ink(self, ink: Ink) -> int:
        """Return the index of `ink` for the colour arrays, adding it if it is new. Index 0 is no colour."""
        return self._inks.setdefault(ink, len(self._inks))

    def register_colour(self, colour: Colour, faint: bool = False) -> int:
        """Return the ink index of `colour`, at full or `faint` strength."""
        return self.register_ink(Ink(colour, FAINT_STRENGTH if faint else 1.0))

    def add_dots(self, bits: Bits, colour: Colour, depth: Depth) -> None:
        """Add the dots `bits`, which are drawn in front of areas and behind pinned glyphs."""
        ink, dot_depths = self.register_colour(colour, depth is Depth.FAINT), np.minimum(bits, 1) * np.uint8(depth)
        previous = self._dots.get(ink)
        self._dots[ink] = (previous[0] | bits, np.maximum(previous[1], dot_depths)) if previous else (bits, dot_depths)

    def draw_glyph(
        self, where: CellSelection, glyph: str, colour: Colour, faint: bool = False, pin: bool = True
    ) -> None:
        """Set the cells `where` to `glyph`. With `pin`, dots do not cover it unless it is `faint`."""
        self._preserve_background(where)
        self.glyph[where] = ord(glyph)
        self.foreground[where] = self.register_colour(colour, faint)
        self.pinned[where] = pin and not faint

    def fill(self, where: Mask, glyphs: ArrayLike, foreground: ArrayLike) -> None:
        """Set the glyph codes and foreground ink indices of the cells in the mask `where`."""
        np.copyto(self.glyph, glyphs, casting="unsafe", where=where)
        np.copyto(self.foreground, foreground, where=where)

    def write(self, row: int, column: int, text: str, colour: Colour) -> None:
        """Add `text` in front of all layers. Each of its characters must be one cell wide."""
        self._texts.append((row, column, text, self.register_colour(colour)))

    def _preserve_background(self, where: CellSelection) -> None:
        """Move the colour of full blocks in `where` to the background, before a glyph replaces them."""
        solid = self.glyph[where] == ord("█")
        self.background[where] = np.where(solid, self.foreground[where], self.background[where])

    def _compose_dots(self) -> None:
        """Convert the dots to glyphs. A cell shows one colour's dots, and colours of equal depth alternate."""
        bits, depths = (np.array(part) for part in zip(*self._dots.values(), strict=True))
        front = depths.max(axis=0)
        rows, columns = np.nonzero((front > 0) & ~self.pinned)
        candidate_counts = np.cumsum(depths[:, rows, columns] == front[rows, columns], axis=0)
        phase = np.where(
            front[rows, columns] == Depth.POINTS, columns, columns // max(self.shape[1] // _MAX_COLOUR_CHANGES, 2)
        )
        owner = (candidate_counts > (phase + rows) % candidate_counts[-1]).argmax(axis=0)
        shown = bits[owner, rows, columns].astype(np.uint32)
        self._preserve_background((rows, columns))
        self.glyph[rows, columns] = BRAILLE + shown if self.profile.braille else _BLOCKS[shown]
        self.foreground[rows, columns] = np.array(list(self._dots))[owner]

    def render_lines(self) -> list[list[Segment]]:
        """Return the rows as styled segments, including the right margin."""
        if self._dots:
            self._compose_dots()
        inks, width = list(self._inks), self.width
        glyphs, style_keys = np.full((self.shape[0], width), ord(" "), "<u4"), np.zeros((self.shape[0], width), np.intp)
        glyphs[:, : self.shape[1]] = self.glyph
        style_keys[:, : self.shape[1]] = self.foreground * len(inks) + self.background
        for row, column, label, ink in self._texts:
            cells = row, slice(column, column + len(label))
            glyphs[cells], style_keys[cells] = [ord(character) for character in label], ink * len(inks)
        text = glyphs.tobytes().decode("utf-32-le")
        starts = np.flatnonzero(np.diff(style_keys, prepend=-1))
        used = style_keys.take(starts).tolist()
        styles = {
            style_key: build_style(self.profile, inks[style_key // len(inks)], inks[style_key % len(inks)])
            for style_key in {*used}
            if style_key
        }
        lines: list[list[Segment]] = [[] for _ in glyphs]
        for (start, stop), style_key in zip(pairwise([*starts.tolist(), len(text)]), used, strict=True):
            lines[start // width].append(Segment(text[start:stop], styles.get(style_key)))
        return lines
