"""Translates an `ExternalTaskSensor` into `dag` conditions."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from dagcue.advisor.importer.constants import call_or_unknown
from dagcue.advisor.importer.drafts.waits import enum_text
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.translation import DagContext, Difference, Translation
from dagcue.advisor.importer.values import Function, Task, Untranslatable, require_known
from dagcue.core.time.alignment import bounds, same_date_in_zone
from dagcue.core.time.cron_ticks import Firings


def translate(sensor: Task, context: DagContext) -> Translation:
    """Returns one `dag` condition for each upstream run and task that the sensor waits for."""
    if sensor.get("external_task_group_id") is not None:
        raise Untranslatable("it waits for a task group, and a rule must name the group's last tasks")
    dag = context.fixed_argument(sensor, "external_dag_id")
    states = [
        require_known(enum_text(each), str, "allowed_states")
        for each in _list_argument(sensor, "allowed_states")
    ]
    tasks = [
        require_known(each, str, "external_task_ids") for each in _list_argument(sensor, "external_task_ids")
    ]
    if sensor.get("external_task_id") is not None:
        tasks = [context.fixed_argument(sensor, "external_task_id")]
    targets = _upstream_dates(sensor, context.layout)
    shifts = [context.layout.shift_to(each) for each in targets]
    if None in shifts or len(set(shifts)) < len(shifts):
        raise Untranslatable(
            "the runs that it waits for are not each in a separate partition, a fixed number away"
        )
    custom_states = None if states == ["success"] else states
    conditions = [
        {"type": "dag", "dag": dag} | _non_empty(task=task, states=custom_states, shift=shift)
        for shift in shifts
        for task in tasks or [None]
    ]
    return Translation(conditions, differences=list(_differences(sensor, context, dag, targets[0][0])))


def _non_empty(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _list_argument(sensor: Task, name: str) -> list[Any]:
    return list(require_known(sensor.get(name, []), list, name))


def _upstream_dates(sensor: Task, layout: Layout) -> list[list[datetime]]:
    """Returns a list for each upstream run that the sensor waits for: its logical date per sample run."""
    dates = [run.logical for run, _ in layout.runs]
    if (function := sensor.get("execution_date_fn")) is None:
        delta = require_known(sensor.get("execution_delta", timedelta()), timedelta, "execution_delta")
        results = [call_or_unknown(lambda at: at - delta, at) for at in dates]
    else:
        results = [require_known(function, Function, "execution_date_fn").run([at], {}) for at in dates]
    rows = [each if isinstance(each, list) else [each] for each in results]
    if (
        len(set(map(len, rows))) > 1
        or not 0 < len(rows[0]) <= 31
        or not all(_is_date(value) for row in rows for value in row)
    ):
        raise Untranslatable("the dates that it waits for are known only by running the file")
    return [list(column) for column in zip(*rows, strict=True)]


def _is_date(value: Any) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None and 1970 < value.year < 2200


def _differences(sensor: Task, context: DagContext, dag: str, target: datetime) -> Iterator[Difference]:
    """Yields the ways in which the conditions behave differently from the sensor."""
    layout = context.layout
    start, end = bounds(layout.containing(target))
    if layout.is_dated:
        start, end = (same_date_in_zone(edge, layout.timeline.zone, UTC) for edge in (start, end))
    # The difference is a warning if the partition seems to hold more than one upstream run.
    if upstream := context.timings.get(dag):
        ticks = Firings(upstream.cron, upstream.zone).after(start - timedelta(seconds=1))
        may_run_more_often = [each.at < end for each in islice(ticks, 2)] == [True, True]
    else:
        may_run_more_often = layout.is_dated and target.astimezone(UTC).date() != start.date()
    if may_run_more_often or not upstream:
        message = (
            f"It waited for the run of {dag} at one exact logical date. "
            f"The rule takes any run of {dag} in the same {layout.timeline.grain}."
        )
        fix = "If that DAG runs more often, the first run is enough: require them all, with min or each."
        yield Difference(may_run_more_often, message, fix)
    if sensor.get("failed_states", []) != [] or sensor.get("skipped_states", []) != []:
        message = "It gave up at once on failed_states or skipped_states. The rule waits until its timeout."
        yield Difference(False, message, "Nothing, if the run should still start once the upstream is fixed.")
