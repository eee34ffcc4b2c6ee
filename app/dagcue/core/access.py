"""Who may do what: the operator's grants to teams, and the roles of tokens."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal

from dagcue.core.errors import Forbidden, quoted, suggest
from dagcue.core.notify import Notify

DEFAULT = "default"
# The settings of a team that list what its members may use.
Grant = Literal["airflow", "sources", "channels", "events"]


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """`*` and `?` are the only wildcards, as in the database's queries. A bracket stands for itself."""
    return any(fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


@dataclass(frozen=True)
class Team:
    name: str
    dags: tuple[str, ...] = ()
    upstreams: tuple[str, ...] = ()
    airflow: tuple[str, ...] = (DEFAULT,)
    sources: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    max_running: int | None = None
    notify: tuple[Notify, ...] = ()


EVERYTHING = Team(DEFAULT, ("*",), ("*",), ("*",), ("*",), ("*",), ("*",))


@dataclass(frozen=True)
class Use:
    """Something outside a rule that it names, and the field that names it."""

    field: str
    kind: Literal["airflow", "dag", "upstream", "rule", "event", "channel", "source"]
    name: str
    # For a source, the type that it must have.
    source_type: str | None = None


@dataclass(frozen=True)
class SourceEntry:
    type: str
    min_every: timedelta


@dataclass(frozen=True)
class Catalog:
    """The names in the operator's file, without their addresses or secrets."""

    teams: Mapping[str, Team]
    airflows: frozenset[str] = frozenset()
    sources: Mapping[str, SourceEntry] = field(default_factory=dict)
    channels: frozenset[str] = frozenset()

    def team(self, name: str) -> Team:
        """A team that has left the operator's file keeps its rules and is granted nothing."""
        return self.teams.get(name) or Team(name, airflow=())

    def grant_error(self, team_name: str, use: Use) -> str | None:
        """Why the team may not have this use. An upstream rule is judged by `may_wait_on`."""
        team = self.team(team_name)
        match use.kind:
            case "dag":
                return _ungranted(team, "launch the DAG", use.name, "dags", team.dags)
            case "upstream":
                return _ungranted(team, "wait on the DAG", use.name, "upstreams", team.dags + team.upstreams)
            case "event":
                return _ungranted(team, "wait on the event", use.name, "events", team.events)
            case "airflow":
                return _unlisted(team, "Airflow", use.name, self.airflows, team.airflow)
            case "channel":
                return _unlisted(team, "channel", use.name, self.channels, team.channels)
            case "rule":
                return None
            case "source":
                return self._source_error(team, use)

    def _source_error(self, team: Team, use: Use) -> str | None:
        if error := _unlisted(team, "source", use.name, self.sources, team.sources):
            return error
        actual = self.sources[use.name].type
        if actual != use.source_type:
            return f"'{use.name}' is of type {actual}; this needs {use.source_type}."
        return None

    def granted(self, actor: "Actor", kind: Grant) -> list[str]:
        """Returns the globs of that kind that any of the actor's teams is granted. An admin gets `*`."""
        if actor.is_admin:
            return ["*"]
        return [glob for team in actor.teams for glob in getattr(self.team(team), kind)]

    def may_wait_on(self, team: str, upstream: str, upstream_team: str) -> bool:
        return team == upstream_team or matches_any(upstream, self.team(team).upstreams)


def _ungranted(team: Team, act: str, name: str, setting: str, globs: tuple[str, ...]) -> str | None:
    if matches_any(name, globs):
        return None
    return (
        f"Team {team.name} may not {act} {quoted(name)}. It has: {', '.join(globs) or 'none'}. "
        f"An operator can add to teams.{team.name}.{setting}."
    )


def _unlisted(team: Team, noun: str, name: str, known: Iterable[str], globs: tuple[str, ...]) -> str | None:
    # One message for both causes, so that a team does not learn what others have.
    if name in known and matches_any(name, globs):
        return None
    granted = [each for each in known if matches_any(each, globs)]
    advice = suggest(name, granted) if granted else "An operator can add one in dagcue.toml."
    return f"Team {team.name} has no {noun} named {quoted(name)}. {advice}"


class Role(StrEnum):
    SENDER = "sender"
    VIEWER = "viewer"
    ANALYST = "analyst"
    EDITOR = "editor"
    ADMIN = "admin"


_RANK = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Actor:
    """Whoever is asking."""

    name: str
    role: Role
    teams: tuple[str, ...] = ()
    events: tuple[str, ...] = ()

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def scope(self) -> tuple[str, ...] | None:
        """The teams whose things it sees; None for all."""
        return None if self.is_admin else self.teams

    def can(self, role: Role) -> bool:
        return _RANK[self.role] >= _RANK[role]

    def require(self, role: Role) -> None:
        if not self.can(role):
            raise Forbidden(f"This needs the {role} role; '{self.name}' has the {self.role} role.")

    def sees(self, team: str) -> bool:
        return self.is_admin or team in self.teams

    def may_send(self, event_type: str) -> bool:
        return self.is_admin or matches_any(event_type, self.events)
