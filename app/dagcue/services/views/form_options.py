"""Supplies the choices that the rule form offers to a team."""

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
    """The actor's teams, and the Airflows, sources and channels that the chosen team is granted."""

    teams: list[str]
    airflows: list[str]
    # The names of sources, by their type.
    sources: dict[str, list[str]]
    channels: list[str]


def teams_of(rt: Runtime, actor: Actor) -> list[str]:
    """Returns the names of the teams that the actor may see."""
    return sorted(filter(actor.sees, rt.catalog.teams))


def options_for(rt: Runtime, actor: Actor, team_name: str) -> FormOptions:
    """Returns the choices for a rule of that team. A team that the actor cannot see gets no grants."""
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
    """Returns the timeline of an unfinished rule, or None if its schedule or partition is not valid yet."""
    timing: dict[str, Any] = {
        key: document[key] for key in ("timezone", "schedule", "partition") if key in document
    }
    # The name fixes the value of each H in a cron.
    name = document.get("name") or "r"
    with rt.db.read() as tx:
        calendar = calendars.get(tx, calendar_name(document))
    try:
        rule = parse_rule({"name": name, **timing}, stored_calendar(calendar) if calendar else None)
    except Invalid:
        return None
    return None if timeline_errors(rule.timeline, tx.now) else rule.timeline


def dags_for(rt: Runtime, actor: Actor, team: str, airflow: str, *, upstream: bool) -> list[str]:
    """Returns the DAGs that the team may launch or, with `upstream`, wait on.

    The list is empty while Airflow is unavailable.
    """
    if airflow not in options_for(rt, actor, team).airflows:
        return []
    found = rt.airflows[airflow].client.dags()
    names = () if isinstance(found, Unavailable) else (each.dag for each in found if not each.error)
    uses = (Use("dag", "upstream" if upstream else "dag", name) for name in names)
    return [use.name for use in uses if rt.catalog.grant_error(team, use) is None]
