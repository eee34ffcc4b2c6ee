"""Gathers what the console shows on the page of one decision or one rule."""

from dataclasses import dataclass
from datetime import datetime

from dagcue.core.access import Actor, matches_any
from dagcue.core.decisions.decision import Decision
from dagcue.core.event import Event
from dagcue.core.listing import DecisionFilter, Paging
from dagcue.core.rules.matching import dag_topic
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.services.actions.decisions import get_decision
from dagcue.services.decisions.rule_versions import rules_as_decided
from dagcue.services.decisions.run_checks import check_input
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import decision_listing, matches, rules, today

MAX_EVENTS = 20
MAX_PARTITIONS = 45
MAX_DOWNSTREAM = 100


@dataclass(frozen=True)
class DecisionDetails:
    decision: Decision
    stored: StoredRule
    # The version of the rule that the decision was checked against.
    rule: Rule
    attempts: list[Decision]
    # The events that fed it and that the reader may see, newest first.
    events: list[Event]
    more_events: bool
    expires_at: datetime | None


@dataclass(frozen=True)
class RuleDetails:
    stored: StoredRule
    # The latest attempts of its newest partitions, oldest first.
    recent: list[Decision]
    # The rules that it waits on, and those that wait on it. Both list only what the reader may see.
    upstream: set[str]
    downstream: list[str]


def decision_details(rt: Runtime, actor: Actor, decision_id: int) -> DecisionDetails:
    """Returns a decision with its rule, its partition's attempts, its events and when it expires."""
    decision = get_decision(rt, actor, decision_id)
    name = decision.rule
    own = DecisionFilter(name, decision.partition.key, member=decision.member_id)
    with rt.db.read() as tx:
        stored = rules.named(tx, [name])[name]
        rule = rules_as_decided(tx, [decision], {name: stored})[decision.id]
        attempts = decision_listing.listing(tx, own, actor.scope, Paging(20)).items[::-1]
        fed = matches.events_for_partition(tx, decision.key, MAX_EVENTS + 1)
    granted = rt.catalog.granted(actor, "events")
    events = [each for each in fed if matches_any(each.type, granted)]
    can_expire = decision.state is State.WAITING and not stored.pause(tx.now)
    expires_at = check_input(rt, decision, stored, tx.now).expires_at if can_expire else None
    more_events = len(events) > MAX_EVENTS
    return DecisionDetails(decision, stored, rule, attempts, events[:MAX_EVENTS], more_events, expires_at)


def stored_rule(rt: Runtime, actor: Actor, name: str) -> StoredRule:
    """Returns the rule, or raises `NotFound` if the actor may not see it."""
    with rt.db.read() as tx:
        return visible_rule(tx, actor, name)


def rule_details(rt: Runtime, actor: Actor, name: str, member: str | None = None) -> RuleDetails:
    """Returns a rule with its recent decisions and the rules upstream and downstream of it.

    With `for_each`, the decisions are those of `member`, and there are none without it.
    """
    with rt.db.read() as tx:
        stored = visible_rule(tx, actor, name)
        rule = stored.rule
        upstream = rules.named(tx, (use.name for use in rule.uses if use.kind == "rule")).values()
        topics = {dag_topic(airflow, dag, None) for airflow, dag in rule.targets}
        if rule.for_each:
            recent = today.recent(tx, name, MAX_PARTITIONS, member) if member else []
        else:
            recent = today.recent(tx, name, MAX_PARTITIONS)
        return RuleDetails(
            stored,
            recent,
            {each.name for each in upstream if actor.sees(each.team) and not each.deleted_at},
            today.waiting_on(tx, name, topics, actor.scope, MAX_DOWNSTREAM),
        )
