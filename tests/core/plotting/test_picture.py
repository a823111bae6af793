import numpy as np
import pytest
from chart_strategies import CHART
from hypothesis import given, settings
from matplotlib.figure import Figure as MatplotlibFigure
from matplotlib.image import imread
from matplotlib.text import Text

import socsim
from socsim.colours import Colour
from socsim.errors import InputError
from socsim.plotting.chart import Axis, Bars, Chart, Figure, Heatmap, Line
from socsim.plotting.overrides import PageOptions
from socsim.plotting.picture import build_picture, save_picture
from socsim.results.loading import build_result_from_columns

LINE = Chart("costs $5 or $\\bad", Axis("μ"), Axis("ΔQ⁺"), [Line([0, 1], [0, 1], label="_first")])


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_suffix_selects_the_format_and_output_is_deterministic(tmp_path, name, start):
    save_picture(LINE, tmp_path / name, dpi=40)
    first = (tmp_path / name).read_bytes()
    save_picture(LINE, tmp_path / name, dpi=40)
    assert first.startswith(start)
    assert (tmp_path / name).read_bytes() == first


def test_labels_are_drawn_verbatim(tmp_path):
    save_picture(Figure("Whole", [LINE], caption="Below"), tmp_path / "a.svg")
    drawn = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert all(f"<!-- {text} -->" in drawn for text in ("Whole", "Below", LINE.title, "μ", "ΔQ⁺", "_first"))


def test_heatmap_has_palette_colours_and_correct_orientation(tmp_path):
    regions = Heatmap([0], [0, 1], values=[[0], [1]], classes=[("", Colour.BLUE), ("", Colour.ORANGE)])
    save_picture(Chart("", Axis(), Axis(), [regions]), tmp_path / "a.png", dpi=25)
    pixels = np.round(imread(tmp_path / "a.png") * 255).astype(np.uint8)
    assert ["#" + pixels[row, 80, :3].tobytes().hex().upper() for row in (20, 70)] == ["#E69F00", "#0072B2"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.pdf or \.svg"):
        save_picture(LINE, tmp_path / "a.jpeg")
    assert not list(tmp_path.iterdir())


@settings(max_examples=15)
@given(chart=CHART)
def test_any_data_makes_a_picture(tmp_path, chart):
    save_picture(chart, tmp_path / "a.png", dpi=20)
    assert imread(tmp_path / "a.png").shape[1] == 128


def test_zero_lies_on_the_axis():
    (axes,) = build_picture(Chart("", Axis(), Axis(), [Bars([1, 2], [3, 5])])).axes
    assert axes.get_ylim()[0] == 0


def test_end_labels_do_not_overlap_and_cursor_shows_values():
    lines = [Line([0, 1], [k / 5, 0], label=f"s{k}") for k in range(5)]
    picture = build_picture(Chart("", Axis(), Axis(), lines, cursor=0.5))
    picture.draw_without_rendering()
    (axes,) = picture.axes
    boxes = {text.get_text(): Text.get_window_extent(text) for text in axes.texts}
    assert boxes.keys() == {"s0", "s1", "s2", "s3", "s4", "0.00", "0.10", "0.20", "0.30", "0.40"}
    assert all(boxes[f"s{k}"].y0 > boxes[f"s{k + 1}"].y1 for k in range(4))
    assert axes.get_legend() is None


RUNS = build_result_from_columns(
    {"$a$": [1, 1, 2, 2], "replicate": [1, 2, 1, 2], "y": [1, 2, 3, 4], "settled": [False] * 4}
)


def get_visible_texts(figure):
    figure.draw_without_rendering()
    return {text.get_text(): text for text in figure.findobj(Text) if text.get_visible()}


def test_plot_applies_size_font_size_and_notes():
    figure = socsim.plot(RUNS, y="y", size=(4, 3), font_size=6)
    assert figure.get_size_inches().tolist() == [4, 3]
    shown = get_visible_texts(figure)
    assert "4 of 4 runs had not settled." in shown
    assert {label.get_fontsize() for label in (shown["$a$"], *figure.axes[0].get_yticklabels())} == {6}
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert not any("settled" in text for text in get_visible_texts(socsim.plot(RUNS, y="y", notes=False)))


def test_plot_draws_only_into_the_provided_axes(tmp_path):
    user_figure = MatplotlibFigure()
    left, right = user_figure.subplots(1, 2)
    assert socsim.plot(RUNS, tmp_path / "a.png", ax=right, title="$\\bad$") is user_figure
    assert right.lines[0].get_ydata().tolist() == [1, 2, 3, 4]
    assert not left.has_data() and (tmp_path / "a.png").exists()
    assert not get_visible_texts(user_figure)["$a$"].get_parse_math()


def test_plot_refuses_ax_together_with_size():
    with pytest.raises(InputError, match="not both"):
        socsim.plot(RUNS, ax=MatplotlibFigure().subplots(), size=(3, 3))


def test_plot_refuses_a_figure_as_ax():
    with pytest.raises(TypeError, match="axes"):
        socsim.plot(RUNS, ax=MatplotlibFigure())


def test_a_notebook_shows_a_results_first_and_last_rows_as_text():
    shown = build_result_from_columns({"step": range(1000), "<i>": ["<script>"] * 1000})._repr_html_()
    assert shown.count("<tr>") == 12 and "<td>999</td>" in shown
    assert "&lt;script&gt;" in shown and "<script>" not in shown and "<i>" not in shown


def test_a_failed_write_preserves_the_previous_picture(tmp_path, monkeypatch):
    def fail_fsync(descriptor):
        raise OSError("No space left on device")

    (path := tmp_path / "a.png").write_text("previous")
    monkeypatch.setattr("os.fsync", fail_fsync)
    with pytest.raises(OSError, match="No space"):
        save_picture(LINE, path, dpi=20)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]


def test_short_and_long_legend_entries_share_rows():
    labels = ["a", "b", "c", "d", *(f"a long entry of the legend, {number}" for number in range(3))]
    layers = [Line([], [], label=label) for label in labels]
    picture = build_picture(Chart("", Axis(), Axis(), layers), PageOptions(size=(4.2, 3)))
    picture.draw_without_rendering()
    legend = picture.axes[0].get_legend()
    assert len({text.get_window_extent().x0 for text in legend.get_texts()}) == 2
    assert legend.get_window_extent().width <= picture.bbox.width
