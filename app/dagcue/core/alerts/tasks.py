"""What a task's state, as one reading shows it, says has happened."""

from collections.abc import Iterator

from dagcue.core.airflow import Task
from dagcue.core.alerts.alert import AlertDraft
from dagcue.core.alerts.causes import OUTCOME, draft_alert
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import AlertKind
from dagcue.core.states import State

_BY_STATE = {
    "success": AlertKind.TASK_SUCCEEDED,
    "failed": AlertKind.TASK_FAILED,
    "up_for_retry": AlertKind.TASK_RETRYING,
    "skipped": AlertKind.TASK_SKIPPED,
}
_BEGUN = ("running", "deferred", "up_for_reschedule", "up_for_retry", "success", "failed")
_WORDS = {
    AlertKind.TASK_STARTED: "started",
    AlertKind.TASK_SUCCEEDED: "succeeded",
    AlertKind.TASK_FAILED: "failed",
    AlertKind.TASK_RETRYING: "did not succeed, and is tried again",
    AlertKind.TASK_SKIPPED: "was skipped",
}


def task_steps(decision: Decision, task: Task) -> Iterator[tuple[AlertKind, int]]:
    """Each with its try. A step that fell between two readings is inferred from those after it."""
    tries = task.try_number
    # Clearing a run raises the try number too, and that is no retry.
    if tries > 1 and not any(it.state in (State.FAILED, State.SUCCEEDED) for it in decision.history):
        yield AlertKind.TASK_RETRYING, tries - 1
    if tries and task.started_at and task.state in _BEGUN:
        yield AlertKind.TASK_STARTED, tries
    if task.state in _BY_STATE:
        yield _BY_STATE[task.state], tries


def task_alert(decision: Decision, task: Task, kind: AlertKind, tries: int, url: str) -> AlertDraft:
    name = task.task if task.map_index < 0 else f"{task.task}[{task.map_index}]"
    which = f" (try {tries})" if tries > 1 or kind is AlertKind.TASK_RETRYING else ""
    words = f"in {task.dag}: the task {name}{which} {_WORDS[kind]}.\n{url}"
    incident = OUTCOME if kind is AlertKind.TASK_FAILED else None
    return draft_alert(kind, decision, words, f"{name}/{tries}", task=task.task, incident=incident)
