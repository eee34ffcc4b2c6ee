"""Reads and edits calendars. A change reaches every rule that names the calendar in the same transaction."""

from dataclasses import replace
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.documents.read import compact_json
from dagcue.core.errors import Conflict, Invalid, NotFound, quoted
from dagcue.core.listing import Page, Paging
from dagcue.core.rules.calendar_schema import calendar_document, parse_calendar, stored_calendar
from dagcue.core.text import join_names
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.validation import timeline_errors
from dagcue.services.rules.edit import edit_transaction, next_tick, wake_decisions
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, calendars, rules
from dagcue.store.database import Transaction


def get_calendar(rt: Runtime, name: str) -> Calendar:
    """Returns the stored calendar of that name, or else the built-in one."""
    with rt.db.read() as tx:
        text = calendars.get(tx, name.lower())
    calendar = stored_calendar(text) if text else builtin_calendar(name)
    if calendar:
        return calendar
    raise NotFound(f"There is no calendar {quoted(name)}.")


def list_calendars(rt: Runtime, paging: Paging) -> Page[Calendar]:
    with rt.db.read() as tx:
        page = calendars.listing(tx, paging)
    return Page(list(map(stored_calendar, page.items)), page.next)


def put_calendar(rt: Runtime, actor: Actor, name: str, document: Any) -> tuple[Calendar, bool]:
    """Creates or replaces a calendar, and returns it with whether it is new.

    Names are stored in lower case, and a stored `cn` overrides the built-in `CN`.
    """
    if isinstance(document, dict):
        # `warnings` is read-only, and is dropped so that a reply can be sent back as it is.
        document = {key: value for key, value in document.items() if key != "warnings"}
        document["name"] = name.lower()
    calendar = parse_calendar(document)
    with edit_transaction(rt) as tx:
        old, text = calendars.get(tx, calendar.name), compact_json(calendar_document(calendar))
        if text != old:
            calendars.put(tx, calendar.name, text)
            _reschedule(tx, calendar.name, text)
            before = calendar_document(stored_calendar(old)) if old else None
            audit.record(
                tx, actor, "calendar.saved", calendar.name, before=before, after=calendar_document(calendar)
            )
    return calendar, old is None


def delete_calendar(rt: Runtime, actor: Actor, name: str) -> None:
    """Deletes a stored calendar, unless rules use it and there is no built-in one to fall back on."""
    name = name.lower()
    with edit_transaction(rt) as tx:
        if (old := calendars.get(tx, name)) is None:
            raise NotFound(f"There is no stored calendar {quoted(name)}.")
        if builtin_calendar(name) is None and (using := rules.on_calendar(tx, name)):
            raise Conflict(
                f"These rules use it: {join_names(each.name for each in using)}. Change them first."
            )
        calendars.remove(tx, name)
        _reschedule(tx, name, None)
        audit.record(tx, actor, "calendar.deleted", name, before=calendar_document(stored_calendar(old)))


def _reschedule(tx: Transaction, name: str, text: str | None) -> None:
    """Gives the rules on a calendar its new text and their new next ticks. Raises Invalid if one breaks."""
    for stored in rules.on_calendar(tx, name):
        timeline = replace(stored, calendar=text).rule.timeline
        errors = list(timeline_errors(timeline, tx.now).values())
        if errors:
            raise Invalid({"_schema": f"This would break the rule {stored.name}. {errors[0]}"})
        rules.update(tx, stored.name, calendar=text, next_tick_at=next_tick(timeline, stored, tx.now))
        wake_decisions(tx, stored)
