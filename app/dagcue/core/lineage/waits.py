"""Says which of a node's conditions it is waiting for, and which upstream nodes hold those back."""

from collections.abc import Iterable, Iterator, Mapping

from dagcue.core.conditions.attempts import Attempt, is_awaited
from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import Evidence, Verdict, flatten
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.decisions.barriers import order_barrier
from dagcue.core.lineage.graph import Edge, Node
from dagcue.core.states import State

# A condition, with its evidence if it has been read.
Wait = tuple[Condition, Evidence | None]


def may_open(node: Node) -> bool:
    """Says whether a node without a decision can still get one with no person's help."""
    if node.listed:
        return node.listed.is_pending
    return node.rule.timeline.schedule is None or node.opens_at is not None


def waits_of(node: Node) -> list[Wait]:
    """Returns the conditions that the node needs and lacks or, if it has expired, that it lacked then.

    A group stands for its members. A guard counts only once nothing else is lacking, and it cannot be judged.
    A node that `fail_on` has failed lacks just the conditions that did that.
    """
    decision, conditions = node.decision, node.rule.conditions
    if decision and node.failed_on_upstream:
        return list(_failed(node, decision.evidence))
    if not (decision.state in (State.WAITING, State.EXPIRED) if decision else may_open(node)):
        return []
    evidence = flatten(decision.evidence if decision else ())
    read = {each.name: each for each in evidence if each.verdict is not Verdict.PENDING}
    waits = list(_lacking((each for each in conditions if not each.is_guard), read))
    guards = _lacking((each for each in conditions if each.is_guard), read)
    awaits = decision.awaits if decision else ()
    return waits or [
        (guard, seen)
        for guard, seen in guards
        if seen and (seen.verdict is Verdict.UNKNOWN or seen.settles_at or guard.name in awaits)
    ]


def _failed(node: Node, evidence: Iterable[Evidence]) -> Iterator[Wait]:
    """Yields the conditions whose `fail_on` has failed the node, if its rule still has them."""
    for seen in evidence:
        if seen.failed_at and seen.members:
            yield from _failed(node, seen.members)
        elif seen.failed_at and seen.name in node.rule.named:
            yield node.rule.named[seen.name], seen


def _lacking(conditions: Iterable[Condition], read: Mapping[str, Evidence]) -> Iterator[Wait]:
    for condition in conditions:
        seen = read.get(condition.name)
        if not condition.optional and not (seen and seen.verdict is Verdict.MET):
            yield from list(_lacking(condition.members, read)) or [(condition, seen)]


def is_waiting_for(node: Node, condition: Condition | None) -> bool:
    """Says whether the node lacks that condition or, given None, is queued behind an earlier partition."""
    if condition is None:
        return node.decision is not None and node.decision.barrier == order_barrier(node.decision)
    return any(each.name == condition.name for each, _ in waits_of(node))


def holds_back(upstream: Node, edge: Edge) -> bool:
    """Says whether the edge's condition has yet to get what it needs from that upstream node."""
    it = upstream.decision
    if it is None or not isinstance(edge.condition, UpstreamRule):
        return not upstream.has_succeeded
    attempt = Attempt(it.id, it.attempt, it.state, it.reason, it.ended_at, it.next_attempt_by is not None)
    return is_awaited(attempt, edge.condition.states, is_finer=edge.is_finer)
