"""Reads and edits calendars. A change reaches every rule that names the calendar in the same transaction."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.documents.read import compact_json
from dagcue.core.errors import Conflict, Invalid, NotFound, StaleVersion, quoted
from dagcue.core.listing import Page, Paging
from dagcue.core.rules.calendar_schema import calendar_document, parse_calendar, stored_calendar
from dagcue.core.rules.stored import StoredRule
from dagcue.core.text import join_names
from dagcue.core.time.calendar import Calendar, builtin_calendar
from dagcue.core.time.validation import timeline_errors
from dagcue.services.alerts.rule_faults import clear_faults
from dagcue.services.rules.changes import Change, plan_calendar_change
from dagcue.services.rules.commit import commit_edit
from dagcue.services.rules.snapshot import Snapshot
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, calendars, decisions, member_lists
from dagcue.store.database import Transaction

# What the caller expects to be stored under a name, where None is nothing. Leaving it out accepts anything.
Expected = Collection[Calendar | None]

_MAX_SAVES_COMPARED = 20


def get_calendar(rt: Runtime, name: str) -> Calendar:
    """Returns the stored calendar of that name, or else the built-in one."""
    calendar = find_stored(rt, name) or builtin_calendar(name)
    if calendar:
        return calendar
    raise NotFound(f"There is no calendar {quoted(name)}.")


def find_stored(rt: Runtime, name: str) -> Calendar | None:
    with rt.db.read() as tx:
        text = calendars.get(tx, name.lower())
    return stored_calendar(text) if text else None


def last_save(rt: Runtime, name: str) -> int:
    """Returns the id of the audit entry for the calendar's latest save, or 0 if there is none."""
    return next((each.id for each in _saves(rt, name, 1)), 0)


def saved_since(rt: Runtime, name: str, save: int) -> list[Calendar]:
    """Returns the newest few versions that followed that `last_save`. Only the audit log keeps them."""
    return [parse_calendar(each.after) for each in _saves(rt, name, _MAX_SAVES_COMPARED) if each.id > save]


def _saves(rt: Runtime, name: str, limit: int) -> list[audit.Record]:
    with rt.db.read() as tx:
        return audit.listing(tx, {"subject": name, "action": "calendar.saved"}, None, Paging(limit)).items


def list_calendars(rt: Runtime, paging: Paging) -> Page[Calendar]:
    with rt.db.read() as tx:
        page = calendars.listing(tx, paging)
    return Page(list(map(stored_calendar, page.items)), page.next)


def put_calendar(
    rt: Runtime, actor: Actor, name: str, document: Any, expected: Expected = ()
) -> tuple[Calendar, bool]:
    """Creates or replaces a calendar, and returns it with whether it is new.

    Names are stored in lower case, and a stored `cn` overrides the built-in `CN`.
    """
    if isinstance(document, dict):
        # `warnings` is read-only, and is dropped so that a reply can be sent back as it is.
        document = {key: value for key, value in document.items() if key != "warnings"}
        document["name"] = name.lower()
    calendar = parse_calendar(document)
    old = _replace_calendar(rt, actor, calendar.name, compact_json(calendar_document(calendar)), expected)
    return calendar, old is None


def delete_calendar(rt: Runtime, actor: Actor, name: str) -> None:
    """Deletes a stored calendar, unless rules use it and there is no built-in one to fall back on."""
    _replace_calendar(rt, actor, name.lower(), None)


def _replace_calendar(
    rt: Runtime, actor: Actor, name: str, text: str | None, expected: Expected = ()
) -> str | None:
    """Stores a calendar's text, or removes it if that is None, and returns the text that it had."""
    old: str | None = None
    changes: list[Change] = []

    def plan(seen: Snapshot) -> list[Change]:
        nonlocal old, changes
        old = seen.calendar(name)
        if expected and (stored_calendar(old) if old else None) not in expected:
            raise StaleVersion("Someone has changed the calendar since you read it.")
        if text is None and old is None:
            raise NotFound(f"There is no stored calendar {quoted(name)}.")
        using = seen.on_calendar(name) if text != old else []
        if text is None and using and builtin_calendar(name) is None:
            raise Conflict(
                f"These rules use it: {join_names(each.name for each in using)}. Change them first."
            )
        changes = [_reschedule(rt, each, text, seen.tx.now) for each in using]
        return changes

    def store(tx: Transaction) -> None:
        if text == old:
            return
        # The rules are locked by now, so none can open a period between this check and the commit.
        for change in changes:
            _check_opened_periods(tx, change)
        clear_faults(tx, (each.new.name for each in changes if each.new.next_tick_at), "periods")
        before, after = (each and calendar_document(stored_calendar(each)) for each in (old, text))
        if text is None:
            calendars.remove(tx, name)
        else:
            calendars.put(tx, name, text)
        audit.record(
            tx, actor, "calendar.saved" if text else "calendar.deleted", name, before=before, after=after
        )

    commit_edit(rt, actor, plan, store)
    return old


def _check_opened_periods(tx: Transaction, change: Change) -> None:
    """Raises Invalid if the change renames, moves or removes a period that the rule has opened."""
    periods = change.old.rule.timeline.periods if change.old else None
    changed = periods.changed_in(change.new.rule.timeline.periods) if periods else []
    if not changed:
        return
    name = change.new.name
    opened = {*decisions.opened_among(tx, name, changed), *member_lists.of_partitions(tx, name, changed)}
    if opened:
        names = join_names(each for each in changed if each in opened)
        advice = "Such a period keeps its name and dates. Change only others, or use a new calendar and rule."
        raise Invalid({"periods": f"The rule {name} has opened {names}. {advice}"})


def _reschedule(rt: Runtime, stored: StoredRule, text: str | None, now: datetime) -> Change:
    """Plans a rule's change to its calendar's new text. Raises Invalid if that would break the rule."""
    errors = list(timeline_errors(replace(stored, calendar=text).rule.timeline, now).values())
    if errors:
        raise Invalid({"_schema": f"This would break the rule {stored.name}. {errors[0]}"})
    return plan_calendar_change(rt.catalog, stored, text, now)
