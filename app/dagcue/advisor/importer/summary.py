"""Counts what became of the sensors, checks and triggers that import found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dagcue.advisor.importer.causes import Cause

_ROLES = ("sensor", "check", "trigger")


@dataclass(frozen=True)
class Outcome:
    """What became of one task. The field names are part of the output of `dagcue import --json`."""

    role: str
    # `rule`, `gate` or `left`.
    outcome: str
    file: str
    line: int
    # These are None for a task that was seen in a file, but could not be read.
    dag: str | None = None
    task: str | None = None
    operator: str | None = None
    at_start: bool | None = None
    # The rule that replaces it, or else why it was left.
    rule: str | None = None
    cause: Cause | None = None


def summarise(outcomes: list[Outcome]) -> dict[str, dict[str, Any]]:
    """Returns the counts for each role, and for the sensors that come before any work."""
    counts = {f"{role}s": _count(each for each in outcomes if each.role == role) for role in _ROLES}
    at_start = _count(each for each in outcomes if each.role == "sensor" and each.at_start)
    return {"sensors": counts["sensors"], "sensors_at_start": at_start} | counts


def _count(outcomes: Iterable[Outcome]) -> dict[str, Any]:
    found = list(outcomes)
    totals = Counter(each.outcome for each in found)
    causes = Counter(each.cause.value for each in found if each.cause)
    return {
        "found": len(found),
        "into_rules": totals["rule"],
        "into_gates": totals["gate"],
        "left": totals["left"],
        "left_by_cause": dict(causes.most_common()),
    }


def summary_text(summary: dict[str, dict[str, Any]]) -> str:
    """Returns a line for the sensors, and one for each other count that has anything in it."""
    lines = []
    for name, count in summary.items():
        if count["found"] or name == "sensors":
            gates = f"{count['into_gates']} into gates, " if name.startswith("sensors") else ""
            causes = ", ".join(f"{number} {cause}" for cause, number in count["left_by_cause"].items())
            lines.append(
                f"{name.replace('_', ' ').capitalize()}: {count['found']} found, "
                f"{count['into_rules']} translated into rules, {gates}{count['left']} left"
                + (f" ({causes})." if causes else ".")
            )
    return "\n".join(lines)
