"""Prints the output of commands.

Much of the text comes from rules, events and sources, so anything that could control a terminal is escaped.
"""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import click

from dagcue.core.documents.read import to_json

# Control characters except the line feed, marks that reorder or break lines, and lone surrogates.
UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_COLOURS = {
    "green": ("succeeded", "met", "ok", "created", "done", "active", "agree"),
    "red": ("failed", "expired", "deleted", "error", "missed", "disagree"),
    "yellow": ("waiting", "unmet", "paused", "updated", "warning", "differs", "late", "incomplete"),
    "magenta": ("unknown", "blocked"),
    "cyan": ("ready", "launched", "running", "note"),
}
_GAP = "  "
_MIN_WRAP_WIDTH = 30


@dataclass(frozen=True)
class Word:
    """One of dagcue's own words, such as a state, which is shown in its colour."""

    text: str

    def __str__(self) -> str:
        return self.text


def escaped(text: str) -> str:
    """Replaces each unsafe character with the Unicode escape that JSON and YAML use in a quoted string."""
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(value: object) -> str:
    """Returns the value as one line that is safe to print on a terminal."""
    return escaped(re.sub(r"[\r\n\t]+", " ", str(value)))


def _colourise(value: object, text: str) -> str:
    """Returns `text` in its colour if `value` is a `Word`, and otherwise unchanged."""
    if isinstance(value, Word):
        for colour, words in _COLOURS.items():
            if text in words:
                return click.style(text, fg=colour)
    return text


def line_of(*parts: object) -> str:
    """Returns the parts as one escaped line, with each `Word` in its colour."""
    return "".join(_colourise(part, plain(part)) for part in parts)


def say(*parts: object, err: bool = False) -> None:
    click.echo(line_of(*parts), err=err)


def show_json(value: Any) -> None:
    click.echo(escaped(to_json(value, indent=2, ensure_ascii=False)).encode())


def show_result(value: Any, show: Callable[[Any], None], as_json: bool) -> None:
    """Prints the value as JSON if `--json` was given, and otherwise with `show`."""
    if as_json:
        show_json(value)
    else:
        show(value)


def show_table(
    headings: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "", *, err: bool = False
) -> None:
    for line in table_lines(headings, rows, indent):
        click.echo(line, err=err)


def without_if_blank(
    heading: str, headings: Sequence[str], rows: Sequence[Sequence[object]]
) -> tuple[Sequence[str], Sequence[Sequence[object]]]:
    """Returns a table's headings and rows, less the column with that heading if all of it is blank."""
    at = headings.index(heading)
    if any(row[at] for row in rows):
        return headings, rows
    return [*headings[:at], *headings[at + 1 :]], [[*row[:at], *row[at + 1 :]] for row in rows]


def table_lines(headings: Sequence[str], rows: Sequence[Sequence[object]], indent: str) -> Iterator[str]:
    """Lays out a table without truncating anything.

    On a terminal the last column wraps. In a pipe each row is one line.
    """
    from rich.cells import cell_len

    values = [headings, *rows] if headings else list(rows)
    texts = [["" if value is None else plain(value) for value in row] for row in values]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)][:-1]
    margin = len(indent) + sum(widths) + len(_GAP) * len(widths)
    wrap_width = shutil.get_terminal_size().columns - margin if sys.stdout.isatty() else 0
    for row, (*cells, last) in zip(values, texts, strict=True):
        padded = [
            _colourise(value, text) + " " * (width - cell_len(text))
            for value, text, width in zip(row, cells, widths, strict=False)
        ]
        if wrap_width >= _MIN_WRAP_WIDTH:
            lines = textwrap.wrap(last, wrap_width, break_long_words=False, break_on_hyphens=False)
            last = f"\n{' ' * margin}".join(lines)
        line = (indent + _GAP.join([*padded, _colourise(row[-1], last)])).rstrip()
        yield click.style(line, bold=True) if row is headings else line


def local_time(instant: str | None) -> str | None:
    """Formats a timestamp from the API in the local time zone."""
    return instant and datetime.fromisoformat(instant).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
