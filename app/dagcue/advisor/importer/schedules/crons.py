"""Rewrites a cron as Airflow's croniter reads it into one that means the same in a rule."""

import re
from collections.abc import Callable
from typing import NamedTuple

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.errors import quoted
from dagcue.core.time.cron import to_cronsim
from dagcue.core.time.date_parsing import MONTHS, WEEKDAYS
from dagcue.core.time.schedule import parse_cron


class _Field(NamedTuple):
    """One field of a cron, with the range that croniter gives it."""

    low: int
    high: int
    names: tuple[str, ...] = ()


_MINUTE, _HOUR, _DAY = _Field(0, 59), _Field(0, 23), _Field(1, 31)
_MONTH = _Field(1, 12, tuple(name[:3] for name in MONTHS))
_WEEKDAY = _Field(0, 6, tuple(name[:3] for name in (WEEKDAYS[-1], *WEEKDAYS[:-1])))

_SPAN = re.compile(r"(?:\*|(?P<first>\w{1,3})(?:-(?P<last>\w{1,3}))?)(?:/(?P<step>\d{1,4}))?", re.ASCII)
_NTH_WEEKDAY = re.compile(r"(?:[0-7]|[a-z]{3})#[1-5]|l[0-7]")
_NEAREST_WEEKDAY = re.compile(r"(\d\d?)w|w(\d\d?)")


def translate_cron(text: str, warn: Callable[[str], None]) -> str:
    """Returns a cron that fires in a rule when this one fires in Airflow, or raises `Untranslatable`.

    `warn` is given a message for each part that is probably not what the DAG's author meant.
    """
    try:
        return parse_cron(text if text.startswith("@") else _rewrite(text.lower().split(), warn))
    except ValueError as error:
        message = f"its cron is not valid in a rule: {str(error).rstrip('.')}"
        raise Untranslatable(message, Cause.SCHEDULE) from None


def _rewrite(fields: list[str], warn: Callable[[str], None]) -> str:
    # croniter reads a sixth field as the second, and a seventh as the year.
    if len(fields) < 5 or fields[5:] not in ([], ["0"], ["0", "*"]):
        raise ValueError("a rule takes five fields, with no seconds or years")
    day, weekday = _rewrite_days(fields[2], fields[4], warn)
    minute, hour, month = (
        _rewrite_field(fields[index], field, warn) for index, field in ((0, _MINUTE), (1, _HOUR), (3, _MONTH))
    )
    return f"{minute} {hour} {day} {month} {weekday}"


def _rewrite_days(day: str, weekday: str, warn: Callable[[str], None]) -> tuple[str, str]:
    """Returns the day of the month and the day of the week, which Airflow combines in its own way."""
    day, weekday = ("*" if each == "?" or "*" in each.split(",") else each for each in (day, weekday))
    nearest = _NEAREST_WEEKDAY.fullmatch(day)
    has_nth = all(map(_NTH_WEEKDAY.fullmatch, weekday.split(",")))
    if (nearest or has_nth) and "*" not in (day, weekday):
        raise ValueError("with W, # or L, Airflow fires only when both day fields match, and a rule cannot")
    day_has_star, weekday_has_star = "*" in day, "*" in weekday
    day = f"{nearest[1] or nearest[2]}w" if nearest else _rewrite_field(day, _DAY, warn)
    weekday = weekday if has_nth else _rewrite_field(weekday, _WEEKDAY, warn)
    if "*" in (day, weekday):
        return day, weekday
    days = to_cronsim(parse_cron(f"0 0 {day} * {weekday}"))
    has_every_day = days.days >= set(range(1, 32))
    if (day_has_star and days.weekdays >= set(range(7))) or (weekday_has_star and has_every_day):
        raise ValueError("versions of Airflow disagree on a day field with * beside one that lists every day")
    # Airflow fires when either day field matches. A rule does too, unless one of them starts with *.
    return day.replace("*", "1-31"), weekday.replace("*", "0-6")


def _rewrite_field(text: str, field: _Field, warn: Callable[[str], None]) -> str:
    return ",".join(_rewrite_term(term, field, warn) for term in text.split(","))


def _rewrite_term(term: str, field: _Field, warn: Callable[[str], None]) -> str:
    """Rewrites one item of a field's list. It is kept as it is wherever both read it alike."""
    if term == "*" or (term == "l" and field is _DAY):
        return term
    if not (span := _SPAN.fullmatch(term)) or (step := int(span["step"] or 1)) == 0:
        raise ValueError(f"Airflow does not take {quoted(term)}, or reads it in a way that a rule cannot")
    first = _number(span["first"], field) if span["first"] else field.low
    if not (span["last"] or span["step"]):
        return term
    runs_to_end = span["last"] is None or (span["last"] == "l" and field is _DAY)
    last = field.high if runs_to_end else _number(span["last"], field)
    if first == last and not runs_to_end:
        if span["first"] == span["last"]:
            warn(f"Airflow reads {term} in its cron as the field's whole range, and so does the draft.")
        return _range(field.low, field.high, step)
    if first > last and step > 1:
        raise ValueError(f"{term} wraps around with a step, which versions of Airflow read differently")
    if span["last"] is None and first == field.high:
        raise ValueError(f"{term} steps on from the last value, which versions of Airflow read differently")
    is_read_alike = step <= field.high - field.low + 1 and (not runs_to_end or not span["first"])
    if is_read_alike and "7" not in (span["first"], span["last"]) and first <= last:
        return term
    return _range(first, last, step) if first <= last else f"{first}-{last}"


def _range(first: int, last: int, step: int) -> str:
    if first + step > last:
        return str(first)
    return f"{first}-{last}/{step}" if step > 1 else f"{first}-{last}"


def _number(text: str, field: _Field) -> int:
    if text in field.names:
        return field.low + field.names.index(text)
    if text == "7" and field is _WEEKDAY:
        return 0
    if not text.isdecimal() or not field.low <= int(text) <= field.high:
        raise ValueError(f"Airflow does not take {quoted(text)} where it needs {field.low} to {field.high}")
    return int(text)
