"""Turns answers into evidence, one condition at a time, and notes the reads that it still lacks."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

from dagcue.core.conditions.base import Condition, ReadContext
from dagcue.core.conditions.evidence import Evidence, Observation, Verdict, flatten
from dagcue.core.conditions.group import Group
from dagcue.core.conditions.reads import Unreadable
from dagcue.core.conditions.thresholds import Thresholds, compare_with_usual, usual_reach
from dagcue.core.decisions.decision import Decision
from dagcue.core.documents.read import compact, digest
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.run_settings import MAX_CONF_BYTES
from dagcue.core.states import OpenedBy
from dagcue.core.text import join_names
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import format_instant
from dagcue.core.time.partition import Partition, PartitionError

Answers = Mapping[Hashable, Any]


@dataclass(frozen=True)
class EarlierValues:
    """Asks dagcue's own decisions; answered by that condition's values, newest first."""

    rule: str
    condition: str
    before: datetime
    count: int
    # Only partitions that start on this weekday, in `zone`.
    weekday: int | None
    zone: tzinfo
    # How many decisions back to look for them.
    reach: int


@dataclass(frozen=True)
class LastSuccess:
    """Asks dagcue's own decisions; answered by `(at, partition key)`, or None."""

    rule: str


@dataclass(frozen=True)
class CheckInput:
    """A waiting decision, with all about it that needs no read."""

    decision: Decision
    rule: Rule
    version: int
    expires_at: datetime
    # Fixed when the check begins, so that a time-out is judged only on reads made after it.
    timed_out: bool = False
    paused: bool = False
    grant_error: str | None = None
    # A backtest looks at the past, where everything has stopped changing.
    settled: bool = False
    # If given, sources are replayed from these and never read.
    recorded: Mapping[str, Observation] | None = None


class Unanswered(Exception):
    """The reads that a condition needs are in `Judge.needs`."""


class Evaluator:
    def __init__(self, case: CheckInput, answers: Answers, now: datetime) -> None:
        self._case, self._rule, self._answers, self._now = case, case.rule, answers, now
        self._previous = {each.name: each for each in flatten(case.decision.evidence)}
        self._found: dict[str, Evidence] = {}
        self._stuck: set[str] = set()
        self.needs: dict[Hashable, None] = {}
        self.missing: tuple[str, ...] = ()
        # By event condition, when its newest event was received.
        self.arrivals: dict[str, datetime] = {}

    def weigh(self, conditions: Iterable[Condition]) -> list[Evidence]:
        """Raises Unanswered only after all have asked, so that their reads are made together."""
        found, complete = [], True
        for condition in conditions:
            try:
                found.append(self._evidence(condition))
            except Unanswered:
                self._stuck.add(condition.name)
                complete = False
        if not complete:
            raise Unanswered
        return found

    def all_evidence(self) -> tuple[Evidence, ...]:
        return tuple(
            self._stored(self._found.get(each.name) or pending_evidence(each))
            for each in self._rule.conditions
        )

    def scope(self) -> dict[str, Any]:
        decision, zone = self._case.decision, self._rule.timeline.zone
        scope: dict[str, Any] = {
            "partition": _partition_scope(decision.partition, zone),
            "params": {name: param.value for name, param in self._rule.params.items()},
            "rule": self._rule.name,
            "attempt": decision.attempt,
            "missing": list(self.missing),
        }
        if any(path[0] == "last_success" for path in self._rule.paths):
            at, key = self._answer(LastSuccess(self._rule.name)) or (None, None)
            scope["last_success"] = {"at": at and format_instant(at), "partition": key}
        for name, condition in self._rule.named.items():
            seen = self._found.get(name) or Evidence(name)
            empty: dict[str, Any] = {extra: None if extra == "data" else [] for extra in condition.extras}
            scope[name] = {"value": seen.value, "met": seen.verdict is Verdict.MET, **empty, **seen.extras}
        return scope

    def _answer(self, read: Hashable) -> Any:
        if read not in self._answers:
            self.needs[read] = None
            raise Unanswered
        return self._answers[read]

    def _evidence(self, condition: Condition) -> Evidence:
        if condition.name in self._stuck:
            raise Unanswered
        if condition.name not in self._found:
            self._found[condition.name] = self._judge(condition)
        return self._found[condition.name]

    def _judge(self, condition: Condition) -> Evidence:
        if self._case.decision.forced and condition.polled:
            return self._previous.get(condition.name) or pending_evidence(condition)
        members = tuple(self.weigh(condition.members))
        for each in self.weigh(self._rule.inputs[condition.name]):
            if each.verdict is Verdict.UNKNOWN:
                return self._unknown(condition, f"depends on {each.name}, which is unknown", members)
        try:
            tests = Thresholds.of(condition, self.scope())
            if isinstance(condition, Group):
                return self._group(condition, members, tests)
            return self._single(condition, tests)
        except (ExpressionError, PartitionError) as error:
            return self._unknown(condition, str(error), members)

    def _unknown(self, condition: Condition, cause: str, members: tuple[Evidence, ...] = ()) -> Evidence:
        before = self._previous.get(condition.name) or Evidence(condition.name)
        unknown = Evidence(condition.name, Verdict.UNKNOWN, None, cause, self._now, members=members)
        return replace(unknown, steady_value=before.steady_value, steady_since=before.steady_since)

    def _group(self, group: Group, members: tuple[Evidence, ...], tests: Thresholds) -> Evidence:
        met = sum(each.verdict is Verdict.MET for each in members)
        unknown = sum(each.verdict is Verdict.UNKNOWN for each in members)
        outcomes = {
            count >= group.at_least and (not group.has_test or tests.shortfall(count) is None)
            for count in range(met, met + unknown + 1)
        }
        verdict = Verdict.UNKNOWN if len(outcomes) > 1 else Verdict.MET if True in outcomes else Verdict.UNMET
        detail = f"{met} of {len(members)} met"
        if verdict is not Verdict.MET:
            lack = f"needs {group.at_least}" if met < group.at_least else tests.shortfall(met) or "may change"
            others = (f"{each.name}: {each.detail}" for each in members if each.verdict is not Verdict.MET)
            detail += f", {lack} ({join_names(others, 4) or 'all are met'})"
        settling = [each.settles_at for each in members if each.settles_at and verdict is Verdict.UNMET]
        evidence = Evidence(group.name, verdict, met, detail, self._now, members=members)
        return replace(evidence, min=group.at_least, settles_at=min(settling, default=None))

    def _single(self, condition: Condition, tests: Thresholds) -> Evidence:
        observed, readings = self._observe(condition, tests.scope)
        for key, each in observed.items():
            if isinstance(each, Unreadable):
                return self._unknown(condition, f"{key}: {each.cause}" if condition.each else each.cause)
        parts = {key: each for key, each in observed.items() if isinstance(each, Observation)}
        whole, passed, detail = tests.of_parts(parts) if condition.each else tests.of_one(*parts.values())
        if whole.changed_at:
            self.arrivals[condition.name] = whole.changed_at
        if passed and condition.usual:
            passed, words = compare_with_usual(condition.usual, whole.value, self._earlier(condition))
            detail += f", {words}"
        verdict = Verdict.MET if passed else Verdict.UNMET
        wanted = self._rule.wanted[condition.name]
        extras = {name: value for name, value in whole.extras.items() if name in wanted}
        evidence = Evidence(condition.name, verdict, whole.value, detail, self._now, tests.min, tests.max)
        evidence = replace(
            evidence,
            extras=extras,
            seen=whole.seen,
            readings=readings,
            settles_at=None if passed else whole.look_again_at,
        )
        return self._steadied(condition, evidence, whole.changed_at)

    def _observe(
        self, condition: Condition, scope: Mapping[str, Any]
    ) -> tuple[dict[str, Observation | Unreadable], dict[str, Any]]:
        looks = self._looks(condition, scope)
        reads = [condition.ask(look) for look in looks]
        recorded = self._case.recorded if condition.polled else None
        if recorded is None:
            lacking = [read for read in reads if read is not None and read not in self._answers]
            if lacking:
                self.needs.update(dict.fromkeys(lacking))
                raise Unanswered
        observed, readings = {}, {}
        for look, read in zip(looks, reads, strict=True):
            name = digest(read, condition.measure()) if condition.polled else ""
            if recorded is not None:
                seen = recorded.get(name) or Unreadable("no value was recorded")
            else:
                answer = self._answers.get(read)
                seen = answer if isinstance(answer, Unreadable) else condition.observe(answer, look)
            observed[look.partition.key] = seen
            if name and isinstance(seen, Observation):
                readings[name] = seen.value
        return observed, readings

    def _looks(self, condition: Condition, scope: Mapping[str, Any]) -> list[ReadContext]:
        decision, whole = self._case.decision, self._rule.timeline
        return [
            ReadContext(
                self._rule.name,
                decision.team,
                whole,
                condition.timeline_of_parts(whole),
                part,
                {**scope, "partition": _partition_scope(part, whole.zone)},
                self._rule.wanted[condition.name],
                decision.approved_by,
                decision.opened_by is OpenedBy.CORRECTION,
                self._now,
            )
            for part in condition.parts(whole, decision.partition)
        ]

    def _earlier(self, condition: Condition) -> Any:
        assert condition.usual is not None
        before, zone = self._case.decision.sequence_at, self._rule.timeline.zone
        weekday = before.astimezone(zone).weekday() if condition.usual.same_weekday else None
        reach = usual_reach(condition.usual, self._rule.timeline.grain)
        read = EarlierValues(
            self._rule.name, condition.name, before, condition.usual.last, weekday, zone, reach
        )
        return self._answer(read)

    def _steadied(self, condition: Condition, evidence: Evidence, changed_at: datetime | None) -> Evidence:
        if condition.stable_for is None or self._case.settled:
            return evidence
        before = self._previous.get(condition.name)
        unchanged = before is not None and before.steady_value == evidence.value
        since = (before and unchanged and before.steady_since) or changed_at or self._now
        evidence = replace(evidence, steady_value=evidence.value, steady_since=since)
        # Once time is up, a guard judges whatever has arrived.
        last_word = self._case.timed_out and condition.is_guard and self._rule.wait.on_timeout == "launch"
        if since + condition.stable_for <= self._now or last_word:
            return evidence
        detail = (
            f"{evidence.detail}; waiting until it has not changed for {format_duration(condition.stable_for)}"
        )
        return replace(
            evidence, verdict=Verdict.UNMET, detail=detail, settles_at=since + condition.stable_for
        )

    def _stored(self, evidence: Evidence) -> Evidence:
        """Without the extras that can be read again for nothing, or that no conf could hold."""
        keep = self._rule.named[evidence.name].polled and len(compact(evidence.extras)) <= MAX_CONF_BYTES
        if (keep or not evidence.extras) and not evidence.members:
            return evidence
        members = tuple(map(self._stored, evidence.members))
        return replace(evidence, extras=evidence.extras if keep else {}, members=members)


def pending_evidence(condition: Condition) -> Evidence:
    return Evidence(condition.name, members=tuple(map(pending_evidence, condition.members)))


def _partition_scope(partition: Partition, zone: tzinfo) -> dict[str, Any]:
    start, end = (at and at.astimezone(zone).isoformat() for at in (partition.start, partition.end))
    return {"key": partition.key, "start": start, "end": end}
