"""Finds the files that Airflow would parse."""

import ast
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import re2
from pathspec import GitIgnoreSpec

from dagcue.advisor.findings import Finding
from dagcue.advisor.lint.module import Module, not_read_finding, parse, read_bytes
from dagcue.advisor.lint.search_path import SearchPath

_IGNORE_FILE = ".airflowignore"
_SKIPPED_FOLDERS = ("__pycache__", "node_modules", "site-packages")

Ignore = Callable[[Path], bool]


@dataclass
class DagFiles:
    """Collects the parsed DAG files under some paths, and a finding for each file that cannot be read.

    `syntax` is that of `.airflowignore`: Airflow 3 defaults to `glob`, and Airflow 2 to `regexp`.
    `extra_paths` are further folders to follow imports into.
    """

    syntax: str = "glob"
    extra_paths: tuple[Path, ...] = ()
    modules: list[Module] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # For each module, the folder that Airflow would have on its import path.
    dag_folders: dict[Path, Path] = field(default_factory=dict)
    # Every file that was parsed, by its real path, so that none is parsed or reported twice.
    _loaded: dict[str, Module | None] = field(default_factory=dict)
    _imported: set[Path] = field(default_factory=set)
    _owners: dict[ast.AST, Module] = field(default_factory=dict)
    _search_paths: dict[Path, SearchPath] = field(default_factory=dict)
    _ignores: dict[Path, Ignore | None] = field(default_factory=dict)

    def read(self, paths: Iterable[Path]) -> "DagFiles":
        """Parses the DAG files among these files and folders, and reports a folder that has none."""
        for path in paths:
            before = len(self.modules), len(self.findings)
            for file in self._walk(path, set()) if path.is_dir() else [path]:
                if not self._is_ignored(file, path):
                    self._add(self._load(file, any_module=False), _dag_folder_of(path))
            found_nothing = before == (len(self.modules), len(self.findings))
            if path.is_dir() and found_nothing and not self._has_loaded_from(path):
                self.findings.append(
                    not_read_finding(path, "it holds no DAG file", "Give the folder of your DAGs.")
                )
        return self

    def with_helpers(self) -> "DagFiles":
        """Returns the DAG files and the user's modules that they import, which each parse runs too."""
        whole = replace(self, modules=list(self.modules), dag_folders=dict(self.dag_folders))
        # The list grows during the loop, so that modules imported by helpers are found too.
        for module in whole.modules:
            for name in sorted(module.top_imports()):
                for path in whole.search_path(module).find(name, module.path):
                    whole._add(whole.helper(path), whole.dag_folders[module.path])
        return whole

    def search_path(self, module: Module) -> SearchPath:
        folder = self.dag_folders[module.path]
        return self._search_paths.setdefault(folder, SearchPath(folder, self.extra_paths))

    def helper(self, path: Path) -> Module | None:
        """Returns an imported module, or None for a folder or a file that cannot be read.

        `.airflowignore` does not apply: it keeps Airflow from looking for DAGs, but not from importing.
        """
        module = None if os.path.isdir(path) else self._load(path, any_module=True)
        if module:
            self._imported.add(module.path)
        return module

    def is_imported(self, module: Module) -> bool:
        return module.path in self._imported

    def module_of(self, node: ast.AST) -> Module:
        """Returns the module that a statement or an expression is in."""
        return self._owners[node]

    def _has_loaded_from(self, folder: Path) -> bool:
        """Returns whether a file in the folder has already been loaded, such as through an earlier path."""
        return any(Path(loaded).is_relative_to(os.path.realpath(folder)) for loaded in self._loaded)

    def _add(self, module: Module | None, dag_folder: Path) -> None:
        if module and module.path not in self.dag_folders:
            self.modules.append(module)
            self.dag_folders[module.path] = dag_folder

    def _load(self, file: Path, any_module: bool) -> Module | None:
        """Parses a file once. Unless `any_module` is set, it skips a file that cannot hold a DAG."""
        if (real := os.path.realpath(file)) in self._loaded:
            return self._loaded[real]
        raw = read_bytes(file)
        if isinstance(raw, bytes) and not (any_module or _might_hold_a_dag(raw)):
            return None
        result = parse(file, raw) if isinstance(raw, bytes) else raw
        if isinstance(result, Finding):
            self.findings.append(result)
            self._loaded[real] = None
        else:
            self._owners.update(dict.fromkeys(ast.walk(result.tree), result))
            self._loaded[real] = result
        return self._loaded[real]

    def _walk(self, root: Path, seen: set[str]) -> Iterator[Path]:
        """Yields the Python files under `root`, skipping hidden files and hidden or ignored folders."""

        def report_error(error: OSError) -> None:
            self.findings.append(
                not_read_finding(Path(error.filename), str(error.strerror).lower(), "Make it readable.")
            )

        for folder, folders, names in os.walk(root, onerror=report_error, followlinks=True):
            # Symbolic links are followed, as Airflow does, so the walk must detect cycles.
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            here = Path(folder)
            kept = (name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
            folders[:] = sorted(name for name in kept if not self._is_ignored(here / name, root))
            files = (here / name for name in sorted(names) if name.endswith(".py") and name[0] != ".")
            yield from filter(os.path.isfile, files)

    def _is_ignored(self, path: Path, root: Path) -> bool:
        """Returns whether an `.airflowignore` in one of the path's parent folders excludes it.

        Only those under `root` or under the working directory count. The latter is for pre-commit, which
        starts in the repository's root and passes single files.
        """
        path, root, cwd = (Path(os.path.abspath(each)) for each in (path, root, "."))
        folders = (each for each in path.parents if each.is_relative_to(root) or each.is_relative_to(cwd))
        return any(ignore(path) for ignore in map(self._ignore_of, folders) if ignore)

    def _ignore_of(self, folder: Path) -> Ignore | None:
        """Returns the cached matcher for the folder's `.airflowignore`, or None if it has no valid one."""
        if folder not in self._ignores:
            self._ignores[folder] = None
            if os.path.isfile(file := folder / _IGNORE_FILE):
                try:
                    self._ignores[folder] = _compile_ignore_file(file, self.syntax)
                except (OSError, ValueError, re2.error) as error:
                    cause = f"it is not a list of {self.syntax} patterns in UTF-8 ({error})"
                    self.findings.append(not_read_finding(file, cause, "Correct it, or set --ignore-syntax."))
        return self._ignores[folder]


def _might_hold_a_dag(raw: bytes) -> bool:
    """Applies Airflow's own test of whether a file is worth parsing.

    NUL bytes are removed first, so that a UTF-16 file, which Airflow skips silently, gets a finding.
    """
    lower = raw.lower().replace(b"\0", b"")
    return b"airflow" in lower and (b"dag" in lower or b"asset" in lower)


def _compile_ignore_file(file: Path, syntax: str) -> Ignore:
    """Returns a function that tests a path against the patterns of an ignore file."""
    uncommented = (line.partition("#")[0].strip() for line in file.read_text("utf-8-sig").splitlines())
    lines = list(filter(None, uncommented))

    def relative(path: Path) -> str:
        return os.fsencode(path.relative_to(file.parent).as_posix()).decode(errors="replace")

    if syntax == "glob":
        spec = GitIgnoreSpec.from_lines(lines)
        return lambda path: spec.match_file(relative(path) + ("/" if path.is_dir() else ""))
    options = re2.Options()
    options.log_errors = False
    patterns = [re2.compile(line, options) for line in lines]
    return lambda path: any(pattern.search(relative(path)) for pattern in patterns)


def _dag_folder_of(given: Path) -> Path:
    """Returns the nearest enclosing folder named `dags`, or else the given folder or the file's own."""
    folder = given if given.is_dir() else given.parent
    return next((each for each in (folder, *folder.parents) if each.name == "dags"), folder)
