"""Hides the differences between versions of Airflow."""

from __future__ import annotations

from typing import Any

from airflow import __version__ as airflow_version

try:
    from airflow.sdk import BaseNotifier, BaseOperator, BaseSensorOperator, PokeReturnValue
except ImportError:  # Airflow 2
    from airflow.models import BaseOperator
    from airflow.notifications.basenotifier import BaseNotifier
    from airflow.sensors.base import BaseSensorOperator, PokeReturnValue

try:
    from airflow.sdk import BaseHook
except ImportError:  # Airflow 2 and 3.0
    from airflow.hooks.base import BaseHook

try:
    from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException
except ImportError:  # Airflow 2, and the first releases of 3
    from airflow.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

# Airflow 3.0 fails a task whose trigger fires before the scheduler has learnt that the task's process ended.
# 3.3.2 does not. The releases in between are treated as 3.0 is.
SHORTEST_DEFERRAL = 10 if airflow_version.startswith(("3.0.", "3.1.", "3.2.")) else 0

__all__ = [
    "SHORTEST_DEFERRAL",
    "AirflowFailException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "BaseSensorOperator",
    "PokeReturnValue",
    "first_reschedule_date",
]


def first_reschedule_date(context: Any) -> Any:
    """Returns when a rescheduled sensor first poked in this try, or None during that first poke."""
    task = context["ti"]
    if hasattr(task, "get_first_reschedule_date"):
        return task.get_first_reschedule_date(context)

    # Airflow 2 has no such method, and moves `start_date` with each poke. Its tasks may read its database.
    from airflow.models.taskreschedule import TaskReschedule
    from airflow.utils.session import create_session

    with create_session() as session:
        first = session.scalar(TaskReschedule.stmt_for_task_instance(task).limit(1))
        return first.start_date if first else None
