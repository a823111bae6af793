"""The picker of a survey's opinions, weight and filter, with a histogram of each column."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from rich.cells import set_cell_size

from socsim.errors import InputError, build_unknown_name_error
from socsim.experiments.presets import Preset
from socsim.formatting import format_assignments, format_count, format_list
from socsim.io.population_columns import NO_SHARES
from socsim.io.row_filter import format_equality, parse_conditions
from socsim.io.scales import Scale, parse_opinion_columns, parse_scale
from socsim.io.survey import MAX_BARS, ColumnSummary, Survey
from socsim.plotting.chart import sanitize_label

from ...charts.legend import truncate_text
from ...text import escape_control_characters
from ..dialogs.base import Dialog, TextDialog
from ..dialogs.picker import Item, Picker, filter_items
from ..dialogs.prompts import Prompt, PromptDialog
from ..session.surveys import SurveySelection, build_survey_preset
from ..workers import LatestTaskWorker
from .base_app import BaseApp
from .preset_dialogs import open_preset

T = TypeVar("T")
Action = Callable[[], object]
_Batch = tuple[str, Mapping[int, ColumnSummary]]  # a filter, and the summaries that were read under it
_BLOCKS = " ▁▂▃▄▅▆▇█"
_HISTOGRAM_WIDTH, _HISTOGRAM_HEIGHT = 74, 4  # it fits the details of a picker at 80x24
_BATCH_SIZE = 24  # columns per pass over the file, which is about what a tall terminal lists
_RUN, _EDIT, _SHEET = -1, -2, -3  # the values of the items that are not columns


def draw_bars(counts: Sequence[int], max_eighths: int, bar_width: int) -> list[str]:
    """Return the lines of a bar chart, top first. The tallest bar has `max_eighths` of a line.

    A count above 0 is always visible.
    """
    eighths = [math.ceil(max_eighths * count / max(*counts, 1)) for count in counts]
    rows = (
        [_BLOCKS[min(max(size - 8 * row, 0), 8)] for size in eighths]
        for row in reversed(range(math.ceil(max_eighths / 8)))
    )
    return ["".join((block * max(bar_width - 1, 1)).ljust(bar_width) for block in row) for row in rows]


def format_histogram(summary: ColumnSummary, value_labels: Mapping[str, str]) -> list[str]:
    """Return the lines of a column's histogram, with its cells below the bars and the labels of its ends."""
    if not summary.histogram:
        return ["No row has an answer."]
    cells, counts = zip(*summary.histogram, strict=True)
    bar_width = min(_HISTOGRAM_WIDTH // len(cells), max(5, *(len(cell) + 1 for cell in cells)))
    ticks = "".join(set_cell_size(_truncate_label(cell, bar_width - 1), bar_width) for cell in cells)
    codes = summary.scale.named_steps if summary.scale else ()
    ends = [f"{code} {value_labels[code]}" for code in codes if code in value_labels]
    legend = " · ".join(filter(None, [format_count(summary.answer_count, "answer"), " … ".join(ends)]))
    return [*draw_bars(counts, 8 * _HISTOGRAM_HEIGHT, bar_width), ticks, _truncate_label(legend)]


def _truncate_label(text: str, width: int = _HISTOGRAM_WIDTH) -> str:
    return truncate_text(sanitize_label(text), width)


class SurveyDialogs:
    """The dialogs that edit one `SurveySelection`."""

    def __init__(self, explorer: BaseApp, survey: Survey, options: Mapping[str, object]) -> None:
        self._explorer, self._survey = explorer, survey
        self._selection = SurveySelection.from_options(survey, options)
        self._clear_summaries()
        self._worker = LatestTaskWorker(explorer.dispatch_call)
        title = f"{sanitize_label(self._survey.path.name)}: choose opinions, a weight and rows"
        prompt = f"Type to search {format_count(len(self._column_items), 'column')}"
        self._picker: Picker[int] = Picker(
            title, self._find_items, prompt=prompt, on_highlight=self._load_summaries, on_select=self._handle_item
        )

    def _clear_summaries(self) -> None:
        self._summaries: dict[int, ColumnSummary] = {}
        self._column_items = {i: self._build_column_item(i) for i, name in enumerate(self._survey.names) if name}

    def show_columns(self) -> None:
        """Open the list of columns, which stays open below the other dialogs."""
        self._explorer.show_dialog(self._picker)

    def _show_nested_dialog(self, dialog: Dialog[T], on_success: Callable[[T], object] = bool) -> None:
        dialog.styles.background = "transparent"  # the picker has already dimmed the tab
        self._explorer.show_dialog(dialog, on_success)

    def _show_error(self, message: str) -> None:
        """Show `message` in a dialog, since the picker covers the tab's messages."""
        if self._picker.is_attached:
            self._show_nested_dialog(TextDialog("Cannot read the survey", escape_control_characters(message)))

    def _find_items(self, query: str) -> list[Item[int]]:
        selection, names = self._selection, self._survey.names
        roles = {name: f"opinion {scale}" for name, scale in selection.scales.items()} | {selection.weight: "weight"}
        used = [
            self._build_column_item(index, roles[names[index]]) for index in self._column_items if names[index] in roles
        ]
        columns = [*used, *(item for index, item in self._column_items.items() if names[index] not in roles)]
        if query.strip():
            return filter_items(columns, query)
        if self._survey.sheet:
            columns.insert(0, Item(_SHEET, "Sheet", sanitize_label(self._survey.sheet), "Read another sheet."))
        if not selection.scales:
            return columns
        weight = f"weighted by {selection.weight}" if selection.weight else "unweighted"
        summary = ", ".join(filter(None, [*selection.scales, weight, selection.condition]))
        details = sanitize_label(format_assignments({name: text for name, text in selection.options.items() if text}))
        if not selection.weight and self._survey.weight_names:
            details += f"\n\n{sanitize_label(format_list(self._survey.weight_names, 5))} may hold weights."
        return [Item(_RUN, "Run", sanitize_label(summary), details), Item(_EDIT, "Edit", "as text", details), *columns]

    def _build_column_item(self, index: int, role: str = "") -> Item[int]:
        name, metadata = self._survey.names[index], self._survey.metadata[index]
        lines, sparkline = ["Reading…"], ""
        if summary := self._summaries.get(index):
            lines = format_histogram(summary, metadata.value_labels)
            (sparkline,) = draw_bars([count for _, count in summary.histogram], 6, 1)  # a gap separates the rows
        description = sanitize_label(" · ".join(filter(None, [role and f"✓ {role}", metadata.description])))
        details = "\n".join([_truncate_label(metadata.description or name), *lines])
        return Item(index, sanitize_label(name), description, details, sparkline.ljust(MAX_BARS + 1))

    def _load_summaries(self, items: Sequence[Item[int]], highlighted_index: int) -> None:
        """Read the columns around the highlighted item in the background, unless those nearest have been read."""
        by_distance = sorted(range(len(items)), key=lambda index: abs(index - highlighted_index))
        columns = [items[index].value for index in by_distance if items[index].value >= 0]
        if all(index in self._summaries for index in columns[: _BATCH_SIZE - 4]) or self._worker.busy:
            return
        unread = [index for index in columns if index not in self._summaries][:_BATCH_SIZE]
        self._worker.submit(self._create_reader(unread), self._show_summaries, self._show_error)

    def _create_reader(self, indices: Sequence[int]) -> Callable[[], _Batch]:
        """Return a function that summarizes the columns at `indices` under the current filter, in any thread."""
        survey, condition = self._survey, self._selection.condition

        def read_columns() -> _Batch:
            with suppress(InputError):  # an invalid filter is reported when the population is loaded
                return condition, survey.summarize_columns(indices, condition)
            return condition, survey.summarize_columns(indices)

        return read_columns

    def _store_summaries(self, batch: _Batch) -> None:
        condition, summaries = batch
        if condition == self._selection.condition:
            self._summaries |= summaries
            self._column_items |= {index: self._build_column_item(index) for index in summaries}

    def _show_summaries(self, batch: _Batch) -> None:
        self._store_summaries(batch)
        if self._picker.is_attached:
            self._picker.refresh_items()

    def _handle_item(self, item: Item[int]) -> None:
        def show_uses(batch: _Batch) -> None:
            self._store_summaries(batch)
            if self._picker.is_active and item.value in self._summaries:
                self._show_uses(item.value)

        if item.value == _RUN:
            self._load_population()
        elif item.value == _EDIT:
            self._prompt_for_options()
        elif item.value == _SHEET:
            self._choose_sheet()
        elif item.value in self._summaries:
            self._show_uses(item.value)
        else:
            self._explorer.session.load_worker.submit(self._create_reader([item.value]), show_uses, self._show_error)

    def _choose_sheet(self) -> None:
        def show_survey(survey: Survey) -> None:
            if self._picker.is_active:
                self._picker.submit_result(None)
                SurveyDialogs(self._explorer, survey, self._selection.options).show_columns()

        def open_sheet(name: str) -> None:
            load_survey = partial(Survey, self._survey.path, name)
            self._explorer.session.load_worker.submit(load_survey, show_survey, self._show_error)

        names = self._survey.sheet_names
        self._show_menu("Read the sheet", [Item(partial(open_sheet, name), sanitize_label(name)) for name in names])

    def _show_menu(self, title: str, items: Sequence[Item[Action]]) -> None:
        self._show_nested_dialog(Picker(sanitize_label(title), items), lambda item: item.value())

    def _show_uses(self, index: int) -> None:
        name, selection = self._survey.names[index], self._selection
        scale = selection.scales.get(name) or self._summaries[index].scale
        uses: list[tuple[Action, str, str]] = []
        for each, label in [(scale, "Opinion"), (scale.reverse(), "Reversed")] if scale else []:
            uses.append((partial(self._set_scale, name, each), label, self._describe_scale(index, each)))
        uses += [
            (partial(self._prompt_for_scale, name, scale), "Scale", "an opinion, on a scale that you type"),
            (partial(self._set_weight, name), "Weight", "how much each row counts"),
            (partial(self._show_values, index), "Filter", "keep the rows with one value"),
        ]
        if name in (*selection.scales, selection.weight):
            uses.append((partial(self._remove_column, name), "Remove", "do not use this column"))
        details = self._column_items[index].details
        self._show_menu(f"Use {name} as", [Item(*use, details) for use in uses])

    def _describe_scale(self, index: int, scale: Scale) -> str:
        labels = self._survey.metadata[index].value_labels
        steps = [f"{step} {labels.get(step, '')}".strip() for step in scale.named_steps]
        return sanitize_label(f"−1 to +1: {' … '.join(steps)}")

    def _set_scale(self, name: str, scale: Scale) -> None:
        self._selection.weight = "" if self._selection.weight == name else self._selection.weight
        self._selection.scales[name] = scale
        self._picker.reset_query()

    def _set_weight(self, name: str) -> None:
        self._selection.remove_column(name)
        self._selection.weight = name
        self._picker.reset_query()

    def _remove_column(self, name: str) -> None:
        self._selection.remove_column(name)
        self._picker.reset_query()

    def _set_condition(self, condition: str) -> None:
        self._selection.condition = condition
        self._clear_summaries()
        self._picker.reset_query()

    def _prompt_for_scale(self, name: str, scale: Scale | None) -> None:
        hint = "From −1 to +1, as in 0:10, 7:1 or left|centre|right. Other answers count as missing."
        prompt = Prompt("Scale", str(scale or ""), hint)
        dialog = PromptDialog(sanitize_label(name), [prompt], lambda answers: parse_scale(name, answers[0]))
        self._show_nested_dialog(dialog, lambda answers: self._set_scale(name, parse_scale(name, answers[0])))

    def _show_values(self, index: int) -> None:
        name, labels = self._survey.names[index], self._survey.metadata[index].value_labels
        items: list[Item[Action]] = [
            Item(
                partial(self._set_condition, format_equality(name, cell)),
                sanitize_label(f"{cell} {labels.get(cell, '')}".strip()),
                format_count(count, "row"),
            )
            for cell, count in self._summaries[index].value_counts.items()
        ]
        self._show_menu(f"Keep the rows whose {name} is", [*items, Item(partial(self._set_condition, ""), "Any value")])

    def _prompt_for_options(self) -> None:
        options = {name: text for name, text in self._selection.options.items() if name != "population_sheet"}

        def check_answers(answers: list[str]) -> None:
            parse_conditions(answers[2])
            for name in (*parse_opinion_columns(answers[0]), answers[1]):
                if name not in ("", NO_SHARES) and not self._survey.find_name(name):
                    raise build_unknown_name_error("column", name, self._survey.names[:100])

        def apply_answers(answers: list[str]) -> None:
            self._selection = SurveySelection.from_options(self._survey, dict(zip(options, answers, strict=True)))
            self._clear_summaries()
            self._picker.reset_query()

        hints = "", "", "As in country == NO and age >= 18"
        prompts = [Prompt(name, text, hint) for (name, text), hint in zip(options.items(), hints, strict=True)]
        dialog = PromptDialog("How to read the survey", prompts, check_answers)
        self._show_nested_dialog(dialog, apply_answers)

    def _load_population(self) -> None:
        def open_loaded(preset: Preset) -> None:
            if self._picker.is_active:  # otherwise it was cancelled while the file was loading
                self._picker.submit_result(None)
                open_preset(self._explorer, lambda: preset)

        session = self._explorer.session
        build_preset = partial(build_survey_preset, session.config, self._survey.path, self._selection.options)
        session.load_worker.submit(build_preset, open_loaded, self._show_error)
