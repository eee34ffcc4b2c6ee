"""A calendar's periods as the form shows them: one to a line, as a name and a first day."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dagcue.core.errors import Invalid, quoted
from dagcue.core.time.date_parsing import TimeError, parse_date_text

_SEPARATOR = re.compile(r"\s*[,;，]\s*|\s+")
# Far longer than a name and a date, and short enough to try each separator in it.
_LONGEST_LINE = 250


def period_lines(periods: Iterable[Mapping[str, Any]]) -> str:
    return "\n".join(", ".join(filter(None, (each["name"], each["start"]))) for each in periods)


def read_period_lines(text: str) -> list[dict[str, str | None]]:
    """Returns the entries of lines that are typed, or pasted from two columns of a spreadsheet."""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [_read_line(number, line) for number, line in lines if line]


def _read_line(number: int, line: str) -> dict[str, str | None]:
    """Takes the longest date at the line's end as the start, since both it and the name may have spaces."""
    cause = "Write a name and a first day, as in: 2027-P01, 2027-01-31."
    for name, start in _splits(line) if len(line) <= _LONGEST_LINE else ():
        try:
            parsed = parse_date_text(start)
        except TimeError as error:
            cause = str(error) if name else cause
            continue
        if parsed.first == parsed.last and parsed.clock is None:
            return {"name": name or None, "start": start}
    raise Invalid({"periods": f"Line {number}, {quoted(line)}, is not a period. {cause}"})


def _splits(line: str) -> Iterator[tuple[str, str]]:
    yield "", line
    for separator in _SEPARATOR.finditer(line):
        yield line[: separator.start()], line[separator.end() :]
