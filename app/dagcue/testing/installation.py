"""Prepares a simulation's database, and saves its calendars and rules there."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from dagcue.core.access import DEFAULT, Actor, Role
from dagcue.core.documents.read import check_storable
from dagcue.core.errors import Invalid
from dagcue.core.rules.calendar_schema import parse_calendar_file
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name, parse_rule, writable
from dagcue.services.operations.startup import prepare
from dagcue.services.rules.apply import apply_rules
from dagcue.services.rules.calendars import put_calendar
from dagcue.services.runtime.runtime import Runtime

Document = Mapping[str, Any]

# Who saves the rules and takes the steps.
TESTER = Actor("test", Role.ADMIN)


def parse_rules(rules: Sequence[Document], calendars: Sequence[Document]) -> list[Rule]:
    """Parses the rules. Raises Invalid with paths that begin with `rules.INDEX`, as `apply` does."""
    given = {each.name: each for each in map(parse_calendar_file, calendars)}
    parsed = []
    for index, document in enumerate(rules):
        try:
            document = writable(check_storable(dict(document)))
            parsed.append(parse_rule(document, given.get(calendar_name(document) or "")))
        except Invalid as error:
            raise Invalid({"rules": {index: error.errors}}) from None
    return parsed


def install(rt: Runtime, rules: Sequence[Document], calendars: Sequence[Document]) -> None:
    """Creates the tables in an empty database, and saves the calendars and the rules."""
    if rt.db.is_sqlite:
        # Nothing here need survive a crash, and waiting for the disk would take most of a test's time.
        sa.event.listen(rt.db.engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
    prepare(rt)
    rt.presence.beat()
    for document in calendars:
        fields = {key: value for key, value in document.items() if key != "calendar"}
        put_calendar(rt, TESTER, document["calendar"], fields)
    owned = [{**each, "team": each.get("team") or DEFAULT} for each in rules]
    apply_rules(rt, TESTER, owned, prune=False, dry_run=False)
