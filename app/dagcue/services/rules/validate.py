"""Validates a rule document that someone has sent, and turns it into a draft that can be saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dagcue.core.access import DEFAULT, Actor, Catalog
from dagcue.core.errors import Forbidden, Invalid, quoted, suggest
from dagcue.core.rules.calendar_schema import stored_calendar
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name, parse_rule, writable
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.validation import grant_errors, raise_if_any, rule_errors, upstream_errors
from dagcue.services.rules.snapshot import Snapshot
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Transaction


@dataclass(frozen=True)
class Draft:
    """A validated rule that has not been saved."""

    # The document as it would be stored: with its team, and without the read-only fields.
    document: dict[str, Any]
    rule: Rule
    # The text of the stored calendar that the rule names, if there is one.
    calendar: str | None
    # The stored rule of the same name, even if it is deleted or belongs to another team.
    existing: StoredRule | None


def build_draft(rt: Runtime, seen: Snapshot, actor: Actor, given: Any) -> Draft:
    """Parses a document, and validates it on its own and against the settings.

    It is not compared with other rules: `check_upstreams` does that.
    """
    document = writable(given)
    name = document.get("name")
    existing = seen.rule(name) if isinstance(name, str) else None
    if document.get("team") is None:
        document["team"] = _default_team(rt.catalog, actor, existing)
    calendar = seen.calendar(calendar_name(document))
    rule = parse_rule(document, stored_calendar(calendar) if calendar else None)
    if not actor.sees(rule.team):
        raise Forbidden(f"'{actor.name}' is not in team {quoted(rule.team)}.")
    if rule.team not in rt.catalog.teams:
        advice = suggest(rule.team, rt.catalog.teams) if actor.is_admin else "An operator has removed it."
        if given.get("team") is None:
            advice = f"The saved rule belongs to it, so name another in `team`. {advice}"
        raise Invalid({"team": f"There is no team {quoted(rule.team)}. {advice}"})
    raise_if_any([*rule_errors(rule, seen.tx.now), *grant_errors(rule, rt.catalog)])
    return Draft(document, rule, calendar, existing)


def check_upstreams(rt: Runtime, seen: Snapshot, rule: Rule, changing: Mapping[str, Rule | None]) -> None:
    """Validates a rule against the rules that it waits on.

    `changing` holds the rules that are saved along with this one, and None for those that are deleted.
    """

    def find(name: str) -> Rule | None:
        if name in changing:
            return changing[name]
        stored = seen.live(name)
        return stored.rule if stored else None

    raise_if_any(upstream_errors(rule, find, rt.catalog))


def validate_rule(rt: Runtime, tx: Transaction, actor: Actor, given: Any) -> Draft:
    """Runs every validation on a document, and saves nothing."""
    seen = Snapshot(tx)
    found = build_draft(rt, seen, actor, given)
    check_upstreams(rt, seen, found.rule, {})
    return found


def _default_team(catalog: Catalog, actor: Actor, existing: StoredRule | None) -> str:
    """Picks the team for a document that names none: the saved rule's, or else the actor's only one."""
    if existing and not existing.deleted_at and actor.sees(existing.team):
        return existing.team
    teams = list(catalog.teams) if actor.is_admin else actor.teams
    if len(teams) != 1:
        raise Invalid({"team": f"Say which team owns the rule: {', '.join(teams) or DEFAULT}."})
    return teams[0]
