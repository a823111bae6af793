"""Construction of a figure preset's charts from its results."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from ..colours import Colour, get_series_colour
from ..errors import InputError, build_unknown_name_error
from ..experiments.experiment import Experiment
from ..experiments.inputs import load_inputs
from ..experiments.runs import select_run_values
from ..experiments.syntax import format_setting
from ..modelling.model import Model
from ..modelling.parameters import format_value
from ..models.theories import build_theory
from ..plotting.chart import Axis, Chart, Figure, Heatmap, Layer, Line, Marker, Marks, Points, Rule
from ..plotting.overrides import AxisOverrides
from ..plotting.selection import choose_figure, describe_incomplete_search
from ..plotting.theory import build_portrait_chart
from ..plotting.views import KINDS, View, build_view_chart
from ..results.result import Result
from ..results.schema_inference import get_canonical_names
from ..theory.portrait import build_portrait
from .data import compute_final_network
from .recipe import COLOURS, Recipe, validate_table, validate_table_list

_KEYS = ("of", "kind", "x", "y", "by", "label", "colour", "faint", "marker")
_RESULT_FREE_KINDS = ("rule", "portrait", "network")
_MAX_DRAWN_AGENTS = 2000

Spec = Mapping[str, Any]
ChartCache = dict[str, tuple[Result | None, Chart]]  # by `show` entry: the source result and the chart built from it


def check_charts(recipe: Recipe) -> None:
    """Validate the charts of `recipe` as far as is possible without results."""
    for chart in recipe.charts:
        AxisOverrides.parse(chart)
        if not (shown := validate_table_list(chart.get("show", []), _KEYS, "show")):
            raise InputError("Each entry of figure.charts needs a non-empty `show` list.")
        for spec in shown:
            allowed = {
                "of": recipe.parts,
                "kind": (*KINDS, *_RESULT_FREE_KINDS),
                "colour": COLOURS,
                "marker": get_args(Marker),
            }
            for key, known_values in allowed.items():
                if key in spec and str(spec[key]) not in known_values:
                    raise build_unknown_name_error(f"value of {key}:", str(spec[key]), known_values)
            experiment = recipe.parts[_get_part_name(recipe, spec)].experiment
            _check_where(chart, experiment.model)
            if spec.get("kind") == "rule":
                _build_rule(spec, experiment)
            elif spec.get("kind") == "portrait":
                build_theory(experiment.model, select_run_values(experiment)).field.get_planar_field()
            elif recipe.parts[_get_part_name(recipe, spec)].product in ("series", "trails", "scan"):
                _check_columns(spec, experiment.model)
            if spec.get("kind") == "network" and _resolve_values(experiment).get("agents", 0) > _MAX_DRAWN_AGENTS:
                raise InputError(f"A chart of the kind 'network' needs agents of at most {_MAX_DRAWN_AGENTS:,}.")


def _check_columns(spec: Spec, model: Model) -> None:
    view = _parse_view(spec)
    for name in (view.x, *view.y, view.by):
        if name not in ("", "none", "run") and not get_canonical_names(model, [name, f"{name}_k"]):
            raise build_unknown_name_error(
                "column", name, [*model.parameters_by_name, *(column.name for column in model.columns)]
            )


def _check_where(chart: Spec, model: Model) -> None:
    categories = {column.name: [c.name for c in column.categories] for column in model.columns if column.categories}
    for name, category in validate_table(chart.get("where", {}), categories, "where").items():
        if format_value(category) not in categories[name]:
            raise build_unknown_name_error(f"value of {name}:", format_value(category), categories[name])


def _parse_view(spec: Spec) -> View:
    return View.parse(*(str(spec.get(key, "")) for key in ("kind", "x", "y", "by")))


def list_drawn_parts(recipe: Recipe) -> list[str]:
    """Return the names of the experiments that `recipe` draws, deterministic ones first. Others only serve claims."""
    specs = [spec for chart in recipe.charts for spec in chart["show"] if spec.get("kind") not in _RESULT_FREE_KINDS]
    names = dict.fromkeys(_get_part_name(recipe, spec) for spec in specs) if recipe.charts else list(recipe.parts)[:1]
    return sorted(names, key=lambda name: recipe.parts[name].experiment.model.random)


def build_recipe_figure(recipe: Recipe, results: Mapping[str, Result], cache: ChartCache | None = None) -> Figure:
    """Return the figure of a recipe, without the entries that have no result yet.

    Parameters
    ----------
    recipe : Recipe
        The figure's specification.
    results : mapping of str to Result
        The results so far, by experiment name.
    cache : dict, optional
        A cache that this function fills. Pass it again on a redraw to reuse the charts of unchanged results.
    """
    caption = f"{recipe.caption} {describe_incomplete_search(*results.values())}".strip()
    if cache is None:
        cache = {}
    if results and not recipe.charts:
        figure = choose_figure(next(iter(results.values())))
        return replace(figure, title=recipe.preset.title, caption=f"{recipe.caption} {figure.caption}".strip())
    shown = ((_build_entry_charts(recipe, results, chart, cache), chart) for chart in recipe.charts)
    charts = [_merge_charts(recipe, entry_charts, chart) for entry_charts, chart in shown if entry_charts]
    if not charts:
        raise InputError(f"{recipe.preset.name} has nothing to draw, since no row meets the `where` of its charts.")
    notes = dict.fromkeys(note for chart in charts for note in chart.notes)
    return Figure(recipe.preset.title, charts, recipe.columns, " ".join([caption, *notes]).strip())


def _get_part_name(recipe: Recipe, spec: Spec) -> str:
    return str(spec.get("of", next(iter(recipe.parts))))


def _build_entry_charts(
    recipe: Recipe, results: Mapping[str, Result], chart_spec: Spec, cache: ChartCache
) -> list[tuple[Spec, Chart]]:
    """Return each `show` entry with its chart, omitting entries for which `where` selects no rows."""
    shown = []
    for spec in chart_spec["show"]:
        name, needs_no_result = _get_part_name(recipe, spec), spec.get("kind") in _RESULT_FREE_KINDS
        unfiltered = result = results.get(name)
        for column, category in chart_spec.get("where", {}).items():
            result = None if result is None else result.where(result[column] == format_value(category))
        if result is None and not needs_no_result:
            continue
        if result is not None and not len(result) and "where" in chart_spec:
            continue
        key = repr((spec, chart_spec.get("where")))
        if key not in cache or not (needs_no_result or cache[key][0] is unfiltered):
            cache[key] = unfiltered, _build_entry_chart(spec, recipe.parts[name].experiment, result)
        shown.append((spec, cache[key][1]))
    return shown if any(spec.get("kind") != "rule" for spec, _ in shown) else []


def _merge_charts(recipe: Recipe, shown: list[tuple[Spec, Chart]], chart_spec: Spec) -> Chart:
    """Merge the entries' charts, back to front. The first supplies the axes and the title's {NAME} values."""
    first, chart = shown[0]
    for spec, entry_chart in shown:
        if spec.get("kind") == "portrait":  # use the bounds of its vector field
            chart = replace(
                chart, x=replace(chart.x, limits=entry_chart.x.limits), y=replace(chart.y, limits=entry_chart.y.limits)
            )
    layers = [_apply_style(layer, spec, recipe) for spec, entry_chart in shown for layer in entry_chart.layers]
    labels = {name: label for _, entry_chart in shown for name, label in entry_chart.labels.items()}
    chart = AxisOverrides.parse(chart_spec).apply(replace(chart, layers=layers, labels=labels))
    experiment = recipe.parts[_get_part_name(recipe, first)].experiment
    values = {name: format_value(value) for name, value in _resolve_values(experiment).items()}
    values |= {name: format_setting(setting) for name, setting in experiment.settings.items()}
    return replace(chart, title=re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], name[0]), chart.title))


def _resolve_values(experiment: Experiment) -> dict[str, Any]:
    return experiment.model.resolve(select_run_values(load_inputs(experiment)))


def _build_entry_chart(spec: Spec, experiment: Experiment, result: Result | None) -> Chart:
    view = _parse_view(spec)
    if view.kind == "rule":
        return Chart("", Axis(), Axis(), [_build_rule(spec, experiment)])
    if view.kind == "portrait":
        return _build_portrait_entry(experiment, view.by)
    if view.kind == "network":
        return _build_network_chart(experiment)
    assert result is not None
    chart = build_view_chart(result, view, theory=False)
    if result.kind in ("bifurcations", "hysteresis") and "colour" in spec:  # with one colour, keep only the lines
        return replace(chart, layers=[layer for layer in chart.layers if isinstance(layer, Line)])
    return chart


def _build_portrait_entry(experiment: Experiment, by: str) -> Chart:
    """Return a portrait with stable points coloured by regime. `by` "basin" adds basins, and "none" removes colour."""
    chart = build_portrait_chart(
        build_portrait(build_theory(experiment.model, select_run_values(experiment))), basins=by == "basin"
    )
    layers = [
        replace(layer, label="stable", colour=Colour.INK)
        if by == "none" and isinstance(layer, Points) and layer.marker == "disc"
        else layer
        for layer in chart.layers
    ]
    return replace(chart, layers=layers)


def _build_rule(spec: Spec, experiment: Experiment) -> Rule:
    """Return a reference line at a number, at a parameter's value, or at `1 - NAME`."""
    position = spec.get("x", spec.get("y"))
    if isinstance(position, str) and (match := re.fullmatch(r"(1 ?- ?)?(\w+)", position)):
        value = _resolve_values(experiment)[experiment.model.get_parameter(match[2]).name]
        position = 1 - value if match[1] and not isinstance(value, str) else value
    if not isinstance(position, int | float):
        raise InputError(f"A rule needs x or y: a number, a parameter or 1 - a parameter, not {position!r}.")
    return Rule("x" if "x" in spec else "y", position)


def _build_network_chart(experiment: Experiment) -> Chart:
    """Return a chart of the final network's largest connected component, in a spring layout."""
    import networkx

    network = compute_final_network(experiment)
    graph = networkx.Graph(network.edges.tolist())
    graph = graph.subgraph(max(networkx.connected_components(graph), key=len, default=()))
    positions = np.full((len(network.group), 2), np.nan)
    for agent, position in networkx.spring_layout(graph, seed=0, iterations=100).items():
        positions[agent] = position
    links = np.pad(positions[network.edges], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
    layers: list[Layer] = [Line(*links.T, colour=Colour.GREY, faint=True)]
    for group, name in reversed(list(enumerate(network.labels))):
        layers.append(
            Points(*positions[network.group == group].T, label=f"group {name}", colour=get_series_colour(group))
        )
    return Chart("", Axis(hidden=True), Axis(hidden=True), layers)


def _apply_style(layer: Layer, spec: Spec, recipe: Recipe) -> Layer:
    """Return `layer` with the style options of `spec`. In its `label`, {} is replaced by the original label."""
    label, colour = recipe.renamed.get(layer.label, (layer.label, layer.colour))
    template = str(spec.get("label", "{}"))
    label = template.replace("{}", label) if label or "{}" not in template else ""
    layer = replace(layer, label=label, colour=COLOURS.get(spec.get("colour", ""), colour))
    if isinstance(layer, Marks) and spec.get("faint"):
        layer = replace(layer, faint=True)
    if isinstance(layer, Points) and "marker" in spec:
        layer = replace(layer, marker=spec["marker"])
    if isinstance(layer, Heatmap):
        layer = replace(
            layer, classes=[recipe.renamed.get(name, (name, class_colour)) for name, class_colour in layer.classes]
        )
    return layer
