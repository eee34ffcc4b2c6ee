"""Keeps a replica from acting on what its dagcue.toml lacks, while other replicas have a different file."""

from dagcue.core.notify import Notify
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Transaction


def may_refuse(rt: Runtime, tx: Transaction) -> bool:
    """Says whether this process may end or drop work for a name or a grant that its dagcue.toml lacks.

    It may not while a process with a different file is running, or is newer and may come back. It must then
    leave that work for another replica. This costs a statement, so ask only when about to refuse.
    """
    return not rt.presence.rivals(tx)


def learn_of_teams(rt: Runtime, tx: Transaction, teams: set[str]) -> None:
    """Reads the newer files' `notify` now, if one of those teams is missing from this process's own file.

    Otherwise it is read at the next heartbeat, so that raising an alert costs no extra statement.
    """
    if not teams <= rt.catalog.teams.keys():
        rt.presence.read_newer_notify(tx)


def team_notify(rt: Runtime, team: str) -> tuple[Notify, ...]:
    """Returns a team's `notify` entries, from this process's dagcue.toml and from any newer one."""
    return (*rt.catalog.team(team).notify, *rt.presence.newer_notify.get(team, ()))
