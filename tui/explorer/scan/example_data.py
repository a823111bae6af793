"""Writes an example table of observations for a fit, from the live run."""

import csv
import math
from pathlib import Path

from socsim.errors import InputError
from socsim.io.atomic_write import find_unused_path

from ..simulation.frame import Frame

_EXAMPLE_SD = 0.05


def write_example_observations(frame: Frame | None) -> Path:
    """Write the headline columns of `frame` at its step to a new CSV in the working directory, and return its path."""
    step, row, names = (frame.step, frame.current_row, frame.start.model.headline) if frame else (0, {}, ())
    finite_names = [name for name in names if math.isfinite(row.get(name, math.nan))]
    observations = [(step, name, f"{row[name]:.3g}", _EXAMPLE_SD) for name in finite_names]
    if not observations:
        raise InputError("The live run has no values for an example yet.")
    path = find_unused_path(Path("example-data.csv"))
    with path.open("x", newline="", encoding="utf-8") as stream:
        csv.writer(stream, lineterminator="\n").writerows([("step", "column", "value", "sd"), *observations])
    return path
