"""Backfills, which open a range of a rule's partitions a few at a time. Their runs queue behind live work."""

from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial

from dagcue.core.access import Actor
from dagcue.core.decisions.decision import Key
from dagcue.core.decisions.opening import BACKFILL_CANCELLED, Opening, withdraw
from dagcue.core.errors import Conflict, NotFound
from dagcue.core.listing import DecisionFilter, Page, Paging
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.stops import Stop
from dagcue.services.actions.backfill_members import open_next_members, opening_note
from dagcue.services.actions.backfill_plan import BackfillRequest, plan_backfill, should_open
from dagcue.services.actions.backfill_progress import BackfillProgress
from dagcue.services.alerts.rule_faults import WILL_RETRY, report_item_fault
from dagcue.services.decisions.transitions import open_all, save
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runs.stale_runs import find_stale
from dagcue.services.runtime.batches import try_alone, write_or_split
from dagcue.services.runtime.metrics import workers_have_stopped
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import (
    airflows,
    audit,
    backfills,
    decision_listing,
    decisions,
    member_lists,
    member_standings,
    rules,
)
from dagcue.store.backfills import Backfill
from dagcue.store.database import Transaction
from dagcue.store.decision_rows import member_to_json
from dagcue.store.wakeups import Work

MAX_ACTIVE = 100
# Decisions that were checked and found unmet do not count against `max_running`. They have this limit,
# because each may be polling a source.
MAX_WAITING = 200
# The most decisions that one transaction cancels.
_CANCEL_BATCH = 1000
# A change to one of its decisions wakes a backfill at once. This poll is a fallback, in case that wake-up is
# lost.
_FALLBACK_POLL = timedelta(seconds=10)


def start_backfill(
    rt: Runtime, actor: Actor, request: BackfillRequest, if_plan: str | None = None
) -> BackfillProgress:
    """Stores a backfill with the partitions that it is to open. The worker opens them.

    With `if_plan`, it raises Conflict unless that is the digest of the plan as it is now.
    """
    plan = plan_backfill(rt, actor, request)
    with rt.db.write() as tx:
        stored = visible_rule(tx, actor, request.rule, lock=True)
        if sum(rule == stored.name for _, rule in backfills.running(tx)) >= MAX_ACTIVE:
            raise Conflict(f"The rule has {MAX_ACTIVE} backfills running. Wait for one, or cancel it.")
        if if_plan not in (None, plan.digest) or stored.version != plan.stored.version:
            raise Conflict("Nothing was started, because the plan has changed since it was shown.")
        sizes, keys = plan.sizes, list(plan.sizes)
        asked = {
            name: value for name, value in vars(plan.request).items() if name not in ("member", "members")
        }
        initial = {"state": "running", "created_by": actor.name, "created_at": tx.now, "due_at": tx.now}
        if stored.rule.keys:
            initial |= {
                "members": list(map(member_to_json, plan.named)) or None,
                "sizes": list(sizes.values()),
            }
        backfill = backfills.add(tx, **asked, partitions=keys, position=0, **initial)
        after = {"id": backfill.id, **asked, "partitions": len(keys)}
        if plan.named:
            after["members"] = plan.request.members
        audit.record(tx, actor, "backfill.started", stored.name, team=stored.team, after=after)
        tx.wake(Work.OPEN)
        return BackfillProgress(backfill, Counter(), stored.pause(tx.now))


def get_backfill(rt: Runtime, actor: Actor, backfill_id: int) -> BackfillProgress:
    with rt.db.read() as tx:
        return _progress(rt, tx, *_visible_backfill(tx, actor, backfill_id))


def list_backfills(
    rt: Runtime, actor: Actor, rule: str | None, paging: Paging, member: str | None = None
) -> Page[BackfillProgress]:
    with rt.db.read() as tx:
        page = backfills.listing(tx, rule, actor.scope, paging, member)
        stored = rules.named(tx, (each.rule for each in page.items))
        return Page([_progress(rt, tx, each, stored[each.rule]) for each in page.items], page.next)


def _progress(rt: Runtime, tx: Transaction, backfill: Backfill, stored: StoredRule) -> BackfillProgress:
    states, running = backfills.states(tx, backfill.id), backfill.state == "running"
    return BackfillProgress(
        backfill,
        states,
        stored.pause(tx.now),
        _has_lost_its_rule(backfill, stored),
        backfills.open_reasons(tx, backfill.id) if running else frozenset(),
        backfills.cancelled_partitions(tx, backfill.id) if backfill.state == "cancelled" else frozenset(),
        member_standings.lists_of_backfill(tx, backfill.rule, backfill.id) if backfill.sizes else (),
        worker_stopped=running and workers_have_stopped(tx),
        runs_stale=running and states[State.LAUNCHED] > 0 and _newest_run_is_stale(rt, tx, backfill),
        hold=_hold_on(rt, tx, stored.rule.airflow) if running else None,
    )


def _hold_on(rt: Runtime, tx: Transaction, airflow: str | None) -> Stop | None:
    if airflow is None or airflow not in rt.airflows:
        return None
    return airflows.get_state(tx, airflow).stops.current(tx.now)


def _newest_run_is_stale(rt: Runtime, tx: Transaction, backfill: Backfill) -> bool:
    launched = DecisionFilter(states=[State.LAUNCHED], backfill=backfill.id)
    return bool(find_stale(rt, tx, decision_listing.listing(tx, launched, None, Paging(1)).items))


def _has_lost_its_rule(backfill: Backfill, stored: StoredRule) -> bool:
    """Says whether its rule has been deleted, even if a rule of that name has been created since."""
    return bool(stored.deleted_at) or stored.created_at > backfill.created_at


def cancel_backfill(
    rt: Runtime, actor: Actor, backfill_id: int, if_state: str | None = None
) -> BackfillProgress:
    """Stops a backfill, and cancels the decisions that it has not sent yet. Runs in Airflow go on.

    With `if_state`, it raises Conflict unless the backfill is in that state.
    """
    message = f"The backfill was cancelled by {actor.name}."
    with rt.db.write() as tx:
        backfill, stored = _visible_backfill(tx, actor, backfill_id, lock=True)
        if backfill.state == "done":
            raise Conflict("The backfill has ended already.")
        if if_state not in (None, backfill.state):
            raise Conflict(f"Nothing was done, because the backfill is now {backfill.state}, not {if_state}.")
        if backfill.state == "running":
            member_lists.remove(tx, member_lists.pending_ids(tx, stored.name, backfill_id))
            backfill = _end(tx, backfill, "cancelled")
            states = {
                "before": {"id": backfill_id, "state": "running"},
                "after": {"id": backfill_id, "state": "cancelled"},
            }
            audit.record(tx, actor, "backfill.cancelled", stored.name, team=stored.team, **states)
        has_more = _withdraw_some(rt, tx, backfill_id, message)
    while has_more:
        with rt.db.write() as tx:
            rules.named(tx, [stored.name], lock=True)
            has_more = _withdraw_some(rt, tx, backfill_id, message)
    return get_backfill(rt, actor, backfill_id)


def _withdraw_some(rt: Runtime, tx: Transaction, backfill_id: int, message: str) -> bool:
    """Cancels a batch of a cancelled backfill's unsent decisions. Returns whether there may be more.

    The backfill keeps a due time while there may be. Admission then sends none of its decisions, and a worker
    takes over at that time if this process has died. The caller holds the rule's lock.
    """
    with rt.pacing.batch("cancel_backfill", _CANCEL_BATCH) as batch:
        pending = decisions.pending_in_backfill(tx, backfill_id, batch.limit)
        save(rt, tx, [(each, withdraw(each, Reason.CANCELLED, message, tx.now)) for each in pending])
        batch.done = len(pending)
    has_more = batch.done == batch.limit
    backfills.update(tx, backfill_id, due_at=tx.now + _FALLBACK_POLL if has_more else None)
    return has_more


def _visible_backfill(
    tx: Transaction, actor: Actor, backfill_id: int, *, lock: bool = False
) -> tuple[Backfill, StoredRule]:
    """Returns the backfill and its rule, or raises NotFound. `lock` takes the rule's lock."""
    backfill = backfills.get(tx, backfill_id)
    stored = rules.named(tx, [backfill.rule], lock=lock)[backfill.rule] if backfill else None
    if backfill is None or stored is None or not actor.sees(stored.team):
        raise NotFound(f"There is no backfill {backfill_id}.")
    if lock:
        # It is read again, because it may have changed before the rule's lock was taken.
        backfill = backfills.get(tx, backfill_id) or backfill
    return backfill, stored


def feed_backfills(rt: Runtime) -> bool:
    """Advances every running backfill, each in its own transaction. Returns whether any took on more."""
    with rt.db.read() as tx:
        # Only one that was set aside is due later than its next poll.
        running = backfills.running(tx, due_by=tx.now + _FALLBACK_POLL)
    advanced = [write_or_split(rt, "backfill", partial(_feed, rt, *each)) for each in running]
    return any(advanced)


def _feed(rt: Runtime, backfill_id: int, rule: str, tx: Transaction, has_raised: bool) -> bool:
    """Advances one backfill or, if that has just raised an exception and does so again, sets it aside."""
    stored = rules.named(tx, [rule], lock=True)[rule]
    backfill = backfills.get(tx, backfill_id)
    if backfill is None or backfill.due_at is None:
        return False
    if backfill.state == "running":
        step, aim = partial(_advance, rt, tx, stored, backfill), "open its next partitions"
    else:
        step, aim = partial(_finish_cancelling, rt, tx, backfill), "cancel its unsent decisions"
    if not has_raised:
        return step()
    if try_alone(tx, "backfill", step):
        return True
    message = f"Backfill {backfill_id} could not {aim}. {WILL_RETRY}"
    backfills.update(tx, backfill_id, due_at=report_item_fault(rt, tx, rule, "backfill", message))
    return False


def _finish_cancelling(rt: Runtime, tx: Transaction, backfill: Backfill) -> bool:
    """Goes on with a cancel whose request has stopped midway. Returns whether there is more to do."""
    if backfill.due_at and backfill.due_at > tx.now:
        return False
    has_more = _withdraw_some(rt, tx, backfill.id, BACKFILL_CANCELLED)
    if has_more:
        backfills.update(tx, backfill.id, due_at=tx.now)
    return has_more


def _advance(rt: Runtime, tx: Transaction, stored: StoredRule, backfill: Backfill) -> bool:
    """Opens as many of a backfill's partitions as it has room for, or ends it. Returns whether it advanced.

    A backfill is cancelled if its rule has been deleted, or has gained or lost `for_each`.
    """
    busy, waiting = backfills.count_open(tx, backfill.id)
    if _has_lost_its_rule(backfill, stored) or (backfill.sizes is None) == bool(stored.rule.keys):
        _end(tx, backfill, "cancelled")
        return False
    if backfill.position == len(backfill.partitions) and busy + waiting == 0:
        _end(tx, backfill, "done")
        return False
    room = 0 if stored.pause(tx.now) else max(0, min(backfill.max_running - busy, MAX_WAITING - waiting))
    keys = backfill.partitions[backfill.position : backfill.position + room]
    if keys and stored.rule.keys:
        has_advanced = open_next_members(rt, tx, stored, backfill, room)
        if has_advanced or (backfill.due_at and backfill.due_at <= tx.now):
            backfills.update(tx, backfill.id, due_at=tx.now + _FALLBACK_POLL)
        return has_advanced
    if keys or (backfill.due_at and backfill.due_at <= tx.now):
        _open_partitions(rt, tx, stored, backfill, keys)
        backfills.update(
            tx, backfill.id, position=backfill.position + len(keys), due_at=tx.now + _FALLBACK_POLL
        )
    return bool(keys)


def _open_partitions(
    rt: Runtime, tx: Transaction, stored: StoredRule, backfill: Backfill, keys: list[str]
) -> None:
    """Opens a first or a next attempt for each of the partitions that still needs one."""
    opening, why = Opening.of(stored, tx.now), opening_note(backfill)
    latest = decisions.latest(tx, [Key(stored.name, key) for key in keys], lock=True)
    changes, new = [], []
    for key in keys:
        before = latest.get(Key(stored.name, key))
        if before is None:
            try:
                new.append(opening.first(stored.rule.timeline.parse(key), OpenedBy.BACKFILL, why))
            except PartitionError:
                # Since the backfill began, an edit has left the rule without this partition.
                continue
        # A decision that opened after the backfill was requested has done the work already.
        elif should_open(backfill.rerun, before) and before.opened_at <= backfill.created_at:
            after, following = opening.next_attempt(before, OpenedBy.BACKFILL, why)
            changes.append((before, after))
            new.append(following)
    save(rt, tx, changes)
    open_all(rt, tx, [replace(each, backfill_id=backfill.id) for each in new])


def _end(tx: Transaction, backfill: Backfill, state: str) -> Backfill:
    return backfills.update(tx, backfill.id, state=state, ended_at=tx.now, due_at=None)
