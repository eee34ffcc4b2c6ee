"""Describes real DAGs and operators by the arguments that Airflow's own classes were given."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

from .encode import UNKNOWN, Encoder
from .lookup import is_airflows
from .secrets import Secrets

_NOT_ARGUMENTS = ("self", "dag", "task_group", "default_args", "task_id")
_HARMLESS_METHODS = ("on_kill",)


class Describer:
    """Describes the DAGs of one file. `places` has the file and line of each DAG and task, by its `id`."""

    def __init__(self, secrets: Secrets, places: dict[int, tuple[str, int]]) -> None:
        self._encoder, self._places = Encoder(secrets), places

    @property
    def hidden(self) -> int:
        """The number of values that were left out because they hold a secret."""
        return self._encoder.hidden

    def dag(self, dag: Any, given: dict[str, Any] | None) -> dict[str, Any]:
        """Describes a DAG. `given` has its arguments, unless it was made in another way, as by copying."""
        if given is None:
            given = {"schedule": dag.timetable, "start_date": dag.start_date, "end_date": dag.end_date}
        # The attributes reflect Airflow's settings and cluster policies, and later changes by the file.
        changeable = [name for name in ("max_active_runs", "params", "template_searchpath") if name in given]
        args = given | {name: getattr(dag, name) for name in ("dag_id", "catchup", *changeable)}
        numbers = {task_id: number for number, task_id in enumerate(dag.task_dict)}
        return {
            "place": self._places.get(id(dag)),
            "args": self._encoder.arguments(args),
            "tasks": [self._task(task, numbers) for task in dag.task_dict.values()],
        }

    def _task(self, task: Any, numbers: dict[str, int]) -> dict[str, Any]:
        is_mapped = hasattr(task, "partial_kwargs")
        own_class: Any = task.operator_class if is_mapped else type(task)
        base = next(each for each in own_class.__mro__ if is_airflows(each) and hasattr(each, "execute"))
        is_sensor = hasattr(base, "poke")
        args = task.partial_kwargs if is_mapped else _arguments(task, base)
        args = {name: value for name, value in args.items() if name not in _NOT_ARGUMENTS}
        return {
            "id": self._encoder.value(task.task_id),
            "kind": _kind(base),
            "subclass": None if own_class is base else own_class.__name__,
            "overrides": _overrides(own_class, base),
            "is_mapped": is_mapped,
            "place": self._places.get(id(task)),
            "groups": self._encoder.value(_group_ids(task)),
            "prefix": self._encoder.value(task.task_group.child_id("") if task.task_group else ""),
            "args": self._encoder.arguments(args, with_functions=is_sensor),
            "upstream": sorted(numbers[each] for each in task.upstream_task_ids),
            "inputs": sorted(numbers[each] for each in _inputs(task) if each in numbers),
        }


def _kind(base: type) -> str:
    """Returns the name of Airflow's class, with one name for the kinds of `@task` that only do work."""
    if any(each.__name__ == "DecoratedOperator" for each in base.__mro__):
        return "Decorated" + next(
            (each for each in ("ShortCircuit", "Branch") if each in base.__name__), "Operator"
        )
    return "DecoratedSensor" if base.__name__ == "DecoratedSensorOperator" else base.__name__


def _arguments(task: Any, base: type) -> dict[str, Any]:
    """Returns the arguments that would build the same task from Airflow's class, without their defaults."""
    given = getattr(task, "_BaseOperator__init_kwargs", {})
    defaults = _defaults(base)
    args = {}
    for name, default in defaults.items():
        if name in given and type(task) is base:
            args[name] = given[name]
        elif name in vars(task):
            # A subclass may pass its base something other than it was given, so the attribute decides.
            if name in given or _differs(vars(task)[name], default):
                args[name] = vars(task)[name]
        elif name in given:
            args[name] = UNKNOWN
    if hasattr(base, "poke"):
        # Its default is one of Airflow's settings.
        args["timeout"] = task.timeout
    return args


def _differs(value: Any, default: Any) -> bool:
    """Returns whether an attribute was set to something other than its default or an empty stand-in."""
    if value is None or (isinstance(value, (list, tuple, dict, set)) and not value):
        return False
    return value is not default and not (type(value) in (str, int, float, bool) and value == default)


@cache
def _defaults(base: type) -> dict[str, Any]:
    """Returns every named argument of a class and its ancestors, with its default."""
    found: dict[str, Any] = {}
    for each in reversed(base.__mro__[:-1]):
        if "__init__" in vars(each):
            parameters = inspect.signature(vars(each)["__init__"]).parameters.values()
            named = (it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD))
            found.update({it.name: it.default for it in named})
    return found


@cache
def _overrides(own_class: type, base: type) -> list[str]:
    """Returns the methods and properties of Airflow's class that the user's subclass replaces."""
    own = (each for each in own_class.__mro__[: own_class.__mro__.index(base)] if not is_airflows(each))
    names = {
        name
        for each in own
        for name, member in vars(each).items()
        if hasattr(member, "__get__") and not name.startswith("__") and name not in _HARMLESS_METHODS
        if hasattr(base, name) or name in _defaults(base)
    }
    return sorted(names, key=lambda name: (name != "poke", name != "execute", name))


def _group_ids(task: Any) -> list[str]:
    ids, group = [], task.task_group
    while group is not None and group.group_id:
        ids.append(group.group_id)
        group = group.parent_group
    return ids[::-1]


def _inputs(task: Any) -> set[str]:
    """Returns the ids of the tasks whose results this one takes as arguments."""
    pending = [getattr(task, name, None) for name in task.template_fields]
    pending += [getattr(getattr(task, "expand_input", None), "value", None)]
    found, seen = set(), set()
    while pending:
        value: Any = pending.pop()
        if hasattr(type(value), "iter_references"):
            found |= {operator.task_id for operator, _ in value.iter_references()}
        elif isinstance(value, (list, tuple, dict)) and id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value
    return found
