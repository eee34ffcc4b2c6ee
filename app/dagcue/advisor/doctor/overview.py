"""What was read, whether or not it is a finding: as JSON, and as tables made from that JSON."""

import math
from typing import Any

from dagcue.advisor.doctor.binding import binding, per_worker
from dagcue.advisor.doctor.facts import Facts, Shape
from dagcue.advisor.doctor.postgres import Database
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import DEFAULT
from dagcue.advisor.doctor.wording import size, span, table
from dagcue.advisor.doctor.xcoms import Volume
from dagcue.core.text import pluralise

_TOP = 5


def overview(facts: Facts) -> dict[str, Any]:
    activity = facts.activity
    return {
        "version": facts.version,
        "health": None if isinstance(facts.health, Unread) else dict(facts.health),
        "tasks": None
        if isinstance(activity, Unread)
        else {state: it.total for state, it in activity.tasks.items()},
        "rules": None if isinstance(facts.targets, Unread) else len({it.rule for it in facts.targets}),
        "settings": [
            {"setting": it.label, "value": it.value, "source": it.source}
            for key, it in facts.config.readings.items()
            if _applies(key, facts)
        ],
        "dags": [_dag(shape, facts) for _, shape in sorted(facts.shapes.items())],
        "slowest_files": [
            {"file": file, "seconds": round(seconds, 3)}
            for file, seconds in list(facts.parse_times.items())[:_TOP]
        ],
        **database_overview(facts.database),
    }


def database_overview(database: Database | Unread | None) -> dict[str, Any]:
    if not isinstance(database, Database) or isinstance(database.tables, Unread):
        return {"largest_tables": None}
    largest = database.tables[:_TOP]
    return {
        "largest_tables": [
            {"table": it.name, "bytes": it.size, "rows": it.rows, "dead": it.dead} for it in largest
        ]
    }


def _applies(key: str, facts: Facts) -> bool:
    executor = {
        "worker_concurrency": "celery",
        "worker_autoscale": "celery",
        "worker_pods_creation_batch_size": "kubernetes",
    }
    return key not in executor or facts.config.uses(executor[key])


def _dag(shape: Shape, facts: Facts) -> dict[str, Any]:
    limit, volume = binding(shape, facts.capacity), facts.xcoms.get(shape.dag.id)
    pools = (
        []
        if isinstance(shape.graph, Unread)
        else [facts.capacity.pools.get(it.pool) for it in shape.graph.values()]
    )
    unread = [it for it in (*pools, shape.task_limits) if isinstance(it, Unread) and not it.absent]
    return {
        "dag": shape.dag.id,
        "limit": limit and limit.kind,
        "text": limit and limit.text,
        "allows": int(limit.allows) if limit and math.isfinite(limit.allows) else None,
        # False where a limit that could not be read may be lower.
        "certain": bool(limit and not unread and _knows_executor(facts)),
        "xcom": volume.as_json() if isinstance(volume, Volume) else None,
    }


def _knows_executor(facts: Facts) -> bool:
    """A default that stands in for a setting is no reading of it."""
    config = facts.config
    readings = [config.get("executor"), config.get("parallelism")]
    if config.uses("celery"):
        readings.append(per_worker(facts.capacity) if facts.capacity.workers else None)
    return all(it and it.source != DEFAULT for it in readings)


def lines(seen: dict[str, Any]) -> list[str]:
    settings = ((it["setting"], it["value"], it["source"]) for it in seen.get("settings", ()))
    files = ((it["file"], span(it["seconds"])) for it in seen.get("slowest_files", ()))
    tables = (
        (it["table"], size(it["bytes"]), f"{it['rows']:,}", f"{it['dead']:,}")
        for it in seen["largest_tables"] or ()
    )
    return [
        *(_heading(seen) if "version" in seen else ()),
        *table(("Setting", "Value", "From"), settings),
        *table(("DAG", "XCom in last run", "First limit it meets"), map(_dag_row, seen.get("dags", ()))),
        *table(("Slowest files", "Parsed in"), files),
        *table(("Largest tables", "Size", "Rows", "Dead rows"), tables),
    ]


def _heading(seen: dict[str, Any]) -> list[str]:
    parts = ", ".join(f"{part} {status or 'not started'}" for part, status in (seen["health"] or {}).items())
    tasks = ", ".join(f"{count:,} {state}" for state, count in reversed((seen["tasks"] or {}).items()))
    rules = "" if seen["rules"] is None else f"Checked the DAGs of {pluralise(seen['rules'], 'rule')}."
    return [
        *filter(
            None,
            (
                f"Airflow {seen['version']}: {parts or 'health unknown'}",
                tasks and f"Tasks now: {tasks}",
                rules,
            ),
        ),
        "",
    ]


def _dag_row(dag: dict[str, Any]) -> tuple[str, str, str]:
    xcom, passed = dag["xcom"], "-"
    if xcom:
        least = "at least " * (xcom["measured"] < xcom["count"])
        passed = (
            f"{pluralise(xcom['count'], 'value')}, {least}{size(xcom['bytes'])}" if xcom["count"] else "none"
        )
    limit = (
        dag["text"] + ", of those that could be read" * (not dag["certain"])
        if dag["text"]
        else "could not check"
    )
    return dag["dag"], passed, limit
