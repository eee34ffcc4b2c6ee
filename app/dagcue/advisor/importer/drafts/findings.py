"""Builds the findings about one DAG and its tasks."""

from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.roles import role_of
from dagcue.advisor.importer.translation import Difference
from dagcue.advisor.importer.values import FIX_BY_LOADING, Dag, Task, Untranslatable
from dagcue.advisor.lint.module import location

_FIXES = {
    Cause.MID_DAG: "To move it, split the DAG in two: see docs/migrating.md.",
}
_UNREADABLE = "The file was run, but that value holds a secret or is of a kind that import cannot read."
_FIX_BY_VARIABLES = "If it comes from a Variable, give --variables."
_FIX_BY_HAND = "To move it, write its condition by hand: see docs/migrating.md."


def dag_finding(
    dag: Dag, code: str, severity: Severity, message: str, fix: str, task: Task | None = None, **more: Any
) -> Finding:
    """Returns a finding located at the DAG or at one of its tasks, with the DAG's id before the message."""
    name = dag.args.get("dag_id")
    named = {"dag": name} if isinstance(name, str) else {}
    place = (
        location(task.file or dag.file, task.line) | {"task": task.id}
        if task
        else location(dag.file, dag.line)
    )
    return Finding(code, severity, ": ".join([*named.values(), message]), fix, place | named | more)


def difference_finding(dag: Dag, difference: Difference, task: Task | None = None) -> Finding:
    severity = Severity.WARNING if difference.is_warning else Severity.ADVICE
    message = f"{task.id}: {difference.message}" if task else difference.message
    return dag_finding(dag, "differs", severity, message, difference.fix, task)


def left_finding(dag: Dag, task: Task, why: Untranslatable) -> Finding:
    """Returns the finding that says why a sensor, a check or a trigger stays in its DAG."""
    message = f"The {role_of(task)} {task.id} stays in the DAG, because {why}."
    fix = f"It goes on working there. {_FIXES.get(why.cause, _FIX_BY_HAND)}{_about_loading(dag, why)}"
    return dag_finding(dag, "not_translated", Severity.WARNING, message, fix, task, cause=why.cause.value)


def _about_loading(dag: Dag, why: Untranslatable) -> str:
    """Returns the sentence that a fix ends with if a value was not known, after a space."""
    if why.cause is not Cause.UNKNOWN_VALUE:
        return ""
    return f" {_UNREADABLE if dag.is_loaded else FIX_BY_LOADING} {_FIX_BY_VARIABLES}"


def no_rule_finding(dag: Dag, why: Untranslatable) -> Finding:
    message = f"No rule was drafted, because {why}."
    fix = f"Write its rule by hand: see docs/migrating.md.{_about_loading(dag, why)}"
    return dag_finding(dag, "not_translated", Severity.WARNING, message, fix, cause=Cause.SCHEDULE.value)
