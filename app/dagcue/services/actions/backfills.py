"""Backfills: a range of a rule's partitions, opened a few at a time behind live work."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta

from dagcue.core.access import Actor
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.opening import Opening, withdraw
from dagcue.core.errors import Conflict, Invalid, NotFound
from dagcue.core.listing import Page, Paging
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OPEN, OpenedBy, Reason, State
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.services.actions.partition_range import scheduled_between
from dagcue.services.decisions.transitions import open_all, save
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, backfills, decisions, rules
from dagcue.store.backfills import Backfill
from dagcue.store.database import Transaction
from dagcue.store.wakeups import Work

MAX_PARTITIONS = 10_000
MAX_ACTIVE = 100
# Decisions that only wait for their input do not hold up the rest, but each may be polling a source.
MAX_WAITING = 200
# A change to one of its decisions wakes a backfill at once; this is the net beneath.
_LOOK_AGAIN = timedelta(seconds=10)


@dataclass(frozen=True)
class BackfillRequest:
    rule: str
    first: str
    last: str
    rerun: str = "none"
    max_running: int = 1


@dataclass(frozen=True)
class BackfillPlan:
    order: BackfillRequest
    # Each partition of the range with its latest decision, and whether the backfill would open it.
    partitions: list[tuple[Partition, Decision | None, bool]]


@dataclass(frozen=True)
class BackfillProgress:
    backfill: Backfill
    states: Counter[str]

    @property
    def done(self) -> int:
        """Ended, or passed over because something else had opened them in the meantime."""
        # The states are read after the backfill, which may have opened more in between.
        return max(self.backfill.position, self.states.total()) - sum(self.states[state] for state in OPEN)


def plan_backfill(rt: Runtime, actor: Actor, order: BackfillRequest) -> BackfillPlan:
    with rt.db.read() as tx:
        return _plan(tx, visible_rule(tx, actor, order.rule), order)


def _plan(tx: Transaction, stored: StoredRule, order: BackfillRequest) -> BackfillPlan:
    timeline = stored.rule.timeline
    found = scheduled_between(stored.rule, order.first, order.last, MAX_PARTITIONS)
    if found and (timeline.tick_of(found[-1]) or found[-1].start or tx.now) > tx.now:
        raise Invalid({"to": f"{found[-1].key} is not due yet. A backfill is for the past."})
    latest = decisions.latest(tx, [(stored.name, each.key) for each in found])
    pairs = ((each, latest.get((stored.name, each.key))) for each in found)
    order = replace(order, first=timeline.parse(order.first).key, last=timeline.parse(order.last).key)
    return BackfillPlan(order, [(each, decision, _opens(order.rerun, decision)) for each, decision in pairs])


def _opens(rerun: str, latest: Decision | None) -> bool:
    # A missed tick was never judged, so it is as good as no decision.
    if latest is None or latest.reason is Reason.MISSED:
        return True
    return latest.ended and (
        rerun == "all" or (rerun == "failed" and latest.state in (State.FAILED, State.EXPIRED))
    )


def start_backfill(rt: Runtime, actor: Actor, order: BackfillRequest) -> BackfillProgress:
    with rt.db.write() as tx:
        stored = visible_rule(tx, actor, order.rule, lock=True)
        if sum(rule == stored.name for _, rule in backfills.running(tx)) >= MAX_ACTIVE:
            raise Conflict(f"The rule has {MAX_ACTIVE} backfills running. Wait for one, or cancel it.")
        plan = _plan(tx, stored, order)
        keys = [partition.key for partition, _, opens in plan.partitions if opens]
        begun = {"state": "running", "created_by": actor.name, "created_at": tx.now, "due_at": tx.now}
        backfill = backfills.add(tx, **vars(plan.order), partitions=keys, position=0, **begun)
        after = {"id": backfill.id, **vars(plan.order), "partitions": len(keys)}
        audit.record(tx, actor, "backfill.started", stored.name, team=stored.team, after=after)
        tx.wake(Work.OPEN)
        return BackfillProgress(backfill, Counter())


def get_backfill(rt: Runtime, actor: Actor, backfill_id: int) -> BackfillProgress:
    with rt.db.read() as tx:
        return BackfillProgress(_visible(tx, actor, backfill_id)[0], backfills.states(tx, backfill_id))


def list_backfills(rt: Runtime, actor: Actor, rule: str | None, paging: Paging) -> Page[BackfillProgress]:
    with rt.db.read() as tx:
        page = backfills.listing(tx, rule, actor.scope, paging)
        return Page([BackfillProgress(each, backfills.states(tx, each.id)) for each in page.items], page.next)


def cancel_backfill(rt: Runtime, actor: Actor, backfill_id: int) -> BackfillProgress:
    """Opens no more, and cancels what it has opened but not sent. Runs in Airflow go on."""
    with rt.db.write() as tx:
        backfill, stored = _visible(tx, actor, backfill_id, lock=True)
        if backfill.state == "done":
            raise Conflict("The backfill has ended already.")
        if backfill.state == "running":
            message = f"The backfill was cancelled by {actor.name}."
            pending = decisions.pending(tx, backfill=backfill_id)
            save(rt, tx, [(each, withdraw(each, Reason.CANCELLED, message, tx.now)) for each in pending])
            backfill = _end(tx, backfill, "cancelled")
            states = {
                "before": {"id": backfill_id, "state": "running"},
                "after": {"id": backfill_id, "state": "cancelled"},
            }
            audit.record(tx, actor, "backfill.cancelled", stored.name, team=stored.team, **states)
        return BackfillProgress(backfill, backfills.states(tx, backfill_id))


def _visible(
    tx: Transaction, actor: Actor, backfill_id: int, *, lock: bool = False
) -> tuple[Backfill, StoredRule]:
    backfill = backfills.get(tx, backfill_id)
    stored = rules.named(tx, [backfill.rule], lock=lock)[backfill.rule] if backfill else None
    if backfill is None or stored is None or not actor.sees(stored.team):
        raise NotFound(f"There is no backfill {backfill_id}.")
    # Read again, now that nobody else can be changing it.
    return (lock and backfills.get(tx, backfill_id)) or backfill, stored


def feed_backfills(rt: Runtime) -> bool:
    with rt.db.read() as tx:
        running = backfills.running(tx)
    more = False
    for backfill_id, rule in running:
        with rt.db.write() as tx:
            stored = rules.named(tx, [rule], lock=True)[rule]
            if (backfill := backfills.get(tx, backfill_id)) and backfill.state == "running":
                more |= _feed(rt, tx, stored, backfill)
    return more


def _feed(rt: Runtime, tx: Transaction, stored: StoredRule, backfill: Backfill) -> bool:
    busy, waiting = backfills.count_open(tx, backfill.id)
    if stored.deleted_at or stored.created_at > backfill.created_at:
        _end(tx, backfill, "cancelled")
        return False
    if backfill.position == len(backfill.partitions) and not busy + waiting:
        _end(tx, backfill, "done")
        return False
    room = 0 if stored.paused_at else max(0, min(backfill.max_running - busy, MAX_WAITING - waiting))
    keys = backfill.partitions[backfill.position : backfill.position + room]
    if keys or (backfill.due_at and backfill.due_at <= tx.now):
        _open(rt, tx, stored, backfill, keys)
        backfills.update(tx, backfill.id, position=backfill.position + len(keys), due_at=tx.now + _LOOK_AGAIN)
    return bool(keys)


def _open(rt: Runtime, tx: Transaction, stored: StoredRule, backfill: Backfill, keys: list[str]) -> None:
    opening, why = Opening.of(stored, tx.now), f"Opened by backfill {backfill.id} of {backfill.created_by}."
    latest = decisions.latest(tx, [(stored.name, key) for key in keys], lock=True)
    changes, new = [], []
    for key in keys:
        before = latest.get((stored.name, key))
        if before is None:
            try:
                new.append(opening.first(stored.rule.timeline.parse(key), OpenedBy.BACKFILL, why))
            except PartitionError:
                # An edit has since made it no partition of the rule.
                continue
        # One that opened after the backfill was asked for has done the work already.
        elif _opens(backfill.rerun, before) and before.opened_at <= backfill.created_at:
            after, following = opening.next_attempt(before, OpenedBy.BACKFILL, why)
            changes.append((before, after))
            new.append(following)
    save(rt, tx, changes)
    open_all(rt, tx, [replace(each, backfill_id=backfill.id) for each in new])


def _end(tx: Transaction, backfill: Backfill, state: str) -> Backfill:
    return backfills.update(tx, backfill.id, state=state, ended_at=tx.now, due_at=None)
