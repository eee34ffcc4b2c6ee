"""Ends the decision of a gate, which is a rule with no `launch`, once it has nothing left to wait for."""

from datetime import datetime

from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Rule
from dagcue.core.states import Reason, State


def pass_gate(decision: Decision, rule: Rule, why: str, now: datetime) -> Decision:
    """Makes the decision succeed, or skips it if the rule is in shadow.

    It is never ready, so nothing about Airflow can hold it. In shadow it must not succeed, because that would
    let real work go. Either way, `decided_at` says when it passed.
    """
    if rule.shadow:
        message = f"{why} It would succeed, but the rule is in shadow."
        return decision.move_to(State.SKIPPED, Reason.SHADOW, message, now)
    return decision.move_to(State.SUCCEEDED, Reason.CONDITIONS_MET, why, now).but(failures=0)
