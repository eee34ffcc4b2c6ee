"""`rule`: another rule's outcome, or a roll-up of many."""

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

_LOOK_AGAIN = timedelta(minutes=1)


@dataclass(frozen=True)
class ReadAttempts:
    """Asks dagcue's own decisions; answered by a `UpstreamAttempts`."""

    rule: str
    team: str
    timeline: Timeline
    partition: Partition
    # Whether to look further up, for a correction that is yet to reach that rule.
    look_ahead: bool = False

    def keys(self, upstream: Timeline) -> tuple[tuple[str, ...], bool]:
        """The upstream partitions that it is about, and whether they are a roll-up."""
        if one := counterpart(upstream, self.timeline, self.partition):
            return (one.key,), False
        if upstream.schedule is None:
            raise PartitionError(f"{self.rule} has finer partitions and no schedule to say which are due")
        start, end = span_in(upstream, self.timeline, self.partition)
        return _scheduled(upstream, start, end), True


@lru_cache(maxsize=64)
def _scheduled(timeline: Timeline, start: datetime, end: datetime) -> tuple[str, ...]:
    return tuple(each.key for each in timeline.scheduled_within(start, end))


@dataclass(frozen=True)
class Attempt:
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
    # The latest attempt of each partition in question; None where there is none.
    attempts: Mapping[str, Attempt | None]
    roll_up: bool


def success_id(decision_id: int, ended_at: datetime | None) -> str:
    return digest(decision_id, ended_at and ended_at.timestamp())


@dataclass(frozen=True, kw_only=True)
class UpstreamRule(Condition):
    polled = False

    rule: str

    def ask(self, context: ReadContext) -> ReadAttempts:
        return ReadAttempts(self.rule, context.team, context.timeline, context.partition, context.rerun)

    def observe(self, answer: UpstreamAttempts, context: ReadContext) -> Observation:
        done = [each for each in answer.attempts.values() if each and each.succeeded]
        seen = tuple(success_id(each.id, each.ended_at) for each in done)
        owed = [
            f"{key} ({_standing(attempt)})"
            for key, attempt in answer.attempts.items()
            if not (attempt and (attempt.succeeded or (answer.roll_up and _passed_over(attempt))))
        ]
        if owed:
            # A correction that fails half-way down sends no word to the rules further below.
            in_flux = any(each and each.rerun_pending for each in answer.attempts.values())
            again = context.now + _LOOK_AGAIN if in_flux else None
            note = f"{self.rule} has not succeeded for {join_names(owed)}"
            return Observation(0, note, seen=seen, look_again_at=again)
        if not done:
            return Observation(0, f"{self.rule} has no success within {context.partition.key}")
        which = pluralise(len(done), "partition") if answer.roll_up else next(iter(answer.attempts))
        return Observation(1, f"{self.rule} succeeded for {which}", seen=seen)

    def subject(self) -> str:
        return f"the success of rule {self.rule}"

    def holds(self) -> str:
        return f"rule {self.rule} has succeeded"

    def uses(self) -> Iterator[Use]:
        yield Use("rule", "rule", self.rule)


def _passed_over(attempt: Attempt) -> bool:
    skipped = (attempt.state, attempt.reason) == (State.SKIPPED, Reason.CONDITION_UNMET)
    return skipped and not attempt.rerun_pending


def _standing(attempt: Attempt | None) -> str:
    if attempt is None:
        return "no decision yet"
    return "about to run again" if attempt.rerun_pending else str(attempt.state)


class UpstreamRuleSchema(ConditionSchema):
    builds = UpstreamRule
    form = ConditionForm("Another rule", ("name", "rule"), default_name="upstream")

    type = type_field("rule", "1 once that rule's latest attempt has succeeded")
    rule = fields.slug("The upstream rule. One with finer partitions is rolled up.", required=True)
