"""The one way in which decisions are written, and all that follows from a change to one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import structlog

from dagcue.core.conditions.rule import success_id
from dagcue.core.decisions.admission import gates_occupied, order_gate
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import Reason, State
from dagcue.services.alerts.on_change import Preloaded, alert_on_changes
from dagcue.services.runtime.metrics import observe_changes
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, launches, signals
from dagcue.store.database import Transaction
from dagcue.store.signals import Signal
from dagcue.store.wakeups import Work

log = structlog.get_logger()

Change = tuple[Decision | None, Decision]

_TOPICS = {State.WAITING: Work.CHECK, State.READY: Work.LAUNCH}


def open_all(
    rt: Runtime, tx: Transaction, new: Sequence[Decision], known: Preloaded | None = None
) -> list[Decision]:
    """The caller holds the lock of each one's rule."""
    stored = decisions.add(tx, new)
    _consequences(rt, tx, [(None, decision) for decision in stored], known)
    return stored


def save(
    rt: Runtime, tx: Transaction, changes: Iterable[tuple[Decision, Decision]], known: Preloaded | None = None
) -> list[Decision]:
    """Takes pairs of before and after, whose rows the caller has locked. Returns each as stored."""
    pairs = [(before, after.but(revision=before.revision + 1)) for before, after in changes]
    decisions.update(tx, pairs)
    _consequences(rt, tx, pairs, known)
    return [after for _, after in pairs]


def save_one(rt: Runtime, tx: Transaction, before: Decision, after: Decision) -> Decision:
    return save(rt, tx, [(before, after)])[0]


def _consequences(
    rt: Runtime, tx: Transaction, changes: Sequence[Change], known: Preloaded | None = None
) -> None:
    for _, after in changes:
        if after.due_at:
            tx.wake(_TOPICS.get(after.state, Work.OPEN), after.due_at)
    _move_queues(tx, changes)
    alert_on_changes(rt, tx, changes, known)
    tx.afterwards.append(partial(observe_changes, rt, changes))
    moved = [(before, after) for before, after in changes if _standing(before) != _standing(after)]
    if ended := [after for _, after in moved if after.ended]:
        signals.add(tx, [_signal(decision, tx) for decision in ended])
    if ended or any(after.backfill_id for _, after in changes):
        tx.wake(Work.OPEN)
    if moved:
        tx.afterwards.append(partial(_log, [after for _, after in moved]))


def _standing(decision: Decision | None) -> object:
    return decision and (decision.state, decision.reason, decision.ended_at)


def _move_queues(tx: Transaction, changes: Sequence[Change]) -> None:
    freed: set[str] = set()
    left: Counter[tuple[str, str]] = Counter()
    for before, after in changes:
        if before is None:
            continue
        if before.slot != after.slot:
            freed.update(set(gates_occupied(before)).difference(gates_occupied(after)))
        if after.ended and not before.ended:
            freed.add(order_gate(after.rule))
        if before.gate and before.gate not in (after.gate, order_gate(before.rule)):
            left[before.gate, before.team] += 1
    for (gate, team), count in left.items():
        launches.wake_next(tx, gate, team, 2 * count)
    if (freed and launches.wake_first(tx, freed)) or left:
        tx.wake(Work.LAUNCH)


def _signal(decision: Decision, tx: Transaction) -> Signal:
    # Sent whether or not a rule waits on this one: a look would race with that rule being saved.
    succeeded = decision.reason is Reason.RUN_SUCCEEDED and decision.latest
    outcome_id = success_id(decision.id, decision.ended_at) if succeeded else None
    return Signal("rule", decision.rule, tx.now, {"partition": decision.partition.key, "success": outcome_id})


def _log(moved: Sequence[Decision]) -> None:
    for each in moved:
        log.info(
            "decision",
            id=each.id,
            rule=each.rule,
            partition=each.partition.key,
            attempt=each.attempt,
            state=str(each.state),
            reason=str(each.reason),
        )
