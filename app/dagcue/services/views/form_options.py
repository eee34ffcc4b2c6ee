"""What a team may choose from when it builds a rule."""

from dataclasses import dataclass
from typing import Any

from dagcue.core.access import Actor, Use, matches_any
from dagcue.core.airflow import Unavailable
from dagcue.core.errors import Invalid
from dagcue.core.rules.calendar_schema import stored_calendar
from dagcue.core.rules.schema import calendar_name, parse_rule
from dagcue.core.time.timeline import Timeline
from dagcue.core.time.validation import timeline_errors
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import calendars


@dataclass(frozen=True)
class FormOptions:
    teams: list[str]
    airflows: list[str]
    # By type.
    sources: dict[str, list[str]]
    channels: list[str]


def teams_of(rt: Runtime, actor: Actor) -> list[str]:
    return sorted(filter(actor.sees, rt.catalog.teams))


def options_for(rt: Runtime, actor: Actor, team_name: str) -> FormOptions:
    catalog, teams = rt.catalog, teams_of(rt, actor)
    team = catalog.team(team_name if team_name in teams else "")
    sources: dict[str, list[str]] = {}
    for name, entry in sorted(catalog.sources.items()):
        if matches_any(name, team.sources):
            sources.setdefault(entry.type, []).append(name)
    airflows = sorted(name for name in catalog.airflows if matches_any(name, team.airflow))
    return FormOptions(
        teams,
        airflows,
        sources,
        sorted(name for name in catalog.channels if matches_any(name, team.channels)),
    )


def timeline_of(rt: Runtime, document: dict[str, Any]) -> Timeline | None:
    """Of an unfinished rule, as soon as its schedule and partition will do."""
    timing: dict[str, Any] = {
        key: document[key] for key in ("timezone", "schedule", "partition") if key in document
    }
    with rt.db.read() as tx:
        calendar = calendars.get(tx, calendar_name(document))
    try:
        rule = parse_rule(
            {"name": "r", "launch": {"dag": "d"}, **timing}, stored_calendar(calendar) if calendar else None
        )
    except Invalid:
        return None
    return None if timeline_errors(rule.timeline, tx.now) else rule.timeline


def dags_for(rt: Runtime, actor: Actor, team: str, airflow: str, *, upstream: bool) -> list[str]:
    """Those that it may launch or, with `upstream`, wait on. Empty while Airflow is away."""
    if airflow not in options_for(rt, actor, team).airflows:
        return []
    found = rt.airflows[airflow].client.dags()
    names = () if isinstance(found, Unavailable) else (each.dag for each in found if not each.error)
    uses = (Use("dag", "upstream" if upstream else "dag", name) for name in names)
    return [use.name for use in uses if rt.catalog.grant_error(team, use) is None]
