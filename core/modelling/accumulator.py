"""The buffers that a simulation fills with rows while it advances."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Steps = NDArray[np.int64]
Rows = NDArray[np.float64]

MAX_SAMPLES = 32
_NO_TAIL = 2**62  # a `tail_start` that no run reaches


class TailAccumulator(NamedTuple):
    """Running sums of the rows after `tail_start`, and a copy of the row at each of `sample_steps`.

    Kernels take it as it is. It has two uses. For a scan row, the samples feed the convergence test, and a model may
    leave the columns that this test does not read empty. For a time series (`create_recorder`) there are no sums, every
    sample is a complete row, and all of `sample_steps` lie within the steps being run.
    """

    tail_start: int
    sums: Rows  # (2, columns): the sum of each column's non-NaN cells, and their count
    sample_steps: Steps  # ascending
    samples: Rows  # (len(sample_steps), columns)

    @property
    def is_recorder(self) -> bool:
        """Whether it collects a time series, and no sums."""
        return not len(self.sums)

    def select_steps(self, start: int, stop: int) -> Steps:
        """Return the steps in (`start`, `stop`] whose rows are needed."""
        tail_start = min(max(self.tail_start, start), stop)
        first, last = np.searchsorted(self.sample_steps, (start, tail_start), "right")
        return np.concatenate([self.sample_steps[first:last], np.arange(tail_start + 1, stop + 1)])

    def add_rows(self, steps: Steps, rows: Rows) -> None:
        """Accumulate `rows`, which belong to the `steps` that `select_steps` returned."""
        if not len(steps):
            return
        add_to_sums(self.sums, rows[steps > self.tail_start])
        first, last = np.searchsorted(self.sample_steps, (steps[0], steps[-1] + 1))
        self.samples[first:last] = rows[np.searchsorted(steps, self.sample_steps[first:last])]


def create_recorder(steps: Steps, rows: Rows) -> TailAccumulator:
    """Return an accumulator that records a time series.

    Parameters
    ----------
    steps : array of int
        The steps to record, ascending.
    rows : array
        Receives one row for each of `steps`.
    """
    return TailAccumulator(_NO_TAIL, np.empty((0, 0)), steps, rows)


NULL_ACCUMULATOR = create_recorder(np.empty(0, np.int64), np.empty((0, 0)))


def add_to_sums(sums: Rows, rows: Rows) -> None:
    """Add rows in sequence, so that the rounding does not depend on the chunk size.

    Parameters
    ----------
    sums : array
        As `TailAccumulator.sums`. It is updated in place.
    rows : array
        NaN cells are skipped.
    """
    if len(rows):
        sums[0] = np.nancumsum(np.vstack([sums[0], rows]), axis=0)[-1]
        sums[1] += np.count_nonzero(~np.isnan(rows), axis=0)


def compute_sample_steps(end: int, elapsed: int, max_count: int = MAX_SAMPLES) -> Steps:
    """Return an even number of steps, evenly spaced over the second half of a period.

    Parameters
    ----------
    end : int
        The last step of the period.
    elapsed : int
        The length of the period, in steps.
    max_count : int
        The largest number of steps to return.
    """
    return end - _compute_sample_lags(elapsed, max_count)


@lru_cache(maxsize=16)  # the runs of a scan repeat their arguments
def _compute_sample_lags(elapsed: int, max_count: int) -> Steps:
    count = min(max_count, elapsed // 4 * 2)
    return elapsed // 2 * np.arange(count - 1, -1, -1) // max(count, 1)
