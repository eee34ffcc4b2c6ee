"""The comments that suppress findings: `# dagcue: ignore[code]` and `# dagcue: ignore-file[code]`."""

import ast
import io
import re
import tokenize
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.lint.module import Module, location
from dagcue.core.errors import quoted, suggest

BAD_SUPPRESSION = "bad_suppression"

_COMMENT = re.compile(r"#\s*dagcue\s*:\s*ignore([-_]file)?\b\s*(?:[\[(:=]([^\])#]*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Suppression:
    line: int
    # The line that it applies to, or None for the whole file.
    target: int | None
    # An empty set suppresses every code.
    codes: frozenset[str]

    def covers(self, code: str, node: ast.expr | ast.stmt) -> bool:
        """Returns whether this comment suppresses a finding about a node of its file."""
        if self.codes and code not in self.codes:
            return False
        # A comment in a function's body is not about the whole function.
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        last = node.lineno if is_function else node.end_lineno or node.lineno
        return self.target is None or node.lineno <= self.target <= last


def find_suppressions(module: Module) -> Iterator[Suppression]:
    """Yields the file's suppression comments. A comment on a line of its own applies to the next line."""
    if "dagcue" not in module.text.lower():
        return
    # The file is tokenized so that the same words inside a string suppress nothing.
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(module.text).readline):
            if token.type == tokenize.COMMENT and (found := _COMMENT.search(token.string)):
                line = token.start[0]
                target = line + 1 if token.line.lstrip().startswith("#") else line
                codes = frozenset(re.findall(r"[^\s,]+", (found[2] or "").lower().replace("-", "_")))
                yield Suppression(line, None if found[1] else target, codes)


def unknown_code_findings(
    suppression: Suppression, known: Collection[str], module: Module
) -> Iterator[Finding]:
    """Yields a warning for each code in the comment that names no check."""
    for code in sorted(suppression.codes.difference(known)):
        message = f"There is no check {quoted(code)}, so this comment does not suppress it."
        details = location(module.path, suppression.line)
        yield Finding(BAD_SUPPRESSION, Severity.WARNING, message, suggest(code, known), details)
