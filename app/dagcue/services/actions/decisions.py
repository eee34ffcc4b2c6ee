"""What people do with decisions: read, open, retry, force, cancel and approve them."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from dagcue.core.access import Actor
from dagcue.core.airflow import Unavailable
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.opening import Opening, withdraw
from dagcue.core.decisions.precondition import ALWAYS, Precondition
from dagcue.core.errors import Conflict, Forbidden, Invalid, NotFound, ServiceUnavailable
from dagcue.core.listing import DecisionFilter, Page, Paging
from dagcue.core.member import MAX_MEMBERS, Member
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.services.actions.members import PartitionMembers, named_member, read_members, with_attributes
from dagcue.services.decisions.forced_checks import (
    check_with_answers,
    check_with_sources,
    forced_check,
    forced_outcome,
    trial_force,
)
from dagcue.services.decisions.open_partitions import forget_unopened_lists, open_partitions
from dagcue.services.decisions.transitions import open_all, save_one
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runs.run_changes import read_run, stop_run
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, decision_listing, decisions, member_decisions, member_lists, rules
from dagcue.store.database import Transaction

_SENDING_MESSAGE = "It is being sent to Airflow. Try again when the outcome is known."


class InBulk(NamedTuple):
    """What an attempt records of the bulk request that opens it. `Decision` explains both fields."""

    bulk_request: str | None = None
    awaits: tuple[str, ...] = ()


_ALONE = InBulk()


def parse_partition(rule: Rule, text: str, field: str = "partition") -> Partition:
    """Parses a partition of the rule, or raises Invalid for the request's `field`."""
    try:
        return rule.timeline.parse(text)
    except PartitionError as error:
        raise Invalid({field: str(error)}) from None


def get_decision(rt: Runtime, actor: Actor, decision_id: int) -> Decision:
    with rt.db.read() as tx:
        return _visible_decision(tx, actor, decision_id)


def list_decisions(rt: Runtime, actor: Actor, wanted: DecisionFilter, paging: Paging) -> Page[Decision]:
    """Returns a page of decisions. With a rule, the partition and the member may be in any spelling."""
    with rt.db.read() as tx:
        if wanted.rule and (wanted.partition or wanted.member):
            stored = rules.named(tx, [wanted.rule]).get(wanted.rule)
            if stored and actor.sees(stored.team):
                key = wanted.partition and parse_partition(stored.rule, wanted.partition).key
                member = wanted.member and named_member(stored.rule, wanted.member).id
                wanted = replace(wanted, partition=key, member=member)
        return decision_listing.listing(tx, wanted, actor.scope, paging)


def open_by_hand(
    rt: Runtime, actor: Actor, name: str, key: str, member: Any = None
) -> tuple[Decision | PartitionMembers, bool]:
    """Opens a partition, or one member of it, unless it is open. Returns it, and whether this opened it.

    Without a member, a rule that lists its members begins the partition's list, which the worker then reads.
    """
    found = None if member is None else _member_to_open(rt, actor, name, key, member)
    with rt.db.write() as tx:
        stored = visible_rule(tx, actor, name, lock=True)
        partition, why = parse_partition(stored.rule, key), f"Opened by {actor.name}."
        first = Opening.of(stored, tx.now).first(partition, OpenedBy.MANUAL, why, member=found)
        if found is None and stored.rule.keys:
            return _begin_list(rt, tx, actor, stored, first)
        if existing := decisions.latest(tx, [first.key]):
            return existing[first.key], False
        if found:
            require_room(tx, stored, partition, found)
        [opened] = open_all(rt, tx, [first])
        audit_action(tx, actor, "opened", None, opened)
        return opened, True


def _member_to_open(rt: Runtime, actor: Actor, name: str, key: str, given: Any) -> Member:
    """Returns the member with its attributes. The list is read only if the member has no decision."""
    with rt.db.read() as tx:
        rule = visible_rule(tx, actor, name).rule
        partition, member = parse_partition(rule, key), named_member(rule, given)
        has_decision = bool(decisions.latest(tx, [Key(name, partition.key, member.id)]))
    return member if has_decision else with_attributes(rt, rule, partition, [member])[0]


def require_room(tx: Transaction, stored: StoredRule, partition: Partition, member: Member) -> None:
    if tuple(member.keys) != stored.rule.keys:
        raise Conflict("The rule's keys have just changed. Try again.")
    if member_decisions.count_members(tx, stored.name, partition.key)[0] >= MAX_MEMBERS:
        raise Conflict(f"{partition.key} has {MAX_MEMBERS:,} members, which is the most.")


def _begin_list(
    rt: Runtime, tx: Transaction, actor: Actor, stored: StoredRule, for_all: Decision
) -> tuple[PartitionMembers, bool]:
    name, key = stored.name, for_all.partition.key
    if not stored.rule.lists_members:
        raise Invalid({"member": f"{name} has no list of members. Say which member to open."})
    forget_unopened_lists(tx, name, [key])
    is_new = not member_lists.of_partitions(tx, name, [key])
    if is_new:
        open_partitions(rt, tx, [for_all], {name: stored})
        after = {"partition": key, "members": "all"}
        audit.record(tx, actor, "decision.opened", name, team=stored.team, after=after)
    return read_members(tx, name, for_all.partition), is_new


def retry(
    rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition = ALWAYS, in_bulk: InBulk = _ALONE
) -> tuple[Decision, bool]:
    """Opens the attempt after an ended one. Returns that attempt, and whether this call opened it."""
    with _locked_decision(rt, actor, decision_id) as (tx, stored, decision):
        if not decision.latest:
            return _next_attempt(tx, decision), False
        if not decision.ended:
            raise Conflict(f"It is {decision.state}. Only a decision that has ended can be retried.")
        precondition.require(decision, stored.version)
        opened = _reopen(rt, tx, stored, decision, actor, in_bulk)
        audit_action(tx, actor, "retried", decision, opened)
        return opened, True


def plan_force(rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition = ALWAYS) -> Decision:
    """Returns the decision as a force would leave it, or raises the Conflict that a force would.

    It reads the sources that the launch needs, and stores nothing.
    """
    return _try_force(rt, actor, decision_id, precondition)[0]


def _try_force(
    rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition
) -> tuple[Decision, dict[Hashable, Any]]:
    """Returns the outcome of a force and the answers of the sources that it read. It takes no lock."""
    with rt.db.read() as tx:
        decision = _visible_decision(tx, actor, decision_id)
        stored = _live_rule(tx, decision)
        if done := _forced_already(tx, decision):
            return done, {}
    precondition.require(decision, stored.version)
    check = trial_force(rt, stored, decision, actor.name, tx.now)
    answers = check_with_sources(rt, check)
    return forced_outcome(check), answers


def force(rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition = ALWAYS) -> Decision:
    """Waives a decision's conditions. One that ended to no effect gets a next attempt, which is forced.

    The sources that the launch needs are read first, with no transaction open.
    """
    _, answers = _try_force(rt, actor, decision_id, precondition)
    return force_with(rt, actor, decision_id, precondition, answers)[0]


def force_with(
    rt: Runtime,
    actor: Actor,
    decision_id: int,
    precondition: Precondition,
    answers: Mapping[Hashable, Any],
    in_bulk: InBulk = _ALONE,
) -> tuple[Decision, bool]:
    """Forces a decision with what its sources have answered. Returns it, and whether this call forced it."""
    with _locked_decision(rt, actor, decision_id) as (tx, stored, decision):
        if done := _forced_already(tx, decision):
            return done, False
        precondition.require(decision, stored.version)
        waiting = _reopen(rt, tx, stored, decision, actor, in_bulk) if decision.ended else decision
        check = forced_check(rt, stored, waiting.but(evidence=decision.evidence), actor.name, tx.now)
        after = save_one(rt, tx, waiting, forced_outcome(check_with_answers(rt, tx, check, answers)))
        audit_action(tx, actor, "forced", decision, after)
        return after, True


def _forced_already(tx: Transaction, decision: Decision) -> Decision | None:
    """Returns what an earlier force made of the decision, if anything. Raises Conflict if it is too late."""
    if not decision.latest and not decision.has_taken_effect:
        if (following := _next_attempt(tx, decision)).forced:
            return following
        raise Conflict(
            f"Attempt {following.attempt} has followed this one. Force decision {following.id} instead."
        )
    if decision.forced and (decision.has_taken_effect or not decision.ended):
        return decision
    if decision.state is State.READY or decision.has_taken_effect:
        raise Conflict(f"It is {decision.state}: its conditions no longer hold it. To run it again, retry.")
    return None


def approve(rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition = ALWAYS) -> Decision:
    """Adds the actor's approval to a waiting decision, and has it checked again."""
    with _locked_decision(rt, actor, decision_id) as (tx, stored, decision):
        if actor.name in decision.approved_by:
            return decision
        if not stored.rule.approvals:
            raise Conflict("Its rule asks for no approval.")
        if not any(each.accepts(actor.name) for each in stored.rule.approvals):
            names = sorted({name for each in stored.rule.approvals for name in each.approvers})
            raise Forbidden(f"Only {' or '.join(names)} may approve this.")
        if decision.state is not State.WAITING:
            raise Conflict(f"It is {decision.state}. Only a waiting decision can be approved.")
        precondition.require(decision, stored.version)
        approved = decision.but(approved_by=(*decision.approved_by, actor.name)).check_at(tx.now)
        after = save_one(rt, tx, decision, approved.with_note(f"Approved by {actor.name}.", tx.now))
        audit_action(tx, actor, "approved", decision, after)
        return after


def cancel(rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition = ALWAYS) -> Decision:
    """Cancels a decision, and stops its run if it has one.

    If Airflow becomes unavailable half-way, the decision is returned still `launched`, and the worker
    finishes stopping the run.
    """
    decision = get_decision(rt, actor, decision_id)
    airflow = rt.airflows.get(decision.run.airflow) if decision.run else None
    if airflow and decision.state is State.LAUNCHED:
        # The run may have ended since the last poll, and an Airflow that is down cannot stop it.
        run = airflow.follow_now(decision.planned_run.dag, partial(read_run, rt, airflow, decision))
        if isinstance(run, Unavailable):
            raise ServiceUnavailable(f"The run cannot be stopped now: {run.cause}")
    after, _ = mark_cancelled(rt, actor, decision_id, precondition)
    if airflow and after.state is State.LAUNCHED:
        with suppress(ServiceUnavailable):
            airflow.follow_now(after.planned_run.dag, partial(stop_run, rt, airflow, after))
            return get_decision(rt, actor, decision_id)
    return after


def mark_cancelled(
    rt: Runtime, actor: Actor, decision_id: int, precondition: Precondition
) -> tuple[Decision, bool]:
    """Cancels a decision, but leaves any run for the worker to stop. Returns it, and whether it changed."""
    with rt.db.write() as tx:
        decision = _visible_decision(tx, actor, decision_id, lock=True)
        if decision.state is State.CANCELLED:
            return decision, False
        precondition.require(decision, rules.named(tx, [decision.rule])[decision.rule].version)
        configured = decision.run is not None and decision.run.airflow in rt.airflows
        after = save_one(rt, tx, decision, _apply_cancel(decision, actor, tx, configured))
        audit_action(tx, actor, "cancelled", decision, after)
        return after, True


def _apply_cancel(decision: Decision, actor: Actor, tx: Transaction, configured: bool) -> Decision:
    """Returns the decision after a request to cancel it, or raises Conflict if it cannot be cancelled.

    A launched decision is only marked, and ends once its run has stopped. `configured` says whether its
    Airflow is still in the settings.
    """
    message = f"Cancelled by {actor.name}."
    if decision.sending and configured:
        raise Conflict(_SENDING_MESSAGE)
    if decision.ended and not decision.latest:
        raise Conflict(f"It has ended already, as {decision.state}, and a later attempt has opened.")
    if decision.ended and not decision.next_attempt_by:
        raise Conflict(f"It has ended already, as {decision.state}.")
    if decision.slot and not configured:
        name = decision.planned_run.airflow
        message += f" Airflow '{name}' is no longer configured, so its run was left as it is."
        return decision.cancel_next_attempt().move_to(State.CANCELLED, Reason.CANCELLED, message, tx.now)
    if decision.state is State.LAUNCHED:
        return decision.with_run(cancelled_by=actor.name).with_note(
            f"{actor.name} asked to stop the run.", tx.now
        )
    return withdraw(decision, Reason.CANCELLED, message, tx.now)


@contextmanager
def _locked_decision(
    rt: Runtime, actor: Actor, decision_id: int
) -> Iterator[tuple[Transaction, StoredRule, Decision]]:
    """Opens a transaction, and locks the decision's rule and then the decision."""
    with rt.db.write() as tx:
        stored = _live_rule(tx, _visible_decision(tx, actor, decision_id), lock=True)
        yield tx, stored, _visible_decision(tx, actor, decision_id, lock=True)


def _live_rule(tx: Transaction, decision: Decision, *, lock: bool = False) -> StoredRule:
    stored = rules.live(tx, decision.rule, lock=lock)
    if stored is None:
        raise Conflict("Its rule has been deleted.")
    return stored


def _visible_decision(tx: Transaction, actor: Actor, decision_id: int, *, lock: bool = False) -> Decision:
    """Returns the decision, or raises NotFound if it is missing or hidden from the actor."""
    decision = decisions.by_id(tx, [decision_id], lock=lock).get(decision_id)
    if decision is None or not actor.sees(decision.team):
        raise NotFound(f"There is no decision {decision_id}.")
    return decision


def _next_attempt(tx: Transaction, decision: Decision) -> Decision:
    following = decisions.attempt(tx, decision.key, decision.attempt + 1)
    assert following is not None, "only a later attempt takes `latest` away"
    return following


def _reopen(
    rt: Runtime, tx: Transaction, stored: StoredRule, ended: Decision, actor: Actor, in_bulk: InBulk
) -> Decision:
    """Opens and returns the attempt that follows an ended decision."""
    why = f"Retried by {actor.name}{', in a bulk request' if in_bulk.bulk_request else ''}."
    after, following = Opening.of(stored, tx.now).next_attempt(ended, OpenedBy.MANUAL_RETRY, why)
    save_one(rt, tx, ended, after)
    return open_all(rt, tx, [following.but(**in_bulk._asdict())])[0]


def audit_action(tx: Transaction, actor: Actor, verb: str, before: Decision | None, after: Decision) -> None:
    def brief(each: Decision) -> dict[str, object]:
        identity = {"id": each.id, "partition": each.partition.key, "attempt": each.attempt}
        if each.member:
            identity["member"] = each.member.keys
        return {**identity, "state": each.state, "forced": each.forced, "approved_by": each.approved_by}

    audit.record(
        tx,
        actor,
        f"decision.{verb}",
        after.rule,
        team=after.team,
        before=before and brief(before),
        after=brief(after),
    )
