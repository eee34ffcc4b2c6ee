"""What a run's state in Airflow means for its decision."""

from dataclasses import replace
from datetime import datetime, timedelta

from dagcue.core.airflow import Run
from dagcue.core.decisions.decision import Decision
from dagcue.core.rules.rule import Launch
from dagcue.core.states import OpenedBy, Reason, State
from dagcue.core.time.duration import format_duration

# For so long after its end, a run that is cleared or marked in Airflow changes its decision.
FOLLOW_FOR = timedelta(days=3)


def is_followed(decision: Decision, now: datetime) -> bool:
    if decision.state is State.LAUNCHED or decision.sending:
        return True
    ran = decision.reason in (Reason.RUN_SUCCEEDED, Reason.RUN_FAILED)
    return ran and decision.ended_at is not None and now - decision.ended_at <= FOLLOW_FOR


def has_changed(decision: Decision, run: Run, now: datetime) -> bool:
    return is_followed(decision, now) and (run.state, run.ended_at) != (
        decision.run_state,
        decision.run_ended_at,
    )


def apply_run(decision: Decision, run: Run, launch: Launch, read_at: datetime, now: datetime) -> Decision:
    """The decision once its run, as it stood at `read_at`, is taken into account."""
    # Two readers can finish out of order, and the older view must not undo the newer.
    if not has_changed(decision, run, now) or (decision.run_read_at and read_at < decision.run_read_at):
        return decision
    cleared = decision.ended and run.state not in ("success", "failed")
    seen = decision.but(
        run_state=run.state,
        run_queued_at=run.queued_at or (now if cleared else decision.run_queued_at or now),
        run_started_at=run.started_at,
        run_ended_at=run.ended_at,
        run_read_at=read_at,
        failures=0,
        # A cancel that came too late must not stop the run if someone clears it.
        cancelled_by=None if run.state == "success" else decision.cancelled_by,
        # A retry is for a run that is still failed. A correction's rerun stays owed whatever the run does.
        next_attempt_by=decision.next_attempt_by if decision.next_attempt_by is OpenedBy.CORRECTION else None,
    )
    if decision.state is State.READY and run.state != "queued":
        seen = seen.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"Launched {run.dag}.", now)
    if run.state == "success":
        return _ended(seen, State.SUCCEEDED, Reason.RUN_SUCCEEDED, f"{run.dag} succeeded.", now)
    if run.state == "failed":
        return _failed(seen, launch, now)
    lead = "The run was cleared in Airflow. " if cleared else ""
    if run.state == "running":
        return seen.move_to(State.LAUNCHED, Reason.RUN_RUNNING, f"{lead}{run.dag} is running.", now)
    return seen.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"{lead}{run.dag} is queued in Airflow.", now)


def _ended(seen: Decision, state: State, reason: Reason, message: str, now: datetime) -> Decision:
    # `ended_at` is set even where the state stays, for a run cleared and finished between two reads.
    return seen.move_to(
        state, reason, message, now, ended_at=now, due_at=now if seen.next_attempt_by else None
    )


def _failed(seen: Decision, launch: Launch, now: datetime) -> Decision:
    if seen.cancelled_by:
        message = f"Cancelled by {seen.cancelled_by}; the run was stopped."
        return replace(seen, next_attempt_by=None).move_to(State.CANCELLED, Reason.CANCELLED, message, now)
    if seen.next_attempt_by or not seen.latest or seen.retries_used >= launch.retries:
        return _ended(seen, State.FAILED, Reason.RUN_FAILED, f"{seen.dag} failed.", now)
    which = f"Retry {seen.retries_used + 1} of {launch.retries}"
    message = f"{seen.dag} failed. {which} follows in {format_duration(launch.retry_delay)}."
    failed = _ended(seen, State.FAILED, Reason.RUN_FAILED, message, now)
    return replace(failed, next_attempt_by=OpenedBy.RETRIES, due_at=now + launch.retry_delay)


def fail_as_deleted(decision: Decision, now: datetime) -> Decision:
    message = f"The run of {decision.dag} was deleted in Airflow before it ended."
    return decision.move_to(State.FAILED, Reason.RUN_DELETED, message, now)


def fail_as_empty(decision: Decision, run: Run, now: datetime) -> Decision:
    """For Airflow's `success` with no task, which is what a date before the tasks' start_date gives."""
    message = (
        f"Airflow ran no task of {run.dag}: the logical date is outside its tasks' start_date and end_date. "
        "Move the start_date back, then retry."
    )
    seen = replace(decision, run_state=run.state, run_ended_at=run.ended_at, run_read_at=now)
    return seen.move_to(State.FAILED, Reason.BEFORE_START_DATE, message, now)


def apply_dag_pause(decision: Decision, dag_paused: bool, now: datetime) -> Decision:
    """A queued run of a paused DAG says so, and stops counting against `max_queued`."""
    if decision.run_state != "queued" or dag_paused == (decision.reason is Reason.DAG_PAUSED):
        return decision
    if dag_paused:
        message = f"The run is queued, and will stay so while {decision.dag} is paused in Airflow."
        return decision.move_to(State.LAUNCHED, Reason.DAG_PAUSED, message, now)
    return decision.move_to(State.LAUNCHED, Reason.RUN_QUEUED, f"{decision.dag} is queued in Airflow.", now)
