"""Picks the waiting decisions that are checked next.

A check waits for the events that were acknowledged before it came due, if its rule listens for their type.
That way an event that came first always counts, even for a guard, and even after a restart with a backlog.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from more_itertools import interleave_longest

from dagcue.core.decisions.decision import Decision
from dagcue.services.decisions.router_backlog import RouterLag
from dagcue.services.decisions.transitions import wait_for_router
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, rules
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

# A check that waits for the router stays due, and is tried again after each of the router's rounds. If such
# checks fill a batch for longer than this, they are put off so that they do not hide the ones behind them.
_GRACE = timedelta(milliseconds=250)
_LONGEST_DELAY = timedelta(seconds=5)


def claim_checks(rt: Runtime, tx: Transaction, limit: int) -> list[Decision]:
    """Locks and returns about `limit` waiting decisions that can be checked now, in the order to do it.

    If more are due than that, each team gets an equal share, and a team that is not behind comes first.
    """
    due = decisions.claim_waiting(tx, limit)
    is_full = len(due) == limit
    if is_full:
        due = _share_between_teams(tx, due, limit)
        tx.wake(Work.CHECK, tx.now + _GRACE)
    held = _waiting_for_router(rt, tx, due)
    waits = [(each, _next_try(each, held[each.id], tx.now, is_full)) for each in due if each.id in held]
    put_off = [(each, until) for each, until in waits if until > tx.now]
    wait_for_router(tx, put_off)
    if is_full and (put_off or len(held) < len(due)):
        tx.wake(Work.CHECK)
    return [each for each in due if each.id not in held]


def _share_between_teams(tx: Transaction, oldest: list[Decision], limit: int) -> list[Decision]:
    teams = decisions.teams_with_checks_due(tx)
    if len(teams) <= 1:
        return oldest
    share = max(limit // len(teams), 1)
    return list(interleave_longest(*(decisions.claim_waiting(tx, share, team) for team in teams)))


def _waiting_for_router(rt: Runtime, tx: Transaction, due: Sequence[Decision]) -> dict[int, datetime]:
    """Returns the decisions that an earlier, unrouted event could concern, by id.

    Each has the time at which the router may take that event.
    """
    if not due or not (lag := RouterLag(tx, rt.catalog, {each.team for each in due})).exists:
        return {}
    pending = {}
    for name, stored in rules.named(tx, (each.rule for each in due)).items():
        # If the rule cannot be read, its check will find that too, and say so.
        with suppress(Exception):
            pending[name] = lag.concerning(stored)
    held = {}
    for decision in due:
        came_due = _came_due(decision, tx.now)
        if earlier := [each.due_at for each in pending.get(decision.rule, ()) if each.since <= came_due]:
            held[decision.id] = max(earlier)
    return held


def _came_due(decision: Decision, now: datetime) -> datetime:
    return decision.due_since or decision.due_at or now


def _next_try(decision: Decision, routed_from: datetime, now: datetime, is_crowded: bool) -> datetime:
    """Returns when to try a check again. In a crowd, the longer it has waited, the later that is."""
    waited = now - _came_due(decision, now)
    if is_crowded and waited >= _GRACE:
        return max(routed_from, now + min(waited / 2, _LONGEST_DELAY))
    return routed_from
