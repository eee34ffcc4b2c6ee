"""Finds sensors that a rule's condition or schedule could replace."""

from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.check import Hit, Subject, hit_at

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
            if name.removesuffix("Async") in sensors:
                message = (
                    f"{name} keeps a run open while it waits. A rule with {replacement} waits without one."
                )
                fix = "If the DAG starts with it, move it to a rule: see `dagcue import`."
                yield hit_at(step, Severity.ADVICE, message, fix, sensor=name)
