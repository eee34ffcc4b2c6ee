"""Builds the alerts for missed deadlines, and groups the misses that share one alert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo

from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.deadline_timers import TimedPartition
from dagcue.core.member import NO_MEMBER, with_member
from dagcue.core.notify import AlertKind
from dagcue.core.rules.deadline import Deadline, Timer, TimerState
from dagcue.core.rules.summary import describe
from dagcue.core.states import Reason, State
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant


@dataclass(frozen=True)
class MissedDeadline:
    """A deadline that one partition has missed."""

    deadline: Deadline
    timer: Timer
    subject: TimedPartition
    # When the rule was paused, if it is paused.
    paused_at: datetime | None

    @property
    def at(self) -> datetime:
        assert self.timer.at is not None
        return self.timer.at

    @property
    def had_no_decision(self) -> bool:
        """Whether no decision was working on the partition when the deadline passed, as after an outage."""
        decision = self.subject.decision
        return decision is None or decision.reason is Reason.MISSED or decision.opened_at > self.at

    @property
    def caused_by_pause(self) -> bool:
        decision = self.subject.decision
        return self.paused_at is not None and (decision is None or decision.reason is Reason.RULE_PAUSED)


def deadline_incident(deadline: str) -> str:
    return f"deadline/{deadline}"


def miss_alerts(misses: Iterable[MissedDeadline]) -> Iterator[AlertDraft]:
    """Yields an alert for each miss. Those that an outage or a pause caused share one for each deadline.

    After an outage each member has its own, which its own success recovers.
    """
    groups: dict[tuple[str, str, str], list[MissedDeadline]] = defaultdict(list)
    for miss in misses:
        if miss.had_no_decision or miss.caused_by_pause:
            member = NO_MEMBER if miss.caused_by_pause else miss.timer.member
            groups[miss.timer.rule, miss.timer.name, member].append(miss)
        else:
            yield _miss_alert(miss, 0)
    for group in groups.values():
        newest = max(group, key=lambda each: (each.at, each.subject.partition.start or each.at))
        yield _miss_alert(newest, len({each.timer.partition for each in group}) - 1)


def _miss_alert(miss: MissedDeadline, earlier: int) -> AlertDraft:
    """Builds the alert for a miss. `earlier` is the number of other partitions that it also stands for."""
    rule, partition, name = miss.subject.rule, miss.subject.partition, miss.deadline.name
    subject = with_member(partition.key, miss.timer.member)
    sentences = [
        f"{rule.name} for {subject} missed the deadline {name}: "
        f"it had not {miss.deadline.reach} by {local_time(miss.at, rule.timeline.zone)}."
    ]
    if miss.timer.detail:
        sentences.append(miss.timer.detail)
    if earlier:
        sentences.append(f"{pluralise(earlier, 'earlier partition')} missed it too.")
    sentences.append(_explain(miss))
    if miss.caused_by_pause:
        # Alert once for each pause. A forgotten one must be noticed, but no pause may page at every tick.
        dedup_key = f"paused {miss.paused_at}"
    else:
        dedup_key = with_member(f"{partition.key}/{format_instant(miss.at)}", miss.timer.member)
    return AlertDraft(
        kind=AlertKind.DEADLINE_MISSED,
        dedup_key=f"{name}/{dedup_key}",
        rule=rule.name,
        partition=partition,
        decision=miss.subject.decision,
        message=" ".join(sentences),
        incident=deadline_incident(name),
        channels=miss.deadline.channels,
        deadline=name,
    )


def local_time(at: datetime, zone: tzinfo) -> str:
    clock = f"{at.astimezone(zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    return f"{clock} {zone}"


def _explain(miss: MissedDeadline) -> str:
    """Returns the sentences that say where the partition stands, and what it is waiting for."""
    rule, decision = miss.subject.rule, miss.subject.decision
    if miss.caused_by_pause:
        return "The rule is paused. This deadline will not alert again during this pause."
    if miss.subject.listed:
        return f"Its members had not opened. {miss.subject.listed.message}"
    if decision and decision.is_past_conditions and miss.timer.state is TimerState.LATE:
        reach, at = miss.deadline.reach, decision.ended_at
        if run := decision.run:
            at = run.sent_at if reach == "launched" else run.ended_at
        return f"It {reach} later, at {local_time(at, rule.timeline.zone)}." if at else f"It {reach} later."
    if decision and (
        decision.state is not State.WAITING or any(each.checked_at for each in decision.evidence)
    ):
        return f"Its state is {decision.state}: {decision.message}"
    wanted = [
        f"{each.name} ({describe(each, rule)})"
        for each in rule.conditions
        if not (each.optional or each.is_guard)
    ]
    needs = f" It needs: {'; '.join(wanted[:5])}." if wanted else ""
    if decision:
        return f"Its decision has opened but has not been checked yet.{needs}"
    if tick_at := rule.timeline.tick_of(miss.subject.partition):
        return f"No decision has opened: its tick is at {format_instant(tick_at)}.{needs}"
    return f"No decision has opened, because none of its inputs has arrived.{needs}"
