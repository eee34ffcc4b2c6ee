"""When a schedule fires, worked out a date at a time.

cronsim says which dates and times a cron names. Turning those into instants is done here, because a
calendar moves whole dates, and because stepping by dates keeps a search or a count cheap however
often the cron fires.
"""

from bisect import bisect_left, bisect_right
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from heapq import merge
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from dagcue.core.time.calendar import Calendar
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.instant import DAY, MOMENT, day_start, local_date, local_instant
from dagcue.core.time.periods import hour_bounds
from dagcue.core.time.schedule import simulate

# The rarest cron, a fifth Monday in February, can rest for 40 years.
_LONGEST_REST_MONTHS = 41 * 12
_MOST_DAYS_COUNTED = 1000
_MINUTE = timedelta(minutes=1)
_EARLIEST = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC) - MOMENT
_LATEST = datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)


class Firing(NamedTuple):
    """Fires `at`; the cron named it for the instant `due`, on the date `day`, before any move."""

    at: datetime
    due: datetime
    day: date


class _Batch(NamedTuple):
    """One date's firings, as distances from a base so that ordinary days share one tuple."""

    day: date
    at_base: datetime
    at: tuple[timedelta, ...]
    due_base: datetime
    due: tuple[timedelta, ...]

    def firings(self, indexes: range) -> Iterator[Firing]:
        return (Firing(self.at_base + self.at[i], self.due_base + self.due[i], self.day) for i in indexes)

    def after(self, instant: datetime) -> range:
        return range(bisect_right(self.at, instant - self.at_base), len(self.at))

    def before(self, instant: datetime) -> range:
        return range(bisect_left(self.at, instant - self.at_base))[::-1]


@dataclass(frozen=True, slots=True)
class Firings:
    """A cron in a zone, after its calendar. It knows nothing of `start`, `end` or partitions."""

    cron: str
    zone: tzinfo
    calendar: Calendar | None = None
    on_holiday: str = "skip"
    working_day: int | None = None
    once_an_hour: bool = False

    @property
    def moves(self) -> bool:
        return self.calendar is not None and self.on_holiday != "skip" and self.working_day is None

    def unmoved(self) -> "Firings":
        """The same firings, each at the instant it was due."""
        return replace(self, calendar=None, on_holiday="skip") if self.moves else self

    def after(self, instant: datetime) -> Iterator[Firing]:
        """Firings strictly later than the instant, in order."""
        instant = _clamped(instant)
        for batches in self._batches(instant, 1):
            yield from merge(*(batch.firings(batch.after(instant)) for batch in batches))

    def before(self, instant: datetime) -> Iterator[Firing]:
        """Firings strictly earlier than the instant, newest first."""
        instant = _clamped(instant)
        for batches in self._batches(instant, -1):
            yield from merge(*(batch.firings(batch.before(instant)) for batch in batches), reverse=True)

    def count(self, after: datetime, until: datetime) -> tuple[int, bool]:
        """How many fire in (after, until], and whether that is all of them or a lower bound."""
        after, until = _clamped(after), _clamped(until)
        dates = takewhile(lambda batches: batches[0].at_base <= until, self._batches(after, 1))
        total = sum(
            len(batch.after(after)) - len(batch.after(until))
            for batches in islice(dates, _MOST_DAYS_COUNTED)
            for batch in batches
        )
        return total, next(dates, None) is None

    def due_days(self, first: date, last: date) -> Iterator[date]:
        """The dates from `first` to `last` that have firings, before any move."""
        for month in range(_month_of(first), _month_of(last) + 1):
            yield from (day for day in _due_days(self, month) if first <= day <= last)

    def due_on(self, day: date, since: datetime = _EARLIEST) -> Firing | None:
        """The first firing that one of `due_days` has due at `since` or later."""
        fires_on = self.fires_on(day)
        if fires_on is None:
            return None
        batch = _batch(self, day, fires_on)
        distance = since - batch.due_base
        if batch.due is batch.at:
            return next(batch.firings(range(bisect_left(batch.due, distance), len(batch.due))), None)
        later = (firing for firing in batch.firings(range(len(batch.due))) if firing.due >= since)
        return min(later, key=lambda firing: firing.due, default=None)

    def fires_on(self, day: date) -> date | None:
        if self.calendar is None or not self.moves or self.calendar.is_working(day):
            return day
        return self.calendar.next_working(day, 1 if self.on_holiday == "next" else -1)

    def _batches(self, instant: datetime, step: int) -> Iterator[list[_Batch]]:
        """For each date that fires, from the instant's onwards or backwards, what fires on it."""
        # A time that DST skips at the very end of a date fires as the next one begins.
        edge = local_date(instant, self.zone) - (DAY if step > 0 else timedelta())
        month, rested = _month_of(edge), 0
        while rested < _LONGEST_REST_MONTHS and FIRST_YEAR - 1 <= month // 12 <= LAST_YEAR:
            dates = _firing_days(self, month)
            for fires_on, days in dates[::step]:
                if fires_on >= edge if step > 0 else fires_on <= edge:
                    yield [_batch(self, day, fires_on) for day in days]
            month, rested = month + step, 0 if dates else rested + 1


def _clamped(instant: datetime) -> datetime:
    return min(max(instant, _EARLIEST), _LATEST)


def _month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def _dates_of(month: int) -> list[date]:
    year, index = divmod(month, 12)
    return [date(year, index + 1, n + 1) for n in range(monthrange(year, index + 1)[1])]


@lru_cache(maxsize=16_384)
def times_of_day(cron: str) -> tuple[timedelta, ...]:
    """The wall-clock times that a cron names, as distances from midnight."""
    return _times(" ".join(cron.split()[:2]))


@lru_cache(maxsize=2048)
def _times(fields: str) -> tuple[timedelta, ...]:
    cron = simulate(f"{fields} * * *")
    return tuple(timedelta(hours=h, minutes=m) for h in sorted(cron.hours) for m in sorted(cron.minutes))


@lru_cache(maxsize=4096)
def _named_days(fields: str, month: int) -> tuple[date, ...]:
    cron = simulate(f"0 0 {fields}")
    return tuple(filter(cron.match_day, _dates_of(month))) if month % 12 + 1 in cron.months else ()


def _due_days(firings: Firings, month: int) -> tuple[date, ...]:
    calendar, nth = firings.calendar, firings.working_day
    if not FIRST_YEAR <= month // 12 <= LAST_YEAR:
        return ()
    named = _named_days(firings.cron.split(" ", 2)[2], month)
    if calendar is None or firings.moves or not named:
        return named
    return _worked(named, calendar, nth, month)


@lru_cache(maxsize=4096)
def _worked(named: tuple[date, ...], calendar: Calendar, nth: int | None, month: int) -> tuple[date, ...]:
    working = list(filter(calendar.is_working, _dates_of(month)))
    if nth is not None:
        working = [working[nth - 1 if nth > 0 else nth]] if 0 < abs(nth) <= len(working) else []
    return tuple(day for day in working if day in named)


def _firing_days(firings: Firings, month: int) -> tuple[tuple[date, tuple[date, ...]], ...]:
    """Each date of a month that fires, with the dates whose firings it carries."""
    # The time of day and the zone play no part, so rules that differ only in those share the answer.
    days = "0 0 " + firings.cron.split(" ", 2)[2]
    return _carried(Firings(days, UTC, firings.calendar, firings.on_holiday, firings.working_day), month)


@lru_cache(maxsize=4096)
def _carried(firings: Firings, month: int) -> tuple[tuple[date, tuple[date, ...]], ...]:
    calendar = firings.calendar
    if calendar is None or not firings.moves:
        return tuple((day, (day,)) for day in _due_days(firings, month))
    working = list(filter(calendar.is_working, _dates_of(month)))
    if not working:
        return ()
    # Days off just outside the month may move into it.
    first = calendar.next_working(working[0], -1) or working[0] - 366 * DAY
    last = calendar.next_working(working[-1]) or working[-1] + 366 * DAY
    groups = groupby(firings.due_days(first, last), firings.fires_on)
    return tuple((day, tuple(days)) for day, days in groups if day is not None and _month_of(day) == month)


def _batch(firings: Firings, day: date, fires_on: date) -> _Batch:
    zone = firings.zone
    due_base, at_base = day_start(day, zone), day_start(fires_on, zone)
    if day_start(day + DAY, zone) - due_base == DAY == day_start(fires_on + DAY, zone) - at_base:
        times = times_of_day(firings.cron)
        return _Batch(day, at_base, times, due_base, times)
    return _batch_at_clock_change(firings, day, fires_on)


@lru_cache(maxsize=4096)
def _batch_at_clock_change(firings: Firings, day: date, fires_on: date) -> _Batch:
    zone, walls = firings.zone, _distinct_times(firings, day)
    due_base, at_base = day_start(day, zone), day_start(fires_on, zone)
    if fires_on == day:
        distances = tuple(due - due_base for due in walls)
        return _Batch(day, at_base, distances, due_base, distances)
    pairs = sorted((local_instant(fires_on, wall, zone), due) for due, wall in walls.items())
    ats, dues = tuple(at - at_base for at, _ in pairs), tuple(due - due_base for _, due in pairs)
    return _Batch(day, at_base, ats, due_base, dues)


def _distinct_times(firings: Firings, day: date) -> dict[datetime, time]:
    """A time pushed out of a gap gives way where it lands on the partition of another firing."""
    zone, tomorrow = firings.zone, day + DAY
    walls = _wall_times(firings.cron, zone, day)
    reach = timedelta(hours=1) if firings.once_an_hour else _MINUTE
    if times_of_day(firings.cron)[0] < reach and any(firings.due_days(tomorrow, tomorrow)):
        walls.pop(day_start(tomorrow, zone), None)
    if not firings.once_an_hour:
        return walls
    last_of_each_hour = {bisect_right(hour_bounds(day, zone), due): due for due in walls}
    return {due: walls[due] for due in last_of_each_hour.values()}


def _wall_times(cron: str, zone: tzinfo, day: date) -> dict[datetime, time]:
    """A date's due instants in order, each with the time that the cron named for it."""
    walls = [time(*divmod(distance // _MINUTE, 60)) for distance in times_of_day(cron)]
    if len({wall.hour for wall in walls}) < 24:
        return {local_instant(day, wall, zone): wall for wall in walls}
    # A cron for every hour keeps its rhythm: a 25-hour day has 25 hours of data to process.
    start, named = day_start(day, zone), set(walls)
    minutes = (start + n * _MINUTE for n in range((day_start(day + DAY, zone) - start) // _MINUTE))
    return {at: wall for at in minutes if (wall := at.astimezone(zone).time()) in named}
