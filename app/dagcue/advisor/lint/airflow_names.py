"""Recognises Airflow's classes and decorators by name, whichever module and version they come from.

A name is dotted, with `()` for each call on the way: `airflow.DAG().task`.
"""

import re

_DAG = re.compile(r"(airflow\b[\w.]*\.)?DAG|airflow\b[\w.]*\.dag")
_TASK_DECORATOR = re.compile(r"airflow\b.*\.(task(?:\.(\w+))?|setup|teardown|asset(?:\.multi)?)(\(\))?")
_BUILDER = re.compile(r"airflow\b[\w.]*\.(dag|task_group)(\(\))?")
_OPERATOR = re.compile(
    r"(?:[\w.]*\.)?(\w*(?:Operator|Sensor)(?:Async|V\d)?|ExternalTaskMarker)(?:\.partial)?"
)
_SENSOR = re.compile(r"Sensor(Async|V\d|Operator)?$")
_REMOVED_IN_3 = re.compile(
    r"airflow\.(contrib|utils\.dates\.days_ago|operators\.(dummy|subdag|\w+_operator)"
    r"|sensors\.(?!time_sensor)\w+_sensor|hooks\.\w+_hook)\b"
)
# The arguments of `DAG` that Airflow 3 removed.
REMOVED_ARGUMENTS = ("schedule_interval", "timetable")
SCHEDULE_ARGUMENTS = ("schedule", *REMOVED_ARGUMENTS)


def makes_dag(name: str) -> bool:
    """Returns whether the name is the `DAG` class or the `@dag` decorator."""
    return bool(_DAG.fullmatch(name))


def builds_at_parse_time(decorator: str) -> bool:
    """Returns whether the decorator is `@dag` or `@task_group`, whose function runs during parsing."""
    return bool(_BUILDER.fullmatch(decorator))


def task_flavour(decorator: str) -> str | None:
    """Returns `branch` for `@task.branch` and so on, `python` for a plain task, or None for no task."""
    found = _TASK_DECORATOR.fullmatch(decorator)
    return (found[2] or "python") if found else None


def operator_class(name: str) -> str | None:
    """Returns the class name of an operator or a sensor, or None for any other name."""
    found = _OPERATOR.fullmatch(name)
    return found[1] if found else None


def is_sensor(operator: str) -> bool:
    return bool(_SENSOR.search(operator))


def is_removed_in_3(name: str) -> bool:
    return bool(_REMOVED_IN_3.match(name))
