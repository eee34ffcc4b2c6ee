"""Deadlines with a fixed time, for partitions that have no decision when it comes.

Each has a watch, which steps from one expected partition to the next. A partition whose tick has been
taken has a decision, and so timers of its own; the watch passes over it.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice

import structlog

from dagcue.core.alerts.deadline_timers import TimedPartition, cursor_after, expected_deadlines, is_expected
from dagcue.core.rules.deadline import Deadline
from dagcue.core.rules.stored import StoredRule
from dagcue.core.time.partition import Partition
from dagcue.services.alerts.deadlines import settle_deadlines
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import deadlines, decisions
from dagcue.store.database import Transaction
from dagcue.store.deadlines import Watch
from dagcue.store.wakeups import Work

log = structlog.get_logger()

BATCH = 50
_PAGE = 2000
_SOON = timedelta(seconds=1)
_AFTER_A_FAULT = timedelta(minutes=1)
# A new deadline on a rule that has long been paused starts from the ticks since then.
_LOOK_BACK = timedelta(days=2)


def set_watches(tx: Transaction, old: StoredRule | None, stored: StoredRule) -> None:
    """After an edit, under the rule's lock. A new watch expects nothing whose time has already passed."""
    if not stored.rule.deadlines and not (old and old.rule.deadlines):
        return
    wanted = not stored.deleted_at and is_expected(stored.rule)
    fixed = [each for each in stored.rule.deadlines if each.fixed and wanted]
    # A watch counts in ticks or in partitions, so it does not outlive a change from one to the other.
    alike = old and bool(old.rule.timeline.schedule) == bool(stored.rule.timeline.schedule)
    deadlines.keep_watches(tx, stored.name, [each.name for each in fixed] if alike else [])
    watched = {each.name for each in deadlines.watches_of(tx, [stored.name])}
    deadlines.put_watches(
        tx, [_new_watch(stored, each, tx.now) for each in fixed if each.name not in watched]
    )
    wake_watches(tx, stored)


def _new_watch(stored: StoredRule, deadline: Deadline, now: datetime) -> Watch:
    since = max(min(stored.next_tick_at or now, now), now - _LOOK_BACK)
    for tick, at in islice(expected_deadlines(deadline, stored.rule, since), 2 * _PAGE):
        if at > now:
            break
        since = cursor_after(tick, stored.rule)
    return Watch(stored.name, deadline.name, since, now)


def wake_watches(tx: Transaction, stored: StoredRule) -> None:
    if stored.rule.deadlines:
        deadlines.wake_watches(tx, stored.name)
        tx.wake(Work.ALERT)


def watch_deadlines(rt: Runtime) -> bool:
    with rt.db.write() as tx:
        stored = {each.name: each for each in deadlines.claim_watched(tx, BATCH)}
        if not stored:
            return False
        watches = []
        late: dict[tuple[str, str], Partition] = {}
        for watch in deadlines.watches_of(tx, stored):
            if watch.due_at and watch.due_at <= tx.now and len(late) < _PAGE:
                moved, partitions = _look_safely(watch, stored[watch.rule], tx.now)
                watches.append(moved)
                late |= {(watch.rule, each.key): each for each in partitions}
        opened = decisions.latest(tx, late, lock=True)
        subjects = [
            TimedPartition(
                stored[rule].rule, stored[rule].created_at, each, opened.get((rule, key)), expected=True
            )
            for (rule, key), each in late.items()
        ]
        settle_deadlines(rt, tx, subjects, stored)
        deadlines.put_watches(tx, watches)
        for due_at in filter(None, (each.due_at for each in watches)):
            tx.wake(Work.ALERT, due_at)
    return len(stored) == BATCH or len(late) >= _PAGE


def _look_safely(watch: Watch, stored: StoredRule, now: datetime) -> tuple[Watch, list[Partition]]:
    """A fault of dagcue's own with one rule must not keep the others' deadlines from firing."""
    try:
        return _look(watch, stored, now)
    except Exception:
        log.exception("watch_failed", rule=stored.name, deadline=watch.name)
        return replace(watch, due_at=now + _AFTER_A_FAULT), []


def _look(watch: Watch, stored: StoredRule, now: datetime) -> tuple[Watch, list[Partition]]:
    """The watch moved on, and the partitions whose time has come."""
    rule, since = stored.rule, watch.expects_at
    if rule.timeline.schedule:
        if stored.next_tick_at is None:
            return replace(watch, due_at=None), []
        if stored.next_tick_at <= now and not stored.paused_at:
            # The ticks that are owed are about to open, and will say more of themselves.
            return replace(watch, due_at=now + _SOON), []
    [deadline] = (each for each in rule.deadlines if each.name == watch.name)
    late: list[Partition] = []
    for tick, at in expected_deadlines(deadline, rule, max(since, stored.next_tick_at or since)):
        if at > now or len(late) == _PAGE:
            return replace(watch, expects_at=since, due_at=at), late
        late.append(tick.partition)
        since = cursor_after(tick, rule)
    return replace(watch, expects_at=since, due_at=None), late
