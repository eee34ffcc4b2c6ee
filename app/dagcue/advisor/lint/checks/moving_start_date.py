"""A start_date that is worked out from the current time."""

import ast
import re
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject
from dagcue.advisor.lint.trace import Trace

_NOW = re.compile(
    r"((datetime\.date(time)?|pendulum(\.DateTime)?|arrow|pandas\.Timestamp|airflow\b[\w.]*)"
    r"\.(now|utcnow|today|yesterday|tomorrow|days_ago)|time\.time)\(\)"
)
_FIX = 'Write a fixed date in the past, such as pendulum.datetime(2025, 1, 1, tz="UTC").'


def check(subject: Subject) -> Iterator[Hit]:
    trace = subject.parsing
    for step in (*subject.dags, *(step for _, step in subject.operators)):
        for node in _start_dates(step.node, trace, set()):
            if now := _current_time(node, trace, set()):
                message = (
                    f"start_date comes from {now}, so it moves at every parse. A scheduled run may never "
                    "come due, and a run for an earlier date succeeds without running a task."
                )
                yield Hit(Severity.WARNING, message, _FIX, node.lineno, node.end_lineno, step.via)


def _start_dates(arguments: ast.expr | None, trace: Trace, seen: set[ast.expr]) -> Iterator[ast.expr]:
    """Of a call or a mapping. A key of None is a `**`, and a later entry replaces an earlier one."""
    if arguments is None or arguments in seen:
        return
    seen.add(arguments)
    found: dict[object, list[ast.expr]] = {}
    for key, node in _entries(arguments):
        if key == "start_date":
            found[key] = [node]
        elif key in (None, "default_args"):
            inner = list(_start_dates(trace.value(node).mapping, trace, seen))
            found |= {key or "start_date": inner} if inner else {}
    for nodes in found.values():
        yield from nodes


def _entries(node: ast.expr) -> Iterator[tuple[object, ast.expr]]:
    if isinstance(node, ast.Call):
        yield from ((keyword.arg, keyword.value) for keyword in node.keywords)
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield (key.value if isinstance(key, ast.Constant) else key), value


def _current_time(node: ast.expr, trace: Trace, seen: set[ast.AST]) -> str | None:
    """Looks through the expression, and through those that gave its names their values."""
    for part in ast.walk(node):
        if isinstance(part, ast.expr) and part not in seen:
            seen.add(part)
            value = trace.value(part)
            if now := _NOW.match(value.origin):
                return now[0]
            if (
                isinstance(part, ast.Name)
                and value.node
                and (found := _current_time(value.node, trace, seen))
            ):
                return found
    return None
