"""Charts of a model's agent table at one step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..modelling.simulation import AgentTable
from .axes import Group
from .chart import Axis, Bars, Chart, Line, Points
from .scale import compute_extent
from .world import World, is_measure

_MAX_POINTS = 1500
_HISTOGRAM_LABELS = {
    "q": ("Spread of Q", "Q"),
    "exposure": ("Spread of exposure", "like-minded share"),
    "degree": ("Degrees", "neighbours"),
}


def build_agent_charts(world: World) -> list[Chart]:
    """Return the charts that the columns of the agent table of `world` support, the most informative first."""
    table, group = world.sample, world.group[: world.sample_size]
    groups = [(label, colour, group == index) for index, (label, colour) in enumerate(world.groups)]
    if world.form == "rooms":
        return [_build_occupancy_chart(table, groups)]
    charts = (
        [_build_neighbourhood_chart(table, groups)]
        if {"degree", "exposure"} <= table.keys() and len(groups) == 2
        else []
    )
    numeric = [name for name in table if is_measure(table, name) and name != "p"]
    ordered = dict.fromkeys([*(name for name in _HISTOGRAM_LABELS if name in numeric), *numeric])
    return charts + [
        _build_histogram_chart(table[name], groups, *_HISTOGRAM_LABELS.get(name, (f"Spread of {name}", name)))
        for name in ordered
    ]


def _build_occupancy_chart(table: AgentTable, groups: list[Group]) -> Chart:
    """Return stacked bars of the groups' shares on each platform and in silence."""
    choices = table["platform"]
    platform_count = max(sum(name.startswith("q_") for name in table), int(np.nan_to_num(choices).max().clip(1, 1000)))
    x, base, layers = np.arange(1, platform_count + 2), np.zeros(platform_count + 1), []
    for label, colour, rows in groups:
        top = base + (choices[rows, None] == x % (platform_count + 1)).sum(axis=0) / len(choices)
        layers.append(Bars(x, top, base=base, label=label, colour=colour))
        base = top
    ticks = [(float(k), str(k) if k <= platform_count else "silent") for k in x] if platform_count <= 12 else []
    x_axis = Axis("" if ticks else "platform", (0.4, len(x) + 0.6), ticks=ticks)
    return Chart("Who is where", x_axis, Axis("share of agents", (0, 1)), layers)


def _build_neighbourhood_chart(table: AgentTable, groups: list[Group]) -> Chart:
    """Return a scatter plot of degree against the second group's share of neighbours.

    Camps separate horizontally. A core lies above its periphery, and both shift towards the core's group.
    """
    degree, second_group_share = table["degree"], np.where(groups[1][2], table["exposure"], 1 - table["exposure"])
    shown = (np.arange(len(degree)) % (len(degree) // _MAX_POINTS + 1) == 0) & (degree > 0)
    dots = [
        Points(second_group_share[rows & shown], degree[rows & shown], label=label, colour=colour)
        for label, colour, rows in groups
    ]
    dots.sort(key=lambda points: -np.size(points.x))  # draw the smaller group in front
    return Chart(
        "Agents by their neighbourhood", Axis(f"share of {groups[1][0]}", (0, 1)), Axis("neighbours", log=True), dots
    )


def _build_histogram_chart(values: NDArray[Any], groups: list[Group], title: str, name: str) -> Chart:
    """Return a chart with a histogram of `values` for each group."""
    is_integer, values = values.dtype.kind != "f", values.astype(float)
    low, high = compute_extent([values]) or (0, 1)
    if not is_integer:
        edges = np.linspace(low, high if high > low else low + 1, 21)
    else:
        edges = low - 0.5 + np.arange(32) * np.ceil((high - low + 1) / 31)
    lines = [
        Line(
            (edges[1:] + edges[:-1]) / 2, np.histogram(values[rows], edges)[0] / rows.sum(), label=label, colour=colour
        )
        for label, colour, rows in groups
        if rows.any()
    ]
    return Chart(title, Axis(name), Axis("share of the group"), lines)
