"""The pages that show and edit calendars of working days and periods."""

import re
from calendar import Calendar as Months
from dataclasses import dataclass, replace
from typing import Any

from flask import Response

from dagcue.console.period_lines import period_lines, read_period_lines
from dagcue.console.routes import Routes, Visit, input_number, input_text, link, paging, redirect, render
from dagcue.console.yaml_text import differences
from dagcue.core.access import Role
from dagcue.core.documents.read import compact_json, read_json
from dagcue.core.errors import Invalid, StaleVersion
from dagcue.core.rules.calendar_schema import calendar_document, merge_calendars, parse_calendar
from dagcue.core.text import join_names
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.instant import DAY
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
    spans = calendar.period_table.spans.items() if calendar.period_table else ()
    periods = [
        (name, first, end - DAY) for name, (first, end) in spans if first.year <= year <= (end - DAY).year
    ]
    return render("calendar", calendar=calendar, year=year, months=months, today=today, periods=periods)


@dataclass(frozen=True)
class _Form:
    """What the calendar form holds."""

    typed: dict[str, str]
    # The stored calendar that the edit began from. It is None for a new calendar.
    base: Calendar | None
    # The `last_save` of the calendar at that time.
    base_save: int

    def page(self, status: int = 200, **context: Any) -> Response:
        base = compact_json(calendar_document(self.base)) if self.base else ""
        held = {"typed": self.typed, "base": base, "base_save": self.base_save, "errors": {}}
        return render("calendar_form", status, **held | context)

    def document(self) -> dict[str, Any]:
        codes = {key: self.typed[key] or None for key in _CODE_FIELDS}
        dates = {key: _split_dates(self.typed[key]) for key in _DATE_FIELDS}
        periods = read_period_lines(self.typed["periods"])
        return {"name": self.typed["name"].lower(), **codes, **dates, "periods": periods}


def _as_typed(document: dict[str, Any]) -> dict[str, str]:
    texts = {key: document.get(key) or "" for key in ("name", *_CODE_FIELDS)}
    texts["periods"] = period_lines(document.get("periods", ()))
    return texts | {key: "\n".join(document.get(key, ())) for key in _DATE_FIELDS}


def _split_dates(text: str) -> list[str]:
    dates = (each.strip(", \t\r") for each in _DATE.findall(text))
    return [each for each in dates if each]


@routes.add("GET /calendar-form", Role.ADMIN)
def calendar_form(visit: Visit) -> Response:
    """Shows the form for the calendar `name`, or for a new one that starts as a copy of `like`."""
    name, like = input_text("name").lower(), input_text("like")
    save, stored = calendars.last_save(visit.rt, name), calendars.find_stored(visit.rt, name)
    start = calendars.get_calendar(visit.rt, like) if like else stored or builtin_calendar(name)
    document = calendar_document(start) if start else {}
    return _Form(_as_typed(document | {"name": name}), stored, save).page()


@routes.add("POST /calendar-form", Role.ADMIN)
def save_calendar(visit: Visit) -> Response:
    typed = {key: input_text(key) for key in ("name", *_CODE_FIELDS, *_DATE_FIELDS, "periods")}
    base = parse_calendar(read_json(input_text("base").encode())) if input_text("base") else None
    form = _Form(typed, base, input_number("base_save") if input_text("base_save") else 0)
    try:
        return _save_edit(visit, form, form.base) if form.base else _save_new(visit, form)
    except StaleVersion:
        return form.page(409, conflict="Someone saved this calendar at the same moment. Save again.")
    except Invalid as error:
        errors: dict[str, list[str]] = {}
        for field, messages in error.errors.items():
            key = field.partition(".")[0]
            errors.setdefault(key if key in typed else "name", []).extend(messages)
        return form.page(422, errors=errors)


def _save_new(visit: Visit, form: _Form) -> Response:
    """Stores a calendar under a name that no stored one has."""
    name = form.typed["name"].lower()
    if calendars.find_stored(visit.rt, name):
        return form.page(409, errors={"name": ["There is a calendar of this name already. Choose another."]})
    calendars.put_calendar(visit.rt, visit.actor, name, form.document(), [None])
    if builtin := builtin_calendar(name):
        notice = (
            f"Saved. Rules that use {builtin.name} now follow this calendar in place of the built-in one."
        )
    else:
        notice = f"Created {name}. No rule follows it until its schedule names it."
    return redirect(link("calendar_page", name=name), notice)


def _save_edit(visit: Visit, form: _Form, base: Calendar) -> Response:
    """Merges the edit with any change that was saved since it began, and stores it unless they conflict."""
    mine = parse_calendar(form.document())
    if mine.name != base.name:
        advice = "A calendar cannot be renamed, because rules refer to it by name. Make a copy instead."
        return replace(form, typed=form.typed | {"name": base.name}).page(422, errors={"name": [advice]})
    save, stored = calendars.last_save(visit.rt, base.name), calendars.find_stored(visit.rt, base.name)
    if stored is None:
        gone = "This calendar was deleted while you were editing. Saving would create it again."
        return replace(form, base=None).page(409, conflict=gone)
    between = calendars.saved_since(visit.rt, base.name, form.base_save)
    shown = {key: _split_dates(input_text(f"shown.{key}")) for key in _DATE_FIELDS}
    merged = merge_calendars(base, mine, stored, between, shown)
    if merged.conflicts:
        fields = join_names(path.removeprefix("dates.") for path in merged.conflicts)
        conflict = (
            f"Someone else also changed {fields} while you were editing. The form now has their other "
            "changes too. Saving it again changes their calendar like this:"
        )
        changes = differences(calendar_document(stored), calendar_document(stored) | merged.document)
        return _Form(_as_typed(merged.document), stored, save).page(409, conflict=conflict, changes=changes)
    calendars.put_calendar(visit.rt, visit.actor, base.name, merged.document, [stored])
    notice = "Saved. It applies at once to the rules that use it."
    if merged.from_theirs:
        notice += " Changes that were saved while you were editing are kept."
    return redirect(link("calendar_page", name=base.name), notice)


@routes.add("POST /calendars/<name>/delete", Role.ADMIN)
def delete_calendar(visit: Visit, name: str) -> Response:
    calendars.delete_calendar(visit.rt, visit.actor, name)
    return redirect(link("calendars_page"), f"Deleted {name}.")
