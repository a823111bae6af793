"""Dispatch to the charts of a study's answer, of a scan's lifetimes or of its paths over time."""

from dataclasses import replace

from ..results.result import Result
from ..studies.answers import Answer
from ..studies.base import compute_answer, create_study, is_study
from ..studies.paths import is_path_summary
from .chart import Chart
from .lifetimes import build_lifetime_charts
from .paths import PathCharts
from .views import find_outcome_column, rank_numeric_columns


def build_study_charts(result: Result) -> list[Chart]:
    """Return the charts of a study, of lifetimes or of paths over time. Other results have none.

    Parameters
    ----------
    result : Result
        A study's answer, its runs, or any other result.
    """
    if (result.kind == "paths" or is_path_summary(result)) and len(result):
        charts = PathCharts(result)
        return charts.build_default_charts(rank_numeric_columns(charts.source), find_outcome_column(charts.source))
    if not (isinstance(result, Answer) or is_study(result)):
        return build_lifetime_charts(result)
    answer = result if isinstance(result, Answer) else compute_answer(result)
    first, *rest = create_study(answer.experiment).build_charts(answer)
    return [replace(first, notes=answer.notes), *rest]
