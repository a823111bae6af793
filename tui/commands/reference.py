"""Builds a model's reference tables from its declaration, for the terminal and the manual."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from socsim.modelling.columns import Column
from socsim.modelling.model import Action, Model
from socsim.modelling.parameters import Parameter, Text

LEGEND = "Live: it can change while the model runs. Ours: the papers do not define it."


@dataclass(frozen=True)
class Section:
    """A titled reference table."""

    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def build_sections(model: Model) -> list[Section]:
    """Return the non-empty tables of `model`: parameters, columns and actions."""
    tables = [
        Section(
            "Parameters", ("Name", "Default", "Meaning"), [_build_parameter_row(item) for item in model.parameters]
        ),
        Section("Columns", ("Name", "Meaning"), [_build_column_row(item) for item in model.columns]),
        Section("Actions, for a schedule", ("Name", "Default", "Meaning"), [*_iter_action_rows(model.actions)]),
    ]
    return [table for table in tables if table.rows]


def format_markdown(models: Iterable[Model]) -> str:
    """Return the reference page for `models` as Markdown. A row that an earlier model has too is only named."""
    lines = ["# Parameters and columns", "", f"`socsim models --markdown` writes this page. {LEGEND}"]
    first_models: dict[tuple[str, ...], str] = {}  # by row
    for model in models:
        lines += ["", f"## `{model.name}`", "", f"{model.summary}. {model.description}".strip()]
        for section in build_sections(model):
            rows_by_model: dict[str, list[tuple[str, ...]]] = {}
            for entry in _group_entries(section.rows):
                first_model = first_models.setdefault(tuple(chain(*entry)), model.name)
                rows_by_model.setdefault(first_model, []).extend(entry if first_model == model.name else entry[:1])
            lines += ["", f"### {section.title}"]
            if rows := rows_by_model.pop(model.name, None):
                lines += ["", _format_markdown_row(section.header), "|---" * len(section.header) + "|"]
                lines += (_format_markdown_row([f"`{name.strip()}`", *cells]) for name, *cells in rows)
            for other, rows in rows_by_model.items():
                lines += ["", f"As in [`{other}`](#{other}): {', '.join(f'`{row[0]}`' for row in rows)}."]
    return "\n".join(lines) + "\n"


def _group_entries(rows: Iterable[tuple[str, ...]]) -> list[list[tuple[str, ...]]]:
    """Return each row together with the indented rows that follow it, as an action's settings do."""
    entries: list[list[tuple[str, ...]]] = []
    for row in rows:
        if row[0].startswith(" "):
            entries[-1].append(row)
        else:
            entries.append([row])
    return entries


def _format_markdown_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _join_sentences(*parts: str | bool) -> str:
    return " ".join(f"{part}." for part in parts if part)


def _build_parameter_row(parameter: Parameter) -> tuple[str, ...]:
    help_lists_values = isinstance(parameter, Text) or all(
        word in parameter.help for word in parameter.allowed_text.split(" or ")
    )
    meaning = _join_sentences(
        f"{parameter.symbol}: {parameter.help}" if parameter.symbol else parameter.help,
        not help_lists_values and f"Takes {parameter.allowed_text}",
        parameter.live and "Live",
        parameter.ours and "Ours",
    )
    return parameter.name, parameter.default_text, meaning


def _build_column_row(column: Column) -> tuple[str, ...]:
    availability = {"series": "In time series only", "scan": "In scans only", "": ""}[column.only]
    return column.name, _join_sentences(column.help, availability, column.ours and "Ours")


def _iter_action_rows(actions: Iterable[Action]) -> Iterator[tuple[str, ...]]:
    for action in actions:
        yield action.name, "", _join_sentences(action.help)
        for name, *cells in map(_build_parameter_row, action.parameters):
            yield f"  {name}=", *cells
