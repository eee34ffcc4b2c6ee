"""Makes lint recommend `dagcue import` only where import would do the job, by trying it."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from typing import Any

from dagcue.advisor.findings import Finding
from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.run import Import
from dagcue.advisor.importer.schedules.timing import Installation, version_of
from dagcue.advisor.importer.static.files import read_files
from dagcue.advisor.importer.values import Reading
from dagcue.advisor.lint.files import DagFiles

# Drafting takes far longer than linting, so it is tried only on as many DAGs as a commit usually changes.
MAX_DAGS_TRIED = 20

_SENSOR, _SCHEDULE = "replaceable_sensor", "own_schedule"
_FIXES = {
    _SENSOR: "`dagcue import` drafts a rule that replaces it.",
    _SCHEDULE: "`dagcue import` drafts a rule that can take it over; the DAG then gets schedule=None.",
}
_UNREAD = (
    "Only running the file would show all of it. Try `dagcue import --load-with`, or write the rule by hand."
)
_UNTRIED = "`dagcue import --dry-run` says whether it can be moved to a rule for you."
_UNSETTLED = (Cause.UNKNOWN_VALUE, Cause.NOT_READ)

# For each file and line, None for each thing built there that import translates, or else the cause.
_Results = dict[tuple[str, int], list[Cause | None]]


def with_import_advice(findings: list[Finding], files: DagFiles, now: datetime) -> list[Finding]:
    """Returns the findings, with those about sensors and schedules saying what import can do for them."""
    if not any(finding.code in _FIXES for finding in findings):
        return findings
    reading = read_files(files)
    if len(reading.dags) > MAX_DAGS_TRIED:
        return [replace(each, fix=_UNTRIED) if each.code in _FIXES else each for each in findings]
    # The version decides the dates in a draft, but hardly whether there is one.
    version = max((version_of(module, dag) or 2 for module, dag in reading.dags), default=2)
    result = Import(Installation(version), None, now).draft_rules(reading)
    results = {_SENSOR: _sensor_results(result), _SCHEDULE: _schedule_results(result, reading)}
    return [_advised(each, results[each.code]) if each.code in results else each for each in findings]


def _sensor_results(result: Import) -> _Results:
    found: _Results = defaultdict(list)
    for outcome in result.outcomes:
        found[outcome.file, outcome.line].append(outcome.cause)
    return found


def _schedule_results(result: Import, reading: Reading) -> _Results:
    drafted = {rule["launch"]["dag"] for rule in result.rules if "schedule" in rule and "launch" in rule}
    found: _Results = defaultdict(list)
    for _, dag in reading.dags:
        name: Any = dag.args.get("dag_id")
        if dag.built_at and isinstance(name, str):
            found[str(dag.built_at.file), dag.built_at.line].append(
                None if name in drafted else Cause.SCHEDULE
            )
    return found


def _advised(finding: Finding, results: _Results) -> Finding:
    details = finding.details
    causes = results.get((details["file"], details.get("dag_line", details["line"])), [Cause.NOT_READ])
    is_importable = not any(causes)
    if is_importable:
        fix = _FIXES[finding.code]
    elif all(cause in _UNSETTLED for cause in causes if cause):
        fix = _UNREAD
    else:
        fix = finding.fix
    return replace(finding, fix=fix, details={**details, "importable": is_importable})
