"""Evaluates a rule's conditions from the answers to their reads, and collects the reads still needed."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

from dagcue.core.conditions.base import Condition, Observer, ReadContext
from dagcue.core.conditions.dag import Dag
from dagcue.core.conditions.event import Events
from dagcue.core.conditions.evidence import Evidence, Observation, Verdict, flatten, format_value
from dagcue.core.conditions.group import Group
from dagcue.core.conditions.limits import expected_limits
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.thresholds import Thresholds, compare_with_usual, usual_limits, usual_reach
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.forcing import needed_for_launch, with_both_thresholds
from dagcue.core.decisions.retries import RetryAhead
from dagcue.core.documents.read import compact_json, digest
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.values import SharedBudget
from dagcue.core.member import NO_MEMBER
from dagcue.core.numbers import Number, is_number
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import MAX_CONF_BYTES
from dagcue.core.states import OpenedBy
from dagcue.core.text import join_names
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import format_instant
from dagcue.core.time.partition import Partition, PartitionError

Answers = Mapping[Hashable, Any]

# Reading one part of a partition takes about as long as this many steps of an expression.
_STEPS_PER_PART = 20


@dataclass(frozen=True)
class EarlierValues:
    """A read of a condition's values in the rule's earlier decisions. The answer lists the newest first."""

    rule: str
    condition: str
    before: datetime
    count: int
    # If this is set, only partitions that start on this weekday in `zone` count.
    weekday: int | None
    zone: tzinfo
    # The number of earlier decisions to search.
    reach: int
    member: str = NO_MEMBER


@dataclass(frozen=True)
class LastSuccess:
    """A read of the rule's last successful decision. The answer is `(at, partition key, values)`, or None."""

    rule: str
    member: str = NO_MEMBER


@dataclass(frozen=True)
class CheckInput:
    """A waiting decision, and everything about it that is known without a read."""

    decision: Decision
    rule: Rule
    version: int
    expires_at: datetime
    # This is fixed when the check begins, so that a decision expires only on reads made after its time-out.
    timed_out: bool = False
    paused: bool = False
    grant_error: str | None = None
    # Whether `stable_for` passes at once. A backtest sets this, because past values have stopped changing.
    settled: bool = False
    # Recorded values, by the digest of their read. If these are given, no source is read.
    recorded: Mapping[str, Observation] | None = None
    observer: Observer | None = None
    # Whether a person is forcing the decision now. Its automatic retries are forced too, but read no source.
    forcing: bool = False
    # With `paused`, the pause's end and reason, as `Stop.terms` words them.
    pause_terms: str = "."
    # In a backtest, the time of the check that is being replayed.
    replayed_at: datetime | None = None


class Unanswered(Exception):
    """A condition needs reads that have no answer yet. They are listed in `Evaluator.needs`."""


class Evaluator:
    """Evaluates conditions on demand for one check, each at most once, and keeps their evidence."""

    def __init__(self, check: CheckInput, answers: Answers, now: datetime, budget: SharedBudget) -> None:
        self._check, self._rule, self._answers, self._now = check, check.rule, answers, now
        self._budget = budget
        self._previous = {each.name: each for each in flatten(check.decision.evidence)}
        self._evaluated: dict[str, Evidence] = {}
        self._unanswered: set[str] = set()
        # The reads that have no answer yet. The dict serves as an ordered set.
        self.needs: dict[Hashable, None] = {}
        # The conditions that have been waived. `decide` sets this, and expressions see it as `missing`.
        self.missing: tuple[str, ...] = ()
        # When the newest event of each event condition was received.
        self.arrivals: dict[str, datetime] = {}

    def evaluate(self, conditions: Iterable[Condition]) -> list[Evidence]:
        """Returns the evidence for each condition, or raises Unanswered if any of them needs a read.

        It raises only after it has tried them all, so that their reads can be made in one batch.
        """
        found, complete = [], True
        for condition in conditions:
            try:
                found.append(self._evaluate_once(condition))
            except Unanswered:
                self._unanswered.add(condition.name)
                complete = False
        if not complete:
            raise Unanswered
        return found

    def evaluated(self) -> Iterable[Evidence]:
        """Returns the evidence of every condition that has been evaluated, at any depth."""
        return self._evaluated.values()

    def all_evidence(self) -> tuple[Evidence, ...]:
        """Returns the evidence to store for the rule. A condition that was not evaluated is pending."""
        return tuple(
            self._trim_for_storage(self._evaluated.get(each.name) or pending_evidence(each))
            for each in self._rule.conditions
        )

    def scope(self) -> dict[str, Any]:
        """Returns the names that the rule's expressions can see, with the values found so far."""
        decision, zone = self._check.decision, self._rule.timeline.zone
        scope: dict[str, Any] = {
            "partition": partition_scope(decision.partition, zone),
            "params": {name: param.value for name, param in self._rule.params.items()},
            "rule": self._rule.name,
            "attempt": decision.attempt,
            "missing": list(self.missing),
        }
        if decision.member:
            scope["member"] = decision.member.fields
        if any(path[0] == "last_success" for path in self._rule.paths):
            read = LastSuccess(self._rule.name, decision.member_id)
            at, key, values = self._answer(read) or (None, None, {})
            scope["last_success"] = {"at": at and format_instant(at), "partition": key, "values": values}
        for name, wanted in self._rule.wanted.items():
            seen = self._evaluated.get(name) or Evidence(name)
            empty: dict[str, Any] = {extra: None if extra == "data" else [] for extra in wanted}
            scope[name] = {"value": seen.value, "met": seen.verdict is Verdict.MET, **empty, **seen.extras}
        return scope

    def _answer(self, read: Hashable) -> Any:
        """Returns the answer to a read, or notes that it is needed and raises Unanswered."""
        if read not in self._answers:
            self.needs[read] = None
            raise Unanswered
        return self._answers[read]

    def _evaluate_once(self, condition: Condition) -> Evidence:
        if condition.name in self._unanswered:
            raise Unanswered
        if condition.name not in self._evaluated:
            self._evaluated[condition.name] = self._evaluate_one(condition)
        return self._evaluated[condition.name]

    def _evaluate_one(self, condition: Condition) -> Evidence:
        if self._check.decision.forced and condition.polled:
            return self._evaluate_forced(condition)
        return self._evaluate_afresh(condition)

    def _evaluate_forced(self, condition: Condition) -> Evidence:
        """Reads a source only if the launch needs its value. Otherwise the value last read stands.

        That value also stands if the source cannot be read, since an outage is a common reason to force.
        """
        earlier = self._previous.get(condition.name) or pending_evidence(condition)
        if self._check.forcing and condition.name in needed_for_launch(self._rule):
            fresh = self._evaluate_afresh(condition)
            if fresh.verdict is not Verdict.UNKNOWN or earlier.value is None:
                return fresh
            detail = f"{format_value(earlier.value)} when last read; it cannot be read now: {fresh.detail}"
            return replace(earlier, detail=detail)
        try:
            return with_both_thresholds(earlier, Thresholds.render(condition, self.scope()))
        except ExpressionError:
            return earlier

    def _evaluate_afresh(self, condition: Condition) -> Evidence:
        members = tuple(self.evaluate(condition.members))
        for each in self.evaluate(self._rule.inputs[condition.name]):
            if each.verdict is Verdict.UNKNOWN:
                return self._unknown(condition, f"depends on {each.name}, which is unknown", members)
        try:
            thresholds = Thresholds.render(condition, self.scope())
            if isinstance(condition, Group):
                return self._evaluate_group(condition, members, thresholds)
            return self._evaluate_single(condition, thresholds)
        except (ExpressionError, PartitionError) as error:
            return self._unknown(condition, str(error), members)

    def _unknown(self, condition: Condition, cause: str, members: tuple[Evidence, ...] = ()) -> Evidence:
        """Builds unknown evidence. It keeps the progress of `stable_for`, which an outage must not reset."""
        before = self._previous.get(condition.name) or Evidence(condition.name)
        unknown = Evidence(condition.name, Verdict.UNKNOWN, None, cause, self._now, members=members)
        return replace(unknown, steady_value=before.steady_value, steady_since=before.steady_since)

    def _evaluate_group(
        self, group: Group, members: tuple[Evidence, ...], thresholds: Thresholds
    ) -> Evidence:
        """Counts the members that are met. The group is unknown only if unknown members could change it."""
        met = sum(each.verdict is Verdict.MET for each in members)
        unknown = sum(each.verdict is Verdict.UNKNOWN for each in members)
        outcomes = {_is_enough(group, count, thresholds) for count in range(met, met + unknown + 1)}
        # `outcomes` has both True and False if the unknown members could decide it either way.
        if outcomes == {True}:
            verdict = Verdict.MET
        elif outcomes == {False}:
            verdict = Verdict.UNMET
        else:
            verdict = Verdict.UNKNOWN
        detail = f"{met} of {len(members)} met"
        if verdict is not Verdict.MET:
            if met < group.at_least:
                shortfall = f"needs {group.at_least}"
            else:
                shortfall = thresholds.shortfall(met) or "but an unknown member could change the verdict"
            others = (f"{each.name}: {each.detail}" for each in members if each.verdict is not Verdict.MET)
            detail += f", {shortfall} ({join_names(others, 4) or 'all are met'})"
        settling = [each.settles_at for each in members if each.settles_at and verdict is Verdict.UNMET]
        evidence = Evidence(group.name, verdict, met, detail, self._now, members=members)
        evidence = replace(evidence, failed_at=_group_failed_at(group, members, thresholds))
        return replace(evidence, min=group.at_least, settles_at=min(settling, default=None))

    def _evaluate_single(self, condition: Condition, thresholds: Thresholds) -> Evidence:
        """Observes the value of a condition that is not a group, and applies its tests."""
        observed, readings = self._observe(condition, thresholds.scope)
        for key, each in observed.items():
            if isinstance(each, Unreadable):
                return self._unknown(condition, f"{key}: {each.cause}" if condition.each else each.cause)
        parts = {key: each for key, each in observed.items() if isinstance(each, Observation)}
        whole, passed, detail = (
            thresholds.test_parts(parts) if condition.each else thresholds.test_one(*parts.values())
        )
        if whole.changed_at:
            self.arrivals[condition.name] = whole.changed_at
        limits: tuple[Number, ...] = ()
        if condition.expect and is_number(whole.value):
            limits = expected_limits(condition.expect, thresholds.scope)
        if passed and condition.usual:
            earlier = self._earlier_values(condition)
            passed, comparison = compare_with_usual(condition.usual, whole.value, earlier)
            limits += usual_limits(condition.usual, earlier)
            detail += f", {comparison}"
        verdict = Verdict.MET if passed else Verdict.UNMET
        wanted = self._rule.wanted[condition.name]
        extras = {name: value for name, value in whole.extras.items() if name in wanted}
        evidence = Evidence(
            condition.name, verdict, whole.value, detail, self._now, thresholds.min, thresholds.max
        )
        evidence = replace(
            evidence,
            limits=limits,
            extras=extras,
            seen=whole.seen,
            lacking=whole.lacking,
            newest_at=whole.changed_at if isinstance(condition, Events) and condition.is_shared else None,
            readings=readings,
            settles_at=None if passed else whole.look_again_at,
        )
        if condition.can_fail and not passed:
            failed = [each for each in parts.values() if each.failed_at and not thresholds.test_one(each)[1]]
            evidence = self._apply_fail_on(condition, evidence, failed)
        return self._apply_stable_for(condition, evidence, whole)

    def _apply_fail_on(self, condition: Condition, evidence: Evidence, failed: list[Observation]) -> Evidence:
        """Gives the condition up if any of those parts of it has failed with no retry to come."""
        decision = self._check.decision
        if condition.name in decision.awaits:
            # A bulk retry opens this attempt just before it retries the upstream.
            failed = [each for each in failed if each.failed_at and each.failed_at > decision.opened_at]
        for each in failed:
            if not self._is_retry_ahead(condition, each):
                return replace(evidence, failed_at=each.failed_at)
        return replace(evidence, detail=f"{evidence.detail}, but it may be retried") if failed else evidence

    def _is_retry_ahead(self, condition: Condition, failed: Observation) -> bool:
        if not (isinstance(condition, Dag) and failed.failed_runs):
            return False
        return bool(self._answer(RetryAhead(condition.airflow, condition.dag, failed.failed_runs)))

    def _observe(
        self, condition: Condition, scope: Mapping[str, Any]
    ) -> tuple[dict[str, Observation | Unreadable], dict[str, Any]]:
        """Returns what the condition sees in each of its partitions, and the values to record.

        The first is by partition key. The second is by the digest of each source read, which is how a
        backtest finds the value again.
        """
        contexts = self._read_contexts(condition, scope)
        reads = [condition.ask(context) for context in contexts]
        given = [self._given(condition, *each) for each in zip(contexts, reads, strict=True)]
        needed = [read for read, seen in zip(reads, given, strict=True) if read is not None and seen is None]
        if unanswered := [read for read in needed if read not in self._answers]:
            self.needs.update(dict.fromkeys(unanswered))
            raise Unanswered
        observed, readings = {}, {}
        for context, read, seen in zip(contexts, reads, given, strict=True):
            if seen is None:
                answer = self._answers.get(read)
                seen = answer if isinstance(answer, Unreadable) else condition.observe(answer, context)
            observed[context.partition.key] = seen
            if condition.polled and isinstance(seen, Observation):
                readings[digest(read, condition.value_settings())] = seen.value
        return observed, readings

    def _given(
        self, condition: Condition, context: ReadContext, read: Hashable
    ) -> Observation | Unreadable | None:
        """Returns what a backtest or a rule test supplies in place of the source, if anything."""
        check = self._check
        if not condition.polled:
            return None
        if check.recorded is not None:
            name = digest(read, condition.value_settings())
            return check.recorded.get(name) or Unreadable("no value was recorded")
        return check.observer(condition, check.decision.partition, context) if check.observer else None

    def _read_contexts(self, condition: Condition, scope: Mapping[str, Any]) -> list[ReadContext]:
        """Returns a context for each partition that the condition reads, given its `shift` and `each`."""
        decision, whole = self._check.decision, self._rule.timeline
        # A budget that has run out stops the condition here, before its parts are listed.
        self._budget.spend(1)
        parts = condition.parts(whole, decision.partition)
        self._budget.spend(_STEPS_PER_PART * len(parts))
        return [
            ReadContext(
                self._rule.name,
                decision.team,
                whole,
                condition.timeline_of_parts(whole),
                part,
                {**scope, "partition": partition_scope(part, whole.zone)},
                self._rule.wanted[condition.name],
                decision.approved_by,
                decision.opened_by is OpenedBy.CORRECTION,
                self._now,
                decision.member,
                condition.name in self._rule.blocking,
                self._check.timed_out or decision.forced,
                self._check.replayed_at,
            )
            for part in parts
        ]

    def _earlier_values(self, condition: Condition) -> Any:
        """Returns the values that `usual` compares with."""
        assert condition.usual is not None
        decision, zone = self._check.decision, self._rule.timeline.zone
        before = decision.sequence_at
        weekday = before.astimezone(zone).weekday() if condition.usual.same_weekday else None
        reach = usual_reach(condition.usual, self._rule.timeline.grain)
        read = EarlierValues(
            decision.rule,
            condition.name,
            before,
            condition.usual.last,
            weekday,
            zone,
            reach,
            decision.member_id,
        )
        return self._answer(read)

    def _apply_stable_for(self, condition: Condition, evidence: Evidence, seen: Observation) -> Evidence:
        """Makes the evidence unmet until its value has stayed the same for `stable_for`."""
        if condition.stable_for is None or self._check.settled:
            return evidence
        before = self._previous.get(condition.name)
        watched = seen.fingerprint or seen.value
        if before and before.steady_since and before.steady_value == watched:
            since = before.steady_since
        else:
            since = seen.changed_at or self._now
        evidence = replace(evidence, steady_value=watched, steady_since=since)
        # With `on_timeout: launch`, a guard stops waiting at the time-out and judges the value that it has.
        out_of_time = self._check.timed_out and condition.is_guard and self._rule.wait.on_timeout == "launch"
        if since + condition.stable_for <= self._now or out_of_time:
            return evidence
        detail = (
            f"{evidence.detail}; waiting until it has not changed for {format_duration(condition.stable_for)}"
        )
        return replace(
            evidence, verdict=Verdict.UNMET, detail=detail, settles_at=since + condition.stable_for
        )

    def _trim_for_storage(self, evidence: Evidence) -> Evidence:
        """Drops the extras that can be read again from dagcue's database, or that no conf could hold."""
        keep = self._rule.named[evidence.name].polled and len(compact_json(evidence.extras)) <= MAX_CONF_BYTES
        if (keep or not evidence.extras) and not evidence.members:
            return evidence
        members = tuple(map(self._trim_for_storage, evidence.members))
        return replace(evidence, extras=evidence.extras if keep else {}, members=members)


def _is_enough(group: Group, met: int, thresholds: Thresholds) -> bool:
    return met >= group.at_least and (not group.has_test or thresholds.shortfall(met) is None)


def _group_failed_at(group: Group, members: tuple[Evidence, ...], thresholds: Thresholds) -> datetime | None:
    """Returns when the group's last member failed, if those that are left cannot make it met."""
    times = [each.failed_at for each in members if each.failed_at]
    possible = range(len(members) - len(times) + 1)
    return max(times) if times and not any(_is_enough(group, n, thresholds) for n in possible) else None


def pending_evidence(condition: Condition) -> Evidence:
    """Returns the evidence of a condition that has not been read yet."""
    return Evidence(condition.name, members=tuple(map(pending_evidence, condition.members)))


def partition_scope(partition: Partition, zone: tzinfo) -> dict[str, Any]:
    """Returns what expressions see as `partition`."""
    start, end = (at and at.astimezone(zone).isoformat() for at in (partition.start, partition.end))
    return {"key": partition.key, "start": start, "end": end}
