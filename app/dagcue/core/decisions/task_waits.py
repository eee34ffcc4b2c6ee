"""What a decision means for an Airflow task that waits on it, and when that task may open a gate."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from dagcue.core.access import Actor, Role
from dagcue.core.decisions.decision import Decision, Key
from dagcue.core.decisions.member_list import MemberList
from dagcue.core.errors import quoted
from dagcue.core.member import NO_MEMBER, Member, with_member
from dagcue.core.rules.rule import Rule
from dagcue.core.states import Reason, State
from dagcue.core.time.instant import format_instant
from dagcue.core.time.partition import Partition


class WaitOutcome(StrEnum):
    WAITING = "waiting"
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"
    FAILED = "failed"
    # The wait names no rule, partition or member that there could be.
    REFUSED = "refused"


_OUTCOMES = {State.SUCCEEDED: WaitOutcome.SUCCEEDED, State.SKIPPED: WaitOutcome.SKIPPED}


@dataclass(frozen=True)
class WaitStanding:
    """How a wait stands. With `can_open`, a request to open its gate would open an attempt."""

    outcome: WaitOutcome
    message: str
    partition: str | None = None
    decision: Decision | None = None
    can_open: bool = False


@dataclass(frozen=True)
class TaskWait:
    """A task's wait on one partition and member of a rule, with what is stored about those."""

    rule: Rule
    partition: Partition
    member: Member | None
    # When the task began to wait, or None if it does not ask to open a gate.
    since: datetime | None
    latest: Decision | None = None
    member_list: MemberList | None = None
    # Whether any rule has a `rule` condition on this one.
    has_downstream: bool = False

    @property
    def key(self) -> Key:
        return Key(self.rule.name, self.partition.key, self.member.id if self.member else NO_MEMBER)

    def standing(self, actor: Actor, now: datetime) -> WaitStanding:
        """Says whether the task should go on, wait, skip or fail, and why."""
        if self.latest:
            outcome, message = _judge(self.latest)
            should_open = self._should_reopen(self.latest)
            if self._has_left_shadow(self.latest):
                # Skipping would lose the date's work, though the gate's conditions held.
                outcome, should_open = WaitOutcome.WAITING, True
        elif self._is_unlisted():
            message = f"member: {quoted(self.key.member)} is not in the list of {self.rule.name}."
            return WaitStanding(WaitOutcome.REFUSED, message)
        else:
            outcome, coming = WaitOutcome.WAITING, self._coming(now)
            message, should_open = f"has no decision. {coming or ''}".strip(), coming is None
        obstacle = self._obstacle(actor) if should_open else None
        subject = with_member(self.partition.key, self.key.member)
        message = f"{self.rule.name} for {subject} {message} {obstacle or ''}".strip()
        return WaitStanding(outcome, message, self.partition.key, self.latest, should_open and not obstacle)

    def _is_unlisted(self) -> bool:
        """Tells whether the rule itself lists its members, and this is not one of them."""
        for_each = self.rule.for_each
        return for_each is not None and for_each.members is not None and self.key.member not in for_each.by_id

    def _should_reopen(self, latest: Decision) -> bool:
        """Tells whether a gate gave up before the task began, so that a cleared task should have a new try.

        A skip by a condition and a person's cancel both stand.
        """
        if not self.rule.is_gate or latest.next_attempt_by or not (self.since and latest.ended_at):
            return False
        gave_up = latest.state in (State.EXPIRED, State.FAILED) and latest.ended_at < self.since
        return gave_up or latest.reason is Reason.MISSED

    def _has_left_shadow(self, latest: Decision) -> bool:
        """Tells whether a gate that is live last decided this partition in shadow."""
        is_live_gate = self.rule.is_gate and not self.rule.shadow
        return is_live_gate and latest.reason is Reason.SHADOW and not latest.next_attempt_by

    def _coming(self, now: datetime) -> str | None:
        """Says what is going to open the partition, if anything. Opened sooner, it is checked too early."""
        if self.member_list and self.member_list.is_pending:
            return self.member_list.message
        timeline = self.rule.timeline
        tick = timeline.tick_of(self.partition) if timeline.schedule and self.partition.start else None
        if tick and tick > now and timeline.schedule and timeline.schedule.covers(tick):
            return f"It opens at the tick at {format_instant(tick)}."
        return None

    def _obstacle(self, actor: Actor) -> str | None:
        """Says why the task may not open an attempt, and what can, or returns None if it may."""
        if self.latest:
            remedy = "`dagcue retry` opens another attempt."
        elif self.rule.timeline.schedule:
            remedy = "No future tick is for it. `dagcue run` or a backfill opens it."
        else:
            remedy = "Its first input opens it, and so does `dagcue run`."
        right = f"gate.{self.rule.name}.open"
        if not self.rule.is_gate or self.since is None:
            return remedy
        if self.has_downstream:
            return f"{remedy} A task may not, because another rule waits on this gate and could launch."
        if not (actor.can(Role.EDITOR) or actor.may_send(right)):
            return f"{remedy} A task can too, if its token's events include '{right}'."
        return None


def _judge(decision: Decision) -> tuple[WaitOutcome, str]:
    """Returns what the latest attempt means for the task, with the rest of a sentence about it."""
    message = f"is {decision.state} ({decision.reason}): {decision.message}"
    if not decision.ended:
        return WaitOutcome.WAITING, message
    if decision.next_attempt_by:
        return WaitOutcome.WAITING, f"{message} The task waits for the next attempt."
    return _OUTCOMES.get(decision.state, WaitOutcome.FAILED), message
