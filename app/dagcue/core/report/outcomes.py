"""Judges how each partition turned out.

It reads only what retention keeps: a decision's times and the rule's versions. Deadline timers are pruned, so
each deadline is worked out again here.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from more_itertools import map_reduce

from dagcue.core.alerts.deadline_timers import fixed_origin
from dagcue.core.report.dates import DateRange, business_date
from dagcue.core.report.expected import RuleHistory
from dagcue.core.rules.deadline import Deadline, Origin
from dagcue.core.rules.rule import Rule
from dagcue.core.states import OPEN, Reason, State
from dagcue.core.time.partition import Partition


class Outcome(StrEnum):
    """How a partition that was due turned out. docs/reports.md defines each."""

    ON_TIME = "on_time"
    LATE = "late"
    FAILED = "failed"
    NOT_OPENED = "not_opened"
    NO_DEADLINE = "no_deadline"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    OPEN = "open"


TROUBLES = (Outcome.LATE, Outcome.FAILED, Outcome.NOT_OPENED)


class AttemptRecord(NamedTuple):
    """The columns of a decision that the report reads, and its first forecast."""

    rule: str
    partition: str
    member: str
    attempt: int
    rule_version: int
    starts_at: datetime | None
    ends_at: datetime | None
    sequence_at: datetime
    opened_at: datetime
    tick_at: datetime | None
    backfill_id: int | None
    state: str
    reason: str
    next_attempt_by: str | None
    ended_at: datetime | None
    sent_at: datetime | None
    run_state: str | None
    run_queued_at: datetime | None
    run_started_at: datetime | None
    run_ended_at: datetime | None
    last_input: str | None
    finish_at: datetime | None
    finish_by: datetime | None

    @property
    def launched_at(self) -> datetime | None:
        return (self.sent_at or self.run_queued_at) if self.run_state else None

    @property
    def wait_ended_at(self) -> datetime | None:
        """When it launched or, as a gate, succeeded."""
        return self.ended_at if self.reason == Reason.CONDITIONS_MET else self.launched_at

    @property
    def succeeded_at(self) -> datetime | None:
        return (self.run_ended_at or self.ended_at) if self.state == State.SUCCEEDED else None


class Result(NamedTuple):
    """What one partition, or one member of it, adds to the report."""

    day: date
    # None if it was never due, as with a backfill of an old date.
    outcome: Outcome | None
    has_deadline: bool = False
    attempts: Sequence[AttemptRecord] = ()


def results_of(
    history: RuleHistory,
    records: Sequence[AttemptRecord],
    expected: Mapping[str, tuple[Partition, Rule]],
    dates: DateRange,
    now: datetime,
) -> Iterator[Result]:
    """Yields the result of each of one rule's partitions and members on those dates."""
    in_order = sorted(records, key=attrgetter("attempt"))
    for attempts in map_reduce(in_order, attrgetter("partition", "member")).values():
        first = attempts[0]
        rule = history.version(first.rule_version)
        partition = Partition(first.partition, first.starts_at, first.ends_at)
        if (day := business_date(rule.timeline, partition, first.sequence_at)) in dates:
            yield _Judge(history, partition, attempts, first.partition in expected, now).result(day)
    for key in expected.keys() - {each.partition for each in records}:
        partition, rule = expected[key]
        outcome = None if rule.shadow else Outcome.NOT_OPENED
        yield Result(rule.timeline.first_date(partition), outcome, any(each.fixed for each in rule.deadlines))


class _Judge:
    """Judges one partition, or one member of it, by its attempts up to the first that succeeded."""

    def __init__(
        self,
        history: RuleHistory,
        partition: Partition,
        attempts: Sequence[AttemptRecord],
        was_expected: bool,
        now: datetime,
    ) -> None:
        live = [each for each in attempts if not history.version(each.rule_version).shadow]
        successes = (number for number, each in enumerate(live, 1) if each.succeeded_at)
        self.attempts = live[: next(successes, None)]
        self.rule = history.version(attempts[0].rule_version)
        self.partition, self.was_expected, self.now = partition, was_expected, now

    def result(self, day: date) -> Result:
        if self.rule.shadow or (self.attempts[0].backfill_id and not self.was_expected):
            return Result(day, None)
        in_time = [self._is_in_time(each, at) for each in self.rule.deadlines if (at := self._time_of(each))]
        return Result(day, self._outcome(in_time), bool(in_time), self.attempts)

    def _outcome(self, in_time: Sequence[bool]) -> Outcome:
        last = self.attempts[-1]
        if last.succeeded_at:
            if not in_time:
                return Outcome.NO_DEADLINE
            return Outcome.ON_TIME if all(in_time) else Outcome.LATE
        if last.state in OPEN or last.next_attempt_by:
            return Outcome.OPEN if all(in_time) else Outcome.LATE
        if last.state == State.SKIPPED:
            return Outcome.NOT_OPENED if last.reason == Reason.MISSED else Outcome.SKIPPED
        return Outcome.CANCELLED if last.state == State.CANCELLED else Outcome.FAILED

    def _time_of(self, deadline: Deadline) -> datetime | None:
        """Returns when the deadline fell, or None if it does not apply."""
        first = self.attempts[0]
        if deadline.fixed:
            since = fixed_origin(deadline, self.rule, self.partition, first.tick_at)
            # Nobody was promised a partition that is opened by hand, or by an event, long after its time.
            applies = since and (
                self.was_expected or first.tick_at or since + deadline.after >= first.opened_at
            )
            return since + deadline.after if since and applies else None
        if deadline.origin is Origin.OPENED:
            return first.opened_at + deadline.after
        if deadline.origin is Origin.QUEUED:
            since = next((each.run_queued_at for each in self.attempts if each.run_queued_at), None)
            return since and since + deadline.after
        # `average_runtime` warns of an unusual run, and promises no time.
        return None

    def _is_in_time(self, deadline: Deadline, at: datetime) -> bool:
        """Says whether the deadline's goal was reached by that time, or still can be."""
        reached_at = self.attempts[-1].succeeded_at
        if deadline.reach == "launched":
            reached_at = next((each.launched_at for each in self.attempts if each.launched_at), reached_at)
        return (reached_at or self.now) <= at
