"""The `rule` condition, which waits for another rule to succeed for one partition or a roll-up of many."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from dagcue.core import fields
from dagcue.core.access import Use
from dagcue.core.conditions.base import Condition, ConditionForm, ConditionSchema, ReadContext, type_field
from dagcue.core.conditions.evidence import Observation
from dagcue.core.documents.read import digest
from dagcue.core.states import Reason, State
from dagcue.core.text import join_names, pluralise
from dagcue.core.time.alignment import counterpart, span_in
from dagcue.core.time.partition import Partition, PartitionError
from dagcue.core.time.timeline import Timeline

_RECHECK_AFTER = timedelta(minutes=1)


@dataclass(frozen=True)
class ReadAttempts:
    """Reads another rule's decisions from dagcue's own database. The answer is an `UpstreamAttempts`."""

    rule: str
    team: str
    timeline: Timeline
    partition: Partition
    # Whether to look further upstream for a correction that has not reached that rule yet.
    look_ahead: bool = False

    def keys(self, upstream: Timeline) -> tuple[tuple[str, ...], bool]:
        """Returns the keys of the upstream partitions to read, and whether they are a roll-up."""
        if single := counterpart(upstream, self.timeline, self.partition):
            return (single.key,), False
        if upstream.schedule is None:
            raise PartitionError(f"{self.rule} has finer partitions and no schedule to say which are due")
        start, end = span_in(upstream, self.timeline, self.partition)
        return _scheduled_keys(upstream, start, end), True


@lru_cache(maxsize=64)
def _scheduled_keys(timeline: Timeline, start: datetime, end: datetime) -> tuple[str, ...]:
    return tuple(each.key for each in timeline.scheduled_within(start, end))


@dataclass(frozen=True)
class Attempt:
    """The state of one decision of the upstream rule."""

    id: int
    number: int
    state: State
    reason: Reason
    ended_at: datetime | None
    rerun_pending: bool

    @property
    def succeeded(self) -> bool:
        return self.state is State.SUCCEEDED and not self.rerun_pending


@dataclass(frozen=True)
class UpstreamAttempts:
    # The latest attempt of each partition, by key. It is None if the partition has no decision.
    attempts: Mapping[str, Attempt | None]
    roll_up: bool


def success_id(decision_id: int, ended_at: datetime | None) -> str:
    """Returns an id for one success of a decision. It changes if the decision ends again."""
    return digest(decision_id, ended_at and ended_at.timestamp())


@dataclass(frozen=True, kw_only=True)
class UpstreamRule(Condition):
    polled = False

    rule: str

    def ask(self, context: ReadContext) -> ReadAttempts:
        return ReadAttempts(self.rule, context.team, context.timeline, context.partition, context.rerun)

    def observe(self, answer: UpstreamAttempts, context: ReadContext) -> Observation:
        successes = [each for each in answer.attempts.values() if each and each.succeeded]
        seen = tuple(success_id(each.id, each.ended_at) for each in successes)
        awaited = [
            f"{key} ({_describe_state(attempt)})"
            for key, attempt in answer.attempts.items()
            if _is_awaited(attempt, roll_up=answer.roll_up)
        ]
        if awaited:
            # If a correction fails part-way down a chain of rules, nothing notifies the rules below it, so
            # they have to poll.
            rerun_expected = any(each and each.rerun_pending for each in answer.attempts.values())
            recheck_at = context.now + _RECHECK_AFTER if rerun_expected else None
            note = f"{self.rule} has not succeeded for {join_names(awaited)}"
            return Observation(0, note, seen=seen, look_again_at=recheck_at)
        if not successes:
            return Observation(0, f"{self.rule} has no success within {context.partition.key}")
        which = pluralise(len(successes), "partition") if answer.roll_up else next(iter(answer.attempts))
        return Observation(1, f"{self.rule} succeeded for {which}", seen=seen)

    def subject(self) -> str:
        return f"the success of rule {self.rule}"

    def holds(self) -> str:
        return f"rule {self.rule} has succeeded"

    def uses(self) -> Iterator[Use]:
        yield Use("rule", "rule", self.rule)


def _is_awaited(attempt: Attempt | None, *, roll_up: bool) -> bool:
    """Returns whether to keep waiting for a partition. A roll-up ignores one that a guard skipped."""
    if attempt is None or attempt.rerun_pending:
        return True
    skipped_by_guard = (attempt.state, attempt.reason) == (State.SKIPPED, Reason.CONDITION_UNMET)
    return not (attempt.succeeded or (roll_up and skipped_by_guard))


def _describe_state(attempt: Attempt | None) -> str:
    if attempt is None:
        return "no decision yet"
    return "about to run again" if attempt.rerun_pending else str(attempt.state)


class UpstreamRuleSchema(ConditionSchema):
    builds = UpstreamRule
    form = ConditionForm("Another rule", ("name", "rule"), default_name="upstream")

    type = type_field("rule", "1 once that rule's latest attempt has succeeded")
    rule = fields.slug("The upstream rule. One with finer partitions is rolled up.", required=True)
