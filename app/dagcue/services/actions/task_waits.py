"""Answers the Airflow tasks that wait on rules, and opens gates for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from more_itertools import map_reduce

from dagcue.core.access import Actor
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.opening import Opening
from dagcue.core.decisions.task_waits import TaskWait, WaitOutcome, WaitStanding
from dagcue.core.errors import Invalid, NotFound
from dagcue.core.member import Member
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy
from dagcue.services.actions.decisions import audit_action, parse_partition, require_room
from dagcue.services.actions.members import named_member, with_attributes
from dagcue.services.decisions.transitions import open_all, save_one
from dagcue.services.rules.edit import visible_rule
from dagcue.services.rules.snapshot import require_visible
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decisions, member_lists, rules, subscriptions
from dagcue.store.database import Transaction


@dataclass(frozen=True)
class WaitRequest:
    """A wait as a task wrote it. `TaskWait` explains the fields."""

    rule: str
    partition: str
    member: Any = None
    since: datetime | None = None


def read_waits(rt: Runtime, actor: Actor, requests: Sequence[WaitRequest]) -> list[WaitStanding]:
    """Returns how each wait stands, in order. One that makes no sense is refused without the others."""
    waits: dict[int, TaskWait] = {}
    standings: dict[int, WaitStanding] = {}
    with rt.db.read() as tx:
        named = rules.named(tx, (each.rule for each in requests))
        live = {name: stored for name, stored in named.items() if not stored.deleted_at}
        for index, request in enumerate(requests):
            try:
                waits[index] = _parse(require_visible(live.get(request.rule), actor, request.rule), request)
            except (NotFound, Invalid) as error:
                standings[index] = WaitStanding(WaitOutcome.REFUSED, str(error))
        waits = _with_stored(tx, waits)
    standings |= {index: wait.standing(actor, tx.now) for index, wait in waits.items()}
    return [standings[index] for index in range(len(requests))]


def open_gate(rt: Runtime, actor: Actor, request: WaitRequest) -> WaitStanding:
    """Opens an attempt of a gate if the wait's standing has `can_open`. Returns how the wait then stands."""
    with rt.db.read() as tx:
        wait = _load(tx, visible_rule(tx, actor, request.rule), request)
    standing = wait.standing(actor, tx.now)
    if not standing.can_open:
        return standing
    member = wait.member
    if member and not wait.latest:
        [member] = with_attributes(rt, wait.rule, wait.partition, [member])
    with rt.db.write() as tx:
        # The lock keeps the rule a gate, and lets only one of several tasks open it.
        stored = visible_rule(tx, actor, request.rule, lock=True)
        wait = _load(tx, stored, request, lock=True)
        if wait.standing(actor, tx.now).can_open:
            wait = replace(wait, latest=_open_attempt(rt, tx, actor, stored, replace(wait, member=member)))
    return wait.standing(actor, tx.now)


def _open_attempt(rt: Runtime, tx: Transaction, actor: Actor, stored: StoredRule, wait: TaskWait) -> Decision:
    opening, why = Opening.of(stored, tx.now), f"Opened for a task that waits on it, by {actor.name}."
    if wait.latest:
        ended, new = opening.next_attempt(wait.latest, OpenedBy.MANUAL_RETRY, why)
        save_one(rt, tx, wait.latest, ended)
    else:
        if wait.member:
            require_room(tx, stored, wait.partition, wait.member)
        new = opening.first(wait.partition, OpenedBy.MANUAL, why, member=wait.member)
    [opened] = open_all(rt, tx, [new])
    audit_action(tx, actor, "retried" if wait.latest else "opened", wait.latest, opened)
    return opened


def _parse(stored: StoredRule, request: WaitRequest) -> TaskWait:
    rule = stored.rule
    return TaskWait(
        rule, parse_partition(rule, request.partition), _member(rule, request.member), request.since
    )


def _member(rule: Rule, given: Any) -> Member | None:
    if given is None and rule.keys:
        advice = "Say which member to wait for. To wait for all, wait on a gate that rolls them up."
        raise Invalid({"member": f"{rule.name} has for_each. {advice}"})
    return None if given is None else named_member(rule, given)


def _load(tx: Transaction, stored: StoredRule, request: WaitRequest, *, lock: bool = False) -> TaskWait:
    return _with_stored(tx, {0: _parse(stored, request)}, lock=lock)[0]


def _with_stored(
    tx: Transaction, waits: Mapping[int, TaskWait], *, lock: bool = False
) -> dict[int, TaskWait]:
    """Adds each wait's latest attempt, its list of members, and whether any rule waits on its rule."""
    latest = decisions.latest(tx, {each.key for each in waits.values()}, lock=lock)
    unopened = {each.key for each in waits.values() if each.rule.lists_members} - latest.keys()
    by_rule = map_reduce(unopened, lambda key: key.rule, lambda key: key.partition, set)
    lists = {rule: member_lists.of_partitions(tx, rule, keys) for rule, keys in by_rule.items()}
    gates = {each.rule.name for each in waits.values() if each.rule.is_gate}
    awaited = {topic for topic, *_ in subscriptions.subscribers(tx, "rule", gates)}
    return {
        index: replace(
            wait,
            latest=latest.get(wait.key),
            member_list=lists.get(wait.rule.name, {}).get(wait.partition.key),
            has_downstream=wait.rule.name in awaited,
        )
        for index, wait in waits.items()
    }
