"""Rendering of each layer type with matplotlib."""

from functools import singledispatch
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from ..array_types import FloatArray
from ..colours import Colour, blend_colour, build_colour_ramp
from .annotations import compute_arrowheads, is_non_decreasing
from .chart import Arrows, Band, Bars, Heatmap, Layer, Line, Links, Marks, Nodes, Points, Rule, sanitize_label
from .downsampling import compute_envelope, downsample_path, downsample_points
from .heatmaps import assign_class_variants, compute_value_range, get_base_colour, get_variant_strength
from .scale import MAX_MAGNITUDE, Scale, compute_cell_edges, to_floats

LegendEntries = list[tuple[str, Artist]]  # (label, handle) pairs
_MAX_VECTOR_POINTS = 5000  # a layer with more points is downsampled, and rasterised in a PDF or SVG
_MAX_PATH_POINTS = 50_000  # a non-monotonic line with more points has its covered segments removed
_ENVELOPE_BINS = 1000  # per chart width, so that each bin is narrower than a line
_MAX_UNIT_POINTS = 9  # the largest size of one data unit of `Nodes`, so that a few agents get no giant markers
_MAX_VECTOR_LINKS = 1000  # more are drawn as an image
_MARKERS: dict[str, dict[str, Any]] = {
    "dot": {"marker": "o", "markeredgewidth": 0},
    "disc": {"marker": "o", "markeredgecolor": "white", "markeredgewidth": 0.6, "markersize": 7},
    "ring": {"marker": "o", "markerfacecolor": "white", "markeredgewidth": 1.1, "markersize": 5.5},
    "cross": {"marker": "x", "markeredgewidth": 1.4, "markersize": 5.5},
    "star": {"marker": "*", "markeredgewidth": 0, "markersize": 9},
    "diamond": {"marker": "D", "markeredgecolor": "white", "markeredgewidth": 0.5, "markersize": 5.5},
}


@singledispatch
def add_layer(layer: Layer, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    """Draw `layer` in `axes` at z-order `zorder`, and return its legend entries. `x` is the x axis's scale."""
    raise TypeError(f"{type(layer).__name__} is not a kind of layer")


def _to_finite_arrays(*arrays: ArrayLike) -> list[FloatArray]:
    return [
        np.where(np.abs(part) <= MAX_MAGNITUDE, part, np.nan).ravel()
        for part in np.broadcast_arrays(*map(to_floats, arrays))
    ]


def _to_axes_coordinates(axes: Axes, x_values: FloatArray, y_values: FloatArray) -> FloatArray:
    return (axes.transScale + axes.transLimits).transform(np.column_stack([x_values, y_values]))


def _build_style(layer: Marks, zorder: float) -> dict[str, Any]:
    return {"color": layer.colour.on_white, "alpha": 0.35 if layer.faint else 1, "zorder": zorder}


@add_layer.register
def _add_line(layer: Line, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    x_values, y_values = _to_finite_arrays(*compute_envelope(to_floats(layer.x), to_floats(layer.y), x, _ENVELOPE_BINS))
    dashes: Any = (0, (3, 2)) if layer.dashed else "-"
    # A long line with sorted x is a noisy time series, which is drawn thinner.
    width = 0.6 if layer.faint else 0.8 if np.size(layer.x) > 900 and is_non_decreasing(x_values) else 1.2
    if len(x_values) > _MAX_PATH_POINTS and not (layer.dashed or layer.faint):
        indices = downsample_path(_to_axes_coordinates(axes, x_values, y_values))
        x_values, y_values = (np.where(indices < 0, np.nan, part[indices]) for part in (x_values, y_values))
    (line,) = axes.plot(x_values, y_values, linestyle=dashes, linewidth=width, **_build_style(layer, zorder))
    if not (layer.directed and len(x_values)):
        return [(layer.label, line)]
    arrow_style = {"arrowstyle": "-|>", "mutation_scale": 14, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
    for *position, dx, dy in np.column_stack(compute_arrowheads(*_to_axes_coordinates(axes, x_values, y_values).T)):
        if 0 <= min(position) <= max(position) <= 1:
            step = np.array([dx, dy]) * 0.01 / np.hypot(dx, dy)
            tail, tip = (axes.transScale + axes.transLimits).inverted().transform([position - step, position + step])
            axes.annotate(
                "", tip, tail, arrowprops=arrow_style | _build_style(layer, zorder), zorder=zorder
            ).set_in_layout(False)
    marker = "<" if x_values[-1] < x_values[0] else ">"
    return [(layer.label, Line2D([], [], marker=marker, markersize=4, linestyle=dashes, **_build_style(layer, zorder)))]


@add_layer.register
def _add_points(layer: Points, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    x_values, y_values = _to_finite_arrays(layer.x, layer.y)
    style = {"linestyle": "", "markersize": 4.5, **_build_style(layer, zorder), **_MARKERS[layer.marker]}
    legend_handle = Line2D([], [], **style)
    if layer.marker == "dot":
        style.update(markersize=3.2 if len(x_values) < 1500 else 2.2, alpha=style["alpha"] * 0.7)
    if layer.is_annotation and layer.colour is Colour.INK:  # outline, for contrast with a map's darkest shade
        style.update(path_effects=[withStroke(linewidth=2.6, foreground="white")])
    if is_dense := len(x_values) > _MAX_VECTOR_POINTS:
        # Enough overlap to be opaque
        indices = downsample_points(
            _to_axes_coordinates(axes, x_values, y_values), max_per_cell=16 if layer.faint else 4
        )
        x_values, y_values = x_values[indices], y_values[indices]
    axes.plot(x_values, y_values, rasterized=is_dense, **style)
    return [(layer.label, legend_handle)]


@add_layer.register
def _add_nodes(layer: Nodes, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    # The axes' size is final only after the layout pass, which enlarges them, so this is a lower bound.
    unit_pixels = np.abs(np.divide(axes.bbox.size, axes.viewLim.size)).min()
    unit_points = min(unit_pixels * 72 / axes.figure.dpi, _MAX_UNIT_POINTS)
    sizes, colour = unit_points * to_floats(layer.diameters), layer.colour.on_white
    typical_size = np.median(sizes) if len(sizes) else 0  # a line width for each marker is slow
    symbol = _MARKERS[layer.marker]["marker"]
    style: dict[str, Any] = {
        "s": sizes**2,
        "facecolors": colour,
        "edgecolors": "white",
        "linewidths": typical_size / 12,
    }
    if layer.marker == "ring":
        style = {"s": (0.8 * sizes) ** 2, "facecolors": "white", "edgecolors": colour, "linewidths": typical_size / 6}
    elif layer.marker == "cross":
        style = {"s": (0.8 * sizes) ** 2, "facecolors": colour, "linewidths": typical_size / 5}
    elif layer.marker == "star":
        style |= {"s": (2.5 * sizes) ** 2, "edgecolors": Colour.INK.on_white}
    if len(sizes):
        axes.scatter(layer.x, layer.y, marker=symbol, zorder=zorder, clip_on=False, **style).set_in_layout(False)
    return [(layer.label, Line2D([], [], linestyle="", color=colour, **_MARKERS[layer.marker]))]


@add_layer.register
def _add_links(layer: Links, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    ends = np.stack([to_floats(layer.x), to_floats(layer.y)], axis=-1).reshape(-1, 2, 2)
    if len(ends) > _MAX_VECTOR_LINKS:
        from .link_raster import LinkRaster  # numba is slow to import

        axes.add_artist(LinkRaster(axes, ends, layer.colour.on_white)).set_zorder(zorder)
    else:
        axes.add_collection(LineCollection(list(ends), linewidths=0.6, **_build_style(layer, zorder)), autolim=False)
    return []


@add_layer.register
def _add_band(layer: Band, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    x_values, y, low, high = _to_finite_arrays(layer.x, layer.y, layer.low, layer.high)
    if layer.joined and len(x_values) > 1:
        axes.fill_between(x_values, low, high, color=layer.colour.on_white, alpha=0.2, linewidth=0, zorder=zorder)
        return [(layer.label, axes.plot(x_values, y, linewidth=1.2, **_build_style(layer, zorder))[0])]
    axes.vlines(x_values, low, high, linewidth=1.1, **_build_style(layer, zorder))
    return [(layer.label, axes.plot(x_values, y, "o", markersize=4, **_build_style(layer, zorder))[0])]


@add_layer.register
def _add_rule(layer: Rule, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    draw_rule = axes.axvline if layer.axis == "x" else axes.axhline
    (position,) = _to_finite_arrays(layer.position)
    line = draw_rule(position[0], color=layer.colour.on_white, linestyle=(0, (1, 2)), linewidth=1.1, zorder=zorder)
    return [(layer.label, line)]


@add_layer.register
def _add_arrows(layer: Arrows, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    x_values, y, dx, dy = _to_finite_arrays(layer.x, layer.y, layer.dx, layer.dy)
    with np.errstate(all="ignore"):
        length = 28 * np.hypot(dx / np.ptp(axes.get_xlim()), dy / np.ptp(axes.get_ylim()))
    drawable = (length > 0) & np.isfinite(length + x_values + y)
    if drawable.any():
        vectors = dx[drawable] / length[drawable], dy[drawable] / length[drawable]
        style: dict[str, Any] = {
            "angles": "xy",
            "scale_units": "xy",
            "scale": 1,
            "pivot": "mid",
            "width": 0.003,
            "headwidth": 4,
        }
        axes.quiver(x_values[drawable], y[drawable], *vectors, **style, **_build_style(layer, zorder))
    return [(layer.label, Line2D([], [], marker=">", markersize=3, linewidth=0.7, **_build_style(layer, zorder)))]


@add_layer.register
def _add_bars(layer: Bars, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    x_values, y, base = _to_finite_arrays(layer.x, layer.y, layer.base)
    # Draw all bars as one polygon: one patch per bar takes seconds on a long histogram.
    sides = np.stack(
        [x_values - layer.width / 2, x_values + layer.width / 2, np.full_like(x_values, np.nan)], axis=1
    ).ravel()
    axes.fill_between(sides, base.repeat(3), y.repeat(3), linewidth=0, **_build_style(layer, zorder))
    return [(layer.label, Patch(linewidth=0, **_build_style(layer, zorder)))]


@add_layer.register
def _add_heatmap(layer: Heatmap, axes: Axes, x: Scale, zorder: float) -> LegendEntries:
    values = _to_finite_arrays(layer.values)[0].reshape(np.size(layer.y), np.size(layer.x))
    if not values.size:
        return []
    grid = compute_cell_edges(layer.x, x.axis.log), compute_cell_edges(layer.y, axes.get_yscale() == "log")
    style: dict[str, Any] = {"rasterized": True, "zorder": zorder}
    if not layer.classes:
        shades = ListedColormap(build_colour_ramp(get_base_colour(layer).on_white, 128))
        low, high = compute_value_range(layer) or (0, 1)
        mesh = axes.pcolormesh(
            *grid, values, cmap=shades, vmin=low, vmax=high, alpha=0.22 if layer.faint else 1, **style
        )
        colour_bar = axes.figure.colorbar(mesh, ax=axes, label=sanitize_label(layer.label))
        colour_bar.ax.tick_params(labelsize=matplotlib.rcParams["ytick.labelsize"])
        return []
    strengths = (get_variant_strength(variant, layer.faint) for variant in assign_class_variants(layer))
    colours = [blend_colour(colour.on_white, next(strengths)) for _, colour in layer.classes]
    class_indices = np.where((values >= 0) & (values < len(colours)), values, np.nan)
    axes.pcolormesh(*grid, class_indices, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(colours) - 0.5, **style)
    return [(name, Patch(color=colour)) for (name, _), colour in zip(layer.classes, colours, strict=True)]
