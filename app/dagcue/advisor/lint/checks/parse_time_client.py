"""Finds sessions, clients and hooks that are built whenever Airflow parses the file."""

import ast
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, display_name, hit_at
from dagcue.advisor.lint.outside import io_kind, is_client


def check(subject: Subject) -> Iterator[Hit]:
    """Yields a hit for each client built at parse time, unless it is used at once or given to an operator."""
    calls = subject.import_trace.calls
    # `S3Hook().list_keys()` is already reported as IO, so the hook needs no second finding.
    used_at_once = {
        step.node.func.value
        for step in calls
        if isinstance(step.node, ast.Call) and isinstance(step.node.func, ast.Attribute)
        if io_kind(step, subject.import_trace) or is_client(step.name)
    }
    # Some operators, such as SSHOperator, are meant to be given a hook, and use it only when they run.
    passed_to_operators = {
        subject.import_trace.value(node).node
        for _, step in subject.operators
        for name, node in step.keywords.items()
        if name.endswith("hook")
    }
    exempt = used_at_once | passed_to_operators
    for step in calls:
        if is_client(step.name) and step.node not in exempt:
            message = (
                f"{display_name(step.name)} is built every time Airflow parses this file. "
                "That can look up credentials or connect, and no other task shares the result."
            )
            yield hit_at(
                step, Severity.WARNING, message, "Build it in the task that uses it.", call=step.name
            )
