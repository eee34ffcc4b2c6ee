"""Translates the sensors that wait for a time into `time` conditions."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.schedules.timing import Run
from dagcue.advisor.importer.translation import DagContext, Difference, Translation, enum_text, non_empty
from dagcue.advisor.importer.values import Task, Untranslatable, require_known
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.time.alignment import bounds
from dagcue.core.time.date_parsing import WEEKDAYS
from dagcue.core.time.instant import DAY, local_date, local_instant


def translate_time(sensor: Task, context: DagContext) -> Translation:
    """Translates a `TimeSensor`, taking the day on which it looks to be that of the run's tick."""
    at = require_known(sensor.get("target_time"), time, "target_time")
    zone = require_known(context.dag_zone, tzinfo, "DAG's time zone")
    result = _wait_until(
        [local_instant(local_date(run.tick, zone), at, zone) for run in context.runs], context
    )
    message = "It waited for that time on whichever day it ran. The rule takes the day of the run's tick."
    result.differences.append(Difference(False, message, "Nothing. Only a late run or a backfill differs."))
    return result


def translate_delta(sensor: Task, context: DagContext) -> Translation:
    delta = require_known(sensor.get("delta"), timedelta, "delta")
    targets = [call_or_unknown(lambda end: end + delta, run.interval_end) for run in context.runs]
    return _wait_until(targets, context)


def translate_datetime(sensor: Task, context: DagContext) -> Translation:
    given = sensor.get("target_time")
    text = given.isoformat() if isinstance(given, datetime) else given
    return _wait_until(context.times(sensor, text, "target_time"), context)


def translate_weekday(sensor: Task, context: DagContext) -> Translation:
    """Translates a `DayOfWeekSensor` that every run passes, at once or after the same number of days."""
    given = sensor.get("week_day")
    names = {enum_text(each) for each in (given if isinstance(given, list | tuple) else [given])}
    if not names or not names <= set(WEEKDAYS):
        raise Untranslatable("its week_day is known only by running the file", Cause.UNKNOWN_VALUE)

    def is_wanted(at: datetime) -> bool:
        return WEEKDAYS[at.astimezone(UTC).weekday()] in names

    def passes_at(run: Run) -> datetime:
        midnight = datetime.combine(run.tick.astimezone(UTC).date(), time(), UTC)
        return next(filter(is_wanted, (midnight + days * DAY for days in range(7))))

    flags = [sensor.get(f"use_task_{name}", False) for name in ("logical_date", "execution_day")]
    if not any(require_known(each, bool, "use_task_logical_date") for each in flags):
        return _wait_until([passes_at(run) for run in context.runs], context)
    if not all(is_wanted(run.logical) for run in context.runs):
        message = "it stops the runs of some weekdays, which a rule leaves out of its cron"
        raise Untranslatable(message, Cause.DATES)
    return Translation([])


def _wait_until(targets: list[Any], context: DagContext) -> Translation:
    """Returns the condition that is met at each sample run's target, or none if no run ever had to wait."""
    if not all(isinstance(each, datetime) and 1970 < each.year < 2200 for each in targets):
        raise Untranslatable("the time that it waits for could not be read", Cause.UNKNOWN_VALUE)
    layout = context.layout
    waits = [target - run.tick for target, run in zip(targets, context.runs, strict=True)]
    if max(waits) <= timedelta():
        return Translation([])
    longest = waits.index(max(waits))
    local, zone = targets[longest].astimezone(layout.timeline.zone), layout.timeline.zone
    _, end = bounds(layout.runs[longest][1])
    at = local.time().replace(microsecond=0)
    condition = TimeOfDay(name="time", at=at, days=(local.date() - local_date(end, zone)).days)
    for (run, partition), target in zip(layout.runs, targets, strict=True):
        if max(run.tick, condition.met_from(layout.timeline, partition)) != max(run.tick, target):
            message = (
                f"it does not wait for one time of day in {zone}, a fixed number of days from its partition"
            )
            raise Untranslatable(message, Cause.DATES)
    fields = {"type": "time", "at": at.isoformat("seconds" if at.second else "minutes")}
    return Translation([fields | non_empty(days=condition.days)], least_wait=max(waits))
