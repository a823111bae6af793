"""Escaping of user text, so that the terminal does not interpret it."""

import re
import shutil
import sys
import textwrap

# Control characters except the line feed, bidirectional controls, and surrogates from a non-UTF-8 file name.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: object) -> str:
    r"""Return `text` with each terminal control character replaced by its escape sequence, such as \x1b."""
    return _UNSAFE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_message(message: object) -> None:
    """Print `message` to standard error, escaped, and word-wrapped if standard error is a terminal.

    An indented line is a command to paste, so it is not wrapped.
    """
    lines = escape_control_characters(message).split("\n")
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [line if line.startswith("  ") else wrapper.fill(line) for line in lines]
    print(*lines, sep="\n", file=sys.stderr)
