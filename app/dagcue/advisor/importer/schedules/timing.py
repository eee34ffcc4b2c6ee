"""Works out when Airflow's own scheduler runs a DAG, and which logical date it gives each run."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.values import INCOMPLETE, CallResult, Dag, Untranslatable, require_known
from dagcue.advisor.lint.airflow_names import REMOVED_ARGUMENTS, SCHEDULE_ARGUMENTS, is_removed_in_3
from dagcue.advisor.lint.module import Module
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import parse_zone
from dagcue.core.time.schedule import parse_cron

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# For each timetable, whether a run's logical date is the start of the interval that has just ended.
_TIMETABLES = {
    "CronTriggerTimetable": False,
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
class Timing:
    """A DAG's schedule, reduced to a cron in a time zone."""

    cron: str
    zone: tzinfo
    # Whether a run's logical date is the previous tick, as on Airflow 2, instead of its own tick.
    intervals: bool
    catchup: bool
    start: datetime | None
    end: datetime | None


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
    zone, intervals = None, airflow.data_intervals
    if isinstance(schedule, CallResult) and schedule.kind in _TIMETABLES:
        intervals = _TIMETABLES[schedule.kind]
        schedule, zone = _read_timetable(schedule)
    _require_recurring(schedule)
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
    if isinstance(schedule, timedelta):
        anchor = _anchor(schedule, start, intervals, catchup, report)
        return Timing(_cron_every(schedule, anchor), UTC, intervals, bool(catchup), start, end)
    return Timing(_cron(schedule), zone or _zone(dag, airflow, report), intervals, bool(catchup), start, end)


def _schedule(dag: Dag, airflow: Installation) -> Any:
    """Returns the DAG's schedule argument, or Airflow's default if it was given none."""
    given = [dag.args[name] for name in SCHEDULE_ARGUMENTS if name in dag.args]
    if given:
        return next((each for each in given if each is not None), None)
    if INCOMPLETE in dag.args:
        raise Untranslatable("its arguments are known only by running the file")
    why = "with no schedule given, Airflow 2 runs a DAG daily and Airflow 3 never does"
    return _DAY if airflow.major(why) == 2 else None


def _read_timetable(timetable: CallResult) -> tuple[Any, tzinfo | None]:
    """Returns the cron or timedelta of a timetable, and its time zone if it has one."""
    args = dict(zip(("cron", "timezone"), timetable.args, strict=False)) | timetable.kwargs
    if args.get("interval", timedelta(0)) != timedelta(0) or INCOMPLETE in args:
        raise Untranslatable(f"its {timetable.kind} has an interval, which moves the logical date")
    if timetable.kind.startswith("Delta"):
        return args.get("delta", args.get("cron")), None
    zone = args.get("timezone")
    return args.get("cron"), _named_zone(call_or_unknown(parse_zone, zone) if isinstance(zone, str) else zone)


def _require_recurring(schedule: Any) -> None:
    """Raises `Untranslatable` unless the schedule is a recurring cron or a timedelta."""
    kind = schedule.kind if isinstance(schedule, CallResult) else ""
    if isinstance(schedule, list) or "Asset" in kind or "Dataset" in kind:
        raise Untranslatable("it runs on assets, for which a rule takes a `dag` or an `event` condition")
    if kind.endswith("Timetable") or kind == "relativedelta":
        raise Untranslatable(f"its schedule is {kind}, for which a rule takes a cron and a calendar")
    if require_known(schedule, (str, timedelta), "schedule") in ("@once", "@continuous"):
        raise Untranslatable(f"{schedule} is not a recurring schedule")


def _cron(text: str) -> str:
    """Returns a cron that fires in a rule at the times when this one fires in Airflow."""
    try:
        cron = parse_cron(text)
    except ValueError as error:
        raise Untranslatable(f"its cron is not valid in a rule: {str(error).rstrip('.')}") from None
    minute, hour, day, month, weekday = cron.split()
    if "*" in (day, weekday):
        return cron
    # Airflow fires when either day field matches. A rule does too, unless one of them starts with *.
    day, weekday = re.sub(r"^\*(?=/(?!1$))", "1-31", day), re.sub(r"^\*(?=/(?!1$))", "0-6", weekday)
    return f"{minute} {hour} {day} {month} {weekday}"


def _aware_datetime(value: Any, default: tzinfo) -> datetime | None:
    """Returns a date argument as an aware datetime no earlier than 1970, or None if it is not known."""
    moment = call_or_unknown(datetime.fromisoformat, value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        return None
    moment = moment.replace(tzinfo=moment.tzinfo or default)
    return moment if moment > _EPOCH else _EPOCH.replace(hour=moment.hour, minute=moment.minute)


def _zone(dag: Dag, airflow: Installation, report: ReportAssumption) -> tzinfo:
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
    report(True, message, "Compare the cron with the time of the DAG's last run.")
    return anchor


def _cron_every(every: timedelta, anchor: datetime) -> str:
    """Returns the cron for a timedelta schedule. It is in UTC, because a timedelta is elapsed time."""
    at = anchor.astimezone(UTC)
    if every == 7 * _DAY:
        return f"{at.minute} {at.hour} * * {at.isoweekday() % 7}"
    if every >= _HOUR and not every % _HOUR and not _DAY % every:
        return f"{at.minute} {_step_field(at.hour, every // _HOUR, 24)} * * *"
    if every >= _MINUTE and not every % _MINUTE and not _HOUR % every:
        return f"{_step_field(at.minute, every // _MINUTE, 60)} * * * *"
    raise Untranslatable(f"no cron fires every {format_duration(every)}")


def _step_field(first: int, step: int, size: int) -> str:
    """Returns a cron field that matches `first` and every `step` from it, in a field of `size` values."""
    if step in (1, size):
        return "*" if step == 1 else str(first)
    return f"{first % step}-{size - 1}/{step}" if first % step else f"*/{step}"
