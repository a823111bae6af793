"""Dialogs that select the Scan tab's question and its argument."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.observations import START_SHARES
from socsim.experiments.study_registry import STUDIES

from ..dialogs.picker import Item, Picker
from ..dialogs.prompts import Prompt, PromptDialog
from ..run_config import ScanKind, get_scan_kind
from ..session.state import Session
from ..shared.base_app import BaseApp
from ..shared.file_dialogs import choose_file
from ..workers import format_error
from .design import ERROR_KEY_PREFIX, validate_design
from .example_data import write_example_observations
from .questions import QUESTIONS, apply_question_kind, get_example_argument, get_study_argument

_SHARES_PROMPT = "A table with dates down and platforms across"


def choose_question(explorer: BaseApp) -> None:
    """Prompt for a question, and then for its argument."""
    items = [Item(kind, question.title, question.summary) for kind, question in QUESTIONS.items()]
    explorer.show_dialog(Picker("Ask a question", items), lambda item: prompt_for_argument(explorer, item.value))


def prompt_for_argument(explorer: BaseApp, kind: ScanKind) -> None:
    """Prompt for the argument that `kind` requires, and apply it to the scan design."""
    session, question = explorer.session, QUESTIONS[kind]
    if kind == "grid":
        _apply_question(explorer, kind)
    elif kind in STUDIES and STUDIES[kind].input.is_table:
        _choose_table(explorer, kind)
    else:
        scan = session.scan
        default = get_study_argument(scan) if kind == get_scan_kind(scan) else get_example_argument(scan, kind)
        hint = "Compare columns of the model. settled waits for rest." if kind == "lifetime" else ""
        dialog = PromptDialog(
            question.title,
            [Prompt(question.argument_label, default, hint)],
            lambda answers: _build_design(session, kind, answers[0]),
            f"{question.argument_help}.",
        )
        explorer.show_dialog(dialog, lambda answers: _apply_question(explorer, kind, answers[0]))


def _choose_table(explorer: BaseApp, kind: ScanKind) -> None:
    session, question = explorer.session, QUESTIONS[kind]

    def apply_table(path: Path) -> None:
        _apply_question(explorer, kind, str(path))

    def apply_example() -> None:
        try:
            apply_table(write_example_observations(session.simulation_controller.status.frame))
        except (InputError, OSError) as error:
            explorer.show_error(format_error(error))

    def prompt_for_sd(path: Path) -> None:
        prompt = Prompt("sd", "0.01", "The error of each share: 0.01 is one percentage point.")
        dialog = PromptDialog(
            question.title, [prompt], lambda answers: _build_design(session, kind, shares=path, sd=answers[0])
        )
        explorer.show_dialog(dialog, lambda answers: _apply_question(explorer, kind, shares=path, sd=answers[0]))

    choose_data = partial(choose_file, explorer, question.argument_help, Path.is_file, apply_table)
    sources: list[Item[Callable[[], object]]] = [
        Item(apply_example, "An example", "Write the live run's values to a new table"),
        Item(choose_data, "A file of yours", question.argument_help),
    ]
    if START_SHARES in session.scan.model.parameters_by_name:
        choose_shares = partial(choose_file, explorer, _SHARES_PROMPT, Path.is_file, prompt_for_sd)
        sources.append(Item(choose_shares, "Platform shares", _SHARES_PROMPT))
    explorer.show_dialog(Picker(question.title, sources), lambda item: item.value())


def _build_design(session: Session, kind: ScanKind, text: str | None = None, **options: object) -> Experiment:
    return validate_design(session, apply_question_kind(session.scan, kind, text, **options))


def _apply_question(explorer: BaseApp, kind: ScanKind, text: str | None = None, **options: object) -> None:
    session = explorer.session
    for key in [key for key in session.rejected_inputs if key.startswith(ERROR_KEY_PREFIX)]:
        del session.rejected_inputs[key]
    try:
        session.design = _build_design(session, kind, text, **options)
    except (InputError, OSError) as error:
        explorer.show_error(format_error(error))
    explorer.sync()
