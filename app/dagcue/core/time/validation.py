"""Validates a rule's timeline before it is saved. Each error names the field to change."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import islice, pairwise

from more_itertools import unique_everseen

from dagcue.core.time.cron import parse_cron
from dagcue.core.time.cron_ticks import Firings
from dagcue.core.time.date_parsing import FIRST_YEAR, LAST_YEAR
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import DAY, MICROSECOND, day_start, format_instant, local_date
from dagcue.core.time.partition import Grain, PartitionError
from dagcue.core.time.period_table import PeriodTable
from dagcue.core.time.periods import period_start
from dagcue.core.time.recurrence import Interval
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Timeline

_MAX_OFFSET = 1000
_MAX_OFFSETS = {Grain.MONTH: 360, Grain.QUARTER: 120, Grain.YEAR: 30, Grain.PERIOD: 60}

# How far to search for two ticks in one partition. A date falls on every weekday within twelve years, and a
# dense schedule shows a clash much sooner.
_DAYS_CHECKED = 12 * 366
_TICKS_CHECKED = 800
_HOUR = timedelta(hours=1)
_COARSE_TO_FINE = (Grain.YEAR, Grain.QUARTER, Grain.MONTH, Grain.WEEK, Grain.DAY, Grain.HOUR, Grain.TICK)

# Pairs of a field path and a message.
_Errors = Iterator[tuple[str, str]]


def timeline_errors(timeline: Timeline, now: datetime) -> dict[str, str]:
    """Returns the reasons why a rule with this timeline cannot be saved, as messages by field path."""
    errors = dict(_partition_errors(timeline))
    if (schedule := timeline.schedule) is None:
        return errors
    errors.update(_bound_errors(schedule))
    errors.update(_calendar_errors(schedule))
    # Run the schedule only if nothing is wrong so far. Otherwise the errors would be mere consequences.
    if not errors:
        errors.update(_never_fires_errors(timeline, schedule, now))
    if not errors:
        errors.update(_repeat_errors(timeline, schedule, now))
    return errors


def _partition_errors(timeline: Timeline) -> _Errors:
    if timeline.grain is Grain.TICK and timeline.schedule is None:
        yield "partition.grain", "Grain tick needs a schedule; add one, or use another grain such as hour."
    if timeline.grain is Grain.PERIOD and timeline.periods is None:
        yield (
            "partition.grain",
            "Grain period needs a stored calendar that has periods; name one in partition.calendar.",
        )
    if timeline.grain is Grain.KEY and timeline.schedule is not None:
        yield "partition.grain", "Keys come from events, not ticks; remove the schedule, or use grain tick."
    if timeline.grain is Grain.KEY and timeline.offset:
        yield "partition.offset", "Keys have no order, so none is before another; remove the offset."
    elif abs(timeline.offset) > (limit := _MAX_OFFSETS.get(timeline.grain, _MAX_OFFSET)):
        yield "partition.offset", f"That is too far; use an offset from -{limit} to {limit}."
    if timeline.week_start not in range(7):
        yield "partition.week_start", "Use a day of the week, such as monday or sunday."


def _bound_errors(schedule: Schedule) -> _Errors:
    for field, instant in (("start", schedule.start), ("end", schedule.end)):
        if instant and not FIRST_YEAR <= instant.year <= LAST_YEAR:
            yield f"schedule.{field}", f"Use a date from {FIRST_YEAR} to {LAST_YEAR}."
    if schedule.start and schedule.end and schedule.end < schedule.start:
        yield (
            "schedule.end",
            f"The end is before the start ({format_instant(schedule.start)}); make it later.",
        )


def _calendar_errors(schedule: Schedule) -> _Errors:
    needs_calendar = "needs schedule.calendar, such as CN, NYSE or weekdays."
    if schedule.on_holiday != "skip" and schedule.calendar is None:
        yield "schedule.on_holiday", f"on_holiday {needs_calendar}"
    if schedule.working_day is None:
        return
    if schedule.calendar is None:
        yield "schedule.working_day", f"working_day {needs_calendar}"
    elif schedule.on_holiday != "skip":
        yield "schedule.on_holiday", "A working day is never a holiday; remove on_holiday or working_day."
    if not 1 <= abs(schedule.working_day) <= 31:
        yield "schedule.working_day", "Use 1 to 31, or -1 to -31 to count from the end of the month."
    if schedule.every:
        yield "schedule.working_day", "working_day picks the day, so it needs a cron in place of every."
    for written in schedule.written_crons:
        minute, hour, day, month, weekday = parse_cron(written).split()
        if (day, weekday) != ("*", "*"):
            plain = f"{minute} {hour} * {month} *"
            yield "schedule.cron", f"working_day picks the day, so the cron must not; write {plain!r}."


def _never_fires_errors(timeline: Timeline, schedule: Schedule, now: datetime) -> _Errors:
    """Yields an error if the schedule never gives a tick.

    A schedule whose `end` has passed is not an error, because its rule must stay editable.
    """
    if timeline.periods:
        yield from _period_never_fires_errors(timeline, schedule, timeline.periods)
        return
    since = schedule.start - MICROSECOND if schedule.start else now
    firing = next(timeline.firings.after(since), None)
    if firing is None and schedule.calendar and schedule.working_day:
        message = (
            f"No month of the schedule has {abs(schedule.working_day)} working days; use a smaller number."
        )
        yield "schedule.working_day", message
    elif firing is None and schedule.calendar:
        message = (
            f"The schedule never fires: none of its dates is a working day in {schedule.calendar.name}. "
            "Change the days, or set on_holiday to next or previous."
        )
        yield "schedule.every" if schedule.every else "schedule.cron", message
    elif firing is None:
        yield "schedule.cron", "The schedule never fires: no date matches its day, month and weekday."
    elif schedule.start and not schedule.covers(firing.at):
        first = format_instant(firing.at)
        yield "schedule.end", f"The schedule never fires: it ends before its first tick, at {first}."
    elif schedule.covers(firing.at) and next(timeline.ticks(since), None) is None:
        message = (
            f"The schedule's partitions would be outside {FIRST_YEAR} to {LAST_YEAR}; use a smaller offset."
        )
        yield "partition.offset", message


def _period_never_fires_errors(timeline: Timeline, schedule: Schedule, periods: PeriodTable) -> _Errors:
    """Yields an error if no period has a tick. A table that has run out is no error: it can be extended."""
    if next(timeline.ticks(day_start(periods.start, timeline.zone) - 366 * DAY), None) is None:
        message = (
            f"The schedule never fires for a period of calendar {periods.calendar}, which has those from "
            f"{periods.start} to {periods.end - DAY}. Check its days, start, end and offset."
        )
        yield "schedule.every" if schedule.every else "schedule.cron", message


def _repeat_errors(timeline: Timeline, schedule: Schedule, now: datetime) -> _Errors:
    """Yields an error if the schedule fires more than once for one partition."""
    since = local_date(max(now, schedule.start or now), timeline.zone)
    if timeline.periods:
        # Only one date of each period fires, so only that date's times can clash.
        if clash := _clash_within_date(timeline.firings, False, since):
            message = f"The schedule fires more than once for one period ({clash}). Give it one time of day."
            yield "partition.grain", message
        return
    grains = _COARSE_TO_FINE[_COARSE_TO_FINE.index(timeline.grain) :]
    starts = timeline.week_start, timeline.year_start
    clashes = (_find_clash(timeline.firings, grain, starts, since) for grain in grains)
    if clash := next(clashes):
        better = next(grain for grain, found in zip(grains[1:], clashes, strict=True) if not found)
        if better is Grain.HOUR and schedule.every and schedule.every.length != _HOUR:
            better = Grain.TICK  # Hours would leave out the time between its ticks.
        message = (
            f"The schedule fires more than once for one {timeline.grain} ({clash}), but a partition runs "
            f"only once. Use grain {better}, or a schedule that fires less often."
        )
        yield "partition.grain", message
    elif timeline.offset and timeline.day_calendar and timeline.firings.moves:
        yield from _working_day_repeat_errors(replace(timeline, zone=UTC), since)


def _days_to_check(firings: Firings, since: date) -> Iterator[date]:
    """Yields the due dates from `since` that are searched for a clash."""
    return islice(firings.due_days(since, since + _DAYS_CHECKED * DAY), _TICKS_CHECKED)


@lru_cache(maxsize=1024)
def _find_clash(firings: Firings, grain: Grain, starts: tuple[int, int], since: date) -> str | None:
    """Describes an example of two firings in one partition of that grain, or returns None.

    `starts` holds the first day of the week and the first month of the year.
    """
    if grain is Grain.TICK:
        return None
    if clash := _clash_within_date(firings, grain is Grain.HOUR, since):
        return clash
    if grain not in (Grain.HOUR, Grain.DAY):
        for one, other in pairwise(_days_to_check(firings, since)):
            if period_start(one, grain, *starts) == period_start(other, grain, *starts):
                return f"on {one} and {other}"
    return None


def _clash_within_date(firings: Firings, by_hour: bool, since: date) -> str | None:
    """Describes how the schedule fires more than once in a date, or in an hour, or returns None."""
    recurrence = firings.recurrence
    if isinstance(recurrence, Interval):
        if recurrence.is_whole_days:
            return None
        longest = _HOUR if by_hour else _longest_day(firings, since)
        return f"every {format_duration(recurrence.length)}" if recurrence.length < longest else None
    # One cron has the same times on all of its dates. Several may meet on only a few.
    is_list = len(recurrence.crons) > 1
    days = firings.due_days(since, since + _DAYS_CHECKED * DAY) if is_list else [since]
    for day in unique_everseen(days, recurrence.naming):
        times = recurrence.times(day)
        count = max(Counter(each // _HOUR for each in times).values()) if by_hour else len(times)
        if count > 1:
            return f"{count} times {'an hour' if by_hour else 'a day'}{f' on {day}' if is_list else ''}"
    return None


def _longest_day(firings: Firings, since: date) -> timedelta:
    starts = (day_start(since + n * DAY, firings.zone) for n in range(367))
    return max(end - start for start, end in pairwise(starts))


def _working_day_repeat_errors(timeline: Timeline, since: date) -> _Errors:
    """Yields an error if two ticks get the same partition because the offset counts working days.

    A moved tick counts from the day off on which it was due, so it can reach the same date as its neighbour.
    """
    days = _days_to_check(timeline.firings, since)
    try:
        keys = ((day, timeline.shift(timeline.of_date(day), timeline.offset).key) for day in days)
        clash = next(((a, b, key) for (a, key), (b, other) in pairwise(keys) if key == other), None)
    except PartitionError as error:
        yield "partition.offset", str(error)
        return
    if clash:
        message = (
            f"The ticks of {clash[0]} and {clash[1]} would both be for {clash[2]}, because the offset counts "
            "working days. Use on_holiday skip, an offset of 0, or grain tick."
        )
        yield "schedule.on_holiday", message
