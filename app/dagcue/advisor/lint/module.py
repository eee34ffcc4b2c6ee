"""Parses one Python file into a syntax tree, or returns a finding that says why it could not."""

import ast
import platform
import warnings
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from dagcue.advisor.findings import Finding, Severity

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 200

SYNTAX_ERROR = "syntax_error"
NOT_READ = "not_read"


@dataclass(frozen=True)
class Module:
    path: Path
    text: str
    tree: ast.Module

    def top_imports(self) -> dict[str, ast.stmt]:
        """Returns the statement of each dotted name imported outside a function. Leading dots are kept."""
        names: dict[str, ast.stmt] = {}
        pending: list[ast.AST] = [self.tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Import | ast.ImportFrom):
                names |= {imported_name(node, alias): node for alias in node.names}
            elif isinstance(node, ast.If) and is_skipped_on_import(node.test):
                pending += node.orelse
            elif not isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef):
                pending += ast.iter_child_nodes(node)
        return names


def is_skipped_on_import(test: ast.expr) -> bool:
    """Returns whether an `if` test is always false on import, as `__name__ == "__main__"` is."""
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
        case ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")]):
            return True
        case ast.Name("TYPE_CHECKING") | ast.Attribute(_, "TYPE_CHECKING") | ast.Constant(False):
            return True
        case ast.BoolOp(ast.And(), values):
            return any(map(is_skipped_on_import, values))
    return False


def imported_name(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """Returns the full dotted name that one alias of an import statement refers to."""
    if isinstance(node, ast.Import):
        return alias.name
    return "." * node.level + (f"{node.module}." if node.module else "") + alias.name


def import_bindings(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """Returns the names that an import binds, each with the dotted name that it stands for."""
    bound = {}
    for alias in node.names:
        if isinstance(node, ast.Import) and not alias.asname:
            package = alias.name.partition(".")[0]
            bound[package] = package
        else:
            bound[alias.asname or alias.name] = imported_name(node, alias)
    return bound


def location(path: Path, line: int | None = None) -> dict[str, Any]:
    """Returns the `file` and `line` details of a finding."""
    return {"file": str(path), "line": line or 1}


def not_read_finding(path: Path, cause: str, fix: str) -> Finding:
    return Finding(NOT_READ, Severity.UNCHECKED, f"This was not read: {cause}.", fix, location(path))


def too_deep_finding(path: Path) -> Finding:
    cause = f"it is nested more than {MAX_DEPTH} levels deep"
    return not_read_finding(
        path, cause, "Break its longest expression or chain of >> into several statements."
    )


def read_bytes(path: Path) -> bytes | Finding:
    """Returns the file's content, or a finding if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        return not_read_finding(path, str(error.strerror).lower(), "Make it readable.")
    if len(raw) > MAX_BYTES:
        return not_read_finding(path, "it is larger than 1 MiB", "Split it, or list it in .airflowignore.")
    return raw


def parse(path: Path, raw: bytes) -> Module | Finding:
    """Returns the parsed module, or a finding if it is invalid or too deeply nested to walk."""
    if b"\0" in raw:
        return _syntax_finding(path, 1, "it holds NUL bytes, as UTF-16 text does", "Save it as UTF-8.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(raw)
        text = decode_source(raw)
    except (RecursionError, MemoryError):
        return too_deep_finding(path)
    except UnicodeDecodeError as error:
        return _syntax_finding(
            path, raw.count(b"\n", 0, error.start) + 1, "it is not UTF-8 text", "Save it as UTF-8."
        )
    except SyntaxError as error:
        return _explain_syntax_error(path, error)
    return too_deep_finding(path) if _is_too_deep(tree) else Module(path, text, tree)


def _explain_syntax_error(path: Path, error: SyntaxError) -> Finding:
    """Returns the finding for a `SyntaxError`, which Python also raises for nesting and encodings."""
    if error.msg.startswith(("too many nested", "too many levels")):
        return not_read_finding(path, f"it has {error.msg}", "Break it into several statements.")
    if "codec can't decode" in error.msg or "encoding" in error.msg:
        return _syntax_finding(path, error.lineno, error.msg, "Save it as UTF-8.")
    newer = f"If it needs a newer Python than {platform.python_version()}, run dagcue under that one."
    return _syntax_finding(path, error.lineno, error.msg, f"Correct it. {newer}")


def _syntax_finding(path: Path, line: int | None, cause: str, fix: str) -> Finding:
    return Finding(
        SYNTAX_ERROR, Severity.ERROR, f"Python cannot read this: {cause}.", fix, location(path, line)
    )


def _is_too_deep(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return False
    return True
