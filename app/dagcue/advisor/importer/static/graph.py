"""Models what calls to Airflow's API do: they build DAGs and tasks, and set dependencies between tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.static.containers import is_opaque
from dagcue.advisor.importer.static.objects import Instance
from dagcue.advisor.importer.values import (
    INCOMPLETE,
    UNKNOWN,
    CallResult,
    Dag,
    Function,
    Group,
    Imported,
    LimitExceeded,
    Place,
    Task,
    Unknown,
    flatten,
)
from dagcue.advisor.lint.airflow_names import builds_at_parse_time, makes_dag, operator_class, task_flavour

# The kinds of `@task` that wait or decide, by the first word of their flavour.
_DECORATED_KINDS = {
    "sensor": "DecoratedSensor",
    "short": "DecoratedShortCircuit",
    "branch": "DecoratedBranch",
}

MAX_DAGS = 1000
MAX_TASKS = 20_000
MAX_EDGES = 500_000

_UNSETTLED = "under an `if` or a loop that only running the file would settle"


@dataclass(frozen=True)
class Decorated:
    """A function under `@dag`, `@task_group` or `@task`."""

    function: Function
    decorator: str
    args: dict[Any, Any]
    place: Place


@dataclass(frozen=True)
class _Origin:
    """Where a DAG or a task was built: the call, the module being imported, and the doubts about it."""

    place: Place
    module: Path
    doubts: frozenset[object]


@dataclass
class Graph:
    """The DAGs that one file has built so far, with their tasks and dependencies."""

    file: Path
    dags: list[Dag] = field(default_factory=list)
    # One token for each branch or loop around the current statement that may not run.
    _doubts: frozenset[object] = frozenset()
    # The DAGs and task groups whose `with` block or function is running, outermost first.
    _open: list[Dag | Group] = field(default_factory=list)
    # The module whose top level is running, and the line of the latest call in the DAG file.
    _module: Path = Path()
    _line: int = 1
    _origins: dict[Dag | Task, _Origin] = field(default_factory=dict)
    _ids: set[tuple[Dag | None, str]] = field(default_factory=set)
    _placeholders: dict[object, Task] = field(default_factory=dict)
    _edge_count: int = 0

    @property
    def is_certain(self) -> bool:
        """Whether the current statement is sure to run."""
        return not self._doubts

    @contextmanager
    def uncertain(self, applies: bool = True) -> Iterator[None]:
        """Marks the code interpreted inside the block as code that may not run, if `applies`."""
        outer = self._doubts
        self._doubts = outer | {object()} if applies else outer
        yield
        self._doubts = outer

    @contextmanager
    def importing(self, module: Path) -> Iterator[None]:
        """Marks the block as a module's top level, which runs whole if it runs at all."""
        outer = self._module, self._doubts
        self._module, self._doubts = module, frozenset()
        yield
        self._module, self._doubts = outer

    @contextmanager
    def inside(self, *values: Any) -> Iterator[None]:
        """Makes any DAGs and task groups among the values the owners of the tasks built in the block."""
        depth = len(self._open)
        self._open += [value for value in values if isinstance(value, Dag | Group)]
        try:
            yield
        finally:
            del self._open[depth:]

    def note_call(self, place: Place) -> None:
        """Remembers the line of a call in the DAG file, for a DAG that the call builds in another file."""
        if place.file == self.file:
            self._line = place.line

    def imported_from(self, dag: Dag) -> Path | None:
        """Returns the other module whose import built the DAG and all of its tasks, if there is one."""
        modules = {self._origins[dag].module, *(self._origins[task].module for task in dag.tasks)}
        return None if self.file in modules else self._origins[dag].module

    def places_in_dags(self) -> set[Place]:
        """Returns where each DAG, and each task that is in a DAG, was built."""
        return {at.place for each, at in self._origins.items() if isinstance(each, Dag) or each.dag}

    def sensor_places(self) -> list[Place]:
        return [at.place for each, at in self._origins.items() if isinstance(each, Task) and each.is_sensor]

    def mark_alternative(self, dag: Dag) -> None:
        """Marks a DAG's tasks as unmovable if another branch may have built the DAG of that id instead."""
        for task in dag.tasks if self._origins[dag].doubts else []:
            task.why_unmovable = f"it is built {_UNSETTLED}"

    def call(self, name: str, args: list[Any], kwargs: dict[Any, Any], place: Place) -> Any:
        """Returns the result of calling something imported, which may build a DAG, a task or a group."""
        last = name.rpartition(".")[2]
        if makes_dag(name) and last == "DAG":
            return self._add_dag(args, kwargs, place)
        kind = operator_class(name)
        if not kind and "task_id" in kwargs and task_flavour(name) is None:
            # Anything else that takes a task_id is treated as a custom operator.
            kind = last
        if kind:
            return self._add_task(kind, args, kwargs, place)
        if name.startswith("airflow.") and last == "TaskGroup":
            return self._add_group(dict(zip(["group_id"], args, strict=False)) | kwargs)
        if name.startswith("airflow.") and last in ("chain", "chain_linear", "cross_downstream"):
            return self._chain(args, last == "chain", place)
        self.mark_unmovable([*args, *kwargs.values()], place)
        return CallResult(name, args, kwargs)

    def decorate(
        self, function: Function, decorator: str, args: list[Any], kwargs: Any, place: Place
    ) -> Decorated | None:
        """Returns the function under one of Airflow's decorators, or None for any other decorator."""
        if not (builds_at_parse_time(decorator) or task_flavour(decorator)):
            return None
        named = {"dag_id" if makes_dag(decorator) else "group_id": args[0]} if args else {}
        return Decorated(function, decorator, named | kwargs, place)

    def call_decorated(self, decorated: Decorated, args: list[Any], kwargs: Any, place: Place) -> Any:
        """Builds the task, DAG or task group that calling a decorated function creates."""
        name = getattr(decorated.function.node, "name", "")
        if flavour := task_flavour(decorated.decorator):
            kind = _DECORATED_KINDS.get(flavour.partition("_")[0], "DecoratedOperator")
            named = self._with_free_id("task_id", name, decorated.args)
            return self._add_task(kind, [*args, *kwargs.values()], named, place)
        is_dag = makes_dag(decorated.decorator)
        container = (
            self._add_dag([], {"dag_id": name} | decorated.args, decorated.place)
            if is_dag
            else self._add_group(self._with_free_id("group_id", name, decorated.args))
        )
        with self.inside(container):
            result = decorated.function.run(args, kwargs)
        return container if is_dag or result is None else result

    def call_method(self, owner: Any, name: str, args: list[Any], kwargs: Any, place: Place) -> Any:
        """Applies a method of a DAG, task, group or decorated function, such as `set_upstream`."""
        if isinstance(owner, Dag):
            wanted = [*args, *kwargs.values()][:1]
            return next((task for task in owner.tasks if [task.id] == wanted), UNKNOWN)
        if isinstance(owner, Decorated):
            if name in ("expand", "expand_kwargs"):
                return self.call_decorated(owner, args, kwargs, place)
            return replace(owner, args=owner.args | kwargs) if name == "override" else owner
        if name in ("set_downstream", "set_upstream") and args:
            self.link(*((owner, args[0]) if name == "set_downstream" else (args[0], owner)), place)
        elif isinstance(owner, Task) and name in ("expand", "expand_kwargs"):
            owner.why_unmovable = "it is mapped over values that only a run has"
            owner.is_mapped = True
            self._link_inputs([*args, *kwargs.values()], owner)
        return owner

    def attribute(self, owner: Task | Dag | Group, name: str) -> Any:
        """Returns one of the few attributes of Airflow's objects that DAG files commonly read."""
        match owner, name:
            case Dag(), "task":
                return Imported("airflow.DAG().task")
            case Dag(), "dag_id" | "default_args":
                return owner.args.get(name, UNKNOWN)
            case Task(), "task_id" if isinstance(owner.args.get(name), str):
                return owner.id
            case Task(), "output":
                return owner
            case Group(id=str()), "group_id":
                return owner.id
        return UNKNOWN

    def default_args_for(self, kwargs: dict[Any, Any]) -> dict[Any, Any]:
        """Returns the `default_args` that apply to a task which is being built with these arguments."""
        dag, group = self._dag_for(kwargs), self._group_for(kwargs.get("task_group"))
        return (dag.default_args if dag else {}) | (group.defaults if group else {}) | _defaults(kwargs)

    def link(self, before: Any, after: Any, place: Place) -> None:
        """Makes the tasks in `after` depend on those in `before`."""
        for first in self._endpoints(before, place, roots=False):
            for second in self._endpoints(after, place, roots=True):
                self._add_edge(first, second)

    def mark_unmovable(self, values: list[Any], place: Place) -> None:
        """Marks the tasks among the values as unmovable, because unknown code may give them dependencies."""
        where = f"line {place.line}" + ("" if place.file == self.file else f" of {place.file.name}")
        for value in flatten(values):
            if isinstance(value, Dag):
                value.handed_over = where
            for task in value.tasks if isinstance(value, Group) else [value]:
                if isinstance(task, Task):
                    task.why_unmovable = f"{where} hands it to code that was not read"

    def _add_edge(self, first: Task, second: Task) -> None:
        self._edge_count += 1
        if self._edge_count > MAX_EDGES:
            raise LimitExceeded
        if second not in first.downstream and self._doubts - self._origins[second].doubts:
            first.why_unmovable = first.why_unmovable or f"it is put before {second.id} {_UNSETTLED}"
        first.downstream.add(second)
        second.upstream.add(first)
        # A task with no DAG joins that of its neighbour, as in Airflow.
        for lone, other in ((first, second), (second, first)):
            if lone.dag is None and other.dag:
                lone.dag = other.dag
                other.dag.tasks.append(lone)

    def _endpoints(self, value: Any, place: Place, roots: bool) -> Iterator[Task]:
        """Yields the tasks that a value stands for in a dependency. A group gives its roots or its leaves."""
        for each in flatten(value):
            if isinstance(each, Task):
                yield each
            elif isinstance(each, Group):
                members = set(each.tasks)
                yield from [
                    task for task in each.tasks if not members & (task.upstream if roots else task.downstream)
                ]
            elif is_opaque(each) or isinstance(each, Instance):
                yield self._placeholder(each, place)

    def _placeholder(self, value: object, place: Place) -> Task:
        """Returns a placeholder task for a value from code that was not read, which may be any work."""
        if isinstance(value, Unknown) or value not in self._placeholders:
            self._placeholders[value] = self._add_task("?", [], {}, place)
        return self._placeholders[value]

    def _chain(self, steps: list[Any], pairs: bool, place: Place) -> None:
        """Links each step to the next.

        With `pairs`, two adjacent lists are linked item by item, as by `chain`.
        """
        for before, after in pairwise(step for step in steps if not _is_label(step)):
            by_pairs = pairs and isinstance(before, list) and isinstance(after, list)
            for first, second in zip(before, after, strict=False) if by_pairs else [(before, after)]:
                self.link(first, second, place)

    def shift(self, left: Any, right: Any, forwards: bool, place: Place) -> Any:
        """Applies `>>` if `forwards`, or else `<<`, and returns the value of that expression."""
        if _is_label(right):
            return left
        if isinstance(right, Unknown):
            right = self._placeholder(right, place)
        if not _is_label(left):
            self.link(*((left, right) if forwards else (right, left)), place)
        return right

    def _dag_for(self, kwargs: dict[Any, Any]) -> Dag | None:
        return next((each for each in (kwargs.get("dag"), *self._open[::-1]) if isinstance(each, Dag)), None)

    def _group_for(self, given: Any) -> Group | None:
        innermost = given if isinstance(given, Group) else next(reversed(self._open), None)
        return innermost if isinstance(innermost, Group) else None

    def _with_free_id(self, key: str, name: str, kwargs: dict[Any, Any]) -> dict[Any, Any]:
        """Returns a decorator's arguments with an id, which gets `__1` and so on if it is already taken."""
        wanted, group = kwargs.get(key, name), self._group_for(None)
        if not isinstance(wanted, str):
            return kwargs
        dag, prefix = self._dag_for(kwargs), (group.prefix or "") if group else ""
        candidates = (f"{wanted}__{number}" if number else wanted for number in count())
        free = next(each for each in candidates if (dag, prefix + each) not in self._ids)
        self._ids.add((dag, prefix + free))
        return kwargs | {key: free}

    def _add_dag(self, args: list[Any], kwargs: dict[Any, Any], place: Place) -> Dag:
        if len(self.dags) >= MAX_DAGS:
            raise LimitExceeded
        named = dict(zip(("dag_id", "description", "schedule"), args, strict=False)) | kwargs
        if isinstance(named.get("default_args"), dict):
            # Airflow copies them too, so a later change to the dict affects only later DAGs.
            named["default_args"] = dict(named["default_args"])
        dag = Dag(self.file, place.line if place.file == self.file else self._line, named, built_at=place)
        self._origins[dag] = _Origin(place, self._module, self._doubts)
        self.dags.append(dag)
        return dag

    def _add_group(self, kwargs: dict[Any, Any]) -> Group:
        parent, name = self._group_for(kwargs.get("parent_group")), kwargs.get("group_id")
        outer = parent.prefix if parent else ""
        group = Group((parent.defaults if parent else {}) | _defaults(kwargs), parent=parent)
        if isinstance(name, str) and outer is not None:
            group.id = outer + name
        is_prefixed = kwargs.get("prefix_group_id", True)
        if is_prefixed is False:
            group.prefix = ""
        elif is_prefixed is True and group.id:
            group.prefix = f"{group.id}."
        return group

    def _add_task(self, kind: str, inputs: list[Any], kwargs: dict[Any, Any], place: Place) -> Task:
        """Builds a task, and adds it to its DAG and its task groups."""
        if len(self._origins) >= MAX_TASKS:
            raise LimitExceeded
        group = self._group_for(kwargs.get("task_group"))
        args = (group.defaults if group else {}) | _defaults(kwargs) | kwargs
        task = Task(kind, place.line, args, dag=self._dag_for(kwargs), file=place.file)
        self._origins[task] = _Origin(place, self._module, self._doubts)
        if group:
            group.add(task)
        if task.dag:
            task.dag.tasks.append(task)
        # A doubt that also covers the whole DAG does not matter: if the DAG exists, so does the task.
        if self._doubts - (self._origins[task.dag].doubts if task.dag else frozenset()):
            task.why_unmovable = f"it is built {_UNSETTLED}"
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


def _is_label(value: Any) -> bool:
    return isinstance(value, CallResult) and value.kind == "Label"
