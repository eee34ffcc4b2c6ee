"""A rule's business time: its partitions, and the ticks that open them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from itertools import islice, takewhile

from dagcue.core.errors import quoted
from dagcue.core.time.calendar import Calendar
from dagcue.core.time.cron_ticks import Firing, Firings
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR, ParsedDate, TimeError, parse_date_text
from dagcue.core.time.instant import DAY, MICROSECOND, day_start, format_instant, instant_of, local_date
from dagcue.core.time.partition import Grain, Partition, PartitionError
from dagcue.core.time.period_table import PeriodTable
from dagcue.core.time.periods import (
    add_months,
    add_periods,
    hour_partition,
    period_date,
    period_partition,
    period_start,
    require_year,
)
from dagcue.core.time.schedule import Schedule

MAX_KEY_LENGTH = 200
MAX_SHIFT = 10_000
# Enough for a month of minutes.
MAX_PARTS = 50_000
_MAX_TICKS_WITHOUT_PARTITION = 100

_NO_TIME = "A partition of grain key is only a name: it has no dates, and nothing comes before or after it."


@dataclass(frozen=True, slots=True)
class Tick:
    """One firing of a schedule: when it happens, and the partition that it opens."""

    at: datetime
    partition: Partition


@dataclass(frozen=True, slots=True)
class Timeline:
    """Maps between instants, partitions and ticks for one rule.

    `week_start` counts from Monday as 0, and `year_start` from January as 1. Only grain `period` has
    `periods`. A method raises `PartitionError` if there is no such partition.
    """

    zone: tzinfo
    grain: Grain
    offset: int = 0
    week_start: int = 0
    schedule: Schedule | None = None
    year_start: int = 1
    periods: PeriodTable | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "grain", Grain(self.grain))

    @property
    def firings(self) -> Firings:
        if (schedule := self.schedule) is None:
            raise PartitionError("The rule has no schedule, so it has no ticks.")
        return Firings(
            schedule.recurrence,
            self.zone,
            schedule.calendar,
            schedule.on_holiday,
            schedule.working_day,
            once_an_hour=self.grain is Grain.HOUR,
            periods=self.periods,
        )

    @property
    def _table(self) -> PeriodTable:
        if self.periods is None:
            raise PartitionError("The rule's calendar has no periods.")
        return self.periods

    @property
    def day_calendar(self) -> Calendar | None:
        """The calendar whose working days an offset or a shift counts. Only grain `day` has one."""
        return self.schedule.calendar if self.schedule and self.grain is Grain.DAY else None

    def parse(self, text: str) -> Partition:
        """Returns the partition that a key, a date or a timestamp names. The offset is not applied."""
        if self.grain is Grain.KEY:
            return _key_partition(text)
        if self.grain is Grain.PERIOD and (index := self._table.find(text)) is not None:
            return self._table.partition(index, self.zone)
        try:
            parsed = parse_date_text(text)
        except TimeError as error:
            if table := self.periods:
                raise PartitionError(
                    f"{quoted(text)} is neither a period of calendar {table.calendar} nor a date; write a "
                    f"name such as {table.entries[0].name}, or a date in the period such as {table.start}."
                ) from None
            raise PartitionError(str(error)) from None
        if parsed.clock is None:
            return self._partition_covering(parsed, text)
        instant = instant_of(parsed, self.zone)
        # A tick partition's key is the end of its span, and a span excludes its end.
        return self.containing(instant - MICROSECOND if self.grain is Grain.TICK else instant)

    def containing(self, instant: datetime) -> Partition:
        """Returns the partition with start <= instant < end."""
        if self.grain is Grain.KEY:
            raise PartitionError(_NO_TIME)
        if not 1 < instant.year <= LAST_YEAR + 1:
            require_year(instant.year)
        if self.grain is Grain.HOUR:
            return hour_partition(instant, self.zone)
        if self.grain is Grain.TICK:
            return self._tick_partition_ending(next(self.firings.unmoved().after(instant), None))
        return self.of_date(local_date(instant, self.zone))

    def of_date(self, day: date) -> Partition:
        """Returns the partition, of a day or longer, that contains a local date."""
        if self.grain is Grain.PERIOD:
            return self._table.partition(self._table.index_of(day), self.zone)
        return period_partition(self._start_of(day), self.grain, self.zone, self.year_start)

    def for_event(self, instant: datetime) -> Partition:
        """Returns the partition for an event that names none, from its time and the rule's offset."""
        return self.shift(self.containing(instant), self.offset)

    def shift(self, partition: Partition, n: int) -> Partition:
        """Returns the partition `n` later, or earlier if negative. With a calendar, days are working days."""
        if n == 0:
            return partition
        if abs(n) > MAX_SHIFT:
            raise PartitionError(f"A shift of {n} is too far; the most is {MAX_SHIFT} either way.")
        start, end = _span(partition)
        if self.grain is Grain.HOUR:
            return hour_partition(start, self.zone, n)
        if self.grain is Grain.TICK:
            due = self.firings.unmoved()
            firings = due.after(end) if n > 0 else due.before(end)
            return self._tick_partition_ending(next(islice(firings, abs(n) - 1, None), None))
        if self.grain is Grain.PERIOD:
            return self._table.partition(self._table.index_of(self.first_date(partition)) + n, self.zone)
        if calendar := self.day_calendar:
            return self.of_date(_add_working_days(calendar, self.first_date(partition), n))
        return self.of_date(add_periods(self.first_date(partition), self.grain, n))

    def parts(self, partition: Partition, grain: Grain | str) -> list[Partition]:
        """Returns every local hour or day that the partition overlaps, days off included."""
        start, end = _span(partition)
        finer = Timeline(self.zone, Grain(grain))
        return _collect_limited(finer.between(finer.containing(start), finer.containing(end - MICROSECOND)))

    def between(self, first: Partition, last: Partition) -> Iterator[Partition]:
        """Yields every partition from `first` to `last`, inclusive, whether or not it is scheduled."""
        return self._partitions_from(first, _span(last)[1])

    def overlapping(self, start: datetime, end: datetime) -> Iterator[Partition]:
        """Yields the partitions that overlap [start, end). A table of periods may cover only part of that."""
        if table := self.periods:
            start, end = (
                max(start, day_start(table.start, self.zone)),
                min(end, day_start(table.end, self.zone)),
            )
        if start >= end:
            return iter(())
        return self.between(self.containing(start), self.containing(end - MICROSECOND))

    def first_date(self, partition: Partition) -> date:
        """Returns the local date on which the partition begins."""
        start, _ = _span(partition)
        if self.grain in (Grain.HOUR, Grain.TICK):
            return local_date(start, self.zone)
        if self.grain is Grain.PERIOD:
            # The table comes first, because the partition may have opened under another time zone.
            span = self._table.spans.get(partition.key)
            return span[0] if span else local_date(start, self.zone)
        return period_date(partition, self.year_start)

    def ticks(self, after: datetime) -> Iterator[Tick]:
        """Yields the ticks strictly later than `after`, oldest first, within the schedule's bounds."""
        if (schedule := self.schedule) is None:
            return iter(())
        if schedule.start is not None:
            after = max(after, schedule.start - MICROSECOND)
        return self._to_ticks(schedule, self.firings.after(after))

    def ticks_before(self, before: datetime) -> Iterator[Tick]:
        """Yields the ticks strictly earlier than `before`, newest first, within the schedule's bounds."""
        if (schedule := self.schedule) is None:
            return iter(())
        if schedule.end is not None:
            before = min(before, schedule.end + MICROSECOND)
        return self._to_ticks(schedule, self.firings.before(before))

    def previous_tick(self, at: datetime) -> datetime | None:
        """Returns when the schedule last fired before `at`, ignoring its `start` and `end`."""
        firing = next(self.firings.before(at), None) if self.schedule else None
        return firing.at if firing else None

    def tick_of(self, partition: Partition) -> datetime | None:
        """Returns when the schedule fires for the partition, if it does, ignoring its `start` and `end`."""
        if self.schedule is None:
            return None
        with suppress(PartitionError):
            for firing in self._candidate_firings(partition):
                if self._partition_of(firing) == partition:
                    return firing.at
        return None

    def scheduled_within(self, start: datetime, end: datetime) -> list[Partition]:
        """Returns the partitions that begin in [start, end) and that the schedule opens."""
        if (schedule := self.schedule) is None or start >= end:
            return []
        overlapping = _collect_limited(
            self.between(self.containing(start), self.containing(end - MICROSECOND))
        )
        return [
            partition
            for partition in overlapping
            if _span(partition)[0] >= start and (at := self.tick_of(partition)) and schedule.covers(at)
        ]

    def _start_of(self, day: date) -> date:
        """Returns the first date of the partition, of a day or longer, that contains `day`."""
        if self.grain is Grain.PERIOD:
            return self._table.dates(self._table.index_of(day))[0]
        return period_start(day, self.grain, self.week_start, self.year_start)

    def _partition_covering(self, parsed: ParsedDate, text: str) -> Partition:
        """Returns the one partition that contains all of a date or period with no time of day."""
        if self.grain in (Grain.HOUR, Grain.TICK):
            raise PartitionError(
                f"{text!r} has no time of day, and this rule has a partition for each {self.grain}; "
                f"write a timestamp such as {parsed.first}T05:00:00Z."
            )
        first, last = parsed.first, parsed.last
        if first.month != last.month and last - first > 7 * DAY:
            # A quarter or a year is one of the rule's own, which may be fiscal.
            first, last = add_months(first, self.year_start - 1), add_months(last, self.year_start) - DAY
        partition = self.of_date(first)
        if self._start_of(last) != self.first_date(partition):
            raise PartitionError(
                f"{text!r} covers more than one {self.grain}, and this rule has a partition for each "
                f"{self.grain}; write one such as {partition.key}."
            )
        return partition

    def _tick_partition_ending(self, firing: Firing | None) -> Partition:
        """Returns the partition of grain `tick` that ends when `firing` is due."""
        previous = next(self.firings.unmoved().before(firing.due), None) if firing else None
        if firing is None or previous is None:
            raise PartitionError(
                f"The schedule has no tick at that time; use a time from {FIRST_YEAR} to {LAST_YEAR}."
            )
        return _tick_partition(previous.due, firing.due)

    def _partitions_from(self, partition: Partition, until: datetime) -> Iterator[Partition]:
        """Yields consecutive partitions from `partition`, as long as they end by `until`."""
        later = self.firings.unmoved().after(_span(partition)[1]) if self.grain is Grain.TICK else iter(())
        while (end := _span(partition)[1]) <= until:
            yield partition
            if end == until:
                return
            if self.grain is Grain.TICK:
                partition = _tick_partition(end, next(f.due for f in later if f.due > end))
            else:
                partition = self.containing(end)

    def _to_ticks(self, schedule: Schedule, firings: Iterator[Firing]) -> Iterator[Tick]:
        """Pairs each firing with its partition, and stops at the first one outside the schedule's bounds."""
        failures = 0
        for firing in takewhile(lambda firing: schedule.covers(firing.at), firings):
            try:
                yield Tick(firing.at, self._partition_of(firing))
            except PartitionError:
                # A few ticks at the edge of the supported years have no partition, so skip them. Beyond the
                # edge no tick has one, so give up.
                failures += 1
                if failures > _MAX_TICKS_WITHOUT_PARTITION:
                    return

    def _partition_of(self, firing: Firing) -> Partition:
        if self.grain is Grain.TICK:
            return self.shift(self._tick_partition_ending(firing), self.offset)
        if self.grain in (Grain.HOUR, Grain.KEY):
            return self.for_event(firing.due)
        if self.grain is Grain.PERIOD:
            # The tick that closes the last period is in none itself.
            return self._table.partition(self._table.index_of(firing.day) + self.offset, self.zone)
        # Use the date and not the instant, so that a tick which DST pushes past midnight keeps its day.
        return self.shift(self.of_date(firing.day), self.offset)

    def _candidate_firings(self, partition: Partition) -> Iterator[Firing]:
        """Yields the firings that may be for the partition."""
        firings = self.firings
        if self.grain is Grain.PERIOD:
            dates = self._table.dates(self._table.index_of(self.first_date(partition)) - self.offset)
            return filter(None, map(firings.due_on, firings.due_days(*dates)))
        unshifted = self.shift(partition, -self.offset)
        start, end = _span(unshifted)
        if self.grain in (Grain.HOUR, Grain.TICK):
            since = end if self.grain is Grain.TICK else start
            last = local_date(since, self.zone)
            found = (firings.due_on(day, since) for day in firings.due_days(last - DAY, last))
            return filter(None, found)
        first = self.first_date(unshifted)
        last = add_periods(first, self.grain, 1) - DAY
        if self.offset and (calendar := self.day_calendar):
            # Counting working days from a day off reaches the same date as counting from a working day next
            # to it, so include the days on either side.
            first, last = calendar.next_working(first, -1) or first, calendar.next_working(last) or last
        return filter(None, map(firings.due_on, firings.due_days(first, last)))


def _key_partition(text: str) -> Partition:
    if not 1 <= len(text) <= MAX_KEY_LENGTH:
        raise PartitionError(f"A partition key has 1 to {MAX_KEY_LENGTH} characters; this has {len(text)}.")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text):
        raise PartitionError("A partition key cannot hold a NUL or half of a Unicode surrogate pair.")
    return Partition(text, None, None)


def _span(partition: Partition) -> tuple[datetime, datetime]:
    if partition.start is None or partition.end is None:
        raise PartitionError(_NO_TIME)
    return partition.start, partition.end


def _tick_partition(start: datetime, end: datetime) -> Partition:
    require_year(end.year)
    return Partition(format_instant(end), start, end)


def _add_working_days(calendar: Calendar, day: date, count: int) -> date:
    for _ in range(abs(count)):
        found = calendar.next_working(day, 1 if count > 0 else -1)
        if found is None:
            raise PartitionError(f"Calendar {calendar.name} has no working day within a year of {day}.")
        day = found
    return day


def _collect_limited(partitions: Iterable[Partition]) -> list[Partition]:
    """Collects partitions into a list, and raises if there are more than `MAX_PARTS`."""
    found = list(islice(partitions, MAX_PARTS + 1))
    if len(found) > MAX_PARTS:
        raise PartitionError(f"That spans more than {MAX_PARTS:,} partitions; use a shorter period.")
    return found
