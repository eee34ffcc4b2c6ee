"""Creates, changes, pauses and deletes rules.

Every edit takes the routing lock, so it falls wholly between two batches of events.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from dagcue.core.access import Actor
from dagcue.core.decisions.opening import withdraw
from dagcue.core.documents.read import compact_json, merge_patch
from dagcue.core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NameTaken,
    NotFound,
    ServiceUnavailable,
    StaleVersion,
    quoted,
    suggest,
)
from dagcue.core.rules.matching import matchers, subscriptions
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import Reason
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.timeline import Timeline
from dagcue.services.alerts.deadline_watches import set_watches, wake_watches
from dagcue.services.alerts.deadlines import retime_after_edit
from dagcue.services.alerts.tasks import task_subscriptions
from dagcue.services.decisions.transitions import move_to_team, reconsider_rule, save
from dagcue.services.events.route import LOOK_BACK, index_batch
from dagcue.services.rules.validate import Draft, are_current, build_draft, check_upstreams
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, audit, decisions, events, rules
from dagcue.store.database import Lock, Transaction
from dagcue.store.wakeups import Work

# The versions that the caller expects the rule to be at, from If-Match. None accepts anything, and an empty
# collection only requires the rule to exist.
Expected = Collection[int] | None


@dataclass(frozen=True)
class Saved:
    """A rule after an edit, and what the edit did to it."""

    stored: StoredRule
    # One of created, updated, unchanged and deleted.
    action: str
    # The rule's document before the edit, unless the edit created it.
    before: dict[str, Any] | None = None


def edit_transaction(rt: Runtime) -> AbstractContextManager[Transaction]:
    """Opens a transaction that holds the routing lock, so that no event is routed during the edit."""
    return rt.db.write(Lock.ROUTING)


def visible_rule(tx: Transaction, actor: Actor, name: str, *, lock: bool = False) -> StoredRule:
    """Returns the rule, or raises NotFound if it is missing, deleted or hidden from the actor."""
    stored = rules.live(tx, name, lock=lock)
    if stored is None or not actor.sees(stored.team):
        raise NotFound(f"There is no rule {quoted(name)}.")
    return stored


@contextmanager
def _edit_with_draft(
    rt: Runtime, actor: Actor, compose: Callable[[Transaction], Any]
) -> Iterator[tuple[Transaction, Draft]]:
    """Validates the document that `compose` returns, and yields its draft inside an edit transaction.

    Validating an unusual schedule can take a second, so that is done before taking the lock that routing
    waits for. It is repeated under the lock only if the document, the stored rule or its calendar has
    changed.
    """
    with rt.db.read() as tx:
        unlocked_document = compose(tx)
        new = build_draft(rt, tx, actor, unlocked_document)
    with edit_transaction(rt) as tx:
        document = compose(tx)
        if not (_same_json(document, unlocked_document) and are_current(tx, [new])):
            new = build_draft(rt, tx, actor, document)
        check_upstreams(rt, tx, new.rule, {})
        yield tx, new


def create_rule(rt: Runtime, actor: Actor, document: Any) -> Saved:
    with _edit_with_draft(rt, actor, lambda tx: document) as (tx, new):
        if new.existing and not new.existing.deleted_at:
            raise NameTaken(f"The name '{new.rule.name}' is taken. To replace a rule of your own, use PUT.")
        return store_draft(rt, tx, actor, new)


def put_rule(rt: Runtime, actor: Actor, name: str, document: Any, expected: Expected = None) -> Saved:
    """Creates the rule, or replaces its whole document."""

    def replacement(tx: Transaction) -> Any:
        if rules.live(tx, name):
            _require_version(visible_rule(tx, actor, name), expected)
        elif expected is not None:
            raise StaleVersion(f"The rule {quoted(name)} does not exist.")
        return _with_name(name, document)

    with _edit_with_draft(rt, actor, replacement) as (tx, new):
        return store_draft(rt, tx, actor, new)


def patch_rule(rt: Runtime, actor: Actor, name: str, patch: Any, expected: Expected = None) -> Saved:
    """Applies a JSON merge patch to the rule's document."""
    return _edit(rt, actor, name, expected, lambda tx, stored: merge_patch(stored.fields, patch))


def set_params(
    rt: Runtime, actor: Actor, name: str, values: dict[str, Any], expected: Expected = None
) -> Saved:
    """Changes the values of the named params, and nothing else in the rule."""
    try:
        return _edit(rt, actor, name, expected, lambda tx, stored: with_params(stored, values), "Set params.")
    except Invalid as error:
        # The caller sent only names and values, so errors are reported under the bare names.
        errors = error.errors.items()
        raise Invalid(
            {key.removeprefix("params.").removesuffix(".value"): why for key, why in errors}
        ) from None


def with_params(stored: StoredRule, values: dict[str, Any]) -> Any:
    """Returns the rule's document with new values for some params. Raises Invalid for an unknown name."""
    known = stored.rule.params
    if unknown := [name for name in values if name not in known]:
        raise Invalid({name: f"The rule has no such param. {suggest(name, known)}" for name in unknown})
    patch = {name: {"value": value} for name, value in values.items()}
    return merge_patch(stored.fields, {"params": patch} if patch else {})


def restore_version(rt: Runtime, actor: Actor, name: str, number: int, expected: Expected = None) -> Saved:
    """Saves an earlier version's document as a new version. The rule stays with its present team."""

    def old_document(tx: Transaction, stored: StoredRule) -> Any:
        version = rules.version(tx, name, number)
        if version is None or not actor.sees(json.loads(version.document)["team"]):
            raise NotFound(f"The rule '{name}' has no version {number}.")
        return json.loads(version.document) | {"team": stored.team}

    return _edit(rt, actor, name, expected, old_document, f"Restored version {number}.")


def _edit(
    rt: Runtime,
    actor: Actor,
    name: str,
    expected: Expected,
    change: Callable[[Transaction, StoredRule], Any],
    note: str | None = None,
) -> Saved:
    """Saves the document that `change` makes from an existing rule."""

    def changed(tx: Transaction) -> Any:
        stored = visible_rule(tx, actor, name)
        _require_version(stored, expected)
        return _with_name(name, change(tx, stored))

    with _edit_with_draft(rt, actor, changed) as (tx, new):
        return store_draft(rt, tx, actor, new, note)


def _with_name(name: str, document: Any) -> Any:
    """Gives a document the name from the request's address, and refuses one that has another name."""
    if not isinstance(document, dict):
        return document
    if document.get("name", name) != name:
        raise Invalid({"name": f"Must be {quoted(name)}, as in the address. A rule cannot be renamed."})
    return {"name": name} | document


def _require_version(stored: StoredRule, expected: Expected) -> None:
    """Raises StaleVersion unless the rule is at a version that the caller expects."""
    if expected and stored.version not in expected:
        raise StaleVersion(
            f"Someone has changed the rule since you read it. It is now at version {stored.version}."
        )


def store_draft(rt: Runtime, tx: Transaction, actor: Actor, new: Draft, note: str | None = None) -> Saved:
    """Stores a draft as the rule's next version, audits it and puts it into effect.

    A draft that equals the current document changes nothing. The caller holds the routing lock.
    """
    rule, old = new.rule, rules.named(tx, [new.rule.name], lock=True).get(new.rule.name)
    live = old if old and not old.deleted_at else None
    if old:
        _check_replaceable(tx, actor, old, rule)
    if live and _same_json(live.fields, new.document):
        return Saved(live, "unchanged", live.fields)
    values = {
        "team": rule.team,
        "version": old.version + 1 if old else 1,
        "document": compact_json(new.document),
        "calendar_name": calendar_name(new.document),
        "calendar": new.calendar,
        "next_tick_at": next_tick(rule.timeline, live, tx.now),
    }
    old_matchers = matchers(live.rule) if live else set()
    if matchers(rule) - old_matchers:
        # An event condition is new or matches differently, so stored events must be matched to it.
        values["index_after"] = events.serial_before(tx, tx.now - LOOK_BACK)
    if live is None:
        values |= {"created_at": tx.now, "deleted_at": None, "paused_at": None}
    if old:
        stored = rules.update(tx, rule.name, **values)
    else:
        stored = rules.add(tx, name=rule.name, paused_seconds=0, **values)
    action, before = ("updated", live.fields) if live else ("created", None)
    rules.add_version(tx, stored, actor.name, note or f"{action.capitalize()}.")
    record = partial(audit.record, tx, actor, subject=rule.name)
    if live and live.team != rule.team:
        # Each team's audit log shows the move, but only that team's version of the document.
        record("rule.moved", team=live.team, before=before, after={"team": rule.team})
        record("rule.moved", team=rule.team, before={"team": live.team}, after=new.document)
    else:
        record(f"rule.{action}", team=rule.team, before=before, after=new.document)
    return Saved(_put_into_effect(rt, tx, old, stored), action, before)


def _same_json(one: Any, other: Any) -> bool:
    """Compares two documents as JSON, because `==` treats true and 1 as the same."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _check_replaceable(tx: Transaction, actor: Actor, old: StoredRule, rule: Rule) -> None:
    """Raises unless the actor may replace the old rule, and the partitions of its decisions stay valid."""
    if not actor.sees(old.team) or (old.deleted_at and old.team != rule.team and not actor.is_admin):
        raise Conflict(f"The name '{rule.name}' belongs to another team. Choose another, or ask an admin.")
    if old.team != rule.team and not actor.is_admin:
        raise Forbidden("Only an admin can move a rule to another team.")
    old_timeline, new_timeline = old.rule.timeline, rule.timeline
    for field, before, after in (
        ("grain", old_timeline.grain, new_timeline.grain),
        ("week_start", old_timeline.week_start, new_timeline.week_start),
    ):
        if before != after and decisions.exist_for(tx, rule.name):
            message = f"This cannot change once '{rule.name}' has decisions. Save the rule under a new name."
            raise Invalid({f"partition.{field}": message})


def next_tick(timeline: Timeline, live: StoredRule | None, now: datetime) -> datetime | None:
    """Returns the rule's next tick after an edit.

    Ticks that were already overdue, as after a pause, stay due. No other tick in the past opens.
    """
    after = min(now, live.next_tick_at - MICROSECOND) if live and live.next_tick_at else now
    return next((tick.at for tick in timeline.ticks(after)), None)


def _put_into_effect(rt: Runtime, tx: Transaction, old: StoredRule | None, stored: StoredRule) -> StoredRule:
    """Updates all that depends on a saved rule: subscriptions, decisions, deadlines and matched events."""
    rule = stored.rule
    rules.subscribe(tx, rule.name, subscriptions(rule) | task_subscriptions(rule))
    if old and old.team != stored.team:
        move_to_team(tx, rule.name, stored.team)
    if old:
        wake_decisions(tx, stored)
        retime_after_edit(rt, tx, old, stored)
    set_watches(tx, old, stored)
    if stored.index_after is not None:
        stored = index_batch(rt, tx, stored)
    if stored.next_tick_at:
        tx.wake(Work.OPEN, stored.next_tick_at)
    for each in subscriptions(rule):
        if each.kind == "dag":
            tx.after_commit.append(partial(_follow_soon, rt, each.topic.partition("/")[0]))
    return stored


def _follow_soon(rt: Runtime, airflow: str) -> None:
    """Brings an Airflow's next poll forward, because a rule has begun to wait on one of its DAGs.

    It has its own transaction, so that an edit never holds a follower's row while it waits for decisions.
    """
    with suppress(ServiceUnavailable), rt.db.write() as tx:
        airflows.poll_by(tx, airflow, tx.now + rt.settings.airflow[airflow].poll)


def wake_decisions(tx: Transaction, stored: StoredRule) -> None:
    """Has the worker look again at a changed rule's unsent decisions and deadline watches."""
    reconsider_rule(tx, stored.name)
    wake_watches(tx, stored)
    # Its ticks and backfills may be due too.
    tx.wake(Work.OPEN)


def set_paused(rt: Runtime, actor: Actor, name: str, paused: bool) -> StoredRule:
    """Pauses or resumes a rule. It does nothing if the rule is in that state already."""
    with edit_transaction(rt) as tx:
        stored = visible_rule(tx, actor, name, lock=True)
        if paused == bool(stored.paused_at):
            return stored
        stored = rules.update(
            tx, name, paused_at=tx.now if paused else None, paused_seconds=stored.total_paused_seconds(tx.now)
        )
        wake_decisions(tx, stored)
        action = "rule.paused" if paused else "rule.resumed"
        before, after = {"paused": not paused}, {"paused": paused}
        audit.record(tx, actor, action, name, team=stored.team, before=before, after=after)
        return stored


def delete_rule(rt: Runtime, actor: Actor, name: str, expected: Expected = None) -> None:
    with edit_transaction(rt) as tx:
        stored = visible_rule(tx, actor, name, lock=True)
        _require_version(stored, expected)
        mark_deleted(rt, tx, actor, stored)


def mark_deleted(rt: Runtime, tx: Transaction, actor: Actor, stored: StoredRule) -> Saved:
    """Marks a rule as deleted, and cancels its unsent decisions. Runs in Airflow are still followed."""
    deleted = rules.update(
        tx, stored.name, deleted_at=tx.now, next_tick_at=None, index_after=None, paused_at=None
    )
    rules.subscribe(tx, stored.name, ())
    message = f"The rule was deleted by {actor.name}."
    pending = decisions.pending(tx, rule=stored.name)
    save(rt, tx, [(each, withdraw(each, Reason.RULE_DELETED, message, tx.now)) for each in pending])
    retime_after_edit(rt, tx, stored, deleted)
    set_watches(tx, stored, deleted)
    audit.record(tx, actor, "rule.deleted", stored.name, team=stored.team, before=stored.fields)
    return Saved(deleted, "deleted", stored.fields)
