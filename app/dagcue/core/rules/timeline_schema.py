"""The schemas of a rule's `schedule` and `partition`, and the building of its `Timeline` from them."""

from datetime import datetime, timedelta, tzinfo
from typing import Any

from marshmallow import ValidationError, validates_schema

from dagcue.core import fields
from dagcue.core.errors import Invalid, quoted
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.cron_advice import check_cron
from dagcue.core.time.date_parsing import MONTHS, WEEKDAYS
from dagcue.core.time.instant import parse_instant
from dagcue.core.time.partition import Grain
from dagcue.core.time.recurrence import MINUTE, Interval
from dagcue.core.time.schedule import CATCH_UP, MAX_CRONS, ON_HOLIDAY, Schedule
from dagcue.core.time.timeline import Timeline

_GRAINS_BY_FIELD = {
    "week_start": (Grain.WEEK,),
    "year_start": (Grain.QUARTER, Grain.YEAR),
    "calendar": (Grain.PERIOD,),
}
_CRON_SHAPE = {"type": "string", "minLength": 1, "maxLength": 500}
_CRON = fields.text("A cron.", check_cron, longest=500)
_CRONS = fields.Many("Crons.", _CRON, least=1, most=MAX_CRONS)


def _parse_crons(value: Any) -> str | tuple[str, ...]:
    crons: str | tuple[str, ...] = (_CRONS if isinstance(value, list) else _CRON).deserialize(value)
    return crons


class ScheduleSchema(fields.Strict):
    cron = fields.Parsed(
        "Five fields, or a shortcut such as `@daily`. With several, it fires whenever any of them does.",
        _parse_crons,
        _CRON_SHAPE
        | {"type": ["string", "array"], "items": _CRON_SHAPE, "minItems": 1, "maxItems": MAX_CRONS},
    )
    every = fields.duration(
        "In place of `cron`, fire at this interval from `start`. Whole days keep its local time.",
        least=MINUTE,
        form=fields.FormHints("Or every", example="14d"),
    )
    start = fields.text(
        "No tick before this date or time, in the rule's zone. With `every`, the first tick.", numbers=True
    )
    end = fields.text("No tick after this date or time.", numbers=True)
    calendar = fields.text("A stored calendar, or a country or market such as `CN` or `NYSE`.")
    on_holiday = fields.choice("What a tick on a day off does. Default `skip`.", ON_HOLIDAY)
    working_day = fields.whole(
        "Fire on the Nth working day of the month or period; negative from its end.", -31, 31
    )
    catch_up = fields.choice("Which missed ticks open. Default `all`; `latest` for grain `tick`.", CATCH_UP)
    catch_up_window = fields.duration("How far back `catch_up` reaches. Default `3d`.")

    @validates_schema(pass_original=True, skip_on_field_errors=False)
    def _has_cron_or_every(self, data: dict[str, Any], written: Any, **_: Any) -> None:
        if not isinstance(written, dict):
            return
        given = {key for key, value in written.items() if value is not None}
        if not given & {"cron", "every"}:
            raise ValidationError("Missing data for required field. Give cron, or every and start.", "cron")
        if given >= {"cron", "every"}:
            raise ValidationError("Give cron or every, not both.", "every")
        if "every" in given and "start" not in given:
            raise ValidationError("every counts from start. Give the first tick: 2027-03-01 06:00.", "start")
        if data.get("every", MINUTE) % timedelta(seconds=1):
            raise ValidationError("Must be a whole number of seconds.", "every")


class PartitionSchema(fields.Strict):
    grain = fields.choice("What one run is for. Default `day`.", Grain)
    offset = fields.whole("From the tick to its partition: -1 is yesterday. Default 0.", -1000, 1000)
    week_start = fields.choice("The first day of a week. Default `monday`.", WEEKDAYS)
    year_start = fields.choice(
        "The first month of a fiscal year, for grain `quarter` or `year`. Default `january`.", MONTHS
    )
    calendar = fields.text("The stored calendar whose periods grain `period` takes. Default: the schedule's.")

    @validates_schema
    def _fields_suit_the_grain(self, data: dict[str, Any], **_: Any) -> None:
        for name, grains in _GRAINS_BY_FIELD.items():
            if name in data and data.get("grain") not in grains:
                raise ValidationError(f"This applies only with grain: {' or '.join(grains)}.", name)


def build_timeline(
    rule_name: str,
    zone: tzinfo,
    schedule: dict[str, Any] | None,
    partition: dict[str, Any],
    stored: Calendar | None,
) -> Timeline:
    """Builds a timeline from the loaded sections, or raises Invalid. `stored` is the calendar they name."""
    grain = partition.get("grain", Grain.DAY)
    if "calendar" in partition:
        _check_period_calendar(partition["calendar"], (schedule or {}).get("calendar"), stored)
    return Timeline(
        zone,
        grain,
        partition.get("offset", 0),
        WEEKDAYS.index(partition.get("week_start", "monday")),
        _build_schedule(schedule | {"rule_name": rule_name}, zone, grain, stored) if schedule else None,
        MONTHS.index(partition.get("year_start", "january")) + 1,
        stored.period_table if stored and grain is Grain.PERIOD else None,
    )


def _check_period_calendar(name: str, of_schedule: str | None, stored: Calendar | None) -> None:
    if of_schedule and of_schedule.strip().lower() != name.strip().lower():
        advice = "Put the working days and the periods in one stored calendar."
        raise Invalid(
            {"partition.calendar": f"A rule has one calendar, and its schedule has another. {advice}"}
        )
    if stored is None:
        advice = "An admin can store one with periods at /v1/calendars."
        raise Invalid({"partition.calendar": f"There is no stored calendar {quoted(name)}. {advice}"})


def _build_schedule(data: dict[str, Any], zone: tzinfo, grain: Grain, stored: Calendar | None) -> Schedule:
    built: dict[str, Any] = {
        bound: _parse_bound(bound, data[bound], zone) for bound in ("start", "end") if bound in data
    }
    if "every" in data:
        interval = Interval.starting(data["every"], data["start"], zone)
        built |= {"every": interval, "start": interval.start}
    if name := data.get("calendar"):
        built["calendar"] = stored or builtin_calendar(name)
        if built["calendar"] is None:
            advice = "Use a country such as CN, a market such as NYSE, weekdays, or one in /v1/calendars."
            raise Invalid({"schedule.calendar": f"There is no calendar {quoted(name)}. {advice}"})
    built["catch_up"] = data.get("catch_up", "latest" if grain is Grain.TICK else "all")
    return Schedule(**data | built)


def _parse_bound(bound: str, text: str, zone: tzinfo) -> datetime:
    try:
        return parse_instant(text, zone, end_of_day=bound == "end")
    except ValueError as error:
        raise Invalid({f"schedule.{bound}": str(error)}) from None
