"""Describes a timeline in plain English."""

from datetime import datetime, time, tzinfo

from dagcue.core.time.cron import to_cronsim
from dagcue.core.time.date_parsing import MONTHS, WEEKDAYS
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Grain
from dagcue.core.time.recurrence import Interval
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Timeline


def summarise(timeline: Timeline) -> str:
    """Describes the timeline in English, for the start of a rule's summary."""
    if timeline.grain is Grain.KEY:
        return "For each key"
    note = _describe_grain(timeline)
    if (schedule := timeline.schedule) is None:
        undated_events = (
            f", an undated event counting for {_describe_offset(timeline)}" if timeline.offset else ""
        )
        return f"For each {timeline.grain} ({timeline.zone}){undated_events}{note}"
    clauses = [
        f"{_describe_recurrence(schedule, by_period=bool(timeline.periods))} ({timeline.zone})",
        _describe_days_off(schedule),
        "only the first time in each period" if timeline.periods and schedule.working_day is None else "",
        _describe_bounds(schedule, timeline.zone),
    ]
    return ", ".join([*filter(None, clauses), f"for {_describe_offset(timeline)}{note}"])


def _describe_grain(timeline: Timeline) -> str:
    """Returns a note in brackets on where the partitions begin, if the grain alone does not say."""
    if timeline.grain is Grain.WEEK:
        return f" (weeks start on {WEEKDAYS[timeline.week_start % 7].title()})"
    if timeline.year_start != 1:
        return f" (years start in {MONTHS[timeline.year_start - 1].title()})"
    return f" (periods are those of calendar {timeline.periods.calendar})" if timeline.periods else ""


def _describe_recurrence(schedule: Schedule, *, by_period: bool) -> str:
    if schedule.every:
        return _describe_interval(schedule.every)
    first, *others = (_describe_cron(cron, schedule, by_period) for cron in schedule.crons)
    return ", and ".join([first, *(each[0].lower() + each[1:] for each in others)])


def _describe_interval(interval: Interval) -> str:
    if not interval.is_whole_days:
        return f"Every {format_duration(interval.length)}"
    days, clock = interval.length.days, _format_clock(interval.clock)
    if days % 7:
        return f"At {clock} every {'day' if days == 1 else f'{days} days'}"
    weekday = WEEKDAYS[interval.first_day.weekday()].title()
    return f"At {clock} on {weekday} every {'week' if days == 7 else f'{days // 7} weeks'}"


def _format_clock(clock: time) -> str:
    return clock.isoformat("seconds" if clock.second else "minutes")


def _describe_cron(cron: str, schedule: Schedule, by_period: bool) -> str:
    if schedule.working_day is None or schedule.calendar is None:
        return to_cronsim(cron).explain()
    minute, hour, *_ = cron.split()
    clock = to_cronsim(f"{minute} {hour} * * *").explain().removesuffix(" every day")
    names = [MONTHS[month - 1].title() for month in sorted(to_cronsim(cron).months)]
    if len(names) == 12:
        months = "each period" if by_period else "each month"
    elif len(names) == 1:
        months = names[0]
    else:
        months = f"{', '.join(names[:-1])} and {names[-1]}"
    if by_period and len(names) < 12:
        months = f"each period, if that is in {months}"
    return f"{clock} on the {_ordinal(schedule.working_day)} {schedule.calendar.name} working day of {months}"


def _ordinal(nth: int) -> str:
    """Returns an ordinal such as "3rd", or for a negative number "last" or "2nd last"."""
    if nth < 0:
        return "last" if nth == -1 else f"{_ordinal(-nth)} last"
    suffix = "th" if nth in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(nth % 10, "th")
    return f"{nth}{suffix}"


def _describe_days_off(schedule: Schedule) -> str:
    if schedule.calendar is None or schedule.working_day is not None:
        return ""
    if schedule.on_holiday == "skip":
        return f"on {schedule.calendar.name} working days only"
    return f"moved from a day off to the {schedule.on_holiday} {schedule.calendar.name} working day"


def _describe_bounds(schedule: Schedule, zone: tzinfo) -> str:
    start = f"from {_format_bound(schedule.start, schedule.start, zone)}" if schedule.start else ""
    end = f"until {_format_bound(schedule.end, schedule.end + MICROSECOND, zone)}" if schedule.end else ""
    return f"{start} {end}".strip()


def _format_bound(instant: datetime, edge: datetime, zone: tzinfo) -> str:
    """Formats a bound of the schedule in local time, as a date alone if `edge` is midnight."""
    whole_day = edge.astimezone(zone).time() == time()
    return instant.astimezone(zone).strftime("%Y-%m-%d" if whole_day else "%Y-%m-%d %H:%M")


def _describe_offset(timeline: Timeline) -> str:
    """Describes which partition a tick or an event is for, such as "the day before"."""
    if timeline.offset == 0:
        return "the time since the tick before" if timeline.grain is Grain.TICK else f"that {timeline.grain}"
    unit = "working day" if timeline.day_calendar else timeline.grain
    side = "before" if timeline.offset < 0 else "after"
    size = abs(timeline.offset)
    return f"the {unit} {side}" if size == 1 else f"the {timeline.grain} {size} {unit}s {side}"
