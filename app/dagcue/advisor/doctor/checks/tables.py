"""Checks the tables of Airflow's PostgreSQL for size, dead rows, vacuuming and sequential scans."""

import re
from collections.abc import Iterator

from dagcue.advisor.doctor.formatting import format_duration, format_size, unchecked
from dagcue.advisor.doctor.postgres import Database, Server, Table
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity

# The tables that `airflow db clean --tables` accepts on both Airflow 2 and 3.
CLEANABLE = (
    "dag_run",
    "task_instance",
    "task_instance_history",
    "task_reschedule",
    "xcom",
    "log",
    "job",
)

_CLEAN_BYTES, _CLEAN_ROWS = 1e9, 5_000_000
_PARTITION_BYTES = 50e9
_DEAD_ROWS, _DEAD_SHARE = 5_000, 0.2
_BIG_ROWS = 1_000_000
_MANY_SCANS, _LONG_SCAN_ROWS = 100, 50_000


def check(database: Database) -> Iterator[Finding]:
    """Checks the server's autovacuum settings, and then each table."""
    server, tables = database.server, database.tables
    if isinstance(server, Unread):
        yield unchecked("PostgreSQL's settings", server.cause, "Try again.")
    elif server.standby:
        cause = "--airflow-db is a standby, which has only its own statistics"
        yield unchecked(
            "the primary's dead rows, scans, locks and connections", cause, "Give the primary's URL."
        )
    elif not server.autovacuum:
        message = "Autovacuum is off, and Airflow rewrites its task and run rows all the time."
        yield Finding(
            "db_autovacuum", Severity.ERROR, message, "Turn on autovacuum and track_counts in PostgreSQL."
        )
    if isinstance(tables, Unread):
        yield unchecked("the database's tables", tables.cause, "Try again when the database is less busy.")
    elif not any(table.name == "task_instance" for table in tables):
        cause = "the database at --airflow-db has no task_instance table"
        yield unchecked("Airflow's tables", cause, "End the URL with the name of Airflow's database.")
    for table in () if isinstance(tables, Unread) else tables:
        yield from _check_size(table)
        yield from _check_dead_rows(table)
        yield from _check_autovacuum(table, server)
        yield from _check_scans(table)


def _check_size(table: Table) -> Iterator[Finding]:
    """Reports a large table, and says whether to clean it or partition it."""
    if table.size < _CLEAN_BYTES and table.rows < _CLEAN_ROWS:
        return
    if table.name.startswith("_airflow_deleted__"):
        fix = (
            "An earlier clean-up left it as an archive. Export it if need be, "
            "then `airflow db drop-archived`."
        )
    else:
        tables_option = f" --tables {table.name}" if table.name in CLEANABLE else ""
        fix = (
            "Back up, then run `airflow db clean --clean-before-timestamp "
            f"DATE{tables_option} --skip-archive` regularly."
        )
    if table.size >= _PARTITION_BYTES and table.name == "log":
        fix += (
            " If this history must stay, partition it by dttm, and try each Airflow upgrade on a copy first."
        )
    elif table.size >= _PARTITION_BYTES:
        fix += (
            " Do not partition it, as Airflow's keys and migrations expect one "
            "table: copy old rows elsewhere."
        )
    message = f"Table {table.name} takes {format_size(table.size)}, with about {table.rows:,} rows."
    severity = Severity.WARNING if table.size >= 10 * _CLEAN_BYTES else Severity.ADVICE
    yield Finding("db_large_table", severity, message, fix, {"table": table.name, "bytes": table.size})


def _check_dead_rows(table: Table) -> Iterator[Finding]:
    if table.dead >= _DEAD_ROWS and table.dead > _DEAD_SHARE * (table.dead + table.rows):
        last = (
            "No vacuum is on record"
            if table.vacuumed is None
            else f"It was vacuumed {format_duration(table.vacuumed)} ago"
        )
        message = f"Table {table.name} has {table.dead:,} dead rows and {table.rows:,} live ones. {last}."
        fix = (
            f"Run VACUUM (ANALYZE) {_identifier(table)}. If they stay, an old "
            "open transaction is keeping them."
        )
        yield Finding(
            "db_dead_rows", Severity.WARNING, message, fix, {"table": table.name, "dead": table.dead}
        )


def _check_autovacuum(table: Table, server: Server | Unread) -> Iterator[Finding]:
    """Reports a table with autovacuum turned off, or a large one that is vacuumed too rarely."""
    factor = table.scale_factor
    if factor is None and isinstance(server, Server):
        factor = server.scale_factor
    if not table.autovacuum:
        fix = f"Run ALTER TABLE {_identifier(table)} RESET (autovacuum_enabled)."
        message = f"Autovacuum is off for table {table.name}."
        yield Finding("db_autovacuum", Severity.WARNING, message, fix, {"table": table.name})
    elif factor and factor >= 0.1 and table.rows >= _BIG_ROWS:
        message = (
            f"With autovacuum_vacuum_scale_factor at {factor:g}, table {table.name} is not vacuumed until "
            f"{factor * table.rows:,.0f} rows are dead."
        )
        fix = f"Run ALTER TABLE {_identifier(table)} SET (autovacuum_vacuum_scale_factor = 0.02)."
        yield Finding("db_autovacuum", Severity.ADVICE, message, fix, {"table": table.name})


def _check_scans(table: Table) -> Iterator[Finding]:
    """Reports a large table that is often read by sequential scan.

    Both conditions are needed: scanning a small table is the right plan, and a nightly dump scans every
    table.
    """
    often = table.scans >= max(_MANY_SCANS, table.index_scans / 100)
    if often and table.rows >= _LONG_SCAN_ROWS and table.rows_scanned >= _LONG_SCAN_ROWS * table.scans:
        message = (
            f"Table {table.name} was scanned {table.scans:,} times, "
            f"{table.rows_scanned // table.scans:,} rows "
            f"at a time, against {table.index_scans:,} uses of an index."
        )
        fix = (
            f"Run ANALYZE {_identifier(table)}, and clean out old rows. Find the "
            "query in pg_stat_statements; "
            "if it is a report's, move it to a read replica."
        )
        yield Finding("db_sequential_scans", Severity.ADVICE, message, fix, {"table": table.name})


def _identifier(table: Table) -> str:
    """Returns the table's name as an SQL identifier, quoted if it needs to be."""
    plain = re.fullmatch(r"[a-z_][a-z0-9_]*", table.name)
    return table.name if plain else '"' + table.name.replace('"', '""') + '"'
