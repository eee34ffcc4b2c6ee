"""A rule's schedule as written: its cron, bounds, calendar and catch-up policy."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from cronsim.cronsim import CronSim, CronSimError, Field

from dagcue.core.time.calendar import Calendar
from dagcue.core.time.date_parsing import MONTHS, WEEKDAYS

ON_HOLIDAY = ("skip", "next", "previous")
CATCH_UP = ("all", "latest", "none")

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 1,4,7,10 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SHAPE = "five fields (minute, hour, day of month, month, day of week), such as '0 2 * * *'"


class ScheduleError(ValueError):
    """A cron or a schedule setting that cannot be used."""


class _Column(NamedTuple):
    field: Field
    title: str
    low: int
    high: int
    names: tuple[str, ...] = ()
    also: str = ""


_COLUMNS = (
    _Column(Field.MINUTE, "minute", 0, 59),
    _Column(Field.HOUR, "hour", 0, 23),
    _Column(Field.DAY, "day of month", 1, 31, (), ", or L for the last day"),
    _Column(Field.MONTH, "month", 1, 12, MONTHS, ", or JAN to DEC"),
    _Column(Field.DOW, "day of week", 0, 7, WEEKDAYS, " (0 and 7 are Sunday), or MON to SUN"),
)


@dataclass(frozen=True, slots=True)
class Schedule:
    """`start` and `end` are inclusive. With `working_day`, the cron gives only the time and the months."""

    cron: str
    start: datetime | None = None
    end: datetime | None = None
    calendar: Calendar | None = None
    on_holiday: str = "skip"
    working_day: int | None = None
    catch_up: str = "all"
    catch_up_window: timedelta = timedelta(days=3)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cron", parse_cron(self.cron))
        for field, choices in (("on_holiday", ON_HOLIDAY), ("catch_up", CATCH_UP)):
            if getattr(self, field) not in choices:
                raise ScheduleError(f"{field} must be one of {', '.join(choices)}.")

    def covers(self, instant: datetime) -> bool:
        return (self.start is None or self.start <= instant) and (self.end is None or instant <= self.end)


@lru_cache(maxsize=16_384)
def parse_cron(text: str) -> str:
    """Check a cron and return it as five plain fields."""
    if len(text) > 500:
        raise ScheduleError("A cron is at most 500 characters; use ranges (1-5) and steps (*/10).")
    clean = re.sub(r"\s*,\s*", ",", unicodedata.normalize("NFKC", text).replace("–", "-").strip().lower())
    if clean.startswith("@") and clean not in _MACROS:
        raise ScheduleError(f"{text!r} is not a schedule; use one of {', '.join(_MACROS)}, or {_SHAPE}.")
    fields = _MACROS.get(clean, clean).split()
    if len(fields) != 5:
        why = " Seconds, years and commands are not part of it." if len(fields) > 5 else ""
        raise ScheduleError(f"A cron has {_SHAPE}, but {text!r} has {len(fields)}.{why}")
    cron = " ".join(map(_field, fields, _COLUMNS))
    try:
        simulate(cron)
    except CronSimError:
        raise ScheduleError(
            f"{text!r} never fires: none of its months has that day. Use L for the last day of a month."
        ) from None
    return cron


def simulate(cron: str) -> CronSim:
    """cronsim's reading of a checked cron. Only its fields are used, never its position in time."""
    return CronSim(cron, datetime.fromtimestamp(0, UTC))


def _field(text: str, column: _Column) -> str:
    plain = "*" if text == "?" else text
    for name in column.names:
        plain = plain.replace(name, name[:3])
    try:
        plain = ",".join(_term(term, column) for term in plain.upper().split(","))
        column.field.parse(plain)
    except CronSimError:
        raise ScheduleError(
            f"{text!r} is not a valid {column.title} in a cron; use {column.low} to {column.high}"
            f"{column.also}, as a value, a list (a,b), a range (a-b), a step (*/n) or *."
        ) from None
    return plain


def _term(term: str, column: _Column) -> str:
    span, slash, step = term.partition("/")
    values = column.high - column.low + 1
    if step.isdecimal() and int(step) > values:
        raise ScheduleError(
            f"A step of {step} does not fit the {column.title} field, which starts again after "
            f"{column.high}; put the step in a larger field, as in '0 */2 * * *' for every two hours."
        )
    if "-" not in span:
        return term
    first, last = (column.field.int(end) for end in span.split("-", 1))
    if column.field is Field.DOW and first > last:
        first, last = first % 7, last or 7  # Sunday is both 0 and 7, so FRI-SUN is 5-7.
        term = f"{first}-{last}{slash}{step}"
    if first <= last or slash:
        return term
    # A range that wraps, such as 22-2 or NOV-FEB, is two ranges to cron.
    high = 6 if column.field is Field.DOW else column.high
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in ((first, high), (column.low, last)))
