"""Builds the findings that announce each draft, and say how to edit the DAGs that it concerns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.drafts.draft import Draft
from dagcue.advisor.importer.drafts.findings import dag_finding
from dagcue.advisor.importer.drafts.gates import IMPORT_LINE, Gate
from dagcue.advisor.importer.values import Dag, Task
from dagcue.core.text import join_names

Line = tuple[Path | None, int]

_ONCE_RIGHT = "Once the rule is right in shadow"
_NOT_TWICE = "Take the rule out of shadow only when that is deployed, or the DAG would be started twice."


def launching_edit(draft: Draft, version: int | None, watched: Collection[Task]) -> Finding:
    """Returns the edit for a launching rule. `watched` has the tasks that other DAGs refer to by id."""
    name, removal = draft.document["name"], _removal(draft, watched)
    more: dict[str, Any] = {"keep_empty": [task.id for task in draft.moved if task in watched]}
    if link := draft.link:
        trigger = f"{_located(link.trigger, draft.dag)} in {link.source}"
        message = f"Drafted the rule {name}. It launches when {link.trigger.id} of {link.source} succeeds."
        fix = (
            f"{_ONCE_RIGHT}, make {trigger} an EmptyOperator with the same id, dependencies and trigger_rule"
            f"{removal}. {_NOT_TWICE}"
        )
        more["trigger"] = {"dag": link.source, "task": link.trigger.id}
    else:
        message = f"Drafted the rule {name}. {_first_run(draft, version)}"
        fix = f"{_ONCE_RIGHT}, {_unschedule(draft.dag)}{removal}. Then take it out of shadow."
    removed = [task.id for task in draft.moved]
    return _edit(draft.dag, message, fix, None, rule=name, remove=removed, airflow_version=version, **more)


def gate_edit(dag: Dag, gate: Gate, version: int | None) -> Finding:
    name, sensor = gate.document["name"], gate.sensor
    message = f"Drafted the gate {name} for {sensor.id}, so that it holds back only the tasks that it did."
    fix = (
        f"{_ONCE_RIGHT}, take it out of shadow. Then replace the sensor with this, keeping its dependencies "
        f"and any dag or task_group argument:\n{IMPORT_LINE}\n{gate.replacement}"
    )
    return _edit(
        dag, message, fix, sensor, rule=name, remove=[], airflow_version=version, replace=gate.replacement
    )


def asset_edit(dag: Dag, name: str, version: int | None) -> Finding:
    message = f"Drafted the rule {name}. It launches when the tasks that update its assets succeed."
    fix = f"{_ONCE_RIGHT}, set schedule=None. {_NOT_TWICE}"
    return _edit(dag, message, fix, None, rule=name, remove=[], airflow_version=version)


def with_shared_line_note(edit: Finding, tasks: Collection[Task], lines: Mapping[Line, set[Task]]) -> Finding:
    """Adds a caution to the edit if a line that builds one of its tasks also builds others."""
    shared = [task.id for task in tasks if not lines[task.file, task.line] <= set(tasks)]
    if not shared:
        return edit
    note = f"The code that builds {join_names(shared)} also builds other tasks, which must stay as they are."
    return replace(edit, message=f"{edit.message} {note}")


def tasks_by_line(dags: Iterable[Dag]) -> dict[Line, set[Task]]:
    """Returns the tasks that each line builds, which are several in a loop or a factory."""
    lines: dict[Line, set[Task]] = {}
    for task in (task for dag in dags for task in dag.tasks):
        lines.setdefault((task.file, task.line), set()).add(task)
    return lines


def _unschedule(dag: Dag) -> str:
    """Returns the clause that ends the DAG's schedule. Airflow 2 refuses a DAG with two such arguments."""
    older = [name for name in ("schedule_interval", "timetable") if name in dag.args]
    if older == ["schedule_interval"]:
        return "set schedule_interval=None"
    return "set schedule=None in place of timetable" if older else "set schedule=None"


def _edit(dag: Dag, message: str, fix: str, task: Task | None, **details: Any) -> Finding:
    return dag_finding(dag, "edit_dag", Severity.ADVICE, message, fix, task, **details)


def _first_run(draft: Draft, version: int | None) -> str:
    run, partition = draft.context.layout.runs[0]
    local = run.tick.astimezone(draft.timing.zone)
    scheduler = f"Airflow {version}'s scheduler" if version else "its timetable"
    return (
        f"At {local:%Y-%m-%d %H:%M} ({draft.timing.zone}) it opens the partition {partition.key} "
        f"and gives {{{{ ds }}}} = {run.logical:%Y-%m-%d}, as {scheduler} does."
    )


def _removal(draft: Draft, watched: Collection[Task]) -> str:
    """Returns the clause that says which tasks to take out of the DAG."""
    tasks = list(draft.moved)
    if not tasks:
        return ""
    clause = f", and remove {', '.join(_located(task, draft.dag) for task in tasks)}"
    if kept := [task.id for task in tasks if task in watched]:
        return (
            f"{clause}. Another DAG refers to {join_names(kept)}, so leave an EmptyOperator with the same id"
        )
    return clause


def _located(task: Task, dag: Dag) -> str:
    """Names a task and its line, with its file if that is not the one that the finding is about."""
    elsewhere = f" of {task.file}" if task.file and task.file != dag.file else ""
    return f"{task.id} (line {task.line}{elsewhere})"
