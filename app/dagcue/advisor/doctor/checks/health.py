"""Checks that Airflow's database, scheduler, DAG processor and triggerer are healthy."""

from collections.abc import Iterator

from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import unchecked
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise


def check(facts: Facts) -> Iterator[Finding]:
    """Reports each component that Airflow needs and that its health endpoint does not call healthy."""
    health = facts.health
    if isinstance(health, Unread):
        yield unchecked("the health of Airflow's parts", health.cause)
        return
    if health.get("metadatabase") != "healthy":
        fix = f"Check the database, and {facts.config.label('sql_alchemy_conn')}."
        yield Finding(
            "unhealthy", Severity.ERROR, "Airflow cannot use its database.", fix, {"part": "metadatabase"}
        )
    if (status := health.get("scheduler")) != "healthy":
        yield _unhealthy("scheduler", status, "no task starts", Severity.ERROR)
    # Airflow 2 parses inside the scheduler, unless it has been given a processor of its own.
    if (status := health.get("dag_processor")) != "healthy" and (status or not facts.is_2):
        yield _unhealthy("dag_processor", status, "new and changed DAG files are not seen", Severity.ERROR)
    deferred = 0 if isinstance(facts.activity, Unread) else facts.activity.tasks["deferred"].total
    if (status := health.get("triggerer")) != "healthy" and deferred:
        yield _unhealthy(
            "triggerer", status, f"{pluralise(deferred, 'deferred task')} cannot resume", Severity.ERROR
        )
    elif status not in ("healthy", None):
        yield _unhealthy("triggerer", status, "a task that defers would never resume", Severity.WARNING)


def _unhealthy(part: str, status: str | None, effect: str, severity: Severity) -> Finding:
    """Returns the finding for an unhealthy component. A `status` of None means that it never started."""
    state = "has stopped sending heartbeats" if status else "has never been started"
    message = f"The {part.replace('dag_', 'DAG ')} {state}, so {effect}."
    fix = (
        f"Start `airflow {part.replace('_', '-')}`. If it is running, read its "
        "log and check its CPU and memory."
    )
    return Finding("unhealthy", severity, message, fix, {"part": part})
