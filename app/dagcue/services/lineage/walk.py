"""Walks breadth first from some nodes to those that they wait on, or to those that wait on them.

A level takes the same few queries however many nodes it has, and loads only the rules that it reaches. Each
node is visited once. A walk knows no viewer, so its caller must decide what a person may see of the result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from more_itertools import map_reduce

from dagcue.core.access import Catalog
from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.roll_up import MAX_DECISIONS
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.decisions.decision import Series
from dagcue.core.lineage.graph import Edge, Lineage, Node
from dagcue.core.lineage.links import (
    AWAITS,
    LAUNCHES,
    Link,
    dag_name,
    launched_dags,
    links_downstream,
    links_upstream,
)
from dagcue.core.member import select
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.core.time.partition import PartitionError
from dagcue.services.lineage.nodes import LinkTargets, Place, key_of, nodes_at
from dagcue.store import lineage, rules, subscriptions
from dagcue.store.database import Transaction
from dagcue.store.lineage import Placed

MAX_DEPTH = 30
# The most nodes that a walk adds to those that it starts from, and the most edges for each that it may add.
MAX_NODES = 2000
_EDGES_PER_NODE = 10

# Says whether to follow one of a node's conditions or, given None, its `order: sequential`.
Follows = Callable[[Node, Condition | None], bool]


def unless_succeeded(node: Node, condition: Condition | None) -> bool:
    return not node.has_succeeded


def walk_upstream(
    tx: Transaction,
    catalog: Catalog,
    start: Iterable[Node],
    follows: Follows = unless_succeeded,
    *,
    depth: int = MAX_DEPTH,
    size: int = MAX_NODES,
) -> Lineage:
    """Returns the start, and all that it waits on through the conditions that `follows` accepts."""
    return _Walk(tx, catalog, follows, size, is_upstream=True).run(start, depth)


def walk_downstream(
    tx: Transaction,
    catalog: Catalog,
    start: Iterable[Node],
    follows: Follows = unless_succeeded,
    *,
    depth: int = MAX_DEPTH,
    size: int = MAX_NODES,
) -> Lineage:
    """Returns the start, and all that waits on it. `follows` is asked about the node that waits."""
    return _Walk(tx, catalog, follows, size, is_upstream=False).run(start, depth)


class _Walk:
    def __init__(
        self, tx: Transaction, catalog: Catalog, follows: Follows, size: int, *, is_upstream: bool
    ) -> None:
        self._tx, self._catalog, self._follows, self._is_upstream = tx, catalog, follows, is_upstream
        self._nodes_left, self._edges_left = size, size * _EDGES_PER_NODE
        self._found = Lineage()

    def run(self, start: Iterable[Node], depth: int) -> Lineage:
        self._found.nodes.update((each.key, each) for each in start)
        level = list(self._found.nodes.values())
        for _ in range(depth):
            if not level:
                break
            links = self._links_upstream(level) if self._is_upstream else self._links_downstream(level)
            level = self._visit([each for each in links if self._is_allowed(each)])
        self._found.is_cut |= bool(level)
        return self._found

    def _links_upstream(self, level: Sequence[Node]) -> Iterator[Link]:
        followed = [
            (node, condition)
            for node in level
            for condition in node.rule.named.values()
            if isinstance(condition, UpstreamRule | Dag) and self._follows(node, condition)
        ]
        dags = {dag_name(each.airflow, each.dag) for _, each in followed if isinstance(each, Dag)}
        launchers = self._subscribers(LAUNCHES, dags)
        names = [
            launchers[dag_name(each.airflow, each.dag)] if isinstance(each, Dag) else [each.rule]
            for _, each in followed
        ]
        stored = self._live_rules(name for each in names for name in each)
        for (node, condition), upstreams in zip(followed, names, strict=True):
            for name in filter(stored.__contains__, upstreams):
                yield from links_upstream(node, condition, stored[name])
        in_order = [each for each in level if _awaits_its_turn(each) and self._follows(each, None)]
        for node, queue in self._queues(in_order):
            yield from _order_links(node, queue[:1] if _is_before(queue[0], node) else ())

    def _links_downstream(self, level: Sequence[Node]) -> Iterator[Link]:
        by_rule = self._subscribers("rule", {each.stored.name for each in level})
        by_dag = self._subscribers(AWAITS, {dag for each in level for dag in launched_dags(each.rule)})
        stored = self._live_rules(name for each in (*by_rule.values(), *by_dag.values()) for name in each)
        for node in level:
            names = set(by_rule[node.stored.name]).union(*(by_dag[dag] for dag in launched_dags(node.rule)))
            for name in sorted(names & stored.keys()):
                yield from links_downstream(node, stored[name])
        in_order = [each for each in level if each.decision and each.rule.is_sequential]
        for node, queue in self._queues(in_order):
            # The first of a queue leads to all the rest, so they need no edges among themselves.
            if queue[0].key == node.key or queue[0].key not in self._found.nodes:
                later = [each for each in queue if each.key != node.key and not _is_before(each, node)]
                yield from _order_links(node, later[: self._nodes_left + 1])

    def _subscribers(self, kind: str, topics: set[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for topic, _, rule, _ in sorted(subscriptions.subscribers(self._tx, kind, topics)):
            found[topic].append(rule)
        return found

    def _live_rules(self, names: Iterable[str]) -> dict[str, StoredRule]:
        return {name: each for name, each in rules.named(self._tx, names).items() if not each.deleted_at}

    def _queues(self, nodes: Sequence[Node]) -> Iterator[tuple[Node, list[Placed]]]:
        """Pairs each node with the unsettled decisions of its rule and member, if there are any."""
        found = lineage.unsettled(self._tx, {_series(each) for each in nodes}, MAX_DECISIONS)
        queues = map_reduce(found, lambda each: Series(each.key.rule, each.key.member))
        return ((each, queues[_series(each)]) for each in nodes if _series(each) in queues)

    def _is_allowed(self, link: Link) -> bool:
        origin, other = link.origin, link.stored
        if origin.stored.name == other.name:
            # A rule that waits on its own earlier partitions would lead on for ever through unopened ones.
            return origin.decision is not None or (self._is_upstream and origin.opens_at is not None)
        waiter, awaited = (origin.stored, other) if self._is_upstream else (other, origin.stored)
        is_granted = self._catalog.may_wait_on(waiter.team, awaited.name, awaited.team)
        return is_granted or isinstance(link.condition, Dag)

    def _visit(self, links: Sequence[Link]) -> list[Node]:
        """Adds the nodes and edges that the links lead to, and returns the nodes that are new."""
        found = self._found
        steps = self._steps_within_limits(links)
        new = {key: place for _, place in steps if (key := key_of(place)) not in found.nodes}
        loaded = {each.key: each for each in nodes_at(self._tx, new.values())}
        reached = []
        for link, place in steps:
            key = key_of(place)
            node = found.nodes.get(key) or loaded[key]
            if key == link.origin.key or not (self._is_upstream or self._waits(node, link)):
                continue
            if key not in found.nodes:
                found.nodes[key] = node
                reached.append(node)
            ends = (link.origin.key, key) if self._is_upstream else (key, link.origin.key)
            found.connect(Edge(*ends, link.condition, link.is_finer))
        return reached

    def _waits(self, node: Node, link: Link) -> bool:
        return (link.condition is not None or _awaits_its_turn(node)) and self._follows(node, link.condition)

    def _steps_within_limits(self, links: Sequence[Link]) -> list[tuple[Link, Place]]:
        """Pairs each link with the places that it leads to, for as many as the walk has room."""
        targets, steps, new = LinkTargets(self._tx, links), list[tuple[Link, Place]](), set()
        for link, place in ((each, target) for each in links for target in targets.places(each)):
            key = key_of(place)
            is_new = key not in self._found.nodes and key not in new
            if not self._edges_left or (is_new and not self._nodes_left):
                self._found.is_cut = True
                break
            if is_new:
                new.add(key)
                self._nodes_left -= 1
            self._edges_left -= 1
            steps.append((link, place))
        self._found.is_cut |= targets.is_cut
        return steps


def _series(node: Node) -> Series:
    return Series(node.key.rule, node.key.member)


def _awaits_its_turn(node: Node) -> bool:
    """Says whether `order: sequential` can still hold the node back."""
    is_unlaunched = node.decision is None or node.decision.state in (State.WAITING, State.READY)
    return node.rule.is_sequential and is_unlaunched


def _is_before(other: Placed, node: Node) -> bool:
    at = node.decision.sequence_at if node.decision else node.partition.start
    return at is None or other.sequence_at < at


def _order_links(node: Node, others: Iterable[Placed]) -> Iterator[Link]:
    selector = select(node.rule.keys, node.member.keys if node.member else {})
    for other in others:
        with suppress(PartitionError):
            yield Link(node, node.stored, node.rule.timeline.parse(other.key.partition), selector, None)
