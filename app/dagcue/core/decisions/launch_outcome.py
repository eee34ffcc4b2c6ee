"""What the outcome of a send means for its decision. The run id makes a repeat safe; this makes it final."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.core.airflow import Absent, Broken, Conflict, Rejected, Run, Unavailable
from dagcue.core.backoff import backoff
from dagcue.core.decisions.admission import Hold
from dagcue.core.decisions.decision import Decision
from dagcue.core.decisions.run_outcome import apply_run
from dagcue.core.rules.rule import Launch
from dagcue.core.states import Reason, State
from dagcue.core.time.instant import format_instant

LONGEST_RETRY = timedelta(seconds=30)
# No POST is still on its way after this long, so a run that is absent then was never made.
QUIET = timedelta(minutes=15)


@dataclass(frozen=True)
class Send:
    """A claim to get one decision's run into Airflow."""

    decision: Decision
    launch: Launch
    # Whether an earlier POST may have arrived.
    repeat: bool
    # For a repeat: look for the run, but do not POST.
    hold: Hold | None = None


@dataclass(frozen=True)
class SendResult:
    """A refusal here has been checked against the run id wherever the run could exist in spite of it."""

    outcome: Run | Conflict | Absent | Broken | Rejected | Unavailable | Hold
    at: datetime


def apply_send_result(decision: Decision, send: Send, sent: SendResult, now: datetime) -> Decision:
    run = decision.planned_run
    match outcome := sent.outcome:
        case Run():
            return apply_run(decision, outcome, send.launch, sent.at, now)
        case Hold():
            return _withheld(decision, outcome, now)
        case Rejected():
            return decision.move_to(
                State.FAILED, Reason.LAUNCH_REJECTED, f"Airflow refused: {outcome.detail}", now
            )
        case Conflict() if run.logical_date:
            message = (
                f"{run.dag} already has a run that dagcue did not make with the logical date "
                f"{format_instant(run.logical_date)}. Retry to run it again beside that one."
            )
            return decision.move_to(State.FAILED, Reason.LOGICAL_DATE_TAKEN, message, now)
        case Conflict():
            # Airflow 2 gives a run with no logical date the present moment, and two can get the same.
            return _again(decision, send, Reason.LAUNCHING, decision.message, now)
        case Unavailable():
            return _again(decision, send, Reason.AIRFLOW_UNAVAILABLE, outcome.cause, now, outcome.reached)
        case _:
            message = f"Airflow cannot run {run.dag}: {outcome.detail}"
            return _again(decision, send, Reason.DAG_UNAVAILABLE, message, now)


def _again(
    decision: Decision, send: Send, reason: Reason, message: str, now: datetime, reached: bool = False
) -> Decision:
    delay = backoff(decision.failures + 1, LONGEST_RETRY)
    held = decision.move_to(State.READY, reason, message, now).admit_at(now + delay)
    held = held.but(failures=decision.failures + 1)
    # A first POST that surely did nothing leaves the decision free to be cancelled.
    return held if send.repeat or reached else held.with_run(sent_at=None)


def _withheld(decision: Decision, hold: Hold, now: datetime) -> Decision:
    held = decision.move_to(State.READY, hold.reason, hold.message, now)
    sent_at = decision.planned_run.sent_at
    if sent_at and now - sent_at > QUIET:
        return held.with_run(sent_at=None).admit_at(now)
    return held.admit_at(now + LONGEST_RETRY)
