"""Finds the sensors that a rule stands for, from the tasks of a DAG."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

from dagcue.core.airflow import DagTask
from dagcue.core.rules.rule import Rule

DAG_LABEL = "imported/dag"
TASK_LABEL = "imported/task"

# These do no work, so a sensor behind one is still at the start of its DAG.
_MARKERS = ("EmptyOperator", "DummyOperator", "LatestOnlyOperator")
# These stop a run as a guard does.
_CHECK = re.compile(r"ShortCircuit|Check.*Operator")


@dataclass(frozen=True)
class TaskGraph:
    """The tasks of one DAG, by id."""

    tasks: Mapping[str, DagTask]

    @cached_property
    def upstream(self) -> Mapping[str, Sequence[str]]:
        """The tasks that each task directly waits for."""
        found: dict[str, list[str]] = {name: [] for name in self.tasks}
        for task in self.tasks.values():
            for name in task.downstream:
                found.setdefault(name, []).append(task.task)
        return found

    @cached_property
    def in_order(self) -> Sequence[DagTask]:
        """The tasks, each after all that it waits for."""
        names = TopologicalSorter(self.upstream).static_order()
        return [self.tasks[name] for name in names if name in self.tasks]

    def after(self, name: str) -> set[str]:
        """Returns the tasks that wait for this one, however indirectly."""
        found: set[str] = set()
        for task in self.in_order:
            if task.task == name or task.task in found:
                found.update(task.downstream)
        return found


@dataclass(frozen=True)
class Sensors:
    """The tasks of a DAG that a rule would replace. A check that a guard replaces counts as a sensor."""

    graph: TaskGraph
    names: tuple[str, ...]
    # The other sensors at the DAG's start, which would stay in it.
    others: tuple[str, ...] = ()
    # A gate is judged by its sensors alone, whatever the tasks after them make of their states.
    for_gate: bool = False

    @cached_property
    def watched(self) -> list[str]:
        """The tasks whose instances show when the sensors began and how they ended.

        With no sensor those are the DAG's first tasks, which show when a cleared run first started.
        """
        upstream = self.graph.upstream
        if not self.names:
            return sorted(name for name, before in upstream.items() if not before)
        neighbours = (
            other for name in self.names for other in (*upstream.get(name, ()), *self.cut_off(name))
        )
        return sorted({*self.names, *neighbours})

    def cut_off(self, name: str) -> Sequence[str]:
        """Returns the tasks that this one skips to stop a run. Only a short circuit does that."""
        task = self.graph.tasks.get(name)
        return task.downstream if task and "ShortCircuit" in task.operator else ()


def is_marker(task: DagTask) -> bool:
    """Says whether the task only joins others. An empty task at the end of a DAG counts as its work."""
    return task.operator in _MARKERS and bool(task.downstream)


def find_sensors(rule: Rule, graph: TaskGraph, named: Sequence[str] = ()) -> Sensors:
    """Returns the sensors that are `named`, or else the leading ones that every other task waits for.

    If each condition of an imported rule is named after one of those, the rest were not translated.
    """
    if named:
        return Sensors(graph, tuple(named), for_gate=rule.is_gate)
    conditions = {_plain(name) for name, each in rule.named.items() if not each.members}
    is_imported = DAG_LABEL in rule.labels
    translated = _named_after(conditions, graph.tasks) if is_imported else {}
    leading = _leading(graph, has_guard=any(each.is_guard for each in rule.conditions), also=translated)
    work = graph.tasks.keys() - leading
    sensors = sorted(name for name in leading if not is_marker(graph.tasks[name]))
    replaced = [name for name in sensors if work <= graph.after(name)]
    if is_imported and conditions <= {translated.get(name) for name in replaced}:
        replaced = [name for name in replaced if name in translated]
    others = tuple(name for name in sensors if name not in replaced)
    return Sensors(graph, tuple(replaced), others, rule.is_gate)


def _leading(graph: TaskGraph, *, has_guard: bool, also: Collection[str]) -> set[str]:
    """Returns the sensors and markers that wait for no work."""
    leading: set[str] = set()
    for task in graph.in_order:
        is_check = has_guard and _CHECK.search(task.operator)
        only_waits = task.is_sensor or is_check or task.task in also or is_marker(task)
        if only_waits and leading.issuperset(graph.upstream[task.task]):
            leading.add(task.task)
    return leading


def _named_after(conditions: Collection[str], tasks: Iterable[str]) -> dict[str, str]:
    """Returns the condition that bears each task's id, with or without its task group."""
    spellings = ((task, _plain(part)) for task in tasks for part in (task.rpartition(".")[2], task))
    return {task: name for task, name in spellings if name in conditions}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name).strip("_").lower()
