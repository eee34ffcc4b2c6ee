"""Finds per-task concurrency limits, such as `max_active_tis_per_dag`, in a DAG's source.

Airflow's API says only that some task has such a limit.
"""

import ast
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator

from dagcue.advisor.doctor.probe import Probe, Unread
from dagcue.advisor.doctor.records import Dag
from dagcue.gateways.airflow.links import segment

PER_DAG = "max_active_tis_per_dag"
PER_RUN = "max_active_tis_per_dagrun"
# Maps each spelling of an argument to its current name.
_NAMES = {PER_DAG: PER_DAG, PER_RUN: PER_RUN, "task_concurrency": PER_DAG}
_EVERY_TASK = "*"

# Maps (task id, argument name) to the limit.
TaskLimits = dict[tuple[str, str], int]


def read(probe: Probe, dag: Dag, tasks: Collection[str]) -> TaskLimits | Unread:
    """Fetches a DAG's source from Airflow, and returns the limits of the given tasks."""
    path = f"/dagSources/{segment(dag.file_token if probe.is_2 else dag.id)}"
    source = probe.get(path, lambda reply: str(reply["content"]))
    return source if isinstance(source, Unread) else find_in_source(source, tasks)


def find_in_source(source: str, tasks: Collection[str]) -> TaskLimits | Unread:
    """Returns the limits that the source sets on the given tasks, or an `Unread` if they are unclear.

    The source is parsed and never run, so it finds only a literal number that is next to a literal task id or
    in a dict such as `default_args`.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Unread("its source could not be parsed")
    written: dict[tuple[str | None, str], set[object]] = defaultdict(set)
    for task, name, node in _find_arguments(tree):
        written[task, _NAMES[name]].add(node.value if isinstance(node, ast.Constant) else node)
    limits: TaskLimits = {}
    for task in tasks:
        for name in (PER_DAG, PER_RUN):
            # The id of a task in a group starts with the group's id, which the source leaves out.
            owners = (task, task.rpartition(".")[2], _EVERY_TASK)
            values = next((written[owner, name] for owner in owners if (owner, name) in written), set())
            if len(values) > 1 or not all(isinstance(value, int | None) for value in values):
                return Unread(f"{name} of {task} is not one plain number in its source")
            if isinstance(value := next(iter(values), None), int):
                limits[task, name] = value
    if not limits or any(task is None for task, _ in written):
        return Unread("its source does not give the limit as a plain number beside a plain task_id")
    return limits


def _find_arguments(tree: ast.AST) -> Iterator[tuple[str | None, str, ast.expr]]:
    """Yields (task id, argument name, value) for each limit in the source.

    The task id is None if it is computed, and `_EVERY_TASK` if the limit is in a dict.
    """
    decorated = {
        decorator: node.name
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        for decorator in node.decorator_list
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            arguments = {keyword.arg: keyword.value for keyword in node.keywords}
            task = _string_literal(arguments["task_id"]) if "task_id" in arguments else decorated.get(node)
            yield from ((task, name, arguments[name]) for name in _NAMES if name in arguments)
        elif isinstance(node, ast.Dict):
            pairs = ((_string_literal(key), value) for key, value in zip(node.keys, node.values, strict=True))
            yield from ((_EVERY_TASK, name, value) for name, value in pairs if name and name in _NAMES)


def _string_literal(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
