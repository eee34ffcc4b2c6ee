"""Applies the state of a run in Airflow to its decision."""

from datetime import datetime, timedelta

from dagcue.core.airflow import Run
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Launch
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.duration import format_duration

# For this long after a run ends, clearing or marking it in Airflow still changes its decision.
FOLLOW_FOR = timedelta(days=3)
# A run that succeeded faster than this is checked for having run no task at all.
_SUSPICIOUSLY_SHORT = timedelta(seconds=1)


def is_followed(decision: Decision, now: datetime) -> bool:
    """Says whether a change to the decision's run in Airflow would still change the decision."""
    if decision.state is State.LAUNCHED or decision.sending:
        return True
    ran = decision.reason in (Reason.RUN_SUCCEEDED, Reason.RUN_FAILED)
    return ran and decision.ended_at is not None and now - decision.ended_at <= FOLLOW_FOR


def has_changed(decision: Decision, run: Run, now: datetime) -> bool:
    """Says whether the run is followed, and differs from what the decision last recorded."""
    if not is_followed(decision, now):
        return False
    known = decision.planned_run
    return (run.state, run.ended_at) != (known.state, known.ended_at)


def apply_run(decision: Decision, run: Run, launch: Launch, read_at: datetime, now: datetime) -> Decision:
    """Updates the decision from its run as read at `read_at`. Returns the same object if nothing is new."""
    known = decision.planned_run
    # Two readers can finish out of order, and the older reading must not overwrite the newer one.
    if not has_changed(decision, run, now) or (known.read_at and read_at < known.read_at):
        return decision
    cleared = decision.ended and run.state not in ("success", "failed")
    updated = decision.but(failures=0).with_run(
        state=run.state,
        queued_at=run.queued_at or (now if cleared else known.queued_at or now),
        started_at=run.started_at,
        ended_at=run.ended_at,
        read_at=read_at,
        # A cancel that came too late must not stop the run if someone clears it.
        cancelled_by=None if run.state == "success" else known.cancelled_by,
    )
    # A retry is only for a run that is still failed. A correction's rerun stays owed whatever the run does.
    if updated.next_attempt_by is OpenedBy.AUTO_RETRY:
        updated = updated.cancel_next_attempt()
    # The run was already past its queue when it was first seen. The history must still show the launch.
    if decision.state is State.READY and run.state != "queued":
        updated = updated.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"Launched {run.dag}.", now)
    if run.state == "success":
        return _end(updated, State.SUCCEEDED, Reason.RUN_SUCCEEDED, f"{run.dag} succeeded.", now)
    if run.state == "failed":
        return _apply_failure(updated, launch, now)
    prefix = "The run was cleared in Airflow. " if cleared else ""
    if run.state == "running":
        return updated.move_to(State.LAUNCHED, Reason.RUN_RUNNING, f"{prefix}{run.dag} is running.", now)
    return updated.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"{prefix}{run.dag} is queued in Airflow.", now)


def _end(updated: Decision, state: State, reason: Reason, message: str, now: datetime) -> Decision:
    # Set `ended_at` even if the state stays the same, as when a run is cleared and ends between two polls.
    return updated.move_to(state, reason, message, now).but(ended_at=now)


def _apply_failure(updated: Decision, launch: Launch, now: datetime) -> Decision:
    """Ends the decision of a failed run: as cancelled if that was asked for, or as failed.

    A retry is scheduled if the rule has one left and no other attempt is owed or has opened.
    """
    run = updated.planned_run
    if run.cancelled_by:
        message = f"Cancelled by {run.cancelled_by}; the run was stopped."
        return updated.cancel_next_attempt().move_to(State.CANCELLED, Reason.CANCELLED, message, now)
    if updated.next_attempt_by or not updated.latest or updated.retries_used >= launch.retries:
        return _end(updated, State.FAILED, Reason.RUN_FAILED, f"{run.dag} failed.", now)
    which = f"Retry {updated.retries_used + 1} of {launch.retries}"
    message = f"{run.dag} failed. {which} follows in {format_duration(launch.retry_delay)}."
    failed = _end(updated, State.FAILED, Reason.RUN_FAILED, message, now)
    return failed.schedule_next_attempt(OpenedBy.AUTO_RETRY, now + launch.retry_delay)


def fail_as_deleted(decision: Decision, now: datetime) -> Decision:
    message = f"The run of {decision.planned_run.dag} was deleted in Airflow before it ended."
    return decision.move_to(State.FAILED, Reason.RUN_DELETED, message, now)


def may_be_empty(run: Run) -> bool:
    """Says whether a run succeeded so quickly that only a listing of its tasks can show that it had any."""
    if run.state != "success" or not (run.logical_date and run.started_at and run.ended_at):
        return False
    return run.ended_at - run.started_at < _SUSPICIOUSLY_SHORT


def fail_as_empty(decision: Decision, run: Run, now: datetime) -> Decision:
    """Fails a decision whose run Airflow reports as a success although it had no task.

    Airflow does that when the logical date is before the `start_date` of the DAG's tasks.
    """
    message = (
        f"Airflow ran no task of {run.dag}: the logical date is outside its tasks' start_date and end_date. "
        "Move the start_date back, then retry."
    )
    updated = decision.with_run(state=run.state, ended_at=run.ended_at, read_at=now)
    return updated.move_to(State.FAILED, Reason.BEFORE_START_DATE, message, now)


def await_tasks(decision: Decision, cause: str, now: datetime) -> Decision:
    """Keeps a decision launched while it is unknown whether its run, a very quick success, had any task."""
    message = f"{decision.planned_run.dag} has ended, but whether it ran any task is unknown: {cause}"
    return decision.move_to(State.LAUNCHED, Reason.AIRFLOW_UNAVAILABLE, message, now)


def note_error(decision: Decision, now: datetime) -> Decision:
    """Records that a change to the decision's run could not be stored, because that raised an exception."""
    message = "dagcue could not store a change to this decision's run; its log says why."
    if decision.state is State.LAUNCHED:
        return decision.move_to(State.LAUNCHED, Reason.INTERNAL_ERROR, message, now)
    is_noted = any(entry.message == message for entry in decision.history[-1:])
    return decision if is_noted else decision.with_note(message, now)


def apply_dag_pause(decision: Decision, dag_paused: bool, now: datetime) -> Decision:
    """Records whether a queued run's DAG is paused. If so, the run stops counting against `max_queued`."""
    run = decision.planned_run
    if run.state != "queued" or dag_paused == (decision.reason is Reason.DAG_PAUSED):
        return decision
    if dag_paused:
        message = f"The run is queued, and will stay so while {run.dag} is paused in Airflow."
        return decision.move_to(State.LAUNCHED, Reason.DAG_PAUSED, message, now)
    return decision.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"{run.dag} is queued in Airflow.", now)
