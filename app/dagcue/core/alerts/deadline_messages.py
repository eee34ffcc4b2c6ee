"""What is said of a missed deadline, and which misses are said together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.deadline_timers import TimedPartition
from dagcue.core.notify import AlertKind
from dagcue.core.rules.deadline import Deadline, Timer, TimerState
from dagcue.core.rules.summary import describe
from dagcue.core.states import Reason, State
from dagcue.core.text import pluralise
from dagcue.core.time.instant import format_instant


@dataclass(frozen=True)
class Miss:
    deadline: Deadline
    timer: Timer
    subject: TimedPartition
    # Of its rule, if that is paused.
    paused_at: datetime | None

    @property
    def at(self) -> datetime:
        assert self.timer.at is not None
        return self.timer.at

    @property
    def unattended(self) -> bool:
        """Whether no decision was at work on it when its time came, as after an outage."""
        decision = self.subject.decision
        return decision is None or decision.reason is Reason.MISSED or decision.opened_at > self.at

    @property
    def by_the_pause(self) -> bool:
        decision = self.subject.decision
        return self.paused_at is not None and (decision is None or decision.reason is Reason.RULE_PAUSED)


def deadline_incident(deadline: str) -> str:
    return f"deadline/{deadline}"


def miss_alerts(misses: Iterable[Miss]) -> Iterator[AlertDraft]:
    together: dict[tuple[str, str], list[Miss]] = defaultdict(list)
    for miss in misses:
        if miss.unattended or miss.by_the_pause:
            together[miss.timer.rule, miss.timer.name].append(miss)
        else:
            yield _notice(miss, 0)
    for group in together.values():
        newest = max(group, key=lambda each: (each.at, each.subject.partition.start or each.at))
        yield _notice(newest, len(group) - 1)


def _notice(miss: Miss, earlier: int) -> AlertDraft:
    rule, partition, name = miss.subject.rule, miss.subject.partition, miss.deadline.name
    zone = rule.timeline.zone
    when = f"{miss.at.astimezone(zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    sentences = [
        f"{rule.name} for {partition.key} missed the deadline {name}: "
        f"it had not {miss.deadline.reach} by {when} {zone}.",
        miss.timer.detail,
        earlier and f"So did {pluralise(earlier, 'earlier partition')}.",
        _in_the_way(miss),
    ]
    cause = f"{partition.key}/{format_instant(miss.at)}"
    return AlertDraft(
        kind=AlertKind.DEADLINE_MISSED,
        # A forgotten pause must not be silent, and one that is meant must not page at every tick.
        cause=f"{name}/{f'paused {miss.paused_at}' if miss.by_the_pause else cause}",
        rule=rule.name,
        partition=partition,
        decision=miss.subject.decision,
        message=" ".join(each for each in sentences if each),
        incident=deadline_incident(name),
        channels=miss.deadline.channels,
        deadline=name,
    )


def _in_the_way(miss: Miss) -> str:
    rule, decision = miss.subject.rule, miss.subject.decision
    if miss.by_the_pause:
        return "The rule is paused. This deadline will not alert again during this pause."
    if decision and miss.timer.state is TimerState.LATE:
        return "It has since."
    if decision and (decision.state is not State.WAITING or any(it.checked_at for it in decision.evidence)):
        return f"It is {decision.state}: {decision.message}"
    wanted = [
        f"{it.name} ({describe(it, rule)})" for it in rule.conditions if not (it.optional or it.is_guard)
    ]
    needs = f" It needs: {'; '.join(wanted[:5])}." if wanted else ""
    if decision:
        return f"It has only just opened.{needs}"
    if tick_at := rule.timeline.tick_of(miss.subject.partition):
        return f"No decision has opened: its tick is at {format_instant(tick_at)}.{needs}"
    return f"No decision has opened, as none of its inputs has come.{needs}"
