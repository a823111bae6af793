"""The header above a chart: its title, y axis label and legend."""

from collections.abc import Set

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from socsim.plotting.chart import Arrows, Band, Bars, Chart, Heatmap, Layer, Line, Points, Rule, sanitize_label
from socsim.plotting.heatmaps import compute_value_range
from socsim.plotting.scale import to_floats

from .areas import build_fills
from .layers import get_arrowhead_glyphs, get_marker_glyph, has_symbol
from .terminal_profile import TerminalProfile, build_style

Entry = tuple[list[Segment], str]  # the layer's glyphs and its label
_TITLE_STYLE = Style(bold=True)
_MAX_ROWS = 4


def truncate_text(text: str, width: int) -> str:
    """Truncate `text` to `width` cells, with an ellipsis if it is too long."""
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1).rstrip() + "…" if width > 0 else ""


def build_header(
    chart: Chart, width: int, height: int, profile: TerminalProfile, excluded_labels: Set[str]
) -> list[list[Segment]]:
    """Return the header in as few lines as possible, limited to about a fifth of `height`.

    The title is truncated before the legend.
    The legend omits the labels in `excluded_labels`, which are drawn at line ends.
    """
    title = sanitize_label(chart.title)
    label = sanitize_label(chart.y.label)
    entries = _build_entries(chart, profile, excluded_labels, full=True)
    max_rows = min(_MAX_ROWS, (height + 1) // 5) or int(height > 3)
    if _measure_entries(entries, 1) + (cell_len(title or label) + 1) * (max_rows < 3) > width:
        entries = _build_entries(chart, profile, excluded_labels, full=False)
    if label.casefold() in title.casefold():
        label = ""
    if not max_rows or not (title or label or entries):
        return []
    heading = [Segment(title, _TITLE_STYLE)] if title else []
    if label:
        heading.append(Segment(f"{'  ' if title else ''}↑ {label}"))
    used = Segment.get_line_length(heading)
    for gap in (2, 1):
        if used + _measure_entries(entries, gap) + bool(entries) <= width:
            return [_justify_line(heading, _render_entries(entries, gap, width), width)]
    if max_rows == 1 or not heading:
        # The first entry is not truncated
        available = width - _measure_entries(entries[:1], 1) - 2 * (len(entries) > 1)
        name = truncate_text(title or label, max(width - _measure_entries(entries, 1) - 1, min(width // 3, available)))
        rows = _wrap_entries(entries, [width - cell_len(name)] * max_rows)
        return [
            _justify_line([Segment(name, _TITLE_STYLE)], rows[0], width),
            *(_justify_line([], row, width) for row in rows[1:]),
        ]
    if title and label and used > width:
        label = truncate_text(f"↑ {label}", width)
        if cell_len(label) + _measure_entries(entries, 1) < width:
            return [
                [Segment(truncate_text(title, width), _TITLE_STYLE)],
                _justify_line([Segment(label)], _render_entries(entries, 1, width), width),
            ]
    if used > width:
        heading = [Segment(truncate_text(title or label, width), _TITLE_STYLE)]
    first, *rows = [[], *_wrap_entries(entries, [width] * (max_rows - 1))]
    if rows[-1][-1:] == [Segment("…")] and used + _measure_entries(entries[:1], 1) < width:  # use the title's line too
        first, *rows = _wrap_entries(entries, [width - used - 1, *[width] * (max_rows - 1)])
    return [_justify_line(heading, first, width), *(_justify_line([], row, width) for row in rows if row)]


def _justify_line(left: list[Segment], right: list[Segment], width: int) -> list[Segment]:
    return [*left, Segment(" " * (width - Segment.get_line_length(left + right))), *right]


def _measure_entries(entries: list[Entry], gap: int) -> int:
    return sum(2 * gap - 1 + Segment.get_line_length(sample) + cell_len(label) for sample, label in entries)


def _render_entries(entries: list[Entry], gap: int, width: int) -> list[Segment]:
    line = []
    for sample, label in entries:
        line += [Segment(" " * gap), *sample, Segment(" " * (gap - 1) + truncate_text(label, width - 3))]
    return line


def _wrap_entries(entries: list[Entry], widths: list[int]) -> list[list[Segment]]:
    """Wrap `entries` into rows of `widths`, ending with an ellipsis if they do not all fit."""
    wide_rows, narrow_rows = _split_rows(entries, widths, 2), _split_rows(entries, widths, 1)
    fits = wide_rows[-1][-1:] == entries[-1:] and len(wide_rows) == len(narrow_rows)
    gap = (
        2
        if fits and all(_measure_entries(row, 2) <= width for row, width in zip(wide_rows, widths, strict=False))
        else 1
    )
    return [
        _render_entries(row, gap, width)
        for row, width in zip(wide_rows if gap == 2 else narrow_rows, widths, strict=False)
    ]


def _split_rows(entries: list[Entry], widths: list[int], gap: int) -> list[list[Entry]]:
    max_rows = len(widths)
    rows: list[list[Entry]] = [[]]
    for index, entry in enumerate(entries):
        reserved = 2 * gap if len(rows) == max_rows and index + 1 < len(entries) else 0
        if not rows[-1] or _measure_entries([*rows[-1], entry], gap) + reserved <= widths[len(rows) - 1]:
            rows[-1].append(entry)
        elif len(rows) < max_rows:
            rows.append([entry])
        else:
            rows[-1].append(([], "…"))
            break
    return rows


def _build_entries(chart: Chart, profile: TerminalProfile, excluded_labels: Set[str], full: bool) -> list[Entry]:
    samples: dict[str, list[Segment]] = {}
    scales: list[Entry] = []
    for layer in chart.layers:
        if isinstance(layer, Heatmap) and layer.classes:
            if any(name for name, _ in layer.classes):
                for (name, _), (glyph, ink) in zip(layer.classes, build_fills(layer, profile), strict=True):
                    samples.setdefault(name, [Segment(_get_swatch(glyph, profile), build_style(profile, ink, None))])
        elif isinstance(layer, Heatmap):
            if value_range := compute_value_range(layer):
                unit = f" {sanitize_label(layer.label)}" * (
                    full or layer.label.casefold() not in chart.title.casefold()
                )
                scales.append(
                    ([*_build_colour_bar(layer, *value_range, profile, 12 if full else 5), Segment(unit.rstrip())], "")
                )
        elif layer.label and layer.label not in excluded_labels:
            samples.setdefault(
                layer.label, [Segment(_get_legend_glyph(layer, profile), profile.get_style(layer.colour))]
            )
    return scales + [
        (sample, sanitize_label(chart.format_label(label, full))) for label, sample in samples.items() if label
    ]


def _build_colour_bar(
    layer: Heatmap, low: float, high: float, profile: TerminalProfile, max_shades: int
) -> list[Segment]:
    """Return at most `max_shades` of a heat map's shades, between the labels of `low` and `high`."""
    fills = build_fills(layer, profile)
    count = min(len(fills), max_shades)
    shown = (fills[round(index * (len(fills) - 1) / (count - 1))] for index in range(count))
    digits = next((digits for digits in range(3, 10) if f"{low:.{digits}g}" != f"{high:.{digits}g}"), 3)
    shades = [Segment(glyph, build_style(profile, ink, None)) for glyph, ink in shown]
    return [Segment(f"{low:.{digits}g} "), *shades, Segment(f" {high:.{digits}g}")]


def _get_swatch(texture: str, profile: TerminalProfile) -> str:
    return "■" if texture == "█" and profile.colours != "none" else texture


def _get_legend_glyph(layer: Layer, profile: TerminalProfile) -> str:
    match layer:
        case Points():
            return get_marker_glyph(layer, profile)
        case Bars():
            return _get_swatch(profile.get_texture(layer.colour, layer.faint), profile)
        case Arrows():
            return "→"
        case Rule(axis="x"):
            return "┊"
        case Line(directed=True) if np.size(layer.x):
            stroke = "┈" if layer.dashed else profile.get_symbol(layer.colour) if profile.colours == "none" else "─"
            x, glyphs = to_floats(layer.x), get_arrowhead_glyphs(profile)
            return glyphs[len(glyphs) // 2] + stroke if x[-1] < x[0] else stroke + glyphs[0]
        case Rule() | Line(dashed=True):
            return "┈"
        case Line() | Band() if profile.colours == "none" and has_symbol(layer):
            return profile.get_symbol(layer.colour)
        case Line(faint=True):
            return "─"
    return "━"
