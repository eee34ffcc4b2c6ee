"""Runs the checks on the gathered facts and collects their findings."""

from collections.abc import Iterator

from dagcue.advisor.doctor.checks import (
    deployment,
    health,
    limits,
    parsing,
    queue,
    rules,
    scheduler_loop,
    sessions,
    settings,
    tables,
    xcom,
)
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import sort_by_urgency, unchecked
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity

_CHECKS = (health, queue, limits, parsing, scheduler_loop, deployment, rules, xcom, settings)
_DATABASE_CHECKS = (sessions, tables)


def check_all(facts: Facts) -> list[Finding]:
    """Runs every check and returns the findings, most urgent first."""
    findings = [finding for module in _CHECKS for finding in module.check(facts)]
    return sort_by_urgency([*findings, *check_database(facts.database)])


def check_database(database: Database | Unread | None) -> Iterator[Finding]:
    """Runs the checks of Airflow's database. They do not need Airflow's API to be reachable."""
    if database is None:
        fix = "Set DAGCUE_AIRFLOW_DB, or pass --airflow-db, to a read-only PostgreSQL URL."
        yield unchecked("Airflow's database", "no URL was given", fix)
    elif isinstance(database, Unread):
        yield unchecked(
            "Airflow's database", database.cause, "Check the URL in --airflow-db or DAGCUE_AIRFLOW_DB."
        )
    else:
        for module in _DATABASE_CHECKS:
            yield from module.check(database)


def unreachable_finding(unread: Unread) -> Finding:
    """Returns the finding for an Airflow that does not answer or that rejects the account."""
    message = f"{unread.cause.rstrip('.')}. Nothing that needs its API could be checked."
    fix = "Check that Airflow is up, and its url and credentials in dagcue.toml or DAGCUE_AIRFLOW_*."
    return Finding("airflow_unreachable", Severity.ERROR, message, fix)
