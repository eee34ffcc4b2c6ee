"""Translates the crons of Quartz, Spring, AWS and Airflow into a rule's five fields."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from dagcue.core.time.cron import ScheduleError, parse_cron
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR, WEEKDAYS

DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_ANY = ("*", "?")
_NUMBER = r"[0-9]{1,2}"


@dataclass(frozen=True, slots=True)
class Translation:
    """The schedule that means the same as a foreign one, or with no `cron`, a `note` that says why none does.

    `settings` holds the schedule's other fields, as pairs of a name and a value.
    """

    cron: str | None
    settings: tuple[tuple[str, str], ...] = ()
    note: str = ""


@dataclass(frozen=True, slots=True)
class Numbering:
    """How a dialect numbers weekdays. `star` is the range that `*` stands for."""

    sunday: int
    star: tuple[int, int] = (1, 7)


QUARTZ = Numbering(sunday=1)
_SPRING = Numbering(sunday=0)
_UNIX = Numbering(sunday=0, star=(0, 6))


def translations(fields: list[str]) -> dict[str, Translation]:
    """Returns what six or seven fields mean in each dialect that allows them, by the dialect's name."""
    found: dict[str, Translation | None] = {}
    if len(fields) == 7:
        found["Quartz"] = _translate(fields[1:6], QUARTZ, second=fields[0], year=fields[6])
    if len(fields) == 6:
        # Quartz and AWS demand a ? in one of the day fields.
        if "?" in fields:
            found["Quartz"] = _translate(fields[1:], QUARTZ, second=fields[0])
        found["Spring"] = _translate(fields[1:], _SPRING, second=fields[0])
        if "?" in fields:
            found["AWS"] = translate_aws(fields)
        elif re.match("[0-9]{4}", fields[5]):
            found["a cron with the year last"] = _translate(
                fields[:5], _UNIX, year=fields[5], either_day=True
            )
        # Airflow puts seconds last. Most of Spring's crons would pass for that, so it needs a further sign.
        elif fields[5] == "0" or not found["Spring"]:
            found["Airflow"] = _translate(fields[:5], _UNIX, second=fields[5], either_day=True)
    return {dialect: translation for dialect, translation in found.items() if translation}


def translate_aws(fields: list[str]) -> Translation | None:
    """Translates the fields inside AWS's `cron(...)`, or returns None if they are not valid there."""
    if len(fields) not in (5, 6):
        return None
    return _translate(fields[:5], QUARTZ, year=fields[5] if len(fields) == 6 else "*")


def _translate(
    fields: list[str], numbering: Numbering, *, second: str = "0", year: str = "*", either_day: bool = False
) -> Translation | None:
    """Translates five fields with their second and year, or returns None if they are not valid.

    With `either_day`, a date need match only one of the two day fields, and otherwise it must match both.
    """
    minute, hour, day, month = (
        re.sub(r"^[*1]/1$", "*", each) if n > 1 else each for n, each in enumerate(fields[:4])
    )
    weekday = translate_weekdays(fields[4], numbering)
    valid_extras = re.fullmatch(r"(?:[0-5]?[0-9]|\*)(?:[-,/][0-9]+)*", second) and re.fullmatch(
        r"(?:\*|[0-9]{4})(?:[-,/][0-9]+)*", year
    )
    if weekday is None or not valid_extras or "?" in (minute, hour, month):
        return None
    day = "*" if day in _ANY else day
    relative_day = re.fullmatch(r"l-[0-9]+w?", day)
    if day == "*":
        weekday = re.sub(r"^([0-9])L$", r"L\1", weekday)
    try:
        cron = parse_cron(f"{minute} {hour} {'*' if relative_day else day} {month} {weekday}")
    except ScheduleError:
        return None
    if not second.isdecimal():
        return Translation(None, note="it fires more than once a minute, and a rule fires at most once")
    settings = _year_settings(year)
    if settings is None:
        return Translation(None, note=f"a schedule has one start and end, from {FIRST_YEAR} to {LAST_YEAR}")
    if relative_day:
        return Translation(None, note=f"a rule's cron has L, LW and 15W, but no {day.upper()}")
    nearest_weekday = re.fullmatch(r"[0-9]+w", day)
    if not nearest_weekday and day != "*" and weekday != "*" and day.startswith("*") == either_day:
        if (joined := _join_day_fields(cron, either_day)) is None:
            return Translation(None, note="it needs both day fields to match, and a rule fires on either")
        cron = joined
    note = f"A rule fires on the minute, so at second 0 and not {int(second)}." if int(second) else ""
    if day in ("29w", "30w", "31w") and not either_day:
        note = f"{note} In a month with no such day, a rule fires on the last weekday.".lstrip()
    return Translation(cron, settings, note)


def _join_day_fields(cron: str, either_day: bool) -> str | None:
    """Rewrites a cron whose two day fields a rule would combine in the wrong way, if that can be done."""
    minute, hour, day, month, weekday = cron.split()
    if either_day:
        return f"{minute} {hour} {day.replace('*', '1-31')} {month} {weekday}"
    weeks = ("1-7", "8-14", "15-21", "22-28")
    if day in weeks and weekday in DAY_NAMES:
        return f"{minute} {hour} * {month} {weekday}#{weeks.index(day) + 1}"
    return None


def _year_settings(year: str) -> tuple[tuple[str, str], ...] | None:
    """Returns the `start` and `end` for a year field, or None if it is not one run of supported years."""
    if year in ("*", "*/1"):
        return ()
    match = re.fullmatch(r"([0-9]{4})(?:-([0-9]{4}))?", year)
    if match is None:
        return None
    first, last = int(match[1]), int(match[2] or match[1])
    if not FIRST_YEAR <= first <= last <= LAST_YEAR:
        return None
    return ("start", f"{first}-01-01"), ("end", f"{last}-12-31")


def translate_weekdays(text: str, numbering: Numbering) -> str | None:
    """Rewrites a day-of-week field with the days' names, or returns None if it is not valid."""
    if text in _ANY:
        return "*"
    for name in WEEKDAYS:
        text = text.replace(name, name[:3])
    days: set[int] = set()
    monthly = []
    with suppress(ValueError):
        for term in text.split(","):
            if match := re.fullmatch(r"(\w+)(l|#[1-5])", term):
                day = (_day_number(match[1], numbering) - numbering.sunday) % 7
                monthly.append(f"{day}L" if match[2] == "l" else f"{DAY_NAMES[day]}{match[2]}")
            else:
                days.update(_days_of(term, numbering))
        return "*" if len(days) == 7 else ",".join([*name_days(days), *monthly])
    return None


def name_days(days: set[int]) -> Iterator[str]:
    """Yields the names of days, counted from Sunday as 0, with three or more in a row as a range."""
    for _, pairs in groupby(enumerate(sorted(days)), lambda pair: pair[1] - pair[0]):
        names = [DAY_NAMES[day] for _, day in pairs]
        yield from [f"{names[0]}-{names[-1]}"] if len(names) > 2 else names


def _days_of(term: str, numbering: Numbering) -> list[int]:
    """Returns the days of a value, a range or a step, counted from Sunday as 0."""
    if term == "l" and numbering == QUARTZ:  # On its own, L is the last day of the week.
        return [6]
    span, slash, step = term.partition("/")
    start, dash, end = span.partition("-")
    if slash and not re.fullmatch(_NUMBER, step):
        raise ValueError(term)
    if span == "*":
        first, last = numbering.star
    else:
        first = last = _day_number(start, numbering)
        if dash:
            last = _day_number(end, numbering)
        elif slash:
            last = numbering.star[1]
    numbers = range(first, last + 1 if first <= last else last + 8, int(step or 1))
    return [(number - numbering.sunday) % 7 for number in numbers]


def _day_number(text: str, numbering: Numbering) -> int:
    """Returns the dialect's number for a day that is given by name or by number."""
    if text.upper() in DAY_NAMES:
        return DAY_NAMES.index(text.upper()) + numbering.sunday
    if not re.fullmatch(_NUMBER, text) or not numbering.sunday <= int(text) <= 7:
        raise ValueError(text)
    return int(text)
