"""The pages that show and edit calendars of working days."""

import re
from calendar import Calendar as Months
from typing import Any

from flask import Response

from dagcue.console.routes import Routes, Visit, input_number, input_text, link, paging, redirect, render
from dagcue.core.access import Role
from dagcue.core.documents.read import digest
from dagcue.core.errors import Invalid, NotFound
from dagcue.core.rules.calendar_schema import calendar_document
from dagcue.core.time.calendar import builtin_calendar
from dagcue.services.rules import calendars

routes = Routes()

_CODE_FIELDS = ("country", "subdivision", "market")
_DATE_FIELDS = ("holidays", "working_days")
_YEARS = range(1970, 2200)
# Matches one date in a list. A comma ends a date only after its year, so "Dec 24, 2027" stays whole.
_DATE = re.compile(r".*?\d{4}[^,\n]*|.+")


@routes.add("GET /calendars", Role.VIEWER)
def calendars_page(visit: Visit) -> Response:
    if input_text("name"):
        return redirect(link("calendar_page", name=input_text("name")))
    return render(
        "calendars", page=calendars.list_calendars(visit.rt, paging()), today=visit.rt.db.now().date()
    )


@routes.add("GET /calendars/<name>", Role.VIEWER)
def calendar_page(visit: Visit, name: str) -> Response:
    calendar, today = calendars.get_calendar(visit.rt, name), visit.rt.db.now().date()
    year = input_number("year") if input_text("year") else today.year
    if year not in _YEARS:
        raise Invalid({"year": f"Must be from {_YEARS[0]} to {_YEARS[-1]}."})
    months = [Months().monthdatescalendar(year, month) for month in range(1, 13)]
    return render("calendar", calendar=calendar, year=year, months=months, today=today)


def _current_document(visit: Visit, name: str) -> dict[str, Any]:
    """Returns the document of the stored or built-in calendar with this name, or {} if there is none."""
    try:
        return calendar_document(calendars.get_calendar(visit.rt, name))
    except NotFound:
        return {}


def _is_stored(name: str, saved: dict[str, Any]) -> bool:
    """Returns whether `saved` is a stored calendar, as opposed to a built-in one or none."""
    builtin = builtin_calendar(name)
    return bool(saved) and (builtin is None or calendar_document(builtin) != saved)


def _split_dates(text: str) -> list[str]:
    dates = (each.strip(", \t\r") for each in _DATE.findall(text))
    return [each for each in dates if each]


@routes.add("GET /calendar-form", Role.ADMIN)
def calendar_form(visit: Visit) -> Response:
    saved = _current_document(visit, input_text("name"))
    typed = {"name": input_text("name").lower()} | {key: saved.get(key) or "" for key in _CODE_FIELDS}
    typed |= {key: "\n".join(saved.get(key, ())) for key in _DATE_FIELDS}
    return render(
        "calendar_form",
        typed=typed,
        errors={},
        shown=digest(saved),
        exists=_is_stored(input_text("name"), saved),
    )


@routes.add("POST /calendar-form", Role.ADMIN)
def save_calendar(visit: Visit) -> Response:
    """Saves the calendar, unless that would replace a version that the form has not shown."""
    typed = {key: input_text(key) for key in ("name", *_CODE_FIELDS, *_DATE_FIELDS)}
    document: dict[str, Any] = {key: typed[key] or None for key in _CODE_FIELDS}
    document |= {key: _split_dates(typed[key]) for key in _DATE_FIELDS}
    saved = _current_document(visit, typed["name"])
    form = {"typed": typed, "shown": digest(saved), "exists": _is_stored(typed["name"], saved)}
    if saved and input_text("shown") != digest(saved):
        advice = (
            "A calendar of this name exists, and differs from what this form loaded. "
            "Save again to replace it."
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
    return redirect(
        link("calendar_page", name=calendar.name), "Saved. It applies at once to the rules that use it."
    )


@routes.add("POST /calendars/<name>/delete", Role.ADMIN)
def delete_calendar(visit: Visit, name: str) -> Response:
    calendars.delete_calendar(visit.rt, visit.actor, name)
    return redirect(link("calendars_page"), f"Deleted {name}.")
