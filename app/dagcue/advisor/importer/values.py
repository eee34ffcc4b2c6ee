"""The values, other than plain constants, that reading a DAG file can produce."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dagcue.advisor.findings import Finding
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.lint.airflow_names import is_sensor
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module

# A mapping with this key has further entries that are not known, as after `**unknown()`.
INCOMPLETE = object()

FIX_BY_LOADING = "To read it by running it, import again with --load-with and your Airflow's Python."


class Untranslatable(Exception):
    """Raised when something cannot move to a rule. Its message is a clause that can follow "because"."""

    def __init__(self, message: str, cause: Cause = Cause.UNSUPPORTED_ARGUMENT) -> None:
        super().__init__(message)
        self.cause = cause


class LimitExceeded(Exception):
    """Raised when a file takes more steps, or builds more DAGs, tasks or edges, than the limits allow."""


@dataclass(frozen=True, eq=False)
class Unknown:
    """A value that only running the file would give."""

    def __bool__(self) -> bool:
        raise TypeError("an unknown is neither true nor false")


UNKNOWN = Unknown()


@dataclass(frozen=True)
class Place:
    """A line of a file."""

    file: Path
    line: int


@dataclass(frozen=True)
class Imported:
    """A value known only by its dotted name, such as an imported class or a builtin."""

    name: str


@dataclass(frozen=True, eq=False)
class CallResult:
    """The result of calling something imported, such as a timetable."""

    name: str
    args: list[Any]
    kwargs: dict[Any, Any]

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(frozen=True, eq=False)
class Function:
    """A function or lambda that the user wrote."""

    node: ast.FunctionDef | ast.Lambda
    scope: Mapping[str, Any]
    # Evaluates the function with these positional and keyword arguments.
    run: Callable[[list[Any], dict[Any, Any]], Any]


@dataclass(eq=False)
class Task:
    """A task that the file builds.

    `kind` is its operator's class, or `?` for an unknown object used as one. For a user's own subclass it is
    the Airflow class that it inherits from, and `args` are what that class is given.
    """

    kind: str
    line: int
    args: dict[Any, Any] = field(default_factory=dict)
    upstream: set["Task"] = field(default_factory=set)
    downstream: set["Task"] = field(default_factory=set)
    dag: "Dag | None" = None
    # Why this task cannot safely be taken out of the DAG, as a clause that can follow "because".
    why_unmovable: str | None = None
    # Whether it is expanded over values that only a run has, so that `args` are not all that it is given.
    is_mapped: bool = False
    # The file that `line` is in. For a factory's task it is not the DAG's file.
    file: Path | None = None
    # The name of the user's own subclass of `kind`, if the task is built from one.
    subclass: str | None = None
    # Why that subclass may not behave as `kind` does, as a clause that can follow "because".
    why_custom: str | None = None
    # What its task groups put before its `task_id`, such as `checks.`.
    prefix: str = ""
    # The full ids of the task groups that it is in, outermost first.
    group_ids: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """The task's id as Airflow knows it, with the prefixes of its task groups."""
        name = self.args.get("task_id")
        return self.prefix + name if isinstance(name, str) else f"the task on line {self.line}"

    @property
    def is_sensor(self) -> bool:
        return is_sensor(self.kind)

    @property
    def is_empty(self) -> bool:
        return self.kind in ("EmptyOperator", "DummyOperator")

    def get(self, name: str, default: Any = None) -> Any:
        """Returns an argument of the task, falling back on the DAG's `default_args` and then on `default`."""
        defaults = self.dag.default_args if self.dag else {}
        value = self.args.get(name, defaults.get(name))
        return default if value is None else value

    def reachable(self, neighbours: Callable[["Task"], set["Task"]]) -> set["Task"]:
        """Returns every task that can be reached from this one by following `neighbours` repeatedly."""
        found: set[Task] = set()
        pending = [self]
        while pending:
            new = neighbours(pending.pop()) - found
            pending += new
            found |= new
        return found


@dataclass(eq=False)
class Group:
    """A task group, with the `default_args` that it gives its tasks."""

    defaults: dict[Any, Any] = field(default_factory=dict)
    tasks: list[Task] = field(default_factory=list)
    parent: "Group | None" = None
    # Its full id, and what it puts before the ids of its tasks. None means not known.
    id: str | None = None
    prefix: str | None = None

    def add(self, task: Task) -> None:
        """Puts a task into this group and those around it."""
        task.prefix = self.prefix or ""
        if self.prefix is None:
            task.args["task_id"] = UNKNOWN
        group: Group | None = self
        while group:
            group.tasks.append(task)
            task.group_ids = (group.id, *task.group_ids) if group.id else task.group_ids
            group = group.parent


@dataclass(eq=False)
class Dag:
    """A DAG that the file builds, with the arguments that it was given.

    If a factory in another file builds it, `line` is that of the call in the DAG's own file.
    """

    file: Path
    line: int
    args: dict[Any, Any]
    tasks: list[Task] = field(default_factory=list)
    # Where `DAG` itself is called, which may be in a factory. It is not known for a DAG that was loaded.
    built_at: Place | None = None
    # Whether it was read by running its file.
    is_loaded: bool = False
    # The line that hands it to code that was not read, which may add tasks to it.
    handed_over: str | None = None

    @property
    def default_args(self) -> dict[Any, Any]:
        given = self.args.get("default_args")
        if given is None:
            return {}
        return given if isinstance(given, dict) else {INCOMPLETE: True}

    def date(self, name: str) -> Any:
        """Returns `start_date` or `end_date`, from the DAG's own arguments or else its `default_args`."""
        given = self.args.get(name)
        return self.default_args.get(name) if given is None else given


@dataclass
class Reading:
    """The DAGs found in some files, each with its file, and the findings about what could not be read."""

    files: DagFiles
    dags: list[tuple[Module, Dag]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def require_known(value: Any, kind: type | tuple[type, ...], what: str) -> Any:
    """Returns the value if it is fully known and of this type. Otherwise raises `Untranslatable`."""
    if not isinstance(value, kind) or (isinstance(value, dict) and INCOMPLETE in value):
        raise Untranslatable(f"its {what} is known only by running the file", Cause.UNKNOWN_VALUE)
    return value


def require_own_id(task: Task) -> None:
    """Raises `Untranslatable` if another task of its DAG has its id, since a draft names the task by that.

    Each side of an unsettled `if` can build one, and Airflow 1 let a loop do so.
    """
    if task.dag and any(other is not task and other.id == task.id for other in task.dag.tasks):
        raise Untranslatable("another task of the DAG has the same id", Cause.DEPENDENCIES)


def flatten(value: Any) -> Iterator[Any]:
    """Yields the values inside nested lists, tuples and dicts, down to three levels."""
    # The count is limited because a list may contain itself many times over.
    return islice(_leaves(value, 3), 20_000)


def _leaves(value: Any, depth: int) -> Iterator[Any]:
    if depth and isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth - 1)
    else:
        yield value
