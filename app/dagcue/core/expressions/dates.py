"""The date functions of expressions. A date or a time is text, and keeps the offset it came with."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from dagcue.core.expressions.values import ExpressionError, need_number, need_text, need_whole, quoted, wrong
from dagcue.core.time.date_parsing import WEEKDAYS, parse_year_first
from dagcue.core.time.instant import TimeError, parse_zone

# The C library's other codes depend on the machine, or take a width and so any amount of memory.
_CODES = "YymdHIMSfpzjaAbBuwGVFT%"
_MAX_FORMAT = 200


def _parse(value: Any) -> tuple[datetime, bool]:
    """Returns the datetime that a value names, and whether it has a time of day."""
    parsed = parse_year_first(str(value)) if isinstance(value, str | int) else None
    if parsed is None:
        raise wrong("a date or time with the year first, such as 2027-03-01 or 2027-03-01T05:00:00Z", value)
    return parsed


def _spell(moment: datetime, timed: bool) -> str:
    return moment.isoformat().replace("+00:00", "Z") if timed else moment.date().isoformat()


def need_zone(name: Any) -> ZoneInfo:
    try:
        return parse_zone(need_text(name))
    except TimeError as error:
        raise ExpressionError(str(error)) from None


def need_format(value: Any) -> str:
    text = need_text(value)
    codes = re.findall("%(.?)", text, re.DOTALL)
    if not codes or len(text) > _MAX_FORMAT or not all(code and code in _CODES for code in codes):
        known = " ".join(f"%{code}" for code in _CODES)
        raise ExpressionError(
            f"{quoted(text)} is not a date format; write one like '%Y-%m-%d', "
            f"of up to {_MAX_FORMAT} characters, with the codes {known}"
        )
    return text


def format_date(time: Any, format: Any = "%Y-%m-%d", zone: Any = None) -> str:
    moment, _ = _parse(time)
    if zone is not None:
        there = need_zone(zone)
        moment = moment.astimezone(there) if moment.tzinfo else moment.replace(tzinfo=there)
    return re.sub("%.", lambda code: moment.strftime(code[0]), need_format(format))


def add_days(time: Any, days: Any) -> str:
    moment, timed = _parse(time)
    return _spell(moment + timedelta(days=need_whole(days)), timed)


def add_hours(time: Any, hours: Any) -> str:
    return _spell(_parse(time)[0] + timedelta(hours=need_number(hours)), True)


def add_months(time: Any, months: Any) -> str:
    moment, timed = _parse(time)
    year, month = divmod(moment.year * 12 + moment.month - 1 + need_whole(months), 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    return _spell(first.replace(day=min(moment.day, calendar.monthrange(year, month + 1)[1])), timed)


def weekday(time: Any) -> str:
    return WEEKDAYS[_parse(time)[0].weekday()]


def days_between(earlier: Any, later: Any) -> int:
    return (_parse(later)[0].date() - _parse(earlier)[0].date()).days


def seconds_between(earlier: Any, later: Any) -> int | float:
    first, second = _parse(earlier)[0], _parse(later)[0]
    if (first.tzinfo is None) != (second.tzinfo is None):
        raise ExpressionError(
            "one time has a UTC offset and the other has none; "
            "format_date(time, '%FT%T%z', 'Asia/Shanghai') gives it a zone's"
        )
    seconds = (second - first).total_seconds()
    return int(seconds) if seconds.is_integer() else seconds


def from_unix(seconds: Any) -> str:
    return _spell(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=need_number(seconds)), True)
