"""Turns the probe's description of a DAG into the model that the translators read."""

import ast
import os
from collections import ChainMap
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from typing import Any

from dagcue.advisor.importer.constants import call_or_unknown, imported_value
from dagcue.advisor.importer.static.containers import entry
from dagcue.advisor.importer.static.objects import Namespace, partial
from dagcue.advisor.importer.static.statements import Interpreter
from dagcue.advisor.importer.values import UNKNOWN, CallResult, Dag, Function, Task
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module
from dagcue.core.time.instant import parse_zone

_FunctionNode = ast.FunctionDef | ast.Lambda


class Decoder:
    """Decodes the DAGs of one file."""

    def __init__(self, files: DagFiles, module: Module) -> None:
        self._files, self._module = files, module
        self._interpreter = Interpreter(files, module)

    def dag(self, described: dict[str, Any]) -> Dag:
        _, line = described["place"] or (None, 1)
        dag = Dag(self._module.path, line, self._arguments(described["args"]), is_loaded=True)
        dag.tasks = [self._task(each, dag) for each in described["tasks"]]
        for task, each in zip(dag.tasks, described["tasks"], strict=True):
            for number in each["upstream"]:
                task.upstream.add(dag.tasks[number])
                dag.tasks[number].downstream.add(task)
            for number in each["inputs"]:
                dag.tasks[number].why_unmovable = f"{task.id} uses its result"
        return dag

    def _task(self, described: dict[str, Any], dag: Dag) -> Task:
        file, line = described["place"] or (dag.file, dag.line)
        task = Task(described["kind"], line, self._arguments(described["args"]), dag=dag)
        task.file, task.subclass = shown_path(file, self._module), described["subclass"]
        task.group_ids = tuple(each for each in described["groups"] if isinstance(each, str))
        task.args["task_id"] = UNKNOWN
        if isinstance(full_id := described["id"], str):
            prefix = described["prefix"]
            task.prefix = prefix if isinstance(prefix, str) and full_id.startswith(prefix) else ""
            task.args["task_id"] = full_id.removeprefix(task.prefix)
        if described["overrides"]:
            task.why_custom = f"{task.subclass} has its own {described['overrides'][0]} method"
        if described["is_mapped"]:
            task.why_unmovable = "it is mapped over values that only a run has"
            task.is_mapped = True
        return task

    def _arguments(self, args: dict[str, Any]) -> dict[str, Any]:
        return {name: self._value(value) for name, value in args.items()}

    def _value(self, value: Any) -> Any:
        match value:
            case list():
                return [self._value(item) for item in value]
            case {"dict": pairs}:
                entries = (entry(*self._value(pair)) for pair in pairs)
                return {key: item for each in entries for key, item in each.items()}
            case {"name": name}:
                return imported_value(name)
            case {"module": [name, names]}:
                return Namespace(name, self._arguments(names))
            case {"call": [name, list(args), {"dict": _} as kwargs]}:
                return CallResult(name, self._value(args), self._value(kwargs))
            case {"function": described}:
                return self._function(described)
            case {"partial": parts}:
                match self._value(parts):
                    case [Function() as function, list(args), dict(kwargs)]:
                        return partial(function, args, kwargs)
                return UNKNOWN
            case dict():
                return call_or_unknown(_time, value)
        return value

    def _function(self, described: dict[str, Any]) -> Any:
        """Returns a function that is interpreted from its source, with the real values of the names it uses.

        It is not really called: one that asks a database would give today's answer for every date.
        """
        module = self._files.helper(shown_path(described["file"], self._module))
        node = module and _find_function(module, described)
        defaults = self._value(described["defaults"])
        if not node or not isinstance(defaults, dict):
            return UNKNOWN
        return self._interpreter.function(node, ChainMap(self._arguments(described["scope"])), defaults)


def shown_path(file: str | Path, module: Module) -> Path:
    """Returns a path that the probe gave, as a relative one if the user named the DAG file that way."""
    if os.path.abspath(file) == os.path.abspath(module.path):
        return module.path
    return Path(file if module.path.is_absolute() else os.path.relpath(file))


def _find_function(module: Module, described: dict[str, Any]) -> _FunctionNode | None:
    """Returns the one function in the module that fits the description."""
    found = [
        node
        for node in ast.walk(module.tree)
        if isinstance(node, _FunctionNode) and getattr(node, "name", "<lambda>") == described["name"]
        if min(each.lineno for each in (node, *getattr(node, "decorator_list", []))) == described["line"]
    ]
    if len(found) > 1:
        # Several lambdas on one line are told apart by where their instructions are.
        positions = {tuple(each) for each in described["positions"]}
        found = [node for node in found if isinstance(node, ast.Lambda) and _start(node.body) in positions]
    return found[0] if len(found) == 1 else None


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _time(value: dict[str, Any] | None) -> Any:
    """Decodes a date, a time, a duration or a zone. It may raise `TypeError` for a zone that is not known."""
    match value:
        case None:
            return None
        case {"timedelta": seconds}:
            return timedelta(seconds=seconds)
        case {"date": text}:
            return date.fromisoformat(text)
        case {"datetime": [text, zone]}:
            return datetime.fromisoformat(text).replace(tzinfo=_time(zone))
        case {"time": [text, zone]}:
            return time.fromisoformat(text).replace(tzinfo=_time(zone))
        case {"zone": [name, offset]}:
            named = call_or_unknown(parse_zone, name) if name else UNKNOWN
            return timezone(timedelta(seconds=offset)) if named is UNKNOWN else named
    return UNKNOWN
