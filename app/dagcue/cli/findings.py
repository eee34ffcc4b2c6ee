"""Prints what was found in rule files."""

from collections import Counter
from typing import TYPE_CHECKING

from dagcue.cli.client import Document
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.core.text import pluralise
from dagcue.terminal.output import Word, say, show_json

if TYPE_CHECKING:
    from dagcue.rule_files.read import RuleFiles
    from dagcue.rule_files.written import Finding


def report(rule_files: "RuleFiles", as_json: bool, failure_message: str) -> None:
    """Prints the findings, and fails the command with `failure_message` if any is an error.

    With `as_json` it prints only on failure, and otherwise leaves the output to the caller.
    """
    if not as_json:
        show_findings(rule_files)
    if rule_files.errors:
        if as_json:
            show_json(findings_json(rule_files))
        raise Failure(Exit.REFUSED, failure_message)


def show_findings(rule_files: "RuleFiles") -> None:
    """Prints each finding. A warning that many rules share is printed once, so that it hides no others."""
    warning_counts = Counter(each.message for each in rule_files.findings if each.severity == "warning")
    shown: set[str] = set()
    for each in _in_order(rule_files):
        others = warning_counts[each.message] - 1 if each.severity == "warning" else 0
        if others and each.message in shown:
            continue
        shown.add(each.message)
        also = f" (And in {pluralise(others, 'other place')}.)" if others else ""
        say(f"{each.place}: ", Word(each.severity), f": {each.text}{also}", err=True)


def findings_json(rule_files: "RuleFiles") -> Document:
    findings = [vars(each) for each in _in_order(rule_files)]
    counts = {"rules": len(rule_files.rules), "tests": len(rule_files.tests)}
    return {"ok": not rule_files.errors, **counts, "findings": findings}


def _in_order(rule_files: "RuleFiles") -> list["Finding"]:
    return sorted(rule_files.findings, key=lambda each: (each.file, each.line or 0))
