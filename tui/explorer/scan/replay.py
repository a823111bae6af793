"""Searches the rows of a result, and builds the configuration that replays one."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from socsim.modelling.parameters import Value, format_value
from socsim.results.result import Result
from socsim.scans.replay import build_loop_schedule, build_run_experiment

from ..run_config import RunConfig


def find_runs(result: Result, query: str) -> NDArray[np.intp]:
    """Return the indices of rows that match each word of `query`, sorted by distance to its NAME=NUMBER terms."""
    mask, distance = np.ones(len(result), bool), np.zeros(len(result))
    numbers = [name for name in result.names if name not in result.words]
    for token in query.casefold().split():
        word = "settled=false" if token.startswith("uns") and "unsettled".startswith(token) else token
        name, is_value, text = word.rpartition("=")
        if is_value and name in result and name not in result.words:
            with suppress(ValueError), np.errstate(all="ignore"):
                cells = result.cells[name]
                finite = cells[np.isfinite(cells)]
                offsets = np.where(cells == float(text), 0, (cells - float(text)) / (np.ptp(finite) or 1))
                distance += np.nan_to_num(offsets**2, nan=np.inf)
        else:
            matches = np.zeros(len(result), bool)
            for column, words in result.words.items():
                codes = [i for i, known in enumerate(words) if known.casefold().startswith(text)]
                matches |= np.isin(result.cells[column], codes) & (
                    name == column if name else column in (*result.observables, "direction")
                )
            # A word without matches is ignored if it is a prefix of a numeric column's name.
            if is_value or matches.any() or not any(known.startswith(word) for known in numbers):
                mask &= matches
    rows = np.flatnonzero(mask)
    return rows[np.argsort(distance[rows], kind="stable")]


def describe_run(result: Result, index: int) -> tuple[str, str]:
    """Return the coordinates and the outcome of row `index`, as two strings."""
    row = result.row(index)
    coordinates = [f"{name}={_format_cell(row[name], 6)}" for name in result.axes]
    coordinates += [f"#{row['replicate']:.0f}"] if "replicate" in row else []
    states = [str(row[name]) for name in ("direction", "regime", "structure") if name in row]
    numbers = [
        f"{name}={_format_cell(row[name], 3)}"
        for name in (result.model.headline if result.model else ())
        if name in row
    ]
    return " ".join(coordinates), "  ".join([*states, *["unsettled"] * (row.get("settled") is False), *numbers])


def _format_cell(cell: Value, digits: int) -> str:
    return f"{cell:.{digits}g}" if isinstance(cell, float) else format_value(cell)


def build_replay_config(result: Result, index: int) -> RunConfig:
    """Return the configuration of row `index`. For a hysteresis loop, it covers all legs up to that row."""
    experiment = build_run_experiment(result, index)
    config = RunConfig.from_experiment(experiment, experiment.seed or 0)
    legs, until = build_loop_schedule(result, index) or ("", None)
    return replace(config, legs=legs, until=until)
