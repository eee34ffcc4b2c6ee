"""When a deadline falls for a partition, and where its timer stands after a change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.deadline import Deadline, Origin, Timer, TimerState
from dagcue.core.rules.matching import can_open
from dagcue.core.rules.rule import Rule
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.duration import format_duration
from dagcue.core.time.instant import MOMENT, TimeError, next_local_time
from dagcue.core.time.partition import Partition
from dagcue.core.time.timeline import Tick

# `average_runtime` is the mean of the last so many successful runs, and needs the least.
AVERAGE_OF = 10
LEAST_RUNS = 3


@dataclass(frozen=True)
class TimedPartition:
    """A partition, and its latest attempt if one has opened."""

    rule: Rule
    created_at: datetime
    partition: Partition
    decision: Decision | None
    # Whether a watch has expected it, so that it is late whenever and however it opened.
    expected: bool = False


def fixed_origin(
    deadline: Deadline, rule: Rule, partition: Partition, tick_at: datetime | None
) -> datetime | None:
    if deadline.at is None:
        return partition.end
    tick_at = tick_at or rule.timeline.tick_of(partition)
    try:
        return tick_at and next_local_time(tick_at, deadline.at, rule.timeline.zone)
    except TimeError:
        # A partition at the edge of the supported years can have its tick beyond them.
        return None


def is_expected(rule: Rule) -> bool:
    """Whether its partitions come due by themselves. Those of a rule that only people open do not."""
    return rule.timeline.schedule is not None or any(can_open(rule, each) for each in rule.named.values())


def expected_deadlines(deadline: Deadline, rule: Rule, since: datetime) -> Iterator[tuple[Tick, datetime]]:
    """Each partition from `since` on, with its deadline. With no schedule, its start stands for its tick."""
    for tick in rule.timeline.ticks(since - MOMENT) if rule.timeline.schedule else _every(rule, since):
        if anchor := fixed_origin(deadline, rule, tick.partition, tick.at):
            yield tick, anchor + deadline.after


def cursor_after(tick: Tick, rule: Rule) -> datetime:
    """The `since` that goes on after this one. Not the next tick, which an edit may bring forward."""
    return tick.at + MOMENT if rule.timeline.schedule or tick.partition.end is None else tick.partition.end


def _every(rule: Rule, since: datetime | None) -> Iterator[Tick]:
    while since:
        partition = rule.timeline.holding(since)
        yield Tick(partition.start or since, partition)
        since = partition.end


def update_timer(
    deadline: Deadline,
    old: Timer | None,
    subject: TimedPartition,
    runtimes: Sequence[timedelta],
    now: datetime,
) -> Timer:
    """The timer as it should stand now. `runtimes` are those of the rule's latest successful runs."""
    decision = subject.decision
    attempt = decision.attempt if decision else 0
    timer = Timer(
        subject.rule.name, subject.partition.key, deadline.name, deadline.reach, deadline.origin, attempt
    )
    if old and _carries_on(deadline, old, attempt):
        if old.state in (TimerState.MET, TimerState.LATE, TimerState.EXCUSED):
            return old
        timer = replace(old, attempt=attempt)
    if decision and (reached_at := _reached_at(deadline, decision, now)):
        late = timer.state is TimerState.MISSED or (timer.at and timer.due_at and reached_at > timer.at)
        return replace(timer, state=TimerState.LATE if late else TimerState.MET, due_at=None, detail=None)
    if decision and (excuse := _excuse(deadline, decision, timer)):
        return replace(timer, state=TimerState.EXCUSED, due_at=None, detail=excuse)
    since, detail = _since(deadline, timer, subject, runtimes)
    # Between two runs, the time that the first one set still stands.
    if (since := since or timer.since) is None:
        return replace(timer, detail=detail)
    at = since + deadline.after
    if timer.state is TimerState.MISSED and (at <= now or deadline.origin is Origin.AVERAGE_RUNTIME):
        return timer
    if at > now:
        return replace(timer, state=TimerState.PENDING, since=since, at=at, due_at=at, detail=detail)
    if timer.state is TimerState.PENDING or _counts_though_past(subject, at):
        return replace(timer, state=TimerState.MISSED, since=since, at=at, due_at=None, detail=detail)
    return replace(timer, detail="Its time had passed before it applied to this decision.")


def _carries_on(deadline: Deadline, old: Timer, attempt: int) -> bool:
    """Attempts share a deadline until it is settled. A fixed one that was reached stays so for good."""
    if (old.origin, old.reach) != (deadline.origin, deadline.reach):
        return False
    if attempt <= old.attempt:
        return True
    return old.state is not TimerState.EXCUSED and (
        deadline.fixed or old.state not in (TimerState.MET, TimerState.LATE)
    )


def _reached_at(deadline: Deadline, decision: Decision, now: datetime) -> datetime | None:
    """By Airflow's account where there is one, since dagcue may hear of it much later."""
    run = decision.launched_run
    if run is None:
        return None
    if deadline.reach == "launched":
        return run.sent_at or now
    return (run.ended_at or now) if decision.state is State.SUCCEEDED else None


def _excuse(deadline: Deadline, decision: Decision, timer: Timer) -> str | None:
    if decision.state is State.CANCELLED:
        return "The decision was cancelled."
    if decision.state is State.SKIPPED and decision.reason is Reason.CONDITION_UNMET:
        return "A guard skipped the decision."
    if decision.reason is Reason.SHADOW:
        return "The rule is in shadow."
    if decision.reason is Reason.MISSED and not deadline.fixed:
        return "The tick was passed over."
    if decision.backfill_id and deadline.fixed and timer.state is TimerState.UNSET:
        return "A backfill has no fixed deadline."
    return None


def _since(
    deadline: Deadline, timer: Timer, subject: TimedPartition, runtimes: Sequence[timedelta]
) -> tuple[datetime | None, str | None]:
    """What `after` is added to, and what there is to say about it."""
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
    if len(runtimes) < LEAST_RUNS:
        return None, f"There is not enough history: {len(runtimes)} of {LEAST_RUNS} successful runs."
    average = timedelta(seconds=round(sum(each.total_seconds() for each in runtimes) / len(runtimes)))
    # Until it starts, from its queueing: a run that never leaves the queue must not be silent.
    began = (run.started_at or run.queued_at) if run else None
    return (
        began and began + average,
        f"The last {len(runtimes)} successful runs took {format_duration(average)} on average.",
    )


def _counts_though_past(subject: TimedPartition, at: datetime) -> bool:
    """Not where a person, or a late event, opens an old partition; nor for what ended before an edit."""
    decision = subject.decision
    if subject.expected or decision is None:
        return True
    if decision.ended and decision.reason is not Reason.MISSED:
        return False
    return at >= (subject.created_at if decision.opened_by is OpenedBy.SCHEDULE else decision.opened_at)
