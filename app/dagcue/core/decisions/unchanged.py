"""Says when a poll that gets the same answers must end as the last one did, and what it then changes."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from dagcue.core.conditions.evidence import Evidence, Verdict, flatten
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.evaluate import CheckInput
from dagcue.core.states import State


def is_idle(check: CheckInput, after: Decision) -> bool:
    """Says whether the check saw what the one before it saw, and time alone cannot change that.

    `after` is the check's outcome. Its next check must be a plain poll, and not the time-out.
    """
    if after.state is not State.WAITING or after.due_at is None or after.due_at >= check.expires_at:
        return False
    if not all(each.repeatable for each in check.rule.named.values() if each.polled):
        return False
    if any(seen.settles_at or seen.verdict is Verdict.UNKNOWN for seen in flatten(after.evidence)):
        return False
    return _findings(check.decision.evidence) == _findings(after.evidence)


def after_same_answers(check: CheckInput, now: datetime) -> Decision:
    """Returns an idle decision after a poll that changed nothing: checked now, and due one poll later."""
    decision = check.decision
    assert decision.due_at is not None
    due_at = min(decision.due_at + check.rule.wait.every, check.expires_at)
    return decision.but(checked_at=now, evidence=_checked_at(decision.evidence, now)).check_at(due_at)


def _findings(evidence: Iterable[Evidence]) -> list[tuple[object, ...]]:
    return [(seen.name, seen.verdict, seen.value) for seen in flatten(evidence)]


def _checked_at(evidence: Iterable[Evidence], now: datetime) -> tuple[Evidence, ...]:
    """Returns the evidence with a new time on all of it that has been read."""
    return tuple(
        replace(seen, checked_at=seen.checked_at and now, members=_checked_at(seen.members, now))
        for seen in evidence
    )
