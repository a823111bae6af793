"""Renders the selected agent's neighbours, reward and Q-values from the agent table."""

import math
import re
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment

from socsim.plotting.chart import sanitize_label
from socsim.plotting.world import SelectedAgent, World, is_measure

from ...charts import TerminalProfile
from ...charts.legend import truncate_text
from .world_rendering import BOLD, DIM, get_glyph, render_agent

Line = list[Segment]
_DESCRIBED_COLUMNS = ("platform", "reward", "q", "p", "degree", "exposure")  # other columns are listed verbatim
_INDENT = 7


def render_agent_card(
    world: World, keys: str, width: int, height: int, terminal_profile: TerminalProfile
) -> list[Line]:
    """Return the card's lines in priority order, truncated to `height`. The last line is `keys`."""
    selected_agent = world.selected
    assert selected_agent
    index, table = selected_agent.index, world.table
    agent_values = {name: float(column[index]) for name, column in table.items() if is_measure(table, name)}
    name = sanitize_label(world.get_agent_name(index))
    label = f"  {sanitize_label(world.groups[world.group[index]].label)}" * (len(world.groups) > 1)
    name = truncate_text(f"Person {name}" if name.isdecimal() else name, width - 2)
    label *= 2 + cell_len(name + label) <= width  # the glyph also identifies the group
    lines = [[render_agent(world, index, terminal_profile), Segment(f" {name}", BOLD), Segment(label)]]
    lines += _format_entry("Speaks", _describe_expression(world, index, agent_values))
    lines += _format_entry(
        "Hears",
        *_describe_neighbours(
            world, selected_agent, agent_values, width - _INDENT, (height - 5) // 2, terminal_profile
        ),
    )
    if "reward" in agent_values:
        lines += _format_entry(
            "Earns",
            [Segment(_format_number(agent_values["reward"], "nothing") + " by speaking" * ("q" in agent_values))],
        )
    lines += _format_entry("Learnt", *_describe_q_values(agent_values, width - _INDENT, height - len(lines) - 1))
    other_columns = (
        name
        for name in table
        if name not in (*_DESCRIBED_COLUMNS, "id", "group", "committed") and not re.fullmatch(r"q_\d+", name)
    )
    for name in other_columns:
        cell = f"{agent_values[name]:.4g}" if name in agent_values else str(table[name][index])
        heading = truncate_text(sanitize_label(name), max(width - 1 - cell_len(cell), width // 2)).ljust(_INDENT - 1)
        lines.append(
            [Segment(f"{heading} ", DIM), Segment(truncate_text(sanitize_label(cell), width - 1 - cell_len(heading)))]
        )
    return [*lines[: height - 1], [Segment(truncate_text(keys, width), DIM)]]


def _format_entry(heading: str, *lines: Line) -> list[Line]:
    return [
        [Segment((heading * (not position)).ljust(_INDENT), DIM), *line] for position, line in enumerate(lines) if line
    ]


def _format_number(value: float, empty: str = "none") -> str:
    return empty if math.isnan(value) else f"{value:+z.2f}".replace("-", "−")


def _describe_expression(world: World, index: int, agent_values: dict[str, float]) -> Line:
    if world.committed[index]:
        return [Segment("whatever it costs")]
    if world.form == "rooms":
        platform = agent_values["platform"]
        return [Segment("not yet" if math.isnan(platform) else f"on {platform:g}" if platform else "nowhere")]
    if "p" in agent_values:
        return [Segment("to nobody" if math.isnan(agent_values["p"]) else f"in {agent_values['p']:.0%} of turns")]
    return []


def _describe_neighbours(
    world: World,
    selected_agent: SelectedAgent,
    agent_values: dict[str, float],
    width: int,
    rows: int,
    terminal_profile: TerminalProfile,
) -> list[Line]:
    if world.form == "plane":
        return []
    if world.form == "rooms":
        platform_members = np.flatnonzero((world.table["platform"] == agent_values["platform"]) & ~world.silent)
        neighbours, attention = platform_members, np.ones(len(platform_members)) / max(len(platform_members), 1)
    else:
        neighbours, attention = selected_agent.neighbours, selected_agent.attention
    if not len(neighbours):
        return [[Segment("nobody")]]
    shares: list[Line] = [[]]
    for position, share in enumerate(np.bincount(world.group[neighbours], attention).tolist()):
        mark = Segment(
            get_glyph(position, False, terminal_profile), terminal_profile.get_style(world.groups[position].colour)
        )
        entry = [Segment(f"{share:.0%} "), mark, Segment("  ")] * bool(share)
        if shares[-1] and Segment.get_line_length(shares[-1] + entry[:2]) > width and share:
            shares.append([])
        shares[-1] += entry
    if world.form == "rooms" or rows < 1:
        return shares
    order = neighbours[np.lexsort((world.silent[neighbours], world.group[neighbours]))].tolist()
    if len(order) > width * rows:
        speaking = f"{np.count_nonzero(~world.silent[neighbours]):,} of {len(order):,} speak"
        return [*shares, [Segment(speaking if "p" in agent_values else f"{len(order):,} people")]]
    marks = [render_agent(world, index, terminal_profile) for index in order]
    return [*shares, *(marks[start : start + width] for start in range(0, len(marks), max(width, 1)))]


def _describe_q_values(agent_values: dict[str, float], width: int, rows: int) -> Sequence[Line]:
    """Format the Q-value of each choice, in descending order if they do not fit in `rows`."""
    if "q" in agent_values:
        q = agent_values["q"]
        return [[Segment("nothing" if math.isnan(q) else f"to expect {_format_number(q)}")]]
    values = {name[2:]: value for name, value in agent_values.items() if re.fullmatch(r"q_\d+", name)}
    best = sorted(values, key=lambda name: -values[name])
    if len(values) > max(rows, 0):
        words = [f"{_format_number(values[name])} on {name}" for name in best]
        column_count = max((width + 2) // (max(map(len, words)) + 2), 1)
        words = words[: column_count * max(rows, 1)]
        return [
            [Segment(", ".join(words[start : start + column_count]))] for start in range(0, len(words), column_count)
        ]
    longest = max(1, *map(abs, values.values())) if values else 1
    digits = max(map(len, values), default=0)
    bar_width = min(width - 11 - digits, 20)
    return [
        [
            Segment(f"{_format_number(value)} on {name:<{digits}} ", BOLD if name == best[0] else None),
            Segment("━" * round(max(np.nan_to_num(value), 0) / longest * bar_width), None if name == best[0] else DIM),
        ]
        for name, value in values.items()
    ]
