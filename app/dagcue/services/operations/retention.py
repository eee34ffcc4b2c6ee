"""Retention: a small batch at a time, each in a transaction of its own."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.core.decisions.retention import (
    can_prune,
    decision_horizon,
    may_still_open,
    without_details,
)
from dagcue.services.decisions import transitions
from dagcue.services.events.route import LOOK_BACK
from dagcue.services.runtime.meter import PRUNED
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, decisions, hook_memos, pruning, rules, sessions
from dagcue.store.database import Transaction
from dagcue.store.decisions import Key
from dagcue.store.pruning import Sweep

BATCH = 200
# What had to be kept is looked at again this often.
LAP = timedelta(days=1)
# One event may feed thousands of rules, so a batch of events is cut down to about this many matches.
_MAX_MATCHES = 2000
# A pass is short, because a worker that is told to stop lets it finish.
_PASS_SECONDS = 3


@dataclass(frozen=True)
class _Batch:
    pruned: int
    more: bool
    # The last row that was looked at, for a table in which some rows stay.
    last: tuple[datetime, int] | None = None


def prune(rt: Runtime) -> None:
    """One pass. What it leaves is for the next."""
    deadline, kinds = time.monotonic() + _PASS_SECONDS, list(KINDS)
    while kinds and (began := time.monotonic()) < deadline:
        kinds = [kind for kind in kinds if prune_batch(rt, kind)]
        if kinds:
            # Half of the time is left to launches, which on SQLite wait for the same lock.
            time.sleep(min(time.monotonic() - began, 1))


def prune_batch(rt: Runtime, kind: str) -> bool:
    """Whether there may be more to do at once."""
    with rt.db.write() as tx:
        sweep = pruning.claim_sweep(tx, kind)
        if sweep is None:
            return False
        batch = _PRUNERS[kind](tx, sweep, rt.settings.retention)
        again = not batch.more and sweep.row_id > 0 and tx.now - sweep.began_at >= LAP
        if again:
            pruning.save_sweep(tx, Sweep(kind, tx.now))
        elif batch.last:
            began_at = sweep.began_at if sweep.row_id else tx.now
            pruning.save_sweep(tx, Sweep(kind, began_at, *batch.last))
    if batch.pruned:
        rt.meter.count(PRUNED, kind, batch.pruned)
    return batch.more or again


def _decisions(tx: Transaction, sweep: Sweep, retention: timedelta) -> _Batch:
    horizon = decision_horizon(retention, tx.now)
    old = pruning.claim_decisions(tx, sweep, horizon, BATCH)
    if not old:
        return _Batch(0, False)
    stored = rules.named(tx, (each.rule for each in old))
    running = pruning.running_backfills(tx, list(stored))
    # Whoever gets such an alert will follow its link.
    unannounced = pruning.with_undelivered_alerts(tx, [each.id for each in old])
    changes = []
    for each in old:
        rule = stored[each.rule].rule
        wanted = each.backfill_id in running or each.id in unannounced
        if not wanted and can_prune(each, rule, horizon, tx.now):
            changes.append((each, without_details(each, rule)))
    transitions.prune(tx, changes)
    return _Batch(len(changes), len(old) == BATCH, (old[-1].ended_at or horizon, old[-1].id))


def _events(tx: Transaction, sweep: Sweep, retention: timedelta) -> _Batch:
    horizon = _event_horizon(tx, retention)
    found = old = pruning.old_events(tx, sweep, horizon, BATCH)
    if not old:
        return _Batch(0, False)
    while True:
        serials = [serial for _, serial in old]
        fed = pruning.fed_by(tx, serials, _MAX_MATCHES if len(old) > 1 else None)
        if len(fed) < _MAX_MATCHES or len(old) == 1:
            break
        old = old[: len(old) // 2]
    needed = _needed(tx, {(rule, key) for _, rule, key in fed}, retention)
    kept = {serial for serial, rule, key in fed if (rule, key) in needed}
    if spent := [serial for serial in serials if serial not in kept]:
        pruning.empty_events(tx, spent)
    return _Batch(len(spent), len(found) == BATCH or len(old) < len(found), old[-1])


def _needed(tx: Transaction, keys: Collection[Key], retention: timedelta) -> set[Key]:
    """The partitions whose events may still be read."""
    # Under a rule's lock none of its decisions opens, so no check sees events half removed.
    stored = rules.named(tx, (rule for rule, _ in keys), lock=True)
    latest = decisions.latest(tx, keys)
    running = pruning.running_backfills(tx, list(stored)).values()
    needed = {(rule, key) for rule, partitions in running for key in partitions}
    horizon = decision_horizon(retention, tx.now)
    for name, key in keys:
        owner = stored[name]
        if decision := latest.get((name, key)):
            wanted = not can_prune(decision, owner.rule, horizon, tx.now)
        else:
            recent = _event_horizon(tx, retention)
            wanted = not owner.deleted_at and may_still_open(owner.rule, key, owner.next_tick_at, recent)
        if wanted:
            needed.add((name, key))
    return needed


def _event_horizon(tx: Transaction, retention: timedelta) -> datetime:
    return tx.now - max(retention, LOOK_BACK)


def _signals(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    removed = pruning.remove_signals(tx, _event_horizon(tx, retention), BATCH)
    return _Batch(removed, removed > 0)


def _alerts(tx: Transaction, _: Sweep, retention: timedelta) -> _Batch:
    # An alert is also what keeps its cause from being told twice, for as long as its run is followed.
    removed = alerts.prune(tx, decision_horizon(retention, tx.now), BATCH)
    return _Batch(removed, removed >= BATCH)


def remove_expired(rt: Runtime) -> None:
    """What has an expiry of its own, and would else stay until the next sign-in or hook."""
    with rt.db.write() as tx:
        sessions.remove_expired(tx)
        hook_memos.remove_expired(tx)


_PRUNERS: dict[str, Callable[[Transaction, Sweep, timedelta], _Batch]] = {
    "decisions": _decisions,
    "events": _events,
    "signals": _signals,
    "alerts": _alerts,
}
KINDS = tuple(_PRUNERS)
