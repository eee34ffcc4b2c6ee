"""Fires fixed-time deadlines for partitions that have no decision yet when the time comes.

Each such deadline has a watch, a cursor that steps from one expected partition to the next. A partition whose
tick has been handled has a decision, and so has its own timers. The watch skips it.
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
_MAX_PARTITIONS = 2000
_SOON = timedelta(seconds=1)
_RETRY_AFTER_ERROR = timedelta(minutes=1)
# A new watch on a paused rule starts at the rule's overdue ticks, but no further back than this.
_LOOK_BACK = timedelta(days=2)


def set_watches(tx: Transaction, old: StoredRule | None, stored: StoredRule) -> None:
    """Adds and removes a rule's watches after an edit. The caller holds the rule's lock."""
    if not stored.rule.deadlines and not (old and old.rule.deadlines):
        return
    wanted = not stored.deleted_at and is_expected(stored.rule)
    fixed = [each for each in stored.rule.deadlines if each.fixed and wanted]
    # A watch's cursor counts ticks with a schedule and partitions without one, so it is discarded when the
    # rule gains or loses its schedule.
    same_kind = old is not None and bool(old.rule.timeline.schedule) == bool(stored.rule.timeline.schedule)
    deadlines.remove_watches_except(tx, stored.name, [each.name for each in fixed] if same_kind else [])
    watched = {each.name for each in deadlines.watches_of(tx, [stored.name])}
    deadlines.put_watches(
        tx, [_new_watch(stored, each, tx.now) for each in fixed if each.name not in watched]
    )
    wake_watches(tx, stored)


def _new_watch(stored: StoredRule, deadline: Deadline, now: datetime) -> Watch:
    """Builds a watch that starts at the first partition whose deadline has not passed yet."""
    since = max(min(stored.next_tick_at or now, now), now - _LOOK_BACK)
    for tick, at in islice(expected_deadlines(deadline, stored.rule, since), 2 * _MAX_PARTITIONS):
        if at > now:
            break
        since = cursor_after(tick, stored.rule)
    return Watch(stored.name, deadline.name, since, now)


def wake_watches(tx: Transaction, stored: StoredRule) -> None:
    """Makes a rule's watches due now, so that they take a change to the rule into account."""
    if stored.rule.deadlines:
        deadlines.wake_watches(tx, stored.name)
        tx.wake(Work.ALERT)


def watch_deadlines(rt: Runtime) -> bool:
    """Advances a batch of due watches, and fires the deadlines that they find have passed.

    Returns whether more may be waiting.
    """
    with rt.db.write() as tx:
        stored = {each.name: each for each in deadlines.claim_watched(tx, BATCH)}
        if not stored:
            return False
        watches = []
        late: dict[tuple[str, str], Partition] = {}
        for watch in deadlines.watches_of(tx, stored):
            if watch.due_at and watch.due_at <= tx.now and len(late) < _MAX_PARTITIONS:
                moved, partitions = _advance_safely(watch, stored[watch.rule], tx.now)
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
    return len(stored) == BATCH or len(late) >= _MAX_PARTITIONS


def _advance_safely(watch: Watch, stored: StoredRule, now: datetime) -> tuple[Watch, list[Partition]]:
    """Advances a watch, or postpones it on an exception, so that one rule cannot block the others."""
    try:
        return _advance(watch, stored, now)
    except Exception:
        log.exception("watch_failed", rule=stored.name, deadline=watch.name)
        return replace(watch, due_at=now + _RETRY_AFTER_ERROR), []


def _advance(watch: Watch, stored: StoredRule, now: datetime) -> tuple[Watch, list[Partition]]:
    """Returns the watch moved up to the present, and the partitions whose deadlines it passed on the way."""
    rule, since = stored.rule, watch.expects_at
    if rule.timeline.schedule:
        if stored.next_tick_at is None:
            return replace(watch, due_at=None), []
        if stored.next_tick_at <= now and not stored.paused_at:
            # The overdue ticks are about to open decisions, which will have their own timers.
            return replace(watch, due_at=now + _SOON), []
    [deadline] = (each for each in rule.deadlines if each.name == watch.name)
    late: list[Partition] = []
    for tick, at in expected_deadlines(deadline, rule, max(since, stored.next_tick_at or since)):
        if at > now or len(late) == _MAX_PARTITIONS:
            return replace(watch, expects_at=since, due_at=at), late
        late.append(tick.partition)
        since = cursor_after(tick, rule)
    return replace(watch, expects_at=since, due_at=None), late
