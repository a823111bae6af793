"""Dialogs that open a result, a preset, a survey, or a network with its two groups."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from socsim.errors import ChoiceRequiredError, InputError
from socsim.experiments.presets import Preset
from socsim.modelling.parameters import File, Parameter
from socsim.models.platform.inputs import POPULATION_OPTIONS
from socsim.plotting.chart import sanitize_label

from ..dialogs.picker import Item, Picker
from ..session import networks
from ..session.targets import SHEET_SUFFIXES, load_target
from .base_app import BaseApp
from .export_dialogs import parse_path
from .preset_dialogs import open_preset

if TYPE_CHECKING:  # polars is slow to import
    from socsim.io.survey import Survey

_TITLES = {
    "nodes": "Which table gives the groups of the people in {}?",
    "source_column": "In which column does each edge start?",
    "target_column": "In which column does each edge end?",
    "tie_column": "Which column says whether there is a tie?",
    "negative_ties": "What does a negative value mean?",
    "id_column": "Which ids does the network use?",
    "group": "Which attribute tells the two groups apart?",
    "group1": "Who is in group 1?",
    "group2": "Who is in group 2?",
}


def choose_file(
    explorer: BaseApp,
    title: str,
    is_eligible: Callable[[Path], bool],
    on_success: Callable[[Path], object],
    start: str = "",
) -> None:
    """Open a file picker whose list completes the typed path."""

    def find_matches(query: str) -> list[Item[Path]]:
        try:
            typed = parse_path(query)
            directory, part = (typed, "") if typed.is_dir() else (typed.parent, typed.name.casefold())
            found = (p for p in sorted(directory.iterdir()) if part in p.name.casefold() and not p.name.startswith("."))
            shown = [p for p in found if p == typed or p.is_dir() or is_eligible(p)]
            shown.sort(key=lambda path: (path != typed, path.is_dir()))
            parent_entry = [directory / ".."] * (not part)
            return [
                Item(path, sanitize_label(f"{path.name or path}{'/' * path.is_dir()}"))
                for path in (*shown, *parent_entry)
            ]
        except (OSError, InputError):
            return []

    def handle_choice(item: Item[Path]) -> None:
        path = Path(os.path.normpath(item.value))
        if path.is_dir():
            choose_file(explorer, title, is_eligible, on_success, f"{path}/")
        else:
            on_success(path)

    explorer.show_dialog(
        Picker(title, find_matches, start, "Type part of a name, or a path", select=False), handle_choice
    )


def _is_data_file(path: Path) -> bool:
    """Exclude only the non-data suffixes that socsim writes, because tables have many suffixes."""
    return path.suffix.lower() not in (".py", ".toml", ".json", ".png", ".pdf", ".svg")


def open_file(explorer: BaseApp) -> None:
    """Prompt for a result, preset, survey or network file, and open it."""

    def is_eligible(path: Path) -> bool:
        return path.suffix.lower() in (".csv", ".toml", *networks.SUFFIXES, *SHEET_SUFFIXES)

    choose_file(explorer, "Open a result, a preset, a survey or a network", is_eligible, partial(open_path, explorer))


def open_path(explorer: BaseApp, path: Path) -> None:
    """Open `path` as a survey, a network or a target, according to its type."""

    def detect_type() -> tuple["Survey | None", bool]:
        from ..session.surveys import find_survey  # polars is slow to import

        survey = find_survey(path)
        return survey, survey is None and networks.is_network(path)

    def open_by_type(detected: tuple["Survey | None", bool]) -> None:
        survey, is_network = detected
        if survey:
            open_survey(explorer, survey)
        elif is_network:
            _set_network_option(explorer, "graph", str(path))
        else:
            open_preset(explorer, partial(load_target, str(path)))

    explorer.session.load_worker.submit(detect_type, open_by_type, explorer.show_error)


def open_survey(explorer: BaseApp, survey: "Survey", options: Mapping[str, object] | None = None) -> None:
    """Open the picker of the columns of `survey` in `explorer`, starting from the parameter values `options`."""
    from .survey_dialogs import SurveyDialogs  # polars is slow to import

    explorer.sync()  # a tab is not updated while a dialog covers it
    SurveyDialogs(explorer, survey, options or {}).show_columns()


def _choose_population(explorer: BaseApp, path: Path, always_prompts: bool = False) -> None:
    """Set `population` to `path`, through the picker of its columns unless it needs no options."""
    session = explorer.session
    options = {name: value for name, value in session.config.overrides.items() if name in POPULATION_OPTIONS}

    def read_survey() -> "Survey | None":
        from socsim.io.survey import Survey  # polars is slow to import

        is_current = str(path) == session.config.overrides.get("population")
        survey = Survey(path.expanduser(), str(options.get("population_sheet", "")) if is_current else "")
        return survey if always_prompts or options or survey.needs_options() else None

    def handle_survey(survey: "Survey | None") -> None:
        if survey:
            open_survey(explorer, survey, options)
        else:
            session.set_parameter("population", str(path))

    session.load_worker.submit(read_survey, handle_survey, partial(session.reject_input, "population", str(path)))


def get_file_chooser(explorer: BaseApp, parameter: Parameter) -> Callable[[], object] | None:
    """Return the Enter handler for a file or network parameter, or None for any other parameter."""
    session, name = explorer.session, parameter.name
    if name == "population":
        return partial(choose_file, explorer, parameter.title, _is_data_file, partial(_choose_population, explorer))
    if name in POPULATION_OPTIONS and (population := session.config.overrides.get("population")):
        return partial(_choose_population, explorer, Path(str(population)), always_prompts=True)
    of_network = name == "graph" or (name in networks.PROMPT_ORDER and "graph" in session.config.overrides)
    apply_value = partial(_set_network_option, explorer, name) if of_network else partial(session.set_parameter, name)
    if isinstance(parameter, File):
        return partial(choose_file, explorer, parameter.title, _is_data_file, lambda path: apply_value(str(path)))
    return partial(apply_value, networks.PROMPT_SENTINEL) if of_network else None


def _set_network_option(explorer: BaseApp, name: str, answer: str) -> None:
    open_network(explorer, networks.update_network_options(explorer.session.config, name, answer))


def open_network(explorer: BaseApp, network_options: Mapping[str, object]) -> None:
    """Load the network of `network_options` in the background, and prompt in `explorer` for each missing option."""

    def handle_result(found: Preset | ChoiceRequiredError) -> None:
        if isinstance(found, Preset):
            return open_preset(explorer, lambda: found)
        explorer.sync()  # a tab is not updated while a dialog covers it
        title, graph = _TITLES[found.parameter], Path(str(network_options["graph"]))

        def apply_value(answer: object) -> None:
            open_network(explorer, {**network_options, found.parameter: str(answer)})

        if found.options:
            items = [
                Item(value, sanitize_label(value), sanitize_label(words)) for value, words in found.options.items()
            ]
            return explorer.show_dialog(Picker(title, items), lambda item: apply_value(item.value))
        directory = f"{graph.parent}/" * (graph.parent != Path())
        return choose_file(
            explorer,
            title.format(graph.name),
            lambda path: path != graph and _is_data_file(path),
            apply_value,
            directory,
        )

    session = explorer.session
    session.load_worker.submit(
        partial(networks.build_network_preset, session.config, network_options), handle_result, explorer.show_error
    )
