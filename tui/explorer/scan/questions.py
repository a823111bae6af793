"""The Scan tab's question kinds, and conversion of a scan design between them."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from socsim.experiments.checks import iter_corners
from socsim.experiments.experiment import Draw, Experiment, Interval, Levels, PointColumn, Setting, get_point_columns
from socsim.experiments.overrides import OPTIONS, apply_options
from socsim.experiments.runs import list_varied_parameters
from socsim.experiments.share_table import is_share_setting
from socsim.experiments.stop_conditions import parse_stop_condition
from socsim.experiments.study_registry import STUDIES
from socsim.experiments.study_specs import configure_study, list_outcome_columns
from socsim.experiments.syntax import is_logarithmic
from socsim.modelling.arms import has_arms
from socsim.modelling.columns import SETTLED

from ..run_config import (
    SWEEP_STEPS,
    ScanKind,
    build_default_sweep,
    choose_replicate_count,
    convert_ranges_to_grids,
    get_main_parameter,
    get_scan_kind,
)

_EXAMPLE_PATH_ROWS = 100


class QuestionTexts(NamedTuple):
    """The displayed texts of one question kind."""

    title: str
    summary: str
    argument_label: str = ""
    argument_help: str = ""


QUESTIONS: dict[ScanKind, QuestionTexts] = {
    "grid": QuestionTexts("What happens where?", "Run each value many times"),
    "lifetime": QuestionTexts(
        "How long does it last?", "Time each run until a condition holds", "stop when", "The condition that ends a run"
    ),
    "paths": QuestionTexts(
        "How does it unfold?", "Follow the runs over time", "every", "The number of steps between a run's rows"
    ),
    **{
        name: QuestionTexts(study.title, study.summary, study.input.label, study.input_prompt)
        for name, study in STUDIES.items()
    },
}


def get_study_argument(scan: Experiment) -> str:
    """Return the argument of the scan's question: a condition, a column, a data source or a number of steps."""
    if study := scan.study:
        columns = dict.fromkeys(observed.column for observed in study.data)
        return study.of or study.source or ", ".join(study.platform_names or columns)
    return scan.stop_when or str(scan.scan_every or "")


def get_example_argument(scan: Experiment, kind: ScanKind) -> str:
    """Return an example argument for `kind`, using the model's columns."""
    if kind == "paths":
        return str(max(scan.model.count_steps(next(iter_corners(scan))) // _EXAMPLE_PATH_ROWS, 1))
    columns = list_outcome_columns(scan)
    numeric_name = next(iter([*scan.model.headline, *(column.name for column in columns if not column.categories)]), "")
    categorical = next((column for column in columns if column.categories and column.name != SETTLED.name), None)
    if kind in STUDIES and STUDIES[kind].input.accepts_numbers:
        return numeric_name
    return f"{categorical.name} == {categorical.categories[0].name}" if categorical else f"{numeric_name} > 0.5"


def apply_question_kind(scan: Experiment, kind: ScanKind, text: str | None = None, **options: Any) -> Experiment:
    """Return `scan` converted to `kind`, with grids or ranges as required. Raises InputError if that is invalid.

    `text` is the question's argument, and `options` are further arguments of `configure_study`.
    """
    if scan.study and scan.study.platform_names:  # the previous table's settings
        scan = replace(scan, settings={n: s for n, s in scan.settings.items() if not is_share_setting(scan, n)})
    if kind != get_scan_kind(scan):
        scan = _convert_design(scan, kind)
    if kind == "grid":
        return scan
    if kind == "paths":
        return replace(scan, scan_every=int(OPTIONS["every"].check(text)), hysteresis="")
    if kind == "lifetime":
        scan = apply_options(scan, stop_when=text)
        return replace(scan, stop_when=parse_stop_condition(scan).text, hysteresis="")
    return configure_study(scan, kind, **{STUDIES[kind].input.option: text}, **options)


def _convert_design(scan: Experiment, kind: ScanKind) -> Experiment:
    was_study, scan = bool(scan.study), replace(scan, study=None, stop_when="", scan_every=0)
    if kind not in STUDIES:
        if was_study:
            scan = replace(scan, replicates=choose_replicate_count(scan.model, next(iter_corners(scan))))
        return convert_ranges_to_grids(scan, SWEEP_STEPS // max(len(list_varied_parameters(scan)), 1) or 1)
    table = {} if has_arms(scan.model) else get_point_columns(scan)  # a study keeps arms
    settings = {**scan.settings, **{name: Levels(each.values) for name, each in table.items()}}
    is_varied = any(not isinstance(settings[name], PointColumn) for name in list_varied_parameters(scan))
    name = "" if is_varied else get_main_parameter(scan.model, next(iter_corners(scan)))
    if name and name not in get_point_columns(scan):
        settings[name] = build_default_sweep(scan.model, name)
    spans = {name: span for name, setting in settings.items() if isinstance(span := to_range(setting), Interval)}
    if not STUDIES[kind].has_single_range:
        return replace(scan, settings=settings | spans)
    threshold_range = dict(list(spans.items())[:1])  # the other parameters become the boundary's grid
    return replace(
        scan,
        settings={
            **convert_ranges_to_grids(replace(scan, settings=settings, sample=""), 5).settings,
            **threshold_range,
        },
    )


def to_range(setting: Setting) -> Setting:
    """Return the interval that a numeric setting spans. Other settings are returned unchanged."""
    if isinstance(setting, Draw):
        return Interval(setting.low, setting.high, setting.log)
    if type(setting) is not Levels or isinstance(setting.values[0], str | bool):
        return setting
    values = setting.values if isinstance(setting.values, tuple) else (setting.values[0], setting.values[-1])
    low, high = min(map(float, values)), max(map(float, values))
    return Interval(low, high, is_logarithmic(setting)) if 0 < high - low < math.inf else setting
