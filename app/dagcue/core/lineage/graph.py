"""The graph that a walk finds. A node is one partition and member of a rule, whether or not it has opened."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from dagcue.core.conditions.base import Condition
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.member_list import MemberList
from dagcue.core.member import NO_MEMBER, Member, with_member
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import Reason, State
from dagcue.core.time.partition import Partition


@dataclass(frozen=True, eq=False)
class Node:
    """One partition and member of a rule, with its latest attempt.

    For a rule with `for_each`, a node without a member stands for members that have no decision yet.
    """

    stored: StoredRule
    partition: Partition
    member: Member | None = None
    # This is None if it has not opened.
    decision: Decision | None = None
    # The partition's list of members. It is loaded only for a node that has not opened.
    listed: MemberList | None = None

    @cached_property
    def key(self) -> Key:
        return Key(self.stored.name, self.partition.key, self.member.id if self.member else NO_MEMBER)

    @cached_property
    def rule(self) -> Rule:
        return self.stored.rule_for(self.partition)

    @property
    def subject(self) -> str:
        """Its partition and its member, as a message names them."""
        return with_member(self.partition.key, self.key.member)

    @property
    def failed_on_upstream(self) -> bool:
        """Whether `fail_on` has failed it."""
        it = self.decision
        if it is None or it.reason is not Reason.CONDITION_FAILED:
            return False
        return any(each.failed_at for each in it.evidence)

    @property
    def has_succeeded(self) -> bool:
        """Whether it has succeeded, with no other attempt to follow."""
        decision = self.decision
        return decision is not None and decision.state is State.SUCCEEDED and not decision.next_attempt_by

    @cached_property
    def opens_at(self) -> datetime | None:
        """When the schedule will open it, or None if it has opened or no tick is to come for it."""
        timeline, following = self.rule.timeline, self.stored.next_tick_at
        if self.decision or self.listed or timeline.schedule is None or following is None:
            return None
        tick = timeline.tick_of(self.partition)
        return tick if tick and tick >= following and timeline.schedule.covers(tick) else None


@dataclass(frozen=True, eq=False)
class Edge:
    """Says that one node waits on another."""

    downstream: Key
    upstream: Key
    # The downstream's `rule` or `dag` condition, which may be in a group. None means `order: sequential`.
    condition: Condition | None
    # Whether the upstream is one of several finer partitions that the condition spans.
    is_finer: bool = False


@dataclass
class Lineage:
    """The nodes that a walk reached, nearest first, and the edges that it followed."""

    nodes: dict[Key, Node] = field(default_factory=dict)
    # Whether a limit kept the walk from reaching a node.
    is_cut: bool = False
    _inputs: dict[Key, list[Edge]] = field(default_factory=lambda: defaultdict(list))
    _outputs: dict[Key, list[Edge]] = field(default_factory=lambda: defaultdict(list))

    def connect(self, edge: Edge) -> None:
        self._inputs[edge.downstream].append(edge)
        self._outputs[edge.upstream].append(edge)

    def inputs(self, key: Key) -> Sequence[Edge]:
        """Returns the edges to the nodes that this one waits on."""
        return self._inputs.get(key, ())

    def outputs(self, key: Key) -> Sequence[Edge]:
        """Returns the edges to the nodes that wait on this one."""
        return self._outputs.get(key, ())

    @property
    def edges(self) -> list[Edge]:
        return [edge for edges in self._inputs.values() for edge in edges]
