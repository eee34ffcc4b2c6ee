"""Says when a queue should be read slowly, so that a backlog waits in the broker and not in the database."""

from datetime import timedelta

from dagcue.core.access import matches_some_under
from dagcue.core.rules.matching import event_globs
from dagcue.core.rules.stored import StoredRule
from dagcue.services.decisions.router_backlog import granted_queues
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import backlog, rules, subscriptions, today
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
    return bool(behind) and not _any_waits(tx, queue, tuple(rt.catalog.teams.keys() - behind))


def _any_waits(tx: Transaction, queue: str, teams: tuple[str, ...]) -> bool:
    """Says whether a rule of those teams names the queue's events, or has a glob that can match them."""
    if today.any_waits_on_hook(tx, queue, teams):
        return True
    # A glob with a wildcard before its first dot has the empty topic.
    wide = rules.named(tx, subscriptions.rules_on(tx, "", teams))
    return any(_can_match(stored, queue) for stored in wide.values())


def _can_match(stored: StoredRule, queue: str) -> bool:
    try:
        return matches_some_under(queue, event_globs(stored.rule))
    except Exception:
        # A rule that cannot be read waits on nothing, and must not stop the queue.
        return False
