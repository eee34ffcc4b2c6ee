"""Decides which sensors at the start of a DAG can move to a rule, and how long that rule must wait."""

from dataclasses import dataclass
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagcue.advisor.importer.values import INCOMPLETE, Dag, Imported, Task, Untranslatable
from dagcue.core.text import join_names
from dagcue.core.time.duration import MAX_DURATION

# Airflow's own defaults for a sensor.
DEFAULT_EVERY, DEFAULT_TIMEOUT = timedelta(minutes=1), timedelta(days=7)
_RETRY_DELAY = timedelta(minutes=5)
_SECOND = timedelta(seconds=1)
# Trigger rules that treat a skipped sensor differently from a failed one.
_UNLESS_SKIPPED = ("none_failed", "none_failed_min_one_success", "none_failed_or_skipped")


class WaitsMidDag(Untranslatable):
    """Raised for a sensor that comes after other work. It can move only if the DAG is split in two."""


def topological_order(dag: Dag) -> list[Task]:
    """Returns the DAG's tasks in topological order, each after those that it waits for."""
    rank = {task: index for index, task in enumerate(dag.tasks)}
    graph = {task: sorted(task.upstream & rank.keys(), key=rank.__getitem__) for task in dag.tasks}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        raise Untranslatable("its tasks wait on each other in a circle") from None


def require_movable(sensor: Task, moved: list[Task], dag: Dag) -> None:
    """Raises `Untranslatable` unless the sensor is at the start of the DAG and a rule can replace it.

    `moved` has the sensors that the rule has already taken over.
    """
    if sensor.why_unmovable or INCOMPLETE in sensor.args:
        raise Untranslatable(sensor.why_unmovable or "its arguments are known only by running the file")
    before = sensor.reachable(lambda task: task.upstream)
    if work := sorted(task.id for task in before if not task.is_empty and task not in moved):
        raise WaitsMidDag(f"it waits in the middle of the DAG, after {join_names(work)}")
    if _trigger_rule(sensor) != "all_success" and any(task in moved for task in before):
        raise Untranslatable("it follows another sensor with a trigger_rule of its own")
    if not any(map(_is_work, sensor.reachable(lambda task: task.downstream))) and any(
        map(_is_work, dag.tasks)
    ):
        raise Untranslatable("none of the DAG's work waits for it")
    if requirement_of(sensor) is None:
        raise Untranslatable(
            "the tasks after it have trigger rules that a single dagcue rule cannot reproduce"
        )


def requirement_of(sensor: Task) -> str | None:
    """Returns what the tasks after the sensor require of it, or None if a rule cannot express that.

    `all` means that it must succeed, `any` that one sensor of its set must, and `waived` that the tasks also
    run after it times out.
    """
    requirements = {_requirement(_trigger_rule(task), sensor, task) for task in _next_tasks(sensor)} or {
        "all"
    }
    return requirements.pop() if len(requirements) == 1 else None


def _requirement(rule: str, sensor: Task, follower: Task) -> str | None:
    """Returns what one following task, with this trigger rule, requires of the sensor."""
    skip_flags = [sensor.get(name, False) for name in ("soft_fail", "never_fail")]
    if rule in _UNLESS_SKIPPED and not all(isinstance(each, bool) for each in skip_flags):
        raise Untranslatable("its soft_fail or never_fail is known only by running the file")
    if rule == "all_success" or (rule in _UNLESS_SKIPPED and not any(skip_flags)):
        return "all"
    if rule == "all_done" or rule == "none_failed":
        return "waived"
    follows_only_sensors = all(
        task.is_sensor and task.downstream == {follower} and not _follows_a_sensor(task)
        for task in follower.upstream
    )
    return "any" if rule == "one_success" and follows_only_sensors else None


def _follows_a_sensor(task: Task) -> bool:
    return any(each.is_sensor for each in task.reachable(lambda each: each.upstream))


def _next_tasks(sensor: Task) -> set[Task]:
    """Returns the tasks right after the sensor, looking through empty tasks that only pass its outcome on."""

    def passes_on(task: Task) -> bool:
        return task.is_empty and _trigger_rule(task) == "all_success"

    after = sensor.reachable(lambda task: task.downstream if task is sensor or passes_on(task) else set())
    return {task for task in after if not passes_on(task)}


def _trigger_rule(task: Task) -> str:
    return enum_text(task.get("trigger_rule", "all_success")) or "?"


def enum_text(value: Any) -> str | None:
    """Returns `success` for that string or for an enum member such as `DagRunState.SUCCESS`, and so on."""
    if isinstance(value, Imported) and value.name.startswith("airflow."):
        return value.name.removesuffix(".value").rpartition(".")[2].lower()
    return value.lower() if isinstance(value, str) else None


def _is_work(task: Task) -> bool:
    return not task.is_sensor and not task.is_empty


def not_waiting_for(sensor: Task, dag: Dag) -> list[str]:
    """Returns the ids of the tasks that do real work and are not downstream of the sensor."""
    after = sensor.reachable(lambda task: task.downstream)
    return [task.id for task in dag.tasks if _is_work(task) and task not in after]


@dataclass(frozen=True)
class WaitSettings:
    """The poll interval and timeout of a rule that replaces some sensors."""

    every: timedelta
    timeout: timedelta
    # The arguments that could not be read, for which Airflow's defaults are used.
    assumed: tuple[str, ...]
    # The ids of the sensors that timed out sooner than the rule will, because a parallel one waited longer.
    lengthened: tuple[str, ...]


def wait_settings(moved: list[Task]) -> WaitSettings:
    """Returns the shortest poll interval of the sensors, and the timeout of their longest chain.

    `moved` must be in topological order. Sensors in a row each have their own timeout, so those add up.
    """
    assumed = []

    def duration(sensor: Task, name: str, default: timedelta) -> timedelta:
        value = sensor.get(name, default)
        if isinstance(value, int | float | timedelta):
            seconds = value.total_seconds() if isinstance(value, timedelta) else value
            return timedelta(seconds=round(max(1, min(MAX_DURATION / _SECOND, seconds))))
        assumed.append(f"{name} of {sensor.id}")
        return default

    def longest_wait(sensor: Task) -> timedelta:
        timeout = duration(sensor, "timeout", DEFAULT_TIMEOUT)
        # An execution_timeout ends one try, or in reschedule mode one poke. Only `timeout` ends the whole
        # wait.
        if sensor.get("mode") == "reschedule":
            return timeout
        one_try, retries = duration(sensor, "execution_timeout", MAX_DURATION), sensor.get("retries", 0)
        if one_try >= timeout or not isinstance(retries, int):
            return timeout
        return one_try + max(0, min(retries, 1000)) * (
            duration(sensor, "retry_delay", _RETRY_DELAY) + one_try
        )

    ends: dict[Task, timedelta] = {}
    for sensor in moved:
        begins = max(
            (ends.get(each, timedelta()) for each in sensor.reachable(lambda each: each.upstream)),
            default=timedelta(),
        )
        ends[sensor] = min(begins + longest_wait(sensor), MAX_DURATION)
    every = min(
        duration(each, "poll_interval" if "poll_interval" in each.args else "poke_interval", DEFAULT_EVERY)
        for each in moved
    )
    longest = max(ends.values())
    last = [
        each
        for each in moved
        if not any(later in ends for later in each.reachable(lambda task: task.downstream))
    ]
    return WaitSettings(
        every, longest, tuple(assumed), tuple(each.id for each in last if ends[each] < longest)
    )
