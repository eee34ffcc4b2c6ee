"""Loads one DAG file with Airflow's own loader, and notes how and where its DAGs and tasks are built."""

from __future__ import annotations

import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterator
from functools import wraps
from importlib import import_module
from importlib.machinery import SourceFileLoader
from types import FrameType
from typing import Any

from .describe import Describer
from .lookup import airflow_classes, is_inside
from .secrets import Secrets


def dag_bag_class() -> Any:
    try:
        return import_module("airflow.dag_processing.dagbag").DagBag
    except ImportError:
        return import_module("airflow.models.dagbag").DagBag


def load(file: str, roots: list[str]) -> dict[str, Any]:
    """Returns a description of the file's DAGs, or of why it could not be loaded."""
    secrets, watch = Secrets(), _Watch(file, [file, *roots])
    try:
        secrets.watch_airflow()
        watch.start()
        bag = dag_bag_class()(dag_folder=file, safe_mode=False, **_without_examples())
        if watch.error:
            raise watch.error
        describer = Describer(secrets, watch.places)
        dags = [
            describer.dag(dag, watch.arguments.get(id(dag))) | {"is_own": id(dag) not in watch.imported}
            for dag in bag.dags.values()
        ]
    except BaseException as error:
        described = describe_error(error, [file, *roots])
        described["variable"] = secrets.failed_variable(error)
        return {"error": {key: value for key, value in described.items() if not secrets.are_in(value)}}
    report = {"dags": dags, "hidden": describer.hidden, "imported": _imported_files(roots)}
    return report | ({"error": {"kind": "refused"}} if bag.import_errors else {})


def _without_examples() -> dict[str, Any]:
    has_option = "include_examples" in inspect.signature(dag_bag_class()).parameters
    return {"include_examples": False} if has_option else {}


def _imported_files(roots: list[str]) -> list[str]:
    """Returns the user's files that were imported by name, which the DAG file itself was not."""
    modules = [module for name, module in list(sys.modules.items()) if not name.startswith("unusual_prefix_")]
    files = (vars(module).get("__file__") for module in modules if inspect.ismodule(module))
    return [os.path.realpath(file) for file in files if isinstance(file, str) and is_inside(file, roots)]


def describe_error(error: BaseException, roots: list[str]) -> dict[str, Any]:
    """Returns an error's class and where it arose. Its text is left out, since it may hold a secret."""
    described: dict[str, Any] = {"kind": "exception", "type": type(error).__name__}
    if isinstance(error, ImportError) and re.fullmatch(r"[\w.]{1,100}", error.name or ""):
        described["module"] = error.name
    for frame in traceback.extract_tb(error.__traceback__):
        if is_inside(frame.filename, roots):
            described.update(file=frame.filename, line=frame.lineno)
    return described


class _Watch:
    """Records what Airflow does not keep: the error of an import, a DAG's arguments, and line numbers."""

    def __init__(self, file: str, roots: list[str]) -> None:
        self._file, self._roots = file, roots
        self.error: BaseException | None = None
        # Both are keyed by `id`, because a DAG's or a task's hash changes as it is built.
        self.arguments: dict[int, dict[str, Any]] = {}
        self.places: dict[int, tuple[str, int]] = {}
        # The ids of the DAGs that were built by the top level of another module.
        self.imported: set[int] = set()

    def start(self) -> None:
        self._watch_errors()
        for dag_class in airflow_classes("airflow.sdk.DAG", "airflow.models.dag.DAG"):
            self._watch_dags(dag_class)
            self._watch_tasks(dag_class)

    def _watch_errors(self) -> None:
        original = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: Any) -> None:
            try:
                original(loader, module)
            except BaseException as error:
                if os.path.realpath(loader.path) == os.path.realpath(self._file):
                    self.error = error
                raise

        SourceFileLoader.exec_module = exec_module  # type: ignore[assignment]

    def _watch_dags(self, dag_class: Any) -> None:
        original = dag_class.__init__
        signature = inspect.signature(original)

        @wraps(original)
        def init(dag: Any, *args: Any, **kwargs: Any) -> None:
            _, *given = signature.bind_partial(dag, *args, **kwargs).arguments.items()
            # `@dag` passes on every default. Dicts are copied, since the file may change them afterwards.
            self.arguments[id(dag)] = {
                name: dict(value) if isinstance(value, dict) else value
                for name, value in given
                if value is not signature.parameters[name].default
            }
            self._note_place(dag, [self._file])
            top = next(frame.f_code for frame in _stack() if frame.f_code.co_name == "<module>")
            if top.co_filename != self._file:
                self.imported.add(id(dag))
            original(dag, *args, **kwargs)

        dag_class.__init__ = init

    def _watch_tasks(self, dag_class: Any) -> None:
        original = dag_class.add_task

        def add_task(dag: Any, task: Any) -> Any:
            if task.task_id not in dag.task_dict:
                self._note_place(task, self._roots)
            return original(dag, task)

        dag_class.add_task = add_task

    def _note_place(self, built: Any, roots: list[str]) -> None:
        """Notes the innermost line of the user's code that is running, outside the object's own methods."""
        for frame in _stack():
            if is_inside(frame.f_code.co_filename, roots) and frame.f_locals.get("self") is not built:
                self.places[id(built)] = frame.f_code.co_filename, frame.f_lineno
                return


def _stack() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back
