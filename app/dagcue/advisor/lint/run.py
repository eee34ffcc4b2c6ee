"""Runs every check over the files."""

from collections.abc import Collection, Iterator

from dagcue.advisor.findings import Finding
from dagcue.advisor.lint.check import Subject
from dagcue.advisor.lint.checks import CHECKS
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.module import Module, location, too_deep_finding
from dagcue.advisor.lint.suppression import find_suppressions, unknown_code_findings


def lint(files: DagFiles, ignored: Collection[str] = ()) -> list[Finding]:
    """Returns the findings for all the files, by file and line. `ignored` has the codes of checks to skip."""
    findings = list(files.findings)
    for module in files.modules:
        try:
            findings += list(_check_module(module, ignored))
        except RecursionError:
            findings.append(too_deep_finding(module.path))
    return sorted(findings, key=lambda finding: (finding.details["file"], finding.details["line"]))


def _check_module(module: Module, ignored: Collection[str]) -> Iterator[Finding]:
    subject, comments = Subject(module), list(find_suppressions(module))
    for comment in comments:
        yield from unknown_code_findings(comment, CHECKS, module)
    # A function that is called twice is traced twice, but each hit in it is reported once.
    reported = set()
    for code, check in CHECKS.items():
        if code in ignored:
            continue
        for hit in check(subject):
            key = code, hit.line, hit.details.get("call")
            if key not in reported and not any(comment.covers(code, hit) for comment in comments):
                reported.add(key)
                details = {**location(module.path, hit.line), **hit.details}
                yield Finding(code, hit.severity, hit.message, hit.fix, details)
