"""Turns the nodes of a walk upstream into the stages that a forecast plays through."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from dagcue.core.conditions.attempts import Quorum
from dagcue.core.conditions.base import Condition
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.evidence import Verdict, flatten
from dagcue.core.conditions.group import Group
from dagcue.core.conditions.roll_up import members_needed, parse_quorum
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.conditions.time_of_day import TimeOfDay
from dagcue.core.decisions.decision import Key, Series
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.forecasts.chain import Arrival, FixedTime, Input, Join, Stage
from dagcue.core.forecasts.history import NATURAL, Anchor, History, Past, anchor_of
from dagcue.core.forecasts.usual import Usual
from dagcue.core.lineage.graph import Edge, Lineage, Node
from dagcue.core.rules.matching import can_open
from dagcue.core.rules.rule import Rule
from dagcue.core.states import FAULTS, Reason, State
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.stops import Stops

# Of the open members that a roll-up waits for, this many are forecast and stand for the rest.
MEMBERS_SAMPLED = 8
# What a gate takes in place of a run.
_NO_TIME = Usual((0.0,))


def is_ahead(node: Node, condition: Condition | None) -> bool:
    """Says whether a node still has to wait for a condition or, given None, for its turn."""
    decision = node.decision
    if decision is None or condition is None:
        return True
    if decision.state is not State.WAITING or decision.forced:
        return False
    return _verdict(node, condition) is not Verdict.MET


def _verdict(node: Node, condition: Condition) -> Verdict:
    evidence = flatten(node.decision.evidence if node.decision else ())
    return next((seen.verdict for seen in evidence if seen.name == condition.name), Verdict.PENDING)


class Stages:
    """Builds the stage of each node on demand, so that only the history which matters is asked for.

    `holds` are by Airflow. A roll-up with `most_members` upstream nodes may have more that the walk left out.
    """

    def __init__(
        self,
        lineage: Lineage,
        past: Callable[[Series], Sequence[Past]],
        holds: Mapping[str, Stops],
        most_members: int,
        now: datetime,
    ) -> None:
        self._lineage, self._past, self._holds = lineage, past, holds
        self._most_members, self._now = most_members, now
        self._built: dict[Key, Stage] = {}
        self._histories: dict[tuple[Series, int | None], History] = {}

    def of(self, node: Node) -> Stage:
        if node.key not in self._built:
            # A node that leads back to itself finds this, which has no forecast.
            self._built[node.key] = unknown = Stage(node.key, node.stored.team)
            self._built[node.key] = self._build(node, unknown)
        return self._built[node.key]

    def _build(self, node: Node, unknown: Stage) -> Stage:
        decision, rule = node.decision, node.rule
        if decision and _is_over(node):
            return replace(unknown, ended_as=decision.state)
        if decision is None and not _will_open(node):
            return unknown
        history = self._history(node)
        has_fault = decision is not None and decision.reason in FAULTS
        airflow = _airflow_of(node)
        stage = replace(unknown, running=history.running if airflow else _NO_TIME, has_fault=has_fault)
        if decision and decision.slot:
            return replace(stage, sent_at=decision.planned_run.sent_at or decision.reason_since)
        # A rule with a window has spent much of its time as ready waiting for that, which is counted apart.
        queueing = history.queueing if airflow and not rule.window else None
        stage = replace(stage, queueing=queueing, may_launch_at=self._launch_times(node, airflow))
        if decision and decision.ended:
            return replace(stage, opens_at=decision.due_at, is_retry=True)
        inputs = self._inputs(node, history)
        if decision and decision.state is State.READY:
            is_queueing = not inputs and stage.may_launch_at is None
            return replace(stage, inputs=inputs, ready_at=decision.decided_at if is_queueing else None)
        return replace(stage, inputs=inputs, opens_at=node.opens_at, gives_up_at=self._gives_up_at(node))

    def _anchor(self, node: Node) -> Anchor:
        decision, timeline = node.decision, node.rule.timeline
        tick_at = (decision and decision.tick_at) or timeline.tick_of(node.partition)
        return anchor_of(timeline, node.partition.end, tick_at, decision.opened_at if decision else self._now)

    def _history(self, node: Node) -> History:
        key = series, weekday = Series(node.key.rule, node.key.member), self._anchor(node).weekday
        if key not in self._histories:
            self._histories[key] = History(node.rule, self._past(series), weekday)
        return self._histories[key]

    def _gives_up_at(self, node: Node) -> datetime | None:
        rule, decision = node.rule, node.decision
        opens_at = decision.opened_at if decision else node.opens_at
        if rule.wait.on_timeout != "launch" or opens_at is None or self._will_fail_at_once(node):
            return None
        paused = node.stored.total_paused_seconds(self._now) - decision.paused_before if decision else 0
        return opens_at + rule.timeout + timedelta(seconds=paused)

    def _will_fail_at_once(self, node: Node) -> bool:
        """Says whether an upstream that the node cannot do without has ended in a state of `fail_on`."""
        return any(
            _is_over(upstream) and upstream.decision and upstream.decision.state in condition.fail_on
            for condition in node.rule.conditions
            if isinstance(condition, UpstreamRule) and condition.fail_on and not condition.at_least
            for upstream in (self._lineage.nodes[edge.upstream] for edge in self._edges(node, condition))
        )

    def _launch_times(self, node: Node, airflow: str | None) -> Callable[[datetime], datetime | None] | None:
        every = (node.stored.stops, self._holds.get(airflow, Stops()) if airflow else Stops())
        stops = [each for each in every if each.unfinished(self._now)]
        return partial(earliest_launch, node.rule, stops) if stops or node.rule.window else None

    def _inputs(self, node: Node, history: History) -> tuple[Input, ...]:
        waits = [each for each in node.rule.conditions if each.name in node.rule.blocking]
        turns = [self._lineage.nodes[edge.upstream] for edge in self._edges(node, None)]
        conditions = (self._input(node, each, history) for each in waits if is_ahead(node, each))
        return (*conditions, *map(self.of, turns))

    def _edges(self, node: Node, condition: Condition | None) -> list[Edge]:
        return [edge for edge in self._lineage.inputs(node.key) if edge.condition is condition]

    def _input(self, node: Node, condition: Condition, history: History) -> Input:
        """Follows a condition upstream where that says when it will be met, and else goes by its history."""
        if isinstance(condition, TimeOfDay):
            with suppress(PartitionError):
                return FixedTime(condition.name, condition.met_from(node.rule.timeline, node.partition))
        if isinstance(condition, Group) and _counts_plainly(condition):
            lacking = [each for each in condition.members if is_ahead(node, each)]
            needed = condition.at_least - (len(condition.members) - len(lacking))
            return Join(tuple(self._input(node, each, history) for each in lacking), needed)
        edges = self._edges(node, condition) if _awaits_success(condition) else []
        upstreams = [(self._lineage.nodes[edge.upstream], edge.is_finer) for edge in edges]
        # A grant of a DAG is no grant of the rule that launches it.
        is_hidden = isinstance(condition, Dag) and any(
            it.stored.team != node.stored.team for it, _ in upstreams
        )
        if is_hidden or not upstreams:
            return self._arrival(node, condition, history)
        states = condition.states if isinstance(condition, UpstreamRule) else (State.SUCCEEDED,)
        awaited = [each for each, is_finer in upstreams if not _counts(each, states, is_finer=is_finer)]
        if set(upstreams[0][0].rule.keys) <= set(node.rule.keys):
            return Join(tuple(map(self.of, awaited)), len(awaited))
        return self._roll_up(
            node, condition, awaited, len(upstreams), self._arrival(node, condition, history)
        )

    def _roll_up(
        self, node: Node, condition: Condition, awaited: Sequence[Node], total: int, own: Arrival
    ) -> Input:
        """Joins the members that a roll-up lacks. Where some are left out, its own history bounds it too."""
        quorum = _quorum(node, condition)
        is_partial = total >= self._most_members or any(each.member is None for each in awaited)
        if quorum is None or (total >= self._most_members and quorum != Quorum()):
            return own
        spare = 0 if is_partial else total - members_needed(quorum, total)
        lost = [each for each in awaited if _is_over(each)]
        if len(lost) > spare:
            return self.of(lost[0]) if lost else own
        open_ones = [each for each in awaited if not _is_over(each)]
        sample = open_ones[:: math.ceil(len(open_ones) / MEMBERS_SAMPLED) or 1]
        needed = math.ceil(len(sample) * (len(awaited) - spare) / max(len(open_ones), 1))
        grace = condition.grace if isinstance(condition, UpstreamRule) else None
        members = Join(tuple(map(self.of, sample)), needed, grace or timedelta(0))
        return Join((members, own), 2) if own.usual and (is_partial or sample != open_ones) else members

    def _arrival(self, node: Node, condition: Condition, history: History) -> Arrival:
        decision, anchor, usual = node.decision, self._anchor(node), history.arrival(condition.name)
        if decision is None:
            # If an input that opens the decision had come, there would be a decision.
            is_lacking = node.rule.timeline.schedule is None and can_open(node.rule, condition)
            return Arrival(condition.name, anchor, usual if node.partition.end else None, is_lacking)
        if (
            usual
            and decision.opened_by not in NATURAL
            and usual.is_overdue(anchor.seconds_to(decision.opened_at))
        ):
            # Someone has opened an old partition, and the usual time of day says nothing of its input.
            usual = None
        return Arrival(condition.name, anchor, usual, _verdict(node, condition) is not Verdict.PENDING)


def earliest_launch(rule: Rule, stops: Sequence[Stops], at: datetime) -> datetime | None:
    """Returns the first time from `at` that is in the rule's window and under no stop, if there is one."""
    window = rule.window
    while True:
        free = [each.first_free(at) for each in stops]
        if None in free:
            return None
        later = max([at, *filter(None, free)])
        later = window.earliest_launch(later, rule.timeline.zone) if window else later
        if later == at or not stops:
            return later
        at = later


def _airflow_of(node: Node) -> str | None:
    """Returns the Airflow that the node's run goes to, or None if it is to pass as a gate."""
    decision = node.decision
    return decision.run.airflow if decision and decision.run and not decision.ended else node.rule.airflow


def _is_over(node: Node) -> bool:
    decision = node.decision
    return decision is not None and decision.ended and decision.next_attempt_by is None


def _will_open(node: Node) -> bool:
    if node.listed:
        return node.listed.is_pending
    if node.rule.timeline.schedule:
        return node.opens_at is not None
    return any(can_open(node.rule, each) for each in node.rule.named.values())


def _counts(node: Node, states: Sequence[State], *, is_finer: bool) -> bool:
    decision = node.decision
    if decision is None or not _is_over(node):
        return False
    skipped_by_guard = (decision.state, decision.reason) == (State.SKIPPED, Reason.CONDITION_UNMET)
    return decision.state in states or (is_finer and skipped_by_guard)


def _awaits_success(condition: Condition) -> bool:
    """Says whether the condition is met when its upstream's whole run succeeds, and by little else."""
    if condition.has_test:
        return False
    if isinstance(condition, Dag):
        return condition.part is None and tuple(condition.states) == ("success",)
    return isinstance(condition, UpstreamRule) and State.SUCCEEDED in condition.states


def _counts_plainly(group: Group) -> bool:
    """Says whether a group's members can time it. An input that it can do without has gaps in its history."""
    needs_all = group.at_least == len(group.members)
    can_be_timed = (isinstance(each, TimeOfDay) or _awaits_success(each) for each in group.members)
    return not group.has_test and (needs_all or all(can_be_timed))


def _quorum(node: Node, condition: Condition) -> Quorum | None:
    """Returns how many members a roll-up needs, unless that depends on more than the rule's params."""
    if not isinstance(condition, UpstreamRule) or condition.at_least is None:
        return Quorum()
    params = {name: param.value for name, param in node.rule.params.items()}
    with suppress(ExpressionError, ValueError):
        return parse_quorum(condition.at_least.render({"params": params}))
    return None
