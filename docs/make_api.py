"""Generate docs/api.md from the docstrings of socsim's public names: `python docs/make_api.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import socsim

METHODS = {
    "Result": ("row", "where", "to_pandas"),
    "Simulation": ("advance", "change", "act", "agents", "network", "evolve", "observe", "perform", "mean_field"),
}


Row = tuple[str, str, str]  # an argument's name, type and meaning


def format_arguments(owner: str, rows: list[Row], first_owners: dict[Row, str]) -> Iterator[str]:
    """Yield the table of `owner`'s arguments. Those that `first_owners` has under another name are only listed."""
    rows_by_owner: dict[str, list[Row]] = {}
    for row in rows:
        rows_by_owner.setdefault(first_owners.setdefault(row, owner), []).append(row)
    if own_rows := rows_by_owner.pop(owner, None):
        lines = ("| `{}` | {} | {} |".format(*row) for row in own_rows)
        yield "\n".join(["| Argument | Type | Meaning |", "|---|---|---|", *lines])
    for other, shared in rows_by_owner.items():
        yield f"As for [`{other}`](#{other.lower().replace('.', '')}): {', '.join(f'`{row[0]}`' for row in shared)}."


def convert_docstring(name: str, member: object, first_owners: dict[Row, str]) -> Iterator[str]:
    """Yield the sections of the NumPy-style docstring of `member`, named `name`, as Markdown without examples."""
    summary, *rest = re.split(r"\n(\w+)\n-{3,}\n", inspect.getdoc(member) or "")
    yield summary.strip()
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        entries = [
            " ".join(entry.replace("\n", "\0", 1).split()).partition("\0")
            for entry in re.split(r"\n(?=\S)", body.strip())
        ]
        if title == "Parameters":
            rows = [(*head.partition(" : ")[::2], description.strip()) for head, _, description in entries]
            yield from format_arguments(name, rows, first_owners)
        elif title != "Examples":
            yield " ".join(f"{title}: {kind}.{description}" for kind, _, description in entries)


def build_page() -> str:
    """Return the text of docs/api.md."""
    parts = [
        "# Python reference",
        "This page is made from the docstrings, which `help(socsim.NAME)` shows with an example. "
        "`socsim.__version__` is the release.",
    ]
    first_owners: dict[Row, str] = {}
    exported = {name: getattr(socsim, name) for name in socsim.__all__ if callable(getattr(socsim, name))}
    for name, member in sorted(exported.items(), key=lambda item: inspect.isclass(item[1])):
        parts += [f"## {name}", *convert_docstring(name, member, first_owners)]
        for method in METHODS.get(name, ()):
            full_name = f"{name}.{method}"
            parts += [f"### {full_name}", *convert_docstring(full_name, getattr(member, method), first_owners)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(build_page(), "utf-8")
