"""Finds branch and short-circuit tasks that read outside data to decide what runs."""

import re
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, display_name, hit_at
from dagcue.advisor.lint.outside import io_kind

_BRANCHING_KIND = re.compile("branch|short_?circuit", re.IGNORECASE)
_OUTSIDE_IO_KINDS = ("variable", "hook", "http", "database", "network", "file")
_FIX = (
    "If it chooses whether or what to run, a rule can: a condition with otherwise: skip, or launch.branches. "
    "The rule also records the value that decided."
)


def check(subject: Subject) -> Iterator[Hit]:
    for task in subject.tasks:
        read = next(
            (step for step in task.trace.calls if io_kind(step, task.trace) in _OUTSIDE_IO_KINDS), None
        )
        if read and _BRANCHING_KIND.search(task.kind):
            message = f"{task.function.name} branches on outside data, from {display_name(read.name)}."
            yield Hit(Severity.ADVICE, message, _FIX, task.function.node)
    for name, step in subject.operators:
        if name == "BranchSQLOperator":
            yield hit_at(step, Severity.ADVICE, f"{name} branches on outside data.", _FIX)
