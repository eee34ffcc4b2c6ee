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


def team_notify(rt: Runtime, tx: Transaction, teams: set[str]) -> dict[str, tuple[Notify, ...]]:
    """Returns each team's `notify` entries, from this process's dagcue.toml and from any newer one.

    A newer file is noticed at the next heartbeat, or at once if a team is missing from this process's own.
    """
    if not teams <= rt.catalog.teams.keys():
        rt.presence.read_newer_notify(tx)
    return {team: (*rt.catalog.team(team).notify, *rt.presence.newer_notify.get(team, ())) for team in teams}
