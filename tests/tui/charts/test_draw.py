import io
import re
from dataclasses import replace

import numpy as np
import pytest
from chart_strategies import CHART
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console

from socsim.colours import Colour, get_series_colour
from socsim.plotting.chart import Arrows, Axis, Band, Bars, Chart, Figure, Heatmap, Line, Points, Rule
from socsim.tui.charts import Drawing, TerminalProfile, compute_shared_margins, draw_chart, print_charts, strokes

pytestmark = pytest.mark.filterwarnings("error")
UNIT = Axis("", (0, 1))
PROFILE = st.builds(
    TerminalProfile, st.sampled_from(["full", "16", "none"]), st.booleans(), st.sampled_from([None, "#FFFFFF"])
)


def get_text_lines(drawing):
    return ["".join(segment.text for segment in line) for line in drawing.lines]


def get_plot_area(drawing):
    """Return the text of the plot area, without the axes."""
    rows = get_text_lines(drawing)[drawing.top : drawing.top + drawing.rows - 1]
    return [line[drawing.left + 1 : drawing.left + drawing.columns] for line in rows]


def find_cell(drawing: Drawing, x, y):
    """Return the column and row that show a point, or None if it is not visible."""
    x_value, y_value = drawing.x.to_fraction(x)[0], drawing.y.to_fraction(y)[0]
    if not (-1e-9 <= x_value <= 1 + 1e-9 and -1e-9 <= y_value <= 1 + 1e-9):
        return None
    column, row = x_value * (drawing.columns - 1), (1 - y_value) * (drawing.rows - 1)
    return drawing.left + int(column + 0.5 + 5e-7), drawing.top + int(row + 0.5 + 2.5e-7)


def get_cells(drawing):
    """Return each cell's glyph and style, by row."""
    return [[(glyph, segment.style) for segment in line for glyph in segment.text] for line in drawing.lines]


def get_style_at(drawing, x, y):
    column, row = find_cell(drawing, x, y)
    return get_cells(drawing)[row][column][1]


def get_glyph_at(drawing, x, y):
    column, row = find_cell(drawing, x, y)
    return get_text_lines(drawing)[row][column]


@settings(max_examples=250)
@given(CHART, st.integers(0, 110), st.integers(0, 32), PROFILE)
def test_any_chart_gives_printable_lines_of_the_requested_size(chart, width, height, profile):
    lines = get_text_lines(draw_chart(chart, width, height, profile))
    assert [cell_len(line) for line in lines] == [width] * height
    assert all(line.isprintable() for line in lines)


@given(st.floats(0, 1), st.floats(0, 1), st.integers(20, 100), st.integers(6, 30))
def test_a_point_is_drawn_in_the_cell_that_maps_back_to_it(x, y, width, height):
    drawing = draw_chart(Chart("", UNIT, UNIT, [Points([x], [y], marker="diamond")]), width, height)
    assert get_glyph_at(drawing, x, y) == "◆"
    assert find_cell(drawing, *drawing.to_data(*find_cell(drawing, x, y))) == find_cell(drawing, x, y)
    assert drawing.to_data(0, 0) is None
    assert find_cell(drawing, 1.1, y) is None


def test_line_between_distant_points_is_clipped_to_the_view():
    drawing = draw_chart(Chart("", UNIT, UNIT, [Line([-1e6, 1e6], [-1e6, 1e6])]), 60, 20)
    assert all(get_glyph_at(drawing, position, position) != " " for position in (0.03, 0.25, 1))
    assert get_glyph_at(drawing, 0.2, 0.8) == " "
    assert all(row.strip() for row in get_plot_area(drawing))


def test_nan_is_a_gap():
    drawing = draw_chart(Chart("", UNIT, UNIT, [Line([0, 0.3, 0.5, 0.7, 1], [0.5, 0.5, np.nan, 0.5, 0.5])]), 60, 20)
    assert [get_glyph_at(drawing, x, 0.5) != " " for x in (0.15, 0.5, 0.85)] == [True, False, True]


def test_one_spike_in_a_million_points_shows():
    x, y = np.linspace(0, 1, 10**6), np.zeros(10**6)
    y[345_678] = 1
    drawing = draw_chart(Chart("", UNIT, UNIT, [Line(x, y)]), 60, 20)
    (column,) = [index for index, glyph in enumerate(get_plot_area(drawing)[0]) if glyph != " "]
    assert drawing.to_data(drawing.left + 1 + column, drawing.top)[0] == pytest.approx(0.3457, abs=0.02)


def test_heatmaps_bars_and_arrows_have_correct_orientation():
    classes = [("low", Colour.BLUE), ("high", Colour.ORANGE)]
    regions = Heatmap([0, 1], [0, 1], values=[[0, 0], [0, 1]], classes=classes)
    drawing = draw_chart(Chart("", Axis(), Axis(), [regions]), 40, 12, TerminalProfile("none"))
    assert [get_glyph_at(drawing, *position) for position in ((0, 0), (1, 0), (0, 1), (1, 1))] == ["█", "█", "█", "▒"]
    drawing = draw_chart(
        Chart("", UNIT, UNIT, [Bars([0.25], [0.5], width=0.2), Arrows([0.8], [0.8], dx=0, dy=1)]), 40, 12
    )
    assert [
        get_glyph_at(drawing, *position) for position in ((0.25, 0.2), (0.25, 0.8), (0.6, 0.2), (0.8, 0.8))
    ] == list("█  ↑")


def build_five_line_chart():
    lines = [Line([0, 1], [k / 5] * 2, label=f"s{k}", colour=get_series_colour(k)) for k in range(5)]
    return Chart("Title", UNIT, UNIT, lines)


def test_without_colour_each_series_has_its_own_symbol_in_its_label_and_on_its_line():
    drawing = draw_chart(build_five_line_chart(), 80, 20, TerminalProfile("none"))
    rows = [get_text_lines(drawing)[find_cell(drawing, 0, k / 5)[1]] for k in range(5)]
    symbols = [row[row.index(f"s{k}") - 1] for k, row in enumerate(rows)]
    assert len(set(symbols)) == 5
    assert all(row.count(symbol) > 3 for symbol, row in zip(symbols, rows, strict=True))
    assert not any(segment.style and segment.style.color for line in drawing.lines for segment in line)


def test_palette_is_distinct_in_16_colours():
    numbers = {TerminalProfile("16").get_style(colour).color.number for colour in Colour if colour is not Colour.INK}
    assert len(numbers) == len(Colour) - 1
    assert max(numbers) < 16


@pytest.mark.parametrize("background", [None, "#121212", "#FFFFFF"])
def test_palette_is_distinct_in_256_colours(background):
    colours = [
        TerminalProfile(background=background).get_style(colour).color for colour in Colour if colour is not Colour.INK
    ]
    assert len({colour.downgrade(ColorSystem.EIGHT_BIT).number for colour in colours}) == len(colours)


def test_legend_uses_the_title_line_before_omitting_entries():
    dots = [Points([0], [0], label=f"only {k} can speak") for k in range(4)]
    assert "".join(get_text_lines(draw_chart(Chart("Map", UNIT, UNIT, dots), 54, 10))[:2]).count("can speak") == 4


def test_profile_without_braille_draws_no_braille_glyphs():
    plain = "".join(get_plot_area(draw_chart(build_five_line_chart(), 38, 9, TerminalProfile(braille=False))))
    assert plain.strip()
    assert not any("\u2800" <= glyph <= "\u28ff" for glyph in plain)


@pytest.mark.parametrize("width", [40, 80, 200])
def test_printing_fits_the_screen_and_keeps_markup_as_text(width):
    console = Console(file=io.StringIO(), width=width, height=24)
    print_charts(Figure("[/b] title", [build_five_line_chart()] * 3, caption="[red]note"), console)
    printed = console.file.getvalue()
    assert "[/b] title" in printed
    assert "[red]note" in printed
    assert printed.count("Title") == 3
    assert max(map(cell_len, printed.splitlines())) <= width


def test_faint_arrows_stand_out_from_a_tinted_basin():
    profile = TerminalProfile(background="#121212")
    drawing = draw_chart(
        Chart("", UNIT, UNIT, [Arrows([0.5], [0.5], dx=[1], dy=[0], colour=Colour.GREY, faint=True)]), 30, 9, profile
    )
    [arrow] = (segment for line in drawing.lines for segment in line if "→" in segment.text)
    assert arrow.style.color == profile.get_style(Colour.GREY).color


def test_axis_label_on_a_separate_line_is_not_truncated():
    name = "share of neighbours in the same group"
    assert name in get_text_lines(draw_chart(Chart("", Axis(name, (0, 1)), UNIT, []), 50, 16))[-1]


def test_vertical_rules_do_not_cover_a_line():
    line, rules = (
        Line([0, 1], [0, 1]),
        [Rule("x", position, colour=Colour.INK) for position in np.linspace(0.05, 1, 30)],
    )
    ruled = "\n".join(get_text_lines(draw_chart(Chart("", UNIT, UNIT, [*rules, line]), 40, 9)))
    assert "┊" in ruled
    assert ruled.replace("┊", " ") == "\n".join(get_text_lines(draw_chart(Chart("", UNIT, UNIT, [line]), 40, 9)))


@pytest.mark.parametrize("cursor", [0, 37, 100])
def test_a_cursor_gives_each_lines_value_there(cursor):
    lines = [Line([0, 100], [0, 1], label="up"), Line([0, 100], [0.5, 0.5], label="flat", colour=Colour.ORANGE)]
    drawing = draw_chart(Chart("", Axis("", (0, 100)), UNIT, lines, cursor=cursor), 60, 12)
    shown = "\n".join(get_text_lines(drawing))
    assert f"up: {cursor / 100:.2f}" in shown and "flat: 0.50" in shown
    assert (get_glyph_at(drawing, cursor, 0.8) == "│") == (cursor < 100)


def test_x_increases_with_the_column_and_clamps_outside_the_axes():
    drawing = draw_chart(Chart("", Axis("", (0, 1000)), UNIT, []), 60, 12)
    x_values = [drawing.to_x(drawing.left + column) for column in range(drawing.columns)]
    assert x_values == pytest.approx(np.linspace(0, 1000, drawing.columns))
    assert (drawing.to_x(-5), drawing.to_x(99)) == (0, 1000)


def test_shared_margins_align_the_axes():
    charts = [
        build_five_line_chart(),
        replace(build_five_line_chart(), title="", y=Axis("", (0.87401, 0.87402)), layers=[]),
    ]
    margins = compute_shared_margins(charts, 60, 12)
    separate, together = (
        [draw_chart(chart, 60, 12, TerminalProfile(), *arguments) for chart in charts] for arguments in ([], [margins])
    )
    assert separate[0].left != separate[1].left
    assert len({(each.left, each.top + each.rows, each.to_x(30)) for each in together}) == 1


def test_legends_give_plain_labels_and_keep_a_name_that_is_a_word():
    dots = [Points([0], [0], label=name) for name in ("EE", "segregated")]
    chart = Chart("", UNIT, UNIT, dots, labels={"EE": "both speak", "segregated": "echo chambers"})
    assert get_text_lines(draw_chart(chart, 60, 9))[0].split("• ")[1:] == ["both speak  ", "echo chambers (segregated)"]
    assert get_text_lines(draw_chart(chart, 30, 9))[0].endswith("echo chambers")


SIZE = st.tuples(st.integers(25, 200), st.integers(5, 55))
RANGE = st.tuples(st.floats(-50, 50), st.floats(0.01, 500)).map(lambda pair: (pair[0], pair[0] + pair[1]))


@given(RANGE, RANGE, SIZE)
def test_ticks_are_evenly_spaced_and_each_names_the_middle_of_its_cell(x_value, y_value, size):
    drawing = draw_chart(Chart("", Axis("", x_value), Axis("", y_value), []), *size)
    lines, left, bottom = get_text_lines(drawing), drawing.left, drawing.top + drawing.rows - 1
    rows = [row for row in range(bottom + 1) if lines[row][:left].strip()]
    columns = [column for column, glyph in enumerate(lines[bottom]) if glyph in "┬├┼"]
    assert len(set(np.diff(rows))) <= 1 and len(set(np.diff(columns))) <= 1
    if size[1] > 6:
        assert len(rows) > 1 and len(columns) > 1
        assert [float(lines[row][:left]) for row in rows] == pytest.approx(
            [drawing.to_data(left, row)[1] for row in rows], abs=1e-6
        )
        named = [pytest.approx(drawing.to_x(column), abs=1e-6) for column in columns]
        assert all(float(number) in named for number in lines[bottom + 1].split())
    assert drawing.x.low <= x_value[0] + 1e-3 and drawing.y.high >= y_value[1] - 1e-3


@given(st.floats(0.1, 1000), SIZE, st.sampled_from(["full", "none"]))
def test_zero_lies_on_the_axis_and_bars_stand_on_it(height, size, colours):
    bars = Bars([1, 2, 3], [height, height / 1000, 0])
    drawing = draw_chart(Chart("", Axis(), Axis(), [bars]), *size, TerminalProfile(colours))
    assert re.match(" *0[┴┼]", get_text_lines(drawing)[find_cell(drawing, 1, 0)[1]])
    assert "".join(get_glyph_at(drawing, x, 0) for x in (1, 2, 3)) in ("▀━─", "▀━┬")


def test_negative_bars_extend_down_from_zero():
    drawing = draw_chart(Chart("", Axis(), Axis("", (-1, 1)), [Bars([1, 2], [1, -1])]), 40, 12)
    assert [get_glyph_at(drawing, x, y) for x in (1, 2) for y in (0.5, 0, -0.5)] == list("█▀  ▄█")
    assert "0┼" in get_text_lines(drawing)[find_cell(drawing, 1, 0)[1]]


def test_evenly_spaced_bars_have_equal_width():
    names = Axis("", (0.4, 6.6), ticks=[(k, str(k)) for k in range(1, 7)])
    for width in range(30, 90):
        row = get_plot_area(draw_chart(Chart("", names, UNIT, [Bars(range(1, 7), 1)]), width, 9))[-1]
        assert [len(bar) for bar in row.split()] == [len(row.split()[0])] * 6


def test_end_labels_do_not_move_the_axes():
    def draw_lines_ending_at(*ends):
        lines = [Line([0, 1], [0.5, y], label=f"s{k}", colour=get_series_colour(k)) for k, y in enumerate(ends)]
        return draw_chart(Chart("", UNIT, UNIT, lines), 60, 12)

    separated, coincident = draw_lines_ending_at(0.1, 0.9, 0.5), draw_lines_ending_at(1, 0, 0)
    assert [get_text_lines(separated)[find_cell(separated, 1, y)[1]].split()[-1] for y in (0.1, 0.9, 0.5)] == [
        "s0",
        "s1",
        "s2",
    ]
    row = find_cell(coincident, 1, 0)[1]
    assert [line.split()[-1] for line in get_text_lines(coincident)[row - 1 : row + 1]] == ["s1", "s2"]
    assert (separated.left, separated.top, separated.columns) == (coincident.left, coincident.top, coincident.columns)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12), SIZE)
def test_every_line_is_labelled_unless_the_legend_is_truncated(ends, size):
    lines = [Line([0, 1], [0.5, y], label=chr(97 + k)) for k, y in enumerate(ends)]
    shown = "".join(get_text_lines(draw_chart(Chart("", UNIT, UNIT, lines), *size)))
    assert "…" in shown or all(line.label in shown for line in lines)


def test_overlapping_lines_are_all_visible_in_their_colours():
    profile, heights = TerminalProfile(), {Colour.BLUE: 0.5, Colour.ORANGE: 0.5, Colour.PINK: 0.52}
    lines = [Line([0, 1], [y, y], colour=colour) for colour, y in heights.items()]
    drawing = draw_chart(Chart("", UNIT, UNIT, lines), 60, 12)
    separate = {
        (get_glyph_at(draw_chart(Chart("", UNIT, UNIT, [line]), 60, 12), 0.5, 0.5), profile.get_style(line.colour))
        for line in lines
    }
    assert {
        (get_glyph_at(drawing, x, 0.5), get_style_at(drawing, x, 0.5)) for x in np.linspace(0.05, 0.95, 40)
    } == separate


def test_a_heat_map_has_two_values_to_a_cell_and_a_scale_with_its_unit():
    y = np.linspace(0, 1, 50)
    heat = Heatmap([0, 1], y, values=np.tile(y[:, None] / 2, 2), label="probability", limits=(0, 1))
    drawing = draw_chart(Chart("", Axis(), Axis(), [heat]), 50, 8, TerminalProfile(background="#121212"))
    assert get_text_lines(drawing)[0].split() == ["0", "█" * 12, "1", "probability"]
    column = [row[drawing.left + 5] for row in get_cells(drawing)[drawing.top + 1 : drawing.top + drawing.rows - 2]]
    halves = [sum(colour.triplet) for _, style in column for colour in (style.color, style.bgcolor)]
    assert {glyph for glyph, _ in column} == {"▀"}
    assert halves == sorted(halves, reverse=True)
    assert halves[0] < sum(get_cells(drawing)[0][get_text_lines(drawing)[0].rindex("█")][1].color.triplet)


@pytest.mark.parametrize(
    "profile",
    [TerminalProfile(background="#121212"), TerminalProfile(), TerminalProfile("16"), TerminalProfile("none")],
)
def test_neighbouring_basins_of_one_regime_differ(profile):
    basins = Heatmap([0, 1, 2], [0], values=[[0, 1, 2]], classes=[("", Colour.GREEN)] * 3, faint=True)
    drawing = draw_chart(Chart("", Axis(), Axis(), [basins]), 40, 9, profile)
    left, middle, right = ((get_glyph_at(drawing, x, 0), get_style_at(drawing, x, 0)) for x in range(3))
    assert left != middle != right


def test_a_loop_has_arrowheads_along_it_and_on_its_jumps():
    x = np.linspace(0.1, 0.9, 17)
    forward = Line(x, 0.1 + 0.8 * (x > 0.72), directed=True, label="forward")
    back = Line(x[::-1], 0.1 + 0.8 * (x[::-1] > 0.27), directed=True, dashed=True, label="back")
    drawing = draw_chart(Chart("", UNIT, UNIT, [forward, back]), 60, 14)
    assert (get_glyph_at(drawing, 0.725, 0.5), get_glyph_at(drawing, 0.275, 0.5)) == ("▲", "▼")
    assert (
        "►" in get_text_lines(drawing)[find_cell(drawing, 0, 0.1)[1]]
        and "◄" in get_text_lines(drawing)[find_cell(drawing, 0, 0.9)[1]]
    )


@given(st.lists(st.tuples(st.floats(0, 79.9), st.floats(0, 39.9)), min_size=2, max_size=2))
def test_a_stroke_of_any_length_is_unbroken_and_straight(ends):
    (x0, y0), (x1, y1) = np.floor(ends)
    bits = strokes.draw_solid_line(*np.transpose(ends), (10, 40))
    bit_values = (1, 8), (2, 16), (4, 32), (64, 128)
    y, x = np.nonzero(np.kron(bits, np.ones((4, 2), int)) & np.tile(bit_values, bits.shape))
    assert {*x} == {*range(int(min(x0, x1)), int(max(x0, x1)) + 1)}
    assert {*y} == {*range(int(min(y0, y1)), int(max(y0, y1)) + 1)}
    assert np.abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)).max() <= np.hypot(x1 - x0, y1 - y0)


def test_without_colour_discs_of_different_colours_differ():
    discs = [Points([position], [0.5], colour=colour, marker="disc") for position, colour in enumerate(Colour, 1)]
    discs = [each for each in discs if each.colour is not Colour.INK]
    drawing = draw_chart(Chart("", Axis("", (0, 15)), UNIT, discs), 80, 12, TerminalProfile("none"))
    assert len({get_glyph_at(drawing, *each.x, 0.5) for each in discs}) == len(discs)


@given(st.floats(1e-3, 1e3), st.floats(0.1, 10), SIZE)
def test_zero_line_and_zero_values_are_centred_in_their_row(high, ratio, size):
    axis = Axis("", (-high * ratio, high))
    empty = draw_chart(Chart("", UNIT, axis, []), *size)
    row = find_cell(empty, 0, 0)[1]
    assert empty.to_data(empty.left, row)[1] == pytest.approx(0, abs=1e-9 * high)
    assert re.match(" *0┼─", get_text_lines(empty)[row])
    assert get_glyph_at(draw_chart(Chart("", UNIT, axis, [Line([0, 1], [0, 0])]), *size), 0.5, 0) == "⠤"


def test_an_interval_is_shaded_between_its_limits_only():
    chart = Chart("", UNIT, UNIT, [Band([0, 1], [0.5, 0.5], low=[0.3, 0.3], high=[0.8, 0.8])])
    drawing = draw_chart(chart, 60, 22, TerminalProfile("none"))
    cells = (find_cell(drawing, 0.5, y) for y in (0.1, 0.35, 0.75, 0.95))
    assert [get_text_lines(drawing)[row][column] for column, row in cells] == [" ", "░", "░", " "]


@pytest.mark.parametrize("cursor", [0.5, 1])
@pytest.mark.parametrize("height", [6, 12])
def test_no_row_has_two_values(cursor, height):
    lines = [Line([0, 1], [0.1, 0.11 + k / 100], label=str(k), colour=get_series_colour(k)) for k in range(6)]
    drawing = draw_chart(Chart("", UNIT, UNIT, lines, cursor=cursor), 70, height)
    assert all(line.count(": 0.") <= 1 for line in get_text_lines(drawing))


def test_lines_that_outnumber_the_rows_have_a_value_or_share_a_range():
    ends = (0.9, 0.6, 0.3, 0.04, 0.02, 0.01)
    lines = [Line([0, 1], [0.1, y], label=str(k), colour=get_series_colour(k)) for k, y in enumerate(ends)]
    shown = "\n".join(get_text_lines(draw_chart(Chart("Title", UNIT, UNIT, lines, cursor=1), 51, 6)))
    assert all(text in shown for text in ("0: 0.90", "1: 0.60", "2: 0.30", "3,4,5 ≤ 0.04"))
