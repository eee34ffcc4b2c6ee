"""Decides whether a launching rule or a gate can replace a sensor or a check."""

import re
from graphlib import CycleError, TopologicalSorter

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.roles import is_check, is_trigger, is_work, passes_through, work_before
from dagcue.advisor.importer.translation import Translation, enum_text
from dagcue.advisor.importer.values import Dag, Task, Untranslatable, flatten
from dagcue.core.text import join_names

# The trigger rules under which a task runs although one before it has failed.
_AFTER_FAILURE = ("all_done", "all_failed", "one_failed", "one_done", "always", "none_skipped")
# Trigger rules that treat a skipped sensor differently from a failed one.
_UNLESS_SKIPPED = ("none_failed", "none_failed_min_one_success", "none_failed_or_skipped")


def topological_order(dag: Dag) -> list[Task]:
    """Returns the DAG's tasks in topological order, each after those that it waits for."""
    rank = {task: index for index, task in enumerate(dag.tasks)}
    graph = {task: sorted(task.upstream & rank.keys(), key=rank.__getitem__) for task in dag.tasks}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        raise Untranslatable("its tasks wait on each other in a circle") from None


def require_only_waits(task: Task, dag: Dag, text: str) -> None:
    """Raises `Untranslatable` if the task does more than wait or check. `text` is the DAG file's source."""
    if task.get("outlets", []) not in ([], ()):
        raise Untranslatable("it has outlets, and a rule updates no asset", Cause.DEPENDENCIES)
    for hook in ("pre_execute", "post_execute"):
        if task.args.get(hook) is not None:
            raise Untranslatable(f"it has a {hook}, and a rule runs no code")
    pull = re.compile(rf"""xcom_pull\([^()]{{0,500}}["']{re.escape(task.id)}["']""")
    arguments = (each for other in dag.tasks for each in flatten(other.args) if isinstance(each, str))
    if any(pull.search(each) for each in (text, *arguments)):
        raise Untranslatable("another task reads its result with xcom_pull", Cause.DEPENDENCIES)


def require_movable(task: Task, translation: Translation, moved: list[Task], dag: Dag) -> None:
    """Raises `Untranslatable` unless the launching rule can replace the task, and hold back nothing new.

    `moved` has the tasks that the rule has already taken over.
    """
    if task.why_unmovable:
        raise Untranslatable(task.why_unmovable, Cause.DEPENDENCIES)
    before = task.reachable(lambda each: each.upstream)
    if staying := sorted(each.id for each in before if not passes_through(each) and each not in moved):
        raise Untranslatable(f"it comes after {join_names(staying)}, which stays", Cause.MID_DAG)
    if why := _why_rule_differs(task, translation, moved, dag):
        raise Untranslatable(why, Cause.DEPENDENCIES)


def _why_rule_differs(task: Task, translation: Translation, moved: list[Task], dag: Dag) -> str | None:
    """Returns how the DAG would change if a launching rule replaced a task at its start, if it would."""
    if early := _not_waiting_for(task, dag):
        return f"{join_names(early)} would have to wait for it too"
    if _trigger_rule(task) != "all_success" and task.reachable(lambda each: each.upstream) & set(moved):
        return "it follows another sensor with a trigger_rule of its own"
    requirement = requirement_of(task)
    needs_success = all(_trigger_rule(each) == "all_success" for each in _next_tasks(task))
    if requirement is None or (translation.can_end_early and not needs_success):
        return "the tasks after it have trigger rules that a launching rule cannot reproduce"
    if requirement == "any" and not translation.conditions:
        return "it is one of several alternatives, and never has to wait"
    if any((requirement_of(other) == "waived") != (requirement == "waived") for other in moved):
        return "a rule has one on_timeout, and this and an earlier sensor need different ones"
    return None


def require_gateable(sensor: Task, translation: Translation) -> None:
    """Raises `Untranslatable` unless a gate reads what the sensor would.

    A gate starts to read at the tick. So it cannot stand for a sensor whose input earlier work may change.
    """
    if sensor.is_mapped:
        raise Untranslatable("it is mapped over values that only a run has", Cause.DEPENDENCIES)
    is_independent = all(each["type"] in ("dag", "time") for each in translation.conditions)
    if sensor.why_unmovable and not is_independent:
        raise Untranslatable(sensor.why_unmovable, Cause.DEPENDENCIES)
    work = [each for each in work_before(sensor) if not _changes_nothing(each)]
    if not is_independent and work:
        names = join_names(each.id for each in work)
        message = f"it waits in the middle of the DAG, after {names}, which may change what it reads"
        raise Untranslatable(message, Cause.MID_DAG)
    awaited = {each["dag"] for each in translation.conditions if "dag" in each}
    for trigger in filter(is_trigger, work):
        started = trigger.get("trigger_dag_id")
        if awaited and (not isinstance(started, str) or "{{" in started or started in awaited):
            raise Untranslatable(f"it may wait for the run that {trigger.id} starts", Cause.MID_DAG)


def _changes_nothing(task: Task) -> bool:
    return is_check(task) or task.kind == "LatestOnlyOperator"


def run_after_failure(task: Task) -> list[str]:
    """Returns the ids of the later tasks that run even when this one fails, or skips with `soft_fail`."""
    rules = (*_AFTER_FAILURE, "none_failed") if task.get("soft_fail") is True else _AFTER_FAILURE
    after = task.reachable(lambda each: each.downstream)
    return sorted(each.id for each in after if is_work(each) and _trigger_rule(each) in rules)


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
        return None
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
        return passes_through(task) and _trigger_rule(task) == "all_success"

    after = sensor.reachable(lambda task: task.downstream if task is sensor or passes_on(task) else set())
    return {task for task in after if not passes_on(task)}


def _trigger_rule(task: Task) -> str:
    return enum_text(task.get("trigger_rule", "all_success")) or "?"


def _not_waiting_for(sensor: Task, dag: Dag) -> list[str]:
    """Returns the ids of the tasks that do real work and can start before the sensor ends."""
    after = sensor.reachable(
        lambda task: {each for each in task.downstream if _trigger_rule(each) != "always"}
    )
    return [task.id for task in dag.tasks if is_work(task) and task not in after]
