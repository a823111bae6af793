"""Formats a summary as tables that fit the terminal's width."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from rich.cells import cell_len

from socsim.formatting import format_count
from socsim.modelling.arms import ARM
from socsim.modelling.parameters import Value, format_value
from socsim.plotting.axes import select_evenly
from socsim.results.result import Result, find_tracked_columns, group_rows
from socsim.studies.controls import CONTROL, list_control_axes
from socsim.studies.lifetimes import RESTRICTED_MEAN_NOTE
from socsim.studies.paths import ENDING, is_path_summary, list_final_regimes
from socsim.studies.summary import get_cluster_counts

from ..text import escape_control_characters

MAX_ROWS = 60
_MAX_THEORY_COLUMNS = 6  # a theory's table starts with the state and its stability
_LIFETIME_COLUMNS = ("lifetime", "stopped_false", "stopped_true")  # these have a separate table
_MAX_CELL_WIDTH = 30  # in characters
_MEANS_TITLE = "Mean ± standard deviation between runs"
_TITLES = {
    "series": "Time series",
    "scan": "Scan",
    "paths": "Paths",
    "hysteresis": "Hysteresis loop",
    "equilibria": "Equilibria",
    "bifurcations": "Bifurcation diagram",
    "summary": "Summary",
}
TextColumns = dict[str, list[str]]  # heading -> formatted values


@dataclass(frozen=True)
class Section:
    """A titled table, stored by column."""

    title: str
    keys: TextColumns  # repeated in each part of a wrapped table
    columns: TextColumns


def format_title_and_remarks(result: Result, summary: Result, show_all: bool) -> tuple[str, list[str]]:
    """Return the title and the caveats for the `summary` of `result`."""
    title = f"{_TITLES[result.kind]}{f' of {result.model.name}' if result.model else ''}: "
    if has_steps := is_path_summary(summary):
        starts = summary.where(summary.cells["step"] == summary.cells["step"].min(initial=np.inf))
        title += f"{format_count(_sum_column(starts, 'runs'), 'run')} at {format_count(len(starts), 'point')}"
    elif result.kind in ("scan", "hysteresis", "summary") and "runs" in summary:
        title += f"{format_count(_sum_column(summary, 'runs'), 'run')} at {format_count(len(summary), 'point')}"
    else:
        title += format_count(len(result), "row")
    remarks = [] if result.complete else ["It is unfinished."]
    if "complete" in result.words and result.match_label("complete", "false").any():
        remarks.append("The search may have missed something.")
    if pooled := [axis for axis in result.axes if axis not in summary.axes]:
        remarks.append(f"Pooled over {', '.join(pooled)}; `socsim summary --by` chooses.")
    if (
        result.kind in ("scan", "paths")
        and CONTROL in summary.words
        and ARM not in result.axes
        and len(list_control_axes(result)) > 1
    ):
        remarks.append(f"The control is {summary.words[CONTROL][0]}; `socsim summary --against` chooses.")
    if "unsettled" in summary and (unsettled := _sum_column(summary, "unsettled")):
        remarks.append(f"{format_count(unsettled, 'run')} had not settled. {_suggest_more_steps(result)}")
    if "held_from_start" in summary and (run_count := _sum_column(summary, "held_from_start")):
        remarks.append(
            f"In {format_count(run_count, 'run')} the condition held from the start, which gives no lifetime."
        )
    if "lifetime_diff" in summary and "censored" in summary and _sum_column(summary, "censored"):
        remarks.append(RESTRICTED_MEAN_NOTE)
    if "pairs_stopped_early" in summary and (pair_count := _sum_column(summary, "pairs_stopped_early")):
        remarks.append(
            f"The differences leave out {format_count(pair_count, 'pair')} that stopped before the intervention."
        )
    if has_steps and not show_all and len(_select_path_rows(summary)) < len(summary):
        remarks.append(f"Some of its {len(summary):,} rows are shown; `socsim summary --all` shows them all.")
    elif len(summary) > MAX_ROWS and not show_all:
        remarks.append(f"One row in {_choose_row_stride(summary)} is shown; `socsim summary --all` shows them all.")
    return title, remarks


def _suggest_more_steps(result: Result) -> str:
    """Return advice that names each step count below its default. Demonstration presets may reduce several."""
    parameters = result.model.parameters if result.model else ()
    defaults = {p.name: p.default for p in parameters if p.name.endswith("steps") and isinstance(p.default, int)}
    longest = {name: result.cells[name].max() for name in defaults if name in result}
    if not (shortened := [name for name, steps in longest.items() if 0 < steps < defaults[name]]):
        return "More steps may change the answer."
    actual, suggested = (
        " ".join(f"{name}={lengths[name]:.0f}" for name in shortened) for lengths in (longest, defaults)
    )
    return f"The runs are short, with {actual}: try the model's default, {suggested}."


def _sum_column(summary: Result, name: str) -> int:
    return int(np.nan_to_num(summary.cells[name], posinf=0, neginf=0).sum())


def _choose_row_stride(summary: Result) -> int:
    """Return a row stride that is coprime to each inner axis length, so that it samples all values of those axes."""
    lengths = [len(np.unique(summary.cells[axis])) for axis in summary.axes[1:]]
    stride = math.ceil(len(summary) / MAX_ROWS)
    while any(math.gcd(stride, length) > 1 for length in lengths):
        stride += 1
    return stride


def iter_sections(result: Result, summary: Result, show_all: bool) -> Iterator[Section]:
    """Yield the tables for the `summary` of `result`. Unless `show_all` is set, limit the rows and columns."""
    if is_path_summary(summary) and len(summary):
        yield from _iter_path_sections(summary if show_all else _select_path_rows(summary), show_all)
        return
    if len(summary) > MAX_ROWS and not show_all:
        summary = summary.where(slice(None, None, _choose_row_stride(summary)))
    if not len(summary):
        return
    if summary.kind != "summary":
        title = "Special points" if summary.kind == "bifurcations" else "Fixed points"
        keys = {axis: _format_column(summary, axis, 7) for axis in summary.axes} or {
            "": [*map(str, range(1, len(summary) + 1))]
        }
        names = [name for name in summary.names if name not in keys][: None if show_all else _MAX_THEORY_COLUMNS]
        yield Section(title, keys, {name: _format_column(summary, name) for name in names})
    elif "step" in summary:
        yield _build_series_section(summary)
    else:
        yield from _iter_scan_sections(summary, show_all)


def _select_path_rows(summary: Result) -> Result:
    """Return the rows of a summary over time at evenly spaced steps and points, about `MAX_ROWS` / 2 in all."""
    points, first_rows = group_rows([summary.cells[axis] for axis in summary.axes], len(summary))
    shown_points = select_evenly(len(first_rows), MAX_ROWS // 6)
    step_count = 11 if len(shown_points) < 3 else 6 if len(shown_points) < 6 else 3
    point_rows = (np.flatnonzero(points == point) for point in shown_points)
    rows = [row for each in point_rows for row in each[select_evenly(len(each), step_count)]]
    return summary.where(np.array(rows, np.intp))


def _iter_path_sections(summary: Result, show_all: bool) -> Iterator[Section]:
    """Yield the tables of a summary over time. If runs end in different regimes, each has its own table of means."""
    axes, regimes = (*summary.axes, "step"), list_final_regimes(summary)
    pooled = {name: cells for name, cells in summary.cells.items() if ENDING not in name}
    for section in _iter_scan_sections(replace(summary, cells=pooled, axes=axes), show_all):
        if not (regimes and section.title == _MEANS_TITLE):
            yield section
    for regime in regimes:
        infix = f"{ENDING}{regime}"
        cells = {name: pooled[name] for name in pooled if name.removesuffix("_from").removesuffix("_to") in axes}
        cells |= {
            name.replace(infix, ""): values
            for name, values in summary.cells.items()
            if name == f"runs{infix}" or name.endswith((f"{infix}_mean", f"{infix}_sd"))
        }
        if len(rows := replace(summary, cells=cells, axes=axes).where(cells["runs"] > 0)):
            for section in _iter_scan_sections(rows, show_all):
                yield replace(section, title=f"Runs that end in {regime}. {section.title}")


def _build_series_section(summary: Result) -> Section:
    row = summary.row(0)
    names = [name.removesuffix("_last") for name in summary.names if name.endswith("_last")]
    headings = {f"step {row['step']:.0f}": "last", "mean": "mean", "sd": "sd"}
    columns = {
        title: [_format_cell(row.get(f"{name}_{suffix}", "")) for name in names] for title, suffix in headings.items()
    }
    return Section("At the end, and over the recorded steps", {"": names}, columns)


def _iter_scan_sections(summary: Result, show_all: bool) -> Iterator[Section]:
    keys = {axis: _format_axis(summary, axis) for axis in summary.axes}
    keys |= {"direction": _format_column(summary, "direction")} if "direction" in summary else {}
    counts = {name: _format_column(summary, name, 12) for name in ("runs", "unsettled") if name in summary}
    counts |= {kind: _format_column(summary, f"distinct_{kind}", 12) for kind in get_cluster_counts(summary)}
    if "unsettled" in summary and not summary["unsettled"].any():
        del counts["unsettled"]
    is_single_run = bool((summary["runs"] == 1).all())
    numeric_names = [name.removesuffix("_mean") for name in summary.names if name.endswith("_mean")]
    numeric_names = [name for name in numeric_names if f"{name}_mean" in summary.non_missing_columns]
    headline = [name for name in (summary.model.headline if summary.model else ()) if name in numeric_names]
    headline += [] if "step" in summary else find_tracked_columns(summary.model, numeric_names)
    numeric_names = headline if headline and not show_all else numeric_names
    shares = _find_share_columns(summary, show_all)

    if "lifetime" in summary and "censored" in summary:
        names = [
            name for name in ("held_from_start", "stopped_early") if name in summary and _sum_column(summary, name)
        ]
        lifetimes = {name: _format_column(summary, name, 12) for name in (*names, "censored")}
        lifetimes["lifetime"] = _format_lifetimes(summary)
        yield Section(
            f"Median steps until the stop {_describe_intervals(summary, ['lifetime'])}", keys, counts | lifetimes
        )
        counts = {}
    if is_single_run and not summary.paired:  # one run has no probabilities and no spread
        outcomes = {name: _get_outcomes(summary, category_columns) for name, category_columns in shares.items()}
        flags = {"settled": ["no" if n else "yes" for n in summary["unsettled"]]} if "unsettled" in counts else {}
        yield Section(
            "One run at each point",
            keys,
            outcomes | {n: _format_column(summary, f"{n}_mean") for n in numeric_names} | flags,
        )
        return
    for name, category_columns in shares.items():
        columns = {
            category: _format_intervals(summary, prefix, "{:.0f}", 100) for category, prefix in category_columns.items()
        }
        yield Section(
            f"{name}: percent of runs {_describe_intervals(summary, category_columns.values(), 'Wilson ')}",
            keys,
            counts | columns,
        )
        counts = {}
    if numeric_names:
        yield Section(
            _MEANS_TITLE,
            keys,
            counts | {n: _format_mean_and_sd(summary, n) for n in numeric_names},
        )
    if "pairs" in summary and summary.cells["pairs"].any():
        yield _build_differences_section(summary, keys, shares, numeric_names)


def _format_lifetimes(summary: Result) -> list[str]:
    """Format median lifetimes with intervals. A dash denotes a step beyond the end of the runs."""
    estimate, low, high = (_format_numbers(summary, f"lifetime{suffix}", "{:.0f}") for suffix in ("", "_low", "_high"))
    parts = _align_parts([text or "–" for text in estimate], low, [text or "–" for text in high])
    return [f"{estimate} [{low},{high}]" if low.strip() else estimate for estimate, low, high in parts]


def _build_differences_section(
    summary: Result, keys: TextColumns, shares: dict[str, dict[str, str]], numeric_names: list[str]
) -> Section:
    rows = np.flatnonzero(summary.cells["pairs"])
    compared = {name: [cells[row] for row in rows] for name, cells in keys.items()}
    control = "".join(summary.words.get(CONTROL, ()))
    summary = summary.where(rows)
    prefixes = {
        category: prefix for category_columns in shares.values() for category, prefix in category_columns.items()
    }
    columns = {
        f"{category} %": _format_intervals(summary, f"{prefix}_diff", "{:+.0f}", 100)
        for category, prefix in prefixes.items()
    }
    columns |= {name: _format_intervals(summary, f"{name}_diff", "{:+.3f}") for name in numeric_names}
    if "lifetime_diff" in summary:
        columns = {"mean lifetime": _format_intervals(summary, "lifetime_diff", "{:+.0f}")} | columns
    if "pairs_stopped_early" in summary:
        columns = {"pairs": _format_column(summary, "pairs", 12)} | columns
    brackets = _describe_intervals(summary, [f"{prefix}_diff" for prefix in (*prefixes.values(), *numeric_names)])
    return Section(f"Paired difference from {control or 'the control'} {brackets}", compared, columns)


def _describe_intervals(summary: Result, prefixes: Iterable[str], method: str = "") -> str:
    """Return the title suffix that describes the intervals. If there are none, a warning has given the reason."""
    if not any(f"{prefix}_low" in summary.non_missing_columns for prefix in prefixes):
        return "(no intervals)"
    kinds = " and ".join(get_cluster_counts(summary))
    return f"[95% interval, allowing for shared {kinds}]" if kinds else f"[95% {method}interval]"


def _find_share_columns(summary: Result, show_all: bool) -> dict[str, dict[str, str]]:
    """Map each categorical observable to {category: summary column}, for the categories that occur."""
    declared = {
        f"{c.name}_{category.name}": c.name
        for c in (summary.model.columns if summary.model else ())
        for category in c.categories
    }
    shares: dict[str, dict[str, str]] = {}
    for prefix in summary.names:
        if (
            f"{prefix}_high" in summary
            and not prefix.endswith("_diff")
            and prefix not in _LIFETIME_COLUMNS
            and np.nansum(summary.cells[prefix])
        ):
            name = declared.get(prefix, prefix.partition("_")[0])
            shares.setdefault(name, {})[prefix.removeprefix(f"{name}_")] = prefix
    return {"regime": shares["regime"]} if "regime" in shares and not show_all else shares


def _get_outcomes(summary: Result, category_columns: dict[str, str]) -> list[str]:
    return [
        next((category for category, prefix in category_columns.items() if summary.cells[prefix][row] == 1), "")
        for row in range(len(summary))
    ]


def _format_cell(cell: Value | None, digits: int = 4) -> str:
    if cell is None or isinstance(cell, bool):
        return "" if cell is None else format_value(cell)
    if isinstance(cell, str):
        return cell if len(cell) <= _MAX_CELL_WIDTH else f"{cell[: _MAX_CELL_WIDTH - 1]}…"
    if math.isnan(cell):
        return ""
    return f"{cell:.0f}" if 10**digits <= abs(cell) < 1e15 else f"{cell:.{digits}g}"


def _format_column(summary: Result, name: str, digits: int = 4) -> list[str]:
    return [_format_cell(cell, digits) for cell in summary[name].tolist()]


def _format_axis(summary: Result, axis: str) -> list[str]:
    if f"{axis}_from" not in summary:
        return _format_column(summary, axis, 7)
    return [*map("{}…{}".format, _format_column(summary, f"{axis}_from"), _format_column(summary, f"{axis}_to"))]


def _align_parts(*parts: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*([text.rjust(max(map(len, texts))) for text in texts] for texts in parts), strict=True))


def _format_numbers(summary: Result, name: str, template: str, scale: float = 1) -> list[str]:
    cells = summary.cells[name] if name in summary else np.full(len(summary), np.nan)
    return ["" if math.isnan(cell) else template.format(cell * scale) for cell in cells]


def _format_intervals(summary: Result, prefix: str, template: str, scale: float = 1) -> list[str]:
    parts = (_format_numbers(summary, prefix + suffix, template, scale) for suffix in ("", "_low", "_high"))
    return [f"{estimate} [{low},{high}]" if low.strip() else estimate for estimate, low, high in _align_parts(*parts)]


def _format_mean_and_sd(summary: Result, name: str) -> list[str]:
    magnitude = np.nanmax(np.abs(summary.cells[f"{name}_mean"]))
    template = "{:.1f}" if magnitude >= 100 else "{:.3f}" if magnitude >= 0.01 or magnitude == 0 else "{:.2e}"
    parts = _align_parts(
        _format_numbers(summary, f"{name}_mean", template), _format_numbers(summary, f"{name}_sd", template)
    )
    return [f"{mean} ± {sd}" if sd.strip() else f"{mean}   {sd}" for mean, sd in parts]


def wrap_section(section: Section, width: int) -> Iterator[list[str]]:
    """Yield the lines of each part of `section`, split between columns to fit `width`."""
    keys = [_pad_column(*column) for column in section.keys.items()]
    current_columns: list[list[str]] = []
    for column in (_pad_column(*column) for column in section.columns.items()):
        if current_columns and sum(cell_len(texts[0]) + 2 for texts in (*keys, *current_columns, column)) - 2 > width:
            yield _join_columns(keys + current_columns)
            current_columns = []
        current_columns.append(column)
    yield _join_columns(keys + current_columns)


def _pad_column(title: str, cells: list[str]) -> list[str]:
    texts = [escape_control_characters(text).replace("\n", " ") for text in (title, *cells)]
    width = max(map(cell_len, texts))
    return [" " * (width - cell_len(text)) + text for text in texts]


def _join_columns(columns: list[list[str]]) -> list[str]:
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
