"""Routes the outcomes of upstream rules and DAGs to the rules that wait on them.

An outcome is stored as a signal: by `decisions.transitions` when a decision ends, and by
`runs.poll_upstreams` when an upstream run or task does. This module does for signals what `events.route` does
for events.
"""

from collections.abc import Iterator
from datetime import datetime

import structlog

from dagcue.core.conditions.dag import Dag, UpstreamRun
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.rules.matching import can_open, dag_topic, partitions_fed_by_rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import OpenedBy
from dagcue.core.time.partition import PartitionError
from dagcue.services.decisions.on_input import Input, apply_inputs
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import rules, signals
from dagcue.store.database import Lock
from dagcue.store.signals import Signal

log = structlog.get_logger()

BATCH = 200


def run_signal(topic: str, run: UpstreamRun, now: datetime) -> Signal:
    """Builds the signal which says that an upstream run or task has ended."""
    times = {"logical_date": run.logical_date, "ran_at": run.ran_at, "ended_at": run.ended_at}
    facts = {"run_id": run.run_id, "state": run.state} | {
        name: at and at.isoformat() for name, at in times.items()
    }
    return Signal("dag", topic, min(run.ended_at or now, now), facts, run.outcome_id)


def _run_from_signal(signal: Signal) -> UpstreamRun:
    """Reads back the run that `run_signal` stored in a signal."""
    facts = dict(signal.facts)
    for name in ("logical_date", "ran_at", "ended_at"):
        facts[name] = facts[name] and datetime.fromisoformat(facts[name])
    return UpstreamRun(**facts)


def route_signals(rt: Runtime) -> bool:
    """Turns a batch of signals into input for their subscribers. Returns whether more may be waiting."""
    with rt.db.write(queue=True) as tx:
        batch = signals.take(tx, BATCH)
        if not batch:
            return False
        tx.lock(Lock.ROUTING, shared=True)
        subscribers = {
            kind: rules.subscribers(tx, kind, (signal.topic for signal in batch if signal.kind == kind))
            for kind in ("rule", "dag")
        }
        upstreams = rules.named(tx, subscribers["rule"])
        inputs: list[Input] = []
        for signal in batch:
            for stored in subscribers[signal.kind].get(signal.topic, ()):
                try:
                    if signal.kind == "dag":
                        inputs += _inputs_from_dag(rt, stored, signal)
                    else:
                        inputs += _inputs_from_rule(rt, stored, upstreams[signal.topic], signal)
                except PartitionError:
                    # The outcome is for a time at which this rule has no partition.
                    continue
                except Exception:
                    log.exception("signal_failed", rule=stored.name, upstream=signal.topic)
        apply_inputs(rt, tx, inputs)
    return len(batch) == BATCH


def _inputs_from_rule(
    rt: Runtime, stored: StoredRule, upstream: StoredRule, signal: Signal
) -> Iterator[Input]:
    """Yields an input for each partition of `stored` that the ended decision of `upstream` feeds."""
    if not rt.catalog.may_wait_on(stored.team, upstream.name, upstream.team):
        return
    rule, upstream_timeline, outcome_id = stored.rule, upstream.rule.timeline, signal.facts["success"]
    partition = upstream_timeline.parse(signal.facts["partition"])
    description = f"the success of rule {upstream.name} for {partition.key}"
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
                    counts=bool(outcome_id),
                    outcome_id=outcome_id,
                )


def _inputs_from_dag(rt: Runtime, stored: StoredRule, signal: Signal) -> Iterator[Input]:
    """Yields an input for each of the rule's conditions that waits on the signal's DAG or task."""
    rule, run = stored.rule, _run_from_signal(signal)
    for condition in rule.named.values():
        if (
            not isinstance(condition, Dag)
            or dag_topic(condition.airflow, condition.dag, condition.task) != signal.topic
        ):
            continue
        if any(rt.catalog.grant_error(stored.team, use) for use in condition.uses()):
            continue
        partition = rule.timeline.shift(condition.partition_of(run, rule.timeline), -condition.shift)
        description = f"the run {run.run_id} of {condition.dag}"
        yield Input(
            rule.name,
            partition,
            description,
            signal.at,
            OpenedBy.UPSTREAM,
            opens=can_open(rule, condition),
            counts=run.state in condition.states,
            outcome_id=run.outcome_id,
        )
