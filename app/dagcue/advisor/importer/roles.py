"""Tells apart the tasks that wait, check or trigger, and those that do a DAG's work."""

import re

from dagcue.advisor.importer.values import Task

_CHECK = re.compile(r"Check\w*Operator")
_DECIDERS = re.compile(r"ShortCircuit|Branch|LatestOnly|Approval|HITL")


def is_check(task: Task) -> bool:
    """Returns whether the task fails the run on bad data, as `SQLCheckOperator` and its kin do."""
    return bool(_CHECK.search(task.kind))


def is_trigger(task: Task) -> bool:
    return task.kind == "TriggerDagRunOperator"


def is_decider(task: Task) -> bool:
    """Returns whether the task decides whether those after it run."""
    return bool(_DECIDERS.search(task.kind))


def passes_through(task: Task) -> bool:
    """Returns whether the task does nothing but pass on the outcome of those before it."""
    return task.is_empty or task.kind == "ExternalTaskMarker"


def is_work(task: Task) -> bool:
    """Returns whether the task does real work. A check does, unless it guards other work."""
    if is_check(task):
        after = task.reachable(lambda each: each.downstream)
        return not any(is_work(each) for each in after if not is_check(each))
    return not task.is_sensor and not passes_through(task)


def role_of(task: Task) -> str | None:
    """Returns `sensor`, `check` or `trigger` for a task that a rule might replace, and None for another."""
    if task.is_sensor:
        return "sensor"
    if is_check(task):
        return "check"
    return "trigger" if is_trigger(task) else None


def work_before(task: Task) -> list[Task]:
    """Returns the tasks that do real work and that this one comes after."""
    return sorted(filter(is_work, task.reachable(lambda each: each.upstream)), key=lambda each: each.id)


def is_at_start(task: Task) -> bool:
    return not work_before(task)


def is_guard(task: Task) -> bool:
    """Returns whether the task is a check that comes before the DAG's work, and is not part of it."""
    return is_check(task) and is_at_start(task) and not is_work(task)
