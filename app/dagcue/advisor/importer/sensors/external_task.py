"""`ExternalTaskSensor` as `dag` conditions."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from dagcue.advisor.importer.constants import attempt
from dagcue.advisor.importer.gates import word
from dagcue.advisor.importer.layout import Layout
from dagcue.advisor.importer.translation import Difference, Setting, Translation
from dagcue.advisor.importer.values import Function, Task, Untranslatable, known
from dagcue.core.time.alignment import bounds, relabelled
from dagcue.core.time.cron_ticks import Firings


def translate(sensor: Task, setting: Setting) -> Translation:
    if sensor.get("external_task_group_id") is not None:
        raise Untranslatable("it waits for a task group, and a rule must name the group's last tasks")
    dag = setting.fixed(sensor, "external_dag_id")
    states = [known(word(each), str, "allowed_states") for each in _list(sensor, "allowed_states")]
    tasks = [known(each, str, "external_task_ids") for each in _list(sensor, "external_task_ids")]
    if sensor.get("external_task_id") is not None:
        tasks = [setting.fixed(sensor, "external_task_id")]
    targets = _targets(sensor, setting.layout)
    shifts = [setting.layout.shift_to(each) for each in targets]
    if None in shifts or len(set(shifts)) < len(shifts):
        raise Untranslatable(
            "the runs that it waits for are not a fixed number of partitions away, one in each"
        )
    conditions = [
        {"type": "dag", "dag": dag} | _given(task=task, states=states != ["success"] and states, shift=shift)
        for shift in shifts
        for task in tasks or [None]
    ]
    return Translation(conditions, differences=list(_differences(sensor, setting, dag, targets[0][0])))


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _list(sensor: Task, name: str) -> list[Any]:
    return list(known(sensor.get(name, []), list, name))


def _targets(sensor: Task, layout: Layout) -> list[list[datetime]]:
    """For each upstream run that it waits for, that run's logical date as seen from every run tried."""
    dates = [run.logical for run, _ in layout.runs]
    if (function := sensor.get("execution_date_fn")) is None:
        delta = known(sensor.get("execution_delta", timedelta()), timedelta, "execution_delta")
        results = [attempt(lambda at: at - delta, at) for at in dates]
    else:
        results = [known(function, Function, "execution_date_fn").run([at], {}) for at in dates]
    rows = [each if isinstance(each, list) else [each] for each in results]
    if (
        len(set(map(len, rows))) > 1
        or not 0 < len(rows[0]) <= 31
        or not all(_is_date(it) for row in rows for it in row)
    ):
        raise Untranslatable("the dates that it waits for are known only by running the file")
    return [list(column) for column in zip(*rows, strict=True)]


def _is_date(value: Any) -> bool:
    return isinstance(value, datetime) and value.tzinfo is not None and 1970 < value.year < 2200


def _differences(sensor: Task, setting: Setting, dag: str, target: datetime) -> Iterator[Difference]:
    layout = setting.layout
    start, end = bounds(layout.holding(target))
    if layout.is_dated:
        start, end = (relabelled(edge, layout.timeline.zone, UTC) for edge in (start, end))
    if upstream := setting.timings.get(dag):
        ticks = Firings(upstream.cron, upstream.zone).after(start - timedelta(seconds=1))
        doubt = [each.at < end for each in islice(ticks, 2)] == [True, True]
    else:
        doubt = layout.is_dated and target.astimezone(UTC).date() != start.date()
    if doubt or not upstream:
        message = (
            f"It waited for the run of {dag} at one exact logical date. "
            f"The rule takes any run of {dag} in the same {layout.timeline.grain}."
        )
        fix = "If that DAG runs more often, the first run is enough: require them all, with min or each."
        yield Difference(doubt, message, fix)
    if sensor.get("failed_states", []) != [] or sensor.get("skipped_states", []) != []:
        message = "It gave up at once on failed_states or skipped_states. The rule waits until its time-out."
        yield Difference(
            False, message, "Nothing, if the run should still start once the upstream is mended."
        )
