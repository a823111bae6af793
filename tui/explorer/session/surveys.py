"""Configures a model on a survey, from the columns that the user selects."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from socsim.errors import InputError
from socsim.experiments.experiment import Experiment
from socsim.experiments.overrides import apply_overrides
from socsim.experiments.presets import Preset
from socsim.io.population_columns import NO_SHARES
from socsim.io.scales import Scale, format_opinion_columns, parse_opinion_columns
from socsim.io.survey import Survey
from socsim.io.workbooks import EDGE_SHEET_NAME
from socsim.models.platform.inputs import POPULATION_OPTIONS
from socsim.models.registry import find_model
from socsim.results.loading import open_result
from socsim.results.sidecar import get_sidecar_path

from ..run_config import RunConfig
from .targets import SHEET_SUFFIXES, prepare_preset


@dataclass
class SurveySelection:
    """The opinions, weight and filter selected so far."""

    survey: Survey
    scales: dict[str, Scale]
    weight: str
    condition: str

    @classmethod
    def from_options(cls, survey: Survey, options: Mapping[str, object]) -> "SurveySelection":
        """Return the selection that the parameter values `options` make, without columns that `survey` lacks."""
        opinions, weight, condition, _ = (str(options.get(name, "")).strip() for name in POPULATION_OPTIONS)
        scales = {survey.find_name(name): scale for name, scale in parse_opinion_columns(opinions).items()}
        scales.pop("", None)
        return cls(survey, scales, survey.find_name(weight) if weight else survey.default_share_name, condition)

    @property
    def options(self) -> dict[str, str]:
        """The values of `POPULATION_OPTIONS`."""
        values = format_opinion_columns(self.scales), self.weight or NO_SHARES, self.condition, self.survey.sheet
        return dict(zip(POPULATION_OPTIONS, values, strict=True))

    def remove_column(self, name: str) -> None:
        """Stop using the column `name` as an opinion or as the weight."""
        self.scales.pop(name, None)
        self.weight = "" if self.weight == name else self.weight


def find_survey(path: Path, sheet: str = "") -> Survey | None:
    """Open `path`, at its `sheet`, if it is a survey whose columns the user has to select, and no result or network."""
    if path.suffix.lower() not in (".csv", ".tsv", *SHEET_SUFFIXES) or get_sidecar_path(path).exists():
        return None
    if path.suffix.lower() == ".csv":
        with suppress(InputError):
            if open_result(path).model:
                return None
    if sheet:
        return Survey(path.expanduser(), sheet)
    with suppress(InputError):
        survey = Survey(path.expanduser())
        if any(re.search(EDGE_SHEET_NAME, name) for name in survey.sheet_names):
            return None
        if (survey.has_opinion_columns or survey.is_plausible()) and survey.needs_options():
            return survey
    return None


def build_survey_preset(config: RunConfig, path: Path, options: Mapping[str, str]) -> Preset:
    """Return a validated preset on the survey at `path`, for the model of `config` if that takes a population."""
    has_population = "population" in config.model.parameters_by_name
    experiment = config.experiment if has_population else Experiment(find_model("platform"))
    edits = {"population": str(path)} | {name: options.get(name) or None for name in POPULATION_OPTIONS}
    experiment = apply_overrides(experiment, edits)
    return prepare_preset(Preset(path.name, {"main": experiment}, watch=experiment.model.summary))[0]
