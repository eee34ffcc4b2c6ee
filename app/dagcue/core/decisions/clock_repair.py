"""Corrects the times in a decision after the clock has been set back."""

from dataclasses import replace
from datetime import datetime

from dagcue.core.conditions.evidence import Evidence
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import OpenedBy, State
from dagcue.core.time.instant import format_instant


def bring_forward(decision: Decision, now: datetime, due_by: datetime) -> Decision:
    """Returns the decision with no time in it that would keep workers away until the clock has caught up.

    An open decision comes due by `due_by`, which leaves time for a worker that has it leased to renew that.
    """
    repaired = decision.but(checked_at=_not_after(decision.checked_at, now))
    if run := decision.run:
        repaired = repaired.with_run(read_at=_not_after(run.read_at, now))
    if not decision.ended:
        due_since = _not_after(decision.due_since, now)
        return repaired.but(due_at=_not_after(decision.due_at, due_by), due_since=due_since)
    if decision.due_at is None:
        return repaired
    if decision.next_attempt_by is not OpenedBy.AUTO_RETRY:
        return repaired.but(due_at=min(decision.due_at, now))
    # A retry keeps its delay.
    ended_at = decision.ended_at or now
    return repaired.but(due_at=min(decision.due_at, now + max(decision.due_at - ended_at, due_by - now)))


def undo_jump(decision: Decision, now: datetime) -> Decision:
    """Corrects what a decision recorded while the clock was ahead, and notes if its tick opened early."""
    early_tick = decision.tick_at if _opened_early(decision, now) else None
    if not decision.ended:
        # Its time-out and its waits count from these.
        decision = decision.but(
            opened_at=min(decision.opened_at, early_tick or now),
            reason_since=min(decision.reason_since, now),
            evidence=tuple(_undo_in_evidence(each, now) for each in decision.evidence),
        )
    if early_tick is None:
        return decision
    if decision.state is State.WAITING:
        decision = decision.check_at(early_tick)
    note = (
        f"The clock was ahead, so the tick at {format_instant(early_tick)} came early. {_outlook(decision)}"
    )
    return (
        decision if any(each.message == note for each in decision.history) else decision.with_note(note, now)
    )


def undo_paused_time(decision: Decision, total_seconds: float) -> Decision:
    """Has a decision count a pause again that it opened after, now that the pause lies ahead once more."""
    return decision.but(paused_before=min(decision.paused_before, total_seconds))


def reopens_at_tick(decision: Decision, tick_at: datetime | None) -> bool:
    """Says whether a tick that comes for the second time gets a new attempt, because the first ran nothing.

    A tick comes twice only if it first came while the clock was ahead.
    """
    ran_nothing = decision.ended and not decision.is_past_conditions and decision.state is not State.CANCELLED
    return ran_nothing and decision.tick_at == tick_at


def _opened_early(decision: Decision, now: datetime) -> bool:
    return decision.opened_by is OpenedBy.SCHEDULE and decision.tick_at is not None and decision.tick_at > now


def _outlook(decision: Decision) -> str:
    if decision.state is State.WAITING:
        return "It is checked again at that time, or when input comes."
    if reopens_at_tick(decision, decision.tick_at):
        return "Another attempt will open at that time."
    return "It will not open again."


def _undo_in_evidence(evidence: Evidence, now: datetime) -> Evidence:
    return replace(
        evidence,
        checked_at=_not_after(evidence.checked_at, now),
        steady_since=_not_after(evidence.steady_since, now),
        members=tuple(_undo_in_evidence(each, now) for each in evidence.members),
    )


def _not_after(at: datetime | None, limit: datetime) -> datetime | None:
    return at and min(at, limit)
