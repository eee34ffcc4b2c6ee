"""Builds the partitions that follow the local clock: hours, days, weeks, months, quarters and years."""

from bisect import bisect_right
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.instant import DAY, day_start, format_instant, local_date
from dagcue.core.time.partition import Grain, Partition, PartitionError

_MONTHS = {Grain.MONTH: 1, Grain.QUARTER: 3, Grain.YEAR: 12}
_QUARTER_HOUR = timedelta(minutes=15)


def require_year(year: int) -> None:
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise PartitionError(f"That partition would be in {year}; use one from {FIRST_YEAR} to {LAST_YEAR}.")


def add_months(day: date, count: int) -> date:
    """Returns the first date of the month that is `count` months after that of `day`."""
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, 1)


def period_start(day: date, grain: Grain, week_start: int, year_start: int) -> date:
    """Returns the first date of the day, week, month, quarter or year that contains `day`."""
    if grain in _MONTHS:
        return add_months(day, -((day.month - year_start) % _MONTHS[grain]))
    if grain == Grain.WEEK:
        return day - (day.weekday() - week_start) % 7 * DAY
    return day


def add_periods(first: date, grain: Grain, count: int) -> date:
    """Returns the first date of the period that is `count` periods after the one starting on `first`."""
    if grain not in _MONTHS:
        return first + count * (7 if grain == Grain.WEEK else 1) * DAY
    year, month = divmod(first.year * 12 + first.month - 1 + count * _MONTHS[grain], 12)
    if year != LAST_YEAR + 1:  # The last supported partition ends in that year.
        require_year(year)
    return date(year, month + 1, 1)


@lru_cache(maxsize=8192)
def period_partition(first: date, grain: Grain, zone: tzinfo, year_start: int) -> Partition:
    """Returns the partition, of a day or longer, that begins on `first`."""
    require_year(first.year)
    # A fiscal quarter or year has the key of the calendar one that is as far into its year.
    named = add_months(first, 1 - year_start)
    require_year(named.year)
    keys = {
        Grain.MONTH: f"{first:%Y-%m}",
        Grain.QUARTER: f"{named.year}-Q{(named.month + 2) // 3}",
        Grain.YEAR: str(named.year),
    }
    end = add_periods(first, grain, 1)
    return Partition(keys.get(grain, first.isoformat()), day_start(first, zone), day_start(end, zone))


def period_date(partition: Partition, year_start: int) -> date:
    """Returns the first date of a partition of a day or longer.

    It reads the key and not the span, because a date that a time zone skipped has no instants.
    """
    year, _, rest = partition.key.partition("-")
    if rest.startswith("Q"):
        return add_months(date(int(year), year_start, 1), 3 * (int(rest[1]) - 1))
    month, _, day = rest.partition("-")
    return date(int(year), int(month or year_start), int(day or 1))


@lru_cache(maxsize=2048)
def hour_bounds(day: date, zone: tzinfo) -> tuple[datetime, ...]:
    """Returns the start of each local hour of a date, followed by the date's end.

    The hours therefore cover the day exactly in any zone, even where clocks move by half an hour.
    """
    start, end = day_start(day, zone), day_start(day + DAY, zone)
    if end - start == DAY:
        return tuple(start + timedelta(hours=n) for n in range(25))
    quarters = (start + n * _QUARTER_HOUR for n in range((end - start) // _QUARTER_HOUR))
    return (*(at for at in quarters if at == start or at.astimezone(zone).minute == 0), end)


def hour_partition(instant: datetime, zone: tzinfo, shift: int = 0) -> Partition:
    """Returns the partition of the local hour that contains `instant`, moved by `shift` hours."""
    day = local_date(instant, zone)
    index = bisect_right(hour_bounds(day, zone), instant) - 1 + shift
    while index < 0:
        day -= DAY
        index += len(hour_bounds(day, zone)) - 1
    while index >= (hours := len(hour_bounds(day, zone)) - 1):
        day += DAY
        index -= hours
    start, end = hour_bounds(day, zone)[index : index + 2]
    require_year(start.year)
    return Partition(format_instant(start), start, end)
