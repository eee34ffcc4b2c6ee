"""Models what calls to Airflow's API do: they build DAGs and tasks, and set dependencies between tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.values import (
    INCOMPLETE,
    CallResult,
    Dag,
    Function,
    Group,
    Imported,
    LimitExceeded,
    Task,
    Unknown,
    flatten,
)
from dagcue.advisor.lint.airflow_names import builds_at_parse_time, makes_dag, operator_class, task_flavour

MAX_DAGS = 1000
MAX_TASKS = 20_000
MAX_EDGES = 500_000


@dataclass(frozen=True)
class Decorated:
    """A function under `@dag`, `@task_group` or `@task`."""

    function: Function
    decorator: str
    args: dict[Any, Any]
    line: int


@dataclass
class Graph:
    """The DAGs that one file has built so far, with their tasks and dependencies."""

    file: Path
    dags: list[Dag] = field(default_factory=list)
    # How many branches or loops that may not run enclose the current statement.
    uncertain_depth: int = 0
    # The DAGs and task groups whose `with` block or function is running, outermost first.
    _open: list[Dag | Group] = field(default_factory=list)
    _placeholders: dict[object, Task] = field(default_factory=dict)
    _task_count: int = 0
    _edge_count: int = 0

    @contextmanager
    def inside(self, *values: Any) -> Iterator[None]:
        """Makes any DAGs and task groups among the values the owners of the tasks built in the block."""
        depth = len(self._open)
        self._open += [value for value in values if isinstance(value, Dag | Group)]
        try:
            yield
        finally:
            del self._open[depth:]

    def call(self, name: str, args: list[Any], kwargs: dict[Any, Any], line: int) -> Any:
        """Returns the result of calling something imported, which may build a DAG, a task or a group."""
        last = name.rpartition(".")[2]
        if makes_dag(name) and last == "DAG":
            return self._add_dag(args, kwargs, line)
        kind = operator_class(name)
        if not kind and "task_id" in kwargs and task_flavour(name) is None:
            # Anything else that takes a task_id is treated as a custom operator.
            kind = last
        if kind:
            return self._add_task(kind, args, kwargs, line)
        if name.startswith("airflow.") and last == "TaskGroup":
            return _group(kwargs)
        if name.startswith("airflow.") and last in ("chain", "chain_linear", "cross_downstream"):
            return self._chain(args, last == "chain", line)
        self.mark_unmovable([*args, *kwargs.values()], line)
        return CallResult(name, args, kwargs)

    def decorate(self, function: Function, decorator: str, args: list[Any], kwargs: Any, line: int) -> Any:
        """Returns the decorated function. It is opaque unless the decorator is one of Airflow's."""
        if builds_at_parse_time(decorator) or task_flavour(decorator):
            named = {"dag_id": args[0]} if args else {}
            return Decorated(function, decorator, named | kwargs, line)
        return Imported("local.decorated")

    def call_decorated(self, decorated: Decorated, args: list[Any], kwargs: dict[Any, Any], line: int) -> Any:
        """Builds the task, DAG or task group that calling a decorated function creates."""
        name = getattr(decorated.function.node, "name", "")
        if flavour := task_flavour(decorated.decorator):
            kind = "DecoratedSensor" if flavour == "sensor" else "DecoratedOperator"
            return self._add_task(kind, [*args, *kwargs.values()], {"task_id": name} | decorated.args, line)
        is_dag = makes_dag(decorated.decorator)
        container = (
            self._add_dag([], {"dag_id": name} | decorated.args, decorated.line)
            if is_dag
            else _group(decorated.args)
        )
        with self.inside(container):
            result = decorated.function.run(args, kwargs)
        return container if is_dag or result is None else result

    def call_method(self, owner: Any, name: str, args: list[Any], kwargs: dict[Any, Any], line: int) -> Any:
        """Applies a method of a task, a group or a decorated function, such as `set_upstream` or `expand`."""
        if isinstance(owner, Decorated):
            if name in ("expand", "expand_kwargs"):
                return self.call_decorated(owner, args, kwargs, line)
            return replace(owner, args=owner.args | kwargs) if name == "override" else owner
        if name in ("set_downstream", "set_upstream") and args:
            self.link(*((owner, args[0]) if name == "set_downstream" else (args[0], owner)), line)
        elif isinstance(owner, Task) and name in ("expand", "expand_kwargs"):
            owner.why_unmovable = "it is mapped over values that only a run has"
            self._link_inputs([*args, *kwargs.values()], owner)
        return owner

    def link(self, before: Any, after: Any, line: int) -> None:
        """Makes the tasks in `after` depend on those in `before`."""
        for first in self._endpoints(before, line, roots=False):
            for second in self._endpoints(after, line, roots=True):
                self._add_edge(first, second)

    def mark_unmovable(self, values: list[Any], line: int) -> None:
        """Marks the tasks among the values as unmovable, because unknown code may give them dependencies."""
        for value in flatten(values):
            if isinstance(value, Task):
                value.why_unmovable = f"line {line} hands it to code that is not in this file"

    def _add_edge(self, first: Task, second: Task) -> None:
        self._edge_count += 1
        if self._edge_count > MAX_EDGES:
            raise LimitExceeded
        first.downstream.add(second)
        second.upstream.add(first)
        # A task with no DAG joins that of its neighbour, as in Airflow.
        for lone, other in ((first, second), (second, first)):
            if lone.dag is None and other.dag:
                lone.dag = other.dag
                other.dag.tasks.append(lone)

    def _endpoints(self, value: Any, line: int, roots: bool) -> Iterator[Task]:
        """Yields the tasks that a value stands for in a dependency. A group gives its roots or its leaves."""
        for each in flatten(value):
            if isinstance(each, Task):
                yield each
            elif isinstance(each, Group):
                members = set(each.tasks)
                yield from [
                    task for task in each.tasks if not members & (task.upstream if roots else task.downstream)
                ]
            elif isinstance(each, Unknown | CallResult | Imported):
                yield self._placeholder(each, line)

    def _placeholder(self, value: Unknown | CallResult | Imported, line: int) -> Task:
        """Returns a placeholder task for a value from another file, which may be any work at all."""
        if isinstance(value, Unknown) or value not in self._placeholders:
            self._placeholders[value] = self._add_task("?", [], {}, line)
        return self._placeholders[value]

    def _chain(self, steps: list[Any], pairs: bool, line: int) -> None:
        """Links each step to the next.

        With `pairs`, two adjacent lists are linked item by item, as by `chain`.
        """
        for before, after in pairwise(step for step in steps if not _is_label(step)):
            by_pairs = pairs and isinstance(before, list) and isinstance(after, list)
            for first, second in zip(before, after, strict=False) if by_pairs else [(before, after)]:
                self.link(first, second, line)

    def shift(self, left: Any, right: Any, forwards: bool, line: int) -> Any:
        """Applies `>>` if `forwards`, or else `<<`, and returns the value of that expression."""
        if _is_label(right):
            return left
        if isinstance(right, Unknown):
            right = self._placeholder(right, line)
        if not _is_label(left):
            self.link(*((left, right) if forwards else (right, left)), line)
        return right

    def _add_dag(self, args: list[Any], kwargs: dict[Any, Any], line: int) -> Dag:
        if len(self.dags) >= MAX_DAGS:
            raise LimitExceeded
        named = dict(zip(("dag_id", "description", "schedule"), args, strict=False)) | kwargs
        if isinstance(named.get("default_args"), dict):
            # Airflow copies them too, so a later change to the dict affects only later DAGs.
            named["default_args"] = dict(named["default_args"])
        self.dags.append(Dag(self.file, line, named))
        return self.dags[-1]

    def _add_task(self, kind: str, inputs: list[Any], kwargs: dict[Any, Any], line: int) -> Task:
        """Builds a task, and adds it to its DAG and its task groups."""
        self._task_count += 1
        if self._task_count > MAX_TASKS:
            raise LimitExceeded
        groups = [each for each in (*self._open, kwargs.get("task_group")) if isinstance(each, Group)]
        given = [*(group.defaults for group in groups), _defaults(kwargs), kwargs]
        task = Task(kind, line, {key: value for each in given for key, value in each.items()})
        task.file = self.file
        task.dag = next(
            (each for each in (kwargs.get("dag"), *self._open[::-1]) if isinstance(each, Dag)), None
        )
        for group in groups:
            group.tasks.append(task)
        if task.dag:
            task.dag.tasks.append(task)
        if self.uncertain_depth:
            task.why_unmovable = "it is built under an `if` or a loop that only running the file would settle"
        self._link_inputs([*inputs, *kwargs.values()], task)
        return task

    def _link_inputs(self, inputs: list[Any], task: Task) -> None:
        """Makes a task depend on the tasks whose results it takes. Those can then not be moved."""
        for source in flatten(inputs):
            if isinstance(source, Task):
                source.why_unmovable = f"{task.id} uses its result"
                self._add_edge(source, task)


def _defaults(kwargs: dict[Any, Any]) -> dict[Any, Any]:
    given = kwargs.get("default_args")
    return (
        {key: value for key, value in given.items() if key is not INCOMPLETE}
        if isinstance(given, dict)
        else {}
    )


def _group(kwargs: dict[Any, Any]) -> Group:
    return Group(_defaults(kwargs))


def _is_label(value: Any) -> bool:
    return isinstance(value, CallResult) and value.kind == "Label"
