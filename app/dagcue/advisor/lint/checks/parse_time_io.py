"""Finds IO that is done whenever Airflow parses the file."""

from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, display_name, hit_at
from dagcue.advisor.lint.outside import io_kind

_MOVE = "Move it into a task. If it decides whether the DAG runs, make it a rule's condition."
# For each kind of IO, what the call does and the fix.
_KINDS = {
    "variable": (
        "reads or writes a Variable",
        'Write "{{ var.value.NAME }}" in a templated field, or use a task.',
    ),
    "connection": ("looks up a Connection", 'Pass its id, write "{{ conn.ID.host }}", or use a task.'),
    "hook": ("uses a hook", _MOVE),
    "http": ("makes an HTTP request", _MOVE),
    "database": ("uses a database", _MOVE),
    "network": ("calls another service", _MOVE),
    "sleep": ("sleeps", "Remove it. To wait for something, use a rule's condition."),
    "subprocess": ("starts a process", "Move it into a task."),
    "file": (
        "reads or writes files",
        "Move it into a task. If it is a small file that ships with the DAG and shapes it, "
        "add: # dagcue: ignore[parse_time_io]",
    ),
}


def check(subject: Subject) -> Iterator[Hit]:
    for step in subject.import_trace.calls:
        if kind := io_kind(step, subject.import_trace):
            action, fix = _KINDS[kind]
            # A local file is usually quick to read and cannot have an outage, so it is only a warning.
            severity = Severity.WARNING if kind == "file" else Severity.ERROR
            message = f"{display_name(step.name)} {action} every time Airflow parses this file."
            yield hit_at(step, severity, message, fix, kind=kind, call=step.name)
