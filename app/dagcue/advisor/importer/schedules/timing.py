"""Works out when Airflow's own scheduler runs a DAG, and which logical date it gives each run."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.schedules.crons import translate_cron
from dagcue.advisor.importer.values import INCOMPLETE, CallResult, Dag, Untranslatable, require_known
from dagcue.advisor.lint.airflow_names import REMOVED_ARGUMENTS, SCHEDULE_ARGUMENTS, is_removed_in_3
from dagcue.advisor.lint.module import Module
from dagcue.core.errors import Invalid
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.cron_ticks import Firings
from dagcue.core.time.date_parsing import LAST_YEAR
from dagcue.core.time.duration import MAX_DURATION, format_duration
from dagcue.core.time.instant import MICROSECOND, format_instant, parse_zone
from dagcue.core.time.timeline import Timeline

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# An interval's first tick if the DAG has no start date. It is fixed, so that each import drafts the same.
_LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
_TICKS_COMPARED = 400
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# For each timetable, whether a run's logical date is the start of the interval that has just ended.
_TIMETABLES = {
    "CronTriggerTimetable": False,
    "MultipleCronTriggerTimetable": False,
    "CronDataIntervalTimetable": True,
    "DeltaTriggerTimetable": False,
    "DeltaDataIntervalTimetable": True,
}

# A callback that reports an assumption. It takes whether that is a warning, the message, and the fix.
ReportAssumption = Callable[[bool, str, str], None]


class VersionNeeded(Exception):
    """Raised when the result depends on an unknown version of Airflow. Its message says how."""


@dataclass(frozen=True)
class Installation:
    """The settings of the Airflow that runs the files, from the command line. None means not given."""

    version: int | None = None
    data_intervals: bool | None = None
    zone: tzinfo | None = None

    def major(self, why: str) -> int:
        """Returns the major version, or raises `VersionNeeded` with `why` if it is not known."""
        if self.version is None:
            raise VersionNeeded(why)
        return self.version


@dataclass(frozen=True)
class Run:
    """A run as Airflow would make it, in UTC. Its data interval is from `logical` to `interval_end`."""

    tick: datetime
    logical: datetime
    interval_end: datetime


@dataclass(frozen=True)
class Timing:
    """When a DAG runs, as crons or an interval in a time zone, and which logical date each run gets."""

    crons: tuple[str, ...]
    zone: tzinfo
    # Whether a run's logical date is the previous tick, as on Airflow 2, instead of its own tick.
    intervals: bool
    catchup: bool
    start: datetime | None
    end: datetime | None
    # For an interval that no cron gives, its length and one of its ticks.
    every: tuple[timedelta, datetime] | None = None
    # Whether another DAG triggers it. The ticks are then those of that DAG.
    is_triggered: bool = False
    # Whether the logical date is cut back to midnight UTC, as by `logical_date="{{ ds }}"` on a trigger.
    at_midnight: bool = False

    @property
    def schedule(self) -> dict[str, Any]:
        """The fields of a rule's `schedule` that give these ticks."""
        if self.every:
            return {"every": format_duration(self.every[0]), "start": format_instant(self.every[1])}
        return {"cron": self.crons[0] if len(self.crons) == 1 else list(self.crons)}

    @cached_property
    def unbounded(self) -> "Timing":
        """The same timing without what does not affect its dates, so that equal crons share cache entries."""
        return replace(self, catchup=False, start=None, end=None)

    @cached_property
    def firings(self) -> Firings:
        return timeline_of(self.zone, {"schedule": self.schedule, "partition": {"grain": "tick"}}).firings

    def run_at(self, tick: datetime) -> Run:
        previous = next(self.firings.before(tick), None) if self.intervals else None
        return self._run(tick, previous.at if previous else tick)

    def runs_since(self, logical: datetime) -> Iterator[Run]:
        """Yields the runs whose logical date is this one or later, oldest first."""
        ticks = (each.at for each in self.firings.after(logical - MICROSECOND))
        if self.intervals:
            runs = (self._run(tick, previous) for previous, tick in pairwise(ticks))
        else:
            runs = (self._run(tick, tick) for tick in ticks)
        return (run for run in runs if run.logical >= logical)

    def _run(self, tick: datetime, logical: datetime) -> Run:
        if self.at_midnight:
            logical = datetime.combine(logical.astimezone(UTC).date(), time(), UTC)
        return Run(tick, logical, logical if self.is_triggered else tick)


def timeline_of(zone: tzinfo, fields: dict[str, Any]) -> Timeline:
    """Returns the timeline of a rule with this `schedule` and `partition`, or raises `Untranslatable`."""
    try:
        return parse_rule(
            {"name": "draft", "timezone": str(zone), "launch": {"dag": "draft"}} | fields
        ).timeline
    except Invalid as error:
        [message, *_] = next(iter(error.errors.values()))
        raise Untranslatable(
            f"a rule would refuse its schedule: {message.rstrip('.')}", Cause.SCHEDULE
        ) from None


def version_of(module: Module, dag: Dag) -> int | None:
    """Returns the major version of Airflow that the file needs, or None if the file does not show it."""
    if any(name in dag.args for name in REMOVED_ARGUMENTS):
        return 2
    # Only unconditional imports count, since one under `try` or `if` is there to suit both versions.
    plain = Module(module.path, "", ast.Module([node for node in module.tree.body if _is_import(node)], []))
    names = plain.top_imports()
    needs_2 = any(map(is_removed_in_3, names))
    needs_3 = any(f"{name}.".startswith("airflow.sdk.") for name in names)
    if needs_2 == needs_3:
        return None
    return 2 if needs_2 else 3


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def timing_of(dag: Dag, airflow: Installation, report: ReportAssumption) -> Timing | None:
    """Returns the DAG's timing, or None if it has no schedule. Raises `Untranslatable` or `VersionNeeded`."""
    if (schedule := _schedule(dag, airflow)) is None:
        return None
    if not (isinstance(schedule, CallResult) and schedule.kind in _TIMETABLES):
        return _timing(dag, [schedule], None, airflow, report)
    schedules, zone = _read_timetable(schedule)
    timing = _timing(
        dag, schedules, zone, replace(airflow, data_intervals=_TIMETABLES[schedule.kind]), report
    )
    interval = require_known(schedule.kwargs.get("interval", timedelta()), timedelta, "timetable's interval")
    if not interval:
        return timing
    ticks = (each.at for each in islice(timing.firings.after(_LONG_AGO), _TICKS_COMPARED))
    if {later - earlier for earlier, later in pairwise(ticks)} != {interval}:
        raise Untranslatable(f"its {schedule.kind} has an interval that is not the time between its ticks")
    return replace(timing, intervals=True)


def _timing(
    dag: Dag, schedules: list[Any], zone: tzinfo | None, airflow: Installation, report: ReportAssumption
) -> Timing:
    """Returns the timing of one timedelta, or of one or more crons."""
    for each in schedules:
        _require_recurring(each)
    intervals = airflow.data_intervals
    if intervals is None:
        why = "Airflow 2 gives each run the tick before as its logical date, and Airflow 3 the tick itself"
        intervals = airflow.major(why) == 2
    catchup = dag.args.get("catchup")
    if catchup is None:
        catchup = airflow.major("catchup is on by default in Airflow 2, and off in Airflow 3") == 2
    require_known(catchup, (bool, int), "catchup")
    start, end = (_aware_datetime(dag.date(name), airflow.zone or UTC) for name in ("start_date", "end_date"))
    if end is None and dag.date("end_date") is not None:
        message = "Only running the file would give its end_date, so the draft has none."
        report(True, message, "If it has one, set schedule.end.")
    timing = Timing((), UTC, intervals, bool(catchup), start, end)
    if isinstance(every := schedules[0], timedelta):
        anchor = _anchor(every, start, intervals, catchup, report)
        if anchor.second or anchor.microsecond:
            message = "It counts from a start_date with seconds. The draft's logical dates are whole minutes."
            report(True, message, "Check any sensor that waits for this DAG.")
        return _with_interval(timing, every, anchor.replace(second=0, microsecond=0))
    fix = "If that was not meant, correct schedule.cron."
    crons = tuple(
        translate_cron(require_known(each, str, "schedule"), lambda message: report(True, message, fix))
        for each in schedules
    )
    return replace(timing, crons=crons, zone=zone or zone_of(dag, airflow, report))


def given_schedule(dag: Dag) -> Any:
    """Returns the DAG's schedule argument under whichever name it has, or None."""
    return next((dag.args[name] for name in SCHEDULE_ARGUMENTS if dag.args.get(name) is not None), None)


def _schedule(dag: Dag, airflow: Installation) -> Any:
    """Returns the DAG's schedule argument, or Airflow's default if it was given none."""
    if any(name in dag.args for name in SCHEDULE_ARGUMENTS):
        return given_schedule(dag)
    if INCOMPLETE in dag.args:
        raise Untranslatable("its arguments are known only by running the file")
    why = "with no schedule given, Airflow 2 runs a DAG daily and Airflow 3 never does"
    return _DAY if airflow.major(why) == 2 else None


def _read_timetable(timetable: CallResult) -> tuple[list[Any], tzinfo | None]:
    """Returns the crons or the timedelta of a timetable, and its time zone if it has one."""
    named = require_known(timetable.kwargs, dict, "timetable")
    args = dict(zip(("cron", "timezone"), timetable.args, strict=False)) | named
    if timetable.kind.startswith("Delta"):
        return [args.get("delta", args.get("cron"))], None
    zone = args.get("timezone")
    crons = timetable.args if timetable.kind.startswith("Multiple") and timetable.args else [args.get("cron")]
    return crons, _named_zone(call_or_unknown(parse_zone, zone) if isinstance(zone, str) else zone)


def _require_recurring(schedule: Any) -> None:
    """Raises `Untranslatable` unless the schedule is a recurring cron or a timedelta."""
    kind = schedule.kind if isinstance(schedule, CallResult) else ""
    if kind.endswith("OrTimeSchedule"):
        raise Untranslatable("it runs both on a schedule and on assets, which takes a rule for each")
    if kind.endswith("Timetable") or kind == "relativedelta":
        raise Untranslatable(f"its schedule is {kind}, for which a rule takes a cron and a calendar")
    if require_known(schedule, (str, timedelta), "schedule") in ("@once", "@continuous"):
        raise Untranslatable(f"{schedule} is not a recurring schedule")


def _aware_datetime(value: Any, default: tzinfo) -> datetime | None:
    """Returns a date argument as an aware datetime no earlier than 1970, or None if it is not known."""
    moment = call_or_unknown(datetime.fromisoformat, value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        return None
    moment = moment.replace(tzinfo=moment.tzinfo or default)
    return moment if moment > _EPOCH else _EPOCH.replace(hour=moment.hour, minute=moment.minute)


def zone_of(dag: Dag, airflow: Installation, report: ReportAssumption) -> tzinfo:
    """Returns the DAG's time zone, which is that of its `start_date`, and reports it if one is assumed."""
    start, default = dag.date("start_date"), airflow.zone or UTC
    if isinstance(start, str):
        start = call_or_unknown(datetime.fromisoformat, start)
    if isinstance(start, datetime) and start.tzinfo:
        return _named_zone(start.tzinfo)
    if start is None:
        may_have_zone = INCOMPLETE in dag.default_args or INCOMPLETE in dag.args
    else:
        may_have_zone = not isinstance(start, datetime) and not _is_now_without_zone(start)
    if may_have_zone:
        message = f"Only running the file would give its start_date, and so its zone. {default} is assumed."
        report(True, message, "If that is wrong, import it again with --default-timezone.")
    elif airflow.zone is None:
        message = "It names no time zone, so it follows Airflow's default_timezone. UTC is assumed."
        report(False, message, "If that setting is not utc, import it again with --default-timezone.")
    return default


def _is_now_without_zone(value: Any) -> bool:
    """Returns whether the value is from `days_ago`, or from `now()` or `today()` with no arguments."""
    if not isinstance(value, CallResult) or not value.name.endswith(
        ("days_ago", "datetime.today", "datetime.now")
    ):
        return False
    return value.kind == "days_ago" or not (value.args or value.kwargs)


def _named_zone(zone: Any) -> tzinfo:
    """Returns the zone as an IANA zone. A fixed offset of whole hours becomes an `Etc/GMT` zone."""
    require_known(zone, tzinfo, "time zone")
    if hasattr(zone, "key") or not (offset := zone.utcoffset(None)):
        return parse_zone(getattr(zone, "key", "UTC"))
    if offset % _HOUR or not -12 <= offset // _HOUR <= 14:
        raise Untranslatable(f"its time zone is the bare offset {zone}, and a rule takes a zone's name")
    # The signs of these zones are the reverse of the usual ones.
    return parse_zone(f"Etc/GMT{-(offset // _HOUR):+d}")


def _anchor(
    every: timedelta, start: datetime | None, intervals: bool, catchup: bool, report: ReportAssumption
) -> datetime:
    """Returns the time that a timedelta schedule counts from, and warns if it had to be assumed."""
    if catchup and start:
        return start
    anchor = _EPOCH if intervals or start is None else start
    message = (
        f"It runs every {format_duration(every)}, counted from a time that only Airflow's history holds. "
        f"The draft counts from {'midnight UTC' if anchor is _EPOCH else 'its start_date'}."
    )
    report(True, message, "Compare the schedule with the time of the DAG's last run.")
    return anchor


def _with_interval(timing: Timing, every: timedelta, anchor: datetime) -> Timing:
    """Returns the timing of a timedelta schedule. It stays in UTC, because a timedelta is elapsed time."""
    if every < _MINUTE or every % _MINUTE:
        raise Untranslatable(f"it runs every {format_duration(every)}, and a rule runs on whole minutes")
    if every > MAX_DURATION or (timing.start or anchor).year > LAST_YEAR:
        raise Untranslatable("its interval or its start_date is too far ahead for a rule")
    if cron := _cron_every(every, anchor):
        return replace(timing, crons=(cron,))
    since = max(anchor, (timing.start or _LONG_AGO).replace(second=0, microsecond=0)).astimezone(UTC)
    first = since + (anchor - since) % every
    return replace(timing, every=(every, first))


def _cron_every(every: timedelta, anchor: datetime) -> str | None:
    """Returns the cron for a timedelta schedule, or None if no cron gives it."""
    at = anchor.astimezone(UTC)
    if every == 7 * _DAY:
        return f"{at.minute} {at.hour} * * {at.isoweekday() % 7}"
    if not every % _HOUR and not _DAY % every:
        return f"{at.minute} {_step_field(at.hour, every // _HOUR, 24)} * * *"
    if not _HOUR % every:
        return f"{_step_field(at.minute, every // _MINUTE, 60)} * * * *"
    return None


def _step_field(first: int, step: int, size: int) -> str:
    """Returns a cron field that matches `first` and every `step` from it, in a field of `size` values."""
    if step in (1, size):
        return "*" if step == 1 else str(first)
    return f"{first % step}-{size - 1}/{step}" if first % step else f"*/{step}"
