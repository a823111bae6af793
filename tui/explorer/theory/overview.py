"""Renders the Theory tab's overview: a band for each outcome over the varied parameter, and the run's outlook."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap

from rich.segment import Segment
from rich.style import Style

from socsim.colours import Colour
from socsim.theory.diagram import Diagram

from ...charts import TerminalProfile
from .outcomes import Outcome, describe_outlook, format_limit, format_ranges

_BOLD, _DIM, _CURSOR = Style(bold=True), Style(dim=True), Style(reverse=True)
_MAX_TEXT_WIDTH = 100
_RUN_MARKER = "◆"


@dataclass(frozen=True)
class Overview:
    """The outcomes of `diagram`, with the parameter's current `value` and the label of the run's outcome."""

    diagram: Diagram
    outcomes: Sequence[Outcome]
    value: float
    run_label: str
    predicted_label: str = ""  # the regime that the forecast from the run's state leads to

    def render(self, width: int, height: int, terminal_profile: TerminalProfile) -> list[list[Segment]]:
        """Return the lines of the overview. Spacing is dropped first if they exceed `height`, and then bands."""
        width = max(width, 2)
        sentences = describe_outlook(self.diagram, self.outcomes, self.value, self.run_label, self.predicted_label)
        text = [[Segment(line)] for sentence in sentences for line in wrap(sentence, min(width, _MAX_TEXT_WIDTH))]
        axis = self._render_axis(width)
        free_height = height - len(text) - 1
        outcomes = list(self.outcomes)
        if 2 * len(outcomes) > free_height:
            by_relevance = sorted(outcomes, key=lambda o: (o.label != self.run_label, not o.find_range(self.value)))
            outcomes = [each for each in outcomes if each in by_relevance[: max((free_height - 1) // 2, 1)]]
            text.append([Segment(f"The diagram has {len(self.outcomes) - len(outcomes)} more outcomes.", _DIM)])
        spare_height = height - len(text) - 1 - 2 * len(outcomes)
        lines: list[list[Segment]] = [[]] * (spare_height > 1) + text + [[]] * (spare_height > 0)
        for index, outcome in enumerate(outcomes):
            lines += [[]] * (index > 0 and spare_height > len(outcomes) + 1)
            lines += [
                self._render_label(outcome, width, terminal_profile),
                self._render_band(outcome, width, terminal_profile),
            ]
        return [*lines, axis]

    def _to_column(self, value: float, width: int) -> int:
        fraction = (value - self.diagram.low) / (self.diagram.high - self.diagram.low)
        return round(min(max(fraction, 0), 1) * (width - 1))

    def _render_label(self, outcome: Outcome, width: int, terminal_profile: TerminalProfile) -> list[Segment]:
        line = [
            Segment(outcome.label, terminal_profile.get_style(outcome.colour) + _BOLD),
            Segment(f"  {format_ranges(self.diagram, outcome)}"),
        ]
        if outcome.label == self.run_label:
            text = f"  {_RUN_MARKER} the run"
            fits = Segment.get_line_length(line) + len(text) <= width
            line.append(Segment(text if fits else f"  {_RUN_MARKER}", _BOLD))
        return line

    def _render_band(self, outcome: Outcome, width: int, terminal_profile: TerminalProfile) -> list[Segment]:
        cells = [Segment("·", terminal_profile.get_style(Colour.GREY, faint=True))] * width
        for low, high in outcome.ranges:
            for column in range(self._to_column(low, width), self._to_column(high, width) + 1):
                cells[column] = Segment("█", terminal_profile.get_style(outcome.colour))
        style = terminal_profile.get_style(outcome.colour) + _CURSOR if outcome.find_range(self.value) else _BOLD
        marker = _RUN_MARKER if outcome.label == self.run_label else "│"
        cells[self._to_column(self.value, width)] = Segment(marker, style)
        return list(Segment.simplify(cells))

    def _render_axis(self, width: int) -> list[Segment]:
        """Return the line with the current value and the ticks. A tick that would touch another label is omitted."""
        low, high = self.diagram.low, self.diagram.high
        labels = [(self.value, f"{self.diagram.get_column(self.diagram.name).symbol} = {self.value:.6g}", _CURSOR)]
        for fraction in (0, 1, 0.2, 0.4, 0.6, 0.8):
            tick = low + fraction * (high - low)
            labels.append((tick, format_limit(self.diagram, tick), _DIM))
        placed: dict[int, Segment] = {}  # by start column
        for value, text, style in labels:
            start = max(min(self._to_column(value, width) - (len(text) - 1) // 2, width - len(text)), 0)
            if all(start > other + len(each.text) or start + len(text) < other for other, each in placed.items()):
                placed[start] = Segment(text, style)
        line: list[Segment] = []
        for start in sorted(placed):
            line += [Segment(" " * (start - Segment.get_line_length(line))), placed[start]]
        return line
