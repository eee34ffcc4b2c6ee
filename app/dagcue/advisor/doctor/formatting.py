"""Formats durations, sizes, lists, tables and findings for `dagcue doctor` and `dagcue latency`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity

PERMISSION_FIX = "Give dagcue's Airflow account permission to read it, or try again when Airflow answers."


def format_duration(seconds: float) -> str:
    """Formats a duration in the largest unit of which it has at least two."""
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.{2 if seconds < 10 else 0}f} s"


def format_size(count: float) -> str:
    for unit, length in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return f"{count:.0f} B"


def format_names(names: Iterable[str], limit: int = 5) -> str:
    """Joins the first `limit` distinct names with commas, and says how many more there are."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - limit:,} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + rest


def format_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Returns the lines of an aligned table followed by a blank line, or nothing if there are no rows."""
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [*lines, ""] if len(lines) > 1 else []


def unchecked(what: str, cause: str, fix: str = PERMISSION_FIX) -> Finding:
    """Returns a finding that says what could not be checked, and why."""
    message = f"{what[0].upper()}{what[1:]}: {cause.rstrip('.')}."
    return Finding("not_checked", Severity.UNCHECKED, message, fix, {"what": what})


def unchecked_among(what: str, results: Mapping[str, object], fix: str = PERMISSION_FIX) -> Iterator[Finding]:
    """Yields a `not_checked` finding for the `Unread` values in `results`, one for each distinct cause."""
    by_cause = defaultdict(list)
    for name, result in results.items():
        if isinstance(result, Unread):
            by_cause[result.cause].append(name)
    for cause, names in by_cause.items():
        yield unchecked(f"{what} {format_names(names)}", cause, fix)


def sort_by_urgency(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(Severity).index(finding.severity))
