"""The size and the validation of a scan with `--every`, which records each run's time series."""

from ..errors import InputError
from ..modelling.parameters import Values
from .checks import iter_corners
from .experiment import Experiment

# A run's rows stay in memory until it ends, so that a file never holds part of a run.
MAX_PATH_ROWS, MAX_PATH_CELLS = 100_001, 5 * 10**6


def count_path_rows(experiment: Experiment, values: Values) -> int:
    """Return the row count of the run of `experiment` with `values`. Its first and last steps always have a row."""
    return -(-experiment.model.count_steps(values) // experiment.scan_every) + 1


def check_paths(experiment: Experiment) -> None:
    """Raise InputError if `experiment` has a `scan_every` that conflicts with its other options or is too small."""
    if not experiment.scan_every:
        return
    if experiment.stop_when:
        raise InputError(
            "--every cannot be combined with --stop-when, since later steps would show only the runs that go on. "
            "Without --stop-when, the summary gives each regime's probability at each step."
        )
    if name := experiment.hysteresis:
        raise InputError(
            f"--every cannot be combined with --hysteresis, whose rows are legs. To follow {name} over time, change "
            f"it in a schedule, as in schedule='from 0 to 1000 {name}=VALUE'."
        )
    for values in iter_corners(experiment):
        max_row_count = min(MAX_PATH_ROWS, MAX_PATH_CELLS // (len(experiment.model.get_series_columns(values)) + 1))
        if (row_count := count_path_rows(experiment, values)) > max_row_count:
            min_interval = -(-experiment.model.count_steps(values) // max(max_row_count - 1, 1))
            raise InputError(
                f"--every {experiment.scan_every} gives {row_count:,} rows for a run, and the limit is "
                f"{max_row_count:,}. Use --every {min_interval} or more."
            )
