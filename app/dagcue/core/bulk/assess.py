"""Works out, before anything is locked, what a bulk request would do with each decision."""

from datetime import datetime

from dagcue.core.bulk.request import DONE, REPEAT_WINDOW, Action, BulkRequest, Item, Outcome
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.stored import StoredRule
from dagcue.core.states import State
from dagcue.core.time.duration import format_duration

_Verdict = tuple[Outcome, str]
_REPEAT = (
    f"The same request opened this attempt less than {format_duration(REPEAT_WINDOW)} ago. "
    "To act on it all the same, add `again` (in a command, --again)."
)


def assess(request: BulkRequest, decision: Decision, stored: StoredRule, now: datetime) -> Item:
    """Returns the outcome that the request would have for a decision that it selects."""
    outcome, detail = _obstacle(request, decision, stored, now) or _VERDICTS[request.action](decision)
    if outcome is DONE[request.action] and request.action is not Action.CANCEL and stored.paused_at:
        detail += " Its rule is paused, so nothing launches yet."
    return Item(decision.id, outcome, detail, decision)


def _obstacle(request: BulkRequest, decision: Decision, stored: StoredRule, now: datetime) -> _Verdict | None:
    if not decision.latest:
        return Outcome.UNCHANGED, "A later attempt has opened already."
    if request.expect is not None:
        shown = request.expect[decision.id]
        is_done = request.action is Action.CANCEL and decision.state is State.CANCELLED
        is_done = is_done or (request.action is Action.FORCE and decision.forced)
        if decision.state is not shown and not is_done:
            return Outcome.REFUSED, f"It is now {decision.state}, not {shown}."
    elif _is_repeat(request, decision, now):
        return Outcome.UNCHANGED, _REPEAT
    if stored.deleted_at and request.action is not Action.CANCEL:
        return Outcome.REFUSED, "Its rule has been deleted."
    return None


def _is_repeat(request: BulkRequest, decision: Decision, now: datetime) -> bool:
    is_recent = now - decision.opened_at < REPEAT_WINDOW
    return decision.bulk_request == request.fingerprint and is_recent and not request.again


def _retry(decision: Decision) -> _Verdict:
    if not decision.ended:
        return Outcome.REFUSED, f"It is {decision.state}. Only a decision that has ended can be retried."
    return Outcome.RETRIED, f"Opens attempt {decision.attempt + 1}."


def _force(decision: Decision) -> _Verdict:
    if decision.forced and (decision.has_taken_effect or not decision.ended):
        return Outcome.UNCHANGED, "It has been forced already."
    if decision.state is State.READY or decision.has_taken_effect:
        return Outcome.REFUSED, f"It is {decision.state}: its conditions no longer hold it."
    return Outcome.FORCED, "Waives its conditions."


def _cancel(decision: Decision) -> _Verdict:
    if decision.state is State.CANCELLED:
        return Outcome.UNCHANGED, "It has been cancelled already."
    if decision.state is State.LAUNCHED:
        if decision.planned_run.cancelled_by:
            return Outcome.UNCHANGED, "Its run is being stopped already."
        return Outcome.CANCELLED, f"Stops its run of {decision.planned_run.dag}."
    if not decision.ended:
        return Outcome.CANCELLED, "Ends it with no run."
    if decision.next_attempt_by:
        return Outcome.CANCELLED, "Calls off its next attempt."
    return Outcome.REFUSED, f"It has ended already, as {decision.state}."


_VERDICTS = {Action.RETRY: _retry, Action.FORCE: _force, Action.CANCEL: _cancel}
