"""Construction of a `Result` from a file or from rows in memory."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from ..array_types import FloatArray
from ..errors import InputError
from ..experiments.experiment import Experiment
from ..experiments.migrations import START, has_platform_start, migrate_start
from ..experiments.observations import list_stored_names
from ..experiments.serialization import load_sidecar_experiment
from ..formatting import format_count
from ..io.formula_escaping import unescape_formula
from ..modelling.model import Model
from ..modelling.parameters import format_value
from ..models.registry import get_loaded_models, list_model_names
from . import sidecar
from .agents import AGENTS, create_agents_result
from .design import infer_design, is_varying
from .paths import build_path_index, count_rows, drop_unfinished_run
from .result import BOOLEAN_LABELS, Kind, Result, group_rows
from .schema_inference import get_canonical_names, get_declared_labels, infer_kind, infer_model

if TYPE_CHECKING:
    from ..io.dialect import TextRow
    from ..io.table import Table

_THEORY_KINDS = ("equilibria", "bifurcations")
_COMPATIBLE_KINDS = (("scan", "hysteresis"), ("scan", "paths"), ("coexistence", "scan"))  # a sidecar's and the inferred
_log = logging.getLogger("socsim.reading")


def open_result(path: str | os.PathLike[str], model: Model | None = None, *, streams_paths: bool = False) -> Result:
    """Read any result that socsim wrote, even if it is incomplete or has no sidecar.

    Parameters
    ----------
    path : str or path-like
        The CSV file or its sidecar. `-` is standard input.
    model : Model, optional
        The result's model. By default it comes from the sidecar or is inferred from the columns.
    streams_paths : bool
        Whether to return a scan with `--every` as a `PathIndex`, which leaves the rows in the file.
    """
    from .csv_reader import (  # polars is slow to import, and in-memory results do not need it
        ColumnReader,
        are_seeds_rounded,
        open_result_table,
        spool_pipe,
    )

    path = Path(path).expanduser()
    if str(path) == "-" or (os.path.exists(path) and path.is_fifo()):  # noqa: PTH110
        with TemporaryDirectory(prefix="socsim-") as directory:
            return _open_copy(spool_pipe(path, Path(directory)), model, "The piped input")
    if path.suffix.lower() == ".json":
        path = path.with_suffix("")
    # Before the rows, so that its `complete` flag holds for what is read afterwards
    record = _read_optional_sidecar(path)
    has_paths = bool(record and record["experiment"].get("scan_every"))
    table, header = open_result_table(path, streams_paths and has_paths)
    names = [cell for cell in header.cells if cell]
    kind = infer_kind([name.casefold() for name in names])
    if kind == AGENTS or (record.get("kind") == AGENTS and names[0] == "id"):
        return _open_agents(table, header, record if record.get("kind") == AGENTS else {}, model)
    if record.get("kind") in _THEORY_KINDS and kind in _THEORY_KINDS:
        kind = record["kind"]
    if kind == "paths" and record.get("kind") == "scan" and not has_paths:
        kind = "scan"  # a user has added the column `step`
    if record.get("kind") != kind and (record.get("kind"), kind) not in _COMPATIBLE_KINDS:
        record = {}  # a stale sidecar of an earlier file with this name
    experiment = _load_experiment(record, path, model)
    observed = {*list_stored_names(experiment.study.data)} if experiment and experiment.study else set()
    known = {*get_canonical_names(experiment.model, names), *observed.intersection(names)} if experiment else set()
    if experiment and 2 * len(known) < len(names) and kind not in _THEORY_KINDS:
        record, experiment = {}, None
    model = experiment.model if experiment else model or infer_model(names)
    if record and not experiment and model and model.name != record["experiment"].get("model"):
        model = None
    complete = bool(record.get("complete", True))
    written_size = sidecar.get_written_size(record)
    # If only a few bytes are missing, the last line looks complete but its last number is truncated.
    is_truncated = complete and 1 < written_size.get("bytes", 0) - path.stat().st_size < 20
    reader = ColumnReader(table, header, model, complete and not is_truncated)
    if kind == "paths" and streams_paths:
        result: Result = build_path_index(reader.names, reader.iter_blocks, model)
    else:
        result = Result(kind, reader.read_columns(), model=model)
    cells, words = dict(result.cells), reader.words
    if "seed" in cells.keys() - words and are_seeds_rounded(cells["seed"]):
        _log.info(f"A spreadsheet has rounded the seeds in {path}, so its rows cannot be replayed.")
        del cells["seed"]
    if record and record["format"] <= 2 and START in words and has_platform_start(model):
        new_indices = [words[START].index(str(migrate_start(word))) for word in words[START]]
        cells[START] = np.array([*new_indices, np.nan])[np.nan_to_num(cells[START], nan=-1).astype(np.intp)]
    row_count, expected_row_count = count_rows(result), written_size.get("rows", 0)
    if complete and row_count < expected_row_count:
        _log.warning(f"{path} has {row_count:,} of the {expected_row_count:,} rows that were written to it.")
    complete = (
        complete
        and reader.is_last_line_complete
        and row_count >= expected_row_count
        and not _is_series_truncated(kind, cells, experiment)
    )
    result = replace(
        result,
        cells=cells,
        words=words,
        experiment=experiment,
        complete=complete,
        path=path,
        sidecar_format=record.get("format"),
    )
    return infer_design(drop_unfinished_run(_drop_duplicate_runs(result)))


def build_result_from_frame(frame: Any) -> Result:
    """Return the pandas or polars data `frame` as a result. It is read as its CSV would be, without a sidecar."""
    with TemporaryDirectory(prefix="socsim-") as directory:
        path = Path(directory, "frame.csv")
        if hasattr(frame, "write_csv"):
            frame.write_csv(path)
        else:
            frame.to_csv(path, index=any(name not in (None, *frame.columns) for name in frame.index.names))
        return _open_copy(path, None, "The data frame")


def _open_copy(path: Path, model: Model | None, description: str) -> Result:
    """Read the temporary file `path`, which messages call `description`."""
    try:
        return replace(open_result(path, model), path=None)
    except InputError as error:
        raise InputError(str(error).replace(str(path), description)) from None


def _open_agents(table: "Table", header: "TextRow", record: dict[str, Any], model: Model | None) -> Result:
    from .csv_reader import ColumnReader

    header = header._replace(
        cells=[c.casefold() if c.casefold() in ("id", "group") else unescape_formula(c) for c in header.cells]
    )
    text_columns, labels = (
        [str(word) for word in record[key]] if isinstance(record.get(key), list) else [] for key in ("text", "labels")
    )
    reader = ColumnReader(table, header, None, True, ["id", "group", *text_columns])
    cells, words = reader.read_columns(), reader.words
    for name, file_labels in words.items():
        if name == "group":  # in the run's order, which determines the groups' colours
            words[name] = tuple(dict.fromkeys([*labels, *file_labels]))
        elif name != "id" and file_labels and {*map(str.casefold, file_labels)} <= {*BOOLEAN_LABELS}:
            file_labels, words[name] = tuple(map(str.casefold, file_labels)), BOOLEAN_LABELS
        else:
            continue
        codes = np.array([*map(words[name].index, file_labels), np.nan])
        cells[name] = codes[np.nan_to_num(cells[name], nan=-1).astype(np.intp)]
    complete = reader.is_last_line_complete and len(cells["id"]) >= sidecar.get_written_size(record).get("rows", 0)
    return create_agents_result(
        cells, words, experiment=_load_experiment(record, table.path, model), complete=complete, path=table.path
    )


def _is_series_truncated(kind: Kind, cells: Mapping[str, FloatArray], experiment: Experiment | None) -> bool:
    """Return whether a time series ends before its last step. Sidecars of format 1 have no row count."""
    if kind != "series" or not experiment:
        return False
    model = experiment.model
    settings = {**model.get_implied_defaults(experiment.settings), **experiment.settings}
    lengths = [
        settings.get(name, model.parameters_by_name[name].default)
        for name in model.phases
        if name in model.parameters_by_name
    ]
    last_step = sum(length for length in lengths if isinstance(length, int))
    return not (cells["step"] >= (last_step if experiment.until is None else experiment.until)).any()


def _drop_duplicate_runs(result: Result) -> Result:
    """Remove runs that concatenated files share, since counting a run twice would narrow every interval."""
    if result.kind not in ("scan", "hysteresis") or "seed" not in result or "replicate" not in result:
        return result
    seeds = np.sort(result.cells["seed"])
    if (seeds[1:] != seeds[:-1]).all():
        return result
    keys = [result.cells[name] for name in result if name not in result.observables and is_varying(result.cells[name])]
    _, first_rows = group_rows(keys, len(result))
    if len(first_rows) == len(result):
        return result
    observables = [result.cells[name] for name in result.observables]  # also equal, unless the model has changed
    _, first_rows = group_rows([*keys, *observables], len(result))
    if duplicate_count := len(result) - len(first_rows):
        _log.info(f"Left out {format_count(duplicate_count, 'repeated row')} of {result.path}.")
    return result.where(np.sort(first_rows))


def _read_optional_sidecar(path: Path) -> dict[str, Any]:
    sidecar_path = (
        sidecar.get_sidecar_path(path.with_suffix("") if path.suffix.lower() == ".gz" else path) if path.name else path
    )
    try:
        return sidecar.read(sidecar_path) if sidecar_path.is_file() else {}
    except (InputError, OSError) as error:
        _log.info(f"Reading {path} without its sidecar. {error}")
        return {}


def _load_experiment(record: dict[str, Any], path: Path, model: Model | None) -> Experiment | None:
    name = str(record["experiment"].get("model")) if record else ""
    if record and not model and name not in get_loaded_models() and name not in list_model_names():
        advice = f"Its model, {name}, needs --model-file"
        if record["experiment"].get("study"):
            _log.warning(f"This shows the runs of {path}, and not the answer of its study. {advice} for that.")
        else:
            _log.info(f"Reading {path} by its columns alone. {advice}.")
        return None
    try:
        return load_sidecar_experiment(record, path.parent, model) if record else None
    except InputError as error:
        _log.info(f"Reading {path} without its sidecar. {error}")
        return None


def build_result_from_columns(
    columns: Mapping[str, Any],
    *,
    model: Model | None = None,
    experiment: Experiment | None = None,
    kind: Kind | None = None,
    complete: bool = True,
) -> Result:
    """Return a result built from columns in memory.

    Parameters
    ----------
    columns : mapping of str to sequence
        The values by column name. A declared category may be its label or its index. None and NaN are missing.
    model : Model, optional
        By default, the model of `experiment`.
    experiment : Experiment, optional
        The experiment that produced the rows.
    kind : str, optional
        If None or "scan", it is inferred from the column names.
    complete : bool
        False if rows are missing.
    """
    model = model or (experiment.model if experiment else None)
    cells: dict[str, FloatArray] = {}
    words: dict[str, tuple[str, ...]] = {}
    for name, column in columns.items():
        declared = get_declared_labels(model, name)
        numeric = isinstance(column, np.ndarray) and column.dtype.kind in "fiu"
        first = None if numeric else next((cell for cell in column if cell is not None and cell == cell), None)
        if isinstance(first, str | bool | np.bool_):
            cells[name], words[name] = _encode_labels(column, declared)
        else:
            cells[name] = np.asarray(column, float)
            if declared:
                words[name] = declared
    kind = infer_kind(cells) if kind in (None, "scan") else kind
    return infer_design(Result(kind or "scan", cells, words, model=model, experiment=experiment, complete=complete))


def build_result_from_rows(header: Sequence[str], rows: Iterable[Sequence[Any]], **metadata: Any) -> Result:
    """Return a result built from rows in memory.

    Parameters
    ----------
    header : sequence of str
        The column names.
    rows : iterable of sequences
        Each has one value per column.
    **metadata
        The keyword arguments of `build_result_from_columns`.
    """
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    return build_result_from_columns(dict(zip(header, columns, strict=True)), **metadata)


def _encode_labels(column: Iterable[Any], declared: tuple[str, ...]) -> tuple[FloatArray, tuple[str, ...]]:
    if isinstance(column, np.ndarray) and len(column) > 1 and (column == column[0]).all():
        cell, words = _encode_labels(column[:1], declared)
        return np.repeat(cell, len(column)), words
    texts = column.tolist() if isinstance(column, np.ndarray) else list(column)
    codes, code_by_value = {word: code for code, word in enumerate(declared)}, {}
    for cell in dict.fromkeys(texts):
        word = "" if cell is None or cell != cell else format_value(bool(cell) if isinstance(cell, np.bool_) else cell)
        code_by_value[cell] = codes.setdefault(word, len(codes)) if word else np.nan
    return np.fromiter((code_by_value.get(cell, np.nan) for cell in texts), float, len(texts)), tuple(codes)
