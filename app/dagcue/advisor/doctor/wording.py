"""Amounts, lists and tables as the two commands print them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity

PERMISSION = "Give dagcue's Airflow account permission to read it, or try again when Airflow answers."


def span(seconds: float) -> str:
    for unit, length, least in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 2)):
        if seconds >= least * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.{2 if seconds < 10 else 0}f} s"


def size(count: float) -> str:
    for unit, length in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= length:
            return f"{count / length:.1f} {unit}"
    return f"{count:.0f} B"


def some(names: Iterable[str], most: int = 5) -> str:
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + rest


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """No lines at all if there are no rows."""
    cells = [list(heads), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [*lines, ""] if len(lines) > 1 else []


def unchecked(what: str, cause: str, fix: str = PERMISSION) -> Finding:
    message = f"{what[0].upper()}{what[1:]}: {cause.rstrip('.')}."
    return Finding("not_checked", Severity.UNCHECKED, message, fix, {"what": what})


def unchecked_among(what: str, found: Mapping[str, object], fix: str = PERMISSION) -> Iterator[Finding]:
    """One finding for each cause, however many names share it."""
    by_cause = defaultdict(list)
    for name, each in found.items():
        if isinstance(each, Unread):
            by_cause[each.cause].append(name)
    for cause, names in by_cause.items():
        yield unchecked(f"{what} {some(names)}", cause, fix)


def by_urgency(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(Severity).index(finding.severity))
