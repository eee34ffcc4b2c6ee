"""Works out the alerts about a task from its state in one poll."""

from collections.abc import Iterator

from dagcue.core.airflow import Task
from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.causes import OUTCOME, draft_alert
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import AlertKind
from dagcue.core.states import State

_KIND_BY_STATE = {
    "success": AlertKind.TASK_SUCCEEDED,
    "failed": AlertKind.TASK_FAILED,
    "up_for_retry": AlertKind.TASK_RETRYING,
    "skipped": AlertKind.TASK_SKIPPED,
}
_STARTED_STATES = ("running", "deferred", "up_for_reschedule", "up_for_retry", "success", "failed")
_PHRASES = {
    AlertKind.TASK_STARTED: "started",
    AlertKind.TASK_SUCCEEDED: "succeeded",
    AlertKind.TASK_FAILED: "failed",
    AlertKind.TASK_RETRYING: "did not succeed, and is being retried",
    AlertKind.TASK_SKIPPED: "was skipped",
}


def task_steps(decision: Decision, task: Task) -> Iterator[tuple[AlertKind, int]]:
    """Yields each kind of alert that the task's state implies, with the try number that it is about.

    A step that happened between two polls is inferred from the state that followed it.
    """
    tries = task.try_number
    # Clearing a run also raises the try number, and that is not a retry.
    run_has_ended_before = any(entry.state in (State.FAILED, State.SUCCEEDED) for entry in decision.history)
    if tries > 1 and not run_has_ended_before:
        yield AlertKind.TASK_RETRYING, tries - 1
    if tries and task.started_at and task.state in _STARTED_STATES:
        yield AlertKind.TASK_STARTED, tries
    if task.state in _KIND_BY_STATE:
        yield _KIND_BY_STATE[task.state], tries


def task_alert(decision: Decision, task: Task, kind: AlertKind, tries: int, url: str) -> AlertDraft:
    name = task.task if task.map_index < 0 else f"{task.task}[{task.map_index}]"
    which = f" (try {tries})" if tries > 1 or kind is AlertKind.TASK_RETRYING else ""
    text = f"in {task.dag}: the task {name}{which} {_PHRASES[kind]}.\n{url}"
    incident = OUTCOME if kind is AlertKind.TASK_FAILED else None
    return draft_alert(kind, decision, text, f"{name}/{tries}", task=task.task, incident=incident)
