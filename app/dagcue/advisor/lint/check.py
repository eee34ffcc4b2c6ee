"""The input and output types of a lint check."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dagcue.advisor.findings import Severity
from dagcue.advisor.lint.airflow_names import makes_dag, operator_class
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module
from dagcue.advisor.lint.trace import Function, Step, Trace, trace_import, trace_task


@dataclass(frozen=True)
class PythonTask:
    """A task whose Python function is defined in the file, with a trace of what that function calls."""

    function: Function
    # The decorator's flavour, such as `branch`, or the operator's class.
    kind: str
    keywords: Mapping[str, ast.expr]
    trace: Trace


class Subject:
    """The file being checked, with the DAGs, operators and tasks that are built when it is parsed."""

    def __init__(self, module: Module, files: DagFiles) -> None:
        self.module, self.files = module, files
        self.import_trace = trace_import(module, files)

    @cached_property
    def dags(self) -> list[Step]:
        return [step for step in self.import_trace.calls if makes_dag(step.name)]

    @cached_property
    def operators(self) -> list[tuple[str, Step]]:
        """The operators and sensors that the file builds, each with its class name."""
        return [(name, step) for step in self.import_trace.calls if (name := operator_class(step.name))]

    @cached_property
    def tasks(self) -> list[PythonTask]:
        traces: dict[ast.AST, Trace] = {}
        found = []
        for function, kind, keywords in self._task_functions():
            if function.node not in traces:
                traces[function.node] = trace_task(function)
            found.append(PythonTask(function, kind, keywords, traces[function.node]))
        return found

    def _task_functions(self) -> Iterator[tuple[Function, str, dict[str, ast.expr]]]:
        """Yields the function, kind and keyword arguments of each `@task` and each `python_callable`."""
        for function in self.import_trace.functions:
            if flavour := function.flavour:
                calls = (node for _, node in function.decorators if isinstance(node, ast.Call))
                keywords = {each.arg: each.value for call in calls for each in call.keywords if each.arg}
                yield function, flavour, keywords
        for name, step in self.operators:
            if called := self.import_trace.value(step.keywords.get("python_callable")).function:
                yield called, name, step.keywords


@dataclass(frozen=True)
class Hit:
    """One occurrence of what a check looks for. It becomes a finding unless a comment suppresses it.

    The comment may be on any line of `node`, or at one of the calls in `via`. Either may be in another file
    than the one being checked.
    """

    severity: Severity
    message: str
    fix: str
    node: ast.expr | ast.stmt
    via: tuple[ast.Call, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    names_caller: bool = False


Check = Callable[[Subject], Iterable[Hit]]


def hit_at(step: Step, severity: Severity, message: str, fix: str, **details: Any) -> Hit:
    """Returns a hit at the step. If the step is inside a function, it names the call that led there."""
    return Hit(severity, message, fix, step.node, step.via, details, names_caller=True)


def display_name(name: str) -> str:
    """Returns a call's name for a message. Its arguments are never shown, since they may be secrets."""
    return re.sub(r"^[a-z0-9_.]*\.(?=\w+Hook\b|Variable\b|Connection\b)", "", name) + "()"
