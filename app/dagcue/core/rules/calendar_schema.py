"""Converts between a stored calendar's document and a `Calendar`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from marshmallow import ValidationError, post_load

from dagcue.core import fields
from dagcue.core.documents.merge import Merge, merge
from dagcue.core.time.calendar import MAX_DATES, Calendar, CalendarError
from dagcue.core.time.date_parsing import parse_date_text
from dagcue.core.time.instant import parse_instant
from dagcue.core.time.period_table import MAX_NAME_LENGTH, MAX_PERIODS, Period, parse_period_name

_DATE_LISTS = ("working_days", "holidays")


def _date(text: str) -> date:
    return parse_instant(text).date()


def _dates(description: str) -> fields.Many:
    return fields.Many(description, fields.text("A date.", _date, numbers=True), most=MAX_DATES)


def _first_day(text: str) -> date:
    """Returns a date as it is written, because a period starts at local midnight whatever the offset."""
    parsed = parse_date_text(text)
    if parsed.first != parsed.last:
        raise ValueError(f"{text!r} covers several days; write a date such as {parsed.first}.")
    return parsed.first


class PeriodSchema(fields.Strict):
    name = fields.text(
        "The partition's key. The last entry needs none.",
        parse_period_name,
        longest=MAX_NAME_LENGTH,
        numbers=True,
    )
    start = fields.text("Its first day.", _first_day, numbers=True, required=True)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Period:
        return Period(data.get("name"), data["start"])


class CalendarSchema(fields.Strict):
    name = fields.slug("The name that rules use. It is taken from the URL.")
    country = fields.text("Start from this country's working days, such as `CN`.")
    subdivision = fields.text("A state or province of that country, such as `NY`.")
    market = fields.text("Or start from a market's trading days, such as `NYSE`.")
    working_days = _dates("Extra working days.")
    holidays = _dates("Extra days off.")
    periods = fields.Many(
        "Named periods in order, for grain `period`. The last entry only ends the one before it.",
        fields.nested("A period.", PeriodSchema),
        most=MAX_PERIODS,
    )

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Calendar:
        try:
            return Calendar(**data)
        except CalendarError as error:
            raise ValidationError(str(error), error.field) from None


class CalendarFileSchema(CalendarSchema):
    """A calendar beside rules in a file, where the key `calendar` tells it from them."""

    name = fields.text("The name that rules use.", str.lower, data_key="calendar", required=True)


def parse_calendar_file(document: Any) -> Calendar:
    calendar: Calendar = fields.load(CalendarFileSchema(), document)
    return calendar


def parse_calendar(document: Any) -> Calendar:
    calendar: Calendar = fields.load(CalendarSchema(), document)
    return calendar


@lru_cache(maxsize=256)
def stored_calendar(text: str) -> Calendar:
    """Parses a calendar's stored JSON. The cache is keyed by that text, so it cannot go stale."""
    return parse_calendar(json.loads(text))


def calendar_document(calendar: Calendar) -> dict[str, Any]:
    periods = [{"name": each.name, "start": str(each.start)} for each in calendar.periods]
    return {
        "name": calendar.name,
        "country": calendar.country,
        "subdivision": calendar.subdivision,
        "market": calendar.market,
        "working_days": sorted(map(str, calendar.working_days)),
        "holidays": sorted(map(str, calendar.holidays)),
        **({"periods": periods} if periods else {}),
    }


def merge_calendars(
    base: Calendar,
    mine: Calendar,
    theirs: Calendar,
    between: Iterable[Calendar],
    shown: Mapping[str, Iterable[str]],
) -> Merge:
    """Merges two edits of a calendar into a document. Each date is added or removed on its own.

    The periods count as one value, since each depends on the next.

    `between` holds the versions saved since `base`, and `shown` the lists of dates as the form last showed
    them. `merge` says why they matter.
    """
    shown_dates = {day: kind for kind in _DATE_LISTS for day in _readable_dates(shown[kind])}
    merged = merge(
        *map(_by_date, (base, mine, theirs)),
        between=list(map(_by_date, between)),
        shown=_by_date(base) | {"dates": shown_dates},
    )
    dates = merged.document.pop("dates")
    merged.document["periods"] = json.loads(merged.document["periods"])
    for kind in _DATE_LISTS:
        merged.document[kind] = sorted(day for day in dates if dates[day] == kind)
    return merged


def _readable_dates(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        with suppress(ValueError):
            yield str(_date(text))


def _by_date(calendar: Calendar) -> dict[str, Any]:
    """Returns the calendar's document with its two lists as one mapping, from each date to its list."""
    document = calendar_document(calendar)
    dates = {day: kind for kind in _DATE_LISTS for day in document.pop(kind)}
    return document | {"dates": dates, "periods": json.dumps(document.get("periods", []))}
