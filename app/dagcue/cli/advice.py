"""Prints the advisor's findings, as text or as JSON."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import click

from dagcue.advisor.findings import Finding, Severity
from dagcue.terminal.output import plain, show_json

_LABELS = {
    Severity.ERROR: ("error", "red"),
    Severity.WARNING: ("warning", "yellow"),
    Severity.ADVICE: ("advice", "cyan"),
    Severity.UNCHECKED: ("could not check", "magenta"),
}


def report(
    findings: Iterable[Finding], as_json: bool, extra: Mapping[str, Any] | None = None, summary: str = ""
) -> NoReturn:
    """Prints the findings in the order given and exits, with status 1 if any is an error or a warning.

    `extra` holds more top-level fields for the JSON output, and `summary` follows the findings in the text.
    """
    found = list(findings)
    if as_json:
        show_json({"findings": [finding.as_json() for finding in found], **(extra or {})})
    else:
        for finding in found:
            click.echo(_paragraph(finding))
        if summary:
            click.echo(summary)
        click.echo(_tally(found))
    sys.exit(int(any(finding.severity.fails for finding in found)))


def _paragraph(finding: Finding) -> str:
    """Formats one finding as its location, severity, code and message, with the fix below."""
    label, colour = _LABELS[finding.severity]
    location = ":".join(str(finding.details[key]) for key in ("file", "line") if finding.details.get(key))
    prefix = f"{plain(location)}: " if location else ""
    lines = [
        f"{prefix}{click.style(label, fg=colour, bold=True)} [{finding.code}] {_indented(finding.message)}"
    ]
    if finding.fix:
        lines.append(f"  Fix: {_indented(finding.fix)}")
    return "\n".join(lines) + "\n"


def _indented(text: str) -> str:
    # Later lines are indented so that none of them can be mistaken for a separate finding.
    return "\n    ".join(plain(line) for line in text.split("\n"))


def _tally(findings: list[Finding]) -> str:
    """Returns the closing line, which counts the findings of each severity."""
    counts = Counter(finding.severity for finding in findings)
    words = {
        Severity.ERROR: ("error", "errors"),
        Severity.WARNING: ("warning", "warnings"),
        Severity.ADVICE: ("piece of advice", "pieces of advice"),
        Severity.UNCHECKED: ("thing not checked", "things not checked"),
    }
    parts = []
    for severity in Severity:
        singular, plural = words[severity]
        if count := counts[severity]:
            parts.append(f"{count} {singular if count == 1 else plural}")
    return f"{', '.join(parts)}." if parts else "No findings."
