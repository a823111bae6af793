"""Rendering of each layer type on the canvas."""

from functools import singledispatch

import numpy as np

from socsim.array_types import FloatArray
from socsim.colours import Colour
from socsim.plotting.annotations import compute_arrowheads
from socsim.plotting.chart import Arrows, Band, Bars, Heatmap, Layer, Line, Marks, Points, Rule
from socsim.plotting.downsampling import compute_envelope
from socsim.plotting.scale import to_floats

from . import strokes
from .areas import draw_bars, draw_heatmap
from .canvas import Canvas, Depth, Mask
from .terminal_profile import Ink, TerminalProfile

MARKERS = {"dot": "•", "disc": "●", "ring": "○", "cross": "×", "diamond": "◆", "star": "*"}
_ARROWS = "→↗↑↖←↙↓↘"
_NEIGHBOURS = np.ones(3, np.bool_)
_BAND_STRENGTH = 0.25  # of an interval's tint
_MIN_BAND_COVERAGE = 0.3  # the fraction of a cell's height that an interval must cover to shade it
_SYMBOL_GAP = 9  # cells between the symbols that identify lines without colour; doubled on a wide chart


@singledispatch
def draw_layer(layer: Layer, canvas: Canvas) -> None:
    """Draw `layer` on `canvas`, dispatching on the layer's type."""
    raise TypeError(f"{type(layer).__name__} is not a kind of layer")


draw_layer.register(Bars, draw_bars)
draw_layer.register(Heatmap, draw_heatmap)


@draw_layer.register
def _draw_line(layer: Line, canvas: Canvas) -> None:
    if not np.size(layer.x):
        return
    x, y = compute_envelope(to_floats(layer.x), to_floats(layer.y), canvas.x, 2 * canvas.shape[1] - 1)
    dot_x, dot_y = canvas.to_dot_x(x), canvas.to_dot_y(y)
    bits = (strokes.draw_dashed_line if layer.dashed else strokes.draw_solid_line)(dot_x, dot_y, canvas.shape)
    if not canvas.x.axis.hidden:  # keep the y axis visible, unless the line runs along it
        bits[:, 0] *= ~np.correlate(bits[:, 1:3].any(axis=1), _NEIGHBOURS, "full")[1:-1]
    depth = Depth.DIRECTED if layer.directed else Depth.DASHED if layer.dashed else Depth.SOLID
    canvas.add_dots(bits, layer.colour, Depth.FAINT if layer.faint else depth)
    if canvas.profile.colours == "none" and layer.label and has_symbol(layer):
        spacing_factor = 1 + (canvas.shape[1] > 70)
        phase = 2 * list(Colour).index(layer.colour) % _SYMBOL_GAP + 1
        columns = np.arange(phase * spacing_factor, canvas.shape[1], _SYMBOL_GAP * spacing_factor)
        columns = columns[bits[:, columns].any(axis=0)]
        canvas.draw_glyph(
            ((bits[:, columns] > 0).argmax(axis=0), columns), canvas.profile.get_symbol(layer.colour), layer.colour
        )
    if layer.directed:
        _draw_arrow_glyphs(
            np.array(compute_arrowheads(dot_x, dot_y)), get_arrowhead_glyphs(canvas.profile), canvas, layer, layer.faint
        )


def get_arrowhead_glyphs(profile: TerminalProfile) -> str:
    """Return the arrowhead glyphs, anticlockwise from the right. Without colour, triangles are series symbols."""
    return _ARROWS if profile.colours == "none" else "►▲◄▼"


def has_symbol(layer: Line | Band) -> bool:
    """Return whether `layer` is identified by a symbol on a terminal without colour."""
    return not (layer.faint or layer.colour is Colour.INK or (isinstance(layer, Line) and layer.dashed))


@draw_layer.register
def _draw_points(layer: Points, canvas: Canvas) -> None:
    if not np.size(layer.x):
        return
    bits = strokes.draw_dots(canvas.to_dot_x(layer.x), canvas.to_dot_y(layer.y), canvas.shape)
    large = canvas.sparse or (canvas.profile.colours == "none" and layer.label)
    if layer.is_annotation:
        canvas.draw_glyph(
            marks := _separate_markers(bits > 0, canvas),
            get_marker_glyph(layer, canvas.profile),
            layer.colour,
            layer.faint,
        )
        if canvas.profile.colours == "16":  # the 16 colours' brightness is unknown, so the background could hide it
            canvas.background[marks] = 0
    elif layer.marker != "dot" or (large and not layer.faint):
        canvas.draw_glyph(bits > 0, get_marker_glyph(layer, canvas.profile), layer.colour, layer.faint)
    else:
        canvas.add_dots(bits, layer.colour, Depth.FAINT if layer.faint else Depth.POINTS)


def _separate_markers(marks: Mask, canvas: Canvas) -> Mask:
    """Return `marks` without horizontally adjacent markers, so that the layer behind stays visible.

    Without colour, a marker that would cover a series symbol moves to the adjacent cell.
    """
    retained = marks.copy()
    if canvas.profile.colours == "none":
        overlapping = marks & canvas.pinned
        retained &= ~overlapping
        retained[:, 1:] |= overlapping[:, :-1]
        retained[:, -2] |= overlapping[:, -1]
        retained &= ~canvas.pinned
    for column in np.flatnonzero((retained[:, 1:] & retained[:, :-1]).any(axis=0)) + 1:
        retained[:, column] &= ~retained[:, column - 1]
    return retained


def get_marker_glyph(layer: Points, profile: TerminalProfile) -> str:
    """Return the glyph for the points of `layer` on a terminal with the capabilities `profile`."""
    if layer.marker == "disc":
        return get_disc_glyph(layer.colour, profile)
    return (
        profile.get_symbol(layer.colour)
        if layer.marker == "dot" and profile.colours == "none"
        else MARKERS[layer.marker]
    )


def get_disc_glyph(colour: Colour, profile: TerminalProfile) -> str:
    """Return the glyph for a disc of `colour`. If `profile` has no colour, each colour has a distinct shape.

    Grey does not use its usual symbol, a dot, which would be invisible among the basins' textures.
    """
    if profile.colours != "none" or colour is Colour.INK:
        return MARKERS["disc"]
    return "Ø" if colour is Colour.GREY else profile.get_symbol(colour)


@draw_layer.register
def _draw_band(layer: Band, canvas: Canvas) -> None:
    x, y, low, high = np.broadcast_arrays(*map(to_floats, (layer.x, layer.y, layer.low, layer.high)))
    if layer.joined and len(x) > 1:
        _fill_interval(x, low, high, layer.colour, canvas)
        draw_layer(Line(x, y, label=layer.label, colour=layer.colour, faint=layer.faint), canvas)
        return
    whiskers = np.stack([low, high, np.full_like(x, np.nan)], axis=1).ravel()
    bits = strokes.draw_solid_line(canvas.to_dot_x(x.repeat(3)), canvas.to_dot_y(whiskers), canvas.shape)
    canvas.add_dots(bits, layer.colour, Depth.SOLID)
    centres = strokes.draw_dots(canvas.to_dot_x(x), canvas.to_dot_y(y), canvas.shape) > 0
    canvas.draw_glyph(centres, canvas.profile.get_symbol(layer.colour), layer.colour)


def _fill_interval(x: FloatArray, low: FloatArray, high: FloatArray, colour: Colour, canvas: Canvas) -> None:
    """Shade the cells between `low` and `high`, behind all lines. NaN is a gap."""
    rows, columns = canvas.shape
    order = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    if not len(order):
        return
    centres, dot_x = 2.0 * np.arange(columns) + 1, canvas.to_dot_x(x[order])
    top, bottom = (
        np.interp(centres, dot_x, canvas.to_dot_y(edge[order]) / 4, left=np.nan, right=np.nan) for edge in (high, low)
    )
    row_tops = np.arange(rows)[:, None]
    covered = np.minimum(bottom, row_tops + 1) - np.maximum(top, row_tops) >= _MIN_BAND_COVERAGE
    covered[:, 0] = False  # the y axis
    if canvas.profile.supports_tints:
        canvas.background[covered] = canvas.register_ink(Ink(colour, _BAND_STRENGTH))
    else:
        canvas.draw_glyph(covered & (canvas.glyph == ord(" ")), "░", colour, faint=True)


@draw_layer.register
def _draw_rule(layer: Rule, canvas: Canvas) -> None:
    """Draw a reference line, behind the data."""
    rows, columns = canvas.shape
    if layer.axis == "y" and canvas.profile.braille:  # dots have a resolution of a quarter of a row
        positions = np.arange(2.5, 2 * columns, 2)
        bits = strokes.draw_dots(
            positions, np.broadcast_to(canvas.to_dot_y(layer.position), positions.shape), canvas.shape
        )
        canvas.add_dots(bits, layer.colour, Depth.FAINT if layer.colour is Colour.GREY else Depth.DASHED)
    elif layer.axis == "y" and 0 <= (row := canvas.to_dot_y(layer.position)[0] // 4) < rows:
        canvas.draw_glyph((int(row), np.flatnonzero(~canvas.pinned[int(row), 1:]) + 1), "┈", layer.colour, pin=False)
    elif layer.axis == "x" and 0 <= (column := canvas.to_dot_x(layer.position)[0] // 2) < columns:
        canvas.draw_glyph((np.flatnonzero(~canvas.pinned[:-1, int(column)]), int(column)), "┊", layer.colour, pin=False)


@draw_layer.register
def _draw_arrows(layer: Arrows, canvas: Canvas) -> None:
    x, y, dx, dy = (
        part.ravel() for part in np.broadcast_arrays(*map(to_floats, (layer.x, layer.y, layer.dx, layer.dy)))
    )
    rows, columns = canvas.shape
    with np.errstate(all="ignore"):
        screen_dx = dx * 2 * columns / (canvas.x.high - canvas.x.low)
        screen_dy = dy * 4 * rows / (canvas.y.high - canvas.y.low)
    dot_x, dot_y = canvas.to_dot_x(x), canvas.to_dot_y(y)
    selected = _select_lattice_lines(dot_x, 8) & _select_lattice_lines(dot_y, 8)
    faint = layer.faint and not canvas.profile.supports_tints  # a tint would be invisible on a tinted basin
    _draw_arrow_glyphs(np.array([dot_x, dot_y, screen_dx, -screen_dy])[:, selected], _ARROWS, canvas, layer, faint)


def _draw_arrow_glyphs(arrows: FloatArray, glyphs: str, canvas: Canvas, layer: Marks, faint: bool) -> None:
    """Draw arrow glyphs. The rows of `arrows` are x, y, dx and dy, in dot coordinates."""
    (rows, columns), (dot_x, dot_y, dx, dy) = canvas.shape, arrows
    heading = np.round(np.arctan2(-dy, dx) * len(glyphs) / (2 * np.pi)) % len(glyphs)
    visible = (dot_x >= 2) & (dot_x < 2 * columns) & (dot_y >= 0) & (dot_y < 4 * rows)
    visible &= ((dx != 0) | (dy != 0)) & (heading >= 0)
    cells = (dot_y[visible] // 4).astype(np.intp), (dot_x[visible] // 2).astype(np.intp)
    canvas.draw_glyph(cells, " ", layer.colour, faint, pin=not layer.faint)
    canvas.glyph[cells] = np.array([ord(glyph) for glyph in glyphs])[heading[visible].astype(np.intp)]


def _select_lattice_lines(positions: FloatArray, min_spacing: int) -> Mask:
    """Return a mask of every k-th lattice line in `positions`, so that they are about `min_spacing` dots apart."""
    lines, line_indices = np.unique(np.nan_to_num(positions), return_inverse=True)
    gap = float(np.median(np.diff(lines))) if len(lines) > 1 else min_spacing
    stride = int(np.ceil(min_spacing / max(gap, 0.5) - 0.25)) or 1
    return np.asarray(line_indices % stride == (len(lines) - 1) % stride // 2)
