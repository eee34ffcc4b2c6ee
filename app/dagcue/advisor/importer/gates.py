"""Which sensors stand at the head of a DAG, and how their waits add up."""

from dataclasses import dataclass
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dagcue.advisor.importer.values import MORE, Dag, Imported, Task, Untranslatable
from dagcue.core.text import join_names
from dagcue.core.time.duration import LONGEST

# Airflow's own defaults for a sensor.
DEFAULT_EVERY, DEFAULT_TIMEOUT = timedelta(minutes=1), timedelta(days=7)
_RETRY_DELAY = timedelta(minutes=5)
_SECOND = timedelta(seconds=1)
_UNLESS_SKIPPED = ("none_failed", "none_failed_min_one_success", "none_failed_or_skipped")


def in_order(dag: Dag) -> list[Task]:
    """Each task after those that it waits for."""
    rank = {task: index for index, task in enumerate(dag.tasks)}
    graph = {task: sorted(task.upstream & rank.keys(), key=rank.__getitem__) for task in dag.tasks}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        raise Untranslatable("its tasks wait on each other in a circle") from None


def require_head(sensor: Task, moved: list[Task], dag: Dag) -> None:
    """`moved` are the sensors that the rule has already taken over."""
    if sensor.doubt or MORE in sensor.args:
        raise Untranslatable(sensor.doubt or "its arguments are known only by running the file")
    before = sensor.reach(lambda task: task.upstream)
    if work := sorted(task.id for task in before if not task.is_empty and task not in moved):
        raise Untranslatable(f"it waits in the middle of the DAG, after {join_names(work)}")
    if _trigger_rule(sensor) != "all_success" and any(task in moved for task in before):
        raise Untranslatable("it follows another sensor with a trigger_rule of its own")
    if not any(map(_works, sensor.reach(lambda task: task.downstream))) and any(map(_works, dag.tasks)):
        raise Untranslatable("none of the DAG's work waits for it")
    if gate_of(sensor) is None:
        raise Untranslatable("the tasks after it have trigger rules that no one rule can stand for")


def gate_of(sensor: Task) -> str | None:
    """`all` if work needs it, `any` if one of its set will do, `waived` if a time-out will do too."""
    gates = {_gate(_trigger_rule(task), sensor, task) for task in _next_tasks(sensor)} or {"all"}
    return gates.pop() if len(gates) == 1 else None


def _gate(rule: str, sensor: Task, follower: Task) -> str | None:
    switches = [sensor.get(name, False) for name in ("soft_fail", "never_fail")]
    if rule in _UNLESS_SKIPPED and not all(isinstance(each, bool) for each in switches):
        raise Untranslatable("its soft_fail or never_fail is known only by running the file")
    if rule == "all_success" or (rule in _UNLESS_SKIPPED and not any(switches)):
        return "all"
    if rule == "all_done" or rule == "none_failed":
        return "waived"
    alone = all(
        task.is_sensor and task.downstream == {follower} and not _follows_a_sensor(task)
        for task in follower.upstream
    )
    return "any" if rule == "one_success" and alone else None


def _follows_a_sensor(task: Task) -> bool:
    return any(each.is_sensor for each in task.reach(lambda each: each.upstream))


def _next_tasks(sensor: Task) -> set[Task]:
    """Those right after it, looking through empty tasks that only pass its outcome on."""

    def passes_on(task: Task) -> bool:
        return task.is_empty and _trigger_rule(task) == "all_success"

    after = sensor.reach(lambda task: task.downstream if task is sensor or passes_on(task) else set())
    return {task for task in after if not passes_on(task)}


def _trigger_rule(task: Task) -> str:
    return word(task.get("trigger_rule", "all_success")) or "?"


def word(value: Any) -> str | None:
    """`"success"`, or an enum's member such as `DagRunState.SUCCESS`."""
    if isinstance(value, Imported) and value.name.startswith("airflow."):
        return value.name.removesuffix(".value").rpartition(".")[2].lower()
    return value.lower() if isinstance(value, str) else None


def _works(task: Task) -> bool:
    return not task.is_sensor and not task.is_empty


def not_waiting_for(sensor: Task, dag: Dag) -> list[str]:
    after = sensor.reach(lambda task: task.downstream)
    return [task.id for task in dag.tasks if _works(task) and task not in after]


@dataclass(frozen=True)
class Patience:
    every: timedelta
    timeout: timedelta
    # The arguments that could not be read, for which Airflow's defaults stand in.
    assumed: tuple[str, ...]
    # The sensors that gave up sooner than one beside them.
    outlasted: tuple[str, ...]


def patience(moved: list[Task]) -> Patience:
    """`moved` is in order. Sensors in a row each have their own time-out, so those add up."""
    assumed = []

    def span(sensor: Task, name: str, default: timedelta) -> timedelta:
        value = sensor.get(name, default)
        if isinstance(value, int | float | timedelta):
            seconds = value.total_seconds() if isinstance(value, timedelta) else value
            return timedelta(seconds=round(max(1, min(LONGEST / _SECOND, seconds))))
        assumed.append(f"{name} of {sensor.id}")
        return default

    def lasts(sensor: Task) -> timedelta:
        timeout = span(sensor, "timeout", DEFAULT_TIMEOUT)
        # An execution_timeout ends one try, or in reschedule mode one poke. Only a timeout is final.
        if sensor.get("mode") == "reschedule":
            return timeout
        one_try, retries = span(sensor, "execution_timeout", LONGEST), sensor.get("retries", 0)
        if one_try >= timeout or not isinstance(retries, int):
            return timeout
        return one_try + max(0, min(retries, 1000)) * (span(sensor, "retry_delay", _RETRY_DELAY) + one_try)

    ends: dict[Task, timedelta] = {}
    for sensor in moved:
        begins = max(
            (ends.get(it, timedelta()) for it in sensor.reach(lambda it: it.upstream)), default=timedelta()
        )
        ends[sensor] = min(begins + lasts(sensor), LONGEST)
    every = min(
        span(it, "poll_interval" if "poll_interval" in it.args else "poke_interval", DEFAULT_EVERY)
        for it in moved
    )
    longest = max(ends.values())
    last = [it for it in moved if not any(later in ends for later in it.reach(lambda task: task.downstream))]
    return Patience(every, longest, tuple(assumed), tuple(it.id for it in last if ends[it] < longest))
