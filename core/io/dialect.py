"""Inferring a table's dialect from its first rows, which the csv module splits. It also locates errors."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

COMMENT = r"^(?:[#%]+(?:\s|$)|%%|```)"  # `#tcot` is a name, not a comment

HEAD_ROW_COUNT = 500
LINE = "#line"  # the column of a block that holds each row's line in the file
_COMMENT_LINE = re.compile(r'\s*("?)[#%]+\s(.*)')
_DECIMAL_COMMA_FIELD = re.compile(r"(?<=;)-?\d++,\d++(?=;|$)|^-?\d++,\d++(?=;)")  # a number with a decimal comma


class TextRow(NamedTuple):
    """One row of a table, with the line number on which it starts."""

    line: int
    cells: list[str]  # stripped, and without the empty ones at the end
    is_quoted: bool = False  # whether the line starts with a quotation mark


def build_row(line: int, cells: Iterable[str | None]) -> TextRow:
    """Return the row of stripped `cells`, in which None is an empty cell."""
    texts = [cell or "" for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return TextRow(line, texts)


def normalize_name(name: object) -> str:
    """Return the column name `name` in lower case with underscores, so that `Top share` is `top_share`."""
    return "_".join(str(name).casefold().split())


def collapse_spaces(text: str) -> str:
    """Return `text` with each run of spaces and tabs replaced by one space, and without indentation."""
    if any(whitespace in text for whitespace in ("  ", "\t", "\n ")) or text.startswith(" "):
        return re.sub(r"[ \t]{2,}|\t", " ", text).replace("\n ", "\n").removeprefix(" ")
    return text


def split_rows(text: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row of `text`, which starts on `first_line`."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=None if separator == "\t" else '"')
    line = first_line
    try:
        for cells in reader:
            yield line, [cell.strip().strip('"') if separator == "\t" else cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error:  # an unclosed quotation mark, which `Table` reports when it parses the rows
        return


def parse_head_rows(text: str, separator: str) -> list[TextRow]:
    """Return the first rows of `text`, without blank rows and comments."""
    text = collapse_spaces(text) if separator == " " else text
    rows, lines = [], text.split("\n")
    for line, cells in split_rows(text, separator, 1):
        while cells and not cells[-1]:
            cells.pop()
        if cells and not re.match(COMMENT, cells[0]):
            rows.append(TextRow(line, [normalize("NFC", cell) for cell in cells], lines[line - 1].startswith('"')))
        if len(rows) == HEAD_ROW_COUNT:
            break
    return rows


def parse_head_comments(text: str, separator: str) -> list[TextRow]:
    """Return the comments among the first lines of `text`, split into cells without their comment markers."""
    matches = (
        (line_number, _COMMENT_LINE.match(line))
        for line_number, line in enumerate(text.split("\n", HEAD_ROW_COUNT)[:HEAD_ROW_COUNT], 1)
    )
    comments = ((line_number, match[1] + match[2]) for line_number, match in matches if match)
    return [
        TextRow(line_number, row.cells) for line_number, line in comments for row in parse_head_rows(line, separator)
    ]


def find_separator(text: str) -> str:
    """Return the separator that gives most rows of `text` the same number of cells.

    csv.Sniffer is not used, because it fails on titles, ragged rows and decimal commas.
    """
    lines = list(islice((line for line in text.split("\n") if line.strip() and not re.match(COMMENT, line)), 60))
    lines = [line.partition(" {'")[0] for line in lines]  # networkx ends an edge with a dict that contains commas
    lines = [_DECIMAL_COMMA_FIELD.sub("0", line) for line in lines]
    widths = {
        separator: [len(cells) for line in lines for _, cells in split_rows(line, separator, 1) if len(cells) > 1]
        for separator in "\t;,| "
    }
    if 2 * len(widths["\t"]) > len(lines):
        return "\t"

    def score_separator(separator: str) -> tuple[int, int]:
        return max(((count, width) for width, count in Counter(widths[separator]).items()), default=(0, 0))

    best = max(";,\t|", key=score_separator)
    return " " if 3 * len(widths[best]) <= len(widths[" "]) else best
