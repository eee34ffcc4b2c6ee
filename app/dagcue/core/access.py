"""Access control: what the operator grants to each team, and what each role may do."""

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
    """Returns whether the name matches any of the globs.

    `*` and `?` are the only wildcards, as in the database's queries. A bracket matches itself.
    """
    return any(fnmatchcase(name, glob.replace("[", "[[]")) for glob in globs)


def matches_some_under(name: str, globs: Iterable[str]) -> bool:
    """Returns whether any of the globs matches some event type that starts with the name and a dot."""
    return any(_can_start_with(glob, f"{name}.") for glob in globs)


def _can_start_with(glob: str, prefix: str) -> bool:
    """Says whether the glob matches some text with that prefix. A `*` can take up the prefix's rest."""
    head, star, _ = glob.partition("*")
    agrees = all(wanted in ("?", given) for wanted, given in zip(head, prefix, strict=False))
    return agrees and (bool(star) or len(head) >= len(prefix))


def matches_all_under(name: str, globs: Iterable[str]) -> bool:
    """Returns whether one of the globs matches every event type that starts with the name and a dot."""
    return matches_any(f"{name}.", (glob for glob in globs if glob.endswith("*")))


@dataclass(frozen=True)
class Team:
    """A team and its grants. Each grant is a tuple of globs."""

    name: str
    dags: tuple[str, ...] = ()
    upstreams: tuple[str, ...] = ()
    airflow: tuple[str, ...] = (DEFAULT,)
    sources: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    max_running: int | None = None
    notify: tuple[Notify, ...] = ()


# The only team, when dagcue.toml defines none.
EVERYTHING = Team(DEFAULT, ("*",), ("*",), ("*",), ("*",), ("*",), ("*",))


@dataclass(frozen=True)
class Use:
    """A rule's reference to something outside it, such as a DAG or a source, and the field that makes it."""

    field: str
    kind: Literal["airflow", "dag", "upstream", "rule", "event", "channel", "source"]
    name: str
    # For a source, the types that it may have.
    source_types: tuple[str, ...] = ()


@dataclass(frozen=True)
class SourceEntry:
    """What validating a rule needs to know about a source."""

    type: str
    min_every: timedelta


@dataclass(frozen=True)
class Catalog:
    """The names defined in dagcue.toml, without their addresses or secrets."""

    teams: Mapping[str, Team]
    airflows: frozenset[str] = frozenset()
    sources: Mapping[str, SourceEntry] = field(default_factory=dict)
    channels: frozenset[str] = frozenset()

    def team(self, name: str) -> Team:
        """Returns the team. One that was removed from dagcue.toml keeps its rules but is granted nothing."""
        return self.teams.get(name) or Team(name, airflow=())

    def grant_error(self, team_name: str, use: Use) -> str | None:
        """Returns why the team may not make this use, or None if it may.

        An upstream rule always passes here, because it is checked by `may_wait_on`.
        """
        team = self.team(team_name)
        match use.kind:
            case "dag":
                return _glob_grant_error(team, "launch the DAG", use.name, "dags", team.dags)
            case "upstream":
                return _glob_grant_error(
                    team, "wait on the DAG", use.name, "upstreams", team.dags + team.upstreams
                )
            case "event":
                return _glob_grant_error(team, "wait on the event", use.name, "events", team.events)
            case "airflow":
                return _named_grant_error(team, "Airflow", use.name, self.airflows, team.airflow)
            case "channel":
                return _named_grant_error(team, "channel", use.name, self.channels, team.channels)
            case "rule":
                return None
            case "source":
                return self._source_error(team, use)

    def _source_error(self, team: Team, use: Use) -> str | None:
        if error := _named_grant_error(team, "source", use.name, self.sources, team.sources):
            return error
        actual = self.sources[use.name].type
        if actual not in use.source_types:
            return f"'{use.name}' is of type {actual}; this needs {' or '.join(use.source_types)}."
        return None

    def granted(self, actor: "Actor", kind: Grant) -> list[str]:
        """Returns the globs of that kind that any of the actor's teams is granted. An admin gets `*`."""
        if actor.is_admin:
            return ["*"]
        return [glob for team in actor.teams for glob in getattr(self.team(team), kind)]

    def may_wait_on(self, team: str, upstream: str, upstream_team: str) -> bool:
        """Returns whether a team's rules may wait on the rule `upstream`, which `upstream_team` owns."""
        return team == upstream_team or matches_any(upstream, self.team(team).upstreams)


def _glob_grant_error(team: Team, action: str, name: str, setting: str, globs: tuple[str, ...]) -> str | None:
    """Checks a name that dagcue.toml does not define, such as a DAG's, against the team's globs."""
    if matches_any(name, globs):
        return None
    return (
        f"Team {team.name} may not {action} {quoted(name)}. It has: {', '.join(globs) or 'none'}. "
        f"An operator can add to teams.{team.name}.{setting}."
    )


def _named_grant_error(
    team: Team, noun: str, name: str, known: Iterable[str], globs: tuple[str, ...]
) -> str | None:
    """Checks that dagcue.toml defines the name, and that the team's globs match it."""
    # The message is the same whether the name is unknown or not granted, so that a team cannot learn what
    # other teams have.
    if name in known and matches_any(name, globs):
        return None
    granted = [each for each in known if matches_any(each, globs)]
    advice = suggest(name, granted) if granted else "An operator can add one in dagcue.toml."
    return f"Team {team.name} has no {noun} named {quoted(name)}. {advice}"


class Role(StrEnum):
    """The roles in rising order. Each may do all that the ones before it may."""

    SENDER = "sender"
    VIEWER = "viewer"
    ANALYST = "analyst"
    EDITOR = "editor"
    ADMIN = "admin"


_RANK = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Actor:
    """The token or the signed-in person that is making a request."""

    name: str
    role: Role
    teams: tuple[str, ...] = ()
    events: tuple[str, ...] = ()

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def scope(self) -> tuple[str, ...] | None:
        """The teams whose data the actor may see, or None for all teams."""
        return None if self.is_admin else self.teams

    def can(self, role: Role) -> bool:
        """Returns whether the actor has that role or a higher one."""
        return _RANK[self.role] >= _RANK[role]

    def require(self, role: Role) -> None:
        if not self.can(role):
            raise Forbidden(f"This needs the {role} role; '{self.name}' has the {self.role} role.")

    def sees(self, team: str) -> bool:
        return self.is_admin or team in self.teams

    def may_send(self, event_type: str) -> bool:
        return self.is_admin or matches_any(event_type, self.events)


# Stands in the audit log for what happens by itself, such as the end of a pause.
DAGCUE = Actor("(dagcue)", Role.ADMIN)
