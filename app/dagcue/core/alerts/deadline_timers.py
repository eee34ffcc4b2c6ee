"""Works out when a deadline falls for a partition, and updates its timer after a change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.member_list import ListState, MemberList
from dagcue.core.rules.deadline import Deadline, Origin, Timer, TimerState
from dagcue.core.rules.matching import can_open
from dagcue.core.rules.rule import Rule
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import MICROSECOND, TimeError, day_start, next_local_time
from dagcue.core.time.partition import Partition
from dagcue.core.time.timeline import Tick

# `average_runtime` is the mean of the last AVERAGE_OF successful runs. With fewer than MIN_RUNS it is not
# set.
AVERAGE_OF = 10
MIN_RUNS = 3


@dataclass(frozen=True)
class TimedPartition:
    """A partition whose deadlines are tracked, with its latest attempt if one has opened."""

    rule: Rule
    # When the rule was created.
    created_at: datetime
    partition: Partition
    decision: Decision | None
    # Whether a deadline watch expected the partition. If so, a deadline already past counts as missed.
    expected: bool = False
    # The list that has kept its members from opening, if one has.
    listed: MemberList | None = None

    @property
    def key(self) -> Key:
        return self.decision.key if self.decision else Key(self.rule.name, self.partition.key)


def timer_key(timer: Timer) -> Key:
    return Key(timer.rule, timer.partition, timer.member)


def members_have_timers(listed: MemberList, at: datetime) -> bool:
    """Says whether a list's members each answer for a deadline at that time, or will as they open."""
    if listed.state not in (ListState.OPENING, ListState.OPEN) or listed.fixed_at is None:
        return False
    return listed.opened_by is OpenedBy.SCHEDULE or listed.fixed_at <= at


def fixed_origin(
    deadline: Deadline, rule: Rule, partition: Partition, tick_at: datetime | None
) -> datetime | None:
    """Returns the time that an `at` or `partition_end` deadline counts from, or None if there is none."""
    if deadline.at is None:
        return partition.end
    tick_at = tick_at or rule.timeline.tick_of(partition)
    try:
        return tick_at and next_local_time(tick_at, deadline.at, rule.timeline.zone)
    except TimeError:
        # A partition at the edge of the supported years can have its tick beyond them.
        return None


def is_expected(rule: Rule) -> bool:
    """Says whether the rule's decisions open automatically, so that one which never opens is late."""
    return rule.timeline.schedule is not None or any(can_open(rule, each) for each in rule.named.values())


def expected_deadlines(deadline: Deadline, rule: Rule, since: datetime) -> Iterator[tuple[Tick, datetime]]:
    """Yields the tick and the deadline of each partition from `since` on.

    If the rule has no schedule, each partition's start is used as its tick.
    """
    timeline = rule.timeline
    ticks = timeline.ticks(since - MICROSECOND) if timeline.schedule else _partitions_as_ticks(rule, since)
    for tick in ticks:
        if origin := fixed_origin(deadline, rule, tick.partition, tick.at):
            yield tick, origin + deadline.after


def cursor_after(tick: Tick, rule: Rule) -> datetime:
    """Returns the `since` with which `expected_deadlines` continues after this tick.

    It is not the time of the next tick, because an edit may bring that forward.
    """
    return (
        tick.at + MICROSECOND if rule.timeline.schedule or tick.partition.end is None else tick.partition.end
    )


def _partitions_as_ticks(rule: Rule, since: datetime | None) -> Iterator[Tick]:
    if since and (periods := rule.timeline.periods):
        remaining = rule.timeline.overlapping(since, day_start(periods.end, rule.timeline.zone))
        yield from (Tick(each.start or since, each) for each in remaining)
        return
    while since:
        partition = rule.timeline.containing(since)
        yield Tick(partition.start or since, partition)
        since = partition.end


def update_timer(
    deadline: Deadline,
    old: Timer | None,
    subject: TimedPartition,
    runtimes: Sequence[timedelta],
    now: datetime,
) -> Timer:
    """Returns the deadline's timer as it should be now, given the stored one if there is one.

    `runtimes` are the durations of the latest successful runs of its rule and member.
    """
    decision = subject.decision
    attempt = decision.attempt if decision else 0
    rule, partition, member = subject.key
    timer = Timer(rule, partition, deadline.name, deadline.reach, deadline.origin, attempt, member=member)
    if old and _keeps_timer(deadline, old, attempt):
        if old.state in (TimerState.MET, TimerState.LATE, TimerState.EXCUSED):
            return old
        timer = replace(old, attempt=attempt, member=member)
    if decision and (reached_at := _reached_at(deadline, decision, now)):
        # The timer may not have fired yet although its time had passed, as when dagcue was down.
        overdue = timer.at is not None and timer.due_at is not None and reached_at > timer.at
        late = timer.state is TimerState.MISSED or overdue
        return replace(timer, state=TimerState.LATE if late else TimerState.MET, due_at=None, detail=None)
    if decision and (excuse := _excuse(deadline, decision, timer)):
        return replace(timer, state=TimerState.EXCUSED, due_at=None, detail=excuse)
    since, detail = _start_time(deadline, timer, subject, runtimes)
    # While a retry has no run yet, the time that the previous run set still applies.
    since = since or timer.since
    if since is None:
        return replace(timer, detail=detail)
    at = since + deadline.after
    if timer.state is TimerState.MISSED and (at <= now or deadline.origin is Origin.AVERAGE_RUNTIME):
        return timer
    if at > now:
        return replace(timer, state=TimerState.PENDING, since=since, at=at, due_at=at, detail=detail)
    if timer.state is TimerState.PENDING or _fires_when_overdue(subject, at):
        return replace(timer, state=TimerState.MISSED, since=since, at=at, due_at=None, detail=detail)
    return replace(timer, detail="The deadline had already passed when it first applied to this decision.")


def _keeps_timer(deadline: Deadline, old: Timer, attempt: int) -> bool:
    """Says whether the stored timer still applies, or a new one must start.

    Attempts share a timer until it is reached or excused. A fixed deadline that was reached stays reached.
    """
    if (old.origin, old.reach) != (deadline.origin, deadline.reach):
        return False
    if attempt <= old.attempt:
        return True
    if old.state is TimerState.EXCUSED:
        return False
    return deadline.fixed or old.state not in (TimerState.MET, TimerState.LATE)


def _reached_at(deadline: Deadline, decision: Decision, now: datetime) -> datetime | None:
    """Returns when the decision reached the deadline's goal, or None if it has not.

    It prefers the times recorded on the run, because dagcue may learn of them much later.
    """
    if decision.passed_gate:
        return decision.ended_at
    run = decision.launched_run
    if run is None:
        return None
    if deadline.reach == "launched":
        return run.sent_at or now
    return (run.ended_at or now) if decision.state is State.SUCCEEDED else None


def _excuse(deadline: Deadline, decision: Decision, timer: Timer) -> str | None:
    """Returns why the deadline does not apply to the decision, or None if it applies."""
    if decision.state is State.CANCELLED:
        return "The decision was cancelled."
    if decision.state is State.SKIPPED and decision.reason is Reason.CONDITION_UNMET:
        return "A guard skipped the decision."
    if decision.reason is Reason.SHADOW:
        return "The rule is in shadow."
    if decision.reason is Reason.MISSED and not deadline.fixed:
        return "The tick was missed, so the deadline has nothing to count from."
    if decision.backfill_id and deadline.fixed and timer.state is TimerState.UNSET:
        return "A backfill has no fixed deadline."
    return None


def _start_time(
    deadline: Deadline, timer: Timer, subject: TimedPartition, runtimes: Sequence[timedelta]
) -> tuple[datetime | None, str | None]:
    """Returns the time that `after` is added to, if it is known yet, and a note for the timer's detail."""
    decision = subject.decision
    if deadline.fixed or decision is None:
        since = fixed_origin(
            deadline, subject.rule, subject.partition, decision.tick_at if decision else None
        )
        return since, None if since else "The schedule has no tick for this partition."
    if deadline.origin is Origin.OPENED:
        return timer.since or decision.opened_at, None
    run = decision.launched_run
    if deadline.origin is Origin.QUEUED:
        since = timer.since or (run.queued_at if run else None)
        return since, None if since else "It counts from when the run is queued."
    if len(runtimes) < MIN_RUNS:
        return None, f"There is not enough history: {len(runtimes)} of {MIN_RUNS} successful runs."
    average = timedelta(seconds=round(sum(each.total_seconds() for each in runtimes) / len(runtimes)))
    # Until the run starts, count from when it was queued, so that one stuck in the queue still alerts.
    began = (run.started_at or run.queued_at) if run else None
    return (
        began and began + average,
        f"The last {len(runtimes)} successful runs took {format_duration(average)} on average.",
    )


def _fires_when_overdue(subject: TimedPartition, at: datetime) -> bool:
    """Says whether a deadline that is already past when it is first set counts as missed.

    It does not if a person or a late event opened an old partition, or if the decision ended before an edit
    added the deadline.
    """
    decision = subject.decision
    if subject.expected or decision is None:
        return True
    if decision.ended and decision.reason is not Reason.MISSED:
        return False
    return at >= (subject.created_at if decision.opened_by is OpenedBy.SCHEDULE else decision.opened_at)


def undo_jump_in_timer(timer: Timer, opened_at: datetime, now: datetime) -> Timer:
    """Corrects a timer that started or fired while the clock was ahead. `opened_at` is already correct."""
    if timer.state not in (TimerState.PENDING, TimerState.MISSED) or timer.at is None or timer.since is None:
        return timer
    if timer.at <= now:
        return timer
    # The other origins are not readings of dagcue's clock.
    since = min(timer.since, opened_at) if timer.origin is Origin.OPENED else timer.since
    at = timer.at - (timer.since - since)
    return replace(timer, state=TimerState.PENDING, since=since, at=at, due_at=at)
