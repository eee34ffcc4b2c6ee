"""Follows what nodes are waiting for through a lineage: upstream to causes, and downstream to impact.

Neither goes into or through a rule whose team the viewer may not see.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.evidence import Evidence
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.lineage import own_causes
from dagcue.core.lineage.cause import ROUTINE, Cause, CauseKind, Causes, Step
from dagcue.core.lineage.graph import Lineage, Node
from dagcue.core.lineage.waits import holds_back, is_waiting_for, waits_of
from dagcue.core.rules.matching import can_open
from dagcue.core.states import State

MAX_CAUSES = 100

# Says whether the viewer may see a team's rules.
Sees = Callable[[str], bool]

_RANK = {kind: rank for rank, kind in enumerate(CauseKind)}


@dataclass
class _Obstacles:
    """What directly holds one node."""

    own: list[Cause] = field(default_factory=list)
    # The causes in other teams' rules, each one step further on.
    hidden: list[Cause] = field(default_factory=list)
    upstream: list[Node] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.own or self.hidden or self.upstream)


class CauseFinder:
    """Finds the causes of any nodes in an upstream walk, and examines each node once for all of them."""

    def __init__(self, lineage: Lineage, sees: Sees) -> None:
        self._lineage, self._sees = lineage, sees
        self._obstacles = cache(self._examine)

    def causes(self, start: Node) -> Causes:
        """Returns each of the node's causes once, by its shortest path."""
        if start.decision and start.decision.state in (State.SUCCEEDED, State.SKIPPED, State.CANCELLED):
            return Causes([])
        found: dict[str, Cause] = {}
        given_up = []
        for node, steps in _breadth_first([start], lambda each: self._obstacles(each).upstream):
            obstacles = self._obstacles(node)
            for before, causes in ((steps[:-1], obstacles.own), (steps, obstacles.hidden)):
                for each in causes:
                    found.setdefault(each.id, replace(each, steps=before + each.steps))
            it = node.decision
            if it and (it.state is State.EXPIRED or node.failed_on_upstream) and node is not start:
                given_up.append(replace(own_causes.state_cause(node, it), steps=steps))
        # An expiry is a cause in itself once nothing worse is left behind it, since waiting will not mend it.
        # So is a failure by `fail_on`.
        explained = {step.key for each in found.values() if each.kind not in ROUTINE for step in each.steps}
        every = [*found.values(), *(each for each in given_up if each.place.key not in explained)]
        every.sort(key=lambda each: (_RANK[each.kind], each.place.key, each.id))
        return Causes(every[:MAX_CAUSES], self._lineage.is_cut or len(every) > MAX_CAUSES)

    def _examine(self, node: Node) -> _Obstacles:
        decision, found = node.decision, _Obstacles()
        if node.stored.paused_at and (decision is None or decision.state is State.WAITING):
            return _Obstacles([own_causes.pause_cause(node)])
        if is_waiting_for(node, None):
            found.upstream += self._awaited(node, None)
        for condition, seen in waits_of(node):
            self._add_wait(found, node, condition, seen)
        if decision is None and (node.opens_at or node.listed or not found):
            found.own.append(own_causes.opening_cause(node))
        elif decision and not found:
            found.own.append(own_causes.state_cause(node, decision))
        return found

    def _add_wait(self, found: _Obstacles, node: Node, condition: Condition, seen: Evidence | None) -> None:
        awaited = self._awaited(node, condition)
        if visible := [each for each in awaited if self._sees(each.stored.team)]:
            found.upstream += visible
        elif awaited and isinstance(condition, UpstreamRule):
            found.hidden.append(own_causes.hidden_cause(awaited[0], condition, seen))
        elif seen or _is_known_to_lack(node, condition):
            found.own.append(own_causes.input_cause(node, condition, seen))

    def _awaited(self, node: Node, condition: Condition | None) -> list[Node]:
        name, nodes = condition and condition.name, self._lineage.nodes
        edges = (
            each
            for each in self._lineage.inputs(node.key)
            if (each.condition and each.condition.name) == name
        )
        return [nodes[each.upstream] for each in edges if holds_back(nodes[each.upstream], each)]


def _is_known_to_lack(node: Node, condition: Condition) -> bool:
    """Says whether input for the condition cannot have come, because it would have opened the node."""
    is_unopened = node.decision is None and node.listed is None
    return is_unopened and can_open(node.rule, condition) and not isinstance(condition, UpstreamRule)


def is_held(node: Node, condition: Condition | None) -> bool:
    """Says whether the node cannot launch without that condition or, given None, its earlier partitions."""
    return condition is None or is_waiting_for(node, condition)


def held_nodes(lineage: Lineage, start: Iterable[Node]) -> Iterator[tuple[Node, tuple[Step, ...]]]:
    """Yields the start and then all that waits on it in a downstream walk, each with the way there."""

    def waiting(node: Node) -> Iterator[Node]:
        edges = lineage.outputs(node.key)
        return (lineage.nodes[each.downstream] for each in edges if holds_back(node, each))

    return _breadth_first(start, waiting)


def _breadth_first(
    start: Iterable[Node], following: Callable[[Node], Iterable[Node]]
) -> Iterator[tuple[Node, tuple[Step, ...]]]:
    first = {each.key: each for each in start}
    queue = deque[tuple[Node, tuple[Step, ...]]]((each, ()) for each in first.values())
    visited = set(first)
    while queue:
        node, before = queue.popleft()
        steps = (*before, Step.at(node))
        yield node, steps
        for each in following(node):
            if each.key not in visited:
                visited.add(each.key)
                queue.append((each, steps))
