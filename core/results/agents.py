"""A simulation's table of agents as a `Result`, and its CSV export."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.experiment import Experiment
from ..modelling.columns import Column
from ..modelling.simulation import Simulation
from ..system_resources import get_usable_memory
from .csv_writer import format_exact, format_line, format_measurements, join_columns, round_as_written
from .output import create_result
from .result import BOOLEAN_LABELS, Kind, Result

AGENTS: Kind = "agents"
_BLOCK_ROWS = 2**16
_BYTES_PER_VALUE = 40  # peak, during the conversion from the simulation to the result
_INTEGER_COLUMNS = ("id", "degree", "audience", "platform")
# In order of preference
_DEFAULT_PLOT_COLUMNS = (
    "silencing_cost",
    "q",
    "exposure",
    "platform",
    "reward",
    "degree",
)


@dataclass(frozen=True, eq=False, repr=False)
class Agents(Result):
    """A result with one row per agent. `model` is None, because the model's column names may collide with these."""

    def _get_column_type(self, name: str) -> type:
        if name in ("id", "group") and name in self.words:
            return str
        return int if name in _INTEGER_COLUMNS and name not in self.words else super()._get_column_type(name)

    @property
    def non_missing_columns(self) -> tuple[str, ...]:
        """The columns other than `id` that have a value, with the default plot columns first."""
        names = [name for name, cells in self.cells.items() if name != "id" and not np.isnan(cells).all()]
        return tuple(dict.fromkeys([*(name for name in _DEFAULT_PLOT_COLUMNS if name in names), *names]))


def check_agents(simulation: Simulation) -> None:
    """Raise InputError unless `simulation` has a table of agents that fits in memory."""
    if not (sample := simulation.sample_agents(1)):
        raise InputError(f"{simulation.model.name} has no table of agents to save.")
    if (required_bytes := simulation.values.get("agents", 0) * len(sample) * _BYTES_PER_VALUE) > get_usable_memory():
        raise InputError(
            f"The table of agents needs about {required_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{get_usable_memory() / 1e9:,.1f} GB. Run fewer agents."
        )


def build_agent_table(simulation: Simulation, experiment: Experiment | None = None) -> Agents:
    """Return the current table of agents, rounded as in a file. A missing `id` column is numbered from 1."""
    table = {str(name): np.asarray(column) for name, column in simulation.build_full_agent_table().items()}
    agent_count = max((len(column) for column in table.values() if column.ndim), default=0)
    for name, column in table.items():
        if column.shape != (agent_count,):
            raise InputError(f"In {simulation.model.name}'s table of agents, {name!r} needs one cell for each agent.")
    cells: dict[str, FloatArray] = {}
    words: dict[str, tuple[str, ...]] = {}
    for name, column in ({"id": np.arange(1, agent_count + 1)} | table).items():
        if column.dtype.kind == "b":
            cells[name], words[name] = column.astype(float), BOOLEAN_LABELS
        elif column.dtype.kind in "iuf" and name != "group":
            cells[name] = round_as_written(column.astype(float)) if column.dtype.kind == "f" else column.astype(float)
        else:
            cells[name], words[name] = _encode_labels(column, simulation.groups if name == "group" else ())
    return create_agents_result(cells, words, experiment=experiment)


def _encode_labels(column: NDArray[Any], leading_labels: Sequence[str]) -> tuple[FloatArray, tuple[str, ...]]:
    codes = {label: code for code, label in enumerate(leading_labels)}
    texts = ("" if cell is None or cell != cell else str(cell) for cell in column.tolist())
    cells = np.fromiter((codes.setdefault(text, len(codes)) if text else np.nan for text in texts), float, len(column))
    return cells, tuple(codes)


def create_agents_result(
    cells: Mapping[str, FloatArray], words: Mapping[str, tuple[str, ...]], **metadata: Any
) -> Agents:
    """Return an `Agents` result. Ids become integers only if all are canonical, so that `007` stays text."""
    cells, words = dict(cells), dict(words)
    has_integer_ids = "id" in words and all(
        w.isascii() and w.isdecimal() and len(w) < 16 and str(int(w)) == w for w in words["id"]
    )
    if has_integer_ids and not np.isnan(cells["id"]).any():
        cells["id"] = np.array(words.pop("id"), float)[cells["id"].astype(np.intp)]
    return Agents(AGENTS, cells, words, **metadata)


def save_agents(simulation: Simulation, experiment: Experiment, path: Path, overwrite: bool = False) -> Agents:
    """Write the current table of agents to `path` as CSV, with a sidecar that can repeat the run."""
    table = build_agent_table(simulation, experiment)
    # Index -1 selects the empty string, for a missing value.
    formatted_labels = {name: np.array([*map(format_exact, words), ""], object) for name, words in table.words.items()}
    details = {"step": simulation.step, "text": list(table.words), "labels": list(simulation.groups)}
    with create_result(path, AGENTS, experiment, overwrite=overwrite, **details) as stream:
        stream.write(format_line(table.names))
        for start in range(0, len(table), _BLOCK_ROWS):
            block = {name: cells[start : start + _BLOCK_ROWS] for name, cells in table.cells.items()}
            stream.write(
                join_columns([_format_column(cells, formatted_labels.get(name)) for name, cells in block.items()])
            )
    return table


def _format_column(values: FloatArray, labels: NDArray[Any] | None) -> list[str]:
    if labels is not None:
        return list(labels[np.nan_to_num(values, nan=-1).astype(np.intp)])
    if (abs(values) < 2**53).all() and not (values % 1).any():  # a count or an id keeps every digit
        return list(map(str, values.astype(np.int64).tolist()))
    return format_measurements([Column("", "")], values[:, None])[0]
