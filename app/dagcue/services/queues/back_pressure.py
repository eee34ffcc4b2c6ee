"""Says when a queue should be read slowly, so that a backlog waits in the broker and not in the database."""

from datetime import timedelta

from dagcue.services.decisions.router_backlog import granted_queues
from dagcue.services.events.awaited import is_awaited
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import backlog
from dagcue.store.database import Transaction

# Events are stored faster than they are routed, so any burst builds delay. This lets a short one through.
BEHIND_AFTER = timedelta(seconds=10)


def is_routing_behind(rt: Runtime, tx: Transaction, queue: str) -> bool:
    """Says whether this queue's own events have been waiting too long to be matched to rules.

    A team's backlog counts only if no team that is keeping up waits on the queue, because one team's slow
    rules must not hold up another's.
    """
    prefix, horizon = f"{queue}.", tx.now - BEHIND_AFTER
    unrouted, has_backlog = backlog.unrouted_types(tx)
    if any(kind.startswith(prefix) and since < horizon for kind, since in unrouted.items()):
        return True
    if not has_backlog:
        return False
    pending = backlog.pending_events(tx, list(granted_queues(tx, rt.catalog)))
    behind = {each.team for each in pending if each.type.startswith(prefix) and each.since < horizon}
    return bool(behind) and not is_awaited(tx, rt.catalog, queue, rt.catalog.teams.keys() - behind)
