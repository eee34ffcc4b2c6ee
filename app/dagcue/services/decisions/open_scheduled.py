"""Opens the decisions that time calls for: schedules' ticks, and the attempts that ended ones owe."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import structlog

from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.opening import Opening
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy
from dagcue.core.time.catch_up import CatchUp, catch_up
from dagcue.core.time.instant import format_instant
from dagcue.services.alerts.on_change import Preloaded
from dagcue.services.decisions.transitions import open_all, save
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, rules
from dagcue.store.wakeups import Work

log = structlog.get_logger()

BATCH = 200
# After an outage each rule may owe hundreds. A batch ends early at this many, to keep its transaction short.
_MAX_OPENED = 2000
_AFTER_A_FAULT = timedelta(minutes=1)


def open_ticks(rt: Runtime) -> bool:
    with rt.db.write(queue=True) as tx:
        due = rules.claim_due(tx, BATCH)
        new: dict[tuple[str, str], Decision] = {}
        next_ticks: dict[str, datetime | None] = {}
        for stored in due:
            try:
                owed = catch_up(stored.rule.timeline, stored.next_tick_at or tx.now, tx.now)
                new |= {(each.rule, each.partition.key): each for each in _decisions(stored, owed, tx.now)}
                next_ticks[stored.name] = owed.next_at
            except Exception:
                log.exception("tick_failed", rule=stored.name)
                next_ticks[stored.name] = tx.now + _AFTER_A_FAULT
            if len(new) >= _MAX_OPENED:
                break
        # Opened by hand, by a backfill, or under an earlier schedule.
        existing = decisions.latest(tx, new)
        fresh = [decision for key, decision in new.items() if key not in existing]
        open_all(rt, tx, fresh, Preloaded({stored.name: stored for stored in due}))
        rules.set_next_ticks(tx, next_ticks)
        for at in filter(None, next_ticks.values()):
            tx.wake(Work.OPEN, at)
    return bool(due)


def _decisions(stored: StoredRule, owed: CatchUp, now: datetime) -> Iterator[Decision]:
    opening, schedule = Opening.of(stored, now), stored.rule.timeline.schedule
    policy = f"and catch_up is {schedule and schedule.catch_up}"
    if older := owed.older:
        count = f"{'' if older.exact else 'At least '}{older.count:,}"
        span = f"from {format_instant(older.first.at)} to {format_instant(older.last.at)}"
        yield opening.missed(
            older.last.partition, f"{count} ticks {span} were missed, {policy}.", older.last.at
        )
    for tick in owed.missed:
        beyond = " within catch_up_window" if schedule and schedule.catch_up == "all" else ""
        why = f"The tick at {format_instant(tick.at)} was missed, {policy}{beyond}."
        yield opening.missed(tick.partition, why, tick.at)
    for tick in owed.open:
        yield opening.first(
            tick.partition, OpenedBy.SCHEDULE, f"Opened by the tick at {format_instant(tick.at)}.", tick.at
        )


def open_next_attempts(rt: Runtime) -> bool:
    with rt.db.read() as tx:
        owing = decisions.with_next_attempt_due(tx, BATCH)
    if not owing:
        return False
    with rt.db.write() as tx:
        stored = rules.named(tx, (rule for _, rule in owing), lock=True)
        changes, new = [], []
        for ended in decisions.by_id(tx, (key for key, _ in owing), lock=True).values():
            if not (ended.ended and ended.next_attempt_by and ended.due_at and ended.due_at <= tx.now):
                continue
            if stored[ended.rule].deleted_at or not ended.latest:
                changes.append((ended, ended.owing_no_attempt()))
                continue
            after, following = Opening.of(stored[ended.rule], tx.now).owed_attempt(ended)
            changes.append((ended, after))
            new.append(following)
        save(rt, tx, changes)
        open_all(rt, tx, new)
    return len(owing) == BATCH
