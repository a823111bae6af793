"""The result table of a study, with the notes that apply to every kind of study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from ..experiments.experiment import Draw, Experiment
from ..experiments.stop_conditions import STOP_STEP
from ..experiments.study_specs import parse_outcome
from ..formatting import format_count, format_list
from ..modelling.parameters import format_value
from ..results.csv_writer import round_as_written
from ..results.loading import build_result_from_rows
from ..results.result import Kind, Result
from .censoring import compute_min_stop_steps
from .early_stops import describe_early_stops

UNFINISHED_NOTE = "This result is unfinished."
_MAX_UNSETTLED_FRACTION = 0.1  # up to this fraction may be false positives of the convergence test


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer(Result):
    """The estimates of a study. `source` is the scan of its runs, and `notes` are warnings about the estimates."""

    source: Result
    notes: tuple[str, ...] = ()
    is_exact: bool = False  # its ranges are bounds, not 95% intervals
    predictions: Result | None = None  # of a fit: each observation, with the median and the band of the fitted runs

    def __repr__(self) -> str:
        def format_cell(cell: object) -> str:
            return "" if cell is None or cell != cell else format_value(cell) if isinstance(cell, float) else str(cell)

        rows = [self.names, *([*map(format_cell, self.row(index).values())] for index in range(len(self)))]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), *self.notes])


def build_answer(
    runs: Result,
    header: Sequence[str],
    rows: Sequence[Sequence[Any]],
    notes: Sequence[str] = (),
    *,
    axes: Sequence[str] = (),
    is_exact: bool = False,
) -> Answer:
    """Return a table of estimates as an answer, rounded as a file would store it.

    Parameters
    ----------
    runs : Result
        The study's runs.
    header, rows : sequence
        The table. None and NaN are empty cells.
    notes : sequence of str
        The study's own notes. Those on unsettled, undecided and missing runs are appended.
    axes : sequence of str
        The columns that hold parameter values, which are not rounded.
    is_exact : bool
        Whether the table's ranges are bounds instead of 95% intervals.
    """
    assert runs.experiment and runs.experiment.study
    table = build_result_from_rows(header, rows, model=runs.model, kind="series")
    notes = [*notes, *describe_early_stops(runs)]
    if runs.experiment.study.of:
        notes.append(_describe_missing_values(runs, runs.experiment))
    unsettled_count = int(runs.match_label("settled", "false").sum()) if "settled" in runs else 0
    if unsettled_count > _MAX_UNSETTLED_FRACTION * len(runs):
        notes.append(f"{unsettled_count:,} of {format_count(len(runs), 'run')} had not settled.")
        notes.append("More steps may change the answer.")
    if not runs.complete:
        notes.append(UNFINISHED_NOTE)
    return Answer(
        cast(Kind, runs.experiment.study.kind),
        {name: column if name in axes else round_as_written(column) for name, column in table.cells.items()},
        table.words,
        model=runs.model,
        experiment=runs.experiment,
        axes=tuple(axes),
        complete=runs.complete,
        path=runs.path,
        source=runs,
        notes=tuple(filter(None, notes)),
        is_exact=is_exact,
    )


def _describe_missing_values(runs: Result, experiment: Experiment) -> str:
    condition, cells = parse_outcome(experiment), dict(runs.cells)
    if STOP_STEP.name in condition.names:  # a censored run's stop_step has a lower bound, so it is not missing
        cells[STOP_STEP.name] = compute_min_stop_steps(runs)
    if not (is_undecided := condition.is_undecided(cells)).any():
        return ""
    missing_names = [name for name in sorted(condition.names) if np.isnan(cells[name][is_undecided]).any()]
    return (
        f"The condition was taken not to hold in {format_count(int(is_undecided.sum()), 'run')} "
        f"with no value for {format_list(missing_names) if missing_names else 'its formula'}."
    )


def is_stochastic(experiment: Experiment) -> bool:
    """Return whether two runs of `experiment` at one point can differ."""
    return experiment.random or any(isinstance(setting, Draw) for setting in experiment.settings.values())


def has_shared_seeds(runs: Result) -> bool:
    """Return whether `runs` have at least two rows for each distinct seed, on average."""
    return "seed" in runs and 2 * len(np.unique(runs.cells["seed"])) <= len(runs)
