"""Works out what the outcome of an upstream rule or DAG means for a rule that waits on it.

An outcome is stored as a signal: by `decisions.transitions` when a decision ends, and by
`runs.poll_upstreams` when an upstream run or task does.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from dagcue.core.conditions.dag import Dag, UpstreamRun
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.decisions.inputs import Input
from dagcue.core.decisions.upstream_conf import conf_test, members_named
from dagcue.core.member import Member, select, with_member
from dagcue.core.rules.matching import can_open, dag_topic, partitions_fed_by_rule
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy, State
from dagcue.core.time.partition import PartitionError
from dagcue.store.signals import Signal


def run_signal(topic: str, run: UpstreamRun, now: datetime, compared: Collection[str] = ()) -> Signal:
    """Builds the signal which says that an upstream run or task has ended.

    Of the run's conf it keeps only the names that some rule has `compared`, because the rest may be secret.
    """
    facts = {
        name: each.isoformat() if isinstance(each, datetime) else each for name, each in vars(run).items()
    }
    del facts["conf"]
    if not run.task_states:
        # A replica of an earlier release may route the signal, and would not know this field.
        del facts["task_states"]
    if conf := {name: value for name, value in run.conf.items() if name in compared}:
        facts["conf"] = conf
    return Signal("dag", topic, min(run.ended_at or now, now), facts, run.outcome_id)


def _run_from_signal(signal: Signal) -> UpstreamRun:
    """Reads back the run that `run_signal` stored in a signal."""
    facts = dict(signal.facts)
    for name in ("logical_date", "ran_at", "ended_at", "partition_date"):
        facts[name] = facts.get(name) and datetime.fromisoformat(facts[name])
    facts["task_states"] = tuple(facts.get("task_states", ()))
    return UpstreamRun(**facts)


def signal_inputs(stored: StoredRule, signal: Signal, upstream: StoredRule | None) -> Iterator[Input]:
    """Yields the rule's inputs from a signal. For a rule's signal, `upstream` is that rule."""
    yield from _inputs(stored.rule, signal, upstream)
    for change, rule in stored.former_rules(signal.at):
        found = _inputs(rule, signal, upstream)
        yield from (replace(each, opens=False) for each in found if change.covers(each.partition))


def _inputs(rule: Rule, signal: Signal, upstream: StoredRule | None) -> Iterator[Input]:
    # The outcome may be for a time at which this rule has no partition.
    with suppress(PartitionError):
        yield from _inputs_from_rule(rule, upstream, signal) if upstream else _inputs_from_dag(rule, signal)


def _inputs_from_rule(rule: Rule, upstream: StoredRule, signal: Signal) -> Iterator[Input]:
    """Yields an input for each partition of `rule` that the ended decision of `upstream` feeds."""
    facts, upstream_timeline = signal.facts, upstream.rule.timeline
    partition = upstream_timeline.parse(facts["partition"])
    state, outcome_id = (
        (State.SUCCEEDED, facts["success"])
        if facts["success"]
        else (facts.get("state"), facts.get("outcome"))
    )
    keys = facts.get("member", {})
    is_join = set(upstream.rule.keys) <= set(rule.keys)
    if upstream.rule.keys and not keys and is_join and upstream_timeline.grain is rule.timeline.grain:
        # This is about the upstream's list of members. It concerns a roll-up, and a member that waits for
        # finer partitions, which needs only those that list it.
        return
    member = Member(keys).id
    ending = "success" if state == State.SUCCEEDED else "outcome"
    description = f"the {ending} of rule {upstream.name} for {with_member(partition.key, member)}"
    for condition in rule.named.values():
        if isinstance(condition, UpstreamRule) and condition.rule == upstream.name:
            fed, single = partitions_fed_by_rule(rule.timeline, condition, upstream_timeline, partition)
            opens = single and can_open(rule, condition)
            for each in fed:
                yield Input(
                    rule.name,
                    each,
                    description,
                    signal.at,
                    OpenedBy.UPSTREAM,
                    opens=opens,
                    counts=bool(outcome_id) and state in condition.states,
                    outcome_id=outcome_id,
                    members=select(rule.keys, keys),
                    condition=condition.name,
                    upstream_member=member,
                )


def _inputs_from_dag(rule: Rule, signal: Signal) -> Iterator[Input]:
    """Yields an input for each of the rule's conditions that waits on the signal's DAG or task."""
    run = _run_from_signal(signal)
    for condition in rule.named.values():
        if (
            not isinstance(condition, Dag)
            or dag_topic(condition.airflow, condition.dag, condition.part) != signal.topic
        ):
            continue
        partition = rule.timeline.shift(condition.partition_of(run, rule.timeline), -condition.shift)
        conf = {name: run.conf[name] for name, _ in condition.conf if name in run.conf}
        if not conf_test(rule, condition.name, partition, None)(conf):
            continue
        description = f"the run {run.run_id} of {condition.dag}"
        yield Input(
            rule.name,
            partition,
            description,
            signal.at,
            OpenedBy.UPSTREAM,
            opens=can_open(rule, condition),
            counts=condition.counts(run),
            outcome_id=run.outcome_id,
            members=members_named(rule, condition, conf),
            condition=condition.name,
            conf=conf,
        )
