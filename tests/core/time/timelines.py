"""Short ways to build a timeline and to read its ticks."""

from datetime import date, timedelta
from itertools import accumulate, islice
from zoneinfo import ZoneInfo

from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.calendar import builtin_calendar
from dagcue.core.time.instant import format_instant, parse_instant
from dagcue.core.time.partition import Grain
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.validation import timeline_errors

NEW_YORK = "America/New_York"


def timeline(cron=None, grain="day", zone="UTC", offset=0, week_start=0, **schedule):
    if isinstance(schedule.get("calendar"), str):
        schedule["calendar"] = builtin_calendar(schedule["calendar"])
    for bound in {"start", "end"} & set(schedule):
        schedule[bound] = parse_instant(schedule[bound])
    return Timeline(ZoneInfo(zone), Grain(grain), offset, week_start, cron and Schedule(cron, **schedule))


def written(schedule, zone="UTC", name="r", stored=None, **partition):
    """Returns the timeline of a rule's document, with `stored` as the calendar that it names."""
    document = {"name": name, "timezone": zone, "schedule": schedule, "partition": partition}
    return parse_rule(document | {"launch": {"dag": "etl"}}, stored).timeline


def errors_of(line):
    return timeline_errors(line, parse_instant("2027-03-01"))


def retail_periods(count, first=date(2027, 1, 31)):
    """Returns the entries of a 4-4-5 table, named 2027-P01 and so on, with the one that ends it."""
    starts = accumulate((timedelta(weeks=(4, 4, 5)[n % 3]) for n in range(count)), initial=first)
    return [
        {"name": f"{first.year + n // 12}-P{n % 12 + 1:02}", "start": str(start)}
        for n, start in enumerate(starts)
    ]


def short(instant):
    return format_instant(instant).removesuffix(":00Z")


def ticks(line, after, count):
    return [(short(tick.at), tick.partition.key) for tick in islice(line.ticks(parse_instant(after)), count)]


def times(line, after, count):
    return [at for at, _ in ticks(line, after, count)]
