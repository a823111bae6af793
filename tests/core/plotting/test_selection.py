import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from socsim.errors import InputError
from socsim.models.registry import find_model
from socsim.plotting.chart import Band, Heatmap, Line, Points
from socsim.plotting.limit import LIMIT_LABEL
from socsim.plotting.selection import choose_figure, list_charts
from socsim.plotting.views import KINDS, View, build_view_chart
from socsim.results.loading import build_result_from_columns
from socsim.studies.summary import summarise
from socsim.tui.charts import draw_chart

PLATFORM = find_model("platform")
MU = [0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
ALIGNED = {"platforms": [2], "silence": [False], "learning": ["counterfactual"]}


def build_scan(replicates=4, **axes):
    """Return a scan whose runs are mega where μ + β/100 > 0.75, except in the first replicate."""
    names = [*axes, "replicate"]
    grid = zip(*itertools.product(*axes.values(), range(1, replicates + 1)), strict=True)
    columns = dict(zip(names, grid, strict=True))
    mega = np.add(columns.get("mu", 0.8), np.divide(columns.get("beta", 0), 100)) > 0.75
    mega = mega & (np.array(columns["replicate"]) > 1)
    columns |= {"segregation": 1.0 - mega, "top_share": 0.2 + 0.7 * mega}
    return build_result_from_columns(columns | {"regime": np.where(mega, "mega", "segregated")}, model=PLATFORM)


def build_series():
    columns = {"step": [0, 1, 2], "activity_1": [0.5, 0.6, 0.9], "activity_2": [0.5, 0.4, 0.1], "silent": [0, 0, 0]}
    return build_result_from_columns(columns, model=PLATFORM)


def build_loop():
    columns = {"mu": MU + MU[::-1], "replicate": [1] * 12, "direction": ["forward"] * 6 + ["back"] * 6}
    return build_result_from_columns(columns | {"segregation": [1] * 4 + [0] * 7 + [1]}, model=PLATFORM)


def get_layers_by_label(chart):
    return {layer.label: layer for layer in chart.layers}


def test_a_series_is_drawn_by_its_models_panels_in_the_declared_colours():
    (chart,) = choose_figure(build_series()).charts
    assert (chart.title, chart.y.limits, list(get_layers_by_label(chart))) == (
        "Activity per platform",
        (0, 1),
        ["1", "2", "silent"],
    )
    assert list(get_layers_by_label(chart)["2"].y) == [0.5, 0.4, 0.1]
    assert get_layers_by_label(chart)["silent"].colour == build_series().describe_column("silent").colour


def test_one_axis_gives_runs_by_regime_and_probabilities_with_wilson_intervals():
    runs, shares = choose_figure(build_scan(mu=MU)).charts
    assert (runs.x.label, runs.y.label) == ("μ", "segregation")
    assert sorted(set(get_layers_by_label(runs)["mega"].x)) == [0.8, 0.9, 1.0]
    mega = get_layers_by_label(shares)["mega"]
    assert list(mega.y) == [0, 0, 0, 0.75, 0.75, 0.75]
    assert (mega.low[-1], mega.high[-1]) == pytest.approx((0.3006, 0.9544), abs=1e-4)


def test_two_axes_give_a_map_of_the_commonest_regime():
    result = build_scan(mu=MU, beta=[1, 2, 3, 4, 20])
    (heatmap,) = choose_figure(result).charts[0].layers
    names = np.array([name for name, _ in heatmap.classes])[heatmap.values.astype(int)]
    assert [list(row).index("mega") for row in names] == [3, 3, 3, 3, 1]
    (heatmap,) = build_view_chart(result, View("reached")).layers
    assert {name for name, _ in heatmap.classes} == {"segregated", "segregated + mega"}
    assert len({colour for _, colour in heatmap.classes}) == 2


def test_second_axis_with_few_levels_gives_one_line_per_level():
    result = build_scan(beta=[1, 20], mu=MU)
    chart = build_view_chart(result, View(x="mu", y=("regime_mega",)))
    assert [list(get_layers_by_label(chart)[f"β = {beta}"].y).index(0.75) for beta in (1, 20)] == [3, 1]
    assert isinstance(choose_figure(result).charts[0].layers[0], Band)
    assert "over all β" in build_view_chart(result, View("means", "mu", by="none")).title


def test_loop_return_pass_is_dashed():
    layers = get_layers_by_label(choose_figure(build_loop()).charts[0])
    assert (list(layers["forward"].y), layers["forward"].dashed) == ([1, 1, 1, 1, 0, 0], False)
    assert (list(layers["back"].y), layers["back"].dashed) == ([0, 0, 0, 0, 0, 1], True)


def test_loop_is_directed_only_if_row_order_gives_the_direction():
    def get_directions(result):
        lines = get_layers_by_label(choose_figure(result).charts[0])
        return [(lines[direction].x[0], lines[direction].directed) for direction in ("forward", "back")]

    assert get_directions(build_loop()) == [(0.5, True), (1.0, True)]
    assert get_directions(replace_columns(build_loop(), mu=MU[::-1] + MU)) == [(1.0, True), (0.5, True)]
    assert get_directions(replace_columns(build_loop(), mu=MU + MU)) == [(0.5, False), (0.5, False)]


@pytest.mark.parametrize("kind", ["map", ""])
def test_map_shows_the_probability_of_one_regime(kind):
    result = build_scan(mu=MU, beta=[1, 2, 3, 4, 20])
    for source in (result, summarise(result)):
        (heatmap,) = build_view_chart(source, View(kind, by="regime_segregated")).layers
        assert heatmap.values[[0, -1]].tolist() == [[1, 1, 1, 0.25, 0.25, 0.25], [1] + [0.25] * 5]
        assert (heatmap.limits, heatmap.label) == ((0, 1), "probability")
        assert heatmap.colour is result.describe_column("regime").categories[0].colour
        assert not build_view_chart(source, View(kind, by="regime_silenced")).layers[0].values.any()


def test_a_summary_gives_the_charts_of_its_scan():
    result = build_scan(mu=MU)
    original, summarised = (
        get_layers_by_label(build_view_chart(each, View("shares")))["mega"] for each in (result, summarise(result))
    )
    assert list(original.high) == list(summarised.high)
    assert isinstance(choose_figure(summarise(build_scan(mu=MU, beta=[1, 2, 3, 4, 5]))).charts[0].layers[0], Heatmap)


def get_annotation_layers(chart):
    return [layer for layer in chart.layers if isinstance(layer, Points) and layer.is_annotation]


def replace_columns(result, **columns):
    return build_result_from_columns({name: result[name] for name in result} | columns, model=PLATFORM)


@pytest.mark.parametrize("summarised", [False, True])
def test_maps_and_probabilities_mark_the_points_whose_runs_had_not_settled(summarised):
    def build_figure(**axes):
        runs = build_scan(20, **axes)
        unsettled = runs["replicate"] <= np.select([runs["mu"] == mu for mu in MU[:3]], [2, 3, 10])
        runs = replace_columns(runs, settled=~unsettled)
        return choose_figure(summarise(runs) if summarised else runs, View("map" if len(axes) > 1 else "shares"))

    for shown in (build_figure(mu=MU), build_figure(mu=MU, beta=[1, 2, 3, 4, 5])):
        (chart,) = shown.charts
        assert {(mark.marker, x) for mark in get_annotation_layers(chart) for x in mark.x} == {
            ("ring", 0.6),
            ("cross", 0.7),
        }
        assert (
            get_layers_by_label(chart)["some unsettled"].marker,
            get_layers_by_label(chart)["unsettled"].marker,
        ) == ("ring", "cross")
        assert "runs had not settled" in shown.caption
    assert sorted(get_annotation_layers(chart)[1].y) == [1, 2, 3, 4, 5]


def test_unsettled_markers_do_not_cover_a_dense_map():
    runs = build_scan(1, mu=np.arange(100) / 100, beta=range(100))
    chart = build_view_chart(replace_columns(runs, settled=[False] * len(runs)), View("map"))
    assert 100 < len(get_annotation_layers(chart)[0].x) < 600
    text = "".join(segment.text for line in draw_chart(chart, 40, 16).lines for segment in line)
    assert 50 < text.count("×") <= text.count("█") + 20


def test_a_sample_of_two_parameters_fills_its_map():
    mu, beta = (np.tile(values, 3) for values in np.random.default_rng(0).uniform((0, 1), (1, 9), (200, 2)).T)
    columns = {"mu": mu, "beta": beta, "replicate": np.repeat([1, 2, 3], 200), "segregation": mu}
    (heatmap,) = choose_figure(build_result_from_columns(columns, model=PLATFORM)).charts[0].layers
    assert np.isfinite(heatmap.values).mean() > 0.8


def test_pooled_paired_scan_uses_summary_intervals_or_explains_their_absence():
    def build_paired_scan(replicates):
        runs = build_scan(replicates, mu=MU, beta=[1, 2, 3])
        return replace_columns(runs, seed=runs["replicate"])

    summary = summarise(build_paired_scan(6), ["mu"])
    assert list(
        get_layers_by_label(build_view_chart(build_paired_scan(6), View("shares", by="none")))["mega"].low
    ) == list(summary["regime_mega_low"])
    for result in (build_paired_scan(2), summarise(build_paired_scan(2), ["mu"])):
        for kind in ("shares", "means"):
            figure = choose_figure(result, View(kind, "mu", by="none"))
            assert np.isnan(figure.charts[0].layers[0].low).all()
            assert figure.caption.startswith("No intervals: a point's runs share 2 seeds")


def test_theory_is_overlaid_only_if_one_diagram_applies_to_all_runs():
    def get_theory_lines(**axes):
        chart = build_view_chart(build_scan(mu=MU, **axes), View("runs", "mu", ("segregation",)))
        assert isinstance(chart.layers[-1], Points)
        return [layer for layer in chart.layers if isinstance(layer, Line)]

    (limit,) = get_theory_lines(**ALIGNED, agents=[100, 1000])
    assert limit.label == LIMIT_LABEL
    assert np.nanmax(limit.x[limit.y > 0.9]) == pytest.approx(0.7908, abs=1e-3)
    assert not get_theory_lines(**ALIGNED, beta=[4, 8])
    edges = [np.nanmax(line.x[line.y > 0.9]) for line in get_theory_lines()]
    assert edges == pytest.approx([0.7543, 0.744], abs=1e-3)  # of the limit, and of the finite theory


RESULTS = [
    build_series(),
    build_loop(),
    build_scan(),
    build_scan(mu=MU),
    build_scan(mu=MU, split=["random", "exact"]),
    build_scan(1, beta=[1, np.inf]),
]
RESULTS += [summarise(RESULTS[4]), summarise(RESULTS[1]), RESULTS[3].where(slice(1))]


@pytest.mark.parametrize("result", RESULTS)
def test_every_chart_that_is_offered_can_be_drawn(result):
    charts = list_charts(result)
    assert charts
    assert all(draw_chart(chart, 60, 15).rows for chart in charts)


@settings(max_examples=400)
@given(st.sampled_from(RESULTS), st.sampled_from(["", *KINDS]), st.data())
def test_any_view_returns_a_chart_or_raises_input_error(result, kind, data):
    name = st.sampled_from([*result.names, "regime", "regime_mega", "activity", "segregation"])
    x, y, by = data.draw(
        st.tuples(st.just("") | name, st.lists(name, max_size=2), st.sampled_from(["", "none"]) | name)
    )
    try:
        chart = build_view_chart(result, View(kind, x, tuple(y), by))
    except InputError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert len(draw_chart(chart, 40, 10).lines) == 10
