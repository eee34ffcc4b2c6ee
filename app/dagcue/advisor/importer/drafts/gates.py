"""Drafts the gate for a sensor that holds back only some of its DAG's tasks."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.drafts import timeouts, waits
from dagcue.advisor.importer.drafts.conditions import ConditionNames
from dagcue.advisor.importer.drafts.documents import require_valid
from dagcue.advisor.importer.roles import is_at_start
from dagcue.advisor.importer.translation import DagContext, Translation, enum_text
from dagcue.advisor.importer.values import Task, Untranslatable, require_known

IMPORT_LINE = "from airflow_provider_dagcue.sensors import DagcueSensor"


@dataclass(frozen=True)
class Gate:
    """A gate's rule, and the Python that takes the place of its sensor."""

    sensor: Task
    document: dict[str, Any]
    timeout: timedelta
    replacement: str


def draft_gate(
    sensor: Task, translation: Translation, base: dict[str, Any], context: DagContext, now: datetime
) -> Gate:
    """Returns the gate for a sensor, or raises `Untranslatable`. `base` has its opening and time fields."""
    waits.require_gateable(sensor, translation)
    if not translation.conditions:
        raise Untranslatable("no run ever has to wait for it, so it needs no rule", Cause.DATES)
    names = ConditionNames()
    conditions = [names.named(sensor.id, each) for each in translation.conditions]
    own, timeout = timeouts.wait_settings([sensor]), _timeout(sensor, context)
    wait = timeouts.wait_field(own.every, timeout)
    document = require_valid(base | {"conditions": conditions, "wait": wait}, now)
    return Gate(sensor, document, timeout, _replacement(sensor, base["name"], own.timeout, context))


def _timeout(sensor: Task, context: DagContext) -> timedelta:
    """Returns how long the gate waits from the tick, which may be well before its sensor begins."""
    before = sensor.reachable(lambda each: each.upstream)
    chain = [each for each in waits.topological_order(context.dag) if each in before and each.is_sensor]
    margin = timedelta() if is_at_start(sensor) else timeouts.WORK_MARGIN
    return timeouts.wait_settings([*chain, sensor]).timeout + margin


def _replacement(sensor: Task, rule: str, timeout: timedelta, context: DagContext) -> str:
    """Returns the call that builds the `DagcueSensor`, which keeps the sensor's id and the way it ends."""
    texts = {
        "task_id": require_known(sensor.args.get("task_id"), str, "task_id"),
        "rule": rule,
        "partition": context.layout.partition_template,
    }
    if trigger_rule := enum_text(sensor.args.get("trigger_rule")):
        texts["trigger_rule"] = trigger_rule
    arguments = [f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in texts.items()]
    if timeout != timeouts.DEFAULT_TIMEOUT:
        arguments.append(f"timeout={timeout.total_seconds():.0f}")
    flags = {name: sensor.args.get(name) for name in ("soft_fail", "never_fail")}
    arguments += [f"{name}={value}" for name, value in flags.items() if isinstance(value, bool)]
    return f"DagcueSensor({', '.join(arguments)})"
