"""Works out when a schedule fires, one date at a time.

A `Recurrence` names dates and times. This module turns those into instants, because a calendar moves whole
dates, and because stepping by dates keeps a search or a count cheap however often the schedule fires.

A firing is *due* when the recurrence names it. It *fires* at the same time, unless `on_holiday` moves it to a
working day. A month is passed around as one number, `year * 12 + month - 1`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from heapq import merge
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from dagcue.core.time.calendar import Calendar
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.instant import DAY, MICROSECOND, day_start, local_date, local_instant
from dagcue.core.time.period_table import PeriodTable
from dagcue.core.time.periods import hour_bounds
from dagcue.core.time.recurrence import MINUTE, Crons, Recurrence, dates_of, month_of

# The rarest cron, a fifth Monday in February, can go 40 years without firing.
_MAX_EMPTY_MONTHS = 41 * 12
_MAX_DAYS_COUNTED = 1000
_EARLIEST = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC) - MICROSECOND
_LATEST = datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)


class Firing(NamedTuple):
    """One firing, at the instant `at`. `due` and `day` are its instant and date before any move."""

    at: datetime
    due: datetime
    day: date


class _Batch(NamedTuple):
    """The firings that are due on one date, in the order in which they fire.

    Times are offsets from the start of a day, so that all days without a clock change share one tuple.
    """

    day: date
    at_base: datetime
    at: tuple[timedelta, ...]
    due_base: datetime
    due: tuple[timedelta, ...]

    def firings(self, indexes: range) -> Iterator[Firing]:
        return (Firing(self.at_base + self.at[i], self.due_base + self.due[i], self.day) for i in indexes)

    def after(self, instant: datetime) -> range:
        """Returns the indexes of the firings later than `instant`, oldest first."""
        return range(bisect_right(self.at, instant - self.at_base), len(self.at))

    def before(self, instant: datetime) -> range:
        """Returns the indexes of the firings earlier than `instant`, newest first."""
        return range(bisect_left(self.at, instant - self.at_base))[::-1]


@dataclass(frozen=True, slots=True)
class Firings:
    """The firings of a recurrence, or of one normalised cron, in a time zone and with its calendar applied.

    It knows nothing of the schedule's `start` and `end`, or of partitions. `once_an_hour` is set for grain
    `hour`, where a clock change must not put two firings in one hour. With `periods`, only the first due date
    of each period fires, and `working_day` counts within the period.
    """

    pattern: Recurrence | str
    zone: tzinfo
    calendar: Calendar | None = None
    on_holiday: str = "skip"
    working_day: int | None = None
    once_an_hour: bool = False
    periods: PeriodTable | None = None

    @property
    def recurrence(self) -> Recurrence:
        return Crons((self.pattern,)) if isinstance(self.pattern, str) else self.pattern

    @property
    def moves(self) -> bool:
        """Whether a firing that is due on a day off moves to a working day."""
        return self.calendar is not None and self.on_holiday != "skip" and self.working_day is None

    def unmoved(self) -> "Firings":
        """Returns the same firings, each at the instant when it was due."""
        return replace(self, calendar=None, on_holiday="skip") if self.moves else self

    def after(self, instant: datetime) -> Iterator[Firing]:
        """Yields the firings strictly later than `instant`, oldest first."""
        instant = _clamp(instant)
        for batches in self._batches(instant, 1):
            yield from merge(*(batch.firings(batch.after(instant)) for batch in batches))

    def before(self, instant: datetime) -> Iterator[Firing]:
        """Yields the firings strictly earlier than `instant`, newest first."""
        instant = _clamp(instant)
        for batches in self._batches(instant, -1):
            yield from merge(*(batch.firings(batch.before(instant)) for batch in batches), reverse=True)

    def count(self, after: datetime, until: datetime) -> tuple[int, bool]:
        """Counts the firings in (after, until]. Also returns whether that is exact and not a lower bound."""
        after, until = _clamp(after), _clamp(until)
        dates = takewhile(lambda batches: batches[0].at_base <= until, self._batches(after, 1))
        total = sum(
            len(batch.after(after)) - len(batch.after(until))
            for batches in islice(dates, _MAX_DAYS_COUNTED)
            for batch in batches
        )
        return total, next(dates, None) is None

    def due_days(self, first: date, last: date) -> Iterator[date]:
        """Yields the dates from `first` to `last`, inclusive, on which firings are due."""
        for month in range(month_of(first), month_of(last) + 1):
            yield from (day for day in _due_days(self, month) if first <= day <= last)

    def due_on(self, day: date, since: datetime = _EARLIEST) -> Firing | None:
        """Returns the first firing due on `day` at `since` or later. `day` must be one of `due_days`."""
        fires_on = self.fires_on(day)
        if fires_on is None:
            return None
        batch = _build_batch(self, day, fires_on)
        offset = since - batch.due_base
        if batch.due is batch.at:  # Then `due` is sorted too, so it can be bisected.
            return next(batch.firings(range(bisect_left(batch.due, offset), len(batch.due))), None)
        later = (firing for firing in batch.firings(range(len(batch.due))) if firing.due >= since)
        return min(later, key=lambda firing: firing.due, default=None)

    def fires_on(self, day: date) -> date | None:
        """Returns the date on which the firings due on `day` fire, or None if they have nowhere to move."""
        if self.calendar is None or not self.moves or self.calendar.is_working(day):
            return day
        return self.calendar.next_working(day, 1 if self.on_holiday == "next" else -1)

    def _batches(self, instant: datetime, step: int) -> Iterator[list[_Batch]]:
        """Yields the batches of each date that fires, from `instant` forwards (`step` 1) or back (-1)."""
        # Start a day early going forwards: a time that DST skips at the very end of a date fires as the next
        # date begins.
        first_day = local_date(instant, self.zone) - (DAY if step > 0 else timedelta())
        month, empty_months = month_of(first_day), 0
        first, last = (FIRST_YEAR - 1) * 12, LAST_YEAR * 12 + 11
        if self.periods:
            # A firing may move by up to a year.
            first, last = (
                max(first, month_of(self.periods.start) - 12),
                min(last, month_of(self.periods.horizon) + 12),
            )
            month = max(month, first) if step > 0 else min(month, last)
        while empty_months < _MAX_EMPTY_MONTHS and first <= month <= last:
            dates = _firing_days(self, month)
            for fires_on, days in dates[::step]:
                in_range = fires_on >= first_day if step > 0 else fires_on <= first_day
                if in_range:
                    yield [_build_batch(self, day, fires_on) for day in days]
            month += step
            empty_months = 0 if dates else empty_months + 1


def _clamp(instant: datetime) -> datetime:
    return min(max(instant, _EARLIEST), _LATEST)


def _due_days(firings: Firings, month: int) -> tuple[date, ...]:
    """Returns the dates of a month on which firings are due. Days off count only if their firings move."""
    calendar, nth = firings.calendar, firings.working_day
    if not FIRST_YEAR <= month // 12 <= LAST_YEAR:
        return ()
    if firings.periods:
        return _due_days_of_periods(firings, firings.periods, month)
    named = firings.recurrence.dates(month)
    if calendar is None or firings.moves or not named:
        return named
    return _keep_working_days(named, calendar, nth, month)


@lru_cache(maxsize=4096)
def _keep_working_days(
    named: tuple[date, ...], calendar: Calendar, nth: int | None, month: int
) -> tuple[date, ...]:
    """Returns the dates in `named` that are working days, or only the month's `nth` working day."""
    return tuple(day for day in _working_days(dates_of(month), calendar, nth) if day in named)


def _working_days(days: list[date], calendar: Calendar, nth: int | None) -> list[date]:
    working = list(filter(calendar.is_working, days))
    if nth is None:
        return working
    return [working[nth - 1 if nth > 0 else nth]] if 0 < abs(nth) <= len(working) else []


@lru_cache(maxsize=4096)
def _due_days_of_periods(firings: Firings, periods: PeriodTable, month: int) -> tuple[date, ...]:
    """Returns the dates of a month that are the first due date of their period."""
    days = dates_of(month)
    # The time after the last period has no known end, so its last working days are not known either.
    last = len(periods) - 1 if (firings.working_day or 0) < 0 else len(periods)
    indexes = range(max(periods.index_of(days[0]), 0), min(periods.index_of(days[-1]), last) + 1)
    found = (_first_due_day(firings, *periods.dates(index)) for index in indexes)
    return tuple(day for day in found if day and month_of(day) == month)


def _first_due_day(firings: Firings, first: date, last: date) -> date | None:
    days = [first + n * DAY for n in range((last - first).days + 1)]
    if firings.calendar and not firings.moves:
        days = _working_days(days, firings.calendar, firings.working_day)
    named = {day for month in set(map(month_of, days)) for day in firings.recurrence.dates(month)}
    return next((day for day in days if day in named), None)


def _firing_days(firings: Firings, month: int) -> tuple[tuple[date, tuple[date, ...]], ...]:
    """Returns each date of a month that fires, with the due dates whose firings happen on it."""
    # The time of day and the zone play no part, so rules that differ only in those share a cache entry.
    days = firings.recurrence.dates_only()
    return _group_by_firing_day(
        Firings(
            days, UTC, firings.calendar, firings.on_holiday, firings.working_day, periods=firings.periods
        ),
        month,
    )


@lru_cache(maxsize=4096)
def _group_by_firing_day(firings: Firings, month: int) -> tuple[tuple[date, tuple[date, ...]], ...]:
    calendar = firings.calendar
    if calendar is None or not firings.moves:
        return tuple((day, (day,)) for day in _due_days(firings, month))
    working = list(filter(calendar.is_working, dates_of(month)))
    if not working:
        return ()
    # Days off just outside the month may move into it.
    first = calendar.next_working(working[0], -1) or working[0] - 366 * DAY
    last = calendar.next_working(working[-1]) or working[-1] + 366 * DAY
    groups = groupby(firings.due_days(first, last), firings.fires_on)
    return tuple((day, tuple(days)) for day, days in groups if day is not None and month_of(day) == month)


def _build_batch(firings: Firings, day: date, fires_on: date) -> _Batch:
    """Builds the batch of the firings that are due on `day` and fire on `fires_on`."""
    zone = firings.zone
    due_base, at_base = day_start(day, zone), day_start(fires_on, zone)
    due_day_length = day_start(day + DAY, zone) - due_base
    firing_day_length = day_start(fires_on + DAY, zone) - at_base
    if due_day_length == firing_day_length == DAY:
        times = firings.recurrence.times(day)
        return _Batch(day, at_base, times, due_base, times)
    return _build_batch_at_clock_change(firings, day, fires_on)


@lru_cache(maxsize=4096)
def _build_batch_at_clock_change(firings: Firings, day: date, fires_on: date) -> _Batch:
    """Builds a batch where either date is not 24 hours long, converting each time separately."""
    zone, walls = firings.zone, _distinct_times(firings, day)
    due_base, at_base = day_start(day, zone), day_start(fires_on, zone)
    if fires_on == day:
        offsets = tuple(due - due_base for due in walls)
        return _Batch(day, at_base, offsets, due_base, offsets)
    pairs = sorted((local_instant(fires_on, wall, zone), due) for due, wall in walls.items())
    ats, dues = tuple(at - at_base for at, _ in pairs), tuple(due - due_base for _, due in pairs)
    return _Batch(day, at_base, ats, due_base, dues)


def _distinct_times(firings: Firings, day: date) -> dict[datetime, time]:
    """Returns a date's due instants with their wall-clock times, without those that DST makes collide.

    A time that DST skips fires after the gap. It is dropped if it lands in the partition of another firing.
    """
    zone, tomorrow = firings.zone, day + DAY
    walls = firings.recurrence.instants(day, zone)
    partition_length = timedelta(hours=1) if firings.once_an_hour else MINUTE
    if any(firings.due_days(tomorrow, tomorrow)) and firings.recurrence.times(tomorrow)[0] < partition_length:
        walls.pop(day_start(tomorrow, zone), None)
    if not firings.once_an_hour:
        return walls
    last_of_each_hour = {bisect_right(hour_bounds(day, zone), due): due for due in walls}
    return {due: walls[due] for due in last_of_each_hour.values()}
