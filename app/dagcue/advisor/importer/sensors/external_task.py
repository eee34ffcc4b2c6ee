"""Translates an `ExternalTaskSensor` into `dag` conditions."""

from typing import Any

from dagcue.advisor.importer.sensors.upstream_dates import (
    find_partitions,
    least_wait,
    run_differences,
    targets_of,
)
from dagcue.advisor.importer.translation import DagContext, Translation, enum_text, non_empty
from dagcue.advisor.importer.values import Task, Untranslatable, require_known


def translate(sensor: Task, context: DagContext) -> Translation:
    """Returns the `dag` conditions for each upstream run and task that the sensor waits for."""
    dag = context.fixed_argument(sensor, "external_dag_id")
    targets = targets_of(sensor, context)
    reads = [
        {"type": "dag", "dag": dag} | part | partitions
        for partitions in find_partitions(targets, context.layout)
        for part in _parts_awaited(sensor, context)
    ]
    allowed, failed, skipped = (_states(sensor, name) for name in ("allowed", "failed", "skipped"))
    allowed = allowed or ["success"]
    if failed and require_known(sensor.get("soft_fail", False), bool, "soft_fail"):
        failed, skipped = [], skipped + failed
    if skipped and (len(reads) > 1 or reads[0].keys() & {"task_group", "each"}):
        raise Untranslatable("it skips as soon as one of several tasks or runs ends badly, and a rule cannot")
    conditions = [read | _states_field(allowed + skipped) | non_empty(fail_on=failed) for read in reads]
    if skipped:
        # The first condition waits for either outcome, and this guard then tells them apart.
        conditions.append(reads[0] | _states_field(allowed) | {"otherwise": "skip"})
    differences = list(run_differences(dag, targets, reads[0].get("each"), context))
    return Translation(conditions, differences=differences, least_wait=least_wait(dag, targets, context))


def _parts_awaited(sensor: Task, context: DagContext) -> list[dict[str, Any]]:
    """Returns the fields that name each task or task group that the sensor waits for, or none for the run."""
    if sensor.get("external_task_group_id") is not None:
        return [{"task_group": context.fixed_argument(sensor, "external_task_group_id")}]
    if sensor.get("external_task_id") is not None:
        return [{"task": context.fixed_argument(sensor, "external_task_id")}]
    tasks = [
        context.fixed_text(sensor, each, "external_task_ids") for each in _list(sensor, "external_task_ids")
    ]
    return [{"task": each} for each in tasks] or [{}]


def _states(sensor: Task, outcome: str) -> list[str]:
    name = f"{outcome}_states"
    return [require_known(enum_text(each), str, name) for each in _list(sensor, name)]


def _states_field(states: list[str]) -> dict[str, Any]:
    return {} if states == ["success"] else {"states": states}


def _list(sensor: Task, name: str) -> list[Any]:
    return list(require_known(sensor.get(name, []), (list, tuple), name))
