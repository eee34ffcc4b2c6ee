"""The one owner of a decision's state: every write of a decision goes through a function here.

`open_all` and `save` are the only ones that can change a state. They check it against `core.states`, and
carry out what follows from it in the same transaction, so that a crash cannot separate the two: they wake
the decisions queued behind it, signal the rules that wait on it, and store its alerts. The other functions
change due times, revisions or the team, or remove details for retention.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import structlog

from dagcue.core.alerts.causes import Change
from dagcue.core.conditions.attempts import outcome_id
from dagcue.core.decisions.admission import FALLBACK_RECHECK
from dagcue.core.decisions.barriers import Queue, queue_wakeups, team_barrier
from dagcue.core.decisions.decision import Decision
from dagcue.core.forecasts.risk import SOONEST
from dagcue.core.states import State, check_transition
from dagcue.services.alerts.on_change import Preloaded, alert_on_changes
from dagcue.services.runtime.batches import try_alone
from dagcue.services.runtime.metrics import observe_changes
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decision_writes, forecast_queue, signals
from dagcue.store.database import Transaction
from dagcue.store.leases import Claim
from dagcue.store.signals import Signal
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# The loop that takes a decision when it comes due. An ended one can only be due for its next attempt.
_WORK = {State.WAITING: Work.CHECK, State.READY: Work.LAUNCH}
_MOST_READ_AHEAD = 4
_MOST_WOKEN = 2000


def open_all(
    rt: Runtime, tx: Transaction, new: Sequence[Decision], preloaded: Preloaded | None = None
) -> list[Decision]:
    """Stores new decisions, and returns them with their ids. The caller holds the lock of each one's rule."""
    for each in new:
        check_transition(None, each.state, each.reason)
    stored = decision_writes.insert(tx, new)
    # A decision that ends within this time needs no forecast.
    forecast_queue.bring_forward(tx, {each.rule for each in new}, tx.now + SOONEST)
    _follow_up(rt, tx, [(None, decision) for decision in stored], preloaded)
    return stored


def save(
    rt: Runtime,
    tx: Transaction,
    changes: Iterable[tuple[Decision, Decision]],
    preloaded: Preloaded | None = None,
) -> list[Decision]:
    """Stores changes, given as pairs of before and after, and returns each decision with its new revision.

    The caller has locked their rows.
    """
    pairs = [(before, after.but(revision=before.revision + 1)) for before, after in changes]
    for before, after in pairs:
        check_transition(before.state, after.state, after.reason)
    _read_dags_ahead(rt, pairs, tx.now)
    decision_writes.update(tx, pairs)
    _follow_up(rt, tx, pairs, preloaded)
    return [after for _, after in pairs]


def save_one(rt: Runtime, tx: Transaction, before: Decision, after: Decision) -> Decision:
    return save(rt, tx, [(before, after)])[0]


def set_aside(rt: Runtime, tx: Transaction, before: Decision, after: Decision) -> None:
    """Stores a decision that is postponed, with the reason, because work on it raised an exception.

    The exception may have come from what follows a change, such as an alert. If it does so again, the
    decision is stored without that.
    """
    assert before.state is after.state
    if not try_alone(tx, "set_aside", partial(save_one, rt, tx, before, after)):
        decision_writes.update(tx, [(before, after.but(revision=before.revision + 1))])
        _advance_queues(tx, [(before, after)])


def wait_for_router(tx: Transaction, ids: Collection[int], until: datetime) -> None:
    """Puts off the checks of locked decisions until that time, because earlier events are unrouted."""
    decision_writes.put_off_checks(tx, ids, until)
    tx.wake(Work.CHECK, until)


def stop_waiting_for_router(tx: Transaction, team: str, until: datetime) -> None:
    """Wakes a team's checks that were put off to `until` at the latest.

    If there are very many, the rest keep their times, so that the transaction stays short.
    """
    decision_writes.wake_put_off_checks(tx, team, until, _MOST_WOKEN)
    tx.wake(Work.CHECK)


def check_now(tx: Transaction, ids: Collection[int]) -> None:
    """Has waiting decisions checked again, because new input has come. The caller has locked them.

    A check that is under way has not seen that input, so it will find its revision stale and be dropped.
    """
    if ids:
        decision_writes.check_now(tx, ids)
        tx.wake(Work.CHECK)


def reconsider(tx: Transaction, ids: Collection[int]) -> None:
    """Has those decisions checked or admitted again, because their rule has changed.

    It locks them, and ignores any that has been sent or has ended. As with `check_now`, any check of them
    that is under way is dropped.
    """
    if ids:
        decision_writes.reconsider(tx, ids)
        tx.wake(Work.CHECK)
        tx.wake(Work.LAUNCH)


def give_to_team(tx: Transaction, ids: Collection[int], team: str) -> None:
    """Locks those decisions and gives them to their rule's new team. The caller moves the rule's alerts.

    Each team has its own queue at a barrier, so the queues that they leave and join each get a new head.
    """
    left = decision_writes.give_to_team(tx, ids, team) if ids else set()
    wake_queues(tx, {(barrier, owner) for barrier, old_team in left if barrier for owner in (old_team, team)})
    # Their unfinished runs no longer count against the old team's limit.
    open_barriers(tx, {team_barrier(old_team) for _, old_team in left})


def wake_queues(tx: Transaction, queues: Collection[Queue]) -> None:
    """Makes the first decision of each of those queues due, whether or not it had a due time."""
    for barrier, team in queues:
        decision_writes.wake_next(tx, barrier, team, 1)
        tx.wake(Work.LAUNCH)


def open_barriers(tx: Transaction, barriers: Collection[str]) -> None:
    """Wakes the first decision of each team's queue at those barriers, because there may be room now."""
    if barriers and decision_writes.wake_first(tx, barriers):
        tx.wake(Work.LAUNCH)


def extend_leases(tx: Transaction, claims: Collection[Claim], until: datetime) -> set[Claim]:
    """Extends this worker's leases on decisions, and returns those that it still holds."""
    return decision_writes.LEASES.extend(tx, claims, until)


def prune(tx: Transaction, changes: Sequence[tuple[Decision, Decision]]) -> None:
    """Stores ended decisions with their details removed by retention. Nothing follows from that."""
    assert all(before.ended and before.state is after.state for before, after in changes)
    decision_writes.update(
        tx, [(before, after.but(revision=before.revision + 1)) for before, after in changes]
    )


def _follow_up(rt: Runtime, tx: Transaction, changes: Sequence[Change], preloaded: Preloaded | None) -> None:
    """Does all that must follow from those changes, within their transaction or just after its commit."""
    for _, after in changes:
        if after.due_at:
            tx.wake(_WORK.get(after.state, Work.OPEN), after.due_at)
    _advance_queues(tx, changes)
    alert_on_changes(rt, tx, changes, preloaded)
    tx.after_commit.append(partial(observe_changes, rt, changes))
    moved = [after for before, after in changes if _has_moved(before, after)]
    ended = [each for each in moved if each.ended]
    ended += [after for before, after in changes if _has_lost_its_retry(before, after)]
    signals.add(tx, [_end_signal(each, tx.now) for each in ended])
    forecast_queue.wake_downstream(tx, {each.rule for each in ended if each.state is not State.SUCCEEDED})
    # The open loop routes signals, and opens a backfill's next partitions.
    if ended or any(after.backfill_id for _, after in changes):
        tx.wake(Work.OPEN)
    if moved:
        tx.after_commit.append(partial(_log, moved))


def _has_moved(before: Decision | None, after: Decision) -> bool:
    """Says whether the state or the reason is new, or a cleared run has ended a second time."""
    if before is None:
        return True
    return (before.state, before.reason, before.ended_at) != (after.state, after.reason, after.ended_at)


def _has_lost_its_retry(before: Decision | None, after: Decision) -> bool:
    """Says whether a failure has become final, because the attempt that was to follow it is called off."""
    if before is None or not before.next_attempt_by or _has_moved(before, after):
        return False
    return after.state is State.FAILED and after.latest and not after.next_attempt_by


def _advance_queues(tx: Transaction, changes: Sequence[Change]) -> None:
    """Wakes the decisions behind those that have left a queue, or have given up a slot."""
    wakeups = queue_wakeups(changes)
    for (barrier, team), count in wakeups.departures.items():
        # Two are woken for each that leaves, so that a long queue drains faster with every round.
        decision_writes.wake_next(tx, barrier, team, 2 * count)
        tx.wake(Work.LAUNCH)
    for barrier, team in wakeups.left_waiting:
        decision_writes.wake_next(tx, barrier, team, 1, tx.now + FALLBACK_RECHECK)
    open_barriers(tx, wakeups.opened)


def _read_dags_ahead(rt: Runtime, changes: Sequence[Change], now: datetime) -> None:
    """Starts reading the DAGs of decisions that have become ready, which is done while they are committed.

    A large batch is left to admission, since most of its answers would expire before they were needed.
    """
    ready = [
        after
        for before, after in changes
        if before and before.state is State.WAITING and after.state is State.READY
    ]
    if len(ready) > _MOST_READ_AHEAD:
        return
    for each in ready:
        airflow, fact = rt.airflows.get(each.planned_run.airflow), ("dag", each.planned_run.dag)
        if airflow and airflow.fresh(fact, now) is None and not airflow.breaker.outage(now):
            airflow.start_fetch(fact, each.team)


def _end_signal(decision: Decision, now: datetime) -> Signal:
    """Builds the signal that tells downstream rules that a decision has ended.

    It is sent whether or not any rule waits on this one, because a look-up would race with such a rule
    being saved.
    """
    outcome = outcome_id(decision.id, decision.ended_at) if decision.latest else None
    facts: dict[str, Any] = {"partition": decision.partition.key, "success": None}
    if decision.state is State.SUCCEEDED:
        facts["success"] = outcome
    elif not decision.next_attempt_by:
        facts |= {"state": decision.state, "outcome": outcome}
    if decision.member:
        facts["member"] = decision.member.keys
    return Signal("rule", decision.rule, now, facts)


def _log(moved: Sequence[Decision]) -> None:
    for each in moved:
        log.info(
            "decision",
            id=each.id,
            rule=each.rule,
            partition=each.partition.key,
            **({"member": each.member.id} if each.member else {}),
            attempt=each.attempt,
            state=str(each.state),
            reason=str(each.reason),
        )


def correct_times(tx: Transaction, changes: Sequence[tuple[Decision, Decision]]) -> None:
    """Stores locked decisions whose times were corrected because the clock has jumped. Leases stay valid."""
    assert all(before.state is after.state for before, after in changes)
    decision_writes.update(tx, changes)


def lease_checks(tx: Transaction, waiting: Sequence[Decision], until: datetime) -> list[Decision]:
    """Leases locked, waiting decisions while their sources are read, and returns them as now stored.

    Nothing follows from a lease, so this does much less work than `save`.
    """
    decision_writes.lease_checks(tx, [each.id for each in waiting], until)
    return [each.leased_until(until).but(revision=each.revision + 1) for each in waiting]
