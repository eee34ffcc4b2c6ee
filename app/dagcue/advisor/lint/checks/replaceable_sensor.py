"""Finds sensors that a rule's condition or schedule could replace."""

import ast
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, hit_at
from dagcue.advisor.lint.trace import Step

# Sensors that watch a job which the DAG itself started are left out, since no rule can replace them.
_REPLACEMENTS = {
    "a `dag` condition": ("ExternalTaskSensor",),
    "a `sql` condition": ("SqlSensor",),
    "a `file` condition": ("FileSensor", "S3KeySensor", "GCSObjectExistenceSensor"),
    "an `http` condition": ("HttpSensor",),
    "a schedule": ("TimeSensor", "DayOfWeekSensor"),
}


def check(subject: Subject) -> Iterator[Hit]:
    for name, step in subject.operators:
        for replacement, sensors in _REPLACEMENTS.items():
            if name.removesuffix("Async") in sensors and not _waits_in_its_own_way(step, subject):
                message = (
                    f"{name} keeps a run open while it waits. A rule with {replacement} waits without one."
                )
                fix = "If the DAG starts with it, write its condition by hand: see docs/migrating.md."
                yield hit_at(step, Severity.ADVICE, message, fix, sensor=name)


def _waits_in_its_own_way(step: Step, subject: Subject) -> bool:
    """Returns whether the step builds a subclass that replaces the sensor's test."""
    members = subject.import_trace.value(step.node.func).members if isinstance(step.node, ast.Call) else None
    return members is not None and ("poke" in members or "execute" in members)
