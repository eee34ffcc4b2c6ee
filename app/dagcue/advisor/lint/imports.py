"""Binds the names of import statements, following those that lead to the user's own modules.

The linter's trace and import's reader both use it, each with its own kind of value.
"""

import ast
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module, import_bindings, imported_name

MAX_MODULES = 500
MAX_IMPORT_DEPTH = 20

V = TypeVar("V")


@dataclass
class Imports(Generic[V]):
    """The modules that one DAG file has imported so far.

    Airflow parses each file in a process of its own, so each file gets its own copy of a module's names.
    """

    files: DagFiles
    dag_file: Module
    # Interprets a module's statements, binding its names in the given dict.
    run: Callable[[Module, dict[str, V]], None]
    # Returns the value of a module, given its dotted name and its names.
    module_value: Callable[[str, dict[str, V]], V]
    # Returns the value of a dotted name that is not followed.
    outside_value: Callable[[str], V]
    _names: dict[str, dict[str, V]] = field(default_factory=dict)
    _depth: int = 0

    def run_dag_file(self) -> None:
        """Interprets the DAG file itself, which its own imports then cannot run a second time."""
        self.run(self.dag_file, self._names.setdefault(os.path.realpath(self.dag_file.path), {}))

    def bindings(self, node: ast.Import | ast.ImportFrom) -> dict[str, V]:
        """Returns the names that an import statement binds, with their values."""
        importer = self.files.module_of(node).path
        bound = {name: self.outside_value(origin) for name, origin in import_bindings(node).items()}
        for alias in node.names:
            if isinstance(node, ast.Import):
                bound |= self._bind_module(alias, importer)
            else:
                bound |= self._bind_member(node, alias, importer)
        return bound

    def _bind_module(self, alias: ast.alias, importer: Path) -> dict[str, V]:
        modules = self._load(alias.name, importer)
        if not modules:
            return {}
        if alias.asname:
            return {alias.asname: self.module_value(alias.name, modules[-1])}
        package = alias.name.partition(".")[0]
        return {package: self.module_value(package, modules[0])}

    def _bind_member(self, node: ast.ImportFrom, alias: ast.alias, importer: Path) -> dict[str, V]:
        source = "." * node.level + (node.module or "")
        modules = self._load(source, importer)
        if not modules:
            return {}
        names = modules[-1]
        if alias.name == "*":
            return {name: names[name] for name in self._exported(source, importer, names) if name in names}
        if alias.name not in names and (inner := self._load(imported_name(node, alias), importer)):
            names[alias.name] = self.module_value(imported_name(node, alias), inner[-1])
        return {alias.asname or alias.name: names[alias.name]} if alias.name in names else {}

    def _exported(self, source: str, importer: Path, names: dict[str, V]) -> list[str]:
        """Returns the names that `*` imports: those of a literal `__all__`, or else the public ones."""
        module = self.files.helper(self._find(source, importer)[-1])
        uses = [node for node in (module.tree.body if module else []) if _sets_all(node)]
        match uses:
            case [ast.Assign(value=ast.List(items) | ast.Tuple(items))]:
                if all(isinstance(item, ast.Constant) for item in items):
                    return [str(ast.literal_eval(item)) for item in items]
        return [name for name in names if not name.startswith("_")]

    def _find(self, name: str, importer: Path) -> list[Path]:
        return self.files.search_path(self.dag_file).find(name, importer)

    def _load(self, name: str, importer: Path) -> list[dict[str, V]]:
        """Returns the names of each package and module in a dotted name, or nothing unless all are found."""
        parts = [part for part in name.split(".") if part]
        if name.startswith("."):
            parts.insert(0, "")
        paths = self._find(name, importer)
        if len(paths) < len(parts):
            return []
        modules: list[dict[str, V]] = []
        for index, path in enumerate(paths):
            names = self._names_of(path)
            if modules:
                value = self.module_value(".".join(parts[: index + 1]), names)
                modules[-1].setdefault(parts[index], value)
            modules.append(names)
        return modules

    def _names_of(self, path: Path) -> dict[str, V]:
        """Returns a module's names, interpreting it the first time. In a cycle some are not yet bound."""
        real = os.path.realpath(path)
        if real not in self._names:
            if len(self._names) > MAX_MODULES or self._depth >= MAX_IMPORT_DEPTH:
                return {}
            self._names[real] = {}
            if module := self.files.helper(path):
                self._depth += 1
                self.run(module, self._names[real])
                self._depth -= 1
        return self._names[real]


def _sets_all(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name("__all__")]) | ast.AugAssign(ast.Name("__all__")):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("__all__")))):
            return True
    return False
