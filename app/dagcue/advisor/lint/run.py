"""Runs every check over the files."""

import ast
from collections.abc import Collection, Iterator
from pathlib import Path

from dagcue.advisor.findings import Finding
from dagcue.advisor.lint.check import Hit, Subject
from dagcue.advisor.lint.checks import CHECKS
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module, location, too_deep_finding
from dagcue.advisor.lint.suppression import Suppression, find_suppressions, unknown_code_findings


def lint(files: DagFiles, ignored: Collection[str] = ()) -> list[Finding]:
    """Returns the findings for all the files, by file and line. `ignored` has the codes of checks to skip."""
    linter, findings = _Linter(files, ignored), []
    for module in files.modules:
        try:
            findings += list(linter.check(module))
        except RecursionError:
            findings.append(too_deep_finding(module.path))
    findings = files.findings + findings
    return sorted(findings, key=lambda finding: (finding.details["file"], finding.details["line"]))


class _Linter:
    """Reports each hit once, however many calls and DAG files lead to it."""

    def __init__(self, files: DagFiles, ignored: Collection[str]) -> None:
        self._files = files
        self._checks = {code: check for code, check in CHECKS.items() if code not in ignored}
        self._comments: dict[Path, list[Suppression]] = {}
        self._reported: set[object] = set()

    def check(self, module: Module) -> Iterator[Finding]:
        subject = Subject(module, self._files)
        for comment in self._comments_of(module):
            yield from unknown_code_findings(comment, CHECKS, module)
        for code, check in self._checks.items():
            for hit in check(subject):
                key = code, self._files.module_of(hit.node).path, hit.node.lineno, hit.details.get("call")
                is_suppressed = any(self._is_suppressed(code, node) for node in (hit.node, *hit.via))
                if key not in self._reported and not is_suppressed:
                    self._reported.add(key)
                    yield self._finding(code, hit)

    def _comments_of(self, module: Module) -> list[Suppression]:
        if module.path not in self._comments:
            self._comments[module.path] = list(find_suppressions(module))
        return self._comments[module.path]

    def _is_suppressed(self, code: str, node: ast.expr | ast.stmt) -> bool:
        return any(comment.covers(code, node) for comment in self._comments_of(self._files.module_of(node)))

    def _finding(self, code: str, hit: Hit) -> Finding:
        file = self._files.module_of(hit.node).path
        message, details = hit.message, {**location(file, hit.node.lineno), **hit.details}
        if hit.names_caller and hit.via:
            caller, line = self._files.module_of(hit.via[0]).path, hit.via[0].lineno
            message += (
                f" It is reached from the call on line {line}{'' if caller == file else f' of {caller}'}."
            )
            details |= {"called_from": line} | ({} if caller == file else {"called_from_file": str(caller)})
        return Finding(code, hit.severity, message, hit.fix, details)
