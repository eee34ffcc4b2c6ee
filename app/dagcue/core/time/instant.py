"""Parses and formats instants and time zones, and converts between wall-clock time and UTC."""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from dagcue.core.time.date_parsing import ParsedDate, TimeError, check_year, parse_date_text

__all__ = [
    "DAY",
    "MICROSECOND",
    "TimeError",
    "day_start",
    "format_instant",
    "instant_of",
    "local_date",
    "local_instant",
    "next_local_time",
    "parse_instant",
    "parse_zone",
]

DAY = timedelta(days=1)
MICROSECOND = timedelta.resolution

# Places that people often type, but that the zone database lists under another city.
_ZONE_HINTS = {
    "beijing": "Asia/Shanghai",
    "china": "Asia/Shanghai",
    "delhi": "Asia/Kolkata",
    "india": "Asia/Kolkata",
    "mumbai": "Asia/Kolkata",
    "san_francisco": "America/Los_Angeles",
}


def parse_instant(text: str, zone: tzinfo = UTC, *, end_of_day: bool = False) -> datetime:
    """Parses a timestamp, which is in `zone` unless it has an offset.

    A date alone means its first instant. With `end_of_day` it means its last, for use as an inclusive end.
    """
    parsed = parse_date_text(text)
    if parsed.first != parsed.last:
        raise TimeError(f"{text!r} covers several days; write a date such as {parsed.first}.")
    if parsed.clock is None and end_of_day:
        instant = day_start(parsed.first + DAY, zone) - MICROSECOND
    else:
        instant = instant_of(parsed, zone)
    check_year(instant.year)
    return instant


def instant_of(parsed: ParsedDate, zone: tzinfo) -> datetime:
    """Returns the first instant of a parsed date, which is in `zone` unless it has an offset."""
    return local_instant(parsed.first, parsed.clock or time(), parsed.offset or zone)


def format_instant(instant: datetime) -> str:
    """Formats an instant as RFC 3339 in UTC, with a fraction of a second only if it has one."""
    return instant.astimezone(UTC).isoformat().removesuffix("+00:00") + "Z"


def parse_zone(name: str) -> ZoneInfo:
    """Looks a zone up by its IANA name. Only listed names pass, which rules out paths and `localtime`."""
    wanted = "_".join(name[:100].lower().split())
    if known := _zone_names().get(wanted):
        return ZoneInfo(known)
    nearest = _nearest_zone(wanted)
    advice = (
        f"Did you mean {nearest}?" if nearest else "Write a region and city, such as Asia/Shanghai, or UTC."
    )
    raise TimeError(f"{name[:100]!r} is not a time zone. {advice}")


@cache
def _zone_names() -> dict[str, str]:
    names = files("tzdata").joinpath("zones").read_text("utf-8").split()
    return {name.lower(): name for name in names if name != "Factory"}


def _nearest_zone(wanted: str) -> str | None:
    """Returns a zone to suggest for a name that is not known, if one is close."""
    # Suggest nothing for an offset. Etc/GMT+8 is eight hours behind UTC, the opposite of what someone who
    # types GMT+8 means.
    if any(character.isdigit() for character in wanted):
        return None
    cities = {lower.rpartition("/")[2]: name for lower, name in _zone_names().items()} | _ZONE_HINTS
    found = get_close_matches(wanted.rpartition("/")[2], cities, n=1, cutoff=0.75)
    return cities[found[0]] if found else None


def local_instant(day: date, at: time, zone: tzinfo) -> datetime:
    """Returns the instant when the local clock shows `at` on `day`.

    A time that DST repeats means its first occurrence. A time that DST skips means the end of the gap.
    """
    wall = datetime.combine(day, at, zone)
    instant = wall.astimezone(UTC)
    if instant.astimezone(zone) == wall:
        return instant
    # The time was skipped. Reading it with the offsets from before and after the gap gives two instants on
    # either side of the clock change, so bisect between them.
    before = wall.replace(fold=1, microsecond=0).astimezone(UTC)
    seconds = bisect_left(
        range(int((instant - before).total_seconds())),
        True,
        key=lambda n: (before + timedelta(seconds=n)).astimezone(zone) >= wall,
    )
    return before + timedelta(seconds=seconds)


@lru_cache(maxsize=16_384)
def day_start(day: date, zone: tzinfo) -> datetime:
    """Returns the first instant of a local date. That is not midnight if DST skips midnight."""
    return local_instant(day, time(), zone)


def local_date(instant: datetime, zone: tzinfo) -> date:
    """Returns the date whose span, from its `day_start` to the next date's, contains `instant`."""
    if not date.min.year < instant.year < date.max.year:
        check_year(instant.year)
    day = instant.astimezone(zone).date()
    # Where clocks go back across midnight, the old date shows again after the new one has begun.
    return day + DAY if instant >= day_start(day + DAY, zone) else day


def next_local_time(after: datetime, at: time, zone: tzinfo) -> datetime:
    """Returns the first instant strictly later than `after` at which the local time `at` occurs."""
    check_year(after.year)
    day = local_date(after, zone) - DAY
    while (instant := local_instant(day, at, zone)) <= after:
        day += DAY
    return instant


Clock = Callable[[], datetime]
