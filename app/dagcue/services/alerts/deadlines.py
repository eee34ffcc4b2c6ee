"""Moves the timers of deadlines: on a change to a decision, on an edit, and when their time comes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache, partial

from more_itertools import chunked

from dagcue.core.alerts.alert import AlertDraft, IncidentEnd
from dagcue.core.alerts.deadline_messages import Miss, deadline_incident, miss_alerts
from dagcue.core.alerts.deadline_timers import AVERAGE_OF, TimedPartition, update_timer
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.run_outcome import FOLLOW_FOR
from dagcue.core.rules.deadline import Origin, Timer, TimerState
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.services.alerts.create import Rules, end_incidents, raise_alerts
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, deadlines, decisions, rules
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

BATCH = 500
# Runs read no later than this before a deadline may have ended in time unseen, as when dagcue was down.
_STALE = timedelta(seconds=10)
_TO_CATCH_UP = timedelta(seconds=15)
_SETTLED = (TimerState.MET, TimerState.LATE, TimerState.EXCUSED)


def timed_partition(stored: StoredRule, decision: Decision) -> TimedPartition:
    return TimedPartition(stored.rule, stored.created_at, decision.partition, decision)


def update_timers(
    tx: Transaction, subjects: Sequence[TimedPartition], stored: Rules
) -> tuple[list[AlertDraft], list[IncidentEnd]]:
    """Brings their timers up to date. Returns the misses to tell, and the incidents that are over."""
    subjects = [each for each in subjects if not stored[each.rule.name].deleted_at]
    if not subjects:
        return [], []
    found = deadlines.timers(tx, {(each.rule.name, each.partition.key) for each in subjects})
    timers = {(each.rule, each.partition, each.name): each for each in found}
    history = cache(partial(deadlines.runtimes, tx, count=AVERAGE_OF))
    changed, misses, endings = {}, [], []
    for subject in subjects:
        name, decision = subject.rule.name, subject.decision
        for deadline in subject.rule.deadlines:
            old = timers.get(key := (name, subject.partition.key, deadline.name))
            averages = (
                deadline.origin is Origin.AVERAGE_RUNTIME
                and decision
                and decision.state is not State.SUCCEEDED
            )
            new = update_timer(deadline, old, subject, history(name) if averages else (), tx.now)
            if new == old:
                continue
            timers[key] = changed[key] = new
            was = old.state if old else None
            if new.state in (TimerState.MISSED, TimerState.LATE) and was is not TimerState.MISSED:
                misses.append(Miss(deadline, new, subject, stored[name].paused_at))
            if new.state in _SETTLED and old and decision:
                endings.append(
                    IncidentEnd(
                        decision, deadline_incident(deadline.name), new.state is not TimerState.EXCUSED
                    )
                )
    deadlines.put(tx, changed.values())
    for due_at in filter(None, (each.due_at for each in changed.values())):
        tx.wake(Work.ALERT, due_at)
    return list(miss_alerts(misses)), endings


def settle_deadlines(rt: Runtime, tx: Transaction, subjects: Sequence[TimedPartition], stored: Rules) -> None:
    misses, endings = update_timers(tx, subjects, stored)
    raise_alerts(rt, tx, misses, stored)
    end_incidents(rt, tx, endings)


def fire_deadlines(rt: Runtime) -> bool:
    with rt.db.write() as tx:
        claimed = deadlines.claim_due(tx, BATCH)
        due = {(each.rule, each.partition.key): each for each in claimed}
        if not due:
            return False
        stored, read_until = rules.named(tx, (rule for rule, _ in due)), deadlines.read_until(tx)
        timers = [each for each in deadlines.timers(tx, due) if each.due_at and each.due_at <= tx.now]
        # Armed by a writer that read the rule just before the edit which took the deadline away.
        orphans = [each for each in timers if each.name not in _names(stored[each.rule])]
        deadlines.remove(tx, orphans)
        timers = [each for each in timers if each not in orphans]
        put_off = [
            replace(timer, due_at=tx.now + pause)
            for timer in timers
            if (pause := _time_to_read(rt, timer, due[timer.rule, timer.partition], read_until))
        ]
        deadlines.put(tx, put_off)
        for timer in put_off:
            due.pop((timer.rule, timer.partition), None)
        settle_deadlines(rt, tx, [timed_partition(stored[each.rule], each) for each in due.values()], stored)
    return len(claimed) == BATCH


def _names(stored: StoredRule) -> set[str]:
    return set() if stored.deleted_at else {each.name for each in stored.rule.deadlines}


def _time_to_read(
    rt: Runtime, timer: Timer, decision: Decision, read_until: dict[str, datetime]
) -> timedelta | None:
    """Given once. If Airflow still cannot be read by then, the deadline fires on what is known."""
    airflow = rt.settings.airflow.get(decision.planned_run.airflow) if decision.slot else None
    if airflow is None or timer.at is None or timer.due_at != timer.at:
        return None
    return airflow.poll + _TO_CATCH_UP if read_until[airflow.name] < timer.at - _STALE else None


def retime_after_edit(rt: Runtime, tx: Transaction, old: StoredRule, stored: StoredRule) -> None:
    """The caller holds the rule's lock. A deleted rule keeps no deadline."""
    kept = () if stored.deleted_at else stored.rule.deadlines
    was = () if old.deleted_at else old.rule.deadlines
    if was == kept and not (kept and old.rule.timeline != stored.rule.timeline):
        return
    # Locked first, as everywhere: decisions, then their timers.
    ids = deadlines.affected(tx, stored.name, tx.now - FOLLOW_FOR)
    for batch in chunked(ids, BATCH):
        affected = decisions.by_id(tx, batch, lock=True).values()
        if kept:
            settle_deadlines(
                rt, tx, [timed_partition(stored, each) for each in affected], {stored.name: stored}
            )
    if gone := _names(old) - _names(stored):
        deadlines.keep_only(tx, stored.name, _names(stored))
        alerts.forget_incidents(tx, stored.name, list(map(deadline_incident, gone)))
