"""Says when the fault that blocked a decision is known to have gone, so that `recovered` may follow."""

from collections.abc import Iterable

from dagcue.core.alerts.alert import IncidentEnd
from dagcue.core.alerts.causes import BLOCKED
from dagcue.core.conditions.evidence import Verdict, flatten
from dagcue.core.decisions.barriers import stalled_barrier
from dagcue.core.decisions.decision import Decision
from dagcue.core.states import FAULTS, Reason, State


def is_faulted(decision: Decision | None) -> bool:
    return decision is not None and decision.reason in FAULTS


def may_hide_fault(decision: Decision | None) -> bool:
    """Says whether the decision is held for a reason that does not show whether an earlier fault has gone.

    Nothing is tried during a pause or a hold, or outside a window. A limit applies only once Airflow has
    answered about the DAG, but that proves nothing while sends fail or hang.
    """
    if decision is None:
        return False
    if decision.reason in (Reason.RULE_PAUSED, Reason.AIRFLOW_HELD, Reason.OUTSIDE_WINDOW):
        return True
    if decision.state is not State.READY or decision.reason not in (Reason.BUSY, Reason.CAPACITY):
        return False
    run = decision.planned_run
    return decision.failures > 0 or decision.barrier == stalled_barrier(run.airflow, run.dag)


def block_incident_end(before: Decision | None, after: Decision) -> IncidentEnd:
    """Returns the end of a block. It is no recovery if the decision gave up, or went on despite the fault."""
    if after.state in (State.FAILED, State.EXPIRED, State.CANCELLED):
        recovered = False
    elif before and before.state is State.WAITING:
        recovered = _was_read_again(before, after)
    else:
        recovered = not (after.state is State.SKIPPED and after.failures)
    return IncidentEnd(after, BLOCKED, recovered)


def _was_read_again(before: Decision, after: Decision) -> bool:
    """Says whether a condition that could not be read now has been, or is no longer in the rule.

    One is enough, because an optional condition may stay unknown without holding the decision.
    """
    unknown = _conditions_with(before, [Verdict.UNKNOWN])
    unread = _conditions_with(after, [Verdict.UNKNOWN, Verdict.PENDING])
    return bool(unknown - unread) if unknown else not _conditions_with(after, [Verdict.UNKNOWN])


def _conditions_with(decision: Decision, verdicts: Iterable[Verdict]) -> set[str]:
    """Returns the names of the conditions with one of those verdicts, leaving out groups."""
    return {each.name for each in flatten(decision.evidence) if each.verdict in verdicts and not each.members}
