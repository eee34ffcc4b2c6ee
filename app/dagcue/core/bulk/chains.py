"""Says which decisions failed because of an upstream, and in which order a chain is retried."""

from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import Verdict, flatten
from dagcue.core.decisions.decision import Key
from dagcue.core.lineage.graph import Lineage, Node
from dagcue.core.states import Reason, State


def is_held_by(node: Node, condition: Condition) -> bool:
    """Says whether an upstream condition made the node fail or expire, or still keeps it from launching."""
    decision = node.decision
    if decision is None:
        return True
    unmet = _unmet(node)
    outer = _outermost(node, condition)
    if outer.optional or not {condition.name, outer.name} <= unmet:
        return False
    if node.failed_on_upstream:
        # Another upstream with `fail_on` may have failed since, and would fail the next attempt at once.
        return condition.can_fail
    if decision.reason is Reason.CONDITION_FAILED:
        guards = (each for each in node.rule.conditions if each.is_guard and not each.optional)
        return outer is next((each for each in guards if each.name in unmet), outer)
    return decision.state is State.WAITING or (decision.state is State.EXPIRED and not outer.is_guard)


def awaited_conditions(chain: Lineage, node: Node) -> tuple[str, ...]:
    """Returns the node's conditions on other nodes of the chain that would fail again if judged at once.

    Those are its unmet guards, and the ones with `fail_on`.
    """
    linked = [edge.condition for edge in chain.inputs(node.key) if edge.condition]
    outer = (_outermost(node, each) for each in linked)
    guards = {each.name for each in outer if each.is_guard} & _unmet(node)
    return tuple(sorted(guards | {each.name for each in linked if each.can_fail}))


def depths(chain: Lineage) -> dict[Key, int]:
    """Returns how many steps each node is below the top of its chain. Those in a cycle come last."""
    sorter = TopologicalSorter({key: [edge.upstream for edge in chain.inputs(key)] for key in chain.nodes})
    found = dict.fromkeys(chain.nodes, len(chain.nodes))
    # A cycle stops the sorter only where it blocks progress.
    with suppress(CycleError):
        sorter.prepare()
    depth = 0
    while level := sorter.get_ready():
        found.update(dict.fromkeys(level, depth))
        sorter.done(*level)
        depth += 1
    return found


def _unmet(node: Node) -> set[str]:
    evidence = node.decision.evidence if node.decision else ()
    return {each.name for each in flatten(evidence) if each.verdict is not Verdict.MET}


def _outermost(node: Node, condition: Condition) -> Condition:
    """Returns the rule's own condition that is, or is a group around, that one."""
    return next(each for each in node.rule.conditions if condition.name in _names(each))


def _names(condition: Condition) -> Iterator[str]:
    yield condition.name
    for member in condition.members:
        yield from _names(member)
