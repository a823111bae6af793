"""The step ranges in which a run stays in one regime."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from socsim.modelling.columns import Category

from .frame import PHASE, Frame

_MIN_SPAN_FRACTION = 0.01  # of the axis; shorter spans are noise at a threshold


class RegimeSpan(NamedTuple):
    """A range of steps in one regime, beginning at `start`."""

    start: int
    category: Category
    early: bool  # a phase before the last one, which has no regime


def find_regime_spans(frame: Frame, end: int) -> list[RegimeSpan]:
    """Return the spans in step order, for an axis from 0 to `end`."""
    column = frame.outcome
    regimes = column.categories if column else ()
    phases = next((each.categories for each in frame.columns if each.name == PHASE), ())
    codes = frame.get_series(column.name) if column else np.full(len(frame.steps), np.nan)
    assert codes is not None
    codes = np.where((codes >= 0) & (codes < len(regimes)), codes, -1)
    if phases:
        codes = np.where(frame.before_last_phase, len(regimes) + np.maximum(frame.get_series(PHASE), 0), codes)  # type: ignore[arg-type]
    starts = np.flatnonzero(np.diff(codes, prepend=-2)).tolist()
    spans: list[RegimeSpan] = []
    for first, after in pairwise([*starts, len(codes) - 1]):
        code, start = int(codes[first]), int(frame.steps[first])
        is_long_enough = frame.steps[after] - start >= _MIN_SPAN_FRACTION * end or not spans
        if code >= 0 and is_long_enough and not (spans and spans[-1].category is (*regimes, *phases)[code]):
            spans.append(RegimeSpan(start, (*regimes, *phases)[code], code >= len(regimes)))
    return spans


def find_seek_targets(frame: Frame, end: int) -> list[int]:
    """Return the seek targets: regime starts, changes, and the first and last step."""
    starts = (span.start for span in find_regime_spans(frame, end)[1:])
    return sorted({0, frame.max_step, *starts, *(step for step in frame.marks if step <= end)})
