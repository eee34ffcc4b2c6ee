"""When Airflow's own scheduler runs a DAG, and which logical date it gives each run."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from dagcue.advisor.importer.constants import attempt
from dagcue.advisor.importer.values import MORE, Dag, Made, Untranslatable, known
from dagcue.advisor.lint.airflow_names import REMOVED_ARGUMENTS, SCHEDULE_ARGUMENTS, is_removed_in_3
from dagcue.advisor.lint.module import Module
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import parse_zone
from dagcue.core.time.schedule import parse_cron

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# Whether each gives a run the start of the interval that has just ended.
_TIMETABLES = {
    "CronTriggerTimetable": False,
    "CronDataIntervalTimetable": True,
    "DeltaTriggerTimetable": False,
    "DeltaDataIntervalTimetable": True,
}

# Takes whether it is a warning, what was assumed, and what to do.
Remark = Callable[[bool, str, str], None]


class VersionNeeded(Exception):
    """What hangs on the version of Airflow, which the file does not show."""


@dataclass(frozen=True)
class Installation:
    """What the files cannot say of the Airflow that runs them. None is for not given."""

    version: int | None = None
    data_intervals: bool | None = None
    zone: tzinfo | None = None

    def major(self, why: str) -> int:
        if self.version is None:
            raise VersionNeeded(why)
        return self.version


@dataclass(frozen=True)
class Timing:
    cron: str
    zone: tzinfo
    # The logical date is the tick before, as on Airflow 2, and not the tick itself.
    intervals: bool
    catchup: bool
    start: datetime | None
    end: datetime | None


def version_of(module: Module, dag: Dag) -> int | None:
    """The only version that can run the file, if there is just one."""
    if any(name in dag.args for name in REMOVED_ARGUMENTS):
        return 2
    # An import under `try` or `if` is there to suit both.
    plain = Module(module.path, "", ast.Module([it for it in module.tree.body if _is_import(it)], []))
    names = plain.top_imports()
    two, three = (
        any(map(is_removed_in_3, names)),
        any(f"{name}.".startswith("airflow.sdk.") for name in names),
    )
    return None if two == three else 2 if two else 3


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def timing_of(dag: Dag, airflow: Installation, remark: Remark) -> Timing | None:
    """None for a DAG with no schedule. Raises `Untranslatable` and `VersionNeeded`."""
    if (schedule := _schedule(dag, airflow)) is None:
        return None
    zone, intervals = None, airflow.data_intervals
    if isinstance(schedule, Made) and schedule.kind in _TIMETABLES:
        intervals = _TIMETABLES[schedule.kind]
        schedule, zone = _timetable(schedule)
    _refuse_other_kinds(schedule)
    if intervals is None:
        why = "Airflow 2 gives each run the tick before as its logical date, and Airflow 3 the tick itself"
        intervals = airflow.major(why) == 2
    catchup = dag.args.get("catchup")
    if catchup is None:
        catchup = airflow.major("catchup is on by default in Airflow 2, and off in Airflow 3") == 2
    known(catchup, (bool, int), "catchup")
    start, end = (_aware(dag.date(name), airflow.zone or UTC) for name in ("start_date", "end_date"))
    if end is None and dag.date("end_date") is not None:
        message = "Only running the file would give its end_date, so the draft has none."
        remark(True, message, "If it has one, set schedule.end.")
    if isinstance(schedule, timedelta):
        anchor = _anchor(schedule, start, intervals, catchup, remark)
        return Timing(_cron_every(schedule, anchor), UTC, intervals, bool(catchup), start, end)
    return Timing(_cron(schedule), zone or _zone(dag, airflow, remark), intervals, bool(catchup), start, end)


def _schedule(dag: Dag, airflow: Installation) -> Any:
    given = [dag.args[name] for name in SCHEDULE_ARGUMENTS if name in dag.args]
    if given:
        return next((each for each in given if each is not None), None)
    if MORE in dag.args:
        raise Untranslatable("its arguments are known only by running the file")
    why = "with no schedule given, Airflow 2 runs a DAG daily and Airflow 3 never does"
    return _DAY if airflow.major(why) == 2 else None


def _timetable(made: Made) -> tuple[Any, tzinfo | None]:
    args = dict(zip(("cron", "timezone"), made.args, strict=False)) | made.kwargs
    if args.get("interval", timedelta(0)) != timedelta(0) or MORE in args:
        raise Untranslatable(f"its {made.kind} has an interval, which moves the logical date")
    if made.kind.startswith("Delta"):
        return args.get("delta", args.get("cron")), None
    zone = args.get("timezone")
    return args.get("cron"), _named(attempt(parse_zone, zone) if isinstance(zone, str) else zone)


def _refuse_other_kinds(schedule: Any) -> None:
    kind = schedule.kind if isinstance(schedule, Made) else ""
    if isinstance(schedule, list) or "Asset" in kind or "Dataset" in kind:
        raise Untranslatable("it runs on assets, for which a rule takes a `dag` or an `event` condition")
    if kind.endswith("Timetable") or kind == "relativedelta":
        raise Untranslatable(f"its schedule is {kind}, for which a rule takes a cron and a calendar")
    if known(schedule, (str, timedelta), "schedule") in ("@once", "@continuous"):
        raise Untranslatable(f"{schedule} is no recurring time")


def _cron(text: str) -> str:
    try:
        cron = parse_cron(text)
    except ValueError as error:
        raise Untranslatable(f"its cron is refused: {str(error).rstrip('.')}") from None
    minute, hour, day, month, weekday = cron.split()
    if "*" in (day, weekday):
        return cron
    # Airflow fires when either day field matches. A rule does too, unless one of them starts with *.
    day, weekday = re.sub(r"^\*(?=/(?!1$))", "1-31", day), re.sub(r"^\*(?=/(?!1$))", "0-6", weekday)
    return f"{minute} {hour} {day} {month} {weekday}"


def _aware(value: Any, default: tzinfo) -> datetime | None:
    moment = attempt(datetime.fromisoformat, value) if isinstance(value, str) else value
    if not isinstance(moment, datetime):
        return None
    moment = moment.replace(tzinfo=moment.tzinfo or default)
    return moment if moment > _EPOCH else _EPOCH.replace(hour=moment.hour, minute=moment.minute)


def _zone(dag: Dag, airflow: Installation, remark: Remark) -> tzinfo:
    start, default = dag.date("start_date"), airflow.zone or UTC
    if isinstance(start, str):
        start = attempt(datetime.fromisoformat, start)
    if isinstance(start, datetime) and start.tzinfo:
        return _named(start.tzinfo)
    is_local_now = isinstance(start, Made) and start.name.endswith(
        ("days_ago", "datetime.today", "datetime.now")
    )
    hidden = (
        MORE in dag.default_args or MORE in dag.args if start is None else not isinstance(start, datetime)
    )
    if hidden and not (is_local_now and (start.kind == "days_ago" or not (start.args or start.kwargs))):
        message = f"Only running the file would give its start_date, and so its zone. {default} is assumed."
        remark(True, message, "If that is wrong, import it again with --default-timezone.")
    elif airflow.zone is None:
        message = "It names no time zone, so it follows Airflow's default_timezone. UTC is assumed."
        remark(False, message, "If that setting is not utc, import it again with --default-timezone.")
    return default


def _named(zone: Any) -> tzinfo:
    known(zone, tzinfo, "time zone")
    if hasattr(zone, "key") or not (offset := zone.utcoffset(None)):
        return parse_zone(getattr(zone, "key", "UTC"))
    if offset % _HOUR or not -12 <= offset // _HOUR <= 14:
        raise Untranslatable(f"its time zone is the bare offset {zone}, and a rule takes a zone's name")
    # The signs of these zones are the reverse of the usual ones.
    return parse_zone(f"Etc/GMT{-(offset // _HOUR):+d}")


def _anchor(
    every: timedelta, start: datetime | None, intervals: bool, catchup: bool, remark: Remark
) -> datetime:
    if catchup and start:
        return start
    anchor = _EPOCH if intervals or start is None else start
    message = (
        f"It runs every {format_duration(every)}, counted from a time that only Airflow's history holds. "
        f"The draft counts from {'midnight UTC' if anchor is _EPOCH else 'its start_date'}."
    )
    remark(True, message, "Compare the cron with the time of the DAG's last run.")
    return anchor


def _cron_every(every: timedelta, anchor: datetime) -> str:
    """A timedelta is elapsed time, so its cron is in UTC."""
    at = anchor.astimezone(UTC)
    if every == 7 * _DAY:
        return f"{at.minute} {at.hour} * * {at.isoweekday() % 7}"
    if every >= _HOUR and not every % _HOUR and not _DAY % every:
        return f"{at.minute} {_steps(at.hour, every // _HOUR, 24)} * * *"
    if every >= _MINUTE and not every % _MINUTE and not _HOUR % every:
        return f"{_steps(at.minute, every // _MINUTE, 60)} * * * *"
    raise Untranslatable(f"no cron fires every {format_duration(every)}")


def _steps(first: int, step: int, size: int) -> str:
    if step in (1, size):
        return "*" if step == 1 else str(first)
    return f"{first % step}-{size - 1}/{step}" if first % step else f"*/{step}"
