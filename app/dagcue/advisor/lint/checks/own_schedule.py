"""Finds DAGs with a time-based schedule, which a rule could hold instead."""

import ast
import re
from collections.abc import Iterator

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.airflow_names import SCHEDULE_ARGUMENTS
from dagcue.advisor.lint.check import Hit, Subject

_SCHEDULE_OBJECT = re.compile(
    r"(datetime\.timedelta|pendulum\.duration|airflow\b.*\.(Cron|Delta)\w+Timetable)\(\)"
)
_MESSAGE = "This DAG has a schedule of its own, so only a deployment can change when it runs."
_FIX = "Write a rule that takes it over, and give the DAG schedule=None: see docs/migrating.md."


def check(subject: Subject) -> Iterator[Hit]:
    for step in subject.dags:
        for node in filter(None, map(step.keywords.get, SCHEDULE_ARGUMENTS)):
            value = subject.import_trace.value(node)
            text = value.node.value if isinstance(value.node, ast.Constant) else None
            is_cron = isinstance(text, str) and text not in ("@once", "@continuous")
            if is_cron or _SCHEDULE_OBJECT.fullmatch(value.origin):
                yield Hit(Severity.ADVICE, _MESSAGE, _FIX, node, step.via, {"dag_line": step.node.lineno})
