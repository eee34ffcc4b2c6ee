"""Short ways to build a timeline and to read its ticks."""

from itertools import islice
from zoneinfo import ZoneInfo

from dagcue.core.time.calendar import builtin_calendar
from dagcue.core.time.instant import format_instant, parse_instant
from dagcue.core.time.partition import Grain
from dagcue.core.time.schedule import Schedule
from dagcue.core.time.timeline import Timeline

NEW_YORK = "America/New_York"


def timeline(cron=None, grain="day", zone="UTC", offset=0, week_start=0, **schedule):
    if isinstance(schedule.get("calendar"), str):
        schedule["calendar"] = builtin_calendar(schedule["calendar"])
    for bound in {"start", "end"} & set(schedule):
        schedule[bound] = parse_instant(schedule[bound])
    return Timeline(ZoneInfo(zone), Grain(grain), offset, week_start, cron and Schedule(cron, **schedule))


def short(instant):
    return format_instant(instant).removesuffix(":00Z")


def ticks(line, after, count):
    return [(short(tick.at), tick.partition.key) for tick in islice(line.ticks(parse_instant(after)), count)]


def times(line, after, count):
    return [at for at, _ in ticks(line, after, count)]
