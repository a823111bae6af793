"""The Scan tab's form: the question, varied parameters, run options and fixed values."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment, Levels, PointColumn, Setting, count_points
from socsim.experiments.observations import is_idle_parameter
from socsim.experiments.overrides import OPTIONS, apply_options, apply_settings
from socsim.experiments.runs import generate_seed, list_varied_parameters
from socsim.experiments.share_table import is_share_setting
from socsim.experiments.study_registry import STUDIES
from socsim.experiments.study_specs import HOLDOUT, RUNS, configure_study
from socsim.experiments.syntax import format_setting
from socsim.experiments.tables import apply_points, remove_points
from socsim.formatting import format_count, format_list
from socsim.modelling.arms import ARM, has_arms
from socsim.modelling.parameters import File, Parameter, Real, Text, format_value
from socsim.requests import prepare_scan

from ..dialogs.picker import Item, Picker
from ..run_config import SWEEPS, build_default_sweep, get_scan_kind
from ..session.state import RejectedInput
from ..shared import file_dialogs
from ..shared.base_app import BaseApp
from ..shared.export_dialogs import resolve_output_path
from ..shared.parameter_fields import (
    apply_rejection,
    build_parameter_fields,
    format_help,
    format_limits,
    get_symbol,
    prompt_for_text,
)
from ..widgets.form import Field, Form
from ..workers import format_error
from .design import ERROR_KEY_PREFIX, is_in_design, validate_design
from .question_dialogs import choose_question, prompt_for_argument
from .questions import QUESTIONS, get_study_argument, to_range

_FILE = Text("file", "", "The CSV that the rows go to. A scan that it already holds is resumed")


def _format_sweep(name: str, setting: Setting) -> str:
    return "from the table" if isinstance(setting, PointColumn) and name != ARM else format_setting(setting)


def _get_sweep_hint(scan: Experiment, name: str) -> str:
    if name == ARM and has_arms(scan.model):
        return "A list A,B selects arms. x removes the table."
    if not isinstance(scan.model.parameters_by_name[name], Real):
        return "A list A,B. x holds it fixed."
    syntax = "A range LOW:HIGH, or a list A,B" if scan.study else "START:STOP:STEP, a list A,B or a draw LOW~HIGH"
    return f"{syntax}. x holds it fixed."


class ScanForm:
    """Builds the Scan tab's fields, and applies their edits to the session."""

    def __init__(self, explorer: BaseApp, form: Form) -> None:
        self._explorer, self._form, self._session = explorer, form, explorer.session

    def build_fields(self) -> list[Field]:
        session, scan = self._session, self._session.scan
        sweeps = {name: setting for name, setting in scan.settings.items() if is_in_design(session, name, setting)}
        fields = self._build_question_fields(scan)
        fields += [
            Field(
                name,
                _format_sweep(name, setting),
                label=scan.model.parameters_by_name[name].title,
                section="Vary",
                symbol=get_symbol(scan.model.parameters_by_name[name]),
                help=format_help(scan.model.parameters_by_name[name]),
                hint=_get_sweep_hint(scan, name),
                changed=True,
                enter=partial(self._set_parameter, name),
            )
            for name, setting in sweeps.items()
        ]
        add_help = "Vary another parameter." + " Two give a map of the regimes." * (get_scan_kind(scan) == "grid")
        fields += [
            Field(
                "add…",
                "",
                section="Vary",
                help=add_help,
                hint="Press enter to choose.",
                choose=self._choose_varied_parameter,
            )
        ]
        fields += [self._build_points_field(scan), *self._build_option_fields(scan)]
        fixed_names = (n for n in scan.model.parameters_by_name if n not in sweeps and n in session.values)
        for field in build_parameter_fields(self._explorer, (n for n in fixed_names if not self._is_idle(n))):
            takes_list = field.nudge or isinstance(scan.model.parameters_by_name[field.name], File)
            enter = partial(self._set_parameter, field.name) if takes_list else field.enter
            follows = field.name in scan.model.derived_defaults and not (
                field.changed or field.error or not field.enter
            )
            value = f"({scan.model.derived_defaults[field.name].text})" if follows else field.value
            if field.name in session.design.settings:
                length, hint = str(session.design.settings[field.name]), "Longer than in Live, so that runs settle."
                hint = "For the table of shares, and not for Live." if is_share_setting(scan, field.name) else hint
                field, value = replace(field, nudge=None, hint=hint, changed=True), length
            fields.append(replace(field, section="Hold fixed", enter=enter, value=value))
        return [apply_rejection(field, session.rejected_inputs.get(ERROR_KEY_PREFIX + field.name)) for field in fields]

    def _is_idle(self, name: str) -> bool:
        """Return whether the parameter `name` is unset, and would have no effect on the scan."""
        scan = self._session.scan
        return name not in scan.settings and is_idle_parameter(scan.model, name, scan.study.data if scan.study else ())

    def _build_points_field(self, scan: Experiment) -> Field:
        help_text = "A table with a row for each point. A column arm names policies, and the first is the control"
        return Field(
            "points",
            format_count(count_points(scan), "row") if count_points(scan) else "none",
            label="table of points",
            section="Vary",
            help=f"{help_text}.",
            hint="Press enter to choose a file. Type none to remove the table.",
            changed=bool(count_points(scan)),
            enter=self._set_points,
            choose=partial(
                file_dialogs.choose_file, self._explorer, "A table of points", Path.is_file, self._set_points
            ),
        )

    def _set_points(self, path: Path | str | None) -> None:
        """Replace the table of points. In a plain scan it replaces the other sweeps, and arms turn pairing on."""

        def update_scan(scan: Experiment) -> Experiment:
            if path in (None, "", "none"):
                return remove_points(scan)
            fixed = {name: setting for name, setting in scan.settings.items() if not isinstance(setting, SWEEPS)}
            base = (
                scan
                if scan.study
                else replace(scan, settings={**self._session.config.overrides, **fixed}, sample="", samples=0)
            )
            changed = apply_points(base, path)
            return replace(changed, paired=changed.paired or (has_arms(changed.model) and not scan.study))

        self._update_design("points", path, update_scan)

    def _build_question_fields(self, scan: Experiment) -> list[Field]:
        question = QUESTIONS[kind := get_scan_kind(scan)]
        fields = [
            Field(
                "question",
                "",
                label=question.title,
                section="Ask",
                help=f"{question.summary}.",
                hint="Press enter, or A, for another question.",
                choose=partial(choose_question, self._explorer),
            )
        ]
        if question.argument_label:
            fields.append(
                Field(
                    question.argument_label,
                    get_study_argument(scan),
                    section="Ask",
                    help=f"{question.argument_help}.",
                    changed=True,
                    choose=partial(prompt_for_argument, self._explorer, kind),
                )
            )
        if scan.study and any(each.step is not None for each in scan.study.data):
            holdout, hint = str(scan.study.holdout or "none"), 'The answer compares that with "nothing changes".'
            fields.append(
                Field("holdout", holdout, section="Ask", help=format_help(HOLDOUT), hint=hint, enter=self._set_holdout)
            )
        if scan.study and scan.stop_when:
            fields.append(Field("stop when", scan.stop_when, section="Ask", help=format_help(OPTIONS["stop_when"])))
        return fields

    def _build_option_fields(self, scan: Experiment) -> list[Field]:
        def build_option(
            name: str, value: str, adjust_value: Callable[[int], object] | None = None, hint: str = ""
        ) -> Field:
            enter, parameter = partial(self.set_option, name), OPTIONS[name]
            return Field(
                name, value, section="Runs", help=format_help(parameter), hint=hint, nudge=adjust_value, enter=enter
            )

        def make_cycler(name: str, options: list[object]) -> Callable[[int], object]:
            def adjust_value(offset: int) -> None:
                current = getattr(self._session.design, name)
                self.set_option(
                    name, options[((options.index(current) if current in options else 0) + offset) % len(options)]
                )

            return adjust_value

        def make_counter(name: str) -> Callable[[int], object]:
            return lambda offset: self.set_option(name, max(getattr(self._session.design, name) + offset, 1))

        hysteresis_options: list[object] = [
            "",
            *(name for name in list_varied_parameters(scan) if scan.model.parameters_by_name[name].live),
        ]
        hysteresis_hint = "Each value starts from the state that the one before it left."
        path = str(self._session.scan_path)
        size_fields = [
            build_option(
                "replicates", str(scan.replicates), make_counter("replicates"), format_limits(OPTIONS["replicates"])
            ),
            *[
                build_option(
                    "hysteresis",
                    scan.hysteresis or "none",
                    make_cycler("hysteresis", hysteresis_options),
                    hysteresis_hint,
                )
            ]
            * (not scan.stop_when and not scan.scan_every),
            build_option("paired", format_value(scan.paired), make_cycler("paired", [False, True])),
            *[build_option("samples", str(scan.samples), make_counter("samples"), f"By {scan.sample}.")]
            * bool(scan.sample),
        ]
        if scan.study:
            runs, hint = str(scan.study.runs or "default"), "More runs are added to those that are there."
            size_fields = [Field("runs", runs, section="Runs", help=format_help(RUNS), hint=hint, enter=self._set_runs)]
        return [
            *size_fields,
            build_option("seed", str(scan.seed), hint="n draws a new one."),
            Field(
                "file",
                path,
                section="Runs",
                help=format_help(_FILE),
                hint=path,
                is_path=True,
                enter=self._set_output_file,
                choose=partial(prompt_for_text, self._explorer, _FILE, path, self._set_output_file),
            ),
        ]

    def describe_size(self) -> str:
        scan = self._session.scan
        if scan.study:
            return f"to vary {format_list(list_varied_parameters(scan))}"
        grids = (len(setting.values) for setting in scan.settings.values() if type(setting) is Levels)
        points = math.prod(grids) * (scan.samples or 1) * (count_points(scan) or 1)
        legs = ", there and back" * bool(scan.hysteresis) + ", over time" * bool(scan.scan_every)
        return f"{format_count(points, 'point')} × {format_count(scan.replicates, 'replicate')}{legs}"

    def find_file_conflict(self) -> str:
        """Return why `scan_file` cannot be resumed, or an empty string."""
        prepare = partial(prepare_scan, self._session.scan, output=self._session.scan_file, logs_advice=False)
        try:
            prepare(overwrite=True)
        except InputError:
            return ""  # not caused by the file; starting the scan reports it
        try:
            prepare()
        except InputError as error:
            return str(error)
        return ""

    def _update_design(self, name: str, raw: object, update_scan: Callable[[Experiment], Experiment]) -> None:
        session = self._session
        try:
            design = update_scan(session.scan)
            if design.hysteresis not in list_varied_parameters(design) and name != "hysteresis":
                design = replace(design, hysteresis="")
            design = validate_design(session, design)
        except InputError as error:
            session.rejected_inputs[ERROR_KEY_PREFIX + name] = RejectedInput(str(raw or ""), str(error))
        else:
            session.design = design
            session.rejected_inputs.pop(ERROR_KEY_PREFIX + name, None)
            session.rejected_inputs.pop(name, None)
        self._explorer.sync()

    def set_option(self, name: str, raw: object) -> None:
        if raw is None or raw == "none":
            raw = generate_seed() if name == "seed" else OPTIONS[name].default
        self._update_design(name, raw, lambda scan: apply_options(scan, **{name: raw}))

    def _set_holdout(self, raw: str | None) -> None:
        count = 0 if raw in (None, "none") else raw
        self._update_design("holdout", raw, lambda scan: configure_study(scan, get_scan_kind(scan), holdout=count))

    def _set_runs(self, raw: str | None) -> None:
        def update_scan(scan: Experiment) -> Experiment:
            runs = 0 if raw in (None, "default") else int(RUNS.check(raw))
            return replace(scan, study=scan.study and replace(scan.study, runs=runs, precision=0))

        self._update_design("runs", raw, update_scan)

    def _set_parameter(self, name: str, raw: object) -> None:
        """Set a parameter. Several values make it a sweep, and one makes it fixed."""
        self._update_design(name, raw, lambda scan: apply_settings(scan, {name: raw}))
        if ERROR_KEY_PREFIX + name not in self._session.rejected_inputs and name not in self._session.design.settings:
            self._session.set_parameter(name, raw)

    def toggle_varied(self) -> None:
        name, scan = self._form.current.name if self._form.current else "", self._session.scan
        if name == ARM and has_arms(scan.model):
            self._set_points(None)
        elif isinstance(scan.settings.get(name), SWEEPS):
            self._set_parameter(name, self._session.config.overrides.get(name))
        elif name in scan.model.parameters_by_name and self._can_vary(scan.model.parameters_by_name[name]):
            self._vary_parameter(name)
        else:
            self._choose_varied_parameter()

    def _can_vary(self, parameter: Parameter) -> bool:
        is_free_text = isinstance(parameter, Text) and not isinstance(parameter, File)
        return not (is_free_text or parameter.name in self._session.config.measured or self._is_idle(parameter.name))

    def _vary_parameter(self, name: str) -> None:
        scan = self._session.scan
        if isinstance(scan.model.parameters_by_name[name], File):
            parameter = Text(name, "", "Files to compare, with commas between them")
            prompt_for_text(
                self._explorer, parameter, str(scan.settings.get(name, "")), partial(self._set_parameter, name)
            )
            return
        takes_ranges = scan.study and not STUDIES[scan.study.kind].has_single_range
        sweep = build_default_sweep(scan.model, name, 5 if scan.study else 10 if list_varied_parameters(scan) else 20)
        self._set_parameter(name, format_setting(to_range(sweep) if takes_ranges else sweep))
        self._form.select_field(name)

    def _choose_varied_parameter(self) -> None:
        scan = self._session.scan
        candidates = (
            p for p in scan.model.parameters if self._can_vary(p) and not isinstance(scan.settings.get(p.name), SWEEPS)
        )
        items = [Item(parameter.name, parameter.name, parameter.help) for parameter in candidates]
        self._explorer.show_dialog(Picker("Vary a parameter", items), lambda item: self._vary_parameter(item.value))

    def _set_output_file(self, text: str | None) -> None:
        try:
            self._session.scan_file = resolve_output_path(text, (".csv",)) if text else None
        except (InputError, OSError) as error:
            self._session.rejected_inputs[ERROR_KEY_PREFIX + "file"] = RejectedInput(text or "", format_error(error))
        else:
            self._session.rejected_inputs.pop(ERROR_KEY_PREFIX + "file", None)
