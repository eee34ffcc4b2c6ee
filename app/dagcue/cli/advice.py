"""Prints the advisor's findings, for people or as JSON."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import click

from dagcue.advisor.findings import Finding, Severity
from dagcue.cli.output import plain, show_json

_LABELS = {
    Severity.ERROR: ("error", "red"),
    Severity.WARNING: ("warning", "yellow"),
    Severity.ADVICE: ("advice", "cyan"),
    Severity.UNCHECKED: ("could not check", "magenta"),
}


def report(findings: Iterable[Finding], as_json: bool, extra: Mapping[str, Any] | None = None) -> NoReturn:
    """Print them in the order given, and exit: 1 on an error or a warning. `extra` is for JSON only."""
    found = list(findings)
    if as_json:
        show_json({"findings": [it.as_json() for it in found], **(extra or {})})
    else:
        for finding in found:
            click.echo(_paragraph(finding))
        click.echo(_tally(found))
    sys.exit(int(any(it.severity.fails for it in found)))


def _paragraph(finding: Finding) -> str:
    label, colour = _LABELS[finding.severity]
    place = ":".join(str(finding.details[key]) for key in ("file", "line") if finding.details.get(key))
    head = f"{plain(place)}: " if place else ""
    lines = [
        f"{head}{click.style(label, fg=colour, bold=True)} [{finding.code}] {_indented(finding.message)}"
    ]
    if finding.fix:
        lines.append(f"  Fix: {_indented(finding.fix)}")
    return "\n".join(lines) + "\n"


def _indented(text: str) -> str:
    # Later lines are indented so that none can pass for a finding of its own.
    return "\n    ".join(plain(line) for line in text.split("\n"))


def _tally(findings: list[Finding]) -> str:
    counts = Counter(it.severity for it in findings)
    words = {
        Severity.ERROR: ("error", "errors"),
        Severity.WARNING: ("warning", "warnings"),
        Severity.ADVICE: ("piece of advice", "pieces of advice"),
        Severity.UNCHECKED: ("thing not checked", "things not checked"),
    }
    parts = [f"{counts[it]} {words[it][counts[it] != 1]}" for it in Severity if counts[it]]
    return f"{', '.join(parts)}." if parts else "No findings."
