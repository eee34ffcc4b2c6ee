"""Finds the user's own modules by name, as Python would under Airflow."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class SearchPath:
    """The folders that a DAG file's imports are followed into. `extra` are those given with `--path`."""

    dag_folder: Path
    extra: tuple[Path, ...] = ()

    @cached_property
    def roots(self) -> list[Path]:
        """The DAG folder, the plugins folder beside it and the extra folders, in the order of search."""
        whole = Path(os.path.abspath(self.dag_folder))
        # A folder with another name is taken for a project's root, which has its plugins inside.
        home = Path(os.path.normpath(self.dag_folder / "..")) if whole.name == "dags" else self.dag_folder
        return list(filter(os.path.isdir, (self.dag_folder, home / "plugins", *self.extra)))

    def find(self, name: str, importer: Path) -> list[Path]:
        """Returns the file of each package and module in a dotted name, as far as the name is found.

        A package without an `__init__.py` is given as its folder. The name may start with dots, and then the
        package that those stand for comes first.
        """
        parts = [part for part in name.split(".") if part]
        if dots := len(name) - len(name.lstrip(".")):
            package = Path(os.path.normpath(importer.joinpath(*[".."] * dots)))
            return self._descend(package.parent, [package.name, *parts]) or self._descend_bare(package, parts)
        if parts[0] == "airflow" or parts[0] in sys.stdlib_module_names:
            return []
        # Several folders may hold a part of one package, so the longest match wins.
        return max((self._descend(start, parts) for start in self._starts(importer)), key=len, default=[])

    def _starts(self, importer: Path) -> Iterator[Path]:
        yield from self.roots
        # DAG files often add their own folder to sys.path, or import `dags.x` and `plugins.x`.
        yield from (folder for folder in importer.parents if self._holds(folder))
        yield from (Path(os.path.normpath(root / "..")) for root in self.roots)

    def _descend_bare(self, package: Path, parts: Sequence[str]) -> list[Path]:
        """Descends from a package whose path has no name of its own, such as the working directory."""
        return [package, *self._descend(package, parts)] if self._holds(package) else []

    def _descend(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        found = []
        for part in parts:
            folder /= part
            files = filter(os.path.isfile, (folder / "__init__.py", Path(f"{folder}.py")))
            path = next(files, folder if os.path.isdir(folder) else None)
            if path is None or not self._holds(path):
                break
            found.append(path)
        return found

    @cached_property
    def _real_roots(self) -> list[str]:
        return [os.path.realpath(root) for root in self.roots]

    def _holds(self, path: Path) -> bool:
        """Returns whether the path is inside a root, also after following any symbolic links."""
        real = Path(os.path.realpath(path))
        return any(map(real.is_relative_to, self._real_roots))
