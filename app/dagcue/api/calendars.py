"""Routes for calendars."""

from typing import Any

from flask import g
from marshmallow import Schema, pre_dump

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Reply, Routes, ref
from dagcue.core.access import Role
from dagcue.core.rules.calendar_schema import calendar_document
from dagcue.core.time.calendar import Calendar
from dagcue.services.rules import calendars

routes = Routes("Calendars")


class SavedPeriodSchema(Schema):
    name = reply_fields.string("The key of its partition. The last entry may have none.", null=True)
    start = reply_fields.string("Its first day.")


class SavedCalendarSchema(Schema):
    name = reply_fields.string("What rules call it.")
    country = reply_fields.string("The country whose working days it is based on.", null=True)
    subdivision = reply_fields.string("That country's state or province.", null=True)
    market = reply_fields.string("The market whose trading days it is based on.", null=True)
    working_days = reply_fields.strings("Extra working days.")
    holidays = reply_fields.strings("Extra days off.")
    periods = reply_fields.several(
        "Its periods. The last entry only ends the one before it.", SavedPeriodSchema
    )
    warnings = reply_fields.strings("Gaps in its data for the next three months.")

    @pre_dump
    def _to_fields(self, calendar: Calendar, **_: Any) -> dict[str, Any]:
        return (
            {"periods": []}
            | calendar_document(calendar)
            | {"warnings": calendar.warnings(g.rt.db.now().date())}
        )


_CALENDAR = SavedCalendarSchema()


@routes.add(
    "GET /v1/calendars",
    Role.VIEWER,
    {200: reply_fields.page_of(SavedCalendarSchema)},
    query=reply_fields.PageQuery(),
)
def list_calendars(call: Call) -> Any:
    """List the stored calendars."""
    return calendars.list_calendars(call.rt, call.paging)


@routes.add("GET /v1/calendars/<name>", Role.VIEWER, {200: _CALENDAR}, yaml=True)
def get_calendar(call: Call, name: str) -> Calendar:
    """Read a stored or a built-in calendar."""
    return calendars.get_calendar(call.rt, name)


@routes.add(
    "PUT /v1/calendars/<name>",
    Role.ADMIN,
    {200: _CALENDAR, 201: _CALENDAR},
    document=ref("Calendar"),
    yaml=True,
)
def put_calendar(call: Call, name: str) -> Reply:
    """Create or replace a calendar.

    The change applies at once to the rules that use it.
    """
    calendar, created = calendars.put_calendar(call.rt, call.actor, name, call.body)
    return Reply(calendar, 201 if created else 200)


@routes.add("DELETE /v1/calendars/<name>", Role.ADMIN, {204: None})
def delete_calendar(call: Call, name: str) -> Reply:
    """Delete a calendar that no rule needs."""
    calendars.delete_calendar(call.rt, call.actor, name)
    return Reply(None, 204)
