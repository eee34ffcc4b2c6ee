"""Says which of a decision's inputs are on the critical path: those that hold it, or the last to arrive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.evidence import Evidence, Verdict, flatten
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.decisions.decision import Decision
from dagcue.core.graph.network import NodeId
from dagcue.core.lineage.graph import Node
from dagcue.core.rules.matching import can_open
from dagcue.core.rules.rule import Rule


@dataclass(frozen=True)
class Step:
    """One partition on the critical path."""

    rule: str
    # Its partition and its member, as a message names them.
    subject: str
    # This is None if it has not opened.
    decision: Decision | None
    # Whether the conditions hold it back. If not, they were the last to be met.
    is_held: bool
    conditions: Sequence[str]
    # The edges by which its critical inputs come.
    edges: Sequence[tuple[NodeId, NodeId]]


def is_held(node: Node) -> bool:
    """Says whether it has not got past its conditions: it is unopened, waits, or ended without them."""
    return node.decision is None or not node.decision.is_past_conditions


def candidate_conditions(node: Node) -> list[Condition]:
    """Returns the conditions that may hold the node back or, if it has got past them, the last to be met."""
    rule, decision = node.rule, node.decision
    if decision is None:
        required = (each for each in rule.conditions if each.name in rule.blocking)
        return [each for each in required if isinstance(each, UpstreamRule | Dag) or can_open(rule, each)]
    if is_held(node):
        return list(_unmet(rule, decision.evidence))
    last = rule.named.get(decision.last_input or "")
    return [_last_within(last, decision.met_at or {})] if last else []


def _unmet(rule: Rule, evidence: Iterable[Evidence]) -> Iterator[Condition]:
    for seen in evidence:
        condition = rule.named.get(seen.name)
        if condition is None or condition.optional or seen.verdict is Verdict.MET:
            continue
        # A DAG is not read while a cheaper condition is unmet, but the rule that launches it can tell.
        if seen.verdict is not Verdict.PENDING or isinstance(condition, Dag):
            yield from _unmet(rule, seen.members) if seen.members else [condition]


def _last_within(condition: Condition, met_at: dict[str, datetime]) -> Condition:
    """Returns the condition itself or, for a group, the member that completed it."""
    completed_at = met_at.get(condition.name)
    before = [
        each
        for each in condition.members
        if completed_at and each.name in met_at and met_at[each.name] <= completed_at
    ]
    return _last_within(max(before, key=lambda each: met_at[each.name]), met_at) if before else condition


def is_critical(node: Node, condition: Condition, upstreams: Sequence[Node]) -> bool:
    """Confirms a candidate. One that has not been read is judged by the partitions that it waits on."""
    evidence = flatten(node.decision.evidence) if node.decision else ()
    if not is_held(node) or any(
        each.name == condition.name and each.verdict is not Verdict.PENDING for each in evidence
    ):
        return True
    if upstreams:
        return not all(each.has_succeeded for each in upstreams)
    return node.decision is None and can_open(node.rule, condition)


def critical_upstream(node: Node, upstreams: Sequence[Node]) -> Node | None:
    """Chooses, among the partitions and members that one condition waits on, the one that mattered."""
    decision = node.decision
    if decision is None or is_held(node):
        return next((each for each in upstreams if not each.has_succeeded), None)
    # One that ended after the decision was made, as on a rerun, is not what it waited for.
    endings = {each: each.decision.ended_at for each in upstreams if each.decision and each.decision.ended_at}
    in_time = [each for each, at in endings.items() if decision.decided_at and at <= decision.decided_at]
    return max(in_time, key=endings.__getitem__, default=None)
