"""The list of the results in a directory and of the user's jobs. It reads sidecars and header lines, never rows."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from socsim.errors import InputError
from socsim.formatting import format_count
from socsim.job_queue.records import Job, list_jobs
from socsim.modelling.arms import ARM
from socsim.modelling.parameters import format_value
from socsim.results import sidecar
from socsim.results.schema_inference import infer_kind, infer_model

_MAX_HEADER_LENGTH = 20_000
_MAX_DESCRIPTION_LENGTH = 500
_KIND_NAMES = {"series": "run", "hysteresis": "loop", "coexistence": "map", "points": "chart data"}
_VARIED_VALUE = re.compile(r"[^ =]+(,[^ ]+|[:~][-+.\d][^ ]*)")  # a list or a range, but no schedule or scale

FileState = tuple[int, ...]  # the sizes and modification times of a result and its sidecar


@dataclass(frozen=True)
class Entry:
    """A result, a job, or a result with its job."""

    path: Path  # relative if it is in the working directory
    description: str
    modified_at: float  # in seconds since the epoch
    is_complete: bool = True
    row_count: int | None = None
    byte_count: int = 0  # 0 if there is no file yet
    is_modified: bool = False  # its size differs from that in its complete sidecar
    job: Job | None = None

    @property
    def state(self) -> str:
        """The state of its job, or else "finished" or "unfinished"."""
        if self.job and (self.job.is_active or not (self.is_complete and self.byte_count)):
            return self.job.state if self.job.state != "finished" or self.is_complete else "unfinished"
        return "finished" if self.is_complete else "unfinished"

    @property
    def is_active(self) -> bool:
        return bool(self.job and self.job.is_active)


class Catalog:
    """Lists the working directory repeatedly, and reads only the files that have changed. Not thread-safe."""

    def __init__(self) -> None:
        self._cache: dict[str, tuple[FileState, Entry | None]] = {}  # by file name; None for a foreign file

    def list_entries(self) -> list[Entry]:
        """Return the results and jobs of the working directory, and the unfinished jobs of other directories."""
        entries = {entry.path: entry for entry in self._list_results()}
        working_directory = Path.cwd()
        for job in list_jobs():
            is_local = job.output.parent == working_directory
            path = Path(job.output.name) if is_local else job.output
            if path in entries:
                entries[path] = replace(entries[path], job=job)
            elif job.is_active or _should_list_job(job, is_local):
                entries[path] = _build_job_entry(path, job)
        return list(entries.values())

    def _list_results(self) -> list[Entry]:
        with os.scandir() as directory:
            files = {file.name: file for file in directory if not file.name.startswith(".")}
        cache = {}
        for name, file in files.items():
            sidecar_file = files.get(f"{name}.json")
            with suppress(OSError):  # the file was deleted meanwhile, or is not readable
                if (
                    name.lower().endswith(".csv") or (sidecar_file and "." in name)
                ) and file.is_file():  # reading a pipe would block
                    statuses = [each.stat() for each in (file, sidecar_file) if each and each.is_file()]
                    state = tuple(number for each in statuses for number in (each.st_size, each.st_mtime_ns))
                    is_cached = name in self._cache and self._cache[name][0] == state
                    cache[name] = self._cache[name] if is_cached else (state, _read_entry(Path(name), statuses))
        self._cache = cache
        return [entry for _, entry in cache.values() if entry]


def _read_entry(path: Path, statuses: Sequence[os.stat_result]) -> Entry | None:
    """Return the entry of the file `path`, or None if it is no result. A second status is that of its sidecar."""
    entry = Entry(path, "", statuses[0].st_mtime, byte_count=statuses[0].st_size)
    if len(statuses) > 1:
        with suppress(InputError, OverflowError):
            record = sidecar.read(sidecar.get_sidecar_path(path))
            written = sidecar.get_written_size(record)
            is_complete = record.get("complete") is not False
            entry = replace(entry, description=_describe_record(record), is_complete=is_complete)
            if is_complete and written.get("bytes", entry.byte_count) != entry.byte_count:
                return replace(entry, is_modified=True)
            return replace(entry, row_count=written.get("rows"))
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        names = re.findall(r"\w+", file.readline(_MAX_HEADER_LENGTH).casefold())
    model = infer_model(names)
    if model and not {ARM, *model.parameters_by_name}.issuperset(names):  # a table of points has only parameters
        kind = infer_kind(names)
        description = f"{model.name} {_KIND_NAMES.get(kind, kind)}"
        if len(statuses) > 1:
            description += ", with a damaged sidecar"
        elif kind != "summary":  # `socsim summary` writes none
            description += ", without a sidecar"
        return replace(entry, description=description)
    return None


def _should_list_job(job: Job, is_local: bool) -> bool:
    """Return whether to list an inactive `job` that has no listed result. Deleting its output dismisses it."""
    if job.state == "finished":
        return is_local and os.path.isdir(job.output)  # noqa: PTH112  # `Path.is_dir` raises without permission
    return os.path.lexists(job.output if job.done else job.output.parent)


def _build_job_entry(path: Path, job: Job) -> Entry:
    entry = Entry(path, f"{job.model} {job.command}".strip(), job.updated_at, job.state == "finished", job=job)
    with suppress(InputError, OSError):
        entry = replace(entry, description=_describe_record(sidecar.read(job.experiment_path)))
    with suppress(OSError):
        entry = replace(entry, byte_count=path.stat().st_size if path.is_file() else 0)
    return entry


def _describe_record(record: Mapping[str, Any]) -> str:
    """Return the model, kind and values in a sidecar, with the varied values first. It is not validated."""
    experiment, kind = record["experiment"], record["kind"]
    study, values, points = (
        table if isinstance(table := experiment.get(key), dict) else {} for key in ("study", "values", "points")
    )
    if kind == "scan":
        kind = study.get("kind") or ("lifetimes" if experiment.get("stop_when") else "scan")
        kind = "paths" if experiment.get("scan_every") else kind
        kind = "loop" if experiment.get("hysteresis") else kind
    texts = {name: _format_stored_value(value) for name, value in values.items()}
    names = sorted(texts, key=lambda name: not _VARIED_VALUE.fullmatch(texts[name]))
    words = [str(experiment.get("model")), str(_KIND_NAMES.get(str(kind), kind))]
    if points:
        words.append(f"{ARM}={_format_stored_value(points[ARM])}" if ARM in points else f"points of {','.join(points)}")
    words += (f"{name}={texts[name]}" for name in names)
    return " ".join(words)[:_MAX_DESCRIPTION_LENGTH]


def _format_stored_value(value: object) -> str:
    """Return a sidecar's value as on the command line."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return format_value(value) if isinstance(value, bool | float) else str(value)


def format_state(entry: Entry) -> str:
    """Return the state of `entry` in at most about 20 characters."""
    job, state = entry.job, entry.state
    rows = "" if entry.row_count is None else format_count(entry.row_count, "row")
    if state == "finished":
        return "edited or damaged" if entry.is_modified else rows or state
    if job and job.total and state in ("running", "stopped"):
        return f"{state}, {100 * job.reached // job.total}%"
    return f"{state}, {entry.row_count:,}" if rows and state == "unfinished" else state


def format_date(timestamp: float, now: float) -> str:
    """Return `timestamp` as a time of day if it is on the day of `now`, and otherwise as a date."""
    try:
        then, today = datetime.fromtimestamp(timestamp), datetime.fromtimestamp(now)
    except (OverflowError, OSError, ValueError):
        return ""
    if (day_count := (today.date() - then.date()).days) in (0, 1):
        return "yesterday" if day_count else f"{then:%H:%M}"
    return f"{then.day} {then:%b}" if then.year == today.year else f"{then:%b %Y}"


def summarise_states(entries: Sequence[Entry]) -> str:
    """Return the counts of `entries` that are not finished, as in "1 running, 2 stopped"."""
    states = [entry.state for entry in entries]
    order = ("running", "queued", "stopped", "failed", "unfinished")
    return ", ".join(f"{states.count(state):,} {state}" for state in order if state in states)


def describe_unfinished_work(open_path: Path | None) -> str:
    """Return a sentence on the jobs and results that are not finished, other than `open_path`, or an empty string."""
    entries = [entry for entry in Catalog().list_entries() if entry.path != open_path]
    counts = summarise_states(entries)
    return f"Earlier work: {counts}. Press R to see it." if counts else ""
