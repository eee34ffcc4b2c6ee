"""Calendars: which days are worked."""

import re
from calendar import Calendar as Months
from typing import Any

from flask import Response

from dagcue.console.routes import Routes, Visit, given, go, link, number, paging, render
from dagcue.core.access import Role
from dagcue.core.documents.read import digest
from dagcue.core.errors import Invalid, NotFound
from dagcue.core.rules.calendar_schema import calendar_document
from dagcue.core.time.calendar import builtin_calendar
from dagcue.services.rules import calendars

routes = Routes()

_CODES = ("country", "subdivision", "market")
_DATES = ("holidays", "working_days")
_YEARS = range(1970, 2200)
# One of a list. A comma ends it only after its year, so that "Dec 24, 2027" stays whole.
_DATE = re.compile(r".*?\d{4}[^,\n]*|.+")


@routes.add("GET /calendars", Role.VIEWER)
def calendars_page(visit: Visit) -> Response:
    if given("name"):
        return go(link("calendar_page", name=given("name")))
    return render(
        "calendars", page=calendars.list_calendars(visit.rt, paging()), today=visit.rt.db.now().date()
    )


@routes.add("GET /calendars/<name>", Role.VIEWER)
def calendar_page(visit: Visit, name: str) -> Response:
    calendar, today = calendars.get_calendar(visit.rt, name), visit.rt.db.now().date()
    year = number("year") if given("year") else today.year
    if year not in _YEARS:
        raise Invalid({"year": f"Must be from {_YEARS[0]} to {_YEARS[-1]}."})
    months = [Months().monthdatescalendar(year, month) for month in range(1, 13)]
    return render("calendar", calendar=calendar, year=year, months=months, today=today)


def _saved(visit: Visit, name: str) -> dict[str, Any]:
    try:
        return calendar_document(calendars.get_calendar(visit.rt, name))
    except NotFound:
        return {}


def _is_stored(name: str, saved: dict[str, Any]) -> bool:
    builtin = builtin_calendar(name)
    return bool(saved) and (builtin is None or calendar_document(builtin) != saved)


@routes.add("GET /calendar-form", Role.ADMIN)
def calendar_form(visit: Visit) -> Response:
    saved = _saved(visit, given("name"))
    typed = {"name": given("name").lower()} | {key: saved.get(key) or "" for key in _CODES}
    typed |= {key: "\n".join(saved.get(key, ())) for key in _DATES}
    return render(
        "calendar_form", typed=typed, errors={}, shown=digest(saved), exists=_is_stored(given("name"), saved)
    )


@routes.add("POST /calendar-form", Role.ADMIN)
def save_calendar(visit: Visit) -> Response:
    typed = {key: given(key) for key in ("name", *_CODES, *_DATES)}
    document: dict[str, Any] = {key: typed[key] or None for key in _CODES}
    document |= {
        key: [it for each in _DATE.findall(typed[key]) if (it := each.strip(", \t\r"))] for key in _DATES
    }
    saved = _saved(visit, typed["name"])
    form = {"typed": typed, "shown": digest(saved), "exists": _is_stored(typed["name"], saved)}
    if saved and given("shown") != digest(saved):
        advice = (
            "A calendar of this name exists, and is not as this form last saw it. Save again to replace it."
        )
        return render("calendar_form", 409, errors={"name": [advice]}, **form)
    try:
        calendar, _ = calendars.put_calendar(visit.rt, visit.actor, typed["name"], document)
    except Invalid as error:
        errors: dict[str, list[str]] = {}
        for field, messages in error.errors.items():
            key = field.partition(".")[0]
            errors.setdefault(key if key in typed else "name", []).extend(messages)
        return render("calendar_form", 422, errors=errors, **form)
    return go(link("calendar_page", name=calendar.name), "Saved. The rules that use it follow at once.")


@routes.add("POST /calendars/<name>/delete", Role.ADMIN)
def delete_calendar(visit: Visit, name: str) -> Response:
    calendars.delete_calendar(visit.rt, visit.actor, name)
    return go(link("calendars_page"), f"Deleted {name}.")
