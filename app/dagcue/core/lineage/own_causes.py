"""Describes the causes that lie in one node, and gives each an id that others with the same cause share."""

from contextlib import suppress

from dagcue.core.conditions.base import Condition, SourceCondition
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.event import Events
from dagcue.core.conditions.evidence import Evidence, Verdict
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.decisions.decision import Decision
from dagcue.core.documents.read import digest
from dagcue.core.lineage.cause import Cause, CauseKind, Step
from dagcue.core.lineage.graph import Node
from dagcue.core.member import NO_MEMBER, with_member
from dagcue.core.states import FAULTS, Reason, State
from dagcue.core.text import truncate
from dagcue.core.time.partition import PartitionError

MAX_MESSAGE = 500

_STOPS = (Reason.RULE_PAUSED, Reason.AIRFLOW_HELD)
_UNDER_WAY = (Reason.LAUNCHING, Reason.RUN_QUEUED, Reason.RUN_RUNNING)
_VERBS = {None: "has not opened", State.EXPIRED: "expired", State.FAILED: "failed"}


def _cause(step: Step, kind: CauseKind, text: str, *identity: object, condition: str | None = None) -> Cause:
    """Builds a cause whose message is the node's name and `text`. By default no other node shares its id."""
    message = truncate(f"{step.title}{text}", MAX_MESSAGE)
    return Cause(
        digest(*map(str, identity or (kind, *step.key, condition))), kind, message, (step,), condition
    )


def pause_cause(node: Node) -> Cause:
    """Describes the pause of the node's rule as it was last recorded, with its end and its reason."""
    stored = node.stored
    recorded_at = stored.stops.recorded_at or stored.paused_at
    pause = stored.pause(recorded_at) if recorded_at else None
    text = f" is held. The rule is paused{pause.terms if pause else '.'}"
    return _cause(Step.at(node), CauseKind.STOPPED, text, "paused", stored.name)


def state_cause(node: Node, decision: Decision) -> Cause:
    """Describes a decision that no condition holds: it has ended, is under way, or may not launch yet."""
    step, reason, message = Step.at(node), decision.reason, decision.message
    if decision.state is State.FAILED:
        return _cause(step, CauseKind.FAILED, f" failed. {message}")
    if decision.ended and decision.next_attempt_by:
        return _cause(step, CauseKind.RUNNING, " is about to run again.")
    if decision.ended:
        verb = (
            f"was {decision.state}" if decision.state in (State.SKIPPED, State.CANCELLED) else decision.state
        )
        return _cause(step, CauseKind.ENDED, f" {verb}. {message}")
    if reason is Reason.RULE_PAUSED:
        return pause_cause(node)
    if reason in _UNDER_WAY or decision.run is None:
        return _cause(step, CauseKind.RUNNING, f" has not finished. {message}")
    kind = CauseKind.FAULT if reason in FAULTS else CauseKind.STOPPED if reason in _STOPS else CauseKind.BUSY
    return _cause(step, kind, f" is held. {message}", reason, *_holder(decision))


def _holder(decision: Decision) -> tuple[str, ...]:
    """Names what holds a decision that has a run: its Airflow, its DAG, a limit, or else only itself."""
    run = decision.planned_run
    if decision.reason in (Reason.AIRFLOW_HELD, Reason.AIRFLOW_UNAVAILABLE):
        return (run.airflow,)
    if decision.reason in (Reason.DAG_PAUSED, Reason.DAG_UNAVAILABLE):
        return run.airflow, run.dag
    return (decision.barrier,) if decision.barrier else decision.key


def opening_cause(node: Node) -> Cause:
    """Says why a node has not opened, where none of its inputs explains that."""
    step, listed, timeline = Step.at(node), node.listed, node.rule.timeline
    if listed and listed.size and not listed.is_pending:
        return _cause(step, CauseKind.ENDED, " will not open: the partition's list has no such member.")
    if listed:
        kind = CauseKind.FAULT if listed.failures or listed.opened_nothing else CauseKind.RUNNING
        return _cause(step, kind, f" has not opened. {listed.message}", "members", *node.key[:2])
    if node.opens_at:
        text = f" has not opened: its tick is at {node.opens_at.astimezone(timeline.zone):%Y-%m-%d %H:%M}"
        return _cause(step, CauseKind.UNOPENED, f"{text} {timeline.zone}.", "tick", *node.key[:2])
    lacks = "no tick is to come for it" if timeline.schedule else "no input is to come that would open it"
    return _cause(step, CauseKind.ENDED, f" has not opened, and {lacks}. A person or a backfill can open it.")


def input_cause(node: Node, condition: Condition, seen: Evidence | None) -> Cause:
    """Describes a condition that the node lacks. Without evidence, it says what the condition needs."""
    step, name = Step.at(node), condition.name
    verb = _VERBS.get(step.state, "is waiting")
    text = f" {verb}. {name}: {seen.detail if seen else _unread_detail(node, condition)}"
    if seen and seen.verdict is Verdict.UNKNOWN:
        shared = (condition.source, seen.detail) if isinstance(condition, SourceCondition) else ()
        return _cause(step, CauseKind.FAULT, text, *shared, condition=name)
    if isinstance(condition, TimeOfDay) and step.state is State.WAITING:
        return _cause(step, CauseKind.BUSY, text, condition=name)
    return _cause(step, CauseKind.INPUT, text, *_input_identity(node, condition, seen), condition=name)


def _unread_detail(node: Node, condition: Condition) -> str:
    if isinstance(condition, Events):
        return f"no {condition.event} event for {_awaited_subject(node, condition)} yet"
    return f"it waits until {condition.holds()}"


def _awaited_subject(node: Node, condition: Condition) -> str:
    """Names the partition that the condition reads, and the member if it reads one member's input."""
    partition = node.partition
    with suppress(PartitionError):
        partition = node.rule.timeline.shift(partition, condition.shift)
    is_shared = (
        condition.is_shared
        if isinstance(condition, Events)
        else isinstance(condition, Dag) and not condition.conf
    )
    return with_member(partition.key, NO_MEMBER if is_shared else node.key.member)


def _input_identity(node: Node, condition: Condition, seen: Evidence | None) -> tuple[object, ...]:
    """Returns what names an input whichever rule waits for it, or nothing if it is the node's own."""
    if isinstance(condition, Events):
        where = condition.where and condition.where.text
        return "event", condition.event, where, _awaited_subject(node, condition)
    if isinstance(condition, Dag) and not condition.conf:
        return "dag", condition.airflow, condition.dag, _awaited_subject(node, condition)
    # The digest of a read covers its source, and its path or query as that was filled in.
    return tuple(sorted(seen.readings)) if seen else ()


def hidden_cause(upstream: Node, condition: Condition, seen: Evidence | None) -> Cause:
    """Describes another team's rule with no more than the condition that waits on it shows."""
    step = Step(upstream.stored.name, upstream.partition.key)
    detail = seen.detail if seen else f"not known until {condition.holds()}"
    return _cause(step, CauseKind.OTHER_TEAM, f" belongs to another team: {detail}")
