"""Removes old data in small batches, each in a transaction of its own."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from dagcue.core.decisions.decision import Key
from dagcue.core.decisions.retention import (
    can_prune,
    decision_horizon,
    may_still_open,
    without_details,
)
from dagcue.core.event import LOOK_BACK
from dagcue.core.rules.stored import StoredRule
from dagcue.services.decisions import transitions
from dagcue.services.runtime.meter import PRUNED
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import (
    alerts,
    backlog,
    check_leases,
    decisions,
    hook_memos,
    member_lists,
    pruning,
    queues,
    rules,
    sessions,
)
from dagcue.store.database import Transaction
from dagcue.store.pruning import Sweep

BATCH = 200
# A sweep starts again from the oldest row this often, to look again at the rows that it had to keep.
RESCAN_AFTER = timedelta(days=1)
# One event may match thousands of rules, so a batch of events is cut down to about this many matches.
MAX_MATCHES = 2000
# A pass is short, because a worker that is told to stop lets it finish.
_PASS_SECONDS = 3


@dataclass(frozen=True)
class _Batch:
    """The result of pruning one batch."""

    pruned: int
    more: bool
    # The sweep's new cursor. Only tables in which some old rows must stay have one.
    last: tuple[datetime, int] | None = None


def prune(rt: Runtime) -> None:
    """Prunes batches of each kind in turn for a few seconds. The next pass continues where it stopped."""
    deadline, kinds = time.monotonic() + _PASS_SECONDS, list(KINDS)
    while kinds and (began := time.monotonic()) < deadline:
        kinds = [kind for kind in kinds if prune_batch(rt, kind)]
        if kinds:
            # Sleeping for as long as the batches took leaves time for launches, which on SQLite need the same
            # write lock.
            time.sleep(min(time.monotonic() - began, 1))


def prune_batch(rt: Runtime, kind: str) -> bool:
    """Prunes one batch of that kind, and returns whether there may be more to do at once."""
    with rt.db.write() as tx:
        sweep = pruning.claim_sweep(tx, kind)
        if sweep is None:
            return False
        batch = _PRUNERS[kind](tx, sweep, rt.settings.retention)
        restart = not batch.more and sweep.row_id > 0 and tx.now - sweep.began_at >= RESCAN_AFTER
        if restart:
            pruning.save_sweep(tx, Sweep(kind, tx.now))
        elif batch.last:
            began_at = sweep.began_at if sweep.row_id else tx.now
            pruning.save_sweep(tx, Sweep(kind, began_at, *batch.last))
    if batch.pruned:
        rt.meter.count(PRUNED, kind, batch.pruned)
    return batch.more or restart


def _prune_decisions(tx: Transaction, sweep: Sweep, retention: timedelta) -> _Batch:
    """Removes the details of a batch of old decisions, except those that are still needed."""
    horizon = decision_horizon(retention, tx.now)
    old = pruning.claim_decisions(tx, sweep, horizon, BATCH)
    if not old:
        return _Batch(0, False)
    stored = rules.named(tx, (each.rule for each in old))
    running = pruning.running_backfills(tx, list(stored))
    # Whoever receives such an alert will follow its link to the decision.
    undelivered = pruning.with_undelivered_alerts(tx, [each.id for each in old])
    changes = []
    for each in old:
        rule = stored[each.rule].rule
        in_use = each.backfill_id in running or each.id in undelivered
        if not in_use and can_prune(each, rule, horizon, tx.now):
            changes.append((each, without_details(each, rule)))
    transitions.prune(tx, changes)
    check_leases.remove(tx, [each.id for each in old])
    return _Batch(len(changes), len(old) == BATCH, (old[-1].ended_at or horizon, old[-1].id))


def _prune_events(tx: Transaction, sweep: Sweep, retention: timedelta) -> _Batch:
    """Removes the data of a batch of old events, except those that a partition may still read."""
    horizon = _event_horizon(tx, retention)
    found = old = pruning.old_events(tx, sweep, horizon, BATCH)
    if not old:
        return _Batch(0, False)
    while True:
        serials = [serial for _, serial in old]
        matches = pruning.fed_by(tx, serials, MAX_MATCHES if len(old) > 1 else None)
        if len(matches) < MAX_MATCHES or len(old) == 1:
            break
        old = old[: len(old) // 2]
    needed = _keys_in_use(tx, {key for _, key in matches}, retention)
    kept = {serial for serial, key in matches if key in needed}
    if prunable := [serial for serial in serials if serial not in kept]:
        pruning.empty_events(tx, prunable)
    return _Batch(len(prunable), len(found) == BATCH or len(old) < len(found), old[-1])


def _keys_in_use(tx: Transaction, keys: Collection[Key], retention: timedelta) -> set[Key]:
    """Returns the keys whose events may still be read."""
    # No decision opens while its rule is locked, so no check can see the events half removed.
    stored = rules.named(tx, (key.rule for key in keys), lock=True)
    latest = decisions.latest(tx, keys)
    running = pruning.running_backfills(tx, list(stored)).values()
    backfilled = {(rule, key) for rule, partitions in running for key in partitions}
    horizon = decision_horizon(retention, tx.now)
    may_open = cache(lambda name, partition: _may_open(tx, stored[name], partition, retention))

    def is_in_use(key: Key) -> bool:
        rule = stored[key.rule].rule
        if (key.rule, key.partition) in backfilled:
            return True
        if decision := latest.get(key):
            return not can_prune(decision, rule, horizon, tx.now)
        is_shared = bool(rule.keys) and not key.member
        if is_shared and pruning.has_unpruned_decisions(tx, key.rule, key.partition):
            return True
        return may_open(key.rule, key.partition)

    return set(filter(is_in_use, keys))


def _may_open(tx: Transaction, stored: StoredRule, partition: str, retention: timedelta) -> bool:
    """Says whether a partition may still open a first decision automatically, for itself or for a member."""
    if stored.deleted_at:
        return False
    lists = member_lists.of_partitions(tx, stored.name, [partition] if stored.rule.keys else [])
    if any(each.is_pending for each in lists.values()):
        return True
    return may_still_open(stored.rule, partition, stored.next_tick_at, _event_horizon(tx, retention))


def _event_horizon(tx: Transaction, retention: timedelta) -> datetime:
    """Returns the time before which an event is old. A new rule must still find those in `LOOK_BACK`."""
    return tx.now - max(retention, LOOK_BACK)


def _prune_signals(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    removed = pruning.remove_signals(tx, _event_horizon(tx, retention), BATCH)
    return _Batch(removed, removed > 0)


def _prune_backlog(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    """Removes input that a team has still not been granted by the time that retention would remove it."""
    removed = backlog.remove_older(tx, _event_horizon(tx, retention), BATCH)
    return _Batch(removed, removed > 0)


def _prune_alerts(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    # An alert's row also prevents a repeat of the alert, so it stays for as long as its run is polled.
    removed = alerts.prune(tx, decision_horizon(retention, tx.now), BATCH)
    return _Batch(removed, removed >= BATCH)


def _prune_dead_letters(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    removed = queues.remove_older(tx, tx.now - retention, BATCH)
    return _Batch(removed, removed >= BATCH)


def remove_expired(rt: Runtime) -> None:
    """Removes expired sessions and hook memos, which would otherwise stay until the next sign-in or hook."""
    with rt.db.write() as tx:
        sessions.remove_expired(tx)
        hook_memos.remove_expired(tx)


_PRUNERS: dict[str, Callable[[Transaction, Sweep, timedelta], _Batch]] = {
    "decisions": _prune_decisions,
    "events": _prune_events,
    "signals": _prune_signals,
    "backlog": _prune_backlog,
    "alerts": _prune_alerts,
    "dead_letters": _prune_dead_letters,
}
KINDS = tuple(_PRUNERS)
