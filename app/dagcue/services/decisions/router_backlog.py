"""Says what this process may take from the router's backlog, and how far behind the router is.

It is here, below the router, because a check needs it too.
"""

from collections.abc import Collection
from datetime import datetime
from fnmatch import fnmatchcase

from dagcue.core.access import Catalog, Use, matches_any
from dagcue.core.rules.matching import event_globs
from dagcue.core.rules.stored import StoredRule
from dagcue.store import backlog
from dagcue.store.backlog import Chunk, Origin, PendingEvents, Queue
from dagcue.store.database import Transaction


def is_granted(catalog: Catalog, team: str, origin: Origin) -> bool:
    """Says whether this process's dagcue.toml lets the team's rules have input from there."""
    if team not in catalog.teams:
        return False
    if origin.kind == "event":
        return matches_any(origin.topic, catalog.team(team).events)
    if origin.kind == "rule":
        return catalog.may_wait_on(team, origin.topic, origin.owner or "")
    airflow, dag, _ = origin.topic.split("/")
    uses = Use("airflow", "airflow", airflow), Use("dag", "upstream", dag)
    return not any(catalog.grant_error(team, use) for use in uses)


def queue_for(catalog: Catalog, chunk: Chunk) -> Queue:
    """Picks a chunk's queue. One that is not granted is held apart, so that it is in nobody's way."""
    return Queue(chunk.team, None if is_granted(catalog, chunk.team, chunk.origin) else chunk.origin)


def granted_queues(tx: Transaction, catalog: Catalog) -> dict[Queue, datetime]:
    """Returns the queues that this process may work on, each with the due time of its first chunk."""
    return {
        queue: due_at
        for queue, due_at in backlog.queues(tx).items()
        if (is_granted(catalog, queue.team, queue.held) if queue.held else queue.team in catalog.teams)
    }


class RouterLag:
    """The acknowledged events that have not reached some teams' rules yet."""

    def __init__(self, tx: Transaction, catalog: Catalog, teams: Collection[str]) -> None:
        # An event moves from the unrouted ones to the backlog, so reading them in this order misses none.
        self._unrouted, has_backlog = backlog.unrouted_types(tx)
        queues = (
            [queue for queue in granted_queues(tx, catalog) if queue.team in teams] if has_backlog else []
        )
        self._pending = backlog.pending_events(tx, queues)

    def concerning(self, stored: StoredRule) -> list[PendingEvents]:
        """Returns the waiting events that could concern the rule."""
        unrouted = [PendingEvents(stored.team, kind, None, at, at) for kind, at in self._unrouted.items()]
        own = [
            each
            for each in self._pending
            if each.team == stored.team and each.only_rule in (None, stored.name)
        ]
        globs = event_globs(stored.rule)
        return [each for each in unrouted + own if any(fnmatchcase(each.type, glob) for glob in globs)]
