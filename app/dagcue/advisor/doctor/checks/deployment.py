"""Checks that the database, executor, API workers and SQL connection pools are fit for production."""

from collections.abc import Iterator

from dagcue.advisor.doctor.bottleneck import describe_parallelism, executor_slots
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.postgres import Database, Server
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

_TASKS_PER_API_WORKER = 64


def check(facts: Facts) -> Iterator[Finding]:
    """Reports SQLite, an executor that runs one task at a time, poor SQL pools and too few API workers."""
    config = facts.config
    if (database := config.get("sql_alchemy_conn")) and database.value == "sqlite":
        message = f"Airflow runs on SQLite ({database.source}), which fails under concurrent launches."
        fix = f"Point {database.label} at PostgreSQL. Until then, set max_concurrent = 1 in dagcue.toml."
        yield Finding("sqlite", Severity.WARNING, message, fix)
    else:
        yield from _check_sql_pool(facts)
    if config.uses("sequential") or config.uses("debug"):
        message = f"{config.describe('executor')} runs one task at a time, and stops scheduling meanwhile."
        fix = f"Set {config.label('executor')} to LocalExecutor, CeleryExecutor or KubernetesExecutor."
        yield Finding("sequential_executor", Severity.WARNING, message, fix)
    yield from _check_api_workers(facts)


def _check_api_workers(facts: Facts) -> Iterator[Finding]:
    """Reports too few workers for dagcue's calls on Airflow 2, or for the running tasks on Airflow 3."""
    workers, slots = facts.config.get("workers"), executor_slots(facts.capacity)
    if not workers:
        return
    if facts.is_2 and workers.number < facts.max_concurrent:
        message = (
            f"With {workers}, a web server answers {pluralise(int(workers.number), 'call')} at a time, and "
            f"dagcue alone sends up to {facts.max_concurrent}."
        )
        fix = (
            f"Raise {workers.label}, unless there are several web servers, or lower "
            "max_concurrent in dagcue.toml."
        )
        yield Finding("api_workers", Severity.ADVICE, message, fix)
    elif not facts.is_2 and slots and slots > _TASKS_PER_API_WORKER * workers.number:
        message = (
            f"Every running task reports to the API server. It has {workers}, and "
            f"{describe_parallelism(facts.capacity)} lets {slots} run."
        )
        fix = (
            f"Run several API servers, if you do not yet, or raise {workers.label} up to the number of cores."
        )
        yield Finding("api_workers", Severity.ADVICE, message, fix)


def _check_sql_pool(facts: Facts) -> Iterator[Finding]:
    """Reports SQLAlchemy connection pools that are turned off, unlimited, too small or too large."""
    keys = ("sql_alchemy_pool_enabled", "sql_alchemy_pool_size", "sql_alchemy_max_overflow")
    enabled, size, overflow = map(facts.config.get, keys)
    if enabled and not enabled.value:
        message = f"With {enabled}, every transaction opens a new connection."
        yield Finding(
            "sql_pool", Severity.ADVICE, message, f"Turn {enabled.label} on, unless PgBouncer is in front."
        )
    elif size and overflow and (size.number == 0 or overflow.number < 0):
        message = (
            f"{size if size.number == 0 else overflow} lets one process take all the database's connections."
        )
        yield Finding(
            "sql_pool", Severity.WARNING, message, f"Set {size.label} to 5 and {overflow.label} to 10."
        )
    elif size and overflow and size.number + overflow.number < 5:
        message = f"With {size} and {overflow}, the threads of one process queue for a connection."
        yield Finding(
            "sql_pool", Severity.ADVICE, message, f"Set {size.label} to 5 and {overflow.label} to 10."
        )
    elif size and overflow:
        yield from _check_total_connections(
            facts, int(size.number + overflow.number), f"{size} and {overflow}"
        )


def _check_total_connections(facts: Facts, per_pool: int, settings: str) -> Iterator[Finding]:
    """Reports if Airflow's processes can together open more connections than PostgreSQL allows."""
    reading = facts.config.get("workers")
    workers = int(reading.number) if reading else 1
    # Each scheduler has a connection pool, and so does the DAG processor.
    pools, single_connections = (facts.capacity.schedulers or 1) + 1, 0
    if facts.is_2:
        # A web worker serves one call at a time, so it needs one connection. So does each running task, which
        # connects to the database directly.
        single_connections = workers + (executor_slots(facts.capacity) or 0)
    else:
        pools += workers
    total = pools * per_pool + single_connections
    message = f"With {settings}, Airflow's processes can open {total} connections."
    fix = (
        "Put PgBouncer in front, lower "
        f"{facts.config.label('sql_alchemy_max_overflow')}, or raise max_connections."
    )
    server = facts.database.server if isinstance(facts.database, Database) else None
    if isinstance(server, Server) and total > server.max_connections:
        message += f" PostgreSQL allows {server.max_connections}."
        yield Finding("sql_pool", Severity.WARNING, message, fix, {"connections": total})
    elif not isinstance(server, Server) and total > 200:
        message += " The database's limit was not read; PostgreSQL's default is 100."
        yield Finding("sql_pool", Severity.ADVICE, message, fix, {"connections": total})
