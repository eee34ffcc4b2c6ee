"""The dates and times that a schedule names, before any calendar applies: by crons, or by an interval.

A month is passed around as one number, `year * 12 + month - 1`.
"""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Self

from dagcue.core.time.cron import to_cronsim
from dagcue.core.time.date_parsing import parse_date_text
from dagcue.core.time.instant import DAY, day_start, instant_of, local_instant

MINUTE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Crons:
    """The union of some normalised crons that have no `H`."""

    crons: tuple[str, ...]

    def dates(self, month: int) -> tuple[date, ...]:
        """Returns the dates of a month that it names, in order."""
        if len(self.crons) == 1:
            return _named_dates(self.crons[0], month)
        return tuple(sorted({day for cron in self.crons for day in _named_dates(cron, month)}))

    def dates_only(self) -> "Crons":
        """Returns crons with the same dates, so that rules that differ only in time share cache entries."""
        return Crons(tuple("0 0 " + cron.split(" ", 2)[2] for cron in self.crons))

    def times(self, day: date) -> tuple[timedelta, ...]:
        """Returns the times on one of its `dates`, as offsets from midnight if the clocks do not change."""
        return _times_of_day(self.naming(day))

    def instants(self, day: date, zone: tzinfo) -> dict[datetime, time]:
        """Returns the instants on one of its `dates` in order, each with the wall-clock time named."""
        pairs = (pair for cron in self.naming(day) for pair in _cron_instants(cron, day, zone).items())
        return dict(sorted(pairs))

    def naming(self, day: date) -> tuple[str, ...]:
        """Returns the crons that name one of its `dates`."""
        if len(self.crons) == 1:
            return self.crons
        return tuple(cron for cron in self.crons if day in _named_dates(cron, month_of(day)))


@dataclass(frozen=True, slots=True)
class Interval:
    """Times that are `length` apart, before `start` as well as after it.

    Whole days are counted on the calendar from `first_day`, and keep the local time `clock`. Any other length
    is elapsed time.
    """

    length: timedelta
    start: datetime
    first_day: date
    clock: time
    zone: tzinfo

    @classmethod
    def starting(cls, length: timedelta, start: str, zone: tzinfo) -> Self:
        """Builds an interval from its start as written, since a clock change may skip that time once."""
        parsed = parse_date_text(start)
        instant, day, clock = instant_of(parsed, zone), parsed.first, parsed.clock or time()
        if parsed.offset:
            local = instant.astimezone(zone)
            day, clock = local.date(), local.time().replace(fold=0)
        return cls(length, instant if length % DAY else local_instant(day, clock, zone), day, clock, zone)

    @property
    def is_whole_days(self) -> bool:
        return not self.length % DAY

    def dates(self, month: int) -> tuple[date, ...]:
        if self.is_whole_days:
            return tuple(day for day in dates_of(month) if not (day - self.first_day) % self.length)
        return tuple(day for day in dates_of(month) if self._first_offset(day) < self._day_length(day))

    def dates_only(self) -> Self:
        return self

    def times(self, day: date) -> tuple[timedelta, ...]:
        if self.is_whole_days:
            return (datetime.combine(day, self.clock) - datetime.combine(day, time()),)
        return _steps(self._first_offset(day), self.length, self._day_length(day))

    def instants(self, day: date, zone: tzinfo) -> dict[datetime, time]:
        if self.is_whole_days:
            return {local_instant(day, self.clock, zone): self.clock}
        instants = (day_start(day, zone) + offset for offset in self.times(day))
        return {at: at.astimezone(zone).time().replace(fold=0) for at in instants}

    def _first_offset(self, day: date) -> timedelta:
        return (self.start - day_start(day, self.zone)) % self.length

    def _day_length(self, day: date) -> timedelta:
        return day_start(day + DAY, self.zone) - day_start(day, self.zone)


Recurrence = Crons | Interval


def month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def dates_of(month: int) -> list[date]:
    year, index = divmod(month, 12)
    return [date(year, index + 1, n + 1) for n in range(monthrange(year, index + 1)[1])]


@lru_cache(maxsize=512)
def _steps(first: timedelta, step: timedelta, limit: timedelta) -> tuple[timedelta, ...]:
    """Returns `first` and each later step that is below `limit`."""
    return tuple(first + n * step for n in range(-((first - limit) // step)))


@lru_cache(maxsize=16_384)
def _times_of_day(crons: tuple[str, ...]) -> tuple[timedelta, ...]:
    """Returns the wall-clock times that any of the crons names, as offsets from midnight."""
    return _expand_times(frozenset(" ".join(cron.split()[:2]) for cron in crons))


@lru_cache(maxsize=2048)
def _expand_times(fields: frozenset[str]) -> tuple[timedelta, ...]:
    """Expands crons' minute and hour fields. Crons that agree in those share the cached result."""
    crons = (to_cronsim(f"{each} * * *") for each in fields)
    minutes = {hour * 60 + minute for cron in crons for hour in cron.hours for minute in cron.minutes}
    return tuple(minute * MINUTE for minute in sorted(minutes))


def _named_dates(cron: str, month: int) -> tuple[date, ...]:
    return _match_dates(cron.split(" ", 2)[2], month)


@lru_cache(maxsize=4096)
def _match_dates(fields: str, month: int) -> tuple[date, ...]:
    """Returns the dates of a month that match a cron's last three fields."""
    cron = to_cronsim(f"0 0 {fields}")
    return tuple(filter(cron.match_day, dates_of(month))) if month % 12 + 1 in cron.months else ()


def _cron_instants(cron: str, day: date, zone: tzinfo) -> dict[datetime, time]:
    walls = [time(*divmod(offset // MINUTE, 60)) for offset in _times_of_day((cron,))]
    if len({wall.hour for wall in walls}) < 24:
        return {local_instant(day, wall, zone): wall for wall in walls}
    # A cron that names every hour fires in every real hour: a 25-hour day has 25 hours of data.
    start, named = day_start(day, zone), set(walls)
    minutes = (start + n * MINUTE for n in range((day_start(day + DAY, zone) - start) // MINUTE))
    return {at: wall for at in minutes if (wall := at.astimezone(zone).time()) in named}
