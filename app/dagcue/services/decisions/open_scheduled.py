"""Opens the decisions that come due with time: those of schedule ticks, and retries and reruns."""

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
# After an outage, each rule may have hundreds of ticks to catch up. A batch ends early at this many
# decisions, to keep its transaction short.
_MAX_OPENED = 2000
_RETRY_AFTER_ERROR = timedelta(minutes=1)


def open_ticks(rt: Runtime) -> bool:
    """Opens decisions for a batch of rules whose tick is due. Returns whether there were any such rules."""
    with rt.db.write(queue=True) as tx:
        due = rules.claim_due(tx, BATCH)
        new: dict[tuple[str, str], Decision] = {}
        next_ticks: dict[str, datetime | None] = {}
        for stored in due:
            try:
                ticks = catch_up(stored.rule.timeline, stored.next_tick_at or tx.now, tx.now)
                new |= {
                    (each.rule, each.partition.key): each
                    for each in _decisions_for_ticks(stored, ticks, tx.now)
                }
                next_ticks[stored.name] = ticks.next_at
            except Exception:
                log.exception("tick_failed", rule=stored.name)
                next_ticks[stored.name] = tx.now + _RETRY_AFTER_ERROR
            if len(new) >= _MAX_OPENED:
                break
        # A partition may already have been opened by hand, by a backfill, or under an earlier schedule.
        existing = decisions.latest(tx, new)
        fresh = [decision for key, decision in new.items() if key not in existing]
        open_all(rt, tx, fresh, Preloaded({stored.name: stored for stored in due}))
        rules.set_next_ticks(tx, next_ticks)
        for at in filter(None, next_ticks.values()):
            tx.wake(Work.OPEN, at)
    return bool(due)


def _decisions_for_ticks(stored: StoredRule, ticks: CatchUp, now: datetime) -> Iterator[Decision]:
    """Yields a decision for each tick that is to open, and a skipped one for each that was missed.

    The oldest missed ticks, which `catch_up` only counts, share one skipped decision.
    """
    opening, schedule = Opening.of(stored, now), stored.rule.timeline.schedule
    policy = f"and catch_up is {schedule and schedule.catch_up}"
    if older := ticks.older:
        count = f"{'' if older.exact else 'At least '}{older.count:,}"
        span = f"from {format_instant(older.first.at)} to {format_instant(older.last.at)}"
        yield opening.missed(
            older.last.partition, f"{count} ticks {span} were missed, {policy}.", older.last.at
        )
    for tick in ticks.missed:
        window = " within catch_up_window" if schedule and schedule.catch_up == "all" else ""
        why = f"The tick at {format_instant(tick.at)} was missed, {policy}{window}."
        yield opening.missed(tick.partition, why, tick.at)
    for tick in ticks.open:
        yield opening.first(
            tick.partition, OpenedBy.SCHEDULE, f"Opened by the tick at {format_instant(tick.at)}.", tick.at
        )


def open_next_attempts(rt: Runtime) -> bool:
    """Opens a batch of the retries and reruns that are due. Returns whether more may be waiting."""
    with rt.db.read() as tx:
        due = decisions.with_next_attempt_due(tx, BATCH)
    if not due:
        return False
    with rt.db.write() as tx:
        stored = rules.named(tx, (rule for _, rule in due), lock=True)
        changes, new = [], []
        for decision in decisions.by_id(tx, (decision_id for decision_id, _ in due), lock=True).values():
            # The list was read without a lock, so another worker may have opened the attempt since.
            if not (
                decision.ended and decision.next_attempt_by and decision.due_at and decision.due_at <= tx.now
            ):
                continue
            if stored[decision.rule].deleted_at or not decision.latest:
                changes.append((decision, decision.cancel_next_attempt()))
                continue
            after, following = Opening.of(stored[decision.rule], tx.now).owed_attempt(decision)
            changes.append((decision, after))
            new.append(following)
        save(rt, tx, changes)
        open_all(rt, tx, new)
    return len(due) == BATCH
