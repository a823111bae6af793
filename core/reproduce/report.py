"""The Markdown report on a directory of figures."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from ..plotting.chart import sanitize_label

Entry = Mapping[str, Any]  # one figure's entry in report.json
_GAP_EXPLANATION = (
    "Beyond the paper: each run is predicted from its own start by the paper's theory, by the same theory at the "
    "exposures that the run measured, and by node-theory. The last two columns give the shares of the gap between the "
    "paper's theory and the agents that these two steps close."
)
_GAP_HEADER = (
    "Measure",
    "Paper's theory",
    "At measured exposures",
    "node-theory",
    "Agents",
    "Due to mean exposures",
    "Due to structural noise",
)


def format_verdict_counts(entries: Iterable[Entry]) -> str:
    """Return how many claims of the report `entries` agree, as in "3 of 4 claims agree"."""
    verdicts = Counter(claim["verdict"] for entry in entries for claim in entry["claims"])
    total = verdicts.total()
    return (
        f"{verdicts['agrees']} of {total} {'claim agrees' if total == 1 else 'claims agree'}"
        if total
        else "no claims judged"
    )


def format_report(entries: Mapping[str, Entry]) -> str:
    """Return the text of report.md for `entries`, which are keyed by figure name."""
    lines = [
        "# Figures and claims",
        "",
        f"{format_verdict_counts(entries.values()).capitalize()}. Each value was computed from the CSV files "
        "in this directory. The papers seldom state a tolerance, so the tests are ours.",
        "",
        *_format_table(
            ("Figure", "Size", "Verdicts"),
            (
                (name, "scaled down" if e["scaled"] else "full", format_verdict_counts([e]))
                for name, e in entries.items()
            ),
        ),
    ]
    differing = [
        (f"{name}, scaled down" if entry["scaled"] else name, claim["says"], claim["found"])
        for name, entry in entries.items()
        for claim in entry["claims"]
        if claim["verdict"] == "differs"
    ]
    if differing:
        lines += [
            "## Where we differ from the papers",
            "",
            *_format_table(("Figure", "The paper says", "We find"), differing),
        ]
    for name, entry in entries.items():
        lines += _format_section(name, entry)
    return "\n".join(lines)


def _format_section(name: str, entry: Entry) -> list[str]:
    paragraphs = [
        f"## {_escape_markdown(name)}: {_escape_markdown(entry['title'])}".removesuffix(": "),
        f"![{_escape_markdown(name)}]({quote(entry['picture'])})",
        *(_escape_markdown(entry[key]) for key in ("caption", "watch", "settings")),
        "Data: " + ", ".join(f"[{_escape_markdown(file)}]({quote(file)})" for file in entry["data"]),
    ]
    if unsettled := entry.get("unsettled"):
        paragraphs.append(f"Rows that had not settled when their run ended: {unsettled:,}.")
    if entry["changed"]:
        paragraphs.append("The paper's claims are about its own settings, so they are not judged here.")
    lines = [line for paragraph in paragraphs if paragraph for line in (paragraph, "")]
    if claims := [(claim["says"], claim["test"], claim["found"], claim["verdict"]) for claim in entry["claims"]]:
        lines += _format_table(("The paper says", "Our test", "We find", "Verdict"), claims)
    if entry.get("gaps"):
        lines += [_GAP_EXPLANATION, "", *_format_table(_GAP_HEADER, entry["gaps"])]
    return lines


def _format_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> list[str]:
    return [*(f"| {' | '.join(map(_escape_markdown, row))} |" for row in (header, ("---",) * len(header), *rows)), ""]


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\|<\[\]*`])", r"\\\1", sanitize_label(" ".join(text.split())))
