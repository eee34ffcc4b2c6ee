"""Picks the waiting decisions that are checked next.

A check waits for the events that were acknowledged before it came due, if its rule listens for their type.
That way an event that came first always counts, even for a guard, and even after a restart with a backlog.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from more_itertools import interleave_longest

from dagcue.core.decisions.decision import Decision
from dagcue.services.decisions.router_backlog import RouterLag
from dagcue.services.decisions.transitions import stop_waiting_for_router, wait_for_router
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, due_checks, rules
from dagcue.store.database import Transaction
from dagcue.store.due_checks import DueCheck
from dagcue.store.wakeups import Work

# A check that waits for the router stays due, and is tried again after each of the router's rounds. A team's
# crowd of them is put off after this long, so that they neither slow the router nor hide those behind them.
_GRACE = timedelta(milliseconds=250)
_CROWD = 20
_DELAY_STEP = timedelta(seconds=1)
_LONGEST_DELAY = timedelta(seconds=30)


def claim_checks(rt: Runtime, tx: Transaction, limit: int) -> list[Decision]:
    """Locks and returns about `limit` waiting decisions that can be checked now, in the order to do it.

    If more are due than that, each team gets an equal share, and a team that is not behind comes first.
    """
    due = due_checks.claim(tx, limit)
    is_full, crowd = len(due) == limit, _CROWD
    if is_full:
        due, share = _share_between_teams(tx, due, limit)
        # Held checks are claimed again each time, so they must leave room for the rest of their team's.
        crowd = min(share // 2, _CROWD)
        tx.wake(Work.CHECK, tx.now + _GRACE)
    held = _waiting_for_router(rt, tx, due)
    put_off = _put_off(tx, held, crowd)
    free = [each.id for each in due if each not in held]
    if is_full and (free or put_off):
        tx.wake(Work.CHECK)
    found = decisions.by_id(tx, free)
    return [found[each] for each in free]


def router_caught_up(tx: Transaction, team: str) -> None:
    """Wakes a team's checks that were put off, because the router has caught up with that team."""
    stop_waiting_for_router(tx, team, tx.now + _LONGEST_DELAY)


def _share_between_teams(tx: Transaction, oldest: list[DueCheck], limit: int) -> tuple[list[DueCheck], int]:
    """Returns the checks to take, and how many of them one team may have."""
    teams = due_checks.teams(tx)
    if len(teams) <= 1:
        return oldest, limit
    share = max(limit // len(teams), 1)
    return list(interleave_longest(*(due_checks.claim(tx, share, team) for team in teams))), share


def _waiting_for_router(rt: Runtime, tx: Transaction, due: Sequence[DueCheck]) -> dict[DueCheck, datetime]:
    """Returns the checks that an earlier, unrouted event could concern, with when the router may take it."""
    if not any(each.router_has_work for each in due):
        return {}
    lag = RouterLag(tx, rt.catalog, {each.team for each in due})
    pending = {}
    for name, stored in rules.named(tx, (each.rule for each in due)).items():
        # If the rule cannot be read, its check will find that too, and say so.
        with suppress(Exception):
            pending[name] = lag.concerning(stored)
    held = {}
    for check in due:
        if earlier := [each.due_at for each in pending.get(check.rule, ()) if each.since <= check.since]:
            held[check] = max(earlier)
    return held


def _put_off(tx: Transaction, held: dict[DueCheck, datetime], crowd: int) -> bool:
    """Puts off the held checks that should not stay due, and returns whether there were any.

    If its team has a `crowd` of them, a check is put off for as long again as it has waited. The router wakes
    it sooner if it catches up.
    """
    held_of_team = Counter(each.team for each in held)
    by_time = defaultdict(list)
    for check, routed_from in held.items():
        waited, until = tx.now - check.since, routed_from
        if held_of_team[check.team] >= crowd and waited >= _GRACE:
            # The delay is rounded up, so that many checks share a statement.
            delay = (waited // _DELAY_STEP + 1) * _DELAY_STEP
            until = max(until, tx.now + min(delay, _LONGEST_DELAY))
        if until > tx.now:
            by_time[until].append(check.id)
    for until, ids in by_time.items():
        wait_for_router(tx, ids, until)
    return bool(by_time)
