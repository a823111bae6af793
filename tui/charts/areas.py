"""Rendering of bars and heat maps with block characters."""

import numpy as np
from numpy.typing import NDArray

from socsim.array_types import FloatArray
from socsim.colours import Colour
from socsim.plotting.chart import Bars, Heatmap
from socsim.plotting.heatmaps import (
    assign_class_variants,
    compute_value_range,
    get_base_colour,
    get_value_grid,
    get_variant_strength,
)
from socsim.plotting.scale import compute_cell_edges, to_floats

from .canvas import Canvas
from .terminal_profile import FAINT_STRENGTH, HEATMAP_LEVELS, Ink, TerminalProfile

Fill = tuple[str, Ink]  # an area's glyph and ink
_SHADES = "·░▒▓█"
_EIGHTHS = np.array([ord(glyph) for glyph in " ▁▂▃▄▅▆▇█"])
_VARIANT_GLYPHS = {False: "█▒▓░", True: "·:'~"}  # for solid and for faint classes, where colours cannot be blended


def draw_bars(layer: Bars, canvas: Canvas) -> None:
    """Draw `layer` on `canvas`. An axis runs through the middle of its row, so a bar starts with a half block."""
    rows = canvas.shape[0]
    low, high, is_bottom_bar = _compute_bar_extents(layer, canvas)
    floor = np.arange(rows - 1, -1, -1)[:, None]
    below, above = np.clip(low - floor, 0, 1), np.clip(high - floor, 0, 1)  # the covered range of each cell
    ink_index = canvas.register_colour(layer.colour, layer.faint)
    texture = canvas.profile.get_texture(layer.colour, layer.faint)
    within = above > below
    is_base_cell = within & is_bottom_bar & (below == 0.5)
    if texture != "█" or canvas.profile.colours == "none":
        canvas.fill(within & (below < 0.5) & (above >= 0.5), ord(texture), ink_index)
        canvas.fill(is_base_cell, np.where(above >= 0.75, ord("▀"), ord("━")), ink_index)
        return
    eighths = np.round(above * 8).astype(np.intp)
    stacked = within & ~is_bottom_bar & (below > 1 / 16)
    # In a cell that two stacked bars share, the lower is the foreground and the upper the background.
    shared = stacked & (canvas.glyph >= _EIGHTHS[1]) & (canvas.glyph < _EIGHTHS[8])
    canvas.background[shared & (eighths > 5)] = ink_index
    is_base_cell |= stacked & (canvas.glyph == ord("━")) & (above >= 0.75)
    extends_down = within & is_bottom_bar & (below > 0.25) & ~is_base_cell
    body = within & (eighths > 0) & ~stacked & ~is_base_cell & ~extends_down
    behind = body & (eighths < 8) & (canvas.glyph == ord("█"))
    canvas.background[behind] = canvas.foreground[behind]
    canvas.fill(body, _EIGHTHS[eighths], ink_index)
    canvas.fill(is_base_cell | (extends_down & (below < 0.75)), np.where(above >= 0.75, ord("▀"), ord("━")), ink_index)


def _compute_bar_extents(layer: Bars, canvas: Canvas) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """Return each column's bar start and end, in rows from the bottom, and whether it is the bottom of its stack."""
    rows, columns = canvas.shape
    x, y, base = np.broadcast_arrays(*map(to_floats, (layer.x, layer.y, layer.base)))
    starts, centres, stops = canvas.to_dot_x([x - layer.width / 2, x, x + layer.width / 2]) / 2
    half = (stops - starts) / 2
    if len(x) > 1 and 0 < (pitch := float(np.diff(centres).min())) < 2 * half.max() + 1:
        # Gaps narrower than a cell would appear between some bars only, so make them uniform.
        is_integer_pitch = pitch > 2.9 and abs(pitch - round(pitch)) < 1e-3
        half = np.full_like(half, (pitch - is_integer_pitch) / 2)
    left, right = np.round(centres - half), np.round(centres + half)
    ends = np.clip([canvas.y.to_fraction(y), np.fmax(canvas.y.to_fraction(base), 0)], 0, 1) * (rows - 1) + 0.5
    lows, highs = np.sort(ends.round(6), axis=0)
    shown = np.flatnonzero((highs > lows) & (right >= 1) & (centres - half < columns))
    first = np.clip(left[shown], 1, columns - 1).astype(np.intp)
    widths = np.maximum(np.minimum(right[shown], columns).astype(np.intp) - first, 1)
    covered = np.arange(widths.sum()) + np.repeat(first - np.cumsum(widths) + widths, widths)
    low, high, is_bottom_bar = np.full(columns, float(rows)), np.zeros(columns), np.zeros(columns, np.bool_)
    np.minimum.at(low, covered, lows[shown].repeat(widths))
    np.maximum.at(high, covered, highs[shown].repeat(widths))
    np.logical_or.at(is_bottom_bar, covered, ((base == 0) | (lows == 0.5))[shown].repeat(widths))
    return low, high, is_bottom_bar


def draw_heatmap(layer: Heatmap, canvas: Canvas) -> None:
    """Draw `layer` on `canvas`. Each half of a cell shows the value at its centre."""
    rows, columns = canvas.shape
    values = get_value_grid(layer)
    if not values.size:
        return
    canvas.pinned[-1] = canvas.pinned[:, 0] = True  # the axes are outside a map, so lines must not cover them
    x_values = canvas.x.to_value(np.arange(1, columns) / (columns - 1))
    y_values = canvas.y.to_value(1 - (np.arange(2 * rows - 2) - 0.5) / (2 * rows - 2))
    row = np.searchsorted(compute_cell_edges(layer.y, canvas.y.axis.log), y_values) - 1
    column = np.searchsorted(compute_cell_edges(layer.x, canvas.x.axis.log), x_values) - 1
    halves = np.full((2 * rows, columns), np.nan)  # the axes' cells stay empty
    inside = ((row >= 0) & (row < values.shape[0]))[:, None] & (column >= 0) & (column < values.shape[1])
    halves[:-2, 1:] = np.where(inside, values.take(row, 0, mode="clip").take(column, 1, mode="clip"), np.nan)
    fills = build_fills(layer, canvas.profile)
    if not layer.classes:
        low, high = compute_value_range(layer) or (0, 1)
        with np.errstate(all="ignore"):
            fraction = np.where(np.isfinite(halves), (halves - low) / (high - low or 1), np.nan)
            halves = np.clip(fraction * len(fills), 0, len(fills) - 1)
    _paint_half_cells(np.where((halves >= 0) & (halves < len(fills)), halves, -1).astype(np.intp), fills, canvas)


def build_fills(layer: Heatmap, profile: TerminalProfile) -> list[Fill]:
    """Return a fill for each class or level of `layer`. A full block denotes a colour that can fill half a cell."""
    if not layer.classes:
        if profile.colours == "full":
            return [("█", Ink(get_base_colour(layer), level=level)) for level in range(HEATMAP_LEVELS)]
        return [(glyph, Ink(layer.colour, FAINT_STRENGTH if layer.faint else 1.0)) for glyph in _SHADES]
    colours = [colour for _, colour in layer.classes]
    pairs = list(zip(colours, assign_class_variants(layer), strict=True))
    if profile.supports_tints or (profile.colours == "full" and not layer.faint):
        return [("█", Ink(colour, get_variant_strength(variant, layer.faint))) for colour, variant in pairs]
    if profile.colours == "none":  # a variant uses the texture of a colour that is not in the map
        unused_colours = iter([colour for colour in Colour if colour not in colours])
        texture_colours = {pair: next(unused_colours, pair[0]) if pair[1] else pair[0] for pair in dict.fromkeys(pairs)}
        glyphs = [profile.get_texture(texture_colours[pair], layer.faint) for pair in pairs]
    else:
        glyphs = [_VARIANT_GLYPHS[layer.faint][variant] for _, variant in pairs]
    return [
        (glyph, Ink(colour, FAINT_STRENGTH if layer.faint else 1.0))
        for glyph, colour in zip(glyphs, colours, strict=True)
    ]


def _paint_half_cells(halves: NDArray[np.intp], fills: list[Fill], canvas: Canvas) -> None:
    """Fill each half cell by its index into `fills`, where −1 is empty. A texture fills the whole cell."""
    glyphs = np.array([*(ord(glyph) for glyph, _ in fills), 0])
    inks = np.array([*(canvas.register_ink(ink) for _, ink in fills), 0])
    upper, lower = halves[::2], halves[1::2]
    either = np.where(upper >= 0, upper, lower)
    canvas.fill(either >= 0, glyphs[either], inks[either])
    if canvas.profile.colours != "none":
        solid = np.append(glyphs[:-1] == ord("█"), True)
        split = (upper != lower) & solid[upper] & solid[lower]
        np.copyto(canvas.glyph, np.where(upper >= 0, ord("▀"), ord("▄")), casting="unsafe", where=split)
        np.copyto(canvas.background, inks[lower], where=(upper >= 0) & (lower >= 0) & solid[upper] & solid[lower])
