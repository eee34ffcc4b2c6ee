"""What a task's state, as one reading shows it, says has happened."""

from collections.abc import Iterator

from dagcue.core.airflow import Task
from dagcue.core.alerts.alert import Notice
from dagcue.core.alerts.causes import OUTCOME, notice
from dagcue.core.decisions.decision import Decision
from dagcue.core.notify import Kind
from dagcue.core.states import State

_BY_STATE = {
    "success": Kind.TASK_SUCCEEDED,
    "failed": Kind.TASK_FAILED,
    "up_for_retry": Kind.TASK_RETRYING,
    "skipped": Kind.TASK_SKIPPED,
}
_BEGUN = ("running", "deferred", "up_for_reschedule", "up_for_retry", "success", "failed")
_WORDS = {
    Kind.TASK_STARTED: "started",
    Kind.TASK_SUCCEEDED: "succeeded",
    Kind.TASK_FAILED: "failed",
    Kind.TASK_RETRYING: "did not succeed, and is tried again",
    Kind.TASK_SKIPPED: "was skipped",
}


def task_steps(decision: Decision, task: Task) -> Iterator[tuple[Kind, int]]:
    """Each with its try. A step that fell between two readings is inferred from those after it."""
    tries = task.try_number
    # Clearing a run raises the try number too, and that is no retry.
    if tries > 1 and not any(it.state in (State.FAILED, State.SUCCEEDED) for it in decision.history):
        yield Kind.TASK_RETRYING, tries - 1
    if tries and task.started_at and task.state in _BEGUN:
        yield Kind.TASK_STARTED, tries
    if task.state in _BY_STATE:
        yield _BY_STATE[task.state], tries


def task_notice(decision: Decision, task: Task, kind: Kind, tries: int, url: str) -> Notice:
    name = task.task if task.map_index < 0 else f"{task.task}[{task.map_index}]"
    which = f" (try {tries})" if tries > 1 or kind is Kind.TASK_RETRYING else ""
    words = f"in {task.dag}: the task {name}{which} {_WORDS[kind]}.\n{url}"
    trouble = OUTCOME if kind is Kind.TASK_FAILED else None
    return notice(kind, decision, words, f"{name}/{tries}", task=task.task, trouble=trouble)
