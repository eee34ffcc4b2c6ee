"""The summary that `dagcue doctor` prints above its findings.

It is built as JSON, and the text tables are rendered from that JSON.
"""

import math
from typing import Any

from dagcue.advisor.doctor.bottleneck import first_limit, worker_limit
from dagcue.advisor.doctor.facts import DagDetails, Facts
from dagcue.advisor.doctor.formatting import format_duration, format_size, format_table
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import DEFAULT
from dagcue.advisor.doctor.xcoms import XComUsage
from dagcue.core.text import pluralise

_TOP = 5


def overview(facts: Facts) -> dict[str, Any]:
    """Returns the summary of what was read, as JSON. A part that could not be read is null or empty."""
    task_counts = None
    if not isinstance(facts.activity, Unread):
        task_counts = {state: listing.total for state, listing in facts.activity.tasks.items()}
    return {
        "version": facts.version,
        "health": None if isinstance(facts.health, Unread) else dict(facts.health),
        "tasks": task_counts,
        "rules": None
        if isinstance(facts.targets, Unread)
        else len({target.rule for target in facts.targets}),
        "settings": [
            {"setting": reading.label, "value": reading.value, "source": reading.source}
            for key, reading in facts.config.readings.items()
            if _setting_applies(key, facts)
        ],
        "dags": [_dag_entry(details, facts) for _, details in sorted(facts.details.items())],
        "slowest_files": [
            {"file": file, "seconds": round(seconds, 3)}
            for file, seconds in list(facts.parse_times.items())[:_TOP]
        ],
        **database_overview(facts.database),
    }


def database_overview(database: Database | Unread | None) -> dict[str, Any]:
    """Returns the database's part of the summary, which is shown even if Airflow's API is unreachable."""
    if not isinstance(database, Database) or isinstance(database.tables, Unread):
        return {"largest_tables": None}
    largest = database.tables[:_TOP]
    return {
        "largest_tables": [
            {"table": entry.name, "bytes": entry.size, "rows": entry.rows, "dead": entry.dead}
            for entry in largest
        ]
    }


def _setting_applies(key: str, facts: Facts) -> bool:
    """Returns False for a setting that belongs to an executor which is not in use."""
    executor_by_key = {
        "worker_concurrency": "celery",
        "worker_autoscale": "celery",
        "worker_pods_creation_batch_size": "kubernetes",
    }
    return key not in executor_by_key or facts.config.uses(executor_by_key[key])


def _dag_entry(details: DagDetails, facts: Facts) -> dict[str, Any]:
    """Returns one DAG's entry in the summary: the first limit that it reaches, and its XComs."""
    limit, usage = first_limit(details, facts.capacity), facts.xcoms.get(details.dag.id)
    tasks = () if isinstance(details.graph, Unread) else details.graph.values()
    pools = [facts.capacity.pools.get(task.pool) for task in tasks]
    unread = [part for part in (*pools, details.task_limits) if isinstance(part, Unread) and not part.absent]
    return {
        "dag": details.dag.id,
        "limit": limit.kind if limit else None,
        "text": limit.text if limit else None,
        "allows": int(limit.allows) if limit and math.isfinite(limit.allows) else None,
        # False if some limit could not be read, since that one may be lower.
        "certain": bool(limit and not unread and _knows_executor(facts)),
        "xcom": usage.as_json() if isinstance(usage, XComUsage) else None,
    }


def _knows_executor(facts: Facts) -> bool:
    """Returns whether the executor's limits were all read. An assumed default does not count."""
    config = facts.config
    readings = [config.get("executor"), config.get("parallelism")]
    if config.uses("celery"):
        readings.append(worker_limit(facts.capacity) if facts.capacity.workers else None)
    return all(reading and reading.source != DEFAULT for reading in readings)


def lines(summary: dict[str, Any]) -> list[str]:
    """Renders the result of `overview` or `database_overview` as lines of text."""
    settings = ((row["setting"], row["value"], row["source"]) for row in summary.get("settings", ()))
    files = ((row["file"], format_duration(row["seconds"])) for row in summary.get("slowest_files", ()))
    tables = (
        (row["table"], format_size(row["bytes"]), f"{row['rows']:,}", f"{row['dead']:,}")
        for row in summary["largest_tables"] or ()
    )
    return [
        *(_heading(summary) if "version" in summary else ()),
        *format_table(("Setting", "Value", "From"), settings),
        *format_table(
            ("DAG", "XCom in last run", "First limit it meets"), map(_dag_row, summary.get("dags", ()))
        ),
        *format_table(("Slowest files", "Parsed in"), files),
        *format_table(("Largest tables", "Size", "Rows", "Dead rows"), tables),
    ]


def _heading(summary: dict[str, Any]) -> list[str]:
    health = summary["health"] or {}
    statuses = ", ".join(f"{part} {status or 'not started'}" for part, status in health.items())
    heading = [f"Airflow {summary['version']}: {statuses or 'health unknown'}"]
    if summary["tasks"]:
        counts = ", ".join(f"{count:,} {state}" for state, count in reversed(summary["tasks"].items()))
        heading.append(f"Tasks now: {counts}")
    if summary["rules"] is not None:
        heading.append(f"Checked the DAGs of {pluralise(summary['rules'], 'rule')}.")
    return [*heading, ""]


def _dag_row(dag: dict[str, Any]) -> tuple[str, str, str]:
    if not dag["text"]:
        limit = "could not check"
    elif dag["certain"]:
        limit = dag["text"]
    else:
        limit = f"{dag['text']}, of those that could be read"
    return dag["dag"], _xcom_cell(dag["xcom"]), limit


def _xcom_cell(xcom: dict[str, Any] | None) -> str:
    if not xcom:
        return "-"
    if not xcom["count"]:
        return "none"
    at_least = "at least " if xcom["measured"] < xcom["count"] else ""
    return f"{pluralise(xcom['count'], 'value')}, {at_least}{format_size(xcom['bytes'])}"
