"""What commands print. Rules, events and sources supply much of it, so none of it may steer a terminal."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import click

# Control characters but the line feed, marks that reorder or break lines, and halves of surrogate pairs.
UNSAFE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_COLOURS = {
    "green": ("succeeded", "met", "ok", "created", "done", "active"),
    "red": ("failed", "expired", "deleted", "error"),
    "yellow": ("waiting", "unmet", "paused", "updated", "warning", "differs"),
    "magenta": ("unknown",),
    "cyan": ("ready", "launched", "running", "note"),
}
_GAP = "  "
_NARROWEST = 30


@dataclass(frozen=True)
class Word:
    """One of dagcue's own words, such as a state, which is shown in its colour."""

    text: str

    def __str__(self) -> str:
        return self.text


def escaped(text: str) -> str:
    """With what is unsafe spelt as JSON and YAML spell it in a quoted string."""
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(value: object) -> str:
    """As one line that a terminal only shows."""
    return escaped(re.sub(r"[\r\n\t]+", " ", str(value)))


def _painted(value: object, text: str) -> str:
    colours = (colour for colour, words in _COLOURS.items() if value.__class__ is Word and text in words)
    return click.style(text, fg=colour) if (colour := next(colours, None)) else text


def say(*parts: object, err: bool = False) -> None:
    click.echo("".join(_painted(part, plain(part)) for part in parts), err=err)


def show_json(value: Any) -> None:
    click.echo(escaped(json.dumps(value, indent=2, ensure_ascii=False)).encode())


def show_table(heads: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Nothing is ever cut. On a terminal the last column wraps; in a pipe a row is a line."""
    from rich.cells import cell_len

    values = [heads, *rows] if heads else list(rows)
    texts = [["" if value is None else plain(value) for value in row] for row in values]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)][:-1]
    margin = len(indent) + sum(widths) + len(_GAP) * len(widths)
    room = shutil.get_terminal_size().columns - margin if sys.stdout.isatty() else 0
    for row, (*cells, last) in zip(values, texts, strict=True):
        padded = [
            _painted(value, text) + " " * (width - cell_len(text))
            for value, text, width in zip(row, cells, widths, strict=False)
        ]
        if room >= _NARROWEST:
            lines = textwrap.wrap(last, room, break_long_words=False, break_on_hyphens=False)
            last = f"\n{' ' * margin}".join(lines)
        line = (indent + _GAP.join([*padded, _painted(row[-1], last)])).rstrip()
        click.echo(click.style(line, bold=True) if row is heads else line)


def local_time(instant: str | None) -> str | None:
    """An instant of the API, in the reader's own zone."""
    return instant and datetime.fromisoformat(instant).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
