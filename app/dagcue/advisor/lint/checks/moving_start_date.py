"""Finds a `start_date` that is computed from the current time."""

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
    trace = subject.import_trace
    for step in (*subject.dags, *(step for _, step in subject.operators)):
        for node in _start_dates(step.node, trace, set()):
            if now := _find_current_time(node, trace, set()):
                message = (
                    f"start_date comes from {now}, so it moves at every parse. A scheduled run may never "
                    "come due, and a run for an earlier date succeeds without running a task."
                )
                yield Hit(Severity.WARNING, message, _FIX, node, step.via)


def _start_dates(arguments: ast.expr | None, trace: Trace, seen: set[ast.expr]) -> Iterator[ast.expr]:
    """Yields the `start_date` expressions in a call or a mapping, also under `**` and `default_args`.

    A later entry replaces an earlier one, as it does in Python.
    """
    if arguments is None or arguments in seen:
        return
    seen.add(arguments)
    found: dict[object, list[ast.expr]] = {}
    for key, node in _entries(arguments):
        if key == "start_date":
            found[key] = [node]
        elif key in (None, "default_args"):
            inner = list(_start_dates(trace.value(node).mapping, trace, seen))
            if inner:
                found[key or "start_date"] = inner
    for nodes in found.values():
        yield from nodes


def _entries(node: ast.expr) -> Iterator[tuple[object, ast.expr]]:
    """Yields the keywords of a call or the items of a dict literal. The key of a `**` is None."""
    if isinstance(node, ast.Call):
        yield from ((keyword.arg, keyword.value) for keyword in node.keywords)
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield (key.value if isinstance(key, ast.Constant) else key), value


def _find_current_time(node: ast.expr, trace: Trace, seen: set[ast.AST]) -> str | None:
    """Returns the call, such as `time.time()`, by which an expression depends on the current time.

    It searches the expression, and also the expressions that gave its names their values.
    """
    for part in ast.walk(node):
        if isinstance(part, ast.expr) and part not in seen:
            seen.add(part)
            value = trace.value(part)
            if now := _NOW.match(value.origin):
                return now[0]
            definition = value.node if isinstance(part, ast.Name | ast.Attribute) else None
            if definition and (found := _find_current_time(definition, trace, seen)):
                return found
    return None
